//! Reading the tables that the engine computes on demand.

use std::sync::Arc;

use pgsub_planner::plan::{KeyMatch, VirtualScan};
use pgsub_types::array::Array;
use pgsub_types::{Datum, Oid, Result, Value};

use crate::exec::compile::{Compiler, Source};
use crate::exec::env::Env;
use crate::exec::expr::Scalar;
use crate::exec::stream::{Operator, Reader, deferred};
use crate::system;

struct Virtual {
    table: Oid,
    positions: Vec<usize>,
    /// A column's position, and the value or, with true, the array of values that it must have.
    hints: Vec<(usize, Scalar, bool)>,
    is_confined: bool,
}

pub(in crate::exec) fn compile_virtual(compiler: &mut Compiler<'_>, scan: &VirtualScan) -> Result<Source> {
    let mut hints = Vec::new();
    for (position, hint) in &scan.hints {
        if let KeyMatch::Equal(value) | KeyMatch::AnyOf(value) = hint {
            hints.push((*position, compiler.scalar(value)?, matches!(hint, KeyMatch::AnyOf(_))));
        }
    }
    let (layout, positions): (Vec<_>, _) = scan.columns.iter().copied().unzip();
    Ok(Source::new(Virtual { table: scan.table, positions, hints, is_confined: scan.is_confined }, layout))
}

impl Operator for Virtual {
    fn open(self: Arc<Self>, _: Env<'_>) -> Result<Reader> {
        Ok(deferred(move |env, _| {
            let hint = |(position, scalar, is_array): &(usize, Scalar, bool)| {
                let values = match scalar.value(env)? {
                    Value::Null => Vec::new(),
                    Value::Bytes(array) if *is_array => {
                        Array::new(&array).iter().filter_map(Datum::non_null).map(Value::from).collect()
                    }
                    value => vec![value],
                };
                Ok((*position, values))
            };
            let hints: Vec<_> = self.hints.iter().map(hint).collect::<Result<_>>()?;
            let context = if self.is_confined { &env.context.confined() } else { env.context };
            Ok(Reader::of_batches(system::scan(context, self.table, &self.positions, &hints)?.into_iter().map(Ok)))
        }))
    }
}
