//! Rows of several pages in one order. Each page's rows are decoded together, and then shuffled into place.

use std::ops::Range;
use std::sync::Arc;

use pgsub_types::{Batch, Result, Value, Vector};
use smallvec::SmallVec;

use super::{Column, Page, Row};
use crate::ColumnId;
use crate::block::Rows;
use crate::cells::{Cells, RowBuffer};

/// Bounds the memory that a chunk pins and decodes to, give or take a page.
const CHUNK_BYTES_MAX: usize = 4 << 20;

/// Consecutive rows of a scan, not yet decoded.
pub struct Chunk {
    parts: Vec<Part>,
    /// For each row, its position among the parts' rows laid end to end; `None` if those are in order.
    order: Option<Vec<u32>>,
    rows: usize,
    bytes: usize,
}

struct Part {
    page: Page,
    rows: Rows,
    /// The rows in the parts before this one.
    start: usize,
}

impl Chunk {
    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn read(&self, columns: &[Column]) -> Result<Batch> {
        if self.rows == 1 {
            return self.row(0).read(columns);
        }
        let mut cells: Vec<Cells> = columns.iter().map(|_| Cells::with_capacity(self.rows)).collect();
        self.append_columns(&columns.iter().map(|column| column.id).collect::<SmallVec<[_; 16]>>(), &mut cells)?;
        Ok(into_batch(cells, columns, self.rows))
    }

    /// The keys, as `Bytes`.
    pub fn keys(&self) -> Vector {
        let mut keys = Cells::with_capacity(self.rows);
        self.append_keys(&mut keys);
        keys.into_vector(&Value::Null)
    }

    /// Narrows the chunk to these rows, so that the other columns are decoded only for rows that passed a filter.
    pub fn select(&self, rows: &[u32]) -> Chunk {
        if self.order.is_none() && rows.is_sorted() {
            let (mut parts, mut start) = (Vec::new(), 0);
            for part in &self.parts {
                let count = rows[start..].partition_point(|&row| (row as usize) < part.start + part.rows.len());
                let list =
                    rows[start..start + count].iter().map(|&row| part.rows.get(row as usize - part.start) as u32);
                if count > 0 {
                    parts.push(Part { page: part.page.clone(), rows: Rows::List(list.collect()), start });
                }
                start += count;
            }
            assert_eq!(start, rows.len(), "a selected row is not in the chunk");
            return Chunk { parts, order: None, rows: rows.len(), bytes: self.bytes };
        }
        let (mut builder, mut renumbered) = (ChunkBuilder::default(), vec![None; self.parts.len()]);
        for (part, row) in rows.iter().map(|&row| self.locate(row as usize)) {
            let number = *renumbered[part].get_or_insert_with(|| builder.next_part());
            builder.push(number, &self.parts[part].page, row..row + 1, false);
        }
        builder.finish()
    }

    /// Adds another chunk's rows after its own.
    pub fn append(&mut self, other: Chunk) {
        let own = self.parts.last().map_or(0, |last| last.start + last.rows.len());
        if self.order.is_some() || other.order.is_some() {
            let order = self.order.get_or_insert_with(|| (0..self.rows as u32).collect());
            order.extend(
                other.order.unwrap_or_else(|| (0..other.rows as u32).collect()).iter().map(|row| row + own as u32),
            );
        }
        for part in other.parts {
            match self.parts.last_mut().filter(|last| last.page.is(&part.page)) {
                Some(last) => last.rows.extend(&part.rows),
                None => {
                    self.bytes += part.page.weight_bytes();
                    self.parts.push(Part { start: own + part.start, ..part });
                }
            }
        }
        self.rows += other.rows;
    }

    /// Whether it pins so much memory that it should grow no more.
    pub fn is_heavy(&self) -> bool {
        self.bytes >= CHUNK_BYTES_MAX
    }

    pub fn row(&self, row: usize) -> Row {
        let (part, row) = self.locate(row);
        Row::new(self.parts[part].page.clone(), row)
    }

    #[inline]
    fn locate(&self, row: usize) -> (usize, usize) {
        let position = self.order.as_ref().map_or(row, |order| order[row] as usize);
        let index = self.parts.partition_point(|part| part.start <= position) - 1;
        (index, self.parts[index].rows.get(position - self.parts[index].start))
    }

    fn append_keys(&self, out: &mut Cells) {
        self.parts.iter().for_each(|part| part.page.append_keys(&part.rows, out));
        if let Some(order) = &self.order {
            out.reorder_tail(order);
        }
    }

    pub(crate) fn append_columns(&self, ids: &[ColumnId], out: &mut [Cells]) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        self.parts.iter().try_for_each(|part| part.page.append_columns(&part.rows, ids, out))?;
        if let Some(order) = &self.order {
            out.iter_mut().for_each(|cells| cells.reorder_tail(order));
        }
        Ok(())
    }

    /// Appends the keys and every column.
    pub(crate) fn append_to(&self, buffer: &mut RowBuffer) -> Result<()> {
        for part in &self.parts {
            part.page.visit_column_ids(&part.rows, &mut |id| _ = buffer.column_mut(id));
        }
        self.append_keys(&mut buffer.keys);
        self.append_columns(&buffer.column_ids, &mut buffer.columns)
    }
}

pub(crate) fn into_batch(cells: Vec<Cells>, columns: &[Column], rows: usize) -> Batch {
    let vectors = cells.into_iter().zip(columns).map(|(cells, column)| Arc::new(cells.into_vector(&column.missing)));
    Batch::new(vectors.collect(), rows)
}

struct Span {
    part: u32,
    rows: Range<u32>,
}

#[derive(Default)]
pub(crate) struct ChunkBuilder {
    pages: Vec<Page>,
    spans: Vec<Span>,
    rows: usize,
    bytes: usize,
}

impl ChunkBuilder {
    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn is_heavy(&self) -> bool {
        self.bytes >= CHUNK_BYTES_MAX
    }

    /// How often the rows switch pages, beyond moving from each to the next.
    pub fn detours(&self) -> usize {
        self.spans.len() - self.pages.len()
    }

    /// The number under which to push a page that is new to the chunk.
    #[inline]
    pub fn next_part(&self) -> u32 {
        self.pages.len() as u32
    }

    #[inline]
    pub fn push(&mut self, part: u32, page: &Page, rows: Range<usize>, backward: bool) {
        if part == self.next_part() {
            self.bytes += page.weight_bytes();
            self.pages.push(page.clone());
        }
        self.rows += rows.len();
        let rows = rows.start as u32..rows.end as u32;
        if backward {
            return self.spans.extend(rows.rev().map(|row| Span { part, rows: row..row + 1 }));
        }
        match self.spans.last_mut() {
            Some(last) if last.part == part && last.rows.end == rows.start => last.rows.end = rows.end,
            _ => self.spans.push(Span { part, rows }),
        }
    }

    /// Adds one row, as a new part unless its page is among the last few.
    pub fn push_row(&mut self, page: &Page, row: usize) {
        let recent = (0..self.pages.len()).rev().take(4).find(|&part| self.pages[part].is(page));
        self.push(recent.map_or(self.next_part(), |part| part as u32), page, row..row + 1, false);
    }

    /// Leaves the builder empty.
    pub fn finish(&mut self) -> Chunk {
        let mut counts: SmallVec<[usize; 8]> = smallvec::smallvec![0; self.pages.len()];
        self.spans.iter().for_each(|span| counts[span.part as usize] += span.rows.len());
        let is_dense = self.detours() == 0;
        let (mut parts, mut start) = (Vec::with_capacity(counts.len()), 0);
        for ((page, &count), span) in self.pages.drain(..).zip(&counts).zip(&self.spans) {
            let rows = match is_dense {
                true => Rows::Range(span.rows.start as usize..span.rows.end as usize),
                false => Rows::List(Vec::with_capacity(count)),
            };
            parts.push(Part { page, rows, start });
            start += count;
        }
        let mut order = (!self.spans.is_sorted_by_key(|span| span.part)).then(|| Vec::with_capacity(self.rows));
        for span in self.spans.drain(..) {
            if let Part { rows: Rows::List(list), start, .. } = &mut parts[span.part as usize] {
                if let Some(order) = &mut order {
                    let position = (*start + list.len()) as u32;
                    order.extend(position..position + span.rows.len() as u32);
                }
                list.extend(span.rows);
            }
        }
        Chunk { parts, order, rows: std::mem::take(&mut self.rows), bytes: std::mem::take(&mut self.bytes) }
    }
}
