//! Prefix, infix and postfix operators, by PostgreSQL's precedence.

use pgsub_types::Result;

use super::ast::{Expr, ExprKind, IsTest, Position, QualifiedName};
use super::lexer::TokenKind;
use super::{Parser, syntax_error};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Precedence {
    Lowest,
    Or,
    And,
    Not,
    Is,
    Comparison,
    /// BETWEEN, IN, LIKE, ILIKE and SIMILAR.
    Membership,
    Escape,
    OtherOperator,
    Sum,
    Product,
    Power,
    At,
    Collate,
    Sign,
    Cast,
}

impl Parser<'_> {
    pub fn expr(&mut self) -> Result<Expr> {
        self.expr_above(Precedence::Lowest, false)
    }

    /// An expression without the keyword operators that could be mistaken for what follows it, as after `DEFAULT`.
    pub fn restricted_expr(&mut self) -> Result<Expr> {
        self.expr_above(Precedence::Lowest, true)
    }

    fn expr_above(&mut self, floor: Precedence, restricted: bool) -> Result<Expr> {
        self.nested(|parser| {
            let mut left = parser.prefixed(restricted)?;
            while let Some(precedence) = parser.infix_precedence(restricted).filter(|next| *next > floor) {
                let flattens = matches!(
                    (&left.kind, precedence),
                    (ExprKind::And(_), Precedence::And) | (ExprKind::Or(_), Precedence::Or)
                );
                if !flattens {
                    parser.grow()?;
                }
                left = parser.infix(left, precedence, restricted)?;
            }
            Ok(left)
        })
    }

    fn prefixed(&mut self, restricted: bool) -> Result<Expr> {
        let position = self.position();
        if !restricted && self.eat("not") {
            return Ok(Expr::new(ExprKind::Not(self.expr_above(Precedence::Not, false)?.into()), position));
        }
        let precedence = match self.operator_precedence() {
            Some(Precedence::Sum) => Precedence::Sign,
            Some(Precedence::OtherOperator) => Precedence::OtherOperator,
            _ => return self.primary(),
        };
        let name = self.operator_name()?;
        let right = self.expr_above(precedence, restricted)?;
        let minus = precedence == Precedence::Sign && name.name == "-";
        let kind = match right.kind {
            ExprKind::Integer(value) if minus => ExprKind::Integer(-value),
            ExprKind::Number(digits) if minus => {
                ExprKind::Number(digits.strip_prefix('-').map_or_else(|| format!("-{digits}"), str::to_owned))
            }
            _ => ExprKind::Operator { name: name.into(), left: None, right: right.into() },
        };
        Ok(Expr::new(kind, position))
    }

    fn operator_precedence(&self) -> Option<Precedence> {
        if self.peek(0).kind != TokenKind::Operator {
            return (self.word() == "operator" && self.symbol_at(1) == "(").then_some(Precedence::OtherOperator);
        }
        Some(match self.symbol() {
            "=" | "<" | ">" | "<=" | ">=" | "<>" | "!=" => Precedence::Comparison,
            "+" | "-" => Precedence::Sum,
            "*" | "/" | "%" => Precedence::Product,
            "^" => Precedence::Power,
            _ => Precedence::OtherOperator,
        })
    }

    /// A symbol, or `OPERATOR(schema.symbol)`.
    pub fn operator_name(&mut self) -> Result<QualifiedName> {
        let position = self.position();
        let wrapped = self.eat("operator");
        let mut schema = None;
        if wrapped {
            self.expect_symbol("(")?;
            if self.at_identifier() {
                schema = Some(self.identifier()?);
                self.expect_symbol(".")?;
            }
        }
        if self.peek(0).kind != TokenKind::Operator {
            return Err(self.unexpected());
        }
        let symbol = if self.symbol() == "!=" { "<>" } else { self.symbol() };
        self.advance();
        if wrapped {
            self.expect_symbol(")")?;
        }
        Ok(QualifiedName { schema, ..QualifiedName::bare(symbol, position) })
    }

    fn infix_precedence(&self, restricted: bool) -> Option<Precedence> {
        let is_membership = |ahead| match self.word_at(ahead) {
            "between" | "in" | "like" | "ilike" => true,
            word => word == "similar" && self.word_at(ahead + 1) == "to",
        };
        // A keyword with nothing after it is a column label, as in `SELECT 1 and`.
        let is_label = || matches!(self.symbol_at(1), "," | ";") || self.word_at(1) == "from";
        let precedence = match self.word() {
            "" if self.at_symbol("::") => return Some(Precedence::Cast),
            "" | "operator" => return self.operator_precedence(),
            "is" if !restricted || self.at("is distinct") || self.at("is not distinct") => Precedence::Is,
            _ if restricted => return None,
            "isnull" | "notnull" => return Some(Precedence::Is),
            "or" => Precedence::Or,
            "and" => Precedence::And,
            "collate" => Precedence::Collate,
            "at" if matches!(self.word_at(1), "time" | "local") => Precedence::At,
            word if is_membership(usize::from(word == "not")) => Precedence::Membership,
            _ => return None,
        };
        (!is_label()).then_some(precedence)
    }

    fn infix(&mut self, left: Expr, precedence: Precedence, restricted: bool) -> Result<Expr> {
        let position = self.position();
        let kind = match precedence {
            Precedence::Or | Precedence::And => return self.junction(left, precedence),
            Precedence::Is => return self.is_test(left, restricted),
            Precedence::Membership => return self.membership(left),
            Precedence::Cast => {
                self.advance();
                ExprKind::Cast(left.into(), self.type_name()?.into())
            }
            Precedence::Collate => {
                self.advance();
                ExprKind::Collate(left.into(), self.qualified_name()?.into())
            }
            Precedence::At if self.eat("at local") => return Ok(Expr::call("timezone", vec![left], position)),
            Precedence::At => {
                self.expect("at time zone")?;
                return Ok(Expr::call("timezone", vec![self.expr_above(precedence, false)?, left], position));
            }
            _ => {
                let name = self.operator_name()?;
                if self.at_quantifier() {
                    return self.quantified(name, left);
                }
                return Ok(Expr::binary(name, left, self.right_operand(precedence, restricted)?));
            }
        };
        Ok(Expr::new(kind, position))
    }

    /// Also refuses a chain of operators that do not associate, such as `1 < 2 = true`.
    fn right_operand(&mut self, precedence: Precedence, restricted: bool) -> Result<Expr> {
        let right = self.expr_above(precedence, restricted)?;
        let associates = !matches!(precedence, Precedence::Is | Precedence::Comparison | Precedence::Membership);
        if !associates && self.infix_precedence(restricted) == Some(precedence) {
            return Err(self.unexpected());
        }
        Ok(right)
    }

    fn junction(&mut self, mut left: Expr, precedence: Precedence) -> Result<Expr> {
        let position = self.position();
        self.advance();
        let right = self.expr_above(precedence, false)?;
        match (&mut left.kind, precedence) {
            (ExprKind::And(operands), Precedence::And) | (ExprKind::Or(operands), Precedence::Or) => {
                operands.push(right);
                Ok(left)
            }
            (_, Precedence::And) => Ok(Expr::new(ExprKind::And(vec![left, right]), position)),
            _ => Ok(Expr::new(ExprKind::Or(vec![left, right]), position)),
        }
    }

    fn at_quantifier(&self) -> bool {
        matches!(self.word(), "any" | "some" | "all")
    }

    fn quantified(&mut self, name: QualifiedName, left: Expr) -> Result<Expr> {
        let (position, all) = (name.position, self.word() == "all");
        let (name, left) = (name.into(), left.into());
        self.advance();
        let kind = if self.at_parenthesized_query() {
            ExprKind::QuantifiedQuery { name, left, all, query: self.parenthesized(Self::query)? }
        } else {
            ExprKind::QuantifiedArray { name, left, all, array: self.parenthesized(Self::expr)?.into() }
        };
        Ok(Expr::new(kind, position))
    }

    fn is_test(&mut self, left: Expr, restricted: bool) -> Result<Expr> {
        let position = self.position();
        let keyword = self.expect_any(&["is not", "is", "isnull", "notnull"])?;
        let negated = matches!(keyword, "is not" | "notnull");
        let test = if keyword.ends_with("null") || self.eat("null") {
            IsTest::Null
        } else if self.eat("true") {
            IsTest::True
        } else if self.eat("false") {
            IsTest::False
        } else if self.eat("unknown") {
            IsTest::Unknown
        } else if self.eat("distinct") {
            self.expect("from")?;
            let right = self.right_operand(Precedence::Is, restricted)?.into();
            return Ok(Expr::new(ExprKind::Distinct { left: left.into(), right, negated }, position));
        } else if self.at("json") {
            return Ok(self.json_predicate(left)?.negated_if(negated));
        } else if self.at("document") {
            return Err(self.unsupported("IS DOCUMENT"));
        } else {
            let arguments = [left].into_iter().chain(self.normal_form()).collect();
            self.expect("normalized")?;
            return Ok(Expr::call("is_normalized", arguments, position).negated_if(negated));
        };
        Ok(Expr::new(ExprKind::Is { operand: left.into(), test, negated }, position))
    }

    fn membership(&mut self, left: Expr) -> Result<Expr> {
        let position = self.position();
        let negated = self.eat("not");
        let keyword = self.expect_any(&["in", "between", "like", "ilike", "similar to"])?;
        let kind = match keyword {
            "in" if self.at_parenthesized_query() => {
                let (name, query) = (QualifiedName::bare("=", position).into(), self.parenthesized(Self::query)?);
                let kind = ExprKind::QuantifiedQuery { name, left: left.into(), all: false, query };
                return Ok(Expr::new(kind, position).negated_if(negated));
            }
            "in" => ExprKind::InList { operand: left.into(), list: self.parenthesized_list(Self::expr)?, negated },
            "between" => {
                let symmetric = self.eat_any(&["symmetric", "asymmetric"]) == Some("symmetric");
                let low = self.restricted_expr()?.into();
                self.expect("and")?;
                let high = self.right_operand(Precedence::Membership, false)?.into();
                ExprKind::Between { operand: left.into(), low, high, symmetric, negated }
            }
            _ => return self.pattern_match(left, keyword, negated, position),
        };
        Ok(Expr::new(kind, position))
    }

    fn pattern_match(&mut self, left: Expr, keyword: &str, negated: bool, position: Position) -> Result<Expr> {
        let (symbol, escaper) = match keyword {
            "like" => ("~~", "like_escape"),
            "ilike" => ("~~*", "like_escape"),
            _ => ("~", "similar_to_escape"),
        };
        let name = QualifiedName::bare(format!("{}{symbol}", if negated { "!" } else { "" }), position);
        if symbol != "~" && self.at_quantifier() {
            return self.quantified(name, left);
        }
        let pattern = self.right_operand(Precedence::Membership, false)?;
        let pattern = match self.after("escape", |parser| parser.expr_above(Precedence::Escape, false))? {
            Some(escape) => Expr::call(escaper, vec![pattern, escape], position),
            None if symbol == "~" => Expr::call(escaper, vec![pattern], position),
            None => pattern,
        };
        Ok(Expr::binary(name, left, pattern))
    }

    /// The rest of `(a, b) OVERLAPS (c, d)`.
    pub(super) fn overlaps(&mut self, mut bounds: Vec<Expr>, start: Position) -> Result<Expr> {
        let position = self.position();
        self.expect("overlaps")?;
        self.eat("row");
        let right = self.parenthesized_list(Self::expr)?;
        for (side, count) in [("left", bounds.len()), ("right", right.len())] {
            if count != 2 {
                let message = format!("wrong number of parameters on {side} side of OVERLAPS expression");
                return Err(syntax_error(message, start));
            }
        }
        bounds.extend(right);
        Ok(Expr::call("overlaps", bounds, position))
    }
}
