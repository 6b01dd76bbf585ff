//! The settings that are stored with a database, a role or a routine.

use pgsub_catalog::RoleSetting;
use pgsub_planner::parse::ast::QualifiedName;
use pgsub_planner::parse::ddl::{ObjectKind, ObjectName, RoleName, SettingChange};
use pgsub_types::Result;

use super::{Editor, Item};
use crate::settings::Layer;

impl Editor {
    /// Applies a change to a list of settings, once the value is known to be one that the user may set.
    pub(super) fn change_settings(&self, settings: &mut Vec<(String, String)>, change: &SettingChange) -> Result<()> {
        let (name, value) = match change {
            SettingChange::Set { name, value } => (name, Some(value.clone())),
            SettingChange::FromCurrent(name) => (name, Some(self.statement.transaction().show(name)?)),
            SettingChange::Reset(name) => (name, None),
            SettingChange::ResetAll => {
                let names: Vec<String> = settings.iter().map(|(name, _)| name.clone()).collect();
                // Those that the user may not change stay.
                names.into_iter().for_each(|name| _ = self.change_settings(settings, &SettingChange::Reset(name)));
                return Ok(());
            }
        };
        if self.mirroring.is_none() {
            let user = self.user();
            self.statement.settings().clone().put_as(
                (user, user),
                Layer::Session,
                name,
                value.as_deref(),
                &self.catalog(),
            )?;
        }
        let name = crate::settings::Definition::find(name).map_or(name.as_str(), |definition| definition.name);
        match (settings.iter().position(|(own, _)| own == name), value) {
            (Some(position), Some(value)) => settings[position].1 = value,
            (Some(position), None) => _ = settings.remove(position),
            (None, value) => settings.extend(value.map(|value| (name.into(), value))),
        }
        Ok(())
    }

    pub(super) fn alter_setting(
        &self,
        role: Option<&RoleName>,
        database: Option<&str>,
        change: &SettingChange,
    ) -> Result<()> {
        let Some(role) = role else {
            let database = self.open_database(database.unwrap_or_default())?;
            return self.change_database(database, |database| self.change_settings(&mut database.settings, change));
        };
        let find =
            |name| self.find(&ObjectName::new(ObjectKind::Database, QualifiedName::bare(name, 0))).map(Item::oid);
        let (oid, database) = (self.role_named(role)?, database.map(find).transpose()?);
        if oid != self.user() {
            self.require_may_manage(oid, "alter")?;
        }
        self.change_role(oid, |role| {
            let chosen = role.settings.extract_if(.., |setting| setting.database == database);
            let mut settings = chosen.map(|setting| (setting.name, setting.value)).collect();
            self.change_settings(&mut settings, change)?;
            role.settings.extend(settings.into_iter().map(|(name, value)| RoleSetting { database, name, value }));
            Ok(())
        })
    }
}
