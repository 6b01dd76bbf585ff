//! What all data-changing statements share, and UPDATE and DELETE.

use pgsub_catalog::Privileges;
use pgsub_types::{Datum, Result, Type, bail, error};

use super::scope::Range;
use super::target::Target;
use super::{Action, Binder, Change, Clause, OutputColumn, RowImage, cte};
use crate::parse::ast::{self, ChangeAction, FromItem};
use crate::plan::{ColumnSet, Columns, Cte, Expr, ExprKind, Plan, Query};

impl Change {
    /// Lets the source and the subqueries of the expressions read these common tables.
    pub(super) fn supply(&mut self, ctes: &[Cte]) {
        self.source.plan = cte::within(ctes, self.source.plan.take());
        self.for_each_expr_mut(&mut |expr| cte::supply(ctes, expr));
    }

    fn columns_read(&mut self) -> ColumnSet {
        let mut read = ColumnSet::default();
        self.for_each_expr_mut(&mut |expr| expr.add_columns(&mut read));
        read
    }
}

impl<'a> Binder<'a> {
    pub(super) fn change(&mut self, change: &ast::Change) -> Result<(Change, Option<Vec<OutputColumn>>)> {
        let bind = |binder: &mut Self| binder.in_level(Vec::new(), |binder| binder.change_body(change));
        let Some(with) = &change.with else { return bind(self) };
        if with.recursive && matches!(change.action, ChangeAction::Merge { .. }) {
            bail!(SYNTAX_ERROR, "WITH RECURSIVE is not supported for MERGE statement");
        }
        let ((mut bound, columns), ctes) = self.with_ctes(with, bind)?;
        bound.supply(&ctes);
        Ok((bound, columns))
    }

    fn change_body(&mut self, statement: &ast::Change) -> Result<(Change, Option<Vec<OutputColumn>>)> {
        let privileges = privileges(&statement.action);
        let target = self.target(statement, &privileges)?;
        let mut change = Change {
            table: target.table.oid,
            source: Query { plan: Plan::unit(), output: Vec::new(), columns: Columns::default() },
            key: self.columns.add("", Type::BYTEA),
            old: self.new_image(target.table),
            new: self.new_image(target.table),
            recheck: None,
            action: Action::Delete,
            cursor: statement.cursor.as_ref().map(|name| self.cursor_name(&target, name)).transpose()?,
            checks: Vec::new(),
            returning: Vec::new(),
        };
        let mut visible = Vec::new();
        match &statement.action {
            ChangeAction::Insert(insert) => self.insert(&target, insert, &mut change)?,
            ChangeAction::Merge { source, condition, clauses } => {
                self.merge(&target, source, condition, clauses, &mut change)?
            }
            ChangeAction::Delete { using, filter } => {
                visible = self.choose_rows(&target, using, filter.as_ref(), &mut change)?
            }
            ChangeAction::Update { assignments, from, filter } => {
                visible = self.choose_rows(&target, from, filter.as_ref(), &mut change)?;
                change.action = Action::Update(self.set_list(&target, assignments, &change.old)?);
            }
        }
        let columns = statement
            .returning
            .as_ref()
            .map(|returning| self.returning(&target, returning, &mut change))
            .transpose()?;
        if target.table.row_security {
            visible.splice(0..0, self.row_security_of(&target, &privileges, &mut change)?);
        }
        self.check_written_rows(&target, &privileges, &mut change)?;
        if !matches!(change.action, Action::Insert(_)) {
            change.finish_source(visible, target.hides_rows());
        }
        Ok((change, columns))
    }

    /// Joins the target with the other tables. Returns the conditions of the views that it is seen through.
    fn choose_rows(
        &mut self,
        target: &Target<'a>,
        others: &[FromItem],
        filter: Option<&ast::Expr>,
        change: &mut Change,
    ) -> Result<Vec<Expr>> {
        let row = self.target_row(target, &change.old)?;
        let scan;
        (scan, change.key) = self.target_scan(target, &change.old, &row.named.name)?;
        let row_key = Some(change.key).filter(|_| row.named.table_oid.is_some());
        self.level().add(Range { forbidden: true, row_key, ..row.named })?;
        change.source.plan = self.table_list(Some(scan), others)?;
        self.level().ranges[0].forbidden = false;
        change.recheck = filter.map(|filter| self.condition(filter, Clause::Where)).transpose()?;
        Ok(row.view_conditions.into_iter().map(|(_, condition)| condition).collect())
    }

    /// The conditions on the rows that UPDATE or DELETE may touch. One that reads the row must be able to see it.
    fn row_security_of(
        &mut self,
        target: &Target<'a>,
        privileges: &[Privileges],
        change: &mut Change,
    ) -> Result<Vec<Expr>> {
        let read = change.columns_read();
        let reads_row = change.old.columns.iter().chain(&change.new.columns).any(|id| read.contains(*id));
        let select = Vec::from_iter(reads_row.then_some(Privileges::SELECT));
        if change.action.writes() {
            let row = self.target_row(target, &change.new)?;
            let readable = self.target_policies(target, &row, &select, false)?;
            let checks = super::target::policy_checks(target.table, readable, "new row", "");
            change.checks.extend(checks.into_iter().map(|check| check.unless_null(&self.columns, change.new.table)));
        }
        if !matches!(change.action, Action::Update(_) | Action::Delete) {
            return Ok(Vec::new());
        }
        let row = self.target_row(target, &change.old)?;
        self.target_policies(target, &row, &[privileges, &select].concat(), false)
    }

    fn check_written_rows(
        &mut self,
        target: &Target<'a>,
        privileges: &[Privileges],
        change: &mut Change,
    ) -> Result<()> {
        for command in privileges.iter().filter(|command| **command != Privileges::DELETE) {
            for mut check in self.written_row_checks(target, &change.new, &[*command])? {
                if privileges.len() > 1 {
                    let other_command =
                        self.columns.reference(change.old.table).null_test(*command == Privileges::INSERT);
                    check.condition = Expr::or(vec![other_command, check.condition]);
                    check = check.unless_null(&self.columns, change.new.table);
                }
                change.checks.push(check);
            }
        }
        Ok(())
    }

    fn returning(
        &mut self,
        target: &Target<'a>,
        returning: &ast::Returning,
        change: &mut Change,
    ) -> Result<Vec<OutputColumn>> {
        let [old, new] =
            [&change.old, &change.new].map(|image: &RowImage| self.target_row(target, image).map(|row| row.named));
        let (old, new) = (old?, new?);
        let mut current = if matches!(change.action, Action::Delete) { old.clone() } else { new.clone() };
        if matches!(change.action, Action::Merge { .. }) {
            let [inserted, deleted] =
                [&change.old, &change.new].map(|image| self.columns.reference(image.table).null_test(false));
            for (column, before) in current.columns.iter_mut().zip(&old.columns) {
                column.value = column.value.like(ExprKind::Case(
                    vec![(deleted.clone(), before.value.expr.clone())],
                    column.value.expr.clone().into(),
                ));
            }
            let text = |text| Expr::constant(Datum::from_text(text).to_value(), Type::TEXT);
            let action =
                ExprKind::Case(vec![(inserted, text("INSERT")), (deleted, text("DELETE"))], text("UPDATE").into());
            self.level().merge_action = Some(Expr::new(action, Type::TEXT));
        }
        let ranges = &mut self.level().ranges;
        match change.action {
            Action::Insert(_) => *ranges = vec![current],
            Action::Merge { .. } => ranges.last_mut().into_iter().for_each(|last| *last = current.clone()),
            _ => ranges[0] = current,
        }
        let images = [
            (old, &returning.old_alias, "old", change.old.table),
            (new, &returning.new_alias, "new", change.new.table),
        ];
        for (range, alias, default, marker) in images {
            let name = alias.as_ref().map_or(default, |alias| &alias.text).to_owned();
            let added = self.level().add(Range {
                name: name.into(),
                aliased: true,
                columns_visible: false,
                marker: Some(marker),
                ..range
            });
            if let (Err(error), Some(alias)) = (added, alias) {
                return Err(error.at(alias.position));
            }
        }
        let mut columns = self.select_list(&returning.items, Clause::Returning)?;
        if columns.is_empty() {
            return Err(error!(SYNTAX_ERROR, "RETURNING must have at least one column"));
        }
        for column in &mut columns {
            column.value = self.resolve_unknown(column.value.take())?;
        }
        let described = columns.iter().map(|column| column.describe()).collect();
        change.returning = columns.into_iter().map(|column| column.value.expr).collect();
        Ok(described)
    }
}

impl Change {
    /// Applies the conditions that choose rows, and lists the columns that the source must give.
    fn finish_source(&mut self, mut conditions: Vec<Expr>, are_secret: bool) {
        if !matches!(self.action, Action::Merge { .. }) {
            let mut plan = self.source.plan.take().filter_all(conditions.clone());
            if are_secret && !conditions.is_empty() {
                plan = super::relation::barrier(plan);
            }
            self.source.plan = plan.filter_all(self.recheck.iter().cloned().collect());
            conditions.extend(self.recheck.take());
            self.recheck = (!conditions.is_empty()).then(|| Expr::and(conditions));
        }
        let (read, produced) = (self.columns_read(), self.source.plan.produced());
        let mut output = vec![self.key, self.old.table];
        if let Action::Merge { source_marker, .. } = self.action {
            output.push(source_marker);
        }
        let others: Vec<_> = read.iter().filter(|id| produced.contains(*id) && !output.contains(id)).collect();
        self.source.output = [output, others].concat();
    }
}

impl Action {
    fn writes(&self) -> bool {
        !matches!(self, Self::Delete)
    }
}

impl super::RowCheck {
    /// Passes where the row image with this `table` column is absent.
    pub(super) fn unless_null(self, columns: &Columns, table: crate::plan::ColumnId) -> Self {
        Self { condition: Expr::or(vec![columns.reference(table).null_test(false), self.condition]), ..self }
    }
}

fn privileges(action: &ChangeAction) -> Vec<Privileges> {
    match action {
        ChangeAction::Insert(insert) if insert.on_conflict.as_ref().is_some_and(|clause| clause.update.is_some()) => {
            vec![Privileges::INSERT, Privileges::UPDATE]
        }
        ChangeAction::Insert(_) => vec![Privileges::INSERT],
        ChangeAction::Update { .. } => vec![Privileges::UPDATE],
        ChangeAction::Delete { .. } => vec![Privileges::DELETE],
        ChangeAction::Merge { clauses, .. } => {
            let needs = |privilege: &Privileges| {
                clauses.iter().any(|clause| match clause.action {
                    ast::MergeAction::Nothing => false,
                    ast::MergeAction::Insert { .. } => *privilege == Privileges::INSERT,
                    ast::MergeAction::Update(_) => *privilege == Privileges::UPDATE,
                    ast::MergeAction::Delete => *privilege == Privileges::DELETE,
                })
            };
            [Privileges::INSERT, Privileges::UPDATE, Privileges::DELETE].into_iter().filter(needs).collect()
        }
    }
}
