//! Notices changes in the publisher's catalog: on a timer, before applying anything that follows a Relation message,
//! and when `pgsub.wait_for` asks.

use std::time::{Duration, Instant};

use pgsub_protocol::{Connection, Mode};
use pgsub_types::{Result, SqlState};

use super::Attempt;
use crate::definition::FollowSchema;
use crate::follow::{Follower, Occasion, Outcome, Witness};
use crate::monitor::Ticket;
use crate::publisher::Fingerprint;
use crate::publisher::catalog::RemoteCatalog;
use crate::stream::Received;

const POLL_INTERVAL: Duration = Duration::from_secs(3);
/// While a position that we wait for lies past the end of the flushed log.
const UNFLUSHED_POLL_INTERVAL: Duration = Duration::from_millis(100);
/// A commit is streamed a moment before it shows. If we are its synchronous standby, it shows only after we have
/// applied it, so this wait is bounded.
const VISIBILITY_PATIENCE: Duration = Duration::from_millis(100);
/// Reading a table's definition waits for DDL on it, which must not hold up the other tables.
const SET_LOCK_TIMEOUT: &str = "SET lock_timeout = '500ms'";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Next {
    Continue,
    Reconnect,
    Recopy,
}

#[derive(Default)]
pub(super) struct Watch {
    connection: Option<Connection>,
    /// The first reading since connecting.
    first: Option<Fingerprint>,
    last: Option<Fingerprint>,
    /// The catalog as last read, until the stream has caught up with it.
    ahead: Option<(Fingerprint, RemoteCatalog)>,
    /// The reading that was taken for the callers of `pgsub.wait_for` up to this ticket.
    present: Option<(Fingerprint, Ticket)>,
}

impl Watch {
    fn is_due(&self) -> bool {
        let awaited = self.ahead.iter().map(|ahead| &ahead.0).chain(self.present.iter().map(|present| &present.0));
        let awaited = awaited.map(|reading| reading.position).max();
        self.last.as_ref().is_none_or(|last| {
            last.at.elapsed() >= if awaited > Some(last.flushed) { UNFLUSHED_POLL_INTERVAL } else { POLL_INTERVAL }
        })
    }

    fn note(&mut self, reading: Fingerprint) {
        self.ahead.iter_mut().for_each(|(earlier, _)| earlier.lower_position(&reading));
        self.present.iter_mut().for_each(|(earlier, _)| earlier.lower_position(&reading));
        self.last = Some(reading);
    }
}

impl Attempt<'_> {
    /// Comes before the transactions in the inbox are applied.
    pub(super) fn watch_catalog(&mut self) -> Result<Next> {
        let deadline = Instant::now() + VISIBILITY_PATIENCE;
        while self.follows_catalog() && !self.has_seen_all_ddl() && Instant::now() < deadline {
            if let next @ Next::Recopy = self.look_at_catalog()? {
                return Ok(next);
            }
            if !self.has_seen_all_ddl() {
                std::thread::sleep(VISIBILITY_PATIENCE / 20);
            }
        }
        Ok(Next::Continue)
    }

    /// Comes after they have been applied.
    pub(super) fn tend_catalog(&mut self) -> Result<Next> {
        let (asked, answered) = {
            let live = self.lasting.monitor.live.lock();
            (live.present_asked, live.present_reached)
        };
        let is_asked = asked > answered && self.watch.present.is_none();
        if is_asked || self.watch.is_due() && (self.follows_catalog() || self.watch.present.is_some()) {
            match self.follows_catalog() {
                true if self.look_at_catalog()? == Next::Recopy => return Ok(Next::Recopy),
                true => {}
                false => {
                    let reading = Fingerprint::read_position(self.catalog_connection()?)?;
                    self.watch.note(reading);
                }
            }
        }
        if is_asked {
            self.watch.present = self.watch.last.clone().map(|reading| (reading, asked));
        }
        let position = self.lasting.inbox.position();
        if let Some((_, mut remote)) = self.watch.ahead.take_if(|(reading, _)| reading.position <= position) {
            remote.position = self.position;
            if let next @ Next::Recopy = self.follow(&remote)? {
                return Ok(next);
            }
        }
        let is_level = !self.follows_catalog() || self.watch.ahead.is_none() && self.is_followed();
        if let Some((_, ticket)) = self.watch.present.take_if(|(reading, _)| is_level && reading.position <= position) {
            self.lasting.monitor.live.lock().present_reached = ticket;
            self.lasting.monitor.advanced.notify_all();
        }
        Ok(Next::Continue)
    }

    /// Not before CREATE or REFRESH has looked for tables.
    fn follows_catalog(&self) -> bool {
        self.definition.follow_schema != FollowSchema::Off && self.link.fingerprint.is_some()
    }

    fn is_followed(&self) -> bool {
        self.watch.last.as_ref().is_some_and(|last| self.link.fingerprint.as_ref() == Some(&last.text))
    }

    fn has_seen_all_ddl(&self) -> bool {
        let is_covered = |received: &Received, seen: &Fingerprint| {
            received.finish.lsn < seen.position && (super::group::is_prepare(received) || seen.covers(received.xid))
        };
        let mut suspects = self.lasting.inbox.whole().iter().filter(|received| received.may_follow_ddl);
        suspects.all(|received| self.watch.last.as_ref().is_some_and(|seen| is_covered(received, seen)))
    }

    /// Any error ends the attempt, and the connection with it.
    fn catalog_connection(&mut self) -> Result<&mut Connection> {
        Ok(match &mut self.watch.connection {
            Some(connection) => connection,
            none => {
                let connection = none.insert(self.publisher.connect(Mode::Sql)?);
                Fingerprint::prepare(connection)?;
                connection.query(SET_LOCK_TIMEOUT)?;
                connection
            }
        })
    }

    /// Has the next look go over the tables, even if the catalog is as it was.
    pub(super) fn forget_last_look(&mut self) {
        self.watch.last = None;
    }

    pub(super) fn look_at_catalog(&mut self) -> Result<Next> {
        if self.link.fingerprint.is_none() {
            return Ok(Next::Continue);
        }
        let last = self.watch.last.take().filter(|last| !last.text.is_empty());
        // A failure may have been mended here, say by creating a table.
        let has_failed = last.is_none() && self.lasting.monitor.live.lock().last_error().is_some();
        let reading = Fingerprint::read_again(self.catalog_connection()?, last)?;
        self.watch.note(reading.clone());
        self.watch.first.get_or_insert_with(|| reading.clone());
        let has_ahead = self.link.catalog_ahead_until.is_none() || self.watch.ahead.is_some();
        if self.is_followed() && has_ahead && !has_failed { Ok(Next::Continue) } else { self.read_catalog(&reading) }
    }

    fn read_catalog(&mut self, noticed: &Fingerprint) -> Result<Next> {
        let (publisher, flowing) = (self.publisher.clone(), self.tables.flowing());
        let connection = self.catalog_connection()?;
        publisher.check(connection)?;
        let (mut reading, mut remote) = match RemoteCatalog::read_latest(connection, &publisher.publications, &flowing)
        {
            Err(error) if error.state == SqlState::LOCK_NOT_AVAILABLE => {
                return connection.query("ROLLBACK").map(|_| Next::Continue);
            }
            read => read?,
        };
        self.watch.note(reading.clone());
        if self.link.fingerprint.as_ref() == Some(&reading.text) {
            reading.position = reading.position.min(self.link.catalog_ahead_until.unwrap_or(self.position));
        } else if reading.text == noticed.text {
            reading.position = noticed.position;
        }
        remote.position = reading.position;
        let next = self.follow(&remote)?;
        self.watch.ahead = self.link.catalog_ahead_until.map(|_| (reading, remote));
        Ok(next)
    }

    pub(super) fn witness(&self) -> Witness<'_> {
        Witness {
            truncations: self.lasting.inbox.truncations(),
            passed_over: &self.passed_over,
            since: self.watch.first.as_ref(),
        }
    }

    fn follow(&mut self, remote: &RemoteCatalog) -> Result<Next> {
        let outcome = self.store(|this, transaction| {
            let Attempt { subscription, definition, position, .. } = this;
            let (occasion, witness) = (Occasion::Noticed, Some(this.witness()));
            Follower { transaction, subscription, definition, remote, occasion, witness, position: *position }.follow()
        })?;
        if outcome == Outcome::NeedsCopy { Ok(Next::Recopy) } else { self.renew_prepared().map(|()| Next::Continue) }
    }
}
