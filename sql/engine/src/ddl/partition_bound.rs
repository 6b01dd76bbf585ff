//! A partition's bounds: their values, and whether they leave its siblings' alone.

use std::cmp::Ordering;

use pgsub_catalog::{BoundValue, KeyPart, PartitionBound, PartitionKey, PartitionStrategy, Relation};
use pgsub_planner::bind::{Clause, Expected, RowScope};
use pgsub_planner::parse::ast::{Expr, ExprKind};
use pgsub_planner::parse::ddl::BoundDefinition;
use pgsub_types::{NO_TYPMOD, Result, bail};

use super::Editor;

/// Orders bounds as the key's types and collations do.
struct BoundOrder<'a>(Vec<(&'a KeyPart, pgsub_types::Collation)>);

impl BoundOrder<'_> {
    fn compare(&self, a: &[BoundValue], b: &[BoundValue]) -> Ordering {
        for ((part, collation), pair) in self.0.iter().zip(a.iter().zip(b)) {
            let ordering = match pair {
                (BoundValue::Value(a), BoundValue::Value(b)) => {
                    pgsub_types::compare(&part.ty, collation, a.datum(), b.datum())
                }
                (BoundValue::MinValue, BoundValue::MinValue) | (BoundValue::MaxValue, BoundValue::MaxValue) => break,
                (BoundValue::MinValue, _) | (_, BoundValue::MaxValue) => Ordering::Less,
                _ => Ordering::Greater,
            };
            if ordering.is_ne() {
                return ordering;
            }
        }
        Ordering::Equal
    }

    fn overlap(&self, a: &PartitionBound, b: &PartitionBound) -> bool {
        match (a, b) {
            (PartitionBound::List(a), PartitionBound::List(b)) => {
                a.chunks(1).any(|a| b.chunks(1).any(|b| self.compare(a, b).is_eq()))
            }
            (PartitionBound::Range { from, to }, PartitionBound::Range { from: other_from, to: other_to }) => {
                self.compare(from, other_to).is_lt() && self.compare(other_from, to).is_lt()
            }
            (PartitionBound::Hash { modulus: a, remainder: r }, PartitionBound::Hash { modulus: b, remainder: s }) => {
                r % a.min(b) == s % a.min(b)
            }
            _ => false,
        }
    }
}

impl Editor {
    /// Evaluates the bound of a new partition `name`, and checks it against its siblings'.
    pub(super) fn partition_bound(
        &self,
        parent: &Relation,
        name: &str,
        definition: &BoundDefinition,
    ) -> Result<PartitionBound> {
        let Some(key) = &parent.partition_key else {
            bail!(INVALID_OBJECT_DEFINITION, "table \"{}\" is not partitioned", parent.name)
        };
        let catalog = self.catalog();
        let order = key.parts.iter().map(|part| Ok((part, catalog.collator(parent.database, part.collation)?)));
        let order = BoundOrder(order.collect::<Result<_>>()?);
        let bound = match (key.strategy, definition) {
            (PartitionStrategy::Hash, BoundDefinition::Default) => {
                bail!(INVALID_TABLE_DEFINITION, "a hash-partitioned table may not have a default partition")
            }
            (_, BoundDefinition::Default) => PartitionBound::Default,
            (PartitionStrategy::List, BoundDefinition::List(values)) => {
                let mut list: Vec<BoundValue> = Vec::new();
                for value in values {
                    let value = [self.bound_value(parent, &key.parts[0], value)?];
                    if list.chunks(1).all(|earlier| order.compare(earlier, &value).is_ne()) {
                        list.extend(value);
                    }
                }
                PartitionBound::List(list)
            }
            (PartitionStrategy::Range, BoundDefinition::Range { from, to }) => {
                let (from, to) =
                    (self.range_bound(parent, key, from, "FROM")?, self.range_bound(parent, key, to, "TO")?);
                if order.compare(&from, &to).is_ge() {
                    bail!(INVALID_OBJECT_DEFINITION, "empty range bound specified for partition \"{name}\"");
                }
                PartitionBound::Range { from, to }
            }
            (PartitionStrategy::Hash, &BoundDefinition::Hash { modulus, remainder }) => {
                let Ok(modulus @ 1..) = u32::try_from(modulus) else {
                    bail!(
                        INVALID_TABLE_DEFINITION,
                        "modulus for hash partition must be an integer value greater than zero"
                    );
                };
                let Some(remainder) = u32::try_from(remainder).ok().filter(|&remainder| remainder < modulus) else {
                    bail!(INVALID_TABLE_DEFINITION, "remainder for hash partition must be less than modulus");
                };
                PartitionBound::Hash { modulus, remainder }
            }
            (strategy, _) => {
                bail!(INVALID_TABLE_DEFINITION, "invalid bound specification for a {} partition", strategy.name())
            }
        };
        for (sibling, other) in
            catalog.children(parent.oid).filter_map(|it| Some((&it.name, it.partition_bound.as_ref()?)))
        {
            match (&bound, other) {
                (PartitionBound::Default, PartitionBound::Default) => {
                    bail!(
                        INVALID_OBJECT_DEFINITION,
                        "partition \"{name}\" conflicts with existing default partition \"{sibling}\""
                    )
                }
                (PartitionBound::Hash { modulus: a, .. }, PartitionBound::Hash { modulus: b, .. })
                    if a.max(b) % a.min(b) != 0 =>
                {
                    bail!(
                        INVALID_OBJECT_DEFINITION,
                        "every hash partition modulus must be a factor of the next larger modulus"
                    )
                }
                _ if order.overlap(&bound, other) => {
                    bail!(INVALID_OBJECT_DEFINITION, "partition \"{name}\" would overlap partition \"{sibling}\"")
                }
                _ => {}
            }
        }
        Ok(bound)
    }

    fn range_bound(
        &self,
        parent: &Relation,
        key: &PartitionKey,
        values: &[Expr],
        side: &str,
    ) -> Result<Vec<BoundValue>> {
        if values.len() != key.parts.len() {
            bail!(INVALID_TABLE_DEFINITION, "{side} must specify exactly one value per partitioning column");
        }
        let mut bound: Vec<BoundValue> = Vec::new();
        for (part, value) in key.parts.iter().zip(values) {
            let value = match &value.kind {
                ExprKind::Column(name) if name == &["minvalue"] => BoundValue::MinValue,
                ExprKind::Column(name) if name == &["maxvalue"] => BoundValue::MaxValue,
                _ => self.bound_value(parent, part, value)?,
            };
            match (bound.last(), &value) {
                (_, BoundValue::Value(value)) if value.is_null() => {
                    bail!(INVALID_OBJECT_DEFINITION, "cannot specify NULL in range bound")
                }
                (Some(BoundValue::MinValue), BoundValue::Value(_) | BoundValue::MaxValue) => {
                    bail!(DATATYPE_MISMATCH, "every bound following MINVALUE must also be MINVALUE")
                }
                (Some(BoundValue::MaxValue), BoundValue::Value(_) | BoundValue::MinValue) => {
                    bail!(DATATYPE_MISMATCH, "every bound following MAXVALUE must also be MAXVALUE")
                }
                _ => bound.push(value),
            }
        }
        Ok(bound)
    }

    fn bound_value(&self, parent: &Relation, part: &KeyPart, value: &Expr) -> Result<BoundValue> {
        let column = part.column().and_then(|id| parent.column(id));
        let expected =
            Expected::Column(column.map_or("", |it| &it.name), &part.ty, column.map_or(NO_TYPMOD, |it| it.typmod));
        let bound = self.bind(|binder| binder.row_expr(value, RowScope::None, Clause::PartitionBound, expected))?;
        self.evaluate(bound).map(BoundValue::Value)
    }
}
