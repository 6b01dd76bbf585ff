//! A scan under a sort by collated text, which ends once it has given all the rows that the sort will keep.

use pgsub_storage::KeyRange;
use pgsub_types::{Batch, Result, SortOrder};

use super::collated::Walk;
use super::{ROWS_PER_FETCH, Scanning, State, is_scan_quicker};
use crate::exec::env::Env;
use crate::exec::stream::{ALL, Reader, Stream};

/// A row of a short range of the table's own tree costs as much as so many of a whole scan, which threads share.
const ROWS_PER_RANGE_ROW: u64 = 4;

pub(super) struct FirstTexts {
    scanning: Scanning,
    order: SortOrder,
    /// How many more rows must be given that nothing unread sorts before.
    missing: usize,
    phase: Phase,
}

enum Phase {
    Unstarted,
    Walking(Box<Progress>),
    /// The scan reads all that it would without the sort.
    GivenUp,
}

struct Progress {
    walk: Walk,
    /// Of the present stretch, until its vague ranges have been read.
    settled: Option<Vec<KeyRange>>,
    visited_rows: u64,
    has_given: bool,
}

impl FirstTexts {
    pub fn new(scanning: Scanning, order: SortOrder) -> FirstTexts {
        FirstTexts { scanning, order, missing: ALL, phase: Phase::Unstarted }
    }

    fn start(&mut self, env: Env<'_>) -> Result<()> {
        if matches!(self.phase, Phase::Unstarted) {
            let walk = self.scanning.scan.keys.walk(self.order, env)?.filter(|_| self.missing != ALL);
            let progress = walk.map(|walk| Progress { walk, settled: None, visited_rows: 0, has_given: false });
            self.phase = progress.map_or(Phase::GivenUp, |progress| Phase::Walking(Box::new(progress)));
            self.go_on(env)?;
        }
        Ok(())
    }

    /// Turns to the next ranges, and says whether there are any.
    fn go_on(&mut self, env: Env<'_>) -> Result<bool> {
        let (Phase::Walking(progress), path) = (&mut self.phase, self.scanning.scan.path) else { return Ok(false) };
        let ranges = match progress.settled.take() {
            Some(settled) => settled,
            None if self.missing == 0 => return Ok(false),
            None => {
                let wanted = progress.visited_rows.max(self.missing as u64);
                let Some(stretch) = progress.walk.next(wanted, env.context.interrupt())? else { return Ok(false) };
                progress.visited_rows += stretch.rows;
                let row_cost = if path.index.is_some() { ROWS_PER_FETCH } else { ROWS_PER_RANGE_ROW };
                let is_too_wide = is_scan_quicker(env.context.snapshot(), path.table, progress.visited_rows, row_cost);
                if is_too_wide && !progress.has_given {
                    (self.phase, self.scanning.state) = (Phase::GivenUp, State::Unplanned);
                    return Ok(true);
                }
                progress.settled = Some(stretch.settled);
                stretch.vague
            }
        };
        let ranges = ranges.into_iter().map(|range| (0, range)).collect();
        self.scanning.state = State::Reading(self.scanning.finder(path, ranges, Vec::new(), env), None);
        Ok(true)
    }
}

impl Stream for FirstTexts {
    fn next(&mut self, env: Env<'_>, wanted: usize) -> Result<Option<Batch>> {
        self.start(env)?;
        let Some(batch) = self.scanning.next(env, wanted)? else { return Ok(self.go_on(env)?.then(Batch::default)) };
        if let Phase::Walking(progress) = &mut self.phase {
            progress.has_given |= batch.rows > 0;
            if progress.settled.is_none() {
                self.missing = self.missing.saturating_sub(batch.rows);
            }
        }
        Ok(Some(batch))
    }

    fn fork(&mut self, env: Env<'_>) -> Result<Option<Reader>> {
        self.start(env)?;
        if matches!(self.phase, Phase::GivenUp) { self.scanning.fork(env) } else { Ok(None) }
    }

    fn limit_after_sort(&mut self, rows: usize) {
        self.missing = rows;
    }
}
