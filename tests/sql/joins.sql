-- Joins, subqueries, set operations and common tables.
CREATE TABLE teams (id int PRIMARY KEY, name text, parent int);
--> CREATE TABLE
CREATE TABLE players (id int PRIMARY KEY, team int, name text, goals int);
--> CREATE TABLE
INSERT INTO teams VALUES (1, 'red', NULL), (2, 'blue', 1), (3, 'green', 1), (4, 'grey', 3);
--> INSERT 0 4
INSERT INTO players VALUES (1, 1, 'ann', 4), (2, 1, 'bo', NULL), (3, 2, 'cy', 9), (4, NULL, 'di', 1), (5, 9, 'red', 0);
--> INSERT 0 5
SELECT t.name, p.name FROM teams t FULL JOIN players p ON p.team = t.id AND p.goals > 1;
--> name:text|name:text
--> NULL|bo
--> NULL|di
--> NULL|red
--> blue|cy
--> green|NULL
--> grey|NULL
--> red|ann
SELECT * FROM teams FULL JOIN players USING (name);
--> name:text|id:int4|parent:int4|id:int4|team:int4|goals:int4
--> ann|NULL|NULL|1|1|4
--> blue|2|1|NULL|NULL|NULL
--> bo|NULL|NULL|2|1|NULL
--> cy|NULL|NULL|3|2|9
--> di|NULL|NULL|4|NULL|1
--> green|3|1|NULL|NULL|NULL
--> grey|4|3|NULL|NULL|NULL
--> red|1|NULL|5|9|0
SELECT * FROM teams NATURAL LEFT JOIN players;
--> id:int4|name:text|parent:int4|team:int4|goals:int4
--> 1|red|NULL|NULL|NULL
--> 2|blue|1|NULL|NULL
--> 3|green|1|NULL|NULL
--> 4|grey|3|NULL|NULL
SELECT shared.id, p.goals FROM teams JOIN players p USING (id) AS shared WHERE shared.id < 3;
--> id:int4|goals:int4
--> 1|4
--> 2|NULL
SELECT t.id, s.* FROM teams t LEFT JOIN (SELECT team, 1 AS one, coalesce(goals, 0) AS goals FROM players) s ON s.team = t.id;
--> id:int4|team:int4|one:int4|goals:int4
--> 1|1|1|0
--> 1|1|1|4
--> 2|2|1|9
--> 3|NULL|NULL|NULL
--> 4|NULL|NULL|NULL
SELECT t.id, p FROM teams t LEFT JOIN players p ON p.team = t.id WHERE p.id IS NULL;
--> id:int4|p
--> 3|NULL
--> 4|NULL
SELECT t.id, p.id, u.id FROM teams t LEFT JOIN (players p JOIN teams u ON u.id = p.id) ON p.team = t.id;
--> id:int4|id:int4|id:int4
--> 1|1|1
--> 1|2|2
--> 2|3|3
--> 3|NULL|NULL
--> 4|NULL|NULL
SELECT t.id, p.id FROM teams t RIGHT JOIN players p ON false;
--> id:int4|id:int4
--> NULL|1
--> NULL|2
--> NULL|3
--> NULL|4
--> NULL|5
SELECT t.id, best.* FROM teams t LEFT JOIN LATERAL (SELECT t.name, goals FROM players WHERE team = t.id ORDER BY goals LIMIT 1) best ON true;
--> id:int4|name:text|goals:int4
--> 1|red|4
--> 2|blue|9
--> 3|NULL|NULL
--> 4|NULL|NULL
SELECT id FROM teams t WHERE EXISTS (SELECT FROM players WHERE team = t.id AND goals > t.id);
--> id:int4
--> 1
--> 2
SELECT id FROM teams t WHERE NOT EXISTS (SELECT FROM players WHERE team = t.id);
--> id:int4
--> 3
--> 4
SELECT id FROM teams WHERE id NOT IN (SELECT team FROM players);
--> id:int4
SELECT id, id IN (SELECT team FROM players), id > ALL (SELECT team FROM players WHERE team < 3), (id, name) NOT IN (SELECT team, name FROM players) FROM teams;
--> id:int4|?column?:bool|?column?:bool|?column?:bool
--> 1|t|f|t
--> 2|t|f|t
--> 3|NULL|t|t
--> 4|NULL|t|t
SELECT id, (SELECT count(*) FROM players WHERE team = t.id), (SELECT max(goals) FROM players WHERE team = t.id), ARRAY(SELECT name FROM players WHERE team = t.id ORDER BY 1 DESC) FROM teams t;
--> id:int4|count:int8|max:int4|array:_text
--> 1|2|4|{bo,ann}
--> 2|1|9|{cy}
--> 3|0|NULL|{}
--> 4|0|NULL|{}
SELECT (SELECT name FROM players WHERE team = t.id) FROM teams t;
--> ERROR 21000: more than one row returned by a subquery used as an expression
SELECT id, CASE WHEN id > 1 THEN (SELECT name FROM players WHERE team = t.id) END FROM teams t;
--> id:int4|case:text
--> 1|NULL
--> 2|cy
--> 3|NULL
--> 4|NULL
SELECT team FROM players EXCEPT ALL SELECT id FROM teams;
--> team:int4
--> 1
--> 9
--> NULL
SELECT team FROM players INTERSECT SELECT parent FROM teams;
--> team:int4
--> 1
--> NULL
SELECT 1 UNION SELECT 1.5 UNION ALL SELECT NULL ORDER BY 1 DESC;
--> ?column?:numeric
--> NULL
--> 1.5
--> 1
SELECT goals FROM players ORDER BY team NULLS FIRST OFFSET 1 FETCH FIRST 1 ROW WITH TIES;
--> goals:int4
--> 4
--> NULL
WITH scored AS (SELECT team, sum(goals) AS goals FROM players GROUP BY team) SELECT team FROM scored WHERE goals = (SELECT max(goals) FROM scored);
--> team:int4
--> 2
WITH RECURSIVE tree AS (SELECT id, name FROM teams WHERE parent IS NULL UNION ALL SELECT t.id, tree.name || '/' || t.name FROM teams t JOIN tree ON t.parent = tree.id)
SEARCH DEPTH FIRST BY id SET place SELECT * FROM tree ORDER BY place;
--> id:int4|name:text|place:_record
--> 1|red|{(1)}
--> 2|red/blue|{(1),(2)}
--> 3|red/green|{(1),(3)}
--> 4|red/green/grey|{(1),(3),(4)}
WITH RECURSIVE ring (n) AS (SELECT 0 UNION ALL SELECT (n + 1) % 3 FROM ring) CYCLE n SET looped USING path SELECT * FROM ring;
--> n:int4|looped:bool|path:_record
--> 0|f|{(0)}
--> 0|t|{(0),(1),(2),(0)}
--> 1|f|{(0),(1)}
--> 2|f|{(0),(1),(2)}
WITH RECURSIVE ring (n) AS (SELECT 0 UNION SELECT (n + 1) % 3 FROM ring) SELECT * FROM ring;
--> n:int4
--> 0
--> 1
--> 2
WITH RECURSIVE endless (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM endless) SELECT * FROM endless LIMIT 3;
--> n:int4
--> 1
--> 2
--> 3
WITH gone AS (DELETE FROM players WHERE goals < 2 RETURNING name) SELECT name, (SELECT count(*) FROM players) FROM gone;
--> name:text|count:int8
--> di|5
--> red|5
WITH named AS NOT MATERIALIZED (SELECT id, upper(name) AS name, parent FROM teams) SELECT a.name, b.name FROM named a JOIN named b ON a.parent = b.id;
--> name:text|name:text
--> BLUE|RED
--> GREEN|RED
--> GREY|GREEN
CREATE TABLE visits (team int);
--> CREATE TABLE
INSERT INTO visits VALUES (1), (1), (2), (1);
--> INSERT 0 4
DELETE FROM visits WHERE ctid NOT IN (SELECT min(ctid) FROM visits GROUP BY team) RETURNING team;
--> team:int4
--> 1
--> 1
--> DELETE 2
DELETE FROM teams WHERE ctid = ANY (ARRAY(SELECT ctid FROM teams ORDER BY id DESC LIMIT 2)) RETURNING id;
--> id:int4
--> 3
--> 4
--> DELETE 2
SELECT (WITH own AS (SELECT t.id) SELECT (SELECT id FROM own)) FROM teams t;
--> id:int4
--> 1
--> 2
WITH everyone AS (TABLE players) SELECT (SELECT count(*) FROM everyone), (SELECT max(id) FROM everyone);
--> count:int8|max:int4
--> 3|3
WITH RECURSIVE a (n) AS (SELECT 1 UNION SELECT n FROM b), b (n) AS (SELECT 1 UNION SELECT n FROM a) TABLE a;
--> ERROR 0A000: mutual recursion between WITH items is not implemented
SELECT count(*) FROM teams t JOIN (players t CROSS JOIN visits) j ON j.goals > t.id;
--> count:int8
--> 8
SELECT id FROM teams t WHERE EXISTS (SELECT FROM players WHERE team = t.id AND NOT EXISTS (SELECT FROM teams WHERE parent = t.id));
--> id:int4
--> 2
