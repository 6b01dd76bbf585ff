//! Constant folding, and the normal form of conditions.

use pgsub_functions::{Comparison, Volatility};
use pgsub_types::{Kind, Result, Value};

use super::properties::{has_subquery_on, is_atom};
use super::{Optimizer, try_each};
use crate::plan::{BoolTest, Expr, ExprKind, Quantifier, SubqueryKind};

impl Optimizer<'_> {
    /// As in PostgreSQL, a constant that fails does so now, unless a constant condition rules it out.
    pub(super) fn simplify(&mut self, expr: &mut Expr) -> Result<()> {
        match &mut expr.kind {
            ExprKind::Const(_) | ExprKind::Column(_) | ExprKind::Param(_) => return Ok(()),
            ExprKind::And(parts) => *expr = Expr::and(self.operands(std::mem::take(parts), false)?),
            ExprKind::Or(parts) => *expr = disjunction(self.operands(std::mem::take(parts), true)?),
            ExprKind::Case(..) => self.simplify_case(expr)?,
            ExprKind::Coalesce(args) => {
                let mut kept = Vec::new();
                for mut arg in std::mem::take(args) {
                    self.simplify(&mut arg)?;
                    let constant = arg.as_const().map(Value::is_null);
                    kept.extend((constant != Some(true)).then_some(arg));
                    if constant == Some(false) {
                        break;
                    }
                }
                match kept.len() {
                    0 => expr.kind = ExprKind::Const(Value::Null),
                    1 => replace(expr, kept.remove(0)),
                    _ => *args = kept,
                }
            }
            ExprKind::Let { column, value, body } => {
                self.simplify(value)?;
                if is_atom(value) && !has_subquery_on(body, &[*column].into_iter().collect()) {
                    body.substitute(&[(*column, value.take())]);
                    self.simplify(body)?;
                    let body = body.take();
                    replace(expr, body);
                } else {
                    self.simplify(body)?;
                }
            }
            _ => {
                try_each(|visit| expr.for_each_child_mut(visit), |child| self.simplify(child))?;
                self.simplify_operator(expr)?;
            }
        }
        Ok(())
    }

    /// For an expression whose operands are simplified.
    fn simplify_operator(&mut self, expr: &mut Expr) -> Result<()> {
        let is_null = |arg: &Expr| arg.as_const().is_some_and(Value::is_null);
        let (returns_set, volatility) = (expr.returns_set(), expr.own_volatility());
        match &mut expr.kind {
            ExprKind::Subquery(subquery) => {
                if let SubqueryKind::Scalar(id) | SubqueryKind::Array(id) = &mut subquery.kind
                    && !subquery.plan.produced().contains(*id)
                {
                    // It gives a column of the enclosing row, which the plan must be seen to read.
                    let value = self.columns.reference(*id);
                    *id = self.columns.add_like(*id);
                    subquery.plan = subquery.plan.take().compute(vec![(*id, value)]);
                }
                return self.normalize(&mut subquery.plan);
            }
            ExprKind::Relabel(arg) => {
                let arg = arg.take();
                replace(expr, arg);
                return Ok(());
            }
            ExprKind::Not(arg) => match &mut arg.kind {
                ExprKind::Not(inner) => *expr = inner.take(),
                ExprKind::IsNull { negated, by_field: false, .. } => {
                    *negated = !*negated;
                    *expr = arg.take();
                }
                _ => {}
            },
            ExprKind::Call(callee, args) if callee.function.strict && !returns_set && args.iter().any(is_null) => {
                expr.kind = ExprKind::Const(Value::Null);
            }
            _ => {}
        }
        let mut is_constant = !returns_set && volatility == Volatility::Immutable;
        match &expr.kind {
            ExprKind::Const(_) | ExprKind::Column(_) | ExprKind::Param(_) | ExprKind::Subquery(_) => return Ok(()),
            ExprKind::Routine(..) | ExprKind::Domain(_) => return Ok(()),
            ExprKind::ArrayMap(map) => {
                is_constant = map.array.as_const().is_some()
                    && expr.columns().is_empty()
                    && !map.body.any(&mut |part| {
                        part.own_volatility() != Volatility::Immutable || matches!(part.kind, ExprKind::Domain(_))
                    });
            }
            _ => expr.for_each_child(&mut |child| is_constant &= child.as_const().is_some()),
        }
        if is_constant {
            expr.kind = ExprKind::Const(self.environment.evaluate(expr)?);
        }
        Ok(())
    }

    /// The operands of an `OR` (if `decisive` is true) or an `AND`, flattened and without those that cannot matter.
    fn operands(&mut self, parts: Vec<Expr>, decisive: bool) -> Result<Vec<Expr>> {
        let mut kept = Vec::with_capacity(parts.len());
        for mut part in parts {
            self.simplify(&mut part)?;
            match part.kind {
                ExprKind::Const(Value::Bool(value)) if value == decisive => return Ok(vec![part]),
                ExprKind::Const(Value::Bool(_)) => {}
                ExprKind::Or(inner) if decisive => kept.extend(inner),
                ExprKind::And(inner) if !decisive => kept.extend(inner),
                _ => kept.push(part),
            }
        }
        Ok(kept)
    }

    fn simplify_case(&mut self, expr: &mut Expr) -> Result<()> {
        let ExprKind::Case(arms, otherwise) = &mut expr.kind else { return Ok(()) };
        for (mut condition, mut result) in std::mem::take(arms) {
            self.simplify(&mut condition)?;
            match condition.as_const() {
                Some(Value::Bool(true)) => {
                    **otherwise = result;
                    break;
                }
                Some(_) => {}
                None => {
                    self.simplify(&mut result)?;
                    arms.push((condition, result));
                }
            }
        }
        self.simplify(otherwise)?;
        if arms.is_empty() {
            let otherwise = otherwise.take();
            replace(expr, otherwise);
        }
        Ok(())
    }
}

/// Puts an expression of the same value in another's place, keeping the type.
fn replace(expr: &mut Expr, with: Expr) {
    // A column stands for its stored values, which these types would not tell apart as its own does.
    let blurs = matches!(expr.ty.kind(), Kind::Bpchar | Kind::Citext) && with.ty.kind() != expr.ty.kind();
    let takes_the_type = match with.kind {
        ExprKind::Column(_) => !blurs,
        ExprKind::Const(_) | ExprKind::Param(_) | ExprKind::Relabel(_) => true,
        _ => false,
    };
    if with.ty == expr.ty && expr.ty.kind() != Kind::Record || takes_the_type {
        expr.kind = with.kind;
    } else {
        expr.kind = ExprKind::Relabel(Box::new(with));
    }
}

/// An `OR` with what all its arms require taken out, so that a join or an index can use that.
fn disjunction(arms: Vec<Expr>) -> Expr {
    let [first, rest @ ..] = &arms[..] else { return Expr::or(arms) };
    let is_common =
        |part: &&Expr| !rest.is_empty() && rest.iter().all(|arm| arm.conjuncts().contains(part)) && !part.is_volatile();
    let mut common: Vec<_> = first.conjuncts().iter().filter(is_common).cloned().collect();
    if common.is_empty() {
        return as_in_list(&arms, &is_given).unwrap_or_else(|| Expr::or(arms));
    }
    let remainders: Vec<Vec<_>> = arms
        .iter()
        .map(|arm| arm.conjuncts().iter().filter(|part| !common.contains(part)).cloned().collect())
        .collect();
    if !remainders.iter().any(Vec::is_empty) {
        common.push(Expr::or(remainders.into_iter().map(Expr::and).collect()));
    }
    Expr::and(common)
}

pub(super) fn is_given(value: &Expr) -> bool {
    matches!(value.kind, ExprKind::Const(_) | ExprKind::Param(_))
}

/// `a = 1 OR a = 2` as `a IN (1, 2)`, if all that `a` is compared with may be listed.
pub(super) fn as_in_list(arms: &[Expr], may_list: &dyn Fn(&Expr) -> bool) -> Option<Expr> {
    let [Expr { kind: ExprKind::Call(operator, first), ty }, _, ..] = arms else { return None };
    let values = arms.iter().map(|arm| match arm.as_comparison()? {
        (Comparison::Eq, left, value) if *left == first[0] && value.ty == first[1].ty => {
            may_list(value).then(|| value.clone())
        }
        _ => None,
    });
    let values =
        values.collect::<Option<Vec<_>>>().filter(|_| !first[0].is_volatile() && first[1].ty.element().is_none())?;
    let array = match values.iter().map(|value| value.as_const().map(Value::datum)).collect::<Option<Vec<_>>>() {
        Some(constants) => ExprKind::Const(pgsub_types::array::pack(constants)),
        None => ExprKind::Array(values),
    };
    let (left, array) = (Box::new(first[0].clone()), Box::new(Expr::new(array, first[1].ty.array()?)));
    Some(Expr::new(
        ExprKind::Quantified { quantifier: Quantifier::Any, left, operator: operator.clone(), array },
        ty.clone(),
    ))
}

/// Adds the parts of a condition that must each be true.
pub(super) fn add_conjuncts(condition: Expr, conditions: &mut Vec<Expr>) {
    match condition.kind {
        ExprKind::And(parts) => parts.into_iter().for_each(|part| add_conjuncts(part, conditions)),
        ExprKind::Is(arg, BoolTest::True) => add_conjuncts(*arg, conditions),
        ExprKind::Const(Value::Bool(true)) => {}
        _ => conditions.push(condition),
    }
}
