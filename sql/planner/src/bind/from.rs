//! The FROM clause: subqueries and joins.

use pgsub_types::{Result, Type, bail, error};

use super::scope::{Lockable, Range, ScopeColumn};
use super::{Binder, Clause, Referent};
use crate::parse::ast::{self, FromItem, JoinCondition};
use crate::plan::{Expr, ExprKind, JoinKind, Plan};

impl<'a> Binder<'a> {
    /// The cross join of `first`, if any, and the items.
    pub(super) fn table_list(&mut self, mut first: Option<Plan>, items: &[FromItem]) -> Result<Plan> {
        for item in items {
            let right = self.table_item(item)?;
            first = Some(match first {
                Some(left) => left.join(JoinKind::Inner, right, Vec::new()),
                None => right,
            });
        }
        Ok(first.unwrap_or_else(Plan::unit))
    }

    /// Adds the item's ranges to the level. The last of them has all of its columns.
    pub(super) fn table_item(&mut self, item: &FromItem) -> Result<Plan> {
        let ((plan, mut range), alias) = match item {
            FromItem::Join(join) => return self.deeper(|binder| binder.join(join)),
            FromItem::Table { table, alias, sample } => {
                let scan = self.named_table(table, alias.as_ref(), sample.as_deref());
                (scan.map_err(|error| error.at(table.name.position))?, alias)
            }
            FromItem::Functions { functions, ordinality, alias } => {
                (self.table_functions(functions, *ordinality, alias.as_ref())?, alias)
            }
            FromItem::Subquery { query, lateral, alias } => {
                let first = if *lateral { self.level().visible_from } else { self.level().ranges.len() };
                let rows = self.seeing_from(first, |binder| binder.query(query))?;
                let rows = self.materialize(rows)?;
                ((rows.plan, Range { lockable: rows.lockable, ..Range::new("", rows.columns) }), alias)
            }
        };
        self.hide_later_columns(&mut range);
        self.note_aliased(&range, alias.as_ref())?;
        range.apply_alias(alias.as_ref())?;
        if let FromItem::Functions { functions, .. } = item {
            self.trace_function(functions[0].call.position, &range);
        }
        self.level().add(range)?;
        Ok(plan)
    }

    fn join(&mut self, join: &ast::Join) -> Result<Plan> {
        let kind = match join.kind {
            ast::JoinKind::Inner => JoinKind::Inner,
            ast::JoinKind::Left => JoinKind::Left,
            ast::JoinKind::Right => JoinKind::Right,
            ast::JoinKind::Full => JoinKind::Full,
        };
        let left_is_nullable = matches!(kind, JoinKind::Right | JoinKind::Full);
        let start = self.level().ranges.len();
        let unique_from = self.level().unique_from;
        self.level().unique_from = if join.alias.is_some() { start } else { unique_from };
        let mut left = self.table_item(&join.left)?;
        let middle = self.level().ranges.len();
        self.level().ranges[start..].iter_mut().for_each(|range| range.forbidden = left_is_nullable);
        let mut right = self.table_item(&join.right)?;
        self.level().ranges[start..].iter_mut().for_each(|range| range.forbidden = false);
        let end = self.level().ranges.len();

        let [mut left_columns, mut right_columns] = [middle, end].map(|after| self.joined_columns(after - 1));
        let (mut conditions, mut columns) = (Vec::new(), Vec::new());
        let shared = match &join.condition {
            JoinCondition::Cross => Vec::new(),
            JoinCondition::On(condition) => {
                conditions.push(self.seeing_from(start, |binder| binder.condition(condition, Clause::JoinCondition))?);
                Vec::new()
            }
            JoinCondition::Using { columns, .. } => columns.clone(),
            JoinCondition::Natural(span) => {
                let in_both =
                    left_columns.iter().filter(|column| right_columns.iter().any(|other| other.name == column.name));
                let shared: Vec<_> = in_both.map(|column| column.name.to_string()).collect();
                self.record(span.start, Referent::NaturalJoin { end: span.end, shared: shared.clone() });
                shared
            }
        };
        self.active_trace().into_iter().for_each(|trace| trace.shared.extend_from_slice(&shared));
        for (index, name) in shared.iter().enumerate() {
            if shared[..index].contains(name) {
                bail!(DUPLICATE_COLUMN, "column name \"{name}\" appears more than once in USING clause");
            }
            let (left, right) =
                (take_column(&mut left_columns, name, "left")?, take_column(&mut right_columns, name, "right")?);
            [&left, &right].into_iter().try_for_each(|column| self.note_read(column, None))?;
            for column in [&left, &right].into_iter().filter(|column| column.direct && !column.is_aliased) {
                column
                    .origin
                    .into_iter()
                    .for_each(|(table, id)| self.record(0, Referent::Shared(table, id, name.clone())));
            }
            conditions.push(self.binary("=", left.value.clone(), right.value.clone())?.expr);
            columns.push(self.merged_column(kind, left, right)?);
        }
        if left_is_nullable {
            left = self.make_nullable(left, start..middle);
        }
        if matches!(kind, JoinKind::Left | JoinKind::Full) {
            right = self.make_nullable(right, middle..end);
        }

        let level = self.level();
        if let JoinCondition::Using { alias: Some(alias), .. } = &join.condition {
            level.add(Range { lockable: Lockable::Never("a join"), ..Range::new(alias.clone(), columns.clone()) })?;
        }
        for range in &mut level.ranges[start..] {
            range.columns_visible = false;
            range.name_visible &= join.alias.is_none();
        }
        columns.extend(left_columns.into_iter().chain(right_columns));
        let mut range = Range { lockable: Lockable::Never("a join"), ..Range::new("", columns) };
        level.unique_from = unique_from;
        self.note_aliased(&range, join.alias.as_ref())?;
        join.alias.iter().for_each(|alias| self.trace_join(alias, &range));
        range.apply_alias(join.alias.as_ref())?;
        self.level().add(range)?;
        Ok(left.join(kind, right, conditions))
    }

    /// Hides the columns that were added after the text was stored, which might take over a name or a place.
    fn hide_later_columns(&mut self, range: &mut Range) {
        let Some(table) = range.relation else { return };
        let known = self.last_columns.iter().find(|(oid, _)| *oid == table.oid).map(|(_, last)| *last);
        let last = known.or(table.columns.last().map(|column| column.id)).unwrap_or(0);
        self.record(0, Referent::Present(table.oid, last));
        for (column, _) in range.columns.iter_mut().zip(&table.columns).filter(|(_, own)| own.id > last) {
            column.name = "".into();
        }
    }

    /// Text that is written out will be read with all columns in sight, so then the hidden ones keep their places.
    fn joined_columns(&mut self, side: usize) -> Vec<ScopeColumn<'a>> {
        let is_written_out = self.active_trace().is_some();
        let range = &self.level().ranges[side];
        if is_written_out { range.columns.clone() } else { range.named_columns() }
    }

    /// Aliases go by position, so stored text needs each column that has one.
    fn note_aliased(&mut self, range: &Range, alias: Option<&ast::Alias>) -> Result<()> {
        let count = alias.filter(|_| self.references.is_some()).map_or(0, |alias| alias.columns.len());
        range.columns.iter().take(count).try_for_each(|column| self.note_read(column, None))
    }

    fn merged_column(
        &mut self,
        kind: JoinKind,
        left: ScopeColumn<'a>,
        right: ScopeColumn<'a>,
    ) -> Result<ScopeColumn<'a>> {
        let mut pair = [left.value.clone(), right.value.clone()];
        let common = self.unify("JOIN/USING", &mut pair)?;
        let [left_value, right_value] = pair.map(|value| value.expr);
        let (value, source) = match kind {
            JoinKind::Full => {
                return Ok(ScopeColumn::new(left.name, common.like(ExprKind::Coalesce(vec![left_value, right_value]))));
            }
            JoinKind::Right => (right_value, right),
            JoinKind::Inner if left_value != left.value.expr && right_value == right.value.expr => (right_value, right),
            _ => (left_value, left),
        };
        let origin = source.origin.filter(|_| value == source.value.expr);
        Ok(ScopeColumn { origin, ..ScopeColumn::new(source.name, common.like(value.kind)) })
    }

    /// Notes that an outer join may find no row for these ranges.
    pub(super) fn make_nullable(&mut self, plan: Plan, ranges: std::ops::Range<usize>) -> Plan {
        let Some(level) = self.levels.last_mut() else { return plan };
        let mut marker = None;
        for range in &mut level.ranges[ranges] {
            if range.marker.is_none() && range.name_visible {
                range.marker =
                    range.table_oid.or_else(|| Some(*marker.get_or_insert_with(|| self.columns.add("", Type::BOOL))));
            }
            if matches!(&range.lockable, Lockable::Tables(tables) if !tables.is_empty()) {
                range.lockable = Lockable::Refused("cannot be applied to the nullable side of an outer join".into());
            }
        }
        plan.compute(marker.map(|marker| (marker, Expr::boolean(true))).into_iter().collect())
    }
}

fn take_column<'a>(columns: &mut Vec<ScopeColumn<'a>>, name: &str, side: &str) -> Result<ScopeColumn<'a>> {
    let missing =
        || error!(UNDEFINED_COLUMN, "column \"{name}\" specified in USING clause does not exist in {side} table");
    let column = columns.remove(columns.iter().position(|column| column.name == name).ok_or_else(missing)?);
    if columns.iter().any(|column| column.name == name) {
        bail!(AMBIGUOUS_COLUMN, "common column name \"{name}\" appears more than once in {side} table");
    }
    Ok(column)
}
