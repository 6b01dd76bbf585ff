//! The grammar of `jsonpath`. Values and predicates are parsed alike, and each is checked where it is used.

use super::lexer::{Token, syntax_error, tokens};
use super::{COMPARISON, Expr, LAST_LEVEL, Method, Operator, Path, SIGN, Step};
use crate::json::{Builder, Json};
use crate::numeric::Numeric;
use crate::{Datum, Error, Result, Value, bail, error, io};

/// Paths are run by recursion, one level for each operator and step.
const DEPTH_MAX: usize = 400;

impl Path {
    pub fn parse(text: &str) -> Result<Path> {
        let mut parser = Parser { tokens: tokens(text)?, depth: 0, in_filter: false, in_subscript: false };
        if parser.tokens.is_empty() {
            return Err(io::invalid_input("jsonpath", text));
        }
        let is_strict = !parser.eat("lax") && parser.eat("strict");
        let root = parser.expression(0)?;
        if parser.tokens.is_empty() { Ok(Path { is_strict, root }) } else { Err(unexpected()) }
    }
}

fn unexpected() -> Error {
    syntax_error("syntax error")
}

fn number_literal(number: Datum) -> Value {
    let mut out = Vec::new();
    Builder::new(&mut out).number(number);
    out.into()
}

fn string_literal(text: &str) -> Value {
    Json::String(text.as_bytes()).to_value()
}

fn checked(expr: Expr, is_predicate: bool) -> Result<Expr> {
    if expr.is_predicate() == is_predicate { Ok(expr) } else { Err(unexpected()) }
}

fn signed(negative: bool, operand: Expr) -> Expr {
    if let Expr::Literal(literal) = &operand
        && let Json::Number(number) = Json::new(literal.datum().bytes())
    {
        return if negative {
            Expr::Literal(number_literal(number.to_numeric().negate().to_value().datum()))
        } else {
            operand
        };
    }
    Expr::Sign { negative, operand: Box::new(operand) }
}

struct Parser {
    /// Last first.
    tokens: Vec<Token>,
    depth: usize,
    in_filter: bool,
    in_subscript: bool,
}

impl Parser {
    fn next(&mut self) -> Token {
        self.tokens.pop().unwrap_or(Token::End)
    }

    /// Whether this symbol or keyword is next.
    fn at(&self, wanted: &str) -> bool {
        match self.tokens.last() {
            Some(Token::Symbol(symbol)) => *symbol == wanted,
            Some(Token::Word(word)) => word.eq_ignore_ascii_case(wanted),
            _ => false,
        }
    }

    fn eat(&mut self, wanted: &str) -> bool {
        self.at(wanted) && self.tokens.pop().is_some()
    }

    fn expect(&mut self, wanted: &str) -> Result<()> {
        if self.eat(wanted) { Ok(()) } else { Err(unexpected()) }
    }

    fn string(&mut self) -> Result<String> {
        if let Token::String(text) = self.next() { Ok(text) } else { Err(unexpected()) }
    }

    fn integer(&mut self) -> Result<Value> {
        if let Token::Number { value, is_integer: true } = self.next() { Ok(value) } else { Err(unexpected()) }
    }

    fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > DEPTH_MAX {
            bail!(STATEMENT_TOO_COMPLEX, "jsonpath is nested too deeply");
        }
        Ok(())
    }

    fn value(&mut self, precedence: u8) -> Result<Expr> {
        checked(self.expression(precedence)?, false)
    }

    fn in_parentheses(&mut self, is_predicate: bool) -> Result<Expr> {
        self.expect("(")?;
        let inner = checked(self.expression(0)?, is_predicate)?;
        self.expect(")").map(|()| inner)
    }

    /// Takes operators that bind at least as tightly as `precedence`.
    fn expression(&mut self, precedence: u8) -> Result<Expr> {
        let depth = self.depth;
        self.descend()?;
        let mut left = self.operand()?;
        loop {
            let next = Operator::ALL.into_iter().find(|(_, symbol, binds)| *binds >= precedence && self.at(symbol));
            left = if let Some((operator, _, binds)) = next {
                self.next();
                let sides =
                    [checked(left, binds < COMPARISON)?, checked(self.expression(binds + 1)?, binds < COMPARISON)?];
                Expr::Binary(operator, Box::new(sides))
            } else if precedence <= COMPARISON && self.eat("starts") {
                self.expect("with")?;
                let prefix = match self.next() {
                    Token::String(text) => Expr::Literal(string_literal(&text)),
                    Token::Variable(name) => Expr::Variable(name),
                    _ => return Err(unexpected()),
                };
                Expr::Binary(Operator::StartsWith, Box::new([checked(left, false)?, prefix]))
            } else if precedence <= COMPARISON && self.eat("like_regex") {
                Expr::LikeRegex {
                    operand: Box::new(checked(left, false)?),
                    pattern: self.string()?,
                    flags: self.regex_flags()?,
                }
            } else {
                self.depth = depth;
                return Ok(left);
            };
            self.descend()?;
        }
    }

    fn regex_flags(&mut self) -> Result<String> {
        const FLAGS: &str = "ismxq";
        let written = if self.eat("flag") { self.string()? } else { String::new() };
        if let Some(unknown) = written.chars().find(|&flag| !FLAGS.contains(flag)) {
            return Err(error!(SYNTAX_ERROR, "invalid input syntax for type jsonpath")
                .with_detail(format!("Unrecognized flag character \"{unknown}\" in LIKE_REGEX predicate.")));
        }
        if written.contains('x') && !written.contains('q') {
            bail!(FEATURE_NOT_SUPPORTED, "XQuery \"x\" flag (expanded regular expressions) is not implemented");
        }
        Ok(FLAGS.chars().filter(|&flag| written.contains(flag)).collect())
    }

    fn operand(&mut self) -> Result<Expr> {
        let head = match self.next() {
            Token::Symbol(sign @ ("+" | "-")) => return Ok(signed(sign == "-", self.value(SIGN)?)),
            Token::Symbol("!") if self.at("exists") => return Ok(Expr::Not(Box::new(self.operand()?))),
            Token::Symbol("!") => return Ok(Expr::Not(Box::new(self.in_parentheses(true)?))),
            Token::Symbol("(") => {
                let inner = self.expression(0)?;
                self.expect(")")?;
                if self.eat("is") {
                    self.expect("unknown")?;
                    return Ok(Expr::IsUnknown(Box::new(checked(inner, true)?)));
                }
                inner
            }
            Token::Symbol("$") => Expr::Document,
            Token::Symbol("@") if self.in_filter => Expr::Current,
            Token::Symbol("@") => bail!(SYNTAX_ERROR, "@ is not allowed in root expressions"),
            Token::Variable(name) => Expr::Variable(name),
            Token::String(text) => Expr::Literal(string_literal(&text)),
            Token::Number { value, .. } => Expr::Literal(number_literal(value.datum())),
            Token::Word(word) => match word.as_str() {
                "null" => Expr::Literal(Json::Null.to_value()),
                "true" | "false" => Expr::Literal(Json::Bool(word == "true").to_value()),
                _ if word.eq_ignore_ascii_case("exists") => {
                    return Ok(Expr::Exists(Box::new(self.in_parentheses(false)?)));
                }
                _ if !word.eq_ignore_ascii_case("last") => return Err(unexpected()),
                _ if self.in_subscript => Expr::Last,
                _ => bail!(SYNTAX_ERROR, "LAST is allowed only in array subscripts"),
            },
            _ => return Err(unexpected()),
        };
        let (head, mut steps) = match head {
            Expr::Steps(head, steps) => (*head, steps),
            head => (head, Vec::new()),
        };
        while let Some(step) = self.step()? {
            self.descend()?;
            steps.push(step);
        }
        Ok(if steps.is_empty() { head } else { Expr::Steps(Box::new(head), steps) })
    }

    fn step(&mut self) -> Result<Option<Step>> {
        Ok(Some(if self.eat("?") {
            let outer = std::mem::replace(&mut self.in_filter, true);
            let predicate = self.in_parentheses(true)?;
            self.in_filter = outer;
            Step::Filter(predicate)
        } else if self.eat("[") {
            let step = if self.eat("*") { Step::AllElements } else { Step::Elements(self.subscripts()?) };
            self.expect("]").map(|()| step)?
        } else if self.eat(".") {
            match self.next() {
                Token::Symbol("*") => Step::AllMembers,
                Token::Symbol("**") if self.eat("{") => {
                    let first = self.level()?;
                    let last = if self.eat("to") { self.level()? } else { first };
                    self.expect("}").map(|()| Step::Descendants(first, last))?
                }
                Token::Symbol("**") => Step::Descendants(0, LAST_LEVEL),
                Token::Word(name) if self.eat("(") => self.method(&name)?,
                Token::Word(name) | Token::String(name) => Step::Member(name),
                _ => return Err(unexpected()),
            }
        } else {
            return Ok(None);
        }))
    }

    fn subscripts(&mut self) -> Result<Vec<(Expr, Option<Expr>)>> {
        let (outer, mut subscripts) = (std::mem::replace(&mut self.in_subscript, true), Vec::new());
        while subscripts.is_empty() || self.eat(",") {
            subscripts.push((self.value(0)?, if self.eat("to") { Some(self.value(0)?) } else { None }));
        }
        self.in_subscript = outer;
        Ok(subscripts)
    }

    fn level(&mut self) -> Result<u32> {
        if self.eat("last") {
            return Ok(LAST_LEVEL);
        }
        let level = Numeric::from_datum(self.integer()?.datum()).to_i64().and_then(|level| i32::try_from(level).ok());
        level.map(i32::unsigned_abs).ok_or_else(|| crate::integer::out_of_range(crate::Kind::Int4))
    }

    fn method(&mut self, name: &str) -> Result<Step> {
        let (method, _) =
            Method::ALL.into_iter().find(|method| method.1.eq_ignore_ascii_case(name)).ok_or_else(unexpected)?;
        let mut arguments = Vec::new();
        while !self.eat(")") {
            if !arguments.is_empty() {
                self.expect(",")?;
            }
            arguments.push(match (method, arguments.len()) {
                (Method::DateTime, 0) => string_literal(&self.string()?),
                (Method::Time | Method::TimeTz | Method::Timestamp | Method::TimestampTz, 0) => {
                    number_literal(self.integer()?.datum())
                }
                (Method::Decimal, 0 | 1) => {
                    let negative = !self.eat("+") && self.eat("-");
                    let size = Numeric::from_datum(self.integer()?.datum());
                    number_literal(if negative { size.negate() } else { size }.to_value().datum())
                }
                _ => return Err(unexpected()),
            });
        }
        Ok(Step::Method(method, arguments))
    }
}
