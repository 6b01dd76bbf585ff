-- Dictionaries and configurations that users define, and the functions that run a query.
CREATE EXTENSION unaccent;
--> CREATE EXTENSION
CREATE TEXT SEARCH DICTIONARY stops (TEMPLATE = pg_catalog.simple, STOPWORDS = english, ACCEPT = false);
--> CREATE TEXT SEARCH DICTIONARY
CREATE TEXT SEARCH DICTIONARY stems (TEMPLATE = snowball, LANGUAGE = english);
--> CREATE TEXT SEARCH DICTIONARY
CREATE TEXT SEARCH DICTIONARY broken (TEMPLATE = snowball);
--> ERROR 22023: missing Language parameter
CREATE TEXT SEARCH DICTIONARY broken (TEMPLATE = simple, colour = red);
--> ERROR 22023: unrecognized simple dictionary parameter: "colour"
CREATE TEXT SEARCH DICTIONARY broken (TEMPLATE = nothing);
--> ERROR 42704: text search template "nothing" does not exist
DO $$ BEGIN CREATE TEXT SEARCH DICTIONARY stems (TEMPLATE = simple); EXCEPTION WHEN unique_violation THEN RAISE NOTICE 'taken'; END $$;
--> NOTICE 00000: taken
--> DO
SELECT ts_lexize('stops', 'The'), ts_lexize('stops', 'Kettles'), ts_lexize('stems', 'the'), ts_lexize('unaccent', 'Crème');
--> ts_lexize:_text|ts_lexize:_text|ts_lexize:_text|ts_lexize:_text
--> {}|NULL|{the}|{Creme}
CREATE TEXT SEARCH CONFIGURATION menu (COPY = english);
--> CREATE TEXT SEARCH CONFIGURATION
ALTER TEXT SEARCH CONFIGURATION menu ALTER MAPPING FOR word, hword, hword_part WITH unaccent, english_stem;
--> ALTER TEXT SEARCH CONFIGURATION
SELECT to_tsvector('menu', 'The crêpes of 2 cafés'), websearch_to_tsquery('menu', '"crêpes café" -thé');
--> to_tsvector:tsvector|websearch_to_tsquery:tsquery
--> '2':4 'cafe':5 'crepe':2|'crepe' <-> 'cafe'
SELECT ts_headline('menu', 'Two cafés by the river', to_tsquery('menu', 'cafe'));
--> ts_headline:text
--> Two <b>cafés</b> by the river
ALTER TEXT SEARCH CONFIGURATION menu DROP MAPPING FOR uint;
--> ALTER TEXT SEARCH CONFIGURATION
ALTER TEXT SEARCH CONFIGURATION menu DROP MAPPING FOR uint;
--> ERROR 42704: mapping for token type "uint" does not exist
ALTER TEXT SEARCH CONFIGURATION menu DROP MAPPING IF EXISTS FOR uint;
--> NOTICE 00000: mapping for token type "uint" does not exist, skipping
--> ALTER TEXT SEARCH CONFIGURATION
DO $$ BEGIN ALTER TEXT SEARCH CONFIGURATION menu ADD MAPPING FOR word WITH simple; EXCEPTION WHEN unique_violation THEN RAISE NOTICE 'taken'; END $$;
--> NOTICE 00000: taken
--> DO
ALTER TEXT SEARCH CONFIGURATION menu ADD MAPPING FOR syllable WITH simple;
--> ERROR 22023: token type "syllable" does not exist
ALTER TEXT SEARCH CONFIGURATION menu ALTER MAPPING FOR asciiword WITH stops, english_stem;
--> ALTER TEXT SEARCH CONFIGURATION
ALTER TEXT SEARCH CONFIGURATION menu ALTER MAPPING REPLACE english_stem WITH stems;
--> ALTER TEXT SEARCH CONFIGURATION
SELECT to_tsvector('menu', 'The crêpes of 2 cafés');
--> to_tsvector:tsvector
--> 'cafe':4 'crepe':2
SELECT alias, dictionaries, dictionary, lexemes FROM ts_debug('menu', 'the pots 7');
--> alias:text|dictionaries:_regdictionary|dictionary:regdictionary|lexemes:_text
--> asciiword|{stops,stems}|stems|{pot}
--> asciiword|{stops,stems}|stops|{}
--> blank|{}|NULL|NULL
--> blank|{}|NULL|NULL
--> uint|{}|NULL|NULL
SELECT maptokentype, mapseqno, mapdict::regdictionary FROM pg_ts_config_map WHERE mapcfg = 'menu'::regconfig AND maptokentype < 4;
--> maptokentype:int4|mapseqno:int4|mapdict:regdictionary
--> 1|1|stops
--> 1|2|stems
--> 2|1|unaccent
--> 2|2|stems
--> 3|1|simple
ALTER TEXT SEARCH DICTIONARY stops (ACCEPT);
--> ALTER TEXT SEARCH DICTIONARY
SELECT dictname, dictinitoption FROM pg_ts_dict WHERE dictname IN ('stops', 'stems');
--> dictname:name|dictinitoption:text
--> stems|language = 'english'
--> stops|stopwords = 'english'
CREATE TABLE dishes (name text, words tsvector GENERATED ALWAYS AS (to_tsvector('menu', name)) STORED);
--> CREATE TABLE
ALTER TEXT SEARCH CONFIGURATION menu RENAME TO carte;
--> ALTER TEXT SEARCH CONFIGURATION
SET search_path = '';
--> SET
INSERT INTO public.dishes VALUES ('Pâtés and pies'), ('pies pies') RETURNING words;
--> words:tsvector
--> 'pate':1 'pies':3
--> 'pies':1,2
--> INSERT 0 2
SELECT 'public.carte'::regconfig;
--> regconfig:regconfig
--> public.carte
RESET search_path;
--> RESET
SET default_text_search_config = 'public.carte';
--> SET
SELECT to_tsvector('pâtés');
--> to_tsvector:tsvector
--> 'pate':1
RESET default_text_search_config;
--> RESET
SELECT * FROM ts_stat('SELECT words FROM dishes');
--> word:text|ndoc:int4|nentry:int4
--> pate|1|1
--> pies|2|3
SELECT * FROM ts_stat($$SELECT 'tea:1A,2B cup:3'::tsvector$$, 'a');
--> word:text|ndoc:int4|nentry:int4
--> tea|1|1
SELECT * FROM ts_stat('SELECT name FROM dishes');
--> ERROR 22023: ts_stat query must return one tsvector column
DROP TEXT SEARCH DICTIONARY stems;
--> ERROR 2BP01: cannot drop text search dictionary stems because other objects depend on it
DROP TEXT SEARCH CONFIGURATION carte;
--> ERROR 2BP01: cannot drop text search configuration carte because other objects depend on it
DROP TABLE dishes;
--> DROP TABLE
DROP TEXT SEARCH DICTIONARY stems CASCADE;
--> NOTICE 00000: drop cascades to text search configuration carte
--> DROP TEXT SEARCH DICTIONARY
SELECT 'carte'::regconfig;
--> ERROR 42704: text search configuration "carte" does not exist
SELECT ts_rewrite('tea & milk & sugar & !lemon', 'sugar & tea', 'chai | (black & sweet & tea)');
--> ts_rewrite:tsquery
--> 'milk' & !'lemon' & ( 'chai' | 'tea' & 'black' & 'sweet' )
SELECT ts_rewrite('(hot <-> tea) | !tea', 'tea', 'mate:*'), ts_rewrite('tea & (cup | tea)', 'tea', 'cup');
--> ts_rewrite:tsquery|ts_rewrite:tsquery
--> !'mate':* | 'hot' <-> 'mate':*|'cup' & ( 'cup' | 'cup' )
SELECT ts_rewrite('tea & cake & jam', $$VALUES ('tea'::tsquery, 'pot & cup'::tsquery), ('cup & jam', 'scone'), (NULL, 'x')$$);
--> ts_rewrite:tsquery
--> 'cake' & 'pot' & 'scone'
