//! Connection strings, in libpq's keyword and URI forms.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use pgsub_types::{Error, Result, SqlState};

/// What pgsub does with the values of one libpq keyword.
enum Accepts {
    Text,
    Integer,
    OneOf(&'static [&'static str]),
    /// A feature that pgsub lacks: only the values that do not demand it pass.
    Unsupported(&'static [&'static str]),
}

use Accepts::{Integer, OneOf, Text, Unsupported};

const TLS_VERSIONS: &[&str] = &["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];

/// Each keyword, the environment variable that stands in for it, and its values.
const KEYWORDS: &[(&str, &str, Accepts)] = &[
    ("host", "PGHOST", Text),
    ("hostaddr", "PGHOSTADDR", Text),
    ("port", "PGPORT", Text),
    ("dbname", "PGDATABASE", Text),
    ("user", "PGUSER", Text),
    ("password", "PGPASSWORD", Text),
    ("passfile", "PGPASSFILE", Text),
    ("channel_binding", "PGCHANNELBINDING", OneOf(&["disable", "prefer", "require"])),
    ("connect_timeout", "PGCONNECT_TIMEOUT", Integer),
    // A native subscriber overrides these two as well.
    ("client_encoding", "", Text),
    ("replication", "", Text),
    ("options", "PGOPTIONS", Text),
    ("application_name", "PGAPPNAME", Text),
    ("fallback_application_name", "", Text),
    ("keepalives", "", Integer),
    ("keepalives_idle", "", Integer),
    ("keepalives_interval", "", Integer),
    ("keepalives_count", "", Integer),
    ("tcp_user_timeout", "", Integer),
    ("sslmode", "PGSSLMODE", OneOf(&["disable", "allow", "prefer", "require", "verify-ca", "verify-full"])),
    ("sslnegotiation", "PGSSLNEGOTIATION", OneOf(&["postgres", "direct"])),
    ("sslcert", "PGSSLCERT", Text),
    ("sslkey", "PGSSLKEY", Text),
    ("sslrootcert", "PGSSLROOTCERT", Text),
    ("sslsni", "PGSSLSNI", Integer),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", OneOf(TLS_VERSIONS)),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION", OneOf(TLS_VERSIONS)),
    (
        "target_session_attrs",
        "PGTARGETSESSIONATTRS",
        OneOf(&["any", "read-write", "read-only", "primary", "standby", "prefer-standby"]),
    ),
    ("sslcompression", "", Unsupported(&["0"])),
    ("sslcertmode", "PGSSLCERTMODE", Unsupported(&["allow"])),
    ("sslpassword", "", Unsupported(&[])),
    ("sslcrl", "PGSSLCRL", Unsupported(&[])),
    ("sslcrldir", "PGSSLCRLDIR", Unsupported(&[])),
    ("gssencmode", "PGGSSENCMODE", Unsupported(&["disable", "prefer"])),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS", Unsupported(&["disable"])),
    ("require_auth", "PGREQUIREAUTH", Unsupported(&[])),
    ("requirepeer", "PGREQUIREPEER", Unsupported(&[])),
    ("service", "PGSERVICE", Unsupported(&[])),
];

const DEFAULT_PORT: u16 = 5432;

/// A parsed connection string. It prints with its password masked.
#[derive(Clone, PartialEq, Eq)]
pub struct Conninfo {
    values: BTreeMap<&'static str, String>,
    /// Refuses a server that lets us in without one.
    pub must_use_password: bool,
}

/// One of the servers that a connection string lists.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Host {
    /// A host name, a socket folder, or empty for the default socket.
    pub name: String,
    /// The numeric address to dial in place of looking up the name.
    pub address: String,
    pub port: u16,
}

fn syntax(problem: impl fmt::Display) -> Error {
    Error::new(SqlState::SYNTAX_ERROR, format!("invalid connection string syntax: {problem}"))
}

impl Conninfo {
    pub fn parse(text: &str) -> Result<Conninfo> {
        let mut conninfo = Conninfo { values: BTreeMap::new(), must_use_password: false };
        let text = text.trim();
        match text.strip_prefix("postgresql://").or_else(|| text.strip_prefix("postgres://")) {
            Some(uri) => conninfo.read_uri(uri)?,
            None => conninfo.read_keywords(text)?,
        }
        if let Some(ports) = conninfo.get("port") {
            ports.split(',').try_for_each(|port| parse_port(port).map(drop))?;
        }
        Ok(conninfo)
    }

    /// The value of a keyword. An empty one counts as absent, as in libpq.
    pub fn get(&self, keyword: &str) -> Option<&str> {
        self.values.get(keyword).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub(crate) fn integer(&self, keyword: &str) -> Option<i32> {
        self.get(keyword)?.trim().parse().ok()
    }

    /// A time in seconds, where zero or less means "not set".
    pub(crate) fn seconds(&self, keyword: &str) -> Option<Duration> {
        self.integer(keyword).and_then(|n| u64::try_from(n).ok()).filter(|&n| n > 0).map(Duration::from_secs)
    }

    /// The file that a keyword names, or else libpq's default under the home folder.
    pub(crate) fn file(&self, keyword: &str, in_home: &str) -> Option<PathBuf> {
        self.get(keyword).map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(in_home)))
    }

    /// Fills in what is missing from the `PG*` variables and libpq's defaults.
    pub(crate) fn with_defaults(&self) -> Result<Conninfo> {
        let mut full = self.clone();
        for (keyword, variable, _) in KEYWORDS {
            if !variable.is_empty()
                && !full.values.contains_key(keyword)
                && let Ok(value) = std::env::var(variable)
            {
                full.set(keyword, value)?;
            }
        }
        if full.get("user").is_none() {
            let login = std::env::var("USER").or_else(|_| std::env::var("LOGNAME"));
            full.set("user", login.unwrap_or_else(|_| "postgres".into()))?;
        }
        if full.get("dbname").is_none() {
            full.set("dbname", full.values["user"].clone())?;
        }
        let system_roots = full.get("sslrootcert") == Some("system");
        match full.get("sslmode") {
            None => full.set("sslmode", if system_roots { "verify-full" } else { "prefer" }.into())?,
            Some(mode) if system_roots && mode != "verify-full" => {
                return Err(syntax(format_args!(
                    "weak sslmode \"{mode}\" may not be used with sslrootcert=system (use \"verify-full\")"
                )));
            }
            Some(_) => {}
        }
        if full.get("sslnegotiation") == Some("direct")
            && let Some(mode @ ("disable" | "allow" | "prefer")) = full.get("sslmode")
        {
            return Err(syntax(format_args!("weak sslmode \"{mode}\" may not be used with sslnegotiation=direct")));
        }
        Ok(full)
    }

    pub(crate) fn hosts(&self) -> Result<Vec<Host>> {
        let list = |keyword| self.get(keyword).map_or(Vec::new(), |list| list.split(',').collect());
        let (names, addresses, ports) = (list("host"), list("hostaddr"), list("port"));
        let count = names.len().max(addresses.len()).max(1);
        if !names.is_empty() && !addresses.is_empty() && names.len() != addresses.len() {
            return Err(syntax(format_args!(
                "could not match {} host names to {} hostaddr values",
                names.len(),
                addresses.len()
            )));
        }
        if ports.len() > 1 && ports.len() != count {
            return Err(syntax(format_args!("could not match {} port numbers to {count} hosts", ports.len())));
        }
        let nth = |list: &[&str], i: usize| list.get(i).map_or(String::new(), |item| item.to_string());
        (0..count)
            .map(|i| {
                let port = parse_port(ports.get(i).or(ports.first()).unwrap_or(&""))?;
                Ok(Host { name: nth(&names, i), address: nth(&addresses, i), port })
            })
            .collect()
    }

    fn set(&mut self, keyword: &str, value: String) -> Result<()> {
        let Some((keyword, _, accepts)) = KEYWORDS.iter().find(|(known, ..)| *known == keyword) else {
            return Err(syntax(format_args!("invalid connection option \"{}\"", self.unless_secret(keyword))));
        };
        match accepts {
            _ if value.is_empty() => {}
            // Such a value would be shown, in errors and in the catalog.
            _ if *keyword != "password" && value.to_ascii_lowercase().contains("password=") => {
                return Err(syntax(format_args!("the value of \"{keyword}\" runs on into the password"))
                    .with_hint("Separate the settings with spaces, and write an empty value as ''."));
            }
            Integer if value.trim().parse::<i32>().is_err() => {
                return Err(syntax(format_args!(
                    "invalid integer value \"{value}\" for connection option \"{keyword}\""
                )));
            }
            OneOf(choices) if !choices.contains(&value.as_str()) => {
                return Err(syntax(format_args!("invalid {keyword} value: \"{value}\""))
                    .with_hint(format!("Use one of: {}.", choices.join(", "))));
            }
            Unsupported(harmless) if !harmless.contains(&value.as_str()) => {
                let message = format!("connection option \"{keyword}\" is not supported");
                return Err(Error::new(SqlState::FEATURE_NOT_SUPPORTED, message));
            }
            _ => {}
        }
        self.values.insert(keyword, value);
        Ok(())
    }

    /// A stray word may be the second half of an unquoted password, or a whole URI with a mistyped scheme.
    fn unless_secret<'a>(&self, word: &'a str) -> &'a str {
        if self.values.contains_key("password") || word.contains('@') { "********" } else { word }
    }

    fn read_keywords(&mut self, mut rest: &str) -> Result<()> {
        while !rest.is_empty() {
            let (keyword, after) =
                rest.split_at(rest.find(|c: char| c == '=' || c.is_whitespace()).unwrap_or(rest.len()));
            let Some(after) = after.trim_start().strip_prefix('=') else {
                let word = self.unless_secret(keyword);
                return Err(syntax(format_args!("missing \"=\" after \"{word}\" in connection info string")));
            };
            let after = after.trim_start();
            let quoted = after.starts_with('\'');
            let mut chars = after[usize::from(quoted)..].chars();
            let mut value = String::new();
            loop {
                match chars.next() {
                    None if quoted => return Err(syntax("unterminated quoted string in connection info string")),
                    None => break,
                    Some('\\') => value.extend(chars.next()),
                    Some('\'') if quoted => break,
                    Some(c) if !quoted && c.is_whitespace() => break,
                    Some(c) => value.push(c),
                }
            }
            self.set(keyword, value)?;
            rest = chars.as_str().trim_start();
        }
        Ok(())
    }

    fn read_uri(&mut self, uri: &str) -> Result<()> {
        let mut rest = uri;
        if let Some(at) = uri.find(['@', '/']).filter(|&at| uri[at..].starts_with('@')) {
            let (user, password) = uri[..at].split_once(':').unwrap_or((&uri[..at], ""));
            self.set_encoded("user", user)?;
            self.set_encoded("password", password)?;
            rest = &uri[at + 1..];
        }
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (servers, database) = path.split_once('/').unwrap_or((path, ""));
        if path.contains('@') {
            return Err(syntax("the URI has \"@\" after its host begins")
                .with_hint("In a password, write \"@\" as %40 and \"/\" as %2F."));
        }
        let (mut hosts, mut ports) = (Vec::new(), Vec::new());
        for server in servers.split(',') {
            let (host, port) = match server.strip_prefix('[') {
                Some(bracketed) => {
                    let (host, port) =
                        bracketed.split_once(']').ok_or_else(|| syntax("missing \"]\" in IPv6 host address in URI"))?;
                    (host, port.strip_prefix(':').unwrap_or(port))
                }
                None => server.split_once(':').unwrap_or((server, "")),
            };
            hosts.push(host);
            ports.push(port);
        }
        self.set_encoded("host", &hosts.join(","))?;
        self.set_encoded("port", &ports.join(","))?;
        self.set_encoded("dbname", database)?;
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            match parameter.split_once('=') {
                Some(("ssl", "true")) => self.set("sslmode", "require".into())?,
                Some((keyword, value)) => self.set_encoded(&decode(keyword)?, value)?,
                None => {
                    let word = self.unless_secret(parameter);
                    return Err(syntax(format_args!(
                        "missing key/value separator \"=\" in URI query parameter: \"{word}\""
                    )));
                }
            }
        }
        Ok(())
    }

    fn set_encoded(&mut self, keyword: &str, encoded: &str) -> Result<()> {
        if encoded.is_empty() { Ok(()) } else { self.set(keyword, decode(encoded)?) }
    }
}

fn decode(encoded: &str) -> Result<String> {
    let well_formed =
        encoded.split('%').skip(1).all(|after| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2);
    match percent_decode_str(encoded).decode_utf8() {
        Ok(text) if well_formed && !text.contains('\0') => Ok(text.into_owned()),
        _ => Err(syntax("invalid percent-encoded token in URI").with_hint("Write a literal \"%\" as %25.")),
    }
}

fn parse_port(text: &str) -> Result<u16> {
    if text.is_empty() {
        return Ok(DEFAULT_PORT);
    }
    text.trim()
        .parse()
        .ok()
        .filter(|&port| port != 0)
        .ok_or_else(|| syntax(format_args!("invalid port number: \"{text}\"")))
}

impl fmt::Display for Conninfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        for (keyword, ..) in KEYWORDS {
            match self.get(keyword) {
                None => continue,
                Some(_) if *keyword == "password" => write!(f, "{separator}password=********")?,
                Some(value) if value.contains(|c: char| c.is_whitespace() || c == '\'' || c == '\\') => {
                    write!(f, "{separator}{keyword}='{}'", value.replace('\\', "\\\\").replace('\'', "\\'"))?
                }
                Some(value) => write!(f, "{separator}{keyword}={value}")?,
            }
            separator = " ";
        }
        Ok(())
    }
}

impl fmt::Debug for Conninfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_mean_the_same() {
        let keywords = Conninfo::parse(r"host=a,::1 port = 1,2 user=u password='p:\'@ w' dbname=d\ b sslmode=require");
        let uri = Conninfo::parse("postgresql://u:p:'%40%20w@a:1,[::1]:2/d%20b?sslmode=require");
        assert_eq!(keywords.unwrap(), uri.unwrap());
    }

    #[test]
    fn one_port_serves_every_host() {
        let hosts = Conninfo::parse("host=a,b port=7").unwrap().hosts().unwrap();
        assert_eq!(hosts.iter().map(|host| (host.name.as_str(), host.port)).collect::<Vec<_>>(), [("a", 7), ("b", 7)]);
        assert!(Conninfo::parse("host=a,b,c port=1,2").unwrap().hosts().is_err());
    }

    #[test]
    fn passwords_are_never_printed() {
        assert_eq!(Conninfo::parse("password=secret host=h").unwrap().to_string(), "host=h password=********");
        for bad in [
            "password=my secret",
            "password=my secret=x",
            "dbname= password=secret",
            "port= password=secret",
            "host=h;password=secret",
            "postgre://u:secret@h/d",
            "postgres://u:secret/x@h/d",
            "postgres://u:x@secret@h/d",
            "postgres://u:secret%@h/d",
        ] {
            let error = Conninfo::parse(bad).unwrap_err();
            assert!(!format!("{error:?}").contains("secret"), "{bad}: {error:?}");
        }
    }

    proptest::proptest! {
        #[test]
        fn printing_round_trips(name in "\\PC{1,12}") {
            let mut conninfo = Conninfo::parse("").unwrap();
            conninfo.set("dbname", name).unwrap();
            assert_eq!(Conninfo::parse(&conninfo.to_string()).unwrap(), conninfo);
        }

        #[test]
        fn no_text_panics(text in "(postgres://)?[a-z='\\\\ @:/?&%\\[\\],é]{0,24}") {
            let _ = Conninfo::parse(&text);
        }
    }
}
