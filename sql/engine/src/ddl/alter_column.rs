//! ADD, DROP and ALTER COLUMN. Only a value that differs from row to row rewrites a table.

use pgsub_catalog::{Column, Relation, RelationKind};
use pgsub_functions::Volatility;
use pgsub_planner::parse::ddl::{ColumnAction, ColumnDefinition, ConstraintDefinition, Rule};
use pgsub_types::{Error, Oid, Result, bail, error};

use super::column::{check_column_name, compression_letter, is_system_column, replace_column, storage_letter};
use super::constraint::not_null_of;
use super::drop::Dependents;
use super::inherit::{check_child_column, column_inherit_count, inherit_generation, inherited_column};
use super::partition::in_partition_key;
use super::resolve::column_of;
use super::storage::Transform;
use super::stored_sql::is_more_volatile;
use super::table::column_constraints;
use super::{Editor, Item};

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
                _ => everywhere(&|column| super::options::change_options(&mut column.options, options, *reset)),
            },
            A::SetStorage(storage) => {
                storage_letter(&column.ty, storage).and_then(|letter| everywhere(&|column| column.storage = letter))
            }
            A::SetCompression(method) => compression_letter(&column.ty, method)
                .and_then(|letter| everywhere(&|column| column.compression = letter)),
        }
    }
}
