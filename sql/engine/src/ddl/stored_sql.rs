//! Turning what the user wrote into the [`Sql`] that the catalog stores, and keeping that true across renames.
//!
//! The binder reports where the text names an object. Each such name is replaced by the object's qualified name, and
//! `*` by its columns, so the text means the same under any search path and after ADD COLUMN. A rename binds the text
//! again in the catalog as it was, and writes the names of the catalog as it is.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use pgsub_catalog::{
    Catalog, ColumnId, Object, Privileges, Relation, Routine, SearchPath, Sql, TypeDefinition, Use, oids,
};
use pgsub_functions::Volatility;
use pgsub_planner::bind::{
    Binder, BoundStatement, Clause, Expected, OutputColumn, Reference, Referent, RowExpr, RowScope,
};
use pgsub_planner::parse::ast::{DataStatement, Expr, Position, Query};
use pgsub_planner::parse::ddl::Written;
use pgsub_planner::parse::{Parser, parse_all, parse_expr, parse_query};
use pgsub_planner::plan::{self, ExprKind};
use pgsub_types::identifier::{quote_identifier, quote_literal, quote_qualified};
use pgsub_types::{Oid, Result, error, io};

use super::Editor;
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
    /// Binds an expression that is to be stored.
    pub(super) fn bind_stored(
        &self,
        written: &Written<Expr>,
        scope: RowScope,
        clause: Clause,
        expected: Expected,
    ) -> Result<(Sql, RowExpr)> {
        let (context, path, mut references) = (self.context()?, self.path(), Vec::new());
        let bound =
            context.plain_binder(&path).recording(&mut references).row_expr(&written.tree, scope, clause, expected)?;
        let own = match scope {
            RowScope::Table(table) if clause != Clause::Policy => Some(table),
            _ => None,
        };
        let sql = render(&written.text, written.start, references, context.catalog(), own)?;
        Ok((Sql { is_mirrored: self.mirroring.is_some(), ..sql }, bound))
    }

    /// Like `bind_stored`, for the parts of routines and triggers. A mirrored expression that cannot be bound comes back as its text alone.
    pub(super) fn store_expr(
        &self,
        written: &Written<Expr>,
        scope: RowScope,
        clause: Clause,
        expected: Expected,
    ) -> Result<(Sql, Option<RowExpr>)> {
        match self.bind_stored(written, scope, clause, expected) {
            Ok((sql, bound)) => Ok((sql, Some(bound))),
            Err(_) if self.mirroring.is_some() => Ok((Sql::mirrored(&written.text), None)),
            Err(error) => Err(error),
        }
    }

    /// Binds text that names any number of relations, and gives it as it is to be stored.
    fn store<T, R>(&self, written: &Written<T>, bind: impl FnOnce(Binder) -> Result<R>) -> Result<(Sql, R)> {
        let (context, path, mut references) = (self.context()?, self.path(), Vec::new());
        let bound = bind(context.plain_binder(&path).recording(&mut references))?;
        let sql = render(&written.text, written.start, references, context.catalog(), None)?;
        Ok((Sql { is_mirrored: self.mirroring.is_some(), ..sql }, bound))
    }

    pub(super) fn store_query(&self, written: &Written<Box<Query>>) -> Result<(Sql, BoundStatement)> {
        self.store(written, |binder| binder.statement(&DataStatement::Query(written.tree.clone())))
    }

    pub(super) fn store_rule_condition(
        &self,
        table: &Relation,
        event: Privileges,
        written: &Written<Expr>,
    ) -> Result<Sql> {
        Ok(self.store(written, |binder| binder.rule_condition(table, event, &written.tree))?.0)
    }

    /// With the action's `RETURNING` list.
    pub(super) fn store_rule_action(
        &self,
        table: &Relation,
        event: Privileges,
        written: &Written<pgsub_planner::parse::ddl::RuleAction>,
    ) -> Result<(Sql, Option<Vec<OutputColumn>>)> {
        self.store(written, |binder| binder.rule_action(table, event, &written.tree))
    }

    pub(super) fn rebind(&self, table: &Relation, sql: &Sql) -> Result<RowExpr> {
        self.bind(|binder| binder.stored_expr(sql, RowScope::Table(table), Clause::Check, Expected::Any))
    }

    /// Whether it can give two values for one row. A function in SQL whose body takes its place is judged by that.
    pub(super) fn is_changeable(&self, table: &Relation, sql: &Sql) -> Result<bool> {
        Ok(is_more_volatile(&self.rebind(table, sql)?.expr, Volatility::Immutable))
    }

    pub(super) fn same_expression(&self, table: &Relation, a: &Sql, b: &Sql) -> bool {
        a.text == b.text || matches!((self.rebind(table, a), self.rebind(table, b)), (Ok(a), Ok(b)) if a.expr == b.expr)
    }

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

fn uses(references: &[Reference]) -> Vec<Use> {
    let mut uses: Vec<Use> = Vec::new();
    for reference in references {
        uses.push(match reference.target {
            Referent::Column(table, column) | Referent::ImpliedColumn(table, column) => Use::Column(table, column),
            Referent::Relation { oid, .. }
            | Referent::WholeRow { oid, .. }
            | Referent::RegClass(oid)
            | Referent::PrimaryKey(oid)
            | Referent::Type(oid)
            | Referent::Accessory(oid)
            | Referent::Routine(oid)
            | Referent::Collation(oid) => Use::Object(oid),
            Referent::Star(_)
            | Referent::Qualifier(_)
            | Referent::OwnName(_)
            | Referent::Literal(_)
            | Referent::Labels(..)
            | Referent::NaturalJoin { .. }
            | Referent::Shared(..)
            | Referent::Present(..) => continue,
        });
    }
    uses.retain(|used| used.object() >= oids::FIRST_USER);
    uses.sort_unstable();
    uses.dedup();
    uses
}

/// The text with the names that `catalog` has for what it refers to. `own` is the only table that it can see, if so.
pub(super) fn render(
    text: &str,
    start: Position,
    mut references: Vec<Reference>,
    catalog: &Catalog,
    own: Option<&Relation>,
) -> Result<Sql> {
    let (mut uses, kept) = (uses(&references), kept_names(&references, catalog));
    let (mut last_columns, mut whole_rows) = (BTreeMap::new(), Vec::new());
    let (mut edits, mut join_edits) = (Vec::new(), Vec::new());
    references.retain(|reference| {
        match &reference.target {
            Referent::Present(table, id) if *table >= oids::FIRST_USER => {
                last_columns.insert(*table, *id);
            }
            Referent::WholeRow { oid, is_own: false } => whole_rows.push(*oid),
            Referent::NaturalJoin { end, shared } if reference.position >= start => {
                join_edits.extend(spell_out_join(text, reference.position - start..end - start, shared))
            }
            Referent::Column(table, id) if kept.contains_key(&(*table, *id)) => {}
            Referent::ImpliedColumn(..)
            | Referent::Shared(..)
            | Referent::Accessory(_)
            | Referent::PrimaryKey(_)
            | Referent::Present(..)
            | Referent::Labels(..) => {}
            _ => return true,
        }
        false
    });
    references.sort_by_key(|reference| reference.position);
    let mut qualifiers: HashMap<Position, String> = HashMap::new();
    references.retain(|reference| {
        let name = match &reference.target {
            Referent::Qualifier(name) => Some(name),
            Referent::OwnName(table) => catalog.relation(*table).map(|table| &table.name),
            _ => return true,
        };
        qualifiers.extend(name.map(|name| (reference.position, name.clone())));
        false
    });
    let mut references = references.iter().filter(|reference| reference.position >= start).peekable();
    let mut parser = Parser::new(text)?;
    // For each open parenthesis, whether a select list is being read.
    let (mut in_select_list, mut starts_item) = (vec![false], false);
    while !parser.at_end() {
        let at = parser.position();
        if let Some(qualifier) = qualifiers.get(&(start + at)) {
            while parser.symbol_at(1) == "." {
                parser.skip(2);
            }
            edits.push((at..parser.position(), format!("{}.", quote_identifier(qualifier))));
        }
        while references.next_if(|reference| reference.position - start < at).is_some() {}
        if let Some(reference) = references.next_if(|reference| reference.position - start == at) {
            let name = Spelling::read(&mut parser)?;
            let ends_item = parser.at_end() || parser.at("from") || matches!(parser.symbol(), "," | ")");
            let is_item = starts_item && ends_item && in_select_list.last() == Some(&true);
            edits.extend(name.replacement(&reference.target, catalog, own, is_item, &whole_rows, text));
            if let Referent::Relation { oid, aliased } = reference.target
                && let Some(table) = catalog.relation(oid)
                && let Some(last) = table.columns.iter().rposition(|column| kept.contains_key(&(oid, column.id)))
            {
                let columns = &table.columns[..=last];
                let names =
                    columns.iter().map(|column| quote_identifier(kept.get(&(oid, column.id)).unwrap_or(&column.name)));
                let names = names.collect::<Vec<_>>().join(", ");
                uses.extend(columns.iter().map(|column| Use::Column(oid, column.id)));
                let has_alias = aliased
                    || edits.last().is_some_and(|(_, spelled)| {
                        spelled.ends_with(&format!(" AS {}", quote_identifier(&name.last)))
                    });
                if aliased {
                    parser.eat("as");
                    parser.advance();
                }
                let alias = if has_alias { String::new() } else { format!(" {}", quote_identifier(&table.name)) };
                let end = parser.text_since(0).len();
                edits.push((end..end, format!("{alias}({names})")));
            }
            starts_item = false;
            continue;
        }
        starts_item = matches!(parser.word(), "select" | "distinct" | "all") || parser.at_symbol(",");
        match (parser.symbol(), parser.word(), in_select_list.last_mut()) {
            ("(" | "[", ..) => in_select_list.push(false),
            (")" | "]", ..) => drop(in_select_list.pop()),
            (_, word @ ("select" | "from"), Some(top)) => *top = word == "select",
            _ => {}
        }
        parser.advance();
    }
    uses.sort_unstable();
    uses.dedup();
    join_edits.sort_by_key(|(range, _)| (range.start, range.end));
    join_edits.dedup();
    edits.append(&mut join_edits);
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut rendered, mut copied) = (String::new(), 0);
    for (range, replacement) in edits {
        rendered.extend([&text[copied..range.start], &replacement]);
        copied = range.end;
    }
    Ok(Sql { uses, last_columns: last_columns.into_iter().collect(), ..Sql::new(rendered + &text[copied..]) })
}

/// The renamed columns that a join is `USING`. Both sides must have one name, so an alias keeps the old one.
fn kept_names(references: &[Reference], catalog: &Catalog) -> HashMap<(Oid, ColumnId), String> {
    let kept = |reference: &Reference| {
        let Referent::Shared(table, id, name) = &reference.target else { return None };
        (catalog.relation(*table)?.column(*id)?.name != *name).then(|| ((*table, *id), name.clone()))
    };
    references.iter().filter_map(kept).collect()
}

/// The edits that turn the NATURAL JOIN in `span` into a join on the columns that its sides share now.
fn spell_out_join(text: &str, span: Range<usize>, shared: &[String]) -> [(Range<usize>, String); 2] {
    let names = shared.iter().map(|name| quote_identifier(name)).collect::<Vec<_>>().join(", ");
    let condition = if shared.is_empty() { " ON true".into() } else { format!(" USING ({names})") };
    let keyword_end = text.len() - text[span.start + "natural".len()..].trim_start().len();
    [(span.start..keyword_end, String::new()), (span.end..span.end, condition)]
}

/// A dotted name, `*` or string in the text.
struct Spelling {
    whole: Range<usize>,
    last_starts: usize,
    last: String,
    is_string: bool,
}

impl Spelling {
    fn read(parser: &mut Parser) -> Result<Self> {
        let (start, is_string) = (parser.position(), parser.at_string());
        loop {
            let last_starts = parser.position();
            let last = parser.label().unwrap_or_else(|_| {
                parser.advance();
                String::new()
            });
            if !parser.eat_symbol(".") {
                let whole = start..start + parser.text_since(start).len();
                return Ok(Self { whole, last_starts, last, is_string });
            }
        }
    }

    /// `is_item` if it is a whole item of a select list, and so also names an output column.
    fn replacement(
        &self,
        target: &Referent,
        catalog: &Catalog,
        own: Option<&Relation>,
        is_item: bool,
        whole_rows: &[Oid],
        text: &str,
    ) -> Option<(Range<usize>, String)> {
        let qualified = |oid| {
            let object = catalog.container(oid).filter(|object| object.schema() != oids::PG_CATALOG)?;
            let name = catalog.index(oid).map_or(object.name(), |(_, index)| &index.name);
            Some(quote_qualified(catalog.schema_name(object.schema()), name))
        };
        let keeping_name = |mut new: String, name: &str, is_needed: bool| {
            if is_needed && name != self.last {
                new = format!("{new} AS {}", quote_identifier(&self.last));
            }
            new
        };
        let replacement = match target {
            Referent::Column(table, id) => {
                let table = own.filter(|own| own.oid == *table).or(catalog.relation(*table).map(|table| &**table))?;
                let name = &table.column(*id)?.name;
                let start = if own.is_some() { self.whole.start } else { self.last_starts };
                return Some((start..self.whole.end, keeping_name(quote_identifier(name).into(), name, is_item)));
            }
            Referent::Relation { oid, aliased } => {
                let is_qualifier =
                    text.to_lowercase().contains(&format!("{}.", quote_identifier(&self.last).to_lowercase()));
                keeping_name(
                    qualified(*oid)?,
                    &catalog.relation(*oid)?.name,
                    !aliased && (is_qualifier || whole_rows.contains(oid)),
                )
            }
            Referent::WholeRow { oid, .. } => {
                let table = catalog.relation(*oid)?;
                let needs_star = self.last.is_empty() || table.column_named(&table.name).is_some();
                format!("{}{}", quote_identifier(&table.name), if needs_star { ".*" } else { "" })
            }
            Referent::Literal(value) if self.is_string => quote_literal(value),
            Referent::RegClass(oid) => quote_literal(&qualified(*oid)?),
            Referent::Type(oid) | Referent::Routine(oid) | Referent::Collation(oid) => qualified(*oid)?,
            Referent::Star(columns) if self.last.is_empty() && !columns.is_empty() => {
                let spell = |(qualifier, name): &(Option<String>, String)| match qualifier {
                    Some(qualifier) => quote_qualified(qualifier, name),
                    None => quote_identifier(name).into(),
                };
                let space = if text[..self.whole.start].ends_with(char::is_alphabetic) { " " } else { "" };
                let trailing = if text[self.whole.end..].starts_with(char::is_alphabetic) { " " } else { "" };
                format!("{space}{}{trailing}", columns.iter().map(spell).collect::<Vec<_>>().join(", "))
            }
            _ => return None,
        };
        Some((self.whole.clone(), replacement))
    }
}

/// The same expression over another table that has columns of the same names.
pub(super) fn translate(sql: &Sql, from: &Relation, to: &Relation) -> Sql {
    let translate = |used: &Use| match *used {
        Use::Column(table, id) if table == from.oid => {
            Some(Use::Column(to.oid, to.column_named(&from.column(id)?.name)?.id))
        }
        other => Some(other),
    };
    let mut uses: Vec<Use> = sql.uses.iter().filter_map(translate).collect();
    uses.sort_unstable();
    Sql { uses, ..sql.clone() }
}

/// Whether the expression calls anything more volatile than `limit`.
pub(super) fn is_more_volatile(expr: &plan::Expr, limit: Volatility) -> bool {
    expr.any(&mut |expr| match &expr.kind {
        // These are as steady as the text of their other argument.
        ExprKind::Call(callee, arguments) if matches!(callee.function.name, "textanycat" | "anytextcat") => {
            limit == Volatility::Immutable && !arguments.iter().all(|it| has_one_spelling(&it.ty))
        }
        ExprKind::Call(callee, _) => callee.function.volatility > limit,
        ExprKind::Routine(call, _) => call.volatility > limit,
        _ => false,
    })
}

/// Whether no setting changes the text of the type's values.
fn has_one_spelling(ty: &pgsub_types::Type) -> bool {
    use pgsub_types::Kind::*;
    matches!(ty.kind(), Bool | Int2 | Int4 | Int8 | Numeric | Text | Varchar | Bpchar | Name | Uuid)
}
