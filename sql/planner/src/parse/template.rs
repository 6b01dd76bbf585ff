//! A statement's text with parameters in place of its constants, so that statements that differ only in those can share
//! a plan. A constant is replaced only where a parameter of its type means the same.

use std::fmt::Write;

use pgsub_types::Type;

use super::lexer::{TokenKind, tokenize, truncate_identifier};

#[derive(Debug, PartialEq)]
pub struct Template {
    /// A comment after each parameter gives its type, so equal texts have equal types.
    pub text: String,
    pub literals: Vec<Literal>,
}

#[derive(Debug, PartialEq)]
pub enum Literal {
    Integer(i64),
    Number(String),
    String(String),
}

impl Literal {
    pub fn ty(&self) -> Type {
        match self {
            Literal::Integer(value) if i32::try_from(*value).is_ok() => Type::INT4,
            Literal::Integer(_) => Type::INT8,
            Literal::Number(_) => Type::NUMERIC,
            Literal::String(_) => Type::UNKNOWN,
        }
    }
}

fn is_any(word: &str, of: &[&str]) -> bool {
    of.iter().any(|it| it.eq_ignore_ascii_case(word))
}

impl Template {
    /// `None` unless it is one query or change, with no parameters of its own.
    pub fn of(source: &str) -> Option<Template> {
        let first_word = source.trim_start().get(..6)?;
        if !is_any(first_word, &["select", "insert", "update", "delete"]) {
            return None;
        }
        let mut tokens = tokenize(source).ok()?;
        let text_of = |at: usize| tokens.list.get(at).map_or("", |token| &source[token.start..token.end]);
        let mut template = Template { text: String::with_capacity(source.len() + 32), literals: Vec::new() };
        let (mut copied, mut depth, mut is_in_values) = (0, 0, false);
        for (at, token) in tokens.list.iter().enumerate().skip(1) {
            match token.kind {
                TokenKind::Parameter(_) => return None,
                TokenKind::Word | TokenKind::QuotedName(_) if truncate_identifier(text_of(at)) != text_of(at) => {
                    return None;
                }
                TokenKind::Word if depth == 0 => {
                    is_in_values = is_any(text_of(at), &["values"]) && is_any(first_word, &["insert"])
                }
                TokenKind::Open { .. } => depth += 1,
                TokenKind::Punctuation if text_of(at) == ")" => depth -= 1,
                _ => {}
            }
            if !matches!(token.kind, TokenKind::Integer(_) | TokenKind::Number(_) | TokenKind::String(_)) {
                continue;
            }
            let (before, after) = (text_of(at - 1), text_of(at + 1));
            // A minus sign is part of a constant, and at the edge of a type's range decides its type.
            let is_small = matches!(token.kind, TokenKind::Integer(value) if i32::try_from(value).is_ok());
            let starts_operand = is_any(before, &["=", "<", ">", "<=", ">=", "between", "and"])
                || is_small && matches!(before, "+" | "-")
                || is_in_values && depth == 1 && matches!(before, "(" | ",");
            let ends_operand = matches!(after, "" | ";" | ")" | ",") || tokens.list[at + 1].kind == TokenKind::Word;
            if !starts_operand || !ends_operand {
                continue;
            }
            let (literal, kind) = match token.kind {
                TokenKind::Integer(value) => (Literal::Integer(value), if is_small { 'i' } else { 'l' }),
                TokenKind::Number(text) => (Literal::Number(std::mem::take(&mut tokens.texts[text])), 'n'),
                TokenKind::String(text) => (Literal::String(std::mem::take(&mut tokens.texts[text])), 's'),
                _ => continue,
            };
            template.literals.push(literal);
            template.text += &source[copied..token.start];
            write!(template.text, " ${}/*{kind}*/", template.literals.len()).ok()?;
            copied = token.end;
        }
        template.text += &source[copied..];
        Some(template)
    }
}

#[test]
fn only_constants_that_are_plain_operands_become_parameters() {
    let text = |source| Template::of(source).map(|template| template.text.replace("  ", " "));
    let replaced =
        "select 1, x::char(2), date '1-1-1' from t where a = $1/*s*/ and b > 1/0 and c = - $2/*i*/ order by 1 limit 5";
    assert_eq!(
        text("select 1, x::char(2), date '1-1-1' from t where a = 'x' and b > 1/0 and c = -7 order by 1 limit 5")
            .unwrap(),
        replaced
    );
    assert_eq!(
        text("INSERT INTO t VALUES (5000000000, 1.5, f(2), -2147483648)").unwrap(),
        "INSERT INTO t VALUES ( $1/*l*/, $2/*n*/, f(2), -2147483648)"
    );
    assert_eq!([text("SELECT $1"), text("SET a = 1"), text("SELECT 'open")], [None, None, None]);
}
