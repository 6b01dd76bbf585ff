//! `WITH`: common table expressions, recursive and data-modifying ones too.

use std::rc::Rc;

use pgsub_types::{Error, Kind, Result, Type, bail, error};

use super::expr::Typed;
use super::query::Rows;
use super::scope::{Lockable, Range, ScopeColumn};
use super::search_cycle::Terms;
use super::{Binder, collate::Derivation};
use crate::parse::ast::{self, DataStatement, QueryBody, SetOperator};
use crate::plan::{self, Cte, CteId, Expr, ExprKind, JoinKind, Materialize, Plan, Recursive};

pub(super) struct CommonTable {
    name: String,
    id: CteId,
    state: State,
}

enum State {
    /// Under `RECURSIVE` a table may be named before it is defined; it is then bound on the spot.
    Unbound(Rc<ast::CommonTable>),
    /// Being bound. Naming it now is this error.
    Unfinished(Error),
    Ready(Vec<ScopeColumn<'static>>),
}

fn reads(plan: &Plan, id: CteId) -> usize {
    let mut count = 0;
    plan.walk(&mut |plan| count += usize::from(matches!(plan, Plan::CteScan { cte, .. } if *cte == id)));
    count
}

impl Plan {
    fn is_recursive(&self) -> bool {
        matches!(self, Self::Recursive(_)) || matches!(self, Self::With { body, .. } if body.is_recursive())
    }
}

/// The plan under those of `ctes` that it needs.
pub(super) fn within(ctes: &[Cte], plan: Plan) -> Plan {
    ctes.iter().rev().fold(plan, |body, cte| match reads(&body, cte.id) {
        0 => body,
        _ => Plan::With { cte: cte.clone().into(), body: body.into() },
    })
}

/// The same for the subqueries of an expression that stands outside any plan.
pub(super) fn supply(ctes: &[Cte], expr: &mut Expr) {
    if let ExprKind::Subquery(subquery) = &mut expr.kind {
        subquery.plan = within(ctes, subquery.plan.take());
    }
    expr.for_each_child_mut(&mut |child| supply(ctes, child));
}

impl<'a> Binder<'a> {
    pub(super) fn with_ctes<T>(
        &mut self,
        with: &ast::With,
        body: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, Vec<Cte>)> {
        self.in_level(Vec::new(), |binder| {
            for (index, table) in with.tables.iter().enumerate() {
                let name = &table.name;
                if with.tables[..index].iter().any(|earlier| earlier.name.text == name.text) {
                    return Err(error!(DUPLICATE_ALIAS, "WITH query name \"{}\" specified more than once", name.text)
                        .at(name.position));
                }
                let id = CteId(binder.cte_count);
                binder.cte_count += 1;
                let state = match with.recursive {
                    true => State::Unbound(Rc::new(table.clone())),
                    false => binder.define(table, id, None)?,
                };
                binder.level().ctes.push(CommonTable { name: name.text.clone(), id, state });
            }
            for index in 0..with.tables.len() {
                binder.define_recursive(index)?;
            }
            Ok((body(binder)?, std::mem::take(&mut binder.level().cte_plans)))
        })
    }

    fn define_recursive(&mut self, index: usize) -> Result<()> {
        let CommonTable { name, id, state } = &mut self.level().ctes[index];
        let State::Unbound(table) = state else { return Ok(()) };
        let (table, id) = (table.clone(), *id);
        *state = State::Unfinished(match &table.statement {
            DataStatement::Change(_) => {
                error!(INVALID_RECURSION, "recursive query \"{name}\" must not contain data-modifying statements")
            }
            DataStatement::Query(query)
                if matches!(query.body, QueryBody::SetOperation { operator: SetOperator::Union, .. }) =>
            {
                error!(
                    INVALID_RECURSION,
                    "recursive reference to query \"{name}\" must not appear within its non-recursive term"
                )
            }
            DataStatement::Query(_) => error!(
                INVALID_RECURSION,
                "recursive query \"{name}\" does not have the form non-recursive-term UNION [ALL] recursive-term"
            ),
        });
        self.level().ctes_begun.push(index);
        self.level().ctes[index].state = self.define(&table, id, Some(index))?;
        self.level().ctes_begun.pop();
        Ok(())
    }

    /// `recursive` is the table's place in the level, if it may name itself.
    fn define(&mut self, table: &ast::CommonTable, id: CteId, recursive: Option<usize>) -> Result<State> {
        let name = &table.name;
        let query = match &table.statement {
            DataStatement::Query(query) => query,
            DataStatement::Change(change) => return self.define_change(table, id, change),
        };
        let rows = match (recursive, &query.body, &query.with) {
            (Some(index), QueryBody::SetOperation { operator: SetOperator::Union, .. }, with) => {
                let place = (self.levels.len() - 1, index);
                match with {
                    None => self.recursive_union(table, place, query)?,
                    Some(with) => {
                        let (rows, ctes) =
                            self.with_ctes(with, |binder| binder.recursive_union(table, place, query))?;
                        Rows { plan: within(&ctes, rows.plan), ..rows }
                    }
                }
            }
            _ => self.in_level(Vec::new(), |binder| binder.query(query))?,
        };
        let adds_columns = table.search.is_some() || table.cycle.is_some();
        if adds_columns && !rows.plan.is_recursive() {
            return Err(error!(SYNTAX_ERROR, "WITH query is not recursive").at(name.position));
        }
        let rows = self.materialize(rows)?;
        let columns = renamed(table, &rows.columns)?;
        let materialize = match table.materialized {
            None => Materialize::IfNeeded,
            Some(true) => Materialize::Always,
            Some(false) => Materialize::Never,
        };
        self.level().cte_plans.push(Cte { id, name: name.text.clone(), query: rows.into_branch(), materialize });
        Ok(State::Ready(columns))
    }

    fn define_change(&mut self, table: &ast::CommonTable, id: CteId, change: &ast::Change) -> Result<State> {
        let name = &table.name;
        if self.levels.len() > 1 || self.stored_depth > 0 {
            return Err(error!(
                FEATURE_NOT_SUPPORTED,
                "WITH clause containing a data-modifying statement must be at the top level"
            )
            .at(name.position));
        }
        let (mut change, returned) = match self.change(change)? {
            (Some(change), rewriting, returned)
                if rewriting.before.is_empty() && rewriting.after.is_empty() && rewriting.notifications.is_empty() =>
            {
                (change, returned)
            }
            (change, rewriting, _) => {
                let rules = match change.and_then(|_| {
                    self.catalog
                        .relation(self.tables.iter().find(|(_, access)| *access == super::TableAccess::Write)?.0)
                }) {
                    None if rewriting.notifications.is_empty() => "DO INSTEAD NOTHING",
                    None => "DO INSTEAD NOTIFY",
                    Some(table) if table.rules.iter().all(|rule| !rule.is_instead) => "DO ALSO",
                    Some(_) => "conditional or multi-statement DO INSTEAD",
                };
                bail!(FEATURE_NOT_SUPPORTED, "{rules} rules are not supported for data-modifying statements in WITH")
            }
        };
        change.supply(&self.level().cte_plans);
        self.cte_changes.push((id, change));
        let Some(returned) = returned else {
            return Ok(State::Unfinished(error!(
                FEATURE_NOT_SUPPORTED,
                "WITH query \"{}\" does not have a RETURNING clause", name.text
            )));
        };
        let columns = returned.into_iter().map(|column| {
            let collation = Derivation::implicit(column.collation);
            ScopeColumn::new(
                column.name,
                Typed { expr: Expr::null(column.ty), typmod: column.typmod, collation, position: 0 },
            )
        });
        renamed(table, &columns.collect::<Vec<_>>()).map(State::Ready)
    }

    fn recursive_union(
        &mut self,
        table: &ast::CommonTable,
        (level, index): (usize, usize),
        query: &ast::Query,
    ) -> Result<Rows<'a>> {
        let QueryBody::SetOperation { all, operands, .. } = &query.body else { return self.query(query) };
        let (name, id, last) = (&table.name, self.levels[level].ctes[index].id, operands.len() - 1);
        let mut initial = self.set_operation(SetOperator::Union, *all, &operands[..last])?;
        let mut working = renamed(table, &initial.columns)?;
        for column in working.iter_mut().filter(|column| column.value.is_unknown()) {
            column.value = self.typed(Expr::null(Type::TEXT), pgsub_types::NO_TYPMOD, column.value.position);
        }
        let added = self.added_columns(table, &working)?;
        self.levels[level].ctes[index].state = State::Ready([working.clone(), added].concat());
        let mut step = self.in_level(Vec::new(), |binder| binder.query(&operands[last]))?;
        let mut uses = reads(&step.plan, id);
        step.columns
            .iter()
            .for_each(|column| column.value.expr.for_each_subquery(&mut |plan| uses += 2 * reads(plan, id)));
        if uses == 0 {
            let rows = self.combine(SetOperator::Union, *all, vec![initial, step])?;
            return self.order_and_limit(rows, "", query);
        }
        let clauses = [
            (!query.order_by.is_empty(), "ORDER BY"),
            (query.offset.is_some(), "OFFSET"),
            (query.limit.is_some(), "LIMIT"),
            (!query.locking.is_empty(), "FOR UPDATE/SHARE"),
        ];
        if let Some((_, clause)) = clauses.iter().find(|(present, _)| *present) {
            bail!(FEATURE_NOT_SUPPORTED, "{clause} in a recursive query is not implemented");
        }
        if let Some(place) = misplaced_recursion(&step.plan, id).or((uses > 1).then_some("more than once")) {
            return Err(error!(
                INVALID_RECURSION,
                "recursive reference to query \"{}\" must not appear {place}", name.text
            ));
        }
        let common = self.match_columns(SetOperator::Union, *all, &mut initial, &mut step)?;
        for (number, (first, common)) in (1..).zip(working.iter().map(|column| &column.value).zip(&common)) {
            if (&first.expr.ty, first.typmod) != (&common.expr.ty, common.typmod) {
                let [first_type, overall] =
                    [first, common].map(|value| pgsub_types::typmod::describe(&value.expr.ty, value.typmod));
                return Err(error!(
                    DATATYPE_MISMATCH,
                    "recursive query \"{}\" column {number} has type {first_type} in non-recursive term but type {overall} overall", name.text
                )
                .with_hint("Cast the output of the non-recursive term to the correct type.")
                .at(first.position));
            }
        }
        let is_unhashable = |ty: &Type| matches!(ty.kind(), Kind::Money | Kind::Bit | Kind::TsVector | Kind::TsQuery);
        if !*all && common.iter().any(|column| is_unhashable(&column.expr.ty)) {
            let error = error!(FEATURE_NOT_SUPPORTED, "could not implement recursive UNION");
            return Err(error.with_detail("All column datatypes must be hashable."));
        }
        if table.search.is_some() || table.cycle.is_some() {
            let is_combined = |query: &ast::Query| matches!(query.body, QueryBody::SetOperation { .. });
            if last > 1 || is_combined(&operands[0]) {
                bail!(
                    FEATURE_NOT_SUPPORTED,
                    "with a SEARCH or CYCLE clause, the left side of the UNION must be a SELECT"
                );
            } else if is_combined(&operands[1]) {
                bail!(SYNTAX_ERROR, "with a SEARCH or CYCLE clause, the right side of the UNION must be a SELECT");
            }
        }
        let mut terms = Terms { working_table: id, columns: &mut working, initial: &mut initial, step: &mut step };
        table.search.iter().try_for_each(|search| self.search(&mut terms, search))?;
        table.cycle.iter().try_for_each(|cycle| self.cycle(&mut terms, cycle))?;
        let (initial, step) = (self.materialize(initial)?.into_branch(), self.materialize(step)?.into_branch());
        let fresh = working.iter().map(|column| self.fresh_column(column.name.to_string(), &column.value));
        let (ids, columns) = fresh.unzip();
        let plan =
            Plan::Recursive(Recursive { working_table: id, columns: ids, initial, step, distinct: !*all }.into());
        Ok(Rows { plan, columns, lockable: Lockable::Never("a WITH query") })
    }

    /// A scan of the common table of that name, if there is one in sight.
    pub(super) fn cte_scan(&mut self, name: &str) -> Result<Option<(Plan, Range<'a>)>> {
        let place = |(depth, level): (usize, &super::scope::Level)| {
            Some((depth, level.ctes.iter().position(|cte| cte.name == name)?))
        };
        let Some((level, index)) = self.levels.iter().enumerate().rev().find_map(place) else { return Ok(None) };
        if self.levels[level].ctes_begun.iter().rev().skip(1).any(|begun| *begun == index) {
            bail!(FEATURE_NOT_SUPPORTED, "mutual recursion between WITH items is not implemented");
        }
        let inner = self.levels.split_off(level + 1);
        let defined = self.define_recursive(index);
        self.levels.extend(inner);
        defined?;
        let CommonTable { id, state, .. } = &self.levels[level].ctes[index];
        let (cte, definitions) = match state {
            State::Ready(columns) => (*id, columns.clone()),
            State::Unfinished(error) => return Err(error.clone()),
            State::Unbound(_) => return Err(Error::internal("an unbound WITH query")),
        };
        self.ctes_read.push(cte);
        let (mut scanned, mut columns) = (Vec::new(), Vec::new());
        for (position, definition) in definitions.into_iter().enumerate() {
            let (id, column) = self.fresh_column(definition.name.into_owned(), &definition.value);
            scanned.push((id, position));
            columns.push(ScopeColumn { origin: definition.origin, is_unlisted: definition.is_unlisted, ..column });
        }
        let range = Range { lockable: Lockable::Never("a WITH query"), ..Range::new(name.to_owned(), columns) };
        Ok(Some((Plan::CteScan { cte, name: name.to_owned(), columns: scanned }, range)))
    }
}

/// The query's columns under the names that the table gives them, each as a null of its type.
fn renamed(table: &ast::CommonTable, columns: &[ScopeColumn]) -> Result<Vec<ScopeColumn<'static>>> {
    let (name, available, given) = (&table.name, columns.len(), table.columns.len());
    if given > available {
        return Err(error!(
            INVALID_COLUMN_REFERENCE,
            "WITH query \"{}\" has {available} columns available but {given} columns specified", name.text
        )
        .at(name.position));
    }
    let rename = |(index, column): (usize, &ScopeColumn)| {
        let name = table.columns.get(index).cloned().unwrap_or_else(|| column.name.to_string());
        ScopeColumn {
            origin: column.origin,
            ..ScopeColumn::new(name, column.value.like(ExprKind::Const(pgsub_types::Value::Null)))
        }
    };
    Ok(columns.iter().enumerate().map(rename).collect())
}

/// Where the plan reads the working table in a way that makes the recursion meaningless.
fn misplaced_recursion(plan: &Plan, id: CteId) -> Option<&'static str> {
    let mut found = match plan {
        Plan::Join(join) => {
            let nullable = [(&join.left, JoinKind::Right), (&join.right, JoinKind::Left)];
            let in_nullable =
                nullable.iter().any(|(side, kind)| [*kind, JoinKind::Full].contains(&join.kind) && reads(side, id) > 0);
            in_nullable.then_some("within an outer join")
        }
        Plan::SetOperation { operator: plan::SetOperator::Except, all, left, right, .. } => {
            (reads(&right.plan, id) > 0 || *all && reads(&left.plan, id) > 0).then_some("within EXCEPT")
        }
        Plan::SetOperation { all: true, .. } if reads(plan, id) > 0 => Some("within INTERSECT"),
        Plan::Aggregate(aggregate) if !aggregate.calls.is_empty() && reads(plan, id) > 0 => {
            Some("under an aggregate function")
        }
        _ => None,
    };
    plan.for_each_expr(&mut |expr| {
        expr.for_each_subquery(&mut |subquery| {
            found = found.or((reads(subquery, id) > 0).then_some("within a subquery"))
        })
    });
    plan.for_each_input(&mut |input| found = found.or_else(|| misplaced_recursion(input, id)));
    found
}
