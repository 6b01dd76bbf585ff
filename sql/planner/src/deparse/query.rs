//! Queries and their clauses.

use pgsub_types::identifier::quote_identifier;
use pgsub_types::{Result, Type};

use super::expr::Wanted;
use super::from::name_list;
use super::{INDENT, Writer, no_layout};
use crate::bind::column_name;
use crate::parse::ast::{
    Cycle, DataStatement, Expr, ExprKind, GroupItem, LockWait, OrderItem, Query, QueryBody, Search, Select, SelectItem,
    SetOperator, With,
};

/// What the place of a query says of its columns.
#[derive(Clone, Copy)]
pub(super) struct Outputs<'t> {
    /// Empty unless they are renamed.
    pub names: &'t [String],
    /// Empty unless they must match another query's.
    pub types: &'t [Type],
    /// Whether anything can see their names.
    pub are_visible: bool,
}

impl Outputs<'_> {
    pub const SEEN: Self = Self { names: &[], types: &[], are_visible: true };
    pub const UNSEEN: Self = Self { are_visible: false, ..Self::SEEN };
}

/// What an `ORDER BY` sorts.
#[derive(Clone, Copy)]
pub(super) enum Sorted<'t> {
    /// The rows of an aggregate or a window, with the types that the keys are cast to, if any.
    Arguments(&'t [Type]),
    Select(&'t Select, Outputs<'t>),
    /// A set operation, whose keys are written as numbers.
    Combined(&'t Query),
}

fn output_name(item: &SelectItem) -> &str {
    item.alias.as_deref().unwrap_or_else(|| column_name(&item.expr))
}

/// The position of the item that a key means by its number or its name.
fn output_position(items: &[SelectItem], key: &Expr) -> Option<usize> {
    match &key.kind {
        ExprKind::Integer(number) => Some(*number as usize - 1).filter(|position| *position < items.len()),
        ExprKind::Column(names) if names.len() == 1 => items.iter().position(|item| output_name(item) == names[0]),
        _ => None,
    }
}

fn first_items(query: &Query) -> &[SelectItem] {
    match &query.body {
        QueryBody::Select(select) => &select.items,
        QueryBody::SetOperation { operands, .. } => first_items(&operands[0]),
        QueryBody::Values(_) => &[],
    }
}

fn has_own_clauses(query: &Query) -> bool {
    query.with.is_some() || !query.order_by.is_empty() || query.limit.is_some() || query.offset.is_some()
}

impl Writer<'_> {
    /// `unknown` where the query has a bare string.
    fn raw_output_types(&self, query: &Query) -> Vec<Type> {
        let types = |exprs: &mut dyn Iterator<Item = &Expr>| exprs.map(|expr| self.type_of(expr)).collect::<Vec<_>>();
        let rows: Vec<Vec<Type>> = match &query.body {
            QueryBody::Select(select) => return types(&mut select.items.iter().map(|item| &item.expr)),
            QueryBody::Values(rows) => rows.iter().map(|row| types(&mut row.iter())).collect(),
            QueryBody::SetOperation { operands, .. } => operands.iter().map(|it| self.raw_output_types(it)).collect(),
        };
        let column = |position: usize| rows.iter().filter_map(|row| row.get(position).cloned()).collect::<Vec<_>>();
        (0..rows[0].len()).map(|position| self.binder.common_type(&column(position)).unwrap_or(Type::TEXT)).collect()
    }

    pub(super) fn output_types(&self, query: &Query) -> Vec<Type> {
        self.raw_output_types(query).into_iter().map(|ty| if ty == Type::UNKNOWN { Type::TEXT } else { ty }).collect()
    }

    pub(super) fn query(&mut self, query: &Query, outputs: Outputs) -> Result<()> {
        let (indent, qualifies_columns, common_tables) =
            (self.indent, self.qualifies_columns, self.common_tables.len());
        self.common_tables.extend(query.with.iter().flat_map(|with| &with.tables).map(|it| it.name.text.clone()));
        self.scopes.push(Vec::new());
        let from = if let QueryBody::Select(select) = &query.body { &select.from[..] } else { &[] };
        let items: usize = from.iter().map(|item| self.declare(item)).sum();
        self.qualifies_columns = self.scopes.len() > 1 || items != 1;
        query.with.iter().try_for_each(|with| self.out_of_sight(|writer| writer.with(with)))?;
        let own_types = self.output_types(query);
        let outputs = Outputs { types: if outputs.types.is_empty() { &own_types } else { outputs.types }, ..outputs };
        let is_renamed = (1..).zip(outputs.names).any(|(number, name)| *name != format!("column{number}"));
        match &query.body {
            QueryBody::Select(select) => self.select(select, outputs)?,
            QueryBody::SetOperation { operator, all, operands } => {
                self.combination(*operator, *all, operands, outputs)?
            }
            QueryBody::Values(_) if is_renamed || !query.order_by.is_empty() => return Err(no_layout()),
            QueryBody::Values(rows) => {
                self.indent += INDENT;
                self.push(" VALUES ");
                self.list(rows, ", ", |writer, row| {
                    writer.enclosed(true, |writer| {
                        let values = row.iter().zip(&own_types);
                        writer
                            .list(values, ",", |writer, (value, ty)| writer.list_item(value, Wanted::hidden(Some(ty))))
                    })
                })?;
            }
        }
        if !query.order_by.is_empty() {
            self.clause(" ORDER BY ", 1);
            let sorted = match &query.body {
                QueryBody::Select(select) => Sorted::Select(select, outputs),
                _ => Sorted::Combined(query),
            };
            self.order_by(&query.order_by, sorted)?;
        }
        self.limits(query)?;
        self.scopes.pop();
        self.common_tables.truncate(common_tables);
        (self.indent, self.qualifies_columns) = (indent, qualifies_columns);
        Ok(())
    }

    fn with(&mut self, with: &With) -> Result<()> {
        self.indent += INDENT;
        self.push(if with.recursive { " WITH RECURSIVE " } else { " WITH " });
        self.list(&with.tables, ", ", |writer, table| {
            let DataStatement::Query(query) = &table.statement else {
                return Err(no_layout());
            };
            writer.push(quote_identifier(&table.name.text));
            if !table.columns.is_empty() {
                writer.push(format!("({})", name_list(&table.columns)));
            }
            writer.push(
                table
                    .materialized
                    .map_or(" AS (", |is| if is { " AS MATERIALIZED (" } else { " AS NOT MATERIALIZED (" }),
            );
            writer.line("", 0, 0, 0);
            writer.query(query, Outputs::SEEN)?;
            writer.line(")", 0, 0, 0);
            if let Some(Search { breadth_first, columns, sequence_column }) = &table.search {
                let (order, name) =
                    (if *breadth_first { "BREADTH" } else { "DEPTH" }, quote_identifier(sequence_column));
                writer.push(format!(" SEARCH {order} FIRST BY {} SET {name}", name_list(columns)));
            }
            table.cycle.iter().try_for_each(|cycle| writer.cycle(cycle))
        })?;
        self.line("", -INDENT, 0, 0);
        Ok(())
    }

    fn cycle(&mut self, cycle: &Cycle) -> Result<()> {
        self.push(format!(" CYCLE {} SET {}", name_list(&cycle.columns), quote_identifier(&cycle.mark_column)));
        let marks = [&cycle.mark_value, &cycle.mark_default];
        if marks.map(|mark| &mark.kind) != [&ExprKind::Bool(true), &ExprKind::Bool(false)] {
            let ty = self.binder.common_type(&marks.map(|mark| self.type_of(mark))).filter(|ty| *ty != Type::UNKNOWN);
            for (keyword, mark) in [" TO ", " DEFAULT "].into_iter().zip(marks) {
                self.push(keyword);
                self.value(mark, Wanted::hidden(Some(ty.as_ref().unwrap_or(&Type::TEXT))))?;
            }
        }
        self.push(format!(" USING {}", quote_identifier(&cycle.path_column)));
        Ok(())
    }

    fn combination(&mut self, operator: SetOperator, all: bool, operands: &[Query], outputs: Outputs) -> Result<()> {
        for (index, operand) in operands.iter().enumerate() {
            let outputs = Outputs { are_visible: outputs.are_visible && index == 0, ..outputs };
            let is_nested = matches!(operand.body, QueryBody::SetOperation { .. }) && !has_own_clauses(operand);
            if index > 0 {
                let keyword = ["UNION ", "INTERSECT ", "EXCEPT "][operator as usize];
                self.push(format!("{keyword}{}", if all { "ALL " } else { "" }));
            }
            if is_nested {
                self.push("(");
            }
            if is_nested || index > 0 {
                self.line("", if is_nested { INDENT } else { 0 }, 0, 0);
            }
            self.enclosed(has_own_clauses(operand), |writer| writer.query(operand, outputs))?;
            if is_nested {
                self.line(if index == 0 { ") " } else { ")" }, -INDENT, 0, 0);
            }
            if index + 1 < operands.len() && !(is_nested && index == 0) {
                self.line("", 0, 0, 0);
            }
        }
        Ok(())
    }

    fn select(&mut self, select: &Select, outputs: Outputs) -> Result<()> {
        self.indent += INDENT;
        self.push(" SELECT");
        match select.distinct.as_deref() {
            None => {}
            Some([]) => self.push(" DISTINCT"),
            Some(keys) => {
                self.push(" DISTINCT ON (");
                self.list(keys, ", ", |writer, key| writer.select_key(key, select, outputs))?;
                self.push(")");
            }
        }
        let mut was_long = false;
        for (position, item) in select.items.iter().enumerate() {
            self.push(if position == 0 { " " } else { ", " });
            was_long = self.wrapped(position > 0, was_long, |writer| writer.select_item(item, position, outputs))?;
        }
        for (position, item) in select.from.iter().enumerate() {
            if position == 0 {
                self.clause(" FROM ", 2);
            } else {
                self.push(", ");
            }
            self.wrapped(position > 0, false, |writer| writer.table_item(item))?;
        }
        if let Some(filter) = &select.filter {
            self.clause(" WHERE ", 1);
            self.value(filter, Wanted::CONDITION)?;
        }
        if !select.group_by.is_empty() {
            self.clause(if select.group_distinct { " GROUP BY DISTINCT " } else { " GROUP BY " }, 1);
            self.list(&select.group_by, ", ", |writer, item| writer.group_item(item, select))?;
        }
        if let Some(having) = &select.having {
            self.clause(" HAVING ", 0);
            self.value(having, Wanted::CONDITION)?;
        }
        if !select.windows.is_empty() {
            self.clause(" WINDOW ", 1);
        }
        self.list(&select.windows, ", ", |writer, (name, window)| {
            writer.push(format!("{} AS ", quote_identifier(name)));
            writer.window(window)
        })
    }

    fn select_item(&mut self, item: &SelectItem, position: usize, outputs: Outputs) -> Result<()> {
        let is_row = |expr: &Expr| !self.trace.columns.contains_key(&expr.position);
        let implied = match &item.expr.kind {
            ExprKind::Star(_) => return Err(no_layout()),
            ExprKind::Column(_) if is_row(&item.expr) => None,
            ExprKind::Column(names) => names.last().map(String::as_str),
            _ => (!outputs.are_visible).then_some("?column?"),
        };
        let ty = outputs.types.get(position).filter(|_| self.type_of(&item.expr) == Type::UNKNOWN);
        self.list_item(&item.expr, Wanted::hidden(ty))?;
        let name = outputs.names.get(position).map_or_else(|| output_name(item), String::as_str);
        if implied != Some(name) {
            self.push(format!(" AS {}", quote_identifier(name)));
        }
        Ok(())
    }

    fn group_item(&mut self, item: &GroupItem, select: &Select) -> Result<()> {
        let key = |writer: &mut Self, key: &Expr| match output_position(&select.items, key) {
            Some(position) if !writer.trace.columns.contains_key(&key.position) => {
                writer.sort_key(&select.items[position].expr, None)
            }
            _ => writer.sort_key(key, None),
        };
        let set = |writer: &mut Self, set: &Expr, is_enclosed: bool| match &set.kind {
            ExprKind::Row { fields, explicit: false } => writer.enclosed(true, |writer| writer.list(fields, ", ", key)),
            _ => writer.enclosed(is_enclosed, |writer| key(writer, set)),
        };
        match item {
            GroupItem::Expr(expr) => return set(self, expr, false),
            GroupItem::Empty => self.push("("),
            GroupItem::Rollup(sets) | GroupItem::Cube(sets) => {
                self.push(if matches!(item, GroupItem::Cube(_)) { "CUBE(" } else { "ROLLUP(" });
                self.list(sets, ", ", |writer, expr| set(writer, expr, false))?;
            }
            GroupItem::Sets(items) => {
                self.push("GROUPING SETS (");
                self.list(items, ", ", |writer, item| match item {
                    GroupItem::Expr(expr) => set(writer, expr, true),
                    _ => writer.group_item(item, select),
                })?;
            }
        }
        self.push(")");
        Ok(())
    }

    /// A key of `ORDER BY` or `DISTINCT ON`. A column is qualified where its name would mean an output.
    fn select_key(&mut self, key: &Expr, select: &Select, outputs: Outputs) -> Result<()> {
        let key = output_position(&select.items, key).map_or(key, |position| &select.items[position].expr);
        let ExprKind::Column(names) = &key.kind else { return self.sort_key(key, None) };
        let is_hidden = select.items.iter().enumerate().any(|(position, item)| {
            let name = outputs.names.get(position).map_or_else(|| output_name(item), String::as_str);
            let is_same = matches!(&item.expr.kind, ExprKind::Column(own) if own.last() == names.last());
            !is_same && names.last().is_some_and(|last| last == name)
        });
        self.column(names, key.position, self.qualifies_columns || is_hidden)
    }

    pub(super) fn sort_key(&mut self, key: &Expr, ty: Option<&Type>) -> Result<()> {
        let own = self.type_of(key);
        let is_call = match (&key.kind, ty.filter(|ty| **ty != own)) {
            (_, Some(ty)) => self.is_function_cast(&own, ty),
            (ExprKind::Column(_), _) => return self.value(key, Wanted::AS_IT_IS),
            (ExprKind::String(_) | ExprKind::Null, _) => return self.value(key, Wanted::shown(&Type::TEXT)),
            (ExprKind::Integer(_) | ExprKind::Number(_) | ExprKind::Bool(_), _) => {
                self.value(key, Wanted::AS_IT_IS)?;
                self.push(format!("::{own}"));
                return Ok(());
            }
            (ExprKind::Cast(operand, _), _) => self.is_function_cast(&self.type_of(operand), &own),
            (kind, _) => matches!(kind, ExprKind::Call(_)),
        };
        self.enclosed(self.deparser.pretty || is_call, |writer| writer.value(key, Wanted::shown(ty.unwrap_or(&own))))
    }

    pub(super) fn order_by(&mut self, items: &[OrderItem], sorted: Sorted) -> Result<()> {
        self.list(items.iter().enumerate(), ", ", |writer, (index, item)| {
            match sorted {
                Sorted::Arguments(types) => writer.sort_key(&item.expr, types.get(index))?,
                Sorted::Select(select, outputs) => writer.select_key(&item.expr, select, outputs)?,
                Sorted::Combined(query) => writer
                    .push((output_position(first_items(query), &item.expr).ok_or_else(no_layout)? + 1).to_string()),
            }
            let is_descending = item.descending || item.using.as_ref().is_some_and(|operator| operator.name == ">");
            writer.push(if is_descending { " DESC" } else { "" });
            if item.nulls_first.is_some_and(|nulls_first| nulls_first != is_descending) {
                writer.push(if is_descending { " NULLS LAST" } else { " NULLS FIRST" });
            }
            Ok(())
        })
    }

    fn limits(&mut self, query: &Query) -> Result<()> {
        let count = Wanted::hidden(Some(&Type::INT8));
        if let Some(offset) = &query.offset {
            self.clause(" OFFSET ", 0);
            self.value(offset, count)?;
        }
        match query.limit.as_deref() {
            None => {}
            Some(Expr { kind: ExprKind::Null, .. }) => self.clause(" LIMIT ALL", 0),
            Some(limit) => {
                self.clause(if query.with_ties { " FETCH FIRST (" } else { " LIMIT " }, 0);
                self.value(limit, count)?;
                self.push(if query.with_ties { ") ROWS WITH TIES" } else { "" });
            }
        }
        for locking in &query.locking {
            if !locking.tables.is_empty() {
                return Err(no_layout());
            }
            self.clause(
                [" FOR KEY SHARE", " FOR SHARE", " FOR NO KEY UPDATE", " FOR UPDATE"][locking.strength as usize],
                0,
            );
            self.push(match locking.wait {
                LockWait::Block => "",
                LockWait::SkipLocked => " SKIP LOCKED",
                LockWait::NoWait => " NOWAIT",
            });
        }
        Ok(())
    }
}
