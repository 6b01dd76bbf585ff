//! Runs statements.
//!
//! An [`Engine`] is the open database. A session or a background [`Worker`] runs one [`Transaction`] at a time, and
//! each statement in it has a [`Context`], which is what the executor, DDL and the table writer are given.

mod advisory_locks;
mod function_oids;
mod worker;

mod backend;
pub mod change_log;
mod client;
mod context;
mod copy;
mod damage;
mod ddl;
mod dml;
mod engine;
mod exec;
mod extension;
mod index_entry;
mod moves;
mod notify;
mod optimize;
mod routine;
mod sequence;
mod session;
mod session_functions;
mod settings;
mod snapshots;
mod statement;
pub mod system;
mod temporary;
mod text_search;
mod timer;
mod transaction;
mod user_aggregate;
pub mod writer;

pub use client::{Client, CommandTag, Format, Level, Notice, ResultColumn, Waker};
pub use context::Context;
pub use ddl::Editor;
pub use engine::{Bootstrap, Config, Engine};
pub use extension::Extension;
pub use notify::Notification;
pub use sequence::position as sequence_position;
pub use session::{Description, Login, Session, TransactionStatus};
pub use settings::Settings;
pub use snapshots::ExportedSnapshot;
pub use statement::{Arguments, CachedPlan, Outcome, Plan, Rows, Scroller, write_value};
pub use transaction::{Characteristics, Isolation, Savepoint, Transaction};
pub use worker::Worker;
