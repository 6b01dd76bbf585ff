//! Which words can stand as names, as `pg_get_keywords()` reports for PostgreSQL 18, and how to quote the others.

use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Category {
    /// Any name; also every word that is no keyword.
    Unreserved,
    /// A column or table, but not a function or type.
    ColumnName,
    TypeOrFunctionName,
    Reserved,
}

pub fn category(word: &str) -> Category {
    match word {
        "all" | "analyse" | "analyze" | "and" | "any" | "array" | "as" | "asc" | "asymmetric" | "both" | "case"
        | "cast" | "check" | "collate" | "column" | "constraint" | "create" | "current_catalog" | "current_date"
        | "current_role" | "current_time" | "current_timestamp" | "current_user" | "default" | "deferrable"
        | "desc" | "distinct" | "do" | "else" | "end" | "except" | "false" | "fetch" | "for" | "foreign" | "from"
        | "grant" | "group" | "having" | "in" | "initially" | "intersect" | "into" | "lateral" | "leading"
        | "limit" | "localtime" | "localtimestamp" | "not" | "null" | "offset" | "on" | "only" | "or" | "order"
        | "placing" | "primary" | "references" | "returning" | "select" | "session_user" | "some" | "symmetric"
        | "system_user" | "table" | "then" | "to" | "trailing" | "true" | "union" | "unique" | "user" | "using"
        | "variadic" | "when" | "where" | "window" | "with" => Category::Reserved,
        "authorization" | "binary" | "collation" | "concurrently" | "cross" | "current_schema" | "freeze" | "full"
        | "ilike" | "inner" | "is" | "isnull" | "join" | "left" | "like" | "natural" | "notnull" | "outer"
        | "overlaps" | "right" | "similar" | "tablesample" | "verbose" => Category::TypeOrFunctionName,
        "between" | "bigint" | "bit" | "boolean" | "char" | "character" | "coalesce" | "dec" | "decimal" | "exists"
        | "extract" | "float" | "greatest" | "grouping" | "inout" | "int" | "integer" | "interval" | "json"
        | "json_array" | "json_arrayagg" | "json_exists" | "json_object" | "json_objectagg" | "json_query"
        | "json_scalar" | "json_serialize" | "json_table" | "json_value" | "least" | "merge_action" | "national"
        | "nchar" | "none" | "normalize" | "nullif" | "numeric" | "out" | "overlay" | "position" | "precision"
        | "real" | "row" | "setof" | "smallint" | "substring" | "time" | "timestamp" | "treat" | "trim" | "values"
        | "varchar" | "xmlattributes" | "xmlconcat" | "xmlelement" | "xmlexists" | "xmlforest" | "xmlnamespaces"
        | "xmlparse" | "xmlpi" | "xmlroot" | "xmlserialize" | "xmltable" => Category::ColumnName,
        _ => Category::Unreserved,
    }
}

/// Whether the word names an output column only after `AS`.
pub fn label_needs_as(word: &str) -> bool {
    matches!(
        word,
        "array"
            | "as"
            | "char"
            | "character"
            | "create"
            | "day"
            | "except"
            | "fetch"
            | "filter"
            | "for"
            | "from"
            | "grant"
            | "group"
            | "having"
            | "hour"
            | "intersect"
            | "into"
            | "isnull"
            | "limit"
            | "minute"
            | "month"
            | "notnull"
            | "offset"
            | "on"
            | "order"
            | "over"
            | "overlaps"
            | "precision"
            | "returning"
            | "second"
            | "to"
            | "union"
            | "varying"
            | "where"
            | "window"
            | "with"
            | "within"
            | "without"
            | "year"
    )
}

/// The name, in quotes only if it needs them.
pub fn quote_identifier(name: &str) -> Cow<'_, str> {
    let is_plain = name.starts_with(|c: char| c.is_ascii_lowercase() || c == '_')
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        && category(name) == Category::Unreserved;
    if is_plain { name.into() } else { format!("\"{}\"", name.replace('"', "\"\"")).into() }
}

pub fn quote_qualified(qualifier: &str, name: &str) -> String {
    format!("{}.{}", quote_identifier(qualifier), quote_identifier(name))
}

/// Means the same whatever `standard_conforming_strings` is.
pub fn quote_literal(text: &str) -> String {
    let prefix = if text.contains('\\') { "E" } else { "" };
    format!("{prefix}'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

/// Reads `a, "B c"`.
pub fn split_identifiers(list: &str) -> Option<Vec<String>> {
    split_identifiers_at(list, ',')
}

pub fn split_identifiers_at(list: &str, separator: char) -> Option<Vec<String>> {
    let mut names = Vec::new();
    let mut rest = list.trim();
    while !rest.is_empty() {
        let mut name = String::new();
        if rest.starts_with('"') {
            while let Some(quoted) = rest.strip_prefix('"') {
                let part;
                (part, rest) = quoted.split_once('"')?;
                name.push_str(part);
                name.extend(rest.starts_with('"').then_some('"'));
            }
        } else {
            let word;
            (word, rest) =
                rest.split_at(rest.find(|it: char| it == separator || it.is_ascii_whitespace()).unwrap_or(rest.len()));
            name = Some(word.to_ascii_lowercase()).filter(|word| !word.is_empty())?;
        }
        names.push(name);
        rest = match rest.trim_start() {
            "" => "",
            more => Some(more.strip_prefix(separator)?.trim_start()).filter(|next| !next.is_empty())?,
        };
    }
    Some(names)
}
