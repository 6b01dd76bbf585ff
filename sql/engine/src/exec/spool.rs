//! Rows kept to be read later, in any order: in memory up to `work_mem`, and past that in a temporary file.

use pgsub_types::{Batch, Result};

use super::spill::{self, SpillFile};
use crate::Context;

#[derive(Default)]
pub(crate) struct Spool {
    /// Each with the number of its first row.
    pieces: Vec<(u64, Piece)>,
    rows: u64,
    memory_bytes: usize,
    file: SpillFile,
    /// The piece last read from the file.
    loaded: Option<(usize, Batch)>,
}

enum Piece {
    Held(Batch),
    Written(spill::Piece),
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
            Piece::Written(self.file.write(&batch, context)?)
        };
        self.pieces.push((self.rows, piece));
        self.rows += rows as u64;
        Ok(())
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
            (Piece::Written(piece), _) => &self.loaded.insert((index, piece.read()?)).1,
        };
        Ok(Some(part_of(batch, first - start, limit)))
    }
}

/// At most `limit` rows from `first` on.
pub(crate) fn part_of(batch: &Batch, first: u64, limit: u64) -> Batch {
    let range = first as usize..first.saturating_add(limit).min(batch.rows as u64) as usize;
    if range.len() == batch.rows { batch.clone() } else { batch.slice(range) }
}
