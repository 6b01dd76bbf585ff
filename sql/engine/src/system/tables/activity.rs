//! The views that show settings, sessions, locks, prepared statements and cursors.

use pgsub_catalog::oids::{self, PG_CATALOG};
use pgsub_planner::parse::utility::LOCK_MODES;
use pgsub_storage::LockTag;
use pgsub_types::{Datum, Oid, Result, Type, Value, array};

use crate::Context;
use crate::backend::Backend;
use crate::settings::{Access, DEFINITIONS, Domain, Layer};
use crate::system::{Rows, VirtualTable};

pub(super) const TABLES: &[VirtualTable] = &[
    VirtualTable {
        schema: PG_CATALOG,
        name: "pg_settings",
        oid: 0,
        columns: "name text, setting text, unit text, category text = null, short_desc text = null, \
            extra_desc text = null, context text, vartype text, source text, min_val text, max_val text, \
            enumvals _text, boot_val text, reset_val text, sourcefile text = null, sourceline int4 = null, \
            pending_restart bool = f",
        rows: settings,
    },
    VirtualTable {
        schema: PG_CATALOG,
        name: "pg_stat_activity",
        oid: 0,
        columns: "datid oid, datname name, pid int4, leader_pid int4 = null, usesysid oid, usename name, \
            application_name text, client_addr inet, client_hostname text = null, client_port int4, \
            backend_start timestamptz, xact_start timestamptz, query_start timestamptz, state_change timestamptz, \
            wait_event_type text, wait_event text, state text, backend_xid xid = null, backend_xmin xid = null, \
            query_id int8 = null, query text, backend_type text",
        rows: activity,
    },
    VirtualTable {
        schema: PG_CATALOG,
        name: "pg_stat_ssl",
        oid: 0,
        columns: "pid int4, ssl bool, version text = null, cipher text = null, bits int4 = null, \
            client_dn text = null, client_serial numeric = null, issuer_dn text = null",
        rows: encryption,
    },
    VirtualTable {
        schema: PG_CATALOG,
        name: "pg_locks",
        oid: 0,
        columns: "locktype text, database oid, relation oid, page int4 = null, tuple int2 = null, \
            virtualxid text = null, transactionid xid = null, classid oid, objid oid, objsubid int2, \
            virtualtransaction text, pid int4, mode text, granted bool, fastpath bool = f, waitstart timestamptz = null",
        rows: locks,
    },
    VirtualTable {
        schema: PG_CATALOG,
        name: "pg_prepared_statements",
        oid: 0,
        columns: "name text, statement text, prepare_time timestamptz, parameter_types _regtype, \
            result_types _regtype, from_sql bool, generic_plans int8 = null, custom_plans int8 = 0",
        rows: prepared_statements,
    },
    VirtualTable {
        schema: PG_CATALOG,
        name: "pg_cursors",
        oid: 0,
        columns: "name text, statement text, is_holdable bool, is_binary bool, is_scrollable bool, \
            creation_time timestamptz",
        rows: cursors,
    },
];

/// How much of another session's statement is shown.
const QUERY_BYTES_MAX: usize = 1023;

fn settings(context: &Context, rows: &mut Rows) -> Result<()> {
    let settings = context.backend().settings();
    for definition in DEFINITIONS.iter().filter(|definition| definition.is_listed()) {
        let (kind, unit, range, labels) = match definition.domain {
            Domain::Bool => ("bool", None, None, None),
            Domain::Integer { min, max, unit } => ("integer", unit.name(), Some((min, max)), None),
            Domain::Real { unit, .. } => ("real", unit.name(), None, None),
            Domain::Enum(labels) => ("enum", None, None, Some(labels)),
            Domain::Text => ("string", None, None, None),
        };
        let access = match definition.access {
            Access::Internal => "internal",
            Access::System => "sighup",
            Access::Superuser => "superuser",
            Access::User | Access::OnlyDefault => "user",
        };
        let source = match settings.source(definition.name) {
            None => "default",
            Some(Layer::System) => "configuration file",
            Some(Layer::Login) => "client",
            Some(Layer::Session) => "session",
        };
        rows.push(&[
            definition.name.into(),
            context.transaction().setting(definition.name).into(),
            unit.into(),
            access.into(),
            kind.into(),
            source.into(),
            range.map(|(min, _)| min.to_string()).into(),
            range.map(|(_, max)| max.to_string()).into(),
            labels.map(|labels| array::pack(labels.iter().copied().map(Datum::from_text))).into(),
            definition.default.into(),
            settings.get_up_to(Layer::Login, definition.name).into(),
        ]);
    }
    Ok(())
}

fn may_watch(context: &Context, backend: &Backend) -> bool {
    [backend.login_user, oids::READ_ALL_STATS]
        .iter()
        .any(|role| context.catalog().has_privileges_of(context.user(), *role))
}

fn activity(context: &Context, rows: &mut Rows) -> Result<()> {
    let (catalog, locks) = (context.catalog(), context.engine().store().locks());
    let awaited: Vec<_> = locks.status().into_iter().filter(|lock| !lock.granted).collect();
    for backend in context.engine().backends() {
        let activity = backend.activity.lock().clone();
        let address = backend.client.as_ref().and_then(|client| client.address);
        let wait = match awaited.iter().find(|lock| lock.process_id == backend.pid as i32) {
            Some(lock) => Some(("Lock", lock_type(lock.tag))),
            None if activity.state == "active" || backend.client.is_none() => {
                (!locks.blockers_of(backend.pid as i32).is_empty()).then_some(("Lock", "transactionid"))
            }
            None => Some(("Client", "ClientRead")),
        };
        let query = match &activity.query {
            Some(query) => &query[..query.floor_char_boundary(QUERY_BYTES_MAX)],
            None if activity.query_start.is_some() => "<not shown, as it may hold a password>",
            None => "",
        };
        let mut row = [
            backend.database.into(),
            catalog.database(backend.database).map(|database| database.name.as_str()).into(),
            backend.pid.into(),
            backend.login_user.into(),
            catalog.role(backend.login_user).map(|role| role.name.as_str()).into(),
            backend.settings().get("application_name").into(),
            backend.client_host(context)?,
            address.map(|address| i32::from(address.port())).into(),
            backend.started_at.into(),
            activity.transaction_start.into(),
            activity.query_start.into(),
            activity.changed_at.into(),
            wait.map(|(kind, _)| kind).into(),
            wait.map(|(_, event)| event).into(),
            backend.client.as_ref().map(|_| activity.state).into(),
            query.into(),
            Value::from(backend.kind),
        ];
        if let [_, _, _, _, _, _, private @ .., query, _] = &mut row
            && !may_watch(context, &backend)
        {
            private.fill(Value::Null);
            *query = "<insufficient privilege>".into();
        }
        rows.push(&row);
    }
    Ok(())
}

fn encryption(context: &Context, rows: &mut Rows) -> Result<()> {
    for backend in context.engine().backends().iter().filter(|backend| may_watch(context, backend)) {
        if let Some(client) = &backend.client {
            rows.push(&[backend.pid.into(), client.is_encrypted.into()]);
        }
    }
    Ok(())
}

fn lock_type(tag: LockTag) -> &'static str {
    match tag {
        LockTag::Object(_) => "relation",
        LockTag::Name(_) => "object",
        LockTag::Advisory { .. } => "advisory",
    }
}

fn locks(context: &Context, rows: &mut Rows) -> Result<()> {
    for lock in context.engine().store().locks().status() {
        let database = context.engine().backend(lock.process_id as u32).map(|backend| backend.database);
        let (relation, key) = match lock.tag {
            LockTag::Object(oid) => (Oid::try_from(oid).ok(), None),
            LockTag::Name(id) => (None, Some((id, 0))),
            LockTag::Advisory { scope, id } => (None, Some((id, scope as i16))),
        };
        let words = LOCK_MODES[lock.mode as usize].split(' ').map(|word| word[..1].to_uppercase() + &word[1..]);
        rows.push(&[
            lock_type(lock.tag).into(),
            database.into(),
            relation.into(),
            key.map(|(id, _)| (id >> 32) as Oid).into(),
            key.map(|(id, _)| id as Oid).into(),
            key.map(|(_, parts)| parts).into(),
            format!("{}/0", lock.process_id).into(),
            lock.process_id.into(),
            (words.collect::<String>() + "Lock").into(),
            lock.granted.into(),
        ]);
    }
    Ok(())
}

fn prepared_statements(context: &Context, rows: &mut Rows) -> Result<()> {
    let regtype = |ty: &Type| Datum::Int(ty.oid().into());
    for (name, prepared) in context.prepared_statements().0.lock().iter() {
        rows.push(&[
            name.as_str().into(),
            prepared.text.as_ref().into(),
            prepared.prepared_at.into(),
            array::pack(prepared.parameters.iter().map(regtype)),
            prepared
                .columns
                .as_ref()
                .map(|columns| array::pack(columns.iter().map(|column| regtype(&column.ty))))
                .into(),
            prepared.from_sql.into(),
        ]);
    }
    Ok(())
}

fn cursors(context: &Context, rows: &mut Rows) -> Result<()> {
    for (name, portal) in context.portals().all() {
        rows.push(&[
            name.into(),
            portal.text.as_ref().into(),
            portal.is_holdable.into(),
            portal.formats.contains(&crate::Format::Binary).into(),
            portal.is_scrollable.into(),
            portal.created_at.into(),
        ]);
    }
    Ok(())
}
