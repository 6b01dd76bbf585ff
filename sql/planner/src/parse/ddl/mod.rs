//! The grammar of DDL.

mod access;
mod accessory;
mod alter;
mod ast;
mod constraint;
mod object;
mod publication;
mod routine;
mod rule;
mod table;
mod text_search;
mod types;

pub use self::constraint::table_constraint;
pub use ast::*;
pub use object::split_member;
use pgsub_catalog::{OnCommit, Persistence};
use pgsub_types::Result;
pub use publication::{MemberTable, Members, PublicationAction};
pub use text_search::{TextSearchAction, TextSearchOption};

use super::options::NamedOption;
use super::parser::Parser;
use super::utility::Setting;

/// `None` if the statement is not DDL.
pub(super) fn parse(parser: &mut Parser) -> Result<Option<Ddl>> {
    let verbs = [
        "create",
        "alter",
        "drop",
        "truncate",
        "comment on",
        "grant",
        "revoke",
        "refresh",
        "reindex",
        "cluster",
        "reassign owned by",
    ];
    match parser.eat_any(&verbs) {
        Some("create") => create(parser),
        Some("alter") => alter::alter(parser),
        Some("drop") => object::drop(parser),
        Some("truncate") => truncate(parser).map(Some),
        Some("comment on") => object::comment(parser),
        Some("grant") => access::grant(parser, false).map(Some),
        Some("revoke") => access::grant(parser, true).map(Some),
        Some("reindex") => reindex(parser).map(Some),
        Some("cluster") => cluster(parser).map(Some),
        Some("refresh") => table::refresh(parser).map(Some),
        Some(_) => {
            let roles = parser.list(access::role_name)?;
            parser.expect("to")?;
            Ok(Some(Ddl::ReassignOwned { roles, to: access::role_name(parser)? }))
        }
        None => Ok(None),
    }
}

fn create(parser: &mut Parser) -> Result<Option<Ddl>> {
    let or_replace = parser.eat("or replace");
    let temporary = ["temporary", "temp", "local temporary", "local temp", "global temporary", "global temp"];
    let persistence = if parser.eat_any(&temporary).is_some() {
        Persistence::Temporary(OnCommit::PreserveRows)
    } else if parser.eat("unlogged") {
        Persistence::Unlogged
    } else {
        Persistence::Permanent
    };
    let can_replace =
        matches!(parser.word(), "view" | "recursive" | "function" | "procedure" | "aggregate" | "trigger" | "rule");
    let has_persistence = matches!(parser.word(), "table" | "view" | "recursive" | "sequence" | "materialized");
    if or_replace && !can_replace {
        return Ok(None);
    }
    if (persistence != Persistence::Permanent && !has_persistence) || parser.at("user mapping") {
        return if parser.at("user mapping") { Ok(None) } else { Err(parser.unexpected()) };
    }
    let word = parser.word().to_owned();
    parser.advance();
    Ok(Some(match word.as_str() {
        "table" => table::create_table(parser, persistence)?,
        "view" => table::create_view(parser, persistence, or_replace, false)?,
        "recursive" => {
            parser.expect("view")?;
            table::create_view(parser, persistence, or_replace, true)?
        }
        "materialized" => table::create_materialized_view(parser, persistence)?,
        "index" => constraint::create_index(parser, false)?,
        "unique" => {
            parser.expect("index")?;
            constraint::create_index(parser, true)?
        }
        "sequence" => {
            let relation = table::new_relation(parser, persistence)?;
            Ddl::CreateSequence { relation, options: types::sequence_options(parser)? }
        }
        "type" => types::create_type(parser)?,
        "domain" => types::create_domain(parser)?,
        "collation" => create_collation(parser)?,
        "schema" => create_schema(parser)?,
        "database" => Ddl::CreateDatabase { name: parser.identifier()?, options: database_options(parser)? },
        "extension" => create_extension(parser)?,
        "function" | "procedure" => routine::create_routine(parser, or_replace, word == "procedure")?,
        "aggregate" => routine::create_aggregate(parser, or_replace)?,
        "trigger" => routine::create_trigger(parser, or_replace, false)?,
        "constraint" => {
            parser.expect("trigger")?;
            routine::create_trigger(parser, or_replace, true)?
        }
        "publication" => publication::create(parser)?,
        "rule" => rule::create(parser, or_replace)?,
        "statistics" => create_statistics(parser)?,
        "text" => return text_search::create(parser),
        "cast" => accessory::create_cast(parser)?,
        "operator" if !parser.at("family") => accessory::create_operator(parser)?,
        "policy" => access::create_policy(parser)?,
        "role" | "user" | "group" => access::create_role(parser, word == "user")?,
        _ => return Ok(None),
    }))
}

fn create_schema(parser: &mut Parser) -> Result<Ddl> {
    let if_not_exists = parser.eat("if not exists");
    let name = if parser.at("authorization") { None } else { Some(parser.identifier()?) };
    let owner = parser.after("authorization", access::role_name)?;
    let mut elements = Vec::new();
    while parser.at("create") || parser.at("grant") {
        if if_not_exists {
            return Err(parser.unsupported("CREATE SCHEMA IF NOT EXISTS with schema elements"));
        }
        if parser.word_at(1) == "schema" {
            return Err(parser.unexpected());
        }
        elements.push(parse(parser)?.ok_or_else(|| parser.unexpected())?);
    }
    Ok(Ddl::CreateSchema { name, owner, if_not_exists, elements })
}

fn create_extension(parser: &mut Parser) -> Result<Ddl> {
    let if_not_exists = parser.eat("if not exists");
    let name = parser.identifier()?;
    let mut schema = None;
    parser.eat("with");
    while let Some(option) = parser.eat_any(&["schema", "version", "cascade"]) {
        match option {
            "schema" => schema = Some(parser.identifier()?),
            // The extensions that can be had are built in, so they have no version to choose.
            "version" => _ = parser.option_value()?,
            _ => {}
        }
    }
    Ok(Ddl::CreateExtension { name, schema, if_not_exists })
}

fn create_statistics(parser: &mut Parser) -> Result<Ddl> {
    let if_not_exists = parser.eat("if not exists");
    let name = if parser.at_identifier() { Some(parser.qualified_name()?) } else { None };
    let kind = |parser: &mut Parser| parser.expect_any(&["ndistinct", "dependencies", "mcv"]);
    let kinds = parser.optional_list(kind)?;
    parser.expect("on")?;
    let keys = parser.list(|parser| written(parser, Parser::index_key_expr).map(KeyDefinition::new))?;
    parser.expect("from")?;
    let table = parser.qualified_name()?;
    if !parser.at_statement_end() {
        return Err(parser.unsupported("CREATE STATISTICS on anything but a single relation"));
    }
    Ok(Ddl::CreateStatistics(CreateStatistics { name, if_not_exists, kinds, keys, table }))
}

fn create_collation(parser: &mut Parser) -> Result<Ddl> {
    let if_not_exists = parser.eat("if not exists");
    let name = parser.qualified_name()?;
    let from = parser.after("from", Parser::qualified_name)?;
    let options = if from.is_some() { Vec::new() } else { parser.options()? };
    Ok(Ddl::CreateCollation { name, if_not_exists, from, options })
}

fn database_options(parser: &mut Parser) -> Result<Vec<NamedOption>> {
    parser.eat("with");
    let mut options = Vec::new();
    while !parser.at_statement_end() {
        let position = parser.position();
        let name = if parser.eat("connection limit") { "connection_limit".into() } else { parser.label()? };
        parser.eat_symbol("=");
        if !parser.eat("default") {
            options.push(NamedOption { name, value: Some(parser.option_value()?), position });
        }
    }
    Ok(options)
}

fn maintenance_options(parser: &mut Parser, known: &[&str]) -> Result<Vec<NamedOption>> {
    let options = if parser.at_symbol("(") { parser.options()? } else { Vec::new() };
    match options.iter().find(|option| !known.contains(&option.name.as_str())) {
        Some(option) => {
            Err(pgsub_types::error!(SYNTAX_ERROR, "unrecognized option \"{}\"", option.name).at(option.position))
        }
        None => Ok(options),
    }
}

fn reindex(parser: &mut Parser) -> Result<Ddl> {
    let options = maintenance_options(parser, &["verbose", "concurrently", "tablespace"])?;
    options
        .iter()
        .filter(|option| option.name == "tablespace")
        .try_for_each(|option| table::check_tablespace(option.text()?))?;
    let kind = match parser.expect_any(&["index", "table", "schema", "database", "system"])? {
        "index" => ObjectKind::Index,
        "table" => ObjectKind::Table,
        "schema" => ObjectKind::Schema,
        _ => ObjectKind::Database,
    };
    let option = options.iter().find(|option| option.name == "concurrently");
    let concurrently = parser.eat("concurrently") || option.map_or(Ok(false), NamedOption::boolean)?;
    let is_unnamed = kind == ObjectKind::Database && parser.at_statement_end();
    Ok(Ddl::Reindex { target: (!is_unnamed).then(|| object::object_name(parser, kind)).transpose()?, concurrently })
}

fn cluster(parser: &mut Parser) -> Result<Ddl> {
    maintenance_options(parser, &["verbose"])?;
    parser.eat("verbose");
    let name = (!parser.at_statement_end()).then(|| parser.qualified_name()).transpose()?;
    Ok(match parser.after("on", Parser::qualified_name)? {
        Some(table) => Ddl::Cluster { table: Some(table), index: name.map(|name| name.name) },
        None => Ddl::Cluster { table: name, index: parser.after("using", Parser::identifier)? },
    })
}

fn truncate(parser: &mut Parser) -> Result<Ddl> {
    parser.eat("table");
    let tables = parser.list(Parser::table_name)?;
    let restart_identity = parser.eat_any(&["restart identity", "continue identity"]) == Some("restart identity");
    Ok(Ddl::Truncate { tables, restart_identity, cascade: cascade(parser) })
}

fn cascade(parser: &mut Parser) -> bool {
    parser.eat_any(&["cascade", "restrict"]) == Some("cascade")
}

fn written<'a, T>(parser: &mut Parser<'a>, parse: fn(&mut Parser<'a>) -> Result<T>) -> Result<Written<T>> {
    let start = parser.position();
    let (tree, text) = parser.with_text(parse)?;
    Ok(Written { tree, text, start })
}

fn expression(parser: &mut Parser) -> Result<Written<super::ast::Expr>> {
    written(parser, Parser::expr)
}

/// `SET name TO value` or `RESET name`, if one comes next.
fn setting_change(parser: &mut Parser) -> Result<Option<SettingChange>> {
    if parser.eat("reset") {
        return Ok(Some(parser.setting_name_or_all()?.map_or(SettingChange::ResetAll, SettingChange::Reset)));
    }
    if !parser.eat("set") {
        return Ok(None);
    }
    let start = parser.mark();
    if let Ok(Some(name)) = parser.setting_name_or_all()
        && parser.eat("from current")
    {
        return Ok(Some(SettingChange::FromCurrent(name)));
    }
    parser.rewind(start);
    let Setting { name, value } = parser.setting()?;
    Ok(Some(match value {
        Some(value) => SettingChange::Set { name, value },
        None => SettingChange::Reset(name),
    }))
}
