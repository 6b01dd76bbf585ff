//! Binding: names become columns and catalog objects, and every expression gets its type by PostgreSQL's rules.
//!
//! Privileges and row security are settled here too, for the role of the search path, so a bound statement holds for
//! one catalog version and one search path.

mod accessory;
mod aggregate;
mod array;
mod assign;
mod bound;
mod call;
mod change;
mod clause;
mod coerce;
mod collate;
mod column;
mod column_name;
mod common_type;
mod compare;
mod confine;
mod cte;
mod cursor;
mod expr;
mod from;
mod grouping;
mod inline;
mod insert;
mod internal;
mod merge;
mod overload;
mod policy;
mod polymorphic;
mod procedure;
mod query;
mod range_constructor;
mod relation;
mod row_expr;
mod row_lock;
mod rule;
mod scope;
mod search_cycle;
mod select;
mod set_operation;
mod sql_json;
mod table_function;
mod target;
mod trace;
mod type_name;
mod user_aggregate;
mod variable;
mod window;

use pgsub_catalog::{Catalog, SearchPath, Sql, Use};
use pgsub_functions::Registry;
use pgsub_types::{Env, Error, Oid, Result, Type, Typmod, Value, bail};

pub use self::bound::*;
pub use self::clause::Clause;
pub use self::column_name::column_name;
pub use self::polymorphic::is_determined;
pub use self::row_expr::{Expected, RowScope};
use self::scope::Level;
pub(crate) use self::trace::Trace;
use crate::parse::ast::{DataStatement, Position};
use crate::parse::plpgsql::ast::NameConflict;
use crate::plan::{Columns, CteId, Query};

/// Names that a routine's body can use besides columns: its arguments and variables.
pub trait Variables {
    /// The variable that the leading parts of a dotted name stand for, if any. The rest are fields.
    fn find(&self, names: &[String]) -> Option<Variable>;

    /// What a name means that is both a column and a variable.
    fn on_conflict(&self) -> NameConflict;

    /// A trigger's transition table, as an array of its rows.
    fn table(&self, name: &str) -> Option<Variable>;

    /// A parameter's value, if the statement is to hold it as a constant.
    fn constant(&self, parameter: usize) -> Option<Value>;
}

pub struct Variable {
    /// Which parameter holds it, from 0.
    pub parameter: usize,
    pub ty: Type,
    pub typmod: Typmod,
    /// How many parts of the name it took.
    pub parts: usize,
}

/// Binds one statement or expression.
pub struct Binder<'a> {
    catalog: &'a Catalog,
    registry: &'a Registry,
    env: &'a dyn Env,
    path: &'a SearchPath,
    /// The text being bound comes from the catalog, and so has its names qualified.
    stored_depth: usize,
    /// Whose privileges apply: within a view, its owner's.
    role: Option<Oid>,
    /// The text being bound is a publisher's.
    is_confined: bool,
    is_for_cursor: bool,
    /// The text being bound is a function's body, which is to take the place of a call.
    is_inlining: bool,
    variables: Option<&'a dyn Variables>,
    parameters: Vec<Type>,
    /// The statement may use more parameters than were declared.
    infers_parameters: bool,
    references: Option<&'a mut Vec<Reference>>,
    trace: Option<&'a mut Trace>,
    /// Whether a table whose policies would hide rows is read through them, or refused.
    row_security: bool,
    /// `session_replication_role`, which chooses among rules.
    is_replica: bool,
    rule_event: Option<rule::Event>,
    notifications: Vec<(String, String)>,
    /// For the key of each scan, the relations that it is read through and by whose rights.
    readers: Vec<(crate::plan::ColumnId, &'a pgsub_catalog::Relation, Option<Oid>)>,
    /// What the stored text being bound was found to use. No search path leads to its operators.
    stored_uses: Vec<Use>,
    /// Its [`Sql::last_columns`].
    last_columns: Vec<(Oid, pgsub_catalog::ColumnId)>,
    columns: Columns,
    /// The queries being bound, outermost first.
    levels: Vec<Level<'a>>,
    /// The views and the tables with policies that are being expanded.
    expanding: Vec<Oid>,
    /// How far the binder has recursed; views add up.
    depth: u32,
    cte_count: u32,
    ctes_read: Vec<CteId>,
    cte_changes: Vec<(CteId, Change)>,
    tables: Vec<(Oid, TableAccess)>,
    reads_session: bool,
    /// In a long list of rows, fitting each literal at once saves making and folding a call for it.
    fits_literals: bool,
}

impl<'a> Binder<'a> {
    /// `env` is what constants are read by.
    pub fn new(catalog: &'a Catalog, registry: &'a Registry, path: &'a SearchPath, env: &'a dyn Env) -> Self {
        Self {
            catalog,
            registry,
            env,
            path,
            stored_depth: 0,
            role: path.role,
            is_confined: false,
            is_for_cursor: false,
            is_inlining: false,
            variables: None,
            parameters: Vec::new(),
            infers_parameters: false,
            references: None,
            trace: None,
            row_security: true,
            is_replica: false,
            rule_event: None,
            notifications: Vec::new(),
            readers: Vec::new(),
            stored_uses: Vec::new(),
            last_columns: Vec::new(),
            columns: Columns::default(),
            levels: Vec::new(),
            expanding: Vec::new(),
            depth: 0,
            cte_count: 0,
            ctes_read: Vec::new(),
            cte_changes: Vec::new(),
            tables: Vec::new(),
            reads_session: false,
            fits_literals: false,
        }
    }

    /// Allows `$n`. Those declared `unknown`, and any beyond `declared`, get the type that their use implies.
    pub fn with_parameters(self, declared: Vec<Type>) -> Self {
        Self { parameters: declared, infers_parameters: true, ..self }
    }

    /// For a routine's body, in which `$n` are exactly the `arguments`.
    pub fn with_variables(self, arguments: Vec<Type>, variables: &'a dyn Variables) -> Self {
        Self { parameters: arguments, variables: Some(variables), ..self }
    }

    /// The `row_security` setting.
    pub fn with_row_security(self, row_security: bool) -> Self {
        Self { row_security, ..self }
    }

    pub fn with_replica_role(self, is_replica: bool) -> Self {
        Self { is_replica, ..self }
    }

    /// For binding text from the catalog as if it were a statement.
    pub fn for_stored(self, sql: &Sql) -> Self {
        Self { stored_uses: sql.uses.clone(), last_columns: sql.last_columns.clone(), ..self }
    }

    /// Notes the objects that the text names, and checks no table privileges: the text is to be stored, not run.
    pub fn recording(self, references: &'a mut Vec<Reference>) -> Self {
        Self { references: Some(references), role: None, ..self }
    }

    pub fn statement(mut self, statement: &DataStatement) -> Result<BoundStatement> {
        let (mut located, mut rewriting) = (Vec::new(), Rewriting::default());
        let (body, columns) = match statement {
            DataStatement::Query(query) => {
                let rows = self.query(query)?;
                let locating;
                (located, locating) = self.located(query, &rows);
                let (mut branch, columns) = self.finish_rows(rows)?;
                branch.output.extend(locating);
                let query = Query { plan: branch.plan, output: branch.output, columns: Columns::default() };
                (Body::Query(query), Some(columns))
            }
            DataStatement::Change(change) => {
                let (main, columns);
                (main, rewriting, columns) = self.change(change)?;
                let nothing = || {
                    Body::Query(Query {
                        plan: crate::plan::Plan::unit(),
                        output: Vec::new(),
                        columns: Columns::default(),
                    })
                };
                (main.map_or_else(nothing, |change| Body::Change(change.into())), columns)
            }
        };
        let is_unread = |(id, _): &(CteId, Change)| !self.ctes_read.contains(id);
        self.cte_changes.sort_by_key(is_unread);
        let mut bound = BoundStatement {
            unread_changes: self.cte_changes.iter().filter(|change| is_unread(change)).count(),
            body,
            columns,
            located,
            rewriting,
            parameters: self.settled_parameters()?,
            cte_changes: self.cte_changes,
            tables: self.tables,
            reads_session: self.reads_session,
        };
        let added = bound.rewriting.before.iter_mut().chain(&mut bound.rewriting.after);
        for change in bound.cte_changes.iter_mut().map(|(_, change)| change).chain(added) {
            change.source.columns = self.columns.clone();
        }
        match &mut bound.body {
            Body::Query(query) => query.columns = self.columns,
            Body::Change(change) => change.source.columns = self.columns,
        }
        Ok(bound)
    }

    fn settled_parameters(&mut self) -> Result<Vec<Type>> {
        if let Some(index) = self.parameters.iter().position(|ty| *ty == Type::UNKNOWN) {
            bail!(INDETERMINATE_DATATYPE, "could not determine data type of parameter ${}", index + 1);
        }
        Ok(std::mem::take(&mut self.parameters))
    }

    fn record(&mut self, position: Position, target: Referent) {
        if let Some(references) = self.references.as_mut().filter(|_| self.stored_depth == 0) {
            references.push(Reference { position, target });
        }
    }

    /// Runs a look-up with the search path that the text being bound was written for.
    fn along_path<T>(&self, find: impl FnOnce(&SearchPath) -> T) -> T {
        if self.stored_depth == 0 { find(self.path) } else { find(&SearchPath::empty(self.path.database)) }
    }

    fn stored_sql<T>(&mut self, sql: &Sql, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = std::mem::replace(&mut self.stored_uses, sql.uses.clone());
        let outer_columns = std::mem::replace(&mut self.last_columns, sql.last_columns.clone());
        let bound = self.stored(sql.is_mirrored, bind);
        (self.stored_uses, self.last_columns) = (outer, outer_columns);
        bound
    }

    /// Binds text from the catalog, which sees nothing of the statement around it.
    fn stored<T>(&mut self, is_mirrored: bool, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (levels, variables) = (std::mem::take(&mut self.levels), self.variables.take());
        self.stored_depth += 1;
        let bound = self.confining(is_mirrored, |binder| binder.deeper(bind));
        self.stored_depth -= 1;
        (self.levels, self.variables) = (levels, variables);
        bound.map_err(Error::without_position)
    }

    fn deeper<T>(&mut self, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth > 2 * crate::parse::DEPTH_MAX {
            bail!(STATEMENT_TOO_COMPLEX, "stack depth limit exceeded");
        }
        self.depth += 1;
        let bound = bind(self);
        self.depth -= 1;
        bound
    }
}
