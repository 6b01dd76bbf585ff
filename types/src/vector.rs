//! Columns of values, and batches of columns.

use std::ops::Range;
use std::sync::Arc;

use crate::{Datum, Value, VectorBuilder};

/// The number of rows that producers aim to put in a batch. Consumers accept any number.
pub const BATCH_ROWS: usize = 2048;

/// A column of values. The same values may come in different forms of [`Data`]: code that matches on the form for
/// speed falls back to [`Vector::get`].
#[derive(Clone, Debug)]
pub struct Vector {
    data: Data,
    nulls: Option<Vec<bool>>,
}

/// In the five flat forms, the slot of a NULL holds an arbitrary value. `Constant` and `Mixed` hold their own NULLs.
#[derive(Clone, Debug)]
pub enum Data {
    Bool(Vec<bool>),
    Int(Vec<i64>),
    Float(Vec<f64>),
    Decimal {
        units: Vec<i64>,
        scale: u8,
    },
    Bytes(ByteColumn),
    Constant {
        value: Value,
        len: usize,
    },
    /// Values of several kinds or scales, as an unconstrained `numeric` may have.
    Mixed(Vec<Value>),
}

/// Byte strings as spans of a shared buffer, so that filtering and joining copy no bytes.
#[derive(Clone, Debug, Default)]
pub struct ByteColumn {
    pub buffer: Arc<Vec<u8>>,
    pub spans: Vec<Span>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub len: u32,
}

impl Span {
    #[inline]
    pub fn of(self, buffer: &[u8]) -> &[u8] {
        &buffer[self.start as usize..self.start as usize + self.len as usize]
    }
}

impl ByteColumn {
    #[inline]
    pub fn get(&self, row: usize) -> &[u8] {
        self.spans[row].of(&self.buffer)
    }

    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        let buffer = self.buffer.as_slice();
        self.spans.iter().map(move |span| span.of(buffer))
    }
}

impl Vector {
    /// `nulls` marks the NULL rows of a flat form.
    pub fn new(data: Data, nulls: Option<Vec<bool>>) -> Self {
        let vector = Vector { data, nulls };
        if let Some(nulls) = &vector.nulls {
            assert_eq!(nulls.len(), vector.len());
            assert!(!matches!(vector.data, Data::Constant { .. } | Data::Mixed(_)));
        }
        vector
    }

    pub fn constant(value: Value, len: usize) -> Self {
        Vector { data: Data::Constant { value, len }, nulls: None }
    }

    #[inline]
    pub fn data(&self) -> &Data {
        &self.data
    }

    /// The NULL marks of a flat form; `None` if it has no NULL.
    #[inline]
    pub fn nulls(&self) -> Option<&[bool]> {
        self.nulls.as_deref()
    }

    #[inline]
    pub fn len(&self) -> usize {
        match &self.data {
            Data::Bool(values) => values.len(),
            Data::Int(values) | Data::Decimal { units: values, .. } => values.len(),
            Data::Float(values) => values.len(),
            Data::Bytes(column) => column.spans.len(),
            Data::Constant { len, .. } => *len,
            Data::Mixed(values) => values.len(),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn get(&self, row: usize) -> Datum<'_> {
        if self.nulls.as_ref().is_some_and(|nulls| nulls[row]) {
            return Datum::Null;
        }
        match &self.data {
            Data::Bool(values) => Datum::Bool(values[row]),
            Data::Int(values) => Datum::Int(values[row]),
            Data::Float(values) => Datum::Float(values[row]),
            Data::Decimal { units, scale } => Datum::Decimal { units: units[row], scale: *scale },
            Data::Bytes(column) => Datum::Bytes(column.get(row)),
            Data::Constant { value, .. } => value.datum(),
            Data::Mixed(values) => values[row].datum(),
        }
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.get(row).is_null()
    }

    pub fn has_nulls(&self) -> bool {
        match &self.data {
            Data::Constant { value, len } => value.is_null() && *len > 0,
            Data::Mixed(values) => values.iter().any(Value::is_null),
            _ => self.nulls.as_ref().is_some_and(|nulls| nulls.contains(&true)),
        }
    }

    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Datum<'_>> {
        (0..self.len()).map(|row| self.get(row))
    }

    /// The given rows, in the given order.
    pub fn take(&self, rows: &[u32]) -> Vector {
        /// A buffer this large is mostly outside the processor's cache.
        const DISTANT_BYTES: usize = 2 << 20;
        let taken = self.gather(rows.iter().map(|&row| row as usize));
        if let Data::Bytes(ByteColumn { buffer, spans }) = &taken.data
            && buffer.len() >= DISTANT_BYTES
        {
            // These misses overlap, where those of whoever reads the strings one by one would not.
            let first_byte = |span: &Span| buffer.get(span.start as usize).copied().unwrap_or(0);
            std::hint::black_box(spans.iter().map(first_byte).fold(0, u8::wrapping_add));
        }
        taken
    }

    pub fn slice(&self, rows: Range<usize>) -> Vector {
        self.gather(rows)
    }

    fn gather(&self, rows: impl ExactSizeIterator<Item = usize> + Clone) -> Vector {
        fn pick<T: Clone>(values: &[T], rows: impl Iterator<Item = usize>) -> Vec<T> {
            rows.map(|row| values[row].clone()).collect()
        }
        let nulls = self.nulls.as_ref().map(|nulls| pick(nulls, rows.clone()));
        let data = match &self.data {
            Data::Bool(values) => Data::Bool(pick(values, rows)),
            Data::Int(values) => Data::Int(pick(values, rows)),
            Data::Float(values) => Data::Float(pick(values, rows)),
            Data::Decimal { units, scale } => Data::Decimal { units: pick(units, rows), scale: *scale },
            Data::Bytes(column) => {
                Data::Bytes(ByteColumn { buffer: column.buffer.clone(), spans: pick(&column.spans, rows) })
            }
            Data::Constant { value, .. } => Data::Constant { value: value.clone(), len: rows.len() },
            Data::Mixed(values) => Data::Mixed(pick(values, rows)),
        };
        Vector { data, nulls }
    }

    /// Roughly the memory that this vector keeps alive, a shared buffer included.
    pub fn memory_bytes(&self) -> usize {
        let value_bytes =
            |value: &Value| size_of::<Value>() + if let Value::Bytes(bytes) = value { bytes.len() } else { 0 };
        let data = match &self.data {
            Data::Bool(values) => values.len(),
            Data::Int(_) | Data::Float(_) | Data::Decimal { .. } => self.len() * 8,
            Data::Bytes(column) => column.buffer.len() + column.spans.len() * size_of::<Span>(),
            Data::Constant { value, .. } => value_bytes(value),
            Data::Mixed(values) => values.iter().map(value_bytes).sum(),
        };
        data + self.nulls.as_ref().map_or(0, Vec::len)
    }
}

impl<'a> FromIterator<Datum<'a>> for Vector {
    fn from_iter<I: IntoIterator<Item = Datum<'a>>>(datums: I) -> Self {
        let datums = datums.into_iter();
        let mut builder = VectorBuilder::with_capacity(datums.size_hint().0);
        datums.for_each(|datum| builder.push(datum));
        builder.finish()
    }
}

/// Rows, column by column. A batch may have rows and no columns.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub columns: Vec<Arc<Vector>>,
    pub rows: usize,
}

impl Batch {
    pub fn new(columns: Vec<Arc<Vector>>, rows: usize) -> Self {
        debug_assert!(columns.iter().all(|column| column.len() == rows));
        Batch { columns, rows }
    }

    /// Takes what the builders hold, leaving them empty.
    pub fn from_builders(builders: &mut [VectorBuilder], rows: usize) -> Self {
        Batch::new(builders.iter_mut().map(|builder| Arc::new(builder.finish())).collect(), rows)
    }

    pub fn from_rows<Row: AsRef<[Value]>>(width: usize, rows: &[Row]) -> Self {
        let column = |index: usize| Arc::new(rows.iter().map(|row| row.as_ref()[index].datum()).collect());
        Batch::new((0..width).map(column).collect(), rows.len())
    }

    pub fn row(&self, row: usize) -> impl ExactSizeIterator<Item = Datum<'_>> {
        self.columns.iter().map(move |column| column.get(row))
    }

    pub fn take(&self, rows: &[u32]) -> Batch {
        Batch::new(self.columns.iter().map(|column| Arc::new(column.take(rows))).collect(), rows.len())
    }

    pub fn slice(&self, rows: Range<usize>) -> Batch {
        Batch::new(self.columns.iter().map(|column| Arc::new(column.slice(rows.clone()))).collect(), rows.len())
    }

    pub fn memory_bytes(&self) -> usize {
        self.columns.iter().map(|column| column.memory_bytes()).sum()
    }
}
