//! Runs DDL.

use pgsub_planner::parse::{ast::Query, ddl::Ddl};
use pgsub_types::{Error, Result};

use crate::{CommandTag, Context};

pub(crate) fn execute(_: &Context, _: &Ddl) -> Result<CommandTag> {
    Err(Error::unsupported("DDL"))
}
pub(crate) fn select_into(_: &Context, _: &Query) -> Result<CommandTag> {
    Err(Error::unsupported("DDL"))
}
pub(crate) fn end_transaction(_: &Context) -> Result<()> {
    Ok(())
}
pub(crate) fn drop_temporary(_: &Context) -> Result<()> {
    Ok(())
}
