//! From conditions on the leading parts of a key to the ranges of stored keys that meet them.

use std::sync::Arc;

use pgsub_planner::plan::{self, KeyBound, KeyMatch};
use pgsub_storage::{KeyRange, TreeId};
use pgsub_types::array::Array;
use pgsub_types::{Collation, Datum, Result, SortOrder, Type, Vector, key};

use super::collated::{Trie, Walk};
use crate::exec::compile::Compiler;
use crate::exec::env::Env;
use crate::exec::expr::{Input, Scalar};

/// Every key of a value that is not null lies between these bytes.
const NOT_NULL: [u8; 2] = [1, 0xFF];

pub(super) struct KeyConditions {
    prefix: Vec<(Match, SortOrder)>,
    /// On the next part, in the order of its keys, and whether each is inclusive.
    bounds: [Option<(Scalar, bool)>; 2],
    bound_order: SortOrder,
    /// The tree, and the collation of that part if its keys do not follow it.
    collated: Option<(TreeId, Collation)>,
    /// Each range is one whole key, so its end is left out.
    pub are_points: bool,
}

enum Match {
    Equal(Scalar),
    AnyOf(Scalar),
    Null,
}

/// A range, and the row that it was computed for.
pub(super) type Sought = (u32, KeyRange);

impl KeyConditions {
    /// `orders` has one for each part of the key; `is_whole_key` says that nothing follows those.
    pub fn compile(
        compiler: &mut Compiler<'_>,
        tree: TreeId,
        range: &plan::KeyRange,
        orders: &[SortOrder],
        is_whole_key: bool,
    ) -> Result<Self> {
        let mut prefix = Vec::new();
        for (part, order) in range.prefix.iter().zip(orders) {
            let part = match part {
                KeyMatch::Equal(value) => Match::Equal(compiler.scalar(value)?),
                KeyMatch::AnyOf(array) => Match::AnyOf(compiler.scalar(array)?),
                KeyMatch::Null => Match::Null,
                KeyMatch::Terms(..) => break,
            };
            prefix.push((part, *order));
        }
        let bound_order = orders.get(prefix.len()).copied().unwrap_or_default();
        let mut bound = |bound: &Option<KeyBound>| {
            bound.as_ref().map(|bound| compiler.scalar(&bound.value).map(|it| (it, bound.inclusive))).transpose()
        };
        let mut bounds = [bound(&range.lower)?, bound(&range.upper)?];
        if bound_order.descending {
            bounds.reverse();
        }
        Ok(KeyConditions {
            are_points: is_whole_key && !orders.is_empty() && prefix.len() == orders.len(),
            prefix,
            bounds,
            bound_order,
            collated: range.collation.clone().map(|collation| (tree, collation)),
        })
    }

    pub fn is_collated(&self) -> bool {
        self.collated.is_some()
    }

    /// For each row in turn, what its keys start with.
    fn prefixes(&self, input: &Input<'_>, env: Env<'_>) -> Result<Vec<Sought>> {
        let mut ranges: Vec<Sought> = (0..input.rows() as u32).map(|row| (row, KeyRange::all())).collect();
        for (part, order) in &self.prefix {
            match part {
                Match::Null => ranges
                    .iter_mut()
                    .for_each(|(_, range)| key::encode_ordered(&Type::BOOL, Datum::Null, *order, &mut range.start)),
                Match::Equal(value) => {
                    let values = value.evaluate(input, env)?;
                    ranges.retain_mut(|(row, range)| {
                        let datum = values.get(*row as usize);
                        key::encode_ordered(value.ty(), datum, *order, &mut range.start);
                        !datum.is_null()
                    });
                }
                Match::AnyOf(array) => {
                    let (arrays, ty) = (array.evaluate(input, env)?, array.ty().element().unwrap_or(array.ty()));
                    ranges = ranges
                        .into_iter()
                        .flat_map(|(row, range)| each_element(row, &range.start, &arrays, ty, *order))
                        .collect();
                    env.context.interrupt().check()?;
                }
            }
        }
        Ok(ranges)
    }

    fn bound_values(&self, input: &Input<'_>, env: Env<'_>) -> Result<[Option<Arc<Vector>>; 2]> {
        let [lower, upper] =
            self.bounds.each_ref().map(|bound| bound.as_ref().map(|(value, _)| value.evaluate(input, env)).transpose());
        Ok([lower?, upper?])
    }

    /// `None` unless the next part is collated and no bound of this row is null.
    fn trie(&self, bounds: &[Option<Arc<Vector>>; 2], row: u32, env: Env<'_>) -> Option<Trie> {
        let (tree, collation) = self.collated.clone()?;
        let weight = |values: &Option<Arc<Vector>>| match values {
            Some(values) => values.get(row as usize).non_null().map(|text| Some(collation.weight(text.bytes()))),
            None => Some(None),
        };
        let bounds = [weight(&bounds[0])?, weight(&bounds[1])?];
        Some(Trie { view: env.context.snapshot().clone(), tree, collation, bounds })
    }

    /// Through the rows that meet the conditions, in about this order of the next part, if that is collated.
    pub fn walk(&self, order: SortOrder, env: Env<'_>) -> Result<Option<Walk>> {
        let (prefixes, bounds) = (self.prefixes(&Input::Unit, env)?, self.bound_values(&Input::Unit, env)?);
        let prefixes = prefixes.iter().map(|(_, prefix)| &prefix.start[..]);
        Ok(self.trie(&bounds, 0, env).map(|trie| Walk::new(trie, prefixes, self.bound_order, order)))
    }

    /// For each row in turn, its ranges in ascending order.
    pub fn ranges(&self, input: &Input<'_>, env: Env<'_>) -> Result<Vec<Sought>> {
        let mut ranges = self.prefixes(input, env)?;
        if self.bounds.iter().all(Option::is_none) {
            ranges
                .iter_mut()
                .filter(|_| !self.are_points)
                .for_each(|(_, range)| range.end = KeyRange::after_prefix(&range.start));
            return Ok(ranges);
        }
        let values = self.bound_values(input, env)?;
        if self.is_collated() {
            let mut found = Vec::new();
            for (row, prefix) in ranges {
                let Some(trie) = self.trie(&values, row, env) else { continue };
                found.extend(trie.ranges(&prefix.start, env.context.interrupt())?.into_iter().map(|it| (row, it)));
            }
            return Ok(found);
        }
        let edge = |side: usize, row: u32, prefix: &[u8]| {
            let mut edge = prefix.to_vec();
            let Some(((scalar, is_inclusive), values)) = self.bounds[side].as_ref().zip(values[side].as_ref()) else {
                edge.push(NOT_NULL[side]);
                return Some(edge);
            };
            key::encode_ordered(scalar.ty(), values.get(row as usize).non_null()?, self.bound_order, &mut edge);
            if *is_inclusive == (side == 0) { Some(edge) } else { KeyRange::after_prefix(&edge) }
        };
        let bounded = |(row, prefix): Sought| {
            let (start, end) = (edge(0, row, &prefix.start)?, edge(1, row, &prefix.start)?);
            (start < end).then_some((row, KeyRange { start, end: Some(end) }))
        };
        Ok(ranges.into_iter().filter_map(bounded).collect())
    }
}

fn each_element(row: u32, prefix: &[u8], arrays: &Arc<Vector>, ty: &Type, order: SortOrder) -> Vec<Sought> {
    let array = Array::new(arrays.get(row as usize).non_null().map_or(&[], Datum::bytes));
    let key = |element| {
        let mut key = prefix.to_vec();
        key::encode_ordered(ty, element, order, &mut key);
        key
    };
    let mut keys: Vec<_> = array.iter().filter_map(Datum::non_null).map(key).collect();
    keys.sort_unstable();
    keys.dedup();
    keys.into_iter().map(|start| (row, KeyRange { start, end: None })).collect()
}
