//! COPY. The old options without parentheses are turned into the new ones.

use pgsub_types::{Result, error};

use crate::parse::ast::{DataStatement, Expr, Position, QualifiedName};
use crate::parse::{Parser, syntax_error};

#[derive(Clone, Debug)]
pub struct Copy {
    pub source: CopySource,
    /// `FROM STDIN`, as opposed to `TO STDOUT`.
    pub is_from: bool,
    pub options: Vec<CopyOption>,
    pub filter: Option<Expr>,
}

#[derive(Clone, Debug)]
pub enum CopySource {
    Table { name: QualifiedName, columns: Vec<String> },
    Query(DataStatement),
}

#[derive(Clone, Debug)]
pub struct CopyOption {
    pub name: String,
    pub value: CopyOptionValue,
    pub position: Position,
}

#[derive(Clone, Debug)]
pub enum CopyOptionValue {
    None,
    Text(String),
    AllColumns,
    Columns(Vec<String>),
}

pub(super) fn parse(parser: &mut Parser) -> Result<Copy> {
    let mut options = Vec::new();
    let source = if parser.at_symbol("(") {
        CopySource::Query(parser.parenthesized(Parser::data_statement)?)
    } else {
        if parser.at("binary") {
            options.extend(old_option(parser)?);
        }
        CopySource::Table { name: parser.qualified_name()?, columns: parser.optional_column_list()? }
    };
    let directions = if matches!(source, CopySource::Query(_)) { &["to"][..] } else { &["to", "from"] };
    let is_from = parser.expect_any(directions)? == "from";
    if parser.at("program") || parser.at_string() {
        let error = error!(FEATURE_NOT_SUPPORTED, "COPY with a file or program of the server is not supported");
        return Err(error.with_hint("Use STDIN or STDOUT, as psql's \\copy does."));
    }
    parser.expect_any(&["stdin", "stdout"])?;
    if parser.eat_any(&["using delimiters", "delimiters"]).is_some() {
        options.push(CopyOption {
            name: "delimiter".into(),
            position: parser.position(),
            value: CopyOptionValue::Text(parser.string()?),
        });
    }
    parser.eat("with");
    if parser.at_symbol("(") {
        options.extend(parser.parenthesized_list(option)?);
    } else {
        while let Some(option) = old_option(parser)? {
            options.push(option);
        }
    }
    if !is_from && parser.at("where") {
        return Err(syntax_error("WHERE clause not allowed with COPY TO", parser.position()));
    }
    Ok(Copy { source, is_from, options, filter: parser.after("where", Parser::expr)? })
}

fn option(parser: &mut Parser) -> Result<CopyOption> {
    // PostgreSQL's lexer keeps these two words for SQL/JSON.
    if parser.at("format json") {
        return Err(parser.unexpected());
    }
    let (position, name) = (parser.position(), parser.label()?);
    let value = match parser.symbol() {
        "," | ")" => CopyOptionValue::None,
        "(" => CopyOptionValue::Columns(parser.parenthesized_list(Parser::option_value)?),
        _ if parser.eat_symbol("*") => CopyOptionValue::AllColumns,
        _ => CopyOptionValue::Text(parser.option_value()?),
    };
    Ok(CopyOption { name, value, position })
}

fn old_option(parser: &mut Parser) -> Result<Option<CopyOption>> {
    let position = parser.position();
    let keywords = [
        "binary",
        "csv",
        "freeze",
        "header",
        "delimiter",
        "null",
        "quote",
        "escape",
        "encoding",
        "force quote",
        "force not null",
        "force null",
    ];
    let Some(keyword) = parser.eat_any(&keywords) else { return Ok(None) };
    let value = match keyword {
        "binary" | "csv" => CopyOptionValue::Text(keyword.into()),
        "freeze" | "header" => CopyOptionValue::None,
        _ if !keyword.starts_with("force") => {
            parser.eat("as");
            CopyOptionValue::Text(parser.string()?)
        }
        _ if parser.eat_symbol("*") => CopyOptionValue::AllColumns,
        _ => CopyOptionValue::Columns(parser.list(Parser::identifier)?),
    };
    let name = if matches!(keyword, "binary" | "csv") { "format".into() } else { keyword.replace(' ', "_") };
    Ok(Some(CopyOption { name, value, position }))
}
