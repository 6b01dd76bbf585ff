//! Publications, and what each sends of a table.

use std::sync::Arc;

use pgsub_types::Oid;
use serde::{Deserialize, Serialize};

use crate::{Catalog, Column, ColumnId, Edit, Index, Object, Persistence, Relation, ReplicaIdentity, Sql, oids};

/// The tables that it names are listed in their own [`Relation::publications`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Publication {
    pub oid: Oid,
    pub database: Oid,
    pub name: String,
    pub owner: Oid,
    pub all_tables: bool,
    /// Some may have been dropped since.
    pub schemas: Vec<PublishedSchema>,
    pub actions: Actions,
    pub via_root: bool,
    /// `publish_generated_columns = stored`
    pub generated_columns: bool,
    /// Grows whenever its options change.
    pub revision: Oid,
    pub comment: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Actions {
    pub insert: bool,
    pub update: bool,
    pub delete: bool,
    pub truncate: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct PublishedSchema {
    pub oid: Oid,
    pub schema: Oid,
}

/// A table's place in a publication that names it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PublishedTable {
    pub oid: Oid,
    pub publication: Oid,
    /// Ascending.
    pub columns: Option<Vec<ColumnId>>,
    pub filter: Option<Sql>,
}

/// How one publication sends a table's changes.
pub struct Publishing<'a> {
    pub publication: &'a Publication,
    /// The table that they are sent as: the table itself, or one that it is a partition of.
    pub table: &'a Relation,
    pub column_list: Option<&'a [ColumnId]>,
    pub filter: Option<&'a Sql>,
}

impl Publication {
    pub fn has_schema(&self, schema: Oid) -> bool {
        self.schemas.iter().any(|published| published.schema == schema)
    }
}

impl<'a> Publishing<'a> {
    /// The columns of [`Self::table`] that are sent.
    pub fn columns(&self) -> impl Iterator<Item = &'a Column> {
        self.table.columns.iter().filter(|column| match (self.column_list, &column.generated) {
            (Some(list), _) => list.contains(&column.id),
            (None, Some(generated)) => self.publication.generated_columns && !generated.is_virtual,
            (None, None) => true,
        })
    }
}

impl Relation {
    pub fn is_publishable(&self) -> bool {
        let is_users = self.oid >= oids::FIRST_USER && self.schema != oids::PGSUB_SCHEMA;
        is_users && self.is_table() && self.persistence == Persistence::Permanent
    }

    pub fn in_publication(&self, publication: Oid) -> Option<&PublishedTable> {
        self.publications.iter().find(|published| published.publication == publication)
    }

    /// The index by which a change names its row.
    pub fn identity_index(&self) -> Option<&Index> {
        let index = match self.replica_identity {
            ReplicaIdentity::Default => self.primary_key(),
            ReplicaIdentity::Index(oid) => self.index(oid),
            ReplicaIdentity::Full | ReplicaIdentity::Nothing => None,
        };
        index.filter(|index| !self.is_deferrable(index))
    }

    /// The columns by which a change names its row; `None` if it has no replica identity.
    pub fn identity_columns(&self) -> Option<Vec<ColumnId>> {
        match self.replica_identity {
            ReplicaIdentity::Full => Some(self.columns.iter().map(|column| column.id).collect()),
            _ => self.identity_index()?.columns(),
        }
    }
}

impl Catalog {
    /// Notes in an edit whether it changes what is published. A subscribing pgsub compares these revisions, and so
    /// notices a change that was undone before it looked.
    pub fn revise(&self, edit: &mut Edit) {
        let next = |old: Oid, new: Oid, differs: bool| if differs { self.new_oid() } else { old.max(new) };
        match (self.object(edit.oid()), edit) {
            (Some(Object::Relation(old)), Edit::Put(Object::Relation(new))) => {
                let differs =
                    (old.persistence, old.schema, &old.parents) != (new.persistence, new.schema, &new.parents);
                Arc::make_mut(new).revision = next(old.revision, new.revision, differs);
            }
            (Some(Object::Publication(old)), Edit::Put(Object::Publication(new))) => {
                let options = |it: &Publication| (it.actions, it.via_root, it.generated_columns);
                Arc::make_mut(new).revision =
                    next(old.revision, new.revision, options(old) != options(new) || old.name != new.name);
            }
            _ => {}
        }
    }

    /// `None` if the publication sends nothing of the table.
    pub fn publishing<'a>(&'a self, publication: &'a Publication, table: &'a Relation) -> Option<Publishing<'a>> {
        let is_whole = |table: &Relation| publication.all_tables || publication.has_schema(table.schema);
        let lineage = std::iter::successors(Some(table), |table| self.partition_parent(table).map(Arc::as_ref));
        let topmost =
            lineage.filter(|table| is_whole(table) || table.in_publication(publication.oid).is_some()).last()?;
        if !table.is_publishable()
            || table.database != publication.database
            || table.tree.is_none() && !publication.via_root
        {
            return None;
        }
        let table = if publication.via_root { topmost } else { table };
        let named = table.in_publication(publication.oid).filter(|_| !is_whole(table));
        Some(Publishing {
            publication,
            table,
            column_list: named.and_then(|named| named.columns.as_deref()),
            filter: named.and_then(|named| named.filter.as_ref()),
        })
    }

    /// By each publication that sends anything of the table.
    pub fn publishings<'a>(&'a self, table: &'a Relation) -> impl Iterator<Item = Publishing<'a>> {
        self.publications_in(table.database).filter_map(|publication| self.publishing(publication, table))
    }

    /// The tables that the publication's changes are sent as.
    pub fn published_by<'a>(&'a self, publication: &'a Publication) -> impl Iterator<Item = Publishing<'a>> {
        self.relations().filter_map(|table| self.publishing(publication, table).filter(|it| it.table.oid == table.oid))
    }
}
