//! Settings, as an immutable value: changing one makes a new [`Settings`], so undoing it is restoring a pointer.

mod definitions;
mod session;
mod system;
mod values;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use pgsub_catalog::{Catalog, oids};
use pgsub_types::datetime::{DateStyle, IntervalStyle, TimeZone};
use pgsub_types::identifier::split_identifiers;
use pgsub_types::{ByteaOutput, Encoding, Error, Formats, Oid, Result, bail, error};

pub(crate) use self::definitions::{Access, DEFINITIONS, Definition, Domain};
pub(crate) use self::session::SessionSettings;
pub(crate) use self::system::SystemSettings;
use crate::{Characteristics, Isolation, Level};

/// Where a value comes from. A later layer hides an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layer {
    /// Flags and ALTER SYSTEM.
    System,
    /// The database's and the role's defaults, and the start-up packet.
    Login,
    Session,
}

/// Normalized values, by the name in their definition. A custom setting's name is in lower case.
type Values = BTreeMap<String, String>;

/// The public fields are the settings that are read often, already parsed.
#[derive(Clone, Debug)]
pub struct Settings {
    layers: [Arc<Values>; 3],
    pub formats: Formats,
    pub client_encoding: Encoding,
    pub client_min_messages: Level,
    /// The bytes that one sort, join or aggregate may hold before it spills.
    pub work_mem: usize,
    pub statement_timeout: Option<Duration>,
    pub lock_timeout: Option<Duration>,
    pub transaction_timeout: Option<Duration>,
    pub idle_in_transaction_timeout: Option<Duration>,
    pub idle_session_timeout: Option<Duration>,
    pub default_transaction: Characteristics,
    pub synchronous_commit: bool,
    pub row_security: bool,
    /// `session_replication_role` is `replica`.
    pub is_replica: bool,
    pub search_path: Arc<[String]>,
    pub session_user: Oid,
    /// From SET ROLE.
    pub role: Option<Oid>,
}

impl Settings {
    fn built_in() -> Settings {
        Settings {
            layers: Default::default(),
            formats: Formats::default(),
            client_encoding: Encoding::UTF8,
            client_min_messages: Level::Notice,
            work_mem: 4 << 20,
            statement_timeout: None,
            lock_timeout: None,
            transaction_timeout: None,
            idle_in_transaction_timeout: None,
            idle_session_timeout: None,
            default_transaction: Characteristics::default(),
            synchronous_commit: true,
            row_security: true,
            is_replica: false,
            search_path: Arc::new(["$user".into(), "public".into()]),
            session_user: oids::SUPERUSER,
            role: None,
        }
    }

    /// The value in its base unit, as `pg_settings.setting` has it.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.get_up_to(Layer::Session, name)
    }

    pub(crate) fn get_up_to(&self, top: Layer, name: &str) -> Option<&str> {
        let stored = |name: &str| self.layers[..=top as usize].iter().rev().find_map(|layer| layer.get(name));
        match Definition::find(name) {
            Some(definition) => Some(stored(definition.name).map_or(definition.default, String::as_str)),
            None => stored(&name.to_lowercase()).map(String::as_str),
        }
    }

    pub(crate) fn source(&self, name: &str) -> Option<Layer> {
        [Layer::Session, Layer::Login, Layer::System]
            .into_iter()
            .find(|layer| self.layers[*layer as usize].contains_key(name))
    }

    /// An integer setting, in its base unit.
    pub fn integer(&self, name: &str) -> i64 {
        self.get(name).and_then(|value| value.parse().ok()).expect("the name is that of an integer setting")
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.get(name) == Some("on")
    }

    pub fn current_user(&self) -> Oid {
        self.role.unwrap_or(self.session_user)
    }

    /// Sets a value, or with `None` removes the layer's. It checks the value, but not who is asking.
    pub(crate) fn put(&mut self, layer: Layer, name: &str, value: Option<&str>, catalog: &Catalog) -> Result<()> {
        let Some(definition) = Definition::find(name) else {
            // A custom setting, once known, stays known.
            let name = custom_name(name)?;
            let value = value.or(self.get_up_to(Layer::Login, &name)).unwrap_or_default().to_owned();
            Arc::make_mut(&mut self.layers[layer as usize]).insert(name, value);
            return Ok(());
        };
        let name = definition.name;
        if let Some(value) = value {
            let value = self.adopt(name, definition.normalize(value)?, catalog)?;
            if definition.access == Access::OnlyDefault && !means_default(definition, &value) {
                return Err(Error::unsupported(format_args!("setting {name} to \"{value}\"")));
            }
            Arc::make_mut(&mut self.layers[layer as usize]).insert(name.to_owned(), value);
        } else {
            Arc::make_mut(&mut self.layers[layer as usize]).remove(name);
        }
        if self.source(name) != Some(layer) {
            self.adopt(name, self.get(name).unwrap_or_default().to_owned(), catalog)?;
        }
        Ok(())
    }

    /// Swaps a whole layer for one whose values are already checked.
    fn replace_layer(&mut self, layer: Layer, values: Arc<Values>, catalog: &Catalog) {
        let old = std::mem::replace(&mut self.layers[layer as usize], values.clone());
        for name in old.keys().chain(values.keys()) {
            // Only a role that has since been dropped can fail, and then the session keeps the one it has.
            _ = self.adopt(name, self.get(name).unwrap_or_default().to_owned(), catalog);
        }
    }

    /// Brings the parsed fields in line with a value, and gives the value's own spelling.
    fn adopt(&mut self, name: &str, value: String, catalog: &Catalog) -> Result<String> {
        let invalid = || error!(INVALID_PARAMETER_VALUE, "invalid value for parameter \"{name}\": \"{value}\"");
        let number = value.parse::<i64>().unwrap_or_default();
        let timeout = (number > 0).then(|| Duration::from_millis(number as u64));
        let role = || match catalog.role_named(&value) {
            Some(role) => Ok(role.oid),
            None => Err(error!(INVALID_PARAMETER_VALUE, "role \"{value}\" does not exist")),
        };
        match name {
            "application_name" => return Ok(printable(&value)),
            "bytea_output" if value == "hex" => self.formats.bytea_output = ByteaOutput::Hex,
            "bytea_output" => self.formats.bytea_output = ByteaOutput::Escape,
            "client_encoding" => {
                self.client_encoding = Encoding::named(&value).ok_or_else(invalid)?;
                return Ok(self.client_encoding.name().to_owned());
            }
            "client_min_messages" => self.client_min_messages = Level::named(&value).unwrap_or(Level::Debug),
            "DateStyle" => {
                self.formats.date_style = DateStyle::parse(&value, self.formats.date_style)?;
                return Ok(self.formats.date_style.to_string());
            }
            "default_transaction_deferrable" => self.default_transaction.deferrable = value == "on",
            "default_transaction_isolation" => {
                self.default_transaction.isolation = Isolation::named(&value).ok_or_else(invalid)?
            }
            "default_transaction_read_only" => self.default_transaction.read_only = value == "on",
            "extra_float_digits" => self.formats.extra_float_digits = number as i32,
            "idle_in_transaction_session_timeout" => self.idle_in_transaction_timeout = timeout,
            "idle_session_timeout" => self.idle_session_timeout = timeout,
            "default_text_search_config" => self.formats.text_search_configuration = value.to_string(),
            "IntervalStyle" => self.formats.interval_style = IntervalStyle::parse(&value)?,
            "lock_timeout" => self.lock_timeout = timeout,
            "role" => self.role = (value != "none").then(role).transpose()?,
            "row_security" => self.row_security = value == "on",
            "search_path" => {
                let names =
                    split_identifiers(&value).ok_or_else(|| invalid().with_detail("List syntax is invalid."))?;
                self.search_path = names.into();
            }
            "session_authorization" => self.session_user = role()?,
            "session_replication_role" => self.is_replica = value == "replica",
            "statement_timeout" => self.statement_timeout = timeout,
            "synchronous_commit" => self.synchronous_commit = value != "off",
            "TimeZone" => {
                self.formats.time_zone = TimeZone::parse(&value)?;
                return Ok(self.formats.time_zone.name().to_owned());
            }
            "transaction_timeout" => self.transaction_timeout = timeout,
            "work_mem" => self.work_mem = number as usize * 1024,
            _ => {}
        }
        Ok(value)
    }
}

fn means_default(definition: &Definition, value: &str) -> bool {
    let is_plain_locale =
        definition.name.starts_with("lc_") && (matches!(value, "" | "POSIX") || value.starts_with("C."));
    let is_english = definition.name == "lc_messages" && value.starts_with("en") || value == "english";
    is_plain_locale || is_english || value.eq_ignore_ascii_case(definition.default) || value == "\"\""
}

pub(crate) fn unrecognized(name: &str) -> Error {
    error!(UNDEFINED_OBJECT, "unrecognized configuration parameter \"{name}\"")
}

fn custom_name(name: &str) -> Result<String> {
    if !name.contains('.') {
        return Err(unrecognized(name));
    }
    let is_word = |word: &str| {
        word.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && word.chars().all(|c| c.is_alphanumeric() || "_$".contains(c))
    };
    if !name.split('.').all(is_word) {
        bail!(INVALID_NAME, "invalid configuration parameter name \"{name}\"");
    }
    Ok(name.to_lowercase())
}

/// Other sessions see an application's name, so it is kept short and in plain ASCII.
fn printable(text: &str) -> String {
    let show =
        |byte: u8| if (b' '..=b'~').contains(&byte) { char::from(byte).to_string() } else { format!("\\x{byte:02x}") };
    text.bytes().take(63).map(show).collect()
}
