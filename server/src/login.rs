//! From a new socket to an authenticated session: encryption, the start-up packet, cancel requests and SCRAM.

use std::net::SocketAddr;
use std::sync::Arc;

use pgsub_engine::{Engine, Login, Session};
use pgsub_protocol::Reader;
use pgsub_types::{Encoding, Result, bail};

use crate::scram::{self, Exchange, Verifier};
use crate::tls::Tls;
use crate::wire::Wire;

/// Until a client has logged in, it may send only this much at a time.
const PACKET_BYTES_MAX: usize = 10_000;

const PROTOCOL_3_0: u32 = 3 << 16;
const PROTOCOL_3_2: u32 = 3 << 16 | 2;
const CANCEL_REQUEST: u32 = 1234 << 16 | 5678;
const SSL_REQUEST: u32 = 1234 << 16 | 5679;
const GSS_REQUEST: u32 = 1234 << 16 | 5680;
const TLS_HANDSHAKE_RECORD: u8 = 0x16;

const AUTHENTICATION_OK: u32 = 0;
const AUTHENTICATION_SASL: u32 = 10;
const AUTHENTICATION_SASL_CONTINUE: u32 = 11;
const AUTHENTICATION_SASL_FINAL: u32 = 12;

/// What a client logs in to.
pub struct Server {
    pub engine: Arc<Engine>,
    pub tls: Option<Tls>,
}

/// `None` if the client came only to cancel another's statement.
pub fn log_in(server: &Server, wire: &mut Wire, address: SocketAddr) -> Result<Option<Session>> {
    let packet = read_startup_packet(server, wire)?;
    let mut body = Reader::new(&packet);
    let version = body.u32()?;
    if version == CANCEL_REQUEST {
        server.engine.cancel(body.u32()?, body.rest());
        return Ok(None);
    }
    if version >> 16 != 3 {
        let (major, minor) = (version >> 16, version & 0xffff);
        bail!(FEATURE_NOT_SUPPORTED, "unsupported frontend protocol {major}.{minor}: server supports 3.0 to 3.2");
    }
    let (mut login, protocol_options) = read_parameters(body, address)?;
    if version > PROTOCOL_3_2 || !protocol_options.is_empty() {
        wire.output.negotiate_protocol(version.clamp(PROTOCOL_3_0, PROTOCOL_3_2), &protocol_options);
    }
    authenticate(server, wire, &login.user)?;
    wire.output.authentication(AUTHENTICATION_OK, &[]);

    let key_bytes = if version >= PROTOCOL_3_2 { 32 } else { 4 };
    login.cancel_key = rand::random::<[u8; 32]>()[..key_bytes].to_vec();
    login.is_encrypted = wire.transport.is_encrypted();
    let cancel_key = login.cancel_key.clone();
    let mut session = server.engine.connect(login, wire.transport.doorbell())?;
    wire.report_settings(&mut session);
    wire.output.backend_key(session.pid(), &cancel_key);
    Ok(Some(session))
}

/// Answers requests for encryption until the packet that says what the client wants.
fn read_startup_packet(server: &Server, wire: &mut Wire) -> Result<Vec<u8>> {
    let mut requests = vec![SSL_REQUEST, GSS_REQUEST];
    if let (TLS_HANDSHAKE_RECORD, Some(tls)) = (wire.transport.peek()?, &server.tls) {
        wire.transport.start_tls(tls.config.clone())?;
        requests.clear();
    }
    loop {
        let mut packet = Vec::new();
        wire.transport.read_packet(&mut packet, PACKET_BYTES_MAX)?;
        let code = Reader::new(&packet).u32()?;
        if !requests.contains(&code) {
            return Ok(packet);
        }
        requests.retain(|request| *request != code);
        wire.transport.expect_no_input()?;
        let tls = server.tls.as_ref().filter(|_| code == SSL_REQUEST);
        wire.output.bytes.push(if tls.is_some() { b'S' } else { b'N' });
        wire.flush()?;
        if let Some(tls) = tls {
            wire.transport.start_tls(tls.config.clone())?;
            requests.clear();
        }
    }
}

/// Gives the log-in and the names of the protocol extensions asked for, none of which we know.
fn read_parameters(mut body: Reader, address: SocketAddr) -> Result<(Login, Vec<String>)> {
    let mut login = Login { address: Some(address), ..Login::default() };
    let (mut protocol_options, mut named_settings) = (Vec::new(), Vec::new());
    loop {
        let name = Encoding::UTF8.decode(body.terminated()?)?.into_owned();
        if name.is_empty() {
            break;
        }
        let value = String::from_utf8_lossy(body.terminated()?).into_owned();
        match name.as_str() {
            "user" => login.user = value,
            "database" => login.database = value,
            "options" => login.settings.extend(command_line_settings(&value)?),
            "replication" if matches!(value.as_str(), "false" | "off" | "no" | "0") => {}
            "replication" if value == "database" => login.is_replication = true,
            "replication" => {
                bail!(FEATURE_NOT_SUPPORTED, "physical replication is not supported; connect with replication=database")
            }
            _ if name.starts_with("_pq_.") => protocol_options.push(name),
            _ => named_settings.push((name, value)),
        }
    }
    body.finish()?;
    if login.user.is_empty() {
        bail!(INVALID_AUTHORIZATION_SPECIFICATION, "no PostgreSQL user name specified in startup packet");
    }
    if login.database.is_empty() {
        login.database = login.user.clone();
    }
    login.settings.append(&mut named_settings);
    Ok((login, protocol_options))
}

/// Reads libpq's `options`, such as `-c search_path=a\ b --work-mem=8MB`.
fn command_line_settings(options: &str) -> Result<Vec<(String, String)>> {
    let mut words = vec![String::new()];
    let mut characters = options.chars();
    while let Some(character) = characters.next() {
        match character {
            _ if character.is_ascii_whitespace() => words.push(String::new()),
            '\\' => words.last_mut().expect("there is a word").extend(characters.next()),
            _ => words.last_mut().expect("there is a word").push(character),
        }
    }
    let mut words = words.iter().map(String::as_str).filter(|word| !word.is_empty());
    let mut settings = Vec::new();
    while let Some(word) = words.next() {
        let setting = if word == "-c" { words.next() } else { word.strip_prefix("--").or(word.strip_prefix("-c")) };
        let Some((name, value)) = setting.and_then(|setting| setting.split_once('=')) else {
            bail!(SYNTAX_ERROR, "invalid command-line argument for server process: {word}");
        };
        settings.push((name.replace('-', "_"), value.to_owned()));
    }
    Ok(settings)
}

fn authenticate(server: &Server, wire: &mut Wire, user: &str) -> Result<()> {
    let tls = server.tls.as_ref().filter(|_| wire.transport.is_encrypted());
    let binding = tls.and_then(|tls| tls.certificate_hash.as_deref());
    let offer = match binding {
        Some(_) => format!("{}\0{}\0\0", scram::MECHANISM_WITH_BINDING, scram::MECHANISM),
        None => format!("{}\0\0", scram::MECHANISM),
    };
    let decoy = Verifier::decoy(server.engine.secret(), user);
    let verifier = server.engine.password_verifier(user).as_deref().and_then(Verifier::parse).unwrap_or(decoy);

    let first = challenge(wire, AUTHENTICATION_SASL, &offer)?;
    let mut first = Reader::new(&first);
    let (mechanism, message) = (first.terminated()?, first.value()?.unwrap_or_default());
    let (exchange, answer) = Exchange::start(verifier, mechanism, message, binding, &scram::random_nonce())?;
    let Some(answer) = exchange.finish(&challenge(wire, AUTHENTICATION_SASL_CONTINUE, &answer)?)? else {
        bail!(INVALID_PASSWORD, "password authentication failed for user \"{user}\"");
    };
    wire.output.authentication(AUTHENTICATION_SASL_FINAL, answer.as_bytes());
    Ok(())
}

fn challenge(wire: &mut Wire, request: u32, data: &str) -> Result<Vec<u8>> {
    wire.output.authentication(request, data.as_bytes());
    wire.flush()?;
    let mut response = Vec::new();
    match wire.transport.read_message(&mut response, PACKET_BYTES_MAX)? {
        b'p' => Ok(response),
        tag => bail!(PROTOCOL_VIOLATION, "expected SASL response, got message type {tag}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_split_as_a_command_line() {
        let settings = command_line_settings(r"-c search_path=a,\ b  --work-mem=8MB -cgeqo=off").unwrap();
        let settings: Vec<_> = settings.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        assert_eq!(settings, [("search_path", "a, b"), ("work_mem", "8MB"), ("geqo", "off")]);
        assert!(command_line_settings("-c").is_err());
    }
}
