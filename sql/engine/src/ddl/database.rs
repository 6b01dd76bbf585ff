//! Databases, schemas, extensions, and the settings that sessions start with.

use std::time::{Duration, Instant};

use pgsub_catalog::{
    AclKind, Database, InstalledExtension, Object, Privileges, RoleSetting, Schema, TypeDefinition, oids,
};
use pgsub_planner::parse::NamedOption;
use pgsub_planner::parse::ast::QualifiedName;
use pgsub_planner::parse::ddl::{Ddl, ObjectKind, ObjectName, RoleName, SettingChange};
use pgsub_storage::LockMode;
use pgsub_types::{Encoding, Error, Oid, Result, Type, bail, error};

use super::drop::Dependents;
use super::resolve::is_missing;
use super::types::locale_provider;
use super::{Editor, Item};
use crate::settings::Layer;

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

pub(super) fn check_schema_name(name: &str) -> Result<()> {
    if name.starts_with("pg_") {
        return Err(error!(RESERVED_NAME, "unacceptable schema name \"{name}\"")
            .with_detail("The prefix \"pg_\" is reserved for system schemas."));
    }
    Ok(())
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

    fn open_database(&self, name: &str) -> Result<Oid> {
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

    pub(super) fn define_schema(
        &self,
        name: Option<&str>,
        owner: Option<&RoleName>,
        if_not_exists: bool,
        elements: &[Ddl],
    ) -> Result<()> {
        let owner = owner.map_or(Ok(self.user()), |owner| self.role_named(owner))?;
        let name =
            name.map_or_else(|| self.object(owner).map(|role| role.name().to_owned()), |name| Ok(name.into()))?;
        self.require_on_database(Privileges::CREATE)?;
        self.require_can_become(owner)?;
        check_schema_name(&name)?;
        if self.catalog().schema_named(self.database(), &name).is_some() {
            return self.skip_or_fail(if_not_exists, error!(DUPLICATE_SCHEMA, "schema \"{name}\" already exists"));
        }
        let (oid, database) = (self.new_oid(), self.database());
        let inside = Editor { statement: self.statement.as_user(owner), first_schema: Some(oid), ..self.clone() };
        let acl = inside.initial_acl(AclKind::Schema, 0);
        self.put(Schema { oid, database, name: name.clone(), owner, mirrored_by: None, acl, ..Schema::default() })?;
        // An element may use one that is written after it.
        let mut elements: Vec<(u8, &Ddl)> =
            elements.iter().map(|it| Ok((element_rank(it, &name)?, it))).collect::<Result<_>>()?;
        elements.sort_by_key(|(rank, _)| *rank);
        elements.into_iter().try_for_each(|(_, element)| inside.execute(element).map(drop))
    }

    /// The extensions that can be had are built in, so this only records one and gives its type a name in the schema.
    pub(super) fn create_extension(&self, name: &str, schema: Option<&str>, if_not_exists: bool) -> Result<()> {
        let catalog = self.catalog();
        let is_installed =
            catalog.database(self.database()).is_some_and(|it| it.extensions.iter().any(|it| it.name == name));
        if is_installed || name == "plpgsql" {
            return self.skip_or_fail(if_not_exists, error!(DUPLICATE_OBJECT, "extension \"{name}\" already exists"));
        }
        let mut functions = self.statement.engine().registry().all_functions().iter();
        // These two only let more types into indexes and exclusion constraints, which take any type here.
        let is_empty = matches!(name, "btree_gist" | "btree_gin");
        if !is_empty
            && Type::of_extension(name).is_none()
            && !functions.any(|function| function.extension == Some(name))
        {
            bail!(FEATURE_NOT_SUPPORTED, "extension \"{name}\" is not available");
        }
        self.require_on_database(Privileges::CREATE)?;
        let schema = match schema {
            Some("pg_catalog") => oids::PG_CATALOG,
            _ => {
                self.creation_schema(&QualifiedName { schema: schema.map(Into::into), ..QualifiedName::bare(name, 0) })?
            }
        };
        if Type::of_extension(name).is_some() && catalog.type_named(self.database(), schema, name).is_none() {
            self.create_type(schema, name, TypeDefinition::Opaque)?;
        }
        let extension = InstalledExtension { oid: self.new_oid(), name: name.into(), schema, comment: None };
        self.change_database(self.database(), |database| {
            database.extensions.push(extension);
            Ok(())
        })
    }

    /// Changes the record of an extension, or removes it if `change` says not to keep it.
    pub(super) fn change_extension(
        &self,
        name: &str,
        change: impl FnOnce(&mut InstalledExtension) -> Result<bool>,
    ) -> Result<()> {
        self.require_on_database(Privileges::CREATE)?;
        self.change_database(self.database(), |database| {
            let Some(position) = database.extensions.iter().position(|extension| extension.name == name) else {
                bail!(UNDEFINED_OBJECT, "extension \"{name}\" does not exist");
            };
            if !change(&mut database.extensions[position])? {
                database.extensions.remove(position);
            }
            Ok(())
        })
    }

    pub(super) fn drop_extension(&self, name: &str, cascade: bool) -> Result<()> {
        self.change_extension(name, |extension| {
            let ty = self.catalog().type_named(self.database(), extension.schema, name);
            if let Some(ty) = ty.and_then(|ty| self.catalog().object(ty.oid()).cloned()) {
                self.require_owner(&ty)?;
                self.drop_items(&[Item::Object(ty.oid())], Dependents::cascade_if(cascade))?;
            }
            Ok(false)
        })
    }
}

/// When an element of CREATE SCHEMA is run.
fn element_rank(element: &Ddl, schema: &str) -> Result<u8> {
    let (rank, name) = match element {
        Ddl::CreateSequence { relation, .. } => (0, &relation.name),
        Ddl::CreateTable(create) => (1, &create.relation.name),
        Ddl::CreateView(create) => (2, &create.relation.name),
        Ddl::CreateIndex(create) => (3, &create.table.name),
        Ddl::CreateTrigger(create) => (4, &create.table),
        _ => return Ok(5),
    };
    match &name.schema {
        Some(other) if other != schema => {
            bail!(
                INVALID_SCHEMA_DEFINITION,
                "CREATE specifies a schema ({other}) different from the one being created ({schema})"
            )
        }
        _ => Ok(rank),
    }
}
