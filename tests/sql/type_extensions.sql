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
