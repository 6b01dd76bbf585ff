//! Turning the columns that a publisher sends into full rows of a table here.

use std::sync::Arc;

use pgsub_catalog::ColumnId;
use pgsub_types::{Batch, Oid, Result, Value, Vector};

use super::casualty::Casualties;
use super::formula::Formula;
use super::layout::{Layout, position};
use super::router;
use crate::Context;

/// What one subscription sends to one table.
#[derive(Clone, Debug)]
pub struct Feed {
    pub table: Oid,
    pub subscription: Oid,
    /// In the publisher's order. The table's other columns get their defaults.
    pub columns: Vec<ColumnId>,
}

/// A feed, worked out for the table that it names.
pub(super) struct Intake {
    pub layout: Arc<Layout>,
    pub subscription: Oid,
    /// Where each sent column is in the table.
    pub positions: Vec<usize>,
    pub defaults: Vec<(usize, Formula)>,
}

/// A feed, worked out for a table that holds its rows: the one that it names, or a partition of that.
pub(super) struct Leaf {
    pub layout: Arc<Layout>,
    /// Where each sent column is in the table.
    pub positions: Vec<usize>,
    pub casualties: Casualties,
    /// The subscription made the table, so the publisher has already checked its constraints.
    pub is_trusted: bool,
}

impl Intake {
    pub fn new(context: &Context, feed: &Feed) -> Result<Intake> {
        let layout = Layout::of(context, feed.table)?;
        let table = &*layout.relation;
        let positions: Vec<usize> = feed.columns.iter().map(|id| position(table, *id)).collect::<Result<_>>()?;
        let unsent = (0..layout.width()).filter(|position| !positions.contains(position));
        let defaults =
            unsent.filter_map(|position| Some((position, Formula::default_of(context, table, position)?))).collect();
        Ok(Intake { layout, subscription: feed.subscription, positions, defaults })
    }

    /// All the table's columns, from the sent ones.
    pub fn widen(&self, context: &Context, sent: &Batch) -> Result<Batch> {
        let nulls = Arc::new(Vector::constant(Value::Null, sent.rows));
        let mut rows = Batch::new(vec![nulls; self.layout.width()], sent.rows);
        for (position, default) in &self.defaults {
            rows.columns[*position] = default.evaluate(context, &rows)?;
        }
        for (position, values) in self.positions.iter().zip(&sent.columns) {
            rows.columns[*position] = values.clone();
        }
        Ok(rows)
    }

    pub fn leaf(&self, layout: Arc<Layout>) -> Result<Leaf> {
        let in_leaf = layout.positions_of(&self.layout.relation)?;
        Ok(Leaf {
            positions: self.positions.iter().map(|position| in_leaf[*position]).collect(),
            casualties: Casualties::default(),
            is_trusted: layout.relation.mirrored_by == Some(self.subscription),
            layout,
        })
    }
}

impl Leaf {
    pub fn tolerance(&self) -> Option<&Casualties> {
        self.layout.relation.mirrored_by.map(|_| &self.casualties)
    }

    /// Makes full rows from the table's columns, and checks each on its own.
    pub fn prepare(&self, context: &Context, rows: &mut Batch) -> Result<()> {
        self.layout.generate(context, rows, &self.positions, self.tolerance())?;
        if !self.is_trusted {
            self.layout.check(context, rows)?;
            router::check_bounds(context, &self.layout, rows)?;
        }
        self.layout.fill(context, rows, self.tolerance())
    }
}
