//! Queries of many shapes as reports and applications write them.

pub const REPORTS: [(&str, &str); 16] = [
    (
        "a tree, recursively",
        "WITH RECURSIVE t (id, depth) AS (SELECT 1, 0 UNION ALL SELECT c.id, depth + 1
         FROM t JOIN customers c ON c.id IN (t.id * 2, t.id * 2 + 1)) SELECT count(*), max(depth) FROM t",
    ),
    (
        "a counter, recursively",
        "WITH RECURSIVE t (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t WHERE n < 200000) SELECT sum(n) FROM t",
    ),
    (
        "latest of each, lateral",
        "SELECT sum(o.amount) FROM customers c, LATERAL (SELECT amount FROM orders WHERE customer_id = c.id ORDER
         BY placed_at DESC LIMIT 1) o",
    ),
    (
        "latest of each, DISTINCT ON",
        "SELECT sum(amount) FROM (SELECT DISTINCT ON (customer_id) amount FROM orders ORDER BY customer_id,
         placed_at DESC) o",
    ),
    (
        "latest of each, window",
        "SELECT sum(amount) FROM (SELECT amount, row_number() OVER (PARTITION BY customer_id ORDER BY placed_at
         DESC) FROM orders) o WHERE row_number = 1",
    ),
    ("numbered page", "SELECT id, row_number() OVER (ORDER BY id) FROM orders ORDER BY id LIMIT 10"),
    ("running total", "SELECT max(sum) FROM (SELECT sum(amount) OVER (ORDER BY id) FROM orders) o"),
    (
        "EXCEPT",
        "SELECT count(*) FROM (SELECT customer_id FROM orders WHERE status = 'paid' EXCEPT SELECT customer_id FROM
         orders WHERE status = 'new') o",
    ),
    ("count DISTINCT", "SELECT status, count(DISTINCT customer_id) FROM orders GROUP BY 1 ORDER BY 1"),
    ("median", "SELECT status, percentile_cont(0.5) WITHIN GROUP (ORDER BY amount) FROM orders GROUP BY 1 ORDER BY 1"),
    ("ROLLUP", "SELECT status, quantity, sum(amount) FROM orders GROUP BY ROLLUP (1, 2) ORDER BY 1, 2"),
    ("NOT IN", "SELECT count(*) FROM customers WHERE id NOT IN (SELECT customer_id FROM orders WHERE amount > 990)"),
    ("regular expression", "SELECT count(*) FROM orders WHERE note ~ '[0-9]{4}[a-f]{3}'"),
    (
        "rows as JSON",
        "SELECT length(json_agg(o)::text) FROM (SELECT id, status, amount, note FROM orders WHERE id < 50000) o",
    ),
    ("keys of jsonb", "SELECT count(*) FROM customers, jsonb_each_text(profile) WHERE value = 'true'"),
    ("deep page", "SELECT id FROM orders ORDER BY placed_at DESC OFFSET 5000 LIMIT 20"),
];

pub const SEARCHES: [(&str, &str); 6] = [
    ("array contains", "SELECT count(*) FROM articles WHERE tags @> '{author77}'"),
    ("array overlaps", "SELECT count(*) FROM articles WHERE tags && '{author77,topic78}'"),
    ("jsonb contains", r#"SELECT id FROM articles WHERE facts @> '{"source": {"id": 777}}' ORDER BY id"#),
    (
        "full text",
        "SELECT count(*) FROM articles WHERE to_tsvector('english', body) @@ to_tsquery('english', 'word777')",
    ),
    ("one day", "SELECT sum(id) FROM articles WHERE at >= date '2024-02-01' AND at < date '2024-02-02'"),
    ("latest, with ties", "SELECT id FROM articles ORDER BY at DESC, id LIMIT 20"),
];

pub const NAMES: [(&str, &str); 4] = [
    ("first page", "SELECT * FROM people ORDER BY name, id LIMIT 20"),
    ("next page by key", "SELECT * FROM people WHERE id > '8f3' ORDER BY id LIMIT 20"),
    ("first page of a team", "SELECT * FROM people WHERE team = 7 ORDER BY name, id LIMIT 20"),
    ("short range", "SELECT count(*) FROM people WHERE name BETWEEN 'Kha' AND 'Khb'"),
];
