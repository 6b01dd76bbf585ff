//! Keeps this server's own publications of a mirrored table true when its publisher alters it.

use pgsub_catalog::Relation;
use pgsub_engine::{Context, Editor};
use pgsub_types::Result;

use super::Mirrorer;

impl Mirrorer<'_> {
    /// `before` has the table as it was. It has been stored as it now is.
    pub(super) fn keep_published(&self, before: &Context, old: &Relation, table: &mut Relation) -> Result<()> {
        if table.publications.is_empty() {
            return Ok(());
        }
        let (editor, catalog) = (Editor::new(&self.transaction.context()?), self.catalog());
        for mut published in std::mem::take(&mut table.publications) {
            published.columns.iter_mut().for_each(|list| list.retain(|id| table.column(*id).is_some()));
            let filter = published.filter.as_ref().map(|filter| editor.carry_row_filter(before, old, table, filter));
            match filter.transpose() {
                Ok(filter) if published.columns.as_ref().is_none_or(|list| !list.is_empty()) => {
                    table.publications.push(pgsub_catalog::PublishedTable { filter, ..published });
                }
                // Publishing more than was asked for would be worse.
                _ => tracing::warn!(
                    subscription = self.subscription.name,
                    "table \"{}\" has left publication \"{}\", whose row filter or column list no longer fits it",
                    table.name,
                    catalog.publication(published.publication).map_or("", |publication| &publication.name)
                ),
            }
        }
        self.put(table.clone())
    }
}
