//! The publisher's routines, and the views, triggers and comments that bear on the published tables.

use std::collections::BTreeSet;

use pgsub_types::Result;
use serde::Deserialize;

use super::queries::{CatalogReader, any_of};
use crate::record::{ColumnNumber, RemoteOid};

#[derive(Debug, Default)]
pub struct RemoteCode {
    pub pieces: Vec<Piece>,
    /// Every table and view outside the system's schemas.
    pub relations: Vec<(RemoteOid, String)>,
    /// For what is not a table or its column: the object, as COMMENT ON names it, and its comment.
    pub comments: Vec<(String, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum PieceKind {
    Routine,
    View,
    Trigger,
    Policy,
    Rule,
}

#[derive(Debug, Deserialize)]
pub struct Piece {
    pub kind: PieceKind,
    pub oid: RemoteOid,
    pub schema: String,
    pub name: String,
    /// As `pg_describe_object` has it.
    pub description: String,
    /// The statement that creates it, if there is one to be had.
    pub definition: Option<String>,
    /// The relations that it is known to need, each with a column or 0.
    pub uses: Vec<(RemoteOid, ColumnNumber)>,
    /// The enums, domains and composite types that it needs.
    pub types: Vec<RemoteOid>,
    pub is_trigger_function: bool,
    pub is_of_extension: bool,
    /// A trigger that fires for the publisher's own statements.
    pub is_enabled: bool,
}

fn is_of_extension(object: &str) -> String {
    format!("EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = ({object}.tableoid, {object}.oid, 'e'))")
}

const IS_USERS: &str = "n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'";

impl CatalogReader<'_> {
    pub(super) fn code(&mut self, tables: &BTreeSet<RemoteOid>) -> Result<RemoteCode> {
        let tables = any_of(tables);
        let (routines, views, triggers) = (self.routines(), views(&tables), self.triggers(&with_readers(&tables)));
        let needs = "FROM pg_depend d WHERE (d.classid, d.objid) = (dependent_class, dependent)";
        let pieces = self.objects(&format!(
            "SELECT kind, object::int8 AS oid, schema, name, pg_describe_object(class, object, 0) AS description,
                definition, is_trigger_function, is_of_extension, is_enabled,
                ARRAY(SELECT json_build_array(refobjid::int8, refobjsubid) {needs}
                    AND refclassid = 'pg_class'::regclass AND refobjid <> object ORDER BY refobjid, refobjsubid) AS uses,
                ARRAY(SELECT t.oid::int8 FROM pg_type t LEFT JOIN pg_class r ON r.oid = t.typrelid
                    WHERE (t.typtype IN ('d', 'e') OR r.relkind = 'c') AND ARRAY[t.oid, t.typarray]
                        && ARRAY(SELECT refobjid {needs} AND refclassid = 'pg_type'::regclass)
                        AND t.oid >= 16384 ORDER BY 1) AS types
            FROM ({routines} UNION ALL {views} UNION ALL {triggers} UNION ALL
                SELECT 'Policy', tableoid, oid, tableoid, oid, '', polname, NULL, false, false, false
                FROM pg_policy WHERE polrelid {tables} UNION ALL
                SELECT 'Rule', tableoid, oid, tableoid, oid, '', rulename, NULL, false, false, false
                FROM pg_rewrite WHERE ev_class {tables} AND rulename <> '_RETURN'
            ) piece(kind, class, object, dependent_class, dependent, schema, name, definition, is_trigger_function,
                is_of_extension, is_enabled)
            WHERE pg_describe_object(class, object, 0) IS NOT NULL ORDER BY object"
        ))?;
        let relations = self.values(&format!(
            "SELECT json_build_array(c.oid::int8, relname) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
            WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND {IS_USERS}"
        ))?;
        let comments = self.values(
            "SELECT json_build_array(kind || ' ' || identity, description)
            FROM pg_description, pg_identify_object(classoid, objoid, objsubid),
                LATERAL (SELECT CASE WHEN type ~ 'view column' THEN 'column' WHEN type = 'table constraint'
                    THEN 'constraint' WHEN type = 'composite type' THEN 'type' ELSE type END AS kind) named
            WHERE objoid >= 16384 AND identity IS NOT NULL AND kind IN ('column', 'constraint', 'view', 'materialized view',
                'index', 'sequence', 'function', 'procedure', 'aggregate', 'trigger', 'type', 'schema')
            ORDER BY objoid, objsubid",
        )?;
        Ok(RemoteCode { pieces, relations, comments })
    }

    /// Of an extension's routines, only those that triggers may call.
    fn routines(&self) -> String {
        let is_aggregate = self.since(11, "prokind = 'a'", "proisagg");
        let (is_of_extension, is_trigger) = (is_of_extension("p"), "prorettype = 'trigger'::regtype");
        format!(
            "SELECT 'Routine', p.tableoid, p.oid, p.tableoid, p.oid, nspname, proname,
                CASE WHEN NOT {is_aggregate} THEN pg_get_functiondef(p.oid) ELSE (
                    SELECT format('CREATE AGGREGATE %I.%I(%s) (SFUNC = %s, STYPE = %s', nspname, proname,
                            coalesce(nullif(pg_get_function_arguments(p.oid), ''), '*'),
                            (SELECT format('%s.%I', pronamespace::regnamespace, proname) FROM pg_proc WHERE oid = aggtransfn),
                            aggtranstype::regtype)
                        || concat((SELECT format(', FINALFUNC = %s.%I', pronamespace::regnamespace, proname)
                                FROM pg_proc WHERE oid = aggfinalfn),
                            CASE WHEN aggfinalextra THEN ', FINALFUNC_EXTRA' END,
                            ', INITCOND = ' || quote_literal(agginitval), ')')
                    FROM pg_aggregate WHERE aggfnoid = p.oid AND aggkind = 'n') END,
                {is_trigger}, {is_of_extension}, false
            FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
            WHERE p.oid >= 16384 AND {IS_USERS} AND ({is_trigger} OR NOT {is_of_extension})
                AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (p.tableoid, p.oid, 'i'))"
        )
    }

    /// A partition's copies of its parent's triggers are made here too.
    fn triggers(&self, tables: &str) -> String {
        let is_original = self.since(13, "tgparentid = 0", "true");
        format!(
            "SELECT 'Trigger', tableoid, oid, tableoid, oid, '', tgname, pg_get_triggerdef(oid), false, false,
                tgenabled IN ('O', 'A')
            FROM pg_trigger WHERE tgrelid {tables} AND NOT tgisinternal AND {is_original}"
        )
    }
}

fn views(tables: &str) -> String {
    format!(
        "SELECT 'View', c.tableoid, c.oid, r.tableoid, r.oid, nspname, relname,
            format('CREATE %s %I.%I %s AS %s %s', CASE relkind WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'VIEW' END,
                nspname, relname, CASE relkind WHEN 'v' THEN 'WITH (' || array_to_string(reloptions, ', ') || ')' END,
                rtrim(pg_get_viewdef(c.oid), ';'), CASE relkind WHEN 'm' THEN 'WITH NO DATA' END),
            false, false, false
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
            JOIN pg_rewrite r ON ev_class = c.oid AND rulename = '_RETURN'
        WHERE {IS_USERS} AND NOT {} AND c.oid {}",
        is_of_extension("c"),
        with_readers(tables)
    )
}

/// A test for the tables and the views that read them, at any remove.
fn with_readers(tables: &str) -> String {
    format!(
        "IN (WITH RECURSIVE reader(oid) AS (
                SELECT oid FROM pg_class WHERE oid {tables}
                UNION SELECT ev_class FROM reader JOIN pg_depend ON (refclassid, refobjid) = ('pg_class'::regclass, reader.oid)
                    JOIN pg_rewrite w ON (classid, objid) = (w.tableoid, w.oid) AND rulename = '_RETURN'
            ) SELECT oid FROM reader)"
    )
}
