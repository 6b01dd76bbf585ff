//! Cheaper ways to group: by fewer keys than were written, and in the order in which the rows come.

use pgsub_types::{Collation, Result};

use super::Optimizer;
use super::properties::is_repeatable;
use crate::plan::{Aggregate, ColumnSet, Expr, Plan, SortKey};

/// Fewer groups are made sooner by several threads with a hash table each.
const MANY_GROUPS: f64 = 200_000.0;

impl Optimizer<'_> {
    /// Many groups need no memory if the table's own key brings the rows of each together.
    pub(super) fn group_in_order(&mut self, aggregate: &mut Aggregate) -> Result<()> {
        let (Plan::Scan(scan), None) = (&aggregate.input, &aggregate.sets) else { return Ok(()) };
        let leading =
            self.relation(scan.table)?.row_key_columns().first().copied().filter(|_| scan.access.index.is_none());
        let is_leading = |key: &Expr| leading.is_some() && key.as_column().and_then(|id| scan.attribute(id)) == leading;
        let Some(at) = aggregate.keys.iter().position(|(_, key)| is_leading(key)) else { return Ok(()) };
        let (expr, rows) = (aggregate.keys[at].1.clone(), self.estimator.plan(&aggregate.input).rows);
        let key = [SortKey { expr, descending: false, nulls_first: false, collation: Collation::C }];
        if self.estimator.groups([&key[0].expr].into_iter(), &aggregate.input, rows) >= MANY_GROUPS
            && self.provide_order(&mut aggregate.input, &key, false)?
        {
            aggregate.sorted_keys = vec![at];
        }
        Ok(())
    }

    /// Where a table's key is grouped by, its other columns need not be compared.
    pub(super) fn find_dependent_keys(&self, aggregate: &mut Aggregate) {
        if aggregate.sets.is_some() || aggregate.keys.len() < 2 {
            return;
        }
        let mut pending = vec![&aggregate.input];
        while let Some(plan) = pending.pop() {
            match plan {
                Plan::Join(_) | Plan::Filter { .. } | Plan::Compute { .. } => {
                    plan.for_each_input(&mut |input| pending.push(input))
                }
                Plan::Scan(scan) if let Ok(table) = self.relation(scan.table) => {
                    let position = |attribute: &u16| {
                        let mut columns = aggregate.keys.iter().map(|(_, key)| key.as_column());
                        columns.position(|id| id.and_then(|id| scan.attribute(id)) == Some(*attribute))
                    };
                    let table_key: Option<Vec<_>> = table.row_key_columns().iter().map(position).collect();
                    let Some(table_key) = table_key.filter(|key| !key.is_empty()) else { continue };
                    let own: ColumnSet = plan.produced();
                    let dependent = aggregate.keys.iter().enumerate().filter(|(at, (_, key))| {
                        !table_key.contains(at) && key.columns().is_subset(&own) && is_repeatable(key)
                    });
                    aggregate.dependent_keys.extend(dependent.map(|(at, _)| at));
                }
                _ => {}
            }
        }
    }
}
