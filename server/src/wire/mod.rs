//! The server's side of PostgreSQL's frontend/backend protocol: bytes in and out, with no notion of a session.

mod decode;
mod encode;
mod transport;

pub use decode::Body;
pub use encode::{Output, Severity};
pub use transport::Transport;
