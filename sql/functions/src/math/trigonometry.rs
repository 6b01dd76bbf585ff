//! Circular and hyperbolic functions. Those in degrees are exact at the angles that people check: `sind(30)` is 0.5.

use pgsub_types::{Result, bail};

use super::float::of_float;
use crate::Registry;

pub(super) fn register(r: &mut Registry) {
    of_float(r, "sin", |a| Ok(finite(a)?.sin()));
    of_float(r, "cos", |a| Ok(finite(a)?.cos()));
    of_float(r, "tan", |a| Ok(finite(a)?.tan()));
    of_float(r, "cot", |a| Ok(finite(a)?.tan().recip()));
    of_float(r, "asin", |a| Ok(unit(a)?.asin()));
    of_float(r, "acos", |a| Ok(unit(a)?.acos()));
    of_float(r, "atan", |a| Ok(a.atan()));
    r.binary("atan2(float8, float8) -> float8", |y: f64, x: f64| Ok(y.atan2(x)));
    of_float(r, "sinh", |a| Ok(a.sinh()));
    of_float(r, "cosh", |a| Ok(a.cosh()));
    of_float(r, "tanh", |a| Ok(a.tanh()));
    of_float(r, "asinh", |a| Ok(libm::asinh(a)));
    of_float(r, "acosh", |a| Ok(libm::acosh(allowed(a, a < 1.0)?)));
    of_float(r, "atanh", |a| Ok(libm::atanh(unit(a)?)));
    of_float(r, "sind", |a| Ok(if a == 0.0 { a } else { sine_and_cosine(a)?.0 }));
    of_float(r, "cosd", |a| Ok(sine_and_cosine(a)?.1));
    of_float(r, "tand", |a| sine_and_cosine(a).map(|(sine, cosine)| ratio(sine, cosine)));
    of_float(r, "cotd", |a| sine_and_cosine(a).map(|(sine, cosine)| ratio(cosine, sine)));
    of_float(r, "asind", |a| Ok(arcsine(unit(a)?.abs()).copysign(a)));
    of_float(r, "acosd", |a| Ok(if unit(a)? < 0.0 { 90.0 + arcsine(-a) } else { arccosine(a) }));
    of_float(r, "atand", |a| Ok(a.atan() / 1_f64.atan() * 45.0));
    r.binary("atan2d(float8, float8) -> float8", |y: f64, x: f64| Ok(y.atan2(x) / 1_f64.atan() * 45.0));
}

fn allowed(value: f64, refused: bool) -> Result<f64> {
    if refused {
        bail!(NUMERIC_VALUE_OUT_OF_RANGE, "input is out of range");
    }
    Ok(value)
}

fn finite(value: f64) -> Result<f64> {
    allowed(value, value.is_infinite())
}

fn unit(value: f64) -> Result<f64> {
    allowed(value, value.abs() > 1.0)
}

/// Each piece of the quadrant is scaled to meet the next at exactly 0.5.
fn quadrant_sine(degrees: f64, complement: f64) -> f64 {
    let versine = |degrees: f64| 1.0 - degrees.to_radians().cos();
    if degrees <= 30.0 {
        degrees.to_radians().sin() / 30_f64.to_radians().sin() / 2.0
    } else {
        1.0 - versine(complement) / versine(60.0) / 2.0
    }
}

fn sine_and_cosine(degrees: f64) -> Result<(f64, f64)> {
    let turn = finite(degrees)? % 360.0;
    let half = turn.abs().min(360.0 - turn.abs());
    let quadrant = half.min(180.0 - half);
    let (sine, cosine) = (quadrant_sine(quadrant, 90.0 - quadrant), quadrant_sine(90.0 - quadrant, quadrant));
    Ok((if (turn < 0.0) != (turn.abs() > 180.0) { -sine } else { sine }, if half > 90.0 { -cosine } else { cosine }))
}

/// Adding zero drops the sign of a zero.
fn ratio(top: f64, bottom: f64) -> f64 {
    top / bottom + 0.0
}

fn arcsine(x: f64) -> f64 {
    if x <= 0.5 { x.asin() / 0.5_f64.asin() * 30.0 } else { 90.0 - arccosine(x) }
}

fn arccosine(x: f64) -> f64 {
    if x <= 0.5 { 90.0 - arcsine(x) } else { x.acos() / 0.5_f64.acos() * 60.0 }
}
