//! Whether a subscriber could find the rows that a statement updates or deletes.

use pgsub_catalog::{Catalog, Column, Publishing, Relation};
use pgsub_types::{Error, Result, error};

/// For a table that holds rows.
pub(crate) fn check_identity(catalog: &Catalog, table: &Relation, is_update: bool) -> Result<()> {
    let sends = |it: &Publishing| if is_update { it.publication.actions.update } else { it.publication.actions.delete };
    let mut publishings = catalog.publishings(table).filter(sends).peekable();
    if publishings.peek().is_none() {
        return Ok(());
    }
    let (name, (verb, changes, doing)) = (
        &table.name,
        match is_update {
            true => ("update", "updates", "updating"),
            false => ("delete from", "deletes", "deleting from"),
        },
    );
    let refuse = |detail: &str| -> Error {
        error!(INVALID_COLUMN_REFERENCE, "cannot {verb} table \"{name}\"").with_detail(detail)
    };
    let identity = table.identity_columns();
    let key: Vec<&Column> = identity.iter().flatten().filter_map(|id| table.column(*id)).collect();
    for it in publishings {
        let is_filtered_by =
            |column: &&Column| it.filter.is_some_and(|filter| filter.uses_column(it.table.oid, column.id));
        if it.table.columns.iter().filter(is_filtered_by).any(|column| key.iter().all(|key| key.name != column.name)) {
            return Err(refuse("Column used in the publication WHERE expression is not part of the replica identity."));
        }
        let is_unsent = |key: &&Column| it.columns().all(|column| column.name != key.name);
        let is_full = table.replica_identity == pgsub_catalog::ReplicaIdentity::Full;
        if it.column_list.is_some() && (is_full || key.iter().any(is_unsent)) {
            return Err(refuse("Column list used by the publication does not cover the replica identity."));
        } else if key.iter().any(is_unsent) {
            return Err(refuse("Replica identity must not contain unpublished generated columns."));
        }
    }
    if identity.is_none() {
        let error = error!(
            OBJECT_NOT_IN_PREREQUISITE_STATE,
            "cannot {verb} table \"{name}\" because it does not have a replica identity and publishes {changes}"
        );
        return Err(error.with_hint(format!("To enable {doing} the table, set REPLICA IDENTITY using ALTER TABLE.")));
    }
    Ok(())
}
