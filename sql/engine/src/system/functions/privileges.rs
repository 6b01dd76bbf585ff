//! `has_*_privilege`, `pg_has_role` and the functions on `aclitem`.

use pgsub_catalog::{AclKind, Grant, Object, PUBLIC, Privileges, Relation, oids};
use pgsub_functions::{Call, Registry, rows};
use pgsub_types::array::Array;
use pgsub_types::{Datum, Oid, Result, Value, bail, error, oid as type_oid};

use super::{describing, oid, sizes};
use crate::Context;
use crate::system::tables::routines;
use crate::system::{object_names, values};

/// What a role holds on an object, and what of that it may grant; `None` if there is no such object.
type Held = Option<(Privileges, Privileges)>;

#[derive(Clone, Copy, PartialEq)]
enum Subject {
    Table,
    Sequence,
    AnyColumn,
    Column,
    Function,
    Type,
    Schema,
    Database,
    Language,
    Tablespace,
}

const SUBJECTS: [(Subject, &str); 10] = [
    (Subject::Table, "table"),
    (Subject::Sequence, "sequence"),
    (Subject::AnyColumn, "any_column"),
    (Subject::Column, "column"),
    (Subject::Function, "function"),
    (Subject::Type, "type"),
    (Subject::Schema, "schema"),
    (Subject::Database, "database"),
    (Subject::Language, "language"),
    (Subject::Tablespace, "tablespace"),
];

pub(super) fn register(r: &mut Registry) {
    for role in ["", "name, ", "oid, "] {
        for (subject, noun) in SUBJECTS {
            let columns: &[&str] = if subject == Subject::Column { &["text, ", "int2, "] } else { &[""] };
            for (object, column) in
                ["text", "oid"].into_iter().flat_map(|it| columns.iter().map(move |column| (it, column)))
            {
                r.scalar(&format!("has_{noun}_privilege({role}{object}, {column}text) -> bool"), move |call, args| {
                    let context = call.state::<Context>()?;
                    let (role, args) = asker(context, args, role.is_empty())?;
                    has_privilege(context, subject, role, args)
                })
                .session();
            }
        }
        for other in ["name", "oid"] {
            r.scalar(&format!("pg_has_role({role}{other}, text) -> bool"), move |call, args| {
                let context = call.state::<Context>()?;
                let (role, args) = asker(context, args, role.is_empty())?;
                has_role(context, role, asker(context, args, false)?.0, args[1].text())
            })
            .session();
        }
    }
    describing(r, "row_security_active(regclass) -> bool", |context, args| {
        Some(context.catalog().is_under_policies(context.user(), context.catalog().relation(oid(args[0]))?))
    });
    register_acl_items(r);
}

/// The role that is asked about, and the other arguments.
fn asker<'a, 'd>(context: &Context, args: &'a [Datum<'d>], is_implied: bool) -> Result<(Oid, &'a [Datum<'d>])> {
    Ok(match args[0] {
        _ if is_implied => (context.user(), args),
        Datum::Int(_) => (oid(args[0]), &args[1..]),
        name if name.text() == "public" => (PUBLIC, &args[1..]),
        name => (object_names::role(context, name.text())?, &args[1..]),
    })
}

fn unrecognized(word: &str) -> pgsub_types::Error {
    error!(INVALID_PARAMETER_VALUE, "unrecognized privilege type: \"{}\"", word.trim())
}

fn has_role(context: &Context, role: Oid, other: Oid, list: &str) -> Result<Value> {
    let catalog = context.catalog();
    let reached = catalog.roles_reached(role, |_| true);
    let administers = |member: &Oid| {
        catalog.role(*member).is_some_and(|it| it.member_of.iter().any(|it| it.role == other && it.admin))
    };
    let mut has_any = catalog.is_superuser(role);
    for word in list.split(',') {
        has_any |= match word
            .trim()
            .to_ascii_lowercase()
            .split_once(" with ")
            .unwrap_or((&word.trim().to_ascii_lowercase(), ""))
        {
            ("usage" | "member" | "set", "admin option" | "grant option") => reached.iter().any(administers),
            ("usage", "") => catalog.has_privileges_of(role, other),
            ("member", "") => reached.contains(&other),
            ("set", "") => catalog.can_set_role(role, other),
            _ => return Err(unrecognized(word)),
        };
    }
    Ok(has_any.into())
}

fn has_privilege(context: &Context, subject: Subject, role: Oid, args: &[Datum]) -> Result<Value> {
    let object = match args[0] {
        Datum::Int(_) => oid(args[0]),
        name => object_named(context, subject, name.text())?,
    };
    let known = match subject {
        Subject::Table => AclKind::Table.all(),
        Subject::Sequence => AclKind::Sequence.all(),
        Subject::AnyColumn | Subject::Column => Privileges::ALL_ON_COLUMN,
        Subject::Function => Privileges::EXECUTE,
        Subject::Type | Subject::Language => Privileges::USAGE,
        Subject::Schema => AclKind::Schema.all(),
        Subject::Database => AclKind::Database.all(),
        Subject::Tablespace => Privileges::CREATE,
    };
    let (held, mut has_any) = (held(context, subject, role, object, args[1])?, false);
    for word in args[args.len() - 1].text().split(',') {
        let lower = word.trim().to_ascii_lowercase();
        let name = lower.trim_end_matches(" with grant option");
        let privilege = Privileges::named(name).filter(|it| known.contains(*it)).ok_or_else(|| unrecognized(word))?;
        has_any |=
            held.is_some_and(|(held, grantable)| if name == lower { held } else { grantable }.contains(privilege));
    }
    Ok(held.map(|_| has_any).into())
}

fn object_named(context: &Context, subject: Subject, name: &str) -> Result<Oid> {
    match subject {
        Subject::Function => object_names::find(context, type_oid::REGPROCEDURE, name),
        Subject::Type => object_names::find(context, type_oid::REGTYPE, name),
        Subject::Schema => {
            pgsub_catalog::SearchPath { role: None, ..context.search_path().clone() }.schema(context.catalog(), name)
        }
        Subject::Database => sizes::database_named(context, name),
        Subject::Language if ["sql", "plpgsql", "c", "internal"].contains(&name) => Ok(0),
        Subject::Language => bail!(UNDEFINED_OBJECT, "language \"{name}\" does not exist"),
        Subject::Tablespace if ["pg_default", "pg_global"].contains(&name) => Ok(0),
        Subject::Tablespace => bail!(UNDEFINED_OBJECT, "tablespace \"{name}\" does not exist"),
        _ => object_names::find(context, type_oid::REGCLASS, name),
    }
}

fn held(context: &Context, subject: Subject, role: Oid, object: Oid, column: Datum) -> Result<Held> {
    let catalog = context.catalog();
    let under = |kind, owner, acl: &Option<Vec<Grant>>| Some(catalog.held(role, kind, owner, acl.as_deref()));
    Ok(match (subject, catalog.container(object)) {
        (Subject::Function, _) => {
            routines::find(context, object).and_then(|it| under(AclKind::Routine, it.owner, &it.acl))
        }
        (Subject::Type, Some(Object::Type(it))) => under(AclKind::Type, it.owner, &it.acl),
        (Subject::Type, _) => catalog.type_by_oid(object).and(under(AclKind::Type, oids::SUPERUSER, &None)),
        (Subject::Language, _) => under(AclKind::Type, oids::SUPERUSER, &None),
        (Subject::Tablespace, _) => under(AclKind::Schema, oids::SUPERUSER, &None),
        (Subject::Database, Some(Object::Database(it))) => under(AclKind::Database, it.owner, &it.acl),
        (Subject::Schema, Some(Object::Schema(it))) => under(AclKind::Schema, it.owner, &it.acl)
            .map(|held| (catalog.schema_privileges(role, context.database(), it), held.1)),
        (Subject::Sequence, Some(Object::Relation(it))) if it.sequence.is_none() => {
            bail!(WRONG_OBJECT_TYPE, "\"{}\" is not a sequence", it.name)
        }
        (Subject::Table | Subject::Sequence, Some(Object::Relation(it))) => under(it.acl_kind(), it.owner, &it.acl),
        (Subject::AnyColumn, Some(Object::Relation(it))) => on_columns(context, role, it, |_| true),
        (Subject::Column, Some(Object::Relation(it))) => match column {
            Datum::Int(number) if number > 0 && it.column(number as u16).is_none() => None,
            Datum::Int(number) => on_columns(context, role, it, |id| number == i64::from(id)),
            name => {
                let missing = || {
                    error!(UNDEFINED_COLUMN, "column \"{}\" of relation \"{}\" does not exist", name.text(), it.name)
                };
                let wanted = it.column_named(name.text()).ok_or_else(missing)?.id;
                on_columns(context, role, it, |id| id == wanted)
            }
        },
        _ => None,
    })
}

fn on_columns(context: &Context, role: Oid, table: &Relation, counts: impl Fn(u16) -> bool) -> Held {
    let acls = table.columns.iter().filter(|column| counts(column.id)).map(|column| Some(&column.acl[..]));
    let held =
        acls.chain([table.acl.as_deref()]).map(|acl| context.catalog().held(role, AclKind::Table, table.owner, acl));
    held.reduce(|all, one| (all.0.with(one.0), all.1.with(one.1)))
}

fn grant(call: &Call, item: Datum) -> Result<Grant> {
    let parsed =
        item.non_null().and_then(|item| values::parse_acl_item(call.state::<Context>().ok()?.catalog(), item.text()));
    parsed.ok_or_else(|| error!(INVALID_TEXT_REPRESENTATION, "invalid aclitem"))
}

fn register_acl_items(r: &mut Registry) {
    r.scalar("aclitemeq(aclitem, aclitem) -> bool", |_, args| Ok((args[0] == args[1]).into())).operator("=");
    r.scalar("acldefault(char, oid) -> _aclitem", |call, args| {
        let (kind, all) = match args[0].int() as u8 {
            b'c' => return Ok(values::texts::<&str>([])),
            b'r' => (AclKind::Table, None),
            b's' => (AclKind::Sequence, None),
            b'f' => (AclKind::Routine, None),
            b'T' | b'l' => (AclKind::Type, None),
            b'n' => (AclKind::Schema, None),
            b'd' => (AclKind::Database, None),
            b't' => (AclKind::Table, Some(Privileges::CREATE)),
            b'F' | b'S' => (AclKind::Table, Some(Privileges::USAGE)),
            b'L' => (AclKind::Table, Some(Privileges::SELECT.with(Privileges::UPDATE))),
            other => bail!(INVALID_PARAMETER_VALUE, "unrecognized object type abbreviation: {}", other as char),
        };
        let mut acl = kind.default_acl(oid(args[1]));
        acl.iter_mut().for_each(|grant| grant.privileges = all.unwrap_or(grant.privileges));
        Ok(values::acl(call.state::<Context>()?.catalog(), &acl))
    })
    .session();
    r.scalar("makeaclitem(oid, oid, text, bool) -> aclitem", |call, args| {
        let add = |all: Privileges, word: &str| {
            Privileges::named(word.trim()).map(|it| all.with(it)).ok_or_else(|| unrecognized(word))
        };
        let privileges = args[2].text().split(',').try_fold(Privileges::NONE, add)?;
        let grantable = if args[3].bool() { privileges } else { Privileges::NONE };
        let grant = Grant { grantee: oid(args[0]), grantor: oid(args[1]), privileges, grantable };
        Ok(values::acl_item(call.state::<Context>()?.catalog(), &grant).into())
    })
    .session();
    r.set(
        "aclexplode(acl _aclitem) -> (grantor oid, grantee oid, privilege_type text, is_grantable bool)",
        |call, args| {
            let mut found = Vec::<[Value; 4]>::new();
            for item in Array::new(args[0].bytes()).iter() {
                let it = grant(call, item)?;
                found.extend(it.each().map(|(name, is_grantable)| {
                    [it.grantor.into(), it.grantee.into(), name.into(), is_grantable.into()]
                }));
            }
            Ok(rows::tuples(found))
        },
    )
    .session();
}
