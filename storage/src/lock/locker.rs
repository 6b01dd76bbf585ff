//! One session's side of the lock manager: what it holds, in the order taken, and how it waits.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::{Condvar, MutexGuard};
use pgsub_types::{Error, Interrupt, InterruptReason, Result, bail, error};

use super::mode::Mode;
use super::table::{LockTable, Owner, OwnerId, Request, Resource, Verdict};
use super::{LockGroup, LockManager, LockMode, LockTag, RowLockMode, Wait};
use crate::TreeId;

/// As PostgreSQL's default `deadlock_timeout`.
const DEADLOCK_TIMEOUT: Duration = Duration::from_secs(1);
const INTERRUPT_POLL: Duration = Duration::from_millis(20);

/// Row locks that one transaction may hold, at about 150 bytes each. Past that, it takes all the rows of each tree in
/// which it holds a fair part of them.
const ROW_LOCKS_MAX: usize = 100_000;
const ROW_LOCKS_PER_TREE_MIN: usize = 1_000;

/// A privileged locker that holds so many takes all the rows of the trees in which it is alone. It is soon done.
const PRIVILEGED_ROW_LOCKS_MAX: usize = 2_000;

/// Others get a turn at the lock table after so many releases.
const RELEASE_BATCH: usize = 1024;

/// Holds locks, and releases them all when dropped. The locking calls return whether the lock was granted, which is
/// always so unless they are given `Wait::Never`.
pub struct Locker {
    manager: LockManager,
    id: OwnerId,
    interrupt: Interrupt,
    wake: Arc<Condvar>,
    patience: Option<Duration>,
    /// The transaction's locks, oldest first.
    held: Vec<(Resource, Mode)>,
    /// Row locks asked for in each tree since it came to hold many.
    excess_rows: HashMap<TreeId, usize>,
    /// The trees of which it holds all rows while nobody else holds one, each with that lock's place in `held`.
    owned_trees: Vec<(TreeId, usize)>,
    /// The transaction has asked for `RowLockMode::Update`.
    locks_for_update: bool,
    is_privileged: bool,
    group: Option<LockGroup>,
    for_session: HashMap<(LockTag, Mode), usize>,
}

#[derive(Clone, Copy, Debug)]
pub struct LockMark(usize);

impl Locker {
    pub(super) fn new(manager: LockManager, process_id: i32, interrupt: Interrupt) -> Locker {
        let wake = Arc::new(Condvar::new());
        let owner = Owner {
            process_id,
            interrupt: interrupt.clone(),
            is_privileged: false,
            group: None,
            is_overtaken: false,
            wake: wake.clone(),
        };
        let id = manager.table.lock().add_owner(owner);
        let (held, excess_rows, owned_trees, for_session) = Default::default();
        Locker {
            manager,
            id,
            interrupt,
            wake,
            patience: None,
            held,
            excess_rows,
            owned_trees,
            locks_for_update: false,
            is_privileged: false,
            group: None,
            for_session,
        }
    }

    /// A privileged locker is not chosen as a deadlock victim. After waiting for `patience`, if there is a limit to
    /// it, it raises `ReplicationConflict` on those in its way.
    pub fn set_privileged(&mut self, patience: Option<Duration>) {
        (self.patience, self.is_privileged) = (patience, true);
        if let Some(owner) = self.manager.table.lock().owners.get_mut(&self.id) {
            owner.is_privileged = true;
        }
    }

    pub fn set_group(&mut self, group: Option<LockGroup>) {
        self.group = group;
        self.manager.table.lock().owners.entry(self.id).and_modify(|owner| owner.group = group);
    }

    /// Whether another of its group has taken a lock that conflicts with one of its own.
    pub fn is_overtaken(&self) -> bool {
        self.manager.table.lock().owners[&self.id].is_overtaken
    }

    /// Held until `release_all` or `release_to`.
    pub fn lock(&mut self, tag: LockTag, mode: LockMode, wait: Wait) -> Result<bool> {
        let mode = Mode::from(mode);
        let lock = (Resource::Tagged(tag), mode);
        let Some(is_new) = self.acquire(lock.0, mode, wait, lock.0)? else { return Ok(false) };
        if is_new || self.for_session.contains_key(&(tag, mode)) && !self.held.contains(&lock) {
            self.held.push(lock);
        }
        Ok(true)
    }

    /// Locks a key, present or not. Past a bound, one lock on all the tree's keys takes the place of further ones.
    pub fn lock_row(&mut self, tree: TreeId, key: &[u8], mode: RowLockMode, wait: Wait) -> Result<bool> {
        if self.owns_all_rows(tree) {
            return Ok(true);
        }
        self.locks_for_update |= mode == RowLockMode::Update;
        let row = self.row(tree, key);
        let mut granted = row;
        let is_soon_done = self.is_privileged && !self.group.is_some_and(|group| group.is_prepared);
        if self.held.len() >= if is_soon_done { PRIVILEGED_ROW_LOCKS_MAX } else { ROW_LOCKS_MAX } {
            let excess = self.excess_rows.entry(tree).or_default();
            *excess += 1;
            let excess = *excess;
            // Finding out takes a walk of the whole lock table.
            if excess > ROW_LOCKS_PER_TREE_MIN && excess.is_power_of_two() && self.own_tree(tree) {
                return Ok(true);
            }
            if excess > ROW_LOCKS_PER_TREE_MIN && self.held.len() >= ROW_LOCKS_MAX {
                granted = Resource::AllRows(tree);
            }
        }
        let Some(is_new) = self.acquire(row, mode.into(), wait, granted)? else { return Ok(false) };
        if is_new {
            self.held.push((granted, mode.into()));
        }
        Ok(true)
    }

    fn row(&self, tree: TreeId, key: &[u8]) -> Resource {
        Resource::Row { tree, key_hash: self.manager.key_hasher.hash_one(key) }
    }

    /// Whether it has locked the row in the mode `Update`.
    #[inline]
    pub fn holds_for_update(&self, tree: TreeId, key: &[u8]) -> bool {
        let request = || Request {
            owner: self.id,
            resource: self.row(tree, key),
            mode: RowLockMode::Update.into(),
            jumps_queue: false,
        };
        self.locks_for_update && self.manager.table.lock().is_held(request())
    }

    /// Waits until nobody else holds the row in a mode that writes it, and takes nothing.
    pub fn await_unwritten(&self, tree: TreeId, key: &[u8], wait: Wait) -> Result<bool> {
        let request =
            Request { owner: self.id, resource: self.row(tree, key), mode: Mode::UNWRITTEN, jumps_queue: true };
        self.await_free(&mut self.manager.table.lock(), request, wait)
    }

    /// If the last lock taken was on this row in the mode `from`, leaves only the weaker mode `to`, or none.
    pub fn weaken_last(&mut self, tree: TreeId, key: &[u8], from: RowLockMode, to: Option<RowLockMode>) {
        let (resource, from) = (self.row(tree, key), Mode::from(from));
        if self.held.pop_if(|last| *last == (resource, from)).is_some() {
            let mut table = self.manager.table.lock();
            if let Some(mode) = to.map(Mode::from)
                && table.grant(Request { owner: self.id, resource, mode, jumps_queue: false })
            {
                self.held.push((resource, mode));
            }
            table.release(self.id, resource, from);
            table.wake_waiters();
        }
    }

    /// Whether nobody else holds, or can take, a row lock in the tree.
    pub fn owns_all_rows(&self, tree: TreeId) -> bool {
        self.owned_trees.iter().any(|(owned, _)| *owned == tree)
    }

    /// Takes all the tree's rows, unless someone else holds or awaits one.
    fn own_tree(&mut self, tree: TreeId) -> bool {
        let (resource, mode) = (Resource::AllRows(tree), Mode::from(RowLockMode::KeyWrite));
        let mut table = self.manager.table.lock();
        let is_alone = table.is_alone_in(self.id, tree);
        if is_alone && table.grant(Request { owner: self.id, resource, mode, jumps_queue: false }) {
            self.held.push((resource, mode));
        }
        self.owned_trees.extend(is_alone.then_some((tree, self.held.len() - 1)));
        is_alone
    }

    /// Waits until `resource` is free and then takes `granted`. Returns whether that is new, or `None` if not taken.
    #[inline]
    fn acquire(&self, resource: Resource, mode: Mode, wait: Wait, granted: Resource) -> Result<Option<bool>> {
        let request = Request { owner: self.id, resource, mode, jumps_queue: false };
        let mut table = self.manager.table.lock();
        if granted == resource
            && let Some(is_new) = table.grant_if_alone(request)
        {
            return Ok(Some(is_new));
        }
        if !self.await_free(&mut table, request, wait)? {
            return Ok(None);
        }
        if self.group.is_some() {
            table.overtake(request);
        }
        Ok(Some(table.grant(Request { resource: granted, ..request })))
    }

    fn await_free(&self, table: &mut MutexGuard<'_, LockTable>, request: Request, wait: Wait) -> Result<bool> {
        let timeout = match wait {
            _ if table.is_free(request) => return Ok(true),
            Wait::Never => return Ok(false),
            Wait::Forever => Duration::MAX,
            Wait::For(timeout) => timeout,
        };
        table.waiting.push(request);
        let result = self.wait(table, request, timeout);
        table.waiting.retain(|waiter| waiter.owner != self.id);
        result.inspect_err(|_| table.wake_waiters()).map(|()| true)
    }

    #[cold]
    fn wait(&self, table: &mut MutexGuard<'_, LockTable>, mut request: Request, timeout: Duration) -> Result<()> {
        let (started, mut next_check) = (Instant::now(), DEADLOCK_TIMEOUT);
        while !table.is_free(request) {
            self.interrupt.check()?;
            let waited = started.elapsed();
            if waited >= timeout {
                bail!(LOCK_NOT_AVAILABLE, "canceling statement due to lock timeout");
            }
            if self.patience.is_some_and(|patience| waited >= patience) {
                let in_the_way = table.blockers(request, true).map(|owner| &table.owners[&owner]);
                for owner in in_the_way.filter(|owner| !owner.is_privileged) {
                    owner.interrupt.raise(InterruptReason::ReplicationConflict);
                }
            }
            if waited >= next_check {
                next_check = waited + DEADLOCK_TIMEOUT;
                match table.judge(request) {
                    Verdict::Wait => {}
                    Verdict::Deadlock(cycle) => return Err(deadlock(&cycle)),
                    Verdict::JumpQueue => {
                        request.jumps_queue = true;
                        table
                            .waiting
                            .iter_mut()
                            .filter(|waiter| waiter.owner == self.id)
                            .for_each(|waiter| *waiter = request);
                        continue;
                    }
                }
            }
            self.wake.wait_for(table, INTERRUPT_POLL.min(timeout - waited));
        }
        Ok(())
    }

    pub fn mark(&self) -> LockMark {
        LockMark(self.held.len())
    }

    /// Releases the transaction's locks taken since `mark`.
    pub fn release_to(&mut self, mark: LockMark) {
        let is_kept =
            |resource, mode| matches!(resource, Resource::Tagged(tag) if self.for_session.contains_key(&(tag, mode)));
        for locks in self.held.get(mark.0..).unwrap_or_default().rchunks(RELEASE_BATCH) {
            let mut table = self.manager.table.lock();
            for &(resource, mode) in locks.iter().filter(|&&(resource, mode)| !is_kept(resource, mode)) {
                table.release(self.id, resource, mode);
            }
            table.wake_waiters();
        }
        self.held.truncate(mark.0);
        self.owned_trees.retain(|(_, place)| *place < mark.0);
        if self.held.len() < ROW_LOCKS_MAX {
            self.excess_rows.clear();
        }
    }

    /// Releases the transaction's locks.
    pub fn release_all(&mut self) {
        self.release_to(LockMark(0));
        self.locks_for_update = false;
        self.held.shrink_to(RELEASE_BATCH);
    }

    /// Held, across transactions, until unlocked as many times as it was locked.
    pub fn lock_for_session(&mut self, tag: LockTag, mode: LockMode, wait: Wait) -> Result<bool> {
        let (resource, mode) = (Resource::Tagged(tag), Mode::from(mode));
        let is_granted = self.acquire(resource, mode, wait, resource)?.is_some();
        if is_granted {
            *self.for_session.entry((tag, mode)).or_default() += 1;
        }
        Ok(is_granted)
    }

    /// Returns whether the lock was held.
    pub fn unlock_for_session(&mut self, tag: LockTag, mode: LockMode) -> bool {
        let mode = Mode::from(mode);
        let Some(count) = self.for_session.get_mut(&(tag, mode)) else { return false };
        *count -= 1;
        if *count == 0 {
            self.for_session.remove(&(tag, mode));
            self.release_unless_held(tag, mode);
        }
        true
    }

    pub fn unlock_all_for_session(&mut self) {
        std::mem::take(&mut self.for_session).into_keys().for_each(|(tag, mode)| self.release_unless_held(tag, mode));
    }

    fn release_unless_held(&self, tag: LockTag, mode: Mode) {
        if !self.held.contains(&(Resource::Tagged(tag), mode)) {
            let mut table = self.manager.table.lock();
            table.release(self.id, Resource::Tagged(tag), mode);
            table.wake_waiters();
        }
    }
}

impl Drop for Locker {
    fn drop(&mut self) {
        self.release_all();
        self.unlock_all_for_session();
        self.manager.table.lock().owners.remove(&self.id);
    }
}

fn deadlock(cycle: &[i32]) -> Error {
    let waits = cycle.iter().zip(cycle.iter().cycle().skip(1));
    let lines: Vec<_> =
        waits.map(|(waiter, holder)| format!("Process {waiter} is blocked by process {holder}.")).collect();
    error!(DEADLOCK_DETECTED, "deadlock detected").with_detail(lines.join("\n"))
}
