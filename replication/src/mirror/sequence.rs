//! Sequences. The publisher's are never streamed, so ours hand out a range that the publisher is far from reaching.

use pgsub_catalog::{Relation, RelationKind, Sequence};
use pgsub_engine::Engine;
use pgsub_types::{Kind, Oid, Result, Type};

use super::{Mirrorer, free_name};
use crate::publisher::catalog::RemoteSequence;
use crate::record::RemoteOid;

pub const REPLICA_ID_KEY: &[u8] = b"replication/replica-id";
/// JavaScript and many JSON readers lose digits above this.
const EXACT_IN_A_DOUBLE: i64 = (1 << 53) - 1;
/// The far half of a sequence's values is shared out among this many replicas.
const RANGES: i64 = 256;

/// A random number that this data directory keeps for life.
pub fn replica_id(engine: &Engine) -> Result<u32> {
    if let Some(stored) = engine.store().snapshot().meta(REPLICA_ID_KEY) {
        return crate::record::decode(&stored);
    }
    let id: u32 = rand::random();
    engine.store().write_meta(REPLICA_ID_KEY, Some(&crate::record::encode(&id)?))?;
    Ok(id)
}

impl Mirrorer<'_> {
    /// The local sequence for one of the publisher's, with the owner that the table's mirror gives it later.
    pub(super) fn sequence(&mut self, oid: RemoteOid) -> Result<Option<Oid>> {
        let Some(remote) = self.remote.sequences.get(&oid) else { return Ok(None) };
        let (catalog, schema) = (self.catalog(), self.schema(&remote.schema)?);
        let known = self.objects.local.get(&oid).and_then(|&oid| catalog.relation(oid));
        let namesake = catalog.relation_named(self.subscription.database, schema, &remote.name);
        let local = match (namesake.filter(|namesake| namesake.sequence.is_some()), known) {
            (Some(namesake), _) => namesake.oid,
            (None, known) => {
                let is_taken = |name: &str| catalog.class_named(self.subscription.database, schema, name).is_some();
                let relation = known.map_or_else(|| self.new_sequence(remote), |known| Ok(Relation::clone(known)))?;
                let local = relation.oid;
                self.put(Relation { schema, name: free_name(&remote.name, is_taken), ..relation })?;
                local
            }
        };
        self.objects.local.insert(oid, local);
        Ok(Some(local))
    }

    fn new_sequence(&self, remote: &RemoteSequence) -> Result<Relation> {
        let columns = self.remote.tables.values().flat_map(|table| &table.columns);
        let widths =
            columns.filter(|column| column.sequences.contains(&remote.oid)).map(|column| self.largest(column.type_oid));
        let limit = widths.min().unwrap_or(EXACT_IN_A_DOUBLE);
        let mut relation = self.new_relation(RelationKind::Sequence);
        relation.add_sequence_columns();
        let &RemoteSequence { type_oid, start, increment, min, max, cycle, .. } = remote;
        let end = if increment > 0 { max.min(limit) } else { min.max(-limit) };
        let first =
            far_start(remote.last.unwrap_or(start), end, replica_id(self.transaction.engine())?).clamp(min, max);
        let counter = self.catalog().new_oid();
        let (cache, first_is_called, owned_by) = (1, false, None);
        let sequence = Sequence {
            type_oid,
            start,
            increment,
            min,
            max,
            cache,
            cycle,
            counter,
            first,
            first_is_called,
            owned_by,
            skipped: None,
        };
        Ok(Relation { sequence: Some(sequence), ..relation })
    }

    fn largest(&self, type_oid: RemoteOid) -> i64 {
        match (Type::builtin(type_oid.0).map(|ty| ty.kind()), self.remote.types.get(&type_oid).and_then(|ty| ty.base)) {
            (Some(Kind::Int2), _) => i16::MAX.into(),
            (Some(Kind::Int4), _) => i32::MAX.into(),
            (_, Some(base)) => self.largest(base),
            _ => EXACT_IN_A_DOUBLE,
        }
    }
}

/// Leaves the publisher half of the values between its position and the end.
fn far_start(position: i64, end: i64, replica: u32) -> i64 {
    let middle = position.midpoint(end);
    middle + end.saturating_sub(middle) / RANGES * (i64::from(replica) % RANGES)
}

#[test]
fn ranges_start_in_the_far_half_and_differ_by_replica() {
    let end = i32::MAX.into();
    assert_eq!(far_start(1, end, 0), 1 << 30);
    assert!(far_start(1, end, 1) > (1 << 30) + 4_000_000 && far_start(1, end, 255) < end - 4_000_000);
    assert!(far_start(-1, -end, 7) < -(1 << 30));
}
