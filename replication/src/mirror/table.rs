//! A table and its columns. What the user has added to a mirrored table is left as it is.

use std::collections::BTreeSet;
use std::sync::Arc;

use pgsub_catalog::{
    Column, ColumnId, Generated, Identity, IndexStorage, KeySource, Relation, RelationKind, RowKey, Sequence, Sql, Use,
};
use pgsub_engine::Context;
use pgsub_engine::writer::{self, Provenance};
use pgsub_types::array::Array;
use pgsub_types::{Batch, NO_TYPMOD, Oid, Result, Type, Value, Vector, VectorBuilder, io};

use super::{Mirrorer, free_name, partition};
use crate::apply::save_dropped_values;
use crate::publisher::catalog::{RemoteColumn, Table};
use crate::record::{ColumnNumber, Mirror, Source};
use crate::stored;

/// How the rows here stand to the definition that is being mirrored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// The stream has not reached the definition, so the rows need not satisfy a new index yet.
    Behind,
    Level,
    /// The table holds none of the publisher's rows, so it can take any shape.
    Emptied,
}

pub struct Plan<'a> {
    pub remote: &'a Table,
    pub source: &'a Source,
    /// The table as it is here, and what the publisher's was when that was made.
    pub old: Option<(&'a Relation, &'a Source)>,
    /// The local tables that it is to inherit from, or be a partition of.
    pub parents: Vec<Oid>,
    pub is_partitioned: bool,
    pub pace: Pace,
}

impl Mirrorer<'_> {
    /// Creates or alters the table. Returns its OID, and whether something had to wait for the stream.
    pub fn table(&mut self, plan: &Plan<'_>, mirror: &mut Mirror) -> Result<(Oid, bool)> {
        let kind = if plan.is_partitioned { RelationKind::Partitioned } else { RelationKind::Table };
        let mut table = plan.old.map_or_else(|| self.new_relation(kind), |(old, _)| old.clone());
        (table.schema, table.name) = (self.schema(&plan.remote.schema)?, plan.remote.name.clone());
        table.mirrored_by = Some(self.subscription.oid);
        table.comment = plan.remote.comment.clone().or(table.comment);
        self.columns(plan, mirror, &mut table)?;
        let mut some_wait = false;
        if let Some((old, _)) = plan.old {
            save_dropped_values(&self.transaction.context()?, self.subscription, old, &table)?;
            some_wait = self.withhold_not_null(plan.pace, old, &mut table)?;
        }
        self.lineage(plan, &mut table)?;
        let indexes = self.indexes(plan, mirror, &mut table)?;
        self.constraints(plan, mirror, &indexes.local, &mut table);
        let before = self.transaction.context()?;
        self.put(table.clone())?;
        plan.old.map_or(Ok(()), |(old, _)| self.keep_published(&before, old, &mut table))?;
        self.own_sequences(plan.remote, mirror, &table)?;
        if let Some((old, _)) = plan.old {
            let is_rekeyed = old.row_key != RowKey::RowNumber
                && old.row_key_index().map(|index| index.oid) != table.row_key_index().map(|index| index.oid);
            if plan.pace == Pace::Emptied || is_rekeyed {
                rewrite(&self.transaction.context()?, old, &table)?;
            } else {
                self.build_and_clear_indexes(old, table.clone())?;
            }
        }
        Ok((table.oid, some_wait || indexes.some_wait))
    }

    /// Queries rely on NOT NULL, so a column gets it only if all its rows obey. Returns whether one must wait.
    fn withhold_not_null(&mut self, pace: Pace, old: &Relation, table: &mut Relation) -> Result<bool> {
        let (context, mut some_wait) = (self.transaction.context()?, false);
        let table_name = context.catalog().display_name(table);
        for column in table.columns.iter_mut().filter(|column| column.not_null) {
            let was = old.column(column.id);
            if was.map_or(!column.missing.is_null(), |was| was.not_null) {
                continue;
            }
            let mut has_null = false;
            for part in stored::parts(context.snapshot(), context.catalog(), old, was.as_slice())? {
                let is_foreign =
                    |provenance: Provenance| provenance.edited || provenance.source != Some(self.subscription.oid);
                part.read(context.interrupt(), is_foreign, |rows| {
                    has_null |= rows.columns.first().is_none_or(|values| values.has_nulls());
                    Ok(())
                })?;
            }
            if has_null {
                let object = format!("NOT NULL on column {} of table {table_name}", column.name);
                self.note_gap(object, "a row written here has no value in it");
            }
            column.not_null = !has_null && pace != Pace::Behind;
            some_wait |= !column.not_null;
        }
        Ok(some_wait)
    }

    fn columns(&mut self, plan: &Plan<'_>, mirror: &mut Mirror, table: &mut Relation) -> Result<()> {
        let is_sent = |number: &ColumnNumber| plan.source.column(*number).is_some_and(|column| column.sent);
        let has_list = plan.remote.columns.iter().any(|column| column.generated.is_empty() && !is_sent(&column.number));
        let kept: Vec<_> = (plan.remote.columns.iter())
            .filter(|column| is_sent(&column.number) || !column.generated.is_empty() && !has_list)
            .collect();
        for (number, id) in std::mem::take(&mut mirror.columns) {
            if !kept.iter().any(|column| column.number == number) {
                self.drop_column(table, mirror, id);
            } else if let Some(column) = table.column_mut(id) {
                // Cleared first, as the columns may have swapped names.
                column.name.clear();
                mirror.columns.insert(number, id);
            }
        }
        for remote in &kept {
            let was = plan.old.and_then(|(_, source)| source.column(remote.number));
            let (ty, typmod) = self.column_type(remote.type_oid, remote.typmod)?;
            let namesake = table.column_named(&remote.name).map(|column| column.id);
            let id = match (mirror.columns.get(&remote.number).copied(), namesake) {
                (Some(id), Some(other)) => {
                    let name = free_name(&remote.name, |name| table.column_named(name).is_some());
                    table.column_mut(other).into_iter().for_each(|other| other.name = name.clone());
                    id
                }
                (Some(id), None) | (None, Some(id)) => id,
                (None, None) => {
                    let missing = self.missing_value(plan.remote, remote, &ty)?;
                    table.add_column(Column { missing, ..Column::new("", ty.clone(), typmod) })
                }
            };
            mirror.columns.insert(remote.number, id);
            let Some(column) = table.column_mut(id) else { continue };
            if was.is_some_and(|was| (was.type_oid, was.typmod) != (remote.type_oid, remote.typmod)) {
                (column.ty, column.typmod) = (ty.clone(), typmod);
            }
            if plan.pace == Pace::Emptied && plan.old.is_some_and(|(old, _)| old.column(id).is_some()) {
                // The rewrite gives every row a value.
                column.missing = Value::Null;
            }
            column.name = remote.name.clone();
            column.collation = self.collation(remote.collation, &column.ty)?;
            column.not_null = remote.not_null;
            column.only_inherited = !remote.is_local && !plan.parents.is_empty();
            column.comment = remote.comment.clone().or(column.comment.take());
            if plan.old.is_some_and(|(old, _)| old.column(id).is_some_and(|was| was.ty != ty)) {
                retype_users_indexes(table, mirror, id);
            }
        }
        kept.iter().try_for_each(|remote| self.expressions(remote, is_sent(&remote.number), mirror, table))
    }

    /// Sets the default, identity or generation expression. A generated column that is sent is a plain one here.
    fn expressions(
        &mut self,
        remote: &RemoteColumn,
        is_sent: bool,
        mirror: &Mirror,
        table: &mut Relation,
    ) -> Result<()> {
        let sequences = remote.sequences.iter().filter_map(|&oid| self.sequence(oid).transpose());
        let sequences = sequences.collect::<Result<Vec<_>>>()?;
        let mut sql = remote.expression.as_ref().and_then(|text| over_columns(text, &remote.uses, mirror, table.oid));
        sql.iter_mut().for_each(|sql| sql.uses.extend(sequences.iter().map(|&sequence| Use::Object(sequence))));
        let Some(column) = table.column_mut(mirror.columns[&remote.number]) else { return Ok(()) };
        let identity = sequences.first().filter(|_| !remote.identity.is_empty());
        column.identity = identity.map(|&sequence| Identity { always: remote.identity == "a", sequence });
        (column.default, column.generated) = match remote.generated.as_str() {
            "" => (sql, None),
            _ if is_sent => (None, None),
            kind => (None, sql.map(|expression| Generated { expression, is_virtual: kind == "v" })),
        };
        Ok(())
    }

    /// Following never cascades: a column that something of the user's needs becomes the user's.
    fn drop_column(&self, table: &mut Relation, mirror: &Mirror, id: ColumnId) {
        let (catalog, oid) = (self.catalog(), table.oid);
        let is_users = |part: Oid| !mirror.parts.contains(&part);
        let is_needed = table
            .visible_indexes()
            .any(|index| index.uses_column(oid, id) && (is_users(index.oid) || self.serves_users_key(index)))
            || table.foreign_keys().any(|(one, key)| is_users(one.oid) && key.columns.contains(&id))
            || table
                .constraints
                .iter()
                .any(|one| is_users(one.oid) && one.check().is_some_and(|sql| sql.uses_column(oid, id)))
            || catalog.dependents(oid).iter().flat_map(|other| other.sql()).any(|sql| sql.uses_column(oid, id));
        match table.column_mut(id).filter(|_| is_needed) {
            Some(column) => (column.not_null, column.generated) = (false, None),
            None => table.columns.retain(|column| column.id != id),
        }
        table.indexes.retain(|index| !(index.row_hash && index.include.contains(&id)));
    }

    /// What the publisher's older rows hold in a column that was added without a rewrite. Partitions keep it.
    fn missing_value(&self, table: &Table, column: &RemoteColumn, ty: &Type) -> Result<Value> {
        let mut namesakes =
            self.remote.leaves(table).flat_map(|leaf| &leaf.columns).filter(|other| other.name == column.name);
        let Some(missing) = namesakes.find_map(|column| column.missing.as_ref()) else { return Ok(Value::Null) };
        let context = self.transaction.context()?;
        let wrapped = io::parse_text(&Type::TEXT_ARRAY, NO_TYPMOD, missing, &context)?;
        match Array::new(wrapped.datum().bytes()).iter().next().and_then(|text| text.non_null()) {
            Some(text) => io::parse_text(ty, NO_TYPMOD, text.text(), &context),
            None => Ok(Value::Null),
        }
    }

    fn lineage(&self, plan: &Plan<'_>, table: &mut Relation) -> Result<()> {
        let catalog = self.catalog();
        if table.kind == RelationKind::Partitioned {
            table.partition_key = partition::key(plan.remote, table).or(table.partition_key.take());
        }
        // A place that the user has given it stays.
        if table
            .parents
            .iter()
            .any(|&parent| catalog.relation(parent).is_some_and(|parent| parent.mirrored_by != table.mirrored_by))
        {
            return Ok(());
        }
        table.parents = plan.parents.clone();
        let key = table.parents.first().and_then(|&parent| catalog.relation(parent)?.partition_key.as_ref());
        table.partition_bound = match key.zip(plan.remote.bound.as_ref()) {
            Some((key, bound)) => Some(partition::bound(bound, key, &self.transaction.context()?)?),
            None => None,
        };
        Ok(())
    }

    fn own_sequences(&self, remote: &Table, mirror: &Mirror, table: &Relation) -> Result<()> {
        let catalog = self.catalog();
        for sequence in remote.columns.iter().flat_map(|column| &column.sequences) {
            let owner = self.remote.sequences.get(sequence).and_then(|sequence| sequence.owner);
            let column =
                owner.filter(|(owner, _)| *owner == remote.oid).and_then(|(_, number)| mirror.columns.get(&number));
            let local = self.objects.local.get(sequence).and_then(|&oid| catalog.relation(oid));
            if let Some((&column, local)) =
                column.zip(local).filter(|(_, local)| local.mirrored_by == table.mirrored_by)
            {
                let sequence =
                    local.sequence.clone().map(|old| Sequence { owned_by: Some((table.oid, column)), ..old });
                self.put(Relation { sequence, ..Relation::clone(local) })?;
            }
        }
        let is_orphan =
            |sequence: &Sequence| sequence.owned_by.is_some_and(|(_, column)| table.column(column).is_none());
        for orphan in catalog.dependents(table.oid).iter().filter_map(|other| catalog.relation(other.oid())) {
            if let Some(sequence) = orphan.sequence.clone().filter(is_orphan) {
                self.put(Relation {
                    sequence: Some(Sequence { owned_by: None, ..sequence }),
                    ..Relation::clone(orphan)
                })?;
            }
        }
        Ok(())
    }
}

/// The rewrite that follows a change of type builds the user's indexes anew, unless their meaning may have changed.
fn retype_users_indexes(table: &mut Relation, mirror: &Mirror, id: ColumnId) {
    let (oid, Some(column)) = (table.oid, table.column(id).cloned()) else { return };
    for index in table.indexes.iter_mut().filter(|index| !mirror.parts.contains(&index.oid)) {
        for part in index.parts.iter_mut().filter(|part| part.source == KeySource::Column(id)) {
            (part.ty, part.collation) = (column.ty.clone(), column.collation);
        }
        let mut expressions = index.parts.iter().filter_map(|part| part.expression());
        if index.tree().is_some() && expressions.any(|sql| sql.uses_column(oid, id)) {
            index.storage =
                IndexStorage::Disabled("the publisher has changed the type of a column that it uses".into());
        }
    }
}

/// An expression over the publisher's columns; `None` if one of them is not mirrored.
pub(super) fn over_columns(text: &str, columns: &[ColumnNumber], mirror: &Mirror, table: Oid) -> Option<Sql> {
    let ids: BTreeSet<_> = local_columns(columns, mirror)?.into_iter().collect();
    Some(Sql { uses: ids.into_iter().map(|id| Use::Column(table, id)).collect(), ..Sql::mirrored(text) })
}

pub(super) fn local_columns(columns: &[ColumnNumber], mirror: &Mirror) -> Option<Vec<ColumnId>> {
    columns.iter().map(|number| mirror.columns.get(number).copied()).collect()
}

/// Moves the rows that the table still has into its new shape. A value whose type changed goes through its text.
fn rewrite(context: &Context, old: &Relation, new: &Relation) -> Result<()> {
    let mut lenient = new.clone();
    lenient.columns.iter_mut().for_each(|column| column.not_null = false);
    let convert = |rows: &Batch, column: &Column| -> Result<Arc<Vector>> {
        let Some(position) = old.position(column.id) else {
            return Ok(Arc::new(Vector::constant(column.missing.clone(), rows.rows)));
        };
        let was = &old.columns[position];
        if (&was.ty, was.typmod) == (&column.ty, column.typmod) {
            return Ok(rows.columns[position].clone());
        }
        let mut converted = VectorBuilder::with_capacity(rows.rows);
        for datum in rows.columns[position].iter() {
            match datum.non_null() {
                Some(datum) => io::read_text(
                    &column.ty,
                    column.typmod,
                    &io::to_text(&was.ty, datum, context)?,
                    context,
                    &mut converted,
                )?,
                None => converted.push_null(),
            }
        }
        Ok(Arc::new(converted.finish()))
    };
    let mut transform = |rows: Batch| {
        Ok(Batch::new(new.columns.iter().map(|column| convert(&rows, column)).collect::<Result<_>>()?, rows.rows))
    };
    writer::rewrite(context, old, &lenient, &mut transform).map_err(|error| {
        error.with_hint(format!(
            "The publisher has altered table \"{}\", and a row written here does not fit it. Change or delete that row.",
            new.name
        ))
    })
}
