//! INSERT, UPDATE, DELETE and MERGE.

use pgsub_types::{Result, error};

use super::Parser;
use super::ast::*;

impl Parser<'_> {
    pub(super) fn change(&mut self, with: Option<With>) -> Result<Box<Change>> {
        let verb = self.expect_any(&["insert", "update", "delete", "merge"])?;
        if verb != "update" {
            self.expect(if verb == "delete" { "from" } else { "into" })?;
        }
        let table =
            if verb == "insert" { TableName { name: self.qualified_name()?, only: false } } else { self.table_name()? };
        let aliased = self.eat("as") || verb != "insert" && self.at_identifier() && !self.at("set");
        let alias = if aliased { Some(self.identifier()?) } else { None };
        let action = match verb {
            "insert" => ChangeAction::Insert(self.insert()?),
            "update" => ChangeAction::Update {
                assignments: self.assignments()?,
                from: self.after("from", Self::table_references)?.unwrap_or_default(),
                filter: self.change_filter()?,
            },
            "delete" => ChangeAction::Delete {
                using: self.after("using", Self::table_references)?.unwrap_or_default(),
                filter: self.change_filter()?,
            },
            _ => self.merge()?,
        };
        let may_name_cursor =
            matches!(action, ChangeAction::Update { filter: None, .. } | ChangeAction::Delete { filter: None, .. });
        let cursor = if may_name_cursor { self.after("where current of", Self::located_identifier)? } else { None };
        Ok(Box::new(Change {
            with,
            table,
            alias,
            action,
            cursor,
            returning: self.after("returning", Self::returning)?,
        }))
    }

    fn change_filter(&mut self) -> Result<Option<Expr>> {
        if self.at("where current of") {
            return Ok(None);
        }
        self.after("where", Self::expr)
    }

    fn returning(&mut self) -> Result<Returning> {
        let (mut old_alias, mut new_alias) = (None, None);
        if self.eat("with") {
            self.parenthesized_list(|parser| {
                let (position, row) = (parser.position(), parser.expect_any(&["old as", "new as"])?);
                let (slot, row) = if row == "old as" { (&mut old_alias, "OLD") } else { (&mut new_alias, "NEW") };
                match slot.replace(parser.located_identifier()?) {
                    Some(_) => Err(error!(SYNTAX_ERROR, "{row} cannot be specified multiple times").at(position)),
                    None => Ok(()),
                }
            })?;
        }
        Ok(Returning { old_alias, new_alias, items: self.list(Self::select_item)? })
    }

    fn target(&mut self) -> Result<Target> {
        Ok(Target { column: self.located_identifier()?, path: self.nested(Self::path)? })
    }

    fn assignments(&mut self) -> Result<Vec<Assignment>> {
        self.expect("set")?;
        self.list(|parser| {
            let value = |parser: &mut Self| parser.expect_symbol("=").and_then(|()| parser.expr());
            Ok(match parser.symbol() {
                "(" => Assignment::Many(parser.parenthesized_list(Self::target)?, value(parser)?),
                _ => Assignment::One(parser.target()?, value(parser)?),
            })
        })
    }

    fn insert_head(&mut self) -> Result<(Vec<Target>, Option<Overriding>)> {
        let listed = self.at_symbol("(") && !self.at_parenthesized_query();
        let columns = if listed { self.parenthesized_list(Self::target)? } else { Vec::new() };
        let overriding =
            self.after("overriding", |parser| match parser.expect_any(&["system value", "user value"])? {
                "system value" => Ok(Overriding::SystemValue),
                _ => Ok(Overriding::UserValue),
            })?;
        Ok((columns, overriding))
    }

    fn insert(&mut self) -> Result<Insert> {
        let (columns, overriding) = self.insert_head()?;
        let source = if columns.is_empty() && self.eat("default values") { None } else { Some(self.query()?) };
        let on_conflict = if self.at("on") { Some(self.on_conflict()?) } else { None };
        Ok(Insert { columns, overriding, source, on_conflict })
    }

    fn on_conflict(&mut self) -> Result<Box<OnConflict>> {
        let position = self.position();
        self.expect("on conflict")?;
        let arbiter = if self.at_symbol("(") {
            let keys = self.parenthesized_list(Self::arbiter_key)?;
            Some(Arbiter::Index { keys, predicate: self.after("where", Self::expr)? })
        } else {
            self.after("on constraint", Self::identifier)?.map(Arbiter::Constraint)
        };
        self.expect("do")?;
        let update = match self.expect_any(&["nothing", "update"])? {
            "nothing" => None,
            _ => Some((self.assignments()?, self.after("where", Self::expr)?)),
        };
        Ok(Box::new(OnConflict { arbiter, update, position }))
    }

    fn arbiter_key(&mut self) -> Result<ArbiterKey> {
        let expr = self.index_key_expr()?;
        let collation = self.after("collate", Self::qualified_name)?;
        let operator_class =
            if self.at_identifier() && !self.at("nulls") { Some(self.qualified_name()?) } else { None };
        if let Some(word) = self.eat_any(&["asc", "desc", "nulls"]) {
            let clause = if word == "nulls" { "NULLS FIRST/LAST" } else { "ASC/DESC" };
            return Err(
                error!(INVALID_COLUMN_REFERENCE, "{clause} is not allowed in ON CONFLICT clause").at(expr.position)
            );
        }
        Ok(ArbiterKey { expr, collation, operator_class })
    }

    fn merge(&mut self) -> Result<ChangeAction> {
        self.expect("using")?;
        let source = self.table_reference()?;
        self.expect("on")?;
        let (condition, mut clauses) = (self.expr()?, vec![self.merge_clause()?]);
        while self.at("when") {
            clauses.push(self.merge_clause()?);
        }
        Ok(ChangeAction::Merge { source, condition, clauses })
    }

    fn merge_clause(&mut self) -> Result<MergeClause> {
        self.expect("when")?;
        let when =
            match self.expect_any(&["matched", "not matched by source", "not matched by target", "not matched"])? {
                "matched" => MergeMatch::Matched,
                "not matched by source" => MergeMatch::NotMatchedBySource,
                _ => MergeMatch::NotMatchedByTarget,
            };
        let condition = self.after("and", Self::expr)?;
        self.expect("then")?;
        let action = if self.eat("do nothing") {
            MergeAction::Nothing
        } else if when == MergeMatch::NotMatchedByTarget {
            self.expect("insert")?;
            let (columns, overriding) = self.insert_head()?;
            let values = match self.expect_any(&["default values", "values"])? {
                "values" => Some(self.parenthesized_list(Self::expr)?),
                _ => None,
            };
            MergeAction::Insert { columns, overriding, values }
        } else if self.eat("delete") {
            MergeAction::Delete
        } else {
            self.expect("update")?;
            MergeAction::Update(self.assignments()?)
        };
        Ok(MergeClause { when, condition, action })
    }
}
