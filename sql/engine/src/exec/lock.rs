//! FOR UPDATE and its kin. A row that has changed since the snapshot is computed again from its latest version.

use std::sync::Arc;

use pgsub_planner::plan::LockTarget;
use pgsub_storage::View;
use pgsub_types::{Batch, Error, Oid, Result};

use super::compile::Source;
use super::env::{Env, PinnedRow};
use super::expr::Input;
use super::spill::Gathered;
use super::stream::{Operator, Reader, Stream};

pub enum RowLock {
    Unchanged,
    Skipped,
    Changed { key: Vec<u8>, view: View },
}

struct Lock {
    input: Source,
    targets: Vec<LockTarget>,
}

pub(super) fn compile(input: Source, targets: &[LockTarget]) -> Result<Source> {
    let layout = input.layout.clone();
    Ok(Source::new(Lock { input, targets: targets.to_vec() }, layout))
}

impl Operator for Lock {
    fn open(self: Arc<Self>, env: Env<'_>) -> Result<Reader> {
        Ok(Reader::new(Locking { input: self.input.open(env)?, lock: self }))
    }
}

impl Lock {
    /// Adds the row as it is once locked, unless it is skipped or no longer qualifies.
    fn lock_into(&self, batch: &Batch, row: usize, out: &mut Gathered, env: Env<'_>) -> Result<()> {
        let (input, mut pinned, mut has_changed) = (Input::Batch(&self.input.layout, batch), Vec::new(), false);
        for target in &self.targets {
            let read = |id| input.datum(id, row).ok_or_else(|| Error::internal("a locked row has no key"));
            let Some((table, key)) = read(target.table)?.non_null().zip(read(target.key)?.non_null()) else { continue };
            let table = table.int() as Oid;
            let (key, view) = match env.context.lock_row(table, key.bytes(), target.strength, target.wait)? {
                RowLock::Skipped => return Ok(()),
                RowLock::Unchanged => (key.bytes().to_vec(), env.context.snapshot().clone()),
                RowLock::Changed { key, view } => {
                    has_changed = true;
                    (key, view)
                }
            };
            pinned.push(PinnedRow { key_column: target.key, table, key, view });
        }
        if !has_changed {
            out.push_row(batch, row);
            return Ok(());
        }
        let mut bindings = env.bindings.clone();
        bindings.pinned.extend(pinned);
        let bindings = bindings.for_new_run();
        let env = env.with_bindings(&bindings);
        self.input.open(env)?.next(env, 1)?.iter().for_each(|latest| out.push(latest));
        Ok(())
    }
}

struct Locking {
    lock: Arc<Lock>,
    input: Reader,
}

impl Stream for Locking {
    fn next(&mut self, env: Env<'_>, wanted: usize) -> Result<Option<Batch>> {
        let (Some(batch), mut out) = (self.input.next(env, wanted)?, Gathered::default()) else { return Ok(None) };
        (0..batch.rows).try_for_each(|row| self.lock.lock_into(&batch, row, &mut out, env))?;
        Ok(Some(out.take()))
    }
}
