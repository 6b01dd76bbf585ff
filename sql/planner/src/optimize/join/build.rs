//! Makes the joins that the search chose.

use pgsub_types::Result;

use super::Members;
use super::search::{Method, Search};
use crate::optimize::lookup::hash_for_reruns;
use crate::optimize::place::cheapest_first;
use crate::optimize::properties::equality_between;
use crate::plan::{Expr, Join, JoinKey, JoinKind, Plan};

impl Search<'_, '_> {
    pub fn build(&mut self, members: Members) -> Result<Plan> {
        let Some((left, right, method)) = self.trees[&members].join else {
            return Ok(self.region.members[members.trailing_zeros() as usize].plan.take());
        };
        let kind = self.kind(right);
        let (mut during, mut after) = (Vec::new(), Vec::new());
        for link in self.links_between(left, right).into_iter().map(|at| &self.links[at]) {
            if kind == JoinKind::Inner || link.of != 0 { &mut during } else { &mut after }.push(link.condition.clone());
        }
        let (outer, mut inner) = (self.build(left)?, self.build(right)?);
        if method == Method::Lookup
            && let Some(lookup) = self.optimizer.as_lookup(&inner, &during, &self.columns(left))?
        {
            (inner, during) = (lookup.plan, lookup.rest);
        }
        if method == Method::Lateral {
            hash_for_reruns(&mut inner, self.trees[&left].estimate.rows);
        }
        let mut plan = hash_or_lateral(kind, outer, inner, during);
        if let (Method::HashLeft, Plan::Join(join)) = (method, &mut plan) {
            join.swap_sides();
        }
        Ok(plan.filter_all(after))
    }
}

/// Joins two finished plans.
pub(in crate::optimize) fn hash_or_lateral(
    kind: JoinKind,
    left: Plan,
    mut right: Plan,
    mut conditions: Vec<Expr>,
) -> Plan {
    let (of_left, of_right) = (left.produced(), right.produced());
    cheapest_first(&mut conditions);
    let mut keys = Vec::new();
    if !right.outer_columns().intersects(&of_left) {
        conditions.retain(|condition| {
            let sides = equality_between(condition, &of_left, &of_right);
            keys.extend(sides.map(|(left, right)| JoinKey {
                left: left.clone(),
                right: right.clone(),
                equality: condition.clone(),
            }));
            sides.is_none()
        });
    } else if let (JoinKind::Inner, Some(unit)) = (kind, unit_beneath(&mut right)) {
        // What is done to one row for each left row can be done to the left rows themselves.
        *unit = left;
        return right.filter_all(conditions);
    }
    Plan::Join(Box::new(Join { kind, left, right, conditions, keys }))
}

fn unit_beneath(plan: &mut Plan) -> Option<&mut Plan> {
    if plan.is_unit() {
        return Some(plan);
    }
    match plan {
        Plan::Functions { input, .. } | Plan::Compute { input, .. } | Plan::Filter { input, .. } => unit_beneath(input),
        _ => None,
    }
}

impl Join {
    /// Whether the right side is run for each left row.
    pub(in crate::optimize) fn is_nested(&self) -> bool {
        self.right.outer_columns().intersects(&self.left.produced())
    }

    /// For a join that is not lateral.
    pub(in crate::optimize) fn swap_sides(&mut self) {
        std::mem::swap(&mut self.left, &mut self.right);
        self.keys.iter_mut().for_each(|key| std::mem::swap(&mut key.left, &mut key.right));
        self.kind = match self.kind {
            JoinKind::Left => JoinKind::Right,
            JoinKind::Right => JoinKind::Left,
            JoinKind::Semi => JoinKind::RightSemi,
            JoinKind::RightSemi => JoinKind::Semi,
            JoinKind::Anti => JoinKind::RightAnti,
            JoinKind::RightAnti => JoinKind::Anti,
            symmetric => symmetric,
        };
    }
}
