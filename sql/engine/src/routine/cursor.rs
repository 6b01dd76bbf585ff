//! Cursor variables. Each holds the name of one of the session's portals.

use pgsub_planner::parse::plpgsql::ast::{Motion, Open, Slot, Target};
use pgsub_planner::parse::utility::Direction;
use pgsub_types::{Result, Type, Value, bail, error};

use super::frame::Frame;
use super::rows::{row_at, row_type};
use crate::Format;
use crate::statement::Scroller;

impl Frame<'_> {
    pub fn open(&mut self, open: &Open, is_holdable: bool) -> Result<()> {
        for (slot, sql) in &open.arguments {
            let value = self.evaluate(sql)?;
            self.assign(&Target::whole(*slot), value)?;
        }
        let portals = self.context.portals();
        let name = self.portal_name(open.cursor)?.unwrap_or_else(|| format!("<unnamed portal {}>", portals.made() + 1));
        if portals.get(&name, "cursor").is_ok() {
            bail!(DUPLICATE_CURSOR, "cursor \"{name}\" already in use");
        }
        let (ready, text) = self.ready(&open.command)?;
        let scroll = if ready.plan.is_plain_query() { open.scroll } else { Some(false) };
        let scroller = Scroller::open(ready.plan, ready.values, ready.context, scroll)?;
        self.context.declare_cursor(&name, text, scroller, Format::Text, is_holdable)?;
        self.store(open.cursor, name.into());
        Ok(())
    }

    fn portal_name(&self, cursor: Slot) -> Result<Option<String>> {
        if self.cells[cursor].ty != Type::REFCURSOR {
            bail!(DATATYPE_MISMATCH, "variable \"{}\" must be of type cursor or refcursor", self.name(cursor));
        }
        Ok(self.bindings.params[cursor].datum().non_null().map(|name| name.text().to_owned()))
    }

    fn open_portal(&self, cursor: Slot) -> Result<String> {
        self.portal_name(cursor)?
            .ok_or_else(|| error!(NULL_VALUE_NOT_ALLOWED, "cursor variable \"{}\" is null", self.name(cursor)))
    }

    /// FETCH, or with no targets MOVE. Gives the number of rows passed.
    pub fn fetch(&mut self, cursor: Slot, motion: &Motion, targets: &[Target]) -> Result<u64> {
        let direction = match motion {
            Motion::Fixed(direction) => *direction,
            Motion::Computed(direction, count) => match self.evaluate_as(count, &Type::INT8)? {
                Value::Int(count) => direction(count),
                _ => bail!(NULL_VALUE_NOT_ALLOWED, "relative or absolute cursor position is null"),
            },
        };
        self.fetch_towards(cursor, direction, targets)
    }

    pub fn fetch_towards(&mut self, cursor: Slot, direction: Direction, targets: &[Target]) -> Result<u64> {
        let name = self.open_portal(cursor)?;
        let (columns, mut row) = (self.context.cursor_columns(&name)?, Vec::new());
        let count = self.context.fetch(&name, direction, &mut |batch| {
            row = row_at(&columns, &batch, 0);
            Ok(())
        })?;
        self.assign_row(targets, &row_type(&columns), row).map(|()| count)
    }

    pub fn close(&self, cursor: Slot) -> Result<()> {
        self.context.close_cursor(&self.open_portal(cursor)?)
    }
}
