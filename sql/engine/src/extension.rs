//! How replication, which is built on the engine, adds to what the engine offers.

use std::any::Any;

use pgsub_catalog::Relation;
use pgsub_functions::Registry;
use pgsub_planner::parse::replication::Replication;
use pgsub_types::Result;

use crate::Context;
use crate::system::VirtualTable;

/// Its views and functions get it back with [`crate::Engine::extension_as`].
pub trait Extension: Any + Send + Sync {
    fn execute(&self, context: &Context, statement: &Replication) -> Result<()>;

    fn register_functions(&self, registry: &mut Registry);

    /// Tables that every database has. One replaces the engine's of the same name.
    fn virtual_tables(&self) -> Vec<&'static VirtualTable>;

    /// How far the first copy of a table has come, as a sentence for the error that its readers get.
    fn copy_progress(&self, table: &Relation) -> Option<String>;

    /// Called after each commit that edited the catalog, on the thread that committed.
    fn catalog_changed(&self);
}
