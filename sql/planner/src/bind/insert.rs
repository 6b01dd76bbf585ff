//! INSERT and its `ON CONFLICT`.

use pgsub_catalog::{Index, KeySource, Privileges};
use pgsub_functions::Comparison;
use pgsub_types::{Oid, Result, Value, bail, error};

use super::assign::{Place, Writing};
use super::expr::Typed;
use super::policy::PolicyTest;
use super::scope::Range;
use super::target::{Target, TargetRow};
use super::{Action, Assignments, Binder, Change, Clause, ConflictUpdate, OnConflict};
use crate::parse::ast::{self, Arbiter, QueryBody};
use crate::plan::{Expr, ExprKind, Plan};

/// The lists of a `VALUES` that has no other clause, and so may hold `DEFAULT`.
pub(super) fn plain_values(query: &ast::Query) -> Option<&[Vec<ast::Expr>]> {
    let bare = query.with.is_none() && query.order_by.is_empty() && query.locking.is_empty();
    match &query.body {
        QueryBody::Values(rows) if bare && query.limit.is_none() && query.offset.is_none() => Some(rows),
        _ => None,
    }
}

fn conjuncts(condition: Expr) -> Vec<Expr> {
    match condition.kind {
        ExprKind::And(parts) => parts.into_iter().flat_map(conjuncts).collect(),
        _ => vec![condition],
    }
}

/// Knows equal conditions, and bounds on one expression by integer constants.
fn implies(given: &Expr, needed: &Expr) -> bool {
    use Comparison::{Eq, Ge, Gt, Le, Lt};
    fn bound(condition: &Expr) -> Option<(Comparison, &Expr, i64)> {
        let (comparison, left, right) = condition.as_comparison()?;
        if let Value::Int(limit) = right.as_const()? { Some((comparison, left, *limit)) } else { None }
    }
    given.is_same(needed)
        || bound(given).zip(bound(needed)).is_some_and(|((own, left, a), (wanted, other, b))| {
            left.is_same(other)
                && match (own, wanted) {
                    (Gt, Gt | Ge) | (Ge | Eq, Ge) => a >= b,
                    (Ge | Eq, Gt) => a > b,
                    (Lt, Lt | Le) | (Le | Eq, Le) => a <= b,
                    (Le | Eq, Lt) => a < b,
                    _ => false,
                }
        })
}

impl<'a> Binder<'a> {
    pub(super) fn insert(&mut self, target: &Target<'a>, insert: &ast::Insert, change: &mut Change) -> Result<()> {
        let writing = Writing::Insert(insert.overriding);
        let (mut plan, given) = match insert.source.as_deref().map(|query| (query, plain_values(query))) {
            None => (Plan::unit(), Vec::new()),
            Some((_, Some([row]))) => {
                let mut given = self.inserted_row(target, &insert.columns, row, Clause::SingleValues, writing)?;
                (self.expand_sets(Plan::unit(), given.iter_mut().map(|(_, value)| value).collect()), given)
            }
            Some((_, Some(lists))) => self.inserted_rows(target, &insert.columns, lists, writing)?,
            Some((query, None)) => {
                let rows = self.query(query)?;
                let values: Vec<_> = rows.columns.into_iter().map(|column| Some(column.value)).collect();
                let places = self.insert_places(target, &insert.columns, &values)?;
                (rows.plan, self.assign_row(target, &places, values, writing)?)
            }
        };
        plan = self.within_event(plan);
        let row = self.with_defaults(target, given)?;
        if plan.is_unit() {
            change.source.output = row.iter().map(|value| self.columns.add("", value.ty.clone())).collect();
            plan = Plan::Values { columns: change.source.output.clone(), rows: vec![row] };
        } else {
            let mut computed = Vec::new();
            for value in row {
                change.source.output.push(value.as_column().unwrap_or_else(|| {
                    let id = self.columns.add("", value.ty.clone());
                    computed.push((id, value));
                    id
                }));
            }
            plan = plan.compute(computed);
        }
        change.source.plan = plan;
        let on_conflict =
            insert.on_conflict.as_ref().map(|clause| self.on_conflict(target, clause, change)).transpose()?;
        change.action = Action::Insert(on_conflict);
        Ok(())
    }

    /// Where each of `values` goes.
    fn insert_places<'s>(
        &mut self,
        target: &Target<'a>,
        columns: &'s [ast::Target],
        values: &[Option<Typed>],
    ) -> Result<Vec<Place<'a, 's>>> {
        let mut places: Vec<Place> = Vec::with_capacity(values.len());
        for written in columns {
            let place = self.place(target, written, Privileges::INSERT)?;
            if places
                .iter()
                .any(|other| other.column.id == place.column.id && (other.path.is_empty() || place.path.is_empty()))
            {
                return Err(error!(DUPLICATE_COLUMN, "column \"{}\" specified more than once", place.column.name)
                    .at(written.column.position));
            }
            places.push(place);
        }
        if let Some(extra) = columns.get(values.len()) {
            return Err(
                error!(SYNTAX_ERROR, "INSERT has more target columns than expressions").at(extra.column.position)
            );
        }
        if let Some(extra) = values.get(if columns.is_empty() { target.positions.len() } else { columns.len() }) {
            let error = error!(SYNTAX_ERROR, "INSERT has more expressions than target columns");
            return Err(extra.iter().fold(error, |error, value| error.at(value.position)));
        }
        for index in places.len()..values.len() {
            places.push(self.place_at(target, index, Privileges::INSERT)?);
        }
        Ok(places)
    }

    pub(super) fn inserted_row(
        &mut self,
        target: &Target<'a>,
        columns: &[ast::Target],
        row: &[ast::Expr],
        clause: Clause,
        writing: Writing,
    ) -> Result<Assignments> {
        let values = self.values_or_defaults(row, clause)?;
        let places = self.insert_places(target, columns, &values)?;
        self.assign_row(target, &places, values, writing)
    }

    fn inserted_rows(
        &mut self,
        target: &Target<'a>,
        columns: &[ast::Target],
        lists: &[Vec<ast::Expr>],
        writing: Writing,
    ) -> Result<(Plan, Assignments)> {
        let (mut places, mut given, mut rows) = (Vec::new(), Assignments::new(), Vec::with_capacity(lists.len()));
        for list in lists {
            let values = self.values_or_defaults(list, Clause::Values)?;
            if rows.is_empty() {
                places = self.insert_places(target, columns, &values)?;
            } else if values.len() != places.len() {
                return Err(error!(SYNTAX_ERROR, "VALUES lists must all be the same length").at(list[0].position));
            }
            self.fits_literals = true;
            let row = self.assign_row(target, &places, values, writing);
            self.fits_literals = false;
            let row = row?;
            for (position, value) in row.iter().filter(|_| rows.is_empty()) {
                given.push((*position, Expr::column(self.columns.add("", value.ty.clone()), value.ty.clone())));
            }
            rows.push(row.into_iter().map(|(_, value)| value).collect());
        }
        Ok((Plan::Values { columns: given.iter().filter_map(|(_, value)| value.as_column()).collect(), rows }, given))
    }

    /// A value for each column of the table.
    pub(super) fn with_defaults(&mut self, target: &Target, given: Assignments) -> Result<Vec<Expr>> {
        // A default counts as a value for its column, which a computed column of a view cannot take.
        for (view, positions) in target.views() {
            let mut computed = view.columns.iter().zip(positions).filter(|(_, at)| at.is_none());
            if let Some((column, _)) = computed.find(|(column, _)| column.default.is_some()) {
                bail!(FEATURE_NOT_SUPPORTED, "cannot insert into column \"{}\" of view \"{}\"", column.name, view.name);
            }
        }
        let mut row = vec![None; target.table.columns.len()];
        given.into_iter().for_each(|(position, value)| row[position] = Some(value));
        row.into_iter()
            .enumerate()
            .map(|(position, value)| value.map_or_else(|| self.target_default(target, position), Ok))
            .collect()
    }

    fn on_conflict(
        &mut self,
        target: &Target<'a>,
        clause: &ast::OnConflict,
        change: &mut Change,
    ) -> Result<OnConflict> {
        if !target.table.is_table() {
            bail!(FEATURE_NOT_SUPPORTED, "ON CONFLICT is not supported on a view with INSTEAD OF triggers");
        }
        let existing = self.target_row(target, &change.old)?;
        self.level().add(existing.named.clone())?;
        let arbiters = match &clause.arbiter {
            Some(arbiter) => self.arbiters(target, arbiter, &existing)?,
            None if clause.update.is_none() => Vec::new(),
            None => {
                return Err(error!(
                    SYNTAX_ERROR,
                    "ON CONFLICT DO UPDATE requires inference specification or constraint name"
                )
                .with_hint("For example, ON CONFLICT (column_name).")
                .at(clause.position));
            }
        };
        let Some((assignments, filter)) = &clause.update else { return Ok(OnConflict { arbiters, update: None }) };
        if arbiters.iter().any(|index| target.table.index(*index).is_some_and(|index| !index.unique)) {
            bail!(WRONG_OBJECT_TYPE, "ON CONFLICT DO UPDATE not supported with exclusion constraints");
        }
        let image = self.new_image(target.table);
        let excluded = self.target_row(target, &image)?.named;
        self.level().ranges.push(Range { name: "excluded".into(), aliased: true, table_oid: None, ..excluded });
        let assignments = self.set_list(target, assignments, &change.old)?;
        let filter = filter.as_ref().map(|filter| self.condition(filter, Clause::Where)).transpose()?;
        let checks = self.policy_checks(
            target,
            &existing,
            &[Privileges::UPDATE, Privileges::SELECT],
            PolicyTest::Existing("new row"),
        )?;
        change.checks.extend(checks.into_iter().map(|check| check.unless_null(&self.columns, change.old.table)));
        Ok(OnConflict { arbiters, update: Some(ConflictUpdate { excluded: image.columns, filter, assignments }) })
    }

    fn arbiters(&mut self, target: &Target<'a>, arbiter: &Arbiter, row: &TargetRow<'a>) -> Result<Vec<Oid>> {
        let table = target.table;
        let (keys, predicate) = match arbiter {
            Arbiter::Index { keys, predicate } => (keys, predicate),
            Arbiter::Constraint(name) => {
                let missing =
                    || error!(UNDEFINED_OBJECT, "constraint \"{name}\" for table \"{}\" does not exist", table.name);
                let index = table.constraint_named(name).ok_or_else(missing)?.index();
                return Ok(vec![index.ok_or_else(|| {
                    error!(WRONG_OBJECT_TYPE, "constraint in ON CONFLICT clause has no associated index")
                })?]);
            }
        };
        let mut wanted = Vec::new();
        for key in keys {
            let collation = key.collation.as_ref().map(|name| self.collation_named(name)).transpose()?;
            wanted.push((
                self.expr_in(&key.expr, Clause::IndexExpression)?.expr,
                collation,
                key.operator_class.as_ref(),
            ));
        }
        let given =
            predicate.as_ref().map(|predicate| self.condition(predicate, Clause::IndexPredicate)).transpose()?;
        let given = given.map_or(Vec::new(), conjuncts);
        let mut fits = |index: &Index| -> Result<bool> {
            let mut matched = vec![false; wanted.len()];
            for part in &index.parts {
                let value = match &part.source {
                    KeySource::Column(id) => {
                        row.table.columns[table.position(*id).unwrap_or_default()].value.expr.clone()
                    }
                    KeySource::Expression(sql) => self.stored_over(&row.table, sql, Clause::IndexExpression)?.expr,
                };
                let mut named = false;
                for ((key, collation, class), matched) in
                    wanted.iter().zip(&mut matched).filter(|((key, ..), _)| key.is_same(&value))
                {
                    let default_class = format!("{}_ops", key.ty.base().name());
                    let own_class = part.operator_class.as_ref().unwrap_or(&default_class);
                    *matched |= collation.is_none_or(|oid| oid == part.collation)
                        && class.is_none_or(|class| class.name == *own_class);
                    named = true;
                }
                if !named {
                    return Ok(false);
                }
            }
            let needed = index
                .predicate
                .as_ref()
                .map(|sql| self.stored_over(&row.table, sql, Clause::IndexPredicate))
                .transpose()?;
            let needed = needed.map_or(Vec::new(), |predicate| conjuncts(predicate.expr));
            Ok(matched.iter().all(|matched| *matched)
                && needed.iter().all(|needed| given.iter().any(|given| implies(given, needed))))
        };
        let mut arbiters = Vec::new();
        for index in table.visible_indexes().filter(|index| index.unique && !index.incomplete) {
            arbiters.extend(fits(index)?.then_some(index.oid));
        }
        if arbiters.is_empty() {
            bail!(
                INVALID_COLUMN_REFERENCE,
                "there is no unique or exclusion constraint matching the ON CONFLICT specification"
            );
        }
        Ok(arbiters)
    }
}
