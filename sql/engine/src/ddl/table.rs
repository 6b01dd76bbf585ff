//! CREATE TABLE.

use std::sync::Arc;

use pgsub_catalog::{Column, Constraint, ConstraintKind, Persistence, Privileges, Relation, RelationKind};
use pgsub_planner::parse::ddl::{
    ColumnDefinition, ColumnValue, ConstraintDefinition, CreateTable, NewRelation, Rule, TableElement,
};
use pgsub_storage::LockMode;
use pgsub_types::{Oid, Result, bail, error};

use super::Editor;
use super::column::{check_column_name, implies_not_null, replace_column};
use super::constraint::Origin;
use super::index::translate_index;
use super::options::set_options;
use super::resolve::{column_of, not_for};
use super::stored_sql::translate;

impl Editor {
    /// A relation with no columns, not yet saved. `None` if it exists and IF NOT EXISTS was given.
    pub(super) fn begin_relation(&self, new: &NewRelation, kind: RelationKind) -> Result<Option<Relation>> {
        let (schema, mut persistence) = self.relation_schema(&new.name, new.persistence)?;
        let name = &new.name.name;
        if self.is_name_taken(schema, name)? {
            self.skip_or_fail(new.if_not_exists, error!(DUPLICATE_TABLE, "relation \"{name}\" already exists"))?;
            return Ok(None);
        }
        match (&mut persistence, new.on_commit) {
            (Persistence::Temporary(action), Some(on_commit)) => *action = on_commit,
            (_, Some(_)) => bail!(INVALID_TABLE_DEFINITION, "ON COMMIT can only be used on temporary tables"),
            (_, None) => {}
        }
        let mut relation = Relation { persistence, ..self.new_relation(schema, name, kind) };
        set_options(&mut relation, &new.options)?;
        Ok(Some(relation))
    }

    pub(super) fn create_table(&self, create: &CreateTable) -> Result<()> {
        let kind = if create.partition_by.is_some() { RelationKind::Partitioned } else { RelationKind::Table };
        let Some(mut table) = self.begin_relation(&create.relation, kind)? else { return Ok(()) };
        if kind == RelationKind::Partitioned && table.persistence == Persistence::Unlogged {
            bail!(FEATURE_NOT_SUPPORTED, "partitioned tables cannot be unlogged");
        }
        let oid = table.oid;
        let parents = self.inherit_columns(&mut table, create)?;
        if let Some(name) = &create.of_type {
            let ty = self.composite_named(name)?;
            ty.columns.iter().try_for_each(|column| self.append_column(&mut table, like_column(column, &[])))?;
            table.of_type = Some(ty.oid);
        }
        let likes = self.define_columns(&mut table, &create.elements)?;
        if let (Some((_, bound)), [parent]) = (&create.partition_of, &parents[..]) {
            table.partition_bound = Some(self.partition_bound(parent, &table.name, bound)?);
        }
        // Expressions can name the table's columns only once it exists.
        self.save(table)?;
        let mut table = self.draft(oid)?;
        let mut constraints = Vec::new();
        for element in &create.elements {
            match element {
                TableElement::Column(column) => {
                    self.set_column_value(&mut table, column)?;
                    constraints.extend(column_constraints(column));
                }
                TableElement::Constraint(constraint) => constraints.push(constraint.clone()),
                TableElement::Like { .. } => {}
            }
        }
        parents.iter().try_for_each(|parent| super::inherit::check_generation(parent, &table))?;
        if let Some((strategy, keys)) = &create.partition_by {
            table.partition_key = Some(self.partition_key(&table, *strategy, keys)?);
        }
        self.save(table)?;
        for parent in &parents {
            self.inherit_constraints(oid, parent)?;
        }
        if let (Some(_), [parent]) = (&create.partition_of, &parents[..]) {
            self.complete_partition(oid, parent)?;
        }
        for (source, including) in likes {
            self.copy_like(oid, &source, including)?;
        }
        self.add_first_constraints(oid, constraints)
    }

    /// Adds the columns that the elements declare or copy, and returns what LIKE has yet to copy.
    fn define_columns<'e>(
        &self,
        table: &mut Relation,
        elements: &'e [TableElement],
    ) -> Result<Vec<(Arc<Relation>, &'e [&'static str])>> {
        let (mut likes, mut declared) = (Vec::new(), Vec::<String>::new());
        for element in elements {
            let columns = match element {
                TableElement::Constraint(_) => continue,
                TableElement::Column(definition @ ColumnDefinition { ty: Some(ty), .. }) => {
                    vec![self.bare_column(&table.name, definition, ty)?]
                }
                TableElement::Column(ColumnDefinition {
                    ty: None, value: Some(ColumnValue::Identity { .. }), ..
                }) => {
                    let kind = if table.of_type.is_some() { "typed tables" } else { "partitions" };
                    bail!(FEATURE_NOT_SUPPORTED, "identity columns are not supported on {kind}");
                }
                TableElement::Column(ColumnDefinition { name, .. }) => {
                    if table.column_named(&name.text).is_none() {
                        bail!(UNDEFINED_COLUMN, "column \"{}\" does not exist", name.text);
                    } else if declared.contains(&name.text) {
                        bail!(DUPLICATE_COLUMN, "column \"{}\" specified more than once", name.text);
                    }
                    declared.push(name.text.clone());
                    continue;
                }
                TableElement::Like { source, including } => {
                    let source = self.use_relation(source, LockMode::AccessShare)?;
                    if source.kind == RelationKind::Sequence {
                        let error = error!(WRONG_OBJECT_TYPE, "relation \"{}\" is invalid in LIKE clause", source.name);
                        return Err(error.with_detail(not_for(&source)));
                    }
                    match self.catalog().type_by_oid(source.row_type).filter(|_| source.kind == RelationKind::Composite)
                    {
                        Some(ty) => self.require_type_usage(&ty)?,
                        None => self.require_privilege(&source, Privileges::SELECT)?,
                    }
                    let columns = source.columns.iter().map(|column| like_column(column, including)).collect();
                    likes.push((source, &including[..]));
                    columns
                }
            };
            for column in columns {
                if declared.contains(&column.name) {
                    bail!(DUPLICATE_COLUMN, "column \"{}\" specified more than once", column.name);
                }
                declared.push(column.name.clone());
                check_column_name(&column.name)?;
                match table.column_named(&column.name) {
                    Some(_) => self.merge_local_column(table, column, declared.len() - 1)?,
                    None => self.append_column(table, column)?,
                }
            }
        }
        Ok(likes)
    }

    pub(super) fn append_column(&self, table: &mut Relation, column: Column) -> Result<()> {
        if table.last_column_id >= super::storage::COLUMNS_MAX {
            bail!(TOO_MANY_COLUMNS, "tables can have at most {} columns", super::storage::COLUMNS_MAX);
        }
        self.require_type_usage(&column.ty)?;
        table.add_column(column);
        Ok(())
    }

    fn copy_like(&self, oid: Oid, source: &Relation, including: &[&str]) -> Result<()> {
        let mut table = self.draft(oid)?;
        for original in &source.columns {
            let mut column = column_of(&table, &original.name)?.clone();
            if let Some(generated) = original.generated.as_ref().filter(|_| including.contains(&"generated")) {
                column.generated = Some(generated.clone());
                column.generated.iter_mut().for_each(|it| it.expression = translate(&it.expression, source, &table));
            }
            if let Some(identity) = original.identity.filter(|_| including.contains(&"identity")) {
                let options = self.sequence_options_of(identity.sequence)?;
                column.identity = Some(self.new_identity(&table, &column, identity.always, &options)?);
            }
            replace_column(&mut table, column);
        }
        let table = self.save(table)?;
        let comment = |comment: &Option<String>| comment.clone().filter(|_| including.contains(&"comments"));
        for constraint in &source.constraints {
            let is_copied = match constraint.kind {
                ConstraintKind::NotNull { .. } => true,
                ConstraintKind::Check(_) => including.contains(&"constraints"),
                _ => false,
            };
            if is_copied && constraint.no_inherit && table.kind == RelationKind::Partitioned {
                bail!(
                    INVALID_TABLE_DEFINITION,
                    "cannot add NO INHERIT constraint to partitioned table \"{}\"",
                    table.name
                );
            } else if is_copied {
                let copy = Constraint {
                    comment: comment(&constraint.comment),
                    not_valid: constraint.not_enforced,
                    ..constraint.clone()
                };
                self.copy_row_constraint(&copy, source, oid, Origin::Local)?;
            }
        }
        for index in source.visible_indexes().filter(|_| including.contains(&"indexes")) {
            let copy =
                pgsub_catalog::Index { comment: comment(&index.comment), ..translate_index(index, source, &table) };
            self.add_index(oid, copy, source.constraint_of_index(index.oid).cloned(), true)?;
        }
        if including.contains(&"statistics") {
            self.copy_statistics(source, &table, including.contains(&"comments"))?;
        }
        Ok(())
    }

    /// Adds a new table's constraints in the order that gives them PostgreSQL's names.
    pub(super) fn add_first_constraints(&self, table: Oid, mut constraints: Vec<ConstraintDefinition>) -> Result<()> {
        constraints.sort_by_key(|constraint| match constraint.rule {
            Rule::Check(_) => 0,
            Rule::NotNull(_) => 1,
            Rule::Key { primary: true, .. } => 2,
            Rule::ForeignKey(_) => 4,
            _ => 3,
        });
        if constraints.iter().filter(|it| matches!(it.rule, Rule::Key { primary: true, .. })).count() > 1 {
            bail!(
                INVALID_TABLE_DEFINITION,
                "multiple primary keys for table \"{}\" are not allowed",
                self.relation(table)?.name
            );
        }
        let mut keys = Vec::new();
        for mut constraint in constraints {
            if let Rule::Key { primary, index } = &constraint.rule {
                let columns: Vec<_> = index.keys.iter().map(|key| key.column().map(str::to_owned)).collect();
                let key = (columns, index.include.clone(), index.nulls_not_distinct, constraint.attributes);
                if !primary && constraint.name.is_none() && keys.contains(&key) {
                    continue;
                }
                keys.push(key);
            }
            constraint.attributes.not_valid = false;
            self.add_constraint(table, &constraint, true)?;
        }
        Ok(())
    }
}

pub(super) fn column_constraints(column: &ColumnDefinition) -> Vec<ConstraintDefinition> {
    let not_null = implies_not_null(column).then(|| ConstraintDefinition {
        name: None,
        rule: Rule::NotNull(column.name.text.clone()),
        attributes: Default::default(),
        position: column.name.position,
    });
    column.constraints.iter().cloned().chain(not_null).collect()
}

fn like_column(original: &Column, including: &[&str]) -> Column {
    let has = |option| including.contains(&option);
    Column {
        collation: original.collation,
        default: original.default.clone().filter(|_| has("defaults")),
        storage: original.storage.filter(|_| has("storage")),
        compression: original.compression.filter(|_| has("compression")),
        comment: original.comment.clone().filter(|_| has("comments")),
        ..Column::new(&original.name, original.ty.clone(), original.typmod)
    }
}
