//! Configurations and their dictionaries, which turn text into lexemes.

use pgsub_types::text_search::{Dictionary, LEXEME_BYTES_MAX};
use pgsub_types::{Collation, Datum, Oid, Result, error, oid};
use rust_stemmers::{Algorithm, Stemmer};

use super::tokens::{Token, tokens};
use crate::extensions::unaccented;
use crate::{Call, Context};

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

#[derive(Clone, Copy)]
pub struct Configuration<'c> {
    context: &'c dyn Context,
    oid: Oid,
}

/// What a dictionary makes of a word that it knows: `None` for a stop word.
pub type Lexeme = Option<Vec<u8>>;

impl<'c> Configuration<'c> {
    /// The configuration that a call names, or else the default one, and the arguments that follow.
    pub fn of_call<'a, 'd>(call: &Call<'c>, args: &'a [Datum<'d>]) -> Result<(Self, &'a [Datum<'d>])> {
        let (oid, rest) = match args {
            [Datum::Int(oid), rest @ ..] => (*oid as Oid, rest),
            _ => (call.env().object_by_name(oid::REGCONFIG, &call.env().formats().text_search_configuration)?, args),
        };
        Ok((Configuration { context: call.context, oid }, rest))
    }

    /// One item for each position in the text.
    pub fn lexemes(self, text: &str) -> Result<Vec<Lexeme>> {
        tokens(text)?.into_iter().filter_map(|token| self.lexeme(token).transpose()).collect()
    }

    pub fn dictionaries(self, token: Token) -> Result<&'c [Oid]> {
        let found = self.context.dictionaries_for(self.oid, token.ty as u8);
        found.ok_or_else(|| error!(UNDEFINED_OBJECT, "text search configuration with OID {} does not exist", self.oid))
    }

    /// `None` if no dictionary knows the token, which then takes no position.
    pub fn lexeme(self, token: Token) -> Result<Option<Lexeme>> {
        let mut filtered = None::<Vec<u8>>;
        for &oid in self.dictionaries(token)?.iter().filter(|_| token.text.len() <= LEXEME_BYTES_MAX) {
            let dictionary = dictionary(self.context, oid)?;
            match look_up(dictionary, filtered.as_ref().map_or(token.text, |word| Datum::Bytes(word).text()))? {
                Some(changed) if dictionary == Dictionary::Unaccent => filtered = changed,
                None => {}
                known => return Ok(known),
            }
        }
        Ok(None)
    }
}

pub fn dictionary(context: &dyn Context, oid: Oid) -> Result<Dictionary> {
    let missing = || error!(UNDEFINED_OBJECT, "text search dictionary with OID {oid} does not exist");
    context.dictionary(oid).ok_or_else(missing)
}

/// `None` if the dictionary does not know the word.
pub fn look_up(dictionary: Dictionary, word: &str) -> Result<Option<Lexeme>> {
    let (Dictionary::Simple { has_stop_words, .. } | Dictionary::English { has_stop_words }) = dictionary else {
        return Ok(Some(unaccented(word)?).filter(|plain| plain != word).map(|plain| Some(plain.into_bytes())));
    };
    let mut lower = Vec::with_capacity(word.len());
    Collation::C_UTF8.write_lower(word, &mut lower);
    let text = Datum::Bytes(&lower).text();
    Ok(match dictionary {
        _ if text.is_empty() || has_stop_words && STOP_WORDS.binary_search(&text).is_ok() => Some(None),
        Dictionary::Simple { accepts: false, .. } => None,
        Dictionary::English { .. } if word.len() <= STEMMED_BYTES_MAX => Some(Some(stem(text))),
        _ => Some(Some(lower)),
    })
}

fn stem(word: &str) -> Vec<u8> {
    let stem = Stemmer::create(Algorithm::English).stem(word);
    match (stem.as_bytes(), word.as_bytes()) {
        // PostgreSQL 18's Snowball is newer than the crate's, and leaves `added` and `erring` their double letters.
        ([b'a' | b'e' | b'o', _], [vowel, first, second, ..]) if first == second => vec![*vowel, *first, *second],
        _ => stem.into_owned().into_bytes(),
    }
}
