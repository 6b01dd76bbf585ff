//! Text search dictionaries and configurations, built in and users'.

use pgsub_types::Oid;
use pgsub_types::text_search::Dictionary;

use crate::{AccessoryKind, Catalog, Details, SearchPath};

pub const SIMPLE_CONFIGURATION: Oid = 3748;
pub const ENGLISH_CONFIGURATION: Oid = 13050;
const SIMPLE_DICTIONARY: Oid = 3765;
const ENGLISH_DICTIONARY: Oid = 13049;
const UNACCENT_DICTIONARY: Oid = 13048;

pub const BUILT_IN: [(AccessoryKind, Oid, &str); 5] = [
    (AccessoryKind::Configuration, SIMPLE_CONFIGURATION, "simple"),
    (AccessoryKind::Configuration, ENGLISH_CONFIGURATION, "english"),
    (AccessoryKind::Dictionary, SIMPLE_DICTIONARY, "simple"),
    (AccessoryKind::Dictionary, ENGLISH_DICTIONARY, "english_stem"),
    (AccessoryKind::Dictionary, UNACCENT_DICTIONARY, "unaccent"),
];

/// PostgreSQL has a configuration of each name, and a dictionary with `_stem` after it.
const OTHER_LANGUAGES: &str = "arabic armenian basque catalan danish dutch estonian finnish french german greek hindi \
    hungarian indonesian irish italian lithuanian nepali norwegian portuguese romanian russian serbian spanish swedish \
    tamil turkish yiddish";

impl Catalog {
    /// The dictionaries that a configuration tries in turn on a token of this type, by its number.
    pub fn dictionaries_for(&self, configuration: Oid, token_type: u8) -> Option<&[Oid]> {
        Some(match (configuration, token_type) {
            // Blanks, tags, protocols and entities.
            (SIMPLE_CONFIGURATION | ENGLISH_CONFIGURATION, 12..=14 | 23) => &[],
            // Words of letters and hyphens alone.
            (ENGLISH_CONFIGURATION, 1 | 2 | 10 | 11 | 16 | 17) => &[ENGLISH_DICTIONARY],
            (SIMPLE_CONFIGURATION | ENGLISH_CONFIGURATION, _) => &[SIMPLE_DICTIONARY],
            _ => match &self.accessory(configuration)?.details {
                Details::Configuration(mapping) => {
                    mapping.iter().find(|(ty, _)| *ty == token_type).map_or(&[], |(_, dictionaries)| dictionaries)
                }
                _ => return None,
            },
        })
    }

    pub fn dictionary(&self, oid: Oid) -> Option<Dictionary> {
        match (oid, self.accessory(oid).map(|it| &it.details)) {
            (SIMPLE_DICTIONARY, _) => Some(Dictionary::Simple { has_stop_words: false, accepts: true }),
            (ENGLISH_DICTIONARY, _) => Some(Dictionary::English { has_stop_words: true }),
            (UNACCENT_DICTIONARY, _) => Some(Dictionary::Unaccent),
            (_, Some(Details::Dictionary { template, options })) => Dictionary::new(template, options).ok(),
            _ => None,
        }
    }
}

impl SearchPath {
    /// The dictionary or configuration of that name.
    pub fn text_search_object(
        &self,
        catalog: &Catalog,
        kind: AccessoryKind,
        schema: Option<&str>,
        name: &str,
    ) -> pgsub_types::Result<Oid> {
        // An extension's dictionary is found in whichever schema the extension was put.
        let is_in_catalog = schema.is_none_or(|schema| schema == "pg_catalog");
        let built_in = BUILT_IN.iter().find(|it| (it.0, it.2) == (kind, name)).map(|it| it.1);
        let own = || Ok(self.accessories(catalog, schema, name)?.iter().find(|it| it.kind == kind).map(|it| it.oid));
        let found: pgsub_types::Result<_> = if is_in_catalog && built_in.is_some() { Ok(built_in) } else { own() };
        let language = if kind == AccessoryKind::Dictionary { name.strip_suffix("_stem") } else { Some(name) };
        found?.or(built_in.filter(|oid| *oid == UNACCENT_DICTIONARY)).ok_or_else(|| {
            match is_in_catalog && OTHER_LANGUAGES.split(' ').any(|other| Some(other) == language) {
                true => pgsub_types::Error::unsupported(format_args!("{} \"{name}\"", kind.noun())),
                false => pgsub_types::error!(UNDEFINED_OBJECT, "{} \"{name}\" does not exist", kind.noun()),
            }
        })
    }
}
