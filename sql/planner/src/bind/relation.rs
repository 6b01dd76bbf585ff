//! Reading tables and views, with their privileges.

use pgsub_catalog::{Privileges, Relation, RelationKind, Sql};
use pgsub_types::{Error, Oid, Result, Type, Value, bail, error};

use super::collate::Derivation;
use super::expr::Typed;
use super::scope::{Lockable, Range, ScopeColumn};
use super::{Binder, Clause, Referent, TableAccess};
use crate::parse::ast::{self, QualifiedName};
use crate::parse::{parse_expr, parse_query};
use crate::plan::{ColumnId, Expr, Plan, ScanColumn, TableScan, VirtualScan};

pub(super) fn permission_denied(relation: &Relation) -> Error {
    let noun = if relation.is_system_view() { "view" } else { relation.kind.noun() };
    error!(INSUFFICIENT_PRIVILEGE, "permission denied for {noun} {}", relation.name)
}

pub(super) fn is_on(view: &Relation, option: &str) -> bool {
    view.option(option).and_then(pgsub_types::integer::parse_bool) == Some(true)
}

impl<'a> Binder<'a> {
    pub(super) fn find_relation(&mut self, name: &QualifiedName, aliased: bool) -> Result<&'a Relation> {
        let (catalog, schema) = (self.catalog, self.schema_of(name)?);
        let relation = self
            .along_path(|path| path.relation(catalog, schema, &name.name))
            .map_err(|error| error.at(name.position))?;
        if relation.kind == RelationKind::Composite {
            return Err(error!(WRONG_OBJECT_TYPE, "cannot open relation \"{}\"", relation.name)
                .with_detail("This operation is not supported for composite types."));
        }
        self.record(name.position, Referent::Relation { oid: relation.oid, aliased });
        Ok(relation)
    }

    /// The role to check column by column, if it lacks the privilege on the relation as a whole.
    pub(super) fn restricted_role(&self, relation: &Relation, privilege: Privileges) -> Option<Oid> {
        self.role.filter(|role| !self.catalog.relation_privileges(*role, relation).contains(privilege))
    }

    /// Notes the use, for which the privilege must be held on at least one column.
    pub(super) fn use_relation(
        &mut self,
        relation: &Relation,
        access: TableAccess,
        privilege: Privileges,
    ) -> Result<()> {
        if let Some(role) = self.restricted_role(relation, privilege)
            && !relation
                .columns
                .iter()
                .any(|column| self.catalog.column_privileges(role, relation, column.id).contains(privilege))
        {
            return Err(permission_denied(relation));
        }
        match self.tables.iter_mut().find(|(oid, _)| *oid == relation.oid) {
            Some((_, known)) => *known = access.max(*known),
            None => self.tables.push((relation.oid, access)),
        }
        Ok(())
    }

    /// The relation's columns, with `values` for their values.
    pub(super) fn range_over(&self, relation: &'a Relation, values: impl Iterator<Item = Expr>) -> Range<'a> {
        let restricted = self.restricted_role(relation, Privileges::SELECT);
        let columns = relation.columns.iter().zip(values).map(|(column, expr)| ScopeColumn {
            name: column.name.as_str().into(),
            value: Typed {
                expr,
                typmod: column.typmod,
                collation: Derivation::implicit(column.collation),
                position: 0,
            },
            origin: Some((relation.oid, column.id)),
            direct: true,
            is_aliased: false,
            is_unlisted: false,
            denied: restricted.is_some_and(|role| {
                !self.catalog.column_privileges(role, relation, column.id).contains(Privileges::SELECT)
            }),
        });
        Range { relation: Some(relation), ..Range::new(relation.name.as_str(), columns.collect()) }
    }

    /// New ids for the relation's columns and for `tableoid`.
    pub(super) fn new_image(&mut self, relation: &Relation) -> super::RowImage {
        let columns = relation.columns.iter().map(|column| self.columns.add(&column.name, column.ty.clone())).collect();
        super::RowImage { columns, table: self.columns.add("tableoid", Type::OID) }
    }

    pub(super) fn image_range(&self, relation: &'a Relation, image: &super::RowImage) -> Range<'a> {
        Range {
            table_oid: Some(image.table),
            ..self.range_over(relation, image.columns.iter().map(|id| self.columns.reference(*id)))
        }
    }

    /// The row that a stored expression sees. Whoever runs it needs no right to read that row.
    pub(super) fn relation_range(&mut self, relation: &'a Relation, name: &'a str) -> Range<'a> {
        let image = self.new_image(relation);
        Range { name: name.into(), ..self.image_range(relation, &image).unrestricted() }
    }

    pub(super) fn scan(
        &mut self,
        table: &Relation,
        image: &super::RowImage,
        alias: &str,
        only: bool,
    ) -> (Plan, ColumnId) {
        let key = self.columns.add("", Type::BYTEA);
        let attributes =
            image.columns.iter().zip(&table.columns).map(|(id, column)| (*id, ScanColumn::Attribute(column.id)));
        let columns = attributes.chain([(image.table, ScanColumn::TableOid), (key, ScanColumn::RowKey)]).collect();
        (Plan::scan(TableScan::new(table.oid, alias.to_owned(), !only, columns)), key)
    }

    pub(super) fn named_table(
        &mut self,
        table: &ast::TableName,
        alias: Option<&ast::Alias>,
        sample: Option<&ast::TableSample>,
    ) -> Result<(Plan, Range<'a>)> {
        let not_sampled =
            || error!(FEATURE_NOT_SUPPORTED, "TABLESAMPLE clause can only be applied to tables and materialized views");
        if table.name.schema.is_none()
            && let Some(scan) =
                self.cte_scan(&table.name.name)?.map(Ok).or_else(|| self.transition_table(&table.name)).transpose()?
        {
            return if sample.is_some() { Err(not_sampled()) } else { Ok(scan) };
        }
        let relation = self.find_relation(&table.name, alias.is_some())?;
        self.use_relation(relation, TableAccess::Read, Privileges::SELECT)?;
        let alias = alias.map_or(&relation.name, |alias| &alias.name);
        match relation.kind {
            RelationKind::View | RelationKind::Sequence | RelationKind::Virtual if sample.is_some() => {
                Err(not_sampled())
            }
            RelationKind::View => self.view(relation, relation.query.as_ref().map_or("", |query| &query.text)),
            RelationKind::Sequence => {
                let state = format!(
                    "SELECT last_value, pgsub_reserved_values({0}), is_called FROM pg_get_sequence_data({0})",
                    relation.oid
                );
                self.view(relation, &state)
            }
            RelationKind::Virtual => {
                let image = self.new_image(relation);
                let columns = image.columns.iter().copied().zip(0..).collect();
                let plan = Plan::Virtual(VirtualScan {
                    table: relation.oid,
                    alias: alias.clone(),
                    columns,
                    hints: Vec::new(),
                    is_confined: self.is_confined,
                });
                let table_oid = Expr::constant(Value::Int(relation.oid.into()), Type::OID);
                Ok((plan.compute(vec![(image.table, table_oid)]), self.image_range(relation, &image)))
            }
            _ => {
                let image = self.new_image(relation);
                let (mut plan, key) = self.scan(relation, &image, alias, table.only);
                let mut range = Range { row_key: Some(key), ..self.image_range(relation, &image) };
                if let Some(sample) = sample {
                    plan = plan.filter(self.sample_condition(sample, key)?);
                }
                if let Some(visible) = self.policy_condition(relation, &range, Privileges::SELECT)? {
                    plan = barrier(plan.filter(visible));
                }
                range.lockable = Lockable::Tables(vec![(relation.oid, image.table, key)]);
                self.readers.push((key, relation, self.role));
                Ok((plan, range))
            }
        }
    }

    /// Both methods keep each row by chance, which `SYSTEM` allows.
    fn sample_condition(&mut self, sample: &ast::TableSample, key: ColumnId) -> Result<Expr> {
        let ast::TableSample { method, arguments, seed } = sample;
        if !matches!(method.name.as_str(), "system" | "bernoulli") {
            return Err(error!(UNDEFINED_OBJECT, "tablesample method {method} does not exist").at(method.position));
        }
        let [percent] = &arguments[..] else {
            bail!(
                INVALID_TABLESAMPLE_ARGUMENT,
                "tablesample method {method} requires 1 argument, not {}",
                arguments.len()
            );
        };
        let mut number = |expr: &ast::Expr, construct| {
            let value = self.expr_in(expr, Clause::TableFunction)?;
            Ok(Typed::plain(self.argument_of(construct, value, &Type::FLOAT8)?, expr.position))
        };
        let mut arguments: Vec<Typed> = [number(percent, "TABLESAMPLE")]
            .into_iter()
            .chain(seed.iter().map(|seed| number(seed, "REPEATABLE")))
            .collect::<Result<_>>()?;
        arguments.push(Typed::plain(self.columns.reference(key), 0));
        Ok(self.builtin("pgsub_sample", arguments, method.position)?.expr)
    }

    /// Runs `bind` on what a view is made of, with the privileges that the view confers.
    pub(super) fn inside_view<T>(&mut self, view: &Relation, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.expanding.contains(&view.oid) {
            bail!(INVALID_OBJECT_DEFINITION, "infinite recursion detected in rules for relation \"{}\"", view.name);
        }
        let role = self.role;
        self.role = role.and(if is_on(view, "security_invoker") { self.path.role } else { Some(view.owner) });
        let is_mirrored = view.query.as_ref().is_some_and(|query| query.is_mirrored);
        if is_mirrored || self.is_confined {
            self.role = self.role.map(|role| self.catalog.role_of_mirrored_code(role));
        }
        self.expanding.push(view.oid);
        let bound = match &view.query {
            Some(query) => self.stored_sql(query, bind),
            None => self.stored(false, bind),
        };
        self.expanding.pop();
        self.role = role;
        bound
    }

    pub(super) fn view(&mut self, view: &'a Relation, text: &str) -> Result<(Plan, Range<'a>)> {
        let rows = self.inside_view(view, |binder| {
            let mut rows = binder.query(&*parse_query(text)?)?;
            for (column, declared) in rows.columns.iter_mut().zip(&view.columns) {
                column.value = binder.coerce(
                    column.value.take(),
                    &declared.ty,
                    column.value.typmod,
                    pgsub_functions::CastContext::Assignment,
                )?;
            }
            binder.materialize(rows)
        })?;
        if let Lockable::Tables(tables) = &rows.lockable {
            self.readers.extend(tables.iter().map(|(.., key)| (*key, view, self.role)));
        }
        let range = self.range_over(view, rows.columns.into_iter().map(|column| column.value.expr));
        Ok((
            if is_on(view, "security_barrier") { barrier(rows.plan) } else { rows.plan },
            Range { lockable: rows.lockable, ..range },
        ))
    }

    /// An expression from the catalog, over a row of its table.
    pub(super) fn stored_over(&mut self, row: &Range<'a>, sql: &Sql, clause: Clause) -> Result<Typed> {
        let name = row.relation.map_or("", |table| &table.name);
        let row = Range {
            name: name.into(),
            aliased: false,
            name_visible: true,
            columns_visible: true,
            ..row.clone().unrestricted()
        };
        self.stored_sql(sql, |binder| {
            binder.in_level(vec![row], |binder| binder.expr_in(&parse_expr(&sql.text)?, clause))
        })
    }
}

impl Range<'_> {
    pub fn unrestricted(mut self) -> Self {
        self.columns.iter_mut().for_each(|column| column.denied = false);
        self
    }
}

/// Keeps the user's conditions, whose errors and side effects could reveal a row, above those that hide it.
pub(super) fn barrier(plan: Plan) -> Plan {
    plan.limit(None, Some(Expr::constant(Value::Int(0), Type::INT8)), Vec::new())
}
