//! One Relation message, worked out for the local table that its changes go to.

use std::cell::RefCell;
use std::sync::Arc;

use pgsub_catalog::{ColumnId, Relation};
use pgsub_engine::writer::{ApplyWriter, Feed};
use pgsub_engine::{Context, Transaction};
use pgsub_protocol::pgoutput::{Column as SentColumn, Field, Relation as Layout, Tuple};
use pgsub_protocol::{Connection, Mode, quote_identifier, quote_literal};
use pgsub_storage::{LockMode, LockTag, Wait};
use pgsub_types::datetime::timestamp;
use pgsub_types::identifier::quote_qualified;
use pgsub_types::{Datum, Lsn, Result, Value, bail, io, oid};

use super::{Findings, Remedy, Setting};
use crate::decode::Decoder;
use crate::mapping;
use crate::publisher::builtin_binary_form;
use crate::record::{RemoteOid, Source, TableRecord};
use crate::rights::Rights;

/// A row in the order of the feed. `None` is a large value that was not sent because it has not changed.
pub(super) type SentRow<'a> = Vec<Option<Datum<'a>>>;

pub(super) struct Target<'a> {
    pub shape: Shape<'a>,
    pub writer: ApplyWriter,
    /// Where and when the current change committed. A copied row has no position.
    pub commit: (Option<Lsn>, i64),
    /// For decoding the old and the new row.
    pub scratch: [Vec<Vec<u8>>; 2],
}

pub(super) struct Shape<'a> {
    pub setting: Setting<'a>,
    pub record: &'a TableRecord,
    layout: &'a Layout,
    pub context: Context,
    pub rights: Rights,
    pub table: Arc<Relation>,
    pub feed: Vec<ColumnId>,
    /// One for each sent field; `None` for a column that has been dropped since.
    decoders: Vec<Option<Decoder>>,
    /// What rows hold in the mirrored columns that were added after this layout. They end the feed.
    later_columns: Vec<Value>,
    /// Positions in the feed. Empty if the identity has been dropped.
    pub identity: Vec<usize>,
    pub old_rows_are_whole: bool,
    /// To the publisher, once a value has had to be fetched.
    connection: RefCell<Option<Connection>>,
}

impl<'a> Target<'a> {
    pub fn open(
        setting: Setting<'a>,
        transaction: &Transaction,
        record: &'a TableRecord,
        layout: &'a Layout,
        waits: bool,
        findings: &mut Findings,
    ) -> Result<Self> {
        let name = || format!("{}.{}", layout.schema, layout.name);
        if !waits
            && !transaction.locker().lock(LockTag::Object(record.local.into()), LockMode::RowExclusive, Wait::Never)?
        {
            bail!(LOCK_NOT_AVAILABLE, "could not obtain lock on relation \"{}\"", name());
        }
        transaction.lock_table(record.local, LockMode::RowExclusive)?;
        let context = transaction.context()?;
        let table = context.catalog().relation(record.local).ok_or_else(|| mapping::no_such_table(&name()))?.clone();
        let (context, rights) = Rights::assume(&context, setting.subscription, setting.definition, table.oid)?;

        let names = layout.columns.iter().map(|column| column.name.as_str());
        let mapped = match &record.mirror {
            None => mapping::by_name(&table, &name(), names)?,
            Some(mirror) => match mapping::by_number(&table, record, names.clone())? {
                Some(mapped) => mapped,
                // It cannot be copied again, so it takes the columns that it has.
                None if mirror.is_leaving => names.map(|name| table.column_named(name)).collect(),
                None => {
                    return Err(
                        findings.copy_again(record, "its columns have changed in a way that cannot be followed")
                    );
                }
            },
        };
        let is_followed = record.mirror.as_ref().is_some_and(|mirror| !mirror.is_leaving);
        if is_followed && layout.columns.iter().any(|sent| has_been_retyped(sent, &record.source)) {
            return Err(findings.copy_again(record, "a column has had another type"));
        }
        let leaf_identity = record.source.leaf_identity.as_ref().filter(|_| record.source.oid.0 == layout.id.0);
        let old_rows_are_whole = layout.identity_is_full && leaf_identity.is_none();
        let (mut feed, mut decoders, mut identity, mut has_identity) = (Vec::new(), Vec::new(), Vec::new(), true);
        for (sent, local) in layout.columns.iter().zip(&mapped) {
            let in_identity = leaf_identity.map_or(sent.in_identity, |names| names.contains(&sent.name));
            has_identity &= local.is_some() || !in_identity || old_rows_are_whole;
            identity.extend((in_identity && local.is_some()).then_some(feed.len()));
            feed.extend(local.map(|local| local.id));
            let type_oid = RemoteOid(sent.type_oid);
            let known = record
                .source
                .columns
                .iter()
                .find(|column| column.type_oid == type_oid && record.source.oid.0 == layout.id.0);
            let binary_as = known.map_or_else(|| builtin_binary_form(type_oid), |column| column.binary_as);
            decoders.push(local.map(|local| Decoder::new(local, type_oid, sent.typmod, binary_as)));
        }
        identity.retain(|_| has_identity);
        let mirrored = record
            .source
            .sent_columns()
            .filter_map(|column| table.column(*record.mirror.as_ref()?.columns.get(&column.number)?));
        let later: Vec<_> = mirrored.filter(|column| !feed.contains(&column.id)).collect();
        feed.extend(later.iter().map(|column| column.id));
        let later_columns = later.iter().map(|column| column.missing.clone()).collect();

        let fed = Feed { table: table.oid, subscription: setting.subscription.oid, columns: feed.clone() };
        let mut writer = ApplyWriter::open(&context, &fed, &identity)?;
        writer.set_waits(waits);
        let scratch = [(); 2].map(|()| vec![Vec::new(); decoders.len()]);
        let shape = Shape {
            setting,
            record,
            layout,
            context,
            rights,
            table,
            feed,
            decoders,
            later_columns,
            identity,
            old_rows_are_whole,
            connection: RefCell::default(),
        };
        Ok(Target { shape, writer, commit: (None, timestamp::now()), scratch })
    }
}

/// Only among the text types do values stay the same.
fn has_been_retyped(sent: &SentColumn, source: &Source) -> bool {
    let is_text = |type_oid: u32| [oid::TEXT, oid::VARCHAR].contains(&type_oid);
    let now = source.sent_columns().find(|column| column.name == sent.name).map(|column| column.type_oid.0);
    now.is_some_and(|now| now != sent.type_oid && !(is_text(now) && is_text(sent.type_oid)))
}

impl Shape<'_> {
    pub fn decode<'r>(
        &'r self,
        tuple: Tuple<'r>,
        scratch: &'r mut [Vec<u8>],
        findings: &mut Findings,
    ) -> Result<SentRow<'r>> {
        if tuple.width() != self.decoders.len() {
            bail!(
                PROTOCOL_VIOLATION,
                "a change has {} columns, but its relation has {}",
                tuple.width(),
                self.decoders.len()
            );
        }
        let mut row = Vec::with_capacity(self.feed.len());
        for ((field, decoder), scratch) in tuple.fields().zip(&self.decoders).zip(scratch) {
            let Some(decoder) = decoder else { continue };
            let datum = match field {
                Field::Unchanged => Ok(None),
                Field::Null => Ok(Some(Datum::Null)),
                Field::Text(bytes) => decoder.text(bytes, &self.context, scratch).map(Some),
                Field::Binary(bytes) if decoder.reads_binary() => {
                    decoder.binary(bytes, &self.context, scratch).map(Some)
                }
                Field::Binary(_) => {
                    findings.remedy = Some(Remedy::UseText);
                    bail!(FEATURE_NOT_SUPPORTED, "a value was sent in a binary form that is not supported");
                }
            };
            row.push(datum.map_err(|error| self.unreadable(error, row.len(), findings))?);
        }
        row.extend(self.later_columns.iter().map(|value| Some(value.datum())));
        Ok(row)
    }

    #[cold]
    fn unreadable(&self, error: pgsub_types::Error, position: usize, findings: &mut Findings) -> pgsub_types::Error {
        let column = self.table.column(self.feed[position]);
        // Such as an enum label that has been renamed since. The publisher's present rows do not have it.
        if self.record.mirror.is_some()
            && column.is_some_and(|column| pgsub_types::Type::builtin(column.ty.oid()).is_none())
        {
            findings.copy_again(self.record, "a change holds a value that its type no longer has");
        }
        error.with_context(format!("column \"{}\"", column.map_or("", |column| &column.name)))
    }

    /// Asks the publisher for the values that the row lacks, by its key. They may be newer than the row, and then the
    /// changes that made them are still to come. `None` if the publisher no longer has the row.
    pub fn fetch_unsent(&self, row: &SentRow<'_>) -> Result<Option<Vec<Value>>> {
        let sent = self.layout.columns.iter().zip(&self.decoders);
        let columns: Vec<_> =
            sent.filter_map(|(column, decoder)| Some((quote_identifier(&column.name), decoder.as_ref()?))).collect();
        let mut conditions = Vec::new();
        for &position in &self.identity {
            let Some((datum, column)) =
                row[position].and_then(Datum::non_null).zip(self.table.column(self.feed[position]))
            else {
                return Ok(None);
            };
            let text = io::to_text(&column.ty, datum, &self.context)?;
            conditions.push(format!("{} = {}", columns[position].0, quote_literal(&text)));
        }
        let unsent =
            columns.iter().zip(row).map(|((name, _), datum)| if datum.is_none() { name.as_str() } else { "NULL" });
        let query = format!(
            "SELECT {} FROM {} {} WHERE {}",
            unsent.collect::<Vec<_>>().join(", "),
            if self.record.source.partitioned { "" } else { "ONLY" },
            quote_qualified(&self.layout.schema, &self.layout.name),
            conditions.join(" AND ")
        );
        let mut connection = self.connection.take().map_or_else(|| self.setting.publisher.connect(Mode::Sql), Ok)?;
        let found = connection.query(&query);
        self.connection.replace(Some(connection));
        let found = match found {
            // The table or a column has gone, or the key's type has no operator on our search path.
            Err(error) if error.state.class() == "42" => return Ok(None),
            found => found?,
        };
        let [found] = &found[..] else { return Ok(None) };
        let value = |(position, datum): (usize, &Option<Datum<'_>>)| match (datum, found.get(position)) {
            (Some(datum), _) => Ok(datum.to_value()),
            (None, Some(text)) => {
                Ok(columns[position].1.text(text.as_bytes(), &self.context, &mut Vec::new())?.to_value())
            }
            (None, None) => Ok(Value::Null),
        };
        row.iter().enumerate().map(value).collect::<Result<_>>().map(Some)
    }
}
