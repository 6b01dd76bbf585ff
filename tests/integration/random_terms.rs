//! Seeded random searches of range, network and trigram indexes, run on PostgreSQL and on pgsub. `RANDOM_SEEDS=a..b` runs
//! other seeds.

use pgsub_harness::{Pgsub, Postgres};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const SCHEMA: &str = r#"
    CREATE EXTENSION pg_trgm;
    CREATE TABLE things (
        id serial PRIMARY KEY, counts int8range, prices nummultirange, during tstzrange, network inet,
        label varchar COLLATE "und-x-icu");
    CREATE INDEX by_counts ON things USING spgist (counts); CREATE INDEX by_prices ON things USING gist (prices);
    CREATE INDEX by_during ON things USING gist (during, counts); CREATE INDEX by_network ON things USING gist (network inet_ops)"#;

/// PostgreSQL goes without it, so that its answer is what `ILIKE` itself finds.
const TRIGRAM_INDEX: &str = "CREATE INDEX by_label ON things USING gin (label gin_trgm_ops)";

const COLUMNS: [&str; 5] = ["counts", "prices", "during", "network", "label"];

fn point(column: &str, number: i64) -> String {
    match column {
        "counts" => format!("({number})::int8"),
        "prices" => format!("({number}) / 8.0"),
        _ => format!("to_timestamp({number} / 1e7)"),
    }
}

fn number(random: &mut StdRng) -> i64 {
    let bits = if random.random_ratio(1, 20) { 60 } else { 12 };
    random.random_range(-1 << bits..1 << bits)
}

fn text(pieces: &[&str], most: u32, random: &mut StdRng) -> String {
    (0..random.random_range(0..=most)).map(|_| *pieces.choose(random).unwrap()).collect()
}

const LETTERS: [&str; 14] = ["a", "B", "b", "c", "k", "K", "é", "É", "İ", "i", "Σ", "σ", "ς", " "];

fn value(column: &str, random: &mut StdRng) -> String {
    let mut range = |name: &str| {
        let (first, scale) = (number(random), random.random_range(0..30_u32).saturating_sub(22));
        let bounds = [first, first + random.random_range(0..2 << scale)];
        let [lower, upper] =
            bounds.map(|it| if random.random_ratio(1, 200) { "NULL".into() } else { point(column, it) });
        format!("{name}({lower}, {upper}, '{}')", ["[)", "[]", "(]", "()"].choose(random).unwrap())
    };
    match column {
        "counts" => range("int8range"),
        "prices" => format!("nummultirange({0}, {0} * {1})", range("numrange"), range("numrange")),
        "during" => range("tstzrange"),
        "network" => {
            let ([a, b], spare) = (random.random::<[u8; 2]>(), random.random_range(0..40_u32).saturating_sub(25));
            match random.random() {
                true => format!("inet '10.0.{a}.{b}/{}'", 32 - spare),
                false => format!("inet '2001:{a:x}::{b:x}/{}'", 128 - 8 * spare),
            }
        }
        _ => format!("'{}'", text(&[&LETTERS[..], &["%"]].concat(), 9, random)),
    }
}

fn condition(column: &str, random: &mut StdRng) -> String {
    let (operators, operand): (&[_], _) = match column {
        "label" => {
            let middle = text(&[&LETTERS[..], &["%", "_", "\\%"]].concat(), 6, random);
            return format!("label {} '%{middle}%'", ["LIKE", "ILIKE"].choose(random).unwrap());
        }
        "network" => (&["<<", "<<=", ">>", ">>=", "&&", "="], value(column, random)),
        _ if random.random_ratio(1, 4) => return format!("{column} @> {}", point(column, number(random))),
        _ => (&["&&", "@>", "<@", "="], value(column, random)),
    };
    let operator = operators.choose(random).unwrap();
    if random.random() { format!("{column} {operator} {operand}") } else { format!("{operand} {operator} {column}") }
}

#[test]
fn searches_give_postgres_answer() {
    let Some(postgres) = Postgres::start_version(18) else { return };
    let (pgsub, mut random) = (Pgsub::start(), StdRng::seed_from_u64(0));
    let mut sessions = [postgres.connect(), pgsub.connect()];
    let mut row = || format!("(DEFAULT, {})", COLUMNS.map(|column| value(column, &mut random)).join(", "));
    let fill = format!("INSERT INTO things VALUES {}", Vec::from_iter((0..3000).map(|_| row())).join(", "));
    let change = "UPDATE things t SET (counts, network, label) = (o.counts, o.network, upper(o.label))
                  FROM things o WHERE o.id = t.id + 1 AND t.id % 9 = 0; DELETE FROM things WHERE id % 31 = 0";
    sessions.iter_mut().for_each(|session| drop(session.run(&format!("{SCHEMA}; {fill}"))));
    sessions[1].run(TRIGRAM_INDEX);
    sessions.iter_mut().for_each(|session| drop(session.run(change)));

    let mut searched = Vec::new();
    for seed in crate::seeds(0..400) {
        let (random, column) = (&mut StdRng::seed_from_u64(seed), COLUMNS[seed as usize % COLUMNS.len()]);
        let sql = format!("SELECT count(*), sum(id) FROM things WHERE {}", condition(column, random));
        let [expected, found] = sessions.each_mut().map(|session| session.rows(&sql));
        assert_eq!(found, expected, "seed {seed}: {sql}");
        let plan = sessions[1].rows(&format!("EXPLAIN {sql}")).join("\n");
        searched.extend(plan.contains(&format!("by_{column}")).then_some(column));
    }
    assert!(COLUMNS.iter().all(|column| searched.contains(column)), "{searched:?}");
}
