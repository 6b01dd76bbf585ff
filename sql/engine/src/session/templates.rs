//! Plans shared by Query messages that differ only in their constants.
//!
//! Planning a look-up costs more than running it. A text that comes a second time is planned with parameters, and the
//! plan is kept if no value of them could have led to a better one. Whatever goes wrong on the way sends the statement
//! down the usual path, which reports it.

use std::sync::Arc;

use foldhash::HashMap;
use pgsub_catalog::{Catalog, RowKey};
use pgsub_functions::Volatility;
use pgsub_planner::bind::Body;
use pgsub_planner::parse::template::{Literal, Template};
use pgsub_planner::parse::{Statement, parse_all};
use pgsub_planner::plan::{self, Expr, ExprKind, TableScan};
use pgsub_types::{Error, Kind, NO_TYPMOD, Result, SqlState, Type, Value, io};

use super::{Block, Session};
use crate::exec::{Bindings, Expression, Program};
use crate::statement::{Outcome, creates_table};
use crate::{CachedPlan, Context, Plan, optimize};

const TEMPLATES_MAX: usize = 64;
const TEXT_BYTES_MAX: usize = 2048;
/// A new index or more rows may have changed the verdict by then.
const REFUSAL_MICROS: i64 = 10_000_000;

#[derive(Default)]
pub(super) struct Templates(HashMap<String, Known>);

enum Known {
    /// It is to be planned if it comes again at or after this time.
    From(i64),
    Planned(Arc<Shared>),
}

struct Shared {
    plan: CachedPlan,
    /// What a change computes from its constants alone. Planning would have failed on that, even with no row to change.
    constants: Vec<Expression>,
}

impl Session {
    /// Runs the session's text by a shared plan, if it has one.
    pub(super) fn run_by_template(&mut self) -> Result<Option<Outcome>> {
        let is_eligible = self.text.len() <= TEXT_BYTES_MAX && !matches!(self.block, Block::Failed(_));
        let Some(template) = is_eligible.then(|| Template::of(&self.text)).flatten() else { return Ok(None) };
        let now = self.now();
        let cached = match self.templates.0.get(&template.text) {
            Some(Known::Planned(cached)) => cached.clone(),
            Some(Known::From(time)) if *time > now => return Ok(None),
            Some(Known::From(_)) => {
                let Some(shared) = self.context(true).ok().and_then(|context| plan_of(&template, &context)) else {
                    return Ok(self.remember(template, Known::From(now + REFUSAL_MICROS)));
                };
                let cached = Arc::new(shared);
                self.templates.0.insert(template.text.clone(), Known::Planned(cached.clone()));
                cached
            }
            None => return Ok(self.remember(template, Known::From(now))),
        };
        self.show_activity(&[]);
        let transaction = self.transaction();
        let outdated = |_: &Context| Err(Error::new(SqlState::INVALID_PREPARED_STATEMENT_DEFINITION, ""));
        let (plan, context) = match cached.plan.ready(&|| Context::new(transaction, now, None), &outdated) {
            Err(error) if error.state == SqlState::INVALID_PREPARED_STATEMENT_DEFINITION => {
                return Ok(self.remember(template, Known::From(now)));
            }
            ready => ready?,
        };
        let value = |(literal, ty): (&Literal, &Type)| match literal {
            Literal::Integer(value) => Ok(Value::Int(*value)),
            Literal::Number(text) | Literal::String(text) => io::parse_text(ty, NO_TYPMOD, text, &context),
        };
        let Ok(values) = template.literals.iter().zip(plan.parameters.iter()).map(value).collect() else {
            return Ok(None);
        };
        if !cached.constants.is_empty() {
            let bindings = Bindings::new(Arc::clone(&values));
            if cached.constants.iter().any(|constant| constant.value(&bindings, &context).is_err()) {
                return Ok(None);
            }
        }
        self.place_statement();
        plan.start(values, context).map(Some)
    }

    fn remember(&mut self, template: Template, known: Known) -> Option<Outcome> {
        if self.templates.0.len() >= TEMPLATES_MAX {
            self.templates.0.retain(|_, known| matches!(known, Known::Planned(_)));
        }
        if self.templates.0.len() >= TEMPLATES_MAX {
            self.templates.0.clear();
        }
        self.templates.0.insert(template.text, known);
        None
    }
}

fn plan_of(template: &Template, context: &Context) -> Option<Shared> {
    let statement = parse_all(&template.text, |parser| parser.statement()).ok().filter(|it| !creates_table(it))?;
    let Statement::Data(data) = statement else { return None };
    let mut bound =
        context.binder().with_parameters(template.literals.iter().map(Literal::ty).collect()).statement(&data).ok()?;
    let mut constants = Vec::new();
    if let Body::Change(change) = &mut bound.body {
        change.for_each_expr_mut(&mut |expr| add_constant_calls(expr, &mut constants));
    }
    let constants =
        constants.iter().map(|call| Expression::compile_as_is(call, &[], context).ok()).collect::<Option<_>>()?;
    // Reading these takes more than the type: a domain's checks, an interval's fields, the time of reading a name.
    let is_plain =
        |ty: &Type| !ty.is_domain() && !matches!(ty.kind(), Kind::Interval | Kind::Reg | Kind::Record | Kind::Array);
    let mut suits_any_values = bound.parameters.iter().all(is_plain);
    let plan = Plan::compile_by(bound, context, &mut |query, context| {
        let query = optimize::query(query, context)?;
        query.plan.walk(&mut |node| {
            suits_any_values &= match node {
                _ if template.literals.is_empty() => true,
                plan::Plan::Scan(scan) => is_look_up(scan, context.catalog()),
                plan::Plan::Virtual(_) | plan::Plan::Append { .. } => false,
                _ => true,
            }
        });
        Program::of_optimized(&query, context)
    });
    let plan = plan.ok().filter(|plan| suits_any_values && !plan.has_read_clock)?;
    Some(Shared { plan: CachedPlan::of(plan), constants })
}

/// Finds the outermost calls that planning would have folded, were the parameters constants.
fn add_constant_calls(expr: &Expr, calls: &mut Vec<Expr>) {
    let is_call =
        |part: &Expr| matches!(part.kind, ExprKind::Call(..)) && part.own_volatility() == Volatility::Immutable;
    let is_operand = |part: &Expr| matches!(part.kind, ExprKind::Const(_) | ExprKind::Param(_) | ExprKind::Relabel(_));
    if is_call(expr) && !expr.any(&mut |part| !is_call(part) && !is_operand(part)) {
        calls.extend(expr.any(&mut |part| matches!(part.kind, ExprKind::Param(_))).then(|| expr.clone()));
    } else {
        expr.for_each_child(&mut |child| add_constant_calls(child, calls));
    }
}

/// It finds one row by a unique key; or rows by a key, and no condition is left that another index could serve.
fn is_look_up(scan: &TableScan, catalog: &Catalog) -> bool {
    let range = &scan.access.range;
    let unique_parts = match scan.access.index {
        Some(index) => catalog.index(index).filter(|(_, index)| index.unique).map(|(_, index)| index.parts.len()),
        None => catalog
            .relation(scan.table)
            .and_then(|table| if let RowKey::Columns(key) = &table.row_key { Some(key.len()) } else { None }),
    };
    let is_narrow = !range.prefix.is_empty() || scan.access.index.is_none() && range.has_bound();
    let has_choice =
        scan.filter.iter().any(|condition| condition.any(&mut |expr| matches!(expr.kind, ExprKind::Param(_))));
    unique_parts == Some(range.prefix.len()) || is_narrow && !has_choice
}
