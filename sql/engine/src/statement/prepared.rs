//! Prepared statements, whether the protocol or PREPARE made them.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use pgsub_planner::bind::{Clause, Expected, RowScope};
use pgsub_planner::parse::Statement;
use pgsub_planner::parse::ast::{self, DataStatement};
use pgsub_types::{NO_TYPMOD, Result, Type, bail, error};

use super::{Arguments, CachedPlan, Plan};
use crate::exec::{Bindings, Expression};
use crate::{Context, ResultColumn};

pub(crate) struct Prepared {
    pub text: Arc<str>,
    /// `None` for an empty query.
    pub statement: Option<Statement>,
    pub parameters: Arc<[Type]>,
    /// Of a query or change. Another statement's can differ from run to run.
    pub columns: Option<Arc<[ResultColumn]>>,
    pub plan: CachedPlan,
    pub prepared_at: i64,
    pub from_sql: bool,
}

type Start<'a> = &'a dyn Fn() -> Result<Context>;

impl Prepared {
    /// Infers the types of the parameters that `declared` leaves unknown.
    pub fn of_data(text: Arc<str>, data: DataStatement, declared: &[Type], start: Start) -> Result<Prepared> {
        let cached = CachedPlan::default();
        let (plan, context) =
            cached.ready(start, &|context| context.binder().with_parameters(declared.to_vec()).statement(&data))?;
        Ok(Prepared {
            text,
            statement: Some(Statement::Data(data)),
            parameters: plan.parameters.clone(),
            columns: plan.columns.clone(),
            plan: cached,
            prepared_at: context.started_at(),
            from_sql: false,
        })
    }

    pub fn data(&self) -> Option<&DataStatement> {
        match &self.statement {
            Some(statement @ Statement::Data(data)) if !super::creates_table(statement) => Some(data),
            _ => None,
        }
    }

    /// The plan and context to run it with now, if it is a query or a change.
    pub fn ready(&self, start: Start) -> Result<Option<(Arc<Plan>, Context)>> {
        let Some(data) = self.data() else { return Ok(None) };
        let (plan, context) = self
            .plan
            .ready(start, &|context| context.binder().with_parameters(self.parameters.to_vec()).statement(data))?;
        let is_same = match (&plan.columns, &self.columns) {
            (Some(now), Some(then)) if !Arc::ptr_eq(now, then) => {
                let same =
                    |(a, b): (&ResultColumn, &ResultColumn)| (&a.name, &a.ty, a.typmod) == (&b.name, &b.ty, b.typmod);
                now.len() == then.len() && now.iter().zip(then.iter()).all(same)
            }
            _ => true,
        };
        if !is_same {
            let mut error = error!(FEATURE_NOT_SUPPORTED, "cached plan must not change result type");
            error.routine = Some("RevalidateCachedQuery");
            return Err(error);
        }
        Ok(Some((plan, context)))
    }

    /// The values that the arguments of EXECUTE come to.
    pub fn evaluate_arguments(
        &self,
        name: &str,
        given: &[ast::Expr],
        outer: &Arguments,
        context: &Context,
    ) -> Result<Arguments> {
        let (expected, count) = (self.parameters.len(), given.len());
        if expected != count && expected > 0 {
            let error = error!(SYNTAX_ERROR, "wrong number of parameters for prepared statement \"{name}\"");
            return Err(error.with_detail(format!("Expected {expected} parameters but got {count}.")));
        }
        let bindings = Bindings::new(outer.values.clone());
        let evaluate = |(index, (ty, argument)): (usize, (&Type, &ast::Expr))| {
            let (binder, label) = (context.binder().with_parameters(outer.types.to_vec()), format!("${}", index + 1));
            let bound = binder.row_expr(
                argument,
                RowScope::None,
                Clause::ExecuteParameter,
                Expected::Column(&label, ty, NO_TYPMOD),
            )?;
            Expression::compile(bound.expr, &[], &bound.columns, context)?.value(&bindings, context)
        };
        let values = self.parameters.iter().zip(given).enumerate().map(evaluate).collect::<Result<_>>()?;
        Ok(Arguments { types: self.parameters.clone(), values })
    }
}

/// A session's named statements.
#[derive(Default)]
pub(crate) struct PreparedStatements(pub Mutex<BTreeMap<String, Arc<Prepared>>>);

impl PreparedStatements {
    pub fn add(&self, name: &str, statement: Arc<Prepared>) -> Result<()> {
        let mut statements = self.0.lock();
        if statements.contains_key(name) {
            bail!(DUPLICATE_PREPARED_STATEMENT, "prepared statement \"{name}\" already exists");
        }
        statements.insert(name.to_owned(), statement);
        Ok(())
    }

    pub fn get(&self, name: &str) -> Result<Arc<Prepared>> {
        let statement = self.0.lock().get(name).cloned();
        statement.ok_or_else(|| error!(INVALID_SQL_STATEMENT_NAME, "prepared statement \"{name}\" does not exist"))
    }
}

impl Context {
    pub(crate) fn prepared_statements(&self) -> Arc<PreparedStatements> {
        self.transaction().session_state()
    }
}
