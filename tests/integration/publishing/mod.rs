//! pgsub as a publisher.

mod output;
mod slots;
mod topologies;

use pgsub_harness::Database;

fn subscribe(subscriber: &Database, name: &str, publisher: &Database, options: &str) {
    let options = if options.is_empty() { String::new() } else { format!("WITH ({options})") };
    let conninfo = publisher.conninfo();
    subscriber.run(&format!("CREATE SUBSCRIPTION {name} CONNECTION '{conninfo}' PUBLICATION everything {options}"));
}

/// A query for a slot's messages. `verb` is `peek` or `get`; `options` are more of pgoutput's, each after a comma.
fn changes(verb: &str, slot: &str, publications: &str, options: &str) -> String {
    format!(
        "pg_logical_slot_{verb}_binary_changes('{slot}', NULL, NULL, 'proto_version', '1', \
         'publication_names', '{publications}'{options})"
    )
}
