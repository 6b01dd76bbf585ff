//! The statements of PL/pgSQL that hold no others.

use pgsub_catalog::RoutineKind;
use pgsub_types::{Result, bail, oid};

use super::Body;
use super::ast::{Action, Command, Raise, RowUse, Sql};

const RAISE_OPTIONS: &[&str] =
    &["message", "detail", "hint", "errcode", "column", "constraint", "datatype", "table", "schema"];

const STACKED_DIAGNOSTICS: &[&str] = &[
    "returned_sqlstate",
    "message_text",
    "pg_exception_detail",
    "pg_exception_hint",
    "pg_exception_context",
    "column_name",
    "constraint_name",
    "pg_datatype_name",
    "table_name",
    "schema_name",
];

impl Body<'_> {
    /// `None` for `NULL`.
    pub(super) fn statement(&mut self) -> Result<Option<Action>> {
        let (line, label) = (self.line(), self.label()?);
        if self.is_at_any(&["declare", "begin"]) {
            return self.block(label).map(Some);
        } else if label.is_some() || self.is_at_any(&["loop", "while", "for", "foreach"]) {
            return self.repetition(label).map(Some);
        } else if self.is_at_assignment() {
            let target = self.target()?;
            self.eat_assignment_sign();
            return Ok(Some(Action::Assign(target, self.expression(&[])?)));
        } else if let Some(word) = self.parser.eat_any(&["open", "fetch", "move", "close"]) {
            return self.cursor_statement(word).map(Some);
        } else if let Some(word) = self.parser.eat_any(&["commit", "rollback"]) {
            let chain = self.parser.eat_any(&["and chain", "and no chain"]) == Some("and chain");
            return Ok(Some(Action::EndTransaction { is_commit: word == "commit", chain }));
        }
        let phrases = [
            "null",
            "if",
            "case",
            "exit",
            "continue",
            "return next",
            "return query",
            "return",
            "raise",
            "assert",
            "perform",
            "execute",
            "get",
        ];
        Ok(Some(match self.parser.eat_any(&phrases) {
            Some("null") => return Ok(None),
            Some("if") => self.conditional()?,
            Some("case") => self.case(line)?,
            Some(word @ ("exit" | "continue")) => self.leave(word == "exit")?,
            Some(phrase @ ("return next" | "return query")) if !self.routine.returns_set => {
                bail!(DATATYPE_MISMATCH, "cannot use {} in a non-SETOF function", phrase.to_ascii_uppercase())
            }
            Some("return next") => Action::ReturnNext(self.returned("RETURN NEXT")?),
            Some("return query") => Action::ReturnQuery(self.command(&[])?),
            Some("return") => Action::Return(self.returned("RETURN")?),
            Some("raise") => Action::Raise(self.raise()?),
            Some("assert") => {
                let condition = self.expression(&[","])?;
                Action::Assert(condition, if self.parser.eat_symbol(",") { Some(self.expression(&[])?) } else { None })
            }
            Some("perform") => {
                Action::Run { command: Command::Static(self.expression(&[])?.into()), rows: RowUse::Discard }
            }
            Some("execute") => self.execute()?,
            Some(_) => self.diagnostics()?,
            None => self.plain_sql()?,
        }))
    }

    fn is_at_assignment(&mut self) -> bool {
        let start = self.parser.mark();
        let is_assignment = self.dotted_name().is_ok_and(|(slot, _)| match slot {
            Some(_) => self.is_at_any(&[":=", "=", "["]),
            None => self.parser.at_symbol(":="),
        });
        self.parser.rewind(start);
        is_assignment
    }

    /// The value after `command`, which is RETURN or RETURN NEXT, unless the routine is of a kind that gives none.
    fn returned(&mut self, command: &str) -> Result<Option<Sql>> {
        let routine = self.routine;
        let place = match routine {
            _ if routine.returns_set && command == "RETURN" => "function returning set",
            _ if routine.kind == RoutineKind::Procedure => "a procedure",
            _ if routine.return_type == oid::VOID => "function returning void",
            _ if routine.outputs().next().is_some() => "function with OUT parameters",
            _ => return self.expression(&[]).map(Some),
        };
        match (self.parser.at_statement_end(), routine.kind == RoutineKind::Procedure) {
            (true, _) => Ok(None),
            (false, true) => bail!(SYNTAX_ERROR, "{command} cannot have a parameter in {place}"),
            (false, false) => bail!(DATATYPE_MISMATCH, "{command} cannot have a parameter in {place}"),
        }
    }

    /// After INTO.
    fn destination(&mut self) -> Result<RowUse> {
        Ok(RowUse::Into { is_strict: self.parser.eat("strict"), targets: self.targets()? })
    }

    /// The INTO clause may stand almost anywhere, and is cut out of the text.
    fn plain_sql(&mut self) -> Result<Action> {
        let (mut text, mut rows) = (String::new(), RowUse::None);
        loop {
            let piece = self.text_until(&["into"])?;
            text += piece;
            if !self.parser.eat("into") {
                return Ok(Action::Run { command: Command::Static(self.sql(text)?.into()), rows });
            }
            let last_word = piece.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
            if ["insert", "merge"].iter().any(|word| last_word.eq_ignore_ascii_case(word)) {
                text += " INTO ";
            } else {
                rows = self.destination()?;
                text += " ";
            }
        }
    }

    fn execute(&mut self) -> Result<Action> {
        let text = self.expression(&["into", "using"])?;
        let (mut arguments, mut rows) = (Vec::new(), RowUse::None);
        loop {
            match self.parser.eat_any(&["into", "using"]) {
                Some("into") => rows = self.destination()?,
                Some(_) => arguments = self.expressions(&["into"])?,
                None => return Ok(Action::Run { command: Command::Dynamic(text, arguments), rows }),
            }
        }
    }

    fn raise(&mut self) -> Result<Raise> {
        let level =
            self.parser.eat_any(&["exception", "warning", "notice", "info", "log", "debug"]).unwrap_or("exception");
        let mut raise = Raise { level, condition: None, format: None, options: Vec::new() };
        if self.parser.at_string() {
            let pieces = format_pieces(&self.parser.string()?);
            let values = if self.parser.eat_symbol(",") { self.expressions(&["using"])? } else { Vec::new() };
            if values.len() + 1 != pieces.len() {
                let amount = if values.len() < pieces.len() { "few" } else { "many" };
                return Err(self.fail(format!("too {amount} parameters specified for RAISE")));
            }
            raise.format = Some((pieces, values));
        } else if !self.parser.at_statement_end() && !self.parser.at("using") {
            raise.condition = Some(self.condition()?);
        }
        let mut has_more = self.parser.eat("using");
        while has_more {
            let option = self.parser.expect_any(RAISE_OPTIONS)?;
            if !self.eat_assignment_sign() {
                return Err(self.parser.unexpected());
            }
            raise.options.push((option, self.expression(&[","])?));
            has_more = self.parser.eat_symbol(",");
        }
        Ok(raise)
    }

    /// After GET.
    fn diagnostics(&mut self) -> Result<Action> {
        let is_stacked = self.parser.eat_any(&["current", "stacked"]) == Some("stacked");
        self.parser.expect("diagnostics")?;
        let mut items = Vec::new();
        while items.is_empty() || self.parser.eat_symbol(",") {
            let target = self.target()?;
            self.eat_assignment_sign();
            items.push((
                target,
                self.parser.expect_any(if is_stacked {
                    STACKED_DIAGNOSTICS
                } else {
                    &["row_count", "pg_context", "pg_routine_oid"]
                })?,
            ));
        }
        Ok(Action::Diagnose(items))
    }
}

/// The text between the `%` marks. `%%` is a percent sign.
fn format_pieces(format: &str) -> Vec<String> {
    let mut pieces = vec![String::new()];
    let mut characters = format.chars().peekable();
    while let Some(character) = characters.next() {
        if character == '%' && characters.next_if_eq(&'%').is_none() {
            pieces.push(String::new());
        } else if let Some(piece) = pieces.last_mut() {
            piece.push(character);
        }
    }
    pieces
}
