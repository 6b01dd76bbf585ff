//! Seeded random joins over tables large enough that the planner has real choices, run on PostgreSQL and on pgsub.
//! `RANDOM_SEEDS=a..b` runs other seeds.

use pgsub_harness::{Pgsub, Postgres};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const SCHEMA: &str = "
    CREATE TABLE large (id int PRIMARY KEY, k int, j int, v bigint);
    CREATE TABLE small (LIKE large INCLUDING ALL);
    CREATE TABLE tiny (LIKE large INCLUDING ALL);
    CREATE TABLE heap (LIKE large);
    CREATE TABLE parted (LIKE large INCLUDING ALL) PARTITION BY HASH (id);
    CREATE TABLE parted_even PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE parted_odd PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    INSERT INTO large SELECT n, nullif(n * 7 % 1900, 3), n % 41, nullif(n % 11, 0) FROM generate_series(1, 4500) n;
    INSERT INTO heap SELECT id, k / 2 * 2, j, v FROM large WHERE id % 20 > 0;
    INSERT INTO small SELECT id / 15, k, j, v FROM large WHERE id % 15 = 0;
    INSERT INTO tiny SELECT id, nullif(j, 4), j, v FROM large WHERE id < 9;
    INSERT INTO parted SELECT * FROM large WHERE id < 900;
    CREATE INDEX ON large (k); CREATE INDEX ON heap (k DESC); CREATE INDEX ON heap (id); CREATE INDEX ON parted (k);
    CREATE INDEX ON large USING gin ((ARRAY[k, j])); CREATE INDEX ON parted USING gin ((ARRAY[k, j]));
    ANALYZE";

/// `{name}` stands for any of that rule's texts, `@` for the newest alias, and `^` for an earlier one.
fn rule(name: &str) -> &'static [&'static str] {
    match name {
        "table" => &["large", "large", "heap", "small", "tiny", "parted"],
        "key" => &["id", "k"],
        "n" => &["0", "1", "3", "4", "7", "14", "40", "700"],
        "test" => &[
            "@.{key} = {n}",
            "@.{key} < {n}",
            "@.{key} IN ({n}, {n}, {n})",
            "@.{key} IS NULL",
            "@.j = {n}",
            "@.v > 5",
            "ARRAY[@.k, @.j::int] && ARRAY[{n}, {n}]",
            "coalesce(@.v, 0) = 0",
            "(@.id = {n} OR @.k = {n})",
            "@.{key} IN (SELECT {key} FROM {table} WHERE j = {n})",
            "@.id NOT IN (SELECT id FROM {table} WHERE j < {n})",
            "EXISTS (SELECT FROM {table} s WHERE s.{key} = @.{key} AND s.j <> @.j)",
            "NOT EXISTS (SELECT FROM {table} s WHERE s.{key} = @.{key})",
            "@.v < (SELECT count(*) FROM large s WHERE s.{key} = @.{key})",
        ],
        "source" => &[
            "{table}",
            "{table}",
            "{table}",
            "(SELECT * FROM {table} @ WHERE {test})",
            "(SELECT min(id) AS id, k, count(*) AS j, sum(v) AS v FROM {table} GROUP BY k)",
            "(SELECT * FROM {table} UNION ALL SELECT k, id, j, 1 FROM {table})",
            "(SELECT DISTINCT ON (k) * FROM {table} ORDER BY k, id)",
            "(SELECT * FROM {table} ORDER BY id DESC LIMIT {n})",
            "(SELECT id, k, j, rank() OVER (PARTITION BY k ORDER BY id) AS v FROM {table})",
            "(SELECT a.id, b.k, a.j, b.v FROM {table} a {join} {table} b ON a.{key} = b.id)",
        ],
        "join" => &["JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"],
        "link" => &[
            "{join} {source} @ ON @.{key} = ^.{key}",
            "{join} {source} @ ON @.id = ^.{key} AND @.v > 2",
            "{join} {source} @ ON @.{key} = ^.{key} AND @.j = ^.j",
            "LEFT JOIN {table} @ ON @.{key} IN (^.id, ^.k)",
            "JOIN {table} @ ON @.id = ^.{key} OR @.k = ^.id",
            "LEFT JOIN large @ ON ARRAY[@.k, @.j] && ARRAY[^.id + 41]",
            "LEFT JOIN LATERAL (SELECT * FROM large WHERE k = ^.{key} ORDER BY id LIMIT 1) @ ON true",
        ],
        "query" => &[
            "SELECT count(*), sum(@.id), sum(^.v), count(DISTINCT ^.k) #",
            "SELECT count(*), sum((SELECT max(v) FROM large s WHERE s.k = @.id)) #",
            "SELECT ^.{key}, @.id, @.v # ORDER BY 1 {direction}, 2, 3 LIMIT 5",
            "SELECT @.{key} # ORDER BY 1 {direction} LIMIT 5 OFFSET {n}",
            "SELECT DISTINCT ^.{key} # ORDER BY 1 {direction} LIMIT 5",
            "SELECT ^.{key}, count(*), sum(@.v) # GROUP BY 1 ORDER BY 1 {direction} LIMIT 5",
            "SELECT @.id, @.k, count(^.id) # GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 LIMIT 5",
            "SELECT count(*) FROM (SELECT # LIMIT 5) first",
            "SELECT EXISTS (SELECT #)",
        ],
        "direction" => &["", "", "DESC", "NULLS FIRST"],
        _ => panic!("there is no rule {name}"),
    }
}

fn expand(name: &str, random: &mut StdRng) -> String {
    let mut pieces = rule(name).choose(random).unwrap().split('{');
    let mut text = pieces.next().unwrap().to_owned();
    for (name, rest) in pieces.map(|piece| piece.split_once('}').unwrap()) {
        text += &(expand(name, random) + rest);
    }
    text
}

fn about(name: &str, alias: usize, random: &mut StdRng) -> String {
    let earlier = random.random_range(0..alias.max(1));
    expand(name, random).replace('@', &format!("t{alias}")).replace('^', &format!("t{earlier}"))
}

fn query(random: &mut StdRng) -> String {
    let last = random.random_range(0..3);
    let mut rows = format!("FROM {} t0", about("source", 0, random));
    (1..=last).for_each(|alias| rows += &format!(" {}", about("link", alias, random)));
    for word in ["WHERE", "AND"].into_iter().take(random.random_range(0..3)) {
        rows += &format!(" {word} {}", about("test", random.random_range(0..=last), random));
    }
    about("query", last, random).replace('#', &rows)
}

#[test]
fn every_plan_gives_postgres_answer() {
    let Some(postgres) = Postgres::start_version(18) else { return };
    let pgsub = Pgsub::start();
    let mut sessions = [postgres.connect(), pgsub.connect()];
    sessions.iter_mut().for_each(|session| drop(session.run(&format!("SET jit = off; {SCHEMA}"))));
    for seed in crate::seeds(0..60) {
        let sql = query(&mut StdRng::seed_from_u64(seed));
        let [expected, found] = sessions.each_mut().map(|session| session.rows(&sql));
        assert_eq!(found, expected, "seed {seed}: {sql}");
    }
}
