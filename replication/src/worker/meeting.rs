//! Brings the stream to the exact position of a snapshot of the publisher, for `pgsub.verify`.
//!
//! The position is known only once the snapshot has been taken, so meanwhile what arrives is applied a little late.
//! Apply must not stop altogether: the snapshot waits for the publisher's open transactions, which may wait for us.

use std::sync::{Arc, Weak};
use std::time::Duration;

use pgsub_types::Result;

use super::Attempt;
use super::streaming::Stream;
use crate::monitor::{Meeting, MeetingPlace};
use crate::publisher::{PendingSnapshot, Snapshot};

const FIRST_DELAY: Duration = Duration::from_millis(100);
const DELAY_MAX: Duration = Duration::from_secs(5);

/// A snapshot that the applied position must not get past.
pub(super) struct SnapshotAhead {
    pending: PendingSnapshot,
    delay: Duration,
}

pub(super) enum Stage {
    Taking(SnapshotAhead),
    Approaching(Box<Snapshot>),
}

impl Attempt<'_> {
    pub(super) fn start_snapshot_ahead(&self) -> Result<SnapshotAhead> {
        Ok(SnapshotAhead { pending: PendingSnapshot::start(&self.publisher)?, delay: FIRST_DELAY })
    }

    /// Comes between reading and applying. On `None`, what has been read is most likely older than the snapshot.
    pub(super) fn await_snapshot_ahead(&self, ahead: &mut SnapshotAhead) -> Result<Option<Snapshot>> {
        match ahead.pending.wait(ahead.delay)? {
            Some(snapshot) if snapshot.position < self.position => {
                *ahead = SnapshotAhead { delay: DELAY_MAX.min(ahead.delay * 2), ..self.start_snapshot_ahead()? };
                Ok(None)
            }
            snapshot => Ok(snapshot),
        }
    }

    /// Comes between reading and applying.
    pub(super) fn attend_meeting(&mut self, stage: &mut Option<Stage>, stream: &Stream) -> Result<()> {
        let mut live = self.lasting.monitor.live.lock();
        live.meeting_places.retain(|place| place.upgrade().is_some_and(|place| place.lock().is_none()));
        let place = live.meeting_places.first().and_then(Weak::upgrade);
        drop(live);
        let Some(place) = place else {
            *stage = None;
            return Ok(());
        };
        match self.approach(stage.take()) {
            Ok(Stage::Approaching(snapshot)) if snapshot.position <= self.lasting.inbox.position() => {
                self.apply_whole_until(snapshot.position, Some(&stream.reporter))?;
                self.arrive(&place, Ok(Meeting { snapshot: *snapshot, view: self.engine().store().snapshot() }));
            }
            Ok(next) => {
                stream.reporter.ask_position();
                *stage = Some(next);
            }
            Err(error) => {
                self.lasting.worker.interrupt().check()?;
                self.arrive(&place, Err(error));
            }
        }
        Ok(())
    }

    fn approach(&self, stage: Option<Stage>) -> Result<Stage> {
        let mut ahead = match stage {
            None => self.start_snapshot_ahead()?,
            Some(Stage::Taking(ahead)) => ahead,
            Some(approaching) => return Ok(approaching),
        };
        Ok(self
            .await_snapshot_ahead(&mut ahead)?
            .map_or(Stage::Taking(ahead), |snapshot| Stage::Approaching(snapshot.into())))
    }

    fn arrive(&self, place: &Arc<MeetingPlace>, meeting: Result<Meeting>) {
        let mut live = self.lasting.monitor.live.lock();
        live.meeting_places.retain(|other| other.as_ptr() != Arc::as_ptr(place));
        *place.lock() = Some(meeting);
        self.lasting.monitor.advanced.notify_all();
    }
}
