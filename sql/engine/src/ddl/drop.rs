//! DROP, with CASCADE and RESTRICT.

use std::collections::HashSet;
use std::sync::Arc;

use pgsub_catalog::{Catalog, ConstraintKind, Edit, Object, Relation, ReplicaIdentity, TypeDefinition};
use pgsub_planner::parse::ddl::{ObjectKind, ObjectName};
use pgsub_storage::LockMode;
use pgsub_types::{Error, Oid, Result, SqlState, bail, error};

use super::depend::dependents;
use super::resolve::{is_missing, with_article};
use super::{Editor, Item};
use crate::{sequence, writer};

const LISTED_MAX: usize = 100;

/// What becomes of objects that depend on those being dropped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dependents {
    Restrict,
    Cascade,
    CascadeQuietly,
}

impl Dependents {
    pub fn cascade_if(cascade: bool) -> Self {
        if cascade { Self::Cascade } else { Self::Restrict }
    }
}

/// Everything that a DROP reaches.
struct Reach {
    /// In the order found, each with the item that it was found from.
    found: Vec<(Item, Item)>,
    all: HashSet<Item>,
    /// Named in the statement, or belonging to something that is dropped.
    implied: HashSet<Item>,
}

impl Reach {
    fn from(catalog: &Catalog, targets: &[Item]) -> Self {
        let mut reach = Self { found: Vec::new(), all: HashSet::new(), implied: targets.iter().copied().collect() };
        let mut pending: Vec<(Item, Item)> = targets.iter().rev().map(|&target| (target, target)).collect();
        while let Some((item, from)) = pending.pop() {
            if reach.all.insert(item) {
                reach.found.push((item, from));
                for (dependent, belongs) in dependents(catalog, item).into_iter().rev() {
                    reach.implied.extend(belongs.then_some(dependent));
                    pending.push((dependent, item));
                }
            }
        }
        let is_part_of_dropped = |item: Item| {
            let container = catalog.container(item.oid()).map(|object| Item::Object(object.oid()));
            container.is_some_and(|container| container != item && reach.all.contains(&container))
        };
        reach.found.retain(|&(item, _)| !is_part_of_dropped(item));
        reach
    }
}

impl Editor {
    pub(super) fn drop_named(
        &self,
        objects: &[ObjectName],
        if_exists: bool,
        cascade: bool,
        concurrently: bool,
    ) -> Result<()> {
        if concurrently {
            self.statement.forbid_transaction_block("DROP INDEX CONCURRENTLY")?;
        }
        if concurrently && (cascade || objects.len() > 1) {
            let what = if objects.len() > 1 { "dropping multiple objects" } else { "CASCADE" };
            bail!(FEATURE_NOT_SUPPORTED, "DROP INDEX CONCURRENTLY does not support {what}");
        }
        let mut targets = Vec::new();
        for object in objects {
            if object.kind == ObjectKind::Extension {
                match self.drop_extension(&object.name.name, cascade) {
                    Err(error) if is_missing(&error) => self.skip_or_fail(if_exists, error)?,
                    dropped => dropped?,
                }
                continue;
            }
            match self.open(object, LockMode::AccessExclusive).map_err(|error| self.reworded(error, object, if_exists))
            {
                Ok(Item::Object(role)) if object.kind == ObjectKind::Role => self.drop_role(role)?,
                Ok(item) => targets.push(item),
                Err(error) if is_missing(&error) => self.skip_or_fail(if_exists, error)?,
                Err(error) => return Err(error),
            }
        }
        targets.iter().try_for_each(|&item| self.check_droppable_alone(item))?;
        if objects[0].kind == ObjectKind::Table {
            targets.iter().try_for_each(|item| self.check_not_in_use(item.oid(), "DROP TABLE"))?;
        }
        let catalog = self.catalog();
        if let Some((_, index)) = catalog
            .index(targets.first().map_or(0, |item| item.oid()))
            .filter(|(table, _)| concurrently && table.partition_key.is_some())
        {
            bail!(FEATURE_NOT_SUPPORTED, "cannot drop partitioned index \"{}\" concurrently", index.name);
        }
        let keys = self.keys_into_partitions(&targets);
        match keys.first() {
            Some(&(key, partition)) if !cascade => {
                let (key, partition) = (self.describe(key), self.describe(partition));
                Err(error!(DEPENDENT_OBJECTS_STILL_EXIST, "cannot drop {partition} because other objects depend on it")
                    .with_detail(format!("{key} depends on {partition}"))
                    .with_hint("Use DROP ... CASCADE to drop the dependent objects too."))
            }
            _ => {
                targets.extend(keys.into_iter().map(|(key, _)| key));
                self.drop_items(&targets, Dependents::cascade_if(cascade))
            }
        }
    }

    /// The foreign keys that would outlive a dropped partition that they may refer into, each with that partition.
    fn keys_into_partitions(&self, targets: &[Item]) -> Vec<(Item, Item)> {
        let (catalog, mut found) = (self.catalog(), Vec::new());
        for &target in targets {
            for (table, key, _) in
                catalog.partition_ancestors(target.oid()).skip(1).flat_map(|it| catalog.foreign_keys_to(it.oid))
            {
                if key.parent.is_none() && !targets.contains(&Item::Object(table.oid)) {
                    found.push((Item::Constraint(key.oid), target));
                }
            }
        }
        found
    }

    /// Drops an object or a trigger. Fails if anything else depends on it.
    pub fn drop_object(&self, oid: Oid) -> Result<()> {
        let item = if self.catalog().object(oid).is_some() { Item::Object(oid) } else { Item::Trigger(oid) };
        self.drop_items(&[item], Dependents::Restrict)
    }

    /// DROP has its own words for what it cannot find.
    fn reworded(&self, mut error: Error, object: &ObjectName, if_exists: bool) -> Error {
        let ObjectName { kind, name, member, .. } = object;
        if kind.is_relation() && error.state == SqlState::UNDEFINED_TABLE {
            error.message = format!("{} \"{}\" does not exist", kind.noun(), name.name);
            if *kind == ObjectKind::Index {
                error.state = SqlState::UNDEFINED_OBJECT;
            }
        } else if kind.is_relation() && error.state == SqlState::WRONG_OBJECT_TYPE {
            let actual = self.open_class(name, LockMode::AccessShare).and_then(|item| self.class_kind(item));
            error.hint =
                actual.ok().map(|it| format!("Use DROP {} to remove {}.", it.noun().to_uppercase(), with_article(it)));
        } else if if_exists && !member.is_empty() && error.state == SqlState::UNDEFINED_OBJECT {
            error.message = format!("{} \"{member}\" for relation \"{name}\" does not exist", kind.noun());
        } else if if_exists && kind.is_routine() && object.parameters.is_none() && is_missing(&error) {
            error.message = format!("{} {name}() does not exist", kind.noun());
        }
        error
    }

    /// Some things exist only as part of another.
    fn check_droppable_alone(&self, item: Item) -> Result<()> {
        let catalog = self.catalog();
        let table = catalog.relation_containing(item.oid());
        let whole = table.and_then(|table| match item {
            Item::Index(oid) => (table.index(oid)?.parent.map(Item::Index))
                .or(table.constraint_of_index(oid).map(|constraint| Item::Constraint(constraint.oid))),
            Item::Trigger(oid) => table.triggers.iter().find(|trigger| trigger.oid == oid)?.parent.map(Item::Trigger),
            Item::Object(_) => self.identity_column_of(table),
            _ => None,
        });
        let whole = match catalog.user_type(item.oid()).map(|ty| &ty.definition) {
            Some(TypeDefinition::Multirange(range)) => Some(Item::Object(*range)),
            _ => whole,
        };
        let Some(whole) = whole.map(|whole| self.describe(whole)) else { return Ok(()) };
        let error =
            error!(DEPENDENT_OBJECTS_STILL_EXIST, "cannot drop {} because {whole} requires it", self.describe(item));
        Err(error.with_hint(format!("You can drop {whole} instead.")))
    }

    pub(super) fn drop_items(&self, targets: &[Item], dependents: Dependents) -> Result<()> {
        let mut locked = HashSet::new();
        let reach = loop {
            let catalog = self.catalog();
            let reach = Reach::from(&catalog, targets);
            let containers = reach.found.iter().filter_map(|(item, _)| catalog.container(item.oid())).map(Object::oid);
            let unlocked: Vec<Oid> = containers.filter(|&oid| locked.insert(oid)).collect();
            unlocked.iter().try_for_each(|&oid| self.lock(oid, LockMode::AccessExclusive))?;
            if self.catalog().version() == catalog.version() {
                break reach;
            }
        };
        self.report_dependents(targets, &reach, dependents)?;
        // Parts go first, while their relations can still be read.
        let (objects, parts): (Vec<_>, Vec<_>) =
            reach.found.iter().map(|&(item, _)| item).partition(|item| matches!(item, Item::Object(_)));
        let narrowed: Vec<Oid> =
            parts.iter().filter(|part| matches!(part, Item::Column(..))).map(|part| part.oid()).collect();
        // A table that loses its key is written anew, by when nothing may refer to that key.
        let catalog = self.catalog();
        let is_foreign_key =
            |oid| catalog.constraint(oid).is_some_and(|(_, it)| matches!(it.kind, ConstraintKind::ForeignKey(_)));
        let (foreign_keys, parts): (Vec<_>, Vec<_>) = parts.into_iter().partition(|part| is_foreign_key(part.oid()));
        self.remove_parts(&foreign_keys)?;
        self.changing_fields(&narrowed, || self.remove_parts(&parts))?;
        objects.iter().rev().try_for_each(|item| self.delete(item.oid()))
    }

    fn report_dependents(&self, targets: &[Item], reach: &Reach, dependents: Dependents) -> Result<()> {
        let others: Vec<_> = reach.found.iter().filter(|(item, _)| !reach.implied.contains(item)).collect();
        let line = |&&(item, from): &&(Item, Item)| match dependents {
            Dependents::Restrict => format!("{} depends on {}", self.describe(item), self.describe(from)),
            _ => format!("drop cascades to {}", self.describe(item)),
        };
        let mut lines: Vec<String> = others.iter().take(LISTED_MAX).map(line).collect();
        if others.len() > LISTED_MAX {
            lines.push(format!("and {} other objects", others.len() - LISTED_MAX));
        }
        match (dependents, &lines[..]) {
            (_, []) | (Dependents::CascadeQuietly, _) => {}
            (Dependents::Cascade, [line]) => self.notice(line),
            (Dependents::Cascade, _) => {
                let notice = error!(SUCCESSFUL_COMPLETION, "drop cascades to {} other objects", others.len());
                self.report(notice.with_detail(lines.join("\n")));
            }
            (Dependents::Restrict, _) => {
                let what = match targets {
                    [target] => format!("{} because other objects depend on it", self.describe(*target)),
                    _ => "desired object(s) because other objects depend on them".into(),
                };
                return Err(error!(DEPENDENT_OBJECTS_STILL_EXIST, "cannot drop {what}")
                    .with_detail(lines.join("\n"))
                    .with_hint("Use DROP ... CASCADE to drop the dependent objects too."));
            }
        }
        Ok(())
    }

    fn remove_parts(&self, parts: &[Item]) -> Result<()> {
        let catalog = self.catalog();
        let mut changed: Vec<Object> = Vec::new();
        for &part in parts {
            let Some(container) = catalog.container(part.oid()) else { continue };
            let position = changed.iter().rposition(|object| object.oid() == container.oid()).unwrap_or_else(|| {
                changed.push(container.clone());
                changed.len() - 1
            });
            match &mut changed[position] {
                Object::Relation(relation) => remove_part(Arc::make_mut(relation), part),
                Object::Type(ty) => {
                    if let TypeDefinition::Domain(domain) = &mut Arc::make_mut(ty).definition {
                        domain.constraints.retain(|constraint| constraint.oid != part.oid());
                    }
                }
                _ => {}
            }
        }
        changed.into_iter().try_for_each(|object| match object {
            Object::Relation(relation) => self.save(Arc::unwrap_or_clone(relation)).map(drop),
            other => self.put(other),
        })
    }

    /// Removes an object and its data, whatever depends on it.
    pub(super) fn delete(&self, oid: Oid) -> Result<()> {
        if let Some(relation) = self.catalog().relation(oid) {
            writer::truncate(&self.statement, relation)?;
            if let Some(definition) = &relation.sequence {
                sequence::forget(&self.statement, definition);
            }
        }
        self.statement.transaction().edit_catalog(Edit::Delete(oid))
    }
}

fn remove_part(relation: &mut Relation, part: Item) {
    let mut column = |id, change: fn(&mut pgsub_catalog::Column)| relation.column_mut(id).map(change);
    match part {
        Item::Column(_, id) => relation.columns.retain(|column| column.id != id),
        Item::Default(_, id) => _ = column(id, |column| column.default = None),
        Item::Index(oid) => {
            relation.indexes.retain(|index| index.oid != oid);
            if relation.replica_identity == ReplicaIdentity::Index(oid) {
                relation.replica_identity = ReplicaIdentity::Index(0);
            }
        }
        Item::Constraint(oid) => {
            for constraint in
                relation.constraints.extract_if(.., |constraint| constraint.oid == oid).collect::<Vec<_>>()
            {
                if let ConstraintKind::NotNull { column } = constraint.kind
                    && let Some(column) = relation.column_mut(column)
                {
                    column.not_null = false;
                }
            }
        }
        Item::Trigger(oid) => relation.triggers.retain(|trigger| trigger.oid != oid),
        Item::Rule(oid) => relation.rules.retain(|rule| rule.oid != oid),
        Item::Policy(oid) => relation.policies.retain(|policy| policy.oid != oid),
        Item::Published(oid) => relation.publications.retain(|published| published.oid != oid),
        Item::Object(_) => {}
    }
}
