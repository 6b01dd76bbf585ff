//! Table inheritance, and what partitioning shares with it.

use std::sync::Arc;

use pgsub_catalog::{Catalog, Column, ConstraintKind, Relation, RelationKind, Sql};
use pgsub_planner::parse::ast::QualifiedName;
use pgsub_planner::parse::ddl::{CreateTable, TableElement};
use pgsub_storage::LockMode;
use pgsub_types::{Oid, Result, bail, error, typmod};

use super::Editor;
use super::column::replace_column;
use super::constraint::{Origin, counterpart};
use super::stored_sql::translate;

/// How many of the table's parents have the column.
pub(crate) fn column_inherit_count(catalog: &Catalog, table: &Relation, name: &str) -> usize {
    table.parents.iter().filter_map(|&parent| catalog.relation(parent)?.column_named(name)).count()
}

/// The column as a child gets it. Its generation expression is still to be translated.
pub(super) fn inherited_column(column: &Column, is_partition: bool) -> Column {
    Column {
        collation: column.collation,
        default: column.default.clone(),
        identity: column.identity.filter(|_| is_partition),
        storage: column.storage,
        compression: column.compression,
        only_inherited: true,
        ..Column::new(&column.name, column.ty.clone(), column.typmod)
    }
}

fn check_same_type(what: &str, a: &Column, b: &Column) -> Result<()> {
    if (&a.ty, a.typmod) != (&b.ty, b.typmod) {
        let (first, second) = (typmod::describe(&a.ty, a.typmod), typmod::describe(&b.ty, b.typmod));
        let error = error!(DATATYPE_MISMATCH, "{what} \"{}\" has a type conflict", a.name);
        return Err(error.with_detail(format!("{first} versus {second}")));
    }
    if a.compression.zip(b.compression).is_some_and(|(a, b)| a != b) {
        bail!(DATATYPE_MISMATCH, "column \"{}\" has a compression method conflict", a.name);
    }
    // A column that is only declared takes whatever storage it inherits.
    let storages = [a, b].map(|column| column.storage.unwrap_or('x'));
    if storages[0] != storages[1] && a.ty.length() < 0 && (b.storage.is_some() || what != "column") {
        bail!(DATATYPE_MISMATCH, "{what} \"{}\" has a storage parameter conflict", a.name);
    }
    if a.collation != b.collation {
        bail!(COLLATION_MISMATCH, "{what} \"{}\" has a collation conflict", a.name);
    }
    Ok(())
}

pub(super) fn check_child_column(child: &Relation, own: &Column, inherited: &Column) -> Result<()> {
    let (table, name) = (&child.name, &own.name);
    if (&own.ty, own.typmod) != (&inherited.ty, inherited.typmod) {
        bail!(DATATYPE_MISMATCH, "child table \"{table}\" has different type for column \"{name}\"");
    }
    if own.collation != inherited.collation {
        bail!(COLLATION_MISMATCH, "child table \"{table}\" has different collation for column \"{name}\"");
    }
    Ok(())
}

/// A new child's column is generated if and only if its parent's is, and then has no other source of values.
pub(super) fn check_generation(parent: &Relation, child: &Relation) -> Result<()> {
    for (inherited, own) in parent.columns.iter().filter_map(|column| Some((column, child.column_named(&column.name)?)))
    {
        let flaw = match (&inherited.generated, &own.generated) {
            (None, Some(_)) => "is generated but its parent's is not",
            (Some(_), _) if own.default.is_some() => "inherits from generated column but specifies default",
            (Some(_), _) if own.identity.is_some() => "inherits from generated column but specifies identity",
            (Some(a), Some(b)) if a.is_virtual != b.is_virtual => "inherits from generated column of different kind",
            _ => continue,
        };
        bail!(INVALID_COLUMN_DEFINITION, "column \"{}\" {flaw}", own.name);
    }
    Ok(())
}

fn check_can_inherit(parent: &Relation, child: &Relation) -> Result<()> {
    let name = &parent.name;
    match parent.kind {
        RelationKind::Partitioned => bail!(WRONG_OBJECT_TYPE, "cannot inherit from partitioned table \"{name}\""),
        RelationKind::Table if parent.is_partition() => {
            bail!(WRONG_OBJECT_TYPE, "cannot inherit from partition \"{name}\"")
        }
        RelationKind::Table if parent.is_temporary() && !child.is_temporary() => {
            bail!(WRONG_OBJECT_TYPE, "cannot inherit from temporary relation \"{name}\"")
        }
        RelationKind::Table if child.parents.contains(&parent.oid) => {
            bail!(DUPLICATE_TABLE, "relation \"{name}\" would be inherited from more than once")
        }
        RelationKind::Table => Ok(()),
        _ => bail!(WRONG_OBJECT_TYPE, "inherited relation \"{name}\" is not a table or foreign table"),
    }
}

impl Editor {
    /// Gives a new table its parents' columns, and returns the parents.
    pub(super) fn inherit_columns(&self, table: &mut Relation, create: &CreateTable) -> Result<Vec<Arc<Relation>>> {
        let mut parents = Vec::new();
        if let Some((name, _)) = &create.partition_of {
            let parent = self.open_relation(name, LockMode::AccessExclusive)?;
            super::partition::check_can_partition(&parent, table)?;
            table.parents.push(parent.oid);
            parents.push(parent);
        }
        for name in &create.inherits {
            if create.partition_by.is_some() {
                bail!(INVALID_OBJECT_DEFINITION, "cannot create partitioned table as inheritance child");
            }
            let parent = self.open_relation(name, LockMode::ShareUpdateExclusive)?;
            check_can_inherit(&parent, table)?;
            table.parents.push(parent.oid);
            parents.push(parent);
        }
        let overrides_default = |name: &str| {
            let mut elements = create.elements.iter();
            elements.any(|it| matches!(it, TableElement::Column(own) if own.name.text == name && own.value.is_some()))
        };
        for parent in &parents {
            for column in &parent.columns {
                let Some(mut earlier) = table.column_named(&column.name).cloned() else {
                    self.append_column(table, inherited_column(column, create.partition_of.is_some()))?;
                    continue;
                };
                self.notice(format_args!("merging multiple inherited definitions of column \"{}\"", column.name));
                check_same_type("inherited column", &earlier, column)?;
                let differ = |pair: [Option<&Sql>; 2]| {
                    matches!(pair, [Some(a), Some(b)] if !self.same_expression(parent, a, b))
                        && !overrides_default(&column.name)
                };
                if differ([&earlier, column].map(|it| it.default.as_ref())) {
                    return Err(error!(
                        INVALID_COLUMN_DEFINITION,
                        "column \"{}\" inherits conflicting default values", column.name
                    )
                    .with_hint("To resolve the conflict, specify a default explicitly."));
                }
                if earlier.generated.is_some() != column.generated.is_some() {
                    bail!(DATATYPE_MISMATCH, "inherited column \"{}\" has a generation conflict", column.name);
                }
                if differ([&earlier, column].map(|it| it.generated.as_ref().map(|generated| &generated.expression))) {
                    bail!(
                        INVALID_COLUMN_DEFINITION,
                        "column \"{}\" inherits conflicting generation expressions",
                        column.name
                    );
                }
                earlier.default = earlier.default.or(column.default.clone());
                replace_column(table, earlier);
            }
            for column in parent.columns.iter() {
                inherit_generation(parent, column, table);
            }
        }
        Ok(parents)
    }

    /// A new table declares, as its column number `position`, one that it also inherits.
    pub(super) fn merge_local_column(&self, table: &mut Relation, local: Column, position: usize) -> Result<()> {
        let Some(found) = table.columns.iter().position(|column| column.name == local.name) else { return Ok(()) };
        if found == position {
            self.notice(format_args!("merging column \"{}\" with inherited definition", local.name));
        } else {
            let notice =
                error!(SUCCESSFUL_COMPLETION, "moving and merging column \"{}\" with inherited definition", local.name);
            self.report(notice.with_detail("User-specified column moved to the position of the inherited column."));
        }
        let column = &mut table.columns[found];
        check_same_type("column", column, &local)?;
        column.only_inherited = false;
        column.default = local.default.or(column.default.take());
        Ok(())
    }

    pub(super) fn inherit_constraints(&self, table: Oid, parent: &Relation) -> Result<()> {
        for constraint in parent.constraints.iter().filter(|constraint| !constraint.no_inherit) {
            let copy =
                pgsub_catalog::Constraint { not_valid: constraint.not_enforced, comment: None, ..constraint.clone() };
            self.copy_row_constraint(&copy, parent, table, Origin::Parent)?;
        }
        Ok(())
    }

    /// Makes an existing table a child, if it has all that it would inherit.
    pub(super) fn link_child(&self, child: &mut Relation, parent: &Relation) -> Result<()> {
        if self.family(child.oid).contains(&parent.oid) {
            let detail = format!("\"{}\" is already a child of \"{}\".", parent.name, child.name);
            return Err(error!(DUPLICATE_TABLE, "circular inheritance not allowed").with_detail(detail));
        }
        for column in &parent.columns {
            let name = &column.name;
            let own = child
                .column_named(name)
                .ok_or_else(|| error!(DATATYPE_MISMATCH, "child table is missing column \"{name}\""))?;
            check_child_column(child, own, column)?;
            if column.generated.is_some() != own.generated.is_some() {
                let must = if own.generated.is_some() { "must not" } else { "must" };
                bail!(DATATYPE_MISMATCH, "column \"{name}\" in child table {must} be a generated column");
            }
        }
        for constraint in parent.constraints.iter().filter(|constraint| !constraint.no_inherit) {
            match (&constraint.kind, counterpart(child, parent, constraint)) {
                (ConstraintKind::NotNull { column }, None) => {
                    let column = parent.column(*column).map_or("", |column| &column.name);
                    bail!(
                        DATATYPE_MISMATCH,
                        "column \"{column}\" in child table \"{}\" must be marked NOT NULL",
                        child.name
                    )
                }
                (ConstraintKind::Check(_), None) => {
                    bail!(DATATYPE_MISMATCH, "child table is missing constraint \"{}\"", constraint.name)
                }
                (ConstraintKind::Check(sql), Some(own))
                    if !own.check().is_some_and(|own| self.same_expression(child, own, sql)) =>
                {
                    let (table, name) = (&child.name, &constraint.name);
                    bail!(
                        DATATYPE_MISMATCH,
                        "child table \"{table}\" has different definition for check constraint \"{name}\""
                    )
                }
                (ConstraintKind::Check(_) | ConstraintKind::NotNull { .. }, Some(own))
                    if own.no_inherit || own.not_valid && !constraint.not_valid =>
                {
                    let kind = if own.no_inherit { "non-inherited" } else { "NOT VALID" };
                    bail!(
                        INVALID_OBJECT_DEFINITION,
                        "constraint \"{}\" conflicts with {kind} constraint on child table \"{}\"",
                        own.name,
                        child.name
                    )
                }
                _ => {}
            }
        }
        child.parents.push(parent.oid);
        Ok(())
    }

    /// What only that parent gave the table becomes its own.
    pub(super) fn unlink_child(&self, child: &mut Relation, parent: Oid) {
        let catalog = self.catalog();
        child.parents.retain(|&other| other != parent);
        let alone = child.clone();
        for column in &mut child.columns {
            column.only_inherited &= column_inherit_count(&catalog, &alone, &column.name) > 0;
        }
        for constraint in &mut child.constraints {
            constraint.parent = None;
            constraint.only_inherited &= self.inherited_from(&alone, constraint) > 0;
        }
    }

    pub(super) fn change_parent(&self, table: Oid, name: &QualifiedName, inherit: bool) -> Result<()> {
        let parent = self.open_relation(name, LockMode::ShareUpdateExclusive)?;
        let mut child = self.draft(table)?;
        if child.is_partition() || child.kind == RelationKind::Partitioned {
            let what = if child.is_partition() { "a partition" } else { "partitioned table" };
            bail!(WRONG_OBJECT_TYPE, "cannot change inheritance of {what}");
        }
        if inherit {
            check_can_inherit(&parent, &child)?;
            self.link_child(&mut child, &parent)?;
        } else if child.parents.contains(&parent.oid) {
            self.unlink_child(&mut child, parent.oid);
        } else {
            bail!(UNDEFINED_TABLE, "relation \"{}\" is not a parent of relation \"{}\"", parent.name, child.name);
        }
        self.save(child).map(drop)
    }
}

/// Gives the child's column of the same name the parent column's generation expression, if it has one.
pub(super) fn inherit_generation(parent: &Relation, column: &Column, child: &mut Relation) {
    let Some(mut generated) = column.generated.clone() else { return };
    generated.expression = translate(&generated.expression, parent, child);
    if let Some(own) = child.columns.iter_mut().find(|own| own.name == column.name) {
        own.generated = Some(generated);
    }
}
