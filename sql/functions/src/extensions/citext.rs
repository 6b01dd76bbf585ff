//! The `citext` extension: text that is compared, matched and searched without regard to case. Its `LIKE` and regular
//! expressions stand with those of text.

use memchr::memmem;
use pgsub_types::text::{char_count, trim_padding};
use pgsub_types::{Datum, Result, Value};

use crate::CastContext::{Assignment, Implicit};
use crate::{Call, Registry};

pub(crate) fn register(r: &mut Registry) {
    r.ordered("citext", "citext");
    for (other, context) in [("text", Implicit), ("varchar", Implicit), ("bpchar", Assignment)] {
        r.relabel("citext", other, context);
    }
    r.relabel("text", "citext", Assignment);
    r.relabel("varchar", "citext", Assignment);
    r.slice("citext(bpchar) -> citext", |_, args| Ok(Datum::Bytes(trim_padding(args[0].bytes())))).cast(Assignment);
    r.scalar("citext(bool) -> citext", |_, args| Ok(args[0].bool().to_string().into())).cast(Assignment);
    r.scalar("strpos(citext, citext) -> int4", |call, args| {
        let text = lower(call, args[0].text());
        let found = memmem::find(&text, &lower(call, args[1].text()));
        Ok(Value::Int(found.map_or(0, |at| char_count(&text[..at]) as i64 + 1)))
    });
    r.scalar("replace(citext, citext, citext) -> text", |call, args| as_text(call, "replace", args));
    r.scalar("split_part(citext, citext, int4) -> text", |call, args| as_text(call, "split_part", args));
    r.scalar("translate(citext, citext, text) -> text", |call, args| {
        let (from, to) = (lower(call, args[1].text()), args[2].text());
        let position = |char: char| {
            let lowered = lower(call, char.encode_utf8(&mut [0; 4]));
            memmem::find(&from, &lowered).map(|at| char_count(&from[..at]))
        };
        let map = |char| position(char).map_or(Some(char), |index| to.chars().nth(index));
        Ok(args[0].text().chars().filter_map(map).collect::<String>().into())
    });
}

fn lower(call: &Call, text: &str) -> Vec<u8> {
    let mut lowered = Vec::new();
    call.collation.write_lower(text, &mut lowered);
    lowered
}

/// Calls the function of text, once every occurrence of the second argument in the first is spelt as the second is.
fn as_text(call: &Call, name: &str, args: &[Datum]) -> Result<Value> {
    let (mut rest, sought, mut respelt) = (args[0].text(), args[1].text(), String::new());
    let lowered = lower(call, sought);
    while !rest.is_empty() {
        let (start, after) =
            rest.split_at(pgsub_types::text::char_offset(rest.as_bytes(), char_count(sought.as_bytes())));
        let is_found = !sought.is_empty() && lower(call, start) == lowered;
        let (part, after) = if is_found { (sought, after) } else { rest.split_at(rest.ceil_char_boundary(1)) };
        respelt.push_str(part);
        rest = after;
    }
    Registry::builtin().functions(name)[0].call(call, &[Datum::from_text(&respelt), args[1], args[2]])
}
