//! Replication commands, and the two-way stream that `START_REPLICATION` opens.

use std::sync::Arc;
use std::time::Duration;

use bytes::BufMut;
use pgsub_types::datetime::timestamp;
use pgsub_types::{Error, Lsn, Result};
use postgres_protocol::message::frontend;

use crate::connection::{Connection, lost, unexpected};
use crate::reader::violation;
use crate::transport::Sender;
use crate::{quote_identifier, quote_literal};

#[derive(Clone, Copy, Debug)]
pub struct SystemIdentity {
    pub system_id: u64,
    pub timeline: u32,
    /// The end of the flushed log.
    pub position: Lsn,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct SlotOptions {
    /// The publisher drops the slot when this connection ends, however it ends.
    pub temporary: bool,
    pub export_snapshot: bool,
    /// Needs version 15.
    pub two_phase: bool,
    /// Needs version 17.
    pub failover: bool,
}

#[derive(Clone, Debug)]
pub struct CreatedSlot {
    /// The snapshot holds exactly the transactions that commit before this position.
    pub consistent_point: Lsn,
    /// Can be imported until the next command on the connection that made it.
    pub snapshot: Option<String>,
}

impl Connection {
    pub fn identify_system(&mut self) -> Result<SystemIdentity> {
        let row = self.query_one("IDENTIFY_SYSTEM")?;
        Ok(SystemIdentity { system_id: row.parse(0)?, timeline: row.parse(1)?, position: row.parse(2)? })
    }

    /// Waits for the publisher's open writing transactions to end.
    pub fn create_slot(&mut self, name: &str, options: SlotOptions) -> Result<CreatedSlot> {
        let when = |wanted: bool, text: &'static str| if wanted { text } else { "" };
        let tail = match (self.version(), options.export_snapshot) {
            (15.., export) => format!(
                "(SNAPSHOT '{}'{}{})",
                if export { "export" } else { "nothing" },
                when(options.two_phase, ", TWO_PHASE"),
                when(options.failover, ", FAILOVER")
            ),
            (_, true) => "EXPORT_SNAPSHOT".into(),
            (_, false) => "NOEXPORT_SNAPSHOT".into(),
        };
        let (name, temporary) = (quote_identifier(name), when(options.temporary, " TEMPORARY"));
        let row = self.query_one(&format!("CREATE_REPLICATION_SLOT {name}{temporary} LOGICAL pgoutput {tail}"))?;
        Ok(CreatedSlot { consistent_point: row.parse(1)?, snapshot: row.get(2).map(str::to_owned) })
    }

    /// Waits until no other connection uses the slot.
    pub fn drop_slot(&mut self, name: &str) -> Result<()> {
        self.query(&format!("DROP_REPLICATION_SLOT {} WAIT", quote_identifier(name))).map(drop)
    }

    /// Sets one of the slot's options `FAILOVER` (version 17) and `TWO_PHASE` (18).
    pub fn alter_slot(&mut self, name: &str, option: &'static str, on: bool) -> Result<()> {
        self.query(&format!("ALTER_REPLICATION_SLOT {} ({option} {on})", quote_identifier(name))).map(drop)
    }

    /// Streams the transactions that commit at `from` or later. `options` go to the output plugin.
    pub fn start_replication(mut self, slot: &str, from: Lsn, options: &[(&str, String)]) -> Result<ReplicationStream> {
        let options: Vec<_> = options.iter().map(|(name, value)| format!("{name} {}", quote_literal(value))).collect();
        let command =
            format!("START_REPLICATION SLOT {} LOGICAL {from} ({})", quote_identifier(slot), options.join(", "));
        self.send(|out| frontend::query(&command, out))?;
        self.expect_bulk();
        match self.receive()?.0 {
            b'W' => Ok(ReplicationStream { connection: self }),
            tag => Err(unexpected(tag)),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Frame<'a> {
    /// One pgoutput message. Its position is no point to resume from.
    Data { position: Lsn, sent_at: i64, message: &'a [u8] },
    /// Everything that commits before `position` has been sent.
    Keepalive { position: Lsn, sent_at: i64, reply_requested: bool },
}

pub struct ReplicationStream {
    connection: Connection,
}

impl ReplicationStream {
    /// Reads what has arrived, waiting no longer than `patience`, and returns its size in bytes.
    pub fn fill(&mut self, patience: Duration) -> Result<usize> {
        self.connection.set_poll_interval(patience)?;
        self.connection.fill()
    }

    /// The next of the frames that `fill` has read.
    #[inline]
    pub fn next_frame(&mut self) -> Result<Option<Frame<'_>>> {
        let mut body = match self.connection.receive_buffered()? {
            None => return Ok(None),
            Some((b'd', body)) => body,
            Some((b'c' | b'C', _)) => return Err(lost("data stream from publisher has ended")),
            Some((tag, _)) => return Err(unexpected(tag)),
        };
        Ok(Some(match body.u8()? {
            b'w' => {
                let (position, _end) = (body.lsn()?, body.lsn()?);
                Frame::Data { position, sent_at: body.i64()?, message: body.rest() }
            }
            b'k' => Frame::Keepalive { position: body.lsn()?, sent_at: body.i64()?, reply_requested: body.u8()? != 0 },
            tag => return Err(violation(format!("invalid replication frame type \"{}\"", tag.escape_ascii()))),
        }))
    }

    pub fn take_warnings(&mut self) -> Vec<Error> {
        self.connection.take_warnings()
    }

    /// A handle through which any thread can report positions.
    pub fn feedback_sender(&self) -> FeedbackSender {
        FeedbackSender(self.connection.sender())
    }
}

/// What a subscriber tells its publisher. `flushed` moves the slot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Feedback {
    pub written: Lsn,
    pub flushed: Lsn,
    pub applied: Lsn,
}

#[derive(Clone)]
pub struct FeedbackSender(Arc<Sender>);

impl FeedbackSender {
    pub fn send(&self, feedback: Feedback, request_reply: bool) -> Result<()> {
        const LENGTH: u32 = 4 + 1 + 4 * 8 + 1;
        let mut frame = vec![b'd'];
        frame.put_u32(LENGTH);
        frame.put_u8(b'r');
        for position in [feedback.written, feedback.flushed, feedback.applied] {
            frame.put_u64(position.0);
        }
        frame.put_i64(timestamp::now());
        frame.put_u8(request_reply.into());
        self.0.send(&frame).map_err(|error| lost(format!("could not send data to WAL stream: {error}")))
    }
}
