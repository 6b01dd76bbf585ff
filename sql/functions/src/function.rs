//! An entry of the registry: a signature, and one of four kinds of body.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use pgsub_types::{Datum, Error, Oid, Result, SortOrder, Type, Value, Vector, VectorBuilder};

use crate::Call;

pub struct Function {
    pub oid: Oid,
    pub schema: &'static str,
    pub name: &'static str,
    /// As declared, so possibly polymorphic. For an ordered-set aggregate: the direct arguments, then the sorted ones.
    pub arg_types: Vec<Type>,
    /// One for each argument; empty where it has no name.
    pub arg_names: Vec<&'static str>,
    /// SQL text of the defaults of the last arguments.
    pub defaults: Vec<&'static str>,
    /// The last argument is `VARIADIC`. If it is declared as an array the caller packs the arguments into one; if as
    /// `"any"` they are passed one by one.
    pub variadic: bool,
    /// The body that takes `f(…, VARIADIC array)` for a function declared `VARIADIC "any"`: see [`Self::spread`].
    pub(crate) spread: Option<&'static Function>,
    pub result_type: Type,
    /// The `OUT` parameters. With two or more, `result_type` is `record`.
    pub columns: Vec<(&'static str, Type)>,
    /// A null argument gives null, no rows, or for an aggregate a skipped row. Bodies see to that themselves.
    pub strict: bool,
    pub volatility: Volatility,
    /// It reads nothing of the context but `Env`, the timestamps and the interrupt, so any thread may call it.
    pub parallel_safe: bool,
    /// The extension that it comes with, if any.
    pub extension: Option<&'static str>,
    /// It is this comparison of its arguments as `pgsub_types::compare` orders them, and both sides hash and encode
    /// as keys alike whichever of the two types is named: so it can drive an index, a hash join or block skipping.
    pub comparison: Option<Comparison>,
    pub body: Body,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Volatility {
    Immutable,
    Stable,
    Volatile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

impl Comparison {
    pub const ALL: [Self; 6] = [Self::Eq, Self::Ne, Self::Lt, Self::Le, Self::Gt, Self::Ge];

    #[inline]
    pub fn holds(self, ordering: Ordering) -> bool {
        match self {
            Self::Eq => ordering.is_eq(),
            Self::Ne => ordering.is_ne(),
            Self::Lt => ordering.is_lt(),
            Self::Le => ordering.is_le(),
            Self::Gt => ordering.is_gt(),
            Self::Ge => ordering.is_ge(),
        }
    }

    /// The same test with its sides swapped.
    pub fn commuted(self) -> Self {
        match self {
            Self::Lt => Self::Gt,
            Self::Le => Self::Ge,
            Self::Gt => Self::Lt,
            Self::Ge => Self::Le,
            symmetric => symmetric,
        }
    }

    pub fn negated(self) -> Self {
        match self {
            Self::Eq => Self::Ne,
            Self::Ne => Self::Eq,
            Self::Lt => Self::Ge,
            Self::Le => Self::Gt,
            Self::Gt => Self::Le,
            Self::Ge => Self::Lt,
        }
    }

    pub fn operator(self) -> &'static str {
        ["=", "<>", "<", "<=", ">", ">="][self as usize]
    }
}

pub enum Body {
    Scalar(Box<dyn Scalar>),
    Aggregate(Aggregate),
    /// `row_number`, `lag` and their kin, which the executor computes itself.
    Window,
    Set(SetFn),
}

/// A scalar function on one row and on many. The adapters in this crate make both from one definition.
pub trait Scalar: Send + Sync {
    fn call(&self, call: &Call, args: &[Datum]) -> Result<Value>;

    fn call_vectors(&self, call: &Call, args: &[&Vector], rows: usize) -> Result<Vector> {
        crate::lift::row_by_row(args, rows, &mut |row, out| {
            out.push(self.call(call, row)?.datum());
            Ok(())
        })
    }
}

pub struct Aggregate {
    pub kind: AggregateKind,
    /// Partial states may be merged in any order: false where the order of rows shows in the result.
    pub mergeable: bool,
    pub(crate) start: StartFn,
}

pub(crate) type StartFn = Box<dyn Fn(&[SortOrder]) -> Box<dyn Accumulator> + Send + Sync>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AggregateKind {
    Plain,
    /// Called `WITHIN GROUP`. It is fed the direct arguments, then the sorted ones, with rows in their sort order.
    OrderedSet {
        direct_args: usize,
    },
    /// The same, with as many direct arguments as sorted ones, each of its counterpart's type.
    Hypothetical,
}

impl Aggregate {
    /// `within_group` is the order of an ordered-set aggregate's sorted arguments; others ignore it.
    pub fn start(&self, within_group: &[SortOrder]) -> Box<dyn Accumulator> {
        (self.start)(within_group)
    }
}

/// Which group each row of a batch belongs to.
#[derive(Clone, Copy)]
pub enum Groups<'a> {
    /// This many rows, all of one group.
    One {
        group: u32,
        rows: usize,
    },
    Each(&'a [u32]),
}

impl Groups<'_> {
    pub fn rows(&self) -> usize {
        match self {
            Self::One { rows, .. } => *rows,
            Self::Each(groups) => groups.len(),
        }
    }

    #[inline]
    pub fn of(&self, row: usize) -> usize {
        match self {
            Self::One { group, .. } => *group as usize,
            Self::Each(groups) => groups[row] as usize,
        }
    }
}

/// The states of one aggregate call for groups numbered from 0.
pub trait Accumulator: Send + std::any::Any {
    /// Keeps exactly `groups` states, adding empty ones. Call it before naming a new group; 0 forgets everything.
    fn resize(&mut self, groups: usize);

    fn update(&mut self, call: &Call, groups: Groups, args: &[&Vector]) -> Result<()>;

    /// Adds one row: for window frames.
    fn update_row(&mut self, call: &Call, group: usize, args: &[Datum]) -> Result<()>;

    /// Folds in an accumulator of the same call, whose group `i` is this one's `groups[i]`.
    fn merge(&mut self, call: &Call, other: Box<dyn Accumulator>, groups: &[u32]) -> Result<()>;

    /// Replaces a group's state by copies of those of `from`, merged in order. With none it is empty again.
    fn combine(&mut self, call: &Call, group: usize, from: &[usize]) -> Result<()>;

    /// The result so far; more rows may follow.
    fn value(&self, call: &Call, group: usize) -> Result<Value>;

    fn memory_bytes(&self) -> usize;

    fn finish(&self, call: &Call, groups: std::ops::Range<usize>) -> Result<Vector> {
        let mut out = VectorBuilder::with_capacity(groups.len());
        for group in groups {
            out.push(self.value(call, group)?.datum());
        }
        Ok(out.finish())
    }
}

pub type SetFn = fn(&Call, &[Datum]) -> Result<Box<dyn Rows>>;

/// The rows of one call of a set-returning function; [`crate::rows`] makes them from iterators.
pub trait Rows: Send {
    /// Appends up to `max_rows` rows and says how many; 0 is the end. There is one builder for each of the function's
    /// `columns`, or just one if it has none (a composite result is then a single record).
    fn fill(&mut self, columns: &mut [VectorBuilder], max_rows: usize) -> Result<usize>;
}

impl Function {
    pub fn call(&self, call: &Call, args: &[Datum]) -> Result<Value> {
        self.scalar()?.call(call, args)
    }

    /// Every argument has `rows` rows, and so has the result. Any row's error fails the call.
    pub fn call_vectors(&self, call: &Call, args: &[&Vector], rows: usize) -> Result<Vector> {
        self.scalar()?.call_vectors(call, args, rows)
    }

    /// The rows of a set-returning function.
    pub fn call_set(&self, call: &Call, args: &[Datum]) -> Result<Box<dyn Rows>> {
        match &self.body {
            Body::Set(_) if self.strict && args.iter().any(|arg| arg.is_null()) => Ok(crate::rows::none()),
            Body::Set(body) => body(call, args),
            _ => Err(Error::internal(format!("{} does not return a set", self.name))),
        }
    }

    /// What to call in place of a `VARIADIC "any"` function when the call says `VARIADIC array`.
    pub fn spread(&self) -> Option<&'static Function> {
        self.spread
    }

    pub fn as_aggregate(&self) -> Option<&Aggregate> {
        match &self.body {
            Body::Aggregate(aggregate) => Some(aggregate),
            _ => None,
        }
    }

    pub fn returns_set(&self) -> bool {
        matches!(self.body, Body::Set(_))
    }

    fn scalar(&self) -> Result<&dyn Scalar> {
        match &self.body {
            Body::Scalar(body) => Ok(&**body),
            _ => Err(Error::internal(format!("{} is not a scalar function", self.name))),
        }
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}#{}", self.name, self.oid)
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.oid == other.oid
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.oid.hash(state);
    }
}
