//! CREATE and ALTER TYPE and DOMAIN.

use pgsub_catalog::{AclKind, Enum, Object, Range, RelationKind, TypeDefinition, UserType};
use pgsub_planner::parse::ast::QualifiedName;
use pgsub_planner::parse::ddl::{ColumnDefinition, NewType, ObjectKind, ObjectName, TypeAction};
use pgsub_storage::LockMode;
use pgsub_types::text::NAME_BYTES_MAX;
use pgsub_types::{Error, Kind, Oid, Result, Type, bail, error};

use super::Editor;

fn check_label(label: &str) -> Result<()> {
    if label.len() > NAME_BYTES_MAX {
        let detail = format!("Labels must be {NAME_BYTES_MAX} bytes or less.");
        return Err(error!(INVALID_NAME, "invalid enum label \"{label}\"").with_detail(detail));
    }
    Ok(())
}

fn label_position(labels: &Enum, label: &str) -> Result<usize> {
    labels.position(label).ok_or_else(|| error!(INVALID_PARAMETER_VALUE, "\"{label}\" is not an existing enum label"))
}

fn duplicate_label(label: &str) -> Error {
    error!(DUPLICATE_OBJECT, "enum label \"{label}\" already exists")
}

impl Editor {
    pub(super) fn create_type(&self, schema: Oid, name: &str, definition: TypeDefinition) -> Result<Oid> {
        let (array_type, oid) = (self.new_oid(), self.new_oid());
        self.put(UserType {
            oid,
            database: self.database(),
            schema,
            name: name.into(),
            owner: self.user(),
            array_type,
            definition,
            mirrored_by: None,
            acl: self.initial_acl(AclKind::Type, schema),
            comment: None,
        })?;
        Ok(oid)
    }

    pub(super) fn define_type(&self, name: &QualifiedName, new: &NewType) -> Result<()> {
        let (schema, name) = (self.creation_schema(name)?, &name.name);
        let definition = match new {
            NewType::Shell => self.require_superuser("create a base type").map(|()| TypeDefinition::Shell)?,
            NewType::Base { input, output } => return self.define_base_type(schema, name, input, output),
            NewType::Composite(attributes) => return self.create_composite(schema, name, attributes),
            NewType::Enum(names) => {
                let mut labels = Enum::default();
                for label in names {
                    if labels.position(label).is_some() {
                        bail!(UNIQUE_VIOLATION, "enum label \"{label}\" used more than once");
                    }
                    self.add_label(&mut labels, usize::MAX, label)?;
                }
                TypeDefinition::Enum(labels)
            }
            NewType::Range { subtype, collation, subtype_diff, multirange } => {
                let subtype = self.type_named(subtype)?.0;
                let collation = self.collation_for(&subtype, collation.as_ref())?;
                let range =
                    Range { subtype: subtype.oid(), multirange: 0, collation, subtype_diff: subtype_diff.clone() };
                self.check_subtype(&subtype, collation)?;
                return self.create_range(schema, name, range, multirange.as_ref());
            }
            NewType::Domain(definition) => TypeDefinition::Domain(self.define_domain((schema, name), definition)?),
        };
        self.create_type(schema, name, definition).map(drop)
    }

    fn check_subtype(&self, subtype: &Type, collation: Oid) -> Result<()> {
        if subtype.category() == b'P' {
            bail!(DATATYPE_MISMATCH, "range subtype cannot be {subtype}");
        }
        if subtype.kind() != Kind::Opaque && pgsub_types::check_comparable(subtype).is_err() {
            bail!(UNDEFINED_OBJECT, "data type {subtype} has no default operator class for access method \"btree\"");
        }
        if !pgsub_types::key::follows(subtype, &self.catalog().collator(self.database(), collation)?) {
            return Err(Error::unsupported("a range of text that does not sort by its bytes"));
        }
        pgsub_types::check_comparable(subtype)
    }

    fn create_range(&self, schema: Oid, name: &str, range: Range, multirange: Option<&QualifiedName>) -> Result<()> {
        let oid = self.create_type(schema, name, TypeDefinition::Range(range.clone()))?;
        let (schema, name) = match multirange {
            Some(given) => (self.creation_schema(given)?, given.name.clone()),
            None => (schema, Range::multirange_name(name)),
        };
        let multirange = self.create_type(schema, &name, TypeDefinition::Multirange(oid))?;
        let Object::Type(ty) = self.object(oid)? else { return Err(Error::internal("a new range type is missing")) };
        self.put(UserType { definition: TypeDefinition::Range(Range { multirange, ..range }), ..UserType::clone(&ty) })
    }

    fn create_composite(&self, schema: Oid, name: &str, attributes: &[ColumnDefinition]) -> Result<()> {
        if self.catalog().type_named(self.database(), schema, name).is_some_and(|ty| ty.element().is_none()) {
            bail!(DUPLICATE_OBJECT, "type \"{name}\" already exists");
        }
        let mut relation = self.new_relation(schema, name, RelationKind::Composite);
        for (attribute, ty) in attributes.iter().filter_map(|attribute| Some((attribute, attribute.ty.as_ref()?))) {
            if relation.column_named(&attribute.name.text).is_some() {
                bail!(DUPLICATE_COLUMN, "column \"{}\" specified more than once", attribute.name.text);
            }
            self.append_column(&mut relation, self.bare_column(name, attribute, ty)?)?;
        }
        self.save(relation).map(drop)
    }

    fn add_label(&self, labels: &mut Enum, position: usize, label: &str) -> Result<()> {
        check_label(label)?;
        if !labels.insert(position.min(labels.labels.len()), self.new_oid(), label) {
            bail!(PROGRAM_LIMIT_EXCEEDED, "too many enum labels have been added between the same two labels");
        }
        Ok(())
    }

    pub(super) fn alter_type(&self, name: &QualifiedName, action: &TypeAction) -> Result<()> {
        let is_for_enum = matches!(action, TypeAction::AddLabel { .. } | TypeAction::RenameLabel { .. });
        let kind = if is_for_enum { ObjectKind::Type } else { ObjectKind::Domain };
        let oid = self.open(&ObjectName::new(kind, name.clone()), LockMode::Exclusive)?.oid();
        let Object::Type(ty) = self.object(oid)? else { bail!(WRONG_OBJECT_TYPE, "{name} is not an enum") };
        let mut changed = UserType::clone(&ty);
        let no_such =
            |constraint| error!(UNDEFINED_OBJECT, "constraint \"{constraint}\" of domain \"{name}\" does not exist");
        let mut to_validate = None;
        match (&mut changed.definition, action) {
            (TypeDefinition::Enum(labels), TypeAction::AddLabel { label, if_not_exists, neighbour }) => {
                if labels.position(label).is_some() {
                    return self.skip_or_fail(*if_not_exists, duplicate_label(label));
                }
                let beside =
                    |(other, is_after): &(String, bool)| Ok(label_position(labels, other)? + usize::from(*is_after));
                let position: Result<usize> = neighbour.as_ref().map_or(Ok(usize::MAX), beside);
                self.add_label(labels, position?, label)?;
            }
            (TypeDefinition::Enum(labels), TypeAction::RenameLabel { from, to }) => {
                check_label(to)?;
                let position = label_position(labels, from)?;
                if labels.position(to).is_some() {
                    return Err(duplicate_label(to));
                }
                labels.labels[position].name = to.clone();
                let before = self.context()?;
                self.put(changed)?;
                return self.relabel(&before, oid);
            }
            (TypeDefinition::Domain(domain), TypeAction::SetDefault(default)) => {
                self.set_domain_default(&ty.name, domain, default.as_ref())?
            }
            (TypeDefinition::Domain(domain), TypeAction::DropNotNull) => {
                domain.constraints.retain(|it| it.check().is_some())
            }
            (TypeDefinition::Domain(domain), TypeAction::AddConstraint(definition)) => {
                self.add_domain_constraint((ty.schema, &ty.name), domain, definition)?;
                to_validate = domain.constraints.iter().max_by_key(|it| it.oid).filter(|it| !it.not_valid).cloned();
            }
            (TypeDefinition::Domain(domain), TypeAction::DropConstraint { name, if_exists }) => {
                let Some(position) = domain.constraints.iter().position(|it| it.name == *name) else {
                    return self.skip_or_fail(*if_exists, no_such(name));
                };
                domain.constraints.remove(position);
            }
            (TypeDefinition::Domain(domain), TypeAction::ValidateConstraint(name)) => {
                let constraint =
                    domain.constraints.iter_mut().find(|it| it.name == *name).ok_or_else(|| no_such(name))?;
                constraint.not_valid = false;
                to_validate = Some(constraint.clone());
            }
            _ => bail!(WRONG_OBJECT_TYPE, "{name} is not an enum"),
        }
        if let Some(constraint) = to_validate {
            self.validate_domain(&changed, oid, &constraint)?;
        }
        self.put(changed)
    }
}
