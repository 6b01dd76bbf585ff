//! Floating-point arithmetic. Unlike IEEE 754, a result that leaves the range is an error.

use pgsub_types::{Error, Kind, Result, Value, bail, error};

use super::division_by_zero;
use crate::Registry;
use crate::cast::narrow;
use crate::compare::name_prefix;

#[cold]
pub(crate) fn float_range(problem: &str) -> Error {
    error!(NUMERIC_VALUE_OUT_OF_RANGE, "value out of range: {problem}")
}

/// One operation on two `float4`s rounds the same whether done in their width or in `f64`.
#[inline]
pub(crate) fn rounded_to(kind: Kind, value: f64) -> f64 {
    if kind == Kind::Float4 { f64::from(value as f32) } else { value }
}

#[inline]
pub(crate) fn no_overflow(result: f64, a: f64, b: f64) -> Result<f64> {
    if result.is_infinite() && a.is_finite() && b.is_finite() { Err(float_range("overflow")) } else { Ok(result) }
}

#[inline]
fn in_range(result: f64, a: f64, b: f64) -> Result<f64> {
    if result == 0.0 && a != 0.0 && b != 0.0 && a.is_finite() && b.is_finite() {
        return Err(float_range("underflow"));
    }
    no_overflow(result, a, b)
}

pub(crate) fn add(a: f64, b: f64) -> Result<f64> {
    no_overflow(a + b, a, b)
}

pub(crate) fn subtract(a: f64, b: f64) -> Result<f64> {
    no_overflow(a - b, a, b)
}

pub(crate) fn multiply(a: f64, b: f64) -> Result<f64> {
    in_range(a * b, a, b)
}

pub(crate) fn divide(a: f64, b: f64) -> Result<f64> {
    quotient(Kind::Float8, a, b)
}

#[inline]
fn quotient(kind: Kind, a: f64, b: f64) -> Result<f64> {
    if b == 0.0 && !a.is_nan() { Err(division_by_zero()) } else { in_range(rounded_to(kind, a / b), a, b) }
}

pub(super) fn register(r: &mut Registry) {
    for (left, right) in [("float4", "float4"), ("float4", "float8"), ("float8", "float4"), ("float8", "float8")] {
        let (result, kind) =
            if left == "float4" && right == left { (left, Kind::Float4) } else { ("float8", Kind::Float8) };
        let signature = |name| format!("{}{name}({left}, {right}) -> {result}", name_prefix(left, right));
        r.binary(&signature("pl"), move |a: f64, b: f64| no_overflow(rounded_to(kind, a + b), a, b)).operator("+");
        r.binary(&signature("mi"), move |a: f64, b: f64| no_overflow(rounded_to(kind, a - b), a, b)).operator("-");
        r.binary(&signature("mul"), move |a: f64, b: f64| in_range(rounded_to(kind, a * b), a, b)).operator("*");
        r.binary(&signature("div"), move |a: f64, b: f64| quotient(kind, a, b)).operator("/");
    }
    for name in ["float4", "float8"] {
        r.unary(&format!("{name}um({name}) -> {name}"), |a: f64| Ok(-a)).operator("-");
        r.unary(&format!("{name}up({name}) -> {name}"), |a: f64| Ok(a)).operator("+");
        r.unary(&format!("{name}abs({name}) -> {name}"), |a: f64| Ok(a.abs())).operator("@").alias("abs");
    }
    of_float(r, "round", |a| Ok(a.round_ties_even())).alias("dround");
    of_float(r, "trunc", |a| Ok(a.trunc())).alias("dtrunc");
    of_float(r, "ceil", |a| Ok(a.ceil())).alias("ceiling");
    of_float(r, "floor", |a| Ok(a.floor()));
    of_float(r, "sign", |a| Ok(f64::from(i8::from(a > 0.0) - i8::from(a < 0.0))));
    of_float(r, "sqrt", sqrt).alias("dsqrt").operator("|/");
    of_float(r, "cbrt", |a| Ok(a.cbrt())).alias("dcbrt").operator("||/");
    of_float(r, "exp", |a| in_range(a.exp(), a, 1.0)).alias("dexp");
    of_float(r, "ln", |a| Ok(positive(a)?.ln())).alias("dlog1");
    of_float(r, "log", |a| Ok(positive(a)?.log10())).alias("log10").alias("dlog10");
    of_float(r, "degrees", |a| in_range(a / 1_f64.to_radians(), a, 1.0));
    of_float(r, "radians", |a| in_range(a.to_radians(), a, 1.0));
    of_float(r, "erf", |a| Ok(libm::erf(a)));
    of_float(r, "erfc", |a| Ok(libm::erfc(a)));
    of_float(r, "lgamma", |a| no_overflow(libm::lgamma(a), a, 1.0));
    of_float(r, "gamma", |a| match libm::tgamma(a) {
        undefined if undefined.is_nan() && !a.is_nan() => Err(float_range("overflow")),
        result => in_range(result, a, 1.0),
    });
    r.binary("power(float8, float8) -> float8", power).alias("pow").alias("dpow").operator("^");
    r.scalar("pi() -> float8", |_, _| Ok(std::f64::consts::PI.into()));
    r.scalar("width_bucket(float8, float8, float8, int4) -> int4", |_, args| {
        width_bucket(args[0].float(), args[1].float(), args[2].float(), args[3].int()).map(Value::Int)
    });
}

/// These share one loop, since the call costs little beside the work.
pub(super) fn of_float<'r>(r: &'r mut Registry, name: &str, body: fn(f64) -> Result<f64>) -> crate::Entry<'r> {
    r.unary(&format!("{name}(float8) -> float8"), body)
}

fn sqrt(a: f64) -> Result<f64> {
    if a < 0.0 {
        bail!(INVALID_ARGUMENT_FOR_POWER_FUNCTION, "cannot take square root of a negative number");
    }
    Ok(a.sqrt())
}

fn positive(a: f64) -> Result<f64> {
    if a <= 0.0 {
        let of = if a == 0.0 { "zero" } else { "a negative number" };
        bail!(INVALID_ARGUMENT_FOR_LOGARITHM, "cannot take logarithm of {of}");
    }
    Ok(a)
}

fn power(base: f64, exponent: f64) -> Result<f64> {
    if base == 0.0 && exponent < 0.0 {
        bail!(INVALID_ARGUMENT_FOR_POWER_FUNCTION, "zero raised to a negative power is undefined");
    }
    if base < 0.0 && exponent.floor() < exponent {
        bail!(
            INVALID_ARGUMENT_FOR_POWER_FUNCTION,
            "a negative number raised to a non-integer power yields a complex result"
        );
    }
    in_range(base.powf(exponent), base, exponent)
}

/// Refuses the arguments of `width_bucket` that make no histogram.
pub(super) fn check_histogram(count: i64, any_nan: bool, finite_bounds: bool, equal_bounds: bool) -> Result<()> {
    let problem = match () {
        () if count <= 0 => "count must be greater than zero",
        () if any_nan => "operand, lower bound, and upper bound cannot be NaN",
        () if !finite_bounds => "lower and upper bounds must be finite",
        () if equal_bounds => "lower bound cannot equal upper bound",
        () => return Ok(()),
    };
    bail!(INVALID_ARGUMENT_FOR_WIDTH_BUCKET_FUNCTION, "{problem}")
}

fn width_bucket(value: f64, low: f64, high: f64, count: i64) -> Result<i64> {
    let any_nan = value.is_nan() || low.is_nan() || high.is_nan();
    check_histogram(count, any_nan, low.is_finite() && high.is_finite(), low == high)?;
    let [value, low, high] = [value, low, high].map(|number| if low > high { -number } else { number });
    if value < low {
        return Ok(0);
    }
    if value >= high {
        return narrow(Kind::Int4, Some(count + 1));
    }
    let [value, low, high] =
        [value, low, high].map(|number| if (high - low).is_finite() { number } else { number / 2.0 });
    Ok(((count as f64 * ((value - low) / (high - low))) as i64 + 1).min(count))
}
