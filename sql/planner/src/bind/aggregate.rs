//! Calls of aggregates and of `GROUPING`. Each belongs to the innermost query whose columns it reads.

use pgsub_functions::{AggregateKind, Function};
use pgsub_types::{NO_TYPMOD, Result, Type, bail, error};
use smallvec::SmallVec;

use super::call::Resolved;
use super::compare::check_sortable;
use super::expr::Typed;
use super::scope::{Calls, Level, Range};
use super::{Binder, Clause};
use crate::parse::ast::{self, Position};
use crate::plan::{AggregateCall, ColumnId, ColumnSet, Expr, ExprKind, SortKey};

/// Each level's counts before some arguments were bound.
pub(super) type Marks = SmallVec<[(usize, Calls); 4]>;

impl<'a> Binder<'a> {
    pub(super) fn marks(&self) -> Marks {
        self.levels.iter().map(|level| (level.references, level.calls)).collect()
    }

    /// The level that a call belongs to, once it is seen to be allowed there.
    fn owner(&mut self, before: &Marks, what: &str) -> Result<usize> {
        let current = self.levels.len() - 1;
        let owner =
            (0..=current).rev().find(|level| self.levels[*level].references > before[*level].0).unwrap_or(current);
        if self.levels[current].calls.sets > before[current].1.sets {
            return Err(error!(
                FEATURE_NOT_SUPPORTED,
                "aggregate function calls cannot contain set-returning function calls"
            )
            .with_hint("You might be able to move the set-returning function into a LATERAL FROM item."));
        }
        if self.levels[current].calls.windows > before[current].1.windows {
            bail!(GROUPING_ERROR, "aggregate function calls cannot contain window function calls");
        }
        let level = &mut self.levels[owner];
        if level.calls.aggregates > before[owner].1.aggregates {
            bail!(GROUPING_ERROR, "aggregate function calls cannot be nested");
        }
        if !level.clause.allows_aggregates() {
            bail!(GROUPING_ERROR, "{what} are not allowed in {}", level.clause.place());
        }
        level.calls.aggregates += 1;
        Ok(owner)
    }

    pub(super) fn aggregate_or_window(
        &mut self,
        call: &ast::Call,
        function: &'static Function,
        mut resolved: Resolved<'a>,
        before: &Marks,
    ) -> Result<Typed> {
        check_call_form(call, function)?;
        let filter = call.filter.as_ref().map(|filter| self.condition(filter, Clause::Filter)).transpose()?;
        let order = self.aggregate_order(call, function, &mut resolved.arguments)?;
        let Resolved { arguments, ty, collation, .. } = resolved;
        let callee = self.callee(function, arguments.first().map(|first| &first.expr.ty), collation)?;
        let args = arguments.into_iter().map(|argument| argument.expr).collect();
        let output = match &call.over {
            Some(over) => self.window_call(over, callee, args, filter, &ty, before)?,
            None => {
                let owner = self.owner(before, "aggregate functions")?;
                if call.within_group {
                    self.check_sorts_own_rows(owner, order.iter().map(|key| &key.expr).chain(&filter))?;
                }
                let mut aggregate =
                    AggregateCall { output: ColumnId(0), callee, args, distinct: call.distinct, filter, order };
                let known =
                    self.levels[owner].aggregates.iter().map(|other| (other.output, other)).find(|(output, other)| {
                        aggregate.output = *output;
                        aggregate == **other && !aggregate.args.iter().any(Expr::is_volatile)
                    });
                known.map(|(output, _)| output).unwrap_or_else(|| {
                    let output = self.columns.add(function.name, ty.clone());
                    self.levels[owner].aggregates.push(AggregateCall { output, ..aggregate });
                    output
                })
            }
        };
        let collation = self.result_collation(&ty, collation);
        Ok(Typed { expr: Expr::column(output, ty), typmod: NO_TYPMOD, collation, position: call.name.position })
    }

    /// What an ordered-set aggregate sorts decides its level, which its direct arguments must not be below.
    fn check_sorts_own_rows<'e>(&self, owner: usize, sorted: impl Iterator<Item = &'e Expr>) -> Result<()> {
        let mut read = ColumnSet::default();
        sorted.for_each(|expr| expr.add_columns(&mut read));
        let is_read = |level: &Level| level.ranges.iter().flat_map(Range::ids).any(|id| read.contains(id));
        if self.levels.iter().rposition(is_read).is_some_and(|level| level < owner) {
            bail!(
                GROUPING_ERROR,
                "outer-level aggregate cannot contain a lower-level variable in its direct arguments"
            );
        }
        Ok(())
    }

    fn aggregate_order(
        &mut self,
        call: &ast::Call,
        function: &Function,
        arguments: &mut [Typed],
    ) -> Result<Vec<SortKey>> {
        if call.within_group {
            let (direct, sorted) = arguments.split_at_mut(call.arguments.len());
            if function.as_aggregate().is_some_and(|aggregate| aggregate.kind == AggregateKind::Hypothetical) {
                for (direct, sorted) in direct.iter_mut().zip(sorted.iter_mut()) {
                    let mut pair = [sorted.take(), direct.take()];
                    self.unify("WITHIN GROUP", &mut pair)?;
                    [*sorted, *direct] = pair;
                }
            }
            return sorted
                .iter()
                .zip(&call.order_by)
                .map(|(value, item)| self.sort_key(value.clone(), Some(item)))
                .collect();
        }
        for argument in arguments.iter_mut().filter(|_| call.distinct) {
            *argument = self.resolve_unknown(argument.take())?;
            check_sortable(&argument.expr.ty, "equality").map_err(|error| error.at(argument.position))?;
        }
        let key = |item: &ast::OrderItem| {
            let value = self.expr(&item.expr).and_then(|value| self.resolve_unknown(value))?;
            let is_cast = |written: &ast::Expr| matches!(written.kind, ast::ExprKind::Cast(..));
            let is_argument = |(argument, written): (&Typed, &ast::Expr)| match argument.expr.kind {
                // A cast that the call has added does not count; one that is written does.
                ExprKind::Relabel(_) if is_cast(written) != is_cast(&item.expr) => false,
                _ => {
                    argument.expr.is_same(&value.expr)
                        || argument.expr == super::coerce::relabel(value.expr.clone(), &argument.expr.ty)
                }
            };
            if call.distinct && !arguments.iter().zip(&call.arguments).any(is_argument) {
                return Err(error!(
                    INVALID_COLUMN_REFERENCE,
                    "in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list"
                )
                .at(item.expr.position));
            }
            self.sort_key(value, Some(item))
        };
        call.order_by.iter().map(key).collect()
    }

    pub(super) fn grouping_call(&mut self, arguments: &[ast::Expr], position: Position) -> Result<Typed> {
        if arguments.len() > 31 {
            bail!(TOO_MANY_ARGUMENTS, "GROUPING must have fewer than 32 arguments");
        }
        let before = self.marks();
        let arguments = self.exprs(arguments)?;
        let owner = self.owner(&before, "grouping operations")?;
        let groupings = &mut self.levels[owner].groupings;
        let same =
            |other: &[Typed]| other.iter().map(|value| &value.expr).eq(arguments.iter().map(|value| &value.expr));
        let output = groupings.iter().find(|(_, other)| same(other)).map(|(output, _)| *output).unwrap_or_else(|| {
            let output = self.columns.add("grouping", Type::INT4);
            groupings.push((output, arguments));
            output
        });
        Ok(Typed::plain(Expr::column(output, Type::INT4), position))
    }
}

fn check_call_form(call: &ast::Call, function: &Function) -> Result<()> {
    let (name, kind) = (&call.name, function.as_aggregate().map(|aggregate| aggregate.kind));
    let direct_args = match kind {
        Some(AggregateKind::OrderedSet { direct_args }) => Some(direct_args),
        Some(AggregateKind::Hypothetical) => Some(call.order_by.len()),
        _ => None,
    };
    match (kind, direct_args) {
        (None, _) if call.over.is_none() => bail!(WRONG_OBJECT_TYPE, "window function {name} requires an OVER clause"),
        (None, _) if call.within_group => bail!(WRONG_OBJECT_TYPE, "window function {name} cannot have WITHIN GROUP"),
        (None, _) if call.filter.is_some() => {
            bail!(FEATURE_NOT_SUPPORTED, "FILTER is not implemented for non-aggregate window functions")
        }
        (_, None) if call.within_group => {
            bail!(WRONG_OBJECT_TYPE, "{name} is not an ordered-set aggregate, so it cannot have WITHIN GROUP")
        }
        (Some(_), None) if call.arguments.is_empty() && !call.star => {
            bail!(WRONG_OBJECT_TYPE, "{name}(*) must be used to call a parameterless aggregate function")
        }
        (_, Some(_)) if !call.within_group => {
            bail!(WRONG_OBJECT_TYPE, "WITHIN GROUP is required for ordered-set aggregate {name}")
        }
        (_, Some(_)) if call.over.is_some() => {
            bail!(FEATURE_NOT_SUPPORTED, "OVER is not supported for ordered-set aggregate {name}")
        }
        (_, Some(wanted)) if wanted != call.arguments.len() => {
            bail!(UNDEFINED_FUNCTION, "function {name} with {} direct arguments does not exist", call.arguments.len())
        }
        (Some(_), _) if !call.argument_names.is_empty() && call.over.is_none() => {
            bail!(FEATURE_NOT_SUPPORTED, "aggregates cannot use named arguments")
        }
        _ if call.over.is_some() && call.distinct => {
            bail!(FEATURE_NOT_SUPPORTED, "DISTINCT is not implemented for window functions")
        }
        _ if call.over.is_some() && !call.order_by.is_empty() => {
            bail!(FEATURE_NOT_SUPPORTED, "aggregate ORDER BY is not implemented for window functions")
        }
        _ => Ok(()),
    }
}
