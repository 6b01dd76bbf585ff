SET statement_timeout = '90000';
--> SET
SHOW statement_timeout;
--> statement_timeout:text
--> 90s
--> SHOW
SET lock_timeout TO '1.5 min';
--> SET
SELECT setting, unit, vartype, source, reset_val FROM pg_settings WHERE name = 'lock_timeout';
--> setting:text|unit:text|vartype:text|source:text|reset_val:text
--> 90000|ms|integer|session|0
SET work_mem = '2048kB';
--> SET
SHOW work_mem;
--> work_mem:text
--> 2MB
--> SHOW
SET work_mem = '2 parsecs';
--> ERROR 22023: invalid value for parameter "work_mem": "2 parsecs"
SET extra_float_digits = 9;
--> ERROR 22023: 9 is outside the valid range for parameter "extra_float_digits" (-15 .. 3)
SET enable_seqscan = of;
--> SET
SHOW enable_seqscan;
--> enable_seqscan:text
--> off
--> SHOW
SET enable_seqscan = perhaps;
--> ERROR 22023: parameter "enable_seqscan" requires a Boolean value
SET bytea_output = 'ESCAPE';
--> SET
SELECT '\x00'::bytea;
--> bytea:bytea
--> \000
SET bytea_output = octal;
--> ERROR 22023: invalid value for parameter "bytea_output": "octal"
SET bytea_output = hex, escape;
--> ERROR 22023: SET bytea_output takes only one argument
SET no_such_setting = 1;
--> ERROR 42704: unrecognized configuration parameter "no_such_setting"
SET server_version = '1';
--> ERROR 55P02: parameter "server_version" cannot be changed
SET datestyle = sql, dmy;
--> SET
SET datestyle = german;
--> SET
SHOW datestyle;
--> DateStyle:text
--> German, DMY
--> SHOW
SET TIME ZONE 'america/new_york';
--> SET
SHOW TIME ZONE;
--> TimeZone:text
--> America/New_York
--> SHOW
SELECT timestamptz '2020-01-02 03:04:05+00';
--> timestamptz:timestamptz
--> 01.01.2020 22:04:05 EST
SET TIME ZONE -7;
--> SET
SHOW timezone;
--> TimeZone:text
--> <-07>+07
--> SHOW
SET TIME ZONE INTERVAL '+05:30' HOUR TO MINUTE;
--> SET
SHOW timezone;
--> TimeZone:text
--> <+05:30>-05:30
--> SHOW
SET TIME ZONE 'Mars/Olympus';
--> ERROR 22023: invalid value for parameter "TimeZone": "Mars/Olympus"
RESET ALL;
--> RESET
SELECT current_setting('datestyle'), current_setting('lock_timeout');
--> current_setting:text|current_setting:text
--> ISO, MDY|0
CREATE SCHEMA "Odd, one";
--> CREATE SCHEMA
SET search_path = "Odd, one", missing, PUBLIC;
--> SET
SHOW search_path;
--> search_path:text
--> "Odd, one", missing, public
--> SHOW
SELECT current_schema, current_schemas(true);
--> current_schema:name|current_schemas:_name
--> Odd, one|{pg_catalog,"Odd, one",public}
SELECT set_config('search_path', '', false), 1;
--> set_config:text|?column?:int4
--> |1
SELECT current_schema();
--> current_schema:name
--> NULL
SELECT set_config('search_path', 'a b', false);
--> ERROR 22023: invalid value for parameter "search_path": "a b"
SET search_path TO DEFAULT;
--> SET
SELECT current_setting('app.user', true);
--> current_setting:text
--> NULL
SHOW app.user;
--> ERROR 42601: syntax error at or near "user"
BEGIN;
--> BEGIN
SET app."user" = 'kept';
--> SET
SET LOCAL app."user" = 'passing';
--> SET
SELECT current_setting('app.user');
--> current_setting:text
--> passing
COMMIT;
--> COMMIT
SELECT current_setting('APP.user');
--> current_setting:text
--> kept
BEGIN;
--> BEGIN
SET app."user" = 'undone';
--> SET
ROLLBACK;
--> ROLLBACK
SET LOCAL app."user" = 'nowhere';
--> WARNING 25P01: SET LOCAL can only be used in transaction blocks
--> SET
SELECT current_setting('app.user');
--> current_setting:text
--> kept
RESET app."user";
--> RESET
SELECT current_setting('app.user');
--> current_setting:text
--> 
BEGIN;
--> BEGIN
CREATE ROLE settings_reader;
--> CREATE ROLE
SET ROLE settings_reader;
--> SET
SELECT current_user, session_user, current_setting('is_superuser');
--> current_user:name|session_user:name|current_setting:text
--> settings_reader|postgres|off
RESET ALL;
--> RESET
SAVEPOINT s;
--> SAVEPOINT
SET session_replication_role = replica;
--> ERROR 42501: permission denied to set parameter "session_replication_role"
ROLLBACK TO s;
--> ROLLBACK
SET SESSION AUTHORIZATION settings_reader;
--> SET
SELECT current_user, session_user, current_setting('role');
--> current_user:name|session_user:name|current_setting:text
--> settings_reader|settings_reader|none
SET ROLE postgres;
--> ERROR 42501: permission denied to set role "postgres"
ROLLBACK;
--> ROLLBACK
SELECT current_user;
--> current_user:name
--> postgres
SET ROLE nobody_at_all;
--> ERROR 22023: role "nobody_at_all" does not exist
SET client_min_messages = error;
--> SET
COMMIT;
--> COMMIT
SELECT name, setting FROM pg_settings WHERE name = 'track_commit_timestamp';
--> name:text|setting:text
--> track_commit_timestamp|off
SELECT name FROM pg_settings GROUP BY name HAVING count(*) > 1;
--> name:text
