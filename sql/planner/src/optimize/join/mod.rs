//! Plans a run of joins together.
//!
//! Inner joins dissolve into a list of members and a list of conditions. The right side of a left, semi or anti join is
//! a member too, but one that keeps its own conditions and is joined alone, after the members that those read.

mod build;
mod derive;
mod search;

use std::collections::VecDeque;

use pgsub_types::Result;

use super::properties::{equality_between, has_subquery_on, rejects_nulls};
use super::{Estimate, Optimizer};
use crate::plan::{ColumnSet, Expr, Join, JoinKind, Plan};

/// Which members, one bit each.
type Members = u64;

struct Member {
    plan: Plan,
    kind: JoinKind,
    /// The conditions of a join that is not inner.
    on: Vec<Expr>,
    columns: ColumnSet,
}

#[derive(Default)]
struct Region {
    members: Vec<Member>,
    conditions: Vec<Expr>,
}

impl Region {
    /// `room` is how many members the plan may become.
    fn add(&mut self, plan: Plan, room: usize) {
        match plan {
            Plan::Join(join)
                if room > 1 && join.kind != JoinKind::Full && !join.conditions.iter().any(Expr::is_volatile) =>
            {
                let Join { kind, left, right, mut conditions, .. } = *join;
                let end = self.members.len() + room;
                self.add(left, room - 1);
                if kind == JoinKind::Inner {
                    self.add(right, end - self.members.len());
                    self.conditions.append(&mut conditions);
                } else {
                    self.push(right, kind, conditions);
                }
            }
            Plan::Filter { input, mut conditions } if !conditions.iter().any(Expr::is_volatile) => {
                self.add(*input, room);
                self.conditions.append(&mut conditions);
            }
            plan => self.push(plan, JoinKind::Inner, Vec::new()),
        }
    }

    fn push(&mut self, plan: Plan, kind: JoinKind, on: Vec<Expr>) {
        self.members.push(Member { columns: plan.produced(), plan, kind, on });
    }

    fn room(&self) -> usize {
        Members::BITS as usize - self.members.len()
    }

    fn columns(&self) -> ColumnSet {
        let mut all = ColumnSet::default();
        self.members.iter().for_each(|member| all.add_all(&member.columns));
        all
    }

    fn owners(&self, columns: &ColumnSet) -> Members {
        let owners = self.members.iter().enumerate().filter(|(_, member)| member.columns.intersects(columns));
        owners.fold(0, |members, (at, _)| members | 1 << at)
    }

    /// A left join is an inner one if its rows without a match would be dropped anyway.
    fn reduce_left_joins(&mut self) {
        let is_reducible = |member: &Member, conditions: &[Expr]| {
            member.kind == JoinKind::Left
                && conditions.iter().any(|condition| rejects_nulls(condition, &member.columns))
        };
        while let Some(at) = self.members.iter().position(|member| is_reducible(member, &self.conditions)) {
            let Member { plan, mut on, .. } = self.members.remove(at);
            self.add(plan, self.room());
            self.conditions.append(&mut on);
        }
    }
}

impl Optimizer<'_> {
    /// The rows of a join, or of any plan whose conditions are to become joins, that meet the conditions.
    pub(super) fn joins(&mut self, mut plan: Plan, mut conditions: Vec<Expr>) -> Result<Plan> {
        if let Plan::Join(join) = &mut plan {
            reduce_full_join(join, &conditions);
            if join.kind == JoinKind::Full || join.conditions.iter().any(Expr::is_volatile) {
                return Ok(self.join_as_written(join)?.filter_all(conditions));
            }
        }
        let mut last: Vec<_> = conditions.extract_if(.., |condition| condition.is_volatile()).collect();
        let mut region = Region::default();
        region.add(plan, region.room());
        region.conditions.append(&mut conditions);
        region.reduce_left_joins();
        let columns = region.columns();
        let mut pending = VecDeque::from(std::mem::take(&mut region.conditions));
        while let Some(condition) = pending.pop_front() {
            match self.as_join(&condition, &columns) {
                Some((kind, plan, mut on)) if region.room() > 0 => {
                    // A subquery within this one may read only our rows, and so be a join of its own.
                    let own = plan.produced();
                    let is_ours = |condition: &mut Expr| {
                        kind == JoinKind::Semi && condition.has_subquery() && !condition.columns().intersects(&own)
                    };
                    pending.extend(on.extract_if(.., is_ours));
                    region.push(plan, kind, on);
                }
                Some(_) => last.insert(0, condition),
                None if has_subquery_on(&condition, &columns) => last.insert(0, condition),
                None => region.conditions.push(condition),
            }
        }
        for member in region.members.iter_mut().filter(|member| member.kind == JoinKind::Left) {
            if member.plan.outer_columns().intersects(&columns)
                && let Some((plan, mut pulled)) = super::decorrelate::pull_conditions(member.plan.clone(), &columns)
            {
                member.plan = plan;
                member.on.append(&mut pulled);
            }
        }
        let classes = region.derive_conditions();
        let estimates = self.plan_members(&mut region)?;
        Ok(self.best_order(region, estimates, &classes)?.filter_all(last))
    }

    /// Gives each member the conditions that are about it alone.
    fn plan_members(&mut self, region: &mut Region) -> Result<Vec<Estimate>> {
        let mut own = vec![Vec::new(); region.members.len()];
        for condition in std::mem::take(&mut region.conditions) {
            // One that reads no member is tested on the first, which is never an outer join's nullable side.
            let owners = region.owners(&condition.columns());
            let at = owners.trailing_zeros() as usize % Members::BITS as usize;
            if owners.count_ones() <= 1 && region.members[at].kind == JoinKind::Inner {
                own[at].push(condition);
            } else {
                region.conditions.push(condition);
            }
        }
        let mut estimates = Vec::new();
        for (at, mut own) in own.into_iter().enumerate() {
            let mut on = std::mem::take(&mut region.members[at].on);
            own.extend(on.extract_if(.., |condition| region.owners(&condition.columns()) & !(1 << at) == 0));
            let member = &mut region.members[at];
            (member.plan, member.on) = (self.place(member.plan.take(), own)?, on);
            estimates.push(self.estimator.plan(&member.plan));
        }
        for at in 0..region.members.len() {
            self.lead_with_subquery(region, at, &mut estimates);
        }
        Ok(estimates)
    }

    /// Makes a semi join with a small right side an inner join with its distinct keys, so that it can come first.
    fn lead_with_subquery(&mut self, region: &mut Region, at: usize, estimates: &mut [Estimate]) {
        if region.members[at].kind != JoinKind::Semi {
            return;
        }
        let (mut others, member) = (region.columns(), &region.members[at]);
        others.remove_all(&member.columns);
        let sides = member.on.iter().map(|condition| equality_between(condition, &others, &member.columns));
        let Some(sides) = sides.collect::<Option<Vec<_>>>() else { return };
        let Some(partner) = sides.first().map(|(left, _)| region.owners(&left.columns()).trailing_zeros() as usize)
        else {
            return;
        };
        if estimates[at].rows * 4.0 < estimates[partner].rows && !sides.iter().any(|(_, right)| right.has_subquery()) {
            let keys = sides.into_iter().map(|(_, right)| right.clone()).collect();
            let member = &mut region.members[at];
            (member.plan, member.kind) = (member.plan.take().distinct(keys), JoinKind::Inner);
            estimates[at] = self.estimator.plan(&member.plan);
            region.conditions.append(&mut member.on);
        }
    }

    fn join_as_written(&mut self, join: &mut Join) -> Result<Plan> {
        let (left, right) = (self.place(join.left.take(), Vec::new())?, self.place(join.right.take(), Vec::new())?);
        Ok(build::hash_or_lateral(join.kind, left, right, std::mem::take(&mut join.conditions)))
    }
}

fn reduce_full_join(join: &mut Join, conditions: &[Expr]) {
    let is_needed = |side: &Plan| conditions.iter().any(|condition| rejects_nulls(condition, &side.produced()));
    if join.kind == JoinKind::Full && (is_needed(&join.left) || is_needed(&join.right)) {
        if !is_needed(&join.left) {
            join.swap_sides();
        }
        join.kind = JoinKind::Left;
    }
}

pub(super) use build::hash_or_lateral;
