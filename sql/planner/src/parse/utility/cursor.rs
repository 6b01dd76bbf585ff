//! DECLARE, FETCH and MOVE.

use pgsub_types::{Result, bail};

use crate::parse::Parser;
use crate::parse::ast::Query;

#[derive(Clone, Debug)]
pub struct DeclareCursor {
    pub name: String,
    pub binary: bool,
    /// `None` where neither `SCROLL` nor `NO SCROLL` is said.
    pub scroll: Option<bool>,
    pub hold: bool,
    pub query: Box<Query>,
}

/// `ALL` is `i64::MAX` rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// This many rows, backward if negative.
    Forward(i64),
    /// The one row with this number, counted from the end if negative.
    Absolute(i64),
    /// The one row this far away.
    Relative(i64),
}

pub(super) fn declare(parser: &mut Parser) -> Result<DeclareCursor> {
    let name = parser.identifier()?;
    let mut options = Vec::new();
    while !parser.eat("cursor") {
        options.push(parser.expect_any(&["binary", "scroll", "no scroll", "insensitive", "asensitive"])?);
    }
    let has = |option| options.contains(&option);
    if has("scroll") && has("no scroll") {
        bail!(INVALID_CURSOR_DEFINITION, "cannot specify both SCROLL and NO SCROLL");
    }
    let hold = parser.eat_any(&["with hold", "without hold"]) == Some("with hold");
    parser.expect("for")?;
    let scroll = (has("scroll") || has("no scroll")).then(|| has("scroll"));
    Ok(DeclareCursor { name, binary: has("binary"), scroll, hold, query: parser.query()? })
}

/// All that stands between FETCH and the cursor's name.
pub fn direction(parser: &mut Parser) -> Result<Direction> {
    let count = |parser: &mut Parser| match parser.eat("all") {
        true => Ok(i64::MAX),
        false if parser.at_number() => parser.integer(),
        false => Ok(1),
    };
    let direction =
        match parser.eat_any(&["next", "prior", "first", "last", "absolute", "relative", "forward", "backward"]) {
            Some("next") => Direction::Forward(1),
            Some("prior") => Direction::Forward(-1),
            Some("first") => Direction::Absolute(1),
            Some("last") => Direction::Absolute(-1),
            Some("absolute") => Direction::Absolute(parser.integer()?),
            Some("relative") => Direction::Relative(parser.integer()?),
            Some("backward") => Direction::Forward(count(parser)?.saturating_neg()),
            _ => Direction::Forward(count(parser)?),
        };
    parser.eat_any(&["from", "in"]);
    Ok(direction)
}
