//! Which of the publisher's code belongs to the mirrored tables, and gives away nothing that is not published.

use std::collections::{BTreeMap, BTreeSet};

use crate::publisher::catalog::RemoteCatalog;
use crate::publisher::code::{Piece, PieceKind};
use crate::record::{RemoteOid, Source};

/// Each piece that bears on `tables`, and whether its definition may be seen here.
pub(super) fn relevant<'a>(remote: &'a RemoteCatalog, tables: &BTreeMap<RemoteOid, &Source>) -> Vec<(&'a Piece, bool)> {
    let pieces = &remote.code.pieces;
    let is_published = |table: &Source, number| {
        // Without a column list, a generated column is computed here.
        let is_computed = |number| {
            remote
                .tables
                .get(&table.oid)
                .and_then(|table| table.column(number))
                .is_some_and(|column| !column.generated.is_empty())
        };
        let is_sent = |number| table.column(number).is_some_and(|column| column.sent);
        number <= 0
            || is_sent(number)
            || is_computed(number) && table.columns.iter().all(|column| column.sent || is_computed(column.number))
    };
    let relations = BTreeSet::from_iter(remote.code.relations.iter().map(|(oid, _)| oid));
    let is_shown = |views: &BTreeSet<RemoteOid>, piece: &Piece| {
        let is_hidden = |oid| relations.contains(oid) && !views.contains(oid);
        piece
            .uses
            .iter()
            .all(|(oid, number)| tables.get(oid).map_or_else(|| !is_hidden(oid), |table| is_published(table, *number)))
    };
    let mut views = BTreeSet::new();
    let all_views = || pieces.iter().filter(|piece| piece.kind == PieceKind::View);
    while all_views().filter(|view| is_shown(&views, view) && views.insert(view.oid)).count() > 0 {}

    // A routine's body is only text, so it is searched for the names.
    let (mut hidden, mut shown) = (BTreeSet::new(), BTreeSet::new());
    for (oid, name) in &remote.code.relations {
        if tables.contains_key(oid) || views.contains(oid) { &mut shown } else { &mut hidden }
            .insert(name.to_lowercase());
    }
    for (table, column) in tables.values().flat_map(|table| table.columns.iter().map(move |column| (table, column))) {
        if is_published(table, column.number) { &mut shown } else { &mut hidden }.insert(column.name.to_lowercase());
    }
    let hidden = &hidden - &shown;
    let odd_names = Vec::from_iter(hidden.iter().filter(|name| !name.chars().all(is_in_word)));
    let names_hidden = |piece: &Piece| {
        let text = text_of(piece);
        // Its own name comes before the first bracket.
        let body = text.split_once('(').map_or("", |(_, rest)| rest);
        words(body).any(|word| hidden.contains(word)) || odd_names.iter().any(|name| body.contains(*name))
    };

    let is_on_mirrored =
        |piece: &Piece| piece.uses.iter().any(|(oid, _)| tables.contains_key(oid) || views.contains(oid));
    let schemas = BTreeSet::from_iter(tables.values().map(|table| &table.schema));
    let (mut chosen, mut others): (Vec<_>, Vec<_>) = pieces.iter().partition(|piece| match piece.kind {
        PieceKind::Routine => schemas.contains(&piece.schema) && !piece.is_of_extension,
        _ => is_on_mirrored(piece),
    });
    let mut callers: Vec<String> =
        chosen.iter().map(|piece| text_of(piece)).chain(expressions(remote, tables)).collect();
    while !callers.is_empty() {
        let called = BTreeSet::from_iter(callers.iter().flat_map(|text| words(text)));
        let more =
            Vec::from_iter(others.extract_if(.., |piece| {
                piece.kind == PieceKind::Routine && called.contains(&*piece.name.to_lowercase())
            }));
        callers = more.iter().map(|piece| text_of(piece)).collect();
        chosen.extend(more);
    }
    let may_be_seen =
        |piece: &Piece| is_shown(&views, piece) && (piece.kind == PieceKind::View || !names_hidden(piece));
    chosen.into_iter().map(|piece| (piece, may_be_seen(piece))).collect()
}

fn text_of(piece: &Piece) -> String {
    piece.definition.as_deref().unwrap_or_default().to_lowercase()
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character| !is_in_word(character))
}

/// The defaults, checks and index expressions of the tables and of the types that they use.
fn expressions(remote: &RemoteCatalog, tables: &BTreeMap<RemoteOid, &Source>) -> impl Iterator<Item = String> {
    let of_tables = tables.keys().filter_map(|oid| remote.tables.get(oid)).flat_map(|table| {
        let of_indexes = table
            .indexes
            .iter()
            .flat_map(|index| index.parts.iter().map(|part| &part.expression).chain([&index.predicate]));
        let of_columns = table.columns.iter().map(|column| &column.expression);
        of_columns.chain(table.constraints.iter().map(|constraint| &constraint.check)).chain(of_indexes).flatten()
    });
    let types = remote.types.values().filter(|_| !tables.is_empty());
    let of_types = types.flat_map(|ty| ty.checks.iter().map(|(_, check)| check).chain(&ty.default));
    of_tables.chain(of_types).map(|text| text.to_lowercase())
}
