//! The SQL/JSON constructors and predicates.

use pgsub_types::Result;

use super::Parser;
use super::ast::{Call, Expr, ExprKind, Position, QualifiedName};

impl Parser<'_> {
    /// What follows `keyword(`.
    pub(super) fn json_form(&mut self, keyword: &str, position: Position) -> Result<ExprKind> {
        if keyword != "json_object" {
            return Err(self.unsupported(&keyword.to_ascii_uppercase()));
        }
        let mut call = Call::plain(QualifiedName::builtin(keyword, position), Vec::new());
        self.more_arguments(&mut call)?;
        self.expect_symbol(")")?;
        Ok(ExprKind::Call(call.into()))
    }

    /// `JSON …` after `IS`.
    pub(super) fn json_predicate(&mut self, _operand: Expr) -> Result<Expr> {
        Err(self.unsupported("IS JSON"))
    }
}
