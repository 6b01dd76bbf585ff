//! The SQL that defines an object, in PostgreSQL's words: what `pg_get_expr` and the `pg_get_*def` functions return.

mod constraint;
mod index;
mod routine;

use pgsub_catalog::{BoundValue, Catalog, ColumnId, KeyPart, Names, Object, PartitionBound, Relation, Sql};
use pgsub_planner::bind::RowScope;
use pgsub_planner::deparse::Deparser;
use pgsub_types::identifier::quote_identifier;
use pgsub_types::{Oid, Type, io, oid};

use super::values::Node;
use crate::Context;

pub struct Describer<'a> {
    context: &'a Context,
    catalog: &'a Catalog,
    names: Names<'a>,
    deparser: Deparser<'a>,
}

fn joined(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().collect::<Vec<_>>().join(", ")
}

fn column_list(table: &Relation, columns: &[ColumnId]) -> String {
    joined(columns.iter().filter_map(|id| table.column(*id)).map(|column| quote_identifier(&column.name).into()))
}

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// `text` if the condition holds.
fn when(condition: bool, text: &str) -> &str {
    if condition { text } else { "" }
}

impl<'a> Describer<'a> {
    pub fn new(context: &'a Context, pretty: bool) -> Self {
        let names = context.names();
        let deparser = Deparser { names, registry: context.engine().registry(), env: context, pretty };
        Self { context, catalog: context.catalog(), names, deparser }
    }

    fn pretty(&self) -> Self {
        Self::new(self.context, true)
    }

    /// Qualified, unless the layout is pretty and the table is on the path.
    fn table_name(&self, table: &Relation) -> String {
        if self.deparser.pretty { self.names.class(table.oid) } else { self.names.qualified(table.schema, &table.name) }
    }

    pub fn condition(&self, table: &Relation, sql: &Sql) -> String {
        self.deparser.expr(sql, RowScope::Table(table), Some(&Type::BOOL))
    }

    /// The default or generation expression.
    pub fn default(&self, table: &Relation, column: ColumnId) -> Option<String> {
        let column = table.column(column)?;
        let sql = column.default.as_ref().or(column.generated.as_ref().map(|generated| &generated.expression))?;
        Some(self.deparser.assigned(sql, RowScope::Table(table), &column.ty, column.typmod))
    }

    pub fn domain_default(&self, oid: Oid) -> Option<String> {
        let domain = self.catalog.domain(oid)?;
        self.assigned(domain.default.as_ref()?, domain.base)
    }

    pub fn assigned(&self, sql: &Sql, type_oid: Oid) -> Option<String> {
        Some(self.deparser.expr(sql, RowScope::None, Some(&self.catalog.type_by_oid(type_oid)?)))
    }

    pub fn view(&self, view: &Relation, wrap: i32) -> Option<String> {
        let columns: Vec<String> = view.columns.iter().map(|column| column.name.clone()).collect();
        Some(self.deparser.query(view.query.as_ref()?, &columns, wrap) + ";")
    }

    pub fn rule(&self, table: &Relation, rule: &pgsub_catalog::RewriteRule) -> String {
        let actions = match &rule.actions[..] {
            [] => "NOTHING".into(),
            [action] => action.text.clone(),
            actions => {
                format!("({})", actions.iter().map(|action| action.text.as_str()).collect::<Vec<_>>().join("; "))
            }
        };
        format!(
            "CREATE RULE {} AS\n    ON {} TO {}{} DO {}{actions};",
            quote_identifier(&rule.name),
            rule.event.keyword(),
            self.table_name(table),
            rule.condition.as_ref().map_or(String::new(), |sql| format!("\n   WHERE ({})", sql.text)),
            when(rule.is_instead, "INSTEAD ")
        )
    }

    pub fn node(&self, node: Node, oid: Oid, column: ColumnId) -> Option<String> {
        let table = || self.catalog.relation_containing(oid);
        let policy = || table()?.policies.iter().find(|policy| policy.oid == oid);
        let condition = |sql: &Option<Sql>| Some(self.condition(table()?, sql.as_ref()?));
        let expressions = |parts: &[KeyPart]| {
            let table = table()?;
            Some(joined(parts.iter().filter_map(KeyPart::expression).map(|sql| self.key_expression(table, sql))))
        };
        match node {
            Node::Default => self.default(table()?, column),
            Node::Check => self.check(self.catalog.container(oid)?, self.catalog.constraint(oid)?.1.check()?),
            Node::IndexKeys => expressions(&table()?.index(oid)?.parts),
            Node::Predicate => condition(&table()?.index(oid)?.predicate),
            Node::PartitionKeys => expressions(&table()?.partition_key.as_ref()?.parts),
            Node::StatisticsKeys => Some(joined(self.statistics_expressions(oid)?)),
            Node::Bound => self.bound(table()?),
            Node::Using => condition(&policy()?.using),
            Node::WithCheck => condition(&policy()?.with_check),
            Node::When => self.trigger_condition(table()?, table()?.triggers.iter().find(|it| it.oid == oid)?),
            Node::DomainDefault => self.domain_default(oid),
            Node::ParameterDefaults => {
                let routine = super::tables::routines::find(self.context, oid)?;
                Some(joined(
                    routine.parameters.iter().filter_map(|it| self.assigned(it.default.as_ref()?, it.type_oid)),
                ))
            }
            Node::Body => match self.catalog.object(oid)? {
                Object::Routine(routine) => Some(routine.body.text.clone()),
                _ => self.view(table()?, 0),
            },
        }
    }

    fn bound_value(&self, value: &BoundValue, ty: &Type) -> String {
        let value = match value {
            BoundValue::MinValue => return "MINVALUE".into(),
            BoundValue::MaxValue => return "MAXVALUE".into(),
            BoundValue::Value(value) if value.is_null() => return "NULL".into(),
            BoundValue::Value(value) => value,
        };
        let text = io::to_text(ty, value.datum(), self.context).unwrap_or_default();
        let is_unsigned = text.starts_with(|char: char| char.is_ascii_digit());
        match ty.oid() {
            oid::BOOL => value.datum().bool().to_string(),
            oid::INT4 if is_unsigned => text,
            oid::NUMERIC if is_unsigned && text.contains('.') => text,
            _ => literal(&text),
        }
    }

    fn bound(&self, partition: &Relation) -> Option<String> {
        let parts = &self.catalog.partition_parent(partition)?.partition_key.as_ref()?.parts;
        let list = |values: &[BoundValue]| {
            joined(values.iter().zip(parts.iter().cycle()).map(|(value, part)| self.bound_value(value, &part.ty)))
        };
        Some(match partition.partition_bound.as_ref()? {
            PartitionBound::Default => "DEFAULT".into(),
            PartitionBound::List(values) => format!("FOR VALUES IN ({})", list(values)),
            PartitionBound::Range { from, to } => format!("FOR VALUES FROM ({}) TO ({})", list(from), list(to)),
            PartitionBound::Hash { modulus, remainder } => {
                format!("FOR VALUES WITH (modulus {modulus}, remainder {remainder})")
            }
        })
    }
}
