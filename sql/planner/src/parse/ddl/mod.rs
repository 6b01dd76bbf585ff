//! Statements that change the catalog.

use pgsub_types::Result;

use super::Parser;

#[derive(Clone, Debug)]
pub enum Ddl {}

pub(super) fn parse(_parser: &mut Parser) -> Result<Option<Ddl>> {
    Ok(None)
}
