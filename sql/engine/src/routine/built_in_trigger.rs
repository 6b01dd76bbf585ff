//! The trigger functions that come with PostgreSQL.

use pgsub_catalog::TriggerTiming;
use pgsub_functions::Registry;
use pgsub_types::{Result, Type, Value, bail, error, record};

use super::Firing;
use crate::Context;

const SUPPRESS: &str = "suppress_redundant_updates_trigger";
const CONFIGURED_BY_COLUMN: &str = "tsvector_update_trigger_column";

pub(crate) fn register(registry: &mut Registry) {
    for name in [SUPPRESS, CONFIGURED_BY_COLUMN, "tsvector_update_trigger"] {
        registry
            .scalar(&format!("{name}() -> trigger"), move |_, _| {
                bail!(E_R_I_E_TRIGGER_PROTOCOL_VIOLATED, "{name}: must be called as trigger")
            })
            .volatile();
    }
}

pub(super) fn run(context: &Context, name: &str, firing: Firing<'_>) -> Result<Value> {
    let Firing { table, trigger, old, new, .. } = firing;
    let Some(row) = new.datum().non_null().filter(|_| trigger.timing == TriggerTiming::Before).map(|row| row.bytes())
    else {
        bail!(E_R_I_E_TRIGGER_PROTOCOL_VIOLATED, "{name}: must be fired before a row is written");
    };
    if name == SUPPRESS {
        return Ok(if old == new { Value::Null } else { new });
    }
    let (target, configuration, sources) = match &trigger.arguments[..] {
        [target, configuration, sources @ ..] if !sources.is_empty() => (target, configuration, sources),
        _ => bail!(INVALID_PARAMETER_VALUE, "{name}: arguments must be tsvector_field, ts_config, text_field1, ..."),
    };
    let column =
        |name: &str, fits: &dyn Fn(&Type) -> bool| match table.columns.iter().position(|column| column.name == name) {
            Some(at) if fits(table.columns[at].ty.base()) => Ok(at),
            Some(_) => Err(error!(
                DATATYPE_MISMATCH,
                "column \"{name}\" is not of the type that trigger \"{}\" needs", trigger.name
            )),
            None => Err(error!(UNDEFINED_COLUMN, "column \"{name}\" does not exist")),
        };
    let mut arguments = vec![match name {
        CONFIGURED_BY_COLUMN => column(configuration, &|_| true)
            .map(|at| (table.columns[at].ty.clone(), record::field(row, at).to_value()))?,
        _ => (Type::TEXT, configuration.as_str().into()),
    }];
    let mut parts = Vec::new();
    for source in sources {
        arguments.push((Type::TEXT, record::field(row, column(source, &|ty| ty.category() == b'S')?).to_value()));
        parts.push(format!("pg_catalog.to_tsvector($1::text::regconfig, coalesce(${}, ''))", arguments.len()));
    }
    let target = column(target, &|ty| *ty == Type::TSVECTOR)?;
    let vector = context.run_sql(&format!("SELECT {}", parts.join(" || ")), &arguments)?.remove(0).remove(0);
    Ok(record::pack(
        (0..table.columns.len()).map(|at| if at == target { vector.datum() } else { record::field(row, at) }),
    ))
}
