//! Expressions that start with a keyword and have a syntax of their own.

use pgsub_types::Result;

use super::Parser;
use super::ast::{Call, Expr, ExprKind, Position, QualifiedName, TypeName};
use super::lexer::TokenKind;
use pgsub_types::identifier::{Category, category};

fn call(name: &str, arguments: Vec<Expr>, position: Position) -> ExprKind {
    Expr::call(name, arguments, position).kind
}

impl Parser<'_> {
    pub(super) fn keyword_form(&mut self) -> Result<Option<ExprKind>> {
        let (start, position) = (self.mark(), self.position());
        if self.word() == "n" && matches!(self.peek(1).kind, TokenKind::String(_)) && self.peek(1).start == position + 1
        {
            self.advance();
            let name = QualifiedName::builtin("bpchar", position);
            return self.typed_constant(TypeName::plain(name)).map(Some);
        }
        if category(self.word()) == Category::Unreserved && !self.at("double precision") {
            return Ok(None);
        }
        if let Ok(Some(type_name)) = self.keyword_type(true)
            && self.at_string()
        {
            return self.typed_constant(type_name).map(Some);
        }
        self.rewind(start);
        let keyword = self.label()?;
        let opens = self.at_symbol("(");
        let kind = match keyword.as_str() {
            "null" => Some(ExprKind::Null),
            "true" | "false" => Some(ExprKind::Bool(keyword == "true")),
            "default" => Some(ExprKind::Default),
            "case" => Some(self.case()?),
            "array" if opens => Some(ExprKind::ArraySubquery(self.parenthesized(Self::query)?)),
            "array" => Some(self.array_elements()?),
            "current_time" | "current_timestamp" | "localtime" | "localtimestamp" => {
                Some(ExprKind::SqlValue { keyword, precision: self.precision()? })
            }
            "current_schema" if opens => None,
            "current_date" | "current_role" | "current_user" | "session_user" | "system_user" | "user"
            | "current_catalog" | "current_schema" => Some(ExprKind::SqlValue { keyword, precision: None }),
            "collation" if self.eat("for") => {
                Some(call("pg_collation_for", vec![self.parenthesized(Self::expr)?], position))
            }
            _ if self.eat_symbol("(") => self.keyword_call(&keyword, position)?,
            _ => None,
        };
        if kind.is_none() {
            self.rewind(start);
        }
        Ok(kind)
    }

    /// What follows `keyword(`.
    fn keyword_call(&mut self, keyword: &str, position: Position) -> Result<Option<ExprKind>> {
        let kind = match keyword {
            "cast" | "treat" => {
                let operand = self.expr()?;
                self.expect("as")?;
                ExprKind::Cast(operand.into(), self.type_name()?.into())
            }
            "exists" => ExprKind::Exists(self.query()?),
            "row" => {
                let fields = if self.at_symbol(")") { Vec::new() } else { self.list(Self::expr)? };
                self.expect_symbol(")")?;
                if self.at("overlaps") {
                    return Ok(Some(self.overlaps(fields, position)?.kind));
                }
                return Ok(Some(ExprKind::Row { fields, explicit: true }));
            }
            "coalesce" => ExprKind::Coalesce(self.list(Self::expr)?),
            "greatest" => ExprKind::Greatest(self.list(Self::expr)?),
            "least" => ExprKind::Least(self.list(Self::expr)?),
            "grouping" => ExprKind::Grouping(self.list(Self::expr)?),
            "merge_action" => ExprKind::MergeAction,
            "nullif" => {
                let left = self.expr()?;
                self.expect_symbol(",")?;
                ExprKind::NullIf(left.into(), self.expr()?.into())
            }
            "extract" => {
                let field = if self.at_string() { self.string()? } else { self.identifier()? };
                self.expect("from")?;
                call("extract", vec![Expr::new(ExprKind::String(field), position), self.expr()?], position)
            }
            "position" => {
                let needle = self.restricted_expr()?;
                self.expect("in")?;
                call("position", vec![self.restricted_expr()?, needle], position)
            }
            "normalize" => {
                let mut arguments = vec![self.expr()?];
                if self.eat_symbol(",") {
                    arguments.push(self.normal_form().ok_or_else(|| self.unexpected())?);
                }
                call("normalize", arguments, position)
            }
            "substring" | "overlay" => self.substring_or_overlay(keyword, position)?,
            "trim" => self.trim(position)?,
            _ if keyword.starts_with("json") => return self.json_form(keyword, position).map(Some),
            _ if keyword.starts_with("xml") => {
                return Err(self.unsupported(&keyword.to_ascii_uppercase()));
            }
            _ => return Ok(None),
        };
        self.expect_symbol(")")?;
        Ok(Some(kind))
    }

    fn case(&mut self) -> Result<ExprKind> {
        let operand = if self.at("when") { None } else { Some(self.expr()?.into()) };
        let mut branches = Vec::new();
        while branches.is_empty() || self.at("when") {
            self.expect("when")?;
            let condition = self.expr()?;
            self.expect("then")?;
            branches.push((condition, self.expr()?));
        }
        let otherwise = self.after("else", Self::expr)?.map(Box::new);
        self.expect("end")?;
        Ok(ExprKind::Case { operand, branches, otherwise })
    }

    pub(super) fn normal_form(&mut self) -> Option<Expr> {
        let position = self.position();
        let form = self.eat_any(&["nfc", "nfd", "nfkc", "nfkd"])?;
        Some(Expr::new(ExprKind::String(form.to_ascii_uppercase()), position))
    }

    fn substring_or_overlay(&mut self, keyword: &str, position: Position) -> Result<ExprKind> {
        let mut call = Call::plain(QualifiedName::builtin(keyword, position), Vec::new());
        self.more_arguments(&mut call)?;
        let arguments = &mut call.arguments;
        if arguments.len() == 1 {
            if keyword == "overlay" && self.eat("placing") {
                arguments.push(self.expr()?);
                self.expect("from")?;
                arguments.push(self.expr()?);
                arguments.extend(self.after("for", Self::expr)?);
            } else if self.eat("similar") {
                arguments.push(self.expr()?);
                self.expect("escape")?;
                arguments.push(self.expr()?);
            } else if self.eat("from") {
                arguments.push(self.expr()?);
                arguments.extend(self.after("for", Self::expr)?);
            } else if let Some(length) = self.after("for", Self::expr)? {
                match self.after("from", Self::expr)? {
                    Some(start) => arguments.extend([start, length]),
                    None => arguments.extend([Expr::new(ExprKind::Integer(1), position), length.cast_to("int4")]),
                }
            }
        }
        Ok(ExprKind::Call(call.into()))
    }

    fn trim(&mut self, position: Position) -> Result<ExprKind> {
        let name = match self.eat_any(&["both", "leading", "trailing"]) {
            Some("leading") => "ltrim",
            Some("trailing") => "rtrim",
            _ => "btrim",
        };
        let mut arguments = if self.at("from") { Vec::new() } else { self.list(Self::expr)? };
        if arguments.len() <= 1 && self.eat("from") {
            arguments.splice(0..0, self.list(Self::expr)?);
        }
        Ok(call(name, arguments, position))
    }
}
