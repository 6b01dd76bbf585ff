//! Seeded random ranges and first rows of collated text, which pgsub finds among keys in byte order, run on PostgreSQL and
//! on pgsub. `RANDOM_SEEDS=a..b` runs other seeds.

use pgsub_harness::{Pgsub, Postgres};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const SCHEMA: &str = r#"
    CREATE COLLATION shifted (provider = icu, locale = 'en-u-ka-shifted');
    CREATE COLLATION czech (provider = icu, locale = 'cs');
    CREATE TABLE words (
        id text COLLATE shifted PRIMARY KEY, shelf int, loose text COLLATE shifted, strict varchar COLLATE "und-x-icu",
        local text COLLATE czech);
    CREATE INDEX ON words (loose); CREATE INDEX ON words (strict NULLS FIRST); CREATE INDEX ON words (shelf, strict);
    CREATE INDEX ON words (local)"#;

const COMMON: [&str; 6] = ["a", "A", "e", "s", "-", "1"];
/// Letters that expand, join with the next or are ignored, and the key's escape.
const RARE: [&str; 18] =
    ["æ", "ß", "é", "\u{301}", "и", "\u{306}", "й", "к", "เ", "ก", "ꪵ", "ꪀ", "漢", "c", "h", " ", "\u{1}", "😀"];

fn word(random: &mut StdRng) -> String {
    let letter =
        |random: &mut StdRng| *if random.random_ratio(1, 30) { &RARE[..] } else { &COMMON }.choose(random).unwrap();
    (0..random.random_range(0..50_u32).isqrt()).map(|_| letter(random)).collect()
}

fn query(random: &mut StdRng) -> String {
    let column = *["id", "loose", "strict", "strict", "local"].choose(random).unwrap();
    let (low, end) = (word(random), word(random));
    let tests = [
        "true".into(),
        format!("{column} > '{low}'"),
        format!("{column} <= '{low}'"),
        format!("{column} BETWEEN '{low}' AND '{low}{end}'"),
        format!("({column}, id) > ('{low}', '{end}')"),
        format!("{column} < NULL"),
    ];
    let test = tests.choose_weighted(random, |test| if test.ends_with("NULL") { 1 } else { 8 }).unwrap();
    let other = ["true", "true", "shelf = 1", "shelf IN (0, 2)", "length(id) % 7 = 3", "loose LIKE '%e'"]
        .choose(random)
        .unwrap();
    let order = ["", "DESC", "NULLS FIRST", "DESC NULLS LAST"].choose(random).unwrap();
    let (count, offset) = ([1, 5, 60].choose(random).unwrap(), [0, 0, 7].choose(random).unwrap());
    let rows = format!("FROM words WHERE {test} AND {other}");
    match random.random_range(0..5) {
        0 => format!("SELECT count(*), sum(length(id)) {rows}"),
        1 => format!("SELECT min({column}), max({column}) {rows}"),
        _ => format!("SELECT {column}, id {rows} ORDER BY 1 {order}, 2 LIMIT {count} OFFSET {offset}"),
    }
}

#[test]
fn ranges_and_first_rows_give_postgres_answer() {
    let Some(postgres) = Postgres::start_version(18) else { return };
    let (pgsub, mut random) = (Pgsub::start(), StdRng::seed_from_u64(0));
    let mut row = |number: u32| format!("('{}_{number}', {}, '{}')", word(&mut random), number % 3, word(&mut random));
    let rows: Vec<_> = (0..20_000).map(&mut row).collect();
    let fill = format!(
        "INSERT INTO words SELECT id, shelf, word, word, word
         FROM (SELECT id, shelf, nullif(word, 'ass') AS word FROM (VALUES {}) v (id, shelf, word)) w",
        rows.join(", ")
    );
    let mut sessions = [postgres.connect(), pgsub.connect()];
    for statement in [SCHEMA, &fill, "DELETE FROM words WHERE id LIKE '%77'", "ANALYZE"] {
        sessions.iter_mut().for_each(|session| drop(session.run(statement)));
    }
    for seed in crate::seeds(0..300) {
        let sql = query(&mut StdRng::seed_from_u64(seed));
        let [expected, found] = sessions.each_mut().map(|session| session.rows(&sql));
        assert_eq!(found, expected, "seed {seed}: {sql}");
    }

    for sql in [
        "SELECT * FROM words ORDER BY id DESC LIMIT 5",
        "SELECT * FROM words WHERE strict > 'es' ORDER BY strict LIMIT 5",
    ] {
        let plan = sessions[1].rows(&format!("EXPLAIN (ANALYZE, COSTS OFF, TIMING OFF) {sql}"));
        let scan = plan.iter().find(|line| line.contains("Index Scan")).unwrap_or_else(|| panic!("{plan:?}"));
        let read: f64 = scan.split("actual rows=").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
        assert!(read < 2000.0, "{plan:?}");
    }
}
