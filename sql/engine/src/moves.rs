//! What became of rows whose keys were changed or used again.
//!
//! A row is known by its key. To a statement that waited for it, an update of the key would look like a deletion, and a
//! deletion followed by an insertion like an update. So writers record both in the store, beside the rows, and the
//! statement follows the records that its snapshot lacks. They are numbered under the keys' locks, hence in order.
//!
//! Only transactions that were open when a record was committed can need it. Each transaction belongs to a generation
//! and writes to that generation's tree. At most two generations are alive, so the third tree can be emptied.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::RwLock;
use pgsub_storage::{self as storage, ColumnId, KeyRange, ScanOptions, Store, TreeId, View};
use pgsub_types::{Datum, Result};

use crate::Engine;

/// From a tree, a key and a record's number to a destination.
const TREES: [TreeId; 3] = [TreeId(1 << 60), TreeId((1 << 60) + 1), TreeId((1 << 60) + 2)];
const DESTINATION: ColumnId = 1;

pub(crate) enum Destination<Key> {
    /// The same key, if the update is one that `FOR KEY SHARE` must notice: of a unique value, or after `FOR UPDATE`.
    Key(Key),
    OtherPartition,
    /// Another row has taken its key, so it had been deleted.
    Gone,
}

/// A position in `TREES`.
#[derive(Default)]
pub(crate) struct Generation(usize);

#[derive(Default)]
pub(crate) struct Moves {
    last_number: AtomicU64,
    /// The present one, and the one before.
    generations: RwLock<(Arc<Generation>, Weak<Generation>)>,
}

impl Moves {
    /// For a server that is starting.
    pub fn forget_all(storage: &mut storage::Transaction) {
        TREES.into_iter().for_each(|tree| storage.clear(tree));
    }

    /// A transaction holds it from before its first snapshot.
    pub fn generation(&self) -> Arc<Generation> {
        self.generations.read().0.clone()
    }

    pub fn note(
        &self,
        storage: &mut storage::Transaction,
        generation: &Generation,
        tree: TreeId,
        from: &[u8],
        to: Destination<&[u8]>,
    ) -> Result<()> {
        let number = self.last_number.fetch_add(1, Ordering::Relaxed) + 1;
        let mut put = |key, destination| {
            storage.put(TREES[generation.0], &record_key(tree, key, number), &[(DESTINATION, destination)])
        };
        match to {
            Destination::Key(key) if key == from => put(from, Datum::Bytes(key)),
            Destination::Key(key) => put(from, Datum::Bytes(key)).and_then(|()| put(key, Datum::Null)),
            Destination::OtherPartition => put(from, Datum::Bytes(&[])),
            Destination::Gone => put(from, Datum::Null),
        }
    }

    fn start_generation(&self, store: &Store) -> Result<()> {
        let generations = self.generations.upgradable_read();
        if generations.1.strong_count() > 0 {
            return Ok(());
        }
        let (next, mut storage) = ((generations.0.0 + 1) % TREES.len(), store.begin());
        if storage.view().estimate(TREES[next], &KeyRange::all()).rows > 0 {
            storage.clear(TREES[next]);
            storage.commit()?;
        }
        let previous = Arc::downgrade(&generations.0);
        *parking_lot::RwLockUpgradableReadGuard::upgrade(generations) = (Arc::new(Generation(next)), previous);
        Ok(())
    }
}

impl Engine {
    /// To be called now and then.
    pub fn forget_old_moves(&self) -> Result<()> {
        self.moves.start_generation(self.store())
    }
}

fn record_key(tree: TreeId, key: &[u8], number: u64) -> Vec<u8> {
    [&tree.0.to_be_bytes()[..], &(key.len() as u32).to_be_bytes(), key, &number.to_be_bytes()].concat()
}

/// The number of the key's last record, or zero.
pub(crate) fn last(view: &View, tree: TreeId, key: &[u8]) -> Result<u64> {
    Ok(ends(view, tree, key, 0, true)?.into_iter().map(|(number, _)| number).max().unwrap_or(0))
}

/// A record's number, and what it says.
type Record = (u64, Destination<Box<[u8]>>);

/// What first became of the row at `key` after the record with that number.
pub(crate) fn next(view: &View, tree: TreeId, key: &[u8], after: u64) -> Result<Option<Record>> {
    Ok(ends(view, tree, key, after, false)?.into_iter().min_by_key(|(number, _)| *number))
}

/// Each generation's first or last record of the key, among those numbered above `after`.
fn ends(view: &View, tree: TreeId, key: &[u8], after: u64, backward: bool) -> Result<Vec<Record>> {
    let mut records = Vec::new();
    for generation in TREES.into_iter().filter(|tree| view.last_change(*tree) != Default::default()) {
        let range = KeyRange { start: record_key(tree, key, after + 1), end: Some(record_key(tree, key, u64::MAX)) };
        let options = ScanOptions { range, backward, expected_rows: Some(1), ..ScanOptions::default() };
        let Some(chunk) = view.scan(generation, options).next_chunk()? else { continue };
        let number = chunk.keys().get(0).bytes().last_chunk().map_or(0, |bytes| u64::from_be_bytes(*bytes));
        let destination = match chunk.row(0).datum(DESTINATION)? {
            Some(Datum::Bytes([])) => Destination::OtherPartition,
            Some(Datum::Bytes(key)) => Destination::Key(key.into()),
            _ => Destination::Gone,
        };
        records.push((number, destination));
    }
    Ok(records)
}

#[test]
fn a_move_is_kept_while_a_transaction_may_need_it() {
    let directory = tempfile::tempdir().unwrap();
    let (store, moves, tree) = (Store::open(directory.path(), 16 << 20).unwrap(), Moves::default(), TreeId(1));
    let writer = moves.generation();
    moves.start_generation(&store).unwrap();
    let (reader, mut storage) = (moves.generation(), store.begin());
    moves.note(&mut storage, &writer, tree, b"a", Destination::Key(b"b")).unwrap();
    storage.commit().unwrap();
    drop(writer);
    let fate_in_time = || {
        (0..5).for_each(|_| moves.start_generation(&store).unwrap());
        next(&store.snapshot(), tree, b"a", 0).unwrap()
    };
    assert!(matches!(fate_in_time(), Some((1, Destination::Key(key))) if *key == *b"b"));
    drop(reader);
    assert!(fate_in_time().is_none());
}
