//! Timing each side as a publisher.

use std::time::Duration;

use pgsub_protocol::{Connection, Conninfo, Frame, Mode};
use pgsub_types::{Interrupt, Lsn};

use crate::replicate::Race;
use crate::side::Side;

impl Race<'_> {
    /// Gives each side a slot, so that it keeps what it applies from now on.
    pub fn start_publishing(&mut self) {
        for side in self.sides_mut() {
            if let Side::Native(server) = side {
                server.configure(&["wal_level=logical"]);
                server.stop();
                server.start_again();
            }
            side.run("CREATE PUBLICATION onward FOR ALL TABLES");
            side.run("SELECT pg_create_logical_replication_slot('onward', 'pgoutput')");
        }
    }

    /// Times a reader that takes all that the slot has kept, and confirms none of it.
    pub fn send_backlog(&mut self, what: &str, binary: bool) {
        let mut counts = Vec::new();
        self.compare(&format!("Send a backlog: {what}"), |side| {
            side.wait_for_rows("SELECT active FROM pg_replication_slots", &["f"]);
            let (cost, changes) = side.measure(|| read_changes(side, binary));
            counts.push(changes);
            cost
        });
        assert!(counts.iter().all(|count| *count == counts[0]), "the sides sent different changes: {counts:?}");
    }
}

fn read_changes(side: &Side, binary: bool) -> usize {
    let conninfo = Conninfo::parse(&side.conninfo()).unwrap();
    let mut connection = Connection::open(&conninfo, Mode::Replication, "reader", &Interrupt::default()).unwrap();
    let end = connection.identify_system().unwrap().position;
    let options =
        [("proto_version", "1".into()), ("publication_names", "onward".into()), ("binary", binary.to_string())];
    let mut stream = connection.start_replication("onward", Lsn(0), &options).unwrap();
    let (mut reached, mut changes) = (Lsn(0), 0);
    while reached < end {
        stream.fill(Duration::from_secs(1)).unwrap();
        while let Some(frame) = stream.next_frame().unwrap() {
            let (Frame::Data { position, .. } | Frame::Keepalive { position, .. }) = frame;
            changes += usize::from(matches!(frame, Frame::Data { message: [b'I' | b'U' | b'D', ..], .. }));
            reached = reached.max(position);
        }
    }
    changes
}
