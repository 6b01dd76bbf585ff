//! Batches in temporary files.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use pgsub_types::{BATCH_ROWS, Batch, Data, Result, Type, Vector, VectorBuilder, bail, hash, row};

use crate::Context;

const PARTITIONS: usize = 16;
/// Of what is written at once. A merge holds one piece of each run, and a partitioner one of each partition.
pub(super) const PIECE_BYTES: usize = 64 << 10;
pub(super) const BATCH_BYTES: usize = 1 << 20;

/// Made when first written to, and deleted with its last piece.
#[derive(Default)]
pub(super) struct SpillFile {
    file: Option<Arc<CountedFile>>,
}

/// Counts towards its session's `temp_file_limit` while it lives.
struct CountedFile {
    file: File,
    bytes: AtomicU64,
    session: Arc<SessionBytes>,
}

#[derive(Default)]
struct SessionBytes(AtomicU64);

impl CountedFile {
    fn new(context: &Context) -> Result<CountedFile> {
        let file = tempfile::tempfile_in(context.temp_dir())?;
        Ok(CountedFile { file, bytes: AtomicU64::new(0), session: context.transaction().session_state() })
    }

    /// Gives the offset at which the bytes lie.
    fn append(&self, bytes: &[u8], context: &Context) -> Result<u64> {
        let (length, limit) = (bytes.len() as u64, context.settings().integer("temp_file_limit"));
        let offset = self.bytes.fetch_add(length, Ordering::Relaxed);
        let total = self.session.0.fetch_add(length, Ordering::Relaxed) + length;
        if u64::try_from(limit).is_ok_and(|kilobytes| total > kilobytes << 10) {
            bail!(CONFIGURATION_LIMIT_EXCEEDED, "temporary file size exceeds \"temp_file_limit\" ({limit}kB)");
        }
        self.file.write_all_at(bytes, offset)?;
        Ok(offset)
    }
}

impl Drop for CountedFile {
    fn drop(&mut self) {
        self.session.0.fetch_sub(*self.bytes.get_mut(), Ordering::Relaxed);
    }
}

#[derive(Clone)]
pub(super) struct Piece {
    file: Arc<CountedFile>,
    offset: u64,
    bytes: usize,
    rows: usize,
}

/// How a column is written: as packed datums, or as 8-byte words that are integers or decimals of a scale.
const PACKED: u8 = 0;
const INTS: u8 = 1;
const DECIMALS: u8 = 2;

impl SpillFile {
    pub fn write(&mut self, batch: &Batch, context: &Context) -> Result<Piece> {
        let mut out = Vec::new();
        for column in &batch.columns {
            let (header, words): (&[u8], _) = match (column.data(), column.nulls()) {
                (Data::Int(values), None) => (&[INTS], values),
                (Data::Decimal { units, scale }, None) => (&[DECIMALS, *scale], units),
                _ => {
                    out.push(PACKED);
                    column.iter().for_each(|datum| row::push(&mut out, datum));
                    continue;
                }
            };
            out.extend_from_slice(header);
            out.extend(words.iter().flat_map(|word| word.to_ne_bytes()));
        }
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(Arc::new(CountedFile::new(context)?)),
        };
        Ok(Piece { file: file.clone(), offset: file.append(&out, context)?, bytes: out.len(), rows: batch.rows })
    }
}

impl Piece {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn read(&self) -> Result<Batch> {
        let mut bytes = vec![0; self.bytes];
        self.file.file.read_exact_at(&mut bytes, self.offset)?;
        let (mut reader, mut columns) = (row::Reader::new(&bytes), Vec::new());
        let words = |reader: &mut row::Reader<'_>| -> Result<Vec<i64>> {
            Ok(reader.take(self.rows * 8)?.as_chunks().0.iter().copied().map(i64::from_ne_bytes).collect())
        };
        while !reader.rest().is_empty() {
            columns.push(Arc::new(match reader.byte()? {
                INTS => Vector::new(Data::Int(words(&mut reader)?), None),
                DECIMALS => Vector::new(Data::Decimal { scale: reader.byte()?, units: words(&mut reader)? }, None),
                _ => (0..self.rows).map(|_| reader.datum()).collect::<Result<_>>()?,
            }));
        }
        Ok(Batch::new(columns, self.rows))
    }
}

/// Batches copied end to end.
#[derive(Default)]
pub(super) struct Gathered {
    columns: Vec<VectorBuilder>,
    pub rows: usize,
}

impl Gathered {
    pub fn new(width: usize) -> Gathered {
        Gathered { columns: vec![VectorBuilder::new(); width], rows: 0 }
    }

    pub fn push(&mut self, batch: &Batch) {
        self.columns.resize_with(batch.columns.len(), VectorBuilder::new);
        self.columns.iter_mut().zip(&batch.columns).for_each(|(column, more)| column.extend(more));
        self.rows += batch.rows;
    }

    pub fn push_row(&mut self, batch: &Batch, row: usize) {
        self.columns.resize_with(batch.columns.len(), VectorBuilder::new);
        self.columns.iter_mut().zip(&batch.columns).for_each(|(column, more)| column.push(more.get(row)));
        self.rows += 1;
    }

    pub fn memory_bytes(&self) -> usize {
        self.columns.iter().map(VectorBuilder::memory_bytes).sum()
    }

    /// Whether it makes a batch of the usual size.
    pub fn is_full(&self) -> bool {
        self.has_reached(BATCH_BYTES)
    }

    pub fn has_reached(&self, bytes: usize) -> bool {
        self.rows >= BATCH_ROWS || self.memory_bytes() >= bytes
    }

    pub fn copy_of(&self, rows: &[u32]) -> Batch {
        let copy = |column: &VectorBuilder| Arc::new(rows.iter().map(|&row| column.get(row as usize)).collect());
        Batch::new(self.columns.iter().map(copy).collect(), rows.len())
    }

    /// Keeps its memory.
    pub fn clear(&mut self) {
        self.columns.iter_mut().for_each(VectorBuilder::clear);
        self.rows = 0;
    }

    pub fn take(&mut self) -> Batch {
        let columns = self.columns.iter_mut().map(|column| Arc::new(std::mem::take(column).finish()));
        Batch::new(columns.collect(), std::mem::take(&mut self.rows))
    }
}

/// Deals rows out so that those with equal keys lie together.
pub(super) struct Partitioner {
    /// How often these rows have been dealt out before. Each time takes another hash.
    depth: u64,
    file: SpillFile,
    partitions: Vec<(Gathered, Vec<Piece>)>,
}

pub(super) type Partitions = [Vec<Piece>; PARTITIONS];

impl Partitioner {
    pub fn new(depth: u64) -> Partitioner {
        Partitioner { depth, file: SpillFile::default(), partitions: Vec::new() }
    }

    pub fn push(&mut self, batch: &Batch, keys: &[Arc<Vector>], types: &[Type], context: &Context) -> Result<()> {
        self.partitions.resize_with(PARTITIONS, Default::default);
        let mut hashes = vec![self.depth; batch.rows];
        keys.iter().zip(types).for_each(|(key, ty)| hash::vector(ty, key, &mut hashes));
        let mut dealt: [Vec<u32>; PARTITIONS] = Default::default();
        (0..).zip(hashes).for_each(|(row, hash)| dealt[(hash >> 32) as usize % PARTITIONS].push(row));
        for ((gathered, pieces), rows) in self.partitions.iter_mut().zip(dealt).filter(|(_, rows)| !rows.is_empty()) {
            gathered.push(&batch.take(&rows));
            if gathered.has_reached(PIECE_BYTES) {
                pieces.push(self.file.write(&gathered.take(), context)?);
            }
        }
        Ok(())
    }

    /// Adds its rows to those that others have dealt out alike.
    pub fn finish_into(mut self, all: &mut Partitions, context: &Context) -> Result<()> {
        for ((mut gathered, pieces), all) in self.partitions.into_iter().zip(all) {
            all.extend(pieces);
            if gathered.rows > 0 {
                all.push(self.file.write(&gathered.take(), context)?);
            }
        }
        Ok(())
    }
}

pub(super) fn read_back(pieces: Vec<Piece>) -> super::stream::Reader {
    super::stream::Reader::of_batches(pieces.into_iter().map(|piece| piece.read()))
}
