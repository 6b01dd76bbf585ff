//! Relational operators.

use pgsub_types::{Collation, Oid, SortOrder};

use super::{Callee, ColumnId, Columns, Expr, LockStrength, LockWait, TableScan, VirtualScan, Window};

/// A whole query: what the optimizer takes and the engine compiles.
#[derive(Clone, Debug)]
pub struct Query {
    pub plan: Plan,
    /// The columns of the result, in order; one may appear twice.
    pub output: Vec<ColumnId>,
    pub columns: Columns,
}

/// An operator produces a set of columns, in no order. Those that nothing reads are pruned.
#[derive(Clone, Debug, PartialEq)]
pub enum Plan {
    Scan(Box<TableScan>),
    Virtual(VirtualScan),
    Values {
        columns: Vec<ColumnId>,
        rows: Vec<Vec<Expr>>,
    },
    /// For each input row, the rows of the functions side by side, shorter ones padded with nulls. Over [`Plan::unit`]
    /// this is a function or `ROWS FROM` in `FROM`; over anything else, set-returning functions in a select list.
    Functions {
        input: Box<Plan>,
        items: Vec<FunctionItem>,
        ordinality: Option<ColumnId>,
    },
    Filter {
        input: Box<Plan>,
        conditions: Vec<Expr>,
    },
    /// The input's columns and these new ones, which read only the input.
    Compute {
        input: Box<Plan>,
        columns: Vec<(ColumnId, Expr)>,
    },
    Join(Box<Join>),
    Aggregate(Box<Aggregate>),
    Window(Box<Window>),
    /// The first row, in the input's order, of those with equal keys: `DISTINCT` and `DISTINCT ON`.
    Distinct {
        input: Box<Plan>,
        keys: Vec<Expr>,
    },
    /// `UNION ALL`. `UNION` is a [`Plan::Distinct`] over it.
    Append {
        columns: Vec<ColumnId>,
        branches: Vec<Branch>,
    },
    SetOperation {
        operator: SetOperator,
        all: bool,
        columns: Vec<ColumnId>,
        left: Box<Branch>,
        right: Box<Branch>,
    },
    Sort {
        input: Box<Plan>,
        keys: Vec<SortKey>,
    },
    /// The counts are `int8`. `ties` has the sort keys of `WITH TIES`, and is otherwise empty.
    Limit {
        input: Box<Plan>,
        count: Option<Box<Expr>>,
        offset: Option<Box<Expr>>,
        ties: Vec<SortKey>,
    },
    /// The body, within which [`Plan::CteScan`] reads the CTE. Nest one for each CTE, the first outermost.
    With {
        cte: Box<Cte>,
        body: Box<Plan>,
    },
    /// Reads an enclosing [`Plan::With`], or the last round of an enclosing [`Plan::Recursive`]. With neither, the
    /// engine supplies the rows: those that a data-modifying CTE returned. Each column comes with its position.
    CteScan {
        cte: CteId,
        name: String,
        columns: Vec<(ColumnId, usize)>,
    },
    Recursive(Box<Recursive>),
    /// `FOR UPDATE` and its kin: above the sort, below the limit.
    Lock {
        input: Box<Plan>,
        targets: Vec<LockTarget>,
    },
}

/// A plan with some of its columns, in order.
#[derive(Clone, Debug, PartialEq)]
pub struct Branch {
    pub plan: Plan,
    pub output: Vec<ColumnId>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FunctionItem {
    /// A call of a set-returning function, or any other expression, which gives one row.
    pub call: Expr,
    pub columns: FunctionColumns,
}

#[derive(Clone, Debug, PartialEq)]
pub enum FunctionColumns {
    /// The result as one value, even if it is a record.
    Whole(ColumnId),
    /// A column for each field of a record result.
    Fields(Vec<ColumnId>),
}

/// The right side may read the left side's columns: that is `LATERAL`.
#[derive(Clone, Debug, PartialEq)]
pub struct Join {
    pub kind: JoinKind,
    pub left: Plan,
    pub right: Plan,
    pub conditions: Vec<Expr>,
    /// Equalities that the optimizer took out of the conditions, to hash the right side by.
    pub keys: Vec<JoinKey>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
    /// The left rows that have a match.
    Semi,
    /// The left rows that have none.
    Anti,
    /// The right rows that have a match.
    RightSemi,
    /// The right rows that have none.
    RightAnti,
}

#[derive(Clone, Debug, PartialEq)]
pub struct JoinKey {
    pub left: Expr,
    pub right: Expr,
    /// The condition that they are the sides of.
    pub equality: Expr,
}

/// Produces the keys, the groupings and the aggregates, and none of the input's columns.
#[derive(Clone, Debug, PartialEq)]
pub struct Aggregate {
    pub input: Plan,
    pub keys: Vec<(ColumnId, Expr)>,
    /// The positions of the keys that the others determine, as the optimizer found.
    pub dependent_keys: Vec<usize>,
    /// The positions of the keys by which the input is sorted. The groups then come in that order too.
    pub sorted_keys: Vec<usize>,
    /// Grouping sets, as positions in `keys`. None is the one set of all keys.
    pub sets: Option<Vec<Vec<usize>>>,
    /// Calls of `GROUPING`, with their arguments as positions in `keys`.
    pub groupings: Vec<(ColumnId, Vec<usize>)>,
    pub calls: Vec<AggregateCall>,
}

impl Aggregate {
    pub fn new(input: Plan, keys: Vec<(ColumnId, Expr)>, calls: Vec<AggregateCall>) -> Self {
        let (dependent_keys, sorted_keys, groupings) = Default::default();
        Self { input, keys, dependent_keys, sorted_keys, sets: None, groupings, calls }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct AggregateCall {
    pub output: ColumnId,
    pub callee: Callee,
    /// For `WITHIN GROUP`: the direct arguments, then the sorted ones, which are in `order` too. The direct ones may read
    /// the aggregate's keys.
    pub args: Vec<Expr>,
    pub distinct: bool,
    pub filter: Option<Expr>,
    pub order: Vec<SortKey>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetOperator {
    Intersect,
    Except,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SortKey {
    pub expr: Expr,
    pub descending: bool,
    pub nulls_first: bool,
    pub collation: Collation,
}

impl SortKey {
    pub fn order(&self) -> SortOrder {
        SortOrder { descending: self.descending, nulls_first: self.nulls_first }
    }
}

/// Unique in a statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CteId(pub u32);

#[derive(Clone, Debug, PartialEq)]
pub struct Cte {
    pub id: CteId,
    pub name: String,
    pub query: Branch,
    pub materialize: Materialize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Materialize {
    /// Only if it is read twice or calls a volatile function.
    IfNeeded,
    Always,
    /// Only if it calls a volatile function.
    Never,
}

/// The rows of `initial`, then those of `step` again and again until it gives none.
#[derive(Clone, Debug, PartialEq)]
pub struct Recursive {
    /// By this id `step` reads the rows of the round before. It may be the id of the enclosing CTE.
    pub working_table: CteId,
    pub columns: Vec<ColumnId>,
    pub initial: Branch,
    pub step: Branch,
    /// `UNION`, not `UNION ALL`.
    pub distinct: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LockTarget {
    /// The table as the query names it.
    pub relation: Oid,
    /// The scan's [`super::ScanColumn::TableOid`].
    pub table: ColumnId,
    /// The scan's [`super::ScanColumn::RowKey`].
    pub key: ColumnId,
    pub strength: LockStrength,
    pub wait: LockWait,
}

impl Plan {
    /// One row of no columns: a missing `FROM`.
    pub fn unit() -> Self {
        Self::Values { columns: Vec::new(), rows: vec![Vec::new()] }
    }

    pub fn is_unit(&self) -> bool {
        matches!(self, Self::Values { columns, rows } if columns.is_empty() && rows.len() == 1)
    }

    pub fn scan(scan: TableScan) -> Self {
        Self::Scan(Box::new(scan))
    }

    pub fn filter(self, condition: Expr) -> Self {
        self.filter_all(vec![condition])
    }

    pub fn filter_all(self, conditions: Vec<Expr>) -> Self {
        if conditions.is_empty() { self } else { Self::Filter { input: Box::new(self), conditions } }
    }

    pub fn compute(self, columns: Vec<(ColumnId, Expr)>) -> Self {
        if columns.is_empty() { self } else { Self::Compute { input: Box::new(self), columns } }
    }

    /// With no condition, a cross join.
    pub fn join(self, kind: JoinKind, right: Plan, conditions: Vec<Expr>) -> Self {
        Self::Join(Box::new(Join { kind, left: self, right, conditions, keys: Vec::new() }))
    }

    pub fn distinct(self, keys: Vec<Expr>) -> Self {
        Self::Distinct { input: Box::new(self), keys }
    }

    pub fn sort(self, keys: Vec<SortKey>) -> Self {
        if keys.is_empty() { self } else { Self::Sort { input: Box::new(self), keys } }
    }

    pub fn limit(self, count: Option<Expr>, offset: Option<Expr>, ties: Vec<SortKey>) -> Self {
        if count.is_none() && offset.is_none() {
            return self;
        }
        Self::Limit { input: Box::new(self), count: count.map(Box::new), offset: offset.map(Box::new), ties }
    }

    /// Moves the plan out, leaving one with no rows.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::Values { columns: Vec::new(), rows: Vec::new() })
    }
}
