//! The built binary against real PostgreSQL servers and real clients.

mod sql_scripts;
