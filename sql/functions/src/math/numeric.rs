//! The operators and functions of `numeric`.

use std::borrow::Cow;

use pgsub_types::numeric::Numeric;
use pgsub_types::numeric::decimal::Decimal;
use pgsub_types::{Data, Datum, Kind, Result, Value, Vector};

use super::float::check_histogram;
use crate::cast::narrow;
use crate::lift::{any_null, constant, fall_back};
use crate::{Call, Entry, Registry, Scalar};

fn number(datum: Datum) -> Numeric {
    Numeric::from_datum(datum)
}

fn of_one<'r>(r: &'r mut Registry, name: &str, body: fn(Numeric) -> Result<Numeric>) -> Entry<'r> {
    r.scalar(&format!("{name}(numeric) -> numeric"), move |_, args| Ok(body(number(args[0]))?.to_value()))
}

fn of_two<'r>(r: &'r mut Registry, name: &str, body: fn(&Numeric, &Numeric) -> Result<Numeric>) -> Entry<'r> {
    r.scalar(&format!("{name}(numeric, numeric) -> numeric"), move |_, args| {
        Ok(body(&number(args[0]), &number(args[1]))?.to_value())
    })
}

pub(super) fn register(r: &mut Registry) {
    r.custom("numeric_add(numeric, numeric) -> numeric", Exact::Add).operator("+");
    r.custom("numeric_sub(numeric, numeric) -> numeric", Exact::Subtract).operator("-");
    r.custom("numeric_mul(numeric, numeric) -> numeric", Exact::Multiply).operator("*");
    of_two(r, "numeric_div", Numeric::divide).operator("/");
    of_two(r, "numeric_mod", Numeric::remainder).operator("%").alias("mod");
    of_two(r, "numeric_power", Numeric::power).operator("^").alias("power").alias("pow");
    of_two(r, "div", Numeric::divide_whole).alias("numeric_div_trunc");
    of_two(r, "gcd", |a, b| Ok(a.gcd(b)));
    of_two(r, "lcm", Numeric::lcm);
    of_two(r, "log", |base, a| a.log(base)).alias("numeric_log");
    of_one(r, "numeric_uminus", |a| Ok(a.negate())).operator("-");
    of_one(r, "numeric_uplus", Ok).operator("+");
    of_one(r, "numeric_abs", |a| Ok(a.abs())).operator("@").alias("abs");
    of_one(r, "numeric_inc", |a| a.add(&1.into()));
    of_one(r, "sign", |a| Ok(if a.is_nan() { a } else { a.signum().into() }));
    of_one(r, "ceil", |a| a.ceil()).alias("ceiling");
    of_one(r, "floor", |a| a.floor());
    of_one(r, "trunc", |a| a.truncate(0));
    of_one(r, "trim_scale", |a| Ok(a.trim_scale()));
    of_one(r, "sqrt", |a| a.sqrt()).alias("numeric_sqrt");
    of_one(r, "exp", |a| a.exp()).alias("numeric_exp");
    of_one(r, "ln", |a| a.ln()).alias("numeric_ln");
    of_one(r, "log", |a| a.log(&10.into())).alias("log10");
    r.scalar("round(numeric) -> numeric", |_, args| round(args[0], 0));
    r.scalar("round(numeric, int4) -> numeric", |_, args| round(args[0], args[1].int()));
    r.scalar("trunc(numeric, int4) -> numeric", |_, args| Ok(number(args[0]).truncate(args[1].int())?.to_value()));
    r.scalar("scale(numeric) -> int4", |_, args| Ok(number(args[0]).scale().into()));
    r.scalar("min_scale(numeric) -> int4", |_, args| Ok(number(args[0]).trim_scale().scale().into()));
    r.scalar("factorial(int8) -> numeric", |_, args| Ok(Numeric::factorial(args[0].int())?.to_value()));
    r.scalar("width_bucket(numeric, numeric, numeric, int4) -> int4", |_, args| width_bucket(args).map(Value::Int));
}

fn round(datum: Datum, scale: i64) -> Result<Value> {
    match Decimal::of(datum).and_then(|small| small.round(scale.try_into().ok()?)) {
        Some(rounded) => Ok(rounded.to_value()),
        None => Ok(number(datum).round(scale)?.to_value()),
    }
}

fn width_bucket(args: &[Datum]) -> Result<i64> {
    let (numbers, count) = ([args[0], args[1], args[2]].map(number), args[3].int());
    let [_, low, high] = &numbers;
    check_histogram(count, numbers.iter().any(Numeric::is_nan), low.is_finite() && high.is_finite(), low == high)?;
    let [value, low, high] = if low > high { numbers.map(|number| number.negate()) } else { numbers };
    if value < low {
        return Ok(0);
    }
    let before =
        value.min(high.clone()).subtract(&low)?.multiply(&count.into())?.divide_whole(&high.subtract(&low)?)?;
    narrow(Kind::Int4, before.to_i64().map(|before| before + 1))
}

/// The operators whose result for a column of one scale is again of one scale.
#[derive(Clone, Copy)]
enum Exact {
    Add,
    Subtract,
    Multiply,
}

fn units_and_scale(vector: &Vector) -> Option<(Cow<'_, [i64]>, u8)> {
    match vector.data() {
        Data::Decimal { units, scale } => Some((units.into(), *scale)),
        _ => Decimal::of(constant(vector)?).map(|value| (vec![value.units; vector.len()].into(), value.scale)),
    }
}

/// `None` if any row overflows.
#[inline]
fn pairwise(left: &[i64], right: &[i64], operation: impl Fn(i64, i64) -> (i64, bool)) -> Option<Vec<i64>> {
    let mut overflowed = false;
    let results = left.iter().zip(right).map(|(left, right)| {
        let (result, overflow) = operation(*left, *right);
        overflowed |= overflow;
        result
    });
    let results = results.collect();
    (!overflowed).then_some(results)
}

fn rescaled(units: Cow<'_, [i64]>, from: u8, to: u8) -> Option<Cow<'_, [i64]>> {
    let factor = Decimal { units: 1, scale: from }.round(to)?.units;
    if factor == 1 {
        Some(units)
    } else {
        pairwise(&units, &units, |units, _| units.overflowing_mul(factor)).map(Cow::Owned)
    }
}

impl Exact {
    fn small(self, left: Decimal, right: Decimal) -> Option<Decimal> {
        match self {
            Self::Add => left.checked_add(right),
            Self::Subtract => left.checked_sub(right),
            Self::Multiply => left.checked_mul(right),
        }
    }

    fn columns(self, left: &Vector, right: &Vector) -> Option<Data> {
        let ((left, left_scale), (right, right_scale)) = (units_and_scale(left)?, units_and_scale(right)?);
        let scale =
            self.small(Decimal { units: 0, scale: left_scale }, Decimal { units: 0, scale: right_scale })?.scale;
        if let Self::Multiply = self {
            return Some(Data::Decimal { units: pairwise(&left, &right, i64::overflowing_mul)?, scale });
        }
        let (left, right) = (rescaled(left, left_scale, scale)?, rescaled(right, right_scale, scale)?);
        let units = match self {
            Self::Add => pairwise(&left, &right, i64::overflowing_add)?,
            _ => pairwise(&left, &right, i64::overflowing_sub)?,
        };
        Some(Data::Decimal { units, scale })
    }
}

impl Scalar for Exact {
    fn call(&self, _: &Call, args: &[Datum]) -> Result<Value> {
        if args[0].is_null() || args[1].is_null() {
            return Ok(Value::Null);
        }
        if let Some(result) = Decimal::of(args[0]).and_then(|left| self.small(left, Decimal::of(args[1])?)) {
            return Ok(result.to_value());
        }
        let operation = [Numeric::add, Numeric::subtract, Numeric::multiply][*self as usize];
        Ok(operation(&number(args[0]), &number(args[1]))?.to_value())
    }

    fn call_vectors(&self, call: &Call, args: &[&Vector], rows: usize) -> Result<Vector> {
        match self.columns(args[0], args[1]) {
            Some(data) => Ok(Vector::new(data, any_null(args))),
            None => fall_back(self, call, args, rows),
        }
    }
}
