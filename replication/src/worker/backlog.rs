//! Fetches a backlog through SQL before streaming begins.
//!
//! A walsender makes one system call for each message, so the same changes come several times sooner as the result of
//! a query, and cost the publisher less. The slot is only peeked at, and advanced once the changes are on disk here.

use pgsub_protocol::{Connection, CopyRows, Mode, quote_literal};
use pgsub_types::{Error, Lsn, Result};

use super::Attempt;
use super::watch::Next;

/// Less WAL than this streams in a moment.
const BACKLOG_BYTES_MIN: u64 = 16 << 20;
/// Bounds the result that the publisher builds, in temporary files, before it sends any of it.
const BATCH_WAL_BYTES: u64 = 256 << 20;
/// Each query reads the WAL again from the slot's `restart_lsn`, which an old transaction can hold far back.
const REREAD_BYTES_MAX: u64 = 2 * BATCH_WAL_BYTES;
/// Of messages that are applied in one commit.
const GROUP_BYTES: usize = 2 << 20;

/// Why fetching ended early.
enum Stop {
    /// Streaming takes over, and reports the fault if it meets it too.
    Publisher(Error),
    Apply(Error),
    NextAttempt,
}

impl Attempt<'_> {
    /// `connection` is the one that will stream. Anything but `Continue` asks for the next attempt.
    pub(super) fn fetch_backlog(&mut self, connection: &mut Connection, slot: &str) -> Result<Next> {
        let is_possible = connection.version() >= 14 && !connection.is_pgsub() && !self.definition.two_phase;
        if !is_possible || self.lasting.copies.are_under_way() || self.position < self.lasting.streams_until {
            return Ok(Next::Continue);
        }
        let end = connection.identify_system()?.position;
        if end.0.saturating_sub(self.position.0) < BACKLOG_BYTES_MIN {
            return Ok(Next::Continue);
        }
        let mut live = self.lasting.monitor.live.lock();
        (live.pid, live.publisher_position) = (Some(self.lasting.worker.pid()), live.publisher_position.max(end));
        drop(live);
        tracing::info!("subscription \"{}\" is fetching its backlog up to {end}", self.subscription.name);
        let fetched = self.fetch_until(end, &quote_literal(slot));
        if matches!(fetched, Err(Stop::Publisher(_) | Stop::Apply(_))) {
            self.lasting.streams_until = end;
        }
        match fetched {
            Ok(()) => {}
            Err(Stop::Publisher(error)) => {
                tracing::info!("the rest of the backlog is streamed, because fetching it failed: {error}")
            }
            Err(Stop::Apply(error)) => return Err(error),
            Err(Stop::NextAttempt) => return Ok(Next::Reconnect),
        }
        Ok(Next::Continue)
    }

    fn fetch_until(&mut self, end: Lsn, slot: &str) -> Result<(), Stop> {
        let mut connection = self.publisher.connect(Mode::Sql).map_err(Stop::Publisher)?;
        let is_binary = self.uses_binary();
        let options = self.plugin_options(&connection, is_binary).map_err(Stop::Apply)?;
        let options: String =
            options.iter().map(|(name, value)| format!(", '{name}', {}", quote_literal(value))).collect();
        loop {
            let (position, store) = (self.position, self.engine().store());
            store.wait_durable(store.snapshot().seq()).map_err(Stop::Apply)?;
            let advance = format!(
                "SELECT FROM pg_replication_slot_advance({slot}, '{position}');
                 SELECT restart_lsn FROM pg_replication_slots WHERE slot_name = {slot}"
            );
            let restart: Lsn = connection.query_one(&advance).and_then(|row| row.parse(0)).map_err(Stop::Publisher)?;
            if end.0.saturating_sub(position.0) < BACKLOG_BYTES_MIN
                || position.0.saturating_sub(restart.0) > REREAD_BYTES_MAX
            {
                return Ok(());
            }
            let until = end.min(Lsn(position.0 + BATCH_WAL_BYTES));
            let changes = format!("pg_logical_slot_peek_binary_changes({slot}, '{until}', NULL{options})");
            self.fetch(
                &mut connection,
                &format!("COPY (SELECT data FROM {changes}) TO STDOUT (FORMAT binary)"),
                is_binary,
            )?;
            self.lasting.inbox.keepalive(until);
            self.apply_fetched(is_binary)?;
        }
    }

    fn fetch(&mut self, connection: &mut Connection, query: &str, is_binary: bool) -> Result<(), Stop> {
        self.lasting.inbox.restart(self.position);
        let (mut rows, mut bytes, mut stop) = (CopyRows::new(1), 0, None);
        let fetched = connection.copy_out(query, &mut |message| {
            let Some(mut row) = rows.row(message)? else { return Ok(()) };
            self.lasting.inbox.receive(row.value()?.unwrap_or_default())?;
            bytes += message.len();
            if bytes >= GROUP_BYTES && !self.lasting.inbox.whole().is_empty() {
                (bytes, stop) = (0, self.apply_fetched(is_binary).err());
            }
            if stop.is_some() { Err(Error::internal("fetching was stopped")) } else { Ok(()) }
        });
        stop.map_or(fetched.map_err(Stop::Publisher), Err)
    }

    fn apply_fetched(&mut self, is_binary: bool) -> Result<(), Stop> {
        if self.watch_catalog().map_err(Stop::Apply)? != Next::Continue || is_binary && !self.uses_binary() {
            return Err(Stop::NextAttempt);
        }
        let position = self.lasting.inbox.position();
        self.apply_whole_until(position, None).map_err(Stop::Apply)?;
        let mut live = self.lasting.monitor.live.lock();
        (live.received, live.readable, live.apply_error) = (position, position, None);
        self.lasting.monitor.advanced.notify_all();
        Ok(())
    }
}
