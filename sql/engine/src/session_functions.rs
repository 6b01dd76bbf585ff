//! The SQL functions that read or act on sessions.

use std::time::{Duration, Instant};

use pgsub_catalog::oids;
use pgsub_functions::{Call, Entry, Registry, rows};
use pgsub_types::datetime::{Interval, timestamp};
use pgsub_types::{Datum, InterruptReason, Oid, Result, SqlState, Value, array, bail, error};

use crate::Context;

/// How often a sleep looks at its interrupt.
const SLEEP_SLICE: Duration = Duration::from_millis(10);

type Body = fn(&Context, &[Datum]) -> Result<Value>;

pub(crate) fn define<'r>(registry: &'r mut Registry, signature: &str, body: Body) -> Entry<'r> {
    registry.scalar(signature, move |call, args| body(call.state()?, args)).session()
}

pub(crate) fn void() -> Value {
    "".into()
}

pub(crate) fn register(r: &mut Registry) {
    crate::routine::register(r);
    crate::text_search::register(r);
    register_identity(r);
    crate::advisory_locks::register(r);
    define(r, "current_setting(text) -> text", |context, args| {
        context.transaction().show(args[0].text()).map(Value::from)
    });
    define(r, "current_setting(text, bool) -> text", |context, args| {
        match context.transaction().show(args[0].text()) {
            Err(error) if args[1].bool() && error.state == SqlState::UNDEFINED_OBJECT => Ok(Value::Null),
            value => value.map(Value::from),
        }
    });
    define(r, "set_config(text, text, bool) -> text", |context, args| {
        let Some(name) = args[0].non_null().map(Datum::text) else {
            bail!(NULL_VALUE_NOT_ALLOWED, "SET requires parameter name")
        };
        context.set(name, args[1].non_null().map(Datum::text), args[2] == Datum::Bool(true))?;
        context.transaction().show(name).map(Value::from)
    })
    .volatile()
    .lax();
    define(r, "pg_reload_conf() -> bool", |context, _| {
        context.require_superuser_to_call("pg_reload_conf")?;
        context.engine().reload_settings();
        Ok(true.into())
    })
    .volatile();

    define(r, "pg_sleep(float8) -> void", |context, args| sleep(context, args[0].float())).volatile();
    define(r, "pg_sleep_for(interval) -> void", |context, args| {
        sleep_until(context, timestamp::add(timestamp::now(), Interval::from_bytes(args[0].bytes()), None)?)
    })
    .volatile();
    define(r, "pg_sleep_until(timestamptz) -> void", |context, args| sleep_until(context, args[0].int())).volatile();

    define(r, "pg_notify(text, text) -> void", |context, args| {
        let [channel, payload] = [args[0], args[1]].map(|arg| arg.non_null().map_or("", Datum::text));
        context.transaction().notify(channel, payload).map(|()| void())
    })
    .volatile()
    .lax();
    r.set("pg_listening_channels() -> text", |call: &Call, _| {
        let channels = call.state::<Context>()?.backend().mailbox.lock().channels.clone();
        Ok(rows::values(channels.into_iter().map(Value::from)))
    })
    .session();

    define(r, "pg_export_snapshot() -> text", |context, _| Ok(crate::snapshots::export(context).into())).volatile();
    define(r, "txid_current() -> int8", |context, _| Ok(context.transaction().number().into()));
    define(r, "pg_current_xact_id() -> xid8", |context, _| Ok(context.transaction().number().into()));
    for signature in ["txid_current_if_assigned() -> int8", "pg_current_xact_id_if_assigned() -> xid8"] {
        define(r, signature, |context, _| Ok(context.transaction().number_if_assigned().into()));
    }
    define(r, "pg_cancel_backend(int4) -> bool", |context, args| {
        signal(context, args[0].int(), InterruptReason::Cancel)
    })
    .volatile();
    define(r, "pg_terminate_backend(pid int4, timeout int8 = 0) -> bool", terminate).volatile();
    define(r, "pg_blocking_pids(int4) -> _int4", |context, args| {
        let blockers = context.engine().store().locks().blockers_of(args[0].int() as i32);
        Ok(array::pack(blockers.into_iter().map(|pid| Datum::Int(pid.into()))))
    })
    .volatile();
}

fn register_identity(r: &mut Registry) {
    fn role_name(context: &Context, role: Oid) -> Result<Value> {
        let found = context.catalog().role(role).map(|role| role.name.as_str().into());
        found.ok_or_else(|| error!(UNDEFINED_OBJECT, "invalid role OID: {role}"))
    }
    define(r, "current_user() -> name", |context, _| role_name(context, context.user())).alias("getpgusername");
    define(r, "session_user() -> name", |context, _| role_name(context, context.settings().session_user));
    define(r, "system_user() -> text", |context, _| {
        Ok(context
            .catalog()
            .role(context.backend().login_user)
            .map(|role| format!("scram-sha-256:{}", role.name))
            .into())
    });
    define(r, "current_database() -> name", |context, _| {
        Ok(context.catalog().database(context.database()).map(|database| database.name.as_str()).into())
    });
    define(r, "current_schema() -> name", |context, _| {
        Ok(context.search_path().schemas.first().map(|schema| context.catalog().schema_name(*schema)).into())
    });
    define(r, "current_schemas(bool) -> _name", |context, args| {
        let path = context.search_path();
        let schemas = path.searched().filter(|schema| args[0].bool() || path.schemas.contains(schema));
        Ok(array::pack(schemas.map(|schema| Datum::from_text(context.catalog().schema_name(schema)))))
    });
    define(r, "current_query() -> text", |context, _| Ok(context.backend().activity.lock().query.as_deref().into()))
        .volatile();
    define(r, "version() -> text", |context, _| {
        let (version, machine) = (context.transaction().show("server_version")?, std::env::consts::ARCH);
        Ok(format!("PostgreSQL {version} on {machine}-{}, {}-bit", std::env::consts::OS, usize::BITS).into())
    });
    define(r, "pg_trigger_depth() -> int4", |context, _| Ok(context.nesting().trigger_depth.into()));
    define(r, "pg_backend_pid() -> int4", |context, _| Ok(context.pid().into()));
    define(r, "pg_client_encoding() -> name", |context, _| Ok(context.settings().client_encoding.name().into()));
    define(r, "pg_postmaster_start_time() -> timestamptz", |context, _| Ok(context.engine().started_at.into()));
    define(r, "pg_is_in_recovery() -> bool", |_, _| Ok(false.into()));
    define(r, "inet_server_port() -> int4", |context, _| Ok(context.settings().integer("port").into()));
    define(r, "inet_client_port() -> int4", |context, _| {
        Ok(context
            .backend()
            .client
            .as_ref()
            .and_then(|client| client.address)
            .map(|address| i32::from(address.port()))
            .into())
    });
    define(r, "inet_client_addr() -> inet", |context, _| context.backend().client_host(context));
}

fn sleep(context: &Context, seconds: f64) -> Result<Value> {
    let (start, length) = (Instant::now(), Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX));
    while let Some(left) = length.checked_sub(start.elapsed()) {
        context.interrupt().check()?;
        std::thread::sleep(left.min(SLEEP_SLICE));
    }
    Ok(void())
}

fn sleep_until(context: &Context, end: i64) -> Result<Value> {
    sleep(context, end.saturating_sub(timestamp::now()) as f64 / 1e6)
}

fn signal(context: &Context, pid: i64, reason: InterruptReason) -> Result<Value> {
    let Some(backend) = context.engine().backend(pid as u32) else {
        context.warning(error!(WARNING, "PID {pid} is not a PostgreSQL backend process"));
        return Ok(false.into());
    };
    let (catalog, is_cancel) = (context.catalog(), reason == InterruptReason::Cancel);
    let has_rights =
        [backend.login_user, oids::SIGNAL_BACKEND].iter().any(|role| catalog.has_privileges_of(context.user(), *role));
    if !has_rights || catalog.is_superuser(backend.login_user) && !context.is_superuser() {
        bail!(
            INSUFFICIENT_PRIVILEGE,
            "permission denied to {}",
            if is_cancel { "cancel query" } else { "terminate process" }
        );
    }
    if is_cancel {
        backend.interrupt.raise(reason)
    } else {
        backend.terminate()
    }
    context.interrupt().check().map(|()| true.into())
}

fn terminate(context: &Context, args: &[Datum]) -> Result<Value> {
    let (pid, milliseconds) = (args[0].int(), args[1].int());
    let Ok(patience) = u64::try_from(milliseconds).map(Duration::from_millis) else {
        bail!(NUMERIC_VALUE_OUT_OF_RANGE, "\"timeout\" must not be negative");
    };
    let (start, is_sent) = (Instant::now(), signal(context, pid, InterruptReason::Terminate)?);
    while milliseconds > 0 && context.engine().backend(pid as u32).is_some() {
        if start.elapsed() > patience {
            context.warning(error!(
                WARNING,
                "backend with PID {pid} did not terminate within {milliseconds} milliseconds"
            ));
            return Ok(false.into());
        }
        sleep(context, SLEEP_SLICE.as_secs_f64())?;
    }
    Ok(is_sent)
}
