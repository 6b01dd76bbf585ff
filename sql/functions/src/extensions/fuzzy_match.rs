//! Edit distance and Soundex, of `fuzzystrmatch`.

use pgsub_types::{Datum, Kind, Result, Value, bail};

use crate::Registry;
use crate::cast::narrow;

const EXTENSION: &str = "fuzzystrmatch";
const CHARS_MAX: usize = 255;
/// The digit of each letter from A to Z.
const SOUNDS: &[u8; 26] = b"01230120022455012623010202";

pub(super) fn register(r: &mut Registry) {
    for costs in ["", ", int4, int4, int4"] {
        r.scalar(&format!("levenshtein(text, text{costs}) -> int4"), |_, args| distance(args)).extension(EXTENSION);
        // Past the limit any larger number will do.
        r.scalar(&format!("levenshtein_less_equal(text, text{costs}, int4) -> int4"), |_, args| {
            let (limit, exact) = (args[args.len() - 1].int(), distance(&args[..args.len() - 1])?.datum().int());
            Ok(if limit < 0 { exact } else { exact.min(limit + 1) }.into())
        })
        .extension(EXTENSION);
    }
    r.scalar("soundex(text) -> text", |_, args| Ok(soundex(args[0].bytes()).into())).extension(EXTENSION);
    r.scalar("difference(text, text) -> int4", |_, args| {
        let [left, right] = [args[0], args[1]].map(|word| soundex(word.bytes()));
        Ok(Value::Int((0..4).filter(|&at| left.get(at) == right.get(at)).count() as i64))
    })
    .extension(EXTENSION);
}

fn distance(args: &[Datum]) -> Result<Value> {
    let [from, to] = [args[0], args[1]].map(|text| text.text().chars().collect::<Vec<_>>());
    let [insert, delete, replace] = [2, 3, 4].map(|index| args.get(index).map_or(1, |cost| cost.int()));
    if from.len().max(to.len()) > CHARS_MAX && !from.is_empty() && !to.is_empty() {
        bail!(INVALID_PARAMETER_VALUE, "levenshtein argument exceeds maximum length of {CHARS_MAX} characters");
    }
    let mut costs: Vec<i64> = (0..=from.len() as i64).map(|deleted| deleted * delete).collect();
    for new in to {
        let mut diagonal = costs[0];
        costs[0] += insert;
        for (at, old) in from.iter().enumerate() {
            let best = (diagonal + if *old == new { 0 } else { replace }).min(costs[at] + delete);
            diagonal = costs[at + 1];
            costs[at + 1] = best.min(diagonal + insert);
        }
    }
    narrow(Kind::Int4, costs.pop()).map(Value::Int)
}

fn soundex(text: &[u8]) -> Vec<u8> {
    let sound = |byte: u8| SOUNDS.get(usize::from(byte.to_ascii_uppercase().wrapping_sub(b'A'))).copied();
    let Some(start) = text.iter().position(u8::is_ascii_alphabetic) else { return Vec::new() };
    let changes = text[start..]
        .windows(2)
        .filter_map(|pair| sound(pair[1]).filter(|&digit| digit != b'0' && digit != sound(pair[0]).unwrap_or(pair[0])));
    [text[start].to_ascii_uppercase()].into_iter().chain(changes).chain([b'0'; 3]).take(4).collect()
}
