//! The syntax tree of expressions, queries and data-changing statements.
//!
//! Names are already folded and truncated. SQL's keyword forms (`LIKE`, `EXTRACT`, `AT TIME ZONE`, `TRIM`…) are
//! already the operators and functions that they stand for.

use std::fmt;

/// A byte offset into the parsed text.
pub type Position = usize;

/// The name of a table, type, function, operator or collation.
#[derive(Clone, Debug, PartialEq)]
pub struct QualifiedName {
    pub database: Option<String>,
    pub schema: Option<String>,
    pub name: String,
    pub position: Position,
}

impl QualifiedName {
    pub fn bare(name: impl Into<String>, position: Position) -> Self {
        Self { database: None, schema: None, name: name.into(), position }
    }

    pub fn builtin(name: impl Into<String>, position: Position) -> Self {
        Self { schema: Some("pg_catalog".into()), ..Self::bare(name, position) }
    }
}

impl fmt::Display for QualifiedName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for qualifier in self.database.iter().chain(&self.schema) {
            write!(f, "{qualifier}.")?;
        }
        f.write_str(&self.name)
    }
}

/// A name that errors can point at.
#[derive(Clone, Debug, PartialEq)]
pub struct Name {
    pub text: String,
    pub position: Position,
}

/// A type as written. Keyword spellings are normalised: `double precision` is `pg_catalog.float8`.
#[derive(Clone, Debug, PartialEq)]
pub struct TypeName {
    pub name: QualifiedName,
    /// What stood in parentheses. For `interval`: the mask of fields, then the precision if any.
    pub modifiers: Vec<String>,
    pub array: bool,
}

impl TypeName {
    pub fn plain(name: QualifiedName) -> Self {
        Self { name, modifiers: Vec::new(), array: false }
    }

    pub fn builtin(name: &str, position: Position) -> Self {
        Self::plain(QualifiedName::builtin(name, position))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    pub kind: ExprKind,
    pub position: Position,
}

impl Expr {
    pub fn new(kind: ExprKind, position: Position) -> Self {
        Self { kind, position }
    }

    /// A call of a built-in function.
    pub fn call(name: &str, arguments: Vec<Expr>, position: Position) -> Self {
        Self::new(ExprKind::Call(Box::new(Call::plain(QualifiedName::builtin(name, position), arguments))), position)
    }

    pub fn binary(name: QualifiedName, left: Expr, right: Expr) -> Self {
        let position = name.position;
        Self::new(ExprKind::Operator { name: name.into(), left: Some(left.into()), right: right.into() }, position)
    }

    pub fn cast(self, ty: &TypeName) -> Self {
        let position = self.position;
        Self::new(ExprKind::Cast(self.into(), ty.clone().into()), position)
    }

    pub fn cast_to(self, builtin_type: &str) -> Self {
        let ty = TypeName::builtin(builtin_type, self.position);
        self.cast(&ty)
    }

    pub(super) fn negated_if(self, negated: bool) -> Self {
        let position = self.position;
        if negated { Self::new(ExprKind::Not(self.into()), position) } else { self }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum ExprKind {
    Null,
    Bool(bool),
    Integer(i64),
    /// A number with a point or an exponent, or too large for `Integer`.
    Number(String),
    String(String),
    /// `b` or `x`, then the digits.
    BitString(String),
    /// `$1` is 1.
    Parameter(u32),
    Default,
    /// `a`, `t.a` or `s.t.a`.
    Column(Vec<String>),
    /// `*` or `t.*`, by its qualifiers.
    Star(Vec<String>),
    /// `(base).name`
    Field(Box<Expr>, String),
    /// `(base).*`
    AllFields(Box<Expr>),
    Subscript(Box<Expr>, Vec<Subscript>),
    Operator {
        name: Box<QualifiedName>,
        left: Option<Box<Expr>>,
        right: Box<Expr>,
    },
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Not(Box<Expr>),
    Is {
        operand: Box<Expr>,
        test: IsTest,
        negated: bool,
    },
    Distinct {
        left: Box<Expr>,
        right: Box<Expr>,
        negated: bool,
    },
    Between {
        operand: Box<Expr>,
        low: Box<Expr>,
        high: Box<Expr>,
        symmetric: bool,
        negated: bool,
    },
    InList {
        operand: Box<Expr>,
        list: Vec<Expr>,
        negated: bool,
    },
    /// `left op ANY (array)` or `left op ALL (array)`.
    QuantifiedArray {
        name: Box<QualifiedName>,
        left: Box<Expr>,
        all: bool,
        array: Box<Expr>,
    },
    /// `left op ANY (query)`, `left op ALL (query)` or `left IN (query)`.
    QuantifiedQuery {
        name: Box<QualifiedName>,
        left: Box<Expr>,
        all: bool,
        query: Box<Query>,
    },
    Exists(Box<Query>),
    Subquery(Box<Query>),
    ArraySubquery(Box<Query>),
    Array(Vec<Expr>),
    /// `explicit` is `ROW(…)` as opposed to `(a, b)`.
    Row {
        fields: Vec<Expr>,
        explicit: bool,
    },
    Cast(Box<Expr>, Box<TypeName>),
    Collate(Box<Expr>, Box<QualifiedName>),
    Case {
        operand: Option<Box<Expr>>,
        branches: Vec<(Expr, Expr)>,
        otherwise: Option<Box<Expr>>,
    },
    Coalesce(Vec<Expr>),
    NullIf(Box<Expr>, Box<Expr>),
    Greatest(Vec<Expr>),
    Least(Vec<Expr>),
    Grouping(Vec<Expr>),
    MergeAction,
    /// `CURRENT_DATE`, `LOCALTIME(3)`, `USER` and their kin, by keyword.
    SqlValue {
        keyword: String,
        precision: Option<i32>,
    },
    Call(Box<Call>),
    /// A construct that stands for another expression, but gives its own name to an output column.
    Named(String, Box<Expr>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum IsTest {
    Null,
    True,
    False,
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Subscript {
    Index(Expr),
    Slice(Option<Expr>, Option<Expr>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub name: QualifiedName,
    pub arguments: Vec<Expr>,
    /// The names of the last arguments, in `name => value` notation.
    pub argument_names: Vec<String>,
    /// `f(*)`
    pub star: bool,
    pub distinct: bool,
    /// The last argument is marked `VARIADIC`.
    pub variadic: bool,
    pub order_by: Vec<OrderItem>,
    /// `order_by` came from `WITHIN GROUP`.
    pub within_group: bool,
    pub filter: Option<Expr>,
    pub over: Option<Over>,
}

impl Call {
    pub fn plain(name: QualifiedName, arguments: Vec<Expr>) -> Self {
        Self {
            name,
            arguments,
            argument_names: Vec::new(),
            star: false,
            distinct: false,
            variadic: false,
            order_by: Vec::new(),
            within_group: false,
            filter: None,
            over: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Over {
    Named(Name),
    Window(Box<Window>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    /// The named window that this one refines.
    pub base: Option<String>,
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<OrderItem>,
    pub frame: Option<Frame>,
    pub position: Position,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    pub unit: FrameUnit,
    pub start: FrameBound,
    pub end: FrameBound,
    pub exclusion: FrameExclusion,
    /// Whether its end is written.
    pub has_between: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameUnit {
    Rows,
    Range,
    Groups,
}

#[derive(Clone, Debug, PartialEq)]
pub enum FrameBound {
    UnboundedPreceding,
    Preceding(Expr),
    CurrentRow,
    Following(Expr),
    UnboundedFollowing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameExclusion {
    NoOthers,
    CurrentRow,
    Group,
    Ties,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OrderItem {
    pub expr: Expr,
    pub descending: bool,
    pub using: Option<QualifiedName>,
    pub nulls_first: Option<bool>,
}

/// A statement that reads or changes rows, and so can be planned.
#[derive(Clone, Debug, PartialEq)]
pub enum DataStatement {
    Query(Box<Query>),
    Change(Box<Change>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    pub with: Option<With>,
    pub body: QueryBody,
    pub order_by: Vec<OrderItem>,
    pub limit: Option<Box<Expr>>,
    pub offset: Option<Box<Expr>>,
    pub with_ties: bool,
    pub locking: Vec<Locking>,
}

impl From<QueryBody> for Query {
    fn from(body: QueryBody) -> Self {
        Self {
            with: None,
            body,
            order_by: Vec::new(),
            limit: None,
            offset: None,
            with_ties: false,
            locking: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum QueryBody {
    Select(Box<Select>),
    Values(Vec<Vec<Expr>>),
    /// Two or more operands, grouped from the left.
    SetOperation {
        operator: SetOperator,
        all: bool,
        operands: Vec<Query>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SetOperator {
    Union,
    Intersect,
    Except,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Select {
    /// Empty for plain `DISTINCT`, else the `DISTINCT ON` list.
    pub distinct: Option<Vec<Expr>>,
    pub items: Vec<SelectItem>,
    pub into: Option<Box<SelectInto>>,
    pub from: Vec<FromItem>,
    pub filter: Option<Expr>,
    pub group_by: Vec<GroupItem>,
    /// `GROUP BY DISTINCT`
    pub group_distinct: bool,
    pub having: Option<Expr>,
    pub windows: Vec<(String, Window)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SelectInto {
    pub table: QualifiedName,
    pub temporary: bool,
    pub unlogged: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SelectItem {
    pub expr: Expr,
    pub alias: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum GroupItem {
    Expr(Expr),
    /// `()`
    Empty,
    Rollup(Vec<Expr>),
    Cube(Vec<Expr>),
    Sets(Vec<GroupItem>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct With {
    pub recursive: bool,
    pub tables: Vec<CommonTable>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CommonTable {
    pub name: Name,
    pub columns: Vec<String>,
    pub materialized: Option<bool>,
    pub statement: DataStatement,
    pub search: Option<Search>,
    pub cycle: Option<Box<Cycle>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Search {
    pub breadth_first: bool,
    pub columns: Vec<String>,
    pub sequence_column: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cycle {
    pub columns: Vec<String>,
    pub mark_column: String,
    pub mark_value: Expr,
    pub mark_default: Expr,
    pub path_column: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Locking {
    pub strength: LockStrength,
    /// Empty for every table of the query.
    pub tables: Vec<QualifiedName>,
    pub wait: LockWait,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LockStrength {
    KeyShare,
    Share,
    NoKeyUpdate,
    Update,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LockWait {
    Block,
    SkipLocked,
    NoWait,
}

/// `[ONLY] name [*]`
#[derive(Clone, Debug, PartialEq)]
pub struct TableName {
    pub name: QualifiedName,
    pub only: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Alias {
    pub name: String,
    pub columns: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum FromItem {
    Table {
        table: TableName,
        alias: Option<Alias>,
        sample: Option<Box<TableSample>>,
    },
    Subquery {
        query: Box<Query>,
        lateral: bool,
        alias: Option<Alias>,
    },
    /// One function, or those of `ROWS FROM (…)`.
    Functions {
        functions: Vec<TableFunction>,
        ordinality: bool,
        alias: Option<Alias>,
    },
    Join(Box<Join>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct TableSample {
    pub method: QualifiedName,
    pub arguments: Vec<Expr>,
    pub seed: Option<Expr>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TableFunction {
    pub call: Expr,
    /// `AS (a int, b text COLLATE "C")`
    pub columns: Vec<(String, TypeName, Option<QualifiedName>)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Join {
    pub kind: JoinKind,
    pub left: FromItem,
    pub right: FromItem,
    pub condition: JoinCondition,
    pub alias: Option<Alias>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
}

#[derive(Clone, Debug, PartialEq)]
pub enum JoinCondition {
    Cross,
    /// With where the keyword starts and the right side ends.
    Natural(std::ops::Range<Position>),
    On(Expr),
    Using {
        columns: Vec<String>,
        alias: Option<String>,
    },
}

/// INSERT, UPDATE, DELETE or MERGE.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub with: Option<With>,
    pub table: TableName,
    pub alias: Option<String>,
    pub action: ChangeAction,
    /// `WHERE CURRENT OF`
    pub cursor: Option<Name>,
    pub returning: Option<Returning>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ChangeAction {
    Insert(Insert),
    Update { assignments: Vec<Assignment>, from: Vec<FromItem>, filter: Option<Expr> },
    Delete { using: Vec<FromItem>, filter: Option<Expr> },
    Merge { source: FromItem, condition: Expr, clauses: Vec<MergeClause> },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Returning {
    pub old_alias: Option<Name>,
    pub new_alias: Option<Name>,
    pub items: Vec<SelectItem>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Insert {
    pub columns: Vec<Target>,
    pub overriding: Option<Overriding>,
    /// `None` is `DEFAULT VALUES`.
    pub source: Option<Box<Query>>,
    pub on_conflict: Option<Box<OnConflict>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Overriding {
    SystemValue,
    UserValue,
}

/// A column, or a part of one, that is written to.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub column: Name,
    pub path: Vec<PathStep>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PathStep {
    Field(String),
    Subscripts(Vec<Subscript>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Assignment {
    One(Target, Expr),
    /// `(a, b) = …`
    Many(Vec<Target>, Expr),
}

#[derive(Clone, Debug, PartialEq)]
pub struct OnConflict {
    pub arbiter: Option<Arbiter>,
    /// The assignments and filter of `DO UPDATE`; `None` is `DO NOTHING`.
    pub update: Option<(Vec<Assignment>, Option<Expr>)>,
    pub position: Position,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Arbiter {
    Constraint(String),
    Index { keys: Vec<ArbiterKey>, predicate: Option<Expr> },
}

#[derive(Clone, Debug, PartialEq)]
pub struct ArbiterKey {
    pub expr: Expr,
    pub collation: Option<QualifiedName>,
    pub operator_class: Option<QualifiedName>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct MergeClause {
    pub when: MergeMatch,
    pub condition: Option<Expr>,
    pub action: MergeAction,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MergeMatch {
    Matched,
    NotMatchedBySource,
    NotMatchedByTarget,
}

#[derive(Clone, Debug, PartialEq)]
pub enum MergeAction {
    Nothing,
    Delete,
    Update(Vec<Assignment>),
    /// `values` is `None` for `DEFAULT VALUES`.
    Insert {
        columns: Vec<Target>,
        overriding: Option<Overriding>,
        values: Option<Vec<Expr>>,
    },
}
