//! Finds the stored rows in some ranges of a table's key or of an index, without decoding them.

use std::collections::VecDeque;

use pgsub_storage::{Chunk, ColumnBounds, ColumnMask, Footprint, KeyRange, Scan, ScanOptions, TreeId, View};
use pgsub_types::{BATCH_ROWS, Result};

use super::ranges::Sought;
use crate::index_entry;

/// Where the ranges lie.
#[derive(Clone, Copy)]
pub(super) struct Path {
    pub table: TreeId,
    pub index: Option<TreeId>,
    pub are_points: bool,
    pub backward: bool,
    /// Those of the table that will be read.
    pub columns: ColumnMask,
}

pub(super) struct Found {
    pub chunk: Chunk,
    /// For each stored row, the row that it was sought for; empty unless the finder was asked to tell.
    pub owners: Vec<u32>,
}

pub(super) struct Finder {
    view: View,
    path: Path,
    ranges: VecDeque<Sought>,
    /// Lets scans of the table skip blocks.
    bounds: Vec<ColumnBounds>,
    scan: Option<(u32, Scan)>,
    /// Row keys from the index, each with its owner, that are still to be fetched.
    keys: VecDeque<Sought>,
    tells_owners: bool,
    /// The rows need not be fetched, since nothing of them is read.
    only_counts: bool,
    footprint: Option<Footprint>,
}

impl Finder {
    pub fn new(view: &View, path: Path, mut ranges: Vec<Sought>, bounds: Vec<ColumnBounds>) -> Finder {
        if path.backward {
            ranges.reverse();
        }
        let (view, ranges, keys) = (view.clone(), ranges.into(), VecDeque::new());
        Finder {
            view,
            path,
            ranges,
            bounds,
            scan: None,
            keys,
            tells_owners: false,
            only_counts: false,
            footprint: None,
        }
    }

    pub fn telling_owners(self) -> Finder {
        Finder { tells_owners: true, ..self }
    }

    pub fn only_counting(self, only_counts: bool) -> Finder {
        Finder { only_counts, ..self }
    }

    pub fn within(self, footprint: Option<Footprint>) -> Finder {
        Finder { footprint, ..self }
    }

    /// The first row for which more may still be found.
    pub fn first_open_owner(&self) -> Option<u32> {
        let scanned = self.scan.as_ref().map(|(owner, _)| *owner);
        self.keys.front().map(|(owner, _)| *owner).or(scanned).or(self.ranges.front().map(|(owner, _)| *owner))
    }

    /// Looks no further for this row.
    pub fn give_up_on(&mut self, owner: u32) {
        self.scan.take_if(|(scanned, _)| *scanned == owner);
    }

    /// The chunk may be empty.
    pub fn next(&mut self, wanted: usize) -> Result<Option<Found>> {
        let wanted = wanted.min(BATCH_ROWS);
        if self.path.are_points {
            return fetch(&self.view, self.path, &mut self.ranges, wanted, self.tells_owners);
        }
        let Some(index) = self.path.index.filter(|_| !self.only_counts) else {
            return self.scan(self.path.index.unwrap_or(self.path.table), wanted);
        };
        if self.keys.is_empty()
            && let Some(Found { chunk, owners }) = self.scan(index, wanted)?
        {
            let (entries, owners) = (chunk.keys(), owners.into_iter().chain(std::iter::repeat(0)));
            let keys =
                entries.iter().map(|entry| KeyRange { start: index_entry::row_key(entry.bytes()).to_vec(), end: None });
            self.keys.extend(owners.zip(keys));
        }
        fetch(&self.view, self.path, &mut self.keys, BATCH_ROWS, self.tells_owners)
    }

    /// Joins what short ranges give into one chunk.
    fn scan(&mut self, tree: TreeId, wanted: usize) -> Result<Option<Found>> {
        let (mut found, enough) = (None::<Found>, wanted.div_ceil(4));
        while found.as_ref().is_none_or(|found| found.chunk.rows() < enough && !found.chunk.is_heavy()) {
            let (owner, scan) = match &mut self.scan {
                Some(scan) => scan,
                none => {
                    let Some((owner, range)) = self.ranges.pop_front() else { break };
                    let bounds = if tree == self.path.table { self.bounds.clone() } else { Vec::new() };
                    let options = ScanOptions {
                        range,
                        backward: self.path.backward,
                        bounds,
                        expected_rows: Some(wanted),
                        columns: self.path.columns,
                        footprint: self.footprint.clone(),
                    };
                    none.insert((owner, self.view.scan(tree, options)))
                }
            };
            let (owner, Some(chunk)) = (*owner, scan.next_chunk()?) else {
                self.scan = None;
                continue;
            };
            let owners = std::iter::repeat_n(owner, if self.tells_owners { chunk.rows() } else { 0 });
            match &mut found {
                Some(found) => {
                    found.owners.extend(owners);
                    found.chunk.append(chunk);
                }
                None => found = Some(Found { owners: owners.collect(), chunk }),
            }
        }
        Ok(found)
    }
}

fn fetch(
    view: &View,
    path: Path,
    keys: &mut VecDeque<Sought>,
    wanted: usize,
    tells_owners: bool,
) -> Result<Option<Found>> {
    if keys.is_empty() {
        return Ok(None);
    }
    let (mut owners, mut taken) = (Vec::new(), 0);
    let mut some_keys = keys.iter().take(wanted).inspect(|_| taken += 1).map(|(_, key)| &key.start[..]);
    let chunk = view.find_many(path.table, &mut some_keys, path.columns, &mut |position| {
        owners.extend(tells_owners.then(|| keys[position].0))
    })?;
    keys.drain(..taken);
    Ok(Some(Found { chunk, owners }))
}
