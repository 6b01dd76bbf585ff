//! Replication slots: the positions from which the log is kept.
//!
//! A slot moves in memory. [`Slots::tidy`] stores the positions and trims the log by one commit, so after a crash a
//! slot may be a little behind, but never behind what is kept.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use parking_lot::Mutex;
use pgsub_storage::{View, durable_step};
use pgsub_types::datetime::timestamp;
use pgsub_types::text::NAME_BYTES_MAX;
use pgsub_types::{Error, Lsn, Oid, Result, bail, error};
use serde::{Deserialize, Serialize};

use super::{CommitRecord, LogReader, damaged, drop_segments_below, head, segment_of, size_limit};
use crate::{Context, Engine};

/// Followed by the slot's name.
pub(super) const SLOT_PREFIX: &[u8] = b"changes/slot/";
const WAIT_SLICE: Duration = Duration::from_millis(5);

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Slot {
    pub name: String,
    pub database: Oid,
    /// The transactions that commit here or later are kept.
    pub confirmed: Lsn,
    /// It fell further behind than `max_slot_wal_keep_size`.
    pub is_lost: bool,
    pub options: SlotOptions,
    /// The session that is using it.
    #[serde(skip)]
    pub holder: Option<u32>,
    #[serde(skip)]
    pub inactive_since: Option<i64>,
    /// While it is being streamed from.
    #[serde(skip)]
    pub progress: Option<Progress>,
    /// It is whole, and lasts.
    #[serde(skip)]
    is_stored: bool,
    #[serde(skip)]
    has_moved: bool,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SlotOptions {
    /// It ends with its session.
    #[serde(skip)]
    pub temporary: bool,
    /// These two are kept for the subscribers that ask, and change nothing: pgsub has neither to offer.
    pub two_phase: bool,
    pub failover: bool,
}

/// A row of `pg_stat_replication`.
#[derive(Clone, Default)]
pub struct Progress {
    pub user: Oid,
    pub application_name: String,
    pub address: Option<SocketAddr>,
    pub started_at: i64,
    pub has_caught_up: bool,
    pub sent: Lsn,
    /// As the subscriber has reported them: written, flushed and applied.
    pub reported: [Option<Lsn>; 3],
    pub lags: [Option<Duration>; 3],
    pub replied_at: Option<i64>,
}

pub struct Slots<'a>(&'a Engine);

/// A slot that this session alone may use. Dropping it lets go.
pub struct HeldSlot {
    engine: Arc<Engine>,
    name: String,
    /// False for a second hold on the session's own temporary slot.
    lets_go: bool,
}

#[derive(Default)]
struct TemporarySlots(Mutex<Vec<HeldSlot>>);

impl Engine {
    pub fn slots(&self) -> Slots<'_> {
        Slots(self)
    }
}

fn key(name: &str) -> Vec<u8> {
    [SLOT_PREFIX, name.as_bytes()].concat()
}

fn missing(name: &str) -> Error {
    error!(UNDEFINED_OBJECT, "replication slot \"{name}\" does not exist")
}

fn lost(name: &str) -> Error {
    error!(OBJECT_NOT_IN_PREREQUISITE_STATE, "can no longer access replication slot \"{name}\"")
        .with_detail("This replication slot has been invalidated due to \"wal_removed\".")
}

pub fn check_slot_name(name: &str) -> Result<()> {
    if name.is_empty() {
        bail!(INVALID_NAME, "replication slot name \"{name}\" is too short");
    } else if name.len() > NAME_BYTES_MAX {
        bail!(NAME_TOO_LONG, "replication slot name \"{name}\" is too long");
    } else if !name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_')) {
        return Err(error!(INVALID_NAME, "replication slot name \"{name}\" contains invalid character").with_hint(
            "Replication slot names may only contain lower case letters, numbers, and the underscore character.",
        ));
    }
    Ok(())
}

impl Slots<'_> {
    /// Call before anything is written.
    pub(crate) fn load(&self) -> Result<()> {
        let mut slots = self.0.change_log.slots.lock();
        for (_, json) in self.0.store().snapshot().meta_with_prefix(SLOT_PREFIX) {
            let slot: Slot = serde_json::from_slice(&json).map_err(|_| damaged())?;
            slots.insert(slot.name.clone(), Slot { is_stored: true, inactive_since: Some(timestamp::now()), ..slot });
        }
        self.tidy_locked(&mut slots)
    }

    pub fn all(&self) -> Vec<Slot> {
        self.0.change_log.slots.lock().values().cloned().collect()
    }

    /// Returns the slot's position, and the snapshot that holds exactly the commits before it.
    pub fn create(&self, context: &Context, name: &str, options: SlotOptions) -> Result<(Lsn, View)> {
        check_slot_name(name)?;
        if context.transaction().has_written_rows() {
            bail!(
                ACTIVE_SQL_TRANSACTION,
                "cannot create logical replication slot in transaction that has performed writes"
            );
        }
        let held = self.reserve(context, name, options)?;
        self.wait_for_writers(context)?;
        let store = self.0.store();
        // A subscriber tells by the position that a slot has been made again, and that changes may be missing.
        let padding = CommitRecord { length: 8, time: timestamp::now(), chunks: None, tail: &[] };
        store.begin().commit_with(|storage, _| padding.append(storage, &[]).map(drop))?;
        let view = store.snapshot();
        let start = |slot: &mut Slot| (slot.confirmed, slot.is_stored) = (head(&view), !options.temporary);
        durable_step("own_slot", || held.change(start))?;
        self.0.log_has_grown([head(&view); 2]);
        if options.temporary {
            context.transaction().session_state::<TemporarySlots>().0.lock().push(held);
        }
        Ok((head(&view), view))
    }

    fn reserve(&self, context: &Context, name: &str, options: SlotOptions) -> Result<HeldSlot> {
        let mut slots = self.0.change_log.slots.lock();
        if slots.contains_key(name) {
            bail!(DUPLICATE_OBJECT, "replication slot \"{name}\" already exists");
        } else if slots.len() as i64 >= self.0.settings().integer("max_replication_slots") {
            return Err(error!(CONFIGURATION_LIMIT_EXCEEDED, "all replication slots are in use")
                .with_hint("Free one or increase \"max_replication_slots\"."));
        }
        let (confirmed, holder) = (head(&self.0.store().snapshot()), Some(context.pid()));
        slots.insert(
            name.into(),
            Slot { name: name.into(), database: context.database(), confirmed, options, holder, ..Slot::default() },
        );
        self.0.change_log.is_on.store(true, SeqCst);
        Ok(HeldSlot { engine: context.engine().clone(), name: name.into(), lets_go: true })
    }

    /// They may have changed rows that were not logged, or not published.
    fn wait_for_writers(&self, context: &Context) -> Result<()> {
        let others = self.0.backends().into_iter().filter(|other| other.database == context.database());
        let others: Vec<_> = others.map(|other| (other.writers.begun.load(SeqCst), other)).collect();
        for (begun, other) in others {
            while other.writers.ended.load(SeqCst) < begun {
                context.interrupt().check()?;
                std::thread::sleep(WAIT_SLICE);
            }
        }
        Ok(())
    }

    /// If another session has the slot, either waits or fails.
    pub fn hold(&self, context: &Context, name: &str, waits: bool) -> Result<HeldSlot> {
        let held = |lets_go| HeldSlot { engine: context.engine().clone(), name: name.into(), lets_go };
        loop {
            let mut slots = self.0.change_log.slots.lock();
            let slot = slots.get_mut(name).ok_or_else(|| missing(name))?;
            match slot.holder {
                None => {
                    (slot.holder, slot.inactive_since) = (Some(context.pid()), None);
                    return Ok(held(true));
                }
                Some(pid) if pid == context.pid() && slot.options.temporary => return Ok(held(false)),
                Some(pid) if pid == context.pid() || !waits => {
                    bail!(OBJECT_IN_USE, "replication slot \"{name}\" is active for PID {pid}")
                }
                Some(_) => drop(slots),
            }
            context.interrupt().check()?;
            std::thread::sleep(WAIT_SLICE);
        }
    }

    pub fn remove(&self, context: &Context, name: &str, waits: bool) -> Result<()> {
        let held = self.hold(context, name, waits)?;
        let was_stored = held.state().is_stored;
        held.update(|slot| slot.is_stored = false);
        self.0.store().write_meta(&key(name), None).inspect_err(|_| held.update(|slot| slot.is_stored = was_stored))?;
        context.transaction().session_state::<TemporarySlots>().0.lock().retain(|temporary| temporary.name != name);
        Ok(())
    }

    /// Gives up the slots that are too far behind, stores the positions, and drops the log that no slot needs.
    pub fn tidy(&self) -> Result<()> {
        self.tidy_locked(&mut self.0.change_log.slots.lock())
    }

    pub(crate) fn tidy_or_warn(&self) {
        if let Err(error) = self.tidy()
            && error.state != pgsub_types::SqlState::ADMIN_SHUTDOWN
        {
            tracing::warn!("could not trim the change log: {error}");
        }
    }

    fn tidy_locked(&self, slots: &mut BTreeMap<String, Slot>) -> Result<()> {
        let (engine, log) = (self.0, &self.0.change_log);
        let (end, limit, catalog) = (head(&engine.store().snapshot()), size_limit(engine), engine.catalog());
        let mut storage = engine.store().begin();
        for (name, _) in
            slots.extract_if(.., |_, slot| slot.holder.is_none() && catalog.database(slot.database).is_none())
        {
            storage.delete_meta(&key(&name));
        }
        for slot in slots.values_mut() {
            if !slot.is_lost && limit.is_some_and(|limit| end.0.saturating_sub(slot.confirmed.0) > limit) {
                tracing::warn!(
                    slot = slot.name,
                    "invalidating a replication slot that has fallen further behind than max_slot_wal_keep_size"
                );
                (slot.is_lost, slot.has_moved) = (true, true);
                slot.holder
                    .filter(|_| slot.progress.is_some())
                    .and_then(|pid| engine.backend(pid))
                    .inspect(|sender| sender.terminate());
            }
            if slot.has_moved && slot.is_stored {
                storage.put_meta(&key(&slot.name), &serde_json::to_vec(slot).map_err(Error::internal)?);
            }
        }
        let needed = slots.values().filter(|slot| !slot.is_lost).map(|slot| segment_of(slot.confirmed)).min();
        let was_on = log.is_on.swap(needed.is_some(), SeqCst);
        let mut trimmed_below = log.trimmed_below.lock();
        // Under the commit lock, after which no commit adds to a log that is off.
        durable_step("trim", || {
            storage.commit_with(|storage, _| {
                if needed.map_or(was_on || *trimmed_below == 0, |needed| needed > *trimmed_below) {
                    drop_segments_below(storage, needed.unwrap_or(u64::MAX));
                }
                Ok(())
            })
        })?;
        *trimmed_below = needed.unwrap_or(segment_of(end));
        slots.values_mut().for_each(|slot| slot.has_moved = false);
        Ok(())
    }
}

impl HeldSlot {
    pub fn state(&self) -> Slot {
        self.engine.change_log.slots.lock()[&self.name].clone()
    }

    fn update(&self, change: impl FnOnce(&mut Slot)) {
        self.engine.change_log.slots.lock().get_mut(&self.name).map(change);
    }

    /// Changes the slot, and waits until that is on disk.
    pub fn change(&self, change: impl FnOnce(&mut Slot)) -> Result<()> {
        self.update(|slot| {
            change(slot);
            slot.has_moved = true;
        });
        self.engine.slots().tidy()?;
        self.engine.durable_head().map(drop)
    }

    /// Moves it forward, but not past the log's end. A later [`Slots::tidy`] stores that. Says if it moved.
    pub fn confirm(&self, position: Lsn) -> bool {
        let position = position.min(head(&self.engine.store().snapshot()));
        let mut moves = false;
        self.update(|slot| {
            moves = position > slot.confirmed && !slot.is_lost;
            if moves {
                (slot.confirmed, slot.has_moved) = (position, true);
            }
        });
        moves
    }

    /// Shows the session in `pg_stat_replication`.
    pub fn start_progress(&self, context: &Context) {
        let backend = context.backend();
        let progress = Progress {
            user: backend.login_user,
            application_name: context.settings().get("application_name").unwrap_or_default().into(),
            address: backend.client.as_ref().and_then(|client| client.address),
            started_at: backend.started_at,
            ..Progress::default()
        };
        self.update(|slot| slot.progress = Some(progress));
    }

    pub fn note_progress(&self, change: impl FnOnce(&mut Progress)) {
        self.update(|slot| _ = slot.progress.as_mut().map(change));
    }

    /// A reader at the later of `from` and the slot's position, and that position.
    pub fn read(&self, context: &Context, from: Lsn) -> Result<(LogReader, Lsn)> {
        let (slot, name) = (self.state(), &self.name);
        if slot.database != context.database() {
            bail!(OBJECT_NOT_IN_PREREQUISITE_STATE, "replication slot \"{name}\" was not created in this database");
        } else if slot.is_lost {
            return Err(lost(name));
        }
        let from = from.max(slot.confirmed);
        Ok((LogReader::new(self.engine.clone(), from, lost(name)), from))
    }
}

impl Drop for HeldSlot {
    fn drop(&mut self) {
        let mut slots = self.engine.change_log.slots.lock();
        match slots.get_mut(&self.name) {
            Some(slot) if !self.lets_go => slot.progress = None,
            Some(slot) if slot.is_stored => {
                (slot.holder, slot.progress, slot.inactive_since) = (None, None, Some(timestamp::now()))
            }
            _ => _ = slots.remove(&self.name),
        }
        drop(slots);
        self.engine.slots().tidy_or_warn();
    }
}
