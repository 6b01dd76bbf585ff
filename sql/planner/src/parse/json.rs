//! The SQL/JSON constructors and predicates, as calls of the functions that implement them.

use pgsub_types::Result;

use super::Parser;
use super::ast::*;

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
    /// `json` or `jsonb`: what is built before any cast.
    fn family(&self) -> &'static str {
        if self.returning.as_ref().is_some_and(|ty| ty.name.name == "jsonb") { "jsonb" } else { "json" }
    }

    fn cast(self, built: Expr) -> Expr {
        let position = built.position;
        match self.returning {
            Some(ty) if ty.name.name == "bytea" => {
                let encoding = Expr::new(ExprKind::String("UTF8".into()), position);
                Expr::call("convert_to", vec![built.cast_to("text"), encoding], position)
            }
            Some(ty) => Expr::new(ExprKind::Cast(built.into(), ty.into()), position),
            None => built,
        }
    }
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
                Expr::call("sql_json", vec![text, unique], position)
            }
            "json_scalar" => {
                let value = self.expr()?;
                self.expect_symbol(")")?;
                Expr::call("sql_json_scalar", vec![value], position)
            }
            "json_serialize" => {
                let text = self.json_value()?.cast_to("json").cast_to("text");
                self.json_ending(false)?.cast(text)
            }
            "json_exists" | "json_value" | "json_query" => self.json_query(&keyword["json_".len()..], position)?,
            _ => return Err(self.unexpected()),
        };
        Ok(ExprKind::Named(keyword.to_owned(), value.into()))
    }

    /// Whether `FORMAT JSON` comes next.
    pub(super) fn json_format(&mut self) -> Result<bool> {
        let present = self.eat("format json");
        if present && self.eat("encoding") && !self.eat("utf8") {
            return Err(self.unsupported("a JSON encoding other than UTF8"));
        }
        Ok(present)
    }

    pub(super) fn json_value(&mut self) -> Result<Expr> {
        let value = self.expr()?;
        let position = value.position;
        Ok(if self.json_format()? {
            Expr::call("sql_json", vec![value, flag(false, position)], position)
        } else {
            value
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
        self.json_format()?;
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
        let from = vec![FromItem::Subquery { query: self.query()?, lateral: false, alias }];
        self.json_format()?;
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
            ExprKind::Named("?column?".into(), Expr::call("sql_is_json", arguments, position).into()),
            position,
        ))
    }
}
