CREATE TABLE shelves (id int PRIMARY KEY, room text);
--> CREATE TABLE
CREATE TABLE books (id int8 PRIMARY KEY, shelf int, title text);
--> CREATE TABLE
INSERT INTO shelves VALUES (1, 'hall'), (2, 'den'), (4, 'den');
--> INSERT 0 3
INSERT INTO books VALUES (1, 1, 'Atlas'), (2, 1, 'Birds'), (3, NULL, 'Codes');
--> INSERT 0 3
SELECT id FROM shelves, books;
--> ERROR 42702: column reference "id" is ambiguous
SELECT shelves.id FROM shelves s;
--> ERROR 42P01: invalid reference to FROM-clause entry for table "shelves"
SELECT titel FROM books;
--> ERROR 42703: column "titel" does not exist
SELECT * FROM books, books;
--> ERROR 42712: table name "books" specified more than once
SELECT public.books.title, b.title FROM books, books b WHERE books.id = 1 AND b.id = 2;
--> title:text|title:text
--> Atlas|Birds
SELECT * FROM shelves FULL JOIN books USING (id);
--> id:int8|room:text|shelf:int4|title:text
--> 1|hall|1|Atlas
--> 2|den|1|Birds
--> 3|NULL|NULL|Codes
--> 4|den|NULL|NULL
SELECT j.*, u.id FROM (shelves NATURAL JOIN books) j (k) JOIN (shelves JOIN books USING (id) AS u) ON k = u.id;
--> k:int8|room:text|shelf:int4|title:text|id:int8
--> 1|hall|1|Atlas|1
--> 2|den|1|Birds|2
SELECT s, b, q FROM shelves s LEFT JOIN books b ON b.id = s.id LEFT JOIN (SELECT 1 AS one) q ON q.one = s.id;
--> s|b|q:record
--> (1,hall)|(1,1,Atlas)|(1)
--> (2,den)|(2,1,Birds)|NULL
--> (4,den)|NULL|NULL
SELECT * FROM shelves s, (SELECT s.id) x;
--> ERROR 42P01: invalid reference to FROM-clause entry for table "s"
SELECT * FROM shelves s RIGHT JOIN LATERAL (SELECT s.id) x ON true;
--> ERROR 42P10: invalid reference to FROM-clause entry for table "s"
SELECT s.id, x.* FROM shelves s LEFT JOIN LATERAL (SELECT s.id AS copy WHERE s.id > 1) x ON true;
--> id:int4|copy:int4
--> 1|NULL
--> 2|2
--> 4|4
SELECT g, u.* FROM generate_series(1, 2) g, unnest(ARRAY[g], ARRAY['a', 'b']) WITH ORDINALITY u (n, letter);
--> g:int4|n:int4|letter:text|ordinality:int8
--> 1|1|a|1
--> 1|NULL|b|2
--> 2|2|a|1
--> 2|NULL|b|2
SELECT * FROM json_to_record('{"a": 1}') AS r (a int, b text);
--> a:int4|b:text
--> 1|NULL
-- Grouping and ordering.
SELECT s.room, count(*) FROM shelves s JOIN books b ON b.shelf = s.id GROUP BY s.id;
--> room:text|count:int8
--> hall|2
SELECT room, id FROM shelves GROUP BY room;
--> ERROR 42803: column "shelves.id" must appear in the GROUP BY clause or be used in an aggregate function
SELECT nullif(id % 2, 0) AS odd, count(*) FROM books GROUP BY nullif(id % 2, 0) ORDER BY odd DESC;
--> odd:int8|count:int8
--> NULL|1
--> 1|2
SELECT room, id, grouping(room, id), count(*) FROM shelves GROUP BY ROLLUP (room, id);
--> room:text|id:int4|grouping:int4|count:int8
--> NULL|NULL|3|3
--> den|2|0|1
--> den|4|0|1
--> den|NULL|1|2
--> hall|1|0|1
--> hall|NULL|1|1
SELECT (SELECT max(s.id)) FROM shelves s;
--> max:int4
--> 4
SELECT sum(count(*)) FROM books;
--> ERROR 42803: aggregate function calls cannot be nested
SELECT 1 FROM books WHERE count(*) > 0;
--> ERROR 42803: aggregate functions are not allowed in WHERE
SELECT room, sum(count(*)) OVER w FROM shelves GROUP BY 1 WINDOW w AS (ORDER BY room);
--> room:text|sum:numeric
--> den|2
--> hall|3
SELECT DISTINCT ON (room) room, id FROM shelves ORDER BY room, id DESC;
--> room:text|id:int4
--> den|4
--> hall|1
SELECT DISTINCT room FROM shelves ORDER BY id;
--> ERROR 42P10: for SELECT DISTINCT, ORDER BY expressions must appear in select list
SELECT id, generate_series(1, id), generate_series(1, 2) FROM shelves ORDER BY id LIMIT 3;
--> id:int4|generate_series:int4|generate_series:int4
--> 1|1|1
--> 1|NULL|2
--> 2|1|1
-- WITH.
WITH RECURSIVE doubled AS (SELECT n * 2 AS n FROM counted), counted (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counted WHERE n < 3) TABLE doubled;
--> n:int4
--> 2
--> 4
--> 6
WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 0.5 FROM r) TABLE r;
--> ERROR 42804: recursive query "r" column 1 has type integer in non-recursive term but type numeric overall
WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT a.n FROM r a, r b) TABLE r;
--> ERROR 42P19: recursive reference to query "r" must not appear more than once
WITH RECURSIVE r (n) AS (SELECT 0 UNION ALL SELECT (n + 1) % 2 FROM r) SEARCH BREADTH FIRST BY n SET seq CYCLE n SET looped USING path TABLE r;
--> n:int4|seq:record|looped:bool|path:_record
--> 0|(0,0)|f|{(0)}
--> 0|(2,0)|t|{(0),(1),(0)}
--> 1|(1,1)|f|{(0),(1)}
-- Writing.
CREATE TYPE place AS (x int, tags text[]);
--> CREATE TYPE
CREATE TABLE crates (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, at place, sizes int[] DEFAULT '{0}');
--> CREATE TABLE
INSERT INTO crates (at.x, at.tags[1]) VALUES (1, 'a'), (2, 'b') RETURNING *;
--> id:int4|at|sizes:_int4
--> 1|(1,{a})|{0}
--> 2|(2,{b})|{0}
--> INSERT 0 2
INSERT INTO crates (id) VALUES (9);
--> ERROR 428C9: cannot insert a non-DEFAULT value into column "id"
INSERT INTO crates (sizes) VALUES (true);
--> ERROR 42804: column "sizes" is of type integer[] but expression is of type boolean
UPDATE crates SET sizes[2] = 5, sizes[3] = id, at.tags[2] = 'z' WHERE id = 1 RETURNING old.sizes, new.*;
--> sizes:_int4|id:int4|at|sizes:_int4
--> {0}|1|(1,"{a,z}")|{0,5,1}
--> UPDATE 1
UPDATE crates SET sizes = '{}', sizes = NULL;
--> ERROR 42601: multiple assignments to same column "sizes"
UPDATE books b SET (shelf, title) = (SELECT id, room FROM shelves WHERE id = b.id + 1) WHERE id = 3 RETURNING *;
--> id:int8|shelf:int4|title:text
--> 3|4|den
--> UPDATE 1
CREATE VIEW den AS SELECT room AS name, id, id * 10 AS code FROM shelves WHERE room = 'den' WITH CHECK OPTION;
--> CREATE VIEW
INSERT INTO den VALUES ('den', 5) RETURNING *;
--> name:text|id:int4|code:int4
--> den|5|50
--> INSERT 0 1
UPDATE den SET name = 'attic' WHERE code = 50;
--> ERROR 44000: new row violates check option for view "den"
UPDATE den SET code = 1;
--> ERROR 0A000: cannot update column "code" of view "den"
DELETE FROM den WHERE id < 3 RETURNING *;
--> name:text|id:int4|code:int4
--> den|2|20
--> DELETE 1
