//! A real file system with no byte free.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use pgsub_harness::{Pgsub, Postgres, say_skipped, wait_until, wait_until_same};

/// A tmpfs in a mount namespace of its own, which needs no root. It lasts as long as the process that mounted it.
struct SmallDisk {
    holder: Child,
    folder: PathBuf,
}

impl SmallDisk {
    fn mount() -> Option<SmallDisk> {
        let script = "mount -t tmpfs -o size=64m small /tmp && mkdir /tmp/data && echo mounted && cat";
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-c", script]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let holder = command.spawn().ok()?;
        let mut disk = SmallDisk { folder: format!("/proc/{}/root/tmp", holder.id()).into(), holder };
        BufReader::new(disk.holder.stdout.take()?).lines().next().map(|_| disk)
    }

    fn fill(&self) {
        let mut file = File::options().create(true).append(true).open(self.folder.join("filler")).unwrap();
        assert_eq!(io::copy(&mut io::repeat(0), &mut file).unwrap_err().kind(), io::ErrorKind::StorageFull);
    }

    fn make_room(&self) {
        fs::remove_file(self.folder.join("filler")).unwrap();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        _ = self.holder.wait();
    }
}

#[test]
fn a_start_on_a_full_disk_serves_reads_and_writes_resume_when_there_is_room() {
    let Some(disk) = SmallDisk::mount() else { return say_skipped("unshare cannot mount a tmpfs") };
    let publisher = Postgres::start();
    publisher.run("CREATE TABLE items (id int PRIMARY KEY); CREATE PUBLICATION shop FOR ALL TABLES");
    publisher.run("INSERT INTO items SELECT generate_series(1, 5000)");
    let mut replica = Pgsub::new(&["--publisher", &publisher.conninfo()]);
    symlink(disk.folder.join("data"), replica.data_dir()).unwrap();
    replica.start_again();
    wait_until_same(&publisher, &replica, "SELECT count(*) FROM items");
    let mut sessions = [replica.connect(), replica.connect()];
    sessions.iter_mut().for_each(|session| drop(session.run("CREATE TEMPORARY TABLE private (n int)")));
    replica.run("CREATE TABLE notes (body text); INSERT INTO notes VALUES ('before')");
    replica.kill();
    publisher.run("INSERT INTO items VALUES (0)");

    for round in 0..3 {
        disk.fill();
        replica.start_again();
        assert_eq!(replica.rows("SELECT (SELECT count(*) FROM items), body FROM notes"), ["5000|before"]);
        assert_eq!(replica.error("INSERT INTO notes VALUES ('refused')").code, "53100");
        assert_eq!(replica.error("TABLE private").code, "42P01");
        if round == 1 {
            // Writes that add no rows go on, until not even the log has room.
            let (mut session, comment) = (replica.connect(), format!("COMMENT ON TABLE notes IS '{:9000}'", ""));
            wait_until("the log is full", || session.try_run(&comment).is_err());
        }
        replica.kill();
    }
    replica.start_again();
    disk.make_room();
    wait_until("writes resume", || replica.connect().try_run("INSERT INTO notes VALUES ('after')").is_ok());
    wait_until_same(&publisher, &replica, "SELECT count(*) FROM items");
    replica.kill();
    replica.start_again();
    assert_eq!(replica.rows("SELECT body FROM notes ORDER BY 1"), ["after", "before"]);
}
