//! Time zone abbreviations: those of the session's zone, then the ones that PostgreSQL knows by default.

use super::calendar::MICROS_PER_SECOND;
use super::lexer::{self, Fault};
use super::zone::{Period, TimeZone};
use crate::{Result, error};

/// Whatever can stand for a zone in a value or after `AT TIME ZONE`.
#[derive(Clone, Debug)]
pub enum ZoneSpec {
    Fixed {
        offset: i32,
        is_dst: bool,
    },
    /// An upper-case abbreviation that means what it meant in the zone at the time.
    Abbreviation(TimeZone, String),
    Zone(TimeZone),
}

impl ZoneSpec {
    pub fn offset(offset: i32) -> ZoneSpec {
        ZoneSpec::Fixed { offset, is_dst: false }
    }

    /// An abbreviation or, failing that, a zone's name.
    pub fn find(name: &str, session: &TimeZone) -> Result<ZoneSpec> {
        ZoneSpec::abbreviation(name, session)
            .or_else(|| TimeZone::find(name).map(ZoneSpec::Zone))
            .ok_or_else(|| TimeZone::not_recognized(name))
    }

    /// An ISO 8601 offset such as `+05:30`; `None` if the text is something else.
    pub fn numeric(text: &str) -> Option<Result<ZoneSpec>> {
        match lexer::offset(text.as_bytes()) {
            Ok(offset) => Some(Ok(ZoneSpec::offset(offset))),
            Err(Fault::Offset) => {
                Some(Err(error!(INVALID_PARAMETER_VALUE, "numeric time zone \"{text}\" out of range")))
            }
            Err(_) => None,
        }
    }

    pub fn abbreviation(name: &str, session: &TimeZone) -> Option<ZoneSpec> {
        let mut uses = session.history().iter().filter(|(_, period)| period.abbreviation.eq_ignore_ascii_case(name));
        if let Some((_, first)) = uses.next() {
            return Some(match uses.all(|(_, period)| period == first) {
                true => ZoneSpec::Fixed { offset: first.offset, is_dst: first.is_dst },
                false => ZoneSpec::Abbreviation(session.clone(), first.abbreviation.clone()),
            });
        }
        let name = name.to_ascii_uppercase();
        let fixed =
            |table, is_dst| look_up(table, &name).map(|minutes: i32| ZoneSpec::Fixed { offset: minutes * 60, is_dst });
        fixed(STANDARD, false)
            .or_else(|| fixed(DAYLIGHT, true))
            .or_else(|| Some(ZoneSpec::Abbreviation(TimeZone::find(look_up(REGIONAL, &name)?)?, name.clone())))
    }

    /// The offset at an instant, in seconds since 2000-01-01.
    pub fn offset_at(&self, instant: i64) -> i32 {
        match self {
            ZoneSpec::Fixed { offset, .. } => *offset,
            ZoneSpec::Zone(zone) => zone.offset_at(instant),
            ZoneSpec::Abbreviation(zone, name) => {
                meaning(zone, name, instant).map_or_else(|| zone.offset_at(instant), |period| period.offset)
            }
        }
    }

    /// The offset that goes with a wall-clock time, in seconds since 2000-01-01.
    pub fn offset_for_local(&self, local: i64) -> i32 {
        match self {
            ZoneSpec::Fixed { offset, .. } => *offset,
            ZoneSpec::Zone(zone) => zone.offset_for_local(local),
            ZoneSpec::Abbreviation(zone, name) => {
                let offset = zone.offset_for_local(local);
                meaning(zone, name, local - i64::from(offset)).map_or(offset, |period| period.offset)
            }
        }
    }

    pub fn into_zone(self) -> TimeZone {
        match self {
            ZoneSpec::Fixed { offset, .. } => TimeZone::fixed(offset),
            ZoneSpec::Abbreviation(zone, _) | ZoneSpec::Zone(zone) => zone,
        }
    }
}

/// The abbreviation's latest use up to the instant, or else its first use.
fn meaning<'a>(zone: &'a TimeZone, name: &str, instant: i64) -> Option<&'a Period> {
    let uses = || zone.history().iter().filter(|(_, period)| period.abbreviation == name);
    uses().rfind(|(start, _)| *start <= instant).or_else(|| uses().next()).map(|(_, period)| period)
}

/// Every abbreviation that a session understands, as it stands at the timestamp `now`.
pub fn abbreviations(session: &TimeZone, now: i64) -> Vec<Period> {
    let instant = now / MICROS_PER_SECOND;
    let own = session.history().iter().map(|(_, period)| period.abbreviation.as_str());
    let mut names: Vec<&str> = own.filter(|name| name.bytes().all(|c| c.is_ascii_uppercase())).collect();
    names.extend(STANDARD.iter().chain(DAYLIGHT).map(|entry| entry.0).chain(REGIONAL.iter().map(|entry| entry.0)));
    names.sort_unstable();
    names.dedup();
    let describe = |name: &str| {
        let (offset, is_dst) = match ZoneSpec::abbreviation(name, session)? {
            ZoneSpec::Fixed { offset, is_dst } => (offset, is_dst),
            ZoneSpec::Abbreviation(zone, _) | ZoneSpec::Zone(zone) => {
                let period = meaning(&zone, name, instant).cloned().unwrap_or_else(|| zone.period_at(instant));
                (period.offset, period.is_dst)
            }
        };
        Some(Period { offset, is_dst, abbreviation: name.to_owned() })
    };
    names.into_iter().filter_map(describe).collect()
}

fn look_up<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    table.binary_search_by_key(&name, |entry| entry.0).ok().map(|at| table[at].1)
}

/// Minutes east of Greenwich, in standard time.
#[rustfmt::skip]
const STANDARD: &[(&str, i32)] = &[
    ("ACST", 570), ("ACT", -300), ("ACWST", 525), ("AEST", 600), ("AFT", 270), ("AKST", -540), ("ALMT", 360),
    ("AMT", -240), ("AST", -240), ("AWST", 480), ("AZOT", -60), ("BDT", 360), ("BNT", 480), ("BORT", 480),
    ("BOT", -240), ("BRA", -180), ("BRT", -180), ("BTT", 360), ("CAST", 570), ("CCT", 480), ("CET", 60), ("CHAST", 765),
    ("CHUT", 600), ("COT", -300), ("CST", -360), ("CXT", 420), ("DDUT", 600), ("EAT", 180), ("EET", 120), ("EGT", -60),
    ("EST", -300), ("FET", 180), ("FJT", 720), ("FNT", -120), ("GALT", -360), ("GAMT", -540), ("GFT", -180),
    ("GILT", 720), ("GMT", 0), ("HKT", 480), ("HST", -600), ("ICT", 420), ("IRT", 210), ("IST", 120), ("JAYT", 540),
    ("JST", 540), ("KST", 540), ("LHST", 630), ("LIGT", 600), ("MART", -570), ("MET", 60), ("MEZ", 60), ("MHT", 720),
    ("MMT", 390), ("MPT", 600), ("MST", -420), ("MUT", 240), ("MVT", 300), ("MYT", 480), ("NFT", -210), ("NPT", 345),
    ("NST", -210), ("NZST", 720), ("NZT", 720), ("PET", -300), ("PGT", 600), ("PHT", 480), ("PKT", 300), ("PMST", -180),
    ("PONT", 660), ("PST", -480), ("PWT", 540), ("RET", 240), ("SAST", 120), ("SCT", 240), ("TAHT", -600), ("TFT", 300),
    ("TJT", 300), ("TOT", 780), ("TRUT", 600), ("TVT", 720), ("UCT", 0), ("UT", 0), ("UTC", 0), ("UYT", -180),
    ("UZT", 300), ("VUT", 660), ("WAKT", 720), ("WAST", 420), ("WAT", 60), ("WET", 0), ("WFT", 720), ("WGT", -180),
    ("XJT", 360), ("YAPT", 600), ("Z", 0), ("ZULU", 0),
];

/// Minutes east of Greenwich, in daylight-saving time.
#[rustfmt::skip]
const DAYLIGHT: &[(&str, i32)] = &[
    ("ACDT", 630), ("ACSST", 630), ("ADT", -180), ("AEDT", 660), ("AESST", 660), ("AKDT", -480), ("ALMST", 420),
    ("AWSST", 540), ("AZOST", 0), ("BDST", 120), ("BRST", -120), ("BST", 60), ("CADT", 630), ("CDT", -300),
    ("CEST", 120), ("CETDST", 120), ("CHADT", 825), ("CLST", -180), ("EDT", -240), ("EEST", 180), ("EETDST", 180),
    ("EGST", 0), ("FJST", 780), ("FNST", -60), ("IDT", 180), ("KDT", 600), ("KGST", 360), ("MDT", -360), ("MEST", 120),
    ("MESZ", 120), ("METDST", 120), ("MSD", 240), ("MUST", 300), ("NDT", -150), ("NZDT", 780), ("PDT", -420),
    ("PKST", 360), ("PMDT", -120), ("PYST", -180), ("SADT", 630), ("ULAST", 540), ("UYST", -120), ("UZST", 360),
    ("WADT", 480), ("WDT", 540), ("WETDST", 60), ("WGST", -120), ("YEKST", 360),
];

/// Abbreviations whose offset has changed over the years, with the zone that says how.
#[rustfmt::skip]
const REGIONAL: &[(&str, &str)] = &[
    ("AMST", "Asia/Yerevan"), ("ANAST", "Asia/Anadyr"), ("ANAT", "Asia/Anadyr"),
    ("ARST", "America/Argentina/Buenos_Aires"), ("ART", "America/Argentina/Buenos_Aires"), ("AZST", "Asia/Baku"),
    ("AZT", "Asia/Baku"), ("CKT", "Pacific/Rarotonga"), ("CLT", "America/Santiago"), ("DAVT", "Antarctica/Davis"),
    ("EASST", "Pacific/Easter"), ("EAST", "Pacific/Easter"), ("FKST", "Atlantic/Stanley"), ("FKT", "Atlantic/Stanley"),
    ("GEST", "Asia/Tbilisi"), ("GET", "Asia/Tbilisi"), ("GYT", "America/Guyana"), ("IOT", "Indian/Chagos"),
    ("IRKST", "Asia/Irkutsk"), ("IRKT", "Asia/Irkutsk"), ("KGT", "Asia/Bishkek"), ("KOST", "Pacific/Kosrae"),
    ("KRAST", "Asia/Krasnoyarsk"), ("KRAT", "Asia/Krasnoyarsk"), ("LHDT", "Australia/Lord_Howe"),
    ("LINT", "Pacific/Kiritimati"), ("LKT", "Asia/Colombo"), ("MAGST", "Asia/Magadan"), ("MAGT", "Asia/Magadan"),
    ("MAWT", "Antarctica/Mawson"), ("MSK", "Europe/Moscow"), ("NOVST", "Asia/Novosibirsk"),
    ("NOVT", "Asia/Novosibirsk"), ("NUT", "Pacific/Niue"), ("OMSST", "Asia/Omsk"), ("OMST", "Asia/Omsk"),
    ("PETST", "Asia/Kamchatka"), ("PETT", "Asia/Kamchatka"), ("PYT", "America/Asuncion"), ("SGT", "Asia/Singapore"),
    ("TKT", "Pacific/Fakaofo"), ("TMT", "Asia/Ashgabat"), ("ULAT", "Asia/Ulaanbaatar"), ("VET", "America/Caracas"),
    ("VLAST", "Asia/Vladivostok"), ("VLAT", "Asia/Vladivostok"), ("VOLT", "Europe/Volgograd"),
    ("YAKST", "Asia/Yakutsk"), ("YAKT", "Asia/Yakutsk"), ("YEKT", "Asia/Yekaterinburg"),
];
