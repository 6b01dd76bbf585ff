//! The stored form of a prepared transaction: its messages, from which [`crate::prepared`] can apply it again.
//!
//! Its tree has one row for each run of changes, by big-endian number from 1. Row 0 has their Relation messages.

use std::collections::BTreeMap;

use pgsub_protocol::Reader;
use pgsub_protocol::pgoutput::{Relation as Layout, Xid};
use pgsub_storage::{Column, ScanOptions, TreeId, View};
use pgsub_types::{Datum, Result, error};

use super::Applier;
use crate::record::{self, PreparedRecord, Records, Verdict, latest};
use crate::stream::{Change, Inbox, LayoutId, Received};

const RUN_BYTES: usize = 8 * 1024;
const CONTENT: u32 = 1;

impl Applier<'_> {
    pub(super) fn store_prepared(&mut self, received: &Received, gid: &str) -> Result<()> {
        let (transaction, setting) = (self.transaction, self.setting);
        self.forget_prepared(received.xid)?;
        let tree = transaction.catalog().new_oid();
        let put = |number: u64, bytes: &[u8]| {
            transaction.storage().put(TreeId(tree.into()), &number.to_be_bytes(), &[(CONTENT, Datum::Bytes(bytes))])
        };
        let (mut layouts, mut run, mut runs) = (BTreeMap::new(), Vec::new(), 1);
        if !setting.passes_over(received) {
            received.replay(|change| {
                layouts.insert(change.layout, &*setting.layouts[change.layout as usize]);
                change.write(&mut run);
                if run.len() >= RUN_BYTES {
                    put(runs, &std::mem::take(&mut run))?;
                    runs += 1;
                }
                Ok(())
            })?;
        }
        put(runs, &run)?;
        put(0, &record::encode(&layouts)?)?;
        let (prepared_at, lsn) = (received.finish.time, received.finish.lsn);
        let prepared = PreparedRecord { xid: received.xid, gid: gid.into(), prepared_at, tree, lsn, by_hand: None };
        Records(setting.subscription.oid).put_prepared(transaction, &prepared)
    }

    pub(super) fn roll_back_prepared(&self, xid: Xid) -> Result<()> {
        let subscription = self.setting.subscription;
        let prepared = Records(subscription.oid).prepared(&latest(self.transaction), xid)?;
        if let Some(prepared) = prepared.filter(|prepared| prepared.by_hand == Some(Verdict::Committed)) {
            tracing::warn!(
                subscription = subscription.name,
                "the publisher has rolled back \"{}\", which was committed here by hand; RESYNC takes it back",
                prepared.gid
            );
        }
        self.forget_prepared(xid)
    }

    pub(super) fn forget_prepared(&self, xid: Xid) -> Result<()> {
        let records = Records(self.setting.subscription.oid);
        if let Some(prepared) = records.prepared(&latest(self.transaction), xid)? {
            records.delete_prepared(self.transaction, &prepared);
        }
        Ok(())
    }
}

/// Gives `received` the changes that were stored for it, unless they have been committed by hand.
pub fn load_prepared(view: &View, records: Records, inbox: &mut Inbox, received: &mut Received) -> Result<()> {
    let prepared = records.prepared(view, received.xid)?.ok_or_else(|| {
        error!(
            UNDEFINED_OBJECT,
            "the publisher has committed transaction {}, which it never sent as prepared", received.xid
        )
    })?;
    if prepared.by_hand == Some(Verdict::Committed) {
        return Ok(());
    }
    let mut layouts: Option<BTreeMap<LayoutId, LayoutId>> = None;
    let mut scan = view.scan(TreeId(prepared.tree.into()), ScanOptions::default());
    while let Some(chunk) = scan.next_chunk()? {
        for content in chunk.read(&[Column::new(CONTENT)])?.columns[0].iter() {
            let Some(layouts) = &layouts else {
                let stored: BTreeMap<LayoutId, Layout> = record::decode(content.bytes())?;
                layouts = Some(stored.into_iter().map(|(id, layout)| (id, inbox.intern(layout))).collect());
                continue;
            };
            let mut run = Reader::new(content.bytes());
            while !run.rest().is_empty() {
                let change = Change::read(&mut run)?;
                let &layout = layouts
                    .get(&change.layout)
                    .ok_or_else(|| error!(DATA_CORRUPTED, "a prepared change has no relation"))?;
                received.changes.push(Change { layout, ..change }, inbox.scratch())?;
            }
        }
    }
    Ok(())
}
