-- Publications: their statements, catalogs and checks.
CREATE SCHEMA depot;
--> CREATE SCHEMA
CREATE TYPE grade AS ENUM ('a', 'b');
--> CREATE TYPE
CREATE FUNCTION twice(int) RETURNS int LANGUAGE sql IMMUTABLE AS $$ SELECT 2 * $1 $$;
--> CREATE FUNCTION
CREATE TABLE crates (id int PRIMARY KEY, label text, weight int, grade grade, shown int GENERATED ALWAYS AS (id + 1) VIRTUAL);
--> CREATE TABLE
CREATE TABLE visits (who text, doubled int GENERATED ALWAYS AS (length(who) * 2) STORED);
--> CREATE TABLE
CREATE TABLE night_visits () INHERITS (visits);
--> CREATE TABLE
CREATE TABLE depot.stock (id int PRIMARY KEY, amount int) PARTITION BY RANGE (id);
--> CREATE TABLE
CREATE TABLE depot.stock_low PARTITION OF depot.stock FOR VALUES FROM (0) TO (10);
--> CREATE TABLE
CREATE TABLE stock_high PARTITION OF depot.stock FOR VALUES FROM (10) TO (20);
--> CREATE TABLE
CREATE UNLOGGED TABLE scratch (id int);
--> CREATE TABLE
CREATE TEMPORARY TABLE passing (id int);
--> CREATE TABLE
CREATE VIEW heavy AS SELECT id FROM crates;
--> CREATE VIEW
INSERT INTO crates VALUES (1, 'x', 5);
--> INSERT 0 1
INSERT INTO visits VALUES ('ann');
--> INSERT 0 1

-- Options.
CREATE PUBLICATION bare;
--> CREATE PUBLICATION
CREATE PUBLICATION bare;
--> ERROR 42710: publication "bare" already exists
CREATE PUBLICATION odd WITH (publish = 'insert, merge');
--> ERROR 42601: unrecognized value for publication option "publish": "merge"
CREATE PUBLICATION odd WITH (publish = 'insert,');
--> ERROR 42601: invalid list syntax in parameter "publish"
CREATE PUBLICATION odd WITH (colour = 'red');
--> ERROR 42601: unrecognized publication parameter: "colour"
CREATE PUBLICATION odd WITH (publish_via_partition_root, publish_via_partition_root = false);
--> ERROR 42601: conflicting or redundant options
CREATE PUBLICATION odd WITH (publish_generated_columns = virtual);
--> ERROR 42601: invalid value for publication parameter "publish_generated_columns": "virtual"
ALTER PUBLICATION bare SET (publish = 'INSERT, truncate', publish_generated_columns = stored);
--> ALTER PUBLICATION
ALTER PUBLICATION absent SET (publish = '');
--> ERROR 42704: publication "absent" does not exist
CREATE PUBLICATION whole FOR ALL TABLES WITH (publish = 'insert');
--> CREATE PUBLICATION
ALTER PUBLICATION whole ADD TABLE crates;
--> ERROR 55000: publication "whole" is defined as FOR ALL TABLES
ALTER PUBLICATION whole SET TABLES IN SCHEMA depot;
--> ERROR 55000: publication "whole" is defined as FOR ALL TABLES
SELECT pubname, puballtables, pubinsert, pubupdate, pubdelete, pubtruncate, pubviaroot, pubgencols FROM pg_publication;
--> pubname:name|puballtables:bool|pubinsert:bool|pubupdate:bool|pubdelete:bool|pubtruncate:bool|pubviaroot:bool|pubgencols:char
--> bare|f|t|f|f|t|f|s
--> whole|t|t|f|f|f|f|n
SELECT * FROM pg_publication_tables;
--> pubname:name|schemaname:name|tablename:name|attnames:_name|rowfilter:text
--> whole|depot|stock_low|{id,amount}|NULL
--> whole|public|crates|{id,label,weight,grade}|NULL
--> whole|public|night_visits|{who}|NULL
--> whole|public|stock_high|{id,amount}|NULL
--> whole|public|visits|{who}|NULL
DROP PUBLICATION whole;
--> DROP PUBLICATION
DROP PUBLICATION IF EXISTS whole;
--> NOTICE 00000: publication "whole" does not exist, skipping
--> DROP PUBLICATION

-- Members.
ALTER PUBLICATION bare ADD TABLE scratch;
--> ERROR 22023: cannot add relation "scratch" to publication
ALTER PUBLICATION bare ADD TABLE passing;
--> ERROR 22023: cannot add relation "passing" to publication
ALTER PUBLICATION bare ADD TABLE heavy;
--> ERROR 22023: cannot add relation "heavy" to publication
ALTER PUBLICATION bare ADD TABLE pg_class;
--> ERROR 22023: cannot add relation "pg_class" to publication
ALTER PUBLICATION bare ADD TABLES IN SCHEMA pg_catalog;
--> ERROR 22023: cannot add schema "pg_catalog" to publication
ALTER PUBLICATION bare ADD TABLES IN SCHEMA nowhere;
--> ERROR 3F000: schema "nowhere" does not exist
ALTER PUBLICATION bare ADD crates;
--> ERROR 42601: invalid publication object list
ALTER PUBLICATION bare ADD TABLES IN SCHEMA depot, public WHERE (true);
--> ERROR 42601: WHERE clause not allowed for schema
ALTER PUBLICATION bare ADD TABLE visits, crates, crates, TABLES IN SCHEMA depot;
--> ALTER PUBLICATION
ALTER PUBLICATION bare ADD TABLE crates;
--> ERROR 42710: relation "crates" is already member of publication "bare"
ALTER PUBLICATION bare ADD TABLES IN SCHEMA depot;
--> ERROR 42710: schema "depot" is already member of publication "bare"
SELECT * FROM pg_publication_tables;
--> pubname:name|schemaname:name|tablename:name|attnames:_name|rowfilter:text
--> bare|depot|stock_low|{id,amount}|NULL
--> bare|public|crates|{id,label,weight,grade}|NULL
--> bare|public|night_visits|{who,doubled}|NULL
--> bare|public|stock_high|{id,amount}|NULL
--> bare|public|visits|{who,doubled}|NULL
SELECT pnnspid::regnamespace FROM pg_publication_namespace;
--> pnnspid:regnamespace
--> depot
ALTER TABLE crates SET UNLOGGED;
--> ERROR 55000: cannot change table "crates" to unlogged because it is part of a publication
ALTER PUBLICATION bare DROP TABLE ONLY visits;
--> ALTER PUBLICATION
ALTER PUBLICATION bare DROP TABLE ONLY visits;
--> ERROR 42704: relation "visits" is not part of the publication
ALTER PUBLICATION bare DROP TABLES IN SCHEMA CURRENT_SCHEMA;
--> ERROR 42704: tables from schema "public" are not part of the publication
SELECT prrelid::regclass FROM pg_publication_rel;
--> prrelid:regclass
--> crates
--> night_visits
ALTER PUBLICATION bare SET TABLE depot.stock;
--> ALTER PUBLICATION
SELECT tablename FROM pg_publication_tables;
--> tablename:name
--> stock_high
--> stock_low
CREATE PUBLICATION rooted FOR TABLE depot.stock (id) WHERE (id > 1), stock_high WITH (publish_via_partition_root);
--> CREATE PUBLICATION
SELECT * FROM pg_publication_tables WHERE pubname = 'rooted';
--> pubname:name|schemaname:name|tablename:name|attnames:_name|rowfilter:text
--> rooted|depot|stock|{id}|(id > 1)
SELECT relid::regclass, attrs, pg_get_expr(qual, relid) FROM pg_get_publication_tables('bare', 'rooted');
--> relid:regclass|attrs:int2vector|pg_get_expr:text
--> depot.stock|1|(id > 1)
ALTER PUBLICATION rooted SET (publish_via_partition_root = false);
--> ERROR 22023: cannot set parameter "publish_via_partition_root" to false for publication "rooted"
ALTER PUBLICATION rooted ADD TABLES IN SCHEMA public;
--> ERROR 22023: cannot add schema to publication "rooted"
ALTER PUBLICATION bare SET TABLE depot.stock WHERE (id > 1);
--> ERROR 22023: cannot use publication WHERE clause for relation "stock"
ALTER PUBLICATION bare SET TABLE depot.stock (id);
--> ERROR 22023: cannot use column list for relation "depot.stock" in publication "bare"
DROP PUBLICATION bare, rooted;
--> DROP PUBLICATION
SELECT count(*) FROM pg_publication_rel;
--> count:int8
--> 0

-- Filters and column lists.
CREATE PUBLICATION odd FOR TABLE crates WHERE (id);
--> ERROR 42804: argument of PUBLICATION WHERE must be type boolean, not type integer
CREATE PUBLICATION odd FOR TABLE crates WHERE (id < random());
--> ERROR 0A000: invalid publication WHERE expression
CREATE PUBLICATION odd FOR TABLE crates WHERE (twice(id) = 2);
--> ERROR 0A000: invalid publication WHERE expression
CREATE PUBLICATION odd FOR TABLE crates WHERE (grade = 'a');
--> ERROR 0A000: invalid publication WHERE expression
CREATE PUBLICATION odd FOR TABLE crates WHERE (id IN (SELECT 1));
--> ERROR 0A000: invalid publication WHERE expression
CREATE PUBLICATION odd FOR TABLE crates WHERE (max(id) > 1);
--> ERROR 42803: aggregate functions are not allowed in WHERE
CREATE PUBLICATION odd FOR TABLE crates WHERE (id > 1), crates;
--> ERROR 42710: conflicting or redundant WHERE clauses for table "crates"
CREATE PUBLICATION odd FOR TABLE crates (id, id);
--> ERROR 42710: duplicate column "id" in publication column list
CREATE PUBLICATION odd FOR TABLE crates (id, colour);
--> ERROR 42703: column "colour" of relation "crates" does not exist
CREATE PUBLICATION odd FOR TABLE crates (id, ctid);
--> ERROR 42P10: cannot use system column "ctid" in publication column list
CREATE PUBLICATION odd FOR TABLE crates (id, shown);
--> ERROR 42P10: cannot use virtual generated column "shown" in publication column list
CREATE PUBLICATION odd FOR TABLE crates (id), TABLES IN SCHEMA depot;
--> ERROR 22023: cannot use column list for relation "public.crates" in publication "odd"
CREATE PUBLICATION picky FOR TABLE crates (weight, id) WHERE (weight > 3 AND label LIKE 'x%');
--> CREATE PUBLICATION
ALTER TABLE crates RENAME weight TO mass;
--> ALTER TABLE
SELECT prattrs, pg_get_expr(prqual, prrelid) FROM pg_publication_rel;
--> prattrs:int2vector|pg_get_expr:text
--> 1 3|((mass > 3) AND (label ~~ 'x%'::text))
SELECT attnames, rowfilter FROM pg_publication_tables;
--> attnames:_name|rowfilter:text
--> {id,mass}|((mass > 3) AND (label ~~ 'x%'::text))
ALTER TABLE crates ALTER mass TYPE bigint;
--> ERROR 0A000: cannot alter type of a column used by a publication WHERE clause
ALTER TABLE crates DROP label;
--> ERROR 2BP01: cannot drop column label of table crates because other objects depend on it
ALTER PUBLICATION picky DROP TABLE crates (id);
--> ERROR 42601: column list must not be specified in ALTER PUBLICATION ... DROP
ALTER PUBLICATION picky DROP TABLE crates WHERE (true);
--> ERROR 42601: cannot use a WHERE clause when removing a table from a publication

-- A subscriber must be able to find the row.
UPDATE crates SET mass = 6;
--> ERROR 42P10: cannot update table "crates"
DELETE FROM crates WHERE false;
--> ERROR 42P10: cannot delete from table "crates"
ALTER PUBLICATION picky SET TABLE crates (mass);
--> ALTER PUBLICATION
DELETE FROM crates;
--> ERROR 42P10: cannot delete from table "crates"
ALTER PUBLICATION picky SET TABLE crates (id) WHERE (id > 0), visits;
--> ALTER PUBLICATION
UPDATE crates SET mass = 6;
--> UPDATE 1
UPDATE visits SET who = 'bo';
--> ERROR 55000: cannot update table "visits" because it does not have a replica identity and publishes updates
DELETE FROM visits WHERE false;
--> ERROR 55000: cannot delete from table "visits" because it does not have a replica identity and publishes deletes
INSERT INTO visits VALUES ('cy');
--> INSERT 0 1
ALTER TABLE visits REPLICA IDENTITY FULL;
--> ALTER TABLE
UPDATE ONLY visits SET who = 'bo';
--> ERROR 42P10: cannot update table "visits"
ALTER PUBLICATION picky SET (publish_generated_columns = stored);
--> ALTER PUBLICATION
UPDATE ONLY visits SET who = 'bo';
--> UPDATE 2
ALTER TABLE crates REPLICA IDENTITY NOTHING;
--> ALTER TABLE
INSERT INTO crates VALUES (1) ON CONFLICT (id) DO UPDATE SET mass = 7;
--> ERROR 42P10: cannot update table "crates"
ALTER PUBLICATION picky SET (publish = 'insert');
--> ALTER PUBLICATION
UPDATE crates SET mass = 8;
--> UPDATE 1
DROP TABLE night_visits;
--> DROP TABLE
ALTER TABLE visits DROP doubled;
--> ALTER TABLE
SELECT tablename, attnames FROM pg_publication_tables;
--> tablename:name|attnames:_name
--> crates|{id}
--> visits|{who}

-- Owners.
CREATE ROLE publications_clerk;
--> CREATE ROLE
ALTER PUBLICATION picky RENAME TO choosy;
--> ALTER PUBLICATION
COMMENT ON PUBLICATION choosy IS 'for the depot';
--> COMMENT
SELECT pubname, obj_description(oid, 'pg_publication') FROM pg_publication;
--> pubname:name|obj_description:text
--> choosy|for the depot
SET ROLE publications_clerk;
--> SET
CREATE PUBLICATION mine;
--> ERROR 42501: permission denied for database publications
DROP PUBLICATION choosy;
--> ERROR 42501: must be owner of publication choosy
RESET ROLE;
--> RESET
GRANT CREATE ON DATABASE publications TO publications_clerk;
--> GRANT
ALTER PUBLICATION choosy OWNER TO publications_clerk;
--> ALTER PUBLICATION
SET ROLE publications_clerk;
--> SET
CREATE PUBLICATION mine FOR ALL TABLES;
--> ERROR 42501: must be superuser to create FOR ALL TABLES publication
CREATE PUBLICATION mine FOR TABLES IN SCHEMA public;
--> ERROR 42501: must be superuser to create FOR TABLES IN SCHEMA publication
CREATE PUBLICATION mine FOR TABLE crates;
--> ERROR 42501: must be owner of table crates
ALTER PUBLICATION choosy ADD TABLES IN SCHEMA public;
--> ERROR 42501: must be superuser to add or set schemas
RESET ROLE;
--> RESET
DROP OWNED BY publications_clerk;
--> DROP OWNED
DROP ROLE publications_clerk;
--> DROP ROLE
SELECT count(*) FROM pg_publication;
--> count:int8
--> 0
SELECT pg_relation_is_publishable('crates'), pg_relation_is_publishable('scratch'), pg_relation_is_publishable('heavy');
--> pg_relation_is_publishable:bool|pg_relation_is_publishable:bool|pg_relation_is_publishable:bool
--> t|f|f

-- A subscribing pgsub names commented objects by this.
CREATE DOMAIN depot.dose AS int CONSTRAINT positive CHECK (VALUE > 0);
--> CREATE DOMAIN
CREATE FUNCTION depot.label(text, numeric, int[], uuid[], timestamptz, grade) RETURNS int LANGUAGE sql AS $$ SELECT 1 $$;
--> CREATE FUNCTION
COMMENT ON FUNCTION depot.label IS 'function';
--> COMMENT
COMMENT ON COLUMN crates.mass IS 'column';
--> COMMENT
COMMENT ON TABLE depot.stock IS 'table';
--> COMMENT
COMMENT ON VIEW heavy IS 'view';
--> COMMENT
COMMENT ON INDEX crates_pkey IS 'index';
--> COMMENT
COMMENT ON CONSTRAINT crates_pkey ON crates IS 'constraint';
--> COMMENT
COMMENT ON CONSTRAINT positive ON DOMAIN depot.dose IS 'domain constraint';
--> COMMENT
COMMENT ON TYPE grade IS 'type';
--> COMMENT
COMMENT ON SCHEMA depot IS 'schema';
--> COMMENT
SELECT o.* FROM pg_description, pg_identify_object(classoid, objoid, objsubid) o WHERE objoid >= 16384 AND identity <> 'public';
--> type:text|schema:text|name:text|identity:text
--> domain constraint|depot|NULL|positive on depot.dose
--> function|depot|NULL|depot.label(pg_catalog.text,numeric,integer[],pg_catalog.uuid[],timestamp with time zone,public.grade)
--> index|public|crates_pkey|public.crates_pkey
--> schema|NULL|depot|depot
--> table column|public|crates|public.crates.mass
--> table constraint|public|NULL|crates_pkey on public.crates
--> table|depot|stock|depot.stock
--> type|public|grade|public.grade
--> view|public|heavy|public.heavy
