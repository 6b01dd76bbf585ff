//! `string_agg` and `array_agg`.

use pgsub_types::array::{Array, ArrayBuilder, Dimension, Dimensions};
use pgsub_types::io::check_size;
use pgsub_types::{Datum, Result, Value, bail};

use crate::{Call, Registry, State};

pub(super) fn register(r: &mut Registry) {
    for ty in ["text", "bytea"] {
        let signature = format!("string_agg(value {ty}, delimiter {ty}) -> {ty}");
        r.aggregate::<Joined>(&signature, |joined, _| Ok(joined.0.as_deref().into()));
    }
    r.aggregate::<Elements>("array_agg(anynonarray) -> anyarray", |Elements(elements), _| {
        Ok((!elements.is_empty()).then(|| elements.finish()).into())
    });
    r.aggregate::<Stacked>("array_agg(anyarray) -> anyarray", |stacked, _| match stacked.dims[..] {
        [] => Ok(Value::Null),
        _ => stacked.elements.finish_shaped(&stacked.dims),
    });
}

#[derive(Clone, Default)]
struct Joined(Option<Vec<u8>>);

impl State for Joined {
    const STRICT: bool = false;

    fn add(&mut self, _: &Call, args: &[Datum]) -> Result<()> {
        let Datum::Bytes(value) = args[0] else { return Ok(()) };
        if let (Some(joined), Datum::Bytes(delimiter)) = (&mut self.0, args[1]) {
            joined.extend_from_slice(delimiter);
        }
        self.0.get_or_insert_default().extend_from_slice(value);
        check_size(self.heap_bytes())
    }

    fn heap_bytes(&self) -> usize {
        self.0.as_ref().map_or(0, Vec::len)
    }
}

#[derive(Clone, Default)]
struct Elements(ArrayBuilder);

impl State for Elements {
    const STRICT: bool = false;

    fn add(&mut self, _: &Call, args: &[Datum]) -> Result<()> {
        self.0.push(args[0]);
        check_size(self.heap_bytes())
    }

    fn heap_bytes(&self) -> usize {
        self.0.memory_bytes()
    }
}

#[derive(Clone, Default)]
struct Stacked {
    elements: ArrayBuilder,
    dims: Dimensions,
}

impl State for Stacked {
    const STRICT: bool = false;

    fn add(&mut self, _: &Call, args: &[Datum]) -> Result<()> {
        let Datum::Bytes(array) = args[0] else { bail!(NULL_VALUE_NOT_ALLOWED, "cannot accumulate null arrays") };
        let array = Array::new(array);
        if self.dims.is_empty() {
            if array.is_empty() {
                bail!(ARRAY_SUBSCRIPT_ERROR, "cannot accumulate empty arrays");
            }
            self.dims = [Dimension::from_one(0)].iter().chain(array.dims()).copied().collect();
        }
        if self.dims[1..] != *array.dims() {
            bail!(ARRAY_SUBSCRIPT_ERROR, "cannot accumulate arrays of different dimensionality");
        }
        self.dims[0].len += 1;
        self.elements.append(&array);
        check_size(self.heap_bytes())
    }

    fn heap_bytes(&self) -> usize {
        self.elements.memory_bytes()
    }
}
