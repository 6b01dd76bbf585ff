//! The text of intervals, in each `IntervalStyle`.

use super::calendar::Clock;
use super::interval::Interval;
use super::style::IntervalStyle;
use super::writer::{push_fraction, push_infinity, push_padded};

impl Interval {
    pub fn write(self, style: IntervalStyle, out: &mut Vec<u8>) {
        if !self.is_finite() {
            return push_infinity(out, self.months < 0);
        }
        let months = i64::from(self.months);
        let parts = Parts {
            years: months / 12,
            months: months % 12,
            days: self.days.into(),
            micros: self.micros,
            clock: Clock::from_micros(self.micros),
        };
        match style {
            IntervalStyle::Postgres => parts.write_postgres(out),
            IntervalStyle::PostgresVerbose => parts.write_verbose(out),
            IntervalStyle::SqlStandard => parts.write_sql(out),
            IntervalStyle::Iso8601 => parts.write_iso_8601(out),
        }
    }
}

struct Parts {
    years: i64,
    months: i64,
    days: i64,
    micros: i64,
    clock: Clock,
}

fn push_number(out: &mut Vec<u8>, value: i64) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

fn push_counted(out: &mut Vec<u8>, count: i64, unit: &str) {
    push_number(out, count);
    out.push(b' ');
    out.extend_from_slice(unit.as_bytes());
    out.extend((count != 1).then_some(b's'));
}

impl Parts {
    fn has_seconds(&self) -> bool {
        self.clock.second != 0 || self.clock.micros != 0
    }

    fn push_seconds(&self, out: &mut Vec<u8>, width: usize) {
        push_padded(out, self.clock.second.unsigned_abs(), width);
        push_fraction(out, self.clock.micros);
    }

    fn push_clock(&self, out: &mut Vec<u8>, hour_width: usize) {
        push_padded(out, self.clock.hour.unsigned_abs(), hour_width);
        out.push(b':');
        push_padded(out, self.clock.minute.unsigned_abs(), 2);
        out.push(b':');
        self.push_seconds(out, 2);
    }

    /// `-1 years +2 days 03:04:05`: a part after a negative one shows its sign.
    fn write_postgres(&self, out: &mut Vec<u8>) {
        let mut previous = 0;
        for (count, unit) in [(self.years, "year"), (self.months, "mon"), (self.days, "day")] {
            if count != 0 {
                out.extend((previous != 0).then_some(b' '));
                out.extend((previous < 0 && count > 0).then_some(b'+'));
                push_counted(out, count, unit);
                previous = count;
            }
        }
        if previous == 0 || self.micros != 0 {
            out.extend((previous != 0).then_some(b' '));
            out.extend(if self.micros < 0 { Some(b'-') } else { (previous < 0).then_some(b'+') });
            self.push_clock(out, 2);
        }
    }

    /// `@ 1 year -2 days ago`: signs are relative to that of the first part.
    fn write_verbose(&self, out: &mut Vec<u8>) {
        let Some(sign) =
            [self.years, self.months, self.days, self.micros].map(i64::signum).into_iter().find(|&sign| sign != 0)
        else {
            return out.extend_from_slice(b"@ 0");
        };
        out.push(b'@');
        let Clock { hour, minute, second, micros } = self.clock;
        for (count, unit) in
            [(self.years, "year"), (self.months, "mon"), (self.days, "day"), (hour, "hour"), (minute, "min")]
        {
            if count != 0 {
                out.push(b' ');
                push_counted(out, count * sign, unit);
            }
        }
        if self.has_seconds() {
            out.extend_from_slice(if self.micros.signum() == sign { b" " } else { b" -" });
            self.push_seconds(out, 1);
            out.extend_from_slice(if second.abs() == 1 && micros == 0 { b" sec" } else { b" secs" });
        }
        if sign < 0 {
            out.extend_from_slice(b" ago");
        }
    }

    /// `-1-2` or `3 4:05:06` where the standard can express the value, else all three groups with their signs.
    fn write_sql(&self, out: &mut Vec<u8>) {
        let groups = [self.years * 12 + self.months, self.days, self.micros];
        let (negative, positive) = (groups.iter().any(|&group| group < 0), groups.iter().any(|&group| group > 0));
        let push_group = |out: &mut Vec<u8>, index: usize| match index {
            0 => out.extend_from_slice(format!("{}-{}", self.years.abs(), self.months.abs()).as_bytes()),
            1 => push_number(out, self.days.abs()),
            _ => self.push_clock(out, 1),
        };
        if (negative && positive) || (groups[0] != 0 && groups[1..] != [0, 0]) {
            for (index, group) in groups.into_iter().enumerate() {
                out.extend((index > 0).then_some(b' '));
                out.push(if group < 0 { b'-' } else { b'+' });
                push_group(out, index);
            }
            return;
        }
        out.extend(negative.then_some(b'-'));
        match groups {
            [0, 0, 0] => out.push(b'0'),
            [0, 0, _] => push_group(out, 2),
            [0, _, _] => {
                push_group(out, 1);
                out.push(b' ');
                push_group(out, 2);
            }
            _ => push_group(out, 0),
        }
    }

    fn write_iso_8601(&self, out: &mut Vec<u8>) {
        if [self.years, self.months, self.days, self.micros] == [0; 4] {
            return out.extend_from_slice(b"PT0S");
        }
        let push_parts = |out: &mut Vec<u8>, parts: &[(i64, u8)]| {
            for &(count, letter) in parts.iter().filter(|part| part.0 != 0) {
                push_number(out, count);
                out.push(letter);
            }
        };
        out.push(b'P');
        push_parts(out, &[(self.years, b'Y'), (self.months, b'M'), (self.days, b'D')]);
        out.extend((self.micros != 0).then_some(b'T'));
        push_parts(out, &[(self.clock.hour, b'H'), (self.clock.minute, b'M')]);
        if self.has_seconds() {
            out.extend((self.micros < 0).then_some(b'-'));
            self.push_seconds(out, 1);
            out.push(b'S');
        }
    }
}
