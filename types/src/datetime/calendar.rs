//! The proleptic Gregorian calendar, counted from 2000-01-01 as PostgreSQL counts it. Year 0 is 1 BC.

pub const MICROS_PER_SECOND: i64 = 1_000_000;
pub const MICROS_PER_MINUTE: i64 = 60 * MICROS_PER_SECOND;
pub const MICROS_PER_HOUR: i64 = 60 * MICROS_PER_MINUTE;
pub const MICROS_PER_DAY: i64 = 24 * MICROS_PER_HOUR;
pub const SECONDS_PER_DAY: i64 = 86_400;
/// The Julian day number of 2000-01-01.
pub const JULIAN_EPOCH: i64 = 2_451_545;
/// Days from 1970-01-01 to 2000-01-01.
pub const UNIX_EPOCH_DAYS: i64 = 10_957;
pub const UNIX_EPOCH_SECONDS: i64 = UNIX_EPOCH_DAYS * SECONDS_PER_DAY;
/// The calendar repeats, weekdays included, after this many days (400 years).
pub const DAYS_PER_ERA: i64 = 146_097;

pub const MONTH_NAMES: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub const DAY_NAMES: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

/// Days from 2000-01-01 to the first of March that follows it, where this module's arithmetic starts its years.
const MARCH_FIRST: i64 = 60;

pub fn is_leap_year(year: i64) -> bool {
    year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)
}

pub fn days_in_month(year: i64, month: i64) -> i64 {
    match month {
        2 => 28 + i64::from(is_leap_year(year)),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

/// A day as a person names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Day {
    pub year: i64,
    pub month: i64,
    pub day: i64,
}

impl Day {
    pub const fn new(year: i64, month: i64, day: i64) -> Day {
        Day { year, month, day }
    }

    #[inline]
    pub fn from_days(days: i64) -> Day {
        let shifted = days - MARCH_FIRST;
        let era = shifted.div_euclid(DAYS_PER_ERA);
        let quarter_days = (shifted - era * DAYS_PER_ERA) as u32 * 4 + 3;
        let century = quarter_days / 146_097;
        let within_century = (quarter_days % 146_097) | 3;
        let day_of_year = within_century % 1461 / 4;
        let march_month = (5 * day_of_year + 2) / 153;
        let next_year = march_month >= 10;
        Day {
            year: 2000 + era * 400 + i64::from(century * 100 + within_century / 1461 + u32::from(next_year)),
            month: i64::from(if next_year { march_month - 9 } else { march_month + 3 }),
            day: i64::from(day_of_year - (153 * march_month + 2) / 5 + 1),
        }
    }

    /// Days since 2000-01-01. A day past the month's end runs on into the next.
    #[inline]
    pub const fn to_days(self) -> i64 {
        let (year, march_month) =
            if self.month > 2 { (self.year - 2000, self.month - 3) } else { (self.year - 2001, self.month + 9) };
        let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
        year * 365 + leap_days + (153 * march_month + 2) / 5 + self.day - 1 + MARCH_FIRST
    }

    pub fn is_valid(self) -> bool {
        (1..=12).contains(&self.month) && (1..=days_in_month(self.year, self.month)).contains(&self.day)
    }

    /// The same day some months on, or the last day of that month if it is shorter.
    pub fn plus_months(self, months: i64) -> Day {
        let total = self.year * 12 + self.month - 1 + months;
        let (year, month) = (total.div_euclid(12), total.rem_euclid(12) + 1);
        Day { year, month, day: self.day.min(days_in_month(year, month)) }
    }

    pub fn day_of_year(self) -> i64 {
        self.to_days() - Day::new(self.year, 1, 1).to_days() + 1
    }
}

/// The year as it is written, where 1 BC is -1 and there is no year 0.
pub fn signed_year(year: i64) -> i64 {
    if year > 0 { year } else { year - 1 }
}

/// 0 for Sunday to 6 for Saturday.
pub fn weekday(days: i64) -> i64 {
    (days + 6).rem_euclid(7)
}

/// 1 for Monday to 7 for Sunday.
pub fn iso_weekday(days: i64) -> i64 {
    (days + 5).rem_euclid(7) + 1
}

/// The ISO 8601 year and week. A week belongs to the year that holds its Thursday.
pub fn iso_week(days: i64) -> (i64, i64) {
    let thursday = Day::from_days(days - iso_weekday(days) + 4);
    (thursday.year, (thursday.day_of_year() - 1) / 7 + 1)
}

/// The Monday on which an ISO 8601 week starts.
pub fn iso_week_start(year: i64, week: i64) -> i64 {
    let fourth = Day::new(year, 1, 4).to_days();
    fourth - iso_weekday(fourth) + 1 + (week - 1) * 7
}

/// Microseconds split as a clock shows them. All parts have the sign of the whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Clock {
    pub hour: i64,
    pub minute: i64,
    pub second: i64,
    pub micros: i64,
}

impl Clock {
    #[inline]
    pub fn from_micros(micros: i64) -> Clock {
        Clock {
            hour: micros / MICROS_PER_HOUR,
            minute: micros / MICROS_PER_MINUTE % 60,
            second: micros / MICROS_PER_SECOND % 60,
            micros: micros % MICROS_PER_SECOND,
        }
    }

    pub fn to_micros(self) -> i64 {
        ((self.hour * 60 + self.minute) * 60 + self.second) * MICROS_PER_SECOND + self.micros
    }

    /// Whether this is a time of day. 24:00:00 is one, and so is a leap second.
    pub fn is_valid(self) -> bool {
        (0..=24).contains(&self.hour)
            && (0..60).contains(&self.minute)
            && (0..=60).contains(&self.second)
            && (0..=MICROS_PER_SECOND).contains(&self.micros)
            && self.to_micros() <= MICROS_PER_DAY
    }
}

/// Days since 2000-01-01 and microseconds since that day's midnight.
#[inline]
pub fn split_days(micros: i64) -> (i64, i64) {
    (micros.div_euclid(MICROS_PER_DAY), micros.rem_euclid(MICROS_PER_DAY))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_day_of_two_eras_follows_the_one_before() {
        let mut day = Day::new(-200, 1, 1);
        let first = day.to_days();
        for days in first..first + 2 * DAYS_PER_ERA {
            assert_eq!((Day::from_days(days), day.to_days()), (day, days));
            day.day += 1;
            if !day.is_valid() {
                day = Day { day: 1, ..day }.plus_months(1);
            }
        }
        assert_eq!(Day::new(2000, 1, 1).to_days(), 0);
        assert_eq!(Day::new(-4713, 11, 24).to_days(), -JULIAN_EPOCH);
    }

    #[test]
    fn iso_weeks_cross_the_new_year() {
        assert_eq!(iso_week(Day::new(2021, 1, 3).to_days()), (2020, 53));
        assert_eq!(iso_week(Day::new(2024, 12, 30).to_days()), (2025, 1));
        assert_eq!(iso_week_start(2025, 1), Day::new(2024, 12, 30).to_days());
    }
}
