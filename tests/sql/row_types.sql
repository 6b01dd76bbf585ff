-- Stored values follow their type's fields.
CREATE TYPE address AS (street text, zip int, town text);
--> CREATE TYPE
CREATE TABLE people (name text, home address PRIMARY KEY, former address[]);
--> CREATE TABLE
INSERT INTO people VALUES ('Ada', ('Mill Lane', 101, 'Leek'), ARRAY[('High St', 202, 'Rye')::address, NULL]);
--> INSERT 0 1
ALTER TABLE people ADD office address DEFAULT '(Quay,303,Hull)';
--> ALTER TABLE
ALTER TYPE address ADD ATTRIBUTE country text;
--> ALTER TYPE
SELECT * FROM people WHERE home = ('Mill Lane', 101, 'Leek', NULL)::address;
--> name:text|home|former|office
--> Ada|("Mill Lane",101,Leek,)|{"(\"High St\",202,Rye,)",NULL}|(Quay,303,Hull,)
ALTER TYPE address DROP ATTRIBUTE zip;
--> ALTER TYPE
SELECT *, (home).town FROM people;
--> name:text|home|former|office|town:text
--> Ada|("Mill Lane",Leek,)|{"(\"High St\",Rye,)",NULL}|(Quay,Hull,)|Leek
ALTER TABLE people DROP former, DROP office;
--> ALTER TABLE
ALTER TYPE address ALTER ATTRIBUTE town TYPE varchar;
--> ERROR 0A000: cannot alter type "address" because column "people.home" uses it
CREATE VIEW towns AS SELECT (home).town FROM people;
--> CREATE VIEW
ALTER TYPE address DROP ATTRIBUTE town;
--> ERROR 2BP01: cannot drop column town of composite type address because other objects depend on it
-- Typed tables.
CREATE TYPE pair AS (key int, value text);
--> CREATE TYPE
CREATE TABLE pairs OF pair (PRIMARY KEY (key), value WITH OPTIONS DEFAULT 'none');
--> CREATE TABLE
INSERT INTO pairs VALUES (1) RETURNING *;
--> key:int4|value:text
--> 1|none
--> INSERT 0 1
ALTER TABLE pairs ADD extra int;
--> ERROR 42809: cannot add column to typed table
ALTER TYPE pair ADD ATTRIBUTE extra int;
--> ERROR 2BP01: cannot alter type "pair" because it is the type of a typed table
ALTER TYPE pair ADD ATTRIBUTE extra int CASCADE;
--> ALTER TYPE
ALTER TYPE pair RENAME ATTRIBUTE value TO label CASCADE;
--> ALTER TYPE
SELECT * FROM pairs;
--> key:int4|label:text|extra:int4
--> 1|none|NULL
DROP TYPE pair;
--> ERROR 2BP01: cannot drop type pair because other objects depend on it
ALTER TABLE pairs NOT OF;
--> ALTER TABLE
ALTER TABLE pairs DROP extra;
--> ALTER TABLE
ALTER TABLE pairs OF pair;
--> ERROR 42804: table is missing column "extra"
PREPARE above (int) AS SELECT * FROM pairs WHERE key > $1;
--> PREPARE
CREATE TABLE copied AS EXECUTE above (0);
--> SELECT 1
SELECT * FROM copied;
--> key:int4|label:text
--> 1|none
