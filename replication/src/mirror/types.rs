//! Types and collations. One that already exists under the publisher's name is used as it is.

use pgsub_catalog::{
    Collation, Column, Constraint, ConstraintKind, DEFAULT_COLLATION, Domain, Enum, Locale, LocaleProvider, Range,
    Relation, RelationKind, Sql, TypeDefinition, UserType, oids,
};
use pgsub_types::{Error, Kind, NO_TYPMOD, Oid, Result, Type, Typmod, bail, check_comparable};

use super::Mirrorer;
use crate::publisher::catalog::{RemoteCollation, RemoteType, Table};
use crate::record::RemoteOid;

pub fn locale(collation: &RemoteCollation) -> Locale {
    let provider = match collation.provider {
        'i' => LocaleProvider::Icu,
        'b' => LocaleProvider::Builtin,
        _ => LocaleProvider::Libc,
    };
    Locale { provider, name: collation.locale.clone(), nondeterministic: !collation.is_deterministic }
}

impl Mirrorer<'_> {
    /// The local type for one of the publisher's, with a modifier that means something to it.
    pub fn column_type(&mut self, oid: RemoteOid, typmod: Typmod) -> Result<(Type, Typmod)> {
        let ty = self.local_type(oid)?;
        let typmod = if ty.oid() == oid.0 && Type::builtin(oid.0).is_some() { typmod } else { NO_TYPMOD };
        Ok((ty, typmod))
    }

    pub(super) fn local_type(&mut self, oid: RemoteOid) -> Result<Type> {
        if let Some(builtin) = Type::builtin(oid.0) {
            // A `regclass` names one of the publisher's objects, which need not exist here.
            return Ok(match builtin.element().map(Type::kind) {
                Some(Kind::Reg) => Type::TEXT_ARRAY,
                _ if builtin.kind() == Kind::Reg => Type::TEXT,
                _ => builtin,
            });
        }
        let remote = self.remote.types.get(&oid).ok_or_else(|| Error::internal("a type was not read"))?;
        let local = match remote.element {
            Some(element) if remote.delimiter == ',' => self.local_type(element)?.array().map(|array| array.oid()),
            _ => Some(self.named_type(remote)?),
        };
        local
            .and_then(|oid| self.catalog().type_by_oid(oid))
            .ok_or_else(|| Error::internal("a mirrored type is missing"))
    }

    fn named_type(&mut self, remote: &RemoteType) -> Result<Oid> {
        let schema = match self.schema(&remote.schema)? {
            oids::PG_CATALOG | oids::INFORMATION_SCHEMA => oids::PGSUB_SCHEMA,
            schema => schema,
        };
        // Our arrays are split at commas, so one with another delimiter is carried whole, as a type of its own.
        let name = if remote.element.is_some() {
            format!("{}_array", remote.name.trim_start_matches('_'))
        } else {
            remote.name.clone()
        };
        let catalog = self.catalog();
        let known = self.objects.local.get(&remote.oid).and_then(|&oid| catalog.type_by_oid(oid));
        let namesake = catalog.type_named(self.subscription.database, schema, &name);
        // The name decides, unless it is free: then the type that we know has been renamed.
        let existing = namesake.or(known).map(|ty| ty.oid());
        let oid = match remote.relation.and_then(|relation| self.remote.tables.get(&relation)) {
            Some(fields) => self.composite(existing, schema, &name, fields)?,
            None => self.scalar(existing, schema, &name, remote)?,
        };
        self.objects.local.insert(remote.oid, oid);
        Ok(oid)
    }

    fn scalar(&mut self, existing: Option<Oid>, schema: Oid, name: &str, remote: &RemoteType) -> Result<Oid> {
        let catalog = self.catalog();
        let old = match existing.map(|oid| (oid, catalog.user_type(oid))) {
            None => None,
            Some((_, Some(old))) if old.mirrored_by == Some(self.subscription.oid) => Some(old),
            // Several publishers may share an enum, each with labels of its own.
            Some((_, Some(old))) if old.mirrored_by.is_some() && old.as_enum().is_some() && remote.kind == 'e' => {
                Some(old)
            }
            Some((oid, _)) => return Ok(oid),
        };
        let subtype = remote.subtype.map(|subtype| self.local_type(subtype)).transpose()?;
        // Only built-in types and enums are sure to order here as they do on the publisher.
        let subtype = subtype.filter(|local| {
            Type::builtin(local.oid()).is_some() && remote.subtype.is_some_and(|it| it.0 == local.oid())
                || local.kind() == Kind::Enum
        });
        let definition = match (remote.kind, remote.base) {
            ('r', _) if let Some(subtype) = subtype.filter(|subtype| check_comparable(subtype).is_ok()) => {
                TypeDefinition::Range(Range { subtype: subtype.oid(), ..Range::default() })
            }
            ('e', _) => TypeDefinition::Enum(self.labels(old.and_then(|old| old.as_enum()).cloned(), remote)?),
            (_, Some(base)) => {
                TypeDefinition::Domain(self.domain(old.and_then(|old| old.as_domain()), base, remote)?)
            }
            _ if Type::of_extension(name).is_some() => TypeDefinition::Opaque,
            _ => {
                let object = format!("type {}.{}", remote.schema, remote.name);
                self.note_gap(object, "its values are carried as text, and cannot be computed with");
                TypeDefinition::Opaque
            }
        };
        let new = match old {
            Some(old) => UserType { schema, name: name.into(), definition, ..UserType::clone(old) },
            None => UserType {
                oid: catalog.new_oid(),
                database: self.subscription.database,
                schema,
                name: name.into(),
                owner: self.subscription.owner,
                array_type: catalog.new_oid(),
                definition,
                mirrored_by: Some(self.subscription.oid),
                acl: None,
                comment: None,
            },
        };
        let oid = new.oid;
        if old.is_none_or(|old| differ(&**old, &new)) {
            self.put(new)?;
        }
        Ok(oid)
    }

    fn labels(&mut self, old: Option<Enum>, remote: &RemoteType) -> Result<Enum> {
        let mut labels = old.unwrap_or_default();
        for (oid, name) in &remote.labels {
            let local = self.objects.local.get(oid);
            labels
                .labels
                .iter_mut()
                .filter(|label| Some(&label.oid) == local)
                .for_each(|label| label.name = name.clone());
        }
        let mut next = 0;
        for (oid, name) in &remote.labels {
            let position = labels.position(name).unwrap_or(next);
            if labels.position(name).is_none() && !labels.insert(next, self.catalog().new_oid(), name) {
                bail!(PROGRAM_LIMIT_EXCEEDED, "no room for label \"{name}\" at its place in enum {}", remote.name);
            }
            self.objects.local.insert(*oid, labels.labels[position].oid);
            next = position + 1;
        }
        Ok(labels)
    }

    fn domain(&mut self, old: Option<&Domain>, base: RemoteOid, remote: &RemoteType) -> Result<Domain> {
        let (base, typmod) = self.column_type(base, remote.typmod)?;
        let not_null =
            remote.not_null.then(|| (format!("{}_not_null", remote.name), ConstraintKind::NotNull { column: 0 }));
        let checks =
            remote.checks.iter().map(|(name, check)| (name.clone(), ConstraintKind::Check(Sql::mirrored(check))));
        let constraints = checks.chain(not_null).map(|(name, kind)| {
            let old = old.and_then(|old| old.constraints.iter().find(|constraint| constraint.name == name));
            Constraint::new(old.map_or_else(|| self.catalog().new_oid(), |old| old.oid), name, kind)
        });
        Ok(Domain {
            base: base.oid(),
            typmod,
            constraints: constraints.collect(),
            collation: self.collation(remote.collation, &base)?,
            default: remote.default.as_ref().map(Sql::mirrored),
        })
    }

    fn composite(&mut self, existing: Option<Oid>, schema: Oid, name: &str, remote: &Table) -> Result<Oid> {
        let catalog = self.catalog();
        let old = match existing.map(|oid| (oid, catalog.relation_containing(oid))) {
            None => None,
            Some((_, Some(old)))
                if old.kind == RelationKind::Composite && old.mirrored_by == Some(self.subscription.oid) =>
            {
                Some(old)
            }
            Some((oid, _)) => return Ok(oid),
        };
        let base = old.map_or_else(|| self.new_relation(RelationKind::Composite), |old| Relation::clone(old));
        let mut new = Relation { schema, name: name.into(), columns: Vec::new(), last_column_id: 0, ..base };
        for field in &remote.columns {
            let (ty, typmod) = self.column_type(field.type_oid, field.typmod)?;
            new.add_column(Column {
                collation: self.collation(field.collation, &ty)?,
                ..Column::new(&field.name, ty, typmod)
            });
        }
        let row_type = new.row_type;
        if old.is_none_or(|old| differ(&**old, &new)) {
            self.put(new)?;
        }
        Ok(row_type)
    }

    pub(super) fn new_relation(&self, kind: RelationKind) -> Relation {
        let catalog = self.catalog();
        let type_oid = || if kind == RelationKind::Sequence { 0 } else { catalog.new_oid() };
        Relation {
            oid: catalog.new_oid(),
            database: self.subscription.database,
            owner: self.subscription.owner,
            kind,
            row_type: type_oid(),
            array_type: type_oid(),
            tree: (kind == RelationKind::Table).then(|| catalog.new_oid()),
            mirrored_by: Some(self.subscription.oid),
            ..Relation::default()
        }
    }

    pub(super) fn collation(&mut self, oid: RemoteOid, ty: &Type) -> Result<Oid> {
        let (catalog, database) = (self.catalog(), self.subscription.database);
        let usual = catalog.type_collation(ty);
        let Some(remote) = self.remote.collations.get(&oid).filter(|_| usual != 0 && oid.0 != DEFAULT_COLLATION) else {
            return Ok(usual);
        };
        let schema = self.schema(&remote.schema)?;
        if let Some(existing) = catalog.collation_named(database, schema, &remote.name) {
            return Ok(existing.oid);
        }
        if !remote.is_deterministic {
            let object = format!("collation {}.{}", remote.schema, remote.name);
            self.note_gap(object, "it is nondeterministic, and text here is equal only when its bytes are");
        }
        let (oid, owner, mirrored_by) = (catalog.new_oid(), self.subscription.owner, Some(self.subscription.oid));
        let (name, locale) = (remote.name.clone(), locale(remote));
        self.put(Collation { oid, database, schema, name, owner, locale, mirrored_by, comment: None })?;
        Ok(oid)
    }
}

/// Catalog objects are compared in their stored form.
pub(super) fn differ<T: serde::Serialize>(a: &T, b: &T) -> bool {
    serde_json::to_vec(a).ok() != serde_json::to_vec(b).ok()
}
