//! The extended query protocol: Parse, Bind, Describe, Execute, Close and Sync.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use pgsub_planner::parse::Statement;
use pgsub_planner::parse::ast::DataStatement;
use pgsub_planner::parse::ddl::Ddl;
use pgsub_planner::parse::utility::{Direction, Utility};
use pgsub_types::{Oid, Result, Type, bail, error};

use super::{Block, Session};
use crate::statement::{
    Arguments, Outcome, Portal, PortalState, Prepared, Scroller, creates_table, describe, read_parameter,
};
use crate::transaction::Placement;
use crate::{Client, CommandTag, Context, Format, ResultColumn};

/// Many drivers send the same few texts as the unnamed statement again and again.
const RECENT_STATEMENTS_MAX: usize = 64;
const RECENT_TEXT_BYTES_MAX: usize = 4096;

pub struct Description {
    pub parameter_types: Arc<[Type]>,
    pub columns: Option<Arc<[ResultColumn]>>,
    pub formats: Vec<Format>,
}

#[derive(Default)]
pub(super) struct Unnamed {
    statement: Option<Arc<Prepared>>,
    pub portal: Option<Arc<Portal>>,
    /// By text, each with the parameter types that were declared.
    recent: HashMap<Arc<str>, (Vec<Oid>, Arc<Prepared>)>,
}

impl Unnamed {
    pub fn forget(&mut self) {
        (self.statement, self.portal) = (None, None);
    }
}

impl Session {
    /// A type of 0 is left to be inferred.
    pub fn parse(&mut self, name: &str, text: &str, types: &[Oid]) -> Result<()> {
        if !name.is_empty() {
            let prepared = self.prepare(text, types)?;
            return self.statements.add(name, prepared);
        }
        self.unnamed.statement = None;
        let prepared = match self.recent(text, types)? {
            Some(prepared) => prepared,
            None => {
                let prepared = self.prepare(text, types)?;
                if text.len() <= RECENT_TEXT_BYTES_MAX && prepared.plan.last().is_some_and(|plan| !plan.has_read_clock)
                {
                    if self.unnamed.recent.len() >= RECENT_STATEMENTS_MAX {
                        self.unnamed.recent.clear();
                    }
                    self.unnamed.recent.insert(prepared.text.clone(), (types.to_vec(), prepared.clone()));
                }
                prepared
            }
        };
        self.unnamed.statement = Some(prepared);
        Ok(())
    }

    /// An earlier statement that preparing this text now would give again.
    fn recent(&mut self, text: &str, types: &[Oid]) -> Result<Option<Arc<Prepared>>> {
        let Some((_, prepared)) = self.unnamed.recent.get(text).filter(|(declared, _)| declared == types) else {
            return Ok(None);
        };
        let prepared = prepared.clone();
        self.start_statement(prepared.text.clone())?;
        self.check_not_failed(None)?;
        let context = self.context(true)?;
        let is_first_plan = |plan: &crate::Plan| Arc::ptr_eq(&plan.parameters, &prepared.parameters);
        let is_same = prepared.plan.last().is_some_and(|plan| is_first_plan(&plan) && plan.is_current(&context));
        Ok(is_same.then_some(prepared))
    }

    fn prepare(&mut self, text: &str, types: &[Oid]) -> Result<Arc<Prepared>> {
        self.start_statement(text.into())?;
        let mut statements = self.parse_text()?;
        if statements.len() > 1 {
            bail!(SYNTAX_ERROR, "cannot insert multiple commands into a prepared statement");
        }
        let statement = statements.pop();
        if statement.is_some() {
            self.check_not_failed(statement.as_ref())?;
        }
        let catalog =
            self.open.as_ref().map_or_else(|| self.worker.engine().catalog(), |open| open.transaction.catalog());
        let declared = types.iter().map(|&oid| match oid {
            0 => Ok(Type::UNKNOWN),
            _ => catalog.type_by_oid(oid).ok_or_else(|| error!(UNDEFINED_OBJECT, "type with OID {oid} does not exist")),
        });
        let mut parameters = declared.collect::<Result<Vec<_>>>()?;
        let (text, prepared_at) = (self.text.clone(), self.now());
        if !statement.as_ref().is_some_and(creates_table)
            && let Some(Statement::Data(data)) = statement
        {
            let transaction = self.transaction();
            return Prepared::of_data(text, data, &parameters, &|| Context::new(transaction, prepared_at, None))
                .map(Arc::new);
        }
        if let Some(inner) = statement.as_ref().and_then(inner_statement) {
            parameters = self.context(true)?.binder().with_parameters(parameters).statement(&inner)?.parameters;
        } else if let Some(Statement::Utility(utility)) = &statement
            && let Utility::Call(call) = &**utility
        {
            parameters = self.context(true)?.binder().with_parameters(parameters).procedure_call(call)?.parameters;
        }
        let parameters = parameters.into();
        Ok(Arc::new(Prepared {
            text,
            statement,
            parameters,
            columns: None,
            plan: Default::default(),
            prepared_at,
            from_sql: false,
        }))
    }

    fn statement_named(&self, name: &str) -> Result<Arc<Prepared>> {
        match (name, &self.unnamed.statement) {
            ("", Some(statement)) => Ok(statement.clone()),
            ("", None) => bail!(INVALID_SQL_STATEMENT_NAME, "unnamed prepared statement does not exist"),
            _ => self.statements.get(name),
        }
    }

    fn portal_named(&self, name: &str) -> Result<Arc<Portal>> {
        self.unnamed.portal.clone().filter(|_| name.is_empty()).map_or_else(|| self.portals.get(name, "portal"), Ok)
    }

    fn ready(&mut self, statement: &Prepared) -> Result<Option<(Arc<crate::Plan>, Context)>> {
        if statement.data().is_none() {
            return Ok(None);
        }
        let started_at = self.now();
        let transaction = self.transaction();
        statement.ready(&|| Context::new(transaction, started_at, None))
    }

    fn columns_of(&mut self, prepared: &Prepared) -> Result<Option<Arc<[ResultColumn]>>> {
        match &prepared.statement {
            Some(Statement::Utility(utility)) if !matches!(**utility, Utility::Transaction(_)) => {
                self.check_not_failed(None)?;
                describe(&self.context(false)?, utility, &prepared.parameters)
            }
            _ => Ok(prepared.columns.clone()),
        }
    }

    pub fn bind(
        &mut self,
        portal: &str,
        name: &str,
        values: &[Option<&[u8]>],
        formats: &[Format],
        result_formats: Vec<Format>,
    ) -> Result<()> {
        let statement = self.statement_named(name)?;
        self.start_statement(statement.text.clone())?;
        self.show_activity(statement.statement.as_slice());
        let (given, needed) = (values.len(), statement.parameters.len());
        if formats.len() > 1 && formats.len() != given {
            bail!(PROTOCOL_VIOLATION, "bind message has {} parameter formats but {given} parameters", formats.len());
        } else if given != needed {
            bail!(
                PROTOCOL_VIOLATION,
                "bind message supplies {given} parameters, but prepared statement \"{name}\" requires {needed}"
            );
        }
        self.check_not_failed(statement.statement.as_ref().filter(|_| values.is_empty()))?;

        let ready = self.ready(&statement)?;
        let mut arguments = Arguments { types: statement.parameters.clone(), values: Arc::default() };
        if !values.is_empty() {
            let context = ready.as_ref().map_or_else(|| self.context(false), |(_, context)| Ok(context.clone()))?;
            let read = |(index, (ty, bytes)): (usize, (&Type, &Option<&[u8]>))| {
                read_parameter(ty, *bytes, Format::nth(formats, index), &context).map_err(|error| {
                    let portal =
                        if portal.is_empty() { "unnamed portal".into() } else { format!("portal \"{portal}\"") };
                    error.with_context(format!("{portal} parameter ${}", index + 1))
                })
            };
            arguments.values = arguments.types.iter().zip(values).enumerate().map(read).collect::<Result<_>>()?;
        }
        let columns = self.columns_of(&statement)?;
        if let Some(columns) =
            columns.as_ref().filter(|columns| result_formats.len() > 1 && result_formats.len() != columns.len())
        {
            bail!(
                PROTOCOL_VIOLATION,
                "bind message has {} result formats but query has {} columns",
                result_formats.len(),
                columns.len()
            );
        }
        let made = Portal {
            text: statement.text.clone(),
            columns,
            formats: result_formats,
            is_holdable: false,
            is_scrollable: false,
            created_at: self.now(),
            state: Mutex::new(PortalState::Ready {
                statement,
                arguments,
                query: ready.filter(|(plan, _)| plan.is_plain_query()),
            }),
        };
        if portal.is_empty() {
            self.unnamed.portal = Some(Arc::new(made));
            return Ok(());
        }
        // A named portal lives as long as a transaction, so there must be one.
        self.transaction();
        self.portals.add(portal, made)
    }

    pub fn describe_statement(&mut self, name: &str) -> Result<Description> {
        let statement = self.statement_named(name)?;
        self.start_statement(statement.text.clone())?;
        if statement.columns.is_some() {
            self.check_not_failed(None)?;
            self.ready(&statement)?;
        }
        Ok(Description {
            parameter_types: statement.parameters.clone(),
            columns: self.columns_of(&statement)?,
            formats: Vec::new(),
        })
    }

    pub fn describe_portal(&mut self, name: &str) -> Result<Description> {
        let portal = self.portal_named(name)?;
        Ok(Description {
            parameter_types: Arc::default(),
            columns: portal.columns.clone(),
            formats: portal.formats.clone(),
        })
    }

    pub fn execute(&mut self, name: &str, rows_max: Option<u64>, client: &mut dyn Client) -> Result<()> {
        let portal = self.portal_named(name)?;
        self.start_statement(portal.text.clone())?;
        let state = std::mem::replace(&mut *portal.state.lock(), PortalState::Spent);
        let tag = match state {
            PortalState::Spent => bail!(OBJECT_NOT_IN_PREREQUISITE_STATE, "portal \"{name}\" cannot be run"),
            PortalState::Open(scroller) => self.send_part(&portal, scroller, rows_max, client)?,
            PortalState::Ready { statement, arguments, query } => {
                match self.start_portal(&statement, arguments, query, client)? {
                    Outcome::Done(tag) => tag,
                    Outcome::Rows(rows) => self.send_part(&portal, Box::new(Scroller::new(rows)), rows_max, client)?,
                }
            }
        };
        if self.block == Block::None
            && self.open.as_ref().is_some_and(|open| open.transaction.placement() == Placement::MustStayAlone)
        {
            self.end_implicit_transaction()?;
        }
        self.end_statement();
        client.complete(&tag);
        Ok(())
    }

    fn start_portal(
        &mut self,
        prepared: &Prepared,
        arguments: Arguments,
        query: Option<(Arc<crate::Plan>, Context)>,
        client: &mut dyn Client,
    ) -> Result<Outcome> {
        match &prepared.statement {
            None => Ok(Outcome::Done(CommandTag::Empty)),
            Some(_) if prepared.data().is_some() => {
                self.check_not_failed(None)?;
                self.place_statement();
                // A change takes its snapshot when it runs.
                let ready = if query.is_some() { query } else { self.ready(prepared)? };
                let (plan, context) = ready.expect("a data statement has a plan");
                plan.start(arguments.values, context)
            }
            Some(statement) => self.run(statement, &arguments, client),
        }
    }

    fn send_part(
        &mut self,
        portal: &Portal,
        mut scroller: Box<Scroller>,
        rows_max: Option<u64>,
        client: &mut dyn Client,
    ) -> Result<CommandTag> {
        self.check_not_failed(None)?;
        let context = scroller.context().map_or_else(|| self.context(false), Ok)?;
        let columns = scroller.columns.clone();
        let sent = scroller.fetch(Direction::Forward(rows_max.map_or(i64::MAX, |rows| rows as i64)), &mut |batch| {
            client.send_rows(&columns, &portal.formats, &batch, &context)
        })?;
        let tag = if Some(sent) == rows_max { CommandTag::Suspended } else { scroller.tag(sent) };
        *portal.state.lock() = PortalState::Open(scroller);
        Ok(tag)
    }

    pub fn close_statement(&mut self, name: &str) {
        if name.is_empty() {
            self.unnamed.statement = None;
        }
        self.statements.0.lock().remove(name);
    }

    pub fn close_portal(&mut self, name: &str) {
        if name.is_empty() {
            self.unnamed.portal = None;
        }
        self.portals.remove(name);
    }

    pub fn sync(&mut self) -> Result<()> {
        self.end_implicit_transaction()
    }
}

/// The query or change inside another statement, from which the types of its parameters follow.
fn inner_statement(statement: &Statement) -> Option<DataStatement> {
    match statement {
        Statement::Data(data) if !creates_table(statement) => Some(data.clone()),
        Statement::Ddl(ddl) => match &**ddl {
            Ddl::CreateTableAs(create) => Some(DataStatement::Query(create.query.tree.clone())),
            _ => None,
        },
        Statement::Utility(utility) => match &**utility {
            Utility::Declare(cursor) => Some(DataStatement::Query(cursor.query.clone())),
            Utility::Explain { statement, .. } => inner_statement(statement),
            _ => None,
        },
        _ => None,
    }
}
