//! A connection string works in pgsub exactly when it works in psql.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use pgsub_harness::{Installation, PASSWORD, Pgsub, Postgres, free_port, wait_until_same};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, SigningKey};
use x509_cert::der::asn1::BitString;
use x509_cert::der::pem::LineEnding;
use x509_cert::der::{DecodePem, Encode, EncodePem};
use x509_cert::{Certificate, Version};

const AWKWARD_PASSWORD: &str = r"p:a@ss/w%o'rd \x";

/// A publisher of one row, and a role that has only REPLICATION and SELECT.
fn publish(publisher: &Postgres) {
    publisher.run(&format!(
        "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1); CREATE PUBLICATION p FOR TABLE t;
         CREATE ROLE reader LOGIN REPLICATION PASSWORD $${AWKWARD_PASSWORD}$$; GRANT SELECT ON t TO reader"
    ));
}

fn write_private(path: &Path, content: &str) {
    fs::write(path, content).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o600)).unwrap();
}

/// pgsub and psql with the same variables, and a home folder that holds nothing else.
struct Clients {
    pgsub: Pgsub,
    variables: Vec<(String, String)>,
    home: tempfile::TempDir,
}

impl Clients {
    fn start(variables: &[(&str, &str)]) -> Clients {
        let home = tempfile::tempdir().unwrap();
        let mut variables: Vec<_> =
            variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        variables.push(("HOME".into(), home.path().display().to_string()));
        let mut pgsub = Pgsub::new(&[]);
        pgsub.variables.extend(variables.clone());
        pgsub.start_again();
        Clients { pgsub, variables, home }
    }

    fn psql_connects(&self, conninfo: &str) -> bool {
        let mut psql = Installation::newest().program("psql");
        psql.envs(self.variables.clone()).args(["-X", "--no-password", "-c", "SELECT 1", conninfo]);
        psql.output().unwrap().status.success()
    }

    #[track_caller]
    fn both_connect(&self, conninfo: &str) {
        assert!(self.psql_connects(conninfo), "psql refuses {conninfo}");
        self.pgsub.run(&format!("CREATE SUBSCRIPTION s CONNECTION $${conninfo}$$ PUBLICATION p"));
        self.pgsub.wait_for_rows("SELECT id FROM t", &["1"]);
        self.pgsub.run("DROP SUBSCRIPTION s");
        self.pgsub.run("DROP TABLE t");
    }

    #[track_caller]
    fn both_fail(&self, conninfo: &str, cause: &str) {
        assert!(!self.psql_connects(conninfo), "psql accepts {conninfo}");
        let error = self.pgsub.error(&format!("CREATE SUBSCRIPTION s CONNECTION $${conninfo}$$ PUBLICATION p"));
        assert!(error.message.contains(cause), "{conninfo}: {error}");
        assert_eq!(self.pgsub.value("SELECT count(*) FROM pg_subscription"), "0");
        assert!(!format!("{error:?} {}", self.pgsub.log()).contains(PASSWORD));
    }
}

#[test]
fn keywords_uris_and_sockets() {
    let publisher = Postgres::start();
    publish(&publisher);
    let (port, folder) = (publisher.port, publisher.folder().display().to_string());
    let clients = Clients::start(&[]);
    let quoted = r"user=reader dbname=postgres password='p:a@ss/w%o\'rd \\x'";
    let escaped = "reader:p:a%40ss%2Fw%25o'rd%20%5Cx";

    clients.both_connect(&format!("  host = 127.0.0.1\n port='{port}' {quoted} "));
    clients.both_connect(&format!("hostaddr=127.0.0.1 port={port} {quoted} keepalives_idle=5 keepalives_count=2"));
    clients.both_connect(&format!("host={folder} port={port} {quoted}"));
    clients.both_connect(&format!("postgresql://{escaped}@127.0.0.1:{port}/postgres?connect_timeout=30"));
    clients.both_connect(&format!("postgres://{escaped}@{}:{port}/postgres", folder.replace('/', "%2F")));
    assert!(!clients.pgsub.log().contains("ss/w"));

    let conninfo = publisher.conninfo();
    clients.both_fail(&format!("{conninfo} colour=red"), "invalid connection option");
    clients.both_fail(&format!("{conninfo} port=many"), "many");
    clients.both_fail(&format!("{conninfo} dbname='postgres"), "unterminated quoted string");
    clients.both_fail(&format!("{conninfo} dbname=absent"), "database \"absent\" does not exist");
    clients.both_fail(&format!("{conninfo} user=reader"), "password authentication failed");
    clients.both_fail(&format!("{conninfo} sslmode=require"), "server does not support SSL");
    clients.both_fail(&format!("{conninfo} channel_binding=require"), "channel binding");
}

#[test]
fn variables_the_password_file_and_md5() {
    let publisher = Postgres::start();
    publish(&publisher);
    publisher.write_file("data/pg_hba.conf", "host all all 127.0.0.1/32 md5");
    publisher.run(
        "SET password_encryption = md5; CREATE ROLE old LOGIN REPLICATION PASSWORD 'older'; GRANT SELECT ON t TO old;
         SELECT pg_reload_conf()",
    );
    let port = publisher.port.to_string();
    let clients =
        Clients::start(&[("PGHOST", "127.0.0.1"), ("PGPORT", &port), ("PGDATABASE", "postgres"), ("PGUSER", "reader")]);
    clients.both_fail("", "password");

    let file = clients.home.path().join(".pgpass");
    let lines =
        ["# a comment", "127.0.0.1:1:*:*:wrong", &format!(r"*:{port}:*:reader:p\:a@ss/w%o'rd \\x"), "*:*:*:old:older"];
    write_private(&file, &lines.join("\r\n"));
    clients.both_connect("");
    clients.both_connect("user=old");
    clients.both_fail("password=wrong", "password authentication failed");

    fs::set_permissions(&file, fs::Permissions::from_mode(0o644)).unwrap();
    clients.both_fail("", "password");
    Clients::start(&[("PGPASSWORD", "older")]).both_connect(&format!("postgresql://old@127.0.0.1:{port}/postgres"));
}

#[test]
fn several_hosts_and_time_outs() {
    let publisher = Postgres::start();
    publish(&publisher);
    let read_only = Installation::newest().start(&["default_transaction_read_only=on"]);
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let (closed, silent) = (free_port(), silent.local_addr().unwrap().port());
    let clients = Clients::start(&[]);
    let with_ports = |ports: &[u16], more: &str| {
        let list: Vec<_> = ports.iter().map(u16::to_string).collect();
        format!(
            "{} host={} port={} {more}",
            publisher.conninfo(),
            vec!["127.0.0.1"; ports.len()].join(","),
            list.join(",")
        )
    };

    clients.both_connect(&with_ports(&[closed, publisher.port], ""));
    clients.both_connect(&with_ports(&[read_only.port, publisher.port], "target_session_attrs=read-write"));
    clients.both_connect(&with_ports(&[closed, publisher.port], "target_session_attrs=prefer-standby"));
    clients.both_fail(&with_ports(&[read_only.port], "target_session_attrs=read-write"), "session is read-only");
    clients.both_fail(&with_ports(&[publisher.port], "target_session_attrs=standby"), "not in hot standby mode");
    clients.both_fail(&with_ports(&[silent, closed], "connect_timeout=2"), "timeout expired");
}

fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut parameters = CertificateParams::default();
    parameters.distinguished_name.push(DnType::CommonName, name);
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap()
}

/// The certificate and its key, as PEM.
fn certificate(authority: &CertifiedIssuer<'_, KeyPair>, name: &str, alternative_names: &[&str]) -> (String, String) {
    let key = KeyPair::generate().unwrap();
    let mut parameters =
        CertificateParams::new(alternative_names.iter().map(ToString::to_string).collect::<Vec<_>>()).unwrap();
    parameters.distinguished_name.push(DnType::CommonName, name);
    (parameters.signed_by(&key, authority).unwrap().pem(), key.serialize_pem())
}

/// The same certificate as `openssl x509 -req` before 3.2 would write it, signed by `signer`.
fn as_version_1(signer: &CertifiedIssuer<'_, KeyPair>, (pem, key): (String, String)) -> (String, String) {
    let mut certificate = Certificate::from_pem(pem).unwrap();
    (certificate.tbs_certificate.version, certificate.tbs_certificate.extensions) = (Version::V1, None);
    let signature = signer.key().sign(&certificate.tbs_certificate.to_der().unwrap()).unwrap();
    certificate.signature = BitString::from_bytes(&signature).unwrap();
    (certificate.to_pem(LineEnding::LF).unwrap(), key)
}

fn serve_tls(publisher: &mut Postgres, (certificate, key): (String, String)) {
    publisher.stop();
    publisher.write_file("data/server.crt", &certificate);
    publisher.write_file("data/server.key", &key);
    publisher.start_again();
}

#[test]
fn every_sslmode_and_client_certificates() {
    let mut publisher = Postgres::start();
    publish(&publisher);
    let (ours, other) = (authority("our authority"), authority("another authority"));
    publisher.write_file("data/root.crt", &ours.pem());
    publisher.write_file(
        "data/pg_hba.conf",
        "hostssl all reader 127.0.0.1/32 cert\nhostssl all all 127.0.0.1/32 scram-sha-256\n\
         hostnossl postgres postgres 127.0.0.1/32 scram-sha-256",
    );
    publisher.configure(&["ssl=on", "ssl_ca_file='root.crt'"]);
    publisher.run("CREATE ROLE secure LOGIN SUPERUSER PASSWORD 'harness-secret'");
    serve_tls(&mut publisher, certificate(&ours, "publisher", &["publisher.test"]));

    let clients = Clients::start(&[]);
    let file = |name: &str, content: &str| {
        write_private(&clients.home.path().join(name), content);
        clients.home.path().join(name).display().to_string()
    };
    let (trusted, untrusted) = (file("ours.crt", &ours.pem()), file("other.crt", &other.pem()));
    let base = format!("{} user=secure hostaddr=127.0.0.1", publisher.conninfo());

    clients.both_fail(&format!("{base} sslmode=disable"), "pg_hba.conf");
    clients.both_connect(&format!("{base} sslmode=allow"));
    clients.both_connect(&base);
    clients.both_connect(&format!("{base} sslmode=require channel_binding=require"));
    clients.both_fail(&format!("{base} sslmode=require sslrootcert={untrusted}"), "certificate");
    clients.both_fail(&format!("{base} sslmode=verify-ca"), "root certificate");
    clients.both_fail(&format!("{base} sslmode=verify-ca sslrootcert={untrusted}"), "certificate");
    clients.both_connect(&format!("{base} sslmode=verify-ca sslrootcert={trusted} host=wrong.test"));
    let verify_full = format!("{base} sslmode=verify-full sslrootcert={trusted}");
    clients.both_fail(&format!("{verify_full} host=wrong.test"), "wrong.test");
    clients.both_connect(&format!("{verify_full} host=publisher.test"));

    let as_reader = format!("{verify_full} host=publisher.test user=reader");
    let identity = |authority: &CertifiedIssuer<'_, KeyPair>, name: &str| {
        let (certificate, key) = certificate(authority, name, &["client.test"]);
        format!("{as_reader} sslcert={} sslkey={}", file("client.crt", &certificate), file("client.key", &key))
    };
    clients.both_fail(&as_reader, "certificate");
    clients.both_fail(&identity(&ours, "somebody"), "certificate authentication failed");
    clients.both_connect(&identity(&ours, "reader"));

    // What PostgreSQL's manual has people make: a name only in the subject, and a certificate that signs itself.
    serve_tls(&mut publisher, certificate(&ours, "publisher.test", &[]));
    clients.both_connect(&format!("{verify_full} host=publisher.test"));
    clients.both_fail(&format!("{verify_full} host=wrong.test"), "wrong.test");
    let own = authority("publisher.test");
    serve_tls(&mut publisher, (own.pem(), own.key().serialize_pem()));
    clients.both_connect(&format!("{base} sslmode=require"));
    clients.both_connect(&format!("{verify_full} host=publisher.test sslrootcert={}", file("own.crt", &own.pem())));
    clients.both_fail(&format!("{verify_full} host=publisher.test"), "certificate");

    serve_tls(&mut publisher, as_version_1(&ours, certificate(&ours, "publisher.test", &[])));
    for protocol in ["TLSv1.2", "TLSv1.3"] {
        clients.both_connect(&format!("{verify_full} host=publisher.test ssl_max_protocol_version={protocol}"));
    }
    serve_tls(&mut publisher, as_version_1(&other, certificate(&ours, "publisher.test", &[])));
    clients.both_fail(&format!("{verify_full} host=publisher.test"), "certificate");
}

#[test]
fn publishers_in_other_encodings() {
    let postgres = Postgres::start();
    for (encoding, word) in [("LATIN1", "Käse"), ("WIN1251", "сыр"), ("EUC_JP", "乾酪"), ("SQL_ASCII", "Käse")] {
        let name = encoding.to_lowercase();
        postgres.run(&format!(
            "CREATE DATABASE {name} ENCODING '{encoding}' LC_COLLATE 'C' LC_CTYPE 'C' TEMPLATE template0"
        ));
        let publisher = postgres.named(&name);
        publisher.run(&format!(
            "CREATE TYPE label AS ENUM ('{word}'); CREATE TABLE \"{word}\" (\"{word}\" text PRIMARY KEY, l label, j jsonb);
             INSERT INTO \"{word}\" VALUES ('{word} 1', '{word}', '[\"{word}\"]'); CREATE PUBLICATION p FOR ALL TABLES"
        ));
        let replica = Pgsub::mirror(&publisher, "p");
        let select = format!("SELECT \"{word}\", l, j FROM \"{word}\"");
        wait_until_same(&publisher, &replica, &select);
        publisher.run(&format!("INSERT INTO \"{word}\" VALUES ('{word} 2', '{word}', '[\"{word}\"]')"));
        wait_until_same(&publisher, &replica, &select);
    }
}

#[test]
fn row_security_that_hides_rows_stops_the_copy() {
    let publisher = Postgres::start();
    publish(&publisher);
    publisher.run(
        "INSERT INTO t VALUES (2); ALTER ROLE reader PASSWORD 'plain'; ALTER TABLE t ENABLE ROW LEVEL SECURITY;
         CREATE POLICY only_one ON t USING (id = 1)",
    );
    let replica = Pgsub::mirror(&publisher.as_user("reader", "plain"), "p");
    replica.wait_for_log("BYPASSRLS");
    assert_eq!(replica.error("SELECT * FROM t").code, "55000");
    publisher.run("ALTER ROLE reader BYPASSRLS");
    replica.wait_for_rows("SELECT id FROM t ORDER BY id", &["1", "2"]);
}
