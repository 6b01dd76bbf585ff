//! pgsub is killed under load: no acknowledged write is lost, nothing is doubled, and readers see whole transactions.

mod first_start;
mod full_disk;
mod load;

use std::thread;
use std::time::Duration;

use pgsub_harness::{Pgsub, setting, wait_until};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use self::load::Load;

#[test]
fn kills_at_random_moments() {
    let (mut load, mut random) = (Load::new(), StdRng::seed_from_u64(setting("TEST_SEED", 1)));
    load.prepare();
    for round in 1..=setting("KILL_ROUNDS", 10) {
        load.migrates = round % 9 == 0;
        load.round(|replica, is_in_use| {
            // The others may fall in start-up and recovery.
            if round % 5 != 0 {
                wait_until("clients are served", is_in_use);
            }
            thread::sleep(Duration::from_micros(random.random_range(0..if round % 5 == 0 { 60_000 } else { 300_000 })));
            replica.kill();
        });
        if round % 50 == 0 {
            load.check();
            load.replica.kill();
            println!("{round} rounds");
        }
    }
    load.check();
}

/// The fail point holds a commit just short of the disk for a moment, in which others read and try to take its lock.
#[test]
#[cfg_attr(not(debug_assertions), ignore = "a release build has no fail points")]
fn nobody_reads_a_commit_that_a_crash_takes_back() {
    let mut server = Pgsub::start();
    server.run("CREATE TABLE counter (id int PRIMARY KEY, n int); INSERT INTO counter VALUES (1, 0)");
    server.stop();
    server.variables.push(("FAILPOINTS".into(), "storage.log.before_write=20*off->return".into()));
    server.start_again();
    let statements = [
        "SELECT n FROM counter",
        "SELECT n FROM counter FOR KEY SHARE",
        "SELECT n FROM counter FOR UPDATE",
        "UPDATE counter SET n = n + 1 RETURNING n",
    ];
    let clients = statements.map(|sql| (server.connect(), sql)).map(|(mut session, sql)| {
        let answers = std::iter::from_fn(move || session.try_run(sql).ok());
        thread::spawn(|| answers.map(|answer| answer.lines()[0].parse::<u32>().unwrap()).max())
    });
    let seen = clients.map(|client| client.join().unwrap().unwrap_or(0));
    server.wait_for_exit();
    server.variables.pop();
    server.start_again();
    let kept: u32 = server.value("SELECT n FROM counter").parse().unwrap();
    assert!(kept > 0 && seen.iter().all(|seen| *seen <= kept), "{seen:?} were read, and {kept} is left");
}

fn both_sides(steps: &[&str]) -> Vec<String> {
    steps.iter().flat_map(|step| [format!("{step}.before"), format!("{step}.after")]).collect()
}

/// `run` starts the replica and leads it to the point.
fn stop_at(load: &mut Load, point: &str, run: impl FnOnce(&mut Load)) {
    println!("{point}");
    load.replica.variables.push(("FAILPOINTS".into(), format!("{point}=return")));
    run(load);
    load.replica.variables.pop();
    assert!(load.replica.log().contains(&format!("stopping at fail point {point}")));
}

/// The store's own steps are in its tests.
#[test]
#[cfg_attr(not(debug_assertions), ignore = "a release build has no fail points")]
fn stops_on_both_sides_of_each_durable_step() {
    let mut load = Load::new();
    let start = |load: &mut Load| {
        load.replica.spawn();
        load.replica.wait_for_exit();
    };
    for point in ["create_slot.before", "create_slot.after", "ddl.before", "copy.before", "copy.after"] {
        stop_at(&mut load, point, start);
    }
    load.prepare();
    let spills = ["storage.before_spill".into(), "storage.after_spill".into()];
    let steps = ["apply", "prepare", "commit", "ddl", "own_slot", "trim", "follow", "recopy"];
    for point in spills.into_iter().chain(both_sides(&steps)) {
        load.migrates |= point.starts_with("follow");
        stop_at(&mut load, &point, |load| load.round(|replica: &mut Pgsub, _| replica.wait_for_exit()));
    }
    load.check();

    let drop = format!("DROP SUBSCRIPTION {}", load.subscription());
    for point in both_sides(&["drop_slot"]) {
        load.replica.stop();
        stop_at(&mut load, &point, |load| {
            load.replica.start_again();
            assert_eq!(load.replica.error(&drop).code, "08006");
            load.replica.wait_for_exit();
        });
        load.replica.start_again();
        load.catch_up();
    }
    load.replica.run(&drop);
    load.publisher.wait_for_rows("SELECT slot_name FROM pg_replication_slots", &[]);
}
