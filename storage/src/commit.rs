//! The one place where the committed state changes. Under the commit lock a new version is built from the latest, its
//! log entries are queued, and it becomes the latest. Whatever builds on it comes later in the log, so a crash loses a
//! suffix of the commits, and none that `wait_durable` has confirmed.
//!
//! A synchronous commit is *hidden* until it is durable, and so are the commits after it: snapshots get the version
//! before it. No commit returns while it is hidden, so whoever takes over its locks sees it.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Instant;

use parking_lot::{Condvar, Mutex, MutexGuard, RwLock};
use pgsub_types::{Error, Result, bail};

use crate::delta::{Delta, entry_cost};
use crate::disk::BlockStore;
use crate::journal::{Journal, LogBatch};
use crate::log_format::Change;
use crate::run::Run;
use crate::store::Budget;
use crate::tree::{Layer, Tree, TreeId};
use crate::view::{Draft, Version, Writes};

/// Counts commits since the store was opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct CommitSeq(pub u64);

/// What transactions and background work share.
pub(crate) struct Core {
    pub blocks: Arc<BlockStore>,
    pub journal: Journal,
    pub budget: Budget,
    versions: RwLock<Versions>,
    pub commit_lock: Mutex<CommitState>,
    pub fold_wanted: Condvar,
    pub folded: Condvar,
    pub runs_added: Condvar,
    is_closed: AtomicBool,
}

struct Versions {
    latest: Arc<Version>,
    /// The version before each synchronous commit that is still hidden, oldest first.
    before_hidden: VecDeque<Arc<Version>>,
}

pub(crate) struct CommitState {
    /// Deltas with lower ids take no more changes.
    pub frozen_below: u64,
    /// What the deltas cost, the frozen ones included.
    pub delta_bytes: usize,
    pub last_write: Instant,
    /// Why the last fold failed, if it did.
    pub fold_failure: Option<Error>,
    /// Runs that have left their trees, and when. Old snapshots may still hold them.
    pub retired: Vec<(Weak<Run>, Instant)>,
}

impl CommitState {
    fn retire(&mut self, layers: &[Layer]) {
        self.retired.extend(layers.iter().filter_map(Layer::as_run).map(|run| (Arc::downgrade(run), Instant::now())));
    }
}

/// Consecutive layers of a tree, and the run that holds the same rows.
pub(crate) struct Replacement {
    pub tree: TreeId,
    pub old_ids: Vec<u64>,
    pub new: Option<Layer>,
}

impl Core {
    pub fn new(
        blocks: Arc<BlockStore>,
        journal: Journal,
        budget: Budget,
        version: Version,
        delta_bytes: usize,
    ) -> Core {
        let state = CommitState {
            frozen_below: 0,
            delta_bytes,
            last_write: Instant::now(),
            fold_failure: None,
            retired: Vec::new(),
        };
        Core {
            blocks,
            journal,
            budget,
            versions: RwLock::new(Versions { latest: Arc::new(version), before_hidden: VecDeque::new() }),
            commit_lock: Mutex::new(state),
            fold_wanted: Condvar::new(),
            folded: Condvar::new(),
            runs_added: Condvar::new(),
            is_closed: AtomicBool::new(false),
        }
    }

    /// What the next commit builds on.
    pub fn latest(&self) -> Arc<Version> {
        self.versions.read().latest.clone()
    }

    /// What a snapshot gets.
    pub fn visible(&self) -> Arc<Version> {
        let versions = self.versions.read();
        versions.before_hidden.front().unwrap_or(&versions.latest).clone()
    }

    /// Syncs the hidden commits up to this one, if there are any, and shows them. It shows them even if the log cannot
    /// be written, since later commits have built on them; `wait_durable` then reports that.
    pub fn show(&self, commit: CommitSeq) {
        let last_hidden = self.versions.read().before_hidden.iter().map(|it| it.seq).rfind(|seq| *seq < commit);
        let Some(before) = last_hidden else { return };
        _ = self.journal.sync_through(CommitSeq(before.0 + 1));
        let settled = commit.max(self.journal.durable());
        let mut versions = self.versions.write();
        let count = versions.before_hidden.partition_point(|version| version.seq < settled);
        let unneeded = Vec::from_iter(versions.before_hidden.drain(..count));
        drop(versions);
        drop(unneeded);
    }

    pub fn check_open(&self) -> Result<()> {
        if self.is_closed.load(Ordering::Relaxed) {
            bail!(ADMIN_SHUTDOWN, "the database system is shutting down");
        }
        Ok(())
    }

    pub fn refuse_commits(&self) {
        let _state = self.commit_lock.lock();
        self.is_closed.store(true, Ordering::Relaxed);
        for waiters in [&self.fold_wanted, &self.folded, &self.runs_added] {
            waiters.notify_all();
        }
    }

    /// Takes the commit lock once the deltas have room.
    pub fn begin_commit(&self, adds_rows: bool) -> Result<MutexGuard<'_, CommitState>> {
        self.journal.check_writable(adds_rows)?;
        let mut state = self.commit_lock.lock();
        self.check_open()?;
        while adds_rows && state.delta_bytes >= 2 * self.budget.fold_bytes {
            // A fold that failed earlier is being tried again, and may now find room.
            self.folded.wait(&mut state);
            self.check_open()?;
            state.fold_failure.clone().map_or(Ok(()), Err)?;
        }
        Ok(state)
    }

    pub fn commit(&self, state: &mut CommitState, writes: &Writes, is_synchronous: bool) -> CommitSeq {
        let mut version = Version::clone(&self.latest());
        let mut log = LogBatch::default();
        version.seq.0 += 1;
        for (&id, draft) in &writes.trees {
            let old = version.trees.get(&id).cloned();
            let mut tree = old.as_deref().filter(|_| !draft.is_cleared).cloned().unwrap_or_default();
            if let Some(old) = old.as_ref().filter(|_| draft.is_cleared) {
                state.retire(&old.layers);
            }
            tree.last_change = version.seq;
            self.apply(state, draft, &mut tree, &mut log);
            log.layers(id, old.as_ref().map_or(&[], |old| &old.layers), &tree.layers);
            if tree.layers.is_empty() {
                version.trees.remove(&id);
            } else {
                version.trees.insert(id, Arc::new(tree));
            }
        }
        for (key, value) in &writes.meta {
            log.meta(key, value.as_deref());
            match value {
                Some(value) => version.meta.insert(key.clone(), value.clone()),
                None => version.meta.remove(key),
            };
        }
        if let Some(attachment) = &writes.attachment {
            version.attachment = attachment.clone();
        }
        if !writes.trees.is_empty() {
            state.last_write = Instant::now();
        }
        if state.delta_bytes >= self.budget.fold_bytes {
            self.fold_wanted.notify_one();
        }
        self.publish(version, log, is_synchronous)
    }

    fn apply(&self, state: &mut CommitState, draft: &Draft, tree: &mut Tree, log: &mut LogBatch) {
        for layer in &draft.layers {
            let Layer::Delta(changes) = layer else {
                tree.layers.push(layer.clone());
                self.runs_added.notify_all();
                continue;
            };
            let mut target = match tree.layers.last_mut() {
                Some(Layer::Delta(delta)) if delta.id >= state.frozen_below => Some(delta),
                _ => None,
            };
            let id = target.as_ref().map_or_else(|| self.blocks.new_ids(1), |delta| delta.id);
            changes.for_each(&mut |key, row| {
                log.change(Change { delta: id, key, row });
                state.delta_bytes += entry_cost(key, row);
                if let Some(delta) = &mut target {
                    delta.put(key, row);
                }
            });
            if target.is_none() {
                let mut adopted: Delta = changes.clone();
                adopted.id = id;
                tree.layers.push(Layer::Delta(adopted));
            }
        }
    }

    /// Changes how rows are held, not what they are. Layers that were cleared away meanwhile are passed over.
    pub fn replace_layers(&self, state: &mut CommitState, replacements: Vec<Replacement>, mut log: LogBatch) {
        let mut version = Version::clone(&self.latest());
        for Replacement { tree: id, old_ids, new } in replacements {
            let Some(old) = version.trees.get(&id) else { continue };
            let is_replaced = |layers: &[Layer]| layers.iter().map(Layer::id).eq(old_ids.iter().copied());
            let Some(start) = old.layers.windows(old_ids.len()).position(is_replaced) else { continue };
            state.retire(&old.layers[start..start + old_ids.len()]);
            let mut tree = Tree::clone(old);
            tree.layers.drain(start..start + old_ids.len());
            tree.layers.insert_many(start, new);
            log.layers(id, &old.layers, &tree.layers);
            version.trees.insert(id, Arc::new(tree));
        }
        self.publish(version, log, false);
        self.runs_added.notify_all();
    }

    fn publish(&self, version: Version, log: LogBatch, is_hidden: bool) -> CommitSeq {
        let seq = version.seq;
        // Queued first: dropping the old version releases blocks, which are deleted after the next sync of the log.
        self.journal.enqueue(log, seq);
        let mut versions = self.versions.write();
        let old = std::mem::replace(&mut versions.latest, Arc::new(version));
        versions.before_hidden.extend(is_hidden.then(|| old.clone()));
        drop(versions);
        seq
    }
}
