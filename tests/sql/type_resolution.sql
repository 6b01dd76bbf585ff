-- Operators, functions and untyped constants.
SELECT 1 + '2', 1.5 + 1, 1::int2 * 1::int8, 1::float4 + 1, '1' || '2', 1 || 'a', round(4, 1), abs('-2'), date '2020-01-01' + 1;
SELECT '1' + '2';
SELECT 1 + 'a'::text;
SELECT 1 + 'one';
SELECT lower(1);
SELECT int4('7'), text(1), float8(2), make_interval(days => 2, years => 1), concat(VARIADIC ARRAY['a', 'b']);
SELECT make_interval(days => 2, 1);
-- Polymorphic functions.
SELECT array_append(ARRAY[1], 2.5), ARRAY[1] || 2::int8, ARRAY[1] || '{2}', array_position('{a,b}', 'b'), 1 = ANY ('{1,2}');
SELECT array_length('{1}', 1);
SELECT ARRAY[1] = ARRAY[1.0];
SELECT ARRAY[];
SELECT ARRAY[]::text[], ARRAY[['1'], ['2']]::int[], (ARRAY[[1, 2], [3, 4]])[2][1:2], ('abc'::name)[0];
-- Common types.
SELECT coalesce(1, 2.5), greatest(1, '3'), CASE WHEN false THEN 'a'::varchar ELSE 'b'::char(2) END, nullif(1, 2.5), 1 IN (1.5, '1');
SELECT coalesce(1, true);
SELECT 1 UNION SELECT 2.5 UNION SELECT '3';
SELECT NULL UNION SELECT NULL UNION SELECT 1;
VALUES (1, 'a'), (2.5, NULL);
-- Modifiers and domains.
CREATE DOMAIN positive AS int NOT NULL CHECK (VALUE > 0);
CREATE DOMAIN small AS positive CHECK (VALUE < 10);
CREATE TYPE pair AS (n small, label varchar(2));
SELECT 5::small + 1, 'abc'::varchar(2), ROW(1, 'abc')::pair, (ROW(2, 'x')::pair).*;
SELECT 0::small;
SELECT NULL::small;
SELECT '{1,10}'::small[];
SELECT '(10,a)'::pair;
SELECT ROW(1)::pair;
SELECT true::date;
-- Rows.
SELECT (1, 2) < (1, 3), (1, NULL) < (2, 0), (1, NULL) <= (1, 0), (1, 2) <> (1, NULL), (1, NULL) IS DISTINCT FROM (1, NULL), (1, 2) IN ((0, 0), (1, 2)), (1, 2) = (SELECT 1, 2), ROW(1, NULL) IS NOT NULL;
SELECT (1, 2) = (1, 2, 3);
-- Collations.
SELECT 'B' COLLATE "C" < 'a';
SELECT 'a' COLLATE "C" < 'b' COLLATE "POSIX";
SELECT 1 COLLATE "C";
-- Parameters.
PREPARE inferred AS SELECT $1 + 1, $2 || 'a', $3::date, 1::int8 = ANY ($4), $5 LIMIT $6;
SELECT parameter_types::text FROM pg_prepared_statements;
PREPARE undetermined AS SELECT $2::int;
