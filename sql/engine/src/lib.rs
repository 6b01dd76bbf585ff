//! Runs statements.
//!
//! An [`Engine`] is the open database. A session or a background [`Worker`] runs one [`Transaction`] at a time, and
//! each statement in it has a [`Context`], which is what the executor, DDL and the table writer are given.

mod backend;
mod client;
mod context;
mod engine;
mod extension;
mod index_entry;
mod notify;
mod settings;
mod timer;
mod transaction;
pub mod writer;

pub use backend::Worker;
pub use client::{Client, CommandTag, Format, Level, Notice, ResultColumn, Waker};
pub use context::Context;
pub use engine::{Bootstrap, Config, Engine};
pub use extension::Extension;
pub use notify::Notification;
pub use settings::Settings;
pub use transaction::{Characteristics, Isolation, Savepoint, Transaction};
