//! Turns a statement's answers into messages.

use parking_lot::Mutex;
use pgsub_engine::{Client, CommandTag, Format, Notice, ResultColumn};
use pgsub_protocol::Reader;
use pgsub_types::{Batch, Env, Result, bail, error};

use crate::wire::{MESSAGE_BYTES_MAX, Severity, Wire};

/// Holds the wire only during each call, so that a notice can go out while the statement runs.
pub struct Answers<'a>(pub &'a Mutex<Wire>);

impl Answers<'_> {
    pub fn notice(&self, notice: &Notice) {
        // A replication command keeps the wire to itself.
        if let Some(mut wire) = self.0.try_lock() {
            wire.output.report(Severity::Notice(notice.level), &notice.report, "");
            // The next write finds the connection broken too.
            _ = wire.flush();
        }
    }
}

impl Client for Answers<'_> {
    fn set_encoding(&mut self, encoding: pgsub_types::Encoding) {
        self.0.lock().output.encoding = encoding;
    }

    fn describe_rows(&mut self, columns: &[ResultColumn], formats: &[Format]) {
        self.0.lock().output.row_description(columns, formats);
    }

    fn send_rows(&mut self, columns: &[ResultColumn], formats: &[Format], batch: &Batch, env: &dyn Env) -> Result<()> {
        let mut wire = self.0.lock();
        for row in 0..batch.rows {
            wire.output.data_row(columns, formats, batch, row, env)?;
            wire.flush_if_full()?;
        }
        Ok(())
    }

    fn complete(&mut self, tag: &CommandTag) {
        let mut wire = self.0.lock();
        match tag {
            CommandTag::Empty => wire.output.empty_query(),
            CommandTag::Suspended => wire.output.portal_suspended(),
            CommandTag::Done(command) => wire.output.command_complete(command, None),
            CommandTag::Counted(command, rows) => wire.output.command_complete(command, Some(*rows)),
        }
    }

    fn start_copy_in(&mut self, format: Format, columns: usize) -> Result<()> {
        let mut wire = self.0.lock();
        wire.output.copy_response(b'G', format, columns);
        wire.flush()
    }

    fn read_copy_data(&mut self, data: &mut Vec<u8>) -> Result<bool> {
        let mut wire = self.0.lock();
        loop {
            match wire.transport.read_message(data, MESSAGE_BYTES_MAX)? {
                b'd' => return Ok(true),
                b'c' => return Ok(false),
                b'f' => bail!(
                    QUERY_CANCELED,
                    "COPY from stdin failed: {}",
                    wire.output.encoding.decode(Reader::new(data).terminated()?)?
                ),
                // A client that did not know that its statement was a COPY has sent these already.
                b'H' | b'S' => {}
                tag => {
                    return Err(error!(
                        PROTOCOL_VIOLATION,
                        "unexpected message type 0x{tag:02X} during COPY from stdin"
                    ));
                }
            }
        }
    }

    fn start_copy_out(&mut self, format: Format, columns: usize) {
        self.0.lock().output.copy_response(b'H', format, columns);
    }

    fn send_copy_data(&mut self, data: &[u8]) -> Result<()> {
        let mut wire = self.0.lock();
        wire.output.raw(b'd', data);
        wire.flush_if_full()
    }

    fn end_copy_out(&mut self) {
        self.0.lock().output.raw(b'c', &[]);
    }
}
