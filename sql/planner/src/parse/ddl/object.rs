//! Naming any kind of object, and the statements that need no more: DROP and COMMENT.

use pgsub_types::{Result, error};

use super::access::role_name;
use super::routine::parameters;
use super::{Ddl, ObjectKind, ObjectName, cascade};
use crate::parse::ast::QualifiedName;
use crate::parse::parser::Parser;

/// The kinds of which there is nothing but what is built in.
const ABSENT_KINDS: &[&str] = &[
    "access method",
    "conversion",
    "event trigger",
    "foreign data wrapper",
    "foreign table",
    "language",
    "server",
    "tablespace",
    "text search parser",
    "text search template",
];
const BUILT_IN_NAMES: &[&str] = &[
    "heap",
    "btree",
    "hash",
    "gist",
    "gin",
    "spgist",
    "brin",
    "sql",
    "plpgsql",
    "c",
    "internal",
    "pg_default",
    "pg_global",
    "simple",
    "snowball",
    "default",
];

/// The kinds that CREATE, ALTER and DROP name.
pub(super) fn object_kind(parser: &mut Parser) -> Option<ObjectKind> {
    use ObjectKind as K;
    const KINDS: [ObjectKind; 26] = [
        K::Dictionary,
        K::Configuration,
        K::Statistics,
        K::Rule,
        K::Cast,
        K::OperatorClass,
        K::Operator,
        K::Database,
        K::Role,
        K::Schema,
        K::Extension,
        K::Collation,
        K::Table,
        K::View,
        K::MaterializedView,
        K::Index,
        K::Sequence,
        K::Type,
        K::Domain,
        K::Function,
        K::Procedure,
        K::Routine,
        K::Aggregate,
        K::Trigger,
        K::Policy,
        K::Publication,
    ];
    if !parser.at("user mapping") && parser.eat_any(&["user", "group"]).is_some() {
        return Some(K::Role);
    }
    if parser.at("operator family") {
        return None;
    }
    KINDS.into_iter().find(|kind| parser.eat(kind.noun()))
}

pub(super) fn object_name(parser: &mut Parser, kind: ObjectKind) -> Result<ObjectName> {
    use ObjectKind as K;
    let position = parser.position();
    Ok(match kind {
        K::Database | K::Schema | K::Extension | K::Subscription | K::Publication => {
            ObjectName::new(kind, QualifiedName::bare(parser.identifier()?, position))
        }
        K::Role => ObjectName::new(kind, QualifiedName::bare(parser.non_reserved_word()?, position)),
        K::Type | K::Domain => ObjectName::new(kind, parser.type_name()?.name),
        K::Column => {
            let (table, member) = split_member(parser.qualified_name()?)
                .ok_or_else(|| error!(SYNTAX_ERROR, "column name must be qualified"))?;
            ObjectName { member, ..ObjectName::new(kind, table) }
        }
        K::Operator | K::OperatorClass | K::Cast => super::accessory::name(parser, kind)?,
        K::Constraint | K::Trigger | K::Policy | K::Rule => {
            let member = parser.identifier()?;
            parser.expect("on")?;
            let kind = if kind == K::Constraint && parser.eat("domain") { K::DomainConstraint } else { kind };
            ObjectName { member, ..ObjectName::new(kind, parser.qualified_name()?) }
        }
        _ if kind.is_routine() => {
            let name = if parser.at_identifier() { parser.qualified_name()? } else { parser.function_name()? };
            let parameters =
                if parser.at_symbol("(") || kind == K::Aggregate { Some(parameters(parser)?) } else { None };
            ObjectName { parameters, ..ObjectName::new(kind, name) }
        }
        _ => ObjectName::new(kind, parser.qualified_name()?),
    })
}

/// Reads `table.column` or `schema.table.column`.
pub fn split_member(name: QualifiedName) -> Option<(QualifiedName, String)> {
    Some((
        QualifiedName { database: None, schema: name.database, name: name.schema?, position: name.position },
        name.name,
    ))
}

pub(super) fn drop(parser: &mut Parser) -> Result<Option<Ddl>> {
    if parser.eat("owned by") {
        return Ok(Some(Ddl::DropOwned { roles: parser.list(role_name)?, cascade: cascade(parser) }));
    }
    if let Some(kind) = parser.eat_any(ABSENT_KINDS) {
        let (if_exists, names) = (parser.eat("if exists"), parser.list(Parser::qualified_name)?);
        cascade(parser);
        let is_built_in = names.iter().any(|name| BUILT_IN_NAMES.contains(&name.name.as_str()));
        return Ok((!is_built_in).then_some(Ddl::DropAbsent { kind, names, access_method: None, if_exists }));
    }
    if let Some(drop) = super::accessory::drop_absent_class(parser)? {
        return Ok(Some(drop));
    }
    let Some(kind) = object_kind(parser) else { return Ok(None) };
    let concurrently = kind == ObjectKind::Index && parser.eat("concurrently");
    let if_exists = parser.eat("if exists");
    if kind == ObjectKind::Database {
        let name = parser.identifier()?;
        let force = parser.eat("with") || parser.at_symbol("(");
        if force {
            parser.parenthesized(|parser| parser.expect("force"))?;
        }
        return Ok(Some(Ddl::DropDatabase { name, if_exists, force }));
    }
    if kind == ObjectKind::Role && matches!(parser.word(), "public" | "current_user" | "current_role" | "session_user")
    {
        return Err(error!(INVALID_PARAMETER_VALUE, "cannot use special role specifier in DROP ROLE"));
    }
    let objects = parser.list(|parser| object_name(parser, kind))?;
    Ok(Some(Ddl::Drop { objects, if_exists, cascade: kind != ObjectKind::Role && cascade(parser), concurrently }))
}

pub(super) fn comment(parser: &mut Parser) -> Result<Option<Ddl>> {
    let only_here = [ObjectKind::Column, ObjectKind::Constraint, ObjectKind::Subscription];
    let Some(kind) = object_kind(parser).or_else(|| only_here.into_iter().find(|kind| parser.eat(kind.noun()))) else {
        return Ok(None);
    };
    let object = object_name(parser, kind)?;
    parser.expect("is")?;
    let comment = if parser.eat("null") { None } else { Some(parser.string()?).filter(|text| !text.is_empty()) };
    Ok(Some(Ddl::Comment { object, comment }))
}
