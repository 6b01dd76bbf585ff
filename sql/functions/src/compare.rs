//! The comparison operators, `min` and `max` of every ordered type, all from `pgsub_types::compare`.

use std::cmp::Ordering;

use pgsub_types::numeric::decimal::Decimal;
use pgsub_types::text::trim_padding;
use pgsub_types::{ByteColumn, Collation, Data, Datum, Kind, Result, Type, Value, Vector};
use pgsub_types::{bail, check_comparable, compare, equal, equal_only_if_identical, float, record};

use crate::accumulate::each_value;
use crate::lift::{any_null, constant, fall_back};
use crate::{Call, Comparison, Groups, Registry, Scalar, State};

pub(crate) const SUFFIXES: [&str; 6] = ["eq", "ne", "lt", "le", "gt", "ge"];

pub(crate) fn register(r: &mut Registry) {
    for family in [&["int2", "int4", "int8"][..], &["float4", "float8"], &["text", "name"]] {
        for left in family {
            family.iter().filter(|right| *right != left).for_each(|right| r.comparisons(left, right));
        }
    }
    let with_extremes =
        "int2 int4 int8 float4 float8 numeric text bpchar bytea oid tid xid8 pg_lsn anyenum anyarray record";
    with_extremes.split(' ').for_each(|ty| r.ordered(ty, ty));
    "bool char name uuid oidvector".split(' ').for_each(|ty| r.comparisons(ty, ty));
    r.comparison("cid", "cid", Comparison::Eq);
    for (comparison, name) in [(Comparison::Eq, "xideqint4"), (Comparison::Ne, "xidneqint4")] {
        r.comparison("xid", "xid", comparison);
        let holds = move |xid: i64, number: i64| Ok(comparison.holds((xid as u32).cmp(&(number as u32))));
        r.binary(&format!("{name}(xid, int4) -> bool"), holds).operator(comparison.operator());
    }
    for (comparison, suffix) in Comparison::ALL.into_iter().zip(SUFFIXES) {
        let symbol = String::leak(format!("*{}", comparison.operator()));
        r.scalar(&format!("record_image_{suffix}(record, record) -> bool"), move |call, args| {
            Ok(comparison.holds(compare_images(call.arg_types, args[0], args[1])?).into())
        })
        .operator(symbol);
        for ty in ["text", "bpchar"].into_iter().filter(|_| !comparison.is_equality()) {
            r.scalar(&format!("{ty}_pattern_{suffix}({ty}, {ty}) -> bool"), move |call, args| {
                Ok(comparison.holds(compare(&call.arg_types[0], &Collation::C, args[0], args[1])).into())
            })
            .operator(String::leak(format!("~{}~", comparison.operator())));
        }
    }
    r.aggregate::<Extreme<false>>("bool_and(bool) -> bool", Extreme::finish).alias("every");
    r.aggregate::<Extreme<true>>("bool_or(bool) -> bool", Extreme::finish);
    r.scalar("num_nulls(VARIADIC any) -> int4", |_, args| Ok(count(args, true))).lax();
    r.scalar("num_nonnulls(VARIADIC any) -> int4", |_, args| Ok(count(args, false))).lax();
}

fn count(args: &[Datum], nulls: bool) -> Value {
    Value::Int(args.iter().filter(|arg| arg.is_null() == nulls).count() as i64)
}

/// What PostgreSQL's names for the functions behind a pair of types' operators start with.
pub(crate) fn name_prefix(left: &str, right: &str) -> String {
    let width = |name: &'_ str| name.trim_start_matches(char::is_alphabetic).to_owned();
    match left.trim_start_matches("any") {
        _ if left != right && !width(left).is_empty() => format!("{left}{}", width(right)),
        _ if left != right => format!("{left}_{right}_"),
        "money" => "cash_".to_owned(),
        "inet" => "network_".to_owned(),
        name @ ("int2" | "int4" | "int8" | "float4" | "float8" | "bool" | "char" | "name" | "text" | "bpchar"
        | "bytea" | "oid" | "tid" | "xid" | "xid8" | "cid" | "oidvector" | "bit" | "varbit") => name.to_owned(),
        name => format!("{name}_"),
    }
}

impl Registry {
    /// The comparisons of two types whose values compare alike and, if they are one type, its `min` and `max`.
    pub fn ordered(&mut self, left: &str, right: &str) {
        self.comparisons(left, right);
        if left == right {
            self.aggregate::<Extreme<false>>(&format!("min({left}) -> {left}"), Extreme::finish);
            self.aggregate::<Extreme<true>>(&format!("max({left}) -> {left}"), Extreme::finish);
            let prefix = name_prefix(left, right);
            let gap = if matches!(left, "text" | "bpchar" | "bytea" | "xid8") { "_" } else { "" };
            for (name, better) in [("larger", Ordering::Greater), ("smaller", Ordering::Less)] {
                self.slice(&format!("{prefix}{gap}{name}({left}, {left}) -> {left}"), move |call, args| {
                    check_types(call.arg_types)?;
                    let ordering = compare(&call.arg_types[0], call.collation, args[0], args[1]);
                    let keeps_first =
                        ordering == better || ordering.is_eq() && call.arg_types[0].kind() == Kind::Bpchar;
                    Ok(args[usize::from(!keeps_first)])
                });
            }
        }
    }

    pub fn comparisons(&mut self, left: &str, right: &str) {
        Comparison::ALL.into_iter().for_each(|comparison| self.comparison(left, right, comparison));
        let prefix = name_prefix(left, right);
        let name = match left {
            "anyarray" | "record" => format!("bt{}", prefix.trim_end_matches('_')),
            _ if prefix.ends_with('_') || ["bpchar", "bytea", "bit", "varbit", "xid8"].contains(&left) => prefix,
            _ => format!("bt{prefix}"),
        };
        self.scalar(&format!("{name}cmp({left}, {right}) -> int4"), |call, args| {
            check_types(call.arg_types)?;
            Ok(Value::Int(compare(&call.arg_types[0], call.collation, args[0], args[1]) as i64))
        });
    }

    pub(crate) fn comparison(&mut self, left: &str, right: &str, comparison: Comparison) {
        let (prefix, suffix) = (name_prefix(left, right), SUFFIXES[comparison as usize]);
        let gap = if prefix == "text" && !comparison.is_equality() { "_" } else { "" };
        let signature = format!("{prefix}{gap}{suffix}({left}, {right}) -> bool");
        let entry = self.custom(&signature, comparison).operator(comparison.operator());
        // An LSN is unsigned, which the bounds kept for blocks of integers are not.
        if !matches!(left, "pg_lsn" | "xid8") || comparison.commuted() == comparison {
            entry.comparison(comparison);
        }
    }
}

/// Orders records by how their fields are held, so that `1.0` differs from `1.00` and any type will do.
fn compare_images(types: &[Type], left: Datum, right: Datum) -> Result<Ordering> {
    check_alike(types)?;
    let pairs = record::fields(&types[0], left.bytes()).zip(record::fields(&types[1], right.bytes()));
    let differing = pairs.map(|((_, left), (_, right))| (left, right)).find(|(left, right)| left != right);
    Ok(differing.map_or(Ordering::Equal, |pair| match pair {
        (Datum::Null, _) | (_, Datum::Null) => pair.0.is_null().cmp(&pair.1.is_null()),
        (Datum::Int(left), Datum::Int(right)) => (left as u64).cmp(&(right as u64)),
        (Datum::Bytes(left), Datum::Bytes(right)) => left.cmp(right),
        (left, right) => record::pack([left]).datum().bytes().cmp(record::pack([right]).datum().bytes()),
    }))
}

/// Arrays and records are comparable only if their parts are.
#[inline]
fn check_types(types: &[Type]) -> Result<()> {
    if !matches!(types[0].kind(), Kind::Array | Kind::Record) {
        return Ok(());
    }
    check_alike(types)?;
    check_comparable(&types[0])
}

fn check_alike(types: &[Type]) -> Result<()> {
    if let (Some(left), Some(right)) = (types[0].fields(), types[1].fields()) {
        for (number, (left, right)) in (1..).zip(left.iter().zip(right)) {
            let (left, right) = (&left.ty, &right.ty);
            if left != right {
                bail!(
                    DATATYPE_MISMATCH,
                    "cannot compare dissimilar column types {left} and {right} at record column {number}"
                );
            }
            check_alike(&[left.clone(), right.clone()])?;
        }
        if left.len() != right.len() {
            bail!(DATATYPE_MISMATCH, "cannot compare record types with different numbers of columns");
        }
    }
    Ok(())
}

impl Comparison {
    fn is_equality(self) -> bool {
        matches!(self, Self::Eq | Self::Ne)
    }

    /// One loop for each test, so that none branches.
    #[inline]
    fn of_pairs(self, pairs: impl Iterator<Item = (i64, i64)>) -> Vec<bool> {
        match self {
            Self::Eq => pairs.map(|(left, right)| left == right).collect(),
            Self::Ne => pairs.map(|(left, right)| left != right).collect(),
            Self::Lt => pairs.map(|(left, right)| left < right).collect(),
            Self::Le => pairs.map(|(left, right)| left <= right).collect(),
            Self::Gt => pairs.map(|(left, right)| left > right).collect(),
            Self::Ge => pairs.map(|(left, right)| left >= right).collect(),
        }
    }

    fn with_int(self, left: &[i64], right: i64) -> Vec<bool> {
        self.of_pairs(left.iter().map(|left| (*left, right)))
    }

    fn with_ints(self, left: &[i64], right: &[i64]) -> Vec<bool> {
        self.of_pairs(left.iter().copied().zip(right.iter().copied()))
    }

    fn with_bytes(self, call: &Call, left: &ByteColumn, right: &[u8]) -> Option<Vec<bool>> {
        let (kind, wanted) = (call.arg_types[0].kind(), self == Self::Eq);
        Some(match kind {
            Kind::Bpchar if self.is_equality() => {
                let right = trim_padding(right);
                let matches = |left: &[u8]| {
                    left.split_at_checked(right.len())
                        .is_some_and(|(start, rest)| same(start, right) && trim_padding(rest).is_empty())
                };
                left.iter().map(|left| matches(left) == wanted).collect()
            }
            _ if !equal_only_if_identical(kind) => return None,
            _ if self.is_equality() => left.iter().map(|left| same(left, right) == wanted).collect(),
            _ if call.collation.is_bytewise() => left.iter().map(|left| self.holds(left.cmp(right))).collect(),
            _ => return None,
        })
    }

    fn with_constant(self, call: &Call, left: &Data, right: Datum) -> Option<Vec<bool>> {
        Some(match (left, right) {
            (Data::Int(left), Datum::Int(right)) => self.with_int(left, right),
            (Data::Float(left), Datum::Float(right)) => self.with_int(&ranks(left), float::rank(right)),
            (&Data::Decimal { ref units, scale }, _) => {
                let right = Decimal::of(right)?;
                match right.round(scale).filter(|rescaled| rescaled.compare(right).is_eq()) {
                    Some(rescaled) => self.with_int(units, rescaled.units),
                    None => units.iter().map(|&units| self.holds(Decimal { units, scale }.compare(right))).collect(),
                }
            }
            (Data::Bytes(left), Datum::Bytes(right)) => self.with_bytes(call, left, right)?,
            _ => return None,
        })
    }

    fn with_column(self, left: &Data, right: &Data) -> Option<Vec<bool>> {
        Some(match (left, right) {
            (Data::Int(left), Data::Int(right)) => self.with_ints(left, right),
            (Data::Float(left), Data::Float(right)) => self.with_ints(&ranks(left), &ranks(right)),
            (Data::Decimal { units: left, scale }, Data::Decimal { units: right, scale: other }) if scale == other => {
                self.with_ints(left, right)
            }
            _ => return None,
        })
    }
}

/// Most unequal strings differ in length or at their ends, which needs no call to `memcmp`.
#[inline]
fn same(left: &[u8], right: &[u8]) -> bool {
    left.len() == right.len()
        && left.first() == right.first()
        && left.last() == right.last()
        && (left.len() <= 2 || left == right)
}

fn ranks(floats: &[f64]) -> Vec<i64> {
    floats.iter().copied().map(float::rank).collect()
}

impl Scalar for Comparison {
    fn call(&self, call: &Call, args: &[Datum]) -> Result<Value> {
        let (ty, left, right) = (&call.arg_types[0], args[0], args[1]);
        if left.is_null() || right.is_null() {
            return Ok(Value::Null);
        }
        check_types(call.arg_types)?;
        Ok(Value::Bool(match self {
            Self::Eq | Self::Ne => equal(ty, left, right) == (*self == Self::Eq),
            _ => self.holds(compare(ty, call.collation, left, right)),
        }))
    }

    fn call_vectors(&self, call: &Call, args: &[&Vector], rows: usize) -> Result<Vector> {
        let results = match (constant(args[0]), constant(args[1])) {
            _ if call.arg_types[0].kind() == Kind::Lsn => None,
            (_, Some(right)) => self.with_constant(call, args[0].data(), right),
            (Some(left), _) => self.commuted().with_constant(call, args[1].data(), left),
            _ => self.with_column(args[0].data(), args[1].data()),
        };
        match results {
            Some(results) => Ok(Vector::new(Data::Bool(results), any_null(args))),
            None => fall_back(self, call, args, rows),
        }
    }
}

#[derive(Clone, Default)]
struct Extreme<const GREATEST: bool>(Value);

impl<const GREATEST: bool> Extreme<GREATEST> {
    const BETTER: Ordering = if GREATEST { Ordering::Greater } else { Ordering::Less };

    fn finish(&self, _: &Call) -> Result<Value> {
        Ok(self.0.clone())
    }

    /// Of two equal values PostgreSQL keeps the later, except for `character`.
    #[inline]
    fn consider(&mut self, call: &Call, candidate: Datum) {
        let (ty, best) = (&call.arg_types[0], self.0.datum());
        let replaces = best.is_null()
            || match compare(ty, call.collation, candidate, best) {
                Ordering::Equal => candidate != best && ty.kind() != Kind::Bpchar,
                ordering => ordering == Self::BETTER,
            };
        if replaces {
            self.0 = candidate.to_value();
        }
    }
}

impl<const GREATEST: bool> State for Extreme<GREATEST> {
    const MERGEABLE: bool = true;

    fn add(&mut self, call: &Call, args: &[Datum]) -> Result<()> {
        if !self.0.is_null() {
            check_comparable(&call.arg_types[0])?;
        }
        self.consider(call, args[0]);
        Ok(())
    }

    fn merge(&mut self, call: &Call, other: Self) -> Result<()> {
        other.0.datum().non_null().map_or(Ok(()), |best| self.add(call, &[best]))
    }

    fn heap_bytes(&self) -> usize {
        if let Value::Bytes(bytes) = &self.0 { bytes.len() } else { 0 }
    }

    fn add_vectors(states: &mut [Self], call: &Call, groups: Groups, args: &[&Vector]) -> bool {
        let nulls = args[0].nulls();
        match *args[0].data() {
            Data::Int(ref values) if call.arg_types[0].kind() != Kind::Lsn => {
                each_value(states, groups, values, nulls, |state, value| match state.0 {
                    Value::Int(best) if value.cmp(&best) != Self::BETTER => {}
                    _ => state.0 = Value::Int(value),
                });
            }
            Data::Decimal { ref units, scale } => {
                each_value(states, groups, units, nulls, |state, units| match state.0 {
                    Value::Decimal { units: best, scale: same }
                        if same == scale && units.cmp(&best) != Self::BETTER => {}
                    _ => state.consider(call, Datum::Decimal { units, scale }),
                })
            }
            Data::Float(ref values) => {
                each_value(states, groups, values, nulls, |state, value| state.consider(call, Datum::Float(value)));
            }
            _ => return false,
        }
        true
    }
}
