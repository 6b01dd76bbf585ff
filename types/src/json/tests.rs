use proptest::prelude::*;

use super::raw::Raw;
use super::*;
use crate::Collation;

fn stored(text: &str) -> Vec<u8> {
    let mut out = Vec::new();
    parse(text.as_bytes(), &mut out).unwrap();
    out
}

fn written(document: &[u8]) -> String {
    let mut out = Vec::new();
    Json::new(document).write(&mut out);
    String::from_utf8(out).unwrap()
}

fn document() -> impl Strategy<Value = String> {
    let scalar = r#"null|true|false|-?(0|[1-3]0?)(\.[05]0?)?(e-?[0-2])?|"([ab é]|\\n|\\"|\\u0001){0,12}"|"x{300}""#;
    scalar.prop_recursive(4, 40, 5, |inner| {
        let members = prop::collection::vec(("[ab]{0,2}|k{200}", inner.clone()), 0..5).prop_map(|members| {
            let members: Vec<_> = members.iter().map(|(key, value)| format!("\"{key}\" : {value}")).collect();
            format!("{{{}}}", members.join(","))
        });
        prop_oneof![prop::collection::vec(inner, 0..5).prop_map(|items| format!("[ {} ]", items.join(" , "))), members]
    })
}

#[test]
fn the_stored_form_is_fixed() {
    let bytes = [1, 0x21, 1, b'b', 0x11, 2, 0, 1, 2, 2, 2, b'a', b'a', 4, b'1', b'.', b'0', 8, 15, 2];
    assert_eq!(stored(r#"{"aa": "x", "b": [true, null], "aa": 1.0}"#), bytes);
    assert_eq!(written(&bytes), r#"{"b": [true, null], "aa": 1.0}"#);
}

#[test]
fn large_and_deep_documents_are_read_back() {
    let members: Vec<_> = (10_000..30_000).map(|n| format!("\"{n}\": {n}")).collect();
    let text = format!("{{{}}}", members.join(", "));
    assert_eq!(written(&stored(&text)), text);
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert_eq!(written(&stored(&nested(DEPTH_MAX))), nested(DEPTH_MAX));
    assert_eq!(validate(nested(DEPTH_MAX + 1).as_bytes()), Err(too_deep()));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn output_reads_back_as_an_equal_value(text in document()) {
        let (first, raw) = (stored(&text), Raw::new(text.as_bytes()));
        let second = stored(&written(&first));
        prop_assert!(compare(&Collation::C, Json::new(&first), Json::new(&second)).is_eq());
        prop_assert_eq!(raw.type_name(), Json::new(&first).type_name());
        if let (Some(elements), Json::Array(array)) = (raw.elements(), Json::new(&first)) {
            prop_assert_eq!(elements.count(), array.len());
        }
    }

    #[test]
    fn keys_order_as_values_do(left in document(), right in document()) {
        let (left, right) = (stored(&left), stored(&right));
        let key = |document: &[u8]| {
            let mut key = Vec::new();
            encode_key(&Collation::C, Json::new(document), &mut key);
            key
        };
        prop_assert_eq!(key(&left).cmp(&key(&right)), compare(&Collation::C, Json::new(&left), Json::new(&right)));
    }

    #[test]
    fn both_types_accept_the_same_text(text in r#"[\[\]{}:," \\ae1.-]{0,12}"#) {
        prop_assert_eq!(validate(text.as_bytes()).is_ok(), parse(text.as_bytes(), &mut Vec::new()).is_ok());
    }
}
