//! Constraints. They bind local writes only: the publisher has checked its own rows.

use std::collections::{BTreeMap, BTreeSet};

use pgsub_catalog::{Constraint, ConstraintKind, ForeignKey, ReferentialAction, Relation};
use pgsub_storage::LockMode;
use pgsub_types::{Oid, Result};

use super::table::{Plan, local_columns, over_columns};
use super::{Mirrorer, free_name};
use crate::publisher::catalog::{RemoteConstraint, Table};
use crate::record::{Mirror, RemoteOid, TableRecord};

fn is_foreign_key(constraint: &Constraint) -> bool {
    matches!(constraint.kind, ConstraintKind::ForeignKey(_))
}

impl Mirrorer<'_> {
    /// All but foreign keys, which need every table to be there.
    pub(super) fn constraints(
        &mut self,
        plan: &Plan<'_>,
        mirror: &mut Mirror,
        indexes: &BTreeMap<RemoteOid, Oid>,
        table: &mut Relation,
    ) {
        let old: Vec<_> =
            table.constraints.extract_if(.., |one| !is_foreign_key(one) && mirror.parts.remove(&one.oid)).collect();
        let columns: BTreeSet<_> =
            table.columns.iter().filter(|column| column.not_null).map(|column| column.id).collect();
        table
            .constraints
            .retain(|one| !matches!(one.kind, ConstraintKind::NotNull { column } if !columns.contains(&column)));
        let mut wanted = Vec::new();
        for remote in &plan.remote.constraints {
            let index = indexes.get(&remote.index).copied();
            let kind = match (remote.kind, &remote.check) {
                ('f', _) => continue,
                (_, Some(check)) => over_columns(check, &remote.columns, mirror, table.oid).map(ConstraintKind::Check),
                ('p', _) if !remote.is_temporal && table.primary_key().is_none() => {
                    index.map(|index| ConstraintKind::PrimaryKey { index })
                }
                ('u', _) if !remote.is_temporal => index.map(|index| ConstraintKind::Unique { index }),
                _ => None,
            };
            wanted.extend(kind.map(|kind| self.constraint(remote, kind, table)));
        }
        for column in table.columns.iter().filter(|column| column.not_null) {
            let name = free_name(&format!("{}_{}_not_null", table.name, column.name), |name| {
                wanted.iter().any(|other| other.name == name)
            });
            let constraint = Constraint::new(0, name, ConstraintKind::NotNull { column: column.id });
            wanted.push(Constraint { only_inherited: column.only_inherited, ..constraint });
        }
        self.add_constraints(wanted, &old, mirror, table);
    }

    /// Adds those that the user has not, under the OIDs that their namesakes in `old` had.
    fn add_constraints(&self, wanted: Vec<Constraint>, old: &[Constraint], mirror: &mut Mirror, table: &mut Relation) {
        for mut constraint in wanted {
            let is_there = |other: &Constraint| {
                other.name == constraint.name || !mirror.parts.contains(&other.oid) && other.kind == constraint.kind
            };
            if !table.constraints.iter().any(is_there) {
                let namesake = old.iter().find(|old| old.name == constraint.name);
                constraint.oid = namesake.map_or_else(|| self.catalog().new_oid(), |old| old.oid);
                mirror.parts.insert(constraint.oid);
                table.constraints.push(constraint);
            }
        }
    }

    fn constraint(&self, remote: &RemoteConstraint, kind: ConstraintKind, table: &Relation) -> Constraint {
        let catalog = self.catalog();
        let remote_parent =
            self.remote.tables.get(&remote.table).and_then(|table| self.remote.tables.get(&table.partition_parent()?));
        let above = remote_parent.and_then(|parent| parent.constraints.iter().find(|above| above.oid == remote.parent));
        let parent = above.and_then(|above| catalog.partition_parent(table)?.constraint_named(&above.name));
        Constraint {
            deferrable: remote.is_deferrable,
            initially_deferred: remote.is_deferred,
            not_valid: !remote.is_valid,
            not_enforced: !remote.is_enforced,
            no_inherit: remote.no_inherit && remote.kind == 'c',
            only_inherited: !remote.is_local && !table.parents.is_empty(),
            parent: parent.map(|parent| parent.oid),
            ..Constraint::new(0, &remote.name, kind)
        }
    }

    /// Mirrors the foreign keys whose other end is among `tables`, whole.
    pub fn foreign_keys(&mut self, remote: &Table, tables: &mut BTreeMap<RemoteOid, TableRecord>) -> Result<()> {
        let Some(TableRecord { local, mirror: Some(mirror), .. }) = tables.get(&remote.oid) else { return Ok(()) };
        let (local, mut mirror, catalog) = (*local, mirror.clone(), self.catalog());
        let Some(table) = catalog.relation(local) else { return Ok(()) };
        let mut wanted = Vec::new();
        for constraint in &remote.constraints {
            let object = format!("constraint {} on table {}", constraint.name, remote.display_name());
            // PostgreSQL repeats a key for each partition of the table that it refers to.
            let is_repeat = remote.constraints.iter().any(|other| other.oid == constraint.parent);
            if constraint.kind == 'x' || constraint.is_temporal {
                self.note_gap(object, "exclusion and temporal constraints are not checked on local writes");
            } else if constraint.kind == 'f' && !is_repeat {
                match self.foreign_key(constraint, &mirror, tables) {
                    Some(key) => wanted.push(self.constraint(constraint, ConstraintKind::ForeignKey(key), table)),
                    None => self.note_gap(object, "not all of the table that it refers to is mirrored"),
                }
            }
        }
        let mut rebuild = |table: &Relation| {
            let mut table = table.clone();
            let old: Vec<_> = table
                .constraints
                .extract_if(.., |one| is_foreign_key(one) && mirror.parts.contains(&one.oid))
                .collect();
            self.add_constraints(wanted.clone(), &old, &mut mirror, &mut table);
            table
        };
        if !rebuild(table).foreign_keys().eq(table.foreign_keys()) {
            self.transaction.lock_table(local, LockMode::Exclusive)?;
            self.catalog().relation(local).map_or(Ok(()), |table| self.put(rebuild(table)))?;
            let catalog = self.catalog();
            mirror.parts.retain(|&part| catalog.container(part).is_some());
            tables.entry(remote.oid).and_modify(|record| record.mirror = Some(mirror));
        }
        Ok(())
    }

    fn foreign_key(
        &self,
        remote: &RemoteConstraint,
        mirror: &Mirror,
        tables: &BTreeMap<RemoteOid, TableRecord>,
    ) -> Option<ForeignKey> {
        let is_whole = |table: &Table| {
            let published = tables.get(&table.oid).and_then(|record| record.source.published.as_ref());
            published.is_none_or(|published| published.filter.is_none())
        };
        let other = self.remote.tables.get(&remote.referenced_table)?;
        let target = tables
            .get(&other.oid)
            .filter(|_| !remote.is_temporal && self.remote.family(other).into_iter().all(is_whole))?;
        let referenced_columns = local_columns(&remote.referenced_columns, target.mirror.as_ref()?)?;
        let wanted: BTreeSet<_> = referenced_columns.iter().copied().collect();
        let catalog = self.catalog();
        let index = catalog.relation(target.local)?.indexes.iter().find(|index| {
            index.unique
                && index.predicate.is_none()
                && index.columns().is_some_and(|columns| BTreeSet::from_iter(columns) == wanted)
        })?;
        let action = |code| match code {
            'r' => ReferentialAction::Restrict,
            'c' => ReferentialAction::Cascade,
            'n' => ReferentialAction::SetNull,
            'd' => ReferentialAction::SetDefault,
            _ => ReferentialAction::NoAction,
        };
        Some(ForeignKey {
            columns: local_columns(&remote.columns, mirror)?,
            referenced_table: target.local,
            referenced_columns,
            referenced_index: index.oid,
            match_full: remote.match_full,
            on_update: action(remote.on_update),
            on_delete: action(remote.on_delete),
            on_delete_columns: local_columns(&remote.on_delete_columns, mirror)?,
        })
    }
}
