//! CREATE RULE. The binder applies rules.

use pgsub_catalog::{Relation, RelationKind, RewriteRule, TriggerFiring};
use pgsub_planner::bind::OutputColumn;
use pgsub_planner::parse::ddl::{CreateRule, RuleAction};
use pgsub_storage::LockMode;
use pgsub_types::{Error, Result, SqlState, bail, error};

use super::Editor;
use super::resolve::not_for;

fn duplicate(table: &Relation, name: &str) -> Error {
    error!(DUPLICATE_OBJECT, "rule \"{name}\" for relation \"{}\" already exists", table.name)
}

/// An action returns what stands for the relation's own rows.
fn check_returning(create: &CreateRule, table: &Relation, columns: &[OutputColumn]) -> Result<()> {
    if create.condition.is_some() || !create.is_instead {
        let kind = if create.is_instead { "conditional" } else { "non-INSTEAD" };
        bail!(FEATURE_NOT_SUPPORTED, "RETURNING lists are not supported in {kind} rules");
    } else if columns.len() != table.columns.len() {
        let amount = if columns.len() < table.columns.len() { "few" } else { "many" };
        bail!(INVALID_OBJECT_DEFINITION, "RETURNING list has too {amount} entries");
    }
    match (1..).zip(columns.iter().zip(&table.columns)).find(|(_, (given, own))| given.ty != own.ty) {
        Some((number, (_, own))) => bail!(
            INVALID_OBJECT_DEFINITION,
            "RETURNING list's entry {number} has different type from column \"{}\"",
            own.name
        ),
        None => Ok(()),
    }
}

impl Editor {
    pub(super) fn create_rule(&self, create: &CreateRule) -> Result<()> {
        let table = self.open_relation(&create.table, LockMode::AccessExclusive)?;
        if table.kind == RelationKind::MaterializedView {
            bail!(FEATURE_NOT_SUPPORTED, "rules on materialized views are not supported");
        } else if !table.is_table() && table.kind != RelationKind::View {
            let error = error!(WRONG_OBJECT_TYPE, "relation \"{}\" cannot have rules", table.name);
            return Err(error.with_detail(not_for(&table)));
        }
        let (name, event, is_instead) = (create.name.clone(), create.event, create.is_instead);
        let mut rule = RewriteRule { oid: self.new_oid(), name, event, is_instead, ..RewriteRule::default() };
        let lacking_row = |error: Error| match error.message.strip_prefix("missing FROM-clause entry for table ") {
            Some(row @ ("\"old\"" | "\"new\"")) if error.state == SqlState::UNDEFINED_TABLE => {
                let row = row.trim_matches('"').to_uppercase();
                error!(INVALID_OBJECT_DEFINITION, "ON {} rule cannot use {row}", event.keyword())
            }
            _ => error,
        };
        if let Some(condition) = &create.condition {
            rule.condition = Some(self.store_rule_condition(&table, event, condition)?);
        }
        let mut returns = false;
        for action in &create.actions {
            if create.condition.is_some() && matches!(action.tree, RuleAction::Notify { .. }) {
                bail!(
                    INVALID_OBJECT_DEFINITION,
                    "rules with WHERE conditions can only have SELECT, INSERT, UPDATE, or DELETE actions"
                );
            }
            let (sql, returned) = self.store_rule_action(&table, event, action).map_err(lacking_row)?;
            if let Some(columns) = returned {
                if std::mem::replace(&mut returns, true) {
                    bail!(FEATURE_NOT_SUPPORTED, "cannot have multiple RETURNING lists in a rule");
                }
                check_returning(create, &table, &columns)?;
            }
            rule.actions.push(sql);
        }
        let mut table = self.draft(table.oid)?;
        match table.rules.binary_search_by(|other| other.name.cmp(&rule.name)) {
            Ok(at) if create.or_replace => {
                let RewriteRule { oid, comment, .. } = table.rules[at].clone();
                table.rules[at] = RewriteRule { oid, comment, ..rule };
            }
            Ok(_) => return Err(duplicate(&table, &rule.name)),
            Err(at) => table.rules.insert(at, rule),
        }
        self.put(table)
    }

    pub(super) fn rename_rule(&self, oid: pgsub_types::Oid, to: &str) -> Result<()> {
        let mut table = self.draft(self.object(oid)?.oid())?;
        if table.rules.iter().any(|rule| rule.name == to) {
            return Err(duplicate(&table, to));
        }
        table.rules.iter_mut().filter(|rule| rule.oid == oid).for_each(|rule| rule.name = to.into());
        table.rules.sort_by(|a, b| a.name.cmp(&b.name));
        self.put(table)
    }

    pub(super) fn set_rule_firing(&self, table: &Relation, name: &str, firing: TriggerFiring) -> Result<()> {
        let Some(at) = table.rules.iter().position(|rule| rule.name == name) else {
            bail!(UNDEFINED_OBJECT, "rule \"{name}\" for relation \"{}\" does not exist", table.name);
        };
        self.update_relation(table.oid, |table| table.rules[at].firing = firing)
    }
}
