//! Constraints.

use pgsub_catalog::{Constraint, ConstraintKind, ForeignKey, Object, ReferentialAction, Relation, Sql};
use pgsub_planner::bind::RowScope;
use pgsub_types::Type;

use super::index::included;
use super::{Describer, column_list, joined, when};

impl Describer<'_> {
    /// `owner` is a table or a domain.
    pub fn check(&self, owner: &Object, sql: &Sql) -> Option<String> {
        if let Object::Relation(table) = owner {
            return Some(self.condition(table, sql));
        }
        let domain = self.catalog.domain(owner.oid())?;
        let base = self.catalog.type_by_oid(domain.base)?;
        Some(self.deparser.expr(sql, RowScope::Domain(&base, domain.typmod), Some(&Type::BOOL)))
    }

    pub fn constraint(&self, owner: &Object, constraint: &Constraint) -> Option<String> {
        let table = self.catalog.relation(owner.oid());
        let index = || table?.index(constraint.index()?);
        let keys = || Some(format!("({}){}", column_list(table?, &index()?.columns()?), included(table?, index()?)));
        let no_inherit = when(constraint.no_inherit, " NO INHERIT");
        let rule = match &constraint.kind {
            ConstraintKind::NotNull { column } => table
                .map_or("NOT NULL".into(), |table| format!("NOT NULL {}{no_inherit}", column_list(table, &[*column]))),
            ConstraintKind::Check(sql) => format!("CHECK ({}){no_inherit}", self.check(owner, sql)?),
            ConstraintKind::PrimaryKey { .. } => format!("PRIMARY KEY {}", keys()?),
            ConstraintKind::Unique { .. } => {
                format!("UNIQUE {}{}", when(index()?.nulls_not_distinct, "NULLS NOT DISTINCT "), keys()?)
            }
            ConstraintKind::Exclusion { operators, .. } => {
                let (table, index) = (table?, index()?);
                let parts = index.parts.iter().zip(operators);
                let parts = joined(
                    parts.map(|(part, operator)| format!("{} WITH {operator}", self.key_with_options(table, part))),
                );
                format!("EXCLUDE USING {} ({parts}){}", index.method.name(), self.index_clauses(table, index, true))
            }
            ConstraintKind::ForeignKey(key) => self.foreign_key(table?, key)?,
        };
        Some(format!(
            "{rule}{}{}{}",
            when(constraint.deferrable, " DEFERRABLE"),
            when(constraint.initially_deferred, " INITIALLY DEFERRED"),
            if constraint.not_enforced { " NOT ENFORCED" } else { when(constraint.not_valid, " NOT VALID") },
        ))
    }

    fn foreign_key(&self, table: &Relation, key: &ForeignKey) -> Option<String> {
        let mut text = format!(
            "FOREIGN KEY ({}) REFERENCES {}({}){}",
            column_list(table, &key.columns),
            self.names.class(key.referenced_table),
            column_list(self.catalog.relation(key.referenced_table)?, &key.referenced_columns),
            when(key.match_full, " MATCH FULL"),
        );
        for (event, action) in [("UPDATE", key.on_update), ("DELETE", key.on_delete)] {
            if action != ReferentialAction::NoAction {
                text += &format!(" ON {event} {}", action.keywords());
            }
        }
        if !key.on_delete_columns.is_empty() {
            text += &format!(" ({})", column_list(table, &key.on_delete_columns));
        }
        Some(text)
    }
}
