-- Window functions and frames.
CREATE TABLE readings (id int PRIMARY KEY, site text, day date, level int, price numeric, speed float8);
INSERT INTO readings VALUES
  (1, 'north', '2024-01-01', 5, 1.50, 0.1), (2, 'north', '2024-01-02', 5, 2.250, 0.2), (3, 'north', '2024-01-04', NULL, 3, 0.3),
  (4, 'north', '2024-01-09', 8, NULL, 1e16), (5, 'north', '2024-02-01', 9, 0.5, 0.5), (6, 'south', '2024-01-01', 1, 7, NULL),
  (7, 'south', '2024-01-01', 2, 8.1, 'infinity'), (8, 'south', NULL, 2, 9, '-infinity'), (9, NULL, '2024-03-01', 4, 'NaN', 'NaN');
SELECT id, row_number() OVER (PARTITION BY site ORDER BY level, id), rank() OVER w, dense_rank() OVER w, percent_rank() OVER w, cume_dist() OVER w
FROM readings WINDOW w AS (PARTITION BY site ORDER BY level);
SELECT id, ntile(4) OVER w, ntile(20) OVER w, ntile(NULL) OVER w FROM readings WINDOW w AS (ORDER BY id);
SELECT ntile(0) OVER () FROM readings;
SELECT id, lag(level) OVER w, lead(level, 2) OVER w, lag(level, -1, -id) OVER w, lag(id, level) OVER w, lead(level, 1, 0.5) OVER w
FROM readings WINDOW w AS (PARTITION BY site ORDER BY id);
SELECT id, first_value(id) OVER w, last_value(id) OVER w, nth_value(id, 3) OVER w, nth_value(id, level) OVER w
FROM readings WINDOW w AS (ORDER BY id ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING EXCLUDE CURRENT ROW);
SELECT nth_value(id, 0) OVER () FROM readings;
SELECT id, sum(level) OVER (), sum(level) OVER (ORDER BY level), count(*) FILTER (WHERE level > 2) OVER (PARTITION BY site) FROM readings;
SELECT id, sum(price) OVER w, avg(level) OVER w, min(level) OVER w, max(site) OVER w, sum(speed) OVER w, array_agg(id) OVER w
FROM readings WINDOW w AS (ORDER BY id ROWS BETWEEN 2 PRECEDING AND CURRENT ROW);
SELECT id, sum(id) OVER (ORDER BY id ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING),
  sum(id) OVER (ORDER BY id ROWS BETWEEN 3 PRECEDING AND 2 PRECEDING), count(*) OVER (ORDER BY id ROWS BETWEEN 2 FOLLOWING AND 1 FOLLOWING),
  sum(id) OVER (ORDER BY id ROWS BETWEEN 1 FOLLOWING AND 9223372036854775807 FOLLOWING)
FROM readings;
SELECT id, sum(id) OVER (w GROUPS BETWEEN 1 PRECEDING AND 1 FOLLOWING), sum(id) OVER (w GROUPS BETWEEN 1 PRECEDING AND 1 FOLLOWING EXCLUDE GROUP),
  sum(id) OVER (w GROUPS BETWEEN 2 PRECEDING AND 1 PRECEDING EXCLUDE TIES), sum(id) OVER (w RANGE UNBOUNDED PRECEDING EXCLUDE TIES),
  sum(id::float8) OVER (w RANGE BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING EXCLUDE CURRENT ROW)
FROM readings WINDOW w AS (ORDER BY level);
SELECT id, sum(id) OVER (ORDER BY level RANGE BETWEEN 1 PRECEDING AND 3 FOLLOWING), sum(id) OVER (ORDER BY level DESC RANGE 3 PRECEDING),
  sum(id) OVER (ORDER BY level NULLS FIRST RANGE BETWEEN UNBOUNDED PRECEDING AND 2 PRECEDING),
  sum(id) OVER (ORDER BY day RANGE BETWEEN '3 days' PRECEDING AND '1 month' FOLLOWING),
  sum(id) OVER (ORDER BY price RANGE BETWEEN 1.5 PRECEDING AND 0 FOLLOWING)
FROM readings;
SELECT id, count(*) OVER (ORDER BY speed RANGE BETWEEN 'infinity' PRECEDING AND 'infinity' FOLLOWING),
  count(*) OVER (ORDER BY speed RANGE BETWEEN 'infinity' PRECEDING AND 'infinity' PRECEDING)
FROM readings;
SELECT sum(id) OVER (ORDER BY id ROWS -1 PRECEDING) FROM readings;
SELECT sum(id) OVER (ORDER BY id ROWS NULL PRECEDING) FROM readings;
SELECT sum(id) OVER (ORDER BY day RANGE '-1 day' PRECEDING) FROM readings;
SELECT sum(id) OVER (ORDER BY site RANGE 1 PRECEDING) FROM readings;
SELECT site, sum(level), rank() OVER (ORDER BY sum(level) DESC), sum(sum(level)) OVER () FROM readings GROUP BY site;
SELECT * FROM (SELECT site, id, row_number() OVER (PARTITION BY site ORDER BY id DESC) AS place FROM readings) ranked WHERE place <= 2;
SELECT count(*) OVER () FROM readings WHERE false;
SELECT sum(total), max(total) FROM (
  SELECT sum(n) OVER (PARTITION BY n % 3 ORDER BY n ROWS BETWEEN 700 PRECEDING AND 50 FOLLOWING) AS total FROM generate_series(1, 7000) n
) sums;
SELECT id FROM readings WHERE rank() OVER () = 1;
SELECT t, count(*) OVER (ORDER BY t RANGE '1 hour' PRECEDING) FROM unnest('{10:00+02,08:30+00,23:30-05}'::timetz[]) t;
