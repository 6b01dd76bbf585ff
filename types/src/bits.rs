//! `bit` and `bit varying`, held as their text: one `0` or `1` for each bit. That orders as the values do.

use crate::io::{bad_binary, take_i32};
use crate::{Result, Type, Typmod, bail, oid};

const LENGTH_MAX: i32 = 83_886_080;

pub(crate) fn parse(text: &str, out: &mut Vec<u8>) -> Result<()> {
    let (digits, width, name) = match text.strip_prefix(['x', 'X']) {
        Some(digits) => (digits, 4, "hexadecimal"),
        None => (text.strip_prefix(['b', 'B']).unwrap_or(text), 1, "binary"),
    };
    crate::io::check_size(digits.len() * width)?;
    for digit in digits.chars() {
        let Some(value) = digit.to_digit(1 << width) else {
            bail!(INVALID_TEXT_REPRESENTATION, "\"{digit}\" is not a valid {name} digit");
        };
        push_bits(value.into(), width, out);
    }
    Ok(())
}

/// Appends the last `count` bits of `value`, with its sign repeated beyond 64.
pub fn push_bits(value: i64, count: usize, out: &mut Vec<u8>) {
    out.extend((0..count).rev().map(|place| b'0' + (value >> place.min(63) & 1) as u8));
}

pub(crate) fn receive(mut bytes: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let length = take_i32(&mut bytes)? as u32 as usize;
    if length.div_ceil(8) != bytes.len() {
        return Err(bad_binary());
    }
    bytes.iter().for_each(|&byte| push_bits(byte.into(), 8, out));
    out.truncate(out.len() - (8 * bytes.len() - length));
    Ok(())
}

pub(crate) fn send(bits: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&(bits.len() as i32).to_be_bytes());
    out.extend(bits.chunks(8).map(|chunk| chunk.iter().fold(0, |byte, bit| byte << 1 | bit & 1) << (8 - chunk.len())));
}

pub(crate) fn encode_typmod(ty: &Type, length: i32) -> Result<Typmod> {
    match length {
        ..1 => bail!(INVALID_PARAMETER_VALUE, "length for type {} must be at least 1", ty.name()),
        1..=LENGTH_MAX => Ok(length),
        _ => bail!(INVALID_PARAMETER_VALUE, "length for type {} cannot exceed {LENGTH_MAX}", ty.name()),
    }
}

/// Brings `bits` to the type's length. Only an explicit cast may cut or pad.
pub(crate) fn fit(ty: &Type, typmod: Typmod, explicit: bool, bits: &mut Vec<u8>) -> Result<()> {
    let typmod = crate::typmod::effective(ty, typmod);
    let is_fixed = ty.base().oid() == oid::BIT;
    match usize::try_from(typmod) {
        Ok(length) if length == bits.len() || (!is_fixed && length > bits.len()) => {}
        Ok(length) if explicit => bits.resize(length, b'0'),
        Ok(_) if is_fixed => {
            bail!(STRING_DATA_LENGTH_MISMATCH, "bit string length {} does not match type bit({typmod})", bits.len())
        }
        Ok(_) => bail!(STRING_DATA_RIGHT_TRUNCATION, "bit string too long for type bit varying({typmod})"),
        Err(_) => {}
    }
    Ok(())
}
