//! A client's socket, with or without TLS, cut into messages.
//!
//! Reads and writes block, but never for longer than [`TICK`] at a time: between waits they look at the session's
//! interrupt and at the deadline, so that a silent client cannot keep a thread or its locks.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use pgsub_engine::Waker;
use pgsub_types::{Error, Interrupt, InterruptReason, Result, bail, error};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustls::{ServerConfig, ServerConnection};

const TICK: Duration = Duration::from_secs(1);
/// An idle connection keeps buffers of about this size.
const SMALL_BUFFER_BYTES: usize = 2048;
const LARGE_BUFFER_BYTES: usize = 128 * 1024;

/// Lets other threads wake a connection that waits for its client.
pub struct Doorbell {
    socket: TcpStream,
    /// Made when first needed, because few sessions listen for notifications.
    pipe: OnceLock<(UnixStream, UnixStream)>,
}

impl Waker for Doorbell {
    fn notify(&self) {
        if let Some((bell, _)) = self.pipe.get() {
            // A full pipe will wake the connection just as well.
            _ = (&*bell).write(&[0]);
        }
    }

    fn terminate(&self) {
        _ = self.socket.shutdown(Shutdown::Read);
    }
}

pub struct Transport {
    doorbell: Arc<Doorbell>,
    tls: Option<Box<ServerConnection>>,
    input: Vec<u8>,
    unread: std::ops::Range<usize>,
    pub interrupt: Interrupt,
    /// Reads and writes fail after this time.
    pub deadline: Option<Instant>,
    /// Until the next input arrives, only that or the socket's closing need wake it.
    pub may_sleep: bool,
    is_broken: bool,
}

impl Transport {
    pub fn new(socket: TcpStream) -> io::Result<Self> {
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(TICK))?;
        socket.set_write_timeout(Some(TICK))?;
        socket2::SockRef::from(&socket).set_keepalive(true)?;
        Ok(Transport {
            doorbell: Arc::new(Doorbell { socket, pipe: OnceLock::new() }),
            tls: None,
            input: vec![0; SMALL_BUFFER_BYTES],
            unread: 0..0,
            interrupt: Interrupt::default(),
            deadline: None,
            may_sleep: false,
            is_broken: false,
        })
    }

    pub fn doorbell(&self) -> Arc<Doorbell> {
        self.doorbell.clone()
    }

    pub fn socket(&self) -> RawFd {
        self.doorbell.socket.as_raw_fd()
    }

    /// The stream has ended or lost its framing, so the session cannot go on.
    pub fn is_broken(&self) -> bool {
        self.is_broken
    }

    pub fn is_encrypted(&self) -> bool {
        self.tls.is_some()
    }

    pub fn has_input(&self) -> bool {
        !self.unread.is_empty()
    }

    /// The handshake happens within the next read. Bytes that were already received are taken as its start.
    pub fn start_tls(&mut self, config: Arc<ServerConfig>) -> Result<()> {
        let mut tls = ServerConnection::new(config).map_err(Error::internal)?;
        tls.set_buffer_limit(None);
        let mut received = &self.input[std::mem::take(&mut self.unread)];
        while !received.is_empty() {
            tls.read_tls(&mut received)?;
        }
        self.tls = Some(Box::new(tls));
        Ok(())
    }

    pub fn peek(&mut self) -> Result<u8> {
        if self.unread.is_empty() {
            self.fill()?;
        }
        Ok(self.input[self.unread.start])
    }

    /// Waits until input arrives, the doorbell rings or some time passes, and says whether input arrived.
    pub fn wait(&mut self, limit: Option<Duration>) -> Result<bool> {
        let has_plaintext = self.tls.as_ref().is_some_and(|tls| !tls.wants_read());
        if self.has_input() || has_plaintext {
            return Ok(true);
        }
        let Some((_, bell)) = self.doorbell.pipe.get() else {
            let pipe = UnixStream::pair()?;
            pipe.0.set_nonblocking(true)?;
            _ = self.doorbell.pipe.set(pipe);
            // The bell may have been rung before there was a pipe.
            return Ok(false);
        };
        let timeout = Timespec::try_from(limit.map_or(TICK, |limit| limit.min(TICK))).map_err(Error::internal)?;
        let mut sources = [PollFd::new(&self.doorbell.socket, PollFlags::IN), PollFd::new(bell, PollFlags::IN)];
        match poll(&mut sources, Some(&timeout)) {
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(error) => return Err(io::Error::from(error).into()),
        }
        if !sources[1].revents().is_empty() {
            _ = (&*bell).read(&mut [0; 256])?;
        }
        Ok(!sources[0].revents().is_empty())
    }

    /// Reads a message into `body` and gives its type.
    pub fn read_message(&mut self, body: &mut Vec<u8>, bytes_max: usize) -> Result<u8> {
        let tag = self.peek()?;
        self.unread.start += 1;
        self.read_packet(body, bytes_max)?;
        Ok(tag)
    }

    /// Reads a length and the bytes that it covers. Memory is taken as they arrive, not on the length's word.
    pub fn read_packet(&mut self, body: &mut Vec<u8>, bytes_max: usize) -> Result<()> {
        body.clear();
        body.shrink_to(LARGE_BUFFER_BYTES);
        self.append(body, 4)?;
        let length = u32::from_be_bytes([body[0], body[1], body[2], body[3]]) as usize;
        body.clear();
        if length < 4 || length - 4 > bytes_max {
            self.is_broken = true;
            let error = error!(PROTOCOL_VIOLATION, "invalid message length");
            return Err(error.with_detail(format!("The message has {length} bytes; the limit is {bytes_max}.")));
        }
        pgsub_types::memory_cap::check("A message", length).inspect_err(|_| self.is_broken = true)?;
        self.append(body, length - 4)
    }

    fn append(&mut self, body: &mut Vec<u8>, mut length: usize) -> Result<()> {
        while length > 0 {
            self.peek()?;
            let taken = length.min(self.unread.len());
            body.extend_from_slice(&self.input[self.unread.start..][..taken]);
            self.unread.start += taken;
            length -= taken;
        }
        Ok(())
    }

    /// If it may sleep, waits a moment for input, and says whether none came.
    pub fn falls_idle(&mut self) -> Result<bool> {
        if !self.may_sleep || self.try_fill()? || self.tls.as_ref().is_some_and(|tls| tls.wants_write()) {
            return Ok(false);
        }
        self.unread = 0..0;
        self.input.truncate(SMALL_BUFFER_BYTES);
        self.input.shrink_to_fit();
        Ok(true)
    }

    fn fill(&mut self) -> Result<()> {
        while !self.try_fill()? {}
        Ok(())
    }

    /// False if a wait has run out.
    fn try_fill(&mut self) -> Result<bool> {
        if self.unread.end == self.input.len() && self.input.len() < LARGE_BUFFER_BYTES {
            self.input.resize(self.input.len() * 4, 0);
        }
        match self.receive() {
            Ok(0) => Err(self.break_off(ErrorKind::UnexpectedEof.into())),
            Ok(length) => {
                (self.unread, self.may_sleep) = (0..length, false);
                Ok(true)
            }
            Err(error) => self.may_retry(error).map(|()| false),
        }
    }

    fn receive(&mut self) -> io::Result<usize> {
        self.check_deadline()?;
        let mut socket = &self.doorbell.socket;
        let Some(tls) = &mut self.tls else { return socket.read(&mut self.input) };
        loop {
            let processed = tls.process_new_packets();
            while tls.wants_write() {
                tls.write_tls(&mut socket)?;
            }
            processed.map_err(io::Error::other)?;
            match tls.reader().read(&mut self.input) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => tls.read_tls(&mut socket)?,
                result => return result,
            };
            if self.deadline.is_some() {
                return Err(ErrorKind::Interrupted.into());
            }
        }
    }

    /// Sends and clears the buffer.
    pub fn write(&mut self, bytes: &mut Vec<u8>) -> Result<()> {
        while !self.write_some(bytes).inspect_err(|_| bytes.clear())? {}
        Ok(())
    }

    /// Like `write`, but leaves in the buffer what a client that has stopped reading does not take. Says if all went.
    pub fn write_some(&mut self, bytes: &mut Vec<u8>) -> Result<bool> {
        let mut rest = bytes.as_slice();
        let mut result = Ok(());
        while result.is_ok() && (!rest.is_empty() || self.tls.as_ref().is_some_and(|tls| tls.wants_write())) {
            result = self.send(&mut rest);
        }
        bytes.drain(..bytes.len() - rest.len());
        result.map(|()| true).or_else(|error| self.may_retry(error).map(|()| false))
    }

    fn send(&mut self, rest: &mut &[u8]) -> io::Result<()> {
        let mut socket = &self.doorbell.socket;
        let sent = match &mut self.tls {
            None => socket.write(rest)?,
            Some(tls) if tls.wants_write() => tls.write_tls(&mut socket).map(|_| 0)?,
            Some(tls) => tls.writer().write(&rest[..rest.len().min(LARGE_BUFFER_BYTES)])?,
        };
        *rest = &rest[sent..];
        Ok(())
    }

    fn check_deadline(&self) -> io::Result<()> {
        match self.deadline {
            Some(deadline) if Instant::now() >= deadline => Err(ErrorKind::TimedOut.into()),
            _ => Ok(()),
        }
    }

    /// Passes if the error only says that a wait ran out, and nothing asks for the wait to end.
    fn may_retry(&mut self, error: io::Error) -> Result<()> {
        let is_wait = matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted);
        if !is_wait || self.forced_end().is_some() {
            return Err(self.break_off(error));
        }
        self.check_deadline().map_err(|error| self.break_off(error))
    }

    /// A cancel cannot end a wait halfway through a message; only what may end the connection can.
    pub fn forced_end(&self) -> Option<InterruptReason> {
        let is_forced =
            |reason: &InterruptReason| !matches!(reason, InterruptReason::Cancel | InterruptReason::StatementTimeout);
        self.interrupt.reason().filter(is_forced)
    }

    fn break_off(&mut self, cause: io::Error) -> Error {
        self.is_broken = true;
        match self.forced_end() {
            Some(reason) => reason.error(),
            None => error!(CONNECTION_FAILURE, "connection to client lost: {cause}"),
        }
    }

    /// Refuses input that came before encryption began, which anyone on the way could have written.
    pub fn expect_no_input(&self) -> Result<()> {
        if self.has_input() {
            bail!(PROTOCOL_VIOLATION, "received unencrypted data after SSL request");
        }
        Ok(())
    }
}

impl Drop for Transport {
    fn drop(&mut self) {
        if let Some(tls) = &mut self.tls {
            tls.send_close_notify();
            _ = tls.write_tls(&mut &self.doorbell.socket);
        }
        // The doorbell, which owns the socket, may outlive the connection for a moment.
        _ = self.doorbell.socket.shutdown(Shutdown::Write);
    }
}
