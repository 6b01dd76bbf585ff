//! Turns a large transaction's deltas into runs on another thread, while the transaction goes on writing.

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use pgsub_types::{Interrupt, InterruptReason, Result};

use crate::commit::Core;
use crate::fail_points::fail_point;
use crate::read::Tombstones;
use crate::tree::{self, Layer, Layers, TreeId};
use crate::view::Writes;

/// How many of a transaction's runs of like size are merged at once. Its own reads must search them all.
const FAN_IN: usize = 8;

/// Dropping it stops the work.
pub(crate) struct Spill {
    /// For each tree, the ids of the layers that are being rewritten.
    old_ids: Vec<(TreeId, Vec<u64>)>,
    /// Gives each tree's new layers.
    worker: Option<JoinHandle<Vec<Result<Layers>>>>,
    cancel: Interrupt,
}

impl Spill {
    /// Gives each delta an id, after which it takes no more changes.
    pub fn start(core: &Arc<Core>, writes: &mut Writes) -> Result<Spill> {
        fail_point("storage.before_spill");
        let (mut old_ids, mut drafts) = (Vec::new(), Vec::new());
        for tree in writes.trees.keys().copied().collect::<Vec<_>>() {
            let layers = &mut writes.trees[&tree].layers;
            for layer in layers.iter_mut() {
                if let Layer::Delta(delta) = layer {
                    delta.id = core.blocks.new_ids(1);
                }
            }
            old_ids.push((tree, layers.iter().map(Layer::id).collect()));
            drafts.push(layers.clone());
        }
        let (core, cancel) = (core.clone(), Interrupt::default());
        let seen = cancel.clone();
        let rewrite_all = move || drafts.into_iter().map(|layers| rewrite(&core, layers, &seen)).collect();
        let worker = Some(thread::Builder::new().name("spill".into()).spawn(rewrite_all)?);
        writes.delta_bytes = 0;
        Ok(Spill { old_ids, worker, cancel })
    }

    /// Waits for the runs, and puts them in the place of their layers. Layers that have been rolled back meanwhile are
    /// passed over, and so is a failure to write them.
    pub fn finish(mut self, writes: Option<&mut Arc<Writes>>) -> Result<()> {
        let Some(writes) = writes.map(Arc::make_mut) else { return Ok(()) };
        let worker = self.worker.take().expect("only this and dropping take it");
        let rewritten = worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        for ((tree, old_ids), new) in self.old_ids.iter().zip(rewritten) {
            if let Some(draft) = writes.trees.get_mut(tree)
                && draft.layers.iter().take(old_ids.len()).map(Layer::id).eq(old_ids.iter().copied())
            {
                let new = new?;
                draft.layers.drain(..old_ids.len());
                draft.layers.insert_many(0, new);
            }
        }
        fail_point("storage.after_spill");
        Ok(())
    }
}

impl Drop for Spill {
    fn drop(&mut self) {
        self.cancel.raise(InterruptReason::Cancel);
        self.worker.take().map(JoinHandle::join);
    }
}

fn rewrite(core: &Core, mut layers: Layers, cancel: &Interrupt) -> Result<Layers> {
    for layer in layers.iter_mut().filter(|layer| layer.as_run().is_none()) {
        *layer = combine(core, std::slice::from_ref(layer), cancel)?;
    }
    merge_like_runs(core, &mut layers, cancel).map(|()| layers)
}

fn combine(core: &Core, layers: &[Layer], cancel: &Interrupt) -> Result<Layer> {
    let run =
        tree::combine(&core.blocks, layers, Tombstones::Keep, &|| cancel.check().and_then(|()| core.check_open()))?;
    Ok(run.expect("no layer is empty"))
}

/// Keeps the number of layers logarithmic in the number of rows.
pub(crate) fn merge_like_runs(core: &Core, layers: &mut Layers, cancel: &Interrupt) -> Result<()> {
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
        let merged = combine(core, &layers[start..], cancel)?;
        layers.truncate(start);
        layers.push(merged);
    }
}
