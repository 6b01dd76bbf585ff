-- Statistics objects, pg_stats and the sizes of values.
CREATE TABLE trips (id int PRIMARY KEY, city text, zone int, spot point);
--> CREATE TABLE
INSERT INTO trips SELECT n, CASE WHEN n < 5 THEN 'Oslo' WHEN n < 7 THEN 'Bern' WHEN n < 10 THEN 'c' || n END, n % 3 FROM generate_series(1, 12) n;
--> INSERT 0 12
ANALYZE trips (city, city);
--> ERROR 42701: column "city" of relation "trips" appears more than once
ANALYZE trips;
--> ANALYZE
SELECT attname, null_frac, avg_width, n_distinct, most_common_vals::text, most_common_freqs, histogram_bounds::text, correlation
FROM pg_stats WHERE tablename = 'trips' AND attname <> 'spot';
--> attname:name|null_frac:float4|avg_width:int4|n_distinct:float4|most_common_vals:text|most_common_freqs:_float4|histogram_bounds:text|correlation:float4
--> city|0.25|4|-0.41666666|{Oslo,Bern}|{0.33333334,0.16666667}|{c7,c8,c9}|0.6
--> id|0|4|-1|NULL|NULL|{1,2,3,4,5,6,7,8,9,10,11,12}|1
--> zone|0|4|-0.25|{0,1,2}|{0.33333334,0.33333334,0.33333334}|NULL|0.2027972
CREATE ROLE statistics_reader;
--> CREATE ROLE
GRANT SELECT (zone) ON trips TO statistics_reader;
--> GRANT
SET ROLE statistics_reader;
--> SET
SELECT attname FROM pg_stats WHERE tablename = 'trips';
--> attname:name
--> zone
RESET ROLE;
--> RESET
ALTER TABLE trips ENABLE ROW LEVEL SECURITY;
--> ALTER TABLE
SET ROLE statistics_reader;
--> SET
SELECT attname FROM pg_stats WHERE tablename = 'trips';
--> attname:name
RESET ROLE;
--> RESET
DROP OWNED BY statistics_reader;
--> DROP OWNED
DROP ROLE statistics_reader;
--> DROP ROLE
CREATE STATISTICS pairs (mcv, ndistinct) ON zone, city FROM trips;
--> CREATE STATISTICS
CREATE STATISTICS ON lower(city), (zone + 1), id FROM trips;
--> CREATE STATISTICS
CREATE STATISTICS ON (id % 7) FROM trips;
--> CREATE STATISTICS
CREATE STATISTICS ON zone FROM trips;
--> ERROR 42P17: extended statistics require at least 2 columns
CREATE STATISTICS ON zone, zone FROM trips;
--> ERROR 42701: duplicate column name in statistics definition
CREATE STATISTICS ON zone, spot FROM trips;
--> ERROR 0A000: column "spot" cannot be used in statistics because its type point has no default btree operator class
ALTER STATISTICS pairs SET STATISTICS 50;
--> ALTER STATISTICS
ALTER STATISTICS IF EXISTS absent SET STATISTICS 50;
--> NOTICE 00000: statistics object "absent" does not exist, skipping
--> ALTER STATISTICS
ALTER TABLE trips RENAME city TO town;
--> ALTER TABLE
CREATE TABLE rides (LIKE trips INCLUDING STATISTICS);
--> CREATE TABLE
SELECT stxname, stxkeys, stxkind, stxstattarget, pg_get_statisticsobjdef(oid) FROM pg_statistic_ext;
--> stxname:name|stxkeys:int2vector|stxkind:_char|stxstattarget:int2|pg_get_statisticsobjdef:text
--> pairs|2 3|{d,m}|50|CREATE STATISTICS public.pairs (ndistinct, mcv) ON town, zone FROM trips
--> rides_expr_stat||{e}|NULL|CREATE STATISTICS public.rides_expr_stat ON (id % 7) FROM rides
--> rides_id_expr_expr_stat|1|{d,f,m,e}|NULL|CREATE STATISTICS public.rides_id_expr_expr_stat ON id, lower(town), (zone + 1) FROM rides
--> rides_town_zone_stat|2 3|{d,m}|NULL|CREATE STATISTICS public.rides_town_zone_stat (ndistinct, mcv) ON town, zone FROM rides
--> trips_expr_expr_id_stat|1|{d,f,m,e}|NULL|CREATE STATISTICS public.trips_expr_expr_id_stat ON id, lower(town), (zone + 1) FROM trips
--> trips_expr_stat||{e}|NULL|CREATE STATISTICS public.trips_expr_stat ON (id % 7) FROM trips
ALTER TABLE trips DROP COLUMN zone;
--> ALTER TABLE
DROP TABLE rides;
--> DROP TABLE
SELECT stxname FROM pg_statistic_ext;
--> stxname:name
--> trips_expr_stat
DROP TABLE trips;
--> DROP TABLE
SELECT count(*) FROM pg_statistic_ext;
--> count:int8
--> 0
CREATE TABLE sizes AS SELECT 7::int2 a, 'four'::text b, 12345.6 c, ARRAY[1, 2] d, repeat('x', 200) e;
--> SELECT 1
ANALYZE sizes;
--> ANALYZE
SELECT attname, avg_width FROM pg_stats WHERE tablename = 'sizes';
--> attname:name|avg_width:int4
--> a|2
--> b|5
--> c|9
--> d|29
--> e|204
-- The lists of pg_stats keep the column's type.
CREATE TABLE votes AS SELECT n % 3 AS choice, date '2024-01-01' + n AS day FROM generate_series(1, 4) n;
--> SELECT 4
ANALYZE votes;
--> ANALYZE
SELECT attname, most_common_vals, to_json(histogram_bounds), cardinality(histogram_bounds), array_to_string(histogram_bounds, '/')
FROM pg_stats WHERE tablename = 'votes';
--> attname:name|most_common_vals:anyarray|to_json:json|cardinality:int4|array_to_string:text
--> choice|{1}|[0,2]|2|0/2
--> day|NULL|["2024-01-02","2024-01-03","2024-01-04","2024-01-05"]|4|2024-01-02/2024-01-03/2024-01-04/2024-01-05
SELECT unnest(histogram_bounds) FROM pg_stats;
--> ERROR 42804: cannot determine element type of "anyarray" argument
