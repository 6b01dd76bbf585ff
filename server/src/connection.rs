//! One client's connection: turns its messages into calls on its session, and the session's answers into messages.

use std::net::{SocketAddr, TcpStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use pgsub_engine::{Client, CommandTag, Format, Notice, ResultColumn, Session};
use pgsub_replication::publishing;
use pgsub_types::{Batch, Env, Error, Result, SqlState, bail, error};

use crate::listener::Server;
use crate::login::log_in;
use crate::wire::{Body, Output, Severity, Transport};

const LOGIN_TIMEOUT: Duration = Duration::from_secs(60);
/// PostgreSQL's own limit.
const MESSAGE_BYTES_MAX: usize = (1 << 30) - 1;
/// A long answer is sent in pieces of about this size.
const FLUSH_BYTES: usize = 64 * 1024;

pub struct Wire {
    pub transport: Transport,
    pub output: Output,
}

pub fn serve(server: &Server, socket: TcpStream, address: SocketAddr) {
    let Ok(transport) = Transport::new(socket) else { return };
    let mut wire = Wire { transport, output: Output::default() };
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        wire.transport.deadline = Some(Instant::now() + LOGIN_TIMEOUT);
        let Some(session) = log_in(server, &mut wire, address)? else { return Ok(()) };
        wire.transport.deadline = None;
        wire.transport.interrupt = session.interrupt().clone();
        Connection { wire: &mut wire, session, skips_to_sync: false }.run()
    }));
    let error = match outcome {
        Ok(Ok(())) => return,
        Ok(Err(error)) if error.state == SqlState::CONNECTION_FAILURE => return,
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
}

struct Connection<'a> {
    wire: &'a mut Wire,
    session: Session,
    /// After an error in the extended protocol, messages are dropped until the next Sync.
    skips_to_sync: bool,
}

impl Connection<'_> {
    /// Any error ends the connection.
    fn run(mut self) -> Result<()> {
        let mut message = Vec::new();
        self.ready()?;
        loop {
            let tag = self.wire.transport.read_message(&mut message, MESSAGE_BYTES_MAX)?;
            let body = Body::new(&message);
            let outcome = match tag {
                b'X' => return Ok(()),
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
                b'H' => self.wire.flush(),
                // The rest of a COPY that has failed.
                b'd' | b'c' | b'f' => continue,
                _ => bail!(PROTOCOL_VIOLATION, "invalid frontend message type {tag}"),
            };
            self.session.send_notices(self.wire);
            let ends_request = matches!(tag, b'Q' | b'F' | b'S');
            if let Err(error) = outcome {
                self.fail(error)?;
                if !ends_request {
                    self.skips_to_sync = true;
                    self.wire.flush()?;
                }
            }
            if ends_request {
                self.ready()?;
            } else {
                self.wire.flush_if_full()?;
            }
        }
    }

    fn fail(&mut self, error: Error) -> Result<()> {
        if self.wire.transport.is_broken()
            || matches!(error.state, SqlState::ADMIN_SHUTDOWN | SqlState::TRANSACTION_TIMEOUT)
        {
            return Err(error);
        }
        if error.state.class() == "XX" {
            tracing::error!("{error:#}");
        }
        self.wire.output.report(Severity::Error, &error, self.session.query_text());
        self.session.fail();
        Ok(())
    }

    /// Ends an answer, then waits for the next request while the session has anything else to watch for.
    fn ready(&mut self) -> Result<()> {
        self.session.become_idle();
        self.send_notifications();
        self.wire.report_settings(&mut self.session);
        self.wire.output.ready_for_query(self.session.status());
        self.wire.flush()?;
        self.wire.output.bytes.shrink_to(4 * FLUSH_BYTES);

        let limit = self.session.idle_limit();
        while limit.is_some() || self.session.is_listening() {
            let left = limit.as_ref().map(|(deadline, _)| deadline.saturating_duration_since(Instant::now()));
            if self.wire.transport.wait(left)? {
                break;
            }
            self.wire.transport.forced_end().map_or(Ok(()), |reason| Err(reason.error()))?;
            if let (Some(Duration::ZERO), Some((_, error))) = (left, &limit) {
                return Err(error.clone());
            }
            self.send_notifications();
            self.wire.flush()?;
        }
        Ok(())
    }

    fn send_notifications(&mut self) {
        for notification in self.session.take_notifications() {
            self.wire.output.notification(&notification);
        }
    }

    fn text<'b>(&self, body: &mut Body<'b>) -> Result<std::borrow::Cow<'b, str>> {
        self.session.client_encoding().decode(body.string()?)
    }

    fn query(&mut self, mut body: Body) -> Result<()> {
        let text = self.text(&mut body)?;
        body.end()?;
        if self.session.is_replication() && publishing::is_command(&text) {
            return publishing::run_command(&mut self.session, &text, self.wire);
        }
        self.session.query(&text, self.wire)
    }

    fn parse(&mut self, mut body: Body) -> Result<()> {
        let (name, text) = (self.text(&mut body)?, self.text(&mut body)?);
        let types = body.list(Body::u32)?;
        body.end()?;
        self.session.parse(&name, &text, &types)?;
        self.wire.output.parse_complete();
        Ok(())
    }

    fn bind(&mut self, mut body: Body) -> Result<()> {
        let (portal, statement) = (self.text(&mut body)?, self.text(&mut body)?);
        let (formats, values) = (body.list(Body::format)?, body.list(Body::value)?);
        let result_formats = body.list(Body::format)?;
        body.end()?;
        self.session.bind(&portal, &statement, &values, &formats, result_formats)?;
        self.wire.output.bind_complete();
        Ok(())
    }

    fn describe(&mut self, mut body: Body) -> Result<()> {
        let (kind, name) = (body.u8()?, self.text(&mut body)?);
        body.end()?;
        let description = match kind {
            b'S' => self.session.describe_statement(&name)?,
            b'P' => self.session.describe_portal(&name)?,
            _ => bail!(PROTOCOL_VIOLATION, "invalid DESCRIBE message subtype {kind}"),
        };
        if kind == b'S' {
            self.wire.output.parameter_description(&description.parameter_types);
        }
        match &description.columns {
            Some(columns) => self.wire.output.row_description(columns, &description.formats),
            None => self.wire.output.no_data(),
        }
        Ok(())
    }

    fn execute(&mut self, mut body: Body) -> Result<()> {
        let (portal, rows_max) = (self.text(&mut body)?, body.i32()?);
        body.end()?;
        self.session.execute(&portal, u64::try_from(rows_max).ok().filter(|rows| *rows > 0), self.wire)
    }

    fn close(&mut self, mut body: Body) -> Result<()> {
        let (kind, name) = (body.u8()?, self.text(&mut body)?);
        body.end()?;
        match kind {
            b'S' => self.session.close_statement(&name),
            b'P' => self.session.close_portal(&name),
            _ => bail!(PROTOCOL_VIOLATION, "invalid CLOSE message subtype {kind}"),
        }
        self.wire.output.close_complete();
        Ok(())
    }
}

impl Wire {
    pub fn flush(&mut self) -> Result<()> {
        self.transport.write(&mut self.output.bytes)
    }

    fn flush_if_full(&mut self) -> Result<()> {
        if self.output.bytes.len() < FLUSH_BYTES { Ok(()) } else { self.flush() }
    }

    pub fn report_settings(&mut self, session: &mut Session) {
        self.output.encoding = session.client_encoding();
        for (name, value) in session.take_changed_settings() {
            self.output.parameter_status(name, &value);
        }
    }
}

impl Client for Wire {
    fn set_encoding(&mut self, encoding: pgsub_types::Encoding) {
        self.output.encoding = encoding;
    }

    fn describe_rows(&mut self, columns: &[ResultColumn], formats: &[Format]) {
        self.output.row_description(columns, formats);
    }

    fn send_rows(&mut self, columns: &[ResultColumn], formats: &[Format], batch: &Batch, env: &dyn Env) -> Result<()> {
        for row in 0..batch.rows {
            self.output.data_row(columns, formats, batch, row, env)?;
            self.flush_if_full()?;
        }
        Ok(())
    }

    fn complete(&mut self, tag: &CommandTag) {
        match tag {
            CommandTag::Empty => self.output.empty_query(),
            CommandTag::Suspended => self.output.portal_suspended(),
            CommandTag::Done(command) => self.output.command_complete(command, None),
            CommandTag::Counted(command, rows) => self.output.command_complete(command, Some(*rows)),
        }
    }

    fn notice(&mut self, notice: &Notice, query: &str) {
        self.output.report(Severity::Notice(notice.level), &notice.report, query);
    }

    fn start_copy_in(&mut self, format: Format, columns: usize) -> Result<()> {
        self.output.copy_response(b'G', format, columns);
        self.flush()
    }

    fn read_copy_data(&mut self, data: &mut Vec<u8>) -> Result<bool> {
        loop {
            match self.transport.read_message(data, MESSAGE_BYTES_MAX)? {
                b'd' => return Ok(true),
                b'c' => return Ok(false),
                b'f' => bail!(
                    QUERY_CANCELED,
                    "COPY from stdin failed: {}",
                    self.output.encoding.decode(Body::new(data).string()?)?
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
        self.output.copy_response(b'H', format, columns);
    }

    fn send_copy_data(&mut self, data: &[u8]) -> Result<()> {
        self.output.raw(b'd', data);
        self.flush_if_full()
    }

    fn end_copy_out(&mut self) {
        self.output.raw(b'c', &[]);
    }
}
