//! A scan of a table with partitions or inheritance children becomes a scan of each that may have matching rows.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::sync::Arc;

use pgsub_catalog::{BoundValue, KeyPart, PartitionBound, Relation};
use pgsub_functions::Comparison;
use pgsub_types::array::Array;
use pgsub_types::{Collation, Datum, Error, Result, Value, compare};

use super::Optimizer;
use super::access::{Constraint, constraint_on};
use crate::plan::{Branch, Expr, ExprKind, Plan, ScanColumn, SortKey, TableScan};

impl<'a> Optimizer<'a> {
    pub(super) fn table(&mut self, mut scan: TableScan, conditions: Vec<Expr>) -> Result<Plan> {
        let relation = self.relation(scan.table)?;
        let inherit = std::mem::take(&mut scan.inherit) && self.environment.catalog().has_children(scan.table);
        if !inherit && relation.tree.is_some() {
            return self.scan_or_union(scan, relation, conditions);
        }
        // The branches share the scan's column ids, so the conditions hold for each as they are.
        let columns: Vec<_> = scan.column_ids().collect();
        let mut branches = Vec::new();
        let (mut pending, mut seen) = (vec![relation], HashSet::new());
        while let Some(member) = pending.pop().filter(|_| inherit) {
            if !seen.insert(member.oid) {
                continue;
            }
            let own = scan_of_child(&scan, relation, member)?;
            let children = self.children_that_may_match(member, &own, &conditions)?;
            pending.extend(children.into_iter().rev());
            if member.tree.is_some() {
                let plan = self.scan_or_union(own, member, conditions.clone())?;
                branches.push(Branch { plan, output: columns.clone() });
            }
        }
        Ok(match branches.len() {
            0 => Plan::Values { columns, rows: Vec::new() },
            1 => branches.remove(0).plan,
            _ => Plan::Append { columns, branches },
        })
    }

    /// If the branches are range partitions of one table by this key alone, puts them in its order.
    pub(super) fn order_partitions(&self, branches: &mut [Branch], key: &SortKey) -> Option<()> {
        let catalog = self.environment.catalog();
        let partition = |branch: &Branch| match &branch.plan {
            Plan::Scan(scan) => Some((catalog.relation(scan.table)?, scan.attribute(key.expr.as_column()?)?)),
            _ => None,
        };
        let parent = catalog.partition_parent(partition(branches.first()?)?.0)?;
        let [part] = &parent.partition_key.as_ref()?.parts[..] else { return None };
        let name = &parent.column(part.column()?)?.name;
        // The arms of an OR may each read the same partition.
        let mut seen = HashSet::new();
        let mut is_by_key = |(table, attribute): (&Arc<Relation>, u16)| {
            seen.insert(table.oid)
                && table.parents == [parent.oid]
                && matches!(table.partition_bound, Some(PartitionBound::Range { .. }))
                && table.column(attribute).is_some_and(|column| column.name == *name)
        };
        let is_ordered_alike = key.expr.ty == part.ty && !pgsub_types::is_collatable(&part.ty);
        (is_ordered_alike && branches.iter().all(|branch| partition(branch).is_some_and(&mut is_by_key))).then(|| {
            let leading = Leading { part, collation: &key.collation, is_only: true };
            let bound = |branch: &Branch| partition(branch)?.0.partition_bound.as_ref();
            branches.sort_by(|a, b| leading.order(bound(a), bound(b)));
            if key.descending {
                branches.reverse();
            }
        })
    }

    /// Partitions come in the order of their bounds.
    fn children_that_may_match(
        &mut self,
        parent: &'a Relation,
        scan: &TableScan,
        conditions: &[Expr],
    ) -> Result<Vec<&'a Relation>> {
        let catalog = self.environment.catalog();
        let mut children: Vec<&Relation> = catalog.children(parent.oid).map(|child| &**child).collect();
        let Some(key) = &parent.partition_key else { return Ok(children) };
        let part = &key.parts[0];
        let collation = catalog.collator(parent.database, part.collation)?;
        let leading = Leading { part, collation: &collation, is_only: key.parts.len() == 1 };
        children.sort_by(|a, b| leading.order(a.partition_bound.as_ref(), b.partition_bound.as_ref()));
        let Some(expr) = self.key_expr(parent, scan, part) else { return Ok(children) };
        let verdicts = conditions.iter().map(|condition| self.may_meet(condition, &expr, &leading, &children));
        let mut kept = verdicts.reduce(|a, b| each(a, b, true)).unwrap_or_default().into_iter();
        children.retain(|_| kept.next() != Some(false));
        Ok(children)
    }

    /// For each partition, whether it may have a row that meets the condition.
    fn may_meet(&self, condition: &Expr, key: &Expr, leading: &Leading, partitions: &[&Relation]) -> Vec<bool> {
        let all = || vec![true; partitions.len()];
        if let ExprKind::And(parts) | ExprKind::Or(parts) = &condition.kind {
            let verdicts = parts.iter().map(|part| self.may_meet(part, key, leading, partitions));
            return verdicts.reduce(|a, b| each(a, b, matches!(condition.kind, ExprKind::And(_)))).unwrap_or_else(all);
        }
        let ty = &leading.part.ty;
        let follows = |used: &Collation| used == leading.collation || !pgsub_types::is_collatable(ty);
        let (comparison, values): (_, Vec<Datum>) = match constraint_on(condition, key, ty, &follows) {
            Some(Constraint::Null) => (Comparison::Eq, vec![Datum::Null]),
            Some(Constraint::Compare(comparison, value)) if let Some(value) = value.as_const() => {
                (comparison, vec![value.datum()])
            }
            Some(Constraint::AnyOf(array)) if let Some(Value::Bytes(array)) = array.as_const() => {
                (Comparison::Eq, Array::new(array).iter().collect())
            }
            _ => return all(),
        };
        let is_whole_key = comparison == Comparison::Eq && leading.is_only;
        let holds = |partition: &Relation, value: Datum| match &partition.partition_bound {
            Some(PartitionBound::Hash { modulus, remainder })
                if is_whole_key && leading.part.operator_class.is_none() =>
            {
                let hash = self.environment.partition_hash(&[(ty, value)]);
                hash.is_none_or(|hash| hash % u64::from(*modulus) == u64::from(*remainder))
            }
            bound => leading.may_hold(bound.as_ref(), comparison, value),
        };
        let is_default = |partition: &Relation| matches!(partition.partition_bound, Some(PartitionBound::Default));
        let is_claimed = |value: &Datum| partitions.iter().any(|other| !is_default(other) && holds(other, *value));
        let may_meet = |partition: &&Relation| match is_default(partition) {
            true => !(is_whole_key && values.iter().all(is_claimed)),
            false => values.iter().any(|value| holds(partition, *value)),
        };
        partitions.iter().map(may_meet).collect()
    }
}

/// `AND` if `both`, else `OR`, of each pair.
fn each(a: Vec<bool>, b: Vec<bool>, both: bool) -> Vec<bool> {
    a.into_iter().zip(b).map(|(a, b)| if both { a && b } else { a || b }).collect()
}

/// A child's columns have the parent's names, but numbers of their own.
fn scan_of_child(scan: &TableScan, parent: &Relation, child: &Relation) -> Result<TableScan> {
    let mut own = TableScan { table: child.oid, ..scan.clone() };
    for (_, column) in &mut own.columns {
        if let ScanColumn::Attribute(attribute) = column {
            let same = parent.column(*attribute).and_then(|column| child.column_named(&column.name));
            *attribute = same.ok_or_else(|| Error::internal("a child table lacks a column of its parent"))?.id;
        }
    }
    Ok(own)
}

/// The first part of a partition key.
struct Leading<'a> {
    part: &'a KeyPart,
    collation: &'a Collation,
    is_only: bool,
}

impl Leading<'_> {
    fn compare(&self, bound: &BoundValue, value: Datum) -> Ordering {
        match bound {
            BoundValue::MinValue => Ordering::Less,
            BoundValue::MaxValue => Ordering::Greater,
            BoundValue::Value(bound) => compare(&self.part.ty, self.collation, bound.datum(), value),
        }
    }

    fn order(&self, a: Option<&PartitionBound>, b: Option<&PartitionBound>) -> Ordering {
        fn first(bound: Option<&PartitionBound>) -> (u32, Datum<'_>) {
            match bound {
                Some(PartitionBound::Range { from: values, .. } | PartitionBound::List(values)) => match values.first()
                {
                    Some(BoundValue::Value(value)) => (1, value.datum()),
                    _ => (0, Datum::Null),
                },
                Some(PartitionBound::Hash { remainder, .. }) => (*remainder, Datum::Null),
                _ => (u32::MAX, Datum::Null),
            }
        }
        let (a, b) = (first(a), first(b));
        a.0.cmp(&b.0).then_with(|| compare(&self.part.ty, self.collation, a.1, b.1))
    }

    /// Whether the partition may have a row whose key so compares with the value. Equal to null means null.
    fn may_hold(&self, bound: Option<&PartitionBound>, comparison: Comparison, value: Datum) -> bool {
        match bound {
            Some(PartitionBound::List(items)) => items.iter().any(|item| comparison.holds(self.compare(item, value))),
            Some(PartitionBound::Range { from, to }) => {
                let (from, to) = (self.compare(&from[0], value), self.compare(&to[0], value));
                // The upper bound excludes a value of the first part only if there is no second.
                let reaches = to.is_gt() || to.is_eq() && !self.is_only;
                !value.is_null()
                    && match comparison {
                        Comparison::Eq => from.is_le() && reaches,
                        Comparison::Lt | Comparison::Le => comparison.holds(from),
                        Comparison::Gt => to.is_gt(),
                        Comparison::Ge => reaches,
                        Comparison::Ne => true,
                    }
            }
            _ => true,
        }
    }
}
