//! Decides, for each published table, whether it is mirrored or goes into a table of the user's.

use std::collections::{BTreeMap, BTreeSet};

use pgsub_catalog::RelationKind;
use pgsub_types::{Oid, Result, bail, error};

use super::{Follower, Occasion};
use crate::definition::FollowSchema;
use crate::mirror::has_plain_key;
use crate::publisher::catalog::Table;
use crate::record::{RemoteOid, Source, TableRecord};

#[derive(Default)]
pub struct Selection<'a> {
    /// By the OID of the user's table.
    pub users: BTreeMap<Oid, Source>,
    /// Each after its parents and the tables whose row types it uses.
    pub mirrored: Vec<Wanted<'a>>,
}

pub struct Wanted<'a> {
    pub remote: &'a Table,
    pub source: Source,
    pub is_partitioned: bool,
}

impl<'a> Follower<'a> {
    pub(super) fn select(&self, records: &[TableRecord]) -> Result<Selection<'a>> {
        let (remote, catalog, follow) = (self.remote, self.transaction.catalog(), self.definition.follow_schema);
        let is_refresh = matches!(self.occasion, Occasion::Refresh { .. });
        let mirrors = records.iter().filter(|record| record.mirror.is_some() && follow != FollowSchema::Off);
        let mirrors: BTreeMap<_, _> = mirrors.map(|record| (record.source.oid, record.local)).collect();
        let (mirror_oids, recorded): (BTreeSet<_>, BTreeSet<_>) =
            (mirrors.values().collect(), records.iter().map(|record| record.local).collect());
        let mirror_of = |table: &Table| catalog.relation(*mirrors.get(&table.oid)?);
        // A mirrored table gives up its name when the publisher's does.
        let users_namesake = |table: &Table| {
            catalog
                .relation_in_schema_named(self.subscription.database, &table.schema, &table.name)
                .filter(|local| !mirror_oids.contains(&local.oid))
        };
        let can_mirror = |table: &Table| mirror_of(table).is_some() || users_namesake(table).is_none();

        let (mut selection, mut mirrored) = (Selection::default(), BTreeMap::new());
        for table in remote.published.keys().filter_map(|oid| remote.tables.get(oid)) {
            let source = remote.source(table)?;
            let had_table = || {
                let is_same =
                    |old: &Source| old.oid == table.oid || (&old.schema, &old.name) == (&table.schema, &table.name);
                let is_users =
                    |record: &TableRecord| record.mirror.is_none() || catalog.relation(record.local).is_none();
                records.iter().any(|record| is_same(&record.source) && is_users(record))
            };
            match (mirror_of(table), users_namesake(table)) {
                (None, Some(local)) if !local.is_table() => {
                    if is_refresh {
                        let message =
                            format!("cannot use relation \"{}\" as logical replication target", table.display_name());
                        return Err(error!(WRONG_OBJECT_TYPE, "{message}")
                            .with_detail(format!("It is a {}.", local.kind.noun())));
                    }
                }
                (None, Some(local))
                    if follow != FollowSchema::All
                        || local.kind == RelationKind::Partitioned
                        || local.mirrored_by.is_some() =>
                {
                    if is_refresh || recorded.contains(&local.oid) || had_table() {
                        selection.users.insert(local.oid, source);
                    }
                }
                (None, None) if follow == FollowSchema::Off && is_refresh => {
                    bail!(UNDEFINED_TABLE, "relation \"{}\" does not exist", table.display_name())
                }
                // The user has dropped or renamed its table, and apply will say so.
                (None, None) if follow == FollowSchema::Off || !is_refresh && had_table() => {}
                _ => _ = mirrored.insert(table.oid, source),
            }
        }

        let lingering = records.iter().filter(|record| mirrors.contains_key(&record.source.oid));
        mirrored
            .extend(lingering.filter_map(|record| self.lingering_source(record)).map(|source| (source.oid, source)));

        let partitioned = self.add_partition_trees(&mut mirrored, |table| {
            let keeps_kind =
                mirror_of(table).is_none_or(|local| local.partition_key.is_some() == table.is_partitioned());
            can_mirror(table) && keeps_kind
        })?;
        while let Some((&next, _)) = mirrored.first_key_value() {
            self.take_in_order(next, &mut mirrored, &partitioned, &mut selection.mirrored);
        }
        Ok(selection)
    }

    /// A partitioned table is mirrored as one if all its columns and partitions are. Returns those that are.
    fn add_partition_trees(
        &self,
        mirrored: &mut BTreeMap<RemoteOid, Source>,
        can_mirror: impl Fn(&Table) -> bool,
    ) -> Result<BTreeSet<RemoteOid>> {
        let remote = self.remote;
        let is_complete = |source: &Source, table: &Table| {
            table.columns.iter().zip(&source.columns).all(|(column, its)| its.sent == column.generated.is_empty())
        };
        let published: Vec<_> = mirrored.keys().map(|oid| &remote.tables[oid]).collect();
        let above: BTreeSet<_> = published
            .iter()
            .flat_map(|table| remote.ancestry(table))
            .filter(|table| table.is_partitioned())
            .map(|table| table.oid)
            .collect();
        let mut partitioned = BTreeSet::new();
        for root in above.iter().map(|oid| &remote.tables[oid]) {
            let is_fed = |table| {
                remote.ancestry(table).any(|feeder| {
                    mirrored
                        .get(&feeder.oid)
                        .is_some_and(|source| source.published.is_some() && is_complete(source, feeder))
                })
            };

            let fits = |table: &&'a Table| {
                can_mirror(table) && if table.is_partitioned() { has_plain_key(table) } else { is_fed(table) }
            };
            let family = remote.family(root);
            if family.iter().all(fits) {
                for member in family {
                    partitioned.extend(member.is_partitioned().then_some(member.oid));
                    mirrored.entry(member.oid).or_insert(remote.source(member)?);
                }
            }
        }
        Ok(partitioned)
    }

    fn take_in_order(
        &self,
        oid: RemoteOid,
        left: &mut BTreeMap<RemoteOid, Source>,
        partitioned: &BTreeSet<RemoteOid>,
        taken: &mut Vec<Wanted<'a>>,
    ) {
        let Some((source, table)) = left.remove(&oid).zip(self.remote.tables.get(&oid)) else { return };
        let row_types =
            table.columns.iter().filter_map(|column| self.remote.type_layers(column.type_oid).last()?.relation);
        for earlier in table.parents.iter().copied().chain(row_types) {
            self.take_in_order(earlier, left, partitioned, taken);
        }
        taken.push(Wanted { remote: table, source, is_partitioned: partitioned.contains(&oid) });
    }
}
