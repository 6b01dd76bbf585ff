//! Builds a `jsonb` from its parts in document order.

use smallvec::SmallVec;

use super::value::{Array, Json, Number, Object, key_order, split_member};
use super::{ARRAY, FALSE, NULL, NUMBER, OBJECT, STRING, TRUE, VERSION};
use crate::{Datum, Result, bail, numeric, row};

/// The most that PostgreSQL's `jsonb` holds, and here twice that, since numbers are kept as text.
const BYTES_MAX: usize = 2 * 268_435_455;

/// Appends one document to a buffer. Members may come in any order; of those with one key the last is kept.
pub struct Builder<'a> {
    out: &'a mut Vec<u8>,
    start: usize,
    open: SmallVec<[Container; 8]>,
    /// Where each item of each open container starts in `out`.
    items: SmallVec<[usize; 32]>,
    dropped_duplicate: bool,
}

struct Container {
    tag_at: usize,
    first_item: usize,
    is_object: bool,
    is_sorted: bool,
}

impl<'a> Builder<'a> {
    #[inline]
    pub fn new(out: &'a mut Vec<u8>) -> Builder<'a> {
        let start = out.len();
        out.push(VERSION);
        Builder { out, start, open: SmallVec::new(), items: SmallVec::new(), dropped_duplicate: false }
    }

    /// Appends the document that `fill` describes.
    pub fn build(out: &mut Vec<u8>, fill: impl FnOnce(&mut Builder) -> Result<()>) -> Result<()> {
        let mut builder = Builder::new(out);
        fill(&mut builder)?;
        builder.check_size()
    }

    pub fn check_size(&self) -> Result<()> {
        if self.out.len() - self.start > BYTES_MAX {
            bail!(PROGRAM_LIMIT_EXCEEDED, "total size of jsonb elements exceeds the maximum of {BYTES_MAX} bytes");
        }
        crate::io::check_size(self.out.len() - self.start)
    }

    /// Whether some finished object had a key twice.
    pub fn dropped_duplicate(&self) -> bool {
        self.dropped_duplicate
    }

    #[inline]
    pub(super) fn encode(value: Json, out: &mut Vec<u8>) {
        let (tag, body): (u8, &[u8]) = match value {
            Json::Null => (NULL, &[]),
            Json::Bool(value) => (if value { TRUE } else { FALSE }, &[]),
            Json::Number(Number(text)) => (NUMBER, text),
            Json::String(text) => (STRING, text),
            Json::Array(Array(items)) | Json::Object(Object(items)) => (items.bytes[0], &items.bytes[1..]),
        };
        out.push(tag);
        out.extend_from_slice(body);
    }

    #[inline]
    fn start_value(&mut self) {
        if self.open.last().is_some_and(|container| !container.is_object) {
            self.items.push(self.out.len());
        }
    }

    #[inline]
    pub fn value(&mut self, value: Json) {
        self.start_value();
        Builder::encode(value, self.out);
    }

    /// A finite `numeric` datum, or an integer.
    pub fn number(&mut self, number: Datum) {
        self.start_value();
        self.out.push(NUMBER);
        match number {
            Datum::Int(integer) => self.out.extend_from_slice(itoa::Buffer::new().format(integer).as_bytes()),
            _ => numeric::io::write(number, self.out),
        }
    }

    #[inline]
    pub fn key(&mut self, key: &[u8]) {
        if let (Some(object), Some(&previous)) = (self.open.last_mut(), self.items.last())
            && object.first_item < self.items.len()
        {
            object.is_sorted &= key_order(split_member(&self.out[previous..]).0, key).is_lt();
        }
        self.items.push(self.out.len());
        row::push_varint(self.out, key.len() as u64);
        self.out.extend_from_slice(key);
    }

    pub fn member(&mut self, key: &[u8], value: Json) {
        self.key(key);
        self.value(value);
    }

    pub fn begin_array(&mut self) {
        self.begin(false);
    }

    pub fn begin_object(&mut self) {
        self.begin(true);
    }

    #[inline]
    pub fn begin(&mut self, is_object: bool) {
        self.start_value();
        self.open.push(Container { tag_at: self.out.len(), first_item: self.items.len(), is_object, is_sorted: true });
        self.out.push(if is_object { OBJECT } else { ARRAY });
    }

    /// Closes the innermost container.
    pub fn end(&mut self) {
        let container = self.open.pop().expect("a container is open");
        if !container.is_sorted {
            self.sort_members(container.first_item);
        }
        let (body, end) = (container.tag_at + 1, self.out.len());
        let starts = &self.items[container.first_item..];
        let ends = starts.iter().skip(1).chain(starts.first().map(|_| &end)).map(|end| end - body);
        let trailer = ends.chain([starts.len()]);
        self.out[container.tag_at] |= match end - body {
            0..=0xff => {
                self.out.extend(trailer.map(|number| number as u8));
                1
            }
            0x100..=0xffff => {
                self.out.extend(trailer.flat_map(|number| (number as u16).to_le_bytes()));
                2
            }
            _ => {
                self.out.extend(trailer.flat_map(|number| (number as u32).to_le_bytes()));
                4
            }
        };
        self.items.truncate(container.first_item);
    }

    fn sort_members(&mut self, first_item: usize) {
        let body = self.items[first_item];
        let unsorted = self.out.split_off(body);
        let mut rest = unsorted.as_slice();
        // Last first, so that the stable sort puts the one to keep at the head of its twins.
        let mut members: Vec<&[u8]> =
            self.items.drain(first_item..).rev().filter_map(|start| rest.split_off(start - body..)).collect();
        let count = members.len();
        members.sort_by(|left, right| key_order(split_member(left).0, split_member(right).0));
        members.dedup_by_key(|member| split_member(member).0);
        self.dropped_duplicate |= members.len() < count;
        for member in members {
            self.items.push(self.out.len());
            self.out.extend_from_slice(member);
        }
    }
}
