//! Reads intervals: `1 year 2.5 days ago`, the SQL standard's `1-2 3 4:05:06`, and ISO 8601's `P1Y2DT3H`.

use super::calendar::{MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND};
use super::interval::{DAYS_PER_MONTH, Interval};
use super::lexer::{self, Fault, Fields, Parsed, Shape, as_str, fraction, leading_i32, leading_i64};
use super::style::IntervalStyle;
use super::typmod::IntervalFields;
use super::words::{Unit, Word};
use crate::Result;

impl Interval {
    pub fn parse(text: &str, typmod: i32, style: IntervalStyle) -> Result<Interval> {
        let read = match read_words(text, IntervalFields::of(typmod), style) {
            Err(Fault::Syntax) => read_iso_8601(text.as_bytes()).map(Read::Finite),
            read => read,
        };
        match read.map_err(|fault| fault.into_error("interval", text))? {
            Read::Infinite { negative } => Ok(if negative { Interval::NEG_INFINITY } else { Interval::INFINITY }),
            Read::Finite(Sum { years, months, days, micros }) => {
                let months =
                    i32::try_from(i64::from(years) * 12 + i64::from(months)).map_err(|_| Interval::overflow())?;
                Interval { months, days, micros }.with_typmod(typmod)
            }
        }
    }
}

enum Read {
    Finite(Sum),
    Infinite { negative: bool },
}

#[derive(Default)]
struct Sum {
    years: i32,
    months: i32,
    days: i32,
    micros: i64,
}

/// A whole number and a fraction of the same sign.
type Quantity = (i64, f64);

fn add_to(total: &mut i32, count: i64, scale: i64) -> Parsed<()> {
    let amount = count.checked_mul(scale).and_then(|amount| i32::try_from(amount).ok());
    *total = amount.and_then(|amount| total.checked_add(amount)).ok_or(Fault::Overflow)?;
    Ok(())
}

impl Sum {
    fn add(&mut self, quantity: Quantity, unit: Unit) -> Parsed<()> {
        let (whole, part) = quantity;
        match unit {
            Unit::Microsecond => self.add_micros(quantity, 1),
            Unit::Millisecond => self.add_micros(quantity, 1000),
            Unit::Second => self.add_micros(quantity, MICROS_PER_SECOND),
            Unit::Minute => self.add_micros(quantity, MICROS_PER_MINUTE),
            Unit::Hour => self.add_micros(quantity, MICROS_PER_HOUR),
            Unit::Day => self.add_days(quantity, 1),
            Unit::Week => self.add_days(quantity, 7),
            Unit::Month => add_to(&mut self.months, whole, 1).and_then(|()| self.add_days((0, part), DAYS_PER_MONTH)),
            Unit::Year => self.add_years(quantity, 1),
            Unit::Decade => self.add_years(quantity, 10),
            Unit::Century => self.add_years(quantity, 100),
            Unit::Millennium => self.add_years(quantity, 1000),
            _ => Err(Fault::Syntax),
        }
    }

    fn add_micros(&mut self, (whole, part): Quantity, scale: i64) -> Parsed<()> {
        let part = part * scale as f64;
        let rounded = if part.fract().abs() > 0.5 { part.round() } else { part.trunc() } as i64;
        let sum = whole.checked_mul(scale).and_then(|micros| self.micros.checked_add(micros)?.checked_add(rounded));
        self.micros = sum.ok_or(Fault::Overflow)?;
        Ok(())
    }

    fn add_days(&mut self, (whole, part): Quantity, scale: i64) -> Parsed<()> {
        let part = part * scale as f64;
        add_to(&mut self.days, whole, scale)?;
        add_to(&mut self.days, part as i64, 1)?;
        self.add_micros((0, part.fract()), MICROS_PER_DAY)
    }

    fn add_years(&mut self, (whole, part): Quantity, scale: i64) -> Parsed<()> {
        add_to(&mut self.years, whole, scale)?;
        add_to(&mut self.months, (part * scale as f64 * 12.0).round_ties_even() as i64, 1)
    }

    fn negated(&self) -> Option<Sum> {
        Some(Sum {
            years: self.years.checked_neg()?,
            months: self.months.checked_neg()?,
            days: self.days.checked_neg()?,
            micros: self.micros.checked_neg()?,
        })
    }
}

const fn bit(unit: Unit) -> u32 {
    1 << unit as u32
}

const ALL_SECONDS: u32 = bit(Unit::Second) | bit(Unit::Millisecond) | bit(Unit::Microsecond);
const CLOCK: u32 = bit(Unit::Hour) | bit(Unit::Minute) | ALL_SECONDS;

/// Goes from right to left, so that each unit is known before its number.
fn read_words(text: &str, range: IntervalFields, style: IntervalStyle) -> Parsed<Read> {
    let fields = Fields::split(text)?;
    let mut fields = fields.list();
    let ago = fields.last().is_some_and(|field| field.1 == b"ago");
    fields.truncate(fields.len() - usize::from(ago));
    fields.retain(|field| field.0 != Shape::Word || Word::find(field.1) != Some(Word::Noise));
    if let ([(Shape::Word, word)], false) = (&fields[..], ago)
        && let Some(Word::Infinity { negative }) = Word::find(word)
    {
        return Ok(Read::Infinite { negative });
    }
    // In the SQL standard a leading minus, if it is the only sign, belongs to every field.
    let all_negative = style == IntervalStyle::SqlStandard
        && fields.first().is_some_and(|field| field.1[0] == b'-')
        && !fields[1..].iter().any(|field| matches!(field.1[0], b'+' | b'-'));
    let minutes_first = range == IntervalFields::between(Unit::Minute, Unit::Second);

    let (mut sum, mut seen) = (Sum::default(), 0);
    let (mut unit, mut unit_awaits_number) = ((!ago).then(|| range.last()), false);
    for &(shape, field) in fields.iter().rev() {
        let negative = field[0] == b'-' || all_negative;
        let clock = match shape {
            Shape::Word if unit_awaits_number => return Err(Fault::Syntax),
            Shape::Word => {
                (unit, unit_awaits_number) = (Some(Unit::of_length(field).ok_or(Fault::Syntax)?), true);
                continue;
            }
            Shape::Clock => Some(clock_micros(field, minutes_first)?),
            Shape::Signed => clock_micros(&field[1..], minutes_first).ok(),
            Shape::Number | Shape::Joined => None,
        };
        let units = if let Some(micros) = clock {
            sum.add_micros((if negative { -micros } else { micros }, 0.0), 1)?;
            unit = Some(Unit::Day);
            CLOCK
        } else {
            let (whole, part) = quantity(field, &mut unit)?;
            let this = unit.ok_or(Fault::Syntax)?;
            sum.add(if negative { (if whole > 0 { -whole } else { whole }, -part) } else { (whole, part) }, this)?;
            if this == Unit::Hour {
                unit = Some(Unit::Day);
            }
            if this == Unit::Second && part != 0.0 { ALL_SECONDS } else { bit(this) }
        };
        if seen & units != 0 {
            return Err(Fault::Syntax);
        }
        (seen, unit_awaits_number) = (seen | units, false);
    }
    if seen == 0 || unit_awaits_number {
        return Err(Fault::Syntax);
    }
    Ok(Read::Finite(if ago { sum.negated().ok_or(Fault::Overflow)? } else { sum }))
}

fn clock_micros(field: &[u8], minutes_first: bool) -> Parsed<i64> {
    let mut clock = lexer::clock(field, minutes_first)?;
    let hours = std::mem::take(&mut clock.hour).checked_mul(MICROS_PER_HOUR);
    hours.and_then(|hours| hours.checked_add(clock.to_micros())).ok_or(Fault::Overflow)
}

/// A number with the size of its fraction, or `years-months`, which sets the unit.
fn quantity(field: &[u8], unit: &mut Option<Unit>) -> Parsed<Quantity> {
    match leading_i64(field)? {
        (whole, []) => Ok((whole, 0.0)),
        (years, [b'-', rest @ ..]) => {
            let (months @ 0..12, rest) = leading_i32(rest)? else { return Err(Fault::Overflow) };
            if !rest.is_empty() {
                return Err(Fault::Syntax);
            }
            *unit = Some(Unit::Month);
            let months = if field[0] == b'-' { -months } else { months };
            Ok((years.checked_mul(12).and_then(|total| total.checked_add(months)).ok_or(Fault::Overflow)?, 0.0))
        }
        (whole, rest) => Ok((whole, fraction(rest)?)),
    }
}

fn read_iso_8601(text: &[u8]) -> Parsed<Sum> {
    let body = text.strip_prefix(b"P").filter(|body| !body.is_empty()).ok_or(Fault::Syntax)?;
    let mut sum = Sum::default();
    for (index, half) in body.split(|&c| c == b'T').enumerate() {
        read_iso_half(half, index > 0, &mut sum)?;
    }
    Ok(sum)
}

/// The date or the time: numbers with letters (`1Y2M`), with separators (`0001-02-03`) or run together.
fn read_iso_half(mut text: &[u8], is_time: bool, sum: &mut Sum) -> Parsed<()> {
    let (units, joint, run_together_digits) = match is_time {
        true => ([Unit::Hour, Unit::Minute, Unit::Second], b':', 6),
        false => ([Unit::Year, Unit::Month, Unit::Day], b'-', 8),
    };
    let whole_text = text;
    while !text.is_empty() {
        let is_first = text.len() == whole_text.len();
        let digits = text.strip_prefix(b"-").unwrap_or(text).iter().take_while(|c| c.is_ascii_digit()).count();
        let ((whole, part), rest) = iso_number(text)?;
        let unit = match (rest.first(), is_time) {
            (Some(b'Y'), false) => Unit::Year,
            (Some(b'W'), false) => Unit::Week,
            (Some(b'D'), false) => Unit::Day,
            (Some(b'H'), true) => Unit::Hour,
            (Some(b'S'), true) => Unit::Second,
            (Some(b'M'), _) => units[1],
            _ if !is_first => return Err(Fault::Syntax),
            (None, _) if digits == run_together_digits => {
                sum.add((whole / 10_000, 0.0), units[0])?;
                sum.add((whole / 100 % 100, 0.0), units[1])?;
                sum.add((whole % 100, 0.0), units[2])?;
                return sum.add((0, part), if is_time { Unit::Microsecond } else { Unit::Day });
            }
            _ => {
                for unit in units {
                    let (quantity, rest) = iso_number(text)?;
                    sum.add(quantity, unit)?;
                    match rest {
                        [] => return Ok(()),
                        [next, rest @ ..] if *next == joint => text = rest,
                        _ => break,
                    }
                }
                return Err(Fault::Syntax);
            }
        };
        sum.add((whole, part), unit)?;
        text = &rest[1..];
    }
    Ok(())
}

fn iso_number(text: &[u8]) -> Parsed<(Quantity, &[u8])> {
    let in_number = |at: usize| match text[at] {
        b'0'..=b'9' | b'.' | b'e' | b'E' => true,
        b'-' if at == 0 => true,
        b'-' | b'+' => at > 0 && text[at - 1].eq_ignore_ascii_case(&b'e'),
        _ => false,
    };
    let (number, rest) = text.split_at((0..text.len()).take_while(|&at| in_number(at)).count());
    let value = as_str(number).parse::<f64>().ok().filter(|value| value.is_finite()).ok_or(Fault::Syntax)?;
    if value.abs() > 1e15 { Err(Fault::Overflow) } else { Ok(((value as i64, value.fract()), rest)) }
}
