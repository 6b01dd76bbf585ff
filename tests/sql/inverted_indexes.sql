-- GIN indexes find the rows that a scan would, as rows come, change and go.
CREATE TABLE items (id int PRIMARY KEY, tags text[], sizes numeric[], facts jsonb, body text);
--> CREATE TABLE
CREATE INDEX ON items USING gin (tags);
--> CREATE INDEX
CREATE INDEX ON items USING gin (facts);
--> CREATE INDEX
INSERT INTO items SELECT n, ARRAY['a' || n % 7, 'b' || n % 101, 'all'], ARRAY[n % 50, n % 11 / 2.0], jsonb_build_object('k' || n % 97, n % 5, 'deep', jsonb_build_object('list', jsonb_build_array(n % 89, 'x'))), 'w' || n % 83 || ' runs w' || n % 71 FROM generate_series(1, 1500) n;
--> INSERT 0 1500
INSERT INTO items (id, tags, facts) VALUES (-1, '{}', '"k3"'), (-2, '{NULL,b3}', '["k3", 1.50, [true, null]]'), (-3, NULL, '{"deep": {}}'), (-4, '{{b3,b3},{b4,b5}}', '[]');
--> INSERT 0 4
CREATE INDEX ON items USING gin (sizes) WHERE id % 2 = 0;
--> CREATE INDEX
CREATE INDEX ON items USING gin (to_tsvector('english', body));
--> CREATE INDEX
SELECT count(*), sum(id) FROM items WHERE tags @> '{b3}';
--> count:int8|sum:int8
--> 17|10644
SELECT count(*), sum(id) FROM items WHERE '{all,b3,a2}' <@ tags;
--> count:int8|sum:int8
--> 2|1117
SELECT count(*), sum(id) FROM items WHERE tags && '{b3,b4,a1,NULL}';
--> count:int8|sum:int8
--> 243|179111
SELECT count(*), sum(id) FROM items WHERE tags && '{b3,b5,b3}' OR id = 8;
--> count:int8|sum:int8
--> 33|21332
SELECT (SELECT count(*) FROM items WHERE tags @> '{}'), (SELECT count(*) FROM items WHERE tags @> '{all}'), (SELECT count(*) FROM items WHERE tags && '{}'), (SELECT count(*) FROM items WHERE tags @> '{NULL}'), (SELECT count(*) FROM items WHERE tags @> (SELECT NULL::text[])), (SELECT count(*) FROM items WHERE tags <@ '{b3}');
--> count:int8|count:int8|count:int8|count:int8|count:int8|count:int8
--> 1503|1500|0|0|0|1
SELECT count(*), count(*) FILTER (WHERE id % 2 = 0) FROM items WHERE sizes @> '{48.000}';
--> count:int8|count:int8
--> 30|30
SELECT count(*) FROM items WHERE sizes @> '{48.000}' AND id % 2 = 0;
--> count:int8
--> 30
SELECT probe, (SELECT count(*) FROM items WHERE facts @> probe) FROM unnest(ARRAY['{"k3": 3.0}', '{"k3": "3"}', '{"deep": {"list": [7]}}', '{"deep": {"list": 7}}', '{"deep": {}}', '{}', '[]', '"k3"', '1.5', '[[null]]', '[true]']::jsonb[]) probe;
--> probe:jsonb|count:int8
--> "k3"|2
--> 1.5|1
--> [[null]]|1
--> []|2
--> [true]|0
--> {"deep": {"list": 7}}|0
--> {"deep": {"list": [7]}}|17
--> {"deep": {}}|1501
--> {"k3": "3"}|0
--> {"k3": 3.0}|4
--> {}|1501
SELECT (SELECT count(*) FROM items WHERE facts ? 'k3'), (SELECT count(*) FROM items WHERE facts ? 'list'), (SELECT count(*) FROM items WHERE facts ?| '{k3,k4,NULL}'), (SELECT count(*) FROM items WHERE facts ?& '{deep,k3}'), (SELECT count(*) FROM items WHERE facts ?& '{}'), (SELECT count(*) FROM items WHERE facts ?& '{NULL}');
--> count:int8|count:int8|count:int8|count:int8|count:int8|count:int8
--> 18|0|34|16|1504|1504
SELECT probe, (SELECT count(*) FROM items WHERE to_tsvector('english', body) @@ to_tsquery('english', probe)) FROM unnest(ARRAY['w5', 'w5 & running', 'w5 | w6', 'w5 | !w6', '!w5 & w6', 'w5 <2> w5', '!w5 <-> run', 'w5:*', 'w5:A', '(w1 | w2) & (w3 | w4)']) probe;
--> probe:text|count:int8
--> !w5 & w6|39
--> !w5 <-> run|1481
--> (w1 | w2) & (w3 | w4)|4
--> w5 & running|40
--> w5 <2> w5|1
--> w5 | !w6|1461
--> w5 | w6|79
--> w5:*|396
--> w5:A|0
--> w5|40
SELECT count(*), sum(b.id) FROM items a JOIN items b ON b.tags @> a.tags[1:2] WHERE a.id BETWEEN 1 AND 3;
--> count:int8|sum:int8
--> 9|6381
UPDATE items SET tags = tags[2:] || 'new'::text, facts = facts - 'k3', body = 'walks' WHERE tags @> '{b3}' AND id > 0;
--> UPDATE 15
UPDATE items SET id = id + 5001 WHERE tags && '{b4}';
--> UPDATE 16
DELETE FROM items WHERE facts ? 'k4';
--> DELETE 16
BEGIN;
--> BEGIN
DELETE FROM items WHERE tags @> '{new}';
--> DELETE 15
SELECT count(*) FROM items WHERE tags @> '{b3}';
--> count:int8
--> 2
ROLLBACK;
--> ROLLBACK
SELECT probe, (SELECT sum(id) FROM items WHERE tags @> ARRAY[probe]) FROM unnest('{b3,b4,new,a3}'::text[]) probe;
--> probe:text|sum:int8
--> a3|165711
--> b3|15645
--> b4|85672
--> new|10650
SELECT (SELECT sum(id) FROM items WHERE facts ?| '{k3,k4}'), (SELECT sum(id) FROM items WHERE to_tsvector('english', body) @@ 'walk | w3'), (SELECT sum(id) FROM items WHERE sizes && '{5,4}' AND id % 2 = 0);
--> sum:int8|sum:int8|sum:int8
--> 11682|41361|134480
ALTER TABLE items ALTER id TYPE bigint;
--> ALTER TABLE
SELECT id FROM items WHERE tags @> '{new}' ORDER BY id DESC LIMIT 3;
--> id:int8
--> 1417
--> 1316
--> 1215
-- A B-tree serves a value that lies in a constant range or network.
CREATE TABLE hosts (id int PRIMARY KEY, address inet UNIQUE);
--> CREATE TABLE
INSERT INTO hosts SELECT n, set_masklen(inet '10.0.0.0' + n, 32 - n % 11) FROM generate_series(1, 1000) n;
--> INSERT 0 1000
SELECT count(*), sum(id) FROM hosts WHERE address << '10.0.1.9/24';
--> count:int8|sum:int8
--> 187|71749
SELECT count(*), sum(id) FROM hosts WHERE inet '10.0.1.9/24' >>= address;
--> count:int8|sum:int8
--> 210|80535
SELECT count(*) FROM hosts WHERE address <<= '::/0';
--> count:int8
--> 0
SELECT (SELECT count(*) FROM hosts WHERE id <@ int4range(5, 9, '(]')), (SELECT count(*) FROM hosts WHERE int4range(990, NULL) @> id), (SELECT count(*) FROM hosts WHERE id <@ int4range(5, 5)), (SELECT count(*) FROM hosts WHERE id <@ int4range(NULL, NULL));
--> count:int8|count:int8|count:int8|count:int8
--> 4|11|0|1000
-- ANY and ALL over the arrays of many rows.
SELECT count(*), count(x) FILTER (WHERE x), count(x), count(y) FILTER (WHERE y), count(y) FROM (SELECT nullif(id % 9, 8) = ANY (a) AS x, id % 9 < ALL (a) AS y FROM (SELECT id, CASE id % 13 WHEN 0 THEN NULL WHEN 1 THEN '{}' ELSE ARRAY[id % 7, nullif(id % 5, 0), 6, id % 11, 7] END AS a FROM hosts OFFSET 0) h) t;
--> count:int8|count:int8|count:int8|count:int8|count:int8
--> 1000|367|740|190|878
-- A GiST index follows its column to a type of another kind.
CREATE EXTENSION btree_gist;
--> CREATE EXTENSION
CREATE TABLE spans (k int);
--> CREATE TABLE
INSERT INTO spans SELECT generate_series(1, 600);
--> INSERT 0 600
CREATE INDEX ON spans USING gist (k);
--> CREATE INDEX
ALTER TABLE spans ALTER k TYPE int8range USING int8range(k * 15000000000000000, k * 15000000000000000 + 300);
--> ALTER TABLE
SELECT count(*) FROM spans WHERE k @> 7 * 15000000000000000 + 299;
--> count:int8
--> 1
ALTER TABLE spans ALTER k TYPE int USING lower(k) / 15000000000000000;
--> ALTER TABLE
SELECT count(*) FROM spans WHERE k BETWEEN 5 AND 9;
--> count:int8
--> 5
