//! The one form in which columns travel between blocks, deltas and vectors: a tag and a word for each row.

use std::ops::Range;
use std::sync::Arc;

use pgsub_types::{ByteColumn, Data, Datum, Span, Value, Vector};

use crate::ColumnId;

/// Tags are stored in blocks.
pub(crate) type Tag = u16;

/// The row was written without this column. On a key: the row is deleted.
pub(crate) const ABSENT: Tag = 0;
pub(crate) const NULL: Tag = 1;
pub(crate) const BOOL: Tag = 2;
pub(crate) const INT: Tag = 3;
pub(crate) const FLOAT: Tag = 4;
pub(crate) const BYTES: Tag = 5;
/// In a block only: bytes that lie in its annex.
pub(crate) const LARGE: Tag = 6;
/// Describes a column whose values have several tags.
pub(crate) const MIXED: Tag = 7;
/// Plus the scale.
pub(crate) const DECIMAL: Tag = 256;

/// The datum of any tag but `BYTES` and `LARGE`.
#[inline]
pub(crate) fn scalar(tag: Tag, word: i64) -> Datum<'static> {
    match tag {
        INT => Datum::Int(word),
        BOOL => Datum::Bool(word != 0),
        FLOAT => Datum::Float(f64::from_bits(word as u64)),
        DECIMAL.. => Datum::Decimal { units: word, scale: (tag - DECIMAL) as u8 },
        _ => Datum::Null,
    }
}

#[inline]
pub(crate) fn span_word(start: usize, len: usize) -> i64 {
    ((len as u64) << 32 | start as u64) as i64
}

#[inline]
pub(crate) fn word_span(word: i64) -> Span {
    Span { start: word as u32, len: (word >> 32) as u32 }
}

/// The tag that all values share, `NULL` if there is no value or else `MIXED`; and whether every row has a value.
pub(crate) fn summarize(tags: &[Tag]) -> (Tag, bool) {
    // Signed, because baseline x86 has vector minimum and maximum only for those.
    let (least, most) =
        tags.iter().fold((i16::MAX, 0), |(least, most), &tag| (least.min(tag as i16), most.max(tag as i16)));
    let (is_full, most) = (least > NULL as i16, (most as Tag).max(NULL));
    let is_uniform = least as Tag == most || tags.iter().fold(true, |all, &tag| all & (tag <= NULL || tag == most));
    (if is_uniform { most } else { MIXED }, is_full)
}

/// Byte strings lie in `data`, and their words are spans of it. Callers keep `data` under 4 GB.
#[derive(Clone, Default)]
pub(crate) struct Cells {
    pub tags: Vec<Tag>,
    pub words: Vec<i64>,
    pub data: Vec<u8>,
}

impl Cells {
    pub fn with_capacity(rows: usize) -> Self {
        Cells { tags: Vec::with_capacity(rows), words: Vec::with_capacity(rows), data: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.tags.len()
    }

    pub fn memory_bytes(&self) -> usize {
        self.len() * (size_of::<Tag>() + size_of::<i64>()) + self.data.len()
    }

    #[inline]
    pub fn bytes(&self, row: usize) -> &[u8] {
        word_span(self.words[row]).of(&self.data)
    }

    fn datum(&self, row: usize) -> Datum<'_> {
        match self.tags[row] {
            BYTES => Datum::Bytes(self.bytes(row)),
            tag => scalar(tag, self.words[row]),
        }
    }

    /// Keeps the bytes and returns their word.
    #[inline]
    pub fn store(&mut self, bytes: &[u8]) -> i64 {
        let word = span_word(self.data.len(), bytes.len());
        self.data.extend_from_slice(bytes);
        word
    }

    #[inline]
    fn cell(&mut self, datum: Datum<'_>) -> (Tag, i64) {
        match datum {
            Datum::Null => (NULL, 0),
            Datum::Bool(value) => (BOOL, value.into()),
            Datum::Int(value) => (INT, value),
            Datum::Float(value) => (FLOAT, value.to_bits() as i64),
            Datum::Decimal { units, scale } => (DECIMAL + Tag::from(scale), units),
            Datum::Bytes(bytes) => (BYTES, self.store(bytes)),
        }
    }

    #[inline]
    pub fn push(&mut self, datum: Option<Datum<'_>>) {
        let (tag, word) = datum.map_or((ABSENT, 0), |datum| self.cell(datum));
        self.tags.push(tag);
        self.words.push(word);
    }

    #[inline]
    pub fn push_key(&mut self, key: &[u8], is_deleted: bool) {
        let word = self.store(key);
        self.tags.push(if is_deleted { ABSENT } else { BYTES });
        self.words.push(word);
    }

    /// Lengthens the column with absent cells.
    pub fn pad_to(&mut self, rows: usize) {
        self.tags.resize(rows, ABSENT);
        self.words.resize(rows, 0);
    }

    pub fn extend_from_vector(&mut self, vector: &Vector) {
        let start = self.len();
        let tag = match vector.data() {
            Data::Int(values) => {
                self.words.extend_from_slice(values);
                INT
            }
            Data::Decimal { units, scale } => {
                self.words.extend_from_slice(units);
                DECIMAL + Tag::from(*scale)
            }
            Data::Constant { value, len } => {
                let (tag, word) = self.cell(value.datum());
                self.words.resize(start + len, word);
                tag
            }
            _ => return vector.iter().for_each(|datum| self.push(Some(datum))),
        };
        match vector.nulls() {
            Some(nulls) => self.tags.extend(nulls.iter().map(|&is_null| if is_null { NULL } else { tag })),
            None => self.tags.resize(self.words.len(), tag),
        }
    }

    /// Copies the given rows of `source`. Keys have bytes whatever their tags.
    fn extend_from(&mut self, source: &Cells, rows: impl Iterator<Item = usize> + Clone, are_keys: bool) {
        let start = self.len();
        self.tags.extend(rows.clone().map(|row| source.tags[row]));
        self.words.extend(rows.map(|row| source.words[row]));
        if source.data.is_empty() {
            return;
        }
        for row in start..self.len() {
            if are_keys || self.tags[row] == BYTES {
                self.words[row] = self.store(word_span(self.words[row]).of(&source.data));
            }
        }
    }

    /// Rearranges the last `order.len()` rows: each takes the cell that `order` names among them.
    pub fn reorder_tail(&mut self, order: &[u32]) {
        fn reorder<T: Copy>(values: &mut [T], order: &[u32]) {
            let before = values.to_vec();
            values.iter_mut().zip(order).for_each(|(value, &from)| *value = before[from as usize]);
        }
        let start = self.len() - order.len();
        if !matches!(summarize(&self.tags[start..]), (tag, true) if tag != MIXED) {
            reorder(&mut self.tags[start..], order);
        }
        reorder(&mut self.words[start..], order);
    }

    pub fn into_vector(mut self, missing: &Value) -> Vector {
        if !missing.is_null() && self.tags.contains(&ABSENT) {
            let cell = self.cell(missing.datum());
            for (tag, word) in self.tags.iter_mut().zip(&mut self.words).filter(|(tag, _)| **tag == ABSENT) {
                (*tag, *word) = cell;
            }
        }
        let (tag, is_full) = summarize(&self.tags);
        let data = match tag {
            NULL => return Vector::constant(Value::Null, self.len()),
            MIXED => return (0..self.len()).map(|row| self.datum(row)).collect(),
            BOOL => Data::Bool(self.words.iter().map(|&word| word != 0).collect()),
            INT => Data::Int(self.words),
            FLOAT => Data::Float(self.words.into_iter().map(|word| f64::from_bits(word as u64)).collect()),
            BYTES => {
                let span = |(&word, &tag): (&i64, &Tag)| word_span(if tag == BYTES { word } else { 0 });
                let spans = self.words.iter().zip(&self.tags).map(span).collect();
                Data::Bytes(ByteColumn { buffer: Arc::new(self.data), spans })
            }
            _ => Data::Decimal { units: self.words, scale: (tag - DECIMAL) as u8 },
        };
        Vector::new(data, (!is_full).then(|| self.tags.iter().map(|&tag| tag <= NULL).collect()))
    }
}

/// Whole rows on their way into blocks.
#[derive(Default)]
pub(crate) struct RowBuffer {
    pub keys: Cells,
    /// Ascending.
    pub column_ids: Vec<ColumnId>,
    pub columns: Vec<Cells>,
}

impl RowBuffer {
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    pub fn memory_bytes(&self) -> usize {
        self.keys.memory_bytes() + self.columns.iter().map(Cells::memory_bytes).sum::<usize>()
    }

    /// The total length of the keys and byte strings in these rows.
    pub fn string_bytes(&self, rows: Range<usize>) -> usize {
        let of_column = |cells: &Cells| -> usize {
            let cells = cells.tags[rows.clone()].iter().zip(&cells.words[rows.clone()]);
            cells.map(|(&tag, &word)| if tag == BYTES { word_span(word).len as usize } else { 0 }).sum()
        };
        self.columns.iter().chain([&self.keys]).filter(|cells| !cells.data.is_empty()).map(of_column).sum()
    }

    /// Adds the column, absent from the rows so far, unless it is there.
    pub fn column_mut(&mut self, id: ColumnId) -> &mut Cells {
        let index = self.column_ids.binary_search(&id).unwrap_or_else(|index| {
            self.column_ids.insert(index, id);
            self.columns.insert(index, Cells::default());
            self.columns[index].pad_to(self.keys.len());
            index
        });
        &mut self.columns[index]
    }

    pub fn extend_from(&mut self, source: &RowBuffer, rows: impl Iterator<Item = usize> + Clone) {
        for (&id, cells) in source.column_ids.iter().zip(&source.columns) {
            self.column_mut(id).extend_from(cells, rows.clone(), false);
        }
        self.keys.extend_from(&source.keys, rows, true);
        self.columns.iter_mut().for_each(|cells| cells.pad_to(self.keys.len()));
    }
}
