//! REINDEX and CLUSTER.

use pgsub_catalog::{Index, IndexStorage, KeyPart, Privileges, Relation, oids};
use pgsub_planner::parse::ast::QualifiedName;
use pgsub_planner::parse::ddl::{ObjectKind, ObjectName};
use pgsub_storage::LockMode;
use pgsub_types::{Oid, Result, bail};

use super::index::index_named;
use super::{Editor, Item};

impl Editor {
    /// `target` is an index, table or schema; `None` is the whole database.
    pub(super) fn reindex(&self, target: Option<&ObjectName>, concurrently: bool) -> Result<()> {
        let catalog = self.catalog();
        let kind = target.map_or(ObjectKind::Database, |target| target.kind);
        if concurrently || !kind.is_relation() {
            let scope = if concurrently { "CONCURRENTLY".into() } else { kind.noun().to_uppercase() };
            self.statement.forbid_transaction_block(&format!("REINDEX {scope}"))?;
        }
        let item = match target {
            Some(table) if kind == ObjectKind::Table => Item::Object(self.indexed_table(&table.name)?.oid),
            Some(other) => self.find(other)?,
            None => Item::Object(self.database()),
        };
        let (object, mut only) = (self.object(item.oid())?, None);
        let tables = match catalog.relation(object.oid()) {
            Some(table) => {
                self.require_privilege(table, Privileges::MAINTAIN)?;
                only = Some(item.oid()).filter(|_| kind == ObjectKind::Index);
                if table.partition_key.is_some() { self.family(table.oid) } else { vec![table.oid] }
            }
            None => {
                if !self.acts_as_owner(object.owner()) && !self.acts_as(oids::MAINTAIN) {
                    self.require_owner(&object)?;
                }
                let is_inside = |table: &Relation| [table.schema, table.database].contains(&object.oid());
                let tables =
                    catalog.relations().filter(|table| table.database == self.database() && !table.is_temporary());
                tables.filter(|table| is_inside(table)).map(|table| table.oid).collect()
            }
        };
        tables.into_iter().try_for_each(|table| self.rebuild_indexes(table, only))
    }

    /// Whether a disabled index is of a kind that can now be built. A mirrored one may call what is not here.
    fn was_only_defined(&self, table: &Relation, index: &Index) -> bool {
        let mut expressions = index.parts.iter().filter_map(KeyPart::expression).chain(&index.predicate);
        !index.method.is_always_ordered()
            && index.can_be_built()
            && expressions.all(|sql| self.rebind(table, sql).is_ok())
    }

    /// `only` is one index, or the partitioned index that it is part of.
    fn rebuild_indexes(&self, table: Oid, only: Option<Oid>) -> Result<()> {
        self.lock(table, LockMode::ShareRowExclusive)?;
        let (catalog, old) = (self.catalog(), self.relation(table)?);
        let (mut table, mut is_changed) = (Relation::clone(&old), false);
        for index in table.indexes.iter_mut().filter(|index| !index.row_hash) {
            let mut lineage = std::iter::successors(Some(index.oid), |oid| catalog.index(*oid)?.1.parent);
            if only.is_some_and(|only| lineage.all(|oid| oid != only)) {
                continue;
            }
            let is_new = matches!(index.storage, IndexStorage::Disabled(_)) && self.was_only_defined(&old, index);
            if is_new {
                index.holds_terms = index.can_hold_terms();
            }
            if is_new || index.tree().is_some() {
                (index.storage, is_changed) = (IndexStorage::None, true);
            }
        }
        if is_changed {
            self.lock(table.oid, LockMode::AccessExclusive)?;
            self.save(table)?;
        }
        Ok(())
    }

    /// A table always lies in the order of its row key, so this only records the index.
    pub(super) fn cluster(&self, table: Option<&QualifiedName>, index: Option<&str>) -> Result<()> {
        let Some(name) = table else { return self.statement.forbid_transaction_block("CLUSTER") };
        let table = self.indexed_table(name)?;
        self.require_privilege(&table, Privileges::MAINTAIN)?;
        match index {
            Some(index) => self.cluster_on(&table, Some(index)),
            None if table.indexes.iter().any(|index| index.clustered) => Ok(()),
            None => bail!(UNDEFINED_OBJECT, "there is no previously clustered index for table \"{}\"", table.name),
        }
    }

    pub(super) fn cluster_on(&self, table: &Relation, index: Option<&str>) -> Result<()> {
        let chosen = index.map(|name| index_named(table, name)).transpose()?;
        if let Some(partial) = chosen.filter(|index| index.predicate.is_some()) {
            bail!(FEATURE_NOT_SUPPORTED, "cannot cluster on partial index \"{}\"", partial.name);
        }
        let chosen = chosen.map(|index| index.oid);
        self.update_relation(table.oid, |table| {
            table.indexes.iter_mut().for_each(|index| index.clustered = Some(index.oid) == chosen)
        })
    }

    fn indexed_table(&self, name: &QualifiedName) -> Result<std::sync::Arc<Relation>> {
        let table = self.use_relation(name, LockMode::AccessShare)?;
        if !table.is_table() && table.tree.is_none() && table.database != oids::SHARED {
            bail!(WRONG_OBJECT_TYPE, "\"{}\" is not a table or materialized view", table.name);
        }
        Ok(table)
    }
}
