//! Privileges, role membership and row security policies.

use pgsub_types::Oid;
use serde::{Deserialize, Serialize};

use crate::catalog::Catalog;
use crate::cluster::{Database, Membership, Schema};
use crate::oids;
use crate::relation::{ColumnId, Relation, RelationKind};
use crate::routine::Routine;
use crate::sql::Sql;

/// The grantee that stands for every role.
pub const PUBLIC: Oid = 0;

/// A set of privileges. The bits are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Privileges(u32);

impl Privileges {
    pub const NONE: Self = Self(0);
    pub const INSERT: Self = Self(1);
    pub const SELECT: Self = Self(1 << 1);
    pub const UPDATE: Self = Self(1 << 2);
    pub const DELETE: Self = Self(1 << 3);
    pub const TRUNCATE: Self = Self(1 << 4);
    pub const REFERENCES: Self = Self(1 << 5);
    pub const TRIGGER: Self = Self(1 << 6);
    pub const EXECUTE: Self = Self(1 << 7);
    pub const USAGE: Self = Self(1 << 8);
    pub const CREATE: Self = Self(1 << 9);
    pub const TEMPORARY: Self = Self(1 << 10);
    pub const CONNECT: Self = Self(1 << 11);
    pub const MAINTAIN: Self = Self(1 << 12);

    pub const ALL_ON_COLUMN: Self = Self::INSERT.with(Self::SELECT).with(Self::UPDATE).with(Self::REFERENCES);

    /// Each privilege with its keyword and its letter in an `aclitem`, in the order of those letters.
    pub const NAMED: [(Self, &'static str, char); 13] = [
        (Self::INSERT, "INSERT", 'a'),
        (Self::SELECT, "SELECT", 'r'),
        (Self::UPDATE, "UPDATE", 'w'),
        (Self::DELETE, "DELETE", 'd'),
        (Self::TRUNCATE, "TRUNCATE", 'D'),
        (Self::REFERENCES, "REFERENCES", 'x'),
        (Self::TRIGGER, "TRIGGER", 't'),
        (Self::EXECUTE, "EXECUTE", 'X'),
        (Self::USAGE, "USAGE", 'U'),
        (Self::CREATE, "CREATE", 'C'),
        (Self::TEMPORARY, "TEMPORARY", 'T'),
        (Self::CONNECT, "CONNECT", 'c'),
        (Self::MAINTAIN, "MAINTAIN", 'm'),
    ];

    pub fn named(keyword: &str) -> Option<Self> {
        let keyword = if keyword.eq_ignore_ascii_case("temp") { "temporary" } else { keyword };
        Self::NAMED.iter().find(|(_, name, _)| name.eq_ignore_ascii_case(keyword)).map(|(privilege, ..)| *privilege)
    }

    pub const fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub const fn within(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub const fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    pub const fn count(self) -> u32 {
        self.0.count_ones()
    }

    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }
}

/// An `aclitem`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    pub grantee: Oid,
    pub grantor: Oid,
    pub privileges: Privileges,
    /// Those held WITH GRANT OPTION.
    pub grantable: Privileges,
}

impl Privileges {
    /// The keyword of a single privilege.
    pub fn keyword(self) -> &'static str {
        Self::NAMED.iter().find(|named| named.0 == self).map_or("", |named| named.1)
    }
}

impl Grant {
    /// The keyword of each privilege, and whether it is grantable.
    pub fn each(self) -> impl Iterator<Item = (&'static str, bool)> {
        let held = Privileges::NAMED.into_iter().filter(move |named| self.privileges.contains(named.0));
        held.map(move |(privilege, keyword, _)| (keyword, self.grantable.contains(privilege)))
    }
}

/// The kinds of object that have privileges.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AclKind {
    Table,
    Sequence,
    Routine,
    Type,
    Schema,
    Database,
}

impl AclKind {
    pub fn all(self) -> Privileges {
        use Privileges as P;
        match self {
            Self::Table => P::ALL_ON_COLUMN.with(P::DELETE).with(P::TRUNCATE).with(P::TRIGGER).with(P::MAINTAIN),
            Self::Sequence => P::SELECT.with(P::UPDATE).with(P::USAGE),
            Self::Routine => P::EXECUTE,
            Self::Type => P::USAGE,
            Self::Schema => P::USAGE.with(P::CREATE),
            Self::Database => P::CREATE.with(P::TEMPORARY).with(P::CONNECT),
        }
    }

    /// The privileges of an object that nobody has granted or revoked any on.
    pub fn default_acl(self, owner: Oid) -> Vec<Grant> {
        let public = match self {
            Self::Routine | Self::Type => self.all(),
            Self::Database => Privileges::TEMPORARY.with(Privileges::CONNECT),
            Self::Table | Self::Sequence | Self::Schema => Privileges::NONE,
        };
        [(PUBLIC, public), (owner, self.all())]
            .into_iter()
            .filter(|(_, privileges)| !privileges.is_empty())
            .map(|(grantee, privileges)| Grant { grantee, grantor: owner, privileges, grantable: Privileges::NONE })
            .collect()
    }
}

/// `ALTER DEFAULT PRIVILEGES`: what the new objects of one role start with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DefaultGrants {
    pub oid: Oid,
    pub role: Oid,
    /// With a schema, `acl` adds to the defaults; without, it replaces them.
    pub schema: Option<Oid>,
    pub kind: AclKind,
    pub acl: Vec<Grant>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Policy {
    pub oid: Oid,
    pub name: String,
    /// SELECT, INSERT, UPDATE or DELETE; `None` for all.
    pub command: Option<Privileges>,
    pub restrictive: bool,
    pub roles: Vec<Oid>,
    pub using: Option<Sql>,
    pub with_check: Option<Sql>,
    pub comment: Option<String>,
}

impl Relation {
    pub fn acl_kind(&self) -> AclKind {
        if self.kind == RelationKind::Sequence { AclKind::Sequence } else { AclKind::Table }
    }
}

impl Catalog {
    pub fn is_superuser(&self, role: Oid) -> bool {
        self.role(role).is_some_and(|role| role.superuser)
    }

    /// `role` and every role that it reaches through memberships that `follow` accepts.
    pub fn roles_reached(&self, role: Oid, follow: fn(&Membership) -> bool) -> Vec<Oid> {
        let mut reached = vec![role];
        let mut next = 0;
        while let Some(&member) = reached.get(next) {
            for membership in self.role(member).iter().flat_map(|member| &member.member_of) {
                if follow(membership) && !reached.contains(&membership.role) {
                    reached.push(membership.role);
                }
            }
            next += 1;
        }
        reached
    }

    /// Whether `role` has the privileges of `other` without SET ROLE. This is also the test of ownership.
    pub fn has_privileges_of(&self, role: Oid, other: Oid) -> bool {
        role == other || self.is_superuser(role) || self.roles_reached(role, |link| link.inherit).contains(&other)
    }

    pub fn can_set_role(&self, role: Oid, other: Oid) -> bool {
        role == other || self.is_superuser(role) || self.roles_reached(role, |link| link.set).contains(&other)
    }

    /// What `role` holds under an ACL, and what of that it may grant.
    pub fn held(&self, role: Oid, kind: AclKind, owner: Oid, acl: Option<&[Grant]>) -> (Privileges, Privileges) {
        if self.is_superuser(role) {
            return (kind.all(), kind.all());
        }
        let roles = self.roles_reached(role, |link| link.inherit);
        let default_acl = kind.default_acl(owner);
        let mut held = Privileges::NONE;
        let mut grantable = if roles.contains(&owner) { kind.all() } else { Privileges::NONE };
        for grant in acl.unwrap_or(&default_acl) {
            if grant.grantee == PUBLIC || roles.contains(&grant.grantee) {
                held = held.with(grant.privileges);
                grantable = grantable.with(grant.grantable);
            }
        }
        let writes = Privileges::INSERT.with(Privileges::UPDATE).with(Privileges::DELETE);
        for (predefined, on_relations) in [(oids::READ_ALL_DATA, Privileges::SELECT), (oids::WRITE_ALL_DATA, writes)] {
            if roles.contains(&predefined) {
                held = held.with(match kind {
                    AclKind::Table | AclKind::Sequence => on_relations.within(kind.all()),
                    AclKind::Schema => Privileges::USAGE,
                    _ => Privileges::NONE,
                });
            }
        }
        if kind == AclKind::Table && roles.contains(&oids::MAINTAIN) {
            held = held.with(Privileges::MAINTAIN);
        }
        (held, grantable)
    }

    /// Whether the table's policies limit what `role` may see and write.
    pub fn is_under_policies(&self, role: Oid, table: &Relation) -> bool {
        table.row_security
            && !self.role(role).is_some_and(|role| role.superuser || role.bypass_row_security)
            && (table.force_row_security || !self.has_privileges_of(role, table.owner))
    }

    pub fn relation_privileges(&self, role: Oid, relation: &Relation) -> Privileges {
        let held = self.held(role, relation.acl_kind(), relation.owner, relation.acl.as_deref()).0;
        if role == oids::MIRRORED_CODE && (relation.mirrored_by.is_some() || relation.was_mirrored) {
            let on_rows = Privileges::SELECT.with(Privileges::INSERT).with(Privileges::UPDATE).with(Privileges::DELETE);
            return held.with(if relation.kind == RelationKind::Sequence {
                Privileges::USAGE.with(Privileges::SELECT)
            } else {
                on_rows
            });
        }
        held
    }

    /// What `role` holds on the column, by a grant on it or on its table.
    pub fn column_privileges(&self, role: Oid, relation: &Relation, column: ColumnId) -> Privileges {
        let acl = relation.column(column).map_or(&[][..], |column| &column.acl);
        self.relation_privileges(role, relation).with(self.held(role, AclKind::Table, relation.owner, Some(acl)).0)
    }

    /// What `role` holds on the schema while connected to `database`.
    pub fn schema_privileges(&self, role: Oid, database: Oid, schema: &Schema) -> Privileges {
        let owns_database = || self.database(database).is_some_and(|found| self.has_privileges_of(role, found.owner));
        let held = self.held(role, AclKind::Schema, schema.owner, schema.acl.as_deref()).0;
        if role == oids::MIRRORED_CODE {
            return held.with(Privileges::USAGE);
        }
        if schema.temporary {
            let may_create =
                |database: &Database| self.database_privileges(role, database).contains(Privileges::TEMPORARY);
            return if self.database(database).is_some_and(|found| may_create(found)) {
                AclKind::Schema.all()
            } else {
                Privileges::USAGE
            };
        }
        if schema.owner == oids::DATABASE_OWNER && owns_database() { AclKind::Schema.all() } else { held }
    }

    pub fn database_privileges(&self, role: Oid, database: &Database) -> Privileges {
        self.held(role, AclKind::Database, database.owner, database.acl.as_deref()).0
    }

    /// Whose rights a publisher's code has when `caller` runs it: the caller's, unless those are a superuser's.
    pub fn role_of_mirrored_code(&self, caller: Oid) -> Oid {
        if self.is_superuser(caller) { oids::MIRRORED_CODE } else { caller }
    }

    pub fn can_execute(&self, role: Oid, routine: &Routine) -> bool {
        role == oids::MIRRORED_CODE && routine.mirrored_by.is_some()
            || !self.held(role, AclKind::Routine, routine.owner, routine.acl.as_deref()).0.is_empty()
    }
}
