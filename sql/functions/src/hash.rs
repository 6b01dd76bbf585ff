//! PostgreSQL's own hash of a value, by which it places rows among hash partitions and which `hashtext` and its kin
//! give. It is Bob Jenkins's lookup3 with 64 bits of output, of the value as PostgreSQL lays it out in memory.

use pgsub_types::array::Array;
use pgsub_types::datetime::{Interval, time::TimeTz};
use pgsub_types::network::Inet;
use pgsub_types::text::trim_padding;
use pgsub_types::{Datum, Error, Kind, PlainEnv, Result, Type, Value, io, record};

use crate::{Call, Registry};

pub(crate) fn register(r: &mut Registry) {
    let joined =
        "bool char name int2 int4 int8 oid xid xid8 cid tid float4 float8 text bpchar bytea date inet macaddr macaddr8";
    let joined = joined.split(' ').map(|ty| (format!("hash{ty}"), "extended", ty));
    let suffixed = "time timetz timestamp timestamptz interval uuid pg_lsn".split(' ');
    let prefixed =
        ["numeric", "anyarray", "record"].map(|ty| (format!("hash_{}", ty.trim_start_matches("any")), "_extended", ty));
    for (name, suffix, ty) in joined.chain(suffixed.map(|ty| (format!("{ty}_hash"), "_extended", ty))).chain(prefixed) {
        let hash = |call: &Call, value: Datum, seed: i64| of_value(&call.arg_types[0], value, seed as u64);
        r.scalar(&format!("{name}({ty}) -> int4"), move |call, args| Ok((hash(call, args[0], 0)? as i32).into()));
        r.scalar(&format!("{name}{suffix}({ty}, int8) -> int8"), move |call, args| {
            Ok(Value::Int(hash(call, args[0], args[1].int())? as i64))
        });
    }
}

pub fn of_value(ty: &Type, datum: Datum, seed: u64) -> Result<u64> {
    let of_word = |word: u32| lookup3(&word.to_le_bytes(), seed);
    // Folded so that a small bigint hashes as the integer does.
    let of_long = |long: i64| of_word(long as u32 ^ ((long >> 32) ^ (long >> 63)) as u32);
    let combine = |hash: u64, (ty, part): (&Type, Datum)| {
        of_value(ty, part, seed).map(|part| hash.wrapping_mul(31).wrapping_add(part))
    };
    Ok(match ty.kind() {
        _ if datum.is_null() => 0,
        Kind::Bool => of_word(datum.bool().into()),
        Kind::Char => of_word(datum.int() as i8 as u32),
        Kind::Int2 | Kind::Int4 | Kind::Oid | Kind::Date => of_word(datum.int() as u32),
        Kind::Int8 | Kind::Lsn | Kind::Time | Kind::Timestamp | Kind::TimestampTz => of_long(datum.int()),
        Kind::Interval => of_long(Interval::from_bytes(datum.bytes()).rank() as i64),
        Kind::TimeTz => {
            let time = TimeTz::from_bytes(datum.bytes());
            of_long(time.micros) ^ of_word(-time.offset as u32)
        }
        Kind::Float4 | Kind::Float8 => match datum.float() {
            0.0 => seed,
            float => lookup3(&if float.is_nan() { f64::NAN } else { float }.to_le_bytes(), seed),
        },
        Kind::Numeric => of_numeric(datum, seed)?,
        Kind::Tid => lookup3(&swap_pairs(&datum.int().to_be_bytes()[2..]), seed),
        Kind::Text | Kind::Varchar | Kind::Name | Kind::Bytea | Kind::Uuid | Kind::MacAddr => {
            lookup3(datum.bytes(), seed)
        }
        Kind::Bpchar => lookup3(trim_padding(datum.bytes()), seed),
        Kind::Inet => {
            let family = if Inet::from_bytes(datum.bytes()).width == 32 { 2 } else { 3 };
            lookup3(&[&[family], datum.bytes()].concat(), seed)
        }
        Kind::Array if let Some(element) = ty.element() => {
            Array::new(datum.bytes()).iter().map(|part| (element, part)).try_fold(1, combine)?
        }
        Kind::Record => {
            record::fields(ty, datum.bytes()).map(|(field, part)| (&field.ty, part)).try_fold(0, combine)?
        }
        _ => return Err(Error::unsupported(format_args!("hashing values of type {ty}"))),
    })
}

/// Turns big-endian numbers of two bytes into little-endian ones.
fn swap_pairs(bytes: &[u8]) -> Vec<u8> {
    bytes.as_chunks().0.iter().flat_map(|&[high, low]| [low, high]).collect()
}

/// The binary form has the same digits, in base 10,000, as the form in memory.
fn of_numeric(datum: Datum, seed: u64) -> Result<u64> {
    let mut sent = Vec::new();
    io::write_binary(&Type::NUMERIC, datum, &PlainEnv::default(), &mut sent)?;
    Ok(match sent[..] {
        [_, _, _, _, 0xC0..=0xFF, ..] => seed,
        [_, _, high, low, _, _, _, _, ref digits @ ..] if !digits.is_empty() => {
            lookup3(&swap_pairs(digits), seed) ^ i16::from_be_bytes([high, low]) as u64
        }
        _ => seed.wrapping_sub(1),
    })
}

fn lookup3(bytes: &[u8], seed: u64) -> u64 {
    let mut state = [0x9E37_79B9_u32.wrapping_add(bytes.len() as u32).wrapping_add(3_923_095); 3];
    if seed != 0 {
        add(&mut state, [(seed >> 32) as u32, seed as u32, 0]);
        mix(&mut state);
    }
    let (blocks, tail) = bytes.as_chunks::<12>();
    for block in blocks {
        add(&mut state, words(block));
        mix(&mut state);
    }
    let mut last = [0; 12];
    last[..tail.len()].copy_from_slice(tail);
    let [a, b, c] = words(&last);
    add(&mut state, [a, b, c << 8]);
    for (step, rotation) in [14, 11, 25, 16, 4, 14, 24].into_iter().enumerate() {
        let (target, other) = ((step + 2) % 3, state[(step + 1) % 3]);
        state[target] = (state[target] ^ other).wrapping_sub(other.rotate_left(rotation));
    }
    u64::from(state[1]) << 32 | u64::from(state[2])
}

fn words(block: &[u8; 12]) -> [u32; 3] {
    std::array::from_fn(|word| u32::from_le_bytes(block.as_chunks().0[word]))
}

fn add(state: &mut [u32; 3], words: [u32; 3]) {
    state.iter_mut().zip(words).for_each(|(part, word)| *part = part.wrapping_add(word));
}

fn mix(state: &mut [u32; 3]) {
    for (step, rotation) in [4, 6, 8, 16, 19, 4].into_iter().enumerate() {
        let (target, next, last) = (step % 3, (step + 1) % 3, (step + 2) % 3);
        state[target] = state[target].wrapping_sub(state[last]) ^ state[last].rotate_left(rotation);
        state[last] = state[last].wrapping_add(state[next]);
    }
}
