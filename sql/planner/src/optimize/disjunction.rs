//! `a = 1 OR b = 2` as one search by each key.

use pgsub_catalog::Relation;
use pgsub_types::{Result, Type};

use super::Optimizer;
use super::properties::{is_leakproof, is_repeatable};
use super::simplify::{as_in_list, is_given};
use crate::plan::{BoolTest, Branch, ColumnSet, Expr, ExprKind, KeyRange, Plan, TableScan};

/// Each arm's search tests all the arms before it.
const ARMS_MAX: usize = 32;

/// `(a, b) IN ((1, 2), (3, 4), …)` with too many rows to search for each needs `a IN (1, 3, …)`, and likewise for `b`.
fn implied_lists(condition: &Expr) -> Vec<Expr> {
    match &condition.kind {
        ExprKind::Or(arms) if arms.len() > ARMS_MAX && is_repeatable(condition) => {
            let list = |at| {
                as_in_list(
                    &arms.iter().map(|arm| arm.conjuncts().get(at).cloned()).collect::<Option<Vec<_>>>()?,
                    &is_given,
                )
            };
            let lists = (0..arms[0].conjuncts().len()).filter_map(list);
            lists.filter(is_leakproof).collect()
        }
        _ => Vec::new(),
    }
}

pub(super) fn is_divisible(condition: &Expr) -> bool {
    matches!(&condition.kind, ExprKind::Or(arms) if arms.len() <= ARMS_MAX) && is_repeatable(condition)
}

impl<'a> Optimizer<'a> {
    pub(super) fn scan_or_union(
        &mut self,
        scan: TableScan,
        table: &'a Relation,
        mut conditions: Vec<Expr>,
    ) -> Result<Plan> {
        let implied: Vec<_> = conditions.iter().flat_map(implied_lists).collect();
        conditions.splice(0..0, implied);
        let divisible: Vec<_> = (0..conditions.len()).filter(|at| is_divisible(&conditions[*at])).collect();
        if divisible.is_empty() || table.indexes.is_empty() || !conditions.iter().all(is_repeatable) {
            return self.choose_access(scan, table, conditions).map(Plan::scan);
        }
        let mut best = Plan::scan(self.choose_access(scan.clone(), table, conditions.clone())?);
        for at in divisible {
            if let Some(union) = self.union(&scan, table, &conditions, at)?
                && self.estimator.plan(&union).cost < self.estimator.plan(&best).cost
            {
                best = union;
            }
        }
        Ok(best)
    }

    /// Divides the condition `at`: the rows of each arm that no earlier arm gave, if a key finds those of every arm.
    pub(super) fn union(
        &mut self,
        scan: &TableScan,
        table: &'a Relation,
        conditions: &[Expr],
        at: usize,
    ) -> Result<Option<Plan>> {
        let mut others = conditions.to_vec();
        let ExprKind::Or(arms) = others.remove(at).kind else { return Ok(None) };
        let columns: Vec<_> = scan.column_ids().collect();
        let own: ColumnSet = columns.iter().copied().collect();
        let (mut branches, mut excluded) = (Vec::new(), Vec::new());
        for arm in &arms {
            let conditions = [arm.conjuncts(), &others, &excluded].concat();
            let search = self.choose_access(scan.clone(), table, conditions)?;
            if search.access.range == KeyRange::default() || !arm.columns().intersects(&own) {
                return Ok(None);
            }
            branches.push(Branch { plan: Plan::scan(search), output: columns.clone() });
            excluded.push(Expr::new(ExprKind::Is(arm.clone().into(), BoolTest::NotTrue), Type::BOOL));
        }
        Ok(Some(Plan::Append { columns, branches }))
    }
}
