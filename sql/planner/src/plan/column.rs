//! The columns of a query, by id.

use std::ops::Index;

use pgsub_types::Type;
use smallvec::SmallVec;

use super::Expr;

/// Names one column for a whole query, subqueries included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ColumnId(pub u32);

#[derive(Clone, Debug)]
pub struct ColumnInfo {
    /// Shown by `EXPLAIN`; may be empty.
    pub name: String,
    pub ty: Type,
}

/// Hands out the ids of a query's columns.
#[derive(Clone, Debug, Default)]
pub struct Columns(Vec<ColumnInfo>);

impl Columns {
    pub fn add(&mut self, name: impl Into<String>, ty: Type) -> ColumnId {
        let id = self.next_id();
        self.0.push(ColumnInfo { name: name.into(), ty });
        id
    }

    /// No column has this id, or any above it.
    pub fn next_id(&self) -> ColumnId {
        ColumnId(self.0.len() as u32)
    }

    /// A new column with the name and type of another.
    pub fn add_like(&mut self, other: ColumnId) -> ColumnId {
        let ColumnInfo { name, ty } = self[other].clone();
        self.add(name, ty)
    }

    pub fn reference(&self, id: ColumnId) -> Expr {
        Expr::column(id, self[id].ty.clone())
    }
}

impl Index<ColumnId> for Columns {
    type Output = ColumnInfo;

    fn index(&self, id: ColumnId) -> &ColumnInfo {
        &self.0[id.0 as usize]
    }
}

/// A set of columns, one bit each.
#[derive(Clone, Debug, Default)]
pub struct ColumnSet(SmallVec<[u64; 2]>);

impl ColumnSet {
    pub fn insert(&mut self, id: ColumnId) {
        let word = id.0 as usize / 64;
        if word >= self.0.len() {
            self.0.resize(word + 1, 0);
        }
        self.0[word] |= 1 << (id.0 % 64);
    }

    pub fn remove(&mut self, id: ColumnId) {
        if let Some(word) = self.0.get_mut(id.0 as usize / 64) {
            *word &= !(1 << (id.0 % 64));
        }
    }

    pub fn contains(&self, id: ColumnId) -> bool {
        self.word(id.0 as usize / 64) & (1 << (id.0 % 64)) != 0
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|word| *word == 0)
    }

    pub fn add_all(&mut self, other: &Self) {
        if other.0.len() > self.0.len() {
            self.0.resize(other.0.len(), 0);
        }
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word |= other);
    }

    pub fn remove_all(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word &= !other);
    }

    pub fn intersects(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).any(|(word, other)| word & other != 0)
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        self.0.iter().enumerate().all(|(index, word)| word & !other.word(index) == 0)
    }

    pub fn iter(&self) -> impl Iterator<Item = ColumnId> + '_ {
        self.0.iter().enumerate().flat_map(|(index, &word)| {
            let rest = std::iter::successors(Some(word), |word| Some(word & word.wrapping_sub(1)));
            rest.take_while(|word| *word != 0).map(move |word| ColumnId(index as u32 * 64 + word.trailing_zeros()))
        })
    }

    fn word(&self, index: usize) -> u64 {
        self.0.get(index).copied().unwrap_or(0)
    }
}

impl Extend<ColumnId> for ColumnSet {
    fn extend<I: IntoIterator<Item = ColumnId>>(&mut self, ids: I) {
        ids.into_iter().for_each(|id| self.insert(id));
    }
}

impl FromIterator<ColumnId> for ColumnSet {
    fn from_iter<I: IntoIterator<Item = ColumnId>>(ids: I) -> Self {
        let mut set = Self::default();
        set.extend(ids);
        set
    }
}
