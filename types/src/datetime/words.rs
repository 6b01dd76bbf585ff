//! The words of date and interval input, and the units that `extract` and `date_trunc` take.

use super::calendar::{DAY_NAMES, MONTH_NAMES};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Microsecond,
    Millisecond,
    Second,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
    Decade,
    Century,
    Millennium,
    Timezone,
    TimezoneHour,
    TimezoneMinute,
    DayOfWeek,
    IsoDayOfWeek,
    DayOfYear,
    IsoYear,
    Julian,
    Epoch,
}

/// PostgreSQL looks at this many letters of a unit and no more.
const SIGNIFICANT_LETTERS: usize = 10;

impl Unit {
    /// A unit of interval input or of `date_trunc`, in any case.
    pub fn of_length(name: &[u8]) -> Option<Unit> {
        let mut buffer = [0; SIGNIFICANT_LETTERS];
        Some(match significant(name, &mut buffer) {
            b"microsecon" | b"us" | b"usec" | b"usecs" | b"usecond" | b"useconds" => Unit::Microsecond,
            b"millisecon" | b"ms" | b"msec" | b"msecs" | b"msecond" | b"mseconds" => Unit::Millisecond,
            b"second" | b"seconds" | b"s" | b"sec" | b"secs" => Unit::Second,
            b"minute" | b"minutes" | b"m" | b"min" | b"mins" => Unit::Minute,
            b"hour" | b"hours" | b"h" | b"hr" | b"hrs" => Unit::Hour,
            b"day" | b"days" | b"d" => Unit::Day,
            b"week" | b"weeks" | b"w" => Unit::Week,
            b"month" | b"months" | b"mon" | b"mons" => Unit::Month,
            b"quarter" | b"qtr" => Unit::Quarter,
            b"year" | b"years" | b"y" | b"yr" | b"yrs" => Unit::Year,
            b"decade" | b"decades" | b"dec" | b"decs" => Unit::Decade,
            b"century" | b"centuries" | b"c" | b"cent" => Unit::Century,
            b"millennium" | b"millennia" | b"mil" | b"mils" => Unit::Millennium,
            b"timezone" => Unit::Timezone,
            b"timezone_h" => Unit::TimezoneHour,
            b"timezone_m" => Unit::TimezoneMinute,
            _ => return None,
        })
    }

    /// A field of `extract`, in any case.
    pub fn of_field(name: &[u8]) -> Option<Unit> {
        Unit::of_length(name).or_else(|| match Word::find(significant(name, &mut [0; SIGNIFICANT_LETTERS]))? {
            Word::Label(unit) => Some(unit),
            Word::Epoch => Some(Unit::Epoch),
            _ => None,
        })
    }
}

fn significant<'a>(name: &[u8], buffer: &'a mut [u8; SIGNIFICANT_LETTERS]) -> &'a [u8] {
    for (lower, letter) in buffer.iter_mut().zip(name) {
        *lower = letter.to_ascii_lowercase();
    }
    &buffer[..name.len().min(SIGNIFICANT_LETTERS)]
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Word {
    Month(i64),
    Weekday,
    Afternoon(bool),
    BeforeChrist(bool),
    Daylight,
    Noise,
    /// Says what the next number is, as in `J2451545`.
    Label(Unit),
    /// The `T` between a date and a time.
    TimeFollows,
    Now,
    DaysFromToday(i64),
    Midnight,
    Epoch,
    Infinity {
        negative: bool,
    },
}

impl Word {
    /// `word` is in lower case.
    pub fn find(word: &[u8]) -> Option<Word> {
        let names = |name: &&str| {
            word.eq_ignore_ascii_case(name.as_bytes()) || word.eq_ignore_ascii_case(&name.as_bytes()[..3])
        };
        Some(match word {
            b"am" | b"pm" => Word::Afternoon(word == b"pm"),
            b"ad" | b"bc" => Word::BeforeChrist(word == b"bc"),
            b"at" | b"on" => Word::Noise,
            b"dst" => Word::Daylight,
            b"t" => Word::TimeFollows,
            b"now" => Word::Now,
            b"yesterday" => Word::DaysFromToday(-1),
            b"today" => Word::DaysFromToday(0),
            b"tomorrow" => Word::DaysFromToday(1),
            b"allballs" => Word::Midnight,
            b"epoch" => Word::Epoch,
            b"infinity" | b"+infinity" => Word::Infinity { negative: false },
            b"-infinity" => Word::Infinity { negative: true },
            b"j" | b"jd" | b"julian" => Word::Label(Unit::Julian),
            b"y" => Word::Label(Unit::Year),
            b"m" => Word::Label(Unit::Month),
            b"d" => Word::Label(Unit::Day),
            b"h" => Word::Label(Unit::Hour),
            b"mm" => Word::Label(Unit::Minute),
            b"s" => Word::Label(Unit::Second),
            b"dow" => Word::Label(Unit::DayOfWeek),
            b"doy" => Word::Label(Unit::DayOfYear),
            b"isodow" => Word::Label(Unit::IsoDayOfWeek),
            b"isoyear" => Word::Label(Unit::IsoYear),
            b"sept" => Word::Month(9),
            b"tues" | b"weds" | b"thur" | b"thurs" => Word::Weekday,
            _ if DAY_NAMES.iter().any(names) => Word::Weekday,
            _ => Word::Month(MONTH_NAMES.iter().position(names)? as i64 + 1),
        })
    }
}
