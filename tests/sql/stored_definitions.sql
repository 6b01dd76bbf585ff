-- A view, default, check or routine keeps its meaning while the objects under it change.
CREATE TABLE shops (id int, town text);
--> CREATE TABLE
CREATE TABLE sales (id int, total int);
--> CREATE TABLE
CREATE TABLE notes (remark text);
--> CREATE TABLE
INSERT INTO shops VALUES (1, 'Oslo'), (2, 'Lund');
--> INSERT 0 2
INSERT INTO sales VALUES (1, 30);
--> INSERT 0 1
INSERT INTO notes VALUES ('checked');
--> INSERT 0 1
CREATE VIEW takings AS SELECT * FROM shops NATURAL LEFT JOIN sales NATURAL LEFT JOIN notes;
--> CREATE VIEW
CREATE VIEW placed AS SELECT * FROM (shops NATURAL JOIN (SELECT 1 AS id) one CROSS JOIN notes) j (a, b, c);
--> CREATE VIEW
CREATE VIEW totals AS SELECT total FROM (shops JOIN sales USING (id)) j;
--> CREATE VIEW
ALTER TABLE sales ADD town text DEFAULT 'elsewhere';
--> ALTER TABLE
ALTER TABLE shops ADD total int, ADD remark text;
--> ALTER TABLE
ALTER TABLE notes ADD id int;
--> ALTER TABLE
SELECT * FROM takings;
--> id:int4|town:text|total:int4|remark:text
--> 1|Oslo|30|checked
--> 2|Lund|NULL|checked
SELECT * FROM placed;
--> a:int4|b:text|c:text
--> 1|Oslo|checked
SELECT * FROM totals;
--> total:int4
--> 30
CREATE VIEW plain AS SELECT remark FROM notes NATURAL JOIN shops;
--> CREATE VIEW
SELECT pg_get_viewdef('plain', true);
--> pg_get_viewdef:text
-->  SELECT notes.remark\n   FROM notes\n     JOIN shops USING (remark, id);
DROP VIEW plain;
--> DROP VIEW
ALTER TABLE sales RENAME TO receipts;
--> ALTER TABLE
SELECT * FROM takings;
--> id:int4|town:text|total:int4|remark:text
--> 1|Oslo|30|checked
--> 2|Lund|NULL|checked
CREATE VIEW merged (a, b, c, d, e, f, g, h) AS SELECT * FROM shops s FULL JOIN (SELECT 3 AS id) extra USING (id), notes, (VALUES (0, 0)) v (id, town);
--> CREATE VIEW
ALTER TABLE shops RENAME id TO shop_id;
--> ALTER TABLE
ALTER TABLE shops RENAME town TO city;
--> ALTER TABLE
ALTER TABLE shops ADD id text;
--> ALTER TABLE
SELECT * FROM takings;
--> id:int4|town:text|total:int4|remark:text
--> 1|Oslo|30|checked
--> 2|Lund|NULL|checked
SELECT * FROM placed;
--> a:int4|b:text|c:text
--> 1|Oslo|checked
SELECT * FROM totals;
--> total:int4
--> 30
SELECT * FROM merged;
--> a:int4|b:text|c:int4|d:text|e:text|f:int4|g:int4|h:int4
--> 1|Oslo|NULL|NULL|checked|NULL|0|0
--> 2|Lund|NULL|NULL|checked|NULL|0|0
--> 3|NULL|NULL|NULL|checked|NULL|0|0
ALTER TABLE shops DROP id;
--> ALTER TABLE
ALTER TABLE shops RENAME shop_id TO id;
--> ALTER TABLE
ALTER TABLE shops RENAME city TO town;
--> ALTER TABLE
CREATE FUNCTION all_notes() RETURNS SETOF notes LANGUAGE sql AS $$ SELECT * FROM notes $$;
--> CREATE FUNCTION
CREATE VIEW noted AS SELECT n.id FROM all_notes() n;
--> CREATE VIEW
ALTER TABLE notes RENAME id TO number;
--> ALTER TABLE
SELECT * FROM noted;
--> id:int4
--> NULL
CREATE TYPE size AS ENUM ('small', 'large');
--> CREATE TYPE
CREATE TYPE parcel AS (label text, size size);
--> CREATE TYPE
CREATE DOMAIN modest AS size DEFAULT 'small' CHECK (VALUE IN ('small'));
--> CREATE DOMAIN
CREATE TABLE orders (size size DEFAULT 'small' CHECK (size <> 'large'), spare size[] DEFAULT '{small,large}', parcel parcel DEFAULT '(small,small)', word text DEFAULT 'small', fits modest);
--> CREATE TABLE
CREATE VIEW sized AS SELECT size = E'small' AS is_small, size 'large' AS most, '{large}'::size[] AS sizes FROM orders;
--> CREATE VIEW
CREATE FUNCTION least_size() RETURNS size RETURN 'small'::size;
--> CREATE FUNCTION
ALTER TYPE size RENAME VALUE 'small' TO 'tiny';
--> ALTER TYPE
ALTER TYPE size RENAME VALUE 'large' TO 'small';
--> ALTER TYPE
INSERT INTO orders DEFAULT VALUES RETURNING *;
--> size|spare|parcel|word:text|fits
--> tiny|{tiny,small}|(small,tiny)|small|tiny
--> INSERT 0 1
INSERT INTO orders (size) VALUES ('small');
--> ERROR 23514: new row for relation "orders" violates check constraint "orders_size_check"
SELECT *, least_size() FROM sized;
--> is_small:bool|most|sizes|least_size
--> t|small|{small}|tiny
BEGIN;
--> BEGIN
ALTER TYPE size ADD VALUE 'huge';
--> ALTER TYPE
SELECT enum_first(NULL::size);
--> enum_first
--> tiny
SAVEPOINT added;
--> SAVEPOINT
INSERT INTO orders (spare) VALUES ('{huge}');
--> ERROR 55P04: unsafe use of new value "huge" of enum type size
ROLLBACK TO added;
--> ROLLBACK
SELECT enum_range(NULL::size);
--> ERROR 55P04: unsafe use of new value "huge" of enum type size
ROLLBACK TO added;
--> ROLLBACK
COMMIT;
--> COMMIT
SELECT 'huge'::size;
--> size
--> huge
BEGIN;
--> BEGIN
CREATE TYPE fresh AS ENUM ('a');
--> CREATE TYPE
ALTER TYPE fresh ADD VALUE 'b';
--> ALTER TYPE
SELECT 'b'::fresh;
--> fresh
--> b
COMMIT;
--> COMMIT
CREATE TABLE pairs (a int, b int, CONSTRAINT filled CHECK (NOT pairs IS NULL), CONSTRAINT short CHECK (length((pairs.*)::text) < 8));
--> CREATE TABLE
CREATE VIEW whole AS SELECT pairs FROM pairs;
--> CREATE VIEW
ALTER TABLE pairs RENAME TO couples;
--> ALTER TABLE
INSERT INTO couples VALUES (1, 2);
--> INSERT 0 1
INSERT INTO couples VALUES (NULL, NULL);
--> ERROR 23514: new row for relation "couples" violates check constraint "filled"
INSERT INTO couples VALUES (1000, 2000);
--> ERROR 23514: new row for relation "couples" violates check constraint "short"
SELECT * FROM whole;
--> pairs
--> (1,2)
ALTER TABLE couples RENAME TO a;
--> ALTER TABLE
INSERT INTO a VALUES (NULL, 3);
--> INSERT 0 1
CREATE FUNCTION b_of(wanted int) RETURNS int RETURN (SELECT b FROM a WHERE a.a = wanted);
--> CREATE FUNCTION
CREATE FUNCTION grow() RETURNS bigint BEGIN ATOMIC INSERT INTO a VALUES (5, 6); SELECT sum(b) FROM a; END;
--> CREATE FUNCTION
ALTER TABLE a RENAME b TO second;
--> ALTER TABLE
ALTER TABLE a RENAME TO twos;
--> ALTER TABLE
SELECT b_of(1), grow();
--> b_of:int4|grow:int8
--> 2|11
DROP VIEW whole;
--> DROP VIEW
DROP FUNCTION b_of, grow;
--> DROP FUNCTION
DROP TABLE twos;
--> DROP TABLE
CREATE TABLE people (id int PRIMARY KEY, name text);
--> CREATE TABLE
CREATE VIEW named AS SELECT id, name FROM people GROUP BY id;
--> CREATE VIEW
ALTER TABLE people DROP CONSTRAINT people_pkey;
--> ERROR 2BP01: cannot drop constraint people_pkey on table people because other objects depend on it
ALTER TABLE people DROP CONSTRAINT people_pkey CASCADE;
--> NOTICE 00000: drop cascades to view named
--> ALTER TABLE
CREATE SCHEMA tools;
--> CREATE SCHEMA
CREATE OPERATOR tools.=== (LEFTARG = int, RIGHTARG = int, FUNCTION = int4eq);
--> CREATE OPERATOR
SET search_path = public, tools;
--> SET
CREATE VIEW matched AS SELECT id === 1 AS is_first, id === ANY (ARRAY[2, 3]) AS is_next FROM shops;
--> CREATE VIEW
CREATE TABLE ones (n int CHECK (n === 1));
--> CREATE TABLE
SELECT pg_get_viewdef('matched');
--> pg_get_viewdef:text
-->  SELECT (id === 1) AS is_first,\n    (id === ANY (ARRAY[2, 3])) AS is_next\n   FROM shops;
RESET search_path;
--> RESET
SELECT pg_get_viewdef('matched');
--> pg_get_viewdef:text
-->  SELECT (id OPERATOR(tools.===) 1) AS is_first,\n    (id OPERATOR(tools.===) ANY (ARRAY[2, 3])) AS is_next\n   FROM shops;
SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 'ones'::regclass;
--> pg_get_constraintdef:text
--> CHECK ((n OPERATOR(tools.===) 1))
SELECT * FROM matched;
--> is_first:bool|is_next:bool
--> f|t
--> t|f
CREATE VIEW zipped AS SELECT * FROM ROWS FROM (generate_series(1, 2), json_to_record('{"k": 1}') AS (k int)) WITH ORDINALITY z (n, k, place);
--> CREATE VIEW
CREATE VIEW parsed AS SELECT * FROM json_to_record('{"k": 1}') AS r (k varchar(3));
--> CREATE VIEW
CREATE VIEW sampled AS SELECT town FROM shops TABLESAMPLE bernoulli (50) REPEATABLE (7);
--> CREATE VIEW
SELECT viewname, definition FROM pg_views WHERE viewname IN ('zipped', 'parsed', 'sampled');
--> viewname:name|definition:text
--> parsed| SELECT k\n   FROM json_to_record('{"k": 1}'::json) r(k character varying(3));
--> sampled| SELECT town\n   FROM shops TABLESAMPLE bernoulli (50) REPEATABLE (7);
--> zipped| SELECT n,\n    k,\n    place\n   FROM ROWS FROM(generate_series(1, 2), json_to_record('{"k": 1}'::json) AS (k integer)) WITH ORDINALITY z(n, k, place);
CREATE TABLE lefts (k int, l int);
--> CREATE TABLE
CREATE TABLE rights (k int, r int);
--> CREATE TABLE
CREATE VIEW both_sides AS SELECT * FROM lefts JOIN rights USING (k);
--> CREATE VIEW
ALTER TABLE rights RENAME k TO key;
--> ALTER TABLE
ALTER TABLE rights ADD k text;
--> ALTER TABLE
CREATE VIEW rows_of AS SELECT x, ROW(x)::text AS wrapped FROM lefts x, CAST(1 + 2 AS int) three;
--> CREATE VIEW
SELECT pg_get_viewdef('both_sides', true), pg_get_viewdef('rows_of', true);
--> pg_get_viewdef:text|pg_get_viewdef:text
-->  SELECT lefts.k,\n    lefts.l,\n    rights.r\n   FROM lefts\n     JOIN rights rights(k, r, k_1) USING (k);| SELECT x.*::lefts AS x,\n    ROW(x.*::lefts)::text AS wrapped\n   FROM lefts x,\n    CAST(1 + 2 AS integer) three(three);
CREATE FUNCTION next_of(n int) RETURNS int LANGUAGE sql AS $$ SELECT n + 1 $$;
--> CREATE FUNCTION
CREATE INDEX ON lefts (next_of(k));
--> CREATE INDEX
CREATE FUNCTION near(n int) RETURNS int LANGUAGE sql AS $$ SELECT n + random()::int $$;
--> CREATE FUNCTION
CREATE INDEX ON lefts (near(k));
--> ERROR 42P17: functions in index expression must be marked IMMUTABLE
ALTER TABLE lefts ADD total int GENERATED ALWAYS AS (k + l) STORED;
--> ALTER TABLE
SELECT column_name, dependent_column FROM information_schema.column_column_usage;
--> column_name:name|dependent_column:name
--> k|total
--> l|total
CREATE TABLE firsts (a int);
--> CREATE TABLE
CREATE TABLE seconds (b int);
--> CREATE TABLE
INSERT INTO firsts VALUES (1);
--> INSERT 0 1
INSERT INTO seconds VALUES (2);
--> INSERT 0 1
CREATE VIEW by_place AS SELECT * FROM (firsts CROSS JOIN seconds) j (x, y);
--> CREATE VIEW
CREATE VIEW by_name AS SELECT * FROM (firsts CROSS JOIN seconds) j;
--> CREATE VIEW
ALTER TABLE firsts ADD b int DEFAULT 3;
--> ALTER TABLE
DO $$ BEGIN EXECUTE 'CREATE VIEW restored_by_place AS ' || pg_get_viewdef('by_place'); EXECUTE 'CREATE VIEW restored_by_name AS ' || pg_get_viewdef('by_name'); END $$;
--> DO
SELECT * FROM restored_by_place, restored_by_name;
--> x:int4|y:int4|a:int4|b:int4
--> 1|2|1|2
