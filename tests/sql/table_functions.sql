-- Functions in FROM and in the select list, and row values.
CREATE TABLE shelves (id int PRIMARY KEY, label text, slots int[]);
--> CREATE TABLE
INSERT INTO shelves VALUES (1, 'top', '{4,5}'), (2, NULL, '{}'), (3, 'low', NULL);
--> INSERT 0 3
SELECT * FROM unnest(ARRAY[1, 2, 3], ARRAY['a']) WITH ORDINALITY AS u (n, letter);
--> n:int4|letter:text|ordinality:int8
--> 1|a|1
--> 2|NULL|2
--> 3|NULL|3
SELECT * FROM ROWS FROM (generate_series(1, 2), json_to_record('{"a": 1}') AS (a int, b text), upper('x')) WITH ORDINALITY;
--> generate_series:int4|a:int4|b:text|upper:text|ordinality:int8
--> 1|1|NULL|X|1
--> 2|NULL|NULL|NULL|2
SELECT id, slot FROM shelves, unnest(slots) slot;
--> id:int4|slot:int4
--> 1|4
--> 1|5
SELECT id, u FROM shelves LEFT JOIN unnest(slots) WITH ORDINALITY u ON true;
--> id:int4|u:int4
--> 1|4
--> 1|5
--> 2|NULL
--> 3|NULL
SELECT id, n FROM shelves LEFT JOIN LATERAL generate_series(1, id) n ON n > 1;
--> id:int4|n:int4
--> 1|NULL
--> 2|2
--> 3|2
--> 3|3
SELECT * FROM shelves RIGHT JOIN unnest(slots) ON true;
--> ERROR 42P10: invalid reference to FROM-clause entry for table "shelves"
SELECT * FROM coalesce(NULL, 2), CAST(1 + 1 AS text) AS sum;
--> coalesce:int4|sum:text
--> 2|2
SELECT e, e.key FROM jsonb_each('{"a": 1}') e;
--> e:record|key:text
--> (a,1)|a
SELECT id, generate_series(1, id), unnest(slots) FROM shelves;
--> id:int4|generate_series:int4|unnest:int4
--> 1|1|4
--> 1|NULL|5
--> 2|1|NULL
--> 2|2|NULL
--> 3|1|NULL
--> 3|2|NULL
--> 3|3|NULL
SELECT generate_series(1, generate_series(1, 3)), generate_series(7, 8);
--> generate_series:int4|generate_series:int4
--> 1|7
--> 1|8
--> 1|NULL
--> 2|8
--> 2|NULL
--> 3|NULL
SELECT id, generate_series(1, 2) AS n FROM shelves ORDER BY n DESC, id LIMIT 4;
--> id:int4|n:int4
--> 1|2
--> 2|2
--> 3|2
--> 1|1
SELECT count(*), generate_series(1, 2) FROM shelves;
--> count:int8|generate_series:int4
--> 3|1
--> 3|2
SELECT unnest(slots) % 2, count(*) FROM shelves GROUP BY 1;
--> ?column?:int4|count:int8
--> 0|1
--> 1|1
SELECT DISTINCT generate_series(1, id) FROM shelves;
--> generate_series:int4
--> 1
--> 2
--> 3
SELECT (jsonb_each('{"a": 1, "b": 2}')).*;
--> key:text|value:jsonb
--> a|1
--> b|2
SELECT generate_series(1, 1000000000000) LIMIT 2;
--> generate_series:int8
--> 1
--> 2
SELECT CASE WHEN true THEN generate_series(1, 2) END;
--> ERROR 0A000: set-returning functions are not allowed in CASE
SELECT id FROM shelves WHERE generate_series(1, 2) = 1;
--> ERROR 0A000: set-returning functions are not allowed in WHERE
SELECT s, (s).label, s IS NULL, s IS NOT NULL, row_to_json(s), ROW(s.*, 1) FROM shelves s;
--> s|label:text|?column?:bool|?column?:bool|row_to_json:json|row:record
--> (1,top,"{4,5}")|top|f|t|{"id":1,"label":"top","slots":[4,5]}|(1,top,"{4,5}",1)
--> (2,,{})|NULL|f|f|{"id":2,"label":null,"slots":[]}|(2,,{},1)
--> (3,low,)|low|f|f|{"id":3,"label":"low","slots":null}|(3,low,,1)
SELECT (1, 2) < (1, 3), (1, NULL) < (2, 0), (1, NULL) = (1, NULL), (1, NULL) <> (2, NULL), (1, NULL) IS DISTINCT FROM (1, NULL);
--> ?column?:bool|?column?:bool|?column?:bool|?column?:bool|?column?:bool
--> t|t|NULL|t|f
SELECT id FROM shelves WHERE (id, label) IN ((1, 'top'), (2, NULL)) OR (id, label) = (SELECT 3, 'low');
--> id:int4
--> 1
--> 3
SELECT id FROM shelves WHERE (id, label) > (1, 'top');
--> id:int4
--> 2
--> 3
SELECT (1, 2) = (1, 2, 3);
--> ERROR 42601: unequal number of entries in row expressions
SELECT ROW(1, 'a', NULL)::shelves, '(2,"b c",{1})'::shelves, (ROW(1, 2)).f2, ROW();
--> row|shelves|f2:int4|row:record
--> (1,a,)|(2,"b c",{1})|2|()
SELECT a = b, a < b FROM shelves a, shelves b WHERE a.id = 1;
--> ?column?:bool|?column?:bool
--> f|t
--> f|t
--> t|f
SELECT array_agg(s ORDER BY s DESC) FROM shelves s;
--> array_agg
--> {"(3,low,)","(2,,{})","(1,top,\"{4,5}\")"}
SELECT * FROM unnest(ARRAY(SELECT s FROM shelves s));
--> id:int4|label:text|slots:_int4
--> 1|top|{4,5}
--> 2|NULL|{}
--> 3|low|NULL
SELECT count(*) FROM shelves TABLESAMPLE BERNOULLI (100) REPEATABLE (1);
--> count:int8
--> 3
SELECT count(*) FROM shelves TABLESAMPLE SYSTEM (0);
--> count:int8
--> 0
SELECT count(*) FROM shelves TABLESAMPLE SYSTEM (101);
--> ERROR 2202H: sample percentage must be between 0 and 100
SELECT COLLATION FOR (a), COLLATION FOR (b), COLLATION FOR ('x') FROM json_to_record('{}') AS (a text COLLATE "C", b text);
--> pg_collation_for:text|pg_collation_for:text|pg_collation_for:text
--> "C"|"default"|NULL
CREATE TABLE racks (height int) INHERITS (shelves);
--> CREATE TABLE
INSERT INTO racks VALUES (4, 'tall', NULL, 9);
--> INSERT 0 1
SELECT racks::shelves FROM racks;
--> racks
--> (4,tall,)
