//! A session's temporary schema, and what becomes of it at commit and at the session's end.

use pgsub_catalog::{Object, OnCommit, Persistence, Privileges, Schema, oids};
use pgsub_types::{Oid, Result};

use super::drop::Dependents;
use super::{Editor, Item};
use crate::{Context, writer};

impl Editor {
    pub(super) fn temporary_schema(&self) -> Option<Oid> {
        self.catalog().schema_named(self.database(), &self.statement.temporary_schema_name()).map(|schema| schema.oid)
    }

    pub(super) fn ensure_temporary_schema(&self) -> Result<Oid> {
        self.require_on_database(Privileges::TEMPORARY)?;
        if let Some(schema) = self.temporary_schema() {
            return Ok(schema);
        }
        let (oid, name) = (self.new_oid(), self.statement.temporary_schema_name());
        self.put(Schema {
            oid,
            database: self.database(),
            name,
            owner: oids::SUPERUSER,
            temporary: true,
            ..Schema::default()
        })?;
        Ok(oid)
    }
}

/// Carries out ON COMMIT.
pub(crate) fn end_transaction(context: &Context) -> Result<()> {
    let editor = Editor::new(context);
    let (catalog, mut dropped) = (editor.catalog(), Vec::new());
    for object in editor.temporary_schema().into_iter().flat_map(|schema| catalog.dependents(schema)) {
        let Object::Relation(table) = object else { continue };
        let is_emptied =
            |table: &pgsub_catalog::Relation| table.persistence == Persistence::Temporary(OnCommit::DeleteRows);
        if is_emptied(table)
            && let Some((other, ..)) = catalog.foreign_keys_to(table.oid).into_iter().find(|found| !is_emptied(found.0))
        {
            let detail = format!(
                "Table \"{}\" references \"{}\", but they do not have the same ON COMMIT setting.",
                other.name, table.name
            );
            return Err(pgsub_types::error!(
                FEATURE_NOT_SUPPORTED,
                "unsupported ON COMMIT and foreign key combination"
            )
            .with_detail(detail));
        }
        match table.persistence {
            Persistence::Temporary(OnCommit::DeleteRows) if !editor.is_empty(table) => {
                writer::truncate(context, table)?
            }
            Persistence::Temporary(OnCommit::Drop) => dropped.push(Item::Object(table.oid)),
            _ => {}
        }
    }
    editor.drop_items(&dropped, Dependents::CascadeQuietly)
}

/// Drops the session's temporary schema.
pub(crate) fn drop_temporary(context: &Context) -> Result<()> {
    let editor = Editor::new(context);
    editor.drop_items(editor.temporary_schema().map(Item::Object).as_slice(), Dependents::CascadeQuietly)
}
