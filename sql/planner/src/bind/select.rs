//! SELECT: its list, and the steps from the filtered rows to the result.

use pgsub_functions::Comparison;
use pgsub_types::{Result, Type, bail, error};

use super::collate::Derivation;
use super::compare::check_sortable;
use super::expr::Typed;
use super::query::Rows;
use super::scope::ScopeColumn;
use super::{Binder, Clause, column_name};
use crate::parse::ast::{self, ExprKind as Syntax, QueryBody};
use crate::plan::{Expr, FunctionColumns, FunctionItem, Plan, SortKey};

const OUTPUTS_MAX: usize = 1664;

/// The output columns, then the other expressions that are sorted or grouped by.
pub(super) struct Slots<'a> {
    pub columns: Vec<ScopeColumn<'a>>,
    pub outputs: usize,
}

impl<'a> Binder<'a> {
    pub(super) fn select(&mut self, select: &ast::Select, query: &ast::Query) -> Result<Rows<'a>> {
        if let Some(into) = &select.into {
            return Err(error!(SYNTAX_ERROR, "SELECT ... INTO is not allowed here").at(into.table.position));
        }
        let mut plan = self.table_list(None, &select.from)?;
        self.define_windows(&select.windows)?;
        let columns = self.select_list(&select.items, Clause::SelectList)?;
        if let Some(filter) = &select.filter {
            plan = plan.filter(self.condition(filter, Clause::Where)?);
        }
        self.arrange(plan, columns, select, query)
    }

    pub(super) fn select_list(&mut self, items: &[ast::SelectItem], clause: Clause) -> Result<Vec<ScopeColumn<'a>>> {
        self.in_clause(clause, |binder| {
            let mut columns = Vec::with_capacity(items.len());
            for ast::SelectItem { expr, alias } in items {
                if let Some(expanded) = binder.expand_star(expr)? {
                    columns.extend(expanded);
                } else {
                    let mut column = match &expr.kind {
                        Syntax::Column(names) => {
                            binder.column(names, expr.position).map_err(|error| error.at(expr.position))?
                        }
                        _ => ScopeColumn::new("", binder.expr(expr)?),
                    };
                    if column.name.is_empty() || alias.is_some() {
                        column.name = alias.as_deref().unwrap_or_else(|| column_name(expr)).to_owned().into();
                    }
                    columns.push(column);
                }
                if columns.len() > OUTPUTS_MAX {
                    bail!(TOO_MANY_COLUMNS, "target lists can have at most {OUTPUTS_MAX} entries");
                }
            }
            Ok(columns)
        })
    }

    /// Everything after `WHERE`: grouping, windows, `DISTINCT`, order, locks and limits.
    pub(super) fn arrange(
        &mut self,
        plan: Plan,
        columns: Vec<ScopeColumn<'a>>,
        select: &ast::Select,
        query: &ast::Query,
    ) -> Result<Rows<'a>> {
        let mut slots = Slots { outputs: columns.len(), columns };
        let having = select.having.as_ref().map(|having| self.condition(having, Clause::Having)).transpose()?;
        let mut order = Vec::new();
        for item in &query.order_by {
            let slot = self.slot(&mut slots, &item.expr, Clause::OrderBy, "ORDER BY")?;
            if slot >= slots.outputs && matches!(query.body, QueryBody::SetOperation { .. }) {
                return Err(error!(FEATURE_NOT_SUPPORTED, "invalid UNION/INTERSECT/EXCEPT ORDER BY clause")
                    .with_detail("Only result column names can be used, not expressions or functions.")
                    .at(item.expr.position));
            }
            order.push((slot, self.sort_key(slots.columns[slot].value.clone(), Some(item))?));
        }
        let grouping = self.group_by(select, &mut slots)?;
        let distinct =
            select.distinct.as_ref().map(|on| self.distinct_slots(on, &mut slots, &mut order)).transpose()?;
        let limit = self.row_count(query.limit.as_deref(), Clause::Limit)?;
        let offset = self.row_count(query.offset.as_deref(), Clause::Offset)?;
        if query.with_ties && query.limit.as_ref().is_some_and(|limit| limit.kind == Syntax::Null) {
            bail!(INVALID_ROW_COUNT_IN_LIMIT_CLAUSE, "row count cannot be null in FETCH FIRST ... WITH TIES clause");
        }
        let lockable = self.lockable(select);

        let plan = self.aggregate(plan, grouping, having, &mut slots)?;
        let windowed = if self.level().windows.is_empty() { &[][..] } else { &order };
        let sorted = windowed.iter().map(|(slot, _)| slots.columns[*slot].value.expr.clone()).collect();
        let mut plan = self.apply_windows(plan, sorted);
        let keys: Vec<usize> = order.iter().map(|(slot, _)| *slot).chain(distinct.iter().flatten().copied()).collect();
        let has_sets = self.level().calls.sets > 0;
        if has_sets && keys.iter().any(|slot| slots.columns[*slot].value.expr.has_set_call()) {
            plan = self.expand_sets(plan, slots.columns.iter_mut().map(|column| &mut column.value.expr).collect());
        }
        plan = self.compute_slots(plan, &mut slots, keys);
        let current = |slot: usize| slots.columns[slot].value.expr.clone();
        let order: Vec<SortKey> = order.into_iter().map(|(slot, key)| SortKey { expr: current(slot), ..key }).collect();
        let ties = if query.with_ties { order[..query.order_by.len()].to_vec() } else { Vec::new() };
        plan = match distinct.map(|slots| slots.into_iter().map(current).collect()) {
            None => plan.sort(order),
            Some(keys) if select.distinct.as_ref().is_some_and(Vec::is_empty) => plan.distinct(keys).sort(order),
            Some(keys) => plan.sort(order).distinct(keys),
        };
        plan = self.lock_rows(plan, &query.locking, &lockable)?;
        slots.columns.truncate(slots.outputs);
        if has_sets {
            plan = self.expand_sets(plan, slots.columns.iter_mut().map(|column| &mut column.value.expr).collect());
        }
        if offset.is_some() {
            // Side effects happen for the rows that are skipped, too.
            let volatile = (0..slots.outputs).filter(|slot| slots.columns[*slot].value.expr.is_volatile()).collect();
            plan = self.compute_slots(plan, &mut slots, volatile);
        }
        Ok(Rows { plan: plan.limit(limit, offset, ties), columns: slots.columns, lockable })
    }

    /// The slot that an item of `ORDER BY`, `GROUP BY` or `DISTINCT ON` means: by name, by number or as an expression.
    pub(super) fn slot(
        &mut self,
        slots: &mut Slots<'a>,
        expr: &ast::Expr,
        clause: Clause,
        construct: &str,
    ) -> Result<usize> {
        let slot = self.output_slot(slots, expr, clause, construct).map_err(|error| error.at(expr.position))?;
        let slot = match slot {
            Some(slot) => slot,
            None => {
                let value = self.expr_in(expr, clause)?;
                let same = |column: &ScopeColumn| {
                    column.value.collation == value.collation && column.value.expr.is_same(&value.expr)
                };
                slots.columns.iter().position(same).unwrap_or_else(|| {
                    slots.columns.push(ScopeColumn::new("", value));
                    slots.columns.len() - 1
                })
            }
        };
        let value = &mut slots.columns[slot].value;
        *value = self.resolve_unknown(value.take())?;
        Ok(slot)
    }

    fn output_slot(&self, slots: &Slots, expr: &ast::Expr, clause: Clause, construct: &str) -> Result<Option<usize>> {
        let outputs = &slots.columns[..slots.outputs];
        match &expr.kind {
            Syntax::Column(names)
                if names.len() == 1 && !(clause == Clause::GroupBy && self.is_local_column(&names[0])?) =>
            {
                let mut named = outputs.iter().enumerate().filter(|(_, column)| column.name == names[0]);
                let Some((slot, first)) = named.next() else { return Ok(None) };
                if named.any(|(_, other)| !other.value.expr.is_same(&first.value.expr)) {
                    bail!(AMBIGUOUS_COLUMN, "{construct} \"{}\" is ambiguous", names[0]);
                }
                Ok(Some(slot))
            }
            Syntax::Integer(number) if (1..=outputs.len() as i64).contains(number) => Ok(Some(*number as usize - 1)),
            Syntax::Integer(number) => {
                bail!(INVALID_COLUMN_REFERENCE, "{construct} position {number} is not in select list")
            }
            Syntax::Null | Syntax::Bool(_) | Syntax::Number(_) | Syntax::String(_) | Syntax::BitString(_) => {
                bail!(SYNTAX_ERROR, "non-integer constant in {construct}")
            }
            _ => Ok(None),
        }
    }

    /// Ascending if there is no `item`.
    pub(super) fn sort_key(&mut self, value: Typed, item: Option<&ast::OrderItem>) -> Result<SortKey> {
        let Typed { expr, collation, position, .. } = self.resolve_unknown(value)?;
        check_sortable(&expr.ty, "ordering").map_err(|error| error.at(position))?;
        let using = item.and_then(|item| item.using.as_ref());
        // These two order text by its bytes.
        let is_bytewise = using.is_some_and(|operator| matches!(operator.name.as_str(), "~<~" | "~>~"));
        let descending = match using {
            None => item.is_some_and(|item| item.descending),
            Some(operator) => match self.find_operator(operator, &[expr.ty.clone(), expr.ty.clone()])?.comparison() {
                _ if is_bytewise => operator.name == "~>~",
                Some(Comparison::Lt) => false,
                Some(Comparison::Gt) => true,
                _ => {
                    return Err(error!(
                        WRONG_OBJECT_TYPE,
                        "operator {} is not a valid ordering operator", operator.name
                    )
                    .at(operator.position));
                }
            },
        };
        let nulls_first = item.and_then(|item| item.nulls_first).unwrap_or(descending);
        if let Derivation::Conflict(one, other) = collation {
            return Err(self
                .collation_mismatch("implicit", [one, other])
                .with_hint("You can choose the collation by applying the COLLATE clause to one or both expressions."));
        }
        let collation = if is_bytewise { pgsub_types::Collation::C } else { self.ordering_of(&expr.ty, collation)? };
        Ok(SortKey { collation, expr, descending, nulls_first })
    }

    /// For `DISTINCT ON`, also adds to `order` the keys that it lacks.
    fn distinct_slots(
        &mut self,
        on: &[ast::Expr],
        slots: &mut Slots<'a>,
        order: &mut Vec<(usize, SortKey)>,
    ) -> Result<Vec<usize>> {
        if on.is_empty() {
            if let Some((slot, _)) = order.iter().find(|(slot, _)| *slot >= slots.outputs) {
                return Err(error!(
                    INVALID_COLUMN_REFERENCE,
                    "for SELECT DISTINCT, ORDER BY expressions must appear in select list"
                )
                .at(slots.columns[*slot].value.position));
            }
            for ScopeColumn { value, .. } in &mut slots.columns[..slots.outputs] {
                *value = self.resolve_unknown(value.take())?;
                check_sortable(&value.expr.ty, "equality").map_err(|error| error.at(value.position))?;
            }
            return Ok((0..slots.outputs).collect());
        }
        let keys: Vec<usize> =
            on.iter().map(|expr| self.slot(slots, expr, Clause::OrderBy, "DISTINCT ON")).collect::<Result<_>>()?;
        for (key, expr) in keys.iter().zip(on) {
            match order.iter().find(|(slot, _)| slot == key || !keys.contains(slot)) {
                Some((slot, _)) if slot == key => {}
                Some(_) => {
                    return Err(error!(
                        INVALID_COLUMN_REFERENCE,
                        "SELECT DISTINCT ON expressions must match initial ORDER BY expressions"
                    )
                    .at(expr.position));
                }
                None => order.push((*key, self.sort_key(slots.columns[*key].value.clone(), None)?)),
            }
        }
        Ok(keys)
    }

    /// An `int8` that reads no column of the current query.
    pub(super) fn row_count(&mut self, expr: Option<&ast::Expr>, clause: Clause) -> Result<Option<Expr>> {
        let Some(expr) = expr else { return Ok(None) };
        let value = self.without_columns(expr, clause)?;
        self.argument_of(clause.construct(), value, &Type::INT8).map(Some)
    }

    pub(super) fn without_columns(&mut self, expr: &ast::Expr, clause: Clause) -> Result<Typed> {
        let references = self.level().references;
        let value = self.expr_in(expr, clause)?;
        if self.level().references > references {
            return Err(error!(
                INVALID_COLUMN_REFERENCE,
                "argument of {} must not contain variables",
                clause.construct()
            )
            .at(expr.position));
        }
        Ok(value)
    }

    fn compute_slots(&mut self, plan: Plan, slots: &mut Slots, which: Vec<usize>) -> Plan {
        let mut computed = Vec::new();
        for slot in which {
            let ScopeColumn { name, value, .. } = &mut slots.columns[slot];
            if value.expr.as_column().is_none() {
                computed.push(self.compute(name, value));
            }
        }
        plan.compute(computed)
    }

    /// Moves the set-returning calls into the plan. Those that are nested equally deep run side by side.
    pub(super) fn expand_sets(&mut self, mut plan: Plan, mut exprs: Vec<&mut Expr>) -> Plan {
        loop {
            let mut items = Vec::new();
            for expr in &mut exprs {
                self.take_innermost_sets(expr, &mut items);
            }
            if items.is_empty() {
                return plan;
            }
            plan = Plan::Functions { input: plan.into(), items, ordinality: None };
        }
    }

    /// Whether it found any.
    fn take_innermost_sets(&mut self, expr: &mut Expr, items: &mut Vec<FunctionItem>) -> bool {
        let mut found = false;
        expr.for_each_child_mut(&mut |child| found |= self.take_innermost_sets(child, items));
        if found || !expr.returns_set() {
            return found;
        }
        let id = self.columns.add("", expr.ty.clone());
        let call = std::mem::replace(expr, self.columns.reference(id));
        items.push(FunctionItem { call, columns: FunctionColumns::Whole(id) });
        true
    }
}
