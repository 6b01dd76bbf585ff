//! SET, RESET and the names of settings.

use pgsub_types::identifier::quote_identifier;
use pgsub_types::{Result, bail};

use super::{Utility, transaction};
use crate::parse::Parser;
use crate::parse::ast::ExprKind;

/// Settings whose value is a list of identifiers.
const IDENTIFIER_LISTS: [&str; 2] = ["search_path", "temp_tablespaces"];
const OTHER_LISTS: [&str; 2] = ["datestyle", "restrict_nonsystem_relation_kind"];

#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    pub name: String,
    /// As `set_config` takes it; `None` is the default.
    pub value: Option<String>,
}

pub(super) fn set(parser: &mut Parser) -> Result<Utility> {
    if parser.eat("constraints") {
        let constraints = if parser.eat("all") { Vec::new() } else { parser.list(Parser::qualified_name)? };
        let deferred = parser.expect_any(&["deferred", "immediate"])? == "deferred";
        return Ok(Utility::SetConstraints { constraints, deferred });
    }
    let names_setting =
        parser.at("session authorization") || parser.at("session characteristics") || at_assignment(parser);
    let is_local = !names_setting && parser.eat_any(&["local", "session"]) == Some("local");
    Ok(if parser.eat("session characteristics as transaction") {
        Utility::SetSessionCharacteristics(transaction::modes(parser)?)
    } else if parser.eat("transaction snapshot") {
        Utility::SetSnapshot(parser.string()?)
    } else if !at_assignment(parser) && parser.eat("transaction") {
        if parser.at_statement_end() {
            return Err(parser.unexpected());
        }
        Utility::SetTransaction(transaction::modes(parser)?)
    } else {
        Utility::Set { setting: parser.setting()?, is_local, is_reset: false }
    })
}

pub(super) fn reset(parser: &mut Parser) -> Result<Option<Setting>> {
    Ok(parser.setting_name_or_all()?.map(|name| Setting { name, value: None }))
}

/// Whether the next word is a setting's name, whatever keyword it may also be.
fn at_assignment(parser: &Parser) -> bool {
    matches!(parser.symbol_at(1), "=" | ".") || parser.word_at(1) == "to"
}

impl Parser<'_> {
    /// What follows SHOW or RESET; `None` is `ALL`.
    pub fn setting_name_or_all(&mut self) -> Result<Option<String>> {
        Ok(Some(match self.eat_any(&["all", "time zone", "transaction isolation level", "session authorization"]) {
            Some("all") => return Ok(None),
            Some("time zone") => "timezone".into(),
            Some("transaction isolation level") => "transaction_isolation".into(),
            Some(_) => "session_authorization".into(),
            None => self.setting_name()?,
        }))
    }

    fn setting_name(&mut self) -> Result<String> {
        let mut name = self.identifier()?;
        while self.eat_symbol(".") {
            name = format!("{name}.{}", self.identifier()?);
        }
        Ok(name)
    }

    /// What follows SET: `name TO value`, or one of SQL's own forms such as `TIME ZONE 'UTC'`.
    pub fn setting(&mut self) -> Result<Setting> {
        let forms = ["time zone", "schema", "names", "role", "session authorization", "xml option"];
        let form = if at_assignment(self) { None } else { self.eat_any(&forms) };
        let name = match form {
            Some("time zone") => "timezone".into(),
            Some("schema") => "search_path".into(),
            Some("names") => "client_encoding".into(),
            Some("xml option") => "xmloption".into(),
            Some(words) => words.replace(' ', "_"),
            None => self.setting_name()?,
        };
        if form.is_none() && !self.eat_symbol("=") {
            self.expect("to")?;
        }
        let is_default = self.eat("default")
            || form == Some("time zone") && self.eat("local")
            || form == Some("names") && self.at_statement_end();
        let value = if is_default {
            None
        } else if form == Some("time zone") && self.at("interval") {
            Some(self.zone_interval()?)
        } else {
            Some(self.setting_value(&name)?)
        };
        Ok(Setting { name, value })
    }

    fn zone_interval(&mut self) -> Result<String> {
        if let ExprKind::Cast(text, _) = self.expr()?.kind
            && let ExprKind::String(text) = text.kind
        {
            return Ok(format!("INTERVAL '{text}'"));
        }
        Err(self.unexpected())
    }

    fn setting_value(&mut self, name: &str) -> Result<String> {
        let is_in = |names: [&str; 2]| names.iter().any(|known| known.eq_ignore_ascii_case(name));
        let items = self.list(|parser| {
            if parser.at_number() {
                return parser.number();
            }
            let is_switch = matches!(parser.word(), "true" | "false" | "on");
            let item =
                if parser.at_string() || is_switch { parser.option_value()? } else { parser.non_reserved_word()? };
            Ok(if is_in(IDENTIFIER_LISTS) { quote_identifier(&item).into_owned() } else { item })
        })?;
        if items.len() > 1 && !is_in(IDENTIFIER_LISTS) && !is_in(OTHER_LISTS) {
            bail!(INVALID_PARAMETER_VALUE, "SET {name} takes only one argument");
        }
        Ok(items.join(", "))
    }
}
