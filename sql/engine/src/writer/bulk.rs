//! A subscription's copy of a table: many streams fill it outside any transaction, and one commit installs it.

use std::sync::Arc;

use foldhash::HashMap;
use pgsub_catalog::Relation;
use pgsub_storage::LockMode;
use pgsub_types::{Batch, Error, Oid, Result, error};

use super::change::Access;
use super::feed::{Feed, Intake, Leaf};
use super::layout::{self, Layout};
use super::stored_row::Provenance;
use super::tree_load::{LoadedTrees, TreeLoad, TreeStream};
use super::trigger::TriggeredCopy;
use super::{router, violation};
use crate::Context;

pub struct BulkLoad(Arc<Load>);

struct Load {
    intake: Intake,
    provenance: Provenance,
    /// The table and its partitions at every level, as they were when the copy began.
    layouts: HashMap<Oid, Arc<Layout>>,
    leaves: HashMap<Oid, (Leaf, TreeLoad)>,
    /// In place of the leaves.
    triggered: Option<TriggeredCopy>,
}

pub struct BulkStream {
    load: Arc<Load>,
    streams: HashMap<Oid, TreeStream>,
}

/// Dropping it frees the space.
pub struct LoadedTable {
    leaves: Vec<(Leaf, LoadedTrees)>,
    triggered: Option<TriggeredCopy>,
}

impl BulkLoad {
    pub fn open(context: &Context, feed: &Feed) -> Result<BulkLoad> {
        let intake = Intake::new(context, feed)?;
        let catalog = context.transaction().catalog();
        let tables = if intake.layout.router.is_some() {
            catalog.descendants(feed.table)
        } else {
            vec![&intake.layout.relation]
        };
        let (mut layouts, mut leaves) = (HashMap::default(), HashMap::default());
        let triggered = intake.layout.triggers.fire_on_apply.then(|| TriggeredCopy::new(feed));
        for table in tables.into_iter().filter(|_| triggered.is_none()) {
            let layout = Layout::of(context, table.oid)?;
            if table.tree.is_some() {
                leaves.insert(table.oid, (intake.leaf(layout.clone())?, TreeLoad::new(context, layout.clone())));
            }
            layouts.insert(table.oid, layout);
        }
        let provenance = Provenance::replicated(feed.subscription, pgsub_types::datetime::timestamp::now());
        Ok(BulkLoad(Arc::new(Load { intake, provenance, layouts, leaves, triggered })))
    }

    pub fn stream(&self) -> BulkStream {
        BulkStream { load: self.0.clone(), streams: HashMap::default() }
    }

    /// Call once every stream has finished.
    pub fn finish(self, context: &Context) -> Result<LoadedTable> {
        let load =
            Arc::into_inner(self.0).ok_or_else(|| Error::internal("a copy has a stream that is not finished"))?;
        let finish = |(leaf, load): (Leaf, TreeLoad)| {
            let trees = load.finish(context, !leaf.is_trusted, violation::unique)?;
            Ok((leaf, trees))
        };
        Ok(LoadedTable {
            leaves: load.leaves.into_values().map(finish).collect::<Result<_>>()?,
            triggered: load.triggered,
        })
    }
}

impl BulkStream {
    /// `sent` has the feed's columns.
    pub fn push(&mut self, context: &Context, sent: &Batch) -> Result<()> {
        let load = &*self.load;
        if let Some(copy) = &load.triggered {
            return copy.push(context, sent);
        }
        let open = |partition: Oid| Ok(load.layouts[&partition].clone());
        for mut portion in router::route_with(context, &load.intake.layout, &load.intake.widen(context, sent)?, &open)?
        {
            let (leaf, trees) = &load.leaves[&portion.layout.oid()];
            leaf.prepare(context, &mut portion.rows)?;
            let hidden = load.provenance.vectors(portion.rows.rows);
            self.streams.entry(leaf.layout.oid()).or_insert_with(|| trees.stream()).push(
                context,
                &portion.rows,
                &hidden,
            )?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        self.streams.into_values().try_for_each(TreeStream::finish)
    }
}

impl LoadedTable {
    pub fn rows(&self) -> u64 {
        self.leaves.iter().map(|(_, trees)| trees.rows()).chain(self.triggered.iter().map(TriggeredCopy::rows)).sum()
    }

    /// Gives the rows back, with the feed's columns.
    pub fn read(&self, visit: &mut dyn FnMut(&Batch) -> Result<()>) -> Result<()> {
        for (leaf, trees) in &self.leaves {
            trees.read(&leaf.positions, visit)?;
        }
        self.triggered.iter().try_for_each(|copy| copy.read(visit))
    }

    /// Adds the rows to those that the table has. It may be tried again in another transaction.
    pub fn install(&self, context: &Context) -> Result<()> {
        let access = Access::waiting(context);
        for (leaf, trees) in &self.leaves {
            let table = &leaf.layout.relation;
            // Loaded rows have no row locks.
            access.lock_table(table.oid, LockMode::Exclusive)?;
            if !is_stored_alike(table, &*layout::relation(context, table.oid)?) {
                return Err(error!(
                    OBJECT_NOT_IN_PREREQUISITE_STATE,
                    "table \"{}\" was altered while it was being copied", table.name
                ));
            }
            trees.check_against_table(access)?;
            trees.log(context)?;
            trees.install(context)?;
            leaf.casualties.record(context, table.oid)?;
        }
        self.triggered.iter().try_for_each(|copy| copy.install(context))
    }
}

fn is_stored_alike(a: &Relation, b: &Relation) -> bool {
    let columns = |table: &Relation| -> Vec<_> {
        table.columns.iter().map(|column| (column.id, column.ty.oid(), column.typmod, column.not_null)).collect()
    };
    a.row_key == b.row_key && a.trees().eq(b.trees()) && columns(a) == columns(b) && a.constraints == b.constraints
}
