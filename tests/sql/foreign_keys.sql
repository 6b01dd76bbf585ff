CREATE TABLE teams (id int PRIMARY KEY, name text);
--> CREATE TABLE
CREATE TABLE players (id int PRIMARY KEY, team bigint REFERENCES teams);
--> CREATE TABLE
INSERT INTO teams VALUES (1, 'a'), (2, 'b'), (3, 'c');
--> INSERT 0 3
INSERT INTO players VALUES (1, 1), (2, NULL), (3, 2);
--> INSERT 0 3
INSERT INTO players VALUES (4, 9);
--> ERROR 23503: insert or update on table "players" violates foreign key constraint "players_team_fkey"
UPDATE players SET team = 9 WHERE id = 1;
--> ERROR 23503: insert or update on table "players" violates foreign key constraint "players_team_fkey"
DELETE FROM teams WHERE id = 1;
--> ERROR 23503: update or delete on table "teams" violates foreign key constraint "players_team_fkey" on table "players"
UPDATE teams SET id = 7 WHERE id = 1;
--> ERROR 23503: update or delete on table "teams" violates foreign key constraint "players_team_fkey" on table "players"
UPDATE teams SET name = 'x';
--> UPDATE 3
DELETE FROM teams WHERE id = 3;
--> DELETE 1

-- Actions.
CREATE TABLE owners (id int PRIMARY KEY);
--> CREATE TABLE
CREATE TABLE cascading (id int PRIMARY KEY, owner int REFERENCES owners ON DELETE CASCADE ON UPDATE CASCADE);
--> CREATE TABLE
CREATE TABLE deeper (parent int REFERENCES cascading ON DELETE CASCADE);
--> CREATE TABLE
CREATE TABLE nulling (owner int REFERENCES owners ON DELETE SET NULL ON UPDATE SET NULL);
--> CREATE TABLE
CREATE TABLE defaulting (owner int DEFAULT 4 REFERENCES owners ON DELETE SET DEFAULT);
--> CREATE TABLE
CREATE TABLE restricting (owner int REFERENCES owners ON DELETE RESTRICT);
--> CREATE TABLE
INSERT INTO owners VALUES (1), (2), (3), (4), (5);
--> INSERT 0 5
INSERT INTO cascading VALUES (10, 1), (20, 2);
--> INSERT 0 2
INSERT INTO deeper VALUES (10), (20);
--> INSERT 0 2
INSERT INTO nulling VALUES (1), (2), (3);
--> INSERT 0 3
INSERT INTO defaulting VALUES (1), (3);
--> INSERT 0 2
INSERT INTO restricting VALUES (5);
--> INSERT 0 1
DELETE FROM owners WHERE id = 1;
--> DELETE 1
UPDATE owners SET id = 22 WHERE id = 2;
--> UPDATE 1
DELETE FROM owners WHERE id = 4;
--> ERROR 23503: update or delete on table "owners" violates foreign key constraint "defaulting_owner_fkey" on table "defaulting"
DELETE FROM owners WHERE id = 5;
--> ERROR 23001: update or delete on table "owners" violates RESTRICT setting of foreign key constraint "restricting_owner_fkey" on table "restricting"
SELECT * FROM cascading;
--> id:int4|owner:int4
--> 20|22
SELECT * FROM deeper;
--> parent:int4
--> 20
SELECT * FROM nulling;
--> owner:int4
--> 3
--> NULL
--> NULL
SELECT * FROM defaulting;
--> owner:int4
--> 3
--> 4

-- A statement is checked as a whole, and a deferred key at the commit.
CREATE TABLE nodes (id int PRIMARY KEY, parent int REFERENCES nodes DEFERRABLE);
--> CREATE TABLE
INSERT INTO nodes VALUES (1, 2), (2, 1);
--> INSERT 0 2
BEGIN;
--> BEGIN
SET CONSTRAINTS ALL DEFERRED;
--> SET CONSTRAINTS
INSERT INTO nodes VALUES (3, 4), (5, 6);
--> INSERT 0 2
INSERT INTO nodes VALUES (4, NULL);
--> INSERT 0 1
DELETE FROM nodes WHERE id IN (1, 5);
--> DELETE 2
INSERT INTO nodes VALUES (1, NULL);
--> INSERT 0 1
COMMIT;
--> COMMIT
BEGIN;
--> BEGIN
SET CONSTRAINTS ALL DEFERRED;
--> SET CONSTRAINTS
INSERT INTO nodes VALUES (7, 8);
--> INSERT 0 1
COMMIT;
--> ERROR 23503: insert or update on table "nodes" violates foreign key constraint "nodes_parent_fkey"
INSERT INTO nodes SELECT n, n + 1 FROM generate_series(10, 9000) n;
--> ERROR 23503: insert or update on table "nodes" violates foreign key constraint "nodes_parent_fkey"
INSERT INTO nodes SELECT n, least(n + 1, 9000) FROM generate_series(10, 9000) n;
--> INSERT 0 8991
DELETE FROM nodes WHERE id < 10;
--> DELETE 4

-- Several columns, and keys added later.
CREATE TABLE cells (x int, y int, PRIMARY KEY (x, y));
--> CREATE TABLE
CREATE TABLE marks (y int, x int);
--> CREATE TABLE
INSERT INTO cells VALUES (1, 2);
--> INSERT 0 1
INSERT INTO marks VALUES (2, 1), (NULL, 5), (NULL, NULL);
--> INSERT 0 3
ALTER TABLE marks ADD FOREIGN KEY (x, y) REFERENCES cells MATCH FULL;
--> ERROR 23503: insert or update on table "marks" violates foreign key constraint "marks_x_y_fkey"
ALTER TABLE marks ADD FOREIGN KEY (y, x) REFERENCES cells;
--> ERROR 23503: insert or update on table "marks" violates foreign key constraint "marks_y_x_fkey"
ALTER TABLE marks ADD FOREIGN KEY (x, y) REFERENCES cells ON DELETE SET NULL (y);
--> ALTER TABLE
DELETE FROM cells;
--> DELETE 1
SELECT * FROM marks;
--> y:int4|x:int4
--> NULL|1
--> NULL|5
--> NULL|NULL
