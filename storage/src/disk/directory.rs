//! The data directory: its lock, its format version and the names of its files.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use pgsub_types::{Error, Result, bail, error};

use super::database::sync_directory;

const FORMAT: &str = "pgsub 3";
/// Each is a part of the next, so nothing needs to be rewritten.
const EARLIER_FORMATS: [&str; 2] = ["pgsub 1", "pgsub 2"];

/// Writes are refused while less is free, so that those already accepted can still be stored.
const RESERVE_BYTES: u64 = 32 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Serve,
    Backup,
}

pub(crate) struct Directory {
    path: PathBuf,
    scratch: PathBuf,
    lock: File,
}

impl Directory {
    /// Creates the directory if need be. A new one is not a data directory until `stamp` is called.
    pub fn open(path: &Path, purpose: Purpose) -> Result<Directory> {
        let failed = |cause: io::Error| {
            let cause = Error::from(cause);
            Error::new(cause.state, format!("could not use data directory \"{}\": {cause}", path.display()))
        };
        DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(failed)?;
        let lock = File::open(path).map_err(failed)?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::Error(cause)) => return Err(failed(cause)),
            Err(TryLockError::WouldBlock) => {
                return Err(error!(OBJECT_IN_USE, "data directory \"{}\" is in use by another pgsub", path.display())
                    .with_hint("Stop that server, or choose another data directory."));
            }
        }
        let directory = Directory { path: path.to_owned(), scratch: path.join("scratch"), lock };
        if directory.is_stamped() {
            directory.check_format(&fs::read(directory.format_path()).map_err(failed)?)?;
        } else if path.join("PG_VERSION").exists() {
            bail!(OBJECT_NOT_IN_PREREQUISITE_STATE, "\"{}\" is a data directory of PostgreSQL", path.display());
        } else if [directory.blocks_path(), directory.log_path(), directory.scratch.clone()]
            .iter()
            .any(|path| path.exists())
            && !directory.draft_format_path().exists()
        {
            let message = format!("\"{}\" has files in it, but no file FORMAT", path.display());
            return Err(error!(OBJECT_NOT_IN_PREREQUISITE_STATE, "{message}")
                .with_hint("It may be a backup that was not finished. Choose another directory, or empty this one."));
        } else {
            // A mounted volume may belong to another user, and the files in it are private in any case.
            _ = fs::set_permissions(path, Permissions::from_mode(0o700));
            if purpose == Purpose::Serve {
                directory.draft_format().map_err(failed)?;
                // A first start that was cut short has stored nothing, but may have left half a file.
                [directory.log_path(), directory.blocks_path()].iter().for_each(|path| _ = fs::remove_file(path));
            }
        }
        directory.empty_scratch().map_err(failed)?;
        Ok(directory)
    }

    /// The folder itself stays, since a full disk may have no room for a new one.
    fn empty_scratch(&self) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.scratch)?;
        fs::read_dir(&self.scratch)?.try_for_each(|file| fs::remove_file(file?.path()))
    }

    fn check_format(&self, found: &[u8]) -> Result<()> {
        let found = String::from_utf8_lossy(found);
        if found.trim() != FORMAT && !EARLIER_FORMATS.contains(&found.trim()) {
            let message =
                format!("data directory \"{}\" has a format that this pgsub cannot read", self.path.display());
            return Err(error!(OBJECT_NOT_IN_PREREQUISITE_STATE, "{message}")
                .with_detail(format!("It has {:?}, and this release reads up to {FORMAT:?}.", found.trim()))
                .with_hint("Use the release that wrote it, or a later one."));
        }
        if let Some(missing) = [self.log_path(), self.blocks_path()].iter().find(|path| !path.exists()) {
            bail!(DATA_CORRUPTED, "file \"{}\" is missing", missing.display());
        }
        Ok(())
    }

    fn format_path(&self) -> PathBuf {
        self.path.join("FORMAT")
    }

    pub fn is_stamped(&self) -> bool {
        self.format_path().exists()
    }

    fn draft_format_path(&self) -> PathBuf {
        self.path.join("FORMAT.new")
    }

    fn draft_format(&self) -> io::Result<()> {
        let mut file =
            OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(self.draft_format_path())?;
        writeln!(file, "{FORMAT}")?;
        file.sync_all()
    }

    /// Call before anything is written that an earlier release could not read.
    pub fn raise_format(&self) -> Result<()> {
        if !fs::read(self.format_path())?.starts_with(FORMAT.as_bytes()) {
            // In place, which a full disk allows. Only one byte changes.
            let mut file = OpenOptions::new().write(true).open(self.format_path())?;
            file.write_all(FORMAT.as_bytes()).and_then(|()| file.sync_all())?;
        }
        Ok(())
    }

    pub fn stamp(&self) -> Result<()> {
        self.draft_format()?;
        sync_directory(&self.path)?;
        fs::rename(self.draft_format_path(), self.format_path())?;
        sync_directory(&self.path)?;
        // The parent may be unreadable to us, and then we did not create the directory.
        _ = sync_directory(&self.path.join(".."));
        Ok(())
    }

    pub fn log_path(&self) -> PathBuf {
        self.path.join("log.redb")
    }

    pub fn tail_path(&self) -> PathBuf {
        self.path.join("log.tail")
    }

    pub fn blocks_path(&self) -> PathBuf {
        self.path.join("blocks.redb")
    }

    pub fn scratch(&self) -> &Path {
        &self.scratch
    }

    /// Fails unless `bytes` can be written with the reserve left over.
    pub fn check_room(&self, bytes: u64) -> Result<()> {
        let disk = rustix::fs::fstatvfs(&self.lock).map_err(io::Error::from)?;
        // Some file systems report no size at all.
        if disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < bytes + RESERVE_BYTES {
            return Err(error!(DISK_FULL, "the disk that holds \"{}\" is full", self.path.display())
                .with_hint("Free some space. Reads go on, and writes resume by themselves."));
        }
        Ok(())
    }

    pub fn unlock(&self) -> Result<()> {
        Ok(self.lock.unlock()?)
    }
}
