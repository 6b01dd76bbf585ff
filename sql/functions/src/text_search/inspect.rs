//! Functions that show how text is cut into tokens and what a dictionary makes of each.

use pgsub_types::{Datum, Oid, Result, Value, array, bail};

use super::configuration::{Configuration, dictionary, look_up};
use super::tokens::tokens;
use crate::{Call, Registry, Rows, rows};

const DEFAULT_PARSER: i64 = 3722;

/// The alias and description of each token type, from number 1.
pub const TOKEN_TYPES: [(&str, &str); 23] = [
    ("asciiword", "Word, all ASCII"),
    ("word", "Word, all letters"),
    ("numword", "Word, letters and digits"),
    ("email", "Email address"),
    ("url", "URL"),
    ("host", "Host"),
    ("sfloat", "Scientific notation"),
    ("version", "Version number"),
    ("hword_numpart", "Hyphenated word part, letters and digits"),
    ("hword_part", "Hyphenated word part, all letters"),
    ("hword_asciipart", "Hyphenated word part, all ASCII"),
    ("blank", "Space symbols"),
    ("tag", "XML tag"),
    ("protocol", "Protocol head"),
    ("numhword", "Hyphenated word, letters and digits"),
    ("asciihword", "Hyphenated word, all ASCII"),
    ("hword", "Hyphenated word, all letters"),
    ("url_path", "URL path"),
    ("file", "File or path name"),
    ("float", "Decimal notation"),
    ("int", "Signed integer"),
    ("uint", "Unsigned integer"),
    ("entity", "XML entity"),
];

pub(super) fn register(r: &mut Registry) {
    for parser in ["parser_name text", "parser_oid oid"] {
        r.set(&format!("ts_token_type({parser}) -> (tokid int4, alias text, description text)"), |_, args| {
            check_parser(args[0])?;
            let numbered = (1..).zip(TOKEN_TYPES);
            Ok(rows::tuples(numbered.map(|(number, (alias, about))| [Value::Int(number), alias.into(), about.into()])))
        })
        .stable();
        r.set(&format!("ts_parse({parser}, txt text) -> (tokid int4, token text)"), |_, args| {
            check_parser(args[0])?;
            let tokens = tokens(args[1].text())?.into_iter();
            Ok(rows::tuples(tokens.map(|token| [Value::Int(token.ty as i64), token.text.into()]).collect::<Vec<_>>()))
        })
        .stable();
    }
    r.scalar("ts_lexize(regdictionary, text) -> text[]", |call, args| {
        lexemes(call, args[0].int() as Oid, args[1].text())
    });
    let columns = "alias text, description text, token text, dictionaries regdictionary[], dictionary regdictionary, lexemes text[]";
    r.set(&format!("ts_debug(config regconfig, document text) -> ({columns})"), debug).stable();
    r.set(&format!("ts_debug(document text) -> ({columns})"), debug).stable();
}

fn check_parser(parser: Datum) -> Result<()> {
    match parser {
        Datum::Int(DEFAULT_PARSER) | Datum::Bytes(b"default" | b"pg_catalog.default") => Ok(()),
        Datum::Int(oid) => bail!(UNDEFINED_OBJECT, "text search parser with OID {oid} does not exist"),
        name => bail!(UNDEFINED_OBJECT, "text search parser \"{}\" does not exist", name.text()),
    }
}

/// Null if the dictionary does not know the word.
fn lexemes(call: &Call, oid: Oid, word: &str) -> Result<Value> {
    let known = look_up(dictionary(call.context, oid)?, word)?;
    Ok(known.map(|lexeme| array::pack(lexeme.as_deref().map(Datum::Bytes))).into())
}

fn debug(call: &Call, args: &[Datum]) -> Result<Box<dyn Rows>> {
    let ((configuration, args), mut found) = (Configuration::of_call(call, args)?, Vec::new());
    for token in tokens(args[0].text())? {
        let (alias, description) = TOKEN_TYPES[token.ty as usize - 1];
        let dictionaries = configuration.dictionaries(token)?;
        let tried = dictionaries.iter().map(|oid| Ok((Some(*oid), lexemes(call, *oid, token.text)?)));
        let known = tried.collect::<Result<Vec<_>>>()?.into_iter().find(|(_, lexemes)| !lexemes.is_null());
        let (oid, lexemes) = known.unwrap_or_default();
        let listed = array::pack(dictionaries.iter().map(|oid| Datum::Int((*oid).into())));
        found.push([alias.into(), description.into(), token.text.into(), listed, oid.into(), lexemes]);
    }
    Ok(rows::tuples(found))
}
