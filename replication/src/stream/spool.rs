//! Changes that wait to be applied: in memory while they are few, in a temporary file beyond that.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::Path;

use pgsub_protocol::Reader;
use pgsub_protocol::pgoutput::{self, Message, Xid};
use pgsub_types::{Lsn, Result};

/// Many spools can be open at once: one for each streamed transaction and each table being copied.
const MEMORY_BYTES_MAX: usize = 128 * 1024;

/// Numbers the distinct Relation messages that an [`super::Inbox`] has seen.
pub type LayoutId = u32;

/// A pgoutput message with what is needed to apply it out of its place in the stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Change<'a> {
    /// The Relation message that was current for its table. A truncation has a change for each of its tables.
    pub layout: LayoutId,
    /// The subtransaction of a streamed change; zero for other changes.
    pub xid: Xid,
    /// Where and when its transaction committed. See [`super::Received::stamp`].
    pub commit: (Lsn, i64),
    pub bytes: &'a [u8],
}

impl Change<'_> {
    #[inline]
    pub fn message(&self) -> Result<Message<'_>> {
        Ok(pgoutput::decode(self.bytes, self.xid != 0)?.0)
    }

    /// Prepared transactions are stored in this form.
    pub fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.layout.to_be_bytes());
        out.extend_from_slice(&self.xid.to_be_bytes());
        out.extend_from_slice(&self.commit.0.0.to_be_bytes());
        out.extend_from_slice(&self.commit.1.to_be_bytes());
        out.extend_from_slice(&(self.bytes.len() as u32).to_be_bytes());
        out.extend_from_slice(self.bytes);
    }

    #[inline]
    pub fn read<'a>(reader: &mut Reader<'a>) -> Result<Change<'a>> {
        let (layout, xid, commit) = (reader.u32()?, reader.u32()?, (reader.lsn()?, reader.i64()?));
        Ok(Change { layout, xid, commit, bytes: reader.value()?.unwrap_or_default() })
    }
}

#[derive(Default)]
pub struct Spool {
    /// The file and the size of each run of whole changes in it.
    spilled: Option<(File, Vec<usize>)>,
    tail: Vec<u8>,
}

impl Spool {
    pub fn push(&mut self, change: Change<'_>, scratch: &Path) -> Result<()> {
        if self.tail.is_empty() {
            self.tail.reserve(512);
        }
        change.write(&mut self.tail);
        if self.tail.len() > MEMORY_BYTES_MAX {
            let (file, runs) = match &mut self.spilled {
                Some(spilled) => spilled,
                none => none.insert((tempfile::tempfile_in(scratch)?, Vec::new())),
            };
            file.write_all(&self.tail)?;
            runs.push(self.tail.len());
            self.tail.clear();
            self.tail.shrink_to(2 * MEMORY_BYTES_MAX);
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.tail.is_empty() && !self.has_spilled()
    }

    pub fn bytes(&self) -> u64 {
        (self.spilled.iter().flat_map(|(_, runs)| runs).sum::<usize>() + self.tail.len()) as u64
    }

    pub fn has_spilled(&self) -> bool {
        self.spilled.is_some()
    }

    #[inline]
    pub fn replay(&self, mut visit: impl FnMut(Change<'_>) -> Result<()>) -> Result<()> {
        let mut visit_run = |run: &[u8]| {
            let mut reader = Reader::new(run);
            while !reader.rest().is_empty() {
                visit(Change::read(&mut reader)?)?;
            }
            Ok(())
        };
        if let Some((file, runs)) = &self.spilled {
            let (mut buffer, mut offset) = (Vec::new(), 0);
            for &size in runs {
                buffer.resize(size, 0);
                file.read_exact_at(&mut buffer, offset)?;
                offset += size as u64;
                visit_run(&buffer)?;
            }
        }
        visit_run(&self.tail)
    }
}

#[test]
fn changes_come_back_in_order_across_spills() {
    let scratch = tempfile::tempdir().unwrap();
    let payloads: Vec<Vec<u8>> = (0..40_u8).map(|n| vec![n; usize::from(n).pow(3) * 5]).collect();
    let change = |n: usize| Change { layout: n as u32, xid: 7, commit: (Lsn(9), -1), bytes: &payloads[n] };
    let mut spool = Spool::default();
    (0..payloads.len()).for_each(|n| spool.push(change(n), scratch.path()).unwrap());
    assert!(spool.spilled.is_some());
    let mut seen = 0;
    let replayed = spool.replay(|found| {
        assert_eq!(found, change(seen));
        seen += 1;
        Ok(())
    });
    assert_eq!((replayed, seen), (Ok(()), payloads.len()));
}
