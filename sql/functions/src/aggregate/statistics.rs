//! Variance, correlation and regression.

use pgsub_types::array::{self, Array};
use pgsub_types::numeric::Numeric;
use pgsub_types::{Datum, Result, Value, bail};

use super::sum::ExactSum;
use crate::math::no_overflow;
use crate::{Call, Registry, State};

pub(super) fn register(r: &mut Registry) {
    spread::<false, false>(r, "var_pop");
    spread::<false, true>(r, "stddev_pop");
    ["var_samp", "variance"].into_iter().for_each(|name| spread::<true, false>(r, name));
    ["stddev_samp", "stddev"].into_iter().for_each(|name| spread::<true, true>(r, name));
    steps(r);
    let mut pair = |name, finish: Finish| {
        r.aggregate::<Moments>(&format!("{name}(float8, float8) -> float8"), finish);
        final_step(r, name, 6, finish);
    };
    pair("regr_sxx", |m, _| m.given(true, m.xx));
    pair("regr_syy", |m, _| m.given(true, m.yy));
    pair("regr_sxy", |m, _| m.given(true, m.xy));
    pair("regr_avgx", |m, _| m.given(true, m.x / m.count));
    pair("regr_avgy", |m, _| m.given(true, m.y / m.count));
    pair("covar_pop", |m, _| m.given(true, m.xy / m.count));
    pair("covar_samp", |m, _| m.given(m.count > 1.0, m.xy / (m.count - 1.0)));
    pair("corr", |m, _| m.given(m.xx != 0.0 && m.yy != 0.0, m.xy / (m.xx * m.yy).sqrt()));
    pair("regr_r2", |m, _| m.given(m.xx != 0.0, if m.yy == 0.0 { 1.0 } else { m.xy * m.xy / (m.xx * m.yy) }));
    pair("regr_slope", |m, _| m.given(m.xx != 0.0, m.xy / m.xx));
    pair("regr_intercept", |m, _| m.given(m.xx != 0.0, (m.y - m.x * m.xy / m.xx) / m.count));
}

fn spread<const SAMPLE: bool, const ROOT: bool>(r: &mut Registry, name: &str) {
    for ty in ["int2", "int4", "int8", "numeric"] {
        r.aggregate::<Squares>(&format!("{name}({ty}) -> numeric"), |Squares { values, squares }, _| {
            if values.count <= SAMPLE.into() {
                return Ok(Value::Null);
            }
            let (sum, squares) = (values.unbounded_total(), squares.unbounded_total());
            Numeric::variance(values.count, &sum, &squares, SAMPLE, ROOT).add(&0.into()).map(|it| it.to_value())
        });
    }
    let finish: Finish = |moments, _| {
        let degrees_of_freedom = moments.count - f64::from(SAMPLE);
        let variance = moments.xx / degrees_of_freedom;
        moments.given(degrees_of_freedom > 0.0, if ROOT { variance.sqrt() } else { variance })
    };
    for ty in ["float4", "float8"] {
        r.aggregate::<Moments>(&format!("{name}({ty}) -> float8"), finish);
    }
    if name.contains('_') {
        final_step(r, name, 3, finish);
    }
}

/// The functions that users build their own aggregates from, whose state is an array.
fn steps(r: &mut Registry) {
    for (name, inputs, length) in
        [("float4", "float4", 3), ("float8", "float8", 3), ("float8_regr", "float8, float8", 6)]
    {
        r.scalar(&format!("{name}_accum(float8[], {inputs}) -> float8[]"), move |call, args| {
            let mut moments = Moments::from_array(args[0], length)?;
            moments.add(call, &args[1..]).map(|()| moments.to_array(length))
        });
    }
    for (name, length) in [("float8", 3), ("float8_regr", 6)] {
        r.scalar(&format!("{name}_combine(float8[], float8[]) -> float8[]"), move |call, args| {
            let mut moments = Moments::from_array(args[0], length)?;
            moments.merge(call, Moments::from_array(args[1], length)?).map(|()| moments.to_array(length))
        });
    }
    final_step(r, "avg", 3, |m, _| m.given(true, m.x / m.count));
    for name in ["int2", "int4"] {
        r.scalar(&format!("{name}_avg_accum(int8[], {name}) -> int8[]"), |_, args| {
            let state = state_array(args[0], 2)?;
            Ok(array::pack(
                [state[0].int().wrapping_add(1), state[1].int().wrapping_add(args[1].int())].map(Datum::Int),
            ))
        });
    }
    r.scalar("int8_avg(int8[]) -> numeric", |_, args| match state_array(args[0], 2)?[..] {
        [count @ Datum::Int(1..), sum] => Ok(Numeric::from_datum(sum).divide(&Numeric::from_datum(count))?.to_value()),
        _ => Ok(Value::Null),
    });
}

fn final_step(r: &mut Registry, name: &str, length: usize, finish: Finish) {
    r.scalar(&format!("float8_{name}(float8[]) -> float8"), move |call, args| {
        finish(&Moments::from_array(args[0], length)?, call)
    });
}

fn state_array(state: Datum<'_>, length: usize) -> Result<Vec<Datum<'_>>> {
    let state = Array::new(state.bytes());
    if state.dims().len() != 1 || state.len() != length || state.iter().any(Datum::is_null) {
        bail!(INTERNAL_ERROR, "expected {length}-element array");
    }
    Ok(state.iter().collect())
}

#[derive(Clone, Default)]
struct Squares {
    values: ExactSum,
    squares: ExactSum,
}

impl State for Squares {
    const MERGEABLE: bool = true;

    fn add(&mut self, call: &Call, args: &[Datum]) -> Result<()> {
        self.squares.add_large(&Numeric::from_datum(args[0]).squared());
        self.values.add(call, args)
    }

    fn merge(&mut self, call: &Call, other: Self) -> Result<()> {
        self.squares.merge(call, other.squares)?;
        self.values.merge(call, other.values)
    }
}

/// Sums, and sums of products of distances from the mean, kept by the method of Youngs and Cramer.
#[derive(Clone, Default)]
struct Moments {
    count: f64,
    x: f64,
    y: f64,
    xx: f64,
    yy: f64,
    xy: f64,
}

type Finish = fn(&Moments, &Call) -> Result<Value>;

impl Moments {
    fn from_array(state: Datum, length: usize) -> Result<Moments> {
        let state = state_array(state, length)?;
        let [count, x, xx, y, yy, xy] = std::array::from_fn(|at| state.get(at).map_or(0.0, |it| it.float()));
        Ok(Moments { count, x, y, xx, yy, xy })
    }

    fn to_array(&self, length: usize) -> Value {
        array::pack([self.count, self.x, self.xx, self.y, self.yy, self.xy].map(Datum::Float).into_iter().take(length))
    }

    fn given(&self, is_defined: bool, result: f64) -> Result<Value> {
        Ok((is_defined && self.count > 0.0).then_some(result).into())
    }
}

/// Distances from an infinite mean are not numbers.
fn spread_after(total: f64, term: f64, inputs_are_finite: bool) -> Result<f64> {
    if inputs_are_finite { no_overflow(total + term, total, 0.0) } else { Ok(f64::NAN) }
}

impl State for Moments {
    const MERGEABLE: bool = true;

    fn add(&mut self, _: &Call, args: &[Datum]) -> Result<()> {
        let (y, x) = (args[0].float(), args[args.len() - 1].float());
        let count = self.count + 1.0;
        let (sum_x, sum_y) = (no_overflow(self.x + x, self.x, x)?, no_overflow(self.y + y, self.y, y)?);
        let (dx, dy, pairs) =
            (x * count - sum_x, y * count - sum_y, if self.count > 0.0 { count * self.count } else { 1.0 });
        // These are the roundings that PostgreSQL makes with one variable and with two.
        let term = |product: f64| if args.len() == 1 { product / pairs } else { product * pairs.recip() };
        *self = Moments {
            count,
            x: sum_x,
            y: sum_y,
            xx: spread_after(self.xx, term(dx * dx), sum_x.is_finite())?,
            yy: spread_after(self.yy, term(dy * dy), sum_y.is_finite())?,
            xy: spread_after(self.xy, term(dx * dy), sum_x.is_finite() && sum_y.is_finite())?,
        };
        Ok(())
    }

    fn merge(&mut self, _: &Call, other: Self) -> Result<()> {
        if self.count == 0.0 {
            *self = other;
        } else if other.count > 0.0 {
            let count = self.count + other.count;
            let (x, y) =
                (no_overflow(self.x + other.x, self.x, other.x)?, no_overflow(self.y + other.y, self.y, other.y)?);
            let (dx, dy) = (self.x / self.count - other.x / other.count, self.y / self.count - other.y / other.count);
            let weight = self.count * other.count;
            let xx = spread_after(self.xx + other.xx, weight * dx * dx / count, x.is_finite())?;
            let yy = spread_after(self.yy + other.yy, weight * dy * dy / count, y.is_finite())?;
            let xy = spread_after(self.xy + other.xy, weight * dx * dy / count, x.is_finite() && y.is_finite())?;
            *self = Moments { count, x, y, xx, yy, xy };
        }
        Ok(())
    }
}
