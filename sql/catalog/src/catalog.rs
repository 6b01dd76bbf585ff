//! The catalog value and how edits change it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use foldhash::fast::RandomState;
use imbl::shared_ptr::DefaultSharedPtr;
use imbl::{OrdMap, OrdSet};
use pgsub_types::{Error, Field, Oid, Result, Type, bail, error};

use crate::object::Namespace;
use crate::{AccessoryKind, Object, TypeDefinition, oids};

type Map<K, V> = imbl::GenericHashMap<K, V, RandomState, DefaultSharedPtr>;

#[derive(Clone, Debug)]
pub enum Edit {
    /// Creates the object, or replaces the one with its OID.
    Put(Object),
    Delete(Oid),
}

impl Edit {
    pub fn put(object: impl Into<Object>) -> Self {
        Self::Put(object.into())
    }

    pub fn oid(&self) -> Oid {
        match self {
            Self::Put(object) => object.oid(),
            Self::Delete(oid) => *oid,
        }
    }
}

/// Cloning it copies one pointer.
#[derive(Clone)]
pub struct Catalog(pub(crate) Arc<Contents>);

/// Everything but `objects` and the counters is derived from `objects`.
#[derive(Clone, Default)]
pub(crate) struct Contents {
    pub objects: OrdMap<Oid, Object>,
    pub names: Map<Namespace, Map<Arc<str>, Arc<[Oid]>>>,
    /// From an index, constraint, trigger, policy, row type or array type to the object that contains it.
    pub containers: Map<Oid, Oid>,
    /// From an OID to the objects that require it.
    pub dependents: Map<Oid, OrdSet<Oid>>,
    pub children: Map<Oid, OrdSet<Oid>>,
    pub types: Map<Oid, Type>,
    pub version: u64,
    pub next_oid: Arc<AtomicU32>,
}

impl Catalog {
    pub(crate) fn empty() -> Self {
        Self(Arc::new(Contents { next_oid: Arc::new(AtomicU32::new(oids::FIRST_USER)), ..Contents::default() }))
    }

    /// Differs between any two catalogs of this process whose contents may differ.
    pub fn version(&self) -> u64 {
        self.0.version
    }

    /// An OID that nothing has had. The counter is shared by all clones, so a rollback does not return it.
    pub fn new_oid(&self) -> Oid {
        self.0.next_oid.fetch_add(1, Ordering::Relaxed)
    }

    /// Fails, changing nothing, if a name is taken.
    pub fn apply(&mut self, edit: &Edit) -> Result<()> {
        if let Edit::Put(object) = edit {
            self.check_names(object)?;
            self.check_not_member_of_itself(object.oid(), object.component_types())?;
        }
        let contents = self.change();
        let replaced = contents.remove(edit.oid());
        if let Edit::Put(object) = edit {
            contents.insert(object.clone());
            contents.resolve_types(object.oid());
            if replaced {
                contents.refresh_users_of_type(object);
            }
        }
        Ok(())
    }

    /// The catalog after a transaction's edits. Fails if another transaction has committed a change that they clash with.
    pub fn replay(&self, edits: &[Edit]) -> Result<Catalog> {
        let mut catalog = self.clone();
        for edit in edits {
            catalog.apply(edit)?;
        }
        for edit in edits {
            let is_whole = match catalog.object(edit.oid()) {
                Some(object) => object.requirements().into_iter().all(|oid| catalog.container(oid).is_some()),
                None => {
                    let types = self.object(edit.oid()).and_then(Object::type_oids).into_iter().flatten();
                    !types.chain([edit.oid()]).any(|oid| catalog.0.dependents.contains_key(&oid))
                }
            };
            if !is_whole {
                bail!(SERIALIZATION_FAILURE, "could not serialize access due to a concurrent schema change");
            }
        }
        Ok(catalog)
    }

    pub(crate) fn change(&mut self) -> &mut Contents {
        static LAST_VERSION: AtomicU64 = AtomicU64::new(0);
        let contents = Arc::make_mut(&mut self.0);
        contents.version = LAST_VERSION.fetch_add(1, Ordering::Relaxed) + 1;
        contents
    }

    pub(crate) fn named(&self, namespace: Namespace, name: &str) -> &[Oid] {
        self.0.names.get(&namespace).and_then(|names| names.get(name)).map_or(&[], |oids| oids)
    }

    /// Refuses to make an object's values of these types if one of them is made, at any depth, of the object's own.
    pub fn check_not_member_of_itself(&self, object: Oid, mut types: Vec<Oid>) -> Result<()> {
        let mut seen = std::collections::HashSet::new();
        while let Some(ty) = types.pop() {
            match self.container(ty) {
                Some(it) if it.oid() == object => {
                    bail!(INVALID_TABLE_DEFINITION, "composite type {} cannot be made a member of itself", it.name())
                }
                Some(it) if seen.insert(it.oid()) => types.extend(it.component_types()),
                _ => {}
            }
        }
        Ok(())
    }

    fn check_names(&self, object: &Object) -> Result<()> {
        for (namespace, name, _) in object.names() {
            let others = self.named(namespace, name).iter().filter_map(|&oid| self.container(oid));
            for other in others.filter(|other| other.oid() != object.oid()) {
                if let Some(error) = name_clash(namespace, name, object, other) {
                    return Err(error);
                }
            }
        }
        Ok(())
    }
}

fn name_clash(namespace: Namespace, name: &str, new: &Object, old: &Object) -> Option<Error> {
    Some(match (namespace, new, old) {
        (Namespace::Databases, ..) => error!(DUPLICATE_DATABASE, "database \"{name}\" already exists"),
        (Namespace::Roles, ..) => error!(DUPLICATE_OBJECT, "role \"{name}\" already exists"),
        (Namespace::Schemas(_), ..) => error!(DUPLICATE_SCHEMA, "schema \"{name}\" already exists"),
        (Namespace::Subscriptions(_), ..) => error!(DUPLICATE_OBJECT, "subscription \"{name}\" already exists"),
        (Namespace::Publications(_), ..) => error!(DUPLICATE_OBJECT, "publication \"{name}\" already exists"),
        (Namespace::Collations(..), ..) => error!(DUPLICATE_OBJECT, "collation \"{name}\" already exists"),
        (Namespace::Types(..), ..) => error!(DUPLICATE_OBJECT, "type \"{name}\" already exists"),
        (Namespace::Relations(..), ..) => error!(DUPLICATE_TABLE, "relation \"{name}\" already exists"),
        (_, Object::Routine(new), Object::Routine(old)) if new.input_types() == old.input_types() => {
            error!(DUPLICATE_FUNCTION, "function \"{name}\" already exists with same argument types")
        }
        (_, Object::Accessory(new), Object::Accessory(old))
            if std::mem::discriminant(&new.kind) == std::mem::discriminant(&old.kind)
                && (new.types == old.types
                    || !matches!(new.kind, AccessoryKind::Operator | AccessoryKind::Cast { .. })) =>
        {
            match new.kind {
                AccessoryKind::Statistics => error!(DUPLICATE_OBJECT, "statistics object \"{name}\" already exists"),
                AccessoryKind::Dictionary | AccessoryKind::Configuration => {
                    error!(UNIQUE_VIOLATION, "{} \"{name}\" already exists", new.kind.noun())
                }
                AccessoryKind::Operator => error!(DUPLICATE_FUNCTION, "operator {name} already exists"),
                AccessoryKind::Cast { .. } => error!(DUPLICATE_OBJECT, "a cast between these types already exists"),
                AccessoryKind::HashClass => {
                    error!(DUPLICATE_OBJECT, "operator class \"{name}\" for access method \"hash\" already exists")
                }
            }
        }
        (Namespace::Routines(..) | Namespace::Constraints(..) | Namespace::Accessories(..), ..) => return None,
    })
}

fn parents(object: &Object) -> &[Oid] {
    match object {
        Object::Relation(relation) => &relation.parents,
        _ => &[],
    }
}

fn unlink(links: &mut Map<Oid, OrdSet<Oid>>, from: Oid, to: Oid) {
    if let Some(targets) = links.get_mut(&from) {
        targets.remove(&to);
        if targets.is_empty() {
            links.remove(&from);
        }
    }
}

impl Contents {
    /// Adds an object whose OID is free, leaving its types unresolved.
    pub fn insert(&mut self, object: Object) {
        let oid = object.oid();
        for (namespace, name, named) in object.names() {
            let names = self.names.entry(namespace).or_default();
            let others = names.get(name).map_or(&[][..], |others| others);
            let all = others.iter().copied().chain([named]).collect();
            names.insert(name.into(), all);
        }
        for part in object.parts() {
            self.containers.insert(part, oid);
        }
        for required in object.requirements() {
            self.dependents.entry(required).or_default().insert(oid);
        }
        for &parent in parents(&object) {
            self.children.entry(parent).or_default().insert(oid);
        }
        self.objects.insert(oid, object);
    }

    fn remove(&mut self, oid: Oid) -> bool {
        let Some(object) = self.objects.remove(&oid) else { return false };
        for (namespace, name, named) in object.names() {
            let names = self.names.entry(namespace).or_default();
            let all = names.remove(name).unwrap_or_default();
            let others: Arc<[Oid]> = all.iter().copied().filter(|&other| other != named).collect();
            if !others.is_empty() {
                names.insert(name.into(), others);
            } else if names.is_empty() {
                self.names.remove(&namespace);
            }
        }
        for part in object.parts() {
            self.containers.remove(&part);
        }
        for required in object.requirements() {
            unlink(&mut self.dependents, required, oid);
        }
        for &parent in parents(&object) {
            unlink(&mut self.children, parent, oid);
        }
        for type_oid in object.type_oids().into_iter().flatten() {
            self.types.remove(&type_oid);
        }
        true
    }

    /// The type's handle, resolving first whatever defines it.
    fn resolved(&mut self, oid: Oid) -> Option<Type> {
        if let Some(ty) = Type::builtin(oid).or_else(|| self.types.get(&oid).cloned()) {
            return Some(ty);
        }
        self.resolve_types(self.containers.get(&oid).copied().unwrap_or(oid));
        self.types.get(&oid).cloned()
    }

    /// Brings the type handles inside the object up to date, and makes the handle of the type that it defines.
    pub fn resolve_types(&mut self, oid: Oid) {
        let defined = match self.objects.get(&oid).cloned() {
            Some(Object::Type(ty)) => match &ty.definition {
                TypeDefinition::Enum(_) => Some(Type::new_enum(oid, ty.array_type, &ty.name)),
                TypeDefinition::Domain(domain) => self
                    .resolved(domain.base)
                    .map(|base| Type::new_domain(oid, ty.array_type, &ty.name, base, domain.typmod)),
                TypeDefinition::Range(range) => self
                    .resolved(range.subtype)
                    .map(|subtype| Type::new_range(oid, ty.array_type, &ty.name, subtype, range.multirange)),
                TypeDefinition::Multirange(range) => {
                    self.resolved(*range).map(|range| Type::new_multirange(oid, ty.array_type, &ty.name, range))
                }
                TypeDefinition::Shell => Some(Type::new_opaque(oid, ty.array_type, &ty.name)),
                TypeDefinition::Base { like, .. } => {
                    Type::builtin(*like).map(|like| Type::new_base(oid, ty.array_type, &ty.name, like))
                }
                // An extension's type, in whichever schema it was put, is another name for the built-in one.
                TypeDefinition::Opaque => Some(match Type::of_extension(&ty.name) {
                    Some(builtin) => Type::new_domain(oid, ty.array_type, &ty.name, builtin, pgsub_types::NO_TYPMOD),
                    None => Type::new_opaque(oid, ty.array_type, &ty.name),
                }),
            },
            Some(Object::Relation(mut relation)) => {
                if relation.columns.iter().any(|column| column.ty.oid() >= oids::FIRST_USER) {
                    for column in &mut Arc::make_mut(&mut relation).columns {
                        self.refresh(&mut column.ty);
                    }
                }
                let fields = relation.columns.iter().map(|column| Field {
                    name: column.name.clone(),
                    ty: column.ty.clone(),
                    typmod: column.typmod,
                });
                let row_type = (relation.row_type != 0).then(|| {
                    Type::new_composite(relation.row_type, relation.array_type, &relation.name, fields.collect())
                });
                // A key may be of the relation's own row type.
                self.remember(row_type);
                if relation.key_parts().any(|part| part.ty.oid() >= oids::FIRST_USER) {
                    for part in Arc::make_mut(&mut relation).key_parts_mut() {
                        self.refresh(&mut part.ty);
                    }
                }
                self.objects.insert(oid, Object::Relation(relation));
                None
            }
            _ => None,
        };
        self.remember(defined);
    }

    fn refresh(&mut self, ty: &mut Type) {
        if let Some(current) = self.resolved(ty.oid()) {
            *ty = current;
        }
    }

    fn remember(&mut self, ty: Option<Type>) {
        for ty in ty.iter().flat_map(|ty| ty.array().into_iter().chain([ty.clone()])) {
            self.types.insert(ty.oid(), ty);
        }
    }

    /// Terminates because [`Catalog::apply`] lets no type be a member of itself.
    fn refresh_users_of_type(&mut self, changed: &Object) {
        for type_oid in changed.type_oids().into_iter().flatten() {
            for user in self.dependents.get(&type_oid).cloned().unwrap_or_default() {
                let user = self.objects[&user].clone();
                if user.component_types().contains(&type_oid) {
                    self.resolve_types(user.oid());
                    self.refresh_users_of_type(&user);
                }
            }
        }
    }
}
