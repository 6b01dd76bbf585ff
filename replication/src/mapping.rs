//! Which local column each of the publisher's goes into.

use std::collections::BTreeSet;

use pgsub_catalog::{Column, Relation};
use pgsub_types::{Error, Result, error};

use crate::record::TableRecord;

/// `None` stands for a column that has been dropped since it was sent.
pub type Mapping<'a> = Vec<Option<&'a Column>>;

/// The user's table is matched by name, with PostgreSQL's errors.
pub fn by_name<'a, 'n>(
    table: &'a Relation,
    remote_name: &str,
    sent: impl Iterator<Item = &'n str> + Clone,
) -> Result<Mapping<'a>> {
    let missing: Vec<_> = sent.clone().filter(|name| table.column_named(name).is_none()).collect();
    complain(remote_name, "is missing replicated", &missing)?;
    let is_generated = |name: &&str| table.column_named(name).is_some_and(|column| column.generated.is_some());
    complain(remote_name, "has incompatible generated", &sent.clone().filter(is_generated).collect::<Vec<_>>())?;
    Ok(sent.map(|name| table.column_named(name)).collect())
}

/// A mirrored table is matched by the publisher's column numbers, which the stream does not carry. `None` if the
/// names do not tell them for certain.
pub fn by_number<'a, 'n>(
    table: &'a Relation,
    record: &TableRecord,
    sent: impl Iterator<Item = &'n str>,
) -> Result<Option<Mapping<'a>>> {
    let Some(mirror) = &record.mirror else { return Ok(None) };
    let (mut mapping, mut missing, mut numbers_sent, mut last) = (Vec::new(), Vec::new(), BTreeSet::new(), 0);
    for name in sent {
        let current = record.source.sent_columns().filter(|column| column.name == name).map(|column| column.number);
        let former = mirror.former_names.iter().filter(|(_, former)| former == name).map(|(number, _)| *number);
        let mut numbers = current.chain(former);
        match numbers.next() {
            Some(number) if number > last && numbers.all(|other| other == number) => last = number,
            _ => return Ok(None),
        }
        numbers_sent.insert(last);
        // One that the user has dropped can be added again.
        let column = mirror.columns.get(&last).map(|&id| table.column(id).or_else(|| table.column_named(name)));
        missing.extend(matches!(column, Some(None)).then_some(name));
        mapping.push(column.flatten());
    }
    // A column that lives now was there for as long as any later one. And where one has gone and another come, the
    // newcomer may have had the other's name.
    let mut unmapped = record.source.sent_columns().filter(|column| !numbers_sent.contains(&column.number));
    if unmapped
        .any(|column| column.number < last || numbers_sent.iter().any(|&sent| record.source.column(sent).is_none()))
    {
        return Ok(None);
    }
    complain(&record.source.display_name(), "is missing replicated", &missing)?;
    Ok(Some(mapping))
}

fn complain(table: &str, problem: &str, columns: &[&str]) -> Result<()> {
    if columns.is_empty() {
        return Ok(());
    }
    let (plural, columns) = (if columns.len() > 1 { "s" } else { "" }, columns.join("\", \""));
    Err(error!(
        OBJECT_NOT_IN_PREREQUISITE_STATE,
        "logical replication target relation \"{table}\" {problem} column{plural}: \"{columns}\""
    ))
}

pub fn no_such_table(remote_name: &str) -> Error {
    error!(OBJECT_NOT_IN_PREREQUISITE_STATE, "logical replication target relation \"{remote_name}\" does not exist")
        .with_hint("Create the table here. Apply then resumes by itself.")
}
