//! ADD, DROP and ALTER COLUMN. Only a new type, or a value that differs from row to row, rewrites a table.

use pgsub_catalog::{Column, ColumnId, ConstraintKind, KeySource, Object, Relation, RelationKind, Sql};
use pgsub_functions::{CastContext, Volatility};
use pgsub_planner::bind::{Clause, Expected, RowExpr, RowScope};
use pgsub_planner::parse::ast::{Expr, ExprKind, QualifiedName, TypeName};
use pgsub_planner::parse::ddl::{ColumnAction, ColumnDefinition, ConstraintDefinition, Rule, SequenceOption, Written};
use pgsub_types::identifier::quote_identifier;
use pgsub_types::{Error, NO_TYPMOD, Oid, Result, SqlState, Type, Value, bail, error, typmod};

use super::column::{
    check_column_name, check_column_type, compression_letter, is_system_column, replace_column, storage_letter,
};
use super::constraint::not_null_of;
use super::depend::dependents;
use super::drop::Dependents;
use super::inherit::{check_child_column, column_inherit_count, inherit_generation, inherited_column};
use super::resolve::column_of;
use super::storage::Transform;
use super::stored_sql::is_more_volatile;
use super::table::column_constraints;
use super::{Editor, Item};

pub(super) fn in_partition_key(table: &Relation, id: ColumnId) -> bool {
    let mut parts = table.partition_key.iter().flat_map(|key| &key.parts);
    parts.any(|part| part.column() == Some(id) || part.expression().is_some_and(|sql| sql.uses_column(table.oid, id)))
}

/// Whether every value of the old column is already a valid value of the new one, with the same bytes.
fn only_widens(old: &Column, new: &Column) -> bool {
    let is_text = |ty: &Type| *ty == Type::TEXT || *ty == Type::VARCHAR;
    let is_longer = new.typmod == NO_TYPMOD || (old.typmod != NO_TYPMOD && new.typmod >= old.typmod);
    let is_same = (&old.ty, old.typmod) == (&new.ty, new.typmod);
    old.collation == new.collation && (is_same || (is_text(&old.ty) && is_text(&new.ty) && is_longer))
}

impl Editor {
    pub(super) fn add_column(
        &self,
        table: &Relation,
        definition: &ColumnDefinition,
        if_not_exists: bool,
        recurse: bool,
    ) -> Result<()> {
        let (oid, name) = (table.oid, &definition.name.text);
        if table.is_partition() {
            bail!(WRONG_OBJECT_TYPE, "cannot add column to a partition");
        }
        check_column_name(name)?;
        if table.column_named(name).is_some() {
            let error = error!(DUPLICATE_COLUMN, "column \"{name}\" of relation \"{}\" already exists", table.name);
            return self.skip_or_fail(if_not_exists, error);
        }
        if !recurse && self.catalog().has_children(oid) {
            bail!(INVALID_TABLE_DEFINITION, "column must be added to child tables too");
        }
        let type_name = definition.ty.as_ref().ok_or_else(|| Error::internal("a new column has no type"))?;
        let column = self.bare_column(&table.name, definition, type_name)?;
        self.catalog().check_not_member_of_itself(oid, vec![column.ty.oid()])?;
        let mut table = self.draft(oid)?;
        self.append_column(&mut table, column)?;
        self.set_column_value(&mut table, definition)?;
        if definition.value.is_some() || super::column::implies_not_null(definition) {
            self.check_row_type_unstored(&table)?;
        }
        let family = self.family(oid);
        self.changing_fields(&family, || self.save_new_column(table, name))?;
        self.add_first_constraints(oid, column_constraints(definition))
    }

    /// Saves a table with its new column filled in, and passes the column down.
    fn save_new_column(&self, mut table: Relation, name: &str) -> Result<()> {
        let mut column = column_of(&table, name)?.clone();
        let mut transforms = column.generated.as_ref().map(|_| Vec::new());
        if transforms.is_none() && !self.is_empty(&table) {
            let default = self.bind(|binder| binder.default_expr(&column))?;
            if is_more_volatile(&default.expr, Volatility::Stable) {
                transforms = Some(vec![(column.id, Transform::Compute(default))]);
            } else {
                column.missing = self.evaluate(default)?;
                replace_column(&mut table, column.clone());
            }
        }
        let table = self.save_rewriting(table, transforms)?;
        for child in self.children(table.oid) {
            let mut child = self.draft(child)?;
            if let Some(own) = child.column_named(name) {
                check_child_column(&child, own, &column)?;
                self.notice(format_args!("merging definition of column \"{name}\" for child \"{}\"", child.name));
                continue;
            }
            if column.identity.is_some() && !child.is_partition() {
                bail!(
                    INVALID_TABLE_DEFINITION,
                    "cannot recursively add identity column to table that has child tables"
                );
            }
            let copy = inherited_column(&column, child.is_partition());
            self.append_column(&mut child, copy)?;
            inherit_generation(&table, &column, &mut child);
            self.save_new_column(child, name)?;
        }
        Ok(())
    }

    pub(super) fn drop_column(
        &self,
        table: &Relation,
        name: &str,
        if_exists: bool,
        recurse: bool,
        cascade: bool,
    ) -> Result<()> {
        if is_system_column(name) {
            bail!(FEATURE_NOT_SUPPORTED, "cannot drop system column \"{name}\"");
        }
        if let Err(error) = column_of(table, name) {
            return self.skip_or_fail(if_exists, error);
        }
        let catalog = self.catalog();
        if column_inherit_count(&catalog, table, name) > 0 {
            bail!(INVALID_TABLE_DEFINITION, "cannot drop inherited column \"{name}\"");
        }
        if !recurse && table.kind == RelationKind::Partitioned && catalog.has_children(table.oid) {
            bail!(INVALID_TABLE_DEFINITION, "cannot drop column from only the partitioned table when partitions exist");
        }
        let mut losing = vec![table.oid];
        for below in catalog.descendants(table.oid).into_iter().skip(1) {
            let keeps = |parent: &Oid| {
                !losing.contains(parent) && catalog.relation(*parent).is_some_and(|it| it.column_named(name).is_some())
            };
            if below.parents.iter().any(keeps) {
                continue;
            }
            if recurse && column_of(below, name)?.only_inherited {
                losing.push(below.oid);
            } else {
                self.change_column(below.oid, name, &|_, column| {
                    column.only_inherited = false;
                    Ok(())
                })?;
            }
        }
        let mut items = Vec::new();
        for table in losing {
            let table = self.relation(table)?;
            let id = column_of(&table, name)?.id;
            if in_partition_key(&table, id) {
                bail!(
                    INVALID_TABLE_DEFINITION,
                    "cannot drop column \"{name}\" because it is part of the partition key of relation \"{}\"",
                    table.name
                );
            }
            items.push(Item::Column(table.oid, id));
        }
        self.drop_items(&items, Dependents::cascade_if(cascade))
    }

    pub(super) fn change_column(
        &self,
        oid: Oid,
        name: &str,
        change: &dyn Fn(&Relation, &mut Column) -> Result<()>,
    ) -> Result<()> {
        let mut table = self.draft(oid)?;
        let mut column = column_of(&table, name)?.clone();
        let expression = column.generated.clone();
        change(&table, &mut column)?;
        let regenerates = column.generated.is_some() && column.generated != expression;
        replace_column(&mut table, column);
        self.save_rewriting(table, regenerates.then(Vec::new)).map(drop)
    }

    pub(super) fn alter_column(
        &self,
        table: &Relation,
        name: &str,
        action: &ColumnAction,
        recurse: bool,
    ) -> Result<()> {
        use ColumnAction as A;
        if is_system_column(name) {
            bail!(FEATURE_NOT_SUPPORTED, "cannot alter system column \"{name}\"");
        }
        let column = column_of(table, name)?;
        let this = format!("column \"{name}\" of relation \"{}\"", table.name);
        let is_about_identity =
            matches!(action, A::AddIdentity { .. } | A::SetIdentity { .. } | A::DropIdentity { .. });
        let goes_down = if is_about_identity { table.kind == RelationKind::Partitioned } else { recurse };
        let family = if goes_down { self.family(table.oid) } else { vec![table.oid] };
        let everywhere = |change: &dyn Fn(&mut Column)| {
            family.iter().try_for_each(|&oid| {
                self.change_column(oid, name, &|_, column| {
                    change(column);
                    Ok(())
                })
            })
        };
        if is_about_identity && (table.is_partition() || goes_down && !recurse) {
            let whose = if table.is_partition() { "a partition" } else { "only the partitioned table" };
            bail!(INVALID_TABLE_DEFINITION, "cannot change the identity of a column of {whose}");
        }
        let not_identity = || error!(OBJECT_NOT_IN_PREREQUISITE_STATE, "{this} is not an identity column");
        let not_generated = || error!(OBJECT_NOT_IN_PREREQUISITE_STATE, "{this} is not a generated column");
        match action {
            A::SetType { ty, collation, using } => {
                self.set_column_type(table, column, (ty, collation.as_ref()), using.as_ref(), recurse)
            }
            A::SetDefault(_) if column.identity.is_some() => bail!(SYNTAX_ERROR, "{this} is an identity column"),
            A::SetDefault(_) if column.generated.is_some() => bail!(SYNTAX_ERROR, "{this} is a generated column"),
            A::SetDefault(expression) => {
                let default =
                    expression.as_ref().map_or(Ok(None), |expression| self.column_default(column, expression))?;
                everywhere(&|column| column.default = default.clone())
            }
            A::SetNotNull => {
                let rule = Rule::NotNull(name.into());
                self.add_constraint(
                    table.oid,
                    &ConstraintDefinition { name: None, rule, attributes: Default::default(), position: 0 },
                    recurse,
                )
            }
            A::DropNotNull => match not_null_of(table, column.id) {
                Some(constraint) if table.is_partition() && self.inherited_from(table, constraint) > 0 => {
                    bail!(INVALID_TABLE_DEFINITION, "column \"{name}\" is marked NOT NULL in parent table")
                }
                Some(constraint) => self.drop_constraint(table, constraint, recurse, false),
                None => self.change_column(table.oid, name, &|_, column| {
                    column.not_null = false;
                    Ok(())
                }),
            },
            A::SetExpression(expression) => family.iter().try_for_each(|&oid| {
                self.change_column(oid, name, &|table, column| {
                    let expression = self.generation_expression(table, column, expression)?;
                    column.generated.as_mut().ok_or_else(not_generated)?.expression = expression;
                    Ok(())
                })
            }),
            A::DropExpression { if_exists } if column.generated.is_none() => {
                self.skip_or_fail(*if_exists, not_generated())
            }
            A::DropExpression { .. } if !recurse && self.catalog().has_children(table.oid) => {
                bail!(FEATURE_NOT_SUPPORTED, "ALTER TABLE / DROP EXPRESSION must be applied to child tables too")
            }
            A::DropExpression { .. } if column_inherit_count(&self.catalog(), table, name) > 0 => {
                bail!(INVALID_TABLE_DEFINITION, "cannot drop generation expression from inherited column")
            }
            A::DropExpression { .. } if column.generated.as_ref().is_some_and(|generated| generated.is_virtual) => {
                bail!(
                    FEATURE_NOT_SUPPORTED,
                    "ALTER TABLE / DROP EXPRESSION is not supported for virtual generated columns"
                )
            }
            A::DropExpression { .. } => everywhere(&|column| column.generated = None),
            A::AddIdentity { always, options } => {
                super::column::check_identity_type(&column.ty)?;
                if !column.not_null {
                    bail!(
                        OBJECT_NOT_IN_PREREQUISITE_STATE,
                        "{this} must be declared NOT NULL before identity can be added"
                    );
                } else if column.identity.is_some() {
                    bail!(OBJECT_NOT_IN_PREREQUISITE_STATE, "{this} is already an identity column");
                } else if column.default.is_some() || column.generated.is_some() {
                    bail!(OBJECT_NOT_IN_PREREQUISITE_STATE, "{this} already has a default value");
                }
                let identity = self.new_identity(table, column, *always, options)?;
                everywhere(&|column| column.identity = Some(identity))
            }
            A::SetIdentity { always, options } => {
                let mut identity = column.identity.ok_or_else(not_identity)?;
                identity.always = always.unwrap_or(identity.always);
                self.change_sequence(identity.sequence, options)?;
                everywhere(&|column| column.identity = Some(identity))
            }
            A::DropIdentity { if_exists } => {
                let Some(identity) = column.identity else { return self.skip_or_fail(*if_exists, not_identity()) };

                everywhere(&|column| column.identity = None)?;
                self.drop_items(&[Item::Object(identity.sequence)], Dependents::Restrict)
            }
            A::SetStatistics(target) if *target < -1 => {
                bail!(INVALID_PARAMETER_VALUE, "statistics target {target} is too low")
            }
            A::SetStatistics(target) => {
                everywhere(&|column| column.statistics_target = (*target >= 0).then(|| (*target).min(10_000) as i16))
            }
            A::ChangeOptions { options, reset } => match options
                .iter()
                .find(|it| !matches!(it.name.as_str(), "n_distinct" | "n_distinct_inherited"))
            {
                Some(other) if !reset => bail!(INVALID_PARAMETER_VALUE, "unrecognized parameter \"{}\"", other.name),
                _ => everywhere(&|column| super::table::change_options(&mut column.options, options, *reset)),
            },
            A::SetStorage(storage) => {
                storage_letter(&column.ty, storage).and_then(|letter| everywhere(&|column| column.storage = letter))
            }
            A::SetCompression(method) => compression_letter(&column.ty, method)
                .and_then(|letter| everywhere(&|column| column.compression = letter)),
        }
    }

    fn set_column_type(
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
