//! The typed tree that the binder builds, the optimizer rewrites and the engine runs.
//!
//! Columns are named by a [`ColumnId`] that is unique in the query, never by position, so operators can be reordered
//! freely. A reference to a column that an operator's inputs do not produce is a reference to the enclosing row: that
//! is all there is to correlated subqueries and `LATERAL`.

mod column;
mod expr;
mod node;
mod same;
mod scan;
mod walk;
mod window;

pub use column::{ColumnId, ColumnInfo, ColumnSet, Columns};
pub use expr::{
    ArrayMap, BoolTest, Callee, DomainCheck, Expr, ExprKind, Quantifier, RoutineCall, Subquery, SubqueryKind, Subscript,
};
pub use node::{
    Aggregate, AggregateCall, Branch, Cte, CteId, FunctionColumns, FunctionItem, Join, JoinKey, JoinKind, LockTarget,
    Materialize, Plan, Query, Recursive, SetOperator, SortKey,
};
pub use scan::{Access, KeyBound, KeyMatch, KeyRange, ScanColumn, TableScan, VirtualScan};
pub use window::{Frame, FrameBound, FrameOffset, Window, WindowCall};

pub use crate::parse::ast::{FrameExclusion, FrameUnit, LockStrength, LockWait};
