//! Type names, with the SQL standard's spellings.

use pgsub_types::{Result, error};

use super::Parser;
use super::ast::{QualifiedName, TypeName};

/// The fields of an interval, largest first, with their bits in a type modifier.
const INTERVAL_FIELDS: [(&str, i32); 6] =
    [("year", 1 << 2), ("month", 1 << 1), ("day", 1 << 3), ("hour", 1 << 10), ("minute", 1 << 11), ("second", 1 << 12)];
const ALL_INTERVAL_FIELDS: i32 = 0x7FFF;

impl Parser<'_> {
    pub fn type_name(&mut self) -> Result<TypeName> {
        let mut type_name = match self.keyword_type(false)? {
            Some(type_name) => type_name,
            None => TypeName { name: self.function_name()?, modifiers: self.type_modifiers()?, array: false },
        };
        type_name.array = self.eat("array");
        while self.eat_symbol("[") {
            if !self.at_symbol("]") {
                self.integer()?;
            }
            self.expect_symbol("]")?;
            type_name.array = true;
        }
        Ok(type_name)
    }

    fn type_modifiers(&mut self) -> Result<Vec<String>> {
        self.optional_list(Self::option_value)
    }

    pub(super) fn precision(&mut self) -> Result<Option<i32>> {
        let number = |parser: &mut Self| i32::try_from(parser.integer()?).map_err(|_| parser.unexpected());
        if self.at_symbol("(") { self.parenthesized(number).map(Some) } else { Ok(None) }
    }

    /// A type spelt in keywords. Before a `literal`, `char` and `bit` have no default length.
    pub(super) fn keyword_type(&mut self, literal: bool) -> Result<Option<TypeName>> {
        let position = self.position();
        let name = match self.word() {
            "int" | "integer" => "int4",
            "smallint" => "int2",
            "bigint" => "int8",
            "real" => "float4",
            "boolean" => "bool",
            "json" => "json",
            "decimal" | "dec" | "numeric" => "numeric",
            "double" if self.word_at(1) == "precision" => "double",
            "national" if matches!(self.word_at(1), "char" | "character") => "national",
            "character" | "char" | "nchar" => "bpchar",
            "varchar" => "varchar",
            "float" => "float",
            "bit" => "bit",
            "time" => "time",
            "timestamp" => "timestamp",
            "interval" => "interval",
            _ => return Ok(None),
        };
        self.skip(if matches!(name, "double" | "national") { 2 } else { 1 });
        let mut name = match name {
            "double" => "float8",
            "float" => self.float_type()?,
            "national" | "bpchar" if self.eat("varying") => "varchar",
            "national" => "bpchar",
            "bit" if self.eat("varying") => "varbit",
            other => other,
        };
        let mut modifiers = match name {
            "numeric" | "bit" | "varbit" => self.type_modifiers()?,
            "bpchar" | "varchar" | "time" | "timestamp" => self.precision()?.iter().map(i32::to_string).collect(),
            "interval" => match self.precision()? {
                Some(precision) => vec![ALL_INTERVAL_FIELDS.to_string(), precision.to_string()],
                None if literal => Vec::new(),
                None => self.interval_fields()?,
            },
            _ => Vec::new(),
        };
        match name {
            "bpchar" | "bit" if modifiers.is_empty() && !literal => modifiers.push("1".into()),
            "time" if !self.eat("without time zone") && self.eat("with time zone") => name = "timetz",
            "timestamp" if !self.eat("without time zone") && self.eat("with time zone") => name = "timestamptz",
            _ => {}
        }
        Ok(Some(TypeName { name: QualifiedName::builtin(name, position), modifiers, array: false }))
    }

    fn float_type(&mut self) -> Result<&'static str> {
        let position = self.peek(1).start;
        let bound = match self.precision()? {
            None | Some(25..=53) => return Ok("float8"),
            Some(1..=24) => return Ok("float4"),
            Some(..1) => "at least 1 bit",
            Some(_) => "less than 54 bits",
        };
        Err(error!(INVALID_PARAMETER_VALUE, "precision for type float must be {bound}").at(position))
    }

    /// `DAY TO SECOND(3)` and the like, as type modifiers.
    pub(super) fn interval_fields(&mut self) -> Result<Vec<String>> {
        let field = |parser: &Self| INTERVAL_FIELDS.iter().position(|(word, _)| *word == parser.word());
        let Some(first) = field(self) else { return Ok(Vec::new()) };
        self.advance();
        let mut last = first;
        if self.eat("to") {
            let same_family = |last: &usize| *last > first && (first >= 2 || *last == 1);
            last = field(self).filter(same_family).ok_or_else(|| self.unexpected())?;
            self.advance();
        }
        let mask: i32 = INTERVAL_FIELDS[first..=last].iter().map(|(_, bit)| bit).sum();
        let precision = if INTERVAL_FIELDS[last].0 == "second" { self.precision()? } else { None };
        Ok([mask].into_iter().chain(precision).map(|number| number.to_string()).collect())
    }
}
