//! Row security: the conditions that policies set on the rows that are read and written.

use pgsub_catalog::{PUBLIC, Privileges, Relation};
use pgsub_types::{Result, bail, error};

use super::scope::Range;
use super::target::{Target, TargetRow};
use super::{Binder, Clause, RowCheck};
use crate::plan::Expr;

impl<'a> Binder<'a> {
    /// What the table's policies ask of a row that `command` reaches. `None` if row security does not apply.
    pub(super) fn policy_condition(
        &mut self,
        table: &'a Relation,
        row: &Range<'a>,
        command: Privileges,
    ) -> Result<Option<Expr>> {
        let conditions = self.policy_conditions(table, row, command, false)?;
        Ok((!conditions.is_empty())
            .then(|| Expr::and(conditions.into_iter().map(|(_, condition)| condition).collect())))
    }

    /// The permissive policies together, then each restrictive one with its name. `checking` is for a written row.
    pub(super) fn policy_conditions(
        &mut self,
        table: &'a Relation,
        row: &Range<'a>,
        command: Privileges,
        checking: bool,
    ) -> Result<Vec<(Option<&'a str>, Expr)>> {
        let catalog = self.catalog;
        let Some(role) = self.role.filter(|role| catalog.is_under_policies(*role, table)) else {
            return Ok(Vec::new());
        };
        if !self.row_security {
            bail!(
                INSUFFICIENT_PRIVILEGE,
                "query would be affected by row-level security policy for table \"{}\"",
                table.name
            );
        }
        let applies = |policy: &&pgsub_catalog::Policy| {
            policy.command.is_none_or(|own| own == command)
                && policy.roles.iter().any(|member| *member == PUBLIC || catalog.has_privileges_of(role, *member))
        };
        let (mut permissive, mut restrictive) = (Vec::new(), Vec::new());
        for policy in table.policies.iter().filter(applies) {
            let Some(sql) = policy.with_check.as_ref().filter(|_| checking).or(policy.using.as_ref()) else { continue };
            if self.expanding.contains(&policy.oid) {
                bail!(
                    INVALID_OBJECT_DEFINITION,
                    "infinite recursion detected in policy for relation \"{}\"",
                    table.name
                );
            }
            self.expanding.push(policy.oid);
            let condition =
                self.stored_over(row, sql, Clause::Policy).and_then(|value| self.boolean_argument(value, "POLICY"));
            self.expanding.pop();
            match policy.restrictive {
                true => restrictive.push((Some(policy.name.as_str()), condition?)),
                false => permissive.push(condition?),
            }
        }
        restrictive.sort_by_key(|(name, _)| *name);
        restrictive.insert(0, (None, Expr::or(permissive)));
        Ok(restrictive)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PolicyTest {
    /// A new row against WITH CHECK.
    Written,
    /// A new row against USING.
    Readable,
    /// A row that is about to change against USING, with the words for it.
    Existing(&'static str),
}

impl<'a> Binder<'a> {
    /// What the policies ask of a row of the target's table that all of `commands` are to reach.
    pub(super) fn target_policies(
        &mut self,
        target: &Target<'a>,
        row: &TargetRow<'a>,
        commands: &[Privileges],
    ) -> Result<Vec<Expr>> {
        Ok(self
            .policy_checks(target, row, commands, PolicyTest::Readable)?
            .into_iter()
            .map(|check| check.condition)
            .collect())
    }

    pub(super) fn policy_checks(
        &mut self,
        target: &Target<'a>,
        row: &TargetRow<'a>,
        commands: &[Privileges],
        test: PolicyTest,
    ) -> Result<Vec<RowCheck>> {
        let role = std::mem::replace(&mut self.role, target.role);
        let conditions = |command: &Privileges| {
            self.policy_conditions(target.table, &row.table, *command, test == PolicyTest::Written)
        };
        let conditions: Result<Vec<_>> = commands.iter().map(conditions).collect();
        self.role = role;
        let (row, part) =
            if let PolicyTest::Existing(row) = test { (row, " (USING expression)") } else { ("new row", "") };
        let check = |(name, condition): (Option<&str>, Expr)| {
            let (name, table) = (name.map_or(String::new(), |name| format!(" \"{name}\"")), &target.table.name);
            let error = error!(
                INSUFFICIENT_PRIVILEGE,
                "{row} violates row-level security policy{name}{part} for table \"{table}\""
            );
            RowCheck { condition, error, is_policy: true }
        };
        Ok(conditions?.into_iter().flatten().map(check).collect())
    }
}
