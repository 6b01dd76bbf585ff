//! Reads dates and times in all the ways that PostgreSQL lets people write them.
//!
//! Each field fills some slots (year, month, day, clock, zone ...), and no slot may be filled twice. What a bare
//! number means depends on its length, on the slots still empty and on `DateStyle`: in `Jan 8 99` the month is known
//! when `8` arrives, so that is the day, unless the order is YMD.

use super::abbreviation::ZoneSpec;
use super::calendar::{Clock, Day, JULIAN_EPOCH, MICROS_PER_DAY, split_days};
use super::lexer::{self, Fault, Fields, Parsed, Shape, as_str, fraction, fraction_micros, leading_i32};
use super::style::DateOrder;
use super::words::{Unit, Word};
use super::zone::TimeZone;
use crate::Env;

type Slots = u16;
const YEAR: Slots = 1;
const MONTH: Slots = 1 << 1;
const DAY: Slots = 1 << 2;
const DATE: Slots = YEAR | MONTH | DAY;
const DAY_OF_YEAR: Slots = 1 << 3;
const CLOCK: Slots = 1 << 4;
const ZONE: Slots = 1 << 5;
const DAYLIGHT: Slots = 1 << 6;
const MERIDIEM: Slots = 1 << 7;
const ERA: Slots = 1 << 8;
const WEEKDAY: Slots = 1 << 9;

pub(super) enum Moment {
    Written { day: Day, micros: i64, zone: Option<ZoneSpec> },
    Infinite { negative: bool },
}

pub(super) fn read_moment(text: &str, env: &dyn Env) -> Parsed<Moment> {
    if let Some(moment) = read_iso(text.as_bytes()) {
        return Ok(moment);
    }
    let mut reader = Reader::read(text, env, false)?;
    if let Some(negative) = reader.infinity {
        return Ok(Moment::Infinite { negative });
    }
    reader.settle()?;
    if !reader.has(DATE) {
        return Err(Fault::Syntax);
    }
    Ok(Moment::Written { day: reader.day, micros: reader.clock.to_micros(), zone: reader.zone })
}

/// A time of day and its offset.
pub(super) fn read_time(text: &str, env: &dyn Env) -> Parsed<(i64, i32)> {
    let mut reader = Reader::read(text, env, true)?;
    reader.settle()?;
    if !reader.clock.is_valid() {
        return Err(Fault::Overflow);
    }
    let needs_date = matches!(&reader.zone, Some(ZoneSpec::Zone(zone)) if zone.fixed_offset().is_none());
    if !reader.has(CLOCK) || (!reader.has(DATE) && (needs_date || reader.filled & DATE != 0)) {
        return Err(Fault::Syntax);
    }
    let days = if reader.has(DATE) { reader.day.to_days() } else { reader.local_now().0 };
    let micros = reader.clock.to_micros();
    let zone = reader.zone.unwrap_or_else(|| ZoneSpec::Zone(env.formats().time_zone.clone()));
    Ok((micros, zone.offset_for_local(super::local_seconds(days, micros))))
}

/// The fast path: `YYYY-MM-DD[ HH:MM:SS[.ffffff][offset]]`, when it is valid.
fn read_iso(text: &[u8]) -> Option<Moment> {
    let number =
        |digits: &[u8]| digits.iter().try_fold(0, |sum, c| c.is_ascii_digit().then(|| sum * 10 + i64::from(c - b'0')));
    let (date, rest) = text.split_first_chunk::<10>().filter(|(date, _)| date[4] == b'-' && date[7] == b'-')?;
    let day = Day::new(number(&date[..4])?, number(&date[5..7])?, number(&date[8..])?);
    if day.year == 0 || !day.is_valid() {
        return None;
    }
    if rest.is_empty() {
        return Some(Moment::Written { day, micros: 0, zone: None });
    }
    let (time, mut rest) = rest
        .split_first_chunk::<9>()
        .filter(|(time, _)| matches!(time, [b' ' | b'T', _, _, b':', _, _, b':', _, _]))?;
    let mut clock =
        Clock { hour: number(&time[1..3])?, minute: number(&time[4..6])?, second: number(&time[7..])?, micros: 0 };
    if let [b'.', digits @ ..] = rest {
        let count = digits.iter().take(6).take_while(|c| c.is_ascii_digit()).count();
        clock.micros = number(&digits[..count])? * 10_i64.pow(6 - count as u32);
        rest = &digits[count..];
    }
    let zone = match rest {
        [] => None,
        b"Z" | b"+00" => Some(ZoneSpec::offset(0)),
        [_, b'0'..=b'9', ..] => Some(ZoneSpec::offset(lexer::offset(rest).ok()?)),
        _ => return None,
    };
    clock.is_valid().then(|| Moment::Written { day, micros: clock.to_micros(), zone })
}

struct Reader<'a> {
    env: &'a dyn Env,
    /// Whether a time of day is wanted, so that a date is the exception.
    time_only: bool,
    filled: Slots,
    day: Day,
    day_of_year: i64,
    clock: Clock,
    zone: Option<ZoneSpec>,
    /// A `J` or `T` that waits for its number.
    label: Option<Word>,
    month_is_named: bool,
    year_is_short: bool,
    /// Whether the date was computed, so that its year needs no interpreting.
    date_is_exact: bool,
    afternoon: Option<bool>,
    before_christ: bool,
    infinity: Option<bool>,
}

impl<'a> Reader<'a> {
    fn read(text: &str, env: &'a dyn Env, time_only: bool) -> Parsed<Reader<'a>> {
        let mut reader = Reader {
            env,
            time_only,
            filled: 0,
            day: Day::new(0, 0, 0),
            day_of_year: 0,
            clock: Clock::default(),
            zone: None,
            label: None,
            month_is_named: false,
            year_is_short: false,
            date_is_exact: false,
            afternoon: None,
            before_christ: false,
            infinity: None,
        };
        let fields = Fields::split(text)?;
        let fields = fields.list();
        for (index, &(shape, field)) in fields.iter().enumerate() {
            // Before a time of day, a date can only come first, with a clock or a zone's name after it.
            let may_be_date = index == 0
                && fields.len() > 1
                && (fields[fields.len() - 1].0 == Shape::Joined
                    || (shape == Shape::Joined && fields[1].0 == Shape::Clock));
            match shape {
                Shape::Joined => reader.joined(field, may_be_date)?,
                Shape::Clock => reader.clock(field)?,
                Shape::Signed => reader.set_zone(ZoneSpec::offset(lexer::offset(field)?))?,
                Shape::Number => reader.number(field, may_be_date)?,
                Shape::Word => reader.word(field)?,
            }
        }
        if reader.label.is_some() { Err(Fault::Syntax) } else { Ok(reader) }
    }

    fn has(&self, slots: Slots) -> bool {
        self.filled & slots == slots
    }

    fn fill(&mut self, slots: Slots) -> Parsed<()> {
        if self.filled & slots != 0 {
            return Err(Fault::Syntax);
        }
        self.filled |= slots;
        Ok(())
    }

    fn set_zone(&mut self, zone: ZoneSpec) -> Parsed<()> {
        self.zone = Some(zone);
        self.fill(ZONE)
    }

    fn set_days(&mut self, days: i64) -> Parsed<()> {
        (self.day, self.date_is_exact) = (Day::from_days(days), true);
        self.fill(DATE)
    }

    fn set_micros(&mut self, micros: i64) -> Parsed<()> {
        self.clock = Clock::from_micros(micros);
        self.fill(CLOCK)
    }

    fn local_now(&self) -> (i64, i64) {
        split_days(super::timestamp::wall_clock(self.env.transaction_time(), &self.env.formats().time_zone))
    }

    fn joined(&mut self, field: &[u8], may_be_date: bool) -> Parsed<()> {
        let label = if self.time_only { None } else { self.label.take() };
        if label == Some(Word::Label(Unit::Julian)) {
            let (julian, rest) = leading_i32(field)?;
            self.set_days(julian - JULIAN_EPOCH)?;
            self.set_zone(ZoneSpec::offset(lexer::offset(rest)?))?;
            return self.fill(CLOCK);
        }
        if if self.time_only { may_be_date } else { label.is_none() && !self.has(MONTH | DAY) } {
            return self.date(field);
        }
        if label.is_none() && !field[0].is_ascii_digit() {
            let zone = TimeZone::find(as_str(field)).ok_or_else(|| Fault::Zone(as_str(field).to_owned()))?;
            return self.set_zone(ZoneSpec::Zone(zone));
        }
        if label.is_some_and(|label| label != Word::TimeFollows) || self.has(CLOCK) {
            return Err(Fault::Syntax);
        }
        // What is left is `040506-08`.
        let (digits, offset) = field.split_at(field.iter().position(|&c| c == b'-').ok_or(Fault::Syntax)?);
        self.set_zone(ZoneSpec::offset(lexer::offset(offset)?))?;
        self.run_together(digits, !self.time_only)
    }

    fn date(&mut self, field: &[u8]) -> Parsed<()> {
        let mut parts = Vec::new();
        let mut rest = field;
        while !rest.is_empty() {
            rest = &rest[rest.iter().position(u8::is_ascii_alphanumeric).ok_or(Fault::Syntax)?..];
            let same_kind = if rest[0].is_ascii_digit() { u8::is_ascii_digit } else { u8::is_ascii_alphabetic };
            let length = rest.iter().take_while(|c| same_kind(c)).count();
            parts.push(&rest[..length]);
            rest = rest.get(length + 1..).unwrap_or_default();
        }
        let mut month_is_named = false;
        for name in parts.iter().filter(|part| !part[0].is_ascii_digit()) {
            let Some(Word::Month(month)) = Word::find(name) else { return Err(Fault::Syntax) };
            (self.day.month, month_is_named) = (month, true);
            self.fill(MONTH)?;
        }
        for digits in parts.iter().filter(|part| part[0].is_ascii_digit()) {
            self.date_part(digits, month_is_named)?;
        }
        if self.filled & !(DAY_OF_YEAR | ZONE) == DATE { Ok(()) } else { Err(Fault::Syntax) }
    }

    fn clock(&mut self, field: &[u8]) -> Parsed<()> {
        if self.label.take().is_some_and(|label| label != Word::TimeFollows) {
            return Err(Fault::Syntax);
        }
        self.clock = lexer::clock(field, false)?;
        if !self.clock.is_valid() {
            return Err(Fault::Overflow);
        }
        self.fill(CLOCK)
    }

    fn number(&mut self, field: &[u8], may_be_date: bool) -> Parsed<()> {
        if let Some(label) = self.label.take() {
            let (whole, rest) = leading_i32(field)?;
            return match label {
                Word::Label(Unit::Julian) if rest.is_empty() => self.set_days(whole - JULIAN_EPOCH),
                Word::Label(Unit::Julian) => {
                    self.set_days(whole - JULIAN_EPOCH)?;
                    self.set_micros((fraction(rest)? * MICROS_PER_DAY as f64) as i64)
                }
                Word::TimeFollows => self.run_together(field, false),
                _ => Err(Fault::Syntax),
            };
        }
        let no_date_yet = self.filled & DATE == 0;
        match field.iter().position(|&c| c == b'.') {
            Some(_) if if self.time_only { may_be_date } else { no_date_yet } => self.date(field),
            Some(3..) => self.run_together(field, false),
            _ if self.time_only => self.run_together(field, false),
            _ if field.len() >= 6 && (no_date_yet || !self.has(CLOCK)) => self.run_together(field, true),
            _ => self.date_part(field, self.month_is_named),
        }
    }

    /// A number that stands alone: the next part of the date, or the time once the date is whole.
    fn date_part(&mut self, field: &[u8], month_is_named: bool) -> Parsed<()> {
        let (value, rest) = leading_i32(field)?;
        if rest.len() == field.len() {
            return Err(Fault::Syntax);
        }
        if !rest.is_empty() {
            self.clock.micros = fraction_micros(rest)?;
        }
        let known = self.filled & DATE;
        if field.len() == 3 && known == YEAR && (1..=366).contains(&value) {
            self.day_of_year = value;
            return self.fill(DAY_OF_YEAR | MONTH | DAY);
        }
        let (order, long) = (self.env.formats().date_style.order, field.len() > 2);
        let slot = match (known & YEAR != 0, known & MONTH != 0, known & DAY != 0) {
            (false, false, false) if long || order == DateOrder::Ymd => YEAR,
            (false, false, false) if order == DateOrder::Dmy => DAY,
            (_, false, false) | (false, false, true) => MONTH,
            (false, true, false) if month_is_named && (long || order == DateOrder::Ymd) => YEAR,
            (true, true, false) if month_is_named && long && self.year_is_short => {
                // In `08 Jan 1999` under YMD, what was taken for the year was the day.
                (self.day.day, self.day.year, self.year_is_short) = (self.day.year, value, false);
                return self.fill(DAY);
            }
            (_, true, false) => DAY,
            (false, true, true) => YEAR,
            (true, true, true) => return self.run_together(field, false),
            (true, false, true) => return Err(Fault::Syntax),
        };
        match slot {
            YEAR => (self.day.year, self.year_is_short) = (value, !long),
            MONTH => self.day.month = value,
            _ => self.day.day = value,
        }
        self.fill(slot)
    }

    /// `YYYYMMDD`, `YYMMDD`, `HHMMSS[.f]` or `HHMM`.
    fn run_together(&mut self, field: &[u8], may_be_date: bool) -> Parsed<()> {
        let (digits, rest) = field.split_at(field.iter().take_while(|c| c.is_ascii_digit()).count());
        let number = |digits| leading_i32(digits).map(|read| read.0);
        if !rest.is_empty() {
            self.clock.micros = fraction_micros(rest)?;
        } else if may_be_date && !self.has(DATE) && digits.len() >= 6 {
            let (year, rest) = digits.split_at(digits.len() - 4);
            self.day = Day::new(number(year)?, number(&rest[..2])?, number(&rest[2..])?);
            self.year_is_short = year.len() == 2;
            return self.fill(DATE);
        }
        if !matches!(digits.len(), 4 | 6) {
            return Err(Fault::Syntax);
        }
        self.clock = Clock {
            hour: number(&digits[..2])?,
            minute: number(&digits[2..4])?,
            second: number(&digits[4..])?,
            ..self.clock
        };
        self.fill(CLOCK)
    }

    fn word(&mut self, field: &[u8]) -> Parsed<()> {
        let session = &self.env.formats().time_zone;
        if let Some(zone) = ZoneSpec::abbreviation(as_str(field), session) {
            if matches!(zone, ZoneSpec::Fixed { is_dst: true, .. }) && self.has(DAYLIGHT) {
                return Err(Fault::Syntax);
            }
            return self.set_zone(zone);
        }
        let Some(word) = Word::find(field) else {
            return self.set_zone(ZoneSpec::Zone(TimeZone::find(as_str(field)).ok_or(Fault::Syntax)?));
        };
        match word {
            Word::Noise => Ok(()),
            Word::Afternoon(afternoon) => {
                self.afternoon = Some(afternoon);
                self.fill(MERIDIEM)
            }
            Word::BeforeChrist(before_christ) => {
                self.before_christ = before_christ;
                self.fill(ERA)
            }
            Word::Daylight => self.fill(DAYLIGHT),
            Word::TimeFollows if !self.time_only && !self.has(DATE) => Err(Fault::Syntax),
            Word::TimeFollows | Word::Label(_) => self.label.replace(word).map_or(Ok(()), |_| Err(Fault::Syntax)),
            Word::Midnight => self.set_micros(0).and_then(|()| self.set_zone(ZoneSpec::offset(0))),
            Word::Now if self.time_only => self.set_micros(self.local_now().1),
            _ if self.time_only => Err(Fault::Syntax),
            Word::Now => {
                let (days, micros) = self.local_now();
                self.set_instant(days, micros, super::timestamp::offset_at(self.env.transaction_time(), session))
            }
            Word::Epoch => self.set_instant(Day::new(1970, 1, 1).to_days(), 0, 0),
            Word::Infinity { negative } => {
                self.infinity = Some(negative);
                self.fill(DATE | CLOCK | ZONE)
            }
            Word::DaysFromToday(days) => self.set_days(self.local_now().0 + days),
            Word::Weekday => self.fill(WEEKDAY),
            Word::Month(month) => {
                // In `8 Jan`, what was taken for the month was the day.
                let was_day =
                    self.filled & (MONTH | DAY) == MONTH && !self.month_is_named && (1..=31).contains(&self.day.month);
                if was_day {
                    self.day.day = self.day.month;
                }
                (self.day.month, self.month_is_named) = (month, true);
                self.fill(if was_day { DAY } else { MONTH })
            }
        }
    }

    fn set_instant(&mut self, days: i64, micros: i64, offset: i32) -> Parsed<()> {
        self.set_days(days)?;
        self.set_micros(micros)?;
        self.set_zone(ZoneSpec::offset(offset))
    }

    /// Applies the words that change other fields, and checks the date.
    fn settle(&mut self) -> Parsed<()> {
        if self.has(YEAR) && !self.date_is_exact {
            self.day.year = match self.day.year {
                year @ 1.. if self.before_christ => 1 - year,
                year @ 0..70 if self.year_is_short && !self.before_christ => year + 2000,
                year @ 70.. if self.year_is_short => year + 1900,
                year @ 1.. => year,
                _ => return Err(Fault::Overflow),
            };
        }
        if self.has(DAY_OF_YEAR) {
            self.day = Day::from_days(Day::new(self.day.year, 1, self.day_of_year).to_days());
        }
        if (self.has(MONTH) && !(1..=12).contains(&self.day.month))
            || (self.has(DAY) && !(1..=31).contains(&self.day.day))
        {
            return Err(Fault::MonthOrDay);
        }
        if self.has(DATE) && !self.day.is_valid() {
            return Err(Fault::Overflow);
        }
        if let Some(afternoon) = self.afternoon {
            if self.clock.hour > 12 {
                return Err(Fault::Overflow);
            }
            self.clock.hour = self.clock.hour % 12 + if afternoon { 12 } else { 0 };
        }
        if self.has(DAYLIGHT) {
            let Some(ZoneSpec::Fixed { offset, is_dst: false }) = &mut self.zone else { return Err(Fault::Syntax) };
            *offset += 3600;
        }
        Ok(())
    }
}
