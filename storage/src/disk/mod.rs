//! The files of a data directory.

mod blocks;
mod database;
mod directory;
mod scratch;

pub(crate) use self::blocks::{BlockStore, Cached, PAGE_BYTES_MAX};
pub(crate) use self::database::{COPY_BATCH_BYTES, Database, Edit};
pub(crate) use self::directory::{Directory, Purpose};
pub(crate) use self::scratch::Scratch;
