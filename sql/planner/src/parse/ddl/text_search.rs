//! CREATE and ALTER of text search dictionaries and configurations.

use pgsub_types::Result;

use super::{Ddl, ObjectKind, ObjectName};
use crate::parse::ast::QualifiedName;
use crate::parse::parser::Parser;

/// An option's name and value. A string or a number stands as a bare name.
pub type TextSearchOption = (String, Option<QualifiedName>);

#[derive(Clone, Debug)]
pub enum TextSearchAction {
    Create(Vec<TextSearchOption>),
    SetOptions(Vec<TextSearchOption>),
    Map {
        tokens: Vec<String>,
        dictionaries: Vec<QualifiedName>,
        is_new: bool,
    },
    /// With no tokens, in all mappings.
    Replace {
        tokens: Vec<String>,
        old: QualifiedName,
        new: QualifiedName,
    },
    Unmap {
        tokens: Vec<String>,
        if_exists: bool,
    },
}

fn options(parser: &mut Parser) -> Result<Vec<TextSearchOption>> {
    parser.parenthesized_list(|parser| {
        let name = parser.label()?;
        if !parser.eat_symbol("=") {
            return Ok((name, None));
        }
        let position = parser.position();
        let value = match parser.symbol_at(1) {
            "." => parser.qualified_name()?,
            _ => QualifiedName::bare(parser.option_value()?, position),
        };
        Ok((name, Some(value)))
    })
}

/// What follows `CREATE TEXT`.
pub(super) fn create(parser: &mut Parser) -> Result<Option<Ddl>> {
    let kind = match parser.eat_any(&["search dictionary", "search configuration"]) {
        Some("search dictionary") => ObjectKind::Dictionary,
        Some(_) => ObjectKind::Configuration,
        None => return Ok(None),
    };
    let object = ObjectName::new(kind, parser.qualified_name()?);
    Ok(Some(Ddl::TextSearch { object, action: TextSearchAction::Create(options(parser)?) }))
}

pub(super) fn alter(parser: &mut Parser, object: ObjectName) -> Result<Ddl> {
    if object.kind == ObjectKind::Dictionary {
        return Ok(Ddl::TextSearch { object, action: TextSearchAction::SetOptions(options(parser)?) });
    }
    let verb = parser.expect_any(&["add mapping", "alter mapping", "drop mapping"])?;
    let if_exists = verb == "drop mapping" && parser.eat("if exists");
    let tokens = parser.after("for", |parser| parser.list(Parser::identifier))?.unwrap_or_default();
    let action = if verb == "alter mapping" && parser.eat("replace") {
        let old = parser.qualified_name()?;
        parser.expect("with")?;
        TextSearchAction::Replace { tokens, old, new: parser.qualified_name()? }
    } else if tokens.is_empty() {
        return Err(parser.unexpected());
    } else if verb == "drop mapping" {
        TextSearchAction::Unmap { tokens, if_exists }
    } else {
        parser.expect("with")?;
        TextSearchAction::Map {
            tokens,
            dictionaries: parser.list(Parser::qualified_name)?,
            is_new: verb == "add mapping",
        }
    };
    Ok(Ddl::TextSearch { object, action })
}
