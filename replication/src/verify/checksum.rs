//! Sums of row hashes, computed by the publisher in SQL and here in Rust, with PostgreSQL's own hash functions.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use pgsub_engine::writer::Provenance;
use pgsub_functions::hash;
use pgsub_protocol::{Connection, Mode, quote_identifier, quote_literal};
use pgsub_types::{Batch, Datum, Kind, Result, Type, io};

use super::Comparison;
use crate::copy::{Piece, in_parallel};
use crate::record::SourceColumn;
use crate::stored::Part;

pub const RANGES: usize = 1024;
/// What a null hashes to.
const NULL_HASH: i32 = 0x5BD1_E995;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Sum {
    rows: u64,
    hash: i64,
}

/// What the checksums say of one table.
pub struct Sums {
    /// The ranges in which the two sides differ.
    pub differing: Vec<usize>,
    /// How many rows those hold on both sides together, at most.
    pub differing_rows: u64,
    pub local_rows: u64,
    /// Whether a key falls into the same range on both sides. If not, all rows are in range zero.
    pub has_ranges: bool,
}

/// False if the publisher has another byte order or encoding.
pub fn hashes_alike(connection: &mut Connection) -> Result<bool> {
    const PROBE: &str = "a text of more than twelve bytes";
    let row = connection.query_one(&format!("SELECT hashtext({}), getdatabaseencoding()", quote_literal(PROBE)))?;
    Ok(row.parse::<i32>(0)? == hash_of(&Type::TEXT, Datum::from_text(PROBE))? && row.get(1) == Some("UTF8"))
}

fn hash_of(ty: &Type, datum: Datum<'_>) -> Result<i32> {
    hash::of_value(ty, datum, 0).map(|hash| hash as i32)
}

/// Small enough that the products of a row of 1,600 columns add up within a `bigint`.
fn weight(position: usize) -> i64 {
    ((position as i64 + 1) * 0x9_E377 % (1 << 20)) | 1
}

/// The SQL that hashes a value without making its text, if the value has the same type on both sides.
/// The values that [`needs_text`] are the exception.
fn direct_hash(sent: &SourceColumn, local: &Type, version: u32) -> Option<&'static str> {
    let kind = Type::builtin(sent.type_oid.0).map(|ty| ty.kind()).filter(|kind| *kind == local.kind())?;
    Some(match kind {
        Kind::Bool | Kind::Int2 | Kind::Int4 => "hashint4($::int4)",
        Kind::Int8 => "hashint8($)",
        Kind::Float4 | Kind::Float8 => "CASE $ WHEN 0 THEN hashtext($::text COLLATE \"C\") ELSE hashfloat8($) END",
        Kind::Date => {
            "CASE WHEN isfinite($) THEN hashint4($ - date '2000-01-01') ELSE hashtext($::text COLLATE \"C\") END"
        }
        Kind::TimestampTz if version >= 18 => "timestamptz_hash($)",
        Kind::Timestamp | Kind::TimestampTz => "timestamp_hash($::timestamp)",
        Kind::Text | Kind::Varchar => "hashtext($ COLLATE \"C\")",
        Kind::Uuid => "uuid_hash($)",
        _ => return None,
    })
}

/// Zero hashes alike whatever its sign, and an infinite date cannot be made a number.
fn needs_text(kind: Kind, datum: Datum<'_>) -> bool {
    match kind {
        Kind::Float4 | Kind::Float8 => datum.float() == 0.0,
        Kind::Date => [i32::MIN, i32::MAX].map(i64::from).contains(&datum.int()),
        _ => false,
    }
}

/// The SQL that hashes a value's text. A cast is the faster way, but some types have one that changes the text.
fn text_hash(sent: &SourceColumn) -> &'static str {
    match Type::builtin(sent.type_oid.0).map(|ty| ty.kind()) {
        Some(Kind::Numeric | Kind::Time | Kind::Interval | Kind::Jsonb | Kind::Array) => {
            "hashtext($::text COLLATE \"C\")"
        }
        _ => "CASE num_nulls($) WHEN 0 THEN hashtext(concat($) COLLATE \"C\") END",
    }
}

impl Comparison<'_> {
    fn sent(&self, position: usize) -> &SourceColumn {
        &self.plan.sent[position]
    }

    fn direct_hash(&self, position: usize) -> Option<&'static str> {
        direct_hash(self.sent(position), &self.columns[position].ty, self.version)
    }

    fn is_direct(&self, position: usize) -> bool {
        self.direct_hash(position).is_some()
    }

    fn has_ranges(&self, hashes_alike: bool) -> bool {
        hashes_alike && !self.key.is_empty() && self.key.iter().all(|&position| self.is_direct(position))
    }

    fn hash_sql(&self, positions: impl Iterator<Item = usize>) -> String {
        let term = |position: usize| {
            let hash = self.direct_hash(position).unwrap_or_else(|| text_hash(self.sent(position)));
            let hash = hash.replace('$', &quote_identifier(&self.sent(position).name));
            format!(" + coalesce({hash}, {NULL_HASH}) * {}::int8", weight(position))
        };
        format!("hashint8(0{})", positions.map(term).collect::<String>())
    }

    pub(super) fn range_sql(&self, has_ranges: bool) -> String {
        if has_ranges {
            format!("({} & {})", self.hash_sql(self.key.iter().copied()), RANGES - 1)
        } else {
            "(0 + 0)".into()
        }
    }

    /// As [`Self::hash_sql`] gives for each row.
    fn hashes(&self, rows: &Batch, positions: impl Iterator<Item = usize>) -> Result<Vec<i32>> {
        let (mut sums, mut text) = (vec![0; rows.rows], Vec::new());
        for position in positions {
            let (ty, is_direct, weight) = (&self.columns[position].ty, self.is_direct(position), weight(position));
            for (sum, datum) in sums.iter_mut().zip(rows.columns[position].iter()) {
                let hash = match datum {
                    Datum::Null => NULL_HASH,
                    _ if is_direct && !needs_text(ty.kind(), datum) => hash_of(ty, datum)?,
                    _ => {
                        text.clear();
                        io::write_text(ty, datum, &self.plan.context, &mut text)?;
                        hash_of(&Type::BYTEA, Datum::Bytes(&text))?
                    }
                };
                *sum += i64::from(hash) * weight;
            }
        }
        sums.into_iter().map(|sum| hash_of(&Type::INT8, Datum::Int(sum))).collect()
    }

    pub(super) fn ranges(&self, rows: &Batch, has_ranges: bool) -> Result<Vec<usize>> {
        if !has_ranges {
            return Ok(vec![0; rows.rows]);
        }
        Ok(self.hashes(rows, self.key.iter().copied())?.into_iter().map(|hash| hash as usize % RANGES).collect())
    }

    fn sum_piece(&self, piece: Piece, has_ranges: bool, connection: &mut Connection, sums: &mut [Sum]) -> Result<()> {
        // The planner cannot tell that the ranges are few, and would sort the table on disk to group it.
        let rows = connection.query(&format!(
            "{} SET LOCAL enable_sort = off; SELECT {}, count(*), sum({}) {} GROUP BY 1",
            self.begin,
            self.range_sql(has_ranges),
            self.hash_sql(0..self.columns.len()),
            self.plan.rows_clause(piece, None)
        ))?;
        for row in rows {
            sums[row.parse::<usize>(0)? % RANGES] = Sum { rows: row.parse(1)?, hash: row.parse(2)? };
        }
        self.plan.check_unchanged(connection)
    }

    /// Returns the number of rows that were inserted here, which are left out.
    fn sum_part(&self, part: &Part, has_ranges: bool, sums: &mut [Sum]) -> Result<u64> {
        let mut local_rows = 0;
        let is_replicated = |provenance: Provenance| {
            local_rows += u64::from(provenance.source.is_none());
            provenance.source == Some(self.plan.feed.subscription)
        };
        part.read(self.context.interrupt(), is_replicated, |rows| {
            for (range, hash) in
                self.ranges(rows, has_ranges)?.into_iter().zip(self.hashes(rows, 0..self.columns.len())?)
            {
                sums[range].add(Sum { rows: 1, hash: hash.into() });
            }
            Ok(())
        })?;
        Ok(local_rows)
    }
}

impl Sum {
    fn add(&mut self, other: Sum) {
        (self.rows, self.hash) = (self.rows + other.rows, self.hash.wrapping_add(other.hash));
    }
}

/// Each range's sum on the publisher and here, and the number of rows inserted here.
type Totals = (BTreeMap<usize, [Sum; 2]>, u64);

/// Both sides work at once.
pub fn compare(tables: &[Comparison<'_>], hashes_alike: bool, streams: u64) -> Result<Vec<Sums>> {
    let totals: Vec<Mutex<Totals>> = tables.iter().map(|_| Mutex::default()).collect();
    let add = |table: usize, side: usize, sums: &[Sum], local_rows: u64| {
        let mut totals = totals[table].lock();
        let filled = sums.iter().enumerate().filter(|(_, sum)| sum.rows > 0);
        filled.for_each(|(range, sum)| totals.0.entry(range).or_default()[side].add(*sum));
        totals.1 += local_rows;
    };
    let numbered = || tables.iter().enumerate();
    let pieces: Vec<_> =
        numbered().flat_map(|(number, table)| table.pieces.iter().map(move |piece| (number, *piece))).collect();
    let parts: Vec<_> =
        numbered().flat_map(|(number, table)| table.parts.iter().map(move |part| (number, part))).collect();
    let theirs = || {
        in_parallel(&pieces, streams, |&(number, piece), connection: &mut Option<Connection>| {
            let (table, mut sums) = (&tables[number], [Sum::default(); RANGES]);
            let mut taken = connection.take().map_or_else(|| table.publisher.connect(Mode::Sql), Ok)?;
            table.sum_piece(piece, table.has_ranges(hashes_alike), &mut taken, &mut sums)?;
            *connection = Some(taken);
            add(number, 0, &sums, 0);
            Ok(())
        })
    };
    let ours = || {
        in_parallel(&parts, std::thread::available_parallelism()?.get() as u64, |&(number, part), (): &mut ()| {
            let (table, mut sums) = (&tables[number], [Sum::default(); RANGES]);
            let local_rows = table.sum_part(part, table.has_ranges(hashes_alike), &mut sums)?;
            add(number, 1, &sums, local_rows);
            Ok(())
        })
    };
    in_parallel(&[true, false], 2, |is_theirs, (): &mut ()| if *is_theirs { theirs() } else { ours() })?;

    let summarize = |(table, totals): (&Comparison<'_>, Mutex<Totals>)| {
        let (mut ranges, local_rows) = totals.into_inner();
        ranges.retain(|_, [theirs, ours]| theirs != ours);
        Sums {
            differing_rows: local_rows + ranges.values().flatten().map(|sum| sum.rows).sum::<u64>(),
            differing: ranges.into_keys().collect(),
            local_rows,
            has_ranges: table.has_ranges(hashes_alike),
        }
    };
    Ok(tables.iter().zip(totals).map(summarize).collect())
}
