//! CREATE RULE.

use pgsub_catalog::Privileges;
use pgsub_types::Result;

use super::{CreateRule, Ddl, RuleAction, expression, written};
use crate::parse::ast::DataStatement;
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
    /// The channel and the payload after NOTIFY.
    pub(crate) fn notification(&mut self) -> Result<(String, String)> {
        Ok((self.identifier()?, if self.eat_symbol(",") { self.string()? } else { String::new() }))
    }

    pub fn rule_action(&mut self) -> Result<RuleAction> {
        let refusal = self.unsupported("a rule action other than INSERT, UPDATE, DELETE or NOTIFY");
        if self.eat("notify") {
            return self.notification().map(|(channel, payload)| RuleAction::Notify { channel, payload });
        } else if self.at("merge") {
            return Err(self.unexpected());
        }
        match self.data_statement()? {
            DataStatement::Change(change) => Ok(RuleAction::Change(change)),
            DataStatement::Query(_) => Err(refusal),
        }
    }
}
