//! Replication never stops for want of a function. When an expression of a mirrored table cannot be run on a
//! replicated row, its generated column becomes unreadable or its index is disabled, and the row goes in.

use std::sync::Arc;

use parking_lot::Mutex;
use pgsub_catalog::{ColumnId, Edit, IndexStorage, Relation};
use pgsub_types::{Error, Oid, Result, Value, Vector};

use super::layout::{relation, tree_id};
use crate::Context;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Casualty {
    Column(ColumnId),
    Index(Oid),
}

/// One table's casualties, each with its reason.
#[derive(Default)]
pub(super) struct Casualties(Mutex<Vec<(Casualty, String)>>);

impl Casualties {
    /// Gives nulls in place of the values, unless the error has nothing to do with the expression.
    pub fn absorb(&self, casualty: Casualty, error: Error, rows: usize) -> Result<Arc<Vector>> {
        if matches!(error.state.class(), "40" | "53" | "55" | "57" | "58") {
            return Err(error);
        }
        let mut casualties = self.0.lock();
        if casualties.iter().all(|(known, _)| *known != casualty) {
            casualties.push((casualty, error.to_string()));
        }
        Ok(Arc::new(Vector::constant(Value::Null, rows)))
    }

    pub fn record(&self, context: &Context, table: Oid) -> Result<()> {
        let casualties = self.0.lock().clone();
        if casualties.is_empty() {
            return Ok(());
        }
        let mut table = Relation::clone(&*relation(context, table)?);
        for (casualty, reason) in casualties {
            if let Casualty::Column(id) = casualty
                && let Some(column) = table.column_mut(id)
            {
                column.unreadable = Some(reason.clone());
            }
            for index in &mut table.indexes {
                let is_hit = match casualty {
                    Casualty::Column(id) => index.uses_column(table.oid, id),
                    Casualty::Index(oid) => index.oid == oid,
                };
                if let Some(tree) = index.tree().filter(|_| is_hit) {
                    context.transaction().storage().clear(tree_id(tree));
                    index.storage = IndexStorage::Disabled(reason.clone());
                }
            }
        }
        context.transaction().edit_catalog(Edit::put(table))
    }
}
