//! Functions that show how text is cut into tokens and what a dictionary makes of each.

use pgsub_types::{Datum, Error, NO_TYPMOD, Result, Type, Value, array, bail, io};

use super::configuration::{Configuration, Dictionary};
use super::tokens::tokens;
use crate::{Call, Registry, Rows, rows};

/// The alias and description of each token type, from number 1.
const TOKEN_TYPES: [(&str, &str); 23] = [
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
    r.set("ts_token_type(parser_name text) -> (tokid int4, alias text, description text)", |_, args| {
        check_parser(args[0].text())?;
        let numbered = (1..).zip(TOKEN_TYPES);
        Ok(rows::tuples(numbered.map(|(number, (alias, about))| [Value::Int(number), alias.into(), about.into()])))
    })
    .stable();
    r.set("ts_parse(parser_name text, txt text) -> (tokid int4, token text)", |_, args| {
        check_parser(args[0].text())?;
        let tokens = tokens(args[1].text())?.into_iter();
        Ok(rows::tuples(tokens.map(|token| [Value::Int(token.ty as i64), token.text.into()]).collect::<Vec<_>>()))
    })
    .stable();
    r.scalar("ts_lexize(regdictionary, text) -> text[]", |call, args| {
        let name = io::to_text(&Type::REGDICTIONARY, args[0], call.env())?;
        match [Dictionary::Simple, Dictionary::English].into_iter().find(|known| known.name() == name) {
            Some(dictionary) => Ok(lexemes(dictionary, args[1].text())),
            None => Err(Error::unsupported(format_args!("text search dictionary \"{name}\""))),
        }
    });
    let columns = "alias text, description text, token text, dictionaries regdictionary[], dictionary regdictionary, lexemes text[]";
    r.set(&format!("ts_debug(config regconfig, document text) -> ({columns})"), debug).stable();
    r.set(&format!("ts_debug(document text) -> ({columns})"), debug).stable();
}

fn check_parser(name: &str) -> Result<()> {
    if !["default", "pg_catalog.default"].contains(&name) {
        bail!(UNDEFINED_OBJECT, "text search parser \"{name}\" does not exist");
    }
    Ok(())
}

fn lexemes(dictionary: Dictionary, word: &str) -> Value {
    array::pack(dictionary.lexeme(word).as_deref().filter(|lexeme| !lexeme.is_empty()).map(Datum::Bytes))
}

fn debug(call: &Call, args: &[Datum]) -> Result<Box<dyn Rows>> {
    let ((configuration, args), mut found) = (Configuration::of_call(call, args)?, Vec::new());
    for token in tokens(args[0].text())? {
        let (alias, description) = TOKEN_TYPES[token.ty as usize - 1];
        let dictionary = token.ty.is_indexed().then(|| configuration.dictionary(token));
        let oid =
            dictionary.map(|it| io::parse_text(&Type::REGDICTIONARY, NO_TYPMOD, it.name(), call.env())).transpose()?;
        let (listed, lexemes) =
            (array::pack(oid.as_ref().map(Value::datum)), dictionary.map(|it| lexemes(it, token.text)));
        found.push([alias.into(), description.into(), token.text.into(), listed, oid.into(), lexemes.into()]);
    }
    Ok(rows::tuples(found))
}
