//! The catalog on disk: one key for each object, holding JSON.
//!
//! `catalog/object/<OID, 4 bytes big-endian>` holds a format byte and then the [`Object`]. Fields may be added if
//! they have a default; none may be renamed. `catalog/next_oid` keeps a dropped object's OID from being used again.

use std::sync::atomic::Ordering;

use pgsub_types::{Oid, Result, bail, error};

use crate::{Catalog, Edit, Object, Relation};

/// Every key that the catalog stores starts with this.
pub const KEY_PREFIX: &[u8] = b"catalog/";
const OBJECT_PREFIX: &[u8] = b"catalog/object/";
const NEXT_OID_KEY: &[u8] = b"catalog/next_oid";
const FORMAT: u8 = 1;

impl Catalog {
    /// The keys to write, or with `None` to delete, when the edits commit. `self` has them applied.
    pub fn stored(&self, edits: &[Edit]) -> Vec<(Vec<u8>, Option<Vec<u8>>)> {
        let mut oids: Vec<Oid> = edits.iter().map(Edit::oid).collect();
        oids.sort_unstable();
        oids.dedup();
        let encode = |object: &Object| {
            let mut bytes = vec![FORMAT];
            serde_json::to_writer(&mut bytes, object).expect("objects have only string keys");
            bytes
        };
        let objects =
            oids.into_iter().map(|oid| ([OBJECT_PREFIX, &oid.to_be_bytes()].concat(), self.object(oid).map(encode)));
        let next_oid = self.0.next_oid.load(Ordering::Relaxed);
        objects.chain([(NEXT_OID_KEY.to_vec(), Some(next_oid.to_be_bytes().to_vec()))]).collect()
    }

    /// The built-in objects, the engine's `system` tables and the stored objects.
    /// With nothing stored, commit [`Catalog::first_edits`] next.
    pub fn load<K: AsRef<[u8]>, V: AsRef<[u8]>>(
        system: Vec<Relation>,
        entries: impl IntoIterator<Item = (K, V)>,
    ) -> Result<Catalog> {
        let mut catalog = Catalog::built_in();
        system.into_iter().for_each(|relation| catalog.change().insert(relation.into()));
        for (key, value) in entries {
            catalog.load_entry(key.as_ref(), value.as_ref())?;
        }
        let contents = catalog.change();
        for oid in contents.objects.clone().keys() {
            contents.resolve_types(*oid);
        }
        Ok(catalog)
    }

    fn load_entry(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        if key == NEXT_OID_KEY {
            let bytes = value.try_into().map_err(|_| error!(DATA_CORRUPTED, "the stored OID counter is damaged"))?;
            self.0.next_oid.fetch_max(Oid::from_be_bytes(bytes), Ordering::Relaxed);
        } else if key.starts_with(OBJECT_PREFIX) {
            let Some((&FORMAT, json)) = value.split_first() else {
                bail!(DATA_CORRUPTED, "the catalog was written in a format that this release does not know");
            };
            let object = serde_json::from_slice(json)
                .map_err(|cause| error!(DATA_CORRUPTED, "a stored catalog object is damaged: {cause}"))?;
            self.change().insert(object);
        }
        Ok(())
    }
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A type as its OID. A user's type is read as a stand-in, which the catalog then resolves.
pub(crate) mod type_oid {
    use pgsub_types::Type;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(ty: &Type, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u32(ty.oid())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Type, D::Error> {
        let oid = u32::deserialize(deserializer)?;
        Ok(Type::builtin(oid).unwrap_or_else(|| Type::new_opaque(oid, 0, "")))
    }
}

/// A value as the bytes that a row would hold.
pub(crate) mod value {
    use pgsub_types::{Value, row};
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(value: &Value, serializer: S) -> Result<S::Ok, S::Error> {
        let mut packed = Vec::new();
        row::push(&mut packed, value.datum());
        packed.serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
        let packed = Vec::<u8>::deserialize(deserializer)?;
        row::Reader::new(&packed).datum().map(Value::from).map_err(D::Error::custom)
    }
}
