//! Partition keys and bounds.

use pgsub_catalog::{BoundValue, KeyPart, PartitionBound, PartitionKey, PartitionStrategy, Relation};
use pgsub_planner::parse::Parser;
use pgsub_types::{Env, Error, NO_TYPMOD, Result, Value, io};

use crate::publisher::catalog::Table;

/// Whether the table is partitioned by plain, stored columns, which is the kind that is mirrored.
pub fn has_plain_key(table: &Table) -> bool {
    table.partition_columns.as_ref().is_some_and(|columns| columns.iter().all(|&number| table.column(number).is_some()))
}

pub(super) fn key(remote: &Table, local: &Relation) -> Option<PartitionKey> {
    let strategy = match remote.partition_strategy? {
        'l' => PartitionStrategy::List,
        'h' => PartitionStrategy::Hash,
        _ => PartitionStrategy::Range,
    };
    let part = |&number| local.column_named(&remote.column(number)?.name).map(KeyPart::of_column);
    Some(PartitionKey {
        strategy,
        hash_classes: Vec::new(),
        parts: remote.partition_columns.as_ref()?.iter().map(part).collect::<Option<_>>()?,
    })
}

/// Reads a bound as `pg_get_expr` writes it, where every value is a plain literal.
pub(super) fn bound(text: &str, key: &PartitionKey, env: &dyn Env) -> Result<PartitionBound> {
    let parser = &mut Parser::new(text)?;
    let values = |parser: &mut Parser| {
        let mut parts = key.parts.iter().cycle();
        parser.parenthesized_list(|parser| {
            let ty = &parts.next().ok_or_else(|| Error::internal("a partition key has no column"))?.ty;
            Ok(match parser.eat_any(&["minvalue", "maxvalue", "null"]) {
                Some("minvalue") => BoundValue::MinValue,
                Some("maxvalue") => BoundValue::MaxValue,
                Some(_) => BoundValue::Value(Value::Null),
                None => BoundValue::Value(io::parse_text(ty, NO_TYPMOD, &parser.option_value()?, env)?),
            })
        })
    };
    Ok(match parser.expect_any(&["default", "for values in", "for values from", "for values with"])? {
        "default" => PartitionBound::Default,
        "for values in" => PartitionBound::List(values(parser)?),
        "for values from" => {
            let from = values(parser)?;
            parser.expect("to")?;
            PartitionBound::Range { from, to: values(parser)? }
        }
        _ => {
            let options = parser.options()?;
            let number = |position: usize| options.get(position)?.value.as_ref()?.parse().ok();
            let (modulus, remainder) = number(0).zip(number(1)).ok_or_else(|| parser.unexpected())?;
            PartitionBound::Hash { modulus, remainder }
        }
    })
}
