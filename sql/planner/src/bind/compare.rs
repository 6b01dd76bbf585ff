//! Comparisons that are more than one operator: rows, `BETWEEN`, `IN`, `ANY`, `ALL` and `IS DISTINCT FROM`.

use pgsub_functions::CastContext;
use pgsub_types::{Error, Kind, Result, Type, bail, error};

use super::accessory::Operator;
use super::coerce::array_type;
use super::expr::Typed;
use super::overload::Callable;
use super::{Binder, column};
use crate::parse::ast::{self, Position, QualifiedName};
use crate::plan::{ColumnId, Expr, ExprKind, Quantifier, SubqueryKind};

/// A row constructor is compared field by field.
#[derive(Clone)]
pub(super) enum Operand {
    Value(Typed),
    Row(Vec<Typed>, Position),
}

impl Operand {
    fn into_value(self) -> Typed {
        match self {
            Self::Value(value) => value,
            Self::Row(fields, position) => column::row(fields, position),
        }
    }
}

pub(super) fn quantifier(all: bool) -> Quantifier {
    if all { Quantifier::All } else { Quantifier::Any }
}

/// Whether values of the type can be told equal and sorted. `what` is the operator that is wanted.
pub(super) fn check_sortable(ty: &Type, what: &str) -> Result<()> {
    pgsub_types::check_comparable(ty).map_err(|mut error| {
        error.message = error.message.replacen("equality", what, 1);
        error
    })
}

/// What PostgreSQL finds out about arrays and records only when it compares them.
pub(super) fn check_comparable(operands: &[Typed]) -> Result<()> {
    let [left, right] = operands else { return Ok(()) };
    let (left, right) = (&left.expr.ty, &right.expr.ty);
    if !matches!(left.kind(), Kind::Array | Kind::Record) {
        return Ok(());
    }
    if let (Some(left), Some(right)) = (left.fields(), right.fields()) {
        let as_text = |ty: &Type| if *ty == Type::UNKNOWN { Type::TEXT } else { ty.clone() };
        if let Some(index) = left.iter().zip(right).position(|(left, right)| as_text(&left.ty) != as_text(&right.ty)) {
            let (left, right, column) = (&left[index].ty, &right[index].ty, index + 1);
            bail!(
                DATATYPE_MISMATCH,
                "cannot compare dissimilar column types {left} and {right} at record column {column}"
            );
        }
        if left.len() != right.len() {
            bail!(DATATYPE_MISMATCH, "cannot compare record types with different numbers of columns");
        }
    }
    check_sortable(left, "equality")
}

/// `body` with the values computed first, in their order.
fn bound_in(body: Expr, bindings: Vec<(ColumnId, Expr)>) -> Expr {
    bindings.into_iter().rfold(body, |body, (column, value)| body.with_binding(column, value))
}

impl Binder<'_> {
    fn operand(&mut self, expr: &ast::Expr) -> Result<Operand> {
        match &expr.kind {
            ast::ExprKind::Row { fields, .. } => Ok(Operand::Row(self.expanded_list(fields)?, expr.position)),
            _ => self.expr(expr).map(Operand::Value),
        }
    }

    pub(super) fn infix(&mut self, name: &QualifiedName, left: &ast::Expr, right: &ast::Expr) -> Result<Typed> {
        let left = self.operand(left)?;
        if let (Operand::Row(fields, _), ast::ExprKind::Subquery(query)) = (&left, &right.kind) {
            let (plan, columns) = self.compared_subquery(query, fields.len())?;
            let test = self.compare_rows(name, fields.clone(), columns)?;
            let result = self.columns.add("", Type::BOOL);
            let subquery = Expr::subquery(plan.compute(vec![(result, test)]), SubqueryKind::Scalar(result), Type::BOOL);
            return Ok(Typed::plain(subquery, name.position));
        }
        let right = self.operand(right)?;
        self.compare(name, left, right)
    }

    fn compare(&mut self, name: &QualifiedName, left: Operand, right: Operand) -> Result<Typed> {
        match (left, right) {
            (Operand::Row(left, _), Operand::Row(right, _)) => {
                Ok(Typed::plain(self.compare_rows(name, left, right)?, name.position))
            }
            (left, right) => self.operator(name, vec![left.into_value(), right.into_value()]),
        }
    }

    fn test(&mut self, name: &QualifiedName, left: Typed, right: Typed) -> Result<Expr> {
        let test = self.operator(name, vec![left, right])?.expr;
        if test.ty != Type::BOOL {
            bail!(DATATYPE_MISMATCH, "row comparison operator must yield type boolean, not type {}", test.ty);
        }
        Ok(test)
    }

    fn compare_rows(&mut self, name: &QualifiedName, left: Vec<Typed>, right: Vec<Typed>) -> Result<Expr> {
        if left.len() != right.len() {
            bail!(SYNTAX_ERROR, "unequal number of entries in row expressions");
        }
        let pairs: Vec<_> = left.into_iter().zip(right).collect();
        // `~<~` and `*<` order as `<` does, by other rules.
        let symbol = name.name.trim_matches(['~', '*']);
        if pairs.is_empty() {
            bail!(FEATURE_NOT_SUPPORTED, "cannot compare rows of zero length");
        }
        if pairs.len() == 1 || matches!(symbol, "=" | "<>") {
            let tests = pairs.into_iter().map(|(left, right)| self.test(name, left, right)).collect::<Result<_>>()?;
            return Ok(if symbol == "=" { Expr::and(tests) } else { Expr::or(tests) });
        }
        if !matches!(symbol, "<" | "<=" | ">" | ">=") {
            bail!(FEATURE_NOT_SUPPORTED, "could not determine interpretation of row comparison operator {name}");
        }
        // The first pair that is not equal decides.
        let alike = |other: &str| name.name.replace(symbol, other);
        let differs = if name.name.starts_with('~') { "<>".into() } else { alike("<>") };
        let [differs, strict, loose] = [differs, alike(&symbol[..1]), alike(&format!("{}=", &symbol[..1]))]
            .map(|symbol| QualifiedName::bare(symbol, name.position));
        let mut pairs = pairs.into_iter();
        let first = pairs.as_slice()[0].clone();
        let last = pairs.next_back().expect("there are two pairs at least");
        // Each arm binds its volatile fields, which it reads twice.
        let mut arms = Vec::new();
        for (mut left, mut right) in pairs {
            let volatile = [&mut left, &mut right].into_iter().filter(|field| field.expr.is_volatile());
            let bindings = Vec::from_iter(volatile.map(|field| self.set_aside(field)));
            let decides = self.test(&differs, left.clone(), right.clone())?;
            let decides = Expr::new(ExprKind::Is(decides.into(), crate::plan::BoolTest::NotFalse), Type::BOOL);
            arms.push((bindings, (decides, self.test(&strict, left, right)?)));
        }
        let mut exact = self.test(name, last.0, last.1)?;
        let mut run = Vec::new();
        for (index, (bindings, arm)) in arms.into_iter().enumerate().rev() {
            run.insert(0, arm);
            if index == 0 || !bindings.is_empty() {
                exact =
                    bound_in(Expr::new(ExprKind::Case(std::mem::take(&mut run), exact.into()), Type::BOOL), bindings);
            }
        }
        // Implied by the rest, but an index can use it.
        let leading = self.test(&loose, first.0, first.1)?;
        Ok(if leading.is_volatile() { exact } else { Expr::and(vec![leading, exact]) })
    }

    /// Puts a new column in the place of the value, and gives the two.
    fn set_aside(&mut self, value: &mut Typed) -> (ColumnId, Expr) {
        let column = self.columns.add("", value.expr.ty.clone());
        (column, std::mem::replace(&mut value.expr, self.columns.reference(column)))
    }

    pub(super) fn is_distinct(&mut self, left: &ast::Expr, right: &ast::Expr) -> Result<Expr> {
        if let (ast::ExprKind::Null, other) | (_, other @ ast::ExprKind::Null) = (&left.kind, &right.kind) {
            let tested = if matches!(other, ast::ExprKind::Null) { left } else { right };
            return Ok(self.expr(tested)?.expr.null_test(true));
        }
        let (left, right) = match (self.operand(left)?, self.operand(right)?) {
            (Operand::Row(left, _), Operand::Row(right, _)) => (left, right),
            (left, right) => (vec![left.into_value()], vec![right.into_value()]),
        };
        if left.len() != right.len() {
            bail!(SYNTAX_ERROR, "unequal number of entries in row expressions");
        }
        let tests = left.into_iter().zip(right).map(|(left, right)| {
            let name = QualifiedName::bare("=", left.position);
            let operator = self.find_operator(&name, &[left.expr.ty.clone(), right.expr.ty.clone()]);
            if operator.is_ok_and(|operator| operator.defined.is_some()) {
                return self.distinct_by_users_operator(&name, left, right);
            }
            let ExprKind::Call(equal, mut operands) = self.operator(&name, vec![left, right])?.expr.kind else {
                return Err(Error::internal("a built-in operator is not a call"));
            };
            let (left, right) = (operands[0].take().into(), operands[1].take().into());
            Ok(Expr::new(ExprKind::IsDistinct { left, right, equal }, Type::BOOL))
        });
        Ok(Expr::or(tests.collect::<Result<_>>()?))
    }

    fn distinct_by_users_operator(&mut self, name: &QualifiedName, left: Typed, right: Typed) -> Result<Expr> {
        self.with_shared(Operand::Value(left), |binder, left| {
            binder.with_shared(Operand::Value(right), |binder, right| {
                let [left, right] = [left, right].map(Operand::into_value);
                let is_null = |value: &Typed, negated| value.expr.clone().null_test(negated);
                let arms =
                    vec![(is_null(&left, false), is_null(&right, true)), (is_null(&right, false), Expr::boolean(true))];
                let differs = Expr::new(ExprKind::Not(binder.test(name, left, right)?.into()), Type::BOOL);
                Ok(Expr::new(ExprKind::Case(arms, differs.into()), Type::BOOL))
            })
        })
    }

    /// Applies the operator to each element, and then looks for truth among the outcomes.
    fn quantified_by_users_operator(
        &mut self,
        name: &QualifiedName,
        left: Typed,
        all: bool,
        array: Typed,
    ) -> Result<Expr> {
        let (outcomes_type, position) = (array_type(&Type::BOOL)?, name.position);
        let outcomes = self.with_shared(Operand::Value(left), |binder, left| {
            binder.map_array(array.expr, &outcomes_type, |binder, element| {
                let element = Typed::plain(element, position);
                let test = binder
                    .operator(name, vec![left.into_value(), Typed { collation: array.collation, ..element }])?
                    .expr;
                if test.ty != Type::BOOL {
                    bail!(WRONG_OBJECT_TYPE, "op ANY/ALL (array) requires operator to yield boolean");
                }
                Ok(test)
            })
        })?;
        let [truth, outcomes] = [Expr::boolean(true), outcomes].map(|expr| Typed::plain(expr, position));
        self.quantified_array(&QualifiedName::builtin("=", position), truth, all, outcomes)
    }

    /// Lets `build` use the operand many times.
    fn with_shared(
        &mut self,
        operand: Operand,
        build: impl FnOnce(&mut Self, Operand) -> Result<Expr>,
    ) -> Result<Expr> {
        const NODES_COPIED_MAX: usize = 24;
        let costly = |value: &Typed| {
            let mut nodes = 0;
            let large = value.expr.any(&mut |_| {
                nodes += 1;
                nodes > NODES_COPIED_MAX
            });
            large || value.expr.is_volatile()
        };
        match operand {
            Operand::Value(value) if costly(&value) => {
                let built = self
                    .evaluate_once(value, |binder, value| Ok(Typed::plain(build(binder, Operand::Value(value))?, 0)));
                Ok(built?.expr)
            }
            Operand::Row(mut fields, position) if fields.iter().any(costly) => {
                let bindings =
                    fields.iter_mut().filter(|field| costly(field)).map(|field| self.set_aside(field)).collect();
                Ok(bound_in(build(self, Operand::Row(fields, position))?, bindings))
            }
            operand => build(self, operand),
        }
    }

    pub(super) fn between(
        &mut self,
        [operand, low, high]: [&ast::Expr; 3],
        symmetric: bool,
        negated: bool,
        position: Position,
    ) -> Result<Expr> {
        let [above, below] =
            if negated { ["<", ">"] } else { [">=", "<="] }.map(|symbol| QualifiedName::bare(symbol, position));
        let join = |tests, either: bool| if either { Expr::or(tests) } else { Expr::and(tests) };
        let within = |binder: &mut Self, value: &Operand, low: Operand, high: Operand| -> Result<Expr> {
            let low = binder.compare(&above, binder.refreshed(value), low)?.expr;
            Ok(join(vec![low, binder.compare(&below, binder.refreshed(value), high)?.expr], negated))
        };
        let (operand, low, high) = (self.operand(operand)?, self.operand(low)?, self.operand(high)?);
        self.with_shared(operand, |binder, value| {
            if !symmetric {
                return within(binder, &value, low, high);
            }
            binder.with_shared(low, |binder, low| {
                binder.with_shared(high, |binder, high| {
                    let ascending = within(binder, &value, low.clone(), high.clone())?;
                    Ok(join(vec![ascending, within(binder, &value, high, low)?], !negated))
                })
            })
        })
    }

    /// A copy of the operand, in which a parameter has the type that an earlier copy gave it.
    fn refreshed(&self, operand: &Operand) -> Operand {
        match operand {
            Operand::Value(value @ Typed { expr: Expr { kind: ExprKind::Param(index), .. }, .. })
                if value.is_unknown() =>
            {
                let parameter = Expr::new(ExprKind::Param(*index), self.parameters[*index].clone());
                Operand::Value(self.typed(parameter, value.typmod, value.position))
            }
            _ => operand.clone(),
        }
    }

    pub(super) fn in_list(
        &mut self,
        operand: &ast::Expr,
        list: &[ast::Expr],
        negated: bool,
        position: Position,
    ) -> Result<Expr> {
        let name = QualifiedName::bare(if negated { "<>" } else { "=" }, position);
        let operand = self.operand(operand)?;
        let (mut constants, mut others) = (Vec::new(), Vec::new());
        for item in list {
            let references = self.level().references;
            match self.operand(item)? {
                Operand::Value(value) if self.level().references == references => constants.push(value),
                other => others.push(other),
            }
        }
        let common = match &operand {
            Operand::Value(value) if constants.len() > 1 => {
                let types = || [value].into_iter().chain(&constants).map(|value| &value.expr.ty);
                let fits = |common: &Type| types().all(|ty| self.can_coerce(ty, common, CastContext::Implicit));
                self.find_common_type(types()).ok().filter(|common| common.kind() != Kind::Record && fits(common))
            }
            _ => None,
        };
        let mut array = None;
        if let Some((element, ty)) = common.and_then(|element| element.array().map(|ty| (element, ty))) {
            let collation = self.result_collation(&ty, self.common_collation(&constants)?);
            let elements =
                constants.drain(..).map(|value| Ok(self.promote(value, &element)?.expr)).collect::<Result<_>>()?;
            array = Some(Typed { collation, ..Typed::plain(Expr::new(ExprKind::Array(elements), ty), position) });
        }
        let test = |binder: &mut Self, operand: Operand| {
            let mut tests = Vec::new();
            if let Some(array) = array {
                tests.push(binder.quantified_array(&name, operand.clone().into_value(), negated, array)?);
            }
            for item in constants.into_iter().map(Operand::Value).chain(others) {
                let test = binder.compare(&name, operand.clone(), item)?;
                tests.push(binder.boolean_argument(test, "IN")?);
            }
            Ok(if negated { Expr::and(tests) } else { Expr::or(tests) })
        };
        self.with_shared(operand, test)
    }

    pub(super) fn quantified_array(
        &mut self,
        name: &QualifiedName,
        left: Typed,
        all: bool,
        array: Typed,
    ) -> Result<Expr> {
        let not_an_array = || error!(WRONG_OBJECT_TYPE, "op ANY/ALL (array) requires array on right side");
        let element =
            if array.is_unknown() { &Type::UNKNOWN } else { array.expr.ty.element().ok_or_else(not_an_array)? };
        let given = [left.expr.ty.clone(), element.clone()];
        let Operator { callable, operands: declared, defined } = self.find_operator(name, &given)?;
        let (Callable::Builtin(function), None) = (callable, defined) else {
            let ty = array_type(&self.instance(&declared, &given)?.resolve(&declared[1])?)?;
            let array = self.promote(array, &ty)?;
            return self.quantified_by_users_operator(name, left, all, array);
        };
        if function.result_type != Type::BOOL {
            bail!(WRONG_OBJECT_TYPE, "op ANY/ALL (array) requires operator to yield boolean");
        }
        let instance = self.instance(&declared, &given)?;
        let left = self.promote(left, &instance.resolve(&declared[0])?)?;
        let array = self.promote(array, &array_type(&instance.resolve(&declared[1])?)?)?;
        let operator = self.callee(function, Some(&left.expr.ty), self.common_collation([&left, &array])?)?;
        let kind = ExprKind::Quantified {
            quantifier: quantifier(all),
            left: left.expr.into(),
            operator,
            array: array.expr.into(),
        };
        Ok(Expr::new(kind, Type::BOOL))
    }

    pub(super) fn quantified_query(
        &mut self,
        name: &QualifiedName,
        left: &ast::Expr,
        all: bool,
        query: &ast::Query,
    ) -> Result<Expr> {
        let left = match self.operand(left)? {
            Operand::Row(fields, _) => fields,
            Operand::Value(value) => vec![value],
        };
        let (plan, columns) = self.compared_subquery(query, left.len())?;
        let test = self.compare_rows(name, left, columns)?;
        Ok(Expr::subquery(plan, SubqueryKind::Quantified(quantifier(all), test), Type::BOOL))
    }

    fn compared_subquery(&mut self, query: &ast::Query, width: usize) -> Result<(crate::plan::Plan, Vec<Typed>)> {
        let (plan, columns) = self.subquery(query)?;
        if columns.len() != width {
            bail!(SYNTAX_ERROR, "subquery has too {} columns", if columns.len() > width { "many" } else { "few" });
        }
        Ok((plan, columns))
    }
}
