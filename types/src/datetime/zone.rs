//! Time zones: the bundled IANA database, POSIX specifications and fixed offsets.
//!
//! Offsets are seconds east of Greenwich. Instants are seconds since 2000-01-01.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, LazyLock, OnceLock, PoisonError, RwLock};

use jiff::tz::{AmbiguousOffset, Offset, TimeZoneDatabase};

use super::calendar::{DAYS_PER_ERA, Day, MICROS_PER_SECOND, SECONDS_PER_DAY, UNIX_EPOCH_SECONDS};
use super::interval::Interval;
use super::style::{IntervalStyle, invalid_setting};
use crate::{Error, Result, SqlState};

/// A POSIX offset stays under a week.
const OFFSET_HOURS_MAX: i32 = 167;
const NAME_BYTES_MAX: usize = 255;

/// The host's own zone files are never read, so that every replica gives the same answers.
static DATABASE: LazyLock<TimeZoneDatabase> = LazyLock::new(TimeZoneDatabase::bundled);
/// Zones of the database that have been used, by lower-case name.
static LOADED: LazyLock<RwLock<HashMap<String, TimeZone>>> = LazyLock::new(RwLock::default);
static UTC: LazyLock<TimeZone> = LazyLock::new(|| TimeZone::new("UTC", Rules::Fixed(0, "UTC".to_owned())));

/// A cheaply cloned time zone.
#[derive(Clone)]
pub struct TimeZone(Arc<Zone>);

struct Zone {
    name: String,
    rules: Rules,
    history: OnceLock<Vec<(i64, Period)>>,
}

enum Rules {
    Fixed(i32, String),
    Database(jiff::tz::TimeZone),
    /// The abbreviations, standard and daylight, are kept here because PostgreSQL allows more of them than jiff.
    Posix(jiff::tz::TimeZone, [String; 2]),
}

/// What a zone's clocks show for a stretch of time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Period {
    pub offset: i32,
    pub is_dst: bool,
    pub abbreviation: String,
}

impl TimeZone {
    fn new(name: &str, rules: Rules) -> TimeZone {
        TimeZone(Arc::new(Zone { name: name.to_owned(), rules, history: OnceLock::new() }))
    }

    pub fn utc() -> TimeZone {
        UTC.clone()
    }

    pub fn fixed(offset: i32) -> TimeZone {
        let size = offset.unsigned_abs();
        let digits = match (size / 3600, size / 60 % 60, size % 60) {
            (hours, 0, 0) => format!("{hours:02}"),
            (hours, minutes, 0) => format!("{hours:02}:{minutes:02}"),
            (hours, minutes, seconds) => format!("{hours:02}:{minutes:02}:{seconds:02}"),
        };
        let (iso, posix) = if offset < 0 { ('-', '+') } else { ('+', '-') };
        TimeZone::new(&format!("<{iso}{digits}>{posix}{digits}"), Rules::Fixed(offset, format!("{iso}{digits}")))
    }

    /// Reads a value of the `TimeZone` setting: a name, a POSIX specification, hours east, or `INTERVAL '...'`.
    pub fn parse(value: &str) -> Result<TimeZone> {
        let invalid = || invalid_setting("TimeZone", value);
        let seconds = if value.get(..8).is_some_and(|word| word.eq_ignore_ascii_case("interval")) {
            let quoted = value[8..].trim().strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
            match Interval::parse(quoted.ok_or_else(invalid)?, -1, IntervalStyle::default())? {
                Interval { months: 0, days: 0, micros } => (micros / MICROS_PER_SECOND) as f64,
                _ => return Err(invalid().with_detail("Cannot specify months or days in time zone interval.")),
            }
        } else if let Ok(hours) = value.trim_start().parse::<f64>() {
            hours * 3600.0
        } else {
            return TimeZone::find(value).ok_or_else(invalid);
        };
        if seconds.abs() < f64::from((OFFSET_HOURS_MAX + 1) * 3600) {
            Ok(TimeZone::fixed(seconds as i32))
        } else {
            Err(invalid().with_detail("UTC timezone offset is out of range."))
        }
    }

    /// The zone with this IANA name or POSIX specification.
    pub fn find(name: &str) -> Option<TimeZone> {
        if name.len() > NAME_BYTES_MAX {
            return None;
        }
        let key = name.to_ascii_lowercase();
        if let Some(zone) = LOADED.read().unwrap_or_else(PoisonError::into_inner).get(&key) {
            return Some(zone.clone());
        }
        let Some(rules) = DATABASE.get(name).ok().filter(|rules| !rules.is_unknown()) else {
            let name = name.to_ascii_uppercase();
            return Some(TimeZone::new(&name, posix_rules(&name)?));
        };
        let name = rules.iana_name().unwrap_or(name).to_owned();
        let rules = if rules.following(jiff::Timestamp::MIN).next().is_none() {
            let always = rules.to_offset_info(jiff::Timestamp::UNIX_EPOCH);
            Rules::Fixed(always.offset().seconds(), always.abbreviation().to_owned())
        } else {
            Rules::Database(rules)
        };
        let zone = TimeZone::new(&name, rules);
        LOADED.write().unwrap_or_else(PoisonError::into_inner).insert(key, zone.clone());
        Some(zone)
    }

    pub fn not_recognized(name: &str) -> Error {
        Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("time zone \"{name}\" not recognized"))
    }

    /// Every zone of the database.
    pub fn all() -> Vec<TimeZone> {
        DATABASE.available().filter_map(|name| TimeZone::find(name.as_str())).collect()
    }

    /// What `SHOW TimeZone` gives.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The offset, if it has never changed.
    #[inline]
    pub fn fixed_offset(&self) -> Option<i32> {
        match self.0.rules {
            Rules::Fixed(offset, _) => Some(offset),
            _ => None,
        }
    }

    #[inline]
    pub fn offset_at(&self, instant: i64) -> i32 {
        match &self.0.rules {
            Rules::Fixed(offset, _) => *offset,
            Rules::Database(rules) | Rules::Posix(rules, _) => rules.to_offset(within_jiff(instant)).seconds(),
        }
    }

    pub fn period_at(&self, instant: i64) -> Period {
        match &self.0.rules {
            Rules::Fixed(offset, name) => Period { offset: *offset, is_dst: false, abbreviation: name.clone() },
            Rules::Database(rules) | Rules::Posix(rules, _) => {
                let info = rules.to_offset_info(within_jiff(instant));
                let is_dst = info.dst().is_dst();
                let abbreviation = match &self.0.rules {
                    Rules::Posix(_, names) => &names[usize::from(is_dst)],
                    _ => info.abbreviation(),
                };
                Period { offset: info.offset().seconds(), is_dst, abbreviation: abbreviation.to_owned() }
            }
        }
    }

    /// The offset that goes with a wall-clock time. One that was skipped or shown twice is read as the later instant.
    #[inline]
    pub fn offset_for_local(&self, local: i64) -> i32 {
        match &self.0.rules {
            Rules::Fixed(offset, _) => *offset,
            Rules::Database(rules) | Rules::Posix(rules, _) => {
                match rules.to_ambiguous_timestamp(Offset::UTC.to_datetime(within_jiff(local))).offset() {
                    AmbiguousOffset::Unambiguous { offset }
                    | AmbiguousOffset::Gap { before: offset, .. }
                    | AmbiguousOffset::Fold { after: offset, .. } => offset.seconds(),
                }
            }
        }
    }

    /// The periods that this zone has had, each with the instant of its start.
    pub(super) fn history(&self) -> &[(i64, Period)] {
        self.0.history.get_or_init(|| {
            const END: i64 = Day::new(2040, 1, 1).to_days() * SECONDS_PER_DAY;
            let mut starts = vec![i64::MIN];
            match &self.0.rules {
                Rules::Fixed(..) => {}
                Rules::Posix(..) => starts.extend([0, 182 * SECONDS_PER_DAY]),
                Rules::Database(rules) => starts.extend(
                    rules
                        .following(jiff::Timestamp::MIN)
                        .map(|change| change.timestamp().as_second() - UNIX_EPOCH_SECONDS)
                        .take_while(|&start| start < END),
                ),
            }
            starts.into_iter().map(|start| (start, self.period_at(start))).collect()
        })
    }
}

/// An instant with the same offset that lies within the years jiff knows.
#[inline]
fn within_jiff(instant: i64) -> jiff::Timestamp {
    const ERA: i64 = DAYS_PER_ERA * SECONDS_PER_DAY;
    let near = if instant > 2 * ERA { ERA + instant % ERA } else { instant.max(-20 * ERA) };
    jiff::Timestamp::from_second(near + UNIX_EPOCH_SECONDS).unwrap_or(jiff::Timestamp::UNIX_EPOCH)
}

/// Reads `STD offset [DST [offset] [,rule]]`, where offsets count westwards.
fn posix_rules(spec: &str) -> Option<Rules> {
    let (standard, rest) = posix_name(spec)?;
    let (west, rest) = posix_offset(rest)?;
    if rest.is_empty() {
        return Some(Rules::Fixed(-west, standard.to_owned()));
    }
    let (daylight, rest) = posix_name(rest).filter(|(name, _)| !name.is_empty())?;
    let (summer_west, rule) =
        if rest.is_empty() || rest.starts_with(',') { (west - 3600, rest) } else { posix_offset(rest)? };
    let clock = |west: i32| {
        let size = west.abs();
        format!("{}{}:{:02}:{:02}", if west < 0 { "-" } else { "" }, size / 3600, size / 60 % 60, size % 60)
    };
    let rule = if rule.is_empty() { ",M3.2.0,M11.1.0" } else { rule };
    let rules = jiff::tz::TimeZone::posix(&format!("STD{}DST{}{rule}", clock(west), clock(summer_west))).ok()?;
    Some(Rules::Posix(rules, [standard.to_owned(), daylight.to_owned()]))
}

fn posix_name(text: &str) -> Option<(&str, &str)> {
    match text.strip_prefix('<') {
        Some(quoted) => quoted.split_once('>'),
        None => Some(text.split_at(text.find(|c: char| c.is_ascii_digit() || ",+-".contains(c)).unwrap_or(text.len()))),
    }
}

fn posix_offset(text: &str) -> Option<(i32, &str)> {
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    let mut seconds = 0;
    for (unit, max) in [(3600, OFFSET_HOURS_MAX), (60, 59), (1, 60)] {
        let (digits, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
        seconds += unit * digits.parse::<i32>().ok().filter(|&count| count <= max)?;
        match after.strip_prefix(':') {
            Some(next) if unit > 1 => rest = next,
            _ => return Some((sign * seconds, after)),
        }
    }
    None
}

impl Default for TimeZone {
    fn default() -> TimeZone {
        TimeZone::utc()
    }
}

impl PartialEq for TimeZone {
    fn eq(&self, other: &TimeZone) -> bool {
        self.name() == other.name()
    }
}

impl Eq for TimeZone {}

impl fmt::Debug for TimeZone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Display for TimeZone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
