-- What PostgreSQL refuses before it does any work.
CREATE TABLE reading (day int, level smallint, unit varchar(3)) PARTITION BY LIST (day);
--> CREATE TABLE
CREATE TABLE monday PARTITION OF reading FOR VALUES IN (1);
--> CREATE TABLE
CREATE TABLE tuesday PARTITION OF reading FOR VALUES IN (2);
--> CREATE TABLE
BEGIN;
--> BEGIN
ALTER TABLE reading DETACH PARTITION monday CONCURRENTLY;
--> ERROR 25001: ALTER TABLE ... DETACH CONCURRENTLY cannot run inside a transaction block
ROLLBACK;
--> ROLLBACK
ALTER TABLE reading DETACH PARTITION monday FINALIZE;
--> ERROR 55000: cannot complete detaching partition "monday"
ALTER TABLE reading DETACH PARTITION monday CONCURRENTLY;
--> ALTER TABLE
CREATE TABLE other_days PARTITION OF reading DEFAULT;
--> CREATE TABLE
ALTER TABLE reading DETACH PARTITION tuesday CONCURRENTLY;
--> ERROR 55000: cannot detach partitions concurrently when a default partition exists
COPY reading FROM STDIN (FREEZE);
--> ERROR 0A000: cannot perform COPY FREEZE on a partitioned table
COPY monday FROM STDIN (FREEZE);
--> ERROR 55000: cannot perform COPY FREEZE because the table was not created or truncated in the current subtransaction
BEGIN;
--> BEGIN
TRUNCATE monday;
--> TRUNCATE TABLE
SAVEPOINT later;
--> SAVEPOINT
COPY monday FROM STDIN (FREEZE);
--> ERROR 55000: cannot perform COPY FREEZE because the table was not created or truncated in the current subtransaction
ROLLBACK TO later;
--> ROLLBACK
RELEASE later;
--> RELEASE
DECLARE pending CURSOR FOR SELECT 1;
--> DECLARE CURSOR
COPY monday FROM STDIN (FREEZE);
--> ERROR 25000: cannot perform COPY FREEZE because of prior transaction activity
ROLLBACK;
--> ROLLBACK
-- A constant that does not fit fails with no row to change, however often the statement comes.
ALTER TABLE monday ADD PRIMARY KEY (day);
--> ALTER TABLE
UPDATE monday SET unit = 'cm', level = 1 WHERE day = 7;
--> UPDATE 0
UPDATE monday SET unit = 'mm', level = 2 WHERE day = 7;
--> UPDATE 0
UPDATE monday SET unit = 'furlong', level = 3 WHERE day = 7;
--> ERROR 22001: value too long for type character varying(3)
UPDATE monday SET unit = 'm', level = 40000 WHERE day = 7;
--> ERROR 22003: smallint out of range
CREATE MATERIALIZED VIEW levels AS SELECT level FROM reading;
--> SELECT 0
MERGE INTO levels USING monday ON true WHEN MATCHED THEN DELETE;
--> ERROR 0A000: cannot execute MERGE on relation "levels"
MERGE INTO tuesday USING monday ON true WHEN MATCHED AND tuesday.xmin = '1' THEN DELETE;
--> ERROR 42P10: cannot use system column "xmin" in MERGE WHEN condition
-- The detached table has kept its bounds.
INSERT INTO monday VALUES (2, 6, 'cm');
--> ERROR 23514: new row for relation "monday" violates check constraint "monday_day_check"
ALTER TABLE monday DROP CONSTRAINT monday_day_check;
--> ALTER TABLE
-- The order of a DISTINCT aggregate must be its argument as written.
INSERT INTO monday VALUES (1, 5, 'cm'), (2, 6, 'cm'), (3, 7, 'in');
--> INSERT 0 3
SELECT string_agg(DISTINCT unit, '/' ORDER BY unit DESC), string_agg(DISTINCT unit::text, '/' ORDER BY unit::text) FROM monday;
--> string_agg:text|string_agg:text
--> in/cm|cm/in
SELECT string_agg(DISTINCT unit, '/' ORDER BY unit::text) FROM monday;
--> ERROR 42P10: in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list
SELECT string_agg(DISTINCT unit::text, '/' ORDER BY unit) FROM monday;
--> ERROR 42P10: in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list
SELECT (SELECT percentile_cont(share) WITHIN GROUP (ORDER BY level) FROM (SELECT 0.5::float8 AS share) s GROUP BY share) FROM monday;
--> ERROR 42803: outer-level aggregate cannot contain a lower-level variable in its direct arguments
