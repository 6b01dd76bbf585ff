//! Applies joins' sieves to a scan's rows, each for as long as it drops enough of them.

use std::sync::Arc;

use pgsub_storage::{Chunk, Column, ColumnBounds};
use pgsub_types::{Result, Value};

use crate::exec::sieve::Sieve;

/// A sieve is judged by so many chunks. If it passed over half of their rows it rests for ten times as many, since
/// neighbouring rows are often alike.
const TRIAL_CHUNKS: usize = 8;
/// Fewer rows are not worth making a sieve for.
const ROWS_MIN: u64 = 4096;

#[derive(Clone, Default)]
pub(super) struct Sifter(Vec<Stage>);

#[derive(Clone)]
struct Stage {
    column: Column,
    sieve: Arc<Sieve>,
    chunks: usize,
    /// In this trial: the rows dropped, less those passed.
    gain: isize,
}

impl Sifter {
    /// For a scan of about so many rows.
    pub fn add(&mut self, column: Column, sieve: &Arc<Sieve>, rows: u64) {
        if rows >= ROWS_MIN.max(2 * sieve.key_count() as u64) {
            self.0.push(Stage { column, sieve: sieve.clone(), chunks: 0, gain: 0 });
        }
    }

    pub fn bounds(&self) -> impl Iterator<Item = ColumnBounds> {
        self.0.iter().filter_map(|stage| {
            let (min, max) = stage.sieve.range()?;
            Some(ColumnBounds { column: stage.column.id, min: Value::Int(min), max: Value::Int(max) })
        })
    }

    pub fn sift(&mut self, mut chunk: Chunk) -> Result<Chunk> {
        for stage in &mut self.0 {
            stage.chunks += 1;
            if stage.chunks > TRIAL_CHUNKS * if stage.gain > 0 { 1 } else { 11 } {
                (stage.chunks, stage.gain) = (1, 0);
            }
            if stage.chunks <= TRIAL_CHUNKS && chunk.rows() > 0 {
                let passed = stage.sieve.select(&chunk.read(std::slice::from_ref(&stage.column))?.columns[0]);
                stage.gain += chunk.rows() as isize - 2 * passed.len() as isize;
                if passed.len() < chunk.rows() {
                    chunk = chunk.select(&passed);
                }
            }
        }
        Ok(chunk)
    }
}
