//! Rebuilds the last durable state from the log. A clean stop and a crash are read alike.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use imbl::OrdMap;
use pgsub_types::Result;
use pgsub_types::row::Reader;

use crate::CommitSeq;
use crate::codec::{damaged, unseal};
use crate::delta::{Delta, entry_cost};
use crate::disk::{BlockStore, COPY_BATCH_BYTES, Database};
use crate::log_format::{Change, LogKey, StoredLayer, decode_layers};
use crate::run::{BlockHandle, Home, Run};
use crate::tree::{Layer, Tree, TreeId};
use crate::view::Version;

pub(crate) struct Recovered {
    pub version: Version,
    pub next_record: u64,
    pub delta_bytes: usize,
}

#[derive(Default)]
struct Found {
    handles: HashMap<u64, Arc<BlockHandle>>,
    runs: HashMap<u64, Arc<Run>>,
    deltas: HashMap<u64, Delta>,
    trees: Vec<(TreeId, Vec<StoredLayer>)>,
    meta: OrdMap<Arc<[u8]>, Arc<[u8]>>,
    next_record: u64,
    delta_bytes: usize,
}

pub(crate) fn recover(log: &Database, blocks: &Arc<BlockStore>) -> Result<Recovered> {
    let (mut found, mut last_key) = (Found::default(), Vec::new());
    loop {
        let mut entries = log.entries_after(&last_key, COPY_BATCH_BYTES)?;
        for (key, value) in &entries {
            let value = unseal(key, value).ok_or_else(|| damaged("an entry in the log"))?;
            found.add(LogKey::decode(key)?, value, blocks)?;
        }
        let Some((key, _)) = entries.pop() else { break };
        last_key = key;
    }
    release_orphans(found.handles.values().map(|block| block.page_ids()).collect(), blocks)?;

    let mut trees = OrdMap::new();
    for (tree, stored) in found.trees {
        let layer = |stored| match stored {
            StoredLayer::Delta(id) => found.deltas.remove(&id).map(Layer::Delta),
            StoredLayer::Run(id) => found.runs.remove(&id).map(Layer::Run),
        };
        let layers = stored.into_iter().map(layer).collect::<Option<_>>().ok_or_else(|| damaged("the log"))?;
        trees.insert(tree, Arc::new(Tree { layers, ..Tree::default() }));
    }
    let version = Version { seq: CommitSeq::default(), trees, meta: found.meta, attachment: Arc::new(()) };
    Ok(Recovered { version, next_record: found.next_record, delta_bytes: found.delta_bytes })
}

impl Found {
    fn add(&mut self, key: LogKey<'_>, value: &[u8], blocks: &Arc<BlockStore>) -> Result<()> {
        match key {
            LogKey::Run(id) => {
                _ = self.runs.insert(id, Run::decode(id, value, &Home::Store(blocks.clone()), &mut self.handles)?)
            }
            LogKey::Tree(tree) => {
                let layers = decode_layers(value)?;
                for layer in &layers {
                    if let StoredLayer::Delta(id) = *layer {
                        self.deltas.insert(id, Delta::with_id(id));
                    }
                }
                self.trees.push((tree, layers));
            }
            LogKey::Meta(key) => _ = self.meta.insert(key.into(), value.into()),
            LogKey::Generation => {}
            LogKey::NextId => blocks.skip_ids_below(Reader::new(value).varint()?),
            LogKey::Changes(number) => {
                self.next_record = number + 1;
                let mut reader = Reader::new(value);
                while !reader.rest().is_empty() {
                    let change = Change::decode(&mut reader)?;
                    self.delta_bytes += entry_cost(change.key, change.row);
                    // A delta that no tree names was folded, or its tree was cleared.
                    if let Some(delta) = self.deltas.get_mut(&change.delta) {
                        delta.put(change.key, change.row);
                    }
                }
            }
        }
        Ok(())
    }
}

/// Loads, spills and merges that never committed leave pages that no run names.
fn release_orphans(mut named: Vec<Range<u64>>, blocks: &BlockStore) -> Result<()> {
    if named.iter().map(|ids| ids.end - ids.start).sum::<u64>() != blocks.stored_pages()? {
        named.sort_unstable_by_key(|ids| ids.start);
        let starts = std::iter::once(0).chain(named.iter().map(|ids| ids.end));
        let ends = named.iter().map(|ids| ids.start).chain([blocks.next_id()]);
        blocks.release_orphans(starts.zip(ends).map(|(start, end)| start..end).filter(|gap| !gap.is_empty()));
    }
    Ok(())
}
