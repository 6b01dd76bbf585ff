#![allow(unused)]
use crate::Context;
use pgsub_planner::plan::*;
use pgsub_storage::View;
use pgsub_types::*;
use std::sync::Arc;
#[derive(Clone, Default)]
pub struct Bindings {
    pub params: Arc<[Value]>,
    pub supplied: Vec<(CteId, Vec<Batch>)>,
    pub pinned: Vec<PinnedRow>,
}
impl Bindings {
    pub fn new(params: impl Into<Arc<[Value]>>) -> Self {
        todo!()
    }
}
#[derive(Clone)]
pub struct PinnedRow {
    pub key_column: ColumnId,
    pub table: Oid,
    pub key: Vec<u8>,
    pub view: View,
}
pub enum RowLock {
    Unchanged,
    Skipped,
    Changed { key: Vec<u8>, view: View },
}
pub struct Program;
pub struct Cursor;
pub struct Expression;
pub fn prepare(query: Query, context: &Context) -> Result<Program> {
    todo!()
}
impl Program {
    pub fn start(&self, bindings: Bindings) -> Cursor {
        todo!()
    }
}
impl Cursor {
    pub fn next(&mut self, context: &Context) -> Result<Option<Batch>> {
        todo!()
    }
}
impl Expression {
    pub fn compile(mut expr: Expr, input: &[ColumnId], columns: &Columns, context: &Context) -> Result<Self> {
        todo!()
    }
    pub fn compile_as_is(expr: &Expr, input: &[ColumnId], context: &Context) -> Result<Self> {
        todo!()
    }
    pub fn evaluate(&self, batch: &Batch, bindings: &Bindings, context: &Context) -> Result<Arc<Vector>> {
        todo!()
    }
    pub fn select(&self, batch: &Batch, bindings: &Bindings, context: &Context) -> Result<Vec<u32>> {
        todo!()
    }
    pub fn value(&self, bindings: &Bindings, context: &Context) -> Result<Value> {
        todo!()
    }
}
