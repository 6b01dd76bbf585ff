//! Applies changes within one local transaction.

mod conflict;
mod large;
mod prepared;
mod removal;
mod rows;
mod target;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use pgsub_catalog::{Catalog, Privileges, Subscription};
use pgsub_engine::Transaction;
use pgsub_engine::change_log::Origin;
use pgsub_engine::writer::LoadedTable;
use pgsub_protocol::pgoutput::{Column, Finish, Message, Relation as Layout, RelationId};
use pgsub_types::{Error, Lsn, Oid, Result, SqlState, error};

pub use conflict::{Conflict, ConflictKind, conflicts_table};
pub use prepared::load_prepared;
pub use removal::{holds_only_replicated_rows, remove_rows, save_dropped_values};

use crate::definition::{Definition, FollowSchema, OnConflict};
use crate::mapping;
use crate::publisher::Publisher;
use crate::record::{RemoteOid, SourceColumn, TableRecord, TableState, Tables};
use crate::rights::Rights;
use crate::stream::{Change, Ending, LayoutId, Received};
use target::Target;

/// What applying a subscription's changes depends on.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub subscription: &'a Subscription,
    pub definition: &'a Definition,
    pub publisher: &'a Publisher,
    pub tables: &'a Tables,
    pub layouts: &'a [Arc<Layout>],
    pub reported_conflicts: &'a BTreeMap<String, u64>,
}

/// What should be done about an error, beyond trying again.
pub enum Remedy {
    /// The stream does not say enough to keep this table right.
    CopyAgain(Oid, &'static str),
    /// The publisher has left out changes to these tables.
    CopyUnsent(Vec<Oid>),
    /// A value came in a binary form that we do not read.
    UseText,
    /// The slot cannot get past a change.
    NewSlot,
    /// The conflict that stops the subscription should be in `pgsub.conflicts`.
    Report(Conflict),
}

pub struct Applier<'a> {
    setting: Setting<'a>,
    transaction: &'a Transaction,
    /// If false, a lock that someone holds is an error.
    waits: bool,
    /// `None` for a table whose changes are passed over.
    targets: HashMap<LayoutId, Option<Target<'a>>, foldhash::fast::RandomState>,
    /// A table that takes changes although it is not yet ready, because its copy has just been installed.
    installed: Option<Oid>,
    findings: Findings,
}

#[derive(Default)]
pub struct Findings {
    /// The conflicts that were settled, to be counted and logged once the transaction commits.
    pub settled: [u64; ConflictKind::COUNTED],
    pub first_settled: Option<Error>,
    pub remedy: Option<Remedy>,
    pub passed_over: Vec<RemoteOid>,
}

impl<'a> Setting<'a> {
    /// The table that the changes go to; `None` if the subscription does not have it.
    pub fn table_for(&self, catalog: &Catalog, layout: &Layout) -> Result<Option<&'a TableRecord>> {
        let missing = || mapping::no_such_table(&format!("{}.{}", layout.schema, layout.name));
        if let Some(record) = self.tables.mirror_of(RemoteOid(layout.id.0)) {
            return catalog.relation(record.local).map(|_| Some(record)).ok_or_else(missing);
        }
        if let Some(local) = catalog.relation_in_schema_named(self.subscription.database, &layout.schema, &layout.name)
        {
            return Ok(self.tables.by_local.get(&local.oid).filter(|record| record.mirror.is_none()));
        }
        // Any other table that is still published will be mirrored, and copied with this change in it.
        let was_here = |record: &TableRecord| {
            record.source.oid.0 == layout.id.0
                || (&record.source.schema, &record.source.name) == (&layout.schema, &layout.name)
        };
        if self.definition.follow_schema == FollowSchema::Off || self.tables.by_local.values().any(was_here) {
            return Err(missing());
        }
        Ok(None)
    }

    /// Whether the transaction's changes are not wanted.
    pub fn passes_over(&self, received: &Received) -> bool {
        received.has_origin && self.definition.only_local_origin
            || self.definition.skip_lsn == Some(received.finish.lsn)
    }
}

impl<'a> Applier<'a> {
    pub fn new(setting: Setting<'a>, transaction: &'a Transaction, waits: bool) -> Self {
        Applier {
            setting,
            transaction,
            waits,
            targets: HashMap::default(),
            installed: None,
            findings: Findings::default(),
        }
    }

    /// Adds a copy's rows to its table, which from then on takes changes although it is not yet ready.
    pub fn install(&mut self, table: Oid, rows: &LoadedTable) -> Result<()> {
        let transaction = self.transaction;
        self.installed = Some(table);
        let savepoint = transaction.savepoint();
        let Setting { subscription, definition, .. } = self.setting;
        let (context, rights) = Rights::assume(&transaction.context()?, subscription, definition, table)?;
        rights.require(Privileges::INSERT)?;
        match rows.install(&context) {
            Err(error) if error.state == SqlState::UNIQUE_VIOLATION => transaction.rollback_to(&savepoint),
            outcome => return outcome,
        }
        // Some meet rows that are here already, so they go in as inserts would, under the conflict policy.
        self.install_row_by_row(table, rows, false)
    }

    /// For a table without a key, whose local rows the publisher may have got from us: each copied row first takes
    /// the place of one identical local row.
    pub fn install_over_twins(&mut self, table: Oid, rows: &LoadedTable) -> Result<()> {
        self.installed = Some(table);
        self.install_row_by_row(table, rows, true)
    }

    fn install_row_by_row(&mut self, table: Oid, rows: &LoadedTable, replaces_twins: bool) -> Result<()> {
        let (transaction, record) = (self.transaction, &self.setting.tables.by_local[&table]);
        let column = |column: &SourceColumn| Column {
            name: column.name.clone(),
            in_identity: replaces_twins,
            type_oid: column.type_oid.0,
            typmod: column.typmod,
        };
        let (source, columns) = (&record.source, record.source.sent_columns().map(column).collect());
        let (id, schema, name) = (RelationId(source.oid.0), source.schema.clone(), source.name.clone());
        let layout = Layout { id, schema, name, identity_is_full: replaces_twins, columns };
        let mut target = Target::open(self.setting, transaction, record, &layout, true, &mut self.findings)?;
        if replaces_twins {
            rows.read(&mut |rows| {
                transaction.worker().interrupt().check()?;
                (0..rows.rows).try_for_each(|row| target.remove_local_twin(&Vec::from_iter(rows.row(row))))
            })?;
        }
        rows.read(&mut |rows| {
            transaction.worker().interrupt().check()?;
            (0..rows.rows).try_for_each(|row| target.insert_copied(rows.row(row), &mut self.findings))
        })
    }

    pub fn finish(self) -> Findings {
        self.findings
    }

    pub fn apply(&mut self, received: &Received) -> Result<()> {
        match &received.ending {
            Ending::Commit => self.apply_changes(received),
            Ending::Prepare { gid } => self.store_prepared(received, gid),
            Ending::CommitPrepared => self.apply_changes(received).and_then(|()| self.forget_prepared(received.xid)),
            Ending::RollbackPrepared => self.roll_back_prepared(received.xid),
        }
    }

    pub fn apply_changes(&mut self, received: &Received) -> Result<()> {
        if self.setting.passes_over(received) {
            return Ok(());
        }
        let Finish { lsn, time, .. } = received.finish;
        self.transaction.set_origin(Origin { subscription: self.setting.subscription.oid, lsn, time });
        if received.changes.has_spilled() {
            return self.apply_large(received);
        }
        received.replay(|change| self.change(received.stamp(change), received.xid))
    }

    pub fn change(&mut self, change: Change<'_>, xid: u32) -> Result<()> {
        let message = change.message()?;
        self.dispatch(change.layout, &message, change.commit).map_err(|error| {
            let (origin, layout) = (self.setting.subscription.oid, &self.setting.layouts[change.layout as usize]);
            error.with_context(format!(
                "processing remote data for replication origin \"pg_{origin}\" during message type \"{}\" for \
                 replication target relation \"{}.{}\" in transaction {xid}, finished at {}",
                message_type(&message),
                layout.schema,
                layout.name,
                change.commit.0
            ))
        })
    }

    fn dispatch(&mut self, layout: LayoutId, message: &Message<'_>, commit: (Lsn, i64)) -> Result<()> {
        self.transaction.worker().interrupt().check()?;
        if !self.targets.contains_key(&layout) {
            let target = self.open(&self.setting.layouts[layout as usize])?;
            self.targets.insert(layout, target);
        }
        let Some(Some(target)) = self.targets.get_mut(&layout) else { return Ok(()) };
        target.commit = (Some(commit.0), commit.1);
        if self.setting.definition.on_conflict == OnConflict::LatestWins {
            self.transaction.engine().write_order().observe(commit.1);
        }
        target.shape.rights.require(match message {
            Message::Insert { .. } => Privileges::INSERT,
            Message::Update { .. } => Privileges::UPDATE.with(Privileges::SELECT),
            Message::Delete { .. } => Privileges::DELETE.with(Privileges::SELECT),
            _ => Privileges::TRUNCATE,
        })?;
        let findings = &mut self.findings;
        let applied = match message {
            Message::Insert { new, .. } => target.insert(*new, findings),
            Message::Update { old, new, .. } => target.update(*old, *new, findings),
            Message::Delete { old, .. } => target.delete(*old, findings),
            Message::Truncate { restart_identity, .. } => target.truncate(*restart_identity),
            _ => Err(error!(INTERNAL_ERROR, "a spooled message is not a change")),
        };
        applied.map_err(|error| {
            let has_no_partition = error.state == SqlState::CHECK_VIOLATION && error.constraint.is_none();
            if has_no_partition && target.shape.record.mirror.is_some() {
                return findings.copy_again(target.shape.record, "a change is for a partition that has come and gone");
            }
            error
        })
    }

    fn open(&mut self, layout: &'a Layout) -> Result<Option<Target<'a>>> {
        let record = self.setting.table_for(&self.transaction.catalog(), layout)?;
        let record = record.filter(|record| record.state == TableState::Ready || self.installed == Some(record.local));
        self.findings.passed_over.extend(record.is_none().then_some(RemoteOid(layout.id.0)));
        record
            .map(|record| Target::open(self.setting, self.transaction, record, layout, self.waits, &mut self.findings))
            .transpose()
    }
}

impl Findings {
    pub fn has_news(&self) -> bool {
        self.first_settled.is_some()
    }

    fn copy_again(&mut self, record: &TableRecord, reason: &'static str) -> Error {
        self.remedy = Some(Remedy::CopyAgain(record.local, reason));
        error!(
            OBJECT_NOT_IN_PREREQUISITE_STATE,
            "table \"{}\" must be copied again, because {reason}",
            record.source.display_name()
        )
    }
}

fn message_type(message: &Message<'_>) -> &'static str {
    match message {
        Message::Insert { .. } => "INSERT",
        Message::Update { .. } => "UPDATE",
        Message::Delete { .. } => "DELETE",
        _ => "TRUNCATE",
    }
}
