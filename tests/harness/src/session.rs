//! A simple-protocol client that keeps what drivers hide: command tags, type OIDs and notices.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::Duration;
use std::{fmt, mem};

use bytes::BytesMut;
use fallible_iterator::FallibleIterator;
use postgres_protocol::authentication::{md5_hash, sasl};
use postgres_protocol::message::backend::{ErrorFields, Message};
use postgres_protocol::message::frontend;

use crate::Database;

pub struct Session {
    socket: TcpStream,
    input: BytesMut,
    notices: Vec<Report>,
}

/// The answer to the last statement of a query.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Answer {
    /// Each column's name and type OID.
    pub columns: Vec<(String, u32)>,
    /// For COPY TO, each line is a row of one value.
    pub rows: Vec<Vec<Option<String>>>,
    pub tag: String,
}

/// An error or a notice. A lost connection is an error with the code `08006`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    pub severity: String,
    pub code: String,
    pub message: String,
    pub detail: String,
    pub hint: String,
}

impl Answer {
    /// Each row as its values joined by `|`, with `NULL` for a null.
    pub fn lines(&self) -> Vec<String> {
        let line = |row: &Vec<Option<String>>| {
            row.iter().map(|value| value.as_deref().unwrap_or("NULL")).collect::<Vec<_>>().join("|")
        };
        self.rows.iter().map(line).collect()
    }
}

impl Session {
    pub fn open(database: &Database) -> Result<Session, Report> {
        let socket = TcpStream::connect(("127.0.0.1", database.port))?;
        socket.set_nodelay(true)?;
        // A server that hangs must fail its test, not the whole run.
        socket.set_read_timeout(Some(Duration::from_secs(300).max(crate::patience())))?;
        let mut session = Session { socket, input: BytesMut::new(), notices: Vec::new() };
        let Database { name, user, password, .. } = database;
        let parameters = [("user", &**user), ("database", name), ("client_encoding", "UTF8"), ("TimeZone", "UTC")];
        session.write(|out| frontend::startup_message(parameters, out))?;

        let mut scram = sasl::ScramSha256::new(password.as_bytes(), sasl::ChannelBinding::unsupported());
        loop {
            match session.read()? {
                Message::AuthenticationSasl(_) => {
                    session.write(|out| frontend::sasl_initial_response(sasl::SCRAM_SHA_256, scram.message(), out))?;
                }
                Message::AuthenticationSaslContinue(body) => {
                    scram.update(body.data())?;
                    session.write(|out| frontend::sasl_response(scram.message(), out))?;
                }
                Message::AuthenticationSaslFinal(body) => scram.finish(body.data())?,
                Message::AuthenticationMd5Password(body) => {
                    let hash = md5_hash(user.as_bytes(), password.as_bytes(), body.salt());
                    session.write(|out| frontend::password_message(hash.as_bytes(), out))?;
                }
                Message::ErrorResponse(body) => return Err(Report::from_fields(body.fields())?),
                Message::ReadyForQuery(_) => return Ok(session),
                _ => {}
            }
        }
    }

    pub fn try_run(&mut self, sql: &str) -> Result<Answer, Report> {
        self.send(sql)?;
        self.receive()
    }

    #[track_caller]
    pub fn run(&mut self, sql: &str) -> Answer {
        match self.try_run(sql) {
            Ok(answer) => answer,
            Err(error) => panic!("{sql:.2000}\nfailed with {error}"),
        }
    }

    /// See [`Answer::lines`].
    #[track_caller]
    pub fn rows(&mut self, sql: &str) -> Vec<String> {
        self.run(sql).lines()
    }

    /// The only row.
    #[track_caller]
    pub fn value(&mut self, sql: &str) -> String {
        let mut rows = self.rows(sql);
        assert_eq!(rows.len(), 1, "{sql} gave {rows:?}");
        rows.remove(0)
    }

    #[track_caller]
    pub fn error(&mut self, sql: &str) -> Report {
        self.try_run(sql).expect_err(sql)
    }

    /// The notices and warnings received since the last call.
    pub fn take_notices(&mut self) -> Vec<Report> {
        mem::take(&mut self.notices)
    }

    /// Sends a query without waiting, for a statement that will block. [`Session::receive`] gets its answer.
    pub fn send(&mut self, sql: &str) -> Result<(), Report> {
        Ok(self.write(|out| frontend::query(sql, out))?)
    }

    pub fn receive(&mut self) -> Result<Answer, Report> {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let mut current = Answer::default();
        let mut outcome = Ok(Answer::default());
        loop {
            match self.read() {
                // A fatal error says more than the closed socket that follows it.
                Err(lost) => return outcome.and(Err(lost.into())),
                Ok(Message::RowDescription(body)) => {
                    current.columns =
                        body.fields().map(|field| Ok((field.name().into(), field.type_oid()))).collect()?;
                }
                Ok(Message::DataRow(body)) => {
                    let values = body.ranges().map(|range| Ok(range.map(|range| text(&body.buffer()[range]))));
                    current.rows.push(values.collect()?);
                }
                Ok(Message::CopyData(body)) => {
                    current.rows.push(vec![Some(text(body.data().strip_suffix(b"\n").unwrap_or(body.data())))]);
                }
                Ok(Message::CopyInResponse(_)) => {
                    self.write(|out| frontend::copy_fail("this client sends no rows", out))?
                }
                Ok(Message::CommandComplete(body)) => {
                    outcome = Ok(Answer { tag: body.tag()?.into(), ..mem::take(&mut current) })
                }
                Ok(Message::NoticeResponse(body)) => self.notices.push(Report::from_fields(body.fields())?),
                Ok(Message::ErrorResponse(body)) => outcome = Err(Report::from_fields(body.fields())?),
                Ok(Message::ReadyForQuery(_)) => return outcome,
                Ok(_) => {}
            }
        }
    }

    /// Sends one message of any kind, valid or not.
    pub fn send_frame(&mut self, tag: u8, body: &[u8]) {
        self.try_send_frame(tag, body).expect("the server is still reading");
    }

    pub fn try_send_frame(&mut self, tag: u8, body: &[u8]) -> io::Result<()> {
        let length = (body.len() as u32 + 4).to_be_bytes();
        self.socket.write_all(&[&[tag], &length[..], body].concat())
    }

    /// The next message's type and body; `None` once the server has hung up.
    pub fn receive_frame(&mut self) -> Option<(u8, Vec<u8>)> {
        loop {
            if let Some(length) =
                self.input.get(1..5).map(|bytes| u32::from_be_bytes(bytes.try_into().unwrap()) as usize)
                && self.input.len() > length
            {
                let frame = self.input.split_to(length + 1);
                return Some((frame[0], frame[5..].to_vec()));
            }
            self.read_more().ok()?;
        }
    }

    fn write(&mut self, encode: impl FnOnce(&mut BytesMut) -> io::Result<()>) -> io::Result<()> {
        let mut out = BytesMut::new();
        encode(&mut out)?;
        self.socket.write_all(&out)
    }

    fn read(&mut self) -> io::Result<Message> {
        loop {
            if let Some(message) = Message::parse(&mut self.input)? {
                return Ok(message);
            }
            self.read_more()?;
        }
    }

    fn read_more(&mut self) -> io::Result<()> {
        let mut chunk = [0; 16 * 1024];
        match self.socket.read(&mut chunk)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            length => self.input.extend_from_slice(&chunk[..length]),
        }
        Ok(())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        _ = self.write(|out| {
            frontend::terminate(out);
            Ok(())
        });
    }
}

impl Report {
    fn from_fields(mut fields: ErrorFields<'_>) -> io::Result<Report> {
        let mut report = Report::default();
        while let Some(field) = fields.next()? {
            let slot = match field.type_() {
                b'S' => &mut report.severity,
                b'C' => &mut report.code,
                b'M' => &mut report.message,
                b'D' => &mut report.detail,
                b'H' => &mut report.hint,
                _ => continue,
            };
            *slot = String::from_utf8_lossy(field.value_bytes()).into_owned();
        }
        Ok(report)
    }
}

impl From<io::Error> for Report {
    fn from(error: io::Error) -> Report {
        Report { severity: "FATAL".into(), code: "08006".into(), message: error.to_string(), ..Report::default() }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}: {}", self.severity, self.code, self.message)
    }
}
