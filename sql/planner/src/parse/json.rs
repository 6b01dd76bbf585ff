//! The SQL/JSON constructors and predicates, as calls of the functions that implement them.

use pgsub_types::{Result, bail};

use super::Parser;
use super::ast::*;

/// Stands in a function's name for `jsonb` if an argument has that type, and else for `json`.
pub(crate) const EITHER_JSON: &str = "json?";

fn flag(value: bool, position: Position) -> Expr {
    Expr::new(ExprKind::Bool(value), position)
}

/// The clauses that end a constructor.
struct Ending {
    absent_on_null: bool,
    unique_keys: bool,
    returning: Option<TypeName>,
}

impl Ending {
    /// What is built before any cast.
    fn family(&self) -> &'static str {
        self.returning.as_ref().map_or(EITHER_JSON, |ty| if ty.name.name == "jsonb" { "jsonb" } else { "json" })
    }

    fn cast(self, built: Expr) -> Expr {
        match &self.returning {
            Some(ty) if ty.name.name != self.family() || ty.array => returning("returning", built, ty),
            _ => built,
        }
    }
}

/// Reads the text of `value` as type `ty`, which unlike a cast refuses what does not fit.
pub(super) fn returning(function: &str, value: Expr, ty: &TypeName) -> Expr {
    let position = value.position;
    let cast = |value: Expr| Expr::new(ExprKind::Cast(value.into(), ty.clone().into()), position);
    let modifiers = Expr::new(ExprKind::String(ty.modifiers.join(" ")), position);
    let arguments = vec![cast(Expr::new(ExprKind::Null, position)), value.cast_to("text"), modifiers];
    cast(Expr::call(&format!("sql_json_{function}"), arguments, position))
}

impl Parser<'_> {
    /// What follows `keyword(`.
    pub(super) fn json_form(&mut self, keyword: &str, position: Position) -> Result<ExprKind> {
        let value = match keyword {
            "json_object" => self.json_object(position)?,
            "json_array" => self.json_array(position)?,
            "json_objectagg" | "json_arrayagg" => self.json_aggregate(keyword == "json_objectagg", position)?,
            "json" => {
                let text = self.json_value()?;
                let unique = flag(self.json_ending(false)?.unique_keys, position);
                Expr::call("sql_json_parse", vec![text, unique], position)
            }
            "json_scalar" => {
                let value = self.expr()?;
                self.expect_symbol(")")?;
                Expr::call("sql_json_scalar", vec![value], position)
            }
            "json_serialize" => {
                let json = Expr::call("sql_json_parse", vec![self.json_value()?, flag(false, position)], position);
                match self.json_ending(false)?.returning {
                    Some(ty) => returning("serialize", json, &ty),
                    None => json.cast_to("text"),
                }
            }
            "json_exists" | "json_value" | "json_query" => self.json_query(&keyword["json_".len()..], position)?,
            _ => return Err(self.unexpected()),
        };
        Ok(ExprKind::Named(keyword.to_owned(), value.into()))
    }

    /// If `FORMAT JSON` comes next, whether it names an encoding.
    fn json_encoding(&mut self) -> Result<Option<bool>> {
        if !self.eat("format json") {
            return Ok(None);
        }
        match self.after("encoding", Self::identifier)?.as_deref() {
            Some("utf16" | "utf32") => Err(self.unsupported("a JSON encoding other than UTF8")),
            Some(other) if other != "utf8" => bail!(INVALID_PARAMETER_VALUE, "unrecognized JSON encoding: {other}"),
            encoding => Ok(Some(encoding.is_some())),
        }
    }

    /// Whether `FORMAT JSON` follows the type of a result.
    pub(super) fn json_format(&mut self, ty: Option<&TypeName>) -> Result<bool> {
        let format = self.json_encoding()?;
        if format == Some(true) && ty.is_some_and(|ty| ty.name.name != "bytea") {
            bail!(FEATURE_NOT_SUPPORTED, "cannot set JSON encoding for non-bytea output types");
        }
        Ok(format.is_some())
    }

    pub(super) fn json_value(&mut self) -> Result<Expr> {
        let value = self.expr()?;
        let position = value.position;
        Ok(match (self.json_encoding()?, &value.kind) {
            (Some(has_encoding), _) => {
                Expr::call("sql_json_format", vec![value, flag(has_encoding, position)], position)
            }
            (None, ExprKind::Null | ExprKind::String(_)) => value.cast_to("text"),
            (None, _) => value,
        })
    }

    fn json_member(&mut self) -> Result<[Expr; 2]> {
        let key = self.expr()?;
        if !self.eat_symbol(":") {
            self.expect("value")?;
        }
        Ok([key, self.json_value()?])
    }

    fn json_unique_keys(&mut self) -> bool {
        let clause = self.eat_any(&["with unique keys", "with unique", "without unique keys", "without unique"]);
        clause.is_some_and(|clause| clause.starts_with("with "))
    }

    fn json_ending(&mut self, absent_by_default: bool) -> Result<Ending> {
        let on_null = self.eat_any(&["null on null", "absent on null"]);
        let absent_on_null = on_null.map_or(absent_by_default, |clause| clause == "absent on null");
        let ending = Ending {
            absent_on_null,
            unique_keys: self.json_unique_keys(),
            returning: self.after("returning", Self::type_name)?,
        };
        self.json_format(ending.returning.as_ref())?;
        self.expect_symbol(")")?;
        Ok(ending)
    }

    fn at_json_ending(&self) -> bool {
        self.at_symbol(")") || self.at("returning")
    }

    fn json_object(&mut self, position: Position) -> Result<Expr> {
        let mut members = Vec::new();
        if !self.at_json_ending() {
            let key = self.expr()?;
            if !self.eat_symbol(":") && !self.eat("value") {
                // The older function of the same name.
                let values = if self.eat_symbol(",") { self.list(Self::expr)? } else { Vec::new() };
                self.expect_symbol(")")?;
                return Ok(Expr::call("json_object", [vec![key], values].concat(), position));
            }
            members.extend([key, self.json_value()?]);
            while self.eat_symbol(",") {
                members.extend(self.json_member()?);
            }
        }
        let ending = self.json_ending(false)?;
        members.splice(0..0, [ending.absent_on_null, ending.unique_keys].map(|value| flag(value, position)));
        let built = Expr::call(&format!("sql_{}_object", ending.family()), members, position);
        Ok(ending.cast(built))
    }

    fn json_array(&mut self, position: Position) -> Result<Expr> {
        if matches!(self.word(), "select" | "with" | "values" | "table") {
            return self.json_array_of_query(position);
        }
        let mut elements = if self.at_json_ending() { Vec::new() } else { self.list(Self::json_value)? };
        let ending = self.json_ending(true)?;
        elements.insert(0, flag(ending.absent_on_null, position));
        let built = Expr::call(&format!("sql_{}_array", ending.family()), elements, position);
        Ok(ending.cast(built))
    }

    fn json_array_of_query(&mut self, position: Position) -> Result<Expr> {
        let alias = Some(Alias { name: "elements".into(), columns: vec!["element".into()] });
        let query = self.query()?;
        if matches!(&query.body, QueryBody::Select(select) if select.items.len() != 1) {
            bail!(SYNTAX_ERROR, "subquery must return only one column");
        }
        let from = vec![FromItem::Subquery { query, lateral: false, alias }];
        self.json_format(None)?;
        let ending = self.json_ending(true)?;
        let element = Expr::new(ExprKind::Column(vec!["element".into()]), position);
        let expr = Expr::call(&format!("{}_agg_strict", ending.family()), vec![element], position);
        let select = Select { items: vec![SelectItem { expr, alias: None }], from, ..Select::default() };
        Ok(ending.cast(Expr::new(ExprKind::Subquery(Box::new(QueryBody::Select(select.into()).into())), position)))
    }

    fn json_aggregate(&mut self, object: bool, position: Position) -> Result<Expr> {
        let arguments = if object { self.json_member()?.into() } else { vec![self.json_value()?] };
        let (order_by, ending) = (self.order_by()?, self.json_ending(!object)?);
        let parts =
            [(object, "_object"), (true, "_agg"), (ending.unique_keys, "_unique"), (ending.absent_on_null, "_strict")];
        let suffix: String = parts.iter().filter(|(present, _)| *present).map(|(_, part)| *part).collect();
        let name = QualifiedName::builtin(format!("{}{suffix}", ending.family()), position);
        let mut call = Call { order_by, ..Call::plain(name, arguments) };
        self.filter_and_window(&mut call)?;
        Ok(ending.cast(Expr::new(ExprKind::Call(call.into()), position)))
    }

    /// `JSON …` after `IS`.
    pub(super) fn json_predicate(&mut self, operand: Expr) -> Result<Expr> {
        let position = self.position();
        self.expect("json")?;
        let kind = self.eat_any(&["value", "scalar", "array", "object"]).unwrap_or("value");
        let arguments =
            vec![operand, Expr::new(ExprKind::String(kind.into()), position), flag(self.json_unique_keys(), position)];
        Ok(Expr::new(
            ExprKind::Named("?column?".into(), Expr::call("sql_json_is", arguments, position).into()),
            position,
        ))
    }
}
