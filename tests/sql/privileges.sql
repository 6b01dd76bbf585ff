CREATE ROLE clerk;
--> CREATE ROLE
CREATE ROLE auditor;
--> CREATE ROLE
CREATE ROLE office NOLOGIN;
--> CREATE ROLE
CREATE TABLE staff (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text UNIQUE, salary int CHECK (salary > 0));
--> CREATE TABLE
INSERT INTO staff (name, salary) VALUES ('Ada', 900), ('Bo', 800);
--> INSERT 0 2
CREATE SEQUENCE counter;
--> CREATE SEQUENCE
CREATE VIEW names AS SELECT id, name FROM staff;
--> CREATE VIEW
CREATE VIEW own_rights WITH (security_invoker) AS SELECT salary FROM staff;
--> CREATE VIEW
CREATE FUNCTION payroll() RETURNS bigint LANGUAGE sql SECURITY DEFINER AS $$ SELECT sum(salary) FROM public.staff $$;
--> CREATE FUNCTION
-- Nothing is granted yet.
SET ROLE clerk;
--> SET
SELECT count(*) FROM staff;
--> ERROR 42501: permission denied for table staff
SELECT * FROM names;
--> ERROR 42501: permission denied for view names
INSERT INTO staff DEFAULT VALUES;
--> ERROR 42501: permission denied for table staff
TRUNCATE staff;
--> ERROR 42501: permission denied for table staff
SELECT nextval('counter');
--> ERROR 42501: permission denied for sequence counter
SELECT last_value FROM counter;
--> ERROR 42501: permission denied for sequence counter
LOCK staff;
--> ERROR 25P01: LOCK TABLE can only be used in transaction blocks
DROP TABLE staff;
--> ERROR 42501: must be owner of table staff
ALTER TABLE staff ADD note text;
--> ERROR 42501: must be owner of table staff
CREATE INDEX ON staff (salary);
--> ERROR 42501: must be owner of table staff
COMMENT ON TABLE staff IS 'mine';
--> ERROR 42501: must be owner of table staff
CREATE TABLE mine (a int);
--> ERROR 42501: permission denied for schema public
CREATE TABLE pg_temp.copy (LIKE staff);
--> ERROR 42501: permission denied for table staff
CREATE SCHEMA mine;
--> ERROR 42501: permission denied for database privileges
CREATE ROLE friend;
--> ERROR 42501: permission denied to create role
ALTER ROLE clerk SUPERUSER;
--> ERROR 42501: permission denied to alter role
GRANT SELECT ON staff TO clerk;
--> ERROR 42501: permission denied for table staff
GRANT office TO clerk;
--> ERROR 42501: permission denied to grant role "office"
SELECT payroll();
--> payroll:int8
--> 1700
CREATE TEMP TABLE scratch AS SELECT 1 AS one;
--> SELECT 1
SELECT * FROM pg_temp.scratch;
--> one:int4
--> 1
CREATE TEMP VIEW peek AS SELECT * FROM staff;
--> CREATE VIEW
SELECT * FROM peek;
--> ERROR 42501: permission denied for table staff
DROP VIEW peek;
--> DROP VIEW
DROP TABLE scratch;
--> DROP TABLE
-- Columns.
RESET ROLE;
--> RESET
GRANT SELECT (id, name), UPDATE (name), INSERT (name) ON staff TO clerk;
--> GRANT
SET ROLE clerk;
--> SET
SELECT name FROM staff;
--> name:text
--> Ada
--> Bo
SELECT count(*) FROM staff;
--> count:int8
--> 2
SELECT * FROM staff;
--> ERROR 42501: permission denied for table staff
SELECT staff FROM staff;
--> ERROR 42501: permission denied for table staff
SELECT name FROM staff ORDER BY salary;
--> ERROR 42501: permission denied for table staff
SELECT 1 FROM staff a JOIN staff b USING (salary);
--> ERROR 42501: permission denied for table staff
SELECT 1 FROM (staff CROSS JOIN (SELECT 1) one) joined WHERE joined IS NOT NULL;
--> ERROR 42501: permission denied for table staff
SELECT (SELECT s.salary) FROM staff s;
--> ERROR 42501: permission denied for table staff
UPDATE staff SET name = 'Al' WHERE id = 1;
--> UPDATE 1
UPDATE staff SET salary = 1;
--> ERROR 42501: permission denied for table staff
UPDATE staff SET name = salary::text;
--> ERROR 42501: permission denied for table staff
UPDATE staff SET name = name RETURNING old.salary;
--> ERROR 42501: permission denied for table staff
INSERT INTO staff (name) VALUES ('Cy') RETURNING id;
--> id:int4
--> 3
--> INSERT 0 1
INSERT INTO staff (name) VALUES ('Cy') ON CONFLICT (name) DO UPDATE SET name = staff.salary::text;
--> ERROR 42501: permission denied for table staff
INSERT INTO staff (name, salary) VALUES ('Di', 1);
--> ERROR 42501: permission denied for table staff
SELECT nextval('staff_id_seq');
--> ERROR 42501: permission denied for sequence staff_id_seq
DELETE FROM staff;
--> ERROR 42501: permission denied for table staff
MERGE INTO staff USING (SELECT 1) one ON salary > 0 WHEN MATCHED THEN DO NOTHING;
--> ERROR 42501: permission denied for table staff
-- A prepared statement loses its rights with its user.
PREPARE listing AS SELECT name FROM staff WHERE id = 1;
--> PREPARE
EXECUTE listing;
--> name:text
--> Al
RESET ROLE;
--> RESET
REVOKE ALL ON staff FROM clerk;
--> REVOKE
SET ROLE clerk;
--> SET
EXECUTE listing;
--> ERROR 42501: permission denied for table staff
-- Views confer their owner's rights, unless they say otherwise.
RESET ROLE;
--> RESET
GRANT SELECT, INSERT, UPDATE ON names, own_rights TO office;
--> GRANT
GRANT office TO clerk;
--> GRANT ROLE
REVOKE EXECUTE ON FUNCTION payroll FROM PUBLIC;
--> REVOKE
SET ROLE clerk;
--> SET
INSERT INTO names (name) VALUES ('Ed') RETURNING *;
--> id:int4|name:text
--> 4|Ed
--> INSERT 0 1
SELECT name FROM names WHERE id = 1 FOR UPDATE;
--> name:text
--> Al
SELECT * FROM own_rights;
--> ERROR 42501: permission denied for table staff
SELECT payroll();
--> ERROR 42501: permission denied for function payroll
RESET ROLE;
--> RESET
GRANT office TO clerk WITH INHERIT FALSE;
--> GRANT ROLE
SET SESSION AUTHORIZATION clerk;
--> SET
SELECT * FROM names;
--> ERROR 42501: permission denied for view names
SET ROLE auditor;
--> ERROR 42501: permission denied to set role "auditor"
SET ROLE office;
--> SET
SELECT current_user, session_user, count(*) FROM names;
--> current_user:name|session_user:name|count:int8
--> office|clerk|4
RESET SESSION AUTHORIZATION;
--> RESET
-- A reporting user reads everything and writes nothing.
GRANT pg_read_all_data TO auditor;
--> GRANT ROLE
SET ROLE auditor;
--> SET
SELECT sum(salary), (SELECT is_called FROM counter) FROM staff;
--> sum:int8|is_called:bool
--> 1700|f
DELETE FROM staff;
--> ERROR 42501: permission denied for table staff
SELECT nextval('counter');
--> ERROR 42501: permission denied for sequence counter
RESET ROLE;
--> RESET
REVOKE pg_read_all_data FROM auditor;
--> REVOKE ROLE
-- Grant options, and default privileges.
GRANT SELECT ON staff TO clerk WITH GRANT OPTION;
--> GRANT
SET ROLE clerk;
--> SET
GRANT SELECT, DELETE ON staff TO auditor;
--> WARNING 01007: not all privileges were granted for "staff"
--> GRANT
RESET ROLE;
--> RESET
SELECT relacl FROM pg_class WHERE relname = 'staff';
--> relacl:_aclitem
--> {postgres=arwdDxtm/postgres,clerk=r*/postgres,auditor=r/clerk}
REVOKE SELECT ON staff FROM clerk;
--> ERROR 2BP01: dependent privileges exist
REVOKE SELECT ON staff FROM clerk CASCADE;
--> REVOKE
SELECT has_table_privilege('auditor', 'staff', 'SELECT');
--> has_table_privilege:bool
--> f
CREATE SCHEMA reports;
--> CREATE SCHEMA
ALTER DEFAULT PRIVILEGES IN SCHEMA reports GRANT SELECT ON TABLES TO auditor;
--> ALTER DEFAULT PRIVILEGES
CREATE TABLE reports.yearly AS SELECT 2024 AS year;
--> SELECT 1
SET ROLE auditor;
--> SET
SELECT * FROM reports.yearly;
--> ERROR 42501: permission denied for schema reports
RESET ROLE;
--> RESET
GRANT USAGE ON SCHEMA reports TO auditor;
--> GRANT
SET ROLE auditor;
--> SET
SELECT * FROM reports.yearly;
--> year:int4
--> 2024
-- A foreign key needs REFERENCES, and then works without SELECT.
RESET ROLE;
--> RESET
GRANT CREATE ON SCHEMA public TO clerk;
--> GRANT
CREATE TYPE grade AS ENUM ('a');
--> CREATE TYPE
REVOKE USAGE ON TYPE grade FROM PUBLIC;
--> REVOKE
SET ROLE clerk;
--> SET
CREATE TABLE marks (mark grade);
--> ERROR 42501: permission denied for type grade
CREATE TABLE desks (holder int);
--> CREATE TABLE
INSERT INTO desks VALUES (1);
--> INSERT 0 1
ALTER TABLE desks ADD FOREIGN KEY (holder) REFERENCES staff;
--> ERROR 42501: permission denied for table staff
RESET ROLE;
--> RESET
GRANT REFERENCES (id) ON staff TO clerk;
--> GRANT
SET ROLE clerk;
--> SET
ALTER TABLE desks ADD FOREIGN KEY (holder) REFERENCES staff;
--> ALTER TABLE
INSERT INTO desks VALUES (2);
--> INSERT 0 1
INSERT INTO desks VALUES (99);
--> ERROR 23503: insert or update on table "desks" violates foreign key constraint "desks_holder_fkey"
RESET ROLE;
--> RESET
-- A view passes on no more columns than its owner may write.
GRANT SELECT, UPDATE (name) ON staff TO clerk;
--> GRANT
SET ROLE clerk;
--> SET
CREATE VIEW through AS SELECT name, salary FROM staff;
--> CREATE VIEW
UPDATE through SET name = 'Bea' WHERE name = 'Bo';
--> UPDATE 1
UPDATE through SET salary = 1;
--> ERROR 42501: permission denied for table staff
DELETE FROM through;
--> ERROR 42501: permission denied for table staff
REINDEX TABLE staff;
--> ERROR 42501: permission denied for table staff
RESET ROLE;
--> RESET
DROP ROLE clerk;
--> ERROR 2BP01: role "clerk" cannot be dropped because some objects depend on it
REASSIGN OWNED BY clerk TO office;
--> REASSIGN OWNED
DROP OWNED BY clerk, auditor, office;
--> DROP OWNED
SELECT to_regclass('desks');
--> to_regclass:regclass
--> NULL
DROP ROLE clerk, auditor, office;
--> DROP ROLE
