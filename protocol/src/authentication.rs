//! The start of a connection: the startup message, the password exchange, and the settings that we depend on.

use pgsub_types::{Error, Result, SqlState};
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, SCRAM_SHA_256_PLUS, ScramSha256};
use postgres_protocol::message::frontend;

use crate::connection::{Connection, Mode, unexpected};
use crate::reader::{Reader, violation};
use crate::{Conninfo, server_end_point};

/// Role and database defaults would otherwise shape the text of values, hide rows or cut long copies short.
/// A setting that the server is too old to know is passed over. GMT is the one zone that needs no zone files.
const PIN_SETTINGS: &str = "SELECT pg_catalog.set_config(name, setting, false) FROM (VALUES \
    ('search_path', ''), ('DateStyle', 'ISO, MDY'), ('IntervalStyle', 'postgres'), ('extra_float_digits', '3'), \
    ('TimeZone', 'GMT'), ('bytea_output', 'hex'), ('lc_monetary', 'C'), ('standard_conforming_strings', 'on'), \
    ('quote_all_identifiers', 'off'), ('row_security', 'off'), ('jit', 'off'), ('statement_timeout', '0'), \
    ('lock_timeout', '0'), ('idle_in_transaction_session_timeout', '0'), ('idle_session_timeout', '0'), \
    ('transaction_timeout', '0'), ('default_transaction_isolation', 'read committed'), \
    ('client_min_messages', 'warning')) pinned(name, setting) \
    WHERE pg_catalog.current_setting(name, true) IS NOT NULL";

pub(crate) struct Login<'a> {
    pub conninfo: &'a Conninfo,
    pub password: Option<&'a str>,
    pub mode: Mode,
    pub name: &'a str,
}

fn refused(message: &str) -> Error {
    Error::new(SqlState::INVALID_AUTHORIZATION_SPECIFICATION, message)
}

impl Login<'_> {
    pub fn run(&self, connection: &mut Connection) -> Result<()> {
        let conninfo = self.conninfo;
        let parameters = [
            ("user", conninfo.get("user")),
            ("database", conninfo.get("dbname")),
            ("options", conninfo.get("options")),
            ("application_name", conninfo.get("application_name").or(Some(self.name))),
            ("client_encoding", Some("UTF8")),
            ("replication", (self.mode == Mode::Replication).then_some("database")),
        ];
        let given = parameters.into_iter().filter_map(|(name, value)| Some((name, value?)));
        connection.send(|out| frontend::startup_message(given, out))?;
        self.authenticate(connection)?;
        connection.finish_start_up()?;
        connection.query(PIN_SETTINGS)?;
        connection.set_silence_limit(None);
        Ok(())
    }

    fn authenticate(&self, connection: &mut Connection) -> Result<()> {
        let (method, data) = request(connection)?;
        if method != 10 && self.conninfo.get("channel_binding") == Some("require") {
            return Err(refused("channel binding required, but server did not ask for SCRAM authentication"));
        }
        match method {
            0 if self.conninfo.must_use_password => {
                let error = Error::new(SqlState::S_R_E_PROHIBITED_SQL_STATEMENT_ATTEMPTED, "password is required");
                return Err(error.with_hint("The publisher must ask a non-superuser's subscription for its password."));
            }
            0 => return Ok(()),
            3 => {
                let password = self.password()?;
                connection.send(|out| frontend::password_message(password, out))?;
            }
            5 => {
                let user = self.conninfo.get("user").unwrap_or_default();
                let hash = md5_hash(user.as_bytes(), self.password()?, Reader::new(&data).array()?);
                connection.send(|out| frontend::password_message(hash.as_bytes(), out))?;
            }
            10 => self.scram(connection, &data)?,
            _ => {
                let message = format!("the server asks for authentication method {method}, which is not supported");
                return Err(Error::new(SqlState::FEATURE_NOT_SUPPORTED, message));
            }
        }
        expect(connection, 0).map(drop)
    }

    fn scram(&self, connection: &mut Connection, mechanisms: &[u8]) -> Result<()> {
        let offered = |name: &str| mechanisms.split(|&b| b == 0).any(|offer| offer == name.as_bytes());
        let wish = self.conninfo.get("channel_binding").unwrap_or("prefer");
        let certificate = connection.server_certificate().filter(|_| wish != "disable");
        let (mechanism, binding) = match certificate.and_then(|certificate| server_end_point(&certificate)) {
            Some(hash) if offered(SCRAM_SHA_256_PLUS) => {
                (SCRAM_SHA_256_PLUS, ChannelBinding::tls_server_end_point(hash))
            }
            _ if wish == "require" => return Err(refused("channel binding is required, but the connection has none")),
            _ if !offered(SCRAM_SHA_256) => {
                return Err(refused("the server offers no SASL mechanism that is supported"));
            }
            Some(_) => (SCRAM_SHA_256, ChannelBinding::unrequested()),
            None => (SCRAM_SHA_256, ChannelBinding::unsupported()),
        };
        let failed = |error| refused(&format!("SCRAM authentication failed: {error}"));
        let mut scram = ScramSha256::new(self.password()?, binding);
        connection.send(|out| frontend::sasl_initial_response(mechanism, scram.message(), out))?;
        scram.update(&expect(connection, 11)?).map_err(failed)?;
        connection.send(|out| frontend::sasl_response(scram.message(), out))?;
        scram.finish(&expect(connection, 12)?).map_err(failed)
    }

    fn password(&self) -> Result<&[u8]> {
        self.password.map(str::as_bytes).ok_or_else(|| Error::new(SqlState::INVALID_PASSWORD, "no password supplied"))
    }
}

fn request(connection: &mut Connection) -> Result<(u32, Vec<u8>)> {
    match connection.receive()? {
        (b'R', mut body) => Ok((body.u32()?, body.rest().to_vec())),
        (tag, _) => Err(unexpected(tag)),
    }
}

fn expect(connection: &mut Connection, wanted: u32) -> Result<Vec<u8>> {
    let (code, data) = request(connection)?;
    if code == wanted { Ok(data) } else { Err(violation(format!("unexpected authentication request {code}"))) }
}
