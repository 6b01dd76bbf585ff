//! Runs the files in `tests/sql`, whose answers were recorded from PostgreSQL 18. CONTRIBUTING.md has the format.

use std::path::{Path, PathBuf};
use std::{env, fs};

use pgsub_harness::{Database, Pgsub, Postgres, Session};

const ANSWER_MARK: &str = "-->";
const FIRST_USER_OID: u32 = 16384;

/// A statement with the comments before it, and the answer recorded after it.
#[derive(Default)]
pub struct Step {
    line: usize,
    pub sql: String,
    answer: String,
}

pub fn steps(script: &str) -> Vec<Step> {
    let mut steps = Vec::<Step>::new();
    let mut next = Step::default();
    for (index, line) in script.lines().enumerate() {
        if line.starts_with(ANSWER_MARK) {
            steps.last_mut().expect("an answer follows a statement").answer += &format!("{line}\n");
            continue;
        }
        next.sql += &format!("{line}\n");
        if line.ends_with(';') && !line.starts_with("--") && next.sql.matches("$$").count() % 2 == 0 {
            steps.push(Step { line: index + 1, ..std::mem::take(&mut next) });
        }
    }
    assert!(next.sql.trim().is_empty(), "the script ends within a statement: {}", next.sql);
    steps
}

fn answer(session: &mut Session, sql: &str) -> String {
    let outcome = session.try_run(sql);
    let mut lines: Vec<String> = session.take_notices().iter().map(ToString::to_string).collect();
    match outcome {
        Err(error) => lines.push(error.to_string()),
        Ok(answer) => {
            let column = |(name, oid): &(String, u32)| match postgres::types::Type::from_oid(*oid) {
                Some(builtin) if *oid < FIRST_USER_OID => format!("{name}:{}", builtin.name()),
                _ => name.clone(),
            };
            if !answer.columns.is_empty() {
                lines.push(answer.columns.iter().map(column).collect::<Vec<_>>().join("|"));
            }
            let mut rows = answer.lines();
            if !ends_ordered(sql) {
                rows.sort_unstable();
            }
            let is_implied = !answer.columns.is_empty() && answer.tag == format!("SELECT {}", rows.len());
            lines.extend(rows);
            lines.extend((!is_implied).then_some(answer.tag));
        }
    }
    lines.iter().map(|line| format!("{ANSWER_MARK} {}\n", line.replace('\n', "\\n").replace('\r', "\\r"))).collect()
}

/// Whether the statement has an ORDER BY outside all parentheses, or reads from a cursor.
fn ends_ordered(sql: &str) -> bool {
    let sql = sql.to_lowercase();
    let is_outermost = |at: usize| sql[at..].matches(')').count() <= sql[at..].matches('(').count();
    sql.lines().any(|line| line.starts_with("fetch")) || sql.match_indices("order by").any(|(at, _)| is_outermost(at))
}

/// The scripts whose names contain `$SQL_SCRIPT`.
pub fn scripts() -> Vec<PathBuf> {
    let wanted = env::var("SQL_SCRIPT").unwrap_or_default();
    let folder = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/sql")).unwrap();
    let mut scripts: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    scripts.retain(|path| path.file_name().unwrap().to_string_lossy().contains(&wanted));
    assert!(!scripts.is_empty(), "no script is named like {wanted:?}");
    scripts.sort();
    scripts
}

fn fresh_session(server: &Database, script: &Path) -> Session {
    let name = script.file_stem().unwrap().to_string_lossy();
    server.run(&format!("CREATE DATABASE \"{name}\""));
    server.named(&name).connect()
}

fn assert_answers_are_as_recorded(server: &Database) {
    let mut differences = 0;
    for script in scripts() {
        let mut session = fresh_session(server, &script);
        for step in steps(&fs::read_to_string(&script).unwrap()) {
            let found = answer(&mut session, &step.sql);
            if found != step.answer {
                differences += 1;
                println!(
                    "{}:{}\n{}\nrecorded\n{}found\n{found}",
                    script.display(),
                    step.line,
                    step.sql.trim(),
                    step.answer
                );
            }
        }
    }
    assert_eq!(differences, 0, "answers differ from the recorded ones");
}

#[test]
fn pgsub_gives_the_recorded_answers() {
    assert_answers_are_as_recorded(&Pgsub::start());
}

#[test]
fn postgres_gives_the_recorded_answers() {
    let Some(postgres) = Postgres::start_version(18) else { return };
    assert_answers_are_as_recorded(&postgres);
}

#[test]
#[ignore = "rewrites the scripts"]
fn record() {
    let postgres = Postgres::start_version(18).expect("answers are recorded from PostgreSQL 18");
    for script in scripts() {
        let mut session = fresh_session(&postgres, &script);
        let steps = steps(&fs::read_to_string(&script).unwrap());
        let recorded: String = steps.iter().map(|step| step.sql.clone() + &answer(&mut session, &step.sql)).collect();
        fs::write(script, recorded).unwrap();
    }
}
