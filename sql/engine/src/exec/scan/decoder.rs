//! Decodes stored rows a column at a time, each only for the rows that have passed the conditions so far.

use std::sync::Arc;

use pgsub_catalog::Relation;
use pgsub_planner::plan::{ColumnId, ColumnSet, Expr, ScanColumn, TableScan};
use pgsub_storage::{Chunk, Column};
use pgsub_types::{Batch, Error, Oid, Result, Value};
use smallvec::SmallVec;

use crate::exec::compile::Compiler;
use crate::exec::env::Env;
use crate::exec::expr::{Input, Scalar, constant};

pub(super) struct Decoder {
    table: Oid,
    stages: Vec<Stage>,
    last: Stage,
}

/// Drops the columns that are done with, reads some more, and then tests a condition.
struct Stage {
    /// For each column so far, whether it is kept.
    keeps: Vec<bool>,
    stored: Vec<Column>,
    /// These follow the stored columns.
    others: Vec<ScanColumn>,
    layout: Vec<ColumnId>,
    condition: Option<Scalar>,
}

impl Decoder {
    pub fn compile(
        compiler: &mut Compiler<'_>,
        scan: &TableScan,
        table: &Relation,
        conditions: &[&Expr],
        needed: &ColumnSet,
    ) -> Result<Decoder> {
        let reads: Vec<_> = conditions.iter().map(|condition| condition.columns()).collect();
        let mut stages = Vec::<Stage>::new();
        for (number, wanted) in reads.iter().chain([needed]).enumerate() {
            let is_still_read =
                |id: &ColumnId| needed.contains(*id) || reads[number..].iter().any(|read| read.contains(*id));
            let before = stages.last().map_or(&[][..], |stage| &stage.layout);
            let mut stage = Stage {
                keeps: before.iter().map(is_still_read).collect(),
                stored: Vec::new(),
                others: Vec::new(),
                layout: before.iter().copied().filter(is_still_read).collect(),
                condition: compiler.scalars(conditions.get(number).copied())?.pop(),
            };
            let mut other_ids = Vec::new();
            for &(id, column) in scan.columns.iter().filter(|(id, _)| wanted.contains(*id) && !before.contains(id)) {
                if let ScanColumn::Attribute(attribute) = column {
                    stage.stored.push(stored_column(table, attribute)?);
                    stage.layout.push(id);
                } else {
                    stage.others.push(column);
                    other_ids.push(id);
                }
            }
            stage.layout.extend(other_ids);
            stages.push(stage);
        }
        Ok(Decoder { table: table.oid, last: stages.pop().expect("the last stage is always there"), stages })
    }

    pub fn layout(&self) -> &[ColumnId] {
        &self.last.layout
    }

    /// The stored column behind one that it gives.
    pub fn stored(&self, id: ColumnId) -> Option<&Column> {
        self.stages.iter().chain([&self.last]).find_map(|stage| {
            let kept = stage.layout.len() - stage.stored.len() - stage.others.len();
            stage.stored.get(stage.layout[kept..].iter().position(|own| *own == id)?)
        })
    }

    pub fn stored_ids(&self) -> impl Iterator<Item = pgsub_storage::ColumnId> {
        self.stages.iter().chain([&self.last]).flat_map(|stage| stage.stored.iter().map(|column| column.id))
    }

    pub fn has_conditions(&self) -> bool {
        !self.stages.is_empty()
    }

    /// The rows that pass. `owners`, unless it is empty, is narrowed alike.
    pub fn decode(&self, mut chunk: Chunk, owners: &mut Vec<u32>, env: Env<'_>) -> Result<Batch> {
        let (mut batch, mut passed) = (Batch::new(Vec::new(), chunk.rows()), None::<Vec<u32>>);
        for stage in self.stages.iter().chain([&self.last]) {
            let mut keeps = stage.keeps.iter();
            batch.columns.retain(|_| keeps.next() == Some(&true));
            if let Some(rows) = passed.take().filter(|rows| rows.len() < batch.rows) {
                if !owners.is_empty() {
                    *owners = rows.iter().map(|&row| owners[row as usize]).collect();
                }
                (batch, chunk) = (batch.take(&rows), chunk.select(&rows));
            }
            if batch.rows == 0 {
                return Ok(Batch::new(vec![constant(Value::Null, 0); self.layout().len()], 0));
            }
            if !stage.stored.is_empty() {
                batch.columns.extend(chunk.read(&stage.stored)?.columns);
            }
            let others = stage.others.iter().map(|column| match column {
                ScanColumn::RowKey => Arc::new(chunk.keys()),
                _ => constant(self.table.into(), batch.rows),
            });
            batch.columns.extend(others.collect::<SmallVec<[_; 2]>>());
            passed = stage
                .condition
                .as_ref()
                .map(|condition| condition.select(&Input::Batch(&stage.layout, &batch), env))
                .transpose()?;
        }
        Ok(batch)
    }
}

fn stored_column(table: &Relation, attribute: u16) -> Result<Column> {
    let column = table.column(attribute).ok_or_else(|| Error::internal("a scan reads a column that is gone"))?;
    if let Some(reason) = &column.unreadable {
        let what = format_args!("reading the generated column \"{}\" of table \"{}\"", column.name, table.name);
        return Err(Error::unsupported(what).with_detail(reason.clone()));
    }
    Ok(Column { id: attribute.into(), missing: column.missing.clone() })
}
