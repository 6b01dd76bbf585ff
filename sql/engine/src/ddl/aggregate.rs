//! CREATE AGGREGATE.

use pgsub_catalog::{Aggregate, RoutineKind, Volatility};
use pgsub_planner::bind::is_determined;
use pgsub_planner::parse::ddl::CreateAggregate;
use pgsub_types::{NO_TYPMOD, Result, bail};

use super::Editor;

impl Editor {
    pub(super) fn create_aggregate(&self, create: &CreateAggregate) -> Result<()> {
        let mut routine = self.new_routine(&create.name, RoutineKind::Function, &create.parameters)?;
        let state_type = self.type_named(&create.state_type)?.0.oid();
        let arguments = [&[state_type], &routine.input_types()[..]].concat();
        let types = self.types_of(&arguments);
        if !is_determined(&types[0], &types[1..]) {
            bail!(INVALID_FUNCTION_DEFINITION, "cannot determine transition data type");
        }
        if let Some(text) = create.initial_state.as_ref().filter(|_| types[0].category() != b'P') {
            pgsub_types::io::parse_text(&types[0], NO_TYPMOD, text, &self.context()?)?;
        }
        let (transition, next_state) = self.support_function(&create.transition, &arguments)?;
        if next_state != state_type {
            bail!(DATATYPE_MISMATCH, "return type of transition function {} is not {}", create.transition, types[0]);
        }
        let registry = self.statement.engine().registry();
        let is_strict = self
            .catalog()
            .routine(transition)
            .map(|own| own.strict)
            .or_else(|| Some(registry.function_by_oid(transition)?.strict));
        let starts_from_input = types.get(1).is_some_and(|first| {
            self.bind(|binder| Ok(binder.result_for(&types[..1], first, &types[1..2]))).is_ok_and(|fit| fit.is_some())
        });
        if is_strict == Some(true) && create.initial_state.is_none() && !starts_from_input {
            bail!(
                INVALID_FUNCTION_DEFINITION,
                "must not omit initial value when transition function is strict and transition type is not compatible with input type"
            );
        }
        let taken = if create.finish_takes_arguments { &arguments[..] } else { &arguments[..1] };
        let finish = create.finish.as_ref().map(|name| self.support_function(name, taken)).transpose()?;
        let initial_state = create.initial_state.clone();
        routine.return_type = finish.map_or(state_type, |(_, result)| result);
        if !is_determined(&self.types_of(&[routine.return_type])[0], &types[1..]) {
            bail!(DATATYPE_MISMATCH, "cannot determine result data type");
        }
        routine.kind = RoutineKind::Aggregate(Aggregate {
            transition,
            state_type,
            finish: finish.map(|(oid, _)| oid),
            initial_state,
        });
        (routine.language, routine.volatility) = ("internal".into(), Volatility::Immutable);
        self.save_routine(routine, create.or_replace).map(drop)
    }
}
