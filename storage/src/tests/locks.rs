use pgsub_types::{InterruptReason, SqlState};

use super::*;

const A: LockTag = LockTag::Object(1);
const B: LockTag = LockTag::Object(2);

fn lockers<const N: usize>(manager: &LockManager) -> [Locker; N] {
    std::array::from_fn(|index| manager.locker(index as i32, Interrupt::default()))
}

fn wait_until_blocked(manager: &LockManager, process_id: i32) {
    wait_until("the locker waits", || !manager.blockers_of(process_id).is_empty());
}

fn try_lock(locker: &mut Locker, tag: LockTag, mode: LockMode) -> bool {
    locker.lock(tag, mode, Wait::Never).unwrap()
}

/// As in the chapter "Explicit Locking" of PostgreSQL's manual.
#[test]
fn modes_conflict_as_in_postgresql() {
    use LockMode::*;
    let [mut holder, mut asker] = lockers(&LockManager::default());
    let modes = [
        AccessShare,
        RowShare,
        RowExclusive,
        ShareUpdateExclusive,
        Share,
        ShareRowExclusive,
        Exclusive,
        AccessExclusive,
    ];
    let table = [".......X", "......XX", "....XXXX", "...XXXXX", "..XX.XXX", "..XXXXXX", ".XXXXXXX", "XXXXXXXX"];
    for (held, line) in modes.into_iter().zip(table) {
        assert!(try_lock(&mut holder, A, held));
        assert_eq!(String::from_iter(modes.map(|mode| if try_lock(&mut asker, A, mode) { '.' } else { 'X' })), line);
        holder.release_all();
        asker.release_all();
    }
    let modes = [RowLockMode::KeyShare, RowLockMode::Share, RowLockMode::NoKeyUpdate, RowLockMode::Update];
    for (held, line) in modes.into_iter().zip(["...X", "..XX", ".XXX", "XXXX"]) {
        assert!(holder.lock_row(TREE, b"k", held, Wait::Never).unwrap());
        let marks = modes.map(|mode| if asker.lock_row(TREE, b"k", mode, Wait::Never).unwrap() { '.' } else { 'X' });
        assert_eq!(String::from_iter(marks), line);
        holder.release_all();
        asker.release_all();
    }
}

#[test]
fn locks_last_as_long_as_their_scope() {
    let manager = LockManager::default();
    let [mut holder, mut asker] = lockers(&manager);
    try_lock(&mut holder, A, LockMode::Share);
    let mark = holder.mark();
    try_lock(&mut holder, A, LockMode::Share);
    try_lock(&mut holder, A, LockMode::AccessExclusive);
    holder.release_to(mark);
    assert_eq!(manager.status(), [LockStatus { tag: A, mode: LockMode::Share, process_id: 0, granted: true }]);

    for _ in 0..2 {
        holder.lock_for_session(B, LockMode::Exclusive, Wait::Never).unwrap();
    }
    try_lock(&mut holder, B, LockMode::Exclusive);
    holder.release_all();
    assert!(holder.unlock_for_session(B, LockMode::Exclusive) && !try_lock(&mut asker, B, LockMode::Share));
    try_lock(&mut holder, B, LockMode::Exclusive);
    assert!(holder.unlock_for_session(B, LockMode::Exclusive) && !try_lock(&mut asker, B, LockMode::Share));
    assert!(!holder.unlock_for_session(B, LockMode::Exclusive));
    drop(holder);
    assert_eq!(manager.status(), []);
}

#[test]
fn a_wait_ends_by_time_out_or_interrupt() {
    let (manager, interrupt) = (LockManager::default(), Interrupt::default());
    let ([mut holder], mut asker) = (lockers(&manager), manager.locker(9, interrupt.clone()));
    try_lock(&mut holder, A, LockMode::Exclusive);
    let error = asker.lock(A, LockMode::Share, Wait::For(Duration::from_millis(5))).unwrap_err();
    assert_eq!(error.state, SqlState::LOCK_NOT_AVAILABLE);
    interrupt.raise(InterruptReason::Cancel);
    assert_eq!(asker.lock(A, LockMode::Share, Wait::Forever).unwrap_err().state, SqlState::QUERY_CANCELED);
    assert_eq!(manager.status().len(), 1);
}

#[test]
fn readers_queue_behind_a_writer_unless_that_would_deadlock() {
    let manager = LockManager::default();
    let [mut reader, mut writer, mut late] = lockers(&manager);
    try_lock(&mut reader, A, LockMode::AccessShare);
    try_lock(&mut late, B, LockMode::Exclusive);
    std::thread::scope(|scope| {
        scope.spawn(move || writer.lock(A, LockMode::AccessExclusive, Wait::Forever).unwrap());
        wait_until_blocked(&manager, 1);
        assert!(!try_lock(&mut late, A, LockMode::AccessShare) && try_lock(&mut reader, A, LockMode::RowExclusive));
        scope.spawn(move || reader.lock(B, LockMode::Exclusive, Wait::Forever).unwrap());
        scope.spawn(move || late.lock(A, LockMode::AccessShare, Wait::Forever).unwrap());
    });
}

#[test]
fn the_privileged_locker_is_not_the_deadlock_victim() {
    let manager = LockManager::default();
    let [mut apply, mut session] = lockers(&manager);
    apply.set_privileged(None);
    apply.lock_row(TREE, b"a", RowLockMode::Update, Wait::Never).unwrap();
    session.lock_row(TREE, b"b", RowLockMode::Update, Wait::Never).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(move || apply.lock_row(TREE, b"b", RowLockMode::Update, Wait::Forever).unwrap());
        wait_until_blocked(&manager, 0);
        let error = session.lock_row(TREE, b"a", RowLockMode::Update, Wait::Forever).unwrap_err();
        assert_eq!(error.state, SqlState::DEADLOCK_DETECTED);
        session.release_all();
    });
}

#[test]
fn the_privileged_locker_interrupts_those_in_its_way() {
    let (manager, interrupt) = (LockManager::default(), Interrupt::default());
    let ([mut apply], mut session) = (lockers(&manager), manager.locker(9, interrupt.clone()));
    apply.set_privileged(Some(Duration::from_millis(10)));
    try_lock(&mut session, A, LockMode::AccessExclusive);
    std::thread::scope(|scope| {
        scope.spawn(move || apply.lock(A, LockMode::RowExclusive, Wait::Forever).unwrap());
        wait_until("it is interrupted", || interrupt.reason() == Some(InterruptReason::ReplicationConflict));
        session.release_all();
    });
}

#[test]
fn very_many_row_locks_become_one_on_the_tree() {
    let [mut bulk, mut other] = lockers(&LockManager::default());
    let try_row =
        |locker: &mut Locker, tree, at| locker.lock_row(tree, &key(at), RowLockMode::Update, Wait::Never).unwrap();
    assert!(try_row(&mut other, TREE, u64::MAX));
    assert!((0..110_000).all(|at| try_row(&mut bulk, TREE, at)));
    assert!(!try_row(&mut other, TREE, 109_999) && !try_row(&mut other, TREE, 500_000));
    assert!(try_row(&mut other, TreeId(2), 1) && try_row(&mut other, TREE, u64::MAX));
    assert!(!try_row(&mut bulk, TREE, u64::MAX));
    bulk.release_all();
    assert!(try_row(&mut other, TREE, 109_999));
}
