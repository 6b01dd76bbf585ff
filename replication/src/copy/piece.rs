//! One COPY, decoded straight into column vectors.

use pgsub_catalog::{Relation, Subscription};
use pgsub_engine::Context;
use pgsub_engine::writer::Feed;
use pgsub_protocol::{Connection, CopyRows, quote_identifier, quote_literal};
use pgsub_types::identifier::quote_qualified;
use pgsub_types::{BATCH_ROWS, Batch, Error, Result, SqlState, VectorBuilder, bail};

use crate::decode::Decoder;
use crate::definition::Definition;
use crate::mapping;
use crate::record::{Source, SourceColumn, TableRecord};
use crate::rights::Rights;

const BATCH_BYTES_MAX: usize = 1 << 20;

/// A range of pages, open at an end that is `None`. For a partitioned table it applies to each partition.
#[derive(Clone, Copy, Default)]
pub struct Piece {
    pub from_page: Option<u64>,
    pub to_page: Option<u64>,
}

/// How one table is read from the publisher.
pub struct Plan {
    pub context: Context,
    pub rights: Rights,
    pub feed: Feed,
    /// The publisher's column for each of the feed's.
    pub sent: Vec<SourceColumn>,
    source: Source,
    decoders: Vec<Decoder>,
    select_list: String,
}

impl Plan {
    pub fn new(
        context: Context,
        table: &Relation,
        subscription: &Subscription,
        definition: &Definition,
        record: &TableRecord,
    ) -> Result<Plan> {
        let source = &record.source;
        let names: Vec<_> = source.sent_columns().map(|column| column.name.as_str()).collect();
        let mapped = match mapping::by_number(table, record, names.iter().copied())? {
            Some(mapped) => mapped,
            None => mapping::by_name(table, &source.display_name(), names.iter().copied())?,
        };
        let mut sent_columns = Vec::new();
        let (mut columns, mut decoders, mut select_list) = (Vec::new(), Vec::new(), Vec::new());
        for (sent, local) in source.sent_columns().zip(mapped).filter_map(|(sent, local)| Some((sent, local?))) {
            let decoder = Decoder::new(local, sent.type_oid, sent.typmod, sent.binary_as.filter(|_| definition.binary));
            let name = quote_identifier(&sent.name);
            // Binary COPY has no fallback. `concat` calls the output function, which a cast to text may not.
            select_list.push(if decoder.reads_binary() {
                name
            } else {
                format!("CASE num_nulls({name}) WHEN 0 THEN concat({name}) END")
            });
            columns.push(local.id);
            sent_columns.push(sent.clone());
            decoders.push(decoder);
        }
        let feed = Feed { table: table.oid, subscription: subscription.oid, columns };
        let (context, rights) = Rights::assume(&context, subscription, definition, table.oid)?;
        Ok(Plan {
            context,
            rights,
            feed,
            sent: sent_columns,
            source: source.clone(),
            decoders,
            select_list: select_list.join(", "),
        })
    }

    /// `begin` starts a transaction under a snapshot. `condition` narrows the rows further.
    pub fn copy(
        &self,
        connection: &mut Connection,
        begin: &str,
        piece: Piece,
        condition: Option<&str>,
        into: &mut dyn FnMut(&Batch) -> Result<()>,
    ) -> Result<()> {
        let mut columns: Vec<_> = self.decoders.iter().map(|_| VectorBuilder::with_capacity(BATCH_ROWS)).collect();
        let mut flush = |columns: &mut [VectorBuilder], rows: usize| {
            if rows == 0 { Ok(()) } else { into(&Batch::from_builders(columns, rows)) }
        };
        let (mut rows, mut bytes, mut copied, mut scratch) = (0, 0, CopyRows::new(self.decoders.len()), Vec::new());
        let mut on_row = |message: &[u8]| {
            let Some(mut row) = copied.row(message)? else { return Ok(()) };
            for (decoder, column) in self.decoders.iter().zip(&mut columns) {
                match row.value()? {
                    Some(value) => column.push(decoder.binary(value, &self.context, &mut scratch)?),
                    None => column.push_null(),
                }
            }
            (rows, bytes) = (rows + 1, bytes + message.len());
            if rows == BATCH_ROWS || bytes >= BATCH_BYTES_MAX {
                flush(&mut columns, rows)?;
                (rows, bytes) = (0, 0);
            }
            row.finish()
        };
        let query = format!("SELECT {} {}", self.select_list, self.rows_clause(piece, condition));
        connection
            .copy_out(&format!("{begin} COPY ({query}) TO STDOUT (FORMAT binary)"), &mut on_row)
            .map_err(explain)?;
        flush(&mut columns, rows)?;
        self.check_unchanged(connection)
    }

    pub fn rows_clause(&self, piece: Piece, condition: Option<&str>) -> String {
        let source = &self.source;
        let filter = source.published.as_ref().and_then(|published| published.filter.as_ref());
        let conditions = [
            Some("true".to_owned()),
            filter.map(|filter| format!("({filter})")),
            condition.map(String::from),
            piece.from_page.map(|page| format!("ctid >= '({page},0)'")),
            piece.to_page.map(|page| format!("ctid < '({page},0)'")),
        ];
        format!(
            "FROM {} {} WHERE {}",
            if source.partitioned { "" } else { "ONLY" },
            quote_qualified(&source.schema, &source.name),
            conditions.into_iter().flatten().collect::<Vec<_>>().join(" AND ")
        )
    }

    /// COPY resolves names by today's catalog, and finds a table empty that was rewritten after the snapshot. It still
    /// holds its locks, so the functions here, which ignore the snapshot too, see what it saw.
    /// Ends the transaction.
    pub fn check_unchanged(&self, connection: &mut Connection) -> Result<()> {
        // A pgsub's snapshot holds its catalog too.
        if connection.is_pgsub() {
            return connection.query("COMMIT").map(drop);
        }
        let (source, oid) = (&self.source, self.source.oid.0);
        let table = format!("{}, {}", quote_literal(&source.schema), quote_literal(&source.name));
        let mut checks =
            vec![format!("{}::regclass = {oid}::oid", quote_literal(&quote_qualified(&source.schema, &source.name)))];
        checks.extend(
            source.files.iter().map(|(leaf, file)| format!("pg_relation_filenode({}::oid) = {file}::oid", leaf.0)),
        );
        checks.extend(source.sent_columns().map(|column| {
            let address = format!("pg_identify_object_as_address('pg_class'::regclass, {oid}::oid, {})", column.number);
            format!("({address}).object_names = ARRAY[{table}, {}]", quote_literal(&column.name))
        }));
        if source.partitioned {
            let leaves: Vec<_> = source.files.keys().map(|leaf| leaf.0.to_string()).collect();
            let now = format!("SELECT relid::oid FROM pg_partition_tree({oid}::oid) WHERE isleaf ORDER BY 1");
            checks.push(format!("ARRAY({now}) = '{{{}}}'", leaves.join(",")));
        }
        if !connection.query_one(&format!("SELECT {}; COMMIT", checks.join(" AND ")))?.flag(0) {
            bail!(
                SERIALIZATION_FAILURE,
                "table \"{}\" was altered on the publisher while it was being copied",
                source.display_name()
            );
        }
        Ok(())
    }
}

fn explain(error: Error) -> Error {
    match error.state {
        // Renamed or dropped since the snapshot.
        SqlState::UNDEFINED_TABLE | SqlState::UNDEFINED_COLUMN | SqlState::INVALID_SCHEMA_NAME => {
            Error::new(SqlState::SERIALIZATION_FAILURE, error.message.clone())
        }
        SqlState::INSUFFICIENT_PRIVILEGE => {
            error.with_hint("On the publisher, the role needs SELECT on the table and USAGE on its schema, and BYPASSRLS if the table has row security.")
        }
        _ => error,
    }
}
