//! EXPLAIN.

use std::sync::Arc;

use pgsub_planner::parse::{NamedOption, Statement};
use pgsub_types::{Error, Result, Type};

use super::{Arguments, Rows};
use crate::{Context, ResultColumn};

pub(super) struct Options;

impl Options {
    pub fn read(_: &[NamedOption]) -> Result<Options> {
        Ok(Options)
    }

    pub fn columns(&self) -> Arc<[ResultColumn]> {
        Arc::new([ResultColumn::new("QUERY PLAN", Type::TEXT)])
    }
}

pub(super) fn explain(_: &Context, _: &[NamedOption], _: &Statement, _: &Arguments) -> Result<Rows> {
    Err(Error::unsupported("EXPLAIN"))
}
