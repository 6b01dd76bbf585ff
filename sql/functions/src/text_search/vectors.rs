//! Making and changing a `tsvector`.

use pgsub_types::array::{self, Array};
use pgsub_types::text_search::vector::{self, Entry, Position};
use pgsub_types::text_search::weight_of;
use pgsub_types::{Datum, Result, Value, bail, error};

use super::configuration::Configuration;
use crate::{Call, Registry, rows};

pub(super) fn register(r: &mut Registry) {
    r.comparisons("tsvector", "tsvector");
    r.bytes("to_tsvector(regconfig, text) -> tsvector", to_tsvector);
    r.bytes("to_tsvector(text) -> tsvector", to_tsvector).stable();
    r.scalar("length(tsvector) -> int4", |_, args| Ok(Value::Int(vector::iter(args[0].bytes()).count() as i64)));
    r.bytes("strip(tsvector) -> tsvector", |_, args, out| {
        changed(args[0], out, &|entry| {
            entry.positions.clear();
            true
        })
    });
    r.bytes("setweight(tsvector, char) -> tsvector", set_weight);
    r.bytes("setweight(tsvector, char, text[]) -> tsvector", set_weight);
    r.bytes("ts_delete(tsvector, text) -> tsvector", |_, args, out| {
        changed(args[0], out, &|entry| *entry.lexeme != *args[1].bytes())
    });
    r.bytes("ts_delete(tsvector, text[]) -> tsvector", |_, args, out| {
        changed(args[0], out, &|entry| !is_listed(entry, args[1]))
    });
    r.bytes("ts_filter(tsvector, char[]) -> tsvector", |_, args, out| {
        let weights = Array::new(args[1].bytes()).iter().map(weight).collect::<Result<Vec<_>>>()?;
        changed(args[0], out, &|entry| {
            entry.positions.retain(|position| weights.contains(&position.weight()));
            !entry.positions.is_empty()
        })
    });
    r.bytes("tsvector_concat(tsvector, tsvector) -> tsvector", concatenate).operator("||");
    r.scalar("tsvector_to_array(tsvector) -> text[]", |_, args| {
        Ok(array::pack(vector::iter(args[0].bytes()).map(|entry| Datum::Bytes(entry.0))))
    });
    r.bytes("array_to_tsvector(text[]) -> tsvector", |_, args, out| {
        let entry = |lexeme| match lexeme {
            Datum::Null => bail!(NULL_VALUE_NOT_ALLOWED, "lexeme array may not contain nulls"),
            Datum::Bytes([]) => bail!(ZERO_LENGTH_CHARACTER_STRING, "lexeme array may not contain empty strings"),
            _ => Ok(Entry { lexeme: Datum::bytes(lexeme).into(), positions: Vec::new() }),
        };
        vector::store(Array::new(args[0].bytes()).iter().map(entry).collect::<Result<_>>()?, out)
    });
    r.set("unnest(tsvector tsvector) -> (lexeme text, positions int2[], weights text[])", |_, args| {
        Ok(rows::tuples(vector::entries(args[0].bytes()).iter().map(columns).collect::<Vec<_>>()))
    });
}

pub(super) fn to_tsvector(call: &Call, args: &[Datum], out: &mut Vec<u8>) -> Result<()> {
    let (configuration, args) = Configuration::of_call(call, args)?;
    store_lexemes(configuration.lexemes(args[0].text())?, out)
}

/// `lexemes` has an item for each position.
pub(super) fn store_lexemes(lexemes: Vec<Option<Vec<u8>>>, out: &mut Vec<u8>) -> Result<()> {
    let lexemes = (1..).zip(lexemes);
    let mut entries: Vec<_> = lexemes.filter_map(|(place, lexeme)| Some((lexeme?, place))).collect();
    entries.sort();
    // A word from a document keeps one position fewer than a vector has room for.
    let entry = |uses: &mut [(Vec<u8>, usize)]| Entry {
        lexeme: std::mem::take(&mut uses[0].0).into(),
        positions: uses.iter().take(vector::POSITIONS_MAX - 1).map(|(_, place)| Position::new(*place, 0)).collect(),
    };
    vector::store(entries.chunk_by_mut(|left, right| left.0 == right.0).map(entry).collect(), out)
}

/// `change` says whether the entry stays.
fn changed(stored: Datum, out: &mut Vec<u8>, change: &dyn Fn(&mut Entry) -> bool) -> Result<()> {
    let mut entries = vector::entries(stored.bytes());
    entries.retain_mut(change);
    vector::store(entries, out)
}

fn is_listed(entry: &Entry, lexemes: Datum) -> bool {
    Array::new(lexemes.bytes()).iter().any(|listed| listed == Datum::Bytes(&entry.lexeme))
}

fn weight(letter: Datum) -> Result<u16> {
    let letter =
        letter.non_null().ok_or_else(|| error!(NULL_VALUE_NOT_ALLOWED, "weight array may not contain nulls"))?.int()
            as u8;
    weight_of(letter).ok_or_else(|| error!(INVALID_PARAMETER_VALUE, "unrecognized weight: \"{}\"", char::from(letter)))
}

fn set_weight(_: &Call, args: &[Datum], out: &mut Vec<u8>) -> Result<()> {
    let weight = weight(args[1])?;
    changed(args[0], out, &|entry| {
        if args.get(2).is_none_or(|lexemes| is_listed(entry, *lexemes)) {
            entry.positions.iter_mut().for_each(|position| *position = Position::new(position.place(), weight));
        }
        true
    })
}

fn concatenate(_: &Call, args: &[Datum], out: &mut Vec<u8>) -> Result<()> {
    let (mut entries, mut more) = (vector::entries(args[0].bytes()), vector::entries(args[1].bytes()));
    let last = entries.iter().flat_map(|entry| &entry.positions).map(|position| position.place()).max().unwrap_or(0);
    for position in more.iter_mut().flat_map(|entry| &mut entry.positions) {
        *position = Position::new(position.place() + last, position.weight());
    }
    entries.append(&mut more);
    vector::store(entries, out)
}

fn columns(entry: &Entry) -> [Value; 3] {
    let list = |item: fn(&Position) -> Datum<'static>| {
        (!entry.positions.is_empty()).then(|| array::pack(entry.positions.iter().map(item))).into()
    };
    let letter = |position: &Position| Datum::from_text(["D", "C", "B", "A"][usize::from(position.weight())]);
    [Value::from(&*entry.lexeme), list(|position| Datum::Int(position.place() as i64)), list(letter)]
}
