//! Where a session's answers go. The server implements these traits on a socket.

use std::borrow::Cow;

use pgsub_types::{Batch, Encoding, Env, Error, NO_TYPMOD, Oid, Result, Type, Typmod};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Text = 0,
    Binary = 1,
}

impl Format {
    /// The protocol's rule for a list of formats: none means text, and one stands for all.
    #[inline]
    pub fn nth(formats: &[Format], index: usize) -> Format {
        formats.get(index).or(formats.first()).copied().unwrap_or_default()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ResultColumn {
    pub name: String,
    pub ty: Type,
    pub typmod: Typmod,
    /// The table and column number that it comes straight from.
    pub origin: Option<(Oid, i16)>,
}

impl ResultColumn {
    pub fn new(name: &str, ty: Type) -> Self {
        ResultColumn { name: name.to_owned(), ty, typmod: NO_TYPMOD, origin: None }
    }
}

/// How a statement ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CommandTag {
    /// There was no statement.
    Empty,
    /// The row limit was reached.
    Suspended,
    Done(Cow<'static, str>),
    Counted(&'static str, u64),
}

impl CommandTag {
    pub fn new(command: impl Into<Cow<'static, str>>) -> Self {
        CommandTag::Done(command.into())
    }

    pub fn rows(command: &'static str, rows: u64) -> Self {
        CommandTag::Counted(command, rows)
    }
}

/// The values of `client_min_messages`, in rising order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Debug,
    Log,
    /// Always sent.
    Info,
    Notice,
    Warning,
    Error,
}

impl Level {
    pub fn name(self) -> &'static str {
        ["DEBUG", "LOG", "INFO", "NOTICE", "WARNING", "ERROR"][self as usize]
    }

    pub fn named(name: &str) -> Option<Level> {
        let all = [Self::Debug, Self::Log, Self::Info, Self::Notice, Self::Warning, Self::Error];
        all.into_iter().find(|level| level.name().eq_ignore_ascii_case(name))
    }
}

pub struct Notice {
    pub level: Level,
    pub report: Error,
}

pub trait Client {
    fn set_encoding(&mut self, encoding: Encoding);

    fn describe_rows(&mut self, columns: &[ResultColumn], formats: &[Format]);

    fn send_rows(&mut self, columns: &[ResultColumn], formats: &[Format], batch: &Batch, env: &dyn Env) -> Result<()>;

    fn complete(&mut self, tag: &CommandTag);

    fn start_copy_in(&mut self, format: Format, columns: usize) -> Result<()>;

    /// Replaces `data` with the next piece, or gives `false` at the end.
    fn read_copy_data(&mut self, data: &mut Vec<u8>) -> Result<bool>;

    fn start_copy_out(&mut self, format: Format, columns: usize);

    fn send_copy_data(&mut self, data: &[u8]) -> Result<()>;

    fn end_copy_out(&mut self);
}

/// Wakes a session that is waiting for its client.
pub trait Waker: Send + Sync {
    /// It has a notification to pass on.
    fn notify(&self);

    /// It must end.
    fn terminate(&self);
}
