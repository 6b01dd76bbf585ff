//! `pg_stats`, worked out from a sample when it is read, and `pg_statistic_ext`.

use std::cell::OnceCell;

use pgsub_catalog::{Column, Details, KeyPart, Privileges, Relation, oids};
use pgsub_types::{Datum, Result, Type, Value, Vector, array, io};

use super::{accessories, catalog, relations, view};
use crate::Context;
use crate::optimize::{ColumnSample, sample_column};
use crate::system::rows::row;
use crate::system::values::{self, Node};
use crate::system::{Rows, VirtualTable, classes};

/// How many common values, and how many buckets, a column gets unless it has its own target.
const DEFAULT_TARGET: usize = 100;
/// Wider values are counted but not listed.
const LISTED_BYTES_MAX: usize = 1024;

pub(super) const TABLES: &[VirtualTable] = &[
    view(
        "pg_stats",
        "schemaname name, tablename name, attname name, inherited bool = f, null_frac float4, avg_width int4, \
         n_distinct float4, most_common_vals anyarray, most_common_freqs _float4, histogram_bounds anyarray, \
         correlation float4, most_common_elems anyarray = null, most_common_elem_freqs _float4 = null, \
         elem_count_histogram _float4 = null, range_length_histogram anyarray = null, range_empty_frac float4 = null, \
         range_bounds_histogram anyarray = null",
        columns,
    ),
    catalog(
        "pg_statistic_ext",
        classes::STATISTICS,
        "oid oid, stxrelid oid, stxname name, stxnamespace oid, stxowner oid, stxkeys int2vector, \
         stxstattarget int2, stxkind _char, stxexprs pg_node_tree",
        extended,
    ),
];

fn extended(context: &Context, rows: &mut Rows) -> Result<()> {
    for it in accessories(context, rows) {
        let Details::Statistics(own) = &it.details else { continue };
        let has_expressions = own.keys.iter().any(|key| key.expression().is_some());
        row!(
            rows,
            [
                it.oid,
                own.table,
                &it.name,
                it.schema,
                it.owner,
                values::vector(own.keys.iter().filter_map(KeyPart::column)),
                own.target,
                values::integers(own.kinds.bytes().chain(has_expressions.then_some(b'e'))),
                has_expressions.then(|| Node::StatisticsKeys.of(it.oid)),
            ]
        );
    }
    Ok(())
}

fn columns(context: &Context, rows: &mut Rows) -> Result<()> {
    let (catalog, user) = (context.catalog(), context.user());
    // The values of rows that a policy may hide are for those whom no policy binds.
    let is_open = |table: &Relation| !catalog.is_under_policies(user, table);
    let is_listed = |table: &&Relation| {
        table.oid >= oids::FIRST_USER
            && table.unreadable.is_none()
            && (!table.is_temporary() || Some(table.schema) == context.search_path().temporary)
            && crate::system::functions::sizes::of_tree(context, table.tree).rows > 0
    };
    for table in relations(context, rows).filter(is_listed).filter(|table| is_open(table)) {
        let may_read =
            |column: &&Column| catalog.column_privileges(user, table, column.id).contains(Privileges::SELECT);
        for column in table
            .columns
            .iter()
            .filter(|it| it.statistics_target != Some(0) && it.unreadable.is_none())
            .filter(may_read)
        {
            let known = OnceCell::new();
            let summary = || known.get_or_init(|| Summary::new(context, table, column)).as_ref().map_err(Clone::clone);
            row!(
                rows,
                [
                    catalog.schema_name(table.schema),
                    &table.name,
                    &column.name,
                    summary()?.null_share,
                    summary()?.width,
                    summary()?.distinct,
                    any_array(context, &column.ty, summary()?.common.iter().map(|(value, _)| value))?,
                    Some(&summary()?.common)
                        .filter(|common| !common.is_empty())
                        .map(|common| array::pack(common.iter().map(|(_, share)| Datum::Float((*share).into())))),
                    any_array(context, &column.ty, summary()?.bounds.iter())?,
                    summary()?.correlation,
                ]
            );
        }
    }
    Ok(())
}

/// Null if there are no values. Arrays have no array type, so they are listed as text.
fn any_array<'a>(context: &Context, ty: &Type, elements: impl ExactSizeIterator<Item = &'a Value>) -> Result<Value> {
    let (ty, packed) = match ty.array() {
        _ if elements.len() == 0 => return Ok(Value::Null),
        Some(ty) => (ty, array::pack(elements.map(Value::datum))),
        None => {
            let texts = elements.map(|element| io::to_text(ty, element.datum(), context));
            (Type::TEXT.array().expect("text has an array type"), values::texts(texts.collect::<Result<Vec<_>>>()?))
        }
    };
    Ok(array::described(&ty, packed.datum().bytes()))
}

#[derive(Default)]
struct Summary {
    null_share: f32,
    width: usize,
    /// Negative for a share of the rows.
    distinct: f32,
    common: Vec<(Value, f32)>,
    bounds: Vec<Value>,
    correlation: Option<f32>,
}

impl Summary {
    fn new(context: &Context, table: &Relation, column: &Column) -> Result<Summary> {
        let ColumnSample { values, table_rows, distinct } = sample_column(context, table, column.id)?;
        let (ty, sampled) = (&column.ty, values.len().max(1) as f64);
        let present: Vec<Datum> = Vector::iter(&values).filter(|value| !value.is_null()).collect();
        let bytes =
            present.iter().map(|value| pgsub_functions::stored_size(ty, *value, context)).sum::<Result<usize>>()?;
        let null_share = ((values.len() - present.len()) as f64 / sampled) as f32;
        let mut summary = Summary { null_share, width: bytes / present.len().max(1), ..Summary::default() };
        if present.is_empty() || pgsub_types::check_comparable(ty).is_err() {
            return Ok(summary);
        }
        let collation = context.catalog().collator(context.database(), column.collation)?;
        let compare = |a: &(usize, Datum), b: &(usize, Datum)| pgsub_types::compare(ty, &collation, a.1, b.1);
        let mut sorted: Vec<_> = present.iter().copied().enumerate().collect();
        sorted.sort_by(compare);
        let mut groups: Vec<_> = sorted.chunk_by(|a, b| compare(a, b).is_eq()).collect();
        let is_whole = sampled >= table_rows;
        let distinct = if is_whole { groups.len() as f64 } else { distinct.round() };
        summary.distinct = if distinct > table_rows / 10.0 { -distinct / table_rows } else { distinct } as f32;
        summary.correlation = (is_whole && sorted.len() > 1).then(|| correlation(sorted.iter().map(|(at, _)| *at)));

        groups.retain(|group| !matches!(group[0].1, Datum::Bytes(bytes) if bytes.len() > LISTED_BYTES_MAX));
        let target = column.statistics_target.map_or(DEFAULT_TARGET, |target| target as usize);
        let mut common: Vec<_> = groups.iter().copied().filter(|group| group.len() > 1).collect();
        common.sort_by_key(|group| std::cmp::Reverse(group.len()));
        common.truncate(target);
        for group in &common {
            summary.common.push((group[0].1.to_value(), (group.len() as f64 / sampled) as f32));
        }
        groups.retain(|group| !common.iter().any(|other| other[0].0 == group[0].0));
        let (rest, buckets) = (groups.concat(), target.min(groups.len().saturating_sub(1)));
        for bound in (0..=buckets).filter(|_| buckets > 0) {
            summary.bounds.push(rest[bound * (rest.len() - 1) / buckets].1.to_value());
        }
        Ok(summary)
    }
}

/// Between the rank of each value and its row's place.
fn correlation(places: impl ExactSizeIterator<Item = usize>) -> f32 {
    let count = places.len() as f64;
    let products: f64 = places.enumerate().map(|(rank, place)| (rank * place) as f64).sum();
    let (sum, squares) = ((count - 1.0) * count / 2.0, (count - 1.0) * count * (2.0 * count - 1.0) / 6.0);
    ((count * products - sum * sum) / (count * squares - sum * sum)) as f32
}
