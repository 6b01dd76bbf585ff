//! A stream of numbered commits meets kills, power cuts and a full disk. What is left must be a prefix of them, with
//! all that were confirmed.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};

use pgsub_types::{Result, SqlState};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::disk::FaultyDisk;

/// So little that every kind of background work goes on all the time.
const SMALL_MEMORY: usize = 256 << 10;

/// The rows that commit number `step` sets to `step`; every so often, more than a write set holds.
fn rows_of_step(step: u64) -> impl Iterator<Item = u64> {
    let mut rng = StdRng::seed_from_u64(step);
    (0..if step.is_multiple_of(16) { 600 } else { 20 }).map(move |_| rng.random_range(0..5000))
}

fn steps_done(view: &View) -> u64 {
    view.meta(b"steps").map_or(0, |steps| u64::from_be_bytes((*steps).try_into().unwrap()))
}

/// Returns the step's number if it waited for it to be durable.
fn take_step(store: &Store) -> Result<Option<u64>> {
    let mut transaction = store.begin();
    let step = steps_done(transaction.view()) + 1;
    if step.is_multiple_of(23) {
        transaction
            .install(TREE, try_load(store, rows_of_step(step).map(|at| (at, vec![Value::Int(step as i64)])))?)?;
    } else {
        rows_of_step(step).try_for_each(|at| transaction.put(TREE, &key(at), &[(0, Datum::Int(step as i64))]))?;
    }
    transaction.put_meta(b"steps", &key(step));
    let commit = transaction.commit()?;
    step.is_multiple_of(3).then(|| store.wait_durable(commit).map(|()| step)).transpose()
}

fn check(store: &Store, confirmed: u64) {
    let view = store.snapshot();
    let steps = steps_done(&view);
    assert!(steps >= confirmed, "step {confirmed} was confirmed, but {steps} are left");
    let mut expected = BTreeMap::new();
    expected.extend((1..=steps).flat_map(|step| rows_of_step(step).map(move |at| (at, step as i64))));
    assert!(numbers(&view, TREE) == expected);
}

const VICTIM: &str = "TEST_VICTIM_DIRECTORY";
const FAIL_POINT: &str = "TEST_VICTIM_FAIL_POINT";

/// Runs the named test in a process of its own, where `be_victim_if_asked` takes over.
fn start_victim(
    test: &str,
    directory: &tempfile::TempDir,
    fail_point: &str,
) -> (Child, impl Iterator<Item = u64> + use<>) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([test, "--nocapture"]).env(VICTIM, directory.path()).env(FAIL_POINT, fail_point);
    let mut victim = command.current_dir(directory.path()).stdout(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(victim.stdout.take().unwrap()).lines().map(std::result::Result::unwrap);
    (victim, lines.filter_map(|line| line.rsplit_once("durable ")?.1.parse().ok()))
}

fn be_victim_if_asked() {
    let (Ok(directory), Ok(fail_point)) = (std::env::var(VICTIM), std::env::var(FAIL_POINT)) else { return };
    let store = Store::open(directory.as_ref(), SMALL_MEMORY).unwrap();
    if fail_point == "storage.sync" {
        fail::cfg(&fail_point, "20*off->return").unwrap();
    } else if fail_point.ends_with("swap") {
        fail::cfg_callback(&fail_point, || std::process::abort()).unwrap();
        (0..30).for_each(|_| _ = take_step(&store).unwrap());
        drop(load(&store, (0..12_000).map(|at| (at, vec![format!("{at:900}").into()]))));
        wait_until("the file is copied", || false);
    } else {
        let passes = AtomicU32::new(0);
        let stop_at_third = move || {
            if passes.fetch_add(1, Ordering::Relaxed) == 2 {
                std::process::abort();
            }
        };
        fail::cfg_callback(&fail_point, stop_at_third).unwrap();
    }
    for _ in 0..100_000 {
        if let Some(step) = take_step(&store).unwrap() {
            println!("durable {step}");
        }
    }
    std::process::exit(0);
}

#[test]
fn kills_at_random_moments() {
    be_victim_if_asked();
    let (directory, mut rng) = (tempfile::tempdir().unwrap(), StdRng::seed_from_u64(2));
    for _ in 0..rounds(12) {
        let (mut victim, mut confirmed) = start_victim("kills_at_random_moments", &directory, "none");
        let seen = confirmed.nth(rng.random_range(0..25)).unwrap();
        std::thread::sleep(Duration::from_micros(rng.random_range(0..10_000)));
        victim.kill().unwrap();
        victim.wait().unwrap();
        check(&open(&directory, MEMORY), confirmed.last().unwrap_or(seen));
    }
}

/// The last point is a failed fsync, which must stop the process by itself.
#[test]
#[cfg_attr(not(debug_assertions), ignore = "a release build has no fail points")]
fn stops_at_each_fail_point() {
    const SIGABRT: i32 = 6;
    be_victim_if_asked();
    let directory = tempfile::tempdir().unwrap();
    let points = "log.before_write log.after_write blocks.before_write blocks.after_write blocks.before_delete \
        before_spill after_spill fold.before_publish fold.after_publish merge.before_publish merge.after_publish before_swap \
        after_swap sync";
    for point in points.split(' ') {
        let (mut victim, confirmed) = start_victim("stops_at_each_fail_point", &directory, &format!("storage.{point}"));
        let confirmed = confirmed.last().unwrap_or(0);
        assert_eq!(victim.wait().unwrap().signal(), Some(SIGABRT), "{point}");
        check(&open(&directory, MEMORY), confirmed);
    }
}

#[test]
fn power_cuts() {
    let (directory, mut rng) = (tempfile::tempdir().unwrap(), StdRng::seed_from_u64(3));
    let disk = FaultyDisk::mount(directory.path());
    let (store, confirmed, is_over) = (open(&directory, SMALL_MEMORY), AtomicU64::new(0), AtomicBool::new(false));
    let remains = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                confirmed.fetch_max(take_step(&store).unwrap().unwrap_or(0), Ordering::SeqCst);
            }
        });
        let cut = |_| {
            std::thread::sleep(Duration::from_micros(rng.random_range(0..20_000)));
            let (remains, confirmed) = (tempfile::tempdir().unwrap(), confirmed.load(Ordering::SeqCst));
            let share_lost = [1.0, 0.5, 0.1][rng.random_range(0..3)];
            disk.cut_power(remains.path(), || rng.random_bool(share_lost));
            (remains, confirmed)
        };
        let remains: Vec<_> = (0..rounds(30)).map(cut).collect();
        is_over.store(true, Ordering::Relaxed);
        remains
    });
    remains.iter().for_each(|(remains, confirmed)| check(&open(remains, MEMORY), *confirmed));
}

#[test]
fn a_full_disk_refuses_writes_until_there_is_room_and_reads_go_on() {
    let directory = tempfile::tempdir().unwrap();
    let disk = FaultyDisk::mount(directory.path());
    let store = open(&directory, SMALL_MEMORY);
    for round in 0..rounds(5) {
        (0..40 + round).for_each(|_| _ = take_step(&store).unwrap());
        disk.set_full(true);
        wait_until("a write is refused", || take_step(&store).is_err_and(|error| error.state == SqlState::DISK_FULL));
        check(&store, 0);
        disk.set_full(false);
        wait_until("writes resume", || take_step(&store).is_ok_and(|confirmed| confirmed.is_some()));
    }
    let steps = steps_done(&store.snapshot());
    store.close().unwrap();
    check(&open(&directory, MEMORY), steps);
}

#[test]
fn a_spill_that_fails_harms_only_the_writes_that_are_kept() {
    let directory = tempfile::tempdir().unwrap();
    let disk = FaultyDisk::mount(directory.path());
    let store = open(&directory, SMALL_MEMORY);
    let mut large = vec![0; SMALL_MEMORY];
    StdRng::seed_from_u64(1).fill(&mut large[..]);
    disk.set_full(true);
    for is_undone in [false, true] {
        let mut transaction = store.begin();
        put_number(&mut transaction, TREE, 1, 1);
        let savepoint = transaction.savepoint();
        transaction.put(TREE, &key(2), &[(1, Datum::Bytes(&large))]).unwrap();
        if is_undone {
            transaction.rollback_to(&savepoint);
        }
        assert_eq!(transaction.commit().is_ok(), is_undone);
    }
    disk.set_full(false);
    assert_eq!(numbers(&store.snapshot(), TREE), BTreeMap::from([(1, 1)]));
}
