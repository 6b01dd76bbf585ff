-- Calls that are replaced by the function's body, and statements that are planned again for their parameters.
CREATE TABLE stock (id int PRIMARY KEY, name text, price numeric);
--> CREATE TABLE
INSERT INTO stock SELECT n, 'part ' || n, nullif(n % 5, 0) FROM generate_series(1, 30000) n;
--> INSERT 0 30000
CREATE FUNCTION gross(price numeric, rate numeric DEFAULT 0.25) RETURNS numeric LANGUAGE sql RETURN gross.price * (1 + $2);
--> CREATE FUNCTION
CREATE FUNCTION or_zero(numeric) RETURNS numeric LANGUAGE sql STRICT AS $$ SELECT coalesce($1, 0); $$;
--> CREATE FUNCTION
CREATE FUNCTION doubled(anyelement) RETURNS anyelement LANGUAGE sql AS $$ SELECT $1 + $1 $$;
--> CREATE FUNCTION
CREATE FUNCTION unless_zero(n int) RETURNS int LANGUAGE sql AS $$ SELECT 1 WHERE n <> 0 $$;
--> CREATE FUNCTION
CREATE FUNCTION rounded(n numeric) RETURNS int LANGUAGE sql AS $$ SELECT n $$;
--> CREATE FUNCTION
CREATE SEQUENCE tickets;
--> CREATE SEQUENCE
SELECT id, gross(price), or_zero(price), doubled(id), doubled(price), unless_zero(id - 1), rounded(gross(price, rate => id)) FROM stock WHERE id IN (1, 5);
--> id:int4|gross:numeric|or_zero:numeric|doubled:int4|doubled:numeric|unless_zero:int4|rounded:int4
--> 1|1.25|1|2|2|NULL|2
--> 5|NULL|NULL|10|NULL|1|NULL
SELECT doubled(nextval('tickets')), doubled(generate_series(1, 2));
--> doubled:int8|doubled:int4
--> 2|2
--> 4|4
SELECT gross(price), doubled(count(*)) FROM stock WHERE id < 20 GROUP BY gross(price);
--> gross:numeric|doubled:int8
--> 1.25|8
--> 2.50|8
--> 3.75|8
--> 5.00|8
--> NULL|6
PREPARE search (text, numeric) AS SELECT count(*) FROM stock WHERE name LIKE $1 AND ($2 IS NULL OR price = $2);
--> PREPARE
EXECUTE search('part 12%', NULL);
--> count:int8
--> 1111
EXECUTE search('%7', 2);
--> count:int8
--> 3000
PREPARE reprice (numeric) AS UPDATE stock SET price = price + 1 WHERE price > $1 AND id % 10000 = 4 RETURNING id, price;
--> PREPARE
EXECUTE reprice(3);
--> id:int4|price:numeric
--> 10004|5
--> 20004|5
--> 4|5
--> UPDATE 3
EXECUTE reprice(9);
--> id:int4|price:numeric
--> UPDATE 0
