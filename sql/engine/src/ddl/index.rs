//! Defining and adding indexes, for CREATE INDEX and for constraints.

use pgsub_catalog::{
    Constraint, ConstraintKind, Index, IndexMethod, IndexStorage, KeyPart, KeySource, Relation, RelationKind,
};
use pgsub_planner::bind::{Clause, Expected, RowScope, column_name};
use pgsub_planner::parse::ast::QualifiedName;
use pgsub_planner::parse::ddl::{CreateIndex, IndexDefinition, KeyDefinition};
use pgsub_planner::parse::parse_expr;
use pgsub_storage::LockMode;
use pgsub_types::identifier::{quote_identifier, quote_literal};
use pgsub_types::{Error, Kind, Oid, Result, Type, bail, error};

use super::Editor;
use super::column::{is_system_column, translate_columns};
use super::constraint::check_constraint_name;
use super::names::distinct_names;
use super::options::{change_options, check_index_option};
use super::partition_index::check_covers_partition_key;
use super::resolve::not_for;
use super::stored_sql::translate;

const INDEX_COLUMNS_MAX: usize = 32;

/// The names of the index's own columns: its key's, then those it includes.
pub(crate) fn index_column_names(table: &Relation, index: &Index) -> Vec<String> {
    let name = |id| table.column(id).map_or(String::new(), |column| column.name.clone());
    let keys = index.parts.iter().map(|part| match &part.source {
        KeySource::Column(id) => name(*id),
        KeySource::Expression(sql) => {
            let name = parse_expr(&sql.text).map(|expr| column_name(&expr).to_string());
            name.ok().filter(|name| name != "?column?").unwrap_or_else(|| "expr".into())
        }
    });
    distinct_names(keys.chain(index.include.iter().map(|&id| name(id))))
}

pub(super) fn translate_part(part: &KeyPart, from: &Relation, to: &Relation) -> KeyPart {
    let source = match &part.source {
        KeySource::Column(id) => KeySource::Column(translate_columns(&[*id], from, to)[0]),
        KeySource::Expression(sql) => KeySource::Expression(translate(sql, from, to)),
    };
    KeyPart { source, ..part.clone() }
}

/// The same index, unnamed and unbuilt, for a table that has columns of the same names.
pub(super) fn translate_index(index: &Index, from: &Relation, to: &Relation) -> Index {
    Index {
        storage: if matches!(index.storage, IndexStorage::Disabled(_)) {
            index.storage.clone()
        } else {
            IndexStorage::None
        },
        method: index.method,
        holds_terms: index.holds_terms,
        parts: index.parts.iter().map(|part| translate_part(part, from, to)).collect(),
        include: translate_columns(&index.include, from, to),
        unique: index.unique,
        nulls_not_distinct: index.nulls_not_distinct,
        predicate: index.predicate.as_ref().map(|sql| translate(sql, from, to)),
        options: index.options.clone(),
        ..Index::default()
    }
}

pub(super) fn no_operator_class(ty: &Type, method: &str) -> Error {
    error!(UNDEFINED_OBJECT, "data type {ty} has no default operator class for access method \"{method}\"").with_hint(
        "You must specify an operator class for the index or define a default operator class for the data type.",
    )
}

/// Whether a class of PostgreSQL or of a built-in extension takes the type; `None` if the method has no such class.
fn operator_class_accepts(class: &str, method: IndexMethod, ty: &Type) -> Option<bool> {
    use IndexMethod::{Btree, Gin, Gist, Hash};
    let (stem, kind) = (class.strip_suffix("_ops")?, ty.kind());
    let input = match (method, stem) {
        (Gin, "gin_trgm") | (Gist, "gist_trgm") => "text",
        (Gin, "jsonb_path") => "jsonb",
        (_, "gin_trgm" | "gist_trgm" | "jsonb_path") => return None,
        (Btree, "btree_hstore") | (Hash, "hash_hstore") => "hstore",
        (Btree | Hash, _) => stem.trim_end_matches("_pattern").trim_end_matches("_image"),
        _ => return Some(true),
    };
    Some(match input {
        "text" | "varchar" | "bpchar" if matches!(kind, Kind::Text | Kind::Varchar) => true,
        "text" | "varchar" => kind == Kind::Citext,
        "inet" | "cidr" => kind == Kind::Inet,
        "bit" | "varbit" => kind == Kind::Bit,
        "oid" if matches!(kind, Kind::Int4 | Kind::Reg) => true,
        "array" => kind == Kind::Array,
        "enum" => kind == Kind::Enum,
        "range" => kind == Kind::Range,
        "multirange" => kind == Kind::Multirange,
        "record" => kind == Kind::Record,
        "citext" => kind == Kind::Citext,
        "hstore" => kind == Kind::Hstore,
        _ => Type::builtin_named(input)? == *ty.base(),
    })
}

impl Editor {
    pub(super) fn create_index(&self, create: &CreateIndex) -> Result<()> {
        if create.concurrently {
            self.statement.forbid_transaction_block("CREATE INDEX CONCURRENTLY")?;
        }
        // Stronger than PostgreSQL's SHARE, since two builds would both change the table's catalog entry.
        let table = self.open_relation(&create.table.name, LockMode::ShareRowExclusive)?;
        if table.tree.is_none() && table.kind != RelationKind::Partitioned {
            return Err(error!(WRONG_OBJECT_TYPE, "cannot create index on relation \"{}\"", table.name)
                .with_detail(not_for(&table)));
        }
        if create.concurrently && table.kind == RelationKind::Partitioned && !table.is_temporary() {
            bail!(FEATURE_NOT_SUPPORTED, "cannot create index on partitioned table \"{}\" concurrently", table.name);
        }
        let index = self.define_index(&table, &create.index, create.unique, "does not exist")?;
        let name = create.name.clone().unwrap_or_default();
        if self.is_name_taken(table.schema, &name)? {
            return self
                .skip_or_fail(create.if_not_exists, error!(DUPLICATE_TABLE, "relation \"{name}\" already exists"));
        }
        self.add_index(table.oid, Index { name, ..index }, None, !create.table.only).map(drop)
    }

    pub(super) fn define_index(
        &self,
        table: &Relation,
        definition: &IndexDefinition,
        unique: bool,
        missing: &str,
    ) -> Result<Index> {
        let name = definition.method.as_deref().unwrap_or("btree");
        let method = IndexMethod::named(name)
            .ok_or_else(|| error!(UNDEFINED_OBJECT, "access method \"{name}\" does not exist"))?;
        let is_btree = method == IndexMethod::Btree;
        let orders = |test: fn(&KeyDefinition) -> bool| !is_btree && definition.keys.iter().any(test);
        let lacking = [
            (unique && !is_btree, "unique indexes"),
            (!definition.include.is_empty() && matches!(name, "hash" | "gin" | "brin"), "included columns"),
            (definition.keys.len() > 1 && matches!(name, "hash" | "spgist"), "multicolumn indexes"),
            (orders(|key| key.descending.is_some()), "ASC/DESC options"),
            (orders(|key| key.nulls_first.is_some()), "NULLS FIRST/LAST options"),
        ];
        if let Some((_, feature)) = lacking.iter().find(|(is_wanted, _)| *is_wanted) {
            bail!(FEATURE_NOT_SUPPORTED, "access method \"{name}\" does not support {feature}");
        }
        definition.options.iter().try_for_each(check_index_option)?;
        if definition.keys.len() + definition.include.len() > INDEX_COLUMNS_MAX {
            bail!(TOO_MANY_COLUMNS, "cannot use more than {INDEX_COLUMNS_MAX} columns in an index");
        }
        let mut index = Index { method, unique, nulls_not_distinct: definition.nulls_not_distinct, ..Index::default() };
        change_options(&mut index.options, &definition.options, false);
        let column = |name: &str| {
            table.column_named(name).ok_or_else(|| match is_system_column(name) {
                false => error!(UNDEFINED_COLUMN, "column \"{name}\" {missing}"),
                true => error!(FEATURE_NOT_SUPPORTED, "index creation on system columns is not supported"),
            })
        };
        let mut disabled = (!method.is_always_ordered()).then(|| format!("{name} indexes are not built"));
        for key in &definition.keys {
            key.column().map(column).transpose()?;
            if let Some(class) =
                key.operator_class.as_ref().filter(|_| disabled.is_none() && !key.class_options.is_empty())
            {
                bail!(INVALID_PARAMETER_VALUE, "operator class {class} has no options");
            }
            let part = self.key_part(table, key, Clause::IndexExpression)?;
            if let Some(class) = &key.operator_class {
                self.check_operator_class(class, method, &part.ty)?;
            }
            match pgsub_types::check_comparable(&part.ty) {
                Err(_) if disabled.is_some() => {}
                Err(_) if part.ty.kind() != Kind::Opaque => {
                    return Err(no_operator_class(&part.ty, name));
                }

                Err(error) if unique => return Err(error),
                Err(error) => disabled = Some(error.message.clone()),
                Ok(()) => {}
            }
            index.parts.push(part);
        }
        index.include = definition.include.iter().map(|name| Ok(column(name)?.id)).collect::<Result<_>>()?;
        if let Some(predicate) = &definition.predicate {
            let scope = RowScope::Table(table);
            let (sql, _) = self.bind_stored(predicate, scope, Clause::IndexPredicate, Expected::Boolean)?;
            if self.is_changeable(table, &sql)? {
                bail!(INVALID_OBJECT_DEFINITION, "functions in index predicate must be marked IMMUTABLE");
            }
            index.predicate = Some(sql);
        }
        index.holds_terms = index.can_hold_terms();
        index.storage = disabled
            .filter(|_| method.is_always_ordered() || !index.can_be_built())
            .map_or(IndexStorage::None, IndexStorage::Disabled);
        Ok(index)
    }

    /// Few classes have an effect here, but a dump must restore in PostgreSQL. Extensions bring types with their own.
    fn check_operator_class(&self, class: &QualifiedName, method: IndexMethod, ty: &Type) -> Result<()> {
        let accepts = match operator_class_accepts(&class.name, method, ty) {
            _ if ty.kind() == Kind::Opaque => Some(true),
            None if method == IndexMethod::Hash => self.hash_class(class)?.map(|(_, input)| input == ty.base().oid()),
            accepts => accepts,
        };
        match accepts {
            Some(true) => Ok(()),
            Some(false) => bail!(DATATYPE_MISMATCH, "operator class \"{class}\" does not accept data type {ty}"),
            None => bail!(
                UNDEFINED_OBJECT,
                "operator class \"{class}\" does not exist for access method \"{}\"",
                method.name()
            ),
        }
    }

    pub(super) fn key_part(&self, table: &Relation, key: &KeyDefinition, clause: Clause) -> Result<KeyPart> {
        let mut part = match key.column().and_then(|name| table.column_named(name)) {
            Some(column) => KeyPart::of_column(column),
            None => {
                let (sql, bound) = self.bind_stored(&key.expression, RowScope::Table(table), clause, Expected::Any)?;
                if self.is_changeable(table, &sql)? {
                    let place = if clause == Clause::PartitionKey { "partition key" } else { "index" };
                    bail!(INVALID_OBJECT_DEFINITION, "functions in {place} expression must be marked IMMUTABLE");
                }
                let position = bound.inputs.iter().position(|id| Some(*id) == bound.expr.as_column());
                let (ty, collation) = (bound.expr.ty, bound.collation);
                // A cast that does nothing leaves a plain column.
                let plain = position.map(|at| &table.columns[at]).filter(|it| it.ty == ty && it.collation == collation);
                plain.map_or_else(|| KeyPart::new(KeySource::Expression(sql), ty, collation), KeyPart::of_column)
            }
        };
        if part.ty.category() == b'P' && clause == Clause::IndexExpression {
            bail!(INVALID_TABLE_DEFINITION, "column \"expr\" has pseudo-type {}", part.ty);
        }
        if key.collation.is_some() {
            part.collation = self.collation_for(&part.ty, key.collation.as_ref())?;
        }
        part.descending = key.descending == Some(true);
        part.nulls_first = key.nulls_first.unwrap_or(part.descending);
        if let Some(class) = &key.operator_class {
            let is_default = class.name.strip_suffix("_ops") == Some(part.ty.base().name());
            let options = key
                .class_options
                .iter()
                .map(|it| Ok(format!("{}={}", quote_identifier(&it.name), quote_literal(it.text()?))));
            part.operator_class = match options.collect::<Result<Vec<_>>>()?.join(", ") {
                options if options.is_empty() => (!is_default).then(|| class.to_string()),
                options => Some(format!("{class} ({options})")),
            };
        }
        Ok(part)
    }

    /// Names and builds the index, with the constraint that it implements, and with `recurse` those of the partitions.
    pub(super) fn add_index(
        &self,
        oid: Oid,
        mut index: Index,
        constraint: Option<Constraint>,
        recurse: bool,
    ) -> Result<Oid> {
        let (label, what) = match constraint.as_ref().map(|constraint| &constraint.kind) {
            None => ("idx", "UNIQUE"),
            Some(ConstraintKind::PrimaryKey { .. }) => ("pkey", "PRIMARY KEY"),
            Some(ConstraintKind::Unique { .. }) => ("key", "UNIQUE"),
            Some(_) => ("excl", "EXCLUDE"),
        };
        self.lock(oid, LockMode::ShareRowExclusive)?;
        if label == "pkey" {
            self.prepare_primary_key(&*self.relation(oid)?, &index)?;
        }
        let mut table = Relation::clone(&*self.relation(oid)?);
        if index.parent.is_none() {
            self.require_may_create_in(table.schema)?;
        }
        let operators = match constraint.as_ref().map(|constraint| &constraint.kind) {
            Some(ConstraintKind::Exclusion { operators, .. }) => Some(&operators[..]),
            _ => None,
        };
        check_covers_partition_key(&table, &index, what, operators)?;
        if index.name.is_empty() {
            let names = if label == "pkey" { Vec::new() } else { index_column_names(&table, &index) };
            index.name =
                self.choose_relation_name(&table, &names.iter().map(String::as_str).collect::<Vec<_>>(), label);
        } else if self.is_name_taken(table.schema, &index.name)? {
            bail!(DUPLICATE_TABLE, "relation \"{}\" already exists", index.name);
        }
        let is_partitioned = table.kind == RelationKind::Partitioned;
        index.oid = self.new_oid();
        index.incomplete = is_partitioned && !recurse && self.catalog().has_children(oid);
        if let Some(mut constraint) = constraint {
            check_constraint_name(&table, &index.name)?;
            if let ConstraintKind::PrimaryKey { index: own }
            | ConstraintKind::Unique { index: own }
            | ConstraintKind::Exclusion { index: own, .. } = &mut constraint.kind
            {
                *own = index.oid;
            }
            let parent = index.parent.map(|_| constraint.oid);
            let name = index.name.clone();
            table.constraints.push(Constraint {
                oid: self.new_oid(),
                name,
                parent,
                only_inherited: parent.is_some(),
                comment: None,
                ..constraint
            });
        }
        table.indexes.push(index.clone());
        let table = self.save(table)?;
        table
            .constraint_of_index(index.oid)
            .into_iter()
            .try_for_each(|constraint| self.validate(&table, constraint))?;
        for partition in self.children(oid).into_iter().filter(|_| is_partitioned && recurse) {
            self.copy_index(&index, &table, partition)?;
        }
        Ok(index.oid)
    }

    pub(super) fn change_index(&self, oid: Oid, change: impl FnMut(&mut Index)) -> Result<()> {
        let table = self.object(oid)?.oid();
        self.update_relation(table, |table| table.indexes.iter_mut().filter(|index| index.oid == oid).for_each(change))
    }
}

pub(super) fn index_named<'r>(table: &'r Relation, name: &str) -> Result<&'r Index> {
    let missing = || error!(UNDEFINED_OBJECT, "index \"{name}\" for table \"{}\" does not exist", table.name);
    table.visible_indexes().find(|index| index.name == name).ok_or_else(missing)
}
