CREATE EXTENSION hstore;
--> CREATE EXTENSION
CREATE EXTENSION citext;
--> CREATE EXTENSION
CREATE EXTENSION pg_trgm;
--> CREATE EXTENSION
CREATE EXTENSION unaccent;
--> CREATE EXTENSION
CREATE EXTENSION fuzzystrmatch;
--> CREATE EXTENSION
CREATE EXTENSION pgcrypto;
--> CREATE EXTENSION
CREATE TABLE product (name citext PRIMARY KEY, traits hstore);
--> CREATE TABLE
INSERT INTO product VALUES ('Kettle', 'colour=>red, "power use"=>2000, lid=>NULL'), ('Teapot', '');
--> INSERT 0 2
INSERT INTO product VALUES ('KETTLE', NULL);
--> ERROR 23505: duplicate key value violates unique constraint "product_pkey"
SELECT name::text, traits -> 'colour', traits['power use'], traits ? 'lid', akeys(traits), to_json(traits) FROM product WHERE name LIKE '%T%';
--> name:text|?column?:text|traits:text|?column?:bool|akeys:_text|to_json:json
--> Kettle|red|2000|t|{lid,colour,"power use"}|{"lid": null, "colour": "red", "power use": "2000"}
--> Teapot|NULL|NULL|f|{}|{}
UPDATE product SET traits = traits - 'lid'::text || hstore('size', 'large') WHERE name = 'kettle' RETURNING traits::text;
--> traits:text
--> "size"=>"large", "colour"=>"red", "power use"=>"2000"
--> UPDATE 1
UPDATE product SET traits['size'] = 'small' WHERE name = 'teapot';
--> UPDATE 1
SELECT key, value FROM product, each(traits);
--> key:text|value:text
--> colour|red
--> power use|2000
--> size|large
--> size|small
SELECT hstore(product)::text FROM product WHERE name = 'teapot';
--> hstore:text
--> "name"=>"Teapot", "traits"=>"\"size\"=>\"small\""
SELECT 'a=>'::hstore;
--> ERROR 42601: syntax error in hstore: unexpected end of string
CREATE INDEX ON product USING gin ((name::text) gin_trgm_ops);
--> CREATE INDEX
CREATE INDEX ON product USING gin (traits);
--> CREATE INDEX
SELECT name::text, similarity(name, 'kettles'), name <-> 'tea', word_similarity('pot', name), name % 'cattle' FROM product;
--> name:text|similarity:float4|?column?:float4|word_similarity:float4|?column?:bool
--> Kettle|0.6666667|1|0|f
--> Teapot|0|0.625|0.5|f
SET pg_trgm.similarity_threshold = 0.1;
--> SET
SELECT name::text FROM product WHERE name % 'cattle';
--> name:text
--> Kettle
SELECT unaccent('Crème brûlée à Łódź, Straße ½ — ελληνικά'), levenshtein('kitten', 'sitting'), soundex('Robert');
--> unaccent:text|levenshtein:int4|soundex:text
--> Creme brulee a Lodz, Strasse  1/2 - ελληνικα|3|R163
SELECT encode(digest('abc', 'sha1'), 'hex'), encode(hmac('abc', 'key', 'sha256'), 'hex'), length(gen_random_bytes(9));
--> encode:text|encode:text|length:int4
--> a9993e364706816aba3e25717850c26c9cd0d89d|9c196e32dc0175f86f4b1cb89289d6619de6bee699e4c378e68309ed97a1a6ab|9
SELECT crypt('sésame', '$2a$04$abcdefghijklmnopqrstuu'), crypt('a', hash) = hash, crypt('b', hash) = hash FROM crypt('a', gen_salt('bf', 4)) AS hash;
--> crypt:text|?column?:bool|?column?:bool
--> $2a$04$abcdefghijklmnopqrstuuRYHuwq6VOVEg5t5gHn6M9LpGL5NoXYi|t|f
SELECT crypt('a', '$2a$04$short');
--> ERROR 22023: invalid salt

-- A key's values stay apart when they are grouped under a type that takes them for equal.
CREATE TABLE spelling (word text PRIMARY KEY, n int);
--> CREATE TABLE
INSERT INTO spelling VALUES ('a', 1), ('a ', 2), ('A', 3);
--> INSERT 0 3
SELECT word::citext, n, count(*) FROM spelling GROUP BY 1, 2 ORDER BY 2;
--> word|n:int4|count:int8
--> a|1|1
--> a |2|1
--> A|3|1
SELECT n, count(*) FROM spelling GROUP BY word::bpchar, n ORDER BY 1;
--> n:int4|count:int8
--> 1|1
--> 2|1
--> 3|1
SELECT * FROM (SELECT word, count(*) OVER (PARTITION BY word::citext) FROM spelling) AS counted WHERE word = 'a';
--> word:text|count:int8
--> a|2
SELECT * FROM (SELECT DISTINCT ON (word::bpchar) word FROM spelling ORDER BY word::bpchar, n DESC) AS last WHERE word = 'a';
--> word:text
