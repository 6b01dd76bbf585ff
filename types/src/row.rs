//! Datums packed one after another into self-describing bytes. This is a stored format: each datum is a tag byte and
//! what the tag calls for. Varints are LEB128, zigzagged where signed.

use crate::{Datum, Error, Result, SqlState};

const NULL: u8 = 0;
const FALSE: u8 = 1;
const TRUE: u8 = 2;
/// A signed varint follows.
const INT: u8 = 3;
/// Eight little-endian bytes follow.
const FLOAT: u8 = 4;
/// A scale byte and a signed varint follow.
const DECIMAL: u8 = 5;
/// A varint length and that many bytes follow.
const BYTES: u8 = 6;

#[inline]
pub fn push(out: &mut Vec<u8>, datum: Datum<'_>) {
    match datum {
        Datum::Null => out.push(NULL),
        Datum::Bool(value) => out.push(if value { TRUE } else { FALSE }),
        Datum::Int(value) => {
            out.push(INT);
            push_signed(out, value);
        }
        Datum::Float(value) => {
            out.push(FLOAT);
            out.extend_from_slice(&value.to_le_bytes());
        }
        Datum::Decimal { units, scale } => {
            out.extend_from_slice(&[DECIMAL, scale]);
            push_signed(out, units);
        }
        Datum::Bytes(value) => {
            out.push(BYTES);
            push_varint(out, value.len() as u64);
            out.extend_from_slice(value);
        }
    }
}

#[inline]
pub fn push_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

#[inline]
fn push_signed(out: &mut Vec<u8>, value: i64) {
    push_varint(out, ((value << 1) ^ (value >> 63)) as u64);
}

/// Reads packed datums. As an iterator it is for bytes that we packed ourselves and have since checksummed.
#[derive(Clone, Copy, Debug)]
pub struct Reader<'a> {
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    #[inline]
    pub fn new(packed: &'a [u8]) -> Self {
        Reader { rest: packed }
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    #[inline]
    pub fn datum(&mut self) -> Result<Datum<'a>> {
        Ok(match self.byte()? {
            NULL => Datum::Null,
            FALSE => Datum::Bool(false),
            TRUE => Datum::Bool(true),
            INT => Datum::Int(self.signed()?),
            FLOAT => {
                let (bytes, rest) = self.rest.split_first_chunk().ok_or_else(damaged)?;
                self.rest = rest;
                Datum::Float(f64::from_le_bytes(*bytes))
            }
            DECIMAL => Datum::Decimal { scale: self.byte()?, units: self.signed()? },
            BYTES => {
                let length = usize::try_from(self.varint()?).map_err(|_| damaged())?;
                Datum::Bytes(self.take(length)?)
            }
            _ => return Err(damaged()),
        })
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8> {
        self.rest.split_off_first().copied().ok_or_else(damaged)
    }

    #[inline]
    pub fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..length).ok_or_else(damaged)
    }

    #[inline]
    pub fn varint(&mut self) -> Result<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(damaged())
    }

    #[inline]
    fn signed(&mut self) -> Result<i64> {
        let zigzag = self.varint()?;
        Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }
}

impl<'a> Iterator for Reader<'a> {
    type Item = Datum<'a>;

    #[inline]
    fn next(&mut self) -> Option<Datum<'a>> {
        (!self.rest.is_empty()).then(|| self.datum().expect("the row was packed by `push`"))
    }
}

#[cold]
fn damaged() -> Error {
    Error::new(SqlState::DATA_CORRUPTED, "a packed row is damaged")
}

#[cfg(test)]
mod tests {
    use super::*;

    const DATUMS: [Datum<'static>; 7] = [
        Datum::Null,
        Datum::Bool(true),
        Datum::Int(-65),
        Datum::Int(i64::MIN),
        Datum::Float(1.0),
        Datum::Decimal { units: 150, scale: 2 },
        Datum::Bytes(b"ab"),
    ];
    const STORED: &str = "000203810103ffffffffffffffffff0104000000000000f03f0502ac0206026162";

    #[test]
    fn stored_bytes_stay_the_same() {
        let mut packed = Vec::new();
        DATUMS.iter().for_each(|datum| push(&mut packed, *datum));
        assert_eq!(hex::encode(&packed), STORED);
        assert_eq!(Reader::new(&packed).collect::<Vec<_>>(), DATUMS);
    }

    #[test]
    fn a_cut_row_is_an_error() {
        let packed = hex::decode(STORED).unwrap();
        for length in 0..packed.len() {
            let mut reader = Reader::new(&packed[..length]);
            assert!(DATUMS.iter().any(|_| reader.datum().is_err()));
        }
    }
}
