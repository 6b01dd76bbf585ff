CREATE TABLE parts (id int, name text, weight numeric(5, 1));
--> CREATE TABLE
INSERT INTO parts VALUES (1, 'axle', 12.5), (2, 'cog', NULL), (2, 'Cog', 0.5);
--> INSERT 0 3
ALTER TABLE parts ADD PRIMARY KEY (id);
--> ERROR 23505: could not create unique index "parts_pkey"
ALTER TABLE parts ALTER weight SET NOT NULL;
--> ERROR 23502: column "weight" of relation "parts" contains null values
CREATE UNIQUE INDEX ON parts (lower(name));
--> ERROR 23505: could not create unique index "parts_lower_idx"
DELETE FROM parts WHERE weight IS NULL;
--> DELETE 1
ALTER TABLE parts ADD PRIMARY KEY (id), ADD made date DEFAULT '2020-01-01', ADD serial serial, ADD grams int GENERATED ALWAYS AS (weight * 1000) STORED;
--> ALTER TABLE
CREATE UNIQUE INDEX ON parts (lower(name)) WHERE weight > 0;
--> CREATE INDEX
SELECT id, name, made, serial > 0, grams FROM parts;
--> id:int4|name:text|made:date|?column?:bool|grams:int4
--> 1|axle|2020-01-01|t|12500
--> 2|Cog|2020-01-01|t|500
ALTER TABLE parts ALTER weight TYPE int;
--> ERROR 0A000: cannot alter type of a column used by a generated column
ALTER TABLE parts ALTER grams DROP EXPRESSION;
--> ALTER TABLE
ALTER TABLE parts ALTER name TYPE int;
--> ERROR 42804: column "name" cannot be cast automatically to type integer
ALTER TABLE parts ALTER weight TYPE int USING weight * 2, ALTER id TYPE text;
--> ALTER TABLE
SELECT id, weight FROM parts WHERE id = '2';
--> id:text|weight:int4
--> 2|1
ALTER TABLE parts ADD CHECK (weight > 10);
--> ERROR 23514: check constraint "parts_weight_check" of relation "parts" is violated by some row
ALTER TABLE parts ADD CONSTRAINT heavy CHECK (weight > 10) NOT VALID;
--> ALTER TABLE
INSERT INTO parts (id, weight) VALUES ('3', 1);
--> ERROR 23514: new row for relation "parts" violates check constraint "heavy"
ALTER TABLE parts VALIDATE CONSTRAINT heavy;
--> ERROR 23514: check constraint "heavy" of relation "parts" is violated by some row
-- DDL is transactional.
BEGIN;
--> BEGIN
ALTER TABLE parts DROP weight, DROP CONSTRAINT parts_pkey;
--> ALTER TABLE
SAVEPOINT narrower;
--> SAVEPOINT
TRUNCATE parts;
--> TRUNCATE TABLE
DROP TABLE parts;
--> DROP TABLE
ROLLBACK TO narrower;
--> ROLLBACK
SELECT id, name FROM parts;
--> id:text|name:text
--> 1|axle
--> 2|Cog
ROLLBACK;
--> ROLLBACK
SELECT id, weight FROM parts;
--> id:text|weight:int4
--> 1|25
--> 2|1
-- Views follow renames, and keep their columns.
CREATE VIEW light AS SELECT id, name, weight FROM parts WHERE weight < 20 WITH CHECK OPTION;
--> CREATE VIEW
CREATE MATERIALIZED VIEW totals AS SELECT sum(weight) FROM parts;
--> SELECT 1
CREATE VIEW grouped AS SELECT count(*) FROM parts WITH CHECK OPTION;
--> ERROR 0A000: WITH CHECK OPTION is supported only on automatically updatable views
ALTER TABLE parts RENAME weight TO mass;
--> ALTER TABLE
CREATE SCHEMA store;
--> CREATE SCHEMA
ALTER TABLE parts SET SCHEMA store;
--> ALTER TABLE
ALTER TABLE store.parts DROP mass;
--> ERROR 2BP01: cannot drop column mass of table store.parts because other objects depend on it
INSERT INTO light VALUES ('4', 'pin', 15) RETURNING *;
--> id:text|name:text|weight:int4
--> 4|pin|15
--> INSERT 0 1
UPDATE light SET weight = 30;
--> ERROR 44000: new row violates check option for view "light"
SELECT * FROM totals;
--> sum:int8
--> 26
REFRESH MATERIALIZED VIEW totals;
--> REFRESH MATERIALIZED VIEW
SELECT * FROM totals;
--> sum:int8
--> 41
CREATE TABLE spares (LIKE store.parts INCLUDING ALL);
--> CREATE TABLE
INSERT INTO spares (id, name, mass) VALUES ('1', 'a', 11), ('2', 'A', 11);
--> ERROR 23505: duplicate key value violates unique constraint "spares_lower_idx"
DROP SCHEMA store CASCADE;
--> NOTICE 00000: drop cascades to 4 other objects
--> DROP SCHEMA
-- Inheritance.
CREATE TABLE vehicles (name text NOT NULL, wheels int CHECK (wheels > 0));
--> CREATE TABLE
CREATE TABLE trucks (load int) INHERITS (vehicles);
--> CREATE TABLE
INSERT INTO trucks VALUES ('tipper', 6, 9);
--> INSERT 0 1
ALTER TABLE vehicles ADD colour text DEFAULT 'red';
--> ALTER TABLE
ALTER TABLE trucks DROP wheels;
--> ERROR 42P16: cannot drop inherited column "wheels"
UPDATE vehicles SET wheels = 0;
--> ERROR 23514: new row for relation "trucks" violates check constraint "vehicles_wheels_check"
UPDATE vehicles SET wheels = 8 RETURNING tableoid::regclass, *;
--> tableoid:regclass|name:text|wheels:int4|colour:text
--> trucks|tipper|8|red
--> UPDATE 1
SELECT * FROM trucks;
--> name:text|wheels:int4|load:int4|colour:text
--> tipper|8|9|red
ALTER TABLE trucks NO INHERIT vehicles;
--> ALTER TABLE
SELECT count(*) FROM vehicles;
--> count:int8
--> 0
-- Partitions come and go with their rows.
CREATE TABLE events (day date, kind text, UNIQUE (day, kind)) PARTITION BY RANGE (day);
--> CREATE TABLE
CREATE TABLE events_other PARTITION OF events DEFAULT;
--> CREATE TABLE
CREATE TABLE events_2024 (kind text, day date);
--> CREATE TABLE
INSERT INTO events_2024 VALUES ('a', '2024-03-01');
--> INSERT 0 1
INSERT INTO events VALUES ('2024-04-01', 'b');
--> INSERT 0 1
ALTER TABLE events ATTACH PARTITION events_2024 FOR VALUES FROM ('2024-01-01') TO ('2025-01-01');
--> ERROR 23514: updated partition constraint for default partition "events_other" would be violated by some row
UPDATE events SET day = '2023-04-01';
--> UPDATE 1
ALTER TABLE events ATTACH PARTITION events_2024 FOR VALUES FROM ('2024-01-01') TO ('2025-01-01');
--> ALTER TABLE
INSERT INTO events VALUES ('2024-03-01', 'a');
--> ERROR 23505: duplicate key value violates unique constraint "events_2024_day_kind_key"
ALTER TABLE events DETACH PARTITION events_other;
--> ALTER TABLE
SELECT * FROM events;
--> day:date|kind:text
--> 2024-03-01|a
CREATE TABLE by_initial (name text) PARTITION BY LIST (left(name, 1));
--> CREATE TABLE
CREATE TABLE initial_a PARTITION OF by_initial FOR VALUES IN ('a');
--> CREATE TABLE
INSERT INTO by_initial VALUES ('ant'), ('bee');
--> ERROR 23514: no partition of relation "by_initial" found for row
-- Temporary tables.
CREATE TEMP TABLE batch (n int) ON COMMIT DELETE ROWS;
--> CREATE TABLE
BEGIN;
--> BEGIN
CREATE TEMP TABLE passing ON COMMIT DROP AS SELECT 1 AS n;
--> SELECT 1
INSERT INTO batch SELECT * FROM passing;
--> INSERT 0 1
COMMIT;
--> COMMIT
SELECT count(*), to_regclass('passing') FROM batch;
--> count:int8|to_regclass:regclass
--> 0|NULL
-- A view's names keep their meaning when tables gain columns.
CREATE TABLE authors (id int PRIMARY KEY, name text);
--> CREATE TABLE
CREATE TABLE books (author int REFERENCES authors, title text);
--> CREATE TABLE
INSERT INTO authors VALUES (1, 'Eliot') ON CONFLICT (id) DO UPDATE SET name = excluded.name RETURNING xmax = 0;
--> ?column?:bool
--> t
--> INSERT 0 1
INSERT INTO authors VALUES (1, 'Evans') ON CONFLICT (id) DO UPDATE SET name = excluded.name RETURNING xmax = 0;
--> ?column?:bool
--> f
--> INSERT 0 1
INSERT INTO books VALUES (1, 'Romola');
--> INSERT 0 1
CREATE VIEW shelf AS SELECT name, title, (SELECT count(*) FROM books WHERE author = id) FROM authors JOIN books ON author = id;
--> CREATE VIEW
ALTER TABLE books ADD name text, ADD id int;
--> ALTER TABLE
SELECT * FROM shelf;
--> name:text|title:text|count:int8
--> Evans|Romola|1
-- Foreign keys can be set aside for a load.
ALTER TABLE books DISABLE TRIGGER ALL;
--> ALTER TABLE
INSERT INTO books VALUES (2, 'Emma');
--> INSERT 0 1
ALTER TABLE books ENABLE TRIGGER ALL;
--> ALTER TABLE
INSERT INTO books VALUES (3, 'Kim');
--> ERROR 23503: insert or update on table "books" violates foreign key constraint "books_author_fkey"
SET session_replication_role = replica;
--> SET
INSERT INTO books VALUES (3, 'Kim');
--> INSERT 0 1
RESET session_replication_role;
--> RESET
-- A partition that foreign keys may point into is not dropped unasked.
CREATE TABLE attendance (day date, kind text, FOREIGN KEY (day, kind) REFERENCES events (day, kind));
--> CREATE TABLE
DROP TABLE events_2024;
--> ERROR 2BP01: cannot drop table events_2024 because other objects depend on it
-- Hints to PostgreSQL's planner are accepted.
CREATE STATISTICS ON author, title FROM books;
--> CREATE STATISTICS
ALTER TABLE books ALTER author SET (n_distinct = 10);
--> ALTER TABLE
DROP STATISTICS books_author_title_stat;
--> DROP STATISTICS
DROP SERVER IF EXISTS elsewhere;
--> NOTICE 00000: server "elsewhere" does not exist, skipping
--> DROP SERVER
-- An index is built anew from the rows.
CREATE FUNCTION folded(text) RETURNS text LANGUAGE sql IMMUTABLE AS $$ SELECT $1 $$;
--> CREATE FUNCTION
CREATE UNIQUE INDEX titles ON books (folded(title));
--> CREATE INDEX
CLUSTER books;
--> ERROR 42704: there is no previously clustered index for table "books"
CLUSTER books USING titles;
--> CLUSTER
REINDEX TABLE books;
--> REINDEX
CREATE OR REPLACE FUNCTION folded(text) RETURNS text LANGUAGE sql IMMUTABLE AS $$ SELECT left($1, 0) $$;
--> CREATE FUNCTION
REINDEX INDEX titles;
--> ERROR 23505: could not create unique index "titles"
-- Stored dates and times keep their meaning under other settings.
CREATE TABLE shifts (starts timestamptz CHECK (starts > '01/02/2024 12:00'), made timestamptz DEFAULT 'now', tag text GENERATED ALWAYS AS ('no. ' || 1) STORED);
--> CREATE TABLE
CREATE VIEW moments AS SELECT '01/02/2024'::date, timestamptz '2024-01-01 12:00', tstzrange '[2024-01-01,)';
--> CREATE VIEW
SET datestyle = 'ISO, DMY';
--> SET
SET timezone = 'Asia/Tokyo';
--> SET
SELECT * FROM moments;
--> date:date|timestamptz:timestamptz|tstzrange:tstzrange
--> 2024-01-02|2024-01-01 21:00:00+09|["2024-01-01 09:00:00+09",)
INSERT INTO shifts VALUES ('2024-01-02 20:00');
--> ERROR 23514: new row for relation "shifts" violates check constraint "shifts_starts_check"
INSERT INTO shifts VALUES ('2024-01-02 22:00');
--> INSERT 0 1
INSERT INTO shifts VALUES ('2024-01-03');
--> INSERT 0 1
SELECT count(DISTINCT made), min(tag) FROM shifts;
--> count:int8|min:text
--> 1|no. 1
-- A table's name can change where it qualifies a column.
CREATE POLICY written ON authors USING (EXISTS (SELECT FROM books WHERE books.author = authors.id));
--> CREATE POLICY
CREATE VIEW author_names AS SELECT public.authors.name FROM public.authors;
--> CREATE VIEW
ALTER TABLE authors RENAME TO writers;
--> ALTER TABLE
SELECT * FROM author_names;
--> name:text
--> Evans
-- Many deletions cascade, or are refused, together.
CREATE TABLE nodes (id int PRIMARY KEY, parent bigint REFERENCES nodes ON DELETE CASCADE);
--> CREATE TABLE
CREATE TABLE pins (node int REFERENCES nodes);
--> CREATE TABLE
INSERT INTO nodes SELECT n, nullif(n / 2, 0) FROM generate_series(1, 500) n;
--> INSERT 0 500
INSERT INTO pins VALUES (400);
--> INSERT 0 1
DELETE FROM nodes WHERE id = 3;
--> ERROR 23503: update or delete on table "nodes" violates foreign key constraint "pins_node_fkey" on table "pins"
DELETE FROM nodes WHERE id = 2;
--> DELETE 1
SELECT count(*), sum(id) FROM nodes;
--> count:int8|sum:int8
--> 245|70765
CREATE TABLE busy_parent (id int PRIMARY KEY);
--> CREATE TABLE
CREATE TABLE busy_child (id int REFERENCES busy_parent DEFERRABLE INITIALLY DEFERRED);
--> CREATE TABLE
BEGIN;
--> BEGIN
DECLARE reading CURSOR FOR SELECT * FROM busy_child;
--> DECLARE CURSOR
SAVEPOINT busy;
--> SAVEPOINT
ALTER TABLE busy_child ADD note text;
--> ERROR 55006: cannot ALTER TABLE "busy_child" because it is being used by active queries in this session
ROLLBACK TO busy;
--> ROLLBACK
DROP TABLE busy_child;
--> ERROR 55006: cannot DROP TABLE "busy_child" because it is being used by active queries in this session
ROLLBACK TO busy;
--> ROLLBACK
CLOSE reading;
--> CLOSE CURSOR
INSERT INTO busy_parent VALUES (1);
--> INSERT 0 1
INSERT INTO busy_child VALUES (1);
--> INSERT 0 1
SAVEPOINT pending;
--> SAVEPOINT
TRUNCATE busy_child;
--> ERROR 55006: cannot TRUNCATE "busy_child" because it has pending trigger events
ROLLBACK TO pending;
--> ROLLBACK
ALTER TABLE busy_parent ADD note text;
--> ALTER TABLE
SET CONSTRAINTS ALL IMMEDIATE;
--> SET CONSTRAINTS
TRUNCATE busy_child;
--> TRUNCATE TABLE
COMMIT;
--> COMMIT
-- A key's column goes with the foreign keys that refer to it.
CREATE TABLE maker (id int PRIMARY KEY, name text);
--> CREATE TABLE
CREATE TABLE gadget (maker int REFERENCES maker);
--> CREATE TABLE
INSERT INTO maker VALUES (1, 'acme');
--> INSERT 0 1
INSERT INTO gadget VALUES (1);
--> INSERT 0 1
ALTER TABLE maker DROP id CASCADE;
--> NOTICE 00000: drop cascades to constraint gadget_maker_fkey on table gadget
--> ALTER TABLE
INSERT INTO gadget VALUES (2);
--> INSERT 0 1
TABLE maker;
--> name:text
--> acme
CREATE UNIQUE INDEX maker_name ON maker ((name::text));
--> CREATE INDEX
SELECT pg_get_indexdef('maker_name'::regclass);
--> pg_get_indexdef:text
--> CREATE UNIQUE INDEX maker_name ON public.maker USING btree (name)
-- A partition's primary key does not stand in for its parent's unique constraint.
CREATE TABLE shipment (id int NOT NULL UNIQUE) PARTITION BY LIST (id);
--> CREATE TABLE
CREATE TABLE first_batch (id int PRIMARY KEY);
--> CREATE TABLE
ALTER TABLE shipment ATTACH PARTITION first_batch FOR VALUES IN (1);
--> ALTER TABLE
SELECT conname FROM pg_constraint WHERE conrelid = 'first_batch'::regclass;
--> conname:name
--> first_batch_id_key
--> first_batch_id_not_null
--> first_batch_pkey
