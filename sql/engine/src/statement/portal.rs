//! Portals: statements with their arguments, ready to run or partly read. A cursor is a portal with a name.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use pgsub_planner::parse::utility::Direction;
use pgsub_types::{Batch, Error, Oid, Result, bail, error};

use super::{Arguments, Outcome, Plan, Prepared, Scroller};
use crate::{Context, Format, ResultColumn};

pub(crate) struct Portal {
    pub text: Arc<str>,
    pub columns: Option<Arc<[ResultColumn]>>,
    pub formats: Vec<Format>,
    pub is_holdable: bool,
    pub is_scrollable: bool,
    pub created_at: i64,
    /// Locked while it runs.
    pub state: Mutex<PortalState>,
}

pub(crate) enum PortalState {
    /// A query has its plan and its snapshot from the time of the Bind.
    Ready {
        statement: Arc<Prepared>,
        arguments: Arguments,
        query: Option<(Arc<Plan>, Context)>,
    },
    Open(Box<Scroller>),
    /// It has run, or failed.
    Spent,
}

/// A session's named portals, each with its place in the order of their making.
#[derive(Default)]
pub(crate) struct Portals {
    by_name: Mutex<BTreeMap<String, (u64, Arc<Portal>)>>,
    made: AtomicU64,
}

impl Portals {
    pub fn add(&self, name: &str, portal: Portal) -> Result<()> {
        let mut portals = self.by_name.lock();
        if portals.contains_key(name) {
            bail!(DUPLICATE_CURSOR, "cursor \"{name}\" already exists");
        }
        portals.insert(name.to_owned(), (self.made.fetch_add(1, Ordering::Relaxed), Arc::new(portal)));
        Ok(())
    }

    /// `noun` is what the error calls it.
    pub fn get(&self, name: &str, noun: &str) -> Result<Arc<Portal>> {
        let portal = self.by_name.lock().get(name).map(|(_, portal)| portal.clone());
        portal.ok_or_else(|| error!(INVALID_CURSOR_NAME, "{noun} \"{name}\" does not exist"))
    }

    pub fn all(&self) -> Vec<(String, Arc<Portal>)> {
        self.by_name.lock().iter().map(|(name, (_, portal))| (name.clone(), portal.clone())).collect()
    }

    /// Whether an open cursor reads the relation.
    pub fn are_reading(&self, relation: Oid) -> bool {
        self.all().iter().any(|(_, portal)| matches!(portal.state.try_lock().as_deref(), Some(PortalState::Open(cursor)) if cursor.reads(relation)))
    }

    pub fn remove(&self, name: &str) {
        self.by_name.lock().remove(name);
    }

    /// A mark for [`Self::remove_since`].
    pub fn made(&self) -> u64 {
        self.made.load(Ordering::Relaxed)
    }

    pub fn remove_since(&self, mark: u64) {
        self.by_name.lock().retain(|_, (number, _)| *number < mark);
    }

    pub fn close_unheld(&self) {
        self.by_name.lock().retain(|_, (_, portal)| portal.is_holdable);
    }

    /// Before a commit: cursors WITH HOLD read the rest of their rows, and the others close.
    pub fn outlive_transaction(&self) -> Result<()> {
        self.close_unheld();
        self.all().iter().try_for_each(|(_, portal)| match &mut *portal.state.lock() {
            PortalState::Open(scroller) => scroller.hold(),
            _ => Ok(()),
        })
    }
}

impl Context {
    /// Makes a cursor that FETCH can name. `text` is what `pg_cursors` shows.
    pub fn declare_cursor(
        &self,
        name: &str,
        text: Arc<str>,
        scroller: Scroller,
        format: Format,
        is_holdable: bool,
    ) -> Result<()> {
        let portal = Portal {
            text,
            columns: Some(scroller.columns.clone()),
            formats: vec![format],
            is_holdable,
            is_scrollable: scroller.can_go_back(),
            created_at: self.started_at(),
            state: Mutex::new(PortalState::Open(Box::new(scroller))),
        };
        self.portals().add(name, portal)
    }

    pub fn cursor_columns(&self, name: &str) -> Result<Arc<[ResultColumn]>> {
        Ok(self.portals().get(name, "cursor")?.columns.clone().unwrap_or_default())
    }

    /// Moves a cursor, hands the rows that it passes to `sink`, and says how many they were.
    pub fn fetch(&self, name: &str, direction: Direction, sink: &mut dyn FnMut(Batch) -> Result<()>) -> Result<u64> {
        let portal = self.portals().get(name, "cursor")?;
        let cannot_run = || error!(OBJECT_NOT_IN_PREREQUISITE_STATE, "portal \"{name}\" cannot be run");
        let mut state = portal.state.try_lock().ok_or_else(cannot_run)?;
        let mut scroller = match std::mem::replace(&mut *state, PortalState::Spent) {
            PortalState::Open(scroller) => scroller,
            PortalState::Ready { arguments, query: Some((plan, context)), .. } => {
                match plan.start(arguments.values, context)? {
                    Outcome::Rows(rows) => Box::new(Scroller::new(rows)),
                    Outcome::Done(_) => return Err(cannot_run()),
                }
            }
            _ => return Err(cannot_run()),
        };
        let rows = scroller.fetch(direction, sink)?;
        *state = PortalState::Open(scroller);
        Ok(rows)
    }

    /// For `WHERE CURRENT OF`: the holder and the key of the cursor's row of `table`.
    pub(crate) fn current_row(&self, name: &str, table: Oid) -> Result<(Oid, Vec<u8>)> {
        let table = self.catalog().relation(table).ok_or_else(|| Error::internal("a locked table is gone"))?;
        self.with_cursor(name, |cursor| cursor.current_row(name, table))?
    }

    pub(crate) fn follow_current_row(&self, name: &str, holder: Oid, key: Vec<u8>) -> Result<()> {
        self.with_cursor(name, |cursor| cursor.follow_current_row(holder, key))
    }

    fn with_cursor<T>(&self, name: &str, act: impl FnOnce(&mut Scroller) -> T) -> Result<T> {
        match self.portals().get(name, "cursor")?.state.try_lock().as_deref_mut() {
            Some(PortalState::Open(cursor)) => Ok(act(cursor)),
            _ => bail!(INVALID_CURSOR_STATE, "cursor \"{name}\" is not positioned on a row"),
        }
    }

    pub fn close_cursor(&self, name: &str) -> Result<()> {
        let portals = self.portals();
        portals.get(name, "cursor").map(|_| portals.remove(name))
    }

    pub(crate) fn portals(&self) -> Arc<Portals> {
        self.transaction().session_state()
    }
}
