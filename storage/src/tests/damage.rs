//! Stored bytes are damaged at random. That may give an error, but never a panic or other rows.

use pgsub_types::SqlState;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::block::StoredBlock;
use crate::codec::unseal;
use crate::disk::Database;

const FILES: [&str; 4] = ["log.redb", "blocks.redb", "log.tail", "FORMAT"];
const PAGE_BYTES: usize = 4096;

fn damage(rng: &mut StdRng, bytes: &mut [u8], at: usize) {
    match rng.random_range(0..4) {
        0 => bytes[at] = bytes[at].wrapping_sub(1),
        1 => bytes[at] ^= 1 << rng.random_range(0..8),
        _ => {
            let filler = *[0, 0xff].choose(rng).unwrap();
            bytes[at..].iter_mut().take(rng.random_range(1..12)).for_each(|byte| *byte = filler);
        }
    }
}

fn seeds(usual: u32) -> impl Iterator<Item = (u64, StdRng)> {
    (0..u64::from(rounds(usual))).map(|seed| (seed, StdRng::seed_from_u64(seed)))
}

type Content = (Vec<(Vec<u8>, Vec<Value>)>, usize);

fn content(store: &Store) -> pgsub_types::Result<Content> {
    let (view, columns) = (store.snapshot(), Vec::from_iter((0..7).map(Column::new)));
    Ok((read(view.scan(TREE, ScanOptions::default()), &columns)?, view.meta_with_prefix(&[]).len()))
}

/// A run, and changes to it in the log.
fn sample_directory() -> (tempfile::TempDir, Content) {
    let directory = tempfile::tempdir().unwrap();
    let store = open(&directory, MEMORY);
    install(&store, TREE, (1..=200).map(|at| (at, files::sample_row(at))));
    for at in 0..10 {
        let mut transaction = store.begin();
        put_number(&mut transaction, TREE, at * 30, -1);
        transaction.put_meta(&key(at), b"value");
        store.wait_durable(transaction.commit().unwrap()).unwrap();
    }
    let sound = content(&store).unwrap();
    store.close().unwrap();
    (directory, sound)
}

fn read_files(directory: &tempfile::TempDir) -> [Vec<u8>; 4] {
    FILES.map(|name| std::fs::read(directory.path().join(name)).unwrap())
}

fn assert_refused_or_sound(files: [Vec<u8>; 4], sound: &Content, about: &str) {
    let copy = tempfile::tempdir().unwrap();
    FILES.iter().zip(files).for_each(|(name, bytes)| std::fs::write(copy.path().join(name), bytes).unwrap());
    match Store::open(copy.path(), MEMORY).and_then(|store| content(&store)) {
        Ok(found) => assert!(found == *sound, "{about} gives other rows"),
        Err(error) => {
            assert!([SqlState::DATA_CORRUPTED, SqlState::IO_ERROR].contains(&error.state), "{about}: {error}")
        }
    }
}

#[test]
fn damaged_files_give_an_error_or_the_same_rows() {
    let (directory, sound) = sample_directory();
    let files = read_files(&directory);
    let in_use =
        [0, 1].map(|file| Vec::from_iter((0..files[file].len()).filter(|&at| !matches!(files[file][at], 0 | 0xff))));
    for (seed, mut rng) in seeds(60) {
        let (mut files, file) = (files.clone(), rng.random_range(0..2));
        // The start of a page describes the rest.
        let at = *in_use[file].choose(&mut rng).unwrap();
        let at = if rng.random() { at } else { at / PAGE_BYTES * PAGE_BYTES + rng.random_range(0..64) };
        damage(&mut rng, &mut files[file], at);
        assert_refused_or_sound(files, &sound, &format!("seed {seed}, byte {at} of {}", FILES[file]));
    }
}

#[test]
fn a_page_of_the_log_that_has_lost_entries_is_noticed() {
    let (directory, sound) = sample_directory();
    let files = read_files(&directory);
    let pages = files[0].chunks(PAGE_BYTES).enumerate().filter(|(_, page)| page.windows(5).any(|it| it == b"value"));
    let starts: Vec<_> = pages.map(|(number, _)| number * PAGE_BYTES).collect();
    assert!(!starts.is_empty());
    for at in starts.into_iter().flat_map(|start| (start..start + 64).step_by(2)) {
        let mut files = files.clone();
        files[0][at..at + 8].fill(0);
        assert_refused_or_sound(files, &sound, &format!("byte {at}"));
    }
}

/// As if the checksum had missed it.
#[test]
fn no_damaged_block_panics_its_parser() {
    let (directory, _) = sample_directory();
    let pages = Database::open(directory.path().join("blocks.redb"), 0, false).unwrap().entries_after(&[], 1).unwrap();
    let sound = unseal(&pages[0].0, &pages[0].1).unwrap();
    assert_eq!(StoredBlock::parse(sound).unwrap().copy(ColumnMask::ALL).rows(), 200);
    for (_, mut rng) in seeds(60) {
        for _ in 0..300 {
            let mut bytes = sound[..if rng.random() { sound.len() } else { rng.random_range(1..sound.len()) }].to_vec();
            let at = rng.random_range(0..bytes.len());
            damage(&mut rng, &mut bytes, at);
            _ = StoredBlock::parse(&bytes).map(|block| block.copy(ColumnMask::ALL));
        }
    }
}
