//! The text search functions that run a query.

use std::collections::BTreeMap;

use pgsub_functions::{Call, Registry, Rows, rewrite_by_rules, rows};
use pgsub_planner::parse::ast::DataStatement;
use pgsub_planner::parse::parse_query;
use pgsub_types::text_search::query::Query;
use pgsub_types::text_search::vector;
use pgsub_types::{Datum, Result, Type, Value, bail};

use crate::Context;

pub(crate) fn register(r: &mut Registry) {
    r.bytes("ts_rewrite(tsquery, text) -> tsquery", |call, args, out| {
        let rules = rows_of(call, args[1].text(), &[Type::TSQUERY, Type::TSQUERY])?;
        let read = |value: &Value| Query::from_bytes(value.datum().bytes());
        let rules = rules.iter().map(|rule| Ok([read(&rule[0])?, read(&rule[1])?])).collect::<Result<Vec<_>>>()?;
        rewrite_by_rules(&Query::from_bytes(args[0].bytes())?, &rules).map(|query| query.store(out))
    })
    .volatile();
    for weights in ["", ", weights text"] {
        r.set(&format!("ts_stat(query text{weights}) -> (word text, ndoc int4, nentry int4)"), statistics).volatile();
    }
}

/// The rows that have no null, of a query that must give these types.
fn rows_of(call: &Call, sql: &str, types: &[Type]) -> Result<Vec<Vec<Value>>> {
    let context = call.state::<Context>()?;
    let columns =
        context.binder().statement(&DataStatement::Query(parse_query(sql.trim_end().trim_end_matches(';'))?))?.columns;
    if !columns.iter().flatten().map(|column| column.ty.base()).eq(types) {
        let (function, columns) = match types {
            [_] => ("ts_stat", "one tsvector column"),
            _ => ("ts_rewrite", "two tsquery columns"),
        };
        bail!(INVALID_PARAMETER_VALUE, "{function} query must return {columns}");
    }
    let mut rows = context.run_sql(sql, &[])?;
    rows.retain(|row| !row.iter().any(Value::is_null));
    Ok(rows)
}

fn statistics(call: &Call, args: &[Datum]) -> Result<Box<dyn Rows>> {
    let letters = args.get(1).map_or(String::new(), |weights| weights.text().to_uppercase());
    let weights: Vec<u16> = (0..).zip("DCBA".chars()).filter(|it| letters.contains(it.1)).map(|it| it.0).collect();
    let mut counts = BTreeMap::<Vec<u8>, [i64; 2]>::new();
    for row in rows_of(call, args[0].text(), &[Type::TSVECTOR])? {
        for (lexeme, positions) in vector::iter(row[0].datum().bytes()) {
            let entries = match weights.is_empty() {
                true => positions.len().max(1),
                false => positions.filter(|position| weights.contains(&position.weight())).count(),
            };
            if entries > 0 {
                let [documents, all] = counts.entry(lexeme.to_vec()).or_default();
                (*documents, *all) = (*documents + 1, *all + entries as i64);
            }
        }
    }
    Ok(rows::tuples(
        counts
            .into_iter()
            .rev()
            .map(|(word, [documents, entries])| [Datum::Bytes(&word).to_value(), documents.into(), entries.into()]),
    ))
}
