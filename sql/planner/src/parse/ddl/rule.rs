//! CREATE RULE.

use pgsub_catalog::Privileges;
use pgsub_types::Result;

use super::{CreateRule, Ddl, expression, written};
use crate::parse::ast::{Change, DataStatement};
use crate::parse::parser::Parser;

pub(super) fn create(parser: &mut Parser, or_replace: bool) -> Result<Ddl> {
    let name = parser.identifier()?;
    parser.expect("as on")?;
    if parser.at("select") {
        return Err(parser.unsupported("a rule ON SELECT"));
    }
    let event = Privileges::named(parser.expect_any(&["insert", "update", "delete"])?).unwrap_or_default();
    parser.expect("to")?;
    let table = parser.qualified_name()?;
    let condition = parser.after("where", expression)?;
    parser.expect("do")?;
    let is_instead = parser.eat_any(&["also", "instead"]) == Some("instead");
    let mut actions = Vec::new();
    if parser.eat_symbol("(") {
        while !parser.eat_symbol(")") {
            if !parser.eat_symbol(";") {
                actions.push(written(parser, Parser::rule_action)?);
                if !matches!(parser.symbol(), ";" | ")") {
                    return Err(parser.unexpected());
                }
            }
        }
    } else if !parser.eat("nothing") {
        actions.push(written(parser, Parser::rule_action)?);
    }
    Ok(Ddl::CreateRule(CreateRule { name, or_replace, table, event, is_instead, condition, actions }))
}

impl Parser<'_> {
    pub fn rule_action(&mut self) -> Result<Box<Change>> {
        let refusal = self.unsupported("a rule action other than INSERT, UPDATE or DELETE");
        if self.at("notify") || self.at("merge") {
            return Err(refusal);
        }
        match self.data_statement()? {
            DataStatement::Change(change) => Ok(change),
            DataStatement::Query(_) => Err(refusal),
        }
    }
}
