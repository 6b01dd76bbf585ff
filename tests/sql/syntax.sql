-- Constants, names and operator precedence.
SELECT 0x1F, 0o17, 0b101, 1_000, 1e2, .5, 2147483648, -2147483648, -9223372036854775808, 9223372036854775808;
SELECT E'a\tb\x41\101\u00e9', U&'d\0061t\+000061', U&'d!0061t' UESCAPE '!', $tag$it's $$ here$tag$, 'it''s';
SELECT 'one'
  'two' AS joined, 1 /* nested /* comment */ */ + 2 "Sum", 3 value, 4 AS "select";
SELECT -2 ^ 2, 2 ^ 3 ^ 2, 1 + 2 * 3, 'ab' ~ ('a' || 'b'), 2 OPERATOR(pg_catalog.+) 3 * 4, NOT 1 = 2 IS NULL, 5 %-3;
SELECT 1 < 2 = true;
SELECT 1 AS aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa;
SELECT 12abc;
SELECT 1 FROM;
SELECT ((SELECT 1) + 1), ((SELECT 2) UNION SELECT 2), 1 IN ((SELECT 1)), 1 IN ((SELECT 2), 1);
-- Keyword forms, and the names that their columns get.
SELECT trim(both 'x' FROM 'xax'), trim(leading FROM ' a'), substring('hello' FROM 2 FOR 3), substring('hello' FOR 2), position('l' IN 'hello'), overlay('hello' PLACING 'J' FROM 1);
SELECT extract(year FROM date '2021-03-04'), timestamp '2020-01-01 12:00' AT TIME ZONE 'Asia/Tokyo', interval '1 2' day to hour, interval '90' minute;
SELECT 1::int, CAST('1.5' AS double precision), 'ab'::char, char 'ab', 1.55::decimal(3, 1), 1::float(10), (ARRAY[1])[1], ROW(1), CASE WHEN true THEN 1 END, nullif(1, 2), (SELECT 1 AS inner_name), EXISTS (SELECT);
SELECT 'a%' LIKE 'a#%' ESCAPE '#', 'abc' NOT ILIKE 'A%', 'abc' SIMILAR TO '(a|b)%', 'a' LIKE ANY (ARRAY['b', '_']), 2 BETWEEN SYMMETRIC 3 AND 1, 1 NOTNULL;
SELECT JSON_OBJECT('a': 1, 'b' VALUE NULL ABSENT ON NULL), JSON_ARRAY(1, NULL, '[2]' FORMAT JSON RETURNING jsonb), JSON_ARRAY(SELECT generate_series(1, 2)), json_object('{a,1}');
SELECT '{"a":1,"a":2}' IS JSON OBJECT, '{"a":1,"a":2}' IS JSON WITH UNIQUE KEYS, 'x' IS NOT JSON, JSON_SCALAR('a'::text), JSON_SERIALIZE('[1]');
SELECT JSON_ARRAYAGG(n ORDER BY n DESC), JSON_OBJECTAGG(n: n RETURNING jsonb) FROM generate_series(1, 2) n;
