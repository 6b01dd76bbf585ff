CREATE TABLE numbers AS SELECT g AS n FROM generate_series(1, 5000) g;
--> SELECT 5000
DECLARE outside CURSOR FOR SELECT 1;
--> ERROR 25P01: DECLARE CURSOR can only be used in transaction blocks
BEGIN;
--> BEGIN
DECLARE c CURSOR FOR SELECT n FROM numbers ORDER BY n;
--> DECLARE CURSOR
FETCH 2 FROM c;
--> n:int4
--> 1
--> 2
--> FETCH 2
FETCH 0 FROM c;
--> n:int4
--> 2
--> FETCH 1
MOVE 4990 IN c;
--> MOVE 4990
FETCH ABSOLUTE 3 FROM c;
--> n:int4
--> 3
--> FETCH 1
FETCH BACKWARD ALL FROM c;
--> n:int4
--> 2
--> 1
--> FETCH 2
FETCH PRIOR c;
--> n:int4
--> FETCH 0
FETCH LAST FROM c;
--> n:int4
--> 5000
--> FETCH 1
FETCH NEXT FROM c;
--> n:int4
--> FETCH 0
FETCH RELATIVE -2 FROM c;
--> n:int4
--> 4999
--> FETCH 1
MOVE BACKWARD ALL IN c;
--> MOVE 4998
MOVE ALL c;
--> MOVE 5000
FETCH ABSOLUTE -5000 c;
--> n:int4
--> 1
--> FETCH 1
DECLARE c CURSOR FOR SELECT 1;
--> ERROR 42P03: cursor "c" already exists
ROLLBACK;
--> ROLLBACK
BEGIN;
--> BEGIN
SET LOCAL work_mem = 64;
--> SET
DECLARE held SCROLL CURSOR WITH HOLD FOR SELECT n, repeat('x', 50) = '' FROM numbers ORDER BY n;
--> DECLARE CURSOR
DECLARE ahead NO SCROLL CURSOR WITH HOLD FOR SELECT n FROM numbers ORDER BY n;
--> DECLARE CURSOR
DECLARE plain CURSOR FOR SELECT count(*) FROM numbers;
--> DECLARE CURSOR
FETCH held;
--> n:int4|?column?:bool
--> 1|f
--> FETCH 1
FETCH 2 ahead;
--> n:int4
--> 1
--> 2
--> FETCH 2
DELETE FROM numbers WHERE n > 3;
--> DELETE 4997
FETCH plain;
--> count:int8
--> 5000
--> FETCH 1
SAVEPOINT s;
--> SAVEPOINT
DECLARE undone CURSOR FOR SELECT 1;
--> DECLARE CURSOR
ROLLBACK TO s;
--> ROLLBACK
SELECT name, is_holdable FROM pg_cursors;
--> name:text|is_holdable:bool
--> ahead|t
--> held|t
--> plain|f
COMMIT;
--> COMMIT
FETCH plain;
--> ERROR 34000: cursor "plain" does not exist
FETCH ABSOLUTE 4500 held;
--> n:int4|?column?:bool
--> 4500|f
--> FETCH 1
FETCH FIRST held;
--> n:int4|?column?:bool
--> 1|f
--> FETCH 1
FETCH 2 ahead;
--> n:int4
--> 3
--> 4
--> FETCH 2
FETCH PRIOR ahead;
--> ERROR 55000: cursor can only scan forward
CLOSE held;
--> CLOSE CURSOR
CLOSE held;
--> ERROR 34000: cursor "held" does not exist
CLOSE ALL;
--> CLOSE CURSOR ALL
PREPARE below (int) AS SELECT n FROM numbers WHERE n < $1 + $2;
--> PREPARE
PREPARE below AS SELECT 1;
--> ERROR 42P05: prepared statement "below" already exists
EXECUTE below (1.6, '1');
--> n:int4
--> 1
--> 2
EXECUTE below (1);
--> ERROR 42601: wrong number of parameters for prepared statement "below"
EXECUTE below ((SELECT 1), 1);
--> ERROR 0A000: cannot use subquery in EXECUTE parameter
PREPARE add AS INSERT INTO numbers VALUES ($1) RETURNING *;
--> PREPARE
EXECUTE add (0);
--> n:int4
--> 0
--> INSERT 0 1
SELECT name, parameter_types, result_types, from_sql FROM pg_prepared_statements;
--> name:text|parameter_types:_regtype|result_types:_regtype|from_sql:bool
--> add|{integer}|{integer}|t
--> below|{integer,integer}|{integer}|t
CREATE INDEX ON numbers (n);
--> CREATE INDEX
EXECUTE below (1, 0);
--> n:int4
--> 0
ALTER TABLE numbers ADD m int;
--> ALTER TABLE
EXECUTE add (9);
--> ERROR 0A000: cached plan must not change result type
DEALLOCATE PREPARE add;
--> DEALLOCATE
DEALLOCATE add;
--> ERROR 26000: prepared statement "add" does not exist
DEALLOCATE ALL;
--> DEALLOCATE ALL
-- Of a table that is joined with itself, a cursor points to the side that it locks.
CREATE TABLE staff (id int PRIMARY KEY, boss int, bonus int);
--> CREATE TABLE
INSERT INTO staff VALUES (1, NULL, 0), (2, 1, 0);
--> INSERT 0 2
BEGIN;
--> BEGIN
DECLARE bosses CURSOR FOR SELECT worker.id FROM staff worker JOIN staff chief ON chief.id = worker.boss FOR UPDATE OF chief;
--> DECLARE CURSOR
FETCH bosses;
--> id:int4
--> 2
--> FETCH 1
UPDATE staff SET bonus = 5 WHERE CURRENT OF bosses RETURNING id;
--> id:int4
--> 1
--> UPDATE 1
COMMIT;
--> COMMIT
