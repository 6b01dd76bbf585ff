//! Foreign keys. As in PostgreSQL, checks and actions are SQL statements run as the table's owner, so
//! they use indexes, reach partitions and cascade like any other.

use std::sync::Arc;

use pgsub_catalog::{ColumnId, Constraint, ForeignKey, ReferentialAction, Relation};
use pgsub_storage::{LockMode, RowLockMode, Wait};
use pgsub_types::identifier::quote_identifier;
use pgsub_types::{Datum, Error, Result, SortOrder, Type, Value, bail, equal, error};

use super::change::Access;
use super::deferred::{Check, Checks};
use super::layout::{self, position};
use super::violation;
use crate::Context;

/// The foreign keys that a change to one table's rows bears on, each with the positions of its columns there.
pub(super) struct ForeignKeys {
    references: Vec<(Arc<Link>, Vec<usize>)>,
    referenced_by: Vec<(Arc<Link>, Vec<usize>)>,
}

pub(super) struct Link {
    pub constraint: Constraint,
    key: ForeignKey,
    child: End,
    parent: End,
}

/// One of a foreign key's two tables.
struct End {
    table: Arc<Relation>,
    /// As it is written after FROM.
    sql: String,
    columns: Vec<(String, Type)>,
}

impl ForeignKeys {
    pub fn of(context: &Context, table: &Arc<Relation>) -> Result<ForeignKeys> {
        let catalog = context.transaction().catalog();
        let positions = |end: &End| -> Result<Vec<usize>> {
            let position = |name: &str| table.columns.iter().position(|column| column.name == name);
            end.columns
                .iter()
                .map(|(name, _)| position(name).ok_or_else(|| Error::internal("a foreign key lacks a column")))
                .collect()
        };
        let mut keys = ForeignKeys { references: Vec::new(), referenced_by: Vec::new() };
        if table.skips_foreign_keys {
            return Ok(keys);
        }
        for (constraint, key) in table.foreign_keys().filter(|(constraint, _)| !constraint.not_enforced) {
            let link = Link::new(context, table.clone(), constraint, key)?;
            let positions = positions(&link.child)?;
            keys.references.push((Arc::new(link), positions));
        }
        for (child, constraint, key) in
            catalog.partition_ancestors(table.oid).flat_map(|it| catalog.foreign_keys_to(it.oid))
        {
            if constraint.parent.is_none() && !constraint.not_enforced {
                let link = Link::new(context, child.clone(), constraint, key)?;
                // A table that is being rewritten may lack the columns, and none of its keys will change.
                if let Ok(positions) = positions(&link.parent) {
                    keys.referenced_by.push((Arc::new(link), positions));
                }
            }
        }
        Ok(keys)
    }

    pub fn has_references(&self) -> bool {
        !self.references.is_empty()
    }

    /// Notes the keys that a row has come to refer to.
    pub fn note_references(&self, old: Option<&[Datum<'_>]>, new: &[Datum<'_>], checks: &mut Checks) {
        for (link, positions) in &self.references {
            let is_unchanged = old.is_some_and(|old| positions.iter().all(|&position| old[position] == new[position]));
            if !is_unchanged && link.applies_to(positions.iter().map(|&position| new[position])) {
                checks.push(Check::Referencing { link: link.clone(), key: values(new, positions) });
            }
        }
    }

    /// Notes the keys that a row has ceased to have.
    pub fn note_referenced(&self, old: &[Datum<'_>], new: Option<&[Datum<'_>]>, checks: &mut Checks) {
        for (link, positions) in &self.referenced_by {
            let is_unchanged = new.is_some_and(|new| positions.iter().all(|&position| old[position] == new[position]));
            if !is_unchanged && positions.iter().all(|&position| !old[position].is_null()) {
                let (old, new) = (values(old, positions), new.map(|new| values(new, positions)));
                checks.push(Check::Referenced { link: link.clone(), old, new });
            }
        }
    }
}

fn values(row: &[Datum<'_>], positions: &[usize]) -> Vec<Value> {
    positions.iter().map(|&position| row[position].to_value()).collect()
}

impl End {
    fn new(context: &Context, table: Arc<Relation>, columns: &[ColumnId]) -> Result<End> {
        let catalog = context.transaction().catalog();
        let only = if table.partition_key.is_some() { "" } else { "ONLY " };
        let sql =
            format!("{only}{}.{}", quote_identifier(catalog.schema_name(table.schema)), quote_identifier(&table.name));
        let column = |id: &ColumnId| {
            position(&table, *id).map(|at| (table.columns[at].name.clone(), table.columns[at].ty.base().clone()))
        };
        Ok(End { columns: columns.iter().map(column).collect::<Result<_>>()?, sql, table })
    }

    /// Each quoted column name and its number from 1, written by `term` and joined.
    fn join(&self, separator: &str, term: impl Fn(&str, usize) -> String) -> String {
        (1..)
            .zip(&self.columns)
            .map(|(number, (name, _))| term(&quote_identifier(name), number))
            .collect::<Vec<_>>()
            .join(separator)
    }

    fn matching(&self) -> String {
        self.join(" AND ", |name, number| format!("{name} = ${number}"))
    }

    fn parameters(&self, key: &[Value]) -> Vec<(Type, Value)> {
        self.columns.iter().zip(key).map(|((_, ty), value)| (ty.clone(), value.clone())).collect()
    }

    fn run(&self, context: &Context, sql: &str, parameters: &[(Type, Value)]) -> Result<Vec<Vec<Value>>> {
        context.as_user(self.table.owner).enforce(sql, parameters, false)
    }

    /// Whether a row has the key, which is locked if so.
    fn lock_key(&self, context: &Context, key: Vec<(Type, Value)>) -> Result<bool> {
        let sql = format!("SELECT FROM {} WHERE {} LIMIT 1 FOR KEY SHARE", self.sql, self.matching());
        Ok(!self.run(context, &sql, &key)?.is_empty())
    }

    /// With a space after it; empty if the user may not see it.
    fn describe(&self, context: &Context, key: &[Value]) -> String {
        let ids = self.columns.iter().map(|(name, _)| Some(self.table.column_named(name)?.id));
        let parts = self.columns.iter().zip(key).map(|((name, ty), value)| (name.clone(), ty, value.datum()));
        if violation::may_show(context, &self.table, ids) {
            violation::key(context, parts) + " "
        } else {
            String::new()
        }
    }
}

impl Link {
    /// The child and the parent.
    pub fn tables(&self) -> [pgsub_types::Oid; 2] {
        [&self.child, &self.parent].map(|end| end.table.oid)
    }

    fn new(context: &Context, child: Arc<Relation>, constraint: &Constraint, key: &ForeignKey) -> Result<Link> {
        let parent = End::new(context, layout::relation(context, key.referenced_table)?, &key.referenced_columns)?;
        Ok(Link {
            constraint: constraint.clone(),
            key: key.clone(),
            child: End::new(context, child, &key.columns)?,
            parent,
        })
    }

    fn applies_to<'a>(&self, mut key: impl Iterator<Item = Datum<'a>>) -> bool {
        if self.key.match_full { !key.all(Datum::is_null) } else { !key.any(Datum::is_null) }
    }

    fn action(&self, is_update: bool) -> ReferentialAction {
        if is_update { self.key.on_update } else { self.key.on_delete }
    }

    pub fn takes_no_action(&self, is_update: bool) -> bool {
        self.action(is_update) == ReferentialAction::NoAction
    }

    pub fn lock_parent(&self, context: &Context, key: &[Value]) -> Result<bool> {
        Ok(self.lock_parent_directly(context, key)? || self.parent.lock_key(context, self.child.parameters(key))?)
    }

    /// The usual case, with no query: the key is the parent's row key, of the same types, and the row is there.
    fn lock_parent_directly(&self, context: &Context, key: &[Value]) -> Result<bool> {
        let parent = &self.parent.table;
        let types = || self.child.columns.iter().zip(&self.parent.columns).map(|(own, other)| (&own.1, &other.1));
        let is_integer = |ty: &Type| [Type::INT2, Type::INT4, Type::INT8].contains(ty);
        let is_direct = parent.row_key_columns() == self.key.referenced_columns
            && parent.unreadable.is_none()
            && !context.transaction().isolation().keeps_snapshot()
            && types().zip(key).all(|((own, other), value)| {
                (own == other || is_integer(own) && is_integer(other)) && !value.is_null()
            });
        let Some(tree) = parent.tree.filter(|_| is_direct).map(layout::tree_id) else { return Ok(false) };
        let (access, mut encoded) = (Access::waiting(context), Vec::new());
        for ((ty, _), value) in types().zip(key) {
            pgsub_types::key::encode_ordered(ty, value.datum(), SortOrder::ASCENDING, &mut encoded);
        }
        access.lock_table(parent.oid, LockMode::RowShare)?;
        // After a wait the key may be another row's, and only a query knows which row it saw.
        let is_free = context.transaction().locker().lock_row(tree, &encoded, RowLockMode::KeyShare, Wait::Never)?;
        Ok(is_free && access.latest().get(tree, &encoded)?.is_some())
    }

    pub fn require_parent(&self, context: &Context, key: &[Value]) -> Result<()> {
        if self.lock_parent(context, key)? {
            return Ok(());
        }
        // The row that had this key may have been changed again or deleted since.
        let has_key = self.child.join(" AND ", |name, number| format!("{name} IS NOT DISTINCT FROM ${number}"));
        let sql = format!("SELECT FROM {} WHERE {has_key} LIMIT 1", self.child.sql);
        match self.child.run(context, &sql, &self.child.parameters(key))?.is_empty() {
            true => Ok(()),
            false => Err(self.orphan(context, key)),
        }
    }

    pub fn act_on_children(&self, context: &Context, old: &[Value], new: Option<&[Value]>) -> Result<()> {
        use ReferentialAction::{Cascade, NoAction, Restrict, SetDefault, SetNull};
        let (child, action) = (&self.child, self.action(new.is_some()));
        let is_equal = |new: &[Value]| {
            self.parent.columns.iter().zip(old.iter().zip(new)).all(|((_, ty), (a, b))| equal(ty, a.datum(), b.datum()))
        };
        let mut parameters = self.parent.parameters(old);
        let assignments = match (action, new) {
            (NoAction | Restrict, _) => None,
            (SetNull | SetDefault, Some(new)) if is_equal(new) => return Ok(()),
            (SetNull, _) => Some(self.resets("NULL", new.is_some())),
            (SetDefault, _) => Some(self.resets("DEFAULT", new.is_some())),
            (Cascade, None) => None,
            (Cascade, Some(new)) => {
                parameters.extend(self.parent.parameters(new));
                Some(child.join(", ", |name, number| format!("{name} = ${}", old.len() + number)))
            }
        };
        if let Some(assignments) = assignments {
            child.run(
                context,
                &format!("UPDATE {} SET {assignments} WHERE {}", child.sql, child.matching()),
                &parameters,
            )?;
        } else if action == Cascade {
            child.run(context, &format!("DELETE FROM {} WHERE {}", child.sql, child.matching()), &parameters)?;
        }

        let has_acted = matches!(action, Cascade | SetNull);
        if has_acted && !context.transaction().isolation().keeps_snapshot() {
            return Ok(());
        }
        // Another row may have taken the key over.
        if action != Restrict && self.parent.lock_key(context, self.parent.parameters(old))?
            || !self.has_children(context, old)?
        {
            return Ok(());
        }
        if has_acted {
            bail!(SERIALIZATION_FAILURE, "could not serialize access due to concurrent update");
        }
        Err(self.still_referenced(context, old, action == Restrict))
    }

    /// Acts on the children of all these deleted keys at once. False if each key must still be looked at.
    pub fn settle_deletions(&self, context: &Context, keys: &[&[Value]]) -> Result<bool> {
        let ([(_, ty)], [(column, own)]) = (&self.parent.columns[..], &self.child.columns[..]) else {
            return Ok(false);
        };
        let Some(array) = ty.array().filter(|_| ty.element().is_none() && own.category() == ty.category()) else {
            return Ok(false);
        };
        let arguments = [(array, pgsub_types::array::pack(keys.iter().map(|key| key[0].datum())))];
        let (table, matching) = (&self.child.sql, format!("{} = ANY ($1)", quote_identifier(column)));
        if self.key.on_delete == ReferentialAction::Cascade {
            self.child.run(context, &format!("DELETE FROM {table} WHERE {matching}"), &arguments)?;
            if !context.transaction().isolation().keeps_snapshot() {
                return Ok(true);
            }
        }
        let sql = format!("SELECT FROM {table} WHERE {matching} LIMIT 1");
        Ok(context.as_user(self.child.table.owner).enforce(&sql, &arguments, true)?.is_empty())
    }

    /// Looks at the latest state: a fixed snapshot would miss a child that was added since. It waits for whoever
    /// is deleting one.
    fn has_children(&self, context: &Context, key: &[Value]) -> Result<bool> {
        let sql = format!("SELECT FROM {} WHERE {} LIMIT 1 FOR KEY SHARE", self.child.sql, self.child.matching());
        Ok(!context.as_user(self.child.table.owner).enforce(&sql, &self.parent.parameters(key), true)?.is_empty())
    }

    fn resets(&self, value: &str, is_update: bool) -> String {
        let is_all = is_update || self.key.on_delete_columns.is_empty();
        let columns = self.key.columns.iter().zip(&self.child.columns);
        let reset = columns.filter(|(id, _)| is_all || self.key.on_delete_columns.contains(id));
        reset.map(|(_, (name, _))| format!("{} = {value}", quote_identifier(name))).collect::<Vec<_>>().join(", ")
    }

    fn orphan(&self, context: &Context, key: &[Value]) -> Error {
        let (name, child) = (&self.constraint.name, &self.child.table.name);
        let detail = match key.iter().any(Value::is_null) {
            true => "MATCH FULL does not allow mixing of null and nonnull key values.".to_owned(),
            false => format!(
                "Key {}is not present in table \"{}\".",
                self.child.describe(context, key),
                self.parent.table.name
            ),
        };
        let error = error!(
            FOREIGN_KEY_VIOLATION,
            "insert or update on table \"{child}\" violates foreign key constraint \"{name}\""
        );
        violation::on_table(context, &self.child.table, error).with_constraint(name).with_detail(detail)
    }

    fn still_referenced(&self, context: &Context, key: &[Value], is_restricted: bool) -> Error {
        let (name, child, parent) = (&self.constraint.name, &self.child.table.name, &self.parent.table.name);
        let (subject, key) =
            (format!("foreign key constraint \"{name}\" on table \"{child}\""), self.parent.describe(context, key));
        let error = match is_restricted {
            true => error!(
                RESTRICT_VIOLATION,
                "update or delete on table \"{parent}\" violates RESTRICT setting of {subject}"
            )
            .with_detail(format!("Key {key}is referenced from table \"{child}\".")),
            false => error!(FOREIGN_KEY_VIOLATION, "update or delete on table \"{parent}\" violates {subject}")
                .with_detail(format!("Key {key}is still referenced from table \"{child}\".")),
        };
        violation::on_table(context, &self.child.table, error).with_constraint(name)
    }
}

/// Looks for a row of the table that has no parent.
pub(super) fn validate(context: &Context, table: &Relation, constraint: &Constraint, key: &ForeignKey) -> Result<()> {
    let link = Link::new(context, Arc::new(table.clone()), constraint, key)?;
    let (child, parent) = (&link.child, &link.parent);
    let columns = child.join(", ", |name, _| format!("c.{name}"));
    let applies = child.join(if key.match_full { " OR " } else { " AND " }, |name, _| format!("c.{name} IS NOT NULL"));
    let joined =
        parent.join(" AND ", |name, number| format!("p.{name} = c.{}", quote_identifier(&child.columns[number - 1].0)));
    let sql = format!(
        "SELECT {columns} FROM {} c WHERE ({applies}) AND NOT EXISTS (SELECT FROM {} p WHERE {joined}) LIMIT 1",
        child.sql, parent.sql
    );
    let orphans = context.enforce(&sql, &[], true)?;
    orphans.first().map_or(Ok(()), |key| Err(link.orphan(context, key)))
}
