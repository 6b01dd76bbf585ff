//! Who holds what, and who waits. Nothing here blocks or reads a clock.
//!
//! A request is *blocked* by each holder of a conflicting mode, and *queued* behind each earlier waiter for one, so
//! that readers cannot starve a writer. A cycle of blocked requests is a deadlock. A cycle that needs the queue to close
//! is not: it ends when a waiter in it jumps the queue.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::Condvar;
use pgsub_types::Interrupt;
use smallvec::SmallVec;

use super::mode::{Mode, Modes};
use super::{LockGroup, LockMode, LockStatus, LockTag};
use crate::TreeId;

/// Above this many entries, the table gives memory back as it empties.
const ENTRIES_KEPT: usize = 1 << 17;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Resource {
    Tagged(LockTag),
    Row {
        tree: TreeId,
        key_hash: u64,
    },
    /// Held in place of too many row locks. It is granted at once, and blocks later requests for the tree's rows.
    AllRows(TreeId),
}

pub(super) type OwnerId = u32;

pub(super) struct Owner {
    pub process_id: i32,
    pub interrupt: Interrupt,
    pub is_privileged: bool,
    pub group: Option<LockGroup>,
    pub is_overtaken: bool,
    pub wake: Arc<Condvar>,
}

#[derive(Clone, Copy)]
pub(super) struct Request {
    pub owner: OwnerId,
    pub resource: Resource,
    pub mode: Mode,
    pub jumps_queue: bool,
}

#[derive(PartialEq, Eq)]
pub(super) enum Verdict {
    Wait,
    JumpQueue,
    /// The processes of the cycle, beginning with the one that asked.
    Deadlock(Vec<i32>),
}

#[derive(Default)]
pub(super) struct LockTable {
    holders: HashMap<Resource, SmallVec<[(OwnerId, Modes); 2]>>,
    /// How many entries are `AllRows`, which is nearly always none.
    escalations: usize,
    /// In order of arrival.
    pub waiting: Vec<Request>,
    pub owners: HashMap<OwnerId, Owner>,
    next_owner: OwnerId,
}

impl LockTable {
    pub fn add_owner(&mut self, owner: Owner) -> OwnerId {
        while self.owners.contains_key(&self.next_owner) {
            self.next_owner = self.next_owner.wrapping_add(1);
        }
        self.owners.insert(self.next_owner, owner);
        self.next_owner
    }

    fn holders_of(&self, resource: Resource) -> impl Iterator<Item = (OwnerId, Modes)> {
        let covering = match resource {
            Resource::Row { tree, .. } if self.escalations > 0 => self.holders.get(&Resource::AllRows(tree)),
            _ => None,
        };
        self.holders.get(&resource).into_iter().chain(covering).flatten().copied()
    }

    fn conflicting_holders(&self, request: Request) -> impl Iterator<Item = OwnerId> {
        let (owner, conflicts) = (request.owner, request.mode.conflicts);
        let holders = self.holders_of(request.resource);
        holders.filter(move |&(other, modes)| other != owner && modes & conflicts != 0).map(|(other, _)| other)
    }

    /// Whether `holder` is a prepared transaction of the group that `member` is in.
    fn yields_to(&self, holder: OwnerId, member: OwnerId) -> bool {
        let group = |owner| self.owners[&owner].group;
        group(holder).is_some_and(|its| its.is_prepared && group(member).is_some_and(|other| other.id == its.id))
    }

    /// Marks the holders that a free request conflicts with.
    pub fn overtake(&mut self, request: Request) {
        for holder in Vec::from_iter(self.conflicting_holders(request)) {
            let yields = self.yields_to(holder, request.owner);
            self.owners.entry(holder).and_modify(|holder| holder.is_overtaken |= yields);
        }
    }

    /// Those whom the request must wait for: holders and then, if `with_queue`, earlier waiters.
    pub fn blockers(&self, request: Request, with_queue: bool) -> impl Iterator<Item = OwnerId> {
        let (owner, conflicts) = (request.owner, request.mode.conflicts);
        let holders = self.conflicting_holders(request).filter(move |&other| !self.yields_to(other, owner));
        // A holder does not queue: those ahead may be waiting for it.
        let queues = with_queue
            && !self.waiting.is_empty()
            && !request.jumps_queue
            && self.holders_of(request.resource).all(|(other, _)| other != owner && !self.yields_to(other, owner));
        let earlier = self.waiting.iter().take_while(move |waiter| queues && waiter.owner != owner);
        let queued =
            earlier.filter(move |waiter| waiter.resource == request.resource && waiter.mode.bit & conflicts != 0);
        holders.chain(queued.map(|waiter| waiter.owner))
    }

    /// A lock that is held already can be had again, even if someone has since escalated over it.
    pub fn is_free(&self, request: Request) -> bool {
        let holds_it = |&(owner, modes): &(OwnerId, Modes)| owner == request.owner && modes >= request.mode.bit;
        self.blockers(request, true).next().is_none()
            || matches!(request.resource, Resource::Row { .. })
                && self.holders.get(&request.resource).is_some_and(|holders| holders.iter().any(holds_it))
    }

    pub fn is_held(&self, request: Request) -> bool {
        self.holders_of(request.resource).any(|(owner, modes)| owner == request.owner && modes & request.mode.bit != 0)
    }

    pub fn is_alone_in(&self, owner: OwnerId, tree: TreeId) -> bool {
        let is_of_tree = |resource: &Resource| matches!(*resource, Resource::Row { tree: of, .. } | Resource::AllRows(of) if of == tree);
        let mut holders =
            self.holders.iter().filter(|(resource, _)| is_of_tree(resource)).flat_map(|(_, holders)| holders);
        holders.all(|(holder, _)| *holder == owner) && !self.waiting.iter().any(|waiter| is_of_tree(&waiter.resource))
    }

    /// Grants the request in one look-up if nobody else is involved; see `grant` for the result.
    #[inline]
    pub fn grant_if_alone(&mut self, request: Request) -> Option<bool> {
        if self.escalations > 0 || !self.waiting.is_empty() {
            return None;
        }
        let holders = self.holders.entry(request.resource).or_default();
        holders.iter().all(|&(owner, _)| owner == request.owner).then(|| add_mode(holders, request))
    }

    /// Returns whether the mode is new to the owner.
    pub fn grant(&mut self, request: Request) -> bool {
        let holders = self.holders.entry(request.resource).or_default();
        self.escalations += usize::from(holders.is_empty() && matches!(request.resource, Resource::AllRows(_)));
        add_mode(holders, request)
    }

    /// Call `wake_waiters` afterwards.
    pub fn release(&mut self, owner: OwnerId, resource: Resource, mode: Mode) {
        let std::collections::hash_map::Entry::Occupied(mut entry) = self.holders.entry(resource) else { return };
        entry.get_mut().retain(|(holder, modes)| {
            *modes &= if *holder == owner { !mode.bit } else { Modes::MAX };
            *modes != 0
        });
        if entry.get().is_empty() {
            entry.remove();
            self.escalations -= usize::from(matches!(resource, Resource::AllRows(_)));
        }
    }

    pub fn wake_waiters(&mut self) {
        for &waiter in self.waiting.iter().filter(|&&waiter| self.is_free(waiter)) {
            self.owners[&waiter.owner].wake.notify_one();
        }
        if self.holders.capacity() > ENTRIES_KEPT.max(8 * self.holders.len()) {
            self.holders.shrink_to(ENTRIES_KEPT / 4);
        }
    }

    pub fn judge(&self, request: Request) -> Verdict {
        if let Some(cycle) = self.cycle_through(request, false) {
            let is_privileged = |owner: &OwnerId| self.owners[owner].is_privileged;
            // The others in the cycle look for it too, and one of them will give way.
            if is_privileged(&request.owner) && !cycle.iter().all(is_privileged) {
                return Verdict::Wait;
            }
            return Verdict::Deadlock(cycle.iter().map(|owner| self.owners[owner].process_id).collect());
        }
        if self.cycle_through(request, true).is_some() { Verdict::JumpQueue } else { Verdict::Wait }
    }

    fn cycle_through(&self, request: Request, with_queue: bool) -> Option<Vec<OwnerId>> {
        let waits: HashMap<_, _> = self.waiting.iter().map(|waiter| (waiter.owner, *waiter)).collect();
        // To wait for a prepared transaction is to wait for the worker that will end it.
        let stand_in = |holder: OwnerId| {
            let ends_it = |waiter: &OwnerId| self.owners[waiter].is_privileged && self.yields_to(holder, *waiter);
            self.waiting.iter().map(|waiter| waiter.owner).find(ends_it).unwrap_or(holder)
        };
        let mut seen = HashSet::default();
        let mut path = vec![(request.owner, self.blockers(request, with_queue))];
        while let Some((_, blockers)) = path.last_mut() {
            match blockers.next().map(stand_in) {
                Some(owner) if owner == request.owner => return Some(path.iter().map(|(owner, _)| *owner).collect()),
                Some(owner) => {
                    if let Some(&waiter) = waits.get(&owner).filter(|_| seen.insert(owner)) {
                        path.push((owner, self.blockers(waiter, with_queue)));
                    }
                }
                None => drop(path.pop()),
            }
        }
        None
    }

    pub fn status(&self) -> Vec<LockStatus> {
        let held = self
            .holders
            .iter()
            .flat_map(|(&resource, holders)| holders.iter().map(move |&(owner, modes)| (resource, modes, owner, true)));
        let awaited = self.waiting.iter().map(|waiter| (waiter.resource, waiter.mode.bit, waiter.owner, false));
        let mut all = Vec::new();
        for (resource, modes, owner, granted) in held.chain(awaited) {
            let Resource::Tagged(tag) = resource else { continue };
            let (modes, process_id) =
                (LockMode::ALL.into_iter().filter(|mode| modes & mode.bit() != 0), self.owners[&owner].process_id);
            all.extend(modes.map(|mode| LockStatus { tag, mode, process_id, granted }));
        }
        all
    }

    pub fn blockers_of_process(&self, process_id: i32) -> Vec<i32> {
        let requests = self.waiting.iter().filter(|waiter| self.owners[&waiter.owner].process_id == process_id);
        let blockers = requests.flat_map(|&request| self.blockers(request, true));
        let mut processes: Vec<_> = blockers.map(|owner| self.owners[&owner].process_id).collect();
        processes.sort_unstable();
        processes.dedup();
        processes
    }
}

#[inline]
fn add_mode(holders: &mut SmallVec<[(OwnerId, Modes); 2]>, request: Request) -> bool {
    let Some((_, modes)) = holders.iter_mut().find(|(owner, _)| *owner == request.owner) else {
        holders.push((request.owner, request.mode.bit));
        return true;
    };
    let is_new = *modes & request.mode.bit == 0;
    *modes |= request.mode.bit;
    is_new
}
