-- Queries that want few rows of many, and are planned to read no more than those.
CREATE TABLE authors (id int PRIMARY KEY, name text, country int);
--> CREATE TABLE
CREATE TABLE books (id int PRIMARY KEY, author int, pages int);
--> CREATE TABLE
CREATE TABLE drafts (author int, number int, PRIMARY KEY (author, number));
--> CREATE TABLE
INSERT INTO authors SELECT n, 'author ' || n, n % 7 FROM generate_series(1, 1000) n;
--> INSERT 0 1000
INSERT INTO books SELECT n, nullif(n % 900, 5), n % 13 FROM generate_series(1, 5000) n;
--> INSERT 0 5000
INSERT INTO drafts SELECT n / 2500, n FROM generate_series(1, 6000) n;
--> INSERT 0 6000
CREATE INDEX ON books (author);
--> CREATE INDEX
SELECT author, count(*), sum(pages), count(DISTINCT pages) FROM books GROUP BY 1 ORDER BY 1 LIMIT 7;
--> author:int4|count:int8|sum:int8|count:int8
--> 0|5|32|5
--> 1|6|25|6
--> 2|6|31|6
--> 3|6|37|6
--> 4|6|30|6
--> 6|6|42|6
--> 7|6|35|6
SELECT author, array_agg(id ORDER BY id) FROM books GROUP BY 1 ORDER BY 1 DESC LIMIT 2;
--> author:int4|array_agg:_int4
--> NULL|{5,905,1805,2705,3605,4505}
--> 899|{899,1799,2699,3599,4499}
SELECT author, sum(pages) FROM books GROUP BY 1 HAVING sum(pages) > 40 ORDER BY 1 LIMIT 3 OFFSET 2;
--> author:int4|sum:int8
--> 9|47
--> 19|42
--> 21|41
SELECT author, count(*), max(number) FROM drafts GROUP BY 1 ORDER BY 1 DESC LIMIT 5;
--> author:int4|count:int8|max:int4
--> 2|1001|6000
--> 1|2500|4999
--> 0|2499|2499
SELECT * FROM (SELECT author, number % 2, count(*) FROM drafts GROUP BY 1, 2 ORDER BY 1 LIMIT 4) d;
--> author:int4|?column?:int4|count:int8
--> 0|0|1249
--> 0|1|1250
--> 1|0|1250
--> 1|1|1250
SELECT a.id, a.name, count(b.id) FROM authors a LEFT JOIN books b ON b.author = a.id GROUP BY a.id ORDER BY a.id LIMIT 6;
--> id:int4|name:text|count:int8
--> 1|author 1|6
--> 2|author 2|6
--> 3|author 3|6
--> 4|author 4|6
--> 5|author 5|0
--> 6|author 6|6
SELECT DISTINCT author FROM books ORDER BY 1 DESC LIMIT 3;
--> author:int4
--> NULL
--> 899
--> 898
SELECT count(*) FROM (SELECT FROM books JOIN authors a ON a.id = author LIMIT 4) first;
--> count:int8
--> 4
SELECT EXISTS (SELECT FROM books JOIN authors a ON a.id = author WHERE pages = 3), EXISTS (SELECT FROM books JOIN authors a ON a.id = author AND pages > a.id + 20);
--> exists:bool|exists:bool
--> t|f
SELECT * FROM authors LEFT JOIN (SELECT author, sum(pages) FROM books GROUP BY 1) b ON author = id AND sum > 30 ORDER BY id LIMIT 6;
--> id:int4|name:text|country:int4|author:int4|sum:int8
--> 1|author 1|1|NULL|NULL
--> 2|author 2|2|2|31
--> 3|author 3|3|3|37
--> 4|author 4|4|NULL|NULL
--> 5|author 5|5|NULL|NULL
--> 6|author 6|6|6|42
SELECT * FROM authors a LEFT JOIN (books b JOIN authors c ON c.id = b.pages) ON b.author = a.id AND c.country > 2 WHERE a.id IN (4, 5);
--> id:int4|name:text|country:int4|id:int4|author:int4|pages:int4|id:int4|name:text|country:int4
--> 4|author 4|4|1804|4|10|10|author 10|3
--> 4|author 4|4|3604|4|3|3|author 3|3
--> 4|author 4|4|4504|4|6|6|author 6|6
--> 4|author 4|4|4|4|4|4|author 4|4
--> 5|author 5|5|NULL|NULL|NULL|NULL|NULL|NULL
SELECT * FROM authors a JOIN (SELECT author, pages FROM books UNION ALL SELECT id, country FROM authors) w ON w.author = a.id WHERE a.name = 'author 9';
--> id:int4|name:text|country:int4|author:int4|pages:int4
--> 9|author 9|2|9|11
--> 9|author 9|2|9|12
--> 9|author 9|2|9|2
--> 9|author 9|2|9|2
--> 9|author 9|2|9|5
--> 9|author 9|2|9|8
--> 9|author 9|2|9|9
SELECT sum((SELECT count(*) FROM books WHERE author = a.id)), count((SELECT max(pages) FROM books WHERE author = a.id)) FROM authors a;
--> sum:numeric|count:int8
--> 4989|898
SELECT count(*) FROM drafts WHERE (author, number) IN (
  (0, 0), (1, 150), (2, 300), (0, 450), (1, 600), (2, 750), (0, 900), (1, 1050), (2, 1200), (0, 1350), (1, 1500), (2, 1650),
  (0, 1800), (1, 1950), (2, 2100), (0, 2250), (1, 2400), (2, 2550), (0, 2700), (1, 2850), (2, 3000), (0, 3150), (1, 3300), (2, 3450),
  (0, 3600), (1, 3750), (2, 3900), (0, 4050), (1, 4200), (2, 4350), (0, 4500), (1, 4650), (2, 4800), (0, 4950), (1, 5100), (2, 5250)
);
--> count:int8
--> 11
SELECT id, row_number() OVER w, rank() OVER w, lag(pages, 2) OVER w FROM books WINDOW w AS (ORDER BY id DESC) ORDER BY id DESC OFFSET 2 LIMIT 3;
--> id:int4|row_number:int8|rank:int8|lag:int4
--> 4998|3|3|8
--> 4997|4|4|7
--> 4996|5|5|6
SELECT pages, sum(id) OVER (ORDER BY pages), dense_rank() OVER (ORDER BY pages) FROM books ORDER BY pages LIMIT 2;
--> pages:int4|sum:int8|dense_rank:int8
--> 0|960960|1
--> 0|960960|1
SELECT id, sum(pages) OVER (ORDER BY id ROWS 1 PRECEDING), lag(id, -1) OVER (ORDER BY id) FROM books ORDER BY id LIMIT 3;
--> id:int4|sum:int8|lag:int4
--> 1|1|2
--> 2|3|3
--> 3|5|4
SELECT id, last_value(id) OVER (ORDER BY id ROWS BETWEEN CURRENT ROW AND 2 FOLLOWING) FROM books ORDER BY id LIMIT 2;
--> id:int4|last_value:int4
--> 1|3
--> 2|4
SELECT author, id, count(*) OVER w, lead(id) OVER w, cume_dist() OVER w FROM books WINDOW w AS (PARTITION BY author ORDER BY id) ORDER BY author, id LIMIT 7;
--> author:int4|id:int4|count:int8|lead:int4|cume_dist:float8
--> 0|900|1|1800|0.2
--> 0|1800|2|2700|0.4
--> 0|2700|3|3600|0.6
--> 0|3600|4|4500|0.8
--> 0|4500|5|NULL|1
--> 1|1|1|901|0.16666666666666666
--> 1|901|2|1801|0.3333333333333333
SELECT id, count(*) OVER () FROM books ORDER BY id LIMIT 1;
--> id:int4|count:int8
--> 1|5000
SELECT id, row_number() OVER (ORDER BY id) FROM books ORDER BY id DESC LIMIT 2;
--> id:int4|row_number:int8
--> 5000|5000
--> 4999|4999
SELECT row_number() OVER () FROM books LIMIT 2;
--> row_number:int8
--> 1
--> 2
-- An index that gives only the first of the keys.
CREATE TABLE posts (id int PRIMARY KEY, at timestamptz, local timestamp, day date);
--> CREATE TABLE
INSERT INTO posts SELECT n, at, at AT TIME ZONE 'UTC', at FROM generate_series(1, 4000) n, LATERAL (SELECT timestamptz '2024-03-01 00:00Z' + n / 3 * interval '30 min' AS at) a;
--> INSERT 0 4000
INSERT INTO posts SELECT n FROM generate_series(-70, -1) n;
--> INSERT 0 70
INSERT INTO posts VALUES (0, 'infinity', '-infinity', '5000000-01-01');
--> INSERT 0 1
CREATE INDEX ON posts (at);
--> CREATE INDEX
CREATE INDEX ON posts (local);
--> CREATE INDEX
CREATE INDEX ON posts (day);
--> CREATE INDEX
SELECT id FROM posts ORDER BY at, id DESC LIMIT 4 OFFSET 3;
--> id:int4
--> 4
--> 3
--> 8
--> 7
SELECT id FROM posts ORDER BY at DESC, id LIMIT 3;
--> id:int4
--> -70
--> -69
--> -68
SELECT id FROM posts ORDER BY at DESC, id % 5, id LIMIT 3 OFFSET 69;
--> id:int4
--> -5
--> 0
--> 4000
SELECT a.id, b.id FROM posts a LEFT JOIN posts b ON b.at = a.at WHERE a.id > -2 ORDER BY a.id, b.id DESC LIMIT 5;
--> id:int4|id:int4
--> -1|NULL
--> 0|0
--> 1|2
--> 1|1
--> 2|2
SELECT count(*) FROM (SELECT FROM posts ORDER BY at DESC FETCH FIRST ROW WITH TIES) p;
--> count:int8
--> 70
-- Keys compared with another type of moment, around a change of offset.
SET TimeZone = 'America/New_York';
--> SET
SET enable_indexscan = off;
--> SET
SET enable_bitmapscan = off;
--> SET
SELECT count(*), min(id), max(id) FROM posts WHERE at >= date '2024-03-10' AND date '2024-03-11' > at;
--> count:int8|min:int4|max:int4
--> 138|1326|1463
SELECT count(*), min(id), max(id) FROM posts WHERE local > timestamptz '2024-03-10 07:00Z' AND local <= timestamptz '2024-03-10 07:30Z';
--> count:int8|min:int4|max:int4
--> 6|1311|1319
SELECT count(*), min(id), max(id) FROM posts WHERE local = timestamptz '2024-03-10 07:30Z';
--> count:int8|min:int4|max:int4
--> 6|1311|1319
SELECT count(*), min(id), max(id) FROM posts WHERE day > timestamptz '2024-03-26 03:00Z';
--> count:int8|min:int4|max:int4
--> 402|0|4000
SELECT count(*), min(id), max(id) FROM posts WHERE day <= timestamp '2024-03-02 00:00';
--> count:int8|min:int4|max:int4
--> 287|1|287
SELECT count(*), min(id), max(id) FROM posts WHERE at > date '5000000-01-01' OR local <= date '-infinity';
--> count:int8|min:int4|max:int4
--> 1|0|0
SELECT (SELECT count(*) FROM posts WHERE at > date '5000000-01-01'), (SELECT count(*) FROM posts WHERE local <= date '-infinity'), (SELECT count(*) FROM posts WHERE day < timestamptz 'infinity');
--> count:int8|count:int8|count:int8
--> 1|1|4001
SELECT d::date, count(id) FROM generate_series(timestamp '2024-03-09', '2024-03-11', '1 day') d LEFT JOIN posts ON at >= d AND at < d + interval '1 day' GROUP BY 1;
--> d:date|count:int8
--> 2024-03-09|144
--> 2024-03-10|138
--> 2024-03-11|144
-- Range partitions one after another, and text in a language's order.
CREATE TABLE readings (at int, device int, name text COLLATE "en-x-icu") PARTITION BY RANGE (at);
--> CREATE TABLE
CREATE TABLE late (name text COLLATE "en-x-icu", device int, at int);
--> CREATE TABLE
ALTER TABLE readings ATTACH PARTITION late FOR VALUES FROM (2000) TO (MAXVALUE);
--> ALTER TABLE
CREATE TABLE early PARTITION OF readings FOR VALUES FROM (MINVALUE) TO (3);
--> CREATE TABLE
CREATE TABLE middle PARTITION OF readings FOR VALUES FROM (3) TO (2000);
--> CREATE TABLE
INSERT INTO readings SELECT n / 3, n % 1500, CASE n % 3 WHEN 0 THEN upper(md5(n::text)) WHEN 1 THEN md5(n::text) END FROM generate_series(1, 6008) n;
--> INSERT 0 6008
CREATE INDEX ON readings (at);
--> CREATE INDEX
CREATE INDEX ON readings (device, at);
--> CREATE INDEX
SELECT at FROM readings ORDER BY at LIMIT 4 OFFSET 6;
--> at:int4
--> 2
--> 2
--> 3
--> 3
SELECT at, device FROM readings ORDER BY at DESC, device LIMIT 4 OFFSET 7;
--> at:int4|device:int4
--> 2000|1
--> 2000|2
--> 1999|1497
--> 1999|1498
SELECT d, r.at FROM generate_series(7, 10) d, LATERAL (SELECT at FROM readings WHERE device = d ORDER BY at DESC LIMIT 2) r;
--> d:int4|at:int4
--> 10|1003
--> 10|1503
--> 7|1502
--> 7|2002
--> 8|1502
--> 8|2002
--> 9|1003
--> 9|1503
SELECT at FROM (SELECT at FROM late UNION ALL SELECT at + 2000 FROM early) r ORDER BY at LIMIT 4 OFFSET 3;
--> at:int4
--> 2000
--> 2000
--> 2001
--> 2001
SELECT name FROM (SELECT name FROM readings OFFSET 0) r WHERE name > 'f' OR name IS NULL OR name < 'b' ORDER BY name DESC NULLS LAST LIMIT 4;
--> name:text
--> ffeed84c7cb1ae7bf4ec4bd78275bb98
--> ffedf5be3a86e2ee281d54cdc97bc1cf
--> ffd52f3c7e12435a724a8f30fddadd9c
--> FFD2257B586A72D1FA75F4BA2AD914E6
SELECT name, at FROM (SELECT name, at FROM readings OFFSET 0) r ORDER BY left(name, 1), at DESC, name LIMIT 3;
--> name:text|at:int4
--> 077FD57E57AAB32087B0466FE6EBCCA8|1999
--> 0cb82dbdcda47e2ad7b7aaf69573906e|1994
--> 094366EAA7A4B5D7F9ED227F212B3649|1987
SELECT name, at FROM (SELECT name, at FROM readings OFFSET 0) r ORDER BY name DESC, at LIMIT 3;
--> name:text|at:int4
--> NULL|0
--> NULL|1
--> NULL|2
SELECT at FROM middle WHERE at > 1990 OR device = 700 ORDER BY at LIMIT 2;
--> at:int4
--> 233
--> 733
