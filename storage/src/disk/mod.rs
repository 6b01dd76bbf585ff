//! The files of a data directory.

mod blocks;
mod database;
mod directory;
#[cfg(test)]
mod faults;
mod log;
mod scratch;

pub(crate) use self::blocks::{BlockStore, Cached, PAGE_BYTES_MAX, PageCache};
pub(crate) use self::database::{COPY_BATCH_BYTES, Database, Edit};
pub(crate) use self::directory::{Directory, Purpose};
#[cfg(test)]
pub(crate) use self::faults::FaultyDisk;
pub(crate) use self::log::Log;
pub(crate) use self::scratch::Scratch;
