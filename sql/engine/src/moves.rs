//! Where updates have taken rows whose keys they changed.
//!
//! A row is known by its key, so to a statement that waited for it, such an update looks like a deletion. Each commit
//! leaves its moves here before it frees its locks, and the statement follows them.

use std::collections::BTreeMap;

use foldhash::HashMap;
use parking_lot::Mutex;
use pgsub_storage::{CommitSeq, TreeId};

/// Of one transaction, and of all that are remembered.
pub(crate) const MOVES_MAX: usize = 1 << 16;

/// A commit, and a move's place in it.
pub(crate) type Moment = (CommitSeq, usize);

#[derive(Clone)]
pub(crate) enum Destination {
    Key(Box<[u8]>),
    OtherPartition,
    /// The row may have been deleted, or moved among too many others.
    Forgotten,
}

pub(crate) struct Move {
    pub tree: TreeId,
    pub from: Box<[u8]>,
    pub to: Destination,
}

#[derive(Default)]
pub(crate) struct Moves(Mutex<Known>);

#[derive(Default)]
struct Known {
    moves: BTreeMap<(TreeId, Box<[u8]>, Moment), Destination>,
    /// The last commit of which a move is missing.
    forgotten: HashMap<TreeId, CommitSeq>,
}

impl Moves {
    pub fn add(&self, commit: CommitSeq, moves: Vec<Move>) {
        let Known { moves: known, forgotten } = &mut *self.0.lock();
        let mut forget = |tree, commit: CommitSeq| {
            forgotten.entry(tree).and_modify(|last| *last = commit.max(*last)).or_insert(commit);
        };
        if known.len() + moves.len() > MOVES_MAX {
            std::mem::take(known).into_keys().for_each(|(tree, _, (commit, _))| forget(tree, commit));
        }
        for (place, Move { tree, from, to }) in moves.into_iter().enumerate() {
            match to {
                Destination::Forgotten => forget(tree, commit),
                _ => drop(known.insert((tree, from, (commit, place)), to)),
            }
        }
    }

    /// The first move from `key` after that moment.
    pub fn next(&self, tree: TreeId, key: &[u8], (commit, place): Moment) -> Option<(Moment, Destination)> {
        let known = self.0.lock();
        let (after, end) = ((tree, key.into(), (commit, place)), (tree, key.into(), (CommitSeq(u64::MAX), 0)));
        let found = known.moves.range((std::ops::Bound::Excluded(after), std::ops::Bound::Excluded(end))).next();
        found.map(|((.., moment), to)| (*moment, to.clone())).or_else(|| {
            let last = known.forgotten.get(&tree).filter(|last| (**last, MOVES_MAX) > (commit, place))?;
            Some(((*last, MOVES_MAX), Destination::Forgotten))
        })
    }
}
