//! Adding entries. Each is strict and immutable unless its [`Entry`] is told otherwise.

use pgsub_types::{Datum, Result, Value};
use smallvec::SmallVec;

use super::signature::{self, type_named};
use super::{Cast, CastContext, FIRST_OID, Operator, Registry};
use crate::accumulate::{PerGroup, State};
use crate::function::SetFn;
use crate::lift::{Binary, General, Lane, Row, Spread, Unary};
use crate::{Aggregate, AggregateKind, Body, Call, Comparison, Function, Scalar, Volatility};

/// A function being defined. It enters the registry when dropped.
pub struct Entry<'r> {
    registry: &'r mut Registry,
    function: Option<Function>,
    row: Option<Row>,
    operators: SmallVec<[&'static str; 2]>,
    aliases: SmallVec<[&'static str; 2]>,
    cast: Option<CastContext>,
    spreads_null: bool,
}

impl Registry {
    fn define(&mut self, signature: &str, body: Body, row: Option<Row>) -> Entry<'_> {
        let function = Some(signature::parse(signature, body));
        let (operators, aliases) = Default::default();
        Entry { registry: self, function, row, operators, aliases, cast: None, spreads_null: false }
    }

    fn general(&mut self, signature: &str, row: Row) -> Entry<'_> {
        // The body is made when the entry is finished, and its strictness known.
        self.define(signature, Body::Window, Some(row))
    }

    pub fn scalar(
        &mut self,
        signature: &str,
        body: impl Fn(&Call, &[Datum]) -> Result<Value> + Send + Sync + 'static,
    ) -> Entry<'_> {
        self.general(signature, Row::Value(Box::new(body)))
    }

    /// A function that writes its result to an empty buffer.
    pub fn bytes(
        &mut self,
        signature: &str,
        body: impl Fn(&Call, &[Datum], &mut Vec<u8>) -> Result<()> + Send + Sync + 'static,
    ) -> Entry<'_> {
        self.general(signature, Row::Bytes(Box::new(body)))
    }

    /// A function whose result is a part of an argument.
    pub fn slice(
        &mut self,
        signature: &str,
        body: impl for<'a> Fn(&Call, &[Datum<'a>]) -> Result<Datum<'a>> + Send + Sync + 'static,
    ) -> Entry<'_> {
        self.general(signature, Row::Slice(Box::new(body)))
    }

    /// A function with its own way through vectors. It sees to NULLs itself.
    pub fn custom(&mut self, signature: &str, body: impl Scalar + 'static) -> Entry<'_> {
        self.define(signature, Body::Scalar(Box::new(body)), None)
    }

    /// A strict function of an `i64`, `f64` or `bool`, compiled into a loop of its own.
    pub fn unary<A: Lane, R: Lane>(
        &mut self,
        signature: &str,
        body: impl Fn(A) -> Result<R> + Send + Sync + 'static,
    ) -> Entry<'_> {
        self.custom(signature, Unary(body, Default::default()))
    }

    pub fn binary<A: Lane, B: Lane, R: Lane>(
        &mut self,
        signature: &str,
        body: impl Fn(A, B) -> Result<R> + Send + Sync + 'static,
    ) -> Entry<'_> {
        self.custom(signature, Binary(body, Default::default()))
    }

    pub fn int1(&mut self, signature: &str, body: impl Fn(i64) -> Result<i64> + Send + Sync + 'static) -> Entry<'_> {
        self.unary(signature, body)
    }

    pub fn int2(
        &mut self,
        signature: &str,
        body: impl Fn(i64, i64) -> Result<i64> + Send + Sync + 'static,
    ) -> Entry<'_> {
        self.binary(signature, body)
    }

    pub fn set(&mut self, signature: &str, body: SetFn) -> Entry<'_> {
        self.define(signature, Body::Set(body), None)
    }

    pub fn window(&mut self, signature: &str) -> Entry<'_> {
        self.define(signature, Body::Window, None)
    }

    /// An aggregate that gathers an `S` for each group, and gives `finish` of it.
    pub fn aggregate<S: State>(&mut self, signature: &str, finish: fn(&S, &Call) -> Result<Value>) -> Entry<'_> {
        let start = Box::new(move |order: &[_]| Box::new(PerGroup::new(finish, order)) as _);
        let aggregate = Aggregate { kind: S::KIND, mergeable: S::MERGEABLE && S::KIND == AggregateKind::Plain, start };
        let mut entry = self.define(signature, Body::Aggregate(aggregate), None);
        entry.function().strict = S::STRICT;
        entry
    }

    /// A cast that leaves the value as it is.
    pub fn relabel(&mut self, from: &str, to: &str, context: CastContext) {
        self.casts.insert((type_named(from).oid(), type_named(to).oid()), Cast { context, function: None });
    }

    fn add(&mut self, mut function: Function) -> &'static Function {
        function.oid = FIRST_OID + self.all.len() as u32;
        let function = &*Box::leak(Box::new(function));
        self.all.push(function);
        function
    }
}

impl Entry<'_> {
    fn function(&mut self) -> &mut Function {
        self.function.as_mut().expect("an entry holds its function until dropped")
    }

    /// It depends on settings or the time.
    pub fn stable(mut self) -> Self {
        self.function().volatility = Volatility::Stable;
        self
    }

    /// Stable, and to be called only on the session's own thread.
    pub fn session(mut self) -> Self {
        self.function().parallel_safe = false;
        self.stable()
    }

    pub fn volatile(self) -> Self {
        let mut entry = self.session();
        entry.function().volatility = Volatility::Volatile;
        entry
    }

    /// It is called with NULLs too.
    pub fn lax(mut self) -> Self {
        self.function().strict = false;
        self
    }

    pub fn operator(mut self, name: &'static str) -> Self {
        self.operators.push(name);
        self
    }

    /// It is also found under another name.
    pub fn alias(mut self, name: &'static str) -> Self {
        self.aliases.push(name);
        self
    }

    /// It is the cast from its argument's type to its result's.
    pub fn cast(mut self, context: CastContext) -> Self {
        self.cast = Some(context);
        self
    }

    pub fn extension(mut self, name: &'static str) -> Self {
        self.function().extension = Some(name);
        self
    }

    /// A NULL array passed as `VARIADIC` stands for no arguments, where otherwise it makes the result NULL.
    pub fn spreading_null(mut self) -> Self {
        self.spreads_null = true;
        self
    }

    pub(crate) fn comparison(mut self, comparison: Comparison) -> Self {
        self.function().comparison = Some(comparison);
        self
    }
}

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        let Some(mut function) = self.function.take() else { return };
        if let Some(row) = self.row.take() {
            let body = &*Box::leak(Box::new(General { row, strict: function.strict }));
            function.body = Body::Scalar(Box::new(body));
            if function.variadic && function.arg_types.last() == Some(&pgsub_types::Type::ANY) {
                let spread = Function {
                    arg_types: function.arg_types.clone(),
                    arg_names: function.arg_names.clone(),
                    defaults: Vec::new(),
                    variadic: false,
                    result_type: function.result_type.clone(),
                    columns: Vec::new(),
                    body: Body::Scalar(Box::new(Spread { body, null_is_empty: self.spreads_null })),
                    ..function
                };
                function.spread = Some(self.registry.add(spread));
            }
        }
        let function = self.registry.add(function);
        for &name in [function.name].iter().chain(&self.aliases) {
            self.registry.functions.entry(name).or_default().push(function);
        }
        self.registry.aliases.extend(self.aliases.iter().map(|&name| (name, function)));
        for &name in &self.operators {
            let (right, left) = function.arg_types.split_last().expect("an operator has an operand");
            let oid = FIRST_OID + self.registry.operator_count;
            self.registry.operator_count += 1;
            let operator = Operator { oid, name, left: left.first().cloned(), right: right.clone(), function };
            self.registry.operators.entry(name).or_default().push(operator);
        }
        if let Some(context) = self.cast {
            let types = (function.arg_types[0].oid(), function.result_type.oid());
            self.registry.casts.insert(types, Cast { context, function: Some(function) });
        }
    }
}
