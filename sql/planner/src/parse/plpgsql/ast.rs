//! A routine's body, with its names resolved to numbered variables.

use std::sync::Arc;

use pgsub_types::SqlState;

use crate::parse::Statement;
use crate::parse::ast::{Expr, TypeName};
use crate::parse::utility::Direction;

/// A variable's number. The routine's parameters come first, so `$1` is variable 0.
pub type Slot = usize;

/// The innermost name in force, as a position in [`Names`].
pub type Scope = Option<usize>;

#[derive(Debug)]
pub struct Program {
    /// The variables that hide another of their name.
    pub shadowing: Vec<String>,
    pub names: Names,
    /// The name of each variable, and whether it is CONSTANT.
    pub variables: Vec<(String, bool)>,
    /// The types that declarations name.
    pub types: Vec<TypeName>,
    /// The number of [`Sql`] pieces.
    pub pieces: usize,
    /// `None` leaves it to the setting `plpgsql.variable_conflict`.
    pub on_conflict: Option<NameConflict>,
    pub body: Vec<Step>,
}

/// What a name means that is both a column and a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameConflict {
    Error,
    UseColumn,
    UseVariable,
}

impl NameConflict {
    pub fn named(name: &str) -> NameConflict {
        match name {
            "use_column" => NameConflict::UseColumn,
            "use_variable" => NameConflict::UseVariable,
            _ => NameConflict::Error,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Names(pub(super) Vec<Name>);

#[derive(Clone, Debug)]
pub(super) struct Name {
    pub name: String,
    /// The label of its block or loop, which may qualify it.
    pub label: Option<String>,
    pub slot: Slot,
    pub outer: Scope,
}

impl Names {
    /// The variable that the leading parts of a dotted name stand for, and how many parts that takes.
    pub fn find(&self, scope: Scope, parts: &[String]) -> Option<(Slot, usize)> {
        let in_force = || std::iter::successors(scope.map(|at| &self.0[at]), |name| name.outer.map(|at| &self.0[at]));
        let labelled = in_force().find(|name| name.label.as_ref() == parts.first() && Some(&name.name) == parts.get(1));
        let bare = || in_force().find(|name| Some(&name.name) == parts.first()).map(|name| (name.slot, 1));
        labelled.map(|name| (name.slot, 2)).or_else(bare)
    }
}

/// A statement, or an expression as the SELECT that computes it.
#[derive(Debug)]
pub struct Sql {
    /// Numbers the pieces of a program from 0, for keeping their plans.
    pub id: usize,
    pub text: Arc<str>,
    pub statement: Statement,
    /// Set if it is nothing but `SELECT` and an expression.
    pub expression: Option<Expr>,
    pub scope: Scope,
}

#[derive(Debug)]
pub struct Step {
    pub line: usize,
    pub action: Action,
}

#[derive(Debug)]
pub enum Action {
    Declare(Declaration),
    Block {
        label: Option<String>,
        declarations: Vec<Step>,
        body: Vec<Step>,
        handlers: Option<Handlers>,
    },
    Assign(Target, Sql),
    /// IF and CASE. Without `otherwise`, it is an error if no condition holds.
    Choose {
        branches: Vec<(Sql, Vec<Step>)>,
        otherwise: Option<Vec<Step>>,
    },
    Loop {
        label: Option<String>,
        kind: LoopKind,
        body: Vec<Step>,
    },
    /// EXIT or CONTINUE.
    Leave {
        is_exit: bool,
        label: Option<String>,
        when: Option<Sql>,
    },
    Return(Option<Sql>),
    ReturnNext(Option<Sql>),
    ReturnQuery(Command),
    /// The last statement of a function in SQL, whose rows are the result.
    Result(Sql),
    Raise(Raise),
    Assert(Sql, Option<Sql>),
    Run {
        command: Command,
        rows: RowUse,
    },
    /// GET DIAGNOSTICS
    Diagnose(Vec<(Target, Diagnostic)>),
    Open(Open),
    /// With no targets, MOVE.
    Fetch {
        cursor: Slot,
        motion: Motion,
        targets: Vec<Target>,
    },
    Close(Slot),
    EndTransaction {
        is_commit: bool,
        chain: bool,
    },
}

impl Action {
    /// What the context of an error calls it.
    pub fn name(&self) -> &'static str {
        match self {
            Action::Declare(_) => "statement block local variable initialization",
            Action::Block { .. } => "statement block",
            Action::Assign(..) => "assignment",
            Action::Choose { otherwise: None, .. } => "CASE",
            Action::Choose { .. } => "IF",
            Action::Loop { kind: LoopKind::Forever, .. } => "LOOP",
            Action::Loop { kind: LoopKind::While(_), .. } => "WHILE",
            Action::Loop { kind: LoopKind::Integers { .. }, .. } => "FOR with integer loop variable",
            Action::Loop { kind: LoopKind::Rows(_, Command::Static(_)), .. } => "FOR over SELECT rows",
            Action::Loop { kind: LoopKind::Rows(..), .. } => "FOR over EXECUTE statement",
            Action::Loop { kind: LoopKind::Cursor(..), .. } => "FOR over cursor",
            Action::Loop { kind: LoopKind::Elements { .. }, .. } => "FOREACH over array",
            Action::Leave { is_exit: true, .. } => "EXIT",
            Action::Leave { .. } => "CONTINUE",
            Action::Return(_) | Action::Result(_) => "RETURN",
            Action::ReturnNext(_) => "RETURN NEXT",
            Action::ReturnQuery(_) => "RETURN QUERY",
            Action::Raise(_) => "RAISE",
            Action::Assert(..) => "ASSERT",
            Action::Run { command: Command::Dynamic(..), .. } => "EXECUTE",
            Action::Run { rows: RowUse::Discard, .. } => "PERFORM",
            Action::Run { .. } => "SQL statement",
            Action::Diagnose(_) => "GET DIAGNOSTICS",
            Action::Open(_) => "OPEN",
            Action::Fetch { .. } => "FETCH",
            Action::Close(_) => "CLOSE",
            Action::EndTransaction { is_commit: true, .. } => "COMMIT",
            Action::EndTransaction { .. } => "ROLLBACK",
        }
    }
}

#[derive(Debug)]
pub struct Open {
    pub cursor: Slot,
    pub scroll: Option<bool>,
    /// The values of a declared cursor's parameters.
    pub arguments: Vec<(Slot, Sql)>,
    pub command: Command,
}

/// How far FETCH or MOVE goes.
#[derive(Debug)]
pub enum Motion {
    Fixed(Direction),
    Computed(fn(i64) -> Direction, Sql),
}

#[derive(Debug)]
pub struct Declaration {
    pub slot: Slot,
    pub ty: DeclaredType,
    /// `[]` follows `%TYPE` or `%ROWTYPE`.
    pub is_array: bool,
    pub not_null: bool,
    pub initial: Option<Sql>,
}

#[derive(Debug)]
pub enum DeclaredType {
    /// Also `table%ROWTYPE`.
    Named(TypeName),
    /// `variable%TYPE`, or that of a field of it.
    OfVariable(Slot, Vec<String>),
    /// `table.column%TYPE`
    OfColumn(TypeName, String),
    /// `$0`
    OfResult,
    /// That of its initial value.
    Inferred,
}

#[derive(Debug)]
pub struct Handlers {
    /// The variables SQLSTATE and SQLERRM.
    pub slots: [Slot; 2],
    /// `None` among the conditions is OTHERS.
    pub clauses: Vec<(Vec<Option<SqlState>>, Vec<Step>)>,
}

#[derive(Debug)]
pub struct Target {
    pub slot: Slot,
    pub path: Vec<Selector>,
}

impl Target {
    pub fn whole(slot: Slot) -> Target {
        Target { slot, path: Vec::new() }
    }
}

#[derive(Debug)]
pub enum Selector {
    Field(String),
    Element(Vec<Sql>),
    /// The lower and upper bound in each dimension.
    Slice(Vec<[Option<Sql>; 2]>),
}

#[derive(Debug)]
pub enum LoopKind {
    Forever,
    While(Sql),
    Integers {
        slot: Slot,
        from: Sql,
        to: Sql,
        by: Option<Sql>,
        is_reverse: bool,
    },
    Rows(Vec<Target>, Command),
    /// The record variable, and the cursor to open.
    Cursor(Slot, Open),
    /// `slice` is the number of dimensions that each round takes.
    Elements {
        targets: Vec<Target>,
        slice: usize,
        array: Sql,
    },
}

#[derive(Debug)]
pub enum Command {
    Static(Arc<Sql>),
    /// EXECUTE, with its USING list.
    Dynamic(Sql, Vec<Sql>),
}

#[derive(Debug)]
pub enum RowUse {
    /// Rows are an error, unless the command is dynamic.
    None,
    Discard,
    Into {
        targets: Vec<Target>,
        is_strict: bool,
    },
}

#[derive(Debug)]
pub struct Raise {
    /// `exception`, `warning`, `notice`, `info`, `log` or `debug`.
    pub level: &'static str,
    /// The condition as written, and its code.
    pub condition: Option<(String, SqlState)>,
    /// The text between the `%` marks, and the values that take their places.
    pub format: Option<(Vec<String>, Vec<Sql>)>,
    pub options: Vec<(&'static str, Sql)>,
}

/// The name of a GET DIAGNOSTICS item, in lower case.
pub type Diagnostic = &'static str;
