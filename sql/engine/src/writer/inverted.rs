//! Keeping an inverted index, which has an entry for each term of a row's value.

use pgsub_types::terms::{self, Term};
use pgsub_types::{Datum, Result};

use super::change::{Access, Keyed};
use super::layout::KeyLayout;
use crate::index_entry;

impl KeyLayout {
    pub fn terms<'a>(&self, slot: impl Fn(usize) -> Datum<'a>) -> Vec<Term> {
        let part = &self.parts[0];
        if self.covers(&slot) { terms::of_value(&part.ty, slot(part.slot)) } else { Vec::new() }
    }
}

pub(super) fn entry(term: Term, row_key: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&term.to_be_bytes());
    index_entry::finish(out, row_key, false);
}

impl Access<'_> {
    pub fn replace_terms(self, index: &KeyLayout, old: Option<Keyed<'_>>, new: Option<Keyed<'_>>) -> Result<()> {
        let terms = [old, new].map(|row| row.map(|row| index.terms(|slot| row.row[slot])).unwrap_or_default());
        let keeps_key = old.map(|old| old.key) == new.map(|new| new.key);
        let (mut storage, mut written) = (self.context.transaction().storage(), Vec::new());
        for (side, row) in [old, new].into_iter().enumerate() {
            let Some(row) = row else { continue };
            for term in terms[side].iter().filter(|term| !keeps_key || terms[1 - side].binary_search(term).is_err()) {
                written.clear();
                entry(*term, row.key, &mut written);
                if side == 0 { storage.delete(index.tree, &written) } else { storage.put(index.tree, &written, &[]) }?;
            }
        }
        Ok(())
    }
}
