//! Functions, procedures and triggers.

use pgsub_catalog::{Parameter, ParameterMode, Relation, Routine, RoutineKind, Trigger, Volatility};
use pgsub_planner::bind::RowScope;
use pgsub_types::Type;
use pgsub_types::identifier::quote_identifier;

use super::{Describer, column_list, joined, literal, when};
use crate::system::tables::routines;

impl Describer<'_> {
    fn parameter(&self, parameter: &Parameter, mode: &str) -> String {
        let name =
            if parameter.name.is_empty() { String::new() } else { format!("{} ", quote_identifier(&parameter.name)) };
        format!("{mode}{name}{}", self.names.type_name(parameter.type_oid, None))
    }

    pub fn arguments(&self, routine: &Routine, with_defaults: bool) -> String {
        joined(routine.parameters.iter().filter_map(|parameter| {
            let mode = match parameter.mode {
                ParameterMode::In => when(routine.kind == RoutineKind::Procedure, "IN "),
                ParameterMode::Out => "OUT ",
                ParameterMode::InOut => "INOUT ",
                ParameterMode::Variadic => "VARIADIC ",
                ParameterMode::Table => return None,
            };
            let default = parameter.default.as_ref().filter(|_| with_defaults);
            let default = default.and_then(|sql| self.assigned(sql, parameter.type_oid));
            Some(self.parameter(parameter, mode) + &default.map_or(String::new(), |value| format!(" DEFAULT {value}")))
        }))
    }

    pub fn result(&self, routine: &Routine) -> Option<String> {
        let columns = routine.parameters.iter().filter(|parameter| parameter.mode == ParameterMode::Table);
        match joined(columns.map(|column| self.parameter(column, ""))) {
            _ if routine.kind == RoutineKind::Procedure => None,
            columns if !columns.is_empty() => Some(format!("TABLE({columns})")),
            _ => {
                Some(when(routine.returns_set, "SETOF ").to_owned() + &self.names.type_name(routine.return_type, None))
            }
        }
    }

    pub fn routine(&self, routine: &Routine) -> String {
        let mut text = format!(
            "CREATE OR REPLACE {} {}({})\n",
            routine.noun().to_uppercase(),
            self.names.qualified(routine.schema, &routine.name),
            self.arguments(routine, true),
        );
        text.extend(self.result(routine).map(|result| format!(" RETURNS {result}\n")));
        text += &format!(" LANGUAGE {}\n", quote_identifier(&routine.language));
        let usual_cost = if routine.language == "internal" { 1.0 } else { 100.0 };
        let attributes = [
            when(routine.volatility == Volatility::Immutable, " IMMUTABLE"),
            when(routine.volatility == Volatility::Stable, " STABLE"),
            when(routine.parallel == Some('s'), " PARALLEL SAFE"),
            when(routine.parallel == Some('r'), " PARALLEL RESTRICTED"),
            when(routine.strict, " STRICT"),
            when(routine.security_definer, " SECURITY DEFINER"),
            when(routine.leakproof, " LEAKPROOF"),
            &routine.cost.filter(|cost| *cost != usual_cost).map_or(String::new(), |cost| format!(" COST {cost}")),
            &routine.rows.filter(|rows| *rows != 1000.0).map_or(String::new(), |rows| format!(" ROWS {rows}")),
        ]
        .concat();
        text.extend([&attributes, when(!attributes.is_empty(), "\n")]);
        for (name, value) in &routine.settings {
            let elements = pgsub_types::identifier::split_identifiers(value).filter(|_| name == "search_path");
            let value = elements
                .filter(|names| !names.is_empty())
                .map_or(literal(value), |names| joined(names.iter().map(|it| literal(it))));
            text += &format!(" SET {} TO {value}\n", quote_identifier(name));
        }
        let body = &routine.body.text;
        if routine.standard_body {
            return format!("{text}{body}\n");
        }
        let mut quote = format!("${}", routine.noun());
        while body.contains(&quote) {
            quote.push('x');
        }
        format!("{text}AS {quote}${body}{quote}$\n")
    }

    pub fn trigger_condition(&self, table: &Relation, trigger: &Trigger) -> Option<String> {
        Some(self.deparser.expr(trigger.when.as_ref()?, RowScope::Trigger(table), Some(&Type::BOOL)))
    }

    pub fn trigger_action(&self, trigger: &Trigger) -> Option<String> {
        let function =
            crate::system::object_names::routine(self.context, &*routines::find(self.context, trigger.function)?);
        Some(format!("EXECUTE FUNCTION {function}({})", joined(trigger.arguments.iter().map(|it| literal(it)))))
    }

    pub fn trigger(&self, table: &Relation, it: &Trigger) -> Option<String> {
        let update = match column_list(table, &it.update_columns) {
            columns if columns.is_empty() => "UPDATE".into(),
            columns => format!("UPDATE OF {columns}"),
        };
        let events =
            [(it.on_insert, "INSERT"), (it.on_delete, "DELETE"), (it.on_update, &update), (it.on_truncate, "TRUNCATE")];
        let mut text = format!(
            "CREATE {}TRIGGER {} {} {} ON {} ",
            when(it.is_constraint, "CONSTRAINT "),
            quote_identifier(&it.name),
            it.timing.keywords(),
            events.iter().filter(|event| event.0).map(|event| event.1).collect::<Vec<_>>().join(" OR "),
            self.table_name(table),
        );
        if it.is_constraint {
            let initially = if it.initially_deferred { "DEFERRED" } else { "IMMEDIATE" };
            text += &format!("{}DEFERRABLE INITIALLY {initially} ", when(!it.deferrable, "NOT "));
        }
        text += when(it.old_table.is_some() || it.new_table.is_some(), "REFERENCING ");
        text.extend(it.old_table.iter().map(|name| format!("OLD TABLE AS {} ", quote_identifier(name))));
        text.extend(it.new_table.iter().map(|name| format!("NEW TABLE AS {} ", quote_identifier(name))));
        text += if it.for_each_row { "FOR EACH ROW " } else { "FOR EACH STATEMENT " };
        text.extend(self.trigger_condition(table, it).map(|condition| format!("WHEN ({condition}) ")));
        Some(text + &self.trigger_action(it)?)
    }
}
