//! Boils a table's catalog entries down to the [`Source`] that is stored for it.

use pgsub_types::{Oid, Result, Type, bail, io, oid};

use super::catalog::{PublicationEntry, Publishing, RemoteCatalog, RemoteColumn, Table};
use crate::record::{Membership, Published, RemoteOid, Source, SourceColumn};

impl RemoteCatalog {
    pub fn source(&self, table: &Table) -> Result<Source> {
        let publishings = self.published.get(&table.oid).map_or(&[][..], Vec::as_slice);
        let is_sent = |publishing: Option<&Publishing>, column: &RemoteColumn| {
            let list = publishing.and_then(|publishing| publishing.columns.as_ref());
            list.map_or(column.generated.is_empty(), |list| list.contains(&column.number))
        };
        let first = publishings.first();
        let agrees = |other| table.columns.iter().all(|column| is_sent(Some(other), column) == is_sent(first, column));
        if !publishings.iter().all(agrees) {
            bail!(
                FEATURE_NOT_SUPPORTED,
                "cannot use different column lists for table \"{}\" in different publications",
                table.display_name()
            );
        }
        let columns = table.columns.iter().map(|column| SourceColumn {
            number: column.number,
            name: column.name.clone(),
            type_oid: column.type_oid,
            typmod: column.typmod,
            binary_as: self.binary_form(column.type_oid),
            shape: self.shape(column.type_oid),
            version: column.version,
            sent: is_sent(first, column),
        });
        Ok(Source {
            oid: table.oid,
            schema: table.schema.clone(),
            name: table.name.clone(),
            partitioned: table.is_partitioned(),
            columns: columns.collect(),
            last_column: table.last_column,
            files: self.leaves(table).map(|leaf| (leaf.oid, leaf.file)).collect(),
            toast_table: table.toast_table,
            partitions: self
                .family(table)
                .iter()
                .skip(1)
                .map(|member| (member.oid, member.parent_link.unwrap_or(0)))
                .collect(),
            published: first.map(|_| self.combine(publishings)),
            leaf_identity: self.leaf_identity(table),
        })
    }

    /// Row filters are ORed, so one publication without a filter removes them all.
    fn combine(&self, publishings: &[Publishing]) -> Published {
        let filters: Option<Vec<_>> =
            publishings.iter().map(|one| Some(format!("({})", one.filter.as_ref()?))).collect();
        Published {
            filter: filters.map(|filters| filters.join(" OR ")),
            inserts: publishings.iter().any(|one| one.inserts),
            updates: publishings.iter().any(|one| one.updates),
            deletes: publishings.iter().any(|one| one.deletes),
            truncates: publishings.iter().any(|one| one.truncates),
            memberships: publishings.iter().flat_map(|one| self.memberships(one)).collect(),
        }
    }

    /// Each way in which the table is in the publication.
    pub fn memberships(&self, publishing: &Publishing) -> Vec<Membership> {
        let of_all_tables = Membership {
            publication: publishing.publication,
            entries: vec![publishing.version],
            own_links: Vec::new(),
        };
        let by_entry = |entry: &PublicationEntry| {
            let mut membership = of_all_tables.clone();
            membership.entries.push(entry.version);
            for (height, table) in
                self.tables.get(&publishing.table).into_iter().flat_map(|table| self.ancestry(table)).enumerate()
            {
                let links = if height == 0 { &mut membership.own_links } else { &mut membership.entries };
                if table.oid == entry.table {
                    links.extend(entry.is_schema.then_some(table.schema_link));
                    break;
                }
                links.extend(table.parent_link);
            }
            membership
        };
        match &publishing.entries[..] {
            [] => vec![of_all_tables],
            entries => entries.iter().map(by_entry).collect(),
        }
    }

    fn binary_form(&self, type_oid: RemoteOid) -> Option<Oid> {
        match self.types.get(&type_oid) {
            None => builtin_binary_form(type_oid),
            // An enum's binary form is its label.
            Some(ty) if ty.kind == 'e' => Some(oid::TEXT),
            Some(ty) => self.binary_form(ty.base?),
        }
    }

    fn shape(&self, type_oid: RemoteOid) -> String {
        let Some(ty) = self.types.get(&type_oid) else { return String::new() };
        match ty.relation.and_then(|relation| self.tables.get(&relation)) {
            None => ty.element.or(ty.base).map(|inner| self.shape(inner)).unwrap_or_default(),
            Some(composite) => (composite.columns.iter())
                .map(|field| format!("({} {}{})", field.number, field.type_oid.0, self.shape(field.type_oid)))
                .collect(),
        }
    }

    /// Changes sent through a root are flagged with the root's identity, but hold only what the leaf's identity has.
    fn leaf_identity(&self, root: &Table) -> Option<Vec<String>> {
        let key = |table: &Table| -> Option<Vec<String>> {
            table.identity_index()?.parts.iter().map(|part| Some(table.column(part.column)?.name.clone())).collect()
        };
        let leaf_key = self.leaves(root).filter(|_| root.is_partitioned()).find_map(key)?;
        (key(root).as_ref() != Some(&leaf_key)).then_some(leaf_key)
    }
}

pub fn builtin_binary_form(type_oid: RemoteOid) -> Option<Oid> {
    Type::builtin(type_oid.0).filter(io::binary_is_portable).map(|ty| ty.oid())
}
