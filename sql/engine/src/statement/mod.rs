//! Runs one parsed statement inside a transaction, for a session or for another statement.

mod cursor;
mod explain;
mod internal;
mod maintenance;
mod plan;
mod portal;
mod prepared;
mod rows;
mod set_constraints;
mod settings;
mod utility;
mod values;

use std::sync::Arc;

use pgsub_catalog::{Relation, SearchPath};
use pgsub_planner::bind::Binder;
use pgsub_planner::parse::Statement;
use pgsub_planner::parse::ast::{DataStatement, QualifiedName, Query, QueryBody};
use pgsub_types::{Result, Type, Value};

pub use self::cursor::Scroller;
pub use self::plan::{CachedPlan, Plan};
pub(crate) use self::portal::{Portal, PortalState, Portals};
pub(crate) use self::prepared::{Prepared, PreparedStatements};
pub use self::rows::{Outcome, Rows};
pub(crate) use self::utility::{describe, reads_rows};
pub use self::values::write_value;
pub(crate) use self::values::{DomainCheck, is_characters, read_parameter};

use crate::{CommandTag, Context, ddl};

/// The values of `$1` and on, with their types.
#[derive(Clone, Default)]
pub struct Arguments {
    pub types: Arc<[Type]>,
    pub values: Arc<[Value]>,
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

impl Context {
    pub(crate) fn relation_named(&self, name: &QualifiedName) -> Result<&Arc<Relation>> {
        self.search_path().relation(self.catalog(), name.schema.as_deref(), &name.name)
    }
}
