CREATE TABLE stock (item text PRIMARY KEY, count int NOT NULL DEFAULT 0, twice int GENERATED ALWAYS AS (count * 2) STORED);
INSERT INTO stock VALUES ('nut', 1), ('bolt', DEFAULT) RETURNING *;
INSERT INTO stock VALUES ('nut', 5), ('gear', 2), ('gear', 3) ON CONFLICT DO NOTHING RETURNING item, count;
INSERT INTO stock AS s VALUES ('nut', 5), ('bolt', 1), ('cog', 1) ON CONFLICT (item)
  DO UPDATE SET count = s.count + excluded.count WHERE s.count > 0 RETURNING item, old.count, new.twice;
INSERT INTO stock VALUES ('pin', 1), ('pin', 2) ON CONFLICT (item) DO UPDATE SET count = 0;
INSERT INTO stock VALUES ('nut', 1), ('nut', 2) ON CONFLICT (item) DO UPDATE SET count = stock.count;
UPDATE stock SET count = count + d FROM (VALUES ('cog', 4), ('cog', 4)) v (i, d) WHERE i = item RETURNING stock.*, d;
UPDATE stock SET item = upper(item) WHERE count = (SELECT max(count) FROM stock) RETURNING old.item, item;
DELETE FROM stock USING generate_series(0, 1) g WHERE count <= g RETURNING item, new.item;
MERGE INTO stock USING (VALUES ('cog', -5), ('gear', 1), ('pin', 3), ('tack', 0)) v (i, d) ON item = i
  WHEN MATCHED AND count + d <= 0 THEN DELETE
  WHEN MATCHED THEN UPDATE SET count = count + d
  WHEN NOT MATCHED AND d = 0 THEN DO NOTHING
  WHEN NOT MATCHED THEN INSERT VALUES (i, d)
  WHEN NOT MATCHED BY SOURCE THEN UPDATE SET count = DEFAULT
  RETURNING merge_action(), stock.*, d;
MERGE INTO stock USING (VALUES ('pin'), ('pin')) v (i) ON item = i WHEN MATCHED THEN DELETE;
CREATE TABLE archive (item text REFERENCES stock, count int);
WITH made AS (INSERT INTO stock VALUES ('rod', 8) RETURNING item, count) INSERT INTO archive SELECT * FROM made;
WITH early AS (INSERT INTO archive VALUES ('late', 1)) INSERT INTO stock VALUES ('late', 1);
WITH gone AS (DELETE FROM archive RETURNING count) SELECT (SELECT sum(count) FROM gone), count(*) FROM archive;
WITH first AS (UPDATE stock SET count = 100 WHERE item = 'rod' RETURNING 1) UPDATE stock SET count = count + 1 WHERE item IN ('rod', 'pin') AND EXISTS (TABLE first);
SELECT * FROM stock;
CREATE TABLE wide AS SELECT g AS a, g % 7 AS b FROM generate_series(1, 9000) g;
UPDATE wide SET a = a + 9000 WHERE b > 0;
INSERT INTO wide SELECT * FROM wide;
DELETE FROM wide WHERE b = 3;
SELECT count(*), sum(a) FROM wide;
CREATE TABLE texts (a text, b text);
INSERT INTO texts VALUES (E'tab\there\\', NULL), ('', E'two\nlines, "quoted"');
COPY texts TO STDOUT;
COPY texts TO STDOUT WITH CSV HEADER;
COPY texts (b, a) TO STDOUT (FORMAT csv, FORCE_QUOTE (a), NULL 'nil', QUOTE '''', ESCAPE '\', DELIMITER ';');
COPY (SELECT '\.') TO STDOUT CSV;
COPY (DELETE FROM texts WHERE a = '' RETURNING b AS "b|c") TO STDOUT (HEADER, DELIMITER '|');
COPY stock TO STDOUT;
COPY (DELETE FROM texts) TO STDOUT;
COPY texts TO STDOUT (QUOTE '"');
COPY texts TO STDOUT (FORMAT binary, NULL 'x');
COPY texts TO STDOUT (DELIMITER 'ab');
COPY texts TO STDOUT (FORMAT csv, FORMAT text);
COPY texts (a) TO STDOUT (FORMAT csv, FORCE_QUOTE (b));
COPY texts TO STDOUT (FORMAT json);
