//! A small sample of each table, taken when the optimizer first asks and again once the table has changed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use pgsub_catalog::{ColumnId, Relation};
use pgsub_storage::{Column, CommitSeq, KeyRange, ScanOptions, TreeId, View};
use pgsub_types::{Batch, Result, Type, Vector, VectorBuilder, hash};

use crate::Context;

/// A sample is this many short runs of neighbouring rows, since each run costs a block.
const RUNS: usize = 128;
const SAMPLE_ROWS: usize = 4096;
const SAMPLE_BYTES_MAX: usize = 1 << 20;
const ALL_SAMPLES_BYTES_MAX: usize = 8 << 20;
/// A table that has grown or shrunk by this share is sampled again.
const DRIFT_MAX: f64 = 0.2;
/// So is one that has been written to at all, after this long.
const AGE_MAX: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Statistics(Mutex<Samples>);

#[derive(Default)]
struct Samples {
    by_tree: HashMap<TreeId, Arc<Sample>>,
    bytes: usize,
}

pub(super) struct Sample {
    columns: Vec<SampledColumn>,
    rows: usize,
    is_whole: bool,
    bytes: usize,
    table_rows: f64,
    last_change: CommitSeq,
    taken_at: Instant,
}

struct SampledColumn {
    id: ColumnId,
    ty: Type,
    values: Arc<Vector>,
    distinct: f64,
}

impl Statistics {
    /// A sample with at least these columns. None if the table is empty or cannot be read, which the query itself reports.
    pub(super) fn sample(
        &self,
        context: &Context,
        table: &Relation,
        rows: f64,
        columns: &[ColumnId],
    ) -> Option<Arc<Sample>> {
        let (tree, view) = (TreeId(table.tree.filter(|_| rows > 0.0)?.into()), context.snapshot());
        let mut wanted = columns.to_vec();
        if let Some(known) = self.0.lock().by_tree.get(&tree) {
            let is_fresh = (rows - known.table_rows).abs() <= known.table_rows * DRIFT_MAX
                && (known.last_change == view.last_change(tree) || known.taken_at.elapsed() < AGE_MAX);
            let has = |id: &ColumnId| {
                known.column(*id).is_some_and(|own| table.column(*id).is_some_and(|column| column.ty == own.ty))
            };
            if is_fresh && columns.iter().all(has) {
                return Some(known.clone());
            }
            wanted.extend(known.columns.iter().map(|column| column.id).filter(|id| !columns.contains(id)));
        }
        let sample = Arc::new(Sample::take(view, tree, table, rows, &wanted).ok().filter(|sample| sample.rows > 0)?);
        let mut samples = self.0.lock();
        if samples.bytes > ALL_SAMPLES_BYTES_MAX {
            *samples = Samples::default();
        }
        samples.bytes += sample.bytes;
        samples.bytes -= samples.by_tree.insert(tree, sample.clone()).map_or(0, |old| old.bytes);
        Some(sample)
    }

    /// For ANALYZE.
    pub fn forget(&self) {
        *self.0.lock() = Samples::default();
    }
}

pub(crate) struct ColumnSample {
    pub values: Arc<Vector>,
    pub table_rows: f64,
    pub distinct: f64,
}

/// A new sample of one column of a table that has a tree.
pub(crate) fn sample_column(context: &Context, table: &Relation, id: ColumnId) -> Result<ColumnSample> {
    let (tree, view) = (TreeId(table.tree.unwrap_or_default().into()), context.snapshot());
    context.interrupt().check()?;
    let sample = Sample::take(view, tree, table, view.estimate(tree, &KeyRange::all()).rows as f64, &[id])?;
    let table_rows = if sample.is_whole { sample.rows as f64 } else { sample.table_rows };
    Ok(ColumnSample {
        values: sample.columns[0].values.clone(),
        table_rows,
        distinct: sample.distinct_values(id, table_rows),
    })
}

impl Sample {
    fn take(view: &View, tree: TreeId, table: &Relation, table_rows: f64, wanted: &[ColumnId]) -> Result<Sample> {
        let wanted: Vec<_> = wanted.iter().filter_map(|id| table.column(*id)).collect();
        let stored: Vec<_> =
            wanted.iter().map(|column| Column { id: column.id.into(), missing: column.missing.clone() }).collect();
        let mut ranges = match table_rows as usize {
            ..=SAMPLE_ROWS => vec![KeyRange::all()],
            rows => view.split(tree, &KeyRange::all(), (rows / RUNS) as u64),
        };
        // In an order that covers the table evenly wherever it is cut short.
        let mut order: Vec<_> = (0..ranges.len()).collect();
        order.sort_by_key(|at| at.reverse_bits());
        let run_rows = SAMPLE_ROWS.div_ceil(ranges.len());
        let mut builders: Vec<_> = wanted.iter().map(|_| VectorBuilder::new()).collect();
        let bytes = |builders: &[VectorBuilder]| builders.iter().map(VectorBuilder::memory_bytes).sum::<usize>();
        let (mut run_of_row, mut is_whole) = (Vec::new(), true);
        for (run, at) in order.into_iter().enumerate() {
            let range = std::mem::take(&mut ranges[at]);
            let (expected_rows, columns) = (Some(run_rows.min(32)), stored.iter().map(|column| column.id).collect());
            let mut scan = view.scan(tree, ScanOptions { range, expected_rows, columns, ..ScanOptions::default() });
            let end = run_of_row.len() + run_rows;
            loop {
                if run_of_row.len() >= end || bytes(&builders) > SAMPLE_BYTES_MAX {
                    is_whole = false;
                    break;
                }
                let Some(chunk) = scan.next_chunk()? else { break };
                let taken: Vec<_> = (0..chunk.rows().min(end - run_of_row.len()) as u32).collect();
                let batch = chunk.select(&taken).read(&stored)?;
                builders
                    .iter_mut()
                    .zip(&batch.columns)
                    .for_each(|(builder, values)| values.iter().for_each(|value| builder.push(value)));
                run_of_row.extend(std::iter::repeat_n(run, batch.rows));
            }
        }
        let bytes = bytes(&builders) + size_of::<Sample>();
        let columns = wanted.iter().zip(&mut builders).map(|(column, builder)| {
            let values = Arc::new(builder.finish());
            let share = if is_whole { 1.0 } else { (run_of_row.len() as f64 / table_rows).min(1.0) };
            let distinct = estimate_distinct(&column.ty, &values, &run_of_row, share);
            SampledColumn { id: column.id, ty: column.ty.clone(), values, distinct }
        });
        let (columns, last_change) = (columns.collect(), view.last_change(tree));
        Ok(Sample {
            columns,
            rows: run_of_row.len(),
            is_whole,
            bytes,
            table_rows,
            last_change,
            taken_at: Instant::now(),
        })
    }

    fn column(&self, id: ColumnId) -> Option<&SampledColumn> {
        self.columns.iter().find(|column| column.id == id)
    }

    pub fn rows(&self, columns: &[ColumnId]) -> Batch {
        Batch::new(columns.iter().filter_map(|id| Some(self.column(*id)?.values.clone())).collect(), self.rows)
    }

    pub fn distinct_values(&self, id: ColumnId, table_rows: f64) -> f64 {
        self.column(id).map_or(table_rows, |column| column.distinct.min(table_rows)).max(1.0)
    }
}

/// Haas and Stokes's estimator, for a sample that is this share of the table. A value counts once in each run, since
/// its repeats among neighbours say nothing of the rest of the table.
fn estimate_distinct(ty: &Type, values: &Vector, run_of_row: &[usize], share: f64) -> f64 {
    let mut hashes = vec![0; values.len()];
    hash::vector(ty, values, &mut hashes);
    let mut sightings: Vec<_> = hashes.into_iter().zip(run_of_row).collect();
    sightings.sort_unstable();
    sightings.dedup();
    let (mut distinct, mut seen_once) = (0.0, 0.0);
    for value in sightings.chunk_by(|a, b| a.0 == b.0) {
        distinct += 1.0;
        seen_once += f64::from(value.len() == 1);
    }
    let count = sightings.len() as f64;
    // One run alone makes every value look rare, so fall back on how often values repeat within it.
    if run_of_row.last() == Some(&0) && distinct * 10.0 < values.len() as f64 {
        return distinct;
    }
    distinct * count / (count - seen_once + seen_once * share)
}
