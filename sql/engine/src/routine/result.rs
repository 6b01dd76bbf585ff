//! Making a routine's result from what its body gives.

use pgsub_functions::{Rows, rows};
use pgsub_planner::parse::plpgsql::ast::Slot;
use pgsub_types::{BATCH_ROWS, Batch, Kind, NO_TYPMOD, Result, Type, Value, VectorBuilder, bail, error};

use super::convert::{Typed, convert, pack, revealed, unpack};
use crate::Context;
use crate::exec::Spool;

/// What the caller expects back.
pub(super) struct Shape {
    pub ty: Type,
    pub is_set: bool,
    /// The variables that are output parameters.
    pub outputs: Vec<Slot>,
}

impl Shape {
    pub fn single(ty: Type) -> Shape {
        Shape { ty, is_set: false, outputs: Vec::new() }
    }

    pub fn needs_no_value(&self) -> bool {
        self.is_set || !self.outputs.is_empty() || self.ty.kind() == Kind::Void
    }

    /// From the value of a RETURN. A row must have the result's own field types.
    pub fn of_value(&self, context: &Context, given: Typed) -> Result<Value> {
        let (ty, value) = revealed(context, given)?;
        if self.ty.kind() != Kind::Record || value.is_null() || ty == self.ty && ty != Type::RECORD {
            return convert(context, (ty, value), &self.ty, NO_TYPMOD);
        } else if ty.kind() != Kind::Record {
            bail!(DATATYPE_MISMATCH, "cannot return non-composite value from function returning composite type");
        } else if self.ty.is_shapeless() {
            return convert(context, (ty, value), &self.ty, NO_TYPMOD);
        }
        let types = ty.fields().unwrap_or_default().iter().map(|field| &field.ty);
        self.check_columns(types.collect(), "returned record type does not match expected record type")?;
        convert(context, (self.ty.base().clone(), value), &self.ty, NO_TYPMOD)
    }

    /// Refuses rows whose types are not exactly the result's.
    pub fn check_columns(&self, given: Vec<&Type>, message: &str) -> Result<()> {
        let expected: Vec<_> = match self.ty.fields() {
            Some(fields) => fields.iter().map(|field| &field.ty).collect(),
            None if self.ty.kind() == Kind::Record => return Ok(()),
            None => vec![&self.ty],
        };
        let detail = match given.iter().zip(&expected).position(|(given, expected)| given != expected) {
            Some(at) => format!(
                "Returned type {} does not match expected type {} in column {}.",
                given[at],
                expected[at],
                at + 1
            ),
            None if given.len() == expected.len() => return Ok(()),
            None => format!(
                "Number of returned columns ({}) does not match expected column count ({}).",
                given.len(),
                expected.len()
            ),
        };
        Err(error!(DATATYPE_MISMATCH, "{message}").with_detail(detail))
    }

    /// From a query's row or the output parameters: the result's fields, unless it is one value of the result's kind.
    pub fn of_row(&self, context: &Context, mut row: Vec<Typed>) -> Result<Value> {
        let (ty, fields) = (&self.ty, self.ty.fields());
        let is_only_field = |from: &Type| matches!(fields, Some([only]) if only.ty == *from);
        match (ty.kind(), &row[..]) {
            (Kind::Void, _) => return Ok("".into()),
            (Kind::Record, [(from, value)]) if from.kind() == Kind::Record && !is_only_field(from) => {
                if value.is_null() || fields.is_none() {
                    return convert(context, row.remove(0), ty, NO_TYPMOD);
                }
                let (from, value) = revealed(context, row.remove(0))?;
                row = unpack(&from, &value);
            }
            (Kind::Record, _) => {}
            (_, [_]) => return convert(context, row.remove(0), ty, NO_TYPMOD),
            _ => {}
        }
        match fields {
            Some(fields) if fields.len() == row.len() => {
                convert(context, (ty.base().clone(), pack(context, row, ty)?), ty, NO_TYPMOD)
            }
            None if ty.kind() == Kind::Record => Err(pgsub_types::record::shapeless()),
            _ => bail!(INVALID_FUNCTION_DEFINITION, "return type mismatch in function declared to return {ty}"),
        }
    }
}

/// What a call has given so far.
pub(super) enum Results {
    Single(Value),
    Set { older: Box<Spool>, newest: VectorBuilder },
}

impl Results {
    pub fn new(is_set: bool) -> Results {
        if is_set {
            Results::Set { older: Box::default(), newest: VectorBuilder::new() }
        } else {
            Results::Single(Value::Null)
        }
    }

    pub fn push(&mut self, value: Value, context: &Context) -> Result<()> {
        match self {
            Results::Single(only) => *only = value,
            Results::Set { older, newest } => {
                newest.push(value.datum());
                if newest.len() == BATCH_ROWS || newest.memory_bytes() > context.settings().work_mem {
                    let rows = newest.len();
                    older.push(Batch::new(vec![newest.finish().into()], rows), context)?;
                }
            }
        }
        Ok(())
    }

    /// Null for a set.
    pub fn into_value(self) -> Value {
        if let Results::Single(value) = self { value } else { Value::Null }
    }

    pub fn into_rows(self) -> Box<dyn Rows> {
        match self {
            Results::Single(value) => rows::values([value]),
            Results::Set { older, mut newest } => {
                Box::new(SetRows { older, given: 0, newest: rows::column(newest.finish()) })
            }
        }
    }
}

struct SetRows {
    older: Box<Spool>,
    given: u64,
    newest: Box<dyn Rows>,
}

impl Rows for SetRows {
    fn fill(&mut self, columns: &mut [VectorBuilder], max_rows: usize) -> Result<usize> {
        let Some(batch) = self.older.read(self.given, max_rows as u64)? else {
            return self.newest.fill(columns, max_rows);
        };
        self.given += batch.rows as u64;
        columns[0].extend(&batch.columns[0]);
        Ok(batch.rows)
    }
}
