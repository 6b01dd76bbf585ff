//! Runs the transition function of an aggregate that a user defined.

use std::sync::Arc;

use parking_lot::Mutex;
use pgsub_catalog::RoutineKind;
use pgsub_functions::{Call, Registry, State};
use pgsub_types::{Batch, Datum, Oid, Result, Type, Value, Vector, record};

use crate::Context;
use crate::exec::{Bindings, Expression};

pub(crate) fn register(registry: &mut Registry) {
    let finish = |fold: &Fold, _: &Call| Ok(fold.0.as_ref().map(|run| record::pack([run.state.datum()])).into());
    registry.aggregate::<Fold>("pgsub_fold(oid, VARIADIC any) -> record", finish).session();
}

struct Step {
    scope: u64,
    aggregate: Oid,
    types: Vec<Type>,
    next_state: Expression,
    is_strict: bool,
}

/// Those compiled under the session's latest scope.
#[derive(Default)]
struct Steps(Mutex<Vec<Arc<Step>>>);

impl Step {
    fn of(context: &Context, aggregate: Oid, types: &[Type]) -> Result<Arc<Step>> {
        let (steps, scope) = (context.transaction().session_state::<Steps>(), context.scope_id());
        steps.0.lock().retain(|step| step.scope == scope);
        if let Some(step) = steps.0.lock().iter().find(|step| step.aggregate == aggregate && step.types == types) {
            return Ok(step.clone());
        }
        let catalog = context.catalog();
        let is_mirrored = catalog.routine(aggregate).is_some_and(|routine| routine.mirrored_by.is_some());
        let bound = context.binder().confined(is_mirrored).aggregate_step(aggregate, types)?;
        let is_strict = match catalog.routine(aggregate).map(|routine| &routine.kind) {
            Some(RoutineKind::Aggregate(aggregate)) => match catalog.routine(aggregate.transition) {
                Some(routine) => routine.strict,
                None => context.engine().registry().function_by_oid(aggregate.transition).is_some_and(|it| it.strict),
            },
            _ => false,
        };
        let next_state = Expression::compile(bound.expr, &bound.inputs, &bound.columns, context)?;
        let step = Arc::new(Step { scope, aggregate, types: types.to_vec(), next_state, is_strict });
        steps.0.lock().push(step.clone());
        Ok(step)
    }
}

#[derive(Clone, Default)]
struct Fold(Option<Run>);

#[derive(Clone)]
struct Run {
    step: Arc<Step>,
    state: Value,
    /// With no initial state, a strict function starts from the first row's value.
    awaits_first: bool,
}

impl State for Fold {
    const STRICT: bool = false;

    /// The arguments are the aggregate's OID, its initial state, and its own.
    fn add(&mut self, call: &Call, args: &[Datum]) -> Result<()> {
        let context = call.state::<Context>()?;
        let [aggregate, initial, own @ ..] = args else {
            return Err(pgsub_types::Error::unsupported("a fold with no state"));
        };
        let run = match &mut self.0 {
            Some(run) => run,
            None => {
                let step = Step::of(context, aggregate.int() as Oid, &call.arg_types[1..])?;
                self.0.insert(Run { step, state: initial.to_value(), awaits_first: initial.is_null() })
            }
        };
        if run.step.is_strict && own.iter().any(|arg| arg.is_null()) {
            return Ok(());
        }
        run.state = match own.first().filter(|_| run.step.is_strict && std::mem::take(&mut run.awaits_first)) {
            Some(first) => first.to_value(),
            None => {
                let values = [run.state.clone()].into_iter().chain(own.iter().map(|arg| arg.to_value()));
                let row = Batch::new(values.map(|value| Arc::new(Vector::constant(value, 1))).collect(), 1);
                run.step.next_state.evaluate(&row, &Bindings::default(), context)?.get(0).to_value()
            }
        };
        Ok(())
    }

    fn heap_bytes(&self) -> usize {
        match self.0.as_ref().map(|run| &run.state) {
            Some(Value::Bytes(bytes)) => bytes.len(),
            _ => 0,
        }
    }
}
