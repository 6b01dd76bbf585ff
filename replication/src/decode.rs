//! From a value as the publisher sends it to one of a local column's type.

use pgsub_catalog::Column;
use pgsub_types::{Datum, Env, NO_TYPMOD, Oid, Result, Type, Typmod, io, oid, text};

use crate::record::RemoteOid;

pub struct Decoder {
    ty: Type,
    typmod: Typmod,
    binary: Option<Binary>,
}

enum Binary {
    Same,
    /// The binary form is the text.
    Text,
    /// Another type, which is converted through its text as PostgreSQL would.
    Other(Type),
}

impl Decoder {
    /// `binary_as` is the built-in type whose binary form the values have.
    pub fn new(column: &Column, type_oid: RemoteOid, typmod: Typmod, binary_as: Option<Oid>) -> Decoder {
        let already_fits =
            (type_oid.0, typmod) == (column.ty.oid(), column.typmod) && Type::builtin(type_oid.0).is_some();
        let binary = binary_as.and_then(|form| match form {
            _ if form == column.ty.base().oid() => Some(Binary::Same),
            oid::TEXT => Some(Binary::Text),
            _ => Type::builtin(form).map(Binary::Other),
        });
        Decoder { ty: column.ty.clone(), typmod: if already_fits { NO_TYPMOD } else { column.typmod }, binary }
    }

    pub fn reads_binary(&self) -> bool {
        self.binary.is_some()
    }

    #[inline]
    pub fn text<'a>(&self, bytes: &'a [u8], env: &dyn Env, scratch: &'a mut Vec<u8>) -> Result<Datum<'a>> {
        io::decode_text(&self.ty, self.typmod, text::validate(bytes)?, env, scratch)
    }

    /// Without [`Self::reads_binary`], the bytes are taken as text.
    #[inline]
    pub fn binary<'a>(&self, bytes: &'a [u8], env: &dyn Env, scratch: &'a mut Vec<u8>) -> Result<Datum<'a>> {
        match &self.binary {
            Some(Binary::Same) => io::decode_binary(&self.ty, self.typmod, bytes, env, scratch),
            Some(Binary::Other(sent)) => self.convert(sent, bytes, env, scratch),
            Some(Binary::Text) | None => self.text(bytes, env, scratch),
        }
    }

    fn convert<'a>(&self, sent: &Type, bytes: &[u8], env: &dyn Env, scratch: &'a mut Vec<u8>) -> Result<Datum<'a>> {
        let text = io::to_text(sent, io::decode_binary(sent, NO_TYPMOD, bytes, env, scratch)?, env)?;
        let value = io::parse_text(&self.ty, self.typmod, &text, env)?;
        scratch.clear();
        pgsub_types::row::push(scratch, value.datum());
        pgsub_types::row::Reader::new(scratch).datum()
    }
}
