CREATE SCHEMA tools;
--> CREATE SCHEMA
CREATE FUNCTION tools.is_near(a int, b int) RETURNS bool LANGUAGE sql IMMUTABLE RETURN abs(a - b) <= 1;
--> CREATE FUNCTION
CREATE OPERATOR tools.~= (FUNCTION = tools.is_near, LEFTARG = int, RIGHTARG = int);
--> CREATE OPERATOR
CREATE OPERATOR tools.~= (FUNCTION = tools.is_near, LEFTARG = int, RIGHTARG = int);
--> ERROR 42723: operator ~= already exists
CREATE OPERATOR tools.@@@ (FUNCTION = upper, RIGHTARG = text);
--> CREATE OPERATOR
SELECT 1 ~= 2;
--> ERROR 42883: operator does not exist: integer ~= integer
SELECT 1 OPERATOR(tools.~=) 2;
--> ?column?:bool
--> t
SET search_path = public, tools;
--> SET
SELECT 1 ~= 3, 2::smallint ~= '3', @@@ 'loud', 5 ~= ANY (SELECT 6);
--> ?column?:bool|?column?:bool|?column?:text|?column?:bool
--> f|t|LOUD|t
-- A view keeps its operator whatever the search path becomes.
CREATE VIEW neighbours AS SELECT n FROM generate_series(1, 9) n WHERE n ~= 5;
--> CREATE VIEW
RESET search_path;
--> RESET
SELECT * FROM neighbours;
--> n:int4
--> 4
--> 5
--> 6
DROP FUNCTION tools.is_near;
--> ERROR 2BP01: cannot drop function tools.is_near(integer,integer) because other objects depend on it
DROP OPERATOR tools.~= (int, int);
--> ERROR 2BP01: cannot drop operator tools.~=(integer,integer) because other objects depend on it
DROP OPERATOR tools.~= (int, int) CASCADE;
--> NOTICE 00000: drop cascades to view neighbours
--> DROP OPERATOR
DROP OPERATOR tools.@@@ (NONE, text);
--> DROP OPERATOR
-- Casts.
CREATE TYPE mood AS ENUM ('low', 'high');
--> CREATE TYPE
CREATE TABLE days (mood mood, score int);
--> CREATE TABLE
PREPARE note (varchar) AS INSERT INTO days (mood) VALUES ($1);
--> ERROR 42804: column "mood" is of type mood but expression is of type character varying
CREATE CAST (varchar AS mood) WITH INOUT AS IMPLICIT;
--> CREATE CAST
PREPARE note (varchar) AS INSERT INTO days (mood) VALUES ($1);
--> PREPARE
EXECUTE note ('high');
--> INSERT 0 1
CREATE FUNCTION score(mood) RETURNS int LANGUAGE sql RETURN CASE $1 WHEN 'low' THEN 0 ELSE 10 END;
--> CREATE FUNCTION
CREATE CAST (mood AS int) WITH FUNCTION score(mood) AS ASSIGNMENT;
--> CREATE CAST
CREATE CAST (mood AS int) WITH FUNCTION score(mood);
--> ERROR 42710: cast from type mood to type integer already exists
CREATE CAST (mood AS date) WITH FUNCTION score(mood);
--> ERROR 42P17: return data type of cast function must match or be binary-coercible to target data type
UPDATE days SET score = mood RETURNING *, mood::int;
--> mood|score:int4|mood:int4
--> high|10|10
--> UPDATE 1
SELECT mood + 1 FROM days;
--> ERROR 42883: operator does not exist: mood + integer
DROP FUNCTION score;
--> ERROR 2BP01: cannot drop function score(mood) because other objects depend on it
DROP CAST (mood AS int);
--> DROP CAST
SELECT mood::int FROM days;
--> ERROR 42846: cannot cast type mood to integer
-- An operator class chooses the hash of a partition key.
CREATE FUNCTION itself(int, bigint) RETURNS bigint LANGUAGE sql IMMUTABLE RETURN $1;
--> CREATE FUNCTION
CREATE OPERATOR CLASS plain_ops FOR TYPE int USING hash AS OPERATOR 1 =, FUNCTION 2 itself(int, bigint);
--> CREATE OPERATOR CLASS
CREATE TABLE tickets (n int) PARTITION BY HASH (n plain_ops);
--> CREATE TABLE
CREATE TABLE tickets_0 PARTITION OF tickets FOR VALUES WITH (MODULUS 2, REMAINDER 0);
--> CREATE TABLE
CREATE TABLE tickets_1 PARTITION OF tickets FOR VALUES WITH (MODULUS 2, REMAINDER 1);
--> CREATE TABLE
INSERT INTO tickets VALUES (1), (2), (3), (4), (NULL);
--> INSERT 0 5
SELECT tableoid::regclass, n FROM tickets;
--> tableoid:regclass|n:int4
--> tickets_0|1
--> tickets_0|3
--> tickets_0|NULL
--> tickets_1|2
--> tickets_1|4
SELECT count(*) FROM tickets WHERE n = 1 OR n = 2 OR n = 3 OR n = 4;
--> count:int8
--> 4
CREATE TYPE peg AS (x int);
--> CREATE TYPE
CREATE FUNCTION same_parity(peg, peg) RETURNS bool IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1.x % 2 = $2.x % 2; END';
--> CREATE FUNCTION
CREATE OPERATOR = (FUNCTION = same_parity, LEFTARG = peg, RIGHTARG = peg);
--> CREATE OPERATOR
SELECT nullif(ROW(1)::peg, ROW(3)::peg)::text AS alike, nullif(ROW(1)::peg, ROW(2)::peg)::text AS unlike;
--> alike:text|unlike:text
--> NULL|(1)
CREATE SCHEMA off_path;
--> CREATE SCHEMA
CREATE OPERATOR off_path.=== (FUNCTION = same_parity, LEFTARG = peg, RIGHTARG = peg);
--> CREATE OPERATOR
SELECT oprname, pg_operator_is_visible(oid) FROM pg_operator WHERE oprleft = 'peg'::regtype ORDER BY 1;
--> oprname:name|pg_operator_is_visible:bool
--> =|t
--> ===|f
SELECT oid::regoper::text, oid::regoperator::text, oid::regoperator::text::regoperator = oid AS is_found FROM pg_operator WHERE oprleft = 'peg'::regtype ORDER BY oprname;
--> oid:text|oid:text|is_found:bool
--> public.=|=(peg,peg)|t
--> off_path.===|off_path.===(peg,peg)|t
