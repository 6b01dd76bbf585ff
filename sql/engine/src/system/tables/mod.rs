//! The virtual tables, with PostgreSQL 18's columns.

mod absent;

use super::VirtualTable;
use crate::Context;

pub(super) const ALL: &[&[VirtualTable]] = &[absent::TABLES, crate::activity::TABLES];

pub(super) fn is_key(_table: &str, _column: &str) -> bool {
    false
}

pub(super) fn estimated_rows(_context: &Context, _table: &str) -> usize {
    100
}
