//! Calls of functions and operators.

use pgsub_catalog::{Routine, RoutineKind};
use pgsub_functions::{Body, CastContext, Function, Volatility};
use pgsub_types::{Error, Field, Kind, NO_TYPMOD, Result, Type, bail, error};

use super::accessory::Operator;
use super::coerce::{array_type, is_described};
use super::collate::Derivation;
use super::expr::Typed;
use super::overload::{Callable, Candidate, Failure, Notation, Types};
use super::polymorphic::{Instance, is_polymorphic};
use super::{Binder, Referent};
use crate::parse::ast::{self, Position, QualifiedName};
use crate::parse::parse_expr;
use crate::plan::{Callee, Expr, ExprKind, RoutineCall};

const ARGUMENTS_MAX: usize = 100;

/// A call with its arguments cast, in the order of the parameters.
pub(super) struct Resolved<'a> {
    pub callable: Callable<'a>,
    pub arguments: Vec<Typed>,
    pub ty: Type,
    pub collation: Derivation,
}

pub(super) enum Meaning<'a> {
    Call(Resolved<'a>),
    /// A cast or a field, written like a call.
    Value(Typed),
}

pub(super) fn types_of(values: &[Typed]) -> Types {
    values.iter().map(|value| value.expr.ty.clone()).collect()
}

/// Whether it can take an array whose type only the value knows, as those of `pg_stats` do.
fn takes_any_array(callable: Callable) -> bool {
    const NAMES: &str = "array_dims array_length array_lower array_ndims array_to_json array_to_string array_upper \
        cardinality generate_subscripts";
    matches!(callable, Callable::Builtin(function) if NAMES.split(' ').any(|name| name == function.name))
}

impl<'a> Binder<'a> {
    pub(super) fn call(&mut self, call: &ast::Call) -> Result<Typed> {
        let before = self.marks();
        let mut arguments = self.exprs(&call.arguments)?;
        if call.within_group {
            for item in &call.order_by {
                arguments.push(self.expr(&item.expr)?);
            }
        }
        if let ("pg_collation_for", [value]) = (call.name.name.as_str(), &arguments[..]) {
            return self.collation_for(value);
        }
        let notation = Notation { count: arguments.len(), names: &call.argument_names, variadic: call.variadic };
        let name = super::sql_json::function_for(call, &arguments)?;
        super::sql_json::defer_domain_checks(call, &mut arguments);
        let resolved = match self.resolve_call(name.as_ref().unwrap_or(&call.name), arguments, notation)? {
            Meaning::Call(resolved) => resolved,
            Meaning::Value(value) => return refuse_aggregate_syntax(call).map(|()| value),
        };
        match resolved.callable {
            Callable::Builtin(function) if matches!(function.body, Body::Aggregate(_) | Body::Window) => {
                self.aggregate_or_window(call, function, resolved, &before)
            }
            Callable::Routine(routine @ Routine { kind: RoutineKind::Aggregate(aggregate), .. }) => {
                self.check_confined_aggregate(routine)?;
                self.confining(routine.mirrored_by.is_some(), |binder| {
                    binder.user_aggregate(call, (routine, aggregate), resolved, &before)
                })
            }
            _ => {
                let value = self.finish_call(resolved, call.name.position)?;
                refuse_aggregate_syntax(call).map(|()| value)
            }
        }
    }

    pub(super) fn plain_call(&mut self, name: &QualifiedName, arguments: Vec<Typed>) -> Result<Typed> {
        let notation = Notation { count: arguments.len(), names: &[], variadic: false };
        match self.resolve_call(name, arguments, notation)? {
            Meaning::Call(resolved) => self.finish_call(resolved, name.position),
            Meaning::Value(value) => Ok(value),
        }
    }

    pub(super) fn builtin(&mut self, name: &str, arguments: Vec<Typed>, position: Position) -> Result<Typed> {
        self.plain_call(&QualifiedName::builtin(name, position), arguments)
    }

    pub(super) fn resolve_call(
        &mut self,
        name: &QualifiedName,
        mut arguments: Vec<Typed>,
        notation: Notation,
    ) -> Result<Meaning<'a>> {
        if arguments.len() > ARGUMENTS_MAX {
            bail!(TOO_MANY_ARGUMENTS, "cannot pass more than {ARGUMENTS_MAX} arguments to a function");
        }
        let (given, candidates) = (types_of(&arguments), self.candidates(name, notation)?);
        let exact = candidates.iter().any(|candidate| candidate.types == given);
        let chosen = self.choose(candidates, &given);
        if let ([from], [], false) = (&given[..], notation.names, exact) {
            let is_cast = |to: &Type| match self.registry.cast(from.base(), to.base()) {
                _ if to.kind() == Kind::Record || from.kind() == Kind::Record => false,
                _ if *from == Type::UNKNOWN || from.base() == to.base() => true,
                Some(cast) => cast.function.is_none() || chosen.is_err(),
                None => false,
            };
            if let Some(to) = self.find_type(name)?.filter(is_cast) {
                self.record(name.position, Referent::Type(to.oid()));
                return self.coerce(arguments.remove(0), &to, NO_TYPMOD, CastContext::Explicit).map(Meaning::Value);
            }
            if let Some(field) = self.find_field(&arguments[0], &name.name).filter(|_| chosen.is_err()) {
                return Ok(Meaning::Value(field));
            }
        }
        if matches!(chosen, Err(Failure::NoMatch))
            && notation.names.is_empty()
            && let Some(ty) = self.find_type(name)?
            && let Some(call) = self.range_constructor(&ty, &arguments, notation.variadic)?
        {
            self.record(name.position, Referent::Type(ty.oid()));
            return Ok(Meaning::Value(Typed::plain(call, name.position)));
        }
        if chosen.is_err()
            && self.registry.lacks(&name.name)
            && name.schema.as_deref().is_none_or(|it| it == "pg_catalog")
        {
            return Err(Error::unsupported(format_args!("function {name}")));
        }
        let candidate = chosen.map_err(|failure| no_function(name, &given, notation.names, failure))?;
        if let Callable::Routine(routine) = candidate.callable {
            self.record(name.position, Referent::Routine(routine.oid));
        }
        let mut resolved = self.apply(candidate, arguments)?;
        if let (Callable::Builtin(function), true) = (resolved.callable, notation.variadic)
            && function.variadic
            && function.arg_types.last() == Some(&Type::ANY)
        {
            if given.last().is_none_or(|last| last.element().is_none()) {
                bail!(DATATYPE_MISMATCH, "VARIADIC argument must be an array");
            }
            let spread =
                function.spread().ok_or_else(|| Error::unsupported(format!("VARIADIC in a call of {name}")))?;
            resolved.callable = Callable::Builtin(spread);
        }
        Ok(Meaning::Call(resolved))
    }

    /// Puts the arguments in order, adds the defaults, and casts them all.
    pub(super) fn apply(&mut self, candidate: Candidate<'a>, mut arguments: Vec<Typed>) -> Result<Resolved<'a>> {
        let Candidate { callable, types: mut declared, positions, variadic_from } = candidate;
        let parameters = self.parameter_types(callable);
        if variadic_from.is_none() && (arguments.len() < parameters.len() || !positions.is_empty()) {
            let mut given: Vec<Option<Typed>> = vec![None; parameters.len()];
            for (index, argument) in arguments.drain(..).enumerate() {
                given[positions.get(index).copied().unwrap_or(index)] = Some(argument);
            }
            for (index, argument) in given.into_iter().enumerate() {
                arguments.push(match argument {
                    Some(argument) => argument,
                    None => self.parameter_default(callable, index, &parameters[index])?,
                });
            }
            declared = parameters;
        }
        let instance = self.instance(&declared, &types_of(&arguments))?;
        for (argument, declared) in arguments.iter_mut().zip(&declared) {
            if let (ExprKind::Param(index), true) =
                (&argument.expr.kind, argument.is_unknown() && *declared == Type::ANY)
            {
                bail!(INDETERMINATE_DATATYPE, "could not determine data type of parameter ${}", index + 1);
            }
            let reads_fields = matches!(callable, Callable::Builtin(function) if function.name != "row_to_json");
            if reads_fields && *declared == Type::RECORD && is_described(&argument.expr) {
                return Err(pgsub_types::record::shapeless());
            }
            if argument.expr.ty == Type::ANYARRAY && *declared == Type::ANYARRAY && !takes_any_array(callable) {
                bail!(DATATYPE_MISMATCH, "cannot determine element type of \"anyarray\" argument");
            }
            *argument = self.promote(argument.take(), &instance.resolve(declared)?)?;
        }
        let collation = self.common_collation(&arguments)?;
        if let Some(first) = variadic_from.filter(|first| declared[*first] != Type::ANY) {
            let (ty, position) = (array_type(&arguments[first].expr.ty)?, arguments[first].position);
            let elements = arguments.drain(first..).map(|element| element.expr).collect();
            arguments.push(Typed::plain(Expr::new(ExprKind::Array(elements), ty), position));
        }
        let ty = match (callable, &arguments[..]) {
            (Callable::Builtin(Function { name: "min" | "max", .. }), [row])
                if let Some(fields) = row.expr.ty.fields() =>
            {
                Type::new_record(fields.to_vec())
            }
            _ => self.result_type(callable, &instance)?,
        };
        Ok(Resolved { callable, arguments, ty, collation })
    }

    pub(super) fn instance(&self, declared: &[Type], given: &[Type]) -> Result<Instance> {
        if !declared.iter().any(is_polymorphic) {
            return Ok(Instance::default());
        }
        let instance = self.instantiate(declared, given);
        instance.ok_or_else(|| error!(DATATYPE_MISMATCH, "arguments declared \"anyelement\" are not all alike"))
    }

    fn parameter_default(&mut self, callable: Callable<'a>, index: usize, ty: &Type) -> Result<Typed> {
        let sql = callable.default(index).unwrap_or("NULL");
        self.stored(matches!(callable, Callable::Routine(Routine { mirrored_by: Some(_), .. })), |binder| {
            let value = binder.in_level(Vec::new(), |binder| binder.expr(&parse_expr(sql)?))?;
            if is_polymorphic(ty) { Ok(value) } else { binder.coerce(value, ty, NO_TYPMOD, CastContext::Assignment) }
        })
    }

    fn result_type(&self, callable: Callable, instance: &Instance) -> Result<Type> {
        let (declared, columns): (Type, Vec<(&str, Type)>) = match callable {
            Callable::Builtin(function) if function.columns.len() < 2 => {
                return instance.resolve(&function.result_type);
            }
            Callable::Builtin(function) => (Type::RECORD, function.columns.clone()),
            Callable::Routine(routine) => (
                self.type_of_oid(routine.return_type),
                routine.outputs().map(|output| (output.name.as_str(), self.type_of_oid(output.type_oid))).collect(),
            ),
        };
        if declared != Type::RECORD || columns.is_empty() {
            return instance.resolve(&declared);
        }
        let fields = columns.iter().enumerate().map(|(index, (name, ty))| {
            let name = if name.is_empty() { format!("column{}", index + 1) } else { name.to_string() };
            Ok(Field { name, ty: instance.resolve(ty)?, typmod: NO_TYPMOD })
        });
        Ok(Type::new_record(fields.collect::<Result<_>>()?))
    }

    pub(super) fn callee(
        &self,
        function: &'static Function,
        first: Option<&Type>,
        collation: Derivation,
    ) -> Result<Callee> {
        self.check_confined_call(function)?;
        let compares =
            function.comparison.is_some() || matches!(function.name, "min" | "max" | "lower" | "upper" | "initcap");
        let collation =
            if matches!(collation, Derivation::Conflict(..)) && !compares { Derivation::None } else { collation };
        Ok(Callee { function, collation: self.ordering_of(first.unwrap_or(&Type::VOID), collation)? })
    }

    pub(super) fn finish_call(&mut self, resolved: Resolved<'a>, position: Position) -> Result<Typed> {
        let Resolved { callable, arguments, ty, collation } = resolved;
        let arguments: Vec<Expr> = arguments.into_iter().map(|argument| argument.expr).collect();
        let kind = match callable {
            Callable::Builtin(function) if matches!(function.body, Body::Aggregate(_) | Body::Window) => {
                bail!(WRONG_OBJECT_TYPE, "{} cannot be called here", function.name)
            }
            Callable::Routine(Routine { kind: RoutineKind::Aggregate(_), name, .. }) => {
                bail!(WRONG_OBJECT_TYPE, "{name} cannot be called here")
            }
            Callable::Builtin(function) => {
                ExprKind::Call(self.callee(function, arguments.first().map(|first| &first.ty), collation)?, arguments)
            }
            Callable::Routine(routine) => {
                if routine.kind == RoutineKind::Procedure {
                    let types: Vec<_> = arguments.iter().map(|argument| argument.ty.to_string()).collect();
                    return Err(error!(WRONG_OBJECT_TYPE, "{}({}) is a procedure", routine.name, types.join(", "))
                        .with_hint("To call a procedure, use CALL."));
                }
                let call = self.routine_call(routine)?;
                match self.internal_function(routine) {
                    Some(function) => self.internal_call(function, arguments, &ty, collation)?.kind,
                    None => self
                        .inlined(routine, &arguments, &ty, collation)
                        .map_or(ExprKind::Routine(call, arguments), |body| body.kind),
                }
            }
        };
        let collation = self.result_collation(&ty, collation);
        let expr = Expr::new(kind, ty);
        if expr.returns_set() {
            let level = self.level();
            if !level.clause.allows_sets() {
                bail!(FEATURE_NOT_SUPPORTED, "set-returning functions are not allowed in {}", level.clause.place());
            }
            level.calls.sets += 1;
        }
        Ok(Typed { expr, typmod: NO_TYPMOD, collation, position })
    }

    pub(super) fn routine_call(&self, routine: &Routine) -> Result<RoutineCall> {
        if self.references.is_none() && self.path.role.is_some_and(|role| !self.catalog.can_execute(role, routine)) {
            bail!(INSUFFICIENT_PRIVILEGE, "permission denied for {} {}", routine.noun(), routine.name);
        }
        let volatility = match routine.volatility {
            pgsub_catalog::Volatility::Immutable => Volatility::Immutable,
            pgsub_catalog::Volatility::Stable => Volatility::Stable,
            pgsub_catalog::Volatility::Volatile => Volatility::Volatile,
        };
        let Routine { oid, strict, returns_set, .. } = *routine;
        Ok(RoutineCall {
            oid,
            name: routine.name.clone(),
            strict,
            volatility,
            returns_set,
            is_confined: self.is_confined,
        })
    }

    /// The operator for these operand types: one for a prefix operator, else two.
    pub(super) fn find_operator(&self, name: &QualifiedName, given: &[Type]) -> Result<Operator<'a>> {
        let mut defined = self.user_operators(name, given.len())?;
        let is_elsewhere = !defined.is_empty() && name.schema.is_some();
        let all = || {
            self.registry
                .operators(&name.name)
                .iter()
                .filter(|operator| !is_elsewhere && operator.left.is_some() == (given.len() == 2))
        };
        let operands = |operator: &pgsub_functions::Operator| -> Types {
            operator.left.iter().chain([&operator.right]).cloned().collect()
        };
        // An untyped operand is first taken to have the other's type.
        let (left, right) = match given {
            [left, right] if *left == Type::UNKNOWN => (right, right),
            [left, right] if *right == Type::UNKNOWN => (left, left),
            _ => (&given[0], &given[given.len() - 1]),
        };
        let is_exact =
            |operator: &Operator| operator.operands.first() == Some(left) && operator.operands.last() == Some(right);
        let (own, is_on_domain) = (defined.iter().position(is_exact), left.is_domain() || right.is_domain());
        let (left, right) = (left.base().oid(), right.base().oid());
        let exact = all()
            .find(|operator| operator.right.oid() == right && operator.left.as_ref().is_none_or(|ty| ty.oid() == left));
        let built_in = |function, operands| Operator { callable: Callable::Builtin(function), operands, defined: None };
        match (exact, own) {
            (Some(operator), _) if own.is_none() || !is_on_domain => {
                return Ok(built_in(operator.function, operands(operator)));
            }
            (_, Some(own)) => return Ok(defined.swap_remove(own)),
            _ => {}
        }
        defined.retain(|own| all().all(|operator| own.operands != operands(operator)));
        let candidates =
            all().map(|operator| Candidate::positional(Callable::Builtin(operator.function), operands(operator)));
        let candidates =
            candidates.chain(defined.iter().map(|own| Candidate::positional(own.callable, own.operands.clone())));
        let chosen = self.choose(candidates.collect(), given).map_err(|failure| no_operator(name, given, failure))?;
        let own = defined.into_iter().find(|own| own.operands == chosen.types);
        Ok(own.unwrap_or(Operator { callable: chosen.callable, operands: chosen.types, defined: None }))
    }

    pub(super) fn operator(&mut self, name: &QualifiedName, operands: Vec<Typed>) -> Result<Typed> {
        let resolved = self.resolve_operator(name, operands)?;
        self.finish_call(resolved, name.position)
    }

    pub(super) fn resolve_operator(&mut self, name: &QualifiedName, operands: Vec<Typed>) -> Result<Resolved<'a>> {
        let operator = self.find_operator(name, &types_of(&operands)).map_err(|error| error.at(name.position))?;
        let compares = operator.comparison().is_some();
        operator.defined.into_iter().for_each(|oid| self.record(name.position, Referent::Accessory(oid)));
        let resolved = self.apply(Candidate::positional(operator.callable, operator.operands), operands)?;
        if compares {
            super::compare::check_comparable(&resolved.arguments)?;
        }
        Ok(resolved)
    }

    pub(super) fn binary(&mut self, symbol: &str, left: Typed, right: Typed) -> Result<Typed> {
        self.operator(&QualifiedName::bare(symbol, left.position), vec![left, right])
    }
}

fn refuse_aggregate_syntax(call: &ast::Call) -> Result<()> {
    let name = &call.name;
    let clause = match call {
        ast::Call { star: true, .. } => &format!("{name}(*)"),
        ast::Call { distinct: true, .. } => "DISTINCT",
        ast::Call { within_group: true, .. } => "WITHIN GROUP",
        ast::Call { filter: Some(_), .. } => "FILTER",
        ast::Call { over: Some(_), .. } => {
            bail!(WRONG_OBJECT_TYPE, "OVER specified, but {name} is not a window function nor an aggregate function")
        }
        _ if !call.order_by.is_empty() => "ORDER BY",
        _ => return Ok(()),
    };
    bail!(WRONG_OBJECT_TYPE, "{clause} specified, but {name} is not an aggregate function")
}

/// The first of the types whose values pgsub only carries.
fn carried_type(types: &[Type]) -> Option<&Type> {
    types.iter().find(|ty| ty.kind() == Kind::Opaque)
}

fn no_function(name: &QualifiedName, given: &[Type], names: &[String], failure: Failure) -> Error {
    let labels = std::iter::repeat_n(String::new(), given.len() - names.len())
        .chain(names.iter().map(|name| format!("{name} => ")));
    let signature = labels.zip(given).map(|(label, ty)| format!("{label}{ty}")).collect::<Vec<_>>().join(", ");
    match failure {
        Failure::Ambiguous => error!(AMBIGUOUS_FUNCTION, "function {name}({signature}) is not unique")
            .with_hint("Could not choose a best candidate function. You might need to add explicit type casts."),
        Failure::NoMatch if carried_type(given).is_some() => {
            Error::unsupported(format!("function {name}({signature})"))
        }
        Failure::NoMatch => error!(UNDEFINED_FUNCTION, "function {name}({signature}) does not exist").with_hint(
            "No function matches the given name and argument types. You might need to add explicit type casts.",
        ),
    }
}

fn no_operator(name: &QualifiedName, given: &[Type], failure: Failure) -> Error {
    let (signature, hint) = match given {
        [left, right] => (format!("{left} {name} {right}"), "types. You might need to add explicit type casts."),
        _ => (format!("{name} {}", given[0]), "type. You might need to add an explicit type cast."),
    };
    match failure {
        Failure::Ambiguous => error!(AMBIGUOUS_FUNCTION, "operator is not unique: {signature}")
            .with_hint("Could not choose a best candidate operator. You might need to add explicit type casts."),
        Failure::NoMatch if carried_type(given).is_some() => Error::unsupported(format!("operator {signature}")),
        Failure::NoMatch => error!(UNDEFINED_FUNCTION, "operator does not exist: {signature}")
            .with_hint(format!("No operator matches the given name and argument {hint}")),
    }
}
