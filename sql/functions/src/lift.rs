//! Runs functions of single values over vectors.

use std::borrow::Cow;
use std::marker::PhantomData;

use pgsub_types::array::Array;
use pgsub_types::{Data, Datum, Result, Value, Vector, VectorBuilder, bail, io, memory_cap};
use smallvec::SmallVec;

use crate::{Call, Scalar};

pub(crate) type Args<'a> = SmallVec<[Datum<'a>; 4]>;

pub(crate) fn row_by_row(
    args: &[&Vector],
    rows: usize,
    step: &mut dyn FnMut(&[Datum], &mut VectorBuilder) -> Result<()>,
) -> Result<Vector> {
    let mut out = VectorBuilder::with_capacity(rows);
    let mut row: Args = args.iter().map(|_| Datum::Null).collect();
    let row = row.as_mut_slice();
    for index in 0..rows {
        row.iter_mut().zip(args).for_each(|(datum, vector)| *datum = vector.get(index));
        step(row, &mut out)?;
        memory_cap::check("The values computed for one batch of rows", out.memory_bytes())?;
    }
    Ok(out.finish())
}

/// What a kernel does with vectors of a form that it has no loop for.
pub(crate) fn fall_back(body: &dyn Scalar, call: &Call, args: &[&Vector], rows: usize) -> Result<Vector> {
    row_by_row(args, rows, &mut |row, out| {
        out.push(body.call(call, row)?.datum());
        Ok(())
    })
}

/// The rows where an argument in a flat form is NULL.
pub(crate) fn any_null(args: &[&Vector]) -> Option<Vec<bool>> {
    let mut marks = args.iter().filter_map(|vector| vector.nulls());
    let mut nulls = marks.next()?.to_vec();
    marks.for_each(|more| nulls.iter_mut().zip(more).for_each(|(null, more)| *null |= more));
    Some(nulls)
}

pub(crate) fn constant(vector: &Vector) -> Option<Datum<'_>> {
    match vector.data() {
        Data::Constant { value, .. } => value.datum().non_null(),
        _ => None,
    }
}

type ValueFn = dyn Fn(&Call, &[Datum]) -> Result<Value> + Send + Sync;
type BytesFn = dyn Fn(&Call, &[Datum], &mut Vec<u8>) -> Result<()> + Send + Sync;
type SliceFn = dyn for<'a> Fn(&Call, &[Datum<'a>]) -> Result<Datum<'a>> + Send + Sync;

pub(crate) enum Row {
    Value(Box<ValueFn>),
    Bytes(Box<BytesFn>),
    Slice(Box<SliceFn>),
}

/// The one adapter for most functions. It is not generic, which keeps this crate quick to compile.
pub(crate) struct General {
    pub row: Row,
    pub strict: bool,
}

impl General {
    #[inline]
    fn run<T>(&self, call: &Call, args: &[Datum], scratch: &mut Vec<u8>, take: impl FnOnce(Datum) -> T) -> Result<T> {
        Ok(match &self.row {
            _ if self.strict && args.iter().any(|arg| arg.is_null()) => take(Datum::Null),
            Row::Value(body) => take(body(call, args)?.datum()),
            Row::Slice(body) => take(body(call, args)?),
            Row::Bytes(body) => {
                scratch.clear();
                body(call, args, scratch)?;
                io::check_size(scratch.len())?;
                take(Datum::Bytes(scratch))
            }
        })
    }
}

impl Scalar for &'static General {
    fn call(&self, call: &Call, args: &[Datum]) -> Result<Value> {
        self.run(call, args, &mut Vec::new(), |datum| datum.to_value())
    }

    fn call_vectors(&self, call: &Call, args: &[&Vector], rows: usize) -> Result<Vector> {
        let mut scratch = Vec::new();
        row_by_row(args, rows, &mut |row, out| self.run(call, row, &mut scratch, |datum| out.push(datum)))
    }
}

/// Calls a `VARIADIC "any"` function with the elements of its last argument.
pub(crate) struct Spread {
    pub body: &'static General,
    pub null_is_empty: bool,
}

impl Scalar for Spread {
    fn call(&self, call: &Call, args: &[Datum]) -> Result<Value> {
        let fixed = args.len() - 1;
        let Some(element) = call.arg_types[fixed].element() else {
            bail!(DATATYPE_MISMATCH, "VARIADIC argument must be an array");
        };
        let array = match args[fixed] {
            Datum::Null if self.null_is_empty => Array::new(&[]),
            Datum::Null => return Ok(Value::Null),
            array => Array::new(array.bytes()),
        };
        let args: Args = args[..fixed].iter().copied().chain(array.iter()).collect();
        let mut arg_types = call.arg_types[..fixed].to_vec();
        arg_types.resize(args.len(), element.clone());
        self.body.call(&Call { arg_types: &arg_types, ..*call }, &args)
    }
}

/// A physical kind that has loops compiled for it.
pub trait Lane: Copy + Default + Into<Value> + Send + Sync + 'static {
    fn of(datum: Datum) -> Option<Self>;
    fn flat(data: &Data) -> Option<&[Self]>;
    fn into_data(values: Vec<Self>) -> Data;

    /// A constant is written out, which costs less than a second loop for it would to compile.
    fn column(vector: &Vector) -> Option<Cow<'_, [Self]>> {
        match constant(vector) {
            Some(datum) => Some(vec![Self::of(datum)?; vector.len()].into()),
            None => Self::flat(vector.data()).map(Cow::Borrowed),
        }
    }
}

macro_rules! lane {
    ($ty:ty, $kind:ident) => {
        impl Lane for $ty {
            #[inline]
            fn of(datum: Datum) -> Option<Self> {
                if let Datum::$kind(value) = datum { Some(value) } else { None }
            }

            fn flat(data: &Data) -> Option<&[Self]> {
                if let Data::$kind(values) = data { Some(values) } else { None }
            }

            fn into_data(values: Vec<Self>) -> Data {
                Data::$kind(values)
            }
        }
    };
}

lane!(i64, Int);
lane!(f64, Float);
lane!(bool, Bool);

/// Computes each row where no argument is NULL.
#[inline]
pub(crate) fn map_rows<R: Lane>(
    args: &[&Vector],
    rows: usize,
    mut row: impl FnMut(usize) -> Result<R>,
) -> Result<Vector> {
    let (nulls, mut values) = (any_null(args), vec![R::default(); rows]);
    let marks = nulls.as_deref();
    for (index, value) in values.iter_mut().enumerate() {
        if marks.is_none_or(|marks| !marks[index]) {
            *value = row(index)?;
        }
    }
    Ok(Vector::new(R::into_data(values), nulls))
}

pub(crate) struct Unary<F, A>(pub F, pub PhantomData<A>);

impl<A: Lane, R: Lane, F: Fn(A) -> Result<R> + Send + Sync> Scalar for Unary<F, A> {
    fn call(&self, _: &Call, args: &[Datum]) -> Result<Value> {
        match A::of(args[0]) {
            Some(value) => Ok(self.0(value)?.into()),
            None => Ok(Value::Null),
        }
    }

    fn call_vectors(&self, call: &Call, args: &[&Vector], rows: usize) -> Result<Vector> {
        let Some(values) = A::flat(args[0].data()) else { return fall_back(self, call, args, rows) };
        let values = &values[..rows];
        map_rows(args, rows, |row| self.0(values[row]))
    }
}

pub(crate) struct Binary<F, A, B>(pub F, pub PhantomData<(A, B)>);

impl<A: Lane, B: Lane, R: Lane, F: Fn(A, B) -> Result<R> + Send + Sync> Scalar for Binary<F, A, B> {
    fn call(&self, _: &Call, args: &[Datum]) -> Result<Value> {
        match (A::of(args[0]), B::of(args[1])) {
            (Some(left), Some(right)) => Ok(self.0(left, right)?.into()),
            _ => Ok(Value::Null),
        }
    }

    fn call_vectors(&self, call: &Call, args: &[&Vector], rows: usize) -> Result<Vector> {
        let (Some(left), Some(right)) = (A::column(args[0]), B::column(args[1])) else {
            return fall_back(self, call, args, rows);
        };
        let (left, right) = (&left[..rows], &right[..rows]);
        map_rows(args, rows, |row| self.0(left[row], right[row]))
    }
}
