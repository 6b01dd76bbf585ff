//! What writing to one table takes, worked out once for each version of the catalog.
//!
//! A *full row* is the table's columns followed by the values of its index expressions and predicates. A *slot* is a
//! position in it.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use pgsub_catalog::{ColumnId, Index, KeySource, Relation, RowKey, Sql, TreeNumber};
use pgsub_storage::{Column, TreeId};
use pgsub_types::{Batch, Datum, Error, Oid, Result, SortOrder, Type, Value, Vector, error, key, row};

use super::casualty::{Casualties, Casualty};
use super::exclusion::Exclusion;
use super::foreign_key::ForeignKeys;
use super::formula::Formula;
use super::router::Router;
use super::trigger::Triggers;
use super::violation;
use crate::{Context, index_entry};

pub(super) struct Layout {
    pub relation: Arc<Relation>,
    pub catalog_version: u64,
    pub stored: Vec<Column>,
    /// The table's own tree; without parts if rows are keyed by number. `None` for a partitioned table.
    pub primary: Option<KeyLayout>,
    pub indexes: Vec<KeyLayout>,
    pub router: Option<Router>,
    pub foreign_keys: ForeignKeys,
    pub triggers: Triggers,
    pub exclusions: Vec<Arc<Exclusion>>,
    generated: Vec<(usize, Formula)>,
    /// The slots after the columns, each with the index that needs it.
    computed: Vec<(Oid, Formula)>,
    checks: Vec<(String, Formula)>,
}

/// How the keys of one tree are made from a full row. An index entry is such a key followed by the row's key.
pub(super) struct KeyLayout {
    pub index: Oid,
    pub tree: TreeId,
    pub parts: Vec<Part>,
    pub predicate: Option<usize>,
    /// The key is a hash of the parts' exact bytes.
    pub is_hash: bool,
    /// It has no key, but an entry for each term.
    pub is_inverted: bool,
    pub is_unique: bool,
    pub is_deferrable: bool,
    pub nulls_are_distinct: bool,
}

pub(super) struct Part {
    pub slot: usize,
    pub ty: Type,
    pub order: SortOrder,
}

#[derive(Default)]
pub(super) struct Cache(Mutex<HashMap<Oid, Arc<Layout>>>);

/// Past this the cache starts again, so that dropped tables do not pile up in it.
const CACHED_LAYOUTS_MAX: usize = 1 << 15;

const HASH_BYTES: usize = 8;

pub(super) fn tree_id(number: TreeNumber) -> TreeId {
    TreeId(number.into())
}

pub(super) fn relation(context: &Context, table: Oid) -> Result<Arc<Relation>> {
    let relation = context.transaction().catalog().relation(table).cloned();
    relation.ok_or_else(|| error!(UNDEFINED_TABLE, "relation with OID {table} does not exist"))
}

pub(super) fn position(table: &Relation, id: ColumnId) -> Result<usize> {
    table
        .position(id)
        .ok_or_else(|| error!(UNDEFINED_COLUMN, "column {id} of relation \"{}\" does not exist", table.name))
}

pub(super) fn stored_columns(table: &Relation) -> Vec<Column> {
    table.columns.iter().map(|column| Column { id: column.id.into(), missing: column.missing.clone() }).collect()
}

impl Layout {
    pub fn of(context: &Context, table: Oid) -> Result<Arc<Layout>> {
        let cache = &context.engine().writers.layouts.0;
        let version = context.transaction().catalog().version();
        if let Some(layout) = cache.lock().get(&table).filter(|layout| layout.catalog_version == version) {
            return Ok(layout.clone());
        }
        let layout = Arc::new(Layout::new(context, relation(context, table)?)?);
        let mut cache = cache.lock();
        if cache.len() >= CACHED_LAYOUTS_MAX {
            cache.clear();
        }
        cache.insert(table, layout.clone());
        Ok(layout)
    }

    pub fn new(context: &Context, relation: Arc<Relation>) -> Result<Layout> {
        let table = &*relation;
        let formula = |sql: &Sql, ty: &Type| Formula::over_row(context, table, sql, ty, pgsub_types::NO_TYPMOD);
        let generated = table.columns.iter().enumerate().filter_map(|(position, column)| {
            let sql = &column.generated.as_ref()?.expression;
            Some((position, Formula::over_row(context, table, sql, &column.ty, column.typmod)))
        });
        let enforced = table.constraints.iter().filter(|constraint| !constraint.not_enforced);
        let mut checks: Vec<_> =
            enforced.filter_map(|check| Some((check.name.clone(), formula(check.check()?, &Type::BOOL)))).collect();
        // PostgreSQL reports the first violated check by name.
        checks.sort_by(|a, b| a.0.cmp(&b.0));

        let mut computed = Vec::new();
        let mut indexes = Vec::new();
        for (index, tree) in table.indexes.iter().filter_map(|index| Some((index, index.tree()?))) {
            indexes.push(KeyLayout::of_index(table, index, tree, &mut |sql, ty| {
                computed.push((index.oid, formula(sql, ty)));
                table.columns.len() + computed.len() - 1
            })?);
        }
        Ok(Layout {
            stored: stored_columns(table),
            primary: table.tree.map(|tree| KeyLayout::of_table(table, tree)).transpose()?,
            indexes,
            router: Router::new(context, table)?,
            foreign_keys: ForeignKeys::of(context, &relation)?,
            triggers: Triggers::of(context, table),
            exclusions: table
                .constraints
                .iter()
                .filter_map(|it| Exclusion::new(context, &relation, it).map(Arc::new))
                .collect(),
            generated: generated.collect(),
            computed,
            checks,
            relation: relation.clone(),
            catalog_version: context.transaction().catalog().version(),
        })
    }

    /// Fails if a routine or a later statement of the transaction has altered the table under rows that are on their way.
    pub fn check_current(&self, context: &Context) -> Result<()> {
        let (catalog, was) = (context.transaction().catalog(), &self.relation);
        let is_alike = |now: &Arc<Relation>| {
            let column = |column: &pgsub_catalog::Column| (column.id, column.ty.oid());
            Arc::ptr_eq(now, was)
                || now.trees().eq(was.trees()) && now.columns.iter().map(column).eq(was.columns.iter().map(column))
        };
        if catalog.version() == self.catalog_version || catalog.relation(was.oid).is_some_and(is_alike) {
            return Ok(());
        }
        Err(error!(
            OBJECT_IN_USE,
            "cannot alter \"{}\" because it is being used by active queries in this session", was.name
        ))
    }

    pub fn oid(&self) -> Oid {
        self.relation.oid
    }

    pub fn width(&self) -> usize {
        self.stored.len()
    }

    pub fn primary(&self) -> &KeyLayout {
        self.primary.as_ref().expect("rows are routed to a table that holds rows")
    }

    /// Where each column of a parent, child or partition is in this table.
    pub fn positions_of(&self, relative: &Relation) -> Result<Vec<usize>> {
        let missing = || Error::internal("a table lacks a column of its parent");
        (0..relative.columns.len()).map(|position| self.position_of(relative, position).ok_or_else(missing)).collect()
    }

    pub fn position_of(&self, relative: &Relation, position: usize) -> Option<usize> {
        let (name, columns) = (&relative.columns[position].name, &self.relation.columns);
        let is_in_place = columns.get(position).is_some_and(|column| column.name == *name);
        if is_in_place { Some(position) } else { columns.iter().position(|column| column.name == *name) }
    }

    /// Rows of this table, as rows of a parent or partition.
    pub fn reshape(&self, rows: &Batch, relative: &Relation) -> Result<Batch> {
        if std::ptr::eq(relative, &*self.relation) {
            return Ok(Batch::new(rows.columns[..self.width()].to_vec(), rows.rows));
        }
        let columns = self.positions_of(relative)?.into_iter().map(|position| rows.columns[position].clone());
        Ok(Batch::new(columns.collect(), rows.rows))
    }

    /// Whether a row's columns are already a full row.
    pub fn has_no_formulas(&self) -> bool {
        self.generated.is_empty() && self.computed.is_empty()
    }

    pub fn is_indexed(&self, position: usize) -> bool {
        self.indexes.iter().any(|index| index.parts.iter().any(|part| part.slot == position))
    }

    pub fn has_checks(&self) -> bool {
        !self.checks.is_empty() || self.relation.is_partition()
    }

    /// Computes the generated columns, except those at the `given` positions.
    pub fn generate(
        &self,
        context: &Context,
        rows: &mut Batch,
        given: &[usize],
        casualties: Option<&Casualties>,
    ) -> Result<()> {
        for (position, formula) in self.generated.iter().filter(|(position, _)| !given.contains(position)) {
            let column = &self.relation.columns[*position];
            let is_key = self.primary.iter().flat_map(|primary| &primary.parts).any(|part| part.slot == *position);
            rows.columns[*position] = match column.unreadable {
                Some(_) => Arc::new(Vector::constant(Value::Null, rows.rows)),
                None => {
                    formula.evaluate_or(context, rows, casualties.filter(|_| !is_key), Casualty::Column(column.id))?
                }
            };
        }
        Ok(())
    }

    /// Makes full rows from the table's columns.
    pub fn fill(&self, context: &Context, rows: &mut Batch, casualties: Option<&Casualties>) -> Result<()> {
        for (index, formula) in &self.computed {
            let values = formula.evaluate_or(context, rows, casualties, Casualty::Index(*index))?;
            rows.columns.push(values);
        }
        Ok(())
    }

    /// The positions of the columns that must not be null.
    pub fn required(&self) -> impl Iterator<Item = usize> {
        let columns = self.relation.columns.iter().enumerate();
        columns.filter(|(_, column)| column.not_null && column.unreadable.is_none()).map(|(position, _)| position)
    }

    /// NOT NULL and CHECK.
    pub fn check(&self, context: &Context, rows: &Batch) -> Result<()> {
        let nullable = self.required().filter(|&position| rows.columns[position].has_nulls());
        let first_null = |position: usize| Some((rows.columns[position].iter().position(Datum::is_null)?, position));
        let mut first = nullable.filter_map(first_null).min().map(|(row, position)| {
            (row, violation::not_null(context, &self.relation, position, &rows.row(row).collect::<Vec<_>>()))
        });
        for (name, check) in &self.checks {
            let failed = check.evaluate(context, rows)?.iter().position(|holds| holds == Datum::Bool(false));
            if let Some(row) = failed.filter(|row| first.as_ref().is_none_or(|(earliest, _)| row < earliest)) {
                first =
                    Some((row, violation::check(context, &self.relation, name, &rows.row(row).collect::<Vec<_>>())));
            }
        }
        first.map_or(Ok(()), |(_, error)| Err(error))
    }
}

impl KeyLayout {
    fn of_table(table: &Relation, tree: TreeNumber) -> Result<KeyLayout> {
        let columns = match &table.row_key {
            RowKey::RowNumber => &[][..],
            RowKey::Columns(columns) => columns,
        };
        Ok(KeyLayout {
            index: table.row_key_index().map_or(0, |index| index.oid),
            tree: tree_id(tree),
            parts: Part::of_columns(table, columns)?,
            predicate: None,
            is_hash: false,
            is_inverted: false,
            is_unique: !columns.is_empty(),
            is_deferrable: false,
            nulls_are_distinct: false,
        })
    }

    /// `compute` gives the slot that will hold an expression's value.
    fn of_index(
        table: &Relation,
        index: &Index,
        tree: TreeNumber,
        compute: &mut dyn FnMut(&Sql, &Type) -> usize,
    ) -> Result<KeyLayout> {
        let predicate = index.predicate.as_ref();
        let mut parts = if index.row_hash { Part::of_columns(table, &index.include)? } else { Vec::new() };
        for part in &index.parts {
            let slot = match (&part.source, predicate) {
                (KeySource::Column(id), _) => position(table, *id)?,
                (KeySource::Expression(sql), None) => compute(sql, &part.ty),
                // The predicate may be what keeps the expression from failing.
                (KeySource::Expression(sql), Some(predicate)) => {
                    let text = format!("CASE WHEN ({}\n) THEN ({}\n) END", predicate.text, sql.text);
                    compute(&Sql { text, ..sql.clone() }, &part.ty)
                }
            };
            let order = part.order();
            parts.push(Part { slot, ty: part.ty.clone(), order });
        }
        Ok(KeyLayout {
            index: index.oid,
            tree: tree_id(tree),
            parts,
            predicate: predicate.map(|sql| compute(sql, &Type::BOOL)),
            is_hash: index.row_hash,
            is_inverted: index.is_inverted(),
            is_unique: index.unique,
            is_deferrable: table.is_deferrable(index),
            nulls_are_distinct: !index.nulls_not_distinct,
        })
    }

    #[inline]
    pub fn covers<'a>(&self, slot: impl Fn(usize) -> Datum<'a>) -> bool {
        self.predicate.is_none_or(|predicate| slot(predicate) == Datum::Bool(true))
    }

    /// Appends the row's key, and returns true, unless a predicate leaves the row out.
    #[inline]
    pub fn encode<'a>(&self, slot: impl Fn(usize) -> Datum<'a>, out: &mut Vec<u8>) -> bool {
        if !self.covers(&slot) {
            return false;
        }
        if !self.is_hash {
            self.parts.iter().for_each(|part| key::encode_ordered(&part.ty, slot(part.slot), part.order, out));
            return true;
        }
        let start = out.len();
        for part in &self.parts {
            match slot(part.slot) {
                Datum::Float(value) if value.is_nan() => row::push(out, Datum::Bytes(b"NaN")),
                datum => row::push(out, datum),
            }
        }
        let hash: [u8; HASH_BYTES] = twox_hash::XxHash3_64::oneshot(&out[start..]).to_be_bytes();
        out.truncate(start);
        out.extend_from_slice(&hash);
        true
    }

    /// Whether two full rows certainly have the same key.
    pub fn is_unchanged(&self, old: &[Datum<'_>], new: &[Datum<'_>]) -> bool {
        self.parts.iter().map(|part| part.slot).chain(self.predicate).all(|slot| old[slot] == new[slot])
    }

    /// Appends the row's index entry, and returns true, unless a predicate leaves the row out.
    #[inline]
    pub fn entry<'a>(&self, slot: impl Fn(usize) -> Datum<'a>, row_key: &[u8], out: &mut Vec<u8>) -> bool {
        let is_indexed = self.encode(&slot, out);
        if is_indexed {
            index_entry::finish(out, row_key, self.parts.iter().any(|part| slot(part.slot).is_null()));
        }
        is_indexed
    }

    /// By a foreign key. Only a change to such a key conflicts with `FOR KEY SHARE`.
    pub fn can_be_referenced(&self, layout: &Layout) -> bool {
        self.is_unique && self.predicate.is_none() && self.parts.iter().all(|part| part.slot < layout.width())
    }

    /// Whether no other row may have this row's key.
    pub fn must_be_unique(&self, row: &[Datum<'_>]) -> bool {
        self.is_unique && !(self.nulls_are_distinct && self.parts.iter().any(|part| row[part.slot].is_null()))
    }
}

impl Part {
    fn of_columns(table: &Relation, columns: &[ColumnId]) -> Result<Vec<Part>> {
        let part = |slot: usize| Part { slot, ty: table.columns[slot].ty.clone(), order: SortOrder::ASCENDING };
        columns.iter().map(|id| position(table, *id).map(part)).collect()
    }
}
