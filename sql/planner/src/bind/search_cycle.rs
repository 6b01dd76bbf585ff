//! The columns that `SEARCH` and `CYCLE` add to a recursive query.

use pgsub_types::{Field, NO_TYPMOD, Result, Type, Value, bail, error};

use super::Binder;
use super::coerce::array_type;
use super::column::row;
use super::expr::Typed;
use super::query::Rows;
use super::scope::ScopeColumn;
use crate::parse::ast::{self, QualifiedName};
use crate::plan::{ColumnId, CteId, Expr, ExprKind, Plan};

/// The two terms of a recursive query.
pub(super) struct Terms<'r, 'a> {
    pub working_table: CteId,
    /// The query's columns, to which new ones are added.
    pub columns: &'r mut Vec<ScopeColumn<'static>>,
    pub initial: &'r mut Rows<'a>,
    pub step: &'r mut Rows<'a>,
}

/// The id under which the plan gives this column of the working table.
fn scanned(plan: &Plan, table: CteId, position: usize) -> Option<ColumnId> {
    let mut found = None;
    plan.walk(&mut |node| match node {
        Plan::CteScan { cte, columns, .. } if *cte == table => found = columns.get(position).map(|(id, _)| *id),
        _ => {}
    });
    found.filter(|id| plan.produced().contains(*id))
}

fn array_of(element: Typed) -> Result<Typed> {
    let ty = array_type(&element.expr.ty)?;
    Ok(Typed::plain(Expr::new(ExprKind::Array(vec![element.expr]), ty), element.position))
}

/// The named columns' values in `term`.
fn values_of(names: &[String], clause: &str, columns: &[ScopeColumn], term: &[ScopeColumn]) -> Result<Vec<Typed>> {
    let mut positions = Vec::new();
    for name in names {
        let position = columns.iter().position(|column| column.name == *name);
        let position =
            position.ok_or_else(|| error!(SYNTAX_ERROR, "{clause} column \"{name}\" not in WITH query column list"))?;
        if positions.contains(&position) {
            bail!(DUPLICATE_COLUMN, "{clause} column \"{name}\" specified more than once");
        }
        positions.push(position);
    }
    Ok(positions.into_iter().map(|at| term[at].value.clone()).collect())
}

fn first_path(values: Vec<Typed>) -> Result<Typed> {
    array_of(row(values, 0))
}

fn first_in_sequence(search: &ast::Search, values: Vec<Typed>) -> Result<Typed> {
    let depth = Typed::plain(Expr::constant(Value::Int(0), Type::INT8), 0);
    if search.breadth_first { Ok(row([vec![depth], values].concat(), 0)) } else { first_path(values) }
}

impl Terms<'_, '_> {
    /// The named columns as a row of each term.
    fn rows(&self, names: &[String], clause: &str) -> Result<[Vec<Typed>; 2]> {
        let values = |term: &Rows| values_of(names, clause, self.columns, &term.columns);
        Ok([values(self.initial)?, values(self.step)?])
    }

    /// Adds a column with its `initial` value, and returns its value in the round before. The caller adds the step's.
    fn carry(&mut self, name: &str, initial: Typed) -> Result<Typed> {
        let Some(id) = scanned(&self.step.plan, self.working_table, self.columns.len()) else {
            bail!(
                FEATURE_NOT_SUPPORTED,
                "with a SEARCH or CYCLE clause, the recursive reference must be at the top level of its right-hand SELECT"
            );
        };
        let previous = initial.like(ExprKind::Column(id));
        self.columns.push(ScopeColumn::new(name.to_owned(), initial.like(ExprKind::Const(Value::Null))));
        self.initial.columns.push(ScopeColumn::new("", initial));
        Ok(previous)
    }
}

impl Binder<'_> {
    /// What the clauses add to the query's `own` columns. The recursive term can name them.
    pub(super) fn added_columns(
        &mut self,
        table: &ast::CommonTable,
        own: &[ScopeColumn],
    ) -> Result<Vec<ScopeColumn<'static>>> {
        let mut added = Vec::new();
        if let Some(search) = &table.search {
            let first = first_in_sequence(search, values_of(&search.columns, "search", own, own)?)?;
            added.push((&search.sequence_column, "search sequence", first));
        }
        if let Some(cycle) = &table.cycle {
            let path = first_path(values_of(&cycle.columns, "cycle", own, own)?)?;
            let [_, mark] = self.cycle_marks(cycle)?;
            added.extend([(&cycle.mark_column, "cycle mark", mark), (&cycle.path_column, "cycle path", path)]);
        }
        let mut columns = Vec::<ScopeColumn>::new();
        for (name, role, value) in added {
            if own.iter().chain(&columns).any(|column| column.name == *name) {
                bail!(SYNTAX_ERROR, "{role} column name \"{name}\" already used in WITH query column list");
            }
            let column = ScopeColumn::new(name.clone(), value.like(ExprKind::Const(Value::Null)));
            columns.push(ScopeColumn { is_unlisted: true, ..column });
        }
        Ok(columns)
    }

    /// For a row that closes a cycle, and for any other.
    fn cycle_marks(&mut self, cycle: &ast::Cycle) -> Result<[Typed; 2]> {
        let mut marks = [self.expr(&cycle.mark_value)?, self.expr(&cycle.mark_default)?];
        let common = self.unify("CYCLE", &mut marks)?;
        super::compare::check_sortable(&common.expr.ty, "equality").map(|()| marks)
    }

    /// Adds a column that lists the rows on the way so far, and returns that of the round before.
    fn carry_path(&mut self, terms: &mut Terms, name: &str, [first, next]: [Vec<Typed>; 2]) -> Result<(Typed, Typed)> {
        let previous = terms.carry(name, first_path(first)?)?;
        let longer = self.builtin("array_cat", vec![previous.clone(), array_of(row(next, 0))?], 0)?;
        Ok((previous, longer))
    }

    pub(super) fn search(&mut self, terms: &mut Terms, search: &ast::Search) -> Result<()> {
        let (name, rows) = (&search.sequence_column, terms.rows(&search.columns, "search")?);
        let next = if search.breadth_first {
            let [first, next] = rows;
            let previous = terms.carry(name, first_in_sequence(search, first)?)?;
            let depth = self.field_at(previous, 0, &Field { name: String::new(), ty: Type::INT8, typmod: NO_TYPMOD });
            row([vec![self.binary("+", depth, Typed::integer(1, 0))?], next].concat(), 0)
        } else {
            self.carry_path(terms, name, rows)?.1
        };
        terms.step.columns.push(ScopeColumn::new("", next));
        Ok(())
    }

    pub(super) fn cycle(&mut self, terms: &mut Terms, cycle: &ast::Cycle) -> Result<()> {
        let rows = terms.rows(&cycle.columns, "cycle")?;
        let ([in_cycle, no_cycle], current) = (self.cycle_marks(cycle)?, row(rows[1].clone(), 0));
        let previous_mark = terms.carry(&cycle.mark_column, no_cycle.clone())?;
        let (previous_path, path) = self.carry_path(terms, &cycle.path_column, rows)?;
        let goes_on = self.binary("<>", previous_mark, in_cycle.clone())?.expr;
        terms.step.plan = terms.step.plan.take().filter(goes_on);
        let seen = self.quantified_array(&QualifiedName::bare("=", 0), current, false, previous_path)?;
        let mark = no_cycle.like(ExprKind::Case(vec![(seen, in_cycle.expr)], no_cycle.expr.clone().into()));
        terms.step.columns.extend([mark, path].map(|value| ScopeColumn::new("", value)));
        Ok(())
    }
}
