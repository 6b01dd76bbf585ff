//! CREATE and ALTER POLICY. The binder enforces policies.

use pgsub_catalog::{PUBLIC, Policy, Privileges, Relation};
use pgsub_planner::bind::{Clause, Expected, RowScope};
use pgsub_planner::parse::ddl::PolicyDefinition;
use pgsub_storage::LockMode;
use pgsub_types::{Oid, Result, bail, error};

use super::Editor;

pub(super) fn check_policy_name(table: &Relation, name: &str) -> Result<()> {
    if table.policies.iter().any(|policy| policy.name == name) {
        bail!(DUPLICATE_OBJECT, "policy \"{name}\" for table \"{}\" already exists", table.name);
    }
    Ok(())
}

impl Editor {
    fn policy_table(&self, definition: &PolicyDefinition) -> Result<Relation> {
        let table = self.open_relation(&definition.table, LockMode::AccessExclusive)?;
        if !table.is_table() {
            bail!(WRONG_OBJECT_TYPE, "\"{}\" is not a table", table.name);
        }
        self.draft(table.oid)
    }

    pub(super) fn create_policy(
        &self,
        definition: &PolicyDefinition,
        command: Option<Privileges>,
        restrictive: bool,
    ) -> Result<()> {
        let mut table = self.policy_table(definition)?;
        check_policy_name(&table, &definition.name)?;
        let (oid, name) = (self.new_oid(), definition.name.clone());
        let mut policy = Policy { oid, name, command, restrictive, roles: vec![PUBLIC], ..Policy::default() };
        self.set_policy_clauses(&table, &mut policy, definition)?;
        table.policies.push(policy);
        self.put(table)
    }

    pub(super) fn alter_policy(&self, definition: &PolicyDefinition) -> Result<()> {
        let mut table = self.policy_table(definition)?;
        let Some(position) = table.policies.iter().position(|policy| policy.name == definition.name) else {
            bail!(UNDEFINED_OBJECT, "policy \"{}\" for table \"{}\" does not exist", definition.name, table.name);
        };
        let mut policy = table.policies[position].clone();
        self.set_policy_clauses(&table, &mut policy, definition)?;
        table.policies[position] = policy;
        self.put(table)
    }

    fn set_policy_clauses(&self, table: &Relation, policy: &mut Policy, definition: &PolicyDefinition) -> Result<()> {
        if matches!(policy.command, Some(Privileges::SELECT | Privileges::DELETE)) && definition.with_check.is_some() {
            bail!(SYNTAX_ERROR, "WITH CHECK cannot be applied to SELECT or DELETE");
        } else if policy.command == Some(Privileges::INSERT) && definition.using.is_some() {
            bail!(SYNTAX_ERROR, "only WITH CHECK expression allowed for INSERT");
        }
        if let Some(roles) = &definition.roles {
            policy.roles = roles.iter().map(|role| self.grantee(role)).collect::<Result<Vec<Oid>>>()?;
            if policy.roles.len() > 1 && policy.roles.contains(&PUBLIC) {
                let warning = error!(INVALID_PARAMETER_VALUE, "ignoring specified roles other than PUBLIC");
                self.statement.warning(warning.with_hint("All roles are members of the PUBLIC role."));
                policy.roles = vec![PUBLIC];
            }
        }
        for (written, stored) in
            [(&definition.using, &mut policy.using), (&definition.with_check, &mut policy.with_check)]
        {
            if let Some(written) = written {
                *stored = Some(self.bind_stored(written, RowScope::Table(table), Clause::Policy, Expected::Boolean)?.0);
            }
        }
        Ok(())
    }
}
