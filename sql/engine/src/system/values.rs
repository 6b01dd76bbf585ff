//! Values of the types that only catalogs use.

use pgsub_catalog::{Catalog, Grant, PUBLIC, Privileges};
use pgsub_types::array::{ArrayBuilder, Dimension};
use pgsub_types::{Datum, Oid, Value, array};

pub fn integers<T: Into<i64>>(elements: impl IntoIterator<Item = T>) -> Value {
    array::pack(elements.into_iter().map(|element| Datum::Int(element.into())))
}

/// An `int2vector` or `oidvector`: an array that counts from 0.
pub fn vector<T: Into<i64>>(elements: impl IntoIterator<Item = T>) -> Value {
    let mut builder = ArrayBuilder::new();
    elements.into_iter().for_each(|element| builder.push(Datum::Int(element.into())));
    builder.finish_shaped(&[Dimension { len: builder.len(), lower: 0 }]).expect("the shape fits the elements")
}

pub fn texts<T: AsRef<str>>(elements: impl IntoIterator<Item = T>) -> Value {
    let elements: Vec<T> = elements.into_iter().collect();
    array::pack(elements.iter().map(|element| Datum::from_text(element.as_ref())))
}

/// Null in place of an empty array.
pub fn some_texts<T: AsRef<str>>(elements: impl IntoIterator<Item = T>) -> Option<Value> {
    let mut elements = elements.into_iter().peekable();
    elements.peek().is_some().then(|| texts(elements))
}

pub fn assignments(settings: &[(String, String)]) -> Option<Value> {
    some_texts(settings.iter().map(|(name, value)| format!("{name}={value}")))
}

pub fn role_name(catalog: &Catalog, role: Oid) -> String {
    catalog.role(role).map_or_else(|| format!("unknown (OID={role})"), |role| role.name.clone())
}

/// An `aclitem[]`, whose elements are held as their text.
pub fn acl(catalog: &Catalog, grants: &[Grant]) -> Value {
    texts(grants.iter().map(|grant| acl_item(catalog, grant)))
}

pub fn optional_acl(catalog: &Catalog, grants: &Option<Vec<Grant>>) -> Option<Value> {
    grants.as_ref().map(|grants| acl(catalog, grants))
}

pub fn acl_item(catalog: &Catalog, grant: &Grant) -> String {
    let spelled = |role| match catalog.role(role).map(|role| &role.name) {
        None if role == PUBLIC => String::new(),
        None => role.to_string(),
        Some(name) if name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') => name.clone(),
        Some(name) => format!("\"{}\"", name.replace('"', "\"\"")),
    };
    let mut letters = String::new();
    for (privilege, _, letter) in Privileges::NAMED {
        letters.extend(grant.privileges.contains(privilege).then_some(letter));
        letters.extend(grant.grantable.contains(privilege).then_some('*'));
    }
    format!("{}={letters}/{}", spelled(grant.grantee), spelled(grant.grantor))
}

/// The inverse of [`acl_item`].
pub fn parse_acl_item(catalog: &Catalog, text: &str) -> Option<Grant> {
    let role = |spelled: &str| match spelled.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        _ if spelled.is_empty() => Some(PUBLIC),
        Some(quoted) => Some(catalog.role_named(&quoted.replace("\"\"", "\""))?.oid),
        None => catalog.role_named(spelled).map(|role| role.oid).or_else(|| spelled.parse().ok()),
    };
    let mut is_quoted = false;
    let mut parts = text.split(|char| {
        is_quoted ^= char == '"';
        !is_quoted && matches!(char, '=' | '/')
    });
    let (grantee, letters, grantor) = (role(parts.next()?)?, parts.next()?, role(parts.next()?)?);
    let mut grant = Grant { grantee, grantor, privileges: Privileges::NONE, grantable: Privileges::NONE };
    let mut last = Privileges::NONE;
    for letter in letters.chars() {
        if letter == '*' {
            grant.grantable = grant.grantable.with(last);
        } else {
            last = Privileges::NAMED.iter().find(|named| named.2 == letter)?.0;
            grant.privileges = grant.privileges.with(last);
        }
    }
    Some(grant)
}

/// Where a piece of stored SQL is found. A `pg_node_tree` holds only this, and `pg_get_expr` does the rest.
#[derive(Clone, Copy, PartialEq)]
pub enum Node {
    Default,
    Check,
    IndexKeys,
    Predicate,
    PartitionKeys,
    Bound,
    Using,
    WithCheck,
    When,
    DomainDefault,
    ParameterDefaults,
    Body,
    StatisticsKeys,
}

impl Node {
    const NAMED: [(Node, &str); 13] = [
        (Node::Default, "DEFAULT"),
        (Node::Check, "CHECK"),
        (Node::IndexKeys, "INDEXKEYS"),
        (Node::Predicate, "PREDICATE"),
        (Node::PartitionKeys, "PARTITIONKEYS"),
        (Node::Bound, "BOUND"),
        (Node::Using, "USING"),
        (Node::WithCheck, "WITHCHECK"),
        (Node::When, "WHEN"),
        (Node::DomainDefault, "DOMAINDEFAULT"),
        (Node::ParameterDefaults, "PARAMETERDEFAULTS"),
        (Node::Body, "BODY"),
        (Node::StatisticsKeys, "STATISTICSKEYS"),
    ];

    pub fn of(self, object: Oid) -> String {
        self.of_column(object, 0)
    }

    pub fn of_column(self, object: Oid, column: u16) -> String {
        format!("{{{} {object} {column}}}", Node::NAMED[self as usize].1)
    }

    pub fn parse(text: &str) -> Option<(Node, Oid, u16)> {
        let mut words = text.strip_prefix('{')?.strip_suffix('}')?.split(' ');
        let name = words.next()?;
        let (node, _) = Node::NAMED.iter().find(|named| named.1 == name)?;
        Some((*node, words.next()?.parse().ok()?, words.next()?.parse().ok()?))
    }
}
