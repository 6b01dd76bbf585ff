//! The wire, with no storage or SQL.
