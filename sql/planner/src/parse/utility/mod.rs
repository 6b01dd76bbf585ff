//! Statements that act on the session, and others that are neither queries nor DDL.

mod copy;
mod cursor;
mod setting;
mod transaction;

use pgsub_types::{Error, Result};

pub use self::copy::{Copy, CopyOption, CopyOptionValue, CopySource};
pub use self::cursor::{DeclareCursor, Direction};
pub use self::setting::Setting;
pub use self::transaction::{TransactionMode, TransactionStatement};
use super::ast::{Call, DataStatement, Expr, QualifiedName, TableName, TypeName};
use super::{NamedOption, Parser, Statement};

#[derive(Clone, Debug)]
pub enum Utility {
    Transaction(TransactionStatement),
    Set {
        setting: Setting,
        is_local: bool,
        is_reset: bool,
    },
    ResetAll,
    SetTransaction(Vec<TransactionMode>),
    SetSessionCharacteristics(Vec<TransactionMode>),
    SetSnapshot(String),
    /// No constraints means all of them.
    SetConstraints {
        constraints: Vec<QualifiedName>,
        deferred: bool,
    },
    /// `None` is `ALL`, here and in the variants below.
    Show(Option<String>),
    AlterSystem(Option<Setting>),
    Prepare {
        name: String,
        types: Vec<TypeName>,
        statement: DataStatement,
    },
    Execute {
        name: String,
        arguments: Vec<Expr>,
    },
    Deallocate(Option<String>),
    Declare(DeclareCursor),
    Fetch {
        cursor: String,
        direction: Direction,
        is_move: bool,
    },
    Close(Option<String>),
    Copy(Copy),
    Explain {
        options: Vec<NamedOption>,
        statement: Statement,
    },
    /// `mode` is one of [`LOCK_MODES`].
    Lock {
        tables: Vec<TableName>,
        mode: &'static str,
        nowait: bool,
    },
    Discard(Discard),
    Listen(String),
    Unlisten(Option<String>),
    Notify {
        channel: String,
        payload: String,
    },
    /// VACUUM, or else ANALYZE.
    Vacuum {
        is_vacuum: bool,
        options: Vec<NamedOption>,
        tables: Vec<(QualifiedName, Vec<String>)>,
    },
    Checkpoint,
    Do {
        language: String,
        body: String,
    },
    Call(Box<Call>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Discard {
    All,
    Plans,
    Sequences,
    Temporary,
}

/// From the weakest to the strongest.
pub const LOCK_MODES: [&str; 8] = [
    "access share",
    "row share",
    "row exclusive",
    "share update exclusive",
    "share",
    "share row exclusive",
    "exclusive",
    "access exclusive",
];

pub(super) fn parse(parser: &mut Parser) -> Result<Option<Utility>> {
    if let Some(statement) = transaction::parse(parser)? {
        return Ok(Some(Utility::Transaction(statement)));
    }
    let commands = [
        "set",
        "reset",
        "show",
        "alter system",
        "prepare",
        "execute",
        "deallocate",
        "declare",
        "fetch",
        "move",
        "close",
        "copy",
        "explain",
        "lock",
        "discard",
        "listen",
        "unlisten",
        "notify",
        "vacuum",
        "analyze",
        "analyse",
        "checkpoint",
        "do",
        "call",
    ];
    let Some(command) = parser.eat_any(&commands) else { return Ok(None) };
    Ok(Some(match command {
        "set" => setting::set(parser)?,
        "reset" => setting::reset(parser)?.map_or(Utility::ResetAll, |setting| Utility::Set {
            setting,
            is_local: false,
            is_reset: true,
        }),
        "show" => Utility::Show(parser.setting_name_or_all()?),
        "alter system" if parser.expect_any(&["set", "reset"])? == "set" => {
            Utility::AlterSystem(Some(parser.setting()?))
        }
        "alter system" => Utility::AlterSystem(setting::reset(parser)?),
        "prepare" => prepare(parser)?,
        "execute" => {
            let name = parser.identifier()?;
            let arguments = parser.optional_list(Parser::expr)?;
            Utility::Execute { name, arguments }
        }
        "deallocate" => {
            if parser.at("prepare") && parser.peek(1).kind != super::TokenKind::End && parser.symbol_at(1) != ";" {
                parser.advance();
            }
            Utility::Deallocate(name_or_all(parser)?)
        }
        "declare" => Utility::Declare(cursor::declare(parser)?),
        "fetch" | "move" => {
            let direction = cursor::direction(parser)?;
            Utility::Fetch { direction, cursor: parser.identifier()?, is_move: command == "move" }
        }
        "close" => Utility::Close(name_or_all(parser)?),
        "copy" => Utility::Copy(copy::parse(parser)?),
        "explain" => explain(parser)?,
        "lock" => lock(parser)?,
        "discard" => {
            Utility::Discard(match parser.expect_any(&["all", "plans", "sequences", "temp", "temporary"])? {
                "all" => Discard::All,
                "plans" => Discard::Plans,
                "sequences" => Discard::Sequences,
                _ => Discard::Temporary,
            })
        }
        "listen" => Utility::Listen(parser.identifier()?),
        "unlisten" => Utility::Unlisten(if parser.eat_symbol("*") { None } else { Some(parser.identifier()?) }),
        "notify" => parser.notification().map(|(channel, payload)| Utility::Notify { channel, payload })?,
        "checkpoint" => Utility::Checkpoint,
        "do" => anonymous_block(parser)?,
        "call" => {
            let name = parser.function_name()?;
            Utility::Call(parser.call_arguments(name)?)
        }
        _ => vacuum(parser, command == "vacuum")?,
    }))
}

fn anonymous_block(parser: &mut Parser) -> Result<Utility> {
    let before = parser.after("language", Parser::option_value)?;
    let body = parser.string()?;
    let language = if before.is_some() { before } else { parser.after("language", Parser::option_value)? };
    Ok(Utility::Do { language: language.unwrap_or_else(|| "plpgsql".into()), body })
}

fn name_or_all(parser: &mut Parser) -> Result<Option<String>> {
    if parser.eat("all") { Ok(None) } else { parser.identifier().map(Some) }
}

fn prepare(parser: &mut Parser) -> Result<Utility> {
    if parser.at("transaction") && matches!(parser.peek(1).kind, super::TokenKind::String(_)) {
        return Err(Error::unsupported("PREPARE TRANSACTION"));
    }
    let name = parser.identifier()?;
    let types = parser.optional_list(Parser::type_name)?;
    parser.expect("as")?;
    Ok(Utility::Prepare { name, types, statement: parser.data_statement()? })
}

/// Options in parentheses, or else those of `keywords` that are there, in that order.
fn options_or_keywords(parser: &mut Parser, keywords: &[&str]) -> Result<Vec<NamedOption>> {
    let starts_query =
        matches!(parser.word_at(1), "select" | "values" | "with" | "table") || parser.symbol_at(1) == "(";
    if parser.at_symbol("(") && !starts_query {
        return parser.options();
    }
    let position = parser.position();
    let present = keywords.iter().filter(|keyword| parser.eat(keyword));
    Ok(present
        .map(|keyword| NamedOption { name: keyword.replace("analyse", "analyze"), value: None, position })
        .collect())
}

fn explain(parser: &mut Parser) -> Result<Utility> {
    let options = options_or_keywords(parser, &["analyze", "analyse", "verbose"])?;
    Ok(Utility::Explain { options, statement: parser.statement()? })
}

fn lock(parser: &mut Parser) -> Result<Utility> {
    parser.eat("table");
    let tables = parser.list(Parser::table_name)?;
    let mut mode = "access exclusive";
    if parser.eat("in") {
        mode = LOCK_MODES
            .into_iter()
            .find(|mode| parser.eat(&format!("{mode} mode")))
            .ok_or_else(|| parser.unexpected())?;
    }
    Ok(Utility::Lock { tables, mode, nowait: parser.eat("nowait") })
}

fn vacuum(parser: &mut Parser, is_vacuum: bool) -> Result<Utility> {
    let keywords = if is_vacuum { &["full", "freeze", "verbose", "analyze", "analyse"][..] } else { &["verbose"] };
    let options = options_or_keywords(parser, keywords)?;
    let table = |parser: &mut Parser| Ok((parser.table_name()?.name, parser.optional_column_list()?));
    let tables = if parser.at_statement_end() { Vec::new() } else { parser.list(table)? };
    Ok(Utility::Vacuum { is_vacuum, options, tables })
}
