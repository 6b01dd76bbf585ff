//! Expressions: the dispatch, constants, parameters, conditionals and subqueries.

use pgsub_functions::CastContext;
use pgsub_types::{Error, NO_TYPMOD, Result, Type, Typmod, Value, bail, error, io};

use super::coerce::array_type;
use super::collate::Derivation;
use super::{Binder, Clause, column};
use crate::parse::ast::{self, ExprKind as Syntax, IsTest, Position};
use crate::plan::{BoolTest, ColumnId, Expr, ExprKind, Plan, SubqueryKind};

/// The protocol counts parameters in 16 bits.
const PARAMETERS_MAX: usize = u16::MAX as usize;

/// An expression with what only binding needs to know of it.
#[derive(Clone)]
pub(super) struct Typed {
    pub expr: Expr,
    pub typmod: Typmod,
    pub collation: Derivation,
    pub position: Position,
}

impl Typed {
    /// With no modifier and no collation.
    pub fn plain(expr: Expr, position: Position) -> Self {
        Self { expr, typmod: NO_TYPMOD, collation: Derivation::None, position }
    }

    pub fn integer(value: i64, position: Position) -> Self {
        let ty = if i32::try_from(value).is_ok() { Type::INT4 } else { Type::INT8 };
        Self::plain(Expr::constant(Value::Int(value), ty), position)
    }

    pub fn string(text: &str, position: Position) -> Self {
        Self::plain(Expr::constant(pgsub_types::Datum::from_text(text).to_value(), Type::UNKNOWN), position)
    }

    pub fn is_unknown(&self) -> bool {
        self.expr.ty == Type::UNKNOWN
    }

    pub fn take(&mut self) -> Self {
        Self { expr: self.expr.take(), ..*self }
    }

    /// Another expression of the same type, modifier and collation.
    pub fn like(&self, kind: ExprKind) -> Self {
        Self { expr: Expr::new(kind, self.expr.ty.clone()), ..*self }
    }
}

impl Expr {
    /// Null if `marker` is.
    pub(super) fn unless_null(self, marker: Expr) -> Self {
        let ty = self.ty.clone();
        Self::new(ExprKind::Case(vec![(marker.null_test(true), self)], Self::null(ty.clone()).into()), ty)
    }

    pub(super) fn with_binding(self, column: ColumnId, value: Expr) -> Self {
        let ty = self.ty.clone();
        Self::new(ExprKind::Let { column, value: value.into(), body: self.into() }, ty)
    }

    /// Whether it calls a set-returning function, other than in a subquery.
    pub(super) fn has_set_call(&self) -> bool {
        let mut found = self.returns_set();
        self.for_each_child(&mut |child| found = found || child.has_set_call());
        found
    }
}

impl Binder<'_> {
    /// With its type's own collation.
    pub(super) fn typed(&self, expr: Expr, typmod: Typmod, position: Position) -> Typed {
        Typed { collation: self.type_collation(&expr.ty), expr, typmod, position }
    }

    pub(super) fn expr_in(&mut self, expr: &ast::Expr, clause: Clause) -> Result<Typed> {
        self.in_clause(clause, |binder| binder.expr(expr))
    }

    pub(super) fn condition(&mut self, expr: &ast::Expr, clause: Clause) -> Result<Expr> {
        let value = self.expr_in(expr, clause)?;
        self.boolean_argument(value, clause.construct())
    }

    pub(super) fn exprs(&mut self, exprs: &[ast::Expr]) -> Result<Vec<Typed>> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    pub(super) fn expr(&mut self, expr: &ast::Expr) -> Result<Typed> {
        let value = self.deeper(|binder| binder.dispatch(expr)).map_err(|error| error.at(expr.position))?;
        self.trace_value(expr, &value);
        Ok(value)
    }

    fn dispatch(&mut self, expr: &ast::Expr) -> Result<Typed> {
        let position = expr.position;
        match &expr.kind {
            Syntax::Null => Ok(Typed::plain(Expr::null(Type::UNKNOWN), position)),
            Syntax::Integer(value) => Ok(Typed::integer(*value, position)),
            // Failing to read it as an integer would cost an error message.
            Syntax::Number(digits) if digits.contains('.') => self.constant(digits, Type::NUMERIC, position),
            Syntax::Number(digits) => match pgsub_types::integer::parse(&Type::INT8, digits) {
                Ok(value) => Ok(Typed::integer(value, position)),
                Err(_) => self.constant(digits, Type::NUMERIC, position),
            },
            Syntax::String(text) => Ok(Typed::string(text, position)),
            Syntax::BitString(digits) => self.constant(digits, Type::BIT, position),
            Syntax::Parameter(number) => self.parameter(*number as usize, position),
            Syntax::Default => bail!(SYNTAX_ERROR, "DEFAULT is not allowed in this context"),
            Syntax::Column(names) => self.column(names, position).map(|column| column.value),
            Syntax::Star(qualifiers) => self.qualified_row(qualifiers, position),
            Syntax::Field(base, name) => self.expr(base).and_then(|base| self.field(base, name)),
            Syntax::AllFields(_) => bail!(FEATURE_NOT_SUPPORTED, "row expansion via \"*\" is not supported here"),
            Syntax::Subscript(base, subscripts) => self.expr(base).and_then(|base| self.subscript(base, subscripts)),
            Syntax::Operator { name, left: Some(left), right } => self.infix(name, left, right),
            Syntax::Operator { name, left: None, right } => {
                self.expr(right).and_then(|right| self.operator(name, vec![right]))
            }
            Syntax::Subquery(query) => self.scalar_subquery(query, false, position),
            Syntax::ArraySubquery(query) => self.scalar_subquery(query, true, position),
            Syntax::Array(elements) => self.array(elements, None, position),
            Syntax::Row { fields, .. } => self.expanded_list(fields).map(|fields| column::row(fields, position)),
            Syntax::Cast(operand, type_name) => self.cast(operand, type_name),
            Syntax::Collate(operand, name) => self.expr(operand).and_then(|value| self.collate(value, name)),
            Syntax::Case { operand, branches, otherwise } => {
                self.case(operand.as_deref(), branches, otherwise.as_deref())
            }
            Syntax::Coalesce(arguments) => self.coalesce(arguments),
            Syntax::NullIf(left, right) => self.null_if(left, right),
            Syntax::Greatest(arguments) => self.extreme(arguments, true),
            Syntax::Least(arguments) => self.extreme(arguments, false),
            Syntax::Grouping(arguments) => self.grouping_call(arguments, position),
            Syntax::MergeAction => self.merge_action(position),
            Syntax::SqlValue { keyword, precision } => self.sql_value(keyword, *precision, position),
            Syntax::Named(_, meaning) => self.expr(meaning),
            Syntax::Call(call) => self.call(call),
            _ => self.predicate(expr).map(|predicate| Typed::plain(predicate, position)),
        }
    }

    fn predicate(&mut self, expr: &ast::Expr) -> Result<Expr> {
        let negated_if = |test: Expr, negated: bool| if negated { test.negate() } else { test };
        match &expr.kind {
            Syntax::Bool(value) => Ok(Expr::boolean(*value)),
            Syntax::And(operands) => {
                operands.iter().map(|operand| self.boolean(operand, "AND")).collect::<Result<_>>().map(Expr::and)
            }
            Syntax::Or(operands) => {
                operands.iter().map(|operand| self.boolean(operand, "OR")).collect::<Result<_>>().map(Expr::or)
            }
            Syntax::Not(operand) => self.boolean(operand, "NOT").map(Expr::negate),
            Syntax::Is { operand, test, negated } => self.is_test(operand, *test, *negated),
            Syntax::Distinct { left, right, negated } => {
                self.is_distinct(left, right).map(|test| negated_if(test, *negated))
            }
            Syntax::Between { operand, low, high, symmetric, negated } => {
                self.between([operand, low, high], *symmetric, *negated, expr.position)
            }
            Syntax::InList { operand, list, negated } => self.in_list(operand, list, *negated, expr.position),
            Syntax::QuantifiedArray { name, left, all, array } => {
                let (left, array) = (self.expr(left)?, self.expr(array)?);
                self.quantified_array(name, left, *all, array)
            }
            Syntax::QuantifiedQuery { name, left, all, query } => self.quantified_query(name, left, *all, query),
            Syntax::Exists(query) => {
                self.subquery(query).map(|(plan, _)| Expr::subquery(plan, SubqueryKind::Exists, Type::BOOL))
            }
            _ => Err(Error::internal("an expression that is not a predicate")),
        }
    }

    fn constant(&self, text: &str, ty: Type, position: Position) -> Result<Typed> {
        Ok(Typed::plain(Expr::constant(io::parse_text(&ty, NO_TYPMOD, text, self.env)?, ty), position))
    }

    fn parameter(&mut self, number: usize, position: Position) -> Result<Typed> {
        let allowed = if self.infers_parameters { PARAMETERS_MAX } else { self.parameters.len() };
        if !(1..=allowed).contains(&number) || self.stored_depth > 0 {
            bail!(UNDEFINED_PARAMETER, "there is no parameter ${number}");
        }
        self.parameters.resize(number.max(self.parameters.len()), Type::UNKNOWN);
        let parameter = self.parameter_value(number - 1, self.parameters[number - 1].clone());
        Ok(self.typed(parameter, NO_TYPMOD, position))
    }

    fn boolean(&mut self, expr: &ast::Expr, construct: &str) -> Result<Expr> {
        let value = self.expr(expr)?;
        self.boolean_argument(value, construct)
    }

    fn is_test(&mut self, operand: &ast::Expr, test: IsTest, negated: bool) -> Result<Expr> {
        let (construct, test) = match (test, negated) {
            (IsTest::Null, _) => {
                let arg = self.expr(operand)?.expr;
                let by_field = arg.ty.kind() == pgsub_types::Kind::Record;
                return Ok(Expr::new(ExprKind::IsNull { arg: arg.into(), negated, by_field }, Type::BOOL));
            }
            (IsTest::Unknown, false) => return Ok(self.boolean(operand, "IS UNKNOWN")?.null_test(false)),
            (IsTest::Unknown, true) => return Ok(self.boolean(operand, "IS NOT UNKNOWN")?.null_test(true)),
            (IsTest::True, false) => ("IS TRUE", BoolTest::True),
            (IsTest::True, true) => ("IS NOT TRUE", BoolTest::NotTrue),
            (IsTest::False, false) => ("IS FALSE", BoolTest::False),
            (IsTest::False, true) => ("IS NOT FALSE", BoolTest::NotFalse),
        };
        Ok(Expr::new(ExprKind::Is(self.boolean(operand, construct)?.into(), test), Type::BOOL))
    }

    fn cast(&mut self, operand: &ast::Expr, type_name: &ast::TypeName) -> Result<Typed> {
        let (ty, typmod) = self.type_name(type_name)?;
        let value = match &operand.kind {
            Syntax::Array(elements) if ty.element().is_some() => {
                self.array(elements, Some(ty.base()), operand.position)?
            }
            _ => self.expr(operand)?,
        };
        if ty.kind() == pgsub_types::Kind::Pseudo
            && self.instantiate(std::slice::from_ref(&ty), std::slice::from_ref(&value.expr.ty)).is_some()
            && !value.is_unknown()
        {
            return Ok(value);
        }
        self.coerce(value, &ty, typmod, CastContext::Explicit)
    }

    /// Lets `build` use the value many times while it is computed once.
    pub(super) fn evaluate_once(
        &mut self,
        value: Typed,
        build: impl FnOnce(&mut Self, Typed) -> Result<Typed>,
    ) -> Result<Typed> {
        if matches!(value.expr.kind, ExprKind::Const(_) | ExprKind::Column(_) | ExprKind::Param(_)) {
            return build(self, value);
        }
        let column = self.columns.add("", value.expr.ty.clone());
        let body = build(self, value.like(ExprKind::Column(column)))?;
        Ok(Typed { expr: body.expr.with_binding(column, value.expr), ..body })
    }

    /// Binds a construct that may leave some operands unevaluated, so that none can be a set.
    fn conditional(&mut self, construct: &str, bind: impl FnOnce(&mut Self) -> Result<Typed>) -> Result<Typed> {
        let sets = self.level().calls.sets;
        let value = bind(self)?;
        if self.level().calls.sets > sets {
            return Err(error!(FEATURE_NOT_SUPPORTED, "set-returning functions are not allowed in {construct}")
                .with_hint("You might be able to move the set-returning function into a LATERAL FROM item."));
        }
        Ok(value)
    }

    fn case(
        &mut self,
        operand: Option<&ast::Expr>,
        branches: &[(ast::Expr, ast::Expr)],
        otherwise: Option<&ast::Expr>,
    ) -> Result<Typed> {
        let arms = |binder: &mut Self, operand: Option<Typed>| {
            // The ELSE comes first, because that is the order in which the type is chosen.
            let (mut conditions, mut results) = (Vec::new(), vec![Typed::plain(Expr::null(Type::UNKNOWN), 0)]);
            for (when, then) in branches {
                let mut condition = binder.expr(when)?;
                if let Some(operand) = &operand {
                    condition = binder.binary("=", Typed { position: when.position, ..operand.clone() }, condition)?;
                }
                conditions.push(binder.boolean_argument(condition, "CASE/WHEN")?);
                results.push(binder.expr(then)?);
            }
            if let Some(otherwise) = otherwise {
                results[0] = binder.expr(otherwise)?;
            }
            let common = binder.unify("CASE", &mut results)?;
            let otherwise = results.remove(0).expr.into();
            Ok(common.like(ExprKind::Case(
                conditions.into_iter().zip(results.into_iter().map(|result| result.expr)).collect(),
                otherwise,
            )))
        };
        self.conditional("CASE", |binder| match operand {
            None => arms(binder, None),
            Some(operand) => {
                let operand = binder.expr(operand).and_then(|operand| binder.resolve_unknown(operand))?;
                binder.evaluate_once(operand, |binder, operand| arms(binder, Some(operand)))
            }
        })
    }

    fn coalesce(&mut self, arguments: &[ast::Expr]) -> Result<Typed> {
        self.conditional("COALESCE", |binder| {
            let mut values = binder.exprs(arguments)?;
            let common = binder.unify("COALESCE", &mut values)?;
            Ok(common.like(ExprKind::Coalesce(values.into_iter().map(|value| value.expr).collect())))
        })
    }

    fn extreme(&mut self, arguments: &[ast::Expr], greatest: bool) -> Result<Typed> {
        let mut values = self.exprs(arguments)?;
        let common = self.unify(if greatest { "GREATEST" } else { "LEAST" }, &mut values)?;
        super::compare::check_sortable(&common.expr.ty, "ordering")?;
        let collation = self.ordering_of(&common.expr.ty, common.collation)?;
        Ok(common.like(ExprKind::Extreme {
            greatest,
            args: values.into_iter().map(|value| value.expr).collect(),
            collation,
        }))
    }

    fn null_if(&mut self, left: &ast::Expr, right: &ast::Expr) -> Result<Typed> {
        let (left, right) = (self.expr(left)?, self.expr(right)?);
        self.evaluate_once(left, |binder, left| {
            let name = ast::QualifiedName::bare("=", left.position);
            let equal = binder.resolve_operator(&name, vec![left.clone(), right])?;
            // The result is the first operand as the operator takes it.
            let result = binder.promote(left, &equal.arguments[0].expr.ty)?;
            let equal = binder.finish_call(equal, name.position)?.expr;
            if equal.ty != Type::BOOL {
                return Err(error!(DATATYPE_MISMATCH, "NULLIF requires = operator to yield boolean").at(name.position));
            }
            let null = Expr::null(result.expr.ty.clone());
            Ok(result.like(ExprKind::Case(vec![(equal, null)], result.expr.clone().into())))
        })
    }

    fn sql_value(&mut self, keyword: &str, precision: Option<i32>, position: Position) -> Result<Typed> {
        let ty = match keyword {
            "current_date" => Type::DATE,
            "current_time" => Type::TIMETZ,
            "current_timestamp" => Type::TIMESTAMPTZ,
            "localtime" => Type::TIME,
            "localtimestamp" => Type::TIMESTAMP,
            "current_catalog" => return self.builtin("current_database", Vec::new(), position),
            "current_role" | "user" => return self.builtin("current_user", Vec::new(), position),
            _ => return self.builtin(keyword, Vec::new(), position),
        };
        let typmod = precision.map_or(Ok(NO_TYPMOD), |precision| pgsub_types::typmod::encode(&ty, &[precision]))?;
        let now = self.builtin("now", Vec::new(), position)?;
        self.coerce(now, &ty, typmod, CastContext::Explicit)
    }

    fn merge_action(&mut self, position: Position) -> Result<Typed> {
        match self.levels.iter().find_map(|level| level.merge_action.clone()) {
            Some(action) => Ok(self.typed(action, NO_TYPMOD, position)),
            None => bail!(SYNTAX_ERROR, "MERGE_ACTION() can only be used in the RETURNING list of a MERGE command"),
        }
    }

    /// A query within an expression: its plan, and a reference to each of its columns.
    pub(super) fn subquery(&mut self, query: &ast::Query) -> Result<(Plan, Vec<Typed>)> {
        let clause = self.level().clause;
        if !clause.allows_subqueries() {
            bail!(FEATURE_NOT_SUPPORTED, "cannot use subquery in {}", clause.place().trim_end_matches('s'));
        }
        let rows = self.query(query)?;
        let rows = self.materialize(rows)?;
        Ok((rows.plan, rows.columns.into_iter().map(|column| column.value).collect()))
    }

    fn scalar_subquery(&mut self, query: &ast::Query, as_array: bool, position: Position) -> Result<Typed> {
        let (plan, columns) = self.subquery(query)?;
        let [column @ Typed { expr: Expr { kind: ExprKind::Column(id), ty }, .. }] = &columns[..] else {
            bail!(SYNTAX_ERROR, "subquery must return only one column");
        };
        let expr = match as_array {
            false => Expr::subquery(plan, SubqueryKind::Scalar(*id), ty.clone()),
            true if ty.element().is_some() && ty.array().is_none() => {
                Expr::subquery(plan, SubqueryKind::Array(*id), ty.clone())
            }
            true => Expr::subquery(plan, SubqueryKind::Array(*id), array_type(ty)?),
        };
        Ok(Typed { expr, position, ..*column })
    }
}
