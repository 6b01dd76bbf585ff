//! What a new cluster starts with.

use pgsub_types::{NO_TYPMOD, Oid, Typmod, oid};

use crate::LocaleProvider::{Builtin, Icu, Libc};
use crate::oids::{self, SHARED, SUPERUSER};
use crate::{
    AclKind, Catalog, Collation, Database, Domain, Edit, Grant, Locale, LocaleProvider, Membership, Object, PUBLIC,
    Privileges, Role, Schema, TypeDefinition, UserType, collation,
};

const COLLATIONS: &[(Oid, &str, LocaleProvider, &str)] = &[
    (collation::DEFAULT_COLLATION, "default", Libc, ""),
    (811, "pg_c_utf8", Builtin, "C.UTF-8"),
    (collation::C, "C", Libc, "C"),
    (collation::POSIX, "POSIX", Libc, "POSIX"),
    (962, "ucs_basic", Builtin, "C"),
    (963, "unicode", Icu, "und"),
    (6411, "pg_unicode_fast", Builtin, "PG_UNICODE_FAST"),
    (12000, "C.utf8", Libc, "C.utf8"),
    (12001, "en_US", Libc, "en_US.utf8"),
    (12002, "en_US.utf8", Libc, "en_US.utf8"),
];

/// Each is a collation, `TAG-x-icu`. Their OIDs count up, and tables store them, so new ones go last.
const ICU_TAGS: &str = "und en en-US de es fr sv cs da de-DE en-GB fi it ja nb nl pl pt ru zh \
    af ar az be bg bn bs ca cy de-AT de-CH el en-AU en-CA en-IN es-ES es-MX et eu fa fr-CA fr-FR ga gl he hi hr hu hy \
    id is it-IT ja-JP ka kk ko ko-KR lt lv mk ms nl-NL nn no pl-PL pt-BR pt-PT ro ru-RU sk sl sq sr sv-SE ta th tr \
    tr-TR uk ur uz vi zh-Hans zh-Hant";
const FIRST_ICU_COLLATION: Oid = 12003;

const PREDEFINED_ROLES: &[(Oid, &str)] = &[
    (oids::DATABASE_OWNER, "pg_database_owner"),
    (oids::READ_ALL_DATA, "pg_read_all_data"),
    (oids::WRITE_ALL_DATA, "pg_write_all_data"),
    (oids::MAINTAIN, "pg_maintain"),
    (oids::CREATE_SUBSCRIPTION, "pg_create_subscription"),
    (oids::MONITOR, "pg_monitor"),
    (oids::READ_ALL_SETTINGS, "pg_read_all_settings"),
    (oids::READ_ALL_STATS, "pg_read_all_stats"),
    (oids::SIGNAL_BACKEND, "pg_signal_backend"),
    (oids::MIRRORED_CODE, "pg_mirrored_code"),
];

/// The domains of `information_schema`, which tools cast to.
const STANDARD_DOMAINS: [(&str, Oid, Typmod); 4] = [
    ("sql_identifier", oid::NAME, NO_TYPMOD),
    ("character_data", oid::VARCHAR, NO_TYPMOD),
    ("cardinal_number", oid::INT4, NO_TYPMOD),
    ("yes_or_no", oid::VARCHAR, 7),
];

impl Schema {
    /// A schema that its owner controls and that everyone may look in.
    fn open(oid: Oid, database: Oid, name: &str, owner: Oid) -> Self {
        let mut acl = AclKind::Schema.default_acl(owner);
        acl.push(Grant { grantee: PUBLIC, grantor: owner, privileges: Privileges::USAGE, grantable: Privileges::NONE });
        Self { oid, database, name: name.into(), owner, acl: Some(acl), ..Self::default() }
    }

    /// The `public` schema of a new database.
    pub fn public(oid: Oid, database: Oid) -> Self {
        let comment = Some("standard public schema".into());
        Self { comment, ..Self::open(oid, database, "public", oids::DATABASE_OWNER) }
    }
}

impl Catalog {
    /// The objects that are never stored. The engine adds its virtual tables.
    pub(crate) fn built_in() -> Self {
        let mut catalog = Self::empty();
        let contents = catalog.change();
        let schemas = [
            (oids::PG_CATALOG, "pg_catalog"),
            (oids::INFORMATION_SCHEMA, "information_schema"),
            (oids::PGSUB_SCHEMA, "pgsub"),
        ];
        for (oid, name) in schemas {
            contents.insert(Schema::open(oid, SHARED, name, SUPERUSER).into());
        }
        let named = COLLATIONS.iter().map(|&(oid, name, provider, locale)| (oid, name.to_owned(), provider, locale));
        let tagged = (FIRST_ICU_COLLATION..).zip(ICU_TAGS.split(' '));
        for (oid, name, provider, locale) in
            named.chain(tagged.map(|(oid, tag)| (oid, format!("{tag}-x-icu"), Icu, tag)))
        {
            contents.insert(Object::from(Collation {
                oid,
                schema: oids::PG_CATALOG,
                name,
                owner: SUPERUSER,
                locale: Locale::new(provider, locale),
                ..Collation::default()
            }));
        }
        for (oid, (name, base, typmod)) in (oids::FIRST_STANDARD_DOMAIN..).step_by(2).zip(STANDARD_DOMAINS) {
            contents.insert(Object::from(UserType {
                oid,
                database: SHARED,
                schema: oids::INFORMATION_SCHEMA,
                name: name.into(),
                owner: SUPERUSER,
                array_type: oid + 1,
                definition: TypeDefinition::Domain(Domain { base, typmod, ..Domain::default() }),
                mirrored_by: None,
                acl: None,
                comment: None,
            }));
            contents.resolve_types(oid);
        }
        for &(oid, name) in PREDEFINED_ROLES {
            let parents = if oid == oids::MONITOR { &[oids::READ_ALL_SETTINGS, oids::READ_ALL_STATS][..] } else { &[] };
            let link =
                |&role| Membership { oid: role, role, grantor: SUPERUSER, admin: false, inherit: true, set: true };
            let member_of = parents.iter().map(link).collect();
            contents.insert(Role { oid, name: name.into(), member_of, ..Role::default() }.into());
        }
        catalog
    }

    /// What a new data directory commits first: the role and database `postgres`, and the templates.
    pub fn first_edits(&self) -> Vec<Edit> {
        let mut edits = vec![Edit::put(Role {
            oid: SUPERUSER,
            name: "postgres".into(),
            superuser: true,
            create_role: true,
            create_database: true,
            login: true,
            replication: true,
            bypass_row_security: true,
            ..Role::default()
        })];
        let databases =
            [(oids::TEMPLATE1, "template1"), (oids::TEMPLATE0, "template0"), (oids::POSTGRES_DATABASE, "postgres")];
        for (oid, name) in databases {
            edits.push(Edit::put(Database {
                oid,
                name: name.into(),
                owner: SUPERUSER,
                is_template: oid != oids::POSTGRES_DATABASE,
                refuses_connections: oid == oids::TEMPLATE0,
                ..Database::default()
            }));
            let public = if oid == oids::POSTGRES_DATABASE { oids::POSTGRES_PUBLIC } else { self.new_oid() };
            edits.push(Edit::put(Schema::public(public, oid)));
        }
        edits
    }
}
