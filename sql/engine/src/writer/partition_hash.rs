//! The hash by which PostgreSQL places a row among hash partitions. It must be the same here, since a publisher
//! sends rows partition by partition. It is Bob Jenkins's lookup3, seeded, with 64 bits of output.

use pgsub_types::{Datum, Error, Kind, Result, Type};

const SEED: u64 = 0x7A5B_2236_7996_DCFD;

pub(super) fn of_key<'a>(key: impl Iterator<Item = (&'a Type, Datum<'a>)>) -> Result<u64> {
    key.filter(|(_, datum)| !datum.is_null()).try_fold(0_u64, |hash, (ty, datum)| {
        let mixed = of_value(ty, datum)?.wrapping_add(0x49A0_F4DD_15E5_A8E3);
        Ok(hash ^ mixed.wrapping_add(hash << 54).wrapping_add(hash >> 7))
    })
}

fn of_value(ty: &Type, datum: Datum<'_>) -> Result<u64> {
    let of_word = |word: u32| lookup3(&word.to_le_bytes());
    Ok(match ty.kind() {
        Kind::Bool => of_word(datum.bool().into()),
        Kind::Int2 | Kind::Int4 | Kind::Oid => of_word(datum.int() as u32),
        // Folded so that a small bigint hashes as the integer does.
        Kind::Int8 | Kind::Time | Kind::Timestamp | Kind::TimestampTz | Kind::Date => {
            let (low, high) = (datum.int() as u32, (datum.int() >> 32) as u32);
            of_word(low ^ if datum.int() < 0 { !high } else { high })
        }
        Kind::Text | Kind::Varchar | Kind::Name | Kind::Bytea | Kind::Uuid => lookup3(datum.bytes()),
        Kind::Bpchar => lookup3(datum.text().trim_end_matches(' ').as_bytes()),
        _ => return Err(Error::unsupported(format_args!("hash partitioning on type {ty}"))),
    })
}

fn lookup3(bytes: &[u8]) -> u64 {
    let mut state = [0x9E37_79B9_u32.wrapping_add(bytes.len() as u32).wrapping_add(3_923_095); 3];
    add(&mut state, [(SEED >> 32) as u32, SEED as u32, 0]);
    mix(&mut state);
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
