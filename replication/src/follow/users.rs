//! The user's own tables, which behave as in PostgreSQL: matched by name, and never altered.

use pgsub_types::Result;

use super::readable::make_readable;
use super::selection::Selection;
use super::{Follower, Occasion, alter};
use crate::definition::FollowSchema;
use crate::record::{TableRecord, TableState};

impl Follower<'_> {
    pub(super) fn follow_users_tables(&self, selection: &Selection<'_>, records: &[TableRecord]) -> Result<()> {
        let (transaction, catalog) = (self.transaction, self.transaction.catalog());
        let mut new = selection.users.clone();
        for record in records {
            if record.mirror.is_some() {
                if self.definition.follow_schema != FollowSchema::Off && catalog.relation(record.local).is_some() {
                    continue;
                }
                alter(transaction, record.local, |table| table.mirrored_by = None)?;
            }
            let is_replaced = || selection.users.values().any(|source| source.oid == record.source.oid);
            let source = match new.remove(&record.local) {
                Some(source) => source,
                None if record.state == TableState::Ready
                    && !matches!(self.occasion, Occasion::Refresh { .. })
                    && !is_replaced() =>
                {
                    record.source.clone()
                }
                None => {
                    make_readable(transaction, self.subscription.oid, record.local)?;
                    self.records().delete_table(transaction, record.local);
                    continue;
                }
            };
            let state = if record.state == TableState::Unpublished { TableState::Stale } else { record.state };
            let followed = TableRecord { source, state, mirror: None, ..*record };
            if followed != *record {
                self.records().put_table(transaction, &followed)?;
            }
        }
        for (local, source) in new {
            let state = if self.copies_new_tables() { TableState::Copying } else { TableState::Ready };
            self.records()
                .put_table(transaction, &TableRecord { local, state, copied_at: None, source, mirror: None })?;
            if state == TableState::Copying {
                self.await_first_copy(local)?;
            }
        }
        Ok(())
    }
}
