-- Base types and internal functions, and what makes an aggregate's definition sound.
CREATE FUNCTION plus(int, int) RETURNS int LANGUAGE internal STRICT AS 'int4pl';
--> CREATE FUNCTION
SELECT plus(2, 3), plus(2, NULL);
--> plus:int4|plus:int4
--> 5|NULL
CREATE TYPE ticket;
--> CREATE TYPE
CREATE TABLE early (t ticket);
--> ERROR 42704: type "ticket" is only a shell
CREATE FUNCTION ticket_in(cstring) RETURNS ticket LANGUAGE internal STRICT IMMUTABLE AS 'int8in';
--> NOTICE 42809: return type ticket is only a shell
--> CREATE FUNCTION
CREATE FUNCTION ticket_out(ticket) RETURNS cstring LANGUAGE internal STRICT IMMUTABLE AS 'int8out';
--> NOTICE 42809: argument type ticket is only a shell
--> CREATE FUNCTION
CREATE TYPE ticket (INPUT = ticket_in, OUTPUT = ticket_out, LIKE = int8);
--> CREATE TYPE
CREATE TYPE ticket (INPUT = ticket_in, OUTPUT = ticket_out, LIKE = int8);
--> ERROR 42710: type "ticket" already exists
SELECT typtype, typisdefined, typlen, typbyval, typalign, typstorage, typinput::text FROM pg_type WHERE typname = 'ticket';
--> typtype:char|typisdefined:bool|typlen:int2|typbyval:bool|typalign:char|typstorage:char|typinput:text
--> b|t|8|t|d|p|ticket_in
CREATE CAST (int8 AS ticket) WITHOUT FUNCTION;
--> CREATE CAST
CREATE CAST (ticket AS int8) WITHOUT FUNCTION;
--> CREATE CAST
CREATE FUNCTION same_ticket(ticket, ticket) RETURNS bool LANGUAGE internal STRICT IMMUTABLE AS 'int8eq';
--> CREATE FUNCTION
CREATE OPERATOR = (LEFTARG = ticket, RIGHTARG = ticket, FUNCTION = same_ticket);
--> CREATE OPERATOR
CREATE TABLE queue (t ticket);
--> CREATE TABLE
SELECT attstorage, attalign FROM pg_attribute WHERE attrelid = 'queue'::regclass AND attname = 't';
--> attstorage:char|attalign:char
--> p|d
INSERT INTO queue VALUES (' 007'), (8::int8::ticket), (NULL);
--> INSERT 0 3
INSERT INTO queue VALUES ('seven');
--> ERROR 22P02: invalid input syntax for type bigint: "seven"
SELECT t, t::int8 + 1 AS next, t IN ('7', '9') AS is_listed, t = ALL ('{8,NULL}') AS is_all, t IS DISTINCT FROM '8' AS differs FROM queue;
--> t|next:int8|is_listed:bool|is_all:bool|differs:bool
--> 7|8|t|f|t
--> 8|9|f|NULL|f
--> NULL|NULL|NULL|NULL|t
DROP FUNCTION ticket_in;
--> ERROR 2BP01: cannot drop function ticket_in(cstring) because other objects depend on it
SET client_min_messages = warning;
--> SET
DROP TYPE ticket CASCADE;
--> DROP TYPE
SELECT count(*) FROM pg_proc WHERE proname LIKE '%ticket%';
--> count:int8
--> 0
CREATE FUNCTION gather(anyarray, anyelement) RETURNS anyarray LANGUAGE sql AS $$ SELECT $1 || $2 $$;
--> CREATE FUNCTION
CREATE FUNCTION kept(anyarray) RETURNS anyarray LANGUAGE sql AS $$ SELECT $1 $$;
--> CREATE FUNCTION
CREATE AGGREGATE ints(int) (SFUNC = gather, STYPE = int[], FINALFUNC = kept, INITCOND = '{}');
--> CREATE AGGREGATE
CREATE AGGREGATE anything(anyelement) (SFUNC = gather, STYPE = anyarray, INITCOND = '{}');
--> CREATE AGGREGATE
SELECT ints(n), anything(n::text) FROM generate_series(1, 3) n;
--> ints:_int4|anything:_text
--> {1,2,3}|{1,2,3}
CREATE AGGREGATE unsettled(int) (SFUNC = gather, STYPE = anyarray);
--> ERROR 42P13: cannot determine transition data type
CREATE AGGREGATE mixed(anyelement) (SFUNC = gather, STYPE = int[]);
--> ERROR 42883: function gather(integer[], anyelement) does not exist
CREATE AGGREGATE unreadable(int) (SFUNC = int4pl, STYPE = int, INITCOND = 'none');
--> ERROR 22P02: invalid input syntax for type integer: "none"
CREATE AGGREGATE drifting(int) (SFUNC = int4eq, STYPE = int);
--> ERROR 42804: return type of transition function int4eq is not integer
CREATE AGGREGATE unstarted(int) (SFUNC = int84pl, STYPE = int8);
--> ERROR 42P13: must not omit initial value when transition function is strict and transition type is not compatible with input type
CREATE FUNCTION span(anyelement) RETURNS anyrange LANGUAGE sql AS $$ SELECT NULL $$;
--> ERROR 42P13: cannot determine result data type
CREATE FUNCTION other_family(anyelement) RETURNS anycompatible LANGUAGE sql AS $$ SELECT $1 $$;
--> ERROR 42P13: cannot determine result data type
