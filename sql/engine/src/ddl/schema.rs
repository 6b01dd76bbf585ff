//! CREATE SCHEMA.

use pgsub_catalog::{AclKind, Privileges, Schema};
use pgsub_planner::parse::ddl::{Ddl, RoleName};
use pgsub_types::{Result, bail, error};

use super::Editor;

pub(super) fn check_schema_name(name: &str) -> Result<()> {
    if name.starts_with("pg_") {
        return Err(error!(RESERVED_NAME, "unacceptable schema name \"{name}\"")
            .with_detail("The prefix \"pg_\" is reserved for system schemas."));
    }
    Ok(())
}

impl Editor {
    pub(super) fn define_schema(
        &self,
        name: Option<&str>,
        owner: Option<&RoleName>,
        if_not_exists: bool,
        elements: &[Ddl],
    ) -> Result<()> {
        let owner = owner.map_or(Ok(self.user()), |owner| self.role_named(owner))?;
        let name =
            name.map_or_else(|| self.object(owner).map(|role| role.name().to_owned()), |name| Ok(name.into()))?;
        self.require_on_database(Privileges::CREATE)?;
        self.require_can_become(owner)?;
        check_schema_name(&name)?;
        if self.catalog().schema_named(self.database(), &name).is_some() {
            return self.skip_or_fail(if_not_exists, error!(DUPLICATE_SCHEMA, "schema \"{name}\" already exists"));
        }
        let (oid, database) = (self.new_oid(), self.database());
        let inside = Editor { statement: self.statement.as_user(owner), first_schema: Some(oid), ..self.clone() };
        let acl = inside.initial_acl(AclKind::Schema, 0);
        self.put(Schema { oid, database, name: name.clone(), owner, mirrored_by: None, acl, ..Schema::default() })?;
        // An element may use one that is written after it.
        let mut elements: Vec<(u8, &Ddl)> =
            elements.iter().map(|it| Ok((element_rank(it, &name)?, it))).collect::<Result<_>>()?;
        elements.sort_by_key(|(rank, _)| *rank);
        elements.into_iter().try_for_each(|(_, element)| inside.execute(element).map(drop))
    }
}

/// When an element of CREATE SCHEMA is run.
fn element_rank(element: &Ddl, schema: &str) -> Result<u8> {
    let (rank, name) = match element {
        Ddl::CreateSequence { relation, .. } => (0, &relation.name),
        Ddl::CreateTable(create) => (1, &create.relation.name),
        Ddl::CreateView(create) => (2, &create.relation.name),
        Ddl::CreateIndex(create) => (3, &create.table.name),
        Ddl::CreateTrigger(create) => (4, &create.table),
        _ => return Ok(5),
    };
    match &name.schema {
        Some(other) if other != schema => {
            bail!(
                INVALID_SCHEMA_DEFINITION,
                "CREATE specifies a schema ({other}) different from the one being created ({schema})"
            )
        }
        _ => Ok(rank),
    }
}
