//! The same protocol messages go to PostgreSQL and to pgsub, which must answer with the same messages.

use pgsub_harness::{Database, Pgsub, Postgres};

type Frame = (u8, Vec<u8>);

fn string(text: &str) -> Vec<u8> {
    [text.as_bytes(), &[0]].concat()
}

fn list<T>(items: &[T], encode: impl Fn(&T) -> Vec<u8>) -> Vec<u8> {
    (items.len() as u16).to_be_bytes().into_iter().chain(items.iter().flat_map(encode)).collect()
}

fn query(sql: &str) -> Frame {
    (b'Q', string(sql))
}

fn parse(name: &str, sql: &str, types: &[u32]) -> Frame {
    (b'P', [string(name), string(sql), list(types, |oid| oid.to_be_bytes().into())].concat())
}

fn bind_as(portal: &str, statement: &str, formats: &[u16], values: &[&[u8]], results: &[u16]) -> Frame {
    let codes = |codes: &[u16]| list(codes, |code| code.to_be_bytes().into());
    let values = list(values, |value| [&(value.len() as u32).to_be_bytes()[..], value].concat());
    (b'B', [string(portal), string(statement), codes(formats), values, codes(results)].concat())
}

fn bind(portal: &str, statement: &str, values: &[&str]) -> Frame {
    bind_as(portal, statement, &[], &values.iter().map(|value| value.as_bytes()).collect::<Vec<_>>(), &[])
}

fn describe(kind: char, name: &str) -> Frame {
    (b'D', string(&format!("{kind}{name}")))
}

fn close(kind: char, name: &str) -> Frame {
    (b'C', string(&format!("{kind}{name}")))
}

fn execute(portal: &str, rows: u32) -> Frame {
    (b'E', [string(portal), rows.to_be_bytes().into()].concat())
}

fn sync() -> Frame {
    (b'S', Vec::new())
}

/// Parse, Bind, Describe and Execute of the unnamed statement.
fn run(sql: &str, values: &[&str]) -> Vec<Frame> {
    vec![parse("", sql, &[]), bind("", "", values), describe('P', ""), execute("", 0)]
}

/// A message as a line, without what differs between any two servers.
fn show((tag, mut body): Frame) -> String {
    match tag {
        b'E' | b'N' => {
            let fields = body
                .split(|byte| *byte == 0)
                .filter(|field| field.first().is_some_and(|code| b"SCMPtcn".contains(code)));
            body = fields.collect::<Vec<_>>().join(&b' ');
        }
        b'T' => {
            let mut at = 2;
            while let Some(name) = body[at..].iter().position(|byte| *byte == 0) {
                body[at + name + 1..][..4].fill(0);
                at += name + 19;
            }
        }
        b'A' => body[..4].fill(0),
        _ => {}
    }
    format!("{} {}", char::from(tag), body.escape_ascii())
}

fn transcript(database: &Database, frames: &[Frame]) -> Vec<String> {
    let mut session = database.connect();
    frames.iter().for_each(|(tag, body)| session.send_frame(*tag, body));
    session.send_frame(b'X', &[]);
    std::iter::from_fn(|| session.receive_frame()).map(show).collect()
}

fn assert_same_answers(conversations: &[Vec<Frame>]) {
    let (postgres, pgsub) = (Postgres::start(), Pgsub::start());
    let mut differences = String::new();
    for frames in conversations {
        let (expected, actual) = (transcript(&postgres, frames), transcript(&pgsub, frames));
        assert!(!expected.is_empty());
        if expected != actual {
            let at = expected.iter().zip(&actual).take_while(|(a, b)| a == b).count();
            let sent: Vec<_> =
                frames.iter().map(|(tag, body)| format!("{} {}", char::from(*tag), body.escape_ascii())).collect();
            differences +=
                &format!("{sent:?}\n  message {at}: expected {:?}\n  got {:?}\n", expected.get(at), actual.get(at));
        }
    }
    assert!(differences.is_empty(), "{differences}");
}

#[test]
fn queries_are_answered_as_by_postgres() {
    let series = "SELECT g FROM generate_series(1, 5) g";
    assert_same_answers(&[
        vec![query("CREATE TABLE t (a int PRIMARY KEY, b varchar(5), c numeric(6, 2))"), query(""), query(" ; ;")],
        vec![query("INSERT INTO t VALUES (1, 'x', 1); SELECT 1 / 0; SELECT 2"), query("SELECT * FROM t")],
        vec![query("SELECT 'é', nope FROM t"), query("SELECT 1; SELEC 2"), (b'Q', b"SELECT '\xff'\0".to_vec())],
        vec![query("INSERT INTO t VALUES (1, 'x', 1); COMMIT; INSERT INTO t VALUES (1)"), query("TABLE t")],
        vec![
            query("SET TimeZone = 'Asia/Tokyo'; SET application_name = x"),
            query("BEGIN; SET DateStyle = German"),
            query("ROLLBACK"),
        ],
        vec![
            query("SET client_encoding = latin1"),
            (b'Q', b"SELECT '\xe9' AS \"\xe9\", length('\xe9')\0".to_vec()),
            query("SELECT chr(8364)"),
        ],
        vec![
            query("LISTEN c"),
            query("BEGIN; NOTIFY c, 'a'; NOTIFY c, 'a'; NOTIFY c, 'b'"),
            query("COMMIT"),
            query("UNLISTEN *; NOTIFY c"),
        ],
        [run("SELECT * FROM t WHERE a = $1", &["1"]), run("", &[]), vec![sync()]].concat(),
        vec![
            parse("s", "SELECT $1, b FROM t WHERE a = ANY($2) LIMIT $3", &[]),
            describe('S', "s"),
            (b'H', vec![]),
            parse("s", "", &[]),
            sync(),
        ],
        vec![
            parse("", "SELECT a, b, c FROM t WHERE a = $1", &[21]),
            bind_as("", "", &[1], &[&[0, 1]], &[1, 0, 1]),
            describe('P', ""),
            execute("", 0),
            sync(),
        ],
        vec![
            parse("", "SELECT $1::int", &[]),
            bind("", "", &[]),
            execute("", 0),
            sync(),
            bind("", "", &["x"]),
            sync(),
            bind_as("", "", &[1], &[&[0]], &[1]),
            sync(),
        ],
        vec![
            parse("", "SELECT 1; SELECT 2", &[]),
            sync(),
            bind("", "", &[]),
            sync(),
            execute("p", 0),
            sync(),
            describe('S', "s"),
            sync(),
            close('S', "s"),
            sync(),
        ],
        vec![
            parse("", series, &[]),
            bind("p", "", &[]),
            execute("p", 2),
            execute("p", 3),
            execute("p", 1),
            execute("p", 1),
            sync(),
            execute("p", 1),
            sync(),
        ],
        vec![
            query("BEGIN"),
            parse("", series, &[]),
            bind("p", "", &[]),
            execute("p", 2),
            sync(),
            query("FETCH 1 FROM p"),
            execute("p", 0),
            close('P', "p"),
            sync(),
        ],
        [
            vec![query("BEGIN")],
            run("DECLARE c CURSOR FOR SELECT $1::int + 1", &["1"]),
            vec![describe('P', "c"), execute("c", 0), sync()],
        ]
        .concat(),
        [
            run("INSERT INTO t VALUES ($1)", &["2"]),
            run("INSERT INTO t VALUES ($1)", &["1"]),
            run("SELECT 1", &[]),
            vec![sync(), query("TABLE t")],
        ]
        .concat(),
        [
            run("BEGIN", &[]),
            run("SELECT 1 / (a - 1) FROM t", &[]),
            vec![sync()],
            run("SELECT 1", &[]),
            vec![sync()],
            run("COMMIT", &[]),
            vec![sync()],
        ]
        .concat(),
        vec![
            parse("", "INSERT INTO t VALUES (3), (4) RETURNING a", &[]),
            bind("", "", &[]),
            execute("", 1),
            execute("", 0),
            sync(),
        ],
        [run("SHOW datestyle", &[]), run("SET extra_float_digits = 3", &[]), vec![execute("", 0), sync()]].concat(),
        vec![
            parse("s", "SELECT * FROM t WHERE a = 1", &[]),
            sync(),
            query("EXECUTE s"),
            query("ALTER TABLE t ADD d int"),
            bind("", "s", &[]),
            sync(),
            query("DEALLOCATE s"),
        ],
        [
            run("TABLE t LIMIT 0", &[]),
            vec![sync(), query("ALTER TABLE t DROP d")],
            run("TABLE t LIMIT 0", &[]),
            vec![sync()],
        ]
        .concat(),
        [run("CREATE DATABASE d", &[]), vec![sync()], run("SELECT 1", &[]), run("DROP DATABASE d", &[]), vec![sync()]]
            .concat(),
        vec![(b'P', b"unterminated".to_vec()), sync(), (b'E', vec![0, 1]), sync(), (b'd', vec![1]), (b'?', vec![])],
    ]);
}

#[test]
fn every_type_has_postgres_binary_form_both_ways() {
    let values = "true; 'a'::\"char\"; 'n'::name; -2::int2; 3; 4::int8; 5::oid; 1.5::float4; 'NaN'::float8; -12345.6700; \
        'Infinity'::numeric; 0.0000001; 12.34::money; 'é'::text; 'a'::char(3); 'b'::varchar; '\\x00ff'::bytea; B'101'; \
        B'1'::varbit; date '0001-02-03 BC'; time '1:2:3.4'; timetz '1:2+5:30'; timestamp 'infinity'; \
        timestamptz '2020-01-01 00:00+00'; interval '1 mon -2 days 3 s'; 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid; \
        '{ }'::json; '{\"a\": [1]}'::jsonb; '$.a'::jsonpath; '<a/>'::xml; inet '::1'; cidr '10/8'; \
        macaddr '1:2:3:4:5:6'; macaddr8 '0102030405060708'; point '1,2'; line '{1,2,3}'; lseg '1,2,3,4'; box '1,2,3,4'; \
        path '[(1,2),(3,4)]'; polygon '1,2,3,4,5,0'; circle '1,2,3'; 'a:1A b'::tsvector; 'a & !b:*'::tsquery; \
        pg_lsn '1/2'; '(1,2)'::tid; '7'::xid; '8'::xid8; 'int4'::regtype; '1 2'::int2vector; '1 2'::oidvector; \
        '[0:1][1:1]={{1},{NULL}}'::int[]; '{}'::text[]; int4range(1, 5); numrange(NULL, 1.5); 'empty'::daterange; \
        '{[1,2),[4,5)}'::int8multirange";
    let (postgres, pgsub) = (Postgres::start(), Pgsub::start());
    let mut sessions = [&*postgres, &*pgsub].map(Database::connect);
    for value in values.split("; ") {
        // The bytes of the one value that a statement gives.
        let mut ask = |sql: &str, types: &[u32], parameters: &[&[u8]], format: u16| {
            let [expected, actual] = sessions.each_mut().map(|session| {
                let frames =
                    [parse("", sql, types), bind_as("", "", &[1], parameters, &[format]), execute("", 0), sync()];
                frames.iter().for_each(|(tag, body)| session.send_frame(*tag, body));
                let answer: Vec<_> =
                    std::iter::from_fn(|| session.receive_frame().filter(|(tag, _)| *tag != b'Z')).collect();
                let row = answer.iter().find(|(tag, _)| *tag == b'D');
                row.unwrap_or_else(|| panic!("{value}: {:?}", Vec::from_iter(answer.iter().cloned().map(show)))).1[6..]
                    .to_vec()
            });
            assert_eq!(actual, expected, "{sql} for {value}");
            expected
        };
        let oid = ask(&format!("SELECT pg_typeof({value})::oid"), &[], &[], 1);
        let bytes = ask(&format!("SELECT {value}"), &[], &[], 1);
        ask("SELECT $1", &[u32::from_be_bytes(oid.try_into().unwrap())], &[&bytes], 1);
    }
}

#[test]
fn a_notice_arrives_while_its_statement_runs() {
    let server = Pgsub::start();
    let (mut holder, mut waiter) = (server.connect(), server.connect());
    holder.run("SELECT pg_advisory_lock(1)");
    waiter.send("DO $$ BEGIN RAISE NOTICE 'waiting'; PERFORM pg_advisory_lock(1); END $$").unwrap();
    assert_eq!(show(waiter.receive_frame().unwrap()), "N SNOTICE C00000 Mwaiting");
    drop(holder);
    assert_eq!(waiter.receive().unwrap().tag, "DO");
}

fn copy_in(options: &str, data: &[u8]) -> Vec<Frame> {
    let start = [
        query("CREATE TEMP TABLE t (a int PRIMARY KEY, b text DEFAULT 'none', c numeric(4, 1))"),
        query(&format!("COPY t {options}")),
    ];
    let pieces = data.chunks(3).map(|piece| (b'd', piece.to_vec()));
    start.into_iter().chain(pieces).chain([(b'c', Vec::new()), query("SELECT * FROM t ORDER BY a")]).collect()
}

#[test]
fn copy_takes_what_postgres_takes() {
    let binary = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0\0\x02\0\0\0\x04\0\0\0\x07\0\0\0\x02hi\xff\xff";
    let cases: [(&str, &[u8]); 35] = [
        ("FROM STDIN (HEADER MATCH)", b""),
        ("FROM STDIN (ENCODING 'win1252')", b"1\t\x9d\t1\n"),
        ("FROM STDIN", b"1\ta\\tb\\n\\\\\\x41\\101\\q\t1.25\n2\t\\N\t\\N\n3\t\t0"),
        ("FROM STDIN", b"1\ta\t1\r\n2\tb\t2\r\n\\.\r\n3\tc\t3\r\n"),
        ("FROM STDIN", b"1\ta\t1\r2\tb\t2\r"),
        ("FROM STDIN", b"1\ta\t1\n2\tb\t2\r\n"),
        ("FROM STDIN", b"1\ta\t1\r\n2\tb\t2\n"),
        ("FROM STDIN", b"1\ta\\.\t1\n"),
        ("FROM STDIN", b"1\ta\n"),
        ("FROM STDIN", b"1\ta\t1\t\n"),
        ("FROM STDIN", b"1\ta\t1\n\n"),
        ("FROM STDIN", b"1\ta\t1\n1\tb\t2\n"),
        ("FROM STDIN", b"1\ta\t1000\n"),
        ("FROM STDIN", b"1\t\xe9\t1\n"),
        ("FROM STDIN", b"1\t\\0\t1\n"),
        ("FROM STDIN", b"\\N\ta\t1\n"),
        ("FROM STDIN (ENCODING 'latin1')", b"1\t\xe9\t1\n"),
        ("(c, a) FROM STDIN WITH DELIMITER AS '|' NULL ''", b"|1\n2|2\n"),
        ("FROM STDIN (DEFAULT '\\D') WHERE a > 1", b"1\ta\t1\n2\t\\D\t\\D\n3\t\\\\D\t3\n"),
        ("FROM STDIN CSV HEADER", b"x,y\n1,\"a,\"\"b\"\"\r\nc\",1\n2,\"\",\n3,,\n4,a\"b\"c,4\n"),
        ("FROM STDIN CSV", b"1,\"open,1\n"),
        ("FROM STDIN CSV", b"\xef\xbb\xbf1,a,1\n"),
        ("FROM STDIN (FORMAT csv, QUOTE '''', ESCAPE '\\', DELIMITER ';')", b"1;'a\\'b\\\\c\\d';1\n"),
        ("FROM STDIN (FORMAT csv, FORCE_NOT_NULL (b), FORCE_NULL (c))", b"1,,\"\"\n"),
        ("FROM STDIN (FORMAT csv, HEADER match)", b"a,\"b\",c\n1,a,1\n"),
        ("FROM STDIN (FORMAT csv, HEADER match)", b"a,c,b\n"),
        ("FROM STDIN (ON_ERROR ignore)", b"1\ta\tx\n2\tb\t2\ny\tc\t3\n"),
        ("FROM STDIN (ON_ERROR ignore, REJECT_LIMIT 1, LOG_VERBOSITY verbose)", b"1\ta\tx\ny\tc\t3\n"),
        ("FROM STDIN (ON_ERROR ignore)", b"1\ta\n"),
        ("(a, b) FROM STDIN BINARY", binary),
        ("(a, b) FROM STDIN BINARY", &binary[..30]),
        ("FROM STDIN BINARY", binary),
        ("FROM STDIN BINARY", b"1\ta\t1\n"),
        ("FROM STDIN (FORMAT csv, FORCE_QUOTE *)", b""),
        ("(a, a) FROM STDIN", b""),
    ];
    let mut conversations: Vec<_> = cases.iter().map(|(options, data)| copy_in(options, data)).collect();
    let table = query("CREATE TEMP TABLE t (a int)");
    conversations.push(vec![
        table.clone(),
        query("COPY t FROM STDIN"),
        (b'd', b"1\n".to_vec()),
        (b'f', string("stop")),
        query("TABLE t"),
    ]);
    conversations.push(
        [
            vec![table],
            run("COPY t FROM STDIN", &[]),
            vec![sync(), (b'd', b"1\n".to_vec()), (b'c', vec![]), sync(), query("COPY t TO STDOUT BINARY")],
        ]
        .concat(),
    );
    assert_same_answers(&conversations);
}
