//! Lends a connection to the sender of a replication slot.

use std::time::Duration;

use pgsub_replication::publishing::Link;
use pgsub_types::Result;

use crate::wire::Wire;

/// A subscriber sends only its positions.
const MESSAGE_BYTES_MAX: usize = 10_000;

impl Link for Wire {
    fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.output.bytes
    }

    fn send(&mut self) -> Result<bool> {
        self.transport.write_some(&mut self.output.bytes)
    }

    fn receive(&mut self, body: &mut Vec<u8>, patience: Duration) -> Result<Option<u8>> {
        self.transport.wait(Some(patience))?.then(|| self.transport.read_message(body, MESSAGE_BYTES_MAX)).transpose()
    }
}
