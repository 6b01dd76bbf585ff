//! Functions that make a changed string.

use pgsub_types::io::{self, check_size};
use pgsub_types::text::{char_count, char_offset};
use pgsub_types::{CaseRules, Datum, Result, Value, bail, error};
use unicode_normalization::UnicodeNormalization;

use super::split;
use crate::{Call, Registry};

fn write(out: &mut Vec<u8>, chars: impl Iterator<Item = char>) -> Result<()> {
    chars.for_each(|char| out.extend_from_slice(char.encode_utf8(&mut [0; 4]).as_bytes()));
    Ok(())
}

fn join(_: &Call, args: &[Datum], out: &mut Vec<u8>) -> Result<()> {
    check_size(args[0].bytes().len() + args[1].bytes().len())?;
    args.iter().for_each(|arg| out.extend_from_slice(arg.bytes()));
    Ok(())
}

/// Appends an argument as its cast to text gives it.
pub(super) fn write_as_text(call: &Call, args: &[Datum], index: usize, out: &mut Vec<u8>) -> Result<()> {
    let ty = call.arg_types[index].base();
    match Registry::builtin().cast(ty, &pgsub_types::Type::TEXT).and_then(|cast| cast.function) {
        Some(cast) if !cast.name.starts_with("coerce_via_io") => {
            let call = Call { arg_types: std::slice::from_ref(ty), result_type: &pgsub_types::Type::TEXT, ..*call };
            out.extend_from_slice(cast.call(&call, &args[index..=index])?.datum().bytes());
            Ok(())
        }
        _ => io::write_text(ty, args[index], call.env(), out),
    }
}

pub(super) fn register(r: &mut Registry) {
    r.bytes("textcat(text, text) -> text", join).operator("||");
    r.bytes("byteacat(bytea, bytea) -> bytea", join).operator("||");
    r.bytes("textanycat(text, anynonarray) -> text", |call, args, out| {
        out.extend_from_slice(args[0].bytes());
        write_as_text(call, args, 1, out)
    })
    .stable()
    .operator("||");
    r.bytes("anytextcat(anynonarray, text) -> text", |call, args, out| {
        write_as_text(call, args, 0, out).map(|()| out.extend_from_slice(args[1].bytes()))
    })
    .stable()
    .operator("||");
    r.bytes("lower(text) -> text", lower);
    r.bytes("upper(text) -> text", |call, args, out| {
        call.collation.write_upper(args[0].text(), out);
        Ok(())
    });
    r.bytes("casefold(text) -> text", |call, args, out| match call.collation.case_rules() {
        CaseRules::Full => write(out, args[0].text().to_uppercase().chars().flat_map(char::to_lowercase)),
        _ => lower(call, args, out),
    });
    r.bytes("initcap(text) -> text", initcap);
    r.bytes("reverse(text) -> text", |_, args, out| write(out, args[0].text().chars().rev()));
    r.scalar("reverse(bytea) -> bytea", |_, args| Ok(args[0].bytes().iter().rev().copied().collect::<Vec<_>>().into()));
    r.scalar("repeat(text, int4) -> text", |_, args| {
        let (text, count) = (args[0].bytes(), args[1].int().max(0) as usize);
        check_size(text.len() * count).map(|()| text.repeat(count).into())
    });
    r.bytes("replace(text, text, text) -> text", |_, args, out| {
        for (index, part) in split(args[0].text(), args[1].text()).enumerate() {
            out.extend_from_slice(if index > 0 { args[2].bytes() } else { b"" });
            out.extend_from_slice(part.as_bytes());
            check_size(out.len())?;
        }
        Ok(())
    });
    r.bytes("translate(text, text, text) -> text", |_, args, out| {
        let (from, to) = (args[1].text(), args[2].text());
        let map = |char| from.chars().position(|old| old == char).map_or(Some(char), |index| to.chars().nth(index));
        write(out, args[0].text().chars().filter_map(map))
    });
    for fill in ["", ", text"] {
        r.bytes(&format!("lpad(text, int4{fill}) -> text"), |_, args, out| pad(args, true, out));
        r.bytes(&format!("rpad(text, int4{fill}) -> text"), |_, args, out| pad(args, false, out));
    }
    r.scalar("ascii(text) -> int4", |_, args| Ok(args[0].text().chars().next().map_or(0, u32::from).into()));
    r.bytes("chr(int4) -> text", |_, args, out| match args[0].int() {
        ..0 => bail!(INVALID_PARAMETER_VALUE, "character number must be positive"),
        0 => bail!(PROGRAM_LIMIT_EXCEEDED, "null character not permitted"),
        code => match char::from_u32(code as u32) {
            Some(char) => write(out, [char].into_iter()),
            None => bail!(PROGRAM_LIMIT_EXCEEDED, "requested character not valid for encoding: {code}"),
        },
    });
    r.scalar("normalize(text, text = 'NFC') -> text", |_, args| normalize(args).map(Value::from));
    r.scalar("is_normalized(text, text = 'NFC') -> bool", |_, args| Ok((normalize(args)? == args[0].text()).into()));
    r.bytes("unistr(text) -> text", |_, args, out| unescape(args[0].text(), out));
}

fn lower(call: &Call, args: &[Datum], out: &mut Vec<u8>) -> Result<()> {
    call.collation.write_lower(args[0].text(), out);
    Ok(())
}

fn initcap(call: &Call, args: &[Datum], out: &mut Vec<u8>) -> Result<()> {
    call.collation.write_title(args[0].text(), out);
    Ok(())
}

fn pad(args: &[Datum], before: bool, out: &mut Vec<u8>) -> Result<()> {
    let (text, length) = (args[0].bytes(), args[1].int().max(0) as usize);
    check_size(length * 4)?;
    let text = &text[..char_offset(text, length)];
    let filling = args.get(2).map_or(" ", |fill| fill.text()).chars().cycle().take(length - char_count(text));
    out.extend_from_slice(if before { b"" } else { text });
    write(out, filling)?;
    out.extend_from_slice(if before { text } else { b"" });
    Ok(())
}

fn normalize(args: &[Datum]) -> Result<String> {
    let text = args[0].text();
    Ok(match args[1].text().to_ascii_uppercase().as_str() {
        "NFC" => text.nfc().collect(),
        "NFD" => text.nfd().collect(),
        "NFKC" => text.nfkc().collect(),
        "NFKD" => text.nfkd().collect(),
        _ => bail!(INVALID_PARAMETER_VALUE, "invalid normalization form: {}", args[1].text()),
    })
}

/// Gathers UTF-16, since a character may be written as two escaped surrogates.
fn unescape(mut text: &str, out: &mut Vec<u8>) -> Result<()> {
    let mut units = Vec::new();
    while let Some((plain, escape)) = text.split_once('\\') {
        units.extend(plain.encode_utf16());
        let digits = match escape.as_bytes().first() {
            Some(b'\\') => 1..1,
            Some(b'u') => 1..5,
            Some(b'+') => 1..7,
            Some(b'U') => 1..9,
            _ => 0..4,
        };
        let Some(hex) = escape.get(digits.clone()).filter(|hex| hex.bytes().all(|digit| digit.is_ascii_hexdigit()))
        else {
            let hint = r"Unicode escapes must be \XXXX, \+XXXXXX, \uXXXX, or \UXXXXXXXX.";
            return Err(error!(SYNTAX_ERROR, "invalid Unicode escape").with_hint(hint));
        };
        let code = u32::from_str_radix(hex, 16).unwrap_or('\\'.into());
        match char::from_u32(code) {
            _ if !(1..=0x10FFFF).contains(&code) => {
                bail!(INVALID_PARAMETER_VALUE, "invalid Unicode code point: {code:04X}")
            }
            Some(char) => units.extend_from_slice(char.encode_utf16(&mut [0; 2])),
            None => units.push(code as u16),
        }
        text = &escape[digits.end..];
    }
    let start = String::from_utf16(&units).map_err(|_| error!(SYNTAX_ERROR, "invalid Unicode surrogate pair"))?;
    write(out, start.chars().chain(text.chars()))
}
