//! `to_char` of timestamps and intervals.

use pgsub_types::datetime::calendar::{self, Clock, DAY_NAMES, Day, JULIAN_EPOCH, MICROS_PER_SECOND, MONTH_NAMES};
use pgsub_types::datetime::{DAYS_PER_MONTH, Interval, TimeZone, push_padded, timestamp};
use pgsub_types::{Result, error};

use super::template::{Field, Item, Pattern, ROMAN_MONTHS, ordinal_suffix};

/// A finite value, split up. An interval's parts are taken for a day's, whatever their size or sign.
pub struct Parts<'a> {
    day: Day,
    clock: Clock,
    is_interval: bool,
    /// The zone and the instant, in seconds.
    zone: Option<(&'a TimeZone, i64)>,
}

impl<'a> Parts<'a> {
    pub fn of_timestamp(value: i64, zone: Option<&'a TimeZone>) -> Parts<'a> {
        let (days, micros) = calendar::split_days(zone.map_or(value, |zone| timestamp::wall_clock(value, zone)));
        let zone = zone.map(|zone| (zone, value.div_euclid(MICROS_PER_SECOND)));
        Parts { day: Day::from_days(days), clock: Clock::from_micros(micros), is_interval: false, zone }
    }

    pub fn of_interval(span: Interval) -> Parts<'a> {
        let day = Day::new((span.months / 12).into(), (span.months % 12).into(), span.days.into());
        Parts { day, clock: Clock::from_micros(span.micros), is_interval: true, zone: None }
    }

    pub fn write(&self, template: &[Item], out: &mut Vec<u8>) -> Result<()> {
        for item in template {
            match *item {
                Item::Pattern(pattern) => self.write_pattern(pattern, out)?,
                Item::Separator(character) | Item::Literal(character) => {
                    out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
                }
            }
        }
        Ok(())
    }

    fn days(&self) -> i64 {
        Day::new(self.day.year, 1, 1).plus_months(self.day.month - 1).to_days() + self.day.day - 1
    }

    fn day_of_year(&self) -> i64 {
        let Day { year, month, day } = self.day;
        if self.is_interval { (year * 12 + month) * DAYS_PER_MONTH + day } else { self.day.day_of_year() }
    }

    /// A year as it is shown, without its era.
    fn shown(&self, year: i64) -> i64 {
        if self.is_interval || year > 0 { year } else { 1 - year }
    }

    fn write_pattern(&self, pattern: Pattern, out: &mut Vec<u8>) -> Result<()> {
        let (Day { year, month, day }, Clock { hour, minute, second, micros }) = (self.day, self.clock);
        let last_digits = |year: i64, digits: usize| if digits == 4 { year } else { year % 10_i64.pow(digits as u32) };
        let start = out.len();
        let (value, digits) = match pattern.field {
            Field::Century if self.is_interval => (year / 100, 2),
            Field::Century => (if year > 0 { (year - 1) / 100 + 1 } else { year / 100 - 1 }, 2),
            Field::Year(digits) => (last_digits(self.shown(year), digits), digits),
            Field::IsoYear(digits) => (last_digits(self.shown(calendar::iso_week(self.days()).0), digits), digits),
            Field::YearWithComma => {
                out.extend_from_slice(format!("{},", self.shown(year) / 1000).as_bytes());
                (self.shown(year) % 1000, 3)
            }
            Field::Quarter if month == 0 => return Ok(()),
            Field::Quarter => ((month - 1) / 3 + 1, 1),
            Field::Month => (month, 2),
            Field::WeekOfYear => ((self.day_of_year() - 1) / 7 + 1, 2),
            Field::IsoWeek => (calendar::iso_week(self.days()).1, 2),
            Field::WeekOfMonth => ((day - 1) / 7 + 1, 1),
            Field::DayOfYear => (self.day_of_year(), 3),
            Field::IsoDayOfYear => {
                (self.days() - calendar::iso_week_start(calendar::iso_week(self.days()).0, 1) + 1, 3)
            }
            Field::Day => (day, 2),
            Field::Weekday if !self.is_interval => (calendar::weekday(self.days()) + 1, 1),
            Field::IsoWeekday if !self.is_interval => (calendar::iso_weekday(self.days()), 1),
            Field::Julian => (self.days() + JULIAN_EPOCH, 1),
            Field::Hour12 => (if hour % 12 == 0 { 12 } else { hour % 12 }, 2),
            Field::Hour24 => (hour, 2),
            Field::Minute => (minute, 2),
            Field::Second => (second, 2),
            Field::SecondOfDay => ((hour * 60 + minute) * 60 + second, 1),
            Field::Millisecond => (micros / 1000, 3),
            Field::Microsecond => (micros, 6),
            Field::Fraction(digits) => (micros / 10_i64.pow(6 - digits as u32), digits),
            _ => return self.write_text(pattern, out),
        };
        let always_padded = matches!(
            pattern.field,
            Field::Millisecond | Field::Microsecond | Field::Fraction(_) | Field::YearWithComma
        );
        let sign_takes_a_digit = always_padded
            || matches!(pattern.field, Field::Day | Field::DayOfYear | Field::IsoDayOfYear | Field::WeekOfYear);
        out.extend((value < 0).then_some(b'-'));
        let width =
            if pattern.fill_mode && !always_padded { 0 } else { digits - usize::from(value < 0 && sign_takes_a_digit) };
        push_padded(out, value.unsigned_abs(), width);
        if let Some(case) = pattern.ordinal {
            case.push(ordinal_suffix(&out[start..]), out);
        }
        Ok(())
    }

    fn write_text(&self, pattern: Pattern, out: &mut Vec<u8>) -> Result<()> {
        let Day { year, month, .. } = self.day;
        let mut push = |word: &str, width: usize| {
            pattern.case.push(word, out);
            if !pattern.fill_mode && !pattern.translated {
                out.resize(out.len() + width.saturating_sub(word.len()), b' ');
            }
        };
        let mut push_name = |name: &str, short: bool| if short { push(&name[..3], 0) } else { push(name, 9) };
        let offset = self.zone.map_or(0, |(zone, instant)| zone.offset_at(instant));
        let (sign, hours, minutes) = (if offset < 0 { '-' } else { '+' }, offset.abs() / 3600, offset.abs() / 60 % 60);
        match pattern.field {
            Field::Exact => {}
            Field::Meridiem { dotted } => {
                push([["AM", "PM"], ["A.M.", "P.M."]][usize::from(dotted)][usize::from(self.clock.hour % 24 >= 12)], 0)
            }
            Field::RomanMonth if month == 0 && year == 0 => {}
            Field::RomanMonth if month == 0 => push(if year > 0 { "XII" } else { "I" }, 4),
            Field::RomanMonth => push(ROMAN_MONTHS[if month > 0 { month - 1 } else { month + 12 } as usize], 4),
            _ if self.is_interval => {
                return Err(error!(INVALID_DATETIME_FORMAT, "invalid format specification for an interval value")
                    .with_hint("Intervals are not tied to specific calendar dates."));
            }
            Field::Era { dotted } => {
                push([["AD", "BC"], ["A.D.", "B.C."]][usize::from(dotted)][usize::from(year <= 0)], 0)
            }
            Field::MonthName { short } => push_name(MONTH_NAMES[month as usize - 1], short),
            Field::DayName { short } => push_name(DAY_NAMES[calendar::weekday(self.days()) as usize], short),
            Field::ZoneName => {
                self.zone.into_iter().for_each(|(zone, instant)| push(&zone.period_at(instant).abbreviation, 0))
            }
            Field::ZoneHour => push(&format!("{sign}{hours:02}"), 0),
            Field::ZoneMinute => push(&format!("{minutes:02}"), 0),
            _ => {
                push(&format!("{sign}{hours:0width$}", width = if pattern.fill_mode { 0 } else { 2 }), 0);
                if offset % 3600 != 0 {
                    push(&format!(":{minutes:02}"), 0);
                }
            }
        }
        Ok(())
    }
}
