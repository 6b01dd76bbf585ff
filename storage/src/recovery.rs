//! Rebuilds the last durable state from the log. A clean stop and a crash are read alike.

use std::sync::Arc;

use foldhash::HashMap;
use imbl::OrdMap;
use pgsub_types::Result;
use pgsub_types::row::Reader;

use crate::CommitSeq;
use crate::codec::damaged;
use crate::delta::{Delta, entry_cost};
use crate::disk::{BlockStore, Log};
use crate::log_format::{Change, LogKey, StoredLayer, decode_layers};
use crate::run::{BlockHandle, BlockSummary, Home, Run};
use crate::tree::{Layer, Tree, TreeId};
use crate::view::Version;

pub(crate) struct Recovered {
    pub version: Version,
    pub next_record: u64,
    pub delta_bytes: usize,
}

#[derive(Default)]
struct Found {
    /// A bit for each block so far, by its id over 64, which is far quicker to keep than a map of them all.
    seen_blocks: HashMap<u64, u64>,
    /// Runs seldom share a block, which must still have one handle. This is filled once they are found to.
    handles: Option<HashMap<u64, Arc<BlockHandle>>>,
    named_pages: u64,
    runs: HashMap<u64, Arc<Run>>,
    deltas: HashMap<u64, Delta>,
    trees: Vec<(TreeId, Vec<StoredLayer>)>,
    meta: OrdMap<Arc<[u8]>, Arc<[u8]>>,
    next_record: u64,
    delta_bytes: usize,
}

pub(crate) fn recover(log: &Log, blocks: &Arc<BlockStore>) -> Result<Recovered> {
    let mut found = Found::default();
    log.for_each(&mut |key, value| found.add(LogKey::decode(key)?, value, blocks))?;
    release_orphans(&found, blocks)?;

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
    fn handle(&mut self, summary: BlockSummary, blocks: &Arc<BlockStore>) -> Arc<BlockHandle> {
        let (seen, bit) = (self.seen_blocks.entry(summary.id / 64).or_default(), 1 << (summary.id % 64));
        if *seen & bit != 0 {
            let all =
                || self.runs.values().flat_map(|run| run.handles()).map(|block| (block.id, block.clone())).collect();
            if let Some(shared) = self.handles.get_or_insert_with(all).get(&summary.id) {
                return shared.clone();
            }
        }
        *seen |= bit;
        self.named_pages += summary.page_ids().count() as u64;
        let handle = BlockHandle::new(summary, Home::Store(blocks.clone()));
        self.handles.iter_mut().for_each(|handles| _ = handles.insert(handle.id, handle.clone()));
        handle
    }

    fn add(&mut self, key: LogKey<'_>, value: &[u8], blocks: &Arc<BlockStore>) -> Result<()> {
        match key {
            LogKey::Run(id) => {
                let run = Run::decode(id, value, |summary| self.handle(summary, blocks))?;
                self.runs.insert(id, run);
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
fn release_orphans(found: &Found, blocks: &BlockStore) -> Result<()> {
    if found.named_pages != blocks.stored_pages()? {
        let mut named: Vec<_> =
            found.runs.values().flat_map(|run| run.handles()).map(|block| block.page_ids()).collect();
        named.sort_unstable_by_key(|ids| ids.start);
        let starts = std::iter::once(0).chain(named.iter().map(|ids| ids.end));
        let ends = named.iter().map(|ids| ids.start).chain([blocks.next_id()]);
        blocks.release_orphans(starts.zip(ends).map(|(start, end)| start..end).filter(|gap| !gap.is_empty()));
    }
    Ok(())
}
