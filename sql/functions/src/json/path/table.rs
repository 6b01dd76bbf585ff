//! The rows of `JSON_TABLE`.
//!
//! The table is described by three arrays with an entry for each path that makes rows and for each column, parents
//! first. A row of the result has an element for each entry: for a column, a JSON array of what its path found, or a
//! JSON null if the path failed. `sql_json_column` and its kin then make the column's value of that.

use pgsub_types::array::{self, Array};
use pgsub_types::json::Json;
use pgsub_types::json::path::Path;
use pgsub_types::{Datum, Result, Value, bail};

use super::evaluate::Query;
use super::standard::with_query;
use super::{items, jsonb, silenced, wrapped};
use crate::{Call, Registry, Rows, rows};

pub(super) fn register(r: &mut Registry) {
    for variables in ["", ", VARIADIC any"] {
        let signature = "sql_json_table(jsonb, paths jsonpath[], parents int4[], roles text[]";
        r.set(&format!("{signature}{variables}) -> jsonb[]"), table).lax().stable();
    }
}

struct Entry {
    path: Path,
    parent: Option<usize>,
    role: Role,
    raises_errors: bool,
}

#[derive(PartialEq)]
enum Role {
    Rows,
    Ordinality,
    Column,
}

fn entries(args: &[Datum]) -> Result<Vec<Entry>> {
    let [paths, parents, roles] = [1, 2, 3].map(|index| Array::new(args[index].bytes()));
    let described = paths.iter().zip(parents.iter()).zip(roles.iter()).enumerate();
    let entries = described.map(|(index, ((path, parent), role))| {
        let (Datum::Bytes(_), Datum::Int(parent), Datum::Bytes(role)) = (path, parent, role) else {
            bail!(NULL_VALUE_NOT_ALLOWED, "the description of a JSON_TABLE must not contain nulls");
        };
        Ok(Entry {
            path: Path::parse(path.text())?,
            parent: usize::try_from(parent).ok().filter(|parent| *parent < index),
            raises_errors: role.ends_with(b"error"),
            role: match role {
                [b'r', ..] => Role::Rows,
                [b'o', ..] => Role::Ordinality,
                _ => Role::Column,
            },
        })
    });
    entries.collect()
}

fn table(call: &Call, args: &[Datum]) -> Result<Box<dyn Rows>> {
    let entries = if args[..4].contains(&Datum::Null) { Vec::new() } else { entries(args)? };
    let Some(root) = entries.first() else { return Ok(rows::none()) };
    let mut table = Table { entries: &entries, row: vec![Value::Null; entries.len()], rows: Vec::new() };
    with_query(call, &root.path, args[0], &args[4..], |query| table.expand(0, query))?;
    Ok(rows::values(table.rows))
}

struct Table<'a> {
    entries: &'a [Entry],
    row: Vec<Value>,
    rows: Vec<Value>,
}

/// `None` if the path failed, and that is to pass.
fn found(entry: &Entry, query: &Query) -> Result<Option<Vec<Value>>> {
    let query = Query { path: &entry.path, ..*query };
    if entry.raises_errors {
        return items(&query, false).map(Some);
    }
    silenced(query.all(), true)
}

impl Table<'_> {
    /// Adds the rows of one path: for each item, those of each nested path in turn, or else one.
    fn expand(&mut self, index: usize, query: &Query) -> Result<()> {
        let entries = self.entries;
        let children = || entries.iter().enumerate().filter(|(_, entry)| entry.parent == Some(index));
        for (number, item) in (1..).zip(found(&entries[index], query)?.unwrap_or_default()) {
            let (query, rows_before) = (Query { document: jsonb(item.datum()), ..*query }, self.rows.len());
            for (column, entry) in children() {
                self.row[column] = match entry.role {
                    Role::Rows => Value::Null,
                    Role::Ordinality => {
                        let mut stored = Vec::new();
                        pgsub_types::json::parse(format!("[{number}]").as_bytes(), &mut stored)?;
                        stored.into()
                    }
                    Role::Column => found(entry, &query)?.map_or(Ok(Json::Null.to_value()), |all| wrapped(&all))?,
                };
            }
            for (nested, _) in children().filter(|(_, entry)| entry.role == Role::Rows) {
                self.expand(nested, &query)?;
            }
            if self.rows.len() == rows_before {
                self.rows.push(array::pack(self.row.iter().map(Value::datum)));
            }
        }
        children().for_each(|(column, _)| self.row[column] = Value::Null);
        Ok(())
    }
}
