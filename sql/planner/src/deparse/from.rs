//! FROM items, and the references to their columns.

use pgsub_types::identifier::quote_identifier;
use pgsub_types::{Oid, Result};

use super::expr::Wanted;
use super::query::Outputs;
use super::{INDENT, Item, Writer, no_layout};
use crate::bind::column_name;
use crate::parse::ast::{
    Alias, ExprKind, FromItem, Join, JoinCondition, JoinKind, Position, QualifiedName, TableFunction,
};

pub(super) fn name_list(names: &[String]) -> String {
    names.iter().map(|name| quote_identifier(name)).collect::<Vec<_>>().join(", ")
}

impl Writer<'_> {
    fn relation(&self, name: &QualifiedName) -> Option<Oid> {
        if name.schema.is_none() && self.common_tables.contains(&name.name) {
            return None;
        }
        self.stored_path.find_class(self.deparser.names.catalog, name.schema.as_deref(), &name.name).ok()?
    }

    /// Names the items of a new scope, and says how many there are, joins included.
    pub(super) fn declare(&mut self, from: &FromItem) -> usize {
        let (name, relation, alias, within) = match from {
            FromItem::Table { table, alias, .. } => (&*table.name.name, self.relation(&table.name), alias, 0),
            FromItem::Subquery { alias, .. } => ("unnamed_subquery", None, alias, 0),
            FromItem::Functions { functions, alias, .. } => (column_name(&functions[0].call), None, alias, 0),
            FromItem::Join(join) => ("", None, &join.alias, self.declare(&join.left) + self.declare(&join.right)),
        };
        let name = alias.as_ref().map_or(name, |alias| &alias.name);
        if !name.is_empty() {
            let mut item = Item { address: from, ..Item::new(name, relation) };
            let mut numbered = (1..).map(|number| format!("{name}_{number}"));
            while self.scopes.iter().flatten().any(|other| other.written_as == item.written_as) {
                item.written_as = numbered.next().expect("the numbers are endless");
            }
            self.scopes.last_mut().expect("the query has opened a scope").push(item);
        }
        within + 1
    }

    fn written_name(&self, name: &str, relation: Option<Oid>) -> String {
        let is_it =
            |item: &&Item| item.is_in_sight && item.name == name && relation.is_none_or(|_| item.relation == relation);
        let item = self.scopes.iter().rev().flatten().find(is_it);
        quote_identifier(item.map_or(name, |item| &item.written_as)).into()
    }

    pub(super) fn column(&mut self, names: &[String], position: Position, is_qualified: bool) -> Result<()> {
        match (self.trace.columns.get(&position), names) {
            (Some(_), _) if self.is_domain_check => self.push("VALUE"),
            (Some(traced), [.., name]) => {
                if is_qualified && !traced.range.is_empty() {
                    self.push(self.written_name(&traced.range, traced.relation) + ".");
                }
                self.push(quote_identifier(name));
            }
            (None, [name]) => self.whole_row(name),
            _ => return Err(no_layout()),
        }
        Ok(())
    }

    pub(super) fn whole_row(&mut self, name: &str) {
        self.push(self.written_name(name, None) + ".*");
    }

    /// Writes a query that cannot see the items of the one that it is in.
    pub(super) fn out_of_sight(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.scopes.last_mut().into_iter().flatten().for_each(|item| item.is_in_sight = false);
        write(self)?;
        self.scopes.last_mut().into_iter().flatten().for_each(|item| item.is_in_sight = true);
        Ok(())
    }

    pub(super) fn table_item(&mut self, from: &FromItem) -> Result<()> {
        let item = self.scopes.iter().flatten().find(|item| std::ptr::eq(item.address, from));
        let (written_as, is_renamed) =
            item.map_or_else(Default::default, |it| (it.written_as.clone(), it.written_as != it.name));
        let aliased = |alias: &Option<Alias>, columns: Option<&Vec<String>>| match columns
            .or(alias.as_ref().map(|alias| &alias.columns))
            .filter(|columns| !columns.is_empty())
        {
            Some(columns) => format!(" {}({})", quote_identifier(&written_as), name_list(columns)),
            None => format!(" {}", quote_identifier(&written_as)),
        };
        match from {
            FromItem::Table { table, alias, sample } => {
                self.push(if table.only { "ONLY " } else { "" });
                let class = self.relation(&table.name).map(|oid| self.deparser.names.class(oid));
                self.push(class.unwrap_or_else(|| quote_identifier(&table.name.name).into()));
                let columns = self.unclashing_aliases(&table.name, alias.as_ref());
                if alias.is_some() || is_renamed || columns.is_some() {
                    self.push(aliased(alias, columns.as_ref()));
                }
                if let Some(sample) = sample {
                    let method = format!(" TABLESAMPLE {} ", sample.method.name);
                    self.call_like(&method, sample.arguments.iter().map(|argument| (argument, Wanted::AS_IT_IS)))?;
                    sample
                        .seed
                        .iter()
                        .try_for_each(|seed| self.call_like(" REPEATABLE ", [(seed, Wanted::AS_IT_IS)]))?;
                }
            }
            FromItem::Subquery { query, lateral, alias } => {
                let write = |writer: &mut Self| writer.enclosed(true, |writer| writer.query(query, Outputs::SEEN));
                self.push(if *lateral { "LATERAL " } else { "" });
                if *lateral { write(self) } else { self.out_of_sight(write) }?;
                self.push(aliased(alias, None));
            }
            FromItem::Functions { functions, ordinality, alias } => {
                if let ([only], false) = (&functions[..], *ordinality)
                    && !only.columns.is_empty()
                {
                    self.laterally(|writer| writer.value(&only.call, Wanted::AS_IT_IS))?;
                    self.push(format!(" {}", quote_identifier(&written_as)));
                    return self.column_definitions(only);
                }
                self.laterally(|writer| writer.table_functions(functions))?;
                self.push(if *ordinality { " WITH ORDINALITY" } else { "" });
                self.push(aliased(alias, self.trace.function_columns.get(&functions[0].call.position)));
            }
            FromItem::Join(join) => {
                self.enclosed(!self.deparser.pretty || join.alias.is_some(), |writer| writer.join(join))?;
                if let Some(alias) = &join.alias {
                    let mut lists =
                        self.trace.join_aliases.iter().filter(|(own, _)| own == alias).map(|(_, names)| names);
                    let names = lists.next();
                    if lists.any(|other| Some(other) != names) {
                        return Err(no_layout());
                    }
                    self.push(aliased(&join.alias, names));
                }
            }
        }
        Ok(())
    }

    /// FROM takes a cast only in the form of a call.
    fn function_like(&mut self, call: &crate::parse::ast::Expr) -> Result<()> {
        let is_cast = matches!(call.kind, ExprKind::Cast(..));
        self.push(if is_cast { "CAST(" } else { "" });
        self.value(call, Wanted::AS_IT_IS)?;
        if let Some((ty, typmod)) = self.trace.type_of(call).filter(|_| is_cast) {
            self.push(format!(" AS {})", self.deparser.names.of_type(ty, Some(*typmod))));
        }
        Ok(())
    }

    /// The aliases of a table's columns, if one that was added later has a name that the query needs for another.
    fn unclashing_aliases(&self, table: &QualifiedName, alias: Option<&Alias>) -> Option<Vec<String>> {
        let table = self.deparser.names.catalog.relation(self.relation(table)?)?;
        let (_, last) = self.last_columns.iter().find(|(oid, _)| *oid == table.oid)?;
        let (mut names, mut has_clash) = (alias.map_or(Vec::new(), |alias| alias.columns.clone()), false);
        for column in table.columns.iter().skip(names.len()) {
            let is_taken = |name: &String| names.contains(name) || self.trace.shared.contains(name);
            let mut name = column.name.clone();
            if column.id > *last && is_taken(&name) {
                has_clash = true;
                name = (1..).map(|number| format!("{name}_{number}")).find(|name| !is_taken(name))?;
            }
            names.push(name);
        }
        has_clash.then_some(names)
    }

    fn column_definitions(&mut self, function: &TableFunction) -> Result<()> {
        self.enclosed(true, |writer| {
            writer.list(&function.columns, ", ", |writer, (name, ty, collation)| {
                let (ty, typmod) =
                    writer.binder.type_name(ty).ok().filter(|_| collation.is_none()).ok_or_else(no_layout)?;
                writer.push(format!("{} {}", quote_identifier(name), writer.deparser.names.of_type(&ty, Some(typmod))));
                Ok(())
            })
        })
    }

    fn table_functions(&mut self, functions: &[TableFunction]) -> Result<()> {
        fn unnested(function: &TableFunction) -> Option<&[crate::parse::ast::Expr]> {
            let ExprKind::Call(call) = &function.call.kind else { return None };
            (call.name.name == "unnest" && function.columns.is_empty()).then_some(&call.arguments)
        }
        let arrays = functions.iter().map(unnested).collect::<Option<Vec<_>>>().unwrap_or_default();
        if let arrays @ [_, _, ..] = &arrays.into_iter().flatten().collect::<Vec<_>>()[..] {
            return self.call_like("UNNEST", arrays.iter().map(|array| (*array, Wanted::AS_IT_IS)));
        } else if let [only] = functions
            && only.columns.is_empty()
        {
            return self.function_like(&only.call);
        }
        self.push("ROWS FROM");
        self.enclosed(true, |writer| {
            writer.list(functions, ", ", |writer, function| {
                if let Some(arrays) = unnested(function) {
                    return writer
                        .list(arrays, ", ", |writer, array| writer.call_like("unnest", [(array, Wanted::AS_IT_IS)]));
                }
                writer.function_like(&function.call)?;
                if function.columns.is_empty() {
                    return Ok(());
                }
                writer.push(" AS ");
                writer.column_definitions(function)
            })
        })
    }

    /// Marks what `write` writes as LATERAL, if it names another item.
    fn laterally(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let start = self.out.len();
        write(self)?;
        let siblings = self.scopes.last().map_or(&[][..], |items| items);
        if siblings.iter().any(|item| self.out[start..].contains(&format!("{}.", quote_identifier(&item.written_as)))) {
            self.out.insert_str(start, "LATERAL ");
        }
        Ok(())
    }

    fn join(&mut self, join: &Join) -> Result<()> {
        self.table_item(&join.left)?;
        let kind = match (join.kind, &join.condition) {
            (_, JoinCondition::Cross) => " CROSS",
            (JoinKind::Inner, _) => "",
            (JoinKind::Left, _) => " LEFT",
            (JoinKind::Right, _) => " RIGHT",
            (JoinKind::Full, _) => " FULL",
        };
        let natural = if matches!(join.condition, JoinCondition::Natural(_)) { " NATURAL" } else { "" };
        self.line(&format!("{natural}{kind} JOIN "), -INDENT, INDENT, 4);
        let is_nested = matches!(&join.right, FromItem::Join(inner) if inner.alias.is_none());
        self.enclosed(self.deparser.pretty && is_nested, |writer| writer.table_item(&join.right))?;
        match &join.condition {
            JoinCondition::Cross | JoinCondition::Natural(_) => {}
            JoinCondition::Using { columns, alias } => {
                self.push(format!(" USING ({})", name_list(columns)));
                alias.iter().for_each(|alias| self.push(format!(" AS {}", quote_identifier(alias))));
            }
            JoinCondition::On(condition) => {
                self.push(" ON ");
                self.enclosed(!self.deparser.pretty, |writer| writer.value(condition, Wanted::CONDITION))?;
            }
        }
        Ok(())
    }
}
