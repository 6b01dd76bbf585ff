//! `sum` and `avg`.

use pgsub_types::numeric::Numeric;
use pgsub_types::numeric::decimal::{Decimal, POWERS_OF_TEN};
use pgsub_types::{Data, Datum, Kind, Result, Value, Vector};

use crate::accumulate::each_value;
use crate::cast::narrow;
use crate::math::{no_overflow, rounded_to};
use crate::{Call, Groups, Registry, State};

pub(super) fn register(r: &mut Registry) {
    for ty in ["int2", "int4"] {
        r.aggregate::<ExactSum>(&format!("sum({ty}) -> int8"), |sum, _| {
            Ok((sum.count > 0).then(|| narrow(Kind::Int8, sum.units.try_into().ok())).transpose()?.into())
        });
    }
    for ty in ["int8", "numeric"] {
        r.aggregate::<ExactSum>(&format!("sum({ty}) -> numeric"), |sum, _| match sum.count {
            0 => Ok(Value::Null),
            _ => Ok(sum.total()?.to_value()),
        });
    }
    for ty in ["int2", "int4", "int8", "numeric"] {
        r.aggregate::<ExactSum>(&format!("avg({ty}) -> numeric"), |sum, _| match sum.count {
            0 => Ok(Value::Null),
            count => Ok(sum.total()?.divide(&count.into())?.to_value()),
        });
    }
    for ty in ["float4", "float8"] {
        r.aggregate::<FloatSum>(&format!("sum({ty}) -> {ty}"), |sum, _| Ok(sum.total()?.into()));
        r.aggregate::<FloatSum>(&format!("avg({ty}) -> float8"), |sum, _| {
            Ok(sum.total()?.map(|total| (total + 0.0) / sum.count as f64).into())
        });
    }
}

/// The sum is `units` at `scale`, plus `rest`, which takes whatever does not fit there.
#[derive(Clone, Default)]
pub(super) struct ExactSum {
    /// Kept so far below its limit that adding any number of `i64`s is safe.
    units: i128,
    scale: u8,
    pub count: i64,
    rest: Option<Box<Numeric>>,
}

impl ExactSum {
    pub fn total(&self) -> Result<Numeric> {
        self.unbounded_total().add(&Numeric::default())
    }

    /// It may be past the type's limits.
    pub fn unbounded_total(&self) -> Numeric {
        Numeric::new(self.units, self.scale.into()).add_unbounded(self.rest.as_deref().unwrap_or(&Numeric::default()))
    }

    pub fn add_large(&mut self, number: &Numeric) {
        let rest = self.rest.get_or_insert_default();
        **rest = rest.add_unbounded(number);
    }

    #[inline(never)]
    fn add_small(&mut self, units: i128, scale: u8) {
        let common = self.scale.max(scale);
        let widen = |units: i128, scale: u8| units.checked_mul(POWERS_OF_TEN[usize::from(common - scale)].into());
        let sum = widen(self.units, self.scale).and_then(|sum| sum.checked_add(widen(units, scale)?));
        match sum.filter(|sum| sum.unsigned_abs() < 1 << 120) {
            Some(sum) => (self.units, self.scale) = (sum, common),
            None => self.add_large(&Numeric::new(units, scale.into())),
        }
    }
}

impl State for ExactSum {
    const MERGEABLE: bool = true;

    fn add(&mut self, _: &Call, args: &[Datum]) -> Result<()> {
        self.count += 1;
        match (args[0], Decimal::of(args[0])) {
            (Datum::Int(integer), _) => self.add_small(integer.into(), 0),
            (_, Some(small)) => self.add_small(small.units.into(), small.scale),
            (large, None) => self.add_large(&Numeric::from_datum(large)),
        }
        Ok(())
    }

    fn merge(&mut self, _: &Call, other: Self) -> Result<()> {
        self.count += other.count;
        self.add_small(other.units, other.scale);
        other.rest.iter().for_each(|rest| self.add_large(rest));
        Ok(())
    }

    fn add_vectors(states: &mut [Self], _: &Call, groups: Groups, args: &[&Vector]) -> bool {
        let (units, scale) = match args[0].data() {
            Data::Int(values) => (values, 0),
            Data::Decimal { units, scale } => (units, *scale),
            _ => return false,
        };
        each_value(states, groups, units, args[0].nulls(), |sum, units| {
            sum.count += 1;
            if sum.scale == scale { sum.units += i128::from(units) } else { sum.add_small(units.into(), scale) }
        });
        true
    }
}

#[derive(Clone)]
struct FloatSum {
    sum: f64,
    count: i64,
    /// Without an infinite input, an infinite sum has overflowed.
    saw_infinity: bool,
}

impl Default for FloatSum {
    fn default() -> Self {
        FloatSum { sum: -0.0, count: 0, saw_infinity: false }
    }
}

impl FloatSum {
    #[inline]
    fn include(&mut self, kind: Kind, value: f64) {
        self.sum = rounded_to(kind, self.sum + value);
        self.count += 1;
        self.saw_infinity |= value.is_infinite();
    }

    fn total(&self) -> Result<Option<f64>> {
        let total = if self.saw_infinity { self.sum } else { no_overflow(self.sum, 0.0, 0.0)? };
        Ok((self.count > 0).then_some(total))
    }
}

impl State for FloatSum {
    const MERGEABLE: bool = true;

    fn add(&mut self, call: &Call, args: &[Datum]) -> Result<()> {
        self.include(call.result_type.kind(), args[0].float());
        Ok(())
    }

    fn merge(&mut self, call: &Call, other: Self) -> Result<()> {
        self.sum = rounded_to(call.result_type.kind(), self.sum + other.total()?.unwrap_or(-0.0));
        self.count += other.count;
        self.saw_infinity |= other.saw_infinity;
        Ok(())
    }

    fn add_vectors(states: &mut [Self], call: &Call, groups: Groups, args: &[&Vector]) -> bool {
        let (Data::Float(values), Kind::Float8) = (args[0].data(), call.result_type.kind()) else { return false };
        each_value(states, groups, values, args[0].nulls(), |sum, value| sum.include(Kind::Float8, value));
        true
    }
}
