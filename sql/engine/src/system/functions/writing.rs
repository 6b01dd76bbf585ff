//! Whether a relation can be written to, and which hash partition a row belongs in.

use pgsub_catalog::{PartitionStrategy, Privileges};
use pgsub_functions::{Call, Registry};
use pgsub_types::{Datum, Result, Value, bail, error};

use super::{describing, oid};
use crate::Context;
use crate::writer::partition_hash;

pub(super) fn register(r: &mut Registry) {
    describing(r, "pg_relation_is_updatable(regclass, bool) -> int4", |context, args| {
        let relation = context.catalog().relation(oid(args[0]));
        let allows = |command| relation.is_some_and(|it| context.binder().allows(it, command, None, args[1].bool()));
        let bits = [(Privileges::UPDATE, 4_i64), (Privileges::INSERT, 8), (Privileges::DELETE, 16)];
        Some(bits.into_iter().filter(|(command, _)| allows(*command)).map(|(_, bit)| bit).sum::<i64>())
    });
    describing(r, "pg_column_is_updatable(regclass, int2, bool) -> bool", |context, args| {
        let found = context.catalog().relation(oid(args[0])).zip(args[1].int().try_into().ok());
        Some(found.is_some_and(|(relation, column)| {
            [Privileges::UPDATE, Privileges::DELETE]
                .into_iter()
                .all(|command| context.binder().allows(relation, command, Some(column), args[2].bool()))
        }))
    });
    r.scalar("satisfies_hash_partition(oid, int4, int4, VARIADIC any) -> bool", satisfies_hash_partition)
        .session()
        .lax();
}

fn satisfies_hash_partition(call: &Call, args: &[Datum]) -> Result<Value> {
    let context = call.state::<Context>()?;
    let [Datum::Int(table), Datum::Int(modulus), Datum::Int(remainder), values @ ..] = args else {
        return Ok(false.into());
    };
    if *modulus <= 0 {
        bail!(INVALID_PARAMETER_VALUE, "modulus for hash partition must be an integer value greater than zero");
    } else if !(0..*modulus).contains(remainder) {
        let rule = if *remainder < 0 { "an integer value greater than or equal to zero" } else { "less than modulus" };
        bail!(INVALID_PARAMETER_VALUE, "remainder for hash partition must be {rule}");
    }
    let table = context.catalog().relation(*table as u32).filter(|it| !context.is_in_other_database(it.oid));
    let table = table.ok_or_else(|| error!(INTERNAL_ERROR, "could not open relation with OID {}", args[0].int()))?;
    let Some(key) = table.partition_key.as_ref().filter(|key| key.strategy == PartitionStrategy::Hash) else {
        bail!(INVALID_PARAMETER_VALUE, "\"{}\" is not a hash partitioned table", table.name)
    };
    let types = &call.arg_types[3..];
    if key.parts.len() != types.len() {
        let (own, given) = (key.parts.len(), types.len());
        bail!(
            INVALID_PARAMETER_VALUE,
            "number of partitioning columns ({own}) does not match number of partition keys provided ({given})"
        );
    } else if let Some(at) = key.parts.iter().zip(types).position(|(part, ty)| part.ty.base() != ty.base()) {
        let (column, own, given) = (at + 1, &key.parts[at].ty, &types[at]);
        bail!(
            INVALID_PARAMETER_VALUE,
            "column {column} of the partition key has type {own}, but supplied value is of type {given}"
        );
    }
    let mut parts = Vec::new();
    for (at, (ty, value)) in types.iter().zip(values).enumerate() {
        let function = key.hash_classes.get(at).and_then(|class| partition_hash::function_of(context, *class));
        parts.push(match function.filter(|_| !value.is_null()) {
            Some(function) => {
                let call = format!("SELECT {function}($1, {})", partition_hash::SEED);
                (None, context.run_sql(&call, &[(ty.clone(), value.to_value())])?.remove(0).remove(0))
            }
            None => (Some(ty), value.to_value()),
        });
    }
    let hash = partition_hash::of_key(parts.iter().map(|(ty, value)| (*ty, value.datum())))?;
    Ok((hash % *modulus as u64 == *remainder as u64).into())
}
