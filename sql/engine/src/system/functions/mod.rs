//! The SQL functions that describe the catalog's objects.

mod definitions;
mod identity;
mod keywords;
mod objects;
mod privileges;
mod relations;
pub(super) mod sizes;
mod writing;

use pgsub_catalog::{Privileges, Relation};
use pgsub_functions::Registry;
use pgsub_types::{Datum, Kind, Oid, Result, Value};

use crate::Context;

pub(crate) fn register(r: &mut Registry) {
    definitions::register(r);
    identity::register(r);
    objects::register(r);
    privileges::register(r);
    sizes::register(r);
    writing::register(r);
    super::tables::information_schema::register(r);
}

/// A function that gives null where `body` finds nothing.
fn describing<T: Into<Value> + 'static>(r: &mut Registry, signature: &str, body: fn(&Context, &[Datum]) -> Option<T>) {
    r.scalar(signature, move |call, args| {
        let context = call.state::<Context>()?;
        let mut oids = args.iter().zip(call.arg_types).filter(|(_, ty)| matches!(ty.kind(), Kind::Oid | Kind::Reg));
        let is_foreign = oids.any(|(object, _)| context.is_in_other_database(oid(*object)));
        Ok(if is_foreign { Value::Null } else { body(context, args).into() })
    })
    .session();
}

impl Context {
    /// One catalog holds all databases, but a session may learn nothing of the objects in the others.
    pub(super) fn is_in_other_database(&self, oid: Oid) -> bool {
        self.catalog().container(oid).is_some_and(|object| !self.names().is_here(object.database()))
    }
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
