-- Statements that differ only in their constants come to share a plan, and must answer as if they did not.
CREATE TYPE size AS ENUM ('small', 'large');
--> CREATE TYPE
CREATE TABLE parts (id int PRIMARY KEY, code varchar(3) UNIQUE, size size, weight numeric(4,1), made date);
--> CREATE TABLE
INSERT INTO parts VALUES (1, 'a', 'small', 1.25, '2020-01-01');
--> INSERT 0 1
INSERT INTO parts VALUES (2, 'b', 'large', 2.5, '2020-01-02');
--> INSERT 0 1
INSERT INTO parts VALUES (3, 'c''', 'small', 3.75, '2020-01-03');
--> INSERT 0 1
INSERT INTO parts VALUES (4, 'long', 'small', 4.0, '2020-01-04');
--> ERROR 22001: value too long for type character varying(3)
INSERT INTO parts VALUES (5, 'e', 'huge', 5.0, '2020-01-05');
--> ERROR 22P02: invalid input value for enum size: "huge"
INSERT INTO parts VALUES (5000000000, 'f', 'small', 6.0, '2020-01-06');
--> ERROR 22003: integer out of range
INSERT INTO parts VALUES (3, 'g', 'small', 7.0, '2020-01-07');
--> ERROR 23505: duplicate key value violates unique constraint "parts_pkey"
SELECT *, id - 1 FROM parts WHERE id = 1;
--> id:int4|code:varchar|size|weight:numeric|made:date|?column?:int4
--> 1|a|small|1.3|2020-01-01|0
SELECT *, id - 2 FROM parts WHERE id = 2;
--> id:int4|code:varchar|size|weight:numeric|made:date|?column?:int4
--> 2|b|large|2.5|2020-01-02|0
SELECT *, id - 3 FROM parts WHERE id = 3;
--> id:int4|code:varchar|size|weight:numeric|made:date|?column?:int4
--> 3|c'|small|3.8|2020-01-03|0
SELECT *, id - 3 FROM parts WHERE id = 5000000000;
--> id:int4|code:varchar|size|weight:numeric|made:date|?column?:int4
SELECT *, id - 3 FROM parts WHERE id = 1.0;
--> id:int4|code:varchar|size|weight:numeric|made:date|?column?:int4
--> 1|a|small|1.3|2020-01-01|-2
SELECT *, id - 3 FROM parts WHERE id = '2';
--> id:int4|code:varchar|size|weight:numeric|made:date|?column?:int4
--> 2|b|large|2.5|2020-01-02|-1
SELECT *, id - 3 FROM parts WHERE id = '3';
--> id:int4|code:varchar|size|weight:numeric|made:date|?column?:int4
--> 3|c'|small|3.8|2020-01-03|0
SELECT *, id - 3 FROM parts WHERE id = 'x';
--> ERROR 22P02: invalid input syntax for type integer: "x"
ALTER TABLE parts DROP made, ALTER id TYPE numeric;
--> ALTER TABLE
SELECT *, id - 3 FROM parts WHERE id = 3;
--> id:numeric|code:varchar|size|weight:numeric|?column?:numeric
--> 3|c'|small|3.8|0
SELECT *, id - 3 FROM parts WHERE id = '3.0';
--> id:numeric|code:varchar|size|weight:numeric|?column?:numeric
--> 3|c'|small|3.8|0
SELECT id FROM parts WHERE code = 'a';
--> id:numeric
--> 1
SELECT id FROM parts WHERE code = 'b';
--> id:numeric
--> 2
SELECT id FROM parts WHERE code = 'b and more';
--> id:numeric
SELECT id > 1, count(*) FROM parts WHERE id BETWEEN 1 AND 2 GROUP BY id > 1 ORDER BY 1;
--> ?column?:bool|count:int8
--> f|1
--> t|1
SELECT id > 2, count(*) FROM parts WHERE id BETWEEN 1 AND 3 GROUP BY id > 2 ORDER BY 1;
--> ?column?:bool|count:int8
--> f|2
--> t|1
SELECT id > 2, count(*) FROM parts WHERE id BETWEEN 1 AND 3 GROUP BY id > 1 ORDER BY 1;
--> ERROR 42803: column "parts.id" must appear in the GROUP BY clause or be used in an aggregate function
UPDATE parts SET weight = weight + -1 WHERE id = 1 RETURNING weight;
--> weight:numeric
--> 0.3
--> UPDATE 1
UPDATE parts SET weight = weight + -2 WHERE id = 1 RETURNING weight;
--> weight:numeric
--> -1.7
--> UPDATE 1
BEGIN READ ONLY;
--> BEGIN
UPDATE parts SET weight = weight + -3 WHERE id = 1 RETURNING weight;
--> ERROR 25006: cannot execute UPDATE in a read-only transaction
UPDATE parts SET weight = weight + -3 WHERE id = 1 RETURNING weight;
--> ERROR 25P02: current transaction is aborted, commands ignored until end of transaction block
ROLLBACK;
--> ROLLBACK
SET ROLE pg_monitor;
--> SET
UPDATE parts SET weight = weight + -4 WHERE id = 1 RETURNING weight;
--> ERROR 42501: permission denied for table parts
RESET ROLE;
--> RESET
SELECT -2147483647, -1;
--> ?column?:int4|?column?:int4
--> -2147483647|-1
SELECT -2147483646, -2;
--> ?column?:int4|?column?:int4
--> -2147483646|-2
SELECT -2147483648, -3;
--> ?column?:int4|?column?:int4
--> -2147483648|-3
