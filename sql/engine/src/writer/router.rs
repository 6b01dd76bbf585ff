//! Finding the partition that a row belongs in.

use std::cmp::Ordering;
use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;
use pgsub_catalog::{BoundValue, KeyPart, KeySource, PartitionBound, Relation, Sql};
use pgsub_storage::LockMode;
use pgsub_types::identifier::quote_identifier;
use pgsub_types::{Batch, Collation, Datum, NO_TYPMOD, Oid, Result, Type, Vector, compare, key};

use super::change::Access;
use super::formula::Formula;
use super::layout::{Layout, position};
use super::{partition_hash, violation};
use crate::Context;

/// One partitioned table's key and the bounds of its own partitions.
pub(super) struct Router {
    parts: Vec<RouterPart>,
    /// In the order of their lower bounds.
    ranges: Vec<(Vec<BoundValue>, Vec<BoundValue>, Oid)>,
    lists: HashMap<Vec<u8>, Oid>,
    /// Modulus and remainder.
    hashes: Vec<(u64, u64, Oid)>,
    default: Option<Oid>,
}

struct RouterPart {
    source: Source,
    ty: Type,
    /// The source gives the hash that a user's operator class makes of the value.
    is_hashed: bool,
    collation: Collation,
}

enum Source {
    Column(usize),
    Expression(Formula),
}

/// The rows of a batch that go to one table, in that table's shape.
pub(super) struct Portion {
    pub layout: Arc<Layout>,
    pub rows: Batch,
    /// Where each row was in the batch.
    pub origins: Vec<u32>,
}

impl Portion {
    /// `picked` ascends.
    pub fn take(&self, picked: &[u32]) -> Portion {
        let rows = if picked.len() == self.rows.rows { self.rows.clone() } else { self.rows.take(picked) };
        Portion {
            layout: self.layout.clone(),
            rows,
            origins: picked.iter().map(|&row| self.origins[row as usize]).collect(),
        }
    }

    /// The same rows in a table that inherits from this one, with its further columns from `old`.
    pub fn into_child(self, child: Arc<Layout>, old: &Batch) -> Result<Portion> {
        let mut columns = old.columns[..child.width()].to_vec();
        for (position, values) in child.positions_of(&self.layout.relation)?.into_iter().zip(self.rows.columns) {
            columns[position] = values;
        }
        Ok(Portion { layout: child, rows: Batch::new(columns, old.rows), origins: self.origins })
    }
}

/// Splits rows among the tables that will hold them, locking each.
pub(super) fn route(access: Access<'_>, table: &Arc<Layout>, rows: &Batch) -> Result<Vec<Portion>> {
    let open = |partition: Oid| {
        access.lock_table(partition, LockMode::RowExclusive)?;
        Layout::of(access.context, partition)
    };
    route_with(access.context, table, rows, &open)
}

pub(super) fn route_with(
    context: &Context,
    table: &Arc<Layout>,
    rows: &Batch,
    open: &dyn Fn(Oid) -> Result<Arc<Layout>>,
) -> Result<Vec<Portion>> {
    let mut unrouted =
        vec![Portion { layout: table.clone(), rows: rows.clone(), origins: (0..rows.rows as u32).collect() }];
    if table.router.is_none() {
        return Ok(unrouted);
    }
    let mut routed = Vec::new();
    while let Some(portion) = unrouted.pop() {
        let Some(router) = &portion.layout.router else {
            routed.push(portion);
            continue;
        };
        let keys = router.keys(context, &portion.rows)?;
        for (partition, picked) in group(router.partitions(&keys)?.into_iter()).into_iter().rev() {
            let Some(partition) = partition else {
                let is_hashed = router.parts.iter().any(|part| part.is_hashed);
                let key: Vec<_> = keys.row(picked[0] as usize).filter(|_| !is_hashed).collect();
                return Err(violation::no_partition(context, &portion.layout.relation, &key));
            };
            let (layout, part) = (open(partition)?, portion.take(&picked));
            unrouted.push(Portion {
                rows: part.layout.reshape(&part.rows, &layout.relation)?,
                layout,
                origins: part.origins,
            });
        }
    }
    Ok(routed)
}

/// Fails if the table is a partition and some row does not belong in it.
pub(super) fn check_bounds(context: &Context, table: &Layout, rows: &Batch) -> Result<()> {
    match first_misplaced(context, table, rows)? {
        Some(row) => Err(violation::partition_bounds(context, &table.relation, &rows.row(row).collect::<Vec<_>>())),
        None => Ok(()),
    }
}

pub(super) fn first_misplaced(context: &Context, table: &Layout, rows: &Batch) -> Result<Option<usize>> {
    let mut child = table.relation.clone();
    while child.is_partition() {
        let parent = Layout::of(context, child.parents[0])?;
        let router = parent.router.as_ref().expect("a partition's parent is partitioned");
        let partitions = router.partitions(&router.keys(context, &table.reshape(rows, &parent.relation)?)?)?;
        if let Some(row) = partitions.iter().position(|partition| *partition != Some(child.oid)) {
            return Ok(Some(row));
        }
        child = parent.relation.clone();
    }
    Ok(None)
}

/// Each distinct item, in order of first appearance, with the positions that it is at.
pub(super) fn group<T: Copy + Eq + Hash>(items: impl Iterator<Item = T>) -> Vec<(T, Vec<u32>)> {
    let mut groups: Vec<(T, Vec<u32>)> = Vec::new();
    let mut later_groups = HashMap::default();
    for (position, item) in (0..).zip(items) {
        let is_first = groups.first().is_none_or(|(first, _)| *first == item);
        let group = if is_first { 0 } else { *later_groups.entry(item).or_insert(groups.len()) };
        if group == groups.len() {
            groups.push((item, Vec::new()));
        }
        groups[group].1.push(position);
    }
    groups
}

/// The call of an operator class's hash function on a part of the key; null for a null.
fn hash_call(context: &Context, table: &Relation, part: &KeyPart, class: Oid) -> Option<Sql> {
    let name = partition_hash::function_of(context, class)?;
    let value = match &part.source {
        KeySource::Column(id) => Sql::new(quote_identifier(&table.column(*id)?.name)),
        KeySource::Expression(sql) => sql.clone(),
    };
    let text = format!("CASE WHEN ({0}\n) IS NOT NULL THEN {name}({0}\n, {1}) END", value.text, partition_hash::SEED);
    Some(Sql { text, ..value })
}

impl Router {
    pub fn new(context: &Context, table: &Relation) -> Result<Option<Router>> {
        let Some(partition_key) = &table.partition_key else { return Ok(None) };
        let catalog = context.transaction().catalog();
        let mut parts = Vec::new();
        for (at, part) in partition_key.parts.iter().enumerate() {
            let hashed = partition_key.hash_classes.get(at).and_then(|class| hash_call(context, table, part, *class));
            let source = match &part.source {
                _ if let Some(sql) = &hashed => {
                    Source::Expression(Formula::over_row(context, table, sql, &Type::INT8, NO_TYPMOD))
                }
                KeySource::Column(id) => Source::Column(position(table, *id)?),
                KeySource::Expression(sql) => {
                    Source::Expression(Formula::over_row(context, table, sql, &part.ty, NO_TYPMOD))
                }
            };
            parts.push(RouterPart {
                source,
                is_hashed: hashed.is_some(),
                ty: part.ty.clone(),
                collation: catalog.collator(table.database, part.collation)?,
            });
        }
        let mut router =
            Router { parts, ranges: Vec::new(), lists: HashMap::default(), hashes: Vec::new(), default: None };
        let mut ranges = Vec::new();
        for partition in catalog.children(table.oid) {
            match &partition.partition_bound {
                None => {}
                Some(PartitionBound::Default) => router.default = Some(partition.oid),
                Some(PartitionBound::Range { from, to }) => ranges.push((from.clone(), to.clone(), partition.oid)),
                Some(PartitionBound::Hash { modulus, remainder }) => {
                    router.hashes.push((u64::from(*modulus), u64::from(*remainder), partition.oid));
                }
                Some(PartitionBound::List(values)) => {
                    for value in values {
                        router.lists.insert(router.list_key(Bound::of(value).datum), partition.oid);
                    }
                }
            }
        }
        ranges.sort_by(|a, b| router.compare(a.0.iter().map(Bound::of), &b.0));
        router.ranges = ranges;
        Ok(Some(router))
    }

    fn keys(&self, context: &Context, rows: &Batch) -> Result<Batch> {
        let values = |part: &RouterPart| match &part.source {
            Source::Column(position) => Ok(rows.columns[*position].clone()),
            Source::Expression(formula) => formula.evaluate(context, rows),
        };
        Ok(Batch::new(self.parts.iter().map(values).collect::<Result<Vec<Arc<Vector>>>>()?, rows.rows))
    }

    fn partitions(&self, keys: &Batch) -> Result<Vec<Option<Oid>>> {
        (0..keys.rows).map(|row| Ok(self.bounded_partition(keys, row)?.or(self.default))).collect()
    }

    fn bounded_partition(&self, keys: &Batch, row: usize) -> Result<Option<Oid>> {
        if !self.hashes.is_empty() {
            let hash = partition_hash::of_key(
                self.parts.iter().map(|part| (!part.is_hashed).then_some(&part.ty)).zip(keys.row(row)),
            )?;
            return Ok(self
                .hashes
                .iter()
                .find(|(modulus, remainder, _)| hash % modulus == *remainder)
                .map(|found| found.2));
        }
        if !self.lists.is_empty() {
            return Ok(self.lists.get(&self.list_key(keys.columns[0].get(row))).copied());
        }
        if keys.row(row).any(Datum::is_null) {
            return Ok(None);
        }
        let key = || keys.row(row).map(|datum| Bound { side: Ordering::Equal, datum });
        let started = &self.ranges[..self.ranges.partition_point(|(from, ..)| self.compare(key(), from).is_ge())];
        Ok(started.last().filter(|(_, to, _)| self.compare(key(), to).is_lt()).map(|found| found.2))
    }

    fn list_key(&self, value: Datum<'_>) -> Vec<u8> {
        let mut encoded = Vec::new();
        key::encode(&self.parts[0].ty, value, &mut encoded);
        encoded
    }

    fn compare<'a>(&self, left: impl Iterator<Item = Bound<'a>>, right: &[BoundValue]) -> Ordering {
        let pairs = self.parts.iter().zip(left.zip(right.iter().map(Bound::of)));
        let mut orders = pairs.map(|(part, (a, b))| {
            a.side.cmp(&b.side).then_with(|| compare(&part.ty, &part.collation, a.datum, b.datum))
        });
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }
}

/// A value, or a place below or above all values.
struct Bound<'a> {
    side: Ordering,
    datum: Datum<'a>,
}

impl Bound<'_> {
    fn of(value: &BoundValue) -> Bound<'_> {
        match value {
            BoundValue::MinValue => Bound { side: Ordering::Less, datum: Datum::Null },
            BoundValue::Value(value) => Bound { side: Ordering::Equal, datum: value.datum() },
            BoundValue::MaxValue => Bound { side: Ordering::Greater, datum: Datum::Null },
        }
    }
}
