//! The `DateStyle` and `IntervalStyle` settings.

use std::fmt;

use crate::{Error, Result, SqlState};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DateFormat {
    #[default]
    Iso,
    Sql,
    Postgres,
    German,
}

/// How ambiguous input such as `01/02/03` is read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DateOrder {
    #[default]
    Mdy,
    Dmy,
    Ymd,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DateStyle {
    pub format: DateFormat,
    pub order: DateOrder,
}

impl DateStyle {
    /// Reads a value of the setting. The half that it leaves out stays as it is in `current`.
    pub fn parse(value: &str, current: DateStyle) -> Result<DateStyle> {
        let invalid = |detail: String| invalid_setting("DateStyle", value).with_detail(detail);
        let (mut format, mut order, mut style) = (None, None, current);
        for word in value.split(',').map(|word| word.trim().trim_matches('"').to_ascii_lowercase()) {
            let conflict = match word.as_str() {
                "iso" => choose(&mut format, DateFormat::Iso),
                "sql" => choose(&mut format, DateFormat::Sql),
                "german" => choose(&mut format, DateFormat::German),
                word if word.starts_with("postgres") => choose(&mut format, DateFormat::Postgres),
                "ymd" => choose(&mut order, DateOrder::Ymd),
                word if word == "dmy" || word.starts_with("euro") => choose(&mut order, DateOrder::Dmy),
                word if word == "mdy" || word == "us" || word.starts_with("noneuro") => {
                    choose(&mut order, DateOrder::Mdy)
                }
                "default" => {
                    style = DateStyle::default();
                    false
                }
                _ if value.trim().is_empty() => false,
                _ => return Err(invalid(format!("Unrecognized key word: \"{word}\"."))),
            };
            if conflict {
                return Err(invalid("Conflicting \"DateStyle\" specifications.".to_owned()));
            }
        }
        let implied = if format == Some(DateFormat::German) { DateOrder::Dmy } else { style.order };
        Ok(DateStyle { format: format.unwrap_or(style.format), order: order.unwrap_or(implied) })
    }
}

/// Records a choice, and says whether a different one was already made.
fn choose<T: Copy + PartialEq>(slot: &mut Option<T>, choice: T) -> bool {
    slot.replace(choice).is_some_and(|earlier| earlier != choice)
}

impl fmt::Display for DateStyle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let format = match self.format {
            DateFormat::Iso => "ISO",
            DateFormat::Sql => "SQL",
            DateFormat::Postgres => "Postgres",
            DateFormat::German => "German",
        };
        let order = match self.order {
            DateOrder::Mdy => "MDY",
            DateOrder::Dmy => "DMY",
            DateOrder::Ymd => "YMD",
        };
        write!(f, "{format}, {order}")
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum IntervalStyle {
    #[default]
    Postgres,
    PostgresVerbose,
    SqlStandard,
    Iso8601,
}

impl IntervalStyle {
    const ALL: [IntervalStyle; 4] = [Self::Postgres, Self::PostgresVerbose, Self::SqlStandard, Self::Iso8601];

    pub fn parse(value: &str) -> Result<IntervalStyle> {
        Self::ALL.into_iter().find(|style| style.name().eq_ignore_ascii_case(value)).ok_or_else(|| {
            let names = Self::ALL.map(Self::name).join(", ");
            invalid_setting("IntervalStyle", value).with_hint(format!("Available values: {names}."))
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Postgres => "postgres",
            Self::PostgresVerbose => "postgres_verbose",
            Self::SqlStandard => "sql_standard",
            Self::Iso8601 => "iso_8601",
        }
    }
}

impl fmt::Display for IntervalStyle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

pub(super) fn invalid_setting(name: &str, value: &str) -> Error {
    Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("invalid value for parameter \"{name}\": \"{value}\""))
}
