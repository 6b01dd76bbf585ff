//! Text search configurations, dictionaries, templates and the parser.

use pgsub_catalog::text_search::BUILT_IN;
use pgsub_catalog::{AccessoryKind, Details, oids};
use pgsub_functions::TOKEN_TYPES;
use pgsub_types::identifier::{quote_identifier, quote_literal};
use pgsub_types::text_search::Dictionary;
use pgsub_types::{Oid, Result};

use super::{accessories, catalog};
use crate::Context;
use crate::system::rows::row;
use crate::system::{Rows, VirtualTable, classes};

const TEMPLATES: [(Oid, &str); 3] = [(3727, "simple"), (13047, "snowball"), (13046, "unaccent")];

pub(super) const TABLES: &[VirtualTable] = &[
    catalog(
        "pg_ts_config",
        classes::CONFIGURATION,
        "oid oid, cfgname name, cfgnamespace oid, cfgowner oid, cfgparser oid = 3722",
        |context, rows| {
            for (oid, name, schema, owner) in listed(context, rows, AccessoryKind::Configuration) {
                row!(rows, [oid, name, schema, owner]);
            }
            Ok(())
        },
    ),
    catalog("pg_ts_config_map", 3603, "mapcfg oid, maptokentype int4, mapseqno int4, mapdict oid", mappings),
    catalog(
        "pg_ts_dict",
        classes::DICTIONARY,
        "oid oid, dictname name, dictnamespace oid, dictowner oid, dicttemplate oid, dictinitoption text",
        dictionaries,
    ),
    catalog(
        "pg_ts_template",
        3764,
        "oid oid, tmplname name, tmplnamespace oid = 11, tmplinit regproc = -, tmpllexize regproc = -",
        |_, rows| {
            for (oid, name) in TEMPLATES {
                row!(rows, [oid, name]);
            }
            Ok(())
        },
    ),
    catalog(
        "pg_ts_parser",
        3601,
        "oid oid, prsname name, prsnamespace oid = 11, prsstart regproc = -, prstoken regproc = -, \
         prsend regproc = -, prsheadline regproc = -, prslextype regproc = -",
        |_, rows| {
            row!(rows, [3722, "default"]);
            Ok(())
        },
    ),
];

/// The OID, name, schema and owner of each.
fn listed<'c>(context: &'c Context, rows: &Rows, kind: AccessoryKind) -> Vec<(Oid, &'c str, Oid, Oid)> {
    let built_in =
        BUILT_IN.into_iter().filter(|it| it.0 == kind).map(|it| (it.1, it.2, oids::PG_CATALOG, oids::SUPERUSER));
    let own = accessories(context, rows).filter(|it| it.kind == kind);
    built_in.chain(own.map(|it| (it.oid, it.name.as_str(), it.schema, it.owner))).collect()
}

fn mappings(context: &Context, rows: &mut Rows) -> Result<()> {
    for (oid, ..) in listed(context, rows, AccessoryKind::Configuration) {
        for ty in 1..=TOKEN_TYPES.len() as u8 {
            for (number, dictionary) in (1..).zip(context.catalog().dictionaries_for(oid, ty).unwrap_or_default()) {
                row!(rows, [oid, ty, number, *dictionary]);
            }
        }
    }
    Ok(())
}

fn dictionaries(context: &Context, rows: &mut Rows) -> Result<()> {
    for (oid, name, schema, owner) in listed(context, rows, AccessoryKind::Dictionary) {
        let (template, mut options) = match context.catalog().dictionary(oid) {
            Some(Dictionary::English { .. }) => (1, "language = 'english', stopwords = 'english'".to_owned()),
            Some(Dictionary::Unaccent) => (2, "rules = 'unaccent'".to_owned()),
            _ => (0, String::new()),
        };
        if let Some(Details::Dictionary { options: own, .. }) = context.catalog().accessory(oid).map(|it| &it.details) {
            let written =
                own.iter().map(|(name, value)| format!("{} = {}", quote_identifier(name), quote_literal(value)));
            options = written.collect::<Vec<_>>().join(", ");
        }
        row!(rows, [oid, name, schema, owner, TEMPLATES[template].0, Some(&options).filter(|it| !it.is_empty())]);
    }
    Ok(())
}
