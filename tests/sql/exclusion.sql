CREATE TABLE bookings (room int4range, stay daterange, is_cancelled bool DEFAULT false, EXCLUDE USING gist (room WITH =, stay WITH &&) WHERE (NOT is_cancelled));
--> CREATE TABLE
INSERT INTO bookings VALUES ('[1,1]', '[2024-05-01,2024-05-04)'), ('[1,1]', '[2024-05-04,2024-05-06)'), ('[2,2]', '[2024-05-01,2024-05-09)');
--> INSERT 0 3
INSERT INTO bookings VALUES ('[1,1]', '[2024-04-28,2024-05-02)');
--> ERROR 23P01: conflicting key value violates exclusion constraint "bookings_room_stay_excl"
INSERT INTO bookings VALUES ('[2,2]', '[2024-05-01,2024-05-09)');
--> ERROR 23P01: conflicting key value violates exclusion constraint "bookings_room_stay_excl"
INSERT INTO bookings VALUES ('[1,1]', '[2024-04-28,2024-05-02)', true);
--> INSERT 0 1
INSERT INTO bookings VALUES ('[1,1]', 'empty'), ('[1,1]', 'empty'), ('[1,1]', NULL), (NULL, '(,)');
--> INSERT 0 4
UPDATE bookings SET stay = stay;
--> UPDATE 8
UPDATE bookings SET is_cancelled = false WHERE is_cancelled;
--> ERROR 23P01: conflicting key value violates exclusion constraint "bookings_room_stay_excl"
INSERT INTO bookings VALUES ('[2,2]', '[2024-05-02,2024-05-03)'), ('[3,3]', '[2024-05-02,2024-05-03)'), ('[3,3]', '(,)') ON CONFLICT DO NOTHING RETURNING room, stay;
--> room:int4range|stay:daterange
--> [3,4)|[2024-05-02,2024-05-03)
--> INSERT 0 1
INSERT INTO bookings VALUES ('[2,2]', '(,)') ON CONFLICT ON CONSTRAINT bookings_room_stay_excl DO UPDATE SET stay = NULL;
--> ERROR 42809: ON CONFLICT DO UPDATE not supported with exclusion constraints
-- With <>, a cage holds one kind of animal.
CREATE EXTENSION btree_gist;
--> CREATE EXTENSION
CREATE TABLE cages (cage int, animal text, EXCLUDE USING gist (cage WITH =, animal WITH <>));
--> CREATE TABLE
INSERT INTO cages VALUES (1, 'owl'), (1, 'owl'), (2, 'fox');
--> INSERT 0 3
INSERT INTO cages VALUES (2, 'hen');
--> ERROR 23P01: conflicting key value violates exclusion constraint "cages_cage_animal_excl"
-- Existing rows are checked, and a deferred check waits for the commit.
CREATE TABLE plots (id int, area box);
--> CREATE TABLE
INSERT INTO plots VALUES (1, '(0,0),(2,2)'), (2, '(1,1),(3,3)');
--> INSERT 0 2
ALTER TABLE plots ADD EXCLUDE USING gist (area WITH &&);
--> ERROR 23P01: could not create exclusion constraint "plots_area_excl"
ALTER TABLE plots ADD EXCLUDE USING gist (area WITH @>);
--> ERROR 42809: operator @>(box,box) is not commutative
DELETE FROM plots WHERE id = 2;
--> DELETE 1
ALTER TABLE plots ADD CONSTRAINT apart EXCLUDE USING gist (area WITH &&) INITIALLY DEFERRED;
--> ALTER TABLE
BEGIN;
--> BEGIN
INSERT INTO plots VALUES (2, '(1,1),(3,3)');
--> INSERT 0 1
DELETE FROM plots WHERE id = 1;
--> DELETE 1
COMMIT;
--> COMMIT
BEGIN;
--> BEGIN
INSERT INTO plots VALUES (3, '(2,2),(4,4)');
--> INSERT 0 1
COMMIT;
--> ERROR 23P01: conflicting key value violates exclusion constraint "apart"
SELECT * FROM plots;
--> id:int4|area:box
--> 2|(3,3),(1,1)
