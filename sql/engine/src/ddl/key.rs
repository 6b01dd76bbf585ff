//! The constraints that rest on an index (PRIMARY KEY, UNIQUE and EXCLUDE), and REPLICA IDENTITY.

use pgsub_catalog::{Constraint, ConstraintKind, Index, Relation, RelationKind, ReplicaIdentity};
use pgsub_planner::bind::{Clause, Expected, RowScope};
use pgsub_planner::parse::ddl::{ConstraintDefinition, IdentityDefinition, IndexDefinition};
use pgsub_types::{Oid, Result, Type, bail, error};

use super::Editor;
use super::constraint::{check_constraint_name, declared};
use super::index::index_named;

impl Editor {
    /// Adds a PRIMARY KEY, UNIQUE or EXCLUDE constraint.
    pub(super) fn add_key(
        &self,
        table: &Relation,
        constraint: Constraint,
        definition: &IndexDefinition,
        recurse: bool,
    ) -> Result<()> {
        let is_exclusion = matches!(constraint.kind, ConstraintKind::Exclusion { .. });
        let mut index = self.define_index(table, definition, !is_exclusion, "named in key does not exist")?;
        for (position, key) in definition.keys.iter().enumerate().filter(|_| !is_exclusion) {
            if definition.keys[..position].iter().any(|earlier| earlier.column() == key.column()) {
                let kind =
                    if matches!(constraint.kind, ConstraintKind::PrimaryKey { .. }) { "primary key" } else { "unique" };
                bail!(DUPLICATE_COLUMN, "column \"{}\" appears twice in {kind} constraint", key.expression.text);
            }
        }
        if let ConstraintKind::Exclusion { operators, .. } = &constraint.kind {
            index
                .parts
                .iter()
                .zip(operators)
                .try_for_each(|(part, operator)| self.check_exclusion_operator(&part.ty, operator))?;
            // Terms would find rows that are only alike, too.
            index.holds_terms &= operators[0] != "=" || !index.can_be_ordered();
        }
        index.name = constraint.name.clone();
        self.add_index(table.oid, index, Some(constraint), recurse).map(drop)
    }

    /// Two rows must conflict whichever was written first.
    fn check_exclusion_operator(&self, ty: &Type, operator: &str) -> Result<()> {
        let (test, scope) =
            (pgsub_catalog::Sql::new(format!("value {operator} value")), RowScope::Domain(ty, pgsub_types::NO_TYPMOD));
        self.bind(|binder| binder.stored_expr(&test, scope, Clause::Check, Expected::Boolean))?;
        if !matches!(operator, "=" | "<>" | "!=" | "&&" | "-|-" | "~=") {
            return Err(error!(WRONG_OBJECT_TYPE, "operator {operator}({ty},{ty}) is not commutative")
                .with_detail("Only commutative operators can be used in exclusion constraints."));
        }
        Ok(())
    }

    pub(super) fn prepare_primary_key(&self, table: &Relation, index: &Index) -> Result<()> {
        if table.primary_key().is_some() {
            bail!(INVALID_TABLE_DEFINITION, "multiple primary keys for table \"{}\" are not allowed", table.name);
        }
        index.columns().into_iter().flatten().try_for_each(|column| self.set_not_null(table.oid, column))
    }

    pub(super) fn add_key_using_index(
        &self,
        oid: Oid,
        definition: &ConstraintDefinition,
        primary: bool,
        name: &str,
    ) -> Result<()> {
        let table = self.relation(oid)?;
        if table.kind == RelationKind::Partitioned {
            bail!(
                FEATURE_NOT_SUPPORTED,
                "ALTER TABLE / ADD CONSTRAINT USING INDEX is not supported on partitioned tables"
            );
        }
        let index =
            index_named(&table, name).map_err(|_| error!(UNDEFINED_OBJECT, "index \"{name}\" does not exist"))?;
        if table.constraint_of_index(index.oid).is_some() {
            bail!(OBJECT_NOT_IN_PREREQUISITE_STATE, "index \"{name}\" is already associated with a constraint");
        }
        let flaws = [
            (!index.unique, format!("\"{name}\" is not a unique index")),
            (index.columns().is_none(), format!("index \"{name}\" contains expressions")),
            (index.predicate.is_some(), format!("\"{name}\" is a partial index")),
            (
                index.parts.iter().any(|part| part.descending || part.nulls_first),
                format!("index \"{name}\" does not have default sorting behavior"),
            ),
        ];
        if let Some((_, flaw)) = flaws.iter().find(|(has_flaw, _)| *has_flaw) {
            return Err(error!(WRONG_OBJECT_TYPE, "{flaw}")
                .with_detail("Cannot create a primary key or unique constraint using such an index."));
        }
        let kind = if primary {
            self.prepare_primary_key(&table, index)?;
            ConstraintKind::PrimaryKey { index: index.oid }
        } else {
            ConstraintKind::Unique { index: index.oid }
        };
        let new_name = definition.name.as_deref().unwrap_or(name);
        check_constraint_name(&table, new_name)?;
        if new_name != name {
            self.notice(format_args!(
                "ALTER TABLE / ADD CONSTRAINT USING INDEX will rename index \"{name}\" to \"{new_name}\""
            ));
            self.rename_index(index.oid, new_name)?;
        }
        let constraint = Constraint { oid: self.new_oid(), name: new_name.into(), ..declared(definition, kind) };
        self.update_relation(oid, |table| table.constraints.push(constraint))
    }

    pub(super) fn set_replica_identity(&self, table: &Relation, definition: &IdentityDefinition) -> Result<()> {
        let identity = match definition {
            IdentityDefinition::Default => ReplicaIdentity::Default,
            IdentityDefinition::Full => ReplicaIdentity::Full,
            IdentityDefinition::Nothing => ReplicaIdentity::Nothing,
            IdentityDefinition::Index(name) => {
                ReplicaIdentity::Index(identity_index(table, index_named(table, name)?)?)
            }
        };
        self.update_relation(table.oid, |table| table.replica_identity = identity)
    }
}

fn identity_index(table: &Relation, index: &Index) -> Result<Oid> {
    let name = &index.name;
    if !index.unique {
        bail!(WRONG_OBJECT_TYPE, "cannot use non-unique index \"{name}\" as replica identity");
    }

    let flaws = [
        (table.is_deferrable(index), "non-immediate"),
        (index.columns().is_none(), "expression"),
        (index.predicate.is_some(), "partial"),
    ];
    if let Some((_, flaw)) = flaws.iter().find(|(has_flaw, _)| *has_flaw) {
        bail!(FEATURE_NOT_SUPPORTED, "cannot use {flaw} index \"{name}\" as replica identity");
    }
    let mut columns = index.parts.iter().filter_map(|part| table.column(part.column()?));
    if let Some(column) = columns.find(|column| !column.not_null) {
        bail!(
            WRONG_OBJECT_TYPE,
            "index \"{name}\" cannot be used as replica identity because column \"{}\" is nullable",
            column.name
        );
    }
    Ok(index.oid)
}
