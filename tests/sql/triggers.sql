CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  RAISE NOTICE '% % % % on %: % to % %', tg_name, tg_when, tg_level, tg_op, tg_table_name, old, new, tg_argv;
  RETURN coalesce(new, old);
END $$;
--> CREATE FUNCTION
CREATE TABLE notes (id int PRIMARY KEY, body text, size int GENERATED ALWAYS AS (length(body)) STORED);
--> CREATE TABLE
CREATE TRIGGER a BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON notes EXECUTE FUNCTION tell();
--> CREATE TRIGGER
CREATE TRIGGER b BEFORE INSERT OR DELETE ON notes FOR EACH ROW EXECUTE FUNCTION tell('x', 2);
--> CREATE TRIGGER
CREATE TRIGGER c AFTER INSERT OR UPDATE OR DELETE ON notes FOR EACH ROW EXECUTE FUNCTION tell();
--> CREATE TRIGGER
CREATE TRIGGER d AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON notes EXECUTE FUNCTION tell();
--> CREATE TRIGGER
INSERT INTO notes VALUES (1, 'one'), (2, 'two');
--> NOTICE 00000: a BEFORE STATEMENT INSERT on notes: <NULL> to <NULL> <NULL>
--> NOTICE 00000: b BEFORE ROW INSERT on notes: <NULL> to (1,one,) [0:1]={x,2}
--> NOTICE 00000: b BEFORE ROW INSERT on notes: <NULL> to (2,two,) [0:1]={x,2}
--> NOTICE 00000: c AFTER ROW INSERT on notes: <NULL> to (1,one,3) <NULL>
--> NOTICE 00000: c AFTER ROW INSERT on notes: <NULL> to (2,two,3) <NULL>
--> NOTICE 00000: d AFTER STATEMENT INSERT on notes: <NULL> to <NULL> <NULL>
--> INSERT 0 2
UPDATE notes SET body = 'none' WHERE false;
--> NOTICE 00000: a BEFORE STATEMENT UPDATE on notes: <NULL> to <NULL> <NULL>
--> NOTICE 00000: d AFTER STATEMENT UPDATE on notes: <NULL> to <NULL> <NULL>
--> UPDATE 0
INSERT INTO notes VALUES (2, 'second'), (3, 'third') ON CONFLICT (id) DO UPDATE SET body = excluded.body;
--> NOTICE 00000: a BEFORE STATEMENT INSERT on notes: <NULL> to <NULL> <NULL>
--> NOTICE 00000: a BEFORE STATEMENT UPDATE on notes: <NULL> to <NULL> <NULL>
--> NOTICE 00000: b BEFORE ROW INSERT on notes: <NULL> to (2,second,) [0:1]={x,2}
--> NOTICE 00000: b BEFORE ROW INSERT on notes: <NULL> to (3,third,) [0:1]={x,2}
--> NOTICE 00000: c AFTER ROW UPDATE on notes: (2,two,3) to (2,second,6) <NULL>
--> NOTICE 00000: c AFTER ROW INSERT on notes: <NULL> to (3,third,5) <NULL>
--> NOTICE 00000: d AFTER STATEMENT UPDATE on notes: <NULL> to <NULL> <NULL>
--> NOTICE 00000: d AFTER STATEMENT INSERT on notes: <NULL> to <NULL> <NULL>
--> INSERT 0 2
MERGE INTO notes USING (VALUES (1)) s(id) ON notes.id = s.id WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (s.id);
--> NOTICE 00000: a BEFORE STATEMENT INSERT on notes: <NULL> to <NULL> <NULL>
--> NOTICE 00000: a BEFORE STATEMENT DELETE on notes: <NULL> to <NULL> <NULL>
--> NOTICE 00000: b BEFORE ROW DELETE on notes: (1,one,3) to <NULL> [0:1]={x,2}
--> NOTICE 00000: c AFTER ROW DELETE on notes: (1,one,3) to <NULL> <NULL>
--> NOTICE 00000: d AFTER STATEMENT DELETE on notes: <NULL> to <NULL> <NULL>
--> NOTICE 00000: d AFTER STATEMENT INSERT on notes: <NULL> to <NULL> <NULL>
--> MERGE 1
TRUNCATE notes;
--> NOTICE 00000: a BEFORE STATEMENT TRUNCATE on notes: <NULL> to <NULL> <NULL>
--> NOTICE 00000: d AFTER STATEMENT TRUNCATE on notes: <NULL> to <NULL> <NULL>
--> TRUNCATE TABLE

-- Which fire
DROP TRIGGER a ON notes;
--> DROP TRIGGER
DROP TRIGGER b ON notes;
--> DROP TRIGGER
DROP TRIGGER d ON notes;
--> DROP TRIGGER
ALTER TABLE notes DISABLE TRIGGER c;
--> ALTER TABLE
INSERT INTO notes VALUES (1, 'one'), (2, 'two');
--> INSERT 0 2
CREATE TRIGGER of_body AFTER UPDATE OF body ON notes FOR EACH ROW WHEN (old.body IS DISTINCT FROM new.body) EXECUTE FUNCTION tell();
--> CREATE TRIGGER
UPDATE notes SET id = id + 10;
--> UPDATE 2
UPDATE notes SET body = 'two';
--> NOTICE 00000: of_body AFTER ROW UPDATE on notes: (11,one,3) to (11,two,3) <NULL>
--> UPDATE 2
ALTER TABLE notes ENABLE REPLICA TRIGGER c;
--> ALTER TABLE
DELETE FROM notes WHERE id = 11;
--> DELETE 1
SET session_replication_role = replica;
--> SET
UPDATE notes SET body = 'as a replica';
--> NOTICE 00000: c AFTER ROW UPDATE on notes: (12,two,3) to (12,"as a replica",12) <NULL>
--> UPDATE 1
RESET session_replication_role;
--> RESET
CREATE TRIGGER bad AFTER INSERT ON notes FOR EACH ROW WHEN (old.id > 0) EXECUTE FUNCTION tell();
--> ERROR 42P17: INSERT trigger's WHEN condition cannot reference OLD values
CREATE TRIGGER bad BEFORE INSERT ON notes REFERENCING NEW TABLE AS added EXECUTE FUNCTION tell();
--> ERROR 42P17: transition table name can only be specified for an AFTER trigger
SELECT tell();
--> ERROR 0A000: trigger functions can only be called as triggers

-- BEFORE changes and skips rows, and sees the earlier ones
CREATE TABLE tally (n int NOT NULL, earlier bigint);
--> CREATE TABLE
CREATE FUNCTION count_earlier() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF tg_op = 'DELETE' THEN RETURN CASE WHEN old.n > 1 THEN old END; END IF;
  IF new.n < 0 THEN RETURN NULL; END IF;
  new.n := coalesce(new.n, 0);
  SELECT count(*) INTO new.earlier FROM tally;
  RETURN new;
END $$;
--> CREATE FUNCTION
CREATE TRIGGER counted BEFORE INSERT OR UPDATE OR DELETE ON tally FOR EACH ROW EXECUTE FUNCTION count_earlier();
--> CREATE TRIGGER
INSERT INTO tally VALUES (1), (-1), (NULL), (2) RETURNING *;
--> n:int4|earlier:int8
--> 0|1
--> 1|0
--> 2|2
--> INSERT 0 3
UPDATE tally SET n = n - 1 RETURNING *;
--> n:int4|earlier:int8
--> 0|3
--> 1|3
--> UPDATE 2
UPDATE tally SET n = 5 WHERE n = 1;
--> UPDATE 1
DELETE FROM tally RETURNING n;
--> n:int4
--> 5
--> DELETE 1
CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN IF pg_trigger_depth() = 1 THEN UPDATE tally SET n = n + 1; END IF; RETURN new; END $$;
--> CREATE FUNCTION
CREATE TRIGGER meddling BEFORE UPDATE ON tally FOR EACH ROW EXECUTE FUNCTION meddle();
--> CREATE TRIGGER
UPDATE tally SET n = 7;
--> ERROR 27000: tuple to be updated was already modified by an operation triggered by the current command

-- Transition tables
CREATE TABLE stock (id int, amount int);
--> CREATE TABLE
CREATE FUNCTION compare() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  RAISE NOTICE '%', (SELECT string_agg(id || ':' || (fresh.amount - stale.amount), ' ' ORDER BY id) FROM stale JOIN fresh USING (id));
  RETURN NULL;
END $$;
--> CREATE FUNCTION
CREATE TRIGGER compared AFTER UPDATE ON stock REFERENCING OLD TABLE AS stale NEW TABLE AS fresh EXECUTE FUNCTION compare();
--> CREATE TRIGGER
INSERT INTO stock VALUES (1, 10), (2, 20);
--> INSERT 0 2
UPDATE stock SET amount = amount * 3;
--> NOTICE 00000: 1:20 2:40
--> UPDATE 2
UPDATE stock SET amount = 0 WHERE false;
--> NOTICE 00000: <NULL>
--> UPDATE 0

-- Constraint triggers
CREATE FUNCTION balanced() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN IF (SELECT sum(amount) FROM stock) <> 90 THEN RAISE 'unbalanced'; END IF; RETURN NULL; END $$;
--> CREATE FUNCTION
CREATE CONSTRAINT TRIGGER balance AFTER INSERT ON stock INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION balanced();
--> CREATE TRIGGER
BEGIN;
--> BEGIN
INSERT INTO stock VALUES (3, 5);
--> INSERT 0 1
INSERT INTO stock VALUES (4, -5);
--> INSERT 0 1
COMMIT;
--> COMMIT
BEGIN;
--> BEGIN
INSERT INTO stock VALUES (5, 5);
--> INSERT 0 1
SET CONSTRAINTS balance IMMEDIATE;
--> ERROR P0001: unbalanced
ROLLBACK;
--> ROLLBACK
INSERT INTO stock VALUES (5, 5);
--> ERROR P0001: unbalanced

-- Views
CREATE VIEW totals AS SELECT id, sum(amount) AS total FROM stock GROUP BY id;
--> CREATE VIEW
CREATE TRIGGER told INSTEAD OF INSERT OR UPDATE OR DELETE ON totals FOR EACH ROW EXECUTE FUNCTION tell();
--> CREATE TRIGGER
CREATE TRIGGER whole AFTER UPDATE ON totals EXECUTE FUNCTION tell();
--> CREATE TRIGGER
INSERT INTO totals VALUES (9, 9) RETURNING *;
--> NOTICE 00000: told INSTEAD OF ROW INSERT on totals: <NULL> to (9,9) <NULL>
--> id:int4|total:int8
--> 9|9
--> INSERT 0 1
UPDATE totals SET total = total + 1 WHERE id = 1 RETURNING *;
--> NOTICE 00000: told INSTEAD OF ROW UPDATE on totals: (1,30) to (1,31) <NULL>
--> NOTICE 00000: whole AFTER STATEMENT UPDATE on totals: <NULL> to <NULL> <NULL>
--> id:int4|total:int8
--> 1|31
--> UPDATE 1
DELETE FROM totals WHERE id = 2 RETURNING total;
--> NOTICE 00000: told INSTEAD OF ROW DELETE on totals: (2,60) to <NULL> <NULL>
--> total:int8
--> 60
--> DELETE 1

-- Partitions, children and cascades
CREATE TABLE events (day int, what text) PARTITION BY RANGE (day);
--> CREATE TABLE
CREATE TABLE early PARTITION OF events FOR VALUES FROM (0) TO (10);
--> CREATE TABLE
CREATE TABLE late (what text, day int);
--> CREATE TABLE
ALTER TABLE events ATTACH PARTITION late DEFAULT;
--> ALTER TABLE
CREATE TRIGGER first BEFORE INSERT OR UPDATE OR DELETE ON events FOR EACH ROW EXECUTE FUNCTION tell();
--> CREATE TRIGGER
CREATE TRIGGER last AFTER INSERT OR UPDATE OR DELETE ON events FOR EACH ROW EXECUTE FUNCTION tell();
--> CREATE TRIGGER
INSERT INTO events VALUES (1, 'a');
--> NOTICE 00000: first BEFORE ROW INSERT on early: <NULL> to (1,a) <NULL>
--> NOTICE 00000: last AFTER ROW INSERT on early: <NULL> to (1,a) <NULL>
--> INSERT 0 1
UPDATE events SET day = 20 RETURNING *;
--> NOTICE 00000: first BEFORE ROW UPDATE on early: (1,a) to (20,a) <NULL>
--> NOTICE 00000: first BEFORE ROW DELETE on early: (1,a) to <NULL> <NULL>
--> NOTICE 00000: first BEFORE ROW INSERT on late: <NULL> to (a,20) <NULL>
--> NOTICE 00000: last AFTER ROW DELETE on early: (1,a) to <NULL> <NULL>
--> NOTICE 00000: last AFTER ROW INSERT on late: <NULL> to (a,20) <NULL>
--> day:int4|what:text
--> 20|a
--> UPDATE 1
UPDATE events SET what = 'b';
--> NOTICE 00000: first BEFORE ROW UPDATE on late: (a,20) to (b,20) <NULL>
--> NOTICE 00000: last AFTER ROW UPDATE on late: (a,20) to (b,20) <NULL>
--> UPDATE 1
CREATE TABLE owners (id int PRIMARY KEY);
--> CREATE TABLE
CREATE TABLE pets (owner int REFERENCES owners ON DELETE CASCADE);
--> CREATE TABLE
CREATE TABLE tagged_owners (tag text) INHERITS (owners);
--> CREATE TABLE
INSERT INTO owners VALUES (1);
--> INSERT 0 1
INSERT INTO pets VALUES (1);
--> INSERT 0 1
INSERT INTO tagged_owners VALUES (2, 'tag');
--> INSERT 0 1
CREATE TRIGGER told AFTER DELETE ON pets FOR EACH ROW EXECUTE FUNCTION tell();
--> CREATE TRIGGER
CREATE TRIGGER told BEFORE UPDATE ON tagged_owners FOR EACH ROW EXECUTE FUNCTION tell();
--> CREATE TRIGGER
UPDATE owners SET id = 3 WHERE id = 2 RETURNING *;
--> NOTICE 00000: told BEFORE ROW UPDATE on tagged_owners: (2,tag) to (3,tag) <NULL>
--> id:int4
--> 3
--> UPDATE 1
DELETE FROM owners;
--> NOTICE 00000: told AFTER ROW DELETE on pets: (1) to <NULL> <NULL>
--> DELETE 2

-- Built-in trigger functions
CREATE TABLE pages (title text, body text, words tsvector);
--> CREATE TABLE
CREATE TRIGGER indexed BEFORE INSERT OR UPDATE ON pages FOR EACH ROW EXECUTE FUNCTION tsvector_update_trigger(words, 'pg_catalog.english', title, body);
--> CREATE TRIGGER
CREATE TRIGGER lazy BEFORE UPDATE ON pages FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
--> CREATE TRIGGER
INSERT INTO pages VALUES ('Running', 'the dogs'), (NULL, 'cats') RETURNING words;
--> words:tsvector
--> 'cat':1
--> 'dog':3 'run':1
--> INSERT 0 2
UPDATE pages SET body = 'cats';
--> UPDATE 1

-- A table cannot be altered under the statement that writes to it
CREATE FUNCTION add_index() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN CREATE INDEX ON pages (title); RETURN new; END $$;
--> CREATE FUNCTION
CREATE TRIGGER altering BEFORE INSERT ON pages FOR EACH ROW EXECUTE FUNCTION add_index();
--> CREATE TRIGGER
DO $$ BEGIN INSERT INTO pages VALUES ('Lost'); EXCEPTION WHEN object_in_use THEN RAISE NOTICE 'refused'; END $$;
--> NOTICE 00000: refused
--> DO
