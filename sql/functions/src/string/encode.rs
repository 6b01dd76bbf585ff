//! Binary strings: their bits, digests and encodings.

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use md5::Md5;
use pgsub_types::{Datum, Encoding, Result, Value, bail, bytea, error, text};
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};

use crate::Registry;

const BASE64: GeneralPurpose =
    GeneralPurpose::new(&base64::alphabet::STANDARD, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));
/// What one line of 76 characters holds.
const BASE64_LINE_BYTES: usize = 57;

pub(super) fn register(r: &mut Registry) {
    for ty in ["text", "bytea"] {
        r.scalar(&format!("md5({ty}) -> text"), |_, args| Ok(hex::encode(Md5::digest(args[0].bytes())).into()));
    }
    r.scalar("sha224(bytea) -> bytea", |_, args| Ok(Sha224::digest(args[0].bytes())[..].into()));
    r.scalar("sha256(bytea) -> bytea", |_, args| Ok(Sha256::digest(args[0].bytes())[..].into()));
    r.scalar("sha384(bytea) -> bytea", |_, args| Ok(Sha384::digest(args[0].bytes())[..].into()));
    r.scalar("sha512(bytea) -> bytea", |_, args| Ok(Sha512::digest(args[0].bytes())[..].into()));
    r.scalar("crc32(bytea) -> int8", |_, args| Ok(crc32fast::hash(args[0].bytes()).into()));
    r.scalar("crc32c(bytea) -> int8", |_, args| Ok(crc32c::crc32c(args[0].bytes()).into()));
    r.bytes("encode(bytea, text) -> text", |_, args, out| encode(args[0].bytes(), args[1].text(), out));
    r.bytes("decode(text, text) -> bytea", |_, args, out| decode(args[0].text(), args[1].text(), out));
    r.scalar("bit_count(bytea) -> int8", |_, args| {
        Ok(args[0].bytes().iter().map(|byte| i64::from(byte.count_ones())).sum::<i64>().into())
    });
    for (name, index, bits) in [("byte", "int4", 8), ("bit", "int8", 1)] {
        r.scalar(&format!("get_{name}(bytea, {index}) -> int4"), move |_, args| {
            let (at, mask) = locate(args, bits)?;
            Ok(Value::Int(((args[0].bytes()[at] & mask) >> mask.trailing_zeros()).into()))
        });
        r.bytes(&format!("set_{name}(bytea, {index}, int4) -> bytea"), move |_, args, out| {
            let ((at, mask), new) = (locate(args, bits)?, args[2].int());
            if bits == 1 && !(0..=1).contains(&new) {
                bail!(INVALID_PARAMETER_VALUE, "new bit must be 0 or 1");
            }
            out.extend_from_slice(args[0].bytes());
            out[at] = out[at] & !mask | (new as u8) << mask.trailing_zeros();
            Ok(())
        });
    }

    r.scalar("convert_to(text, name) -> bytea", |_, args| Ok(encoding(args[1])?.encode(args[0].text())?[..].into()))
        .stable();
    r.scalar("convert_from(bytea, name) -> text", |_, args| Ok(decoded(args)?.into())).stable();
    r.scalar("convert(bytea, name, name) -> bytea", |_, args| {
        Ok(encoding(args[2])?.encode(&decoded(args)?)?[..].into())
    })
    .stable();
    r.scalar("length(bytea, name) -> int4", |_, args| Ok((text::char_count(decoded(args)?.as_bytes()) as i64).into()))
        .stable();
}

/// The byte that holds a field of `bits` bits, and the field's mask.
fn locate(args: &[Datum], bits: i64) -> Result<(usize, u8)> {
    let (count, index) = (args[0].bytes().len() as i64 * 8 / bits, args[1].int());
    if !(0..count).contains(&index) {
        bail!(ARRAY_SUBSCRIPT_ERROR, "index {index} out of valid range, 0..{}", count - 1);
    }
    Ok(((index * bits / 8) as usize, u8::MAX >> (8 - bits) << (index * bits % 8)))
}

fn encoding(name: Datum) -> Result<Encoding> {
    Encoding::named(name.text())
        .ok_or_else(|| error!(INVALID_PARAMETER_VALUE, "invalid encoding name \"{}\"", name.text()))
}

fn decoded(args: &[Datum]) -> Result<String> {
    Ok(encoding(args[1])?.decode(args[0].bytes())?.into_owned())
}

fn encode(bytes: &[u8], format: &str, out: &mut Vec<u8>) -> Result<()> {
    match format.to_ascii_lowercase().as_str() {
        "hex" => bytea::write_hex(bytes, out),
        "base64" => bytes.chunks(BASE64_LINE_BYTES).for_each(|line| {
            out.extend_from_slice(BASE64.encode(line).as_bytes());
            out.extend((line.len() == BASE64_LINE_BYTES).then_some(b'\n'));
        }),
        "escape" => bytes.iter().for_each(|&byte| match byte {
            0 | 0x80.. => bytea::write_octal(byte, out),
            b'\\' => out.extend_from_slice(br"\\"),
            _ => out.push(byte),
        }),
        _ => bail!(INVALID_PARAMETER_VALUE, "unrecognized encoding: \"{format}\""),
    }
    Ok(())
}

fn decode(text: &str, format: &str, out: &mut Vec<u8>) -> Result<()> {
    match format.to_ascii_lowercase().as_str() {
        "hex" => bytea::parse_hex(text, out),
        "base64" => BASE64
            .decode_vec(text.replace([' ', '\t', '\n', '\r'], ""), out)
            .map_err(|error| error!(INVALID_PARAMETER_VALUE, "invalid base64 sequence").with_detail(error.to_string())),
        "escape" => bytea::parse_escaped(text.as_bytes(), out),
        _ => bail!(INVALID_PARAMETER_VALUE, "unrecognized encoding: \"{format}\""),
    }
}
