//! Typed expressions. Every cast is explicit and every function resolved.

use pgsub_functions::{Comparison, Function, Volatility};
use pgsub_types::{Collation, Oid, Type, Value};

use super::{ColumnId, Plan};

#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ExprKind {
    Const(Value),
    Column(ColumnId),
    /// `$1` is 0.
    Param(usize),
    /// A built-in function, operator or cast.
    Call(Callee, Vec<Expr>),
    /// A function written in SQL or PL/pgSQL.
    Routine(RoutineCall, Vec<Expr>),
    /// `IS DISTINCT FROM`, by the given `=`.
    IsDistinct {
        left: Box<Expr>,
        right: Box<Expr>,
        equal: Callee,
    },
    /// `left operator ANY (array)` or `ALL`. An `IN` list is `= ANY` of an [`ExprKind::Array`].
    Quantified {
        quantifier: Quantifier,
        left: Box<Expr>,
        operator: Callee,
        array: Box<Expr>,
    },
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Not(Box<Expr>),
    /// `IS [NOT] NULL`. With `by_field`, as SQL asks of a row: every field is null, or none is.
    IsNull {
        arg: Box<Expr>,
        negated: bool,
        by_field: bool,
    },
    Is(Box<Expr>, BoolTest),
    /// Conditions with their results, and the `ELSE`.
    Case(Vec<(Expr, Expr)>, Box<Expr>),
    Coalesce(Vec<Expr>),
    /// `GREATEST` or `LEAST`.
    Extreme {
        greatest: bool,
        args: Vec<Expr>,
        collation: Collation,
    },
    /// Evaluates `value` once and `body` with it as `column`: for `CASE x WHEN`, `NULLIF` and the like.
    Let {
        column: ColumnId,
        value: Box<Expr>,
        body: Box<Expr>,
    },
    /// `ARRAY[…]`. If the elements are arrays they are stacked into one more dimension.
    Array(Vec<Expr>),
    Row(Vec<Expr>),
    /// A record's field, counted from 0.
    Field(Box<Expr>, usize),
    /// An array's element or, if any subscript is a slice, its slice.
    Subscript(Box<Expr>, Vec<Subscript>),
    /// The array with that element or slice replaced.
    AssignSubscript {
        array: Box<Expr>,
        subscripts: Vec<Subscript>,
        value: Box<Expr>,
    },
    /// The same value under another type.
    Relabel(Box<Expr>),
    /// A cast by way of text.
    IoCast(Box<Expr>),
    ArrayMap(Box<ArrayMap>),
    Domain(Box<DomainCheck>),
    Subquery(Box<Subquery>),
}

/// A built-in function with the collation of its arguments.
#[derive(Clone, Debug, PartialEq)]
pub struct Callee {
    pub function: &'static Function,
    pub collation: Collation,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RoutineCall {
    /// A publisher's text makes the call.
    pub is_confined: bool,
    pub oid: Oid,
    pub name: String,
    pub strict: bool,
    pub volatility: Volatility,
    pub returns_set: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantifier {
    Any,
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BoolTest {
    True,
    NotTrue,
    False,
    NotFalse,
}

/// Subscripts are `int4`.
#[derive(Clone, Debug, PartialEq)]
pub enum Subscript {
    Index(Expr),
    Slice(Option<Expr>, Option<Expr>),
}

/// An array of the same shape, each element replaced by `body` of it: a cast from array to array.
#[derive(Clone, Debug, PartialEq)]
pub struct ArrayMap {
    pub array: Expr,
    pub element: ColumnId,
    pub body: Expr,
}

/// Gives `arg` back if it meets the constraints of the domain that is the expression's type.
#[derive(Clone, Debug, PartialEq)]
pub struct DomainCheck {
    pub arg: Expr,
    pub not_null: bool,
    /// What `VALUE` is in the checks.
    pub value: ColumnId,
    /// By constraint name.
    pub checks: Vec<(String, Expr)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Subquery {
    pub plan: Plan,
    pub kind: SubqueryKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SubqueryKind {
    Exists,
    /// This column of the only row; null without one, an error with two.
    Scalar(ColumnId),
    /// `ARRAY(SELECT …)` of this column.
    Array(ColumnId),
    /// `IN`, `ANY` or `ALL`. The test reads the columns of the subquery and of the enclosing row.
    Quantified(Quantifier, Expr),
}

impl Expr {
    pub fn new(kind: ExprKind, ty: Type) -> Self {
        Self { kind, ty }
    }

    pub fn constant(value: Value, ty: Type) -> Self {
        Self::new(ExprKind::Const(value), ty)
    }

    pub fn null(ty: Type) -> Self {
        Self::constant(Value::Null, ty)
    }

    pub fn boolean(value: bool) -> Self {
        Self::constant(Value::Bool(value), Type::BOOL)
    }

    pub fn column(id: ColumnId, ty: Type) -> Self {
        Self::new(ExprKind::Column(id), ty)
    }

    pub fn call(function: &'static Function, collation: Collation, args: Vec<Expr>, ty: Type) -> Self {
        Self::new(ExprKind::Call(Callee { function, collation }, args), ty)
    }

    /// All of the conditions; true if there is none.
    pub fn and(mut conditions: Vec<Expr>) -> Self {
        match conditions.len() {
            0 => Self::boolean(true),
            1 => conditions.remove(0),
            _ => Self::new(ExprKind::And(conditions), Type::BOOL),
        }
    }

    /// Any of the conditions; false if there is none.
    pub fn or(mut conditions: Vec<Expr>) -> Self {
        match conditions.len() {
            0 => Self::boolean(false),
            1 => conditions.remove(0),
            _ => Self::new(ExprKind::Or(conditions), Type::BOOL),
        }
    }

    pub fn negate(self) -> Self {
        Self::new(ExprKind::Not(Box::new(self)), Type::BOOL)
    }

    /// Whether the value itself is null (or, negated, is not), even if it is a row.
    pub fn null_test(self, negated: bool) -> Self {
        Self::new(ExprKind::IsNull { arg: Box::new(self), negated, by_field: false }, Type::BOOL)
    }

    pub fn subquery(plan: Plan, kind: SubqueryKind, ty: Type) -> Self {
        Self::new(ExprKind::Subquery(Box::new(Subquery { plan, kind })), ty)
    }

    pub fn as_const(&self) -> Option<&Value> {
        match &self.kind {
            ExprKind::Const(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_column(&self) -> Option<ColumnId> {
        match self.kind {
            ExprKind::Column(id) => Some(id),
            _ => None,
        }
    }

    /// The parts of an `AND`, or else the expression itself.
    pub fn conjuncts(&self) -> &[Expr] {
        match &self.kind {
            ExprKind::And(parts) => parts,
            _ => std::slice::from_ref(self),
        }
    }

    /// A comparison whose sides order, hash and encode as keys alike.
    pub fn as_comparison(&self) -> Option<(Comparison, &Expr, &Expr)> {
        match &self.kind {
            ExprKind::Call(callee, args) => Some((callee.function.comparison?, args.first()?, args.get(1)?)),
            _ => None,
        }
    }

    /// Replaces these columns by their definitions, in subqueries too.
    pub fn substitute(&mut self, definitions: &[(ColumnId, Expr)]) {
        match &mut self.kind {
            ExprKind::Column(id) => {
                if let Some((_, definition)) = definitions.iter().find(|(defined, _)| defined == id) {
                    *self = definition.clone();
                }
                return;
            }
            ExprKind::Subquery(subquery) => subquery.plan.substitute(definitions),
            _ => {}
        }
        self.for_each_child_mut(&mut |child| child.substitute(definitions));
    }

    /// Moves the expression out, leaving a null.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::null(Type::BOOL))
    }
}

/// One body for both the shared and the mutable walk.
macro_rules! for_each_child {
    ($kind:expr, $visit:ident $(, $mutable:tt)?) => {
        match $kind {
            ExprKind::Const(_) | ExprKind::Column(_) | ExprKind::Param(_) => {}
            ExprKind::Call(_, args)
            | ExprKind::Routine(_, args)
            | ExprKind::And(args)
            | ExprKind::Or(args)
            | ExprKind::Coalesce(args)
            | ExprKind::Extreme { args, .. }
            | ExprKind::Array(args)
            | ExprKind::Row(args) => {
                for arg in args {
                    $visit(arg);
                }
            }
            ExprKind::IsDistinct { left, right, .. }
            | ExprKind::Quantified { left, array: right, .. }
            | ExprKind::Let { value: left, body: right, .. } => {
                $visit(left);
                $visit(right);
            }
            ExprKind::Not(arg)
            | ExprKind::IsNull { arg, .. }
            | ExprKind::Is(arg, _)
            | ExprKind::Field(arg, _)
            | ExprKind::Relabel(arg)
            | ExprKind::IoCast(arg) => $visit(arg),
            ExprKind::Case(arms, otherwise) => {
                for (condition, result) in arms {
                    $visit(condition);
                    $visit(result);
                }
                $visit(otherwise);
            }
            ExprKind::Subscript(array, subscripts) => {
                $visit(array);
                for_each_child!(@subscripts subscripts, $visit);
            }
            ExprKind::AssignSubscript { array, subscripts, value } => {
                $visit(array);
                for_each_child!(@subscripts subscripts, $visit);
                $visit(value);
            }
            ExprKind::ArrayMap(map) => {
                $visit(&$($mutable)? map.array);
                $visit(&$($mutable)? map.body);
            }
            ExprKind::Domain(domain) => {
                $visit(&$($mutable)? domain.arg);
                for (_, check) in &$($mutable)? domain.checks {
                    $visit(check);
                }
            }
            ExprKind::Subquery(subquery) => {
                if let SubqueryKind::Quantified(_, test) = &$($mutable)? subquery.kind {
                    $visit(test);
                }
            }
        }
    };
    (@subscripts $subscripts:ident, $visit:ident) => {
        for subscript in $subscripts {
            match subscript {
                Subscript::Index(index) => $visit(index),
                Subscript::Slice(lower, upper) => lower.into_iter().chain(upper).for_each(&mut *$visit),
            }
        }
    };
}

impl Expr {
    /// Visits the direct operands. A subquery's test is one; its plan is not.
    pub fn for_each_child<'a>(&'a self, visit: &mut dyn FnMut(&'a Expr)) {
        for_each_child!(&self.kind, visit)
    }

    pub fn for_each_child_mut(&mut self, visit: &mut dyn FnMut(&mut Expr)) {
        for_each_child!(&mut self.kind, visit, mut)
    }

    /// Whether this expression or any within it, those in subqueries included, passes the test.
    pub fn any(&self, test: &mut dyn FnMut(&Expr) -> bool) -> bool {
        if matches!(self.kind, ExprKind::Const(_)) {
            return test(self);
        }
        let mut found = test(self) || matches!(&self.kind, ExprKind::Subquery(sub) if sub.plan.any_expr(test));
        self.for_each_child(&mut |child| found = found || child.any(test));
        found
    }
}
