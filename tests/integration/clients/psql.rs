use std::io::{BufReader, Read, Write};
use std::process::{Command, Stdio};

use pgsub_harness::{Installation, Pgsub};

use super::{assert_same_text, file, load_museum, museums, output};

pub(super) fn assert_describes_alike(version: u32) {
    let (Some(installation), Some((postgres, pgsub))) = (Installation::of_version(version), museums()) else { return };
    let describe = |database| {
        let script = file("integration/clients/describe.psql");
        output(installation.program("psql").args(["--no-psqlrc", "--echo-all", "--file", &script]), database)
    };
    let expected = describe(&postgres);
    assert!(!expected.contains("ERROR"), "{expected}");
    assert_same_text(&expected, &describe(&pgsub));
}

#[test]
fn describes_as_it_does_postgresql() {
    assert_describes_alike(18);
}

#[test]
fn completes_the_names_of_tables_and_columns() {
    let pgsub = Pgsub::start();
    load_museum(&pgsub);
    // `script` gives psql a terminal.
    let psql = pgsub.program("psql");
    let line = format!("'{}' --no-psqlrc --pset=pager=off --set=HISTFILE=/dev/null", psql.get_program().display());
    let mut terminal = Command::new("script");
    terminal.args(["--quiet", "--command", &line, "/dev/null"]).env("TERM", "dumb");
    terminal.envs(psql.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let mut terminal = terminal.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut keys, mut screen) =
        (terminal.stdin.take().unwrap(), BufReader::new(terminal.stdout.take().unwrap()).bytes());
    let mut shown = Vec::new();
    while !shown.ends_with(b"=# ") {
        shown.push(screen.next().expect("psql shows its prompt").unwrap());
    }
    keys.write_all(b"SELECT title FROM exhi\t WHERE lab\t= 'm-1';\n\\q\n").unwrap();
    shown.extend(screen.map(Result::unwrap));
    terminal.wait().unwrap();
    let shown = String::from_utf8_lossy(&shown);
    assert!(shown.contains("Coast"), "{shown}");
}

#[test]
fn an_interrupt_cancels_the_statement() {
    let pgsub = Pgsub::start();
    let mut psql = pgsub.program("psql");
    let psql = psql.args(["--no-psqlrc", "--command", "SELECT pg_sleep(600)"]).stderr(Stdio::piped()).spawn().unwrap();
    pgsub.wait_for_rows("SELECT state FROM pg_stat_activity WHERE query = 'SELECT pg_sleep(600)'", &["active"]);
    assert!(Command::new("bash").args(["-c", &format!("kill -INT {}", psql.id())]).status().unwrap().success());
    let message = String::from_utf8(psql.wait_with_output().unwrap().stderr).unwrap();
    assert!(message.contains("canceling statement due to user request"), "{message}");
}
