//! For tests: a disk that can be full, and can lose what was never synced.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use redb::{BackendError, StorageBackend};

static DISKS: Mutex<Vec<Arc<FaultyDisk>>> = Mutex::new(Vec::new());

pub(crate) struct FaultyDisk {
    directory: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    is_full: bool,
    /// By inode.
    unsynced: HashMap<u64, Vec<Overwritten>>,
}

struct Overwritten {
    offset: u64,
    bytes: Vec<u8>,
}

impl FaultyDisk {
    /// Takes over the files that are opened in `directory` from now on.
    pub fn mount(directory: &Path) -> Arc<FaultyDisk> {
        let disk = Arc::new(FaultyDisk { directory: directory.to_owned(), state: Mutex::default() });
        DISKS.lock().push(disk.clone());
        disk
    }

    pub fn set_full(&self, is_full: bool) {
        self.state.lock().is_full = is_full;
    }

    /// Copies the files as a power cut might leave them: `is_lost` is asked about each write that is not yet synced.
    pub fn cut_power(&self, target: &Path, mut is_lost: impl FnMut() -> bool) {
        let state = self.state.lock();
        for name in ["FORMAT", "log.redb", "log.tail", "blocks.redb"] {
            let mut source = File::open(self.directory.join(name)).unwrap();
            let mut copy = File::create(target.join(name)).unwrap();
            io::copy(&mut source, &mut copy).unwrap();
            let unsynced = state.unsynced.get(&source.metadata().unwrap().ino());
            for old in unsynced.into_iter().flatten().rev().filter(|_| is_lost()) {
                copy.write_all_at(&old.bytes, old.offset).unwrap();
            }
        }
    }
}

pub(super) struct Faulty<B> {
    backend: B,
    inode: u64,
    disk: Option<Arc<FaultyDisk>>,
}

impl<B> Faulty<B> {
    pub fn new(backend: B, path: &Path) -> Self {
        let disk = DISKS.lock().iter().find(|disk| path.starts_with(&disk.directory)).cloned();
        Faulty { backend, inode: path.metadata().unwrap().ino(), disk }
    }
}

impl<B> std::fmt::Debug for Faulty<B> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "inode {}", self.inode)
    }
}

impl<B: StorageBackend> StorageBackend for Faulty<B> {
    fn len(&self) -> Result<u64, BackendError> {
        self.backend.len()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        self.backend.read(offset, out)
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        let _state = self.disk.as_ref().map(|disk| disk.state.lock());
        self.backend.set_len(len)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        let Some(disk) = &self.disk else { return self.backend.sync_data() };
        // Leaves time for a power cut to come first.
        std::thread::sleep(std::time::Duration::from_millis(1));
        disk.state.lock().unsynced.remove(&self.inode);
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        let Some(disk) = &self.disk else { return self.backend.write(offset, data) };
        let mut state = disk.state.lock();
        let mut bytes = vec![0; data.len()];
        self.backend.read(offset, &mut bytes)?;
        // Only the header is sure to need no new space.
        if state.is_full && offset > 0 {
            return Err(io::Error::from(io::ErrorKind::StorageFull).into());
        }
        state.unsynced.entry(self.inode).or_default().push(Overwritten { offset, bytes });
        self.backend.write(offset, data)
    }
}
