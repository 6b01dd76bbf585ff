//! Compares the ranges whose checksums differ, by a hash of each row's key and a hash of its text.

use std::hash::{DefaultHasher, Hash, Hasher};

use pgsub_protocol::Connection;
use pgsub_types::{Batch, Result, io};

use super::checksum::Sums;
use super::{Comparison, Differences};
use crate::copy::Piece;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Side {
    Publisher,
    Replicated,
    InsertedHere,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Digest {
    key: u64,
    row: u64,
    side: Side,
}

/// Takes as many passes as keep the digests within `work_mem`.
pub fn compare(
    table: &Comparison<'_>,
    connection: &mut Connection,
    sums: &Sums,
    found: &mut Differences,
) -> Result<()> {
    let memory = table.context.settings().integer("work_mem").unsigned_abs() << 10;
    let passes = (sums.differing_rows * size_of::<Digest>() as u64).div_ceil(memory.max(1 << 20));
    let ranges: Vec<_> = sums.differing.iter().map(usize::to_string).collect();
    let condition = format!("{} = ANY ('{{{}}}')", table.range_sql(sums.has_ranges), ranges.join(","));
    for pass in 0..passes {
        let mut digests = Vec::new();
        let mut add = |rows: &Batch, side: Side| {
            for (row, range) in table.ranges(rows, sums.has_ranges)?.into_iter().enumerate() {
                if sums.differing.binary_search(&range).is_ok() {
                    digests.extend(Some(table.digest(rows, row, side)?).filter(|digest| digest.key % passes == pass));
                }
            }
            Ok(())
        };
        table.plan.copy(connection, table.begin, Piece::default(), Some(&condition), &mut |rows| {
            add(rows, Side::Publisher)
        })?;
        for (source, side) in [(Some(table.plan.feed.subscription), Side::Replicated), (None, Side::InsertedHere)] {
            for part in &table.parts {
                part.read(table.context.interrupt(), |provenance| provenance.source == source, |rows| add(rows, side))?;
            }
        }
        digests.sort_unstable();
        digests.chunk_by(|a, b| a.key == b.key).for_each(|with_key| count(with_key, found));
    }
    Ok(())
}

impl Comparison<'_> {
    fn digest(&self, rows: &Batch, row: usize, side: Side) -> Result<Digest> {
        let (mut key, mut whole) = (DefaultHasher::new(), DefaultHasher::new());
        for (position, (datum, column)) in rows.row(row).zip(&self.columns).enumerate() {
            let text = datum.non_null().map(|datum| io::to_text(&column.ty, datum, &self.plan.context)).transpose()?;
            text.hash(&mut whole);
            if self.key.contains(&position) {
                text.hash(&mut key);
            }
        }
        Ok(Digest { key: key.finish(), row: whole.finish(), side })
    }
}

/// Pairs off the rows that share a key: equal ones first, and replicated ones before those inserted here.
fn count(with_key: &[Digest], found: &mut Differences) {
    /// Returns how many of the publisher's rows found a partner, and how many of those partners were inserted here.
    fn pair_off([theirs, replicated, local]: &mut [u64; 3]) -> (u64, u64) {
        let with_replicated = (*theirs).min(*replicated);
        let with_local = (*theirs - with_replicated).min(*local);
        *theirs -= with_replicated + with_local;
        (*replicated, *local) = (*replicated - with_replicated, *local - with_local);
        (with_replicated + with_local, with_local)
    }
    let mut unpaired = [0; 3];
    for equal in with_key.chunk_by(|a, b| a.row == b.row) {
        let mut counts = [0; 3];
        equal.iter().for_each(|digest| counts[digest.side as usize] += 1);
        found.local -= pair_off(&mut counts).1;
        unpaired.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
    }
    let (different, of_them_local) = pair_off(&mut unpaired);
    found.different += different;
    found.local -= of_them_local;
    found.missing += unpaired[Side::Publisher as usize];
    found.extra += unpaired[Side::Replicated as usize];
}
