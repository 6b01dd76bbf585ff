//! Functions that give rows, in FROM or in a select list.

use std::sync::Arc;

use pgsub_functions::{Call, Rows, rows};
use pgsub_planner::plan::{ColumnId, ColumnSet, Expr, ExprKind, FunctionColumns, FunctionItem};
use pgsub_types::{BATCH_ROWS, Batch, Datum, Result, Type, Value, Vector, VectorBuilder, record};
use smallvec::SmallVec;

use super::compile::{Compiler, Source};
use super::env::Env;
use super::expr::{Input, Scalar, evaluate_all, types_of};
use super::rows::gather;
use super::stream::{Operator, Reader, Stream, Stride};

struct Functions {
    input: Source,
    kept: Vec<usize>,
    items: Vec<Item>,
    has_ordinality: bool,
}

struct Item {
    call: Expr,
    /// The call's arguments or, if it returns no set, itself.
    operands: Vec<Scalar>,
    operand_types: Vec<Type>,
    /// How many columns the function fills.
    given_width: usize,
    /// How many fields are wanted as columns; `None` for the result as one value.
    fields: Option<usize>,
}

pub(super) fn compile(
    compiler: &mut Compiler<'_>,
    input: Source,
    items: &[FunctionItem],
    ordinality: Option<ColumnId>,
    needed: &ColumnSet,
) -> Result<Source> {
    let (kept, mut layout) = input.kept(needed);
    layout.extend(items.iter().flat_map(|item| item.columns.ids()).chain(&ordinality));
    let item = |FunctionItem { call, columns }: &FunctionItem| {
        let (operands, given_width) = match &call.kind {
            ExprKind::Call(callee, args) if call.returns_set() => (&args[..], callee.function.columns.len().max(1)),
            ExprKind::Routine(_, args) if call.returns_set() => (&args[..], 1),
            _ => (std::slice::from_ref(call), 1),
        };
        let fields = if let FunctionColumns::Fields(ids) = columns { Some(ids.len()) } else { None };
        let operands = compiler.scalars(operands)?;
        Ok(Item { call: call.clone(), operand_types: types_of(&operands), operands, given_width, fields })
    };
    let items = items.iter().map(item).collect::<Result<_>>()?;
    Ok(Source::new(Functions { input, kept, items, has_ordinality: ordinality.is_some() }, layout))
}

impl Item {
    fn start(&self, operands: &[Datum<'_>], env: Env<'_>) -> Result<Box<dyn Rows>> {
        let (context, result_type, arg_types) = (env.context, &self.call.ty, &self.operand_types);
        match &self.call.kind {
            _ if !self.call.returns_set() => Ok(rows::values([operands[0].to_value()])),
            ExprKind::Call(callee, _) => callee
                .function
                .call_set(&Call { context, arg_types, result_type, collation: &callee.collation }, operands),
            ExprKind::Routine(routine, _) if !(routine.strict && operands.iter().any(|arg| arg.is_null())) => {
                context.call_routine_set(routine, arg_types, operands, result_type)
            }
            _ => Ok(rows::none()),
        }
    }

    /// The function's columns, packed into a record or unpacked from one as the query wants them.
    fn reshape(&self, given: Batch) -> Vec<Arc<Vector>> {
        let is_record = self.call.ty.kind() == pgsub_types::Kind::Record;
        match (self.fields, &given.columns[..]) {
            (Some(fields), [records]) if is_record => {
                let field = |index| {
                    records.iter().map(move |row| row.non_null().map_or(row, |row| record::field(row.bytes(), index)))
                };
                (0..fields).map(|index| Arc::new(field(index).collect())).collect()
            }
            (None, [_, _, ..]) => {
                let is_padding = |row| given.row(row).all(Datum::is_null);
                let records: Vec<_> = (0..given.rows)
                    .map(|row| if is_padding(row) { Value::Null } else { record::pack(given.row(row)) })
                    .collect();
                vec![Arc::new(records.iter().map(Value::datum).collect())]
            }
            _ => given.columns,
        }
    }
}

impl Operator for Functions {
    fn open(self: Arc<Self>, env: Env<'_>) -> Result<Reader> {
        Ok(Reader::new(Calling::new(self.input.open(env)?, self)))
    }
}

type Calls = SmallVec<[Box<dyn Rows>; 2]>;

struct Calling {
    functions: Arc<Functions>,
    input: Reader,
    stride: Stride,
    batch: Batch,
    /// For each item, its operands for the batch.
    operands: Vec<Vec<Arc<Vector>>>,
    row: usize,
    /// The calls for that row, if they have been started, and how many rows they have given.
    running: Option<(Calls, i64)>,
}

impl Calling {
    fn new(input: Reader, functions: Arc<Functions>) -> Calling {
        Calling {
            functions,
            input,
            stride: Stride::default(),
            batch: Batch::default(),
            operands: Vec::new(),
            row: 0,
            running: None,
        }
    }
}

impl Stream for Calling {
    fn next(&mut self, env: Env<'_>, wanted: usize) -> Result<Option<Batch>> {
        let Functions { input, kept, items, has_ordinality } = &*self.functions;
        let room = self.stride.next(wanted).min(BATCH_ROWS);
        if self.row == self.batch.rows {
            let Some(batch) = self.input.next(env, room)? else { return Ok(None) };
            let operands =
                items.iter().map(|item| evaluate_all(&item.operands, &Input::Batch(&input.layout, &batch), env));
            (self.operands, self.row) = (operands.collect::<Result<_>>()?, 0);
            self.batch = batch;
        }
        let mut given: Vec<_> = items.iter().map(|item| vec![VectorBuilder::new(); item.given_width]).collect();
        let (mut sources, mut ordinals) = (Vec::new(), Vec::new());
        while sources.len() < room && self.row < self.batch.rows {
            env.context.interrupt().check()?;
            let start = |(item, operands): (&Item, &Vec<Arc<Vector>>)| {
                item.start(&operands.iter().map(|it| it.get(self.row)).collect::<SmallVec<[_; 4]>>(), env)
            };
            let (calls, ordinal) = match &mut self.running {
                Some(running) => running,
                none => none.insert((items.iter().zip(&self.operands).map(start).collect::<Result<_>>()?, 0)),
            };
            let (mut most, end) = (0, sources.len());
            for (call, columns) in calls.iter_mut().zip(&mut given) {
                while let free @ 1.. = room - columns[0].len()
                    && call.fill(columns, free)? > 0
                {}
                most = most.max(columns[0].len() - end);
            }
            for column in given.iter_mut().flatten() {
                (column.len()..end + most).for_each(|_| column.push_null());
            }
            sources.resize(end + most, self.row as u32);
            ordinals.extend((*ordinal + 1..).take(if *has_ordinality { most } else { 0 }));
            *ordinal += most as i64;
            if sources.len() < room {
                (self.running, self.row) = (None, self.row + 1);
            }
        }
        let mut out = gather(&self.batch, kept, &sources);
        for (item, columns) in items.iter().zip(&mut given) {
            out.columns.extend(item.reshape(Batch::from_builders(columns, out.rows)));
        }
        out.columns.extend(has_ordinality.then(|| Arc::new(Vector::new(pgsub_types::Data::Int(ordinals), None))));
        Ok(Some(out))
    }

    fn fork(&mut self, env: Env<'_>) -> Result<Option<Reader>> {
        Ok(self.input.fork(env)?.map(|input| Reader::new(Calling::new(input, self.functions.clone()))))
    }
}
