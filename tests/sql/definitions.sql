-- pg_get_viewdef and its kin write stored SQL in PostgreSQL's layout, with the casts that binding adds.
create table t(a int, b text, c varchar(10), d numeric, e timestamptz, f int[], g jsonb, h bool, i bigint, j date, k
    float8);
--> CREATE TABLE
create table u(a int, x text, y smallint);
--> CREATE TABLE
create view v1 as select a+1*2 as p, (a+1)*2 q, a-(i-1) r, -a s, b||c||a t, c like 'x%' u, b similar to 'a' v, not h
    and (a>1 or a<0) w, a is distinct from i x, a is not distinct from 3 y, h is not true z from t;
--> CREATE VIEW
create view v2 as select a::text a1, '1'::int a2, 1::bigint a3, 1.5::numeric(4,1) a4, 'x'::varchar(3) a5, null::int
    a6, null a7, 'x' a8, (a+1)::numeric a9, d::int::text b1, array[1,2.5] b2, array['a']::varchar[] b3, '{}'::int[] b4,
    f[1] b5, f[1:2] b6, g->>'k' b7, g['k'] b8, 10000000000 b9, -1.5 c1, 1e3 c2, B'101' c3, row(a,b)::text c4, interval
    '1' day c5, date '2020-01-01' + 1 c6, a/2.0 c7, k*2 c8, d*k c9, j < e d1, j > '2020-01-01' d2 from t;
--> CREATE VIEW
create view v3 as select extract(year from e) a1, date_part('year', e) a2, e at time zone 'UTC' a3, substring(b from
    1 for 2) a4, substring(b,1,2) a5, trim(both 'x' from b) a6, trim(b) a7, position('a' in b) a8, overlay(b placing 'x'
    from 1) a9, coalesce(c,'x') b1, nullif(a,0) b2, greatest(a,i,1) b3, concat(a,'x',b) b4, format('%s',a) b5,
    make_interval(days=>a) b6, left(c,1) b7, current_timestamp(2) b8, current_user b9, b collate "C" c1,
    jsonb_extract_path(g,'a','b') c2, case a when 1 then 'a' when 2 then c end c3, round(d,2) c4, round(a) c5, lower(c)
    c6, now() - interval '1 day' c7 from t;
--> CREATE VIEW
create view v4 as select b, count(distinct a) n, string_agg(c, ',' order by a desc) s, sum(a) filter (where h) f,
    percentile_cont(0.5) within group (order by a) p, rank() over (order by b) r, sum(sum(a)) over w as ww from t group
    by b window w as (partition by b order by b rows between 1 preceding and current row) order by count(*), 1 offset 1;
--> CREATE VIEW
create view v5 as with recursive r(n) as (select 1 union all select n+1 from r where n<3), q as materialized (select
    a from t) select n, a from r, q where n in (select a from u) and a not in (1,2) and a > all (select y from u) and n
    = any(array[1,2]);
--> CREATE VIEW
create view v6 as select a, b from t union select a, 'x' from u union select null, null except (select 1, 'z' order
    by 1 limit 1) order by 2;
--> CREATE VIEW
create view v7 as select * from t join u using (a) left join (select a as z, max(x) from u group by a) s on s.z =
    t.a cross join lateral (select t.a + 1 as nx) l, generate_series(1, t.a) g2, unnest(f) with ordinality as o(v, n),
    (values (1,'a'),(2,'b')) as w(m, mm);
--> CREATE VIEW
create view v8 as select distinct on (a) a, (select max(a) from t) m, array(select x from u where u.a = t.a) ar, a
    between 1 and 2 bt, a in (1) i1, a in (i, 2, 3) i2, (a,i) = (1,2) r1, (a,i) < (1,2) r2, row_to_json(t) rj from t
    order by a, b nulls first;
--> CREATE VIEW
create view v9 as select a, b, grouping(a) gr, count(*) from t group by rollup(a, b), lower(c), a+1;
--> CREATE VIEW
create view v10 as select 1 a union all (select 2 intersect select 3) union all select 4;
--> CREATE VIEW
create view v11 as select x.a from t x join u using (a) full join u u2 on true where exists (select from t where t.a =
    x.a);
--> CREATE VIEW
create view v13 as select string_agg(distinct c, ',' order by c), sum(a) over (order by a rows unbounded preceding),
    count(*) over (order by e range '1 day' preceding), substring(b from 'a.') from t group by a, e, b;
--> CREATE VIEW
create view v12 as values (1,'a');
--> CREATE VIEW
SELECT relname, pg_get_viewdef(oid) FROM pg_class WHERE relname ~ '^v\d+$';
--> relname:name|pg_get_viewdef:text
--> v10| SELECT 1 AS a\nUNION ALL (\n         SELECT 2 AS a\n        INTERSECT\n         SELECT 3 AS a\n)\nUNION ALL\n SELECT 4 AS a;
--> v11| SELECT x.a\n   FROM ((t x\n     JOIN u USING (a))\n     FULL JOIN u u2 ON (true))\n  WHERE (EXISTS ( SELECT\n           FROM t\n          WHERE (t.a = x.a)));
--> v12| VALUES (1,'a'::text);
--> v13| SELECT string_agg(DISTINCT (c)::text, ','::text ORDER BY (c)::text) AS string_agg,\n    sum(a) OVER (ORDER BY a ROWS UNBOUNDED PRECEDING) AS sum,\n    count(*) OVER (ORDER BY e RANGE '1 day'::interval PRECEDING) AS count,\n    "substring"(b, 'a.'::text) AS "substring"\n   FROM t\n  GROUP BY a, e, b;
--> v1| SELECT (a + (1 * 2)) AS p,\n    ((a + 1) * 2) AS q,\n    (a - (i - 1)) AS r,\n    (- a) AS s,\n    ((b || (c)::text) || a) AS t,\n    ((c)::text ~~ 'x%'::text) AS u,\n    (b ~ similar_to_escape('a'::text)) AS v,\n    ((NOT h) AND ((a > 1) OR (a < 0))) AS w,\n    (a IS DISTINCT FROM i) AS x,\n    (NOT (a IS DISTINCT FROM 3)) AS y,\n    (h IS NOT TRUE) AS z\n   FROM t;
--> v2| SELECT (a)::text AS a1,\n    1 AS a2,\n    (1)::bigint AS a3,\n    1.5::numeric(4,1) AS a4,\n    'x'::character varying(3) AS a5,\n    NULL::integer AS a6,\n    NULL::text AS a7,\n    'x'::text AS a8,\n    ((a + 1))::numeric AS a9,\n    ((d)::integer)::text AS b1,\n    ARRAY[(1)::numeric, 2.5] AS b2,\n    ARRAY['a'::character varying] AS b3,\n    '{}'::integer[] AS b4,\n    f[1] AS b5,\n    f[1:2] AS b6,\n    (g ->> 'k'::text) AS b7,\n    g['k'::text] AS b8,\n    '10000000000'::bigint AS b9,\n    '-1.5'::numeric AS c1,\n    '1000'::numeric AS c2,\n    '101'::"bit" AS c3,\n    (ROW(a, b))::text AS c4,\n    '1 day'::interval day AS c5,\n    ('2020-01-01'::date + 1) AS c6,\n    ((a)::numeric / 2.0) AS c7,\n    (k * (2)::double precision) AS c8,\n    ((d)::double precision * k) AS c9,\n    (j < e) AS d1,\n    (j > '2020-01-01'::date) AS d2\n   FROM t;
--> v3| SELECT EXTRACT(year FROM e) AS a1,\n    date_part('year'::text, e) AS a2,\n    (e AT TIME ZONE 'UTC'::text) AS a3,\n    SUBSTRING(b FROM 1 FOR 2) AS a4,\n    "substring"(b, 1, 2) AS a5,\n    TRIM(BOTH 'x'::text FROM b) AS a6,\n    TRIM(BOTH FROM b) AS a7,\n    POSITION(('a'::text) IN (b)) AS a8,\n    OVERLAY(b PLACING 'x'::text FROM 1) AS a9,\n    COALESCE(c, 'x'::character varying) AS b1,\n    NULLIF(a, 0) AS b2,\n    GREATEST((a)::bigint, i, (1)::bigint) AS b3,\n    concat(a, 'x', b) AS b4,\n    format('%s'::text, a) AS b5,\n    make_interval(days => a) AS b6,\n    "left"((c)::text, 1) AS b7,\n    CURRENT_TIMESTAMP(2) AS b8,\n    CURRENT_USER AS b9,\n    (b COLLATE "C") AS c1,\n    jsonb_extract_path(g, VARIADIC ARRAY['a'::text, 'b'::text]) AS c2,\n        CASE a\n            WHEN 1 THEN 'a'::character varying\n            WHEN 2 THEN c\n            ELSE NULL::character varying\n        END AS c3,\n    round(d, 2) AS c4,\n    round((a)::double precision) AS c5,\n    lower((c)::text) AS c6,\n    (now() - '1 day'::interval) AS c7\n   FROM t;
--> v4| SELECT b,\n    count(DISTINCT a) AS n,\n    string_agg((c)::text, ','::text ORDER BY a DESC) AS s,\n    sum(a) FILTER (WHERE h) AS f,\n    percentile_cont((0.5)::double precision) WITHIN GROUP (ORDER BY ((a)::double precision)) AS p,\n    rank() OVER (ORDER BY b) AS r,\n    sum(sum(a)) OVER w AS ww\n   FROM t\n  GROUP BY b\n  WINDOW w AS (PARTITION BY b ORDER BY b ROWS BETWEEN 1 PRECEDING AND CURRENT ROW)\n  ORDER BY (count(*)), b\n OFFSET 1;
--> v5| WITH RECURSIVE r(n) AS (\n         SELECT 1 AS "?column?"\n        UNION ALL\n         SELECT (r_1.n + 1)\n           FROM r r_1\n          WHERE (r_1.n < 3)\n        ), q AS MATERIALIZED (\n         SELECT t.a\n           FROM t\n        )\n SELECT r.n,\n    q.a\n   FROM r,\n    q\n  WHERE ((r.n IN ( SELECT u.a\n           FROM u)) AND (q.a <> ALL (ARRAY[1, 2])) AND (q.a > ALL ( SELECT u.y\n           FROM u)) AND (r.n = ANY (ARRAY[1, 2])));
--> v6|(\n         SELECT t.a,\n            t.b\n           FROM t\n        UNION\n         SELECT u.a,\n            'x'::text AS b\n           FROM u\n        UNION\n         SELECT NULL::integer AS a,\n            NULL::text AS b\n) EXCEPT\n( SELECT 1 AS a,\n    'z'::text AS b\n  ORDER BY 1::integer\n LIMIT 1)\n  ORDER BY 2;
--> v7| SELECT t.a,\n    t.b,\n    t.c,\n    t.d,\n    t.e,\n    t.f,\n    t.g,\n    t.h,\n    t.i,\n    t.j,\n    t.k,\n    u.x,\n    u.y,\n    s.z,\n    s.max,\n    l.nx,\n    g2.g2,\n    o.v,\n    o.n,\n    w.m,\n    w.mm\n   FROM (((t\n     JOIN u USING (a))\n     LEFT JOIN ( SELECT u_1.a AS z,\n            max(u_1.x) AS max\n           FROM u u_1\n          GROUP BY u_1.a) s ON ((s.z = t.a)))\n     CROSS JOIN LATERAL ( SELECT (t.a + 1) AS nx) l),\n    LATERAL generate_series(1, t.a) g2(g2),\n    LATERAL unnest(t.f) WITH ORDINALITY o(v, n),\n    ( VALUES (1,'a'::text), (2,'b'::text)) w(m, mm);
--> v8| SELECT DISTINCT ON (a) a,\n    ( SELECT max(t_1.a) AS max\n           FROM t t_1) AS m,\n    ARRAY( SELECT u.x\n           FROM u\n          WHERE (u.a = t.a)) AS ar,\n    ((a >= 1) AND (a <= 2)) AS bt,\n    (a = 1) AS i1,\n    ((a = ANY (ARRAY[2, 3])) OR (a = i)) AS i2,\n    ((a = 1) AND (i = 2)) AS r1,\n    (ROW(a, i) < ROW(1, 2)) AS r2,\n    row_to_json(t.*) AS rj\n   FROM t\n  ORDER BY a, b NULLS FIRST;
--> v9| SELECT a,\n    b,\n    GROUPING(a) AS gr,\n    count(*) AS count\n   FROM t\n  GROUP BY ROLLUP(a, b), (lower((c)::text)), (a + 1);
SELECT relname, pg_get_viewdef(oid, true) FROM pg_class WHERE relname ~ '^v(1|3|4|8)$';
--> relname:name|pg_get_viewdef:text
--> v1| SELECT a + 1 * 2 AS p,\n    (a + 1) * 2 AS q,\n    a - (i - 1) AS r,\n    - a AS s,\n    (b || c::text) || a AS t,\n    c::text ~~ 'x%'::text AS u,\n    b ~ similar_to_escape('a'::text) AS v,\n    NOT h AND (a > 1 OR a < 0) AS w,\n    a IS DISTINCT FROM i AS x,\n    NOT a IS DISTINCT FROM 3 AS y,\n    h IS NOT TRUE AS z\n   FROM t;
--> v3| SELECT EXTRACT(year FROM e) AS a1,\n    date_part('year'::text, e) AS a2,\n    (e AT TIME ZONE 'UTC'::text) AS a3,\n    SUBSTRING(b FROM 1 FOR 2) AS a4,\n    "substring"(b, 1, 2) AS a5,\n    TRIM(BOTH 'x'::text FROM b) AS a6,\n    TRIM(BOTH FROM b) AS a7,\n    POSITION(('a'::text) IN (b)) AS a8,\n    OVERLAY(b PLACING 'x'::text FROM 1) AS a9,\n    COALESCE(c, 'x'::character varying) AS b1,\n    NULLIF(a, 0) AS b2,\n    GREATEST(a::bigint, i, 1::bigint) AS b3,\n    concat(a, 'x', b) AS b4,\n    format('%s'::text, a) AS b5,\n    make_interval(days => a) AS b6,\n    "left"(c::text, 1) AS b7,\n    CURRENT_TIMESTAMP(2) AS b8,\n    CURRENT_USER AS b9,\n    b COLLATE "C" AS c1,\n    jsonb_extract_path(g, VARIADIC ARRAY['a'::text, 'b'::text]) AS c2,\n        CASE a\n            WHEN 1 THEN 'a'::character varying\n            WHEN 2 THEN c\n            ELSE NULL::character varying\n        END AS c3,\n    round(d, 2) AS c4,\n    round(a::double precision) AS c5,\n    lower(c::text) AS c6,\n    now() - '1 day'::interval AS c7\n   FROM t;
--> v4| SELECT b,\n    count(DISTINCT a) AS n,\n    string_agg(c::text, ','::text ORDER BY a DESC) AS s,\n    sum(a) FILTER (WHERE h) AS f,\n    percentile_cont(0.5::double precision) WITHIN GROUP (ORDER BY (a::double precision)) AS p,\n    rank() OVER (ORDER BY b) AS r,\n    sum(sum(a)) OVER w AS ww\n   FROM t\n  GROUP BY b\n  WINDOW w AS (PARTITION BY b ORDER BY b ROWS BETWEEN 1 PRECEDING AND CURRENT ROW)\n  ORDER BY (count(*)), b\n OFFSET 1;
--> v8| SELECT DISTINCT ON (a) a,\n    ( SELECT max(t_1.a) AS max\n           FROM t t_1) AS m,\n    ARRAY( SELECT u.x\n           FROM u\n          WHERE u.a = t.a) AS ar,\n    a >= 1 AND a <= 2 AS bt,\n    a = 1 AS i1,\n    (a = ANY (ARRAY[2, 3])) OR a = i AS i2,\n    a = 1 AND i = 2 AS r1,\n    (ROW(a, i) < ROW(1, 2)) AS r2,\n    row_to_json(t.*) AS rj\n   FROM t\n  ORDER BY a, b NULLS FIRST;
SELECT pg_get_viewdef('v1'::regclass, 60);
--> pg_get_viewdef:text
-->  SELECT a + 1 * 2 AS p, (a + 1) * 2 AS q, a - (i - 1) AS r,\n    - a AS s, (b || c::text) || a AS t,\n    c::text ~~ 'x%'::text AS u,\n    b ~ similar_to_escape('a'::text) AS v,\n    NOT h AND (a > 1 OR a < 0) AS w,\n    a IS DISTINCT FROM i AS x, NOT a IS DISTINCT FROM 3 AS y,\n    h IS NOT TRUE AS z\n   FROM t;

-- Names are qualified when the search path hides them.
CREATE SCHEMA side;
--> CREATE SCHEMA
CREATE TYPE side.tone AS ENUM ('low', 'high');
--> CREATE TYPE
CREATE FUNCTION side.twice(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 * 2';
--> CREATE FUNCTION
CREATE TABLE side.parts (n int CHECK (side.twice(n) < 9), tone side.tone DEFAULT 'low', word varchar(5), k int8)
    PARTITION BY RANGE (n, lower(word));
--> CREATE TABLE
CREATE TABLE side.early PARTITION OF side.parts FOR VALUES FROM (MINVALUE, MINVALUE) TO (3, 'm') PARTITION BY LIST (k);
--> CREATE TABLE
CREATE TABLE side.listed PARTITION OF side.early FOR VALUES IN (1, NULL);
--> CREATE TABLE
CREATE TABLE side.rest PARTITION OF side.early DEFAULT;
--> CREATE TABLE
CREATE INDEX ON side.parts (side.twice(n) DESC, word COLLATE "C") INCLUDE (k) WHERE tone > 'low';
--> CREATE INDEX
SELECT pg_get_partkeydef('side.parts'::regclass), pg_get_indexdef('side.parts_twice_word_k_idx'::regclass);
--> pg_get_partkeydef:text|pg_get_indexdef:text
--> RANGE (n, lower((word)::text))|CREATE INDEX parts_twice_word_k_idx ON ONLY side.parts USING btree (side.twice(n) DESC, word COLLATE "C") INCLUDE (k) WHERE (tone > 'low'::side.tone)
SELECT pg_get_indexdef('side.parts_twice_word_k_idx'::regclass, n, true) FROM generate_series(1, 4) n;
--> pg_get_indexdef:text
--> 
--> k
--> side.twice(n)
--> word
SELECT relname, pg_get_expr(relpartbound, oid), pg_get_partition_constraintdef(oid) FROM pg_class
    WHERE relispartition AND relkind IN ('r', 'p');
--> relname:name|pg_get_expr:text|pg_get_partition_constraintdef:text
--> early|FOR VALUES FROM (MINVALUE, MINVALUE) TO (3, 'm')|((n IS NOT NULL) AND (lower((word)::text) IS NOT NULL) AND ((n < 3) OR ((n = 3) AND (lower((word)::text) < 'm'::text))))
--> listed|FOR VALUES IN ('1', NULL)|((n IS NOT NULL) AND (lower((word)::text) IS NOT NULL) AND ((n < 3) OR ((n = 3) AND (lower((word)::text) < 'm'::text))) AND ((k IS NULL) OR (k = '1'::bigint)))
--> rest|DEFAULT|((n IS NOT NULL) AND (lower((word)::text) IS NOT NULL) AND ((n < 3) OR ((n = 3) AND (lower((word)::text) < 'm'::text))) AND (NOT ((k IS NULL) OR (k = '1'::bigint))))
SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = 'side.parts'::regclass;
--> pg_get_expr:text
--> 'low'::side.tone
SET search_path = side;
--> SET
SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = 'parts'::regclass;
--> pg_get_expr:text
--> 'low'::tone
SELECT pg_get_constraintdef(oid), pg_get_constraintdef(oid, true) FROM pg_constraint WHERE conrelid = 'parts'::regclass;
--> pg_get_constraintdef:text|pg_get_constraintdef:text
--> CHECK ((twice(n) < 9))|CHECK (twice(n) < 9)
SELECT pg_get_viewdef(0), pg_get_indexdef(0), pg_get_constraintdef(0), pg_get_functiondef(0), pg_get_triggerdef(0);
--> pg_get_viewdef:text|pg_get_indexdef:text|pg_get_constraintdef:text|pg_get_functiondef:text|pg_get_triggerdef:text
--> NULL|NULL|NULL|NULL|NULL
CREATE VIEW placing AS SELECT rank('b', 2) WITHIN GROUP (ORDER BY word, size) FROM (VALUES ('a'::name, 1.5)) v (word, size);
--> ERROR 42601: syntax error at or near "placing"
SELECT pg_get_viewdef('placing');
--> ERROR 42P01: relation "placing" does not exist
