//! Giving window functions under a limit only the rows that its first results depend on.

use pgsub_types::{Result, Value};

use super::Optimizer;
use super::order::beneath_computed;
use super::properties::is_repeatable;
use crate::plan::{Expr, FrameBound, FrameUnit, Plan, WindowCall};

/// The rows are sorted twice then, which pays only if the limit drops most of them.
const SHARE_MAX: f64 = 0.25;

/// How far past its own row a call reads.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    Row,
    Peers,
    Partition,
}

fn reach(call: &WindowCall) -> Reach {
    let is_forward = |distance: &Expr| !matches!(distance.as_const(), Some(Value::Int(0..)));
    match (call.callee.function.name, &call.frame.end) {
        ("row_number" | "rank" | "dense_rank", _) => Reach::Row,
        ("lag", _) if !call.args.get(1).is_some_and(is_forward) => Reach::Row,
        ("lag" | "lead" | "ntile" | "percent_rank" | "cume_dist", _) => Reach::Partition,
        (_, FrameBound::Unbounded | FrameBound::Following(_)) => Reach::Partition,
        _ if call.frame.unit == FrameUnit::Rows => Reach::Row,
        _ => Reach::Peers,
    }
}

impl Optimizer<'_> {
    /// For a window, or a sort of one, of which only the `first` rows, about `rows`, are wanted.
    pub(super) fn limit_window(&mut self, plan: &mut Plan, first: &Expr, rows: f64) -> Result<()> {
        let (mut wanted, input) = match plan {
            Plan::Sort { input, keys } => (keys.clone(), &mut **input),
            _ => (Vec::new(), plan),
        };
        let Some(Plan::Window(window)) = beneath_computed(input, &mut wanted) else { return Ok(()) };
        let keys = window.sort_keys();
        let reach = window.calls.iter().map(reach).max().unwrap_or(Reach::Row);
        let ties = match reach {
            Reach::Row => &[][..],
            Reach::Peers => &keys,
            Reach::Partition => &keys[..window.partition.len()],
        };
        if !keys.starts_with(&wanted)
            || reach > Reach::Row && ties.is_empty()
            || !keys.iter().all(|key| is_repeatable(&key.expr))
            || rows > self.estimator.plan(&window.input).rows * SHARE_MAX
        {
            return Ok(());
        }
        let ties = ties.to_vec();
        window.input = window.input.take().sort(keys).limit(Some(first.clone()), None, ties);
        self.limit(&mut window.input)
    }
}
