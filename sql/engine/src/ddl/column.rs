//! From a column's definition to a [`Column`], for CREATE TABLE and ADD COLUMN alike.

use pgsub_catalog::{Column, ColumnId, Generated, Identity, Relation, Sql, Use};
use pgsub_functions::Volatility;
use pgsub_planner::bind::{Clause, Expected, RowScope};
use pgsub_planner::parse::ast::{Expr, ExprKind, QualifiedName, TypeName};
use pgsub_planner::parse::ddl::{ColumnDefinition, ColumnValue, Rule, SequenceOption, Written};
use pgsub_types::identifier::{quote_literal, quote_qualified};
use pgsub_types::{Kind, NO_TYPMOD, Oid, Result, Type, bail, error};

use super::Editor;
use super::resolve::column_of;
use super::stored_sql::is_more_volatile;

pub(super) fn is_system_column(name: &str) -> bool {
    matches!(name, "tableoid" | "ctid" | "xmin" | "xmax" | "cmin" | "cmax")
}

pub(super) fn check_column_name(name: &str) -> Result<()> {
    if is_system_column(name) {
        bail!(DUPLICATE_COLUMN, "column name \"{name}\" conflicts with a system column name");
    }
    Ok(())
}

pub(super) fn check_column_type(name: &str, ty: &Type) -> Result<()> {
    let inner = ty.element().unwrap_or(ty);
    if inner.category() == b'P' || inner.kind() == Kind::Unknown {
        bail!(INVALID_TABLE_DEFINITION, "column \"{name}\" has pseudo-type {ty}");
    }
    Ok(())
}

pub(super) fn check_identity_type(ty: &Type) -> Result<()> {
    if ![Type::INT2, Type::INT4, Type::INT8].contains(ty) {
        bail!(INVALID_PARAMETER_VALUE, "identity column type must be smallint, integer, or bigint");
    }
    Ok(())
}

fn serial_type(name: &TypeName) -> Option<Type> {
    match (name.name.schema.as_deref(), name.name.name.as_str()) {
        (None | Some("pg_catalog"), "smallserial" | "serial2") => Some(Type::INT2),
        (None | Some("pg_catalog"), "serial" | "serial4") => Some(Type::INT4),
        (None | Some("pg_catalog"), "bigserial" | "serial8") => Some(Type::INT8),
        _ => None,
    }
}

fn is_serial(definition: &ColumnDefinition) -> bool {
    definition.ty.as_ref().and_then(serial_type).is_some()
}

/// Whether the column is NOT NULL without saying so.
pub(super) fn implies_not_null(definition: &ColumnDefinition) -> bool {
    is_serial(definition) || matches!(definition.value, Some(ColumnValue::Identity { .. }))
}

pub(super) fn storage_letter(ty: &Type, name: &str) -> Result<Option<char>> {
    let letter = match name.to_lowercase().as_str() {
        "default" => return Ok(None),
        "plain" => 'p',
        "external" => 'e',
        "extended" => 'x',
        "main" => 'm',
        _ => bail!(INVALID_PARAMETER_VALUE, "invalid storage type \"{name}\""),
    };
    if letter != 'p' && ty.length() > 0 {
        bail!(FEATURE_NOT_SUPPORTED, "column data type {ty} can only have storage PLAIN");
    }
    Ok(Some(letter))
}

pub(super) fn compression_letter(ty: &Type, name: &str) -> Result<Option<char>> {
    match name {
        "default" => Ok(None),
        _ if ty.length() > 0 => bail!(FEATURE_NOT_SUPPORTED, "column data type {ty} does not support compression"),
        "pglz" | "lz4" => Ok(name.chars().next()),
        _ => bail!(INVALID_PARAMETER_VALUE, "invalid compression method \"{name}\""),
    }
}

impl Editor {
    /// The column's name and type. Its default and constraints come once it is in its table.
    pub(super) fn bare_column(
        &self,
        table: &str,
        definition: &ColumnDefinition,
        type_name: &TypeName,
    ) -> Result<Column> {
        let name = &definition.name.text;
        let (ty, typmod) = match serial_type(type_name) {
            Some(_) if type_name.array => bail!(FEATURE_NOT_SUPPORTED, "array of serial is not implemented"),
            Some(_) if definition.value.is_some() => {
                let clash = match definition.value {
                    Some(ColumnValue::Identity { .. }) => "both default and identity specified",
                    _ => "multiple default values specified",
                };
                bail!(SYNTAX_ERROR, "{clash} for column \"{name}\" of table \"{table}\"")
            }
            Some(ty) => (ty, NO_TYPMOD),
            None => self.type_named(type_name)?,
        };
        let says_not_null = definition.constraints.iter().any(|constraint| matches!(constraint.rule, Rule::NotNull(_)));
        if definition.nullable && (says_not_null || implies_not_null(definition)) {
            bail!(SYNTAX_ERROR, "conflicting NULL/NOT NULL declarations for column \"{name}\" of table \"{table}\"");
        }
        check_column_type(name, &ty)?;
        Ok(Column {
            collation: self.collation_for(&ty, definition.collation.as_ref())?,
            storage: definition.storage.as_ref().map_or(Ok(None), |name| storage_letter(&ty, name))?,
            compression: definition.compression.as_deref().map_or(Ok(None), |name| compression_letter(&ty, name))?,
            ..Column::new(name, ty, typmod)
        })
    }

    pub(super) fn collation_for(&self, ty: &Type, name: Option<&QualifiedName>) -> Result<Oid> {
        match (self.catalog().type_collation(ty), name) {
            (usual, None) => Ok(usual),

            (0, Some(name)) => {
                Err(error!(DATATYPE_MISMATCH, "collations are not supported by type {ty}").at(name.position))
            }
            (_, Some(name)) => self.bind(|mut binder| binder.collation_named(name)),
        }
    }

    /// Gives a column of `table` the default, identity or generation expression of its definition.
    pub(super) fn set_column_value(&self, table: &mut Relation, definition: &ColumnDefinition) -> Result<()> {
        let mut column = column_of(table, &definition.name.text)?.clone();
        match &definition.value {
            Some(ColumnValue::Default(expression)) => column.default = self.column_default(&column, expression)?,
            Some(ColumnValue::Identity { always, options }) => {
                column.default = None;
                column.identity = Some(self.new_identity(table, &column, *always, options)?);
            }
            Some(ColumnValue::Generated { expression, is_virtual }) => {
                let expression = self.generation_expression(table, &column, expression)?;
                column.generated = Some(Generated { expression, is_virtual: *is_virtual });
            }
            None if is_serial(definition) => {
                let sequence = self.relation(self.create_owned_sequence(table, &column, &[])?)?;
                let name = quote_literal(&quote_qualified(self.catalog().schema_name(sequence.schema), &sequence.name));
                column.default = Some(Sql {
                    uses: vec![Use::Object(sequence.oid)],
                    ..Sql::new(format!("nextval({name}::regclass)"))
                });
            }
            None => {}
        }
        replace_column(table, column);
        Ok(())
    }

    pub(super) fn new_identity(
        &self,
        table: &Relation,
        column: &Column,
        always: bool,
        options: &[SequenceOption],
    ) -> Result<Identity> {
        check_identity_type(&column.ty)?;
        if options.iter().any(|option| matches!(option, SequenceOption::As(_))) {
            bail!(SYNTAX_ERROR, "conflicting or redundant options");
        }
        Ok(Identity { always, sequence: self.create_owned_sequence(table, column, options)? })
    }

    pub(super) fn column_default(&self, column: &Column, expression: &Written<Expr>) -> Result<Option<Sql>> {
        // A null default is no default, unless it overrides a domain's.
        if expression.tree.kind == ExprKind::Null && !column.ty.is_domain() {
            return Ok(None);
        }
        let expected = Expected::Column(&column.name, &column.ty, column.typmod);
        Ok(Some(self.bind_stored(expression, RowScope::None, Clause::Default, expected)?.0))
    }

    pub(super) fn generation_expression(
        &self,
        table: &Relation,
        column: &Column,
        expression: &Written<Expr>,
    ) -> Result<Sql> {
        let expected = Expected::Column(&column.name, &column.ty, column.typmod);
        let (sql, bound) = self.bind_stored(expression, RowScope::Table(table), Clause::Generated, expected)?;
        let is_generated = |other: &&Column| other.generated.is_some() || other.id == column.id;
        if let Some(other) =
            table.columns.iter().filter(is_generated).find(|other| sql.uses_column(table.oid, other.id))
        {
            return Err(generated_in_generated(&other.name));
        }
        let uses_this = |generated: &Generated| generated.expression.uses_column(table.oid, column.id);
        if table.columns.iter().filter_map(|other| other.generated.as_ref()).any(uses_this) {
            return Err(generated_in_generated(&column.name));
        }
        if table.position(column.id).is_some_and(|at| bound.expr.columns().contains(bound.inputs[at])) {
            bail!(INVALID_OBJECT_DEFINITION, "cannot use whole-row variable in column generation expression");
        }
        if is_more_volatile(&bound.expr, Volatility::Immutable) {
            bail!(INVALID_OBJECT_DEFINITION, "generation expression is not immutable");
        }
        Ok(sql)
    }
}

fn generated_in_generated(name: &str) -> pgsub_types::Error {
    error!(INVALID_OBJECT_DEFINITION, "cannot use generated column \"{name}\" in column generation expression")
        .with_detail("A generated column cannot reference another generated column.")
}

pub(super) fn replace_column(table: &mut Relation, column: Column) {
    if let Some(slot) = table.column_mut(column.id) {
        *slot = column;
    }
}

/// The ids in `to` of the columns that have these ids in `from`.
pub(super) fn translate_columns(ids: &[ColumnId], from: &Relation, to: &Relation) -> Vec<ColumnId> {
    ids.iter().filter_map(|&id| Some(to.column_named(&from.column(id)?.name)?.id)).collect()
}

pub(super) fn column_names<'r>(table: &'r Relation, ids: &[ColumnId]) -> Vec<&'r str> {
    ids.iter().filter_map(|&id| Some(table.column(id)?.name.as_str())).collect()
}
