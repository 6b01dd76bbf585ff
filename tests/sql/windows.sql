-- Window functions and frames.
CREATE TABLE readings (id int PRIMARY KEY, site text, day date, level int, price numeric, speed float8);
--> CREATE TABLE
INSERT INTO readings VALUES
  (1, 'north', '2024-01-01', 5, 1.50, 0.1), (2, 'north', '2024-01-02', 5, 2.250, 0.2), (3, 'north', '2024-01-04', NULL, 3, 0.3),
  (4, 'north', '2024-01-09', 8, NULL, 1e16), (5, 'north', '2024-02-01', 9, 0.5, 0.5), (6, 'south', '2024-01-01', 1, 7, NULL),
  (7, 'south', '2024-01-01', 2, 8.1, 'infinity'), (8, 'south', NULL, 2, 9, '-infinity'), (9, NULL, '2024-03-01', 4, 'NaN', 'NaN');
--> INSERT 0 9
SELECT id, row_number() OVER (PARTITION BY site ORDER BY level, id), rank() OVER w, dense_rank() OVER w, percent_rank() OVER w, cume_dist() OVER w
FROM readings WINDOW w AS (PARTITION BY site ORDER BY level);
--> id:int4|row_number:int8|rank:int8|dense_rank:int8|percent_rank:float8|cume_dist:float8
--> 1|1|1|1|0|0.4
--> 2|2|1|1|0|0.4
--> 3|5|5|4|1|1
--> 4|3|3|2|0.5|0.6
--> 5|4|4|3|0.75|0.8
--> 6|1|1|1|0|0.3333333333333333
--> 7|2|2|2|0.5|1
--> 8|3|2|2|0.5|1
--> 9|1|1|1|0|1
SELECT id, ntile(4) OVER w, ntile(20) OVER w, ntile(NULL) OVER w FROM readings WINDOW w AS (ORDER BY id);
--> id:int4|ntile:int4|ntile:int4|ntile:int4
--> 1|1|1|NULL
--> 2|1|2|NULL
--> 3|1|3|NULL
--> 4|2|4|NULL
--> 5|2|5|NULL
--> 6|3|6|NULL
--> 7|3|7|NULL
--> 8|4|8|NULL
--> 9|4|9|NULL
SELECT ntile(0) OVER () FROM readings;
--> ERROR 22014: argument of ntile must be greater than zero
SELECT id, lag(level) OVER w, lead(level, 2) OVER w, lag(level, -1, -id) OVER w, lag(id, level) OVER w, lead(level, 1, 0.5) OVER w
FROM readings WINDOW w AS (PARTITION BY site ORDER BY id);
--> id:int4|lag:int4|lead:int4|lag:int4|lag:int4|lead:numeric
--> 1|NULL|NULL|5|NULL|5
--> 2|5|8|NULL|NULL|NULL
--> 3|5|9|8|NULL|8
--> 4|NULL|NULL|9|NULL|9
--> 5|8|NULL|-5|NULL|0.5
--> 6|NULL|2|2|NULL|2
--> 7|1|NULL|2|NULL|2
--> 8|2|NULL|-8|6|0.5
--> 9|NULL|NULL|-9|NULL|0.5
SELECT id, first_value(id) OVER w, last_value(id) OVER w, nth_value(id, 3) OVER w, nth_value(id, level) OVER w
FROM readings WINDOW w AS (ORDER BY id ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING EXCLUDE CURRENT ROW);
--> id:int4|first_value:int4|last_value:int4|nth_value:int4|nth_value:int4
--> 1|2|2|NULL|NULL
--> 2|1|3|NULL|NULL
--> 3|1|4|4|NULL
--> 4|2|5|5|NULL
--> 5|3|6|6|NULL
--> 6|4|7|7|4
--> 7|5|8|8|6
--> 8|6|9|9|7
--> 9|7|8|NULL|NULL
SELECT nth_value(id, 0) OVER () FROM readings;
--> ERROR 22016: argument of nth_value must be greater than zero
SELECT id, sum(level) OVER (), sum(level) OVER (ORDER BY level), count(*) FILTER (WHERE level > 2) OVER (PARTITION BY site) FROM readings;
--> id:int4|sum:int8|sum:int8|count:int8
--> 1|36|19|4
--> 2|36|19|4
--> 3|36|36|4
--> 4|36|27|4
--> 5|36|36|4
--> 6|36|1|0
--> 7|36|5|0
--> 8|36|5|0
--> 9|36|9|1
SELECT id, sum(price) OVER w, avg(level) OVER w, min(level) OVER w, max(site) OVER w, sum(speed) OVER w, array_agg(id) OVER w
FROM readings WINDOW w AS (ORDER BY id ROWS BETWEEN 2 PRECEDING AND CURRENT ROW);
--> id:int4|sum:numeric|avg:numeric|min:int4|max:text|sum:float8|array_agg:_int4
--> 1|1.50|5.0000000000000000|5|north|0.1|{1}
--> 2|3.750|5.0000000000000000|5|north|0.30000000000000004|{1,2}
--> 3|6.750|5.0000000000000000|5|north|0.6000000000000001|{1,2,3}
--> 4|5.250|6.5000000000000000|5|north|1e+16|{2,3,4}
--> 5|3.5|8.5000000000000000|8|north|1e+16|{3,4,5}
--> 6|7.5|6.0000000000000000|1|south|1e+16|{4,5,6}
--> 7|15.6|4.0000000000000000|1|south|Infinity|{5,6,7}
--> 8|24.1|1.6666666666666667|1|south|NaN|{6,7,8}
--> 9|NaN|2.6666666666666667|2|south|NaN|{7,8,9}
SELECT id, sum(id) OVER (ORDER BY id ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING),
  sum(id) OVER (ORDER BY id ROWS BETWEEN 3 PRECEDING AND 2 PRECEDING), count(*) OVER (ORDER BY id ROWS BETWEEN 2 FOLLOWING AND 1 FOLLOWING),
  sum(id) OVER (ORDER BY id ROWS BETWEEN 1 FOLLOWING AND 9223372036854775807 FOLLOWING)
FROM readings;
--> id:int4|sum:int8|sum:int8|count:int8|sum:int8
--> 1|45|NULL|0|44
--> 2|44|NULL|0|42
--> 3|42|1|0|39
--> 4|39|3|0|35
--> 5|35|5|0|30
--> 6|30|7|0|24
--> 7|24|9|0|17
--> 8|17|11|0|9
--> 9|9|13|0|NULL
SELECT id, sum(id) OVER (w GROUPS BETWEEN 1 PRECEDING AND 1 FOLLOWING), sum(id) OVER (w GROUPS BETWEEN 1 PRECEDING AND 1 FOLLOWING EXCLUDE GROUP),
  sum(id) OVER (w GROUPS BETWEEN 2 PRECEDING AND 1 PRECEDING EXCLUDE TIES), sum(id) OVER (w RANGE UNBOUNDED PRECEDING EXCLUDE TIES),
  sum(id::float8) OVER (w RANGE BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING EXCLUDE CURRENT ROW)
FROM readings WINDOW w AS (ORDER BY level);
--> id:int4|sum:int8|sum:int8|sum:int8|sum:int8|sum:float8
--> 1|16|13|24|31|44
--> 2|16|13|24|32|43
--> 3|8|5|9|45|42
--> 4|12|8|12|37|41
--> 5|12|7|7|42|40
--> 6|21|15|NULL|6|39
--> 7|30|15|6|13|38
--> 8|30|15|6|14|37
--> 9|27|18|21|30|36
SELECT id, sum(id) OVER (ORDER BY level RANGE BETWEEN 1 PRECEDING AND 3 FOLLOWING), sum(id) OVER (ORDER BY level DESC RANGE 3 PRECEDING),
  sum(id) OVER (ORDER BY level NULLS FIRST RANGE BETWEEN UNBOUNDED PRECEDING AND 2 PRECEDING),
  sum(id) OVER (ORDER BY day RANGE BETWEEN '3 days' PRECEDING AND '1 month' FOLLOWING),
  sum(id) OVER (ORDER BY price RANGE BETWEEN 1.5 PRECEDING AND 0 FOLLOWING)
FROM readings;
--> id:int4|sum:int8|sum:int8|sum:int8|sum:int8|sum:int8
--> 1|16|7|24|28|6
--> 2|16|7|24|28|3
--> 3|3|3|3|28|6
--> 4|9|9|36|9|4
--> 5|9|5|36|14|5
--> 6|30|30|3|28|6
--> 7|33|27|3|28|13
--> 8|33|27|3|8|15
--> 9|12|12|24|9|9
SELECT id, count(*) OVER (ORDER BY speed RANGE BETWEEN 'infinity' PRECEDING AND 'infinity' FOLLOWING),
  count(*) OVER (ORDER BY speed RANGE BETWEEN 'infinity' PRECEDING AND 'infinity' PRECEDING)
FROM readings;
--> id:int4|count:int8|count:int8
--> 1|7|1
--> 2|7|1
--> 3|7|1
--> 4|7|1
--> 5|7|1
--> 6|1|1
--> 7|7|7
--> 8|7|1
--> 9|1|1
SELECT sum(id) OVER (ORDER BY id ROWS -1 PRECEDING) FROM readings;
--> ERROR 22013: frame starting offset must not be negative
SELECT sum(id) OVER (ORDER BY id ROWS NULL PRECEDING) FROM readings;
--> ERROR 22004: frame starting offset must not be null
SELECT sum(id) OVER (ORDER BY day RANGE '-1 day' PRECEDING) FROM readings;
--> ERROR 22013: invalid preceding or following size in window function
SELECT sum(id) OVER (ORDER BY site RANGE 1 PRECEDING) FROM readings;
--> ERROR 0A000: RANGE with offset PRECEDING/FOLLOWING is not supported for column type text
SELECT site, sum(level), rank() OVER (ORDER BY sum(level) DESC), sum(sum(level)) OVER () FROM readings GROUP BY site;
--> site:text|sum:int8|rank:int8|sum:numeric
--> NULL|4|3|36
--> north|27|1|36
--> south|5|2|36
SELECT * FROM (SELECT site, id, row_number() OVER (PARTITION BY site ORDER BY id DESC) AS place FROM readings) ranked WHERE place <= 2;
--> site:text|id:int4|place:int8
--> NULL|9|1
--> north|4|2
--> north|5|1
--> south|7|2
--> south|8|1
SELECT count(*) OVER () FROM readings WHERE false;
--> count:int8
SELECT sum(total), max(total) FROM (
  SELECT sum(n) OVER (PARTITION BY n % 3 ORDER BY n ROWS BETWEEN 700 PRECEDING AND 50 FOLLOWING) AS total FROM generate_series(1, 7000) n
) sums;
--> sum:numeric|max:int8
--> 13764818425|4412125
SELECT id FROM readings WHERE rank() OVER () = 1;
--> ERROR 42P20: window functions are not allowed in WHERE
SELECT t, count(*) OVER (ORDER BY t RANGE '1 hour' PRECEDING) FROM unnest('{10:00+02,08:30+00,23:30-05}'::timetz[]) t;
--> t:timetz|count:int8
--> 08:30:00+00|2
--> 10:00:00+02|1
--> 23:30:00-05|1
SELECT t, count(*) OVER (ORDER BY t RANGE '1 day 1 hour' PRECEDING) FROM (VALUES (time '1:00'), ('5:00'), ('5:30')) v (t);
--> t:time|count:int8
--> 01:00:00|1
--> 05:00:00|1
--> 05:30:00|2
SELECT t, count(*) OVER (ORDER BY t RANGE BETWEEN '-1 day 1 hour' PRECEDING AND 'infinity' FOLLOWING) FROM (VALUES (timetz '1:00+0'), ('5:00+0'), ('5:30+0')) v (t);
--> t:timetz|count:int8
--> 01:00:00+00|3
--> 05:00:00+00|2
--> 05:30:00+00|2
SELECT t, count(*) OVER (ORDER BY t RANGE '1 day -1 hour' PRECEDING) FROM (VALUES (time '1:00')) v (t);
--> ERROR 22013: invalid preceding or following size in window function
SELECT t, count(*) OVER (ORDER BY t RANGE BETWEEN 'infinity' PRECEDING AND 'infinity' FOLLOWING) AS around, count(*) OVER (ORDER BY t DESC RANGE BETWEEN 'infinity' PRECEDING AND 'infinity' PRECEDING) AS behind FROM (VALUES (timestamp '2020-01-01'), ('infinity'), ('-infinity'), (NULL)) v (t);
--> t:timestamp|around:int8|behind:int8
--> -infinity|3|3
--> 2020-01-01 00:00:00|3|1
--> NULL|1|1
--> infinity|3|1
SELECT t, count(*) OVER (ORDER BY t RANGE BETWEEN 'infinity' FOLLOWING AND 'infinity' FOLLOWING) FROM (VALUES (interval '1 day'), ('infinity'), ('-infinity')) v (t);
--> t:interval|count:int8
--> -infinity|3
--> 1 day|1
--> infinity|1
-- With no ORDER BY, rows leave in the order of the window that is written first.
SELECT string_agg(n::text, ' ') FROM (SELECT n, rank() OVER (ORDER BY n DESC) a, rank() OVER (ORDER BY n % 3, n) b FROM generate_series(1, 6) n) s WHERE a + b > 0;
--> string_agg:text
--> 6 5 4 3 2 1
-- Running calls over partitions that are long enough to be worked on in pieces.
SELECT count(*), sum(a * n), sum(b * n), sum(c * n), sum(d * n), sum(e * n), sum(f::numeric * n), sum(g * n) FROM (SELECT n, rank() OVER w AS a, dense_rank() OVER w AS b, sum(n) OVER w AS c, count(*) FILTER (WHERE n % 5 = 0) OVER w AS d, max(n * 7919 % 50021) OVER w AS e, sum(n / 4::float8) OVER w AS f, min(-n) OVER (w GROUPS UNBOUNDED PRECEDING) AS g FROM generate_series(1, 60000::int8) n WINDOW w AS (PARTITION BY (n > 37000)::int + (n > 37010)::int ORDER BY n / 3)) t;
--> count:int8|sum:numeric|sum:numeric|sum:numeric|sum:numeric|sum:numeric|sum:numeric|sum:numeric
--> 60000|30714923159555|10239736134720|856161074431738526|6142984581110|90016974037367|214040268607934631.50|-72003599866001
SELECT sum(a * n), sum(b * n) FROM (SELECT n, row_number() OVER w AS a, avg(n) OVER (w ROWS UNBOUNDED PRECEDING) AS b FROM generate_series(1, 40000) n WINDOW w AS (ORDER BY n DESC)) t;
--> sum:numeric|sum:numeric
--> 10667466680000|26667466670000.000000000000
