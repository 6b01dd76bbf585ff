//! The client side of PostgreSQL's wire protocol, as far as a subscriber needs it.
//!
//! [`Conninfo`] says where to go, [`Connection`] runs queries and COPY, [`ReplicationStream`] carries a slot's
//! output, and [`pgoutput`] decodes it. Everything blocks, and gives up when its `Interrupt` is raised.

mod authentication;
mod certificate;
mod connection;
mod conninfo;
mod copy_rows;
mod dial;
mod password_file;
pub mod pgoutput;
mod quote;
mod reader;
mod replication;
mod tls;
mod transport;

pub use certificate::server_end_point;
pub use connection::{Connection, Mode, Row};
pub use conninfo::Conninfo;
pub use copy_rows::CopyRows;
pub use quote::{quote_identifier, quote_literal};
pub use reader::Reader;
pub use replication::{CreatedSlot, Feedback, FeedbackSender, Frame, ReplicationStream, SlotOptions, SystemIdentity};
pub use tls::crypto_provider;
