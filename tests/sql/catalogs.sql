-- The catalogs, the reg* types and the functions that describe objects.
CREATE SCHEMA "Far Side";
--> CREATE SCHEMA
CREATE TYPE grade AS ENUM ('b', 'a');
--> CREATE TYPE
ALTER TYPE grade ADD VALUE 'ab' BEFORE 'a';
--> ALTER TYPE
CREATE DOMAIN short AS varchar(4) NOT NULL;
--> CREATE DOMAIN
CREATE TABLE shelves (id serial PRIMARY KEY, gone int, name short UNIQUE, marks grade[], width numeric(5,2));
--> CREATE TABLE
INSERT INTO shelves (name) VALUES ('top');
--> INSERT 0 1
ALTER TABLE shelves DROP gone, ADD depth int DEFAULT 30;
--> ALTER TABLE
CREATE TABLE books (shelf int REFERENCES shelves ON DELETE CASCADE, place int2, title text, PRIMARY KEY (place, shelf));
--> CREATE TABLE
CREATE TABLE "Far Side".loose (note text);
--> CREATE TABLE
CREATE VIEW titles AS SELECT title, length(title) AS letters FROM books;
--> CREATE VIEW
CREATE FUNCTION tidy(text, n int = 1) RETURNS text LANGUAGE sql AS 'SELECT $1';
--> CREATE FUNCTION
COMMENT ON COLUMN books.title IS 'as on the spine';
--> COMMENT
COMMENT ON FUNCTION tidy IS 'does little';
--> COMMENT

SELECT t.table_schema, t.table_name FROM information_schema.tables t
    JOIN information_schema.table_constraints c USING (table_schema, table_name)
    WHERE c.constraint_type = 'PRIMARY KEY' AND t.table_schema NOT IN ('pg_catalog', 'pgsub');
--> table_schema:name|table_name:name
--> public|books
--> public|shelves
SELECT table_name, column_name, ordinal_position, column_default, is_nullable, data_type, character_maximum_length,
    numeric_precision, numeric_scale, domain_name, udt_name, is_updatable
    FROM information_schema.columns WHERE table_schema = 'public';
--> table_name:name|column_name:name|ordinal_position:int4|column_default:varchar|is_nullable:varchar|data_type:varchar|character_maximum_length:int4|numeric_precision:int4|numeric_scale:int4|domain_name:name|udt_name:name|is_updatable:varchar
--> books|place|2|NULL|NO|smallint|NULL|16|0|NULL|int2|YES
--> books|shelf|1|NULL|NO|integer|NULL|32|0|NULL|int4|YES
--> books|title|3|NULL|YES|text|NULL|NULL|NULL|NULL|text|YES
--> shelves|depth|6|30|YES|integer|NULL|32|0|NULL|int4|YES
--> shelves|id|1|nextval('shelves_id_seq'::regclass)|NO|integer|NULL|32|0|NULL|int4|YES
--> shelves|marks|4|NULL|YES|ARRAY|NULL|NULL|NULL|NULL|_grade|YES
--> shelves|name|3|NULL|NO|character varying|4|NULL|NULL|short|varchar|YES
--> shelves|width|5|NULL|YES|numeric|NULL|5|2|NULL|numeric|YES
--> titles|letters|2|NULL|YES|integer|NULL|32|0|NULL|int4|NO
--> titles|title|1|NULL|YES|text|NULL|NULL|NULL|NULL|text|YES
SELECT constraint_name, column_name, ordinal_position, position_in_unique_constraint
    FROM information_schema.key_column_usage WHERE table_schema = 'public';
--> constraint_name:name|column_name:name|ordinal_position:int4|position_in_unique_constraint:int4
--> books_pkey|place|1|NULL
--> books_pkey|shelf|2|NULL
--> books_shelf_fkey|shelf|1|1
--> shelves_name_key|name|1|NULL
--> shelves_pkey|id|1|NULL
SELECT constraint_name, unique_constraint_name, delete_rule FROM information_schema.referential_constraints;
--> constraint_name:name|unique_constraint_name:name|delete_rule:varchar
--> books_shelf_fkey|shelves_pkey|CASCADE
SELECT relname, relkind, relnatts, relhasindex, relhastriggers, relreplident FROM pg_class
    WHERE relnamespace = 'public'::regnamespace;
--> relname:name|relkind:char|relnatts:int2|relhasindex:bool|relhastriggers:bool|relreplident:char
--> books_pkey|i|2|f|f|n
--> books|r|3|t|t|d
--> shelves_id_seq|S|3|f|f|n
--> shelves_name_key|i|1|f|f|n
--> shelves_pkey|i|1|f|f|n
--> shelves|r|6|t|t|d
--> titles|v|2|f|f|n
SELECT attname, attnum, format_type(atttypid, atttypmod), attnotnull, attisdropped, attmissingval::text
    FROM pg_attribute WHERE attrelid = 'shelves'::regclass;
--> attname:name|attnum:int2|format_type:text|attnotnull:bool|attisdropped:bool|attmissingval:text
--> ........pg.dropped.2........|2|-|f|t|NULL
--> cmax|-5|cid|t|f|NULL
--> cmin|-3|cid|t|f|NULL
--> ctid|-1|tid|t|f|NULL
--> depth|6|integer|f|f|{30}
--> id|1|integer|t|f|NULL
--> marks|4|grade[]|f|f|NULL
--> name|3|short|f|f|NULL
--> tableoid|-6|oid|t|f|NULL
--> width|5|numeric(5,2)|f|f|NULL
--> xmax|-4|xid|t|f|NULL
--> xmin|-2|xid|t|f|NULL
SELECT indexrelid::regclass, indkey, indkey[0], indoption, indisprimary FROM pg_index WHERE indrelid = 'books'::regclass;
--> indexrelid:regclass|indkey:int2vector|indkey:int2|indoption:int2vector|indisprimary:bool
--> books_pkey|2 1|2|0 0|t
SELECT conname, contype, conkey, confkey, confrelid::regclass FROM pg_constraint WHERE connamespace = 'public'::regnamespace;
--> conname:name|contype:char|conkey:_int2|confkey:_int2|confrelid:regclass
--> books_pkey|p|{2,1}|NULL|-
--> books_place_not_null|n|{2}|NULL|-
--> books_shelf_fkey|f|{1}|{1}|shelves
--> books_shelf_not_null|n|{1}|NULL|-
--> shelves_id_not_null|n|{1}|NULL|-
--> shelves_name_key|u|{3}|NULL|-
--> shelves_pkey|p|{1}|NULL|-
--> short_not_null|n|NULL|NULL|-
SELECT conname FROM pg_constraint WHERE conrelid = 0 AND contypid = 'short'::regtype;
--> conname:name
--> short_not_null
SELECT enumlabel, enumsortorder FROM pg_enum WHERE enumtypid = 'grade'::regtype;
--> enumlabel:name|enumsortorder:float4
--> ab|1.5
--> a|2
--> b|1
SELECT oid, typname, typlen, typbyval, typtype, typcategory, typelem, typarray, typinput, typsend, typalign, typstorage
    FROM pg_type WHERE typname IN ('int4', '_int8', 'numeric', 'uuid', 'timestamptz', 'tstzrange', 'jsonb', 'record');
--> oid:oid|typname:name|typlen:int2|typbyval:bool|typtype:char|typcategory:char|typelem:oid|typarray:oid|typinput:regproc|typsend:regproc|typalign:char|typstorage:char
--> 1016|_int8|-1|f|b|A|20|0|array_in|array_send|d|x
--> 1184|timestamptz|8|t|b|D|0|1185|timestamptz_in|timestamptz_send|d|p
--> 1700|numeric|-1|f|b|N|0|1231|numeric_in|numeric_send|i|m
--> 2249|record|-1|f|p|P|0|2287|record_in|record_send|d|x
--> 23|int4|4|t|b|N|0|1007|int4in|int4send|i|p
--> 2950|uuid|16|f|b|U|0|2951|uuid_in|uuid_send|c|p
--> 3802|jsonb|-1|f|b|U|0|3807|jsonb_in|jsonb_send|i|x
--> 3910|tstzrange|-1|f|r|R|0|3911|range_in|range_send|d|x
SELECT pg_describe_object(classid, objid, objsubid), deptype FROM pg_depend
    WHERE refobjid = 'shelves'::regclass AND classid = 'pg_class'::regclass AND refobjsubid > 0;
--> pg_describe_object:text|deptype:char
--> sequence shelves_id_seq|a
SELECT classid::regclass, refobjsubid, deptype FROM pg_depend
    WHERE objid = (SELECT oid FROM pg_attrdef WHERE adrelid = 'shelves'::regclass AND adnum = 1) AND classid = 2604;
--> classid:regclass|refobjsubid:int4|deptype:char
--> pg_attrdef|0|n
--> pg_attrdef|1|a
SELECT conname FROM pg_constraint WHERE confrelid = 'shelves'::regclass;
--> conname:name
--> books_shelf_fkey
SELECT attname::information_schema.sql_identifier,
    information_schema._pg_char_max_length(information_schema._pg_truetypid(a.*, t.*), information_schema._pg_truetypmod(a.*, t.*))
    FROM pg_attribute a JOIN pg_type t ON t.oid = atttypid WHERE attrelid = 'shelves'::regclass AND attnum > 0;
--> attname:name|_pg_char_max_length:int4
--> depth|NULL
--> id|NULL
--> marks|NULL
--> name|4
--> width|NULL
SELECT pg_index_column_has_property('books_pkey'::regclass, 2, 'asc'), pg_indexam_has_property(405, 'can_order');
--> pg_index_column_has_property:bool|pg_indexam_has_property:bool
--> t|f
SELECT col_description('books'::regclass, 3), obj_description('tidy'::regproc, 'pg_proc'), obj_description('books'::regclass);
--> col_description:text|obj_description:text|obj_description:text
--> as on the spine|does little|NULL
SELECT pg_get_serial_sequence('shelves', 'id'), pg_get_serial_sequence('books', 'place');
--> pg_get_serial_sequence:text|pg_get_serial_sequence:text
--> public.shelves_id_seq|NULL
SELECT last_value, is_called FROM shelves_id_seq;
--> last_value:int8|is_called:bool
--> 1|t

SELECT '"Far Side".loose'::regclass, ' PUBLIC . Books '::regclass, 'pg_class'::regclass::oid, 0::regclass, 1::regclass;
--> regclass:regclass|regclass:regclass|oid:oid|regclass:regclass|regclass:regclass
--> "Far Side".loose|books|1259|-|1
SELECT 'int'::regtype, 'character varying(3)[]'::regtype, '_grade'::regtype, pg_typeof(1.5), pg_typeof(NULL);
--> regtype:regtype|regtype:regtype|regtype:regtype|pg_typeof:regtype|pg_typeof:regtype
--> integer|character varying[]|grade[]|numeric|unknown
SELECT 'tidy'::regproc, 'tidy(text, int4)'::regprocedure, 'sqrt(numeric)'::regprocedure, '+(int, int8)'::regoperator;
--> regproc:regproc|regprocedure:regprocedure|regprocedure:regprocedure|regoperator:regoperator
--> tidy|tidy(text,integer)|sqrt(numeric)|+(integer,bigint)
SELECT '"Far Side"'::regnamespace, 'postgres'::regrole, '"C"'::regcollation, 'english'::regconfig;
--> regnamespace:regnamespace|regrole:regrole|regcollation:regcollation|regconfig:regconfig
--> "Far Side"|postgres|"C"|english
SELECT to_regclass('nothing'), to_regclass('no.thing'), to_regtype('nothing'), to_regproc('abs'), to_regrole('nobody');
--> to_regclass:regclass|to_regclass:regclass|to_regtype:regtype|to_regproc:regproc|to_regrole:regrole
--> NULL|NULL|NULL|NULL|NULL
SELECT 'loose'::regclass;
--> ERROR 42P01: relation "loose" does not exist
SELECT 'abs'::regproc;
--> ERROR 42725: more than one function named "abs"
SELECT 'a b'::regclass;
--> ERROR 42602: invalid name syntax
SELECT format_type(1042, -1), format_type(1042, NULL), format_type(1231, 327686), format_type(0, 0), format_type(1, 0);
--> format_type:text|format_type:text|format_type:text|format_type:text|format_type:text
--> bpchar|character|numeric(5,2)[]|-|???
SELECT pg_table_is_visible('"Far Side".loose'::regclass), pg_table_is_visible('books'::regclass), pg_table_is_visible(1);
--> pg_table_is_visible:bool|pg_table_is_visible:bool|pg_table_is_visible:bool
--> f|t|NULL

-- A user sees only what they have some right to, and never a password's verifier.
BEGIN;
--> BEGIN
CREATE ROLE catalog_reader;
--> CREATE ROLE
GRANT SELECT (title) ON books TO catalog_reader;
--> GRANT
GRANT INSERT ON titles TO catalog_reader WITH GRANT OPTION;
--> GRANT
SELECT relacl FROM pg_class WHERE relname = 'titles';
--> relacl:_aclitem
--> {postgres=arwdDxtm/postgres,catalog_reader=a*/postgres}
SELECT grantee::regrole, privilege_type, is_grantable FROM pg_class, aclexplode(relacl) WHERE relname = 'titles';
--> grantee:regrole|privilege_type:text|is_grantable:bool
--> catalog_reader|INSERT|t
--> postgres|DELETE|f
--> postgres|INSERT|f
--> postgres|MAINTAIN|f
--> postgres|REFERENCES|f
--> postgres|SELECT|f
--> postgres|TRIGGER|f
--> postgres|TRUNCATE|f
--> postgres|UPDATE|f
SET ROLE catalog_reader;
--> SET
SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = 'public';
--> table_name:name|column_name:name
--> books|title
--> titles|letters
--> titles|title
SELECT table_name, view_definition FROM information_schema.views WHERE table_schema = 'public';
--> table_name:name|view_definition:varchar
--> titles|NULL
SELECT has_table_privilege('books', 'select'), has_any_column_privilege('books', 'select'),
    has_column_privilege('books', 'title', 'update, select'), has_table_privilege('titles', 'insert with grant option'),
    has_schema_privilege('Far Side', 'usage'), has_function_privilege('tidy(text, int)', 'execute'),
    pg_has_role('postgres', 'member'), has_table_privilege(1::oid, 'select');
--> has_table_privilege:bool|has_any_column_privilege:bool|has_column_privilege:bool|has_table_privilege:bool|has_schema_privilege:bool|has_function_privilege:bool|pg_has_role:bool|has_table_privilege:bool
--> f|t|t|t|f|t|f|NULL
SELECT sequencename, last_value FROM pg_sequences;
--> sequencename:name|last_value:int8
--> shelves_id_seq|NULL
SAVEPOINT denied;
--> SAVEPOINT
SELECT rolpassword FROM pg_authid;
--> ERROR 42501: permission denied for table pg_authid
ROLLBACK TO denied;
--> ROLLBACK
SELECT passwd FROM pg_shadow;
--> ERROR 42501: permission denied for view pg_shadow
ROLLBACK;
--> ROLLBACK
SELECT has_table_privilege('books', 'fly');
--> ERROR 22023: unrecognized privilege type: "fly"
SELECT oid::regprocedure::text, prokind, oid IN (SELECT aggfnoid FROM pg_aggregate) AS is_listed FROM pg_proc WHERE proname IN ('abs', 'every');
--> oid:text|prokind:char|is_listed:bool
--> abs(bigint)|f|f
--> abs(double precision)|f|f
--> abs(integer)|f|f
--> abs(numeric)|f|f
--> abs(real)|f|f
--> abs(smallint)|f|f
--> every(boolean)|a|t
SELECT proname, prosrc FROM pg_proc WHERE oid = 'abs(int)'::regprocedure;
--> proname:name|prosrc:text
--> abs|int4abs
CREATE SEQUENCE countdown AS smallint START 9 MAXVALUE 99 CACHE 1 CYCLE;
--> CREATE SEQUENCE
SELECT * FROM pg_sequence_parameters('countdown'::regclass);
--> start_value:int8|minimum_value:int8|maximum_value:int8|increment:int8|cycle_option:bool|cache_size:int8|data_type:oid
--> 9|1|99|1|t|1|21
SELECT nextval('countdown');
--> nextval:int8
--> 9
TABLE countdown;
--> last_value:int8|log_cnt:int8|is_called:bool
--> 9|32|t
BEGIN;
--> BEGIN
SELECT pg_current_xact_id_if_assigned();
--> pg_current_xact_id_if_assigned:xid8
--> NULL
CREATE TYPE crowded AS ENUM ('first', 'last');
--> CREATE TYPE
SELECT txid_current_if_assigned() = txid_current() AS is_same;
--> is_same:bool
--> t
COMMIT;
--> COMMIT
DO $$ BEGIN FOR n IN 1..30 LOOP EXECUTE format('ALTER TYPE crowded ADD VALUE %L BEFORE ''last''', n); END LOOP; END $$;
--> DO
SELECT count(DISTINCT enumsortorder) FROM pg_enum WHERE enumtypid = 'crowded'::regtype;
--> count:int8
--> 32
PREPARE one_row AS SELECT 1 AS n;
--> PREPARE
CREATE TABLE unfilled AS EXECUTE one_row WITH NO DATA;
--> SELECT 0
CREATE AGGREGATE running_total (int) (SFUNC = int4pl (int, int), STYPE = int);
--> CREATE AGGREGATE
CREATE AGGREGATE magnitude(int) (sfunc = int4pl, stype = int, finalfunc = int4abs, finalfunc_extra = off);
--> CREATE AGGREGATE
SELECT magnitude(n) FROM (VALUES (-1), (-2)) AS negative(n);
--> magnitude:int4
--> 3
