//! CREATE COLLATION.

use pgsub_catalog::{Collation, Locale, LocaleProvider};
use pgsub_planner::parse::NamedOption;
use pgsub_planner::parse::ast::QualifiedName;
use pgsub_types::{Error, Result, bail, error};

use super::Editor;

impl Editor {
    pub(super) fn define_collation(
        &self,
        name: &QualifiedName,
        if_not_exists: bool,
        from: Option<&QualifiedName>,
        options: &[NamedOption],
    ) -> Result<()> {
        let (schema, catalog) = (self.creation_schema(name)?, self.catalog());
        if catalog.collation_named(self.database(), schema, &name.name).is_some() {
            return self
                .skip_or_fail(if_not_exists, error!(DUPLICATE_OBJECT, "collation \"{}\" already exists", name.name));
        }
        let mut locale = match from {
            Some(from) => self.path().collation(&catalog, from.schema.as_deref(), &from.name)?.locale.clone(),
            None => Locale::new(LocaleProvider::Libc, ""),
        };
        for option in options {
            match option.name.as_str() {
                "locale" | "lc_collate" => locale.name = option.text()?.into(),
                "lc_ctype" | "version" => {}
                "provider" => locale.provider = locale_provider(option.text()?)?,
                "deterministic" => locale.nondeterministic = !option.boolean()?,
                "rules" => return Err(Error::unsupported("a collation with rules")),
                other => bail!(SYNTAX_ERROR, "collation attribute \"{other}\" not recognized"),
            }
        }
        if locale.name.is_empty() && locale.provider != LocaleProvider::Icu {
            bail!(INVALID_OBJECT_DEFINITION, "parameter \"locale\" must be specified");
        }
        if locale.nondeterministic {
            return Err(Error::unsupported("a nondeterministic collation"));
        }
        let (oid, database, owner, name) = (self.new_oid(), self.database(), self.user(), name.name.clone());
        self.put(Collation { oid, database, schema, name, owner, locale, mirrored_by: None, comment: None })
    }
}

pub(super) fn locale_provider(name: &str) -> Result<LocaleProvider> {
    match name.to_lowercase().as_str() {
        "libc" => Ok(LocaleProvider::Libc),
        "icu" => Ok(LocaleProvider::Icu),
        "builtin" => Ok(LocaleProvider::Builtin),
        _ => bail!(INVALID_OBJECT_DEFINITION, "unrecognized locale provider: {name}"),
    }
}
