//! Partition keys; ATTACH and DETACH.

use pgsub_catalog::{ColumnId, PartitionBound, PartitionKey, PartitionStrategy, Relation, RelationKind};
use pgsub_planner::bind::Clause;
use pgsub_planner::parse::ast::QualifiedName;
use pgsub_planner::parse::ddl::{BoundDefinition, KeyDefinition};
use pgsub_planner::parse::{ddl::table_constraint, parse_all};
use pgsub_storage::LockMode;
use pgsub_types::{Oid, Result, bail, error};

use super::Editor;
use super::column::is_system_column;
use super::constraint::counterpart;
use super::index::no_operator_class;
use crate::writer;

const KEY_PARTS_MAX: usize = 32;

pub(super) fn check_can_partition(parent: &Relation, partition: &Relation) -> Result<()> {
    if parent.kind != RelationKind::Partitioned {
        bail!(INVALID_OBJECT_DEFINITION, "\"{}\" is not partitioned", parent.name);
    }
    if parent.is_temporary() != partition.is_temporary() {
        let [own, other] =
            if partition.is_temporary() { ["temporary", "permanent"] } else { ["permanent", "temporary"] };
        bail!(WRONG_OBJECT_TYPE, "cannot create a {own} relation as partition of {other} relation \"{}\"", parent.name);
    }
    Ok(())
}

/// Built-in classes are named after a type, or a family of types.
fn is_built_in_class(name: &str, own_type: Option<&str>) -> bool {
    name.strip_suffix("_ops").is_some_and(|stem| {
        Some(stem) == own_type
            || matches!(stem, "array" | "enum" | "record" | "range")
            || pgsub_types::Type::builtin_named(stem).is_some()
    })
}

impl Editor {
    pub(super) fn partition_key(
        &self,
        table: &Relation,
        strategy: PartitionStrategy,
        keys: &[KeyDefinition],
    ) -> Result<PartitionKey> {
        if strategy == PartitionStrategy::List && keys.len() > 1 {
            bail!(INVALID_OBJECT_DEFINITION, "cannot use \"list\" partition strategy with more than one column");
        }
        if keys.len() > KEY_PARTS_MAX {
            bail!(TOO_MANY_COLUMNS, "cannot partition using more than {KEY_PARTS_MAX} columns");
        }
        let (mut parts, mut hash_classes) = (Vec::new(), Vec::new());
        for key in keys {
            if key.column().is_some_and(is_system_column) {
                bail!(
                    INVALID_OBJECT_DEFINITION,
                    "cannot use system column \"{}\" in partition key",
                    key.expression.text
                );
            }
            if let Some(name) = key.column().filter(|name| table.column_named(name).is_none()) {
                let error = error!(UNDEFINED_COLUMN, "column \"{name}\" named in partition key does not exist");
                return Err(error.at(key.expression.start));
            }
            let class = key.operator_class.as_ref().filter(|_| strategy == PartitionStrategy::Hash);
            let class = class.map(|name| self.hash_class(name)).transpose()?.flatten();
            let own_type = key.column().and_then(|name| table.column_named(name)).map(|column| column.ty.base().name());
            if let Some(name) =
                key.operator_class.as_ref().filter(|name| class.is_none() && !is_built_in_class(&name.name, own_type))
            {
                bail!(UNDEFINED_OBJECT, "operator class \"{name}\" does not exist for this partitioning strategy");
            }
            let plain =
                KeyDefinition { operator_class: key.operator_class.clone().filter(|_| class.is_none()), ..key.clone() };
            let mut part = self.key_part(table, &plain, Clause::PartitionKey)?;
            if part.expression().is_some_and(|sql| {
                self.rebind(table, sql).is_ok_and(|bound| bound.expr.columns().iter().next().is_none())
            }) {
                bail!(INVALID_OBJECT_DEFINITION, "cannot use constant expression as partition key");
            }
            let is_used = |column: &&pgsub_catalog::Column| {
                part.column() == Some(column.id)
                    || part.expression().is_some_and(|sql| sql.uses_column(table.oid, column.id))
            };
            if table.columns.iter().filter(is_used).any(|column| column.generated.is_some()) {
                bail!(INVALID_OBJECT_DEFINITION, "cannot use generated column in partition key");
            } else if part.ty.category() == b'P' {
                bail!(INVALID_TABLE_DEFINITION, "partition key column {} has pseudo-type {}", parts.len() + 1, part.ty);
            }
            if let (Some((_, ty)), Some(name)) = (class, &key.operator_class) {
                if ty != part.ty.base().oid() {
                    bail!(DATATYPE_MISMATCH, "operator class \"{name}\" does not accept data type {}", part.ty);
                }
                part.operator_class = Some(name.to_string());
            }
            hash_classes.push(class.map_or(0, |(oid, _)| oid));
            pgsub_types::check_comparable(&part.ty).map_err(|_| no_operator_class(&part.ty, "btree"))?;
            parts.push(part);
        }
        Ok(PartitionKey { strategy, parts, hash_classes })
    }

    /// Gives a new partition its parent's indexes, foreign keys and triggers, and checks which rows it takes over.
    pub(super) fn complete_partition(&self, oid: Oid, parent: &Relation) -> Result<()> {
        parent.visible_indexes().try_for_each(|index| self.copy_index(index, parent, oid))?;
        parent.constraints.iter().try_for_each(|constraint| self.copy_foreign_key(constraint, parent, oid))?;
        parent.triggers.iter().try_for_each(|trigger| self.copy_trigger(trigger, parent, oid, false))?;
        if self.mirroring.is_some() {
            return Ok(());
        }
        let catalog = self.catalog();
        let is_affected = |it: &&std::sync::Arc<Relation>| {
            it.oid == oid || matches!(it.partition_bound, Some(PartitionBound::Default))
        };
        for leaf in catalog.children(parent.oid).filter(is_affected).flat_map(|it| self.family(it.oid)) {
            self.lock(leaf, LockMode::AccessExclusive)?;
            let leaf = self.relation(leaf)?;
            if !self.is_empty(&leaf) {
                writer::validate_partition(&self.context()?, &leaf)?;
            }
        }
        Ok(())
    }

    pub(super) fn attach_partition(
        &self,
        parent: &Relation,
        name: &QualifiedName,
        bound: &BoundDefinition,
    ) -> Result<()> {
        let mut table = self.draft(self.open_relation(name, LockMode::AccessExclusive)?.oid)?;
        let bound = self.partition_bound(parent, &table.name, bound)?;
        check_can_partition(parent, &table)?;
        if !table.is_table() {
            bail!(
                WRONG_OBJECT_TYPE,
                "ALTER action ATTACH PARTITION cannot be performed on relation \"{}\"",
                table.name
            );
        } else if table.is_partition() {
            bail!(WRONG_OBJECT_TYPE, "\"{}\" is already a partition", table.name);
        } else if table.of_type.is_some() {
            bail!(WRONG_OBJECT_TYPE, "cannot attach a typed table as partition");
        } else if !table.parents.is_empty() {
            bail!(WRONG_OBJECT_TYPE, "cannot attach inheritance child as partition");
        } else if table.kind == RelationKind::Table && self.catalog().has_children(table.oid) {
            bail!(WRONG_OBJECT_TYPE, "cannot attach inheritance parent as partition");
        }
        for column in &table.columns {
            let (own, name, parent_name) = (&table.name, &column.name, &parent.name);
            if parent.column_named(name).is_none() {
                return Err(error!(
                    DATATYPE_MISMATCH,
                    "table \"{own}\" contains column \"{name}\" not found in parent \"{parent_name}\""
                )
                .with_detail("The new partition may contain only the columns present in parent."));
            }
            if column.identity.is_some() {
                bail!(
                    OBJECT_NOT_IN_PREREQUISITE_STATE,
                    "table \"{own}\" being attached contains an identity column \"{name}\""
                );
            }
        }
        self.link_child(&mut table, parent)?;
        table.partition_bound = Some(bound);
        for column in &mut table.columns {
            column.only_inherited = true;
            column.identity = parent.column_named(&column.name).and_then(|column| column.identity);
        }
        let before = table.clone();
        for constraint in &mut table.constraints {
            constraint.only_inherited = counterpart(parent, &before, constraint).is_some();
        }
        self.complete_partition(self.save(table)?.oid, parent)
    }

    /// Detaching takes no time here, so it is done in one step. The table keeps its bounds as a check.
    pub(super) fn detach_concurrently(&self, parent: &Relation, name: &QualifiedName) -> Result<()> {
        self.statement.forbid_transaction_block("ALTER TABLE ... DETACH CONCURRENTLY")?;
        if self
            .catalog()
            .children(parent.oid)
            .any(|child| matches!(child.partition_bound, Some(PartitionBound::Default)))
        {
            bail!(
                OBJECT_NOT_IN_PREREQUISITE_STATE,
                "cannot detach partitions concurrently when a default partition exists"
            );
        }
        let (table, context) = (self.use_relation(name, LockMode::AccessExclusive)?, self.context()?);
        let is_hashed = matches!(table.partition_bound, Some(PartitionBound::Hash { .. }));
        let bounds = crate::system::Describer::new(&context, false).partition_constraint(&table).filter(|_| !is_hashed);
        self.detach_partition(parent, name)?;
        let Some(bounds) = bounds else { return Ok(()) };
        let check = parse_all(&format!("CHECK ({bounds})"), table_constraint)?;
        self.add_constraint(table.oid, &check, true)
    }

    pub(super) fn finish_detach(&self, name: &QualifiedName) -> Result<()> {
        let table = self.use_relation(name, LockMode::AccessExclusive)?;
        let error = error!(OBJECT_NOT_IN_PREREQUISITE_STATE, "cannot complete detaching partition \"{}\"", table.name);
        Err(error.with_detail("There's no pending concurrent detach."))
    }

    pub(super) fn detach_partition(&self, parent: &Relation, name: &QualifiedName) -> Result<()> {
        let mut table = self.draft(self.use_relation(name, LockMode::AccessExclusive)?.oid)?;
        if !table.is_partition() || table.parents != [parent.oid] {
            bail!(UNDEFINED_TABLE, "relation \"{}\" is not a partition of relation \"{}\"", table.name, parent.name);
        }
        self.unlink_child(&mut table, parent.oid);
        table.partition_bound = None;
        table.columns.iter_mut().for_each(|column| column.identity = None);
        table.indexes.iter_mut().for_each(|index| index.parent = None);
        table.triggers.retain(|trigger| trigger.parent.is_none());
        self.save(table)?;
        // Rows elsewhere may refer to the rows that have just left.
        let catalog = self.catalog();
        for ancestor in catalog.partition_ancestors(parent.oid) {
            for (referencing, constraint, _) in catalog.foreign_keys_to(ancestor.oid) {
                self.validate(referencing, constraint)?;
            }
        }
        Ok(())
    }
}

pub(super) fn in_partition_key(table: &Relation, id: ColumnId) -> bool {
    let mut parts = table.partition_key.iter().flat_map(|key| &key.parts);
    parts.any(|part| part.column() == Some(id) || part.expression().is_some_and(|sql| sql.uses_column(table.oid, id)))
}
