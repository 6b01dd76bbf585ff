//! Streams a slot to its subscriber, and moves it as the subscriber reports.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use pgsub_engine::change_log::HeldSlot;
use pgsub_engine::{Context, Worker};
use pgsub_planner::parse::NamedOption;
use pgsub_protocol::Reader;
use pgsub_types::datetime::timestamp;
use pgsub_types::{InterruptReason, Lsn, Result, bail};

use super::output::Output;

/// Of the log, between two writes.
const BATCH_BYTES: usize = 64 << 10;
/// How often the slot's position is stored and the log trimmed.
const TIDY_INTERVAL: Duration = Duration::from_secs(1);
/// A subscriber with a shorter time-out than ours must still hear from us.
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(10);
const LAG_SAMPLES_MAX: usize = 1024;

const COPY_BOTH_RESPONSE: &[u8] = b"W\0\0\0\x07\0\0\0";
const COPY_DONE: &[u8] = b"c\0\0\0\x04";

/// A subscriber's connection.
pub trait Link {
    /// The messages that have yet to be sent.
    fn buffer(&mut self) -> &mut Vec<u8>;

    /// Sends what the subscriber takes within a moment, and says whether that was all.
    fn send(&mut self) -> Result<bool>;

    /// Gives a message's type, or `None` once patience runs out or the session is woken.
    fn receive(&mut self, body: &mut Vec<u8>, patience: Duration) -> Result<Option<u8>>;
}

pub(super) struct Sender {
    worker: Worker,
    slot: HeldSlot,
    output: Output,
    /// `wal_sender_timeout`
    timeout: Option<Duration>,
    heard_at: Instant,
    /// The position of the last keepalive, and when it was sent.
    keepalive: (Lsn, Instant),
    awaits_reply: bool,
    /// When the slot first moved past its stored position.
    moved_at: Option<Instant>,
    /// When positions were sent that the subscriber has not yet flushed and applied.
    samples: VecDeque<(Lsn, Instant)>,
}

impl Sender {
    pub fn new(context: &Context, slot: &str, from: Lsn, options: &[NamedOption]) -> Result<Sender> {
        let slot = context.engine().slots().hold(context, slot, false)?;
        let output = Output::new(context, &slot, from, options)?;
        slot.start_progress(context);
        let timeout = u64::try_from(context.settings().integer("wal_sender_timeout")).ok().filter(|millis| *millis > 0);
        Ok(Sender {
            worker: context.transaction().worker().clone(),
            slot,
            output,
            timeout: timeout.map(Duration::from_millis),
            heard_at: Instant::now(),
            keepalive: (Lsn(0), Instant::now()),
            awaits_reply: false,
            moved_at: None,
            samples: VecDeque::new(),
        })
    }

    /// Returns when the subscriber ends the stream.
    pub fn run(mut self, link: &mut dyn Link) -> Result<()> {
        link.buffer().extend_from_slice(COPY_BOTH_RESPONSE);
        let (mut has_more, mut is_sent, mut message) = (false, true, Vec::new());
        loop {
            self.worker.interrupt().check()?;
            if is_sent {
                has_more = self.fill(link.buffer(), has_more)?;
            }
            self.keep_time(link.buffer())?;
            is_sent = link.send()?;
            let is_idle = is_sent && !has_more && self.output.log.wake_on_commit(&self.worker);
            let mut patience =
                self.timeout.map_or(TIDY_INTERVAL, |timeout| (timeout / 4).min(TIDY_INTERVAL)) * is_idle.into();
            while let Some(tag) = link.receive(&mut message, std::mem::take(&mut patience))? {
                match tag {
                    b'd' => self.hear(&message, link.buffer())?,
                    b'c' => {
                        link.buffer().extend_from_slice(COPY_DONE);
                        return Ok(());
                    }
                    b'X' => return Err(InterruptReason::Terminate.error()),
                    _ => bail!(PROTOCOL_VIOLATION, "invalid standby message type \"{}\"", tag.escape_ascii()),
                }
            }
        }
    }

    /// Returns whether more can be read at once.
    fn fill(&mut self, out: &mut Vec<u8>, has_more: bool) -> Result<bool> {
        let before = self.output.position();
        if !has_more {
            self.output.log.extend()?;
        }
        let has_more = self.output.fill(&self.worker.begin().context()?, out, BATCH_BYTES)?;
        let position = self.output.position();
        if position > before && self.samples.len() < LAG_SAMPLES_MAX {
            self.samples.push_back((position, Instant::now()));
        }
        // Otherwise a subscriber to quiet tables could never confirm, and the log would grow.
        let is_silent = !has_more || out.is_empty();
        if is_silent && position > self.output.told().max(self.keepalive.0) {
            self.send_keepalive(false, out);
        }
        self.slot.note_progress(|progress| {
            (progress.sent, progress.has_caught_up) = (position, progress.has_caught_up || !has_more)
        });
        Ok(has_more)
    }

    fn keep_time(&mut self, out: &mut Vec<u8>) -> Result<()> {
        let silence = self.heard_at.elapsed();
        if self.timeout.is_some_and(|timeout| silence >= timeout) {
            tracing::warn!(slot = self.slot.state().name, "terminating walsender process due to replication timeout");
            self.worker.interrupt().raise(InterruptReason::Terminate);
            return self.worker.interrupt().check();
        } else if !self.awaits_reply && self.timeout.is_some_and(|timeout| silence >= timeout / 2) {
            self.send_keepalive(true, out);
        } else if self.keepalive.1.elapsed() >= KEEPALIVE_INTERVAL && out.is_empty() {
            self.send_keepalive(false, out);
        }
        match self.moved_at.take_if(|moved_at| moved_at.elapsed() >= TIDY_INTERVAL) {
            Some(_) => self.worker.engine().slots().tidy(),
            None => Ok(()),
        }
    }

    fn send_keepalive(&mut self, wants_reply: bool, out: &mut Vec<u8>) {
        self.keepalive = (self.output.position(), Instant::now());
        self.awaits_reply |= wants_reply;
        out.extend_from_slice(b"d\0\0\0\x16k");
        out.extend(self.keepalive.0.0.to_be_bytes());
        out.extend(timestamp::now().to_be_bytes());
        out.push(wants_reply.into());
    }

    fn hear(&mut self, message: &[u8], out: &mut Vec<u8>) -> Result<()> {
        (self.heard_at, self.awaits_reply) = (Instant::now(), false);
        let mut reader = Reader::new(message);
        match reader.u8()? {
            b'r' => {}
            // Hot standby feedback.
            b'h' => return Ok(()),
            tag => bail!(PROTOCOL_VIOLATION, "unexpected message type \"{}\"", tag.escape_ascii()),
        }
        let reported @ [_, flushed, applied] = [reader.lsn()?, reader.lsn()?, reader.lsn()?];
        let (replied_at, wants_reply) = (reader.i64()?, reader.u8()? != 0);
        if self.slot.confirm(flushed) {
            self.moved_at.get_or_insert_with(Instant::now);
        }
        let samples = &mut self.samples;
        self.slot.note_progress(|progress| {
            for (stage, position) in reported.into_iter().enumerate() {
                let before = progress.reported[stage].unwrap_or_default();
                match samples.iter().rfind(|(sent, _)| (before.0 + 1..=position.0).contains(&sent.0)) {
                    Some((_, sent_at)) => progress.lags[stage] = Some(sent_at.elapsed()),
                    None if samples.is_empty() => progress.lags[stage] = None,
                    None => {}
                }
                progress.reported[stage] = Some(position).filter(|position| position.0 != 0);
            }
            progress.replied_at = Some(replied_at);
        });
        samples.retain(|(sent, _)| *sent > flushed || *sent > applied && applied.0 != 0);
        // One that never reads must not make the buffer grow.
        if wants_reply && out.len() < BATCH_BYTES {
            self.send_keepalive(false, out);
        }
        Ok(())
    }
}
