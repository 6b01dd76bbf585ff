//! Reading tables: whole, by key or by index.

mod collated;
mod decoder;
mod finder;
mod first_texts;
mod inverted;
mod ranges;
mod sifter;
mod system;

use std::sync::Arc;

use parking_lot::Mutex;
use pgsub_catalog::Relation;
use pgsub_functions::Comparison;
use pgsub_planner::plan::{ColumnId, ColumnSet, Expr, KeyMatch, ScanColumn, TableScan};
use pgsub_storage::{ColumnBounds, Footprint, KeyRange, TreeId, View};
use pgsub_types::{Batch, Error, Result, SortOrder, Value};

use self::decoder::Decoder;
use self::finder::{Finder, Found, Path};
use self::first_texts::FirstTexts;
use self::inverted::TermSearch;
use self::ranges::{KeyConditions, Sought};
use self::sifter::Sifter;
pub(super) use self::system::compile_virtual;
use super::compile::{Compiler, Source};
use super::env::Env;
use super::expr::{Input, Scalar};
use super::sieve::{Sieve, Sieves};
use super::stream::{ALL, Operator, Reader, Stream, Stride};

/// Fetching a row by its key costs as much as scanning so many.
const ROWS_PER_FETCH: u64 = 40;
/// An index that names no more rows than this is never given up.
const FEW_ROWS: usize = 256;
/// Threads take a scan's rows in pieces of this size, and a scan with fewer than two of them stays on one thread.
const MORSEL_ROWS: u64 = 16 << 10;

pub(super) struct Scan {
    table: Arc<Relation>,
    path: Path,
    is_ordered: bool,
    sorted_next: Option<SortOrder>,
    keys: KeyConditions,
    /// In place of the keys.
    terms: Option<TermSearch>,
    decoder: Decoder,
    /// Tests what the keys stand for too, for rows that were found in another way.
    rechecker: Option<Decoder>,
    key_columns: Vec<ColumnId>,
    /// Comparisons of stored columns with values that are the same for all rows.
    bounds: Vec<(u16, Comparison, Scalar)>,
}

pub(super) fn compile(compiler: &mut Compiler<'_>, scan: &TableScan, needed: &ColumnSet) -> Result<Source> {
    let scan = Scan::compile(compiler, scan, &scan.filter.iter().collect::<Vec<_>>(), needed)?;
    let layout = scan.layout().to_vec();
    Ok(Source::new(scan, layout))
}

impl Scan {
    pub fn compile(
        compiler: &mut Compiler<'_>,
        scan: &TableScan,
        filter: &[&Expr],
        needed: &ColumnSet,
    ) -> Result<Scan> {
        let (access, gone) = (&scan.access, || Error::internal("a scan reads a table or index that holds no rows"));
        let table = compiler.context.catalog().relation(scan.table).ok_or_else(gone)?.clone();
        let index = access.index.map(|index| table.index(index).ok_or_else(gone)).transpose()?;
        let orders: Vec<_> = match index {
            Some(index) => index.parts.iter().map(pgsub_catalog::KeyPart::order).collect(),
            None => vec![SortOrder::ASCENDING; table.row_key_columns().len()],
        };
        let tree = |number: Option<u32>| number.map(|number| TreeId(number.into())).ok_or_else(gone);
        let terms = match (index, &access.range.prefix[..]) {
            (Some(index), [KeyMatch::Terms(search, operand)]) => Some(TermSearch {
                index: tree(index.tree())?,
                ty: index.parts[0].ty.clone(),
                search: *search,
                operand: compiler.scalar(operand)?,
            }),
            _ => None,
        };
        let index = index.map(|index| tree(index.tree())).transpose()?;
        let searched = index.unwrap_or(tree(table.tree)?);
        let keys = KeyConditions::compile(compiler, searched, &access.range, &orders, index.is_none())?;

        let key_columns: Vec<_> =
            scan.columns.iter().filter(|(_, column)| *column == ScanColumn::RowKey).map(|(id, _)| *id).collect();
        let all: Vec<_> = access.conditions.iter().chain(filter.iter().copied()).collect();
        let may_leave_path = !key_columns.is_empty() || index.is_some() && !access.ordered;
        let bounds = all.iter().filter(|_| !keys.are_points).filter_map(|condition| bound(scan, condition));
        let decoder = Decoder::compile(compiler, scan, &table, filter, needed)?;
        let rechecker = may_leave_path.then(|| Decoder::compile(compiler, scan, &table, &all, needed)).transpose()?;
        let columns = rechecker.iter().chain([&decoder]).flat_map(Decoder::stored_ids).collect();
        let path =
            Path { table: tree(table.tree)?, index, are_points: keys.are_points, backward: access.backward, columns };
        Ok(Scan {
            decoder,
            rechecker,
            bounds: bounds
                .map(|(attribute, comparison, value)| Ok((attribute, comparison, compiler.scalar(value)?)))
                .collect::<Result<_>>()?,
            is_ordered: access.ordered,
            sorted_next: access.sorted_next,
            table,
            path,
            keys,
            terms,
            key_columns,
        })
    }

    pub fn layout(&self) -> &[ColumnId] {
        self.decoder.layout()
    }

    /// Starts to look for the matches of each of these rows.
    pub fn look_up(&self, input: &Input<'_>, env: Env<'_>) -> Result<Lookup> {
        env.context.check_readable(&self.table)?;
        Ok(Lookup(
            Finder::new(env.context.snapshot(), self.path, self.keys.ranges(input, env)?, Vec::new()).telling_owners(),
        ))
    }

    /// A value that cannot be computed bounds nothing: its condition fails if a row ever reaches it.
    fn column_bounds(&self, env: Env<'_>) -> Vec<ColumnBounds> {
        let bounds = self.bounds.iter().filter_map(|(attribute, comparison, value)| {
            let value = value.value(env).ok()?;
            let side = |is_open: bool| if is_open { Value::Null } else { value.clone() };
            let (min, max) = (
                side(matches!(comparison, Comparison::Lt | Comparison::Le)),
                side(matches!(comparison, Comparison::Gt | Comparison::Ge)),
            );
            Some(ColumnBounds { column: (*attribute).into(), min, max })
        });
        bounds.collect()
    }

    fn only_counts(&self) -> bool {
        self.layout().is_empty() && !self.decoder.has_conditions()
    }

    /// Whether the index names so many rows that reading the whole table is quicker.
    fn is_index_too_wide(&self, view: &View, ranges: &[Sought]) -> bool {
        let Some(index) = self.path.index.filter(|_| !self.is_ordered && !self.only_counts()) else { return false };
        // Those of a collation are too uneven for a sample.
        let step = if self.keys.is_collated() { 1 } else { ranges.len().div_ceil(16).max(1) };
        let named =
            ranges.iter().step_by(step).map(|(_, range)| view.estimate(index, range).rows).sum::<u64>() * step as u64;
        is_scan_quicker(view, self.path.table, named, ROWS_PER_FETCH)
    }
}

/// Than fetching the `named` rows of the table one by one.
fn is_scan_quicker(view: &View, table: TreeId, named: u64, rows_per_fetch: u64) -> bool {
    named > FEW_ROWS as u64 && named * rows_per_fetch > view.estimate(table, &KeyRange::all()).rows
}

fn bound<'a>(scan: &TableScan, condition: &'a Expr) -> Option<(u16, Comparison, &'a Expr)> {
    let (comparison, left, right) =
        condition.as_comparison().filter(|(comparison, ..)| *comparison != Comparison::Ne)?;
    [(comparison, left, right), (comparison.commuted(), right, left)].into_iter().find_map(
        |(comparison, column, value)| {
            let (attribute, read) = (scan.attribute(column.as_column()?)?, value.columns());
            let is_fixed =
                !scan.columns.iter().any(|(id, _)| read.contains(*id)) && !value.is_volatile() && !value.has_subquery();
            is_fixed.then_some((attribute, comparison, value))
        },
    )
}

/// The matches of a batch of rows, in the order of those rows.
pub(super) struct Lookup(Finder);

impl Lookup {
    /// Some matches, each with the row that it is for.
    pub fn next(&mut self, scan: &Scan, wanted: usize, env: Env<'_>) -> Result<Option<(Batch, Vec<u32>)>> {
        let Some(Found { chunk, mut owners }) = self.0.next(wanted)? else { return Ok(None) };
        Ok(Some((scan.decoder.decode(chunk, &mut owners, env)?, owners)))
    }

    /// The first row that may have more matches.
    pub fn first_open_row(&self) -> Option<u32> {
        self.0.first_open_owner()
    }

    pub fn give_up_on(&mut self, row: u32) {
        self.0.give_up_on(row);
    }
}

impl Operator for Scan {
    fn open(self: Arc<Self>, env: Env<'_>) -> Result<Reader> {
        env.context.check_readable(&self.table)?;
        let sorted_next = self.sorted_next.filter(|_| env.bindings.pinned.is_empty());
        let scanning = Scanning {
            scan: self,
            state: State::Unplanned,
            is_off_path: false,
            offered: Vec::new(),
            sifter: Sifter::default(),
            stride: Stride::default(),
            footprint: None,
        };
        Ok(match sorted_next {
            Some(order) => Reader::new(FirstTexts::new(scanning, order)),
            None => Reader::new(scanning),
        })
    }
}

struct Scanning {
    scan: Arc<Scan>,
    state: State,
    /// The rows are not those that the keys name, so they go through the rechecker.
    is_off_path: bool,
    /// Until it is known how many rows there are.
    offered: Sieves,
    sifter: Sifter,
    stride: Stride,
    footprint: Option<Footprint>,
}

enum State {
    Unplanned,
    /// With the ranges that its forks have yet to take, if it has any.
    Reading(Box<Finder>, Option<Arc<Morsels>>),
}

struct Morsels {
    path: Path,
    bounds: Vec<ColumnBounds>,
    /// Last first.
    ranges: Mutex<Vec<KeyRange>>,
}

impl Scanning {
    fn plan(&mut self, env: Env<'_>, wanted: usize) -> Result<(Path, Vec<Sought>)> {
        let scan = &*self.scan;
        if let Some(found) = scan.terms.as_ref().map(|terms| terms.plan(scan.path, env)).transpose()?.flatten() {
            return Ok(found);
        }
        let ranges = scan.keys.ranges(&Input::Unit, env)?;
        self.is_off_path =
            scan.terms.is_some() || wanted > FEW_ROWS && scan.is_index_too_wide(env.context.snapshot(), &ranges);
        self.footprint = (wanted > FEW_ROWS
            && (self.is_off_path || scan.path.index.is_none() && !scan.path.are_points))
            .then(Footprint::default);
        for (id, sieve) in std::mem::take(&mut self.offered).into_iter().filter(|_| !scan.path.are_points) {
            let Some(column) = scan.decoder.stored(id) else { continue };
            let (tree, range) = match (self.is_off_path, ranges.first()) {
                (false, Some((_, range))) => (scan.path.index.unwrap_or(scan.path.table), range),
                _ => (scan.path.table, &KeyRange::all()),
            };
            self.sifter.add(column.clone(), &sieve, env.context.snapshot().estimate(tree, range).rows);
        }
        Ok(if self.is_off_path {
            (Path { index: None, ..scan.path }, vec![(0, KeyRange::all())])
        } else {
            (scan.path, ranges)
        })
    }

    fn column_bounds(&self, env: Env<'_>) -> Vec<ColumnBounds> {
        self.scan.column_bounds(env).into_iter().chain(self.sifter.bounds()).collect()
    }

    fn finder(&self, path: Path, ranges: Vec<Sought>, bounds: Vec<ColumnBounds>, env: Env<'_>) -> Box<Finder> {
        let finder = Finder::new(env.context.snapshot(), path, ranges, bounds);
        Box::new(finder.only_counting(self.scan.only_counts()).within(self.footprint.clone()))
    }

    fn start(&mut self, env: Env<'_>, wanted: usize) -> Result<State> {
        let scan = &*self.scan;
        let Some(pinned) = env.bindings.pinned.iter().rfind(|pinned| scan.key_columns.contains(&pinned.key_column))
        else {
            let (path, ranges) = self.plan(env, wanted)?;
            let bounds = if path.index.is_none() { self.column_bounds(env) } else { Vec::new() };
            return Ok(State::Reading(self.finder(path, ranges, bounds, env), None));
        };
        self.is_off_path = true;
        let key = (pinned.table == scan.table.oid).then(|| (0, KeyRange { start: pinned.key.clone(), end: None }));
        let path = Path { index: None, are_points: true, ..scan.path };
        Ok(State::Reading(Box::new(Finder::new(&pinned.view, path, key.into_iter().collect(), Vec::new())), None))
    }

    /// Starts with its rows cut into pieces, if there are enough.
    fn start_shared(&mut self, env: Env<'_>) -> Result<State> {
        let ((path, ranges), view) = (self.plan(env, ALL)?, env.context.snapshot());
        let (tree, morsel_rows) = path.index.map_or((path.table, MORSEL_ROWS), |index| (index, MORSEL_ROWS / 16));
        let bounds = self.column_bounds(env);
        let splittable = ranges.iter().filter(|_| !path.are_points);
        let mut pieces: Vec<_> = splittable.flat_map(|(_, range)| view.split(tree, range, morsel_rows)).collect();
        if pieces.len() <= ranges.len() {
            return Ok(State::Reading(self.finder(path, ranges, bounds, env), None));
        }
        pieces.reverse();
        let morsels = Arc::new(Morsels { path, bounds, ranges: Mutex::new(pieces) });
        Ok(State::Reading(self.finder(path, Vec::new(), Vec::new(), env), Some(morsels)))
    }
}

impl Stream for Scanning {
    fn next(&mut self, env: Env<'_>, wanted: usize) -> Result<Option<Batch>> {
        if matches!(self.state, State::Unplanned) {
            self.state = self.start(env, wanted)?;
        }
        let State::Reading(finder, morsels) = &mut self.state else { return Ok(None) };
        if let Some(Found { chunk, mut owners }) = finder.next(self.stride.next(wanted))? {
            let chunk = self.sifter.sift(chunk)?;
            let rechecker = self.scan.rechecker.as_ref().filter(|_| self.is_off_path);
            let Some(rechecker) = rechecker else { return self.scan.decoder.decode(chunk, &mut owners, env).map(Some) };
            let batch = rechecker.decode(chunk, &mut owners, env)?;
            let input = Input::Batch(rechecker.layout(), &batch);
            return Ok(Some(Batch::new(
                self.scan.layout().iter().filter_map(|id| input.column(*id)).collect(),
                batch.rows,
            )));
        }
        let Some((morsels, range)) = morsels.clone().and_then(|it| Some((it.clone(), it.ranges.lock().pop()?))) else {
            return Ok(None);
        };
        self.state =
            State::Reading(self.finder(morsels.path, vec![(0, range)], morsels.bounds.clone(), env), Some(morsels));
        Ok(Some(Batch::default()))
    }

    fn sieve(&mut self, column: ColumnId, sieve: &Arc<Sieve>) {
        self.offered.push((column, sieve.clone()));
    }

    fn fork(&mut self, env: Env<'_>) -> Result<Option<Reader>> {
        let is_shareable = !self.scan.is_ordered && !self.scan.path.are_points && env.bindings.pinned.is_empty();
        if is_shareable && matches!(self.state, State::Unplanned) {
            self.state = self.start_shared(env)?;
        }
        let State::Reading(_, Some(morsels)) = &self.state else { return Ok(None) };
        let state = State::Reading(self.finder(morsels.path, Vec::new(), Vec::new(), env), Some(morsels.clone()));
        Ok(Some(Reader::new(Scanning {
            scan: self.scan.clone(),
            state,
            offered: Vec::new(),
            sifter: self.sifter.clone(),
            footprint: self.footprint.clone(),
            ..*self
        })))
    }
}
