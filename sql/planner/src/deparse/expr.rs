//! Expressions, with their casts and parentheses.

use pgsub_catalog::Names;
use pgsub_types::identifier::quote_identifier;
use pgsub_types::{Kind, NO_TYPMOD, Result, Type, Typmod, io, oid};

use super::query::Outputs;
use super::{Writer, no_layout};
use crate::parse::ast::{Expr, ExprKind, IsTest, QualifiedName, Query, Subscript};

/// The type that an expression's place casts it to.
#[derive(Clone, Copy)]
pub(super) struct Wanted<'t> {
    ty: Option<&'t Type>,
    is_cast_shown: bool,
}

impl<'t> Wanted<'t> {
    pub const AS_IT_IS: Self = Self::hidden(None);
    pub const CONDITION: Self = Self::hidden(Some(&Type::BOOL));

    pub const fn hidden(ty: Option<&'t Type>) -> Self {
        Self { ty, is_cast_shown: false }
    }

    pub const fn shown(ty: &'t Type) -> Self {
        Self { ty: Some(ty), is_cast_shown: true }
    }
}

/// What an operand stands in, as far as its parentheses depend on that.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Parent<'t> {
    Operator { symbol: &'t str, is_left: bool },
    And,
    Or,
    Not,
    Other,
}

pub(super) fn string_literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

fn precedence(symbol: &str) -> Option<u8> {
    match symbol {
        "+" | "-" => Some(1),
        "*" | "/" | "%" => Some(2),
        _ => None,
    }
}

/// Whether the expression can do without parentheses there.
fn is_simple(expr: &Expr, parent: Parent) -> bool {
    let in_logic = matches!(parent, Parent::And | Parent::Or | Parent::Not);
    match (&expr.kind, parent) {
        (ExprKind::Operator { name, left: Some(_), .. }, Parent::Operator { symbol, is_left }) => {
            precedence(&name.name)
                .zip(precedence(symbol))
                .is_some_and(|(own, outer)| own > outer || own == outer && is_left)
        }
        (ExprKind::Operator { right, .. }, _) if matches!(right.kind, ExprKind::Row { .. }) => false,
        (ExprKind::Operator { .. } | ExprKind::Is { .. } | ExprKind::Distinct { .. }, _) => in_logic,
        (ExprKind::Exists(_) | ExprKind::Subquery(_) | ExprKind::ArraySubquery(_), _) => in_logic,
        (ExprKind::QuantifiedQuery { .. }, _) => in_logic,
        (ExprKind::And(_) | ExprKind::Not(_), _) => matches!(parent, Parent::And | Parent::Or),
        (ExprKind::Or(_), _) => parent == Parent::Or,
        (ExprKind::QuantifiedArray { .. } | ExprKind::Collate(..), _) => false,
        _ => true,
    }
}

impl Writer<'_> {
    pub(super) fn type_of(&self, expr: &Expr) -> Type {
        let untraced = if expr.kind == ExprKind::Null { Type::UNKNOWN } else { Type::BOOL };
        self.trace.type_of(expr).map_or(untraced, |(ty, _)| ty.clone())
    }

    fn label(&mut self, ty: &Type, typmod: Typmod) {
        self.push(format!("::{}", self.deparser.names.of_type(ty, Some(typmod))));
    }

    fn needs_cast(&self, expr: &Expr, wanted: Wanted) -> bool {
        let own = self.type_of(expr);
        let is_alias = |ty: &Type| Type::of_extension(ty.name()).is_some() && ty.name() == own.name();
        wanted.ty.is_some_and(|ty| *ty != own && ty.kind() != Kind::Pseudo && *ty != Type::RECORD && !is_alias(ty))
    }

    pub(super) fn value(&mut self, expr: &Expr, wanted: Wanted) -> Result<()> {
        match wanted.ty.filter(|_| self.needs_cast(expr, wanted)) {
            Some(ty) if wanted.is_cast_shown => self.cast(expr, ty, NO_TYPMOD),
            Some(ty) if self.type_of(expr) == Type::UNKNOWN => self.cast(expr, ty.base(), NO_TYPMOD),
            Some(_) => self.operand(expr, Wanted::AS_IT_IS, Parent::Other),
            None => self.bare(expr),
        }
    }

    pub(super) fn operand(&mut self, expr: &Expr, wanted: Wanted, parent: Parent) -> Result<()> {
        if let Some(rewritten) = self.rewritten(expr) {
            return self.operand(&rewritten, wanted, parent);
        }
        let is_simple = match (&expr.kind, wanted.ty.filter(|_| self.needs_cast(expr, wanted))) {
            (_, Some(ty)) => self.is_cast_simple(expr, ty),
            (ExprKind::Cast(operand, _), None) => self.is_cast_simple(operand, &self.type_of(expr)),
            _ => is_simple(expr, parent),
        };
        self.enclosed(self.deparser.pretty && !is_simple, |writer| writer.value(expr, wanted))
    }

    /// A cast that is a function stands alone. Any other is as simple as its operand.
    fn is_cast_simple(&self, operand: &Expr, to: &Type) -> bool {
        self.is_function_cast(&self.type_of(operand), to) || is_simple(operand, Parent::Other)
    }

    pub(super) fn is_function_cast(&self, from: &Type, to: &Type) -> bool {
        let is_number = |ty: &Type| matches!(ty.kind(), Kind::Int2 | Kind::Int4 | Kind::Int8 | Kind::Float4);
        let function = self.deparser.registry.cast(from.base(), to).and_then(|cast| cast.function);
        from.base() != to && is_number(from) && to.category() == b'N'
            || function.is_some_and(|function| function.result_type == *to)
    }

    fn cast(&mut self, operand: &Expr, to: &Type, typmod: Typmod) -> Result<()> {
        let from = self.type_of(operand);
        match &operand.kind {
            ExprKind::Null | ExprKind::String(_) if self.deparser.names.catalog.domain(to.oid()).is_some() => {
                self.enclosed(!self.deparser.pretty, |writer| writer.cast(operand, to.base(), NO_TYPMOD))?
            }
            ExprKind::Null => self.push("NULL"),
            ExprKind::String(text) => return self.constant(text, to, typmod),
            ExprKind::Number(digits) if from == *to => return self.constant(digits, to, typmod),
            ExprKind::Array(elements) if to.element().is_some() && !to.is_domain() && from == *to => {
                return self.array(elements, to);
            }
            ExprKind::Row { fields, .. } if to.fields().is_some() => {
                let types = to.fields().unwrap_or_default().iter().map(|field| Wanted::shown(&field.ty));
                self.call_like("ROW", fields.iter().zip(types))?
            }
            _ if from == *to && self.trace.type_of(operand).is_none_or(|own| own.1 == typmod) => {
                return self.bare(operand);
            }
            _ => {
                self.enclosed(!self.deparser.pretty, |writer| writer.operand(operand, Wanted::AS_IT_IS, Parent::Other))?
            }
        }
        self.label(to, typmod);
        Ok(())
    }

    fn constant(&mut self, text: &str, ty: &Type, typmod: Typmod) -> Result<()> {
        let env = self.deparser.env;
        let read_with = if ty.kind() == Kind::Interval { typmod } else { NO_TYPMOD };
        let text = io::to_text(ty, io::parse_text(ty, read_with, text, env)?.datum(), env)?;
        let is_unsigned = text.starts_with(|char: char| char.is_ascii_digit());
        match ty.oid() {
            oid::BOOL => self.push(if text == "t" { "true" } else { "false" }),
            oid::INT4 if is_unsigned => self.push(text),
            oid::NUMERIC if is_unsigned && text.contains('.') => {
                self.push(text);
                if typmod != NO_TYPMOD {
                    self.label(ty, typmod);
                }
            }
            _ => {
                self.push(string_literal(&text));
                self.label(ty, typmod);
            }
        }
        Ok(())
    }

    fn array(&mut self, elements: &[Expr], ty: &Type) -> Result<()> {
        self.push("ARRAY[");
        self.list(elements, ", ", |writer, element| match (&element.kind, writer.type_of(element).element()) {
            (ExprKind::Array(inner), _) => writer.array(inner, ty),
            (_, Some(_)) => writer.value(element, Wanted::shown(ty)),
            (_, None) => writer.value(element, Wanted::shown(ty.element().unwrap_or(ty))),
        })?;
        self.push("]");
        if elements.is_empty() {
            self.label(ty, NO_TYPMOD);
        }
        Ok(())
    }

    pub(super) fn call_like<'e>(
        &mut self,
        name: &str,
        arguments: impl IntoIterator<Item = (&'e Expr, Wanted<'e>)>,
    ) -> Result<()> {
        self.push(name);
        self.enclosed(true, |writer| writer.list(arguments, ", ", |writer, (expr, wanted)| writer.value(expr, wanted)))
    }

    /// An item of a list in which `t.*` would stand for all of the columns, so that a whole row needs a cast.
    pub(super) fn list_item(&mut self, expr: &Expr, wanted: Wanted) -> Result<()> {
        self.value(expr, wanted)?;
        if matches!(expr.kind, ExprKind::Column(_)) && !self.trace.columns.contains_key(&expr.position) {
            self.label(&self.type_of(expr), NO_TYPMOD);
        }
        Ok(())
    }

    /// As it is, with no cast that its place may add.
    fn bare(&mut self, expr: &Expr) -> Result<()> {
        if let Some(rewritten) = self.rewritten(expr) {
            return self.bare(&rewritten);
        }
        let (ty, typmod) = self.trace.type_of(expr).cloned().unwrap_or((Type::BOOL, NO_TYPMOD));
        let alike = |name, arguments: &[Expr], writer: &mut Self| {
            writer.call_like(name, arguments.iter().map(|argument| (argument, Wanted::shown(&ty))))
        };
        match &expr.kind {
            ExprKind::Null => self.push("NULL::unknown"),
            ExprKind::Bool(value) => self.push(value.to_string()),
            ExprKind::Integer(value) => self.constant(&value.to_string(), &ty, NO_TYPMOD)?,
            ExprKind::Number(text) | ExprKind::BitString(text) => self.constant(text, &ty, NO_TYPMOD)?,
            ExprKind::String(text) => self.push(string_literal(text)),
            ExprKind::Column(names) => self.column(names, expr.position, self.qualifies_columns)?,
            ExprKind::Star(names) => self.whole_row(names.last().ok_or_else(no_layout)?),
            ExprKind::Field(base, name) => {
                let is_chained = matches!(base.kind, ExprKind::Field(..) | ExprKind::Subscript(..));
                self.enclosed(!is_chained, |writer| writer.bare(base))?;
                self.push(format!(".{}", quote_identifier(name)));
            }
            ExprKind::Subscript(base, subscripts) => self.subscripts(base, subscripts)?,
            ExprKind::Exists(query) => self.enclosed(true, |writer| writer.subquery("EXISTS ", query))?,
            ExprKind::Subquery(query) => self.subquery("", query)?,
            ExprKind::ArraySubquery(query) => self.subquery("ARRAY", query)?,
            ExprKind::QuantifiedQuery { name, left, all, query } => self.quantified_query(name, left, *all, query)?,
            ExprKind::Array(elements) => self.array(elements, &ty)?,
            ExprKind::Row { fields, .. } => {
                self.push("ROW");
                self.enclosed(true, |writer| {
                    writer.list(fields, ", ", |writer, field| writer.list_item(field, Wanted::AS_IT_IS))
                })?
            }
            ExprKind::Cast(operand, _) => match &operand.kind {
                ExprKind::Array(elements) if ty.element().is_some() && !ty.is_domain() => self.array(elements, &ty)?,
                _ => self.cast(operand, &ty, typmod)?,
            },
            ExprKind::Case { operand, branches, otherwise } => {
                self.case(operand.as_deref(), branches, otherwise.as_deref(), &ty)?
            }
            ExprKind::Coalesce(arguments) => alike("COALESCE", arguments, self)?,
            ExprKind::Greatest(arguments) => alike("GREATEST", arguments, self)?,
            ExprKind::Least(arguments) => alike("LEAST", arguments, self)?,
            ExprKind::NullIf(left, right) => {
                let (_, types) =
                    self.operator(&QualifiedName::bare("=", 0), &[self.type_of(left), self.type_of(right)])?;
                self.call_like("NULLIF", [&**left, right].into_iter().zip(types.iter().map(Wanted::shown)))?
            }
            ExprKind::Grouping(arguments) => {
                self.call_like("GROUPING", arguments.iter().map(|it| (it, Wanted::AS_IT_IS)))?
            }
            ExprKind::SqlValue { keyword, precision } => {
                self.push(keyword.to_uppercase());
                self.push(precision.map_or(String::new(), |precision| format!("({precision})")));
            }
            ExprKind::Call(call) => self.call(call, &ty)?,
            ExprKind::Operator { name, left: Some(left), right } if matches!(right.kind, ExprKind::Row { .. }) => self
                .enclosed(true, |writer| {
                    writer.list([left, right], &format!(" {} ", name.name), |w, side| w.bare(side))
                })?,
            _ => self.enclosed(!self.deparser.pretty, |writer| writer.operation(expr))?,
        }
        Ok(())
    }

    /// What is always in parentheses, unless the layout is pretty.
    fn operation(&mut self, expr: &Expr) -> Result<()> {
        match &expr.kind {
            ExprKind::Operator { name, left, right } => {
                let types: Vec<Type> = left.iter().chain([right]).map(|operand| self.type_of(operand)).collect();
                let (written, types) = self.operator(name, &types)?;
                if let Some(left) = left {
                    self.operand(
                        left,
                        Wanted::shown(&types[0]),
                        Parent::Operator { symbol: &name.name, is_left: true },
                    )?;
                    self.push(" ");
                }
                self.push(format!("{written} "));
                let symbol = if left.is_some() { &name.name } else { "" };
                self.operand(right, Wanted::shown(&types[types.len() - 1]), Parent::Operator { symbol, is_left: false })
            }
            ExprKind::And(tests) => {
                self.list(tests, " AND ", |w, test| w.operand(test, Wanted::CONDITION, Parent::And))
            }
            ExprKind::Or(tests) => self.list(tests, " OR ", |w, test| w.operand(test, Wanted::CONDITION, Parent::Or)),
            ExprKind::Not(test) => {
                self.push("NOT ");
                self.operand(test, Wanted::CONDITION, Parent::Not)
            }
            ExprKind::Is { operand, test, negated } => {
                let wanted = if *test == IsTest::Null { Wanted::AS_IT_IS } else { Wanted::CONDITION };
                self.operand(operand, wanted, Parent::Other)?;
                let test = ["NULL", "TRUE", "FALSE", "UNKNOWN"][*test as usize];
                self.push(format!(" IS {}{test}", if *negated { "NOT " } else { "" }));
                Ok(())
            }
            ExprKind::Distinct { left, right, .. } => {
                let (_, types) =
                    self.operator(&QualifiedName::bare("=", 0), &[self.type_of(left), self.type_of(right)])?;
                self.list([left, right].into_iter().zip(&types), " IS DISTINCT FROM ", |writer, (side, ty)| {
                    writer.operand(side, Wanted::shown(ty), Parent::Other)
                })
            }
            ExprKind::QuantifiedArray { name, left, all, array } => self.quantified_array(name, left, *all, array),
            ExprKind::Collate(operand, name) => {
                let text = (self.type_of(operand) == Type::UNKNOWN).then_some(Type::TEXT);
                self.operand(operand, Wanted::hidden(text.as_ref()), Parent::Other)?;
                let names = self.deparser.names;
                let collation = self.stored_path.collation(names.catalog, name.schema.as_deref(), &name.name)?;
                self.push(format!(" COLLATE {}", names.collation(collation.oid)));
                Ok(())
            }
            _ => Err(no_layout()),
        }
    }

    /// How the operator is written, and the types of its operands.
    fn operator(&self, name: &QualifiedName, types: &[Type]) -> Result<(String, Vec<Type>)> {
        let signature = self.binder.operator_signature(name, types)?;
        let schema = signature.extension.and_then(|extension| self.deparser.names.hidden_extension_schema(extension));
        let Names { catalog, path } = self.deparser.names;
        let own = signature.routine.and_then(|oid| catalog.accessory(oid)).map(|operator| operator.schema);
        let hidden = own.filter(|own| path.searched().all(|schema| schema != *own));
        let hidden =
            hidden.map(|schema| pgsub_types::identifier::quote_identifier(catalog.schema_name(schema)).into_owned());
        let schema = hidden.or(schema.map(|schema| schema.to_string()));
        let written = schema.map_or(name.name.clone(), |schema| format!("OPERATOR({schema}.{})", name.name));
        Ok((written, signature.arguments))
    }

    fn quantified_array(&mut self, name: &QualifiedName, left: &Expr, all: bool, array: &Expr) -> Result<()> {
        let own = match self.listed(array) {
            Some(elements) => {
                let types: Vec<Type> = [left].into_iter().chain(elements).map(|it| self.type_of(it)).collect();
                self.binder.common_type(&types).and_then(|ty| ty.array()).ok_or_else(no_layout)?
            }
            None => self.type_of(array),
        };
        let (written, types) = self.operator(name, &[self.type_of(left), own.element().unwrap_or(&own).clone()])?;
        let wanted = types[1].array().filter(|ty| ty.kind() != Kind::Pseudo).unwrap_or(own.clone());
        self.operand(left, Wanted::shown(&types[0]), Parent::Other)?;
        self.push(format!(" {written} {} ", if all { "ALL" } else { "ANY" }));
        self.enclosed(true, |writer| {
            match writer.listed(array) {
                Some(elements) if own == wanted => return writer.array(elements, &own),
                Some(elements) => writer.enclosed(!writer.deparser.pretty, |writer| writer.array(elements, &own))?,
                None => {
                    writer.operand(array, Wanted::shown(&wanted), Parent::Other)?;
                    // Without a cast it would be read as `ANY (subquery)`.
                    let is_subquery = |expr: &Expr| matches!(expr.kind, ExprKind::Subquery(_));
                    if !is_subquery(array) && !matches!(&array.kind, ExprKind::Cast(inner, _) if is_subquery(inner) && writer.type_of(inner) == own) {
                        return Ok(());
                    }
                }
            }
            writer.label(&wanted, NO_TYPMOD);
            Ok(())
        })
    }

    fn subquery(&mut self, prefix: &str, query: &Query) -> Result<()> {
        self.push(prefix);
        self.enclosed(true, |writer| writer.query(query, Outputs::UNSEEN))
    }

    fn quantified_query(&mut self, name: &QualifiedName, left: &Expr, all: bool, query: &Query) -> Result<()> {
        let operands = if let ExprKind::Row { fields, .. } = &left.kind { fields } else { std::slice::from_ref(left) };
        let pairs = operands.iter().zip(self.output_types(query));
        let chosen = pairs.map(|(operand, ty)| self.operator(name, &[self.type_of(operand), ty]));
        let chosen: Vec<_> = chosen.collect::<Result<_>>()?;
        let keyword = match chosen.first().ok_or_else(no_layout)?.0.as_str() {
            "=" if !all => " IN ".to_owned(),
            written => format!(" {written} {} ", if all { "ALL" } else { "ANY" }),
        };
        self.enclosed(true, |writer| {
            writer.enclosed(operands.len() > 1, |writer| {
                writer.list(operands.iter().zip(&chosen), ", ", |writer, (operand, (_, types))| {
                    writer.value(operand, Wanted::shown(&types[0]))
                })
            })?;
            writer.subquery(&keyword, query)
        })
    }

    fn subscripts(&mut self, base: &Expr, subscripts: &[Subscript]) -> Result<()> {
        self.enclosed(!matches!(base.kind, ExprKind::Column(_) | ExprKind::Field(..)), |writer| writer.bare(base))?;
        let is_json = self.type_of(base).kind() == Kind::Jsonb;
        let bound = |writer: &mut Self, bound: &Expr| {
            let is_key = is_json && writer.type_of(bound).category() != b'N';
            writer.value(bound, Wanted::hidden(Some(if is_key { &Type::TEXT } else { &Type::INT4 })))
        };
        for subscript in subscripts {
            self.push("[");
            match subscript {
                Subscript::Index(index) => bound(self, index)?,
                Subscript::Slice(lower, upper) => {
                    self.list([lower, upper], ":", |writer, it| it.iter().try_for_each(|it| bound(writer, it)))?
                }
            }
            self.push("]");
        }
        Ok(())
    }

    fn case(
        &mut self,
        operand: Option<&Expr>,
        branches: &[(Expr, Expr)],
        otherwise: Option<&Expr>,
        ty: &Type,
    ) -> Result<()> {
        self.line("CASE", 0, 4, 0);
        let tested =
            operand.map(|operand| self.type_of(operand)).map(|ty| if ty == Type::UNKNOWN { Type::TEXT } else { ty });
        if let Some((operand, tested)) = operand.zip(tested.as_ref()) {
            self.push(" ");
            self.value(operand, Wanted::shown(tested))?;
        }
        for (when, then) in branches {
            self.line("WHEN ", 0, 0, 0);
            let wanted = match &tested {
                Some(tested) => {
                    self.operator(&QualifiedName::bare("=", 0), &[tested.clone(), self.type_of(when)])?.1.pop()
                }
                None => Some(Type::BOOL),
            };
            self.value(when, Wanted::hidden(wanted.as_ref()))?;
            self.push(" THEN ");
            self.value(then, Wanted::shown(ty))?;
        }
        self.line("ELSE ", 0, 0, 0);
        self.value(otherwise.unwrap_or(&Expr::new(ExprKind::Null, usize::MAX)), Wanted::shown(ty))?;
        self.line("END", -4, 0, 0);
        Ok(())
    }
}
