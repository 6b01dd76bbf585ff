//! Which rows are in each row's frame. Both ends only ever move forward.

use std::cmp::Ordering;
use std::ops::Range;

use pgsub_planner::plan::{Frame, FrameBound, FrameExclusion, FrameUnit, SortKey};
use pgsub_types::{Datum, Kind, Result, Type, Value, Vector, bail, compare, numeric::Numeric};

/// The values of a bound's `FrameOffset`.
pub(super) struct Offset<'a> {
    pub distance: Value,
    pub edge_and_key: Option<(&'a Vector, &'a Vector)>,
}

/// A frame is the rows before those excluded, the current row if it alone of its peers stays, and the rows after.
pub(super) type Pieces = [Range<usize>; 3];

pub(super) struct Frames<'a> {
    pub frame: &'a Frame,
    pub offsets: [Option<&'a Offset<'a>>; 2],
    pub order: Option<&'a SortKey>,
    pub peers: &'a [usize],
}

impl Frames<'_> {
    /// Visits the partition's rows in order, each with its frame.
    pub fn for_each(&self, mut visit: impl FnMut(usize, &Pieces) -> Result<()>) -> Result<()> {
        let (mut start, mut end) = (self.peers[0], self.peers[0]);
        for (group, peers) in self.peers.windows(2).enumerate() {
            for row in peers[0]..peers[1] {
                start = self.bound(false, row, group, start);
                end = self.bound(true, row, group, end);
                let within = |from: usize, to: usize| {
                    let end = end.max(start);
                    from.clamp(start, end)..to.clamp(start, end)
                };
                let (excluded, kept) = match self.frame.exclusion {
                    FrameExclusion::NoOthers => (usize::MAX..usize::MAX, 0..0),
                    FrameExclusion::CurrentRow => (row..row + 1, 0..0),
                    FrameExclusion::Group => (peers[0]..peers[1], 0..0),
                    FrameExclusion::Ties => (peers[0]..peers[1], within(row, row + 1)),
                };
                visit(row, &[within(0, excluded.start), kept, within(excluded.end, usize::MAX)])?;
            }
        }
        Ok(())
    }

    /// The frame's first row, or the one after its last. `before` is the same for the row before.
    fn bound(&self, is_end: bool, row: usize, group: usize, before: usize) -> usize {
        let (groups, past) = (self.peers.len() - 1, usize::from(is_end));
        let (first, limit) = (self.peers[0], self.peers[groups]);
        let bound = if is_end { &self.frame.end } else { &self.frame.start };
        let (offset, preceding) = (self.offsets[past], matches!(bound, FrameBound::Preceding(_)));
        let moved = |at: usize| match offset.map(|offset| offset.distance.datum().int() as usize) {
            Some(distance) if preceding => (at + past).saturating_sub(distance),
            distance => (at + past).saturating_add(distance.unwrap_or(0)),
        };
        match (bound, self.frame.unit, offset.and_then(|offset| offset.edge_and_key), self.order) {
            (FrameBound::Unbounded, ..) => [first, limit][past],
            (_, FrameUnit::Rows, ..) => moved(row).clamp(first, limit),
            (FrameBound::Preceding(offset) | FrameBound::Following(offset), _, Some((edges, keys)), Some(key)) => {
                let ty = offset.edge_and_key.as_ref().map_or(&key.expr.ty, |(edge, _)| &edge.ty);
                let order = key.order();
                let edge = edges.get(row);
                // Infinity less infinity reaches every number.
                let reaches_all = is_nan(ty, edge) && !is_nan(ty, keys.get(row));
                let place = |other: Datum| match reaches_all && !other.is_null() && !is_nan(ty, other) {
                    true => Ordering::Equal,
                    false if reaches_all => order.compare(ty, &key.collation, other, keys.get(row)),
                    false => order.compare(ty, &key.collation, other, edge),
                };
                let is_passed = |at: &usize| place(keys.get(*at)) < [Ordering::Equal, Ordering::Greater][past];
                before + (before..limit).take_while(is_passed).count()
            }
            _ => self.peers[moved(group).min(groups)],
        }
    }
}

fn is_nan(ty: &Type, value: Datum) -> bool {
    match value {
        Datum::Float(value) => value.is_nan(),
        Datum::Bytes(_) => ty.kind() == Kind::Numeric && Numeric::from_datum(value).is_nan(),
        _ => false,
    }
}

pub(super) fn check_offsets(frame: &Frame, offsets: [Option<&Offset>; 2]) -> Result<()> {
    for ((which, bound), offset) in [("starting", &frame.start), ("ending", &frame.end)].into_iter().zip(offsets) {
        let (FrameBound::Preceding(planned) | FrameBound::Following(planned), Some(offset)) = (bound, offset) else {
            continue;
        };
        let (ty, distance) = (&planned.distance.ty, offset.distance.datum());
        let zero = match distance {
            Datum::Null => bail!(NULL_VALUE_NOT_ALLOWED, "frame {which} offset must not be null"),
            Datum::Int(_) => Datum::Int(0),
            Datum::Float(_) => Datum::Float(0.0),
            _ if ty.kind() == Kind::Interval => Datum::Bytes(&[0; 16]),
            _ => Datum::Decimal { units: 0, scale: 0 },
        };
        match compare(ty, &pgsub_types::Collation::C, distance, zero).is_lt() || is_nan(ty, distance) {
            false => {}
            true if frame.unit == FrameUnit::Range => {
                bail!(INVALID_PRECEDING_OR_FOLLOWING_SIZE, "invalid preceding or following size in window function")
            }
            true => bail!(INVALID_PRECEDING_OR_FOLLOWING_SIZE, "frame {which} offset must not be negative"),
        }
    }
    Ok(())
}
