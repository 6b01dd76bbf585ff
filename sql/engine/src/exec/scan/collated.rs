//! Finding text by a collation's order among keys that lie in byte order.
//!
//! All texts with one beginning lie together in the tree, and sort together too, by that beginning's *weight*. So the
//! keys are read as a trie, of which only the branches that matter are opened. What it finds is never in exact order,
//! and may be too much: the scan's conditions are tested all the same, and a sort follows it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use pgsub_storage::{KeyRange, ScanOptions, TreeId, View};
use pgsub_types::key::{self, TextStep};
use pgsub_types::{Collation, Datum, Interrupt, Result, SortOrder, Type};

/// Opening a branch costs about as much as reading so many rows.
const BRANCH_ROWS_MIN: u64 = 48;
/// A branch with more children than this, and with few rows in each, is read rather than opened.
const CHILDREN_FREE: u64 = 128;
/// Each character deeper weighs the whole beginning again.
const BEGINNING_BYTES_MAX: usize = 256;

pub(super) struct Trie {
    pub view: View,
    pub tree: TreeId,
    pub collation: Collation,
    /// The weights of the least and the greatest text that is wanted.
    pub bounds: [Option<Vec<u8>>; 2],
}

/// The keys whose text has one beginning.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Branch {
    /// The keys' common start, of which the bytes from `text_start` on are the beginning.
    key: Vec<u8>,
    text_start: usize,
    weight: Vec<u8>,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    /// Its texts' weights start with its own.
    Open,
    /// The same, but its last character has no weight of its own, so it has its parent's and cannot be opened.
    Vague,
    /// The beginning is the whole text.
    Whole,
}

impl Branch {
    /// `prefix` is the key of the parts before the text.
    fn root(prefix: &[u8]) -> Branch {
        let key = key::before_text(prefix);
        Branch { text_start: key.len(), key, weight: Vec::new(), kind: Kind::Open }
    }

    fn range(&self) -> KeyRange {
        KeyRange::prefix(&self.key)
    }

    /// Where its texts start and end, as bytes that ascend in the direction of reading.
    fn span(&self, descending: bool) -> [Vec<u8>; 2] {
        let edge = |end: u16| {
            let digits = self.weight.iter().map(|&byte| u16::from(byte) + 1).chain([end]);
            digits.flat_map(|digit| if descending { !digit } else { digit }.to_be_bytes()).collect()
        };
        let [low, high] = [edge(0), edge(if self.kind == Kind::Whole { 0 } else { u16::MAX })];
        if descending { [high, low] } else { [low, high] }
    }
}

impl Trie {
    /// The ranges, in the order of their keys, that hold all texts within the bounds.
    pub fn ranges(&self, prefix: &[u8], interrupt: &Interrupt) -> Result<Vec<KeyRange>> {
        let (mut pending, mut ranges) = (vec![Branch::root(prefix)], Vec::new());
        while let Some(branch) = pending.pop() {
            let holds_bound = self.bounds.iter().flatten().any(|bound| bound.starts_with(&branch.weight));
            if holds_bound && let Some(children) = self.open(&branch, self.rows(&branch), interrupt)? {
                pending.extend(children.into_iter().rev());
            } else {
                ranges.push(branch.range());
            }
        }
        Ok(ranges)
    }

    fn rows(&self, branch: &Branch) -> u64 {
        self.view.estimate(self.tree, &branch.range()).rows
    }

    /// The branches one character longer that reach into the bounds, in the order of their keys. `None` if the parent's
    /// `rows` had better be read.
    fn open(&self, parent: &Branch, rows: u64, interrupt: &Interrupt) -> Result<Option<Vec<Branch>>> {
        if parent.kind != Kind::Open
            || rows <= BRANCH_ROWS_MIN
            || parent.key.len() - parent.text_start >= BEGINNING_BYTES_MAX
        {
            return Ok(None);
        }
        let (mut rest, mut children) = (parent.range(), Vec::new());
        for _ in 0..CHILDREN_FREE.max(rows / BRANCH_ROWS_MIN) {
            interrupt.check()?;
            let Some(first) = self.first_key(&rest)? else { return Ok(Some(children)) };
            let (step, length) = key::next_in_text(&first[parent.key.len()..]);
            let key = first[..parent.key.len() + length].to_vec();
            rest.start = KeyRange::after_prefix(&key).expect("a text's key has a byte below FF");
            let (kind, weight) = match step {
                TextStep::End => (Kind::Whole, parent.weight.clone()),
                TextStep::Char(char) if Collation::weighs_alone(char) => {
                    (Kind::Open, self.collation.weight(&key[parent.text_start..]))
                }
                _ => (Kind::Vague, parent.weight.clone()),
            };
            let [lower, upper] = self.bounds.each_ref().map(Option::as_ref);
            let is_below = lower.is_some_and(|it| weight < *it && (kind == Kind::Whole || !it.starts_with(&weight)));
            if !is_below && upper.is_none_or(|upper| weight <= *upper) {
                children.push(Branch { key, text_start: parent.text_start, weight, kind });
            }
        }
        Ok(None)
    }

    fn first_key(&self, range: &KeyRange) -> Result<Option<Vec<u8>>> {
        let options = ScanOptions { range: range.clone(), expected_rows: Some(1), ..ScanOptions::default() };
        let chunk = self.view.scan(self.tree, options).next_chunk()?;
        Ok(chunk.map(|chunk| chunk.keys().get(0).bytes().to_vec()))
    }
}

/// Gives stretch after stretch of a trie, from one end of the collation's order.
pub(super) struct Walk {
    trie: Trie,
    descending: bool,
    /// By where each starts.
    branches: BinaryHeap<Reverse<(Vec<u8>, Branch)>>,
    /// Those that come before all texts, and after them.
    nulls: [Vec<KeyRange>; 2],
}

/// No row of a later stretch sorts before one in `settled`, or ties with it.
#[derive(Default)]
pub(super) struct Stretch {
    /// Rows that may belong here, or anywhere later.
    pub vague: Vec<KeyRange>,
    pub settled: Vec<KeyRange>,
    /// An estimate, for both.
    pub rows: u64,
}

impl Walk {
    /// The keys are in the order `stored`, and are wanted in the order `wanted`.
    pub fn new<'p>(trie: Trie, prefixes: impl Iterator<Item = &'p [u8]>, stored: SortOrder, wanted: SortOrder) -> Walk {
        let mut walk =
            Walk { trie, descending: wanted.descending, branches: BinaryHeap::new(), nulls: Default::default() };
        for prefix in prefixes {
            walk.push(Branch::root(prefix));
            let mut null = prefix.to_vec();
            key::encode_ordered(&Type::TEXT, Datum::Null, stored, &mut null);
            let is_wanted = walk.trie.bounds.iter().all(Option::is_none);
            walk.nulls[usize::from(!wanted.nulls_first)].extend(is_wanted.then(|| KeyRange::prefix(&null)));
        }
        walk
    }

    fn push(&mut self, branch: Branch) {
        let [start, _] = branch.span(self.descending);
        self.branches.push(Reverse((start, branch)));
    }

    /// One that is likely to hold so many rows.
    pub fn next(&mut self, wanted: u64, interrupt: &Interrupt) -> Result<Option<Stretch>> {
        let (mut stretch, mut settled_rows, mut reach) = (Stretch::default(), 0, Vec::new());
        let add_nulls = |trie: &Trie, nulls: &mut Vec<KeyRange>, stretch: &mut Stretch| {
            let rows: u64 = nulls.iter().map(|range| trie.view.estimate(trie.tree, range).rows).sum();
            stretch.settled.append(nulls);
            rows
        };
        settled_rows += add_nulls(&self.trie, &mut self.nulls[0], &mut stretch);
        while self.branches.peek().is_some_and(|Reverse((start, _))| settled_rows < wanted || *start <= reach)
            && let Some(Reverse((_, branch))) = self.branches.pop()
        {
            let rows = self.trie.rows(&branch);
            if rows > wanted.saturating_sub(settled_rows)
                && let Some(children) = self.trie.open(&branch, rows, interrupt)?
            {
                children.into_iter().for_each(|child| self.push(child));
                continue;
            }
            // A few rows must not draw in all of a large branch that they lie among.
            let [_, end] = branch.span(self.descending);
            let overlaps = self.branches.peek().is_some_and(|Reverse((start, _))| *start <= end);
            if branch.kind == Kind::Vague || branch.kind == Kind::Open && overlaps && end > reach {
                stretch.vague.push(branch.range());
                stretch.rows += rows;
            } else {
                stretch.settled.push(branch.range());
                (settled_rows, reach) = (settled_rows + rows, reach.max(end));
            }
        }
        if self.branches.is_empty() && settled_rows < wanted {
            settled_rows += add_nulls(&self.trie, &mut self.nulls[1], &mut stretch);
        }
        stretch.rows += settled_rows;
        Ok((stretch.vague.len() + stretch.settled.len() > 0).then_some(stretch))
    }
}
