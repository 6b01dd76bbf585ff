//! PostgreSQL values.
