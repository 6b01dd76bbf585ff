//! A table that is created while we stream, and is published from its first moment, needs no copy.

use super::selection::Wanted;
use super::{Follower, Occasion};
use crate::publisher::catalog::Publishing;

impl Follower<'_> {
    /// Whether every row that a new table has ever had is still to come down the stream.
    pub(super) fn streams_from_birth(&self, wanted: &Wanted<'_>) -> bool {
        let table = wanted.remote;
        let Some((witness, since)) = self.witness.and_then(|witness| Some((witness, witness.since?))) else {
            return false;
        };
        let was_ready_for_it = |publishing: &Publishing| {
            self.remote.memberships(publishing).iter().any(|membership| {
                membership.entries.iter().all(|&xid| since.follows(xid))
                    && membership.own_links.iter().all(|&xid| xid == table.created_by && table.is_in_first_schema)
            })
        };
        self.occasion == Occasion::Noticed
            && !table.is_partitioned()
            && table.is_pristine
            && table.file == table.oid.0
            && table.columns.len() == usize::from(table.last_column.unsigned_abs())
            && !since.has_synchronous_standbys
            && since.precedes(table.created_by)
            && !witness.passed_over.contains(&table.oid)
            && self.remote.published.get(&table.oid).is_some_and(|all| all.iter().all(was_ready_for_it))
    }
}
