//! The operands of expressions: constants, names, calls, subqueries and constructors.

use pgsub_types::Result;

use super::ast::{Call, Expr, ExprKind, Over, PathStep, Position, QualifiedName, Subscript, TypeName};
use super::lexer::TokenKind;
use super::{Parser, syntax_error};

impl Parser<'_> {
    pub(super) fn primary(&mut self) -> Result<Expr> {
        let position = self.position();
        let kind = match self.peek(0).kind {
            TokenKind::Integer(value) => ExprKind::Integer(value),
            TokenKind::Number(index) => ExprKind::Number(self.text(index).to_owned()),
            TokenKind::String(index) => ExprKind::String(self.text(index).to_owned()),
            TokenKind::BitString(index) => ExprKind::BitString(self.text(index).to_owned()),
            TokenKind::Parameter(number) => {
                self.advance();
                return self.indirection(Expr::new(ExprKind::Parameter(number), position));
            }
            TokenKind::Word | TokenKind::QuotedName(_) => {
                return match self.keyword_form()? {
                    Some(kind) => Ok(Expr::new(kind, position)),
                    None => self.named(),
                };
            }
            _ => return self.in_parentheses(),
        };
        self.advance();
        Ok(Expr::new(kind, position))
    }

    fn in_parentheses(&mut self) -> Result<Expr> {
        let position = self.position();
        if self.at_parenthesized_query() {
            let query = self.parenthesized(Self::query)?;
            return self.indirection(Expr::new(ExprKind::Subquery(query), position));
        }
        match <[Expr; 1]>::try_from(self.parenthesized_list(Self::expr)?) {
            Ok([inner]) => self.indirection(inner),
            Err(fields) if self.at("overlaps") => self.overlaps(fields, position),
            Err(fields) => Ok(Expr::new(ExprKind::Row { fields, explicit: false }, position)),
        }
    }

    /// A column, a call, or a constant led by its type's name.
    fn named(&mut self) -> Result<Expr> {
        let (start, position) = (self.mark(), self.position());
        let may_be_column = self.at_identifier();
        let calls_or_casts = |parser: &Self, ahead| {
            parser.symbol_at(ahead) == "(" || matches!(parser.peek(ahead).kind, TokenKind::String(_))
        };
        if !may_be_column || calls_or_casts(self, 1) && self.at_function_name() {
            return self.call_or_typed_constant();
        }
        let mut names = vec![self.label()?];
        while self.eat_symbol(".") {
            if self.eat_symbol("*") {
                return Ok(Expr::new(ExprKind::Star(names), position));
            }
            names.push(self.label()?);
        }
        if names.len() > 1 && calls_or_casts(self, 0) {
            self.rewind(start);
            return self.call_or_typed_constant();
        }
        self.indirection(Expr::new(ExprKind::Column(names), position))
    }

    fn call_or_typed_constant(&mut self) -> Result<Expr> {
        let name = self.function_name()?;
        let position = name.position;
        if self.at_string() {
            return Ok(Expr::new(self.typed_constant(TypeName::plain(name))?, position));
        }
        let mut call = self.call_arguments(name)?;
        if self.at_string() && !call.arguments.is_empty() {
            let modifier = |argument: &Expr| match &argument.kind {
                ExprKind::Integer(value) => Ok(value.to_string()),
                ExprKind::String(text) => Ok(text.clone()),
                ExprKind::Column(names) if names.len() == 1 => Ok(names[0].clone()),
                _ => Err(syntax_error("type modifiers must be simple constants or identifiers", position)),
            };
            let modifiers = call.arguments.iter().map(modifier).collect::<Result<_>>()?;
            return Ok(Expr::new(
                self.typed_constant(TypeName { name: call.name, modifiers, array: false })?,
                position,
            ));
        }
        if self.eat("within group") {
            for (present, clause) in [(call.distinct, "DISTINCT"), (call.variadic, "VARIADIC")] {
                if present {
                    return Err(syntax_error(format!("cannot use {clause} with WITHIN GROUP"), position));
                }
            }
            if !call.order_by.is_empty() {
                return Err(syntax_error("cannot use multiple ORDER BY clauses with WITHIN GROUP", position));
            }
            call.order_by =
                self.parenthesized(|parser| parser.expect("order by").and_then(|()| parser.order_items()))?;
            call.within_group = true;
        }
        self.filter_and_window(&mut call)?;
        Ok(Expr::new(ExprKind::Call(call), position))
    }

    pub(super) fn filter_and_window(&mut self, call: &mut Call) -> Result<()> {
        if self.eat("filter") {
            call.filter = Some(self.parenthesized(|parser| parser.expect("where").and_then(|()| parser.expr()))?);
        }
        if self.eat("over") {
            call.over = Some(match self.symbol() {
                "(" => Over::Window(self.window()?.into()),
                _ => Over::Named(self.located_identifier()?),
            });
        }
        Ok(())
    }

    /// The string after `type_name`, as in `date '2020-01-01'`.
    pub(super) fn typed_constant(&mut self, mut type_name: TypeName) -> Result<ExprKind> {
        let position = self.position();
        let constant = Expr::new(ExprKind::String(self.string()?), position);
        if type_name.name.name == "interval" && type_name.modifiers.is_empty() {
            type_name.modifiers = self.interval_fields()?;
        }
        Ok(ExprKind::Cast(constant.into(), type_name.into()))
    }

    /// A call's parentheses and what is in them.
    pub fn call_arguments(&mut self, name: QualifiedName) -> Result<Box<Call>> {
        let mut call = Box::new(Call::plain(name, Vec::new()));
        self.expect_symbol("(")?;
        call.star = self.eat_symbol("*");
        if !call.star && !self.at_symbol(")") {
            call.distinct = !self.eat("all") && self.eat("distinct");
            self.more_arguments(&mut call)?;
            call.order_by = self.order_by()?;
        }
        self.expect_symbol(")")?;
        Ok(call)
    }

    pub(super) fn more_arguments(&mut self, call: &mut Call) -> Result<()> {
        loop {
            call.variadic = self.eat("variadic");
            let position = self.position();
            if matches!(self.symbol_at(1), "=>" | ":=") && self.at_function_name() {
                let name = self.label()?;
                self.advance();
                if call.argument_names.contains(&name) {
                    return Err(syntax_error(format!("argument name \"{name}\" used more than once"), position));
                }
                call.argument_names.push(name);
            } else if !call.argument_names.is_empty() {
                return Err(syntax_error("positional argument cannot follow named argument", position));
            }
            call.arguments.push(self.expr()?);
            if call.variadic || !self.eat_symbol(",") {
                return Ok(());
            }
        }
    }

    /// Any fields and subscripts after `base`.
    fn indirection(&mut self, mut base: Expr) -> Result<Expr> {
        let position = base.position;
        for step in self.path()? {
            let kind = match step {
                PathStep::Field(name) => ExprKind::Field(base.into(), name),
                PathStep::Subscripts(subscripts) => ExprKind::Subscript(base.into(), subscripts),
            };
            base = Expr::new(kind, position);
        }
        if self.eat_symbol(".") {
            self.expect_symbol("*")?;
            base = Expr::new(ExprKind::AllFields(base.into()), position);
        }
        Ok(base)
    }

    pub fn path(&mut self) -> Result<Vec<PathStep>> {
        let mut steps = Vec::new();
        loop {
            match self.symbol() {
                "." if self.symbol_at(1) != "*" => {
                    self.advance();
                    steps.push(PathStep::Field(self.label()?));
                }
                "[" => {
                    let mut subscripts = Vec::new();
                    while self.eat_symbol("[") {
                        self.grow()?;
                        subscripts.push(self.subscript()?);
                        self.expect_symbol("]")?;
                    }
                    steps.push(PathStep::Subscripts(subscripts));
                }
                _ => return Ok(steps),
            }
            self.grow()?;
        }
    }

    fn subscript(&mut self) -> Result<Subscript> {
        let lower = if self.at_symbol(":") { None } else { Some(self.expr()?) };
        match (lower, self.eat_symbol(":")) {
            (Some(index), false) => Ok(Subscript::Index(index)),
            (lower, _) => Ok(Subscript::Slice(lower, if self.at_symbol("]") { None } else { Some(self.expr()?) })),
        }
    }

    /// `[a, b]` or `[[a], [b]]`.
    pub(super) fn array_elements(&mut self) -> Result<ExprKind> {
        self.expect_symbol("[")?;
        let elements = match self.symbol() {
            "]" => Vec::new(),
            "[" => self.list(|parser| {
                let position: Position = parser.position();
                Ok(Expr::new(parser.nested(Self::array_elements)?, position))
            })?,
            _ => self.list(Self::expr)?,
        };
        self.expect_symbol("]")?;
        Ok(ExprKind::Array(elements))
    }

    /// The key of an index or partition: a column, a call, or an expression in parentheses.
    pub fn index_key_expr(&mut self) -> Result<Expr> {
        let position = self.position();
        if self.at_symbol("(") {
            self.parenthesized(Self::expr)
        } else if self.at_identifier() && !matches!(self.symbol_at(1), "(" | ".") {
            Ok(Expr::new(ExprKind::Column(vec![self.identifier()?]), position))
        } else if self.is_name_at(0, |_| true) {
            self.nested(Self::primary)
        } else {
            Err(self.unexpected())
        }
    }
}
