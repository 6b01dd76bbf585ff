//! One call's variables.

use std::sync::Arc;

use pgsub_catalog::{Trigger, Volatility};
use pgsub_planner::parse::plpgsql::ast::{Declaration, DeclaredType, Slot, Target};
use pgsub_types::{Field, NO_TYPMOD, Result, Type, Typmod, Value, error};

use super::body::{Body, Invocation};
use super::convert::Typed;
use crate::Context;
use crate::exec::Bindings;

#[derive(Clone)]
pub(super) struct Cell {
    pub ty: Type,
    pub typmod: Typmod,
    /// Declared as `record`: it takes the type of whatever is assigned to it.
    pub is_open: bool,
    pub not_null: bool,
}

impl Cell {
    fn of(ty: Type, typmod: Typmod) -> Cell {
        Cell { is_open: ty == Type::RECORD, ty, typmod, not_null: false }
    }
}

pub(super) struct Frame<'a> {
    pub body: &'a Body,
    /// That of the latest statement.
    pub context: Context,
    pub cells: Vec<Cell>,
    /// The variables' values are its parameters, which are shared with the statements that are running.
    pub bindings: Bindings,
    pub trigger: Option<&'a Trigger>,
    result: Type,
}

impl<'a> Frame<'a> {
    /// Takes the variables that `invocation` gives.
    pub fn new(body: &'a Body, context: Context, invocation: &mut Invocation<'a>) -> Self {
        let (count, mut given) = (body.program.variables.len(), std::mem::take(&mut invocation.given).into_iter());
        let mut cells = Vec::with_capacity(count);
        let values = (0..count).map(|_| {
            let (ty, value) = given.next().unwrap_or((Type::TEXT, Value::Null));
            cells.push(Cell::of(ty, NO_TYPMOD));
            value
        });
        Frame {
            body,
            context,
            bindings: Bindings::new(values.collect::<Arc<[Value]>>()),
            cells,
            trigger: invocation.trigger,
            result: invocation.shape.ty.clone(),
        }
    }

    /// A stable or immutable routine, which sees its caller's snapshot.
    pub fn is_read_only(&self) -> bool {
        self.body.routine.volatility != Volatility::Volatile
    }

    pub fn name(&self, slot: Slot) -> &'a str {
        &self.body.program.variables[slot].0
    }

    pub fn get(&self, slot: Slot) -> Typed {
        (self.cells[slot].ty.clone(), self.bindings.params[slot].clone())
    }

    #[inline]
    pub fn store(&mut self, slot: Slot, value: Value) {
        Arc::make_mut(&mut self.bindings.params)[slot] = value;
    }

    /// Gives the variable this type and value, with no check.
    pub fn reset(&mut self, slot: Slot, (ty, value): Typed) {
        self.cells[slot] = Cell::of(ty, NO_TYPMOD);
        self.store(slot, value);
    }

    pub fn declare(&mut self, declaration: &Declaration) -> Result<()> {
        let initial = declaration.initial.as_ref().map(|sql| self.evaluate(sql)).transpose()?;
        let initial = initial.unwrap_or((Type::UNKNOWN, Value::Null));
        let (mut ty, typmod) = match &declaration.ty {
            DeclaredType::Inferred => (initial.0.clone(), NO_TYPMOD),
            DeclaredType::OfResult => (self.result.clone(), NO_TYPMOD),
            DeclaredType::OfVariable(slot, path) => {
                let whole = (self.cells[*slot].ty.clone(), self.cells[*slot].typmod);
                path.iter().try_fold(whole, |(ty, _), name| field_type(&ty, self.name(*slot), name))?
            }
            DeclaredType::Named(name) => self.looked_up(declaration.slot, || self.context.binder().type_name(name))?,
            DeclaredType::OfColumn(table, column) => self.looked_up(declaration.slot, || {
                field_type(&self.context.binder().type_name(table)?.0, &table.name.name, column)
            })?,
        };
        if declaration.is_array && ty.element().is_none() {
            ty = ty.array().ok_or_else(|| error!(UNDEFINED_OBJECT, "could not find array type for data type {ty}"))?;
        }
        self.cells[declaration.slot] = Cell { not_null: declaration.not_null, ..Cell::of(ty, typmod) };
        self.assign(&Target::whole(declaration.slot), initial)
    }

    fn looked_up(&self, slot: Slot, look_up: impl FnOnce() -> Result<(Type, Typmod)>) -> Result<(Type, Typmod)> {
        let (scope, mut known) = (self.context.scope_id(), self.body.types[slot].lock());
        if let Some((_, ty, typmod)) = known.as_ref().filter(|(found_in, ..)| *found_in == scope) {
            return Ok((ty.clone(), *typmod));
        }
        let (ty, typmod) = look_up()?;
        *known = Some((scope, ty.clone(), typmod));
        Ok((ty, typmod))
    }
}

fn field_type(ty: &Type, record: &str, name: &str) -> Result<(Type, Typmod)> {
    field(ty, record, name).map(|(_, field)| (field.ty.clone(), field.typmod))
}

/// The field of the variable `record`, and its position.
pub(super) fn field<'t>(ty: &'t Type, record: &str, name: &str) -> Result<(usize, &'t Field)> {
    let fields = ty
        .fields()
        .ok_or_else(|| error!(OBJECT_NOT_IN_PREREQUISITE_STATE, "record \"{record}\" is not assigned yet"))?;
    let found = fields.iter().enumerate().find(|(_, field)| field.name == name);
    found.ok_or_else(|| error!(UNDEFINED_COLUMN, "record \"{record}\" has no field \"{name}\""))
}
