//! Calls of functions, aggregates and window functions.

use pgsub_types::identifier::quote_identifier;
use pgsub_types::{Result, Type};

use super::expr::{Parent, Wanted};
use super::query::Sorted;
use super::{Writer, no_layout};
use crate::parse::Parser;
use crate::parse::ast::{Call, Expr, ExprKind, FrameBound, FrameExclusion, FrameUnit, Over, Window};

impl Writer<'_> {
    pub(super) fn call(&mut self, call: &Call, result: &Type) -> Result<()> {
        let sorted = call.order_by.iter().filter(|_| call.within_group).map(|item| &item.expr);
        let types: Vec<Type> = call.arguments.iter().chain(sorted).map(|argument| self.type_of(argument)).collect();
        let Some(signature) = self.binder.call_signature(call, &types)? else {
            let is_cast = self.stored_path.find_type(
                self.deparser.names.catalog,
                call.name.schema.as_deref(),
                &call.name.name,
            )?;
            return is_cast.ok_or_else(no_layout).and_then(|_| self.value(&call.arguments[0], Wanted::shown(result)));
        };
        let is_pattern = call.name.name == "substring" && signature.arguments.get(1..) == Some(&[Type::TEXT]);
        if self.has_own_syntax(call)? && !is_pattern {
            return self.keyword_call(call, &signature.arguments);
        }
        let names = self.deparser.names;
        let schema = signature.extension.and_then(|extension| names.hidden_extension_schema(extension));
        let schema = schema.or(call.name.schema.clone().filter(|schema| schema == "pgsub"));
        self.push(match (signature.routine.and_then(|oid| names.catalog.routine(oid)), schema) {
            (Some(routine), _) => names.routine(routine),
            (None, Some(schema)) => format!("{schema}.{}", quote_identifier(&call.name.name)),
            (None, None) => quote_identifier(&call.name.name).into(),
        });
        self.push(if call.star {
            "(*"
        } else if call.distinct {
            "(DISTINCT "
        } else {
            "("
        });
        let first_named = call.arguments.len() - call.argument_names.len();
        self.list(
            call.arguments.iter().zip(&signature.arguments).enumerate(),
            ", ",
            |writer, (index, (argument, ty))| {
                if signature.variadic_from == Some(index) {
                    writer.push("VARIADIC ARRAY[");
                } else if call.variadic && index + 1 == call.arguments.len() {
                    writer.push("VARIADIC ");
                }
                if let Some(name) = index.checked_sub(first_named).map(|index| &call.argument_names[index]) {
                    writer.push(format!("{} => ", quote_identifier(name)));
                }
                writer.value(argument, Wanted::shown(ty))
            },
        )?;
        self.push(signature.variadic_from.map_or("", |_| "]"));
        if !call.order_by.is_empty() {
            self.push(if call.within_group { ") WITHIN GROUP (ORDER BY " } else { " ORDER BY " });
            let mut types = signature.arguments[call.arguments.len()..].to_vec();
            // A key that is also an argument is cast as that is, which DISTINCT requires.
            for key in call.order_by.iter().filter(|_| !call.within_group).map(|item| &item.expr) {
                let text = self.text_of(key)?;
                let same = call.arguments.iter().position(|argument| self.text_of(argument).is_ok_and(|it| it == text));
                types.push(same.map_or_else(|| self.type_of(key), |index| signature.arguments[index].clone()));
            }
            self.order_by(&call.order_by, Sorted::Arguments(&types))?;
        }
        if let Some(filter) = &call.filter {
            self.push(") FILTER (WHERE ");
            self.value(filter, Wanted::CONDITION)?;
        }
        self.push(")");
        match &call.over {
            None => {}
            Some(Over::Named(name)) => self.push(format!(" OVER {}", quote_identifier(&name.text))),
            Some(Over::Window(window)) => {
                self.push(" OVER ");
                self.window(window)?;
            }
        }
        Ok(())
    }

    fn text_of(&mut self, expr: &Expr) -> Result<String> {
        let start = self.out.len();
        self.value(expr, Wanted::AS_IT_IS)?;
        Ok(self.out.split_off(start))
    }

    /// Whether the source has keywords, such as `AT TIME ZONE`, where the tree has a call.
    fn has_own_syntax(&self, call: &Call) -> Result<bool> {
        if call.name.schema.as_deref() != Some("pg_catalog") {
            return Ok(false);
        }
        let mut parser = Parser::new(&self.source[call.name.position..])?;
        if parser.word() == "pg_catalog" || matches!(call.name.name.as_str(), "like_escape" | "similar_to_escape") {
            return Ok(false);
        }
        if parser.eat_any(&["substring", "overlay"]).is_none() {
            return Ok(true);
        }
        parser.advance();
        parser.expr()?;
        Ok(!parser.at_symbol(","))
    }

    fn keyword_call(&mut self, call: &Call, types: &[Type]) -> Result<()> {
        let name = call.name.name.as_str();
        // Each number stands for that argument.
        let template = match (name, &call.arguments[..]) {
            ("timezone", [_]) => "(0 AT LOCAL)".into(),
            ("timezone", _) => "(1 AT TIME ZONE 0)".into(),
            ("extract", [Expr { kind: ExprKind::String(field), .. }, _])
                if field.bytes().all(|it| it.is_ascii_alphabetic()) =>
            {
                format!("EXTRACT({field} FROM 1)")
            }
            ("position", _) => "POSITION((1) IN (0))".into(),
            ("substring", [_, _]) => "SUBSTRING(0 FROM 1)".into(),
            ("substring", _) if types[1] == Type::TEXT => "SUBSTRING(0 SIMILAR 1 ESCAPE 2)".into(),
            ("substring", _) => "SUBSTRING(0 FROM 1 FOR 2)".into(),
            ("overlay", [_, _, _]) => "OVERLAY(0 PLACING 1 FROM 2)".into(),
            ("overlay", _) => "OVERLAY(0 PLACING 1 FROM 2 FOR 3)".into(),
            ("btrim" | "ltrim" | "rtrim", arguments) => {
                let side = if name == "btrim" {
                    "BOTH"
                } else if name == "ltrim" {
                    "LEADING"
                } else {
                    "TRAILING"
                };
                format!("TRIM({side} {}FROM 0)", if arguments.len() == 2 { "1 " } else { "" })
            }
            ("normalize", [_]) => "NORMALIZE(0)".into(),
            ("normalize", [_, Expr { kind: ExprKind::String(form), .. }]) => format!("NORMALIZE(0, {form})"),
            ("is_normalized", [_]) => "(0 IS NORMALIZED)".into(),
            ("is_normalized", [_, Expr { kind: ExprKind::String(form), .. }]) => format!("(0 IS {form} NORMALIZED)"),
            ("overlaps", _) => "((0, 1) OVERLAPS (2, 3))".into(),
            ("pg_collation_for", _) => "COLLATION FOR (0)".into(),
            _ => return Err(no_layout()),
        };
        for char in template.chars() {
            match char.to_digit(10).and_then(|index| call.arguments.iter().zip(types).nth(index as usize)) {
                Some((argument, ty)) if name == "timezone" => {
                    self.operand(argument, Wanted::hidden(Some(ty)), Parent::Other)?
                }
                Some((argument, ty)) => self.value(argument, Wanted::hidden(Some(ty)))?,
                None => self.out.push(char),
            }
        }
        Ok(())
    }

    pub(super) fn window(&mut self, window: &Window) -> Result<()> {
        self.push("(");
        let start = self.out.len();
        let part = |writer: &mut Self, text: &str| {
            writer.push(if writer.out.len() > start { " " } else { "" });
            writer.push(text);
        };
        window.base.iter().for_each(|base| part(self, &quote_identifier(base)));
        if !window.partition_by.is_empty() {
            part(self, "PARTITION BY ");
            self.list(&window.partition_by, ", ", |writer, key| writer.sort_key(key, None))?;
        }
        if !window.order_by.is_empty() {
            part(self, "ORDER BY ");
            self.order_by(&window.order_by, Sorted::Arguments(&[]))?;
        }
        if let Some(frame) = &window.frame {
            part(self, ["ROWS ", "RANGE ", "GROUPS "][frame.unit as usize]);
            self.push(if frame.has_between { "BETWEEN " } else { "" });
            let literal = match window.order_by.first().map(|key| self.type_of(&key.expr)) {
                _ if frame.unit != FrameUnit::Range => Some(Type::INT8),
                Some(key) if key.category() == b'D' => Some(Type::INTERVAL),
                key => key,
            };
            let bounds = [&frame.start].into_iter().chain(frame.has_between.then_some(&frame.end));
            self.list(bounds, " AND ", |writer, bound| writer.frame_bound(bound, literal.as_ref()))?;
            self.push(match frame.exclusion {
                FrameExclusion::NoOthers => "",
                FrameExclusion::CurrentRow => " EXCLUDE CURRENT ROW",
                FrameExclusion::Group => " EXCLUDE GROUP",
                FrameExclusion::Ties => " EXCLUDE TIES",
            });
        }
        self.push(")");
        Ok(())
    }

    /// `literal` is the type that a bare string is read as.
    fn frame_bound(&mut self, bound: &FrameBound, literal: Option<&Type>) -> Result<()> {
        if let FrameBound::Preceding(offset) | FrameBound::Following(offset) = bound {
            self.value(offset, Wanted::hidden(literal.filter(|_| self.type_of(offset) == Type::UNKNOWN)))?;
        }
        self.push(match bound {
            FrameBound::UnboundedPreceding => "UNBOUNDED PRECEDING",
            FrameBound::Preceding(_) => " PRECEDING",
            FrameBound::CurrentRow => "CURRENT ROW",
            FrameBound::Following(_) => " FOLLOWING",
            FrameBound::UnboundedFollowing => "UNBOUNDED FOLLOWING",
        });
        Ok(())
    }
}
