//! Exclusion constraints. A written row is compared with the others by a query.
//!
//! The writer first locks the values of the key's `=` parts, so two transactions whose rows could conflict check them
//! one after the other.

use std::sync::Arc;

use pgsub_catalog::{Constraint, ConstraintKind, Index, KeyPart, KeySource, Relation, Sql};
use pgsub_storage::{RowLockMode, TreeId};
use pgsub_types::identifier::quote_identifier;
use pgsub_types::{Batch, Datum, Error, NO_TYPMOD, Result, Type, Value, error, key};

use super::change::Access;
use super::formula::Formula;
use super::violation;
use crate::Context;

pub(super) struct Exclusion {
    pub constraint: Constraint,
    pub index: Index,
    table: Arc<Relation>,
    predicate: Option<Formula>,
    /// Each with whether it is compared by equality.
    parts: Vec<(Formula, bool)>,
    /// Gives up to two keys that conflict with its arguments, and whether the arguments conflict with themselves.
    query: String,
}

impl Exclusion {
    pub fn new(context: &Context, table: &Arc<Relation>, constraint: &Constraint) -> Option<Exclusion> {
        let ConstraintKind::Exclusion { index, operators } = &constraint.kind else { return None };
        let index = table.index(*index)?.clone();
        let sql = |part: &KeyPart| match &part.source {
            KeySource::Column(id) => Sql::new(quote_identifier(table.column(*id).map_or("", |column| &column.name))),
            KeySource::Expression(sql) => sql.clone(),
        };
        let keys: Vec<String> = index.parts.iter().map(|part| format!("({}\n)", sql(part).text)).collect();
        let tests = |left: &dyn Fn(usize) -> String| {
            let test = |(at, operator)| format!("({} {operator} ${})", left(at), at + 1);
            operators.iter().enumerate().map(test).collect::<Vec<_>>().join(" AND ")
        };
        let query = format!(
            "SELECT {}, {} FROM ONLY {}.{} WHERE ({}\n) AND {} LIMIT 2",
            keys.join(", "),
            tests(&|at| format!("${}", at + 1)),
            quote_identifier(context.transaction().catalog().schema_name(table.schema)),
            quote_identifier(&table.name),
            index.predicate.as_ref().map_or("true", |sql| &sql.text),
            tests(&|at| keys[at].clone()),
        );
        let part = |(part, operator): (&KeyPart, &String)| {
            let is_equality = operator == "=" && pgsub_types::check_comparable(&part.ty).is_ok();
            (Formula::over_row(context, table, &sql(part), &part.ty, NO_TYPMOD), is_equality)
        };
        Some(Exclusion {
            predicate: index
                .predicate
                .as_ref()
                .map(|sql| Formula::over_row(context, table, sql, &Type::BOOL, NO_TYPMOD)),
            parts: index.parts.iter().zip(operators).map(part).collect(),
            constraint: constraint.clone(),
            table: table.clone(),
            index,
            query,
        })
    }

    /// The row's key and that of another that it conflicts with. `row` has one row, which `is_stored` or is not yet.
    pub fn conflict(&self, context: &Context, row: &Batch, is_stored: bool) -> Result<Option<[Vec<Value>; 2]>> {
        if let Some(predicate) = &self.predicate
            && predicate.evaluate(context, row)?.get(0) != Datum::Bool(true)
        {
            return Ok(None);
        }
        let (mut arguments, mut locked) = (Vec::new(), Vec::new());
        for ((formula, is_equality), part) in self.parts.iter().zip(&self.index.parts) {
            let value = formula.evaluate(context, row)?.get(0).to_value();
            if value.is_null() {
                return Ok(None);
            } else if *is_equality {
                key::encode(&part.ty, value.datum(), &mut locked);
            }
            arguments.push((part.ty.base().clone(), value));
        }
        Access::waiting(context).lock_key(TreeId(self.index.oid.into()), &locked, RowLockMode::Update)?;
        let mut expressions = self.index.parts.iter().filter_map(KeyPart::expression).chain(&self.index.predicate);
        let context = context.as_user(self.table.owner);
        let context = if expressions.any(|sql| sql.is_mirrored) { context.confined() } else { context };
        let mut found = context.enforce(&self.query, &arguments, true)?;
        let mut finds_itself = false;
        for other in &mut found {
            finds_itself = other.pop() == Some(Value::Bool(true)) && is_stored;
        }
        let own: Vec<Value> = arguments.into_iter().map(|(_, value)| value).collect();
        if finds_itself && !found.is_empty() {
            found.remove(found.iter().position(|other| *other == own).unwrap_or(0));
        }
        Ok(found.into_iter().next().map(|other| [own, other]))
    }

    /// `is_new` says that the constraint is only now being added.
    pub fn violation(&self, context: &Context, keys: &[Vec<Value>; 2], is_new: bool) -> Error {
        let name = &self.constraint.name;
        let (message, existing) = match is_new {
            true => ("could not create", ""),
            false => ("conflicting key value violates", "existing "),
        };
        let [own, other] = keys
            .each_ref()
            .map(|key| violation::key_of_parts(context, &self.table, &self.index.parts, key.iter().map(Value::datum)));
        let mut error = error!(EXCLUSION_VIOLATION, "{message} exclusion constraint \"{name}\"");
        error.detail = own.zip(other).map(|(own, other)| format!("Key {own} conflicts with {existing}key {other}."));
        violation::on_table(context, &self.table, error).with_constraint(name)
    }
}
