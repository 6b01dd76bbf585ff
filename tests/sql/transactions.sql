CREATE TABLE ledger (id int PRIMARY KEY, amount int);
--> CREATE TABLE
COMMIT;
--> WARNING 25P01: there is no transaction in progress
--> COMMIT
SAVEPOINT nowhere;
--> ERROR 25P01: SAVEPOINT can only be used in transaction blocks
ROLLBACK AND CHAIN;
--> ERROR 25P01: ROLLBACK AND CHAIN can only be used in transaction blocks
LOCK ledger;
--> ERROR 25P01: LOCK TABLE can only be used in transaction blocks
BEGIN;
--> BEGIN
BEGIN;
--> WARNING 25001: there is already a transaction in progress
--> BEGIN
INSERT INTO ledger VALUES (1, 10);
--> INSERT 0 1
SAVEPOINT a;
--> SAVEPOINT
INSERT INTO ledger VALUES (2, 20);
--> INSERT 0 1
CREATE TABLE undone (x int);
--> CREATE TABLE
SET work_mem = '5MB';
--> SET
SAVEPOINT a;
--> SAVEPOINT
INSERT INTO ledger VALUES (1, 0);
--> ERROR 23505: duplicate key value violates unique constraint "ledger_pkey"
SELECT 1;
--> ERROR 25P02: current transaction is aborted, commands ignored until end of transaction block
RELEASE a;
--> ERROR 25P02: current transaction is aborted, commands ignored until end of transaction block
ROLLBACK TO b;
--> ERROR 3B001: savepoint "b" does not exist
ROLLBACK TO a;
--> ROLLBACK
SELECT * FROM ledger;
--> id:int4|amount:int4
--> 1|10
--> 2|20
RELEASE SAVEPOINT a;
--> RELEASE
ROLLBACK TO SAVEPOINT a;
--> ROLLBACK
SELECT *, to_regclass('undone'), current_setting('work_mem') = '5MB' FROM ledger;
--> id:int4|amount:int4|to_regclass:regclass|?column?:bool
--> 1|10|NULL|f
END;
--> COMMIT
START TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY;
--> START TRANSACTION
SHOW transaction_isolation;
--> transaction_isolation:text
--> repeatable read
--> SHOW
DELETE FROM ledger;
--> ERROR 25006: cannot execute DELETE in a read-only transaction
COMMIT AND CHAIN;
--> ROLLBACK
SELECT current_setting('transaction_isolation'), current_setting('transaction_read_only');
--> current_setting:text|current_setting:text
--> read committed|off
SET TRANSACTION READ WRITE;
--> SET
ABORT;
--> ROLLBACK
BEGIN READ ONLY;
--> BEGIN
SELECT * FROM ledger FOR UPDATE;
--> ERROR 25006: cannot execute SELECT FOR UPDATE in a read-only transaction
ROLLBACK AND CHAIN;
--> ROLLBACK
CREATE TABLE refused (x int);
--> CREATE TABLE
ROLLBACK;
--> ROLLBACK
BEGIN;
--> BEGIN
SELECT count(*) FROM ledger;
--> count:int8
--> 1
SET TRANSACTION ISOLATION LEVEL SERIALIZABLE;
--> ERROR 25001: SET TRANSACTION ISOLATION LEVEL must be called before any query
ROLLBACK;
--> ROLLBACK
SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY;
--> SET
UPDATE ledger SET amount = 0;
--> ERROR 25006: cannot execute UPDATE in a read-only transaction
RESET default_transaction_read_only;
--> RESET
BEGIN;
--> BEGIN
VACUUM ledger;
--> ERROR 25001: VACUUM cannot run inside a transaction block
ROLLBACK;
--> ROLLBACK
VACUUM (ANALYZE) ledger (amount);
--> VACUUM
ANALYZE ledger (missing);
--> ERROR 42703: column "missing" of relation "ledger" does not exist
CREATE TABLE entries (id int REFERENCES ledger DEFERRABLE INITIALLY DEFERRED);
--> CREATE TABLE
BEGIN;
--> BEGIN
INSERT INTO entries VALUES (5);
--> INSERT 0 1
INSERT INTO ledger VALUES (5, 50);
--> INSERT 0 1
SET CONSTRAINTS entries_id_fkey IMMEDIATE;
--> SET CONSTRAINTS
SET CONSTRAINTS ALL DEFERRED;
--> SET CONSTRAINTS
INSERT INTO entries VALUES (6);
--> INSERT 0 1
COMMIT;
--> ERROR 23503: insert or update on table "entries" violates foreign key constraint "entries_id_fkey"
SELECT count(*) FROM ledger;
--> count:int8
--> 1
BEGIN;
--> BEGIN
CREATE TEMP TABLE passing (x int) ON COMMIT DROP;
--> CREATE TABLE
CREATE TEMP TABLE emptied (x int) ON COMMIT DELETE ROWS;
--> CREATE TABLE
INSERT INTO emptied VALUES (1);
--> INSERT 0 1
COMMIT;
--> COMMIT
SELECT to_regclass('passing'), (SELECT count(*) FROM emptied);
--> to_regclass:regclass|count:int8
--> NULL|0
DISCARD ALL;
--> DISCARD ALL
SELECT to_regclass('emptied');
--> to_regclass:regclass
--> NULL
SELECT pg_advisory_lock(1), pg_advisory_unlock(1), pg_advisory_unlock(1);
--> WARNING 01000: you don't own a lock of type ExclusiveLock
--> pg_advisory_lock:void|pg_advisory_unlock:bool|pg_advisory_unlock:bool
--> |t|f
SET statement_timeout = 20;
--> SET
SELECT pg_sleep(30);
--> ERROR 57014: canceling statement due to statement timeout
ROLLBACK;
--> WARNING 25P01: there is no transaction in progress
--> ROLLBACK
BEGIN READ ONLY;
--> BEGIN
COMMIT AND CHAIN;
--> COMMIT
SELECT 1 / 0;
--> ERROR 22012: division by zero
COMMIT AND CHAIN;
--> ROLLBACK
SHOW transaction_read_only;
--> transaction_read_only:text
--> on
--> SHOW
ROLLBACK;
--> ROLLBACK
