//! Puts pgoutput's messages together into whole transactions, in commit order.
//!
//! Nothing is applied before its transaction has ended, so no lock is held while the network is awaited, and a
//! transaction can be tried again without being fetched again. Streamed transactions interleave with each other and
//! with plain ones; each keeps its own spool, and its own Relation messages until it commits.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pgsub_protocol::pgoutput::{self, Finish, Message, Prepared, Relation, RelationId, Xid};
use pgsub_types::{Error, Lsn, Result, error};

use super::{Change, LayoutId, Spool};

/// A whole transaction, or the verdict on a prepared one.
#[derive(Default)]
pub struct Received {
    pub ending: Ending,
    pub xid: Xid,
    pub finish: Finish,
    /// The publisher had itself replicated it from elsewhere.
    pub has_origin: bool,
    /// It holds a Relation message, which is all the sign that DDL gives.
    pub may_follow_ddl: bool,
    pub changes: Spool,
    /// Of the next change, if a pgsub has sent that; else 0.
    written_at: i64,
    aborted: HashSet<Xid>,
    layouts: HashMap<RelationId, LayoutId>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    #[default]
    Commit,
    Prepare {
        gid: String,
    },
    CommitPrepared,
    RollbackPrepared,
}

impl Received {
    /// Gives a change its transaction's position and, unless it has a time of its own, its transaction's time.
    #[inline]
    pub fn stamp<'c>(&self, change: Change<'c>) -> Change<'c> {
        let time = if change.commit.1 == 0 { self.finish.time } else { change.commit.1 };
        Change { commit: (self.finish.lsn, time), ..change }
    }

    /// Visits the changes that were not rolled back.
    #[inline]
    pub fn replay(&self, mut visit: impl FnMut(Change<'_>) -> Result<()>) -> Result<()> {
        self.changes.replay(|change| if self.aborted.contains(&change.xid) { Ok(()) } else { visit(change) })
    }
}

pub struct Inbox {
    scratch: PathBuf,
    /// Outlives connections, because spooled changes refer to it.
    layouts: Vec<Arc<Relation>>,
    known: HashMap<Arc<Relation>, LayoutId>,
    /// The last transaction that was seen to truncate each table. It outlives connections too.
    truncations: HashMap<RelationId, Xid>,
    current: HashMap<RelationId, LayoutId>,
    open: Option<Received>,
    /// Whether `open` is one block of a streamed transaction.
    in_block: bool,
    streamed: HashMap<Xid, Received>,
    whole: Vec<Received>,
    position: Lsn,
}

fn out_of_order(message: &str) -> Error {
    error!(PROTOCOL_VIOLATION, "logical replication message {message} was sent out of order")
}

impl Inbox {
    pub fn new(scratch: &Path) -> Inbox {
        Inbox {
            scratch: scratch.to_owned(),
            layouts: Vec::new(),
            known: HashMap::new(),
            truncations: HashMap::new(),
            current: HashMap::new(),
            open: None,
            in_block: false,
            streamed: HashMap::new(),
            whole: Vec::new(),
            position: Lsn(0),
        }
    }

    /// Forgets all that a new connection, starting at `position`, will send again.
    pub fn restart(&mut self, position: Lsn) {
        let (layouts, known) = (std::mem::take(&mut self.layouts), std::mem::take(&mut self.known));
        let truncations = std::mem::take(&mut self.truncations);
        *self = Inbox { layouts, known, truncations, position, ..Inbox::new(&self.scratch) };
    }

    pub fn scratch(&self) -> &Path {
        &self.scratch
    }

    pub fn layouts(&self) -> &[Arc<Relation>] {
        &self.layouts
    }

    pub fn intern(&mut self, relation: Relation) -> LayoutId {
        *self.known.entry(Arc::new(relation)).or_insert_with_key(|relation| {
            self.layouts.push(relation.clone());
            self.layouts.len() as LayoutId - 1
        })
    }

    /// Every transaction that ends before this position is whole.
    pub fn position(&self) -> Lsn {
        self.position
    }

    /// Whether a transaction is arriving that is too large to be over in a moment.
    pub fn is_within_large_transaction(&self) -> bool {
        self.open.as_ref().is_some_and(|open| open.changes.has_spilled())
    }

    /// The size of the streamed transactions that have not ended.
    pub fn unfinished_bytes(&self) -> u64 {
        self.streamed.values().map(|streamed| streamed.changes.bytes()).sum()
    }

    pub fn whole(&self) -> &[Received] {
        &self.whole
    }

    pub fn truncations(&self) -> &HashMap<RelationId, Xid> {
        &self.truncations
    }

    /// Those that end at or before the position.
    pub fn take_whole_until(&mut self, end: Lsn) -> Vec<Received> {
        let count = self.whole.iter().position(|received| received.finish.end_lsn > end).unwrap_or(self.whole.len());
        let later = self.whole.split_off(count);
        std::mem::replace(&mut self.whole, later)
    }

    pub fn keepalive(&mut self, position: Lsn) {
        if self.open.is_none() {
            self.position = self.position.max(position);
        }
    }

    pub fn receive(&mut self, bytes: &[u8]) -> Result<()> {
        let (message, xid) = pgoutput::decode(bytes, self.in_block)?;
        match message {
            Message::Insert { relation, .. } | Message::Update { relation, .. } | Message::Delete { relation, .. } => {
                self.add_change(relation, xid, bytes)?;
            }
            Message::Truncate { relations, restart_identity } => {
                for relation in relations {
                    let alone = [&b"T\0\0\0\x01"[..], &[u8::from(restart_identity) << 1], &relation.0.to_be_bytes()];
                    let mut alone = alone.concat();
                    alone.splice(1..1, xid.iter().flat_map(|xid| xid.to_be_bytes()));
                    self.add_change(relation, xid, &alone)?;
                    self.truncations.extend(xid.or(self.open.as_ref().map(|open| open.xid)).map(|xid| (relation, xid)));
                }
            }
            Message::Relation(relation) => {
                let (id, layout) = (relation.id, self.intern(relation));
                let open = self.open.as_mut().ok_or_else(|| out_of_order("RELATION"))?;
                open.may_follow_ddl = true;
                if self.in_block { &mut open.layouts } else { &mut self.current }.insert(id, layout);
            }
            Message::Origin { .. } => self.open.as_mut().ok_or_else(|| out_of_order("ORIGIN"))?.has_origin = true,
            Message::Logical { prefix: pgoutput::WRITE_TIMES, content } => {
                self.open.as_mut().ok_or_else(|| out_of_order("MESSAGE"))?.written_at =
                    pgsub_protocol::Reader::new(content).i64()?;
            }
            Message::Type { .. } | Message::Logical { .. } => {}
            Message::Begin { commit_lsn, xid, .. } => self.begin(xid, commit_lsn)?,
            Message::BeginPrepare(prepared) => self.begin(prepared.xid, prepared.finish.lsn)?,
            Message::Commit(finish) => self.end_plain(Ending::Commit, finish)?,
            Message::Prepare(Prepared { gid, finish, .. }) => {
                self.end_plain(Ending::Prepare { gid: gid.into() }, finish)?
            }
            _ => self.receive_between_transactions(message)?,
        }
        Ok(())
    }

    fn receive_between_transactions(&mut self, message: Message<'_>) -> Result<()> {
        match (message, self.open.take()) {
            (Message::StreamStop, Some(open)) if self.in_block => {
                self.in_block = false;
                self.streamed.insert(open.xid, open);
            }
            (Message::StreamStart { xid, first }, None) => {
                self.open =
                    Some(if first { Received { xid, ..Received::default() } } else { self.take_streamed(xid)? });
                self.in_block = true;
            }
            (Message::StreamAbort { xid, sub_xid }, None) if xid == sub_xid => _ = self.streamed.remove(&xid),
            (Message::StreamAbort { xid, sub_xid }, None) => {
                self.streamed.entry(xid).and_modify(|streamed| _ = streamed.aborted.insert(sub_xid));
            }
            (Message::StreamCommit { xid, finish }, None) => self.end_streamed(xid, Ending::Commit, finish)?,
            (Message::StreamPrepare(Prepared { xid, gid, finish }), None) => {
                self.end_streamed(xid, Ending::Prepare { gid: gid.into() }, finish)?;
            }
            (Message::CommitPrepared(Prepared { xid, finish, .. }), None) => {
                self.end(Received { xid, may_follow_ddl: true, ..Received::default() }, Ending::CommitPrepared, finish);
            }
            (Message::RollbackPrepared { xid, end_lsn, .. }, None) => {
                let finish = Finish { lsn: end_lsn, end_lsn, time: 0 };
                self.end(Received { xid, ..Received::default() }, Ending::RollbackPrepared, finish);
            }
            _ => return Err(out_of_order("STREAM or PREPARED")),
        }
        Ok(())
    }

    fn begin(&mut self, xid: Xid, lsn: Lsn) -> Result<()> {
        let finish = Finish { lsn, ..Finish::default() };
        self.open
            .replace(Received { xid, finish, ..Received::default() })
            .map_or(Ok(()), |_| Err(out_of_order("BEGIN")))
    }

    fn add_change(&mut self, relation: RelationId, xid: Option<Xid>, bytes: &[u8]) -> Result<()> {
        let open = self.open.as_mut().ok_or_else(|| out_of_order("INSERT, UPDATE, DELETE or TRUNCATE"))?;
        let layout = open.layouts.get(&relation).or_else(|| self.current.get(&relation));
        let &layout = layout
            .ok_or_else(|| error!(PROTOCOL_VIOLATION, "no relation map entry for remote relation ID {}", relation.0))?;
        open.changes
            .push(Change { layout, xid: xid.unwrap_or(0), commit: (Lsn(0), open.written_at), bytes }, &self.scratch)
    }

    fn end_plain(&mut self, ending: Ending, finish: Finish) -> Result<()> {
        let open = self.open.take().filter(|open| !self.in_block && open.finish.lsn == finish.lsn);
        self.end(open.ok_or_else(|| out_of_order("COMMIT or PREPARE"))?, ending, finish);
        Ok(())
    }

    fn take_streamed(&mut self, xid: Xid) -> Result<Received> {
        self.streamed
            .remove(&xid)
            .ok_or_else(|| error!(PROTOCOL_VIOLATION, "streamed transaction {xid} was never started"))
    }

    fn end_streamed(&mut self, xid: Xid, ending: Ending, finish: Finish) -> Result<()> {
        let mut streamed = self.take_streamed(xid)?;
        // The publisher now counts these as sent.
        self.current.extend(streamed.layouts.drain());
        self.end(streamed, ending, finish);
        Ok(())
    }

    fn end(&mut self, received: Received, ending: Ending, finish: Finish) {
        self.position = self.position.max(finish.end_lsn);
        self.whole.push(Received { ending, finish, ..received });
    }
}
