//! Slots and the log's position, from SQL.

use pgsub_engine::Context;
use pgsub_engine::change_log::{HeldSlot, SlotOptions};
use pgsub_functions::{Call, Registry, Rows, rows};
use pgsub_planner::parse::NamedOption;
use pgsub_types::array::Array;
use pgsub_types::{Datum, Lsn, Result, Value, VectorBuilder, bail, error};

use super::check_plugin;
use super::output::{Output, split_frame, xid};

/// Of the log, read at a time.
const BATCH_BYTES: usize = 64 << 10;

pub(super) fn register(r: &mut Registry) {
    for name in ["pg_current_wal_lsn", "pg_current_wal_insert_lsn", "pg_current_wal_flush_lsn"] {
        r.scalar(&format!("{name}() -> pg_lsn"), |call, _| {
            call.state::<Context>()?.engine().durable_head().map(Value::from)
        })
        .volatile();
    }
    let create = "pg_create_logical_replication_slot(slot_name name, plugin name, temporary bool = false, \
        twophase bool = false, failover bool = false) -> (slot_name name, lsn pg_lsn)";
    r.set(create, |call, args| {
        let (context, name) = (privileged(call)?, args[0].text());
        check_plugin(args[1].text())?;
        let options = SlotOptions { temporary: args[2].bool(), two_phase: args[3].bool(), failover: args[4].bool() };
        let (position, _) = context.engine().slots().create(context, name, options)?;
        Ok(rows::tuples([[name.into(), position.into()]]))
    })
    .volatile();
    r.scalar("pg_drop_replication_slot(name) -> void", |call, args| {
        let context = privileged(call)?;
        context.engine().slots().remove(context, args[0].text(), false).map(|()| "".into())
    })
    .volatile();
    r.set("pg_replication_slot_advance(slot_name name, upto_lsn pg_lsn) -> (slot_name name, end_lsn pg_lsn)", advance)
        .volatile();
    let signature = |verb: &str| {
        format!(
            "pg_logical_slot_{verb}_binary_changes(slot_name name, upto_lsn pg_lsn, upto_nchanges int4, \
             VARIADIC options text[] = '{{}}') -> (lsn pg_lsn, xid xid, data bytea)"
        )
    };
    r.set(&signature("peek"), |call, args| Changes::start(privileged(call)?, args, false)).volatile().lax();
    r.set(&signature("get"), |call, args| Changes::start(privileged(call)?, args, true)).volatile().lax();
}

fn privileged<'a>(call: &'a Call<'_>) -> Result<&'a Context> {
    let context: &Context = call.state()?;
    if !context.catalog().role(context.user()).is_some_and(|role| role.replication || role.superuser) {
        return Err(error!(INSUFFICIENT_PRIVILEGE, "permission denied to use replication slots")
            .with_detail("Only roles with the REPLICATION attribute may use replication slots."));
    }
    Ok(context)
}

fn advance(call: &Call<'_>, args: &[Datum<'_>]) -> Result<Box<dyn Rows>> {
    let (context, name, target) = (privileged(call)?, args[0].text(), Lsn(args[1].int().cast_unsigned()));
    let slot = context.engine().slots().hold(context, name, false)?;
    let (_, least) = slot.read(context, Lsn(0))?;
    if target < least {
        bail!(OBJECT_NOT_IN_PREREQUISITE_STATE, "cannot advance replication slot to {target}, minimum is {least}");
    }
    slot.confirm(target);
    slot.change(|_| {})?;
    Ok(rows::tuples([[name.into(), slot.state().confirmed.into()]]))
}

/// A slot's messages as rows, up to the end of the transaction in which a limit is reached.
struct Changes {
    context: Context,
    /// `None` after the last row.
    slot: Option<HeldSlot>,
    consumes: bool,
    output: Output,
    up_to: Lsn,
    rows_left: usize,
    frames: Vec<u8>,
    unread: usize,
    xid: u32,
}

impl Changes {
    fn start(context: &Context, args: &[Datum<'_>], consumes: bool) -> Result<Box<dyn Rows>> {
        let (Some(name), Some(options)) = (args[0].non_null(), args[3].non_null()) else {
            bail!(NULL_VALUE_NOT_ALLOWED, "slot name and options must not be null");
        };
        let options: Vec<_> = Array::new(options.bytes()).iter().map(|word| word.non_null().map(Datum::text)).collect();
        let options = options.chunks(2).map(|pair| match pair {
            [Some(name), Some(value)] => {
                Ok(NamedOption { name: (*name).into(), value: Some((*value).into()), position: 0 })
            }
            [_] => bail!(FEATURE_NOT_SUPPORTED, "array must have even number of elements"),
            _ => bail!(FEATURE_NOT_SUPPORTED, "array must not contain nulls"),
        });
        let slot = context.engine().slots().hold(context, name.text(), false)?;
        let mut output = Output::new(context, &slot, Lsn(0), &options.collect::<Result<Vec<_>>>()?)?;
        output.log.extend()?;
        let up_to = Lsn(args[1].non_null().map_or(u64::MAX, |position| position.int().cast_unsigned()));
        let rows_left = args[2].non_null().and_then(|rows| usize::try_from(rows.int()).ok()).filter(|rows| *rows > 0);
        let (context, slot, rows_left) = (context.clone(), Some(slot), rows_left.unwrap_or(usize::MAX));
        Ok(Box::new(Changes {
            context,
            slot,
            consumes,
            output,
            up_to,
            rows_left,
            frames: Vec::new(),
            unread: 0,
            xid: 0,
        }))
    }

    fn finish(&mut self, position: Lsn) -> Result<()> {
        let Some(slot) = self.slot.take().filter(|_| self.consumes) else { return Ok(()) };
        slot.confirm(position);
        slot.change(|_| {})
    }
}

impl Rows for Changes {
    fn fill(&mut self, columns: &mut [VectorBuilder], max_rows: usize) -> Result<usize> {
        let mut count = 0;
        while count < max_rows && self.slot.is_some() {
            let Some((position, message, rest)) = split_frame(&self.frames[self.unread..]) else {
                self.context.interrupt().check()?;
                (self.frames, self.unread) = (Vec::new(), 0);
                if !self.output.fill(&self.context, &mut self.frames, BATCH_BYTES)? && self.frames.is_empty() {
                    self.finish(self.output.position().min(self.up_to))?;
                }
                continue;
            };
            if message.starts_with(b"B") {
                if position >= self.up_to || self.rows_left == 0 {
                    self.finish(position.min(self.up_to))?;
                    break;
                }
                self.xid = xid(position);
            }
            let row = [position.into(), Value::Int(self.xid.into())];
            let row = row.iter().map(Value::datum).chain([Datum::Bytes(message)]);
            columns.iter_mut().zip(row).for_each(|(column, datum)| column.push(datum));
            (self.unread, self.rows_left) = (self.frames.len() - rest.len(), self.rows_left.saturating_sub(1));
            count += 1;
        }
        Ok(count)
    }
}
