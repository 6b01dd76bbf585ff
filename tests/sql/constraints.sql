-- Keys, checks and generated columns.
CREATE TABLE parts (
    id int PRIMARY KEY,
    code text UNIQUE,
    price numeric(6,2) NOT NULL CHECK (price > 0),
    amount int CONSTRAINT a_few CHECK (amount < 10),
    total numeric GENERATED ALWAYS AS (price * amount) STORED
);
--> CREATE TABLE
INSERT INTO parts VALUES (1, 'a', 1.5, 2), (2, NULL, 2, NULL), (3, NULL, 3, 3) RETURNING *;
--> id:int4|code:text|price:numeric|amount:int4|total:numeric
--> 1|a|1.50|2|3.00
--> 2|NULL|2.00|NULL|NULL
--> 3|NULL|3.00|3|9.00
--> INSERT 0 3
INSERT INTO parts VALUES (4, 'a', 1, 1);
--> ERROR 23505: duplicate key value violates unique constraint "parts_code_key"
INSERT INTO parts VALUES (4, 'b', 1, 1), (4, 'c', 1, 1);
--> ERROR 23505: duplicate key value violates unique constraint "parts_pkey"
INSERT INTO parts VALUES (4, 'b', -1, 11);
--> ERROR 23514: new row for relation "parts" violates check constraint "a_few"
INSERT INTO parts VALUES (4, 'b', 1, 11), (5, 'c', NULL, 1);
--> ERROR 23514: new row for relation "parts" violates check constraint "a_few"
UPDATE parts SET amount = 4, code = 'z' WHERE id = 2 RETURNING total;
--> total:numeric
--> 8.00
--> UPDATE 1
UPDATE parts SET code = 'z' WHERE id = 1;
--> ERROR 23505: duplicate key value violates unique constraint "parts_code_key"
UPDATE parts SET id = 2 WHERE id = 1;
--> ERROR 23505: duplicate key value violates unique constraint "parts_pkey"
UPDATE parts SET id = id + 10;
--> UPDATE 3
SELECT * FROM parts WHERE code = 'z';
--> id:int4|code:text|price:numeric|amount:int4|total:numeric
--> 12|z|2.00|4|8.00
DELETE FROM parts WHERE code = 'a';
--> DELETE 1
INSERT INTO parts VALUES (11, 'a', 9, 9);
--> INSERT 0 1
SELECT * FROM parts;
--> id:int4|code:text|price:numeric|amount:int4|total:numeric
--> 11|a|9.00|9|81.00
--> 12|z|2.00|4|8.00
--> 13|NULL|3.00|3|9.00

-- Equal values are one key, however they are written.
CREATE TABLE amounts (value numeric PRIMARY KEY, padded char(5) UNIQUE, measured float8 UNIQUE);
--> CREATE TABLE
INSERT INTO amounts VALUES (1.0, 'a', 0);
--> INSERT 0 1
INSERT INTO amounts VALUES (1.00, 'b', 1);
--> ERROR 23505: duplicate key value violates unique constraint "amounts_pkey"
INSERT INTO amounts VALUES (2, 'a  ', 1);
--> ERROR 23505: duplicate key value violates unique constraint "amounts_padded_key"
INSERT INTO amounts VALUES (2, 'b', '-0');
--> ERROR 23505: duplicate key value violates unique constraint "amounts_measured_key"
UPDATE amounts SET value = 1.000;
--> UPDATE 1
SELECT * FROM amounts;
--> value:numeric|padded:bpchar|measured:float8
--> 1.000|a    |0

-- Expression, partial and NULLS NOT DISTINCT indexes.
CREATE TABLE logins (name text, divisor int, room int);
--> CREATE TABLE
INSERT INTO logins VALUES ('Ab', 0, NULL), ('aB', 0, 1), ('c', 5, 2), ('d', 5, 3);
--> INSERT 0 4
CREATE UNIQUE INDEX ON logins (lower(name));
--> ERROR 23505: could not create unique index "logins_lower_idx"
CREATE UNIQUE INDEX ON logins ((10 / divisor)) WHERE divisor <> 0;
--> ERROR 23505: could not create unique index "logins_expr_idx"
DELETE FROM logins WHERE name IN ('aB', 'd');
--> DELETE 2
CREATE UNIQUE INDEX ON logins (lower(name));
--> CREATE INDEX
CREATE UNIQUE INDEX ON logins ((10 / divisor)) WHERE divisor <> 0;
--> CREATE INDEX
CREATE UNIQUE INDEX ON logins (room DESC) NULLS NOT DISTINCT;
--> CREATE INDEX
INSERT INTO logins VALUES ('AB', 0, 7);
--> ERROR 23505: duplicate key value violates unique constraint "logins_lower_idx"
INSERT INTO logins VALUES ('e', 4, 7);
--> ERROR 23505: duplicate key value violates unique constraint "logins_expr_idx"
INSERT INTO logins VALUES ('e', 0, NULL);
--> ERROR 23505: duplicate key value violates unique constraint "logins_room_idx"
UPDATE logins SET divisor = 0 WHERE name = 'c';
--> UPDATE 1
INSERT INTO logins VALUES ('e', 4, 7);
--> INSERT 0 1
SELECT * FROM logins;
--> name:text|divisor:int4|room:int4
--> Ab|0|NULL
--> c|0|2
--> e|4|7

-- A deferrable key may pass through duplicates.
CREATE TABLE seats (place int UNIQUE DEFERRABLE, holder text);
--> CREATE TABLE
INSERT INTO seats VALUES (1, 'a'), (2, 'b'), (3, 'c');
--> INSERT 0 3
UPDATE seats SET place = place + 1;
--> UPDATE 3
UPDATE seats SET place = 3 WHERE holder = 'a';
--> ERROR 23505: duplicate key value violates unique constraint "seats_place_key"
BEGIN;
--> BEGIN
SET CONSTRAINTS ALL DEFERRED;
--> SET CONSTRAINTS
UPDATE seats SET place = 3 WHERE holder = 'a';
--> UPDATE 1
UPDATE seats SET place = 2 WHERE holder = 'b';
--> UPDATE 1
COMMIT;
--> COMMIT
BEGIN;
--> BEGIN
SET CONSTRAINTS ALL DEFERRED;
--> SET CONSTRAINTS
UPDATE seats SET place = 4;
--> UPDATE 3
COMMIT;
--> ERROR 23505: duplicate key value violates unique constraint "seats_place_key"
SELECT * FROM seats;
--> place:int4|holder:text
--> 2|b
--> 3|a
--> 4|c

-- Constraints added to a table that has rows.
CREATE TABLE readings (id int, level int);
--> CREATE TABLE
INSERT INTO readings VALUES (1, 5), (1, NULL), (NULL, 7);
--> INSERT 0 3
ALTER TABLE readings ADD CHECK (level < 7);
--> ERROR 23514: check constraint "readings_level_check" of relation "readings" is violated by some row
ALTER TABLE readings ALTER level SET NOT NULL;
--> ERROR 23502: column "level" of relation "readings" contains null values
DELETE FROM readings WHERE id IS NULL;
--> DELETE 1
ALTER TABLE readings ADD PRIMARY KEY (id);
--> ERROR 23505: could not create unique index "readings_pkey"
DELETE FROM readings WHERE level IS NULL;
--> DELETE 1
ALTER TABLE readings ADD PRIMARY KEY (id);
--> ALTER TABLE
SELECT * FROM readings WHERE id = 1;
--> id:int4|level:int4
--> 1|5
