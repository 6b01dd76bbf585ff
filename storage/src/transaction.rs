//! A snapshot and a private write set. The set is made of the same layers as a tree: it starts as a delta for each
//! tree, and past its share of memory those become runs, which the commit then publishes without copying.

use std::sync::Arc;

use pgsub_types::{Datum, Interrupt, Result, bail};

use crate::commit::Core;
use crate::delta::{Delta, entry_cost};
use crate::read::Tombstones;
use crate::run::Run;
use crate::spill::{Spill, merge_like_runs};
use crate::tree::{self, Layer, Layers, TreeId};
use crate::view::{Attachment, Draft, View, Writes};
use crate::{ColumnId, CommitSeq, Loaded, ROW_BYTES_MAX, packed_row};

/// A snapshot and private writes. Writes are blind: locks and conflict checks are the caller's. Dropping rolls back.
pub struct Transaction {
    core: Arc<Core>,
    view: View,
    packed: Vec<u8>,
    spill: Option<Spill>,
    is_synchronous: bool,
}

/// The writes of a transaction at some moment. Cheap to take.
#[derive(Clone)]
pub struct Savepoint(Option<Arc<Writes>>);

impl Transaction {
    pub(crate) fn new(core: Arc<Core>) -> Self {
        let view = View { version: core.visible(), writes: None };
        Transaction { view, core, packed: Vec::new(), spill: None, is_synchronous: false }
    }

    /// The snapshot and the writes so far. A clone is unaffected by later writes.
    pub fn view(&self) -> &View {
        &self.view
    }

    /// The latest committed state and the writes so far.
    pub fn latest(&self) -> View {
        View { version: self.core.visible(), writes: self.view.writes.clone() }
    }

    /// Moves the snapshot to the latest committed state.
    pub fn refresh(&mut self) {
        self.view.version = self.core.visible();
    }

    /// Moves the snapshot to the committed state that another view has.
    pub fn adopt(&mut self, snapshot: &View) {
        self.view.version = snapshot.version.clone();
    }

    pub fn has_writes(&self) -> bool {
        self.view.writes.is_some()
    }

    fn writes(&mut self) -> &mut Writes {
        Arc::make_mut(self.view.writes.get_or_insert_default())
    }

    /// Inserts or replaces the whole row. Fastest when the ids ascend.
    pub fn put(&mut self, tree: TreeId, key: &[u8], row: &[(ColumnId, Datum<'_>)]) -> Result<()> {
        let mut packed = std::mem::take(&mut self.packed);
        packed.clear();
        packed_row::pack(row, &mut packed);
        check_row_bytes(key.len() + packed.len())?;
        self.write(tree, key, Some(&packed))?;
        self.packed = packed;
        Ok(())
    }

    pub fn delete(&mut self, tree: TreeId, key: &[u8]) -> Result<()> {
        self.write(tree, key, None)
    }

    fn write(&mut self, tree: TreeId, key: &[u8], row: Option<&[u8]>) -> Result<()> {
        let writes = self.writes();
        let layers = match writes.trees.get_mut(&tree) {
            Some(draft) => &mut draft.layers,
            None => &mut writes.trees.entry(tree).or_default().layers,
        };
        if let Some(Layer::Delta(delta @ Delta { id: 0, .. })) = layers.last_mut() {
            delta.put(key, row);
        } else {
            let mut delta = Delta::default();
            delta.put(key, row);
            layers.push(Layer::Delta(delta));
        }
        writes.delta_bytes += entry_cost(key, row);
        if writes.delta_bytes > self.core.budget.write_set_bytes { self.start_spill() } else { Ok(()) }
    }

    /// Moves the writes so far out of memory.
    pub fn spill(&mut self) -> Result<()> {
        self.start_spill().and_then(|()| self.finish_spill())
    }

    fn start_spill(&mut self) -> Result<()> {
        self.finish_spill()?;
        self.spill = Some(Spill::start(&self.core.clone(), self.writes())?);
        Ok(())
    }

    fn finish_spill(&mut self) -> Result<()> {
        self.spill.take().map_or(Ok(()), |spill| spill.finish(self.view.writes.as_mut()))
    }

    /// Removes every row, which is also how a tree is dropped.
    pub fn clear(&mut self, tree: TreeId) {
        self.writes().trees.insert(tree, Draft { is_cleared: true, layers: Layers::new() });
    }

    /// Puts every loaded row into the tree, replacing rows with equal keys. Call `clear` first to replace all.
    pub fn install(&mut self, tree: TreeId, loaded: Loaded) -> Result<()> {
        let Some(run) = loaded.run else { return Ok(()) };
        self.finish_spill()?;
        let core = self.core.clone();
        let layers = &mut self.writes().trees.entry(tree).or_default().layers;
        // Under an id of its own, since a clone may be installed elsewhere.
        layers.push(Layer::Run(run.under_id(core.blocks.new_ids(1))));
        merge_like_runs(&core, layers, &Interrupt::default())
    }

    /// Gives up the tree's damaged blocks, and says how many entries they held. Older rows that those hid show again.
    /// The caller must keep other writers out of the tree.
    pub fn drop_damaged_blocks(&mut self, tree: TreeId) -> Result<u64> {
        self.finish_spill()?;
        let (mut kept, mut lost_entries) = (Layers::new(), 0);
        for layer in self.latest().layers(tree) {
            let Some(run) = layer.as_run() else {
                kept.push(layer.clone());
                continue;
            };
            let mut sound = Vec::new();
            for block in &run.blocks {
                if block.is_sound()? { sound.push(block.clone()) } else { lost_entries += u64::from(block.rows) }
            }
            kept.extend(Run::new(run.id, sound).map(Layer::Run));
        }
        let whole = tree::combine(&self.core.blocks, &kept, Tombstones::Drop, &|| self.core.check_open())?;
        self.writes().trees.insert(tree, Draft { is_cleared: true, layers: whole.into_iter().collect() });
        Ok(lost_entries)
    }

    pub fn put_meta(&mut self, key: &[u8], value: &[u8]) {
        self.writes().meta.insert(key.into(), Some(value.into()));
    }

    pub fn delete_meta(&mut self, key: &[u8]) {
        self.writes().meta.insert(key.into(), None);
    }

    /// Replaces the attachment, in this transaction's views at once and for everyone at commit.
    pub fn set_attachment(&mut self, attachment: Attachment) {
        self.writes().attachment = Some(attachment);
    }

    pub fn savepoint(&self) -> Savepoint {
        Savepoint(self.view.writes.clone())
    }

    pub fn rollback_to(&mut self, savepoint: &Savepoint) {
        self.view.writes = savepoint.0.clone();
    }

    /// Nobody will see the commit before it is durable. [`crate::Store::wait_durable`] then tells whether it is.
    pub fn make_synchronous(&mut self) {
        self.is_synchronous = true;
    }

    /// The writes are visible when this returns, and durable within moments.
    pub fn commit(self) -> Result<CommitSeq> {
        if self.has_writes() { self.commit_with(|_, _| Ok(())) } else { Ok(self.core.visible().seq) }
    }

    /// Like `commit`, but first runs `finish` under the commit lock, on this transaction moved to the latest state.
    /// It is also given that state alone, without this transaction's writes. An error from it commits nothing.
    pub fn commit_with(mut self, finish: impl FnOnce(&mut Transaction, &View) -> Result<()>) -> Result<CommitSeq> {
        self.finish_spill()?;
        let core = self.core.clone();
        let adds_rows =
            self.view.writes.iter().flat_map(|writes| writes.trees.values()).any(|draft| !draft.layers.is_empty());
        let mut state = core.begin_commit(adds_rows)?;
        self.view.version = core.latest();
        let latest = View { version: self.view.version.clone(), writes: None };
        finish(&mut self, &latest)?;
        let seq = self
            .view
            .writes
            .as_ref()
            .map_or(latest.seq(), |writes| core.commit(&mut state, writes, self.is_synchronous));
        // The old version is freed after this, outside the lock.
        drop(state);
        core.show(seq);
        Ok(seq)
    }
}

pub(crate) fn check_row_bytes(bytes: usize) -> Result<()> {
    if bytes > ROW_BYTES_MAX {
        bail!(PROGRAM_LIMIT_EXCEEDED, "row is too big: size {bytes}, maximum size {ROW_BYTES_MAX}");
    }
    Ok(())
}
