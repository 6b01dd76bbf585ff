//! CREATE and ALTER PUBLICATION.

use std::sync::Arc;

use pgsub_catalog::{
    Actions, Column, ColumnId, Object, Persistence, Privileges, Publication, PublishedSchema, PublishedTable, Relation,
    RelationKind, Sql, oids,
};
use pgsub_functions::Volatility;
use pgsub_planner::bind::{Clause, Expected, RowScope};
use pgsub_planner::parse::ast::{Expr, QualifiedName};
use pgsub_planner::parse::ddl::{MemberTable, Members, ObjectKind, ObjectName, PublicationAction, Written};
use pgsub_planner::parse::replication::PublicationChange;
use pgsub_planner::parse::{NamedOption, parse_expr};
use pgsub_planner::plan::ExprKind;
use pgsub_storage::LockMode;
use pgsub_types::{Error, Oid, Result, Type, bail, error};

use super::Editor;
use super::column::is_system_column;
use super::resolve::{column_of, not_for};
use crate::Context;

impl Editor {
    pub(super) fn publication(&self, name: &str, action: &PublicationAction) -> Result<()> {
        let open = || {
            let name = ObjectName::new(ObjectKind::Publication, QualifiedName::bare(name.to_owned(), 0));
            let oid = self.open(&name, LockMode::AccessExclusive)?.oid();
            self.catalog().publication(oid).map(|it| Publication::clone(it)).ok_or_else(|| Error::internal("dropped"))
        };
        match action {
            PublicationAction::Create(members, options) => self.create_publication(name, members.as_ref(), options),
            PublicationAction::Options(options) => self.set_publication_options(open()?, options),
            PublicationAction::Members(change, members) => self.change_members(open()?, *change, members),
        }
    }

    fn create_publication(&self, name: &str, members: Option<&Members>, options: &[NamedOption]) -> Result<()> {
        self.require_on_database(Privileges::CREATE)?;
        let needs_superuser = match members {
            None => Some("ALL TABLES"),
            Some(members) => (!members.schemas.is_empty()).then_some("TABLES IN SCHEMA"),
        };
        if let Some(kind) = needs_superuser.filter(|_| !self.is_superuser()) {
            bail!(INSUFFICIENT_PRIVILEGE, "must be superuser to create FOR {kind} publication");
        }
        let mut publication = Publication {
            oid: self.new_oid(),
            database: self.database(),
            name: name.into(),
            owner: self.user(),
            all_tables: members.is_none(),
            actions: Actions { insert: true, update: true, delete: true, truncate: true },
            ..Publication::default()
        };
        read_options(&mut publication, options)?;
        self.put(publication.clone())?;
        members.map_or(Ok(()), |members| self.change_members(publication, PublicationChange::Add, members))
    }

    fn set_publication_options(&self, mut publication: Publication, options: &[NamedOption]) -> Result<()> {
        read_options(&mut publication, options)?;
        for table in self.member_tables(publication.oid) {
            let part = match table.in_publication(publication.oid) {
                _ if publication.via_root || table.kind != RelationKind::Partitioned => continue,
                Some(PublishedTable { filter: Some(_), .. }) => "WHERE clause",
                Some(PublishedTable { columns: Some(_), .. }) => "column list",
                _ => continue,
            };
            let (option, name, table) = ("\"publish_via_partition_root\"", &publication.name, &table.name);
            let detail = format!(
                "The publication contains a {part} for partitioned table \"{table}\", which is not allowed when \
                 {option} is false."
            );
            let error =
                error!(INVALID_PARAMETER_VALUE, "cannot set parameter {option} to false for publication \"{name}\"");
            return Err(error.with_detail(detail));
        }
        self.put(publication)
    }

    fn change_members(&self, mut publication: Publication, change: PublicationChange, members: &Members) -> Result<()> {
        let mut schemas: Vec<Oid> = Vec::new();
        for name in &members.schemas {
            let schema = self.member_schema(name.as_deref())?;
            schemas.extend((!schemas.contains(&schema)).then_some(schema));
        }
        if !schemas.is_empty() && change != PublicationChange::Drop && !self.is_superuser() {
            bail!(INSUFFICIENT_PRIVILEGE, "must be superuser to add or set schemas");
        } else if publication.all_tables {
            let kind = if schemas.is_empty() { "Tables" } else { "Schemas" };
            let name = &publication.name;
            return Err(error!(
                OBJECT_NOT_IN_PREREQUISITE_STATE,
                "publication \"{name}\" is defined as FOR ALL TABLES"
            )
            .with_detail(format!("{kind} cannot be added to or dropped from FOR ALL TABLES publications.")));
        }
        let (tables, catalog) = (self.open_members(&members.tables)?, self.catalog());
        publication.schemas.retain(|it| catalog.schema(it.schema).is_some());
        if change == PublicationChange::Drop {
            self.drop_members(&mut publication, &tables, &schemas)?;
            return self.put(publication);
        }
        if change == PublicationChange::Set {
            publication.schemas.retain(|it| schemas.contains(&it.schema));
            schemas.retain(|schema| !publication.has_schema(*schema));
            for table in self.member_tables(publication.oid) {
                if tables.iter().all(|(kept, _)| kept.oid != table.oid) {
                    self.set_membership(table.oid, publication.oid, None)?;
                }
            }
        }
        let has_schemas = !schemas.is_empty() || !publication.schemas.is_empty();
        for (table, written) in &tables {
            let (new, old) =
                (self.membership(&publication, has_schemas, table, written)?, table.in_publication(publication.oid));
            if old.is_some() && change == PublicationChange::Add {
                return Err(already_member("relation", &table.name, &publication));
            } else if old.is_none_or(|old| (&old.columns, &old.filter) != (&new.columns, &new.filter)) {
                self.require_owner(&Object::Relation(table.clone()))?;
                self.set_membership(table.oid, publication.oid, Some(new))?;
            }
        }
        schemas.into_iter().try_for_each(|schema| self.add_schema(&mut publication, schema))?;
        self.put(publication)
    }

    fn drop_members(
        &self,
        publication: &mut Publication,
        tables: &[(Arc<Relation>, &MemberTable)],
        schemas: &[Oid],
    ) -> Result<()> {
        for (table, written) in tables {
            if !written.columns.is_empty() {
                bail!(SYNTAX_ERROR, "column list must not be specified in ALTER PUBLICATION ... DROP");
            } else if table.in_publication(publication.oid).is_none() {
                bail!(UNDEFINED_OBJECT, "relation \"{}\" is not part of the publication", table.name);
            } else if written.filter.is_some() {
                bail!(SYNTAX_ERROR, "cannot use a WHERE clause when removing a table from a publication");
            }
            self.set_membership(table.oid, publication.oid, None)?;
        }
        if let Some(absent) = schemas.iter().find(|schema| !publication.has_schema(**schema)) {
            let catalog = self.catalog();
            bail!(
                UNDEFINED_OBJECT,
                "tables from schema \"{}\" are not part of the publication",
                catalog.schema_name(*absent)
            );
        }
        publication.schemas.retain(|it| !schemas.contains(&it.schema));
        Ok(())
    }

    fn member_schema(&self, name: Option<&str>) -> Result<Oid> {
        let unselected = || error!(INVALID_SCHEMA_NAME, "no schema has been selected for CURRENT_SCHEMA");
        let schema = match name {
            Some(name) => self.path().schema(&self.catalog(), name)?,
            None => *self.path().schemas.first().ok_or_else(unselected)?,
        };
        self.lock(schema, LockMode::AccessShare).map(|()| schema)
    }

    fn add_schema(&self, publication: &mut Publication, schema: Oid) -> Result<()> {
        let has_column_list =
            |table: &Arc<Relation>| table.in_publication(publication.oid).is_some_and(|it| it.columns.is_some());
        if self.member_tables(publication.oid).iter().any(has_column_list) {
            let detail =
                "Schemas cannot be added if any tables that specify a column list are already part of the publication.";
            return Err(error!(INVALID_PARAMETER_VALUE, "cannot add schema to publication \"{}\"", publication.name)
                .with_detail(detail));
        }
        let catalog = self.catalog();
        let name = catalog.schema_name(schema);
        let obstacle = match catalog.schema(schema) {
            _ if publication.has_schema(schema) => return Err(already_member("schema", name, publication)),
            Some(found) if found.database == oids::SHARED => "This operation is not supported for system schemas.",
            Some(found) if found.temporary => "Temporary schemas cannot be replicated.",
            _ => {
                publication.schemas.push(PublishedSchema { oid: self.new_oid(), schema });
                return Ok(());
            }
        };
        Err(error!(INVALID_PARAMETER_VALUE, "cannot add schema \"{name}\" to publication").with_detail(obstacle))
    }

    fn member_tables(&self, publication: Oid) -> Vec<Arc<Relation>> {
        let catalog = self.catalog();
        catalog.dependents(publication).into_iter().filter_map(|it| catalog.relation(it.oid()).cloned()).collect()
    }

    /// Each table once, with its children. Partitions are published by their parent's membership instead.
    fn open_members<'m>(&self, written: &'m [MemberTable]) -> Result<Vec<(Arc<Relation>, &'m MemberTable)>> {
        let mut tables: Vec<(Arc<Relation>, &MemberTable)> = Vec::new();
        for member in written {
            let named = self.use_relation(&member.table.name, LockMode::ShareUpdateExclusive)?;
            let is_alone = member.table.only || named.kind == RelationKind::Partitioned;
            for oid in if is_alone { vec![named.oid] } else { self.family(named.oid) } {
                self.lock(oid, LockMode::ShareUpdateExclusive)?;
                let Some((table, earlier)) = tables.iter().find(|(table, _)| table.oid == oid) else {
                    tables.push((self.relation(oid)?, member));
                    continue;
                };
                if member.filter.is_some() || earlier.filter.is_some() {
                    bail!(DUPLICATE_OBJECT, "conflicting or redundant WHERE clauses for table \"{}\"", table.name);
                } else if !member.columns.is_empty() || !earlier.columns.is_empty() {
                    bail!(DUPLICATE_OBJECT, "conflicting or redundant column lists for table \"{}\"", table.name);
                }
            }
        }
        Ok(tables)
    }

    fn membership(
        &self,
        publication: &Publication,
        has_schemas: bool,
        table: &Relation,
        written: &MemberTable,
    ) -> Result<PublishedTable> {
        let (name, is_only_a_parent) = (&table.name, table.kind == RelationKind::Partitioned && !publication.via_root);
        if written.filter.is_some() && is_only_a_parent {
            return Err(error!(INVALID_PARAMETER_VALUE, "cannot use publication WHERE clause for relation \"{name}\"")
                .with_detail(
                    "WHERE clause cannot be used for a partitioned table when publish_via_partition_root is false.",
                ));
        }
        let filter = written.filter.as_ref().map(|filter| self.row_filter(table, filter)).transpose()?;
        if !written.columns.is_empty() && (has_schemas || is_only_a_parent) {
            let (catalog, publication) = (self.catalog(), &publication.name);
            let schema = catalog.schema_name(table.schema);
            let error = error!(
                INVALID_PARAMETER_VALUE,
                "cannot use column list for relation \"{schema}.{name}\" in publication \"{publication}\""
            );
            return Err(error.with_detail(match has_schemas {
                true => "Column lists cannot be specified in publications containing FOR TABLES IN SCHEMA elements.",
                false => {
                    "Column lists cannot be specified for partitioned tables when publish_via_partition_root is false."
                }
            }));
        }
        check_publishable(table)?;
        let columns = (!written.columns.is_empty()).then(|| column_list(table, &written.columns)).transpose()?;
        Ok(PublishedTable { oid: self.new_oid(), publication: publication.oid, columns, filter })
    }

    /// It is run on logged rows, long after the catalog has moved on, so it can use nothing that DDL could change.
    fn row_filter(&self, table: &Relation, written: &Written<Expr>) -> Result<Sql> {
        let (sql, bound) =
            self.bind_stored(written, RowScope::Table(table), Clause::PublicationFilter, Expected::Boolean)?;
        let mut obstacle = None;
        bound.expr.any(&mut |expr| {
            obstacle = match &expr.kind {
                ExprKind::Column(id) if Some(*id) == bound.table_oid => Some("System columns are not allowed."),
                ExprKind::Subquery(_) | ExprKind::IoCast(_) | ExprKind::Field(..) | ExprKind::Subscript(..) => Some(
                    "Only columns, constants, built-in operators, built-in data types, built-in collations, and \
                     immutable built-in functions are allowed.",
                ),
                _ if Type::builtin(expr.ty.oid()).is_none() => Some("User-defined types are not allowed."),
                kind if matches!(kind, ExprKind::Routine(..)) || expr.own_volatility() > Volatility::Immutable => {
                    Some("User-defined or built-in mutable functions are not allowed.")
                }
                _ => None,
            };
            obstacle.is_some()
        });
        let catalog = self.catalog();
        let is_collation =
            |oid: Oid| oid >= oids::FIRST_USER && matches!(catalog.object(oid), Some(Object::Collation(_)));
        let columns = table.columns.iter().filter(|column| sql.uses_column(table.oid, column.id));
        let mut used = sql.uses.iter().map(|used| used.object()).chain(columns.map(|column| column.collation));
        match obstacle.or(used.any(is_collation).then_some("User-defined collations are not allowed.")) {
            Some(detail) => {
                Err(error!(FEATURE_NOT_SUPPORTED, "invalid publication WHERE expression").with_detail(detail))
            }
            None => Ok(sql),
        }
    }

    /// The same filter for a table that mirroring has changed from `old`, which `before` has, if it still fits.
    pub fn carry_row_filter(&self, before: &Context, old: &Relation, new: &Relation, filter: &Sql) -> Result<Sql> {
        let is_lost = |column: &Column| filter.uses_column(old.oid, column.id) && new.column(column.id).is_none();
        if let Some(column) = old.columns.iter().find(|column| is_lost(column)) {
            bail!(UNDEFINED_COLUMN, "column \"{}\" has been dropped", column.name);
        }
        let text = self.with_present_names(before, old, filter)?.text;
        self.row_filter(new, &Written { tree: parse_expr(&text)?, text, start: 0 })
    }

    /// As in PostgreSQL, nothing is sent for a partition alone that is published through its root.
    pub(super) fn publish_truncation(&self, table: Oid, together_with: &[Oid], restarts_identity: bool) -> Result<()> {
        let (catalog, table) = (self.catalog(), self.relation(table)?);
        if catalog.publishings(&table).any(|it| !together_with.contains(&it.table.oid)) {
            self.put(Relation { revision: self.new_oid(), ..Relation::clone(&table) })?;
        }
        self.statement.log_truncate(&table, restarts_identity)
    }

    fn set_membership(&self, table: Oid, publication: Oid, membership: Option<PublishedTable>) -> Result<()> {
        self.change_object(table, |object| {
            if let Object::Relation(table) = object {
                let memberships = &mut Arc::make_mut(table).publications;
                memberships.retain(|it| it.publication != publication);
                memberships.extend(membership);
            }
            Ok(())
        })
    }

    /// Whoever owns a publication of whole schemas could otherwise read tables that are not theirs.
    pub(super) fn check_publication_owner(&self, publication: &Publication, owner: Oid) -> Result<()> {
        let is_wide = publication.all_tables || !publication.schemas.is_empty();
        if is_wide && !self.is_superuser() && !self.catalog().is_superuser(owner) {
            let kind = if publication.all_tables { "ALL TABLES" } else { "TABLES IN SCHEMA" };
            let name = &publication.name;
            return Err(error!(INSUFFICIENT_PRIVILEGE, "permission denied to change owner of publication \"{name}\"")
                .with_hint(format!("The owner of a FOR {kind} publication must be a superuser.")));
        }
        Ok(())
    }
}

pub(super) fn check_may_be_unlogged(table: &Relation) -> Result<()> {
    if !table.publications.is_empty() {
        let name = &table.name;
        let error = error!(
            OBJECT_NOT_IN_PREREQUISITE_STATE,
            "cannot change table \"{name}\" to unlogged because it is part of a publication"
        );
        return Err(error.with_detail("Unlogged relations cannot be replicated."));
    }
    Ok(())
}

fn already_member(noun: &str, name: &str, publication: &Publication) -> Error {
    error!(DUPLICATE_OBJECT, "{noun} \"{name}\" is already member of publication \"{}\"", publication.name)
}

fn check_publishable(table: &Relation) -> Result<()> {
    let kind = match table.persistence {
        _ if table.is_publishable() => return Ok(()),
        _ if !table.is_table() && table.kind != RelationKind::Virtual => None,
        Persistence::Temporary(_) => Some("temporary"),
        Persistence::Unlogged => Some("unlogged"),
        Persistence::Permanent => Some("system"),
    };
    let detail =
        kind.map_or_else(|| not_for(table), |kind| format!("This operation is not supported for {kind} tables."));
    Err(error!(INVALID_PARAMETER_VALUE, "cannot add relation \"{}\" to publication", table.name).with_detail(detail))
}

fn column_list(table: &Relation, names: &[String]) -> Result<Vec<ColumnId>> {
    let mut list = Vec::new();
    for name in names {
        if is_system_column(name) {
            bail!(INVALID_COLUMN_REFERENCE, "cannot use system column \"{name}\" in publication column list");
        }
        let column = column_of(table, name)?;
        if column.generated.as_ref().is_some_and(|generated| generated.is_virtual) {
            bail!(
                INVALID_COLUMN_REFERENCE,
                "cannot use virtual generated column \"{name}\" in publication column list"
            );
        } else if list.contains(&column.id) {
            bail!(DUPLICATE_OBJECT, "duplicate column \"{name}\" in publication column list");
        }
        list.push(column.id);
    }
    list.sort_unstable();
    Ok(list)
}

fn read_options(publication: &mut Publication, options: &[NamedOption]) -> Result<()> {
    NamedOption::check_distinct(options)?;
    for option in options {
        let name = option.name.as_str();
        match name {
            "publish" => publication.actions = read_actions(option.text()?)?,
            "publish_via_partition_root" => publication.via_root = option.boolean()?,
            "publish_generated_columns" => {
                let value = option.value.as_deref().unwrap_or_default();
                publication.generated_columns = value.eq_ignore_ascii_case("stored");
                if !publication.generated_columns && !value.eq_ignore_ascii_case("none") {
                    return Err(error!(
                        SYNTAX_ERROR,
                        "invalid value for publication parameter \"{name}\": \"{value}\""
                    )
                    .with_detail("Valid values are \"none\" and \"stored\"."));
                }
            }
            _ => bail!(SYNTAX_ERROR, "unrecognized publication parameter: \"{name}\""),
        }
    }
    Ok(())
}

fn read_actions(list: &str) -> Result<Actions> {
    let mut actions = Actions::default();
    let malformed = || error!(SYNTAX_ERROR, "invalid list syntax in parameter \"publish\"");
    for name in pgsub_types::identifier::split_identifiers(list).ok_or_else(malformed)? {
        *match name.as_str() {
            "insert" => &mut actions.insert,
            "update" => &mut actions.update,
            "delete" => &mut actions.delete,
            "truncate" => &mut actions.truncate,
            _ => bail!(SYNTAX_ERROR, "unrecognized value for publication option \"publish\": \"{name}\""),
        } = true;
    }
    Ok(actions)
}
