//! COPY FROM STDIN and COPY TO STDOUT, as text, CSV or binary.

mod fields;
mod from;
mod input;
mod load;
mod options;
mod to;

use pgsub_catalog::Relation;
use pgsub_planner::parse::utility::{Copy, CopySource};
use pgsub_types::{Result, bail, error};

use self::options::Options;
use crate::{Client, Context};

const BINARY_SIGNATURE: &[u8] = b"PGCOPY\n\xff\r\n\0";

/// Gives the number of rows copied.
pub(crate) fn run(
    context: &Context,
    copy: &Copy,
    check_may_freeze: &dyn Fn(&Relation) -> Result<()>,
    client: &mut dyn Client,
) -> Result<u64> {
    let options = Options::read(&copy.options, copy.is_from, context.settings().client_encoding)?;
    match &copy.source {
        CopySource::Query(statement) => to::query(context, statement, &options, client),
        CopySource::Table { name, columns } if copy.is_from => {
            let table = context.relation_named(name)?.oid;
            context.transaction().lock_table(table, pgsub_storage::LockMode::RowExclusive)?;
            let context = context.next_statement()?;
            let table = context.relation_named(name)?;
            if options.freezes() {
                check_may_freeze(table)?;
            }
            from::table(&context, table, &positions(table, columns)?, copy.filter.as_ref(), &options, client)
        }
        CopySource::Table { name, columns } => {
            let table = context.relation_named(name)?;
            to::table(context, table, &positions(table, columns)?, &options, client)
        }
    }
}

/// Where the named columns are in the table. No names means all but the generated ones.
fn positions(table: &Relation, names: &[String]) -> Result<Vec<usize>> {
    if names.is_empty() {
        return Ok((0..table.columns.len()).filter(|at| table.columns[*at].generated.is_none()).collect());
    }
    let mut positions = Vec::new();
    for name in names {
        let Some(at) = table.columns.iter().position(|column| column.name == *name) else {
            bail!(UNDEFINED_COLUMN, "column \"{name}\" of relation \"{}\" does not exist", table.name);
        };
        if table.columns[at].generated.is_some() {
            let error = error!(INVALID_COLUMN_REFERENCE, "column \"{name}\" is a generated column");
            return Err(error.with_detail("Generated columns cannot be used in COPY."));
        } else if positions.contains(&at) {
            bail!(DUPLICATE_COLUMN, "column \"{name}\" specified more than once");
        }
        positions.push(at);
    }
    Ok(positions)
}
