-- Joins and groups over enough rows that a join's keys are handed down to scans.
CREATE TABLE facts (id int PRIMARY KEY, near int, far bigint, code text, amount numeric);
--> CREATE TABLE
INSERT INTO facts SELECT n, nullif(n % 50, 7), n % 50 * 1000000007::bigint, 'code number ' || n % 50, n % 50 / 2.0 FROM generate_series(1, 9000) n;
--> INSERT 0 9000
CREATE TABLE picks (id int PRIMARY KEY, near int, far bigint, code text, amount numeric);
--> CREATE TABLE
INSERT INTO picks VALUES (1, 3, 3000000021, 'code number 3', 1.5), (2, NULL, NULL, NULL, NULL), (3, 0, 0, 'none', 2.00), (4, 60, -1, 'code number 3', 7);
--> INSERT 0 4
SELECT count(*), sum(f.id) FROM facts f JOIN picks p USING (near);
--> count:int8|sum:int8
--> 360|1620540
SELECT count(*), sum(f.id) FROM facts f JOIN picks p USING (far);
--> count:int8|sum:int8
--> 360|1620540
SELECT count(*), sum(f.id) FROM facts f JOIN picks p USING (code, amount);
--> count:int8|sum:int8
--> 180|806040
SELECT count(*), count(f.id) FROM picks p LEFT JOIN facts f USING (near);
--> count:int8|count:int8
--> 362|360
SELECT count(*), count(f.id), count(p.id) FROM picks p FULL JOIN facts f USING (near);
--> count:int8|count:int8|count:int8
--> 9002|9000|362
SELECT id FROM picks p WHERE NOT EXISTS (SELECT FROM facts WHERE near = p.near);
--> id:int4
--> 2
--> 4
SELECT count(*) FROM facts f WHERE NOT EXISTS (SELECT FROM picks WHERE near = f.near);
--> count:int8
--> 8640
SELECT p.id, g.total FROM picks p JOIN (SELECT near, sum(id) AS total FROM facts GROUP BY near) g USING (near);
--> id:int4|total:int8
--> 1|806040
--> 3|814500
SELECT p.id, g.total FROM picks p JOIN (SELECT near, sum(id) AS total FROM facts GROUP BY ROLLUP (near)) g ON coalesce(g.near, 0) = p.near;
--> id:int4|total:int8
--> 1|806040
--> 3|40504500
--> 3|806760
--> 3|814500
SELECT count(*) FROM picks JOIN (SELECT near FROM facts UNION ALL SELECT id FROM facts) f USING (near);
--> count:int8
--> 362
SELECT count(*) FROM picks JOIN (SELECT near FROM facts ORDER BY id LIMIT 5000) f USING (near);
--> count:int8
--> 200
SELECT f.id FROM picks JOIN (SELECT DISTINCT ON (id / 4000) id, near FROM facts ORDER BY id / 4000, id) f USING (near);
--> id:int4
--> 4000
--> 8000
SELECT max(place) FROM picks JOIN (SELECT near, row_number() OVER (ORDER BY id) AS place FROM facts) f USING (near);
--> max:int8
--> 9000
SELECT count(*), count(b.id) FROM picks p JOIN (facts a LEFT JOIN facts b ON b.id = a.id + 1) ON p.near = coalesce(b.near, 0);
--> count:int8|count:int8
--> 541|540
SELECT p.id, p.code, upper(p.code), f.amount, count(*) FROM facts f LEFT JOIN picks p USING (near) WHERE f.amount < 2 GROUP BY 1, 2, 3, 4;
--> id:int4|code:text|upper:text|amount:numeric|count:int8
--> 1|code number 3|CODE NUMBER 3|1.5000000000000000|180
--> 3|none|NONE|0.00000000000000000000|180
--> NULL|NULL|NULL|0.50000000000000000000|180
--> NULL|NULL|NULL|1.00000000000000000000|180
SELECT id % 2, count(DISTINCT code), sum(DISTINCT near), count(DISTINCT near) FILTER (WHERE id < 9) FROM facts GROUP BY 1;
--> ?column?:int4|count:int8|sum:int8|count:int8
--> 0|25|600|4
--> 1|25|618|3
SET work_mem = '64kB';
--> SET
SELECT count(DISTINCT repeat(code, 9) || id % 4000), count(DISTINCT id) FROM facts;
--> count:int8|count:int8
--> 4000|9000
SELECT sum(total), max(length(wide)) FROM (SELECT repeat(code, 9) AS wide, sum(id) OVER () AS total FROM facts OFFSET 0) f;
--> sum:numeric|max:int4
--> 364540500000|126
RESET work_mem;
--> RESET
CREATE INDEX ON facts (code);
--> CREATE INDEX
SELECT p.id, f.id FROM picks p JOIN facts f ON f.id IN (p.id, p.near, p.id * 1);
--> id:int4|id:int4
--> 1|1
--> 1|3
--> 2|2
--> 3|3
--> 4|4
--> 4|60
SELECT p.id, f.id FROM picks p LEFT JOIN facts f ON p.near = f.id OR f.id = p.near + 1 OR p.far = f.id;
--> id:int4|id:int4
--> 1|3
--> 1|4
--> 2|NULL
--> 3|1
--> 4|60
--> 4|61
SELECT p.id, count(f.id), sum(f.id) FROM picks p LEFT JOIN facts f ON (f.id = p.near OR f.code = p.code) AND f.id % 3 = 0 GROUP BY 1;
--> id:int4|count:int8|sum:int8
--> 1|60|265680
--> 2|0|NULL
--> 3|0|NULL
--> 4|61|265740
SELECT id FROM picks p WHERE NOT EXISTS (SELECT FROM facts f WHERE f.id = p.near - 60 OR f.code = p.code || '0');
--> id:int4
--> 2
--> 3
WITH RECURSIVE tree (id, depth) AS (SELECT 1, 0 UNION ALL SELECT f.id, depth + 1 FROM tree JOIN facts f ON f.id IN (tree.id * 2, tree.id * 2 + 1)) SELECT count(*), max(depth) FROM tree;
--> count:int8|max:int4
--> 9000|13
SELECT count(*), sum(b.id) FROM facts a JOIN facts b ON b.id = a.id + 1 OR b.id BETWEEN a.id * 5 AND a.id * 5 + 1;
--> count:int8|sum:int8
--> 12598|56706298
-- Enough rows for two threads, which both spill.
CREATE TABLE spread (n int, k int);
--> CREATE TABLE
INSERT INTO spread SELECT n, n * 7919 % 30011 FROM generate_series(1, 60000) n;
--> INSERT 0 60000
SET work_mem = '256kB';
--> SET
SELECT count(*), sum(k * total), max(members) FROM (SELECT k, sum(n) AS total, count(*) AS members FROM spread GROUP BY k) g;
--> count:int8|sum:numeric|max:int8
--> 30011|27007641622033|2
SELECT count(*), sum(total) FROM (SELECT sum(n) AS total FROM spread GROUP BY GROUPING SETS ((k), (n % 20000), ())) g;
--> count:int8|sum:numeric
--> 50012|5400090000
SELECT count(*), count(a.n), sum(b.n) FROM spread a FULL JOIN spread b ON a.k = b.n - 10000;
--> count:int8|count:int8|sum:int8
--> 89989|60000|2549903552
