//! Window functions and their frames.

use pgsub_types::Collation;

use super::{Callee, ColumnId, Expr, FrameExclusion, FrameUnit, Plan, SortKey};

/// Adds a column for each call. They share a partitioning and an order; stack several nodes for several windows.
#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    pub input: Plan,
    pub partition: Vec<Expr>,
    pub order: Vec<SortKey>,
    pub calls: Vec<WindowCall>,
}

impl Window {
    /// The partition's keys, then the order's.
    pub fn sort_keys(&self) -> Vec<SortKey> {
        let by_value = |expr: &Expr| SortKey {
            expr: expr.clone(),
            descending: false,
            nulls_first: false,
            collation: Collation::C,
        };
        self.partition.iter().map(by_value).chain(self.order.iter().cloned()).collect()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct WindowCall {
    pub output: ColumnId,
    /// A window function or a plain aggregate.
    pub callee: Callee,
    pub args: Vec<Expr>,
    pub filter: Option<Expr>,
    pub frame: Frame,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    pub unit: FrameUnit,
    pub start: FrameBound,
    pub end: FrameBound,
    pub exclusion: FrameExclusion,
}

impl Default for Frame {
    fn default() -> Self {
        Self {
            unit: FrameUnit::Range,
            start: FrameBound::Unbounded,
            end: FrameBound::CurrentRow,
            exclusion: FrameExclusion::NoOthers,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum FrameBound {
    /// The partition's first row as a start, its last as an end.
    Unbounded,
    CurrentRow,
    Preceding(FrameOffset),
    Following(FrameOffset),
}

#[derive(Clone, Debug, PartialEq)]
pub struct FrameOffset {
    /// Reads no column of the window's input. `int8` for `ROWS` and `GROUPS`.
    pub distance: Expr,
    /// For `RANGE`: the current row's sort value moved by the distance, as an expression of the input's columns. That is
    /// `key - distance` for `PRECEDING` in ascending order or `FOLLOWING` in descending, else `key + distance`. Comes with
    /// the sort value cast to the same type.
    pub edge_and_key: Option<(Expr, Expr)>,
}
