//! One window call over whole, sorted partitions.

use pgsub_functions::{Accumulator, Call};
use pgsub_planner::plan::{FrameBound, FrameExclusion, SortKey, WindowCall};
use pgsub_types::{Datum, Error, Result, Vector, VectorBuilder, bail};

use super::aggregate::Framed;
use super::frame::{Frames, Offset, check_offsets};

/// A call's expressions, evaluated for every row.
pub(super) struct Arguments<'a> {
    pub args: &'a [&'a Vector],
    pub filter: Option<&'a Vector>,
    /// Of the frame's start and end.
    pub offsets: [Option<&'a Offset<'a>>; 2],
}

/// What a running call needs of its partition's earlier rows.
#[derive(Default)]
pub(super) struct Earlier {
    rows: usize,
    groups: usize,
    states: Option<Box<dyn Accumulator>>,
}

/// Whether it can go on from [`Earlier`] at any group of peers.
pub(super) fn is_running(window: &WindowCall) -> bool {
    let (function, frame) = (window.callee.function, &window.frame);
    let only_grows = matches!(
        (&frame.start, &frame.end, frame.exclusion),
        (FrameBound::Unbounded, FrameBound::CurrentRow, FrameExclusion::NoOthers)
    );
    if function.as_aggregate().is_some() {
        only_grows
    } else {
        matches!(function.name, "row_number" | "rank" | "dense_rank")
    }
}

/// Each of `partitions` lists the first row of each group of peers, then the row after its last. The first goes on from
/// `earlier`, which is left as the last one ends.
pub(super) fn evaluate<'p>(
    window: &WindowCall,
    order: &[SortKey],
    call: &Call,
    Arguments { args, filter, offsets }: Arguments,
    partitions: impl Iterator<Item = &'p [usize]>,
    earlier: &mut Earlier,
) -> Result<Vector> {
    check_offsets(&window.frame, offsets)?;
    let (function, mut out) = (window.callee.function, VectorBuilder::new());
    let mut aggregate = Framed::new(function, call, args, filter, earlier.states.take());
    for (number, peers) in partitions.enumerate() {
        if number > 0 {
            *earlier = Earlier::default();
        }
        let frames = Frames { frame: &window.frame, offsets, order: order.first(), peers };
        match (&mut aggregate, function.name) {
            (Some(aggregate), _) => aggregate.run(&frames, earlier.rows > 0, &mut out)?,
            (_, "first_value" | "last_value" | "nth_value") => pick(function.name, args, &frames, &mut out)?,
            (_, "lag") => shift(-1, args, peers, &mut out),
            (_, "lead") => shift(1, args, peers, &mut out),
            (_, "ntile") => tiles(args[0], peers, &mut out)?,
            (_, name) => ranks(name, peers, earlier, &mut out)?,
        }
        earlier.rows += rows_of(peers).len();
        earlier.groups += peers.len() - 1;
    }
    earlier.states = aggregate.map(Framed::into_states);
    Ok(out.finish())
}

fn rows_of(peers: &[usize]) -> std::ops::Range<usize> {
    peers[0]..peers[peers.len() - 1]
}

fn ranks(name: &str, peers: &[usize], earlier: &Earlier, out: &mut VectorBuilder) -> Result<()> {
    let (first, rows) = (peers[0], rows_of(peers).len());
    if name == "row_number" {
        (1..=rows).for_each(|number| out.push(Datum::Int((earlier.rows + number) as i64)));
        return Ok(());
    }
    // Of a group's number, the rows before it, the rows up to its end, and all rows.
    let rank: fn(usize, usize, usize, usize) -> Datum<'static> = match name {
        "rank" => |_, before, _, _| Datum::Int(before as i64 + 1),
        "dense_rank" => |group, _, _, _| Datum::Int(group as i64 + 1),
        "percent_rank" => |_, before, _, rows| Datum::Float(before as f64 / (rows - 1).max(1) as f64),
        "cume_dist" => |_, _, through, rows| Datum::Float(through as f64 / rows as f64),
        _ => return Err(Error::unsupported(format!("the window function {name}"))),
    };
    for (group, ends) in peers.windows(2).enumerate() {
        let rank = rank(earlier.groups + group, earlier.rows + ends[0] - first, ends[1] - first, rows);
        (ends[0]..ends[1]).for_each(|_| out.push(rank));
    }
    Ok(())
}

/// As in PostgreSQL, the first count that is not null holds for the partition's remaining rows.
fn tiles(counts: &Vector, peers: &[usize], out: &mut VectorBuilder) -> Result<()> {
    let rows = rows_of(peers);
    let skipped = rows.clone().take_while(|row| counts.is_null(*row)).count();
    (0..skipped).for_each(|_| out.push_null());
    if skipped == rows.len() {
        return Ok(());
    }
    let count @ 1.. = counts.get(rows.start + skipped).int().max(0) as usize else {
        bail!(INVALID_ARGUMENT_FOR_NTILE_FUNCTION, "argument of ntile must be greater than zero");
    };
    let (size, larger) = (rows.len() / count, rows.len() % count);
    for row in 0..rows.len() - skipped {
        let tile = if row < larger * (size + 1) { row / (size + 1) } else { (row - larger) / size };
        out.push(Datum::Int(tile as i64 + 1));
    }
    Ok(())
}

fn shift(direction: i64, args: &[&Vector], peers: &[usize], out: &mut VectorBuilder) {
    let rows = rows_of(peers);
    for row in rows.clone() {
        let Datum::Int(distance) = args.get(1).map_or(Datum::Int(1), |distances| distances.get(row)) else {
            out.push_null();
            continue;
        };
        out.push(match usize::try_from(row as i64 + direction * distance).ok().filter(|at| rows.contains(at)) {
            Some(at) => args[0].get(at),
            None => args.get(2).map_or(Datum::Null, |defaults| defaults.get(row)),
        });
    }
}

fn pick(name: &str, args: &[&Vector], frames: &Frames, out: &mut VectorBuilder) -> Result<()> {
    let is_last = name == "last_value";
    frames.for_each(|row, [head, kept, tail]| {
        let mut rows = head.clone().chain(kept.clone()).chain(tail.clone());
        let picked = match args.get(1).map_or(Datum::Int(1), |places| places.get(row)) {
            _ if is_last => rows.next_back(),
            Datum::Int(place @ 1..) => rows.nth(place as usize - 1),
            Datum::Null => None,
            _ => bail!(INVALID_ARGUMENT_FOR_NTH_VALUE_FUNCTION, "argument of nth_value must be greater than zero"),
        };
        out.push(picked.map_or(Datum::Null, |at| args[0].get(at)));
        Ok(())
    })
}
