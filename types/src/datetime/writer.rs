//! The text of dates and times, in each `DateStyle`.

use super::calendar::{Clock, DAY_NAMES, Day, MONTH_NAMES, split_days, weekday};
use super::style::{DateFormat, DateOrder, DateStyle};

/// Appends a number, with zeros before it to make up `width` digits.
pub fn push_padded(out: &mut Vec<u8>, value: u64, width: usize) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value);
    out.resize(out.len() + width.saturating_sub(digits.len()), b'0');
    out.extend_from_slice(digits.as_bytes());
}

#[inline]
fn pair(value: i64) -> [u8; 2] {
    let value = value as u8;
    [b'0' + value / 10, b'0' + value % 10]
}

/// Appends a fraction of a second, unless it is zero.
pub(super) fn push_fraction(out: &mut Vec<u8>, micros: i64) {
    if micros != 0 {
        let micros = micros.abs();
        let ([a, b], [c, d], [e, f]) = (pair(micros / 10_000), pair(micros / 100 % 100), pair(micros % 100));
        let text = [b'.', a, b, c, d, e, f];
        out.extend_from_slice(&text[..text.len() - text.iter().rev().take_while(|&&digit| digit == b'0').count()]);
    }
}

pub(super) fn push_time(out: &mut Vec<u8>, micros: i64) {
    let clock = Clock::from_micros(micros);
    let ([a, b], [c, d], [e, f]) = (pair(clock.hour), pair(clock.minute), pair(clock.second));
    out.extend_from_slice(&[a, b, b':', c, d, b':', e, f]);
    push_fraction(out, clock.micros);
}

pub(super) fn push_offset(out: &mut Vec<u8>, offset: i32, always_minutes: bool) {
    let size = i64::from(offset).abs();
    out.push(if offset < 0 { b'-' } else { b'+' });
    push_padded(out, size as u64 / 3600, 2);
    if always_minutes || size % 3600 != 0 {
        out.push(b':');
        out.extend_from_slice(&pair(size / 60 % 60));
    }
    if size % 60 != 0 {
        out.push(b':');
        out.extend_from_slice(&pair(size % 60));
    }
}

fn push_year(out: &mut Vec<u8>, year: i64) {
    match year {
        1..=9999 => out.extend_from_slice([pair(year / 100), pair(year % 100)].as_flattened()),
        _ => push_padded(out, if year > 0 { year } else { 1 - year } as u64, 4),
    }
}

pub(super) fn push_era(out: &mut Vec<u8>, day: Day) {
    if day.year <= 0 {
        out.extend_from_slice(b" BC");
    }
}

/// Appends a date without its era.
pub(super) fn push_day(out: &mut Vec<u8>, day: Day, style: DateStyle) {
    let (month, date) = (pair(day.month), pair(day.day));
    let joint = match style.format {
        DateFormat::Iso => {
            push_year(out, day.year);
            return out.extend_from_slice(&[b'-', month[0], month[1], b'-', date[0], date[1]]);
        }
        DateFormat::Sql => b'/',
        DateFormat::Postgres => b'-',
        DateFormat::German => b'.',
    };
    let day_first = style.order == DateOrder::Dmy || style.format == DateFormat::German;
    let (first, second) = if day_first { (date, month) } else { (month, date) };
    out.extend_from_slice(&[first[0], first[1], joint, second[0], second[1], joint]);
    push_year(out, day.year);
}

/// Appends a wall-clock time. `push_zone` is called where the zone goes.
pub(super) fn push_timestamp(out: &mut Vec<u8>, local: i64, style: DateStyle, push_zone: impl FnOnce(&mut Vec<u8>)) {
    let (days, micros) = split_days(local);
    let day = Day::from_days(days);
    if style.format == DateFormat::Postgres {
        let (month, date) = (&MONTH_NAMES[day.month as usize - 1].as_bytes()[..3], &pair(day.day)[..]);
        let (first, second) = if style.order == DateOrder::Dmy { (date, month) } else { (month, date) };
        for word in [&DAY_NAMES[weekday(days) as usize].as_bytes()[..3], first, second] {
            out.extend_from_slice(word);
            out.push(b' ');
        }
        push_time(out, micros);
        out.push(b' ');
        push_year(out, day.year);
    } else {
        push_day(out, day, style);
        out.push(b' ');
        push_time(out, micros);
    }
    push_zone(out);
    push_era(out, day);
}

pub(super) fn push_infinity(out: &mut Vec<u8>, negative: bool) {
    out.extend_from_slice(if negative { b"-infinity" } else { b"infinity" });
}
