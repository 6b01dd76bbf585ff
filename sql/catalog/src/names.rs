//! Objects' names as SQL must write them under a search path: quoted where needed, and qualified where hidden.

use pgsub_types::identifier::{quote_identifier, quote_qualified};
use pgsub_types::{Kind, NO_TYPMOD, Oid, Type, Typmod, oid, typmod};

use crate::{Accessory, Catalog, Routine, SearchPath, oids};

/// An OID that names nothing is written as its number.
#[derive(Clone, Copy)]
pub struct Names<'a> {
    pub catalog: &'a Catalog,
    pub path: &'a SearchPath,
}

impl<'a> Names<'a> {
    pub fn qualified(&self, schema: Oid, name: &str) -> String {
        quote_qualified(self.catalog.schema_name(schema), name)
    }

    fn qualified_unless(&self, is_visible: bool, schema: Oid, name: &str) -> String {
        if is_visible { quote_identifier(name).into() } else { self.qualified(schema, name) }
    }

    /// The schema and name of a relation or an index of this database.
    pub fn class_parts(&self, oid: Oid) -> Option<(Oid, &'a str)> {
        let relation = self.catalog.relation_containing(oid).filter(|it| self.is_here(it.database))?;
        Some((relation.schema, if relation.oid == oid { &relation.name } else { &relation.index(oid)?.name }))
    }

    pub fn is_here(&self, database: Oid) -> bool {
        database == self.path.database || database == oids::SHARED
    }

    pub fn class_is_visible(&self, oid: Oid) -> Option<bool> {
        let (_, name) = self.class_parts(oid)?;
        Some(self.path.find_class(self.catalog, None, name).is_ok_and(|found| found == Some(oid)))
    }

    /// As `regclass`.
    pub fn class(&self, oid: Oid) -> String {
        let Some((schema, name)) = self.class_parts(oid) else { return oid.to_string() };
        self.qualified_unless(self.class_is_visible(oid) == Some(true), schema, name)
    }

    pub fn type_schema(&self, ty: &Type) -> Oid {
        self.catalog.container(ty.oid()).filter(|_| !is_built_in(ty)).map_or(oids::PG_CATALOG, |object| object.schema())
    }

    pub fn type_is_visible(&self, ty: &Type) -> bool {
        self.path.find_type(self.catalog, None, ty.name()).is_ok_and(|found| found.as_ref() == Some(ty))
    }

    /// As `format_type`, which tells an unknown modifier (`None`) from the want of one.
    pub fn type_name(&self, oid: Oid, modifier: Option<Typmod>) -> String {
        self.catalog.type_by_oid(oid).map_or_else(|| oid.to_string(), |ty| self.of_type(&ty, modifier))
    }

    pub fn of_type(&self, ty: &Type, modifier: Option<Typmod>) -> String {
        match (ty.oid(), ty.element().filter(|element| element.array_oid() == ty.oid()), modifier) {
            (_, Some(element), _) => self.of_type(element, modifier) + "[]",
            // The keywords would mean a length of 1.
            (oid::BPCHAR, _, Some(NO_TYPMOD)) => "bpchar".into(),
            (oid::BIT, _, Some(NO_TYPMOD)) => "\"bit\"".into(),
            _ if Type::of_extension(ty.name()).is_some_and(|own| own == *ty.base()) => {
                self.hidden_extension_schema(ty.name()).map_or(ty.name().into(), |schema| format!("{schema}.{ty}"))
            }
            _ if is_built_in(ty) => typmod::describe(ty, modifier.unwrap_or(NO_TYPMOD)),
            _ => {
                let name = self.qualified_unless(self.type_is_visible(ty), self.type_schema(ty), ty.name());
                let modifier =
                    modifier.filter(|modifier| *modifier >= 0 && ty.kind() == Kind::Opaque && !ty.is_domain());
                modifier.map_or(name.clone(), |modifier| format!("{name}({modifier})"))
            }
        }
    }

    /// The quoted schema of an extension, if that is off the path. Its members are built in here, but not elsewhere.
    pub fn hidden_extension_schema(&self, extension: &str) -> Option<String> {
        let installed = self.catalog.database(self.path.database)?.extensions.iter().find(|it| it.name == extension)?;
        let is_hidden = self.path.searched().all(|schema| schema != installed.schema);
        is_hidden.then(|| quote_identifier(self.catalog.schema_name(installed.schema)).into())
    }

    pub fn collation_is_visible(&self, oid: Oid) -> Option<bool> {
        let name = &self.catalog.collation(oid)?.name;
        Some(self.path.collation(self.catalog, None, name).is_ok_and(|found| found.oid == oid))
    }

    pub fn collation(&self, oid: Oid) -> String {
        let Some(collation) = self.catalog.collation(oid) else { return oid.to_string() };
        self.qualified_unless(self.collation_is_visible(oid) == Some(true), collation.schema, &collation.name)
    }

    pub fn accessory_is_visible(&self, accessory: &Accessory) -> bool {
        let is_alike = |other: &Accessory| other.kind == accessory.kind && other.types == accessory.types;
        let found = self.path.accessories(self.catalog, None, &accessory.name).unwrap_or_default();
        found.into_iter().find(|other| is_alike(other)).is_some_and(|first| first.oid == accessory.oid)
    }

    pub fn routine_is_visible(&self, routine: &Routine) -> bool {
        let found = self.path.routines(self.catalog, None, &routine.name);
        found.is_ok_and(|found| found.iter().any(|other| other.oid == routine.oid))
    }

    pub fn routine(&self, routine: &Routine) -> String {
        self.qualified_unless(self.routine_is_visible(routine), routine.schema, &routine.name)
    }

    /// As `regprocedure`.
    pub fn signature(&self, routine: &Routine) -> String {
        let types: Vec<String> = routine.inputs().map(|input| self.type_name(input.type_oid, None)).collect();
        format!("{}({})", self.routine(routine), types.join(","))
    }
}

fn is_built_in(ty: &Type) -> bool {
    Type::builtin(ty.oid()).is_some()
}
