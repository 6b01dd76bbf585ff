//! Copies one version into a new data directory, verifying each block on the way. The directory gets its format file
//! last, so an unfinished backup is never taken for a whole one.

use std::path::Path;
use std::sync::Arc;

use pgsub_types::{Result, bail};

use crate::CommitSeq;
use crate::disk::{BlockStore, COPY_BATCH_BYTES, Directory, Log, Purpose};
use crate::journal::{Journal, LogBatch};
use crate::log_format::Change;
use crate::run::Home;
use crate::tree::Layer;
use crate::view::Version;

pub(crate) fn write(version: &Version, next_id: u64, path: &Path, go_on: &dyn Fn() -> Result<()>) -> Result<()> {
    if path.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        bail!(DUPLICATE_FILE, "directory \"{}\" exists and is not empty", path.display());
    }
    let directory = Arc::new(Directory::open(path, Purpose::Backup)?);
    let blocks = Arc::new(BlockStore::open(directory.clone(), 0, COPY_BATCH_BYTES)?);
    blocks.skip_ids_below(next_id);
    let home = Home::Store(blocks.clone());

    let mut log = LogBatch::default();
    version.meta.iter().for_each(|(key, value)| log.meta(key, Some(value)));
    for (&id, tree) in &version.trees {
        log.layers(id, &[], &tree.layers);
        for layer in &tree.layers {
            match layer {
                Layer::Delta(delta) => delta.for_each(&mut |key, row| log.change(Change { delta: delta.id, key, row })),
                Layer::Run(run) => {
                    run.handles().try_for_each(|block| go_on().and_then(|()| block.copy_pages(&home)))?
                }
            }
        }
    }
    let journal = Journal::new(Log::open(&directory, COPY_BATCH_BYTES)?, blocks.clone(), 0);
    journal.enqueue(log, CommitSeq::default());
    journal.sync()?;
    journal.close();
    blocks.close();
    directory.stamp()?;
    directory.unlock()
}
