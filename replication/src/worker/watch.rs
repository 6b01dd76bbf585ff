//! Notices changes in the publisher's catalog: on a timer, and before applying anything that follows a Relation message.

use std::time::{Duration, Instant};

use pgsub_protocol::{Connection, Mode};
use pgsub_types::{Result, SqlState};

use super::Attempt;
use crate::definition::FollowSchema;
use crate::follow::{Follower, Occasion, Outcome};
use crate::publisher::Fingerprint;
use crate::publisher::catalog::RemoteCatalog;

const POLL_INTERVAL: Duration = Duration::from_secs(2);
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
    last: Option<(Fingerprint, Instant)>,
    /// The catalog as last read, until the stream has caught up with it.
    ahead: Option<RemoteCatalog>,
}

impl Attempt<'_> {
    pub(super) fn watch_catalog(&mut self, watch: &mut Watch) -> Result<Next> {
        if self.definition.follow_schema == FollowSchema::Off {
            return Ok(Next::Continue);
        }
        let deadline = Instant::now() + VISIBILITY_PATIENCE;
        while self.link.fingerprint.is_some() && !self.has_seen_all_ddl(watch) && Instant::now() < deadline {
            if let next @ Next::Recopy = self.look_at_catalog(watch)? {
                return Ok(next);
            }
            if !self.has_seen_all_ddl(watch) {
                std::thread::sleep(VISIBILITY_PATIENCE / 20);
            }
        }
        let has_caught_up = self.link.catalog_ahead_until.is_some_and(|position| position <= self.position);
        match watch.ahead.take_if(|_| has_caught_up) {
            Some(remote) => self.follow(&remote),
            None if watch.last.as_ref().is_none_or(|(_, at)| at.elapsed() >= POLL_INTERVAL) => {
                self.look_at_catalog(watch)
            }
            None => Ok(Next::Continue),
        }
    }

    fn has_seen_all_ddl(&self, watch: &Watch) -> bool {
        let mut suspects = self.lasting.inbox.whole().iter().filter(|received| received.may_follow_ddl);
        suspects.all(|received| {
            let is_covered = |seen: &Fingerprint| {
                received.finish.lsn < seen.position && (super::group::is_prepare(received) || seen.covers(received.xid))
            };
            watch.last.as_ref().is_some_and(|(seen, _)| is_covered(seen))
        })
    }

    /// Does nothing until CREATE or REFRESH has looked for tables.
    pub(super) fn look_at_catalog(&mut self, watch: &mut Watch) -> Result<Next> {
        if self.link.fingerprint.is_none() {
            return Ok(Next::Continue);
        }
        let mut connection = match watch.connection.take() {
            Some(connection) => connection,
            None => {
                let mut connection = self.publisher.connect(Mode::Sql)?;
                connection.query(SET_LOCK_TIMEOUT)?;
                connection
            }
        };
        let is_first = watch.last.is_none();
        let fingerprint = Fingerprint::read_unless_idle(&mut connection, watch.last.take().map(|(last, _)| last))?;
        let is_same = self.link.fingerprint.as_ref() == Some(&fingerprint.text);
        watch.last = Some((fingerprint, Instant::now()));
        // A failure may have been mended here, say by creating a table.
        let has_failed = is_first && self.lasting.monitor.live.lock().last_error().is_some();
        if is_same && !has_failed && (self.link.catalog_ahead_until.is_none() || watch.ahead.is_some()) {
            watch.connection = Some(connection);
            return Ok(Next::Continue);
        }
        self.publisher.check(&mut connection)?;
        let mut remote = match RemoteCatalog::read_latest(&mut connection, &self.publisher.publications) {
            Err(error) if error.state == SqlState::LOCK_NOT_AVAILABLE => return Ok(Next::Continue),
            remote => remote?,
        };
        watch.connection = Some(connection);
        if self.link.fingerprint.as_ref() == Some(&remote.fingerprint) {
            remote.position = self.link.catalog_ahead_until.unwrap_or(self.position);
        }
        let next = self.follow(&remote)?;
        watch.ahead = self.link.catalog_ahead_until.map(|_| remote);
        Ok(next)
    }

    fn follow(&mut self, remote: &RemoteCatalog) -> Result<Next> {
        let outcome = self.store(|this, transaction| {
            let Attempt { subscription, definition, position, .. } = this;
            Follower { transaction, subscription, definition, remote, occasion: Occasion::Noticed, position: *position }
                .follow()
        })?;
        Ok(if outcome == Outcome::NeedsCopy { Next::Recopy } else { Next::Continue })
    }
}
