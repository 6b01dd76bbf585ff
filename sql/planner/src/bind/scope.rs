//! What each query level can see, and what it has gathered so far.

use std::borrow::Cow;

use pgsub_catalog::{ColumnId as Attribute, Relation};
use pgsub_types::{Oid, Result, Type, bail};

use super::cte::CommonTable;
use super::expr::Typed;
use super::{Binder, Clause};
use crate::parse::ast;
use crate::plan::{AggregateCall, ColumnId, Cte, Expr, Window};

pub(super) struct Level<'a> {
    pub ranges: Vec<Range<'a>>,
    /// The ranges before this one are out of reach for now, as they are from a subquery that is not `LATERAL`.
    pub visible_from: usize,
    /// The first range of the innermost join with an alias, which will hide the names within it.
    pub unique_from: usize,
    pub ctes: Vec<CommonTable>,
    /// Those of `ctes` whose definitions are being bound, each for the one before it.
    pub ctes_begun: Vec<usize>,
    /// The plans of `ctes`, each after those that it reads.
    pub cte_plans: Vec<Cte>,
    pub clause: Clause,
    /// How often its columns have been named. It tells which level an aggregate belongs to.
    pub references: usize,
    pub calls: Calls,
    pub aggregates: Vec<AggregateCall>,
    /// Calls of `GROUPING`.
    pub groupings: Vec<(ColumnId, Vec<Typed>)>,
    /// Their inputs are filled in last.
    pub windows: Vec<Window>,
    pub named_windows: Vec<(String, ast::Window)>,
    /// The level is that of a MERGE's `RETURNING`, and this is `merge_action()`.
    pub merge_action: Option<Expr>,
    /// The level is that of a `RETURNING`, and this says whether the row is one that the statement locked and left
    /// that mark on, which `xmax` shows.
    pub leaves_lock: Option<Expr>,
    /// That `RETURNING` has read `xmin` or `xmax`.
    pub reads_stamp: bool,
}

/// How many calls of each special kind have been bound. A difference shows that an expression holds one.
#[derive(Clone, Copy, Default)]
pub(super) struct Calls {
    pub aggregates: usize,
    pub windows: usize,
    pub sets: usize,
}

/// An item of `FROM`, or a row such as `excluded`.
#[derive(Clone)]
pub(super) struct Range<'a> {
    pub name: Cow<'a, str>,
    pub columns: Vec<ScopeColumn<'a>>,
    pub relation: Option<&'a Relation>,
    /// The composite type of a function's rows.
    pub row_type: Option<Type>,
    pub aliased: bool,
    /// It can be named as a qualifier.
    pub name_visible: bool,
    /// Its columns can be named without one.
    pub columns_visible: bool,
    /// It is in sight, but naming it is an error: the left side of a `RIGHT JOIN`, seen from the right.
    pub forbidden: bool,
    pub table_oid: Option<ColumnId>,
    /// The scan's row key, from which `ctid` is made.
    pub row_key: Option<ColumnId>,
    /// Null where an outer join found no row.
    pub marker: Option<ColumnId>,
    /// A function of one plain column: its name alone is that value, not a row.
    pub scalar: bool,
    /// What `FOR UPDATE` would lock.
    pub lockable: Lockable,
}

#[derive(Clone)]
pub(super) enum Lockable {
    /// Each table's OID, and the columns of its scan that locate a row.
    Tables(Vec<(Oid, ColumnId, ColumnId)>),
    /// Skipped, unless it is named: then this kind of thing cannot be locked.
    Never(&'static str),
    /// An error, with this message after the name of the clause.
    Refused(String),
}

#[derive(Clone)]
pub(super) struct ScopeColumn<'a> {
    pub name: Cow<'a, str>,
    pub value: Typed,
    /// The table or view column that it plainly is, also through subqueries.
    pub origin: Option<(Oid, Attribute)>,
    /// `origin` is named in this very query.
    pub direct: bool,
    /// Its name comes from a list of aliases.
    pub is_aliased: bool,
    /// `*` leaves it out.
    pub is_unlisted: bool,
    /// The role may not read it.
    pub denied: bool,
}

impl<'a> ScopeColumn<'a> {
    pub fn new(name: impl Into<Cow<'a, str>>, value: Typed) -> Self {
        Self {
            name: name.into(),
            value,
            origin: None,
            direct: false,
            is_aliased: false,
            is_unlisted: false,
            denied: false,
        }
    }

    pub fn is_hidden(&self) -> bool {
        self.direct && self.name.is_empty()
    }
}

impl<'a> Range<'a> {
    pub fn new(name: impl Into<Cow<'a, str>>, columns: Vec<ScopeColumn<'a>>) -> Self {
        let name = name.into();
        Self {
            name_visible: !name.is_empty(),
            name,
            columns,
            relation: None,
            row_type: None,
            aliased: false,
            columns_visible: true,
            forbidden: false,
            table_oid: None,
            row_key: None,
            marker: None,
            scalar: false,
            lockable: Lockable::Tables(Vec::new()),
        }
    }

    /// The ids of those columns that are not computed.
    pub fn ids(&self) -> impl Iterator<Item = ColumnId> {
        self.columns.iter().filter_map(|column| column.value.expr.as_column())
    }

    /// Less those that stored text is not to see, which have no name.
    pub fn named_columns(&self) -> Vec<ScopeColumn<'a>> {
        self.columns.iter().filter(|column| !column.is_hidden()).cloned().collect()
    }

    pub fn apply_alias(&mut self, alias: Option<&ast::Alias>) -> Result<()> {
        let Some(alias) = alias else { return Ok(()) };
        if alias.columns.len() > self.columns.len() {
            let (name, available, given) = (&alias.name, self.columns.len(), alias.columns.len());
            bail!(
                INVALID_COLUMN_REFERENCE,
                "table \"{name}\" has {available} columns available but {given} columns specified"
            );
        }
        (self.name, self.aliased, self.name_visible) = (alias.name.clone().into(), true, true);
        for (column, name) in self.columns.iter_mut().filter(|column| !column.is_hidden()).zip(&alias.columns) {
            (column.name, column.is_aliased) = (name.clone().into(), true);
        }
        Ok(())
    }
}

impl<'a> Level<'a> {
    pub fn visible(&self) -> impl Iterator<Item = (usize, &Range<'a>)> {
        self.ranges.iter().enumerate().skip(self.visible_from)
    }

    pub fn add(&mut self, range: Range<'a>) -> Result<()> {
        let clashes = |other: &Range| {
            let different_tables = match (range.relation, other.relation) {
                (Some(one), Some(another)) => !range.aliased && !other.aliased && one.oid != another.oid,
                _ => false,
            };
            other.name_visible && other.name == range.name && !different_tables
        };
        if range.name_visible && self.ranges[self.unique_from..].iter().any(clashes) {
            bail!(DUPLICATE_ALIAS, "table name \"{}\" specified more than once", range.name);
        }
        self.ranges.push(range);
        Ok(())
    }
}

impl<'a> Binder<'a> {
    pub(super) fn level(&mut self) -> &mut Level<'a> {
        self.levels.last_mut().expect("expressions are bound within a level")
    }

    pub(super) fn in_level<T>(
        &mut self,
        ranges: Vec<Range<'a>>,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.levels.push(Level {
            ranges,
            visible_from: 0,
            unique_from: 0,
            ctes: Vec::new(),
            ctes_begun: Vec::new(),
            cte_plans: Vec::new(),
            clause: Clause::From,
            references: 0,
            calls: Calls::default(),
            aggregates: Vec::new(),
            groupings: Vec::new(),
            windows: Vec::new(),
            named_windows: Vec::new(),
            merge_action: None,
            leaves_lock: None,
            reads_stamp: false,
        });
        let bound = self.deeper(bind);
        self.levels.pop();
        bound
    }

    /// Runs `bind` with the level's ranges before `first` out of reach.
    pub(super) fn seeing_from<T>(&mut self, first: usize, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let before = std::mem::replace(&mut self.level().visible_from, first);
        let bound = bind(self);
        self.level().visible_from = before;
        bound
    }

    pub(super) fn in_clause<T>(&mut self, clause: Clause, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let before = std::mem::replace(&mut self.level().clause, clause);
        let bound = bind(self);
        self.level().clause = before;
        bound
    }
}
