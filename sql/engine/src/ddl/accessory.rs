//! CREATE OPERATOR, OPERATOR CLASS and CAST.

use pgsub_catalog::{Accessory, AccessoryKind};
use pgsub_planner::parse::ast::QualifiedName;
use pgsub_planner::parse::ddl::{CreateAccessory, ObjectKind, ObjectName, ParameterDefinition};
use pgsub_types::{Error, Kind, Oid, Result, Type, bail, error, oid};

use super::Editor;

impl Editor {
    pub(super) fn create_accessory(&self, create: &CreateAccessory) -> Result<()> {
        let types = create.types.iter().map(|name| Ok(self.type_named(name)?.0)).collect::<Result<Vec<_>>>()?;
        let oids: Vec<Oid> = types.iter().map(Type::oid).collect();
        let find = |name: &ObjectName| -> Result<_> {
            let arguments = name.parameters.as_deref().map_or(Ok(oids.clone()), |given| self.parameter_oids(given))?;
            let (function, result) = self.support_function(&name.name, &arguments)?;
            Ok((function, arguments, result))
        };
        let function = create.function.as_ref().map(find).transpose()?;
        let signature = function.as_ref().map(|(_, arguments, result)| (&arguments[..], *result));
        let schema = match create.kind {
            AccessoryKind::Cast { method, .. } => {
                self.check_cast(&types[0], &types[1], method, signature).map(|()| 0)?
            }
            AccessoryKind::HashClass if !self.is_superuser() => {
                bail!(INSUFFICIENT_PRIVILEGE, "must be superuser to create an operator class")
            }
            // Whatever would hash the values of a base type is refused, so its class needs no function.
            AccessoryKind::HashClass if signature.is_none() && types[0].like().is_some() => {
                self.creation_schema(&create.name)?
            }
            AccessoryKind::HashClass if signature.is_none() => {
                return Err(Error::unsupported("a hash operator class that is a default or has no support function 2"));
            }
            AccessoryKind::HashClass if signature != Some((&[oids[0], oid::INT8], oid::INT8)) => {
                bail!(INVALID_OBJECT_DEFINITION, "hash function 2 must take the type and a bigint, and return bigint")
            }
            _ => self.creation_schema(&create.name)?,
        };
        let function = function.map(|(function, ..)| function);
        self.put(Accessory { types: oids, function, ..self.new_accessory(create.kind, schema, &create.name.name) })
    }

    pub(super) fn new_accessory(&self, kind: AccessoryKind, schema: Oid, name: &str) -> Accessory {
        Accessory {
            oid: self.new_oid(),
            database: self.database(),
            schema,
            name: name.into(),
            owner: self.user(),
            kind,
            types: Vec::new(),
            function: None,
            comment: None,
            details: Default::default(),
        }
    }

    fn parameter_oids(&self, parameters: &[ParameterDefinition]) -> Result<Vec<Oid>> {
        parameters.iter().map(|parameter| Ok(self.parameter_type(parameter)?.oid())).collect()
    }

    /// `function` has the argument types and the result type.
    fn check_cast(&self, from: &Type, to: &Type, method: char, function: Option<(&[Oid], Oid)>) -> Result<()> {
        let (catalog, registry) = (self.catalog(), self.statement.engine().registry());
        let owns = |ty: &Type| catalog.container(ty.oid()).is_some_and(|object| self.acts_as_owner(object.owner()));
        if let Some(pseudo) = [from, to].into_iter().find(|ty| ty.category() == b'P') {
            bail!(WRONG_OBJECT_TYPE, "data type {pseudo} is a pseudo-type");
        } else if !self.is_superuser() && !owns(from) && !owns(to) {
            bail!(INSUFFICIENT_PRIVILEGE, "must be owner of type {from} or type {to}");
        } else if from.is_domain() || to.is_domain() {
            self.statement.warning(error!(WRONG_OBJECT_TYPE, "cast will be ignored because a data type is a domain"));
        }
        let is_alike = |a: &Type, b: Oid| {
            let relabels = |b: Type| registry.cast(a.base(), &b).is_some_and(|cast| cast.function.is_none());
            a.oid() == b || a.base().oid() == b || catalog.type_by_oid(b).is_some_and(relabels)
        };
        let flaw = match function {
            Some(([first, ..], _)) if !is_alike(from, *first) => {
                "argument of cast function must match or be binary-coercible from source data type"
            }
            Some(([_] | [_, oid::INT4] | [_, oid::INT4, oid::BOOL], result)) => {
                match catalog.type_by_oid(result).is_some_and(|result| is_alike(&result, to.oid())) {
                    true => "",
                    false => "return data type of cast function must match or be binary-coercible to target data type",
                }
            }
            Some(_) => "cast function must take the value, and optionally an integer and a boolean",
            None if method == 'b' && !self.is_superuser() => {
                bail!(INSUFFICIENT_PRIVILEGE, "must be superuser to create a cast WITHOUT FUNCTION")
            }
            None if method == 'b' && from.like().unwrap_or(from) == to.like().unwrap_or(to) => "",
            None if method == 'b' && !is_alike(from, to.base().oid()) => match to.kind() {
                Kind::Record | Kind::Enum | Kind::Array => "these data types are not binary-compatible",
                _ => return Err(Error::unsupported("a cast WITHOUT FUNCTION between these types")),
            },
            None => "",
        };
        if !flaw.is_empty() {
            bail!(INVALID_OBJECT_DEFINITION, "{flaw}");
        } else if from == to {
            bail!(INVALID_OBJECT_DEFINITION, "source data type and target data type are the same");
        }
        let is_built_in = registry.all_casts().any(|(source, target, _)| (source, target) == (from.oid(), to.oid()));
        if is_built_in || catalog.cast(self.database(), from.oid(), to.oid()).is_some() {
            bail!(DUPLICATE_OBJECT, "cast from type {from} to type {to} already exists");
        }
        Ok(())
    }

    pub(super) fn find_accessory(&self, object: &ObjectName) -> Result<Oid> {
        let (catalog, name) = (self.catalog(), &object.name);
        let types = self.parameter_oids(object.parameters.as_deref().unwrap_or_default())?;
        let names: Vec<String> = types.iter().map(|&oid| self.type_name(oid)).collect();
        match (object.kind, &names[..]) {
            (ObjectKind::Cast, [from, to]) => (catalog.cast(self.database(), types[0], types[1]).map(|cast| cast.oid))
                .ok_or_else(|| error!(UNDEFINED_OBJECT, "cast from type {from} to type {to} does not exist")),
            (ObjectKind::Statistics, _) => {
                let found = self.path().accessories(&catalog, name.schema.as_deref(), &name.name)?;
                let found = found.into_iter().find(|it| it.kind == AccessoryKind::Statistics).map(|it| it.oid);
                found.ok_or_else(|| error!(UNDEFINED_OBJECT, "statistics object \"{name}\" does not exist"))
            }
            (ObjectKind::Operator, _) => {
                let found = self.path().accessories(&catalog, name.schema.as_deref(), &name.name)?;
                let found = found.into_iter().find(|operator| operator.types == types).map(|operator| operator.oid);
                found.ok_or_else(|| error!(UNDEFINED_FUNCTION, "operator {name}({}) does not exist", names.join(",")))
            }
            _ => self.hash_class(name)?.map(|(oid, _)| oid).ok_or_else(|| {
                error!(UNDEFINED_OBJECT, "operator class \"{name}\" does not exist for access method \"hash\"")
            }),
        }
    }

    /// The user's operator class of that name, and its type.
    pub(super) fn hash_class(&self, name: &QualifiedName) -> Result<Option<(Oid, Oid)>> {
        let catalog = self.catalog();
        let found = self.path().accessories(&catalog, name.schema.as_deref(), &name.name)?;
        Ok(found.into_iter().find(|it| it.kind == AccessoryKind::HashClass).map(|it| (it.oid, it.types[0])))
    }
}
