//! What each kind of loop does before a round.

use pgsub_planner::parse::plpgsql::ast::{LoopKind, Sql, Target};
use pgsub_planner::parse::utility::Direction;
use pgsub_types::array::{Array, ArrayBuilder};
use pgsub_types::{Result, Type, Value, bail, error};

use super::convert::unpack;
use super::frame::Frame;
use super::rows::row_type;

const LOOP_PREFETCH_ROWS: u64 = 256;

/// Sets the loop's variables for its next round, or returns false.
type Driver<'a> = Box<dyn FnMut(&mut Frame<'_>) -> Result<bool> + 'a>;

pub(super) fn driver<'a>(frame: &mut Frame<'_>, kind: &'a LoopKind, may_end_transaction: bool) -> Result<Driver<'a>> {
    Ok(match kind {
        LoopKind::Forever => Box::new(|_| Ok(true)),
        LoopKind::While(condition) => Box::new(|frame| frame.is_true(condition)),
        LoopKind::Integers { slot, from, to, by, is_reverse } => {
            let mut integer = |sql: &Sql, what: &str| match frame.evaluate_as(sql, &Type::INT4)? {
                Value::Int(value) => Ok(value),
                _ => Err(error!(NULL_VALUE_NOT_ALLOWED, "{what} of FOR loop cannot be null")),
            };
            let (mut next, last) = (integer(from, "lower bound")?, integer(to, "upper bound")?);
            let step = by.as_ref().map_or(Ok(1), |by| integer(by, "BY value"))?;
            if step <= 0 {
                bail!(INVALID_PARAMETER_VALUE, "BY value of FOR loop must be greater than zero");
            }
            let sign = if *is_reverse { -1 } else { 1 };
            frame.reset(*slot, (Type::INT4, Value::Null));
            Box::new(move |frame| {
                let current = next;
                next += sign * step;
                frame.store(*slot, Value::Int(current));
                Ok((last - current) * sign >= 0)
            })
        }
        LoopKind::Rows(targets, command) => {
            let mut rows = frame.start(command)?;
            let no_rows = || error!(INVALID_CURSOR_DEFINITION, "cannot loop over a command that returns no rows");
            let ty = row_type(rows.columns().ok_or_else(no_rows)?);
            let takes_any_row =
                matches!(&targets[..], [target] if target.path.is_empty() && frame.cells[target.slot].is_open);
            Box::new(move |frame| {
                if takes_any_row && let Some(record) = rows.next_record(LOOP_PREFETCH_ROWS)? {
                    return frame.assign(&targets[0], (ty.clone(), record)).map(|()| true);
                }
                let row = if takes_any_row { None } else { rows.next_of(LOOP_PREFETCH_ROWS)? };
                let has_row = row.is_some();
                if has_row || rows.count() == Some(0) {
                    frame.assign_row(targets, &ty, row.unwrap_or_default())?;
                }
                Ok(has_row)
            })
        }
        LoopKind::Cursor(record, open) => {
            frame.reset(*record, (Type::RECORD, Value::Null));
            frame.open(open, may_end_transaction)?;
            Box::new(
                |frame| Ok(frame.fetch_towards(open.cursor, Direction::Forward(1), &[Target::whole(*record)])? > 0),
            )
        }
        LoopKind::Elements { targets, slice, array } => {
            let (ty, parts) = elements(frame, array, *slice)?;
            let takes_arrays = matches!(&targets[..], [target] if target.path.is_empty() && frame.cells[target.slot].ty.element().is_some());
            match (takes_arrays, *slice > 0) {
                (true, false) => bail!(DATATYPE_MISMATCH, "FOREACH loop variable must not be of an array type"),
                (false, true) => bail!(DATATYPE_MISMATCH, "FOREACH ... SLICE loop variable must be of an array type"),
                _ => {}
            }
            let mut parts = parts.into_iter();
            Box::new(move |frame| match (parts.next(), &targets[..]) {
                (None, _) => Ok(false),
                (Some(part), [target]) => frame.assign(target, (ty.clone(), part)).map(|()| true),
                (Some(part), targets) => frame.assign_row(targets, &ty, unpack(&ty, &part)).map(|()| true),
            })
        }
    })
}

/// An array's elements, or its slices of so many dimensions, and their type.
fn elements(frame: &mut Frame<'_>, sql: &Sql, slice: usize) -> Result<(Type, Vec<Value>)> {
    let (ty, value) = frame.evaluate(sql)?;
    let packed = value
        .datum()
        .non_null()
        .ok_or_else(|| error!(NULL_VALUE_NOT_ALLOWED, "FOREACH expression must not be null"))?;
    let element_type = ty
        .element()
        .ok_or_else(|| error!(DATATYPE_MISMATCH, "FOREACH expression must yield an array, not type {ty}"))?;
    let array = Array::new(packed.bytes());
    if slice == 0 {
        return Ok((element_type.clone(), array.iter().map(Value::from).collect()));
    }
    let dimensions = array.dims();
    let Some(outer) = dimensions.len().checked_sub(slice) else {
        bail!(ARRAY_SUBSCRIPT_ERROR, "slice dimension ({slice}) is out of the valid range 0..{}", dimensions.len());
    };
    let (inner, all) = (&dimensions[outer..], Vec::from_iter(array.iter()));
    let slices = all.chunks(inner.iter().map(|dimension| dimension.len).product()).map(|chunk| {
        let mut builder = ArrayBuilder::new();
        chunk.iter().for_each(|element| builder.push(*element));
        builder.finish_shaped(inner)
    });
    Ok((ty.base().clone(), slices.collect::<Result<_>>()?))
}
