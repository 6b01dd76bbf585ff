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
