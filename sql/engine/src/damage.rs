//! Damaged blocks: whose rows they hold, which the store does not know, and how a new copy gets past them.

use pgsub_catalog::Relation;
use pgsub_storage::TreeId;
use pgsub_types::{Error, Result, SqlState, error};

use crate::{Context, Engine, writer};

fn has_any(table: &Relation, trees: &[TreeId]) -> bool {
    table.trees().any(|tree| trees.contains(&TreeId(tree.into())))
}

impl Engine {
    /// Any other error comes back as it is.
    pub fn name_damaged_tables(&self, mut error: Error) -> Error {
        if error.state != SqlState::DATA_CORRUPTED {
            return error;
        }
        let (trees, catalog) = (self.store().damaged_trees(), self.catalog());
        let tables = catalog.relations().filter(|table| has_any(table, &trees));
        let names: Vec<_> = tables.map(|table| format!("table \"{}\"", catalog.display_name(table))).collect();
        if names.is_empty() {
            return error;
        }
        error.message = format!("{}: there is damage in {}", error.message, names.join(", "));
        error.with_hint(
            "ALTER SUBSCRIPTION ... RESYNC TABLE copies a replicated table again. Restore any other from a backup.",
        )
    }
}

/// If a read has met damage in the table, keeps the rows that can still be read and builds its indexes anew.
/// The caller has locked other writers out.
pub(crate) fn salvage(context: &Context, table: &Relation) -> Result<()> {
    let Some(tree) = table.tree.filter(|_| has_any(table, &context.engine().store().damaged_trees())) else {
        return Ok(());
    };
    if context.is_logged(table)? {
        let error = error!(OBJECT_NOT_IN_PREREQUISITE_STATE, "table \"{}\" is damaged, and is published", table.name);
        return Err(error.with_detail("Subscribers cannot be told which rows are gone.").with_hint(
            "Take it out of this server's publications until it has been copied, and then have them copy it again.",
        ));
    }
    let lost = context.transaction().storage().drop_damaged_blocks(TreeId(tree.into()))?;
    if lost > 0 {
        tracing::warn!(
            "gave up {lost} unreadable rows of table \"{}\"; the copy brings back only its own subscription's",
            table.name
        );
    }
    writer::rewrite(context, table, table, &mut Ok)
}
