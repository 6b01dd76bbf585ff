//! Views, and the columns that a stored query gives its relation.

use std::collections::BTreeMap;
use std::sync::Arc;

use pgsub_catalog::{Column, Persistence, Relation, RelationKind, SearchPath, Sql};
use pgsub_planner::bind::BoundStatement;
use pgsub_planner::parse::ast::{DataStatement, Query};
use pgsub_planner::parse::ddl::{CreateView, Written};
use pgsub_planner::parse::parse_query;
use pgsub_storage::LockMode;
use pgsub_types::{Error, Oid, Result, Type, Typmod, bail, error, typmod};

use super::Editor;
use super::column::check_column_type;
use super::options::set_options;
use crate::Context;

/// The query's columns, the first of them under the given names.
pub(super) fn output_columns(bound: &BoundStatement, names: &[String], too_many: &str) -> Result<Vec<Column>> {
    let outputs = bound.columns.as_deref().unwrap_or_default();
    if names.len() > outputs.len() {
        bail!(SYNTAX_ERROR, "{too_many}");
    }
    let mut columns: Vec<Column> = Vec::new();
    for (position, output) in outputs.iter().enumerate() {
        let name = names.get(position).unwrap_or(&output.name);
        if columns.iter().any(|earlier| earlier.name == *name) {
            bail!(DUPLICATE_COLUMN, "column \"{name}\" specified more than once");
        }
        check_column_type(name, &output.ty)?;
        let column = Column::new(name, output.ty.clone(), output.typmod);
        columns.push(if output.collation == 0 { column } else { Column { collation: output.collation, ..column } });
    }
    Ok(columns)
}

/// What reads the old view must be able to read the new one.
fn check_extends(old: &[Column], new: &[Column]) -> Result<()> {
    if new.len() < old.len() {
        bail!(INVALID_TABLE_DEFINITION, "cannot drop columns from view");
    }
    for (old, new) in old.iter().zip(new) {
        let name = &old.name;
        if old.name != new.name {
            return Err(error!(
                INVALID_TABLE_DEFINITION,
                "cannot change name of view column \"{name}\" to \"{}\"", new.name
            )
            .with_hint("Use ALTER VIEW ... RENAME COLUMN ... to change name of view column instead."));
        } else if (&old.ty, old.typmod) != (&new.ty, new.typmod) {
            let (from, to) = (typmod::describe(&old.ty, old.typmod), typmod::describe(&new.ty, new.typmod));
            bail!(INVALID_TABLE_DEFINITION, "cannot change data type of view column \"{name}\" from {from} to {to}");
        } else if old.collation != new.collation {
            bail!(INVALID_TABLE_DEFINITION, "cannot change collation of view column \"{name}\"");
        }
    }
    Ok(())
}

fn type_of(column: &Column) -> (&Type, Typmod, Oid) {
    (&column.ty, column.typmod, column.collation)
}

/// The view's query as the catalog stands, with the rights of the context's user.
pub(super) fn bind_view(context: &Context, view: &Relation) -> Result<BoundStatement> {
    let sql = view.query.as_ref().ok_or_else(|| Error::internal("a view has no query"))?;
    let path = SearchPath { role: Some(context.user()), ..SearchPath::empty(view.database) };
    context
        .plain_binder(&path)
        .confined(sql.is_mirrored)
        .for_stored(sql)
        .statement(&DataStatement::Query(parse_query(&sql.text)?))
}

/// The view's columns with the types that its query gives.
pub(super) fn retyped_columns(view: &Relation, bound: &BoundStatement) -> Result<Vec<Column>> {
    let outputs =
        output_columns(bound, &Vec::from_iter(view.columns.iter().map(|it| it.name.clone())), "columns are gone")?;
    let retype = |(old, new): (&Column, Column)| Column {
        ty: new.ty,
        typmod: new.typmod,
        collation: new.collation,
        ..old.clone()
    };
    Ok(view.columns.iter().zip(outputs).map(retype).collect())
}

impl Editor {
    /// Gives the user's views the types that their queries have, now that mirroring has retyped columns since `before`.
    /// Mirroring cannot be refused, so this returns the views that could not follow, each with the reason.
    pub fn follow_types(&self, before: &Context) -> Result<Vec<(String, Error)>> {
        let is_retyped = |new: &&Arc<Relation>| {
            let old = before.catalog().relation(new.oid).filter(|old| !Arc::ptr_eq(old, new));
            let mut columns = old.iter().flat_map(|old| &old.columns);
            columns.any(|old| new.column(old.id).is_some_and(|new| type_of(new) != type_of(old)))
        };
        let mut retyped = Vec::from_iter(self.catalog().relations().filter(is_retyped).map(|it| it.oid));
        let mut failures = BTreeMap::new();
        while let Some(oid) = retyped.pop() {
            let catalog = self.catalog();
            let users = catalog.dependents(oid).into_iter().filter_map(|user| catalog.relation(user.oid()));
            for view in users.filter(|it| it.kind == RelationKind::View) {
                if view.query.as_ref().is_none_or(|sql| sql.is_mirrored) {
                    continue;
                }
                self.lock(view.oid, LockMode::AccessExclusive)?;
                // It may have been dropped while we waited.
                let Ok(view) = self.relation(view.oid) else { continue };
                failures.remove(&view.oid);
                match self.new_view_columns(&view) {
                    Ok(None) => {}
                    Ok(Some(columns)) => {
                        self.put(Relation { columns, ..Relation::clone(&view) })?;
                        retyped.push(view.oid);
                    }
                    Err(error) => _ = failures.insert(view.oid, (view.name.clone(), error)),
                }
            }
        }
        Ok(failures.into_values().collect())
    }

    /// `None` if their types are as they were.
    fn new_view_columns(&self, view: &Relation) -> Result<Option<Vec<Column>>> {
        let columns = retyped_columns(view, &bind_view(&self.context()?, view)?)?;
        if columns.iter().map(type_of).eq(view.columns.iter().map(type_of)) {
            return Ok(None);
        }
        self.check_row_type_unstored(view).map(|()| Some(columns))
    }

    pub(super) fn uses_temporary(&self, sql: &Sql) -> bool {
        let catalog = self.catalog();
        sql.uses.iter().any(|used| catalog.relation(used.object()).is_some_and(|relation| relation.is_temporary()))
    }

    pub(super) fn view_query(&self, query: &Written<Box<Query>>, plural: &str) -> Result<(Sql, BoundStatement)> {
        let (sql, bound) = self.store_query(query)?;
        if !bound.cte_changes.is_empty() {
            bail!(FEATURE_NOT_SUPPORTED, "{plural} must not contain data-modifying statements in WITH");
        }
        Ok((sql, bound))
    }

    pub(super) fn create_view(&self, create: &CreateView) -> Result<()> {
        let (sql, bound) = self.view_query(&create.query, "views")?;
        let columns = output_columns(&bound, &create.columns, "CREATE VIEW specifies more column names than columns")?;
        let (mut new, name) = (create.relation.clone(), &create.relation.name.name);
        if new.persistence == Persistence::Unlogged {
            bail!(SYNTAX_ERROR, "views cannot be unlogged because they do not have storage");
        } else if new.persistence == Persistence::Permanent && self.uses_temporary(&sql) {
            self.notice(format_args!("view \"{name}\" will be a temporary view"));
            new.persistence = Persistence::Temporary(Default::default());
        }
        let (schema, _) = self.relation_schema(&new.name, new.persistence)?;
        let mut view = match self.catalog().class_named(self.database(), schema, name).filter(|_| create.or_replace) {
            Some(oid) if self.catalog().relation(oid).is_none_or(|old| old.kind != RelationKind::View) => {
                bail!(WRONG_OBJECT_TYPE, "\"{name}\" is not a view")
            }
            Some(oid) => {
                self.require_owner(&self.object(oid)?)?;
                let mut view = Relation { options: Vec::new(), ..self.draft(oid)? };
                check_extends(&view.columns, &columns)?;
                set_options(&mut view, &new.options)?;
                view
            }
            None => match self.begin_relation(&new, RelationKind::View)? {
                Some(view) => view,
                None => return Ok(()),
            },
        };
        for column in columns.into_iter().skip(view.columns.len()) {
            self.catalog().check_not_member_of_itself(view.oid, vec![column.ty.oid()])?;
            self.append_column(&mut view, column)?;
        }
        view.query = Some(sql);
        let oid = view.oid;
        self.put(view)?;
        self.check_check_option(&*self.relation(oid)?)
    }

    pub(super) fn check_check_option(&self, view: &Relation) -> Result<()> {
        if view.option("check_option").is_none() || self.mirroring.is_some() {
            return Ok(());
        }
        let (context, path) = (self.context()?, self.path());
        let binder = context.plain_binder(&path);
        if binder.writable_columns(view).is_none_or(|columns| columns.is_empty()) && !self.is_over_a_view(view) {
            bail!(FEATURE_NOT_SUPPORTED, "WITH CHECK OPTION is supported only on automatically updatable views");
        }
        Ok(())
    }

    /// Triggers or rules may yet make the view below it writable.
    fn is_over_a_view(&self, view: &Relation) -> bool {
        let catalog = self.catalog();
        let mut used = view.query.iter().flat_map(|sql| &sql.uses).filter_map(|used| catalog.relation(used.object()));
        used.any(|other| other.kind == RelationKind::View)
    }
}
