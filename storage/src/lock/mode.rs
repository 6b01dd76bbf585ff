//! Lock modes, and which of them conflict.

/// PostgreSQL's table lock modes. Advisory locks use `Share` and `Exclusive`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum LockMode {
    AccessShare,
    RowShare,
    RowExclusive,
    ShareUpdateExclusive,
    Share,
    ShareRowExclusive,
    Exclusive,
    AccessExclusive,
}

/// PostgreSQL's four, and two that also tell a check for duplicates that the row is changing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RowLockMode {
    KeyShare,
    Share,
    NoKeyUpdate,
    /// As strong as `NoKeyUpdate`.
    Write,
    Update,
    /// As strong as `Update`.
    KeyWrite,
}

/// A mode of either kind.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Mode {
    pub bit: Modes,
    pub conflicts: Modes,
}

/// A set of modes, one bit each.
pub(super) type Modes = u8;

impl LockMode {
    pub(super) const ALL: [LockMode; 8] = [
        Self::AccessShare,
        Self::RowShare,
        Self::RowExclusive,
        Self::ShareUpdateExclusive,
        Self::Share,
        Self::ShareRowExclusive,
        Self::Exclusive,
        Self::AccessExclusive,
    ];

    pub(super) fn bit(self) -> Modes {
        1 << self as u8
    }

    /// The leftmost bit is `AccessExclusive`.
    fn conflicts(self) -> Modes {
        match self {
            Self::AccessShare => 0b1000_0000,
            Self::RowShare => 0b1100_0000,
            Self::RowExclusive => 0b1111_0000,
            Self::ShareUpdateExclusive => 0b1111_1000,
            Self::Share => 0b1110_1100,
            Self::ShareRowExclusive => 0b1111_1100,
            Self::Exclusive => 0b1111_1110,
            Self::AccessExclusive => 0b1111_1111,
        }
    }
}

impl From<LockMode> for Mode {
    fn from(mode: LockMode) -> Mode {
        Mode { bit: mode.bit(), conflicts: mode.conflicts() }
    }
}

impl From<RowLockMode> for Mode {
    /// The leftmost bit is `KeyWrite`.
    fn from(mode: RowLockMode) -> Mode {
        let conflicts = match mode {
            RowLockMode::KeyShare => 0b11_0000,
            RowLockMode::Share => 0b11_1100,
            RowLockMode::NoKeyUpdate | RowLockMode::Write => 0b11_1110,
            RowLockMode::Update | RowLockMode::KeyWrite => 0b11_1111,
        };
        Mode { bit: 1 << mode as u8, conflicts }
    }
}

impl Mode {
    /// Of a row: waited for, but never held.
    pub const UNWRITTEN: Mode =
        Mode { bit: 1 << 7, conflicts: 1 << RowLockMode::Write as u8 | 1 << RowLockMode::KeyWrite as u8 };
}
