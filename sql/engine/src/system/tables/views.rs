//! The views that list relations and time zones by name.

use pgsub_catalog::{PUBLIC, Privileges, RelationKind, Unreadable};
use pgsub_types::datetime::{Interval, TimeZone, abbreviations};
use pgsub_types::{Result, Value};

use super::relations::{has_triggers, kind};
use super::{relations, view};
use crate::Context;
use crate::system::definitions::Describer;
use crate::system::rows::row;
use crate::system::values::{self, Node, role_name};
use crate::system::{Rows, VirtualTable};

pub(super) const TABLES: &[VirtualTable] = &[
    view(
        "pg_tables",
        "schemaname name, tablename name, tableowner name, tablespace name = null, hasindexes bool, \
         hasrules bool, hastriggers bool, rowsecurity bool",
        tables,
    ),
    view("pg_rules", "schemaname name, tablename name, rulename name, definition text", |context, rows| {
        for table in relations(context, rows) {
            for rule in &table.rules {
                row!(
                    rows,
                    [
                        context.catalog().schema_name(table.schema),
                        &table.name,
                        &rule.name,
                        Describer::new(context, false).rule(table, rule)
                    ]
                );
            }
        }
        Ok(())
    }),
    view("pg_views", "schemaname name, viewname name, viewowner name, definition text", views),
    view(
        "pg_matviews",
        "schemaname name, matviewname name, matviewowner name, tablespace name = null, hasindexes bool, \
         ispopulated bool, definition text",
        materialized_views,
    ),
    view(
        "pg_indexes",
        "schemaname name, tablename name, indexname name, tablespace name = null, indexdef text",
        indexes,
    ),
    view(
        "pg_sequences",
        "schemaname name, sequencename name, sequenceowner name, data_type regtype, start_value int8, \
         min_value int8, max_value int8, increment_by int8, cycle bool, cache_size int8, last_value int8",
        sequences,
    ),
    view(
        "pg_policies",
        "schemaname name, tablename name, policyname name, permissive text, roles _name, cmd text, qual text, \
         with_check text",
        policies,
    ),
    view("pg_timezone_names", "name text, abbrev text, utc_offset interval, is_dst bool", zones),
    view("pg_timezone_abbrevs", "abbrev text, utc_offset interval, is_dst bool", zone_abbreviations),
];

fn tables(context: &Context, rows: &mut Rows) -> Result<()> {
    let catalog = context.catalog();
    for it in relations(context, rows).filter(|relation| matches!(kind(relation), 'r' | 'p')) {
        row!(
            rows,
            [
                catalog.schema_name(it.schema),
                &it.name,
                role_name(catalog, it.owner),
                it.visible_indexes().next().is_some(),
                !it.rules.is_empty(),
                has_triggers(catalog, it),
                it.row_security,
            ]
        );
    }
    Ok(())
}

fn views(context: &Context, rows: &mut Rows) -> Result<()> {
    let (catalog, describer) = (context.catalog(), Describer::new(context, false));
    for it in relations(context, rows).filter(|relation| kind(relation) == 'v') {
        row!(rows, [catalog.schema_name(it.schema), &it.name, role_name(catalog, it.owner), describer.view(it, 0)]);
    }
    Ok(())
}

fn materialized_views(context: &Context, rows: &mut Rows) -> Result<()> {
    let (catalog, describer) = (context.catalog(), Describer::new(context, false));
    for it in relations(context, rows).filter(|relation| relation.kind == RelationKind::MaterializedView) {
        row!(
            rows,
            [
                catalog.schema_name(it.schema),
                &it.name,
                role_name(catalog, it.owner),
                it.visible_indexes().next().is_some(),
                it.unreadable != Some(Unreadable::NotPopulated),
                describer.view(it, 0),
            ]
        );
    }
    Ok(())
}

fn indexes(context: &Context, rows: &mut Rows) -> Result<()> {
    let (catalog, describer) = (context.catalog(), Describer::new(context, false));
    for table in relations(context, rows) {
        for index in table.visible_indexes() {
            row!(rows, [catalog.schema_name(table.schema), &table.name, &index.name, describer.index(table, index)]);
        }
    }
    Ok(())
}

fn sequences(context: &Context, rows: &mut Rows) -> Result<()> {
    let catalog = context.catalog();
    for relation in relations(context, rows) {
        let Some(it) = &relation.sequence else { continue };
        row!(
            rows,
            [
                catalog.schema_name(relation.schema),
                &relation.name,
                role_name(catalog, relation.owner),
                it.type_oid,
                it.start,
                it.min,
                it.max,
                it.increment,
                it.cycle,
                it.cache,
                crate::system::functions::last_value(context, relation)?,
            ]
        );
    }
    Ok(())
}

fn policies(context: &Context, rows: &mut Rows) -> Result<()> {
    let (catalog, describer) = (context.catalog(), Describer::new(context, false));
    for table in relations(context, rows) {
        for it in &table.policies {
            let mut roles: Vec<_> = it
                .roles
                .iter()
                .map(|role| if *role == PUBLIC { "public".into() } else { role_name(catalog, *role) })
                .collect();
            roles.sort_unstable();
            row!(
                rows,
                [
                    catalog.schema_name(table.schema),
                    &table.name,
                    &it.name,
                    if it.restrictive { "RESTRICTIVE" } else { "PERMISSIVE" },
                    values::texts(&roles),
                    Privileges::NAMED.iter().find(|named| Some(named.0) == it.command).map_or("ALL", |named| named.1),
                    describer.node(Node::Using, it.oid, 0),
                    describer.node(Node::WithCheck, it.oid, 0),
                ]
            );
        }
    }
    Ok(())
}

fn offset(seconds: i32) -> Value {
    Interval { months: 0, days: 0, micros: i64::from(seconds) * 1_000_000 }.to_bytes()[..].into()
}

fn zones(context: &Context, rows: &mut Rows) -> Result<()> {
    for zone in TimeZone::all() {
        let period = zone.period_at(context.started_at());
        row!(rows, [zone.name(), &period.abbreviation, offset(period.offset), period.is_dst]);
    }
    Ok(())
}

fn zone_abbreviations(context: &Context, rows: &mut Rows) -> Result<()> {
    for period in abbreviations(&context.settings().formats.time_zone, context.started_at()) {
        row!(rows, [&period.abbreviation, offset(period.offset), period.is_dst]);
    }
    Ok(())
}
