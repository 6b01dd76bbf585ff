//! Grouping by fewer keys than were written.

use super::Optimizer;
use super::properties::is_repeatable;
use crate::plan::{Aggregate, ColumnSet, Plan};

impl Optimizer<'_> {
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
