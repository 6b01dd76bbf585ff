//! Finding objects by OID, by name and by what links them.

use std::sync::Arc;

use pgsub_types::{Error, Oid, Result, Type};

use crate::object::Namespace;
use crate::{
    Accessory, Catalog, Collation, Constraint, DEFAULT_COLLATION, Database, Domain, ForeignKey, Index, Locale,
    LocaleProvider, Object, Publication, Relation, Role, Routine, SHARED, Schema, Subscription, UserType, collation,
    oids,
};

macro_rules! by_oid {
    ($($one:ident, $all:ident: $variant:ident($payload:ty);)*) => {$(
        pub fn $one(&self, oid: Oid) -> Option<&Arc<$payload>> {
            match self.object(oid)? {
                Object::$variant(found) => Some(found),
                _ => None,
            }
        }

        /// Those of every database, in OID order.
        pub fn $all(&self) -> impl Iterator<Item = &Arc<$payload>> {
            self.objects().filter_map(|object| match object {
                Object::$variant(found) => Some(found),
                _ => None,
            })
        }
    )*};
}

impl Catalog {
    by_oid! {
        database, databases: Database(Database);
        role, roles: Role(Role);
        schema, schemas: Schema(Schema);
        collation, collations: Collation(Collation);
        user_type, user_types: Type(UserType);
        relation, relations: Relation(Relation);
        routine, routines: Routine(Routine);
        accessory, accessories: Accessory(Accessory);
        subscription, subscriptions: Subscription(Subscription);
        publication, publications: Publication(Publication);
    }

    pub fn object(&self, oid: Oid) -> Option<&Object> {
        self.0.objects.get(&oid)
    }

    /// The highest that an object has.
    pub fn last_oid(&self) -> Oid {
        self.0.objects.get_max().map_or(0, |(oid, _)| *oid)
    }

    pub fn object_count(&self) -> usize {
        self.0.objects.len()
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.0.objects.values()
    }

    /// The object with this OID, or the one that contains the index, constraint, trigger, policy or type that has it.
    pub fn container(&self, oid: Oid) -> Option<&Object> {
        self.object(oid).or_else(|| self.object(*self.0.containers.get(&oid)?))
    }

    /// The relation with this OID, or whose index, constraint, trigger, policy or row type has it.
    pub fn relation_containing(&self, oid: Oid) -> Option<&Arc<Relation>> {
        match self.container(oid)? {
            Object::Relation(relation) => Some(relation),
            _ => None,
        }
    }

    pub fn index(&self, oid: Oid) -> Option<(&Arc<Relation>, &Index)> {
        let relation = self.relation_containing(oid)?;
        Some((relation, relation.index(oid)?))
    }

    pub fn constraint(&self, oid: Oid) -> Option<(&Object, &Constraint)> {
        let object = self.container(oid)?;
        Some((object, object.constraints().iter().find(|constraint| constraint.oid == oid)?))
    }

    /// Any type: built in, the user's, a relation's row type, or an array of one.
    pub fn type_by_oid(&self, oid: Oid) -> Option<Type> {
        Type::builtin(oid).or_else(|| self.0.types.get(&oid).cloned())
    }

    pub fn domain(&self, oid: Oid) -> Option<&Domain> {
        self.user_type(oid)?.as_domain()
    }

    pub fn enum_label(&self, enum_type: Oid, rank: i64) -> Option<&str> {
        self.user_type(enum_type)?.as_enum()?.label(rank)
    }

    pub fn enum_rank(&self, enum_type: Oid, label: &str) -> Option<i64> {
        self.user_type(enum_type)?.as_enum()?.rank(label)
    }

    /// The collation that a column of this type has unless it names one; 0 if the type is not collatable.
    pub fn type_collation(&self, ty: &Type) -> Oid {
        match self.domain(ty.element().filter(|_| !ty.is_domain()).unwrap_or(ty).oid()) {
            Some(domain) if domain.collation != 0 => domain.collation,
            _ => collation::of_type(ty),
        }
    }

    /// The locale that a collation sorts by in `database`.
    pub fn locale(&self, database: Oid, collation: Oid) -> Option<&Locale> {
        match collation {
            DEFAULT_COLLATION => Some(&self.database(database)?.locale),
            _ => Some(&self.collation(collation)?.locale),
        }
    }

    /// How text under a collation compares in `database`; by its bytes for collation 0.
    pub fn collator(&self, database: Oid, collation: Oid) -> Result<pgsub_types::Collation> {
        let Some(locale) = self.locale(database, collation) else { return Ok(pgsub_types::Collation::C) };
        if locale.nondeterministic {
            return Err(Error::unsupported("a nondeterministic collation"));
        }
        let provider = match locale.provider {
            LocaleProvider::Libc => b'c',
            LocaleProvider::Icu => b'i',
            LocaleProvider::Builtin => b'b',
        };
        pgsub_types::Collation::from_locale(provider, &locale.name)
    }

    /// Empty if there is no such schema.
    pub fn schema_name(&self, oid: Oid) -> &str {
        self.schema(oid).map_or("", |schema| &schema.name)
    }

    /// Empty if there is no such role.
    pub fn role_name(&self, oid: Oid) -> &str {
        self.role(oid).map_or("", |role| &role.name)
    }

    /// With its schema and without quotes, as messages name it.
    pub fn display_name(&self, relation: &Relation) -> String {
        format!("{}.{}", self.schema_name(relation.schema), relation.name)
    }

    fn first_named(&self, namespace: Namespace, name: &str) -> Option<Oid> {
        self.named(namespace, name).first().copied()
    }

    /// Looks among the database's objects in the schema, then among the shared ones.
    fn in_schema(&self, namespace: fn(Oid, Oid) -> Namespace, database: Oid, schema: Oid, name: &str) -> &[Oid] {
        match self.named(namespace(database, schema), name) {
            [] => self.named(namespace(SHARED, schema), name),
            found => found,
        }
    }

    pub fn database_named(&self, name: &str) -> Option<&Arc<Database>> {
        self.database(self.first_named(Namespace::Databases, name)?)
    }

    pub fn role_named(&self, name: &str) -> Option<&Arc<Role>> {
        self.role(self.first_named(Namespace::Roles, name)?)
    }

    pub fn subscription_named(&self, database: Oid, name: &str) -> Option<&Arc<Subscription>> {
        self.subscription(self.first_named(Namespace::Subscriptions(database), name)?)
    }

    pub fn publication_named(&self, database: Oid, name: &str) -> Option<&Arc<Publication>> {
        self.publication(self.first_named(Namespace::Publications(database), name)?)
    }

    /// In no order, and at no cost for a database that has none.
    pub fn publications_in(&self, database: Oid) -> impl Iterator<Item = &Arc<Publication>> {
        let names = self.0.names.get(&Namespace::Publications(database)).into_iter().flat_map(|names| names.values());
        names.flat_map(|oids| oids.iter()).filter_map(|&oid| self.publication(oid))
    }

    pub fn schema_named(&self, database: Oid, name: &str) -> Option<&Arc<Schema>> {
        let find = |database| self.first_named(Namespace::Schemas(database), name);
        self.schema(find(database).or_else(|| find(SHARED))?)
    }

    /// The OID of a relation or an index, which share a namespace.
    pub fn class_named(&self, database: Oid, schema: Oid, name: &str) -> Option<Oid> {
        self.in_schema(Namespace::Relations, database, schema, name).first().copied()
    }

    pub fn relation_named(&self, database: Oid, schema: Oid, name: &str) -> Option<&Arc<Relation>> {
        self.relation(self.class_named(database, schema, name)?)
    }

    pub fn relation_in_schema_named(&self, database: Oid, schema: &str, name: &str) -> Option<&Arc<Relation>> {
        self.relation_named(database, self.schema_named(database, schema)?.oid, name)
    }

    pub fn collation_named(&self, database: Oid, schema: Oid, name: &str) -> Option<&Arc<Collation>> {
        self.collation(*self.in_schema(Namespace::Collations, database, schema, name).first()?)
    }

    /// Finds a type by its `typname`: `int4` and `_int4`, not `integer`.
    pub fn type_named(&self, database: Oid, schema: Oid, name: &str) -> Option<Type> {
        if schema == oids::PG_CATALOG
            && let Some(builtin) = Type::builtin_named(name)
        {
            return Some(builtin);
        }
        let find = |name| self.type_by_oid(*self.in_schema(Namespace::Types, database, schema, name).first()?);
        find(name).or_else(|| find(name.strip_prefix('_')?)?.array())
    }

    pub fn routines_named(&self, database: Oid, schema: Oid, name: &str) -> Vec<&Arc<Routine>> {
        self.in_schema(Namespace::Routines, database, schema, name)
            .iter()
            .filter_map(|&oid| self.routine(oid))
            .collect()
    }

    pub fn accessories_named(
        &self,
        database: Oid,
        schema: Oid,
        name: &str,
    ) -> impl Iterator<Item = &Arc<Accessory>> + use<'_> {
        self.named(Namespace::Accessories(database, schema), name).iter().filter_map(|&oid| self.accessory(oid))
    }

    /// A cast that a user has defined.
    pub fn cast(&self, database: Oid, from: Oid, to: Oid) -> Option<&Arc<Accessory>> {
        self.accessories_named(database, 0, "").find(|cast| cast.types == [from, to])
    }

    /// The constraints of this name on the schema's tables and domains.
    pub fn constraints_named(&self, database: Oid, schema: Oid, name: &str) -> &[Oid] {
        self.named(Namespace::Constraints(database, schema), name)
    }

    /// The other objects that require this one, or a type that it defines, in OID order.
    pub fn dependents(&self, oid: Oid) -> Vec<&Object> {
        let types = self.object(oid).and_then(Object::type_oids).into_iter().flatten();
        let mut found: Vec<Oid> =
            types.chain([oid]).filter_map(|oid| self.0.dependents.get(&oid)).flatten().copied().collect();
        found.sort_unstable();
        found.dedup();
        found.into_iter().filter(|&other| other != oid).filter_map(|other| self.object(other)).collect()
    }

    pub fn has_children(&self, table: Oid) -> bool {
        self.0.children.contains_key(&table)
    }

    /// The table's partitions or the tables that inherit from it, in OID order.
    pub fn children(&self, table: Oid) -> impl Iterator<Item = &Arc<Relation>> {
        self.0.children.get(&table).into_iter().flatten().filter_map(|&child| self.relation(child))
    }

    /// The table and all below it, breadth first, each once.
    pub fn descendants(&self, table: Oid) -> Vec<&Arc<Relation>> {
        let mut found: Vec<_> = self.relation(table).into_iter().collect();
        let mut next = 0;
        while let Some(parent) = found.get(next) {
            for child in self.children(parent.oid) {
                if child.parents.len() == 1 || found.iter().all(|seen| seen.oid != child.oid) {
                    found.push(child);
                }
            }
            next += 1;
        }
        found
    }

    /// The table and its partitions at every level, but no table that merely inherits from it.
    pub fn partition_tree(&self, table: Oid) -> Vec<&Arc<Relation>> {
        match self.relation(table) {
            Some(relation) if relation.partition_key.is_some() => self.descendants(table),
            relation => relation.into_iter().collect(),
        }
    }

    /// The partitioned table that this one is a partition of.
    pub fn partition_parent(&self, table: &Relation) -> Option<&Arc<Relation>> {
        self.relation(*table.parents.first().filter(|_| table.is_partition())?)
    }

    /// The table, the one that it is a partition of, and so on up.
    pub fn partition_ancestors(&self, table: Oid) -> impl Iterator<Item = &Arc<Relation>> {
        std::iter::successors(self.relation(table), |table| self.partition_parent(table))
    }

    /// The foreign keys, its own too, that name this very table. Partitions' copies of a key are included.
    pub fn foreign_keys_to(&self, table: Oid) -> Vec<(&Arc<Relation>, &Constraint, &ForeignKey)> {
        let others = self.0.dependents.get(&table).into_iter().flatten().copied();
        let mut found = Vec::new();
        for referencing in [table].into_iter().chain(others).filter_map(|oid| self.relation(oid)) {
            let keys = referencing.foreign_keys().filter(|(_, key)| key.referenced_table == table);
            found.extend(keys.map(|(constraint, key)| (referencing, constraint, key)));
        }
        found
    }
}
