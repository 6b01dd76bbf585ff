//! The SQL functions that take and release advisory locks.

use pgsub_functions::Registry;
use pgsub_storage::{LockMode, LockTag, Wait};
use pgsub_types::{Datum, error};

use crate::Context;
use crate::session_functions::{define, void};

pub(crate) fn register(r: &mut Registry) {
    /// One 64-bit key and two 32-bit keys never name the same lock.
    fn tag(context: &Context, keys: &[Datum]) -> LockTag {
        let id = match keys {
            [high, low] => u64::from(high.int() as u32) << 32 | u64::from(low.int() as u32),
            _ => keys[0].int() as u64,
        };
        LockTag::Advisory { scope: u64::from(context.database()) << 16 | keys.len() as u64, id }
    }
    for keys in ["int8", "int4, int4"] {
        for (suffix, mode, mode_name) in
            [("", LockMode::Exclusive, "ExclusiveLock"), ("_shared", LockMode::Share, "ShareLock")]
        {
            for (prefix, waits, result) in [("pg", true, "void"), ("pg_try", false, "bool")] {
                for (scope, for_session) in [("advisory", true), ("advisory_xact", false)] {
                    r.scalar(&format!("{prefix}_{scope}_lock{suffix}({keys}) -> {result}"), move |call, args| {
                        let context = call.state::<Context>()?;
                        let (tag, wait) =
                            (tag(context, args), if waits { context.transaction().lock_wait() } else { Wait::Never });
                        let mut locker = context.transaction().locker();
                        let is_granted = if for_session {
                            locker.lock_for_session(tag, mode, wait)?
                        } else {
                            locker.lock(tag, mode, wait)?
                        };
                        Ok(if waits { void() } else { is_granted.into() })
                    })
                    .volatile();
                }
            }
            r.scalar(&format!("pg_advisory_unlock{suffix}({keys}) -> bool"), move |call, args| {
                let context = call.state::<Context>()?;
                let was_held = context.transaction().locker().unlock_for_session(tag(context, args), mode);
                if !was_held {
                    context.warning(error!(WARNING, "you don't own a lock of type {mode_name}"));
                }
                Ok(was_held.into())
            })
            .volatile();
        }
    }
    define(r, "pg_advisory_unlock_all() -> void", |context, _| {
        context.transaction().locker().unlock_all_for_session();
        Ok(void())
    })
    .volatile();
}
