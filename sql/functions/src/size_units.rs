//! `pg_size_pretty` and `pg_size_bytes`.

use pgsub_types::numeric::Numeric;
use pgsub_types::{Result, Value, bail, error, io};

use crate::Registry;
use crate::cast::numeric_to_integer;

const SIZE_UNITS: [&str; 6] = ["bytes", "kB", "MB", "GB", "TB", "PB"];

pub(crate) fn register(r: &mut Registry) {
    r.scalar("pg_size_pretty(int8) -> text", |_, args| pretty_size(&Numeric::from_datum(args[0])));
    r.scalar("pg_size_pretty(numeric) -> text", |_, args| pretty_size(&Numeric::from_datum(args[0])));
    r.scalar("pg_size_bytes(text) -> int8", |_, args| size_bytes(args[0].text()).map(Value::Int));
}

fn unit_bytes(power: usize) -> Numeric {
    Numeric::from(1 << (10 * power))
}

/// In the first unit that needs fewer than 10,240 of itself.
fn pretty_size(bytes: &Numeric) -> Result<Value> {
    let (mut size, mut power) = (bytes.clone(), 0);
    while size.abs() >= Numeric::from(10_240) && power + 1 < SIZE_UNITS.len() {
        power += 1;
        let halves = bytes.add(bytes)?.divide_whole(&unit_bytes(power))?;
        size = halves.add(&halves.signum().into())?.divide_whole(&2.into())?;
    }
    Ok(format!("{size} {}", SIZE_UNITS[power]).into())
}

fn size_bytes(text: &str) -> Result<i64> {
    let invalid = || error!(INVALID_PARAMETER_VALUE, "invalid size: \"{text}\"");
    let trimmed = io::trim_space(text);
    let (number, unit) = trimmed.split_at(trimmed.trim_end_matches(|char: char| char.is_ascii_alphabetic()).len());
    let number =
        Numeric::parse(number).map_err(|error| if error.state.code() == "22P02" { invalid() } else { error })?;
    let power = match SIZE_UNITS.iter().position(|known| known.eq_ignore_ascii_case(unit)) {
        Some(power) => power,
        None if ["", "b", "B"].contains(&unit) => 0,
        None => bail!(INVALID_PARAMETER_VALUE, "invalid size: \"{text}\""),
    };
    numeric_to_integer(pgsub_types::Kind::Int8, number.multiply(&unit_bytes(power))?.to_value().datum())
}
