//! Reading. A cursor walks one layer page by page; a merge interleaves the cursors, without decoding any column, into
//! chunks; a chunk decodes the columns that it is asked for.

mod chunk;
mod cursor;
mod merge;
mod page;
mod row;
mod scan;

pub use self::chunk::Chunk;
pub(crate) use self::chunk::{ChunkBuilder, into_batch};
pub(crate) use self::merge::{Merge, Tombstones};
pub(crate) use self::page::Page;
pub use self::row::{Column, Row};
pub use self::scan::{Scan, ScanOptions};
