//! CREATE and ALTER STATISTICS. The planner samples whole rows, so a definition is kept only for catalogs and dumps.

use std::sync::Arc;

use pgsub_catalog::{Accessory, AccessoryKind, Details, ExtendedStatistics, KeyPart, KeySource, Object, Relation};
use pgsub_planner::bind::{Clause, Expected, RowScope};
use pgsub_planner::parse::ast::QualifiedName;
use pgsub_planner::parse::ddl::{CreateStatistics, KeyDefinition, ObjectName};
use pgsub_storage::LockMode;
use pgsub_types::{Result, bail, error};

use super::Editor;
use super::column::is_system_column;
use super::index::translate_part;

const KEYS_MAX: usize = 8;
const TARGET_MAX: i64 = 10_000;

impl Editor {
    pub(super) fn create_statistics(&self, create: &CreateStatistics) -> Result<()> {
        let table = self.open_relation(&create.table, LockMode::ShareUpdateExclusive)?;
        if !table.is_table() && table.tree.is_none() {
            bail!(WRONG_OBJECT_TYPE, "cannot define statistics for relation \"{}\"", table.name);
        } else if create.keys.len() > KEYS_MAX {
            bail!(TOO_MANY_COLUMNS, "cannot have more than {KEYS_MAX} columns in statistics");
        }
        let keys = create.keys.iter().map(|key| self.statistics_key(&table, key)).collect::<Result<Vec<_>>>()?;
        match &keys[..] {
            [only] if only.column().is_some() => {
                bail!(INVALID_OBJECT_DEFINITION, "extended statistics require at least 2 columns")
            }
            [_] if !create.kinds.is_empty() => {
                bail!(
                    FEATURE_NOT_SUPPORTED,
                    "when building statistics on a single expression, statistics kinds may not be specified"
                )
            }
            _ => {}
        }
        let repeats = |at: usize| {
            keys[..at].iter().any(|earlier| match (earlier.expression(), keys[at].expression()) {
                (Some(a), Some(b)) => self.same_expression(&table, a, b),
                _ => earlier.source == keys[at].source,
            })
        };
        if let Some(at) = (0..keys.len()).find(|at| repeats(*at)) {
            let what = if keys[at].column().is_some() { "column name" } else { "expression" };
            bail!(DUPLICATE_COLUMN, "duplicate {what} in statistics definition");
        }
        let is_wanted = |kind: &str| keys.len() > 1 && (create.kinds.is_empty() || create.kinds.contains(&kind));
        let kinds = ExtendedStatistics::KINDS.into_iter().filter(|kind| is_wanted(kind.1)).map(|kind| kind.0).collect();
        let statistics = ExtendedStatistics { table: table.oid, keys, kinds, target: None };
        self.save_statistics(&table, statistics, create.name.as_ref(), create.if_not_exists, None)
    }

    fn statistics_key(&self, table: &Relation, key: &KeyDefinition) -> Result<KeyPart> {
        if key.column().is_some_and(is_system_column) {
            bail!(FEATURE_NOT_SUPPORTED, "statistics creation on system columns is not supported");
        }
        let (sql, bound) =
            self.bind_stored(&key.expression, RowScope::Table(table), Clause::IndexExpression, Expected::Any)?;
        let Some(column) = key.column().and_then(|name| table.column_named(name)) else {
            return Ok(KeyPart::new(KeySource::Expression(sql), bound.expr.ty, 0));
        };
        if pgsub_types::check_comparable(&column.ty).is_err() {
            let (name, ty) = (&column.name, &column.ty);
            bail!(
                FEATURE_NOT_SUPPORTED,
                "column \"{name}\" cannot be used in statistics because its type {ty} has no default btree operator class"
            );
        }
        Ok(KeyPart::of_column(column))
    }

    fn save_statistics(
        &self,
        table: &Relation,
        mut statistics: ExtendedStatistics,
        name: Option<&QualifiedName>,
        if_not_exists: bool,
        comment: Option<String>,
    ) -> Result<()> {
        let (catalog, kind) = (self.catalog(), AccessoryKind::Statistics);
        let schema = name.map_or(Ok(table.schema), |name| self.creation_schema(name))?;
        let is_taken = |name: &str| catalog.accessories_named(self.database(), schema, name).any(|it| it.kind == kind);
        let word = |key: &KeyPart| key.column().and_then(|id| table.column(id)).map_or("expr", |it| it.name.as_str());
        let words: Vec<&str> = statistics.keys.iter().map(word).collect();
        let name =
            name.map_or_else(|| super::names::choose(&table.name, &words, "stat", is_taken), |it| it.name.clone());
        if is_taken(&name) {
            let taken = error!(DUPLICATE_OBJECT, "statistics object \"{name}\" already exists");
            return self.skip_or_fail(if_not_exists, taken);
        }
        statistics.keys.sort_by_key(|key| key.column().unwrap_or(u16::MAX));
        let (types, details) = (vec![table.row_type], Details::Statistics(statistics));
        self.put(Accessory { types, details, comment, ..self.new_accessory(kind, schema, &name) })
    }

    /// For `LIKE ... INCLUDING STATISTICS`.
    pub(super) fn copy_statistics(&self, source: &Relation, table: &Relation, with_comments: bool) -> Result<()> {
        for object in self.catalog().dependents(source.oid) {
            if let Object::Accessory(it) = object
                && let Details::Statistics(original) = &it.details
                && original.table == source.oid
            {
                let keys = original.keys.iter().map(|key| translate_part(key, source, table)).collect();
                let copy = ExtendedStatistics { table: table.oid, keys, kinds: original.kinds.clone(), target: None };
                self.save_statistics(table, copy, None, false, it.comment.clone().filter(|_| with_comments))?;
            }
        }
        Ok(())
    }

    pub(super) fn set_statistics_target(&self, object: &ObjectName, if_exists: bool, target: i64) -> Result<()> {
        if target < -1 {
            bail!(INVALID_PARAMETER_VALUE, "statistics target {target} is too low");
        } else if target > TARGET_MAX {
            self.statement.warning(error!(INVALID_PARAMETER_VALUE, "lowering statistics target to {TARGET_MAX}"));
        }
        let item = match self.open(object, LockMode::ShareUpdateExclusive) {
            Err(error) if super::resolve::is_missing(&error) => return self.skip_or_fail(if_exists, error),
            item => item?,
        };
        self.change_object(item.oid(), |object| {
            if let Object::Accessory(it) = object
                && let Details::Statistics(statistics) = &mut Arc::make_mut(it).details
            {
                statistics.target = (target >= 0).then_some(target.min(TARGET_MAX) as i16);
            }
            Ok(())
        })
    }
}
