//! The positions of sequences, which no rollback undoes.
//!
//! A value is handed out only once a position at or past it is on disk, so none is given twice. Positions are reserved
//! in growing steps to make that rare. A crash skips the rest of the step; a clean stop stores the exact position.

use std::sync::Arc;

use hashbrown::HashMap;
use parking_lot::Mutex;
use pgsub_catalog::{Privileges, Relation, Sequence};
use pgsub_functions::SequenceRequest;
use pgsub_storage::{LockMode, Store};
use pgsub_types::{Oid, Result, bail, error};

use crate::Context;

/// Followed by the counter's number, big-endian. The value is the last value, big-endian, then 1 if it is used.
const KEY_PREFIX: &[u8] = b"sequence/";
const FIRST_STEP: i64 = 33;
const STEP_MAX: i64 = 8192;

#[derive(Default)]
pub(crate) struct Sequences(Mutex<HashMap<u32, Arc<Mutex<Counter>>>>);

struct Counter {
    last: i64,
    is_called: bool,
    /// How many more values the stored position covers.
    reserved: i64,
    step: i64,
}

/// What `currval` and `lastval` answer.
#[derive(Default)]
struct SessionValues(Mutex<(HashMap<Oid, i64>, Option<Oid>)>);

fn key(counter: u32) -> Vec<u8> {
    [KEY_PREFIX, &counter.to_be_bytes()].concat()
}

fn encode(last: i64, is_called: bool) -> Vec<u8> {
    [&last.to_be_bytes()[..], &[is_called.into()]].concat()
}

impl Sequences {
    fn counter(&self, store: &Store, sequence: &Sequence) -> Result<Arc<Mutex<Counter>>> {
        let mut counters = self.0.lock();
        if let Some(counter) = counters.get(&sequence.counter) {
            return Ok(counter.clone());
        }
        let (last, is_called) =
            match store.snapshot().meta(&key(sequence.counter)).as_deref().map(<[u8]>::split_first_chunk) {
                None => (sequence.first, sequence.first_is_called),
                Some(Some((last, [is_called]))) => (i64::from_be_bytes(*last), *is_called == 1),
                Some(_) => bail!(DATA_CORRUPTED, "the stored position of a sequence is damaged"),
            };
        let counter = Arc::new(Mutex::new(Counter { last, is_called, reserved: 0, step: FIRST_STEP }));
        Ok(counters.entry(sequence.counter).or_insert(counter).clone())
    }

    /// Gives back what was reserved. No session may be running.
    pub fn store_exact_positions(&self, store: &Store) -> Result<()> {
        let mut transaction = store.begin();
        for (number, counter) in self.0.lock().drain() {
            let counter = counter.lock();
            if counter.reserved > 0 {
                transaction.put_meta(&key(number), &encode(counter.last, counter.is_called));
            }
        }
        transaction.commit().map(drop)
    }
}

/// The last value, and whether it has been handed out.
pub fn position(context: &Context, sequence: &Sequence) -> Result<(i64, bool)> {
    let counter = context.engine().sequences.counter(context.engine().store(), sequence)?;
    let counter = counter.lock();
    Ok((counter.last, counter.is_called))
}

/// How many more values are covered by what is on disk: `log_cnt`.
pub(crate) fn reserved(context: &Context, oid: Oid) -> Result<i64> {
    let Some(sequence) = context.catalog().relation(oid).and_then(|it| it.sequence.as_ref()) else { return Ok(0) };
    Ok(context.engine().sequences.counter(context.engine().store(), sequence)?.lock().reserved)
}

pub(crate) fn definition_of(context: &Context, oid: Oid) -> Result<Sequence> {
    let any = Privileges::USAGE.with(Privileges::SELECT).with(Privileges::UPDATE);
    open(context, oid, any, None).map(|relation| definition(&relation).clone())
}

/// Deletes the position when the transaction commits.
pub(crate) fn forget(context: &Context, sequence: &Sequence) {
    let (engine, counter) = (context.engine().clone(), sequence.counter);
    context.transaction().storage().delete_meta(&key(counter));
    context.transaction().after_commit(move || drop(engine.sequences.0.lock().remove(&counter)));
}

/// `DISCARD SEQUENCES`
pub(crate) fn discard(context: &Context) {
    *context.transaction().session_state::<SessionValues>().0.lock() = Default::default();
}

pub(crate) fn request(context: &Context, request: SequenceRequest) -> Result<i64> {
    let session = context.transaction().session_state::<SessionValues>();
    let (usage, select, update) = (Privileges::USAGE, Privileges::SELECT, Privileges::UPDATE);
    match request {
        SequenceRequest::Next(oid) | SequenceRequest::NextIdentity(oid) => {
            let needed =
                if matches!(request, SequenceRequest::Next(_)) { usage.with(update) } else { Privileges::NONE };
            let value = next(context, &*open(context, oid, needed, Some("nextval()"))?)?;
            let mut values = session.0.lock();
            values.0.insert(oid, value);
            values.1 = Some(oid);
            Ok(value)
        }
        SequenceRequest::Current(oid) => {
            let name = open(context, oid, usage.with(select), None)?.name.clone();
            let value = session.0.lock().0.get(&oid).copied();
            value.ok_or_else(|| {
                error!(
                    OBJECT_NOT_IN_PREREQUISITE_STATE,
                    "currval of sequence \"{name}\" is not yet defined in this session"
                )
            })
        }
        SequenceRequest::Last => {
            let last = session.0.lock().1.filter(|&oid| context.catalog().relation(oid).is_some());
            let last = last.ok_or_else(|| {
                error!(OBJECT_NOT_IN_PREREQUISITE_STATE, "lastval is not yet defined in this session")
            })?;
            self::request(context, SequenceRequest::Current(last))
        }
        SequenceRequest::Set { sequence, value, is_called } => {
            set(context, &*open(context, sequence, update, Some("setval()"))?, value, is_called)?;
            if is_called {
                session.0.lock().0.insert(sequence, value);
            }
            Ok(value)
        }
    }
}

/// `writer` names the function, if it moves the sequence.
fn open(context: &Context, oid: Oid, any_of: Privileges, writer: Option<&str>) -> Result<Arc<Relation>> {
    context.transaction().lock_table(oid, LockMode::RowExclusive)?;
    let catalog = context.transaction().catalog();
    let relation =
        catalog.relation(oid).ok_or_else(|| error!(UNDEFINED_TABLE, "could not open relation with OID {oid}"))?;
    if relation.sequence.is_none() {
        let detail = format!("This operation is not supported for {}s.", relation.kind.noun());
        return Err(error!(WRONG_OBJECT_TYPE, "cannot open relation \"{}\"", relation.name).with_detail(detail));
    }
    let is_allowed =
        any_of.is_empty() || !catalog.relation_privileges(context.user(), relation).within(any_of).is_empty();
    if !is_allowed {
        bail!(INSUFFICIENT_PRIVILEGE, "permission denied for sequence {}", relation.name);
    }
    if let Some(writer) = writer.filter(|_| !relation.is_temporary()) {
        context.transaction().check_writable(writer)?;
    }
    Ok(relation.clone())
}

fn definition(relation: &Relation) -> &Sequence {
    relation.sequence.as_ref().expect("`open` returns only sequences")
}

fn next(context: &Context, relation: &Relation) -> Result<i64> {
    let (sequence, store) = (definition(relation), context.engine().store());
    let counter = context.engine().sequences.counter(store, sequence)?;
    let mut counter = counter.lock();
    let Sequence { increment, min, max, .. } = *sequence;
    let mut following = if counter.is_called { counter.last.checked_add(increment) } else { Some(counter.last) };
    if let Some((from, to)) = sequence.skipped
        && following.is_some_and(|value| (from.min(to)..=from.max(to)).contains(&value))
    {
        (following, counter.reserved) = (to.checked_add(increment), 0);
    }
    let value = match following.filter(|value| (min..=max).contains(value)) {
        Some(value) => value,
        None if sequence.cycle => {
            counter.reserved = 0;
            if increment > 0 { min } else { max }
        }
        None => {
            let (end, limit) = if increment > 0 { ("maximum", max) } else { ("minimum", min) };
            bail!(
                SEQUENCE_GENERATOR_LIMIT_EXCEEDED,
                "nextval: reached {end} value of sequence \"{}\" ({limit})",
                relation.name
            );
        }
    };
    if counter.reserved == 0 && !relation.is_temporary() {
        let furthest = i128::from(value) + i128::from(increment) * i128::from(counter.step - 1);
        let covered = furthest.clamp(min.into(), max.into()) as i64;
        store.write_meta(&key(sequence.counter), Some(&encode(covered, true)))?;
        counter.reserved = counter.step;
        counter.step = (counter.step * 2).min(STEP_MAX);
    }
    counter.reserved = (counter.reserved - 1).max(0);
    (counter.last, counter.is_called) = (value, true);
    Ok(value)
}

fn set(context: &Context, relation: &Relation, value: i64, is_called: bool) -> Result<()> {
    let (sequence @ Sequence { min, max, .. }, store) = (definition(relation), context.engine().store());
    if !(min..=max).contains(&&value) {
        bail!(
            NUMERIC_VALUE_OUT_OF_RANGE,
            "setval: value {value} is out of bounds for sequence \"{}\" ({min}..{max})",
            relation.name
        );
    }
    let counter = context.engine().sequences.counter(store, sequence)?;
    let mut counter = counter.lock();
    if !relation.is_temporary() {
        store.write_meta(&key(sequence.counter), Some(&encode(value, is_called)))?;
    }
    *counter = Counter { last: value, is_called, reserved: 0, step: FIRST_STEP };
    Ok(())
}
