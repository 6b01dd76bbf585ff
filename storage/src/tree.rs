//! A tree is a stack of layers. Where several have a key, the newest decides.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use pgsub_types::Result;
use smallvec::SmallVec;

use crate::CommitSeq;
use crate::delta::{Counts, Delta};
use crate::demand::Demand;
use crate::disk::BlockStore;
use crate::read::{Merge, Page, Tombstones};
use crate::run::Run;
use crate::run_writer::RunWriter;

/// Every tree exists and is empty until it is written to. Take ids from [`crate::Store::new_tree`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TreeId(pub u64);

#[derive(Clone)]
pub(crate) enum Layer {
    Delta(Delta),
    Run(Arc<Run>),
}

/// Oldest first.
pub(crate) type Layers = SmallVec<[Layer; 2]>;

impl Layer {
    pub fn id(&self) -> u64 {
        match self {
            Layer::Delta(delta) => delta.id,
            Layer::Run(run) => run.id,
        }
    }

    pub fn counts(&self) -> Counts {
        match self {
            Layer::Delta(delta) => delta.counts,
            Layer::Run(run) => run.counts,
        }
    }

    pub fn as_run(&self) -> Option<&Arc<Run>> {
        match self {
            Layer::Delta(_) => None,
            Layer::Run(run) => Some(run),
        }
    }

    /// The entry for `key`, which may be a tombstone.
    #[inline]
    pub fn find(&self, key: &[u8], demand: &Demand) -> Result<Option<(Page, usize)>> {
        match self {
            Layer::Delta(delta) => Ok(delta.find(key).map(|(leaf, row)| (Page::Leaf(leaf.clone()), row))),
            Layer::Run(run) => {
                // Few keys fall between two blocks, and checking for that would miss the processor's cache.
                let index = run.block_from(key);
                let Some(handle) = run.blocks.get(index).filter(|block| index > 0 || block.first_key() <= key) else {
                    return Ok(None);
                };
                let block = handle.load(demand, run.bytes)?;
                Ok(block.search(key).ok().map(|row| (Page::Block(block, handle.clone()), row)))
            }
        }
    }
}

/// Writes one run that can take the place of `layers`; `None` if nothing is left of them.
pub(crate) fn combine(
    store: &Arc<BlockStore>,
    layers: &[Layer],
    tombstones: Tombstones,
    go_on: &dyn Fn() -> Result<()>,
) -> Result<Option<Layer>> {
    let mut writer = RunWriter::new(store);
    writer.push_merge(&mut Merge::for_rewrite(layers, tombstones)?, go_on)?;
    Ok(writer.finish()?.map(Layer::Run))
}

#[derive(Clone, Default)]
pub(crate) struct Tree {
    pub layers: Layers,
    pub last_change: CommitSeq,
    /// How often scans have had to switch between layers, which tells when merging them would pay.
    pub detours: Arc<AtomicU64>,
}
