//! The text and binary forms of arrays.

use std::borrow::Cow;

use super::{Array, ArrayBuilder, DIMENSIONS_MAX, Dimension, Dimensions, check_dimension_count, element_count};
use crate::compare::element_type;
use crate::io::{self, is_space};
use crate::{Datum, Env, Error, NO_TYPMOD, Result, Type, Typmod, bail, error, oid, record};

fn delimiter(element: &Type) -> u8 {
    if element.base().oid() == oid::BOX { b';' } else { b',' }
}

/// These two are written as numbers with spaces between, and start at 0.
fn is_catalog_vector(ty: &Type) -> bool {
    matches!(ty.base().oid(), oid::INT2VECTOR | oid::OIDVECTOR)
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    element: &'a Type,
    typmod: Typmod,
    env: &'a dyn Env,
    elements: ArrayBuilder,
    scratch: Vec<u8>,
    /// The length of each dimension, once a list at that depth has ended.
    lengths: [Option<usize>; DIMENSIONS_MAX],
    /// The depth at which elements stand, once one has been seen.
    depth: Option<usize>,
}

const UNEVEN: &str = "Multidimensional arrays must have sub-arrays with matching dimensions.";

impl<'a> Parser<'a> {
    fn malformed(&self, detail: impl Into<String>) -> Error {
        error!(INVALID_TEXT_REPRESENTATION, "malformed array literal: \"{}\"", self.text).with_detail(detail)
    }

    fn peek(&mut self) -> Option<u8> {
        self.at += self.text.as_bytes()[self.at..].iter().take_while(|byte| is_space(**byte)).count();
        self.text.as_bytes().get(self.at).copied()
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    fn bound(&mut self) -> Result<i64> {
        let rest = &self.text[self.at..];
        let sign = usize::from(rest.starts_with(['+', '-']));
        let digits = rest[sign..].bytes().take_while(u8::is_ascii_digit).count();
        if digits == 0 {
            return Err(self.malformed("\"[\" must introduce explicitly-specified array dimensions."));
        }
        self.at += sign + digits;
        let bound = rest[..sign + digits].parse::<i32>();
        bound.map(i64::from).map_err(|_| error!(PROGRAM_LIMIT_EXCEEDED, "array bound is out of integer range"))
    }

    fn declared_dimensions(&mut self) -> Result<Dimensions> {
        let mut dims = Dimensions::new();
        while self.eat(b'[') {
            check_dimension_count(dims.len() + 1)?;
            let first = self.bound()?;
            let (lower, upper) = if self.eat(b':') { (first, self.bound()?) } else { (1, first) };
            if !self.eat(b']') {
                return Err(self.malformed("Missing \"]\" after array dimensions."));
            }
            if upper < lower {
                bail!(ARRAY_SUBSCRIPT_ERROR, "upper bound cannot be less than lower bound");
            }
            dims.push(Dimension { len: (upper - lower + 1) as usize, lower });
        }
        element_count(&dims)?;
        if !dims.is_empty() && !self.eat(b'=') {
            return Err(self.malformed("Missing \"=\" after array dimensions."));
        }
        Ok(dims)
    }

    /// Reads what follows an opening brace.
    fn list(&mut self, depth: usize) -> Result<()> {
        check_dimension_count(depth + 1)?;
        let mut count = 0;
        while !self.eat(b'}') {
            if count > 0 && !self.eat(delimiter(self.element)) {
                return Err(self.unexpected());
            }
            if self.eat(b'{') {
                if self.depth.is_some_and(|elements| elements <= depth) {
                    return Err(self.malformed(UNEVEN));
                }
                self.list(depth + 1)?;
            } else {
                let item = self.item()?;
                if *self.depth.get_or_insert(depth) != depth || self.lengths.get(depth + 1).is_some_and(Option::is_some)
                {
                    return Err(self.malformed(UNEVEN));
                }
                self.elements.push(match &item {
                    Some(text) => io::decode_text(self.element, self.typmod, text, self.env, &mut self.scratch)?,
                    None => Datum::Null,
                });
            }
            count += 1;
        }
        if *self.lengths[depth].get_or_insert(count) == count { Ok(()) } else { Err(self.malformed(UNEVEN)) }
    }

    fn unexpected(&self) -> Error {
        self.malformed(match self.text.as_bytes().get(self.at) {
            None => "Unexpected end of input.".to_owned(),
            Some(byte @ (b'{' | b'}' | b',' | b';')) => format!("Unexpected \"{}\" character.", char::from(*byte)),
            Some(_) => "Incorrectly quoted array element.".to_owned(),
        })
    }

    /// `None` for NULL.
    fn item(&mut self) -> Result<Option<Cow<'a, str>>> {
        let quoted = self.eat(b'"');
        let (bytes, start) = (self.text.as_bytes(), self.at);
        let (mut end, mut escaped) = (start, false);
        loop {
            match bytes.get(self.at) {
                Some(b'\\') if self.at + 1 < bytes.len() => {
                    (escaped, end) = (true, self.at + 2);
                    self.at += 1;
                }
                Some(b'"') if quoted => break,
                Some(_) if quoted => end = self.at + 1,
                Some(&byte) if end > start && (byte == b'}' || byte == delimiter(self.element)) => break,
                Some(&byte) if byte == delimiter(self.element) => return Err(self.unexpected()),
                None | Some(b'"' | b'{' | b'}') => return Err(self.unexpected()),
                Some(&byte) if is_space(byte) => {}
                Some(_) => end = self.at + 1,
            }
            self.at += 1;
        }
        self.at += usize::from(quoted);
        let item = &self.text[start..end];
        if !escaped {
            return Ok((quoted || !item.eq_ignore_ascii_case("null")).then_some(item.into()));
        }
        let mut chars = item.chars();
        Ok(Some(
            std::iter::from_fn(|| chars.next().and_then(|c| if c == '\\' { chars.next() } else { Some(c) })).collect(),
        ))
    }
}

pub(crate) fn parse(ty: &Type, typmod: Typmod, text: &str, env: &dyn Env, out: &mut Vec<u8>) -> Result<()> {
    let (element, mut elements, mut scratch) = (element_type(ty), ArrayBuilder::new(), Vec::new());
    if is_catalog_vector(ty) {
        for number in text.split_ascii_whitespace() {
            elements.push(io::decode_text(element, NO_TYPMOD, number, env, &mut scratch)?);
        }
        elements.write(&[Dimension { len: elements.len, lower: 0 }], out);
        return Ok(());
    }
    let lengths = [None; DIMENSIONS_MAX];
    let mut parser = Parser { text, at: 0, element, typmod, env, elements, scratch, lengths, depth: None };
    let declared = parser.declared_dimensions()?;
    if !parser.eat(b'{') {
        return Err(parser.malformed("Array value must start with \"{\" or dimension information."));
    }
    parser.list(0)?;
    if parser.peek().is_some() {
        return Err(parser.malformed("Junk after closing right brace."));
    }
    let found: Dimensions = parser.lengths.iter().flatten().map(|len| Dimension::from_one(*len)).collect();
    if !declared.is_empty() && !declared.iter().map(|dim| dim.len).eq(found.iter().map(|dim| dim.len)) {
        return Err(parser.malformed("Specified array dimensions do not match array contents."));
    }
    parser.elements.write(if declared.is_empty() { &found } else { &declared }, out);
    Ok(())
}

pub(crate) fn write(ty: &Type, packed: &[u8], env: &dyn Env, out: &mut Vec<u8>) -> Result<()> {
    let (array, element) = (Array::new(packed), element_type(ty));
    if is_catalog_vector(ty) {
        let numbers: Vec<_> = array.iter().filter_map(Datum::non_null).map(|number| number.int().to_string()).collect();
        out.extend_from_slice(numbers.join(" ").as_bytes());
        return Ok(());
    }
    if array.dims.iter().any(|dim| dim.lower != 1) {
        array.dims.iter().for_each(|dim| out.extend(format!("[{}:{}]", dim.lower, dim.upper()).bytes()));
        out.push(b'=');
    }
    write_list(element, &array.dims, &mut array.iter(), env, out)
}

fn write_list(
    element: &Type,
    dims: &[Dimension],
    elements: &mut crate::row::Reader,
    env: &dyn Env,
    out: &mut Vec<u8>,
) -> Result<()> {
    out.push(b'{');
    for index in 0..dims.first().map_or(0, |dim| dim.len) {
        if index > 0 {
            out.push(delimiter(element));
        }
        if dims.len() > 1 {
            write_list(element, &dims[1..], elements, env, out)?;
        } else {
            write_element(element, elements.datum()?, env, out)?;
        }
    }
    out.push(b'}');
    Ok(())
}

fn write_element(ty: &Type, element: Datum, env: &dyn Env, out: &mut Vec<u8>) -> Result<()> {
    if element.is_null() {
        out.extend_from_slice(b"NULL");
        return Ok(());
    }
    let (start, delimiter) = (out.len(), delimiter(ty));
    io::write_text(ty, element, env, out)?;
    let text = &out[start..];
    let is_special = |byte: &u8| matches!(byte, b'"' | b'\\' | b'{' | b'}') || *byte == delimiter || is_space(*byte);
    if text.is_empty() || text.eq_ignore_ascii_case(b"null") || text.iter().any(is_special) {
        let text = out.split_off(start);
        out.push(b'"');
        for byte in text {
            out.extend(matches!(byte, b'"' | b'\\').then_some(b'\\'));
            out.push(byte);
        }
        out.push(b'"');
    }
    io::check_size(out.len() - start)
}

pub(crate) fn receive(ty: &Type, typmod: Typmod, mut bytes: &[u8], env: &dyn Env, out: &mut Vec<u8>) -> Result<()> {
    let element = element_type(ty);
    let count = |bytes: &mut &[u8]| usize::try_from(io::take_i32(bytes)?).map_err(|_| io::bad_binary());
    let dimension_count = count(&mut bytes)?;
    check_dimension_count(dimension_count)?;
    if count(&mut bytes)? > 1 {
        bail!(INVALID_BINARY_REPRESENTATION, "invalid array flags");
    }
    record::check_binary_type(io::take_i32(&mut bytes)?, element)?;
    let mut dims = Dimensions::new();
    for _ in 0..dimension_count {
        dims.push(Dimension { len: count(&mut bytes)?, lower: io::take_i32(&mut bytes)?.into() });
    }
    let (mut elements, mut scratch) = (ArrayBuilder::new(), Vec::new());
    for _ in 0..element_count(&dims)? {
        elements.push(io::take_part(element, typmod, &mut bytes, env, &mut scratch)?);
    }
    elements.write(&dims, out);
    io::exactly::<0>(bytes).map(drop)
}

pub(crate) fn send(ty: &Type, packed: &[u8], env: &dyn Env, out: &mut Vec<u8>) -> Result<()> {
    let (array, element) = (Array::new(packed), element_type(ty));
    let header = [array.dims.len() as i32, array.iter().any(Datum::is_null).into(), element.oid() as i32];
    let dims = array.dims.iter().flat_map(|dim| [dim.len as i32, dim.lower as i32]);
    out.extend(header.into_iter().chain(dims).flat_map(i32::to_be_bytes));
    array.iter().try_for_each(|datum| io::write_binary_with_length(element, datum, env, out))
}
