//! The schemas, rows and statements that are timed.

use std::io::Write;
use std::time::{Duration, Instant};

use pgsub_harness::{Pgsub, tpch};

use crate::replicate::Race;
use crate::report::{geometric_mean, percentile, time};
use crate::{duckdb, shapes, usage};

#[derive(Clone, Copy)]
pub struct Workload {
    pub name: &'static str,
    pub run: fn(&mut Race),
}

pub const WORKLOADS: [Workload; 15] = [
    Workload { name: "orders", run: orders },
    Workload { name: "reports", run: reports },
    Workload { name: "search", run: search },
    Workload { name: "names", run: names },
    Workload { name: "churn", run: churn },
    Workload { name: "bulk", run: bulk },
    Workload { name: "full", run: identity_full },
    Workload { name: "tables", run: small_tables },
    Workload { name: "uuid", run: uuid_keys },
    Workload { name: "wide", run: wide_rows },
    Workload { name: "writes", run: local_writes },
    Workload { name: "live", run: live },
    Workload { name: "relay", run: relay },
    Workload { name: "tpch", run: tpch },
    Workload { name: "start", run: start },
];

const SHOP: &str = "
    CREATE TABLE customers (id int PRIMARY KEY, name text NOT NULL, country text NOT NULL, profile jsonb NOT NULL);
    CREATE TABLE orders (
        id bigint PRIMARY KEY, customer_id int NOT NULL, status text NOT NULL, quantity int NOT NULL,
        amount numeric(12,2) NOT NULL, placed_at timestamptz NOT NULL, note text);
    CREATE INDEX ON orders (customer_id)";

const SCANS: [(&str, &str); 8] = [
    ("filter and sum", "SELECT count(*), sum(amount) FROM orders WHERE quantity > 5 AND status = 'paid'"),
    ("few groups", "SELECT status, count(*), sum(amount), avg(quantity) FROM orders GROUP BY status ORDER BY status"),
    ("many groups", "SELECT customer_id, sum(amount) FROM orders GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10"),
    (
        "join",
        "SELECT c.country, count(*), sum(o.amount) FROM orders o JOIN customers c ON c.id = o.customer_id
         GROUP BY 1 ORDER BY 1",
    ),
    ("top ten", "SELECT id, amount FROM orders ORDER BY amount DESC, id LIMIT 10"),
    ("LIKE", "SELECT count(*) FROM orders WHERE note LIKE '%abc%'"),
    ("by month", "SELECT date_trunc('month', placed_at), sum(amount * quantity) FROM orders GROUP BY 1 ORDER BY 1"),
    (
        "jsonb",
        "SELECT profile ->> 'tier', count(*) FROM customers WHERE profile @> '{\"mail\": true}' GROUP BY 1 ORDER BY 1",
    ),
];

fn insert_orders(first: &str, last: &str, customers: u64) -> String {
    format!(
        "INSERT INTO orders
         SELECT n, 1 + floor(random() * {customers}), (ARRAY['new', 'paid', 'shipped', 'done'])[1 + floor(random() * 4)],
                1 + floor(random() * 10), random() * 1000, timestamptz '2024-01-01' + (n + random()) * interval '20 s',
                CASE WHEN random() < 0.5 THEN 'note ' || md5(n::text) END
         FROM generate_series({first}, {last}) n"
    )
}

fn shop_rows(orders: u64, customers: u64) -> String {
    format!(
        "SELECT setseed(0.5);
         INSERT INTO customers
         SELECT n, 'Customer ' || n, 'country ' || floor(random() * 40),
                jsonb_build_object('tier', floor(random() * 5), 'mail', random() < 0.5, 'since', 2000 + n % 25)
         FROM generate_series(1, {customers}) n;
         {}",
        insert_orders("1", &orders.to_string(), customers)
    )
}

fn sales(orders: u64, customers: u64, backlog: u64, round: usize) -> String {
    let first = orders + backlog * round as u64;
    format!(
        "DO $$ DECLARE id_new bigint; id_old bigint; buyer int; BEGIN FOR i IN 1..{backlog} LOOP
             id_new := {first} + i; id_old := 1 + floor(random() * {orders}); buyer := 1 + floor(random() * {customers});
             INSERT INTO orders VALUES (id_new, buyer, 'new', 1 + i % 10, random() * 1000, now(), 'note ' || i);
             UPDATE orders SET status = 'paid', amount = amount + 1 WHERE id = id_old;
             UPDATE customers SET name = 'Customer ' || id_new WHERE id = buyer;
             COMMIT;
         END LOOP; END $$"
    )
}

fn orders(race: &mut Race) {
    let (orders, customers, backlog) = (race.scaled(2_000_000), race.scaled(200_000), race.scaled(100_000));
    race.copy(&format!("{orders} orders and {customers} customers"), SHOP, &shop_rows(orders, customers));
    for (name, sql) in SCANS {
        race.query(&format!("Scan: {name}"), sql);
    }
    race.report.mean("Scan");

    let look_ups = [
        ("key", orders, "SELECT * FROM orders WHERE id = :n"),
        ("index", customers, "SELECT id, amount FROM orders WHERE customer_id = :n ORDER BY id"),
        ("short range", orders, "SELECT id, amount FROM orders WHERE id >= :n ORDER BY id LIMIT 20"),
    ];
    for (name, keys, sql) in look_ups {
        (1..=100).for_each(|step| race.assert_same_answer(&sql.replace(":n", &(keys * step / 100).to_string())));
        for protocol in ["simple", "extended", "prepared"] {
            let script = format!("\\set n random(1, {keys})\n{sql};");
            race.pgbench(&format!("Look-up: {name}, {protocol}"), &script, 40_000, &["--protocol", protocol]);
        }
    }
    race.report.mean("Look-up");
    race.pgbench("Round trip of SELECT 1, prepared", "SELECT 1;", 40_000, &["--protocol", "prepared"]);
    let hundred = format!("\\set n random(1, {orders})\nSELECT * FROM orders WHERE id = :n;\n").repeat(100);
    let pipeline = format!("\\startpipeline\n{hundred}\\endpipeline");
    race.pgbench("Pipeline of 100 key look-ups", &pipeline, 1000, &["--protocol", "prepared"]);
    let large = format!("SELECT * FROM orders WHERE id <= {};", orders / 10);
    race.pgbench(&format!("Result of {} rows", orders / 10), &large, 6, &[]);
    race.copy_out("COPY out: orders", "orders");

    race.catch_up(&format!("{backlog} transactions of three changes"), |round| {
        sales(orders, customers, backlog, round)
    });
    for (name, sql) in SCANS {
        race.query(&format!("Scan after catch-up: {name}"), sql);
    }
    race.report.mean("Scan after catch-up");
    race.note_sizes("after catch-up and queries");
}

fn reports(race: &mut Race) {
    let (orders, customers) = (race.scaled(1_000_000), race.scaled(100_000));
    race.copy(&format!("{orders} orders"), SHOP, &shop_rows(orders, customers));
    for (name, sql) in shapes::REPORTS {
        race.query(&format!("Report: {name}"), sql);
    }
    race.report.mean("Report");
}

fn search(race: &mut Race) {
    let (rows, backlog) = (race.scaled(200_000), race.scaled(20_000));
    race.copy(
        &format!("{rows} articles with three GIN indexes"),
        "CREATE TABLE articles (id int PRIMARY KEY, at timestamptz NOT NULL, tags text[], facts jsonb, body text);
         CREATE INDEX ON articles (at); CREATE INDEX ON articles USING gin (tags); CREATE INDEX ON articles USING gin (facts);
         CREATE INDEX ON articles USING gin (to_tsvector('english', body))",
        &format!(
            "INSERT INTO articles
             SELECT n, timestamptz '2024-01-01' + n / 2 * interval '1 min', ARRAY['topic' || n % 500, 'author' || n % 7000],
                    jsonb_build_object('kind', n % 50, 'source', jsonb_build_object('id', n / 4)),
                    'The quick word' || n % 20000 || ' jumps over ' || md5(n::text)
             FROM generate_series(1, {rows}) n"
        ),
    );
    for (name, sql) in shapes::SEARCHES {
        race.query(&format!("Search: {name}"), sql);
    }
    race.report.mean("Search");
    race.catch_up(&format!("{backlog} updates of indexed arrays and jsonb"), |round| {
        format!(
            "DO $$ BEGIN FOR i IN 1..{backlog} LOOP
                UPDATE articles SET tags[1] = 'round{round}', facts = facts || jsonb_build_object('seen', i)
                WHERE id = 1 + i * 7919::bigint % {rows};
                COMMIT;
             END LOOP; END $$"
        )
    });
}

fn names(race: &mut Race) {
    let rows = race.scaled(500_000);
    race.copy(
        &format!("{rows} people with collated keys"),
        r#"CREATE TABLE people (id text COLLATE "en-x-icu" PRIMARY KEY, team int NOT NULL, name text COLLATE "en-x-icu");
           CREATE INDEX ON people (name); CREATE INDEX ON people (team, name)"#,
        &format!(
            "INSERT INTO people
             SELECT md5(n::text), n % 100, initcap(translate(left(md5((-n)::text), 9), '0123456789', 'ghiklmnors'))
             FROM generate_series(1, {rows}) n"
        ),
    );
    for (name, sql) in shapes::NAMES {
        race.query(&format!("Collated: {name}"), sql);
    }
    race.report.mean("Collated");
}

/// As many updates as 500 a second make in an hour, and then more of them by a local client.
fn churn(race: &mut Race) {
    let (orders, customers, updates) = (race.scaled(1_000_000), race.scaled(100_000), race.scaled(1_800_000));
    race.copy(&format!("{orders} orders"), SHOP, &shop_rows(orders, customers));
    let update = |number: &str| {
        format!(
            "UPDATE orders SET amount = amount + 1, customer_id = 1 + (customer_id + id) % {customers}
             WHERE id = ANY (ARRAY(SELECT 1 + ({number} * 100::bigint + n) * 7919 % {orders} FROM generate_series(1, 100) n))"
        )
    };
    let transactions = updates / 100 / race.rounds as u64;
    race.catch_up(&format!("{transactions} transactions of 100 scattered updates"), |round| {
        let first = transactions * round as u64;
        let last = first + transactions - 1;
        format!("DO $$ BEGIN FOR i IN {first}..{last} LOOP {}; COMMIT; END LOOP; END $$", update("i"))
    });
    race.note_sizes(&format!("{orders} orders after {updates} updates"));
    // pgsub gives freed space back once writes pause.
    std::thread::sleep(Duration::from_secs(10));
    race.note_sizes("the same, ten idle seconds later");
    let statements: Vec<_> = (0..race.scaled(3000)).map(|number| update(&number.to_string())).collect();
    race.sustain("Local update of 100 scattered rows", &statements);
    race.assert_same_answer("SELECT sum(amount * id), sum(customer_id * id) FROM orders");
}

/// Native starts alike at any size, so only pgsub is filled.
fn start(race: &mut Race) {
    const PARTS: u64 = 10;
    let (mut server, rows) = (Pgsub::start(), race.scaled(1_200_000));
    server
        .run("CREATE TABLE events (id bigint PRIMARY KEY, kind int, at timestamptz, amount numeric(12,2), body text)");
    for first in (0..PARTS).map(|part| part * rows) {
        server.run(&format!(
            "INSERT INTO events SELECT n, n % 20, now() + n * interval '1 s', n % 1000, repeat(md5(n::text), 26)
             FROM generate_series({first}::bigint, {first} + {rows} - 1) n"
        ));
    }
    let mut restart = || {
        server.stop();
        let start = Instant::now();
        server.start_again();
        assert_eq!(server.value("SELECT kind FROM events WHERE id = 7"), "7");
        start.elapsed().as_secs_f64()
    };
    let seconds = percentile((0..race.rounds).map(|_| restart()).collect(), 0.5);
    let (disk, memory) = (usage::disk_megabytes(&server.data_dir()), usage::memory_megabytes(server.pid()));
    race.report.remark(format!(
        "From its start to its first answer, on {disk:.0} MB, pgsub took {} and {memory:.0} MB of memory.",
        time(seconds)
    ));
}

/// What a slot costs apply, and how fast it is read.
fn relay(race: &mut Race) {
    let (orders, customers, backlog, rounds) =
        (race.scaled(200_000), race.scaled(20_000), race.scaled(100_000), race.rounds);
    race.copy(&format!("{orders} orders"), SHOP, &shop_rows(orders, customers));
    race.catch_up(&format!("{backlog} transactions, with no slot"), |round| sales(orders, customers, backlog, round));
    race.start_publishing();
    race.catch_up(&format!("{backlog} transactions, with a slot"), |round| {
        sales(orders, customers, backlog, rounds + round)
    });
    for (format, binary) in [("text", false), ("binary", true)] {
        race.send_backlog(&format!("{} transactions, {format}", backlog * rounds as u64), binary);
    }
}

/// Transactions large enough for the publisher to stream them.
fn bulk(race: &mut Race) {
    let (rows, customers) = (race.scaled(500_000), race.scaled(50_000));
    race.copy(&format!("{rows} orders"), SHOP, &shop_rows(rows, customers));
    race.catch_up(&format!("one streamed update of {rows} rows"), |_| "UPDATE orders SET amount = amount + 1".into());
    race.catch_up(&format!("one streamed insert of {rows} rows"), |round| {
        let first = rows * (round as u64 + 1);
        insert_orders(&(first + 1).to_string(), &(first + rows).to_string(), customers)
    });
}

/// Native scans the table for each change unless it has an index, so it is given one.
fn identity_full(race: &mut Race) {
    let rows = race.scaled(300_000);
    race.copy(
        &format!("{rows} rows with no key"),
        "CREATE TABLE visits (seen_at timestamptz NOT NULL, page text NOT NULL, seconds int);
         ALTER TABLE visits REPLICA IDENTITY FULL; CREATE INDEX ON visits (seen_at)",
        &format!(
            "INSERT INTO visits SELECT timestamptz '2024-01-01' + n * interval '1 s', '/page/' || n % 1000, n % 60
             FROM generate_series(1, {rows}) n"
        ),
    );
    race.catch_up(&format!("one update of {rows} rows, identity FULL"), |_| {
        "UPDATE visits SET seconds = seconds + 1".into()
    });
}

fn small_tables(race: &mut Race) {
    let tables = race.scaled(1000);
    let for_each = |statement: &dyn Fn(u64) -> String| (0..tables).map(statement).collect::<String>();
    race.copy(
        &format!("{tables} tables of 100 rows"),
        &for_each(&|table| format!("CREATE TABLE t{table} (id int PRIMARY KEY, label text, hits int);")),
        &for_each(&|table| format!("INSERT INTO t{table} SELECT n, md5(n::text), 0 FROM generate_series(1, 100) n;")),
    );
    race.catch_up(&format!("{} transactions over {tables} tables", tables * 50), |_| {
        format!(
            "DO $$ BEGIN FOR i IN 0..{tables} * 50 - 1 LOOP
                 EXECUTE format('UPDATE t%s SET hits = hits + 1 WHERE id = %s', i % {tables}, 1 + i % 97); COMMIT;
             END LOOP; END $$"
        )
    });
}

fn uuid_keys(race: &mut Race) {
    let rows = race.scaled(1_000_000);
    race.copy(
        &format!("{rows} rows with random uuid keys"),
        "CREATE TABLE events (id uuid PRIMARY KEY, kind text NOT NULL, at timestamptz NOT NULL, reading float8)",
        &format!(
            "INSERT INTO events SELECT md5(n::text)::uuid, 'kind ' || n % 20, now() + n * interval '1 s', random()
             FROM generate_series(1, {rows}) n"
        ),
    );
}

fn wide_rows(race: &mut Race) {
    let rows = race.scaled(20_000);
    race.copy(
        &format!("{rows} rows with 10 kB values"),
        "CREATE TABLE documents (id int PRIMARY KEY, title text NOT NULL, body text NOT NULL, tags jsonb NOT NULL)",
        &format!(
            "INSERT INTO documents
             SELECT n, 'Title ' || n, (SELECT string_agg('word ' || left(md5((n + i)::text), 5), ' ') FROM generate_series(1, 900) i),
                    (SELECT jsonb_object_agg('key' || i, n + i) FROM generate_series(1, 20) i)
             FROM generate_series(1, {rows}) n"
        ),
    );
    race.query("Scan of 10 kB values", "SELECT count(*) FROM documents WHERE body LIKE '%abcde%'");
}

fn local_writes(race: &mut Race) {
    let (accounts, rows) = (race.scaled(200_000), race.scaled(500_000));
    race.copy(
        &format!("{accounts} accounts"),
        "CREATE TABLE accounts (id int PRIMARY KEY, balance int NOT NULL); CREATE TABLE history (account int, delta int)",
        &format!("INSERT INTO accounts SELECT n, 0 FROM generate_series(1, {accounts}) n"),
    );
    let transfer = format!(
        "\\set id random(1, {accounts})\n\\set delta random(-500, 500)
         BEGIN; UPDATE accounts SET balance = balance + :delta WHERE id = :id; SELECT balance FROM accounts WHERE id = :id;
         INSERT INTO history VALUES (:id, :delta); END;"
    );
    for protocol in ["simple", "prepared"] {
        let work = format!("Local transaction: {protocol}");
        race.pgbench(&work, &transfer.replace("; ", ";\n"), 5000, &["--protocol", protocol]);
    }
    race.assert_same_answer("SELECT sum(balance * id::bigint), (SELECT count(*) FROM history) FROM accounts");

    let columns = "id bigint PRIMARY KEY, label text NOT NULL, amount numeric(12,2)";
    let lines: String = (0..rows).map(|id| format!("{id}\tlabel {}\t{}.25\n", id % 9973, id % 1000)).collect();
    race.fill(&format!("COPY in: {rows} rows"), columns, |side| {
        let mut client = side.client();
        let mut writer = client.copy_in("COPY filled FROM STDIN").unwrap();
        lines.as_bytes().chunks(1 << 16).for_each(|chunk| writer.write_all(chunk).unwrap());
        writer.finish().unwrap();
    });
    let values: Vec<String> =
        (0..rows / 5).map(|id| format!("({id}, 'label {}', {}.25)", id % 9973, id % 1000)).collect();
    let inserts: Vec<String> =
        values.chunks(1000).map(|rows| format!("INSERT INTO filled VALUES {}", rows.join(", "))).collect();
    race.fill(&format!("INSERT: {} rows, 1000 at a time", values.len()), columns, |side| {
        let mut session = side.connect();
        inserts.iter().for_each(|insert| drop(session.run(insert)));
    });

    for side in race.sides() {
        side.run_program("pgbench", &["--initialize", "--scale=4"]);
    }
    race.pgbench_with("pgbench's TPC-B: prepared", 5000, &["--protocol=prepared"]);
    race.assert_same_answer(
        "SELECT sum(abalance * aid::bigint), (SELECT sum(bbalance) FROM pgbench_branches) FROM pgbench_accounts",
    );
}

fn live(race: &mut Race) {
    let rows = race.scaled(10_000);
    race.copy(
        &format!("{rows} counters"),
        "CREATE TABLE counters (id int PRIMARY KEY, hits int NOT NULL)",
        &format!("INSERT INTO counters SELECT n, 0 FROM generate_series(1, {rows}) n"),
    );
    race.pgbench("New connection", "SELECT 1;", 200, &["--connect"]);
    race.idle_connections(1000, "SELECT hits FROM counters WHERE id = 1");
    race.delay(&format!("UPDATE counters SET hits = hits + 1 WHERE id = (SELECT ceil(random() * {rows})::int)"));
}

fn tpch(race: &mut Race) {
    let scale = race.scale;
    race.copy_filled(&format!("TPC-H at scale factor {scale}"), tpch::SCHEMA, |publisher| tpch::fill(publisher, scale));
    let queries = (1..).zip(tpch::queries());
    let costs: Vec<_> = queries.map(|(number, query)| race.query(&format!("TPC-H query {number}"), &query)).collect();
    race.report.mean("TPC-H");
    let [native, pgsub] = [0, 1].map(|side| time(geometric_mean(costs.iter().map(|costs| costs[side].wall))));
    race.report.remark(match duckdb::time_tpch(scale) {
        Some(times) => format!(
            "TPC-H, geometric mean: native {native}, pgsub {pgsub}, DuckDB {}. DuckDB's queries: {}.",
            time(geometric_mean(times.iter().copied())),
            times.iter().copied().map(time).collect::<Vec<_>>().join(", ")
        ),
        None => "DuckDB was not timed, because `duckdb` is not on the PATH.".into(),
    });
}
