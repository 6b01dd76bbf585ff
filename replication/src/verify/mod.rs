//! `pgsub.verify`: compares each table with the publisher's, at one position, while both are being written.
//!
//! The apply worker hands over a snapshot of the publisher and a view of our store at the same position. Rows fall into
//! ranges by a hash of their key, and each side sums a hash of the rows in each range. Only ranges whose sums differ
//! are fetched and compared row by row, so a hash that the two sides compute differently costs time, never an alarm.

mod checksum;
mod rows;

use std::sync::Arc;

use pgsub_catalog::{Catalog, Column, Relation, Subscription};
use pgsub_engine::{Context, Worker};
use pgsub_protocol::Mode;
use pgsub_storage::View;
use pgsub_types::{Result, SqlState, bail};

use crate::Replication;
use crate::copy::{Piece, Plan, pieces_of, sizes, streams};
use crate::definition::Definition;
use crate::monitor::{Meeting, MeetingPlace};
use crate::publisher::Publisher;
use crate::publisher::catalog::{RemoteCatalog, RemoteIndex};
use crate::record::{Records, Source, TableRecord, TableState};
use crate::stored::{self, Part};
use crate::waiting::Waiter;

/// DDL on the publisher may spoil a comparison, which then starts over.
const ATTEMPTS: usize = 5;
const FORMATS: [(&str, &str); 5] = [
    ("TimeZone", "UTC"),
    ("DateStyle", "ISO, MDY"),
    ("IntervalStyle", "postgres"),
    ("extra_float_digits", "3"),
    ("bytea_output", "hex"),
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Differences {
    /// The publisher's rows that have no row with their key here.
    pub missing: u64,
    /// Replicated rows that the publisher does not have.
    pub extra: u64,
    pub different: u64,
    /// Rows that were inserted here, and whose key the publisher does not have.
    pub local: u64,
}

/// One table on both sides.
struct Comparison<'a> {
    context: &'a Context,
    publisher: &'a Publisher,
    begin: &'a str,
    /// The publisher's.
    version: u32,
    plan: Plan,
    pieces: Vec<Piece>,
    parts: Vec<Part>,
    /// The sent columns, as they are here.
    columns: Vec<&'a Column>,
    /// Positions among `columns`. All of them, for a table without a key.
    key: Vec<usize>,
}

pub fn verify(context: &Context, subscription: &Subscription) -> Result<Vec<(String, Differences)>> {
    // The session's own settings would write values otherwise than the publisher's connections do.
    let transaction =
        Worker::new(context.engine(), context.database(), "pgsub.verify", context.interrupt().clone())?.begin();
    for (name, value) in FORMATS {
        transaction.context()?.set(name, Some(value), true)?;
    }
    let context = &transaction.context()?;
    let mut outcome = attempt(context, subscription);
    for _ in 1..ATTEMPTS {
        if outcome.as_ref().is_err_and(|error| error.state == SqlState::SERIALIZATION_FAILURE) {
            outcome = attempt(context, subscription);
        }
    }
    outcome
}

fn attempt(context: &Context, subscription: &Subscription) -> Result<Vec<(String, Differences)>> {
    let definition = Definition::of(subscription)?;
    let publisher = &Publisher::of(context.catalog(), subscription, &definition, context.interrupt())?;
    let Meeting { mut snapshot, view } = meet(context, subscription)?;
    snapshot.connection.set_interrupt(context.interrupt());
    let (_, remote) = RemoteCatalog::read(&mut snapshot.connection, &publisher.publications, &[])?;
    let catalog: &Catalog = view.attachment().downcast_ref().expect("every snapshot carries a catalog");
    let tables = published_tables(subscription, &view, &remote)?;
    let sizes = sizes(&mut snapshot.connection, &tables)?;
    let hashes_alike = checksum::hashes_alike(&mut snapshot.connection)?;

    let (streams, version) = (streams(context.engine()), snapshot.connection.version());
    let comparison = |record: &TableRecord| {
        let name = record.source.display_name();
        let table: &Relation = catalog.relation(record.local).ok_or_else(|| crate::mapping::no_such_table(&name))?;
        let plan = Plan::new(context.next_statement()?, table, subscription, &definition, record)?;
        let columns: Vec<_> = plan.feed.columns.iter().filter_map(|&id| table.column(id)).collect();
        let key = key_of(&remote, &record.source).unwrap_or_else(|| (0..columns.len()).collect());
        let pieces = pieces_of(sizes[&record.local].pages, streams, version);
        let parts = stored::parts(&view, catalog, table, &columns)?;
        Ok(Comparison { context, publisher, begin: &snapshot.begin, version, plan, pieces, parts, columns, key })
    };
    let comparisons = tables.iter().map(comparison).collect::<Result<Vec<_>>>()?;
    let mut connection = None;
    let sums = checksum::compare(&comparisons, hashes_alike, streams)?;
    let mut found = Vec::new();
    for ((comparison, record), sums) in comparisons.iter().zip(&tables).zip(sums) {
        let name = record.source.display_name();
        let mut differences = Differences { local: sums.local_rows, ..Differences::default() };
        if !sums.differing.is_empty() {
            tracing::info!(subscription = subscription.name, "comparing part of table \"{name}\" row by row");
            let connection = match &mut connection {
                Some(connection) => connection,
                none => none.insert(publisher.connect(Mode::Sql)?),
            };
            rows::compare(comparison, connection, &sums, &mut differences)?;
        }
        found.push((name, differences));
    }
    found.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(found)
}

fn meet(context: &Context, subscription: &Subscription) -> Result<Meeting> {
    let waiter = Waiter::while_healthy(context, subscription)?;
    waiter.until_present()?;
    let (monitor, place) =
        (Replication::of(context.engine())?.monitor(subscription.oid), Arc::new(MeetingPlace::default()));
    monitor.live.lock().meeting_places.push(Arc::downgrade(&place));
    waiter.until("a snapshot of the publisher", |_| Ok(place.lock().is_some()))?;
    place.lock().take().expect("it has just been seen there")
}

/// With their sources as the snapshot has them.
fn published_tables(subscription: &Subscription, view: &View, remote: &RemoteCatalog) -> Result<Vec<TableRecord>> {
    let mut tables = Vec::new();
    for record in Records(subscription.oid).tables(view)? {
        let table = remote.tables.get(&record.source.oid).filter(|table| remote.published.contains_key(&table.oid));
        let Some(table) = table.filter(|_| record.state != TableState::Unpublished) else { continue };
        let source = remote.source(table)?;
        if record.state != TableState::Ready || record.mirror.is_some() && source.columns != record.source.columns {
            bail!(SERIALIZATION_FAILURE, "table \"{}\" keeps being altered on the publisher", source.display_name());
        }
        tables.push(TableRecord { source, ..record });
    }
    Ok(tables)
}

/// The positions of its replica identity, or else its primary key, among the sent columns.
fn key_of(remote: &RemoteCatalog, source: &Source) -> Option<Vec<usize>> {
    let table = remote.tables.get(&source.oid)?;
    let positions = |index: &RemoteIndex| -> Option<Vec<usize>> {
        index.parts.iter().map(|part| source.sent_columns().position(|column| column.number == part.column)).collect()
    };
    table.identity_index().into_iter().chain(table.indexes.iter().filter(|index| index.is_primary)).find_map(positions)
}
