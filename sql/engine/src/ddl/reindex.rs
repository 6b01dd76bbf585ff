//! REINDEX and CLUSTER.

use pgsub_catalog::{IndexMethod, IndexStorage, Privileges, Relation, oids};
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

    /// `only` is one index, or the partitioned index that it is part of.
    fn rebuild_indexes(&self, table: Oid, only: Option<Oid>) -> Result<()> {
        self.lock(table, LockMode::ShareRowExclusive)?;
        let (catalog, mut table) = (self.catalog(), Relation::clone(&*self.relation(table)?));
        let mut is_changed = false;
        for index in table.indexes.iter_mut().filter(|index| !index.row_hash) {
            let mut lineage = std::iter::successors(Some(index.oid), |oid| catalog.index(*oid)?.1.parent);
            let is_tree = matches!(index.method, IndexMethod::Btree | IndexMethod::Hash);
            if only.is_none_or(|only| lineage.any(|oid| oid == only))
                && (!is_tree && index.choose_entries() || index.tree().is_some())
            {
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
