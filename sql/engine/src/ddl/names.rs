//! The names that PostgreSQL gives to objects that were given none.

use pgsub_catalog::Relation;
use pgsub_types::Oid;
use pgsub_types::text::NAME_BYTES_MAX;

use super::Editor;

/// `first_second_label`, with the longer of the first two cut until the whole fits.
fn compose(first: &str, second: &str, label: &str) -> String {
    let room = NAME_BYTES_MAX - label.len() - 1 - usize::from(!second.is_empty());
    let second_length = second.len().min((room / 2).max(room.saturating_sub(first.len())));
    let first = &first[..first.floor_char_boundary(room - second_length)];
    match &second[..second.floor_char_boundary(second_length)] {
        "" => format!("{first}_{label}"),
        second => format!("{first}_{second}_{label}"),
    }
}

pub(super) fn choose(first: &str, parts: &[&str], label: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let second = parts.join("_");
    let mut name = compose(first, &second, label);
    let mut attempt = 0;
    while is_taken(&name) {
        attempt += 1;
        name = compose(first, &second, &format!("{label}{attempt}"));
    }
    name
}

impl Editor {
    /// For an index or a sequence of `table`.
    pub(super) fn choose_relation_name(&self, table: &Relation, parts: &[&str], label: &str) -> String {
        let catalog = self.catalog();
        choose(&table.name, parts, label, |name| {
            catalog.class_named(table.database, table.schema, name).is_some()
                || !catalog.constraints_named(table.database, table.schema, name).is_empty()
                || table.indexes.iter().any(|index| index.name == name)
        })
    }

    /// For a constraint of the table or domain `owner`, which has `own` so far.
    pub(super) fn choose_constraint_name(
        &self,
        (schema, owner): (Oid, &str),
        own: &[pgsub_catalog::Constraint],
        parts: &[&str],
        label: &str,
    ) -> String {
        let catalog = self.catalog();
        choose(owner, parts, label, |name| {
            !catalog.constraints_named(self.database(), schema, name).is_empty() || own.iter().any(|it| it.name == name)
        })
    }
}

/// Makes the names of an index's columns distinct by numbering repeats.
pub(crate) fn distinct_names(names: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut distinct: Vec<String> = Vec::new();
    for name in names {
        let numbered = (1..).map(|number| format!("{name}{number}"));
        distinct.extend([name.clone()].into_iter().chain(numbered).find(|candidate| !distinct.contains(candidate)));
    }
    distinct
}
