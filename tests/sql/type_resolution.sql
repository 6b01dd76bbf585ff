-- Operators, functions and untyped constants.
SELECT 1 + '2', 1.5 + 1, 1::int2 * 1::int8, 1::float4 + 1, '1' || '2', 1 || 'a', round(4, 1), abs('-2'), date '2020-01-01' + 1;
--> ?column?:int4|?column?:numeric|?column?:int8|?column?:float8|?column?:text|?column?:text|round:numeric|abs:float8|?column?:date
--> 3|2.5|1|2|12|1a|4.0|2|2020-01-02
SELECT '1' + '2';
--> ERROR 42725: operator is not unique: unknown + unknown
SELECT 1 + 'a'::text;
--> ERROR 42883: operator does not exist: integer + text
SELECT 1 + 'one';
--> ERROR 22P02: invalid input syntax for type integer: "one"
SELECT lower(1);
--> ERROR 42883: function lower(integer) does not exist
SELECT int4('7'), text(1), float8(2), make_interval(days => 2, years => 1), concat(VARIADIC ARRAY['a', 'b']);
--> int4:int4|text:text|float8:float8|make_interval:interval|concat:text
--> 7|1|2|1 year 2 days|ab
SELECT make_interval(days => 2, 1);
--> ERROR 42601: positional argument cannot follow named argument
-- Polymorphic functions.
SELECT array_append(ARRAY[1], 2.5), ARRAY[1] || 2::int8, ARRAY[1] || '{2}', array_position('{a,b}', 'b'), 1 = ANY ('{1,2}');
--> array_append:_numeric|?column?:_int8|?column?:_int4|array_position:int4|?column?:bool
--> {1,2.5}|{1,2}|{1,2}|2|t
SELECT array_length('{1}', 1);
--> ERROR 42804: could not determine polymorphic type because input has type unknown
SELECT ARRAY[1] = ARRAY[1.0];
--> ERROR 42883: operator does not exist: integer[] = numeric[]
SELECT ARRAY[];
--> ERROR 42P18: cannot determine type of empty array
SELECT ARRAY[]::text[], ARRAY[['1'], ['2']]::int[], (ARRAY[[1, 2], [3, 4]])[2][1:2], ('abc'::name)[0];
--> array:_text|array:_int4|array:_int4|name:char
--> {}|{{1},{2}}|{{1,2},{3,4}}|a
-- Common types.
SELECT coalesce(1, 2.5), greatest(1, '3'), CASE WHEN false THEN 'a'::varchar ELSE 'b'::char(2) END, nullif(1, 2.5), 1 IN (1.5, '1');
--> coalesce:numeric|greatest:int4|case:bpchar|nullif:numeric|?column?:bool
--> 1|3|b |1|t
SELECT coalesce(1, true);
--> ERROR 42804: COALESCE types integer and boolean cannot be matched
SELECT 1 UNION SELECT 2.5 UNION SELECT '3';
--> ?column?:numeric
--> 1
--> 2.5
--> 3
SELECT NULL UNION SELECT NULL UNION SELECT 1;
--> ERROR 42804: UNION types text and integer cannot be matched
VALUES (1, 'a'), (2.5, NULL);
--> column1:numeric|column2:text
--> 1|a
--> 2.5|NULL
-- Modifiers and domains.
CREATE DOMAIN positive AS int NOT NULL CHECK (VALUE > 0);
--> CREATE DOMAIN
CREATE DOMAIN small AS positive CHECK (VALUE < 10);
--> CREATE DOMAIN
CREATE TYPE pair AS (n small, label varchar(2));
--> CREATE TYPE
SELECT 5::small + 1, 'abc'::varchar(2), ROW(1, 'abc')::pair, (ROW(2, 'x')::pair).*;
--> ?column?:int4|varchar:varchar|row|n:int4|label:varchar
--> 6|ab|(1,ab)|2|x
SELECT 0::small;
--> ERROR 23514: value for domain small violates check constraint "positive_check"
SELECT NULL::small;
--> ERROR 23502: domain small does not allow null values
SELECT '{1,10}'::small[];
--> ERROR 23514: value for domain small violates check constraint "small_check"
SELECT '(10,a)'::pair;
--> ERROR 23514: value for domain small violates check constraint "small_check"
SELECT ROW(1)::pair;
--> ERROR 42846: cannot cast type record to pair
SELECT true::date;
--> ERROR 42846: cannot cast type boolean to date
-- Rows.
SELECT (1, 2) < (1, 3), (1, NULL) < (2, 0), (1, NULL) <= (1, 0), (1, 2) <> (1, NULL), (1, NULL) IS DISTINCT FROM (1, NULL), (1, 2) IN ((0, 0), (1, 2)), (1, 2) = (SELECT 1, 2), ROW(1, NULL) IS NOT NULL;
--> ?column?:bool|?column?:bool|?column?:bool|?column?:bool|?column?:bool|?column?:bool|?column?:bool|?column?:bool
--> t|t|NULL|NULL|f|t|t|f
SELECT (1, 2) = (1, 2, 3);
--> ERROR 42601: unequal number of entries in row expressions
-- Collations.
SELECT 'B' COLLATE "C" < 'a';
--> ?column?:bool
--> t
SELECT 'a' COLLATE "C" < 'b' COLLATE "POSIX";
--> ERROR 42P21: collation mismatch between explicit collations "C" and "POSIX"
SELECT 1 COLLATE "C";
--> ERROR 42804: collations are not supported by type integer
-- Parameters.
PREPARE inferred AS SELECT $1 + 1, $2 || 'a', $3::date, 1::int8 = ANY ($4), $5 LIMIT $6;
--> PREPARE
SELECT parameter_types::text FROM pg_prepared_statements;
--> parameter_types:text
--> {integer,text,date,bigint[],text,bigint}
PREPARE undetermined AS SELECT $2::int;
--> ERROR 42P18: could not determine data type of parameter $1
