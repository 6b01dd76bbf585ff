//! A report in Prometheus's text format.

use pgsub_replication::State;

use super::{Report, Slot, Subscription};

type Labels<'a> = Vec<(&'static str, &'a str)>;

/// A name, its help, and how to read it. A name that ends in `_total` is a counter.
type Metric<T> = (&'static str, &'static str, fn(&T) -> Option<f64>);

const OF_SERVER: [Metric<Report>; 3] = [
    ("ready", "Whether clients are accepted and every first copy can be read.", |it| Some(it.ready.into())),
    ("connections", "Open client sessions.", |it| Some(it.connections as f64)),
    ("disk_bytes", "Space taken by the store's files.", |it| Some(it.disk_bytes as f64)),
];

const OF_SUBSCRIPTION: [Metric<Subscription>; 9] = [
    ("subscription_lag_bytes", "How much of the publisher's log is not yet readable here.", |it| {
        Some(it.lag_bytes? as f64)
    }),
    ("subscription_lag_seconds", "The age of the last change applied, or 0 with no backlog.", |it| it.lag_seconds),
    ("subscription_tables", "Tables that are subscribed to.", |it| Some(it.tables_total as f64)),
    ("subscription_tables_ready", "Tables that have been copied and follow the stream.", |it| {
        Some(it.tables_ready as f64)
    }),
    ("subscription_rows_copied", "Rows of the latest copy of each table.", |it| Some(it.rows_copied as f64)),
    ("subscription_rows_estimated", "Rows that those copies are expected to have.", |it| {
        Some(it.rows_estimated as f64)
    }),
    ("subscription_warnings", "Risks that pgsub status names.", |it| Some(it.warnings.len() as f64)),
    ("subscription_apply_errors_total", "Failed attempts to connect or apply.", |it| Some(it.apply_errors as f64)),
    ("subscription_copy_errors_total", "Failed attempts to copy a table.", |it| Some(it.copy_errors as f64)),
];

const OF_SLOT: [Metric<Slot>; 3] = [
    ("slot_active", "Whether a subscriber is using the slot.", |it| Some(it.active.into())),
    ("slot_lost", "Whether the slot has fallen behind max_slot_wal_keep_size.", |it| Some(it.lost.into())),
    ("slot_lag_bytes", "How much of the change log its subscriber has not confirmed.", |it| Some(it.lag_bytes as f64)),
];

impl Subscription {
    fn labels<'a>(&'a self, more: Option<(&'static str, &'a str)>) -> Labels<'a> {
        [("database", &*self.database), ("subscription", &*self.name)].into_iter().chain(more).collect()
    }
}

impl Report {
    pub(super) fn metrics(&self) -> String {
        let (mut out, subscriptions) = (String::new(), || self.subscriptions.iter());
        write(&mut out, "build_info", "The release.", [(vec![("version", &*self.version)], 1.0)]);
        for (name, help, read) in OF_SERVER {
            write(&mut out, name, help, read(self).map(|value| (Vec::new(), value)));
        }
        let states = subscriptions().flat_map(|it| {
            State::ALL.map(|state| (it.labels(Some(("state", state.name()))), (it.state == state.name()).into()))
        });
        write(&mut out, "subscription_state", "1 for the state that the subscription is in.", states);
        for (name, help, read) in OF_SUBSCRIPTION {
            write(&mut out, name, help, subscriptions().filter_map(|it| Some((it.labels(None), read(it)?))));
        }
        let conflicts = subscriptions()
            .flat_map(|it| it.conflicts.iter().map(|(kind, count)| (it.labels(Some(("kind", kind))), *count as f64)));
        write(&mut out, "subscription_conflicts_total", "Conflicts that were detected.", conflicts);
        for (name, help, read) in OF_SLOT {
            let samples = self
                .slots
                .iter()
                .filter_map(|it| Some((vec![("database", &*it.database), ("slot", &*it.name)], read(it)?)));
            write(&mut out, name, help, samples);
        }
        out
    }
}

fn write<'a>(out: &mut String, name: &str, help: &str, samples: impl IntoIterator<Item = (Labels<'a>, f64)>) {
    let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
    *out += &format!("# HELP pgsub_{name} {help}\n# TYPE pgsub_{name} {kind}\n");
    let escape = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    for (labels, value) in samples {
        let labels: Vec<_> = labels.iter().map(|(label, text)| format!("{label}=\"{}\"", escape(text))).collect();
        let labels = if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
        *out += &format!("pgsub_{name}{labels} {value}\n");
    }
}
