//! A cheap reading of the publisher: whether its catalog has changed, and how far its log reaches.

use std::time::{Duration, Instant};

use pgsub_protocol::Connection;
use pgsub_protocol::pgoutput::Xid;
use pgsub_types::{Lsn, Result};

/// The columns that [`Fingerprint::query`] reads first. They come before any scan, which may itself write to the log.
const STATE: &str = "txid_current_snapshot(),
    CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_insert_lsn() END,
    CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_flush_lsn() END,
    extract(epoch FROM current_setting('wal_writer_delay')::interval), current_setting('synchronous_standby_names')";

/// PostgreSQL promises three times `wal_writer_delay`. A short setting leaves no room for a busy machine.
const FLUSH_DELAY_MIN: Duration = Duration::from_millis(600);

/// A pgsub streams nothing before it is flushed and shows, so it needs no snapshot.
const PGSUB_STATE: &str = "'', pg_current_wal_lsn(), pg_current_wal_lsn(), 0, '',
    concat(pg_postmaster_start_time(), ' ', pgsub.catalog_version())";

#[derive(Clone, Debug)]
pub struct Fingerprint {
    /// Changes with any DDL that we follow.
    pub text: String,
    /// The transactions that it does not cover, as `txid_current_snapshot` writes them.
    snapshot: String,
    /// Everything that it covers had committed by this position.
    pub position: Lsn,
    /// The stream gets no further than this until the publisher flushes more of its log.
    pub flushed: Lsn,
    /// How long an asynchronous commit may stay unflushed.
    flush_delay: Duration,
    /// A commit may be streamed long before it shows.
    pub has_synchronous_standbys: bool,
    pub at: Instant,
}

impl Fingerprint {
    pub fn read(connection: &mut Connection) -> Result<Fingerprint> {
        Fingerprint::query(connection, &summary_query(connection))
    }

    /// Lets [`Fingerprint::read_again`] use the connection.
    pub fn prepare(connection: &mut Connection) -> Result<()> {
        let (summary, state) = (summary_query(connection), if connection.is_pgsub() { PGSUB_STATE } else { STATE });
        connection.query(&format!("PREPARE summary AS {summary}; PREPARE state AS SELECT {state}")).map(drop)
    }

    /// Spares the publisher the scans if no transaction has written anything since `last`.
    pub fn read_again(connection: &mut Connection, last: Option<Fingerprint>) -> Result<Fingerprint> {
        if let Some(last) = last.filter(|last| !last.snapshot.is_empty()) {
            let now = Fingerprint::query(connection, "EXECUTE state")?;
            if now.snapshot == last.snapshot {
                return Ok(Fingerprint { text: last.text, position: last.position.max(now.flushed), ..now });
            }
        }
        Fingerprint::query(connection, "EXECUTE summary")
    }

    /// Has no text.
    pub fn read_position(connection: &mut Connection) -> Result<Fingerprint> {
        Fingerprint::query(connection, "EXECUTE state")
    }

    fn query(connection: &mut Connection, sql: &str) -> Result<Fingerprint> {
        let row = connection.query_one(sql)?;
        Ok(Fingerprint {
            snapshot: row.text(0),
            position: row.parse(1)?,
            flushed: row.parse(2)?,
            flush_delay: Duration::try_from_secs_f64(3.0 * row.parse::<f64>(3)?)
                .unwrap_or_default()
                .max(FLUSH_DELAY_MIN),
            has_synchronous_standbys: !row.text(4).is_empty(),
            text: row.text(5),
            at: Instant::now(),
        })
    }

    /// The log may end in records that nothing flushes for many seconds, and so the stream would not reach `position`.
    /// Once every commit before it must have been flushed, the flushed end will do.
    pub fn lower_position(&mut self, later: &Fingerprint) {
        if later.at > self.at + self.flush_delay {
            self.position = self.position.min(later.flushed);
        }
    }

    /// The oldest transaction still running, the first not yet ended, and those running between the two. The
    /// snapshot's numbers carry an epoch in their high half, which the stream's and the catalog's lack.
    fn xids(&self) -> impl Iterator<Item = Xid> {
        self.snapshot.split([':', ',']).filter_map(|xid| xid.parse::<u64>().ok()).map(|xid| xid as Xid)
    }

    /// Whether the transaction had ended. A commit can be streamed a moment before others see it.
    pub fn covers(&self, xid: Xid) -> bool {
        self.snapshot.is_empty() || !self.precedes(xid) && self.xids().skip(2).all(|running| running != xid)
    }

    /// Whether the transaction, which may be a subtransaction, had certainly ended.
    pub fn follows(&self, xid: Xid) -> bool {
        self.xids().next().is_some_and(|oldest| xid.wrapping_sub(oldest).cast_signed() < 0)
    }

    /// Whether the transaction, which may be a subtransaction, certainly ended later.
    pub fn precedes(&self, xid: Xid) -> bool {
        self.xids().nth(1).is_none_or(|next| xid.wrapping_sub(next).cast_signed() >= 0)
    }
}

fn summary_query(connection: &Connection) -> String {
    if connection.is_pgsub() {
        return format!("SELECT {PGSUB_STATE}");
    }
    // Temporary and unlogged tables are few, so leaving them out costs less than a join with all the others.
    const UNLOGGED: &str = "WITH unlogged AS (SELECT oid FROM pg_class WHERE relpersistence <> 'p')";
    let of_tables = |catalog: &str, table: &str| {
        format!("{catalog} x WHERE {table} >= 16384 AND {table} NOT IN (SELECT oid FROM unlogged)")
    };
    let mut sources = vec![
        of_tables("pg_class", "x.oid"),
        of_tables("pg_attribute", "attrelid") + " AND attnum > 0",
        of_tables("pg_index", "indrelid"),
        of_tables("pg_attrdef", "adrelid"),
        of_tables("pg_constraint", "conrelid"),
        of_tables("pg_trigger", "tgrelid"),
        of_tables("pg_rewrite", "ev_class"),
    ];
    sources.extend(
        [
            "pg_constraint x WHERE contypid >= 16384",
            "pg_type x WHERE x.oid >= 16384 AND typtype IN ('d', 'e')",
            "pg_proc x WHERE x.oid >= 16384 AND NOT pg_is_other_temp_schema(pronamespace)",
            "pg_description x WHERE objoid >= 16384",
            "pg_namespace x WHERE nspname !~ '^pg_'",
            "pg_enum x",
            "pg_inherits x",
            "pg_publication x",
            "pg_publication_rel x",
        ]
        .map(String::from),
    );
    sources.extend((connection.version() >= 15).then(|| "pg_publication_namespace x".into()));
    let sums: Vec<_> =
        sources.iter().map(|source| format!("(SELECT sum(hashtext(x.xmin::text)) FROM {source})")).collect();
    format!("{UNLOGGED} SELECT {STATE}, concat_ws(' ', {})", sums.join(", "))
}

#[test]
fn a_fingerprint_covers_ended_transactions_across_a_wraparound() {
    let fingerprint = Fingerprint {
        text: String::new(),
        snapshot: format!("{0}:{1}:{0}", (1_u64 << 32) - 2, (1_u64 << 32) + 5),
        position: Lsn(0),
        flushed: Lsn(0),
        flush_delay: Duration::ZERO,
        has_synchronous_standbys: false,
        at: Instant::now(),
    };
    let xids = [u32::MAX - 2, u32::MAX - 1, u32::MAX, 4, 5];
    assert_eq!(xids.map(|xid| fingerprint.covers(xid)), [true, false, true, true, false]);
    assert_eq!(xids.map(|xid| fingerprint.follows(xid)), [true, false, false, false, false]);
    assert_eq!(xids.map(|xid| fingerprint.precedes(xid)), [false, false, false, false, true]);
}
