//! Column references, whole rows, fields and `*`.

use pgsub_types::{Collation, Error, Field, Kind, Result, Type, bail, error};

use super::expr::Typed;
use super::scope::{Range, ScopeColumn};
use super::{Binder, Clause, Referent};
use crate::parse::ast::{self, Position, QualifiedName};
use crate::plan::{Expr, ExprKind};

/// A range, by its level and its place there.
type Place = (usize, usize);

const SYSTEM_COLUMNS: [&str; 5] = ["ctid", "xmin", "xmax", "cmin", "cmax"];

impl<'a> Binder<'a> {
    fn range_at(&self, (level, range): Place) -> &Range<'a> {
        &self.levels[level].ranges[range]
    }

    pub(super) fn column(&mut self, names: &[String], position: Position) -> Result<ScopeColumn<'a>> {
        match self.variables.and_then(|variables| variables.find(names)) {
            Some(variable) => self.variable_or_column(variable, names, position),
            None => self.table_column(names, position),
        }
    }

    pub(super) fn table_column(&mut self, names: &[String], position: Position) -> Result<ScopeColumn<'a>> {
        let Some((name, qualifiers)) = names.split_last() else { return Err(Error::internal("a column with no name")) };
        match self.level().clause {
            Clause::Default => bail!(FEATURE_NOT_SUPPORTED, "cannot use column reference in DEFAULT expression"),
            Clause::PartitionBound => {
                bail!(FEATURE_NOT_SUPPORTED, "cannot use column reference in partition bound expression")
            }
            _ => {}
        }
        if let Some(stamp) = self.returned_stamp(names, position)? {
            return Ok(ScopeColumn::new(name.clone(), stamp));
        }
        if qualifiers.is_empty() {
            for level in (0..self.levels.len()).rev() {
                if let Some((range, column)) = self.find_in_level(level, name)? {
                    self.record_qualifier(level, &column, position);
                    return self.use_column((level, range), column, Some(position));
                }
            }
            return match self.find_range(None, name)? {
                Some(place) => Ok(ScopeColumn::new("", self.named_row(place, position)?)),
                None => Err(self.missing_column(None, name)),
            };
        }
        let place = self.qualifier(qualifiers)?;
        if let Some(column) = self.find_in_range(self.range_at(place), name)? {
            let range = self.range_at(place);
            match range.relation.filter(|table| self.references.is_some() && table.name == range.name) {
                Some(table) if place.0 == 0 && self.levels[0].clause == Clause::Policy => {
                    self.record(position, Referent::OwnName(table.oid))
                }
                Some(table)
                    if qualifiers.len() > 1
                        && self.find_range(None, &table.name).is_ok_and(|found| found == Some(place)) =>
                {
                    self.record(position, Referent::Qualifier(table.name.clone()))
                }
                _ => {}
            }
            return self.use_column(place, column, Some(position));
        }
        // `t.f` may be the call `f(t)`.
        let as_call = self
            .whole_row(place, position)
            .and_then(|row| self.plain_call(&QualifiedName::bare(name, position), vec![row]));
        as_call.map(|value| ScopeColumn::new("", value)).map_err(|_| self.missing_column(qualifiers.last(), name))
    }

    fn record_qualifier(&mut self, level: usize, column: &ScopeColumn, position: Position) {
        let is_over_one_row = matches!(self.levels[0].clause, Clause::Policy | Clause::IndexExpression);
        if self.references.is_none()
            || is_over_one_row
            || self.levels.iter().map(|level| level.ranges.len()).sum::<usize>() < 2
        {
            return;
        }
        let is_it = |own: &ScopeColumn| own.name == column.name && own.value.expr == column.value.expr;
        let holder =
            self.levels[level].visible().find(|(_, range)| range.name_visible && range.columns.iter().any(is_it));
        let is_reached = |(at, range): &(usize, &Range)| {
            self.find_range(None, &range.name).is_ok_and(|found| found == Some((level, *at)))
        };
        if let Some((_, range)) =
            holder.filter(is_reached).filter(|_| self.levels[level].clause != Clause::IndexExpression)
        {
            self.record(position, Referent::Qualifier(range.name.to_string()));
        }
    }

    /// Whether the bare name is a column of the innermost query.
    pub(super) fn is_local_column(&self, name: &str) -> Result<bool> {
        Ok(self.find_in_level(self.levels.len() - 1, name)?.is_some())
    }

    fn find_in_level(&self, level: usize, name: &str) -> Result<Option<(usize, ScopeColumn<'a>)>> {
        let mut found = None;
        for (index, range) in self.levels[level].visible().filter(|(_, range)| range.columns_visible) {
            if let Some(column) = self.find_in_range(range, name)?
                && found.replace((index, column)).is_some()
            {
                return Err(ambiguous(name));
            }
        }
        Ok(found)
    }

    fn find_in_range(&self, range: &Range<'a>, name: &str) -> Result<Option<ScopeColumn<'a>>> {
        let mut matches = range.columns.iter().filter(|column| column.name == name);
        match (matches.next(), matches.next(), range.table_oid) {
            (Some(_), Some(_), _) => Err(ambiguous(name)),
            (Some(column), None, _) => Ok(Some(column.clone())),
            (None, _, Some(id)) if name == "tableoid" => {
                Ok(Some(ScopeColumn::new("tableoid", Typed::plain(self.columns.reference(id), 0))))
            }
            (None, _, Some(_))
                if name == "ctid"
                    && let Some(value) = self.row_locator(range) =>
            {
                Ok(Some(ScopeColumn::new("ctid", Typed::plain(value, 0))))
            }
            (None, _, Some(_)) if SYSTEM_COLUMNS.contains(&name) => {
                if self.levels.last().is_some_and(|level| matches!(level.clause, Clause::Check | Clause::Generated)) {
                    bail!(
                        INVALID_COLUMN_REFERENCE,
                        "cannot use system column \"{name}\" in a check or a generated column"
                    );
                }
                if self.levels.last().is_some_and(|level| level.clause == Clause::MergeCondition) {
                    bail!(INVALID_COLUMN_REFERENCE, "cannot use system column \"{name}\" in MERGE WHEN condition");
                }
                Err(Error::unsupported(format!("the system column \"{name}\"")))
            }
            _ => Ok(None),
        }
    }

    fn row_locator(&self, range: &Range) -> Option<Expr> {
        let table = range.relation?;
        let is_integer = |id: &u16| {
            table.column(*id).is_some_and(|column| matches!(column.ty.kind(), Kind::Int2 | Kind::Int4 | Kind::Int8))
        };
        let (key, parts) = (self.columns.reference(range.row_key?), table.row_key_columns());
        let function = self
            .registry
            .functions("pgsub_ctid")
            .first()
            .filter(|_| parts.len() < 2 && parts.iter().all(is_integer))?;
        Some(Expr::call(function, Collation::C, vec![key], Type::TID))
    }

    /// `named_at` is where the column's name is written, if it is.
    fn use_column(
        &mut self,
        place: Place,
        mut column: ScopeColumn<'a>,
        named_at: Option<Position>,
    ) -> Result<ScopeColumn<'a>> {
        let range = self.range_at(place);
        if range.forbidden {
            return Err(error!(
                INVALID_COLUMN_REFERENCE,
                "invalid reference to FROM-clause entry for table \"{}\"", range.name
            )
            .with_detail("The combining JOIN type must be INNER or LEFT for a LATERAL reference."));
        }
        self.levels[place.0].references += 1;
        self.note_read(&column, named_at)?;
        column.value.position = named_at.unwrap_or(0);
        if named_at.is_some() {
            self.trace_column(place, &column.name, &column.value);
        }
        Ok(column)
    }

    /// Checks the right to read the column, and records its use.
    pub(super) fn note_read(&mut self, column: &ScopeColumn, named_at: Option<Position>) -> Result<()> {
        let origin = column.origin.filter(|_| column.direct && (column.denied || self.references.is_some()));
        let Some((relation, attribute)) = origin.and_then(|(oid, id)| Some((self.catalog.relation(oid)?, id))) else {
            return Ok(());
        };
        if column.denied {
            return Err(super::relation::permission_denied(relation));
        }
        match named_at.filter(|_| !column.is_aliased) {
            Some(position) => self.record(position, Referent::Column(relation.oid, attribute)),
            None => self.record(named_at.unwrap_or(0), Referent::ImpliedColumn(relation.oid, attribute)),
        }
        Ok(())
    }

    fn find_range(&self, schema: Option<&str>, name: &str) -> Result<Option<Place>> {
        let in_schema = |range: &Range| match (schema, range.relation) {
            (None, _) => true,
            (Some(schema), Some(relation)) => {
                !range.aliased && self.path.schema(self.catalog, schema).is_ok_and(|oid| oid == relation.schema)
            }
            (Some(_), None) => false,
        };
        for (depth, level) in self.levels.iter().enumerate().rev() {
            let mut matches =
                level.visible().filter(|(_, range)| range.name_visible && range.name == name && in_schema(range));
            match (matches.next(), matches.next()) {
                (Some(_), Some(_)) => bail!(AMBIGUOUS_ALIAS, "table reference \"{name}\" is ambiguous"),
                (Some((index, _)), None) => return Ok(Some((depth, index))),
                _ => {}
            }
        }
        Ok(None)
    }

    fn qualifier(&self, qualifiers: &[String]) -> Result<Place> {
        let (schema, name) = match qualifiers {
            [name] => (None, name),
            [schema, name] => (Some(schema.as_str()), name),
            [database, schema, name] => {
                self.check_database(database, &qualifiers.join("."))?;
                (Some(schema.as_str()), name)
            }
            _ => bail!(SYNTAX_ERROR, "improper qualified name (too many dotted names): {}", qualifiers.join(".")),
        };
        self.find_range(schema, name)?.ok_or_else(|| {
            let invalid = error!(UNDEFINED_TABLE, "invalid reference to FROM-clause entry for table \"{name}\"");
            let mut all = self.levels.iter().flat_map(|level| &level.ranges);
            match all.find(|range| range.name == *name || range.relation.is_some_and(|table| table.name == *name)) {
                Some(range) if range.name != *name => {
                    invalid.with_hint(format!("Perhaps you meant to reference the table alias \"{}\".", range.name))
                }
                Some(_) => invalid.with_detail(format!(
                    "There is an entry for table \"{name}\", but it cannot be referenced from this part of the query."
                )),
                None => error!(UNDEFINED_TABLE, "missing FROM-clause entry for table \"{name}\""),
            }
        })
    }

    fn missing_column(&self, qualifier: Option<&String>, name: &str) -> Error {
        let error = match qualifier {
            Some(qualifier) => error!(UNDEFINED_COLUMN, "column {qualifier}.{name} does not exist"),
            None => error!(UNDEFINED_COLUMN, "column \"{name}\" does not exist"),
        };
        let ranges = self.levels.iter().flat_map(|level| level.visible()).filter(|(_, range)| range.name_visible);
        let columns = ranges.flat_map(|(_, range)| range.columns.iter().map(move |column| (range, column)));
        let nearest =
            columns.map(|(range, column)| (edit_distance(name, &column.name), range, column)).min_by_key(|near| near.0);
        match nearest.filter(|(distance, ..)| *distance <= (name.len() / 2).min(3)) {
            Some((_, range, column)) => error
                .with_hint(format!("Perhaps you meant to reference the column \"{}.{}\".", range.name, column.name)),
            None => error,
        }
    }

    fn range_columns(&mut self, place: Place) -> Result<Vec<ScopeColumn<'a>>> {
        let columns = self.range_at(place).columns.clone();
        columns.into_iter().map(|column| self.use_column(place, column, None)).collect()
    }

    fn named_row(&mut self, place: Place, position: Position) -> Result<Typed> {
        let range = self.range_at(place);
        if let Some(table) = range.relation.filter(|table| table.name == range.name) {
            let is_own = place.0 == 0 && self.levels[0].clause == Clause::Policy;
            self.record(position, Referent::WholeRow { oid: table.oid, is_own });
        }
        let row = self.whole_row(place, position)?;
        self.trace_value(&ast::Expr::new(ast::ExprKind::Column(Vec::new()), position), &row);
        Ok(row)
    }

    fn whole_row(&mut self, place: Place, position: Position) -> Result<Typed> {
        let recorded = self.references.take();
        let columns = self.range_columns(place);
        self.references = recorded;
        let (mut columns, range) = (columns?, self.range_at(place));
        if let Some(column) = columns.pop_if(|_| range.scalar) {
            return Ok(Typed { position, ..column.value });
        }
        let row_type =
            range.relation.and_then(|relation| self.catalog.type_by_oid(relation.row_type)).or(range.row_type.clone());
        let ty = row_type
            .unwrap_or_else(|| record_type(columns.iter().map(|column| (column.name.to_string(), &column.value))));
        let mut row = Expr::new(ExprKind::Row(columns.into_iter().map(|column| column.value.expr).collect()), ty);
        if let Some(marker) = range.marker {
            row = row.unless_null(self.columns.reference(marker));
        }
        Ok(Typed::plain(row, position))
    }

    /// `t.*` where one value is wanted.
    pub(super) fn qualified_row(&mut self, qualifiers: &[String], position: Position) -> Result<Typed> {
        match self.qualifier(qualifiers) {
            Ok(place) => self.named_row(place, position),
            Err(error) if self.variables.is_some() => {
                self.column(qualifiers, position).map(|row| row.value).map_err(|_| error)
            }
            Err(error) => Err(error),
        }
    }

    /// The columns that `*`, `t.*` or `(value).*` stands for; `None` for any other expression.
    pub(super) fn expand_star(&mut self, expr: &ast::Expr) -> Result<Option<Vec<ScopeColumn<'a>>>> {
        let expanded = match &expr.kind {
            ast::ExprKind::Star(qualifiers) => self.star(qualifiers, expr.position),
            ast::ExprKind::AllFields(base) => self.expr(base).and_then(|base| self.all_fields(base)),
            _ => return Ok(None),
        };
        let mut columns = expanded.map_err(|error| error.at(expr.position))?;
        columns.iter_mut().for_each(|column| column.value.position = expr.position);
        Ok(Some(columns))
    }

    fn star(&mut self, qualifiers: &[String], position: Position) -> Result<Vec<ScopeColumn<'a>>> {
        let level = self.levels.len() - 1;
        let places: Vec<Place> = if qualifiers.is_empty() {
            self.levels[level]
                .visible()
                .filter(|(_, range)| range.columns_visible)
                .map(|(index, _)| (level, index))
                .collect()
        } else if let Ok(place) = self.qualifier(qualifiers) {
            vec![place]
        } else {
            let variable = self.qualified_row(qualifiers, position)?;
            return self.all_fields(variable);
        };
        if places.is_empty() {
            bail!(SYNTAX_ERROR, "SELECT * with no tables specified is not valid");
        }
        let mut columns = Vec::new();
        for place in &places {
            for column in self.range_at(*place).named_columns().into_iter().filter(|column| !column.is_unlisted) {
                columns.push(self.use_column(*place, column, None)?);
            }
        }
        if self.references.is_some() {
            let ranges = &self.levels[places[0].0].ranges;
            let holds = |range: &&Range, column: &ScopeColumn| {
                range.name_visible
                    && range.columns.iter().any(|own| own.name == column.name && own.value.expr == column.value.expr)
            };
            let qualifier =
                |column| ranges.iter().find(|range| holds(range, column)).map(|range| range.name.to_string());
            let names: Vec<_> = columns.iter().map(|column| (qualifier(column), column.name.to_string())).collect();
            let is_clear = |(qualifier, name): &(Option<String>, String)| match qualifier {
                Some(qualifier) => ranges
                    .iter()
                    .filter(|range| range.name_visible && range.name == *qualifier)
                    .all(|range| self.find_in_range(range, name).is_ok()),
                None => self.find_in_level(places[0].0, name).is_ok(),
            };
            if names.iter().all(is_clear) {
                self.record(position, Referent::Star(names));
            }
        }
        Ok(columns)
    }

    fn all_fields(&mut self, base: Typed) -> Result<Vec<ScopeColumn<'a>>> {
        let Some(fields) = base.expr.ty.fields() else {
            if base.expr.ty == Type::RECORD {
                bail!(WRONG_OBJECT_TYPE, "record type has not been registered");
            }
            bail!(WRONG_OBJECT_TYPE, "type {} is not composite", base.expr.ty);
        };
        let column = |(index, field): (usize, &Field)| {
            ScopeColumn::new(field.name.clone(), self.field_at(base.clone(), index, field))
        };
        Ok(fields.iter().enumerate().map(column).collect())
    }

    pub(super) fn field_at(&self, base: Typed, index: usize, field: &Field) -> Typed {
        let expr = match base.expr.kind {
            ExprKind::Row(mut fields) => fields.swap_remove(index),
            _ => Expr::new(ExprKind::Field(base.expr.into(), index), field.ty.clone()),
        };
        self.typed(expr, field.typmod, base.position)
    }

    pub(super) fn find_field(&self, base: &Typed, name: &str) -> Option<Typed> {
        let (index, field) = base.expr.ty.fields()?.iter().enumerate().find(|(_, field)| field.name == name)?;
        Some(self.field_at(base.clone(), index, field))
    }

    pub(super) fn field(&mut self, base: Typed, name: &str) -> Result<Typed> {
        if let Some(field) = self.find_field(&base, name) {
            let holder = self.catalog.relation_containing(base.expr.ty.base().oid());
            if let Some((holder, column)) = holder.and_then(|holder| Some((holder.oid, holder.column_named(name)?.id)))
            {
                self.record(0, Referent::ImpliedColumn(holder, column));
            }
            return Ok(field);
        }
        let ty = base.expr.ty.clone();
        self.plain_call(&QualifiedName::bare(name, base.position), vec![base]).map_err(|_| match ty.fields() {
            _ if ty == Type::RECORD => {
                error!(UNDEFINED_COLUMN, "could not identify column \"{name}\" in record data type")
            }
            Some(_) => error!(UNDEFINED_COLUMN, "column \"{name}\" not found in data type {ty}"),
            None => {
                error!(WRONG_OBJECT_TYPE, "column notation .{name} applied to type {ty}, which is not a composite type")
            }
        })
    }

    /// The values of a list in which `t.*` stands for all of its columns.
    pub(super) fn expanded_list(&mut self, exprs: &[ast::Expr]) -> Result<Vec<Typed>> {
        let mut values = Vec::with_capacity(exprs.len());
        for expr in exprs {
            match self.expand_star(expr)? {
                Some(columns) => values.extend(columns.into_iter().map(|column| column.value)),
                None => values.push(self.expr(expr)?),
            }
        }
        Ok(values)
    }
}

pub(super) fn record_type<'v>(fields: impl Iterator<Item = (String, &'v Typed)>) -> Type {
    Type::new_record(
        fields.map(|(name, value)| Field { name, ty: value.expr.ty.clone(), typmod: value.typmod }).collect(),
    )
}

/// `ROW(…)`
pub(super) fn row(fields: Vec<Typed>, position: Position) -> Typed {
    let ty = record_type(fields.iter().enumerate().map(|(index, value)| (format!("f{}", index + 1), value)));
    let expr = Expr::new(ExprKind::Row(fields.into_iter().map(|field| field.expr).collect()), ty);
    Typed::plain(expr, position)
}

fn ambiguous(name: &str) -> Error {
    error!(AMBIGUOUS_COLUMN, "column reference \"{name}\" is ambiguous")
}

fn edit_distance(from: &str, to: &str) -> usize {
    let mut costs: Vec<usize> = (0..=to.chars().count()).collect();
    for (row, wanted) in from.chars().enumerate() {
        let mut diagonal = std::mem::replace(&mut costs[0], row + 1);
        for (column, found) in to.chars().enumerate() {
            let cost = (diagonal + usize::from(wanted != found)).min(costs[column] + 1).min(costs[column + 1] + 1);
            diagonal = std::mem::replace(&mut costs[column + 1], cost);
        }
    }
    costs[costs.len() - 1]
}
