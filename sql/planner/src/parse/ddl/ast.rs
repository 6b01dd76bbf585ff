//! The syntax tree of DDL. It reaches the engine unbound, since each step may depend on the one before.

use pgsub_catalog::{
    AccessoryKind, AclKind, OnCommit, ParameterMode, PartitionStrategy, Persistence, Privileges, ReferentialAction,
    Trigger, TriggerFiring, Volatility,
};

use crate::parse::ast::{Change, Expr, Name, Position, QualifiedName, Query, TableName, TypeName};
use crate::parse::options::NamedOption;

/// A tree with the source that it came from, which is what the catalog stores.
#[derive(Clone, Debug)]
pub struct Written<T> {
    pub tree: T,
    pub text: String,
    /// Where `text` starts in the statement, whose offsets the tree has.
    pub start: Position,
}

#[derive(Clone, Debug)]
pub enum Ddl {
    CreateDatabase {
        name: String,
        options: Vec<NamedOption>,
    },
    AlterDatabase {
        name: String,
        options: Vec<NamedOption>,
    },
    /// `ALTER DATABASE ... SET` and `ALTER ROLE ... SET`.
    AlterSetting {
        role: Option<RoleName>,
        database: Option<String>,
        setting: SettingChange,
    },
    CreateSchema {
        name: Option<String>,
        owner: Option<RoleName>,
        if_not_exists: bool,
        elements: Vec<Ddl>,
    },
    CreateExtension {
        name: String,
        schema: Option<String>,
        if_not_exists: bool,
    },
    CreateCollation {
        name: QualifiedName,
        if_not_exists: bool,
        from: Option<QualifiedName>,
        options: Vec<NamedOption>,
    },
    CreateTable(CreateTable),
    CreateTableAs(CreateTableAs),
    /// CREATE TABLE ... AS EXECUTE
    CreateTableOfPrepared {
        relation: NewRelation,
        columns: Vec<String>,
        name: String,
        arguments: Vec<Expr>,
        with_data: bool,
    },
    CreateView(CreateView),

    Refresh {
        view: QualifiedName,
        concurrently: bool,
        with_data: bool,
    },
    CreateIndex(CreateIndex),
    /// With no target, the whole database.
    Reindex {
        target: Option<ObjectName>,
        concurrently: bool,
    },
    Cluster {
        table: Option<QualifiedName>,
        index: Option<String>,
    },
    CreateSequence {
        relation: NewRelation,
        options: Vec<SequenceOption>,
    },
    AlterSequence {
        name: QualifiedName,
        if_exists: bool,
        options: Vec<SequenceOption>,
    },
    /// Also of an index, view, sequence or composite type. For a type, `only` is the want of CASCADE.
    AlterTable {
        kind: ObjectKind,
        table: TableName,
        if_exists: bool,
        actions: Vec<TableAction>,
    },
    Truncate {
        tables: Vec<TableName>,
        restart_identity: bool,
        cascade: bool,
    },
    CreateType {
        name: QualifiedName,
        definition: NewType,
    },
    AlterType {
        name: QualifiedName,
        action: TypeAction,
    },
    CreateRoutine(CreateRoutine),
    AlterRoutine {
        routine: ObjectName,
        options: Vec<RoutineOption>,
    },
    CreateAggregate(CreateAggregate),
    CreateTrigger(CreateTrigger),
    CreateRule(CreateRule),
    CreateAccessory(CreateAccessory),
    CreatePolicy {
        policy: PolicyDefinition,
        command: Option<Privileges>,
        restrictive: bool,
    },
    AlterPolicy(PolicyDefinition),
    Publication {
        name: String,
        action: super::PublicationAction,
    },
    CreateRole {
        name: String,
        options: Vec<RoleOption>,
    },
    AlterRole {
        role: RoleName,
        options: Vec<RoleOption>,
    },
    Grant {
        change: PrivilegeChange,
        target: GrantTarget,
    },
    GrantRoles(MembershipChange),
    AlterDefaultPrivileges {
        roles: Vec<RoleName>,
        schemas: Vec<String>,
        kind: AclKind,
        change: PrivilegeChange,
    },
    ReassignOwned {
        roles: Vec<RoleName>,
        to: RoleName,
    },
    DropOwned {
        roles: Vec<RoleName>,
        cascade: bool,
    },
    Drop {
        objects: Vec<ObjectName>,
        if_exists: bool,
        cascade: bool,
        concurrently: bool,
    },
    /// DROP of a kind of object that cannot be created here.
    DropAbsent {
        kind: &'static str,
        names: Vec<QualifiedName>,
        access_method: Option<String>,
        if_exists: bool,
    },
    CreateStatistics(CreateStatistics),
    AlterStatistics {
        object: ObjectName,
        if_exists: bool,
        target: i64,
    },
    TextSearch {
        object: ObjectName,
        action: super::TextSearchAction,
    },
    DropDatabase {
        name: String,
        if_exists: bool,
        force: bool,
    },
    /// `of` is the kind that the statement names: for a column, that of its relation.
    Rename {
        of: ObjectKind,
        object: ObjectName,
        only: bool,
        if_exists: bool,
        to: String,
    },
    SetSchema {
        object: ObjectName,
        if_exists: bool,
        schema: String,
    },
    SetOwner {
        object: ObjectName,
        owner: RoleName,
    },
    Comment {
        object: ObjectName,
        comment: Option<String>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectKind {
    Database,
    Role,
    Schema,
    Extension,
    Subscription,
    Publication,
    Collation,
    Table,
    View,
    MaterializedView,
    Index,
    Sequence,
    Type,
    Domain,
    Function,
    Procedure,
    Routine,
    Aggregate,
    Column,
    Constraint,
    DomainConstraint,
    Trigger,
    Policy,
    Rule,
    Operator,
    OperatorClass,
    Cast,
    Statistics,
    Dictionary,
    Configuration,
}

impl ObjectKind {
    /// Its keywords, which messages also use.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Database => "database",
            Self::Role => "role",
            Self::Schema => "schema",
            Self::Extension => "extension",
            Self::Subscription => "subscription",
            Self::Publication => "publication",
            Self::Collation => "collation",
            Self::Table => "table",
            Self::View => "view",
            Self::MaterializedView => "materialized view",
            Self::Index => "index",
            Self::Sequence => "sequence",
            Self::Type => "type",
            Self::Domain => "domain",
            Self::Function => "function",
            Self::Procedure => "procedure",
            Self::Routine => "routine",
            Self::Aggregate => "aggregate",
            Self::Column => "column",
            Self::Constraint | Self::DomainConstraint => "constraint",
            Self::Trigger => "trigger",
            Self::Policy => "policy",
            Self::Rule => "rule",
            Self::Operator => "operator",
            Self::OperatorClass => "operator class",
            Self::Cast => "cast",
            Self::Dictionary => "text search dictionary",
            Self::Configuration => "text search configuration",
            Self::Statistics => "statistics",
        }
    }

    pub fn is_relation(self) -> bool {
        matches!(self, Self::Table | Self::View | Self::MaterializedView | Self::Index | Self::Sequence)
    }

    pub fn is_routine(self) -> bool {
        matches!(self, Self::Function | Self::Procedure | Self::Routine | Self::Aggregate)
    }
}

#[derive(Clone, Debug)]
pub struct ObjectName {
    pub kind: ObjectKind,
    /// For a column, constraint, trigger or policy, the name of what it belongs to.
    pub name: QualifiedName,
    /// The name of a column, constraint, trigger or policy.
    pub member: String,
    /// A routine's parameters, if they were given; the types of an operator or a cast.
    pub parameters: Option<Vec<ParameterDefinition>>,
}

impl ObjectName {
    pub fn new(kind: ObjectKind, name: QualifiedName) -> Self {
        Self { kind, name, member: String::new(), parameters: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RoleName {
    Named(String),
    Public,
    CurrentUser,
    SessionUser,
}

#[derive(Clone, Debug)]
pub enum SettingChange {
    Set { name: String, value: String },
    FromCurrent(String),
    Reset(String),
    ResetAll,
}

#[derive(Clone, Debug)]
pub struct NewRelation {
    pub name: QualifiedName,
    pub persistence: Persistence,
    pub if_not_exists: bool,
    pub options: Vec<NamedOption>,
    pub on_commit: Option<OnCommit>,
}

#[derive(Clone, Debug)]
pub struct CreateTable {
    pub relation: NewRelation,
    pub elements: Vec<TableElement>,
    pub inherits: Vec<QualifiedName>,
    pub of_type: Option<QualifiedName>,
    pub partition_of: Option<(QualifiedName, BoundDefinition)>,
    pub partition_by: Option<(PartitionStrategy, Vec<KeyDefinition>)>,
}

#[derive(Clone, Debug)]
pub enum TableElement {
    Column(ColumnDefinition),
    Constraint(ConstraintDefinition),
    /// `including` holds the keywords in effect, such as `defaults`.
    Like {
        source: QualifiedName,
        including: Vec<&'static str>,
    },
}

#[derive(Clone, Debug)]
pub struct ColumnDefinition {
    pub name: Name,
    /// `None` in `PARTITION OF`.
    pub ty: Option<TypeName>,
    pub collation: Option<QualifiedName>,
    pub storage: Option<String>,
    pub compression: Option<String>,
    pub value: Option<ColumnValue>,
    /// `NULL` was written.
    pub nullable: bool,
    /// Written as the table constraints that they stand for.
    pub constraints: Vec<ConstraintDefinition>,
}

#[derive(Clone, Debug)]
pub enum ColumnValue {
    Default(Written<Expr>),
    Identity { always: bool, options: Vec<SequenceOption> },
    Generated { expression: Written<Expr>, is_virtual: bool },
}

#[derive(Clone, Debug)]
pub struct ConstraintDefinition {
    pub name: Option<String>,
    pub rule: Rule,
    pub attributes: ConstraintAttributes,
    pub position: Position,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ConstraintAttributes {
    pub deferrable: Option<bool>,
    pub initially_deferred: Option<bool>,
    pub enforced: Option<bool>,
    pub not_valid: bool,
    pub no_inherit: bool,
}

#[derive(Clone, Debug)]
pub enum Rule {
    NotNull(String),
    Check(Written<Expr>),
    /// PRIMARY KEY or UNIQUE.
    Key {
        primary: bool,
        index: IndexDefinition,
    },
    KeyUsingIndex {
        primary: bool,
        index: String,
    },
    Exclusion {
        index: IndexDefinition,
        operators: Vec<String>,
    },
    ForeignKey(ForeignKeyDefinition),
}

#[derive(Clone, Debug)]
pub struct ForeignKeyDefinition {
    pub columns: Vec<String>,
    pub table: QualifiedName,
    pub referenced_columns: Vec<String>,
    pub match_full: bool,
    pub on_update: ReferentialAction,
    pub on_delete: ReferentialAction,
    pub on_delete_columns: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct IndexDefinition {
    pub method: Option<String>,
    pub keys: Vec<KeyDefinition>,
    pub include: Vec<String>,
    pub nulls_not_distinct: bool,
    pub options: Vec<NamedOption>,
    pub predicate: Option<Written<Expr>>,
}

#[derive(Clone, Debug)]
pub struct KeyDefinition {
    pub expression: Written<Expr>,
    pub collation: Option<QualifiedName>,
    pub operator_class: Option<QualifiedName>,
    pub class_options: Vec<NamedOption>,
    pub descending: Option<bool>,
    pub nulls_first: Option<bool>,
}

#[derive(Clone, Debug)]
pub struct CreateIndex {
    pub name: Option<String>,
    pub table: TableName,
    pub unique: bool,
    pub concurrently: bool,
    pub if_not_exists: bool,
    pub index: IndexDefinition,
}

#[derive(Clone, Debug)]
pub enum BoundDefinition {
    Default,
    List(Vec<Expr>),
    Range { from: Vec<Expr>, to: Vec<Expr> },
    Hash { modulus: i64, remainder: i64 },
}

#[derive(Clone, Debug)]
pub struct CreateTableAs {
    pub relation: NewRelation,
    pub materialized: bool,
    pub columns: Vec<String>,
    pub query: Written<Box<Query>>,
    pub with_data: bool,
}

#[derive(Clone, Debug)]
pub struct CreateView {
    /// A check option is among the options.
    pub relation: NewRelation,
    pub or_replace: bool,
    pub columns: Vec<String>,
    pub query: Written<Box<Query>>,
}

#[derive(Clone, Debug)]
pub enum SequenceOption {
    As(TypeName),
    Increment(String),
    Min(Option<String>),
    Max(Option<String>),
    Start(String),
    Restart(Option<String>),
    Cache(String),
    Cycle(bool),
    /// The table and the column.
    OwnedBy(Option<(QualifiedName, String)>),
    /// `SEQUENCE NAME`, of an identity column.
    Name(QualifiedName),
}

#[derive(Clone, Debug)]
pub enum TableAction {
    AddColumn {
        column: ColumnDefinition,
        if_not_exists: bool,
    },
    DropColumn {
        name: String,
        if_exists: bool,
        cascade: bool,
    },
    AlterColumn(String, ColumnAction),
    AddConstraint(ConstraintDefinition),
    AlterConstraint(String, ConstraintAttributes),
    ValidateConstraint(String),
    DropConstraint {
        name: String,
        if_exists: bool,
        cascade: bool,
    },
    ReplicaIdentity(IdentityDefinition),
    Inherit(QualifiedName),
    NoInherit(QualifiedName),
    AttachPartition(QualifiedName, BoundDefinition),
    AttachIndex(QualifiedName),
    DetachPartition {
        name: QualifiedName,
        concurrently: bool,
    },
    FinishDetach(QualifiedName),
    /// `None` is `USER`.
    SetFiring(Option<String>, TriggerFiring),
    /// Of `ALL` triggers, which includes foreign keys.
    SetAllFiring(TriggerFiring),
    SetRuleFiring(String, TriggerFiring),
    /// `OF` a type, or `NOT OF`.
    OfType(Option<QualifiedName>),
    RowSecurity(bool),
    ForceRowSecurity(bool),
    SetOptions(Vec<NamedOption>),
    ResetOptions(Vec<NamedOption>),
    SetLogged(bool),
    ClusterOn(Option<String>),
    SetOwner(RoleName),
    /// Asks for what always holds here: the default tablespace, the heap access method, no OIDs.
    Nothing,
}

#[derive(Clone, Debug)]
pub enum IdentityDefinition {
    Default,
    Full,
    Nothing,
    Index(String),
}

#[derive(Clone, Debug)]
pub enum ColumnAction {
    SetType { ty: TypeName, collation: Option<QualifiedName>, using: Option<Written<Expr>> },
    SetDefault(Option<Written<Expr>>),
    SetNotNull,
    DropNotNull,
    SetExpression(Written<Expr>),
    DropExpression { if_exists: bool },
    AddIdentity { always: bool, options: Vec<SequenceOption> },
    SetIdentity { always: Option<bool>, options: Vec<SequenceOption> },
    DropIdentity { if_exists: bool },
    SetStatistics(i64),
    ChangeOptions { options: Vec<NamedOption>, reset: bool },
    SetStorage(String),
    SetCompression(String),
}

#[derive(Clone, Debug)]
pub enum NewType {
    Shell,
    Base {
        input: QualifiedName,
        output: QualifiedName,
    },
    Enum(Vec<String>),
    Composite(Vec<ColumnDefinition>),
    Range {
        subtype: TypeName,
        collation: Option<QualifiedName>,
        subtype_diff: Option<String>,
        multirange: Option<QualifiedName>,
    },
    /// Written like a column named `value`.
    Domain(ColumnDefinition),
}

#[derive(Clone, Debug)]
pub enum TypeAction {
    /// The neighbour comes with whether the new label goes after it.
    AddLabel {
        label: String,
        if_not_exists: bool,
        neighbour: Option<(String, bool)>,
    },
    RenameLabel {
        from: String,
        to: String,
    },
    SetDefault(Option<Written<Expr>>),
    DropNotNull,
    AddConstraint(ConstraintDefinition),
    DropConstraint {
        name: String,
        if_exists: bool,
    },
    ValidateConstraint(String),
}

#[derive(Clone, Debug)]
pub struct ParameterDefinition {
    pub name: String,
    pub mode: ParameterMode,
    pub ty: TypeName,
    /// `ty` is really `table.column%TYPE`.
    pub of_column: bool,
    pub default: Option<Written<Expr>>,
}

#[derive(Clone, Debug)]
pub struct CreateRoutine {
    pub name: QualifiedName,
    pub or_replace: bool,
    pub procedure: bool,
    pub parameters: Vec<ParameterDefinition>,
    pub returns: Option<ParameterDefinition>,
    pub returns_set: bool,
    pub options: Vec<RoutineOption>,
}

#[derive(Clone, Debug)]
pub enum RoutineOption {
    Language(String),
    Body(String),
    /// `RETURN ...` or `BEGIN ATOMIC ... END`, as written.
    StandardBody(String),
    Volatility(Volatility),
    Strict(bool),
    SecurityDefiner(bool),
    Leakproof(bool),
    Parallel(char),
    Cost(f32),
    Rows(f32),
    Setting(SettingChange),
}

#[derive(Clone, Debug)]
pub struct CreateAggregate {
    pub name: QualifiedName,
    pub or_replace: bool,
    pub parameters: Vec<ParameterDefinition>,
    pub transition: QualifiedName,
    pub state_type: TypeName,
    pub finish: Option<QualifiedName>,
    /// `FINALFUNC_EXTRA`
    pub finish_takes_arguments: bool,
    pub initial_state: Option<String>,
}

#[derive(Clone, Debug)]
pub struct CreateTrigger {
    pub or_replace: bool,
    /// Complete but for what the other fields name.
    pub trigger: Trigger,
    pub table: QualifiedName,
    pub update_columns: Vec<String>,
    pub when: Option<Written<Expr>>,
    pub function: QualifiedName,
}

#[derive(Clone, Debug)]
pub struct PolicyDefinition {
    pub name: String,
    pub table: QualifiedName,
    pub roles: Option<Vec<RoleName>>,
    pub using: Option<Written<Expr>>,
    pub with_check: Option<Written<Expr>>,
}

#[derive(Clone, Debug)]
pub enum RoleOption {
    /// A keyword such as `login`, and false if it had `NO` before it.
    Flag(&'static str, bool),
    Password(Option<Password>),
    ConnectionLimit(i64),
    ValidUntil(String),
    InRoles(Vec<RoleName>),
    Members {
        roles: Vec<RoleName>,
        admin: bool,
    },
}

#[derive(Clone)]
pub struct Password(pub String);

impl std::fmt::Debug for Password {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("********")
    }
}

#[derive(Clone, Debug)]
pub struct PrivilegeChange {
    pub revoke: bool,
    /// Each keyword, `all` included, with the columns that it is limited to.
    pub privileges: Vec<(String, Vec<String>)>,
    pub grantees: Vec<RoleName>,
    /// `WITH GRANT OPTION`, or `GRANT OPTION FOR`.
    pub grant_option: bool,
    pub granted_by: Option<RoleName>,
    pub cascade: bool,
}

#[derive(Clone, Debug)]
pub enum GrantTarget {
    Objects(Vec<ObjectName>),
    AllInSchemas(ObjectKind, Vec<String>),
}

#[derive(Clone, Debug)]
pub struct MembershipChange {
    pub revoke: bool,
    pub is_alter_group: bool,
    pub roles: Vec<String>,
    pub members: Vec<RoleName>,
    /// `admin`, `inherit` or `set`. A REVOKE that has one clears only that option.
    pub options: Vec<(&'static str, bool)>,
    pub cascade: bool,
    pub granted_by: Option<RoleName>,
}

#[derive(Clone, Debug)]
pub struct CreateRule {
    pub name: String,
    pub or_replace: bool,
    pub table: QualifiedName,
    pub event: Privileges,
    pub is_instead: bool,
    pub condition: Option<Written<Expr>>,
    pub actions: Vec<Written<RuleAction>>,
}

#[derive(Clone, Debug)]
pub enum RuleAction {
    Change(Box<Change>),
    Notify { channel: String, payload: String },
}

#[derive(Clone, Debug)]
pub struct CreateAccessory {
    pub kind: AccessoryKind,
    /// Empty for a cast.
    pub name: QualifiedName,
    pub types: Vec<TypeName>,
    pub function: Option<ObjectName>,
}

#[derive(Clone, Debug)]
pub struct CreateStatistics {
    pub name: Option<QualifiedName>,
    pub if_not_exists: bool,
    pub kinds: Vec<&'static str>,
    pub keys: Vec<KeyDefinition>,
    pub table: QualifiedName,
}
