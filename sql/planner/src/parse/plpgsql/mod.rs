//! The grammar of routine bodies: PL/pgSQL, and SQL as a special case of it.
//!
//! An embedded expression or statement has no grammar of its own here. It is the text up to the word that ends it,
//! parsed as SQL.

pub mod ast;
mod control;
mod cursor;
mod declaration;
mod statement;

use std::sync::Arc;

use pgsub_catalog::Routine;
use pgsub_types::{Error, Result, error};

use self::ast::{
    Action, Command, Name, NameConflict, Names, Program, RowUse, Scope, Selector, Slot, Sql, Step, Target,
};
use super::{Parser, TokenKind, parse_all, syntax_error};

/// `given` names the variables that exist before the body starts; a name may be empty.
pub fn parse_plpgsql(routine: &Routine, given: &[&str]) -> Result<Program> {
    let mut body = Body::new(routine, given)?;
    let mut on_conflict = None;
    while body.parser.eat_symbol("#") {
        // The other options only add to messages.
        if body.parser.eat_any(&["print_strict_params on", "print_strict_params off", "option dump"]).is_some() {
            continue;
        }
        body.parser.expect("variable_conflict")?;
        on_conflict = Some(NameConflict::named(body.parser.expect_any(&["error", "use_column", "use_variable"])?));
    }
    let (line, label) = (body.line(), body.label()?);
    let action = body.block(label)?;
    body.parser.eat_symbol(";");
    body.parser.expect_end()?;
    Ok(body.finish(on_conflict, vec![Step { line, action }]))
}

/// A body in SQL: statements, `BEGIN ATOMIC ... END` or `RETURN ...`.
pub fn parse_sql_body(routine: &Routine, given: &[&str]) -> Result<Program> {
    let mut body = Body::new(routine, given)?;
    let is_atomic = body.parser.eat("begin atomic");
    let mut pieces = Vec::new();
    loop {
        while body.parser.eat_symbol(";") {}
        if body.parser.at_end() || is_atomic && body.parser.eat("end") {
            break;
        }
        let prefix = if body.parser.eat("return") { "SELECT " } else { "" };
        let text = body.text_until(&[";"])?;
        pieces.push(body.sql(format!("{prefix}{text}"))?);
    }
    let last = pieces.pop().map(Action::Result);
    let earlier =
        pieces.into_iter().map(|sql| Action::Run { command: Command::Static(sql.into()), rows: RowUse::Discard });
    let steps = (1..).zip(earlier.chain(last)).map(|(line, action)| Step { line, action }).collect();
    Ok(body.finish(Some(NameConflict::UseColumn), steps))
}

struct Body<'a> {
    routine: &'a Routine,
    parser: Parser<'a>,
    names: Names,
    scope: Scope,
    variables: Vec<(String, bool)>,
    cursors: Vec<Arc<cursor::Declared>>,
    types: Vec<super::ast::TypeName>,
    shadowing: Vec<String>,
    pieces: usize,
    /// The enclosing blocks and loops: each one's label, and whether it is a loop.
    enclosing: Vec<(Option<String>, bool)>,
    /// A position in the source and its line, from which lines are counted on.
    counted: (usize, usize),
}

impl<'a> Body<'a> {
    fn new(routine: &'a Routine, given: &[&str]) -> Result<Self> {
        let mut body = Body {
            routine,
            parser: Parser::new(&routine.body.text)?,
            names: Names::default(),
            scope: None,
            variables: Vec::new(),
            cursors: Vec::new(),
            types: Vec::new(),
            shadowing: Vec::new(),
            pieces: 0,
            enclosing: vec![(Some(routine.name.clone()), false)],
            counted: (0, 1),
        };
        for name in given {
            body.add_variable(name, false);
        }
        Ok(body)
    }

    fn finish(self, on_conflict: Option<NameConflict>, body: Vec<Step>) -> Program {
        Program {
            shadowing: self.shadowing,
            names: self.names,
            variables: self.variables,
            types: self.types,
            pieces: self.pieces,
            on_conflict,
            body,
        }
    }

    fn line(&mut self) -> usize {
        let ((from, line), to) = (self.counted, self.parser.position());
        self.counted = (to, line + self.routine.body.text[from..to].matches('\n').count());
        self.counted.1
    }

    fn add_variable(&mut self, name: &str, is_constant: bool) -> Slot {
        self.variables.push((name.to_owned(), is_constant));
        self.add_name(name, self.variables.len() - 1);
        self.variables.len() - 1
    }

    fn add_name(&mut self, name: &str, slot: Slot) {
        let label = self.enclosing.last().and_then(|(label, _)| label.clone());
        self.names.0.push(Name { name: name.to_owned(), label, slot, outer: self.scope });
        self.scope = Some(self.names.0.len() - 1);
    }

    fn fail(&self, message: impl Into<String>) -> Error {
        syntax_error(message, self.parser.position())
    }

    fn is_at_any(&self, ends: &[&str]) -> bool {
        ends.iter().any(|end| self.parser.word() == *end || self.parser.symbol() == *end)
    }

    /// Takes the text before the first of `ends`, or `;`, that is outside all brackets and CASE expressions.
    fn text_until(&mut self, ends: &[&str]) -> Result<&'a str> {
        let (start, mut depth) = (self.parser.position(), 0_usize);
        while !self.parser.at_end() && (depth > 0 || !self.is_at_any(ends) && !self.parser.at_symbol(";")) {
            if self.parser.eat("as") || self.parser.eat_symbol(".") {
                // Any word may be a name here.
                if self.parser.word().is_empty() {
                    continue;
                }
            } else if self.is_at_any(&["(", "[", "case"]) || self.parser.at("begin atomic") {
                depth += 1;
            } else if self.is_at_any(&[")", "]", "end"]) {
                depth = depth.saturating_sub(1);
            }
            self.parser.advance();
        }
        Ok(self.parser.text_since(start))
    }

    fn sql(&mut self, text: String) -> Result<Sql> {
        let statement = parse_all(&text, |parser| parser.statement()).map_err(|mut error| {
            error.position = Some(self.parser.position());
            error
        })?;
        self.pieces += 1;
        let expression = parse_all(&text, |parser| parser.expect("select").and_then(|()| parser.expr())).ok();
        Ok(Sql { id: self.pieces - 1, text: text.into(), statement, expression, scope: self.scope })
    }

    fn expression_text(&mut self, ends: &[&str]) -> Result<&'a str> {
        match self.text_until(ends)? {
            "" => {
                Err(self
                    .fail(format!("missing expression at or near \"{}\"", self.parser.token_text(self.parser.peek(0)))))
            }
            text => Ok(text),
        }
    }

    fn expression(&mut self, ends: &[&str]) -> Result<Sql> {
        let text = self.expression_text(ends)?;
        self.sql(format!("SELECT {text}"))
    }

    /// Expressions separated by commas.
    fn expressions(&mut self, ends: &[&str]) -> Result<Vec<Sql>> {
        let ends = [ends, &[","]].concat();
        let mut list = vec![self.expression(&ends)?];
        while self.parser.eat_symbol(",") {
            list.push(self.expression(&ends)?);
        }
        Ok(list)
    }

    /// A dotted name, or `$1`. Gives its variable, if it starts with one, and the parts after that.
    fn dotted_name(&mut self) -> Result<(Option<Slot>, Vec<String>)> {
        let mut slot = None;
        let mut parts = Vec::new();
        match self.parser.peek(0).kind {
            TokenKind::Parameter(number) if (1..=self.routine.parameters.len()).contains(&(number as usize)) => {
                self.parser.advance();
                slot = Some(number as usize - 1);
            }
            _ => parts.push(self.parser.label()?),
        }
        while self.parser.eat_symbol(".") {
            parts.push(self.parser.label()?);
        }
        if let Some((found, taken)) = self.names.find(self.scope, &parts).filter(|_| slot.is_none()) {
            slot = Some(found);
            parts.drain(..taken);
        }
        Ok((slot, parts))
    }

    fn target(&mut self) -> Result<Target> {
        let position = self.parser.position();
        let (slot, parts) = self.dotted_name()?;
        let written = self.parser.text_since(position);
        let slot = slot.ok_or_else(|| syntax_error(format!("\"{written}\" is not a known variable"), position))?;
        if self.variables[slot].1 {
            return Err(error!(ERROR_IN_ASSIGNMENT, "variable \"{written}\" is declared CONSTANT").at(position));
        }
        let mut path: Vec<_> = parts.into_iter().map(Selector::Field).collect();
        loop {
            let mut subscripts = Vec::new();
            let mut is_slice = false;
            while self.parser.eat_symbol("[") {
                let first = if self.parser.at_symbol(":") { None } else { Some(self.expression(&["]", ":"])?) };
                subscripts.push(if self.parser.eat_symbol(":") {
                    is_slice = true;
                    [first, if self.parser.at_symbol("]") { None } else { Some(self.expression(&["]"])?) }]
                } else {
                    [Some(self.sql("SELECT 1".into())?), first]
                });
                self.parser.expect_symbol("]")?;
            }
            if is_slice {
                path.push(Selector::Slice(subscripts));
            } else if !subscripts.is_empty() {
                path.push(Selector::Element(subscripts.into_iter().filter_map(|[_, index]| index).collect()));
            } else if self.parser.eat_symbol(".") {
                path.push(Selector::Field(self.parser.label()?));
            } else {
                return Ok(Target { slot, path });
            }
        }
    }

    fn targets(&mut self) -> Result<Vec<Target>> {
        let mut targets = vec![self.target()?];
        while self.parser.eat_symbol(",") {
            targets.push(self.target()?);
        }
        Ok(targets)
    }

    fn eat_assignment_sign(&mut self) -> bool {
        self.parser.eat_symbol(":=") || self.parser.eat_symbol("=")
    }
}
