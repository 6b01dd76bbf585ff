//! Functions and operators of `money`.

use pgsub_types::numeric::Numeric;
use pgsub_types::{Datum, Kind, Result, Value, error};

use crate::CastContext::Assignment;
use crate::cast::{narrow, numeric_to_integer};
use crate::{Call, Registry, State};

pub(crate) fn register(r: &mut Registry) {
    r.ordered("money", "money");
    r.int2("cash_pl(money, money) -> money", |left, right| checked(left.checked_add(right))).operator("+");
    r.int2("cash_mi(money, money) -> money", |left, right| checked(left.checked_sub(right))).operator("-");
    r.scalar("cash_div_cash(money, money) -> float8", |_, args| {
        Ok((args[0].int() as f64 / divisor(args[1])?.int() as f64).into())
    })
    .operator("/");
    for (name, ty) in [("int2", "int2"), ("int4", "int4"), ("int8", "int8"), ("flt4", "float4"), ("flt8", "float8")] {
        r.scalar(&format!("cash_mul_{name}(money, {ty}) -> money"), |_, args| multiply(args[0].int(), args[1]))
            .operator("*");
        r.scalar(&format!("{name}_mul_cash({ty}, money) -> money"), |_, args| multiply(args[1].int(), args[0]))
            .operator("*");
        r.scalar(&format!("cash_div_{name}(money, {ty}) -> money"), |_, args| match divisor(args[1])? {
            Datum::Float(divisor) => rounded(args[0].int() as f64 / divisor),
            divisor => checked(args[0].int().checked_div(divisor.int())).map(Value::Int),
        })
        .operator("/");
    }
    for ty in ["int4", "int8"] {
        r.int1(&format!("money({ty}) -> money"), |amount| narrow(Kind::Int8, amount.checked_mul(100)))
            .cast(Assignment)
            .stable();
    }
    r.scalar("money(numeric) -> money", |_, args| {
        Ok(numeric_to_integer(Kind::Int8, Numeric::from_datum(args[0]).multiply(&100.into())?.to_value().datum())?
            .into())
    })
    .cast(Assignment)
    .stable();
    r.scalar("numeric(money) -> numeric", |_, args| Ok(Value::Decimal { units: args[0].int(), scale: 2 }))
        .cast(Assignment)
        .stable();
    r.scalar("cashlarger(money, money) -> money", |_, args| Ok(args[0].int().max(args[1].int()).into()));
    r.scalar("cashsmaller(money, money) -> money", |_, args| Ok(args[0].int().min(args[1].int()).into()));
    r.scalar("cash_words(money) -> text", |_, args| Ok(in_words(args[0].int()).into()));
    r.aggregate::<Sum>("sum(money) -> money", |sum, _| Ok(sum.0.into()));
}

fn checked(cents: Option<i64>) -> Result<i64> {
    cents.ok_or_else(|| error!(NUMERIC_VALUE_OUT_OF_RANGE, "money out of range"))
}

fn rounded(cents: f64) -> Result<Value> {
    checked(i64::try_from(cents.round_ties_even() as i128).ok().filter(|_| !cents.is_nan())).map(Value::Int)
}

fn divisor(datum: Datum) -> Result<Datum> {
    if matches!(datum, Datum::Int(0) | Datum::Float(0.0)) {
        return Err(crate::math::division_by_zero());
    }
    Ok(datum)
}

fn multiply(cents: i64, factor: Datum) -> Result<Value> {
    match factor {
        Datum::Float(factor) => rounded(cents as f64 * factor),
        _ => checked(cents.checked_mul(factor.int())).map(Value::Int),
    }
}

/// The words for a number below 1000.
fn hundreds(number: u64) -> String {
    const UNITS: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen";
    const TENS: &str = "twenty thirty forty fifty sixty seventy eighty ninety";
    let word = |list: &'static str, index: u64| list.split(' ').nth(index as usize).unwrap_or_default();
    match (number / 100, number % 100) {
        (0, ..20) => word(UNITS, number).to_owned(),
        (0, _) if number.is_multiple_of(10) => word(TENS, number / 10 - 2).to_owned(),
        (0, _) => format!("{} {}", word(TENS, number / 10 - 2), word(UNITS, number % 10)),
        (count, 0) => format!("{} hundred", word(UNITS, count)),
        (count, rest) => {
            format!("{} hundred {}{}", word(UNITS, count), if rest < 20 { "and " } else { "" }, hundreds(rest))
        }
    }
}

fn in_words(amount: i64) -> String {
    let (dollars, cents) = (amount.unsigned_abs() / 100, amount.unsigned_abs() % 100);
    let mut text = if amount < 0 { "minus " } else { "" }.to_owned();
    for (power, name) in
        ["", " thousand ", " million ", " billion ", " trillion ", " quadrillion "].into_iter().enumerate().rev()
    {
        let group = dollars / 1000_u64.pow(power as u32) % 1000;
        if group > 0 || (dollars, power) == (0, 0) {
            text += &(hundreds(group) + name);
        }
    }
    let plural = |count: u64| if count == 1 { "" } else { "s" };
    text[..1].make_ascii_uppercase();
    format!("{text} dollar{} and {} cent{}", plural(dollars), hundreds(cents), plural(cents))
}

#[derive(Clone, Default)]
struct Sum(Option<i64>);

impl State for Sum {
    const MERGEABLE: bool = true;

    fn add(&mut self, _: &Call, args: &[Datum]) -> Result<()> {
        self.0 = Some(checked(self.0.unwrap_or(0).checked_add(args[0].int()))?);
        Ok(())
    }

    fn merge(&mut self, call: &Call, other: Sum) -> Result<()> {
        other.0.map_or(Ok(()), |cents| self.add(call, &[Datum::Int(cents)]))
    }
}
