//! An aggregate over each row's frame.
//!
//! A frame that only grows adds rows to one state. For one that also drops rows, the rows before a pivot each keep the
//! state from themselves to the pivot, and one state has the rows after it; any frame is two of those merged, and the
//! pivot jumps to the frame's end when its start has caught up. So each row is added twice at most. Aggregates whose
//! states cannot be merged, or whose rounding would then differ from PostgreSQL's, start again for each frame.

use std::ops::Range;

use pgsub_functions::{Accumulator, Call, Function};
use pgsub_types::{Datum, Kind, Result, Value, Vector, VectorBuilder};
use smallvec::SmallVec;

use super::frame::{Frames, Pieces};

/// The accumulator's states: the frame's, one for the rows past each pivot, then those before the pivots in turn.
const WHOLE: usize = 0;
const FIXED_STATES: usize = 3;

pub(super) struct Framed<'a> {
    call: &'a Call<'a>,
    args: &'a [&'a Vector],
    filter: Option<&'a Vector>,
    states: Box<dyn Accumulator>,
    state_count: usize,
    merges: bool,
}

/// One of the two long pieces of a frame.
struct Slider {
    side: usize,
    pivot: usize,
    end: usize,
}

impl Slider {
    fn past_pivot(&self) -> usize {
        1 + self.side
    }

    fn up_to_pivot(&self, row: usize) -> usize {
        FIXED_STATES + 2 * (self.pivot - 1 - row) + self.side
    }
}

impl<'a> Framed<'a> {
    /// None if the function is not an aggregate.
    pub fn new(
        function: &Function,
        call: &'a Call,
        args: &'a [&'a Vector],
        filter: Option<&'a Vector>,
        earlier_states: Option<Box<dyn Accumulator>>,
    ) -> Option<Self> {
        let aggregate = function.as_aggregate()?;
        let mut states = earlier_states.unwrap_or_else(|| aggregate.start(&[]));
        states.resize(FIXED_STATES);
        let rounds = call.arg_types.iter().any(|ty| matches!(ty.kind(), Kind::Float4 | Kind::Float8));
        let merges = aggregate.mergeable && (!rounds || matches!(function.name, "min" | "max" | "count"));
        Some(Self { call, args, filter, states, state_count: FIXED_STATES, merges })
    }

    pub fn into_states(self) -> Box<dyn Accumulator> {
        self.states
    }

    /// With `goes_on`, every frame also has the rows of the last one before.
    pub fn run(&mut self, frames: &Frames, goes_on: bool, out: &mut VectorBuilder) -> Result<()> {
        let first = frames.peers[0];
        let mut sliders = [0, 1].map(|side| Slider { side, pivot: first, end: first });
        if !goes_on {
            (0..FIXED_STATES).try_for_each(|state| self.states.combine(self.call, state, &[]))?;
        }
        let mut last: Option<(Pieces, Value)> = goes_on.then_some(([first..first, 0..0, 0..0], Value::Null));
        frames.for_each(|row, pieces| {
            if row % 64 == 0 {
                self.call.context.interrupt().check()?;
            }
            let value = match last.take() {
                Some((known, value)) if known == *pieces => value,
                _ if self.merges => self.by_merging(&mut sliders, pieces)?,
                known => self.by_adding(known.map(|(known, _)| known), pieces)?,
            };
            out.push(value.datum());
            last = Some((pieces.clone(), value));
            Ok(())
        })
    }

    fn add(&mut self, state: usize, rows: Range<usize>) -> Result<()> {
        for row in rows.filter(|row| self.filter.is_none_or(|filter| filter.get(*row) == Datum::Bool(true))) {
            let args: SmallVec<[Datum; 2]> = self.args.iter().map(|arg| arg.get(row)).collect();
            self.states.update_row(self.call, state, &args)?;
        }
        Ok(())
    }

    fn by_adding(&mut self, known: Option<Pieces>, pieces: &Pieces) -> Result<Value> {
        let mut missing = pieces.clone();
        match known {
            Some([head, kept, tail]) if head.start == pieces[0].start && kept.is_empty() && tail.is_empty() => {
                missing[0].start = head.end
            }
            _ => self.states.combine(self.call, WHOLE, &[])?,
        }
        missing.into_iter().try_for_each(|rows| self.add(WHOLE, rows))?;
        self.states.value(self.call, WHOLE)
    }

    fn by_merging(&mut self, [before, after]: &mut [Slider; 2], [head, kept, tail]: &Pieces) -> Result<Value> {
        let mut parts = self.slide(before, head.clone())?;
        if let ([only], true) = (&parts[..], kept.is_empty() && tail.is_empty()) {
            return self.states.value(self.call, *only);
        }
        if !kept.is_empty() {
            self.states.combine(self.call, WHOLE, &[])?;
            self.add(WHOLE, kept.clone())?;
            parts.push(WHOLE);
        }
        parts.extend(self.slide(after, tail.clone())?);
        self.states.combine(self.call, WHOLE, &parts)?;
        self.states.value(self.call, WHOLE)
    }

    /// The states that together have these rows.
    fn slide(&mut self, slider: &mut Slider, rows: Range<usize>) -> Result<SmallVec<[usize; 5]>> {
        if rows.is_empty() {
            return Ok(SmallVec::new());
        }
        if rows.start > slider.pivot {
            (slider.pivot, slider.end) = (rows.end, rows.end);
            self.state_count = self.state_count.max(FIXED_STATES + 2 * rows.len());
            self.states.resize(self.state_count);
            self.states.combine(self.call, slider.past_pivot(), &[])?;
            for row in rows.clone().rev() {
                let state = slider.up_to_pivot(row);
                self.states.combine(self.call, state, &[])?;
                self.add(state, row..row + 1)?;
                if row + 1 < rows.end {
                    self.states.combine(self.call, state, &[state, slider.up_to_pivot(row + 1)])?;
                }
            }
        }
        self.add(slider.past_pivot(), slider.end..rows.end)?;
        slider.end = rows.end;
        let before_pivot = (rows.start < slider.pivot).then(|| slider.up_to_pivot(rows.start));
        Ok(before_pivot.into_iter().chain([slider.past_pivot()]).collect())
    }
}
