//! Sessions that meet on the same rows. Each scenario runs on PostgreSQL too, which vouches for what it expects.

use pgsub_harness::{Database, Pgsub, Postgres, Session};

struct Meeting {
    first: Session,
    second: Session,
    database: Database,
}

impl Meeting {
    /// The second session starts `sql` and waits for the first, which then runs `release`.
    fn wait_behind(&mut self, sql: &str, release: &str) -> Result<Vec<String>, String> {
        self.start_waiting(sql);
        self.first.run(release);
        let answer = self.second.receive().map_err(|error| error.code)?;
        Ok(answer.lines().into_iter().chain([answer.tag]).collect())
    }

    fn start_waiting(&mut self, sql: &str) {
        self.second.send(sql).unwrap();
        self.database.wait_for_rows("SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'", &["1"]);
    }
}

fn on_both_servers(scenarios: &[fn(&mut Meeting)]) {
    let (postgres, pgsub) = (Postgres::start(), Pgsub::start());
    for database in [&*postgres, &*pgsub] {
        for scenario in scenarios {
            database.run("DROP TABLE IF EXISTS t; CREATE TABLE t (k int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 10), (2, 20)");
            scenario(&mut Meeting {
                first: database.connect(),
                second: database.connect(),
                database: database.clone(),
            });
        }
    }
}

fn lines(lines: &[&str]) -> Result<Vec<String>, String> {
    Ok(lines.iter().map(ToString::to_string).collect())
}

#[test]
fn read_committed_follows_a_changed_row() {
    on_both_servers(&[
        |m| {
            m.first.run("BEGIN; UPDATE t SET v = v + 1 WHERE k = 1");
            assert_eq!(
                m.wait_behind("UPDATE t SET v = v * 2 WHERE k = 1 RETURNING v", "COMMIT"),
                lines(&["22", "UPDATE 1"])
            );
        },
        |m| {
            m.first.run("BEGIN; UPDATE t SET v = v + 10");
            assert_eq!(m.wait_behind("DELETE FROM t WHERE v = 20", "COMMIT"), lines(&["DELETE 0"]));
        },
        |m| {
            m.first.run("BEGIN; DELETE FROM t WHERE k = 1");
            assert_eq!(m.wait_behind("UPDATE t SET v = 0", "COMMIT"), lines(&["UPDATE 1"]));
        },
        |m| {
            m.first.run("BEGIN; SAVEPOINT s; DELETE FROM t");
            assert_eq!(m.wait_behind("UPDATE t SET v = 0", "ROLLBACK TO s"), lines(&["UPDATE 2"]));
        },
        |m| {
            m.first.run("BEGIN; UPDATE t SET v = 11 WHERE k = 1");
            let joined = "UPDATE t SET v = v + d FROM (VALUES (1, 5), (1, 5)) s (k, d) WHERE s.k = t.k RETURNING v";
            assert_eq!(m.wait_behind(joined, "COMMIT"), lines(&["16", "UPDATE 1"]));
        },
        |m| {
            m.first.run("BEGIN; UPDATE t SET v = 11 WHERE k = 1");
            assert_eq!(m.wait_behind("SELECT v FROM t WHERE k = 1 FOR UPDATE", "COMMIT"), lines(&["11", "SELECT 1"]));
        },
        |m| {
            m.first.run("BEGIN; INSERT INTO t VALUES (3, 30)");
            let upsert = "INSERT INTO t VALUES (3, 1) ON CONFLICT (k) DO UPDATE SET v = t.v + excluded.v RETURNING v";
            assert_eq!(m.wait_behind(upsert, "COMMIT"), lines(&["31", "INSERT 0 1"]));
        },
        |m| {
            m.first.run("BEGIN; DELETE FROM t WHERE k = 1");
            let merge = "MERGE INTO t USING (VALUES (1)) s (k) ON s.k = t.k WHEN MATCHED THEN UPDATE SET v = 0 \
                WHEN NOT MATCHED THEN INSERT VALUES (s.k, 7) RETURNING merge_action(), v";
            assert_eq!(m.wait_behind(merge, "COMMIT"), lines(&["INSERT|7", "MERGE 1"]));
        },
        |m| {
            m.first.run("BEGIN; ALTER TABLE t ADD w int DEFAULT 5; INSERT INTO t VALUES (3)");
            assert_eq!(m.wait_behind("SELECT * FROM t WHERE k = 3", "COMMIT"), lines(&["3|NULL|5", "SELECT 1"]));
        },
    ]);
}

#[test]
fn read_committed_follows_a_row_to_its_new_key() {
    on_both_servers(&[
        |m| {
            m.first.run(
                "BEGIN; UPDATE t SET k = 5 WHERE k = 1; UPDATE t SET k = 6 WHERE k = 5; INSERT INTO t VALUES (1, 10)",
            );
            let update = "UPDATE t SET v = v + 1 WHERE v = 10 RETURNING *";
            assert_eq!(m.wait_behind(update, "COMMIT"), lines(&["6|11", "UPDATE 1"]));
        },
        |m| {
            m.first.run("INSERT INTO t SELECT generate_series(3, 66000), 0");
            m.first.run("BEGIN; UPDATE t SET k = -k");
            assert_eq!(m.wait_behind("DELETE FROM t WHERE v = 20 RETURNING k", "COMMIT"), lines(&["-2", "DELETE 1"]));
        },
        |m| {
            m.first.run("BEGIN; DELETE FROM t WHERE k = 1; INSERT INTO t VALUES (1, 10)");
            assert_eq!(m.wait_behind("UPDATE t SET v = 0 RETURNING k", "COMMIT"), lines(&["2", "UPDATE 1"]));
        },
        |m| {
            m.first.run("BEGIN; UPDATE t SET k = k - 1");
            assert_eq!(m.wait_behind("UPDATE t SET v = v + 1", "COMMIT"), lines(&["UPDATE 2"]));
            assert_eq!(m.first.rows("SELECT * FROM t ORDER BY k"), ["0|11", "1|21"]);
        },
        |m| {
            m.first.run("BEGIN; DELETE FROM t WHERE k = 1; UPDATE t SET k = 1");
            assert_eq!(m.wait_behind("SELECT * FROM t FOR UPDATE", "COMMIT"), lines(&["1|20", "SELECT 1"]));
        },
        |m| {
            m.first.run("BEGIN; DELETE FROM t WHERE k = 1; UPDATE t SET k = 1");
            let merge = "MERGE INTO t USING (SELECT) s ON true WHEN MATCHED THEN UPDATE SET v = v + 1 RETURNING t.*";
            assert_eq!(m.wait_behind(merge, "COMMIT"), lines(&["1|21", "MERGE 1"]));
        },
        |m| {
            m.first.run("BEGIN; UPDATE t SET k = 5 WHERE k = 1");
            assert_eq!(m.wait_behind("DELETE FROM t WHERE k = 1", "COMMIT"), lines(&["DELETE 0"]));
        },
        |m| {
            m.first.run(
                "BEGIN; SAVEPOINT s; UPDATE t SET k = 5 WHERE k = 1; ROLLBACK TO s; UPDATE t SET k = 7 WHERE k = 1",
            );
            assert_eq!(m.wait_behind("SELECT k FROM t WHERE v = 10 FOR SHARE", "COMMIT"), lines(&["7", "SELECT 1"]));
        },
        |m| {
            m.first.run(
                "DROP TABLE t; CREATE TABLE t (k int, v int) PARTITION BY LIST (k);
                 CREATE TABLE one PARTITION OF t FOR VALUES IN (1); CREATE TABLE rest PARTITION OF t DEFAULT;
                 INSERT INTO t VALUES (1, 10)",
            );
            m.first.run("BEGIN; UPDATE t SET k = 2");
            assert_eq!(m.wait_behind("UPDATE t SET v = 0", "COMMIT"), Err("40001".into()));
        },
    ]);
}

#[test]
fn a_foreign_key_waits_only_for_what_could_change_its_verdict() {
    const CHILD: &str = "CREATE TABLE child (k int REFERENCES t); INSERT INTO child VALUES (1)";
    on_both_servers(&[
        |m| {
            m.first.run(CHILD);
            m.first.run("BEGIN; DELETE FROM child");
            assert_eq!(m.wait_behind("DELETE FROM t", "COMMIT"), lines(&["DELETE 2"]));
            m.first.run("DROP TABLE child");
        },
        |m| {
            m.first.run(&format!("{CHILD}; CREATE UNIQUE INDEX ON t (v) WHERE v > 0"));
            m.first.run("BEGIN; UPDATE t SET v = -v");
            m.second.run("SET lock_timeout = '10s'; INSERT INTO child VALUES (2)");
            m.first.run("DROP TABLE child; COMMIT");
        },
    ]);
}

#[test]
fn a_duplicate_waits_for_a_writer_and_not_for_a_lock() {
    on_both_servers(&[
        |m| {
            m.first.run("BEGIN; SELECT FROM t FOR UPDATE");
            assert_eq!(m.second.error("INSERT INTO t VALUES (1)").code, "23505");
            assert_eq!(m.second.run("INSERT INTO t VALUES (1) ON CONFLICT DO NOTHING").tag, "INSERT 0 0");
        },
        |m| {
            m.first.run("ALTER TABLE t ADD UNIQUE (v), ADD note text");
            m.first.run("BEGIN; UPDATE t SET note = 'going' WHERE k = 1");
            let outcome = m.wait_behind("INSERT INTO t VALUES (3, 10)", "DELETE FROM t WHERE k = 1; COMMIT");
            assert_eq!(outcome, lines(&["INSERT 0 1"]));
        },
    ]);
}

#[test]
fn fixed_snapshots_fail_rather_than_lose_a_write() {
    on_both_servers(&[
        |m| {
            m.second.run("BEGIN ISOLATION LEVEL REPEATABLE READ");
            m.first.run("UPDATE t SET v = 11 WHERE k = 1");
            assert_eq!(m.second.value("SELECT sum(v) FROM t"), "31");
            m.first.run("UPDATE t SET v = 12 WHERE k = 1; INSERT INTO t VALUES (3, 0)");
            assert_eq!(m.second.value("UPDATE t SET v = 21 WHERE k = 2; SELECT sum(v) FROM t"), "32");
            m.second.run("SAVEPOINT s");
            for write in
                ["DELETE FROM t WHERE k = 1", "TABLE t FOR SHARE", "INSERT INTO t VALUES (3) ON CONFLICT DO NOTHING"]
            {
                assert_eq!(m.second.error(write).code, "40001", "{write}");
                m.second.run("ROLLBACK TO s");
            }
        },
        |m| {
            m.second.run("BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE t");
            m.first.run("UPDATE t SET v = 11 WHERE k = 1");
            m.first.run("SELECT FROM t WHERE k = 2 FOR UPDATE; UPDATE t SET v = 21 WHERE k = 2");
            assert_eq!(m.second.value("SELECT v FROM t WHERE k = 1 FOR KEY SHARE"), "10");
            assert_eq!(m.second.error("SELECT v FROM t WHERE k = 2 FOR KEY SHARE").code, "40001");
        },
        |m| {
            for (session, key) in [(&mut m.first, 1), (&mut m.second, 2)] {
                session.run(&format!(
                    "BEGIN ISOLATION LEVEL SERIALIZABLE; UPDATE t SET v = (SELECT sum(v) FROM t) WHERE k = {key}"
                ));
            }
            m.first.run("COMMIT");
            assert_eq!(m.second.error("COMMIT").code, "40001");
            assert_eq!(m.second.value("SELECT sum(v) FROM t"), "50");
        },
        |m| {
            for session in [&mut m.first, &mut m.second] {
                session.run("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT FROM t WHERE k = 3");
            }
            m.first.run("INSERT INTO t VALUES (3)");
            assert_eq!(m.wait_behind("INSERT INTO t VALUES (3)", "COMMIT"), Err("40001".into()));
        },
        |m| {
            let snapshot = m.first.value("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_export_snapshot()");
            m.second.run("DELETE FROM t");
            m.second.run(&format!("BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT '{snapshot}'"));
            assert_eq!(m.second.value("SELECT count(*) FROM t"), "2");
        },
    ]);
}

#[test]
fn a_fixed_snapshot_cannot_insert_a_key_that_it_still_sees() {
    let pgsub = Pgsub::start();
    pgsub.run("CREATE TABLE t (k int PRIMARY KEY, v int UNIQUE); INSERT INTO t VALUES (1, 10)");
    let mut session = pgsub.connect();
    session.run("BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE t");
    pgsub.run("DELETE FROM t");
    assert_eq!(session.error("INSERT INTO t VALUES (1, 20)").code, "40001");
}

#[test]
fn waits_end_as_asked() {
    on_both_servers(&[
        |m| {
            m.first.run("BEGIN; SELECT FROM t WHERE k = 1 FOR UPDATE");
            assert_eq!(m.second.rows("SELECT k FROM t ORDER BY k LIMIT 1 FOR UPDATE SKIP LOCKED"), ["2"]);
            assert_eq!(m.second.error("TABLE t FOR KEY SHARE NOWAIT").code, "55P03");
            assert_eq!(m.second.error("SET LOCAL lock_timeout = 20; DELETE FROM t").code, "55P03");
            assert_eq!(m.second.error("SET LOCAL statement_timeout = 20; DELETE FROM t").code, "57014");
            assert_eq!(m.second.error("SELECT 1; LOCK t NOWAIT").code, "55P03");
        },
        |m| {
            m.first.run("BEGIN; DELETE FROM t WHERE k = 1");
            m.second.run("BEGIN; DELETE FROM t WHERE k = 2");
            m.start_waiting("DELETE FROM t WHERE k = 1");
            let outcomes = [m.first.try_run("DELETE FROM t WHERE k = 2"), m.second.receive()];
            assert_eq!(
                outcomes.into_iter().filter_map(|outcome| Some(outcome.err()?.code)).collect::<Vec<_>>(),
                ["40P01"]
            );
        },
        |m| {
            m.second.run("ALTER TABLE t ADD CONSTRAINT small CHECK (v < 99) NOT VALID");
            m.first.run("BEGIN; TABLE t");
            m.second.run(
                "SET lock_timeout = '10s'; ALTER TABLE t VALIDATE CONSTRAINT small, SET (fillfactor = 70);
                 ALTER TABLE t ADD FOREIGN KEY (v) REFERENCES t NOT VALID; ALTER INDEX t_pkey RENAME TO key",
            );
            assert_eq!(m.first.value("SELECT count(*) FROM t"), "2");
            assert_eq!(m.second.error("SET lock_timeout = 20; ALTER TABLE t DROP v").code, "55P03");
        },
        |m| {
            m.first.run("SELECT pg_advisory_lock(7), pg_advisory_xact_lock(8)");
            assert_eq!(
                m.second.value("SELECT pg_try_advisory_lock(7), pg_try_advisory_lock(8), pg_try_advisory_lock(0, 7)"),
                "f|t|t"
            );
            assert!(m.wait_behind("SELECT pg_advisory_lock_shared(7)", "SELECT pg_advisory_unlock_all()").is_ok());
        },
        |m| {
            let pid = m.second.value("SELECT pg_backend_pid()");
            m.first.run("BEGIN; LOCK t");
            assert_eq!(m.wait_behind("TABLE t", &format!("SELECT pg_cancel_backend({pid})")), Err("57014".into()));
            assert_eq!(m.wait_behind("TABLE t", &format!("SELECT pg_terminate_backend({pid})")), Err("57P01".into()));
        },
        |m| {
            m.first.run("SET idle_in_transaction_session_timeout = 30; BEGIN; DELETE FROM t");
            assert_eq!(m.second.run("UPDATE t SET v = 0").tag, "UPDATE 2");
            assert_eq!(m.first.receive().unwrap_err().code, "25P03");
        },
        |m| {
            m.first.run("LISTEN news");
            m.second.run("SELECT pg_notify('news', 'late')");
            let (tag, body) = m.first.receive_frame().unwrap();
            assert_eq!((tag, &body[4..]), (b'A', &b"news\0late\0"[..]));
            m.second.run("CREATE RULE tell AS ON DELETE TO t DO ALSO NOTIFY news, 'gone'; DELETE FROM t");
            assert_eq!(&m.first.receive_frame().unwrap().1[4..], b"news\0gone\0");
        },
    ]);
}
