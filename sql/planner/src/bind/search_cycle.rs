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

/// Makes the scan of the working table give one more column. False if the plan's output would not have it.
fn scan_also(plan: &mut Plan, table: CteId, column: (ColumnId, usize)) -> bool {
    match plan {
        Plan::CteScan { cte, columns, .. } if *cte == table => columns.push(column),
        _ => plan.for_each_input_mut(&mut |input| _ = scan_also(input, table, column)),
    }
    plan.produced().contains(column.0)
}

fn array_of(element: Typed) -> Result<Typed> {
    let ty = array_type(&element.expr.ty)?;
    Ok(Typed::plain(Expr::new(ExprKind::Array(vec![element.expr]), ty), element.position))
}

impl Terms<'_, '_> {
    /// The named columns as a row of each term.
    fn rows(&self, names: &[String], clause: &str) -> Result<[Vec<Typed>; 2]> {
        let mut positions = Vec::new();
        for name in names {
            let position = self.columns.iter().position(|column| column.name == *name);
            let position = position
                .ok_or_else(|| error!(SYNTAX_ERROR, "{clause} column \"{name}\" not in WITH query column list"))?;
            if positions.contains(&position) {
                bail!(DUPLICATE_COLUMN, "{clause} column \"{name}\" specified more than once");
            }
            positions.push(position);
        }
        Ok([&self.initial, &self.step].map(|term| positions.iter().map(|at| term.columns[*at].value.clone()).collect()))
    }
}

impl Binder<'_> {
    /// Adds a column with its `initial` value, and returns its value in the round before. The caller adds the step's.
    fn carry(&mut self, terms: &mut Terms, name: &str, role: &str, initial: Typed) -> Result<Typed> {
        if terms.columns.iter().any(|column| column.name == name) {
            bail!(SYNTAX_ERROR, "{role} column name \"{name}\" already used in WITH query column list");
        }
        let (id, previous) = self.fresh_column(name.to_owned(), &initial);
        if !scan_also(&mut terms.step.plan, terms.working_table, (id, terms.columns.len())) {
            bail!(
                FEATURE_NOT_SUPPORTED,
                "with a SEARCH or CYCLE clause, the recursive reference must be at the top level of its right-hand SELECT"
            );
        }
        terms.columns.push(ScopeColumn::new(name.to_owned(), initial.like(ExprKind::Const(Value::Null))));
        terms.initial.columns.push(ScopeColumn::new("", initial));
        Ok(previous.value)
    }

    /// Adds a column that lists the rows on the way so far, and returns that of the round before.
    fn carry_path(
        &mut self,
        terms: &mut Terms,
        name: &str,
        role: &str,
        [first, next]: [Vec<Typed>; 2],
    ) -> Result<(Typed, Typed)> {
        let previous = self.carry(terms, name, role, array_of(row(first, 0))?)?;
        let longer = self.builtin("array_cat", vec![previous.clone(), array_of(row(next, 0))?], 0)?;
        Ok((previous, longer))
    }

    pub(super) fn search(&mut self, terms: &mut Terms, search: &ast::Search) -> Result<()> {
        let (name, role, rows) = (&search.sequence_column, "search sequence", terms.rows(&search.columns, "search")?);
        let next = if search.breadth_first {
            let [first, next] = rows;
            let zero = Typed::plain(Expr::constant(Value::Int(0), Type::INT8), 0);
            let previous = self.carry(terms, name, role, row([vec![zero], first].concat(), 0))?;
            let depth = self.field_at(previous, 0, &Field { name: String::new(), ty: Type::INT8, typmod: NO_TYPMOD });
            row([vec![self.binary("+", depth, Typed::integer(1, 0))?], next].concat(), 0)
        } else {
            self.carry_path(terms, name, role, rows)?.1
        };
        terms.step.columns.push(ScopeColumn::new("", next));
        Ok(())
    }

    pub(super) fn cycle(&mut self, terms: &mut Terms, cycle: &ast::Cycle) -> Result<()> {
        let rows = terms.rows(&cycle.columns, "cycle")?;
        let mut marks = [self.expr(&cycle.mark_value)?, self.expr(&cycle.mark_default)?];
        let common = self.unify("CYCLE", &mut marks)?;
        super::compare::check_sortable(&common.expr.ty, "equality")?;
        let ([in_cycle, no_cycle], current) = (marks, row(rows[1].clone(), 0));
        let previous_mark = self.carry(terms, &cycle.mark_column, "cycle mark", no_cycle.clone())?;
        let (previous_path, path) = self.carry_path(terms, &cycle.path_column, "cycle path", rows)?;
        let goes_on = self.binary("<>", previous_mark, in_cycle.clone())?.expr;
        terms.step.plan = terms.step.plan.take().filter(goes_on);
        let seen = self.quantified_array(&QualifiedName::bare("=", 0), current, false, previous_path)?;
        let mark = common.like(ExprKind::Case(vec![(seen, in_cycle.expr)], no_cycle.expr.into()));
        terms.step.columns.extend([mark, path].map(|value| ScopeColumn::new("", value)));
        Ok(())
    }
}
