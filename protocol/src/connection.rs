//! A logged-in connection: message framing, simple queries and COPY OUT.

use std::io;
use std::ops::Range;
use std::str::FromStr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::BytesMut;
use pgsub_types::{Error, Interrupt, Result, SqlState};
use postgres_protocol::message::frontend;
use socket2::{SockAddr, Socket, Type};

use crate::reader::{Reader, violation};
use crate::transport::{Sender, Transport, is_timeout};

/// How often a waiting read looks at the interrupt.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
const SMALL_BUFFER_BYTES: usize = 16 * 1024;
const BULK_BUFFER_BYTES: usize = 1024 * 1024;
/// PostgreSQL builds no message larger than this.
const MESSAGE_BYTES_MAX: usize = (1 << 30) + 1024;
const HEADER_BYTES: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Sql,
    /// Also takes replication commands, and counts against `max_wal_senders`.
    Replication,
}

pub struct Connection {
    transport: Transport,
    address: SockAddr,
    buffer: Vec<u8>,
    /// The part of `buffer` that has arrived and has not been handed out.
    unread: Range<usize>,
    interrupt: Interrupt,
    silence_limit: Option<Duration>,
    last_heard: Instant,
    /// The server's process id and the key that cancels its query.
    backend: (i32, i32),
    /// Whether a command is running, which the server would go on with if we merely hung up.
    busy: bool,
    major_version: u32,
    is_pgsub: bool,
    notices: Vec<Error>,
    fails_on_warning: bool,
    poll_interval: Duration,
}

/// One row of an answer, as text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row(pub Vec<Option<String>>);

impl Row {
    pub fn get(&self, column: usize) -> Option<&str> {
        self.0.get(column)?.as_deref()
    }

    /// The column's text, empty for NULL.
    pub fn text(&self, column: usize) -> String {
        self.get(column).unwrap_or_default().to_owned()
    }

    pub fn flag(&self, column: usize) -> bool {
        self.get(column) == Some("t")
    }

    pub fn parse<T: FromStr>(&self, column: usize) -> Result<T> {
        let text = self.get(column).unwrap_or_default();
        text.parse().map_err(|_| violation(format!("unexpected value \"{text}\" in the publisher's answer")))
    }
}

pub(crate) fn unexpected(tag: u8) -> Error {
    violation(format!("unexpected message type \"{}\" from the server", tag.escape_ascii()))
}

pub(crate) fn lost(problem: impl ToString) -> Error {
    Error::new(SqlState::CONNECTION_FAILURE, problem.to_string())
}

impl Connection {
    pub(crate) fn new(
        transport: Transport,
        address: SockAddr,
        interrupt: Interrupt,
        timeout: Duration,
    ) -> Result<Self> {
        transport.sender.socket.set_read_timeout(Some(POLL_INTERVAL)).map_err(lost)?;
        Ok(Connection {
            transport,
            address,
            buffer: vec![0; SMALL_BUFFER_BYTES],
            unread: 0..0,
            interrupt,
            silence_limit: Some(timeout),
            last_heard: Instant::now(),
            backend: (0, 0),
            busy: false,
            major_version: 0,
            is_pgsub: false,
            notices: Vec::new(),
            fails_on_warning: false,
            poll_interval: POLL_INTERVAL,
        })
    }

    /// The server's major version, such as 18.
    pub fn version(&self) -> u32 {
        self.major_version
    }

    /// Whether the server is another pgsub.
    pub fn is_pgsub(&self) -> bool {
        self.is_pgsub
    }

    pub(crate) fn set_poll_interval(&mut self, interval: Duration) -> Result<()> {
        if std::mem::replace(&mut self.poll_interval, interval) == interval {
            return Ok(());
        }
        self.transport.sender.socket.set_read_timeout(Some(interval)).map_err(lost)
    }

    /// Makes reads fail once the server has said nothing for this long.
    pub fn set_silence_limit(&mut self, limit: Option<Duration>) {
        self.silence_limit = limit;
    }

    /// Hands the connection to an owner with another interrupt.
    pub fn set_interrupt(&mut self, interrupt: &Interrupt) {
        self.interrupt = interrupt.clone();
    }

    /// From now on a warning is an error, after which the connection is of no more use.
    pub fn fail_on_warnings(&mut self) {
        self.fails_on_warning = true;
    }

    /// The warnings that the server sent since the last call.
    pub fn take_warnings(&mut self) -> Vec<Error> {
        std::mem::take(&mut self.notices)
    }

    /// Runs one or more statements and returns all their rows.
    pub fn query(&mut self, sql: &str) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        self.run(sql, &mut |tag, mut body| {
            if tag != b'D' {
                return Err(unexpected(tag));
            }
            rows.push(Row(body.list(|body| Ok(body.value()?.map(|text| String::from_utf8_lossy(text).into())))?));
            Ok(())
        })?;
        Ok(rows)
    }

    pub fn query_one(&mut self, sql: &str) -> Result<Row> {
        self.query(sql)?.pop().ok_or_else(|| violation("the publisher's answer has no row"))
    }

    /// Runs `COPY ... TO STDOUT`, passing on each row in place. If `on_row` fails, the connection is of no more use.
    pub fn copy_out(&mut self, sql: &str, on_row: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.expect_bulk();
        self.run(sql, &mut |tag, body| if tag == b'd' { on_row(body.rest()) } else { Err(unexpected(tag)) })
    }

    fn run(&mut self, sql: &str, on_data: &mut dyn FnMut(u8, Reader<'_>) -> Result<()>) -> Result<()> {
        self.send(|out| frontend::query(sql, out))?;
        self.busy = true;
        let mut outcome = Ok(());
        loop {
            let (tag, body) = match self.next_message() {
                Ok(message) => message,
                // A fatal error is followed by the end of the connection, and explains it.
                Err(error) => return outcome.and(Err(error)),
            };
            let body = Reader::new(&self.buffer[body]);
            match tag {
                b'T' | b'C' | b'I' | b'H' | b'c' => {}
                b'E' => outcome = Err(server_error(body)?.0),
                b'Z' => {
                    self.busy = false;
                    return outcome;
                }
                _ => on_data(tag, body)?,
            }
        }
    }

    pub(crate) fn finish_start_up(&mut self) -> Result<()> {
        loop {
            match self.receive()? {
                (b'K', mut body) => self.backend = (body.i32()?, body.i32()?),
                (b'Z', _) => return Ok(()),
                (tag, _) => return Err(unexpected(tag)),
            }
        }
    }

    pub(crate) fn expect_bulk(&mut self) {
        self.buffer.resize(self.buffer.len().max(BULK_BUFFER_BYTES), 0);
    }

    pub(crate) fn sender(&self) -> Arc<Sender> {
        self.transport.sender.clone()
    }

    pub(crate) fn server_certificate(&self) -> Option<Vec<u8>> {
        self.transport.server_certificate()
    }

    pub(crate) fn send(&mut self, encode: impl FnOnce(&mut BytesMut) -> io::Result<()>) -> Result<()> {
        let mut out = BytesMut::new();
        encode(&mut out).map_err(|error| violation(error.to_string()))?;
        self.last_heard = Instant::now();
        self.transport.sender.send(&out).map_err(|error| lost(format!("could not send data to server: {error}")))
    }

    /// Waits for the next message. An error from the server is returned as one.
    pub(crate) fn receive(&mut self) -> Result<(u8, Reader<'_>)> {
        let message = self.next_message()?;
        self.open_message(message)
    }

    /// The next message, if all of it has arrived.
    #[inline]
    pub(crate) fn receive_buffered(&mut self) -> Result<Option<(u8, Reader<'_>)>> {
        self.buffered_message()?.map(|message| self.open_message(message)).transpose()
    }

    #[inline]
    fn open_message(&self, (tag, body): (u8, Range<usize>)) -> Result<(u8, Reader<'_>)> {
        let body = Reader::new(&self.buffer[body]);
        if tag == b'E' { Err(server_error(body)?.0) } else { Ok((tag, body)) }
    }

    #[inline]
    fn next_message(&mut self) -> Result<(u8, Range<usize>)> {
        loop {
            if let Some(message) = self.buffered_message()? {
                return Ok(message);
            }
            self.fill()?;
        }
    }

    /// Takes one message from the buffer, dealing here with those that may come at any time.
    #[inline]
    fn buffered_message(&mut self) -> Result<Option<(u8, Range<usize>)>> {
        while let Some(size) = self.next_size()?.filter(|&size| size <= self.unread.len()) {
            let start = self.unread.start;
            self.unread.start += size;
            match (self.buffer[start], start + HEADER_BYTES..start + size) {
                (tag @ (b'N' | b'S'), body) => self.note(tag, body)?,
                message => return Ok(Some(message)),
            }
        }
        Ok(None)
    }

    #[inline]
    fn next_size(&self) -> Result<Option<usize>> {
        let Some(&[_tag, ref length @ ..]) = self.buffer[self.unread.clone()].first_chunk::<HEADER_BYTES>() else {
            return Ok(None);
        };
        match u32::from_be_bytes(*length) as usize {
            length @ 4..=MESSAGE_BYTES_MAX => Ok(Some(length + 1)),
            _ => Err(violation("invalid message length from the server; is this a PostgreSQL server?")),
        }
    }

    #[cold]
    fn note(&mut self, tag: u8, body: Range<usize>) -> Result<()> {
        let mut body = Reader::new(&self.buffer[body]);
        if tag == b'N' {
            match server_error(body)? {
                (warning, true) if self.fails_on_warning => return Err(warning),
                (warning, true) => self.notices.push(warning),
                _ => {}
            }
        } else if body.terminated()? == b"server_version" {
            let version = body.str()?;
            self.is_pgsub = version.contains("(pgsub ");
            let digits = version.split(|c: char| !c.is_ascii_digit()).next();
            self.major_version = digits.and_then(|digits| digits.parse().ok()).unwrap_or(0);
        }
        Ok(())
    }

    /// Reads once, for at most the poll interval, and returns the number of bytes that came.
    pub(crate) fn fill(&mut self) -> Result<usize> {
        self.interrupt.check()?;
        let needed = self.next_size()?.unwrap_or(HEADER_BYTES).max(self.unread.len() + 1);
        if self.unread.start > 0 {
            self.buffer.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
        }
        if needed > self.buffer.len() {
            // Grow with the bytes that really arrive, not with the length that they claim.
            self.buffer.resize(needed.min(self.buffer.len().max(self.unread.end * 2)), 0);
        } else if needed <= BULK_BUFFER_BYTES && self.buffer.len() > BULK_BUFFER_BYTES {
            self.buffer.truncate(BULK_BUFFER_BYTES);
            self.buffer.shrink_to_fit();
        }
        match self.transport.read(&mut self.buffer[self.unread.end..]) {
            Ok(0) => Err(lost("server closed the connection unexpectedly")),
            Ok(count) => {
                self.unread.end += count;
                self.last_heard = Instant::now();
                Ok(count)
            }
            Err(error) if !is_timeout(&error) => Err(lost(format!("could not receive data from server: {error}"))),
            Err(_) if self.silence_limit.is_some_and(|limit| self.last_heard.elapsed() > limit) => {
                Err(lost("timeout expired"))
            }
            Err(_) => Ok(0),
        }
    }

    /// Asks the server, over a second connection, to give up the running command.
    fn cancel(&self) -> io::Result<()> {
        let socket = Socket::new(self.address.domain(), Type::STREAM, None)?;
        socket.connect_timeout(&self.address, Duration::from_secs(1))?;
        let mut request = BytesMut::new();
        frontend::cancel_request(self.backend.0, self.backend.1, &mut request);
        socket.send(&request).map(drop)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // Courtesies both: the server cleans up by itself when it next writes.
        if self.busy {
            let _ = self.cancel();
        }
        let _ = self.send(|out| {
            frontend::terminate(out);
            Ok(())
        });
        let _ = self.transport.sender.socket.shutdown(std::net::Shutdown::Both);
    }
}

/// An ErrorResponse or NoticeResponse, and whether it is a warning.
fn server_error(mut body: Reader<'_>) -> Result<(Error, bool)> {
    let mut error = Error::new(SqlState::INTERNAL_ERROR, "");
    let mut is_warning = false;
    while let field @ 1.. = body.u8()? {
        let text = String::from_utf8_lossy(body.terminated()?).into_owned();
        match field {
            b'V' => is_warning = text == "WARNING",
            b'C' => error.state = SqlState::from_code(&text).unwrap_or(SqlState::INTERNAL_ERROR),
            b'M' => error.message = text,
            b'D' => error = error.with_detail(text),
            b'H' => error = error.with_hint(text),
            _ => {}
        }
    }
    Ok((error, is_warning))
}
