//! `to_date` and `to_timestamp`: reads text by a template, then makes one moment of the fields that were found.

use pgsub_types::datetime::calendar::{self, Clock, DAY_NAMES, Day, JULIAN_EPOCH, MICROS_PER_SECOND, MONTH_NAMES};
use pgsub_types::datetime::{TimeZone, ZoneSpec, out_of_range};
use pgsub_types::{Error, Result, bail, error};

use super::template::{Field, Item, Pattern, ROMAN_MONTHS, is_separator, is_space};

const ABBREVIATION_BYTES_MAX: usize = 10;

pub struct Moment {
    pub days: i64,
    pub micros: i64,
    pub zone: Option<ZoneSpec>,
    /// The digits of a second that an `FF` pattern asks for.
    pub precision: Option<usize>,
}

/// With `standard`, as in SQL/JSON, the text must match the template character for character.
pub fn read(text: &str, template: &[Item], standard: bool, session: &TimeZone) -> Result<Moment> {
    let mut reader = Reader { text, rest: text, exact: standard, spare_spaces: 0, session, found: Found::default() };
    for (index, item) in template.iter().enumerate() {
        if reader.rest.is_empty() {
            if standard {
                bail!(INVALID_DATETIME_FORMAT, "input string is too short for datetime format");
            }
            break;
        }
        match *item {
            Item::Pattern(pattern) => reader.pattern(pattern, template.get(index + 1))?,
            Item::Separator(character) | Item::Literal(character) if standard => {
                let what = if matches!(item, Item::Separator(_)) { "separator" } else { "character" };
                let unmatched = || error!(INVALID_DATETIME_FORMAT, "unmatched format {what} \"{character}\"");
                reader.rest = reader.rest.strip_prefix(character).ok_or_else(unmatched)?;
            }
            _ => {
                if index == 0 {
                    reader.skip_spaces();
                }
                reader.skip_for(item);
            }
        }
    }
    if standard && !reader.rest.trim_start_matches(is_space).is_empty() {
        bail!(INVALID_DATETIME_FORMAT, "trailing characters remain in input string after datetime format");
    }
    reader.found.into_moment(text)
}

/// Zero means that a field was not given.
#[derive(Default)]
struct Found {
    is_iso: Option<bool>,
    century: i64,
    year: i64,
    year_digits: usize,
    before_christ: i64,
    month: i64,
    week_of_year: i64,
    week_of_month: i64,
    day_of_year: i64,
    day: i64,
    /// 1 for Sunday.
    weekday: i64,
    julian: i64,
    twelve_hour_clock: bool,
    afternoon: i64,
    hour: i64,
    minute: i64,
    second: i64,
    second_of_day: i64,
    millis: i64,
    micros: i64,
    precision: Option<usize>,
    offset_sign: i64,
    offset_hours: i64,
    offset_minutes: i64,
    zone: Option<ZoneSpec>,
}

struct Reader<'a> {
    text: &'a str,
    rest: &'a str,
    exact: bool,
    /// Characters skipped since the last field that the template did not ask to skip.
    spare_spaces: isize,
    session: &'a TimeZone,
    found: Found,
}

fn invalid_value(text: &str, pattern: Pattern, detail: &str) -> Error {
    error!(INVALID_DATETIME_FORMAT, "invalid value \"{text}\" for \"{}\"", pattern.name).with_detail(detail)
}

fn set(slot: &mut i64, value: i64, pattern: Pattern) -> Result<()> {
    if *slot != 0 && *slot != value {
        return Err(error!(
            INVALID_DATETIME_FORMAT,
            "conflicting values for \"{}\" field in formatting string", pattern.name
        )
        .with_detail("This value contradicts a previous setting for the same field type."));
    }
    *slot = value;
    Ok(())
}

/// Whether digits that follow in the text belong to this item, so that the field before it has a fixed width.
fn takes_digits(item: &Item) -> bool {
    match item {
        Item::Pattern(pattern) => !matches!(
            pattern.field,
            Field::Era { .. }
                | Field::Meridiem { .. }
                | Field::MonthName { .. }
                | Field::DayName { .. }
                | Field::RomanMonth
                | Field::ZoneName
                | Field::ZoneOffset
                | Field::ZoneHour
                | Field::Exact
        ),
        Item::Separator(_) => false,
        Item::Literal(character) => character.is_ascii_digit(),
    }
}

impl Reader<'_> {
    fn skip_spaces(&mut self) {
        if !self.exact {
            let rest = self.rest.trim_start_matches(is_space);
            self.spare_spaces += (self.rest.len() - rest.len()) as isize;
            self.rest = rest;
        }
    }

    fn skip_character(&mut self) {
        self.rest = &self.rest[self.rest.chars().next().map_or(0, char::len_utf8)..];
    }

    fn skip_for(&mut self, item: &Item) {
        let was_skipped = match item {
            Item::Separator(_) => !self.rest.starts_with(is_separator),
            _ => self.spare_spaces > 0,
        };
        if was_skipped && !self.exact { self.spare_spaces -= 1 } else { self.skip_character() }
    }

    /// A number and how many characters it took. It takes exactly `width` if that is given.
    fn number(&mut self, pattern: Pattern, width: usize, is_fixed: bool) -> Result<(i64, usize)> {
        let text = self.rest.trim_start_matches(is_space);
        let shown: String = text.chars().take(width).collect();
        if is_fixed && text.len() < width {
            return Err(error!(
                INVALID_DATETIME_FORMAT,
                "source string too short for \"{}\" formatting field", pattern.name
            )
            .with_detail(format!("Field requires {width} characters, but only {} remain.", text.len()))
            .with_hint("If your source string is not fixed-width, try using the \"FM\" modifier."));
        }
        let candidate = if is_fixed { &shown } else { text };
        let sign = usize::from(candidate.starts_with(['+', '-']));
        let length = sign + candidate[sign..].bytes().take_while(u8::is_ascii_digit).count();
        if length == sign {
            return Err(invalid_value(&shown, pattern, "Value must be an integer."));
        }
        if is_fixed && length < width {
            return Err(invalid_value(
                &shown,
                pattern,
                &format!("Field requires {width} characters, but only {length} could be parsed."),
            ));
        }
        let value = text[..length]
            .parse::<i32>()
            .map_err(|_| out_of_range(format!("value for \"{}\" in source string is out of range", pattern.name)))?;
        let used = self.rest.len() - text.len() + length;
        self.rest = &text[length..];
        Ok((value.into(), used))
    }

    /// The index of the longest of `names` that comes next.
    fn name(&mut self, pattern: Pattern, names: &[&str]) -> Result<i64> {
        let is_next =
            |name: &&str| self.rest.get(..name.len()).is_some_and(|written| written.eq_ignore_ascii_case(name));
        let Some((index, name)) =
            names.iter().enumerate().filter(|(_, name)| is_next(name)).max_by_key(|(_, name)| name.len())
        else {
            let word = self.rest.split(is_space).next().unwrap_or_default();
            return Err(invalid_value(
                word,
                pattern,
                "The given value did not match any of the allowed values for this field.",
            ));
        };
        self.rest = &self.rest[name.len()..];
        Ok(index as i64)
    }

    fn pattern(&mut self, pattern: Pattern, next: Option<&Item>) -> Result<()> {
        if pattern.field == Field::Exact {
            self.exact = true;
            return Ok(());
        }
        self.skip_spaces();
        self.note_convention(pattern.field)?;
        let is_fixed = !pattern.fill_mode && pattern.ordinal.is_none() && next.is_some_and(takes_digits);
        match pattern.field {
            Field::Era { dotted } => {
                let index = self.name(pattern, if dotted { &["A.D.", "B.C."] } else { &["AD", "BC"] })?;
                set(&mut self.found.before_christ, index, pattern)?;
            }
            Field::Meridiem { dotted } => {
                let index = self.name(pattern, if dotted { &["A.M.", "P.M."] } else { &["AM", "PM"] })?;
                self.found.twelve_hour_clock = true;
                set(&mut self.found.afternoon, index, pattern)?;
            }
            Field::MonthName { .. } | Field::RomanMonth => {
                let names = match pattern.field {
                    Field::RomanMonth => ROMAN_MONTHS,
                    Field::MonthName { short: true } => MONTH_NAMES.map(|name| &name[..3]),
                    _ => MONTH_NAMES,
                };
                let index = self.name(pattern, &names)?;
                set(&mut self.found.month, index + 1, pattern)?;
            }
            Field::DayName { short } => {
                let index = self.name(pattern, &DAY_NAMES.map(|name| if short { &name[..3] } else { name }))?;
                set(&mut self.found.weekday, index, pattern)?;
                self.found.weekday += 1;
            }
            Field::ZoneName | Field::ZoneOffset | Field::ZoneHour => self.zone(pattern, is_fixed)?,
            _ => self.numeric_field(pattern, is_fixed)?,
        }
        self.spare_spaces = 0;
        self.skip_spaces();
        Ok(())
    }

    fn note_convention(&mut self, field: Field) -> Result<()> {
        let is_iso = match field {
            Field::IsoYear(_) | Field::IsoWeek | Field::IsoDayOfYear | Field::IsoWeekday => true,
            Field::Year(_)
            | Field::YearWithComma
            | Field::Month
            | Field::MonthName { .. }
            | Field::RomanMonth
            | Field::WeekOfYear
            | Field::WeekOfMonth
            | Field::DayOfYear
            | Field::Day
            | Field::Weekday => false,
            _ => return Ok(()),
        };
        if self.found.is_iso.replace(is_iso) == Some(!is_iso) {
            return Err(error!(INVALID_DATETIME_FORMAT, "invalid combination of date conventions")
                .with_hint("Do not mix Gregorian and ISO week date conventions in a formatting template."));
        }
        Ok(())
    }

    fn numeric_field(&mut self, pattern: Pattern, is_fixed: bool) -> Result<()> {
        let width = match pattern.field {
            Field::Hour12 | Field::Hour24 | Field::ZoneMinute => 2,
            Field::Millisecond | Field::IsoDayOfYear => 3,
            Field::Microsecond => 6,
            Field::Fraction(digits) => digits,
            Field::IsoWeekday => 1,
            _ => pattern.name.len(),
        };
        let (mut value, used) = if pattern.field == Field::YearWithComma {
            (self.year_with_comma(pattern)?, 4)
        } else {
            self.number(pattern, width, is_fixed)?
        };
        let (found, written) = (&mut self.found, value);
        let slot = match pattern.field {
            Field::Year(_) | Field::IsoYear(_) | Field::YearWithComma => {
                found.year_digits = width;
                if width < 4 && used < 4 {
                    // The year nearest to 2020 that ends so.
                    value += match value {
                        ..70 | 100..520 => 2000,
                        70..100 => 1900,
                        520..1000 => 1000,
                        _ => 0,
                    };
                }
                &mut found.year
            }
            Field::Millisecond => {
                value *= 10_i64.pow(3_usize.saturating_sub(used) as u32);
                &mut found.millis
            }
            Field::Microsecond | Field::Fraction(_) => {
                found.precision = (pattern.field != Field::Microsecond).then_some(width).or(found.precision);
                value *= 10_i64.pow(6_usize.saturating_sub(used) as u32);
                &mut found.micros
            }
            Field::IsoWeekday => {
                value = if value >= 7 { 1 } else { value + 1 };
                &mut found.weekday
            }
            Field::Hour12 | Field::Hour24 => {
                found.twelve_hour_clock |= pattern.field == Field::Hour12;
                &mut found.hour
            }
            Field::ZoneMinute => {
                found.offset_sign |= 1;
                &mut found.offset_minutes
            }
            Field::Century => &mut found.century,
            Field::Month => &mut found.month,
            Field::WeekOfYear | Field::IsoWeek => &mut found.week_of_year,
            Field::WeekOfMonth => &mut found.week_of_month,
            Field::DayOfYear | Field::IsoDayOfYear => &mut found.day_of_year,
            Field::Day => &mut found.day,
            Field::Weekday => &mut found.weekday,
            Field::Julian => &mut found.julian,
            Field::Minute => &mut found.minute,
            Field::Second => &mut found.second,
            Field::SecondOfDay => &mut found.second_of_day,
            // PostgreSQL reads a quarter and makes no use of it.
            _ => &mut 0,
        };
        // As in PostgreSQL, it is the number as written that must not contradict an earlier field.
        set(slot, written, pattern)?;
        *slot = value;
        if pattern.ordinal.is_some() {
            self.skip_character();
            self.skip_character();
        }
        Ok(())
    }

    fn year_with_comma(&mut self, pattern: Pattern) -> Result<i64> {
        let (thousands, _) = self.number(pattern, 1, false)?;
        self.rest = self
            .rest
            .strip_prefix(',')
            .ok_or_else(|| invalid_value(self.rest, pattern, "A comma must follow the millennia."))?;
        let is_long = self.rest.bytes().take_while(u8::is_ascii_digit).count() > 3;
        Ok(thousands * 1000 + self.number(pattern, 3, is_long)?.0)
    }

    fn zone(&mut self, pattern: Pattern, is_fixed: bool) -> Result<()> {
        let letters = self.rest.bytes().take(ABBREVIATION_BYTES_MAX).take_while(u8::is_ascii_alphabetic).count();
        if pattern.field == Field::ZoneName && letters > 0 {
            let known = (1..=letters)
                .rev()
                .find_map(|length| Some((length, ZoneSpec::abbreviation(&self.rest[..length], self.session)?)));
            let (length, zone) =
                known.ok_or_else(|| invalid_value(self.rest, pattern, "Time zone abbreviation is not recognized."))?;
            (self.rest, self.found.zone, self.found.offset_sign) = (&self.rest[length..], Some(zone), 0);
            return Ok(());
        }
        // A separator of the template may have swallowed the minus sign.
        let swallowed = self.spare_spaces > 0 && self.text[..self.text.len() - self.rest.len()].ends_with('-');
        let signed = self.rest.strip_prefix(['+', '-', ' ']);
        self.found.offset_sign = if self.rest.starts_with('-') || (signed.is_none() && swallowed) { -1 } else { 1 };
        self.rest = signed.unwrap_or(self.rest);
        let (hours, _) = self.number(pattern, 2, is_fixed)?;
        set(&mut self.found.offset_hours, hours, pattern)?;
        if let Some(rest) = self.rest.strip_prefix(':').filter(|_| pattern.field != Field::ZoneHour) {
            self.rest = rest;
            let (minutes, _) = self.number(pattern, 2, is_fixed)?;
            set(&mut self.found.offset_minutes, minutes, pattern)?;
        }
        Ok(())
    }
}

fn given(value: i64) -> Option<i64> {
    (value != 0).then_some(value)
}

impl Found {
    fn into_moment(self, text: &str) -> Result<Moment> {
        let overflow = || out_of_range(format!("date/time field value out of range: \"{text}\""));
        let (clock, day) = (self.clock()?, self.day()?);
        let whole_date = (self.year != 0 || self.century != 0) && (self.month != 0 || self.day_of_year != 0);
        let day_fits = day.is_valid() || (!whole_date && (1..=12).contains(&day.month) && (1..=31).contains(&day.day));
        if !day_fits
            || i32::try_from(day.year).is_err()
            || !clock.is_valid()
            || clock.hour > 23
            || clock.second > 59
            || clock.micros >= MICROS_PER_SECOND
        {
            return Err(overflow());
        }
        if !(0..=15).contains(&self.offset_hours) || !(0..60).contains(&self.offset_minutes) {
            bail!(INVALID_TIME_ZONE_DISPLACEMENT_VALUE, "time zone displacement out of range: \"{text}\"");
        }
        let offset = given(self.offset_sign)
            .map(|sign| ZoneSpec::offset((sign * (self.offset_hours * 60 + self.offset_minutes) * 60) as i32));
        Ok(Moment {
            days: day.to_days(),
            micros: clock.to_micros(),
            zone: offset.or(self.zone),
            precision: self.precision,
        })
    }

    fn clock(&self) -> Result<Clock> {
        let base = Clock::from_micros(self.second_of_day * MICROS_PER_SECOND);
        let mut hour = given(self.hour).unwrap_or(base.hour);
        if self.twelve_hour_clock {
            if !(1..=12).contains(&hour) {
                return Err(error!(INVALID_DATETIME_FORMAT, "hour \"{hour}\" is invalid for the 12-hour clock")
                    .with_hint("Use the 24-hour clock, or give an hour between 1 and 12."));
            }
            hour = hour % 12 + 12 * self.afternoon;
        }
        let (minute, second) = (given(self.minute).unwrap_or(base.minute), given(self.second).unwrap_or(base.second));
        Ok(Clock { hour, minute, second, micros: self.millis * 1000 + self.micros })
    }

    fn year(&self) -> i64 {
        let sign = 1 - 2 * self.before_christ;
        match (self.century * sign, self.year) {
            (century @ 1.., 0) => century * 100 - 99,
            (century @ ..=-1, 0) => century * 100 + 1,
            (century @ 1.., year) if self.year_digits <= 2 => century * 100 - (100 - year % 100) % 100,
            (century @ ..=-1, year) if self.year_digits <= 2 => century * 100 + (100 - year % 100) % 100 + 1,
            (_, year) => year * sign + i64::from(year * sign < 0),
        }
    }

    fn day(&self) -> Result<Day> {
        let is_iso = self.is_iso == Some(true);
        let mut day =
            given(self.julian).map_or(Day::new(self.year(), 1, 1), |julian| Day::from_days(julian - JULIAN_EPOCH));
        let mut day_of_year = self.day_of_year;
        match given(self.week_of_year) {
            Some(week) if is_iso => {
                let from_monday = given(self.weekday).map_or(0, |weekday| if weekday > 1 { weekday - 2 } else { 6 });
                day = Day::from_days(calendar::iso_week_start(day.year, week) + from_monday);
            }
            Some(week) => day_of_year = week * 7 - 6,
            None => {}
        }
        day.day = given(self.week_of_month).map(|week| week * 7 - 6).or(given(self.day)).unwrap_or(day.day);
        day.month = given(self.month).unwrap_or(day.month);
        if day_of_year == 0 || (day.month > 1 && day.day > 1) {
            return Ok(day);
        }
        if day.year == 0 && self.before_christ == 0 {
            bail!(INVALID_DATETIME_FORMAT, "cannot calculate day of year without year information");
        }
        if is_iso {
            return Ok(Day::from_days(calendar::iso_week_start(day.year, 1) + day_of_year - 1));
        }
        let counted = Day::from_days(Day::new(day.year, 1, day_of_year).to_days());
        let month = if counted.year == day.year { counted.month } else { 13 };
        Ok(Day::new(
            day.year,
            if day.month > 1 { day.month } else { month },
            if day.day > 1 { day.day } else { counted.day },
        ))
    }
}
