//! Tests of the store through its public interface.

mod damage;
mod faults;
mod files;
mod locks;
mod model;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use pgsub_types::{Batch, Datum, Interrupt, Value};

use crate::*;

const TREE: TreeId = TreeId(1);
const MEMORY: usize = 64 << 20;

fn open(directory: &tempfile::TempDir, memory_bytes: usize) -> Store {
    Store::open(directory.path(), memory_bytes).unwrap()
}

fn rounds(usual: u32) -> u32 {
    std::env::var("TEST_SEEDS").map_or(usual, |rounds| rounds.parse().unwrap())
}

fn key(number: u64) -> [u8; 8] {
    number.to_be_bytes()
}

fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn load(store: &Store, rows: impl Iterator<Item = (u64, Vec<Value>)>) -> Loaded {
    try_load(store, rows).unwrap()
}

/// Loads rows whose column `n` is the `n`th value.
fn try_load(store: &Store, rows: impl Iterator<Item = (u64, Vec<Value>)>) -> pgsub_types::Result<Loaded> {
    let (keys, rows): (Vec<_>, Vec<_>) = rows.map(|(number, row)| (key(number), row)).unzip();
    let width = rows[0].len();
    let loader = store.loader(&(0..width as ColumnId).collect::<Vec<_>>(), &Interrupt::default());
    let mut stream = loader.stream();
    for (keys, rows) in keys.chunks(1000).zip(rows.chunks(1000)) {
        stream.push(&mut keys.iter().map(|key| &key[..]), &Batch::from_rows(width, rows))?;
    }
    stream.finish()?;
    loader.finish()
}

fn install(store: &Store, tree: TreeId, rows: impl Iterator<Item = (u64, Vec<Value>)>) {
    let mut transaction = store.begin();
    transaction.install(tree, load(store, rows)).unwrap();
    store.wait_durable(transaction.commit().unwrap()).unwrap();
}

/// The keys of a scan, with the given columns.
fn read(mut scan: Scan, columns: &[Column]) -> pgsub_types::Result<Vec<(Vec<u8>, Vec<Value>)>> {
    let mut rows = Vec::new();
    while let Some(chunk) = scan.next_chunk()? {
        let (keys, batch) = (chunk.keys(), chunk.read(columns)?);
        assert!(chunk.rows() > 0 && chunk.rows() == batch.rows);
        rows.extend(
            (0..batch.rows).map(|row| (keys.get(row).bytes().to_vec(), batch.row(row).map(Value::from).collect())),
        );
    }
    Ok(rows)
}

/// Column 0 by key, both as numbers.
fn numbers(view: &View, tree: TreeId) -> BTreeMap<u64, i64> {
    let rows = read(view.scan(tree, ScanOptions::default()), &[Column::new(0)]).unwrap();
    rows.into_iter().map(|(key, row)| (u64::from_be_bytes(key.try_into().unwrap()), row[0].datum().int())).collect()
}

fn put_number(transaction: &mut Transaction, tree: TreeId, at: u64, number: i64) {
    transaction.put(tree, &key(at), &[(0, Datum::Int(number))]).unwrap();
}
