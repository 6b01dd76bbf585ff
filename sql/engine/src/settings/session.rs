//! A session's settings: who may change them, and what the end of a transaction does to them.

use std::sync::Arc;

use pgsub_catalog::Catalog;
use pgsub_types::{Oid, Result, bail, error};

use super::{Access, Definition, Layer, Settings, unrecognized};
use crate::{Isolation, Transaction};

#[derive(Clone)]
pub(crate) struct SessionSettings {
    pub current: Arc<Settings>,
    /// Without the effects of SET LOCAL: what a commit leaves.
    pub lasting: Arc<Settings>,
}

impl SessionSettings {
    pub fn new(settings: Arc<Settings>) -> Self {
        SessionSettings { current: settings.clone(), lasting: settings }
    }

    fn change(&mut self, is_local: bool, change: impl Fn(&mut Settings) -> Result<()>) -> Result<()> {
        let changed = |settings: &Settings| {
            let mut settings = settings.clone();
            change(&mut settings).map(|()| Arc::new(settings))
        };
        let current = changed(&self.current)?;
        if !is_local {
            self.lasting =
                if Arc::ptr_eq(&self.current, &self.lasting) { current.clone() } else { changed(&self.lasting)? };
        }
        self.current = current;
        Ok(())
    }
}

/// These describe the transaction, which keeps them itself.
pub(super) fn is_of_transaction(name: &str) -> bool {
    matches!(name, "transaction_isolation" | "transaction_read_only" | "transaction_deferrable")
}

impl Settings {
    /// Sets a value on behalf of a session that logged in as `login`, and that now acts as `user`.
    pub(crate) fn put_as(
        &mut self,
        (login, user): (Oid, Oid),
        layer: Layer,
        name: &str,
        value: Option<&str>,
        catalog: &Catalog,
    ) -> Result<()> {
        let definition = Definition::find(name);
        let name = definition.map_or(name, |definition| definition.name);
        match definition.map(|definition| definition.access) {
            Some(Access::Internal) => bail!(CANT_CHANGE_RUNTIME_PARAM, "parameter \"{name}\" cannot be changed"),
            Some(Access::System) => {
                let error = error!(CANT_CHANGE_RUNTIME_PARAM, "parameter \"{name}\" cannot be changed now");
                return Err(error.with_hint("Use ALTER SYSTEM, then SELECT pg_reload_conf()."));
            }
            Some(Access::Superuser) if !catalog.is_superuser(user) => {
                bail!(INSUFFICIENT_PRIVILEGE, "permission denied to set parameter \"{name}\"")
            }
            _ => {}
        }
        let target = value.and_then(|value| catalog.role_named(value));
        match (name, target) {
            ("role", Some(role)) if !catalog.can_set_role(self.session_user, role.oid) => {
                bail!(INSUFFICIENT_PRIVILEGE, "permission denied to set role \"{}\"", role.name)
            }
            ("session_authorization", Some(role)) if role.oid != login && !catalog.is_superuser(login) => {
                bail!(INSUFFICIENT_PRIVILEGE, "permission denied to set session authorization \"{}\"", role.name)
            }
            ("session_authorization", _) => self.put(layer, "role", Some("none"), catalog)?,
            _ => {}
        }
        self.put(layer, name, value, catalog)
    }

    /// RESET ALL, which leaves the session's identity alone.
    fn reset_all(&mut self, catalog: &Catalog) -> Result<()> {
        let names = self.layers[Layer::Session as usize].clone();
        let mut names = names.keys().filter(|name| !matches!(name.as_str(), "role" | "session_authorization"));
        names.try_for_each(|name| self.put(Layer::Session, name, None, catalog))
    }
}

impl Transaction {
    /// SET, or with `None` RESET, on behalf of `user`.
    pub(crate) fn set(&self, user: Oid, name: &str, value: Option<&str>, is_local: bool) -> Result<()> {
        if let Some(definition) = Definition::find(name).filter(|definition| is_of_transaction(definition.name)) {
            let Some(value) = value else { bail!(FEATURE_NOT_SUPPORTED, "parameter \"{name}\" cannot be reset") };
            let value = definition.normalize(value)?;
            let mut wanted = self.characteristics();
            match definition.name {
                "transaction_read_only" => wanted.read_only = value == "on",
                "transaction_deferrable" => wanted.deferrable = value == "on",
                _ => wanted.isolation = Isolation::named(&value).unwrap_or_default(),
            }
            return self.set_characteristics(wanted);
        }
        let (catalog, who) = (self.catalog(), (self.backend().login_user, user));
        let change = |settings: &mut Settings| settings.put_as(who, Layer::Session, name, value, &catalog);
        self.backend().settings.lock().change(is_local, change)
    }

    /// The settings within a routine whose definition sets `values`.
    pub(crate) fn settings_with(&self, user: Oid, values: &[(String, String)]) -> Result<Arc<Settings>> {
        let (catalog, who) = (self.catalog(), (self.backend().login_user, user));
        let mut settings = Settings::clone(&self.backend().settings());
        values
            .iter()
            .try_for_each(|(name, value)| settings.put_as(who, Layer::Session, name, Some(value), &catalog))?;
        Ok(Arc::new(settings))
    }

    /// Runs `run` under `inner`, which sets `values`. Afterwards only a plain SET of one of them still shows.
    pub(crate) fn under_settings<T>(
        &self,
        inner: Arc<Settings>,
        values: &[(String, String)],
        run: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let shared = &self.backend().settings;
        let before = shared.lock().clone();
        shared.lock().current = inner.clone();
        let outcome = run();
        let catalog = self.catalog();
        let mut now = shared.lock();
        if outcome.is_err() || Arc::ptr_eq(&now.current, &inner) {
            *now = before;
            return outcome;
        }
        let mut current = Settings::clone(&now.current);
        for (name, _) in values {
            let source = if now.lasting.get(name) == before.lasting.get(name) { &before.current } else { &now.lasting };
            current.put(Layer::Session, name, source.get(name), &catalog)?;
        }
        now.current = Arc::new(current);
        outcome
    }

    pub(crate) fn reset_all(&self) -> Result<()> {
        let catalog = self.catalog();
        self.backend().settings.lock().change(false, |settings| settings.reset_all(&catalog))
    }

    /// The value now, in its base unit.
    pub(crate) fn setting(&self, name: &str) -> Option<String> {
        let settings = self.backend().settings();
        let on_off = |is_on: bool| if is_on { "on" } else { "off" };
        let value = match Definition::find(name).map(|definition| definition.name) {
            Some("transaction_isolation") => self.characteristics().isolation.name(),
            Some("transaction_read_only") => on_off(self.characteristics().read_only),
            Some("transaction_deferrable") => on_off(self.characteristics().deferrable),
            Some("is_superuser") => on_off(self.catalog().is_superuser(settings.current_user())),
            _ => settings.get(name)?,
        };
        Some(value.to_owned())
    }

    /// The value now, as SHOW gives it.
    pub fn show(&self, name: &str) -> Result<String> {
        let value = self.setting(name).ok_or_else(|| unrecognized(name))?;
        Ok(Definition::find(name).map_or_else(|| value.clone(), |definition| definition.display(&value)))
    }
}
