//! A report for people to read.

use std::fmt;

use indicatif::{HumanBytes, HumanCount};

use super::{Report, Slot, Subscription};

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (version, readiness) = (&self.version, if self.ready { "ready" } else { "not ready yet" });
        writeln!(
            out,
            "pgsub {version} is {readiness}; connections: {}; on disk: {}",
            self.connections,
            HumanBytes(self.disk_bytes)
        )?;
        let header = ["SUBSCRIPTION", "DATABASE", "STATE", "LAG", "TABLES", "ROWS COPIED", "CONFLICTS"];
        write_table(out, header, self.subscriptions.iter().map(subscription_row))?;
        for subscription in &self.subscriptions {
            if let Some(error) = &subscription.last_error {
                writeln!(out, "\n{}: {}", printable(&subscription.name), printable(error))?;
                subscription.hint.iter().try_for_each(|hint| writeln!(out, "HINT: {}", printable(hint)))?;
            }
            for warning in &subscription.warnings {
                writeln!(out, "\nWARNING: {}: {}", printable(&subscription.name), printable(warning))?;
            }
        }
        write_table(out, ["SLOT", "DATABASE", "STATE", "LAG"], self.slots.iter().map(slot_row))
    }
}

fn subscription_row(it: &Subscription) -> [String; 7] {
    let lag = match (it.lag_bytes.map(HumanBytes), it.lag_seconds) {
        (Some(bytes), Some(seconds)) => format!("{bytes}, {seconds:.1} s"),
        (Some(bytes), None) => format!("{bytes} or more"),
        (None, _) => "unknown".into(),
    };
    let goal = if it.tables_ready < it.tables_total {
        format!(" of about {}", HumanCount(it.rows_estimated))
    } else {
        String::new()
    };
    [
        it.name.clone(),
        it.database.clone(),
        it.state.clone(),
        lag,
        format!("{}/{}", it.tables_ready, it.tables_total),
        format!("{}{goal}", HumanCount(it.rows_copied)),
        HumanCount(it.conflicts.values().sum()).to_string(),
    ]
}

fn slot_row(it: &Slot) -> [String; 4] {
    let state = if it.lost {
        "lost"
    } else if it.active {
        "active"
    } else {
        "inactive"
    };
    [it.name.clone(), it.database.clone(), state.into(), HumanBytes(it.lag_bytes).to_string()]
}

/// Writes nothing if there are no rows.
fn write_table<const N: usize>(
    out: &mut fmt::Formatter<'_>,
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> fmt::Result {
    let lines: Vec<_> =
        [header.map(String::from)].into_iter().chain(rows.map(|row| row.map(|cell| printable(&cell)))).collect();
    if lines.len() == 1 {
        return Ok(());
    }
    let widths: [_; N] =
        std::array::from_fn(|column| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0));
    writeln!(out)?;
    lines.iter().try_for_each(|line| {
        let cells: Vec<_> = line.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        writeln!(out, "{}", cells.join("  ").trim_end())
    })
}

/// A publisher's names and messages must not drive the terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
