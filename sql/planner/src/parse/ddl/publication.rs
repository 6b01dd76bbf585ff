//! CREATE and ALTER PUBLICATION.

use pgsub_types::Result;

use super::{Ddl, Written, expression};
use crate::parse::ast::{Expr, TableName};
use crate::parse::options::NamedOption;
use crate::parse::parser::Parser;
use crate::parse::replication::PublicationChange;
use crate::parse::syntax_error;

#[derive(Clone, Debug)]
pub enum PublicationAction {
    /// `None` is `FOR ALL TABLES`.
    Create(Option<Members>, Vec<NamedOption>),
    Options(Vec<NamedOption>),
    Members(PublicationChange, Members),
}

#[derive(Clone, Debug, Default)]
pub struct Members {
    pub tables: Vec<MemberTable>,
    /// `None` is `CURRENT_SCHEMA`.
    pub schemas: Vec<Option<String>>,
}

#[derive(Clone, Debug)]
pub struct MemberTable {
    pub table: TableName,
    /// Empty for all of them.
    pub columns: Vec<String>,
    pub filter: Option<Written<Expr>>,
}

pub(super) fn create(parser: &mut Parser) -> Result<Ddl> {
    let name = parser.identifier()?;
    let members = match parser.eat_any(&["for all tables", "for"]) {
        Some("for") => Some(members(parser)?),
        Some(_) => None,
        None => Some(Members::default()),
    };
    let options = parser.with_options()?;
    Ok(Ddl::Publication { name, action: PublicationAction::Create(members, options) })
}

pub(super) fn alter(parser: &mut Parser, name: String) -> Result<Ddl> {
    let action = match parser.expect_any(&["add", "drop", "set"])? {
        "add" => PublicationAction::Members(PublicationChange::Add, members(parser)?),
        "drop" => PublicationAction::Members(PublicationChange::Drop, members(parser)?),
        _ if parser.at_symbol("(") => PublicationAction::Options(parser.options()?),
        _ => PublicationAction::Members(PublicationChange::Set, members(parser)?),
    };
    Ok(Ddl::Publication { name, action })
}

/// A name with no keyword before it is of the same kind as the one before.
fn members(parser: &mut Parser) -> Result<Members> {
    let (mut members, mut kind) = (Members::default(), None);
    parser.list(|parser| {
        let position = parser.position();
        let keyword = parser.eat_any(&["table", "tables in schema"]);
        kind = keyword.or(kind);
        let refuse = |message: &str| Err(syntax_error(message, position));
        let Some(kind) = kind else {
            let detail = "One of TABLE or TABLES IN SCHEMA must be specified before a standalone table or schema name.";
            return refuse("invalid publication object list").map_err(|error| error.with_detail(detail));
        };
        if keyword != Some("table") && parser.eat("current_schema") {
            members.schemas.push(None);
            return if kind == "table" { refuse("invalid table name") } else { Ok(()) };
        } else if keyword == Some("tables in schema") {
            members.schemas.push(Some(parser.identifier()?));
            return Ok(());
        }
        let (table, columns) = (parser.table_name()?, parser.optional_column_list()?);
        let filter = parser.after("where", |parser| parser.parenthesized(expression))?;
        match kind {
            "table" => members.tables.push(MemberTable { table, columns, filter }),
            _ if filter.is_some() => return refuse("WHERE clause not allowed for schema"),
            _ if !columns.is_empty() => return refuse("column specification not allowed for schema"),
            _ if table.only || table.name.schema.is_some() => return refuse("invalid schema name"),
            _ => members.schemas.push(Some(table.name.name)),
        }
        Ok(())
    })?;
    Ok(members)
}
