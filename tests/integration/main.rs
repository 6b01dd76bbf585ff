//! The built binary against real PostgreSQL servers and real clients.

mod kills_under_load;
mod samples;
mod sql_scripts;
