//! A domain's base type, default and constraints, and testing stored values against a new constraint.

use pgsub_catalog::{Constraint, ConstraintKind, Domain, Object, UserType};
use pgsub_planner::bind::{Clause, Expected, RowScope};
use pgsub_planner::parse::ast::Expr;
use pgsub_planner::parse::ddl::{ColumnDefinition, ColumnValue, ConstraintDefinition, Rule, Written};
use pgsub_storage::LockMode;
use pgsub_types::{Error, Kind, Oid, Result, SqlState, Type, bail};

use super::Editor;
use super::constraint::declared;

impl Editor {
    pub(super) fn define_domain(&self, owner: (Oid, &str), definition: &ColumnDefinition) -> Result<Domain> {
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

    pub(super) fn set_domain_default(
        &self,
        name: &str,
        domain: &mut Domain,
        default: Option<&Written<Expr>>,
    ) -> Result<()> {
        let base = self.base_type(domain)?;
        let store = |default| {
            self.bind_stored(default, RowScope::None, Clause::Default, Expected::Column(name, &base, domain.typmod))
        };
        domain.default = default.map(store).transpose()?.map(|(sql, _)| sql);
        Ok(())
    }

    pub(super) fn add_domain_constraint(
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

    /// Tests the columns of type `user`, which is the domain or one over it, against a constraint of the domain.
    pub(super) fn validate_domain(&self, domain: &UserType, user: Oid, constraint: &Constraint) -> Result<()> {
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
}
