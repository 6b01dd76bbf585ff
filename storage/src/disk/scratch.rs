//! Pages that a sort needs for a while: the first few in memory, the rest in a file without a name.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use pgsub_types::Result;

use super::Directory;

const IN_MEMORY_BYTES_MAX: usize = 256 << 10;

enum Place {
    Memory(Vec<u8>),
    File { offset: u64, len: usize },
}

pub(crate) struct Scratch {
    directory: Arc<Directory>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    places: HashMap<u64, Place>,
    memory_bytes: usize,
    file: Option<File>,
    file_bytes: u64,
}

impl Scratch {
    pub fn new(directory: Arc<Directory>) -> Self {
        Scratch { directory, state: Mutex::default() }
    }

    pub fn write(&self, id: u64, page: Vec<u8>) -> Result<()> {
        let state = &mut *self.state.lock();
        let len = page.len();
        let place = if state.memory_bytes + len <= IN_MEMORY_BYTES_MAX {
            state.memory_bytes += len;
            Place::Memory(page)
        } else {
            self.directory.check_room(len as u64)?;
            let file = match &mut state.file {
                Some(file) => file,
                none => none.insert(tempfile::tempfile_in(self.directory.scratch())?),
            };
            let offset = state.file_bytes;
            file.write_all_at(&page, offset)?;
            state.file_bytes += len as u64;
            Place::File { offset, len }
        };
        state.places.insert(id, place);
        Ok(())
    }

    pub fn read(&self, id: u64) -> Result<Vec<u8>> {
        let state = self.state.lock();
        match state.places[&id] {
            Place::Memory(ref page) => Ok(page.clone()),
            Place::File { offset, len } => {
                let mut page = vec![0; len];
                state.file.as_ref().expect("the page was written").read_exact_at(&mut page, offset)?;
                Ok(page)
            }
        }
    }
}
