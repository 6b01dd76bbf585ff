//! What CREATE FUNCTION and CREATE PROCEDURE find wrong with a body before it runs.

use std::sync::Arc;

use pgsub_catalog::Routine;
use pgsub_functions::CastContext;
use pgsub_planner::bind::{OutputColumn, Reference};
use pgsub_planner::parse::Statement;
use pgsub_planner::parse::plpgsql::ast::{Action, Command};
use pgsub_types::{Error, Kind, NO_TYPMOD, Result, Type, Value, error};

use super::body::{Body, Invocation};
use super::frame::Frame;
use super::names::Resolver;
use super::result::Shape;
use crate::Context;

/// Each statement of a body in SQL, with where it names objects.
type Statements = Vec<(Arc<str>, Vec<Reference>)>;

/// `context` must have the routine in its catalog, so that the body may call it. Gives no statements if they cannot
/// be bound before a call.
pub(crate) fn check_body(context: &Context, routine: &Routine) -> Result<Statements> {
    if !matches!(routine.language.as_str(), "sql" | "plpgsql") {
        return Ok(Vec::new());
    }
    let (body, transaction) = (Body::new(Arc::new(routine.clone()))?, context.transaction());
    for name in &body.program.shadowing {
        let complaint = error!(DUPLICATE_ALIAS, "variable \"{name}\" shadows a previously defined variable");
        extra_check(context, "shadowed_variables", || Ok(Some(complaint)))?;
    }
    let settings = transaction.settings_with(context.user(), &routine.settings)?;
    let checked = transaction.under_settings(settings, &routine.settings, || {
        let context = context.with_nesting(context.nesting().clone());
        body.program.types.iter().try_for_each(|name| context.binder().type_name(name).map(drop))?;
        if body.is_sql() { check_statements(&body, context) } else { Ok(Vec::new()) }
    });
    let place = if body.is_sql() { "SQL function" } else { "compilation of PL/pgSQL function" };
    checked.map_err(|error| Error::without_position(error).with_context(format!("{place} \"{}\"", routine.name)))
}

/// Runs a check that `plpgsql.extra_errors` or `plpgsql.extra_warnings` asks for.
pub(super) fn extra_check(context: &Context, name: &str, find: impl FnOnce() -> Result<Option<Error>>) -> Result<()> {
    let asks = |setting| {
        context.settings().get(setting).is_some_and(|list| {
            list.split(',').any(|it| ["all", name].iter().any(|word| it.trim().eq_ignore_ascii_case(word)))
        })
    };
    if asks("plpgsql.extra_errors") {
        return find()?.map_or(Ok(()), Err);
    } else if asks("plpgsql.extra_warnings") {
        find()?.into_iter().for_each(|complaint| context.warning(complaint));
    }
    Ok(())
}

fn check_statements(body: &Body, context: Context) -> Result<Statements> {
    let routine = &body.routine;
    let type_of = |oid| context.catalog().type_by_oid(oid).unwrap_or(Type::UNKNOWN);
    let inputs: Vec<_> = routine.inputs().map(|input| (type_of(input.type_oid), Value::Null)).collect();
    if inputs.iter().any(|(ty, _)| ty.kind() == Kind::Pseudo) {
        return Ok(Vec::new());
    }
    let frame = Frame::new(body, context.clone(), &mut Invocation::new(inputs, Shape::single(Type::VOID)));
    let (mut statements, mut last) = (Vec::new(), None);
    for step in &body.program.body {
        let sql = match &step.action {
            Action::Result(sql) => sql,
            Action::Run { command: Command::Static(sql), .. } => sql,
            _ => continue,
        };
        let (names, mut references) = (Resolver::new(&frame, Some(sql.scope)), Vec::new());
        last = match &sql.statement {
            // Privileges are those of whoever comes to call it.
            Statement::Data(data) => names.binder(&context).recording(&mut references).statement(data)?.columns,
            _ => None,
        };
        statements.push((sql.text.clone(), references));
    }
    let result = type_of(routine.return_type);
    let fields = match result.fields() {
        Some(fields) => fields.iter().map(|field| field.ty.clone()).collect(),
        None if result == Type::RECORD => routine.outputs().map(|output| type_of(output.type_oid)).collect(),
        None => vec![result.clone()],
    };
    check_result(&context, &result, &fields, last).map(|()| statements)
}

/// `fields` has the types of the result's columns; none if any record will do.
fn check_result(context: &Context, result: &Type, fields: &[Type], last: Option<Vec<OutputColumn>>) -> Result<()> {
    let can_assign = |from: &Type, to: &Type| {
        from == to || matches!(context.binder().cast_expr(from, to, NO_TYPMOD, CastContext::Assignment), Ok(Some(_)))
    };
    let detail = match last.as_deref() {
        _ if result.kind() == Kind::Void => return Ok(()),
        None => "Function's final statement must be SELECT or INSERT/UPDATE/DELETE/MERGE RETURNING.".to_owned(),
        Some([only]) if result.kind() == Kind::Record && only.ty.kind() == Kind::Record => return Ok(()),
        Some(_) if fields.is_empty() => return Ok(()),
        Some([only]) if result.kind() != Kind::Record && !can_assign(&only.ty, result) => {
            format!("Actual return type is {}.", only.ty)
        }
        Some(columns) if result.kind() != Kind::Record && columns.len() != 1 => {
            "Final statement must return exactly one column.".to_owned()
        }
        Some(columns) if columns.len() > fields.len() => "Final statement returns too many columns.".to_owned(),
        Some(columns) if columns.len() < fields.len() => "Final statement returns too few columns.".to_owned(),
        Some(columns) => match columns.iter().zip(fields).position(|(column, field)| !can_assign(&column.ty, field)) {
            Some(at) => {
                format!("Final statement returns {} instead of {} at column {}.", columns[at].ty, fields[at], at + 1)
            }
            None => return Ok(()),
        },
    };
    Err(error!(INVALID_FUNCTION_DEFINITION, "return type mismatch in function declared to return {result}")
        .with_detail(detail))
}
