//! From a name in a statement to the locked object that it names.

use std::sync::Arc;

use pgsub_catalog::{Column, Object, Relation, RelationKind, RoutineKind};
use pgsub_planner::parse::ast::QualifiedName;
use pgsub_planner::parse::ddl::{ObjectKind, ObjectName, RoleName};
use pgsub_storage::LockMode;
use pgsub_types::{Error, Oid, Result, SqlState, bail, error};

use super::{Editor, Item};

/// Whether the error says only that the name names nothing, which IF EXISTS forgives.
pub(super) fn is_missing(error: &Error) -> bool {
    use SqlState as S;
    [S::UNDEFINED_TABLE, S::UNDEFINED_OBJECT, S::UNDEFINED_FUNCTION, S::INVALID_SCHEMA_NAME, S::INVALID_CATALOG_NAME]
        .contains(&error.state)
}

pub(super) fn column_of<'r>(table: &'r Relation, name: &str) -> Result<&'r Column> {
    table.column_named(name).ok_or_else(|| no_such_column(table, name))
}

pub(super) fn column_of_mut<'r>(table: &'r mut Relation, name: &str) -> Result<&'r mut Column> {
    let missing = no_such_column(table, name);
    table.columns.iter_mut().find(|column| column.name == name).ok_or(missing)
}

fn no_such_column(table: &Relation, name: &str) -> Error {
    error!(UNDEFINED_COLUMN, "column \"{name}\" of relation \"{}\" does not exist", table.name)
}

pub(super) fn kind_of(relation: &Relation) -> ObjectKind {
    match relation.kind {
        RelationKind::Table | RelationKind::Partitioned | RelationKind::Virtual => ObjectKind::Table,
        RelationKind::View => ObjectKind::View,
        RelationKind::MaterializedView => ObjectKind::MaterializedView,
        RelationKind::Sequence => ObjectKind::Sequence,
        RelationKind::Composite => ObjectKind::Type,
    }
}

pub(crate) fn noun_of(object: &Object) -> &'static str {
    match object {
        Object::Database(_) => "database",
        Object::Role(_) => "role",
        Object::Schema(_) => "schema",
        Object::Collation(_) => "collation",
        Object::Type(_) => "type",
        Object::Accessory(it) => it.kind.noun(),
        Object::Relation(relation) => kind_of(relation).noun(),
        Object::Routine(routine) => routine.noun(),
        Object::Subscription(_) => "subscription",
        Object::Publication(_) => "publication",
    }
}

pub(super) fn with_article(kind: ObjectKind) -> String {
    let article = if matches!(kind, ObjectKind::Index | ObjectKind::Aggregate) { "an" } else { "a" };
    format!("{article} {}", kind.noun())
}

/// "This operation is not supported for views."
pub(super) fn not_for(relation: &Relation) -> String {
    let partitioned = if relation.kind == RelationKind::Partitioned { "partitioned " } else { "" };
    format!("This operation is not supported for {partitioned}{}s.", relation.kind.noun())
}

impl Editor {
    /// Looks the name up again after waiting for the lock, since whoever held it may have renamed or dropped things.
    fn find_locked(&self, mode: LockMode, owned: bool, find: &dyn Fn() -> Result<Item>) -> Result<Item> {
        let mut locked = None;
        loop {
            let item = find()?;
            let container = self.object(item.oid())?;
            if owned {
                self.require_owner(&container)?;
            }
            if locked.replace(container.oid()) == Some(container.oid()) {
                return Ok(item);
            }
            self.lock(container.oid(), mode)?;
        }
    }

    /// An object of the current user's.
    pub(super) fn open(&self, name: &ObjectName, mode: LockMode) -> Result<Item> {
        self.find_locked(mode, true, &|| self.find(name))
    }

    /// A relation or an index of the current user's.
    pub(super) fn open_class(&self, name: &QualifiedName, mode: LockMode) -> Result<Item> {
        self.find_locked(mode, true, &|| self.find_class(name))
    }

    pub(super) fn open_relation(&self, name: &QualifiedName, mode: LockMode) -> Result<Arc<Relation>> {
        self.opened_relation(name, self.open_class(name, mode)?)
    }

    /// A relation that may be anyone's.
    pub(super) fn use_relation(&self, name: &QualifiedName, mode: LockMode) -> Result<Arc<Relation>> {
        self.opened_relation(name, self.find_locked(mode, false, &|| self.find_class(name))?)
    }

    fn opened_relation(&self, name: &QualifiedName, item: Item) -> Result<Arc<Relation>> {
        match item {
            Item::Object(oid) => self.relation(oid),
            _ => Err(error!(WRONG_OBJECT_TYPE, "cannot open relation \"{}\"", name.name)
                .with_detail("This operation is not supported for indexes.")),
        }
    }

    fn find_class(&self, name: &QualifiedName) -> Result<Item> {
        self.check_database(name)?;
        let (catalog, path) = (self.catalog(), self.path());
        if let Some(schema) = &name.schema {
            path.schema(&catalog, schema)?;
        }
        match path.find_class(&catalog, name.schema.as_deref(), &name.name)? {
            Some(oid) if catalog.relation(oid).is_some() => Ok(Item::Object(oid)),
            Some(oid) => Ok(Item::Index(oid)),
            None => Err(error!(UNDEFINED_TABLE, "relation \"{name}\" does not exist")),
        }
    }

    /// What kind of relation or index the item is.
    pub(super) fn class_kind(&self, item: Item) -> Result<ObjectKind> {
        Ok(if let Item::Object(oid) = item { kind_of(&*self.relation(oid)?) } else { ObjectKind::Index })
    }

    pub(super) fn find(&self, object: &ObjectName) -> Result<Item> {
        use ObjectKind as K;
        let (catalog, path, database) = (self.catalog(), self.path(), self.database());
        let ObjectName { kind, name, member, .. } = object;
        let missing = || error!(UNDEFINED_OBJECT, "{} \"{name}\" does not exist", kind.noun());
        Ok(Item::Object(match kind {
            K::Database => {
                let missing = error!(INVALID_CATALOG_NAME, "database \"{name}\" does not exist");
                catalog.database_named(&name.name).ok_or(missing)?.oid
            }
            K::Role => catalog.role_named(&name.name).ok_or_else(missing)?.oid,
            K::Schema => pgsub_catalog::SearchPath { role: None, ..path }.schema(&catalog, &name.name)?,
            K::Subscription => catalog.subscription_named(database, &name.name).ok_or_else(missing)?.oid,
            K::Publication => catalog.publication_named(database, &name.name).ok_or_else(missing)?.oid,
            K::Extension => return Err(missing()),
            K::Collation => path.collation(&catalog, name.schema.as_deref(), &name.name)?.oid,
            K::Operator | K::OperatorClass | K::Cast | K::Statistics => self.find_accessory(object)?,
            K::Dictionary | K::Configuration => self.find_text_search_object(object)?,
            K::Type | K::Domain => self.find_type(name, *kind)?,
            K::Function | K::Procedure | K::Routine | K::Aggregate => self.find_routine(object)?,
            K::Table | K::View | K::MaterializedView | K::Index | K::Sequence => {
                let item = self.find_class(name)?;
                if self.class_kind(item)? != *kind {
                    bail!(WRONG_OBJECT_TYPE, "\"{}\" is not {}", name.name, with_article(*kind));
                }
                return Ok(item);
            }
            K::DomainConstraint => {
                let domain = self.object(self.find_type(name, K::Domain)?)?;
                let found = domain.constraints().iter().find(|constraint| constraint.name == *member);
                let missing = error!(UNDEFINED_OBJECT, "constraint \"{member}\" for domain {name} does not exist");
                return Ok(Item::Constraint(found.ok_or(missing)?.oid));
            }
            K::Column | K::Constraint | K::Trigger | K::Policy | K::Rule => {
                let table = self.opened_relation(name, self.find_class(name)?)?;
                let found = match kind {
                    K::Column => Some(Item::Column(table.oid, column_of(&table, member)?.id)),
                    K::Constraint => table.constraint_named(member).map(|it| Item::Constraint(it.oid)),
                    K::Rule => table.rules.iter().find(|it| it.name == *member).map(|it| Item::Rule(it.oid)),
                    K::Trigger => table.triggers.iter().find(|it| it.name == *member).map(|it| Item::Trigger(it.oid)),
                    _ => table.policies.iter().find(|it| it.name == *member).map(|it| Item::Policy(it.oid)),
                };
                let noun = kind.noun();
                return found.ok_or_else(|| {
                    error!(UNDEFINED_OBJECT, "{noun} \"{member}\" for table \"{}\" does not exist", table.name)
                });
            }
        }))
    }

    /// The OID of the user's type, or of a composite type's relation.
    fn find_type(&self, name: &QualifiedName, kind: ObjectKind) -> Result<Oid> {
        let (catalog, path) = (self.catalog(), self.path());
        if let Some(schema) = &name.schema {
            path.schema(&catalog, schema)?;
        }
        let Some(ty) = path.find_type(&catalog, name.schema.as_deref(), &name.name)? else {
            bail!(UNDEFINED_OBJECT, "type \"{name}\" does not exist");
        };
        if kind == ObjectKind::Domain && !ty.is_domain() {
            bail!(WRONG_OBJECT_TYPE, "{ty} is not a domain");
        }
        match catalog.container(ty.oid()) {
            Some(Object::Type(found)) if found.oid == ty.oid() => Ok(found.oid),
            Some(Object::Relation(found)) if found.kind == RelationKind::Composite && found.row_type == ty.oid() => {
                Ok(found.oid)
            }
            Some(owner) => {
                let owner = self.describe(Item::Object(owner.oid()));
                let error =
                    error!(DEPENDENT_OBJECTS_STILL_EXIST, "cannot drop or alter type {ty} because {owner} requires it");
                Err(error.with_hint(format!("You can drop or alter {owner} instead.")))
            }
            None => bail!(
                DEPENDENT_OBJECTS_STILL_EXIST,
                "cannot drop or alter type {ty} because it is required by the database system"
            ),
        }
    }

    fn find_routine(&self, object: &ObjectName) -> Result<Oid> {
        let ObjectName { kind, name, parameters, .. } = object;
        let catalog = self.catalog();
        let noun = if *kind == ObjectKind::Routine { "function" } else { kind.noun() };
        let mut found = self.path().routines(&catalog, name.schema.as_deref(), &name.name)?;
        let (mut signature, mut wanted) = (name.to_string(), None);
        if let Some(parameters) = parameters {
            let inputs = parameters.iter().filter(|parameter| parameter.mode.is_input());
            let types = inputs.map(|parameter| self.parameter_type(parameter)).collect::<Result<Vec<_>>>()?;
            let oids: Vec<Oid> = types.iter().map(|ty| ty.oid()).collect();
            // A procedure can also be named with the types of all its parameters.
            let has_all = |it: &pgsub_catalog::Routine| {
                it.kind == RoutineKind::Procedure
                    && *kind != ObjectKind::Function
                    && it.parameters.iter().map(|it| it.type_oid).eq(oids.iter().copied())
            };
            found.retain(|routine| routine.input_types() == oids || has_all(routine));
            wanted = Some(oids);
            signature = format!("{name}({})", types.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "));
        }
        let mut built_in =
            self.statement.engine().registry().functions(&name.name).iter().filter(|it| it.extension.is_none());
        let is_built_in = name.schema.as_deref().is_none_or(|schema| schema == "pg_catalog")
            && built_in.any(|it| {
                wanted
                    .as_ref()
                    .is_none_or(|types: &Vec<Oid>| it.arg_types.iter().map(|ty| ty.oid()).eq(types.iter().copied()))
            });
        let routine = match found[..] {
            [routine] => routine,
            [] if is_built_in => {
                return Err(Error::unsupported(format_args!("changing the built-in function {signature}")));
            }
            [] if parameters.is_none() => bail!(UNDEFINED_FUNCTION, "could not find a {noun} named \"{name}\""),
            [] => bail!(UNDEFINED_FUNCTION, "{noun} {signature} does not exist"),
            _ => {
                let hint = format!("Specify the argument list to select the {noun} unambiguously.");
                return Err(error!(AMBIGUOUS_FUNCTION, "{noun} name \"{name}\" is not unique").with_hint(hint));
            }
        };
        match (kind, &routine.kind) {
            (ObjectKind::Routine, _)
            | (ObjectKind::Function, RoutineKind::Function | RoutineKind::Aggregate(_))
            | (ObjectKind::Procedure, RoutineKind::Procedure)
            | (ObjectKind::Aggregate, RoutineKind::Aggregate(_)) => Ok(routine.oid),
            _ => bail!(WRONG_OBJECT_TYPE, "{signature} is not {}", with_article(*kind)),
        }
    }

    /// A role, or [`pgsub_catalog::PUBLIC`].
    pub(super) fn grantee(&self, name: &RoleName) -> Result<Oid> {
        if *name == RoleName::Public { Ok(pgsub_catalog::PUBLIC) } else { self.role_named(name) }
    }

    pub(super) fn role_named(&self, name: &RoleName) -> Result<Oid> {
        let name = match name {
            RoleName::CurrentUser => return Ok(self.user()),
            RoleName::SessionUser => return Ok(self.statement.settings().session_user),
            RoleName::Public => "public",
            RoleName::Named(name) => name,
        };
        let found = self.catalog().role_named(name).map(|role| role.oid);
        found.ok_or_else(|| error!(UNDEFINED_OBJECT, "role \"{name}\" does not exist"))
    }
}
