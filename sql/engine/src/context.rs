//! One statement's view of the world: its snapshot, catalog, settings and user.

use std::any::{Any, TypeId};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use pgsub_catalog::{Catalog, Names, Relation, SearchPath, Unreadable};
use pgsub_planner::parse::parse_type_name;
use pgsub_storage::{TreeId, View};
use pgsub_types::{Datum, Env, Error, Formats, Interrupt, Oid, Result, SqlState, Type, Typmod, bail, error};

use crate::backend::Backend;
use crate::routine::Constants;
use crate::settings::Settings;
use crate::statement::DomainCheck;
use crate::transaction::Placement;
use crate::{Engine, Level, Notice, Transaction};

/// How much of a thread's stack nested routines and triggers may take. The rest is for the innermost statement.
const NESTING_STACK_BYTES_MAX: usize = 16 << 20;
const RECENT_SCOPES_MAX: usize = 8;

/// Everything that binding a statement depends on.
pub(crate) struct Scope {
    /// A plan made under one scope is valid under any with the same id.
    pub id: u64,
    catalog: Catalog,
    settings: Arc<Settings>,
    user: Oid,
    search_path: SearchPath,
}

impl Scope {
    fn of(backend: &Backend, catalog: Catalog, forced_user: Option<Oid>) -> Arc<Scope> {
        static LAST_ID: AtomicU64 = AtomicU64::new(0);
        let settings = backend.settings();
        let user = forced_user.unwrap_or(settings.current_user());
        let mut recent = backend.scope.lock();
        recent.retain(|scope| scope.catalog.version() == catalog.version());
        if let Some(scope) = recent.iter().rfind(|scope| Arc::ptr_eq(&scope.settings, &settings) && scope.user == user)
        {
            return scope.clone();
        }
        let temporary = catalog.schema_named(backend.database, &backend.temporary_schema_name).map(|schema| schema.oid);
        let search_path = SearchPath::new(&catalog, backend.database, user, &settings.search_path, temporary);
        let scope =
            Arc::new(Scope { id: LAST_ID.fetch_add(1, Ordering::Relaxed), catalog, settings, user, search_path });
        if recent.len() == RECENT_SCOPES_MAX {
            recent.remove(0);
        }
        recent.push(scope.clone());
        scope
    }
}

/// Cheap to clone. It never changes: later writes and catalog edits show in [`Context::next_statement`].
#[derive(Clone)]
pub struct Context(Arc<Statement>);

struct Statement {
    transaction: Transaction,
    view: View,
    scope: Arc<Scope>,
    started_at: i64,
    nesting: Nesting,
    has_read_clock: AtomicBool,
    changes_before: u64,
}

/// What a statement inherits from the routines that it runs within.
#[derive(Clone, Default)]
pub(crate) struct Nesting {
    /// Set within a SECURITY DEFINER routine, and within mirrored code.
    pub forced_user: Option<Oid>,
    depth: u32,
    /// An address on the stack at the outermost statement.
    stack_base: usize,
    pub trigger_depth: u32,
    /// It is a publisher's code, which must leave nothing behind for the session to run with greater rights.
    pub is_mirrored: bool,
    /// The values that the statement's text may name, where it is not planned with parameters.
    pub constants: Option<Arc<Constants>>,
}

impl Nesting {
    pub fn deeper(&self) -> Result<Nesting> {
        let marker = 0_u8;
        let here = std::ptr::from_ref(&marker).addr();
        let stack_base = if self.depth == 0 { here } else { self.stack_base };
        if here.abs_diff(stack_base) > NESTING_STACK_BYTES_MAX {
            let hint = format!("Routines and triggers were nested {} levels deep.", self.depth);
            return Err(error!(STATEMENT_TOO_COMPLEX, "stack depth limit exceeded").with_hint(hint));
        }
        Ok(Nesting { depth: self.depth + 1, stack_base, constants: None, ..*self })
    }
}

impl Context {
    /// `outer` is the statement that runs this one.
    pub(crate) fn new(transaction: &Transaction, started_at: i64, outer: Option<&Context>) -> Result<Context> {
        let nesting = outer.map_or(Ok(Nesting::default()), |outer| outer.0.nesting.deeper())?;
        let (view, catalog) = transaction.statement_view(true)?;
        Ok(Context::assemble(transaction, view, catalog, started_at, nesting))
    }

    /// For work that reads no rows, and so must not fix the transaction's snapshot.
    pub(crate) fn without_reading(transaction: &Transaction, started_at: i64) -> Result<Context> {
        let (view, catalog) = transaction.statement_view(false)?;
        Ok(Context::assemble(transaction, view, catalog, started_at, Nesting::default()))
    }

    fn assemble(transaction: &Transaction, view: View, catalog: Catalog, started_at: i64, nesting: Nesting) -> Context {
        let scope = Scope::of(transaction.backend(), catalog, nesting.forced_user);
        let (changes_before, has_read_clock) = (transaction.changes(), AtomicBool::new(false));
        let transaction = transaction.clone();
        Context(Arc::new(Statement { transaction, view, scope, started_at, nesting, has_read_clock, changes_before }))
    }

    /// The same statement a step later: it sees the transaction's writes and catalog edits so far.
    pub fn next_statement(&self) -> Result<Context> {
        self.next_step(true)
    }

    /// A step that `reads_rows` fixes the transaction's snapshot.
    pub(crate) fn next_step(&self, reads_rows: bool) -> Result<Context> {
        let (view, catalog) = self.transaction().statement_view(reads_rows)?;
        Ok(Context::assemble(self.transaction(), view, catalog, self.0.started_at, self.0.nesting.clone()))
    }

    /// A statement that this one runs, as a routine or a trigger does.
    pub fn nested(&self) -> Result<Context> {
        Context::new(self.transaction(), self.0.started_at, Some(self))
    }

    /// The same statement with another role's rights, which the statements nested in it keep.
    pub fn as_user(&self, user: Oid) -> Context {
        self.with_nesting(Nesting { forced_user: Some(user), ..self.0.nesting.clone() })
    }

    /// The same statement with the rights of a publisher's code.
    pub(crate) fn confined(&self) -> Context {
        let forced_user = Some(self.catalog().role_of_mirrored_code(self.user()));
        self.with_nesting(Nesting { forced_user, is_mirrored: true, ..self.0.nesting.clone() })
    }

    pub(crate) fn nesting(&self) -> &Nesting {
        &self.0.nesting
    }

    /// The same snapshot, under the session's settings as they are now.
    pub(crate) fn with_nesting(&self, nesting: Nesting) -> Context {
        Context::assemble(
            self.transaction(),
            self.snapshot().clone(),
            self.catalog().clone(),
            self.0.started_at,
            nesting,
        )
    }

    /// Whether a client sent it, and nothing else shares its transaction.
    pub(crate) fn has_transaction_to_itself(&self) -> bool {
        !self.is_in_block() && self.backend().client.is_some()
    }

    /// The same statement, reading another view.
    pub fn with_snapshot(&self, view: View) -> Context {
        Context::assemble(self.transaction(), view, self.catalog().clone(), self.0.started_at, self.0.nesting.clone())
    }

    pub fn transaction(&self) -> &Transaction {
        &self.0.transaction
    }

    pub fn engine(&self) -> &Arc<Engine> {
        self.transaction().engine()
    }

    pub(crate) fn backend(&self) -> &Arc<Backend> {
        self.transaction().backend()
    }

    pub fn pid(&self) -> u32 {
        self.backend().pid
    }

    /// As of the statement's start.
    pub fn catalog(&self) -> &Catalog {
        &self.0.scope.catalog
    }

    /// The rows as of the statement's start, the transaction's own earlier writes included.
    pub fn snapshot(&self) -> &View {
        &self.0.view
    }

    pub fn database(&self) -> Oid {
        self.0.scope.search_path.database
    }

    /// `current_user`
    pub fn user(&self) -> Oid {
        self.0.scope.user
    }

    pub fn is_superuser(&self) -> bool {
        self.catalog().is_superuser(self.user())
    }

    /// For a built-in function that only a superuser may call.
    pub fn require_superuser_to_call(&self, function: &str) -> Result<()> {
        if !self.is_superuser() {
            bail!(INSUFFICIENT_PRIVILEGE, "permission denied for function {function}");
        }
        Ok(())
    }

    pub fn search_path(&self) -> &SearchPath {
        &self.0.scope.search_path
    }

    pub fn names(&self) -> Names<'_> {
        Names { catalog: self.catalog(), path: self.search_path() }
    }

    /// The name that the session's temporary schema has, or is to be given.
    pub fn temporary_schema_name(&self) -> String {
        self.backend().temporary_schema_name.clone()
    }

    /// As of the statement's start.
    pub fn settings(&self) -> &Settings {
        &self.0.scope.settings
    }

    /// SET, or with `None` RESET. It shows in later statements, and at once in [`Transaction::show`].
    pub fn set(&self, name: &str, value: Option<&str>, is_local: bool) -> Result<()> {
        let changes_identity = ["role", "session_authorization"].iter().any(|it| it.eq_ignore_ascii_case(name));
        if changes_identity && self.0.nesting.forced_user.is_some() {
            bail!(INSUFFICIENT_PRIVILEGE, "cannot set parameter \"{name}\" within security-definer function");
        } else if self.0.nesting.is_mirrored && !name.contains('.') {
            bail!(INSUFFICIENT_PRIVILEGE, "cannot set parameter \"{name}\" within code mirrored from a publisher");
        }
        self.transaction().set(self.user(), name, value, is_local)
    }

    /// As a `timestamptz`.
    pub fn started_at(&self) -> i64 {
        self.0.started_at
    }

    /// Whether what it does outlasts it within a transaction: it is in a block, or in a routine.
    pub fn is_in_block(&self) -> bool {
        self.0.nesting.depth > 0 || self.transaction().placement() == Placement::InBlock
    }

    /// Whether nothing has been committed since its snapshot.
    pub(crate) fn is_up_to_date(&self) -> bool {
        self.engine().store().snapshot().seq() == self.snapshot().seq()
    }

    /// Whether the transaction has finished any change of rows since the statement began.
    pub(crate) fn has_seen_nested_change(&self) -> bool {
        self.transaction().changes() != self.0.changes_before
    }

    pub(crate) fn scope_id(&self) -> u64 {
        self.0.scope.id
    }

    /// Whether a literal such as `'now'` has been read, which makes a plan good for this transaction only.
    pub(crate) fn has_read_clock(&self) -> bool {
        self.0.has_read_clock.load(Ordering::Relaxed)
    }

    pub fn interrupt(&self) -> &Interrupt {
        &self.backend().interrupt
    }

    pub fn temp_dir(&self) -> &Path {
        self.engine().store().scratch_directory()
    }

    pub fn report(&self, level: Level, report: Error) {
        self.backend().notice(Notice { level, report });
    }

    pub fn notice(&self, message: impl Into<String>) {
        self.report(Level::Notice, Error::new(SqlState::SUCCESSFUL_COMPLETION, message));
    }

    pub fn warning(&self, report: Error) {
        self.report(Level::Warning, report);
    }

    /// For a command that cannot be rolled back. Its transaction then commits as soon as it ends.
    pub fn forbid_transaction_block(&self, command: &str) -> Result<()> {
        if self.transaction().placement() == Placement::InBlock {
            bail!(ACTIVE_SQL_TRANSACTION, "{command} cannot run inside a transaction block");
        } else if self.0.nesting.depth > 0 {
            bail!(ACTIVE_SQL_TRANSACTION, "{command} cannot be executed from a function");
        }
        self.transaction().set_placement(Placement::MustStayAlone);
        Ok(())
    }

    /// Called each time that a scan of the relation starts.
    pub fn check_readable(&self, relation: &Relation) -> Result<()> {
        let name = &relation.name;
        match relation.unreadable {
            None => {
                if let Some(tree) = relation.tree {
                    self.transaction().note_read(TreeId(tree.into()));
                }
                Ok(())
            }
            Some(Unreadable::NotPopulated) => {
                let error =
                    error!(OBJECT_NOT_IN_PREREQUISITE_STATE, "materialized view \"{name}\" has not been populated");
                Err(error.with_hint("Use the REFRESH MATERIALIZED VIEW command."))
            }
            Some(Unreadable::FirstCopy(_)) => {
                let mut error = error!(
                    OBJECT_NOT_IN_PREREQUISITE_STATE,
                    "table \"{name}\" is still being copied from the publisher"
                );
                error.detail = self.engine().extension().copy_progress(relation);
                Err(error.with_hint("Watch pgsub.tables, or wait with SELECT pgsub.wait_for('subscription')."))
            }
        }
    }
}

impl Env for Context {
    fn formats(&self) -> &Formats {
        &self.settings().formats
    }

    fn transaction_time(&self) -> i64 {
        self.0.has_read_clock.store(true, Ordering::Relaxed);
        self.transaction().started_at()
    }

    fn type_by_oid(&self, oid: Oid) -> Option<Type> {
        self.catalog().type_by_oid(oid)
    }

    fn object_name(&self, reg_type: Oid, object: Oid) -> Option<String> {
        crate::system::object_names::name_of(self, reg_type, object)
    }

    fn object_by_name(&self, reg_type: Oid, name: &str) -> Result<Oid> {
        crate::system::object_names::find(self, reg_type, name)
    }

    fn enum_label(&self, enum_type: Oid, rank: i64) -> Option<&str> {
        self.catalog().enum_label(enum_type, rank)
    }

    fn enum_rank(&self, enum_type: Oid, label: &str) -> Option<i64> {
        self.catalog().enum_rank(enum_type, label)
    }

    fn check_enum_rank(&self, enum_type: Oid, rank: i64) -> Result<()> {
        let committed = crate::engine::catalog_of(self.snapshot());
        // A publisher's label has been committed there.
        if self.backend().client.is_some()
            && committed.enum_label(enum_type, rank).is_none()
            && let Some(ty) = committed.user_type(enum_type).filter(|ty| ty.mirrored_by.is_none())
        {
            let (label, name) = (self.enum_label(enum_type, rank).unwrap_or_default(), &ty.name);
            return Err(error!(UNSAFE_NEW_ENUM_VALUE_USAGE, "unsafe use of new value \"{label}\" of enum type {name}")
                .with_hint("New enum values must be committed before they can be used."));
        }
        Ok(())
    }

    fn enum_ranks(&self, enum_type: Oid) -> Vec<i64> {
        let labels = self.catalog().user_type(enum_type).and_then(|ty| ty.as_enum());
        labels.iter().flat_map(|labels| &labels.labels).map(|label| label.rank).collect()
    }
}

impl pgsub_functions::Context for Context {
    fn statement_timestamp(&self) -> i64 {
        self.0.started_at
    }

    fn interrupt(&self) -> &Interrupt {
        Context::interrupt(self)
    }

    fn sequence(&self, request: pgsub_functions::SequenceRequest) -> Result<i64> {
        crate::sequence::request(self, request)
    }

    fn type_named(&self, name: &str) -> Result<(Type, Typmod)> {
        parse_type_name(name).and_then(|name| self.binder().type_name(&name)).map_err(Error::without_position)
    }

    fn dictionaries_for(&self, configuration: Oid, token_type: u8) -> Option<&[Oid]> {
        self.catalog().dictionaries_for(configuration, token_type)
    }

    fn dictionary(&self, oid: Oid) -> Option<pgsub_types::text_search::Dictionary> {
        self.catalog().dictionary(oid)
    }

    fn check_domain(&self, ty: &Type, value: Datum) -> Result<()> {
        DomainCheck::apply_within(ty, value, self)
    }

    fn setting(&self, name: &str) -> Option<String> {
        self.transaction().show(name).ok()
    }

    fn random_state(&self) -> &pgsub_functions::RandomState {
        &self.backend().random
    }

    fn state(&self, id: TypeId) -> Option<&dyn Any> {
        (id == TypeId::of::<Context>()).then_some(self as &dyn Any)
    }
}
