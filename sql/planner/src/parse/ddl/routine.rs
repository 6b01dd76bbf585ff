//! Functions, procedures, aggregates and triggers.

use pgsub_catalog::{ParameterMode, Trigger, TriggerTiming, Volatility};
use pgsub_types::{Result, bail, error};

use super::{
    CreateAggregate, CreateRoutine, CreateTrigger, Ddl, ParameterDefinition, RoutineOption, expression, setting_change,
};
use crate::parse::NamedOption;
use crate::parse::parser::Parser;

pub(super) fn parameters(parser: &mut Parser) -> Result<Vec<ParameterDefinition>> {
    if parser.symbol_at(1) == "*" {
        return parser.parenthesized(|parser| parser.expect_symbol("*").map(|()| Vec::new()));
    }
    parser.list_or_none(|parser| {
        refuse_ordered_set(parser)?;
        let parameter = parameter(parser)?;
        refuse_ordered_set(parser).map(|()| parameter)
    })
}

fn refuse_ordered_set(parser: &Parser) -> Result<()> {
    if parser.at("order by") { Err(parser.unsupported("an ordered-set aggregate of your own")) } else { Ok(()) }
}

fn parameter_mode(parser: &mut Parser) -> Option<ParameterMode> {
    Some(match parser.eat_any(&["in out", "inout", "in", "out", "variadic"])? {
        "in" => ParameterMode::In,
        "out" => ParameterMode::Out,
        "variadic" => ParameterMode::Variadic,
        _ => ParameterMode::InOut,
    })
}

fn unnamed_parameter(parser: &mut Parser) -> Result<ParameterDefinition> {
    let ty = parser.type_name()?;
    let of_column = parser.eat_symbol("%");
    if of_column {
        parser.expect("type")?;
    }
    Ok(ParameterDefinition { name: String::new(), mode: ParameterMode::In, ty, of_column, default: None })
}

fn parameter(parser: &mut Parser) -> Result<ParameterDefinition> {
    let mut mode = parameter_mode(parser);
    let start = parser.mark();
    // Only what follows tells a type, which may have several words, from a name.
    let mut parameter = match unnamed_parameter(parser) {
        Ok(parameter) if matches!(parser.symbol(), "," | ")" | "=") || parser.at("default") => parameter,
        _ => {
            parser.rewind(start);
            let name = parser.non_reserved_word()?;
            mode = mode.or_else(|| parameter_mode(parser));
            ParameterDefinition { name, ..unnamed_parameter(parser)? }
        }
    };
    parameter.mode = mode.unwrap_or_default();
    if parser.eat("default") || parser.eat_symbol("=") {
        parameter.default = Some(expression(parser)?);
    }
    Ok(parameter)
}

pub(super) fn create_routine(parser: &mut Parser, or_replace: bool, procedure: bool) -> Result<Ddl> {
    let name = parser.function_name()?;
    let mut parameters = parameters(parser)?;
    let (mut returns, mut returns_set) = (None, false);
    if !procedure && parser.eat("returns table") {
        returns_set = true;
        parameters.extend(parser.parenthesized_list(|parser| {
            let name = parser.non_reserved_word()?;
            Ok(ParameterDefinition { name, mode: ParameterMode::Table, ..unnamed_parameter(parser)? })
        })?);
    } else if !procedure && !parser.at("returns null") && parser.eat("returns") {
        returns_set = parser.eat("setof");
        returns = Some(unnamed_parameter(parser)?);
    }
    let mut options = routine_options(parser)?;
    if parser.at("return") || parser.at("begin atomic") {
        options.push(RoutineOption::StandardBody(parser.with_text(standard_body)?.1));
    }
    Ok(Ddl::CreateRoutine(CreateRoutine { name, or_replace, procedure, parameters, returns, returns_set, options }))
}

fn standard_body(parser: &mut Parser) -> Result<()> {
    if parser.eat("return") {
        return parser.expr().map(drop);
    }
    parser.expect("begin atomic")?;
    while !parser.eat("end") {
        if parser.eat("return") {
            parser.expr()?;
        } else if !parser.at_symbol(";") {
            parser.data_statement()?;
        }
        parser.expect_symbol(";")?;
    }
    Ok(())
}

pub(super) fn routine_options(parser: &mut Parser) -> Result<Vec<RoutineOption>> {
    let mut options: Vec<RoutineOption> = Vec::new();
    while let Some(option) = routine_option(parser)? {
        let repeats = options.iter().any(|earlier| std::mem::discriminant(earlier) == std::mem::discriminant(&option));
        if repeats && !matches!(option, RoutineOption::Setting(_)) {
            bail!(SYNTAX_ERROR, "conflicting or redundant options");
        }
        options.push(option);
    }
    Ok(options)
}

fn routine_option(parser: &mut Parser) -> Result<Option<RoutineOption>> {
    use RoutineOption as O;
    const PHRASES: &[&str] = &[
        "language",
        "as",
        "immutable",
        "stable",
        "volatile",
        "strict",
        "returns null on null input",
        "called on null input",
        "security definer",
        "security invoker",
        "leakproof",
        "not leakproof",
        "parallel",
        "cost",
        "rows",
    ];
    if matches!(parser.word(), "window" | "support" | "transform") {
        return Err(parser.unsupported(&format!("the function option {}", parser.word().to_uppercase())));
    }
    parser.eat("external");
    let Some(phrase) = parser.eat_any(PHRASES) else { return Ok(setting_change(parser)?.map(O::Setting)) };
    let mut positive = || match parser.number()?.parse::<f32>() {
        Ok(number) if number > 0.0 && number.is_finite() => Ok(number),
        _ => Err(error!(INVALID_PARAMETER_VALUE, "{} must be positive", phrase.to_uppercase())),
    };
    Ok(Some(match phrase {
        "cost" => O::Cost(positive()?),
        "rows" => O::Rows(positive()?),
        "language" => O::Language(parser.option_value()?.to_lowercase()),
        "as" => O::Body(parser.list(Parser::string)?.join(", ")),
        "immutable" => O::Volatility(Volatility::Immutable),
        "stable" => O::Volatility(Volatility::Stable),
        "volatile" => O::Volatility(Volatility::Volatile),
        "security definer" | "security invoker" => O::SecurityDefiner(phrase == "security definer"),
        "leakproof" | "not leakproof" => O::Leakproof(phrase == "leakproof"),
        "parallel" => O::Parallel(char::from(parser.expect_any(&["safe", "restricted", "unsafe"])?.as_bytes()[0])),
        _ => O::Strict(phrase != "called on null input"),
    }))
}

/// Its argument types may follow, and mean nothing.
fn support_function(parser: &mut Parser) -> Result<crate::parse::ast::QualifiedName> {
    let name = parser.function_name()?;
    parser.at_symbol("(").then(|| parser.parenthesized_list(Parser::type_name)).transpose().map(|_| name)
}

pub(super) fn create_aggregate(parser: &mut Parser, or_replace: bool) -> Result<Ddl> {
    let name = parser.function_name()?;
    // In the old syntax the one argument is among the attributes.
    let mut parameters = if parser.symbol_at(2) == "=" { Vec::new() } else { parameters(parser)? };
    let (mut transition, mut state_type, mut finish, mut initial_state) = (None, None, None, None);
    let mut finish_takes_arguments = false;
    parser.parenthesized_list(|parser| {
        let option = parser.label()?;
        let has_value = parser.eat_symbol("=");
        match option.as_str() {
            "sfunc" | "sfunc1" => transition = Some(support_function(parser)?),
            "stype" | "stype1" => state_type = Some(parser.type_name()?),
            "finalfunc" => finish = Some(support_function(parser)?),
            "initcond" | "initcond1" => initial_state = Some(parser.option_value()?),
            "finalfunc_extra" => {
                let (position, value) = (parser.position(), has_value.then(|| parser.option_value()).transpose()?);
                finish_takes_arguments = NamedOption { name: option, value, position }.boolean()?;
            }
            "basetype" if parser.at_string() || parser.at("any") => drop(parser.option_value()?),
            "basetype" => parameters.extend(Some(unnamed_parameter(parser)?).filter(|only| only.ty.name.name != "any")),
            // These allow ways of running it faster, and change no result.
            "combinefunc" | "serialfunc" | "deserialfunc" => drop(support_function(parser)?),
            "parallel" | "sspace" | "finalfunc_modify" => drop(parser.option_value()?),
            _ => return Err(parser.unsupported(&format!("aggregate attribute \"{option}\""))),
        }
        Ok(())
    })?;
    let missing = |option| error!(INVALID_FUNCTION_DEFINITION, "aggregate {option} must be specified");
    let state_type = state_type.ok_or_else(|| missing("stype"))?;
    let transition = transition.ok_or_else(|| missing("sfunc"))?;
    Ok(Ddl::CreateAggregate(CreateAggregate {
        name,
        or_replace,
        parameters,
        transition,
        state_type,
        finish,
        finish_takes_arguments,
        initial_state,
    }))
}

pub(super) fn create_trigger(parser: &mut Parser, or_replace: bool, is_constraint: bool) -> Result<Ddl> {
    let mut trigger = Trigger { name: parser.identifier()?, is_constraint, ..Trigger::default() };
    trigger.timing =
        match parser.expect_any(if is_constraint { &["after"] } else { &["before", "after", "instead of"] })? {
            "before" => TriggerTiming::Before,
            "after" => TriggerTiming::After,
            _ => TriggerTiming::InsteadOf,
        };
    let mut update_columns = Vec::new();
    loop {
        let event = match parser.expect_any(&["insert", "update", "delete", "truncate"])? {
            "insert" => &mut trigger.on_insert,
            "delete" => &mut trigger.on_delete,
            "truncate" => &mut trigger.on_truncate,
            _ => {
                update_columns = parser.after("of", |parser| parser.list(Parser::identifier))?.unwrap_or_default();
                &mut trigger.on_update
            }
        };
        if std::mem::replace(event, true) {
            bail!(SYNTAX_ERROR, "duplicate trigger events specified");
        }
        if !parser.eat("or") {
            break;
        }
    }
    parser.expect("on")?;
    let table = parser.qualified_name()?;
    if is_constraint {
        // The other table only says when the trigger is to be dropped.
        if parser.at("from") {
            return Err(parser.unsupported("CREATE CONSTRAINT TRIGGER ... FROM"));
        }
        let attributes = super::constraint::constraint_attributes(parser)?;
        trigger.deferrable = attributes.deferrable == Some(true);
        trigger.initially_deferred = attributes.initially_deferred == Some(true);
        parser.expect("for each row")?;
        trigger.for_each_row = true;
    } else if parser.eat("referencing") {
        if parser.at("old row") || parser.at("new row") {
            return Err(parser.unsupported("ROW variable naming in the REFERENCING clause"));
        }
        while let Some(which) = parser.eat_any(&["old table", "new table"]) {
            parser.eat("as");
            let slot = if which == "old table" { &mut trigger.old_table } else { &mut trigger.new_table };
            *slot = Some(parser.identifier()?);
        }
    }
    if parser.eat("for") {
        parser.eat("each");
        trigger.for_each_row = parser.expect_any(&["row", "statement"])? == "row";
    }
    let when = parser.after("when", |parser| parser.parenthesized(expression))?;
    parser.expect("execute")?;
    parser.expect_any(&["function", "procedure"])?;
    let function = parser.function_name()?;
    trigger.arguments = parser.list_or_none(Parser::option_value)?;
    Ok(Ddl::CreateTrigger(CreateTrigger { or_replace, trigger, table, update_columns, when, function }))
}
