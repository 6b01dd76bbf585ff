//! What every operator is: something to open, and then to pull batches from.

use std::sync::Arc;

use parking_lot::Mutex;
use pgsub_planner::plan::ColumnId;
use pgsub_types::{Batch, Result};

use super::env::Env;
use super::sieve::Sieve;

/// As a number of rows wanted: as many as come.
pub(super) const ALL: usize = usize::MAX;

pub(super) trait Operator: Send + Sync {
    /// Reads no rows yet.
    fn open(self: Arc<Self>, env: Env<'_>) -> Result<Reader>;
}

pub(super) trait Stream: Send {
    /// `wanted` says how many rows are sure to be read. The batch may have more, or none.
    fn next(&mut self, env: Env<'_>, wanted: usize) -> Result<Option<Batch>>;

    /// Another stream that shares this one's rows, in no order, if that would pay. Asked before the first `next`.
    fn fork(&mut self, _env: Env<'_>) -> Result<Option<Reader>> {
        Ok(None)
    }

    /// No more than so many rows will ever be read. Told before the first `next`.
    fn limit(&mut self, _rows: usize) {}

    /// The sort that reads it keeps only its first so many rows. Told before the first `next` or `fork`.
    fn limit_after_sort(&mut self, _rows: usize) {}

    /// Rows whose value in this column does not pass may be left out. Told before the first `next` or `fork`.
    fn sieve(&mut self, _column: ColumnId, _sieve: &Arc<Sieve>) {}
}

/// A stream that gives neither an empty batch nor more than was asked for.
pub(super) struct Reader {
    /// Dropped at its end, which frees its memory.
    stream: Option<Box<dyn Stream>>,
    /// A batch, and how many of its rows have been given.
    rest: Option<(Batch, usize)>,
}

impl Reader {
    pub fn new(stream: impl Stream + 'static) -> Reader {
        Reader { stream: Some(Box::new(stream)), rest: None }
    }

    pub fn empty() -> Reader {
        Reader { stream: None, rest: None }
    }

    pub fn of_batches(batches: impl Iterator<Item = Result<Batch>> + Send + 'static) -> Reader {
        struct Batches<I>(I);
        impl<I: Iterator<Item = Result<Batch>> + Send> Stream for Batches<I> {
            fn next(&mut self, _: Env<'_>, _: usize) -> Result<Option<Batch>> {
                self.0.next().transpose()
            }
        }
        Reader::new(Batches(batches))
    }

    pub fn next(&mut self, env: Env<'_>, wanted: usize) -> Result<Option<Batch>> {
        loop {
            if let Some((batch, given)) = self.rest.take() {
                let end = given.saturating_add(wanted).min(batch.rows);
                if end - given == batch.rows {
                    return Ok(Some(batch));
                }
                let part = batch.slice(given..end);
                self.rest = (end < batch.rows).then_some((batch, end));
                return Ok(Some(part));
            }
            let Some(stream) = &mut self.stream else { return Ok(None) };
            env.context.interrupt().check()?;
            match stream.next(env, wanted)? {
                Some(batch) => self.rest = (batch.rows > 0).then_some((batch, 0)),
                None => self.stream = None,
            }
        }
    }

    pub fn for_each(mut self, env: Env<'_>, mut visit: impl FnMut(Batch) -> Result<()>) -> Result<()> {
        while let Some(batch) = self.next(env, ALL)? {
            visit(batch)?;
        }
        Ok(())
    }

    pub fn fork(&mut self, env: Env<'_>) -> Result<Option<Reader>> {
        self.stream.as_mut().map_or(Ok(None), |stream| stream.fork(env))
    }

    pub fn sieve(&mut self, column: ColumnId, sieve: &Arc<Sieve>) {
        self.stream.iter_mut().for_each(|stream| stream.sieve(column, sieve));
    }

    pub fn limit_after_sort(&mut self, rows: usize) {
        self.stream.iter_mut().for_each(|stream| stream.limit_after_sort(rows));
    }

    pub fn limit(&mut self, rows: usize) {
        self.stream.iter_mut().for_each(|stream| stream.limit(rows));
    }
}

/// For an operator that drops rows: asks its input for few rows at first, and for more while those are not enough.
#[derive(Clone, Copy, Default)]
pub(super) struct Stride(usize);

impl Stride {
    pub fn next(&mut self, wanted: usize) -> usize {
        self.0 = self.0.saturating_mul(2).max(wanted);
        self.0
    }
}

/// A stream that does all its work at the first pull, and then gives the result.
pub(super) fn deferred(work: impl FnOnce(Env<'_>, usize) -> Result<Reader> + Send + 'static) -> Reader {
    struct Deferred<F> {
        work: Option<F>,
        limit: usize,
        result: Reader,
    }
    impl<F: FnOnce(Env<'_>, usize) -> Result<Reader> + Send> Stream for Deferred<F> {
        fn next(&mut self, env: Env<'_>, _: usize) -> Result<Option<Batch>> {
            if let Some(work) = self.work.take() {
                self.result = work(env, self.limit)?;
            }
            self.result.next(env, ALL)
        }

        fn limit(&mut self, rows: usize) {
            self.limit = rows;
        }
    }
    Reader::new(Deferred { work: Some(work), limit: ALL, result: Reader::empty() })
}

/// The rows of one reader after another, each opened when it is reached.
pub(super) fn chain(open_next: impl FnMut(Env<'_>) -> Result<Option<Reader>> + Send + 'static) -> Reader {
    struct Chain<F>(F, Reader);
    impl<F: FnMut(Env<'_>) -> Result<Option<Reader>> + Send> Stream for Chain<F> {
        fn next(&mut self, env: Env<'_>, wanted: usize) -> Result<Option<Batch>> {
            loop {
                if let Some(batch) = self.1.next(env, wanted)? {
                    return Ok(Some(batch));
                }
                let Some(reader) = self.0(env)? else { return Ok(None) };
                self.1 = reader;
            }
        }
    }
    Reader::new(Chain(open_next, Reader::empty()))
}

pub(super) type Part = Box<dyn FnOnce(Env<'_>) -> Result<Reader> + Send>;

/// As [`chain`], but it can be forked: each thread takes whole parts.
pub(super) fn shared_chain(parts: Vec<Part>) -> Reader {
    struct Shared(Arc<Mutex<std::vec::IntoIter<Part>>>, Reader);
    impl Stream for Shared {
        fn next(&mut self, env: Env<'_>, wanted: usize) -> Result<Option<Batch>> {
            if let Some(batch) = self.1.next(env, wanted)? {
                return Ok(Some(batch));
            }
            let Some(open) = self.0.lock().next() else { return Ok(None) };
            self.1 = open(env)?;
            Ok(Some(Batch::default()))
        }

        fn fork(&mut self, _: Env<'_>) -> Result<Option<Reader>> {
            Ok(Some(Reader::new(Shared(self.0.clone(), Reader::empty()))))
        }
    }
    Reader::new(Shared(Arc::new(Mutex::new(parts.into_iter())), Reader::empty()))
}
