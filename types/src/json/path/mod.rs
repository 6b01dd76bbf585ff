//! `jsonpath`, stored as its canonical text.

mod lexer;
mod parser;
mod writer;

use crate::Value;

/// In `.**{…}`, the deepest level.
pub const LAST_LEVEL: u32 = u32::MAX;

#[derive(Clone, Debug)]
pub struct Path {
    pub is_strict: bool,
    pub root: Expr,
}

#[derive(Clone, Debug)]
pub enum Expr {
    /// `$`
    Document,
    /// `@`
    Current,
    Last,
    Variable(String),
    /// A scalar `jsonb`.
    Literal(Value),
    Steps(Box<Expr>, Vec<Step>),
    Sign {
        negative: bool,
        operand: Box<Expr>,
    },
    Binary(Operator, Box<[Expr; 2]>),
    Not(Box<Expr>),
    IsUnknown(Box<Expr>),
    Exists(Box<Expr>),
    LikeRegex {
        operand: Box<Expr>,
        pattern: String,
        flags: String,
    },
}

#[derive(Clone, Debug)]
pub enum Step {
    Member(String),
    AllMembers,
    AllElements,
    /// Each subscript is an index, or the first and last of a run.
    Elements(Vec<(Expr, Option<Expr>)>),
    /// `.**`, from one level to another.
    Descendants(u32, u32),
    Filter(Expr),
    /// With its arguments, which are scalar `jsonb`s.
    Method(Method, Vec<Value>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    StartsWith,
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
}

/// How tightly each kind of operator binds.
const COMPARISON: u8 = 2;
const SIGN: u8 = 5;

impl Operator {
    #[rustfmt::skip]
    const ALL: [(Operator, &str, u8); 14] = [
        (Self::Or, "||", 0), (Self::And, "&&", 1),
        (Self::Equal, "==", COMPARISON), (Self::NotEqual, "!=", COMPARISON), (Self::Less, "<", COMPARISON),
        (Self::LessOrEqual, "<=", COMPARISON), (Self::Greater, ">", COMPARISON),
        (Self::GreaterOrEqual, ">=", COMPARISON), (Self::StartsWith, "starts with", COMPARISON),
        (Self::Add, "+", 3), (Self::Subtract, "-", 3),
        (Self::Multiply, "*", 4), (Self::Divide, "/", 4), (Self::Modulo, "%", 4),
    ];

    pub fn symbol(self) -> &'static str {
        Operator::ALL[self as usize].1
    }

    fn precedence(self) -> u8 {
        Operator::ALL[self as usize].2
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Type,
    Size,
    KeyValue,
    Abs,
    Floor,
    Ceiling,
    Double,
    Number,
    Decimal,
    Integer,
    BigInt,
    Boolean,
    String,
    DateTime,
    Date,
    Time,
    TimeTz,
    Timestamp,
    TimestampTz,
}

impl Method {
    #[rustfmt::skip]
    const ALL: [(Method, &str); 19] = [
        (Self::Type, "type"), (Self::Size, "size"), (Self::KeyValue, "keyvalue"), (Self::Abs, "abs"),
        (Self::Floor, "floor"), (Self::Ceiling, "ceiling"), (Self::Double, "double"), (Self::Number, "number"),
        (Self::Decimal, "decimal"), (Self::Integer, "integer"), (Self::BigInt, "bigint"), (Self::Boolean, "boolean"),
        (Self::String, "string"), (Self::DateTime, "datetime"), (Self::Date, "date"), (Self::Time, "time"),
        (Self::TimeTz, "time_tz"), (Self::Timestamp, "timestamp"), (Self::TimestampTz, "timestamp_tz"),
    ];

    pub fn name(self) -> &'static str {
        Method::ALL[self as usize].1
    }
}

impl Expr {
    /// Whether it is true, false or unknown, where other expressions give a sequence of items.
    pub fn is_predicate(&self) -> bool {
        match self {
            Expr::Binary(operator, _) => operator.precedence() <= COMPARISON,
            other => matches!(other, Expr::Not(_) | Expr::IsUnknown(_) | Expr::Exists(_) | Expr::LikeRegex { .. }),
        }
    }
}
