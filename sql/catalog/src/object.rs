//! The unit that the catalog stores and edits.

use std::sync::Arc;

use pgsub_types::Oid;
use serde::{Deserialize, Serialize};

use crate::{
    Accessory, Collation, Database, Publication, Relation, Role, Routine, Schema, Sql, Subscription, TypeDefinition,
    UserType, oids,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Object {
    Database(Arc<Database>),
    Role(Arc<Role>),
    Schema(Arc<Schema>),
    Collation(Arc<Collation>),
    Type(Arc<UserType>),
    Relation(Arc<Relation>),
    Routine(Arc<Routine>),
    Subscription(Arc<Subscription>),
    Publication(Arc<Publication>),
    Accessory(Arc<Accessory>),
}

/// Where a name is looked up. The OIDs are a database's and a schema's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Namespace {
    Databases,
    Roles,
    Schemas(Oid),
    Subscriptions(Oid),
    Publications(Oid),
    Collations(Oid, Oid),
    Types(Oid, Oid),
    Relations(Oid, Oid),
    Routines(Oid, Oid),
    Constraints(Oid, Oid),
    Accessories(Oid, Oid),
}

macro_rules! object_from {
    ($($variant:ident($payload:ty)),*) => {$(
        impl From<$payload> for Object {
            fn from(payload: $payload) -> Self {
                Self::$variant(Arc::new(payload))
            }
        }
    )*};
}

object_from!(
    Database(Database),
    Role(Role),
    Schema(Schema),
    Collation(Collation),
    Type(UserType),
    Relation(Relation),
    Routine(Routine),
    Accessory(Accessory),
    Subscription(Subscription),
    Publication(Publication)
);

struct Header<'a> {
    oid: Oid,
    name: &'a str,
    owner: Oid,
    database: Oid,
    schema: Oid,
}

impl Object {
    fn header(&self) -> Header<'_> {
        let (oid, name, owner, database, schema) = match self {
            Self::Database(it) => (it.oid, &it.name, it.owner, 0, 0),
            Self::Role(it) => (it.oid, &it.name, 0, 0, 0),
            Self::Schema(it) => (it.oid, &it.name, it.owner, it.database, 0),
            Self::Subscription(it) => (it.oid, &it.name, it.owner, it.database, 0),
            Self::Publication(it) => (it.oid, &it.name, it.owner, it.database, 0),
            Self::Collation(it) => (it.oid, &it.name, it.owner, it.database, it.schema),
            Self::Type(it) => (it.oid, &it.name, it.owner, it.database, it.schema),
            Self::Relation(it) => (it.oid, &it.name, it.owner, it.database, it.schema),
            Self::Routine(it) => (it.oid, &it.name, it.owner, it.database, it.schema),
            Self::Accessory(it) => (it.oid, &it.name, it.owner, it.database, it.schema),
        };
        Header { oid, name, owner, database, schema }
    }

    pub fn oid(&self) -> Oid {
        self.header().oid
    }

    pub fn name(&self) -> &str {
        self.header().name
    }

    /// 0 for a role.
    pub fn owner(&self) -> Oid {
        self.header().owner
    }

    /// [`oids::SHARED`] for an object of the whole cluster.
    pub fn database(&self) -> Oid {
        self.header().database
    }

    /// 0 for an object outside any schema.
    pub fn schema(&self) -> Oid {
        self.header().schema
    }

    pub fn comment(&self) -> &Option<String> {
        macro_rules! comment {
            ($($variant:ident),*) => {
                match self {$(Self::$variant(it) => &it.comment,)*}
            };
        }
        comment!(Database, Accessory, Role, Schema, Collation, Type, Relation, Routine, Subscription, Publication)
    }

    /// Its name and its comment.
    pub fn labels_mut(&mut self) -> (&mut String, &mut Option<String>) {
        macro_rules! labels {
            ($($variant:ident),*) => {
                match self {$(
                    Self::$variant(it) => {
                        let it = Arc::make_mut(it);
                        (&mut it.name, &mut it.comment)
                    }
                )*}
            };
        }
        labels!(Database, Accessory, Role, Schema, Collation, Type, Relation, Routine, Subscription, Publication)
    }

    /// Does nothing to a role.
    pub fn set_owner(&mut self, owner: Oid) {
        match self {
            Self::Role(_) => {}
            Self::Database(it) => Arc::make_mut(it).owner = owner,
            Self::Schema(it) => Arc::make_mut(it).owner = owner,
            Self::Subscription(it) => Arc::make_mut(it).owner = owner,
            Self::Publication(it) => Arc::make_mut(it).owner = owner,
            Self::Collation(it) => Arc::make_mut(it).owner = owner,
            Self::Type(it) => Arc::make_mut(it).owner = owner,
            Self::Relation(it) => Arc::make_mut(it).owner = owner,
            Self::Routine(it) => Arc::make_mut(it).owner = owner,
            Self::Accessory(it) => Arc::make_mut(it).owner = owner,
        }
    }

    /// Does nothing to an object outside any schema.
    pub fn set_schema(&mut self, schema: Oid) {
        match self {
            Self::Collation(it) => Arc::make_mut(it).schema = schema,
            Self::Type(it) => Arc::make_mut(it).schema = schema,
            Self::Relation(it) => Arc::make_mut(it).schema = schema,
            Self::Routine(it) => Arc::make_mut(it).schema = schema,
            Self::Accessory(it) => Arc::make_mut(it).schema = schema,
            _ => {}
        }
    }

    /// Each name that it takes, with the OID that the name finds.
    pub(crate) fn names(&self) -> Vec<(Namespace, &str, Oid)> {
        let Header { oid, name, database, schema, .. } = self.header();
        let namespace = match self {
            Self::Database(_) => Namespace::Databases,
            Self::Role(_) => Namespace::Roles,
            Self::Schema(_) => Namespace::Schemas(database),
            Self::Subscription(_) => Namespace::Subscriptions(database),
            Self::Publication(_) => Namespace::Publications(database),
            Self::Collation(_) => Namespace::Collations(database, schema),
            Self::Type(_) => Namespace::Types(database, schema),
            Self::Relation(_) => Namespace::Relations(database, schema),
            Self::Routine(_) => Namespace::Routines(database, schema),
            Self::Accessory(_) => Namespace::Accessories(database, schema),
        };
        let mut names = vec![(namespace, name, oid)];
        if let Self::Relation(relation) = self {
            if relation.row_type != 0 {
                names.push((Namespace::Types(database, schema), name, relation.row_type));
            }
            names.extend(relation.visible_indexes().map(|index| (namespace, index.name.as_str(), index.oid)));
        }
        let constraints = Namespace::Constraints(database, schema);
        names.extend(self.constraints().iter().map(|it| (constraints, it.name.as_str(), it.oid)));
        names
    }

    /// The constraints of a table or domain.
    pub fn constraints(&self) -> &[crate::Constraint] {
        match self {
            Self::Relation(relation) => &relation.constraints,
            Self::Type(ty) => ty.as_domain().map_or(&[], |domain| &domain.constraints),
            _ => &[],
        }
    }

    /// The type that it defines, and that type's array type.
    pub fn type_oids(&self) -> Option<[Oid; 2]> {
        match self {
            Self::Type(ty) => Some([ty.oid, ty.array_type]),
            Self::Relation(relation) if relation.row_type != 0 => Some([relation.row_type, relation.array_type]),
            _ => None,
        }
    }

    /// The OIDs of what it contains.
    pub(crate) fn parts(&self) -> Vec<Oid> {
        let mut parts: Vec<Oid> = self.type_oids().into_iter().flatten().collect();
        parts.extend(self.constraints().iter().map(|constraint| constraint.oid));
        if let Self::Relation(relation) = self {
            parts.extend(relation.indexes.iter().map(|index| index.oid));
            parts.extend(relation.triggers.iter().map(|trigger| trigger.oid));
            parts.extend(relation.policies.iter().map(|policy| policy.oid));
            parts.extend(relation.rules.iter().map(|rule| rule.oid));
            parts.extend(relation.publications.iter().map(|published| published.oid));
        }
        parts.retain(|&part| part != 0 && part != self.oid());
        parts
    }

    /// The types that its values are made of.
    pub fn component_types(&self) -> Vec<Oid> {
        match self {
            Self::Relation(relation) => relation.columns.iter().map(|column| column.ty.oid()).collect(),
            Self::Type(ty) => match &ty.definition {
                TypeDefinition::Domain(domain) => vec![domain.base],
                TypeDefinition::Range(range) => vec![range.subtype],
                TypeDefinition::Multirange(range) => vec![*range],
                TypeDefinition::Enum(_)
                | TypeDefinition::Opaque
                | TypeDefinition::Shell
                | TypeDefinition::Base { .. } => Vec::new(),
            },
            _ => Vec::new(),
        }
    }

    /// Every piece of SQL that it holds.
    pub fn sql(&self) -> Vec<&Sql> {
        match self {
            Self::Relation(relation) => relation.sql(),
            Self::Accessory(it) => it.keys().iter().filter_map(crate::KeyPart::expression).collect(),
            Self::Type(ty) => ty
                .as_domain()
                .into_iter()
                .flat_map(|domain| domain.default.iter().chain(domain.checks().map(|(_, sql)| sql)))
                .collect(),
            Self::Routine(routine) => {
                let defaults = routine.parameters.iter().filter_map(|parameter| parameter.default.as_ref());
                defaults.chain([&routine.body]).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The OIDs, other than built-in ones, that it cannot exist without.
    pub fn requirements(&self) -> Vec<Oid> {
        let Header { oid, owner, database, schema, .. } = self.header();
        let mut required = self.component_types();
        required.extend([owner, database, schema]);
        required.extend(self.sql().iter().flat_map(|sql| &sql.uses).map(|used| used.object()));
        match self {
            Self::Relation(relation) => {
                required.extend(&relation.parents);
                required.extend(relation.of_type);
                required.extend(relation.partition_key.iter().flat_map(|key| &key.hash_classes));
                required.extend(relation.publications.iter().map(|published| published.publication));
                required.extend(relation.columns.iter().map(|column| column.collation));
                required.extend(relation.foreign_keys().map(|(_, key)| key.referenced_table));
                required.extend(relation.triggers.iter().map(|trigger| trigger.function));
                required.extend(relation.sequence.iter().filter_map(|it| it.owned_by).map(|(table, _)| table));
            }
            Self::Type(ty) if let TypeDefinition::Base { input, output, .. } = ty.definition => {
                required.extend([input, output])
            }
            Self::Accessory(it) => {
                required.extend(it.types.iter().copied().chain(it.function).chain(it.dictionaries()))
            }
            Self::Routine(routine) => {
                required.push(routine.return_type);
                required.extend(routine.parameters.iter().map(|parameter| parameter.type_oid));
                if let crate::RoutineKind::Aggregate(aggregate) = &routine.kind {
                    required.extend([aggregate.transition, aggregate.state_type].into_iter().chain(aggregate.finish));
                }
            }
            _ => {}
        }
        required.retain(|&other| other != oid && (other >= oids::FIRST_USER || other == oids::POSTGRES_PUBLIC));
        required.sort_unstable();
        required.dedup();
        required
    }
}
