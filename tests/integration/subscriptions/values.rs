//! Values of every kind come back as the publisher has them, whether copied or streamed, in text or in binary.

use super::pair::{on_versions, on_versions_from, with_pair};

const TYPES: &str = r#"
    CREATE TYPE mood AS ENUM ('sad', 'ok', 'so "happy"'); CREATE DOMAIN positive AS int CHECK (VALUE > 0);
    CREATE TYPE place AS (name text, mood mood, heights int[]); CREATE TYPE floatrange AS RANGE (subtype = float8);
    CREATE DOMAIN moods AS mood[];
    CREATE TABLE plain (id int PRIMARY KEY, s int2, l int8, n numeric(10, 2), any_n numeric, r float4, d float8, b bool,
        c char(4), v varchar(5), t text, by bytea, u uuid, day date, tm time, tz timetz, ts timestamp(2), tstz timestamptz,
        i interval, j json, jb jsonb, ints int[], texts text[]);
    INSERT INTO plain VALUES
        (1, -32768, 9223372036854775807, 12.5, 1e-30, 1.5, 0.125, true, 'a', 'é 日本', E'a\tb\\c\nd', '\x00ff',
         'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '0044-03-15 BC', '24:00', '01:02+05:30', '2020-01-01 01:02:03.45',
         '1901-01-01 00:00+03', '1 year -2 days 3.5 seconds', '{"b":  1, "b": 2}', '{"b": [1.10, null], "a": "é"}',
         '[0:2]={1,NULL,3}', '{{a,"b c"},{"NULL",NULL}}'),
        (2, 0, 0, 'NaN', 123456789012345678901234567890.0001, 'NaN', '-Infinity', false, '', '', '', '', NULL, 'infinity',
         '00:00', '00:00-12', '-infinity', 'infinity', '0', 'null', '""', '{}', '{{NULL},{NULL}}');
    INSERT INTO plain VALUES (3);
    CREATE TABLE own (id int PRIMARY KEY, m mood, ms mood[], p positive, dm moods, at place, ats place[], fr floatrange);
    INSERT INTO own VALUES (1, 'so "happy"', '{sad,NULL}', 5, '{ok}', ('a, b', 'ok', '{1,2}'),
        ARRAY[(NULL, NULL, NULL), ('', 'sad', '{}')]::place[], '[1.5,2)'), (2, NULL, NULL, NULL, NULL, (NULL, NULL, NULL), NULL, 'empty');
    CREATE TABLE rare (id int PRIMARY KEY, ip inet, net cidr, mac macaddr, bits varbit, m money, pt point, bx box, bxs box[],
        pg polygon, r int4range, tr tstzrange, tv tsvector, tq tsquery, o oid, rc regclass, rt regtype, acl aclitem[], lsn pg_lsn,
        ch "char", nm name, snap txid_snapshot, iv int2vector, x xid, td tid);
    INSERT INTO rare VALUES (1, '::1', '10.0.0.0/8', '08:00:2b:01:02:03', '101', 1234.5, '(1,2)', '(1,1),(0,0)',
        '{(1,1),(0,0);(2,2),(1,1)}', '((0,0),(1,1),(1,0))', '[1,5]', '[2020-01-01,)', 'a:1 b:2A', 'a & !b', 4000000000, 'plain', 'mood',
        '{postgres=r/postgres}', '1/AB', 'x', 'name', '10:20:11', '1 2', '7', '(1,2)');
    INSERT INTO rare VALUES (2)"#;

/// `regclass` and `regtype` values are kept with their schema.
const RARE: &str =
    "SELECT id, ip, net, mac, bits, m, pt, bx, bxs, pg, r, tr, tv, tq, o, acl, lsn, ch, nm, snap, iv, x, td FROM rare";

#[test]
fn every_type_is_copied_and_streamed_unchanged() {
    on_versions_from(10, &format!("{TYPES}; CREATE PUBLICATION p FOR ALL TABLES"), |pair| {
        pair.subscribe(&[]);
        pair.assert_same(&["plain", "own", RARE, "SELECT array_dims(ints), ints[0], texts[2][1] FROM plain"]);
        pair.publish("UPDATE plain SET id = id + 10; UPDATE own SET id = id + 10; UPDATE rare SET id = id + 10");
        pair.assert_same(&["plain", "own", RARE, "SELECT id FROM own WHERE m > 'ok' AND (at).mood = 'ok'"]);
        pair.assert_same(&["SELECT id, lower(fr), fr @> 1.75::float8 FROM own"]);
        pair.assert_rows("SELECT rc, rt FROM rare", &["public.plain|public.mood", "NULL|NULL"]);
        pair.assert_no_conflicts();
    });
}

#[test]
fn binary_and_text_give_the_same_rows_whatever_the_publishers_settings() {
    let setup = format!(
        "{TYPES}; CREATE PUBLICATION p FOR TABLE plain; ALTER TABLE plain REPLICA IDENTITY FULL;
         DO $$ BEGIN EXECUTE format('ALTER ROLE reader IN DATABASE %1$I SET DateStyle = \"SQL, DMY\";
            ALTER ROLE reader IN DATABASE %1$I SET IntervalStyle = sql_standard;
            ALTER ROLE reader IN DATABASE %1$I SET extra_float_digits = -10;
            ALTER ROLE reader IN DATABASE %1$I SET bytea_output = escape;
            ALTER ROLE reader IN DATABASE %1$I SET standard_conforming_strings = off;
            ALTER ROLE reader IN DATABASE %1$I SET idle_in_transaction_session_timeout = 1;
            ALTER ROLE reader IN DATABASE %1$I SET TimeZone = \"Asia/Kathmandu\"', current_database()); END $$;
         UPDATE plain SET d = pi() WHERE id = 3"
    );
    for (first, then) in [("binary = true", "binary = false"), ("binary = false", "binary = true")] {
        on_versions(&[14, 18], &setup, |pair| {
            pair.subscribe(&[first]);
            pair.publish("UPDATE plain SET id = id + 10");
            pair.assert_same(&["plain"]);
            pair.alter(&format!("SET ({then})"));
            pair.publish("UPDATE plain SET id = id + 10");
            pair.assert_same(&["plain"]);
            pair.assert_no_conflicts();
        });
    }
}

#[test]
fn a_column_without_a_binary_form_may_appear_in_a_binary_stream() {
    with_pair("CREATE TABLE t (id int PRIMARY KEY); CREATE PUBLICATION p FOR ALL TABLES", |pair| {
        pair.subscribe(&[]);
        pair.publish("ALTER TABLE t ADD acl aclitem[]; INSERT INTO t VALUES (1, '{postgres=r/postgres}')");
        pair.assert_same(&["t"]);
    });
}

#[test]
fn what_cannot_be_mirrored_is_listed_and_never_blocks_the_rows() {
    let setup = "CREATE EXTENSION seg; CREATE EXTENSION pg_trgm; CREATE EXTENSION btree_gist;
        CREATE FUNCTION in_c(text) RETURNS text IMMUTABLE STRICT LANGUAGE internal AS 'upper';
        CREATE TABLE t (id int PRIMARY KEY, tags seg DEFAULT '1 .. 2', name text CHECK (in_c(name) <> 'X'),
            sound text GENERATED ALWAYS AS (in_c(name)) STORED, during int4range, EXCLUDE USING gist (during WITH &&));
        CREATE INDEX by_block ON t USING brin (name); CREATE INDEX by_sound ON t (in_c(name));
        INSERT INTO t (id, name) VALUES (1, 'Anne'); CREATE PUBLICATION p FOR TABLE t";
    with_pair(setup, |pair| {
        pair.subscribe(&[]);
        pair.publish(
            "INSERT INTO t (id, tags, name) VALUES (2, '<5', 'Bob');\n UPDATE t SET name = 'Ann' WHERE id = 1",
        );
        pair.assert_same(&["SELECT id, tags, name FROM t"]);
        let gaps = pair.replica.rows("SELECT object FROM pgsub.schema_gaps");
        for gap in
            ["type public.seg", "index public.by_block", "index public.by_sound", "column sound of table public.t"]
        {
            assert!(gaps.iter().any(|object| object == gap), "{gap} is not in {gaps:?}");
        }
        assert_eq!(pair.replica.error("SELECT sound FROM t").code, "0A000");
    });
}

#[test]
fn keys_indexes_defaults_and_constraints_are_mirrored() {
    let setup = "CREATE TABLE kinds (name text PRIMARY KEY); CREATE TABLE secret (id int PRIMARY KEY);
        CREATE TABLE t (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, kind text NOT NULL REFERENCES kinds ON DELETE CASCADE,
            email text UNIQUE, stars int DEFAULT 3 CHECK (stars BETWEEN 1 AND 5), hidden int REFERENCES secret);
        CREATE UNIQUE INDEX by_lower ON t (lower(email)) WHERE stars > 1; CREATE INDEX by_stars ON t (stars DESC, id) INCLUDE (kind);
        INSERT INTO kinds VALUES ('k'); INSERT INTO t (kind, email) VALUES ('k', 'A'); CREATE PUBLICATION p FOR TABLE t, kinds";
    on_versions(&[12, 18], setup, |pair| {
        pair.subscribe(&[]);
        pair.assert_same(&[
            "SELECT indexdef FROM pg_indexes WHERE tablename = 't'",
            "SELECT pg_get_constraintdef(oid) FROM pg_constraint
             WHERE conrelid = 't'::regclass AND contype <> 'n' AND conname <> 't_hidden_fkey'",
        ]);
        let mut session = pair.replica.connect();
        assert_eq!(session.value("INSERT INTO t (kind, hidden) VALUES ('k', 9) RETURNING stars"), "3");
        for (row, code) in
            [("NULL, 'b', 1", "23502"), ("'x', 'b', 1", "23503"), ("'k', 'a', 2", "23505"), ("'k', 'b', 9", "23514")]
        {
            assert_eq!(session.error(&format!("INSERT INTO t (kind, email, stars) VALUES ({row})")).code, code);
        }
        assert_eq!(session.error("SELECT * FROM secret").code, "42P01");
        assert_eq!(
            session.rows("SELECT object FROM pgsub.schema_gaps"),
            ["constraint t_hidden_fkey on table public.t"]
        );
    });
}

#[test]
fn inverted_indexes_are_mirrored_and_follow_their_rows() {
    let setup = "CREATE TABLE t (id int PRIMARY KEY, facts jsonb); CREATE INDEX ON t USING gin (facts jsonb_path_ops);
        CREATE INDEX ON t USING gin (to_tsvector('simple', facts ->> 'a')); CREATE INDEX ON t USING gin ((ARRAY[facts -> 'b']));
        CREATE INDEX ON t USING hash ((facts ->> 'b'));
        CREATE INDEX ON t USING gist (int4range(id, id + (facts ->> 'a')::int));
        CREATE EXTENSION pg_trgm; CREATE INDEX ON t USING gin ((facts::text) gin_trgm_ops);
        CREATE TABLE twins (tags int[]); ALTER TABLE twins REPLICA IDENTITY FULL; CREATE INDEX ON twins USING gin (tags);
        INSERT INTO t SELECT n, jsonb_build_object('a', n % 9, 'b', n % 4) FROM generate_series(1, 90) n;
        INSERT INTO twins VALUES ('{1,2}'), ('{1,2}'), ('{2,3}'); CREATE PUBLICATION p FOR ALL TABLES";
    let search = |facts: &str| format!("SELECT id FROM t WHERE facts @> '{{{facts}}}'");
    with_pair(setup, |pair| {
        pair.subscribe(&[]);
        pair.publish(
            r#"UPDATE t SET facts = facts || '{"a": 20}' WHERE id < 30; UPDATE t SET id = -id WHERE id % 2 = 0;
            DELETE FROM t WHERE id > 70; UPDATE twins SET tags = tags[2:] || 4; DELETE FROM twins WHERE tags[1] = 3"#,
        );
        let searches = [r#""a": 1"#, r#""a": 20"#, r#""b": 2"#].map(search);
        pair.assert_same(&searches.each_ref().map(String::as_str));
        pair.assert_same(&["SELECT * FROM twins WHERE tags && '{1,3}'", "SELECT * FROM twins WHERE tags @> '{4}'"]);
        for test in [
            "facts ? 'c'",
            "to_tsvector('simple', facts ->> 'a') @@ '20'",
            "ARRAY[facts -> 'b'] && '{1}'",
            "facts ->> 'b' = '2'",
            "int4range(id, id + (facts ->> 'a')::int) @> 13",
            "facts::text LIKE '%: 20,%'",
        ] {
            let query = format!("SELECT id FROM t WHERE {test}");
            pair.assert_same(&[&query]);
            assert!(pair.replica.value(&format!("EXPLAIN (FORMAT json) {query}")).contains("Index Name"), "{test}");
        }
        pair.assert_no_conflicts();
    });
}
