//! ALTER COLUMN ... TYPE, which rewrites the table unless the old values are valid as they are.

use pgsub_catalog::{Column, ConstraintKind, KeySource, Object, Relation, RelationKind, Sql};
use pgsub_functions::CastContext;
use pgsub_planner::bind::{Clause, Expected, RowExpr, RowScope};
use pgsub_planner::parse::ast::{Expr, ExprKind, QualifiedName, TypeName};
use pgsub_planner::parse::ddl::{SequenceOption, Written};
use pgsub_types::identifier::quote_identifier;
use pgsub_types::{NO_TYPMOD, Oid, Result, SqlState, Type, Value, bail, error, typmod};

use super::column::{check_column_type, replace_column};
use super::depend::dependents;
use super::inherit::column_inherit_count;
use super::partition::in_partition_key;
use super::resolve::column_of;
use super::storage::Transform;
use super::{Editor, Item};

/// Whether every value of the old column is already a valid value of the new one, with the same bytes.
fn only_widens(old: &Column, new: &Column) -> bool {
    let is_text = |ty: &Type| *ty == Type::TEXT || *ty == Type::VARCHAR;
    let is_longer = new.typmod == NO_TYPMOD || (old.typmod != NO_TYPMOD && new.typmod >= old.typmod);
    let is_same = (&old.ty, old.typmod) == (&new.ty, new.typmod);
    old.collation == new.collation && (is_same || (is_text(&old.ty) && is_text(&new.ty) && is_longer))
}

impl Editor {
    pub(super) fn set_column_type(
        &self,
        table: &Relation,
        column: &Column,
        (type_name, collation): (&TypeName, Option<&QualifiedName>),
        using: Option<&Written<Expr>>,
        recurse: bool,
    ) -> Result<()> {
        let name = &column.name;
        let catalog = self.catalog();
        if column_inherit_count(&catalog, table, name) > 0 {
            bail!(INVALID_TABLE_DEFINITION, "cannot alter inherited column \"{name}\"");
        }
        if !recurse && catalog.has_children(table.oid) {
            bail!(INVALID_TABLE_DEFINITION, "type of inherited column \"{name}\" must be changed in child tables too");
        }
        if using.is_some() && column.generated.is_some() {
            bail!(INVALID_COLUMN_DEFINITION, "cannot specify USING when altering type of generated column");
        }
        let (ty, typmod) = self.type_named(type_name)?;
        check_column_type(name, &ty)?;
        catalog.check_not_member_of_itself(table.oid, vec![ty.oid()])?;
        let collation = self.collation_for(&ty, collation)?;
        let family = self.family(table.oid);
        for &oid in &family {
            let table = self.draft(oid)?;
            let old = column_of(&table, name)?;
            if column_inherit_count(&catalog, &table, name)
                > table.parents.iter().filter(|it| family.contains(it)).count()
            {
                bail!(
                    INVALID_TABLE_DEFINITION,
                    "cannot alter inherited column \"{name}\" of relation \"{}\"",
                    table.name
                );
            }
            self.check_retypable(&table, old)?;
            let new = Column { ty: ty.clone(), typmod, collation, storage: None, ..old.clone() };
            self.retype(table, new, using)?;
        }
        if let Some(identity) = column.identity {
            super::column::check_identity_type(&ty)?;
            self.change_sequence(identity.sequence, &[SequenceOption::As(type_name.clone())])?;
        }
        family.into_iter().try_for_each(|oid| self.revalidate_column(oid, name, using.is_some()))
    }

    fn check_retypable(&self, table: &Relation, column: &Column) -> Result<()> {
        let name = &column.name;
        if in_partition_key(table, column.id) {
            bail!(
                INVALID_TABLE_DEFINITION,
                "cannot alter column \"{name}\" because it is part of the partition key of relation \"{}\"",
                table.name
            );
        }
        self.check_row_type_unstored(table)?;
        let catalog = self.catalog();
        for (item, _) in dependents(&catalog, Item::Column(table.oid, column.id)) {
            let (user, description) = match (item, catalog.object(item.oid())) {
                (Item::Object(_), Some(Object::Relation(view))) if view.query.is_some() => {
                    ("by a view or rule", "rule _RETURN on ")
                }
                (Item::Rule(_), _) => ("by a view or rule", ""),
                (Item::Trigger(_), _) => ("in a trigger definition", ""),
                (Item::Policy(_), _) => ("in a policy definition", ""),
                (Item::Published(_), _) => ("by a publication WHERE clause", ""),
                (Item::Column(..), _) => ("by a generated column", ""),
                _ => continue,
            };
            let detail = format!("{description}{} depends on column \"{name}\"", self.describe(item));
            return Err(error!(FEATURE_NOT_SUPPORTED, "cannot alter type of a column used {user}").with_detail(detail));
        }
        Ok(())
    }

    fn retype(&self, mut table: Relation, mut new: Column, using: Option<&Written<Expr>>) -> Result<()> {
        let old = column_of(&table, &new.name)?.clone();
        if table.kind == RelationKind::Composite {
            replace_column(&mut table, new);
            return self.put(table);
        }
        let transform = self.conversion(&table, &new, using)?;
        let rewrites = using.is_some() || !only_widens(&old, &new);
        if rewrites {
            new.missing = Value::Null;
        }
        if let Some(generated) = &old.generated {
            let expected = Expected::Column(&new.name, &new.ty, new.typmod);
            self.bind(|binder| {
                binder.stored_expr(&generated.expression, RowScope::Table(&table), Clause::Generated, expected)
            })?;
        }
        if let Some(default) = &old.default {
            new.default = Some(self.retyped_default(&old, &new, default)?);
        }
        replace_column(&mut table, new.clone());
        let retyped = table.clone();
        for part in table.key_parts_mut() {
            match &part.source {
                KeySource::Column(id) if *id == new.id => {
                    pgsub_types::check_comparable(&new.ty)
                        .map_err(|_| super::index::no_operator_class(&new.ty, "btree"))?;
                    (part.ty, part.collation) = (new.ty.clone(), new.collation);
                }
                KeySource::Expression(sql) if sql.uses_column(retyped.oid, new.id) => {
                    let bound = self.rebind(&retyped, sql)?;
                    (part.ty, part.collation) = (bound.expr.ty, bound.collation);
                }
                _ => {}
            }
        }
        for (index, before) in table.indexes.iter_mut().zip(&retyped.indexes) {
            if index.can_hold_terms() != before.can_hold_terms() {
                index.holds_terms = index.can_hold_terms();
                index.storage =
                    index.tree().map_or_else(|| index.storage.clone(), |_| pgsub_catalog::IndexStorage::None);
            }
        }
        let predicates = retyped.indexes.iter().filter_map(|index| index.predicate.as_ref());
        for sql in retyped.constraints.iter().filter_map(|constraint| constraint.check()).chain(predicates) {
            if sql.uses_column(retyped.oid, new.id) {
                self.rebind(&retyped, sql)?;
            }
        }
        self.save_rewriting(table, rewrites.then(|| vec![(new.id, Transform::Compute(transform))])).map(drop)
    }

    /// The new value of the column, over the old row.
    fn conversion(&self, table: &Relation, new: &Column, using: Option<&Written<Expr>>) -> Result<RowExpr> {
        let (name, expected) = (&new.name, Expected::Column(&new.name, &new.ty, new.typmod));
        let itself = Expr { kind: ExprKind::Column(vec![name.clone()]), position: 0 };
        let expr = using.map_or(&itself, |using| &using.tree);
        self.bind(|binder| binder.row_expr(expr, RowScope::Table(table), Clause::Transform, expected)).map_err(
            |error| {
                if error.state != SqlState::DATATYPE_MISMATCH {
                    return error;
                }
                let (what, hint) = match using {
                    Some(_) => ("result of USING clause for ", "You might need to add an explicit cast.".into()),
                    None => {
                        let cast = format!("{}::{}", quote_identifier(name), typmod::describe(&new.ty, new.typmod));
                        ("", format!("You might need to specify \"USING {cast}\"."))
                    }
                };
                error!(DATATYPE_MISMATCH, "{what}column \"{name}\" cannot be cast automatically to type {}", new.ty)
                    .with_hint(hint)
            },
        )
    }

    /// A bare string took the old type when the default was set, and keeps it.
    fn retyped_default(&self, old: &Column, new: &Column, default: &Sql) -> Result<Sql> {
        let mut sql = default.clone();
        let from = if matches!(pgsub_planner::parse::parse_expr(&sql.text)?.kind, ExprKind::String(_)) {
            let names = pgsub_catalog::Names {
                catalog: &self.catalog(),
                path: &pgsub_catalog::SearchPath::empty(self.database()),
            };
            sql.text = format!("{}::{}", sql.text, names.type_name(old.ty.oid(), Some(NO_TYPMOD)));
            sql.uses.extend(
                Some(old.ty.oid())
                    .filter(|&oid| oid >= pgsub_catalog::oids::FIRST_USER)
                    .map(pgsub_catalog::Use::Object),
            );
            old.ty.clone()
        } else {
            self.bind(|binder| binder.stored_expr(&sql, RowScope::None, Clause::Default, Expected::Any))?.expr.ty
        };
        if self.bind(|binder| binder.cast_expr(&from, &new.ty, new.typmod, CastContext::Assignment))?.is_none() {
            bail!(
                DATATYPE_MISMATCH,
                "default for column \"{}\" cannot be cast automatically to type {}",
                new.name,
                new.ty
            );
        }
        Ok(sql)
    }

    /// Tests the checks and foreign keys that read a column whose type has changed.
    fn revalidate_column(&self, oid: Oid, name: &str, has_new_values: bool) -> Result<()> {
        let catalog = self.catalog();
        let table = self.relation(oid)?;
        for (item, _) in dependents(&catalog, Item::Column(oid, column_of(&table, name)?.id)) {
            if let Some((Object::Type(user), constraint)) = catalog.constraint(item.oid())
                && let Some((base, sql)) =
                    user.as_domain().and_then(|it| catalog.type_by_oid(it.base)).zip(constraint.check())
            {
                self.bind(|binder| {
                    binder.stored_expr(sql, RowScope::Domain(&base, NO_TYPMOD), Clause::Check, Expected::Boolean)
                })?;
            }
            let Some((Object::Relation(owner), constraint)) = catalog.constraint(item.oid()) else { continue };
            match &constraint.kind {
                ConstraintKind::ForeignKey(key) => {
                    self.check_key_types(owner, &constraint.name, key)?;
                    if has_new_values {
                        self.validate(owner, constraint)?;
                    }
                }
                ConstraintKind::Check(_) => self.validate(owner, constraint)?,
                _ => {}
            }
        }
        Ok(())
    }
}
