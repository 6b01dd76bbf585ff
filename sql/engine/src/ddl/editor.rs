//! What every DDL statement needs: the current catalog, locks, and a place for a new object.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use pgsub_catalog::{Catalog, Edit, Object, Persistence, Relation, SearchPath, oids};
use pgsub_planner::bind::Binder;
use pgsub_planner::parse::ast::{QualifiedName, TypeName};
use pgsub_planner::parse::{Statement, parse_script};
use pgsub_storage::{LockMode, LockTag};
use pgsub_types::{Error, Oid, Result, Type, Typmod, bail, error};

use crate::{Arguments, Context, Level};

/// Changes the catalog within one statement. Unlike a [`Context`] it sees each of its own changes at once.
#[derive(Clone)]
pub struct Editor {
    pub(super) statement: Context,
    /// The subscription whose publisher's schema is being copied.
    pub(super) mirroring: Option<Oid>,
    /// The schema of a CREATE SCHEMA whose elements are being run.
    pub(super) first_schema: Option<Oid>,
    /// The statement's `$n`, which CREATE TABLE AS may use.
    pub(super) arguments: Arguments,
    /// No lock that it takes is stronger.
    pub(super) strongest_lock: LockMode,
}

impl Editor {
    pub fn new(context: &Context) -> Self {
        Self {
            statement: context.clone(),
            mirroring: None,
            first_schema: None,
            arguments: Arguments::default(),
            strongest_lock: LockMode::AccessExclusive,
        }
    }

    /// For a change that PostgreSQL makes beside readers, whose snapshots carry the catalog.
    pub(super) fn sparing_readers(&self) -> Self {
        Self { strongest_lock: LockMode::Exclusive, ..self.clone() }
    }

    /// For a publisher's routines, views and triggers, and for catch-all partitions. New objects are marked as the
    /// subscription's, names must be qualified, and expressions that cannot be bound are kept as text.
    pub fn mirroring(context: &Context, subscription: Oid) -> Self {
        Self { mirroring: Some(subscription), ..Self::new(context) }
    }

    /// Runs a script of DDL statements.
    pub fn run(&self, sql: &str) -> Result<()> {
        for (statement, _) in parse_script(sql)?.statements {
            let Statement::Ddl(ddl) = statement else { bail!(SYNTAX_ERROR, "only DDL can be run here") };
            self.execute(&ddl)?;
        }
        Ok(())
    }

    pub fn catalog(&self) -> Catalog {
        self.statement.transaction().catalog()
    }

    /// A statement that sees all changes so far.
    pub(super) fn context(&self) -> Result<Context> {
        self.statement.next_statement()
    }

    pub(super) fn database(&self) -> Oid {
        self.statement.database()
    }

    pub(super) fn user(&self) -> Oid {
        self.statement.user()
    }

    pub(super) fn new_oid(&self) -> Oid {
        self.statement.catalog().new_oid()
    }

    pub(super) fn path(&self) -> SearchPath {
        if self.mirroring.is_some() {
            return SearchPath::empty(self.database());
        }
        let names = &self.statement.settings().search_path;
        let mut path = SearchPath::new(&self.catalog(), self.database(), self.user(), names, self.temporary_schema());
        path.schemas.splice(0..0, self.first_schema);
        path
    }

    /// Runs `bind` on a binder for the current catalog.
    pub(super) fn bind<T>(&self, bind: impl FnOnce(Binder) -> Result<T>) -> Result<T> {
        let (context, path) = (self.context()?, self.path());
        bind(context.plain_binder(&path))
    }

    pub(super) fn type_named(&self, name: &TypeName) -> Result<(Type, Typmod)> {
        let (ty, typmod) = self.bind(|mut binder| binder.type_name(name))?;
        self.require_type_usage(&ty).map(|()| (ty, typmod))
    }

    pub(super) fn type_name(&self, oid: Oid) -> String {
        pgsub_catalog::Names { catalog: &self.catalog(), path: &self.path() }.type_name(oid, None)
    }

    /// Changes what leaves an object's rows alone. Its readers need not wait, since their snapshots carry the catalog.
    pub(super) fn change_object(&self, oid: Oid, change: impl FnOnce(&mut Object) -> Result<()>) -> Result<()> {
        self.lock(oid, LockMode::ShareUpdateExclusive)?;
        let mut object = self.object(oid)?;
        change(&mut object)?;
        self.put(object)
    }

    pub(super) fn put(&self, object: impl Into<Object>) -> Result<()> {
        self.statement.transaction().edit_catalog(Edit::put(object))
    }

    pub(super) fn lock(&self, oid: Oid, mode: LockMode) -> Result<()> {
        self.statement.transaction().lock_table(oid, mode.min(self.strongest_lock))
    }

    /// An object that was found earlier in the statement.
    pub(super) fn object(&self, oid: Oid) -> Result<Object> {
        self.catalog().container(oid).cloned().ok_or_else(|| dropped(oid))
    }

    /// A relation that was found earlier in the statement.
    pub(super) fn relation(&self, oid: Oid) -> Result<Arc<Relation>> {
        self.catalog().relation(oid).cloned().ok_or_else(|| dropped(oid))
    }

    /// A copy of the relation to change and save, which no other transaction can then use.
    pub(super) fn draft(&self, oid: Oid) -> Result<Relation> {
        self.lock(oid, LockMode::AccessExclusive)?;
        Ok(Relation::clone(&*self.relation(oid)?))
    }

    /// Refuses to change a table under this session's own cursor, or before its deferred checks have run.
    pub(super) fn check_not_in_use(&self, table: Oid, command: &str) -> Result<()> {
        let reason = match self.mirroring {
            None if self.statement.portals().are_reading(table) => "is being used by active queries in this session",
            None if self.statement.transaction().has_deferred_checks(table) => "has pending trigger events",
            _ => return Ok(()),
        };
        bail!(OBJECT_IN_USE, "cannot {command} \"{}\" because it {reason}", self.object(table)?.name())
    }

    pub(super) fn children(&self, table: Oid) -> Vec<Oid> {
        self.catalog().children(table).map(|child| child.oid).collect()
    }

    /// The table and all below it.
    pub(super) fn family(&self, table: Oid) -> Vec<Oid> {
        self.catalog().descendants(table).iter().map(|table| table.oid).collect()
    }

    pub(super) fn report(&self, notice: Error) {
        if self.mirroring.is_none() {
            self.statement.report(Level::Notice, notice);
        }
    }

    pub(super) fn notice(&self, message: impl std::fmt::Display) {
        self.report(error!(SUCCESSFUL_COMPLETION, "{message}"));
    }

    /// Under IF EXISTS or IF NOT EXISTS, turns the error into a notice.
    pub(super) fn skip_or_fail(&self, skip: bool, mut error: Error) -> Result<()> {
        if !skip {
            return Err(error);
        }
        if error.message.ends_with("exist") || error.message.contains("exist for access method") {
            error.state = pgsub_types::SqlState::SUCCESSFUL_COMPLETION;
        }
        error.message.push_str(", skipping");
        (error.position, error.hint) = (None, None);
        self.report(error);
        Ok(())
    }

    /// The schema that a new object of this name goes in, locked against being dropped.
    pub(super) fn creation_schema(&self, name: &QualifiedName) -> Result<Oid> {
        self.check_database(name)?;
        let (catalog, path) = (self.catalog(), self.path());
        let wants_temporary = self.statement.settings().search_path.first().is_some_and(|first| first == "pg_temp");
        let schema = match name.schema.as_deref() {
            Some("pg_temp") => return self.ensure_temporary_schema(),
            None if wants_temporary => return self.ensure_temporary_schema(),
            Some(schema) => path.schema(&catalog, schema).map_err(|error| error.at(name.position))?,
            None => *path.schemas.first().ok_or_else(|| {
                error!(INVALID_SCHEMA_NAME, "no schema has been selected to create in").at(name.position)
            })?,
        };
        self.lock(schema, LockMode::AccessShare)?;
        self.require_may_create_in(schema)?;
        let schema = catalog.schema(schema).ok_or_else(|| dropped(schema))?;
        if schema.database == oids::SHARED && (schema.oid != oids::PGSUB_SCHEMA || !self.is_superuser()) {
            let error = error!(INSUFFICIENT_PRIVILEGE, "permission denied to create \"{}.{}\"", schema.name, name.name);
            return Err(error.with_detail("System catalog modifications are currently disallowed."));
        }
        if schema.temporary && Some(schema.oid) != path.temporary {
            bail!(INVALID_TABLE_DEFINITION, "cannot create relations in temporary schemas of other sessions");
        }
        Ok(schema.oid)
    }

    /// The schema of a new relation, and the persistence that this gives it.
    pub(super) fn relation_schema(&self, name: &QualifiedName, persistence: Persistence) -> Result<(Oid, Persistence)> {
        let is_temporary = matches!(persistence, Persistence::Temporary(_));
        let schema = if is_temporary && name.schema.is_none() {
            self.ensure_temporary_schema()?
        } else {
            self.creation_schema(name)?
        };
        match (Some(schema) == self.temporary_schema(), persistence) {
            (true, Persistence::Unlogged) => {
                bail!(INVALID_TABLE_DEFINITION, "only temporary relations may be created in temporary schemas")
            }
            (true, _) => Ok((schema, Persistence::Temporary(Default::default()))),
            (false, Persistence::Temporary(_)) => {
                let error =
                    error!(INVALID_TABLE_DEFINITION, "cannot create temporary relation in non-temporary schema");
                Err(error.at(name.position))
            }
            (false, _) => Ok((schema, persistence)),
        }
    }

    /// Whether a relation or index has the name, once any transaction that is creating one has ended.
    pub(super) fn is_name_taken(&self, schema: Oid, name: &str) -> Result<bool> {
        let is_taken = || self.catalog().class_named(self.database(), schema, name).is_some();
        if !name.is_empty() && !is_taken() {
            let mut hasher = DefaultHasher::new();
            (schema, name).hash(&mut hasher);
            let (transaction, tag) = (self.statement.transaction(), LockTag::Name(hasher.finish()));
            let wait = transaction.lock_wait();
            transaction.locker().lock(tag, LockMode::Exclusive, wait)?;
            self.lock(schema, LockMode::AccessShare)?;
        }
        Ok(is_taken())
    }

    pub(super) fn check_database(&self, name: &QualifiedName) -> Result<()> {
        match &name.database {
            Some(database) if database != self.object(self.database())?.name() => {
                bail!(FEATURE_NOT_SUPPORTED, "cross-database references are not implemented: \"{name}\"")
            }
            _ => Ok(()),
        }
    }
}

pub(super) fn dropped(oid: Oid) -> Error {
    error!(UNDEFINED_OBJECT, "object with OID {oid} was concurrently dropped")
}
