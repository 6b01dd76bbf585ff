//! Expressions as EXPLAIN shows them. The text is for people, and need not parse.

use foldhash::HashMap;
use pgsub_planner::plan::{
    AggregateCall, BoolTest, Callee, ColumnId, Columns, Expr, ExprKind, Plan, Quantifier, SortKey, Subquery,
    SubqueryKind, Subscript,
};
use pgsub_types::identifier::{quote_identifier, quote_literal};
use pgsub_types::{Kind, Value, io};

use crate::Context;

/// A computed column is shown as its definition, but only so deep, since each may use another twice.
const EXPANSIONS_MAX: u32 = 4;

enum Origin<'a> {
    Table(&'a str),
    Computed(&'a Expr),
    Aggregate(&'a AggregateCall),
}

pub(super) struct Writer<'a> {
    context: &'a Context,
    columns: &'a Columns,
    origins: HashMap<ColumnId, Origin<'a>>,
    is_qualified: bool,
    /// In the order of their numbers.
    subplans: Vec<*const Subquery>,
    expansions: u32,
}

impl<'a> Writer<'a> {
    pub fn new(context: &'a Context, plan: &'a Plan, columns: &'a Columns, is_verbose: bool) -> Self {
        let (mut origins, mut aliases) = (HashMap::default(), Vec::new());
        plan.walk(&mut |plan| {
            let mut table = |alias: &'a str, ids: &mut dyn Iterator<Item = ColumnId>| {
                origins.extend(ids.map(|id| (id, Origin::Table(alias))));
                aliases.push(alias);
            };
            match plan {
                Plan::Scan(scan) => table(&scan.alias, &mut scan.columns.iter().map(|column| column.0)),
                Plan::Virtual(scan) => table(&scan.alias, &mut scan.columns.iter().map(|column| column.0)),
                Plan::CteScan { name, columns, .. } => table(name, &mut columns.iter().map(|column| column.0)),
                Plan::Compute { columns, .. } => {
                    origins.extend(columns.iter().map(|(id, expr)| (*id, Origin::Computed(expr))))
                }
                Plan::Aggregate(aggregate) => {
                    origins.extend(aggregate.keys.iter().map(|(id, expr)| (*id, Origin::Computed(expr))));
                    origins.extend(aggregate.calls.iter().map(|call| (call.output, Origin::Aggregate(call))));
                }
                _ => {}
            }
        });
        let is_qualified = is_verbose || aliases.iter().any(|alias| *alias != aliases[0]);
        Writer { context, columns, origins, is_qualified, subplans: Vec::new(), expansions: 0 }
    }

    pub fn subplan_name(&mut self, subquery: &Subquery) -> String {
        let known = self.subplans.iter().position(|other| std::ptr::eq(*other, subquery));
        let number = 1 + known.unwrap_or(self.subplans.len());
        self.subplans.extend(known.is_none().then_some(std::ptr::from_ref(subquery)));
        format!("{} {number}", if subquery.plan.outer_columns().is_empty() { "InitPlan" } else { "SubPlan" })
    }

    pub fn column(&mut self, id: ColumnId) -> String {
        let name = &self.columns[id].name;
        let name = if name.is_empty() { "?column?".into() } else { quote_identifier(name) };
        self.expansions += 1;
        let text = match self.origins.get(&id) {
            Some(Origin::Table(alias)) if self.is_qualified => format!("{}.{name}", quote_identifier(alias)),
            Some(&Origin::Computed(expr)) if self.expansions <= EXPANSIONS_MAX => self.expr(expr),
            Some(&Origin::Aggregate(call)) if self.expansions <= EXPANSIONS_MAX => {
                let arguments = if call.args.is_empty() { "*".into() } else { self.list(&call.args) };
                format!("{}({}{arguments})", call.callee.function.name, if call.distinct { "DISTINCT " } else { "" })
            }
            _ => name.into(),
        };
        self.expansions -= 1;
        text
    }

    pub fn sort_key(&mut self, key: &SortKey) -> String {
        let nulls = match (key.descending, key.nulls_first) {
            (false, true) => " NULLS FIRST",
            (true, false) => " NULLS LAST",
            _ => "",
        };
        format!("{}{}{nulls}", self.expr(&key.expr), if key.descending { " DESC" } else { "" })
    }

    pub fn joined<'e>(&mut self, parts: impl IntoIterator<Item = &'e Expr>, separator: &str) -> String {
        let parts: Vec<_> = parts.into_iter().map(|part| self.expr(part)).collect();
        if let [only] = &parts[..] { only.clone() } else { format!("({})", parts.join(separator)) }
    }

    fn list(&mut self, exprs: &[Expr]) -> String {
        exprs.iter().map(|expr| self.expr(expr)).collect::<Vec<_>>().join(", ")
    }

    fn symbol(&self, callee: &Callee) -> Option<&'static str> {
        let mut operators = self.context.engine().registry().all_operators();
        let by_comparison = callee.function.comparison.map(|comparison| comparison.operator());
        by_comparison
            .or_else(|| operators.find(|operator| operator.function == callee.function).map(|operator| operator.name))
    }

    pub fn expr(&mut self, expr: &Expr) -> String {
        let ty = &expr.ty;
        let quantifier = |quantifier| if quantifier == Quantifier::Any { "ANY" } else { "ALL" };
        match &expr.kind {
            ExprKind::Const(Value::Null) => format!("NULL::{ty}"),
            ExprKind::Const(Value::Bool(value)) => value.to_string(),
            ExprKind::Const(Value::Int(value @ 0..)) if ty.kind() == Kind::Int4 => value.to_string(),
            ExprKind::Const(value) => {
                format!("{}::{ty}", quote_literal(&io::to_text(ty, value.datum(), self.context).unwrap_or_default()))
            }
            ExprKind::Column(id) => self.column(*id),
            ExprKind::Param(index) => format!("${}", index + 1),
            ExprKind::Call(callee, args) => match (self.symbol(callee), &args[..]) {
                (Some(symbol), [left, right]) => format!("({} {symbol} {})", self.expr(left), self.expr(right)),
                (Some(symbol), [only]) => format!("({symbol} {})", self.expr(only)),
                (None, [first, ..])
                    if callee.function.name == ty.name()
                        || callee.function == self.context.engine().registry().typmod_function() =>
                {
                    format!("({})::{ty}", self.expr(first))
                }
                _ => format!("{}({})", callee.function.name, self.list(args)),
            },
            ExprKind::Routine(routine, args) => format!("{}({})", quote_identifier(&routine.name), self.list(args)),
            ExprKind::IsDistinct { left, right, .. } => {
                format!("({} IS DISTINCT FROM {})", self.expr(left), self.expr(right))
            }
            ExprKind::Quantified { quantifier: which, left, operator, array } => {
                let symbol = self.symbol(operator).unwrap_or(operator.function.name);
                format!("({} {symbol} {} ({}))", self.expr(left), quantifier(*which), self.expr(array))
            }
            ExprKind::And(parts) => self.joined(parts, " AND "),
            ExprKind::Or(parts) => self.joined(parts, " OR "),
            ExprKind::Not(arg) => format!("(NOT {})", self.expr(arg)),
            ExprKind::IsNull { arg, negated, .. } => {
                format!("({} IS {}NULL)", self.expr(arg), if *negated { "NOT " } else { "" })
            }
            ExprKind::Is(arg, test) => {
                let test = match test {
                    BoolTest::True => "TRUE",
                    BoolTest::NotTrue => "NOT TRUE",
                    BoolTest::False => "FALSE",
                    BoolTest::NotFalse => "NOT FALSE",
                };
                format!("({} IS {test})", self.expr(arg))
            }
            ExprKind::Case(arms, otherwise) => {
                let arms: String = arms
                    .iter()
                    .map(|(when, then)| format!(" WHEN {} THEN {}", self.expr(when), self.expr(then)))
                    .collect();
                format!("CASE{arms} ELSE {} END", self.expr(otherwise))
            }
            ExprKind::Coalesce(args) => format!("COALESCE({})", self.list(args)),
            ExprKind::Extreme { greatest, args, .. } => {
                format!("{}({})", if *greatest { "GREATEST" } else { "LEAST" }, self.list(args))
            }
            ExprKind::Let { column, value, body } => {
                format!("({} WITH {} AS {})", self.expr(body), self.column(*column), self.expr(value))
            }
            ExprKind::Array(elements) => format!("ARRAY[{}]", self.list(elements)),
            ExprKind::Row(fields) => format!("ROW({})", self.list(fields)),
            ExprKind::Field(record, at) => {
                let name = record.ty.fields().and_then(|fields| fields.get(*at)).map_or("?", |field| &field.name);
                format!("({}).{}", self.expr(record), quote_identifier(name))
            }
            ExprKind::Subscript(array, subscripts) => self.subscripted(array, subscripts),
            ExprKind::AssignSubscript { array, subscripts, value } => {
                format!("{} := {}", self.subscripted(array, subscripts), self.expr(value))
            }
            ExprKind::Relabel(arg) if arg.ty == *ty => self.expr(arg),
            ExprKind::Relabel(arg) | ExprKind::IoCast(arg) => format!("({})::{ty}", self.expr(arg)),
            ExprKind::ArrayMap(map) => format!("({})::{ty}", self.expr(&map.array)),
            ExprKind::Domain(domain) => format!("({})::{ty}", self.expr(&domain.arg)),
            ExprKind::Subquery(subquery) => match (self.subplan_name(subquery), &subquery.kind) {
                (name, SubqueryKind::Exists) => format!("EXISTS({name})"),
                (name, SubqueryKind::Scalar(_)) => format!("({name})"),
                (name, SubqueryKind::Array(_)) => format!("ARRAY({name})"),
                (name, SubqueryKind::Quantified(which, test)) => {
                    format!("({} {} OF {name})", quantifier(*which), self.expr(test))
                }
            },
        }
    }

    fn subscripted(&mut self, array: &Expr, subscripts: &[Subscript]) -> String {
        let mut text = self.expr(array);
        for subscript in subscripts {
            text += &match subscript {
                Subscript::Index(index) => format!("[{}]", self.expr(index)),
                Subscript::Slice(lower, upper) => {
                    let [lower, upper] =
                        [lower, upper].map(|bound| bound.as_ref().map(|bound| self.expr(bound)).unwrap_or_default());
                    format!("[{lower}:{upper}]")
                }
            };
        }
        text
    }
}
