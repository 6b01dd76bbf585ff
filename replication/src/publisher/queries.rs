//! Reads a [`RemoteCatalog`], with queries that any role may run on versions 10 to 18.
//!
//! Each row comes as a JSON object. OIDs are cast to `int8`, or JSON would have them as strings.

use std::collections::BTreeSet;

use pgsub_protocol::{Connection, quote_literal};
use pgsub_types::{Result, SqlState, Type, error};
use serde::de::DeserializeOwned;

use super::Fingerprint;
use super::catalog::{
    Publishing, RemoteCatalog, RemoteCollation, RemoteColumn, RemoteConstraint, RemoteIndex, RemoteSequence,
    RemoteType, Table,
};
use crate::record::RemoteOid;

/// pgsub's catalogs have no `xmin`, but whatever changes a column's values gives its table a new revision.
const PGSUB_COLUMN_VERSION: &str =
    "hashtext(concat_ws(' ', pgsub.revision(a.attrelid), pg_get_expr(e.adbin, e.adrelid),
    (SELECT relnatts FROM pg_class WHERE oid = a.attrelid)))::int8 & 4294967295";

impl RemoteCatalog {
    /// Reads the present state.
    pub fn read_latest(
        connection: &mut Connection,
        publications: &[String],
        also: &[RemoteOid],
    ) -> Result<(Fingerprint, RemoteCatalog)> {
        connection.query("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")?;
        let catalog = RemoteCatalog::read(connection, publications, also)?;
        connection.query("COMMIT")?;
        Ok(catalog)
    }

    /// Reads under the snapshot of the connection's open transaction. It has the tables in `also` even if they are no
    /// longer published.
    pub fn read(
        connection: &mut Connection,
        publications: &[String],
        also: &[RemoteOid],
    ) -> Result<(Fingerprint, RemoteCatalog)> {
        let reading = Fingerprint::read(connection)?;
        let catalog = RemoteCatalog::read_objects(connection, publications, also, &reading).map_err(|mut error| {
            // The functions that describe objects ignore the snapshot, and fail on one that has just been dropped.
            let races = [SqlState::INTERNAL_ERROR, SqlState::UNDEFINED_TABLE, SqlState::INVALID_SCHEMA_NAME];
            error.state = if races.contains(&error.state) { SqlState::SERIALIZATION_FAILURE } else { error.state };
            error
        })?;
        Ok((reading, catalog))
    }

    fn read_objects(
        connection: &mut Connection,
        publications: &[String],
        also: &[RemoteOid],
        reading: &Fingerprint,
    ) -> Result<RemoteCatalog> {
        let (version, text, position) = (connection.version(), reading.text.clone(), reading.position);
        let mut catalog = RemoteCatalog { version, fingerprint: text, position, ..RemoteCatalog::default() };
        let mut reader = CatalogReader { connection, version };
        catalog.existing = reader.values("SELECT oid::int8 FROM pg_class WHERE relkind IN ('r', 'p') ORDER BY oid")?;
        for publishing in reader.publishings(publications)? {
            catalog.published.entry(publishing.table).or_default().push(publishing);
        }
        let mut wanted: BTreeSet<_> = catalog.published.keys().copied().collect();
        reader.add_tables(&mut catalog, wanted)?;
        catalog.keep_only_topmost_published();
        reader.add_tables(&mut catalog, also.iter().copied().collect())?;
        catalog.code = reader.code(&catalog.tables.keys().copied().collect())?;

        let mut asked = BTreeSet::new();
        loop {
            wanted = catalog.types_used();
            wanted.retain(|&oid| Type::builtin(oid.0).is_none() && asked.insert(oid));
            if wanted.is_empty() {
                break;
            }
            let types = reader.types(&wanted)?;
            reader.add_tables(&mut catalog, types.iter().filter_map(|ty| ty.relation).collect())?;
            catalog.types.extend(types.into_iter().map(|ty| (ty.oid, ty)));
        }
        let columns = || catalog.tables.values().flat_map(|table| &table.columns);
        let sequences = reader.sequences(&columns().flat_map(|column| column.sequences.clone()).collect())?;
        let parts = catalog.tables.values().flat_map(|table| &table.indexes).flat_map(|index| &index.parts);
        let collations = (columns().map(|column| column.collation))
            .chain(parts.map(|part| part.collation))
            .chain(catalog.types.values().map(|ty| ty.collation))
            .chain([RemoteOid(pgsub_catalog::DEFAULT_COLLATION)]);
        catalog.collations = reader.collations(&collations.collect())?.into_iter().map(|one| (one.oid, one)).collect();
        catalog.sequences = sequences.into_iter().map(|sequence| (sequence.oid, sequence)).collect();
        Ok(catalog)
    }

    /// The list of published tables is not bound by the snapshot, and where publications disagree the root wins.
    fn keep_only_topmost_published(&mut self) {
        let is_topmost = |table| self.ancestry(table).skip(1).all(|above| !self.published.contains_key(&above.oid));
        let topmost: BTreeSet<_> =
            self.tables.values().filter(|table| is_topmost(table)).map(|table| table.oid).collect();
        self.published.retain(|oid, _| topmost.contains(oid));
    }

    fn types_used(&self) -> BTreeSet<RemoteOid> {
        let mut used = BTreeSet::new();
        for table in self.tables.values() {
            used.extend(table.columns.iter().map(|column| column.type_oid));
            used.extend(table.indexes.iter().flat_map(|index| &index.parts).map(|part| part.type_oid));
        }
        used.extend(self.code.pieces.iter().flat_map(|piece| &piece.types));
        used.extend(self.types.values().filter_map(|ty| ty.element.or(ty.base).or(ty.subtype)));
        used
    }
}

pub(super) struct CatalogReader<'a> {
    connection: &'a mut Connection,
    version: u32,
}

pub(super) fn any_of(oids: &BTreeSet<RemoteOid>) -> String {
    let oids: Vec<_> = oids.iter().map(|oid| oid.0.to_string()).collect();
    format!("IN (SELECT unnest('{{{}}}'::oid[]))", oids.join(","))
}

/// The columns that a stored expression tree reads.
fn columns_in(tree: &str) -> String {
    format!(
        r"ARRAY(SELECT DISTINCT found[1]::int2 FROM regexp_matches({tree}, ':varattno (\d+)', 'g') found ORDER BY 1)"
    )
}

impl CatalogReader<'_> {
    /// `then` from that version on, and `before` on older ones.
    pub fn since(&self, version: u32, then: &'static str, before: &'static str) -> &'static str {
        if self.version >= version { then } else { before }
    }

    /// The transaction that wrote a catalog row.
    fn xmin(&self, row: &str) -> String {
        if self.connection.is_pgsub() { "0".into() } else { format!("{row}.xmin::text::int8") }
    }

    pub fn values<T: DeserializeOwned>(&mut self, sql: &str) -> Result<Vec<T>> {
        let unreadable = |cause| error!(PROTOCOL_VIOLATION, "could not read the publisher's catalog: {cause}");
        let rows = self.connection.query(sql)?;
        rows.iter().map(|row| serde_json::from_str(row.get(0).unwrap_or_default()).map_err(unreadable)).collect()
    }

    pub fn objects<T: DeserializeOwned>(&mut self, sql: &str) -> Result<Vec<T>> {
        self.values(&format!("SELECT row_to_json(object) FROM ({sql}) object"))
    }

    /// Adds the tables, what they inherit from, and their partitions.
    fn add_tables(&mut self, catalog: &mut RemoteCatalog, mut wanted: BTreeSet<RemoteOid>) -> Result<()> {
        let mut added = BTreeSet::new();
        loop {
            wanted.retain(|oid| !catalog.tables.contains_key(oid) && added.insert(*oid));
            if wanted.is_empty() {
                break;
            }
            for table in self.tables(&std::mem::take(&mut wanted))? {
                wanted.extend(&table.parents);
                wanted.extend(table.children.iter().filter(|_| table.is_partitioned()));
                catalog.tables.insert(table.oid, table);
            }
        }
        if added.is_empty() {
            return Ok(());
        }
        let (oids, tables) = (any_of(&added), &mut catalog.tables);
        for column in self.columns(&oids)? {
            tables.entry(column.table).and_modify(|table| table.columns.push(column));
        }
        for index in self.indexes(&oids)? {
            tables.entry(index.table).and_modify(|table| table.indexes.push(index));
        }
        for constraint in self.constraints(&oids)? {
            tables.entry(constraint.table).and_modify(|table| table.constraints.push(constraint));
        }
        Ok(())
    }

    fn publishings(&mut self, publications: &[String]) -> Result<Vec<Publishing>> {
        let names: Vec<_> = publications.iter().map(|name| quote_literal(name)).collect();
        let lineage =
            self.since(13, "SELECT t.relid UNION SELECT pg_partition_ancestors(t.relid)::oid", "SELECT t.relid");
        let entry = |row: &str, table: &str, is_schema: bool| {
            let version = if self.connection.is_pgsub() { format!("{row}.oid::int8") } else { self.xmin(row) };
            format!("json_build_object('version', {version}, 'table', {table}::int8, 'is_schema', {is_schema})")
        };
        let mut entries = format!(
            "SELECT {} FROM pg_publication_rel r WHERE r.prpubid = p.oid AND r.prrelid = ANY (ARRAY({lineage}))",
            entry("r", "r.prrelid", false)
        );
        if self.version >= 15 {
            entries += &format!(
                " UNION ALL SELECT {} FROM pg_publication_namespace n JOIN pg_class c ON c.relnamespace = n.pnnspid
                  WHERE n.pnpubid = p.oid AND c.oid = ANY (ARRAY({lineage}))",
                entry("n", "c.oid", true)
            );
        }
        self.objects(&format!(
            "SELECT t.relid::int8 AS table, {columns} AS columns, {filter} AS filter, p.pubinsert AS inserts,
                p.pubupdate AS updates, p.pubdelete AS deletes, {truncates} AS truncates,
                p.oid::int8 AS publication, {version} AS version, ARRAY({entries}) AS entries
            FROM pg_publication p, LATERAL pg_get_publication_tables(p.pubname::text) t
            WHERE p.pubname IN ({}) ORDER BY p.oid",
            names.join(", "),
            version = if self.connection.is_pgsub() { "pgsub.revision(p.oid)".into() } else { self.xmin("p") },
            columns = self.since(15, "t.attrs::int2[]", "NULL"),
            filter = self.since(15, "pg_get_expr(t.qual, t.relid)", "NULL"),
            truncates = self.since(11, "p.pubtruncate", "false"),
        ))
    }

    fn tables(&mut self, oids: &BTreeSet<RemoteOid>) -> Result<Vec<Table>> {
        // The row for `ctid` is written when the table is created, and never again.
        let is_from_creation = |row: &str| match self.connection.is_pgsub() {
            true => "false".into(),
            false => format!("({row}.xmin = ctid_column.xmin AND {row}.cmin = ctid_column.cmin)"),
        };
        self.objects(&format!(
            "SELECT c.oid::int8, n.nspname AS schema, c.relname AS name, c.relkind AS kind, c.relreplident AS identity,
                {file} AS file, c.relnatts AS last_column, {version} AS version,
                c.reltoastrelid::int8 AS toast_table, coalesce({created_by}, 0) AS created_by,
                EXISTS (SELECT FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attnum > 0 AND {a_is_first}) AS is_pristine,
                coalesce({schema_link}, 0) AS schema_link, coalesce({s_is_first}, false) AS is_in_first_schema,
                (SELECT {parent_link} FROM pg_inherits i WHERE inhrelid = c.oid AND c.relispartition) AS parent_link,
                ARRAY(SELECT inhparent::int8 FROM pg_inherits WHERE inhrelid = c.oid ORDER BY inhseqno) AS parents,
                ARRAY(SELECT inhrelid::int8 FROM pg_inherits WHERE inhparent = c.oid ORDER BY 1) AS children,
                pg_get_expr(c.relpartbound, c.oid) AS bound, p.partstrat AS partition_strategy,
                p.partattrs::int2[] AS partition_columns, d.description AS comment
            FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
            LEFT JOIN pg_partitioned_table p ON p.partrelid = c.oid
            LEFT JOIN pg_description d ON (d.objoid, d.classoid, d.objsubid) = (c.oid, c.tableoid, 0)
            LEFT JOIN pg_attribute ctid_column ON (ctid_column.attrelid, ctid_column.attnum) = (c.oid, -1)
            LEFT JOIN pg_depend s ON (s.classid, s.objid, s.refclassid) = (c.tableoid, c.oid, n.tableoid)
            WHERE c.oid {}",
            any_of(oids),
            file = if self.connection.is_pgsub() { "pgsub.revision(c.oid)" } else { "c.relfilenode::int8" },
            version = self.xmin("c"),
            created_by = self.xmin("ctid_column"),
            schema_link = self.xmin("s"),
            parent_link = self.xmin("i"),
            a_is_first = is_from_creation("a"),
            s_is_first = is_from_creation("s"),
        ))
    }

    fn columns(&mut self, tables: &str) -> Result<Vec<RemoteColumn>> {
        self.objects(&format!(
            "SELECT a.attrelid::int8 AS table, a.attnum AS number, a.attname AS name, a.atttypid::int8 AS type_oid,
                a.atttypmod AS typmod, a.attcollation::int8 AS collation, a.attnotnull AS not_null,
                a.attislocal AS is_local, pg_get_expr(e.adbin, e.adrelid) AS expression,
                CASE WHEN e.oid IS NULL THEN '{{}}' ELSE {uses} END AS uses,
                CASE WHEN a.attidentity <> '' THEN ARRAY(SELECT objid::int8 FROM pg_depend
                    WHERE (refclassid, refobjid, refobjsubid, classid, deptype)
                        = ('pg_class'::regclass, a.attrelid, a.attnum, 'pg_class'::regclass, 'i'))
                WHEN e.oid IS NOT NULL THEN ARRAY(SELECT seqrelid::int8 FROM pg_depend JOIN pg_sequence ON seqrelid = refobjid
                    WHERE (classid, objid, refclassid) = (e.tableoid, e.oid, 'pg_class'::regclass) ORDER BY 1)
                ELSE '{{}}' END AS sequences,
                a.attidentity AS identity, {generated} AS generated, {missing} AS missing,
                {version} AS version, d.description AS comment
            FROM pg_attribute a LEFT JOIN pg_attrdef e ON (e.adrelid, e.adnum) = (a.attrelid, a.attnum)
            LEFT JOIN pg_description d ON (d.objoid, d.classoid, d.objsubid) = (a.attrelid, 'pg_class'::regclass, a.attnum)
            WHERE a.attrelid {tables} AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attrelid, a.attnum",
            version = if self.connection.is_pgsub() { PGSUB_COLUMN_VERSION.into() } else { self.xmin("a") },
            uses = columns_in("e.adbin::text"),
            generated = self.since(12, "a.attgenerated", "''::text"),
            missing = self.since(11, "CASE WHEN a.atthasmissing THEN a.attmissingval::text END", "NULL"),
        ))
    }

    fn indexes(&mut self, tables: &str) -> Result<Vec<RemoteIndex>> {
        // The columns of these indexes have the type of what is stored, not that of their expressions.
        let input_type = "SELECT CASE WHEN input.typtype <> 'p' THEN input.oid
                WHEN m.amname = 'gin' AND input.typname = 'anyarray' THEN nullif(stored.typarray, 0) END
            FROM pg_opclass o JOIN pg_type input ON input.oid = o.opcintype JOIN pg_type stored ON stored.oid = a.atttypid
            WHERE o.oid = i.indclass[n] AND i.indkey[n] = 0 AND m.amname IN ('gin', 'hash')";
        self.objects(&format!(
            "SELECT c.oid::int8, i.indrelid::int8 AS table, c.relname AS name, m.amname AS method,
                i.indisunique AS is_unique, i.indisprimary AS is_primary, i.indisreplident AS is_identity,
                i.indimmediate AS is_immediate, {nulls_not_distinct} AS nulls_not_distinct,
                (SELECT json_agg(json_build_object('column', i.indkey[n], 'type_oid', coalesce(({input_type}), a.atttypid)::int8,
                    'expression', CASE WHEN i.indkey[n] = 0 THEN pg_get_indexdef(c.oid, n + 1, false) END,
                    'collation', i.indcollation[n]::int8, 'descending', i.indoption[n] & 1 <> 0,
                    'nulls_first', i.indoption[n] & 2 <> 0, 'operator_class',
                    (SELECT opcname FROM pg_opclass WHERE oid = i.indclass[n] AND NOT opcdefault)) ORDER BY n)
                 FROM pg_attribute a, LATERAL (SELECT a.attnum - 1 AS n) part
                 WHERE a.attrelid = c.oid AND a.attnum BETWEEN 1 AND {key_count}) AS parts,
                (i.indkey::int2[])[{key_count}:] AS include, pg_get_expr(i.indpred, i.indrelid) AS predicate,
                {uses} AS uses, (SELECT inhparent::int8 FROM pg_inherits WHERE inhrelid = c.oid) AS parent
            FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid JOIN pg_am m ON m.oid = c.relam
            WHERE i.indrelid {tables} AND i.indisvalid ORDER BY c.oid",
            nulls_not_distinct = self.since(15, "i.indnullsnotdistinct", "false"),
            key_count = self.since(11, "i.indnkeyatts", "i.indnatts"),
            uses = columns_in("concat(i.indexprs, i.indpred)"),
        ))
    }

    fn constraints(&mut self, tables: &str) -> Result<Vec<RemoteConstraint>> {
        self.objects(&format!(
            "SELECT oid::int8, conrelid::int8 AS table, conname AS name, contype AS kind, condeferrable AS is_deferrable,
                condeferred AS is_deferred, convalidated AS is_valid, {enforced} AS is_enforced, conislocal AS is_local,
                connoinherit AS no_inherit, {parent} AS parent, conindid::int8 AS index,
                coalesce(conkey, '{{}}') AS columns, pg_get_expr(conbin, conrelid) AS check,
                confrelid::int8 AS referenced_table, coalesce(confkey, '{{}}') AS referenced_columns,
                confupdtype AS on_update, confdeltype AS on_delete, coalesce({set_columns}, '{{}}'::int2[]) AS on_delete_columns,
                confmatchtype = 'f' AS match_full, {temporal} AS is_temporal
            FROM pg_constraint WHERE conrelid {tables} AND contype IN ('p', 'u', 'c', 'f', 'x') ORDER BY oid",
            enforced = self.since(18, "conenforced", "true"),
            parent = self.since(11, "conparentid::int8", "0"),
            set_columns = self.since(15, "confdelsetcols", "NULL"),
            temporal = self.since(18, "conperiod", "false"),
        ))
    }

    fn types(&mut self, oids: &BTreeSet<RemoteOid>) -> Result<Vec<RemoteType>> {
        self.objects(&format!(
            "SELECT t.oid::int8, n.nspname AS schema, t.typname AS name, t.typtype AS kind, t.typdelim AS delimiter,
                (SELECT e.oid::int8 FROM pg_type e WHERE e.oid = t.typelem AND e.typarray = t.oid) AS element,
                nullif(t.typbasetype, 0)::int8 AS base, t.typtypmod AS typmod, t.typcollation::int8 AS collation,
                t.typnotnull AS not_null, pg_get_expr(t.typdefaultbin, 0) AS default,
                ARRAY(SELECT json_build_array(conname, pg_get_expr(conbin, 0)) FROM pg_constraint
                    WHERE contypid = t.oid AND contype = 'c' ORDER BY conname) AS checks,
                (SELECT rngsubtype::int8 FROM pg_range JOIN pg_opclass c ON c.oid = rngsubopc
                    WHERE rngtypid = t.oid AND rngcanonical = 0 AND rngcollation = 0 AND opcdefault) AS subtype,
                nullif(t.typrelid, 0)::int8 AS relation,
                ARRAY(SELECT json_build_array(e.oid::int8, enumlabel) FROM pg_enum e
                    WHERE enumtypid = t.oid ORDER BY enumsortorder) AS labels
            FROM pg_type t JOIN pg_namespace n ON n.oid = t.typnamespace WHERE t.oid {}",
            any_of(oids)
        ))
    }

    fn sequences(&mut self, oids: &BTreeSet<RemoteOid>) -> Result<Vec<RemoteSequence>> {
        self.objects(&format!(
            "SELECT c.oid::int8, n.nspname AS schema, c.relname AS name, seqtypid::int8 AS type_oid, seqstart AS start,
                seqincrement AS increment, seqmin AS min, seqmax AS max, seqcycle AS cycle,
                CASE WHEN c.relpersistence = 'p' AND has_sequence_privilege(c.oid, 'SELECT, USAGE')
                    THEN pg_sequence_last_value(c.oid) END AS last,
                (SELECT json_build_array(refobjid::int8, refobjsubid) FROM pg_depend
                    WHERE (classid, objid, refclassid) = (c.tableoid, c.oid, c.tableoid) AND deptype IN ('a', 'i')) AS owner
            FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid JOIN pg_namespace n ON n.oid = c.relnamespace
            WHERE c.oid {}",
            any_of(oids)
        ))
    }

    /// The columns that hold a locale have changed names twice, so they are picked from the rows as JSON.
    fn collations(&mut self, oids: &BTreeSet<RemoteOid>) -> Result<Vec<RemoteCollation>> {
        self.objects(&format!(
            "SELECT c.oid::int8, n.nspname AS schema, collname AS name,
                coalesce(j ->> 'collprovider', j ->> 'datlocprovider', 'c') AS provider,
                coalesce(j ->> 'colllocale', j ->> 'colliculocale', j ->> 'collcollate',
                    j ->> 'datlocale', j ->> 'daticulocale', j ->> 'datcollate', 'C') AS locale,
                coalesce(j ->> 'collisdeterministic', 'true')::bool AS is_deterministic
            FROM pg_collation c JOIN pg_namespace n ON n.oid = collnamespace, pg_database d,
                LATERAL (SELECT CASE collprovider WHEN 'd' THEN to_json(d) ELSE to_json(c) END AS j) fields
            WHERE d.datname = current_database() AND c.oid {}",
            any_of(oids)
        ))
    }
}
