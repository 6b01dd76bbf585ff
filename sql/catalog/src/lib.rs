//! What exists: databases, roles, schemas, types, relations and routines.
//!
//! A [`Catalog`] is one immutable value for the whole cluster, cheap to clone, so each snapshot carries its own. A
//! transaction changes its private copy by [`Edit`]s, which are replayed on the latest catalog when it commits.

mod access;
mod accessory;
mod bootstrap;
mod catalog;
mod cluster;
pub mod collation;
mod constraint;
mod index;
mod lookup;
mod names;
mod object;
pub mod oids;
mod publication;
mod relation;
mod routine;
mod rule;
mod search_path;
mod sequence;
mod sql;
mod stored;
pub mod text_search;
mod user_type;

pub use access::{AclKind, DefaultGrants, Grant, PUBLIC, Policy, Privileges};
pub use accessory::{Accessory, AccessoryKind, Details, ExtendedStatistics, Mapping};
pub use catalog::{Catalog, Edit};
pub use cluster::{Database, InstalledExtension, Membership, Role, RoleSetting, Schema, Subscription};
pub use collation::{Collation, DEFAULT_COLLATION, Locale, LocaleProvider};
pub use constraint::{Constraint, ConstraintKind, ForeignKey, ReferentialAction};
pub use index::{Index, IndexMethod, IndexStorage, KeyPart, KeySource};
pub use names::Names;
pub use object::Object;
pub use oids::SHARED;
pub use publication::{Actions, Publication, PublishedSchema, PublishedTable, Publishing};
pub use relation::{
    BoundValue, Column, ColumnId, Generated, Identity, OnCommit, PartitionBound, PartitionKey, PartitionStrategy,
    Persistence, Relation, RelationKind, ReplicaIdentity, RowKey, TreeNumber, Unreadable,
};
pub use routine::{
    Aggregate, Parameter, ParameterMode, Routine, RoutineKind, Trigger, TriggerFiring, TriggerTiming, Volatility,
};
pub use rule::RewriteRule;
pub use search_path::SearchPath;
pub use sequence::Sequence;
pub use sql::{Sql, Use};
pub use stored::KEY_PREFIX;
pub use user_type::{Domain, Enum, EnumLabel, Range, TypeDefinition, UserType};
