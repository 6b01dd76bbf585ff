//! `FOR UPDATE` and its kin: which rows a query can lock, and those that it does.

use pgsub_catalog::Privileges;
use pgsub_types::{Result, bail, error};

use super::scope::Lockable;
use super::{Binder, TableAccess};
use crate::parse::ast;
use crate::plan::{LockTarget, Plan};

pub(super) fn locking_clause(strength: ast::LockStrength) -> &'static str {
    ["FOR KEY SHARE", "FOR SHARE", "FOR NO KEY UPDATE", "FOR UPDATE"][strength as usize]
}

impl<'a> Binder<'a> {
    pub(super) fn lockable(&mut self, select: &ast::Select) -> Lockable {
        let level = self.level();
        let obstacles = [
            (select.distinct.is_some(), "DISTINCT clause"),
            (!select.group_by.is_empty(), "GROUP BY clause"),
            (select.having.is_some(), "HAVING clause"),
            (level.calls.aggregates > 0, "aggregate functions"),
            (level.calls.windows > 0, "window functions"),
            (level.calls.sets > 0, "set-returning functions in the target list"),
        ];
        if let Some((_, obstacle)) = obstacles.iter().find(|(present, _)| *present) {
            return Lockable::Refused(format!("is not allowed with {obstacle}"));
        }
        let mut tables = Vec::new();
        for range in &level.ranges {
            match &range.lockable {
                Lockable::Tables(own) => tables.extend(own),
                Lockable::Never(_) => {}
                refused => return refused.clone(),
            }
        }
        Lockable::Tables(tables)
    }

    pub(super) fn lock_rows(&mut self, mut plan: Plan, clauses: &[ast::Locking], whole: &Lockable) -> Result<Plan> {
        if clauses.is_empty() {
            return Ok(plan);
        }
        let mut targets: Vec<LockTarget> = Vec::new();
        for &ast::Locking { strength, ref tables, wait } in clauses {
            let clause = locking_clause(strength);
            let mut chosen = Vec::new();
            if tables.is_empty() || matches!(whole, Lockable::Refused(reason) if reason.starts_with("is not")) {
                chosen.push(whole.clone());
            }
            for table in tables {
                if table.schema.is_some() {
                    return Err(
                        error!(SYNTAX_ERROR, "{clause} must specify unqualified relation names").at(table.position)
                    );
                }
                let range = self.level().ranges.iter().find(|range| {
                    range.name == table.name && (range.name_visible || !matches!(range.lockable, Lockable::Never(_)))
                });
                let missing =
                    || error!(UNDEFINED_TABLE, "relation \"{table}\" in {clause} clause not found in FROM clause");
                chosen.push(range.ok_or_else(|| missing().at(table.position))?.lockable.clone());
            }

            for lockable in chosen {
                let tables = match lockable {
                    Lockable::Tables(tables) => tables,
                    Lockable::Never(what) => bail!(FEATURE_NOT_SUPPORTED, "{clause} cannot be applied to {what}"),
                    Lockable::Refused(reason) => bail!(FEATURE_NOT_SUPPORTED, "{clause} {reason}"),
                };
                for (relation, table, key) in tables {
                    match targets.iter_mut().find(|target| target.key == key) {
                        Some(target) => {
                            (target.strength, target.wait) = (target.strength.max(strength), target.wait.max(wait))
                        }
                        None => targets.push(LockTarget { relation, table, key, strength, wait }),
                    }
                }
            }
        }
        for (_, relation, role) in
            self.readers.clone().into_iter().filter(|read| targets.iter().any(|it| it.key == read.0))
        {
            if matches!(relation.kind, pgsub_catalog::RelationKind::MaterializedView) {
                bail!(WRONG_OBJECT_TYPE, "cannot lock rows in materialized view \"{}\"", relation.name);
            }
            let own = std::mem::replace(&mut self.role, role);
            let used = self.use_relation(relation, TableAccess::LockRows, Privileges::UPDATE);
            self.role = own;
            used?;
        }
        for range in self.level().ranges.clone() {
            if let Some(table) =
                range.relation.filter(|_| targets.iter().any(|target| Some(target.table) == range.table_oid))
            {
                plan = plan.filter_all(self.policy_condition(table, &range, Privileges::UPDATE)?.into_iter().collect());
            }
        }
        Ok(if targets.is_empty() { plan } else { Plan::Lock { input: plan.into(), targets } })
    }
}
