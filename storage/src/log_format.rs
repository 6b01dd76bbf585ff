//! The entries of the log file. Together they describe a state, not a history: each tree's layers, each run's
//! directory, and the changes that make up each delta.

use pgsub_types::Result;
use pgsub_types::row::{Reader, push_varint};

use crate::codec::{damaged, push_bytes, push_count, read_bytes, read_number};
use crate::tree::{Layer, TreeId};

/// In the order in which they sort, so that recovery meets runs before trees, and trees before changes.
#[derive(Clone, Copy)]
pub(crate) enum LogKey<'a> {
    Run(u64),
    Tree(TreeId),
    Meta(&'a [u8]),
    NextId,
    /// Numbered in the order of their commits.
    Changes(u64),
    /// Of the log's tail.
    Generation,
}

impl<'a> LogKey<'a> {
    pub fn encode(self) -> Vec<u8> {
        let with = |kind: u8, rest: &[u8]| [&[kind], rest].concat();
        match self {
            LogKey::Run(id) => with(1, &id.to_be_bytes()),
            LogKey::Tree(tree) => with(2, &tree.0.to_be_bytes()),
            LogKey::Meta(key) => with(3, key),
            LogKey::NextId => with(4, &[]),
            LogKey::Changes(number) => with(5, &number.to_be_bytes()),
            LogKey::Generation => with(6, &[]),
        }
    }

    pub fn decode(key: &'a [u8]) -> Result<Self> {
        let unknown = || damaged("a key in the log");
        let (kind, rest) = key.split_first().ok_or_else(unknown)?;
        let number = || rest.try_into().map(u64::from_be_bytes).map_err(|_| unknown());
        Ok(match kind {
            1 => LogKey::Run(number()?),
            2 => LogKey::Tree(TreeId(number()?)),
            3 => LogKey::Meta(rest),
            4 => LogKey::NextId,
            5 => LogKey::Changes(number()?),
            6 => LogKey::Generation,
            _ => return Err(unknown()),
        })
    }
}

const DELTA: u8 = 0;
const RUN: u8 = 1;

pub(crate) enum StoredLayer {
    Delta(u64),
    Run(u64),
}

pub(crate) fn encode_layers(layers: &[Layer]) -> Vec<u8> {
    let mut out = Vec::new();
    for layer in layers {
        out.push(if layer.as_run().is_some() { RUN } else { DELTA });
        push_varint(&mut out, layer.id());
    }
    out
}

pub(crate) fn decode_layers(bytes: &[u8]) -> Result<Vec<StoredLayer>> {
    let (mut reader, mut layers) = (Reader::new(bytes), Vec::new());
    while !reader.rest().is_empty() {
        layers.push(match (reader.byte()?, reader.varint()?) {
            (DELTA, id) => StoredLayer::Delta(id),
            (RUN, id) => StoredLayer::Run(id),
            _ => return Err(damaged("a tree's entry in the log")),
        });
    }
    Ok(layers)
}

pub(crate) struct Change<'a> {
    pub delta: u64,
    pub key: &'a [u8],
    /// `None` deletes.
    pub row: Option<&'a [u8]>,
}

impl<'a> Change<'a> {
    /// An upper bound.
    pub fn encoded_len(&self) -> usize {
        20 + self.key.len() + self.row.map_or(0, <[u8]>::len)
    }

    #[inline]
    pub fn encode(&self, out: &mut Vec<u8>) {
        push_varint(out, self.delta);
        push_bytes(out, self.key);
        push_count(out, self.row.map_or(0, |row| row.len() + 1));
        out.extend_from_slice(self.row.unwrap_or_default());
    }

    pub fn decode(reader: &mut Reader<'a>) -> Result<Self> {
        let (delta, key) = (reader.varint()?, read_bytes(reader)?);
        let row = read_number::<usize>(reader)?.checked_sub(1).map(|length| reader.take(length)).transpose()?;
        Ok(Change { delta, key, row })
    }
}
