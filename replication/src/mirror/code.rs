//! Routines, views and triggers, made by running the publisher's definitions.
//!
//! They must not keep a table from following its publisher. So what has changed is first taken out of the way, then
//! the tables follow, and then it is defined again: under its old OID, which keeps its grants and what refers to it.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use pgsub_catalog::{Edit, Object, Relation, Routine, Sql, TriggerFiring};
use pgsub_engine::Editor;
use pgsub_storage::LockMode;
use pgsub_types::identifier::{quote_identifier, quote_literal, quote_qualified};
use pgsub_types::{Error, NO_TYPMOD, Oid, Result, SqlState, error};

use super::{Mirrorer, disclosure, free_name, name_while_aside};
use crate::publisher::catalog::RemoteCatalog;
use crate::publisher::code::{Piece, PieceKind};
use crate::record::{RemoteOid, Source};

/// What remains to be done once the tables have followed.
pub struct PendingCode<'a> {
    wanted: Vec<Wanted<'a>>,
    /// By key, the routines and views that were set aside, as they were.
    aside: BTreeMap<String, Object>,
}

struct Wanted<'a> {
    piece: &'a Piece,
    key: String,
    digest: u64,
    may_be_seen: bool,
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl<'a> Mirrorer<'a> {
    /// Of `tables`, which are all that are to be mirrored, those in `changed` are about to be altered.
    pub fn begin_code(
        &mut self,
        tables: &BTreeMap<RemoteOid, &Source>,
        changed: &BTreeSet<RemoteOid>,
    ) -> Result<PendingCode<'a>> {
        let remote = self.remote;
        let want = |(piece, may_be_seen): (&'a Piece, bool)| {
            // A trigger is copied to each partition.
            let tables = piece
                .uses
                .iter()
                .filter_map(|(oid, _)| remote.tables.get(oid))
                .filter(|_| piece.kind == PieceKind::Trigger);
            let families = Vec::from_iter(tables.flat_map(|table| remote.family(table)).map(|table| table.oid));
            let digest = digest((&piece.definition, piece.is_enabled, may_be_seen, families));
            Wanted { piece, key: format!("{:?} {}", piece.kind, piece.oid.0), digest, may_be_seen }
        };
        let mut wanted = Vec::from_iter(disclosure::relevant(remote, tables).into_iter().map(want));
        let is_current = |wanted: &mut Wanted<'_>| {
            let reads_changed =
                wanted.piece.kind == PieceKind::View && wanted.piece.uses.iter().any(|(oid, _)| changed.contains(oid));
            let known = self.objects.code.get(&wanted.key).filter(|(_, digest)| *digest == wanted.digest);
            // A materialized view keeps its rows for as long as its definition stands.
            known.is_some_and(|(oid, _)| {
                !reads_changed || self.catalog().relation(*oid).is_some_and(|view| view.tree.is_some())
            })
        };
        let current = BTreeSet::from_iter(wanted.extract_if(.., is_current).map(|wanted| wanted.key));
        let outdated = Vec::from_iter(self.objects.code.extract_if(.., |key, _| !current.contains(key)));
        let mut pending = PendingCode { wanted: Vec::new(), aside: BTreeMap::new() };
        for (key, (oid, _)) in outdated {
            pending.aside.extend(self.set_aside(oid)?.map(|object| (key, object)));
        }
        // Those that need no table come first, since a table's index or generated column may need them.
        for wanted in wanted {
            if wanted.piece.kind != PieceKind::Routine || self.define(&wanted, &mut pending.aside).is_err() {
                pending.wanted.push(wanted);
            }
        }
        self.drop_unneeded(&mut pending)?;
        Ok(pending)
    }

    pub fn finish_code(&mut self, mut pending: PendingCode<'_>) -> Result<()> {
        let mut failures = self.define_all(std::mem::take(&mut pending.wanted), &mut pending)?;
        // A trigger whose function cannot be had must fail the local writes that it would have handled.
        for (wanted, error) in &failures {
            let description = &wanted.piece.description;
            if wanted.piece.is_trigger_function {
                _ = self.install(wanted, &stand_in(wanted.piece), &mut pending.aside);
                // It is tried again next time.
                self.objects.code.entry(wanted.key.clone()).and_modify(|(_, digest)| *digest = 0);
            }
            if !matches!(
                error.state,
                SqlState::DUPLICATE_FUNCTION | SqlState::DUPLICATE_TABLE | SqlState::DUPLICATE_OBJECT
            ) {
                self.note_gap(description.clone(), &error.message);
            }
        }
        failures.retain(|(wanted, _)| wanted.piece.kind == PieceKind::Trigger);
        for (wanted, _) in failures {
            if self.define(&wanted, &mut pending.aside).is_ok() {
                self.objects.gaps.remove(&wanted.piece.description);
            }
        }
        self.drop_unneeded(&mut pending)?;
        std::mem::take(&mut pending.aside).into_values().try_for_each(|object| self.release(object))?;
        self.comments()
    }

    /// Each may need others, so they are tried until no more succeed.
    fn define_all<'w>(
        &mut self,
        mut waiting: Vec<Wanted<'w>>,
        pending: &mut PendingCode<'_>,
    ) -> Result<Vec<(Wanted<'w>, Error)>> {
        loop {
            let count = waiting.len();
            let failures = Vec::from_iter(
                waiting
                    .into_iter()
                    .filter_map(|wanted| self.define(&wanted, &mut pending.aside).err().map(|error| (wanted, error))),
            );
            self.transaction.worker().interrupt().check()?;
            if failures.len() == count || failures.is_empty() {
                return Ok(failures);
            }
            waiting = failures.into_iter().map(|(wanted, _)| wanted).collect();
        }
    }

    fn editor(&self) -> Result<Editor> {
        Ok(Editor::mirroring(&self.transaction.context()?.as_user(self.subscription.owner), self.subscription.oid))
    }

    fn define(&mut self, wanted: &Wanted<'_>, aside: &mut BTreeMap<String, Object>) -> Result<()> {
        let piece = wanted.piece;
        let reason = match &piece.definition {
            _ if piece.kind == PieceKind::Policy => "roles are not mirrored, so neither is row security",
            _ if piece.kind == PieceKind::Rule => "rules are not mirrored",
            _ if !wanted.may_be_seen => "it refers to a table or column that is not published",
            None => "an ordered-set aggregate cannot be defined here",
            Some(definition) => {
                piece.types.iter().try_for_each(|ty| self.column_type(*ty, NO_TYPMOD).map(drop))?;
                return self.install(wanted, definition, aside);
            }
        };
        Err(error!(FEATURE_NOT_SUPPORTED, "{reason}"))
    }

    fn install(&mut self, wanted: &Wanted<'_>, definition: &str, aside: &mut BTreeMap<String, Object>) -> Result<()> {
        if wanted.piece.kind != PieceKind::Trigger {
            self.schema(&wanted.piece.schema)?;
        }
        let editor = self.editor()?;
        let mut oid = editor.define_mirrored(definition)?;
        let catalog = self.catalog();
        match (catalog.container(oid), aside.remove(&wanted.key)) {
            (Some(Object::Routine(new)), old) => {
                let (old, mut new) =
                    (if let Some(Object::Routine(old)) = old { Some(old) } else { None }, Routine::clone(new));
                if let Some(old) = old {
                    self.transaction.edit_catalog(Edit::Delete(oid))?;
                    (new.oid, new.owner, new.acl, new.comment) =
                        (old.oid, old.owner, old.acl.clone(), old.comment.clone());
                }
                // It would let anyone read the mirrored tables.
                if new.security_definer && new.acl.is_none() {
                    new.acl = Some(Vec::new());
                }
                oid = new.oid;
                self.put(new)?;
            }
            (Some(Object::Relation(new)), Some(Object::Relation(old))) if new.oid == oid => {
                self.transaction.edit_catalog(Edit::Delete(oid))?;
                self.put(in_place_of(&old, new))?;
                oid = old.oid;
            }
            (Some(Object::Relation(table)), _) if table.oid != oid && !wanted.piece.is_enabled => {
                for member in catalog.descendants(table.oid) {
                    editor.update_relation(member.oid, |member| {
                        let namesakes =
                            member.triggers.iter_mut().filter(|it| it.is_mirrored && it.name == wanted.piece.name);
                        namesakes.for_each(|trigger| trigger.firing = TriggerFiring::Disabled);
                    })?;
                }
            }
            _ => {}
        }
        self.objects.code.insert(wanted.key.clone(), (oid, wanted.digest));
        self.objects.comments = 0;
        Ok(())
    }

    /// Frees its name and whatever it needs, and gives it as it was. A trigger is dropped. What the user has taken
    /// over stays.
    fn set_aside(&self, oid: Oid) -> Result<Option<Object>> {
        let (catalog, ours) = (self.catalog(), Some(self.subscription.oid));
        let Some(object) = catalog.container(oid) else { return Ok(None) };
        let name = name_while_aside(oid);
        match object {
            Object::Routine(routine) if routine.mirrored_by == ours => {
                self.put(Routine { name, ..Routine::clone(routine) })?
            }
            Object::Relation(table) if table.oid != oid => {
                if table.triggers.iter().any(|trigger| trigger.oid == oid && trigger.is_mirrored) {
                    self.editor()?.drop_object(oid)?;
                }
                return Ok(None);
            }
            Object::Relation(view)
                if view.mirrored_by == ours && view.query.as_ref().is_some_and(|query| query.is_mirrored) =>
            {
                self.transaction.lock_table(oid, LockMode::Exclusive)?;
                let query = view.query.as_ref().map(|query| Sql::mirrored(&query.text));
                self.put(Relation { name, query, ..Relation::clone(view) })?;
            }
            _ => return Ok(None),
        }
        Ok(Some(object.clone()))
    }

    /// Drops what was set aside and will not come back, unless something here needs it.
    fn drop_unneeded(&self, pending: &mut PendingCode<'_>) -> Result<()> {
        let (editor, returning) =
            (self.editor()?, BTreeSet::from_iter(pending.wanted.iter().map(|wanted| &wanted.key)));
        let mut is_gone =
            |key: &String, object: &mut Object| !returning.contains(key) && editor.drop_object(object.oid()).is_ok();
        while pending.aside.extract_if(.., &mut is_gone).count() > 0 {}
        Ok(())
    }

    /// Following never cascades, so what the user's objects need stays, under its own name if that is free.
    fn release(&self, object: Object) -> Result<()> {
        let catalog = self.catalog();
        match object {
            Object::Routine(old) => {
                let name = free_name(&old.name, |name| {
                    catalog
                        .routines_named(old.database, old.schema, name)
                        .iter()
                        .any(|other| other.input_types() == old.input_types())
                });
                self.put(Routine { name, ..Routine::clone(&old) })
            }
            Object::Relation(old) => {
                let name = free_name(&old.name, |name| catalog.class_named(old.database, old.schema, name).is_some());
                self.editor()?.update_relation(old.oid, |view| (view.name, view.mirrored_by) = (name, None))
            }
            _ => Ok(()),
        }
    }

    fn comments(&mut self) -> Result<()> {
        let (remote, commented) = (self.remote, commented_objects(self.remote));
        let digest = digest((&remote.code.comments, &commented, remote.tables.len()));
        if std::mem::replace(&mut self.objects.comments, digest) != digest {
            let (editor, before) = (self.editor()?, std::mem::replace(&mut self.objects.commented, commented));
            let deleted = before.difference(&self.objects.commented).map(|object| (object, "NULL".into()));
            let present = remote.code.comments.iter().map(|(object, text)| (object, quote_literal(text)));
            for (object, comment) in deleted.chain(present) {
                // Many are about objects that are not here.
                _ = editor.comment_on_mirrored(&format!("COMMENT ON {object} IS {comment}"));
            }
        }
        Ok(())
    }
}

fn commented_objects(remote: &RemoteCatalog) -> BTreeSet<String> {
    let mut objects = BTreeSet::from_iter(remote.code.comments.iter().map(|(object, _)| object.clone()));
    for table in remote.tables.values() {
        let name = || quote_qualified(&table.schema, &table.name);
        objects.extend(table.comment.as_ref().map(|_| format!("table {}", name())));
        let columns = table.columns.iter().filter(|column| column.comment.is_some());
        objects.extend(columns.map(|column| format!("column {}.{}", name(), quote_identifier(&column.name))));
    }
    objects
}

/// The new view, with the old one's identity and what the user has given that.
fn in_place_of(old: &Relation, new: &Relation) -> Relation {
    let mut view =
        Relation { oid: old.oid, row_type: old.row_type, array_type: old.array_type, owner: old.owner, ..new.clone() };
    (view.acl, view.comment, view.triggers) = (old.acl.clone(), old.comment.clone(), old.triggers.clone());
    for column in &mut view.columns {
        column.acl = old.column_named(&column.name).map(|old| old.acl.clone()).unwrap_or_default();
    }
    view
}

fn stand_in(function: &Piece) -> String {
    let name = quote_qualified(&function.schema, &function.name);
    let message = quote_literal(&format!("trigger function {name} could not be mirrored from the publisher"));
    let hint = "'See pgsub.schema_gaps. Replace the function, or disable the trigger.'";
    let body =
        quote_literal(&format!("BEGIN RAISE feature_not_supported USING MESSAGE = {message}, HINT = {hint}; END"));
    format!("CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS {body}")
}
