//! Rewrites SQL text so that each name in it is the catalog's own, from where the binder says that the names stand.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use pgsub_catalog::{Catalog, ColumnId, Relation, Sql, Use, oids};
use pgsub_planner::bind::{Reference, Referent};
use pgsub_planner::parse::Parser;
use pgsub_planner::parse::ast::Position;
use pgsub_types::identifier::{quote_identifier, quote_literal, quote_qualified};
use pgsub_types::{Oid, Result};

pub(super) fn uses(references: &[Reference]) -> Vec<Use> {
    let mut uses: Vec<Use> = Vec::new();
    for reference in references {
        uses.push(match reference.target {
            Referent::Column(table, column) | Referent::ImpliedColumn(table, column) => Use::Column(table, column),
            Referent::Relation { oid, .. }
            | Referent::WholeRow { oid, .. }
            | Referent::RegClass(oid)
            | Referent::PrimaryKey(oid)
            | Referent::Type(oid)
            | Referent::Accessory(oid)
            | Referent::Routine(oid)
            | Referent::Collation(oid) => Use::Object(oid),
            Referent::Star(_)
            | Referent::Qualifier(_)
            | Referent::OwnName(_)
            | Referent::Literal(_)
            | Referent::Labels(..)
            | Referent::NaturalJoin { .. }
            | Referent::Shared(..)
            | Referent::Present(..) => continue,
        });
    }
    uses.retain(|used| used.object() >= oids::FIRST_USER);
    uses.sort_unstable();
    uses.dedup();
    uses
}

/// The text with the names that `catalog` has for what it refers to. `own` is the only table that it can see, if so.
pub(super) fn render(
    text: &str,
    start: Position,
    mut references: Vec<Reference>,
    catalog: &Catalog,
    own: Option<&Relation>,
) -> Result<Sql> {
    let (mut uses, kept) = (uses(&references), kept_names(&references, catalog));
    let (mut last_columns, mut whole_rows) = (BTreeMap::new(), Vec::new());
    let (mut edits, mut join_edits) = (Vec::new(), Vec::new());
    references.retain(|reference| {
        match &reference.target {
            Referent::Present(table, id) if *table >= oids::FIRST_USER => {
                last_columns.insert(*table, *id);
            }
            Referent::WholeRow { oid, is_own: false } => whole_rows.push(*oid),
            Referent::NaturalJoin { end, shared } if reference.position >= start => {
                join_edits.extend(spell_out_join(text, reference.position - start..end - start, shared))
            }
            Referent::Column(table, id) if kept.contains_key(&(*table, *id)) => {}
            Referent::ImpliedColumn(..)
            | Referent::Shared(..)
            | Referent::Accessory(_)
            | Referent::PrimaryKey(_)
            | Referent::Present(..)
            | Referent::Labels(..) => {}
            _ => return true,
        }
        false
    });
    references.sort_by_key(|reference| reference.position);
    let mut qualifiers: HashMap<Position, String> = HashMap::new();
    references.retain(|reference| {
        let name = match &reference.target {
            Referent::Qualifier(name) => Some(name),
            Referent::OwnName(table) => catalog.relation(*table).map(|table| &table.name),
            _ => return true,
        };
        qualifiers.extend(name.map(|name| (reference.position, name.clone())));
        false
    });
    let mut references = references.iter().filter(|reference| reference.position >= start).peekable();
    let mut parser = Parser::new(text)?;
    // For each open parenthesis, whether a select list is being read.
    let (mut in_select_list, mut starts_item) = (vec![false], false);
    while !parser.at_end() {
        let at = parser.position();
        if let Some(qualifier) = qualifiers.get(&(start + at)) {
            while parser.symbol_at(1) == "." {
                parser.skip(2);
            }
            edits.push((at..parser.position(), format!("{}.", quote_identifier(qualifier))));
        }
        while references.next_if(|reference| reference.position - start < at).is_some() {}
        if let Some(reference) = references.next_if(|reference| reference.position - start == at) {
            let name = Spelling::read(&mut parser)?;
            let ends_item = parser.at_end() || parser.at("from") || matches!(parser.symbol(), "," | ")");
            let is_item = starts_item && ends_item && in_select_list.last() == Some(&true);
            edits.extend(name.replacement(&reference.target, catalog, own, is_item, &whole_rows, text));
            if let Referent::Relation { oid, aliased } = reference.target
                && let Some(table) = catalog.relation(oid)
                && let Some(last) = table.columns.iter().rposition(|column| kept.contains_key(&(oid, column.id)))
            {
                let columns = &table.columns[..=last];
                let names =
                    columns.iter().map(|column| quote_identifier(kept.get(&(oid, column.id)).unwrap_or(&column.name)));
                let names = names.collect::<Vec<_>>().join(", ");
                uses.extend(columns.iter().map(|column| Use::Column(oid, column.id)));
                let has_alias = aliased
                    || edits.last().is_some_and(|(_, spelled)| {
                        spelled.ends_with(&format!(" AS {}", quote_identifier(&name.last)))
                    });
                if aliased {
                    parser.eat("as");
                    parser.advance();
                }
                let alias = if has_alias { String::new() } else { format!(" {}", quote_identifier(&table.name)) };
                let end = parser.text_since(0).len();
                edits.push((end..end, format!("{alias}({names})")));
            }
            starts_item = false;
            continue;
        }
        starts_item = matches!(parser.word(), "select" | "distinct" | "all") || parser.at_symbol(",");
        match (parser.symbol(), parser.word(), in_select_list.last_mut()) {
            ("(" | "[", ..) => in_select_list.push(false),
            (")" | "]", ..) => drop(in_select_list.pop()),
            (_, word @ ("select" | "from"), Some(top)) => *top = word == "select",
            _ => {}
        }
        parser.advance();
    }
    uses.sort_unstable();
    uses.dedup();
    join_edits.sort_by_key(|(range, _)| (range.start, range.end));
    join_edits.dedup();
    edits.append(&mut join_edits);
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut rendered, mut copied) = (String::new(), 0);
    for (range, replacement) in edits {
        rendered.extend([&text[copied..range.start], &replacement]);
        copied = range.end;
    }
    Ok(Sql { uses, last_columns: last_columns.into_iter().collect(), ..Sql::new(rendered + &text[copied..]) })
}

/// The renamed columns that a join is `USING`. Both sides must have one name, so an alias keeps the old one.
fn kept_names(references: &[Reference], catalog: &Catalog) -> HashMap<(Oid, ColumnId), String> {
    let kept = |reference: &Reference| {
        let Referent::Shared(table, id, name) = &reference.target else { return None };
        (catalog.relation(*table)?.column(*id)?.name != *name).then(|| ((*table, *id), name.clone()))
    };
    references.iter().filter_map(kept).collect()
}

/// The edits that turn the NATURAL JOIN in `span` into a join on the columns that its sides share now.
fn spell_out_join(text: &str, span: Range<usize>, shared: &[String]) -> [(Range<usize>, String); 2] {
    let names = shared.iter().map(|name| quote_identifier(name)).collect::<Vec<_>>().join(", ");
    let condition = if shared.is_empty() { " ON true".into() } else { format!(" USING ({names})") };
    let keyword_end = text.len() - text[span.start + "natural".len()..].trim_start().len();
    [(span.start..keyword_end, String::new()), (span.end..span.end, condition)]
}

/// A dotted name, `*` or string in the text.
struct Spelling {
    whole: Range<usize>,
    last_starts: usize,
    last: String,
    is_string: bool,
}

impl Spelling {
    fn read(parser: &mut Parser) -> Result<Self> {
        let (start, is_string) = (parser.position(), parser.at_string());
        loop {
            let last_starts = parser.position();
            let last = parser.label().unwrap_or_else(|_| {
                parser.advance();
                String::new()
            });
            if !parser.eat_symbol(".") {
                let whole = start..start + parser.text_since(start).len();
                return Ok(Self { whole, last_starts, last, is_string });
            }
        }
    }

    /// `is_item` if it is a whole item of a select list, and so also names an output column.
    fn replacement(
        &self,
        target: &Referent,
        catalog: &Catalog,
        own: Option<&Relation>,
        is_item: bool,
        whole_rows: &[Oid],
        text: &str,
    ) -> Option<(Range<usize>, String)> {
        let qualified = |oid| {
            let object = catalog.container(oid).filter(|object| object.schema() != oids::PG_CATALOG)?;
            let name = catalog.index(oid).map_or(object.name(), |(_, index)| &index.name);
            Some(quote_qualified(catalog.schema_name(object.schema()), name))
        };
        let keeping_name = |mut new: String, name: &str, is_needed: bool| {
            if is_needed && name != self.last {
                new = format!("{new} AS {}", quote_identifier(&self.last));
            }
            new
        };
        let replacement = match target {
            Referent::Column(table, id) => {
                let table = own.filter(|own| own.oid == *table).or(catalog.relation(*table).map(|table| &**table))?;
                let name = &table.column(*id)?.name;
                let start = if own.is_some() { self.whole.start } else { self.last_starts };
                return Some((start..self.whole.end, keeping_name(quote_identifier(name).into(), name, is_item)));
            }
            Referent::Relation { oid, aliased } => {
                let is_qualifier =
                    text.to_lowercase().contains(&format!("{}.", quote_identifier(&self.last).to_lowercase()));
                keeping_name(
                    qualified(*oid)?,
                    &catalog.relation(*oid)?.name,
                    !aliased && (is_qualifier || whole_rows.contains(oid)),
                )
            }
            Referent::WholeRow { oid, .. } => {
                let table = catalog.relation(*oid)?;
                let needs_star = self.last.is_empty() || table.column_named(&table.name).is_some();
                format!("{}{}", quote_identifier(&table.name), if needs_star { ".*" } else { "" })
            }
            Referent::Literal(value) if self.is_string => quote_literal(value),
            Referent::RegClass(oid) => quote_literal(&qualified(*oid)?),
            Referent::Type(oid) | Referent::Routine(oid) | Referent::Collation(oid) => qualified(*oid)?,
            Referent::Star(columns) if self.last.is_empty() && !columns.is_empty() => {
                let spell = |(qualifier, name): &(Option<String>, String)| match qualifier {
                    Some(qualifier) => quote_qualified(qualifier, name),
                    None => quote_identifier(name).into(),
                };
                let space = if text[..self.whole.start].ends_with(char::is_alphabetic) { " " } else { "" };
                let trailing = if text[self.whole.end..].starts_with(char::is_alphabetic) { " " } else { "" };
                format!("{space}{}{trailing}", columns.iter().map(spell).collect::<Vec<_>>().join(", "))
            }
            _ => return None,
        };
        Some((self.whole.clone(), replacement))
    }
}
