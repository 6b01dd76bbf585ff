//! Two replicas, each with half of a table, queried as one through `postgres_fdw`.

use pgsub_harness::{PASSWORD, Pgsub, Postgres, wait_until_same};

#[test]
fn shards_are_queried_as_one_table() {
    let Some(postgres) = Postgres::start_version(18) else { return };
    postgres.run(
        "CREATE TABLE sales (id int PRIMARY KEY, shop text NOT NULL, total numeric(8,2), at timestamptz);
         INSERT INTO sales SELECT n, 'shop ' || n % 7, n * 1.25, '2030-01-01'::date + n FROM generate_series(1, 1000) n;
         CREATE PUBLICATION low FOR TABLE sales WHERE (id <= 500);
         CREATE PUBLICATION high FOR TABLE sales WHERE (id > 500)",
    );
    postgres.run("CREATE DATABASE front");
    let front = postgres.named("front");
    front.run("CREATE EXTENSION postgres_fdw");
    front.run("CREATE TABLE sales (id int NOT NULL, shop text NOT NULL, total numeric(8,2), at timestamptz) PARTITION BY RANGE (id)");
    let [low, _high] = [("low", "(MINVALUE) TO (501)"), ("high", "(501) TO (MAXVALUE)")].map(|(name, bounds)| {
        let shard = Pgsub::mirror(&postgres, name);
        shard.wait_for_rows("SELECT count(*) FROM sales", &["500"]);
        front.run(&format!(
            "CREATE SERVER {name} FOREIGN DATA WRAPPER postgres_fdw
                 OPTIONS (host '127.0.0.1', port '{}', dbname 'postgres', use_remote_estimate 'on');
             CREATE USER MAPPING FOR postgres SERVER {name} OPTIONS (user 'postgres', password '{PASSWORD}');
             CREATE SCHEMA {name};
             IMPORT FOREIGN SCHEMA public FROM SERVER {name} INTO {name};
             ALTER TABLE sales ATTACH PARTITION {name}.sales FOR VALUES FROM {bounds}",
            shard.port
        ));
        shard
    });
    front.run("ANALYZE sales");
    front.run("ALTER DATABASE front SET enable_partitionwise_aggregate = on");

    postgres.run("UPDATE sales SET id = 2000 WHERE id = 1; DELETE FROM sales WHERE id % 100 = 0");
    for query in [
        "SELECT * FROM sales",
        "SELECT shop, count(*), sum(total), max(at) FROM sales GROUP BY shop",
        "SELECT a.id, b.total FROM sales a JOIN sales b ON b.id = a.id + 499 WHERE a.shop LIKE '%3'",
    ] {
        wait_until_same(&postgres, &front, query);
    }

    // The first update is sent whole; `random` makes the second go row by row.
    front.run("INSERT INTO sales VALUES (-1, 'new', 1); UPDATE sales SET total = 2 WHERE id = -1");
    front.run("UPDATE sales SET total = total + 1 WHERE id < 0 AND random() < 2");
    assert_eq!(low.rows("SELECT id, total FROM sales WHERE shop = 'new'"), ["-1|3.00"]);
}
