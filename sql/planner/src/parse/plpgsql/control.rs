//! Blocks, conditionals and loops.

use pgsub_types::{Result, SqlState, error};

use super::Body;
use super::ast::{Action, Command, Declaration, DeclaredType, Handlers, LoopKind, Step};
use crate::parse::DEPTH_MAX;

impl Body<'_> {
    pub(super) fn label(&mut self) -> Result<Option<String>> {
        if !self.parser.eat_symbol("<<") {
            return Ok(None);
        }
        let label = self.parser.label()?;
        self.parser.expect_symbol(">>")?;
        Ok(Some(label))
    }

    /// Parses a construct whose names end with it.
    pub(super) fn within<T>(
        &mut self,
        label: &Option<String>,
        is_loop: bool,
        parse: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if self.enclosing.len() > DEPTH_MAX as usize {
            return Err(error!(
                STATEMENT_TOO_COMPLEX,
                "the routine's statements are nested more than {DEPTH_MAX} deep"
            ));
        }
        let scope = self.scope;
        self.enclosing.push((label.clone(), is_loop));
        let parsed = parse(self)?;
        self.enclosing.pop();
        self.scope = scope;
        Ok(parsed)
    }

    fn end_label(&mut self, label: &Option<String>) -> Result<()> {
        if self.parser.at_statement_end() {
            return Ok(());
        }
        match (self.parser.label()?, label) {
            (end, None) => Err(self.fail(format!("end label \"{end}\" specified for unlabeled block"))),
            (end, Some(label)) if end != *label => {
                Err(self.fail(format!("end label \"{end}\" differs from block's label \"{label}\"")))
            }
            _ => Ok(()),
        }
    }

    fn steps(&mut self) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        while !self.is_at_any(&["end", "else", "elsif", "elseif", "when", "exception"]) {
            let line = self.line();
            steps.extend(self.statement()?.map(|action| Step { line, action }));
            self.parser.expect_symbol(";")?;
        }
        Ok(steps)
    }

    pub(super) fn block(&mut self, label: Option<String>) -> Result<Action> {
        self.within(&label, false, |body| {
            let mut declarations = Vec::new();
            let outer = body.scope;
            if body.parser.at("declare") {
                while !body.parser.at("begin") {
                    if !body.parser.eat("declare") {
                        let line = body.line();
                        declarations.extend(
                            body.declaration(outer)?.into_iter().map(|it| Step { line, action: Action::Declare(it) }),
                        );
                        body.parser.expect_symbol(";")?;
                    }
                }
            }
            body.parser.expect("begin")?;
            let steps = body.steps()?;
            let handlers = if body.parser.eat("exception") { Some(body.handlers()?) } else { None };
            body.parser.expect("end")?;
            body.end_label(&label)?;
            Ok(Action::Block { label: label.clone(), declarations, body: steps, handlers })
        })
    }

    fn handlers(&mut self) -> Result<Handlers> {
        let slots = ["sqlstate", "sqlerrm"].map(|name| self.add_variable(name, true));
        let mut clauses = Vec::new();
        while self.parser.eat("when") {
            let mut conditions = Vec::new();
            while conditions.is_empty() || self.parser.eat("or") {
                conditions.push(if self.parser.eat("others") { None } else { Some(self.condition()?.1) });
            }
            self.parser.expect("then")?;
            clauses.push((conditions, self.steps()?));
        }
        Ok(Handlers { slots, clauses })
    }

    pub(super) fn condition(&mut self) -> Result<(String, SqlState)> {
        if self.parser.eat("sqlstate") {
            let code = self.parser.string()?;
            return SqlState::from_code(&code)
                .map(|state| (code, state))
                .ok_or_else(|| self.fail("invalid SQLSTATE code"));
        }
        let name = self.parser.label()?;
        let state = SqlState::named(&name)
            .ok_or_else(|| error!(UNDEFINED_OBJECT, "unrecognized exception condition \"{name}\""))?;
        Ok((name, state))
    }

    /// After IF.
    pub(super) fn conditional(&mut self) -> Result<Action> {
        self.within(&None, false, |body| {
            let mut branches = Vec::new();
            while branches.is_empty() || body.parser.eat_any(&["elsif", "elseif"]).is_some() {
                let condition = body.expression(&["then"])?;
                body.parser.expect("then")?;
                branches.push((condition, body.steps()?));
            }
            let otherwise = Some(if body.parser.eat("else") { body.steps()? } else { Vec::new() });
            body.parser.expect("end if")?;
            Ok(Action::Choose { branches, otherwise })
        })
    }

    /// After CASE. A value to compare is computed once, into a variable that no user can name.
    pub(super) fn case(&mut self, line: usize) -> Result<Action> {
        self.within(&None, false, |body| {
            let mut declarations = Vec::new();
            let mut subject = None;
            if !body.parser.at("when") {
                let initial = Some(body.expression(&["when"])?);
                let slot = body.add_variable("", true);
                let declaration = Declaration { initial, ..Declaration::plain(slot, DeclaredType::Inferred) };
                declarations.push(Step { line, action: Action::Declare(declaration) });
                body.add_name("case subject", slot);
                subject = Some("\"case subject\"");
            }
            let mut branches = Vec::new();
            while body.parser.eat("when") {
                let text = body.expression_text(&["then"])?;
                let condition = body
                    .sql(subject.map_or(format!("SELECT {text}"), |subject| format!("SELECT {subject} IN ({text})")))?;
                body.parser.expect("then")?;
                branches.push((condition, body.steps()?));
            }
            let otherwise = if body.parser.eat("else") { Some(body.steps()?) } else { None };
            body.parser.expect("end case")?;
            let choice = Step { line, action: Action::Choose { branches, otherwise } };
            Ok(Action::Block { label: None, declarations, body: vec![choice], handlers: None })
        })
    }

    pub(super) fn repetition(&mut self, label: Option<String>) -> Result<Action> {
        self.within(&label, true, |body| {
            let kind = match body.parser.eat_any(&["while", "for", "foreach"]) {
                None => LoopKind::Forever,
                Some("while") => LoopKind::While(body.expression(&["loop"])?),
                Some("for") => body.for_loop()?,
                Some(_) => {
                    let targets = body.targets()?;
                    let slice = body.parser.after("slice", |parser| parser.integer())?.unwrap_or(0) as usize;
                    body.parser.expect("in array")?;
                    LoopKind::Elements { targets, slice, array: body.expression(&["loop"])? }
                }
            };
            body.parser.expect("loop")?;
            let steps = body.steps()?;
            body.parser.expect("end loop")?;
            body.end_label(&label)?;
            Ok(Action::Loop { label: label.clone(), kind, body: steps })
        })
    }

    fn for_loop(&mut self) -> Result<LoopKind> {
        let start = self.parser.mark();
        self.text_until(&["..", "loop"])?;
        let is_over_integers = self.parser.at_symbol("..");
        self.parser.rewind(start);
        if !is_over_integers {
            if let Some(over_cursor) = self.cursor_loop()? {
                return Ok(over_cursor);
            }
            let targets = self.targets()?;
            self.parser.expect("in")?;
            return Ok(LoopKind::Rows(targets, self.command(&["loop"])?));
        }
        let name = self.parser.label()?;
        self.parser.expect("in")?;
        let is_reverse = self.parser.eat("reverse");
        let from = self.expression(&[".."])?;
        self.parser.expect_symbol("..")?;
        let to = self.expression(&["by", "loop"])?;
        let by = if self.parser.eat("by") { Some(self.expression(&["loop"])?) } else { None };
        Ok(LoopKind::Integers { slot: self.add_variable(&name, false), from, to, by, is_reverse })
    }

    /// A query, or EXECUTE of one.
    pub(super) fn command(&mut self, ends: &[&str]) -> Result<Command> {
        if !self.parser.eat("execute") {
            let text = self.expression_text(ends)?;
            return Ok(Command::Static(self.sql(text.to_owned())?.into()));
        }
        let text = self.expression(&[ends, &["using"]].concat())?;
        Ok(Command::Dynamic(text, if self.parser.eat("using") { self.expressions(ends)? } else { Vec::new() }))
    }

    /// After EXIT or CONTINUE.
    pub(super) fn leave(&mut self, is_exit: bool) -> Result<Action> {
        let label =
            if self.parser.at_statement_end() || self.parser.at("when") { None } else { Some(self.parser.label()?) };
        let left =
            self.enclosing.iter().rfind(|(name, is_loop)| if label.is_some() { *name == label } else { *is_loop });
        let complaint = match (&label, left) {
            (Some(label), None) => {
                format!("there is no label \"{label}\" attached to any block or loop enclosing this statement")
            }
            (Some(label), Some((_, false))) if !is_exit => {
                format!("block label \"{label}\" cannot be used in CONTINUE")
            }
            (None, None) if is_exit => "EXIT cannot be used outside a loop, unless it has a label".into(),
            (None, None) => "CONTINUE cannot be used outside a loop".into(),
            _ => {
                let when = if self.parser.eat("when") { Some(self.expression(&[])?) } else { None };
                return Ok(Action::Leave { is_exit, label, when });
            }
        };
        Err(self.fail(complaint))
    }
}
