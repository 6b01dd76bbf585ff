//! Reading a statement's result a row at a time.

use pgsub_types::{Batch, Field, Result, Type, Value, record};

use super::convert::Typed;
use crate::statement::Outcome;
use crate::{CommandTag, ResultColumn};

pub(super) struct RowReader {
    outcome: Outcome,
    batch: Batch,
    next: usize,
    read: u64,
}

pub(super) fn row_type(columns: &[ResultColumn]) -> Type {
    Type::new_record(
        columns
            .iter()
            .map(|column| Field { name: column.name.clone(), ty: column.ty.clone(), typmod: column.typmod })
            .collect(),
    )
}

pub(super) fn row_at(columns: &[ResultColumn], batch: &Batch, row: usize) -> Vec<Typed> {
    columns.iter().zip(batch.row(row)).map(|(column, datum)| (column.ty.clone(), datum.to_value())).collect()
}

impl RowReader {
    pub fn new(outcome: Outcome) -> Self {
        RowReader { outcome, batch: Batch::default(), next: 0, read: 0 }
    }

    /// `None` for a statement that gives no rows.
    pub fn columns(&self) -> Option<&[ResultColumn]> {
        if let Outcome::Rows(rows) = &self.outcome { Some(&rows.columns) } else { None }
    }

    pub fn nulls(&self) -> Vec<Typed> {
        self.columns().unwrap_or_default().iter().map(|column| (column.ty.clone(), Value::Null)).collect()
    }

    pub fn is_of_change(&self) -> bool {
        matches!(&self.outcome, Outcome::Rows(rows) if rows.are_of_change())
    }

    /// For a caller that needs only the first row or two.
    pub fn next_row(&mut self) -> Result<Option<Vec<Typed>>> {
        self.next_of(1)
    }

    /// `wanted` is how many rows may be computed ahead.
    pub fn next_of(&mut self, wanted: u64) -> Result<Option<Vec<Typed>>> {
        self.next_as(wanted, row_at)
    }

    /// As one value of the type [`row_type`].
    pub fn next_record(&mut self, wanted: u64) -> Result<Option<Value>> {
        self.next_as(wanted, |columns, batch, row| record::pack(batch.row(row).take(columns.len())))
    }

    fn next_as<T>(&mut self, wanted: u64, make: fn(&[ResultColumn], &Batch, usize) -> T) -> Result<Option<T>> {
        let Outcome::Rows(rows) = &mut self.outcome else { return Ok(None) };
        if self.next == self.batch.rows {
            let Some(batch) = rows.next_wanting(wanted)? else { return Ok(None) };
            (self.batch, self.next) = (batch, 0);
        }
        self.next += 1;
        self.read += 1;
        Ok(Some(make(&rows.columns, &self.batch, self.next - 1)))
    }

    /// Reads to the end, for the sake of the side effects and the count.
    pub fn skip_rest(&mut self) -> Result<()> {
        while let Outcome::Rows(rows) = &mut self.outcome
            && let Some(batch) = rows.next_batch()?
        {
            self.read += batch.rows as u64;
        }
        Ok(())
    }

    /// The rows read so far, or changed; `None` for a statement that counts none.
    pub fn count(&self) -> Option<u64> {
        match &self.outcome {
            Outcome::Rows(_) => Some(self.read),
            Outcome::Done(CommandTag::Counted(_, rows)) => Some(*rows),
            Outcome::Done(_) => None,
        }
    }
}
