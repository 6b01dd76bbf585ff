//! When its subscription is dropped, a mirrored sequence leaves its far range and carries on from the publisher's ids.

use pgsub_catalog::{Column, Edit, Relation, Sequence, Use};
use pgsub_engine::{Context, sequence_position};
use pgsub_protocol::Connection;
use pgsub_storage::LockMode;
use pgsub_types::{Datum, Kind, Oid, Result};

use crate::record::{Records, RemoteOid, latest};
use crate::stored;

/// Without the publisher, the largest replicated value alone says how far it had come.
pub fn resume_sequences(context: &Context, subscription: Oid, mut publisher: Option<&mut Connection>) -> Result<()> {
    let (transaction, view) = (context.transaction(), latest(context.transaction()));
    let mut still_fed = Vec::new();
    for other in context.catalog().subscriptions().filter(|other| other.oid != subscription) {
        still_fed.extend(Records(other.oid).tables(&view)?.into_iter().map(|table| table.local));
    }
    for (remote, local) in Records(subscription).objects(&view)?.local {
        let known = context.catalog().relation(local);
        if !known.is_some_and(|known| known.sequence.is_some() && known.mirrored_by == Some(subscription)) {
            continue;
        }
        transaction.lock_table(local, LockMode::Exclusive)?;
        let context = &context.next_statement()?;
        let Some(relation @ Relation { sequence: Some(old), .. }) = context.catalog().relation(local).map(|one| &**one)
        else {
            continue;
        };
        let columns = columns_fed_by(context, local);
        if !columns.iter().any(|(table, _)| still_fed.contains(&table.oid)) {
            let theirs = publisher.as_deref_mut().and_then(|connection| last_value(connection, remote));
            let sequence = Some(resumed(context, old, theirs, &columns)?);
            transaction.edit_catalog(Edit::put(Relation { sequence, ..relation.clone() }))?;
        }
    }
    Ok(())
}

fn columns_fed_by(context: &Context, sequence: Oid) -> Vec<(&Relation, &Column)> {
    let draws_from_it = |column: &&Column| {
        column.identity.is_some_and(|identity| identity.sequence == sequence)
            || column.default.as_ref().is_some_and(|default| default.uses.contains(&Use::Object(sequence)))
    };
    let tables = context.catalog().relations().filter(|table| table.database == context.database() && table.is_table());
    tables.flat_map(|table| table.columns.iter().filter(draws_from_it).map(move |column| (&**table, column))).collect()
}

/// `None` also if our role may not read it.
fn last_value(connection: &mut Connection, sequence: RemoteOid) -> Option<i64> {
    let oid = sequence.0;
    let query =
        format!("SELECT pg_sequence_last_value({oid}::oid) WHERE has_sequence_privilege({oid}::oid, 'SELECT, USAGE')");
    connection.query_one(&query).ok()?.parse(0).ok()
}

fn resumed(
    context: &Context,
    old: &Sequence,
    theirs: Option<i64>,
    columns: &[(&Relation, &Column)],
) -> Result<Sequence> {
    let rank = |value: i64| i128::from(value) * i128::from(old.increment.signum());
    let (position, is_called) = sequence_position(context, old)?;
    let is_far = |value: i64| rank(value) >= rank(old.first);
    // The user may have called `setval` already.
    let mut used = [theirs, Some(position).filter(|position| !is_far(*position))]
        .into_iter()
        .flatten()
        .max_by_key(|value| rank(*value));
    for &(table, column) in columns {
        // From ids such as 'A-17' nothing can be told, and only the publisher's position is safe.
        if !matches!(column.ty.kind(), Kind::Int2 | Kind::Int4 | Kind::Int8) {
            if theirs.is_none() {
                return Ok(old.clone());
            }
            continue;
        }
        for (part, is_replicated) in stored::parts(context.snapshot(), context.catalog(), table, &[column])?
            .iter()
            .flat_map(|part| [(part, true), (part, false)])
        {
            part.read(
                context.interrupt(),
                |provenance| provenance.source.is_some() == is_replicated,
                |rows| {
                    let values = rows.columns[0].iter().filter_map(Datum::non_null).map(Datum::int);
                    let values = values
                        .filter(|value| (old.min..=old.max).contains(value) && (is_replicated || !is_far(*value)));
                    used = values.chain(used).max_by_key(|value| rank(*value));
                    Ok(())
                },
            )?;
        }
    }
    Ok(Sequence {
        counter: context.catalog().new_oid(),
        first: used.unwrap_or(old.start).clamp(old.min, old.max),
        first_is_called: used.is_some(),
        skipped: (is_called && is_far(position)).then_some((old.first, position)),
        ..old.clone()
    })
}
