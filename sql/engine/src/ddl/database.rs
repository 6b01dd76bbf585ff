//! CREATE, ALTER and DROP DATABASE.

use std::time::{Duration, Instant};

use pgsub_catalog::{Database, Object, Schema};
use pgsub_planner::parse::NamedOption;
use pgsub_planner::parse::ast::QualifiedName;
use pgsub_planner::parse::ddl::{ObjectKind, ObjectName, RoleName};
use pgsub_storage::LockMode;
use pgsub_types::{Encoding, Error, Oid, Result, bail, error};

use super::Editor;
use super::collation::locale_provider;
use super::resolve::is_missing;

/// How long other sessions get to leave a database that is to be dropped or renamed.
const DEPARTURE_PATIENCE: Duration = Duration::from_secs(5);

pub(super) fn connection_limit(limit: i64) -> Result<Option<u32>> {
    match limit {
        -1 => Ok(None),
        _ => u32::try_from(limit)
            .map(Some)
            .map_err(|_| error!(INVALID_PARAMETER_VALUE, "invalid connection limit: {limit}")),
    }
}

/// Applies an option that both CREATE and ALTER DATABASE take.
fn set_database_option(database: &mut Database, option: &NamedOption) -> Result<()> {
    match option.name.as_str() {
        "is_template" => database.is_template = option.boolean()?,
        "allow_connections" => database.refuses_connections = !option.boolean()?,
        "connection_limit" => {
            let limit = option
                .text()?
                .parse()
                .map_err(|_| error!(SYNTAX_ERROR, "connection_limit requires an integer value"))?;
            database.connection_limit = connection_limit(limit)?;
        }
        "tablespace" if option.text()? == "pg_default" => {}
        "tablespace" => bail!(UNDEFINED_OBJECT, "tablespace \"{}\" does not exist", option.text()?),
        other => return Err(error!(SYNTAX_ERROR, "option \"{other}\" not recognized").at(option.position)),
    }
    Ok(())
}

impl Editor {
    pub(super) fn require_may_create_database(&self, action: &str) -> Result<()> {
        if !self.is_superuser() && !self.catalog().role(self.user()).is_some_and(|role| role.create_database) {
            bail!(INSUFFICIENT_PRIVILEGE, "permission denied to {action} database");
        }
        Ok(())
    }

    pub(super) fn create_database(&self, name: &str, options: &[NamedOption]) -> Result<()> {
        self.statement.forbid_transaction_block("CREATE DATABASE")?;
        self.require_may_create_database("create")?;
        let catalog = self.catalog();
        let template =
            options.iter().find(|option| option.name == "template").map_or(Ok("template1"), NamedOption::text)?;
        let Some(template) = catalog.database_named(template) else {
            bail!(INVALID_CATALOG_NAME, "template database \"{template}\" does not exist");
        };
        if !template.is_template && !self.acts_as(template.owner) {
            bail!(INSUFFICIENT_PRIVILEGE, "permission denied to copy database \"{}\"", template.name);
        }
        if catalog.objects().any(|it| it.database() == template.oid && !(it.schema() == 0 && it.name() == "public")) {
            return Err(Error::unsupported("a template database that is not empty"));
        }
        let (oid, locale) = (self.new_oid(), template.locale.clone());
        let mut database = Database { oid, name: name.into(), owner: self.user(), locale, ..Database::default() };
        let mut specific_locale = None;
        for option in options {
            match option.name.as_str() {
                "template" | "strategy" | "lc_ctype" | "collation_version" => {}
                "owner" => database.owner = self.role_named(&RoleName::Named(option.text()?.into()))?,
                "encoding"
                    if option.text()? == "6" || Encoding::named(option.text()?).is_some_and(Encoding::is_utf8) => {}
                "encoding" => return Err(Error::unsupported("a database encoding other than UTF8")),
                "locale" | "lc_collate" => database.locale.name = option.text()?.into(),
                "icu_locale" | "builtin_locale" => specific_locale = Some(option.text()?.into()),
                "locale_provider" => database.locale.provider = locale_provider(option.text()?)?,
                _ => set_database_option(&mut database, option)?,
            }
        }
        database.locale.name = specific_locale.unwrap_or(database.locale.name);
        self.require_can_become(database.owner)?;
        self.put(database)?;
        self.catalog().collator(oid, pgsub_catalog::DEFAULT_COLLATION)?;
        self.put(Schema::public(self.new_oid(), oid))
    }

    pub(super) fn open_database(&self, name: &str) -> Result<Oid> {
        Ok(self.open(&ObjectName::new(ObjectKind::Database, QualifiedName::bare(name, 0)), LockMode::Exclusive)?.oid())
    }

    pub(super) fn change_database(&self, oid: Oid, change: impl FnOnce(&mut Database) -> Result<()>) -> Result<()> {
        self.change_object(oid, |object| match object {
            Object::Database(database) => change(std::sync::Arc::make_mut(database)),
            _ => Err(Error::internal("not a database")),
        })
    }

    pub(super) fn alter_database(&self, name: &str, options: &[NamedOption]) -> Result<()> {
        self.change_database(self.open_database(name)?, |database| {
            options.iter().try_for_each(|option| set_database_option(database, option))?;
            if database.refuses_connections && database.oid == self.database() {
                bail!(INVALID_PARAMETER_VALUE, "cannot disallow connections for current database");
            }
            Ok(())
        })
    }

    pub(super) fn drop_database(&self, name: &str, if_exists: bool, force: bool) -> Result<()> {
        self.statement.forbid_transaction_block("DROP DATABASE")?;
        let oid = match self.open_database(name) {
            Err(error) if is_missing(&error) => return self.skip_or_fail(if_exists, error),
            oid => oid?,
        };
        let catalog = self.catalog();
        if catalog.database(oid).is_some_and(|database| database.is_template) {
            bail!(WRONG_OBJECT_TYPE, "cannot drop a template database");
        } else if oid == self.database() {
            bail!(OBJECT_IN_USE, "cannot drop the currently open database");
        } else if catalog.subscriptions().any(|subscription| subscription.database == oid) {
            bail!(OBJECT_IN_USE, "database \"{name}\" is being used by logical replication subscription");
        }
        if force && !self.is_superuser() {
            let others = self.statement.engine().backends().into_iter().filter(|other| other.database == oid);
            if others.into_iter().any(|other| catalog.is_superuser(other.login_user) || !self.acts_as(other.login_user))
            {
                bail!(INSUFFICIENT_PRIVILEGE, "permission denied to terminate process");
            }
        }
        self.await_departures(oid, name, force)?;
        let catalog = self.context()?.catalog().clone();
        let contents: Vec<Oid> = catalog.objects().filter(|object| object.database() == oid).map(Object::oid).collect();
        contents.into_iter().rev().try_for_each(|object| self.delete(object))?;
        let engine = self.statement.engine().clone();
        self.statement.transaction().after_commit(move || engine.slots().tidy_or_warn());
        for role in catalog.roles().filter(|role| role.settings.iter().any(|setting| setting.database == Some(oid))) {
            self.change_role(role.oid, |role| {
                role.settings.retain(|setting| setting.database != Some(oid));
                Ok(())
            })?;
        }
        self.delete(oid)
    }

    pub(super) fn await_departures(&self, database: Oid, name: &str, terminate: bool) -> Result<()> {
        let deadline = Instant::now() + DEPARTURE_PATIENCE;
        loop {
            let detail =
                match self.statement.engine().others_in_database(database, self.statement.pid(), terminate).len() {
                    0 => return Ok(()),
                    1 => "There is 1 other session using the database.".into(),
                    count => format!("There are {count} other sessions using the database."),
                };
            if Instant::now() > deadline {
                return Err(
                    error!(OBJECT_IN_USE, "database \"{name}\" is being accessed by other users").with_detail(detail)
                );
            }
            self.statement.interrupt().check()?;
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}
