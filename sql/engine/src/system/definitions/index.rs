//! Indexes, partition keys and the conditions that partitions imply.

use pgsub_catalog::{
    BoundValue, Details, ExtendedStatistics, Index, KeyPart, KeySource, PartitionBound, Relation, Sql,
};
use pgsub_planner::bind::{Clause, Expected, RowScope};
use pgsub_planner::parse::ast::ExprKind;
use pgsub_planner::parse::parse_expr;
use pgsub_types::Oid;
use pgsub_types::identifier::quote_identifier;

use super::{Describer, column_list, joined, literal, when};

impl Describer<'_> {
    pub(super) fn key_expression(&self, table: &Relation, sql: &Sql) -> String {
        self.deparser.expr(sql, RowScope::Table(table), None)
    }

    fn key(&self, table: &Relation, part: &KeyPart) -> String {
        match &part.source {
            KeySource::Column(column) => column_list(table, &[*column]),
            KeySource::Expression(sql) => match parse_expr(&sql.text).map(|expr| expr.kind) {
                Ok(ExprKind::Call(_) | ExprKind::Coalesce(_) | ExprKind::NullIf(..))
                | Ok(ExprKind::Greatest(_) | ExprKind::Least(_)) => self.key_expression(table, sql),
                _ => format!("({})", self.key_expression(table, sql)),
            },
        }
    }

    pub(super) fn key_with_options(&self, table: &Relation, part: &KeyPart) -> String {
        let mut text = self.key(table, part);
        let own_collation = match &part.source {
            KeySource::Column(id) => table.column(*id).map(|column| column.collation),
            KeySource::Expression(sql) => {
                let (binder, scope) = (self.context.binder(), RowScope::Table(table));
                binder.stored_expr(sql, scope, Clause::IndexExpression, Expected::Any).ok().map(|bound| bound.collation)
            }
        };
        if part.collation != 0 && own_collation.is_some_and(|own| own != part.collation) {
            text += &format!(" COLLATE {}", self.names.collation(part.collation));
        }
        text.extend(part.operator_class.iter().map(|class| format!(" {}", class.trim_start_matches("pg_catalog."))));
        text + match (part.descending, part.nulls_first) {
            (false, false) => "",
            (false, true) => " NULLS FIRST",
            (true, false) => " DESC NULLS LAST",
            (true, true) => " DESC",
        }
    }

    /// Counted from 1, and without its options.
    pub fn index_column(&self, table: &Relation, index: &Index, number: usize) -> String {
        let included = |place: usize| index.include.get(place - index.parts.len()).map(|id| column_list(table, &[*id]));
        let place = number.wrapping_sub(1);
        index.parts.get(place).map(|part| self.key(table, part)).or_else(|| included(place)).unwrap_or_default()
    }

    pub fn index(&self, table: &Relation, index: &Index) -> String {
        format!(
            "CREATE {}INDEX {} ON {}{} USING {} ({}){}",
            when(index.unique, "UNIQUE "),
            quote_identifier(&index.name),
            when(table.partition_key.is_some(), "ONLY "),
            self.table_name(table),
            index.method.name(),
            joined(index.parts.iter().map(|part| self.key_with_options(table, part))),
            self.index_clauses(table, index, false),
        )
    }

    pub(super) fn index_clauses(&self, table: &Relation, index: &Index, is_exclusion: bool) -> String {
        let mut text = included(table, index) + when(index.nulls_not_distinct, " NULLS NOT DISTINCT");
        if !index.options.is_empty() {
            let option = |option: &String| match option.split_once('=').unwrap_or((option, "")) {
                (name, value) if quote_identifier(value) == value => format!("{name}={value}"),
                (name, value) => format!("{name}={}", literal(value)),
            };
            text += &format!(" WITH ({})", joined(index.options.iter().map(option)));
        }
        text.extend(index.predicate.iter().map(|sql| match self.condition(table, sql) {
            predicate if is_exclusion => format!(" WHERE ({predicate})"),
            predicate => format!(" WHERE {predicate}"),
        }));
        text
    }

    fn statistics_of(&self, oid: Oid) -> Option<(&ExtendedStatistics, &Relation)> {
        let Details::Statistics(statistics) = &self.catalog.accessory(oid)?.details else { return None };
        Some((statistics, self.catalog.relation(statistics.table)?))
    }

    pub fn statistics_keys(&self, oid: Oid) -> Option<String> {
        let (statistics, table) = self.statistics_of(oid)?;
        Some(joined(statistics.keys.iter().map(|key| self.pretty().key(table, key))))
    }

    pub fn statistics_expressions(&self, oid: Oid) -> Option<Vec<String>> {
        let (statistics, table) = self.statistics_of(oid)?;
        let expressions = statistics.keys.iter().filter_map(KeyPart::expression);
        Some(expressions.map(|sql| self.pretty().key_expression(table, sql)).collect())
            .filter(|all: &Vec<_>| !all.is_empty())
    }

    pub fn statistics(&self, oid: Oid) -> Option<String> {
        let (object, (statistics, table)) = (self.catalog.accessory(oid)?, self.statistics_of(oid)?);
        let kinds = ExtendedStatistics::KINDS.into_iter().filter(|kind| statistics.kinds.contains(kind.0));
        Some(format!(
            "CREATE STATISTICS {}{} ON {} FROM {}",
            self.names.qualified(object.schema, &object.name),
            when(matches!(statistics.kinds.len(), 1 | 2), &format!(" ({})", joined(kinds.map(|kind| kind.1.into())))),
            self.statistics_keys(oid)?,
            self.names.class(table.oid)
        ))
    }

    pub fn partition_key(&self, table: &Relation) -> Option<String> {
        let key = table.partition_key.as_ref()?;
        let parts = joined(key.parts.iter().map(|part| self.key_with_options(table, part)));
        Some(format!("{} ({parts})", key.strategy.name().to_uppercase()))
    }

    /// What every row of the partition meets.
    pub fn partition_constraint(&self, partition: &Relation) -> Option<String> {
        let mut levels: Vec<_> = self.catalog.partition_ancestors(partition.oid).collect();
        levels.reverse();
        let tests: Vec<String> =
            levels.windows(2).filter_map(|pair| self.bound_tests(pair[0], pair[1])).flatten().collect();
        (!tests.is_empty()).then(|| self.condition(partition, &Sql::new(tests.join(" AND "))))
    }

    fn bound_tests(&self, parent: &Relation, partition: &Relation) -> Option<Vec<String>> {
        let parts = &parent.partition_key.as_ref()?.parts;
        let keys = parts.iter().map(|part| match &part.source {
            KeySource::Column(id) => column_list(parent, &[*id]),
            KeySource::Expression(sql) => format!("({})", sql.text),
        });
        let keys: Vec<String> = keys.collect();
        let constant = |value: &BoundValue, part: &KeyPart| {
            let stored = pgsub_catalog::SearchPath::empty(self.names.path.database);
            let ty = pgsub_catalog::Names { path: &stored, ..self.names }.of_type(&part.ty, Some(-1));
            format!("{}::{ty}", self.bound_value(value, &part.ty))
        };
        let not_null = || keys.iter().map(|key| format!("{key} IS NOT NULL")).collect::<Vec<_>>();
        let list = |values: &[&BoundValue]| {
            let is_null = |value: &&&BoundValue| matches!(value, BoundValue::Value(value) if value.is_null());
            let listed: Vec<_> = values.iter().filter(|it| !is_null(it)).map(|it| constant(it, &parts[0])).collect();
            let equal = match &listed[..] {
                [] => return vec![format!("{} IS NULL", keys[0])],
                [only] => format!("{} = {only}", keys[0]),
                _ => format!("{} = ANY (ARRAY[{}])", keys[0], listed.join(", ")),
            };
            match values.iter().any(|it| is_null(&it)) {
                true => vec![format!("({} IS NULL OR {equal})", keys[0])],
                false => [not_null(), vec![equal]].concat(),
            }
        };
        let range = |from: &[BoundValue], to: &[BoundValue]| {
            let side = |values: &[BoundValue], is_lower: bool| {
                let known = values.iter().take_while(|value| matches!(value, BoundValue::Value(_))).count();
                let includes_last =
                    values.get(known).map_or(is_lower, |next| matches!(next, BoundValue::MinValue) == is_lower);
                let arms = (0..known).map(|last| {
                    let symbol = if is_lower { ">" } else { "<" };
                    let test = |at: usize| match at == last {
                        true => format!("{symbol}{}", when(includes_last && last + 1 == known, "=")),
                        false => "=".into(),
                    };
                    let tests =
                        (0..=last).map(|at| format!("{} {} {}", keys[at], test(at), constant(&values[at], &parts[at])));
                    tests.collect::<Vec<_>>().join(" AND ")
                });
                (known > 0).then(|| format!("({})", arms.collect::<Vec<_>>().join(" OR ")))
            };
            side(from, true).into_iter().chain(side(to, false)).collect::<Vec<_>>()
        };
        Some(match partition.partition_bound.as_ref()? {
            PartitionBound::List(values) => list(&values.iter().collect::<Vec<_>>()),
            PartitionBound::Range { from, to } => [not_null(), range(from, to)].concat(),
            PartitionBound::Hash { modulus, remainder } => {
                vec![format!(
                    "satisfies_hash_partition('{}'::oid, {modulus}, {remainder}, {})",
                    parent.oid,
                    keys.join(", ")
                )]
            }
            PartitionBound::Default => {
                let (mut values, mut ranges) = (Vec::new(), Vec::new());
                for bound in self.catalog.children(parent.oid).filter_map(|sibling| sibling.partition_bound.as_ref()) {
                    match bound {
                        PartitionBound::List(listed) => values.extend(listed),
                        PartitionBound::Range { from, to } => {
                            ranges.push(format!("({})", range(from, to).join(" AND ")))
                        }
                        _ => {}
                    }
                }
                let others = match (values.is_empty(), ranges.is_empty()) {
                    (true, true) => return None,
                    (true, false) => [not_null(), vec![format!("({})", ranges.join(" OR "))]].concat(),
                    (false, _) => list(&values),
                };
                vec![format!("NOT ({})", others.join(" AND "))]
            }
        })
    }
}

pub(super) fn included(table: &Relation, index: &Index) -> String {
    if index.include.is_empty() { String::new() } else { format!(" INCLUDE ({})", column_list(table, &index.include)) }
}
