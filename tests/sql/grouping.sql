-- Aggregates and grouping sets.
CREATE TABLE sales (id int PRIMARY KEY, region text, item text, units int, price numeric(6,2));
--> CREATE TABLE
INSERT INTO sales VALUES (1, 'east', 'pen', 3, 1.50), (2, 'east', 'ink', 1, 9.00), (3, 'west', 'pen', 3, 1.25), (4, 'west', NULL, NULL, 4.00), (5, 'east', 'pen', 7, NULL);
--> INSERT 0 5
SELECT region, item, grouping(region, item), sum(units), count(*) FROM sales GROUP BY ROLLUP (region, item);
--> region:text|item:text|grouping:int4|sum:int8|count:int8
--> NULL|NULL|3|14|5
--> east|NULL|1|11|3
--> east|ink|0|1|1
--> east|pen|0|10|2
--> west|NULL|0|NULL|1
--> west|NULL|1|3|2
--> west|pen|0|3|1
SELECT region, item, count(DISTINCT units), array_agg(id ORDER BY id DESC) FROM sales GROUP BY CUBE (region, item);
--> region:text|item:text|count:int8|array_agg:_int4
--> NULL|NULL|0|{4}
--> NULL|NULL|3|{5,4,3,2,1}
--> NULL|ink|1|{2}
--> NULL|pen|2|{5,3,1}
--> east|NULL|3|{5,2,1}
--> east|ink|1|{2}
--> east|pen|2|{5,1}
--> west|NULL|0|{4}
--> west|NULL|1|{4,3}
--> west|pen|1|{3}
SELECT region, item, units, count(*) FROM sales GROUP BY region, GROUPING SETS ((item, units), (), item, ROLLUP ((item, units)));
--> region:text|item:text|units:int4|count:int8
--> east|NULL|NULL|3
--> east|NULL|NULL|3
--> east|ink|1|1
--> east|ink|1|1
--> east|ink|NULL|1
--> east|pen|3|1
--> east|pen|3|1
--> east|pen|7|1
--> east|pen|7|1
--> east|pen|NULL|2
--> west|NULL|NULL|1
--> west|NULL|NULL|1
--> west|NULL|NULL|1
--> west|NULL|NULL|2
--> west|NULL|NULL|2
--> west|pen|3|1
--> west|pen|3|1
--> west|pen|NULL|1
SELECT region, item, count(*) FROM sales GROUP BY DISTINCT ROLLUP (region, item), ROLLUP (region);
--> region:text|item:text|count:int8
--> NULL|NULL|5
--> east|NULL|3
--> east|ink|1
--> east|pen|2
--> west|NULL|1
--> west|NULL|2
--> west|pen|1
SELECT count(*), sum(units) FROM sales WHERE false GROUP BY GROUPING SETS ((), (), region);
--> count:int8|sum:int8
--> 0|NULL
--> 0|NULL
SELECT region, count(*) FROM sales GROUP BY ROLLUP (region) HAVING region IS NULL;
--> region:text|count:int8
--> NULL|5
SELECT region, count(*) FROM sales GROUP BY ROLLUP (region) HAVING grouping(region) = 0 ORDER BY grouping(region), 2;
--> region:text|count:int8
--> west|2
--> east|3
SELECT * FROM (SELECT 1 AS one, region, count(*) FROM (SELECT 'x' AS region FROM sales) s GROUP BY CUBE (1, 2)) g WHERE one IS NULL;
--> one:int4|region:text|count:int8
--> NULL|NULL|5
--> NULL|x|5
SELECT units + 1 AS next, upper(region), sum(sum(id)) OVER () FROM sales GROUP BY GROUPING SETS (next, upper(region));
--> next:int4|upper:text|sum:numeric
--> 2|NULL|30
--> 4|NULL|30
--> 8|NULL|30
--> NULL|EAST|30
--> NULL|NULL|30
--> NULL|WEST|30
SELECT region, (SELECT grouping(region) + max(s.id)) FROM sales s GROUP BY ROLLUP (region);
--> region:text|?column?:int4
--> NULL|6
--> east|5
--> west|4
SELECT grouping(item) FROM sales GROUP BY region;
--> ERROR 42803: arguments to GROUPING must be grouping expressions of the associated query level
SELECT id, item FROM sales GROUP BY id;
--> id:int4|item:text
--> 1|pen
--> 2|ink
--> 3|pen
--> 4|NULL
--> 5|pen
SELECT id, item FROM sales GROUP BY ROLLUP (id);
--> ERROR 42803: column "sales.item" must appear in the GROUP BY clause or be used in an aggregate function
SELECT item FROM sales GROUP BY region;
--> ERROR 42803: column "sales.item" must appear in the GROUP BY clause or be used in an aggregate function
SELECT (SELECT item) FROM sales GROUP BY region;
--> ERROR 42803: subquery uses ungrouped column "sales.item" from outer query
SELECT units % 2, count(*) FROM sales GROUP BY units % 2 ORDER BY units % 2 DESC;
--> ?column?:int4|count:int8
--> NULL|1
--> 1|4
SELECT count(*) FROM sales GROUP BY region ORDER BY region;
--> count:int8
--> 3
--> 2
SELECT 1 FROM sales HAVING true;
--> ?column?:int4
--> 1
SELECT 1 FROM sales HAVING min(id) > 1;
--> ?column?:int4
SELECT region, count(*) FILTER (WHERE units > 1), string_agg(DISTINCT item, ',' ORDER BY item DESC), sum(DISTINCT units), avg(price) FROM sales GROUP BY 1;
--> region:text|count:int8|string_agg:text|sum:int8|avg:numeric
--> east|2|pen,ink|11|5.2500000000000000
--> west|1|pen|3|2.6250000000000000
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY units), percentile_disc(ARRAY[0.1, 0.9]) WITHIN GROUP (ORDER BY price DESC),
  mode() WITHIN GROUP (ORDER BY item), rank(3) WITHIN GROUP (ORDER BY units), dense_rank('pen', 7) WITHIN GROUP (ORDER BY item, units)
FROM sales;
--> percentile_cont:float8|percentile_disc:_numeric|mode:text|rank:int8|dense_rank:int8
--> 3|{9.00,1.25}|pen|2|3
SELECT share, percentile_disc(share) WITHIN GROUP (ORDER BY id) FROM sales, (VALUES (0.0), (0.5)) v (share) GROUP BY share;
--> share:numeric|percentile_disc:int4
--> 0.0|1
--> 0.5|3
SELECT rank(3) WITHIN GROUP (ORDER BY units), percentile_cont(0.5) WITHIN GROUP (ORDER BY units) FROM sales WHERE false;
--> rank:int8|percentile_cont:float8
--> 1|NULL
SELECT (SELECT max(s.units)) FROM sales s;
--> max:int4
--> 7
SELECT region FROM sales s GROUP BY region HAVING EXISTS (SELECT FROM sales WHERE id = sum(s.units));
--> region:text
--> west
SELECT min(id), max(id) FROM sales WHERE id > 1;
--> min:int4|max:int4
--> 2|5
SELECT sum(count(*)) FROM sales;
--> ERROR 42803: aggregate function calls cannot be nested
SELECT DISTINCT ON (region) region, id FROM sales ORDER BY region, price DESC NULLS LAST;
--> region:text|id:int4
--> east|2
--> west|4
SELECT DISTINCT region, units FROM sales;
--> region:text|units:int4
--> east|1
--> east|3
--> east|7
--> west|3
--> west|NULL
SELECT DISTINCT ON (region) id FROM sales ORDER BY id;
--> ERROR 42P10: SELECT DISTINCT ON expressions must match initial ORDER BY expressions
SELECT (SELECT max(id) FROM sales WHERE region = s.region), count(*) FROM sales s GROUP BY (SELECT max(id) FROM sales WHERE region = s.region);
--> max:int4|count:int8
--> 4|2
--> 5|3
SELECT DISTINCT EXISTS (SELECT FROM sales WHERE id = s.units) FROM sales s ORDER BY EXISTS (SELECT FROM sales WHERE id = s.units);
--> exists:bool
--> f
--> t
SELECT region, region FROM sales GROUP BY GROUPING SETS (1, 2);
--> region:text|region:text
--> NULL|east
--> NULL|west
--> east|NULL
--> west|NULL
SELECT units, rank(units) WITHIN GROUP (ORDER BY id) FROM sales GROUP BY ROLLUP (units);
--> units:int4|rank:int8
--> 1|1
--> 3|2
--> 7|2
--> NULL|2
--> NULL|6
SELECT 1 FROM sales WHERE 1 / (id - 1) = 1 HAVING true;
--> ?column?:int4
--> 1
SELECT max((units, id)), min(s) FROM sales s;
--> max:record|min:record
--> (,4)|(1,east,pen,3,1.50)
