//! What is on disk: after damage, after a drop, and byte for byte.

use std::os::unix::fs::{MetadataExt, PermissionsExt};

use pgsub_types::SqlState;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::*;
use crate::disk::Database;

fn disk_bytes(directory: &tempfile::TempDir) -> u64 {
    directory.path().read_dir().unwrap().map(|entry| entry.unwrap().metadata().unwrap().blocks() * 512).sum()
}

fn noise(rng: &mut StdRng, len: usize) -> Value {
    let mut bytes = vec![0; len];
    rng.fill_bytes(&mut bytes);
    bytes.into()
}

#[test]
fn the_directory_is_private_locked_and_versioned() {
    let parent = tempfile::tempdir().unwrap();
    let path = parent.path().join("data");
    let store = Store::open(&path, MEMORY).unwrap();
    let mode = |name: &str| path.join(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(["", "FORMAT", "log.redb", "log.tail", "blocks.redb"].map(mode), [0o700, 0o600, 0o600, 0o600, 0o600]);
    assert_eq!(Store::open(&path, MEMORY).err().unwrap().state, SqlState::OBJECT_IN_USE);
    let mut late = store.begin();
    late.put_meta(b"a", b"b");
    store.close().unwrap();
    assert_eq!(late.commit().unwrap_err().state, SqlState::ADMIN_SHUTDOWN);

    let log = std::fs::read(path.join("log.redb")).unwrap();
    std::fs::write(path.join("FORMAT"), "pgsub 99\n").unwrap();
    assert!(Store::open(&path, MEMORY).err().unwrap().detail.as_ref().unwrap().contains("pgsub 99"));
    std::fs::remove_file(path.join("FORMAT")).unwrap();
    assert!(Store::open(&path, MEMORY).err().unwrap().message.contains("no file FORMAT"));
    assert!(std::fs::read(path.join("log.redb")).unwrap() == log);
}

#[test]
fn a_damaged_block_is_an_error_and_the_tree_can_be_replaced() {
    let directory = tempfile::tempdir().unwrap();
    let rows = || (0..3000).map(|at| (at, vec![Value::Int(1), format!("row number {at} of many").into()]));
    install(&open(&directory, MEMORY), TREE, rows());
    let path = directory.path().join("blocks.redb");
    let mut bytes = std::fs::read(&path).unwrap();
    let position = bytes.windows(15).position(|window| window == b"row number 2900").unwrap();
    bytes[position + 11] = b'3';
    std::fs::write(path, bytes).unwrap();

    let store = open(&directory, MEMORY);
    assert!(store.snapshot().get(TREE, &key(1)).unwrap().is_some());
    assert_eq!(store.snapshot().get(TREE, &key(2900)).err().unwrap().state, SqlState::DATA_CORRUPTED);
    assert_eq!(
        read(store.snapshot().scan(TREE, ScanOptions::default()), &[]).unwrap_err().state,
        SqlState::DATA_CORRUPTED
    );
    let mut transaction = store.begin();
    transaction.clear(TREE);
    transaction.install(TREE, load(&store, rows())).unwrap();
    transaction.commit().unwrap();
    assert_eq!(numbers(&store.snapshot(), TREE).len(), 3000);
}

#[test]
fn the_logs_tail_may_lose_its_last_frame_and_no_other() {
    let directory = tempfile::tempdir().unwrap();
    let store = open(&directory, MEMORY);
    ["first", "second"].iter().for_each(|name| store.write_meta(name.as_bytes(), Some(b"")).unwrap());
    let open_copy_without = |spoiled: &[u8]| {
        let copy = tempfile::tempdir().unwrap();
        for name in ["FORMAT", "log.redb", "log.tail", "blocks.redb"] {
            let mut bytes = std::fs::read(directory.path().join(name)).unwrap();
            if let Some(position) = bytes.windows(spoiled.len()).position(|it| it == spoiled && name == "log.tail") {
                bytes[position] ^= 1;
            }
            std::fs::write(copy.path().join(name), bytes).unwrap();
        }
        Store::open(copy.path(), MEMORY)
            .map(|store| store.snapshot().meta_with_prefix(&[]).len())
            .map_err(|it| it.state)
    };
    assert_eq!(open_copy_without(b"nothing"), Ok(2));
    assert_eq!(open_copy_without(b"second"), Ok(1));
    assert_eq!(open_copy_without(b"first"), Err(SqlState::DATA_CORRUPTED));
}

#[test]
fn blocks_that_trees_share_last_as_long_as_any_of_them() {
    let directory = tempfile::tempdir().unwrap();
    let store = open(&directory, MEMORY);
    let loaded = load(&store, (0..50_000).map(|at| (at, vec![Value::Int(at as i64 * at as i64)])));
    let mut transaction = store.begin();
    (1..=3).for_each(|tree| transaction.install(TreeId(tree), loaded.clone()).unwrap());
    transaction.commit().unwrap();
    store.close().unwrap();

    for cleared in 1..=2 {
        let store = open(&directory, MEMORY);
        let mut transaction = store.begin();
        transaction.clear(TreeId(cleared));
        transaction.commit().unwrap();
        assert_eq!(store.snapshot().estimate(TreeId(cleared), &KeyRange::all()).rows, 0);
        store.delete_released_blocks();
        assert_eq!(numbers(&store.snapshot(), TreeId(3)).len(), 50_000);
    }
}

#[test]
fn space_comes_back_once_nothing_can_read_it() {
    let (directory, mut rng) = (tempfile::tempdir().unwrap(), StdRng::seed_from_u64(1));
    let mut rows =
        |count| (0..count).map(|at| (at, vec![Value::Int(1), noise(&mut rng, 500)])).collect::<Vec<_>>().into_iter();
    let store = open(&directory, 4 << 20);
    let never_installed = load(&store, rows(20_000));
    install(&store, TREE, rows(20_000));
    install(&store, TreeId(2), rows(1000));
    store.close().unwrap();
    drop(never_installed);
    assert!(disk_bytes(&directory) > 20 << 20);

    let store = open(&directory, 4 << 20);
    let (old_view, mut transaction) = (store.snapshot(), store.begin());
    transaction.clear(TREE);
    transaction.commit().unwrap();
    wait_until("the orphans are gone", || disk_bytes(&directory) < 15 << 20);
    assert_eq!(numbers(&old_view, TREE).len(), 20_000);
    drop(old_view);
    wait_until("the dropped tree is gone", || disk_bytes(&directory) < 5 << 20);
    drop(store);
    assert_eq!(numbers(&open(&directory, MEMORY).snapshot(), TreeId(2)).len(), 1000);
}

/// Rows that call for every encoding of a block.
pub(super) fn sample_row(at: u64) -> Vec<Value> {
    vec![
        Value::Int(at as i64 * 1000 + at as i64 % 3),
        if at == 9 { Value::Null } else { Value::Bool(at.is_multiple_of(2)) },
        ["new", "paid"][at as usize % 2].into(),
        at.to_string().into(),
        Value::Decimal { units: if at == 7 { 1 << 40 } else { 150 }, scale: 2 },
        Value::Float(0.5),
        if at == 3 { "large ".repeat(200).into() } else { Value::Null },
    ]
}

/// Each line of `format_1.hex` is a file's name, a key and a value, as the first release wrote them.
#[test]
fn format_1_opens() {
    assert_opens("pgsub 1\n", include_str!("format_1.hex"));
}

/// `format_2.hex` moves the list of the run's blocks to a page.
#[test]
fn format_2_opens() {
    assert_opens("pgsub 2\n", concat!(include_str!("format_1.hex"), include_str!("format_2.hex")));
}

/// `format_3.hex` has the large value as a zstd frame.
#[test]
fn format_3_opens() {
    assert_opens("pgsub 3\n", concat!(include_str!("format_1.hex"), include_str!("format_3.hex")));
}

fn assert_opens(format: &str, entries: &str) {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("FORMAT"), format).unwrap();
    for line in entries.lines() {
        let [name, key, value] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let entry = (hex::decode(key).unwrap(), hex::decode(value).unwrap());
        Database::open(directory.path().join(name), 0, false).unwrap().put_all(&[entry]).unwrap();
    }
    let store = open(&directory, MEMORY);
    let rows = read(store.snapshot().scan(TREE, ScanOptions::default()), &Vec::from_iter((0..7).map(Column::new)));
    assert_eq!(rows.unwrap(), Vec::from_iter((1..=64).map(|at| (key(at).to_vec(), sample_row(at)))));
    assert_eq!(store.snapshot().meta(b"name").as_deref(), Some(&b"value"[..]));
    assert_eq!(std::fs::read_to_string(directory.path().join("FORMAT")).unwrap(), "pgsub 3\n");
}
