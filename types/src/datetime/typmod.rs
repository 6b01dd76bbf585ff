//! The modifiers of time types: digits of a second and, for intervals, a run of fields. Values are PostgreSQL's.

use super::words::Unit;
use crate::{Error, Result, SqlState};

pub const PRECISION_MAX: i32 = 6;
const ANY_PRECISION: i32 = 0xffff;
const FIELDS: [(Unit, &str, i32); 6] = [
    (Unit::Year, "year", 1 << 2),
    (Unit::Month, "month", 1 << 1),
    (Unit::Day, "day", 1 << 3),
    (Unit::Hour, "hour", 1 << 10),
    (Unit::Minute, "minute", 1 << 11),
    (Unit::Second, "second", 1 << 12),
];

/// Rounds microseconds half away from zero to `precision` digits of a second. Any other typmod keeps them all.
pub fn round(micros: i64, precision: i32) -> Option<i64> {
    if !(0..PRECISION_MAX).contains(&precision) {
        return Some(micros);
    }
    let step = 10_i64.pow((PRECISION_MAX - precision) as u32);
    Some(micros.checked_add(step / 2 * micros.signum())? / step * step)
}

/// The typmod for a written precision. `type_name` is for the message.
pub fn precision(type_name: &str, digits: i32) -> Result<i32> {
    if digits < 0 {
        return Err(Error::new(
            SqlState::INVALID_PARAMETER_VALUE,
            format!("{type_name}({digits}) precision must not be negative"),
        ));
    }
    Ok(digits.min(PRECISION_MAX))
}

/// The fields of an interval type, as in `DAY TO MINUTE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IntervalFields(pub i32);

impl IntervalFields {
    pub const ALL: IntervalFields = IntervalFields(0x7fff);

    pub fn of(typmod: i32) -> IntervalFields {
        if typmod < 0 { IntervalFields::ALL } else { IntervalFields(typmod >> 16) }
    }

    pub fn between(first: Unit, last: Unit) -> IntervalFields {
        let within = |unit: Unit| (last as u8..=first as u8).contains(&(unit as u8));
        IntervalFields(FIELDS.iter().filter(|field| within(field.0)).map(|field| field.2).sum())
    }

    /// The fields for a mask that SQL can spell.
    pub fn checked(mask: i32) -> Result<IntervalFields> {
        let runs = |fields: &[(Unit, &str, i32)]| {
            fields.iter().any(|first| fields.iter().any(|last| IntervalFields::between(first.0, last.0).0 == mask))
        };
        if mask == IntervalFields::ALL.0 || (mask != 0 && (runs(&FIELDS[..2]) || runs(&FIELDS[2..]))) {
            return Ok(IntervalFields(mask));
        }
        Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, "invalid INTERVAL type modifier"))
    }

    pub fn typmod(self, digits: Option<i32>) -> Result<i32> {
        match digits {
            None if self == IntervalFields::ALL => Ok(-1),
            None => Ok(self.0 << 16 | ANY_PRECISION),
            Some(digits) => Ok(self.0 << 16 | precision("INTERVAL", digits)?),
        }
    }

    /// The smallest field.
    pub fn last(self) -> Unit {
        FIELDS.iter().rfind(|field| self.0 & field.2 != 0).map_or(Unit::Second, |field| field.0)
    }
}

/// What follows `interval` in the type's name: ` day to second(3)`.
pub fn interval_suffix(typmod: i32) -> String {
    let fields = IntervalFields::of(typmod);
    let mut names =
        FIELDS.iter().filter(|field| fields != IntervalFields::ALL && fields.0 & field.2 != 0).map(|field| field.1);
    let words = match (names.next(), names.next_back()) {
        (Some(first), Some(last)) => format!(" {first} to {last}"),
        (Some(only), None) => format!(" {only}"),
        _ => String::new(),
    };
    match typmod & ANY_PRECISION {
        ANY_PRECISION => words,
        digits => format!("{words}({digits})"),
    }
}
