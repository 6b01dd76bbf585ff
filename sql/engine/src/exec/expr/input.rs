//! The rows that an expression is evaluated on. A column is gathered only when it is read.

use std::sync::Arc;

use pgsub_planner::plan::ColumnId;
use pgsub_types::{Batch, Datum, Vector};

#[derive(Clone, Copy)]
pub(in crate::exec) enum Input<'a> {
    /// One row of no columns.
    Unit,
    Batch(&'a [ColumnId], &'a Batch),
    /// These rows of another input. As many as it has are all of them, in order.
    Selected(&'a Input<'a>, &'a [u32]),
    /// These rows of another input, in any order and as often as they are named.
    Gathered(&'a Input<'a>, &'a [u32]),
    /// With one more column.
    With(&'a Input<'a>, ColumnId, &'a Arc<Vector>),
    /// The columns of two inputs with the same number of rows.
    Beside(&'a Input<'a>, &'a Input<'a>),
}

impl<'a> Input<'a> {
    pub fn rows(&self) -> usize {
        match self {
            Input::Unit => 1,
            Input::Batch(_, batch) => batch.rows,
            Input::Selected(_, rows) | Input::Gathered(_, rows) => rows.len(),
            Input::With(input, ..) | Input::Beside(input, _) => input.rows(),
        }
    }

    pub fn column(&self, id: ColumnId) -> Option<Arc<Vector>> {
        match *self {
            Input::Unit => None,
            Input::Batch(layout, batch) => Some(batch.columns[layout.iter().position(|it| *it == id)?].clone()),
            Input::Selected(input, rows) if rows.len() == input.rows() => input.column(id),
            Input::Selected(input, rows) | Input::Gathered(input, rows) => Some(Arc::new(input.column(id)?.take(rows))),
            Input::With(input, own, values) => {
                if own == id {
                    Some(values.clone())
                } else {
                    input.column(id)
                }
            }
            Input::Beside(left, right) => left.column(id).or_else(|| right.column(id)),
        }
    }

    pub fn datum(&self, id: ColumnId, row: usize) -> Option<Datum<'a>> {
        match *self {
            Input::Unit => None,
            Input::Batch(layout, batch) => Some(batch.columns[layout.iter().position(|it| *it == id)?].get(row)),
            Input::Selected(input, rows) | Input::Gathered(input, rows) => input.datum(id, rows[row] as usize),
            Input::With(input, own, values) => {
                if own == id {
                    Some(values.get(row))
                } else {
                    input.datum(id, row)
                }
            }
            Input::Beside(left, right) => left.datum(id, row).or_else(|| right.datum(id, row)),
        }
    }
}
