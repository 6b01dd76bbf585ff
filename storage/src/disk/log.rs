//! The log: a database of entries, and a short file of the batches that it has not taken yet, its *tail*.
//!
//! A small batch is one write into the tail and one fsync, which costs a fraction of a commit of the database. When the
//! tail is full the database takes all of it, and a new *generation* of the tail begins at the start of the same file.

use std::collections::BTreeMap;
use std::path::Path;

use parking_lot::Mutex;
use pgsub_types::Result;
use pgsub_types::row::{Reader, push_varint};

use super::database::{PlainFile, sync_directory};
use super::{Database, Directory, Edit, PAGE_BYTES_MAX};
use crate::codec::{CHECKSUM_BYTES, damaged, push_bytes, push_count, read_bytes, read_number, seal, unseal};
use crate::log_format::LogKey;

/// The file is filled with zeros when it is made, so that a sync has no metadata to write.
const TAIL_BYTES: usize = 512 << 10;
/// A larger batch goes straight to the database.
const FRAME_BYTES_MAX: usize = 64 << 10;
/// Frames start at multiples of this, so that recovery can look for sound ones beyond a bad one.
const FRAME_ALIGNMENT: usize = 32;
/// The low half of the generation, and the length of the entries.
const HEADER_BYTES: usize = 8;

/// Values by key; `None` deletes.
pub(crate) type Entries = BTreeMap<Vec<u8>, Option<Vec<u8>>>;

pub(crate) struct Log {
    pub database: Database,
    tail: Mutex<Tail>,
}

struct Tail {
    file: PlainFile,
    generation: u64,
    /// Where the next frame goes. At the end of the file, the next batch goes to the database.
    offset: usize,
    /// What its frames amount to.
    entries: Entries,
}

impl Log {
    /// Takes no new space, unless the log is new, so that a server can start on a full disk.
    pub fn open(directory: &Directory, cache_bytes: usize) -> Result<Log> {
        let (database, path) = (Database::open(directory.log_path(), cache_bytes, false)?, directory.tail_path());
        let key = LogKey::Generation.encode();
        let stored = database.get(&key)?;
        let generation = match &stored {
            Some(value) => Reader::new(unseal_entry(&key, value)?).varint()?,
            None => create_tail(&path).map(|()| 0)?,
        };
        let bytes = std::fs::read(&path).ok().filter(|bytes| bytes.len() == TAIL_BYTES);
        let bytes = bytes.ok_or_else(|| damaged(format!("file \"{}\"", path.display())))?;
        let mut tail = Tail { file: PlainFile::open(&path)?, generation, offset: 0, entries: Entries::new() };
        tail.replay(&bytes)?;
        if stored.is_none() {
            tail.empty_into(&database, &Entries::new(), None)?;
        } else if tail.offset > 0 {
            // The last frame may not have been synced, and a part of another may follow it.
            tail.file.fill_with_zeros(tail.offset as u64..TAIL_BYTES as u64)?;
        }
        Ok(Log { database, tail: Mutex::new(tail) })
    }

    /// Every entry, in key order.
    pub fn for_each(&self, visit: &mut impl FnMut(&[u8], &[u8]) -> Result<()>) -> Result<()> {
        let tail = self.tail.lock();
        let mut newer = tail.entries.iter().filter_map(|(key, value)| Some((&key[..], value.as_deref()?))).peekable();
        self.database.for_each(&mut |key, value| {
            while let Some((key, value)) = newer.next_if(|(newer, _)| *newer <= key) {
                visit(key, value)?;
            }
            let value = unseal_entry(key, value)?;
            if tail.entries.contains_key(key) { Ok(()) } else { visit(key, value) }
        })?;
        newer.try_for_each(|(key, value)| visit(key, value))
    }

    /// All of it is on disk when this returns, or perhaps none if it fails. Changes numbered below `forget_below` go.
    pub fn write(&self, entries: Entries, forget_below: Option<u64>) -> Result<()> {
        let tail = &mut *self.tail.lock();
        let bytes = entries.iter().map(|(key, value)| key.len() + value.as_ref().map_or(0, Vec::len)).sum::<usize>();
        let frame = (forget_below.is_none() && bytes <= FRAME_BYTES_MAX).then(|| tail.frame(&entries));
        let Some(frame) = frame.filter(|frame| tail.offset + frame.len() <= TAIL_BYTES) else {
            return tail.empty_into(&self.database, &entries, forget_below);
        };
        // After a failed write, a shorter frame in the same place could leave a part of this one behind it.
        let offset = std::mem::replace(&mut tail.offset, TAIL_BYTES);
        tail.file.write_durably(offset as u64, &frame)?;
        tail.offset = (offset + frame.len()).next_multiple_of(FRAME_ALIGNMENT);
        entries.into_iter().for_each(|(key, value)| tail.remember(key, value));
        Ok(())
    }

    pub fn close(&self) {
        let tail = &mut *self.tail.lock();
        if tail.offset > 0 {
            // This only spares the next start the work.
            _ = tail.empty_into(&self.database, &Entries::new(), None);
        }
        tail.offset = TAIL_BYTES;
        self.database.close();
    }
}

fn unseal_entry<'a>(key: &[u8], value: &'a [u8]) -> Result<&'a [u8]> {
    unseal(key, value).ok_or_else(|| damaged("an entry in the log"))
}

fn create_tail(path: &Path) -> Result<()> {
    PlainFile::open(path)?.fill_with_zeros(0..TAIL_BYTES as u64)?;
    Ok(sync_directory(path.parent().expect("the file is in a directory"))?)
}

impl Tail {
    /// Ties a frame's checksum to its place.
    fn place(&self, offset: usize) -> Vec<u8> {
        [self.generation, offset as u64].map(u64::to_be_bytes).concat()
    }

    fn frame(&self, entries: &Entries) -> Vec<u8> {
        let mut frame = [self.generation as u32, 0].map(u32::to_le_bytes).concat();
        for (key, value) in entries {
            push_bytes(&mut frame, key);
            push_count(&mut frame, value.as_ref().map_or(0, |value| value.len() + 1));
            frame.extend_from_slice(value.as_deref().unwrap_or_default());
        }
        let length = (frame.len() - HEADER_BYTES) as u32;
        frame[4..HEADER_BYTES].copy_from_slice(&length.to_le_bytes());
        seal(&self.place(self.offset), frame)
    }

    /// The entries of a sound frame of this generation.
    fn frame_at<'a>(&self, file: &'a [u8], offset: usize) -> Option<&'a [u8]> {
        let (length, _) = file[offset..].strip_prefix(&(self.generation as u32).to_le_bytes())?.split_first_chunk()?;
        let frame = file[offset..].get(..HEADER_BYTES + u32::from_le_bytes(*length) as usize + CHECKSUM_BYTES)?;
        Some(&unseal(&self.place(offset), frame)?[HEADER_BYTES..])
    }

    fn replay(&mut self, file: &[u8]) -> Result<()> {
        while let Some(frame) = self.frame_at(file, self.offset) {
            self.offset = (self.offset + HEADER_BYTES + frame.len() + CHECKSUM_BYTES).next_multiple_of(FRAME_ALIGNMENT);
            let mut reader = Reader::new(frame);
            while !reader.rest().is_empty() {
                let key = read_bytes(&mut reader)?.to_vec();
                let value =
                    read_number::<usize>(&mut reader)?.checked_sub(1).map(|length| Reader::take(&mut reader, length));
                self.remember(key, value.transpose()?.map(Vec::from));
            }
        }
        // A crash can spoil only the last frame.
        match (self.offset..TAIL_BYTES).step_by(FRAME_ALIGNMENT).any(|offset| self.frame_at(file, offset).is_some()) {
            true => Err(damaged("the tail of the log")),
            false => Ok(()),
        }
    }

    /// Small records of changes are joined under the later number. That may keep changes that could be forgotten, which
    /// recovery passes over.
    fn remember(&mut self, key: Vec<u8>, mut value: Option<Vec<u8>>) {
        if let (Ok(LogKey::Changes(number @ 1..)), Some(changes)) = (LogKey::decode(&key), &mut value) {
            let before = LogKey::Changes(number - 1).encode();
            let fits = matches!(self.entries.get(&before), Some(Some(earlier)) if earlier.len() + changes.len() <= PAGE_BYTES_MAX);
            if let Some(mut earlier) = fits.then(|| self.entries.remove(&before)).flatten().flatten() {
                earlier.extend_from_slice(changes);
                *changes = earlier;
            }
        }
        self.entries.insert(key, value);
    }

    /// Gives the database its entries and then these, and starts the next generation.
    fn empty_into(&mut self, database: &Database, more: &Entries, forget_below: Option<u64>) -> Result<()> {
        // A write that fails may have started that generation all the same, so no frame may follow it.
        self.offset = TAIL_BYTES;
        let (key, mut generation) = (LogKey::Generation.encode(), Vec::new());
        push_varint(&mut generation, self.generation + 1);
        let generation = Some(generation);
        let entries = self.entries.iter().chain(more).chain([(&key, &generation)]);
        let sealed: Vec<_> = entries.map(|(key, value)| (key, value.clone().map(|value| seal(key, value)))).collect();
        let edits =
            sealed.iter().map(|(key, value)| value.as_ref().map_or(Edit::Delete(key), |value| Edit::Put(key, value)));
        let forgotten = forget_below.map(|end| [0, end].map(|number| LogKey::Changes(number).encode()));
        database.write(&mut edits.chain(forgotten.iter().map(|[start, end]| Edit::DeleteRange(start, end))))?;
        (self.generation, self.offset, self.entries) = (self.generation + 1, 0, Entries::new());
        Ok(())
    }
}
