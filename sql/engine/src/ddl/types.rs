//! Enums, domains, ranges, composite types and collations.

use pgsub_catalog::{
    AclKind, Collation, Constraint, ConstraintKind, Domain, Enum, Locale, LocaleProvider, Object, Range, RelationKind,
    TypeDefinition, UserType,
};
use pgsub_planner::bind::{Clause, Expected, RowScope};
use pgsub_planner::parse::NamedOption;
use pgsub_planner::parse::ast::{Expr, QualifiedName};
use pgsub_planner::parse::ddl::{
    ColumnDefinition, ColumnValue, ConstraintDefinition, NewType, ObjectKind, ObjectName, Rule, TypeAction, Written,
};
use pgsub_storage::LockMode;
use pgsub_types::text::NAME_BYTES_MAX;
use pgsub_types::{Error, Kind, Oid, Result, SqlState, Type, bail, error};

use super::Editor;
use super::constraint::declared;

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

    fn define_domain(&self, owner: (Oid, &str), definition: &ColumnDefinition) -> Result<Domain> {
        let type_name = definition.ty.as_ref().ok_or_else(|| Error::internal("a domain has no base type"))?;
        let (base, typmod) = self.type_named(type_name)?;
        if base.category() == b'P' || base.kind() == Kind::Unknown {
            bail!(DATATYPE_MISMATCH, "\"{}\" is not a valid base type for a domain", type_name.name);
        }
        let mut domain = Domain {
            base: base.oid(),
            typmod,
            collation: self.collation_for(&base, definition.collation.as_ref())?,
            default: self.catalog().domain(base.oid()).and_then(|base| base.default.clone()),
            constraints: Vec::new(),
        };
        match &definition.value {
            Some(ColumnValue::Default(default)) => self.set_domain_default(owner.1, &mut domain, Some(default))?,
            Some(_) => bail!(FEATURE_NOT_SUPPORTED, "specifying GENERATED not supported for domains"),
            None => {}
        }
        for constraint in &definition.constraints {
            self.add_domain_constraint(owner, &mut domain, constraint)?;
        }
        if definition.nullable && domain.not_null() {
            bail!(SYNTAX_ERROR, "conflicting NULL/NOT NULL constraints");
        }
        Ok(domain)
    }

    fn base_type(&self, domain: &Domain) -> Result<Type> {
        self.catalog().type_by_oid(domain.base).ok_or_else(|| Error::internal("a domain has lost its base type"))
    }

    fn set_domain_default(&self, name: &str, domain: &mut Domain, default: Option<&Written<Expr>>) -> Result<()> {
        let base = self.base_type(domain)?;
        let store = |default| {
            self.bind_stored(default, RowScope::None, Clause::Default, Expected::Column(name, &base, domain.typmod))
        };
        domain.default = default.map(store).transpose()?.map(|(sql, _)| sql);
        Ok(())
    }

    fn add_domain_constraint(
        &self,
        owner: (Oid, &str),
        domain: &mut Domain,
        definition: &ConstraintDefinition,
    ) -> Result<()> {
        let (kind, label) = match &definition.rule {
            Rule::NotNull(_) if domain.not_null() => return Ok(()),
            Rule::NotNull(_) => (ConstraintKind::NotNull { column: 0 }, "not_null"),
            Rule::Check(expression) => {
                let base = self.base_type(domain)?;
                let scope = RowScope::Domain(&base, domain.typmod);
                (
                    ConstraintKind::Check(self.bind_stored(expression, scope, Clause::Check, Expected::Boolean)?.0),
                    "check",
                )
            }
            Rule::ForeignKey(_) => bail!(SYNTAX_ERROR, "foreign key constraints not possible for domains"),
            Rule::Key { primary: true, .. } => bail!(SYNTAX_ERROR, "primary key constraints not possible for domains"),
            _ => bail!(SYNTAX_ERROR, "unique constraints not possible for domains"),
        };
        let mut constraint = Constraint { oid: self.new_oid(), ..declared(definition, kind) };
        if constraint.no_inherit || constraint.not_enforced {
            bail!(INVALID_OBJECT_DEFINITION, "constraints for domains cannot be marked NO INHERIT or NOT ENFORCED");
        }
        if constraint.name.is_empty() {
            constraint.name = self.choose_constraint_name(owner, &domain.constraints, &[], label);
        } else if domain.constraints.iter().any(|own| own.name == constraint.name) {
            bail!(DUPLICATE_OBJECT, "constraint \"{}\" for domain \"{}\" already exists", constraint.name, owner.1);
        }
        // They are tested in the order of their names.
        let position = domain.constraints.partition_point(|own| own.name < constraint.name);
        domain.constraints.insert(position, constraint);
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

    /// Tests the columns of type `user`, which is the domain or one over it, against a constraint of the domain.
    fn validate_domain(&self, domain: &UserType, user: Oid, constraint: &Constraint) -> Result<()> {
        let catalog = self.catalog();
        let types = self.object(user)?.type_oids().unwrap_or_default();
        for dependent in catalog.dependents(user) {
            let table = match dependent {
                Object::Relation(table) if table.tree.is_some() => table,
                Object::Type(ty) if dependent.component_types() == [user] && ty.as_domain().is_some() => {
                    self.validate_domain(domain, ty.oid, constraint)?;
                    continue;
                }
                _ if dependent.component_types().iter().any(|ty| types.contains(ty)) => {
                    self.check_not_stored(&format!("type \"{}\"", domain.name), "it", dependent.oid())?;
                    continue;
                }
                _ => continue,
            };
            self.lock(table.oid, LockMode::Share)?;
            for column in table.columns.iter().filter(|column| types.contains(&column.ty.oid())) {
                if column.ty.oid() != user {
                    bail!(
                        FEATURE_NOT_SUPPORTED,
                        "cannot alter type \"{}\" because column \"{}.{}\" uses it",
                        domain.name,
                        table.name,
                        column.name
                    );
                }
                self.validate_domain_column(table, column, constraint)?;
            }
        }
        Ok(())
    }

    /// The column is renamed to `value` in a copy of the table, so that the domain's check can be tested as the table's.
    fn validate_domain_column(
        &self,
        table: &pgsub_catalog::Relation,
        column: &pgsub_catalog::Column,
        constraint: &Constraint,
    ) -> Result<()> {
        let mut copy = table.clone();
        copy.columns = vec![pgsub_catalog::Column { name: "value".into(), generated: None, ..column.clone() }];
        let kind = constraint
            .check()
            .map_or(ConstraintKind::NotNull { column: column.id }, |sql| ConstraintKind::Check(sql.clone()));
        self.validate(&copy, &Constraint { kind, ..constraint.clone() }).map_err(|mut error| {
            let holds = match error.state {
                SqlState::NOT_NULL_VIOLATION => "null values",
                SqlState::CHECK_VIOLATION => "values that violate the new constraint",
                _ => return error,
            };
            error.message = format!("column \"{}\" of table \"{}\" contains {holds}", column.name, table.name);
            error.with_column(&column.name)
        })
    }

    pub(super) fn define_collation(
        &self,
        name: &QualifiedName,
        if_not_exists: bool,
        from: Option<&QualifiedName>,
        options: &[NamedOption],
    ) -> Result<()> {
        let (schema, catalog) = (self.creation_schema(name)?, self.catalog());
        if catalog.collation_named(self.database(), schema, &name.name).is_some() {
            return self
                .skip_or_fail(if_not_exists, error!(DUPLICATE_OBJECT, "collation \"{}\" already exists", name.name));
        }
        let mut locale = match from {
            Some(from) => self.path().collation(&catalog, from.schema.as_deref(), &from.name)?.locale.clone(),
            None => Locale::new(LocaleProvider::Libc, ""),
        };
        for option in options {
            match option.name.as_str() {
                "locale" | "lc_collate" => locale.name = option.text()?.into(),
                "lc_ctype" | "version" => {}
                "provider" => locale.provider = locale_provider(option.text()?)?,
                "deterministic" => locale.nondeterministic = !option.boolean()?,
                "rules" => return Err(Error::unsupported("a collation with rules")),
                other => bail!(SYNTAX_ERROR, "collation attribute \"{other}\" not recognized"),
            }
        }
        if locale.name.is_empty() && locale.provider != LocaleProvider::Icu {
            bail!(INVALID_OBJECT_DEFINITION, "parameter \"locale\" must be specified");
        }
        if locale.nondeterministic {
            return Err(Error::unsupported("a nondeterministic collation"));
        }
        let (oid, database, owner, name) = (self.new_oid(), self.database(), self.user(), name.name.clone());
        self.put(Collation { oid, database, schema, name, owner, locale, mirrored_by: None, comment: None })
    }
}

pub(super) fn locale_provider(name: &str) -> Result<LocaleProvider> {
    match name.to_lowercase().as_str() {
        "libc" => Ok(LocaleProvider::Libc),
        "icu" => Ok(LocaleProvider::Icu),
        "builtin" => Ok(LocaleProvider::Builtin),
        _ => bail!(INVALID_OBJECT_DEFINITION, "unrecognized locale provider: {name}"),
    }
}
