//! The publisher's side: slots, and the engine's change log sent as pgoutput.
//!
//! ```text
//! change log ──> output (route, filter, encode) ─┬─> sender     START_REPLICATION
//!                                                └─> functions  pg_logical_slot_get_binary_changes
//! ```

mod catalogs;
mod command;
mod grammar;
mod options;
mod output;
mod route;
mod sender;
mod slot_functions;
mod slot_views;

use pgsub_engine::system::VirtualTable;
use pgsub_functions::Registry;
use pgsub_types::{Result, bail};

pub use self::command::run_command;
pub use self::grammar::is_command;
pub use self::sender::Link;

const PLUGIN: &str = "pgoutput";

pub(crate) fn virtual_tables() -> impl Iterator<Item = &'static VirtualTable> {
    catalogs::TABLES.iter().chain(slot_views::TABLES)
}

pub(crate) fn register(registry: &mut Registry) {
    catalogs::register(registry);
    slot_functions::register(registry);
}

fn check_plugin(name: &str) -> Result<()> {
    if name != PLUGIN {
        bail!(FEATURE_NOT_SUPPORTED, "output plugin \"{name}\" is not supported; use {PLUGIN}");
    }
    Ok(())
}
