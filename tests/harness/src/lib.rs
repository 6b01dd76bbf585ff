//! Starts real PostgreSQL servers and pgsub for tests and the benchmark.
