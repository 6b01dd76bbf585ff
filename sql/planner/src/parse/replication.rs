//! The statements that manage subscriptions and their prepared transactions.

use pgsub_types::Result;

use super::ast::QualifiedName;
use super::{NamedOption, Parser};

#[derive(Clone, Debug)]
pub enum Replication {
    CreateSubscription { name: String, connection: Secret, publications: Vec<String>, options: Vec<NamedOption> },
    AlterSubscription { name: String, action: SubscriptionAction },
    DropSubscription { name: String, if_exists: bool },
    FinishPrepared { gid: String, commits: bool },
}

#[derive(Clone, Debug)]
pub enum SubscriptionAction {
    Connection(Secret),
    Publications {
        change: PublicationChange,
        names: Vec<String>,
        options: Vec<NamedOption>,
    },
    Refresh(Vec<NamedOption>),
    Enable(bool),
    Set(Vec<NamedOption>),
    Skip(Vec<NamedOption>),
    /// `None` is the current user.
    Owner(Option<String>),
    Rename(String),
    /// Copies one table again, or all of them.
    Resync(Option<QualifiedName>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PublicationChange {
    Set,
    Add,
    Drop,
}

/// Text that may hold a password, and so is never printed.
#[derive(Clone)]
pub struct Secret(pub String);

impl std::fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("'********'")
    }
}

impl Replication {
    pub fn command_tag(&self) -> &'static str {
        match self {
            Self::CreateSubscription { .. } => "CREATE SUBSCRIPTION",
            Self::AlterSubscription { .. } => "ALTER SUBSCRIPTION",
            Self::DropSubscription { .. } => "DROP SUBSCRIPTION",
            Self::FinishPrepared { commits: true, .. } => "COMMIT PREPARED",
            Self::FinishPrepared { commits: false, .. } => "ROLLBACK PREPARED",
        }
    }
}

pub(super) fn parse(parser: &mut Parser) -> Result<Option<Replication>> {
    Ok(Some(if parser.eat("create subscription") {
        let name = parser.identifier()?;
        parser.expect("connection")?;
        let connection = Secret(parser.string()?);
        parser.expect("publication")?;
        let publications = parser.list(Parser::identifier)?;
        Replication::CreateSubscription { name, connection, publications, options: parser.with_options()? }
    } else if parser.eat("alter subscription") {
        Replication::AlterSubscription { name: parser.identifier()?, action: action(parser)? }
    } else if parser.eat("drop subscription") {
        let if_exists = parser.eat("if exists");
        let name = parser.identifier()?;
        // Nothing can depend on a subscription, so the two mean the same.
        parser.eat_any(&["cascade", "restrict"]);
        Replication::DropSubscription { name, if_exists }
    } else if let Some(command) = parser.eat_any(&["commit prepared", "rollback prepared"]) {
        Replication::FinishPrepared { gid: parser.string()?, commits: command == "commit prepared" }
    } else {
        return Ok(None);
    }))
}

fn action(parser: &mut Parser) -> Result<SubscriptionAction> {
    use PublicationChange::{Add, Drop, Set};
    for (phrase, change) in [("set publication", Set), ("add publication", Add), ("drop publication", Drop)] {
        if parser.eat(phrase) {
            let names = parser.list(Parser::identifier)?;
            return Ok(SubscriptionAction::Publications { change, names, options: parser.with_options()? });
        }
    }
    let verbs =
        ["connection", "refresh publication", "enable", "disable", "set", "skip", "owner to", "rename to", "resync"];
    Ok(match parser.expect_any(&verbs)? {
        "connection" => SubscriptionAction::Connection(Secret(parser.string()?)),
        "refresh publication" => SubscriptionAction::Refresh(parser.with_options()?),
        "set" => SubscriptionAction::Set(parser.options()?),
        "skip" => SubscriptionAction::Skip(parser.options()?),
        "owner to" => match parser.eat_any(&["current_user", "current_role", "session_user"]) {
            Some(_) => SubscriptionAction::Owner(None),
            None => SubscriptionAction::Owner(Some(parser.non_reserved_word()?)),
        },
        "rename to" => SubscriptionAction::Rename(parser.identifier()?),
        "resync" => SubscriptionAction::Resync(parser.after("table", Parser::qualified_name)?),
        verb => SubscriptionAction::Enable(verb == "enable"),
    })
}
