//! Window functions. The rows are sorted, and each run of whole partitions is worked on at once. Only the calls'
//! arguments have to be in memory for that; the rows themselves spill. If all calls are *running* ones, which need only
//! a summary of the rows before, a long partition is worked on in pieces.

mod aggregate;
mod frame;
mod functions;

use std::collections::VecDeque;
use std::sync::Arc;

use pgsub_functions::Call;
use pgsub_planner::plan::{self, ColumnId, ColumnSet, Expr, ExprKind, FrameBound, Plan, SortKey, WindowCall};
use pgsub_types::{Batch, Collation, Result, Type, Value, Vector, compare};

use self::frame::Offset;
use self::functions::{Arguments, Earlier};
use super::compile::{Compiler, Source};
use super::env::Env;
use super::expr::{Input, Scalar, evaluate_all};
use super::memory::{Reservation, check_unspilled};
use super::rows::pick;
use super::sort::Ordering;
use super::sorter::{Boundaries, Sorter};
use super::spill::{Gathered, Piece, SpillFile};
use super::stream::{ALL, Operator, Reader, Stream, deferred};
use super::{is_parallel_safe, parallel};

const PIECE_ROWS: usize = 16 << 10;

struct Window {
    input: Source,
    /// The partition's keys, then the order's.
    ordering: Ordering,
    partition_types: Vec<Type>,
    order: Vec<SortKey>,
    /// The input's columns that go through the sort, and those of them that are given.
    sorted: (Vec<usize>, Vec<ColumnId>),
    kept: Vec<usize>,
    /// What the calls need of each row.
    operands: Vec<Scalar>,
    calls: Vec<CompiledCall>,
    may_fork: bool,
}

/// Its numbers are positions in [`Window::operands`].
struct CompiledCall {
    plan: WindowCall,
    arg_types: Vec<Type>,
    result_type: Type,
    args: Vec<usize>,
    filter: Option<usize>,
    /// Each bound's distance and, for `RANGE`, the edge, with the key after it.
    offsets: [Option<(Scalar, Option<usize>)>; 2],
}

pub(super) fn compile(
    compiler: &mut Compiler<'_>,
    plan: &Plan,
    input: Source,
    window: &plan::Window,
    needed: &ColumnSet,
) -> Result<Source> {
    let keys = window.sort_keys();
    let mut operands = Vec::new();
    let calls =
        window.calls.iter().map(|call| CompiledCall::new(compiler, call, &mut operands)).collect::<Result<_>>()?;
    let mut carried = needed.clone();
    operands.iter().for_each(|operand| operand.expr().add_columns(&mut carried));
    let sorted = input.kept(&carried);
    let (kept, mut layout): (_, Vec<_>) =
        sorted.1.iter().copied().enumerate().filter(|(_, id)| needed.contains(*id)).unzip();
    layout.extend(window.calls.iter().map(|call| call.output));
    let (ordering, order) = (Ordering::compile(compiler, &keys)?, window.order.clone());
    let partition_types = window.partition.iter().map(|key| key.ty.clone()).collect();
    Ok(Source::new(
        Window {
            input,
            ordering,
            partition_types,
            order,
            sorted,
            kept,
            operands,
            calls,
            may_fork: is_parallel_safe(plan),
        },
        layout,
    ))
}

impl CompiledCall {
    fn new(compiler: &mut Compiler<'_>, call: &WindowCall, operands: &mut Vec<Scalar>) -> Result<Self> {
        let distances = [&call.frame.start, &call.frame.end].map(|bound| match bound {
            FrameBound::Preceding(offset) | FrameBound::Following(offset) => {
                Some((compiler.scalar(&offset.distance), offset))
            }
            _ => None,
        });
        let result_type = compiler.columns[call.output].ty.clone();
        let mut add = |expr: &Expr| -> Result<usize> {
            operands.push(compiler.scalar(expr)?);
            Ok(operands.len() - 1)
        };
        // The filter may be what keeps an argument from failing.
        let guarded = |arg: &Expr| match &call.filter {
            Some(filter) if arg.as_column().is_none() && arg.as_const().is_none() => Expr::new(
                ExprKind::Case(vec![(filter.clone(), arg.clone())], Expr::null(arg.ty.clone()).into()),
                arg.ty.clone(),
            ),
            _ => arg.clone(),
        };
        let args = call.args.iter().map(|arg| add(&guarded(arg))).collect::<Result<_>>()?;
        let filter = call.filter.as_ref().map(&mut add).transpose()?;
        let mut offsets = [None, None];
        for (slot, given) in offsets.iter_mut().zip(distances) {
            let Some((distance, offset)) = given else { continue };
            let edge =
                offset.edge_and_key.as_ref().map(|(edge, key)| add(edge).and_then(|edge| add(key).map(|_| edge)));
            *slot = Some((distance?, edge.transpose()?));
        }
        let arg_types = call.args.iter().map(|arg| arg.ty.clone()).collect();
        Ok(Self { plan: call.clone(), arg_types, result_type, args, filter, offsets })
    }

    fn evaluate(
        &self,
        order: &[SortKey],
        operands: &Batch,
        layout: &Layout,
        earlier: &mut Earlier,
        env: Env<'_>,
    ) -> Result<Vector> {
        let operand = |at: usize| &*operands.columns[at];
        let [start, end] = self.offsets.each_ref().map(|offset| {
            let (distance, edge) = offset.as_ref()?;
            let edge_and_key = edge.map(|at| (operand(at), operand(at + 1)));
            Some(distance.value(env).map(|distance| Offset { distance, edge_and_key }))
        });
        let (start, end, args) =
            (start.transpose()?, end.transpose()?, Vec::from_iter(self.args.iter().copied().map(operand)));
        let arguments =
            Arguments { args: &args, filter: self.filter.map(operand), offsets: [start.as_ref(), end.as_ref()] };
        let (arg_types, result_type, collation) = (&self.arg_types, &self.result_type, &self.plan.callee.collation);
        let partitions = layout.partitions.windows(2).map(|ends| &layout.peers[ends[0]..=ends[1]]);
        functions::evaluate(
            &self.plan,
            order,
            &Call { context: env.context, arg_types, result_type, collation },
            arguments,
            partitions,
            earlier,
        )
    }
}

impl Operator for Window {
    fn open(self: Arc<Self>, env: Env<'_>) -> Result<Reader> {
        Ok(Reader::new(Windowed {
            input: if self.ordering.values.is_empty() { self.input.open(env)? } else { self.clone().sort() },
            earlier: Vec::new(),
            is_running: self.calls.iter().all(|call| functions::is_running(&call.plan)),
            window: self,
            boundaries: Boundaries::default(),
            partition: None,
            operands: Gathered::default(),
            layout: Layout::default(),
            waiting: VecDeque::new(),
            waiting_bytes: 0,
            memory: Reservation::new(env.context, 1),
            file: SpillFile::default(),
            results: Batch::default(),
            given: 0,
        }))
    }
}

impl Window {
    /// Gives the sorted columns, the partition's keys, and the whole key as bytes.
    fn sort(self: Arc<Self>) -> Reader {
        deferred(move |env, _| {
            let start = |threads| Sorter::new(env.context, threads);
            let sorters = parallel::drain(self.input.open(env)?, env, self.may_fork, start, |sorter, batch| {
                let values = evaluate_all(&self.ordering.values, &Input::Batch(&self.input.layout, &batch), env)?;
                let mut rows = pick(&batch, &self.sorted.0);
                rows.columns.extend_from_slice(&values[..self.partition_types.len()]);
                sorter.push(&rows, &self.ordering.columns(&values).collect::<Vec<_>>(), env.context)
            })?;
            Sorter::finish(sorters, true)
        })
    }
}

#[derive(Default)]
struct Layout {
    /// The first row of each group of peers.
    peers: Vec<usize>,
    /// Which of those begin a partition.
    partitions: Vec<usize>,
}

enum Waiting {
    Held(Batch),
    Spilled(Piece),
}

struct Windowed {
    window: Arc<Window>,
    input: Reader,
    boundaries: Boundaries,
    /// The keys of the last row's partition.
    partition: Option<Vec<Value>>,
    /// Of the rows that have no results yet.
    operands: Gathered,
    layout: Layout,
    is_running: bool,
    /// For each call, if the first of those rows does not start its partition.
    earlier: Vec<Earlier>,
    /// All the rows that are yet to be given.
    waiting: VecDeque<Waiting>,
    waiting_bytes: usize,
    memory: Reservation,
    file: SpillFile,
    results: Batch,
    given: usize,
}

impl Windowed {
    /// Reads a batch, and computes the results of the partitions that it completes.
    fn read(&mut self, mut batch: Batch, env: Env<'_>) -> Result<()> {
        let window = self.window.clone();
        let peers: Vec<usize> = if window.ordering.values.is_empty() {
            batch = pick(&batch, &window.sorted.0);
            self.partition.is_none().then_some(0).into_iter().collect()
        } else {
            self.boundaries
                .of(&mut batch)
                .into_iter()
                .enumerate()
                .filter_map(|(row, starts)| starts.then_some(row))
                .collect()
        };
        let (keys, mut partitions) = (batch.columns.split_off(window.sorted.0.len()), Vec::new());
        for (group, &row) in peers.iter().enumerate() {
            let is_same = |known: &Vec<Value>| {
                let mut parts = window.partition_types.iter().zip(known).zip(&keys);
                parts.all(|((ty, known), key)| compare(ty, &Collation::C, known.datum(), key.get(row)).is_eq())
            };
            if !self.partition.as_ref().is_some_and(is_same) {
                self.partition = Some(keys.iter().map(|key| key.get(row).to_value()).collect());
                partitions.push(group);
            }
        }
        let is_piece = partitions.is_empty() && self.is_running && self.operands.rows >= PIECE_ROWS;
        let Some(last) = partitions.pop().or(peers.len().checked_sub(1).filter(|_| is_piece)) else {
            return self.add(batch, peers.into_iter(), &[], env);
        };
        let split = peers[last];
        self.add(batch.slice(0..split), peers[..last].iter().copied(), &partitions, env)?;
        self.compute(env)?;
        self.earlier.retain(|_| is_piece);
        self.add(batch.slice(split..batch.rows), peers[last..].iter().map(|row| row - split), &[0], env)
    }

    fn add(
        &mut self,
        batch: Batch,
        peers: impl Iterator<Item = usize>,
        partitions: &[usize],
        env: Env<'_>,
    ) -> Result<()> {
        if batch.rows == 0 {
            return Ok(());
        }
        self.layout.partitions.extend(partitions.iter().map(|group| self.layout.peers.len() + group));
        self.layout.peers.extend(peers.map(|row| self.operands.rows + row));
        let operands = evaluate_all(&self.window.operands, &Input::Batch(&self.window.sorted.1, &batch), env)?;
        self.operands.push(&Batch::new(operands, batch.rows));
        check_unspilled(
            "The arguments of window functions over one partition",
            self.operands.memory_bytes(),
            env.context,
        )?;
        let rows = pick(&batch, &self.window.kept);
        // The sort's rows all share its buffers, so only their own parts count.
        let own_bytes =
            |value| size_of::<Value>() + if let pgsub_types::Datum::Bytes(bytes) = value { bytes.len() } else { 0 };
        self.waiting_bytes += rows.rows * rows.row(0).map(own_bytes).sum::<usize>();
        let fits = self.memory.resize(self.waiting_bytes + self.operands.memory_bytes());
        self.waiting.push_back(if fits {
            Waiting::Held(rows)
        } else {
            Waiting::Spilled(self.file.write(&rows, env.context)?)
        });
        Ok(())
    }

    fn compute(&mut self, env: Env<'_>) -> Result<()> {
        let (operands, mut layout) = (self.operands.take(), std::mem::take(&mut self.layout));
        if operands.rows > 0 {
            layout.partitions.push(layout.peers.len());
            layout.peers.push(operands.rows);
            self.earlier.resize_with(self.window.calls.len(), Earlier::default);
            let results = (self.window.calls.iter().zip(&mut self.earlier)).map(|(call, earlier)| {
                call.evaluate(&self.window.order, &operands, &layout, earlier, env).map(Arc::new)
            });
            (self.results, self.given, self.waiting_bytes) =
                (Batch::new(results.collect::<Result<_>>()?, operands.rows), 0, 0);
        }
        Ok(())
    }
}

impl Stream for Windowed {
    fn next(&mut self, env: Env<'_>, _: usize) -> Result<Option<Batch>> {
        while self.given == self.results.rows {
            match self.input.next(env, ALL)? {
                Some(batch) => self.read(batch, env)?,
                None if self.operands.rows == 0 => return Ok(None),
                None => self.compute(env)?,
            }
        }
        let mut rows = match self.waiting.pop_front() {
            Some(Waiting::Held(rows)) => rows,
            Some(Waiting::Spilled(piece)) => piece.read()?,
            None => return Ok(None),
        };
        rows.columns.extend(self.results.slice(self.given..self.given + rows.rows).columns);
        self.given += rows.rows;
        Ok(Some(rows))
    }
}
