//! RENAME, SET SCHEMA and COMMENT.

use std::sync::Arc;

use pgsub_catalog::{Constraint, Object, Privileges, Relation, RelationKind, TypeDefinition};
use pgsub_planner::parse::ast::QualifiedName;
use pgsub_planner::parse::ddl::{ObjectKind, ObjectName};
use pgsub_storage::LockMode;
use pgsub_types::{Oid, Result, bail, error};

use super::column::{check_column_name, is_system_column};
use super::constraint::{check_constraint_name, counterpart};
use super::inherit::column_inherit_count;
use super::policy::check_policy_name;
use super::resolve::{column_of_mut, not_for};
use super::role::check_role_name;
use super::schema::check_schema_name;
use super::{Editor, Item};

fn constraint_mut(object: &mut Object, oid: Oid) -> Option<&mut Constraint> {
    let constraints = match object {
        Object::Relation(table) => &mut Arc::make_mut(table).constraints,
        Object::Type(ty) => match &mut Arc::make_mut(ty).definition {
            TypeDefinition::Domain(domain) => &mut domain.constraints,
            _ => return None,
        },
        _ => return None,
    };
    constraints.iter_mut().find(|constraint| constraint.oid == oid)
}

/// The name and the comment of an item of the object.
fn labels(object: &mut Object, item: Item) -> Option<(&mut String, &mut Option<String>)> {
    match (item, object) {
        (Item::Object(_), object) => Some(object.labels_mut()),
        (Item::Constraint(oid), object) => constraint_mut(object, oid).map(|it| (&mut it.name, &mut it.comment)),
        (_, Object::Relation(table)) => {
            let (table, oid) = (Arc::make_mut(table), item.oid());
            match item {
                Item::Column(_, id) => table.column_mut(id).map(|it| (&mut it.name, &mut it.comment)),
                Item::Index(_) => {
                    table.indexes.iter_mut().find(|it| it.oid == oid).map(|it| (&mut it.name, &mut it.comment))
                }
                Item::Rule(_) => {
                    table.rules.iter_mut().find(|it| it.oid == oid).map(|it| (&mut it.name, &mut it.comment))
                }
                Item::Trigger(_) => {
                    table.triggers.iter_mut().find(|it| it.oid == oid).map(|it| (&mut it.name, &mut it.comment))
                }
                _ => table.policies.iter_mut().find(|it| it.oid == oid).map(|it| (&mut it.name, &mut it.comment)),
            }
        }
        _ => None,
    }
}

impl Editor {
    fn change_labels(&self, item: Item, change: impl FnOnce(&mut String, &mut Option<String>)) -> Result<()> {
        self.change_object(self.object(item.oid())?.oid(), |object| {
            if let Some((name, comment)) = labels(object, item) {
                change(name, comment);
            }
            Ok(())
        })
    }

    fn set_name(&self, item: Item, to: &str) -> Result<()> {
        self.change_labels(item, |name, _| *name = to.into())
    }

    pub(super) fn comment(&self, object: &ObjectName, text: Option<String>) -> Result<()> {
        if object.kind == ObjectKind::Extension {
            return self.change_extension(&object.name.name, |extension| {
                extension.comment = text;
                Ok(true)
            });
        }
        let item = self.open(object, LockMode::ShareUpdateExclusive)?;
        if object.kind == ObjectKind::Role {
            self.require_may_manage(item.oid(), "comment on")?;
            check_role_name(&object.name.name)?;
        }
        self.change_labels(item, |_, comment| *comment = text)
    }

    /// The object that RENAME or SET SCHEMA names; `None` if IF EXISTS skips it.
    fn open_moved(&self, kind: ObjectKind, object: &ObjectName, if_exists: bool) -> Result<Option<Item>> {
        match kind {
            // ALTER INDEX may rename any relation, as ALTER TABLE may.
            ObjectKind::Index => self.open_altered(ObjectKind::Table, &object.name, if_exists),
            ObjectKind::Type if object.kind == ObjectKind::Column => self.open_altered(kind, &object.name, if_exists),
            _ if kind.is_relation() => self.open_altered(kind, &object.name, if_exists),
            _ => self.open(object, LockMode::AccessExclusive).map(Some),
        }
    }

    pub(super) fn rename(
        &self,
        of: ObjectKind,
        object: &ObjectName,
        only: bool,
        if_exists: bool,
        to: &str,
    ) -> Result<()> {
        let Some(item) = self.open_moved(of, object, if_exists)? else { return Ok(()) };
        match (object.kind, item) {
            (ObjectKind::Column, Item::Object(table)) => {
                let table = self.relation(table)?;
                if table.of_type.is_some() {
                    bail!(WRONG_OBJECT_TYPE, "cannot rename column of typed table");
                }
                let typed = self.typed_tables(&table, !only)?;
                self.rename_column(&table, &object.member, only, to)?;
                typed
                    .into_iter()
                    .try_for_each(|oid| self.rename_column(&*self.relation(oid)?, &object.member, false, to))
            }
            (ObjectKind::Column, _) => {
                bail!(WRONG_OBJECT_TYPE, "cannot rename columns of relation \"{}\"", object.name.name)
            }
            (ObjectKind::Constraint, _) => self.rename_constraint(self.find(object)?.oid(), only, to),
            (_, Item::Constraint(oid)) => {
                if self.object(oid)?.constraints().iter().any(|constraint| constraint.name == to) {
                    bail!(DUPLICATE_OBJECT, "constraint \"{to}\" for domain {} already exists", object.name);
                }
                self.set_name(item, to)
            }
            (_, Item::Index(oid)) => self.rename_index(oid, to),
            (_, Item::Rule(oid)) => self.rename_rule(oid, to),
            (_, Item::Trigger(oid)) => self.rename_trigger(oid, to),
            (_, Item::Policy(oid)) => {
                check_policy_name(&*self.relation(self.object(oid)?.oid())?, to)?;
                self.set_name(item, to)
            }
            _ => self.rename_object(&self.object(item.oid())?, to),
        }
    }

    fn rename_object(&self, object: &Object, to: &str) -> Result<()> {
        let (catalog, oid) = (self.catalog(), object.oid());
        let mut renamed = vec![oid];
        match object {
            Object::Database(_) if oid == self.database() => {
                bail!(FEATURE_NOT_SUPPORTED, "current database cannot be renamed")
            }
            Object::Database(database) => {
                self.require_may_create_database("rename")?;
                self.await_departures(oid, &database.name, false)?;
            }
            Object::Role(_) if oid == self.statement.settings().session_user => {
                bail!(FEATURE_NOT_SUPPORTED, "session user cannot be renamed")
            }
            Object::Role(_) if oid == self.user() => bail!(FEATURE_NOT_SUPPORTED, "current user cannot be renamed"),
            Object::Role(role) => {
                check_role_name(&role.name).and(check_role_name(to))?;
                self.require_may_manage(oid, "rename")?;
            }
            Object::Schema(_) => {
                self.require_on_database(Privileges::CREATE)?;
                check_schema_name(to)?;
                if catalog.schema_named(self.database(), to).is_some() {
                    bail!(DUPLICATE_SCHEMA, "schema \"{to}\" already exists");
                }
                renamed.extend(catalog.dependents(oid).into_iter().map(Object::oid));
            }
            Object::Relation(relation)
                if relation.kind != RelationKind::Composite && self.is_name_taken(relation.schema, to)? =>
            {
                bail!(DUPLICATE_TABLE, "relation \"{to}\" already exists")
            }
            _ => {}
        }
        self.renaming(&renamed, || self.set_name(Item::Object(oid), to))
    }

    fn rename_column(&self, table: &Relation, from: &str, only: bool, to: &str) -> Result<()> {
        let catalog = self.catalog();
        if table.kind == RelationKind::Sequence {
            return Err(error!(WRONG_OBJECT_TYPE, "cannot rename columns of relation \"{}\"", table.name)
                .with_detail(not_for(table)));
        } else if is_system_column(from) {
            bail!(FEATURE_NOT_SUPPORTED, "cannot rename system column \"{from}\"");
        } else if table.column_named(from).is_none() {
            bail!(UNDEFINED_COLUMN, "column \"{from}\" does not exist");
        } else if only && catalog.has_children(table.oid) {
            bail!(INVALID_TABLE_DEFINITION, "inherited column \"{from}\" must be renamed in child tables too");
        }
        if table.is_table() {
            check_column_name(to)?;
        }
        let family = self.family(table.oid);
        self.renaming(&family, || {
            family.iter().rev().try_for_each(|&oid| {
                let mut member = self.draft(oid)?;
                if column_inherit_count(&catalog, &member, from)
                    > member.parents.iter().filter(|it| family.contains(it)).count()
                {
                    bail!(INVALID_TABLE_DEFINITION, "cannot rename inherited column \"{from}\"");
                } else if member.column_named(to).is_some() {
                    bail!(DUPLICATE_COLUMN, "column \"{to}\" of relation \"{}\" already exists", member.name);
                }
                column_of_mut(&mut member, from)?.name = to.into();
                self.put(member)
            })
        })
    }

    fn rename_constraint(&self, oid: Oid, only: bool, to: &str) -> Result<()> {
        let catalog = self.catalog();
        let Some((Object::Relation(table), constraint)) = catalog.constraint(oid) else { return Ok(()) };
        if let Some(index) = constraint.index() {
            return self.rename_index(index, to);
        }
        let name = &constraint.name;
        let is_passed_down = !constraint.no_inherit && counterpart(table, table, constraint).is_some();
        if is_passed_down && self.inherited_from(table, constraint) > 0 {
            bail!(INVALID_TABLE_DEFINITION, "cannot rename inherited constraint \"{name}\"");
        } else if is_passed_down && only && catalog.has_children(table.oid) {
            bail!(INVALID_TABLE_DEFINITION, "inherited constraint \"{name}\" must be renamed in child tables too");
        }
        for member in if is_passed_down { catalog.descendants(table.oid) } else { vec![table] } {
            if let Some(own) = member.constraint_named(name) {
                check_constraint_name(member, to)?;
                self.set_name(Item::Constraint(own.oid), to)?;
            }
        }
        Ok(())
    }

    /// The constraint that the index implements has its name too.
    pub(super) fn rename_index(&self, oid: Oid, to: &str) -> Result<()> {
        let table = self.relation(self.object(oid)?.oid())?;
        if self.is_name_taken(table.schema, to)? {
            bail!(DUPLICATE_TABLE, "relation \"{to}\" already exists");
        }
        if let Some(constraint) = table.constraint_of_index(oid) {
            check_constraint_name(&table, to)?;
            self.set_name(Item::Constraint(constraint.oid), to)?;
        }
        self.renaming(&[table.oid], || self.set_name(Item::Index(oid), to))
    }

    pub(super) fn set_schema(&self, object: &ObjectName, if_exists: bool, schema: &str) -> Result<()> {
        let Some(item) = self.open_moved(object.kind, object, if_exists)? else { return Ok(()) };
        let (Item::Object(oid), name) = (item, &object.name.name) else {
            return Err(error!(WRONG_OBJECT_TYPE, "cannot change schema of index \"{}\"", object.name.name)
                .with_hint("Change the schema of the table instead."));
        };
        let (catalog, from) = (self.catalog(), self.object(oid)?.schema());
        if catalog
            .relation(oid)
            .is_some_and(|it| it.sequence.as_ref().is_some_and(|sequence| sequence.owned_by.is_some()))
        {
            bail!(FEATURE_NOT_SUPPORTED, "cannot move an owned sequence into another schema");
        }
        let to =
            self.creation_schema(&QualifiedName { schema: Some(schema.into()), ..QualifiedName::bare(name, 0) })?;
        if [from, to].into_iter().any(|schema| Some(schema) == self.temporary_schema()) {
            bail!(FEATURE_NOT_SUPPORTED, "cannot move objects into or out of temporary schemas");
        }
        let moved: Vec<Oid> = self.owned_sequences(oid).into_iter().chain([oid]).collect();
        let relocate = |&oid: &Oid| {
            self.change_object(oid, |object| {
                object.set_schema(to);
                Ok(())
            })
        };
        self.renaming(&moved, || moved.iter().try_for_each(relocate)).map_err(|mut error| {
            if error.message.ends_with("already exists") {
                error.message.push_str(&format!(" in schema \"{schema}\""));
            }
            error
        })
    }
}
