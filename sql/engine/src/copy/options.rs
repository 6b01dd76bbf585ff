//! COPY's options, and which of them go together.

use pgsub_planner::parse::utility::{CopyOption, CopyOptionValue};
use pgsub_types::{Encoding, Error, Result, bail, error};

use crate::Format;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    Text,
    Csv,
    Binary,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Header {
    None,
    Present,
    Match,
}

/// What to say of rows that are skipped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verbosity {
    Silent,
    Count,
    Each,
}

pub(super) struct Options<'a> {
    pub style: Style,
    pub delimiter: u8,
    pub quote: u8,
    pub escape: u8,
    pub null: &'a str,
    pub default: Option<&'a str>,
    pub header: Header,
    pub encoding: Encoding,
    /// With `ON_ERROR ignore`, how many rows may be skipped.
    pub skips_max: Option<u64>,
    pub verbosity: Verbosity,
    given: Given<'a>,
}

#[derive(Clone, Copy)]
struct Given<'a>(&'a [CopyOption]);

/// Each option with whether it needs CSV, and the direction that it needs (`true` is FROM).
const KNOWN: [(&str, bool, Option<bool>); 15] = [
    ("format", false, None),
    ("freeze", false, None),
    ("delimiter", false, None),
    ("null", false, None),
    ("default", false, Some(true)),
    ("header", false, None),
    ("quote", true, None),
    ("escape", true, None),
    ("force_quote", true, Some(false)),
    ("force_not_null", true, Some(true)),
    ("force_null", true, Some(true)),
    ("on_error", false, Some(true)),
    ("reject_limit", false, None),
    ("encoding", false, None),
    ("log_verbosity", false, None),
];

impl<'a> Given<'a> {
    fn get(self, name: &str) -> Option<&'a CopyOptionValue> {
        self.0.iter().find(|option| option.name == name).map(|option| &option.value)
    }

    fn text(self, name: &str) -> Result<Option<&'a str>> {
        match self.get(name) {
            None => Ok(None),
            Some(CopyOptionValue::Text(text)) => Ok(Some(text)),
            Some(_) => bail!(SYNTAX_ERROR, "{name} requires a parameter"),
        }
    }

    /// The value that the option's word stands for; the first if it is not given.
    fn choice<T: Copy>(self, name: &str, choices: &[(&str, T)]) -> Result<T> {
        let Some(word) = self.text(name)? else { return Ok(choices[0].1) };
        let label = if name == "format" { name.to_owned() } else { name.to_uppercase() };
        let found = choices.iter().find(|(known, _)| known.eq_ignore_ascii_case(word)).map(|(_, value)| *value);
        found.ok_or_else(|| error!(INVALID_PARAMETER_VALUE, "COPY {label} \"{word}\" not recognized"))
    }

    fn switch(self, name: &str) -> Option<bool> {
        match self.get(name) {
            None => Some(false),
            Some(CopyOptionValue::None) => Some(true),
            _ => match self.text(name).ok()??.to_ascii_lowercase().as_str() {
                "true" | "on" | "1" => Some(true),
                "false" | "off" | "0" => Some(false),
                _ => None,
            },
        }
    }

    fn byte(self, name: &str, default: u8) -> Result<u8> {
        match self.text(name)?.map(str::as_bytes) {
            None => Ok(default),
            Some([byte]) => Ok(*byte),
            Some(_) => bail!(FEATURE_NOT_SUPPORTED, "COPY {name} must be a single one-byte character"),
        }
    }

    fn check_applicable(self, style: Style, is_from: bool) -> Result<()> {
        for (index, CopyOption { name, position, .. }) in self.0.iter().enumerate() {
            let Some(&(_, needs_csv, direction)) = KNOWN.iter().find(|(known, ..)| known == name) else {
                return Err(error!(SYNTAX_ERROR, "option \"{name}\" not recognized").at(*position));
            };
            let label = name.to_uppercase();
            if self.0[..index].iter().any(|earlier| earlier.name == *name) {
                return Err(error!(SYNTAX_ERROR, "conflicting or redundant options").at(*position));
            } else if style == Style::Binary && matches!(name.as_str(), "delimiter" | "null" | "default") {
                bail!(SYNTAX_ERROR, "cannot specify {label} in BINARY mode");
            } else if needs_csv && style != Style::Csv {
                bail!(FEATURE_NOT_SUPPORTED, "COPY {label} requires CSV mode");
            } else if direction == Some(!is_from) || name == "freeze" && !is_from && self.switch(name) == Some(true) {
                let message = format!("COPY {label} cannot be used with COPY {}", if is_from { "FROM" } else { "TO" });
                let is_unsupported = matches!(name.as_str(), "default" | "force_quote");
                return Err(if is_unsupported { error!(FEATURE_NOT_SUPPORTED, "{message}") } else { invalid(message) });
            }
        }
        self.switch("freeze").map(drop).ok_or_else(|| error!(SYNTAX_ERROR, "freeze requires a Boolean value"))
    }

    fn header(self, style: Style, is_from: bool) -> Result<Header> {
        let is_match =
            self.text("header").is_ok_and(|word| word.is_some_and(|word| word.eq_ignore_ascii_case("match")));
        match self.switch("header") {
            Some(false) => Ok(Header::None),
            None if !is_match => bail!(SYNTAX_ERROR, "header requires a Boolean value or \"match\""),
            None if !is_from => bail!(FEATURE_NOT_SUPPORTED, "cannot use \"match\" with HEADER in COPY TO"),
            _ if style == Style::Binary => bail!(FEATURE_NOT_SUPPORTED, "cannot specify HEADER in BINARY mode"),
            Some(true) => Ok(Header::Present),
            None => Ok(Header::Match),
        }
    }

    fn skips_max(self, style: Style) -> Result<Option<u64>> {
        let ignores = self.choice("on_error", &[("stop", false), ("ignore", true)])?;
        if ignores && style == Style::Binary {
            bail!(SYNTAX_ERROR, "only ON_ERROR STOP is allowed in BINARY mode");
        }
        let Some(limit) = self.text("reject_limit")? else { return Ok(ignores.then_some(u64::MAX)) };
        match limit.parse() {
            Ok(limit @ 1..) if ignores => Ok(Some(limit)),
            Ok(1..) => Err(invalid("COPY REJECT_LIMIT requires ON_ERROR to be set to IGNORE")),
            _ => Err(invalid(format!("REJECT_LIMIT ({limit}) must be greater than zero"))),
        }
    }
}

fn invalid(message: impl std::fmt::Display) -> Error {
    error!(INVALID_PARAMETER_VALUE, "{message}")
}

impl<'a> Options<'a> {
    pub fn freezes(&self) -> bool {
        self.given.switch("freeze") == Some(true)
    }

    pub fn read(given: &'a [CopyOption], is_from: bool, client_encoding: Encoding) -> Result<Self> {
        let given = Given(given);
        let style = given.choice("format", &[("text", Style::Text), ("csv", Style::Csv), ("binary", Style::Binary)])?;
        given.check_applicable(style, is_from)?;
        let quote = given.byte("quote", b'"')?;
        let encoding = match given.text("encoding")? {
            Some(name) => Encoding::named(name)
                .ok_or_else(|| invalid("argument to option \"encoding\" must be a valid encoding name"))?,
            None => client_encoding,
        };
        let verbosities = [("default", Verbosity::Count), ("silent", Verbosity::Silent), ("verbose", Verbosity::Each)];
        let options = Options {
            style,
            delimiter: given.byte("delimiter", if style == Style::Csv { b',' } else { b'\t' })?,
            quote,
            escape: given.byte("escape", quote)?,
            null: given.text("null")?.unwrap_or(if style == Style::Csv { "" } else { "\\N" }),
            default: given.text("default")?,
            header: given.header(style, is_from)?,
            encoding,
            skips_max: given.skips_max(style)?,
            verbosity: given.choice("log_verbosity", &verbosities)?,
            given,
        };
        options.check_characters()?;
        Ok(options)
    }

    fn check_characters(&self) -> Result<()> {
        let is_csv = self.style == Style::Csv;
        if matches!(self.delimiter, b'\r' | b'\n') {
            return Err(invalid("COPY delimiter cannot be newline or carriage return"));
        } else if !is_csv && matches!(self.delimiter, b'\\' | b'.' | b'a'..=b'z' | b'0'..=b'9') {
            return Err(invalid(format!("COPY delimiter cannot be \"{}\"", char::from(self.delimiter))));
        } else if is_csv && self.delimiter == self.quote {
            return Err(invalid("COPY delimiter and quote must be different"));
        }
        for (label, marker) in [("NULL", self.null)].into_iter().chain(self.default.map(|marker| ("DEFAULT", marker))) {
            let refuse = |message: String| {
                if label == "NULL" { invalid(message) } else { error!(FEATURE_NOT_SUPPORTED, "{message}") }
            };
            if marker.contains(['\r', '\n']) {
                return Err(invalid(format!(
                    "COPY {} representation cannot use newline or carriage return",
                    label.to_lowercase()
                )));
            } else if marker.as_bytes().contains(&self.delimiter) {
                return Err(refuse(format!("COPY delimiter character must not appear in the {label} specification")));
            } else if is_csv && marker.as_bytes().contains(&self.quote) {
                return Err(refuse(format!("CSV quote character must not appear in the {label} specification")));
            }
        }
        if self.default == Some(self.null) {
            bail!(FEATURE_NOT_SUPPORTED, "NULL specification and DEFAULT specification cannot be the same");
        }
        Ok(())
    }

    pub fn format(&self) -> Format {
        if self.style == Style::Binary { Format::Binary } else { Format::Text }
    }

    /// For each copied column, whether an option such as `force_quote` names it. `exists` tells of the other columns.
    pub fn marks(&self, option: &str, copied: &[&str], exists: &dyn Fn(&str) -> bool) -> Result<Vec<bool>> {
        let names = match self.given.get(option) {
            None => &[][..],
            Some(CopyOptionValue::AllColumns) => return Ok(vec![true; copied.len()]),
            Some(CopyOptionValue::Columns(names)) => names,
            Some(_) => return Err(invalid(format!("argument to option \"{option}\" must be a list of column names"))),
        };
        match names.iter().find(|name| !copied.contains(&name.as_str())) {
            Some(name) if exists(name) => {
                bail!(INVALID_COLUMN_REFERENCE, "{} column \"{name}\" not referenced by COPY", option.to_uppercase())
            }
            Some(name) => bail!(UNDEFINED_COLUMN, "column \"{name}\" does not exist"),
            None => Ok(copied.iter().map(|column| names.iter().any(|name| name == column)).collect()),
        }
    }
}
