//! Types, domains and sequences.

use pgsub_types::{Result, bail, error};

use super::constraint::{column_clauses, table_constraint};
use super::object::split_member;
use super::{
    ColumnDefinition, ConstraintDefinition, Ddl, NewType, Rule, SequenceOption, TypeAction, cascade, expression,
};
use crate::parse::ast::Name;
use crate::parse::parser::Parser;

pub(super) fn create_type(parser: &mut Parser) -> Result<Ddl> {
    let name = parser.qualified_name()?;
    let definition = if parser.at_symbol("(") {
        base_type(parser)?
    } else if !parser.eat("as") {
        NewType::Shell
    } else if parser.eat("enum") {
        NewType::Enum(parser.list_or_none(Parser::string)?)
    } else if parser.eat("range") {
        range(parser)?
    } else {
        NewType::Composite(parser.list_or_none(attribute)?)
    };
    Ok(Ddl::CreateType { name, definition })
}

pub(super) fn attribute(parser: &mut Parser) -> Result<ColumnDefinition> {
    let mut attribute = ColumnDefinition::new(parser.located_identifier()?, Some(parser.type_name()?));
    attribute.collation = parser.after("collate", Parser::qualified_name)?;
    Ok(attribute)
}

fn base_type(parser: &mut Parser) -> Result<NewType> {
    let (mut input, mut output) = (None, None);
    parser.parenthesized_list(|parser| {
        let option = parser.label()?;
        let has_value = parser.eat_symbol("=");
        match option.as_str() {
            "input" => input = Some(parser.function_name()?),
            "output" => output = Some(parser.function_name()?),
            // These say how PostgreSQL is to store a value, and change no result.
            "like" => _ = parser.type_name()?,
            "internallength" | "passedbyvalue" | "alignment" | "storage" if has_value => _ = parser.option_value()?,
            "passedbyvalue" => {}
            _ => return Err(parser.unsupported(&format!("type attribute \"{option}\""))),
        }
        Ok(())
    })?;
    let missing = |which| error!(INVALID_OBJECT_DEFINITION, "type {which} function must be specified");
    Ok(NewType::Base {
        input: input.ok_or_else(|| missing("input"))?,
        output: output.ok_or_else(|| missing("output"))?,
    })
}

fn range(parser: &mut Parser) -> Result<NewType> {
    let (mut subtype, mut collation, mut subtype_diff, mut multirange) = (None, None, None, None);
    parser.parenthesized_list(|parser| {
        let option = parser.label()?;
        parser.expect_symbol("=")?;
        match option.as_str() {
            "subtype" => subtype = Some(parser.type_name()?),
            "collation" => collation = Some(parser.qualified_name()?),
            "subtype_diff" => subtype_diff = Some(parser.qualified_name()?.to_string()),
            "multirange_type_name" => multirange = Some(parser.qualified_name()?),
            _ => return Err(parser.unsupported(&format!("range option \"{option}\""))),
        }
        Ok(())
    })?;
    let subtype = subtype.ok_or_else(|| error!(SYNTAX_ERROR, "type attribute \"subtype\" is required"))?;
    Ok(NewType::Range { subtype, collation, subtype_diff, multirange })
}

pub(super) fn create_domain(parser: &mut Parser) -> Result<Ddl> {
    let name = parser.qualified_name()?;
    parser.eat("as");
    let value = Name { text: "value".into(), position: parser.position() };
    let mut column = ColumnDefinition::new(value, Some(parser.type_name()?));
    column_clauses(parser, &mut column, None)?;
    Ok(Ddl::CreateType { name, definition: NewType::Domain(column) })
}

pub(super) fn enum_action(parser: &mut Parser) -> Result<TypeAction> {
    if parser.eat("rename value") {
        let from = parser.string()?;
        parser.expect("to")?;
        return Ok(TypeAction::RenameLabel { from, to: parser.string()? });
    }
    if parser.at("drop value") {
        return Err(parser.unsupported("dropping an enum value"));
    }
    parser.expect("add value")?;
    let if_not_exists = parser.eat("if not exists");
    let label = parser.string()?;
    let neighbour = match parser.eat_any(&["before", "after"]) {
        Some(side) => Some((parser.string()?, side == "after")),
        None => None,
    };
    Ok(TypeAction::AddLabel { label, if_not_exists, neighbour })
}

pub(super) fn domain_action(parser: &mut Parser) -> Result<TypeAction> {
    let position = parser.position();
    let verbs = [
        "set default",
        "drop default",
        "set not null",
        "drop not null",
        "add",
        "drop constraint",
        "validate constraint",
    ];
    Ok(match parser.expect_any(&verbs)? {
        "set default" => TypeAction::SetDefault(Some(expression(parser)?)),
        "drop default" => TypeAction::SetDefault(None),
        "set not null" => {
            let rule = Rule::NotNull(String::new());
            TypeAction::AddConstraint(ConstraintDefinition {
                name: None,
                rule,
                attributes: Default::default(),
                position,
            })
        }
        "drop not null" => TypeAction::DropNotNull,
        "add" => TypeAction::AddConstraint(table_constraint(parser)?),
        "drop constraint" => {
            let if_exists = parser.eat("if exists");
            let name = parser.identifier()?;
            // Nothing depends on a domain's constraint, so CASCADE and RESTRICT do the same.
            cascade(parser);
            TypeAction::DropConstraint { name, if_exists }
        }
        _ => TypeAction::ValidateConstraint(parser.identifier()?),
    })
}

pub(super) fn sequence_options(parser: &mut Parser) -> Result<Vec<SequenceOption>> {
    let mut options = Vec::new();
    while let Some(option) = sequence_option(parser)? {
        if options.iter().any(|earlier| std::mem::discriminant(earlier) == std::mem::discriminant(&option)) {
            bail!(SYNTAX_ERROR, "conflicting or redundant options");
        }
        options.push(option);
    }
    Ok(options)
}

pub(super) fn sequence_option(parser: &mut Parser) -> Result<Option<SequenceOption>> {
    const PHRASES: &[&str] = &[
        "as",
        "increment by",
        "increment",
        "minvalue",
        "no minvalue",
        "maxvalue",
        "no maxvalue",
        "start with",
        "start",
        "restart with",
        "restart",
        "cache",
        "cycle",
        "no cycle",
        "owned by none",
        "owned by",
        "sequence name",
    ];
    let Some(phrase) = parser.eat_any(PHRASES) else { return Ok(None) };
    Ok(Some(match phrase {
        "as" => SequenceOption::As(parser.type_name()?),
        "increment by" | "increment" => SequenceOption::Increment(parser.number()?),
        "minvalue" => SequenceOption::Min(Some(parser.number()?)),
        "no minvalue" => SequenceOption::Min(None),
        "maxvalue" => SequenceOption::Max(Some(parser.number()?)),
        "no maxvalue" => SequenceOption::Max(None),
        "start with" | "start" => SequenceOption::Start(parser.number()?),
        "restart" if !parser.at_number() => SequenceOption::Restart(None),
        "restart with" | "restart" => SequenceOption::Restart(Some(parser.number()?)),
        "cache" => SequenceOption::Cache(parser.number()?),
        "cycle" | "no cycle" => SequenceOption::Cycle(phrase == "cycle"),
        "owned by none" => SequenceOption::OwnedBy(None),
        "owned by" => SequenceOption::OwnedBy(Some(split_member(parser.qualified_name()?).ok_or_else(|| {
            error!(SYNTAX_ERROR, "invalid OWNED BY option").with_hint("Specify OWNED BY table.column or OWNED BY NONE.")
        })?)),
        _ => SequenceOption::Name(parser.qualified_name()?),
    }))
}
