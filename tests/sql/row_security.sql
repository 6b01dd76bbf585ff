CREATE ROLE north;
--> CREATE ROLE
CREATE ROLE south;
--> CREATE ROLE
CREATE TABLE orders (id int PRIMARY KEY, region text DEFAULT current_user, total int CHECK (total >= 0));
--> CREATE TABLE
INSERT INTO orders VALUES (1, 'north', 10), (2, 'south', 0), (3, 'north', 5000);
--> INSERT 0 3
CREATE TABLE lines (order_id int REFERENCES orders ON DELETE CASCADE);
--> CREATE TABLE
CREATE VIEW all_orders AS SELECT * FROM orders;
--> CREATE VIEW
CREATE VIEW my_orders WITH (security_invoker) AS SELECT * FROM orders;
--> CREATE VIEW
GRANT ALL ON orders, lines, all_orders, my_orders TO north, south;
--> GRANT
ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
--> ALTER TABLE
SET ROLE north;
--> SET
SELECT * FROM orders;
--> id:int4|region:text|total:int4
INSERT INTO orders VALUES (4);
--> ERROR 42501: new row violates row-level security policy for table "orders"
RESET ROLE;
--> RESET
CREATE POLICY by_region ON orders USING (region = current_user);
--> CREATE POLICY
CREATE POLICY small ON orders AS RESTRICTIVE FOR UPDATE TO north USING (total < 1000);
--> CREATE POLICY
SET ROLE north;
--> SET
PREPARE ids AS SELECT id FROM orders;
--> PREPARE
EXECUTE ids;
--> id:int4
--> 1
--> 3
SET ROLE south;
--> SET
EXECUTE ids;
--> id:int4
--> 2
SET ROLE north;
--> SET
-- A hidden row reaches no condition of the user's.
SELECT id FROM orders WHERE 100 / total > 1;
--> id:int4
--> 1
SELECT id FROM orders WHERE id = 2;
--> id:int4
SELECT id FROM orders FOR UPDATE;
--> id:int4
--> 1
SELECT (SELECT count(*) FROM all_orders), (SELECT count(*) FROM my_orders);
--> count:int8|count:int8
--> 3|2
UPDATE orders SET total = total + 1 WHERE 100 / total >= 0 RETURNING id;
--> id:int4
--> 1
--> UPDATE 1
UPDATE orders SET total = 2000;
--> ERROR 42501: new row violates row-level security policy "small" for table "orders"
UPDATE orders SET region = 'south';
--> ERROR 42501: new row violates row-level security policy for table "orders"
DELETE FROM orders WHERE id = 2;
--> DELETE 0
INSERT INTO orders VALUES (4) RETURNING *;
--> id:int4|region:text|total:int4
--> 4|north|NULL
--> INSERT 0 1
-- Policies come before constraints.
INSERT INTO orders VALUES (2, 'south', 1);
--> ERROR 42501: new row violates row-level security policy for table "orders"
INSERT INTO orders VALUES (5, 'south', -1);
--> ERROR 42501: new row violates row-level security policy for table "orders"
INSERT INTO orders VALUES (2, 'south', 1) ON CONFLICT DO NOTHING;
--> ERROR 42501: new row violates row-level security policy for table "orders"
INSERT INTO orders VALUES (2) ON CONFLICT DO NOTHING;
--> INSERT 0 0
INSERT INTO orders VALUES (2) ON CONFLICT (id) DO UPDATE SET total = 1 / orders.total;
--> ERROR 42501: new row violates row-level security policy (USING expression) for table "orders"
INSERT INTO orders VALUES (1) ON CONFLICT (id) DO UPDATE SET total = 7 RETURNING *;
--> id:int4|region:text|total:int4
--> 1|north|7
--> INSERT 0 1
MERGE INTO orders USING (VALUES (3)) v (id) ON orders.id = v.id WHEN MATCHED THEN UPDATE SET total = 1;
--> ERROR 42501: target row violates row-level security policy "small" (USING expression) for table "orders"
MERGE INTO orders USING (VALUES (2)) v (id) ON orders.id = v.id WHEN MATCHED THEN DELETE;
--> MERGE 0
SET row_security = off;
--> SET
SELECT * FROM orders;
--> ERROR 42501: query would be affected by row-level security policy for table "orders"
RESET row_security;
--> RESET
-- Foreign keys see every row, even where the owner does not.
RESET ROLE;
--> RESET
ALTER TABLE orders OWNER TO south;
--> ALTER TABLE
SET ROLE south;
--> SET
SELECT count(*) FROM orders;
--> count:int8
--> 4
ALTER TABLE orders FORCE ROW LEVEL SECURITY;
--> ALTER TABLE
SELECT count(*) FROM orders;
--> count:int8
--> 1
BEGIN ISOLATION LEVEL REPEATABLE READ;
--> BEGIN
INSERT INTO lines VALUES (1), (2);
--> INSERT 0 2
COMMIT;
--> COMMIT
DELETE FROM orders;
--> DELETE 1
SELECT * FROM lines;
--> order_id:int4
--> 1
RESET ROLE;
--> RESET
ALTER ROLE south BYPASSRLS;
--> ALTER ROLE
SET ROLE south;
--> SET
SELECT count(*) FROM orders;
--> count:int8
--> 3
RESET ROLE;
--> RESET
CREATE POLICY circular ON orders USING (id IN (SELECT id FROM orders));
--> CREATE POLICY
SET ROLE north;
--> SET
SELECT * FROM orders;
--> ERROR 42P17: infinite recursion detected in policy for relation "orders"
RESET ROLE;
--> RESET
DROP POLICY circular ON orders;
--> DROP POLICY
ALTER TABLE orders DROP region;
--> ERROR 2BP01: cannot drop column region of table orders because other objects depend on it
DROP OWNED BY north, south CASCADE;
--> NOTICE 00000: drop cascades to 3 other objects
--> DROP OWNED
DROP ROLE north, south;
--> DROP ROLE
