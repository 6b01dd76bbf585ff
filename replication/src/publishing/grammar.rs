//! The commands of a replication connection. They have a lexer of their own, since `0/1A` is no SQL token.

use pgsub_planner::parse::NamedOption;
use pgsub_types::{Error, Lsn, Result, bail, error};

const BUILT: [&str; 5] = [
    "identify_system",
    "create_replication_slot",
    "drop_replication_slot",
    "alter_replication_slot",
    "start_replication",
];
const PHYSICAL: [&str; 4] = ["read_replication_slot", "timeline_history", "base_backup", "upload_manifest"];

#[derive(Debug, PartialEq)]
pub(super) enum Command {
    IdentifySystem,
    CreateSlot { name: String, temporary: bool, plugin: String, options: Vec<NamedOption> },
    DropSlot { name: String, waits: bool },
    AlterSlot { name: String, options: Vec<NamedOption> },
    Start { slot: String, from: Lsn, options: Vec<NamedOption> },
}

#[derive(Debug, PartialEq)]
enum Token {
    /// In lower case.
    Word(String),
    /// The quote, and what it encloses.
    Quoted(char, String),
    Symbol(char),
    End,
}

struct Parser<'a> {
    next: Token,
    rest: &'a str,
}

/// Whether a replication connection's query is a command rather than SQL.
pub fn is_command(text: &str) -> bool {
    Parser::new(text).is_ok_and(|mut parser| BUILT.iter().chain(&PHYSICAL).any(|word| parser.eat(word)))
}

pub(super) fn parse(text: &str) -> Result<Command> {
    let mut parser = Parser::new(text)?;
    let command = parser.command()?;
    parser.eat_symbol(';');
    if parser.next == Token::End { Ok(command) } else { Err(syntax_error()) }
}

fn syntax_error() -> Error {
    error!(SYNTAX_ERROR, "syntax error")
}

fn option(name: &str, value: Option<&str>) -> NamedOption {
    NamedOption { name: name.into(), value: value.map(Into::into), position: 0 }
}

impl<'a> Parser<'a> {
    fn new(text: &'a str) -> Result<Self> {
        let mut parser = Parser { next: Token::End, rest: text };
        parser.take().map(|_| parser)
    }

    fn take(&mut self) -> Result<Token> {
        let text = self.rest.trim_ascii_start();
        let is_in_word = |c: char| !c.is_ascii() || c.is_ascii_alphanumeric() || "_$/".contains(c);
        let (token, length) = match text.chars().next() {
            None => (Token::End, 0),
            Some(quote @ ('\'' | '"')) => {
                let mut end = 0;
                // A doubled quote ends one quoted part and starts the next.
                while text[end..].starts_with(quote) {
                    let Some(length) = text[end + 1..].find(quote) else {
                        bail!(SYNTAX_ERROR, "unterminated quoted string")
                    };
                    end += length + 2;
                }
                (Token::Quoted(quote, text[1..end - 1].replace(&format!("{quote}{quote}"), &quote.to_string())), end)
            }
            Some(first) if is_in_word(first) => {
                let length = text.find(|c| !is_in_word(c)).unwrap_or(text.len());
                (Token::Word(text[..length].to_ascii_lowercase()), length)
            }
            Some(symbol) => (Token::Symbol(symbol), 1),
        };
        self.rest = &text[length..];
        Ok(std::mem::replace(&mut self.next, token))
    }

    fn eat(&mut self, word: &str) -> bool {
        matches!(&self.next, Token::Word(next) if next == word) && self.take().is_ok()
    }

    fn eat_symbol(&mut self, symbol: char) -> bool {
        self.next == Token::Symbol(symbol) && self.take().is_ok()
    }

    fn name(&mut self) -> Result<String> {
        match self.take()? {
            Token::Word(name) | Token::Quoted('"', name) => Ok(name),
            _ => Err(syntax_error()),
        }
    }

    fn command(&mut self) -> Result<Command> {
        Ok(match self.name()?.as_str() {
            "identify_system" => Command::IdentifySystem,
            "create_replication_slot" => {
                let (name, temporary) = (self.name()?, self.eat("temporary"));
                self.logical()?;
                let plugin = self.name()?;
                let options = if self.next == Token::Symbol('(') { self.options()? } else { self.bare_slot_options()? };
                Command::CreateSlot { name, temporary, plugin, options }
            }
            "drop_replication_slot" => Command::DropSlot { name: self.name()?, waits: self.eat("wait") },
            "alter_replication_slot" => Command::AlterSlot { name: self.name()?, options: self.options()? },
            "start_replication" => {
                let slot = if self.eat("slot") { self.name()? } else { String::new() };
                self.logical()?;
                let from = self.name()?.parse().map_err(|_| syntax_error())?;
                Command::Start { slot, from, options: self.options()? }
            }
            other => return Err(Error::unsupported(other.to_ascii_uppercase())),
        })
    }

    fn logical(&mut self) -> Result<()> {
        match self.take()? {
            Token::Word(word) if word == "logical" => Ok(()),
            Token::Word(word) if word == "physical" || word.contains('/') => {
                Err(Error::unsupported("physical replication"))
            }
            _ => Err(syntax_error()),
        }
    }

    /// `(name ['value'], …)`, or nothing.
    fn options(&mut self) -> Result<Vec<NamedOption>> {
        let mut options = Vec::new();
        if !self.eat_symbol('(') {
            return Ok(options);
        }
        loop {
            let name = self.name()?;
            let value = if matches!(self.next, Token::Symbol(_)) { Token::End } else { self.take()? };
            options.push(match &value {
                Token::Word(value) | Token::Quoted(_, value) => option(&name, Some(value)),
                _ => option(&name, None),
            });
            match self.take()? {
                Token::Symbol(',') => {}
                Token::Symbol(')') => return Ok(options),
                _ => return Err(syntax_error()),
            }
        }
    }

    /// The syntax from before version 15.
    fn bare_slot_options(&mut self) -> Result<Vec<NamedOption>> {
        let mut options = Vec::new();
        while matches!(self.next, Token::Word(_)) {
            options.push(match self.name()?.as_str() {
                "export_snapshot" => option("snapshot", Some("export")),
                "noexport_snapshot" => option("snapshot", Some("nothing")),
                "use_snapshot" => option("snapshot", Some("use")),
                "two_phase" => option("two_phase", None),
                _ => return Err(syntax_error()),
            });
        }
        Ok(options)
    }
}

#[test]
fn quotes_are_undone_and_no_prefix_of_a_command_panics() {
    let text = r#"START_REPLICATION SLOT "s" LOGICAL A/1f ("proto_version" '4', publication_names '"é''s"', binary);"#;
    let options =
        vec![option("proto_version", Some("4")), option("publication_names", Some("\"é's\"")), option("binary", None)];
    assert_eq!(parse(text).unwrap(), Command::Start { slot: "s".into(), from: Lsn(0xA_0000_001F), options });
    let whole = text.char_indices().filter(|(end, _)| parse(&text[..*end]).is_ok()).count();
    assert_eq!(whole, 4, "only the prefixes that end in or after the position, or after the options");
}
