//! Defining foreign keys. The table writer enforces them.

use pgsub_catalog::{
    ColumnId, Constraint, ConstraintKind, ForeignKey, Index, Persistence, Privileges, Relation, RelationKind,
};
use pgsub_functions::CastContext;
use pgsub_planner::parse::ddl::{ConstraintDefinition, ForeignKeyDefinition};
use pgsub_storage::LockMode;
use pgsub_types::{NO_TYPMOD, Oid, Result, bail, error};

use super::Editor;
use super::column::{is_system_column, translate_columns};
use super::constraint::{check_constraint_name, declared};

fn key_columns(table: &Relation, names: &[String]) -> Result<Vec<ColumnId>> {
    let find = |name: &String| {
        if is_system_column(name) {
            bail!(FEATURE_NOT_SUPPORTED, "system columns cannot be used in foreign keys");
        }
        let missing =
            || error!(UNDEFINED_COLUMN, "column \"{name}\" referenced in foreign key constraint does not exist");
        table.column_named(name).map(|column| column.id).ok_or_else(missing)
    };
    names.iter().map(find).collect()
}

/// The unique index that a foreign key rests on, and the referenced columns in the key's order.
fn referenced_key<'r>(table: &'r Relation, names: &[String]) -> Result<(&'r Index, Vec<ColumnId>)> {
    let name = &table.name;

    if names.is_empty() {
        let index = table.primary_key();
        let index =
            index.ok_or_else(|| error!(UNDEFINED_OBJECT, "there is no primary key for referenced table \"{name}\""))?;
        if table.is_deferrable(index) {
            bail!(
                OBJECT_NOT_IN_PREREQUISITE_STATE,
                "cannot use a deferrable primary key for referenced table \"{name}\""
            );
        }
        return Ok((index, index.columns().unwrap_or_default()));
    }
    let columns = key_columns(table, names)?;
    if columns.iter().enumerate().any(|(position, column)| columns[..position].contains(column)) {
        bail!(INVALID_FOREIGN_KEY, "foreign key referenced-columns list must not contain duplicates");
    }
    let covers = |own: Vec<ColumnId>| own.len() == columns.len() && columns.iter().all(|column| own.contains(column));
    let is_key = |index: &&Index| {
        index.unique && !index.incomplete && index.predicate.is_none() && index.columns().is_some_and(covers)
    };
    match table.indexes.iter().filter(is_key).min_by_key(|index| table.is_deferrable(index)) {
        None => bail!(
            INVALID_FOREIGN_KEY,
            "there is no unique constraint matching given keys for referenced table \"{name}\""
        ),
        Some(index) if table.is_deferrable(index) => {
            bail!(
                OBJECT_NOT_IN_PREREQUISITE_STATE,
                "cannot use a deferrable unique constraint for referenced table \"{name}\""
            )
        }
        Some(index) => Ok((index, columns)),
    }
}

fn check_persistence(table: &Relation, referenced: &Relation) -> Result<()> {
    let (own, allowed) = match (table.persistence, referenced.persistence) {
        (Persistence::Permanent, other) if other != Persistence::Permanent => ("permanent", "permanent"),
        (Persistence::Unlogged, Persistence::Temporary(_)) => ("unlogged", "permanent or unlogged"),
        (Persistence::Temporary(_), _) if !referenced.is_temporary() => ("temporary", "temporary"),
        _ => return Ok(()),
    };
    bail!(INVALID_TABLE_DEFINITION, "constraints on {own} tables may reference only {allowed} tables")
}

impl Editor {
    pub(super) fn add_foreign_key(
        &self,
        table: &Relation,
        definition: &ConstraintDefinition,
        key: &ForeignKeyDefinition,
        recurse: bool,
    ) -> Result<()> {
        let referenced = self.use_relation(&key.table, LockMode::ShareRowExclusive)?;
        if !referenced.is_table() {
            bail!(WRONG_OBJECT_TYPE, "referenced relation \"{}\" is not a table", referenced.name);
        }
        if !recurse && table.kind == RelationKind::Partitioned {
            let (table, referenced) = (&table.name, &referenced.name);
            bail!(
                WRONG_OBJECT_TYPE,
                "cannot use ONLY for foreign key on partitioned table \"{table}\" referencing relation \"{referenced}\""
            );
        }
        check_persistence(table, &referenced)?;
        let columns = key_columns(table, &key.columns)?;
        let on_delete_columns = key_columns(table, &key.on_delete_columns)?;
        if let Some(stray) = key.on_delete_columns.iter().find(|name| !key.columns.contains(name)) {
            bail!(
                INVALID_COLUMN_REFERENCE,
                "column \"{stray}\" referenced in ON DELETE SET action must be part of foreign key"
            );
        }
        let (index, referenced_columns) = referenced_key(&referenced, &key.referenced_columns)?;
        let catalog = self.catalog();
        let may_reference =
            |&id| catalog.column_privileges(self.user(), &referenced, id).contains(Privileges::REFERENCES);
        if !referenced_columns.iter().all(may_reference) {
            self.require_privilege(&referenced, Privileges::REFERENCES)?;
        }
        if columns.len() != referenced_columns.len() {
            bail!(INVALID_FOREIGN_KEY, "number of referencing and referenced columns for foreign key disagree");
        }
        if columns.iter().filter_map(|&id| table.column(id)).any(|column| column.generated.is_some()) {
            use pgsub_catalog::ReferentialAction::{Cascade, SetDefault, SetNull};
            let is_on_update = matches!(key.on_update, Cascade | SetNull | SetDefault);
            if is_on_update || matches!(key.on_delete, SetNull | SetDefault) {
                let event = if is_on_update { "UPDATE" } else { "DELETE" };
                bail!(SYNTAX_ERROR, "invalid ON {event} action for foreign key constraint containing generated column");
            }
        }
        let stored = ForeignKey {
            columns,
            referenced_table: referenced.oid,
            referenced_columns,
            referenced_index: index.oid,
            match_full: key.match_full,
            on_update: key.on_update,
            on_delete: key.on_delete,
            on_delete_columns,
        };
        let mut constraint = declared(definition, ConstraintKind::ForeignKey(stored.clone()));
        if constraint.name.is_empty() {
            let parts: Vec<&str> = key.columns.iter().map(String::as_str).collect();
            constraint.name =
                self.choose_constraint_name((table.schema, &table.name), &table.constraints, &parts, "fkey");
        }
        self.check_key_types(table, &constraint.name, &stored)?;
        self.install_foreign_key(table.oid, constraint)
    }

    /// The two sides must compare by one type's equality.
    pub(super) fn check_key_types(&self, table: &Relation, name: &str, key: &ForeignKey) -> Result<()> {
        let referenced = self.relation(key.referenced_table)?;
        for (&own, &other) in key.columns.iter().zip(&key.referenced_columns) {
            let (Some(own), Some(other)) = (table.column(own), referenced.column(other)) else { continue };
            let (from, to) = (own.ty.base(), other.ty.base());
            let casts = |from, to| self.bind(|binder| binder.cast_expr(from, to, NO_TYPMOD, CastContext::Implicit));
            let are_kin =
                from.category() == to.category() && from.length() > 0 && from.kind() != pgsub_types::Kind::Enum;
            if casts(from, to)?.is_none() && !(are_kin && casts(to, from)?.is_some() && to.length() > 0) {
                let detail = format!(
                    "Key columns \"{}\" of the referencing table and \"{}\" of the referenced table are of incompatible types: {} and {}.",
                    own.name, other.name, own.ty, other.ty
                );
                return Err(error!(DATATYPE_MISMATCH, "foreign key constraint \"{name}\" cannot be implemented")
                    .with_detail(detail));
            }
        }
        Ok(())
    }

    fn install_foreign_key(&self, oid: Oid, mut constraint: Constraint) -> Result<()> {
        let mut table = self.draft(oid)?;
        check_constraint_name(&table, &constraint.name)?;
        constraint.oid = self.new_oid();
        table.constraints.push(constraint.clone());
        let table = self.save(table)?;
        self.validate(&table, &constraint)?;
        let partitions = self.children(oid).into_iter().filter(|_| table.kind == RelationKind::Partitioned);
        partitions.into_iter().try_for_each(|partition| self.copy_foreign_key(&constraint, &table, partition))
    }

    /// Gives a partition its copy of a foreign key, adopting an equal one if it has one.
    pub(super) fn copy_foreign_key(&self, constraint: &Constraint, parent: &Relation, partition: Oid) -> Result<()> {
        let ConstraintKind::ForeignKey(key) = &constraint.kind else { return Ok(()) };
        let mut table = self.draft(partition)?;
        let kind = ConstraintKind::ForeignKey(ForeignKey {
            columns: translate_columns(&key.columns, parent, &table),
            on_delete_columns: translate_columns(&key.on_delete_columns, parent, &table),
            ..key.clone()
        });
        let mut copy = Constraint {
            kind,
            parent: Some(constraint.oid),
            only_inherited: true,
            comment: None,
            ..constraint.clone()
        };
        let is_equal =
            |own: &&mut Constraint| own.parent.is_none() && own.kind == copy.kind && own.not_valid == copy.not_valid;
        if let Some(own) = table.constraints.iter_mut().find(is_equal) {
            (own.parent, own.only_inherited) = (copy.parent, true);
            return self.save(table).map(drop);
        }
        if table.constraint_named(&copy.name).is_some() {
            copy.name = self.choose_constraint_name((table.schema, &copy.name), &table.constraints, &[], "1");
        }
        self.install_foreign_key(partition, copy)
    }
}
