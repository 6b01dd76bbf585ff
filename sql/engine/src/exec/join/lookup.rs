//! Finds the matches of a whole batch of left rows by a key or an index of the right table.

use std::sync::Arc;

use pgsub_planner::plan::{ColumnId, ColumnSet, Join, Plan, ScanColumn, TableScan};
use pgsub_types::{Batch, Result};

use super::{LeftRows, Matcher};
use crate::exec::compile::{Compiler, Source};
use crate::exec::env::Env;
use crate::exec::expr::Input;
use crate::exec::scan::{Lookup, Scan};
use crate::exec::sieve::Sieve;
use crate::exec::stream::{Operator, Reader, Stream, Stride};

struct LookupJoin {
    left: Source,
    scan: Scan,
    matcher: Matcher,
}

/// The right side, if it is a scan that this method can serve. One whose rows may be pinned or counted is run as it is.
pub(super) fn scan_of<'a>(compiler: &Compiler<'_>, join: &'a Join) -> Option<&'a TableScan> {
    let Plan::Scan(scan) = &join.right else { return None };
    let is_plain = !compiler.is_measuring()
        && !scan.access.backward
        && !scan.access.range.is_of_terms()
        && scan.columns.iter().all(|(_, column)| *column != ScanColumn::RowKey);
    is_plain.then_some(scan)
}

pub(super) fn compile(
    compiler: &mut Compiler<'_>,
    join: &Join,
    left: Source,
    scan: &TableScan,
    needed: &ColumnSet,
    read: &ColumnSet,
) -> Result<Source> {
    let of_left = join.left.produced();
    // A later condition may rely on an earlier one to keep it from failing.
    let own = scan.filter.iter().take_while(|condition| !condition.columns().intersects(&of_left)).count();
    let (filter, joint) = scan.filter.split_at(own);
    let mut read = read.clone();
    joint.iter().for_each(|condition| condition.add_columns(&mut read));
    let scan = compiler.rerun(|compiler| Scan::compile(compiler, scan, &filter.iter().collect::<Vec<_>>(), &read))?;
    let conditions = joint.iter().chain(join.keys.iter().map(|key| &key.equality)).chain(&join.conditions);
    let (matcher, layout) =
        Matcher::new(compiler, join.kind, conditions, [left.layout.clone(), scan.layout().into()], needed)?;
    Ok(Source::new(LookupJoin { left, scan, matcher }, layout))
}

impl Operator for LookupJoin {
    fn open(self: Arc<Self>, env: Env<'_>) -> Result<Reader> {
        Ok(LookingUp::start(self.left.open(env)?, self))
    }
}

struct LookingUp {
    join: Arc<LookupJoin>,
    input: Reader,
    stride: Stride,
    current: Option<(LeftRows, Lookup)>,
}

impl LookingUp {
    fn start(input: Reader, join: Arc<LookupJoin>) -> Reader {
        Reader::new(LookingUp { join, input, stride: Stride::default(), current: None })
    }
}

impl Stream for LookingUp {
    fn next(&mut self, env: Env<'_>, wanted: usize) -> Result<Option<Batch>> {
        let (LookupJoin { left, scan, matcher }, wanted) = (&*self.join, self.stride.next(wanted));
        let (left, lookup) = match &mut self.current {
            Some(current) if !current.0.is_done() => current,
            current => {
                let Some(batch) = self.input.next(env, wanted)? else { return Ok(None) };
                let lookup = scan.look_up(&Input::Batch(&left.layout, &batch), env)?;
                current.insert((matcher.start(batch), lookup))
            }
        };
        if let Some(row) = lookup.first_open_row().filter(|&row| matcher.has_no_need_of_more(left, row as usize)) {
            lookup.give_up_on(row);
        }
        let (found, owners) = lookup.next(scan, wanted, env)?.unwrap_or_default();
        let done = lookup.first_open_row().map_or(left.batch.rows, |row| row as usize);
        matcher.join_owned(left, &found, owners, done, env).map(Some)
    }

    fn sieve(&mut self, column: ColumnId, sieve: &Arc<Sieve>) {
        if self.join.left.layout.contains(&column) {
            self.input.sieve(column, sieve);
        }
    }

    fn fork(&mut self, env: Env<'_>) -> Result<Option<Reader>> {
        Ok(self.input.fork(env)?.map(|input| LookingUp::start(input, self.join.clone())))
    }
}
