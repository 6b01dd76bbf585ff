-- Constants, names and operator precedence.
SELECT 0x1F, 0o17, 0b101, 1_000, 1e2, .5, 2147483648, -2147483648, -9223372036854775808, 9223372036854775808;
--> ?column?:int4|?column?:int4|?column?:int4|?column?:int4|?column?:numeric|?column?:numeric|?column?:int8|?column?:int4|?column?:int8|?column?:numeric
--> 31|15|5|1000|100|0.5|2147483648|-2147483648|-9223372036854775808|9223372036854775808
SELECT E'a\tb\x41\101\u00e9', U&'d\0061t\+000061', U&'d!0061t' UESCAPE '!', $tag$it's $ $x$ here$tag$, 'it''s';
--> ?column?:text|?column?:text|?column?:text|?column?:text|?column?:text
--> a	bAAé|data|dat|it's $ $x$ here|it's
SELECT 'one'
  'two' AS joined, 1 /* nested /* comment */ */ + 2 "Sum", 3 value, 4 AS "select";
--> joined:text|Sum:int4|value:int4|select:int4
--> onetwo|3|3|4
SELECT -2 ^ 2, 2 ^ 3 ^ 2, 1 + 2 * 3, 'ab' ~ ('a' || 'b'), 2 OPERATOR(pg_catalog.+) 3 * 4, NOT 1 = 2 IS NULL, 5 *-3;
--> ?column?:float8|?column?:float8|?column?:int4|?column?:bool|?column?:int4|?column?:bool|?column?:int4
--> 4|64|7|t|14|t|-15
SELECT 5 %-3;
--> ERROR 42883: operator does not exist: integer %- integer
SELECT 1 < 2 = true;
--> ERROR 42601: syntax error at or near "="
SELECT 1 AS aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa;
--> NOTICE 42622: identifier "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa" will be truncated to "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
--> aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa:int4
--> 1
SELECT 12abc;
--> ERROR 42601: trailing junk after numeric literal at or near "12abc"
SELECT 1 FROM;
--> ERROR 42601: syntax error at or near ";"
SELECT ((SELECT 1) + 1), ((SELECT 2) UNION SELECT 2), 1 IN ((SELECT 1)), 1 IN ((SELECT 2), 1);
--> ?column?:int4|?column?:int4|?column?:bool|?column?:bool
--> 2|2|t|t
-- Keyword forms, and the names that their columns get.
SELECT trim(both 'x' FROM 'xax'), trim(leading FROM ' a'), substring('hello' FROM 2 FOR 3), substring('hello' FOR 2), position('l' IN 'hello'), overlay('hello' PLACING 'J' FROM 1);
--> btrim:text|ltrim:text|substring:text|substring:text|position:int4|overlay:text
--> a|a|ell|he|3|Jello
SELECT extract(year FROM date '2021-03-04'), timestamp '2020-01-01 12:00' AT TIME ZONE 'Asia/Tokyo', interval '1 2' day to hour, interval '90' minute;
--> extract:numeric|timezone:timestamptz|interval:interval|interval:interval
--> 2021|2020-01-01 03:00:00+00|1 day 02:00:00|01:30:00
SELECT 1::int, CAST('1.5' AS double precision), 'ab'::char, char 'ab', 1.55::decimal(3, 1), 1::float(10), (ARRAY[1])[1], ROW(1), CASE WHEN true THEN 1 END, nullif(1, 2), (SELECT 1 AS inner_name), EXISTS (SELECT);
--> int4:int4|float8:float8|bpchar:bpchar|bpchar:bpchar|numeric:numeric|float4:float4|array:int4|row:record|case:int4|nullif:int4|inner_name:int4|exists:bool
--> 1|1.5|a|ab|1.6|1|1|(1)|1|1|1|t
SELECT 'a%' LIKE 'a#%' ESCAPE '#', 'abc' NOT ILIKE 'A%', 'abc' SIMILAR TO '(a|b)%', 'a' LIKE ANY (ARRAY['b', '_']), 2 BETWEEN SYMMETRIC 3 AND 1, 1 NOTNULL;
--> ?column?:bool|?column?:bool|?column?:bool|?column?:bool|?column?:bool|?column?:bool
--> t|f|t|t|t|t
SELECT JSON_OBJECT('a': 1, 'b' VALUE NULL ABSENT ON NULL), JSON_ARRAY(1, NULL, '[2]' FORMAT JSON RETURNING jsonb), JSON_ARRAY(SELECT generate_series(1, 2)), json_object('{a,1}');
--> json_object:json|json_array:jsonb|json_array:json|json_object:json
--> {"a" : 1}|[1, [2]]|[1, 2]|{"a" : "1"}
SELECT '{"a":1,"a":2}' IS JSON OBJECT, '{"a":1,"a":2}' IS JSON WITH UNIQUE KEYS, 'x' IS NOT JSON, JSON_SCALAR('a'::text), JSON_SERIALIZE('[1]');
--> ?column?:bool|?column?:bool|?column?:bool|json_scalar:json|json_serialize:text
--> t|f|t|"a"|[1]
SELECT JSON_ARRAYAGG(n ORDER BY n DESC), JSON_OBJECTAGG(n: n RETURNING jsonb) FROM generate_series(1, 2) n;
--> json_arrayagg:json|json_objectagg:jsonb
--> [2, 1]|{"1": 1, "2": 2}
COPY (SELECT 1) TO STDOUT (FORMAT json);
--> ERROR 42601: syntax error at or near "FORMAT"
COPY (SELECT 1) TO STDOUT (FORMAT 'json');
--> ERROR 22023: COPY format "json" not recognized
