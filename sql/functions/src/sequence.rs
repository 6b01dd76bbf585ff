//! `nextval` and its kin, which hand their request to the session.

use pgsub_types::{Datum, Value};

use crate::{Registry, SequenceRequest};

pub(crate) fn register(r: &mut Registry) {
    let mut sequence = |signature, request: fn(&[Datum]) -> SequenceRequest| {
        r.scalar(signature, move |call, args| call.context.sequence(request(args)).map(Value::Int)).volatile();
    };
    sequence("nextval(regclass) -> int8", |args| SequenceRequest::Next(args[0].int() as u32));
    // No statement can make an `internal`, so this can do without a check of privileges.
    sequence("pgsub_next_identity(internal) -> int8", |args| SequenceRequest::NextIdentity(args[0].int() as u32));
    sequence("currval(regclass) -> int8", |args| SequenceRequest::Current(args[0].int() as u32));
    sequence("lastval() -> int8", |_| SequenceRequest::Last);
    sequence("setval(regclass, int8) -> int8", set_request);
    sequence("setval(regclass, int8, bool) -> int8", set_request);
}

fn set_request(args: &[Datum]) -> SequenceRequest {
    let is_called = args.get(2).is_none_or(|is_called| is_called.bool());
    SequenceRequest::Set { sequence: args[0].int() as u32, value: args[1].int(), is_called }
}
