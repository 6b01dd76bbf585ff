//! Rows kept to be read later, in any order: in memory up to `work_mem`, and past that in a temporary file.

use std::fs::File;
use std::os::unix::fs::FileExt;

use pgsub_types::{Batch, Result, VectorBuilder, row};

use crate::Context;

#[derive(Default)]
pub(crate) struct Spool {
    /// Each with the number of its first row.
    pieces: Vec<(u64, Piece)>,
    rows: u64,
    memory_bytes: usize,
    file: Option<File>,
    file_bytes: u64,
    /// The piece last read from the file.
    loaded: Option<(usize, Batch)>,
}

enum Piece {
    Held(Batch),
    Written { offset: u64, bytes: usize, rows: usize, columns: usize },
}

impl Spool {
    pub fn rows(&self) -> u64 {
        self.rows
    }

    pub fn push(&mut self, batch: Batch, context: &Context) -> Result<()> {
        let rows = batch.rows;
        if rows == 0 {
            return Ok(());
        }
        self.memory_bytes += batch.memory_bytes();
        let piece = if self.memory_bytes <= context.settings().work_mem {
            Piece::Held(batch)
        } else {
            self.write(&batch, context)?
        };
        self.pieces.push((self.rows, piece));
        self.rows += rows as u64;
        Ok(())
    }

    fn write(&mut self, batch: &Batch, context: &Context) -> Result<Piece> {
        let mut packed = Vec::new();
        batch.columns.iter().flat_map(|column| column.iter()).for_each(|datum| row::push(&mut packed, datum));
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile_in(context.temp_dir())?),
        };
        let offset = self.file_bytes;
        file.write_all_at(&packed, offset)?;
        self.file_bytes += packed.len() as u64;
        Ok(Piece::Written { offset, bytes: packed.len(), rows: batch.rows, columns: batch.columns.len() })
    }

    /// At least one and at most `limit` rows from `first` on; `None` past the end.
    pub fn read(&mut self, first: u64, limit: u64) -> Result<Option<Batch>> {
        if first >= self.rows {
            return Ok(None);
        }
        let index = self.pieces.partition_point(|(start, _)| *start <= first) - 1;
        let (start, piece) = &self.pieces[index];
        let batch = match (piece, &self.loaded) {
            (Piece::Held(batch), _) => batch,
            (_, Some((loaded, batch))) if *loaded == index => batch,
            (&Piece::Written { offset, bytes, rows, columns }, _) => {
                let mut packed = vec![0; bytes];
                self.file.as_ref().expect("a piece was written").read_exact_at(&mut packed, offset)?;
                let mut reader = row::Reader::new(&packed);
                let mut builders: Vec<_> = (0..columns).map(|_| VectorBuilder::with_capacity(rows)).collect();
                for builder in &mut builders {
                    (0..rows).try_for_each(|_| reader.datum().map(|datum| builder.push(datum)))?;
                }
                &self.loaded.insert((index, Batch::from_builders(&mut builders, rows))).1
            }
        };
        Ok(Some(part_of(batch, first - start, limit)))
    }
}

/// At most `limit` rows from `first` on.
pub(super) fn part_of(batch: &Batch, first: u64, limit: u64) -> Batch {
    let range = first as usize..first.saturating_add(limit).min(batch.rows as u64) as usize;
    if range.len() == batch.rows { batch.clone() } else { batch.slice(range) }
}
