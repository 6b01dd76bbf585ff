//! A setting's value: reading it with its unit, checking it, and showing it.

use std::fmt::Display;
use std::ops::RangeInclusive;

use pgsub_types::integer::parse_bool;
use pgsub_types::{Result, bail, error};

use super::definitions::{Definition, Domain, INT_MAX};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    None,
    Milliseconds,
    Seconds,
    Kilobytes,
    Megabytes,
    Blocks,
}

const TIME_UNITS: &[(&str, i64)] =
    &[("d", 86_400_000_000), ("h", 3_600_000_000), ("min", 60_000_000), ("s", 1_000_000), ("ms", 1000), ("us", 1)];

const MEMORY_UNITS: &[(&str, i64)] = &[("TB", 1 << 40), ("GB", 1 << 30), ("MB", 1 << 20), ("kB", 1 << 10), ("B", 1)];

impl Unit {
    /// Its name in `pg_settings`, the units that it converts to, and its own size among them.
    fn scale(self) -> (Option<&'static str>, &'static [(&'static str, i64)], i64) {
        match self {
            Unit::None => (None, &[], 1),
            Unit::Milliseconds => (Some("ms"), TIME_UNITS, 1000),
            Unit::Seconds => (Some("s"), TIME_UNITS, 1_000_000),
            Unit::Kilobytes => (Some("kB"), MEMORY_UNITS, 1 << 10),
            Unit::Megabytes => (Some("MB"), MEMORY_UNITS, 1 << 20),
            Unit::Blocks => (Some("8kB"), MEMORY_UNITS, 8 << 10),
        }
    }

    pub fn name(self) -> Option<&'static str> {
        self.scale().0
    }
}

impl Definition {
    /// Checks a value, and gives it as `pg_settings.setting` shows it.
    pub fn normalize(&self, value: &str) -> Result<String> {
        let name = self.name;
        let invalid = || error!(INVALID_PARAMETER_VALUE, "invalid value for parameter \"{name}\": \"{value}\"");
        // Unlike a boolean value, a setting may not have spaces around it.
        let switch = parse_bool(value).filter(|_| value == value.trim()).map(|is_on| if is_on { "on" } else { "off" });
        Ok(match self.domain {
            Domain::Bool => {
                let not_boolean = || error!(INVALID_PARAMETER_VALUE, "parameter \"{name}\" requires a Boolean value");
                switch.ok_or_else(not_boolean)?.to_owned()
            }
            Domain::Integer { min, max, unit } => {
                let number = parse_amount(value, unit).ok_or_else(invalid)?;
                within(name, number, min..=max, unit)?
            }
            Domain::Real { max, unit } => {
                within(name, parse_quantity(value, unit).ok_or_else(invalid)?, 0.0..=max, unit)?
            }
            Domain::Enum(labels) => {
                let found = labels.iter().find(|label| label.eq_ignore_ascii_case(value) || Some(**label) == switch);
                let hint = || invalid().with_hint(format!("Available values: {}.", labels.join(", ")));
                (*found.ok_or_else(hint)?).to_owned()
            }
            Domain::Text => value.to_owned(),
        })
    }

    /// A normalized value as SHOW gives it: in the largest unit that it is a whole number of.
    pub fn display(&self, value: &str) -> String {
        if let Domain::Integer { unit, .. } | Domain::Real { unit, .. } = self.domain
            && let (_, units, own_size) = unit.scale()
            && let Ok(smallest @ 1..) = value.parse::<f64>().map(|number| (number * own_size as f64).round() as i64)
            && let Some((unit, size)) = units.iter().find(|(_, size)| smallest % size == 0)
        {
            return format!("{}{unit}", smallest / size);
        }
        value.to_owned()
    }
}

fn parse_quantity(value: &str, unit: Unit) -> Option<f64> {
    let value = value.trim();
    let (number, suffix) = value.split_at(value.trim_end_matches(char::is_alphabetic).len());
    let (_, units, own_size) = unit.scale();
    let size = if suffix.is_empty() { own_size } else { units.iter().find(|(name, _)| *name == suffix)?.1 };
    Some(number.trim().parse::<f64>().ok()? * size as f64 / own_size as f64)
}

fn parse_amount(value: &str, unit: Unit) -> Option<i64> {
    let amount = parse_quantity(value, unit)?.round_ties_even();
    (amount.abs() <= INT_MAX as f64).then_some(amount as i64)
}

fn within<T: PartialOrd + Display>(name: &str, number: T, range: RangeInclusive<T>, unit: Unit) -> Result<String> {
    if !range.contains(&number) {
        let (min, max, unit) =
            (range.start(), range.end(), unit.name().map_or(String::new(), |unit| format!(" {unit}")));
        bail!(
            INVALID_PARAMETER_VALUE,
            "{number}{unit} is outside the valid range for parameter \"{name}\" ({min}{unit} .. {max}{unit})"
        );
    }
    Ok(number.to_string())
}
