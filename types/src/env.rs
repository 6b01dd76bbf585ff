//! What reading and writing a value needs from outside: the session's settings and the catalog's names.

use crate::datetime::{DateStyle, IntervalStyle, TimeZone};
use crate::{Error, Oid, Result, Type};

/// The settings that shape values as text.
#[derive(Clone, Debug)]
pub struct Formats {
    pub extra_float_digits: i32,
    pub bytea_output: ByteaOutput,
    pub time_zone: TimeZone,
    pub date_style: DateStyle,
    pub interval_style: IntervalStyle,
    /// `default_text_search_config`
    pub text_search_configuration: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteaOutput {
    Hex,
    Escape,
}

impl Default for Formats {
    fn default() -> Self {
        Formats {
            extra_float_digits: 1,
            bytea_output: ByteaOutput::Hex,
            time_zone: TimeZone::utc(),
            date_style: DateStyle::default(),
            interval_style: IntervalStyle::default(),
            text_search_configuration: "pg_catalog.english".to_owned(),
        }
    }
}

/// The provided methods suit a caller with no catalog.
pub trait Env: Send + Sync {
    fn formats(&self) -> &Formats;

    /// The time that `'now'` means, in microseconds since 2000-01-01 UTC.
    fn transaction_time(&self) -> i64;

    fn type_by_oid(&self, oid: Oid) -> Option<Type> {
        Type::builtin(oid)
    }

    /// An enum value is held as its rank: a number that never changes and that orders as the labels do.
    fn enum_label(&self, _enum_type: Oid, _rank: i64) -> Option<&str> {
        None
    }

    fn enum_rank(&self, _enum_type: Oid, _label: &str) -> Option<i64> {
        None
    }

    /// Refuses a label that could yet be rolled back while values of it remain.
    fn check_enum_rank(&self, _enum_type: Oid, _rank: i64) -> Result<()> {
        Ok(())
    }

    /// The ranks of all an enum's labels, in order.
    fn enum_ranks(&self, _enum_type: Oid) -> Vec<i64> {
        Vec::new()
    }

    /// The text of a `regclass`, `regtype` or like value; `None` if nothing has that OID.
    fn object_name(&self, _reg_type: Oid, _object: Oid) -> Option<String> {
        None
    }

    fn object_by_name(&self, _reg_type: Oid, _name: &str) -> Result<Oid> {
        Err(Error::unsupported("looking up an object's name without a catalog"))
    }
}

/// An environment with no catalog.
#[derive(Clone, Debug, Default)]
pub struct PlainEnv {
    pub formats: Formats,
    pub transaction_time: i64,
}

impl Env for PlainEnv {
    fn formats(&self) -> &Formats {
        &self.formats
    }

    fn transaction_time(&self) -> i64 {
        self.transaction_time
    }
}
