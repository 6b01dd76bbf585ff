//! Cursor variables: their declaration, OPEN, FETCH, MOVE and CLOSE.

use std::sync::Arc;

use pgsub_types::{Result, bail};

use super::Body;
use super::ast::{Action, Command, Declaration, DeclaredType, LoopKind, Motion, Open, Slot, Sql};
use crate::parse::parse_type_name;
use crate::parse::utility::Direction;

/// A cursor variable that comes with its query.
pub(super) struct Declared {
    slot: Slot,
    scroll: Option<bool>,
    parameters: Vec<Slot>,
    query: Arc<Sql>,
}

impl Body<'_> {
    /// After CURSOR.
    pub(super) fn cursor_declaration(&mut self, name: &str, scroll: Option<bool>) -> Result<Vec<Declaration>> {
        let mut declarations = Vec::new();
        let query = self.within(&Some(name.to_owned()), false, |body| {
            let has_parameters = body.parser.eat_symbol("(");
            while has_parameters && (declarations.is_empty() || !body.parser.eat_symbol(")")) {
                if !declarations.is_empty() {
                    body.parser.expect_symbol(",")?;
                }
                let (name, (ty, is_array)) = (body.parser.label()?, body.declared_type()?);
                declarations.push(Declaration { is_array, ..Declaration::plain(body.add_variable(&name, false), ty) });
            }
            body.parser.expect_any(&["for", "is"])?;
            let text = body.expression_text(&[])?;
            body.sql(text.to_owned())
        })?;
        let (slot, parameters) = (self.add_variable(name, false), declarations.iter().map(|it| it.slot).collect());
        self.cursors.push(Arc::new(Declared { slot, scroll, parameters, query: query.into() }));
        declarations.push(Declaration::plain(slot, DeclaredType::Named(parse_type_name("pg_catalog.refcursor")?)));
        Ok(declarations)
    }

    fn cursor_variable(&mut self) -> Result<Slot> {
        let position = self.parser.position();
        match self.dotted_name()? {
            (Some(slot), rest) if rest.is_empty() => Ok(slot),
            _ => Err(self.fail(format!("\"{}\" is not a known variable", self.parser.text_since(position)))),
        }
    }

    fn declared_cursor(&self, slot: Slot) -> Option<Arc<Declared>> {
        self.cursors.iter().find(|cursor| cursor.slot == slot).cloned()
    }

    /// `word` is the one that the statement began with.
    pub(super) fn cursor_statement(&mut self, word: &str) -> Result<Action> {
        if word == "close" {
            return self.cursor_variable().map(Action::Close);
        } else if word == "open" {
            let cursor = self.cursor_variable()?;
            if let Some(declared) = self.declared_cursor(cursor) {
                return self.open_declared(&declared).map(Action::Open);
            }
            let scroll = self.parser.eat_any(&["scroll", "no scroll"]).map(|words| words == "scroll");
            self.parser.expect("for")?;
            return Ok(Action::Open(Open { cursor, scroll, arguments: Vec::new(), command: self.command(&[])? }));
        }
        let (motion, is_single) = self.motion()?;
        self.parser.eat_any(&["from", "in"]);
        let cursor = self.cursor_variable()?;
        let mut targets = Vec::new();
        if word == "fetch" {
            if !is_single {
                bail!(FEATURE_NOT_SUPPORTED, "FETCH statement cannot return multiple rows");
            }
            self.parser.expect("into")?;
            targets = self.targets()?;
        }
        Ok(Action::Fetch { cursor, motion, targets })
    }

    /// Whether the variable that ends a FETCH or MOVE comes next.
    fn is_at_cursor(&mut self) -> bool {
        let start = self.parser.mark();
        let is_at_cursor = self.cursor_variable().is_ok() && self.is_at_any(&["into", ";"]);
        self.parser.rewind(start);
        is_at_cursor
    }

    /// Also says whether it reads one row at most.
    fn motion(&mut self) -> Result<(Motion, bool)> {
        let words = ["next", "prior", "first", "last", "absolute", "relative", "forward", "backward"];
        let word = if self.is_at_cursor() { Some("next") } else { self.parser.eat_any(&words) };
        let is_bare = self.is_at_any(&["from", "in"]) || self.is_at_cursor();
        let direction: fn(i64) -> Direction = match word {
            Some("next") => return Ok((Motion::Fixed(Direction::Forward(1)), true)),
            Some("prior") => return Ok((Motion::Fixed(Direction::Forward(-1)), true)),
            Some("first") => return Ok((Motion::Fixed(Direction::Absolute(1)), true)),
            Some("last") => return Ok((Motion::Fixed(Direction::Absolute(-1)), true)),
            Some("absolute") => {
                return Ok((Motion::Computed(Direction::Absolute, self.expression(&["from", "in"])?), true));
            }
            Some("relative") => {
                return Ok((Motion::Computed(Direction::Relative, self.expression(&["from", "in"])?), true));
            }
            Some("backward") => |count| Direction::Forward(count.saturating_neg()),
            _ => Direction::Forward,
        };
        Ok(match is_bare {
            true => (Motion::Fixed(direction(1)), true),
            false if self.parser.eat("all") => (Motion::Fixed(direction(i64::MAX)), false),
            false => (Motion::Computed(direction, self.expression(&["from", "in"])?), false),
        })
    }

    /// The arguments that follow a declared cursor's name, by position or by name.
    fn open_declared(&mut self, cursor: &Declared) -> Result<Open> {
        let name = self.variables[cursor.slot].0.clone();
        let mut arguments: Vec<(Slot, Sql)> = Vec::new();
        match (self.parser.eat_symbol("("), cursor.parameters.is_empty()) {
            (true, true) => return Err(self.fail(format!("cursor \"{name}\" has no arguments"))),
            (false, false) => return Err(self.fail(format!("cursor \"{name}\" has arguments"))),
            _ => {}
        }
        for (index, &positional) in cursor.parameters.iter().enumerate() {
            let mut slot = positional;
            if matches!(self.parser.symbol_at(1), ":=" | "=>") {
                let given = self.parser.label()?;
                self.parser.advance();
                let found = cursor.parameters.iter().find(|slot| self.variables[**slot].0 == given);
                slot =
                    *found.ok_or_else(|| self.fail(format!("cursor \"{name}\" has no argument named \"{given}\"")))?;
            }
            if arguments.iter().any(|(earlier, _)| *earlier == slot) {
                let parameter = &self.variables[slot].0;
                return Err(self.fail(format!(
                    "value for parameter \"{parameter}\" of cursor \"{name}\" specified more than once"
                )));
            }
            arguments.push((slot, self.expression(&[",", ")"])?));
            let (end, amount) =
                if index + 1 == cursor.parameters.len() { (")", "too many") } else { (",", "not enough") };
            if !self.parser.eat_symbol(end) {
                return Err(self.fail(format!("{amount} arguments for cursor \"{name}\"")));
            }
        }
        Ok(Open {
            cursor: cursor.slot,
            scroll: cursor.scroll,
            arguments,
            command: Command::Static(cursor.query.clone()),
        })
    }

    /// After FOR, if `record IN cursor` follows.
    pub(super) fn cursor_loop(&mut self) -> Result<Option<LoopKind>> {
        let start = self.parser.mark();
        if let Ok(record) = self.parser.label()
            && self.parser.eat("in")
            && let Some(cursor) = self.cursor_variable().ok().and_then(|slot| self.declared_cursor(slot))
        {
            let open = self.open_declared(&cursor)?;
            return Ok(Some(LoopKind::Cursor(self.add_variable(&record, false), open)));
        }
        self.parser.rewind(start);
        Ok(None)
    }
}
