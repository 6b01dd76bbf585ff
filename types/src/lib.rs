//! PostgreSQL values: types, their in-memory forms, column vectors, and errors with a SQLSTATE.

mod builtin;
pub mod datetime;
mod datum;
mod encoding;
mod env;
mod error;
mod interrupt;
mod lsn;
pub mod row;
mod sqlstate;
mod sqltype;
mod vector;
mod vector_builder;

pub use builtin::oid;
pub use datum::{Datum, Value};
pub use encoding::Encoding;
pub use env::{ByteaOutput, Env, Formats, PlainEnv};
pub use error::{Error, ErrorFields, Result};
pub use interrupt::{Interrupt, InterruptReason};
pub use lsn::Lsn;
pub use sqlstate::SqlState;
pub use sqltype::{Field, Kind, NO_TYPMOD, Oid, Type, Typmod};
pub use vector::{BATCH_ROWS, Batch, ByteColumn, Data, Span, Vector};
pub use vector_builder::VectorBuilder;
