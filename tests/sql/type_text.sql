SELECT U&'d\0061t\+000061', U&'d!0061ta' UESCAPE '!', E'\x41\101\u00e9\n', 'a'
    'b', $tag$it's$tag$;
--> ?column?:text|?column?:text|?column?:text|?column?:text|?column?:text
--> data|data|AAé\n|ab|it's
SELECT 'abc'::char(5) || '|', length('abc  '::char(5)), 'abcdef'::varchar(3), 'ab '::char(3) = 'ab', 'x'::"char"::int;
--> ?column?:text|length:int4|varchar:varchar|?column?:bool|int4:int4
--> abc||3|abc|t|120
SELECT trim(BOTH 'xy' FROM 'xyaxy'), substring('pgsub' FROM 2 FOR 3), overlay('pgsub' PLACING '--' FROM 3), position('s' IN 'pgsub');
--> btrim:text|substring:text|overlay:text|position:int4
--> a|gsu|pg--b|3
SELECT substring('order-1234' SIMILAR '%-#"[0-9]+#"' ESCAPE '#'), substring('aaab' SIMILAR 'a*#"a*#"b' ESCAPE '#'), 'abc' SIMILAR TO '(a|b)%';
--> substring:text|substring:text|?column?:bool
--> 1234|aaa|t
SELECT 'a_c' LIKE 'a#_c' ESCAPE '#', 'ÉCOLE' ILIKE 'éc%', 'abc' LIKE ANY (ARRAY['x%', '%c']), 'abc'::bytea LIKE 'a_c';
--> ?column?:bool|?column?:bool|?column?:bool|?column?:bool
--> t|t|t|t
SELECT 'abc' LIKE 'ab\';
--> ERROR 22025: LIKE pattern must not end with escape character
SELECT substring('XY1234Z', 'Y*([0-9]{1,3})'), substring('XY1234Z', 'Y*?([0-9]{1,3})'), regexp_match('key = some value', '(.*?)\s*=\s*(.*)');
--> substring:text|substring:text|regexp_match:_text
--> 123|1|{key,""}
SELECT regexp_match('weeknights', '(week|wee)(night|knights)'), regexp_match('abc01234xyz', '(?:(.*?)(\d+)(.*)){1,1}');
--> regexp_match:_text|regexp_match:_text
--> {wee,knights}|{abc,01234,xyz}
SELECT 'abcabc' ~ '^(abc)\1$', 'ab' ~ '(?<=a)b', 'a b' ~ '\mb\M', 'A' ~ '(?i)[[:lower:]]', 'a.c' ~ '***=a.c', 'ab' ~ '(?x) a  b # note';
--> ?column?:bool|?column?:bool|?column?:bool|?column?:bool|?column?:bool|?column?:bool
--> t|t|t|t|t|t
SELECT regexp_match('a+bb]{', '^a+\(b\{1,\}\)[]x]{$', 'b'), '*a' ~ '(?b)^*a\>', 'abab' ~ '(?b)\(ab\)\1';
--> regexp_match:_text|?column?:bool|?column?:bool
--> {bb}|t|t
SELECT 'a' ~ '(a';
--> ERROR 2201B: invalid regular expression: parentheses () not balanced
SELECT 'a' ~ '(a)\2';
--> ERROR 2201B: invalid regular expression: invalid backreference number
SELECT regexp_matches('a1b22', '([a-z])(\d+)', 'g'), regexp_split_to_array('a, b,c', ',\s*'), regexp_instr('abcabc', 'b', 1, 2);
--> regexp_matches:_text|regexp_split_to_array:_text|regexp_instr:int4
--> {a,1}|{a,b,c}|5
--> {b,22}|{a,b,c}|5
SELECT format('%2$s %1$I %3$L %-5s|%*s|', 'my table', 1, NULL, 'x', 4, 'y'), concat_ws('-', VARIADIC ARRAY[1, NULL, 3]);
--> format:text|concat_ws:text
--> 1 "my table" NULL x    |   y||1-3
SELECT normalize(U&'e\0301', NFC) = 'é', U&'e\0301' IS NFD NORMALIZED, upper('straße'), upper('straße' COLLATE pg_unicode_fast), initcap('o''neil mc-coy');
--> ?column?:bool|is_normalized:bool|upper:text|upper:text|initcap:text
--> t|t|STRAßE|STRASSE|O'Neil Mc-Coy
SELECT word FROM unnest('{b,A,a,B,é,_c}'::text[]) AS word ORDER BY word COLLATE "C";
--> word:text
--> A
--> B
--> _c
--> a
--> b
--> é
SELECT word FROM unnest('{b,A,a,B,é,_c}'::text[]) AS word ORDER BY word COLLATE unicode;
--> word:text
--> _c
--> a
--> A
--> b
--> B
--> é
SELECT encode(sha256('abc'), 'base64'), md5(''), convert_from('\xe9'::bytea, 'LATIN1'), decode('YQ==', 'base64');
--> encode:text|md5:text|convert_from:text|decode:bytea
--> ungWv48Bz+pBQUDeXa4iI7ADYaOWF3qctBD/YfIAFa0=|d41d8cd98f00b204e9800998ecf8427e|é|\x61
SELECT hashtext('lock name'), hashtextextended('lock name', 7), hashint8(-1), hash_numeric(12.50);
--> hashtext:int4|hashtextextended:int8|hashint8:int4|hash_numeric:int4
--> -1584022714|1635373426085354044|385747274|-1617707945
SELECT length(repeat('ab', 2000000000));
--> ERROR 54000: requested length too large
SELECT lpad('a', 2000000000);
--> ERROR 54000: requested length too large
SELECT B'1010' & B'0110', B'1010' << 1, X'1F'::int, 300::bit(8), substring(B'110011' FROM 2 FOR 3), B'101'::bit(5), bit_count(X'F1');
--> ?column?:bit|?column?:bit|int4:int4|bit:bit|substring:bit|bit:bit|bit_count:int8
--> 0010|0100|31|00101100|100|10100|5
SELECT B'1010' | B'01';
--> ERROR 22026: cannot OR bit strings of different sizes
SELECT '$1,234.565'::money, '12.34'::money * 2, '1'::money / '3'::money, 12.345::money, cash_words('12.05');
--> money:money|?column?:money|?column?:float8|money:money|cash_words:text
--> $1,234.57|$24.68|0.3333333333333333|$12.35|Twelve dollars and five cents
SELECT '192.168.1.77/26'::inet << '192.168/16', broadcast('192.168.1.77/26'), '::1'::inet + 255, inet_merge('10.0.0.1', '10.0.1.1');
--> ?column?:bool|broadcast:inet|?column?:inet|inet_merge:cidr
--> t|192.168.1.127/26|::100|10.0.0.0/23
SELECT '192.168.1.77/26'::cidr;
--> ERROR 22P02: invalid cidr value: "192.168.1.77/26"
SELECT 0x1F, 0o17, 0b101, 1_000_000, 1.e2, .5, -2147483648, pg_typeof(2147483648), pg_typeof(9223372036854775808), -2 ^ 2;
--> ?column?:int4|?column?:int4|?column?:int4|?column?:int4|?column?:numeric|?column?:numeric|?column?:int4|pg_typeof:regtype|pg_typeof:regtype|?column?:float8
--> 31|15|5|1000000|100|0.5|-2147483648|bigint|numeric|4
SELECT 1abc;
--> ERROR 42601: trailing junk after numeric literal at or near "1abc"
SELECT 1234.5::numeric(3, -2), 0.00123::numeric(2, 4), 1 / 3.0, 2 ^ 0.5::numeric, 1e-5::float4, 1e100::float8, round(2.5), round(2.5::float8);
--> numeric:numeric|numeric:numeric|?column?:numeric|?column?:numeric|float4:float4|float8:float8|round:numeric|round:float8
--> 1200|0.0012|0.33333333333333333333|1.4142135623730950|1e-05|1e+100|3|2
SELECT to_char(-1234.5, 'L9G999D00PR'), to_char(12, 'FM0000TH'), to_char(1994, 'FMRN'), to_char(0.00012, '9.9EEEE'), to_number('1,234.5-', '9G999D9S');
--> to_char:text|to_char:text|to_char:text|to_char:text|to_number:numeric
-->  <1,234.50>|0012TH|MCMXCIV| 1.2e-04|-1234.5
SELECT setseed(0.25);
--> setseed:void
--> 
SELECT random(), random(1, 1000), random(-1.50, 1.50), random(0, 1e30), round(random_normal(10, 2)::numeric, 6);
--> random:float8|random:int4|random:numeric|random:numeric|round:numeric
--> 0.19726358498438978|216|-0.72|483872584867347014533060517824|9.295762
SELECT point '(1,2)' <-> point '(4,6)', (point '(1,2)')[1], (box '(0,0),(2,3)')[0], area(circle '<(0,0),1>'), polygon '((0,0),(0,2),(2,0))' @> point '(0.5,0.5)';
--> ?column?:float8|point:float8|box:point|area:float8|?column?:bool
--> 5|2|(2,3)|3.141592653589793|t
SELECT * FROM pg_input_error_info('abcd', 'varchar(3)');
--> message:text|detail:text|hint:text|sql_error_code:text
--> value too long for type character varying(3)|NULL|NULL|22001
SELECT COLLATION FOR ('a'), COLLATION FOR ('a'::text), COLLATION FOR ('a' COLLATE "C" || 'b'), pg_typeof(-0x8000000000000000);
--> pg_collation_for:text|pg_collation_for:text|pg_collation_for:text|pg_typeof:regtype
--> NULL|"default"|"C"|bigint
SELECT variance(5e131000 + step), round(var_pop(step * 1e-9000 + step * 1e-400) * 1e800, 6) FROM generate_series(1, 3) AS step;
--> variance:numeric|round:numeric
--> 1.00000000000000000000|0.666667
SELECT convert_from('\x80e9', 'WIN1252'), ascii(convert_from('\x9d', 'LATIN2'));
--> convert_from:text|ascii:int4
--> €é|157
SELECT convert_from('\xe2809d', 'WIN1252');
--> ERROR 22P05: character with byte sequence 0x9d in encoding "WIN1252" has no equivalent in encoding "UTF8"
-- Case follows the collation's language.
SELECT upper('izmir' COLLATE "tr-x-icu"), lower('İKI' COLLATE "tr-x-icu"), upper('άλφα' COLLATE "el-x-icu"), initcap('ijs' COLLATE "nl-x-icu");
--> upper:text|lower:text|upper:text|initcap:text
--> İZMİR|ikı|ΑΛΦΑ|IJs
SELECT initcap('d''arcy de_la-mare' COLLATE "en-x-icu"), initcap('d''arcy de_la-mare' COLLATE pg_c_utf8);
--> initcap:text|initcap:text
--> D'arcy De_la-Mare|D'Arcy De_La-Mare
-- Back references keep PostgreSQL's preferences, and fail on a group that took no part.
SELECT regexp_match('xxxx', '(x*?)\1(x*)'), regexp_match('yxxxz', '(x+)\1+?y?'), regexp_replace('aabbb', '(.)\1+', '<\1>', 'g');
--> regexp_match:_text|regexp_match:_text|regexp_replace:text
--> {"",""}|{x}|<a><b>
SELECT regexp_substr('xyxy', '(x|xy)\1?'), 'y' ~ '(x)?y\1?', 'xy' ~ '(x)?y\1?', regexp_match('Go go', '(\w+?) \1', 'i');
--> regexp_substr:text|?column?:bool|?column?:bool|regexp_match:_text
--> xyxy|f|t|{Go}
