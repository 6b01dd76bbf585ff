CREATE TABLE sales (day int, region text, amount int, PRIMARY KEY (day, region)) PARTITION BY RANGE (day);
--> CREATE TABLE
CREATE TABLE sales_early PARTITION OF sales FOR VALUES FROM (MINVALUE) TO (10);
--> CREATE TABLE
CREATE TABLE sales_late PARTITION OF sales FOR VALUES FROM (20) TO (30) PARTITION BY LIST (region);
--> CREATE TABLE
CREATE TABLE sales_north PARTITION OF sales_late FOR VALUES IN ('n', 'ne');
--> CREATE TABLE
CREATE TABLE sales_elsewhere (amount int, region text NOT NULL, day int NOT NULL);
--> CREATE TABLE
ALTER TABLE sales_late ATTACH PARTITION sales_elsewhere DEFAULT;
--> ALTER TABLE
INSERT INTO sales VALUES (25, 's', 1), (1, 'n', 2), (20, 'n', 3), (9, 's', 4) RETURNING tableoid::regclass, *;
--> tableoid:regclass|day:int4|region:text|amount:int4
--> sales_early|1|n|2
--> sales_early|9|s|4
--> sales_elsewhere|25|s|1
--> sales_north|20|n|3
--> INSERT 0 4
INSERT INTO sales VALUES (10, 'n', 5);
--> ERROR 23514: no partition of relation "sales" found for row
INSERT INTO sales VALUES (25, 's', 5);
--> ERROR 23505: duplicate key value violates unique constraint "sales_elsewhere_pkey"
INSERT INTO sales_north VALUES (5, 'n', 6);
--> ERROR 23514: new row for relation "sales_north" violates partition constraint
INSERT INTO sales_late VALUES (5, 'n', 6);
--> ERROR 23514: new row for relation "sales_late" violates partition constraint
UPDATE sales SET day = 21 WHERE day = 9 RETURNING *;
--> day:int4|region:text|amount:int4
--> 21|s|4
--> UPDATE 1
UPDATE sales SET amount = amount * 10;
--> UPDATE 4
UPDATE sales_north SET region = 's';
--> ERROR 23514: new row for relation "sales_north" violates partition constraint
UPDATE sales_late SET day = 1;
--> ERROR 23514: new row for relation "sales_late" violates partition constraint
DELETE FROM sales WHERE amount = 10;
--> DELETE 1
SELECT tableoid::regclass, * FROM sales;
--> tableoid:regclass|day:int4|region:text|amount:int4
--> sales_early|1|n|20
--> sales_elsewhere|21|s|40
--> sales_north|20|n|30
CREATE TABLE sales_south PARTITION OF sales_late FOR VALUES IN ('s');
--> ERROR 23514: updated partition constraint for default partition "sales_elsewhere" would be violated by some row

-- Hash partitions hold the rows that PostgreSQL's do.
CREATE TABLE spread (number bigint, word text) PARTITION BY HASH (number, word);
--> CREATE TABLE
CREATE TABLE spread_0 PARTITION OF spread FOR VALUES WITH (MODULUS 3, REMAINDER 0);
--> CREATE TABLE
CREATE TABLE spread_1 PARTITION OF spread FOR VALUES WITH (MODULUS 3, REMAINDER 1);
--> CREATE TABLE
CREATE TABLE spread_2 PARTITION OF spread FOR VALUES WITH (MODULUS 6, REMAINDER 2);
--> CREATE TABLE
CREATE TABLE spread_5 PARTITION OF spread FOR VALUES WITH (MODULUS 6, REMAINDER 5);
--> CREATE TABLE
INSERT INTO spread SELECT nullif(n * n * n * 1000003, 0), CASE WHEN n % 7 <> 0 THEN left(md5(n::text), abs(n)) END FROM generate_series(-40, 40) n;
--> ERROR 22003: integer out of range
SELECT tableoid::regclass, count(*), sum(number) FROM spread GROUP BY 1;
--> tableoid:regclass|count:int8|sum:numeric
CREATE TABLE mixed (a int2, b int, c date, d timestamptz, e uuid, f char(4), g bool) PARTITION BY HASH (a, b, c, d, e, f, g);
--> CREATE TABLE
CREATE TABLE mixed_0 PARTITION OF mixed FOR VALUES WITH (MODULUS 2, REMAINDER 0);
--> CREATE TABLE
CREATE TABLE mixed_1 PARTITION OF mixed FOR VALUES WITH (MODULUS 2, REMAINDER 1);
--> CREATE TABLE
INSERT INTO mixed SELECT n, -n, date '2000-01-01' + n, timestamptz '2000-01-01' + n * interval '1 day', md5(n::text)::uuid, n, n % 2 = 0 FROM generate_series(-20, 20) n;
--> INSERT 0 41
SELECT array_agg(a ORDER BY a) FROM mixed_0;
--> array_agg:_int2
--> {-20,-19,-18,-17,-14,-13,-10,-9,-8,-7,-5,-4,-3,1,2,3,12,16,19,20}

-- An update through a parent keeps a child's own columns.
CREATE TABLE things (id int, label text);
--> CREATE TABLE
CREATE TABLE boxes (weight int CHECK (id < 100)) INHERITS (things);
--> CREATE TABLE
INSERT INTO things VALUES (1, 'thing');
--> INSERT 0 1
INSERT INTO boxes VALUES (2, 'box', 7);
--> INSERT 0 1
UPDATE things SET id = id + 10 RETURNING *;
--> id:int4|label:text
--> 11|thing
--> 12|box
--> UPDATE 2
UPDATE things SET id = id * 10;
--> ERROR 23514: new row for relation "boxes" violates check constraint "boxes_id_check"
SELECT * FROM boxes;
--> id:int4|label:text|weight:int4
--> 12|box|7
CREATE TABLE scattered (n int, word text) PARTITION BY HASH (n, word);
--> CREATE TABLE
SELECT n, satisfies_hash_partition('scattered'::regclass, 3, 1, n, 'w'::text) FROM generate_series(1, 6) n;
--> n:int4|satisfies_hash_partition:bool
--> 1|t
--> 2|f
--> 3|f
--> 4|f
--> 5|t
--> 6|f
SELECT satisfies_hash_partition('scattered'::regclass, 3, 3, 1, 'w'::text);
--> ERROR 22023: remainder for hash partition must be less than modulus
SELECT satisfies_hash_partition('scattered'::regclass, 3, 1, 1);
--> ERROR 22023: number of partitioning columns (2) does not match number of partition keys provided (1)
-- A routed row has no system columns, unless its partition is laid out otherwise.
CREATE TABLE stamped (k int, v int) PARTITION BY LIST (k);
--> CREATE TABLE
CREATE TABLE stamped_alike PARTITION OF stamped FOR VALUES IN (1);
--> CREATE TABLE
CREATE TABLE stamped_turned (v int, k int);
--> CREATE TABLE
ALTER TABLE stamped ATTACH PARTITION stamped_turned FOR VALUES IN (2);
--> ALTER TABLE
INSERT INTO stamped VALUES (1) RETURNING xmax = 0;
--> ERROR 0A000: cannot retrieve a system column in this context
INSERT INTO stamped VALUES (2) RETURNING xmax = 0;
--> ?column?:bool
--> t
--> INSERT 0 1
UPDATE stamped SET k = 1 RETURNING xmax = 0;
--> ERROR 0A000: cannot retrieve a system column in this context
UPDATE stamped SET k = 1;
--> UPDATE 1
UPDATE stamped SET v = 1 RETURNING xmax = 0;
--> ?column?:bool
--> t
--> UPDATE 1
