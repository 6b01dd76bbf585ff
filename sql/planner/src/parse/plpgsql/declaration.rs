//! What follows DECLARE.

use pgsub_types::{Result, bail, error};

use super::Body;
use super::ast::{Declaration, DeclaredType, Scope, Slot};
use crate::parse::TokenKind;
use crate::parse::ast::{QualifiedName, TypeName};

impl Declaration {
    pub(super) fn plain(slot: Slot, ty: DeclaredType) -> Declaration {
        Declaration { slot, ty, is_array: false, not_null: false, initial: None }
    }
}

impl Body<'_> {
    /// None for an alias, and for a cursor its parameters' too. `outer` is the scope in which the block began.
    pub(super) fn declaration(&mut self, outer: Scope) -> Result<Vec<Declaration>> {
        let name = self.parser.label()?;
        let declared = std::iter::successors(self.scope, |at| self.names.0[*at].outer);
        if declared.take_while(|at| Some(*at) != outer).any(|at| self.names.0[at].name == name) {
            return Err(self.fail(format!("duplicate declaration at or near \"{name}\"")));
        }
        if std::iter::successors(outer, |at| self.names.0[*at].outer).any(|at| self.names.0[at].name == name) {
            self.shadowing.push(name.clone());
        }
        if self.parser.eat("alias for") {
            if matches!(self.parser.peek(0).kind, TokenKind::Parameter(0)) {
                self.parser.advance();
                return Ok(vec![Declaration::plain(self.add_variable(&name, false), DeclaredType::OfResult)]);
            }
            let Some(slot) = self.dotted_name()?.0 else {
                bail!(UNDEFINED_OBJECT, "the variable that \"{name}\" is an alias for does not exist");
            };
            self.add_name(&name, slot);
            return Ok(Vec::new());
        }
        if let Some(words) = self.parser.eat_any(&["cursor", "scroll cursor", "no scroll cursor"]) {
            return self.cursor_declaration(&name, (words != "cursor").then_some(words == "scroll cursor"));
        }
        let is_constant = self.parser.eat("constant");
        let (ty, is_array) = self.declared_type()?;
        if self.parser.at("collate") {
            return Err(self.parser.unsupported("COLLATE on a PL/pgSQL variable"));
        }
        let not_null = self.parser.eat("not null");
        let initial =
            if self.eat_assignment_sign() || self.parser.eat("default") { Some(self.expression(&[])?) } else { None };
        if not_null && initial.is_none() {
            bail!(
                NULL_VALUE_NOT_ALLOWED,
                "variable \"{name}\" must have a default value, since it's declared NOT NULL"
            );
        }
        Ok(vec![Declaration { slot: self.add_variable(&name, is_constant), ty, is_array, not_null, initial }])
    }

    /// Also says whether an array of that type is meant.
    pub(super) fn declared_type(&mut self) -> Result<(DeclaredType, bool)> {
        let (start, position) = (self.parser.mark(), self.parser.position());
        let (slot, mut parts) = self.dotted_name()?;
        if !self.parser.eat_symbol("%") {
            self.parser.rewind(start);
            let name = self.parser.type_name()?;
            self.types.push(name.clone());
            return Ok((DeclaredType::Named(name), false));
        }
        let table = |mut parts: Vec<String>| {
            let name = QualifiedName { name: parts.pop()?, schema: parts.pop(), database: parts.pop(), position };
            Some(TypeName::plain(name))
        };
        let ty = match (self.parser.expect_any(&["type", "rowtype"])?, slot) {
            ("type", Some(slot)) => DeclaredType::OfVariable(slot, parts),
            ("type", None) => {
                let column = parts.pop().unwrap_or_default();
                let table =
                    table(parts).ok_or_else(|| error!(UNDEFINED_OBJECT, "variable \"{column}\" does not exist"))?;
                DeclaredType::OfColumn(table, column)
            }
            _ => {
                self.parser.rewind(start);
                let name = self.parser.qualified_name()?;
                self.parser.skip(2);
                DeclaredType::Named(TypeName::plain(name))
            }
        };
        let mut is_array = self.parser.eat("array");
        while self.parser.eat_symbol("[") {
            self.text_until(&["]"])?;
            self.parser.expect_symbol("]")?;
            is_array = true;
        }
        Ok((ty, is_array))
    }
}
