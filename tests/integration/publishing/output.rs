//! The same writes on PostgreSQL and on pgsub must come out of a slot as the same changes.

use std::collections::HashMap;
use std::io::Write;

use pgsub_harness::{Database, Pgsub, Postgres};
use pgsub_protocol::pgoutput::{self, Field, Message, Relation, RelationId, Tuple};

use super::{changes, subscribe};

const SCHEMA: &str = "
    CREATE TYPE mood AS ENUM ('low', 'high');
    CREATE DOMAIN percent AS int CHECK (VALUE BETWEEN 0 AND 100);
    CREATE TABLE kinds (id int PRIMARY KEY, n numeric(8, 2), f float8, t text, b bytea, at timestamptz, j jsonb,
        list int[], u uuid, span interval, p percent);
    CREATE TABLE moods (id int PRIMARY KEY, m mood, ms mood[]);
    CREATE TABLE shops (id int, region text, note text, doubled int GENERATED ALWAYS AS (id * 2) STORED,
        tripled int GENERATED ALWAYS AS (id * 3) VIRTUAL, PRIMARY KEY (id, region));
    CREATE TABLE twins (a int, b text);
    ALTER TABLE twins REPLICA IDENTITY FULL;
    CREATE TABLE coded (id int PRIMARY KEY, code text NOT NULL UNIQUE, shop int);
    ALTER TABLE coded REPLICA IDENTITY USING INDEX coded_code_key;
    CREATE TABLE parts (id int PRIMARY KEY, coded int REFERENCES coded ON UPDATE CASCADE ON DELETE CASCADE);
    CREATE FUNCTION note_part() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO twins VALUES (NEW.id); RETURN NEW; END $$;
    CREATE TRIGGER noted AFTER INSERT ON parts FOR EACH ROW EXECUTE FUNCTION note_part();
    CREATE SCHEMA far;
    CREATE TABLE far.events (id int PRIMARY KEY, what text) PARTITION BY RANGE (id);
    CREATE TABLE far.early PARTITION OF far.events FOR VALUES FROM (0) TO (10);
    CREATE TABLE far.late (what text, id int NOT NULL);
    ALTER TABLE far.events ATTACH PARTITION far.late FOR VALUES FROM (10) TO (20);
    CREATE UNLOGGED TABLE fleeting (id int PRIMARY KEY);
    CREATE PUBLICATION everything FOR ALL TABLES;
    CREATE PUBLICATION built_in FOR TABLE kinds, twins;
    CREATE PUBLICATION north FOR TABLE shops (id, region) WHERE (region = 'north'), twins WHERE (a > 1);
    CREATE PUBLICATION low_ids FOR TABLE shops (id, region) WHERE (id < 3) WITH (publish = 'insert, delete');
    CREATE PUBLICATION computed FOR TABLE shops WITH (publish_generated_columns = stored);
    CREATE PUBLICATION rooted FOR TABLE far.events WHERE (id <> 2) WITH (publish_via_partition_root);
    CREATE PUBLICATION schemas FOR TABLES IN SCHEMA far WITH (publish = 'update, truncate');";

const WRITES: &[&str] = &[
    "INSERT INTO kinds VALUES (1, 1.5, 1e-7, 'é\"\\', '\\x00ff', '2024-02-29 12:00+02', '{\"a\": [1, null]}', '{{1,2},{3,NULL}}',
        'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '1 year -2 days', 7)",
    "INSERT INTO kinds (id) VALUES (2); UPDATE kinds SET t = 'x' WHERE id = 2; UPDATE kinds SET id = 3 WHERE id = 2",
    "INSERT INTO kinds (id) VALUES (3), (4) ON CONFLICT (id) DO UPDATE SET n = 9",
    "INSERT INTO moods VALUES (1, 'high', '{low,high}'); INSERT INTO fleeting VALUES (1)",
    "ALTER TYPE mood RENAME VALUE 'high' TO 'great'",
    "UPDATE moods SET ms = NULL",
    "INSERT INTO shops VALUES (1, 'north', 'a'), (2, 'south', 'b'), (3, 'south', 'c'), (4, 'north', 'd')",
    "UPDATE shops SET region = 'north' WHERE id = 2; UPDATE shops SET region = 'west' WHERE id = 1",
    "UPDATE shops SET note = 'e' WHERE id = 4; DELETE FROM shops WHERE id = 1; DELETE FROM shops WHERE id = 3",
    "INSERT INTO twins VALUES (1, NULL), (2, 'x'), (2, 'x'); UPDATE twins SET a = 5 WHERE a = 1; DELETE FROM twins WHERE a = 2",
    "INSERT INTO coded VALUES (1, 'a'); UPDATE coded SET id = 2; UPDATE coded SET code = 'b'; INSERT INTO parts VALUES (1, 2)",
    "UPDATE coded SET id = 7; DELETE FROM coded; CREATE TABLE made AS SELECT generate_series(1, 3) AS n",
    "MERGE INTO shops USING made ON id = n WHEN MATCHED THEN UPDATE SET note = 'm' WHEN NOT MATCHED AND n = 3 THEN INSERT VALUES (n, 'north')",
    "TRUNCATE coded RESTART IDENTITY CASCADE; INSERT INTO coded VALUES (3, 'c'); DELETE FROM coded",
    "INSERT INTO far.events VALUES (1, 'a'), (2, 'b'); INSERT INTO far.late VALUES ('c', 11)",
    "UPDATE far.events SET what = 'd' WHERE id = 11; UPDATE far.events SET id = 12 WHERE id = 1",
    "TRUNCATE far.late",
    "TRUNCATE far.events",
    "BEGIN; INSERT INTO twins VALUES (7, 'lost'); ROLLBACK",
    "BEGIN; INSERT INTO twins VALUES (8, 'kept'); SAVEPOINT s; INSERT INTO twins SELECT n, repeat('y', 1000) FROM generate_series(1, 900) n;
        ROLLBACK TO s; INSERT INTO twins SELECT n, repeat('z', 1000) FROM generate_series(1, 600) n; COMMIT",
    "DO $$ BEGIN INSERT INTO twins VALUES (9, 'one'); COMMIT; INSERT INTO twins VALUES (9, 'two'); END $$",
    "BEGIN; ALTER TABLE kinds ADD extra int DEFAULT 5; UPDATE kinds SET n = 0 WHERE id = 4;
        ALTER TABLE kinds DROP f; ALTER TABLE kinds RENAME TO sorts; DELETE FROM sorts WHERE id = 1; COMMIT",
    "ALTER TABLE shops RENAME region TO area; ALTER PUBLICATION built_in ADD TABLE coded",
    "INSERT INTO shops VALUES (5, 'north'), (6, 'east'); INSERT INTO coded VALUES (4, 'd'); DROP TABLE moods",
];

/// Publications, and more options.
const READINGS: &[(&str, &str)] = &[
    ("everything", ""),
    ("built_in", ", 'binary', 'true'"),
    ("north", ""),
    ("low_ids", ""),
    ("north,low_ids", ""),
    ("computed", ""),
    ("rooted", ""),
    ("schemas", ""),
    ("rooted,schemas", ""),
];

/// Each message without what differs between servers: OIDs, positions, times, and when tables are described.
fn read(server: &Database, publications: &str, options: &str) -> Vec<String> {
    let query = format!("SELECT data FROM {}", changes("peek", "reader", publications, options));
    let mut tables: HashMap<RelationId, Relation> = HashMap::new();
    let mut lines = Vec::new();
    for row in server.client().query(&query, &[]).unwrap() {
        let show = |table: RelationId, tuple: Tuple| {
            let table = &tables[&table];
            let fields = table.columns.iter().zip(tuple.fields()).map(|(column, field)| {
                let value = match field {
                    Field::Text(text) => format!("'{}'", String::from_utf8_lossy(text)),
                    other => format!("{other:?}"),
                };
                let ty = column.type_oid.min(16384);
                format!("{}{}:{ty}/{}={value}", column.name, if column.in_identity { "*" } else { "" }, column.typmod)
            });
            format!("{}.{} full={} {:?}", table.schema, table.name, table.identity_is_full, fields.collect::<Vec<_>>())
        };
        lines.push(match pgoutput::decode(row.get(0), false).unwrap().0 {
            Message::Relation(relation) => {
                tables.insert(relation.id, relation);
                continue;
            }
            Message::Type { .. } => continue,
            Message::Begin { .. } => "begin".into(),
            Message::Commit(_) => "commit".into(),
            Message::Insert { relation, new } => format!("insert {}", show(relation, new)),
            Message::Update { relation, old, new } => {
                format!("update {:?} {}", old.map(|old| show(relation, old)), show(relation, new))
            }
            Message::Delete { relation, old } => format!("delete {}", show(relation, old)),
            Message::Truncate { relations, restart_identity } => {
                format!(
                    "truncate {:?} {restart_identity}",
                    relations.iter().map(|id| &tables[id].name).collect::<Vec<_>>()
                )
            }
            other => panic!("unexpected {other:?}"),
        });
    }
    lines
}

#[test]
fn changes_are_those_that_postgres_sends() {
    let Some(postgres) = Postgres::start_version(18) else { return };
    let pgsub = Pgsub::start();
    for server in [&*postgres, &*pgsub] {
        server.run(SCHEMA);
        server.run("SELECT pg_create_logical_replication_slot('reader', 'pgoutput')");
        WRITES.iter().for_each(|sql| server.run(sql));
        let mut client = server.client();
        let mut copy = client.copy_in("COPY coded (id, code) FROM STDIN").unwrap();
        (10..3000).for_each(|n| writeln!(copy, "{n}\t{n}").unwrap());
        copy.finish().unwrap();
    }
    for (publications, options) in READINGS {
        let (expected, found) = (read(&postgres, publications, options), read(&pgsub, publications, options));
        assert!(expected.len() > 2, "{publications} has no changes to compare");
        for line in 0..expected.len().max(found.len()) {
            assert_eq!(found.get(line), expected.get(line), "message {line} of {publications}");
        }
    }
    let describe = ["--command", "\\dRp+", "--command", "\\d shops"];
    assert_eq!(pgsub.psql(&describe), postgres.psql(&describe));
    let clashing = format!("SELECT count(*) FROM {}", changes("peek", "reader", "north,computed", ""));
    assert_eq!(pgsub.error(&clashing).message, postgres.error(&clashing).message);
}

#[test]
fn a_relay_keeps_each_transaction_apart_and_sends_a_copy_as_one() {
    let source = Postgres::start();
    source.run("CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY); CREATE PUBLICATION everything FOR ALL TABLES");
    let relay = Pgsub::start();
    subscribe(&relay, "down", &source, "");
    relay.run("SELECT pgsub.wait_for('down', timeout => '100s')");
    relay.run("CREATE PUBLICATION everything FOR ALL TABLES");
    let apply_backlog = |statements: &[&str]| {
        relay.run("ALTER SUBSCRIPTION down DISABLE");
        source.wait_for_rows("SELECT count(*) FROM pg_replication_slots WHERE active", &["0"]);
        statements.iter().for_each(|sql| source.run(sql));
        relay.run("ALTER SUBSCRIPTION down ENABLE");
        relay.run("SELECT pgsub.wait_for('down', timeout => '100s')");
    };
    [&*source, &*relay]
        .iter()
        .for_each(|server| server.run("SELECT pg_create_logical_replication_slot('reader', 'pgoutput')"));
    apply_backlog(&["INSERT INTO a VALUES (1), (2)", "INSERT INTO b VALUES (1)", "DELETE FROM a WHERE id = 1"]);
    let times = format!(
        "SELECT substr(data, 10, 8) FROM {} WHERE get_byte(data, 0) = ascii('B')",
        changes("peek", "reader", "everything", "")
    );
    assert_eq!(relay.rows(&times), source.rows(&times));

    let tags = |verb: &str, options: &str| {
        relay
            .rows(&format!("SELECT chr(get_byte(data, 0)) FROM {}", changes(verb, "reader", "everything", options)))
            .concat()
            .replace('R', "")
    };
    relay.run("INSERT INTO b VALUES (-1)");
    assert_eq!(tags("peek", ", 'origin', 'none'"), "BIC");
    assert_eq!(tags("get", ""), "BOIICBOICBODCBIC");
    apply_backlog(&[
        "ALTER TABLE a ALTER id TYPE bigint USING id + 10; INSERT INTO a VALUES (3)",
        "INSERT INTO b VALUES (2)",
    ]);
    assert_eq!(tags("get", ""), "BODIIIC");
}

#[test]
fn a_relays_filter_follows_its_columns() {
    let source = Postgres::start();
    source
        .run("CREATE TABLE t (id int PRIMARY KEY, a int, b int, c int); CREATE PUBLICATION everything FOR ALL TABLES");
    let relay = Pgsub::mirror(&source, "everything");
    relay.run("CREATE PUBLICATION part FOR TABLE t (id, a, c) WHERE (a > 0)");
    let published = "SELECT attnames, rowfilter FROM pg_publication_tables";
    source.run("ALTER TABLE t RENAME a TO z; ALTER TABLE t RENAME b TO a; ALTER TABLE t DROP c");
    relay.wait_for_rows(published, &["{id,z}|(z > 0)"]);
    source.run("ALTER TABLE t DROP z");
    relay.wait_for_rows(published, &[]);
}
