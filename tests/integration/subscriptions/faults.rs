//! A damaged disk, a bad link and a publisher with hostile names.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::pair::{Pair, start_publisher, with_pair};
use super::proxy;

#[test]
fn a_damaged_block_is_an_error_that_names_its_table_and_resync_mends_it() {
    let setup = "CREATE TABLE t (id int PRIMARY KEY, words text); CREATE TABLE sound (id int PRIMARY KEY);
        INSERT INTO t SELECT n, 'row number ' || n FROM generate_series(1, 9000) n; CREATE PUBLICATION p FOR ALL TABLES";
    with_pair(setup, |pair| {
        pair.subscribe(&[]);
        pair.replica.run("INSERT INTO t VALUES (-1, 'local')");
        pair.replica.stop();
        let path = pair.replica.data_dir().join("blocks.redb");
        let mut bytes = std::fs::read(&path).unwrap();
        let places: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(b"row number 8000")).collect();
        places.iter().for_each(|&at| bytes[at] = b'R');
        std::fs::write(path, bytes).unwrap();
        pair.replica.start_again();

        let error = pair.replica.error("SELECT * FROM t");
        assert!(error.code == "XX001" && error.message.ends_with("in table \"public.t\""), "{error}");
        assert_eq!(pair.replica.value("SELECT words FROM t WHERE id = 1"), "row number 1");
        pair.publish("UPDATE t SET words = 'changed' WHERE id = 8000; INSERT INTO sound VALUES (1)");
        assert!(pair.wait_for_error("table \"public.t\"").contains("RESYNC"));
        pair.alter("RESYNC TABLE t");
        pair.assert_same(&["SELECT * FROM t WHERE id > 0", "sound"]);
        pair.assert_rows("SELECT * FROM t WHERE id < 0", &["-1|local"]);
    });
}

#[test]
fn a_link_that_hangs_or_breaks_within_a_message_and_a_publisher_that_crashes_are_retried() {
    let Some(mut server) = start_publisher(18) else { return };
    let pair = Pair::on_server(&server, "CREATE TABLE t (words text); CREATE PUBLICATION p FOR TABLE t");
    pair.subscribe(&[]);
    let sendings = Arc::new(AtomicUsize::new(0));
    let spoil = {
        let sendings = sendings.clone();
        move |frame: &mut Vec<u8>| match frame.ends_with(b"spoiled").then(|| sendings.fetch_add(1, Ordering::SeqCst)) {
            Some(0) => frame.truncate(frame.len() - 3),
            Some(1) => loop {
                std::thread::park();
            },
            _ => {}
        }
    };
    pair.disable();
    pair.alter(&format!("CONNECTION '{}'", proxy::start(&pair.publisher, |_| {}, spoil)));
    pair.replica.run("ALTER SYSTEM SET wal_receiver_timeout = '3s'");
    pair.replica.run("SELECT pg_reload_conf()");
    pair.alter("ENABLE");
    pair.publish("INSERT INTO t VALUES ('before'), ('spoiled'), ('after')");
    pair.replica.wait_for_rows("SELECT count(*) FROM t", &["3"]);
    assert!(sendings.load(Ordering::SeqCst) > 2);
    pair.replica.run("ALTER SYSTEM RESET wal_receiver_timeout");
    pair.replica.run("SELECT pg_reload_conf()");

    pair.alter(&format!("CONNECTION '{}'", super::pair::reader_conninfo(&pair.publisher)));
    server.crash();
    server.start_again();
    pair.publisher.run("INSERT INTO t VALUES ('later')");
    pair.assert_rows("TABLE t", &["before", "spoiled", "after", "later"]);
    assert_eq!(pair.copies_of("t"), 1);
}

#[test]
fn the_publishers_names_and_literals_stay_text() {
    let name = r#""a""'\; DROP TABLE mine; --$$ %s""#;
    let literal = r#"'b''"\); DROP TABLE mine; --$$'"#;
    let setup = format!(
        "CREATE SCHEMA {name}; CREATE TYPE {name}.\"e\"\"'\" AS ENUM ({literal});
        CREATE TABLE {name}.{name} (id serial PRIMARY KEY, {name} text DEFAULT {literal} CHECK ({name} <> {literal} || 'x'),
            label {name}.\"e\"\"'\" DEFAULT {literal}, UNIQUE ({name}, id));
        CREATE VIEW {name} AS SELECT {name}, {literal} AS literal FROM {name}.{name};
        CREATE FUNCTION {name}({name} text DEFAULT {literal}) RETURNS text LANGUAGE sql RETURN {name};
        CREATE TABLE plain (id int PRIMARY KEY, words text DEFAULT {name}());
        COMMENT ON TABLE {name}.{name} IS {literal}; INSERT INTO {name}.{name} DEFAULT VALUES;
        CREATE PUBLICATION {name} FOR ALL TABLES"
    );
    with_pair(&setup, |pair| {
        pair.replica.run("CREATE TABLE mine ()");
        pair.subscribe_to(name, &[]);
        pair.publish(&format!(
            "ALTER TABLE {name}.{name} RENAME id TO \"';\"; INSERT INTO {name}.{name} DEFAULT VALUES"
        ));
        pair.alter("RESYNC");
        pair.assert_same(&[&format!("TABLE {name}.{name}"), &format!("TABLE {name}"), &format!("SELECT {name}()")]);
        pair.assert_rows("SELECT sum(missing + extra + different) FROM pgsub.verify('s')", &["0"]);
        let insert = format!("INSERT INTO {name}.{name} DEFAULT VALUES RETURNING {name}, label");
        assert_eq!(pair.replica.value(&insert), pair.publisher.value(&insert));
        pair.assert_rows("TABLE mine", &[]);
        pair.assert_rows("TABLE pgsub.schema_gaps", &[]);
    });
}
