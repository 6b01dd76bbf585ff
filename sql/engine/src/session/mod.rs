//! A client's session: the simple query protocol, and what both protocols share.

mod block;
mod extended;
mod login;
mod templates;

use std::sync::Arc;
use std::time::{Duration, Instant};

use pgsub_planner::parse::utility::Utility;
use pgsub_planner::parse::{Statement, parse_script};
use pgsub_types::datetime::timestamp;
use pgsub_types::{Encoding, Error, Interrupt, InterruptReason, Result, error};

pub use self::block::TransactionStatus;
use self::block::{Block, Open};
pub use self::extended::Description;
use self::extended::Unnamed;
pub use self::login::Login;
use crate::backend::Backend;
use crate::statement::{Arguments, Outcome, Portals, PreparedStatements, Rows, reads_rows};
use crate::{Client, CommandTag, Context, Format, Level, Notice, Notification, Settings, Worker};

/// The settings whose values a client is told whenever they change.
const REPORTED: [&str; 15] = [
    "application_name",
    "client_encoding",
    "DateStyle",
    "default_transaction_read_only",
    "in_hot_standby",
    "integer_datetimes",
    "IntervalStyle",
    "is_superuser",
    "scram_iterations",
    "search_path",
    "server_encoding",
    "server_version",
    "session_authorization",
    "standard_conforming_strings",
    "TimeZone",
];

/// After any error from its methods, call [`Session::fail`].
pub struct Session {
    worker: Worker,
    block: Block,
    open: Option<Open>,
    statements: Arc<PreparedStatements>,
    portals: Arc<Portals>,
    unnamed: Unnamed,
    templates: templates::Templates,
    /// The statement being run, or the last one.
    text: Arc<str>,
    /// When it began; `None` between statements.
    started_at: Option<i64>,
    has_alarm: bool,
    /// The settings as the client knows them.
    reported: Option<Arc<Settings>>,
}

impl Session {
    fn backend(&self) -> &Backend {
        &self.worker.0.backend
    }

    pub fn pid(&self) -> u32 {
        self.worker.pid()
    }

    pub fn is_replication(&self) -> bool {
        self.backend().kind == "walsender"
    }

    pub fn interrupt(&self) -> &Interrupt {
        self.worker.interrupt()
    }

    pub fn client_encoding(&self) -> Encoding {
        self.backend().settings.lock().current.client_encoding
    }

    /// The text that the position of the last error points into.
    pub fn query_text(&self) -> &str {
        &self.text
    }

    /// Runs a Query message. Its statements are one transaction, unless they say otherwise.
    pub fn query(&mut self, text: &str, client: &mut dyn Client) -> Result<()> {
        self.unnamed.forget();
        self.start_statement(text.into())?;
        if let Some(outcome) = self.run_by_template()? {
            return self.answer(outcome, &[], true, client);
        }
        let statements = self.parse_text()?;
        if statements.is_empty() {
            self.end_implicit_transaction()?;
            client.complete(&CommandTag::Empty);
        }
        for (index, statement) in statements.iter().enumerate() {
            if index > 0 {
                self.end_statement();
                self.start_statement(self.text.clone())?;
            }
            if statements.len() > 1 && self.block == Block::None {
                self.block = Block::Implicit;
            }
            let outcome = self.run(statement, &Arguments::default(), client)?;
            self.answer(outcome, &self.formats_of(statement), index + 1 == statements.len(), client)?;
        }
        Ok(())
    }

    fn answer(&mut self, outcome: Outcome, formats: &[Format], is_last: bool, client: &mut dyn Client) -> Result<()> {
        let tag = match outcome {
            Outcome::Done(tag) => tag,
            Outcome::Rows(rows) => {
                client.describe_rows(&rows.columns, formats);
                self.send_all(rows, formats, client)?
            }
        };
        // A commit can fail, and the client must then see the error in place of the tag.
        if is_last {
            self.end_implicit_transaction()?;
        }
        client.complete(&tag);
        Ok(())
    }

    /// Runs a Query message that is no SQL but a replication command.
    pub fn run_command<T>(&mut self, text: &str, run: impl FnOnce(&Context) -> Result<T>) -> Result<T> {
        self.start_statement(text.into())?;
        self.show_activity(&[]);
        self.check_not_failed(None)?;
        self.place_statement();
        let outcome = run(&self.context(false)?)?;
        self.end_implicit_transaction()?;
        self.end_statement();
        Ok(outcome)
    }

    /// Parses `self.text`, and shows it to other sessions unless it may hold a password.
    fn parse_text(&mut self) -> Result<Vec<Statement>> {
        let script = parse_script(&self.text)?;
        for report in script.notices {
            self.backend().notice(Notice { level: Level::Notice, report });
        }
        let statements: Vec<_> = script.statements.into_iter().map(|(statement, _)| statement).collect();
        self.show_activity(&statements);
        Ok(statements)
    }

    fn show_activity(&self, statements: &[Statement]) {
        // A routine's body may hold a connection URI, whose password has no keyword before it.
        let names_secret = || {
            let text = self.text.to_ascii_lowercase();
            text.contains("password") || text.contains("subscription")
        };
        let is_private = |statement: &Statement| match statement {
            Statement::Data(_) => false,
            Statement::Utility(utility) => matches!(**utility, Utility::Do { .. }) && names_secret(),
            Statement::Ddl(_) => names_secret(),
            Statement::Replication(_) => true,
        };
        let mut activity = self.backend().activity.lock();
        activity.query = (!statements.iter().any(is_private)).then(|| self.text.clone());
        (activity.state, activity.query_start) = ("active", self.started_at);
        activity.changed_at = self.started_at.unwrap_or_default();
    }

    /// Only a binary cursor makes the simple protocol answer in binary.
    fn formats_of(&self, statement: &Statement) -> Vec<Format> {
        if let Statement::Utility(utility) = statement
            && let Utility::Fetch { cursor, .. } = &**utility
            && let Ok(portal) = self.portals.get(cursor, "cursor")
        {
            return portal.formats.clone();
        }
        Vec::new()
    }

    fn run(&mut self, statement: &Statement, arguments: &Arguments, client: &mut dyn Client) -> Result<Outcome> {
        self.check_not_failed(Some(statement))?;
        if let Statement::Utility(utility) = statement
            && let Utility::Transaction(command) = &**utility
        {
            return self.control_transaction(command).map(|tag| Outcome::Done(CommandTag::Done(tag.into())));
        }
        self.place_statement();
        let context = self.context(reads_rows(statement))?;
        if let Statement::Utility(utility) = statement
            && let Utility::Copy(copy) = &**utility
        {
            return crate::copy::run(&context, copy, &|table| self.check_may_freeze(table), client)
                .map(|rows| Outcome::Done(CommandTag::Counted("COPY", rows)));
        }
        let outcome = context.execute(statement, &self.text, arguments);
        client.set_encoding(self.client_encoding());
        outcome
    }

    fn context(&mut self, reads_rows: bool) -> Result<Context> {
        let started_at = self.now();
        let transaction = self.transaction();
        if reads_rows {
            Context::new(transaction, started_at, None)
        } else {
            Context::without_reading(transaction, started_at)
        }
    }

    fn now(&self) -> i64 {
        self.started_at.unwrap_or_else(timestamp::now)
    }

    fn send_all(&self, rows: Rows, formats: &[Format], client: &mut dyn Client) -> Result<CommandTag> {
        let (columns, context) = (rows.columns.clone(), rows.context.clone());
        Outcome::Rows(rows).drain(&mut |batch| client.send_rows(&columns, formats, &batch, &context))
    }

    /// `send` is called in the middle of statements, as each notice is raised.
    pub fn send_notices_by(&self, send: impl Fn(&Notice) + Send + Sync + 'static) {
        self.backend().notices.get_or_init(|| Box::new(send));
    }

    /// The messages from a Parse to its Execute are one statement, with one clock.
    fn start_statement(&mut self, text: Arc<str>) -> Result<()> {
        self.text = text;
        if self.started_at.is_some() {
            return Ok(());
        }
        self.started_at = Some(timestamp::now());
        self.interrupt().clear_cancel();
        if self.open.is_none() {
            self.follow_system_settings();
        }
        let settings = self.backend().settings();
        let statement = settings.statement_timeout.map(|limit| (limit, InterruptReason::StatementTimeout));
        let transaction = self.transaction_time_left(&settings).map(|left| (left, InterruptReason::TransactionTimeout));
        if let Some((after, reason)) = statement.into_iter().chain(transaction).min_by_key(|(after, _)| *after) {
            self.worker.engine().timer.set(self.pid(), Instant::now() + after, self.interrupt(), reason);
            self.has_alarm = true;
        }
        self.interrupt().check()
    }

    fn end_statement(&mut self) {
        self.started_at = None;
        if std::mem::take(&mut self.has_alarm) {
            self.worker.engine().timer.clear(self.pid());
        }
    }

    fn follow_system_settings(&self) {
        let engine = self.worker.engine();
        let mut settings = self.backend().settings.lock();
        if let Some(refreshed) = engine.settings.refreshed(&settings.current, || engine.catalog()) {
            *settings = crate::settings::SessionSettings::new(Arc::new(refreshed));
        }
    }

    fn transaction_time_left(&self, settings: &Settings) -> Option<Duration> {
        let limit = settings.transaction_timeout?;
        let spent = self.open.as_ref().map_or(0, |open| timestamp::now() - open.transaction.started_at());
        Some(limit.saturating_sub(Duration::from_micros(spent.max(0) as u64)))
    }

    /// The client has had its answer.
    pub fn become_idle(&mut self) {
        self.end_statement();
        let mut activity = self.backend().activity.lock();
        activity.changed_at = timestamp::now();
        activity.state = match self.status() {
            TransactionStatus::Idle => "idle",
            TransactionStatus::InBlock => "idle in transaction",
            TransactionStatus::Failed => "idle in transaction (aborted)",
        };
    }

    /// When the session must end if its client stays silent, and with what error.
    pub fn idle_limit(&self) -> Option<(Instant, Error)> {
        let settings = self.backend().settings();
        let (after, error) = if self.status() == TransactionStatus::Idle {
            (
                settings.idle_session_timeout?,
                error!(IDLE_SESSION_TIMEOUT, "terminating connection due to idle-session timeout"),
            )
        } else {
            let idle = settings.idle_in_transaction_timeout.map(|after| {
                (
                    after,
                    error!(
                        IDLE_IN_TRANSACTION_SESSION_TIMEOUT,
                        "terminating connection due to idle-in-transaction timeout"
                    ),
                )
            });
            let whole =
                self.transaction_time_left(&settings).map(|left| (left, InterruptReason::TransactionTimeout.error()));
            idle.into_iter().chain(whole).min_by_key(|(after, _)| *after)?
        };
        Some((Instant::now() + after, error))
    }

    pub fn is_listening(&self) -> bool {
        !self.backend().mailbox.lock().channels.is_empty()
    }

    /// None are given inside a transaction.
    pub fn take_notifications(&self) -> Vec<Arc<Notification>> {
        if self.block != Block::None {
            return Vec::new();
        }
        self.backend().mailbox.lock().take()
    }

    /// The reported settings that the client does not know yet.
    pub fn take_changed_settings(&mut self) -> Vec<(&'static str, String)> {
        let now = self.backend().settings();
        if self.reported.as_ref().is_some_and(|known| Arc::ptr_eq(known, &now)) {
            return Vec::new();
        }
        let catalog = self.worker.engine().catalog();
        let value = |settings: &Settings, name: &str| match name {
            "is_superuser" => if catalog.is_superuser(settings.current_user()) { "on" } else { "off" }.to_owned(),
            _ => settings.get(name).unwrap_or_default().to_owned(),
        };
        let known = self.reported.replace(now.clone());
        let values = REPORTED.into_iter().map(|name| (name, value(&now, name)));
        values.filter(|(name, current)| known.as_ref().is_none_or(|known| value(known, name) != *current)).collect()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.end_statement();
        self.roll_back();
        // Cursors hold contexts, which hold the worker.
        self.portals.remove_since(0);
        self.backend().state.clear();
        if let Err(error) = crate::temporary::drop_left_by(self.worker.engine(), self.backend()) {
            tracing::debug!("a session's temporary objects stay until the next start: {error}");
        }
    }
}
