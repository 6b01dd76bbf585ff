//! The templates of `to_char`, `to_date` and `to_timestamp`, such as `FMDay, DDth "of" Month`.

use pgsub_types::{Result, bail};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Era {
        dotted: bool,
    },
    Meridiem {
        dotted: bool,
    },
    Century,
    /// The last so many digits of the year.
    Year(usize),
    IsoYear(usize),
    YearWithComma,
    Quarter,
    Month,
    MonthName {
        short: bool,
    },
    RomanMonth,
    WeekOfYear,
    IsoWeek,
    WeekOfMonth,
    DayOfYear,
    IsoDayOfYear,
    Day,
    DayName {
        short: bool,
    },
    Weekday,
    IsoWeekday,
    Julian,
    Hour12,
    Hour24,
    Minute,
    Second,
    SecondOfDay,
    Millisecond,
    Microsecond,
    /// So many digits of a second.
    Fraction(usize),
    ZoneName,
    ZoneOffset,
    ZoneHour,
    ZoneMinute,
    /// `FX`: input must be spaced exactly as the template is.
    Exact,
}

/// A name comes before any that is a prefix of it.
#[rustfmt::skip]
const FIELDS: &[(&str, Field)] = &[
    ("A.D.", Field::Era { dotted: true }), ("B.C.", Field::Era { dotted: true }),
    ("AD", Field::Era { dotted: false }), ("BC", Field::Era { dotted: false }),
    ("A.M.", Field::Meridiem { dotted: true }), ("P.M.", Field::Meridiem { dotted: true }),
    ("AM", Field::Meridiem { dotted: false }), ("PM", Field::Meridiem { dotted: false }),
    ("CC", Field::Century), ("Q", Field::Quarter), ("J", Field::Julian), ("FX", Field::Exact),
    ("Y,YYY", Field::YearWithComma),
    ("YYYY", Field::Year(4)), ("YYY", Field::Year(3)), ("YY", Field::Year(2)), ("Y", Field::Year(1)),
    ("IDDD", Field::IsoDayOfYear), ("ID", Field::IsoWeekday), ("IW", Field::IsoWeek),
    ("IYYY", Field::IsoYear(4)), ("IYY", Field::IsoYear(3)), ("IY", Field::IsoYear(2)), ("I", Field::IsoYear(1)),
    ("MM", Field::Month), ("MONTH", Field::MonthName { short: false }), ("MON", Field::MonthName { short: true }),
    ("RM", Field::RomanMonth), ("WW", Field::WeekOfYear), ("W", Field::WeekOfMonth),
    ("DAY", Field::DayName { short: false }), ("DY", Field::DayName { short: true }),
    ("DDD", Field::DayOfYear), ("DD", Field::Day), ("D", Field::Weekday),
    ("HH24", Field::Hour24), ("HH12", Field::Hour12), ("HH", Field::Hour12), ("MI", Field::Minute),
    ("SSSSS", Field::SecondOfDay), ("SSSS", Field::SecondOfDay), ("SS", Field::Second),
    ("MS", Field::Millisecond), ("US", Field::Microsecond),
    ("FF1", Field::Fraction(1)), ("FF2", Field::Fraction(2)), ("FF3", Field::Fraction(3)),
    ("FF4", Field::Fraction(4)), ("FF5", Field::Fraction(5)), ("FF6", Field::Fraction(6)),
    ("TZH", Field::ZoneHour), ("TZM", Field::ZoneMinute), ("TZ", Field::ZoneName), ("OF", Field::ZoneOffset),
];

pub const ROMAN_MONTHS: [&str; 12] = ["I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Case {
    Upper,
    Title,
    Lower,
}

impl Case {
    /// Appends `word`, which is ASCII and starts with a capital, in this case.
    pub fn push(self, word: &str, out: &mut Vec<u8>) {
        out.extend(word.bytes().map(|c| match self {
            Case::Upper => c.to_ascii_uppercase(),
            Case::Title => c,
            Case::Lower => c.to_ascii_lowercase(),
        }));
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Pattern {
    pub field: Field,
    pub name: &'static str,
    pub case: Case,
    /// `FM`: no padding.
    pub fill_mode: bool,
    /// `TM`: a name in the session's language, which is always English, without padding.
    pub translated: bool,
    /// `TH`
    pub ordinal: Option<Case>,
}

#[derive(Clone, Copy, Debug)]
pub enum Item {
    Pattern(Pattern),
    /// White space or punctuation outside quotes.
    Separator(char),
    Literal(char),
}

/// Takes `word`, which is in upper case, off the front if it is there all in upper or all in lower case.
pub fn eat(text: &mut &str, word: &str) -> Option<Case> {
    let written = text.get(..word.len()).filter(|written| written.eq_ignore_ascii_case(word))?;
    let is_lower = !written.bytes().any(|c| c.is_ascii_uppercase());
    let case = if written == word { Case::Upper } else { is_lower.then_some(Case::Lower)? };
    *text = &text[word.len()..];
    Some(case)
}

/// Takes one character, or a quoted run of them, off the front. `push` is told whether each was quoted.
pub fn eat_literal(text: &mut &str, mut push: impl FnMut(char, bool)) {
    let mut characters = text.chars();
    match characters.next() {
        Some('"') => {
            while let Some(character) = characters.next().filter(|&c| c != '"') {
                push(if character == '\\' { characters.next().unwrap_or('\\') } else { character }, true);
            }
        }
        Some('\\') if characters.as_str().starts_with('"') => {
            characters.next().into_iter().for_each(|c| push(c, false))
        }
        first => first.into_iter().for_each(|c| push(c, false)),
    }
    *text = characters.as_str();
}

pub fn is_separator(c: char) -> bool {
    c.is_ascii_punctuation() || is_space(c)
}

pub fn is_space(c: char) -> bool {
    matches!(c, ' ' | '\t'..='\r')
}

fn eat_field(text: &mut &str) -> Option<(&'static str, Field, Case)> {
    let first = text.bytes().next()?.to_ascii_uppercase();
    FIELDS.iter().filter(|(name, _)| name.as_bytes()[0] == first).find_map(|&(name, field)| {
        if matches!(field, Field::MonthName { .. } | Field::DayName { .. })
            && let Some(rest) =
                text.strip_prefix(&name[..1]).and_then(|rest| rest.strip_prefix(&name[1..].to_ascii_lowercase()))
        {
            *text = rest;
            return Some((name, field, Case::Title));
        }
        eat(text, name).map(|case| (name, field, case))
    })
}

pub fn parse(mut text: &str) -> Vec<Item> {
    let mut items = Vec::new();
    while !text.is_empty() {
        let fill_mode = eat(&mut text, "FM").is_some();
        let translated = !fill_mode && eat(&mut text, "TM").is_some();
        let Some((name, field, case)) = eat_field(&mut text) else {
            eat_literal(&mut text, |character, quoted| {
                items.push(if !quoted && is_separator(character) {
                    Item::Separator(character)
                } else {
                    Item::Literal(character)
                });
            });
            continue;
        };
        let ordinal = eat(&mut text, "TH");
        if ordinal.is_none() {
            text = text.strip_prefix("SP").unwrap_or(text);
        }
        items.push(Item::Pattern(Pattern { field, name, case, fill_mode, translated, ordinal }));
    }
    items
}

/// A template for SQL/JSON, which allows only a few separators outside quotes.
pub fn parse_standard(text: &str) -> Result<Vec<Item>> {
    let items = parse(text);
    let unquoted = text.split('"').step_by(2).flat_map(parse);
    let mut characters = unquoted.filter_map(|item| match item {
        Item::Separator(character) | Item::Literal(character) => Some(character),
        Item::Pattern(_) => None,
    });
    match characters.find(|&character| !"-./,':; ".contains(character)) {
        Some(invalid) => bail!(INVALID_DATETIME_FORMAT, "invalid datetime format separator: \"{invalid}\""),
        None => Ok(items),
    }
}

/// The `ST` of `21ST`.
pub fn ordinal_suffix(digits: &[u8]) -> &'static str {
    match digits {
        [.., b'1', _] => "TH",
        [.., b'1'] => "ST",
        [.., b'2'] => "ND",
        [.., b'3'] => "RD",
        _ => "TH",
    }
}
