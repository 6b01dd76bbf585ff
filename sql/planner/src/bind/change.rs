//! What all data-changing statements share, and UPDATE and DELETE.

use pgsub_catalog::{Privileges, Relation};
use pgsub_types::{Datum, Result, Type, bail, error};

use super::expr::Typed;
use super::policy::PolicyTest;
use super::scope::Range;
use super::target::Target;
use super::{Action, Binder, Change, Clause, OutputColumn, Rewriting, RowCheck, RowImage, cte};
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

/// A change whose source is yet to be finished, since what it must give is not known until rules are applied.
pub(super) struct Step {
    pub change: Change,
    /// Those of views and policies on the rows that it may touch.
    pub conditions: Vec<Expr>,
    pub are_secret: bool,
    pub origin: Origin,
    /// The common tables of its statement, and of those that led to it.
    pub ctes: Vec<Vec<Cte>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    Statement,
    Instead,
    Also,
}

type Returned = Option<Vec<OutputColumn>>;

impl Step {
    fn finish(mut self) -> Change {
        if !matches!(self.change.action, Action::Insert(_)) {
            self.change.finish_source(self.conditions, self.are_secret);
        }
        self.ctes.iter().for_each(|ctes| self.change.supply(ctes));
        self.change
    }
}

impl<'a> Binder<'a> {
    /// The change whose rows are counted and returned, if rules leave one, and what they add.
    pub(super) fn change(&mut self, statement: &ast::Change) -> Result<(Option<Change>, Rewriting, Returned)> {
        let (steps, columns) = self.steps(statement)?;
        let command = match statement.action {
            ChangeAction::Insert(_) => "INSERT",
            ChangeAction::Update { .. } => "UPDATE",
            ChangeAction::Delete { .. } => "DELETE",
            ChangeAction::Merge { .. } => "MERGE",
        };
        let notifications = std::mem::take(&mut self.notifications);
        let rank = |step: &Step| match step.origin {
            Origin::Statement => 3,
            _ if !step.change.returning.is_empty() => 2,
            origin => u8::from(origin == Origin::Instead && step.change.command() == command),
        };
        let Some((main, rank)) = steps.iter().map(rank).enumerate().max_by_key(|(_, rank)| *rank) else {
            // With nothing left of the statement, its WITH does not run either.
            self.cte_changes.clear();
            return Ok((None, Rewriting { uncounted: Some(command), notifications, ..Rewriting::default() }, columns));
        };
        let mut before: Vec<Change> = steps.into_iter().map(Step::finish).collect();
        let (after, main) = (before.split_off(main + 1), before.pop());
        let is_counted = rank > 0 && main.as_ref().is_some_and(|main| main.command() == command);
        Ok((main, Rewriting { before, after, notifications, uncounted: (!is_counted).then_some(command) }, columns))
    }

    pub(super) fn steps(&mut self, change: &ast::Change) -> Result<(Vec<Step>, Returned)> {
        let bind = |binder: &mut Self| binder.in_level(Vec::new(), |binder| binder.change_body(change));
        let Some(with) = &change.with else { return bind(self) };
        if with.recursive && matches!(change.action, ChangeAction::Merge { .. }) {
            bail!(SYNTAX_ERROR, "WITH RECURSIVE is not supported for MERGE statement");
        }
        let ((mut steps, columns), ctes) =
            self.with_ctes(with, |binder| binder.check_event_unread().and_then(|()| bind(binder)))?;
        if steps.len() + self.notifications.len() > 1 {
            bail!(
                FEATURE_NOT_SUPPORTED,
                "WITH cannot be used in a query that is rewritten by rules into multiple queries"
            );
        }
        steps.iter_mut().for_each(|step| step.ctes.push(ctes.clone()));
        Ok((steps, columns))
    }

    fn change_body(&mut self, statement: &ast::Change) -> Result<(Vec<Step>, Returned)> {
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
        self.levels[0].references += usize::from(statement.returning.is_some());
        change.source.plan = self.within_event(change.source.plan.take());
        let table = target.table;
        let rules = || privileges.iter().flat_map(|event| self.rules_for(table, *event));
        let (has_rules, is_replaced) = (rules().next().is_some(), rules().any(|rule| rule.replaces()));
        let returning = statement.returning.as_ref();
        match &change.action {
            Action::Merge { .. } if has_rules => {
                let error = error!(FEATURE_NOT_SUPPORTED, "cannot execute MERGE on relation \"{}\"", table.name);
                return Err(error.with_detail("MERGE is not supported for relations with rules."));
            }
            Action::Insert(Some(_)) if has_rules || self.rules_for(table, Privileges::UPDATE).next().is_some() => {
                bail!(
                    FEATURE_NOT_SUPPORTED,
                    "INSERT with ON CONFLICT clause cannot be used with table that has INSERT or UPDATE rules"
                );
            }
            _ if returning.is_some() && !is_replaced && rules().any(|rule| rule.is_instead) => {
                bail!(
                    FEATURE_NOT_SUPPORTED,
                    "cannot perform {} RETURNING on relation \"{}\"",
                    change.command(),
                    table.name
                );
            }
            _ => {}
        }
        let own = returning.filter(|_| !is_replaced);
        let mut columns = own.map(|returning| self.returning(&target, returning, &mut change)).transpose()?;
        if table.row_security {
            visible.splice(0..0, self.row_security_of(&target, &privileges, &mut change)?);
        }
        self.check_written_rows(&target, &privileges, &mut change)?;
        let replaced = returning.filter(|_| is_replaced).map(|returning| (returning, change.clone()));
        let step = Step {
            change,
            conditions: visible,
            are_secret: target.hides_rows(),
            origin: Origin::Statement,
            ctes: Vec::new(),
        };
        if !has_rules {
            return Ok((vec![step], columns));
        }
        let mut steps = self.apply_rules(&target, privileges[0], step)?;
        match replaced {
            Some((returning, change)) => {
                columns = Some(self.returning_of_rule(&target, returning, change, &mut steps)?)
            }
            None => steps
                .iter_mut()
                .filter(|step| step.origin != Origin::Statement)
                .for_each(|step| step.change.returning.clear()),
        }
        Ok((steps, columns))
    }

    /// `xmin` or `xmax` of the row that is returned. Rows keep no such stamps, but this transaction has just set them.
    pub(super) fn returned_stamp(&mut self, names: &[String], position: ast::Position) -> Result<Option<Typed>> {
        let level = self.level();
        let (name, leaves_lock) = match (names, &level.leaves_lock) {
            ([name], Some(lock)) if matches!(name.as_str(), "xmin" | "xmax") => (name, lock.clone()),
            ([table, name], Some(lock))
                if matches!(name.as_str(), "xmin" | "xmax") && *table == level.ranges[0].name =>
            {
                (name, lock.clone())
            }
            _ => return Ok(None),
        };
        level.reads_stamp = true;
        let is_deleted = leaves_lock == Expr::boolean(true);
        let own = self.builtin("pg_current_xact_id", Vec::new(), position)?;
        let own = self.coerce(own, &Type::XID, pgsub_types::NO_TYPMOD, pgsub_functions::CastContext::Explicit)?;
        let xmax =
            ExprKind::Case(vec![(leaves_lock, own.expr.clone())], Expr::constant(0_u32.into(), Type::XID).into());
        Ok(if name == "xmax" { Some(own.like(xmax)) } else { Some(own).filter(|_| !is_deleted) })
    }

    /// PostgreSQL has no stamps for a row that it has routed, unless it had to convert it to the partition's layout.
    fn check_stamp_is_known(&mut self, table: &Relation, change: &mut Change) -> Result<()> {
        let layout = |table: &Relation| Vec::from_iter(table.columns.iter().map(|it| (it.id, it.name.clone())));
        let unlike = self.catalog.descendants(table.oid).into_iter().filter(|it| layout(it) != layout(table));
        let mut holders = Vec::from_iter(unlike.map(|it| Expr::constant(it.oid.into(), Type::OID)));
        holders.push(self.columns.reference(change.old.table));
        let is_held_by = |holder| {
            let sides = [self.columns.reference(change.new.table), holder].map(|side| Typed::plain(side, 0));
            Ok(self.builtin("oideq", sides.into(), 0)?.expr)
        };
        change.checks.push(RowCheck {
            condition: Expr::or(holders.into_iter().map(is_held_by).collect::<Result<_>>()?),
            error: error!(FEATURE_NOT_SUPPORTED, "cannot retrieve a system column in this context"),
            is_policy: false,
        });
        Ok(())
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
            let checks = self.policy_checks(target, &row, &select, PolicyTest::Readable)?;
            change.checks.extend(checks.into_iter().map(|check| check.unless_null(&self.columns, change.new.table)));
        }
        if !matches!(change.action, Action::Update(_) | Action::Delete) {
            return Ok(Vec::new());
        }
        let row = self.target_row(target, &change.old)?;
        self.target_policies(target, &row, &[privileges, &select].concat())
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

    pub(super) fn returning(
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
        self.level().leaves_lock = match change.action {
            Action::Insert(_) => Some(self.columns.reference(change.old.table).null_test(true)),
            Action::Update(_) => Some(Expr::boolean(false)),
            Action::Delete => Some(Expr::boolean(true)),
            Action::Merge { .. } => None,
        }
        .filter(|_| target.named.is_table());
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
            // In a rule's action, these names are the rule's own.
            if alias.is_none()
                && !matches!(change.action, Action::Insert(_))
                && self.levels[0].ranges.iter().any(|range| range.name == default)
            {
                continue;
            }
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
        if self.level().reads_stamp && target.table.partition_key.is_some() && !matches!(change.action, Action::Delete)
        {
            self.check_stamp_is_known(target.table, change)?;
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
            let needed =
                Vec::from_iter([Privileges::INSERT, Privileges::UPDATE, Privileges::DELETE].into_iter().filter(needs));
            // One that changes nothing still tells whether rows match.
            if needed.is_empty() { vec![Privileges::SELECT] } else { needed }
        }
    }
}
