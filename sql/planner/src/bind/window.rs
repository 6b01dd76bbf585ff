//! Window function calls, their definitions and their frames.

use pgsub_functions::CastContext;
use pgsub_types::{Kind, NO_TYPMOD, Result, Type, bail, error};

use super::aggregate::Marks;
use super::compare::check_sortable;
use super::expr::Typed;
use super::{Binder, Clause};
use crate::parse::ast;
use crate::plan::{
    Callee, ColumnId, Expr, Frame, FrameBound, FrameOffset, FrameUnit, Plan, SortKey, Window, WindowCall,
};

impl Window {
    pub(super) fn try_for_each_expr(&mut self, visit: &mut dyn FnMut(&mut Expr) -> Result<()>) -> Result<()> {
        self.partition.iter_mut().chain(self.order.iter_mut().map(|key| &mut key.expr)).try_for_each(&mut *visit)?;
        for call in &mut self.calls {
            call.args.iter_mut().chain(&mut call.filter).try_for_each(&mut *visit)?;
            for bound in [&mut call.frame.start, &mut call.frame.end] {
                if let FrameBound::Preceding(offset) | FrameBound::Following(offset) = bound {
                    offset.edge_and_key.iter_mut().flat_map(|(edge, key)| [edge, key]).try_for_each(&mut *visit)?;
                }
            }
        }
        Ok(())
    }
}

impl Binder<'_> {
    pub(super) fn define_windows(&mut self, windows: &[(String, ast::Window)]) -> Result<()> {
        for (name, window) in windows {
            if self.level().named_windows.iter().any(|(other, _)| other == name) {
                return Err(error!(WINDOWING_ERROR, "window \"{name}\" is already defined").at(window.position));
            }
            let whole = self.with_base(window).map_err(|error| error.at(window.position))?;
            self.window_definition(&whole)?;
            self.level().named_windows.push((name.clone(), whole));
        }
        Ok(())
    }

    fn named_window(&mut self, name: &str) -> Result<ast::Window> {
        let found = self.level().named_windows.iter().find(|(other, _)| other == name);
        found
            .map(|(_, window)| window.clone())
            .ok_or_else(|| error!(UNDEFINED_OBJECT, "window \"{name}\" does not exist"))
    }

    /// The definition with what it takes from the window that it refines.
    fn with_base(&mut self, window: &ast::Window) -> Result<ast::Window> {
        let Some(name) = &window.base else { return Ok(window.clone()) };
        let base = self.named_window(name)?;
        if !window.partition_by.is_empty() {
            bail!(WINDOWING_ERROR, "cannot override PARTITION BY clause of window \"{name}\"");
        }
        if !window.order_by.is_empty() && !base.order_by.is_empty() {
            bail!(WINDOWING_ERROR, "cannot override ORDER BY clause of window \"{name}\"");
        }
        if base.frame.is_some() {
            bail!(WINDOWING_ERROR, "cannot copy window \"{name}\" because it has a frame clause");
        }
        let order_by = [base.order_by, window.order_by.clone()].concat();
        Ok(ast::Window { base: None, partition_by: base.partition_by, order_by, ..window.clone() })
    }

    pub(super) fn window_call(
        &mut self,
        over: &ast::Over,
        callee: Callee,
        args: Vec<Expr>,
        filter: Option<Expr>,
        ty: &Type,
        before: &Marks,
    ) -> Result<ColumnId> {
        let (before, level) = (before[before.len() - 1].1, self.level());
        if level.calls.sets > before.sets {
            bail!(FEATURE_NOT_SUPPORTED, "window function calls cannot contain set-returning function calls");
        }
        if level.calls.windows > before.windows {
            bail!(WINDOWING_ERROR, "window function calls cannot be nested");
        }
        if !level.clause.allows_windows() {
            bail!(WINDOWING_ERROR, "window functions are not allowed in {}", level.clause.place());
        }
        let definition = match over {
            ast::Over::Named(name) => self.named_window(&name.text).map_err(|error| error.at(name.position))?,
            ast::Over::Window(window) => self.with_base(window).map_err(|error| error.at(window.position))?,
        };
        let (window, frame) = self.window_definition(&definition)?;
        let output = self.columns.add(callee.function.name, ty.clone());
        let level = self.level();
        level.calls.windows += 1;
        let index =
            level.windows.iter().position(|other| other.partition == window.partition && other.order == window.order);
        let index = index.unwrap_or_else(|| {
            level.windows.push(window);
            level.windows.len() - 1
        });
        let calls = &mut level.windows[index].calls;
        let same = |call: &&WindowCall| {
            (&call.callee, &call.args, &call.filter, &call.frame) == (&callee, &args, &filter, &frame)
        };
        if let Some(known) = calls.iter().find(same) {
            return Ok(known.output);
        }
        calls.push(WindowCall { output, callee, args, filter, frame });
        Ok(output)
    }

    fn window_definition(&mut self, window: &ast::Window) -> Result<(Window, Frame)> {
        let (mut partition, mut order) = (Vec::new(), Vec::new());
        for item in &window.order_by {
            let value = self.expr_in(&item.expr, Clause::Window)?;
            order.push(self.sort_key(value, Some(item))?);
        }
        for expr in &window.partition_by {
            let value = self.expr_in(expr, Clause::Window).and_then(|value| self.resolve_unknown(value))?;
            check_sortable(&value.expr.ty, "equality").map_err(|error| error.at(expr.position))?;
            partition.push(value.expr);
        }
        let frame = window.frame.as_ref().map_or(Ok(Frame::default()), |frame| self.frame(frame, &order));
        Ok((
            Window { input: Plan::unit(), partition, order, calls: Vec::new() },
            frame.map_err(|error| error.at(window.position))?,
        ))
    }

    fn frame(&mut self, frame: &ast::Frame, order: &[SortKey]) -> Result<Frame> {
        let unit = frame.unit;
        let keyword = match unit {
            FrameUnit::Rows => "ROWS",
            FrameUnit::Range => "RANGE",
            FrameUnit::Groups if order.is_empty() => bail!(WINDOWING_ERROR, "GROUPS mode requires an ORDER BY clause"),
            FrameUnit::Groups => "GROUPS",
        };
        let mut offset = |distance: &ast::Expr, preceding: bool, is_end: bool| {
            if unit == FrameUnit::Range && order.len() != 1 {
                bail!(WINDOWING_ERROR, "RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column");
            }
            let distance = self.without_columns(distance, Clause::FrameOffset(keyword))?;
            match unit {
                FrameUnit::Range => self.range_offset(distance, &order[0], preceding, is_end),
                _ => {
                    Ok(FrameOffset { distance: self.argument_of(keyword, distance, &Type::INT8)?, edge_and_key: None })
                }
            }
        };
        let mut bound = |bound: &ast::FrameBound, is_end: bool| match bound {
            ast::FrameBound::UnboundedPreceding | ast::FrameBound::UnboundedFollowing => Ok(FrameBound::Unbounded),
            ast::FrameBound::CurrentRow => Ok(FrameBound::CurrentRow),
            ast::FrameBound::Preceding(distance) => offset(distance, true, is_end).map(FrameBound::Preceding),
            ast::FrameBound::Following(distance) => offset(distance, false, is_end).map(FrameBound::Following),
        };
        Ok(Frame {
            unit,
            start: bound(&frame.start, false)?,
            end: bound(&frame.end, true)?,
            exclusion: frame.exclusion,
        })
    }

    fn range_offset(&mut self, distance: Typed, key: &SortKey, preceding: bool, is_end: bool) -> Result<FrameOffset> {
        let (column, given) = (&key.expr.ty, distance.expr.ty.clone());
        let unsupported = format!("RANGE with offset PRECEDING/FOLLOWING is not supported for column type {column}");
        // The edge is worked out in a type in which it can neither overflow nor wrap around.
        let (offset_type, wide) = match column.kind() {
            Kind::Int2 | Kind::Int4 if given.kind() != Kind::Int8 => (Type::INT4, Type::INT8),
            Kind::Int2 | Kind::Int4 | Kind::Int8 => (Type::INT8, Type::NUMERIC),
            Kind::Numeric => (Type::NUMERIC, Type::NUMERIC),
            Kind::Float4 | Kind::Float8 => (Type::FLOAT8, Type::FLOAT8),
            Kind::Date | Kind::Timestamp => (Type::INTERVAL, Type::TIMESTAMP),
            Kind::TimestampTz => (Type::INTERVAL, Type::TIMESTAMPTZ),
            Kind::Time | Kind::TimeTz | Kind::Interval => (Type::INTERVAL, Type::INTERVAL),
            _ => bail!(FEATURE_NOT_SUPPORTED, "{unsupported}"),
        };
        let mut distance =
            self.try_coerce(distance, &offset_type, NO_TYPMOD, CastContext::Implicit)?.map_err(|distance| {
                error!(FEATURE_NOT_SUPPORTED, "{unsupported} and offset type {given}")
                    .with_hint("Cast the offset value to an appropriate type.")
                    .at(distance.position)
            })?;
        let (position, mut value) = (distance.position, Typed::plain(key.expr.clone(), distance.position));
        if matches!(column.kind(), Kind::Time | Kind::TimeTz) {
            distance = self.builtin("pgsub_time_part", vec![distance], position)?;
        }
        if column.kind() == Kind::TimeTz {
            let seconds = self.builtin("date_part", vec![Typed::string("epoch", position), value], position)?;
            let second = self.promote(Typed::string("1 second", position), &wide)?;
            value = self.binary("*", second, seconds)?;
        }
        let value = self.coerce(value, &wide, NO_TYPMOD, CastContext::Explicit)?;
        let adds = preceding == key.descending;
        let mut edge = self.binary(if adds { "+" } else { "-" }, value.clone(), distance.clone())?;
        if offset_type == Type::INTERVAL {
            // An infinite distance from the opposite infinity reaches every row.
            let infinity = |is_positive, ty: &Type| {
                let text = if is_positive { "infinity" } else { "-infinity" };
                let value = pgsub_types::io::parse_text(ty, NO_TYPMOD, text, &pgsub_types::PlainEnv::default());
                value.map(|value| Typed::plain(Expr::constant(value, ty.clone()), position))
            };
            let is_endless = self.binary("=", distance.clone(), infinity(true, &offset_type)?)?.expr;
            let is_opposite = self.binary("=", value.clone(), infinity(!adds, &wide)?)?.expr;
            let farthest = infinity(is_end != key.descending, &wide)?.expr;
            let arms = vec![(Expr::and(vec![is_endless, is_opposite]), farthest)];
            edge = edge.like(crate::plan::ExprKind::Case(arms, edge.expr.clone().into()));
        }
        Ok(FrameOffset { distance: distance.expr, edge_and_key: Some((edge.expr, value.expr)) })
    }

    /// Stacks the windows as PostgreSQL does, so that rows with no `ORDER BY` come in its order: those whose keys were
    /// mentioned last go first, and one whose keys begin another's follows it. `mentioned` has the query's own keys.
    pub(super) fn apply_windows(&mut self, mut plan: Plan, mut mentioned: Vec<Expr>) -> Plan {
        let mut windows = std::mem::take(&mut self.level().windows);
        for window in &windows {
            mentioned.extend(window.order.iter().map(|key| &key.expr).chain(&window.partition).cloned());
        }
        windows.sort_by_cached_key(|window| {
            let place = |expr| mentioned.iter().position(|other| other == expr);
            let order = window.order.iter().map(|key| (place(&key.expr), key.descending));
            std::cmp::Reverse(Vec::from_iter(window.partition.iter().map(|key| (place(key), false)).chain(order)))
        });
        for mut window in windows {
            let keys = window.partition.iter_mut().chain(window.order.iter_mut().map(|key| &mut key.expr));
            window.input = self.expand_sets(plan, keys.collect());
            plan = Plan::Window(window.into());
        }
        plan
    }
}
