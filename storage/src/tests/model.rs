//! Random work on a store with very little memory, so that it spills, folds and merges all the time, against a map.

use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, RngExt, SeedableRng};

use super::*;

type ModelRow = BTreeMap<ColumnId, Value>;
type ModelTree = BTreeMap<Vec<u8>, ModelRow>;
type Model = [ModelTree; 3];

const COLUMNS: [ColumnId; 7] = [0, 1, 2, 3, 7, 300, u32::MAX];

struct Generator {
    rng: StdRng,
    keys: u64,
}

impl Generator {
    /// Each tree has keys of another shape.
    fn key_of(tree: usize, number: u64) -> Vec<u8> {
        match tree {
            0 => key(number * 3).to_vec(),
            1 => "x"
                .repeat(number as usize % 3)
                .into_bytes()
                .into_iter()
                .chain((number / 3).to_string().bytes().skip(1))
                .collect(),
            _ => [&[7; 17][..], &key(number % 11), &[255, 0], &key(number.wrapping_mul(0x9e37_79b9))].concat(),
        }
    }

    fn key(&mut self, tree: usize) -> Vec<u8> {
        Self::key_of(tree, self.rng.random_range(0..self.keys))
    }

    /// A key, or something near one.
    fn probe(&mut self, tree: usize) -> Vec<u8> {
        let mut key = self.key(tree);
        let position = self.rng.random_range(0..=key.len());
        match self.rng.random_range(0..8) {
            0 => key.truncate(position),
            1 => key.push(self.rng.random()),
            2 if position < key.len() => key[position] = self.rng.random(),
            _ => {}
        }
        key
    }

    fn value(&mut self, column: ColumnId, key: &[u8]) -> Value {
        let rng = &mut self.rng;
        let near_key = key.iter().rev().take(2).rev().fold(0, |sum, &byte| sum * 256 + i64::from(byte));
        match (column, rng.random_range(0..100)) {
            (_, 0..3) => Value::Null,
            (0, _) => Value::Int(near_key),
            (1, 3..8) => Value::Int(*[i64::MIN, i64::MAX, rng.random()].choose(rng).unwrap()),
            (1, _) => Value::Int(42),
            (2, _) => (*["", "new", "paid", "shipped"].choose(rng).unwrap()).into(),
            (3, _) => Value::Decimal { units: near_key * 7 - rng.random_range(0..500), scale: 2 },
            (7, 3) => {
                let mut bytes = vec![b'a'; rng.random_range(1000..50_000)];
                let noise = rng.random_range(0..bytes.len());
                rng.fill_bytes(&mut bytes[..noise]);
                bytes.into()
            }
            (7, _) => format!("text {}", rng.random::<u64>() >> rng.random_range(0..64)).into(),
            (300, _) => Value::Float(rng.random::<f64>() - 0.5),
            (_, 3..30) => Value::Bool(rng.random()),
            (_, 30..60) => Value::Decimal { units: rng.random(), scale: rng.random() },
            _ => "mixed".into(),
        }
    }

    fn columns(&mut self) -> Vec<ColumnId> {
        let share = *[0.0, 0.5, 0.9, 1.0].choose(&mut self.rng).unwrap();
        let mut columns: Vec<_> = COLUMNS.into_iter().filter(|_| self.rng.random_bool(share)).collect();
        columns.shuffle(&mut self.rng);
        columns
    }

    fn columns_to_read(&mut self) -> Vec<Column> {
        let columns = self.columns();
        columns
            .into_iter()
            .map(|id| Column { id, missing: [Value::Null, self.value(id, b"")].choose(&mut self.rng).unwrap().clone() })
            .collect()
    }

    fn write(&mut self, store: &Store, transaction: &mut Transaction, model: &mut Model) {
        let tree = self.rng.random_range(0..model.len());
        let (id, model) = (TreeId(tree as u64), &mut model[tree]);
        let (count, columns) = (*[1, 5, 100, 700].choose(&mut self.rng).unwrap(), self.columns());
        let first = self.rng.random_range(0..self.keys);
        let keys: Vec<_> = match self.rng.random() {
            true => (0..count).map(|_| self.key(tree)).collect(),
            false => (first..first + count).map(|number| Self::key_of(tree, number)).collect(),
        };
        match self.rng.random_range(0..40) {
            0 => {
                transaction.clear(id);
                model.clear();
            }
            1..6 => self.load(store, transaction, tree, model),
            6..15 => keys.iter().for_each(|key| {
                transaction.delete(id, key).unwrap();
                model.remove(key);
            }),
            _ => keys.into_iter().for_each(|key| {
                let row: Vec<_> = columns.iter().map(|&column| (column, self.value(column, &key))).collect();
                transaction
                    .put(id, &key, &row.iter().map(|(id, value)| (*id, value.datum())).collect::<Vec<_>>())
                    .unwrap();
                model.insert(key, row.into_iter().collect());
            }),
        }
    }

    fn load(&mut self, store: &Store, transaction: &mut Transaction, tree: usize, model: &mut ModelTree) {
        let columns = self.columns();
        let mut loaded = ModelTree::new();
        for _ in 0..self.rng.random_range(0..self.keys * 2) {
            let key = self.key(tree);
            loaded.insert(key.clone(), columns.iter().map(|&column| (column, self.value(column, &key))).collect());
        }
        let mut rows: Vec<_> = loaded.iter().collect();
        let duplicate = rows.choose(&mut self.rng).copied().filter(|_| self.rng.random_bool(0.3));
        rows.extend(duplicate);
        let shuffled = *[0, rows.len() / 10, rows.len()].choose(&mut self.rng).unwrap();
        rows[..shuffled].shuffle(&mut self.rng);

        let loader = store.loader(&columns, &Interrupt::default());
        let mut streams: Vec<_> = (0..self.rng.random_range(1..4)).map(|_| loader.stream()).collect();
        for rows in rows.chunks(self.rng.random_range(1..900)) {
            let values: Vec<Vec<_>> =
                rows.iter().map(|(_, row)| columns.iter().map(|id| row[id].clone()).collect()).collect();
            let stream = self.rng.random_range(0..streams.len());
            streams[stream]
                .push(&mut rows.iter().map(|(key, _)| &key[..]), &Batch::from_rows(columns.len(), &values))
                .unwrap();
        }
        streams.into_iter().for_each(|stream| stream.finish().unwrap());
        let result = loader.finish().unwrap();
        assert_eq!((result.rows(), result.duplicate()), (loaded.len() as u64, duplicate.map(|(key, _)| &key[..])));
        transaction.install(TreeId(tree as u64), result).unwrap();
        model.extend(loaded);
    }

    fn check(&mut self, view: &View, model: &Model) {
        let tree = self.rng.random_range(0..model.len());
        let (id, model, columns) = (TreeId(tree as u64), &model[tree], self.columns_to_read());
        let project = |row: &ModelRow| -> Vec<Value> {
            columns.iter().map(|column| row.get(&column.id).unwrap_or(&column.missing).clone()).collect()
        };

        let mut probes: Vec<_> = (0..40).map(|_| self.probe(tree)).collect();
        probes[..20].sort();
        for key in &probes {
            let row = view.get(id, key).unwrap();
            let cells = row
                .as_ref()
                .map(|row| row.cells().unwrap().into_iter().map(|(id, datum)| (id, datum.into())).collect());
            assert_eq!(cells.as_ref(), model.get(key));
            let datums = row.as_ref().map(|row| row.datums(&columns).unwrap().into_iter().map(Value::from).collect());
            assert_eq!(datums, model.get(key).map(project));
        }
        let (found, batch) = view.get_many(id, &mut probes.iter().map(|key| &key[..]), &columns).unwrap();
        let rows = (0..batch.rows).map(|row| batch.row(row).map(Value::from).collect::<Vec<_>>());
        let expected = (0..).zip(&probes).filter_map(|(position, key)| Some((position, project(model.get(key)?))));
        assert!(found.into_iter().zip(rows).eq(expected));

        let range = match self.rng.random_range(0..4) {
            0 => KeyRange::all(),
            1 => KeyRange::prefix(&self.probe(tree)),
            _ => {
                KeyRange { start: self.probe(tree), end: Some(self.probe(tree)).filter(|_| self.rng.random_bool(0.7)) }
            }
        };
        let in_range = model.iter().filter(|(key, _)| **key >= range.start && range.ends_after(key));
        let mut expected: Vec<_> = in_range.map(|(key, row)| (key.clone(), project(row))).collect();
        assert!(view.estimate(id, &range).rows > 0 || expected.is_empty());
        let scan =
            |range: KeyRange| read(view.scan(id, ScanOptions { range, ..Default::default() }), &columns).unwrap();
        assert!(view.split(id, &range, 200).into_iter().flat_map(scan).eq(expected.iter().cloned()));

        let (backward, expected_rows) =
            (self.rng.random(), [None, Some(1), Some(50)].choose(&mut self.rng).copied().flatten());
        if backward {
            expected.reverse();
        }
        let options = ScanOptions { range, backward, expected_rows, ..Default::default() };
        let narrow = ScanOptions {
            columns: columns.iter().map(|column| column.id).collect(),
            footprint: self.rng.random_bool(0.5).then(crate::Footprint::default),
            ..options.clone()
        };
        assert!(read(view.scan(id, narrow), &columns).unwrap() == expected);
        assert!(read(view.scan(id, options.clone()), &columns).unwrap() == expected);
        self.check_selections(view.scan(id, options.clone()), &columns, &expected);

        let (least, most) = (self.rng.random_range(0..self.keys as i64 * 3), self.rng.random_range(0..20_000));
        let bounds = vec![
            ColumnBounds { column: 0, min: Value::Int(least), max: Value::Null },
            ColumnBounds { column: 3, min: Value::Null, max: Value::Decimal { units: most, scale: 1 } },
        ];
        let is_within = |(key, _): &&(Vec<u8>, Vec<Value>)| match (model[key].get(&0), model[key].get(&3)) {
            (Some(&Value::Int(number)), Some(&Value::Decimal { units, .. })) => number >= least && units <= most * 10,
            (None, None) => true,
            _ => false,
        };
        let bounded = read(view.scan(id, ScanOptions { bounds, ..options }), &columns).unwrap();
        assert!(bounded.iter().all(|(key, row)| project(&model[key]) == *row));
        assert!(bounded.iter().filter(is_within).eq(expected.iter().filter(is_within)));
    }

    fn check_selections(&mut self, mut scan: Scan, columns: &[Column], mut expected: &[(Vec<u8>, Vec<Value>)]) {
        while let Some(chunk) = scan.next_chunk().unwrap() {
            let share = *[0.01, 0.6].choose(&mut self.rng).unwrap();
            let mut selection: Vec<_> = (0..chunk.rows() as u32).filter(|_| self.rng.random_bool(share)).collect();
            if self.rng.random_bool(0.2) {
                selection.shuffle(&mut self.rng);
            }
            let selected = chunk.select(&selection);
            let (keys, batch) = (selected.keys(), selected.read(columns).unwrap());
            for (row, (key, values)) in selection.iter().map(|&row| &expected[row as usize]).enumerate() {
                assert_eq!(keys.get(row).bytes(), key);
                assert!(batch.row(row).eq(values.iter().map(Value::datum)));
                assert!(selected.row(row).datums(columns).unwrap().into_iter().eq(batch.row(row)));
            }
            expected = &expected[chunk.rows()..];
        }
    }
}

fn run(seed: u64) {
    let mut rng = StdRng::seed_from_u64(seed);
    let memory_bytes = *[256 << 10, 1 << 20, 16 << 20].choose(&mut rng).unwrap();
    let mut generator = Generator { keys: *[40, 1500, 5000].choose(&mut rng).unwrap(), rng };
    let directory = tempfile::tempdir().unwrap();
    let mut store = open(&directory, memory_bytes);
    let (mut committed, mut old_views) = (Model::default(), Vec::new());
    for _ in 0..25 {
        let (mut transaction, mut model) = (store.begin(), committed.clone());
        let mut savepoint = (transaction.savepoint(), model.clone());
        for _ in 0..generator.rng.random_range(1..6) {
            generator.write(&store, &mut transaction, &mut model);
            match generator.rng.random_range(0..12) {
                0 => savepoint = (transaction.savepoint(), model.clone()),
                1 => {
                    transaction.rollback_to(&savepoint.0);
                    model = savepoint.1.clone();
                }
                2 => old_views.push((transaction.view().clone(), model.clone())),
                3 => generator.check(transaction.view(), &model),
                _ => {}
            }
        }
        if generator.rng.random_bool(0.9) {
            transaction.commit().unwrap();
            committed = model;
        }
        if generator.rng.random_bool(0.15) {
            old_views.drain(..).for_each(|(view, model)| generator.check(&view, &model));
            store.close().unwrap();
            store = open(&directory, memory_bytes);
        }
        generator.check(&store.snapshot(), &committed);
    }
    let backup = tempfile::tempdir().unwrap();
    store.backup(backup.path(), &Interrupt::default(), |_| {}).unwrap();
    let restored = open(&backup, memory_bytes);
    (0..4).for_each(|_| generator.check(&restored.snapshot(), &committed));
}

#[test]
fn agrees_with_a_map() {
    let seeds = std::env::var("TEST_SEEDS").map_or(6, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        run(seed);
    }
}

#[test]
fn readers_see_whole_commits_while_folds_and_merges_go_on() {
    const ACCOUNTS: u64 = 2000;
    let directory = tempfile::tempdir().unwrap();
    let store = open(&directory, 128 << 10);
    install(&store, TREE, (0..ACCOUNTS).map(|account| (account, vec![Value::Int(100)])));
    let transfer = |seed: u64| {
        let (mut rng, mut locker) =
            (StdRng::seed_from_u64(seed), store.locks().locker(seed as i32, Interrupt::default()));
        for _ in 0..1500 {
            let mut transaction = store.begin();
            let from = rng.random_range(0..20);
            for (account, amount) in [(from, -7), (rng.random_range(from + 1..ACCOUNTS), 7)] {
                assert!(locker.lock_row(TREE, &key(account), RowLockMode::NoKeyUpdate, Wait::Forever).unwrap());
                let row = transaction.latest().get(TREE, &key(account)).unwrap().unwrap();
                put_number(&mut transaction, TREE, account, row.datum(0).unwrap().unwrap().int() + amount);
            }
            transaction.commit().unwrap();
            locker.release_all();
        }
    };
    let total = || numbers(&store.snapshot(), TREE).values().sum::<i64>();
    std::thread::scope(|scope| {
        let writers = [1, 2, 3].map(|seed| scope.spawn(move || transfer(seed)));
        while !writers.iter().all(|writer| writer.is_finished()) {
            assert_eq!(total(), ACCOUNTS as i64 * 100);
        }
    });
    assert_eq!(total(), ACCOUNTS as i64 * 100);
}

#[test]
fn a_row_is_the_same_after_a_fold_and_differs_after_a_change() {
    let directory = tempfile::tempdir().unwrap();
    let store = open(&directory, 64 << 10);
    let write = |rows: std::ops::Range<u64>, number| {
        let mut transaction = store.begin();
        rows.for_each(|at| put_number(&mut transaction, TREE, at, number));
        transaction.commit().unwrap();
    };
    let row = || store.snapshot().get(TREE, &key(0)).unwrap().unwrap();
    write(0..1, 5);
    let first = row();
    (1..100).for_each(|batch| write(batch * 10..batch * 10 + 10, 6));
    assert!(first.same_as(&row()).unwrap());
    write(0..1, 6);
    assert!(!first.same_as(&row()).unwrap());
}

#[test]
fn bounds_skip_blocks_and_steady_columns_cost_almost_nothing() {
    const ROWS: u64 = 50_000;
    let directory = tempfile::tempdir().unwrap();
    let store = open(&directory, MEMORY);
    let stamp = |at: u64| Value::Int(if at % 100 == 17 { at as i64 * 1_000_003 } else { 1 << 50 });
    install(
        &store,
        TREE,
        (0..ROWS).map(|at| (at, vec![Value::Int(at as i64), stamp(at), Value::Bool(at == 30_000), "x".into()])),
    );
    let estimate = store.snapshot().estimate(TREE, &KeyRange::all());
    assert!(estimate.rows == ROWS && estimate.bytes < ROWS * 4, "{estimate:?}");
    let range = KeyRange { start: key(100).into(), end: Some(key(130).into()) };
    assert_eq!(store.snapshot().estimate(TREE, &range).rows, 30);

    for (column, min, max) in [(0, Value::Int(30_000), Value::Int(30_001)), (2, Value::Bool(true), Value::Null)] {
        let bounds = vec![ColumnBounds { column, min, max }];
        let rows = read(store.snapshot().scan(TREE, ScanOptions { bounds, ..Default::default() }), &[]).unwrap();
        assert!(rows.iter().any(|(found, _)| *found == key(30_000)) && rows.len() < ROWS as usize / 2);
    }
}

#[test]
fn the_commit_hook_sees_the_latest_state_and_can_refuse() {
    let directory = tempfile::tempdir().unwrap();
    let store = open(&directory, MEMORY);
    let count = |view: &View| view.attachment().downcast_ref::<u8>().copied().unwrap_or(0);
    let increment = |transaction: &mut Transaction, latest: &View| {
        transaction.set_attachment(std::sync::Arc::new(count(latest) + 1));
        transaction.put_meta(&[b'n', count(latest)], b"seen");
        Ok(())
    };
    let (before, first, second, mut refused) = (store.snapshot(), store.begin(), store.begin(), store.begin());
    first.commit_with(increment).unwrap();
    second.commit_with(increment).unwrap();
    refused.delete_meta(b"n\0");
    assert_eq!(refused.latest().meta_with_prefix(b"n").len(), 1);
    refused.commit_with(|_, _| Err(pgsub_types::Error::internal("no"))).unwrap_err();
    assert_eq!((count(&before), count(&store.snapshot())), (0, 2));
    assert_eq!(store.snapshot().meta_with_prefix(b"n").len(), 2);
}

#[test]
fn a_row_gives_columns_that_were_not_expected() {
    let directory = tempfile::tempdir().unwrap();
    let row = |at: u64| vec![Value::Int(at as i64), format!("{at:0900}").into(), format!("{at:02000}").into()];
    install(&open(&directory, MEMORY), TREE, (0..2000).map(|at| (at, row(at))));
    let store = open(&directory, 1 << 20);
    let view = store.snapshot();
    for (at, expected) in [(7, 0), (700, 0), (1400, 2)] {
        let found = view.get_expecting(TREE, &key(at), [expected].into_iter().collect()).unwrap().unwrap();
        assert_eq!(found.datum(2).unwrap(), Some(row(at)[2].datum()));
        assert_eq!(Vec::from_iter(found.cells().unwrap().into_iter().map(|cell| cell.1.to_value())), row(at));
    }
}
