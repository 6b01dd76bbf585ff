//! The built binary against real PostgreSQL servers and real clients.

mod connecting;
mod kills_under_load;
mod random_sql;
mod samples;
mod sql_scripts;
mod transfers;
