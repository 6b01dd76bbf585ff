//! Giving values to columns, and to elements and fields of them.

use pgsub_catalog::{Column, Privileges};
use pgsub_functions::CastContext;
use pgsub_types::{Error, Kind, NO_TYPMOD, Result, Type, Typmod, bail, error};

use super::array::is_slice;
use super::coerce::{innermost_base, relabel};
use super::expr::Typed;
use super::target::Target;
use super::{Assignments, Binder, Clause, Referent, RowImage};
use crate::parse::ast::{self, Assignment, Overriding, PathStep};
use crate::parse::parse_expr;
use crate::plan::{Expr, ExprKind, SubqueryKind};

/// A column of the target, or a part of one, that is given a value.
#[derive(Clone, Copy)]
pub(super) struct Place<'a, 's> {
    /// As the statement sees it.
    pub column: &'a Column,
    /// In the table.
    pub position: usize,
    pub path: &'s [PathStep],
}

/// How a row is being written.
#[derive(Clone, Copy)]
pub(super) enum Writing<'i> {
    Insert(Option<Overriding>),
    /// Over this row.
    Update(&'i RowImage),
}

impl<'a> Binder<'a> {
    /// `what` names the value in the error for a wrong type.
    pub(super) fn assign_to(
        &mut self,
        value: Typed,
        column: &str,
        ty: &Type,
        typmod: Typmod,
        what: &str,
    ) -> Result<Typed> {
        self.try_coerce(value, ty, typmod, CastContext::Assignment)?.map_err(|value| {
            error!(DATATYPE_MISMATCH, "column \"{column}\" is of type {ty} but {what} is of type {}", value.expr.ty)
                .with_hint("You will need to rewrite or cast the expression.")
                .at(value.position)
        })
    }

    pub(super) fn column_default(&mut self, column: &Column) -> Result<Expr> {
        let catalog = self.catalog;
        let mut domains = std::iter::successors(Some(&column.ty), |ty| Some(ty.domain_base()?.0));
        let sql = column.default.as_ref().or_else(|| domains.find_map(|ty| catalog.domain(ty.oid())?.default.as_ref()));
        let value = match (column.identity, sql) {
            _ if column.generated.is_some() => return Ok(Expr::null(column.ty.clone())),
            (Some(identity), _) => {
                let (next, sequence) = (self.registry.functions("pgsub_next_identity")[0], identity.sequence.into());
                Typed::plain(
                    Expr::call(
                        next,
                        pgsub_types::Collation::C,
                        vec![Expr::constant(sequence, Type::INTERNAL)],
                        Type::INT8,
                    ),
                    0,
                )
            }
            (None, Some(sql)) => self.stored_sql(sql, |binder| {
                binder.in_level(Vec::new(), |binder| binder.expr_in(&parse_expr(&sql.text)?, Clause::Default))
            })?,
            (None, None) if column.ty.is_domain() => Typed::plain(Expr::null(Type::UNKNOWN), 0),
            (None, None) => return Ok(Expr::null(column.ty.clone())),
        };
        Ok(self.assign_to(value, &column.name, &column.ty, column.typmod, "default expression")?.expr)
    }

    /// The default of the table's column, unless a view that it is written through has its own.
    pub(super) fn target_default(&mut self, target: &Target, position: usize) -> Result<Expr> {
        let mut columns = target.views().iter().flat_map(|(view, positions)| view.columns.iter().zip(positions));
        let own =
            columns.find(|(column, at)| **at == Some(position) && column.default.is_some()).map(|(column, _)| column);
        self.column_default(own.unwrap_or(&target.table.columns[position]))
    }

    pub(super) fn place<'s>(
        &mut self,
        target: &Target<'a>,
        written: &'s ast::Target,
        privilege: Privileges,
    ) -> Result<Place<'a, 's>> {
        let (relation, name) = (target.named, &written.column);
        let Some(index) = relation.columns.iter().position(|column| column.name == name.text) else {
            return Err(error!(
                UNDEFINED_COLUMN,
                "column \"{}\" of relation \"{}\" does not exist", name.text, relation.name
            )
            .at(name.position));
        };
        self.record(name.position, Referent::Column(relation.oid, relation.columns[index].id));
        Ok(Place { path: &written.path, ..self.place_at(target, index, privilege)? })
    }

    pub(super) fn place_at(
        &self,
        target: &Target<'a>,
        index: usize,
        privilege: Privileges,
    ) -> Result<Place<'a, 'static>> {
        let (relation, column) = (target.named, &target.named.columns[index]);
        let restricted = self.restricted_role(relation, privilege);
        if restricted.is_some_and(|role| !self.catalog.column_privileges(role, relation, column.id).contains(privilege))
        {
            return Err(super::relation::permission_denied(relation));
        }
        let Some(position) = target.positions[index] else {
            let verb = if privilege == Privileges::INSERT { "insert into" } else { "update" };
            return Err(error!(
                FEATURE_NOT_SUPPORTED,
                "cannot {verb} column \"{}\" of view \"{}\"", column.name, relation.name
            )
            .with_detail("View columns that are not columns of their base relation are not updatable."));
        };
        if let Some(relation) = target.denier(self.catalog, position, privilege) {
            return Err(super::relation::permission_denied(relation));
        }
        Ok(Place { column, position, path: &[] })
    }

    /// The values of a row in which `DEFAULT` may stand; that is `None`.
    pub(super) fn values_or_defaults(&mut self, exprs: &[ast::Expr], clause: Clause) -> Result<Vec<Option<Typed>>> {
        self.in_clause(clause, |binder| {
            let mut values = Vec::with_capacity(exprs.len());
            for expr in exprs {
                match expr.kind {
                    ast::ExprKind::Default => values.push(None),
                    ast::ExprKind::Star(_) | ast::ExprKind::AllFields(_) => {
                        values.extend(binder.expanded_list(std::slice::from_ref(expr))?.into_iter().map(Some))
                    }
                    _ => values.push(Some(binder.expr(expr)?)),
                }
            }
            Ok(values)
        })
    }

    /// The `SET` list of an update of `old`.
    pub(super) fn set_list(&mut self, target: &Target<'a>, list: &[Assignment], old: &RowImage) -> Result<Assignments> {
        let (mut places, mut values) = (Vec::new(), Vec::new());
        for assignment in list {
            let (written, source) = match assignment {
                Assignment::One(written, source) => (std::slice::from_ref(written), source),
                Assignment::Many(written, source) => (&written[..], source),
            };
            let given = match (assignment, &source.kind) {
                (Assignment::One(..), ast::ExprKind::Default) => vec![None],
                (Assignment::One(..), _) => vec![Some(self.expr_in(source, Clause::Update)?)],
                (_, ast::ExprKind::Row { fields, .. }) => self.values_or_defaults(fields, Clause::Update)?,
                (_, ast::ExprKind::Subquery(query)) => self.subquery_values(query)?.into_iter().map(Some).collect(),
                _ => {
                    return Err(error!(
                        FEATURE_NOT_SUPPORTED,
                        "source for a multiple-column UPDATE item must be a sub-SELECT or ROW() expression"
                    )
                    .at(source.position));
                }
            };
            if given.len() != written.len() {
                return Err(
                    error!(SYNTAX_ERROR, "number of columns does not match number of values").at(source.position)
                );
            }
            values.extend(given);
            for written in written {
                places.push(self.place(target, written, Privileges::UPDATE)?);
            }
        }
        self.assign_row(target, &places, values, Writing::Update(old))
    }

    /// A value for each column of the subquery's one row.
    fn subquery_values(&mut self, query: &ast::Query) -> Result<Vec<Typed>> {
        let (plan, columns) = self.in_clause(Clause::Update, |binder| binder.subquery(query))?;
        if columns.len() < 2 || !plan.is_volatile() {
            let scalar = |column: Typed| {
                let kind = SubqueryKind::Scalar(column.expr.as_column()?);
                Some(Typed { expr: Expr::subquery(plan.clone(), kind, column.expr.ty), ..column })
            };
            return Ok(columns.into_iter().filter_map(scalar).collect());
        }
        // The fields of one subquery, which the engine runs once for them all.
        let fields = super::column::row(columns.clone(), 0).expr;
        let (id, ty) = (self.columns.add("", fields.ty.clone()), fields.ty.clone());
        let row = Expr::subquery(plan.compute(vec![(id, fields)]), SubqueryKind::Scalar(id), ty);
        let field = |(index, column): (usize, Typed)| column.like(ExprKind::Field(row.clone().into(), index));
        Ok(columns.into_iter().enumerate().map(field).collect())
    }

    pub(super) fn assign_row(
        &mut self,
        target: &Target<'a>,
        places: &[Place],
        values: Vec<Option<Typed>>,
        writing: Writing,
    ) -> Result<Assignments> {
        let mut assignments: Assignments = Vec::with_capacity(places.len());
        for (index, (place, mut value)) in places.iter().zip(values).enumerate() {
            let (stored, name) = (&target.table.columns[place.position], &place.column.name);
            if stored.identity.is_some() && matches!(writing, Writing::Insert(Some(Overriding::UserValue))) {
                value = None;
            }
            if value.is_some() {
                check_writable(stored, writing)?;
            }
            let earlier = assignments.iter().position(|(position, _)| *position == place.position);
            let is_whole = |other: &Place| other.position == place.position && other.path.is_empty();
            if earlier.is_some() && places[..=index].iter().any(is_whole) {
                bail!(SYNTAX_ERROR, "multiple assignments to same column \"{name}\"");
            }
            let assigned = match (value, place.path.first()) {
                (None, None) if stored.generated.is_some() => continue,
                (None, None) => self.target_default(target, place.position)?,
                (None, Some(PathStep::Field(_))) => bail!(FEATURE_NOT_SUPPORTED, "cannot set a subfield to DEFAULT"),
                (None, Some(_)) => bail!(FEATURE_NOT_SUPPORTED, "cannot set an array element to DEFAULT"),
                (Some(value), None) => self.assign_to(value, name, &stored.ty, stored.typmod, "expression")?.expr,
                (Some(value), Some(_)) => {
                    let current = match (earlier, writing) {
                        // A domain's constraints are for the finished value.
                        (Some(earlier), _) => without_domain_check(assignments.remove(earlier).1),
                        (None, Writing::Update(old)) => self.columns.reference(old.columns[place.position]),
                        (None, Writing::Insert(_)) => Expr::null(stored.ty.clone()),
                    };
                    let current = self.typed(current, stored.typmod, value.position);
                    self.assign_part(current, name, place.path, value)?
                }
            };
            assignments.push((place.position, assigned));
        }
        Ok(assignments)
    }

    /// `whole` with the part at `path` replaced.
    fn assign_part(&mut self, whole: Typed, name: &str, path: &[PathStep], value: Typed) -> Result<Expr> {
        let declared = whole.expr.ty.clone();
        let (ty, typmod) = innermost_base(&declared, whole.typmod);
        let Some((step, rest)) = path.split_first() else {
            let mismatch = |value: Typed| {
                error!(
                    DATATYPE_MISMATCH,
                    "subfield \"{name}\" is of type {declared} but expression is of type {}", value.expr.ty
                )
                .with_hint("You will need to rewrite or cast the expression.")
                .at(value.position)
            };
            return Ok(self
                .try_coerce(value, &declared, whole.typmod, CastContext::Assignment)?
                .map_err(mismatch)?
                .expr);
        };
        let whole = Typed { expr: relabel(whole.expr, ty), typmod, ..whole };
        let changed = match (step, ty.fields()) {
            (PathStep::Field(field), Some(fields)) => {
                let Some(index) = fields.iter().position(|own| own.name == *field) else {
                    bail!(
                        UNDEFINED_COLUMN,
                        "cannot assign to field \"{field}\" of column \"{name}\" because there is no such column in data type {ty}"
                    );
                };
                let mut values: Vec<_> =
                    fields.iter().enumerate().map(|(index, own)| self.field_at(whole.clone(), index, own)).collect();
                let part = values[index].take();
                values[index].expr =
                    self.assign_part(Typed { expr: without_domain_check(part.expr), ..part }, field, rest, value)?;
                Expr::new(ExprKind::Row(values.into_iter().map(|value| value.expr).collect()), ty.clone())
            }
            (PathStep::Field(field), None) => {
                bail!(
                    DATATYPE_MISMATCH,
                    "cannot assign to field \"{field}\" of column \"{name}\" because its type {ty} is not a composite type"
                )
            }
            (PathStep::Subscripts(subscripts), _) => {
                self.evaluate_once(whole, |binder, whole| {
                    let position = whole.position;
                    let mut part = binder.subscript(whole.clone(), subscripts)?;
                    if rest.is_empty() {
                        part.expr = Expr::null(if is_slice(subscripts) { ty.clone() } else { part.expr.ty });
                    }
                    let value = binder.assign_part(part, name, rest, value)?;
                    if ty.kind() == Kind::Jsonb {
                        let path = binder.jsonb_path(subscripts)?.into_iter().map(|step| step.expr).collect();
                        let [path, value] = [Expr::new(ExprKind::Array(path), Type::TEXT_ARRAY), value]
                            .map(|expr| Typed::plain(expr, position));
                        return binder.builtin("jsonb_subscript_assign", vec![whole, path, value], position);
                    }
                    if let (Kind::Geometric | Kind::Hstore, [ast::Subscript::Index(index)]) =
                        (ty.kind(), &subscripts[..])
                    {
                        let (index, value) = (binder.expr(index)?, Typed::plain(value, position));
                        if ty.kind() == Kind::Geometric {
                            return binder.builtin("figure_subscript_assign", vec![whole, index, value], position);
                        }
                        let key = binder.coerce(index, &Type::TEXT, NO_TYPMOD, CastContext::Assignment)?;
                        return binder.builtin("hstore_subscript_assign", vec![whole, key, value], position);
                    }
                    if ty.element().is_none() {
                        return Err(Error::unsupported(format!("assigning to a part of type {ty}")));
                    }
                    let subscripts = binder.subscripts(subscripts)?;
                    Ok(whole.like(ExprKind::AssignSubscript {
                        array: whole.expr.clone().into(),
                        subscripts,
                        value: value.into(),
                    }))
                })?
                .expr
            }
        };
        if declared.is_domain() { self.check_domain(changed, &declared) } else { Ok(changed) }
    }
}

fn without_domain_check(expr: Expr) -> Expr {
    match expr.kind {
        ExprKind::Domain(check) => relabel(check.arg, &expr.ty),
        _ => expr,
    }
}

fn check_writable(column: &Column, writing: Writing) -> Result<()> {
    let name = &column.name;
    let overridden = matches!(writing, Writing::Insert(Some(Overriding::SystemValue)));
    let nature = match column.identity {
        _ if column.generated.is_some() => "a generated column",
        Some(identity) if identity.always && !overridden => "an identity column defined as GENERATED ALWAYS",
        _ => return Ok(()),
    };
    let mut error = match writing {
        Writing::Insert(_) => error!(GENERATED_ALWAYS, "cannot insert a non-DEFAULT value into column \"{name}\""),
        Writing::Update(_) => error!(GENERATED_ALWAYS, "column \"{name}\" can only be updated to DEFAULT"),
    };
    if column.identity.is_some() && matches!(writing, Writing::Insert(_)) {
        error = error.with_hint("Use OVERRIDING SYSTEM VALUE to override.");
    }
    Err(error.with_detail(format!("Column \"{name}\" is {nature}.")))
}
