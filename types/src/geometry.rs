//! The geometric types, stored in PostgreSQL's binary form: big-endian floats, which for a `polygon` follow a count of
//! points and for a `path` a byte that says whether it is closed and then that count.

use crate::io::{bad_binary, invalid_input, is_space, take_i32};
use crate::{Error, Kind, Oid, Result, SqlState, Type, Value, error, float, oid};

/// Coordinates this close together count as equal.
pub const EPSILON: f64 = 1e-6;

/// A value of any geometric type.
#[derive(Clone, Debug, PartialEq)]
pub struct Figure {
    pub ty: Oid,
    /// x and y by turns. A box has its upper right corner first; a circle ends in its radius; a line is A, B and C.
    pub numbers: Vec<f64>,
    /// For a path.
    pub is_closed: bool,
}

impl Figure {
    pub fn new(ty: Oid, mut numbers: Vec<f64>) -> Figure {
        if ty == oid::BOX {
            for axis in 0..2 {
                if float::compare(numbers[axis], numbers[axis + 2]).is_lt() {
                    numbers.swap(axis, axis + 2);
                }
            }
        }
        Figure { ty, numbers, is_closed: true }
    }

    pub fn from_bytes(ty: &Type, bytes: &[u8]) -> Figure {
        let numbers = bytes.as_rchunks().1.iter().map(|&number| f64::from_be_bytes(number)).collect();
        Figure { ty: ty.base().oid(), numbers, is_closed: ty.base().oid() != oid::PATH || bytes[0] != 0 }
    }

    pub fn store(&self, out: &mut Vec<u8>) {
        out.extend((self.ty == oid::PATH).then_some(u8::from(self.is_closed)));
        if matches!(self.ty, oid::PATH | oid::POLYGON) {
            out.extend_from_slice(&(self.numbers.len() as i32 / 2).to_be_bytes());
        }
        out.extend(self.numbers.iter().flat_map(|number| number.to_be_bytes()));
    }

    pub fn to_value(&self) -> Value {
        let mut bytes = Vec::new();
        self.store(&mut bytes);
        bytes.into()
    }

    /// The line through two points, if they differ.
    pub fn line_through([x1, y1]: [f64; 2], [x2, y2]: [f64; 2]) -> Option<Figure> {
        let near = |a: f64, b: f64| a == b || (a - b).abs() <= EPSILON;
        let slope = (y1 - y2) / (x1 - x2);
        let numbers = match (near(x1, x2), near(y1, y2)) {
            (true, true) => return None,
            (false, true) => [0.0, -1.0, y1],
            (false, false) if !slope.is_infinite() => [slope, -1.0, y1 - slope * x1 + 0.0],
            _ => [-1.0, 0.0, x1],
        };
        Some(Figure::new(oid::LINE, numbers.into()))
    }

    fn is_valid(&self) -> bool {
        match (self.ty, &self.numbers[..]) {
            (oid::LINE, [a, b, _]) => a.abs() > EPSILON || b.abs() > EPSILON || a.is_nan() || b.is_nan(),
            (oid::CIRCLE, [_, _, radius]) => *radius >= 0.0 || radius.is_nan(),
            (_, numbers) => !numbers.is_empty(),
        }
    }

    pub(crate) fn receive(ty: &Type, bytes: &[u8]) -> Result<Figure> {
        let mut numbers = bytes.get(usize::from(ty.base().oid() == oid::PATH)..).unwrap_or_default();
        let length = if ty.length() < 0 { 16 * i64::from(take_i32(&mut numbers)?) } else { ty.length().into() };
        let figure = (length == numbers.len() as i64)
            .then(|| Figure::from_bytes(ty, bytes))
            .filter(Figure::is_valid)
            .ok_or_else(bad_binary)?;
        Ok(Figure { is_closed: figure.is_closed, ..Figure::new(figure.ty, figure.numbers) })
    }

    pub(crate) fn parse(ty: &Type, text: &str) -> Result<Figure> {
        let mut reader = Reader { rest: text, numbers: Vec::new() };
        match reader.figure(ty.base().oid()) {
            Ok(figure) if figure.is_valid() && reader.at_end() => Ok(figure),
            Err(error) if error.state != SqlState::INVALID_TEXT_REPRESENTATION => Err(error),
            _ => Err(invalid_input(ty.base(), text)),
        }
    }

    pub(crate) fn write(&self, extra_float_digits: i32, out: &mut Vec<u8>) {
        let (open, close) = match self.ty {
            oid::POINT | oid::BOX => ("", ""),
            oid::LINE => ("{", "}"),
            oid::CIRCLE => ("<", ">"),
            _ if self.ty == oid::LSEG || !self.is_closed => ("[", "]"),
            _ => ("(", ")"),
        };
        out.extend_from_slice(open.as_bytes());
        for (index, group) in self.numbers.chunks(if self.ty == oid::LINE { 1 } else { 2 }).enumerate() {
            out.extend((index > 0).then_some(b','));
            out.extend((group.len() == 2).then_some(b'('));
            float::write(Kind::Float8, group[0], extra_float_digits, out);
            if let [_, y] = group {
                out.push(b',');
                float::write(Kind::Float8, *y, extra_float_digits, out);
                out.push(b')');
            }
        }
        out.extend_from_slice(close.as_bytes());
    }
}

fn malformed() -> Error {
    error!(INVALID_TEXT_REPRESENTATION, "malformed geometric value")
}

struct Reader<'a> {
    rest: &'a str,
    numbers: Vec<f64>,
}

impl Reader<'_> {
    fn at_end(&mut self) -> bool {
        self.rest = &self.rest[self.rest.bytes().take_while(|&c| is_space(c)).count()..];
        self.rest.is_empty()
    }

    fn eat(&mut self, wanted: char) -> bool {
        let found = !self.at_end() && self.rest.starts_with(wanted);
        self.rest = &self.rest[usize::from(found)..];
        found
    }

    fn expect(&mut self, wanted: char) -> Result<()> {
        if self.eat(wanted) { Ok(()) } else { Err(malformed()) }
    }

    /// Takes a parenthesis that encloses the whole value: one before another, or else the only one if `lone`.
    fn eat_outer_parenthesis(&mut self, lone: bool) -> bool {
        let before = self.rest;
        let is_outer =
            self.eat('(') && !self.at_end() && (self.rest.starts_with('(') || (lone && !self.rest.contains('(')));
        if !is_outer {
            self.rest = before;
        }
        is_outer
    }

    fn number(&mut self) -> Result<()> {
        let (number, rest) =
            self.rest.split_at(self.rest.find([',', '(', ')', ']', '>', '}']).unwrap_or(self.rest.len()));
        self.numbers.push(float::parse(&Type::FLOAT8, number)?);
        self.rest = rest;
        Ok(())
    }

    fn point(&mut self) -> Result<()> {
        let enclosed = self.eat('(');
        self.number()?;
        self.expect(',')?;
        self.number()?;
        if enclosed { self.expect(')') } else { Ok(()) }
    }

    /// Says whether the points were in square brackets.
    fn points(&mut self, count: usize, may_be_open: bool) -> Result<bool> {
        let is_open = may_be_open && self.eat('[');
        let enclosed = is_open || self.eat_outer_parenthesis(true);
        for _ in 0..count {
            self.point()?;
            self.eat(',');
        }
        if enclosed && !(is_open && self.eat(']')) {
            self.expect(')')?;
        }
        Ok(is_open)
    }

    fn figure(&mut self, ty: Oid) -> Result<Figure> {
        let mut is_open = false;
        match ty {
            oid::POINT => self.point()?,
            oid::LINE if self.eat('{') => {
                [',', ',', '}'].into_iter().try_for_each(|end| self.number().and_then(|()| self.expect(end)))?
            }
            oid::LINE => {
                self.points(2, true)?;
                let ends = self.numbers.as_chunks().0;
                return Figure::line_through(ends[0], ends[1]).ok_or_else(malformed);
            }
            oid::LSEG | oid::BOX => drop(self.points(2, ty == oid::LSEG)?),
            oid::CIRCLE => {
                let enclosed = self.eat('<') || self.eat_outer_parenthesis(false);
                self.point()?;
                self.eat(',');
                self.number()?;
                if enclosed && !self.eat('>') {
                    self.expect(')')?;
                }
            }
            _ => {
                let commas = self.rest.matches(',').count();
                is_open = self.points(if commas % 2 == 1 { commas.div_ceil(2) } else { 0 }, ty == oid::PATH)?;
            }
        }
        Ok(Figure { is_closed: !is_open, ..Figure::new(ty, std::mem::take(&mut self.numbers)) })
    }
}
