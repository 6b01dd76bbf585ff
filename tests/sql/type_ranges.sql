CREATE TABLE booking (room int, during tsrange, seats int4range);
--> CREATE TABLE
INSERT INTO booking VALUES (1, '[2024-01-01 10:00, 2024-01-01 12:00)', '[1,10]'), (1, '[2024-01-01 12:00,)', '(3,4)'), (2, 'empty', '(,5]');
--> INSERT 0 3
SELECT room, seats, lower(during), upper_inf(during) FROM booking ORDER BY seats;
--> room:int4|seats:int4range|lower:timestamp|upper_inf:bool
--> 1|empty|2024-01-01 12:00:00|t
--> 2|(,6)|NULL|f
--> 1|[1,11)|2024-01-01 10:00:00|f
SELECT room, range_agg(during), range_intersect_agg(seats) FROM booking GROUP BY room;
--> room:int4|range_agg:tsmultirange|range_intersect_agg:int4range
--> 1|{["2024-01-01 10:00:00",)}|empty
--> 2|{}|(,6)
SELECT count(*) FROM booking a JOIN booking b ON a.during -|- b.during;
--> count:int8
--> 2
SELECT int4range(1, 10) - int4range(3, 4);
--> ERROR 22000: result of range difference would not be contiguous
SELECT int4multirange(int4range(1, 10)) - '{[3,4), [6,7]}', unnest('{[1,2), [4,5)}'::int4multirange);
--> ?column?:int4multirange|unnest:int4range
--> {[1,3),[4,6),[8,10)}|[1,2)
--> {[1,3),[4,6),[8,10)}|[4,5)
CREATE TYPE floatrange AS RANGE (subtype = float8, subtype_diff = float8mi);
--> CREATE TYPE
SELECT '[1.5, 2.5)'::floatrange @> 2::float8, floatrange(1, 2, '[]') + floatrange(2, 'infinity'), pg_typeof(multirange(floatrange(1, 2)));
--> ?column?:bool|?column?|pg_typeof:regtype
--> t|[1,Infinity)|floatmultirange
SELECT floatmultirange(), floatmultirange(floatrange(1, 2), floatrange(1.5, 3), floatrange(4, NULL)), floatrange(1, 2)::floatmultirange;
--> floatmultirange|floatmultirange|floatrange
--> {}|{[1,3),[4,)}|{[1,2)}
SELECT floatrange(2, 1);
--> ERROR 22000: range lower bound must be less than or equal to range upper bound
SELECT floatrange(1);
--> ERROR 42883: function floatrange(integer) does not exist
CREATE TYPE span AS RANGE (subtype = text, collation = "C", multirange_type_name = spans);
--> CREATE TYPE
SELECT span('a', 'c d'), '{[a,b), [b,"x""y"]}'::spans, 'Z'::text <@ span('A', 'a'), upper(span('a', 'b'));
--> span|spans|?column?:bool|upper:text
--> [a,"c d")|{[a,"x""y"]}|t|b
CREATE TYPE whole AS RANGE (subtype = int4);
--> CREATE TYPE
SELECT '(1,2]'::whole, '(1,2)'::whole, '{[1,2], [3,4]}'::whole_multirange, ARRAY[whole(1, 2)];
--> whole|whole|whole_multirange|array
--> (1,2]|(1,2)|{[1,2],[3,4]}|{"[1,2)"}
CREATE TYPE mood AS ENUM ('sad', 'calm', 'glad');
--> CREATE TYPE
CREATE TYPE moodrange AS RANGE (subtype = mood);
--> CREATE TYPE
SELECT moodrange('sad', 'glad') @> 'calm'::mood, moodrange('calm', NULL);
--> ?column?:bool|moodrange
--> t|[calm,)
CREATE DOMAIN percent AS int CHECK (VALUE BETWEEN 0 AND 100);
--> CREATE DOMAIN
CREATE TYPE percentrange AS RANGE (subtype = percent);
--> CREATE TYPE
SELECT percentrange(1, 101);
--> ERROR 23514: value for domain percent violates check constraint "percent_check"
SELECT '[1,101]'::percentrange;
--> ERROR 23514: value for domain percent violates check constraint "percent_check"
CREATE TABLE shift (hours floatrange PRIMARY KEY, breaks floatmultirange);
--> CREATE TABLE
INSERT INTO shift VALUES ('[9,17)', '{[12,13)}'), ('[6,14)', '{}');
--> INSERT 0 2
INSERT INTO shift VALUES ('[9.0,17.0)', NULL);
--> ERROR 23505: duplicate key value violates unique constraint "shift_pkey"
SELECT hours, multirange(hours) - breaks FROM shift ORDER BY hours;
--> hours|?column?
--> [6,14)|{[6,14)}
--> [9,17)|{[9,12),[13,17)}
SELECT range_agg(hours) FROM shift;
--> range_agg
--> {[6,17)}
DROP TYPE whole_multirange;
--> ERROR 2BP01: cannot drop type whole_multirange because type whole requires it
DROP TYPE whole;
--> DROP TYPE
SELECT NULL::whole_multirange;
--> ERROR 42704: type "whole_multirange" does not exist
CREATE TYPE jsonrange AS RANGE (subtype = json);
--> ERROR 42704: data type json has no default operator class for access method "btree"
SELECT pg_input_is_valid('[2,1]', 'int4range'), pg_input_is_valid('101', 'percent'), pg_input_is_valid('{1,101}', 'percent[]');
--> pg_input_is_valid:bool|pg_input_is_valid:bool|pg_input_is_valid:bool
--> f|f|f
