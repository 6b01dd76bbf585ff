//! `ANY` and `ALL` over an array, and the hashed sets that answer `IN` and `NOT IN`.

use std::sync::Arc;

use pgsub_functions::Comparison;
use pgsub_planner::plan::{Callee, Expr, Quantifier};
use pgsub_types::array::Array;
use pgsub_types::{Data, Datum, Result, Type, Value, Vector, check_comparable};

use super::{Evaluator, Input, Prepared, as_constant, constant};
use crate::exec::address;
use crate::exec::key_table::{ABSENT, KeyTable};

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
        let is_settled = tests.iter().any(|test| test == Datum::Bool(self.decisive));
        if is_settled {
            self.value = Some(self.decisive);
        } else if tests.has_nulls() {
            self.value = None;
        }
        is_settled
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
        self.collect(rows, |row| {
            let Datum::Bytes(packed) = arrays.get(row) else { return Ok(Value::Null) };
            let (elements, mut verdict) =
                (Arc::new(Array::new(packed).iter().collect::<Vector>()), Verdict::new(quantifier));
            if let count @ 1.. = elements.len() {
                let sides = [constant(values.get(row).to_value(), count), elements];
                verdict.add(&*self.call(operator, [left, &element].into_iter(), &sides, &Type::BOOL, count)?);
            }
            Ok(verdict.value())
        })
    }
}
