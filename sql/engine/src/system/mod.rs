//! The system catalogs.

use pgsub_types::{Oid, Result, Value};

pub struct VirtualTable {
    pub schema: Oid,
    pub name: &'static str,
    pub oid: Oid,
    pub columns: &'static str,
    pub rows: fn(&crate::Context, &mut Rows) -> Result<()>,
}
pub struct Rows;
impl Rows {
    pub fn push(&mut self, _: &[Value]) {}
}
pub(crate) fn key_columns(_: &crate::Context, _: Oid) -> Vec<usize> {
    Vec::new()
}
pub(crate) fn estimated_rows(_: &crate::Context, _: Oid) -> f64 {
    0.0
}
