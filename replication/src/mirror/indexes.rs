//! Indexes, and the choice of the one that orders the table. An index is recognised by its definition, so one that
//! the publisher has renamed or rebuilt is not built again.

use std::collections::BTreeMap;

use pgsub_catalog::{
    Index, IndexMethod, IndexStorage, KeyPart, KeySource, Relation, RelationKind, ReplicaIdentity, RowKey,
};
use pgsub_engine::writer;
use pgsub_storage::TreeId;
use pgsub_types::{Oid, Result};

use super::table::{Pace, Plan, local_columns, over_columns};
use super::{Mirrorer, free_name};
use crate::publisher::catalog::RemoteIndex;
use crate::record::{Mirror, RemoteOid};

pub(super) struct MirroredIndexes {
    pub local: BTreeMap<RemoteOid, Oid>,
    /// A new index must wait for the stream.
    pub some_wait: bool,
}

impl Mirrorer<'_> {
    pub(super) fn indexes(
        &mut self,
        plan: &Plan<'_>,
        mirror: &mut Mirror,
        table: &mut Relation,
    ) -> Result<MirroredIndexes> {
        let catalog = self.catalog();
        let mut old: Vec<_> = table.indexes.extract_if(.., |index| mirror.parts.remove(&index.oid)).collect();
        let mut mirrored = MirroredIndexes { local: BTreeMap::new(), some_wait: false };
        for remote in &plan.remote.indexes {
            let Some(mut index) = self.index(remote, plan, mirror, table)? else { continue };
            let users = table
                .indexes
                .iter()
                .position(|users| !mirror.parts.contains(&users.oid) && users.has_same_definition(&index));
            if let Some(users) = users {
                mirrored.local.insert(remote.oid, table.indexes[users].oid);
                continue;
            }
            match old.iter().position(|old| old.has_same_definition(&index)).map(|position| old.remove(position)) {
                Some(old) => index = Index { parent: index.parent, ..old },
                None if plan.pace == Pace::Behind && index.unique => {
                    mirrored.some_wait = true;
                    continue;
                }
                None => {
                    // One that only the type of a column sets apart keeps its OID, as the user's foreign keys name it.
                    let is_retyped = |old: &mut Index| {
                        plan.pace == Pace::Emptied
                            && old.unique
                            && index.unique
                            && old.predicate.is_none()
                            && index.columns().is_some_and(|columns| old.columns() == Some(columns))
                            && !old.parts.iter().map(|part| &part.ty).eq(index.parts.iter().map(|part| &part.ty))
                    };
                    let oid = old.extract_if(.., is_retyped).next().map_or_else(|| catalog.new_oid(), |old| old.oid);
                    index.oid = oid;
                    self.assign_storage(&mut index, table);
                }
            }
            index.name = self.free_index_name(&remote.name, table);
            mirror.parts.insert(index.oid);
            mirrored.local.insert(remote.oid, index.oid);
            table.indexes.push(index);
        }
        for index in old.into_iter().filter(|index| self.serves_users_key(index)) {
            self.hand_over(index, table);
        }
        let identity = plan.remote.identity_index().and_then(|index| mirrored.local.get(&index.oid).copied());
        table.replica_identity = match (plan.remote.identity, identity) {
            ('f', _) => ReplicaIdentity::Full,
            ('n', _) | ('i', None) => ReplicaIdentity::Nothing,
            ('i', Some(index)) => ReplicaIdentity::Index(index),
            _ => ReplicaIdentity::Default,
        };
        if table.row_key_index().is_none() {
            table.row_key = RowKey::RowNumber;
            let primary = plan.remote.indexes.iter().find(|index| index.is_primary && index.is_immediate);
            let best = identity.or_else(|| mirrored.local.get(&primary?.oid).copied());
            if let Some(best) = best.filter(|_| plan.pace == Pace::Emptied) {
                order_by(table, best);
            }
        }
        Ok(mirrored)
    }

    fn free_index_name(&self, wanted: &str, table: &Relation) -> String {
        let catalog = self.catalog();
        free_name(wanted, |name| {
            let elsewhere = catalog.class_named(table.database, table.schema, name);
            elsewhere.and_then(|oid| catalog.relation_containing(oid)).is_some_and(|other| other.oid != table.oid)
                || name == table.name
                || table.indexes.iter().any(|other| other.name == name)
        })
    }

    /// Whether a foreign key that does not follow the publisher refers to the index, or to one that it is a part of.
    pub(super) fn serves_users_key(&self, index: &Index) -> bool {
        let catalog = self.catalog();
        let mut lineage = std::iter::successors(catalog.index(index.oid), |(_, index)| catalog.index(index.parent?));
        lineage.any(|(table, index)| {
            let mut keys = catalog.foreign_keys_to(table.oid).into_iter();
            keys.any(|(_, one, key)| key.referenced_index == index.oid && !self.followed_parts.contains(&one.oid))
        })
    }

    /// Makes an index that the publisher has dropped the user's. It cannot go on ordering the table, since the
    /// publisher's rows may now repeat its values.
    fn hand_over(&self, mut index: Index, table: &mut Relation) {
        let mut words = vec![table.name.as_str()];
        for part in &mut index.parts {
            if let Some(column) = part.column().and_then(|id| table.column(id)) {
                (part.ty, part.collation) = (column.ty.clone(), column.collation);
                words.push(&column.name);
            }
        }
        index.name = self.free_index_name(&format!("{}_idx", words.join("_")), table);
        index.parent = index.parent.filter(|_| !table.parents.is_empty());
        if index.storage == IndexStorage::RowKey {
            self.assign_storage(&mut index, table);
        }
        table.indexes.push(index);
    }

    /// The definition alone. `None` if it needs a column that is not published.
    fn index(
        &mut self,
        remote: &RemoteIndex,
        plan: &Plan<'_>,
        mirror: &Mirror,
        table: &Relation,
    ) -> Result<Option<Index>> {
        let Some(method) = IndexMethod::named(&remote.method) else {
            self.note_gap(format!("index {}.{}", plan.remote.schema, remote.name), "its access method is not built in");
            return Ok(None);
        };
        let sql = |text: &String| over_columns(text, &remote.uses, mirror, table.oid);
        let mut parts = Vec::new();
        for part in &remote.parts {
            let column = mirror.columns.get(&part.column).and_then(|&id| table.column(id));
            let (source, ty) = match (column, part.expression.as_ref().and_then(sql)) {
                (Some(column), _) => (KeySource::Column(column.id), column.ty.clone()),
                (None, Some(expression)) => (KeySource::Expression(expression), self.local_type(part.type_oid)?),
                (None, None) => return Ok(None),
            };
            let (descending, nulls_first, operator_class) =
                (part.descending, part.nulls_first, part.operator_class.clone());
            parts.push(KeyPart {
                source,
                collation: self.collation(part.collation, &ty)?,
                ty,
                descending,
                nulls_first,
                operator_class,
            });
        }
        let predicate = remote.predicate.as_ref().map(sql);
        if predicate == Some(None) {
            return Ok(None);
        }
        let mut index = Index {
            method,
            parts,
            include: local_columns(&remote.include, mirror).unwrap_or_default(),
            unique: remote.is_unique && method == IndexMethod::Btree,
            nulls_not_distinct: remote.nulls_not_distinct,
            predicate: predicate.flatten(),
            ..Index::default()
        };
        let (catalog, remote_parent) =
            (self.catalog(), plan.remote.partition_parent().and_then(|oid| self.remote.tables.get(&oid)));
        let above =
            remote_parent.and_then(|parent| parent.indexes.iter().find(|above| Some(above.oid) == remote.parent));
        if let Some((above, parent)) = above.zip(catalog.partition_parent(table)) {
            index.parent = parent.indexes.iter().find(|index| index.name == above.name).map(|index| index.oid);
        }
        Ok(Some(index))
    }

    fn assign_storage(&self, index: &mut Index, table: &Relation) {
        index.holds_terms = index.can_hold_terms();
        index.storage = match index.can_be_built() {
            _ if table.kind == RelationKind::Partitioned => IndexStorage::None,
            true => IndexStorage::Tree(self.catalog().new_oid()),
            false => {
                IndexStorage::Disabled(format!("{} indexes like it are defined but not built", index.method.name()))
            }
        };
    }

    /// An index that cannot be built is disabled: it is no reason to stop replicating.
    pub(super) fn build_and_clear_indexes(&self, old: &Relation, mut table: Relation) -> Result<()> {
        for tree in old.trees().filter(|tree| !table.trees().any(|kept| kept == *tree)) {
            self.transaction.storage().clear(TreeId(tree.into()));
        }
        for position in 0..table.indexes.len() {
            let index = &table.indexes[position];
            if index.tree().is_some() && old.index(index.oid).is_none() {
                match writer::build_index(&self.transaction.context()?, &table, index) {
                    // Cancelled, out of space or the like: nothing that is wrong with the index.
                    Err(error) if ["53", "57", "58", "XX"].contains(&error.state.class()) => return Err(error),
                    Err(error) => {
                        table.indexes[position].storage = IndexStorage::Disabled(error.message.clone());
                        self.put(table.clone())?;
                    }
                    Ok(()) => {}
                }
            }
        }
        Ok(())
    }
}

fn order_by(table: &mut Relation, index: Oid) {
    let fits = |index: &&mut Index| {
        index.tree().is_some() && index.parts.iter().all(|part| !part.descending && !part.nulls_first)
    };
    if let Some(index) = table.indexes.iter_mut().find(|other| other.oid == index).filter(fits)
        && let Some(columns) = index.columns()
    {
        (index.storage, table.row_key) = (IndexStorage::RowKey, RowKey::Columns(columns));
    }
}
