//! A position in a result, which FETCH, MOVE and a limited Execute move.
//!
//! Most cursors only go forward, so only the current batch is kept. One that is declared SCROLL keeps every row; any
//! other runs its query again from the same snapshot the first time that it goes back, and keeps the rows from then on.

use std::sync::Arc;

use pgsub_catalog::Relation;
use pgsub_planner::parse::utility::Direction;
use pgsub_types::{Batch, Oid, Result, Value, bail, error};

use super::{Outcome, Plan, Rows};
use crate::exec::{Spool, part_of};
use crate::{CommandTag, Context, ResultColumn};

pub struct Scroller {
    pub columns: Arc<[ResultColumn]>,
    /// `None` once a held cursor has outlived its transaction.
    source: Option<Rows>,
    /// How to run the query again, if it may go back.
    restart: Option<(Arc<Plan>, Arc<[Value]>)>,
    /// Every row read so far.
    kept: Option<Spool>,
    /// So many rows come before those, in a held cursor that cannot go back.
    not_kept: u64,
    /// The last batch read, which ends at `read`.
    latest: Batch,
    read: u64,
    /// 0 is before the first row, and one more than the last row's number is after it.
    position: u64,
    /// The tables whose rows it can point to.
    located: Vec<Oid>,
    /// The relations that a declared cursor reads.
    relations: Vec<Oid>,
    /// The position at which a change through the cursor last wrote a row, and where that row is now.
    moved: Option<(u64, Oid, Vec<u8>)>,
}

type Sink<'a> = &'a mut dyn FnMut(Batch) -> Result<()>;

impl Scroller {
    /// Goes only forward.
    pub fn new(rows: Rows) -> Scroller {
        let columns = rows.columns.clone();
        Scroller {
            columns,
            source: Some(rows),
            restart: None,
            kept: None,
            not_kept: 0,
            latest: Batch::default(),
            read: 0,
            position: 0,
            located: Vec::new(),
            relations: Vec::new(),
            moved: None,
        }
    }

    /// `scroll` is what the declaration says, if anything.
    pub fn open(plan: Arc<Plan>, parameters: Arc<[Value]>, context: Context, scroll: Option<bool>) -> Result<Scroller> {
        let mut scroller = Scroller::new(start(&plan, &parameters, context)?);
        scroller.located.clone_from(&plan.located);
        scroller.relations.extend(plan.locks.iter().map(|(relation, _)| relation));
        scroller.kept = (scroll == Some(true)).then(Spool::default);
        scroller.restart = (scroll != Some(false)).then_some((plan, parameters));
        Ok(scroller)
    }

    pub(super) fn reads(&self, relation: Oid) -> bool {
        self.source.is_some() && self.relations.contains(&relation)
    }

    pub(crate) fn can_go_back(&self) -> bool {
        self.restart.is_some()
    }

    pub(crate) fn context(&self) -> Option<Context> {
        self.source.as_ref().map(|source| source.context.clone())
    }

    pub(crate) fn tag(&self, rows: u64) -> CommandTag {
        self.source.as_ref().map_or(CommandTag::Counted("SELECT", rows), |source| source.tag(rows))
    }

    /// The holder and the key of the row of `table` that the cursor, called `name`, is on.
    pub(super) fn current_row(&mut self, name: &str, table: &Relation) -> Result<(Oid, Vec<u8>)> {
        let mut matching = (0..self.located.len()).filter(|at| self.located[*at] == table.oid);
        let at = match (&self.source, matching.next(), matching.next()) {
            (None, ..) => bail!(INVALID_CURSOR_STATE, "cursor \"{name}\" is held from a previous transaction"),
            (_, Some(only), None) => self.columns.len() + 2 * only,
            _ => bail!(
                INVALID_CURSOR_STATE,
                "cursor \"{name}\" is not a simply updatable scan of table \"{}\"",
                table.name
            ),
        };
        if let Some((_, holder, key)) = self.moved.as_ref().filter(|(position, ..)| *position == self.position) {
            return Ok((*holder, key.clone()));
        }
        match self.position.checked_sub(1).map(|row| self.rows_from(row, 1)).transpose()?.flatten() {
            Some(row) => Ok((row.columns[at].get(0).int() as Oid, row.columns[at + 1].get(0).bytes().to_vec())),
            None => bail!(INVALID_CURSOR_STATE, "cursor \"{name}\" is not positioned on a row"),
        }
    }

    /// An update may have changed the row's key or its partition.
    pub(super) fn follow_current_row(&mut self, holder: Oid, key: Vec<u8>) {
        self.moved = Some((self.position, holder, key)).filter(|_| self.located.len() == 1);
    }

    /// Reads all that is left, so that the cursor no longer needs its transaction.
    pub(crate) fn hold(&mut self) -> Result<()> {
        if self.source.is_some() && self.kept.is_none() {
            if self.can_go_back() && self.read > 0 {
                self.keep_from_start()?;
            } else {
                let mut kept = Spool::default();
                let ahead = self.read.saturating_sub(self.position);
                let context = &self.source.as_ref().expect("checked above").context;
                kept.push(part_of(&self.latest, self.latest.rows as u64 - ahead, ahead), context)?;
                (self.kept, self.not_kept) = (Some(kept), self.read - ahead);
            }
        }
        while self.read_more(u64::MAX)? {}
        self.source = None;
        Ok(())
    }

    /// Moves, hands the rows that it passes to `sink`, and says how many they were.
    pub fn fetch(&mut self, direction: Direction, sink: Sink) -> Result<u64> {
        let from = |base: u64, offset: i64| base.saturating_add_signed(offset);
        match direction {
            Direction::Forward(count @ 1..) => self.forward(count as u64, sink),
            Direction::Forward(count @ ..=-1) => self.backward(count.unsigned_abs(), sink),
            Direction::Forward(offset) | Direction::Relative(offset) => self.go_to(from(self.position, offset), sink),
            Direction::Absolute(row @ 0..) => self.go_to(row as u64, sink),
            Direction::Absolute(row) => {
                self.forward(u64::MAX, &mut |_| Ok(()))?;
                self.go_to(from(self.position, row), sink)
            }
        }
    }

    fn forward(&mut self, count: u64, sink: Sink) -> Result<u64> {
        let mut left = count;
        while left > 0 {
            let Some(batch) = self.rows_from(self.position, left)? else {
                self.position = self.read + 1;
                break;
            };
            self.position += batch.rows as u64;
            left -= batch.rows as u64;
            sink(batch)?;
        }
        Ok(count - left)
    }

    fn backward(&mut self, count: u64, sink: Sink) -> Result<u64> {
        self.check_can_go_back()?;
        let mut passed = 0;
        while passed < count && self.go_to(self.position.saturating_sub(1), sink)? == 1 {
            passed += 1;
        }
        Ok(passed)
    }

    fn go_to(&mut self, row: u64, sink: Sink) -> Result<u64> {
        if row <= self.position && self.position > 0 {
            self.check_can_go_back()?;
        }
        self.position = row.saturating_sub(1);
        if row == 0 { Ok(0) } else { self.forward(1, sink) }
    }

    fn check_can_go_back(&self) -> Result<()> {
        if self.can_go_back() {
            return Ok(());
        }
        let error = error!(OBJECT_NOT_IN_PREREQUISITE_STATE, "cursor can only scan forward");
        Err(error.with_hint("Declare it with SCROLL option to enable backward scan."))
    }

    fn rows_from(&mut self, first: u64, limit: u64) -> Result<Option<Batch>> {
        if self.kept.is_none() && first < self.read - self.latest.rows as u64 {
            self.keep_from_start()?;
        }
        while first >= self.read {
            if !self.read_more((first - self.read).saturating_add(limit))? {
                return Ok(None);
            }
        }
        match &mut self.kept {
            Some(kept) => kept.read(first - self.not_kept, limit),
            None => Ok(Some(part_of(&self.latest, first + self.latest.rows as u64 - self.read, limit))),
        }
    }

    fn keep_from_start(&mut self) -> Result<()> {
        if let (Some((plan, parameters)), Some(source)) = (&self.restart, &mut self.source) {
            *source = start(plan, parameters, source.context.clone())?;
            (self.kept, self.latest, self.read) = (Some(Spool::default()), Batch::default(), 0);
        }
        Ok(())
    }

    fn read_more(&mut self, wanted: u64) -> Result<bool> {
        let Some(source) = &mut self.source else { return Ok(false) };
        let Some(batch) = source.next_wanting(wanted)? else { return Ok(false) };
        self.read += batch.rows as u64;
        match &mut self.kept {
            Some(kept) => kept.push(batch, &source.context)?,
            None => self.latest = batch,
        }
        Ok(true)
    }
}

fn start(plan: &Plan, parameters: &Arc<[Value]>, context: Context) -> Result<Rows> {
    match plan.start(parameters.clone(), context)? {
        Outcome::Rows(rows) => Ok(rows),
        Outcome::Done(_) => Err(error!(INVALID_CURSOR_DEFINITION, "cannot open a statement without rows as a cursor")),
    }
}
