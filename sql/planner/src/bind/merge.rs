//! MERGE.

use pgsub_catalog::Privileges;
use pgsub_types::{Result, Type, bail};

use super::assign::Writing;
use super::policy::PolicyTest;
use super::target::Target;
use super::{Action, Binder, Change, Clause, MergeAction, MergeClause, MergeMatch};
use crate::parse::ast;
use crate::plan::{Expr, JoinKind};

impl<'a> Binder<'a> {
    pub(super) fn merge(
        &mut self,
        target: &Target<'a>,
        source: &ast::FromItem,
        condition: &ast::Expr,
        clauses: &[ast::MergeClause],
        change: &mut Change,
    ) -> Result<()> {
        for (index, clause) in clauses.iter().enumerate() {
            if clauses[..index].iter().any(|earlier| earlier.when == clause.when && earlier.condition.is_none()) {
                bail!(SYNTAX_ERROR, "unreachable WHEN clause specified after unconditional WHEN clause");
            }
        }
        let source = self.table_item(source)?;
        let source_ranges = self.level().ranges.len();
        let row = self.target_row(target, &change.old)?;
        if self.level().add(row.named.clone()).is_err() {
            return Err(pgsub_types::error!(DUPLICATE_ALIAS, "name \"{}\" specified more than once", row.named.name)
                .with_detail("The name is used both as MERGE target table and data source."));
        }
        let condition = self.condition(condition, Clause::JoinCondition)?;
        let mut visible = self.target_policies(target, &row, &[Privileges::SELECT])?;
        visible.extend(row.view_conditions.iter().map(|(_, condition)| condition.clone()));
        let scan;
        (scan, change.key) = self.target_scan(target, &change.old, &row.named.name)?;

        let acts =
            |when| clauses.iter().any(|clause| clause.when == when && clause.action != ast::MergeAction::Nothing);
        let kind = match (acts(MergeMatch::NotMatchedByTarget), acts(MergeMatch::NotMatchedBySource)) {
            (false, false) => JoinKind::Inner,
            (true, false) => JoinKind::Left,
            (false, true) => JoinKind::Right,
            (true, true) => JoinKind::Full,
        };
        let source_marker = self.columns.add("", Type::BOOL);
        for range in &mut self.level().ranges[..source_ranges] {
            range.marker.get_or_insert(source_marker);
        }
        let source = source.compute(vec![(source_marker, Expr::boolean(true))]);
        change.source.plan = source.join(kind, scan.filter_all(visible), vec![condition.clone()]);
        change.recheck = Some(condition);

        let mut bound = Vec::new();
        for clause in clauses {
            // Each clause sees only the rows that it has.
            let hidden = self
                .level()
                .ranges
                .split_off(source_ranges + usize::from(clause.when != MergeMatch::NotMatchedByTarget));
            let first = if clause.when == MergeMatch::NotMatchedBySource { source_ranges } else { 0 };
            bound.push(self.seeing_from(first, |binder| binder.merge_clause(target, clause, change))?);
            self.level().ranges.extend(hidden);
        }
        for command in [Privileges::UPDATE, Privileges::DELETE] {
            for mut check in self.policy_checks(target, &row, &[command], PolicyTest::Existing("target row"))? {
                let other_command = self.columns.reference(change.new.table).null_test(command == Privileges::DELETE);
                check.condition = Expr::or(vec![other_command, check.condition]);
                change.checks.push(check.unless_null(&self.columns, change.old.table));
            }
        }
        change.action = Action::Merge { source_marker, clauses: bound };
        Ok(())
    }

    fn merge_clause(&mut self, target: &Target<'a>, clause: &ast::MergeClause, change: &Change) -> Result<MergeClause> {
        let condition =
            clause.condition.as_ref().map(|condition| self.condition(condition, Clause::MergeCondition)).transpose()?;
        let action = match &clause.action {
            ast::MergeAction::Nothing => MergeAction::Nothing,
            ast::MergeAction::Delete => MergeAction::Delete,
            ast::MergeAction::Update(assignments) => {
                MergeAction::Update(self.set_list(target, assignments, &change.old)?)
            }
            ast::MergeAction::Insert { columns, overriding, values } => {
                let values = values.as_deref().unwrap_or_default();
                let given = self.inserted_row(target, columns, values, Clause::Values, Writing::Insert(*overriding))?;
                MergeAction::Insert(self.with_defaults(target, given)?)
            }
        };
        Ok(MergeClause { when: clause.when, condition, action })
    }
}
