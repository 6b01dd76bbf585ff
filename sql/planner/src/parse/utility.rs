//! Statements that act on the session.

use pgsub_types::Result;

use super::Parser;

#[derive(Clone, Debug)]
pub enum Utility {}

pub(super) fn parse(_parser: &mut Parser) -> Result<Option<Utility>> {
    Ok(None)
}
