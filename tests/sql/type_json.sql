CREATE TABLE doc (id int PRIMARY KEY, body jsonb);
--> CREATE TABLE
INSERT INTO doc VALUES (1, '{"name": "Ada", "tags": ["x", "y"], "size": {"w": 1.50, "h": 2}}'), (2, '{"name": null, "tags": []}'), (3, '[1, "2"]');
--> INSERT 0 3
SELECT id, body ->> 'name', body #> '{tags,-1}', body['size']['w'], body ? 'tags', body @> '{"tags": ["y"]}' FROM doc;
--> id:int4|?column?:text|?column?:jsonb|body:jsonb|?column?:bool|?column?:bool
--> 1|Ada|"y"|1.50|t|t
--> 2|NULL|NULL|NULL|t|f
--> 3|NULL|NULL|NULL|f|f
UPDATE doc SET body['size']['d'] = '3', body['tags'][3] = '"z"' WHERE id = 1 RETURNING body;
--> body:jsonb
--> {"name": "Ada", "size": {"d": 3, "h": 2, "w": 1.50}, "tags": ["x", "y", null, "z"]}
--> UPDATE 1
SELECT jsonb_agg(id ORDER BY id DESC), json_object_agg(id, body -> 'name' ORDER BY id), json_agg(doc ORDER BY id) FILTER (WHERE id > 1) FROM doc;
--> jsonb_agg:jsonb|json_object_agg:json|json_agg:json
--> [3, 2, 1]|{ "1" : "Ada", "2" : null, "3" : null }|[{"id":2,"body":{"name": null, "tags": []}}, \n {"id":3,"body":[1, "2"]}]
SELECT jsonb_pretty(jsonb_strip_nulls(body)) FROM doc WHERE id = 2;
--> jsonb_pretty:text
--> {\n    "tags": [\n    ]\n}
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
--> CREATE DOMAIN
CREATE TYPE item AS (id positive, tags text[], at date);
--> CREATE TYPE
SELECT * FROM jsonb_populate_recordset(NULL::item, '[{"id": 1, "tags": ["a"], "at": "2024-02-29"}, {"other": 2}]');
--> id:int4|tags:_text|at:date
--> 1|{a}|2024-02-29
--> NULL|NULL|NULL
SELECT json_populate_record(NULL::item, '{"id": 0}');
--> ERROR 23514: value for domain positive violates check constraint "positive_check"
SELECT * FROM json_to_record('{"a": [[1, 2]], "b": {"id": 5}}') AS given(a int[], b item, c text);
--> a:_int4|b|c:text
--> {{1,2}}|(5,,)|NULL
SELECT jsonb_path_query(body, '$.size.keyvalue() ? (@.value >= $least).key', '{"least": 2}') FROM doc WHERE id = 1;
--> jsonb_path_query:jsonb
--> "d"
--> "h"
SELECT jsonb_path_query('[1, "2"]', 'strict $[*].abs()');
--> ERROR 22036: jsonpath item method .abs() can only be applied to a numeric value
SELECT jsonb_path_query_array('["2024-02-29", "12:00:01.55+02"]', '$[*].datetime().type()'), jsonb_path_query_first('"29/02/24"', '$.datetime("DD/MM/YY")');
--> jsonb_path_query_array:jsonb|jsonb_path_query_first:jsonb
--> ["date", "time with time zone"]|"2024-02-29"
SELECT 'lax $.a[1, 2 to last].**{1 to 3} ? (!(@ < 0x1F) || exists(@."b c")) * -(1e2 + .5)'::jsonpath;
--> jsonpath:jsonpath
--> ($."a"[1,2 to last].**{1 to 3}?(!(@ < 31) || exists (@."b c")) * -(100 + 0.5))
SELECT '$ ? (last > 0)'::jsonpath;
--> ERROR 42601: LAST is allowed only in array subscripts
SELECT JSON('{"a" : 1}'), JSON_SCALAR(date '2024-02-29'), JSON_SERIALIZE('[1]' RETURNING bytea), JSON_SERIALIZE(json '{"a":1}');
--> json:json|json_scalar:json|json_serialize:bytea|json_serialize:text
--> {"a" : 1}|"2024-02-29"|\x5b315d|{"a":1}
SELECT JSON('{"a": 1, "a": 2}' WITH UNIQUE KEYS);
--> ERROR 22030: duplicate JSON object key value
SELECT JSON_OBJECT('a': 1, 'b' VALUE NULL, 'c': '[1]' FORMAT JSON ABSENT ON NULL), JSON_OBJECT(RETURNING jsonb), JSON_OBJECT('k': 1 RETURNING text);
--> json_object:json|json_object:jsonb|json_object:text
--> {"a" : 1, "c" : [1]}|{}|{"k" : 1}
SELECT JSON_OBJECT(NULL: 1);
--> ERROR 22004: null value not allowed for object key
SELECT JSON_ARRAY(1, NULL, 'x'), JSON_ARRAY(1, NULL NULL ON NULL RETURNING jsonb), JSON_ARRAY(SELECT id FROM doc ORDER BY id);
--> json_array:json|json_array:jsonb|json_array:json
--> [1, "x"]|[1, null]|[1, 2, 3]
SELECT JSON_ARRAYAGG(id ORDER BY id DESC RETURNING jsonb), JSON_OBJECTAGG(id: body -> 'name' ABSENT ON NULL WITH UNIQUE RETURNING jsonb) FROM doc;
--> json_arrayagg:jsonb|json_objectagg:jsonb
--> [3, 2, 1]|{"1": "Ada"}
SELECT given, given IS JSON, given IS JSON SCALAR, given IS NOT JSON ARRAY, given IS JSON OBJECT WITH UNIQUE KEYS
FROM (VALUES ('1'), ('[1'), ('{"a": {"b": 1, "b": 2}}'), (NULL)) AS texts(given);
--> given:text|?column?:bool|?column?:bool|?column?:bool|?column?:bool
--> 1|t|t|t|f
--> NULL|NULL|NULL|NULL|NULL
--> [1|f|f|t|f
--> {"a": {"b": 1, "b": 2}}|t|f|t|f
SELECT id, JSON_EXISTS(body, '$.tags[$n]' PASSING 1 AS n), JSON_VALUE(body, '$.size.w' RETURNING numeric DEFAULT -1 ON EMPTY),
       JSON_QUERY(body, '$.tags[*]' WITH CONDITIONAL WRAPPER), JSON_QUERY(body, '$.name' RETURNING text OMIT QUOTES) FROM doc;
--> id:int4|json_exists:bool|json_value:numeric|json_query:jsonb|json_query:text
--> 1|t|1.50|["x", "y", null, "z"]|Ada
--> 2|f|-1|NULL|null
--> 3|f|-1|NULL|NULL
SELECT JSON_VALUE(jsonb '"x"', '$' RETURNING int), JSON_VALUE(jsonb '0', '$' RETURNING positive DEFAULT 7 ON ERROR), JSON_QUERY(jsonb '[1, 2]', '$' RETURNING int[]);
--> json_value:int4|json_value:int4|json_query:_int4
--> NULL|7|{1,2}
SELECT JSON_VALUE(jsonb '[1, 2]', '$[*]' ERROR ON ERROR);
--> ERROR 22034: JSON path expression in JSON_VALUE must return single scalar item
SELECT JSON_QUERY(jsonb '{}', '$.a' ERROR ON EMPTY);
--> ERROR 22035: no SQL/JSON item found for specified path
SELECT JSON_QUERY(jsonb '{"id": 3}', '$' RETURNING item), JSON_QUERY(jsonb '1', 'strict $.a' EMPTY OBJECT ON ERROR);
--> json_query|json_query:jsonb
--> (3,,)|{}
SELECT id, listed.* FROM doc, JSON_TABLE(body, '$' COLUMNS (name text, has_size bool EXISTS PATH '$.size',
    NESTED '$.tags[*]' COLUMNS (n FOR ORDINALITY, tag text PATH '$'))) AS listed;
--> id:int4|name:text|has_size:bool|n:int4|tag:text
--> 1|Ada|t|1|x
--> 1|Ada|t|2|y
--> 1|Ada|t|3|NULL
--> 1|Ada|t|4|z
--> 2|NULL|f|NULL|NULL
--> 3|NULL|f|NULL|NULL
SELECT JSON_OBJECT('b': body -> 'tags', 'a': 1), JSON_ARRAY(body -> 'name', 'x'), JSON_QUERY(body, '$.name' RETURNING text) FROM doc WHERE id = 2;
--> json_object:jsonb|json_array:jsonb|json_query:text
--> {"a": 1, "b": []}|[null, "x"]|null
SELECT JSON_ARRAYAGG(body -> 'tags' ORDER BY id), JSON_ARRAYAGG(NULL) FROM doc;
--> json_arrayagg:jsonb|json_arrayagg:json
--> [["x", "y", null, "z"], []]|[]
SELECT JSON_OBJECT('a': 1 RETURNING varchar(3));
--> ERROR 22001: value too long for type character varying(3)
SELECT JSON_SERIALIZE('1' RETURNING jsonb);
--> ERROR 42804: cannot use type jsonb in RETURNING clause of JSON_SERIALIZE()
SELECT JSON_ARRAY(1 FORMAT JSON);
--> ERROR 42804: cannot use non-string types with explicit FORMAT JSON clause
SELECT 1 IS JSON;
--> ERROR 42804: cannot use type integer in IS JSON predicate
CREATE INDEX ON doc (JSON_VALUE(body, '$.name'));
--> CREATE INDEX
CREATE INDEX ON doc (JSON_VALUE(body, '$.name.datetime() < $.at.timestamp_tz()'));
--> ERROR 42P17: functions in index expression must be marked IMMUTABLE
CREATE DOMAIN required AS int NOT NULL;
--> CREATE DOMAIN
SELECT JSON_VALUE('7', '$' RETURNING required), JSON_QUERY('7', '$' RETURNING required), JSON_VALUE('{}', '$.a' RETURNING required DEFAULT 3 ON EMPTY);
--> json_value:int4|json_query:int4|json_value:int4
--> 7|7|3
SELECT JSON_VALUE('null', '$' RETURNING required DEFAULT 4 ON ERROR);
--> json_value:int4
--> 4
SELECT JSON_VALUE('null', '$' RETURNING required ERROR ON ERROR);
--> ERROR 23502: domain required does not allow null values
SELECT JSON_VALUE('"x"', '$' RETURNING required);
--> ERROR 42804: could not coerce ON ERROR expression (NULL) to the RETURNING type
SELECT JSON_VALUE('{}', '$.a' RETURNING required);
--> ERROR 42804: could not coerce ON EMPTY expression (NULL) to the RETURNING type
SELECT JSON_VALUE(NULL::jsonb, '$' RETURNING required);
--> ERROR 42804: could not coerce ON ERROR expression (NULL) to the RETURNING type
