//! What follows a composite type's fields: the typed tables made of it, and the values of it that tables hold.

use pgsub_catalog::{Column, ColumnId, Object, Relation, RelationKind};
use pgsub_planner::parse::ast::QualifiedName;
use pgsub_storage::LockMode;
use pgsub_types::array::Array;
use pgsub_types::{Datum, Oid, Result, Type, Value, bail, error, record};

use super::Editor;
use super::storage::Transform;

/// A value of type `old` as one of `new`, in which some records have other fields.
pub(super) fn reshape(value: Datum, old: &Type, new: &Type) -> Result<Value> {
    let (old, new) = (old.base(), new.base());
    match (value, old.element().zip(new.element()), new.fields()) {
        (Datum::Bytes(array), Some((old, new)), _) => Array::new(array).map(&mut |element| reshape(element, old, new)),
        (Datum::Bytes(packed), None, Some(fields)) => {
            let field = |wanted: &pgsub_types::Field| {
                let found = record::fields(old, packed).find(|(field, _)| field.name == wanted.name);
                found.map_or(Ok(Value::Null), |(field, value)| reshape(value, &field.ty, &wanted.ty))
            };
            Ok(record::pack(fields.iter().map(field).collect::<Result<Vec<_>>>()?.iter().map(Value::datum)))
        }
        _ => Ok(value.to_value()),
    }
}

impl Editor {
    /// The columns of tables whose values contain the type that `holder` defines.
    fn stored_uses(&self, holder: Oid) -> Vec<(Oid, Column)> {
        let (catalog, mut holders, mut found) = (self.catalog(), vec![holder], Vec::new());
        while let Some(holder) = holders.pop() {
            let types = catalog.object(holder).and_then(Object::type_oids).unwrap_or_default();
            for user in catalog.dependents(holder) {
                if let Object::Relation(table) = user
                    && (table.tree.is_some() || table.is_table())
                {
                    let columns = table.columns.iter().filter(|column| types.contains(&column.ty.oid()));
                    found.extend(columns.map(|column| (table.oid, column.clone())));
                }
                holders.extend(user.component_types().iter().any(|ty| types.contains(ty)).then(|| user.oid()));
            }
        }
        found
    }

    pub(super) fn check_row_type_unstored(&self, relation: &Relation) -> Result<()> {
        let (noun, role) = if relation.is_table() { ("table", "its row type") } else { ("type", "it") };
        self.check_not_stored(&format!("{noun} \"{}\"", relation.name), role, relation.oid)
    }

    /// Refuses to alter `what` if some table holds values of the type that `holder` defines.
    pub(super) fn check_not_stored(&self, what: &str, role: &str, holder: Oid) -> Result<()> {
        let Some((table, column)) = self.stored_uses(holder).into_iter().next() else { return Ok(()) };
        let (table, column) = (&self.relation(table)?.name, &column.name);
        bail!(FEATURE_NOT_SUPPORTED, "cannot alter {what} because column \"{table}.{column}\" uses {role}")
    }

    /// Runs `change`, which adds or drops columns of `relations`. Records are stored by position, so the tables that
    /// hold their rows as values are then rewritten.
    pub(super) fn changing_fields(&self, relations: &[Oid], change: impl FnOnce() -> Result<()>) -> Result<()> {
        let mut uses: Vec<(Oid, Column)> = relations.iter().flat_map(|&oid| self.stored_uses(oid)).collect();
        uses.sort_by_key(|(table, column)| (*table, column.id));
        uses.dedup_by_key(|(table, column)| (*table, column.id));
        for (table, column) in &uses {
            self.lock(*table, LockMode::AccessExclusive)?;
            let is_key = super::partition::in_partition_key(&*self.relation(*table)?, column.id);
            if is_key || has_range(&column.ty) {
                return relations.iter().try_for_each(|&oid| self.check_row_type_unstored(&*self.relation(oid)?));
            }
        }
        change()?;
        for columns in uses.chunk_by(|a, b| a.0 == b.0) {
            let mut table = self.draft(columns[0].0)?;
            let mut transforms: Vec<(ColumnId, Transform)> = Vec::new();
            for (_, old) in columns {
                let Some(column) = table.column_mut(old.id) else { continue };
                column.missing = reshape(old.missing.datum(), &old.ty, &column.ty)?;
                transforms.push((old.id, Transform::Reshape(old.ty.clone())));
            }
            self.save_rewriting(table, Some(transforms))?;
        }
        Ok(())
    }

    /// The relation of the composite type that a table is to be `OF`.
    pub(super) fn composite_named(&self, name: &QualifiedName) -> Result<std::sync::Arc<Relation>> {
        let catalog = self.catalog();
        let ty = self.path().find_type(&catalog, name.schema.as_deref(), &name.name)?;
        let ty = ty.ok_or_else(|| error!(UNDEFINED_OBJECT, "type \"{name}\" does not exist"))?;
        self.require_type_usage(&ty)?;
        match catalog.relation_containing(ty.oid()).filter(|relation| relation.row_type == ty.oid()) {
            Some(relation) if relation.kind == RelationKind::Composite => {
                self.lock(relation.oid, LockMode::AccessShare).and_then(|()| self.relation(relation.oid))
            }
            Some(_) => bail!(WRONG_OBJECT_TYPE, "type {ty} is the row type of another table"),
            None => bail!(WRONG_OBJECT_TYPE, "type {ty} is not a composite type"),
        }
    }

    pub(super) fn set_table_type(&self, table: &Relation, name: Option<&QualifiedName>) -> Result<()> {
        let of_type = name.map(|name| self.composite_named(name)).transpose()?;
        let shape = |relation: &Relation| -> Vec<_> {
            relation.columns.iter().map(|it| (it.name.clone(), it.ty.oid(), it.typmod, it.collation)).collect()
        };
        match &of_type {
            None if table.of_type.is_none() => bail!(WRONG_OBJECT_TYPE, "\"{}\" is not a typed table", table.name),
            Some(_) if !table.parents.is_empty() => bail!(WRONG_OBJECT_TYPE, "typed tables cannot inherit"),
            Some(ty) if let Some(missing) = ty.columns.get(table.columns.len()) => {
                bail!(DATATYPE_MISMATCH, "table is missing column \"{}\"", missing.name)
            }
            Some(ty) if shape(ty) != shape(table) => {
                bail!(DATATYPE_MISMATCH, "table \"{}\" does not have the columns of type {}", table.name, ty.name)
            }
            _ => self.update_relation(table.oid, |table| table.of_type = of_type.map(|ty| ty.oid)),
        }
    }

    /// The tables that a change to a composite type reaches, which takes CASCADE.
    pub(super) fn typed_tables(&self, ty: &Relation, cascade: bool) -> Result<Vec<Oid>> {
        let catalog = self.catalog();
        let is_typed = |oid: &Oid| catalog.relation(*oid).is_some_and(|table| table.of_type == Some(ty.oid));
        let tables: Vec<Oid> = catalog.dependents(ty.oid).into_iter().map(Object::oid).filter(is_typed).collect();
        if !cascade && !tables.is_empty() {
            let error = error!(
                DEPENDENT_OBJECTS_STILL_EXIST,
                "cannot alter type \"{}\" because it is the type of a typed table", ty.name
            );
            return Err(error.with_hint("Use ALTER ... CASCADE to alter the typed tables too."));
        }
        Ok(tables)
    }
}

fn has_range(ty: &Type) -> bool {
    let ty = ty.base();
    let mut parts = ty.element().into_iter().chain(ty.fields().into_iter().flatten().map(|field| &field.ty));
    (ty.category() == b'R' && ty.oid() >= pgsub_catalog::oids::FIRST_USER) || parts.any(has_range)
}
