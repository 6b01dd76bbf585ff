//! The cursor over tokens that every statement grammar is written on.
//!
//! Keywords are lower-case strings, and a phrase is keywords separated by single spaces: `eat("if not exists")`.
//! Punctuation and operators go through the `_symbol` methods: `expect_symbol("(")`.

use pgsub_types::{Error, Result, SqlState};

use super::ast::{Name, Position, QualifiedName};
use super::lexer::{Token, TokenKind, Tokens, tokenize, truncate_identifier};
use super::syntax_error;
use pgsub_types::identifier::{Category, category};

/// The tallest syntax tree that is accepted. Everything downstream recurses over it.
pub const DEPTH_MAX: u32 = 1000;

pub struct Parser<'a> {
    source: &'a str,
    /// `source` in ASCII lower case, so that no word needs a copy of its own.
    folded: String,
    tokens: Tokens,
    at: usize,
    depth: u32,
    /// The greatest depth of any node in the tree being built.
    deepest: u32,
}

impl<'a> Parser<'a> {
    pub fn new(source: &'a str) -> Result<Self> {
        Ok(Self { source, folded: source.to_ascii_lowercase(), tokens: tokenize(source)?, at: 0, depth: 0, deepest: 0 })
    }

    /// The token `ahead` places after the next one; `End` once past the last.
    pub fn peek(&self, ahead: usize) -> Token {
        self.tokens.list[(self.at + ahead).min(self.tokens.list.len() - 1)]
    }

    /// How far ahead the token after the match of the parenthesis at `ahead` is.
    pub(super) fn past_parentheses(&self, ahead: usize) -> usize {
        match self.peek(ahead).kind {
            TokenKind::Open { close } => close + 1 - self.at,
            _ => ahead,
        }
    }

    pub fn advance(&mut self) {
        self.skip(1);
    }

    pub fn skip(&mut self, tokens: usize) {
        self.at = (self.at + tokens).min(self.tokens.list.len() - 1);
    }

    /// A place to `rewind` to.
    pub fn mark(&self) -> usize {
        self.at
    }

    pub fn rewind(&mut self, mark: usize) {
        self.at = mark;
    }

    /// Where the next token starts.
    pub fn position(&self) -> Position {
        self.peek(0).start
    }

    /// The source from `start` to the end of the last token consumed.
    pub fn text_since(&self, start: Position) -> &'a str {
        let end = self.at.checked_sub(1).map_or(0, |last| self.tokens.list[last].end);
        &self.source[start..end.max(start)]
    }

    /// Runs `parse`, and also returns the source that it consumed.
    pub fn with_text<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, String)> {
        let start = self.position();
        let parsed = parse(self)?;
        Ok((parsed, self.text_since(start).to_owned()))
    }

    pub fn at_end(&self) -> bool {
        self.peek(0).kind == TokenKind::End
    }

    pub fn at_statement_end(&self) -> bool {
        self.at_end() || self.at_symbol(";")
    }

    pub fn expect_end(&self) -> Result<()> {
        if self.at_end() { Ok(()) } else { Err(self.unexpected()) }
    }

    /// PostgreSQL's syntax error for the next token.
    pub fn unexpected(&self) -> Error {
        let token = self.peek(0);
        match token.kind {
            TokenKind::End => syntax_error("syntax error at end of input", token.start),
            _ => syntax_error(format!("syntax error at or near \"{}\"", self.token_text(token)), token.start),
        }
    }

    /// The error for valid syntax, at the next token, that pgsub does not run.
    pub fn unsupported(&self, feature: &str) -> Error {
        Error::unsupported(feature).at(self.position())
    }

    pub fn token_text(&self, token: Token) -> &'a str {
        &self.source[token.start..token.end]
    }

    /// The next token in lower case if it is an unquoted word, else "".
    pub fn word(&self) -> &str {
        self.word_at(0)
    }

    pub fn word_at(&self, ahead: usize) -> &str {
        match self.peek(ahead) {
            Token { kind: TokenKind::Word, start, end } => &self.folded[start..end],
            _ => "",
        }
    }

    /// The next token if it is punctuation or an operator, else "".
    pub fn symbol(&self) -> &'a str {
        self.symbol_at(0)
    }

    pub fn symbol_at(&self, ahead: usize) -> &'a str {
        match self.peek(ahead) {
            token @ Token { kind: TokenKind::Open { .. } | TokenKind::Punctuation | TokenKind::Operator, .. } => {
                self.token_text(token)
            }
            _ => "",
        }
    }

    /// How many tokens `phrase` takes up, if it comes next.
    fn phrase_length(&self, mut phrase: &str) -> Option<usize> {
        let mut matched = 0;
        loop {
            let word = self.word_at(matched);
            phrase = phrase.strip_prefix(word).filter(|_| !word.is_empty())?;
            matched += 1;
            if phrase.is_empty() {
                return Some(matched);
            }
            phrase = phrase.strip_prefix(' ')?;
        }
    }

    pub fn at(&self, phrase: &str) -> bool {
        self.phrase_length(phrase).is_some()
    }

    /// Consumes the whole phrase or nothing.
    pub fn eat(&mut self, phrase: &str) -> bool {
        self.phrase_length(phrase).map(|length| self.skip(length)).is_some()
    }

    /// Consumes the first of `phrases` that comes next.
    pub fn eat_any(&mut self, phrases: &[&'static str]) -> Option<&'static str> {
        phrases.iter().copied().find(|phrase| self.eat(phrase))
    }

    pub fn expect(&mut self, phrase: &str) -> Result<()> {
        if phrase.split(' ').all(|word| self.eat(word)) { Ok(()) } else { Err(self.unexpected()) }
    }

    pub fn expect_any(&mut self, phrases: &[&'static str]) -> Result<&'static str> {
        self.eat_any(phrases).ok_or_else(|| self.unexpected())
    }

    pub fn at_symbol(&self, symbol: &str) -> bool {
        self.symbol() == symbol
    }

    pub fn eat_symbol(&mut self, symbol: &str) -> bool {
        let found = self.at_symbol(symbol);
        self.skip(found.into());
        found
    }

    pub fn expect_symbol(&mut self, symbol: &str) -> Result<()> {
        if self.eat_symbol(symbol) { Ok(()) } else { Err(self.unexpected()) }
    }

    /// Runs `parse` if `phrase` comes next.
    pub fn after<T>(&mut self, phrase: &str, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        if self.eat(phrase) { parse(self).map(Some) } else { Ok(None) }
    }

    /// One or more items separated by commas.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat_symbol(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn parenthesized<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect_symbol("(")?;
        let parsed = parse(self)?;
        self.expect_symbol(")")?;
        Ok(parsed)
    }

    pub fn parenthesized_list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.parenthesized(|parser| parser.list(item))
    }

    /// `(a, b)`, or `()`.
    pub fn list_or_none<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.parenthesized(|parser| if parser.at_symbol(")") { Ok(Vec::new()) } else { parser.list(item) })
    }

    /// `(a, b)`, or nothing.
    pub fn optional_list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if self.at_symbol("(") { self.parenthesized_list(item) } else { Ok(Vec::new()) }
    }

    pub fn optional_column_list(&mut self) -> Result<Vec<String>> {
        self.optional_list(Self::identifier)
    }

    /// Runs a rule that can recur, one level deeper.
    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = std::mem::replace(&mut self.deepest, self.depth);
        self.depth += 1;
        let parsed = self.grow().and_then(|()| parse(self));
        self.depth -= 1;
        self.deepest = self.deepest.max(outer);
        parsed
    }

    /// Notes that a loop has put a new root on the tree that the innermost `nested` rule has built so far.
    pub(super) fn grow(&mut self) -> Result<()> {
        self.deepest += 1;
        if self.deepest > DEPTH_MAX {
            return Err(Error::new(SqlState::STATEMENT_TOO_COMPLEX, "stack depth limit exceeded")
                .with_hint(format!("A statement can be nested at most {DEPTH_MAX} levels deep.")));
        }
        Ok(())
    }

    /// Whether the token is a quoted name or a word of one of the `allowed` categories.
    pub(super) fn is_name_at(&self, ahead: usize, allowed: impl Fn(Category) -> bool) -> bool {
        match self.peek(ahead).kind {
            TokenKind::Word => allowed(category(self.word_at(ahead))),
            TokenKind::QuotedName(_) => true,
            _ => false,
        }
    }

    pub fn at_identifier(&self) -> bool {
        self.is_name_at(0, |category| matches!(category, Category::Unreserved | Category::ColumnName))
    }

    pub(super) fn at_function_name(&self) -> bool {
        self.is_name_at(0, |category| matches!(category, Category::Unreserved | Category::TypeOrFunctionName))
    }

    pub fn at_non_reserved_word(&self) -> bool {
        self.is_name_at(0, |category| category != Category::Reserved)
    }

    /// A name that may be any keyword, as after `AS` or a dot.
    pub fn label(&mut self) -> Result<String> {
        let name = match self.peek(0).kind {
            TokenKind::Word => self.word(),
            TokenKind::QuotedName(index) => &self.tokens.texts[index],
            _ => return Err(self.unexpected()),
        };
        let name = truncate_identifier(name).to_owned();
        self.advance();
        Ok(name)
    }

    /// The name of a column, table or most other objects (`ColId` in PostgreSQL's grammar).
    pub fn identifier(&mut self) -> Result<String> {
        if self.at_identifier() { self.label() } else { Err(self.unexpected()) }
    }

    pub fn located_identifier(&mut self) -> Result<Name> {
        Ok(Name { position: self.position(), text: self.identifier()? })
    }

    /// The name of a role or language, or a setting's value.
    pub fn non_reserved_word(&mut self) -> Result<String> {
        if self.at_non_reserved_word() { self.label() } else { Err(self.unexpected()) }
    }

    /// `name`, `schema.name` or `database.schema.name`.
    pub fn qualified_name(&mut self) -> Result<QualifiedName> {
        if self.at_identifier() { self.dotted_name() } else { Err(self.unexpected()) }
    }

    /// Like `qualified_name`, by the rules for functions and types.
    pub fn function_name(&mut self) -> Result<QualifiedName> {
        if self.symbol_at(1) == "." {
            self.qualified_name()
        } else if self.at_function_name() {
            self.dotted_name()
        } else {
            Err(self.unexpected())
        }
    }

    fn dotted_name(&mut self) -> Result<QualifiedName> {
        let position = self.position();
        let mut name = QualifiedName::bare(self.label()?, position);
        while self.eat_symbol(".") {
            let last = self.label()?;
            if name.database.is_some() {
                let message = format!("improper qualified name (too many dotted names): {name}.{last}");
                return Err(syntax_error(message, position));
            }
            name.database = name.schema.replace(std::mem::replace(&mut name.name, last));
        }
        Ok(name)
    }

    pub fn at_string(&self) -> bool {
        matches!(self.peek(0).kind, TokenKind::String(_))
    }

    /// A string constant in any of its forms.
    pub fn string(&mut self) -> Result<String> {
        let TokenKind::String(index) = self.peek(0).kind else { return Err(self.unexpected()) };
        self.advance();
        Ok(self.text(index).to_owned())
    }

    /// The decoded text of a token that has one.
    pub(super) fn text(&self, index: usize) -> &str {
        &self.tokens.texts[index]
    }

    pub fn at_number(&self) -> bool {
        let signed = matches!(self.symbol(), "+" | "-");
        matches!(self.peek(signed.into()).kind, TokenKind::Integer(_) | TokenKind::Number(_))
    }

    /// An optionally signed number, as decimal text.
    pub fn number(&mut self) -> Result<String> {
        let sign = if !self.eat_symbol("+") && self.eat_symbol("-") { "-" } else { "" };
        let number = match self.peek(0).kind {
            TokenKind::Integer(value) => format!("{sign}{value}"),
            TokenKind::Number(index) => format!("{sign}{}", self.text(index)),
            _ => return Err(self.unexpected()),
        };
        self.advance();
        Ok(number)
    }

    /// An optionally signed integer.
    pub fn integer(&mut self) -> Result<i64> {
        let mark = self.mark();
        self.number()?.parse().map_err(|_| {
            self.rewind(mark);
            self.unexpected()
        })
    }

    /// What PostgreSQL says of each name that was too long.
    pub(super) fn truncation_notices(&self) -> Vec<String> {
        let names = self.tokens.list.iter().filter_map(|token| match token.kind {
            TokenKind::Word => Some(&self.folded[token.start..token.end]),
            TokenKind::QuotedName(index) => Some(self.text(index)),
            _ => None,
        });
        names
            .map(|name| (name, truncate_identifier(name)))
            .filter(|(name, kept)| kept.len() < name.len())
            .map(|(name, kept)| format!("identifier \"{name}\" will be truncated to \"{kept}\""))
            .collect()
    }
}
