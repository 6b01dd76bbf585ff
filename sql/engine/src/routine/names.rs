//! Answers the binder's questions about a routine's variables.

use std::cell::RefCell;
use std::sync::Arc;

use pgsub_planner::bind::{Binder, Variable, Variables};
use pgsub_planner::parse::plpgsql::ast::{NameConflict, Names, Scope, Slot};
use pgsub_types::{Kind, NO_TYPMOD, Type, Value};

use super::frame::{Cell, Frame};
use crate::context::Nesting;
use crate::{Arguments, Context};

/// A trigger's old and new transition tables follow `found`.
pub(super) const TRANSITION_TABLES: [Slot; 2] = [1, 2];

/// Binds the variables as parameters, and notes which are read.
pub(super) struct Resolver<'a> {
    frame: &'a Frame<'a>,
    /// `None` for the text of an EXECUTE, which sees no variable.
    scope: Option<Scope>,
    /// The types of `$1` and on.
    numbered: Vec<Type>,
    used: RefCell<Vec<Slot>>,
}

impl<'a> Resolver<'a> {
    pub fn new(frame: &'a Frame<'a>, scope: Option<Scope>) -> Self {
        let numbered = frame.cells[..frame.body.numbered()].iter().map(|cell| cell.ty.clone()).collect();
        Resolver { frame, scope, numbered, used: RefCell::new((0..frame.body.numbered()).collect()) }
    }

    /// For EXECUTE. Its parameters are its arguments, then the transition tables.
    pub fn with_arguments(frame: &'a Frame<'a>, types: &[Type]) -> Self {
        Resolver { numbered: types.to_vec(), ..Resolver::new(frame, None) }
    }

    pub fn binder<'b>(&'b self, context: &'b Context) -> Binder<'b> {
        context.binder().with_variables(self.numbered.clone(), self)
    }

    /// The variables that were read, with their types.
    pub fn used(self) -> Vec<(Slot, Type)> {
        self.used.into_inner().into_iter().map(|slot| (slot, self.frame.cells[slot].ty.clone())).collect()
    }
}

impl Frame<'_> {
    fn on_conflict(&self) -> NameConflict {
        let setting =
            || NameConflict::named(self.context.settings().get("plpgsql.variable_conflict").unwrap_or_default());
        self.body.program.on_conflict.unwrap_or_else(setting)
    }
}

fn find(names: &Names, scope: Scope, cells: &[Cell], parts: &[String]) -> Option<Variable> {
    let (slot, taken) = names.find(scope, parts)?;
    let Cell { ty, typmod, .. } = cells[slot].clone();
    // `t.column` is not about a scalar variable that happens to be called `t`.
    (taken == parts.len() || ty.kind() == Kind::Record).then_some(Variable {
        parameter: slot,
        ty,
        typmod,
        parts: taken,
    })
}

impl Variables for Resolver<'_> {
    fn find(&self, names: &[String]) -> Option<Variable> {
        let variable = find(&self.frame.body.program.names, self.scope?, &self.frame.cells, names)?;
        self.used.borrow_mut().push(variable.parameter);
        Some(variable)
    }

    fn on_conflict(&self) -> NameConflict {
        self.frame.on_conflict()
    }

    fn table(&self, name: &str) -> Option<Variable> {
        let trigger = self.frame.trigger?;
        let which = [&trigger.old_table, &trigger.new_table].iter().position(|table| table.as_deref() == Some(name))?;
        let slot = TRANSITION_TABLES[which];
        let parameter = if self.scope.is_some() { slot } else { self.numbered.len() + which };
        Some(Variable { parameter, ty: self.frame.cells[slot].ty.clone(), typmod: NO_TYPMOD, parts: 1 })
    }

    fn constant(&self, _: usize) -> Option<Value> {
        None
    }
}

/// Variables and arguments as they are now, for a statement that takes no parameters, such as CREATE TABLE AS.
pub(crate) struct Constants {
    names: Names,
    scope: Scope,
    on_conflict: NameConflict,
    cells: Vec<Cell>,
    arguments: Arguments,
}

impl Constants {
    pub(super) fn of(frame: &Frame<'_>, scope: Scope) -> Constants {
        let program = &frame.body.program;
        let arguments =
            Arguments { types: Resolver::new(frame, None).numbered.into(), values: frame.bindings.params.clone() };
        Constants {
            names: program.names.clone(),
            scope,
            on_conflict: frame.on_conflict(),
            cells: frame.cells.clone(),
            arguments,
        }
    }

    pub(crate) fn lend_to<'a>(&'a self, binder: Binder<'a>) -> Binder<'a> {
        binder.with_variables(self.arguments.types.to_vec(), self)
    }
}

impl Variables for Constants {
    fn find(&self, names: &[String]) -> Option<Variable> {
        find(&self.names, self.scope, &self.cells, names)
    }

    fn on_conflict(&self) -> NameConflict {
        self.on_conflict
    }

    fn table(&self, _: &str) -> Option<Variable> {
        None
    }

    fn constant(&self, parameter: usize) -> Option<Value> {
        self.arguments.values.get(parameter).cloned()
    }
}

impl Context {
    pub(super) fn holding(&self, constants: Constants) -> Context {
        let mut nesting: Nesting = self.nesting().clone();
        nesting.constants = Some(Arc::new(constants));
        self.with_nesting(nesting)
    }
}
