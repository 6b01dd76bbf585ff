//! RAISE, and reading the fields of a caught error.

use pgsub_planner::parse::plpgsql::ast::{Raise, Sql};
use pgsub_types::{Error, Result, SqlState, bail, error, io};

use super::frame::Frame;
use crate::Level;

pub(super) fn text(frame: &mut Frame<'_>, sql: &Sql) -> Result<Option<String>> {
    let (ty, value) = frame.evaluate(sql)?;
    value.datum().non_null().map(|datum| io::to_text(&ty, datum, &frame.context)).transpose()
}

/// `handled` is the error whose handler this is in.
pub(super) fn run(frame: &mut Frame<'_>, raise: &Raise, handled: Option<&Error>) -> Result<()> {
    let Raise { level, condition, format, options } = raise;
    if condition.is_none() && format.is_none() && options.is_empty() {
        let message = "RAISE without parameters cannot be used outside an exception handler";
        return Err(handled
            .cloned()
            .unwrap_or_else(|| error!(STACKED_DIAGNOSTICS_ACCESSED_WITHOUT_ACTIVE_HANDLER, "{message}")));
    }
    let (level, usual_state) = match *level {
        "exception" => (Level::Error, SqlState::RAISE_EXCEPTION),
        "warning" => (Level::Warning, SqlState::WARNING),
        "notice" => (Level::Notice, SqlState::SUCCESSFUL_COMPLETION),
        "info" => (Level::Info, SqlState::SUCCESSFUL_COMPLETION),
        "log" => (Level::Log, SqlState::SUCCESSFUL_COMPLETION),
        _ => (Level::Debug, SqlState::SUCCESSFUL_COMPLETION),
    };
    let mut condition = condition.clone();
    let mut message = None;
    if let Some((pieces, values)) = format {
        let message = message.insert(pieces[0].clone());
        for (value, piece) in values.iter().zip(&pieces[1..]) {
            *message += text(frame, value)?.as_deref().unwrap_or("<NULL>");
            *message += piece;
        }
    }
    let mut report = Error::new(usual_state, "");
    for (option, sql) in options {
        let value =
            text(frame, sql)?.ok_or_else(|| error!(NULL_VALUE_NOT_ALLOWED, "RAISE statement option cannot be null"))?;
        let is_repeated = match *option {
            "errcode" => {
                let state = SqlState::from_code(&value).or_else(|| SqlState::named(&value));
                let state =
                    state.ok_or_else(|| error!(UNDEFINED_OBJECT, "unrecognized exception condition \"{value}\""))?;
                condition.replace((value, state)).is_some()
            }
            "message" => message.replace(value).is_some(),
            "detail" => report.detail.replace(value).is_some(),
            "hint" => report.hint.replace(value).is_some(),
            "column" => report.column.replace(value).is_some(),
            "constraint" => report.constraint.replace(value).is_some(),
            "datatype" => report.data_type.replace(value).is_some(),
            "table" => report.table.replace(value).is_some(),
            _ => report.schema.replace(value).is_some(),
        };
        if is_repeated {
            bail!(SYNTAX_ERROR, "RAISE option already specified: {}", option.to_ascii_uppercase());
        }
    }
    let (name, state) = condition.unwrap_or((usual_state.to_string(), usual_state));
    (report.message, report.state) = (message.unwrap_or(name), state);
    if level == Level::Error {
        return Err(report);
    }
    frame.context.report(level, report);
    Ok(())
}

/// An item of GET STACKED DIAGNOSTICS.
pub(super) fn diagnostic<'a>(handled: Option<&'a Error>, item: &str) -> Result<&'a str> {
    let Some(error) = handled else {
        bail!(
            STACKED_DIAGNOSTICS_ACCESSED_WITHOUT_ACTIVE_HANDLER,
            "GET STACKED DIAGNOSTICS cannot be used outside an exception handler"
        );
    };
    let field = match item {
        "returned_sqlstate" => return Ok(error.state.code()),
        "message_text" => return Ok(&error.message),
        "pg_exception_detail" => &error.detail,
        "pg_exception_hint" => &error.hint,
        "pg_exception_context" => &error.context,
        "column_name" => &error.column,
        "constraint_name" => &error.constraint,
        "pg_datatype_name" => &error.data_type,
        "table_name" => &error.table,
        _ => &error.schema,
    };
    Ok(field.as_deref().unwrap_or_default())
}
