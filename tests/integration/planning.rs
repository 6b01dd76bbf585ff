//! The plans that pgsub chooses, and statements of extreme shapes.

use pgsub_harness::{Pgsub, Session};

const SCHEMA: &str = "
    CREATE TABLE customers (id int PRIMARY KEY, email text UNIQUE, city int);
    CREATE TABLE orders (id int PRIMARY KEY, customer int, placed date, total numeric);
    CREATE TABLE notes (customer int, body text);
    INSERT INTO customers SELECT n, 'c' || n || '@example.org', n % 10 FROM generate_series(1, 2000) n;
    INSERT INTO orders SELECT n, n % 2000 + 1, date '2024-01-01' + n % 365, n % 97 FROM generate_series(1, 10000) n;
    INSERT INTO notes SELECT n % 2000, 'note' FROM generate_series(1, 4000) n;
    CREATE INDEX ON orders (customer); CREATE INDEX ON orders (placed);
    CREATE TABLE events (day int, kind int) PARTITION BY RANGE (day);
    CREATE TABLE events_early PARTITION OF events FOR VALUES FROM (0) TO (10);
    CREATE TABLE events_middle PARTITION OF events FOR VALUES FROM (10) TO (20);
    CREATE TABLE events_late PARTITION OF events FOR VALUES FROM (20) TO (30) PARTITION BY HASH (kind);
    CREATE TABLE events_even PARTITION OF events_late FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE events_odd PARTITION OF events_late FOR VALUES WITH (MODULUS 2, REMAINDER 1)";

/// A query, what its plan must have, and what it must not.
const PLANS: &[(&str, &str, &str)] = &[
    ("SELECT * FROM customers WHERE id = 7", "using customers_pkey", "Seq Scan"),
    ("SELECT * FROM customers WHERE email LIKE 'c77%'", "using customers_email_key", "Seq Scan"),
    ("SELECT * FROM customers WHERE id = 7 OR email = 'x'", "using customers_email_key", "Seq Scan"),
    ("SELECT * FROM orders ORDER BY placed DESC LIMIT 5", "Backward using orders_placed_idx", "Sort"),
    ("SELECT * FROM orders WHERE (placed, id) > ('2024-06-01', 5) ORDER BY placed, id LIMIT 5", "Index Cond", "Sort"),
    ("SELECT rank() OVER (ORDER BY placed) FROM orders LIMIT 5", "orders_placed_idx", "Seq Scan"),
    ("SELECT * FROM orders WHERE placed <@ daterange('2024-03-01', '2024-03-03')", "orders_placed_idx", "Seq Scan"),
    ("SELECT max(id) FROM orders", "Limit", "Seq Scan"),
    ("SELECT * FROM orders JOIN customers c ON c.id = customer WHERE email = 'x'", "orders_customer_idx", "Seq Scan"),
    ("SELECT sum(total) FROM orders JOIN customers c ON c.id = customer GROUP BY city", "Hash Join", "Nested Loop"),
    ("SELECT o.id FROM orders o LEFT JOIN customers c ON c.id = customer", "on orders", "on customers"),
    ("SELECT * FROM customers WHERE EXISTS (SELECT FROM notes WHERE customer = id)", "Semi Join", "SubPlan"),
    ("SELECT * FROM customers WHERE NOT EXISTS (SELECT FROM notes WHERE customer = id)", "Anti Join", "SubPlan"),
    ("SELECT (SELECT count(*) FROM notes WHERE customer = id) FROM customers", "Join", "SubPlan"),
    (
        "SELECT * FROM notes, customers WHERE (customer = id AND city = 1) OR (customer = id AND body = 'x')",
        "Hash Cond",
        "Nested Loop",
    ),
    (
        "WITH c AS NOT MATERIALIZED (SELECT * FROM customers) SELECT * FROM c, c d WHERE c.id = 1 AND d.id = 2",
        "using customers_pkey",
        "CTE",
    ),
    ("SELECT * FROM orders JOIN customers c ON c.id = customer LIMIT 3", "Nested Loop", "Hash Join"),
    ("SELECT customer, count(*) FROM orders GROUP BY 1 ORDER BY 1 LIMIT 3", "GroupAggregate", "Sort"),
    ("SELECT DISTINCT placed FROM orders ORDER BY 1 DESC LIMIT 1", "orders_placed_idx", "Sort"),
    (
        "SELECT * FROM customers LEFT JOIN (SELECT customer, sum(total) FROM orders GROUP BY 1) o ON customer = id WHERE email = 'x'",
        "orders_customer_idx",
        "Seq Scan",
    ),
    (
        "SELECT * FROM orders a LEFT JOIN (orders b JOIN customers c ON c.id = b.customer) ON b.id = a.total::int WHERE a.id = 1",
        "customers_pkey",
        "Seq Scan",
    ),
    ("SELECT sum((SELECT count(*) FROM notes WHERE customer = id)) FROM customers", "Join", "SubPlan"),
    ("SELECT * FROM events WHERE day = 3 OR day > 25", "on events_odd", "events_middle"),
    ("SELECT * FROM events WHERE day >= 20 AND kind = 1", "on events_even", "events_odd"),
];

#[test]
fn plans_use_keys_and_avoid_needless_work() {
    let pgsub = Pgsub::start();
    let mut session = pgsub.connect();
    session.run(SCHEMA);
    for (query, wanted, unwanted) in PLANS {
        let plan = session.rows(&format!("EXPLAIN (COSTS OFF) {query}")).join("\n");
        assert!(plan.contains(wanted) && !plan.contains(unwanted), "{query}\n{plan}");
    }
    let measured = session.rows("EXPLAIN (ANALYZE, TIMING OFF) SELECT * FROM customers WHERE city = 3");
    assert!(measured[0].contains("(actual rows=200.00 loops=1)"), "{measured:?}");

    session.run("EXPLAIN ANALYZE DELETE FROM notes WHERE customer > 0");
    assert_eq!(session.value("SELECT count(*) FROM notes"), "2");
}

fn nest(seed: &str, levels: usize, layer: &str) -> String {
    (1..=levels).fold(seed.to_owned(), |inner, level| layer.replace('#', &level.to_string()).replace('@', &inner))
}

fn series(count: usize, item: &str, separator: &str) -> String {
    let items = (1..=count).map(|at| item.replace('#', &at.to_string()).replace('^', &(at - 1).to_string()));
    items.collect::<Vec<_>>().join(separator)
}

/// Queries that grow with `size`, each of which gives 1.
fn extreme_queries(size: usize) -> Vec<String> {
    let from_one = |expr: String| format!("SELECT {expr} FROM one");
    vec![
        from_one(nest("n", size, "(@ * n)")),
        from_one(nest("n", size, "CASE @ WHEN 0 THEN 0 WHEN 1 THEN 1 END")),
        from_one(nest("n", size, "nullif(@, 0)")),
        from_one(nest("n", size, "(@ BETWEEN 0 AND 1)::int")),
        from_one(nest("n", size, "(SELECT @)")),
        from_one(nest("n", size, "(SELECT max(t#.n) FROM one t# WHERE t#.n = @)")),
        nest("SELECT n FROM one", size, "SELECT n * n AS n FROM (@) t WHERE n > 0"),
        nest("SELECT n FROM one", size, "SELECT n FROM one WHERE n IN (@)"),
        nest("SELECT FROM one WHERE true", size, "SELECT n FROM one t# WHERE EXISTS (@ AND n = t#.n)"),
        nest("SELECT n FROM one", size, "SELECT n FROM (@) t LEFT JOIN one USING (n) ORDER BY n LIMIT 1"),
        format!("SELECT t0.n FROM one t0 {}", series(size, "JOIN one t# ON t#.n = t^.n", " ")),
        format!("SELECT t{size}.n FROM one t0 {}", series(size, "LEFT JOIN one t# ON t#.n = t^.n", " ")),
        format!("SELECT n FROM one t0 {}", series(size, "FULL JOIN one t# USING (n)", " ")),
        format!("WITH t0 AS (TABLE one), {} TABLE t{size}", series(size, "t# AS (TABLE t^ UNION TABLE t^)", ", ")),
        series(size, "TABLE one", " UNION "),
        format!("SELECT n FROM one WHERE {}", series(size * 10, "(n = # AND n < # + 1)", " OR ")),
    ]
}

fn gives_one_or_is_refused(session: &mut Session, query: &str) -> bool {
    match session.try_run(query) {
        Ok(answer) => assert_eq!(answer.lines(), ["1"], "{query:.200}"),
        Err(error) => {
            assert_eq!(error.code, "54001", "{query:.200}");
            return false;
        }
    }
    true
}

#[test]
fn deep_and_wide_queries_are_answered_or_refused() {
    let pgsub = Pgsub::start();
    let mut session = pgsub.connect();
    session.run("CREATE TABLE one (n int PRIMARY KEY); INSERT INTO one VALUES (1)");
    for query in extreme_queries(66) {
        assert!(gives_one_or_is_refused(&mut session, &query), "{query:.200}");
    }
    for query in extreme_queries(1200) {
        gives_one_or_is_refused(&mut session, &query);
    }
}
