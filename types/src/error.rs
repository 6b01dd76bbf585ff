//! An error as PostgreSQL reports it: a SQLSTATE, a message, and optional fields.

use std::{fmt, io, ops};

use crate::SqlState;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Boxed, so that a `Result` stays small on the paths that succeed. Notices use it too.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<ErrorFields>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ErrorFields {
    pub state: SqlState,
    pub message: String,
    pub detail: Option<String>,
    pub hint: Option<String>,
    pub context: Option<String>,
    /// A byte offset into the query text.
    pub position: Option<usize>,
    pub schema: Option<String>,
    pub table: Option<String>,
    pub column: Option<String>,
    pub data_type: Option<String>,
    pub constraint: Option<String>,
    /// Some drivers recognise an error by the PostgreSQL routine that raises it.
    pub routine: Option<&'static str>,
}

/// `error!(DIVISION_BY_ZERO, "format {x}")`
#[macro_export]
macro_rules! error {
    ($state:ident, $($message:tt)+) => {
        $crate::Error::formatted($crate::SqlState::$state, format_args!($($message)+))
    };
}

/// `return Err(error!(..))`
#[macro_export]
macro_rules! bail {
    ($($arguments:tt)+) => {
        return Err($crate::error!($($arguments)+))
    };
}

impl Error {
    #[cold]
    pub fn new(state: SqlState, message: impl Into<String>) -> Self {
        Error(Box::new(ErrorFields {
            state,
            message: message.into(),
            detail: None,
            hint: None,
            context: None,
            position: None,
            schema: None,
            table: None,
            column: None,
            data_type: None,
            constraint: None,
            routine: None,
        }))
    }

    #[cold]
    #[inline(never)]
    pub fn formatted(state: SqlState, message: fmt::Arguments<'_>) -> Self {
        Error::new(state, fmt::format(message))
    }

    /// `0A000`, naming what pgsub has not built.
    pub fn unsupported(feature: impl fmt::Display) -> Self {
        error!(FEATURE_NOT_SUPPORTED, "{feature} is not supported")
    }

    pub fn internal(message: impl fmt::Display) -> Self {
        error!(INTERNAL_ERROR, "{message}")
    }

    pub fn with_detail(mut self, detail: impl Into<String>) -> Self {
        self.detail = Some(detail.into());
        self
    }

    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Adds a line of context; the innermost comes first.
    pub fn with_context(mut self, line: impl Into<String>) -> Self {
        self.context = Some(match self.context.take() {
            Some(inner) => format!("{inner}\n{}", line.into()),
            None => line.into(),
        });
        self
    }

    /// Points at a byte offset in the query, unless the error already points somewhere.
    pub fn at(mut self, position: usize) -> Self {
        self.position.get_or_insert(position);
        self
    }

    /// For an error in text other than the client's query, which a position would be taken to point into.
    pub fn without_position(mut self) -> Self {
        self.position = None;
        self
    }

    pub fn with_table(mut self, schema: impl Into<String>, table: impl Into<String>) -> Self {
        self.schema = Some(schema.into());
        self.table = Some(table.into());
        self
    }

    pub fn with_column(mut self, column: impl Into<String>) -> Self {
        self.column = Some(column.into());
        self
    }

    pub fn with_constraint(mut self, constraint: impl Into<String>) -> Self {
        self.constraint = Some(constraint.into());
        self
    }
}

impl ops::Deref for Error {
    type Target = ErrorFields;

    fn deref(&self) -> &ErrorFields {
        &self.0
    }
}

impl ops::DerefMut for Error {
    fn deref_mut(&mut self) -> &mut ErrorFields {
        &mut self.0
    }
}

/// The message; with `{:#}`, the detail, hint and context too.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        if f.alternate() {
            for (label, field) in [("DETAIL", &self.detail), ("HINT", &self.hint), ("CONTEXT", &self.context)] {
                if let Some(text) = field {
                    write!(f, "\n{label}: {text}")?;
                }
            }
        }
        Ok(())
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let state = match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => SqlState::DISK_FULL,
            _ => SqlState::IO_ERROR,
        };
        Error::new(state, error.to_string())
    }
}
