//! COPY TO: one message for each row, because clients read it that way.

use std::sync::Arc;

use pgsub_catalog::{Relation, RelationKind};
use pgsub_planner::parse::ast::DataStatement;
use pgsub_planner::parse::parse_query;
use pgsub_types::identifier::{quote_identifier, quote_qualified};
use pgsub_types::{Batch, Error, Kind, Result, Type, bail, error, io};

use super::BINARY_SIGNATURE;
use super::options::{Header, Options, Style};
use crate::statement::{CachedPlan, write_value};
use crate::{Client, Context, Format, ResultColumn};

pub(super) fn table(
    context: &Context,
    table: &Relation,
    columns: &[usize],
    options: &Options,
    client: &mut dyn Client,
) -> Result<u64> {
    if !matches!(table.kind, RelationKind::Table | RelationKind::MaterializedView | RelationKind::Virtual) {
        let noun = if table.kind == RelationKind::Partitioned { "partitioned table" } else { table.kind.noun() };
        let error = error!(WRONG_OBJECT_TYPE, "cannot copy from {noun} \"{}\"", table.name);
        return Err(error.with_hint("Try the COPY (SELECT ...) TO variant."));
    }
    let names: Vec<_> = columns.iter().map(|at| quote_identifier(&table.columns[*at].name)).collect();
    let name = quote_qualified(context.catalog().schema_name(table.schema), &table.name);
    let select = parse_query(&format!("SELECT {} FROM ONLY {name}", names.join(", ")))?;
    let exists = |name: &str| table.column_named(name).is_some();
    send(context, &DataStatement::Query(select), &exists, options, client).map_err(Error::without_position)
}

pub(super) fn query(
    context: &Context,
    statement: &DataStatement,
    options: &Options,
    client: &mut dyn Client,
) -> Result<u64> {
    send(context, statement, &|_| false, options, client)
}

fn send(
    context: &Context,
    statement: &DataStatement,
    exists: &dyn Fn(&str) -> bool,
    options: &Options,
    client: &mut dyn Client,
) -> Result<u64> {
    let (plan, context) =
        CachedPlan::default().ready(&|| context.next_statement(), &|context| context.binder().statement(statement))?;
    let Some(columns) = &plan.columns else { bail!(FEATURE_NOT_SUPPORTED, "COPY query must have a RETURNING clause") };
    let names: Vec<&str> = columns.iter().map(|column| column.name.as_str()).collect();
    let force_quote = options.marks("force_quote", &names, exists)?;
    let special = special_bytes(options);
    let is_safe =
        |(column, is_forced): (&ResultColumn, &bool)| !is_forced && is_never_special(&column.ty, options, &special);
    let is_safe = columns.iter().zip(&force_quote).map(is_safe).collect();
    let mut writer = Writer { options, columns, force_quote, is_safe, special, context: &context, line: Vec::new() };

    let outcome = plan.start(Arc::default(), context.clone())?;
    client.start_copy_out(options.format(), columns.len());
    if options.style == Style::Binary {
        // No flags, and no header extension.
        writer.line.extend(BINARY_SIGNATURE.iter().chain(&[0; 8]));
    } else if options.header != Header::None {
        for (index, name) in names.iter().enumerate() {
            writer.line.extend((index > 0).then_some(options.delimiter));
            let start = writer.line.len();
            writer.line.extend_from_slice(name.as_bytes());
            writer.protect(start, false);
        }
        writer.send_line(client)?;
    }
    let mut rows = 0;
    outcome.drain(&mut |batch| {
        rows += batch.rows as u64;
        (0..batch.rows).try_for_each(|row| writer.push_row(&batch, row).and_then(|()| writer.send_line(client)))
    })?;
    if options.style == Style::Binary {
        writer.line.extend((-1_i16).to_be_bytes());
        writer.send_line(client)?;
    }
    client.end_copy_out();
    Ok(rows)
}

struct Writer<'a> {
    options: &'a Options<'a>,
    columns: &'a [ResultColumn],
    force_quote: Vec<bool>,
    /// For each column, whether its values go out as they are.
    is_safe: Vec<bool>,
    /// The bytes that make a value need escapes or quotes.
    special: [bool; 256],
    context: &'a Context,
    line: Vec<u8>,
}

fn special_bytes(options: &Options) -> [bool; 256] {
    std::array::from_fn(|byte| match (options.style, byte as u8) {
        (_, byte) if byte == options.delimiter => true,
        (Style::Csv, byte) => matches!(byte, b'\n' | b'\r') || byte == options.quote,
        (_, byte) => matches!(byte, b'\\' | 8..=13),
    })
}

/// Numbers and dates are never empty, and have letters, digits and a few signs only.
fn is_never_special(ty: &Type, options: &Options, special: &[bool; 256]) -> bool {
    use Kind::{Bool, Date, Float4, Float8, Int2, Int4, Int8, Numeric, Timestamp, TimestampTz, Uuid};
    let may_be_in_value = |byte: u8| byte.is_ascii_alphanumeric() || b" +-./:".contains(&byte);
    matches!(ty.kind(), Bool | Date | Float4 | Float8 | Int2 | Int4 | Int8 | Numeric | Timestamp | TimestampTz | Uuid)
        && (options.style == Style::Text || options.null.is_empty())
        && !(0..=u8::MAX).any(|byte| special[usize::from(byte)] && may_be_in_value(byte))
}

impl Writer<'_> {
    fn push_row(&mut self, batch: &Batch, row: usize) -> Result<()> {
        let options = self.options;
        if options.style == Style::Binary {
            self.line.extend((self.columns.len() as u16).to_be_bytes());
            let encoding = self.context.settings().client_encoding;
            let mut values = self.columns.iter().zip(batch.row(row));
            return values.try_for_each(|(column, datum)| {
                write_value(&column.ty, datum, Format::Binary, encoding, self.context, &mut self.line)
            });
        }
        for (index, (column, values)) in self.columns.iter().zip(&batch.columns).enumerate() {
            let datum = values.get(row);
            if index > 0 {
                self.line.push(options.delimiter);
            }
            if datum.is_null() {
                self.line.extend_from_slice(options.null.as_bytes());
            } else {
                let start = self.line.len();
                io::write_text(&column.ty, datum, self.context, &mut self.line)?;
                if !self.is_safe[index] {
                    self.protect(start, self.force_quote[index]);
                }
            }
        }
        Ok(())
    }

    /// Escapes or quotes the value that the line ends with, if it needs that.
    #[inline]
    fn protect(&mut self, start: usize, force_quote: bool) {
        let Options { style, quote, escape, null, .. } = *self.options;
        let value = &self.line[start..];
        let is_special = value.iter().fold(false, |found, byte| found | self.special[usize::from(*byte)]);
        if style == Style::Text && is_special {
            for byte in self.line.split_off(start) {
                match byte {
                    8..=13 => self.line.extend([b'\\', b"btnvfr"[usize::from(byte - 8)]]),
                    _ if self.special[usize::from(byte)] => self.line.extend([b'\\', byte]),
                    _ => self.line.push(byte),
                }
            }
        } else if style == Style::Csv
            && (is_special || force_quote || value == null.as_bytes() || self.columns.len() == 1 && value == b"\\.")
        {
            let value = self.line.split_off(start);
            self.line.push(quote);
            for byte in value {
                self.line.extend((byte == quote || byte == escape).then_some(escape));
                self.line.push(byte);
            }
            self.line.push(quote);
        }
    }

    fn send_line(&mut self, client: &mut dyn Client) -> Result<()> {
        let is_text = self.options.style != Style::Binary;
        self.line.extend(is_text.then_some(b'\n'));
        if is_text && !self.options.encoding.is_utf8() {
            client.send_copy_data(
                &self.options.encoding.encode(std::str::from_utf8(&self.line).map_err(Error::internal)?)?,
            )?;
        } else {
            client.send_copy_data(&self.line)?;
        }
        self.line.clear();
        Ok(())
    }
}
