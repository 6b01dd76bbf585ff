CREATE TABLE items (id int PRIMARY KEY, name text, price numeric(6,2));
--> CREATE TABLE
INSERT INTO items VALUES (1, 'nail', 0.10), (2, 'hammer', 12.50), (3, 'saw', 20.00);
--> INSERT 0 3

-- Functions in SQL
CREATE FUNCTION add(a int, b int DEFAULT 10) RETURNS int LANGUAGE sql IMMUTABLE STRICT AS $$ SELECT a + $2 $$;
--> CREATE FUNCTION
SELECT add(1, 2), add(1), add(b => 5, a => 1), add(NULL, 1);
--> add:int4|add:int4|add:int4|add:int4
--> 3|11|6|NULL
CREATE FUNCTION cheap(most numeric) RETURNS SETOF items LANGUAGE sql STABLE AS $$ SELECT * FROM items WHERE price <= most ORDER BY id $$;
--> CREATE FUNCTION
SELECT * FROM cheap(15);
--> id:int4|name:text|price:numeric
--> 1|nail|0.10
--> 2|hammer|12.50
SELECT (cheap(1)).name, cheap(1);
--> name:text|cheap
--> nail|(1,nail,0.10)
CREATE FUNCTION split(whole text, OUT head text, OUT rest text) LANGUAGE sql AS $$ SELECT left(whole, 1), substr(whole, 2) $$;
--> CREATE FUNCTION
SELECT * FROM split('abc');
--> head:text|rest:text
--> a|bc
SELECT split('abc');
--> split:record
--> (a,bc)
CREATE FUNCTION priced() RETURNS TABLE (name text, cents int) LANGUAGE sql AS $$ SELECT name, price * 100 FROM items $$;
--> CREATE FUNCTION
SELECT * FROM priced();
--> name:text|cents:int4
--> hammer|1250
--> nail|10
--> saw|2000
CREATE FUNCTION first_of(VARIADIC anyarray) RETURNS anyelement LANGUAGE sql AS $$ SELECT $1[1] $$;
--> CREATE FUNCTION
SELECT first_of(3, 4), first_of('a'::text, 'b');
--> first_of:int4|first_of:text
--> 3|a
CREATE FUNCTION twice(n int) RETURNS int RETURN n * 2;
--> CREATE FUNCTION
SELECT twice(id) FROM items;
--> twice:int4
--> 2
--> 4
--> 6
CREATE FUNCTION restock(text) RETURNS int LANGUAGE sql AS $$ INSERT INTO items SELECT max(id) + 1, $1, 1 FROM items; SELECT max(id) FROM items $$;
--> CREATE FUNCTION
SELECT restock('glue'), restock('tape');
--> restock:int4|restock:int4
--> 4|5
CREATE FUNCTION label(items) RETURNS text LANGUAGE sql AS $$ SELECT $1.name || ' at ' || $1.price $$;
--> CREATE FUNCTION
SELECT label(i), i.label FROM items i WHERE id = 2;
--> label:text|label:text
--> hammer at 12.50|hammer at 12.50
CREATE FUNCTION anything() RETURNS SETOF record LANGUAGE sql AS $$ SELECT 1, 'one'::text $$;
--> CREATE FUNCTION
SELECT * FROM anything() AS t(n int, word text);
--> n:int4|word:text
--> 1|one
CREATE FUNCTION wrong() RETURNS int LANGUAGE sql AS $$ SELECT 'a'::text $$;
--> ERROR 42P13: return type mismatch in function declared to return integer
CREATE FUNCTION wrong() RETURNS int LANGUAGE sql AS $$ SELECT 1, 2 $$;
--> ERROR 42P13: return type mismatch in function declared to return integer
CREATE FUNCTION wrong() RETURNS int LANGUAGE sql AS $$ SELECT absent FROM items $$;
--> ERROR 42703: column "absent" does not exist
CREATE FUNCTION sneaky() RETURNS void LANGUAGE sql STABLE AS $$ DELETE FROM items $$;
--> CREATE FUNCTION
SELECT sneaky();
--> ERROR 0A000: DELETE is not allowed in a non-volatile function
CREATE FUNCTION forever(n int) RETURNS int LANGUAGE plpgsql AS $$ BEGIN RETURN forever(n + 1); END $$;
--> CREATE FUNCTION
SELECT forever(1);
--> ERROR 54001: stack depth limit exceeded
CREATE FUNCTION zone() RETURNS text LANGUAGE sql SET timezone = 'Asia/Tokyo' AS $$ SELECT current_setting('timezone') $$;
--> CREATE FUNCTION
SELECT zone(), current_setting('timezone');
--> zone:text|current_setting:text
--> Asia/Tokyo|UTC

-- Variables and control
CREATE FUNCTION fibonacci(n int) RETURNS bigint LANGUAGE plpgsql AS $$ BEGIN IF n < 2 THEN RETURN n; END IF; RETURN fibonacci(n - 1) + fibonacci(n - 2); END $$;
--> CREATE FUNCTION
SELECT fibonacci(10);
--> fibonacci:int8
--> 55
DO $$
<<top>>
DECLARE
  n int := 1;
  limited varchar(3) DEFAULT 'ab';
  price items.price%TYPE := 1.005;
  item items%ROWTYPE;
  list int[] := '{}';
BEGIN
  DECLARE n text := 'inner'; BEGIN RAISE NOTICE '% % % %', n, top.n, limited, price; END;
  FOR i IN REVERSE 10..1 BY 4 LOOP list := list || i; END LOOP;
  list[5] := 0;
  item.name := 'x';
  WHILE n < 100 LOOP n := n * 3; CONTINUE WHEN n = 9; EXIT WHEN n > 20; RAISE NOTICE 'n %', n; END LOOP;
  CASE n WHEN 1, 2 THEN NULL; WHEN 27 THEN RAISE NOTICE '% % 100%%', list, item; END CASE;
  FOREACH list SLICE 1 IN ARRAY ARRAY[[1, 2], [3, 4]] LOOP RAISE INFO '%', list; END LOOP;
  limited := 'long';
END $$;
--> NOTICE 00000: inner 1 ab 1.01
--> NOTICE 00000: n 3
--> NOTICE 00000: {10,6,2,NULL,0} (,x,) 100%
--> INFO 00000: {1,2}
--> INFO 00000: {3,4}
--> ERROR 22001: value too long for type character varying(3)
DO $$ BEGIN CASE 1 WHEN 2 THEN NULL; END CASE; END $$;
--> ERROR 20000: case not found
DO $$ DECLARE n CONSTANT int := 1; BEGIN n := 2; END $$;
--> ERROR 22005: variable "n" is declared CONSTANT
DO $$ DECLARE n int NOT NULL := 1; BEGIN n := NULL; END $$;
--> ERROR 22004: null value cannot be assigned to variable "n" declared NOT NULL
DO $$ DECLARE id int; BEGIN PERFORM id FROM items; END $$;
--> ERROR 42702: column reference "id" is ambiguous
DO $$ DECLARE r record; BEGIN RAISE NOTICE '%', r.id; END $$;
--> ERROR 55000: record "r" is not assigned yet
DO $$ BEGIN SELECT 1; END $$;
--> ERROR 42601: query has no destination for result data
DO $$ BEGIN ASSERT 1 > 2, 'order'; END $$;
--> ERROR P0004: order
CREATE FUNCTION silent() RETURNS int LANGUAGE plpgsql AS $$ BEGIN END $$;
--> CREATE FUNCTION
SELECT silent();
--> ERROR 2F005: control reached end of function without RETURN

-- Statements
DO $$
DECLARE r record; item items; n bigint; word text;
BEGIN
  SELECT * INTO item FROM items WHERE id = 2;
  SELECT name, id INTO word, n FROM items WHERE id = 99;
  RAISE NOTICE '% % %', item.name, word, found;
  UPDATE items SET price = price * 2 WHERE id > 3;
  GET DIAGNOSTICS n = ROW_COUNT;
  DELETE FROM items WHERE id = 5 RETURNING * INTO r;
  RAISE NOTICE '% % %', n, r, to_json(r);
  FOR r IN SELECT id, name FROM items ORDER BY id LIMIT 2 LOOP RAISE NOTICE '% %', r.id, r.name; END LOOP;
  EXECUTE format('SELECT count(*) FROM %I WHERE id > $1', 'items') INTO n USING 1;
  CREATE TEMP TABLE copied AS SELECT n AS total;
  FOR r IN EXECUTE 'TABLE copied' LOOP RAISE NOTICE '%', r.total; END LOOP;
  SELECT id INTO STRICT n FROM items;
END $$;
--> NOTICE 00000: hammer <NULL> f
--> NOTICE 00000: 2 (5,tape,2.00) {"id":5,"name":"tape","price":2.00}
--> NOTICE 00000: 1 nail
--> NOTICE 00000: 2 hammer
--> NOTICE 00000: 3
--> ERROR P0003: query returned more than one row
CREATE FUNCTION countdown(n int) RETURNS TABLE (step int, word text) LANGUAGE plpgsql AS $$
BEGIN
  FOR i IN REVERSE n..1 LOOP step := i; word := 'tick'; RETURN NEXT; END LOOP;
  RETURN QUERY SELECT 0, 'go'::text;
  RETURN QUERY EXECUTE 'SELECT -1, $1' USING 'gone'::text;
END $$;
--> CREATE FUNCTION
SELECT * FROM countdown(2);
--> step:int4|word:text
--> -1|gone
--> 0|go
--> 1|tick
--> 2|tick
CREATE FUNCTION swap(INOUT a anyelement, INOUT b anyelement) LANGUAGE plpgsql AS $$ DECLARE c a%TYPE := a; BEGIN a := b; b := c; END $$;
--> CREATE FUNCTION
SELECT * FROM swap(1, 2) n, swap('x'::text, 'y') t;
--> a:int4|b:int4|a:text|b:text
--> 2|1|y|x
CREATE FUNCTION same(anyelement) RETURNS anyelement LANGUAGE plpgsql AS $$ DECLARE result ALIAS FOR $0; BEGIN result := $1; RETURN result; END $$;
--> CREATE FUNCTION
SELECT same(1), same('a'::text);
--> same:int4|same:text
--> 1|a

-- Errors
DO $$
DECLARE state text; detail text; name text;
BEGIN
  BEGIN
    INSERT INTO items VALUES (7, 'kept?', 1);
    INSERT INTO items VALUES (1, 'twin', 1);
  EXCEPTION WHEN division_by_zero THEN NULL;
  WHEN integrity_constraint_violation THEN
    GET STACKED DIAGNOSTICS state = RETURNED_SQLSTATE, detail = PG_EXCEPTION_DETAIL, name = CONSTRAINT_NAME;
    RAISE NOTICE '% % % % %', state, detail, name, sqlerrm, (SELECT count(*) FROM items WHERE id = 7);
  END;
  RAISE 'mine %', 1 USING ERRCODE = 'AB123', HINT = 'so there';
EXCEPTION WHEN SQLSTATE 'AB123' THEN
  RAISE WARNING 'again';
  RAISE;
END $$;
--> NOTICE 00000: 23505 Key (id)=(1) already exists. items_pkey duplicate key value violates unique constraint "items_pkey" 0
--> WARNING 01000: again
--> ERROR AB123: mine 1

-- Cursors
CREATE FUNCTION opened(portal refcursor) RETURNS refcursor LANGUAGE plpgsql AS $$ BEGIN OPEN portal FOR SELECT name FROM items ORDER BY id; RETURN portal; END $$;
--> CREATE FUNCTION
BEGIN;
--> BEGIN
SELECT opened('names');
--> opened:refcursor
--> names
FETCH 2 FROM names;
--> name:text
--> nail
--> hammer
--> FETCH 2
COMMIT;
--> COMMIT
DO $$
DECLARE above SCROLL CURSOR (least int) FOR SELECT id FROM items WHERE id > above.least ORDER BY id; each CURSOR FOR SELECT * FROM items; n int;
BEGIN
  OPEN above(1);
  FETCH LAST FROM above INTO n;
  MOVE BACKWARD 1 FROM above;
  FETCH RELATIVE 0 FROM above INTO n;
  RAISE NOTICE '%', n;
  CLOSE above;
  FOR item IN each LOOP UPDATE items SET name = upper(item.name) WHERE CURRENT OF each; END LOOP;
END $$;
--> NOTICE 00000: 4
--> DO
BEGIN;
--> BEGIN
DECLARE pointer CURSOR FOR SELECT name FROM items ORDER BY id FOR UPDATE;
--> DECLARE CURSOR
DELETE FROM items WHERE CURRENT OF pointer;
--> ERROR 24000: cursor "pointer" is not positioned on a row
ROLLBACK;
--> ROLLBACK
BEGIN;
--> BEGIN
DECLARE pointer CURSOR FOR SELECT name FROM items ORDER BY id FOR UPDATE;
--> DECLARE CURSOR
FETCH pointer;
--> name:text
--> NAIL
--> FETCH 1
UPDATE items SET id = 11 WHERE CURRENT OF pointer;
--> UPDATE 1
UPDATE items SET price = 9 WHERE CURRENT OF pointer RETURNING *;
--> id:int4|name:text|price:numeric
--> 11|NAIL|9.00
--> UPDATE 1
FETCH pointer;
--> name:text
--> HAMMER
--> FETCH 1
DELETE FROM items WHERE CURRENT OF pointer;
--> DELETE 1
COMMIT;
--> COMMIT
TABLE items;
--> id:int4|name:text|price:numeric
--> 11|NAIL|9.00
--> 3|SAW|20.00
--> 4|GLUE|1.00
--> 5|TAPE|1.00

-- Procedures
CREATE TABLE steps (n int);
--> CREATE TABLE
CREATE PROCEDURE walk(last int, INOUT total int DEFAULT 0) LANGUAGE plpgsql AS $$
BEGIN
  FOR n IN 1..last LOOP
    INSERT INTO steps VALUES (n);
    total := total + n;
    IF n % 2 = 0 THEN COMMIT; ELSE ROLLBACK; END IF;
  END LOOP;
END $$;
--> CREATE PROCEDURE
CALL walk(4);
--> total:int4
--> 10
--> CALL
DO $$ DECLARE total int := 100; BEGIN CALL walk(2, total); RAISE NOTICE '%', total; END $$;
--> NOTICE 00000: 103
--> DO
DO $$ DECLARE r record; BEGIN FOR r IN SELECT n FROM steps LOOP INSERT INTO steps VALUES (r.n * 10); COMMIT; END LOOP; END $$;
--> DO
TABLE steps;
--> n:int4
--> 2
--> 2
--> 20
--> 20
--> 4
--> 40
BEGIN;
--> BEGIN
CALL walk(2);
--> ERROR 2D000: invalid transaction termination
ROLLBACK;
--> ROLLBACK
SELECT walk(1, 2);
--> ERROR 42809: walk(integer, integer) is a procedure
CALL add(1);
--> ERROR 42809: add(integer) is not a procedure

-- Rights
CREATE ROLE routines_visitor;
--> CREATE ROLE
CREATE FUNCTION who() RETURNS text LANGUAGE sql AS $$ SELECT current_user || count(*) FROM steps $$;
--> CREATE FUNCTION
CREATE FUNCTION owner() RETURNS text LANGUAGE sql SECURITY DEFINER AS $$ SELECT who() $$;
--> CREATE FUNCTION
SET ROLE routines_visitor;
--> SET
SELECT owner();
--> owner:text
--> postgres6
SELECT who();
--> ERROR 42501: permission denied for table steps
RESET ROLE;
--> RESET
DROP ROLE routines_visitor;
--> DROP ROLE

-- On many rows at once
CREATE FUNCTION ratio(a int, b int) RETURNS int LANGUAGE plpgsql STRICT AS $$ BEGIN RETURN coalesce(a / nullif(b, 0), -1); END $$;
--> CREATE FUNCTION
SELECT n, ratio(12, nullif(n, 2)), add(n, nullif(n, 3)) FROM generate_series(0, 4) n;
--> n:int4|ratio:int4|add:int4
--> 0|-1|0
--> 1|12|2
--> 2|NULL|4
--> 3|4|NULL
--> 4|3|8
SELECT count(*), sum(step), max(word) FROM countdown(5000);
--> count:int8|sum:int8|max:text
--> 5002|12502499|tick
CREATE TABLE seen (n bigint);
--> CREATE TABLE
CREATE FUNCTION so_far() RETURNS bigint LANGUAGE sql AS $$ SELECT count(*) FROM seen $$;
--> CREATE FUNCTION
INSERT INTO seen SELECT so_far() FROM generate_series(1, 3) RETURNING n;
--> n:int8
--> 0
--> 1
--> 2
--> INSERT 0 3

-- A standard body is bound when it is created
CREATE FUNCTION seen_sum() RETURNS numeric BEGIN ATOMIC SELECT sum(n) FROM seen; END;
--> CREATE FUNCTION
SET search_path = '';
--> SET
SELECT public.seen_sum(), public.twice(2);
--> seen_sum:numeric|twice:int4
--> 3|4
RESET search_path;
--> RESET
DROP TABLE seen;
--> ERROR 2BP01: cannot drop table seen because other objects depend on it
CREATE FUNCTION wrong() RETURNS anyelement LANGUAGE sql AS $$ SELECT 1 $$;
--> ERROR 42P13: cannot determine result data type
CREATE FUNCTION wrong() RETURNS int LANGUAGE plpgsql AS $$ DECLARE n absent; BEGIN END $$;
--> ERROR 42704: type "absent" does not exist
DO $$
DECLARE each CURSOR FOR SELECT n FROM seen ORDER BY n;
BEGIN
  FOR r IN each LOOP
    COMMIT;
    SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;
    RAISE NOTICE '% %', r.n, current_setting('transaction_isolation');
  END LOOP;
END $$;
--> NOTICE 00000: 0 repeatable read
--> NOTICE 00000: 1 repeatable read
--> NOTICE 00000: 2 repeatable read
--> DO
PREPARE above(int) AS SELECT n FROM seen WHERE n > $1;
--> PREPARE
CREATE TABLE kept AS EXECUTE above(0);
--> SELECT 2
SET plpgsql.extra_errors = 'too_many_rows, shadowed_variables';
--> SET
SET plpgsql.extra_warnings = 'all';
--> SET
CREATE FUNCTION hides_argument(n int) RETURNS int LANGUAGE plpgsql AS $$ DECLARE n int; BEGIN RETURN n; END $$;
--> ERROR 42712: variable "n" shadows a previously defined variable
DO $$ DECLARE n int; BEGIN SELECT generate_series(1, 2) INTO n; END $$;
--> ERROR P0003: query returned more than one row
DO $$ DECLARE n int; BEGIN SELECT 1, 2 INTO n; END $$;
--> WARNING 42804: number of source and target fields in assignment does not match
--> DO
