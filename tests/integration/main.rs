//! The built binary against real PostgreSQL servers and real clients.

mod access;
mod backup;
mod builtins;
mod clients;
mod collated_keys;
mod concurrency;
mod connecting;
mod crashes;
mod fuzzing;
mod limits;
mod monitoring;
mod planning;
mod publishing;
mod random_plans;
mod random_sql;
mod random_terms;
mod random_transactions;
mod samples;
mod server;
mod spilling;
mod sql_scripts;
mod subscriptions;
mod transfers;
mod wire;

/// Those that `RANDOM_SEEDS=a..b` names, or else the usual ones.
fn seeds(usual: std::ops::Range<u64>) -> std::ops::Range<u64> {
    let Ok(seeds) = std::env::var("RANDOM_SEEDS") else { return usual };
    let (first, end) = seeds.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}
