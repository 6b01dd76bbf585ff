//! One client's connection: turns its messages into calls on its session, and the session's answers into messages.

use std::net::{SocketAddr, TcpStream};
use std::os::fd::RawFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use pgsub_engine::{Engine, Format, Session, TransactionStatus};
use pgsub_protocol::Reader;
use pgsub_replication::publishing;
use pgsub_types::{Error, Result, SqlState, bail};

use crate::answers::Answers;
use crate::login::{Server, log_in};
use crate::wire::{FLUSH_BYTES, MESSAGE_BYTES_MAX, Output, Severity, Transport, Wire};

const LOGIN_TIMEOUT: Duration = Duration::from_secs(60);

/// A client that has logged in.
pub struct Connection {
    wire: Arc<Mutex<Wire>>,
    address: SocketAddr,
    engine: Arc<Engine>,
    session: Session,
    /// After an error in the extended protocol, messages are dropped until the next Sync.
    skips_to_sync: bool,
}

/// `None` if the client is refused, or came only to cancel.
pub fn open(server: &Server, socket: TcpStream, address: SocketAddr) -> Option<Connection> {
    let wire = Arc::new(Mutex::new(Wire { transport: Transport::new(socket).ok()?, output: Output::default() }));
    guarded(&wire, address, || {
        let mut starting = wire.lock();
        starting.transport.deadline = Some(Instant::now() + LOGIN_TIMEOUT);
        let Some(session) = log_in(server, &mut starting, address)? else { return Ok(None) };
        starting.transport.deadline = None;
        starting.transport.interrupt = session.interrupt().clone();
        drop(starting);
        let weak = Arc::downgrade(&wire);
        session
            .send_notices_by(move |notice| weak.upgrade().into_iter().for_each(|wire| Answers(&wire).notice(notice)));
        let mut connection =
            Connection { wire: wire.clone(), address, engine: server.engine.clone(), session, skips_to_sync: false };
        connection.ready().map(|()| Some(connection))
    })
}

/// Tells the client why, if the work fails.
fn guarded(
    wire: &Mutex<Wire>,
    address: SocketAddr,
    work: impl FnOnce() -> Result<Option<Connection>>,
) -> Option<Connection> {
    let outcome = catch_unwind(AssertUnwindSafe(work));
    let mut wire = wire.lock();
    let error = match outcome {
        Ok(Ok(connection)) => return connection,
        Ok(Err(error)) if error.state == SqlState::CONNECTION_FAILURE => return None,
        Ok(Err(error)) => error,
        Err(_) => {
            // The buffer may end halfway through a message.
            wire.output.bytes.clear();
            Error::internal("the session ended on an internal error, which the server's log describes")
        }
    };
    if error.state != SqlState::ADMIN_SHUTDOWN {
        tracing::warn!("closed the connection from {address}: {}", error.message.escape_debug());
    }
    wire.output.report(Severity::Fatal, &error, "");
    wire.transport.deadline = Some(Instant::now());
    _ = wire.flush();
    None
}

impl Connection {
    /// Answers requests until the connection ends or falls idle. Then it gives the connection back.
    pub fn serve(self) -> Option<Connection> {
        let (wire, address) = (self.wire.clone(), self.address);
        guarded(&wire, address, || self.run())
    }

    pub fn socket(&self) -> RawFd {
        self.wire.lock().transport.socket()
    }

    /// Any error ends the connection.
    fn run(mut self) -> Result<Option<Connection>> {
        let mut message = Vec::new();
        loop {
            if self.wire.lock().falls_idle()? {
                return Ok(Some(self));
            }
            let tag = self.wire.lock().transport.read_message(&mut message, MESSAGE_BYTES_MAX)?;
            let body = Reader::new(&message);
            let outcome = match tag {
                b'X' => return Ok(None),
                b'S' => {
                    self.skips_to_sync = false;
                    self.session.sync()
                }
                b'Q' | b'F' | b'P' | b'B' | b'D' | b'E' | b'C' | b'H' if self.skips_to_sync => continue,
                b'Q' => self.query(body),
                b'F' => Err(Error::unsupported("the fast-path function call message")),
                b'P' => self.parse(body),
                b'B' => self.bind(body),
                b'D' => self.describe(body),
                b'E' => self.execute(body),
                b'C' => self.close(body),
                b'H' => self.wire.lock().flush(),
                // The rest of a COPY that has failed.
                b'd' | b'c' | b'f' => continue,
                _ => bail!(PROTOCOL_VIOLATION, "invalid frontend message type {tag}"),
            };
            let ends_request = matches!(tag, b'Q' | b'F' | b'S');
            if let Err(error) = outcome {
                self.fail(error)?;
                if !ends_request {
                    self.skips_to_sync = true;
                    self.wire.lock().flush()?;
                }
            }
            if ends_request {
                self.ready()?;
            } else {
                self.wire.lock().flush_if_full()?;
            }
        }
    }

    fn fail(&mut self, error: Error) -> Result<()> {
        if self.wire.lock().transport.is_broken()
            || matches!(error.state, SqlState::ADMIN_SHUTDOWN | SqlState::TRANSACTION_TIMEOUT)
        {
            return Err(error);
        }
        let error = self.engine.name_damaged_tables(error);
        if error.state.class() == "XX" {
            tracing::error!("{error:#}");
        }
        self.wire.lock().output.report(Severity::Error, &error, self.session.query_text());
        self.session.fail();
        Ok(())
    }

    /// Ends an answer, then waits for the next request while the session has anything else to watch for.
    fn ready(&mut self) -> Result<()> {
        self.session.become_idle();
        let mut wire = self.wire.lock();
        wire.send_notifications(&self.session);
        wire.report_settings(&mut self.session);
        wire.output.ready_for_query(self.session.status());
        wire.flush()?;
        wire.output.bytes.shrink_to(4 * FLUSH_BYTES);

        // Outside a transaction nothing can ask the session to end without closing its socket.
        wire.transport.may_sleep = self.session.status() == TransactionStatus::Idle && !wire.transport.has_input();
        let limit = self.session.idle_limit();
        while limit.is_some() || self.session.is_listening() {
            let left = limit.as_ref().map(|(deadline, _)| deadline.saturating_duration_since(Instant::now()));
            if wire.transport.wait(left)? {
                break;
            }
            wire.transport.forced_end().map_or(Ok(()), |reason| Err(reason.error()))?;
            if let (Some(Duration::ZERO), Some((_, error))) = (left, &limit) {
                return Err(error.clone());
            }
            wire.send_notifications(&self.session);
            wire.flush()?;
        }
        Ok(())
    }

    fn text<'b>(&self, body: &mut Reader<'b>) -> Result<std::borrow::Cow<'b, str>> {
        self.session.client_encoding().decode(body.terminated()?)
    }

    fn query(&mut self, mut body: Reader) -> Result<()> {
        let text = self.text(&mut body)?;
        body.finish()?;
        if self.session.is_replication() && publishing::is_command(&text) {
            return publishing::run_command(&mut self.session, &text, &mut Answers(&self.wire), &*self.wire);
        }
        self.session.query(&text, &mut Answers(&self.wire))
    }

    fn parse(&mut self, mut body: Reader) -> Result<()> {
        let (name, text) = (self.text(&mut body)?, self.text(&mut body)?);
        let types = body.list(Reader::u32)?;
        body.finish()?;
        self.session.parse(&name, &text, &types)?;
        self.wire.lock().output.parse_complete();
        Ok(())
    }

    fn bind(&mut self, mut body: Reader) -> Result<()> {
        let (portal, statement) = (self.text(&mut body)?, self.text(&mut body)?);
        let (formats, values) = (body.list(format)?, body.list(Reader::value)?);
        let result_formats = body.list(format)?;
        body.finish()?;
        self.session.bind(&portal, &statement, &values, &formats, result_formats)?;
        self.wire.lock().output.bind_complete();
        Ok(())
    }

    fn describe(&mut self, mut body: Reader) -> Result<()> {
        let (kind, name) = (body.u8()?, self.text(&mut body)?);
        body.finish()?;
        let description = match kind {
            b'S' => self.session.describe_statement(&name)?,
            b'P' => self.session.describe_portal(&name)?,
            _ => bail!(PROTOCOL_VIOLATION, "invalid DESCRIBE message subtype {kind}"),
        };
        if kind == b'S' {
            self.wire.lock().output.parameter_description(&description.parameter_types);
        }
        match &description.columns {
            Some(columns) => self.wire.lock().output.row_description(columns, &description.formats),
            None => self.wire.lock().output.no_data(),
        }
        Ok(())
    }

    fn execute(&mut self, mut body: Reader) -> Result<()> {
        let (portal, rows_max) = (self.text(&mut body)?, body.i32()?);
        body.finish()?;
        self.session.execute(&portal, u64::try_from(rows_max).ok().filter(|rows| *rows > 0), &mut Answers(&self.wire))
    }

    fn close(&mut self, mut body: Reader) -> Result<()> {
        let (kind, name) = (body.u8()?, self.text(&mut body)?);
        body.finish()?;
        match kind {
            b'S' => self.session.close_statement(&name),
            b'P' => self.session.close_portal(&name),
            _ => bail!(PROTOCOL_VIOLATION, "invalid CLOSE message subtype {kind}"),
        }
        self.wire.lock().output.close_complete();
        Ok(())
    }
}

fn format(body: &mut Reader<'_>) -> Result<Format> {
    match body.u16()? {
        0 => Ok(Format::Text),
        1 => Ok(Format::Binary),
        code => bail!(INVALID_PARAMETER_VALUE, "unsupported format code: {}", code as i16),
    }
}
