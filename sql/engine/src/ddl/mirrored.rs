//! Runs the definitions that a publisher gives of its code. They are a stranger's text, so each may only add one
//! object, or describe one that is the subscription's.

use pgsub_catalog::Object;
use pgsub_planner::parse::ddl::Ddl;
use pgsub_planner::parse::{Statement, parse_all};
use pgsub_storage::LockMode;
use pgsub_types::{Oid, Result, bail};

use super::Editor;

impl Editor {
    /// Gives the OID of the routine, view or trigger that `definition` creates. An error leaves nothing behind.
    pub fn define_mirrored(&self, definition: &str) -> Result<Oid> {
        let transaction = self.statement.transaction();
        let savepoint = transaction.savepoint();
        self.create_mirrored(parse_ddl(definition)?).inspect_err(|_| transaction.rollback_to(&savepoint))
    }

    fn create_mirrored(&self, mut ddl: Ddl) -> Result<Oid> {
        let first_oid = self.new_oid();
        let (name, or_replace) = match &mut ddl {
            Ddl::CreateRoutine(create) => (create.name.clone(), Some(&mut create.or_replace)),
            Ddl::CreateAggregate(create) => (create.name.clone(), Some(&mut create.or_replace)),
            Ddl::CreateView(create) => (create.relation.name.clone(), Some(&mut create.or_replace)),
            Ddl::CreateTableAs(create) if create.materialized && !create.with_data => {
                (create.relation.name.clone(), None)
            }
            Ddl::CreateTrigger(create) => (create.table.clone(), Some(&mut create.or_replace)),
            _ => bail!(INSUFFICIENT_PRIVILEGE, "the publisher's definition is not that of a routine, view or trigger"),
        };
        or_replace.into_iter().for_each(|or_replace| *or_replace = false);
        self.execute(&ddl)?;
        let (catalog, schema) = (self.catalog(), self.creation_schema(&name)?);
        let relation = catalog.relation_named(self.database(), schema, &name.name);
        let relation = relation.filter(|relation| relation.mirrored_by == self.mirroring);
        let triggers = relation.iter().flat_map(|table| &table.triggers).map(|trigger| trigger.oid);
        let routines =
            catalog.routines_named(self.database(), schema, &name.name).into_iter().map(|routine| routine.oid);
        match triggers.chain(routines).chain(relation.map(|view| view.oid)).find(|oid| *oid > first_oid) {
            Some(created) => Ok(created),
            None => bail!(INSUFFICIENT_PRIVILEGE, "\"{}\" is not mirrored", name.name),
        }
    }

    /// Runs a COMMENT, unless its object is the user's.
    pub fn comment_on_mirrored(&self, statement: &str) -> Result<()> {
        let Ddl::Comment { object, comment } = parse_ddl(statement)? else {
            bail!(SYNTAX_ERROR, "it is not a comment")
        };
        let mirrored_by = match self.object(self.open(&object, LockMode::AccessShare)?.oid())? {
            Object::Relation(relation) => relation.mirrored_by,
            Object::Routine(routine) => routine.mirrored_by,
            Object::Type(ty) => ty.mirrored_by,
            Object::Schema(schema) => schema.mirrored_by,
            _ => None,
        };
        if mirrored_by == self.mirroring { self.comment(&object, comment) } else { Ok(()) }
    }
}

fn parse_ddl(text: &str) -> Result<Ddl> {
    match parse_all(text.trim_end().trim_end_matches(';'), |parser| parser.statement())? {
        Statement::Ddl(ddl) => Ok(*ddl),
        _ => bail!(SYNTAX_ERROR, "the publisher's definition is not DDL"),
    }
}
