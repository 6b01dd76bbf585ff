//! `json_agg`, `json_object_agg` and their kin, which gather text whichever type they give.

use hashbrown::HashSet;
use pgsub_types::{Datum, Kind, Result, Value, bail, io};

use super::TYPES;
use super::build::null_key;
use super::encode::{finish_as, is_absent, write_key, write_value};
use crate::{Call, Registry, State};

pub(super) fn register(r: &mut Registry) {
    for ty in TYPES {
        r.aggregate::<Items<false, false>>(&format!("{ty}_agg(anyelement) -> {ty}"), Items::finish);
        r.aggregate::<Items<true, false>>(&format!("{ty}_agg_strict(anyelement) -> {ty}"), Items::finish);
        let object = |suffix: &str| format!("{ty}_object_agg{suffix}(any, any) -> {ty}");
        r.aggregate::<Items<false, false>>(&object(""), Items::finish);
        r.aggregate::<Items<true, false>>(&object("_strict"), Items::finish);
        r.aggregate::<Items<false, true>>(&object("_unique"), Items::finish);
        r.aggregate::<Items<true, true>>(&object("_unique_strict"), Items::finish);
    }
}

/// The inside of an array or, with two arguments, of an object.
#[derive(Clone, Default)]
struct Items<const SKIPS_NULLS: bool, const UNIQUE_KEYS: bool> {
    text: Vec<u8>,
    has_rows: bool,
    keys: Option<Box<HashSet<Vec<u8>>>>,
}

impl<const SKIPS_NULLS: bool, const UNIQUE_KEYS: bool> State for Items<SKIPS_NULLS, UNIQUE_KEYS> {
    const STRICT: bool = false;

    fn add(&mut self, call: &Call, args: &[Datum]) -> Result<()> {
        let (ty, value) = (&call.arg_types[args.len() - 1], args[args.len() - 1]);
        let start = self.text.len();
        self.has_rows = true;
        if start > 0 {
            let breaks_line = args.len() == 1 && !value.is_null() && matches!(ty.kind(), Kind::Array | Kind::Record);
            self.text.extend_from_slice(if breaks_line { b", \n " } else { b", " });
        }
        if let [key, _] = args
            && (UNIQUE_KEYS || !SKIPS_NULLS || key.is_null() || !value.is_null())
        {
            let key_start = self.text.len();
            write_key(
                &call.arg_types[0],
                key.non_null().ok_or_else(|| null_key(call.result_type))?,
                call.env(),
                &mut self.text,
            )?;
            if UNIQUE_KEYS && !self.keys.get_or_insert_default().insert(self.text[key_start..].to_vec()) {
                bail!(
                    DUPLICATE_JSON_OBJECT_KEY_VALUE,
                    "duplicate JSON object key value: {}",
                    String::from_utf8_lossy(&self.text[key_start..])
                );
            }
            self.text.extend_from_slice(b" : ");
        }
        if SKIPS_NULLS && (value.is_null() || args.len() == 2 && is_absent(call.result_type, ty, value)) {
            self.text.truncate(start);
            return Ok(());
        }
        write_value(ty, value, call.env(), &mut self.text)?;
        io::check_size(self.text.len())
    }

    fn heap_bytes(&self) -> usize {
        self.text.capacity() * (1 + usize::from(UNIQUE_KEYS))
    }
}

impl<const SKIPS_NULLS: bool, const UNIQUE_KEYS: bool> Items<SKIPS_NULLS, UNIQUE_KEYS> {
    fn finish(&self, call: &Call) -> Result<Value> {
        if !self.has_rows {
            return Ok(Value::Null);
        }
        let (open, close) = if call.arg_types.len() == 1 { ("[", "]") } else { ("{ ", " }") };
        let mut document = [open.as_bytes(), &self.text, close.as_bytes()].concat();
        finish_as(call.result_type, &mut document)?;
        Ok(document.into())
    }
}
