//! Calls PostgreSQL's functions, operators, aggregates and casts on both servers, with the values in `tests/values.txt`.
//!
//! `BUILTIN_CALLS` sets how often each is called, and `BUILTIN` keeps those whose call contains it.

use std::collections::HashMap;
use std::env;

use pgsub_functions::Registry;
use pgsub_harness::{Pgsub, Postgres, Session};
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
    WHERE oid NOT IN (SELECT aggfnoid FROM pg_aggregate WHERE aggkind <> 'n' UNION SELECT oprcode FROM pg_operator)
    UNION ALL
    SELECT oprname, format('(%s %s {})', CASE oprkind WHEN 'b' THEN '{}' END, oprname), array_to_string(types, ' '), false
    FROM pg_operator JOIN routine ON routine.oid = oprcode
    UNION ALL
    SELECT '::', format('{}::%I', target.typname), source.typname, false
    FROM pg_cast JOIN pg_type source ON source.oid = castsource JOIN pg_type target ON target.oid = casttarget
    WHERE target.typname !~ '^reg'
    ORDER BY 1, 2, 3";

/// What the polymorphic types may stand for in one call: an element, an array, a range and a multirange.
const INSTANCES: [[&str; 4]; 4] = [
    ["int4", "_int4", "int4range", "int4multirange"],
    ["text", "_text", "daterange", "int4multirange"],
    ["numeric", "_int4", "numrange", "nummultirange"],
    ["float8", "_float8", "tstzrange", "nummultirange"],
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
    values: HashMap<&'static str, Vec<&'static str>>,
    random: StdRng,
}

impl Samples {
    fn new() -> Samples {
        let mut values = HashMap::<_, Vec<_>>::new();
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

/// The type and rows, or the SQLSTATE.
fn outcome(session: &mut Session, sql: &str) -> Result<(u32, Vec<String>), String> {
    let answer = session.try_run(sql).map_err(|error| error.code)?;
    Ok((answer.columns[0].1, answer.lines()))
}

/// Makes the calls once more as one query, so that the function runs on columns.
fn over_columns(form: &str, calls: &[Vec<String>]) -> String {
    let columns: Vec<_> = (1..=calls[0].len()).map(|number| format!("column{number}")).collect();
    let rows: Vec<_> = calls.iter().map(|arguments| format!("({})", arguments.join(", "))).collect();
    format!("SELECT {} FROM (VALUES {}) AS samples", filled(form, &columns), rows.join(", "))
}

#[test]
fn builtins_answer_as_postgres_does_or_are_refused() {
    let Some(postgres) = Postgres::start_version(18) else { return };
    let pgsub = Pgsub::start();
    let (mut reference, mut subject) = (postgres.connect(), pgsub.connect());
    reference
        .run("CREATE DATABASE samples TEMPLATE template0 LOCALE 'C' LOCALE_PROVIDER builtin BUILTIN_LOCALE 'C.UTF-8'");
    reference = postgres.named("samples").connect();
    for session in [&mut reference, &mut subject] {
        session.run(SETUP);
    }
    let count = env::var("BUILTIN_CALLS").map_or(4, |count| count.parse().unwrap());
    let (wanted, registry) = (env::var("BUILTIN").unwrap_or_default(), Registry::builtin());
    let (mut samples, mut compared, mut differing) = (Samples::new(), 0, 0);
    for row in reference.run(SIGNATURES).rows {
        let [name, form, types, is_volatile] = [0, 1, 2, 3].map(|column| row[column].as_deref().unwrap());
        let is_built = name == "::" || !registry.functions(name).is_empty() || !registry.operators(name).is_empty();
        if !is_built || is_volatile == "t" || !format!("{form} {types}").contains(&wanted) {
            continue;
        }
        let mut differences = Vec::new();
        let mut compare = |sql: String| {
            let (expected, found) = (outcome(&mut reference, &sql), outcome(&mut subject, &sql));
            compared += 1;
            if found != expected {
                differences.push(format!(
                    "{sql}\n  PostgreSQL {:.300}\n  pgsub      {:.300}",
                    format!("{expected:?}"),
                    format!("{found:?}")
                ));
            }
            expected.is_ok() && found == expected
        };
        let mut calls: Vec<_> = (0..count).filter_map(|_| samples.arguments(name, types)).collect();
        calls.sort();
        calls.dedup();
        calls.retain(|arguments| compare(format!("SELECT {}", filled(form, arguments))));
        if !calls.is_empty() && !types.is_empty() && !types.contains("any") {
            compare(over_columns(form, &calls));
        }
        differing += differences.len();
        differences.iter().take(3).for_each(|difference| println!("{difference}"));
    }
    println!("{compared} calls");
    assert!(compared > 0 && differing == 0, "{differing} of {compared} calls differ");
}
