//! Finding, in an inverted index, the rows that may pass a test.

use pgsub_storage::{KeyRange, ScanOptions, TreeId, View};
use pgsub_types::terms::{self, Search, Term};
use pgsub_types::{Datum, Result, Type};

use super::finder::Path;
use super::is_scan_quicker;
use super::ranges::Sought;
use crate::exec::env::Env;
use crate::exec::expr::Scalar;
use crate::index_entry;

/// Testing a value costs much of what fetching its row does, so the index pays up to this share of the table.
const ROWS_PER_FETCH: u64 = 5;
/// The rows of several terms are gathered in memory, to find each once.
const GATHERED_ROWS_MAX: u64 = 100_000;

pub(super) struct TermSearch {
    pub index: TreeId,
    pub ty: Type,
    pub search: Search,
    pub operand: Scalar,
}

fn entries_of(term: Term) -> KeyRange {
    KeyRange::prefix(&term.to_be_bytes())
}

impl TermSearch {
    /// A row has one such term, so none is found twice.
    fn meeting(&self, path: Path, operand: Datum<'_>, view: &View) -> Option<Vec<Sought>> {
        let (mut ranges, mut named) = (Vec::new(), 0);
        for terms in terms::meeting(self.operand.ty(), operand)? {
            let range = KeyRange { start: entries_of(*terms.start()).start, end: entries_of(*terms.end()).end };
            let rows = view.estimate(self.index, &range).rows;
            named += rows;
            ranges.extend((rows > 0).then_some((0, range)));
        }
        (!is_scan_quicker(view, path.table, named, ROWS_PER_FETCH)).then_some(ranges)
    }

    /// `None` if the whole table has to be read, or had better be.
    pub fn plan(&self, path: Path, env: Env<'_>) -> Result<Option<(Path, Vec<Sought>)>> {
        let (view, operand) = (env.context.snapshot(), self.operand.value(env)?);
        let Some(operand) = operand.datum().non_null() else { return Ok(Some((path, Vec::new()))) };
        if self.search == Search::Meets {
            return Ok(self.meeting(path, operand, view).map(|ranges| (path, ranges)));
        }
        let rows_with = |term| view.estimate(self.index, &entries_of(term)).rows;
        let Some(terms) = terms::needed(self.search, &self.ty, operand.bytes(), &rows_with)? else { return Ok(None) };
        let named: u64 = terms.iter().copied().map(rows_with).sum();
        if is_scan_quicker(view, path.table, named, ROWS_PER_FETCH) {
            return Ok(None);
        } else if let [term] = terms[..] {
            return Ok(Some((path, vec![(0, entries_of(term))])));
        }
        let mut keys = Vec::new();
        for term in terms {
            let mut scan = view.scan(self.index, ScanOptions { range: entries_of(term), ..ScanOptions::default() });
            while let Some(chunk) = scan.next_chunk()? {
                keys.extend(chunk.keys().iter().map(|entry| index_entry::row_key(entry.bytes()).to_vec()));
                if keys.len() as u64 > GATHERED_ROWS_MAX {
                    return Ok(None);
                }
            }
        }
        keys.sort_unstable();
        keys.dedup();
        let keys = keys.into_iter().map(|start| (0, KeyRange { start, end: None }));
        Ok(Some((Path { index: None, are_points: true, ..path }, keys.collect())))
    }
}
