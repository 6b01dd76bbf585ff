//! Queries whose sorts, joins and groups outgrow their memory, or run on several threads, against PostgreSQL.

use std::io::Write;

use pgsub_harness::{Pgsub, Postgres};

/// Enough rows for a scan to be shared between threads.
const TABLES: &str = "
    CREATE TABLE big (id int PRIMARY KEY, few int, many bigint, word text, amount numeric);
    INSERT INTO big SELECT n, nullif(n % 7, 3), nullif(n * 7919::bigint % 20011, 5) * 1000003, md5((n % 15013)::text), n % 977 / 4.0
    FROM generate_series(1, 50000) n;
    CREATE TABLE other AS SELECT id + 30000 AS id, many, word FROM big WHERE id % 3 = 0";

const QUERIES: &[&str] = &[
    "SELECT id, word FROM big ORDER BY word COLLATE \"C\" DESC, amount, id",
    "SELECT id FROM big ORDER BY amount DESC, many NULLS FIRST, id LIMIT 20 OFFSET 3000",
    "SELECT many, count(*), sum(amount), min(word) FROM big GROUP BY 1 ORDER BY 1",
    "SELECT word, count(DISTINCT few), string_agg(id::text, ',' ORDER BY id DESC) FROM big GROUP BY 1 ORDER BY min(id)",
    "SELECT few, many, count(*) FROM big GROUP BY GROUPING SETS ((few), (many), ()) ORDER BY 1, 2, 3",
    "SELECT DISTINCT ON (word) id FROM big ORDER BY word, id DESC",
    "SELECT b.id, o.id FROM big b FULL JOIN other o ON o.word = b.word AND o.id > b.id + 25000 ORDER BY 1, 2",
    "SELECT count(*), sum(o.id) FROM big b JOIN other o USING (many)",
    "SELECT id FROM big b WHERE NOT EXISTS (SELECT FROM other o WHERE o.many = b.many AND o.id > b.id) ORDER BY 1",
    "SELECT many FROM big EXCEPT ALL SELECT many FROM other ORDER BY 1",
    "WITH twice AS MATERIALIZED (SELECT word, id FROM big) SELECT count(*) FROM twice a JOIN twice b USING (word)",
];

#[test]
fn answers_do_not_depend_on_memory() {
    let (postgres, pgsub) = (Postgres::start(), Pgsub::start());
    let (mut reference, mut subject) = (postgres.connect(), pgsub.connect());
    reference.run(TABLES);
    subject.run(TABLES);
    for query in QUERIES {
        let expected = reference.rows(query);
        for memory in ["64MB", "64kB"] {
            subject.run(&format!("SET work_mem = '{memory}'"));
            assert!(subject.rows(query) == expected, "with {memory}: {query}");
        }
    }
}

/// Past 100,000 rows a COPY sorts the rest apart, and checks their keys at its end.
#[test]
fn a_long_copy_keeps_its_rows_and_its_constraints() {
    let pgsub = Pgsub::start();
    let mut client = pgsub.client();
    client.batch_execute("CREATE TABLE t (id int PRIMARY KEY, n int CHECK (n >= 0)); CREATE INDEX ON t (n)").unwrap();
    let lines: String = (0..110_000).map(|n| format!("{}\t{}\n", n * 7 % 110_001, n % 1000)).collect();
    let mut copy = |last_line: &str| {
        let mut writer = client.copy_in("COPY t FROM STDIN").unwrap();
        writer.write_all([&lines, last_line].concat().as_bytes()).unwrap();
        writer.finish().map_err(|error| error.code().unwrap().code().to_owned())
    };
    assert_eq!(copy("7\t1\n"), Err("23505".into()));
    assert_eq!(copy("-1\t-1\n"), Err("23514".into()));
    assert_eq!(copy("-1\t999\n"), Ok(110_001));
    assert_eq!(pgsub.rows("SELECT count(DISTINCT id), (SELECT count(*) FROM t WHERE n = 999) FROM t"), ["110001|111"]);
}

#[test]
fn what_cannot_spill_is_refused_past_its_limit() {
    let pgsub = Pgsub::start_with(&["--memory", "16MB"]);
    let mut session = pgsub.connect();
    session.run("CREATE VIEW wide AS SELECT n, n || repeat('x', 10000) AS pad FROM generate_series(1, 8000) n");
    let queries = [
        "SELECT count(previous) FROM (SELECT lag(pad) OVER () AS previous FROM wide) t",
        "SELECT 'a' NOT IN (SELECT pad FROM wide)",
        "SELECT length(percentile_disc(0.5) WITHIN GROUP (ORDER BY pad)) FROM wide",
    ];
    for query in queries {
        assert_eq!(session.error(query).code, "53200", "{query}");
    }
    session.run("SET work_mem = '200MB'");
    assert_eq!(session.value(queries[0]), "7999");
}

#[test]
#[ignore = "takes minutes and 10 GB of disk; run it on a release build"]
fn two_gigabytes_pass_through_a_small_server() {
    const ROWS: u64 = 4_000_000;
    let server = Pgsub::start_with(&["--memory", "64MB"]);
    let assert_is_small = |what: &str| {
        println!("{} MB at most, up to: {what}", server.peak_megabytes());
        assert!(server.peak_megabytes() < 200);
    };
    let fill = format!("INSERT INTO t SELECT n, repeat(md5(n::text), 16) FROM generate_series(1, {ROWS}) n");
    server.run(&format!("CREATE TABLE t (n int PRIMARY KEY, words text); {fill}"));
    assert_is_small(&fill);
    for query in ["SELECT words FROM t ORDER BY 1", "SELECT DISTINCT words FROM t", "SELECT words FROM t GROUP BY 1"] {
        let (mut session, mut rows, mut previous) = (server.connect(), 0, Vec::new());
        session.send(query).unwrap();
        for (tag, body) in std::iter::from_fn(|| session.receive_frame()).skip(1).take_while(|(tag, _)| *tag != b'C') {
            assert!(tag == b'D' && (previous < body || !query.contains("ORDER")), "{}", body.escape_ascii());
            (rows, previous) = (rows + 1, body);
        }
        assert_eq!(rows, ROWS);
        assert_is_small(query);
    }
}
