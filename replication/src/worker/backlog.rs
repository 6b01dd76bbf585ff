//! Fetches a backlog through SQL before streaming begins.
//!
//! A walsender makes one system call for each message, so the same changes come several times sooner as the result of
//! a query, and cost the publisher less. The slot is only peeked at, and advanced once the changes are on disk here.
//!
//! A query decodes from the slot's `restart_lsn`, and so decodes again whatever the one before left uncommitted. Behind
//! a large transaction each batch is therefore several times the last, which keeps the total linear in its size.

use pgsub_protocol::{Connection, CopyRows, Mode, quote_literal};
use pgsub_types::{Error, Lsn, Result};

use super::Attempt;
use super::watch::Next;
use crate::definition::Streaming;

/// Less WAL than this streams in a moment.
const BACKLOG_BYTES_MIN: u64 = 16 << 20;
/// Bounds the result that the publisher builds, in temporary files, before it sends any of it. A batch is as long as
/// what it reads again if that is more, and the last up to twice as long.
const BATCH_WAL_BYTES: u64 = 512 << 20;
const BATCH_GROWTH: u64 = 4;
/// `restart_lsn` trails by up to half a minute of WAL, and an old transaction can hold it far back. Streaming then
/// reads that WAL only once more.
const REREAD_BYTES_MAX: u64 = 4 * BATCH_WAL_BYTES;
/// Of messages that are applied in one commit.
const GROUP_BYTES: usize = 4 << 20;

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
        // One may mean that changes were left out, which streaming knows how to mend.
        connection.fail_on_warnings();
        let is_binary = self.uses_binary();
        let options = self.plugin_options(&connection, is_binary, Streaming::On).map_err(Stop::Apply)?;
        let options: String =
            options.iter().map(|(name, value)| format!(", '{name}', {}", quote_literal(value))).collect();
        let (mut batch, mut confirmed) = (BATCH_WAL_BYTES, None);
        loop {
            let position = self.position;
            if confirmed.replace(position) != Some(position) {
                let reread = self.advance_slot(&mut connection, slot)?;
                let Some(next) = paying_batch(batch, reread, end.0.saturating_sub(position.0)) else { return Ok(()) };
                batch = next;
            }
            let until = batch_end(position, batch, end);
            let changes = format!("pg_logical_slot_peek_binary_changes({slot}, '{until}', NULL{options})");
            self.fetch(
                &mut connection,
                &format!("COPY (SELECT data FROM {changes}) TO STDOUT (FORMAT binary)"),
                is_binary,
            )?;
            // What lies before the slot's position is not streamed again, but spilled to the publisher's disk.
            let is_cut_short = until < end && self.lasting.inbox.unfinished_bytes() > batch / 16;
            if !is_cut_short {
                self.lasting.inbox.keepalive(until);
            }
            batch = if is_cut_short { batch * BATCH_GROWTH } else { BATCH_WAL_BYTES };
            self.apply_fetched(is_binary)?;
        }
    }

    /// Confirms our position, and returns how much WAL before it the next decoding will read again.
    fn advance_slot(&self, connection: &mut Connection, slot: &str) -> Result<u64, Stop> {
        let (position, store) = (self.position, self.engine().store());
        store.wait_durable(store.snapshot().seq()).map_err(Stop::Apply)?;
        let query = format!(
            "SELECT FROM pg_replication_slot_advance({slot}, '{position}');
             SELECT restart_lsn FROM pg_replication_slots WHERE slot_name = {slot}"
        );
        let mut advance = || {
            let restart = connection.query_one(&query).and_then(|row| row.parse::<Lsn>(0));
            restart.map(|restart| position.0.saturating_sub(restart.0)).map_err(Stop::Publisher)
        };
        // Only WAL that was confirmed before a call lets it move `restart_lsn` more than one step.
        advance().and_then(|reread| if reread < BACKLOG_BYTES_MIN { Ok(reread) } else { advance() })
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

/// The size of a batch that is worth reading `reread` bytes again for; `None` if the rest had better be streamed.
fn paying_batch(batch: u64, reread: u64, backlog: u64) -> Option<u64> {
    let pays = reread <= batch || reread <= REREAD_BYTES_MAX.min(2 * backlog);
    (pays && backlog >= BACKLOG_BYTES_MIN).then_some(batch.max(reread))
}

/// Leaves no small remainder, for which all that is still uncommitted would be decoded again.
fn batch_end(position: Lsn, batch: u64, end: Lsn) -> Lsn {
    if end.0 - position.0 <= 2 * batch { end } else { Lsn(position.0 + batch) }
}

#[test]
fn a_busy_publishers_backlog_is_fetched_whole_and_a_pinned_slots_is_not() {
    let streamed_bytes = |reread_at: &dyn Fn(u64) -> u64| {
        let (mut position, end) = (Lsn(0), Lsn(40 << 30));
        while let Some(batch) = paying_batch(BATCH_WAL_BYTES, reread_at(position.0), end.0 - position.0) {
            position = batch_end(position, batch, end);
        }
        end.0 - position.0
    };
    assert_eq!(streamed_bytes(&|position| position.min(1500 << 20)), 0);
    assert_eq!(streamed_bytes(&|position| position), 36 << 30);
}

#[test]
fn a_transaction_of_any_size_is_decoded_less_than_twice_over() {
    for size in (1..4000).map(|step| step * (37 << 20)) {
        let (mut batch, mut decoded) = (BATCH_WAL_BYTES, 0);
        while batch_end(Lsn(0), batch, Lsn(size)).0 < size {
            (decoded, batch) = (decoded + batch, batch * BATCH_GROWTH);
        }
        assert!(decoded < size && (decoded == 0 || size > 1 << 30), "{decoded} of {size} bytes were decoded in vain");
    }
}
