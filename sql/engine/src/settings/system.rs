//! The server's own settings. ALTER SYSTEM stores one as text under `engine/setting/NAME`; a reload applies them.

use std::sync::Arc;

use parking_lot::RwLock;
use pgsub_catalog::Catalog;
use pgsub_storage::Store;
use pgsub_types::{Result, bail};

use super::{Access, Definition, Layer, Settings};

const KEY_PREFIX: &str = "engine/setting/";

pub(crate) struct SystemSettings {
    /// The built-in defaults, and what the flags say.
    base: Settings,
    current: RwLock<Arc<Settings>>,
}

impl SystemSettings {
    pub fn new(fixed: &[(&str, String)], store: &Store, catalog: &Catalog) -> Result<Self> {
        let mut base = Settings::built_in();
        for (name, value) in fixed {
            base.put(Layer::System, name, Some(value), catalog)?;
        }
        let settings = SystemSettings { current: RwLock::new(Arc::new(base.clone())), base };
        settings.reload(store, catalog);
        Ok(settings)
    }

    pub fn current(&self) -> Arc<Settings> {
        self.current.read().clone()
    }

    /// Time-outs and formats that suit clients must not disturb replication.
    pub fn for_workers(&self, catalog: &Catalog) -> Result<Arc<Settings>> {
        let mut settings = self.base.clone();
        settings.put(Layer::Session, "session_replication_role", Some("replica"), catalog).map(|()| Arc::new(settings))
    }

    pub fn reload(&self, store: &Store, catalog: &Catalog) {
        let mut settings = self.base.clone();
        for (key, value) in store.snapshot().meta_with_prefix(KEY_PREFIX.as_bytes()) {
            let name = String::from_utf8_lossy(&key[KEY_PREFIX.len()..]);
            if let Err(error) = settings.put(Layer::System, &name, Some(&String::from_utf8_lossy(&value)), catalog) {
                tracing::warn!("a value stored by ALTER SYSTEM is not used: {error}");
            }
        }
        *self.current.write() = Arc::new(settings);
    }

    /// The settings with the server's latest values beneath the session's own, if those have changed.
    pub fn refreshed(&self, settings: &Settings, catalog: impl FnOnce() -> Catalog) -> Option<Settings> {
        let current = self.current.read();
        let latest = &current.layers[Layer::System as usize];
        (!Arc::ptr_eq(latest, &settings.layers[Layer::System as usize])).then(|| {
            let mut settings = settings.clone();
            settings.replace_layer(Layer::System, latest.clone(), &catalog());
            settings
        })
    }

    pub fn store(&self, store: &Store, catalog: &Catalog, name: &str, value: Option<&str>) -> Result<()> {
        let is_fixed = |found: &Definition| {
            found.access == Access::Internal
                || matches!(found.name, "role" | "session_authorization")
                || super::session::is_of_transaction(found.name)
        };
        if Definition::find(name).is_some_and(is_fixed) {
            bail!(CANT_CHANGE_RUNTIME_PARAM, "parameter \"{name}\" cannot be changed");
        }
        self.base.clone().put(Layer::System, name, value, catalog)?;
        store.write_meta(format!("{KEY_PREFIX}{}", name.to_lowercase()).as_bytes(), value.map(str::as_bytes))
    }

    pub fn clear_stored(&self, store: &Store) -> Result<()> {
        let stored = store.snapshot().meta_with_prefix(KEY_PREFIX.as_bytes());
        stored.iter().try_for_each(|(key, _)| store.write_meta(key, None))
    }
}
