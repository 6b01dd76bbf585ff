//! Arithmetic on `pg_lsn`, which goes by way of `numeric`.

use pgsub_types::numeric::Numeric;
use pgsub_types::{Datum, Result, Value, bail};

use crate::Registry;

pub(crate) fn register(r: &mut Registry) {
    r.scalar("pg_lsn(numeric) -> pg_lsn", |_, args| to_lsn(&Numeric::from_datum(args[0])));
    r.scalar("pg_lsn_mi(pg_lsn, pg_lsn) -> numeric", |_, args| Ok(lsn(args[0]).subtract(&lsn(args[1]))?.to_value()))
        .operator("-")
        .alias("pg_wal_lsn_diff");
    r.scalar("pg_lsn_pli(pg_lsn, numeric) -> pg_lsn", |_, args| {
        to_lsn(&lsn(args[0]).add(&Numeric::from_datum(args[1]))?)
    })
    .operator("+");
    r.scalar("numeric_pl_pg_lsn(numeric, pg_lsn) -> pg_lsn", |_, args| {
        to_lsn(&lsn(args[1]).add(&Numeric::from_datum(args[0]))?)
    })
    .operator("+");
    r.scalar("pg_lsn_mii(pg_lsn, numeric) -> pg_lsn", |_, args| {
        to_lsn(&lsn(args[0]).subtract(&Numeric::from_datum(args[1]))?)
    })
    .operator("-");
}

fn lsn(datum: Datum) -> Numeric {
    Numeric::new((datum.int() as u64).into(), 0)
}

fn to_lsn(position: &Numeric) -> Result<Value> {
    if !position.is_finite() {
        bail!(FEATURE_NOT_SUPPORTED, "cannot convert {} to pg_lsn", if position.is_nan() { "NaN" } else { "infinity" });
    }
    match position.to_i128().and_then(|position| u64::try_from(position).ok()) {
        Some(position) => Ok(Value::Int(position as i64)),
        None => bail!(INVALID_PARAMETER_VALUE, "pg_lsn out of range"),
    }
}
