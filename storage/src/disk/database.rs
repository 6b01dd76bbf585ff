//! One redb file as an ordered map of bytes with durable, atomic batches. Only this module and its test double name redb.

use std::fs::{File, OpenOptions};
use std::ops::{Bound, Range};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use parking_lot::RwLock;
use pgsub_types::{Error, Result, error};
use redb::{BackendError, ReadableDatabase, ReadableTable, ReadableTableMetadata, StorageBackend, TableDefinition};

use crate::codec::damaged;
use crate::fail_points::fail_point;

const TABLE: TableDefinition<'_, &[u8], &[u8]> = TableDefinition::new("entries");

pub(crate) const COPY_BATCH_BYTES: usize = 8 << 20;

type Reading = redb::ReadOnlyTable<&'static [u8], &'static [u8]>;

pub(crate) enum Edit<'a> {
    Put(&'a [u8], &'a [u8]),
    Delete(&'a [u8]),
    /// From the first key up to but not including the second.
    DeleteRange(&'a [u8], &'a [u8]),
}

pub(crate) struct Database {
    path: PathBuf,
    cache_bytes: usize,
    /// Doubles the cost of a commit, but spares a walk of the whole file after an unclean stop. Without it the
    /// file is verified at every opening, as the log must be: an entry's own checksum cannot tell that another is gone.
    quick_repair: bool,
    state: RwLock<State>,
}

/// Its file is removed if it is dropped.
pub(crate) struct FileCopy {
    pub database: Database,
    path: tempfile::TempPath,
}

enum State {
    Open(redb::Database),
    /// redb refuses all work after an I/O error, until the file is opened anew.
    Failed,
    Closed,
}

impl Database {
    pub fn open(path: PathBuf, cache_bytes: usize, quick_repair: bool) -> Result<Database> {
        let database = Database { path, cache_bytes, quick_repair, state: RwLock::new(State::Failed) };
        database.reopen()?;
        Ok(database)
    }

    fn reopen(&self) -> Result<()> {
        let mut state = self.state.write();
        if matches!(*state, State::Failed) {
            let open = || -> Result<_, redb::Error> {
                let mut builder = redb::Builder::new();
                builder.set_cache_size(self.cache_bytes).set_check_integrity_on_open(!self.quick_repair);
                Ok(builder.create_with_backend(backend(&self.path)?)?)
            };
            *state = State::Open(self.guarded(open)?);
        }
        Ok(())
    }

    /// redb trusts its own pages, and may panic on damaged ones.
    fn guarded<T>(&self, work: impl FnOnce() -> Result<T, redb::Error>) -> Result<T> {
        let file = || format!("file \"{}\"", self.path.display());
        match std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)) {
            Ok(Ok(value)) => Ok(value),
            Err(_) => Err(damaged(file())),
            Ok(Err(redb::Error::Corrupted(detail))) => Err(damaged(file()).with_detail(detail)),
            Ok(Err(redb::Error::Io(cause))) => {
                let cause = Error::from(cause);
                Err(Error::new(cause.state, format!("could not access {}: {cause}", file())))
            }
            Ok(Err(cause)) => Err(error!(IO_ERROR, "could not access {}: {cause}", file())),
        }
    }

    fn with<T>(&self, work: impl FnOnce(&redb::Database) -> Result<T, redb::Error>) -> Result<T> {
        let (result, has_failed) = loop {
            match &*self.state.read() {
                State::Open(database) => {
                    let mut has_failed = false;
                    let note = |error: &_| has_failed = matches!(error, redb::Error::Io(_) | redb::Error::PreviousIo);
                    break (self.guarded(|| work(database).inspect_err(note)), has_failed);
                }
                State::Closed => return Err(error!(ADMIN_SHUTDOWN, "the database system is shutting down")),
                State::Failed => {}
            }
            self.reopen()?;
        };
        if has_failed {
            let mut state = self.state.write();
            if matches!(*state, State::Open(_)) {
                self.leave(&mut state, State::Failed);
            }
        }
        result
    }

    /// A file that was never written to gives the default.
    fn read_once<T: Default>(&self, work: impl FnOnce(&Reading) -> Result<T, redb::Error>) -> Result<T> {
        self.with(|database| match database.begin_read()?.open_table(TABLE) {
            Ok(table) => work(&table),
            Err(redb::TableError::TableDoesNotExist(_)) => Ok(T::default()),
            Err(cause) => Err(cause.into()),
        })
    }

    /// Another thread's failed write fails a read too, but only once.
    fn read<T: Default>(&self, work: impl Fn(&Reading) -> Result<T, redb::Error>) -> Result<T> {
        self.read_once(&work).or_else(|_| self.read_once(&work))
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        self.get_with(key, <[u8]>::to_vec)
    }

    pub fn get_with<T>(&self, key: &[u8], take: impl Fn(&[u8]) -> T) -> Result<Option<T>> {
        self.read(|table| Ok(table.get(key)?.map(|value| take(value.value()))))
    }

    pub fn len(&self) -> Result<u64> {
        self.read(|table| Ok(table.len()?))
    }

    pub fn last_key(&self) -> Result<Option<Vec<u8>>> {
        self.read(|table| Ok(table.last()?.map(|(key, _)| key.value().to_vec())))
    }

    /// In key order.
    pub fn for_each(&self, visit: &mut impl FnMut(&[u8], &[u8]) -> Result<()>) -> Result<()> {
        let failure = self.read_once(|table| {
            for entry in table.iter()? {
                let (key, value) = entry?;
                if let Err(error) = visit(key.value(), value.value()) {
                    return Ok(Some(error));
                }
            }
            Ok(None)
        });
        failure?.map_or(Ok(()), Err)
    }

    /// The next entries after `key`, until their values come to `bytes`.
    pub fn entries_after(&self, key: &[u8], bytes: usize) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        self.read(|table| {
            let (mut entries, mut total) = (Vec::new(), 0);
            for entry in table.range((Bound::Excluded(key), Bound::Unbounded))? {
                let (key, value) = entry?;
                entries.push((key.value().to_vec(), value.value().to_vec()));
                total += value.value().len();
                if total >= bytes {
                    break;
                }
            }
            Ok(entries)
        })
    }

    /// All of the edits are on disk when this returns, or perhaps none if it fails.
    pub fn write(&self, edits: &mut dyn Iterator<Item = Edit<'_>>) -> Result<()> {
        self.with(|database| {
            let mut transaction = database.begin_write()?;
            transaction.set_quick_repair(self.quick_repair);
            let mut table = transaction.open_table(TABLE)?;
            for edit in edits {
                match edit {
                    Edit::Put(key, value) => drop(table.insert(key, value)?),
                    Edit::Delete(key) => drop(table.remove(key)?),
                    Edit::DeleteRange(start, end) => table.retain_in(start..end, |_, _| false)?,
                }
            }
            drop(table);
            Ok(transaction.commit()?)
        })
    }

    /// What the file takes on disk, which is less than its length where it has holes.
    pub fn allocated_bytes(&self) -> Result<u64> {
        Ok(self.path.metadata()?.blocks() * 512)
    }

    /// Copies the entries, at least those below `end`, to a new file in `directory`. `go_on` fails to give up.
    pub fn copy_into(&self, directory: &Path, end: Option<&[u8]>, go_on: &dyn Fn() -> Result<()>) -> Result<FileCopy> {
        let path = tempfile::NamedTempFile::new_in(directory)?.into_temp_path();
        let database = Database::open(path.to_path_buf(), self.cache_bytes, self.quick_repair)?;
        let mut last = Vec::new();
        while end.is_none_or(|end| *last < *end) {
            go_on()?;
            let mut entries = self.entries_after(&last, COPY_BATCH_BYTES)?;
            database.put_all(&entries)?;
            let Some((key, _)) = entries.pop() else { break };
            last = key;
        }
        Ok(FileCopy { database, path })
    }

    pub fn put_all(&self, entries: &[(Vec<u8>, Vec<u8>)]) -> Result<()> {
        self.write(&mut entries.iter().map(|(key, value)| Edit::Put(key, value)))
    }

    /// Puts the copy in the place of this file.
    pub fn replace_with(&self, copy: FileCopy) -> Result<()> {
        copy.database.close();
        let mut state = self.state.write();
        if !matches!(*state, State::Closed) {
            self.leave(&mut state, State::Failed);
            fail_point("storage.before_swap");
            copy.path.persist(&self.path).map_err(|failure| failure.error)?;
            stop_unless_synced(sync_directory(self.path.parent().expect("the file is in a directory")));
            fail_point("storage.after_swap");
        }
        Ok(())
    }

    pub fn close(&self) {
        self.leave(&mut self.state.write(), State::Closed);
    }

    /// redb commits once more as it closes.
    fn leave(&self, state: &mut State, next: State) {
        _ = self.guarded(|| {
            drop(std::mem::replace(state, next));
            Ok(())
        });
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        self.close();
    }
}

fn backend(path: &Path) -> std::io::Result<impl StorageBackend + use<>> {
    let backend =
        Backend(OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)?);
    #[cfg(test)]
    let backend = super::faults::Faulty::new(backend, path);
    Ok(backend)
}

/// A file that is no database, but is written and synced as those are.
pub(super) struct PlainFile(Box<dyn StorageBackend>);

impl PlainFile {
    pub fn open(path: &Path) -> Result<PlainFile> {
        Ok(PlainFile(Box::new(backend(path)?)))
    }

    /// The file then ends where the range does. It is written page by page, because the kernel would otherwise cache it
    /// in large units, and sync those whole.
    pub fn fill_with_zeros(&self, range: Range<u64>) -> Result<()> {
        let fill = || {
            self.0.set_len(range.end)?;
            for page in (range.start / 4096 * 4096..range.end).step_by(4096) {
                let offset = page.max(range.start);
                self.0.write(offset, &[0; 4096][(offset - page) as usize..])?;
            }
            self.0.sync_data()
        };
        Ok(fill().map_err(std::io::Error::from)?)
    }

    pub fn write_durably(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        Ok(self.0.write(offset, bytes).and_then(|()| self.0.sync_data()).map_err(std::io::Error::from)?)
    }
}

pub(super) fn sync_directory(path: &Path) -> std::io::Result<()> {
    File::open(path)?.sync_all()
}

/// After a failed fsync the kernel may have dropped the data and still report the next one as a success.
pub(super) fn stop_unless_synced(result: std::io::Result<()>) {
    if let Err(cause) = result {
        tracing::error!("could not sync the data directory, so the server stops: {cause}");
        std::process::abort();
    }
}

/// Takes no locks: the directory's lock covers its files.
#[derive(Debug)]
struct Backend(File);

impl Backend {
    fn sync(&self) -> std::io::Result<()> {
        if crate::fail_points::is_failing("storage.sync") {
            return Err(std::io::Error::other("injected fault"));
        }
        self.0.sync_data()
    }
}

impl StorageBackend for Backend {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.0.metadata()?.len())
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        Ok(self.0.read_exact_at(out, offset)?)
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        Ok(self.0.set_len(len)?)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        stop_unless_synced(self.sync());
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        Ok(self.0.write_all_at(data, offset)?)
    }
}
