-- Definitions that must be refused, and the views of what uses what.
CREATE TYPE pair AS (low int, high int);
--> CREATE TYPE
CREATE TYPE pair_range AS RANGE (subtype = pair);
--> CREATE TYPE
ALTER TYPE pair ADD ATTRIBUTE span pair_range;
--> ERROR 42P16: composite type pair cannot be made a member of itself
ALTER TYPE pair ADD ATTRIBUTE spans pair_multirange[];
--> ERROR 42P16: composite type pair cannot be made a member of itself
CREATE TABLE elder (n int);
--> CREATE TABLE
CREATE TABLE younger () INHERITS (elder);
--> CREATE TABLE
ALTER TABLE elder ADD COLUMN heir younger;
--> ERROR 42P16: composite type younger cannot be made a member of itself
ALTER TABLE elder DETACH PARTITION younger;
--> ERROR 42809: ALTER action DETACH PARTITION cannot be performed on relation "elder"
ALTER TABLE elder ALTER n SET COMPRESSION pglz;
--> ERROR 0A000: column data type integer does not support compression
CREATE TABLE packed (body text STORAGE MAIN CHECK (body <> '') NO INHERIT);
--> CREATE TABLE
CREATE TABLE loose (body text);
--> CREATE TABLE
CREATE TABLE both_kinds () INHERITS (packed, loose);
--> NOTICE 00000: merging multiple inherited definitions of column "body"
--> ERROR 42804: inherited column "body" has a storage parameter conflict
CREATE TABLE parted (LIKE packed INCLUDING CONSTRAINTS) PARTITION BY LIST (body);
--> ERROR 42P16: cannot add NO INHERIT constraint to partitioned table "parted"
CREATE INDEX by_words ON loose USING gist (to_tsvector('simple', body) tsvector_ops (siglen = 64));
--> CREATE INDEX
SELECT pg_get_indexdef('by_words'::regclass);
--> pg_get_indexdef:text
--> CREATE INDEX by_words ON public.loose USING gist (to_tsvector('simple'::regconfig, body) tsvector_ops (siglen='64'))
CREATE INDEX ON loose (body text_ops (siglen = 64));
--> ERROR 22023: operator class text_ops has no options
DROP OPERATOR FAMILY IF EXISTS shapes USING gist;
--> NOTICE 00000: operator family "shapes" does not exist for access method "gist", skipping
--> DROP OPERATOR FAMILY
DROP OPERATOR CLASS shapes USING btree;
--> ERROR 42704: operator class "shapes" does not exist for access method "btree"
DROP OPERATOR + (int);
--> ERROR 42601: missing argument
CREATE PROCEDURE halve(n int, OUT half int) LANGUAGE sql AS 'SELECT n / 2';
--> CREATE PROCEDURE
DROP PROCEDURE halve(int, int);
--> DROP PROCEDURE
CREATE PROCEDURE halve(n int DEFAULT 2, OUT half int) LANGUAGE sql AS 'SELECT n / 2';
--> ERROR 42P13: procedure OUT parameters cannot appear after one with a default value
CREATE FUNCTION raw() RETURNS cstring LANGUAGE sql AS $$SELECT 'a'::cstring$$;
--> ERROR 42P13: SQL functions cannot return type cstring
CREATE FUNCTION one() RETURNS int IMMUTABLE RETURN 1;
--> CREATE FUNCTION
CREATE FUNCTION total() RETURNS bigint RETURN (SELECT sum(n) + one() FROM elder);
--> CREATE FUNCTION
CREATE DOMAIN positive AS int CHECK (VALUE >= one());
--> CREATE DOMAIN
CREATE VIEW ones AS SELECT one()::positive AS n, normalize('a', NFD) AS text;
--> CREATE VIEW
SELECT pg_get_viewdef('ones');
--> pg_get_viewdef:text
-->  SELECT (one())::positive AS n,\n    NORMALIZE('a'::text, NFD) AS text;
SELECT routine_name, table_name, column_name FROM information_schema.routine_column_usage WHERE routine_schema = 'public';
--> routine_name:name|table_name:name|column_name:name
--> total|elder|n
SELECT routine_name, table_name FROM information_schema.routine_table_usage WHERE routine_schema = 'public';
--> routine_name:name|table_name:name
--> total|elder
SELECT table_name FROM information_schema.view_routine_usage WHERE table_schema = 'public';
--> table_name:name
--> ones
SELECT constraint_name FROM information_schema.check_constraint_routine_usage WHERE constraint_schema = 'public';
--> constraint_name:name
--> positive_check
SELECT domain_name, table_name, column_name FROM information_schema.column_domain_usage WHERE table_schema = 'public';
--> domain_name:name|table_name:name|column_name:name
--> positive|ones|n
SELECT udt_name, domain_name FROM information_schema.domain_udt_usage WHERE domain_schema = 'public';
--> udt_name:name|domain_name:name
--> int4|positive
SET vacuum_cost_delay = '1500us';
--> SET
SHOW vacuum_cost_delay;
--> vacuum_cost_delay:text
--> 1500us
--> SHOW
SET vacuum_cost_delay = '1s';
--> ERROR 22023: 1000 ms is outside the valid range for parameter "vacuum_cost_delay" (0 ms .. 100 ms)
CREATE TABLE north (due int DEFAULT 2+3);
--> CREATE TABLE
CREATE TABLE south (due int DEFAULT (2 + 3));
--> CREATE TABLE
CREATE TABLE west (due int DEFAULT 2 + 4);
--> CREATE TABLE
CREATE TABLE poles () INHERITS (north, south);
--> NOTICE 00000: merging multiple inherited definitions of column "due"
--> CREATE TABLE
CREATE TABLE corner () INHERITS (north, west);
--> NOTICE 00000: merging multiple inherited definitions of column "due"
--> ERROR 42611: column "due" inherits conflicting default values
CREATE VIEW doubled AS SELECT due, due * 2 AS twice FROM west;
--> CREATE VIEW
ALTER VIEW doubled ALTER twice SET DEFAULT 0;
--> ALTER VIEW
INSERT INTO doubled (due) VALUES (1);
--> ERROR 0A000: cannot insert into column "twice" of view "doubled"
CREATE TABLE spellings (plain text COLLATE "C", posix text COLLATE "POSIX");
--> CREATE TABLE
SELECT 1 FROM spellings ORDER BY plain || posix;
--> ERROR 42P21: collation mismatch between implicit collations "C" and "POSIX"
CREATE TABLE tuned (note text) WITH (fillfactor = 70, toast.autovacuum_enabled = off);
--> CREATE TABLE
SELECT reloptions FROM pg_class WHERE relname = 'tuned';
--> reloptions:_text
--> {fillfactor=70}
SELECT circle_center('<(1,2),3>'), box_center('(0,0),(2,4)');
--> circle_center:point|box_center:point
--> (1,2)|(1,2)
CREATE FUNCTION discard_one(n int) RETURNS void LANGUAGE sql AS 'SELECT n * 2';
--> CREATE FUNCTION
CREATE FUNCTION discard_all() RETURNS SETOF void LANGUAGE sql AS 'VALUES (1), (2)';
--> CREATE FUNCTION
SELECT discard_one(4) IS NULL, (SELECT count(*) FROM discard_all());
--> ?column?:bool|count:int8
--> t|0
-- An operator class must exist and take the column's type.
CREATE TABLE classed (n int, label varchar, tags int[], doc jsonb);
--> CREATE TABLE
CREATE INDEX ON classed (n int4_ops, label text_pattern_ops, label varchar_pattern_ops, tags array_ops);
--> CREATE INDEX
CREATE INDEX ON classed (n text_pattern_ops);
--> ERROR 42804: operator class "text_pattern_ops" does not accept data type integer
CREATE INDEX ON classed (n int8_ops);
--> ERROR 42804: operator class "int8_ops" does not accept data type integer
CREATE INDEX ON classed (n integer_ops);
--> ERROR 42704: operator class "integer_ops" does not exist for access method "btree"
CREATE INDEX ON classed (doc jsonb_path_ops);
--> ERROR 42704: operator class "jsonb_path_ops" does not exist for access method "btree"
CREATE INDEX ON classed USING gin (tags jsonb_path_ops);
--> ERROR 42804: operator class "jsonb_path_ops" does not accept data type integer[]
