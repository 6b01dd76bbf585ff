//! `pgsub.conflicts`: an ordinary table in each subscribing database, so that a row that replication replaces is
//! saved by the commit that replaces it.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use pgsub_catalog::{Column, Edit, Relation, Subscription, oids};
use pgsub_engine::writer::{StoredRow, TableWriter};
use pgsub_engine::{Context, Transaction};
use pgsub_types::datetime::timestamp;
use pgsub_types::{Batch, Datum, Kind, Lsn, NO_TYPMOD, Oid, Result, Type, Value, io};

const TABLE_NAME: &str = "conflicts";

/// PostgreSQL's seven come first, in the order of `pg_stat_subscription_stats`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConflictKind {
    InsertExists,
    UpdateOriginDiffers,
    UpdateExists,
    UpdateMissing,
    DeleteOriginDiffers,
    DeleteMissing,
    MultipleUniqueConflicts,
    Truncate,
    Copy,
    DropColumn,
}

impl ConflictKind {
    pub const COUNTED: usize = 7;

    pub const NAMES: [&str; 10] = [
        "insert_exists",
        "update_origin_differs",
        "update_exists",
        "update_missing",
        "delete_origin_differs",
        "delete_missing",
        "multiple_unique_conflicts",
        "truncate",
        "copy",
        "drop_column",
    ];

    fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

/// What became of the publisher's change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Resolution {
    Applied,
    Skipped,
    Stopped,
}

pub struct Conflict {
    pub(super) subscription: String,
    pub(super) table: String,
    pub kind: ConflictKind,
    pub(super) resolution: Resolution,
    pub lsn: Option<Lsn>,
    pub(super) local_row: Option<String>,
    pub(super) remote_row: Option<String>,
}

impl Conflict {
    pub(super) fn new(
        context: &Context,
        subscription: &Subscription,
        table: &Relation,
        kind: ConflictKind,
        resolution: Resolution,
        lsn: Option<Lsn>,
    ) -> Conflict {
        let table = context.catalog().display_name(table);
        Conflict {
            subscription: subscription.name.clone(),
            table,
            kind,
            resolution,
            lsn,
            local_row: None,
            remote_row: None,
        }
    }

    /// For a row that was written here, and goes with the rest of the table's.
    pub(super) fn removal(
        context: &Context,
        subscription: &Subscription,
        table: &Relation,
        row: &StoredRow,
        kind: ConflictKind,
        lsn: Option<Lsn>,
    ) -> Result<Conflict> {
        let local_row = Some(stored_json(context, table, row)?);
        Ok(Conflict { local_row, ..Conflict::new(context, subscription, table, kind, Resolution::Applied, lsn) })
    }

    pub(super) fn headline(&self) -> String {
        format!("conflict detected on relation \"{}\": conflict={}", self.table, self.kind.name())
    }

    fn digest(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.kind.name(), self.lsn.map(|lsn| lsn.0), &self.local_row, &self.remote_row).hash(&mut hasher);
        hasher.finish()
    }

    pub fn is_among(&self, reported: &BTreeMap<String, u64>) -> bool {
        reported.get(&self.table).is_some_and(|digest| *digest == self.digest())
    }

    pub fn add_to(&self, reported: &mut BTreeMap<String, u64>) {
        reported.insert(self.table.clone(), self.digest());
    }

    /// Deletes the row that says that it stops the subscription. Returns whether there was one.
    pub(super) fn withdraw_stop(&self, context: &Context) -> Result<bool> {
        let sql = "DELETE FROM pgsub.conflicts WHERE resolution = 'stopped' AND subscription = $1 AND table_name = $2
            AND local_row = $3::jsonb AND remote_row = $4::jsonb RETURNING 1";
        let texts = [Some(&self.subscription), Some(&self.table), self.local_row.as_ref(), self.remote_row.as_ref()];
        let arguments = texts.map(|text| (Type::TEXT, text.map(String::as_str).into()));
        Ok(!context.as_user(oids::SUPERUSER).run_sql(sql, &arguments)?.is_empty())
    }

    pub fn save(&self, context: &Context) -> Result<()> {
        let jsonb = |row: &Option<String>| {
            row.as_ref().map_or(Ok(Value::Null), |json| io::parse_text(&Type::JSONB, NO_TYPMOD, json, context))
        };
        let resolution = match self.resolution {
            Resolution::Applied => "applied",
            Resolution::Skipped => "skipped",
            Resolution::Stopped => "stopped",
        };
        let row: [Value; 8] = [
            timestamp::now().into(),
            self.subscription.as_str().into(),
            self.table.as_str().into(),
            self.kind.name().into(),
            resolution.into(),
            self.lsn.into(),
            jsonb(&self.local_row)?,
            jsonb(&self.remote_row)?,
        ];
        let mut writer = TableWriter::open(context, conflicts_table(context.transaction())?)?;
        writer.insert(context, &Batch::from_rows(row.len(), &[row]))?;
        writer.finish(context)
    }
}

/// Creates the table if this database lacks it.
pub fn conflicts_table(transaction: &Transaction) -> Result<Oid> {
    let (catalog, database) = (transaction.catalog(), transaction.database());
    if let Some(table) = catalog.relation_named(database, oids::PGSUB_SCHEMA, TABLE_NAME) {
        return Ok(table.oid);
    }
    let mut table = Relation {
        oid: catalog.new_oid(),
        database,
        schema: oids::PGSUB_SCHEMA,
        name: TABLE_NAME.into(),
        owner: oids::SUPERUSER,
        row_type: catalog.new_oid(),
        array_type: catalog.new_oid(),
        tree: Some(catalog.new_oid()),
        ..Relation::default()
    };
    let columns = [
        ("at", Type::TIMESTAMPTZ),
        ("subscription", Type::TEXT),
        ("table_name", Type::TEXT),
        ("kind", Type::TEXT),
        ("resolution", Type::TEXT),
        ("lsn", Type::PG_LSN),
        ("local_row", Type::JSONB),
        ("remote_row", Type::JSONB),
    ];
    for (name, ty) in columns {
        table.add_column(Column::new(name, ty, NO_TYPMOD));
    }
    let oid = table.oid;
    transaction.edit_catalog(Edit::put(table))?;
    Ok(oid)
}

pub(super) fn stored_json(context: &Context, table: &Relation, row: &StoredRow) -> Result<String> {
    let values = row.values(context, table)?;
    row_json(context, table.columns.iter().zip(values.iter().map(Value::datum)))
}

/// Numbers and booleans are themselves. Any other value is its text, from which it can be restored exactly.
pub(super) fn row_json<'a>(context: &Context, row: impl Iterator<Item = (&'a Column, Datum<'a>)>) -> Result<String> {
    let member = |(column, datum): (&Column, Datum<'_>)| {
        let value = match datum {
            Datum::Null => "null".into(),
            Datum::Bool(value) => value.to_string(),
            _ => {
                let text = io::to_text(&column.ty, datum, context)?;
                let is_number = matches!(
                    column.ty.kind(),
                    Kind::Int2 | Kind::Int4 | Kind::Int8 | Kind::Float4 | Kind::Float8 | Kind::Numeric
                );
                if is_number && text.ends_with(|c: char| c.is_ascii_digit()) {
                    text
                } else {
                    serde_json::Value::from(text).to_string()
                }
            }
        };
        Ok(format!("{}: {value}", serde_json::Value::from(column.name.as_str())))
    };
    Ok(format!("{{{}}}", row.map(member).collect::<Result<Vec<_>>>()?.join(", ")))
}
