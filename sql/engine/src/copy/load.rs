//! Gathers the values of a COPY FROM into batches, adds the defaults, and inserts the rows that pass its filter.

use std::sync::Arc;

use pgsub_catalog::{Privileges, Relation};
use pgsub_planner::bind::{Clause, Expected, RowExpr, RowScope};
use pgsub_planner::parse::ast;
use pgsub_types::{BATCH_ROWS, Batch, Datum, Error, Result, Value, Vector, VectorBuilder, bail, error};

use crate::Context;
use crate::exec::{Bindings, Expression};
use crate::writer::{Operation, TableWriter};

const BATCH_BYTES: usize = 4 << 20;

pub(super) struct Load<'a> {
    context: &'a Context,
    table: &'a Relation,
    writer: TableWriter,
    /// For each copied column: where it is in the table, its values, and the rows that asked for its default.
    copied: Vec<(usize, VectorBuilder, Vec<u32>)>,
    /// By position in the table, for the columns that may need one.
    defaults: Vec<Option<Expression>>,
    filter: Option<Expression>,
    /// The rows that are not skipped, each with its line.
    kept: Vec<(u32, u64)>,
    gathered_rows: usize,
    gathered_bytes: usize,
    inserted: u64,
}

impl<'a> Load<'a> {
    pub fn open(
        context: &'a Context,
        table: &'a Relation,
        positions: &[usize],
        filter: Option<&ast::Expr>,
        has_default_marker: bool,
    ) -> Result<Self> {
        check_allowed(context, table, positions)?;
        let compile = |bound: RowExpr| {
            let inputs: Vec<_> = bound.inputs.iter().copied().chain(bound.table_oid).collect();
            Expression::compile(bound.expr, &inputs, &bound.columns, context)
        };
        let defaults = table.columns.iter().enumerate().map(|(at, column)| {
            let is_needed = column.generated.is_none() && (has_default_marker || !positions.contains(&at));
            is_needed.then(|| compile(context.binder().default_expr(column)?)).transpose()
        });
        let filter = filter.map(|filter| {
            let bound =
                context.binder().row_expr(filter, RowScope::Table(table), Clause::CopyCondition, Expected::Boolean)?;
            let read = bound.expr.columns();
            if table
                .columns
                .iter()
                .zip(&bound.inputs)
                .any(|(column, id)| column.generated.is_some() && read.contains(*id))
            {
                bail!(INVALID_COLUMN_REFERENCE, "generated columns are not supported in COPY FROM WHERE conditions");
            }
            compile(bound)
        });
        let mut writer = TableWriter::open(context, table.oid)?;
        if writer.has_triggers() {
            writer.begin_statement(context, &[Operation::Insert], &[])?;
        }
        Ok(Load {
            context,
            table,
            copied: positions.iter().map(|at| (*at, VectorBuilder::new(), Vec::new())).collect(),
            defaults: defaults.collect::<Result<_>>()?,
            filter: filter.transpose()?,
            writer,
            kept: Vec::new(),
            gathered_rows: 0,
            gathered_bytes: 0,
            inserted: 0,
        })
    }

    #[inline]
    pub fn push(&mut self, index: usize, datum: Datum) {
        self.copied[index].1.push(datum);
    }

    pub fn push_default(&mut self, index: usize) -> Result<()> {
        let column = &self.table.columns[self.copied[index].0];
        if column.default.is_none() && column.identity.is_none() && !column.ty.is_domain() {
            let detail = format!("Column \"{}\" has no default value.", column.name);
            return Err(error!(BAD_COPY_FILE_FORMAT, "unexpected default marker in COPY data").with_detail(detail));
        }
        self.copied[index].1.push_null();
        self.copied[index].2.push(self.gathered_rows as u32);
        Ok(())
    }

    /// A row that is not kept may lack some of its values.
    pub fn end_row(&mut self, line: u64, bytes: usize, is_kept: bool) -> Result<()> {
        let row = self.gathered_rows;
        if is_kept {
            self.kept.push((row as u32, line));
        } else {
            self.copied
                .iter_mut()
                .filter(|(_, values, _)| values.len() == row)
                .for_each(|(_, values, _)| values.push_null());
        }
        self.gathered_rows += 1;
        self.gathered_bytes += bytes;
        if self.gathered_rows < BATCH_ROWS && self.gathered_bytes < BATCH_BYTES { Ok(()) } else { self.flush() }
    }

    pub fn finish(mut self) -> Result<u64> {
        self.flush()?;
        self.writer.finish(self.context)?;
        self.context.transaction().count_change();
        Ok(self.inserted)
    }

    fn flush(&mut self) -> Result<()> {
        let (kept, mut lines): (Vec<u32>, Vec<u64>) = self.kept.drain(..).unzip();
        let mut rows = self.take_rows(&kept)?;
        (self.gathered_rows, self.gathered_bytes) = (0, 0);
        if let Some(filter) = self.filter.as_ref().filter(|_| rows.rows > 0) {
            let mut input = rows.clone();
            input.columns.push(Arc::new(Vector::constant(self.table.oid.into(), rows.rows)));
            let passed = filter.select(&input, &Bindings::default(), self.context)?;
            (rows, lines) = (rows.take(&passed), passed.iter().map(|row| lines[*row as usize]).collect());
        }
        if rows.rows == 0 {
            return Ok(());
        }
        if self.writer.goes_row_by_row() {
            return (0..rows.rows).try_for_each(|row| self.insert_line(&rows, row, lines[row]));
        }
        self.writer.sort_if_long(self.context, self.inserted);
        let before = self.context.transaction().savepoint();
        if let Err(error) = self.writer.insert(self.context, &rows) {
            self.context.transaction().rollback_to(&before);
            return Err(self.find_line(error, &rows, &lines));
        }
        self.inserted += rows.rows as u64;
        Ok(())
    }

    /// The kept rows, with all of the table's columns.
    fn take_rows(&mut self, kept: &[u32]) -> Result<Batch> {
        let defaults = |at: usize, rows: usize| match self.defaults[at].as_ref().filter(|_| rows > 0) {
            Some(default) => default.evaluate(&Batch::new(Vec::new(), rows), &Bindings::default(), self.context),
            None => Ok(Arc::new(Vector::constant(Value::Null, rows))),
        };
        let mut columns = vec![None; self.table.columns.len()];
        for (at, values, defaulted) in &mut self.copied {
            let mut values = values.finish();
            if !defaulted.is_empty() {
                let filling = defaults(*at, defaulted.len())?;
                let value =
                    |row| defaulted.binary_search(&(row as u32)).map_or(values.get(row), |index| filling.get(index));
                values = (0..values.len()).map(value).collect();
                defaulted.clear();
            }
            columns[*at] = Some(Arc::new(if kept.len() < values.len() { values.take(kept) } else { values }));
        }
        let columns =
            columns.into_iter().enumerate().map(|(at, values)| values.map_or_else(|| defaults(at, kept.len()), Ok));
        Ok(Batch::new(columns.collect::<Result<_>>()?, kept.len()))
    }

    /// Inserts a batch that broke a constraint again, row by row, to say which line did.
    fn find_line(&mut self, error: Error, rows: &Batch, lines: &[u64]) -> Error {
        if error.state.class() == "23" {
            return (0..rows.rows).find_map(|row| self.insert_line(rows, row, lines[row]).err()).unwrap_or(error);
        }
        error
    }

    fn insert_line(&mut self, rows: &Batch, row: usize, line: u64) -> Result<()> {
        let written = self.writer.insert(self.context, &rows.slice(row..row + 1));
        self.inserted +=
            written.map_err(|error| error.with_context(format!("COPY {}, line {line}", self.table.name)))?.rows.rows
                as u64;
        Ok(())
    }
}

fn check_allowed(context: &Context, table: &Relation, positions: &[usize]) -> Result<()> {
    let (catalog, user) = (context.catalog(), context.user());
    let may_insert =
        |at: &usize| catalog.column_privileges(user, table, table.columns[*at].id).contains(Privileges::INSERT);
    if !catalog.relation_privileges(user, table).contains(Privileges::INSERT)
        && (positions.is_empty() || !positions.iter().all(may_insert))
    {
        bail!(INSUFFICIENT_PRIVILEGE, "permission denied for {} {}", table.kind.noun(), table.name);
    } else if !table.is_table() && !table.has_instead_of(Privileges::INSERT) {
        bail!(WRONG_OBJECT_TYPE, "cannot copy to {} \"{}\"", table.kind.noun(), table.name);
    } else if !table.is_temporary() {
        context.transaction().check_writable("COPY FROM")?;
    }
    if catalog.is_under_policies(user, table) {
        let error = error!(FEATURE_NOT_SUPPORTED, "COPY FROM not supported with row-level security");
        return Err(error.with_hint("Use INSERT statements instead."));
    }
    Ok(())
}
