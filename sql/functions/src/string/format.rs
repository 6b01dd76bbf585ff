//! Putting values into text, and quoting it for SQL.

use pgsub_types::identifier::{quote_identifier, quote_literal};
use pgsub_types::io::{self, check_size};
use pgsub_types::{Datum, NO_TYPMOD, Result, Type, Value, array, bail, error, text};

use super::edit::write_as_text;
use crate::{Call, Registry};

pub(super) fn register(r: &mut Registry) {
    r.scalar("concat(VARIADIC any) -> text", |call, args| concatenate(call, args, 0, b"")).stable().lax();
    r.scalar("concat_ws(text, VARIADIC any) -> text", |call, args| match args[0] {
        Datum::Bytes(separator) => concatenate(call, args, 1, separator),
        _ => Ok(Value::Null),
    })
    .stable()
    .lax();
    r.scalar("format(text) -> text", format).stable().lax();
    r.scalar("format(text, VARIADIC any) -> text", format).stable().lax().spreading_null();
    r.scalar("quote_ident(text) -> text", |_, args| Ok(quote_identifier(args[0].text())[..].into()));
    r.scalar("quote_literal(text) -> text", quoted);
    r.scalar("quote_literal(anyelement) -> text", quoted).stable();
    r.scalar("quote_nullable(text) -> text", quoted).lax();
    r.scalar("quote_nullable(anyelement) -> text", quoted).stable().lax();
    r.scalar("parse_ident(str text, strict bool = true) -> text[]", |_, args| {
        parse_ident(args[0].text(), args[1].bool())
    });
}

fn quoted(call: &Call, args: &[Datum]) -> Result<Value> {
    if args[0].is_null() {
        return Ok("NULL".into());
    }
    let mut text = Vec::new();
    write_as_text(call, args, 0, &mut text)?;
    Ok(quote_literal(Datum::Bytes(&text).text()).into())
}

fn concatenate(call: &Call, args: &[Datum], first: usize, separator: &[u8]) -> Result<Value> {
    let mut out = Vec::new();
    for (index, (ty, arg)) in call.arg_types.iter().zip(args).skip(first).filter(|(_, arg)| !arg.is_null()).enumerate()
    {
        out.extend_from_slice(if index > 0 { separator } else { b"" });
        io::write_text(ty, *arg, call.env(), &mut out)?;
        check_size(out.len())?;
    }
    Ok(out.into())
}

/// The rest of a template of `%[position$][-][width]type` specifiers, and its arguments.
struct Template<'a> {
    call: &'a Call<'a>,
    args: &'a [Datum<'a>],
    rest: &'a str,
    next_arg: usize,
}

impl Template<'_> {
    fn eat(&mut self, char: char) -> bool {
        self.rest.strip_prefix(char).map(|rest| self.rest = rest).is_some()
    }

    fn number(&mut self) -> Result<Option<i64>> {
        let (digits, rest) = self.rest.split_at(self.rest.bytes().take_while(u8::is_ascii_digit).count());
        self.rest = rest;
        let number = (!digits.is_empty()).then(|| digits.parse::<i32>().map(i64::from)).transpose();
        number.map_err(|_| error!(NUMERIC_VALUE_OUT_OF_RANGE, "number is out of range"))
    }

    fn position(&mut self) -> Result<Option<usize>> {
        let start = self.rest;
        match self.number()? {
            Some(0) if self.eat('$') => {
                bail!(INVALID_PARAMETER_VALUE, "format specifies argument 0, but arguments are numbered from 1")
            }
            Some(position) if self.eat('$') => return Ok(Some(position as usize)),
            _ => self.rest = start,
        }
        Ok(None)
    }

    fn argument(&mut self, position: Option<usize>) -> Result<Option<String>> {
        let index = position.unwrap_or(self.next_arg);
        self.next_arg = index + 1;
        let Some(arg) = self.args.get(index) else { bail!(INVALID_PARAMETER_VALUE, "too few arguments for format()") };
        arg.non_null().map(|arg| io::to_text(&self.call.arg_types[index], arg, self.call.env())).transpose()
    }

    fn width(&mut self) -> Result<i64> {
        if !self.eat('*') {
            return Ok(self.number()?.unwrap_or(0));
        }
        let position = self.position()?;
        let Some(width) = self.argument(position)? else { return Ok(0) };
        match io::parse_text(&Type::INT4, NO_TYPMOD, &width, self.call.env())?.datum().int() {
            -0x8000_0000 => bail!(NUMERIC_VALUE_OUT_OF_RANGE, "number is out of range"),
            width => Ok(width),
        }
    }

    fn specifier(&mut self, out: &mut String) -> Result<()> {
        let (position, mut left_aligned) = (self.position()?, false);
        while self.eat('-') {
            left_aligned = true;
        }
        let width = self.width()?;
        let hint = "For a single \"%\" use \"%%\".";
        let text = if self.eat('s') {
            self.argument(position)?.unwrap_or_default()
        } else if self.eat('L') {
            self.argument(position)?.map_or_else(|| "NULL".to_owned(), |text| quote_literal(&text))
        } else if self.eat('I') {
            let null = || error!(NULL_VALUE_NOT_ALLOWED, "null values cannot be formatted as an SQL identifier");
            quote_identifier(&self.argument(position)?.ok_or_else(null)?).into_owned()
        } else {
            return Err(match self.rest.chars().next() {
                Some(other) => error!(INVALID_PARAMETER_VALUE, "unrecognized format() type specifier \"{other}\""),
                None => error!(INVALID_PARAMETER_VALUE, "unterminated format() type specifier"),
            }
            .with_hint(hint));
        };
        let missing = (width.unsigned_abs() as usize).saturating_sub(text::char_count(text.as_bytes()));
        check_size(out.len() + text.len() + missing)?;
        let padding = " ".repeat(missing);
        out.extend(if left_aligned || width < 0 { [text, padding] } else { [padding, text] });
        Ok(())
    }
}

fn format(call: &Call, args: &[Datum]) -> Result<Value> {
    let Some(template) = args[0].non_null() else { return Ok(Value::Null) };
    let (mut template, mut out) = (Template { call, args, rest: template.text(), next_arg: 1 }, String::new());
    while let Some((plain, rest)) = template.rest.split_once('%') {
        out.push_str(plain);
        template.rest = rest;
        if template.eat('%') { out.push('%') } else { template.specifier(&mut out)? }
    }
    Ok((out + template.rest).into())
}

fn parse_ident(text: &str, strict: bool) -> Result<Value> {
    let invalid = || error!(INVALID_PARAMETER_VALUE, "string is not a valid identifier: \"{text}\"");
    let is_letter = |char: char| char == '_' || char.is_ascii_alphabetic() || !char.is_ascii();
    let (mut rest, mut names) = (io::trim_space(text), Vec::new());
    loop {
        let mut name = String::new();
        if rest.starts_with(is_letter) {
            let end =
                rest.find(|char| !(is_letter(char) || char.is_ascii_digit() || char == '$')).unwrap_or(rest.len());
            (name, rest) = (rest[..end].to_ascii_lowercase(), &rest[end..]);
        } else {
            while let Some(quoted) = rest.strip_prefix('"') {
                let (part, after) = quoted.split_once('"').ok_or_else(invalid)?;
                name.extend([part, if after.starts_with('"') { "\"" } else { "" }]);
                rest = after;
            }
        }
        names.push(Some(name).filter(|name| !name.is_empty()).ok_or_else(invalid)?);
        match io::trim_space(rest).strip_prefix('.') {
            Some(more) => rest = io::trim_space(more),
            None if strict && !rest.is_empty() => return Err(invalid()),
            None => return Ok(array::pack(names.iter().map(|name| Datum::from_text(name)))),
        }
    }
}
