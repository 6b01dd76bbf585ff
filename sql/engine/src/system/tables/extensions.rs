//! Extensions. All that can be had are built in.

use std::collections::BTreeSet;

use pgsub_catalog::{InstalledExtension, oids};
use pgsub_types::{Oid, Result};

use super::{catalog, view};
use crate::Context;
use crate::system::rows::row;
use crate::system::{Rows, VirtualTable, classes};

/// The `pgsub` schema and what it holds are members of this built-in extension, so dumps leave them out.
pub(super) const PGSUB: Oid = 13062;
pub(super) const PLPGSQL: Oid = 13061;

pub(super) const TABLES: &[VirtualTable] = &[
    catalog(
        "pg_extension",
        classes::EXTENSION,
        "oid oid, extname name, extowner oid = 10, extnamespace oid, extrelocatable bool, extversion text = 1.0, \
         extconfig _oid = null, extcondition _text = null",
        |context, rows| {
            for it in installed(context) {
                row!(rows, [it.oid, &it.name, it.schema, it.oid >= oids::FIRST_USER]);
            }
            Ok(())
        },
    ),
    view(
        "pg_available_extensions",
        "name name, default_version text = 1.0, installed_version text, comment text = null",
        |context, rows| each_available(context, rows, |is_installed| is_installed.then_some("1.0").into()),
    ),
    view(
        "pg_available_extension_versions",
        "name name, version text = 1.0, installed bool, superuser bool = t, trusted bool = t, relocatable bool = t, \
         schema name = null, requires _name = null, comment text = null",
        |context, rows| each_available(context, rows, Into::into),
    ),
];

pub(super) fn installed(context: &Context) -> Vec<InstalledExtension> {
    let built_in = [
        (PLPGSQL, "plpgsql", "PL/pgSQL procedural language"),
        (PGSUB, "pgsub", "views and functions that watch and steer replication"),
    ];
    let built_in = built_in.map(|(oid, name, comment)| InstalledExtension {
        oid,
        name: name.into(),
        schema: oids::PG_CATALOG,
        comment: Some(comment.into()),
    });
    let database = context.catalog().database(context.database());
    built_in.into_iter().chain(database.iter().flat_map(|database| database.extensions.clone())).collect()
}

pub fn available(context: &Context) -> BTreeSet<&'static str> {
    let functions = context.engine().registry().all_functions().iter();
    functions.filter_map(|function| function.extension).chain(["plpgsql", "pgsub", "citext", "hstore"]).collect()
}

fn each_available(context: &Context, rows: &mut Rows, state: fn(bool) -> pgsub_types::Value) -> Result<()> {
    let installed = installed(context);
    for name in available(context) {
        rows.push(&[name.into(), state(installed.iter().any(|extension| extension.name == name))]);
    }
    Ok(())
}
