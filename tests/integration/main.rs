//! The built binary against real PostgreSQL servers and real clients.

mod access;
mod backup;
mod builtins;
mod clients;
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
mod random_transactions;
mod samples;
mod server;
mod spilling;
mod sql_scripts;
mod subscriptions;
mod transfers;
mod wire;
