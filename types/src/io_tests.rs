//! Every type's input takes any text or bytes without a panic, and what it accepts survives being written and read.

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::{Collation, Kind, NO_TYPMOD, PlainEnv, Type, Value, compare, io, key};

const DAMAGES_PER_VALUE: usize = 400;
const NUMBERS: [&[u8]; 5] = [b"99999999999999999999", b"2147483648", b"e999999", b"\x7f\xff\xff\xff", b"\x80\0\0\0"];

fn samples() -> impl Iterator<Item = (Type, Vec<&'static str>)> {
    let lines = include_str!("../../tests/values.txt").lines().filter(|line| !line.starts_with('#'));
    let all = lines.map(|line| line.split_once(": ").unwrap());
    let all = all.map(|(name, values)| (Type::builtin_named(name).unwrap(), values.split(" ; ").collect()));
    all.filter(|(ty, _)| ty.kind() != Kind::Reg)
}

fn binary(ty: &Type, value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    io::write_binary(ty, value.datum(), &PlainEnv::default(), &mut bytes).unwrap();
    bytes
}

fn damaged(random: &mut TestRng, all: &[Vec<u8>]) -> Vec<u8> {
    let mut bytes = all[random.random_range(0..all.len())].clone();
    for _ in 0..random.random_range(1..=3) {
        let (at, other) = (random.random_range(0..=bytes.len()), &all[random.random_range(0..all.len())]);
        let piece = match random.random_range(0..6) {
            0 => Vec::new(),
            1 => vec![random.random()],
            2 => "é".into(),
            3 => NUMBERS[random.random_range(0..NUMBERS.len())].into(),
            _ => other
                .iter()
                .skip(random.random_range(0..=other.len()))
                .take(random.random_range(1..6))
                .copied()
                .collect(),
        };
        let removed = [0, 1, piece.len(), bytes.len()][random.random_range(0..4)];
        bytes.splice(at..bytes.len().min(at + removed), piece);
    }
    bytes
}

/// `neighbour` is any other value of the type.
fn assert_is_sound(ty: &Type, value: &Value, neighbour: &Value, input: &[u8]) {
    let env = PlainEnv::default();
    let text = |value: &Value| io::to_text(ty, value.datum(), &env).unwrap();
    let about = format!("{ty} from {}", input.escape_ascii());
    let received = io::parse_binary(ty, NO_TYPMOD, &binary(ty, value), &env);
    assert_eq!(received.as_ref().map(text), Ok(text(value)), "{about}");
    let keys = [value, neighbour].map(|value| {
        let mut key = Vec::new();
        key::encode(ty, value.datum(), &mut key);
        key
    });
    assert_eq!(keys[0].cmp(&keys[1]), compare(ty, &Collation::C, value.datum(), neighbour.datum()), "{about}");
}

#[test]
fn damaged_text_is_refused_or_round_trips() {
    let (env, mut random) = (PlainEnv::default(), TestRng::deterministic_rng(RngAlgorithm::XorShift));
    for (ty, texts) in samples() {
        let read = |text: &str| io::parse_text(&ty, NO_TYPMOD, text, &env);
        let mut previous = texts.iter().map(|text| read(text).unwrap()).reduce(|_, last| last).unwrap();
        let all: Vec<_> = texts.iter().map(|text| text.as_bytes().to_vec()).collect();
        for _ in 0..DAMAGES_PER_VALUE * all.len() {
            let input = damaged(&mut random, &all);
            let Ok(value) = crate::text::validate(&input).and_then(read) else { continue };
            assert_is_sound(&ty, &value, &previous, &input);
            let written = io::to_text(&ty, value.datum(), &env).unwrap();
            let again = read(&written).and_then(|again| io::to_text(&ty, again.datum(), &env));
            assert_eq!(again, Ok(written), "{ty} from {}", input.escape_ascii());
            previous = value;
        }
    }
}

#[test]
fn damaged_binary_is_refused_or_round_trips() {
    let (env, mut random) = (PlainEnv::default(), TestRng::deterministic_rng(RngAlgorithm::XorShift));
    for (ty, texts) in samples() {
        let values: Vec<_> = texts.iter().map(|text| io::parse_text(&ty, NO_TYPMOD, text, &env).unwrap()).collect();
        let (all, mut previous) =
            (values.iter().map(|value| binary(&ty, value)).collect::<Vec<_>>(), values[0].clone());
        for _ in 0..DAMAGES_PER_VALUE * all.len() {
            let input = damaged(&mut random, &all);
            let Ok(value) = io::parse_binary(&ty, NO_TYPMOD, &input, &env) else { continue };
            assert_is_sound(&ty, &value, &previous, &input);
            previous = value;
        }
    }
}
