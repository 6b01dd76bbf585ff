//! Saving a relation, and bringing its trees in line with its definition.

use std::sync::Arc;

use pgsub_catalog::{
    Index, IndexMethod, IndexStorage, KeyPart, Relation, RelationKind, ReplicaIdentity, RowKey, TreeNumber,
};
use pgsub_planner::bind::RowExpr;
use pgsub_storage::{KeyRange, TreeId};
use pgsub_types::{Batch, Oid, Result, Value, Vector};

use super::Editor;
use crate::exec::{Bindings, Expression};
use crate::{Context, writer};

pub(super) const COLUMNS_MAX: u16 = 1600;

/// For some columns of a table that is being rewritten, where the new value comes from.
pub(super) type Transforms = Vec<(pgsub_catalog::ColumnId, Transform)>;

pub(super) enum Transform {
    /// An expression over the old row.
    Compute(RowExpr),
    /// The old value, which has the fields that this type had.
    Reshape(pgsub_types::Type),
}

impl Editor {
    /// An empty relation of the current user, with its OIDs and its tree.
    pub(super) fn new_relation(&self, schema: Oid, name: &str, kind: RelationKind) -> Relation {
        let mut relation = Relation { schema, name: name.into(), kind, ..Relation::default() };

        relation.oid = self.new_oid();
        (relation.database, relation.owner, relation.mirrored_by) = (self.database(), self.user(), self.mirroring);
        if relation.kind != RelationKind::Sequence {
            (relation.array_type, relation.row_type) = (self.new_oid(), self.new_oid());
        }
        if matches!(relation.kind, RelationKind::Table | RelationKind::MaterializedView) {
            relation.tree = Some(self.new_oid());
        }
        if relation.kind != RelationKind::Composite {
            relation.acl = self.initial_acl(relation.acl_kind(), relation.schema);
        }

        relation
    }

    /// Locks the relation, changes it and saves it. Indexes with [`IndexStorage::None`] are built.
    pub fn update_relation(&self, oid: Oid, change: impl FnOnce(&mut Relation)) -> Result<()> {
        let mut relation = self.draft(oid)?;
        change(&mut relation);
        self.save(relation).map(drop)
    }

    pub(super) fn save(&self, relation: Relation) -> Result<Arc<Relation>> {
        self.save_rewriting(relation, None)
    }

    /// The rows are written anew if there are `transforms` or the row key changes.
    pub(super) fn save_rewriting(&self, mut new: Relation, transforms: Option<Transforms>) -> Result<Arc<Relation>> {
        let old = self.catalog().relation(new.oid).filter(|old| old.tree.is_some()).cloned();
        let mut rewrites = false;
        if new.tree.is_some() {
            let key = self.row_key_index(&new).map(|index| (index.oid, index.columns().unwrap_or_default()));
            new.row_key = key.as_ref().map_or(RowKey::RowNumber, |(_, columns)| RowKey::Columns(columns.clone()));
            rewrites = old.as_ref().is_some_and(|old| transforms.is_some() || old.row_key != new.row_key);
            self.assign_trees(&mut new, key.map(|(index, _)| index), rewrites);
        }
        if rewrites {
            self.lock(new.oid, pgsub_storage::LockMode::AccessExclusive)?;
        }
        let oid = new.oid;
        self.put(new)?;
        let new = self.relation(oid)?;
        let Some(old) = old else { return Ok(new) };
        if self.is_empty(&old) {
            // There is nothing to move or to index.
        } else if rewrites {
            self.rewrite(&old, &new, transforms.unwrap_or_default())?;
        } else {
            for index in new.indexes.iter().filter(|index| index.tree().is_some_and(|tree| !has_tree(&old, tree))) {
                // The functions in it are the owner's choice, and get no more than the owner's rights.
                writer::build_index(&self.context()?.as_user(new.owner), &new, index)?;
            }
        }
        for tree in old.trees().filter(|&tree| !has_tree(&new, tree)) {
            self.statement.transaction().storage().clear(TreeId(tree.into()));
        }
        Ok(new)
    }

    /// True only if the relation certainly has no rows of its own. The caller's lock keeps writers out.
    pub(super) fn is_empty(&self, relation: &Relation) -> bool {
        let latest = self.statement.transaction().storage().latest();
        relation.tree.is_none_or(|tree| latest.estimate(TreeId(tree.into()), &KeyRange::all()).rows == 0)
    }

    /// The replica identity's index, else the primary key's, if rows can be ordered by it.
    fn row_key_index<'r>(&self, table: &'r Relation) -> Option<&'r Index> {
        let identity = match table.replica_identity {
            ReplicaIdentity::Index(oid) => table.index(oid),
            _ => None,
        };
        let is_plain = |part: &KeyPart| {
            let column = part.column().and_then(|id| table.column(id));
            !part.descending && column.is_some_and(|column| column.not_null)
        };
        identity.into_iter().chain(table.primary_key()).find(|index| {
            let is_usable = index.method == IndexMethod::Btree && !matches!(index.storage, IndexStorage::Disabled(_));
            is_usable && !table.is_deferrable(index) && index.parts.iter().all(is_plain)
        })
    }

    /// A rewrite takes fresh trees, so that no snapshot pairs the new definition with the old rows.
    fn assign_trees(&self, table: &mut Relation, key_index: Option<Oid>, fresh: bool) {
        if fresh {
            table.tree = Some(self.new_oid());
            table.indexes.retain(|index| !index.row_hash);
        }
        for index in &mut table.indexes {
            index.storage = match &index.storage {
                _ if Some(index.oid) == key_index => IndexStorage::RowKey,
                IndexStorage::Disabled(_) => continue,
                IndexStorage::Tree(_) if !fresh => continue,
                _ => IndexStorage::Tree(self.new_oid()),
            };
        }
    }

    fn rewrite(&self, old: &Relation, new: &Relation, transforms: Transforms) -> Result<()> {
        let context = self.context()?;
        let (mut programs, mut reshaped) = (Vec::new(), Vec::new());
        for (column, transform) in transforms {
            match transform {
                Transform::Compute(expr) => programs.push((column, RowProgram::new(&context, expr)?)),
                Transform::Reshape(ty) => reshaped.push((column, ty)),
            }
        }
        writer::rewrite(&context, old, new, &mut |rows: Batch| {
            let mut columns = Vec::with_capacity(new.columns.len());
            for column in &new.columns {
                columns.push(match (programs.iter().find(|(id, _)| *id == column.id), old.position(column.id)) {
                    (Some((_, program)), _) => program.evaluate(&context, &rows, old.oid)?,
                    (None, Some(position)) => match reshaped.iter().find(|(id, _)| *id == column.id) {
                        Some((_, ty)) => {
                            let values = rows.columns[position]
                                .iter()
                                .map(|value| super::row_type::reshape(value, ty, &column.ty));
                            Arc::new(values.collect::<Result<Vec<Value>>>()?.iter().map(Value::datum).collect())
                        }
                        None => rows.columns[position].clone(),
                    },
                    (None, None) => Arc::new(Vector::constant(column.missing.clone(), rows.rows)),
                });
            }
            Ok(Batch::new(columns, rows.rows))
        })
    }

    /// The value of an expression that reads no row.
    pub(super) fn evaluate(&self, expr: RowExpr) -> Result<Value> {
        let context = self.context()?;
        let result = RowProgram::new(&context, expr)?.evaluate(&context, &Batch::new(Vec::new(), 1), 0)?;
        Ok(result.get(0).to_value())
    }
}

/// A compiled [`RowExpr`].
struct RowProgram(Expression);

impl RowProgram {
    fn new(context: &Context, mut bound: RowExpr) -> Result<Self> {
        let table_oid = bound.table_oid.unwrap_or_else(|| bound.columns.add("tableoid", pgsub_types::Type::OID));
        bound.inputs.insert(0, table_oid);
        Expression::compile(bound.expr, &bound.inputs, &bound.columns, context).map(Self)
    }

    fn evaluate(&self, context: &Context, rows: &Batch, table: Oid) -> Result<Arc<Vector>> {
        let table_oid = Arc::new(Vector::constant(Value::Int(table.into()), rows.rows));
        let columns = [table_oid].into_iter().chain(rows.columns.iter().cloned()).collect();
        self.0.evaluate(&Batch::new(columns, rows.rows), &Bindings::default(), context)
    }
}

fn has_tree(relation: &Relation, tree: TreeNumber) -> bool {
    relation.trees().any(|own| own == tree)
}
