//! Makes the result of a set-returning function from an iterator.

use pgsub_types::{Result, Value, Vector, VectorBuilder, row};

use crate::Rows;

struct Iterated<I>(I);

impl<Row: AsRef<[Value]>, I: Iterator<Item = Result<Row>> + Send> Rows for Iterated<I> {
    fn fill(&mut self, columns: &mut [VectorBuilder], max_rows: usize) -> Result<usize> {
        let mut count = 0;
        for row in self.0.by_ref().take(max_rows) {
            columns.iter_mut().zip(row?.as_ref()).for_each(|(column, value)| column.push(value.datum()));
            count += 1;
        }
        Ok(count)
    }
}

pub fn none() -> Box<dyn Rows> {
    values(Vec::new())
}

/// Rows of one column.
pub fn values(values: impl IntoIterator<Item = Value, IntoIter: Send + 'static>) -> Box<dyn Rows> {
    try_values(values.into_iter().map(Ok))
}

pub fn try_values(values: impl Iterator<Item = Result<Value>> + Send + 'static) -> Box<dyn Rows> {
    Box::new(Iterated(values.map(|value| value.map(|value| [value])).fuse()))
}

/// Rows of several columns, each a `Vec` or an array of values.
pub fn tuples<Row: AsRef<[Value]> + 'static>(
    rows: impl IntoIterator<Item = Row, IntoIter: Send + 'static>,
) -> Box<dyn Rows> {
    Box::new(Iterated(rows.into_iter().map(Ok).fuse()))
}

struct Packed {
    datums: Vec<u8>,
    next: usize,
}

impl Rows for Packed {
    fn fill(&mut self, columns: &mut [VectorBuilder], max_rows: usize) -> Result<usize> {
        let (mut reader, mut count) = (row::Reader::new(&self.datums[self.next..]), 0);
        while count < max_rows && !reader.rest().is_empty() {
            columns.iter_mut().try_for_each(|column| reader.datum().map(|datum| column.push(datum)))?;
            count += 1;
        }
        self.next = self.datums.len() - reader.rest().len();
        Ok(count)
    }
}

/// Rows whose values have been written one after another by [`row::push`].
pub fn packed(datums: Vec<u8>) -> Box<dyn Rows> {
    Box::new(Packed { datums, next: 0 })
}

struct Column {
    vector: Vector,
    next: usize,
}

impl Rows for Column {
    fn fill(&mut self, columns: &mut [VectorBuilder], max_rows: usize) -> Result<usize> {
        let rows = self.next..self.vector.len().min(self.next.saturating_add(max_rows));
        self.next = rows.end;
        rows.clone().for_each(|row| columns[0].push(self.vector.get(row)));
        Ok(rows.len())
    }
}

/// Rows of one column, all known already.
pub fn column(vector: Vector) -> Box<dyn Rows> {
    Box::new(Column { vector, next: 0 })
}
