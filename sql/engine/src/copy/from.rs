//! COPY FROM: reads rows of text, CSV or binary into columns.

use std::sync::Arc;

use pgsub_catalog::{Column, Relation};
use pgsub_planner::parse::ast;
use pgsub_types::{Datum, Encoding, Error, Result, Vector, bail, error, io, text};

use super::BINARY_SIGNATURE;
use super::fields::{Field, Fields};
use super::input::Input;
use super::load::Load;
use super::options::{Header, Options, Style, Verbosity};
use crate::statement::{DomainCheck, is_characters};
use crate::{Client, Context, Format};

/// How much of a line or value an error repeats.
const SHOWN_CHARACTERS_MAX: usize = 100;

pub(super) fn table(
    context: &Context,
    table: &Relation,
    positions: &[usize],
    filter: Option<&ast::Expr>,
    options: &Options,
    client: &mut dyn Client,
) -> Result<u64> {
    let load = Load::open(context, table, positions, filter, options.default.is_some())?;
    let names: Vec<&str> = positions.iter().map(|at| table.columns[*at].name.as_str()).collect();
    let exists = |name: &str| table.column_named(name).is_some();
    let (not_null, null) =
        (options.marks("force_not_null", &names, &exists)?, options.marks("force_null", &names, &exists)?);
    let target = |(index, at): (usize, &usize)| {
        let column = &table.columns[*at];
        Ok(Target {
            column,
            domain: DomainCheck::of(&column.ty, context)?,
            force_not_null: not_null[index],
            force_null: null[index],
        })
    };
    let targets = positions.iter().enumerate().map(target).collect::<Result<Vec<_>>>()?;
    let mut reader =
        Reader { context, table, options, targets: &targets, load, line: 0, skipped: 0, scratch: Default::default() };

    client.start_copy_in(options.format(), positions.len())?;
    let mut source = |data: &mut Vec<u8>| context.interrupt().check().and_then(|()| client.read_copy_data(data));
    match options.style {
        Style::Binary => reader.read_binary(&mut Input::new(&mut source, Encoding::UTF8))?,
        _ => reader.read_lines(&mut Input::new(&mut source, options.encoding))?,
    }
    if reader.skipped > 0 && options.verbosity != Verbosity::Silent {
        let rows = if reader.skipped == 1 { "row was" } else { "rows were" };
        context.notice(format!("{} {rows} skipped due to data type incompatibility", reader.skipped));
    }
    reader.load.finish()
}

struct Target<'a> {
    column: &'a Column,
    domain: Option<DomainCheck>,
    force_not_null: bool,
    force_null: bool,
}

struct Reader<'a> {
    context: &'a Context,
    table: &'a Relation,
    options: &'a Options<'a>,
    targets: &'a [Target<'a>],
    load: Load<'a>,
    line: u64,
    skipped: u64,
    /// For a field's text, and for its value.
    scratch: (Vec<u8>, Vec<u8>),
}

impl Reader<'_> {
    fn locate(&self, error: Error, place: std::fmt::Arguments) -> Error {
        error.with_context(format!("COPY {}, line {}{place}", self.table.name, self.line))
    }

    fn read_lines(&mut self, input: &mut Input) -> Result<()> {
        loop {
            self.line += 1;
            let is_first = self.line == 1;
            let line = input.line(self.options, &mut self.line).and_then(|line| line.map(text::validate).transpose());
            let line = line.map_err(|error| self.locate(error, format_args!("")))?;
            let lacks_header = is_first && matches!(self.options.header, Header::Match);
            let Some(line) = line.or(lacks_header.then_some("")) else { break };
            match (is_first, self.options.header) {
                (true, Header::Present) => {}
                (true, Header::Match) => self.match_header(line).map_err(|error| self.at_line(error, line))?,
                _ => self.read_row(line)?,
            }
        }
        input.skip_rest()
    }

    fn at_line(&self, error: Error, line: &str) -> Error {
        self.locate(error, format_args!(": \"{}\"", shortened(line)))
    }

    fn match_header(&mut self, line: &str) -> Result<()> {
        let (mut fields, mut names) = (Fields::new(line, self.options), Vec::new());
        while let Some(field) = fields.next()? {
            names.push(field.text(self.options, &mut self.scratch.0)?.to_owned());
        }
        if names.len() != self.targets.len() {
            bail!(
                BAD_COPY_FILE_FORMAT,
                "wrong number of fields in header line: got {}, expected {}",
                names.len(),
                self.targets.len()
            );
        }
        let mut pairs = (1..).zip(names.iter().zip(self.targets.iter().map(|target| &target.column.name)));
        if let Some((number, (got, expected))) = pairs.find(|(_, (got, expected))| got != expected) {
            bail!(
                BAD_COPY_FILE_FORMAT,
                "column name mismatch in header line field {number}: got \"{got}\", expected \"{expected}\""
            );
        }
        Ok(())
    }

    fn read_row(&mut self, line: &str) -> Result<()> {
        let mut fields = Fields::new(line, self.options);
        let mut bad_value = None;
        for (index, target) in self.targets.iter().enumerate() {
            let missing = || error!(BAD_COPY_FILE_FORMAT, "missing data for column \"{}\"", target.column.name);
            let field = match fields.next().and_then(|field| field.ok_or_else(missing)) {
                Ok(field) => field,
                Err(_) if bad_value.is_some() => break,
                Err(error) => return Err(self.at_line(error, line)),
            };
            if bad_value.is_none() {
                bad_value = self.read_field(index, &field).err().map(|error| (error, target, field));
            }
        }
        let has_no_fields = line.is_empty() && self.targets.is_empty();
        if !has_no_fields && !matches!(fields.next(), Ok(None)) {
            return Err(self.at_line(error!(BAD_COPY_FILE_FORMAT, "extra data after last expected column"), line));
        }
        let is_kept = bad_value.is_none();
        if let Some((error, target, field)) = bad_value {
            self.skip_row(error, &target.column.name, &field)?;
        }
        self.load.end_row(self.line, line.len(), is_kept)
    }

    #[inline]
    fn read_field(&mut self, index: usize, field: &Field) -> Result<()> {
        let (options, target) = (self.options, &self.targets[index]);
        if options.default == Some(field.raw) {
            return self.load.push_default(index);
        }
        let is_null = field.raw == options.null && !target.force_not_null;
        let text = if is_null { None } else { Some(field.text(options, &mut self.scratch.0)?) };
        let datum = match text.filter(|text| !(target.force_null && field.is_marked && *text == options.null)) {
            Some(text) => {
                io::decode_text(&target.column.ty, target.column.typmod, text, self.context, &mut self.scratch.1)?
            }
            None => Datum::Null,
        };
        target.check_domain(datum, self.context)?;
        self.load.push(index, datum);
        Ok(())
    }

    /// Fails unless the options say that a row with a bad value is passed over.
    fn skip_row(&mut self, mut error: Error, column: &str, field: &Field) -> Result<()> {
        let value = match field.text(self.options, &mut Vec::new()) {
            _ if field.raw == self.options.null => "null input".to_owned(),
            text => format!("\"{}\"", shortened(text.unwrap_or(field.raw))),
        };
        if let Some(limit) = self.options.skips_max.filter(|_| matches!(error.state.class(), "22" | "23" | "42")) {
            self.skipped += 1;
            if self.options.verbosity == Verbosity::Each {
                let line = self.line;
                self.context.notice(format!(
                    "skipping row due to data type incompatibility at line {line} for column \"{column}\": {value}"
                ));
            }
            if self.skipped <= limit {
                return Ok(());
            }
            error = error!(
                INVALID_TEXT_REPRESENTATION,
                "skipped more than REJECT_LIMIT ({limit}) rows due to data type incompatibility"
            );
        }
        Err(self.locate(error, format_args!(", column {column}: {value}")))
    }

    fn read_binary(&mut self, input: &mut Input) -> Result<()> {
        if !input.has(BINARY_SIGNATURE.len())? || input.take(BINARY_SIGNATURE.len())? != BINARY_SIGNATURE {
            bail!(BAD_COPY_FILE_FORMAT, "COPY file signature not recognized");
        } else if u32::from_be_bytes(input.array()?) >> 16 != 0 {
            bail!(BAD_COPY_FILE_FORMAT, "unrecognized critical flags in COPY file header");
        }
        let extension_bytes = u32::from_be_bytes(input.array()?);
        input.take(extension_bytes as usize)?;
        while input.has(2)? {
            self.line += 1;
            let (count, expected) = (i16::from_be_bytes(input.array()?), self.targets.len());
            if count == -1 && input.has(1)? {
                bail!(BAD_COPY_FILE_FORMAT, "received copy data after EOF marker");
            } else if count == -1 {
                break;
            } else if count as usize != expected {
                return Err(self.locate(
                    error!(BAD_COPY_FILE_FORMAT, "row field count is {count}, expected {expected}"),
                    format_args!(""),
                ));
            }
            let mut bytes = 0;
            for (index, target) in self.targets.iter().enumerate() {
                let read = self.read_binary_field(index, input);
                bytes += read.map_err(|error| self.locate(error, format_args!(", column {}", target.column.name)))?;
            }
            self.load.end_row(self.line, bytes, true)?;
        }
        Ok(())
    }

    /// Gives the field's length.
    fn read_binary_field(&mut self, index: usize, input: &mut Input) -> Result<usize> {
        let (target, encoding) = (&self.targets[index], self.context.settings().client_encoding);
        let Column { ty, typmod, .. } = target.column;
        let (length, decoded) = (i32::from_be_bytes(input.array()?), &mut None);
        let datum = match length {
            ..-1 => bail!(BAD_COPY_FILE_FORMAT, "invalid field size"),
            -1 => Datum::Null,
            _ => {
                let mut bytes = input.take(length as usize)?;
                if !encoding.is_utf8() && is_characters(ty, Format::Binary) {
                    bytes = decoded.insert(encoding.decode(bytes)?).as_bytes();
                }
                io::decode_binary(ty, *typmod, bytes, self.context, &mut self.scratch.1)?
            }
        };
        target.check_domain(datum, self.context)?;
        self.load.push(index, datum);
        Ok(length.max(0) as usize)
    }
}

impl Target<'_> {
    #[inline]
    fn check_domain(&self, datum: Datum, context: &Context) -> Result<()> {
        let Some(domain) = &self.domain else { return Ok(()) };
        domain.apply(Arc::new(Vector::constant(datum.to_value(), 1)), context).map(drop)
    }
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(SHOWN_CHARACTERS_MAX) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}
