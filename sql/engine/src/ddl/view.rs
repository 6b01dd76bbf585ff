//! Relations that are defined or filled by a query: views, materialized views and CREATE TABLE AS.

use std::collections::BTreeMap;
use std::sync::Arc;

use pgsub_catalog::{Column, Persistence, Privileges, Relation, RelationKind, SearchPath, Sql, Unreadable};
use pgsub_planner::bind::BoundStatement;
use pgsub_planner::parse::ast::{DataStatement, QualifiedName, Query, QueryBody, SelectInto};
use pgsub_planner::parse::ddl::{CreateTableAs, CreateView, NewRelation, Written};
use pgsub_planner::parse::parse_query;
use pgsub_storage::LockMode;
use pgsub_types::{Error, Oid, Result, Type, Typmod, bail, error, typmod};

use super::column::{check_column_name, check_column_type};
use super::table::set_options;
use super::{Editor, Item};
use crate::writer::{self, TableWriter};
use crate::{Arguments, CommandTag, Context};

/// Runs `SELECT ... INTO`.
pub(crate) fn select_into(context: &Context, query: &Query, arguments: &Arguments) -> Result<CommandTag> {
    fn take_into(query: &mut Query) -> Option<Box<SelectInto>> {
        match &mut query.body {
            QueryBody::Select(select) => select.into.take(),
            QueryBody::SetOperation { operands, .. } => take_into(&mut operands[0]),
            QueryBody::Values(_) => None,
        }
    }
    context.transaction().check_writable("SELECT INTO")?;
    let mut tree = Box::new(query.clone());
    let into = take_into(&mut tree).ok_or_else(|| pgsub_types::Error::internal("SELECT has no INTO"))?;
    let persistence = match (into.temporary, into.unlogged) {
        (true, _) => Persistence::Temporary(Default::default()),
        (_, true) => Persistence::Unlogged,
        _ => Persistence::Permanent,
    };
    let relation =
        NewRelation { name: into.table, persistence, if_not_exists: false, options: Vec::new(), on_commit: None };
    let query = Written { tree, text: String::new(), start: 0 };
    let create = CreateTableAs { relation, materialized: false, columns: Vec::new(), query, with_data: true };
    let editor = Editor { arguments: arguments.clone(), ..Editor::new(context) };
    Ok(CommandTag::rows("SELECT", editor.create_table_as(&create)?.unwrap_or_default()))
}

/// The query's columns, the first of them under the given names.
fn output_columns(bound: &BoundStatement, names: &[String], too_many: &str) -> Result<Vec<Column>> {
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
fn bind_view(context: &Context, view: &Relation) -> Result<BoundStatement> {
    let sql = view.query.as_ref().ok_or_else(|| Error::internal("a view has no query"))?;
    let path = SearchPath { role: Some(context.user()), ..SearchPath::empty(view.database) };
    context
        .plain_binder(&path)
        .confined(sql.is_mirrored)
        .for_stored(sql)
        .statement(&DataStatement::Query(parse_query(&sql.text)?))
}

/// The view's columns with the types that its query gives.
fn retyped_columns(view: &Relation, bound: &BoundStatement) -> Result<Vec<Column>> {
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

    fn uses_temporary(&self, sql: &Sql) -> bool {
        let catalog = self.catalog();
        sql.uses.iter().any(|used| catalog.relation(used.object()).is_some_and(|relation| relation.is_temporary()))
    }

    fn view_query(&self, query: &Written<Box<Query>>, plural: &str) -> Result<(Sql, BoundStatement)> {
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

    /// Returns how many rows it was filled with, if it was.
    pub(super) fn create_table_as(&self, create: &CreateTableAs) -> Result<Option<u64>> {
        let statement = DataStatement::Query(create.query.tree.clone());
        let bind =
            |context: &Context| context.binder().with_parameters(self.arguments.types.to_vec()).statement(&statement);
        let (kind, query, bound) = if create.materialized {
            let (sql, bound) = self.view_query(&create.query, "materialized views")?;
            if self.uses_temporary(&sql) {
                bail!(FEATURE_NOT_SUPPORTED, "materialized views must not use temporary tables or views");
            }
            (RelationKind::MaterializedView, Some(sql), bound)
        } else {
            (RelationKind::Table, None, bind(&self.context()?)?)
        };
        let Some(mut table) = self.begin_relation(&create.relation, kind)? else { return Ok(None) };
        for column in output_columns(&bound, &create.columns, "too many column names were specified")? {
            check_column_name(&column.name)?;
            self.append_column(&mut table, column)?;
        }
        table.unreadable = (query.is_some() && !create.with_data).then_some(Unreadable::NotPopulated);
        table.query = query;
        let table = self.save(table)?;
        match (create.with_data, create.materialized) {
            (false, _) => Ok(None),
            (true, true) => self.populate(&table).map(Some),
            (true, false) => self.fill(&table, &self.context()?, bound).map(Some),
        }
    }

    /// A prepared query, and an editor that has its arguments.
    pub(super) fn for_prepared(
        &self,
        name: &str,
        arguments: &[pgsub_planner::parse::ast::Expr],
    ) -> Result<(Editor, Written<Box<Query>>)> {
        let prepared = self.statement.prepared_statements().get(name)?;
        let Some(DataStatement::Query(query)) = prepared.data() else {
            bail!(WRONG_OBJECT_TYPE, "prepared statement is not a SELECT")
        };
        let arguments = prepared.evaluate_arguments(name, arguments, &self.arguments, &self.statement)?;
        Ok((Editor { arguments, ..self.clone() }, Written { tree: query.clone(), text: String::new(), start: 0 }))
    }

    fn fill(&self, table: &Relation, context: &Context, bound: BoundStatement) -> Result<u64> {
        let (mut writer, mut count) = (TableWriter::open(context, table.oid)?, 0);
        let plan = crate::Plan::compile(bound, context)?;
        plan.lock_tables(context.transaction())?;
        plan.start(self.arguments.values.clone(), context.clone())?.drain(&mut |rows| {
            writer.sort_if_long(context, count);
            count += rows.rows as u64;
            writer.insert(context, &rows).map(drop)
        })?;
        writer.finish(context).map(|()| count)
    }

    /// The query runs as the view's owner, whoever asks.
    fn populate(&self, view: &Relation) -> Result<u64> {
        let is_mirrored = view.query.as_ref().is_some_and(|sql| sql.is_mirrored);
        let context = self.context()?.as_user(view.owner);
        let context = if is_mirrored { context.confined() } else { context };
        let bound = bind_view(&context, view)?;
        if let Some((old, new)) =
            view.columns.iter().zip(retyped_columns(view, &bound)?).find(|(old, new)| old.ty != new.ty)
        {
            let error = error!(
                DATATYPE_MISMATCH,
                "column \"{}\" of materialized view \"{}\" is of type {}, but its query now gives {}",
                old.name,
                view.name,
                old.ty,
                new.ty
            );
            return Err(
                error.with_hint("The publisher has changed a column's type. Drop the view and create it again.")
            );
        }
        self.fill(view, &context, bound)
    }

    pub(super) fn refresh(&self, name: &QualifiedName, concurrently: bool, with_data: bool) -> Result<()> {
        self.require_privilege(&*self.use_relation(name, LockMode::AccessShare)?, Privileges::MAINTAIN)?;
        // Readers keep their snapshots, so none has to wait.
        let view = self.use_relation(name, LockMode::Exclusive)?;
        if view.kind != RelationKind::MaterializedView {
            bail!(FEATURE_NOT_SUPPORTED, "\"{}\" is not a materialized view", view.name);
        } else if concurrently && view.unreadable.is_some() {
            bail!(FEATURE_NOT_SUPPORTED, "CONCURRENTLY cannot be used when the materialized view is not populated");
        } else if concurrently && !with_data {
            bail!(SYNTAX_ERROR, "CONCURRENTLY and WITH NO DATA options cannot be used together");
        } else if concurrently
            && !view.indexes.iter().any(|it| it.unique && it.predicate.is_none() && it.columns().is_some())
        {
            let view =
                super::depend::describe(&self.catalog(), &SearchPath::empty(self.database()), Item::Object(view.oid));
            let view = view.trim_start_matches("materialized view ");
            return Err(error!(
                OBJECT_NOT_IN_PREREQUISITE_STATE,
                "cannot refresh materialized view \"{view}\" concurrently"
            )
            .with_hint("Create a unique index with no WHERE clause on one or more columns of the materialized view."));
        }
        writer::truncate(&self.statement, &view)?;
        let unreadable = (!with_data).then_some(Unreadable::NotPopulated);
        if view.unreadable != unreadable {
            self.put(Relation { unreadable, ..Relation::clone(&view) })?;
        }
        if with_data { self.populate(&view).map(drop) } else { Ok(()) }
    }
}
