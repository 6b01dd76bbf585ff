//! The operators and functions of arrays.

use std::collections::HashSet;

use pgsub_types::array::{self, Array, ArrayBuilder, Bounds, Dimension, Dimensions};
use pgsub_types::{Datum, Kind, Result, SortOrder, Type, Value, bail, check_comparable, compare, equal, io, key};

use crate::cast::narrow;
use crate::{Call, Registry, Rows, rows};

/// NULL reads as an empty array.
fn view(datum: Datum) -> Array {
    Array::new(datum.non_null().map_or(&[], Datum::bytes))
}

fn dimension(args: &[Datum]) -> Option<Dimension> {
    view(args[0]).dims().get(usize::try_from(args[1].int() - 1).ok()?).copied()
}

fn element_type<'a>(call: &Call<'a>) -> &'a Type {
    call.arg_types[0].element().unwrap_or(&call.arg_types[0])
}

fn comparable_element<'a>(call: &Call<'a>) -> Result<&'a Type> {
    check_comparable(element_type(call)).map(|()| element_type(call))
}

pub(crate) fn register(r: &mut Registry) {
    r.scalar("cardinality(anyarray) -> int4", |_, args| Ok((view(args[0]).len() as i64).into()));
    r.scalar("array_ndims(anyarray) -> int4", |_, args| {
        Ok(Some(view(args[0]).dims().len() as i64).filter(|count| *count > 0).into())
    });
    r.scalar("array_length(anyarray, int4) -> int4", |_, args| Ok(dimension(args).map(|dim| dim.len as i64).into()));
    r.scalar("array_lower(anyarray, int4) -> int4", |_, args| Ok(dimension(args).map(|dim| dim.lower).into()));
    r.scalar("array_upper(anyarray, int4) -> int4", |_, args| Ok(dimension(args).map(Dimension::upper).into()));
    r.scalar("array_dims(anyarray) -> text", |_, args| {
        let dims: String = view(args[0]).dims().iter().map(|dim| format!("[{}:{}]", dim.lower, dim.upper())).collect();
        Ok((!dims.is_empty()).then_some(dims).into())
    });
    r.set("unnest(anyarray) -> anyelement", |_, args| Ok(rows::column(view(args[0]).iter().collect())));
    r.set("generate_subscripts(anyarray, int4) -> int4", subscripts);
    r.set("generate_subscripts(anyarray, int4, bool) -> int4", subscripts);
    r.scalar("array_to_string(anyarray, text) -> text", to_string).stable();
    r.scalar("array_to_string(anyarray, text, text) -> text", to_string).stable().lax();
    building(r);
    searching(r);
}

fn building(r: &mut Registry) {
    r.scalar("array_append(anycompatiblearray, anycompatible) -> anycompatiblearray", |_, args| {
        push(args[0], args[1], false)
    })
    .lax()
    .operator("||");
    r.scalar("array_prepend(anycompatible, anycompatiblearray) -> anycompatiblearray", |_, args| {
        push(args[1], args[0], true)
    })
    .lax()
    .operator("||");
    r.scalar("array_cat(anycompatiblearray, anycompatiblearray) -> anycompatiblearray", |_, args| {
        concatenate(args[0], args[1])
    })
    .lax()
    .operator("||");
    r.scalar("array_fill(anyelement, int4[]) -> anyarray", fill).lax();
    r.scalar("array_fill(anyelement, int4[], int4[]) -> anyarray", fill).lax();
    r.scalar("trim_array(anyarray, int4) -> anyarray", |_, args| {
        let array = view(args[0]);
        let first = array.dims().first().copied().unwrap_or(Dimension::from_one(0));
        if !(0..=first.len as i64).contains(&args[1].int()) {
            bail!(ARRAY_SUBSCRIPT_ERROR, "number of elements to trim must be between 0 and {}", first.len);
        }
        array.slice(&[Bounds { lower: None, upper: Some(first.upper() - args[1].int()) }])
    });
    r.scalar("array_reverse(anyarray) -> anyarray", |_, args| rearrange(args[0], &|items| items.reverse()));
    for more in ["", ", descending bool", ", descending bool, nulls_first bool"] {
        r.scalar(&format!("array_sort(array anyarray{more}) -> anyarray"), |call, args| {
            let (ty, descending) = (comparable_element(call)?, args.get(1).is_some_and(|arg| arg.bool()));
            let nulls_first = args.get(2).map_or(descending, |arg| arg.bool());
            // Sub-arrays sort as whole values, within which NULL is greatest.
            let order = SortOrder {
                descending,
                nulls_first: if view(args[0]).dims().len() > 1 { descending } else { nulls_first },
            };
            rearrange(args[0], &|items| {
                items.sort_by_cached_key(|item| {
                    let mut key = Vec::new();
                    item.iter().for_each(|element| key::encode_sort(ty, call.collation, *element, order, &mut key));
                    key
                });
            })
        });
    }
}

fn searching(r: &mut Registry) {
    r.scalar("arraycontains(anyarray, anyarray) -> bool", |call, args| found(call, args[0], args[1], true))
        .operator("@>");
    r.scalar("arraycontained(anyarray, anyarray) -> bool", |call, args| found(call, args[1], args[0], true))
        .operator("<@");
    r.scalar("arrayoverlap(anyarray, anyarray) -> bool", |call, args| found(call, args[0], args[1], false))
        .operator("&&");
    for start in ["", ", int4"] {
        r.scalar(&format!("array_position(anycompatiblearray, anycompatible{start}) -> int4"), |call, args| {
            let mut positions = positions(call, args)?;
            match args.get(2) {
                Some(Datum::Null) if !view(args[0]).is_empty() => {
                    bail!(NULL_VALUE_NOT_ALLOWED, "initial position must not be null")
                }
                Some(Datum::Int(start)) => Ok(positions.find(|position| position >= start).into()),
                _ => Ok(positions.next().into()),
            }
        })
        .lax();
    }
    r.scalar("array_positions(anycompatiblearray, anycompatible) -> int4[]", |call, args| {
        let positions = array::pack(positions(call, args)?.map(Datum::Int));
        Ok(args[0].non_null().map(|_| positions).into())
    })
    .lax();
    r.scalar("array_remove(anycompatiblearray, anycompatible) -> anycompatiblearray", |call, args| {
        let (array, ty, mut kept) = (view(args[0]), comparable_element(call)?, ArrayBuilder::new());
        array.iter().filter(|element| !equal(ty, *element, args[1])).for_each(|element| kept.push(element));
        match array.dims() {
            [] => Ok(args[0].to_value()),
            [dim] => kept.finish_shaped(&[Dimension { len: kept.len(), ..*dim }]),
            _ => bail!(FEATURE_NOT_SUPPORTED, "removing elements from multidimensional arrays is not supported"),
        }
    })
    .lax();
    r.scalar("array_replace(anycompatiblearray, anycompatible, anycompatible) -> anycompatiblearray", |call, args| {
        let ty = comparable_element(call)?;
        let replaced =
            view(args[0]).map(&mut |element| Ok(if equal(ty, element, args[1]) { args[2] } else { element }.into()))?;
        Ok(args[0].non_null().map(|_| replaced).into())
    })
    .lax();
    r.scalar("width_bucket(anycompatible, anycompatiblearray) -> int4", |call, args| {
        let (array, ty) = (view(args[1]), &call.arg_types[0]);
        check_comparable(ty)?;
        let thresholds: Vec<_> = array.iter().collect();
        if array.dims().len() > 1 {
            bail!(ARRAY_SUBSCRIPT_ERROR, "thresholds must be one-dimensional array");
        }
        if thresholds.contains(&Datum::Null) {
            bail!(NULL_VALUE_NOT_ALLOWED, "thresholds array must not contain NULLs");
        }
        Ok((thresholds.partition_point(|threshold| compare(ty, call.collation, *threshold, args[0]).is_le()) as i64)
            .into())
    });
}

fn subscripts(_: &Call, args: &[Datum]) -> Result<Box<dyn Rows>> {
    let Some(dim) = dimension(args) else { return Ok(rows::none()) };
    let reversed = args.get(2).is_some_and(|reversed| reversed.bool());
    Ok(rows::values(
        (0..dim.len as i64).map(move |n| Value::Int(if reversed { dim.upper() - n } else { dim.lower + n })),
    ))
}

fn to_string(call: &Call, args: &[Datum]) -> Result<Value> {
    let [Datum::Bytes(array), Datum::Bytes(separator), ..] = *args else { return Ok(Value::Null) };
    let (ty, array) = pgsub_types::array::revealed(&call.arg_types[0], array, call.env())?;
    let (null, mut out) = (args.get(2).and_then(|null| null.non_null()), Vec::new());
    for (index, element) in Array::new(array).iter().filter(|element| !element.is_null() || null.is_some()).enumerate()
    {
        out.extend_from_slice(if index > 0 { separator } else { b"" });
        match (element, null) {
            (Datum::Null, Some(null)) => out.extend_from_slice(null.bytes()),
            _ => io::write_text(ty.element().unwrap_or(&ty), element, call.env(), &mut out)?,
        }
        io::check_size(out.len())?;
    }
    Ok(out.into())
}

fn push(array: Datum, element: Datum, in_front: bool) -> Result<Value> {
    let (array, mut pushed) = (view(array), ArrayBuilder::new());
    let dim = match array.dims() {
        [] => Dimension::from_one(0),
        [dim] => *dim,
        _ => bail!(DATA_EXCEPTION, "argument must be empty or one-dimensional array"),
    };
    narrow(Kind::Int4, Some(if in_front { dim.lower - 1 } else { dim.upper() + 1 }))?;
    if in_front {
        pushed.push(element);
    }
    pushed.append(&array);
    if !in_front {
        pushed.push(element);
    }
    pushed.finish_shaped(&[Dimension { len: dim.len + 1, ..dim }])
}

/// An array with one dimension fewer than the other counts as one item of it.
fn concatenate(first: Datum, second: Datum) -> Result<Value> {
    let (left, right) = (view(first), view(second));
    if second.is_null() || (right.is_empty() && !first.is_null()) {
        return Ok(first.to_value());
    }
    let (mut dims, added): (Dimensions, _) = match (left.dims(), right.dims()) {
        ([], _) => return Ok(second.to_value()),
        ([_, inner @ ..], [outer, other @ ..]) if inner == other => (left.dims().into(), outer.len),
        (whole @ [_, inner @ ..], item) | (item, whole @ [_, inner @ ..]) if inner == item => (whole.into(), 1),
        _ => bail!(ARRAY_SUBSCRIPT_ERROR, "cannot concatenate incompatible arrays"),
    };
    dims[0].len += added;
    let mut joined = ArrayBuilder::new();
    joined.append(&left);
    joined.append(&right);
    joined.finish_shaped(&dims)
}

fn fill(_: &Call, args: &[Datum]) -> Result<Value> {
    let numbers = |list: Datum| -> Result<Vec<i64>> {
        match view(list) {
            _ if list.is_null() => bail!(NULL_VALUE_NOT_ALLOWED, "dimension array or low bound array cannot be null"),
            list if list.dims().len() > 1 => bail!(ARRAY_SUBSCRIPT_ERROR, "wrong number of array subscripts"),
            list if list.iter().any(Datum::is_null) => bail!(NULL_VALUE_NOT_ALLOWED, "dimension values cannot be null"),
            list => Ok(list.iter().map(Datum::int).collect()),
        }
    };
    let lengths = numbers(args[1])?;
    let lowers = args.get(2).map_or_else(|| Ok(vec![1; lengths.len()]), |lowers| numbers(*lowers))?;
    if lowers.len() != lengths.len() {
        bail!(ARRAY_SUBSCRIPT_ERROR, "wrong number of array subscripts");
    }
    let dims: Dimensions =
        lengths.iter().zip(lowers).map(|(len, lower)| Dimension { len: *len as u32 as usize, lower }).collect();
    let (count, mut filled) = (array::element_count(&dims)?, ArrayBuilder::new());
    io::check_size(count * if let Datum::Bytes(bytes) = args[0] { bytes.len() } else { 1 })?;
    (0..count).for_each(|_| filled.push(args[0]));
    filled.finish_shaped(&dims)
}

/// Reorders, or shortens, the first dimension. A shortened array starts at 1.
pub(crate) fn rearrange(array: Datum, change: &dyn Fn(&mut Vec<&[Datum]>)) -> Result<Value> {
    let (array, mut changed) = (view(array), ArrayBuilder::new());
    let (mut dims, elements): (Dimensions, Vec<_>) = (array.dims().into(), array.iter().collect());
    if let Some(first) = dims.first_mut() {
        let mut items: Vec<_> = elements.chunks(elements.len() / first.len).collect();
        change(&mut items);
        items.iter().copied().flatten().for_each(|element| changed.push(*element));
        if items.len() < first.len {
            *first = Dimension::from_one(items.len());
        }
    }
    changed.finish_shaped(&dims)
}

/// Whether all, or any, of `sought`'s elements are in `within`. NULL is in no array.
fn found(call: &Call, within: Datum, sought: Datum, all: bool) -> Result<Value> {
    /// Up to here, comparing each pair is quicker than hashing.
    const FEW: usize = 8;
    let (ty, within, sought) = (comparable_element(call)?, view(within), view(sought));
    let key = |element: Datum| {
        let mut key = Vec::new();
        key::encode(ty, element, &mut key);
        key
    };
    let keys = (within.len().min(sought.len()) > FEW).then(|| within.iter().map(key).collect::<HashSet<_>>());
    let is_found = |element: Datum| match &keys {
        _ if element.is_null() => false,
        Some(keys) => keys.contains(&key(element)),
        None => within.iter().any(|other| equal(ty, other, element)),
    };
    Ok(if all { sought.iter().all(is_found) } else { sought.iter().any(is_found) }.into())
}

fn positions<'a>(call: &Call<'a>, args: &[Datum<'a>]) -> Result<impl Iterator<Item = i64> + use<'a>> {
    let (array, sought, ty) = (view(args[0]), args[1], comparable_element(call)?);
    if array.dims().len() > 1 {
        bail!(FEATURE_NOT_SUPPORTED, "searching for elements in multidimensional arrays is not supported");
    }
    let numbered = (array.dims().first().map_or(1, |dim| dim.lower)..).zip(array.iter());
    Ok(numbered.filter(move |(_, element)| equal(ty, *element, sought)).map(|(position, _)| position))
}
