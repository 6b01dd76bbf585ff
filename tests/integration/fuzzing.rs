//! Sound input is damaged at random and sent to a server, which may refuse it but must never fail internally.
//!
//! `TEST_SEED` and `FUZZ_ROUNDS` make other and longer runs. The parsers of types, pgoutput, connection strings and
//! blocks are fuzzed beside their code.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::ops::Range;

use pgsub_harness::{Database, Pgsub, Report, Session, patience, setting};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::sql_scripts::{scripts, steps};

const ODD_BYTES: [&[u8]; 14] = [
    b"\0",
    b"\xff",
    b"\xff\xff",
    b"\xff\xff\xff\xff",
    b"\x7f\xff\xff\xff",
    b"\x80\0\0\0",
    b"\0\0\0\0",
    b"\\",
    b"\"",
    b"\r",
    b"\n",
    b"\\.",
    b"\\x",
    b"\xc3\xa9",
];
const ODD_WORDS: [&str; 16] = [
    "NULL",
    "0",
    "-1",
    "''",
    "'é'",
    "*",
    "DEFAULT",
    "$1",
    "(SELECT 1)",
    "count(*)",
    "row_number() OVER ()",
    "ROW()",
    "'{}'",
    "'NaN'",
    "(-2147483648)",
    "generate_series(1, 2)",
];

fn random() -> StdRng {
    StdRng::seed_from_u64(setting("TEST_SEED", 1))
}

fn rounds(each: u64) -> Range<u64> {
    0..each * setting("FUZZ_ROUNDS", 1)
}

/// Drops, overwrites or adds a few pieces, which are odd ones or come from `donor`.
fn damage<T: Clone>(random: &mut StdRng, sound: &[T], donor: &[T], odd: &[&[T]]) -> Vec<T> {
    let mut damaged = sound.to_vec();
    for _ in 0..*[1, 1, 2, 3].choose(random).unwrap() {
        let (at, from) = (random.random_range(0..=damaged.len()), random.random_range(0..=donor.len()));
        let piece = match random.random_range(0..5) {
            0 => &[],
            1 | 2 => *odd.choose(random).unwrap(),
            _ => &donor[from..donor.len().min(from + random.random_range(1..5))],
        };
        let removed = *[0, 1, 1, 1, piece.len(), piece.len(), damaged.len()].choose(random).unwrap();
        damaged.splice(at..damaged.len().min(at + removed), piece.iter().cloned());
    }
    damaged
}

fn assert_never_panicked(server: &Pgsub) {
    let log = server.log();
    let panics: Vec<_> = log.lines().filter(|line| line.contains("panicked")).collect();
    assert!(panics.is_empty(), "{panics:#?}");
    assert_eq!(server.value("SELECT 1"), "1");
}

/// Sends the messages, ends any COPY, and gives the tags of the answers; `None` if the server has hung up.
fn converse(session: &mut Session, messages: &[(u8, Vec<u8>)]) -> Option<Vec<u8>> {
    let ending =
        [(b'c', vec![]), (b'S', vec![]), (b'Q', b"ROLLBACK; CLOSE ALL; DEALLOCATE ALL; UNLISTEN *\0".to_vec())];
    messages.iter().chain(&ending).try_for_each(|(tag, body)| session.try_send_frame(*tag, body)).ok()?;
    let mut tags = Vec::new();
    loop {
        let (tag, body) = session.receive_frame()?;
        if tag == b'E' && body.windows(4).any(|field| field == b"\0CXX") {
            let sent: Vec<_> =
                messages.iter().map(|(tag, body)| format!("{} {}", *tag as char, body.escape_ascii())).collect();
            panic!("{sent:#?} gave {}", body.escape_ascii());
        }
        if body == b"UNLISTEN\0" {
            return session.receive_frame().map(|_| tags);
        }
        tags.push(tag);
    }
}

/// One message of a sound conversation is damaged each time.
fn fuzz_conversations(server: &Pgsub, conversations: &[Vec<(u8, Vec<u8>)>], may_damage: impl Fn(u8) -> bool) {
    let (mut session, mut random) = (server.connect(), random());
    for conversation in conversations {
        assert!(!converse(&mut session, conversation).unwrap().contains(&b'E'), "{conversation:?}");
    }
    for _ in rounds(1500) {
        let mut messages = conversations.choose(&mut random).unwrap().clone();
        let targets: Vec<_> = (0..messages.len()).filter(|&at| may_damage(messages[at].0)).collect();
        let [target, donor] = [(); 2].map(|()| *targets.choose(&mut random).unwrap());
        match random.random_range(0..8) {
            0 => messages.swap(target, donor),
            _ => messages[target].1 = damage(&mut random, &messages[target].1, &messages[donor].1, &ODD_BYTES),
        }
        if converse(&mut session, &messages).is_none() {
            session = server.connect();
        }
    }
    assert_never_panicked(server);
}

#[test]
fn messages() {
    let conversation = |messages: &[&[u8]]| messages.iter().map(|bytes| (bytes[0], bytes[1..].to_vec())).collect();
    let conversations = [
        conversation(&[
            b"Ps\0SELECT $1::int, $2::text[] FROM generate_series(1, 3)\0\0\x01\0\0\0\x17",
            b"DSs\0",
            b"Bp\0s\0\0\x02\0\x01\0\0\0\x02\0\0\0\x04\0\0\0\x07\0\0\0\x03{a}\0\x01\0\x01",
            b"DPp\0",
            b"Ep\0\0\0\0\x02",
            b"H",
            b"Ep\0\0\0\0\0",
            b"CPp\0",
            b"CSs\0",
        ]),
        conversation(&[
            b"QBEGIN; CREATE TEMP TABLE t (n numeric); DECLARE c CURSOR FOR SELECT 1\0",
            b"P\0INSERT INTO t VALUES ($1) RETURNING n\0\0\0",
            b"B\0\0\0\x01\0\x01\0\x01\0\0\0\x0a\0\x01\0\0\0\0\0\0\0\x05\0\0",
            b"E\0\0\0\0\x01",
            b"DPc\0",
            b"Ec\0\0\0\0\0",
            b"S",
        ]),
    ];
    fuzz_conversations(&Pgsub::start(), &conversations, |_| true);
}

#[test]
fn copy_data() {
    let server = Pgsub::start();
    server.run("CREATE TABLE t (n int, words text, tags text[], price numeric DEFAULT 1)");
    let binary = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0\0\x04\0\0\0\x04\0\0\0\x01\0\0\0\x02\xc3\xa9\xff\xff\xff\xff\
        \0\0\0\x0a\0\x01\0\0\0\0\0\0\0\x05\xff\xff";
    let copies: [(&str, &[u8]); 6] = [
        ("FORMAT text", b"1\ta\\tb\\303\\xa9\t{x,\"y z\"}\t1.5\n2\t\\N\t\\N\t0\n\\.\n"),
        ("ON_ERROR ignore, DEFAULT 'D', DELIMITER '|'", b"1|a|{}|D\r\nx|b|{}|2\r\n"),
        ("FORMAT csv, HEADER match", b"n,words,tags,price\n1,\"a,\"\"b\nc\",\"{x,y}\",1.5\n2,,,\n"),
        ("FORMAT csv, QUOTE '''', ESCAPE '\\', FORCE_NULL *", b"1,'a\\'b','',1\r\n2,\xc3\xa9,{},\r\n"),
        ("ENCODING 'SJIS'", b"1\t\x83\x5c\x88\x9f\t{}\t1\n"),
        ("FORMAT binary", binary),
    ];
    let conversation = |(options, data): (&str, &[u8])| {
        let query = (b'Q', format!("BEGIN; COPY t FROM STDIN ({options})\0").into_bytes());
        [query].into_iter().chain(data.chunks(13).map(|piece| (b'd', piece.to_vec()))).collect()
    };
    fuzz_conversations(&server, &copies.map(conversation), |tag| tag == b'd');
}

#[test]
fn logging_in() {
    let (server, mut random) = (Pgsub::start(), random());
    let first = b"n,,n=,r=nonce";
    let sound: [&[u8]; 3] = [
        b"\0\x03\0\0user\0postgres\0options\0-c a.b=c\\ d --e.f=g\0replication\0database\0_pq_.x\0y\0\0",
        &[b"SCRAM-SHA-256\0\0\0\0", &[first.len() as u8][..], first].concat(),
        b"c=biws,r=nonce,p=AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=",
    ];
    for _ in rounds(300) {
        let (mut bodies, target) = (sound.map(<[u8]>::to_vec), random.random_range(0..sound.len()));
        bodies[target] = damage(&mut random, sound[target], sound[2], &ODD_BYTES);
        let framed = bodies.map(|body| [&(body.len() as u32 + 4).to_be_bytes()[..], &body].concat()).join(&b'p');
        let (mut socket, mut answer) = (TcpStream::connect(("127.0.0.1", server.port)).unwrap(), Vec::new());
        socket.set_read_timeout(Some(patience())).unwrap();
        // The server may hang up before it has read all.
        _ = socket.write_all(&framed).and_then(|()| socket.shutdown(Shutdown::Write));
        _ = socket.read_to_end(&mut answer);
        assert!(!answer.escape_ascii().to_string().contains("server_version"), "{}", framed.escape_ascii());
    }
    assert_never_panicked(&server);
}

/// Runs of letters and digits, quoted strings and single other characters.
fn words(sql: &str) -> Vec<&str> {
    let is_in_word = |c: char| c.is_alphanumeric() || "_$".contains(c);
    let (mut rest, mut words) = (sql.trim(), Vec::new());
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '\'' | '"' => rest[1..].find(first).map(|end| end + 2),
            '-' if rest.starts_with("--") => rest.find('\n').map(|end| end + 1),
            _ if is_in_word(first) => rest.find(|c| !is_in_word(c)),
            _ if "<>=:|@&~#-!".contains(first) => rest.find(|c| !"<>=:|@&~#-!".contains(c)),
            _ => Some(first.len_utf8()),
        };
        let (word, after) = rest.split_at(length.unwrap_or(rest.len()));
        words.extend((!word.starts_with("--")).then_some(word));
        rest = after.trim_start();
    }
    words
}

/// What fails internally, if anything does.
fn try_and_undo(database: &Database, session: &mut Session, sql: &str) -> Option<String> {
    let outcome = session.try_run(&format!("BEGIN; SET LOCAL statement_timeout = 300; {sql}"));
    if session.try_run("ROLLBACK").is_err() {
        *session = Session::open(database).unwrap_or_else(|error| panic!("{error}, after {sql}"));
    }
    // PostgreSQL too calls an OID that names nothing an internal error.
    let is_fault = |error: &Report| {
        error.code.starts_with("XX") && !["OID", "cache lookup"].iter().any(|it| error.message.contains(it))
    };
    outcome.err().filter(is_fault).map(|error| format!("{sql}\n    {error}"))
}

/// Each statement of the SQL scripts is damaged and tried where it stands, among the objects that it names.
#[test]
fn statements() {
    let (server, mut random, mut faults) = (Pgsub::start(), random(), Vec::new());
    let odd: Vec<_> = ODD_WORDS.iter().map(std::slice::from_ref).collect();
    let all = scripts();
    for (number, script) in all.sample(&mut random, rounds(4).count()).enumerate() {
        server.run(&format!("CREATE DATABASE fuzzed_{number}"));
        let database = server.named(&format!("fuzzed_{number}"));
        let (mut session, steps) = (database.connect(), steps(&std::fs::read_to_string(script).unwrap()));
        for step in &steps {
            for _ in rounds(3) {
                let donor = words(&steps.choose(&mut random).unwrap().sql);
                let damaged = damage(&mut random, &words(&step.sql), &donor, &odd).join(" ");
                faults.extend(try_and_undo(&database, &mut session, &damaged));
            }
            _ = session.try_run(&format!("SET statement_timeout = 2000; {}", step.sql));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert_never_panicked(&server);
}
