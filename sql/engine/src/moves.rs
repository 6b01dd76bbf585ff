//! Where updates have taken rows whose keys they changed.
//!
//! A row is known by its key, so to a statement that waited for it, such an update looks like a deletion. Each commit
//! leaves its moves here before it frees its locks, and the statement follows them.

use std::collections::BTreeMap;

use foldhash::HashMap;
use parking_lot::Mutex;
use pgsub_storage::{CommitSeq, TreeId};

/// Of one transaction. About as many of the latest are always remembered.
pub(crate) const MOVES_MAX: usize = 1 << 16;
/// A move has one entry for the key that it leaves, and one for the key that it takes.
const ENTRIES_KEPT: usize = 2 * MOVES_MAX;

/// A commit, and a move's place in it.
pub(crate) type Moment = (CommitSeq, usize);

#[derive(Clone)]
pub(crate) enum Destination {
    Key(Box<[u8]>),
    OtherPartition,
    /// Another row has moved to its key, so it had been deleted.
    Gone,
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
        for (place, Move { tree, from, to }) in moves.into_iter().enumerate() {
            if let Destination::Key(key) = &to {
                known.insert((tree, key.clone(), (commit, place)), Destination::Gone);
            }
            match to {
                Destination::Forgotten => forget(tree, commit),
                _ => drop(known.insert((tree, from, (commit, place)), to)),
            }
        }
        if known.len() > 2 * ENTRIES_KEPT {
            let mut commits: Vec<_> = known.keys().map(|(.., (commit, _))| *commit).collect();
            let last_forgotten = *commits.select_nth_unstable(known.len() - ENTRIES_KEPT - 1).1;
            let old = known.extract_if(.., |(.., (commit, _)), _| *commit <= last_forgotten);
            old.for_each(|((tree, _, (commit, _)), _)| forget(tree, commit));
        }
    }

    /// What first became of the row at `key` after that moment.
    pub fn next(&self, tree: TreeId, key: &[u8], (commit, place): Moment) -> Option<(Moment, Destination)> {
        let known = self.0.lock();
        if let Some(last) = known.forgotten.get(&tree).filter(|last| (**last, MOVES_MAX) > (commit, place)) {
            return Some(((*last, MOVES_MAX), Destination::Forgotten));
        }
        let (after, end) = ((tree, key.into(), (commit, place)), (tree, key.into(), (CommitSeq(u64::MAX), 0)));
        let found = known.moves.range((std::ops::Bound::Excluded(after), std::ops::Bound::Excluded(end))).next();
        found.map(|((.., moment), to)| (*moment, to.clone()))
    }
}

#[test]
fn only_the_oldest_moves_are_forgotten() {
    let (moves, tree, commits) = (Moves::default(), TreeId(1), 2 * MOVES_MAX as u64 + 1);
    let key = |number: u64| Box::<[u8]>::from(number.to_be_bytes());
    for commit in 1..=commits {
        moves.add(
            CommitSeq(commit),
            vec![Move { tree, from: key(commit), to: Destination::Key(key(commits + commit)) }],
        );
    }
    let fate = |commit: u64| moves.next(tree, &key(commit), (CommitSeq(commit - 1), usize::MAX)).map(|(_, to)| to);
    assert!(matches!(fate(1), Some(Destination::Forgotten)));
    assert!(matches!(fate(commits - MOVES_MAX as u64 + 1), Some(Destination::Key(_))));
}
