//! `JSON_EXISTS`, `JSON_VALUE`, `JSON_QUERY` and `JSON_TABLE`, as calls of the functions that implement them.

use pgsub_types::{Result, bail};

use super::ast::*;
use super::json::returning;
use super::{Parser, syntax_error};

/// Names that a query cannot mean to use.
const ROW: &str = "json_table row";

/// The clauses that follow a path.
#[derive(Default)]
struct Clauses {
    /// As the functions take them.
    words: Vec<&'static str>,
    on_empty: Option<Behavior>,
    on_error: Option<Behavior>,
}

enum Behavior {
    Keyword(&'static str),
    Default(Expr),
}

/// A path that makes rows, or a column.
struct TableEntry {
    path: Expr,
    parent: i64,
    role: &'static str,
}

#[derive(Default)]
struct Table {
    entries: Vec<TableEntry>,
    /// Each with the number of the path that it belongs to.
    columns: Vec<(i64, SelectItem)>,
    names: Vec<String>,
}

fn string(text: &str, position: Position) -> Expr {
    Expr::new(ExprKind::String(text.into()), position)
}

impl Clauses {
    fn raises_errors(&self) -> bool {
        matches!(self.on_error, Some(Behavior::Keyword("error")))
    }

    /// `function` is what follows `sql_json_`; `operands` are the document, the path and the variables.
    fn call(mut self, function: &str, ty: &TypeName, mut operands: Vec<Expr>) -> Result<Expr> {
        let position = operands[0].position;
        let allowed: &[&str] = match function {
            "exists" => &["error", "true", "false", "unknown"],
            "value" => &["error", "null"],
            _ => &["error", "null", "empty array", "empty object", "empty"],
        };
        let mut arguments = Vec::new();
        let events = [(self.on_empty, "EMPTY", "error_on_empty"), (self.on_error, "ERROR", "error_on_error")];
        for (behavior, event, raising) in events {
            let fallback = match behavior {
                None if function == "exists" => ExprKind::Bool(false),
                None => ExprKind::Null,
                Some(Behavior::Default(value)) if function != "exists" => checked_default(value)?,
                Some(Behavior::Keyword(keyword)) if allowed.contains(&keyword) => match keyword {
                    "true" | "false" => ExprKind::Bool(keyword == "true"),
                    "empty" | "empty array" if !ty.array => ExprKind::String("[]".into()),
                    "empty" | "empty array" | "empty object" => ExprKind::String("{}".into()),
                    _ => {
                        self.words.extend((keyword == "error").then_some(raising));
                        ExprKind::Null
                    }
                },
                _ => return Err(syntax_error(format!("invalid ON {event} behavior"), position)),
            };
            arguments.push(Expr::cast(Expr::new(fallback, position), ty));
        }
        let words: Vec<_> = self.words.into_iter().chain(ty.modifiers.iter().map(String::as_str)).collect();
        operands.insert(2, string(&words.join(" "), position));
        arguments.append(&mut operands);
        Ok(Expr::cast(Expr::call(&format!("sql_json_{function}"), arguments, position), ty))
    }
}

fn checked_default(value: Expr) -> Result<ExprKind> {
    let is_window = matches!(&value.kind, ExprKind::Call(call) if call.over.is_some());
    if is_window || matches!(value.kind, ExprKind::Column(_) | ExprKind::Subquery(_) | ExprKind::Parameter(_)) {
        bail!(
            DATATYPE_MISMATCH,
            "can only specify a constant, non-aggregate function, or operator expression for DEFAULT"
        );
    }
    Ok(value.kind)
}

impl Parser<'_> {
    /// What follows `json_exists(`, `json_value(` or `json_query(`.
    pub(super) fn json_query(&mut self, function: &str, position: Position) -> Result<Expr> {
        let mut operands = self.json_document_and_path()?;
        operands.extend(self.json_variables()?);
        let returning = if function == "exists" { None } else { self.after("returning", Self::type_name)? };
        if returning.is_some() && self.json_format(returning.as_ref())? && function == "value" {
            return Err(syntax_error("cannot specify FORMAT JSON in RETURNING clause of JSON_VALUE()", position));
        }
        let clauses = self.json_clauses(function)?;
        self.expect_symbol(")")?;
        let usual = match function {
            "exists" => "bool",
            "value" => "text",
            _ => "jsonb",
        };
        clauses.call(function, &returning.unwrap_or_else(|| TypeName::builtin(usual, position)), operands)
    }

    fn json_document_and_path(&mut self) -> Result<Vec<Expr>> {
        let document = self.json_value()?.cast_to("jsonb");
        self.expect_symbol(",")?;
        Ok(vec![document, self.expr()?.cast_to("jsonpath")])
    }

    /// Names and values by turns.
    fn json_variables(&mut self) -> Result<Vec<Expr>> {
        let variable = |parser: &mut Self| {
            let value = parser.json_value()?;
            parser.expect("as")?;
            Ok([string(&parser.label()?, value.position), value])
        };
        Ok(self.after("passing", |parser| parser.list(variable))?.unwrap_or_default().concat())
    }

    fn json_clauses(&mut self, function: &str) -> Result<Clauses> {
        let (mut clauses, position) = (Clauses::default(), self.position());
        if matches!(function, "query" | "column") {
            let wrapper = self.eat_any(&["without", "with conditional", "with unconditional", "with"]);
            if wrapper.is_some() {
                self.eat("array");
                self.expect("wrapper")?;
            }
            let quotes = self.eat_any(&["keep quotes", "omit quotes"]);
            if quotes.is_some() {
                self.eat("on scalar string");
            }
            clauses.words.extend(wrapper.or(quotes).map(|_| "json"));
            clauses.words.extend(match (wrapper, quotes) {
                (None | Some("without"), Some("omit quotes")) => Some("omit_quotes"),
                (None | Some("without"), _) => None,
                (_, Some("omit quotes")) => {
                    let problem = "SQL/JSON QUOTES behavior must not be specified when WITH WRAPPER is used";
                    return Err(syntax_error(problem, position));
                }
                (Some("with conditional"), _) => Some("conditional_wrapper"),
                _ => Some("wrapper"),
            });
        }
        let mut behavior = self.json_behavior()?;
        if behavior.is_some() && function != "exists" && self.eat("on empty") {
            clauses.on_empty = std::mem::replace(&mut behavior, self.json_behavior()?);
        }
        if behavior.is_some() {
            self.expect("on error")?;
        }
        Ok(Clauses { on_error: behavior, ..clauses })
    }

    fn json_behavior(&mut self) -> Result<Option<Behavior>> {
        if self.eat("default") {
            return Ok(Some(Behavior::Default(self.expr()?)));
        }
        let keywords = ["error", "null", "true", "false", "unknown", "empty array", "empty object", "empty"];
        Ok(self.eat_any(&keywords).map(Behavior::Keyword))
    }

    /// What follows `JSON_TABLE(`, as a query.
    pub(super) fn json_table(&mut self) -> Result<Query> {
        let (mut table, position) = (Table::default(), self.position());
        let document = self.json_value()?.cast_to("jsonb");
        self.expect_symbol(",")?;
        let path = self.expr()?;
        if !matches!(path.kind, ExprKind::String(_)) {
            bail!(FEATURE_NOT_SUPPORTED, "only string constants are supported in JSON_TABLE path specification");
        }
        self.json_path_name(&mut table)?;
        let variables = self.json_variables()?;
        self.json_columns(&mut table, TableEntry { path, parent: -1, role: "rows" })?;
        match self.json_clauses("exists")?.on_error {
            None | Some(Behavior::Keyword("empty" | "empty array")) => {}
            Some(Behavior::Keyword("error")) => table
                .entries
                .iter_mut()
                .filter(|entry| entry.role == "rows")
                .for_each(|entry| entry.role = "rows error"),
            _ => return Err(syntax_error("invalid ON ERROR behavior", position)),
        }
        self.expect_symbol(")")?;
        let list = |item: &dyn Fn(&TableEntry) -> Expr| {
            Expr::new(ExprKind::Array(table.entries.iter().map(item).collect()), position)
        };
        let description = vec![
            document,
            list(&|entry| entry.path.clone().cast_to("jsonpath")),
            list(&|entry| Expr::new(ExprKind::Integer(entry.parent), position)),
            list(&|entry| string(entry.role, position)),
        ];
        let call = Expr::call("sql_json_table", [description, variables].concat(), position);
        let (functions, alias) =
            (vec![TableFunction { call, columns: Vec::new() }], Alias { name: ROW.into(), columns: Vec::new() });
        let from = vec![FromItem::Functions { functions, ordinality: false, alias: Some(alias) }];
        table.columns.sort_by_key(|column| column.0);
        let items = table.columns.into_iter().map(|column| column.1).collect();
        Ok(QueryBody::Select(Select { items, from, ..Select::default() }.into()).into())
    }

    fn json_path_name(&mut self, table: &mut Table) -> Result<()> {
        if self.eat("as") { self.json_table_name(table).map(drop) } else { Ok(()) }
    }

    fn json_table_name(&mut self, table: &mut Table) -> Result<String> {
        let name = self.identifier()?;
        if table.names.contains(&name) {
            bail!(DUPLICATE_ALIAS, "duplicate JSON_TABLE column or path name: {name}");
        }
        table.names.push(name.clone());
        Ok(name)
    }

    fn json_columns(&mut self, table: &mut Table, rows: TableEntry) -> Result<()> {
        let parent = table.entries.len() as i64;
        table.entries.push(rows);
        self.expect("columns")?;
        self.nested(|parser| parser.parenthesized_list(|parser| parser.json_column(table, parent))).map(drop)
    }

    fn json_column(&mut self, table: &mut Table, parent: i64) -> Result<()> {
        let (start, position) = (self.mark(), self.position());
        if self.eat("nested path") || self.eat("nested") && self.at_string() {
            let path = string(&self.string()?, position);
            self.json_path_name(table)?;
            return self.json_columns(table, TableEntry { path, parent, role: "rows" });
        }
        self.rewind(start);
        let name = self.json_table_name(table)?;
        let number = Subscript::Index(Expr::new(ExprKind::Integer(table.entries.len() as i64 + 1), position));
        let row = Expr::new(ExprKind::Column(vec![ROW.into()]), position);
        let found =
            vec![Expr::new(ExprKind::Subscript(row.into(), vec![number]), position), string("strict $[*]", position)];
        let mut path = format!("$.\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\""));
        let (role, expr) = if self.eat("for ordinality") {
            if table.entries.iter().any(|entry| entry.parent == parent && entry.role == "ordinality") {
                return Err(syntax_error("only one FOR ORDINALITY column is allowed", position));
            }
            ("ordinality", Clauses::default().call("value", &TypeName::builtin("int4", position), found)?)
        } else {
            let ty = self.type_name()?;
            let function = if self.eat("exists") {
                "exists"
            } else if self.json_format(Some(&ty))? {
                "query"
            } else {
                "column"
            };
            path = self.after("path", Self::string)?.unwrap_or(path);
            let clauses = self.json_clauses(function)?;
            let role = if clauses.raises_errors() { "column error" } else { "column" };
            if function == "exists" {
                let exists = clauses.call(function, &TypeName::builtin("bool", position), found)?;
                (
                    role,
                    if ty.modifiers.is_empty() { Expr::cast(exists, &ty) } else { returning("returning", exists, &ty) },
                )
            } else {
                (role, clauses.call(function, &ty, found)?)
            }
        };
        table.entries.push(TableEntry { path: string(&path, position), parent, role });
        table.columns.push((parent, SelectItem { expr, alias: Some(name) }));
        Ok(())
    }
}
