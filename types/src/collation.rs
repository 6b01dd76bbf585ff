//! How text sorts and changes case. Every collation is deterministic: only equal bytes are equal.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::{fmt, sync::Arc};

use icu_casemap::{CaseMapper, TitlecaseMapper};
use icu_collator::options::{AlternateHandling, CaseLevel, CollatorOptions, MaxVariable, Strength};
use icu_collator::{Collator, CollatorBorrowed};
use icu_locale_core::extensions::unicode::key;
use icu_locale_core::{LanguageIdentifier, Locale};
use unicode_segmentation::UnicodeSegmentation;

use crate::{Error, Result, error};

/// Cheap to clone.
#[derive(Clone)]
pub struct Collation {
    case: CaseRules,
    /// `None` for byte order.
    language: Option<Arc<Language>>,
}

struct Language {
    locale: String,
    id: LanguageIdentifier,
    collator: CollatorBorrowed<'static>,
    has_root_letters: bool,
}

/// These order letters as Unicode's root collation does, in which few of them join with what follows.
const ROOT_LANGUAGES: [&str; 10] = ["und", "de", "en", "fr", "id", "it", "ms", "nl", "pt", "ru"];

/// Which characters have a case, and so what `lower`, `ILIKE` and `[[:alpha:]]` do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CaseRules {
    Ascii,
    /// One character to one, as libc maps them.
    Simple,
    /// `ß` becomes `SS`.
    Full,
}

impl Collation {
    pub const C: Collation = Collation { case: CaseRules::Ascii, language: None };
    /// Byte order, with Unicode's cases.
    pub const C_UTF8: Collation = Collation { case: CaseRules::Simple, language: None };

    /// `provider` is `pg_collation.collprovider`: `c` for libc, `i` for ICU or `b` for built-in. A libc locale is
    /// approximated by ICU with punctuation ignored at first.
    pub fn from_locale(provider: u8, locale: &str) -> Result<Collation> {
        let (name, encoding) = locale.split_once('.').unwrap_or((locale, ""));
        match name {
            "C" | "POSIX" if encoding.is_empty() => return Ok(Self::C),
            "C" => return Ok(Self::C_UTF8),
            "PG_UNICODE_FAST" => return Ok(Collation { case: CaseRules::Full, language: None }),
            _ => {}
        }
        let unknown = || error!(INVALID_PARAMETER_VALUE, "could not create locale \"{locale}\"");
        if provider == b'i' && name.contains('@') {
            return Err(Error::unsupported("an ICU locale with @ keywords"));
        }
        let tag = name.split('@').next().filter(|tag| !tag.is_empty()).unwrap_or("und").replace('_', "-");
        let parsed: Locale = tag.parse().map_err(|_| unknown())?;
        let (case, settings) = match provider {
            b'i' => (CaseRules::Full, tag.as_str()),
            _ => (CaseRules::Simple, "-ka-shifted-kv-currency"),
        };
        let id = parsed.id.clone();
        let is_tailored =
            [key!("co"), key!("kn"), key!("va")].iter().any(|key| parsed.extensions.unicode.keywords.contains_key(key));
        let has_root_letters = ROOT_LANGUAGES.contains(&id.language.as_str()) && !is_tailored;
        let collator = Collator::try_new(parsed.into(), options(settings)).map_err(|_| unknown())?;
        Ok(Collation { case, language: Some(Arc::new(Language { locale: tag, id, collator, has_root_letters })) })
    }

    #[inline]
    pub fn is_bytewise(&self) -> bool {
        self.language.is_none()
    }

    pub fn case_rules(&self) -> CaseRules {
        self.case
    }

    #[inline]
    pub fn compare(&self, left: &[u8], right: &[u8]) -> Ordering {
        match &self.language {
            None => left.cmp(right),
            Some(language) => language.collator.compare_utf8(left, right).then_with(|| left.cmp(right)),
        }
    }

    /// Appends what sorts before the text's own bytes do. It may differ between releases, so it is never stored.
    pub(crate) fn write_sort_prefix(&self, text: &[u8], out: &mut Vec<u8>) {
        if let Some(language) = &self.language {
            let Ok(_) = language.collator.write_sort_key_utf8_to(text, out);
            out.push(0);
        }
    }

    /// What orders texts before accents and case do. It may differ between releases, so it is never stored.
    pub fn weight(&self, text: &[u8]) -> Vec<u8> {
        const LEVEL_END: u8 = 1;
        let mut key = Vec::with_capacity(2 * text.len() + 8);
        self.write_sort_prefix(text, &mut key);
        key.truncate(key.iter().position(|&byte| byte <= LEVEL_END).unwrap_or(0));
        key
    }

    /// Whether a text's weight starts with that of each beginning whose characters all [weigh alone](Self::weighs_alone).
    pub fn weighs_by_character(&self) -> bool {
        self.language.as_ref().is_some_and(|language| language.has_root_letters)
    }

    /// Whether nothing that follows the character changes its weight in the root collation, as a breve does that of `и`.
    pub fn weighs_alone(char: char) -> bool {
        !matches!(char, 'и' | 'И')
            && matches!(char, ' '..='\u{2ff}' | '\u{370}'..='\u{482}' | 'א'..='ת' | 'ぁ'..='ゖ' | 'ァ'..='ヺ' | '\u{3400}'..='\u{9fff}' | '가'..='힣')
    }

    /// The language whose rules of case apply, if they are ICU's.
    fn icu_language(&self) -> Option<&LanguageIdentifier> {
        self.language.as_ref().filter(|_| self.case == CaseRules::Full).map(|language| &language.id)
    }

    /// Turkish and Azeri pair `i` with `İ`, and `ı` with `I`.
    #[inline]
    fn is_turkic(&self) -> bool {
        self.language.as_ref().is_some_and(|language| matches!(language.id.language.as_str(), "tr" | "az"))
    }

    pub fn write_lower(&self, text: &str, out: &mut Vec<u8>) {
        let simple = |char: char| if char == 'I' && self.is_turkic() { Some('ı') } else { char.to_lowercase().next() };
        match (self.case, self.icu_language()) {
            (case, _) if text.is_ascii() && !self.is_turkic() || case == CaseRules::Ascii => {
                out.extend(text.bytes().map(|byte| byte.to_ascii_lowercase()));
            }
            (_, Some(language)) => out.extend(CaseMapper::new().lowercase_to_string(text, language).bytes()),
            (CaseRules::Full, _) => out.extend_from_slice(text.to_lowercase().as_bytes()),
            _ => out.extend(text.chars().filter_map(simple).collect::<String>().bytes()),
        }
    }

    pub fn write_upper(&self, text: &str, out: &mut Vec<u8>) {
        let simple = |char: char| match char {
            'i' if self.is_turkic() => Some('İ'),
            _ if char.to_uppercase().len() == 1 => char.to_uppercase().next(),
            _ => Some(char),
        };
        match (self.case, self.icu_language()) {
            (case, _) if text.is_ascii() && !self.is_turkic() || case == CaseRules::Ascii => {
                out.extend(text.bytes().map(|byte| byte.to_ascii_uppercase()));
            }
            (_, Some(language)) => out.extend(CaseMapper::new().uppercase_to_string(text, language).bytes()),
            (CaseRules::Full, _) => out.extend_from_slice(text.to_uppercase().as_bytes()),
            _ => out.extend(text.chars().filter_map(simple).collect::<String>().bytes()),
        }
    }

    /// Starts each word with a capital. Only for ICU does a word go on past an apostrophe or an underscore.
    pub fn write_title(&self, text: &str, out: &mut Vec<u8>) {
        if let Some(language) = self.icu_language() {
            let title = |word| TitlecaseMapper::new().titlecase_segment_to_string(word, language, Default::default());
            return text.split_word_bounds().for_each(|word| out.extend(title(word).bytes()));
        }
        let ends_word = |char: char| !char.is_alphanumeric() || (self.case == CaseRules::Ascii && !char.is_ascii());
        for word in text.split_inclusive(ends_word) {
            let (first, rest) = word.split_at(word.ceil_char_boundary(1));
            self.write_upper(first, out);
            self.write_lower(rest, out);
        }
    }

    fn identity(&self) -> (CaseRules, Option<&str>) {
        (self.case, self.language.as_ref().map(|language| language.locale.as_str()))
    }
}

/// The settings of a language tag that the collator does not read from the locale by itself.
fn options(tag: &str) -> CollatorOptions {
    let parts: Vec<&str> = tag.split('-').collect();
    let mut options = CollatorOptions::default();
    for (index, key) in parts.iter().enumerate().skip(1) {
        match (*key, parts.get(index + 1).copied().unwrap_or("true")) {
            ("ka", "shifted") => options.alternate_handling = Some(AlternateHandling::Shifted),
            ("kc", value) if value != "false" => options.case_level = Some(CaseLevel::On),
            ("ks", "level1") => options.strength = Some(Strength::Primary),
            ("ks", "level2") => options.strength = Some(Strength::Secondary),
            ("ks", "level4") => options.strength = Some(Strength::Quaternary),
            ("ks", "identic") => options.strength = Some(Strength::Identical),
            ("kv", "space") => options.max_variable = Some(MaxVariable::Space),
            ("kv", "symbol") => options.max_variable = Some(MaxVariable::Symbol),
            ("kv", "currency") => options.max_variable = Some(MaxVariable::Currency),
            _ => {}
        }
    }
    options
}

impl Default for Collation {
    fn default() -> Self {
        Self::C_UTF8
    }
}

impl PartialEq for Collation {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Collation {}

impl Hash for Collation {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl fmt::Debug for Collation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.identity().fmt(f)
    }
}

#[test]
fn what_follows_a_character_that_weighs_alone_only_adds_to_its_weight() {
    let followers =
        ['a', 'h', 'H', '·', '\u{301}', '\u{306}', '\u{308}', '\u{30a}', '\u{363}', 'ー', '\u{3099}', '\u{11a8}'];
    let sampled = |char: &char| *char < '\u{3100}' || u32::from(*char) % 97 == 0;
    let chars: Vec<_> = ('\0'..='\u{ffff}').filter(|char| Collation::weighs_alone(*char)).filter(sampled).collect();
    for language in ROOT_LANGUAGES {
        let collation = Collation::from_locale(b'c', language).unwrap();
        for char in &chars {
            let alone = collation.weight(char.to_string().as_bytes());
            for next in followers {
                let text = format!("{char}{next}");
                assert!(collation.weight(text.as_bytes()).starts_with(&alone), "{text:?} in {language}");
            }
        }
    }
    for joining in ["cs", "sv", "de-u-co-phonebk", "en-u-kn"] {
        assert!(!Collation::from_locale(b'i', joining).unwrap().weighs_by_character(), "{joining}");
    }
}
