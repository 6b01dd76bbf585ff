//! The SQL functions that describe the catalog's objects.

mod definitions;
mod keywords;
mod objects;
mod privileges;
pub(super) mod sizes;

use pgsub_catalog::{Privileges, Relation};
use pgsub_functions::Registry;
use pgsub_types::{Datum, Oid, Result, Value};

use crate::Context;

pub(crate) fn register(r: &mut Registry) {
    definitions::register(r);
    objects::register(r);
    privileges::register(r);
    sizes::register(r);
}

/// A function that gives null where `body` finds nothing.
fn describing<T: Into<Value> + 'static>(r: &mut Registry, signature: &str, body: fn(&Context, &[Datum]) -> Option<T>) {
    r.scalar(signature, move |call, args| Ok(body(call.state()?, args).into())).session();
}

fn oid(datum: Datum) -> Oid {
    datum.int() as Oid
}

/// The last value that a sequence has handed out, if the user may know it.
pub(super) fn last_value(context: &Context, relation: &Relation) -> Result<Option<i64>> {
    let may_know = Privileges::SELECT.with(Privileges::USAGE);
    match &relation.sequence {
        Some(sequence)
            if !context.catalog().relation_privileges(context.user(), relation).within(may_know).is_empty() =>
        {
            crate::sequence::position(context, sequence).map(|(last, is_called)| is_called.then_some(last))
        }
        _ => Ok(None),
    }
}
