//! Measuring strings, searching them and taking parts. Text counts characters from 1, and `bytea` bytes.

use memchr::memmem;
use pgsub_types::text::{char_count, char_offset, trim_padding};
use pgsub_types::{Datum, Kind, Result, Value, array, bail};

use crate::cast::narrow;
use crate::{Call, Registry, rows};

#[derive(Clone, Copy)]
enum Unit {
    Char,
    Byte,
}

impl Unit {
    fn count(self, string: &[u8]) -> i64 {
        (if let Unit::Char = self { char_count(string) } else { string.len() }) as i64
    }

    /// After `count` units, or at the nearer end.
    fn split(self, string: &[u8], count: i64) -> (&[u8], &[u8]) {
        let count = count.max(0) as usize;
        string.split_at(if let Unit::Char = self { char_offset(string, count) } else { count.min(string.len()) })
    }

    fn substring<'a>(self, args: &[Datum<'a>]) -> Result<Datum<'a>> {
        let start = args[1].int();
        let rest = self.split(args[0].bytes(), start - 1).1;
        Ok(Datum::Bytes(match args.get(2).map(|length| length.int()) {
            None => rest,
            Some(..0) => bail!(SUBSTRING_ERROR, "negative substring length not allowed"),
            Some(length) => self.split(rest, length + (start - 1).min(0)).0,
        }))
    }

    fn overlay(self, args: &[Datum], out: &mut Vec<u8>) -> Result<()> {
        let (string, new, start) = (args[0].bytes(), args[1].bytes(), args[2].int());
        if start <= 0 {
            bail!(SUBSTRING_ERROR, "negative substring length not allowed");
        }
        let end = narrow(Kind::Int4, Some(start + args.get(3).map_or_else(|| self.count(new), |length| length.int())))?;
        [self.split(string, start - 1).0, new, self.split(string, end - 1).1].iter().for_each(|part| out.extend(*part));
        Ok(())
    }
}

pub(super) fn register(r: &mut Registry) {
    for (ty, unit) in [("text", Unit::Char), ("bytea", Unit::Byte)] {
        r.scalar(&format!("octet_length({ty}) -> int4"), |_, args| Ok((args[0].bytes().len() as i64).into()));
        r.scalar(&format!("bit_length({ty}) -> int4"), |_, args| Ok((8 * args[0].bytes().len() as i64).into()));
        for more in ["", ", int4"] {
            r.slice(&format!("substring({ty}, int4{more}) -> {ty}"), move |_, args| unit.substring(args))
                .alias("substr");
            r.bytes(&format!("overlay({ty}, {ty}, int4{more}) -> {ty}"), move |_, args, out| unit.overlay(args, out));
        }
        let position = r.scalar(&format!("position({ty}, {ty}) -> int4"), move |_, args| {
            let found = memmem::find(args[0].bytes(), args[1].bytes());
            Ok(found.map_or(0, |at| unit.count(&args[0].bytes()[..at]) + 1).into())
        });
        if ty == "text" {
            position.alias("strpos");
        }
    }
    r.scalar("length(bytea) -> int4", |_, args| Ok(Unit::Byte.count(args[0].bytes()).into()));
    r.scalar("length(text) -> int4", |_, args| Ok(Unit::Char.count(args[0].bytes()).into()))
        .alias("char_length")
        .alias("character_length")
        .alias("textlen");
    r.scalar("length(bpchar) -> int4", |_, args| Ok(Unit::Char.count(trim_padding(args[0].bytes())).into()))
        .alias("char_length")
        .alias("character_length");
    r.scalar("octet_length(bpchar) -> int4", |_, args| Ok(Unit::Byte.count(args[0].bytes()).into()));
    r.slice("left(text, int4) -> text", |_, args| {
        let (text, count) = (args[0].bytes(), args[1].int());
        Ok(Datum::Bytes(Unit::Char.split(text, if count < 0 { Unit::Char.count(text) + count } else { count }).0))
    });
    r.slice("right(text, int4) -> text", |_, args| {
        let (text, count) = (args[0].bytes(), args[1].int());
        Ok(Datum::Bytes(Unit::Char.split(text, if count < 0 { -count } else { Unit::Char.count(text) - count }).1))
    });
    r.scalar("starts_with(text, text) -> bool", |_, args| Ok(args[0].bytes().starts_with(args[1].bytes()).into()))
        .operator("^@");
    for (name, start, end) in [("btrim", true, true), ("ltrim", true, false), ("rtrim", false, true)] {
        for set in ["", ", text"] {
            r.slice(&format!("{name}(text{set}) -> text"), move |_, args| {
                let (text, set) = (args[0].text(), args.get(1).map_or(" ", |set| set.text()));
                let text = text.trim_start_matches(|char| start && set.contains(char));
                Ok(Datum::from_text(text.trim_end_matches(|char| end && set.contains(char))))
            });
        }
        r.slice(&format!("{name}(bytea, bytea) -> bytea"), move |_, args| {
            let (bytes, set) = (args[0].bytes(), args[1].bytes());
            let bytes = &bytes[bytes.iter().take_while(|byte| start && set.contains(byte)).count()..];
            Ok(Datum::Bytes(
                &bytes[..bytes.len() - bytes.iter().rev().take_while(|byte| end && set.contains(byte)).count()],
            ))
        });
    }
    r.slice("split_part(text, text, int4) -> text", |_, args| {
        let parts = || split(args[0].text(), args[1].text());
        let index = match args[2].int() {
            0 => bail!(INVALID_PARAMETER_VALUE, "field position must not be zero"),
            number @ 1.. => number - 1,
            from_end => parts().count() as i64 + from_end,
        };
        Ok(Datum::from_text(usize::try_from(index).ok().and_then(|index| parts().nth(index)).unwrap_or("")))
    });
    for null in ["", ", text"] {
        r.scalar(&format!("string_to_array(text, text{null}) -> text[]"), |_, args| {
            Ok(fields(args).map(array::pack).into())
        })
        .lax();
        r.set(&format!("string_to_table(text, text{null}) -> text"), string_to_table).lax();
    }
}

/// An empty delimiter parts nothing.
pub(crate) fn split<'a>(text: &'a str, delimiter: &str) -> impl Iterator<Item = &'a str> {
    text.splitn(if delimiter.is_empty() { 1 } else { usize::MAX }, delimiter)
}

/// A NULL delimiter parts every character, and a third argument is the text that stands for NULL.
fn fields<'a>(args: &[Datum<'a>]) -> Option<Vec<Datum<'a>>> {
    let text = args[0].non_null()?.text();
    let field = |field| Some(Datum::from_text(field)).filter(|field| args.get(2) != Some(field)).unwrap_or_default();
    Some(match args[1].non_null() {
        _ if text.is_empty() => Vec::new(),
        Some(delimiter) => split(text, delimiter.text()).map(field).collect(),
        None => text.split_inclusive(|_| true).map(field).collect(),
    })
}

fn string_to_table(_: &Call, args: &[Datum]) -> Result<Box<dyn crate::Rows>> {
    Ok(rows::values(fields(args).unwrap_or_default().into_iter().map(Value::from).collect::<Vec<_>>()))
}
