//! BEGIN, COMMIT, ROLLBACK and savepoints.

use pgsub_types::Result;

use crate::parse::Parser;

#[derive(Clone, Debug)]
pub enum TransactionStatement {
    /// `tag` is `BEGIN` or `START TRANSACTION`.
    Begin {
        modes: Vec<TransactionMode>,
        tag: &'static str,
    },
    Commit {
        chain: bool,
    },
    Rollback {
        chain: bool,
    },
    Savepoint(String),
    Release(String),
    RollbackTo(String),
}

/// The end of a setting's name, after `transaction_` or `default_transaction_`, and its value.
pub type TransactionMode = (&'static str, &'static str);

pub(super) fn parse(parser: &mut Parser) -> Result<Option<TransactionStatement>> {
    let commands = ["begin", "commit", "end", "rollback", "abort", "start transaction", "savepoint", "release"];
    let Some(command) = parser.eat_any(&commands) else { return Ok(None) };
    if matches!(command, "commit" | "rollback") && parser.at("prepared") {
        return Ok(None);
    }
    if matches!(command, "begin" | "commit" | "end" | "rollback" | "abort") {
        parser.eat_any(&["work", "transaction"]);
    }
    Ok(Some(match command {
        "begin" => TransactionStatement::Begin { modes: modes(parser)?, tag: "BEGIN" },
        "start transaction" => TransactionStatement::Begin { modes: modes(parser)?, tag: "START TRANSACTION" },
        "savepoint" => TransactionStatement::Savepoint(parser.identifier()?),
        "release" => TransactionStatement::Release(savepoint_name(parser)?),
        "rollback" if parser.eat("to") => TransactionStatement::RollbackTo(savepoint_name(parser)?),
        "commit" | "end" => TransactionStatement::Commit { chain: chain(parser) },
        _ => TransactionStatement::Rollback { chain: chain(parser) },
    }))
}

fn chain(parser: &mut Parser) -> bool {
    parser.eat_any(&["and chain", "and no chain"]) == Some("and chain")
}

fn savepoint_name(parser: &mut Parser) -> Result<String> {
    if parser.eat("savepoint") && parser.at_statement_end() { Ok("savepoint".into()) } else { parser.identifier() }
}

pub(super) fn modes(parser: &mut Parser) -> Result<Vec<TransactionMode>> {
    let mut modes = Vec::new();
    while !parser.at_statement_end() {
        if !modes.is_empty() {
            parser.eat_symbol(",");
        }
        modes.push(
            match parser.expect_any(&["isolation level", "read only", "read write", "deferrable", "not deferrable"])? {
                "isolation level" => (
                    "isolation",
                    parser.expect_any(&["serializable", "repeatable read", "read committed", "read uncommitted"])?,
                ),
                "read only" => ("read_only", "on"),
                "read write" => ("read_only", "off"),
                "deferrable" => ("deferrable", "on"),
                _ => ("deferrable", "off"),
            },
        );
    }
    Ok(modes)
}
