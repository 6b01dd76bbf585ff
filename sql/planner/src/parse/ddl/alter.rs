//! ALTER, of everything.

use pgsub_catalog::TriggerFiring;
use pgsub_types::Result;

use super::access::{self, role_name};
use super::constraint::{
    at_table_constraint, constraint_attributes, generated_when, identity_options, table_constraint,
};
use super::object::{object_kind, object_name};
use super::table::{access_method, column_definition, partition_bound, tablespace};
use super::types::{attribute, domain_action, enum_action, sequence_option, sequence_options};
use super::{
    ColumnAction, Ddl, IdentityDefinition, ObjectKind, ObjectName, TableAction, cascade, database_options, expression,
    routine, setting_change,
};
use crate::parse::ast::TableName;
use crate::parse::parser::Parser;

pub(super) fn alter(parser: &mut Parser) -> Result<Option<Ddl>> {
    use ObjectKind as K;
    if parser.eat("default privileges") {
        return access::alter_default_privileges(parser).map(Some);
    }
    let Some(kind) = object_kind(parser) else { return Ok(None) };
    if kind == K::Role && parser.word_at(1) != "rename" {
        return access::alter_role(parser).map(Some);
    }
    if kind.is_relation() && parser.at("all in tablespace") {
        return Err(parser.unsupported("ALL IN TABLESPACE"));
    }
    let if_exists = (kind.is_relation() || kind == K::Statistics) && parser.eat("if exists");
    let (object, only) = if kind == K::Table {
        let table = parser.table_name()?;
        (ObjectName::new(kind, table.name), table.only)
    } else {
        (object_name(parser, kind)?, false)
    };
    if !parser.at("rename value") && parser.eat("rename") {
        return rename(parser, object, only, if_exists).map(Some);
    }
    if parser.at("depends on extension") || parser.at("no depends on extension") {
        return Err(parser.unsupported("DEPENDS ON EXTENSION"));
    }
    if parser.eat("set schema") {
        return Ok(Some(Ddl::SetSchema { object, if_exists, schema: parser.identifier()? }));
    }
    if !kind.is_relation() && parser.eat("owner to") {
        return Ok(Some(Ddl::SetOwner { object, owner: role_name(parser)? }));
    }
    Ok(Some(match kind {
        K::Database => match setting_change(parser)? {
            Some(setting) => Ddl::AlterSetting { role: None, database: Some(object.name.name), setting },
            None => Ddl::AlterDatabase { name: object.name.name, options: database_options(parser)? },
        },
        K::Domain => Ddl::AlterType { name: object.name, action: domain_action(parser)? },
        K::Type if parser.word_at(1) == "value" => Ddl::AlterType { name: object.name, action: enum_action(parser)? },
        K::Type => {
            let (actions, cascades): (Vec<_>, Vec<_>) = parser.list(attribute_action)?.into_iter().unzip();
            Ddl::AlterTable {
                kind,
                table: TableName { name: object.name, only: cascades.contains(&false) },
                if_exists,
                actions,
            }
        }
        K::Dictionary | K::Configuration => super::text_search::alter(parser, object)?,
        K::Statistics => {
            parser.expect("set statistics")?;
            Ddl::AlterStatistics {
                object,
                if_exists,
                target: if parser.eat("default") { -1 } else { parser.integer()? },
            }
        }
        K::Publication => super::publication::alter(parser, object.name.name)?,
        K::Policy => Ddl::AlterPolicy(access::policy_clauses(parser, object)?),
        K::Sequence if !parser.at("owner") && !parser.at("set") => {
            let options = sequence_options(parser)?;
            if options.is_empty() {
                return Err(parser.unexpected());
            }
            Ddl::AlterSequence { name: object.name, if_exists, options }
        }
        _ if kind.is_routine() => {
            let options = routine::routine_options(parser)?;
            parser.eat("restrict");
            Ddl::AlterRoutine { routine: object, options }
        }
        _ if kind.is_relation() => {
            let actions = parser.list(|parser| table_action(parser, &object))?;
            Ddl::AlterTable { kind, table: TableName { name: object.name, only }, if_exists, actions }
        }
        _ => return Ok(None),
    }))
}

fn rename(parser: &mut Parser, mut object: ObjectName, only: bool, if_exists: bool) -> Result<Ddl> {
    let of = object.kind;
    if !parser.at("to") {
        object.kind = match (parser.eat_any(&["constraint", "column", "attribute"]), of) {
            (Some("constraint"), ObjectKind::Domain) => ObjectKind::DomainConstraint,
            (Some("constraint"), _) => ObjectKind::Constraint,
            _ => ObjectKind::Column,
        };
        object.member = parser.identifier()?;
    }
    parser.expect("to")?;
    let to = parser.identifier()?;
    let only = if of == ObjectKind::Type { !cascade(parser) } else { only };
    Ok(Ddl::Rename { of, object, only, if_exists, to })
}

/// With whether it says CASCADE.
fn attribute_action(parser: &mut Parser) -> Result<(TableAction, bool)> {
    let action = match parser.expect_any(&["add attribute", "drop attribute", "alter attribute"])? {
        "add attribute" => TableAction::AddColumn { column: attribute(parser)?, if_not_exists: false },
        "drop attribute" => drop_column(parser)?,
        _ => TableAction::AlterColumn(parser.identifier()?, column_action(parser)?),
    };
    let cascades = matches!(action, TableAction::DropColumn { cascade: true, .. }) || cascade(parser);
    Ok((action, cascades))
}

fn drop_column(parser: &mut Parser) -> Result<TableAction> {
    let if_exists = parser.eat("if exists");
    Ok(TableAction::DropColumn { name: parser.identifier()?, if_exists, cascade: cascade(parser) })
}

const TABLE_ACTIONS: &[&str] = &[
    "add",
    "drop constraint",
    "drop",
    "alter constraint",
    "alter",
    "validate constraint",
    "replica identity",
    "inherit",
    "no inherit",
    "attach partition",
    "detach partition",
    "enable row level security",
    "disable row level security",
    "force row level security",
    "no force row level security",
    "enable trigger",
    "enable replica trigger",
    "enable always trigger",
    "disable trigger",
    "enable rule",
    "enable replica rule",
    "enable always rule",
    "disable rule",
    "of",
    "not of",
    "set logged",
    "set unlogged",
    "set without oids",
    "set without cluster",
    "set tablespace",
    "set access method",
    "set",
    "reset",
    "cluster on",
    "owner to",
];

fn table_action(parser: &mut Parser, object: &ObjectName) -> Result<TableAction> {
    use TableAction as A;

    Ok(match parser.expect_any(TABLE_ACTIONS)? {
        "add" if at_table_constraint(parser) => A::AddConstraint(table_constraint(parser)?),
        "add" => {
            parser.eat("column");
            let if_not_exists = parser.eat("if not exists");
            A::AddColumn { column: column_definition(parser, &object.name.name, true)?, if_not_exists }
        }
        "drop constraint" => {
            let if_exists = parser.eat("if exists");
            A::DropConstraint { name: parser.identifier()?, if_exists, cascade: cascade(parser) }
        }
        "drop" => {
            parser.eat("column");
            drop_column(parser)?
        }
        "alter constraint" => A::AlterConstraint(parser.identifier()?, constraint_attributes(parser)?),
        "alter" => {
            parser.eat("column");
            if parser.at_number() {
                return Err(parser.unsupported("ALTER COLUMN by number"));
            }
            A::AlterColumn(parser.identifier()?, column_action(parser)?)
        }
        "validate constraint" => A::ValidateConstraint(parser.identifier()?),
        "replica identity" => {
            A::ReplicaIdentity(match parser.expect_any(&["default", "full", "nothing", "using index"])? {
                "default" => IdentityDefinition::Default,
                "full" => IdentityDefinition::Full,
                "nothing" => IdentityDefinition::Nothing,
                _ => IdentityDefinition::Index(parser.identifier()?),
            })
        }
        "inherit" => A::Inherit(parser.qualified_name()?),
        "no inherit" => A::NoInherit(parser.qualified_name()?),
        "attach partition" if object.kind == ObjectKind::Index => A::AttachIndex(parser.qualified_name()?),
        "attach partition" => A::AttachPartition(parser.qualified_name()?, partition_bound(parser)?),
        "detach partition" => {
            let partition = parser.qualified_name()?;
            match parser.eat_any(&["concurrently", "finalize"]) {
                Some("finalize") => A::FinishDetach(partition),
                mode => A::DetachPartition { name: partition, concurrently: mode.is_some() },
            }
        }
        "enable row level security" => A::RowSecurity(true),
        "disable row level security" => A::RowSecurity(false),
        "force row level security" => A::ForceRowSecurity(true),
        "no force row level security" => A::ForceRowSecurity(false),
        "enable trigger" => set_firing(parser, TriggerFiring::Origin)?,
        "enable replica trigger" => set_firing(parser, TriggerFiring::Replica)?,
        "enable always trigger" => set_firing(parser, TriggerFiring::Always)?,
        "disable trigger" => set_firing(parser, TriggerFiring::Disabled)?,
        "enable rule" => A::SetRuleFiring(parser.identifier()?, TriggerFiring::Origin),
        "enable replica rule" => A::SetRuleFiring(parser.identifier()?, TriggerFiring::Replica),
        "enable always rule" => A::SetRuleFiring(parser.identifier()?, TriggerFiring::Always),
        "disable rule" => A::SetRuleFiring(parser.identifier()?, TriggerFiring::Disabled),
        "of" => A::OfType(Some(parser.qualified_name()?)),
        "not of" => A::OfType(None),
        "set logged" => A::SetLogged(true),
        "set unlogged" => A::SetLogged(false),
        "set without oids" => A::Nothing,
        "set without cluster" => A::ClusterOn(None),
        "set tablespace" => tablespace(parser).map(|()| A::Nothing)?,
        "set access method" => access_method(parser).map(|()| A::Nothing)?,
        "set" => A::SetOptions(parser.options()?),
        "reset" => A::ResetOptions(parser.options()?),
        "cluster on" => A::ClusterOn(Some(parser.identifier()?)),
        _ => A::SetOwner(role_name(parser)?),
    })
}

fn set_firing(parser: &mut Parser, firing: TriggerFiring) -> Result<TableAction> {
    if parser.eat("all") {
        return Ok(TableAction::SetAllFiring(firing));
    }
    let name = if parser.eat("user") { None } else { Some(parser.identifier()?) };
    Ok(TableAction::SetFiring(name, firing))
}

fn column_action(parser: &mut Parser) -> Result<ColumnAction> {
    use ColumnAction as A;
    const PHRASES: &[&str] = &[
        "type",
        "set data type",
        "set default",
        "drop default",
        "set not null",
        "drop not null",
        "set expression as",
        "drop expression",
        "add generated",
        "drop identity",
        "set statistics",
        "set storage",
        "set compression",
    ];
    let Some(phrase) = parser.eat_any(PHRASES) else { return identity_change(parser) };
    Ok(match phrase {
        "type" | "set data type" => A::SetType {
            ty: parser.type_name()?,
            collation: parser.after("collate", Parser::qualified_name)?,
            using: parser.after("using", expression)?,
        },
        "set default" => A::SetDefault(Some(expression(parser)?)),
        "drop default" => A::SetDefault(None),
        "set not null" => A::SetNotNull,
        "drop not null" => A::DropNotNull,
        "set expression as" => A::SetExpression(parser.parenthesized(expression)?),
        "drop expression" => A::DropExpression { if_exists: parser.eat("if exists") },
        "add generated" => {
            let always = generated_when(parser)?;
            parser.expect("as")?;
            A::AddIdentity { always, options: identity_options(parser)? }
        }
        "drop identity" => A::DropIdentity { if_exists: parser.eat("if exists") },
        "set statistics" => A::SetStatistics(if parser.eat("default") { -1 } else { parser.integer()? }),
        "set storage" => A::SetStorage(parser.label()?),
        _ => A::SetCompression(parser.label()?),
    })
}

fn identity_change(parser: &mut Parser) -> Result<ColumnAction> {
    if parser.symbol_at(1) == "(" {
        let reset = parser.expect_any(&["set", "reset"])? == "reset";
        return Ok(ColumnAction::ChangeOptions { options: parser.options()?, reset });
    }
    let (mut always, mut options) = (None, Vec::new());
    while parser.at("restart") || parser.eat("set") {
        if parser.eat("generated") {
            always = Some(generated_when(parser)?);
        } else {
            options.push(sequence_option(parser)?.ok_or_else(|| parser.unexpected())?);
        }
    }
    if always.is_none() && options.is_empty() {
        return Err(parser.unexpected());
    }
    Ok(ColumnAction::SetIdentity { always, options })
}
