//! Gathers the rows of a virtual table, computing only the values that the scan reads.

use std::sync::Arc;

use pgsub_types::{BATCH_ROWS, Batch, Datum, Oid, Result, Value, Vector, VectorBuilder};

/// Past this many values, testing a hint on each row costs more than it saves.
const TESTED_HINT_VALUES_MAX: usize = 16;

pub(super) enum Source {
    /// By its place in a pushed row.
    Computed(usize),
    Constant(Value),
}

pub struct Rows<'a> {
    names: &'a [&'static str],
    keys: &'static [&'static str],
    sources: &'a [Source],
    hints: &'a [(usize, Vec<Value>)],
    columns: Vec<(&'a Source, VectorBuilder)>,
    count: usize,
    batches: Vec<Batch>,
}

impl<'a> Rows<'a> {
    pub(super) fn new(table: &'a super::Installed, columns: &[usize], hints: &'a [(usize, Vec<Value>)]) -> Self {
        let (names, keys, sources) = (&table.names, super::tables::keys(table.definition.name), &table.sources);
        let columns = columns.iter().map(|position| (&sources[*position], VectorBuilder::new())).collect();
        Rows { names, keys, sources, hints, columns, count: 0, batches: Vec::new() }
    }

    /// One value for each column that has no constant.
    pub fn push(&mut self, values: &[Value]) {
        self.push_with(values.len(), &mut |place| Ok(Cell::Borrowed(values[place].datum()))).expect("no cell fails");
    }

    /// Adds the row whose `width` values `cell` computes, unless a hint rules it out. See [`row`].
    pub(super) fn push_with<'c>(
        &mut self,
        width: usize,
        cell: &mut dyn FnMut(usize) -> Result<Cell<'c>>,
    ) -> Result<()> {
        if self.batches.is_empty() && self.count == 0 {
            let computed = self.sources.iter().filter(|source| matches!(source, Source::Computed(_))).count();
            assert_eq!(width, computed, "a row must fit the columns {:?}", self.names);
        }
        for (position, values) in self.hints {
            if let Source::Computed(place) = self.sources[*position]
                && values.len() <= TESTED_HINT_VALUES_MAX
            {
                let cell = cell(place)?;
                if !values.iter().any(|value| value.datum() == cell.datum()) {
                    return Ok(());
                }
            }
        }
        for (source, builder) in &mut self.columns {
            if let Source::Computed(place) = source {
                builder.push(cell(*place)?.datum());
            }
        }
        self.count += 1;
        if self.count == BATCH_ROWS {
            self.end_batch();
        }
        Ok(())
    }

    /// The values that the scan wants in a column, if it wants only some.
    pub(super) fn wanted(&self, column: &str) -> Option<&'a [Value]> {
        self.hints.iter().find(|(position, _)| self.names[*position] == column).map(|(_, values)| &values[..])
    }

    /// False if the scan certainly wants no row with this key.
    pub(super) fn may_want(&self, key: Oid) -> bool {
        let values = self.keys.iter().find_map(|column| self.wanted(column));
        values.is_none_or(|values| values.len() > TESTED_HINT_VALUES_MAX || values.contains(&key.into()))
    }

    /// The first key column that has a hint, and the OIDs wanted in it, in order and each once.
    pub(super) fn wanted_keys(&self) -> Option<(&'static str, Vec<Oid>)> {
        let (key, values) = self.keys.iter().find_map(|key| Some((*key, self.wanted(key)?)))?;
        let mut oids: Vec<Oid> =
            values.iter().filter_map(|value| Some(value.datum().non_null()?.int() as Oid)).collect();
        oids.sort_unstable();
        oids.dedup();
        Some((key, oids))
    }

    fn end_batch(&mut self) {
        let rows = std::mem::take(&mut self.count);
        let columns = self.columns.iter_mut().map(|(source, builder)| match source {
            Source::Computed(_) => Arc::new(builder.finish()),
            Source::Constant(value) => Arc::new(Vector::constant(value.clone(), rows)),
        });
        self.batches.push(Batch::new(columns.collect(), rows));
    }

    pub(super) fn finish(mut self) -> Vec<Batch> {
        if self.count > 0 {
            self.end_batch();
        }
        self.batches
    }
}

/// Adds a row to [`Rows`]. Each expression is evaluated only if its column is read, and may use `?`.
macro_rules! row {
    ($rows:expr, [$($value:expr),+ $(,)?]) => {
        $rows.push_with([$(stringify!($value)),+].len(), &mut |place| {
            let mut next = 0;
            $(
                if next == place {
                    return Ok($crate::system::rows::Cell::from($value));
                }
                next += 1;
            )+
            unreachable!("a row has {next} values")
        })?
    };
}
pub(super) use row;

pub(super) enum Cell<'a> {
    Borrowed(Datum<'a>),
    Text(String),
    Owned(Value),
}

impl Cell<'_> {
    fn datum(&self) -> Datum<'_> {
        match self {
            Cell::Borrowed(datum) => *datum,
            Cell::Text(text) => Datum::from_text(text),
            Cell::Owned(value) => value.datum(),
        }
    }
}

macro_rules! cell_from {
    ($($source:ty => |$value:ident| $make:expr),* $(,)?) => {$(
        impl<'a> From<$source> for Cell<'a> {
            fn from($value: $source) -> Self {
                $make
            }
        }
    )*};
}

cell_from! {
    bool => |value| Cell::Borrowed(Datum::Bool(value)),
    u8 => |value| Cell::Borrowed(Datum::Int(value.into())),
    char => |value| Cell::Borrowed(Datum::Int(u32::from(value).into())),
    i16 => |value| Cell::Borrowed(Datum::Int(value.into())),
    u16 => |value| Cell::Borrowed(Datum::Int(value.into())),
    i32 => |value| Cell::Borrowed(Datum::Int(value.into())),
    u32 => |value| Cell::Borrowed(Datum::Int(value.into())),
    i64 => |value| Cell::Borrowed(Datum::Int(value)),
    usize => |value| Cell::Borrowed(Datum::Int(value as i64)),
    f32 => |value| Cell::Borrowed(Datum::Float(value.into())),
    &'a str => |value| Cell::Borrowed(Datum::from_text(value)),
    &'a String => |value| Cell::Borrowed(Datum::from_text(value)),
    String => |value| Cell::Text(value),
    Value => |value| Cell::Owned(value),
}

impl<'a, T: Into<Cell<'a>>> From<Option<T>> for Cell<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Cell::Borrowed(Datum::Null), Into::into)
    }
}
