//! A routine's parsed body, and the rights and settings that it runs under.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use pgsub_catalog::{Catalog, Routine, Trigger, oids};
use pgsub_planner::parse::plpgsql::{
    self,
    ast::{Action, Program, Step},
};
use pgsub_types::{Error, Oid, Result, Type, Typmod, error, oid};

use super::convert::Typed;
use super::embedded::PlanSlot;
use super::formula::Formula;
use super::frame::Frame;
use super::interpreter::Interpreter;
use super::result::{Results, Shape};
use crate::context::Nesting;
use crate::{Context, Settings};

/// What a trigger's function is given after `found`. The first two hold the transition tables.
const TRIGGER_VARIABLES: [&str; 14] = [
    "",
    "",
    "new",
    "old",
    "tg_name",
    "tg_when",
    "tg_level",
    "tg_op",
    "tg_relid",
    "tg_relname",
    "tg_table_name",
    "tg_table_schema",
    "tg_nargs",
    "tg_argv",
];

/// Past this a session starts again, so that dropped routines do not pile up in it.
const BODIES_MAX: usize = 4096;

pub(super) struct Body {
    pub routine: Arc<Routine>,
    pub program: Program,
    /// By the pieces' ids.
    pub plans: Vec<PlanSlot>,
    /// For each variable, its declared type and the scope in which that was looked up.
    pub types: Vec<Mutex<Option<(u64, Type, Typmod)>>>,
    pub formula: Mutex<Option<Arc<Formula>>>,
    /// The caller's settings at the last call, and what its SET clauses made of them. Plans last as long as these do.
    settings: Mutex<Option<[Arc<Settings>; 2]>>,
}

/// A session's bodies, by routine and, for a trigger's function, by trigger.
#[derive(Default)]
struct Bodies(Mutex<HashMap<(Oid, Oid), Arc<Body>>>);

/// One call.
pub(super) struct Invocation<'a> {
    /// The first variables.
    pub given: Vec<Typed>,
    pub shape: Shape,
    pub trigger: Option<&'a Trigger>,
    /// Nothing but DO and CALL stands between it and a client's statement that has the transaction to itself.
    pub may_end_transaction: bool,
}

impl Invocation<'_> {
    pub fn new(given: Vec<Typed>, shape: Shape) -> Self {
        Invocation { given, shape, trigger: None, may_end_transaction: false }
    }
}

impl Body {
    pub fn new(routine: Arc<Routine>) -> Result<Body> {
        let program = match routine.language.as_str() {
            "sql" => {
                plpgsql::parse_sql_body(&routine, &Vec::from_iter(routine.inputs().map(|input| input.name.as_str())))
            }
            "plpgsql" => {
                let mut names = Vec::from_iter(routine.parameters.iter().map(|parameter| parameter.name.as_str()));
                names.push("found");
                names.extend(TRIGGER_VARIABLES.iter().filter(|_| routine.return_type == oid::TRIGGER));
                plpgsql::parse_plpgsql(&routine, &names)
            }
            language => {
                Err(Error::unsupported(format_args!("running \"{}\", a routine in language {language},", routine.name)))
            }
        };
        let program = program.map_err(Error::without_position)?;
        let plans = (0..program.pieces).map(|_| PlanSlot::default()).collect();
        let types = program.variables.iter().map(|_| Mutex::default()).collect();
        Ok(Body { routine, program, plans, types, formula: Mutex::default(), settings: Mutex::default() })
    }

    /// `trigger` is 0 for a plain call.
    pub fn of(context: &Context, routine: Oid, trigger: Oid) -> Result<Arc<Body>> {
        let missing = || error!(UNDEFINED_FUNCTION, "function with OID {routine} does not exist");
        let routine = context.catalog().routine(routine).ok_or_else(missing)?;
        let bodies = context.transaction().session_state::<Bodies>();
        let mut bodies = bodies.0.lock();
        if let Some(known) = bodies.get(&(routine.oid, trigger)).filter(|known| Arc::ptr_eq(&known.routine, routine)) {
            return Ok(known.clone());
        } else if bodies.len() >= BODIES_MAX {
            bodies.clear();
        }
        let body = Arc::new(Body::new(routine.clone())?);
        bodies.insert((routine.oid, trigger), body.clone());
        Ok(body)
    }

    pub fn is_sql(&self) -> bool {
        self.routine.language == "sql"
    }

    /// How many of the variables `$n` can name.
    pub fn numbered(&self) -> usize {
        if self.is_sql() { self.program.variables.len() } else { self.routine.parameters.len() }
    }

    /// The line of an error's context for the step that was running.
    pub fn place(&self, step: Option<&Step>, catalog: &Catalog) -> String {
        let routine = &self.routine;
        let name = &routine.name;
        if self.is_sql() {
            return format!("SQL function \"{name}\" statement {}", step.map_or(1, |step| step.line));
        }
        let types: Vec<_> =
            routine.inputs().filter_map(|input| Some(catalog.type_by_oid(input.type_oid)?.to_string())).collect();
        let signature = if routine.oid == 0 { name.clone() } else { format!("{name}({})", types.join(",")) };
        match step {
            Some(Step { line, action: action @ Action::Declare(_) }) => {
                format!("PL/pgSQL function {signature} line {line} during {}", action.name())
            }
            Some(Step { line, action }) => format!("PL/pgSQL function {signature} line {line} at {}", action.name()),
            None => format!("PL/pgSQL function {signature}"),
        }
    }

    /// What the routine's statements inherit.
    pub fn nesting(&self, caller: &Context) -> Result<Nesting> {
        let routine = &*self.routine;
        let mut nesting = caller.nesting().deeper()?;
        nesting.is_mirrored |= routine.mirrored_by.is_some();
        nesting.forced_user = match (routine.mirrored_by, routine.security_definer) {
            (Some(_), true) => Some(oids::MIRRORED_CODE),
            (Some(_), false) => Some(caller.catalog().role_of_mirrored_code(caller.user())),
            (None, true) => Some(routine.owner),
            (None, false) => nesting.forced_user,
        };
        Ok(nesting)
    }

    pub fn run(&self, caller: &Context, mut invocation: Invocation<'_>) -> Result<Results> {
        let (routine, mut nesting) = (&*self.routine, self.nesting(caller)?);
        nesting.trigger_depth += u32::from(invocation.trigger.is_some());
        invocation.may_end_transaction &= !routine.security_definer && routine.settings.is_empty();
        let user = nesting.forced_user;
        let run = || Interpreter::run(Frame::new(self, caller.with_nesting(nesting), &mut invocation), invocation);
        if routine.settings.is_empty() {
            return run();
        }
        let outer = caller.backend().settings();
        let known = self.settings.lock().clone().filter(|[known, _]| Arc::ptr_eq(known, &outer));
        let inner = match known {
            Some([_, inner]) => inner,
            // Whoever defined a local routine was allowed to set these.
            None => caller.transaction().settings_with(
                user.filter(|_| routine.mirrored_by.is_some()).unwrap_or(routine.owner),
                &routine.settings,
            )?,
        };
        *self.settings.lock() = Some([outer, inner.clone()]);
        caller.transaction().under_settings(inner, &routine.settings, run)
    }
}
