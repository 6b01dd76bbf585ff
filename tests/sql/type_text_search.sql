SET default_text_search_config = english;
--> SET
CREATE TABLE page (id int, body text, words tsvector GENERATED ALWAYS AS (to_tsvector('english', body)) STORED);
--> CREATE TABLE
INSERT INTO page VALUES
    (1, 'The lighthouse keeper climbed 112 stairs every evening, trimmed the wicks and watched the grey water for ships that had lost their way in the autumn storms; in the mornings he slept, and the gulls kept the watch for him until the light was needed again.'),
    (2, 'Write to <b>keeper@example.com</b> or see http://example.com/light-house?id=2 for v1.2.3 of the well-known storm guide &amp; /usr/share/maps.');
--> INSERT 0 2
SELECT words FROM page ORDER BY id;
--> words:tsvector
--> '112':5 'autumn':26 'climb':4 'even':8 'everi':7 'grey':15 'gull':35 'keeper':3 'kept':36 'light':43 'lighthous':2 'lost':21 'morn':30 'need':45 'ship':18 'slept':32 'stair':6 'storm':27 'trim':9 'watch':13,38 'water':16 'way':23 'wick':11
--> '/light-house?id=2':8 '/usr/share/maps':18 'example.com':7 'example.com/light-house?id=2':6 'guid':17 'keeper@example.com':3 'known':15 'see':5 'storm':16 'v1.2.3':10 'well':14 'well-known':13 'write':1
SELECT id, ts_rank(words, query), ts_rank_cd(words, query) FROM page, websearch_to_tsquery('storm -gull or "lighthouse keepers"') AS query WHERE words @@ query;
--> id:int4|ts_rank:float4|ts_rank_cd:float4
--> 1|0.06079271|0.2
--> 2|0.015198178|0.1
SELECT ts_headline(body, to_tsquery('storm & watch')) FROM page;
--> ts_headline:text
--> <b>watched</b> the grey water for ships that had lost their way in the autumn <b>storms</b>
--> Write to  keeper@example.com  or see http://example.com/light-house?id=2 for v1.2.3 of the well-known <b>storm</b>
SELECT ts_headline(body, to_tsquery('keeper | light:*'), 'MaxWords=6, MinWords=3, StartSel=[, StopSel="]"') FROM page;
--> ts_headline:text
--> Write to  keeper@example.com
--> [lighthouse] [keeper] climbed
SELECT ts_headline(body, to_tsquery('watch | stair | guide'), 'MaxFragments=3, MaxWords=5, MinWords=2') FROM page;
--> ts_headline:text
--> climbed 112 <b>stairs</b> every evening ... wicks and <b>watched</b> the grey ... kept the <b>watch</b>
--> known storm <b>guide</b> &amp; /usr/share/maps
SELECT ts_headline(body, phraseto_tsquery('storm guide'), 'HighlightAll=true') FROM page WHERE id = 2;
--> ts_headline:text
--> Write to <b>keeper@example.com</b> or see http://example.com/light-house?id=2 for v1.2.3 of the well-known <b>storm</b> <b>guide</b> &amp; /usr/share/maps.
SELECT ts_headline('{"a": "grey water", "water": [1, "deep waters"]}'::json, 'water'), ts_headline('["grey water"]'::jsonb, 'water');
--> ts_headline:json|ts_headline:jsonb
--> {"a":"grey <b>water</b>","water":[1,"deep <b>waters</b>"]}|["grey <b>water</b>"]
SELECT ts_headline('text', 'text'::tsquery, 'MinWords=50');
--> ERROR 22023: MinWords must be less than MaxWords
SELECT alias, token, dictionary, lexemes FROM ts_debug((SELECT body FROM page WHERE id = 2)) WHERE alias <> 'blank';
--> alias:text|token:text|dictionary:regdictionary|lexemes:_text
--> asciihword|well-known|english_stem|{well-known}
--> asciiword|Write|english_stem|{write}
--> asciiword|for|english_stem|{}
--> asciiword|guide|english_stem|{guid}
--> asciiword|of|english_stem|{}
--> asciiword|or|english_stem|{}
--> asciiword|see|english_stem|{see}
--> asciiword|storm|english_stem|{storm}
--> asciiword|the|english_stem|{}
--> asciiword|to|english_stem|{}
--> email|keeper@example.com|simple|{keeper@example.com}
--> entity|&amp;|NULL|NULL
--> file|/usr/share/maps|simple|{/usr/share/maps}
--> file|v1.2.3|simple|{v1.2.3}
--> host|example.com|simple|{example.com}
--> hword_asciipart|known|english_stem|{known}
--> hword_asciipart|well|english_stem|{well}
--> protocol|http://|NULL|NULL
--> tag|</b>|NULL|NULL
--> tag|<b>|NULL|NULL
--> url_path|/light-house?id=2|simple|{/light-house?id=2}
--> url|example.com/light-house?id=2|simple|{example.com/light-house?id=2}
SELECT ts_lexize('english_stem', 'Skies'), ts_lexize('english_stem', 'the'), to_tsquery('the & !(rats <2> cats:AB)');
--> ts_lexize:_text|ts_lexize:_text|to_tsquery:tsquery
--> {sky}|{}|!( 'rat' <2> 'cat':AB )
SELECT query FROM unnest('{b,a,"a & b","a | b","!a","a <-> b",ab}'::tsquery[]) AS query ORDER BY query;
--> query:tsquery
--> 'a'
--> 'b'
--> 'ab'
--> !'a'
--> 'a' <-> 'b'
--> 'a' | 'b'
--> 'a' & 'b'
SELECT to_tsvector('<style>p { color: red }</style> shown <script>hidden()</script> too'), to_tsvector(U&'cafe\0301 \2764\FE0F ok');
--> to_tsvector:tsvector|to_tsvector:tsvector
--> 'shown':1|'café':1 'ok':2
SELECT ts_headline('old cats, young cats, rats and a cat', to_tsquery('cat & ca:*'), 'MinWords=2, MaxWords=6');
--> ts_headline:text
--> <b>cats</b>
