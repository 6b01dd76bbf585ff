//! Runs one parsed statement inside a transaction, for a session or for another statement.

mod cursor;
mod explain;
mod maintenance;
mod plan;
mod portal;
mod prepared;
mod rows;
mod show;
mod utility;
mod values;

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use pgsub_catalog::SearchPath;
use pgsub_planner::bind::Binder;
use pgsub_planner::parse::ast::{DataStatement, Query, QueryBody};
use pgsub_planner::parse::{Statement, parse_all};
use pgsub_types::{Error, Result, Type, Value};

pub use self::cursor::Scroller;
pub use self::plan::{CachedPlan, Plan};
pub(crate) use self::portal::{Portal, PortalState, Portals};
pub(crate) use self::prepared::{Prepared, PreparedStatements};
pub use self::rows::{Outcome, Rows};
pub(crate) use self::utility::{describe, reads_rows};
pub use self::values::write_value;
pub(crate) use self::values::{DomainCheck, is_characters, read_parameter};
pub(crate) use crate::exec::Spool;
use crate::{CommandTag, Context, ddl};

/// The values of `$1` and on, with their types.
#[derive(Clone, Default)]
pub struct Arguments {
    pub types: Arc<[Type]>,
    pub values: Arc<[Value]>,
}

/// The statements that the engine itself has run in a session, by their text.
#[derive(Default)]
struct InternalStatements(Mutex<HashMap<String, Arc<InternalStatement>>>);

struct InternalStatement {
    statement: Statement,
    types: Arc<[Type]>,
    plan: CachedPlan,
    is_unrestricted: bool,
}

impl InternalStatements {
    const MAX: usize = 256;

    fn get(&self, text: &str, types: &Arc<[Type]>, is_unrestricted: bool) -> Result<Arc<InternalStatement>> {
        let mut known = self.0.lock();
        if let Some(found) =
            known.get(text).filter(|found| found.types == *types && found.is_unrestricted == is_unrestricted)
        {
            return Ok(found.clone());
        }
        if known.len() == Self::MAX {
            known.clear();
        }
        let statement = parse_all(text, |parser| parser.statement())?;
        let made = Arc::new(InternalStatement {
            statement,
            types: types.clone(),
            is_unrestricted,
            plan: CachedPlan::default(),
        });
        known.insert(text.to_owned(), made.clone());
        Ok(made)
    }
}

impl Context {
    /// A binder for text that the statement's user wrote.
    pub fn binder(&self) -> Binder<'_> {
        let binder = self.plain_binder(self.search_path());
        let binder =
            binder.with_row_security(self.settings().row_security).with_replica_role(self.settings().is_replica);
        match &self.nesting().constants {
            Some(constants) => constants.lend_to(binder),
            None => binder,
        }
    }

    /// A binder that takes nothing from the session's settings.
    pub(crate) fn plain_binder<'a>(&'a self, path: &'a SearchPath) -> Binder<'a> {
        Binder::new(self.catalog(), self.engine().registry(), path, self)
    }

    /// Runs any statement but those that need a client or control the transaction. `text` is its source.
    pub fn execute(&self, statement: &Statement, text: &Arc<str>, arguments: &Arguments) -> Result<Outcome> {
        let tag = match statement {
            Statement::Data(DataStatement::Query(query)) if creates_table(statement) => {
                ddl::select_into(self, query, arguments)?
            }
            Statement::Data(data) => {
                let bind =
                    |context: &Context| context.binder().with_parameters(arguments.types.to_vec()).statement(data);
                let (plan, context) = CachedPlan::default().ready(&|| self.next_statement(), &bind)?;
                return plan.start(arguments.values.clone(), context);
            }
            Statement::Utility(utility) => return utility::execute(self, utility, text, arguments),
            Statement::Ddl(statement) => ddl::execute(self, statement, arguments)?,
            Statement::Replication(statement) => {
                self.transaction().check_writable(statement.command_tag())?;
                self.engine().extension().execute(self, statement)?;
                CommandTag::Done(statement.command_tag().into())
            }
        };
        Ok(Outcome::Done(tag))
    }

    /// Runs one statement within this one, and gives all its rows. A query or change is planned once per session.
    pub fn run_sql(&self, text: &str, arguments: &[(Type, Value)]) -> Result<Vec<Vec<Value>>> {
        self.run_text(text, arguments, false, &|| self.nested())
    }

    /// Runs a statement that enforces a constraint: its names are qualified, and no privilege or policy limits it.
    pub(crate) fn enforce(&self, text: &str, arguments: &[(Type, Value)], on_latest: bool) -> Result<Vec<Vec<Value>>> {
        self.run_text(text, arguments, true, &|| if on_latest { self.nested_on_latest() } else { self.nested() })
    }

    fn nested_on_latest(&self) -> Result<Context> {
        let context = self.nested()?;
        let latest = self.transaction().storage().latest();
        Ok(context.with_snapshot(latest))
    }

    fn run_text(
        &self,
        text: &str,
        arguments: &[(Type, Value)],
        is_unrestricted: bool,
        start: &dyn Fn() -> Result<Context>,
    ) -> Result<Vec<Vec<Value>>> {
        let types = arguments.iter().map(|(ty, _)| ty.clone()).collect();
        let arguments = Arguments { types, values: arguments.iter().map(|(_, value)| value.clone()).collect() };
        let mut rows = Vec::new();
        let ran = self
            .transaction()
            .session_state::<InternalStatements>()
            .get(text, &arguments.types, is_unrestricted)
            .and_then(|known| {
                let outcome = match &known.statement {
                    Statement::Data(data) => {
                        let bind = |context: &Context| {
                            let path = SearchPath::empty(context.database());
                            let binder = match is_unrestricted {
                                true => context.plain_binder(&path).confined(context.nesting().is_mirrored),
                                false => context.binder(),
                            };
                            binder.with_parameters(arguments.types.to_vec()).statement(data)
                        };
                        let (plan, context) = known.plan.ready(start, &bind)?;
                        plan.start(arguments.values.clone(), context)?
                    }
                    statement => start()?.execute(statement, &text.into(), &arguments)?,
                };
                outcome.drain(&mut |batch| {
                    rows.extend((0..batch.rows).map(|row| batch.row(row).map(Value::from).collect()));
                    Ok(())
                })
            });
        ran.map(|_| rows).map_err(Error::without_position)
    }
}

/// Whether it is a `SELECT ... INTO`, which is DDL in all but its grammar.
pub(crate) fn creates_table(statement: &Statement) -> bool {
    fn has_into(query: &Query) -> bool {
        match &query.body {
            QueryBody::Select(select) => select.into.is_some(),
            QueryBody::SetOperation { operands, .. } => has_into(&operands[0]),
            QueryBody::Values(_) => false,
        }
    }
    matches!(statement, Statement::Data(DataStatement::Query(query)) if has_into(query))
}
