//! Writes messages for a client, one after another, into one buffer.

use pgsub_engine::{Format, Notification, ResultColumn, TransactionStatus, write_value};
use pgsub_types::{Batch, Encoding, Env, Error, Result, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    Fatal,
    Error,
    Notice(pgsub_engine::Level),
}

#[derive(Default)]
pub struct Output {
    pub bytes: Vec<u8>,
    pub encoding: Encoding,
}

impl Output {
    #[inline]
    fn open(&mut self, tag: u8) -> usize {
        self.bytes.extend_from_slice(&[tag, 0, 0, 0, 0]);
        self.bytes.len() - 4
    }

    #[inline]
    fn close(&mut self, start: usize) {
        let length = (self.bytes.len() - start) as u32;
        self.bytes[start..start + 4].copy_from_slice(&length.to_be_bytes());
    }

    fn message(&mut self, tag: u8, body: impl FnOnce(&mut Self)) {
        let start = self.open(tag);
        body(self);
        self.close(start);
    }

    fn u16(&mut self, value: u16) {
        self.bytes.extend_from_slice(&value.to_be_bytes());
    }

    fn u32(&mut self, value: u32) {
        self.bytes.extend_from_slice(&value.to_be_bytes());
    }

    /// Names and messages must get through, so what the client's encoding lacks is replaced.
    fn string(&mut self, text: &str) {
        if text.bytes().all(|byte| matches!(byte, 1..0x80)) {
            self.bytes.extend_from_slice(text.as_bytes());
        } else {
            text.split('\0').for_each(|part| self.bytes.extend_from_slice(&self.encoding.encode_lossy(part)));
        }
        self.bytes.push(0);
    }

    pub fn raw(&mut self, tag: u8, body: &[u8]) {
        self.message(tag, |out| out.bytes.extend_from_slice(body));
    }

    pub fn parse_complete(&mut self) {
        self.raw(b'1', &[]);
    }

    pub fn bind_complete(&mut self) {
        self.raw(b'2', &[]);
    }

    pub fn close_complete(&mut self) {
        self.raw(b'3', &[]);
    }

    pub fn no_data(&mut self) {
        self.raw(b'n', &[]);
    }

    pub fn portal_suspended(&mut self) {
        self.raw(b's', &[]);
    }

    pub fn empty_query(&mut self) {
        self.raw(b'I', &[]);
    }

    pub fn authentication(&mut self, request: u32, data: &[u8]) {
        self.message(b'R', |out| {
            out.u32(request);
            out.bytes.extend_from_slice(data);
        });
    }

    pub fn negotiate_protocol(&mut self, version: u32, unknown_options: &[String]) {
        self.message(b'v', |out| {
            out.u32(version);
            out.u32(unknown_options.len() as u32);
            unknown_options.iter().for_each(|option| out.string(option));
        });
    }

    pub fn backend_key(&mut self, pid: u32, key: &[u8]) {
        self.message(b'K', |out| {
            out.u32(pid);
            out.bytes.extend_from_slice(key);
        });
    }

    pub fn parameter_status(&mut self, name: &str, value: &str) {
        self.message(b'S', |out| {
            out.string(name);
            out.string(value);
        });
    }

    pub fn ready_for_query(&mut self, status: TransactionStatus) {
        let status = match status {
            TransactionStatus::Idle => b'I',
            TransactionStatus::InBlock => b'T',
            TransactionStatus::Failed => b'E',
        };
        self.raw(b'Z', &[status]);
    }

    pub fn command_complete(&mut self, command: &str, rows: Option<u64>) {
        self.message(b'C', |out| {
            out.bytes.extend_from_slice(command.as_bytes());
            if let Some(rows) = rows {
                out.bytes.push(b' ');
                out.bytes.extend_from_slice(itoa::Buffer::new().format(rows).as_bytes());
            }
            out.bytes.push(0);
        });
    }

    pub fn notification(&mut self, notification: &Notification) {
        self.message(b'A', |out| {
            out.u32(notification.sender);
            out.string(&notification.channel);
            out.string(&notification.payload);
        });
    }

    pub fn parameter_description(&mut self, types: &[Type]) {
        self.message(b't', |out| {
            out.u16(types.len() as u16);
            types.iter().for_each(|ty| out.u32(ty.oid()));
        });
    }

    pub fn row_description(&mut self, columns: &[ResultColumn], formats: &[Format]) {
        self.message(b'T', |out| {
            out.u16(columns.len() as u16);
            for (index, column) in columns.iter().enumerate() {
                // Clients are told a domain's base type.
                let (mut ty, mut typmod) = (&column.ty, column.typmod);
                while let Some(base) = ty.domain_base() {
                    (ty, typmod) = base;
                }
                let (table, number) = column.origin.unwrap_or_default();
                out.string(&column.name);
                out.u32(table);
                out.u16(number as u16);
                out.u32(ty.oid());
                out.u16(ty.length() as u16);
                out.u32(typmod as u32);
                out.u16(Format::nth(formats, index) as u16);
            }
        });
    }

    /// A value that cannot be written leaves no part of its row behind.
    pub fn data_row(
        &mut self,
        columns: &[ResultColumn],
        formats: &[Format],
        batch: &Batch,
        row: usize,
        env: &dyn Env,
    ) -> Result<()> {
        let start = self.open(b'D');
        self.u16(columns.len() as u16);
        for (index, (column, vector)) in columns.iter().zip(&batch.columns).enumerate() {
            let format = Format::nth(formats, index);
            if let Err(error) = write_value(&column.ty, vector.get(row), format, self.encoding, env, &mut self.bytes) {
                self.bytes.truncate(start - 1);
                return Err(error);
            }
        }
        self.close(start);
        Ok(())
    }

    pub fn copy_response(&mut self, tag: u8, format: Format, columns: usize) {
        self.message(tag, |out| {
            out.bytes.push(format as u8);
            out.u16(columns as u16);
            (0..columns).for_each(|_| out.u16(format as u16));
        });
    }

    /// `query` is the text that the error's position points into.
    pub fn report(&mut self, severity: Severity, error: &Error, query: &str) {
        let (tag, severity) = match severity {
            Severity::Fatal => (b'E', "FATAL"),
            Severity::Error => (b'E', "ERROR"),
            Severity::Notice(level) => (b'N', level.name()),
        };
        let position = error.position.and_then(|offset| query.get(..offset));
        let position = position.map(|before| (before.chars().count() + 1).to_string());
        let fields = [
            (b'S', Some(severity)),
            (b'V', Some(severity)),
            (b'C', Some(error.state.code())),
            (b'M', Some(error.message.as_str())),
            (b'D', error.detail.as_deref()),
            (b'H', error.hint.as_deref()),
            (b'P', position.as_deref()),
            (b'W', error.context.as_deref()),
            (b's', error.schema.as_deref()),
            (b't', error.table.as_deref()),
            (b'c', error.column.as_deref()),
            (b'd', error.data_type.as_deref()),
            (b'n', error.constraint.as_deref()),
            (b'R', error.routine),
        ];
        self.message(tag, |out| {
            for (code, value) in fields {
                if let Some(value) = value {
                    out.bytes.push(code);
                    out.string(value);
                }
            }
            out.bytes.push(0);
        });
    }
}
