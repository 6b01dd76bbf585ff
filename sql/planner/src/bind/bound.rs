//! What binding produces.

use pgsub_catalog::ColumnId as Attribute;
use pgsub_types::{Error, Oid, Type, Typmod, Value};

pub use crate::parse::ast::MergeMatch;
use crate::parse::ast::Position;
use crate::plan::{ColumnId, Columns, CteId, Expr, Query};

#[derive(Clone, Debug)]
pub struct BoundStatement {
    pub body: Body,
    /// Data-modifying CTEs. Each runs to its end, in order and before the body; a `CteScan` reads what it returned.
    pub cte_changes: Vec<(CteId, Change)>,
    /// So many of the last of those are read by nothing. As in PostgreSQL, they run after the body, the last first.
    pub unread_changes: usize,
    pub rewriting: Rewriting,
    /// `None` for a change without `RETURNING`.
    pub columns: Option<Vec<OutputColumn>>,
    /// For a cursor, the tables whose rows it can point to. Each adds two outputs after `columns`: the table or
    /// partition that holds the row, and the row's key.
    pub located: Vec<Oid>,
    pub parameters: Vec<Type>,
    /// Every relation named, views and the tables under them included.
    pub tables: Vec<(Oid, TableAccess)>,
    /// A constant was read by the session's settings or clock, as `'today'::date` is: the same text may bind
    /// differently next time.
    pub reads_session: bool,
}

/// What rules add to a change. Each part sees what those before it did.
#[derive(Clone, Debug, Default)]
pub struct Rewriting {
    pub before: Vec<Change>,
    pub after: Vec<Change>,
    /// Each channel and payload. They are sent once, whether or not a row is changed.
    pub notifications: Vec<(String, String)>,
    /// The body is not of the statement's own kind, so this command is reported with a count of 0.
    pub uncounted: Option<&'static str>,
}

#[derive(Clone, Debug)]
pub enum Body {
    Query(Query),
    Change(Box<Change>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TableAccess {
    Read,
    LockRows,
    Write,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OutputColumn {
    pub name: String,
    pub ty: Type,
    pub typmod: Typmod,
    /// 0 if it has none.
    pub collation: Oid,
    /// The table and column that it plainly is.
    pub origin: Option<(Oid, Attribute)>,
}

/// INSERT, UPDATE, DELETE or MERGE. Its expressions read the columns of `source.output` and of the row images, and
/// their types are in `source.columns`.
#[derive(Clone, Debug)]
pub struct Change {
    /// A table, also where the statement names a view of it.
    pub table: Oid,
    /// For INSERT, the output is exactly the table's columns, with defaults filled in and generated columns null.
    /// Otherwise it is `key`, `old.table`, those of `old.columns` that are read, and whatever else is read.
    pub source: Query,
    /// The row's key in the tree of `old.table`. Null for a source row of MERGE with no match; unused by INSERT.
    pub key: ColumnId,
    /// The row before the change, or the one that an INSERT conflicts with.
    pub old: RowImage,
    /// The row as written.
    pub new: RowImage,
    /// The condition that chose the row, to be tested again on a version that another transaction has changed.
    pub recheck: Option<Expr>,
    pub action: Action,
    /// The name of the cursor whose row alone is changed. It reads no column.
    pub cursor: Option<Expr>,
    /// Row security and `WITH CHECK OPTION`, tested once the row is written.
    pub checks: Vec<RowCheck>,
    pub returning: Vec<Expr>,
}

/// The ids under which expressions see a version of the row. All are null where there is no such version.
#[derive(Clone, Debug)]
pub struct RowImage {
    /// By position in the target table.
    pub columns: Vec<ColumnId>,
    /// The partition or child that holds the row.
    pub table: ColumnId,
}

#[derive(Clone, Debug)]
pub struct RowCheck {
    /// Must be true.
    pub condition: Expr,
    pub error: Error,
    /// Row security comes before constraints, whose errors could reveal a row.
    pub is_policy: bool,
}

/// New values by position in the table. Generated columns are never among them.
pub type Assignments = Vec<(usize, Expr)>;

#[derive(Clone, Debug)]
pub enum Action {
    Insert(Option<OnConflict>),
    Update(Assignments),
    Delete,
    Merge {
        /// Null for a target row that no source row matches.
        source_marker: ColumnId,
        /// The first that applies is taken.
        clauses: Vec<MergeClause>,
    },
}

#[derive(Clone, Debug)]
pub struct OnConflict {
    /// Unique indexes of `Change::table`; empty for all of them.
    pub arbiters: Vec<Oid>,
    /// `None` is `DO NOTHING`.
    pub update: Option<ConflictUpdate>,
}

#[derive(Clone, Debug)]
pub struct ConflictUpdate {
    /// The row proposed for insertion, by position. The row in its way is `Change::old`.
    pub excluded: Vec<ColumnId>,
    pub filter: Option<Expr>,
    pub assignments: Assignments,
}

#[derive(Clone, Debug)]
pub struct MergeClause {
    pub when: MergeMatch,
    pub condition: Option<Expr>,
    pub action: MergeAction,
}

#[derive(Clone, Debug)]
pub enum MergeAction {
    Nothing,
    Delete,
    Update(Assignments),
    /// A value for each of the table's columns.
    Insert(Vec<Expr>),
}

/// An expression over one row: a default, check, generated column, index key or cast.
#[derive(Clone, Debug)]
pub struct RowExpr {
    pub expr: Expr,
    pub typmod: Typmod,
    /// 0 if it has none.
    pub collation: Oid,
    /// The ids of the row's columns, by position, as the `RowScope` describes them.
    pub inputs: Vec<ColumnId>,
    /// `tableoid`, if the expression reads it.
    pub table_oid: Option<ColumnId>,
    pub columns: Columns,
    pub parameters: Vec<Type>,
}

/// A use of a catalog object in the bound text.
#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    /// Where the name, its qualifiers included, starts.
    pub position: Position,
    pub target: Referent,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Referent {
    /// `aliased` if the query knows it by another name.
    Relation {
        oid: Oid,
        aliased: bool,
    },
    /// A string constant that names a relation, as in `nextval('s')`.
    RegClass(Oid),
    /// The name at the position is the column's own.
    Column(Oid, Attribute),
    /// A column that is used without being named there: under an alias, by `*` or in `USING`.
    ImpliedColumn(Oid, Attribute),
    /// A constraint that GROUP BY relies on. It has no position.
    PrimaryKey(Oid),
    Type(Oid),
    Routine(Oid),
    /// An operator or a cast, whose name need not stand in the text.
    Accessory(Oid),
    Collation(Oid),
    /// The FROM item that a bare column name belongs to. Another might gain a column of that name.
    Qualifier(String),
    /// The qualifier of a column is this table's own name.
    OwnName(Oid),
    /// A date or time, spelled so that no setting or clock changes what it means.
    Literal(String),
    /// A constant that holds labels of an enum.
    Labels(Type, Value),
    /// The table's name stands for its row. `is_own` in an expression that belongs to that table.
    WholeRow {
        oid: Oid,
        is_own: bool,
    },
    /// The position is the keyword's, and `end` that of the right side.
    NaturalJoin {
        end: Position,
        shared: Vec<String>,
    },
    /// A relation in FROM, and the last of its columns that the text sees. It has no position.
    Present(Oid, Attribute),
    /// A column that a join is `USING`, and its name. It has no position.
    Shared(Oid, Attribute, String),
    /// What `*` or `t.*` stands for: each column's qualifier, if it needs one, and name.
    Star(Vec<(Option<String>, String)>),
}

impl Change {
    pub fn command(&self) -> &'static str {
        match self.action {
            Action::Insert(_) => "INSERT",
            Action::Update(_) => "UPDATE",
            Action::Delete => "DELETE",
            Action::Merge { .. } => "MERGE",
        }
    }

    /// Visits the expressions outside `source`.
    pub fn for_each_expr_mut(&mut self, visit: &mut dyn FnMut(&mut Expr)) {
        let mut exprs: Vec<&mut Expr> = self.recheck.iter_mut().chain(&mut self.returning).collect();
        exprs.extend(self.checks.iter_mut().map(|check| &mut check.condition));
        fn values(assignments: &mut Assignments) -> impl Iterator<Item = &mut Expr> {
            assignments.iter_mut().map(|(_, value)| value)
        }
        match &mut self.action {
            Action::Insert(Some(OnConflict { update: Some(update), .. })) => {
                exprs.extend(update.filter.iter_mut().chain(values(&mut update.assignments)))
            }
            Action::Insert(_) | Action::Delete => {}
            Action::Update(assignments) => exprs.extend(values(assignments)),
            Action::Merge { clauses, .. } => {
                for clause in clauses {
                    exprs.extend(&mut clause.condition);
                    match &mut clause.action {
                        MergeAction::Nothing | MergeAction::Delete => {}
                        MergeAction::Update(assignments) => exprs.extend(values(assignments)),
                        MergeAction::Insert(row) => exprs.extend(row),
                    }
                }
            }
        }
        exprs.into_iter().for_each(visit);
    }
}
