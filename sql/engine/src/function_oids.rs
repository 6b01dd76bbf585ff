//! Keeps the catalog's uses of built-in functions true from one release to the next.
//!
//! Triggers, aggregates, operators and casts name their functions by OID, and a built-in function's OID is only its
//! place in the registry. So the signature of each one in use is stored beside the catalog, and a start that finds it
//! in another place renumbers the uses.

use std::collections::BTreeMap;
use std::sync::Arc;

use pgsub_catalog::{Catalog, Edit, Object, RoutineKind};
use pgsub_functions::{Function, Registry};
use pgsub_storage::Transaction;
use pgsub_types::Oid;

/// Followed by the OID, big-endian.
const KEY_PREFIX: &[u8] = b"engine/function/";
/// Absent from a directory whose uses have no signatures, so that nobody can tell which functions they mean.
const HAS_SIGNATURES_KEY: &[u8] = b"engine/has signatures";

fn signature(function: &Function) -> String {
    let types: Vec<_> = function.arg_types.iter().map(|ty| ty.name()).collect();
    format!("{}.{}({})", function.schema, function.name, types.join(","))
}

pub(crate) fn note_use(storage: &mut Transaction, function: &Function) {
    storage.put_meta(&[KEY_PREFIX, &function.oid.to_be_bytes()].concat(), signature(function).as_bytes());
}

/// Gives the edits that must commit with `storage`. A function that is no longer built in gets OID 0.
pub(crate) fn renumber(storage: &mut Transaction, catalog: &Catalog, registry: &Registry) -> Vec<Edit> {
    let mut moved = BTreeMap::new();
    if storage.view().meta(HAS_SIGNATURES_KEY).is_none() {
        storage.put_meta(HAS_SIGNATURES_KEY, &[]);
        moved.extend(registry.all_functions().iter().map(|function| (function.oid, None)));
    }
    for (key, stored) in storage.view().meta_with_prefix(KEY_PREFIX) {
        let Some(old) = key.last_chunk().copied().map(Oid::from_be_bytes) else { continue };
        let is_it = |function: &&Function| *signature(function).as_bytes() == *stored;
        if registry.function_by_oid(old).filter(is_it).is_none() {
            storage.delete_meta(&key);
            moved.insert(old, registry.all_functions().iter().copied().find(is_it));
        }
    }
    moved.values().flatten().for_each(|function| note_use(storage, function));
    let renumbered = |object: &Object| {
        let (mut object, mut is_changed) = (object.clone(), false);
        for oid in functions_of(&mut object) {
            if let Some(function) = moved.get(oid) {
                (*oid, is_changed) = (function.map_or(0, |function| function.oid), true);
            }
        }
        is_changed.then_some(Edit::Put(object))
    };
    if moved.is_empty() { Vec::new() } else { catalog.objects().filter_map(renumbered).collect() }
}

fn functions_of(object: &mut Object) -> Vec<&mut Oid> {
    match object {
        Object::Relation(table) => Arc::make_mut(table).triggers.iter_mut().map(|it| &mut it.function).collect(),
        Object::Accessory(accessory) => Arc::make_mut(accessory).function.iter_mut().collect(),
        Object::Routine(routine) => match &mut Arc::make_mut(routine).kind {
            RoutineKind::Aggregate(it) => it.finish.iter_mut().chain([&mut it.transition]).collect(),
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use pgsub_catalog::Relation;
    use pgsub_planner::parse::replication::Replication;
    use pgsub_types::{Result, Value};

    use super::*;
    use crate::system::VirtualTable;
    use crate::{Bootstrap, Config, Context, Engine, Extension};

    /// Has these functions, in this order. Each gives the length of its own name.
    struct Release(&'static [&'static str]);

    impl Extension for Release {
        fn register_functions(&self, registry: &mut Registry) {
            for name in self.0 {
                registry.scalar(&format!("{name}(int4, int4) -> int4"), move |_, _| Ok(Value::Int(name.len() as i64)));
            }
        }

        fn execute(&self, _: &Context, _: &Replication) -> Result<()> {
            Ok(())
        }

        fn virtual_tables(&self) -> Vec<&'static VirtualTable> {
            Vec::new()
        }

        fn copy_progress(&self, _: &Relation) -> Option<String> {
            None
        }

        fn catalog_changed(&self) {}
    }

    #[test]
    fn stored_objects_keep_their_functions_when_a_release_adds_or_moves_some() {
        let directory = tempfile::tempdir().unwrap();
        let run = |release: Release, statements: &[&str]| {
            let config = Config { directory: directory.path().into(), memory_bytes: 64 << 20, settings: Vec::new() };
            let first =
                Bootstrap { superuser: "postgres".into(), verifier: String::new(), database: "postgres".into() };
            let engine = Engine::open(config, Arc::new(release), || Ok(first)).unwrap();
            let transaction = engine.begin(engine.defaults().1).unwrap();
            let answers = statements.iter().map(|sql| transaction.context().unwrap().run_sql(sql, &[]).unwrap());
            let values: Vec<Value> = answers.flatten().flatten().collect();
            transaction.commit().unwrap();
            drop(transaction);
            engine.shutdown().unwrap();
            values
        };
        let definitions = [
            "CREATE AGGREGATE folded(int4) (SFUNC = one, STYPE = int4, INITCOND = '0')",
            "CREATE OPERATOR ### (FUNCTION = other, LEFTARG = int4, RIGHTARG = int4)",
        ];
        run(Release(&["one", "other"]), &definitions);
        for functions in [&["other", "one"][..], &["newcomer", "one", "other"], &["newcomer", "one", "other"]] {
            assert_eq!(run(Release(functions), &["SELECT folded(1), 1 ### 1"]), [Value::Int(3), Value::Int(5)]);
        }

        let store = pgsub_storage::Store::open(directory.path(), 64 << 20).unwrap();
        let notes = store.snapshot().meta_with_prefix(KEY_PREFIX);
        for key in notes.iter().map(|(key, _)| &key[..]).chain([HAS_SIGNATURES_KEY]) {
            store.write_meta(key, None).unwrap();
        }
        drop(store);
        let function = "SELECT aggtransfn::oid FROM pg_aggregate WHERE aggfnoid = 'folded'::regproc";
        assert_eq!(run(Release(&["other", "one"]), &[function]), [Value::Int(0)]);
    }
}
