//! Changed copies of a document: `||`, `-`, `#-`, `jsonb_set` and its kin, and stripping nulls.

use pgsub_types::array::{Array, ELEMENTS_MAX};
use pgsub_types::json::raw::{Raw, token_length};
use pgsub_types::json::{self, Builder, Json, Token, too_deep};
use pgsub_types::{Datum, Error, Result, Value, bail, error};

use super::{RECURSION_MAX, jsonb, path_index};
use crate::Registry;

pub(super) fn register(r: &mut Registry) {
    r.bytes("jsonb_concat(jsonb, jsonb) -> jsonb", |_, args, out| concatenate([jsonb(args[0]), jsonb(args[1])], out))
        .operator("||");
    r.bytes("jsonb_delete(jsonb, text) -> jsonb", |_, args, out| delete_keys(jsonb(args[0]), &args[1..], out))
        .operator("-");
    r.bytes("jsonb_delete(from_json jsonb, VARIADIC path_elems text[]) -> jsonb", |_, args, out| {
        delete_keys(jsonb(args[0]), &steps(args[1])?, out)
    })
    .operator("-");
    r.bytes("jsonb_delete(jsonb, int4) -> jsonb", |_, args, out| match jsonb(args[0]) {
        Json::Array(_) => edit(jsonb(args[0]), &[Datum::from_text(&args[1].int().to_string())], Change::Delete, out),
        Json::Object(_) => bail!(INVALID_PARAMETER_VALUE, "cannot delete from object using integer index"),
        _ => bail!(INVALID_PARAMETER_VALUE, "cannot delete from scalar"),
    })
    .operator("-");
    r.bytes("jsonb_delete_path(jsonb, text[]) -> jsonb", |_, args, out| {
        edit(jsonb(args[0]), &steps(args[1])?, Change::Delete, out)
    })
    .operator("#-");
    let arguments = "jsonb_in jsonb, path text[], replacement jsonb";
    r.bytes(&format!("jsonb_set({arguments}, create_if_missing bool = true) -> jsonb"), |_, args, out| {
        edit(jsonb(args[0]), &steps(args[1])?, Change::Set { value: jsonb(args[2]), create: args[3].bool() }, out)
    });
    r.bytes(&format!("jsonb_insert({arguments}, insert_after bool = false) -> jsonb"), |_, args, out| {
        edit(jsonb(args[0]), &steps(args[1])?, Change::Insert { value: jsonb(args[2]), after: args[3].bool() }, out)
    });
    let treatment = "null_value_treatment text = 'use_json_null'";
    r.scalar(&format!("jsonb_set_lax({arguments}, create_if_missing bool = true, {treatment}) -> jsonb"), |_, args| {
        set_lax(args)
    })
    .lax();
    r.bytes("jsonb_subscript_assign(jsonb, text[], jsonb) -> jsonb", |_, args, out| assign(args, out)).lax();
    r.bytes("json_strip_nulls(target json, strip_in_arrays bool = false) -> json", |_, args, out| {
        strip_text(args[0].bytes(), args[1].bool(), out)
    });
    r.bytes("jsonb_strip_nulls(target jsonb, strip_in_arrays bool = false) -> jsonb", |_, args, out| {
        strip(jsonb(args[0]), args[1].bool(), out)
    });
}

fn steps(path: Datum<'_>) -> Result<Vec<Datum<'_>>> {
    let path = Array::new(path.bytes());
    if path.dims().len() > 1 {
        bail!(ARRAY_SUBSCRIPT_ERROR, "wrong number of array subscripts");
    }
    Ok(path.iter().collect())
}

fn concatenate(sides: [Json; 2], out: &mut Vec<u8>) -> Result<()> {
    Builder::build(out, |builder| {
        let merges = matches!(sides, [Json::Object(_), Json::Object(_)]);
        builder.begin(merges);
        for side in sides {
            match side {
                Json::Object(object) if merges => object.iter().for_each(|(key, value)| builder.member(key, value)),
                Json::Array(array) => array.iter().for_each(|element| builder.value(element)),
                other => builder.value(other),
            }
        }
        builder.end();
        Ok(())
    })
}

fn delete_keys(document: Json, keys: &[Datum], out: &mut Vec<u8>) -> Result<()> {
    let stays = |key: &[u8]| !keys.contains(&Datum::Bytes(key));
    Builder::build(out, |builder| {
        builder.begin(matches!(document, Json::Object(_)));
        match document {
            Json::Object(object) => {
                object.iter().filter(|member| stays(member.0)).for_each(|(key, value)| builder.member(key, value))
            }
            Json::Array(array) => array
                .iter()
                .filter(|element| !matches!(element, Json::String(key) if !stays(key)))
                .for_each(|element| builder.value(element)),
            _ => bail!(INVALID_PARAMETER_VALUE, "cannot delete from scalar"),
        }
        builder.end();
        Ok(())
    })
}

#[derive(Clone, Copy)]
enum Change<'a> {
    Delete,
    Set {
        value: Json<'a>,
        create: bool,
    },
    Insert {
        value: Json<'a>,
        after: bool,
    },
    /// To a subscript: what is missing along the path is made, and arrays are padded with nulls.
    Assign(Json<'a>),
}

impl<'a> Change<'a> {
    /// What goes at the end of the path if nothing is there yet.
    fn addition(self) -> Option<Json<'a>> {
        match self {
            Change::Set { value, create: true } | Change::Insert { value, .. } | Change::Assign(value) => Some(value),
            _ => None,
        }
    }
}

fn edit(document: Json, path: &[Datum], change: Change, out: &mut Vec<u8>) -> Result<()> {
    let is_empty = matches!(document, Json::Array(array) if array.is_empty())
        || matches!(document, Json::Object(object) if object.is_empty());
    match change {
        Change::Delete if document.is_scalar() => bail!(INVALID_PARAMETER_VALUE, "cannot delete path in scalar"),
        Change::Set { .. } | Change::Insert { .. } if document.is_scalar() => {
            bail!(INVALID_PARAMETER_VALUE, "cannot set path in scalar")
        }
        _ if path.is_empty() || (is_empty && change.addition().is_none()) => {
            document.store(out);
            Ok(())
        }
        _ => Builder::build(out, |builder| Editor { path, change, builder }.within(document, 0)),
    }
}

fn cannot_replace() -> Error {
    error!(INVALID_PARAMETER_VALUE, "cannot replace existing key")
}

struct Editor<'e, 'o> {
    path: &'e [Datum<'e>],
    change: Change<'e>,
    builder: &'e mut Builder<'o>,
}

impl<'e> Editor<'e, '_> {
    fn step(&self, level: usize) -> Result<&'e [u8]> {
        match self.path[level] {
            _ if level > RECURSION_MAX => Err(too_deep()),
            Datum::Null => bail!(NULL_VALUE_NOT_ALLOWED, "path element at position {} is null", level + 1),
            step => Ok(step.bytes()),
        }
    }

    fn is_last(&self, level: usize) -> bool {
        level + 1 == self.path.len()
    }

    fn is_assignment(&self) -> bool {
        matches!(self.change, Change::Assign(_))
    }

    /// Whether a step that finds nothing leads to something new.
    fn adds(&self, level: usize) -> bool {
        self.is_assignment() || (self.is_last(level) && self.change.addition().is_some())
    }

    /// Copies `value`, changed where the path from `level` on leads.
    fn within(&mut self, value: Json, level: usize) -> Result<()> {
        let step = self.step(level)?;
        match value {
            Json::Object(object) => self.within_object(object, step, level),
            Json::Array(array) => self.within_array(array, step, level),
            _ if self.is_assignment() => {
                Err(cannot_replace()
                    .with_detail("The path assumes key is a composite object, but it is a scalar value."))
            }
            scalar => {
                self.builder.value(scalar);
                Ok(())
            }
        }
    }

    /// Writes what takes the place of `old`, which the step at `level` found.
    fn found(&mut self, old: Json, level: usize) -> Result<()> {
        match self.change {
            _ if !self.is_last(level) => return self.within(old, level + 1),
            Change::Delete => {}
            Change::Set { value, .. } | Change::Assign(value) => self.builder.value(value),
            Change::Insert { value, after } => {
                if after { [old, value] } else { [value, old] }.into_iter().for_each(|value| self.builder.value(value))
            }
        }
        Ok(())
    }

    fn within_object(&mut self, object: json::Object, step: &[u8], level: usize) -> Result<()> {
        self.builder.begin_object();
        for (key, value) in object.iter() {
            match self.change {
                _ if key != step => self.builder.member(key, value),
                Change::Insert { .. } if self.is_last(level) => {
                    return Err(cannot_replace().with_hint("Try using the function jsonb_set to replace key value."));
                }
                Change::Delete if self.is_last(level) => {}
                _ => {
                    self.builder.key(key);
                    self.found(value, level)?;
                }
            }
        }
        if self.adds(level) && object.get(step).is_none() {
            self.builder.key(step);
            self.create(level + 1)?;
        }
        self.builder.end();
        Ok(())
    }

    fn within_array(&mut self, array: json::Array, step: &[u8], level: usize) -> Result<()> {
        let Some(written) = path_index(step) else {
            bail!(
                INVALID_TEXT_REPRESENTATION,
                "path element at position {} is not an integer: \"{}\"",
                level + 1,
                String::from_utf8_lossy(step)
            );
        };
        let length = array.len() as i64;
        let index = if written < 0 { written + length } else { written };
        self.builder.begin_array();
        if index < 0 && self.is_assignment() {
            bail!(INVALID_PARAMETER_VALUE, "path element at position {} is out of range: {written}", level + 1);
        } else if index < 0 && self.adds(level) {
            self.create(level + 1)?;
        }
        for (place, element) in (0..).zip(array.iter()) {
            if place == index { self.found(element, level)? } else { self.builder.value(element) }
        }
        if index >= length && self.adds(level) {
            self.pad(if self.is_assignment() { index - length } else { 0 })?;
            self.create(level + 1)?;
        }
        self.builder.end();
        Ok(())
    }

    fn pad(&mut self, nulls: i64) -> Result<()> {
        if nulls > ELEMENTS_MAX as i64 / 4 {
            bail!(
                PROGRAM_LIMIT_EXCEEDED,
                "number of jsonb array elements exceeds the maximum allowed ({})",
                ELEMENTS_MAX / 4
            );
        }
        (0..nulls).for_each(|_| self.builder.value(Json::Null));
        self.builder.check_size()
    }

    /// Writes the new value inside the containers that the path from `level` on implies.
    fn create(&mut self, level: usize) -> Result<()> {
        for level in level..self.path.len() {
            let step = self.step(level)?;
            self.builder.begin(path_index(step).is_none());
            match path_index(step) {
                Some(index) => self.pad(index)?,
                None => self.builder.key(step),
            }
        }
        self.builder.value(self.change.addition().unwrap_or(Json::Null));
        (level..self.path.len()).for_each(|_| self.builder.end());
        Ok(())
    }
}

fn assign(args: &[Datum], out: &mut Vec<u8>) -> Result<()> {
    let path = args[1].non_null().map_or(Ok(vec![Datum::Null]), steps)?;
    if path.contains(&Datum::Null) {
        bail!(NULL_VALUE_NOT_ALLOWED, "jsonb subscript in assignment must not be null");
    }
    let mut empty = Vec::new();
    json::parse(
        if path.first().is_some_and(|step| path_index(step.bytes()).is_some()) { b"[]" } else { b"{}" },
        &mut empty,
    )?;
    let document = jsonb(args[0].non_null().unwrap_or(Datum::Bytes(&empty)));
    edit(document, &path, Change::Assign(args[2].non_null().map_or(Json::Null, jsonb)), out)
}

fn set_lax(args: &[Datum]) -> Result<Value> {
    if [args[0], args[1], args[3]].contains(&Datum::Null) {
        return Ok(Value::Null);
    }
    let set = |value| Change::Set { value, create: args[3].bool() };
    let change = match (args[2].non_null(), args[4].non_null().map(Datum::text)) {
        (Some(value), Some(_)) => set(jsonb(value)),
        (_, Some("use_json_null")) => set(Json::Null),
        (_, Some("delete_key")) => Change::Delete,
        (_, Some("return_target")) => return Ok(args[0].to_value()),
        (_, Some("raise_exception")) => bail!(NULL_VALUE_NOT_ALLOWED, "JSON value must not be null"),
        _ => bail!(
            INVALID_PARAMETER_VALUE,
            "null_value_treatment must be \"delete_key\", \"return_target\", \"use_json_null\", or \"raise_exception\""
        ),
    };
    let mut out = Vec::new();
    edit(jsonb(args[0]), &steps(args[1])?, change, &mut out)?;
    Ok(out.into())
}

fn strip(document: Json, in_arrays: bool, out: &mut Vec<u8>) -> Result<()> {
    Builder::build(out, |builder| {
        let mut pending_key = None;
        for token in document.tokens() {
            match (token, pending_key.take()) {
                (Token::Key(key), _) => pending_key = Some(key),
                (Token::End { .. }, _) => builder.end(),
                (Token::Value(Json::Null), key) if key.is_some() || (in_arrays && !document.is_scalar()) => {}
                (Token::Value(value), key) => {
                    key.into_iter().for_each(|key| builder.key(key));
                    if value.is_scalar() {
                        builder.value(value)
                    } else {
                        builder.begin(matches!(value, Json::Object(_)))
                    }
                }
            }
        }
        Ok(())
    })
}

/// Also drops all white space, and writes strings anew.
fn strip_text(mut text: &[u8], in_arrays: bool, out: &mut Vec<u8>) -> Result<()> {
    // Where the item being written starts, with the comma before it.
    let mut item_start = 0;
    while let Some(token) = token_length(text).and_then(|length| text.split_off(..length)) {
        match token {
            [b',' | ..=b' '] => continue,
            [b']' | b'}' | b':'] => {}
            _ if matches!(out.last(), None | Some(b':')) => {}
            _ => {
                item_start = out.len();
                out.extend((!matches!(out.last(), Some(b'[' | b'{'))).then_some(b','));
            }
        }
        match token {
            b"null" if out.last().is_some_and(|&last| in_arrays || last == b':') => out.truncate(item_start),
            [b'"', ..] => json::write_string(&Raw::new(token).unquoted()?, out),
            _ => out.extend_from_slice(token),
        }
    }
    Ok(())
}
