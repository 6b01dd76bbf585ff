//! What a running operator can see beside its input: parameters, the rows that enclose it, and common tables.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashMap;
use parking_lot::Mutex;
use pgsub_planner::plan::{ColumnId, CteId, Plan};
use pgsub_storage::View;
use pgsub_types::{Batch, Error, Oid, Result, Value};

use super::cte::CommonTable;
use super::expr::Input;
use crate::Context;

/// What one statement's runs share.
#[derive(Clone, Default)]
pub struct Bindings {
    pub params: Arc<[Value]>,
    /// What data-modifying CTEs returned.
    pub supplied: Vec<(CteId, Vec<Batch>)>,
    pub pinned: Vec<PinnedRow>,
    memos: Arc<Mutex<HashMap<u64, MemoPlace>>>,
}

/// To test a row again after a concurrent change, the scan that gives `key_column` reads just this row of this view.
#[derive(Clone)]
pub struct PinnedRow {
    pub key_column: ColumnId,
    pub table: Oid,
    pub key: Vec<u8>,
    pub view: View,
}

impl Bindings {
    pub fn new(params: impl Into<Arc<[Value]>>) -> Self {
        Bindings { params: params.into(), supplied: Vec::new(), pinned: Vec::new(), memos: Arc::default() }
    }

    /// What was remembered of whole tables does not hold for pinned rows.
    pub(super) fn for_new_run(self) -> Self {
        if self.pinned.is_empty() { self } else { Bindings { memos: Arc::default(), ..self } }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Env<'a> {
    pub context: &'a Context,
    pub bindings: &'a Bindings,
    frame: Option<&'a Frame<'a>>,
}

struct Frame<'a> {
    item: Item<'a>,
    outer: Option<&'a Frame<'a>>,
}

enum Item<'a> {
    Row(&'a Input<'a>, usize),
    Table(CteId, &'a CommonTable),
}

impl<'a> Env<'a> {
    pub fn new(context: &'a Context, bindings: &'a Bindings) -> Self {
        Env { context, bindings, frame: None }
    }

    pub fn with_row<T>(self, input: &Input<'_>, row: usize, work: impl FnOnce(Env<'_>) -> T) -> T {
        work(Env { frame: Some(&Frame { item: Item::Row(input, row), outer: self.frame }), ..self })
    }

    pub fn with_table<T>(self, id: CteId, table: &CommonTable, work: impl FnOnce(Env<'_>) -> T) -> T {
        work(Env { frame: Some(&Frame { item: Item::Table(id, table), outer: self.frame }), ..self })
    }

    pub fn with_bindings(self, bindings: &'a Bindings) -> Self {
        Env { bindings, ..self }
    }

    fn frames(self) -> impl Iterator<Item = &'a Frame<'a>> {
        std::iter::successors(self.frame, |frame| frame.outer)
    }

    /// A column of an enclosing row.
    pub fn outer(self, id: ColumnId) -> Result<Value> {
        self.find_outer(id).ok_or_else(|| Error::internal(format!("no operator gives column {}", id.0)))
    }

    fn find_outer(self, id: ColumnId) -> Option<Value> {
        self.frames().find_map(|frame| match frame.item {
            Item::Row(input, row) => input.datum(id, row).map(Value::from),
            Item::Table(..) => None,
        })
    }

    /// The table, and what its own query can see.
    pub fn table(self, id: CteId) -> Option<(&'a CommonTable, Env<'a>)> {
        self.frames().find_map(|frame| match frame.item {
            Item::Table(found, table) if found == id => Some((table, Env { frame: frame.outer, ..self })),
            _ => None,
        })
    }
}

pub(super) fn unique_number() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Ordering::Relaxed)
}

/// Keeps a result of a plan for as long as what the plan reads from outside stays the same.
pub(super) struct Memo {
    number: u64,
    columns: Vec<ColumnId>,
    tables: Vec<CteId>,
}

type MemoPlace = Arc<Mutex<Option<Remembered>>>;

struct Remembered {
    inputs: Vec<Option<Value>>,
    result: Arc<dyn Any + Send + Sync>,
}

impl Memo {
    pub fn new(plan: &Plan, columns: impl Iterator<Item = ColumnId>) -> Memo {
        let mut tables = Vec::new();
        plan.walk(&mut |plan| tables.extend(if let Plan::CteScan { cte, .. } = plan { Some(*cte) } else { None }));
        Memo { number: unique_number(), columns: columns.collect(), tables }
    }

    pub fn get<T: Any + Send + Sync>(&self, env: Env<'_>, compute: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let tables = self.tables.iter().map(|id| env.table(*id).map(|(table, _)| Value::Int(table.number as i64)));
        let inputs: Vec<_> = self.columns.iter().map(|id| env.find_outer(*id)).chain(tables).collect();
        let place = env.bindings.memos.lock().entry(self.number).or_default().clone();
        let mut place = place.lock();
        let result = match place.take().filter(|known| known.inputs == inputs) {
            Some(known) => known.result,
            None => Arc::new(compute()?),
        };
        *place = Some(Remembered { inputs, result: result.clone() });
        result.downcast().map_err(|_| Error::internal("a remembered result changed its type"))
    }
}
