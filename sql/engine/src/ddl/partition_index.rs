//! A partitioned table's indexes, each of which has a part on every partition.

use pgsub_catalog::{Constraint, Index, Relation, RelationKind};
use pgsub_storage::LockMode;
use pgsub_types::{Error, Oid, Result, bail, error};

use super::index::translate_index;
use super::{Editor, Item};

/// A unique index of a partitioned table holds across partitions only if it has the whole partition key.
pub(super) fn check_covers_partition_key(
    table: &Relation,
    index: &Index,
    what: &str,
    operators: Option<&[String]>,
) -> Result<()> {
    let is_compared = |at: usize| operators.is_none_or(|operators| operators[at] == "=");
    for part in table.partition_key.iter().flat_map(|key| &key.parts).filter(|_| index.unique || operators.is_some()) {
        let Some(column) = part.column().and_then(|id| table.column(id)) else {
            return Err(error!(FEATURE_NOT_SUPPORTED, "unsupported {what} constraint with partition key definition")
                .with_detail(format!("{what} constraints cannot be used when partition keys include expressions.")));
        };
        if !index.parts.iter().enumerate().any(|(at, own)| own.column() == Some(column.id) && is_compared(at)) {
            let (table, column) = (&table.name, &column.name);
            return Err(error!(
                FEATURE_NOT_SUPPORTED,
                "unique constraint on partitioned table must include all partitioning columns"
            )
            .with_detail(format!(
                "{what} constraint on table \"{table}\" lacks column \"{column}\" which is part of the partition key."
            )));
        }
    }
    Ok(())
}

impl Editor {
    /// Gives a partition its part of an index, adopting an equal one if it has one.
    pub(super) fn copy_index(&self, index: &Index, parent: &Relation, partition: Oid) -> Result<()> {
        self.lock(partition, LockMode::ShareRowExclusive)?;
        let table = self.relation(partition)?;
        let constraint = parent.constraint_of_index(index.oid);
        let copy = Index { parent: Some(index.oid), ..translate_index(index, parent, &table) };
        let kind = |constraint: &Constraint| std::mem::discriminant(&constraint.kind);
        let has_constraint =
            |own: &Index| constraint.is_none() || table.constraint_of_index(own.oid).map(kind) == constraint.map(kind);
        match table
            .visible_indexes()
            .find(|own| own.parent.is_none() && own.has_same_definition(&copy) && has_constraint(own))
        {
            Some(own) => self.adopt_index(parent, index.oid, partition, own.oid),
            None => self.add_index(partition, copy, constraint.cloned(), true).map(drop),
        }
    }

    fn adopt_index(&self, parent: &Relation, parent_index: Oid, partition: Oid, own: Oid) -> Result<()> {
        let parent_constraint = parent.constraint_of_index(parent_index).map(|constraint| constraint.oid);
        self.update_relation(partition, |table| {
            table
                .indexes
                .iter_mut()
                .filter(|index| index.oid == own)
                .for_each(|index| index.parent = Some(parent_index));
            for constraint in table.constraints.iter_mut().filter(|constraint| constraint.index() == Some(own)) {
                (constraint.parent, constraint.only_inherited) = (parent_constraint, parent_constraint.is_some());
            }
        })
    }

    /// `ALTER INDEX ... ATTACH PARTITION`.
    pub(super) fn attach_index(&self, parent_index: Oid, own: Item) -> Result<()> {
        let catalog = self.catalog();
        let (Some((parent, index)), Some((partition, own))) = (catalog.index(parent_index), catalog.index(own.oid()))
        else {
            bail!(INVALID_OBJECT_DEFINITION, "{} is not an index", self.describe(own));
        };
        let siblings_taken =
            partition.indexes.iter().any(|other| other.parent == Some(index.oid) && other.oid != own.oid);
        if parent.kind != RelationKind::Partitioned {
            bail!(
                WRONG_OBJECT_TYPE,
                "ALTER action ATTACH PARTITION cannot be performed on relation \"{}\"",
                index.name
            );
        }
        let lacks_constraint =
            parent.constraint_of_index(index.oid).is_some() && partition.constraint_of_index(own.oid).is_none();
        let mut state = pgsub_types::SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE;
        let problem = if !partition.is_partition() || partition.parents != [parent.oid] {
            format!("Index \"{}\" is not an index on any partition of table \"{}\".", own.name, parent.name)
        } else if siblings_taken || own.parent.is_some_and(|attached| attached != index.oid) {
            format!("Another index is already attached for partition \"{}\".", partition.name)
        } else if !own.has_same_definition(&translate_index(index, parent, partition)) || lacks_constraint {
            state = pgsub_types::SqlState::INVALID_OBJECT_DEFINITION;
            "The index definitions do not match.".into()
        } else {
            self.adopt_index(parent, index.oid, partition.oid, own.oid)?;
            return self.mark_if_complete(index.oid);
        };
        let error = Error::new(
            state,
            format!("cannot attach index \"{}\" as a partition of index \"{}\"", own.name, index.name),
        );
        Err(error.with_detail(problem))
    }

    fn mark_if_complete(&self, oid: Oid) -> Result<()> {
        let catalog = self.catalog();
        let Some((table, index)) = catalog.index(oid) else { return Ok(()) };
        let has_part = |partition: &std::sync::Arc<Relation>| {
            partition.indexes.iter().any(|it| it.parent == Some(oid) && !it.incomplete)
        };
        if catalog.children(table.oid).all(has_part) {
            self.change_index(oid, |index| index.incomplete = false)?;
            index.parent.into_iter().try_for_each(|parent| self.mark_if_complete(parent))?;
        }
        Ok(())
    }
}
