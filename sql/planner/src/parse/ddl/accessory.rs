//! Operators, operator classes and casts.

use pgsub_catalog::{AccessoryKind, IndexMethod, ParameterMode};
use pgsub_types::{Result, Type, bail, error};

use super::object::object_name;
use super::{CreateAccessory, Ddl, ObjectKind, ObjectName, ParameterDefinition};
use crate::parse::ast::{QualifiedName, TypeName};
use crate::parse::parser::Parser;

/// What follows DROP, ALTER or COMMENT ON and the kind.
pub(super) fn name(parser: &mut Parser, kind: ObjectKind) -> Result<ObjectName> {
    let (name, types) = match kind {
        ObjectKind::Cast => (QualifiedName::bare("", parser.position()), cast_types(parser)?),
        ObjectKind::Operator => {
            let operand =
                |parser: &mut Parser| if parser.eat("none") { Ok(None) } else { parser.type_name().map(Some) };
            let name = symbol(parser)?;
            let operands = parser.parenthesized_list(operand)?;
            if operands.len() != 2 {
                let hint = "Use NONE to denote the missing argument of a unary operator.";
                return Err(error!(SYNTAX_ERROR, "missing argument").with_hint(hint));
            }
            (name, operands.into_iter().flatten().collect())
        }
        _ => {
            let name = parser.qualified_name()?;
            hash_method(parser)?;
            return Ok(ObjectName::new(kind, name));
        }
    };
    let parameter =
        |ty| ParameterDefinition { name: String::new(), mode: ParameterMode::In, ty, of_column: false, default: None };
    Ok(ObjectName { parameters: Some(types.into_iter().map(parameter).collect()), ..ObjectName::new(kind, name) })
}

fn symbol(parser: &mut Parser) -> Result<QualifiedName> {
    if parser.symbol_at(1) != "." {
        return parser.operator_name();
    }
    let schema = Some(parser.identifier()?);
    parser.advance();
    Ok(QualifiedName { schema, ..parser.operator_name()? })
}

fn cast_types(parser: &mut Parser) -> Result<Vec<TypeName>> {
    parser.parenthesized(|parser| Ok(vec![parser.type_name()?, parser.expect("as").and_then(|()| parser.type_name())?]))
}

fn hash_method(parser: &mut Parser) -> Result<()> {
    parser.expect("using")?;
    if parser.eat("hash") { Ok(()) } else { Err(parser.unsupported("an operator class for a method other than hash")) }
}

/// DROP of an operator family, or of a class of a method other than hash: users can make neither.
pub(super) fn drop_absent_class(parser: &mut Parser) -> Result<Option<Ddl>> {
    let start = parser.mark();
    if let Some(kind) = parser.eat_any(&["operator class", "operator family"]) {
        let (if_exists, name) = (parser.eat("if exists"), parser.qualified_name()?);
        parser.expect("using")?;
        let method = parser.identifier()?;
        super::cascade(parser);
        let is_built_in = name.name.strip_suffix("_ops").is_some_and(|stem| Type::builtin_named(stem).is_some());
        if IndexMethod::named(&method).is_none() {
            bail!(UNDEFINED_OBJECT, "access method \"{method}\" does not exist");
        } else if !is_built_in && (kind, method.as_str()) != ("operator class", "hash") {
            return Ok(Some(Ddl::DropAbsent { kind, names: vec![name], access_method: Some(method), if_exists }));
        }
    }
    parser.rewind(start);
    Ok(None)
}

pub(super) fn create_cast(parser: &mut Parser) -> Result<Ddl> {
    let (name, types) = (QualifiedName::bare("", parser.position()), cast_types(parser)?);
    let (method, function) = match parser.expect_any(&["with function", "with inout", "without function"])? {
        "with function" => ('f', Some(object_name(parser, ObjectKind::Function)?)),
        "with inout" => ('i', None),
        _ => ('b', None),
    };
    let context = match parser.eat_any(&["as implicit", "as assignment"]) {
        Some("as implicit") => 'i',
        Some(_) => 'a',
        None => 'e',
    };
    Ok(Ddl::CreateAccessory(CreateAccessory { kind: AccessoryKind::Cast { context, method }, name, types, function }))
}

pub(super) fn create_operator(parser: &mut Parser) -> Result<Ddl> {
    if parser.eat("class") {
        return create_class(parser);
    }
    let name = symbol(parser)?;
    let (mut left, mut right, mut function) = (None, None, None);
    parser.parenthesized_list(|parser| {
        let option = parser.label()?;
        if parser.eat_symbol("=") {
            match option.as_str() {
                "leftarg" => left = Some(parser.type_name()?),
                "rightarg" => right = Some(parser.type_name()?),
                "function" | "procedure" => function = Some(parser.function_name()?),
                // The other options are hints to PostgreSQL's planner, and change no result.
                _ if parser.at_string() => _ = parser.string()?,
                "commutator" | "negator" => _ = symbol(parser)?,
                _ => _ = parser.qualified_name()?,
            }
        }
        Ok(())
    })?;
    let function =
        function.ok_or_else(|| error!(INVALID_FUNCTION_DEFINITION, "operator function must be specified"))?;
    if right.is_none() {
        bail!(INVALID_FUNCTION_DEFINITION, "operator right argument type must be specified");
    }
    let (types, function) =
        (left.into_iter().chain(right).collect(), Some(ObjectName::new(ObjectKind::Function, function)));
    Ok(Ddl::CreateAccessory(CreateAccessory { kind: AccessoryKind::Operator, name, types, function }))
}

/// Only what hash partitioning needs: the type's own equality, and a seeded hash.
fn create_class(parser: &mut Parser) -> Result<Ddl> {
    let name = parser.qualified_name()?;
    let is_default = parser.eat("default");
    parser.expect("for type")?;
    let types = vec![parser.type_name()?];
    hash_method(parser)?;
    parser.expect("as")?;
    let refusal = parser.unsupported("a hash operator class other than of = and support function 2");
    let members = parser.list(|parser| match (parser.expect_any(&["operator", "function"])?, parser.integer()?) {
        ("operator", 1) if parser.eat_symbol("=") => {
            parser.at_symbol("(").then(|| parser.parenthesized_list(Parser::type_name)).transpose().map(|_| None)
        }
        ("function", 1) if is_default => object_name(parser, ObjectKind::Function).map(|_| None),
        ("function", 2) => object_name(parser, ObjectKind::Function).map(Some),
        _ => Err(refusal.clone()),
    })?;
    let function = members.into_iter().flatten().next().filter(|_| !is_default);
    Ok(Ddl::CreateAccessory(CreateAccessory { kind: AccessoryKind::HashClass, name, types, function }))
}
