//! Evaluates the planner's expressions on many rows at once. A branch sees only the rows that take it.

mod array;
mod input;
mod logic;
mod membership;
mod single;
mod subquery;

use std::sync::Arc;

use pgsub_functions::{Call, Volatility};
use pgsub_planner::plan::{BoolTest, Callee, DomainCheck, Expr, ExprKind};
use pgsub_types::{Batch, Data, Datum, Error, NO_TYPMOD, Result, Type, Value, Vector, VectorBuilder};
use pgsub_types::{check_comparable, compare, error, io, record};
use smallvec::SmallVec;

pub(super) use self::input::Input;
pub(super) use self::logic::{rows_where, select_all};
use self::membership::ValueSet;
use self::subquery::Subplan;
use super::address;
use super::compile::Compiler;
use super::env::Env;

pub(super) struct Scalar {
    expr: Expr,
    /// What was worked out in advance for some boxed parts of `expr`, by their addresses.
    prepared: Vec<(usize, Prepared)>,
}

enum Prepared {
    Subplan(Subplan),
    Set(ValueSet),
}

impl Scalar {
    pub fn compile(compiler: &mut Compiler<'_>, original: &Expr) -> Result<Scalar> {
        fn preparable<'e>(expr: &'e Expr, found: &mut Vec<&'e Expr>) {
            if matches!(expr.kind, ExprKind::Subquery(_) | ExprKind::Quantified { .. }) {
                found.push(expr);
            }
            expr.for_each_child(&mut |child| preparable(child, found));
        }
        // Subplans are compiled from the original, which is what EXPLAIN knows them by.
        let (expr, mut originals, mut copies) = (original.clone(), Vec::new(), Vec::new());
        preparable(original, &mut originals);
        preparable(&expr, &mut copies);
        let mut prepared = Vec::new();
        for (original, copy) in originals.into_iter().zip(copies) {
            match (&original.kind, &copy.kind) {
                (ExprKind::Subquery(original), ExprKind::Subquery(copy)) => {
                    prepared.push((address(&**copy), Prepared::Subplan(Subplan::compile(compiler, original)?)));
                }
                (_, ExprKind::Quantified { quantifier, left, operator, array }) => {
                    let set = array
                        .as_const()
                        .and_then(|list| ValueSet::of_array(*quantifier, operator, &left.ty, list.datum()));
                    prepared.extend(set.map(|set| (address(&**array), Prepared::Set(set))));
                }
                _ => {}
            }
        }
        Ok(Scalar { expr, prepared })
    }

    pub fn expr(&self) -> &Expr {
        &self.expr
    }

    pub fn ty(&self) -> &Type {
        &self.expr.ty
    }

    pub fn evaluate(&self, input: &Input<'_>, env: Env<'_>) -> Result<Arc<Vector>> {
        Evaluator { scalar: self, env }.evaluate(&self.expr, input)
    }

    /// The rows for which it is true.
    pub fn select(&self, input: &Input<'_>, env: Env<'_>) -> Result<Vec<u32>> {
        Evaluator { scalar: self, env }.select(&self.expr, input)
    }

    pub fn value(&self, env: Env<'_>) -> Result<Value> {
        Evaluator { scalar: self, env }.value(&self.expr)
    }

    fn prepared(&self, address: usize) -> Option<&Prepared> {
        self.prepared.iter().find(|(at, _)| *at == address).map(|(_, prepared)| prepared)
    }
}

pub(super) fn evaluate_all(scalars: &[Scalar], input: &Input<'_>, env: Env<'_>) -> Result<Vec<Arc<Vector>>> {
    scalars.iter().map(|scalar| scalar.evaluate(input, env)).collect()
}

pub(super) fn types_of(scalars: &[Scalar]) -> Vec<Type> {
    scalars.iter().map(|scalar| scalar.ty().clone()).collect()
}

pub(super) fn constant(value: Value, rows: usize) -> Arc<Vector> {
    Arc::new(Vector::constant(value, rows))
}

fn as_constant(vector: &Vector) -> Option<&Value> {
    if let Data::Constant { value, .. } = vector.data() { Some(value) } else { None }
}

fn first_value(vector: &Vector) -> Value {
    as_constant(vector).cloned().unwrap_or_else(|| vector.get(0).to_value())
}

fn booleans(values: impl Iterator<Item = bool>) -> Arc<Vector> {
    Arc::new(Vector::new(Data::Bool(values.collect()), None))
}

type Arguments = SmallVec<[Arc<Vector>; 4]>;

#[derive(Clone, Copy)]
struct Evaluator<'a> {
    scalar: &'a Scalar,
    env: Env<'a>,
}

impl Evaluator<'_> {
    /// The value of what needs no computing, where the input has no columns.
    fn leaf(&self, expr: &Expr) -> Option<Result<Value>> {
        Some(match &expr.kind {
            ExprKind::Const(value) => Ok(value.clone()),
            ExprKind::Column(id) => self.env.outer(*id),
            ExprKind::Param(index) => {
                let value = self.env.bindings.params.get(*index).cloned();
                value.ok_or_else(|| error!(UNDEFINED_PARAMETER, "there is no parameter ${}", index + 1))
            }
            _ => return None,
        })
    }

    fn evaluate(&self, expr: &Expr, input: &Input<'_>) -> Result<Arc<Vector>> {
        let rows = input.rows();
        if rows == 0 {
            return Ok(constant(Value::Null, 0));
        }
        match &expr.kind {
            ExprKind::Column(id) if let Some(column) = input.column(*id) => Ok(column),
            ExprKind::Const(_) | ExprKind::Column(_) | ExprKind::Param(_) => {
                Ok(constant(self.leaf(expr).transpose()?.unwrap_or_default(), rows))
            }
            ExprKind::Call(callee, args) => {
                self.call(callee, args.iter(), &self.arguments(args, input)?, &expr.ty, rows)
            }
            ExprKind::Routine(routine, args) => {
                let types: Vec<_> = args.iter().map(|arg| arg.ty.clone()).collect();
                let call = |row: &[Datum<'_>]| match routine.strict && row.iter().any(|arg| arg.is_null()) {
                    true => Ok(Value::Null),
                    false => self.env.context.call_routine(routine, &types, row, &expr.ty),
                };
                let values = self.arguments(args, input)?;
                if rows > 1
                    && let Some(results) = self.env.context.call_routine_on_batch(
                        routine,
                        &types,
                        Batch::new(values.to_vec(), rows),
                        &expr.ty,
                    )?
                {
                    return Ok(results);
                }
                self.each_row(&values, rows, routine.volatility == Volatility::Immutable, call)
            }
            ExprKind::IsDistinct { left, right, equal } => {
                let sides = self.arguments([&**left, right], input)?;
                let is_equal = self.call(equal, [&**left, right].into_iter(), &sides, &Type::BOOL, rows)?;
                Ok(booleans((0..rows).map(|row| match (sides[0].is_null(row), sides[1].is_null(row)) {
                    (false, false) => is_equal.get(row) == Datum::Bool(false),
                    (left, right) => left != right,
                })))
            }
            ExprKind::Quantified { quantifier, left, operator, array } => {
                self.quantified(*quantifier, left, operator, array, input)
            }
            ExprKind::And(args) => self.connect(args, false, input),
            ExprKind::Or(args) => self.connect(args, true, input),
            ExprKind::Not(arg) => Ok(logic::negate(&*self.evaluate(arg, input)?)),
            ExprKind::IsNull { arg, negated, by_field } => {
                let has_fields = *by_field && arg.ty.kind() == pgsub_types::Kind::Record;
                Ok(booleans(self.evaluate(arg, input)?.iter().map(|datum| {
                    match datum {
                        Datum::Bytes(fields) if has_fields => {
                            pgsub_types::row::Reader::new(pgsub_types::record::content(&arg.ty, fields))
                                .all(|field| field.is_null() != *negated)
                        }
                        datum => datum.is_null() != *negated,
                    }
                })))
            }
            ExprKind::Is(arg, test) => {
                let sought = Datum::Bool(matches!(test, BoolTest::True | BoolTest::NotTrue));
                let is_plain = matches!(test, BoolTest::True | BoolTest::False);
                Ok(booleans(self.evaluate(arg, input)?.iter().map(|datum| (datum == sought) == is_plain)))
            }
            ExprKind::Case(arms, otherwise) => self.case(arms, otherwise, input),
            ExprKind::Coalesce(args) => self.coalesce(args, input),
            ExprKind::Extreme { greatest, args, collation } => {
                check_comparable(&expr.ty)?;
                let is_better =
                    |new, best| compare(&expr.ty, collation, new, best) as i8 == if *greatest { 1 } else { -1 };
                let args = self.arguments(args, input)?;
                let best = |row| {
                    let present = args.iter().filter_map(|arg| arg.get(row).non_null());
                    present.reduce(|best, new| if is_better(new, best) { new } else { best }).unwrap_or_default()
                };
                Ok(Arc::new((0..rows).map(best).collect()))
            }
            ExprKind::Let { column, value, body } => {
                self.evaluate(body, &Input::With(input, *column, &self.evaluate(value, input)?))
            }
            ExprKind::Array(elements) => self.array(elements, input),
            ExprKind::Row(fields) => self.map(fields, input, |row| Ok(record::pack(row.iter().copied()))),
            ExprKind::Field(row, index) => {
                let field =
                    |row| if let Datum::Bytes(packed) = row { record::field(packed, *index) } else { Datum::Null };
                Ok(Arc::new(self.evaluate(row, input)?.iter().map(field).collect()))
            }
            ExprKind::Subscript(array, subscripts) => self.subscript(array, subscripts, input),
            ExprKind::AssignSubscript { array, subscripts, value } => {
                self.assign_subscript(array, subscripts, value, input)
            }
            ExprKind::Relabel(arg) => self.evaluate(arg, input),
            ExprKind::IoCast(arg) => self.map([&**arg], input, |row| match row[0] {
                Datum::Null => Ok(Value::Null),
                datum => io::parse_text(
                    &expr.ty,
                    NO_TYPMOD,
                    &io::to_text(&arg.ty, datum, self.env.context)?,
                    self.env.context,
                ),
            }),
            ExprKind::ArrayMap(map) => self.map_array(map, input),
            ExprKind::Domain(domain) => self.check_domain(domain, &expr.ty, input),
            ExprKind::Subquery(subquery) => match self.scalar.prepared(address(&**subquery)) {
                Some(Prepared::Subplan(subplan)) => self.subquery(subquery, subplan, input),
                _ => Err(Error::internal("a subquery was not compiled")),
            },
        }
    }

    fn arguments<'e>(&self, args: impl IntoIterator<Item = &'e Expr>, input: &Input<'_>) -> Result<Arguments> {
        args.into_iter().map(|arg| self.evaluate(arg, input)).collect()
    }

    fn call<'e>(
        &self,
        callee: &Callee,
        args: impl Iterator<Item = &'e Expr>,
        values: &[Arc<Vector>],
        result_type: &Type,
        rows: usize,
    ) -> Result<Arc<Vector>> {
        let arg_types: SmallVec<[Type; 4]> = args.map(|arg| arg.ty.clone()).collect();
        let call = Call { context: self.env.context, arg_types: &arg_types, result_type, collation: &callee.collation };
        if rows == 1
            || callee.function.volatility != Volatility::Volatile && values.iter().all(|it| as_constant(it).is_some())
        {
            let row: SmallVec<[Datum<'_>; 4]> = values.iter().map(|values| values.get(0)).collect();
            return Ok(constant(callee.function.call(&call, &row)?, rows));
        }
        let values: SmallVec<[&Vector; 4]> = values.iter().map(|values| &**values).collect();
        callee.function.call_vectors(&call, &values, rows).map(Arc::new)
    }

    fn map<'e>(
        &self,
        args: impl IntoIterator<Item = &'e Expr>,
        input: &Input<'_>,
        compute: impl FnMut(&[Datum<'_>]) -> Result<Value>,
    ) -> Result<Arc<Vector>> {
        self.each_row(&self.arguments(args, input)?, input.rows(), true, compute)
    }

    /// `is_pure` says that equal arguments give equal results.
    fn each_row(
        &self,
        args: &[Arc<Vector>],
        rows: usize,
        is_pure: bool,
        mut compute: impl FnMut(&[Datum<'_>]) -> Result<Value>,
    ) -> Result<Arc<Vector>> {
        let mut of_row = |row| compute(&args.iter().map(|arg| arg.get(row)).collect::<SmallVec<[_; 8]>>());
        if rows == 1 || is_pure && args.iter().all(|arg| as_constant(arg).is_some()) {
            return Ok(constant(of_row(0)?, rows));
        }
        self.collect(rows, of_row)
    }

    fn collect(&self, rows: usize, mut compute: impl FnMut(usize) -> Result<Value>) -> Result<Arc<Vector>> {
        let mut out = VectorBuilder::with_capacity(rows);
        for row in 0..rows {
            self.env.context.interrupt().check()?;
            out.push(compute(row)?.datum());
            pgsub_types::memory_cap::check("The results of one batch of calls", out.memory_bytes())?;
        }
        Ok(Arc::new(out.finish()))
    }

    fn check_domain(&self, domain: &DomainCheck, ty: &Type, input: &Input<'_>) -> Result<Arc<Vector>> {
        let values = self.evaluate(&domain.arg, input)?;
        if domain.not_null && values.has_nulls() {
            return Err(error!(NOT_NULL_VIOLATION, "domain {ty} does not allow null values"));
        }
        for (name, check) in &domain.checks {
            if self
                .evaluate(check, &Input::With(input, domain.value, &values))?
                .iter()
                .any(|holds| holds == Datum::Bool(false))
            {
                let error = error!(CHECK_VIOLATION, "value for domain {ty} violates check constraint \"{name}\"");
                return Err(error.with_constraint(name));
            }
        }
        Ok(values)
    }
}
