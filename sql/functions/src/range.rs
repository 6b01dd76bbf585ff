//! Ranges and multiranges. A range counts as a multirange of one part or none, so each operator is written once.

use pgsub_types::array::Array;
use pgsub_types::range::{self, Cut, Range, store, store_union};
use pgsub_types::{Datum, Kind, Result, Type, Value, bail, error, row};
use smallvec::SmallVec;

use crate::CastContext::Explicit;
use crate::{Call, Registry, State, rows};

type Parts<'a> = SmallVec<[Range<'a>; 1]>;
type Property = fn(Range) -> bool;
type Test = fn(&[Range], &[Range]) -> bool;

const SHAPES: [&str; 2] = ["range", "multirange"];

pub(crate) fn register(r: &mut Registry) {
    constructors(r);
    accessors(r);
    tests(r);
    combinations(r);
}

fn parts<'a>(call: &Call<'a>, args: &[Datum<'a>], index: usize) -> Parts<'a> {
    range::parts(&call.arg_types[index], args[index].bytes()).collect()
}

/// The smallest range that covers parts that are in order.
fn hull<'a>(parts: &[Range<'a>]) -> Option<Range<'a>> {
    Some(Range { lower: parts.first()?.lower, upper: parts.last()?.upper })
}

fn constructors(r: &mut Registry) {
    for multirange in Type::BUILTINS {
        let Some((range, element)) = multirange.range().zip(multirange.subtype()) else { continue };
        let [element, range, multirange] = [element, range, multirange].map(Type::name);
        r.bytes(&format!("{range}({element}, {element}) -> {range}"), construct).lax();
        r.bytes(&format!("{range}({element}, {element}, text) -> {range}"), construct).lax();
        r.bytes(&format!("{multirange}() -> {multirange}"), |_, _, _| Ok(()));
        r.bytes(&format!("{multirange}({range}) -> {multirange}"), widen).cast(Explicit);
        r.bytes(&format!("{multirange}(VARIADIC {range}[]) -> {multirange}"), unite);
    }
    r.bytes("multirange(anyrange) -> anymultirange", widen);
    // The binder calls these in the name of a user's type.
    r.bytes("internal.range_constructor(any, any, text) -> any", construct).lax();
    r.bytes("internal.multirange_constructor(anyarray) -> any", unite);
    r.slice("internal.check_bounds(any) -> any", |call, args| {
        call.context.check_domain(call.result_type, args[0]).map(|()| args[0])
    })
    .session();
}

fn widen(call: &Call, args: &[Datum], out: &mut Vec<u8>) -> Result<()> {
    finish(call, parts(call, args, 0), "", out)
}

fn unite(call: &Call, args: &[Datum], out: &mut Vec<u8>) -> Result<()> {
    let ranges = Array::new(args[0].bytes());
    if ranges.dims().len() > 1 {
        bail!(CARDINALITY_VIOLATION, "multiranges cannot be constructed from multidimensional arrays");
    }
    if ranges.iter().any(Datum::is_null) {
        bail!(NULL_VALUE_NOT_ALLOWED, "multirange values cannot contain null members");
    }
    store_union(ranges.iter().filter_map(|range| Range::from_bytes(call.result_type, range.bytes())).collect(), out);
    Ok(())
}

fn construct(call: &Call, args: &[Datum], out: &mut Vec<u8>) -> Result<()> {
    let (includes_lower, includes_upper) = match args.get(2).unwrap_or(&Datum::Bytes(b"[)")) {
        Datum::Bytes([lower @ (b'[' | b'('), upper @ (b']' | b')')]) => (*lower == b'[', *upper == b']'),
        Datum::Null => bail!(DATA_EXCEPTION, "range constructor flags argument must not be null"),
        _ => {
            return Err(error!(SYNTAX_ERROR, "invalid range bound flags")
                .with_hint("Valid values are \"[]\", \"[)\", \"(]\", and \"()\"."));
        }
    };
    let ty = call.result_type;
    store(Range::checked(ty, Cut::lower(ty, args[0], includes_lower), Cut::upper(ty, args[1], includes_upper))?, out);
    Ok(())
}

fn accessors(r: &mut Registry) {
    let properties: [(&str, Property); 4] = [
        ("lower_inc", |range| range.includes_lower()),
        ("upper_inc", |range| range.includes_upper()),
        ("lower_inf", |range| range.lower.value.is_null()),
        ("upper_inf", |range| range.upper.value.is_null()),
    ];
    for shape in SHAPES {
        let ty = format!("any{shape}");
        r.comparisons(&ty, &ty);
        r.scalar(&format!("lower({ty}) -> anyelement"), |call, args| {
            Ok(hull(&parts(call, args, 0)).map(|range| range.lower.value).into())
        });
        r.scalar(&format!("upper({ty}) -> anyelement"), |call, args| {
            Ok(hull(&parts(call, args, 0)).map(|range| range.upper.value).into())
        });
        r.scalar(&format!("isempty({ty}) -> bool"), |call, args| Ok(parts(call, args, 0).is_empty().into()));
        for (name, holds) in properties {
            r.scalar(&format!("{name}({ty}) -> bool"), move |call, args| {
                Ok(hull(&parts(call, args, 0)).is_some_and(holds).into())
            });
        }
    }
    r.set("unnest(anymultirange) -> anyrange", |call, args| {
        Ok(rows::values(parts(call, args, 0).into_iter().map(|range| range::to_value(Some(range))).collect::<Vec<_>>()))
    });
}

fn contains(whole: &[Range], parts: &[Range]) -> bool {
    parts.iter().all(|part| {
        whole
            .get(whole.partition_point(|range| range.upper < part.upper))
            .is_some_and(|range| range.lower <= part.lower)
    })
}

fn of_hulls(left: &[Range], right: &[Range], test: fn(Range, Range) -> bool) -> bool {
    hull(left).zip(hull(right)).is_some_and(|(left, right)| test(left, right))
}

fn tests(r: &mut Registry) {
    let tests: [(&str, &str, Test); 8] = [
        ("@>", "contains", contains),
        ("<@", "contained_by", |left, right| contains(right, left)),
        ("&&", "overlaps", |left, right| !intersection(left, right).is_empty()),
        ("<<", "before", |left, right| of_hulls(left, right, |left, right| left.upper <= right.lower)),
        (">>", "after", |left, right| of_hulls(left, right, |left, right| left.lower >= right.upper)),
        ("&<", "overleft", |left, right| of_hulls(left, right, |left, right| left.upper <= right.upper)),
        ("&>", "overright", |left, right| of_hulls(left, right, |left, right| left.lower >= right.lower)),
        ("-|-", "adjacent", |left, right| {
            of_hulls(left, right, |left, right| left.upper == right.lower || left.lower == right.upper)
        }),
    ];
    let holds = |call: &Call, args: &[Datum], whole: usize| {
        let (ty, value) = (&call.arg_types[whole], args[1 - whole]);
        let point = Range { lower: Cut::lower(ty, value, true), upper: Cut::upper(ty, value, true) };
        Ok(contains(&parts(call, args, whole), &[point]).into())
    };
    for left in SHAPES {
        for (right, (operator, name, test)) in SHAPES.into_iter().flat_map(|right| tests.map(|test| (right, test))) {
            let name =
                if [left, right] == ["range"; 2] { format!("range_{name}") } else { format!("{left}_{name}_{right}") };
            r.scalar(&format!("{name}(any{left}, any{right}) -> bool"), move |call, args| {
                Ok(test(&parts(call, args, 0), &parts(call, args, 1)).into())
            })
            .operator(operator);
        }
        r.scalar(&format!("{left}_contains_elem(any{left}, anyelement) -> bool"), move |call, args| {
            holds(call, args, 0)
        })
        .operator("@>");
        r.scalar(&format!("elem_contained_by_{left}(anyelement, any{left}) -> bool"), move |call, args| {
            holds(call, args, 1)
        })
        .operator("<@");
    }
}

fn intersection<'a>(mut left: &[Range<'a>], mut right: &[Range<'a>]) -> Parts<'a> {
    let mut common = Parts::new();
    while let ([this, after_this @ ..], [that, after_that @ ..]) = (left, right) {
        common.extend(Range::between(that.lower.max(this.lower), this.upper.min(that.upper)));
        if this.upper < that.upper { left = after_this } else { right = after_that }
    }
    common
}

/// Everything that the parts leave out.
fn complement<'a>(ty: &'a Type, parts: &[Range<'a>]) -> Parts<'a> {
    let lowers = [Cut::lower(ty, Datum::Null, false)].into_iter().chain(parts.iter().map(|part| part.upper));
    let uppers = parts.iter().map(|part| part.lower).chain([Cut::upper(ty, Datum::Null, false)]);
    lowers.zip(uppers).filter_map(|(lower, upper)| Range::between(lower, upper)).collect()
}

/// Stores the parts as the call's result, which if it is a range can have no gaps.
fn finish(call: &Call, parts: Parts, operation: &str, out: &mut Vec<u8>) -> Result<()> {
    store_union(parts.into_vec(), out);
    if call.result_type.kind() == Kind::Range {
        let union = std::mem::take(out);
        let mut parts = row::Reader::new(&union).filter_map(|part| Range::from_bytes(call.result_type, part.bytes()));
        store(parts.next(), out);
        if parts.next().is_some() {
            bail!(DATA_EXCEPTION, "result of range {operation} would not be contiguous");
        }
    }
    Ok(())
}

fn merge(call: &Call, args: &[Datum], out: &mut Vec<u8>) -> Result<()> {
    let all = (0..args.len()).flat_map(|index| parts(call, args, index));
    store(all.reduce(|hull, next| Range { lower: hull.lower.min(next.lower), upper: next.upper.max(hull.upper) }), out);
    Ok(())
}

fn combinations(r: &mut Registry) {
    for shape in SHAPES {
        let signature = |name: &str| format!("{shape}_{name}(any{shape}, any{shape}) -> any{shape}");
        r.bytes(&signature("union"), |call, args, out| {
            finish(call, (0..2).flat_map(|index| parts(call, args, index)).collect(), "union", out)
        })
        .operator("+");
        r.bytes(&signature("intersect"), |call, args, out| {
            finish(call, intersection(&parts(call, args, 0), &parts(call, args, 1)), "intersection", out)
        })
        .operator("*");
        r.bytes(&signature("minus"), |call, args, out| {
            finish(
                call,
                intersection(&parts(call, args, 0), &complement(call.result_type, &parts(call, args, 1))),
                "difference",
                out,
            )
        })
        .operator("-");
        r.aggregate::<Union>(&format!("range_agg(any{shape}) -> anymultirange"), Union::finish);
        r.aggregate::<Common>(&format!("range_intersect_agg(any{shape}) -> any{shape}"), |common, _| {
            Ok(common.0.clone())
        });
    }
    r.bytes("range_merge(anyrange, anyrange) -> anyrange", merge);
    r.bytes("range_merge(anymultirange) -> anyrange", merge);
}

#[derive(Clone, Default)]
struct Union {
    inputs: Vec<Value>,
    bytes: usize,
}

impl State for Union {
    fn add(&mut self, _: &Call, args: &[Datum]) -> Result<()> {
        self.inputs.push(args[0].to_value());
        self.bytes += size_of::<Value>() + args[0].bytes().len();
        Ok(())
    }

    fn heap_bytes(&self) -> usize {
        self.bytes
    }
}

impl Union {
    fn finish(&self, call: &Call) -> Result<Value> {
        let mut out = Vec::new();
        store_union(self.inputs.iter().flat_map(|input| parts(call, &[input.datum()], 0)).collect(), &mut out);
        Ok((!self.inputs.is_empty()).then_some(out).into())
    }
}

#[derive(Clone, Default)]
struct Common(Value);

impl State for Common {
    fn add(&mut self, call: &Call, args: &[Datum]) -> Result<()> {
        let (so_far, mut out) = (self.0.datum().non_null().unwrap_or(args[0]), Vec::new());
        finish(call, intersection(&parts(call, &[so_far], 0), &parts(call, args, 0)), "intersection", &mut out)?;
        self.0 = out.into();
        Ok(())
    }
}
