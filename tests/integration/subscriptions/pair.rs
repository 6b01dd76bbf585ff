//! A database on a publisher that the tests share, and a pgsub of its own that subscribes to it.
//!
//! Creating a slot waits for every writing transaction of the server, so a test that keeps one open, or that stops
//! the server, starts its own and uses [`Pair::on_server`].

use std::cell::RefCell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use pgsub_harness::{Database, Installation, PASSWORD, Pgsub, Postgres, Session, wait_until};

pub const VERSIONS: [u32; 5] = [10, 12, 14, 16, 18];

pub struct Pair {
    pub publisher: Database,
    pub replica: Pgsub,
    pub version: u32,
    writer: RefCell<Session>,
    /// Declared last, so that it runs once the replica has gone.
    _slots: SlotRemover,
}

struct SlotRemover(Database);

/// A server with room for many subscriptions, that streams any transaction over 64 kB.
pub fn start_publisher(version: u32) -> Option<Postgres> {
    let mut settings = vec![
        "max_wal_senders=60",
        "max_replication_slots=200",
        "max_connections=300",
        "max_prepared_transactions=10",
        "wal_writer_delay=10ms",
    ];
    settings.extend((version >= 14).then_some("logical_decoding_work_mem=64kB"));
    let server = Installation::of_version(version)?.start(&settings);
    server.write_file("data/pg_hba.conf", "host all all 127.0.0.1/32 trust\nhost replication all 127.0.0.1/32 trust");
    server.run("SELECT pg_reload_conf(); CREATE ROLE reader LOGIN REPLICATION");
    server.named("template1").run(
        "ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader; ALTER DEFAULT PRIVILEGES GRANT USAGE ON SCHEMAS TO reader",
    );
    Some(server)
}

fn shared_publisher(version: u32) -> Option<&'static Database> {
    static SERVERS: [OnceLock<Option<Database>>; VERSIONS.len()] = [const { OnceLock::new() }; VERSIONS.len()];
    Installation::of_version(version)?;
    let position = VERSIONS.iter().position(|known| *known == version).unwrap();
    SERVERS[position].get_or_init(|| start_publisher(version).map(Postgres::keep_until_exit)).as_ref()
}

fn new_database_on(server: &Database, setup: &str) -> Database {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let database = server.named(&format!("case_{}", NEXT.fetch_add(1, Ordering::Relaxed)));
    // The default since version 15 writes the whole database into the log, which every walsender then reads.
    let strategy = if version_of(server) >= 15 { "STRATEGY file_copy" } else { "" };
    server.run(&format!("CREATE DATABASE {} {strategy}", database.name));
    database.run(setup);
    database
}

fn version_of(server: &Database) -> u32 {
    server.value("SHOW server_version_num").parse::<u32>().unwrap() / 10_000
}

/// Another database to publish from, set up by `setup`.
pub fn new_database(version: u32, setup: &str) -> Option<Database> {
    Some(new_database_on(shared_publisher(version)?, setup))
}

/// As a role that has only REPLICATION and SELECT.
pub fn reader_conninfo(publisher: &Database) -> String {
    publisher.as_user("reader", PASSWORD).conninfo()
}

/// Runs a scenario against each version from `oldest` on, after `setup` has run on the publisher.
pub fn on_versions_from(oldest: u32, setup: &str, scenario: impl Fn(&mut Pair)) {
    on_versions(&VERSIONS[VERSIONS.partition_point(|version| *version < oldest)..], setup, scenario);
}

pub fn on_versions(versions: &[u32], setup: &str, scenario: impl Fn(&mut Pair)) {
    for &version in versions {
        if let Some(server) = shared_publisher(version) {
            println!("publisher {version}");
            scenario(&mut Pair::on_server(server, setup));
        }
    }
}

/// With version 18.
pub fn with_pair(setup: &str, scenario: impl Fn(&mut Pair)) {
    on_versions(&[18], setup, scenario);
}

impl Pair {
    pub fn on_server(server: &Database, setup: &str) -> Pair {
        let publisher = new_database_on(server, setup);
        let (writer, version) = (RefCell::new(publisher.connect()), version_of(server));
        Pair { replica: Pgsub::start(), version, writer, _slots: SlotRemover(publisher.clone()), publisher }
    }

    /// The slot of subscription `s`.
    pub fn slot(&self) -> &str {
        &self.publisher.name
    }

    /// The statement that creates subscription `s`.
    pub fn create_subscription(&self, publications: &str, options: &[&str]) -> String {
        let (conninfo, slot) = (reader_conninfo(&self.publisher), format!("slot_name = {}", self.slot()));
        let options = [&[slot.as_str()], options].concat().join(", ");
        format!("CREATE SUBSCRIPTION s CONNECTION '{conninfo}' PUBLICATION {publications} WITH ({options})")
    }

    /// To publication `p`, and waits for the copy.
    #[track_caller]
    pub fn subscribe(&self, options: &[&str]) {
        self.subscribe_to("p", options);
    }

    #[track_caller]
    pub fn subscribe_to(&self, publications: &str, options: &[&str]) {
        self.replica.run(&self.create_subscription(publications, options));
        self.catch_up();
    }

    /// Runs each statement of `sql` that ends a line in a transaction of its own.
    #[track_caller]
    pub fn publish(&self, sql: &str) {
        for statement in sql.split(";\n") {
            self.writer.borrow_mut().run(statement);
        }
    }

    /// Makes `changes` while the subscription is disabled, so that it meets them as a backlog.
    #[track_caller]
    pub fn publish_as_backlog(&self, changes: &str) {
        self.disable();
        self.publish(changes);
        self.alter("ENABLE");
    }

    #[track_caller]
    pub fn disable(&self) {
        self.alter("DISABLE");
        self.wait_for_slot("active", "f");
    }

    #[track_caller]
    pub fn alter(&self, action: &str) {
        self.replica.run(&format!("ALTER SUBSCRIPTION s {action}"));
    }

    #[track_caller]
    pub fn wait_for_slot(&self, expression: &str, expected: &str) {
        let query = format!("SELECT {expression} FROM pg_replication_slots WHERE slot_name = '{}'", self.slot());
        self.publisher.wait_for_rows(&query, &[expected]);
    }

    #[track_caller]
    pub fn catch_up(&self) {
        let patience = pgsub_harness::patience().as_secs();
        self.replica.run(&format!("SELECT pgsub.wait_for('s', timeout => '{patience} seconds')"));
    }

    /// Once the replica has caught up, each query gives the publisher's columns and rows. A name stands for its table.
    #[track_caller]
    pub fn assert_same(&self, queries: &[&str]) {
        self.catch_up();
        let mut replica = self.replica.connect();
        for query in queries {
            let query = if query.contains(' ') { query.to_string() } else { format!("SELECT * FROM {query}") };
            let [expected, found] = [self.writer.borrow_mut().run(&query), replica.run(&query)].map(|answer| {
                let mut lines = answer.lines();
                lines.sort_unstable();
                lines.insert(0, answer.columns.into_iter().map(|column| column.0).collect::<Vec<_>>().join("|"));
                lines
            });
            let row = expected.iter().zip(&found).take_while(|(expected, found)| expected == found).count();
            let shown =
                |lines: &[String]| format!("{} rows, with {:.500}", lines.len() - 1, format!("{:?}", lines.get(row)));
            assert!(expected == found, "{query}: expected {}\nfound {}", shown(&expected), shown(&found));
        }
    }

    /// Once the replica has caught up, the query gives these rows there, in any order.
    #[track_caller]
    pub fn assert_rows(&self, query: &str, expected: &[&str]) {
        self.catch_up();
        let (mut found, mut expected) = (self.replica.rows(query), expected.to_vec());
        found.sort_unstable();
        expected.sort_unstable();
        assert_eq!(found, expected, "{query}");
    }

    #[track_caller]
    pub fn assert_no_conflicts(&self) {
        self.assert_rows("SELECT * FROM pgsub.conflicts", &[]);
    }

    /// Waits until the subscription's last error holds `text`, and returns its hint.
    #[track_caller]
    pub fn wait_for_error(&self, text: &str) -> String {
        let (mut replica, mut hint) = (self.replica.connect(), None);
        wait_until(&format!("the subscription fails with {text:?}"), || {
            let row = replica.run("SELECT last_error, hint FROM pgsub.subscriptions WHERE name = 's'").rows.remove(0);
            hint = row[1].clone();
            row[0].as_ref().is_some_and(|error| error.contains(text))
        });
        hint.unwrap_or_default()
    }

    /// How often a table has been copied since the replica was first started.
    pub fn copies_of(&self, table: &str) -> usize {
        self.replica.log().matches(&format!("table \"{table}\" has finished")).count()
    }

    pub fn restart_after_kill(&mut self) {
        self.replica.kill();
        self.replica.start_again();
    }
}

impl Drop for SlotRemover {
    /// A slot that stays would keep the shared server's log from being recycled.
    fn drop(&mut self) {
        let idle = "FROM pg_replication_slots WHERE database = current_database() AND NOT active";
        _ = Session::open(&self.0)
            .and_then(|mut session| session.try_run(&format!("SELECT pg_drop_replication_slot(slot_name) {idle}")));
    }
}
