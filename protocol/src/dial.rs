//! From a connection string to a logged-in connection: tries each host, address and TLS choice as libpq does.

use std::io::{self, Read, Write};
use std::net::ToSocketAddrs;
use std::path::Path;
use std::time::Duration;

use bytes::BytesMut;
use pgsub_types::{Interrupt, Result, SqlState};
use postgres_protocol::message::frontend;
use socket2::{SockAddr, Socket, TcpKeepalive, Type};

use crate::authentication::Login;
use crate::connection::{Connection, Mode, lost};
use crate::conninfo::{Conninfo, Host};
use crate::transport::{Transport, is_timeout};
use crate::{password_file, tls};

/// libpq would wait for ever, which would leave a subscription stuck on one dead host.
const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const DEFAULT_KEEPALIVE_IDLE: Duration = Duration::from_secs(60);
const DEFAULT_SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];

impl Connection {
    /// Connects to the first host that accepts us and fits `target_session_attrs`. `name` is the
    /// `application_name` unless the connection string has one.
    pub fn open(conninfo: &Conninfo, mode: Mode, name: &str, interrupt: &Interrupt) -> Result<Connection> {
        let dialer = Dialer { conninfo: conninfo.with_defaults()?, mode, name, interrupt };
        match dialer.conninfo.get("target_session_attrs").unwrap_or("any") {
            "prefer-standby" => dialer.first_fit("standby").or_else(|_| dialer.first_fit("any")),
            wanted => dialer.first_fit(wanted),
        }
    }
}

struct Dialer<'a> {
    conninfo: Conninfo,
    mode: Mode,
    name: &'a str,
    interrupt: &'a Interrupt,
}

impl Dialer<'_> {
    fn first_fit(&self, wanted: &str) -> Result<Connection> {
        let mut failures: Vec<String> = Vec::new();
        let mut last = lost("");
        'hosts: for host in self.conninfo.hosts()? {
            let addresses = addresses(&host).unwrap_or_else(|error| {
                failures.push(format!("could not translate host name \"{}\" to address: {error}", host.name));
                Vec::new()
            });
            for address in addresses {
                self.interrupt.check()?;
                let (error, refused_login) = match self.log_in(&host, &address) {
                    Ok(mut connection) => match misfit(&mut connection, wanted)? {
                        None => return Ok(connection),
                        Some(reason) => (lost(reason), false),
                    },
                    Err(error) => {
                        let elsewhere = [SqlState::CONNECTION_FAILURE, SqlState::CANNOT_CONNECT_NOW];
                        let refused_login = !elsewhere.contains(&error.state);
                        (error, refused_login)
                    }
                };
                failures.push(format!("connection to server {} failed: {}", describe(&host, &address), error.message));
                last = error;
                if refused_login {
                    break 'hosts;
                }
            }
        }
        failures.dedup();
        last.message = failures.join("; ");
        Err(last)
    }

    fn log_in(&self, host: &Host, address: &SockAddr) -> Result<Connection> {
        let sslmode = if address.is_unix() { "disable" } else { self.conninfo.get("sslmode").unwrap_or("prefer") };
        let password = self.conninfo.get("password").map(str::to_owned);
        let password = password.or_else(|| password_file::look_up(&self.conninfo, host));
        let start = |transport| {
            let login =
                Login { conninfo: &self.conninfo, password: password.as_deref(), mode: self.mode, name: self.name };
            let mut connection = Connection::new(transport, address.clone(), self.interrupt.clone(), self.timeout())?;
            login.run(&mut connection)?;
            Ok(connection)
        };
        let socket = || self.connect(address).map_err(lost);
        let plain = || start(Transport::new(socket()?, None));
        if sslmode == "disable" {
            return plain();
        }
        let mut plain_failure = None;
        if sslmode == "allow" {
            match plain() {
                Err(error) if error.state == SqlState::INVALID_AUTHORIZATION_SPECIFICATION => {
                    plain_failure = Some(error)
                }
                outcome => return outcome,
            }
        }
        let socket = socket()?;
        if !self.offers_tls(&socket).map_err(lost)? {
            return match sslmode {
                "prefer" => start(Transport::new(socket, None)),
                _ => Err(plain_failure.unwrap_or_else(|| lost("server does not support SSL, but SSL was required"))),
            };
        }
        match self.handshake(socket, host).map_err(|error| lost(format!("SSL error: {error}"))).and_then(start) {
            Err(error) if sslmode == "prefer" && error.state != SqlState::INVALID_PASSWORD => {
                plain().map_err(|mut second| {
                    if second.message != error.message {
                        second.message = format!("{}; without SSL: {}", error.message, second.message);
                    }
                    second
                })
            }
            outcome => outcome,
        }
    }

    fn timeout(&self) -> Duration {
        match self.conninfo.get("connect_timeout") {
            None => DEFAULT_CONNECT_TIMEOUT,
            Some(_) => self.conninfo.seconds("connect_timeout").unwrap_or(Duration::from_secs(u32::MAX.into())),
        }
    }

    fn connect(&self, address: &SockAddr) -> io::Result<Socket> {
        let socket = Socket::new(address.domain(), Type::STREAM, None)?;
        socket.connect_timeout(address, self.timeout())?;
        socket.set_read_timeout(Some(self.timeout()))?;
        socket.set_write_timeout(Some(self.timeout()))?;
        if address.is_unix() {
            return Ok(socket);
        }
        socket.set_tcp_nodelay(true)?;
        if self.conninfo.integer("keepalives") != Some(0) {
            let idle = self.conninfo.seconds("keepalives_idle").unwrap_or(DEFAULT_KEEPALIVE_IDLE);
            let mut keepalive = TcpKeepalive::new().with_time(idle);
            if let Some(interval) = self.conninfo.seconds("keepalives_interval") {
                keepalive = keepalive.with_interval(interval);
            }
            if let Some(count @ 1..) = self.conninfo.integer("keepalives_count") {
                keepalive = keepalive.with_retries(count.unsigned_abs());
            }
            socket.set_tcp_keepalive(&keepalive)?;
        }
        #[cfg(target_os = "linux")]
        if let Some(millis @ 1..) = self.conninfo.integer("tcp_user_timeout") {
            socket.set_tcp_user_timeout(Some(Duration::from_millis(millis.unsigned_abs().into())))?;
        }
        Ok(socket)
    }

    fn offers_tls(&self, mut socket: &Socket) -> io::Result<bool> {
        if self.conninfo.get("sslnegotiation") == Some("direct") {
            return Ok(true);
        }
        let mut request = BytesMut::new();
        frontend::ssl_request(&mut request);
        socket.write_all(&request)?;
        // One byte only: whatever follows it was not encrypted, and must not be believed.
        let mut answer = [0];
        socket.read_exact(&mut answer).map_err(name_timeout)?;
        match &answer {
            b"S" => Ok(true),
            b"N" => Ok(false),
            _ => Err(io::Error::other("received invalid response to SSL negotiation; is this a PostgreSQL server?")),
        }
    }

    fn handshake(&self, mut socket: Socket, host: &Host) -> io::Result<Transport> {
        let mut session = tls::session(&self.conninfo, if host.name.is_empty() { &host.address } else { &host.name })?;
        while session.is_handshaking() {
            session.complete_io(&mut socket).map_err(name_timeout)?;
        }
        Ok(Transport::new(socket, Some(session)))
    }
}

fn name_timeout(error: io::Error) -> io::Error {
    if is_timeout(&error) { io::Error::other("timeout expired") } else { error }
}

fn addresses(host: &Host) -> io::Result<Vec<SockAddr>> {
    let socket_in = |folder: &str| Path::new(folder).join(format!(".s.PGSQL.{}", host.port));
    match (host.address.as_str(), host.name.as_str()) {
        ("", "") => DEFAULT_SOCKET_FOLDERS.iter().map(|folder| SockAddr::unix(socket_in(folder))).collect(),
        ("", folder) if folder.starts_with('/') => Ok(vec![SockAddr::unix(socket_in(folder))?]),
        ("", name) | (name, _) => Ok((name, host.port).to_socket_addrs()?.map(SockAddr::from).collect()),
    }
}

fn describe(host: &Host, address: &SockAddr) -> String {
    match address.as_pathname() {
        Some(path) => format!("on socket \"{}\"", path.display()),
        None => format!("at \"{}\", port {}", if host.name.is_empty() { &host.address } else { &host.name }, host.port),
    }
}

/// Why this server is not the kind that `target_session_attrs` asks for.
fn misfit(connection: &mut Connection, wanted: &str) -> Result<Option<&'static str>> {
    if wanted == "any" {
        return Ok(None);
    }
    let row = connection.query_one(
        "SELECT pg_catalog.pg_is_in_recovery(), pg_catalog.current_setting('transaction_read_only') = 'on'",
    )?;
    Ok(match (wanted, row.flag(0), row.flag(1)) {
        ("primary", true, _) => Some("server is in hot standby mode"),
        ("standby", false, _) => Some("server is not in hot standby mode"),
        ("read-write", _, true) => Some("session is read-only"),
        ("read-only", _, false) => Some("session is not read-only"),
        _ => None,
    })
}
