//! Window functions.

mod aggregate;
mod frame;
mod functions;

pub(super) use self::frame::Offset;
pub(super) use self::functions::{Arguments, evaluate};
