//! PostgreSQL's grammar: a lexer, and a recursive-descent parser with a file for each family of statements.

pub mod ast;
mod change;
pub mod ddl;
mod from;
mod json;
mod json_query;
mod keyword_forms;
mod lexer;
mod operators;
mod options;
mod parser;
pub mod plpgsql;
mod primary;
mod query;
pub mod replication;
pub mod template;
#[cfg(test)]
mod tests;
mod type_name;
pub mod utility;

use std::ops::Range;

use pgsub_types::{Error, Result, SqlState};

use self::ast::{DataStatement, Expr, Position, Query, TypeName};
pub use self::lexer::{Token, TokenKind, truncate_identifier};
pub use self::options::NamedOption;
pub use self::parser::{DEPTH_MAX, Parser};
pub(crate) use json::EITHER_JSON;
pub use pgsub_types::identifier::{Category, category};

#[derive(Clone, Debug)]
pub enum Statement {
    Data(DataStatement),
    Ddl(Box<ddl::Ddl>),
    Utility(Box<utility::Utility>),
    Replication(Box<replication::Replication>),
}

pub struct Script {
    /// Each statement and the bytes of the text that it takes up. Empty statements are left out.
    pub statements: Vec<(Statement, Range<usize>)>,
    /// To be sent to the client as notices.
    pub notices: Vec<Error>,
}

pub fn parse_script(text: &str) -> Result<Script> {
    let mut parser = Parser::new(text)?;
    let mut statements = Vec::new();
    while !parser.at_end() {
        if parser.eat_symbol(";") {
            continue;
        }
        let start = parser.position();
        let statement = parser.statement()?;
        if !parser.at_statement_end() {
            return Err(parser.unexpected());
        }
        statements.push((statement, start..start + parser.text_since(start).len()));
    }
    let notices = parser.truncation_notices().into_iter().map(|notice| Error::new(SqlState::NAME_TOO_LONG, notice));
    Ok(Script { statements, notices: notices.collect() })
}

/// Parses the whole of `text` by one rule.
pub fn parse_all<'a, T>(text: &'a str, rule: impl FnOnce(&mut Parser<'a>) -> Result<T>) -> Result<T> {
    let mut parser = Parser::new(text)?;
    let parsed = rule(&mut parser)?;
    parser.eat_symbol(";");
    parser.expect_end()?;
    Ok(parsed)
}

pub fn parse_expr(text: &str) -> Result<Expr> {
    parse_all(text, Parser::expr)
}

pub fn parse_query(text: &str) -> Result<Box<Query>> {
    parse_all(text, Parser::query)
}

pub fn parse_type_name(text: &str) -> Result<TypeName> {
    parse_all(text, Parser::type_name)
}

pub fn syntax_error(message: impl Into<String>, position: Position) -> Error {
    Error::new(SqlState::SYNTAX_ERROR, message).at(position)
}

const OBJECT_KINDS: &[&str] = &[
    "access method",
    "aggregate",
    "cast",
    "collation",
    "constraint trigger",
    "conversion",
    "database",
    "default conversion",
    "default privileges",
    "domain",
    "event trigger",
    "extension",
    "foreign data wrapper",
    "foreign table",
    "function",
    "group",
    "language",
    "large object",
    "materialized view",
    "operator class",
    "operator family",
    "operator",
    "owned",
    "policy",
    "procedural language",
    "procedure",
    "role",
    "routine",
    "rule",
    "server",
    "statistics",
    "system",
    "tablespace",
    "text search configuration",
    "text search dictionary",
    "text search parser",
    "text search template",
    "transform",
    "trigger",
    "trusted language",
    "trusted procedural language",
    "user mapping",
    "user",
];

const OTHER_COMMANDS: &[&str] = &[
    "analyze",
    "checkpoint",
    "cluster",
    "comment",
    "discard",
    "grant",
    "import foreign schema",
    "listen",
    "load",
    "lock",
    "notify",
    "reassign owned",
    "refresh materialized view",
    "reindex",
    "revoke",
    "security label",
    "truncate",
    "unlisten",
    "vacuum",
];

impl Parser<'_> {
    pub fn statement(&mut self) -> Result<Statement> {
        let reads_or_writes =
            matches!(self.word(), "select" | "insert" | "update" | "delete" | "merge" | "with" | "values" | "table");
        if reads_or_writes || self.at_symbol("(") {
            return self.data_statement().map(Statement::Data);
        }
        self.nested(|parser| {
            let start = parser.mark();
            if let Some(statement) = utility::parse(parser)? {
                return Ok(Statement::Utility(statement.into()));
            }
            parser.rewind(start);
            if let Some(statement) = replication::parse(parser)? {
                return Ok(Statement::Replication(statement.into()));
            }
            parser.rewind(start);
            if let Some(statement) = ddl::parse(parser)? {
                return Ok(Statement::Ddl(statement.into()));
            }
            parser.rewind(start);
            Err(parser.unbuilt_statement())
        })
    }

    /// `0A000` for a command that PostgreSQL has, else a syntax error.
    fn unbuilt_statement(&mut self) -> Error {
        let name = match self.eat_any(&["create", "alter", "drop"]) {
            Some(verb) => {
                self.eat("or replace");
                self.eat_any(OBJECT_KINDS).map(|kind| format!("{verb} {kind}"))
            }
            None => self.eat_any(OTHER_COMMANDS).map(str::to_owned),
        };
        name.map_or_else(|| self.unexpected(), |name| Error::unsupported(name.to_ascii_uppercase()))
    }
}
