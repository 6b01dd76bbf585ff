//! All that the catalog said about a table when it was changed, so that the log is read without the catalog.

use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use parking_lot::Mutex;
use pgsub_catalog::{Actions, Catalog, Column, Publishing, Relation, ReplicaIdentity};
use pgsub_planner::bind::{Clause, Expected, RowScope};
use pgsub_types::{Batch, Datum, Env, Error, Formats, Oid, Result, Type, Typmod, Vector, io, row};
use serde::{Deserialize, Serialize};

use crate::Context;
use crate::exec::{Bindings, Expression};

/// Past this the cache starts again, so that dropped tables do not pile up in it.
const CACHED_SHAPES_MAX: usize = 8192;

/// A hash of the shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ShapeId(pub u64);

#[derive(Serialize, Deserialize)]
pub struct Shape {
    pub database: Oid,
    pub columns: Vec<ShapeColumn>,
    /// As `relreplident`. With `n`, old rows are whole, since only apply can change them.
    pub identity: char,
    pub outlets: Vec<Outlet>,
    /// Changes when the table is rewritten or a column is replaced, so that subscribers are told to look again.
    pub generation: (Option<u32>, Vec<pgsub_catalog::ColumnId>),
}

#[derive(Serialize, Deserialize)]
pub struct ShapeColumn {
    pub name: String,
    pub type_oid: Oid,
    pub typmod: Typmod,
    pub collation: Oid,
    pub in_identity: bool,
    /// Apply may change a column that a row filter reads although it is outside the identity, so that is kept too.
    pub in_old_rows: bool,
    /// The built-in type of its values in the log. With `None` they are their text, as they need the catalog.
    pub held_as: Option<Oid>,
    /// The schema and name of a user's type or, for a domain, of its base type.
    pub type_name: Option<(String, String)>,
}

/// What one publication sends of the table.
#[derive(Serialize, Deserialize)]
pub struct Outlet {
    pub publication: String,
    pub actions: Actions,
    /// The table that changes are sent as, and how many levels of partitioning above the changed one that is.
    pub table: Oid,
    pub level: usize,
    pub schema: String,
    pub name: String,
    /// Positions in [`Shape::columns`], in the order that they are sent.
    pub columns: Vec<usize>,
    pub filter: Option<String>,
}

/// A shape, ready for a writer.
pub(super) struct Encoded {
    pub id: ShapeId,
    pub json: Vec<u8>,
    pub shape: Shape,
    /// By column: the type, if its values are logged as text.
    as_text: Vec<Option<Type>>,
}

/// With the catalog's version. `None` for a table that is not published.
type Versioned = (u64, Option<Arc<Encoded>>);

/// By table.
#[derive(Default)]
pub(super) struct Cache(Mutex<HashMap<Oid, Versioned>>);

impl Cache {
    pub fn get(&self, catalog: &Catalog, table: &Relation) -> Result<Option<Arc<Encoded>>> {
        if let Some((_, known)) = self.0.lock().get(&table.oid).filter(|(version, _)| *version == catalog.version()) {
            return Ok(known.clone());
        }
        let made = Encoded::new(catalog, table)?.map(Arc::new);
        let mut cache = self.0.lock();
        if cache.len() >= CACHED_SHAPES_MAX {
            cache.clear();
        }
        cache.insert(table.oid, (catalog.version(), made.clone()));
        Ok(made)
    }
}

impl Encoded {
    fn new(catalog: &Catalog, table: &Relation) -> Result<Option<Encoded>> {
        let position = |sent: &Column| table.columns.iter().position(|column| column.name == sent.name);
        let outlets = catalog.publishings(table).map(|it| Outlet {
            publication: it.publication.name.clone(),
            actions: it.publication.actions,
            table: it.table.oid,
            level: catalog.partition_ancestors(table.oid).position(|above| above.oid == it.table.oid).unwrap_or(0),
            schema: catalog.schema_name(it.table.schema).into(),
            name: it.table.name.clone(),
            columns: it.columns().filter_map(position).collect(),
            filter: it.filter.map(|filter| filter.text.clone()),
        });
        let mut outlets: Vec<_> = outlets.collect();
        if outlets.is_empty() {
            return Ok(None);
        }
        outlets.sort_by(|a, b| a.publication.cmp(&b.publication));
        let key = table.identity_columns();
        let identity = match table.replica_identity {
            _ if key.is_none() => 'n',
            ReplicaIdentity::Full => 'f',
            ReplicaIdentity::Index(_) => 'i',
            ReplicaIdentity::Default | ReplicaIdentity::Nothing => 'd',
        };
        let describe = |column: &Column| {
            let base = column.ty.base();
            let schema = catalog.container(base.oid()).map_or("", |ty| catalog.schema_name(ty.schema()));
            let in_identity = key.as_ref().is_none_or(|key| key.contains(&column.id));
            let is_read_by = |it: Publishing| {
                it.filter
                    .zip(it.table.column_named(&column.name))
                    .is_some_and(|(filter, read)| filter.uses_column(it.table.oid, read.id))
            };
            ShapeColumn {
                name: column.name.clone(),
                type_oid: column.ty.oid(),
                typmod: column.typmod,
                collation: column.collation,
                in_identity,
                in_old_rows: in_identity || catalog.publishings(table).any(is_read_by),
                held_as: Type::builtin(base.oid()).filter(io::binary_is_portable).map(|ty| ty.oid()),
                type_name: Type::builtin(column.ty.oid()).is_none().then(|| (schema.into(), base.name().into())),
            }
        };
        let shape = Shape {
            database: table.database,
            columns: table.columns.iter().map(describe).collect(),
            identity,
            outlets,
            generation: (table.tree, table.columns.iter().map(|column| column.id).collect()),
        };
        let as_text = table
            .columns
            .iter()
            .zip(&shape.columns)
            .map(|(column, described)| described.held_as.is_none().then(|| column.ty.clone()))
            .collect();
        let json = serde_json::to_vec(&shape).map_err(Error::internal)?;
        Ok(Some(Encoded { id: ShapeId(twox_hash::XxHash3_64::oneshot(&json)), json, shape, as_text }))
    }

    /// Whether an update must be logged with its old row.
    #[inline]
    pub fn needs_old_row(&self, old: &[Datum<'_>], new: &[Datum<'_>]) -> bool {
        let is_changed =
            |(position, column): (usize, &ShapeColumn)| column.in_old_rows && old[position] != new[position];
        matches!(self.shape.identity, 'f' | 'n') || self.shape.columns.iter().enumerate().any(is_changed)
    }

    #[inline]
    pub fn write_row(&self, context: &Context, row: &[Datum<'_>], is_old: bool, out: &mut Vec<u8>) -> Result<()> {
        for ((datum, column), as_text) in row.iter().zip(&self.shape.columns).zip(&self.as_text) {
            match as_text {
                _ if is_old && !column.in_old_rows => row::push(out, Datum::Null),
                Some(ty) if !datum.is_null() => {
                    row::push(out, Datum::from_text(&io::to_text(ty, *datum, &Canonical(context))?))
                }
                _ => row::push(out, *datum),
            }
        }
        Ok(())
    }
}

/// The statement's catalog, with formats that any subscriber reads alike in place of the session's own.
struct Canonical<'a>(&'a Context);

impl Env for Canonical<'_> {
    fn formats(&self) -> &Formats {
        static FORMATS: LazyLock<Formats> = LazyLock::new(Formats::default);
        &FORMATS
    }

    fn transaction_time(&self) -> i64 {
        self.0.transaction_time()
    }

    fn type_by_oid(&self, oid: Oid) -> Option<Type> {
        self.0.type_by_oid(oid)
    }

    fn enum_label(&self, enum_type: Oid, rank: i64) -> Option<&str> {
        self.0.enum_label(enum_type, rank)
    }

    fn object_name(&self, reg_type: Oid, object: Oid) -> Option<String> {
        self.0.object_name(reg_type, object)
    }
}

impl ShapeColumn {
    /// The type of its values in the log.
    pub fn held_type(&self) -> Type {
        self.held_as.and_then(Type::builtin).unwrap_or(Type::TEXT)
    }
}

/// A publication's WHERE, over logged rows. It can use only built-in types and functions, so no DDL outdates it.
pub struct RowFilter {
    condition: Expression,
    /// The positions of the columns that it reads.
    inputs: Vec<usize>,
}

impl RowFilter {
    pub fn compile(context: &Context, shape: &Shape, sql: &str) -> Result<RowFilter> {
        let mut table = Relation::default();
        for column in &shape.columns {
            table.add_column(Column {
                collation: column.collation,
                ..Column::new(&column.name, column.held_type(), column.typmod)
            });
        }
        let bound = context.binder().stored_expr(
            &pgsub_catalog::Sql::new(sql),
            RowScope::Table(&table),
            Clause::PublicationFilter,
            Expected::Boolean,
        )?;
        let read = bound.expr.columns();
        let (inputs, ids): (Vec<_>, Vec<_>) =
            bound.inputs.iter().copied().enumerate().filter(|(_, id)| read.contains(*id)).unzip();
        Ok(RowFilter { condition: Expression::compile(bound.expr, &ids, &bound.columns, context)?, inputs })
    }

    pub fn passes(&self, context: &Context, row: &[Datum<'_>]) -> Result<bool> {
        let columns = self.inputs.iter().map(|position| Arc::new(Vector::constant(row[*position].to_value(), 1)));
        Ok(!self.condition.select(&Batch::new(columns.collect(), 1), &Bindings::default(), context)?.is_empty())
    }
}
