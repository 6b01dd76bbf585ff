-- A rule that adds to a change sees the old and the new row.
CREATE TABLE stock (item text PRIMARY KEY, amount int NOT NULL DEFAULT 0);
--> CREATE TABLE
CREATE TABLE journal (id serial, what text, before int, after int);
--> CREATE TABLE
CREATE RULE on_arrival AS ON INSERT TO stock DO ALSO INSERT INTO journal (what, after) VALUES (new.item, new.amount);
--> CREATE RULE
CREATE RULE on_change AS ON UPDATE TO stock WHERE new.amount <> old.amount DO ALSO INSERT INTO journal (what, before, after) VALUES (old.item, old.amount, new.amount);
--> CREATE RULE
CREATE RULE on_removal AS ON DELETE TO stock DO INSERT INTO journal (what) VALUES ('cleared');
--> CREATE RULE
INSERT INTO stock VALUES ('nail', 5), ('screw', DEFAULT);
--> INSERT 0 2
INSERT INTO stock SELECT 'bolt', 2 RETURNING *;
--> item:text|amount:int4
--> bolt|2
--> INSERT 0 1
UPDATE stock SET amount = amount * 2;
--> UPDATE 3
SELECT what, before, after FROM journal;
--> what:text|before:int4|after:int4
--> bolt|2|4
--> bolt|NULL|2
--> nail|5|10
--> nail|NULL|5
--> screw|NULL|0
SELECT count(DISTINCT id) FROM journal;
--> count:int8
--> 5
INSERT INTO stock VALUES ('nail', 1) ON CONFLICT DO NOTHING;
--> ERROR 0A000: INSERT with ON CONFLICT clause cannot be used with table that has INSERT or UPDATE rules
MERGE INTO stock USING (SELECT 1) one ON true WHEN MATCHED THEN DELETE;
--> ERROR 0A000: cannot execute MERGE on relation "stock"
WITH added AS (INSERT INTO stock VALUES ('rivet') RETURNING item) SELECT * FROM added;
--> ERROR 0A000: DO ALSO rules are not supported for data-modifying statements in WITH
-- Rules follow renames, and keep what they use from being dropped.
ALTER TABLE journal RENAME TO ledger;
--> ALTER TABLE
ALTER TABLE stock RENAME amount TO quantity;
--> ALTER TABLE
DROP TABLE ledger;
--> ERROR 2BP01: cannot drop table ledger because other objects depend on it
ALTER TABLE stock ALTER quantity TYPE bigint;
--> ERROR 0A000: cannot alter type of a column used by a view or rule
TRUNCATE ledger;
--> TRUNCATE TABLE
UPDATE stock SET quantity = 1 WHERE item = 'nail';
--> UPDATE 1
DELETE FROM stock;
--> DELETE 3
SELECT what, before, after FROM ledger;
--> what:text|before:int4|after:int4
--> cleared|NULL|NULL
--> nail|10|1
ALTER TABLE stock DISABLE RULE on_arrival;
--> ALTER TABLE
INSERT INTO stock VALUES ('washer', 3);
--> INSERT 0 1
SELECT count(*) FROM ledger;
--> count:int8
--> 2
SELECT rulename, ev_type, ev_enabled, is_instead FROM pg_rewrite WHERE ev_class = 'stock'::regclass;
--> rulename:name|ev_type:char|ev_enabled:char|is_instead:bool
--> on_arrival|3|D|f
--> on_change|2|O|f
--> on_removal|4|O|f
ALTER RULE on_change ON stock RENAME TO on_arrival;
--> ERROR 42710: rule "on_arrival" for relation "stock" already exists
DROP RULE on_removal ON stock;
--> DROP RULE
DROP RULE IF EXISTS on_removal ON stock;
--> NOTICE 00000: rule "on_removal" for relation "stock" does not exist, skipping
--> DROP RULE
DROP TABLE ledger CASCADE;
--> NOTICE 00000: drop cascades to 2 other objects
--> DROP TABLE
-- Rules make a join writable.
CREATE TABLE prices (item text, cents int);
--> CREATE TABLE
CREATE VIEW offers AS SELECT item, quantity, cents FROM stock JOIN prices USING (item);
--> CREATE VIEW
INSERT INTO offers VALUES ('hinge', 4, 250);
--> ERROR 55000: cannot insert into view "offers"
CREATE RULE add_offer AS ON INSERT TO offers DO INSTEAD (INSERT INTO stock VALUES (new.item, new.quantity); INSERT INTO prices VALUES (new.item, new.cents));
--> CREATE RULE
CREATE RULE reprice AS ON UPDATE TO offers DO INSTEAD UPDATE prices SET cents = new.cents WHERE item = old.item RETURNING item, 0, cents;
--> CREATE RULE
CREATE RULE keep AS ON DELETE TO offers DO INSTEAD NOTHING;
--> CREATE RULE
INSERT INTO offers VALUES ('hinge', 4, 250), ('latch', 1, 90);
--> INSERT 0 2
INSERT INTO offers VALUES ('hook', 1, 1) RETURNING item;
--> ERROR 0A000: cannot perform INSERT RETURNING on relation "offers"
UPDATE offers SET cents = cents + 10 WHERE quantity > 1 RETURNING upper(item), cents * 2;
--> upper:text|?column?:int4
--> HINGE|520
--> UPDATE 1
UPDATE offers SET cents = cents + 1;
--> UPDATE 2
DELETE FROM offers;
--> DELETE 0
SELECT * FROM offers;
--> item:text|quantity:int4|cents:int4
--> hinge|4|261
--> latch|1|91
-- A conditional rule takes some rows away from the statement.
CREATE TABLE readings (value int);
--> CREATE TABLE
CREATE TABLE outliers (value int);
--> CREATE TABLE
CREATE RULE divert AS ON INSERT TO readings WHERE new.value > 100 DO INSTEAD INSERT INTO outliers VALUES (new.value);
--> CREATE RULE
INSERT INTO readings VALUES (1), (500), (NULL);
--> INSERT 0 2
SELECT * FROM readings;
--> value:int4
--> 1
--> NULL
SELECT * FROM outliers;
--> value:int4
--> 500
CREATE RULE soften AS ON DELETE TO outliers DO INSTEAD UPDATE outliers SET value = -value WHERE value = old.value;
--> CREATE RULE
DELETE FROM outliers WHERE value = 500;
--> DELETE 0
SELECT * FROM outliers;
--> value:int4
--> -500
CREATE RULE back AS ON INSERT TO outliers DO INSTEAD INSERT INTO readings VALUES (new.value);
--> CREATE RULE
INSERT INTO readings VALUES (200);
--> ERROR 42P17: infinite recursion detected in rules for relation "readings"
CREATE RULE wrong AS ON INSERT TO readings DO DELETE FROM outliers WHERE value = old.value;
--> ERROR 42P17: ON INSERT rule cannot use OLD
CREATE RULE wrong AS ON INSERT TO readings DO INSTEAD INSERT INTO outliers VALUES (1) RETURNING value, value;
--> ERROR 42P17: RETURNING list has too many entries
CREATE TABLE waiting (n int);
--> CREATE TABLE
CREATE TABLE diverted (n int);
--> CREATE TABLE
CREATE TABLE landed (n int);
--> CREATE TABLE
INSERT INTO waiting VALUES (1), (2);
--> INSERT 0 2
CREATE RULE divert AS ON INSERT TO diverted DO INSTEAD INSERT INTO landed SELECT new.n;
--> CREATE RULE
WITH taken AS (DELETE FROM waiting RETURNING n) INSERT INTO diverted SELECT n FROM taken;
--> ERROR 0A000: INSERT ... SELECT rule actions are not supported for queries having data-modifying statements in WITH
CREATE OR REPLACE RULE divert AS ON INSERT TO diverted DO INSTEAD NOTHING;
--> CREATE RULE
WITH taken AS (DELETE FROM waiting RETURNING n) INSERT INTO diverted SELECT n FROM taken;
--> INSERT 0 0
SELECT * FROM waiting;
--> n:int4
--> 1
--> 2
CREATE OR REPLACE RULE divert AS ON INSERT TO diverted DO INSTEAD INSERT INTO landed VALUES (new.n);
--> CREATE RULE
WITH taken AS (DELETE FROM waiting RETURNING n) INSERT INTO diverted SELECT n FROM taken;
--> INSERT 0 2
SELECT * FROM landed;
--> n:int4
--> 1
--> 2
CREATE VIEW doubled AS SELECT n, 2 * n AS twice FROM landed;
--> CREATE VIEW
CREATE VIEW counted AS SELECT count(*) AS n FROM landed;
--> CREATE VIEW
CREATE VIEW over_counted AS SELECT n FROM counted;
--> CREATE VIEW
CREATE RULE count_in AS ON INSERT TO counted DO INSTEAD INSERT INTO landed VALUES (new.n);
--> CREATE RULE
SELECT v::text, pg_relation_is_updatable(v, false), pg_column_is_updatable(v, 1::int2, false), pg_column_is_updatable(v, 2::int2, false) FROM unnest('{doubled,counted,over_counted}'::regclass[]) v;
--> v:text|pg_relation_is_updatable:int4|pg_column_is_updatable:bool|pg_column_is_updatable:bool
--> counted|8|f|f
--> doubled|28|t|f
--> over_counted|8|f|f
SELECT table_name, is_updatable, is_insertable_into FROM information_schema.views WHERE table_name IN ('doubled', 'counted', 'over_counted');
--> table_name:name|is_updatable:varchar|is_insertable_into:varchar
--> counted|NO|YES
--> doubled|YES|YES
--> over_counted|NO|YES
CREATE TABLE ruled (a int);
--> CREATE TABLE
CREATE RULE ignored AS ON DELETE TO ruled DO INSTEAD NOTHING;
--> CREATE RULE
SELECT hasrules, pg_describe_object('pg_rewrite'::regclass, r.oid, 0) FROM pg_tables, pg_rewrite r WHERE tablename = 'ruled' AND rulename = 'ignored';
--> hasrules:bool|pg_describe_object:text
--> t|rule ignored on table ruled
