//! Builds a [`Vector`] from datums, without being told their type.

use std::sync::Arc;

use crate::{ByteColumn, Data, Datum, Span, Value, Vector};

/// Takes the form of its first non-null datum, and falls back to `Mixed` if a later one does not fit.
#[derive(Clone, Debug, Default)]
pub struct VectorBuilder {
    values: Values,
    /// Ends at the last NULL, so that pushing a value need not touch it.
    nulls: Vec<bool>,
    len: usize,
    capacity: usize,
}

#[derive(Clone, Debug, Default)]
enum Values {
    #[default]
    OnlyNulls,
    Bool(Vec<bool>),
    Int(Vec<i64>),
    Float(Vec<f64>),
    Decimal(Vec<i64>, u8),
    Bytes(Vec<u8>, Vec<Span>),
    Mixed(Vec<Value>),
}

const BUFFER_BYTES_MAX: usize = u32::MAX as usize;

impl VectorBuilder {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn with_capacity(rows: usize) -> Self {
        VectorBuilder { capacity: rows, ..Self::default() }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub fn push(&mut self, datum: Datum<'_>) {
        match (&mut self.values, datum) {
            (Values::Bool(values), Datum::Bool(value)) => values.push(value),
            (Values::Int(values), Datum::Int(value)) => values.push(value),
            (Values::Float(values), Datum::Float(value)) => values.push(value),
            (Values::Decimal(values, shared), Datum::Decimal { units, scale }) if *shared == scale => {
                values.push(units)
            }
            (Values::Bytes(buffer, spans), Datum::Bytes(value)) if buffer.len() + value.len() <= BUFFER_BYTES_MAX => {
                spans.push(Span { start: buffer.len() as u32, len: value.len() as u32 });
                buffer.extend_from_slice(value);
            }
            (_, Datum::Null) => return self.push_null(),
            _ => return self.push_in_new_form(datum),
        }
        self.len += 1;
    }

    pub fn push_null(&mut self) {
        match &mut self.values {
            Values::OnlyNulls => {}
            Values::Bool(values) => values.push(false),
            Values::Int(values) | Values::Decimal(values, _) => values.push(0),
            Values::Float(values) => values.push(0.0),
            Values::Bytes(_, spans) => spans.push(Span::default()),
            Values::Mixed(values) => values.push(Value::Null),
        }
        self.nulls.resize(self.len, false);
        self.nulls.push(true);
        self.len += 1;
    }

    fn push_in_new_form(&mut self, datum: Datum<'_>) {
        fn slots<T: Clone + Default>(len: usize, capacity: usize) -> Vec<T> {
            let mut values = Vec::with_capacity(capacity.max(len + 1));
            values.resize(len, T::default());
            values
        }
        let (len, capacity) = (self.len, self.capacity);
        self.values = match (&mut self.values, datum) {
            (Values::Mixed(values), _) => {
                values.push(datum.to_value());
                self.len += 1;
                return;
            }
            (Values::OnlyNulls, Datum::Bool(_)) => Values::Bool(slots(len, capacity)),
            (Values::OnlyNulls, Datum::Int(_)) => Values::Int(slots(len, capacity)),
            (Values::OnlyNulls, Datum::Float(_)) => Values::Float(slots(len, capacity)),
            (Values::OnlyNulls, Datum::Decimal { scale, .. }) => Values::Decimal(slots(len, capacity), scale),
            (Values::OnlyNulls, Datum::Bytes(_)) => Values::Bytes(Vec::new(), slots(len, capacity)),
            _ => Values::Mixed((0..len).map(|row| self.get(row).to_value()).collect()),
        };
        self.push(datum);
    }

    /// Appends a whole vector, copying its bytes.
    pub fn extend(&mut self, vector: &Vector) {
        let mut next = 0;
        while next < vector.len() && matches!(self.values, Values::OnlyNulls) {
            self.push(vector.get(next));
            next += 1;
        }
        match (&mut self.values, vector.data()) {
            (Values::Bool(values), Data::Bool(more)) => values.extend_from_slice(&more[next..]),
            (Values::Int(values), Data::Int(more)) => values.extend_from_slice(&more[next..]),
            (Values::Float(values), Data::Float(more)) => values.extend_from_slice(&more[next..]),
            (Values::Decimal(values, shared), Data::Decimal { units, scale }) if shared == scale => {
                values.extend_from_slice(&units[next..]);
            }
            _ => return (next..vector.len()).for_each(|row| self.push(vector.get(row))),
        }
        if let Some(nulls) = vector.nulls() {
            self.nulls.resize(self.len, false);
            self.nulls.extend_from_slice(&nulls[next..]);
        }
        self.len += vector.len() - next;
    }

    #[inline]
    pub fn get(&self, row: usize) -> Datum<'_> {
        if self.nulls.get(row) == Some(&true) {
            return Datum::Null;
        }
        match &self.values {
            Values::OnlyNulls => Datum::Null,
            Values::Bool(values) => Datum::Bool(values[row]),
            Values::Int(values) => Datum::Int(values[row]),
            Values::Float(values) => Datum::Float(values[row]),
            Values::Decimal(values, scale) => Datum::Decimal { units: values[row], scale: *scale },
            Values::Bytes(buffer, spans) => Datum::Bytes(spans[row].of(buffer)),
            Values::Mixed(values) => values[row].datum(),
        }
    }

    /// Roughly the memory in use, in constant time.
    pub fn memory_bytes(&self) -> usize {
        match &self.values {
            Values::OnlyNulls | Values::Bool(_) => self.len,
            Values::Int(_) | Values::Float(_) | Values::Decimal(..) => self.len * 8,
            Values::Bytes(buffer, _) => buffer.len() + self.len * size_of::<Span>(),
            Values::Mixed(_) => self.len * 2 * size_of::<Value>(),
        }
    }

    /// Empties it, and keeps its memory for more values of the same form.
    pub fn clear(&mut self) {
        match &mut self.values {
            Values::OnlyNulls | Values::Mixed(_) => self.values = Values::OnlyNulls,
            Values::Bool(values) => values.clear(),
            Values::Int(values) | Values::Decimal(values, _) => values.clear(),
            Values::Float(values) => values.clear(),
            Values::Bytes(buffer, spans) => _ = (buffer.clear(), spans.clear()),
        }
        self.nulls.clear();
        self.len = 0;
    }

    /// Takes the vector, leaving the builder empty and expecting as many rows again.
    pub fn finish(&mut self) -> Vector {
        let next = VectorBuilder::with_capacity(self.len);
        let VectorBuilder { values, mut nulls, len, .. } = std::mem::replace(self, next);
        let data = match values {
            Values::OnlyNulls => return Vector::constant(Value::Null, len),
            Values::Mixed(values) => return Vector::new(Data::Mixed(values), None),
            Values::Bool(values) => Data::Bool(values),
            Values::Int(values) => Data::Int(values),
            Values::Float(values) => Data::Float(values),
            Values::Decimal(units, scale) => Data::Decimal { units, scale },
            Values::Bytes(buffer, spans) => Data::Bytes(ByteColumn { buffer: Arc::new(buffer), spans }),
        };
        let nulls = (!nulls.is_empty()).then(|| {
            nulls.resize(len, false);
            nulls
        });
        Vector::new(data, nulls)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLES: [Datum<'static>; 7] = [
        Datum::Null,
        Datum::Bool(true),
        Datum::Int(7),
        Datum::Float(0.5),
        Datum::Decimal { units: 10, scale: 1 },
        Datum::Decimal { units: 100, scale: 2 },
        Datum::Bytes(b"x"),
    ];

    #[test]
    fn every_sequence_of_kinds_comes_back_whether_pushed_or_extended() {
        for combination in 0..SAMPLES.len().pow(4) {
            let datums: Vec<_> =
                (0..4).map(|at| SAMPLES[combination / SAMPLES.len().pow(at) % SAMPLES.len()]).collect();
            for pushed in 0..=datums.len() {
                let mut builder = VectorBuilder::new();
                datums[pushed..].iter().for_each(|datum| builder.push(*datum));
                builder.clear();
                datums[..pushed].iter().for_each(|datum| builder.push(*datum));
                builder.extend(&datums[pushed..].iter().copied().collect());
                let vector = builder.finish();
                assert_eq!(vector.iter().collect::<Vec<_>>(), datums);
                assert_eq!(vector.take(&[3, 0]).iter().collect::<Vec<_>>(), [datums[3], datums[0]]);
            }
        }
    }
}
