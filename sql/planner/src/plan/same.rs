//! Whether two expressions are one and the same, though each has ids of its own for the columns that it defines.

use super::{ColumnId, ColumnSet, Expr, ExprKind, FunctionColumns, Plan, SubqueryKind};

type Visit<'a> = &'a mut dyn FnMut(&mut ColumnId);

impl Expr {
    pub fn is_same(&self, other: &Self) -> bool {
        let defines_columns = |expr: &Expr| {
            use ExprKind::{ArrayMap, Domain, Let, Subquery};
            expr.any(&mut |part| matches!(part.kind, Let { .. } | ArrayMap(_) | Domain(_) | Subquery(_)))
        };
        let alike = std::mem::discriminant(&self.kind) == std::mem::discriminant(&other.kind) && self.ty == other.ty;
        alike && (self == other || defines_columns(other) && self.renumbered() == other.renumbered())
    }

    /// With its own columns numbered in the order in which they appear.
    fn renumbered(&self) -> Self {
        let (outer, mut copy): (ColumnSet, _) = (self.columns(), self.clone());
        let mut numbers = std::collections::HashMap::new();
        copy.for_each_id(&mut |id| {
            let next = ColumnId(u32::MAX - numbers.len() as u32);
            if !outer.contains(*id) {
                *id = *numbers.entry(*id).or_insert(next);
            }
        });
        copy
    }

    /// Visits each place where a column is read or defined.
    pub(crate) fn for_each_id(&mut self, visit: Visit) {
        match &mut self.kind {
            ExprKind::Column(id) | ExprKind::Let { column: id, .. } => visit(id),
            ExprKind::ArrayMap(map) => visit(&mut map.element),
            ExprKind::Domain(domain) => visit(&mut domain.value),
            ExprKind::Subquery(subquery) => {
                subquery.plan.for_each_id(visit);
                if let SubqueryKind::Scalar(id) | SubqueryKind::Array(id) = &mut subquery.kind {
                    visit(id);
                }
            }
            _ => {}
        }
        self.for_each_child_mut(&mut |child| child.for_each_id(visit));
    }
}

impl Plan {
    pub(crate) fn for_each_id(&mut self, visit: Visit) {
        self.for_each_input_mut(&mut |input| input.for_each_id(visit));
        self.for_each_expr_mut(&mut |expr| expr.for_each_id(visit));
        match self {
            Self::Scan(scan) => scan.columns.iter_mut().for_each(|column| visit(&mut column.0)),
            Self::Virtual(super::VirtualScan { columns, .. }) | Self::CteScan { columns, .. } => {
                columns.iter_mut().for_each(|column| visit(&mut column.0))
            }
            Self::Values { columns, .. } => columns.iter_mut().for_each(visit),
            Self::Functions { items, ordinality, .. } => {
                let outputs = items.iter_mut().flat_map(|item| match &mut item.columns {
                    FunctionColumns::Whole(id) => std::slice::from_mut(id),
                    FunctionColumns::Fields(ids) => ids,
                });
                outputs.chain(ordinality).for_each(visit);
            }
            Self::Compute { columns, .. } => columns.iter_mut().for_each(|column| visit(&mut column.0)),
            Self::Aggregate(aggregate) => {
                aggregate.keys.iter_mut().for_each(|key| visit(&mut key.0));
                aggregate.groupings.iter_mut().for_each(|grouping| visit(&mut grouping.0));
                aggregate.calls.iter_mut().for_each(|call| visit(&mut call.output));
            }
            Self::Window(window) => window.calls.iter_mut().for_each(|call| visit(&mut call.output)),
            Self::Append { columns, branches } => {
                branches.iter_mut().flat_map(|branch| &mut branch.output).chain(columns).for_each(visit)
            }
            Self::SetOperation { columns, left, right, .. } => {
                left.output.iter_mut().chain(&mut right.output).chain(columns).for_each(visit)
            }
            Self::With { cte, .. } => cte.query.output.iter_mut().for_each(visit),
            Self::Recursive(plan) => {
                plan.initial.output.iter_mut().chain(&mut plan.step.output).chain(&mut plan.columns).for_each(visit)
            }
            Self::Lock { targets, .. } => {
                targets.iter_mut().flat_map(|target| [&mut target.table, &mut target.key]).for_each(visit)
            }
            Self::Filter { .. } | Self::Join(_) | Self::Distinct { .. } | Self::Sort { .. } | Self::Limit { .. } => {}
        }
    }
}
