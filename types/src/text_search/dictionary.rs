//! What a text search dictionary does with a word, by its template and options.

use crate::{Error, Result, bail, io};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dictionary {
    /// Unless it `accepts` them, it leaves words other than stop words to the next dictionary.
    Simple {
        has_stop_words: bool,
        accepts: bool,
    },
    English {
        has_stop_words: bool,
    },
    /// A filter: the next dictionary gets what it makes of the word.
    Unaccent,
}

impl Dictionary {
    pub fn new(template: &str, options: &[(String, String)]) -> Result<Dictionary> {
        match template {
            "simple" | "snowball" | "unaccent" => {}
            "ispell" | "synonym" | "thesaurus" => {
                return Err(Error::unsupported(format_args!("text search template \"{template}\"")));
            }
            _ => bail!(UNDEFINED_OBJECT, "text search template \"{template}\" does not exist"),
        }
        let mut accepts = true;
        for (at, (name, value)) in options.iter().enumerate() {
            match (template, name.as_str(), value.to_lowercase().as_str()) {
                _ if options[..at].iter().any(|earlier| earlier.0 == *name) => {
                    bail!(INVALID_PARAMETER_VALUE, "multiple {name} parameters")
                }
                ("simple" | "snowball", "stopwords", "english")
                | ("snowball", "language", "english")
                | ("unaccent", "rules", "unaccent") => {}
                ("simple" | "snowball", "stopwords", _) | ("snowball", "language", _) | ("unaccent", "rules", _) => {
                    return Err(Error::unsupported(format_args!("a text search dictionary with {name} = {value}")));
                }
                ("simple", "accept", _) => {
                    let parsed =
                        io::parse_text(&crate::Type::BOOL, crate::NO_TYPMOD, value, &crate::PlainEnv::default());
                    accepts = parsed?.datum().bool();
                }
                _ => bail!(INVALID_PARAMETER_VALUE, "unrecognized {template} dictionary parameter: \"{name}\""),
            }
        }
        let has = |wanted: &str| options.iter().any(|(name, _)| name == wanted);
        Ok(match template {
            "simple" => Dictionary::Simple { has_stop_words: has("stopwords"), accepts },
            "snowball" if has("language") => Dictionary::English { has_stop_words: has("stopwords") },
            "snowball" => bail!(INVALID_PARAMETER_VALUE, "missing Language parameter"),
            _ if has("rules") => Dictionary::Unaccent,
            _ => bail!(INVALID_PARAMETER_VALUE, "missing Rules parameter"),
        })
    }
}
