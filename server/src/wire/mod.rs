//! The server's side of PostgreSQL's frontend/backend protocol: bytes in and out.

mod encode;
mod transport;

pub use encode::{Output, Severity};
use pgsub_engine::Session;
use pgsub_types::Result;
pub use transport::Transport;

/// PostgreSQL's own limit.
pub const MESSAGE_BYTES_MAX: usize = (1 << 30) - 1;
/// A long answer is sent in pieces of about this size.
pub const FLUSH_BYTES: usize = 64 * 1024;

pub struct Wire {
    pub transport: Transport,
    pub output: Output,
}

impl Wire {
    /// An idle connection gives up its buffers.
    pub fn falls_idle(&mut self) -> Result<bool> {
        let is_idle = self.transport.falls_idle()?;
        if is_idle {
            self.output.bytes.shrink_to_fit();
        }
        Ok(is_idle)
    }

    pub fn flush(&mut self) -> Result<()> {
        self.transport.write(&mut self.output.bytes)
    }

    pub fn flush_if_full(&mut self) -> Result<()> {
        if self.output.bytes.len() < FLUSH_BYTES { Ok(()) } else { self.flush() }
    }

    pub fn send_notifications(&mut self, session: &Session) {
        session.take_notifications().iter().for_each(|notification| self.output.notification(notification));
    }

    pub fn report_settings(&mut self, session: &mut Session) {
        self.output.encoding = session.client_encoding();
        for (name, value) in session.take_changed_settings() {
            self.output.parameter_status(name, &value);
        }
    }
}
