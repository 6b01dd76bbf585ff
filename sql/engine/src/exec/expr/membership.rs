//! `ANY` and `ALL` over an array, and the hashed sets that answer `IN` and `NOT IN`.

use std::sync::Arc;

use pgsub_functions::Comparison;
use pgsub_planner::plan::{Callee, Expr, Quantifier};
use pgsub_types::array::Array;
use pgsub_types::{BATCH_ROWS, Data, Datum, Result, Type, Value, Vector, VectorBuilder, check_comparable};

use super::{Evaluator, Input, Prepared, as_constant};
use crate::exec::address;
use crate::exec::key_table::{ABSENT, KeyTable};
use crate::exec::spill::BATCH_BYTES;

pub(super) struct ValueSet {
    table: KeyTable,
    pub has_nulls: bool,
}

/// The comparison under which a quantifier tests for being in a set, or for not being in it.
pub(super) fn membership_test(quantifier: Quantifier) -> Comparison {
    if quantifier == Quantifier::Any { Comparison::Eq } else { Comparison::Ne }
}

impl ValueSet {
    pub fn new(types: Vec<Type>) -> ValueSet {
        ValueSet { table: KeyTable::new(types), has_nulls: false }
    }

    pub fn of_array(quantifier: Quantifier, operator: &Callee, ty: &Type, array: Datum<'_>) -> Option<ValueSet> {
        let is_hashable =
            operator.function.comparison == Some(membership_test(quantifier)) && check_comparable(ty).is_ok();
        let elements: Vector = Array::new(array.non_null().filter(|_| is_hashable)?.bytes()).iter().collect();
        let (mut set, rows) = (ValueSet::new(vec![ty.clone()]), elements.len());
        set.add(&[Arc::new(elements)], rows);
        Some(set)
    }

    pub fn add(&mut self, keys: &[Arc<Vector>], rows: usize) {
        self.has_nulls |= keys.iter().any(|key| key.has_nulls());
        self.table.add(keys, rows);
    }

    pub fn memory_bytes(&self) -> usize {
        self.table.memory_bytes()
    }

    /// `IN` or, for `ALL`, `NOT IN`. A key that is not found gives null if it or the set has a null anywhere.
    pub fn test(&self, quantifier: Quantifier, keys: &[Arc<Vector>], rows: usize) -> Vector {
        let numbers = self.table.find(keys, rows, false);
        let may_be_null = self.has_nulls || self.table.len() > 0 && keys.iter().any(|key| key.has_nulls());
        let is_null = |(row, number): (usize, &u32)| {
            *number == ABSENT && (self.has_nulls || keys.iter().any(|key| key.is_null(row)))
        };
        let nulls = may_be_null.then(|| numbers.iter().enumerate().map(is_null).collect());
        Vector::new(
            Data::Bool(numbers.iter().map(|&number| (number != ABSENT) == (quantifier == Quantifier::Any)).collect()),
            nulls,
        )
    }
}

/// Folds tests into the outcome of `ANY` or `ALL`.
pub(super) struct Verdict {
    decisive: bool,
    value: Option<bool>,
}

impl Verdict {
    pub fn new(quantifier: Quantifier) -> Verdict {
        let decisive = quantifier == Quantifier::Any;
        Verdict { decisive, value: Some(!decisive) }
    }

    /// Says whether the outcome is settled.
    pub fn add(&mut self, tests: &Vector) -> bool {
        tests.iter().for_each(|test| self.add_one(test));
        self.value == Some(self.decisive)
    }

    #[inline]
    fn add_one(&mut self, test: Datum<'_>) {
        if test == Datum::Bool(self.decisive) {
            self.value = Some(self.decisive);
        } else if test.is_null() {
            self.value = self.value.filter(|value| *value == self.decisive);
        }
    }

    pub fn value(self) -> Value {
        self.value.into()
    }
}

/// With fewer rows, hashing an array that is not known in advance would not pay.
const ROWS_WORTH_A_SET: usize = 8;

impl Evaluator<'_> {
    pub(super) fn quantified(
        &self,
        quantifier: Quantifier,
        left: &Expr,
        operator: &Callee,
        array: &Expr,
        input: &Input<'_>,
    ) -> Result<Arc<Vector>> {
        let (values, rows) = (self.evaluate(left, input)?, input.rows());
        if let Some(Prepared::Set(set)) = self.scalar.prepared(address(array)) {
            return Ok(Arc::new(set.test(quantifier, &[values], rows)));
        }
        let arrays = self.evaluate(array, input)?;
        let list = as_constant(&arrays).filter(|_| rows >= ROWS_WORTH_A_SET);
        if let Some(set) = list.and_then(|list| ValueSet::of_array(quantifier, operator, &left.ty, list.datum())) {
            return Ok(Arc::new(set.test(quantifier, &[values], rows)));
        }
        let element = Expr::null(array.ty.element().unwrap_or(&left.ty).clone());
        let start = |array: Datum<'_>| array.non_null().map(|_| Verdict::new(quantifier));
        let mut verdicts: Vec<_> = arrays.iter().map(start).collect();
        // The elements of many rows are tested in one call.
        let (mut owners, mut elements) = (Vec::new(), VectorBuilder::new());
        for (row, array) in (0..).zip(arrays.iter()) {
            array.non_null().iter().flat_map(|array| Array::new(array.bytes()).iter()).for_each(|it| elements.push(it));
            owners.resize(elements.len(), row);
            let is_ample = owners.len() >= BATCH_ROWS || elements.memory_bytes() >= BATCH_BYTES;
            if is_ample || row as usize + 1 == rows && !owners.is_empty() {
                self.env.context.interrupt().check()?;
                let sides = [values.take(&owners), std::mem::take(&mut elements).finish()].map(Arc::new);
                let tests = self.call(operator, [left, &element].into_iter(), &sides, &Type::BOOL, owners.len())?;
                for (owner, test) in owners.drain(..).zip(tests.iter()) {
                    verdicts[owner as usize].iter_mut().for_each(|verdict| verdict.add_one(test));
                }
            }
        }
        self.collect(rows, |row| Ok(verdicts[row].take().map_or(Value::Null, Verdict::value)))
    }
}
