CREATE TABLE stock (item text PRIMARY KEY, count int NOT NULL DEFAULT 0, twice int GENERATED ALWAYS AS (count * 2) STORED);
--> CREATE TABLE
INSERT INTO stock VALUES ('nut', 1), ('bolt', DEFAULT) RETURNING *;
--> item:text|count:int4|twice:int4
--> bolt|0|0
--> nut|1|2
--> INSERT 0 2
INSERT INTO stock VALUES ('nut', 5), ('gear', 2), ('gear', 3) ON CONFLICT DO NOTHING RETURNING item, count;
--> item:text|count:int4
--> gear|2
--> INSERT 0 1
INSERT INTO stock AS s VALUES ('nut', 5), ('bolt', 1), ('cog', 1) ON CONFLICT (item)
  DO UPDATE SET count = s.count + excluded.count WHERE s.count > 0 RETURNING item, old.count, new.twice;
--> item:text|count:int4|twice:int4
--> cog|NULL|2
--> nut|1|12
--> INSERT 0 2
INSERT INTO stock VALUES ('pin', 1), ('pin', 2) ON CONFLICT (item) DO UPDATE SET count = 0;
--> ERROR 21000: ON CONFLICT DO UPDATE command cannot affect row a second time
INSERT INTO stock VALUES ('nut', 1), ('nut', 2) ON CONFLICT (item) DO UPDATE SET count = stock.count;
--> ERROR 21000: ON CONFLICT DO UPDATE command cannot affect row a second time
UPDATE stock SET count = count + d FROM (VALUES ('cog', 4), ('cog', 4)) v (i, d) WHERE i = item RETURNING stock.*, d;
--> item:text|count:int4|twice:int4|d:int4
--> cog|5|10|4
--> UPDATE 1
UPDATE stock SET item = upper(item) WHERE count = (SELECT max(count) FROM stock) RETURNING old.item, item;
--> item:text|item:text
--> nut|NUT
--> UPDATE 1
DELETE FROM stock USING generate_series(0, 1) g WHERE count <= g RETURNING item, new.item;
--> item:text|item:text
--> bolt|NULL
--> DELETE 1
MERGE INTO stock USING (VALUES ('cog', -5), ('gear', 1), ('pin', 3), ('tack', 0)) v (i, d) ON item = i
  WHEN MATCHED AND count + d <= 0 THEN DELETE
  WHEN MATCHED THEN UPDATE SET count = count + d
  WHEN NOT MATCHED AND d = 0 THEN DO NOTHING
  WHEN NOT MATCHED THEN INSERT VALUES (i, d)
  WHEN NOT MATCHED BY SOURCE THEN UPDATE SET count = DEFAULT
  RETURNING merge_action(), stock.*, d;
--> merge_action:text|item:text|count:int4|twice:int4|d:int4
--> DELETE|cog|5|10|-5
--> INSERT|pin|3|6|3
--> UPDATE|NUT|0|0|NULL
--> UPDATE|gear|3|6|1
--> MERGE 4
MERGE INTO stock USING (VALUES ('pin'), ('pin')) v (i) ON item = i WHEN MATCHED THEN DELETE;
--> ERROR 21000: MERGE command cannot affect row a second time
CREATE TABLE archive (item text REFERENCES stock, count int);
--> CREATE TABLE
WITH made AS (INSERT INTO stock VALUES ('rod', 8) RETURNING item, count) INSERT INTO archive SELECT * FROM made;
--> INSERT 0 1
WITH early AS (INSERT INTO archive VALUES ('late', 1)) INSERT INTO stock VALUES ('late', 1);
--> INSERT 0 1
WITH gone AS (DELETE FROM archive RETURNING count) SELECT (SELECT sum(count) FROM gone), count(*) FROM archive;
--> sum:int8|count:int8
--> 9|2
WITH first AS (UPDATE stock SET count = 100 WHERE item = 'rod' RETURNING 1) UPDATE stock SET count = count + 1 WHERE item IN ('rod', 'pin') AND EXISTS (TABLE first);
--> UPDATE 1
SELECT * FROM stock;
--> item:text|count:int4|twice:int4
--> NUT|0|0
--> gear|3|6
--> late|1|2
--> pin|4|8
--> rod|100|200
CREATE TABLE wide AS SELECT g AS a, g % 7 AS b FROM generate_series(1, 9000) g;
--> SELECT 9000
UPDATE wide SET a = a + 9000 WHERE b > 0;
--> UPDATE 7715
INSERT INTO wide SELECT * FROM wide;
--> INSERT 0 9000
DELETE FROM wide WHERE b = 3;
--> DELETE 2572
SELECT count(*), sum(a) FROM wide;
--> count:int8|sum:int8
--> 15428|185155714
CREATE TABLE texts (a text, b text);
--> CREATE TABLE
INSERT INTO texts VALUES (E'tab\there\\', NULL), ('', E'two\nlines, "quoted"');
--> INSERT 0 2
COPY (SELECT -1.5, date '2024-01-02', timestamp '2024-01-02 03:04', 0, true) TO STDOUT (DELIMITER '-');
--> \-1.5-2024\-01\-02-2024\-01\-02 03:04:00-0-t
--> COPY 1
COPY (SELECT -1.5, date '2024-01-02', timestamp '2024-01-02 03:04', 0, true) TO STDOUT (FORMAT csv, DELIMITER ' ');
--> -1.5 2024-01-02 "2024-01-02 03:04:00" 0 t
--> COPY 1
COPY (SELECT -1.5, date '2024-01-02', 0, true) TO STDOUT (FORMAT csv, NULL '0', FORCE_QUOTE (date));
--> -1.5,"2024-01-02","0",t
--> COPY 1
COPY texts TO STDOUT;
--> 	two\nlines, "quoted"
--> tab\there\\	\N
--> COPY 2
COPY texts TO STDOUT WITH CSV HEADER;
--> "","two\nlines, ""quoted"""
--> a,b
--> tab	here\,
--> COPY 2
COPY texts (b, a) TO STDOUT (FORMAT csv, FORCE_QUOTE (a), NULL 'nil', QUOTE '''', ESCAPE '\', DELIMITER ';');
--> 'two\nlines, "quoted"';''
--> nil;'tab	here\\'
--> COPY 2
COPY (SELECT '\.') TO STDOUT CSV;
--> "\."
--> COPY 1
COPY (DELETE FROM texts WHERE a = '' RETURNING b AS "b|c") TO STDOUT (HEADER, DELIMITER '|');
--> b\|c
--> two\nlines, "quoted"
--> COPY 1
COPY stock TO STDOUT;
--> NUT	0
--> gear	3
--> late	1
--> pin	4
--> rod	100
--> COPY 5
COPY (DELETE FROM texts) TO STDOUT;
--> ERROR 0A000: COPY query must have a RETURNING clause
COPY texts TO STDOUT (QUOTE '"');
--> ERROR 0A000: COPY QUOTE requires CSV mode
COPY texts TO STDOUT (FORMAT binary, NULL 'x');
--> ERROR 42601: cannot specify NULL in BINARY mode
COPY texts TO STDOUT (DELIMITER 'ab');
--> ERROR 0A000: COPY delimiter must be a single one-byte character
COPY texts TO STDOUT (FORMAT csv, FORMAT text);
--> ERROR 42601: conflicting or redundant options
COPY texts (a) TO STDOUT (FORMAT csv, FORCE_QUOTE (b));
--> ERROR 42P10: FORCE_QUOTE column "b" not referenced by COPY
COPY texts TO STDOUT (FORMAT yaml);
--> ERROR 22023: COPY format "yaml" not recognized
CREATE SEQUENCE draws;
--> CREATE SEQUENCE
CREATE TABLE drawn (id int PRIMARY KEY, a int, b bigint);
--> CREATE TABLE
INSERT INTO drawn VALUES (1, 0, 0), (2, 0, 0);
--> INSERT 0 2
UPDATE drawn SET (a, b) = (SELECT n, n FROM nextval('draws') n) RETURNING *;
--> id:int4|a:int4|b:int8
--> 1|1|1
--> 2|1|1
--> UPDATE 2
UPDATE drawn SET (a, b) = (SELECT n, -n FROM (SELECT nextval('draws') + 0 * id AS n) s) RETURNING *;
--> id:int4|a:int4|b:int8
--> 1|2|-2
--> 2|3|-3
--> UPDATE 2
INSERT INTO drawn VALUES (1) ON CONFLICT (id) DO UPDATE SET (a, b) = (SELECT n, n FROM nextval('draws') n) RETURNING *;
--> id:int4|a:int4|b:int8
--> 1|4|4
--> INSERT 0 1
MERGE INTO drawn USING (VALUES (2)) v (k) ON id = k WHEN MATCHED THEN UPDATE SET (a, b) = (SELECT n, n FROM nextval('draws') n) RETURNING a, b;
--> a:int4|b:int8
--> 5|5
--> MERGE 1
UPDATE drawn SET (a, b) = (SELECT nextval('draws'), 1 WHERE id = 0) RETURNING *;
--> id:int4|a:int4|b:int8
--> 1|NULL|NULL
--> 2|NULL|NULL
--> UPDATE 2
SELECT (nextval('draws'), 1) < (7, 5), (1, nextval('draws'), 1) > (1, 6, 5), (0, nextval('draws'), 1) < (1, 0, 0), currval('draws');
--> ?column?:bool|?column?:bool|?column?:bool|currval:int8
--> t|t|t|7
CREATE VIEW drawn_above AS SELECT * FROM drawn WHERE id > 0;
--> CREATE VIEW
CREATE VIEW drawn_checked WITH (check_option = 'CASCADED', security_barrier = yes) AS SELECT * FROM drawn_above;
--> CREATE VIEW
INSERT INTO drawn_checked VALUES (-1);
--> ERROR 44000: new row violates check option for view "drawn_above"
BEGIN;
--> BEGIN
LOCK drawn_checked;
--> LOCK TABLE
SELECT relation::regclass::text FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND pid = pg_backend_pid() ORDER BY 1;
--> relation:text
--> drawn
--> drawn_above
--> drawn_checked
COMMIT;
--> COMMIT
