//! The canonical text of a `jsonpath`.

use super::{Expr, LAST_LEVEL, Path, SIGN, Step};
use crate::json::{Json, write_string};

impl Path {
    pub fn write(&self, out: &mut Vec<u8>) {
        push(out, if self.is_strict { "strict " } else { "" });
        self.root.write(true, out);
    }
}

fn push(out: &mut Vec<u8>, text: &str) {
    out.extend_from_slice(text.as_bytes());
}

impl Expr {
    fn precedence(&self) -> u8 {
        match self {
            Expr::Binary(operator, _) => operator.precedence(),
            Expr::Sign { .. } => SIGN,
            _ => SIGN + 1,
        }
    }

    fn is_operation(&self) -> bool {
        matches!(self, Expr::Binary(..) | Expr::Sign { .. } | Expr::LikeRegex { .. })
    }

    fn write_between(&self, before: &str, after: &str, out: &mut Vec<u8>) {
        push(out, before);
        self.write(false, out);
        push(out, after);
    }

    /// `enclosed` puts an operation in parentheses.
    fn write(&self, enclosed: bool, out: &mut Vec<u8>) {
        let write_operand =
            |operand: &Expr, out: &mut Vec<u8>| operand.write(operand.precedence() <= self.precedence(), out);
        match self {
            _ if enclosed && self.is_operation() => self.write_between("(", ")", out),
            Expr::Document => push(out, "$"),
            Expr::Current => push(out, "@"),
            Expr::Last => push(out, "last"),
            Expr::Variable(name) => {
                push(out, "$");
                write_string(name.as_bytes(), out);
            }
            Expr::Literal(literal) => Json::new(literal.datum().bytes()).write(out),
            Expr::Steps(head, steps) => {
                let is_number = matches!(&**head, Expr::Literal(literal) if matches!(Json::new(literal.datum().bytes()), Json::Number(_)));
                if is_number || head.is_predicate() {
                    head.write_between("(", ")", out)
                } else {
                    head.write(true, out)
                }
                steps.iter().for_each(|step| step.write(out));
            }
            Expr::Sign { negative, operand } => {
                push(out, if *negative { "-" } else { "+" });
                write_operand(operand, out);
            }
            Expr::Binary(operator, sides) => {
                write_operand(&sides[0], out);
                push(out, &format!(" {} ", operator.symbol()));
                write_operand(&sides[1], out);
            }
            Expr::Not(inner) => inner.write_between("!(", ")", out),
            Expr::IsUnknown(inner) => inner.write_between("(", ") is unknown", out),
            Expr::Exists(inner) => inner.write_between("exists (", ")", out),
            Expr::LikeRegex { operand, pattern, flags } => {
                write_operand(operand, out);
                push(out, " like_regex ");
                write_string(pattern.as_bytes(), out);
                if !flags.is_empty() {
                    push(out, &format!(" flag \"{flags}\""));
                }
            }
        }
    }
}

impl Step {
    fn write(&self, out: &mut Vec<u8>) {
        let level = |level: u32| if level == LAST_LEVEL { "last".to_owned() } else { level.to_string() };
        match self {
            Step::Member(key) => {
                push(out, ".");
                write_string(key.as_bytes(), out);
            }
            Step::AllMembers => push(out, ".*"),
            Step::AllElements => push(out, "[*]"),
            Step::Elements(subscripts) => {
                for (index, (first, last)) in subscripts.iter().enumerate() {
                    first.write_between(if index == 0 { "[" } else { "," }, "", out);
                    last.iter().for_each(|last| last.write_between(" to ", "", out));
                }
                push(out, "]");
            }
            Step::Descendants(0, LAST_LEVEL) => push(out, ".**"),
            Step::Descendants(first, last) if first == last => push(out, &format!(".**{{{}}}", level(*first))),
            Step::Descendants(first, last) => push(out, &format!(".**{{{} to {}}}", level(*first), level(*last))),
            Step::Filter(predicate) => predicate.write_between("?(", ")", out),
            Step::Method(method, arguments) => {
                push(out, &format!(".{}(", method.name()));
                for (index, argument) in arguments.iter().enumerate() {
                    push(out, if index > 0 { "," } else { "" });
                    Json::new(argument.datum().bytes()).write(out);
                }
                push(out, ")");
            }
        }
    }
}
