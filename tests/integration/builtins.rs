//! Calls PostgreSQL's functions, operators, aggregates and casts on both servers, with the values in `tests/values.txt`.
//!
//! `BUILTIN_CALLS` sets how often each is called, and `BUILTIN` keeps those whose call contains it.

use std::collections::BTreeMap;
use std::env;

use pgsub_functions::Registry;
use pgsub_harness::{Pgsub, Postgres, Session};
use pgsub_types::Type;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const SETUP: &str = "SET TimeZone = 'America/Los_Angeles'; SET lc_monetary = 'C'; SET statement_timeout = '20s';
    SET default_text_search_config = 'pg_catalog.english';
    CREATE EXTENSION hstore; CREATE EXTENSION pg_trgm; CREATE EXTENSION fuzzystrmatch; CREATE EXTENSION unaccent";

/// Each row is the name of the function behind it, its form with `{}` for each argument, and the arguments' types.
const SIGNATURES: &str = "
    WITH routine AS (
        SELECT *, ARRAY(SELECT typname::text FROM unnest(proargtypes) WITH ORDINALITY AS given(type, at)
                        JOIN pg_type ON pg_type.oid = type ORDER BY at) AS types
        FROM pg_proc
        WHERE pronamespace IN ('pg_catalog'::regnamespace, 'public'::regnamespace) AND prokind <> 'w'
    )
    SELECT proname, format('%I(%s)', proname, array_to_string(array_fill('{}'::text, ARRAY[pronargs]), ', ')),
           array_to_string(CASE WHEN provariadic = 0 THEN types
                                ELSE types[:pronargs - 1] || (SELECT typname::text FROM pg_type WHERE oid = provariadic)
                           END, ' '),
           provolatile = 'v'
    FROM routine
    WHERE oid NOT IN (SELECT aggfnoid FROM pg_aggregate WHERE aggkind <> 'n' UNION SELECT oprcode FROM pg_operator
                      UNION SELECT castfunc FROM pg_cast WHERE castsource = casttarget)
    UNION ALL
    SELECT oprname, format('(%s %s {})', CASE oprkind WHEN 'b' THEN '{}' END, oprname), array_to_string(types, ' '), false
    FROM pg_operator JOIN routine ON routine.oid = oprcode
    UNION ALL
    SELECT '::', format('{}::%I', target.typname), source.typname, false
    FROM pg_cast JOIN pg_type source ON source.oid = castsource JOIN pg_type target ON target.oid = casttarget
    WHERE target.typname !~ '^reg' AND source.typname !~ '^reg'
    ORDER BY 1, 2, 3";

/// What the polymorphic types may stand for in one call: an element, an array, a range and a multirange.
const INSTANCES: [[&str; 4]; 4] = [
    ["int4", "_int4", "int4range", "int4multirange"],
    ["text", "_text", "daterange", "int4multirange"],
    ["numeric", "_int4", "numrange", "nummultirange"],
    ["float8", "_float8", "tstzrange", "nummultirange"],
];

/// Calls that contain one of these are not compared.
const LEFT_OUT: [&str; 12] = [
    // They read the clock, or take the name of a parser.
    "now()",
    "statement_timestamp()",
    "transaction_timestamp()",
    "ts_parse(",
    "ts_token_type(",
    // They need a list of columns.
    "_to_record(",
    "_to_recordset(",
    // PostgreSQL overflows, gives invalid UTF-8, makes a value that it cannot read, or leaves the answer open.
    "\"time\" - '-2562047788 hours'",
    "'\\377'::\"char\"::bpchar",
    "bpchar('\\377'",
    "Europ99aris",
    "levenshtein_less_equal(",
];

/// These make a result as large as an argument says.
const GROWING: [&str; 12] = [
    "generate_series",
    "repeat",
    "lpad",
    "rpad",
    "array_fill",
    "factorial",
    "polygon",
    "bit",
    "varbit",
    "bpchar",
    "format",
    "gen_random_bytes",
];

struct Samples {
    values: BTreeMap<&'static str, Vec<&'static str>>,
    random: StdRng,
}

impl Samples {
    fn new() -> Samples {
        let mut values = BTreeMap::<_, Vec<_>>::new();
        for line in include_str!("../values.txt").lines().filter(|line| !line.starts_with('#')) {
            let (ty, listed) = line.split_once(": ").unwrap();
            values.entry(ty).or_default().extend(listed.split(" ; "));
        }
        Samples { values, random: StdRng::seed_from_u64(0) }
    }

    /// `None` if a type has no samples.
    fn arguments(&mut self, name: &str, types: &str) -> Option<Vec<String>> {
        let [element, array, range, multirange] = *INSTANCES.choose(&mut self.random)?;
        let argument = |ty: &str| {
            let ty = match ty.replace("compatible", "").as_str() {
                "any" if ty == "any" => {
                    ["int4", "text", "numeric", "timestamptz", "jsonb", "_text", "bool"].choose(&mut self.random)?
                }
                "any" | "anyelement" | "anynonarray" => element,
                "anyarray" => array,
                "anyrange" => range,
                "anymultirange" => multirange,
                _ => ty,
            };
            let mut values = self.values.get(ty)?.clone();
            if GROWING.contains(&name) && ty != "text" {
                values.retain(|value| value.len() < 5 && !value.contains('e') || value.starts_with("2021"));
            }
            Some(match values.choose(&mut self.random).filter(|_| !self.random.random_ratio(1, 25)) {
                Some(value) => format!("'{}'::\"{ty}\"", value.replace('\'', "''")),
                None => format!("NULL::\"{ty}\""),
            })
        };
        types.split_whitespace().map(argument).collect()
    }
}

fn filled(form: &str, arguments: &[String]) -> String {
    form.split("{}").zip(arguments.iter().map(String::as_str).chain([""])).flat_map(<[_; 2]>::from).collect()
}

/// The type and rows, or the SQLSTATE. An extension's types have no fixed OIDs.
fn outcome(session: &mut Session, sql: &str) -> Result<(u32, Vec<String>), String> {
    let answer = session.try_run(sql).map_err(|error| error.code)?;
    Ok((answer.columns[0].1.min(Type::CITEXT.oid()), answer.lines()))
}

/// Makes the calls once more as one query, so that the function runs on columns.
fn over_columns(form: &str, calls: &[Vec<String>]) -> String {
    let columns: Vec<_> = (1..=calls[0].len()).map(|number| format!("column{number}")).collect();
    let rows: Vec<_> = calls.iter().map(|arguments| format!("({})", arguments.join(", "))).collect();
    format!("SELECT {} FROM (VALUES {}) AS samples", filled(form, &columns), rows.join(", "))
}

/// A session on each server.
struct Pair {
    reference: Session,
    subject: Session,
    compared: usize,
    differences: Vec<String>,
    _servers: (Postgres, Pgsub),
}

impl Pair {
    fn start() -> Option<Pair> {
        let (postgres, pgsub) = (Postgres::start_version(18)?, Pgsub::start());
        postgres.run(
            "CREATE DATABASE samples TEMPLATE template0 LOCALE 'C' LOCALE_PROVIDER builtin BUILTIN_LOCALE 'C.UTF-8'",
        );
        let (mut reference, mut subject) = (postgres.named("samples").connect(), pgsub.connect());
        reference.run(SETUP);
        subject.run(SETUP);
        Some(Pair { reference, subject, compared: 0, differences: Vec::new(), _servers: (postgres, pgsub) })
    }

    /// Whether both servers gave the same rows.
    fn compare(&mut self, sql: &str) -> bool {
        if LEFT_OUT.iter().any(|part| sql.contains(part)) {
            return false;
        }
        let (expected, found) = (outcome(&mut self.reference, sql), outcome(&mut self.subject, sql));
        self.compared += 1;
        // An internal error is PostgreSQL's own slip, not an answer.
        if found != expected && !(found.is_err() && expected == Err("XX000".into())) {
            self.differences.push(format!("{sql}\n  PostgreSQL {expected:?}\n  pgsub      {found:?}"));
        }
        expected.is_ok() && found == expected
    }

    fn assert_agreement(&self) {
        self.differences.iter().for_each(|difference| println!("{difference:.2000}"));
        assert!(
            self.compared > 0 && self.differences.is_empty(),
            "{} of {} differ",
            self.differences.len(),
            self.compared
        );
    }
}

fn calls_each() -> usize {
    env::var("BUILTIN_CALLS").map_or(4, |count| count.parse().unwrap())
}

fn call_each(pair: &mut Pair) {
    let (wanted, registry, mut samples) =
        (env::var("BUILTIN").unwrap_or_default(), Registry::builtin(), Samples::new());
    for row in pair.reference.run(SIGNATURES).rows {
        let [name, form, types, is_volatile] = [0, 1, 2, 3].map(|column| row[column].as_deref().unwrap());
        let is_built = name == "::" || !registry.functions(name).is_empty() || !registry.operators(name).is_empty();
        if !is_built
            || (name, types) == ("age", "xid")
            || is_volatile == "t"
            || !format!("{form} {types}").contains(&wanted)
        {
            continue;
        }
        // Each has its own seed, so that building one more function leaves the others' calls as they are.
        samples.random = StdRng::seed_from_u64(form.bytes().chain(types.bytes()).map(u64::from).sum());
        let form = &match name {
            // Only the sign of a comparison is specified, and the last digit of these depends on the C library.
            _ if name.ends_with("cmp") => format!("sign({form})"),
            "cbrt" | "dcbrt" | "||/" | "erf" | "erfc" | "gamma" | "lgamma" => format!("{form}::float4"),
            _ => form.to_owned(),
        };
        let mut calls: Vec<_> = (0..calls_each()).filter_map(|_| samples.arguments(name, types)).collect();
        calls.sort();
        calls.dedup();
        calls.retain(|arguments| pair.compare(&format!("SELECT {}", filled(form, arguments))));
        if !calls.is_empty() && !types.is_empty() && !types.contains("any") {
            pair.compare(&over_columns(form, &calls));
        }
    }
}

fn random_pattern(random: &mut StdRng, depth: u32) -> String {
    let piece = |random: &mut StdRng| {
        let atom = match random.random_range(0..if depth == 0 { 5 } else { 9 }) {
            0..5 => ["a", "b", "c", ".", "[ab]", r"\w", "[^a]", "é"].choose(random).unwrap().to_string(),
            5 => format!("(?:{}|{})", random_pattern(random, depth - 1), random_pattern(random, depth - 1)),
            6 => format!("({}|{})", random_pattern(random, depth - 1), random_pattern(random, depth - 1)),
            _ => format!("({})", random_pattern(random, depth - 1)),
        };
        let after =
            ["", "", "", "*", "+", "?", "*?", "+?", "??", "{2}", "{1,2}", "{0,2}?", "$", r"\y", "(?=b)", "(?<!a)"];
        atom + after.choose(random).unwrap()
    };
    (0..random.random_range(1..=3)).map(|_| piece(random)).collect()
}

fn match_random_patterns(pair: &mut Pair) {
    let mut random = StdRng::seed_from_u64(0);
    for _ in 0..calls_each() * 50 {
        let pattern = random_pattern(&mut random, 2);
        let text: String = (0..random.random_range(0..10))
            .map(|_| ['a', 'a', 'b', 'b', 'c', ' ', 'é'].choose(&mut random).unwrap())
            .collect();
        pair.compare(&format!(r"SELECT regexp_replace('{text}', '{pattern}', '<\&|\1|\2|\3>', 'g')"));
    }
}

/// Dates, times and numbers, written by a template and read back by it.
fn use_random_templates(pair: &mut Pair) {
    const OF_TIME: &str = "YYYY YYY YY Y,YYY IYYY IY BC b.c. MM Mon MONTH FMMonth RM DD DDth DDD IDDD D ID Day Dy W WW IW CC J Q \
        HH HH12 HH24 MI SS MS US FF1 FF4 SSSS AM p.m. TZH TZM OF TZ FMDD FMHH12 \"at\" - / : . , FX";
    const OF_NUMBER: &str = "9 9 9 99 999 0 0 09 . . D , G S MI PL SG PR L FM TH V B \"x\"";
    let mut samples = Samples::new();
    for _ in 0..calls_each() * 20 {
        for (ty, words, reader) in [
            ("timestamptz", OF_TIME, "to_timestamp"),
            ("timestamp", OF_TIME, "to_date"),
            ("numeric", OF_NUMBER, "to_number"),
            ("float8", OF_NUMBER, "to_number"),
        ] {
            let (words, random) = (words.split(' ').collect::<Vec<_>>(), &mut samples.random);
            let gap = if reader == "to_number" || random.random() { "" } else { " " };
            let template: Vec<_> = (0..random.random_range(1..6)).map(|_| *words.choose(random).unwrap()).collect();
            let (template, value) = (template.join(gap), samples.arguments("", ty).unwrap().remove(0));
            if pair.compare(&format!("SELECT to_char({value}, '{template}')")) {
                pair.compare(&format!("SELECT {reader}(to_char({value}, '{template}'), '{template}')"));
            }
        }
    }
}

/// Each sample with a piece of another spliced in: both servers must take it alike or refuse it alike.
fn read_damaged_input(pair: &mut Pair) {
    let (wanted, Samples { values, .. }) = (env::var("BUILTIN").unwrap_or_default(), Samples::new());
    for (ty, values) in values.iter().filter(|(ty, _)| ty.contains(&wanted) && **ty != "regconfig") {
        let mut random = StdRng::seed_from_u64(0);
        for _ in 0..calls_each() * 4 {
            let [mut text, other] = [(); 2].map(|()| values.choose(&mut random).unwrap().chars().collect::<Vec<_>>());
            let (at, from) = (random.random_range(0..=text.len()), random.random_range(0..=other.len()));
            let piece = other[from..].iter().take(random.random_range(0..6)).copied();
            text.splice(at..text.len().min(at + random.random_range(0..4)), piece);
            pair.compare(&format!("SELECT '{}'::\"{ty}\"", String::from_iter(text).replace('\'', "''")));
        }
    }
}

/// A function that is not built is refused by name.
fn call_the_unbuilt(pair: &mut Pair) {
    let callable = "SELECT DISTINCT proname FROM pg_proc WHERE pronamespace = 'pg_catalog'::regnamespace
        AND proname <> 'pg_collation_for' AND 'internal'::regtype <> ALL (proargtypes) AND prorettype <> 'internal'::regtype";
    let known = pair.subject.rows("SELECT proname FROM pg_proc");
    let is_unbuilt = |name: &String| !known.contains(name) && Registry::builtin().functions(name).is_empty();
    for name in pair.reference.rows(callable).into_iter().filter(is_unbuilt) {
        if let Err(error) = pair.subject.try_run(&format!("SELECT \"{name}\"()")) {
            let is_named = error.code == "0A000" && error.message.contains(&name);
            pair.differences.extend((!is_named).then(|| error.to_string()));
        }
    }
    assert_eq!(pair.subject.error("SELECT no_such_function()").code, "42883");
}

#[test]
fn builtins_answer_as_postgres_does() {
    let Some(mut pair) = Pair::start() else { return };
    for part in [call_each, match_random_patterns, use_random_templates, read_damaged_input, call_the_unbuilt] {
        part(&mut pair);
    }
    pair.assert_agreement();
}
