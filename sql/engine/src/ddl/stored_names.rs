//! Keeps stored SQL true across renames: the text is bound again in the catalog as it was, and written with the names
//! of the catalog as it is.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::Arc;

use pgsub_catalog::{Catalog, Object, Privileges, Relation, Routine, SearchPath, Sql, TypeDefinition, Use};
use pgsub_planner::bind::{Clause, Expected, Reference, Referent, RowScope};
use pgsub_planner::parse::ast::DataStatement;
use pgsub_planner::parse::{Parser, parse_all, parse_expr, parse_query};
use pgsub_types::{Oid, Result, error, io};

use super::Editor;
use super::stored_text::{render, uses};
use crate::Context;

/// Where in an object a piece of SQL stands, which says how to bind it.
#[derive(Clone, Copy)]
enum Place<'a> {
    Query,
    Row(RowScope<'a>, Expected<'a>),
    RuleCondition(&'a Relation, Privileges),
    RuleAction(&'a Relation, Privileges),
    /// `RETURN` or `BEGIN ATOMIC`.
    Body(&'a Routine),
}

impl Editor {
    /// Runs `rename`, then puts the new names into all SQL that uses one of `renamed`.
    pub(super) fn renaming(&self, renamed: &[Oid], rename: impl FnOnce() -> Result<()>) -> Result<()> {
        let before = self.context()?;
        let mut users: Vec<Oid> = renamed.to_vec();
        users.extend(renamed.iter().flat_map(|&oid| before.catalog().dependents(oid)).map(Object::oid));
        users.sort_unstable();
        users.dedup();
        let is_renamed =
            |used: &Use| before.catalog().container(used.object()).is_some_and(|it| renamed.contains(&it.oid()));
        let is_affected = |sql: &Sql| sql.uses.iter().any(is_renamed);
        users.retain(|&oid| before.catalog().object(oid).is_some_and(|user| user.sql().into_iter().any(is_affected)));
        for &user in &users {
            self.lock(user, pgsub_storage::LockMode::AccessExclusive)?;
        }
        rename()?;
        let after = self.catalog();
        for &user in &users {
            let Some(old) = before.catalog().object(user) else { continue };
            self.edit_sql(old, before.catalog(), &mut |sql, place| {
                if is_affected(sql) {
                    let renamed = render(&sql.text, 0, references_in(&before, sql, place)?, &after, None)?;
                    *sql = Sql { is_mirrored: sql.is_mirrored, ..renamed };
                }
                Ok(())
            })?;
        }
        // A name can be used where no reference marks it, as in USING. Refuse rather than break the object.
        let after = self.context()?;
        for user in users {
            self.edit_sql(&self.object(user)?, after.catalog(), &mut |sql, place| {
                let references = if is_affected(sql) { references_in(&after, sql, place) } else { return Ok(()) };
                if references.is_ok_and(|references| uses(&references) == sql.uses) {
                    return Ok(());
                }
                let user = self.describe(super::Item::Object(user));
                Err(error!(
                    FEATURE_NOT_SUPPORTED,
                    "this change is not supported where it would alter the meaning of {user}"
                ))
            })?;
        }
        Ok(())
    }

    /// An expression over `old`'s row, which `before` has, with the names that its columns have now.
    pub(super) fn with_present_names(&self, before: &Context, old: &Relation, sql: &Sql) -> Result<Sql> {
        let references = references_in(before, sql, Place::Row(RowScope::Table(old), Expected::Any))?;
        render(&sql.text, 0, references, &self.catalog(), None)
    }

    /// Puts the names and labels that mirroring has changed since `before` into the user's own SQL. Mirroring cannot be refused, so
    /// SQL that cannot be mended is left as it is.
    pub fn follow_renames(&self, before: &Context) -> Result<()> {
        let (was, now) = (before.catalog(), self.catalog());
        let has_new_name = |old: &&Object| match (old, now.object(old.oid())) {
            (Object::Relation(old), Some(Object::Relation(new))) if !Arc::ptr_eq(old, new) => {
                (was.schema_name(old.schema), &old.name) != (now.schema_name(new.schema), &new.name)
                    || old.columns.iter().any(|old| new.column(old.id).is_some_and(|new| new.name != old.name))
            }
            (old, new) => new.is_some_and(|new| (old.schema(), old.name()) != (new.schema(), new.name())),
        };
        let renamed: BTreeSet<_> = was.objects().filter(has_new_name).map(Object::oid).collect();
        let is_renamed = |used: &Use| was.container(used.object()).is_some_and(|it| renamed.contains(&it.oid()));
        let has_new_label = |object: &Object| {
            let [old, new] = [was, &now].map(|catalog| catalog.user_type(object.oid()).and_then(|ty| ty.as_enum()));
            old.zip(new).is_some_and(|(old, new)| {
                !std::ptr::eq(old, new)
                    && old
                        .labels
                        .iter()
                        .any(|old| new.labels.iter().any(|new| new.oid == old.oid && new.name != old.name))
            })
        };
        let (is_relabelled, after) =
            (was.objects().filter(|it| matches!(it, Object::Type(_))).any(has_new_label), self.context()?);
        let is_affected =
            |sql: &Sql| !sql.is_mirrored && (sql.uses.iter().any(is_renamed) || is_relabelled && has_strings(sql));
        let is_changed = is_relabelled || !renamed.is_empty();
        let remaining = was
            .objects()
            .filter(|old| is_changed && old.database() == self.database() && now.object(old.oid()).is_some());
        for old in remaining.filter(|old| old.sql().into_iter().any(is_affected)) {
            let is_mended = Cell::new(false);
            let mut mend = |sql: &mut Sql, place: Place| {
                if is_affected(sql)
                    && old.sql().contains(&&*sql)
                    && let Ok(references) = references_in(before, sql, place)
                {
                    let references =
                        references.into_iter().map(|it| with_new_labels(&it, before, &after).unwrap_or(it));
                    if let Ok(mended) = render(&sql.text, 0, references.collect(), &now, None)
                        && mended.text != sql.text
                    {
                        *sql = mended;
                        is_mended.set(true);
                    }
                }
                Ok(())
            };
            self.edited_sql(old, was, &mut mend)?;
            if is_mended.get() {
                self.lock(old.oid(), pgsub_storage::LockMode::AccessExclusive)?;
                self.edit_sql(old, was, &mut mend)?;
            }
        }
        Ok(())
    }

    /// Mends the constants that hold a label of an enum which had another name in `before`.
    pub(super) fn relabel(&self, before: &Context, renamed: Oid) -> Result<()> {
        let after = self.context()?;
        let respell = |reference: Reference| with_new_labels(&reference, before, &after);
        let others = before.catalog().objects().filter(|it| it.database() == self.database() && it.oid() != renamed);
        for object in others.filter(|object| object.sql().into_iter().any(has_strings)) {
            let mend = |sql: &Sql, place: Place| {
                let labels = references_in(before, sql, place).unwrap_or_default().into_iter().filter_map(respell);
                Ok(render(&sql.text, 0, labels.collect(), after.catalog(), None)?.text)
            };
            let mut is_affected = false;
            self.edited_sql(object, before.catalog(), &mut |sql, place| {
                mend(sql, place).map(|text| is_affected |= text != sql.text)
            })?;
            if is_affected {
                self.lock(object.oid(), pgsub_storage::LockMode::AccessExclusive)?;
                self.edit_sql(object, before.catalog(), &mut |sql, place| {
                    mend(sql, place).map(|text| sql.text = text)
                })?;
            }
        }
        Ok(())
    }

    /// Changes each piece of SQL in the object's current version. `old` and `catalog` give the scope of each.
    fn edit_sql(
        &self,
        old: &Object,
        catalog: &Catalog,
        edit: &mut dyn FnMut(&mut Sql, Place) -> Result<()>,
    ) -> Result<()> {
        self.put(self.edited_sql(old, catalog, edit)?)
    }

    fn edited_sql(
        &self,
        old: &Object,
        catalog: &Catalog,
        edit: &mut dyn FnMut(&mut Sql, Place) -> Result<()>,
    ) -> Result<Object> {
        let mut object = self.object(old.oid())?;
        match (&mut object, old) {
            (Object::Relation(new), Object::Relation(old)) => edit_relation_sql(Arc::make_mut(new), old, edit)?,
            (Object::Type(ty), _) => {
                if let TypeDefinition::Domain(domain) = &mut Arc::make_mut(ty).definition
                    && let Some(base) = catalog.type_by_oid(domain.base)
                {
                    if let Some(default) = &mut domain.default {
                        edit(default, Place::Row(RowScope::None, Expected::Column("", &base, domain.typmod)))?;
                    }
                    let place = Place::Row(RowScope::Domain(&base, domain.typmod), Expected::Any);
                    domain
                        .constraints
                        .iter_mut()
                        .filter_map(|it| it.check_mut())
                        .try_for_each(|sql| edit(sql, place))?;
                }
            }
            (Object::Accessory(it), _) => {
                if let pgsub_catalog::Details::Statistics(statistics) = &mut Arc::make_mut(it).details
                    && let Some(table) = catalog.relation(statistics.table)
                {
                    let place = Place::Row(RowScope::Table(table), Expected::Any);
                    statistics
                        .keys
                        .iter_mut()
                        .filter_map(|key| key.expression_mut())
                        .try_for_each(|sql| edit(sql, place))?;
                }
            }
            (Object::Routine(routine), Object::Routine(old)) => {
                if old.standard_body {
                    edit(&mut Arc::make_mut(routine).body, Place::Body(old))?;
                }
                let defaults = Arc::make_mut(routine).parameters.iter_mut().filter_map(|it| it.default.as_mut());
                defaults.into_iter().try_for_each(|sql| edit(sql, Place::Row(RowScope::None, Expected::Any)))?;
            }
            _ => {}
        }
        Ok(object)
    }
}

fn has_strings(sql: &Sql) -> bool {
    sql.text.contains(['\'', '$'])
}

/// What to write in place of a constant, if it holds a label that has been renamed.
fn with_new_labels(reference: &Reference, before: &Context, after: &Context) -> Option<Reference> {
    let Referent::Labels(ty, value) = &reference.target else { return None };
    let [old, new] = [before, after].map(|context| io::to_text(ty, value.datum(), context).ok());
    let target = Referent::Literal(new.filter(|new| Some(new) != old.as_ref())?);
    Some(Reference { target, position: reference.position })
}

fn edit_relation_sql(
    new: &mut Relation,
    old: &Relation,
    edit: &mut dyn FnMut(&mut Sql, Place) -> Result<()>,
) -> Result<()> {
    new.query.iter_mut().try_for_each(|sql| edit(sql, Place::Query))?;
    for (column, was) in new.columns.iter_mut().filter_map(|column| old.column(column.id).map(|was| (column, was))) {
        let place = Place::Row(RowScope::Table(old), Expected::Column(&was.name, &was.ty, was.typmod));
        let generated = column.generated.iter_mut().map(|generated| &mut generated.expression);
        column.default.iter_mut().chain(generated).try_for_each(|sql| edit(sql, place))?;
    }
    let on_row = Place::Row(RowScope::Table(old), Expected::Any);
    new.key_parts_mut().filter_map(|part| part.expression_mut()).try_for_each(|sql| edit(sql, on_row))?;
    let predicates = new.indexes.iter_mut().filter_map(|index| index.predicate.as_mut());
    let checks = new.constraints.iter_mut().filter_map(|constraint| constraint.check_mut());
    let policies = new.policies.iter_mut().flat_map(|policy| policy.using.iter_mut().chain(&mut policy.with_check));
    let filters = new.publications.iter_mut().filter_map(|published| published.filter.as_mut());
    predicates.chain(checks).chain(policies).chain(filters).try_for_each(|sql| edit(sql, on_row))?;
    for rule in &mut new.rules {
        rule.condition.iter_mut().try_for_each(|sql| edit(sql, Place::RuleCondition(old, rule.event)))?;
        rule.actions.iter_mut().try_for_each(|sql| edit(sql, Place::RuleAction(old, rule.event)))?;
    }
    let on_change = Place::Row(RowScope::Trigger(old), Expected::Any);
    new.triggers.iter_mut().filter_map(|trigger| trigger.when.as_mut()).try_for_each(|sql| edit(sql, on_change))
}

fn references_in(context: &Context, sql: &Sql, place: Place) -> Result<Vec<Reference>> {
    let (path, mut references) = (SearchPath::empty(context.database()), Vec::new());
    let binder = context.plain_binder(&path).recording(&mut references).for_stored(sql);
    match place {
        Place::RuleCondition(table, event) => binder.rule_condition(table, event, &parse_expr(&sql.text)?)?,
        Place::RuleAction(table, event) => {
            drop(binder.rule_action(table, event, &parse_all(&sql.text, Parser::rule_action)?)?)
        }
        Place::Body(routine) => return body_references(context, routine),
        Place::Query => drop(binder.statement(&DataStatement::Query(parse_query(&sql.text)?))?),
        Place::Row(scope, expected) => {
            drop(binder.row_expr(&parse_expr(&sql.text)?, scope, Clause::Policy, expected)?)
        }
    }
    Ok(references)
}

/// Each statement of a stored body stands in its text as it is, but for the `SELECT` that `RETURN` stands for.
fn body_references(context: &Context, routine: &Routine) -> Result<Vec<Reference>> {
    let (body, mut all, mut passed) = (&routine.body.text, Vec::new(), 0);
    let is_return = body.starts_with("RETURN ");
    for (text, references) in crate::routine::check_body(context, routine)? {
        let Some(found) = (if is_return { Some(0) } else { body[passed..].find(&*text) }) else { continue };
        let start = passed + found;
        passed = start + text.len();
        all.extend(
            references.into_iter().map(|reference| Reference { position: start + reference.position, ..reference }),
        );
    }
    all.retain(|reference| reference.target != Referent::Routine(routine.oid));
    Ok(all)
}
