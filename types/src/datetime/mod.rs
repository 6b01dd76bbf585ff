//! Dates, times, intervals and time zones, held as the integers that PostgreSQL holds.

mod abbreviation;
pub mod calendar;
pub mod date;
mod interval;
mod interval_reader;
mod interval_writer;
pub(crate) mod io;
mod lexer;
mod reader;
mod style;
pub mod time;
pub mod timestamp;
pub mod typmod;
mod words;
mod writer;
mod zone;

pub use abbreviation::{ZoneSpec, abbreviations};
pub use interval::{DAYS_PER_MONTH, Interval};
pub use style::{DateFormat, DateOrder, DateStyle, IntervalStyle};
pub use time::TimeTz;
pub use words::Unit;
pub use writer::push_padded;
pub use zone::{Period, TimeZone};

use crate::{Error, SqlState};

#[cold]
pub fn out_of_range(message: impl Into<String>) -> Error {
    Error::new(SqlState::DATETIME_FIELD_OVERFLOW, message.into())
}

/// A wall-clock time as zones take it.
#[inline]
pub fn local_seconds(days: i64, micros: i64) -> i64 {
    days * calendar::SECONDS_PER_DAY + micros / calendar::MICROS_PER_SECOND
}

/// The `N` bytes at `start`, or zeros if a damaged value is too short.
#[inline]
fn chunk<const N: usize>(bytes: &[u8], start: usize) -> [u8; N] {
    bytes.get(start..).and_then(|rest| rest.first_chunk().copied()).unwrap_or([0; N])
}
