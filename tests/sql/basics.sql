CREATE TABLE notes (id int PRIMARY KEY, body text NOT NULL, stars smallint);
--> CREATE TABLE
INSERT INTO notes VALUES (1, 'first', 3), (2, 'second', NULL), (3, 'third', 5);
--> INSERT 0 3
SELECT * FROM notes ORDER BY id DESC;
--> id:int4|body:text|stars:int2
--> 3|third|5
--> 2|second|NULL
--> 1|first|3
UPDATE notes SET stars = stars + 1 WHERE id < 3;
--> UPDATE 2
DELETE FROM notes WHERE body = 'third';
--> DELETE 1
SELECT count(*), sum(stars) FROM notes;
--> count:int8|sum:int8
--> 2|4
INSERT INTO notes VALUES (1, 'again');
--> ERROR 23505: duplicate key value violates unique constraint "notes_pkey"
INSERT INTO notes VALUES (4, NULL);
--> ERROR 23502: null value in column "body" of relation "notes" violates not-null constraint
DROP TABLE notes;
--> DROP TABLE
DROP TABLE IF EXISTS notes;
--> NOTICE 00000: table "notes" does not exist, skipping
--> DROP TABLE

CREATE SEQUENCE turns;
--> CREATE SEQUENCE
SELECT n, nextval('turns') * 10 AS first, currval('turns') + nextval('turns') AS second FROM generate_series(1, 3) n;
--> n:int4|first:int8|second:int8
--> 1|10|3
--> 2|30|7
--> 3|50|11
