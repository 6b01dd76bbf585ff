//! The `simple` and `english` configurations, which turn text into lexemes.

use pgsub_types::text_search::LEXEME_BYTES_MAX;
use pgsub_types::{Collation, Datum, Error, Result, Type, io};
use rust_stemmers::{Algorithm, Stemmer};

use super::tokens::{Token, tokens};
use crate::Call;

/// Longer words are kept as they are.
const STEMMED_BYTES_MAX: usize = 1000;

/// The Snowball project's English stop words, in byte order.
#[rustfmt::skip]
const STOP_WORDS: &[&str] = &[
    "a", "about", "above", "after", "again", "against", "all", "am", "an", "and", "any", "are", "as", "at", "be",
    "because", "been", "before", "being", "below", "between", "both", "but", "by", "can", "did", "do", "does", "doing",
    "don", "down", "during", "each", "few", "for", "from", "further", "had", "has", "have", "having", "he", "her",
    "here", "hers", "herself", "him", "himself", "his", "how", "i", "if", "in", "into", "is", "it", "its", "itself",
    "just", "me", "more", "most", "my", "myself", "no", "nor", "not", "now", "of", "off", "on", "once", "only", "or",
    "other", "our", "ours", "ourselves", "out", "over", "own", "s", "same", "she", "should", "so", "some", "such", "t",
    "than", "that", "the", "their", "theirs", "them", "themselves", "then", "there", "these", "they", "this", "those",
    "through", "to", "too", "under", "until", "up", "very", "was", "we", "were", "what", "when", "where", "which",
    "while", "who", "whom", "why", "will", "with", "you", "your", "yours", "yourself", "yourselves",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Configuration {
    Simple,
    English,
}

impl Configuration {
    /// The configuration that a call names, or else the default one, and the arguments that follow.
    pub fn of_call<'a, 'd>(call: &Call, args: &'a [Datum<'d>]) -> Result<(Configuration, &'a [Datum<'d>])> {
        let (name, rest) = match args {
            [first @ Datum::Int(_), rest @ ..] => (io::to_text(&Type::REGCONFIG, *first, call.env())?, rest),
            _ => (call.env().formats().text_search_configuration.clone(), args),
        };
        match name.strip_prefix("pg_catalog.").unwrap_or(&name) {
            "simple" => Ok((Configuration::Simple, rest)),
            "english" => Ok((Configuration::English, rest)),
            _ => Err(Error::unsupported(format_args!("text search configuration \"{name}\""))),
        }
    }

    /// One item for each position in the text: `None` for a stop word.
    pub fn lexemes(self, text: &str) -> Result<Vec<Option<Vec<u8>>>> {
        let tokens = tokens(text)?.into_iter().filter(takes_position);
        Ok(tokens.map(|token| self.dictionary(token).lexeme(token.text)).collect())
    }

    pub fn dictionary(self, token: Token) -> Dictionary {
        if self == Configuration::English && token.ty.is_word() { Dictionary::English } else { Dictionary::Simple }
    }
}

pub fn takes_position(token: &Token) -> bool {
    token.ty.is_indexed() && token.text.len() <= LEXEME_BYTES_MAX
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dictionary {
    Simple,
    English,
}

impl Dictionary {
    pub fn name(self) -> &'static str {
        ["simple", "english_stem"][self as usize]
    }

    /// `None` for a stop word.
    pub fn lexeme(self, word: &str) -> Option<Vec<u8>> {
        let mut lower = Vec::with_capacity(word.len());
        Collation::C_UTF8.write_lower(word, &mut lower);
        if self == Dictionary::Simple || word.len() > STEMMED_BYTES_MAX {
            return Some(lower);
        }
        let word = Datum::Bytes(&lower).text();
        STOP_WORDS.binary_search(&word).is_err().then(|| stem(word))
    }
}

fn stem(word: &str) -> Vec<u8> {
    let stem = Stemmer::create(Algorithm::English).stem(word);
    match (stem.as_bytes(), word.as_bytes()) {
        // PostgreSQL 18's Snowball is newer than the crate's, and leaves `added` and `erring` their double letters.
        ([b'a' | b'e' | b'o', _], [vowel, first, second, ..]) if first == second => vec![*vowel, *first, *second],
        _ => stem.into_owned().into_bytes(),
    }
}
