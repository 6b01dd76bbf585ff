//! Relations that a query fills: CREATE TABLE AS, SELECT INTO and materialized views.

use pgsub_catalog::{Persistence, Privileges, Relation, RelationKind, SearchPath, Unreadable};
use pgsub_planner::bind::BoundStatement;
use pgsub_planner::parse::ast::{DataStatement, QualifiedName, Query, QueryBody, SelectInto};
use pgsub_planner::parse::ddl::{CreateTableAs, NewRelation, Written};
use pgsub_storage::LockMode;
use pgsub_types::{Result, bail, error};

use super::column::check_column_name;
use super::view::{bind_view, output_columns, retyped_columns};
use super::{Editor, Item};
use crate::writer::TableWriter;
use crate::{Arguments, CommandTag, Context, writer};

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

impl Editor {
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
