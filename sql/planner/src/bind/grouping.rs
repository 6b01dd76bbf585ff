//! `GROUP BY`, and the rule that a grouped query reads only its keys and aggregates.

use pgsub_functions::AggregateKind;
use pgsub_types::{Error, Result, bail, error};

use super::compare::check_sortable;
use super::scope::Range;
use super::select::Slots;
use super::{Binder, Clause};
use crate::parse::ast::{self, GroupItem};
use crate::plan::{Aggregate, ColumnId, ColumnSet, Columns, Expr, ExprKind, Plan};

const SETS_MAX: usize = 4096;
const CUBE_ELEMENTS_MAX: usize = 12;

/// Grouping sets, by slot.
pub(super) type Sets = Vec<Vec<usize>>;

impl<'a> Binder<'a> {
    pub(super) fn group_by(&mut self, select: &ast::Select, slots: &mut Slots<'a>) -> Result<Option<Sets>> {
        if select.group_by.is_empty() {
            return Ok(None);
        }
        let mut sets: Sets = vec![Vec::new()];
        for item in &select.group_by {
            let factors = self.grouping_sets(item, slots)?;
            check_set_count(sets.len() * factors.len())?;
            sets = sets.iter().flat_map(|set| factors.iter().map(move |factor| [&set[..], factor].concat())).collect();
        }
        let mut kept: Sets = Vec::new();
        for set in sets {
            let mut unique = Vec::new();
            for slot in set {
                unique.extend(Some(slot).filter(|slot| !unique.contains(slot)));
            }
            let repeats =
                |other: &Vec<usize>| other.len() == unique.len() && other.iter().all(|slot| unique.contains(slot));
            if !(select.group_distinct && kept.iter().any(repeats)) {
                kept.push(unique);
            }
        }
        Ok(Some(kept))
    }

    fn grouping_sets(&mut self, item: &GroupItem, slots: &mut Slots<'a>) -> Result<Sets> {
        let mut elements =
            |exprs: &[ast::Expr]| exprs.iter().map(|expr| self.group_keys(expr, slots)).collect::<Result<Sets>>();
        Ok(match item {
            GroupItem::Empty => vec![Vec::new()],
            GroupItem::Expr(expr) => elements(std::slice::from_ref(expr))?,
            GroupItem::Rollup(exprs) => {
                check_set_count(exprs.len())?;
                let elements = elements(exprs)?;
                (0..=elements.len()).rev().map(|length| elements[..length].concat()).collect()
            }
            GroupItem::Cube(exprs) if exprs.len() > CUBE_ELEMENTS_MAX => {
                bail!(TOO_MANY_COLUMNS, "CUBE is limited to {CUBE_ELEMENTS_MAX} elements")
            }
            GroupItem::Cube(exprs) => {
                let elements = elements(exprs)?;
                let subset = |mask: usize| elements.iter().enumerate().filter(move |(index, _)| mask >> index & 1 == 1);
                (0..1 << elements.len())
                    .rev()
                    .map(|mask| subset(mask).flat_map(|(_, keys)| keys).copied().collect())
                    .collect()
            }
            GroupItem::Sets(items) => {
                let mut sets = Vec::new();
                for item in items {
                    sets.append(&mut self.grouping_sets(item, slots)?);
                    check_set_count(sets.len())?;
                }
                sets
            }
        })
    }

    fn group_keys(&mut self, expr: &ast::Expr, slots: &mut Slots<'a>) -> Result<Vec<usize>> {
        if let ast::ExprKind::Row { fields, explicit: false } = &expr.kind {
            return Ok(fields.iter().map(|field| self.group_keys(field, slots)).collect::<Result<Sets>>()?.concat());
        }
        let slot = self.slot(slots, expr, Clause::GroupBy, "GROUP BY")?;
        let (key, level) = (&slots.columns[slot].value, self.level());
        let read = key.expr.columns();
        let mut aggregates =
            level.aggregates.iter().map(|call| call.output).chain(level.groupings.iter().map(|call| call.0));
        if aggregates.any(|output| read.contains(output)) {
            return Err(error!(GROUPING_ERROR, "aggregate functions are not allowed in GROUP BY").at(key.position));
        }
        if level.windows.iter().flat_map(|window| &window.calls).any(|call| read.contains(call.output)) {
            return Err(error!(WINDOWING_ERROR, "window functions are not allowed in GROUP BY").at(key.position));
        }
        check_sortable(&key.expr.ty, "equality").map_err(|error| error.at(expr.position))?;
        Ok(vec![slot])
    }

    /// Groups the rows if the query asks for that, and makes all that follows read the groups.
    pub(super) fn aggregate(
        &mut self,
        mut input: Plan,
        sets: Option<Sets>,
        mut having: Option<Expr>,
        slots: &mut Slots,
    ) -> Result<Plan> {
        if sets.is_none() && having.is_none() && self.level().calls.aggregates == 0 {
            return Ok(input);
        }
        let mut sets = sets.unwrap_or_else(|| vec![Vec::new()]);
        let mut key_slots = Vec::new();
        for slot in sets.iter_mut().flatten() {
            key_slots.extend(Some(*slot).filter(|slot| !key_slots.contains(slot)));
            *slot = key_slots.iter().position(|key| key == slot).unwrap_or_default();
        }
        let key = |slot: &usize| {
            let column = &slots.columns[*slot];
            (self.columns.add(&*column.name, column.value.expr.ty.clone()), column.value.expr.clone())
        };
        let keys: Vec<_> = key_slots.iter().map(key).collect();
        // Two outputs that are the same expression may still be two keys.
        key_slots
            .iter()
            .zip(&keys)
            .for_each(|(slot, (id, _))| slots.columns[*slot].value.expr.kind = ExprKind::Column(*id));
        let Some(level) = self.levels.last_mut() else { return Ok(input) };
        let mut groups = Groups {
            keys,
            sets,
            input: input.produced(),
            ranges: &level.ranges,
            columns: &mut self.columns,
            primary_keys: Vec::new(),
        };
        for column in &mut slots.columns {
            groups.rewrite(&mut column.value.expr, false).map_err(|error| error.at(column.value.position))?;
        }
        let mut calls = std::mem::take(&mut level.aggregates);
        for call in &mut calls {
            if call.callee.function.as_aggregate().is_some_and(|aggregate| aggregate.kind != AggregateKind::Plain) {
                let direct = call.args.len() - call.order.len();
                call.args[..direct].iter_mut().try_for_each(|argument| groups.rewrite(argument, false))?;
            }
        }
        having.iter_mut().try_for_each(|having| groups.rewrite(having, false))?;
        for window in &mut level.windows {
            window.try_for_each_expr(&mut |expr| groups.rewrite(expr, false))?;
        }
        let mut groupings = Vec::new();
        for (output, arguments) in &level.groupings {
            let key = |argument: &super::expr::Typed| {
                groups.keys[..key_slots.len()].iter().position(|(_, key)| key.is_same(&argument.expr)).ok_or_else(
                    || {
                        error!(
                            GROUPING_ERROR,
                            "arguments to GROUPING must be grouping expressions of the associated query level"
                        )
                        .at(argument.position)
                    },
                )
            };
            groupings.push((*output, arguments.iter().map(key).collect::<Result<_>>()?));
        }
        let Groups { mut keys, sets, primary_keys, .. } = groups;
        if level.calls.sets > 0 {
            input = self.expand_sets(input, keys.iter_mut().map(|(_, key)| key).collect());
        }
        if keys.is_empty() && calls.is_empty() {
            input = Plan::unit();
        }
        primary_keys.into_iter().for_each(|key| self.record(0, super::Referent::PrimaryKey(key)));
        let sets = Some(sets).filter(|sets| sets.len() > 1);
        Ok(Plan::Aggregate(Aggregate { sets, groupings, ..Aggregate::new(input, keys, calls) }.into())
            .filter_all(having.into_iter().collect()))
    }
}

fn check_set_count(count: usize) -> Result<()> {
    if count > SETS_MAX {
        bail!(STATEMENT_TOO_COMPLEX, "too many grouping sets present (maximum {SETS_MAX})");
    }
    Ok(())
}

struct Groups<'g, 'a> {
    keys: Vec<(ColumnId, Expr)>,
    /// By position in `keys`.
    sets: Sets,
    input: ColumnSet,
    ranges: &'g [Range<'a>],
    columns: &'g mut Columns,
    /// The constraints that let ungrouped columns be read.
    primary_keys: Vec<pgsub_types::Oid>,
}

impl Groups<'_, '_> {
    fn rewrite(&mut self, expr: &mut Expr, in_subquery: bool) -> Result<()> {
        let may_match = !in_subquery || expr.as_column().is_some();
        if let Some((id, _)) = self.keys.iter().find(|(_, key)| may_match && expr.is_same(key)) {
            expr.kind = ExprKind::Column(*id);
            return Ok(());
        }
        let mut outcome = Ok(());
        match &mut expr.kind {
            ExprKind::Column(id) if self.input.contains(*id) => *id = self.dependent_column(*id, in_subquery)?,
            ExprKind::Subquery(subquery) => self.rewrite_plan(&mut subquery.plan, &mut outcome),
            _ => {}
        }
        expr.for_each_child_mut(&mut |child| {
            if outcome.is_ok() {
                outcome = self.rewrite(child, in_subquery);
            }
        });
        outcome
    }

    fn rewrite_plan(&mut self, plan: &mut Plan, outcome: &mut Result<()>) {
        plan.for_each_expr_mut(&mut |expr| {
            if outcome.is_ok() {
                *outcome = self.rewrite(expr, true);
            }
        });
        plan.for_each_input_mut(&mut |input| self.rewrite_plan(input, outcome));
    }

    /// A column whose table's primary key is in every grouping set can be one more key.
    fn dependent_column(&mut self, id: ColumnId, in_subquery: bool) -> Result<ColumnId> {
        let owner = self.ranges.iter().find(|range| range.table_oid == Some(id) || range.ids().any(|own| own == id));
        let always_grouped =
            |value: &Expr| self.sets.iter().all(|set| set.iter().any(|key| self.keys[*key].1 == *value));
        let is_determined = |range: &Range| {
            let table = range.relation?;
            let key = table.primary_key()?;
            let constraint = table.constraint_of_index(key.oid).filter(|key| !key.deferrable)?;
            let grouped = |attribute| {
                table.position(attribute).is_some_and(|position| always_grouped(&range.columns[position].value.expr))
            };
            key.columns()?.into_iter().all(grouped).then_some(constraint.oid)
        };
        let primary_key = owner.and_then(is_determined).ok_or_else(|| self.ungrouped(id, owner, in_subquery))?;
        self.primary_keys.push(primary_key);
        let key = self.columns.add_like(id);
        self.sets.iter_mut().for_each(|set| set.push(self.keys.len()));
        self.keys.push((key, self.columns.reference(id)));
        Ok(key)
    }

    fn ungrouped(&self, id: ColumnId, owner: Option<&Range>, in_subquery: bool) -> Error {
        let column =
            owner.and_then(|range| range.columns.iter().find(|column| column.value.expr.as_column() == Some(id)));
        let table = owner.map_or("", |range| if range.name.is_empty() { "unnamed_subquery" } else { &range.name });
        let name = format!("{table}.{}", column.map_or(&*self.columns[id].name, |column| &column.name));
        match in_subquery {
            true => error!(GROUPING_ERROR, "subquery uses ungrouped column \"{name}\" from outer query"),
            false => error!(
                GROUPING_ERROR,
                "column \"{name}\" must appear in the GROUP BY clause or be used in an aggregate function"
            ),
        }
    }
}
