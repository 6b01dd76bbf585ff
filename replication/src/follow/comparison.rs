//! Whether the rows here are still the publisher's after a change in its catalog.

use std::collections::BTreeSet;

use pgsub_types::{NO_TYPMOD, oid, typmod};

use crate::publisher::catalog::{RemoteCatalog, Table};
use crate::record::{Published, Source, SourceColumn};

/// Why the table must be copied again, if it must.
pub fn reason_to_copy(old: &Source, new: &Source, table: &Table, remote: &RemoteCatalog) -> Option<&'static str> {
    let (Some(was), Some(now)) = (&old.published, &new.published) else {
        return new.published.as_ref().map(|_| "it has been published again");
    };
    if was.filter != now.filter && !is_only_renamed(old, new) {
        return Some("its row filter has changed");
    }
    if now.sends_every_change() && may_have_missed_changes(was, now) {
        return Some("some of its changes may not have been published");
    }
    if now.sends_every_change() && !has_only_gained_empty_partitions(old, new, table, remote) {
        return Some("its partitions have changed");
    }
    if has_hidden_columns(old, new) {
        return Some("columns have come and gone");
    }
    let is_rewritten = is_rewritten(old, new);
    for (column, described) in new.columns.iter().zip(&table.columns) {
        let is_kept = column.sent || !described.generated.is_empty();
        match old.column(column.number) {
            _ if !is_kept => {}
            // A change does not say which of the two it means.
            _ if old.sent_columns().any(|other| other.name == column.name && other.number != column.number) => {
                return Some("a column has taken the name of another");
            }
            None if is_rewritten || !described.generated.is_empty() => {
                return Some("a new column has values that were not sent");
            }
            None if missing_values(table, &column.name, remote).len() > 1 => {
                return Some("its partitions disagree on a new column");
            }
            None => {}
            Some(before) if column.sent && !before.sent => return Some("more of its columns are published"),
            Some(before) if before.shape != column.shape => return Some("a composite type that it uses has changed"),
            // `TYPE ... USING` to the same type leaves no other trace.
            Some(before) if is_rewritten && before.version != column.version => {
                return Some("a column has been rewritten");
            }
            Some(before) if !holds_same_values(before, column) => return Some("a column's type has changed"),
            Some(before) if described.generated == "v" && before.version != column.version => {
                return Some("a generated column has changed");
            }
            Some(_) => {}
        }
    }
    // What is left of new files is VACUUM FULL or TRUNCATE. The latter is not sent by version 10, nor for a single
    // partition published through its root.
    let hides_truncation = remote.version == 10 || new.partitioned && now.truncates;
    (is_rewritten && hides_truncation && now.sends_every_change()).then_some("it may have been truncated")
}

fn is_rewritten(old: &Source, new: &Source) -> bool {
    new.files.iter().any(|(leaf, file)| old.files.get(leaf).is_some_and(|old| old != file))
}

/// Whether a new file may mean that the table was unlogged for a while, and so wrote rows that were never sent.
/// If the stream shows that it was a TRUNCATE, it does not.
pub fn may_have_been_unlogged(old: &Source, new: &Source, remote: &RemoteCatalog) -> bool {
    let mut entries = remote.published.get(&new.oid).into_iter().flatten().flat_map(|publishing| &publishing.entries);
    is_rewritten(old, new)
        && new.published.as_ref().is_some_and(|now| now.sends_every_change() && now.truncates)
        && (new.toast_table == 0 || new.toast_table != old.toast_table)
        // A table that a publication names cannot be made unlogged.
        && !entries.any(|entry| entry.table == new.oid && !entry.is_schema)
}

/// A partition that was created as one has had all its rows sent. A default partition may hold some of its range here.
fn has_only_gained_empty_partitions(old: &Source, new: &Source, table: &Table, remote: &RemoteCatalog) -> bool {
    let family = remote.family(table);
    let has_default = family.iter().any(|member| member.bound.as_deref() == Some("DEFAULT"));
    let mut gained = family.iter().skip(1).filter(|member| !old.partitions.contains_key(&member.oid));
    old.partitions.iter().all(|(oid, link)| new.partitions.get(oid) == Some(link))
        && gained.all(|member| member.is_pristine && !has_default)
}

/// Whether a column that we never saw may have had the name that another has now, and have changes under it.
fn has_hidden_columns(old: &Source, new: &Source) -> bool {
    let added = new.columns.iter().filter(|column| column.number > old.last_column).count();
    let is_touched = |column: &SourceColumn| old.column(column.number).is_none_or(|was| was.version != column.version);
    usize::try_from(new.last_column - old.last_column).is_ok_and(|numbers_used| numbers_used > added)
        && new.sent_columns().any(is_touched)
}

/// A filter's text changes with the names of its columns, though the publication has not been touched.
fn is_only_renamed(old: &Source, new: &Source) -> bool {
    old.published.as_ref().map(|published| &published.memberships)
        == new.published.as_ref().map(|published| &published.memberships)
}

fn may_have_missed_changes(was: &Published, now: &Published) -> bool {
    !was.sends_every_change() || !now.memberships.iter().any(|membership| was.memberships.contains(membership))
}

fn missing_values<'a>(table: &'a Table, name: &str, remote: &'a RemoteCatalog) -> BTreeSet<&'a Option<String>> {
    let columns = remote.leaves(table).flat_map(|leaf| &leaf.columns);
    columns.filter(|column| column.name == name).map(|column| &column.missing).collect()
}

/// Whether every value of the old type is the same value in the new one.
fn holds_same_values(old: &SourceColumn, new: &SourceColumn) -> bool {
    match (old.type_oid.0, new.type_oid.0) {
        (before, after) if before == after && old.typmod == new.typmod => true,
        (oid::VARCHAR | oid::TEXT, oid::VARCHAR | oid::TEXT) => {
            new.typmod == NO_TYPMOD || old.typmod != NO_TYPMOD && old.typmod <= new.typmod
        }
        (oid::NUMERIC, oid::NUMERIC) => {
            match (typmod::precision_and_scale(old.typmod), typmod::precision_and_scale(new.typmod)) {
                (_, None) => true,
                (Some((digits, scale)), Some((more_digits, same_scale))) => {
                    digits <= more_digits && scale == same_scale
                }
                (None, Some(_)) => false,
            }
        }
        _ => false,
    }
}
