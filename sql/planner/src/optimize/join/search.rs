//! Finds the cheapest order for a region's joins: exhaustively if there are few members, else greedily.

use std::collections::HashMap;

use pgsub_functions::Comparison;
use pgsub_types::{Error, Result};
use smallvec::SmallVec;

use super::derive::Class;
use super::{Members, Region};
use crate::optimize::estimate::{OUTPUT_ROW, Spread, hash_cost, join_rows, saved_by_sieve};
use crate::optimize::{Estimate, Optimizer};
use crate::plan::{ColumnSet, Expr, JoinKind, Plan};

const EXHAUSTIVE_MEMBERS_MAX: usize = 8;

/// A condition that reads several members.
pub(super) struct Link {
    pub condition: Expr,
    reads: Members,
    /// The outer member whose own condition it is; none for the region's.
    pub of: Members,
    /// For an equality: the members that each side reads, and their values.
    sides: Option<[(Members, Spread); 2]>,
    class: Option<usize>,
    /// For any other condition.
    selectivity: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Method {
    Hash,
    /// The left side is the one that is hashed.
    HashLeft,
    Lookup,
    Lateral,
}

/// The best way found to join some members.
#[derive(Clone, Copy)]
pub(super) struct Tree {
    pub estimate: Estimate,
    /// None for a single member.
    pub join: Option<(Members, Members, Method)>,
}

pub(super) struct Search<'s, 'a> {
    pub optimizer: &'s mut Optimizer<'a>,
    pub region: Region,
    pub links: Vec<Link>,
    classes: &'s [Class],
    /// For each member, those that its plan reads, and all that must be joined before it.
    needs: Vec<(Members, Members)>,
    pub trees: HashMap<Members, Tree, foldhash::fast::RandomState>,
    /// The cost of looking up one row's matches in a member by these links.
    lookups: Vec<(usize, SmallVec<[usize; 4]>, Option<f64>)>,
}

fn indexes(members: Members) -> impl Iterator<Item = usize> {
    (0..Members::BITS as usize - members.leading_zeros() as usize).filter(move |at| members & 1 << at != 0)
}

impl Optimizer<'_> {
    pub(super) fn best_order(&mut self, region: Region, estimates: Vec<Estimate>, classes: &[Class]) -> Result<Plan> {
        let all = Members::MAX >> (Members::BITS as usize - region.members.len());
        let trees =
            estimates.into_iter().enumerate().map(|(at, estimate)| (1 << at, Tree { estimate, join: None })).collect();
        let mut search = Search {
            optimizer: self,
            region,
            links: Vec::new(),
            classes,
            needs: Vec::new(),
            trees,
            lookups: Vec::new(),
        };
        search.link();
        if search.region.members.len() <= EXHAUSTIVE_MEMBERS_MAX {
            search.exhaustively(all)?;
        } else {
            search.greedily()?;
        }
        if !search.trees.contains_key(&all) {
            return Err(Error::internal("no order of these joins is valid"));
        }
        search.build(all)
    }
}

impl Search<'_, '_> {
    fn link(&mut self) {
        let mut conditions: Vec<_> = self.region.conditions.drain(..).map(|condition| (condition, 0)).collect();
        for at in 0..self.region.members.len() {
            let (on, member) = (std::mem::take(&mut self.region.members[at].on), &self.region.members[at]);
            let lateral = self.region.owners(&member.plan.outer_columns());
            let read = on.iter().fold(lateral, |read, condition| read | self.region.owners(&condition.columns()));
            self.needs.push((lateral, read & !(1 << at)));
            conditions.extend(on.into_iter().map(|condition| (condition, 1 << at)));
        }
        for (condition, of) in conditions {
            let columns = condition.columns();
            let mut sides = None;
            if let Some((Comparison::Eq, left, right)) = condition.as_comparison() {
                let (left, right) = (self.side(left), self.side(right));
                sides = left.zip(right).filter(|(left, right)| left.0 & right.0 == 0).map(<[_; 2]>::from);
            }
            let is_of_columns = condition
                .as_comparison()
                .is_some_and(|(_, left, right)| left.as_column().and(right.as_column()).is_some());
            let class = self
                .classes
                .iter()
                .position(|class| of == 0 && sides.is_some() && is_of_columns && columns.is_subset(&class.columns));
            let reads = self.region.owners(&columns);
            let last = &self.region.members[indexes(reads).last().unwrap_or(0)].plan;
            let selectivity = if sides.is_some() {
                0.1
            } else {
                self.optimizer.estimator.guess_all([&condition].into_iter(), last).max(0.05)
            };
            self.links.push(Link { condition, reads, of, sides, class, selectivity });
        }
    }

    fn side(&mut self, expr: &Expr) -> Option<(Members, Spread)> {
        let members = self.region.owners(&expr.columns());
        let first = indexes(members).next()?;
        let rows = self.trees[&(1 << first)].estimate.rows;
        Some((members, self.optimizer.estimator.spread_or(expr, &self.region.members[first].plan, rows)))
    }

    /// The links to test when these two are joined.
    pub fn links_between(&self, left: Members, right: Members) -> SmallVec<[usize; 4]> {
        let mut found = SmallVec::<[usize; 4]>::new();
        for (at, link) in self.links.iter().enumerate() {
            // A condition on a nullable member alone waits until that has been joined.
            let is_within = |side: Members| link.reads & !side == 0 && side.count_ones() > 1;
            let applies = match link.of {
                0 => link.reads & !(left | right) == 0 && !is_within(left) && !is_within(right),
                member => member == right,
            };
            if applies && !found.iter().any(|other| link.class.is_some() && self.links[*other].class == link.class) {
                found.push(at);
            }
        }
        found
    }

    pub fn kind(&self, right: Members) -> JoinKind {
        if right.is_power_of_two() {
            self.region.members[right.trailing_zeros() as usize].kind
        } else {
            JoinKind::Inner
        }
    }

    pub fn columns(&self, members: Members) -> ColumnSet {
        let mut columns = ColumnSet::default();
        indexes(members).for_each(|at| columns.add_all(&self.region.members[at].columns));
        columns
    }

    /// The best way to join the two, if they can be, and whether any condition links them.
    fn join(&mut self, left: Members, right: Members) -> Result<Option<(Tree, bool)>> {
        let needs =
            |side: Members| if side.is_power_of_two() { self.needs[side.trailing_zeros() as usize] } else { (0, 0) };
        let (kind, (lateral, required)) = (self.kind(right), needs(right));
        let (Some(outer), Some(inner)) = (self.trees.get(&left), self.trees.get(&right)) else { return Ok(None) };
        if self.kind(left) != JoinKind::Inner || needs(left).1 != 0 || required & !left != 0 {
            return Ok(None);
        }
        let (outer, inner) = (outer.estimate, inner.estimate);
        let mut links = self.links_between(left, right);
        let is_linked = !links.is_empty() || required != 0;
        let (mut equalities, mut has_keys, mut during, mut after) = (SmallVec::<[_; 2]>::new(), false, 1.0, 1.0);
        for link in links.iter().map(|at| &self.links[*at]) {
            let sides = link.sides.map(|[a, b]| if a.0 & left != 0 { (a, b) } else { (b, a) });
            match sides.filter(|(a, b)| a.0 & !left == 0 && b.0 & !right == 0) {
                _ if kind != JoinKind::Inner && link.of == 0 => after *= link.selectivity,
                Some(_) if link.class.is_some_and(|class| self.classes[class].is_fixed) => has_keys = true,
                Some((a, b)) => equalities.push((a.1, b.1)),
                None => during *= link.selectivity,
            }
        }
        has_keys |= !equalities.is_empty();
        let rows = join_rows(kind, outer.rows, inner.rows, &equalities, during);
        let pairs = join_rows(JoinKind::Inner, outer.rows, inner.rows, &equalities, 1.0);
        let saved = |side: Members, Estimate { rows, cost }| match side.is_power_of_two() && has_keys {
            true => {
                let plan = &self.region.members[side.trailing_zeros() as usize].plan;
                saved_by_sieve(plan, cost + hash_cost(rows, 0.0, true), pairs / rows)
            }
            false => 0.0,
        };
        let saved_on_left = if matches!(kind, JoinKind::Inner | JoinKind::Semi) { saved(left, outer) } else { 0.0 };
        let mut best = (inner.cost + hash_cost(outer.rows, inner.rows, has_keys) - saved_on_left, Method::Hash);
        let hashing_left = inner.cost + hash_cost(inner.rows, outer.rows, has_keys) - saved(right, inner);
        if lateral != 0 {
            best = (outer.rows * inner.cost, Method::Lateral);
        } else if kind != JoinKind::Inner && has_keys && hashing_left * 1.5 < best.0 {
            best = (hashing_left, Method::HashLeft);
        }
        if lateral == 0 && right.is_power_of_two() && outer.rows * 300.0 < best.0 {
            links.retain(|at| kind == JoinKind::Inner || self.links[*at].of != 0);
            let cost = self.lookup_cost(left, right.trailing_zeros() as usize, links)?.map(|cost| cost * outer.rows);
            best = cost.filter(|cost| *cost < best.0).map_or(best, |cost| (cost, Method::Lookup));
        }
        let estimate = Estimate { rows: (rows * after).max(1.0), cost: outer.cost + best.0 + rows * OUTPUT_ROW };
        Ok(Some((Tree { estimate, join: Some((left, right, best.1)) }, is_linked)))
    }

    fn lookup_cost(&mut self, left: Members, member: usize, links: SmallVec<[usize; 4]>) -> Result<Option<f64>> {
        if let Some((.., cost)) = self.lookups.iter().find(|known| known.0 == member && known.1 == links) {
            return Ok(*cost);
        }
        let conditions: Vec<_> = links.iter().map(|at| self.links[*at].condition.clone()).collect();
        let lookup = self.optimizer.as_lookup(&self.region.members[member].plan, &conditions, &self.columns(left))?;
        let cost = lookup.map(|lookup| lookup.cost);
        self.lookups.push((member, links, cost));
        Ok(cost)
    }

    fn exhaustively(&mut self, all: Members) -> Result<()> {
        for members in (1..=all).filter(|members| !members.is_power_of_two()) {
            let mut left = 0;
            loop {
                // The next subset.
                left = (left | !members).wrapping_add(1) & members;
                if left == members {
                    break;
                }
                if let Some((tree, _)) = self.join(left, members & !left)?
                    && self.trees.get(&members).is_none_or(|best| tree.estimate.cost < best.estimate.cost)
                {
                    self.trees.insert(members, tree);
                }
            }
        }
        Ok(())
    }

    /// Again and again joins the linked pair that gives the fewest rows.
    fn greedily(&mut self) -> Result<()> {
        let mut forest: Vec<Members> = (0..self.region.members.len()).map(|at| 1 << at).collect();
        let mut tried = HashMap::new();
        while forest.len() > 1 {
            let mut best: Option<(Members, Tree, (bool, f64, f64))> = None;
            for (left, right) in forest.iter().flat_map(|left| forest.iter().map(move |right| (*left, *right))) {
                if left != right && !tried.contains_key(&(left, right)) {
                    tried.insert((left, right), self.join(left, right)?);
                }
                let Some(Some((tree, is_linked))) = tried.get(&(left, right)) else { continue };
                let rank = (!is_linked, tree.estimate.rows, tree.estimate.cost);
                if best.is_none_or(|(.., least)| rank < least) {
                    best = Some((left | right, *tree, rank));
                }
            }
            let Some((members, tree, _)) = best else { break };
            forest.retain(|other| other & members == 0);
            forest.push(members);
            self.trees.insert(members, tree);
        }
        Ok(())
    }
}
