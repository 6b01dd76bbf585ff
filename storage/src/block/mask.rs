//! Which columns a reader will ask for.

use crate::ColumnId;

/// Some columns and perhaps a few more, since ids that are equal modulo 64 go together. By default, all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ColumnMask(u64);

impl ColumnMask {
    pub const ALL: ColumnMask = ColumnMask(u64::MAX);
    pub const NONE: ColumnMask = ColumnMask(0);

    #[inline]
    pub(crate) fn of(id: ColumnId) -> ColumnMask {
        ColumnMask(1 << (id % u64::BITS))
    }

    #[inline]
    pub(crate) fn has(self, id: ColumnId) -> bool {
        self.has_all(ColumnMask::of(id))
    }

    #[inline]
    pub(crate) fn has_all(self, other: ColumnMask) -> bool {
        other.0 & !self.0 == 0
    }

    pub(crate) fn with(self, other: ColumnMask) -> ColumnMask {
        ColumnMask(self.0 | other.0)
    }
}

impl Default for ColumnMask {
    fn default() -> Self {
        ColumnMask::ALL
    }
}

impl FromIterator<ColumnId> for ColumnMask {
    fn from_iter<I: IntoIterator<Item = ColumnId>>(ids: I) -> Self {
        ids.into_iter().map(ColumnMask::of).fold(ColumnMask::NONE, ColumnMask::with)
    }
}
