//! Adding, changing and dropping a table's constraints.

use pgsub_catalog::{Constraint, ConstraintKind, Relation, RelationKind, ReplicaIdentity, Use};
use pgsub_planner::bind::{Clause, Expected, RowScope};
use pgsub_planner::parse::ddl::{ConstraintAttributes, ConstraintDefinition, Rule};
use pgsub_types::{Error, Oid, Result, SqlState, bail, error};

use super::column::column_names;
use super::drop::Dependents;
use super::resolve::column_of;
use super::stored_sql::translate;
use super::{Editor, Item};
use crate::writer;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    Local,
    Parent,
}

/// The constraint of `table` that stands for `constraint` of its parent or child `other`.
pub(crate) fn counterpart<'r>(
    table: &'r Relation,
    other: &Relation,
    constraint: &Constraint,
) -> Option<&'r Constraint> {
    match constraint.kind {
        ConstraintKind::NotNull { column } => not_null_of(table, table.column_named(&other.column(column)?.name)?.id),
        ConstraintKind::Check(_) => table.constraint_named(&constraint.name).filter(|own| own.check().is_some()),
        _ => None,
    }
}

pub(super) fn not_null_of(table: &Relation, column: pgsub_catalog::ColumnId) -> Option<&Constraint> {
    table.constraints.iter().find(|constraint| constraint.kind == ConstraintKind::NotNull { column })
}

pub(super) fn no_such_constraint(table: &Relation, name: &str) -> Error {
    error!(UNDEFINED_OBJECT, "constraint \"{name}\" of relation \"{}\" does not exist", table.name)
}

pub(super) fn check_constraint_name(table: &Relation, name: &str) -> Result<()> {
    if table.constraint_named(name).is_some() {
        bail!(DUPLICATE_OBJECT, "constraint \"{name}\" for relation \"{}\" already exists", table.name);
    }
    Ok(())
}

/// A constraint with no OID yet, and an empty name if it was given none.
pub(super) fn declared(definition: &ConstraintDefinition, kind: ConstraintKind) -> Constraint {
    let attributes = definition.attributes;
    Constraint {
        deferrable: attributes.deferrable == Some(true),
        initially_deferred: attributes.initially_deferred == Some(true),
        not_enforced: attributes.enforced == Some(false),
        not_valid: attributes.not_valid || attributes.enforced == Some(false),
        no_inherit: attributes.no_inherit,
        ..Constraint::new(0, definition.name.clone().unwrap_or_default(), kind)
    }
}

impl Editor {
    pub(super) fn add_constraint(&self, oid: Oid, definition: &ConstraintDefinition, recurse: bool) -> Result<()> {
        let table = self.relation(oid)?;
        let kind = match &definition.rule {
            Rule::NotNull(column) => ConstraintKind::NotNull { column: column_of(&table, column)?.id },
            Rule::Check(expression) => ConstraintKind::Check(
                self.bind_stored(expression, RowScope::Table(&table), Clause::Check, Expected::Boolean)?.0,
            ),
            Rule::ForeignKey(key) => return self.add_foreign_key(&table, definition, key, recurse),
            Rule::KeyUsingIndex { primary, index } => {
                return self.add_key_using_index(oid, definition, *primary, index);
            }
            Rule::Key { primary, index } => {
                let kind = if *primary {
                    ConstraintKind::PrimaryKey { index: 0 }
                } else {
                    ConstraintKind::Unique { index: 0 }
                };
                return self.add_key(&table, declared(definition, kind), index, recurse);
            }
            Rule::Exclusion { index, operators } => {
                let kind = ConstraintKind::Exclusion { index: 0, operators: operators.clone() };
                return self.add_key(&table, declared(definition, kind), index, recurse);
            }
        };
        let constraint = declared(definition, kind);
        if constraint.no_inherit && table.kind == RelationKind::Partitioned {
            bail!(INVALID_TABLE_DEFINITION, "cannot add NO INHERIT constraint to partitioned table \"{}\"", table.name);
        }
        let is_new = counterpart(&table, &table, &constraint).is_none();
        if !recurse && is_new && !constraint.no_inherit && self.catalog().has_children(oid) {
            bail!(INVALID_TABLE_DEFINITION, "constraint must be added to child tables too");
        }
        self.add_row_constraint(oid, constraint, Origin::Local)
    }

    pub(super) fn set_not_null(&self, table: Oid, column: pgsub_catalog::ColumnId) -> Result<()> {
        if self.relation(table)?.column(column).is_some_and(|column| column.not_null) {
            return Ok(());
        }
        self.add_row_constraint(table, Constraint::new(0, "", ConstraintKind::NotNull { column }), Origin::Local)
    }

    /// Gives the table `to` a NOT NULL or CHECK constraint like that of `from`.
    pub(super) fn copy_row_constraint(
        &self,
        constraint: &Constraint,
        from: &Relation,
        to: Oid,
        origin: Origin,
    ) -> Result<()> {
        let table = self.relation(to)?;
        let kind = match &constraint.kind {
            ConstraintKind::NotNull { column } => {
                ConstraintKind::NotNull { column: column_of(&table, column_names(from, &[*column])[0])?.id }
            }
            ConstraintKind::Check(sql) => ConstraintKind::Check(translate(sql, from, &table)),
            _ => return Ok(()),
        };
        self.add_row_constraint(to, Constraint { kind, ..constraint.clone() }, origin)
    }

    /// Adds a NOT NULL or CHECK constraint to the table and those below it, or merges it with an equal one.
    fn add_row_constraint(&self, oid: Oid, mut constraint: Constraint, origin: Origin) -> Result<()> {
        let mut table = self.draft(oid)?;
        if let Some(existing) = counterpart(&table, &table, &constraint).cloned() {
            return self.merge_constraint(table, existing, &constraint, origin);
        }
        let columns: Vec<_> = match &constraint.kind {
            ConstraintKind::NotNull { column } => vec![*column],
            _ => (constraint.check().iter().flat_map(|sql| &sql.uses))
                .filter_map(|used| if let Use::Column(_, column) = used { Some(*column) } else { None })
                .collect(),
        };
        let is_check = constraint.check().is_some();
        if constraint.name.is_empty()
            || (!is_check && origin == Origin::Parent && table.constraint_named(&constraint.name).is_some())
        {
            let parts = if columns.len() == 1 { column_names(&table, &columns) } else { Vec::new() };
            let label = if is_check { "check" } else { "not_null" };
            constraint.name =
                self.choose_constraint_name((table.schema, &table.name), &table.constraints, &parts, label);
        }
        check_constraint_name(&table, &constraint.name)?;
        constraint.oid = self.new_oid();
        constraint.only_inherited = origin == Origin::Parent;
        if let ConstraintKind::NotNull { column } = constraint.kind {
            if constraint.not_valid {
                return Err(Error::unsupported("a NOT NULL constraint that is NOT VALID"));
            }
            table.column_mut(column).into_iter().for_each(|column| column.not_null = true);
        }
        table.constraints.push(constraint.clone());
        let table = self.save(table)?;
        self.validate(&table, &constraint)?;
        for child in self.children(oid).into_iter().filter(|_| !constraint.no_inherit) {
            self.copy_row_constraint(&constraint, &table, child, Origin::Parent)?;
        }
        Ok(())
    }

    fn merge_constraint(
        &self,
        mut table: Relation,
        existing: Constraint,
        new: &Constraint,
        origin: Origin,
    ) -> Result<()> {
        if let (Some(old_sql), Some(new_sql)) = (existing.check(), new.check()) {
            let can_merge = origin == Origin::Parent || existing.only_inherited;
            if !can_merge || !self.same_expression(&table, old_sql, new_sql) {
                check_constraint_name(&table, &new.name)?;
            }
        }
        let conflict = match origin {
            _ if existing.no_inherit && !new.no_inherit => Some("non-inherited"),
            Origin::Local if new.no_inherit && !existing.no_inherit => Some("inherited"),
            _ if existing.not_valid && !new.not_valid && !existing.not_enforced => Some("NOT VALID"),
            _ => None,
        };
        if let Some(kind) = conflict {
            let state = if new.check().is_some() {
                SqlState::INVALID_OBJECT_DEFINITION
            } else {
                SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE
            };
            return Err(Error::new(
                state,
                format!(
                    "constraint \"{}\" conflicts with {kind} constraint on relation \"{}\"",
                    existing.name, table.name
                ),
            ));
        }
        if new.check().is_some() {
            self.notice(format_args!("merging constraint \"{}\" with inherited definition", new.name));
        }
        if origin == Origin::Local && !table.is_partition() {
            for own in table.constraints.iter_mut().filter(|own| own.oid == existing.oid) {
                if own.only_inherited && !new.name.is_empty() {
                    own.name = new.name.clone();
                }
                own.only_inherited = false;
            }
            self.save(table)?;
        }
        Ok(())
    }

    /// Tests the table's own rows against a new constraint.
    pub(super) fn validate(&self, table: &Relation, constraint: &Constraint) -> Result<()> {
        if constraint.not_valid || self.is_empty(table) {
            return Ok(());
        }
        writer::validate(&self.context()?, table, constraint)
    }

    /// The constraint and its copies below, each with its table.
    fn with_copies(&self, table: &Relation, constraint: &Constraint) -> Vec<(Oid, Oid)> {
        let mut all = vec![(table.oid, constraint.oid)];
        for child in self.catalog().children(table.oid).filter(|_| !constraint.no_inherit) {
            let copy = child.constraints.iter().find(|copy| copy.parent == Some(constraint.oid));
            if let Some(copy) = copy.or_else(|| counterpart(child, table, constraint)) {
                all.extend(self.with_copies(child, copy));
            }
        }
        all
    }

    pub(super) fn change_constraint(
        &self,
        oid: Oid,
        name: &str,
        change: &dyn Fn(&mut Constraint) -> Result<()>,
    ) -> Result<()> {
        let table = self.relation(oid)?;
        let constraint = table.constraint_named(name).ok_or_else(|| no_such_constraint(&table, name))?;
        for (table, oid) in self.with_copies(&table, constraint) {
            let mut table = self.draft(table)?;
            let Some(copy) = table.constraints.iter_mut().find(|copy| copy.oid == oid) else { continue };
            let was_valid = !copy.not_valid;
            change(copy)?;
            let copy = copy.clone();
            let table = self.save(table)?;
            if !was_valid {
                self.validate(&table, &copy)?;
            }
        }
        Ok(())
    }

    pub(super) fn validate_constraint(&self, table: &Relation, name: &str) -> Result<()> {
        self.change_constraint(table.oid, name, &|constraint| {
            if constraint.index().is_some() {
                let error =
                    error!(WRONG_OBJECT_TYPE, "cannot validate constraint \"{name}\" of relation \"{}\"", table.name);
                return Err(error.with_detail("This operation is not supported for this type of constraint."));
            }
            if constraint.not_enforced {
                bail!(OBJECT_NOT_IN_PREREQUISITE_STATE, "cannot validate NOT ENFORCED constraint");
            }
            constraint.not_valid = false;
            Ok(())
        })
    }

    pub(super) fn alter_constraint(
        &self,
        table: &Relation,
        name: &str,
        attributes: ConstraintAttributes,
    ) -> Result<()> {
        if table.constraint_named(name).is_some_and(|constraint| constraint.parent.is_some()) {
            let error = error!(
                OBJECT_NOT_IN_PREREQUISITE_STATE,
                "cannot alter constraint \"{name}\" on relation \"{}\"", table.name
            );
            return Err(error.with_hint("You may alter the constraint it derives from instead."));
        }
        if attributes.not_valid || attributes.no_inherit {
            return Err(Error::unsupported("altering a constraint to NOT VALID or NO INHERIT"));
        }
        self.change_constraint(table.oid, name, &|constraint| {
            if !matches!(constraint.kind, ConstraintKind::ForeignKey(_)) {
                let table = &table.name;
                bail!(
                    WRONG_OBJECT_TYPE,
                    "constraint \"{name}\" of relation \"{table}\" is not a foreign key constraint"
                );
            }
            if attributes.deferrable.or(attributes.initially_deferred).is_some() {
                constraint.deferrable = attributes.deferrable == Some(true);
                constraint.initially_deferred = attributes.initially_deferred == Some(true);
            }
            if let Some(enforced) = attributes.enforced {
                (constraint.not_enforced, constraint.not_valid) = (!enforced, !enforced);
            }
            Ok(())
        })
    }

    /// How many of the table's parents pass the constraint down to it.
    pub(super) fn inherited_from(&self, table: &Relation, constraint: &Constraint) -> usize {
        constraint_inherit_count(&self.catalog(), table, constraint)
    }

    pub(super) fn drop_constraint(
        &self,
        table: &Relation,
        constraint: &Constraint,
        recurse: bool,
        cascade: bool,
    ) -> Result<()> {
        if self.inherited_from(table, constraint) > 0 {
            let (name, table) = (&constraint.name, &table.name);
            bail!(INVALID_TABLE_DEFINITION, "cannot drop inherited constraint \"{name}\" of relation \"{table}\"");
        }
        if let ConstraintKind::NotNull { column } = constraint.kind {
            check_can_be_nullable(table, column)?;
        }
        self.drop_items(&[Item::Constraint(constraint.oid)], Dependents::cascade_if(cascade))?;
        for child in self.children(table.oid).into_iter().filter(|_| !constraint.no_inherit) {
            let mut child = self.draft(child)?;
            let Some(copy) = counterpart(&child, table, constraint).cloned() else { continue };
            if self.inherited_from(&child, &copy) > 0 {
                continue;
            }
            if recurse && copy.only_inherited {
                self.drop_constraint(&child, &copy, recurse, cascade)?;
            } else {
                child
                    .constraints
                    .iter_mut()
                    .filter(|own| own.oid == copy.oid)
                    .for_each(|own| own.only_inherited = false);
                self.save(child)?;
            }
        }
        Ok(())
    }
}

pub(crate) fn constraint_inherit_count(
    catalog: &pgsub_catalog::Catalog,
    table: &Relation,
    constraint: &Constraint,
) -> usize {
    let parents = table.parents.iter().filter_map(|&parent| catalog.relation(parent));
    let passed_down = parents.filter(|parent| counterpart(parent, table, constraint).is_some_and(|it| !it.no_inherit));
    passed_down.count() + usize::from(constraint.parent.is_some())
}

fn check_can_be_nullable(table: &Relation, id: pgsub_catalog::ColumnId) -> Result<()> {
    let Some(column) = table.column(id) else { return Ok(()) };
    let has_column = |index: &pgsub_catalog::Index| index.parts.iter().any(|part| part.column() == Some(id));
    if table.primary_key().is_some_and(has_column) {
        bail!(INVALID_TABLE_DEFINITION, "column \"{}\" is in a primary key", column.name);
    }
    if matches!(table.replica_identity, ReplicaIdentity::Index(index) if table.index(index).is_some_and(has_column)) {
        bail!(INVALID_TABLE_DEFINITION, "column \"{}\" is in index used as replica identity", column.name);
    }
    if column.identity.is_some() {
        bail!(SYNTAX_ERROR, "column \"{}\" of relation \"{}\" is an identity column", column.name, table.name);
    }
    Ok(())
}
