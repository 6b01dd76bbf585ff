//! Subscriptions and publications.

use pgsub_types::Result;

use super::Parser;

#[derive(Clone, Debug)]
pub enum Replication {}

pub(super) fn parse(_parser: &mut Parser) -> Result<Option<Replication>> {
    Ok(None)
}
