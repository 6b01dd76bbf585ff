//! Statements that the engine runs for itself, each planned once per session.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use pgsub_catalog::SearchPath;
use pgsub_planner::parse::{Statement, parse_all};
use pgsub_types::{Error, Result, Type, Value};

use super::{Arguments, CachedPlan};
use crate::Context;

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
