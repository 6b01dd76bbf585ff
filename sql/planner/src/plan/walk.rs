//! Walks over plans, and what they tell: the columns that a plan produces and those that it needs from outside.

use pgsub_functions::Volatility;

use super::{ColumnId, ColumnSet, Expr, ExprKind, FrameBound, FunctionColumns, JoinKind, KeyMatch, Plan, SubqueryKind};

/// One body for both the shared and the mutable walk.
macro_rules! for_each_input {
    ($plan:expr, $visit:ident $(, $mutable:tt)?) => {
        match $plan {
            Plan::Scan(_) | Plan::Virtual(_) | Plan::Values { .. } | Plan::CteScan { .. } => {}
            Plan::Functions { input, .. }
            | Plan::Filter { input, .. }
            | Plan::Compute { input, .. }
            | Plan::Distinct { input, .. }
            | Plan::Sort { input, .. }
            | Plan::Limit { input, .. }
            | Plan::Lock { input, .. } => $visit(input),
            Plan::Join(join) => {
                $visit(&$($mutable)? join.left);
                $visit(&$($mutable)? join.right);
            }
            Plan::Aggregate(aggregate) => $visit(&$($mutable)? aggregate.input),
            Plan::Window(window) => $visit(&$($mutable)? window.input),
            Plan::Append { branches, .. } => {
                for branch in branches {
                    $visit(&$($mutable)? branch.plan);
                }
            }
            Plan::SetOperation { left, right, .. } => {
                $visit(&$($mutable)? left.plan);
                $visit(&$($mutable)? right.plan);
            }
            Plan::With { cte, body } => {
                $visit(&$($mutable)? cte.query.plan);
                $visit(body);
            }
            Plan::Recursive(recursive) => {
                $visit(&$($mutable)? recursive.initial.plan);
                $visit(&$($mutable)? recursive.step.plan);
            }
        }
    };
}

macro_rules! for_each_expr {
    ($plan:expr, $visit:ident, $iter:ident $(, $mutable:tt)?) => {
        match $plan {
            Plan::Append { .. }
            | Plan::SetOperation { .. }
            | Plan::With { .. }
            | Plan::CteScan { .. }
            | Plan::Recursive(_)
            | Plan::Lock { .. } => {}
            Plan::Virtual(scan) => {
                for (_, hint) in &$($mutable)? scan.hints {
                    if let KeyMatch::Equal(value) | KeyMatch::AnyOf(value) = hint {
                        $visit(value);
                    }
                }
            }
            Plan::Scan(scan) => {
                let range = &$($mutable)? scan.access.range;
                for part in &$($mutable)? range.prefix {
                    if let KeyMatch::Equal(value) | KeyMatch::AnyOf(value) | KeyMatch::Terms(_, value) = part {
                        $visit(value);
                    }
                }
                range.lower.$iter().chain(range.upper.$iter()).for_each(|bound| $visit(&$($mutable)? bound.value));
                scan.access.conditions.$iter().chain(scan.filter.$iter()).for_each($visit);
            }
            Plan::Values { rows, .. } => rows.$iter().flatten().for_each($visit),
            Plan::Functions { items, .. } => items.$iter().for_each(|item| $visit(&$($mutable)? item.call)),
            Plan::Filter { conditions: exprs, .. } | Plan::Distinct { keys: exprs, .. } => exprs.$iter().for_each($visit),
            Plan::Compute { columns, .. } => columns.$iter().for_each(|(_, expr)| $visit(expr)),
            Plan::Join(join) => {
                for key in &$($mutable)? join.keys {
                    $visit(&$($mutable)? key.left);
                    $visit(&$($mutable)? key.right);
                }
                join.conditions.$iter().for_each($visit);
            }
            Plan::Aggregate(aggregate) => {
                aggregate.keys.$iter().for_each(|(_, key)| $visit(key));
                for call in &$($mutable)? aggregate.calls {
                    call.args.$iter().chain(call.filter.$iter()).for_each(&mut *$visit);
                    call.order.$iter().for_each(|key| $visit(&$($mutable)? key.expr));
                }
            }
            Plan::Window(window) => {
                window.partition.$iter().for_each(&mut *$visit);
                window.order.$iter().for_each(|key| $visit(&$($mutable)? key.expr));
                for call in &$($mutable)? window.calls {
                    call.args.$iter().chain(call.filter.$iter()).for_each(&mut *$visit);
                    for bound in [&$($mutable)? call.frame.start, &$($mutable)? call.frame.end] {
                        if let FrameBound::Preceding(offset) | FrameBound::Following(offset) = bound {
                            $visit(&$($mutable)? offset.distance);
                            if let Some((edge, key)) = &$($mutable)? offset.edge_and_key {
                                $visit(edge);
                                $visit(key);
                            }
                        }
                    }
                }
            }
            Plan::Sort { keys, .. } => keys.$iter().for_each(|key| $visit(&$($mutable)? key.expr)),
            Plan::Limit { count, offset, ties, .. } => {
                count.$iter().chain(offset.$iter()).for_each(|expr| $visit(expr));
                ties.$iter().for_each(|key| $visit(&$($mutable)? key.expr));
            }
        }
    };
}

impl JoinKind {
    pub fn produces_left(self) -> bool {
        !matches!(self, Self::RightSemi | Self::RightAnti)
    }

    pub fn produces_right(self) -> bool {
        !matches!(self, Self::Semi | Self::Anti)
    }
}

impl FunctionColumns {
    pub fn ids(&self) -> &[ColumnId] {
        match self {
            Self::Whole(id) => std::slice::from_ref(id),
            Self::Fields(ids) => ids,
        }
    }
}

impl Plan {
    pub fn for_each_input<'a>(&'a self, visit: &mut dyn FnMut(&'a Plan)) {
        for_each_input!(self, visit)
    }

    pub fn for_each_input_mut(&mut self, visit: &mut dyn FnMut(&mut Plan)) {
        for_each_input!(self, visit, mut)
    }

    /// Visits this operator's own expressions.
    pub fn for_each_expr<'a>(&'a self, visit: &mut dyn FnMut(&'a Expr)) {
        for_each_expr!(self, visit, iter)
    }

    pub fn for_each_expr_mut(&mut self, visit: &mut dyn FnMut(&mut Expr)) {
        for_each_expr!(self, visit, iter_mut, mut)
    }

    /// Replaces these outer columns by their definitions.
    pub fn substitute(&mut self, definitions: &[(ColumnId, Expr)]) {
        self.for_each_expr_mut(&mut |expr| expr.substitute(definitions));
        self.for_each_input_mut(&mut |input| input.substitute(definitions));
    }

    /// Whether any expression, at any depth, passes the test.
    pub fn any_expr(&self, test: &mut dyn FnMut(&Expr) -> bool) -> bool {
        let mut found = false;
        self.for_each_expr(&mut |expr| found = found || expr.any(test));
        self.for_each_input(&mut |input| found = found || input.any_expr(test));
        found
    }

    /// Visits every operator, those of subqueries included.
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Plan)) {
        visit(self);
        self.for_each_expr(&mut |expr| expr.for_each_subquery(&mut |plan| plan.walk(visit)));
        self.for_each_input(&mut |input| input.walk(visit));
    }

    /// Whether running it twice may differ from running it once.
    pub fn is_volatile(&self) -> bool {
        let mut locks = false;
        self.walk(&mut |plan| locks |= matches!(plan, Plan::Lock { .. }));
        locks || self.any_expr(&mut |expr| expr.own_volatility() == Volatility::Volatile)
    }

    pub fn produced(&self) -> ColumnSet {
        let mut set = ColumnSet::default();
        self.add_produced(&mut set);
        set
    }

    fn add_produced(&self, set: &mut ColumnSet) {
        self.add_defined(set);
        match self {
            Self::Join(join) => {
                if join.kind.produces_left() {
                    join.left.add_produced(set);
                }
                if join.kind.produces_right() {
                    join.right.add_produced(set);
                }
            }
            Self::With { body, .. } => body.add_produced(set),
            Self::Aggregate(_) | Self::Append { .. } | Self::SetOperation { .. } | Self::Recursive(_) => {}
            _ => self.for_each_input(&mut |input| input.add_produced(set)),
        }
    }

    /// Adds the columns that begin at this operator.
    pub fn add_defined(&self, set: &mut ColumnSet) {
        match self {
            Self::Scan(scan) => set.extend(scan.columns.iter().map(|column| column.0)),
            Self::Virtual(super::VirtualScan { columns, .. }) | Self::CteScan { columns, .. } => {
                set.extend(columns.iter().map(|column| column.0))
            }
            Self::Values { columns, .. } | Self::Append { columns, .. } | Self::SetOperation { columns, .. } => {
                set.extend(columns.iter().copied())
            }
            Self::Functions { items, ordinality, .. } => {
                set.extend(items.iter().flat_map(|item| item.columns.ids()).chain(ordinality).copied())
            }
            Self::Compute { columns, .. } => set.extend(columns.iter().map(|column| column.0)),
            Self::Aggregate(aggregate) => {
                set.extend(aggregate.keys.iter().map(|key| key.0));
                set.extend(aggregate.groupings.iter().map(|grouping| grouping.0));
                set.extend(aggregate.calls.iter().map(|call| call.output));
            }
            Self::Window(window) => set.extend(window.calls.iter().map(|call| call.output)),
            Self::Recursive(recursive) => set.extend(recursive.columns.iter().copied()),
            _ => {}
        }
    }

    /// Adds the columns that this operator itself reads.
    pub fn add_read(&self, set: &mut ColumnSet) {
        self.for_each_expr(&mut |expr| expr.add_columns(set));
        self.add_passed_on(set);
    }

    /// Adds the columns that this operator reads other than by an expression.
    pub fn add_passed_on(&self, set: &mut ColumnSet) {
        match self {
            Self::Append { branches, .. } => set.extend(branches.iter().flat_map(|branch| &branch.output).copied()),
            Self::SetOperation { left, right, .. } => set.extend(left.output.iter().chain(&right.output).copied()),
            Self::With { cte, .. } => set.extend(cte.query.output.iter().copied()),
            Self::Recursive(plan) => set.extend(plan.initial.output.iter().chain(&plan.step.output).copied()),
            Self::Lock { targets, .. } => set.extend(targets.iter().flat_map(|target| [target.table, target.key])),
            _ => {}
        }
    }

    /// The columns of enclosing rows that the plan reads.
    pub fn outer_columns(&self) -> ColumnSet {
        fn collect(plan: &Plan, read: &mut ColumnSet, defined: &mut ColumnSet) {
            plan.add_read(read);
            plan.add_defined(defined);
            plan.for_each_input(&mut |input| collect(input, read, defined));
        }
        let (mut read, mut defined) = Default::default();
        collect(self, &mut read, &mut defined);
        read.remove_all(&defined);
        read
    }
}

impl Expr {
    /// The columns that the expression reads from outside itself.
    pub fn columns(&self) -> ColumnSet {
        let mut set = ColumnSet::default();
        self.add_columns(&mut set);
        set
    }

    pub fn add_columns(&self, set: &mut ColumnSet) {
        match &self.kind {
            ExprKind::Column(id) => set.insert(*id),
            ExprKind::Subquery(subquery) => {
                let mut read = subquery.plan.outer_columns();
                match &subquery.kind {
                    SubqueryKind::Exists => {}
                    SubqueryKind::Scalar(id) | SubqueryKind::Array(id) => read.insert(*id),
                    SubqueryKind::Quantified(_, test) => test.add_columns(&mut read),
                }
                read.remove_all(&subquery.plan.produced());
                set.add_all(&read);
            }
            _ => {
                let local = self.local_column().filter(|id| !set.contains(*id));
                self.for_each_child(&mut |child| child.add_columns(set));
                local.into_iter().for_each(|id| set.remove(id));
            }
        }
    }

    /// The column that this expression defines for its own operands.
    fn local_column(&self) -> Option<ColumnId> {
        match &self.kind {
            ExprKind::Let { column, .. } => Some(*column),
            ExprKind::ArrayMap(map) => Some(map.element),
            ExprKind::Domain(domain) => Some(domain.value),
            _ => None,
        }
    }

    /// Visits the plans of the outermost subqueries.
    pub fn for_each_subquery<'a>(&'a self, visit: &mut dyn FnMut(&'a Plan)) {
        if let ExprKind::Subquery(subquery) = &self.kind {
            visit(&subquery.plan);
        }
        self.for_each_child(&mut |child| child.for_each_subquery(visit));
    }

    pub fn has_subquery(&self) -> bool {
        self.any(&mut |expr| matches!(expr.kind, ExprKind::Subquery(_)))
    }

    pub fn is_volatile(&self) -> bool {
        self.any(&mut |expr| expr.own_volatility() == Volatility::Volatile)
    }

    /// Of this node alone, its operands aside.
    pub fn own_volatility(&self) -> Volatility {
        match &self.kind {
            ExprKind::Call(callee, _)
            | ExprKind::IsDistinct { equal: callee, .. }
            | ExprKind::Quantified { operator: callee, .. } => callee.function.volatility,
            ExprKind::Routine(routine, _) => routine.volatility,
            ExprKind::IoCast(_) | ExprKind::Param(_) | ExprKind::Subquery(_) => Volatility::Stable,
            _ => Volatility::Immutable,
        }
    }

    /// Whether the expression is a call of a set-returning function.
    pub fn returns_set(&self) -> bool {
        match &self.kind {
            ExprKind::Call(callee, _) => callee.function.returns_set(),
            ExprKind::Routine(routine, _) => routine.returns_set,
            _ => false,
        }
    }
}
