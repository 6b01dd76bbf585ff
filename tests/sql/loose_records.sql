-- Records whose fields are known only when the query runs.
CREATE FUNCTION pair() RETURNS record LANGUAGE sql AS $$ SELECT 1 AS n, 'one two'::text AS word $$;
--> CREATE FUNCTION
CREATE FUNCTION wrapped() RETURNS record LANGUAGE sql AS $$ SELECT ROW(1, ROW(2.5, true)) $$;
--> CREATE FUNCTION
CREATE FUNCTION either(wide bool) RETURNS record LANGUAGE plpgsql AS $$ DECLARE r record; BEGIN IF wide THEN r := pair(); RAISE NOTICE '%', r.word; ELSE SELECT NULL::date AS day INTO r; END IF; RETURN r; END $$;
--> CREATE FUNCTION
CREATE FUNCTION several() RETURNS SETOF record LANGUAGE plpgsql AS $$ BEGIN RETURN QUERY SELECT 1, 2; RETURN NEXT ROW(3, 4); END $$;
--> CREATE FUNCTION
CREATE FUNCTION relayed() RETURNS record LANGUAGE sql AS $$ SELECT pair() $$;
--> CREATE FUNCTION
SELECT pair(), wrapped(), relayed(), pair()::text;
--> pair:record|wrapped:record|relayed:record|pair:text
--> (1,"one two")|(1,"(2.5,t)")|(1,"one two")|(1,"one two")
SELECT either(wide), either(wide) IS NULL AS is_null, to_jsonb(either(wide)) FROM (VALUES (true), (false)) v (wide);
--> NOTICE 00000: one two
--> NOTICE 00000: one two
--> NOTICE 00000: one two
--> either:record|is_null:bool|to_jsonb:jsonb
--> ()|t|{"day": null}
--> (1,"one two")|f|{"n": 1, "word": "one two"}
SELECT * FROM several() AS r (a int, b int);
--> a:int4|b:int4
--> 1|2
--> 3|4
SELECT row_to_json(pair()), ARRAY[pair(), wrapped()];
--> row_to_json:json|array:_record
--> {"n":1,"word":"one two"}|{"(1,\"one two\")","(1,\"(2.5,t)\")"}
SELECT * FROM relayed() AS r (n int, word text);
--> n:int4|word:text
--> 1|one two
SELECT * FROM either(true) AS r (n int, word text);
--> NOTICE 00000: one two
--> n:int4|word:text
--> 1|one two
SELECT * FROM either(true) AS r (n int);
--> NOTICE 00000: one two
--> ERROR 42804: returned record type does not match expected record type
SELECT ROW(1, 2) UNION ALL SELECT ROW('a'::text) UNION ALL SELECT pair();
--> row:record
--> (1,"one two")
--> (1,2)
--> (a)
SELECT CASE n WHEN 1 THEN ROW(n) WHEN 2 THEN ROW(n, 'b'::text) END FROM generate_series(1, 3) n;
--> case:record
--> (1)
--> (2,b)
--> NULL
SELECT r.inner_row FROM unnest(ARRAY[ROW(1, ROW(2, 3))]) AS r (n int, inner_row record);
--> inner_row:record
--> (2,3)
SELECT ROW('B', 'a') ~<~ ROW('a', 'a'), ROW('a', 'b') ~>=~ ROW('a', 'c');
--> ?column?:bool|?column?:bool
--> t|f
SELECT word FROM (VALUES ('a' COLLATE "unicode"), ('B')) v (word) ORDER BY word USING ~<~;
--> word:text
--> B
--> a
