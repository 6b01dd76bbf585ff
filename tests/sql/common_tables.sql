-- SEARCH and CYCLE add columns that the recursive term can name, though * leaves them out there.
CREATE TABLE road (here int, there int);
--> CREATE TABLE
INSERT INTO road VALUES (1, 2), (2, 3), (3, 1), (3, 4);
--> INSERT 0 4
WITH RECURSIVE trip AS (SELECT 1 AS town UNION ALL SELECT there FROM trip JOIN road ON here = town WHERE cardinality(way) < 4 AND NOT trip.again) CYCLE town SET again USING way SELECT * FROM trip;
--> town:int4|again:bool|way:_record
--> 1|f|{(1)}
--> 1|t|{(1),(2),(3),(1)}
--> 2|f|{(1),(2)}
--> 3|f|{(1),(2),(3)}
--> 4|f|{(1),(2),(3),(4)}
WITH RECURSIVE trip AS (SELECT 1 AS town UNION ALL SELECT trip.* FROM trip WHERE cardinality(seen) < 3) SEARCH DEPTH FIRST BY town SET seen SELECT * FROM trip;
--> town:int4|seen:_record
--> 1|{(1),(1),(1)}
--> 1|{(1),(1)}
--> 1|{(1)}
WITH RECURSIVE trip AS (SELECT 1 AS town UNION ALL SELECT 2 UNION ALL SELECT town + 1 FROM trip WHERE town < 3) SEARCH DEPTH FIRST BY town SET seen SELECT * FROM trip;
--> ERROR 0A000: with a SEARCH or CYCLE clause, the left side of the UNION must be a SELECT
WITH RECURSIVE trip AS (SELECT 1 AS town UNION ALL (SELECT 2 WHERE false UNION ALL SELECT town + 1 FROM trip WHERE town < 3)) SEARCH DEPTH FIRST BY town SET seen SELECT * FROM trip;
--> ERROR 42601: with a SEARCH or CYCLE clause, the right side of the UNION must be a SELECT
CREATE VIEW tour AS WITH RECURSIVE trip AS (SELECT 1 AS town UNION ALL SELECT there FROM trip, road WHERE here = town) SEARCH BREADTH FIRST BY town SET step CYCLE town SET again TO 'y' DEFAULT 'n' USING way SELECT town, again FROM trip;
--> CREATE VIEW
SELECT pg_get_viewdef('tour');
--> pg_get_viewdef:text
-->  WITH RECURSIVE trip AS (\n         SELECT 1 AS town\n        UNION ALL\n         SELECT road.there\n           FROM trip trip_1,\n            road\n          WHERE (road.here = trip_1.town)\n        ) SEARCH BREADTH FIRST BY town SET step CYCLE town SET again TO 'y'::text DEFAULT 'n'::text USING way\n SELECT town,\n    again\n   FROM trip;
TABLE tour;
--> town:int4|again:text
--> 1|n
--> 1|y
--> 2|n
--> 3|n
--> 4|n
WITH RECURSIVE flags (mask) AS (SELECT B'1' UNION SELECT ~mask FROM flags) TABLE flags;
--> ERROR 0A000: could not implement recursive UNION
-- A change that nothing reads runs after the main statement, and of several the last runs first.
CREATE TABLE ticket (number serial, holder text UNIQUE, seat int);
--> CREATE TABLE
WITH a AS (INSERT INTO ticket (holder) VALUES ('a')), b AS (INSERT INTO ticket (holder) VALUES ('b')), c AS (INSERT INTO ticket (holder) VALUES ('c') RETURNING 1) INSERT INTO ticket (holder) SELECT 'main' FROM c;
--> INSERT 0 1
TABLE ticket;
--> number:int4|holder:text|seat:int4
--> 1|c|NULL
--> 2|main|NULL
--> 3|b|NULL
--> 4|a|NULL
WITH late AS (UPDATE ticket SET seat = 1) UPDATE ticket SET seat = 2 WHERE holder = 'a' RETURNING seat;
--> seat:int4
--> 2
--> UPDATE 1
WITH late AS (DELETE FROM ticket WHERE holder = 'a') INSERT INTO ticket (holder) VALUES ('a');
--> ERROR 23505: duplicate key value violates unique constraint "ticket_holder_key"
WITH late AS (DELETE FROM ticket WHERE holder = 'b') SELECT count(*) FROM ticket;
--> count:int8
--> 4
SELECT holder, seat FROM ticket;
--> holder:text|seat:int4
--> a|2
--> c|1
--> main|1
CREATE RULE echo AS ON DELETE TO ticket DO ALSO WITH gone AS (SELECT old.seat) INSERT INTO road SELECT seat FROM gone;
--> ERROR 0A000: cannot refer to OLD within WITH query
CREATE RULE echo AS ON DELETE TO ticket WHERE old.seat > 1 DO ALSO NOTIFY desk;
--> ERROR 42P17: rules with WHERE conditions can only have SELECT, INSERT, UPDATE, or DELETE actions
CREATE RULE echo AS ON DELETE TO ticket DO INSTEAD NOTIFY desk, 'tried';
--> CREATE RULE
DELETE FROM ticket;
--> DELETE 0
WITH gone AS (DELETE FROM ticket) SELECT 1;
--> ERROR 0A000: DO INSTEAD NOTIFY rules are not supported for data-modifying statements in WITH
