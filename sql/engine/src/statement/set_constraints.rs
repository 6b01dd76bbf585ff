//! SET CONSTRAINTS.

use pgsub_planner::parse::ast::QualifiedName;
use pgsub_types::{Oid, Result, bail};

use crate::Context;

pub(super) fn set_constraints(context: &Context, names: &[QualifiedName], deferred: bool) -> Result<()> {
    let (transaction, catalog, path) = (context.transaction(), context.catalog(), context.search_path());
    if names.is_empty() {
        return transaction.set_deferred(None, deferred);
    }
    for name in names {
        let schemas = match &name.schema {
            Some(schema) => vec![path.schema(catalog, schema)?],
            None => path.searched().collect(),
        };
        let mut by_schema = schemas.into_iter().map(|schema| constraints_named(context, schema, &name.name));
        let Some(found) = by_schema.find(|found| !found.is_empty()) else {
            bail!(UNDEFINED_OBJECT, "constraint \"{}\" does not exist", name.name);
        };
        for (constraint, is_deferrable) in found {
            if deferred && !is_deferrable {
                bail!(WRONG_OBJECT_TYPE, "constraint \"{}\" is not deferrable", name.name);
            }
            transaction.set_deferred(Some(constraint), deferred)?;
        }
    }
    Ok(())
}

/// Constraint triggers too. Each comes with whether it is deferrable.
fn constraints_named(context: &Context, schema: Oid, name: &str) -> Vec<(Oid, bool)> {
    let catalog = context.catalog();
    let constraints =
        catalog.constraints_named(context.database(), schema, name).iter().filter_map(|oid| catalog.constraint(*oid));
    let tables = catalog.objects().filter_map(|object| catalog.relation(object.oid()));
    let tables = tables.filter(|table| (table.database, table.schema) == (context.database(), schema));
    let triggers =
        tables.flat_map(|table| &table.triggers).filter(|trigger| trigger.is_constraint && trigger.name == name);
    constraints.map(|(_, it)| (it.oid, it.deferrable)).chain(triggers.map(|it| (it.oid, it.deferrable))).collect()
}
