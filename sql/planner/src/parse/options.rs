//! Lists of named options, which many statements take.

use pgsub_types::{Error, Result, SqlState};

use super::ast::Position;
use super::parser::Parser;

impl Parser<'_> {
    /// `(name [[=] value], …)`, as in `WITH (fillfactor = 70)` and `EXPLAIN (FORMAT json)`.
    pub fn options(&mut self) -> Result<Vec<NamedOption>> {
        self.parenthesized_list(|parser| {
            let position = parser.position();
            let mut name = parser.label()?;
            if parser.eat_symbol(".") {
                name = format!("{name}.{}", parser.label()?);
            }
            let has_value = parser.eat_symbol("=") || !matches!(parser.symbol(), "," | ")");
            let value = if has_value { Some(parser.option_value()?) } else { None };
            Ok(NamedOption { name, value, position })
        })
    }

    /// `WITH (…)`, or nothing.
    pub fn with_options(&mut self) -> Result<Vec<NamedOption>> {
        if self.eat("with") { self.options() } else { Ok(Vec::new()) }
    }

    /// A word, string or number, as text.
    pub fn option_value(&mut self) -> Result<String> {
        if self.at_string() {
            self.string()
        } else if self.at_number() {
            self.number()
        } else {
            self.label()
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct NamedOption {
    pub name: String,
    pub value: Option<String>,
    pub position: Position,
}

impl NamedOption {
    pub fn check_distinct(options: &[NamedOption]) -> Result<()> {
        let mut seen = std::collections::HashSet::new();
        match options.iter().find(|option| !seen.insert(&option.name)) {
            Some(again) => {
                Err(Error::new(SqlState::SYNTAX_ERROR, "conflicting or redundant options").at(again.position))
            }
            None => Ok(()),
        }
    }

    /// The value as a boolean; a name alone means true.
    pub fn boolean(&self) -> Result<bool> {
        match self.value.as_deref().map(str::to_ascii_lowercase).as_deref() {
            None | Some("true" | "on" | "1") => Ok(true),
            Some("false" | "off" | "0") => Ok(false),
            _ => Err(Error::new(SqlState::SYNTAX_ERROR, format!("{} requires a Boolean value", self.name))),
        }
    }

    pub fn text(&self) -> Result<&str> {
        let missing = || Error::new(SqlState::SYNTAX_ERROR, format!("{} requires a parameter", self.name));
        self.value.as_deref().ok_or_else(missing)
    }
}
