//! The FROM clause.

use pgsub_types::Result;

use super::ast::*;
use super::{Parser, syntax_error};
use pgsub_types::identifier::Category;

impl Parser<'_> {
    pub(super) fn table_references(&mut self) -> Result<Vec<FromItem>> {
        self.list(|parser| parser.grow().and_then(|()| parser.table_reference()))
    }

    /// `[ONLY] name [*]`
    pub fn table_name(&mut self) -> Result<TableName> {
        let only = self.eat("only");
        let name = if only && self.at_symbol("(") {
            self.parenthesized(Self::qualified_name)?
        } else {
            self.qualified_name()?
        };
        if !only {
            self.eat_symbol("*");
        }
        Ok(TableName { name, only })
    }

    pub(super) fn table_reference(&mut self) -> Result<FromItem> {
        self.nested(|parser| {
            let mut left = parser.table_primary()?;
            while matches!(parser.word(), "join" | "inner" | "left" | "right" | "full" | "cross" | "natural") {
                parser.grow()?;
                left = FromItem::Join(parser.join(left)?);
            }
            Ok(left)
        })
    }

    fn join(&mut self, left: FromItem) -> Result<Box<Join>> {
        let (start, implied) = (self.position(), self.eat_any(&["cross", "natural"]));
        let keyword = if implied == Some("cross") { None } else { self.eat_any(&["inner", "left", "right", "full"]) };
        let kind = match keyword {
            Some("left") => JoinKind::Left,
            Some("right") => JoinKind::Right,
            Some("full") => JoinKind::Full,
            _ => JoinKind::Inner,
        };
        if kind != JoinKind::Inner {
            self.eat("outer");
        }
        self.expect("join")?;
        // Until its condition comes, a join's right side takes in further joins.
        let right = if implied.is_some() { self.nested(Self::table_primary)? } else { self.table_reference()? };
        let condition = match implied {
            Some("cross") => JoinCondition::Cross,
            Some(_) => JoinCondition::Natural(start..start + self.text_since(start).len()),
            None if self.eat("using") => JoinCondition::Using {
                columns: self.parenthesized_list(Self::identifier)?,
                alias: self.after("as", Self::identifier)?,
            },
            None => JoinCondition::On(self.expect("on").and_then(|()| self.expr())?),
        };
        Ok(Box::new(Join { kind, left, right, condition, alias: None }))
    }

    fn table_primary(&mut self) -> Result<FromItem> {
        let lateral = self.eat("lateral");
        if self.at_parenthesized_query() {
            return Ok(FromItem::Subquery { query: self.parenthesized(Self::query)?, lateral, alias: self.alias()? });
        }
        if self.at("json_table") && self.symbol_at(1) == "(" {
            self.skip(2);
            let query = self.json_table()?.into();
            let alias = self.alias()?.unwrap_or(Alias { name: "json_table".into(), columns: Vec::new() });
            return Ok(FromItem::Subquery { query, lateral: true, alias: Some(alias) });
        }
        if !lateral && self.eat_symbol("(") {
            let mut join = match self.table_reference()? {
                FromItem::Join(join) if join.alias.is_none() => join,
                _ => return Err(self.unexpected()),
            };
            self.expect_symbol(")")?;
            join.alias = self.alias()?;
            return Ok(FromItem::Join(join));
        }
        if lateral || self.at_table_function() {
            return self.table_functions();
        }
        let (table, alias) = (self.table_name()?, self.alias()?);
        let sample = self.after("tablesample", |parser| {
            Ok(Box::new(TableSample {
                method: parser.function_name()?,
                arguments: parser.parenthesized_list(Self::expr)?,
                seed: parser.after("repeatable", |parser| parser.parenthesized(Self::expr))?,
            }))
        })?;
        Ok(FromItem::Table { table, alias, sample })
    }

    fn at_table_function(&self) -> bool {
        let mut after_name = 1;
        while self.symbol_at(after_name) == "." {
            after_name += 2;
        }
        let is_keyword =
            self.is_name_at(0, |category| matches!(category, Category::Reserved | Category::TypeOrFunctionName));
        !self.at("only")
            && (self.symbol_at(after_name) == "(" || self.at("rows from") || is_keyword && !self.word().is_empty())
    }

    fn table_function_call(&mut self) -> Result<Expr> {
        let start = self.mark();
        let call = self.nested(Self::primary)?;
        let has_window = matches!(&call.kind, ExprKind::Call(call) if call.over.is_some());
        if has_window
            || matches!(call.kind, ExprKind::Column(_) | ExprKind::Null | ExprKind::Bool(_) | ExprKind::Case { .. })
        {
            self.rewind(start);
            return Err(self.unexpected());
        }
        Ok(call)
    }

    fn table_functions(&mut self) -> Result<FromItem> {
        let mut functions = if self.eat("rows from") {
            self.parenthesized_list(|parser| {
                let call = parser.table_function_call()?;
                Ok(TableFunction { call, columns: parser.after("as", Self::column_definitions)?.unwrap_or_default() })
            })?
        } else {
            vec![TableFunction { call: self.table_function_call()?, columns: Vec::new() }]
        };
        let ordinality = self.eat("with ordinality");
        let (mut alias, explicit) = (None, self.eat("as"));
        if self.at_identifier() || explicit && !self.at_symbol("(") {
            let name = self.identifier()?;
            let columns =
                if matches!(self.symbol_at(2), "," | ")") { self.optional_column_list()? } else { Vec::new() };
            alias = Some(Alias { name, columns });
        }
        if (explicit || alias.is_some()) && self.at_symbol("(") {
            let position = self.peek(1).start;
            let problem = match &mut functions[..] {
                [only] if !only.columns.is_empty() => {
                    "multiple column definition lists are not allowed for the same function"
                }
                [_] if ordinality => "WITH ORDINALITY cannot be used with a column definition list",
                [only] => {
                    only.columns = self.column_definitions()?;
                    return Ok(FromItem::Functions { functions, ordinality, alias });
                }
                _ => "ROWS FROM() with multiple functions cannot have a column definition list",
            };
            return Err(syntax_error(problem, position));
        }
        Ok(FromItem::Functions { functions, ordinality, alias })
    }

    fn column_definitions(&mut self) -> Result<Vec<(String, TypeName, Option<QualifiedName>)>> {
        self.parenthesized_list(|parser| {
            Ok((parser.identifier()?, parser.type_name()?, parser.after("collate", Self::qualified_name)?))
        })
    }

    fn alias(&mut self) -> Result<Option<Alias>> {
        if !self.eat("as") && !self.at_identifier() {
            return Ok(None);
        }
        Ok(Some(Alias { name: self.identifier()?, columns: self.optional_column_list()? }))
    }
}
