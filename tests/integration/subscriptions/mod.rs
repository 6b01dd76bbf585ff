//! pgsub as a subscriber of real publishers.

mod bad_input;
mod code;
mod commands;
mod conflicts;
mod copying;
mod django;
mod faults;
mod large_transactions;
mod mending;
mod monitoring;
mod pair;
mod partitions;
mod privileges;
mod proxy;
mod publications;
mod random_history;
mod rows;
mod schema_changes;
mod two_phase;
mod users_tables;
mod values;
