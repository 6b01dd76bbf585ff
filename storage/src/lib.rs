//! Ordered trees of rows.
