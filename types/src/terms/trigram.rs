//! The terms of a text: each three characters in a row, without case or accents, so that they serve `ILIKE` in any language.

use foldhash::HashSet;
use unicode_normalization::char::{decompose_canonical, is_combining_mark};

use super::Term;

const CHAR_BITS: u32 = 21;

pub(super) fn of_text(text: &str) -> Vec<Term> {
    Vec::from_iter(HashSet::from_iter(trigrams(text.chars())))
}

/// Those that every text has which matches the pattern.
pub(super) fn of_like_pattern(pattern: &str) -> Vec<Term> {
    let (mut terms, mut chars) = (HashSet::default(), pattern.chars());
    while !chars.as_str().is_empty() {
        terms.extend(trigrams(std::iter::from_fn(|| match chars.next()? {
            '%' | '_' => None,
            '\\' => chars.next(),
            char => Some(char),
        })));
    }
    Vec::from_iter(terms)
}

fn trigrams(chars: impl Iterator<Item = char>) -> impl Iterator<Item = Term> {
    in_threes(chars.filter_map(plain))
}

/// Each three characters in a row, side by side in one number.
pub fn in_threes(chars: impl Iterator<Item = char>) -> impl Iterator<Item = Term> {
    let shift_in = |last: &mut Term, char: char| {
        *last = (*last << CHAR_BITS | Term::from(char)) & ((1 << (3 * CHAR_BITS)) - 1);
        Some(*last)
    };
    chars.scan(0, shift_in).skip(2)
}

fn plain(char: char) -> Option<char> {
    if char.is_ascii() {
        return Some(char.to_ascii_lowercase());
    }
    let mut base = None;
    decompose_canonical(char, |part| base = base.or(Some(part)));
    match base.filter(|base| !is_combining_mark(*base))?.to_lowercase().next()? {
        'ı' => Some('i'),
        'ς' => Some('σ'),
        // A Hangul syllable's first letter alone would say too little.
        '\u{1100}'..='\u{11ff}' => Some(char),
        lower => Some(lower),
    }
}

#[test]
fn a_text_keeps_its_terms_in_the_lower_case_of_any_language() {
    use crate::Collation;
    let cased = (' '..=char::MAX).filter(|char| char.is_uppercase() || !char.to_lowercase().eq([*char]));
    let text: String = cased.flat_map(|char| ['a', char, ' ', char, '\u{307}', char, '\u{300}']).collect();
    for (provider, locale) in [(b'c', "C"), (b'c', "en_US"), (b'c', "tr_TR"), (b'i', "und"), (b'i', "tr"), (b'i', "lt")]
    {
        let mut lower = Vec::new();
        Collation::from_locale(provider, locale).unwrap().write_lower(&text, &mut lower);
        assert!(trigrams(str::from_utf8(&lower).unwrap().chars()).eq(trigrams(text.chars())), "{locale}");
    }
}
