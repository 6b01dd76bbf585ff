//! Functions and operators of `bit` and `bit varying`, whose values are held as `0`s and `1`s.

use pgsub_types::bits::push_bits;
use pgsub_types::{Datum, Kind, Result, Value, bail, integer, io};

use crate::CastContext::{Explicit, Implicit};
use crate::{Call, Registry, State};

/// Each bitwise operation's name and operator, and its results for 0, 1 and 2 bits set.
const OPERATIONS: [(&str, &str, &[u8; 3]); 3] = [("and", "&", b"001"), ("or", "|", b"011"), ("xor", "#", b"010")];

pub(crate) fn register(r: &mut Registry) {
    r.comparisons("bit", "bit");
    r.comparisons("varbit", "varbit");
    r.relabel("bit", "varbit", Implicit);
    r.relabel("varbit", "bit", Implicit);
    for (ty, kind, width) in [("int4", Kind::Int4, 32), ("int8", Kind::Int8, 64)] {
        r.bytes(&format!("bit({ty}, int4) -> bit"), |_, args, out| {
            let length = args[1].int().max(1) as usize;
            io::check_size(length).map(|()| push_bits(args[0].int(), length, out))
        })
        .cast(Explicit);
        r.scalar(&format!("{ty}(bit) -> {ty}"), move |_, args| {
            let value = args[0].bytes().iter().fold(0, |value, bit| value << 1 | i64::from(bit & 1));
            if args[0].bytes().len() > width {
                Err(integer::out_of_range(kind))
            } else {
                Ok((value << (64 - width) >> (64 - width)).into())
            }
        })
        .cast(Explicit);
    }
    operators(r);
    functions(r);
}

fn combine(operation: usize, left: &[u8], right: &[u8]) -> Result<Value> {
    let (name, _, results) = OPERATIONS[operation];
    if left.len() != right.len() {
        bail!(STRING_DATA_LENGTH_MISMATCH, "cannot {} bit strings of different sizes", name.to_uppercase());
    }
    Ok(left
        .iter()
        .zip(right)
        .map(|(left, right)| results[usize::from((left & 1) + (right & 1))])
        .collect::<Vec<_>>()
        .into())
}

fn shifted_left(bits: &[u8], distance: i64) -> Value {
    let source = |index: i64| bits.get(usize::try_from(index + distance).ok()?).copied();
    (0..bits.len() as i64).map(|index| source(index).unwrap_or(b'0')).collect::<Vec<_>>().into()
}

fn operators(r: &mut Registry) {
    for (operation, (name, operator, _)) in OPERATIONS.into_iter().enumerate() {
        r.scalar(&format!("bit{name}(bit, bit) -> bit"), move |_, args| {
            combine(operation, args[0].bytes(), args[1].bytes())
        })
        .operator(operator);
    }
    r.aggregate::<Fold<0>>("bit_and(bit) -> bit", |fold, _| Ok(fold.0.clone()));
    r.aggregate::<Fold<1>>("bit_or(bit) -> bit", |fold, _| Ok(fold.0.clone()));
    r.aggregate::<Fold<2>>("bit_xor(bit) -> bit", |fold, _| Ok(fold.0.clone()));
    r.scalar("bitnot(bit) -> bit", |_, args| Ok(args[0].bytes().iter().map(|bit| bit ^ 1).collect::<Vec<_>>().into()))
        .operator("~");
    r.scalar("bitshiftleft(bit, int4) -> bit", |_, args| Ok(shifted_left(args[0].bytes(), args[1].int())))
        .operator("<<");
    r.scalar("bitshiftright(bit, int4) -> bit", |_, args| Ok(shifted_left(args[0].bytes(), -args[1].int())))
        .operator(">>");
    r.bytes("bitcat(varbit, varbit) -> varbit", |_, args, out| {
        args.iter().for_each(|bits| out.extend_from_slice(bits.bytes()));
        Ok(())
    })
    .operator("||");
}

/// The bits from `start`, which counts from 1.
fn substring(bits: &[u8], start: i64, length: Option<i64>) -> Result<&[u8]> {
    let index = |position: i64| (position - 1).clamp(0, bits.len() as i64) as usize;
    match length {
        Some(..0) => bail!(SUBSTRING_ERROR, "negative substring length not allowed"),
        Some(length) => Ok(&bits[index(start)..index(start + length)]),
        None => Ok(&bits[index(start)..]),
    }
}

fn bit_index(args: &[Datum]) -> Result<usize> {
    let (index, length) = (args[1].int(), args[0].bytes().len() as i64);
    if !(0..length).contains(&index) {
        bail!(ARRAY_SUBSCRIPT_ERROR, "bit index {index} out of valid range (0..{})", length - 1);
    }
    Ok(index as usize)
}

fn functions(r: &mut Registry) {
    r.scalar("length(bit) -> int4", |_, args| Ok(Value::Int(args[0].bytes().len() as i64))).alias("bit_length");
    r.scalar("octet_length(bit) -> int4", |_, args| Ok(Value::Int(args[0].bytes().len().div_ceil(8) as i64)));
    r.scalar("bit_count(bit) -> int8", |_, args| {
        Ok(Value::Int(args[0].bytes().iter().map(|bit| i64::from(bit & 1)).sum()))
    });
    r.scalar("position(bit, bit) -> int4", |_, args| {
        let found = memchr::memmem::find(args[0].bytes(), args[1].bytes()).filter(|_| !args[0].bytes().is_empty());
        Ok(Value::Int(found.map_or(0, |index| index as i64 + 1)))
    });
    for length in ["", ", int4"] {
        r.slice(&format!("substring(bit, int4{length}) -> bit"), |_, args| {
            substring(args[0].bytes(), args[1].int(), args.get(2).map(|length| length.int())).map(Datum::Bytes)
        });
        r.scalar(&format!("overlay(bit, bit, int4{length}) -> bit"), |_, args| {
            let (bits, new, start) = (args[0].bytes(), args[1].bytes(), args[2].int());
            let end = crate::cast::narrow(
                Kind::Int4,
                Some(start + args.get(3).map_or(new.len() as i64, |length| length.int())),
            )?;
            Ok([substring(bits, 1, Some(start - 1))?, new, substring(bits, end, None)?].concat().into())
        });
    }
    r.scalar("get_bit(bit, int4) -> int4", |_, args| Ok(Value::Int((args[0].bytes()[bit_index(args)?] & 1).into())));
    r.bytes("set_bit(bit, int4, int4) -> bit", |_, args, out| {
        let index = bit_index(args)?;
        let bit @ (0 | 1) = args[2].int() else { bail!(INVALID_PARAMETER_VALUE, "new bit must be 0 or 1") };
        out.extend_from_slice(args[0].bytes());
        out[index] = b'0' + bit as u8;
        Ok(())
    });
}

#[derive(Clone, Default)]
struct Fold<const OPERATION: usize>(Value);

impl<const OPERATION: usize> State for Fold<OPERATION> {
    fn add(&mut self, _: &Call, args: &[Datum]) -> Result<()> {
        self.0 = if self.0.is_null() {
            args[0].to_value()
        } else {
            combine(OPERATION, self.0.datum().bytes(), args[0].bytes())?
        };
        Ok(())
    }
}
