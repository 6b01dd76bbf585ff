//! Column clauses, constraints and indexes.

use pgsub_catalog::ReferentialAction;
use pgsub_types::{Error, Result, bail, error};

use super::table::tablespace;
use super::types::sequence_options;
use super::{
    ColumnDefinition, ColumnValue, ConstraintAttributes, ConstraintDefinition, CreateIndex, Ddl, ForeignKeyDefinition,
    IndexDefinition, KeyDefinition, Rule, SequenceOption, Written, expression, written,
};
use crate::parse::ast::{Expr, ExprKind, Name};
use crate::parse::parser::Parser;

/// What follows a column's type; or, with no `table`, a domain's.
pub(super) fn column_clauses(parser: &mut Parser, column: &mut ColumnDefinition, table: Option<&str>) -> Result<()> {
    loop {
        if let Some(collation) = parser.after("collate", Parser::qualified_name)? {
            if column.collation.replace(collation).is_some() {
                bail!(SYNTAX_ERROR, "multiple COLLATE clauses not allowed");
            }
            continue;
        }
        let position = parser.position();
        let name = parser.after("constraint", Parser::identifier)?;
        if parser.eat("null") {
            column.nullable = true;
        } else if let Some(value) = column_value(parser)? {
            if let Some(earlier) = &column.value {
                return Err(clashing_values(earlier, &value, &column.name.text, table).at(position));
            }
            column.value = Some(value);
        } else if let Some(rule) = column_rule(parser, &column.name)? {
            let attributes = attributes(parser, &rule).map_err(|mut error| {
                error.state = pgsub_types::SqlState::SYNTAX_ERROR;
                error
            })?;
            column.constraints.push(ConstraintDefinition { name, rule, attributes, position });
        } else if name.is_some() {
            return Err(parser.unexpected());
        } else {
            return Ok(());
        }
    }
}

fn clashing_values(earlier: &ColumnValue, later: &ColumnValue, column: &str, table: Option<&str>) -> Error {
    use ColumnValue::{Default, Generated, Identity};
    let Some(table) = table else { return error!(SYNTAX_ERROR, "multiple default expressions") };
    let clash = match (earlier, later) {
        (Default(_), Default(_)) => "multiple default values specified",
        (Identity { .. }, Identity { .. }) => "multiple identity specifications",
        (Generated { .. }, Generated { .. }) => "multiple generation clauses specified",
        (Default(_), Identity { .. }) | (Identity { .. }, Default(_)) => "both default and identity specified",
        (Default(_), _) | (_, Default(_)) => "both default and generation expression specified",
        _ => "both identity and generation expression specified",
    };
    error!(SYNTAX_ERROR, "{clash} for column \"{column}\" of table \"{table}\"")
}

fn column_value(parser: &mut Parser) -> Result<Option<ColumnValue>> {
    if parser.eat("default") {
        return Ok(Some(ColumnValue::Default(written(parser, Parser::restricted_expr)?)));
    }
    let Some(always) = parser.after("generated", generated_when)? else { return Ok(None) };
    parser.expect("as")?;
    if parser.at("identity") {
        return Ok(Some(ColumnValue::Identity { always, options: identity_options(parser)? }));
    }
    if !always {
        bail!(SYNTAX_ERROR, "for a generated column, GENERATED ALWAYS must be specified");
    }
    let expression = parser.parenthesized(expression)?;
    let is_virtual = parser.eat_any(&["stored", "virtual"]) != Some("stored");
    Ok(Some(ColumnValue::Generated { expression, is_virtual }))
}

/// True for ALWAYS.
pub(super) fn generated_when(parser: &mut Parser) -> Result<bool> {
    Ok(parser.expect_any(&["always", "by default"])? == "always")
}

pub(super) fn identity_options(parser: &mut Parser) -> Result<Vec<SequenceOption>> {
    parser.expect("identity")?;
    if parser.at_symbol("(") { parser.parenthesized(sequence_options) } else { Ok(Vec::new()) }
}

fn column_rule(parser: &mut Parser, column: &Name) -> Result<Option<Rule>> {
    Ok(Some(match parser.eat_any(&["not null", "check", "primary key", "unique", "references"]) {
        None => return Ok(None),
        Some("not null") => Rule::NotNull(column.text.clone()),
        Some("check") => Rule::Check(parser.parenthesized(expression)?),
        Some("references") => Rule::ForeignKey(references(parser, vec![column.text.clone()])?),
        Some(kind) => {
            let mut index =
                IndexDefinition { keys: vec![KeyDefinition::of_column(column.clone())], ..Default::default() };
            index.nulls_not_distinct = kind == "unique" && nulls_not_distinct(parser);
            index_parameters(parser, &mut index)?;
            Rule::Key { primary: kind != "unique", index }
        }
    }))
}

pub(super) fn at_table_constraint(parser: &Parser) -> bool {
    matches!(parser.word(), "constraint" | "check" | "unique" | "primary" | "foreign" | "not")
        || (parser.at("exclude") && (parser.word_at(1) == "using" || parser.symbol_at(1) == "("))
}

pub fn table_constraint(parser: &mut Parser) -> Result<ConstraintDefinition> {
    let position = parser.position();
    let name = parser.after("constraint", Parser::identifier)?;
    let rule = match parser.expect_any(&["not null", "check", "primary key", "unique", "foreign key", "exclude"])? {
        // A domain's has no column.
        "not null" if !parser.at_identifier() => Rule::NotNull(String::new()),
        "not null" => Rule::NotNull(parser.identifier()?),
        "check" => Rule::Check(parser.parenthesized(expression)?),
        "foreign key" => {
            let columns = parser.parenthesized_list(Parser::identifier)?;
            parser.expect("references")?;
            Rule::ForeignKey(references(parser, columns)?)
        }
        "exclude" => exclusion(parser)?,
        kind if parser.eat("using index") => {
            Rule::KeyUsingIndex { primary: kind != "unique", index: parser.identifier()? }
        }
        kind => {
            let nulls_not_distinct = kind == "unique" && nulls_not_distinct(parser);
            let keys = parser.parenthesized_list(|parser| {
                let key = KeyDefinition::of_column(parser.located_identifier()?);
                if parser.at("without overlaps") { Err(parser.unsupported("WITHOUT OVERLAPS")) } else { Ok(key) }
            })?;
            let mut index = IndexDefinition { keys, nulls_not_distinct, ..Default::default() };
            index_parameters(parser, &mut index)?;
            Rule::Key { primary: kind != "unique", index }
        }
    };
    Ok(ConstraintDefinition { name, attributes: attributes(parser, &rule)?, rule, position })
}

fn exclusion(parser: &mut Parser) -> Result<Rule> {
    let method = parser.after("using", Parser::identifier)?;
    let pairs = parser.parenthesized_list(|parser| {
        let key = index_key(parser)?;
        parser.expect("with")?;
        let operator = parser.symbol().to_owned();
        if operator.is_empty() {
            return Err(parser.unexpected());
        }
        parser.advance();
        Ok((key, operator))
    })?;
    let (keys, operators) = pairs.into_iter().unzip();
    let mut index = IndexDefinition { method, keys, ..Default::default() };
    index_parameters(parser, &mut index)?;
    index.predicate = parser.after("where", |parser| parser.parenthesized(expression))?;
    Ok(Rule::Exclusion { index, operators })
}

fn nulls_not_distinct(parser: &mut Parser) -> bool {
    parser.eat_any(&["nulls distinct", "nulls not distinct"]) == Some("nulls not distinct")
}

fn index_parameters(parser: &mut Parser, index: &mut IndexDefinition) -> Result<()> {
    index.include =
        parser.after("include", |parser| parser.parenthesized_list(Parser::identifier))?.unwrap_or_default();
    index.options = parser.with_options()?;
    parser.after("using index tablespace", tablespace)?;
    Ok(())
}

fn references(parser: &mut Parser, columns: Vec<String>) -> Result<ForeignKeyDefinition> {
    let table = parser.qualified_name()?;
    let referenced_columns = parser.optional_column_list()?;
    if parser.at("match partial") {
        return Err(parser.unsupported("MATCH PARTIAL"));
    }
    let mut key = ForeignKeyDefinition {
        columns,
        table,
        referenced_columns,
        match_full: parser.eat_any(&["match full", "match simple"]) == Some("match full"),
        on_update: ReferentialAction::NoAction,
        on_delete: ReferentialAction::NoAction,
        on_delete_columns: Vec::new(),
    };
    while let Some(event) = parser.eat_any(&["on update", "on delete"]) {
        let action = match parser.expect_any(&["no action", "restrict", "cascade", "set null", "set default"])? {
            "no action" => ReferentialAction::NoAction,
            "restrict" => ReferentialAction::Restrict,
            "cascade" => ReferentialAction::Cascade,
            "set null" => ReferentialAction::SetNull,
            _ => ReferentialAction::SetDefault,
        };
        if event == "on update" && parser.at_symbol("(") {
            bail!(
                FEATURE_NOT_SUPPORTED,
                "a column list with {} is only supported for ON DELETE actions",
                action.keywords()
            );
        } else if event == "on update" {
            key.on_update = action;
        } else {
            key.on_delete = action;
            if matches!(action, ReferentialAction::SetNull | ReferentialAction::SetDefault) {
                key.on_delete_columns = parser.optional_column_list()?;
            }
        }
    }
    Ok(key)
}

pub(super) fn constraint_attributes(parser: &mut Parser) -> Result<ConstraintAttributes> {
    const PHRASES: &[&str] = &[
        "deferrable",
        "not deferrable",
        "initially deferred",
        "initially immediate",
        "enforced",
        "not enforced",
        "not valid",
        "no inherit",
    ];
    let mut attributes = ConstraintAttributes::default();
    while let Some(phrase) = parser.eat_any(PHRASES) {
        let (slot, value) = match phrase {
            "deferrable" | "not deferrable" => (&mut attributes.deferrable, phrase == "deferrable"),
            "enforced" | "not enforced" => (&mut attributes.enforced, phrase == "enforced"),
            "not valid" | "no inherit" => {
                attributes.not_valid |= phrase == "not valid";
                attributes.no_inherit |= phrase == "no inherit";
                continue;
            }
            _ => (&mut attributes.initially_deferred, phrase == "initially deferred"),
        };
        if slot.replace(value) == Some(!value) {
            bail!(SYNTAX_ERROR, "conflicting constraint properties");
        }
    }
    if attributes.initially_deferred == Some(true) && attributes.deferrable.replace(true) == Some(false) {
        bail!(SYNTAX_ERROR, "constraint declared INITIALLY DEFERRED must be DEFERRABLE");
    }
    Ok(attributes)
}

fn attributes(parser: &mut Parser, rule: &Rule) -> Result<ConstraintAttributes> {
    let attributes = constraint_attributes(parser)?;
    let (kind, allowed): (_, &[&str]) = match rule {
        Rule::NotNull(_) => ("NOT NULL", &["NOT VALID", "NO INHERIT"]),
        Rule::Check(_) => ("CHECK", &["NOT VALID", "NO INHERIT", "NOT ENFORCED"]),
        Rule::ForeignKey(_) => ("FOREIGN KEY", &["DEFERRABLE", "NOT VALID", "NOT ENFORCED"]),
        Rule::Exclusion { .. } => ("EXCLUDE", &["DEFERRABLE"]),
        Rule::Key { primary: true, .. } | Rule::KeyUsingIndex { primary: true, .. } => ("PRIMARY KEY", &["DEFERRABLE"]),
        Rule::Key { .. } | Rule::KeyUsingIndex { .. } => ("UNIQUE", &["DEFERRABLE"]),
    };
    let marks = [
        ("DEFERRABLE", attributes.deferrable == Some(true)),
        ("NOT VALID", attributes.not_valid),
        ("NO INHERIT", attributes.no_inherit),
        ("NOT ENFORCED", attributes.enforced == Some(false)),
    ];
    match marks.into_iter().find(|(mark, is_set)| *is_set && !allowed.contains(mark)) {
        Some((mark, _)) => Err(error!(FEATURE_NOT_SUPPORTED, "{kind} constraints cannot be marked {mark}")),
        None => Ok(attributes),
    }
}

impl KeyDefinition {
    fn of_column(name: Name) -> Self {
        let tree = Expr { kind: ExprKind::Column(vec![name.text.clone()]), position: name.position };
        Self::new(Written { tree, text: name.text, start: name.position })
    }

    pub(super) fn new(expression: Written<Expr>) -> Self {
        Self {
            expression,
            collation: None,
            operator_class: None,
            class_options: Vec::new(),
            descending: None,
            nulls_first: None,
        }
    }

    /// The column's name, if the key is just a column.
    pub fn column(&self) -> Option<&str> {
        match &self.expression.tree.kind {
            ExprKind::Column(names) if names.len() == 1 => Some(&names[0]),
            _ => None,
        }
    }
}

pub(super) fn partition_key(parser: &mut Parser) -> Result<KeyDefinition> {
    let mut key = KeyDefinition::new(written(parser, Parser::index_key_expr)?);
    key.collation = parser.after("collate", Parser::qualified_name)?;
    if parser.at_identifier() && !parser.at("nulls first") && !parser.at("nulls last") {
        key.operator_class = Some(parser.qualified_name()?);
        if parser.at_symbol("(") {
            key.class_options = parser.options()?;
        }
    }
    Ok(key)
}

fn index_key(parser: &mut Parser) -> Result<KeyDefinition> {
    let mut key = partition_key(parser)?;
    key.descending = parser.eat_any(&["asc", "desc"]).map(|direction| direction == "desc");
    key.nulls_first = parser.eat_any(&["nulls first", "nulls last"]).map(|place| place == "nulls first");
    Ok(key)
}

pub(super) fn create_index(parser: &mut Parser, unique: bool) -> Result<Ddl> {
    let concurrently = parser.eat("concurrently");
    let if_not_exists = parser.eat("if not exists");
    let name = if parser.at("on") && !if_not_exists { None } else { Some(parser.identifier()?) };
    parser.expect("on")?;
    let table = parser.table_name()?;
    let index = IndexDefinition {
        method: parser.after("using", Parser::identifier)?,
        keys: parser.parenthesized_list(index_key)?,
        include: parser.after("include", |parser| parser.parenthesized_list(Parser::identifier))?.unwrap_or_default(),
        nulls_not_distinct: nulls_not_distinct(parser),
        options: parser.with_options()?,
        predicate: {
            parser.after("tablespace", tablespace)?;
            parser.after("where", expression)?
        },
    };
    Ok(Ddl::CreateIndex(CreateIndex { name, table, unique, concurrently, if_not_exists, index }))
}
