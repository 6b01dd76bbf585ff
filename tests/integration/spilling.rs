//! Queries whose sorts, joins and groups outgrow their memory, or run on several threads, against PostgreSQL.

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
