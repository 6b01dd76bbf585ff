//! SHOW, and the statements that change settings.

use std::sync::Arc;

use pgsub_planner::parse::utility::{Setting, TransactionMode};
use pgsub_types::{Batch, Result, Type, Value, bail};

use super::Rows;
use crate::settings::{DEFINITIONS, Definition};
use crate::{Context, ResultColumn, Transaction};

pub(super) fn columns(name: Option<&str>) -> Arc<[ResultColumn]> {
    let names = match name {
        Some(name) => vec![Definition::find(name).map_or(name, |definition| definition.name)],
        None => vec!["name", "setting", "description"],
    };
    names.into_iter().map(|name| ResultColumn::new(name, Type::TEXT)).collect()
}

pub(super) fn show(context: &Context, name: Option<&str>) -> Result<Rows> {
    let value = |name| context.transaction().show(name).map(Value::from);
    let rows = match name {
        Some(name) => vec![vec![value(name)?]],
        None => {
            let listed = DEFINITIONS.iter().filter(|definition| definition.is_listed());
            listed.map(|it| Ok(vec![it.name.into(), value(it.name)?, Value::Null])).collect::<Result<_>>()?
        }
    };
    let columns = columns(name);
    Rows::of_batch(columns.clone(), Batch::from_rows(columns.len(), &rows), "SHOW", context)
}

impl Transaction {
    /// `prefix` is `transaction` for this transaction, or `default_transaction` for the session's later ones.
    pub(crate) fn set_modes(&self, prefix: &str, modes: &[TransactionMode]) -> Result<()> {
        let user = self.backend().settings().current_user();
        modes.iter().try_for_each(|(name, value)| self.set(user, &format!("{prefix}_{name}"), Some(value), false))
    }
}

/// `None` resets all.
pub(super) fn alter_system(context: &Context, setting: Option<&Setting>) -> Result<()> {
    context.forbid_transaction_block("ALTER SYSTEM")?;
    let engine = context.engine();
    match setting {
        Some(Setting { name, .. }) if !context.is_superuser() => {
            bail!(INSUFFICIENT_PRIVILEGE, "permission denied to set parameter \"{name}\"")
        }
        None if !context.is_superuser() => {
            bail!(INSUFFICIENT_PRIVILEGE, "permission denied to perform ALTER SYSTEM RESET ALL")
        }
        Some(Setting { name, value }) => {
            engine.settings.store(engine.store(), context.catalog(), name, value.as_deref())
        }
        None => engine.settings.clear_stored(engine.store()),
    }
}
