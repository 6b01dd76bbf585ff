//! Turns a large transaction's deltas into runs on another thread, while the transaction goes on writing.

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use pgsub_types::Result;

use crate::commit::Core;
use crate::fail_points::fail_point;
use crate::read::Tombstones;
use crate::tree::{self, Layer, Layers, TreeId};
use crate::view::Writes;

/// How many of a transaction's runs of like size are merged at once. Its own reads must search them all.
const FAN_IN: usize = 8;

pub(crate) struct Spill(JoinHandle<Result<Vec<Rewritten>>>);

struct Rewritten {
    tree: TreeId,
    old_ids: Vec<u64>,
    new: Layers,
}

impl Spill {
    /// Gives each delta an id, after which it takes no more changes.
    pub fn start(core: &Arc<Core>, writes: &mut Writes) -> Result<Spill> {
        fail_point("storage.before_spill");
        let mut drafts = Vec::new();
        for tree in writes.trees.keys().copied().collect::<Vec<_>>() {
            let layers = &mut writes.trees[&tree].layers;
            for layer in layers.iter_mut() {
                if let Layer::Delta(delta) = layer {
                    delta.id = core.blocks.new_ids(1);
                }
            }
            drafts.push((tree, layers.clone()));
        }
        writes.delta_bytes = 0;
        let core = core.clone();
        let rewrite_all = move || drafts.into_iter().map(|(tree, layers)| rewrite(&core, tree, layers)).collect();
        Ok(Spill(thread::Builder::new().name("spill".into()).spawn(rewrite_all)?))
    }

    /// Waits for the runs, and puts them in the place of those layers that have not been rolled back meanwhile.
    pub fn finish(self, writes: Option<&mut Arc<Writes>>) -> Result<()> {
        let rewritten = self.0.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        let Some(writes) = writes.map(Arc::make_mut) else { return Ok(()) };
        for Rewritten { tree, old_ids, new } in rewritten {
            if let Some(draft) = writes.trees.get_mut(&tree)
                && draft.layers.iter().take(old_ids.len()).map(Layer::id).eq(old_ids.iter().copied())
            {
                draft.layers.drain(..old_ids.len());
                draft.layers.insert_many(0, new);
            }
        }
        fail_point("storage.after_spill");
        Ok(())
    }
}

fn rewrite(core: &Core, tree: TreeId, mut layers: Layers) -> Result<Rewritten> {
    let old_ids = layers.iter().map(Layer::id).collect();
    for layer in layers.iter_mut().filter(|layer| layer.as_run().is_none()) {
        *layer = combine(core, std::slice::from_ref(layer))?;
    }
    merge_like_runs(core, &mut layers)?;
    Ok(Rewritten { tree, old_ids, new: layers })
}

fn combine(core: &Core, layers: &[Layer]) -> Result<Layer> {
    let run = tree::combine(&core.blocks, layers, Tombstones::Keep, &|| core.check_open())?;
    Ok(run.expect("no layer is empty"))
}

/// Keeps the number of layers logarithmic in the number of rows.
pub(crate) fn merge_like_runs(core: &Core, layers: &mut Layers) -> Result<()> {
    loop {
        let mut newer_entries = 0;
        let is_alike = |layer: &&Layer| {
            let entries = layer.counts().entries;
            let is_alike = newer_entries == 0 || entries <= 2 * newer_entries;
            newer_entries += entries;
            is_alike
        };
        let count = layers.iter().rev().take_while(is_alike).count();
        if count < FAN_IN {
            return Ok(());
        }
        let start = layers.len() - count;
        let merged = combine(core, &layers[start..])?;
        layers.truncate(start);
        layers.push(merged);
    }
}
