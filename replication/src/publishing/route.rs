//! What a subscriber's publications, taken together, send of a table.

use std::sync::Arc;

use pgsub_catalog::Actions;
use pgsub_engine::change_log::{Outlet, RowFilter, Shape};
use pgsub_engine::{Context, Format};
use pgsub_types::{Datum, Error, Oid, Result, Type, error};

use super::options::Options;

pub(super) struct Route {
    /// The table that changes are sent as.
    pub table: Oid,
    pub columns: Vec<SentColumn>,
    /// Its Type messages and its Relation message.
    pub description: Arc<[Vec<u8>]>,
    /// The same for an update or delete. Apply may make those in a table with no identity, and they go as under FULL.
    pub description_with_old: Arc<[Vec<u8>]>,
    /// `O` if an old row is whole, `K` if it is a key.
    pub old_tag: u8,
    pub inserts: Rows,
    pub updates: Rows,
    pub deletes: Rows,
    pub truncates: bool,
}

pub(super) struct SentColumn {
    /// In the logged row.
    pub position: usize,
    pub ty: Type,
    pub format: Format,
    pub in_identity: bool,
}

/// The rows for which one kind of change is sent.
pub(super) enum Rows {
    All,
    /// Those that pass any of these.
    Filtered(Vec<RowFilter>),
    /// The subscriber could not tell which row is meant.
    Unidentified(Error),
}

impl Rows {
    #[inline]
    pub fn have(&self, context: &Context, row: &[Datum<'_>]) -> Result<bool> {
        match self {
            Rows::All => Ok(true),
            Rows::Filtered(filters) => {
                filters.iter().try_fold(false, |passes, filter| Ok(passes || filter.passes(context, row)?))
            }
            Rows::Unidentified(error) => Err(error.clone()),
        }
    }
}

impl Route {
    /// `None` if nothing is sent.
    pub fn new(context: &Context, shape: &Shape, options: &Options) -> Result<Option<Route>> {
        let outlets: Vec<_> =
            shape.outlets.iter().filter(|it| options.publications.contains(&it.publication)).collect();
        // Where publications disagree, the topmost partitioned table wins.
        let Some(&top) = outlets.iter().max_by_key(|outlet| outlet.level) else { return Ok(None) };
        let deciding = || outlets.iter().filter(|outlet| outlet.level == top.level);
        let name = format!("{}.{}", top.schema, top.name);
        if deciding().any(|outlet| outlet.columns != top.columns) {
            return Err(error!(
                FEATURE_NOT_SUPPORTED,
                "cannot use different column lists for table \"{name}\" in different publications"
            ));
        }
        let is_whole = matches!(shape.identity, 'f' | 'n');
        let hides_key = shape.columns.iter().enumerate().any(|(at, it)| it.in_identity && !top.columns.contains(&at));
        let rows = |sends: fn(&Actions) -> bool, needs_key: bool| {
            if !outlets.iter().any(|outlet| sends(&outlet.actions)) {
                return Ok(Rows::Filtered(Vec::new()));
            } else if needs_key && hides_key && !is_whole {
                let error = error!(INVALID_COLUMN_REFERENCE, "cannot publish an update or delete of table \"{name}\"");
                return Ok(Rows::Unidentified(
                    error.with_detail("Column list used by the publication does not cover the replica identity."),
                ));
            }
            let filters: Option<Vec<_>> =
                deciding().filter(|it| sends(&it.actions)).map(|it| it.filter.as_ref()).collect();
            let Some(filters) = filters.filter(|filters| !filters.is_empty()) else { return Ok(Rows::All) };
            filters.iter().map(|sql| RowFilter::compile(context, shape, sql)).collect::<Result<_>>().map(Rows::Filtered)
        };
        let sent = |&position: &usize| {
            let column = &shape.columns[position];
            let format = if options.binary && column.held_as.is_some() { Format::Binary } else { Format::Text };
            SentColumn { position, ty: column.held_type(), format, in_identity: column.in_identity }
        };
        let description = describe(context, shape, top, shape.identity);
        Ok(Some(Route {
            table: top.table,
            columns: top.columns.iter().map(sent).collect(),
            description: description.clone(),
            description_with_old: if shape.identity == 'n' { describe(context, shape, top, 'f') } else { description },
            old_tag: if is_whole { b'O' } else { b'K' },
            inserts: rows(|actions| actions.insert, false)?,
            updates: rows(|actions| actions.update, true)?,
            deletes: rows(|actions| actions.delete, true)?,
            truncates: top.level == 0 && outlets.iter().any(|outlet| outlet.actions.truncate),
        }))
    }
}

fn describe(context: &Context, shape: &Shape, outlet: &Outlet, identity: char) -> Arc<[Vec<u8>]> {
    let string = |text: &str| [&*context.settings().client_encoding.encode_lossy(text), &[0]].concat();
    let header = |tag: u8, oid: Oid, schema: &str, name: &str| {
        [&[tag][..], &oid.to_be_bytes(), &string(if schema == "pg_catalog" { "" } else { schema }), &string(name)]
            .concat()
    };
    let mut messages = Vec::new();
    let mut relation = header(b'R', outlet.table, &outlet.schema, &outlet.name);
    relation.push(identity as u8);
    relation.extend((outlet.columns.len() as u16).to_be_bytes());
    for column in outlet.columns.iter().map(|position| &shape.columns[*position]) {
        messages.extend(column.type_name.as_ref().map(|(schema, name)| header(b'Y', column.type_oid, schema, name)));
        relation.push((column.in_identity && identity != 'n').into());
        relation.extend(string(&column.name));
        relation.extend(column.type_oid.to_be_bytes());
        relation.extend(column.typmod.to_be_bytes());
    }
    messages.into_iter().chain([relation]).collect()
}
