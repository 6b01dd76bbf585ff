//! The loop that reads the stream, and does everything else between its transactions.

use std::time::{Duration, Instant};

use pgsub_protocol::pgoutput::WRITE_TIMES;
use pgsub_protocol::{Connection, Frame, Mode, ReplicationStream, quote_identifier};
use pgsub_types::datetime::timestamp;
use pgsub_types::{Error, Result, SqlState, bail};

use super::watch::Next;
use super::{Attempt, Retry};
use crate::apply::Remedy;
use crate::definition::{OnConflict, Streaming};
use crate::record::TableState;
use crate::stream::Reporter;

/// The walsender makes one system call for each message. While we nap those pile up in the socket's buffer, instead of
/// each crossing the network stack and waking us, and it sends about twice as fast.
const BACKLOG_NAP: Duration = Duration::from_millis(10);
/// A read of this size means that we are the slower side.
const AMPLE_READ_BYTES: usize = 768 * 1024;
/// A transaction that is sent this long after its commit is part of a backlog.
const BACKLOG_AGE_MICROS: i64 = 100_000;
/// A position that only a keepalive has moved is stored, and so confirmed, at most this often.
const KEEPALIVE_STORE_INTERVAL: Duration = Duration::from_millis(100);
const IDLE_PATIENCE: Duration = Duration::from_millis(100);
const BUSY_PATIENCE: Duration = Duration::from_millis(10);
/// An attempt that has lasted this long has got over the failure before it.
const HEALTHY_AFTER: Duration = Duration::from_secs(10);

pub(super) struct Stream {
    frames: ReplicationStream,
    pub reporter: Reporter,
    pub is_binary: bool,
    is_behind: bool,
    last_read_bytes: usize,
    /// What ended the stream, kept until the transactions before it have been applied.
    failure: Option<Error>,
}

impl Attempt<'_> {
    /// Returns when the next attempt should start at once.
    pub(super) fn stream(&mut self) -> Result<()> {
        let Some(slot) = self.definition.slot_name.clone() else {
            bail!(OBJECT_NOT_IN_PREREQUISITE_STATE, "subscription has no replication slot set");
        };
        let mut connection = self.publisher.connect(Mode::Replication)?;
        self.publisher.check(&mut connection)?;
        self.ensure_continuity(&mut connection, &slot)?;
        if self.look_at_catalog()? == Next::Recopy || self.tables.in_state(TableState::Stale).next().is_some() {
            return self.recopy(connection, &slot);
        }
        self.renew_prepared()?;
        self.start_copy_of_new_slot()?;
        if self.fetch_backlog(&mut connection, &slot)? != Next::Continue {
            return Ok(());
        }
        let mut stream = self.open_stream(connection, &slot)?;
        tracing::info!("logical replication apply worker for subscription \"{}\" has started", self.subscription.name);
        let (started, mut last_stored, mut meeting) = (Instant::now(), Instant::now(), None);
        loop {
            self.read(&mut stream)?;
            if self.watch_catalog()? != Next::Continue || stream.is_binary && !self.uses_binary() {
                return Ok(());
            }
            self.attend_meeting(&mut meeting, &stream)?;
            let has_changes = !self.lasting.inbox.whole().is_empty();
            if has_changes
                || self.lasting.inbox.position() > self.position && last_stored.elapsed() >= KEEPALIVE_STORE_INTERVAL
            {
                self.apply_whole_until(self.lasting.inbox.position(), Some(&stream.reporter))?;
                last_stored = Instant::now();
            }
            let mut live = self.lasting.monitor.live.lock();
            live.readable = self.lasting.inbox.position();
            if live.readable >= live.publisher_position || has_changes {
                live.apply_error = None;
            }
            drop(live);
            self.lasting.monitor.advanced.notify_all();
            if has_changes || started.elapsed() > HEALTHY_AFTER {
                self.lasting.retry = Retry::default();
            }
            if self.tend_catalog()? != Next::Continue || self.tend_copies(&stream.reporter)? != Next::Continue {
                return Ok(());
            }
        }
    }

    /// Binary is for the whole stream or not at all.
    pub(super) fn uses_binary(&self) -> bool {
        let published = self.tables.by_local.values().filter(|record| record.state != TableState::Unpublished);
        let mut columns = published.flat_map(|record| record.source.sent_columns());
        self.definition.binary && !self.lasting.must_use_text && columns.all(|column| column.binary_as.is_some())
    }

    pub(super) fn plugin_options(
        &self,
        connection: &Connection,
        is_binary: bool,
        streaming: Streaming,
    ) -> Result<Vec<(&'static str, String)>> {
        let (version, definition) = (connection.version(), &self.definition);
        let publications: Vec<_> = definition.publications.iter().map(|name| quote_identifier(name)).collect();
        let streaming = match (streaming, version) {
            (Streaming::Off, _) | (_, ..14) => None,
            (Streaming::Parallel, 16..) => Some("parallel"),
            _ => Some("on"),
        };
        let wants_times = connection.is_pgsub() && definition.on_conflict == OnConflict::LatestWins;
        let options = [
            ("proto_version", Some((version.clamp(13, 16) - 12).to_string())),
            ("publication_names", Some(publications.join(","))),
            ("binary", is_binary.then(|| "true".into())),
            (WRITE_TIMES, wants_times.then(|| self.engine().system_identifier()).transpose()?.map(|id| id.to_string())),
            ("streaming", streaming.map(String::from)),
            ("two_phase", (definition.two_phase && version >= 15).then(|| "on".into())),
            ("origin", (definition.only_local_origin && version >= 16).then(|| "none".into())),
        ];
        Ok(options.into_iter().filter_map(|(name, value)| Some((name, value?))).collect())
    }

    pub(super) fn open_stream(&mut self, mut connection: Connection, slot: &str) -> Result<Stream> {
        let is_binary = connection.version() >= 14 && self.uses_binary();
        let options = self.plugin_options(&connection, is_binary, self.definition.streaming)?;
        let settings = self.engine().settings();
        let millis = |value: i64| (value > 0).then(|| Duration::from_millis(value.unsigned_abs()));
        let timeout = "SELECT setting FROM pg_settings WHERE name = 'wal_sender_timeout'";
        let (theirs, ours) =
            (millis(connection.query_one(timeout)?.parse(0)?), millis(settings.integer("wal_receiver_timeout")));
        let intervals = [
            theirs.map(|limit| limit / 4),
            ours.map(|limit| limit / 4),
            millis(settings.integer("wal_receiver_status_interval") * 1000),
        ];
        let interval = intervals.into_iter().flatten().min().unwrap_or(HEALTHY_AFTER);
        connection.set_silence_limit(ours);
        let frames = connection.start_replication(slot, self.position, &options).map_err(|mut error| {
            error.message = format!("could not start WAL streaming: {error}");
            error
        })?;
        self.lasting.inbox.restart(self.position);
        let mut live = self.lasting.monitor.live.lock();
        (live.pid, live.received, live.readable) = (Some(self.lasting.worker.pid()), self.position, self.position);
        let reporter =
            Reporter::start(frames.feedback_sender(), self.engine().store().clone(), self.position, interval)?;
        live.prompter = Some(reporter.prompter());
        Ok(Stream { frames, reporter, is_binary, is_behind: false, last_read_bytes: 0, failure: None })
    }

    /// Moves what has arrived into the inbox.
    pub(super) fn read(&mut self, stream: &mut Stream) -> Result<()> {
        if let Some(error) = stream.failure.take() {
            // Publications are looked up as of each change. Before version 18, one that is younger than a change that
            // is still to be sent fails the slot for good.
            self.remedy = (error.state == SqlState::UNDEFINED_OBJECT).then_some(Remedy::NewSlot);
            return Err(error);
        }
        let is_backlog = stream.is_behind || self.lasting.inbox.is_within_large_transaction();
        if is_backlog && (1..AMPLE_READ_BYTES).contains(&stream.last_read_bytes) {
            std::thread::sleep(BACKLOG_NAP);
        }
        let is_busy = self.lasting.copies.are_under_way() || self.lasting.inbox.position() > self.position;
        stream.last_read_bytes = stream.frames.fill(if is_busy { BUSY_PATIENCE } else { IDLE_PATIENCE })?;
        stream.failure = self.take_frames(stream).err();
        for warning in stream.frames.take_warnings() {
            tracing::warn!(subscription = self.subscription.name, "the publisher says: {warning:#}");
            self.heed_skipped_publications(&warning)?;
        }
        Ok(())
    }

    fn take_frames(&mut self, stream: &mut Stream) -> Result<()> {
        let (inbox, mut last) = (&mut self.lasting.inbox, None);
        while let Some(frame) = stream.frames.next_frame()? {
            last = Some(match frame {
                Frame::Data { position, sent_at, message } => {
                    inbox.receive(message).map(|()| (position, sent_at, false))?
                }
                Frame::Keepalive { position, sent_at, reply_requested } => {
                    inbox.keepalive(position);
                    if reply_requested {
                        stream.reporter.reply();
                    }
                    (position, sent_at, !reply_requested)
                }
            });
        }
        let Some((position, sent_at, is_idle)) = last else { return Ok(()) };
        let committed_at = inbox.whole().last().map(|last| last.finish.time);
        stream.is_behind =
            !is_idle && committed_at.map_or(stream.is_behind, |time| sent_at - time > BACKLOG_AGE_MICROS);
        let mut live = self.lasting.monitor.live.lock();
        live.received = live.received.max(position).max(inbox.position());
        live.publisher_position = live.publisher_position.max(live.received);
        (live.last_sent_at, live.last_received_at) = (Some(sent_at), Some(timestamp::now()));
        live.behind_since = committed_at.or(live.behind_since).filter(|_| stream.is_behind);
        stream.reporter.received(inbox.position());
        Ok(())
    }
}
