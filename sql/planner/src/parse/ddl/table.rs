//! CREATE TABLE, VIEW and MATERIALIZED VIEW.

use pgsub_catalog::{OnCommit, PartitionStrategy, Persistence};
use pgsub_types::{Result, error};

use super::constraint::{self, at_table_constraint};
use super::{
    BoundDefinition, ColumnDefinition, CreateTable, CreateTableAs, CreateView, Ddl, NewRelation, TableElement, Written,
    written,
};
use crate::parse::options::NamedOption;
use crate::parse::parser::Parser;

const LIKE_OPTIONS: &[&str] = &[
    "comments",
    "compression",
    "constraints",
    "defaults",
    "generated",
    "identity",
    "indexes",
    "statistics",
    "storage",
];

pub(super) fn new_relation(parser: &mut Parser, persistence: Persistence) -> Result<NewRelation> {
    let if_not_exists = parser.eat("if not exists");
    Ok(NewRelation { name: parser.qualified_name()?, persistence, if_not_exists, options: Vec::new(), on_commit: None })
}

pub(super) fn create_table(parser: &mut Parser, persistence: Persistence) -> Result<Ddl> {
    let mut relation = new_relation(parser, persistence)?;
    let of_type = parser.after("of", Parser::qualified_name)?;
    let lists_names = parser.at_symbol("(") && matches!(parser.symbol_at(2), "," | ")") && parser.symbol_at(1) != ")";
    if of_type.is_none() && (lists_names || !(parser.at_symbol("(") || parser.at("partition of"))) {
        return create_table_as(parser, relation, false);
    }
    let parent = parser.after("partition of", Parser::qualified_name)?;
    let mut elements = Vec::new();
    if parser.eat_symbol("(") {
        let declares_types = parent.is_none() && of_type.is_none();
        if !parser.at_symbol(")") || !declares_types {
            elements = parser.list(|parser| table_element(parser, &relation.name.name, declares_types))?;
        }
        parser.expect_symbol(")")?;
    }
    let (partition_of, inherits) = match parent {
        Some(parent) => (Some((parent, partition_bound(parser)?)), None),
        None if of_type.is_some() => (None, None),
        None => (None, parser.after("inherits", |parser| parser.parenthesized_list(Parser::qualified_name))?),
    };
    let partition_by = parser.after("partition by", |parser| {
        let position = parser.position();
        let strategy = match parser.identifier()?.as_str() {
            "range" => PartitionStrategy::Range,
            "list" => PartitionStrategy::List,
            "hash" => PartitionStrategy::Hash,
            other => {
                return Err(
                    error!(INVALID_PARAMETER_VALUE, "unrecognized partitioning strategy \"{other}\"").at(position)
                );
            }
        };
        Ok((strategy, parser.parenthesized_list(constraint::partition_key)?))
    })?;
    storage_clauses(parser, &mut relation)?;
    let inherits = inherits.unwrap_or_default();
    Ok(Ddl::CreateTable(CreateTable { relation, elements, inherits, of_type, partition_of, partition_by }))
}

fn table_element(parser: &mut Parser, table: &str, typed: bool) -> Result<TableElement> {
    if at_table_constraint(parser) {
        return constraint::table_constraint(parser).map(TableElement::Constraint);
    }
    if !parser.eat("like") {
        return column_definition(parser, table, typed).map(TableElement::Column);
    }
    let source = parser.qualified_name()?;
    let mut including = Vec::new();
    while let Some(verb) = parser.eat_any(&["including", "excluding"]) {
        let options = if parser.eat("all") { LIKE_OPTIONS.to_vec() } else { vec![parser.expect_any(LIKE_OPTIONS)?] };
        including.retain(|option| !options.contains(option));
        if verb == "including" {
            including.extend(options);
        }
    }
    Ok(TableElement::Like { source, including })
}

pub(super) fn column_definition(parser: &mut Parser, table: &str, typed: bool) -> Result<ColumnDefinition> {
    let mut column = ColumnDefinition::new(parser.located_identifier()?, None);
    if typed {
        if parser.at("setof") {
            return Err(error!(INVALID_TABLE_DEFINITION, "column \"{}\" cannot be declared SETOF", column.name.text));
        }
        column.ty = Some(parser.type_name()?);
        column.storage = parser.after("storage", Parser::label)?;
        column.compression = parser.after("compression", Parser::label)?;
    } else {
        parser.eat("with options");
    }
    constraint::column_clauses(parser, &mut column, Some(table))?;
    Ok(column)
}

impl ColumnDefinition {
    pub fn new(name: crate::parse::ast::Name, ty: Option<crate::parse::ast::TypeName>) -> Self {
        Self {
            name,
            ty,
            collation: None,
            storage: None,
            compression: None,
            value: None,
            nullable: false,
            constraints: Vec::new(),
        }
    }
}

pub(super) fn partition_bound(parser: &mut Parser) -> Result<BoundDefinition> {
    if parser.eat("default") {
        return Ok(BoundDefinition::Default);
    }
    parser.expect("for values")?;
    Ok(match parser.expect_any(&["in", "from", "with"])? {
        "in" => BoundDefinition::List(parser.parenthesized_list(Parser::expr)?),
        "from" => {
            let from = parser.parenthesized_list(Parser::expr)?;
            parser.expect("to")?;
            BoundDefinition::Range { from, to: parser.parenthesized_list(Parser::expr)? }
        }
        _ => {
            let given = parser
                .parenthesized_list(|parser| Ok((parser.expect_any(&["modulus", "remainder"])?, parser.integer()?)))?;
            let value = |wanted: &str| match given.iter().filter(|(name, _)| *name == wanted).collect::<Vec<_>>()[..] {
                [(_, value)] => Ok(*value),
                [] => Err(error!(SYNTAX_ERROR, "{wanted} for hash partition must be specified")),
                _ => Err(error!(DUPLICATE_OBJECT, "{wanted} for hash partition provided more than once")),
            };
            BoundDefinition::Hash { modulus: value("modulus")?, remainder: value("remainder")? }
        }
    })
}

fn storage_clauses(parser: &mut Parser, relation: &mut NewRelation) -> Result<()> {
    parser.after("using", access_method)?;
    if !parser.eat("without oids") {
        relation.options = parser.with_options()?;
    }
    relation.on_commit = parser.after("on commit", |parser| {
        Ok(match parser.expect_any(&["drop", "delete rows", "preserve rows"])? {
            "drop" => OnCommit::Drop,
            "delete rows" => OnCommit::DeleteRows,
            _ => OnCommit::PreserveRows,
        })
    })?;
    parser.after("tablespace", tablespace)?;
    Ok(())
}

/// There is only one.
pub(super) fn access_method(parser: &mut Parser) -> Result<()> {
    match parser.label()?.as_str() {
        "heap" | "default" => Ok(()),
        other => Err(error!(UNDEFINED_OBJECT, "access method \"{other}\" does not exist")),
    }
}

/// There is only one.
pub(super) fn tablespace(parser: &mut Parser) -> Result<()> {
    check_tablespace(&parser.identifier()?)
}

pub(super) fn check_tablespace(name: &str) -> Result<()> {
    match name {
        "pg_default" => Ok(()),
        other => Err(error!(UNDEFINED_OBJECT, "tablespace \"{other}\" does not exist")),
    }
}

fn create_table_as(parser: &mut Parser, mut relation: NewRelation, materialized: bool) -> Result<Ddl> {
    let columns = parser.optional_column_list()?;
    storage_clauses(parser, &mut relation)?;
    parser.expect("as")?;
    if !materialized && parser.eat("execute") {
        let name = parser.identifier()?;
        let arguments = parser.optional_list(Parser::expr)?;
        return Ok(Ddl::CreateTableOfPrepared { relation, columns, name, arguments, with_data: with_data(parser) });
    }
    let query = written(parser, Parser::query)?;
    Ok(Ddl::CreateTableAs(CreateTableAs { relation, materialized, columns, query, with_data: with_data(parser) }))
}

fn with_data(parser: &mut Parser) -> bool {
    parser.eat_any(&["with data", "with no data"]) != Some("with no data")
}

pub(super) fn create_materialized_view(parser: &mut Parser, persistence: Persistence) -> Result<Ddl> {
    if persistence != Persistence::Permanent {
        return Err(parser.unsupported("a temporary or unlogged materialized view"));
    }
    parser.expect("view")?;
    let relation = new_relation(parser, persistence)?;
    create_table_as(parser, relation, true)
}

pub(super) fn refresh(parser: &mut Parser) -> Result<Ddl> {
    parser.expect("materialized view")?;
    let concurrently = parser.eat("concurrently");
    Ok(Ddl::Refresh { view: parser.qualified_name()?, concurrently, with_data: with_data(parser) })
}

pub(super) fn create_view(
    parser: &mut Parser,
    persistence: Persistence,
    or_replace: bool,
    recursive: bool,
) -> Result<Ddl> {
    let name_start = parser.mark();
    let mut relation = new_relation(parser, persistence)?;
    if relation.if_not_exists {
        parser.rewind(name_start + 1);
        return Err(parser.unexpected());
    }
    let (columns, column_list) = parser.with_text(Parser::optional_column_list)?;
    relation.options = parser.with_options()?;
    parser.expect("as")?;
    let mut query = written(parser, Parser::query)?;
    if recursive {
        let name = format!("\"{}\"", relation.name.name.replace('"', "\"\""));
        let text = format!("WITH RECURSIVE {name}{column_list} AS ({}) SELECT * FROM {name}", query.text);
        query = Written { tree: Parser::new(&text)?.query()?, text, start: 0 };
    }
    let position = parser.position();
    if let Some(phrase) =
        parser.eat_any(&["with check option", "with cascaded check option", "with local check option"])
    {
        let level = if phrase.contains("local") { "local" } else { "cascaded" };
        relation.options.push(NamedOption { name: "check_option".into(), value: Some(level.into()), position });
    }
    Ok(Ddl::CreateView(CreateView { relation, or_replace, columns, query }))
}
