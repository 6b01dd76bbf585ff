//! What a function sees of its call site and of the session.

use std::any::{Any, TypeId, type_name};

use pgsub_types::text_search::Dictionary;
use pgsub_types::{Collation, Datum, Env, Error, Interrupt, Oid, Result, Type, Typmod};

/// The session, as functions need it. The engine implements this.
pub trait Context: Env {
    /// When the statement began, in microseconds since 2000-01-01 UTC.
    fn statement_timestamp(&self) -> i64;

    /// Polled by functions that may run long.
    fn interrupt(&self) -> &Interrupt;

    fn random_state(&self) -> &crate::RandomState;

    /// The value of `currval`, `nextval`, `setval` or `lastval`.
    fn sequence(&self, _request: SequenceRequest) -> Result<i64> {
        Err(Error::unsupported("using a sequence here"))
    }

    /// A setting's value, if it has one.
    fn setting(&self, _name: &str) -> Option<String> {
        None
    }

    /// Reads a type's name as SQL writes it, such as `varchar(10)[]`.
    fn type_named(&self, _name: &str) -> Result<(Type, Typmod)> {
        Err(Error::unsupported("looking up a type's name here"))
    }

    /// Checks a value against the constraints of any domains in its type.
    fn check_domain(&self, ty: &Type, _value: Datum) -> Result<()> {
        if ty.is_domain() { Err(Error::unsupported("checking a domain here")) } else { Ok(()) }
    }

    /// The dictionaries that a text search configuration tries on a type of token. `None` if there is no such one.
    fn dictionaries_for(&self, _configuration: Oid, _token_type: u8) -> Option<&[Oid]> {
        None
    }

    fn dictionary(&self, _oid: Oid) -> Option<Dictionary> {
        None
    }

    /// State of the crate that registered a function (the catalog, the session, the subscriptions), by its type.
    /// Functions ask through [`Call::state`].
    fn state(&self, _id: TypeId) -> Option<&dyn Any> {
        None
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SequenceRequest {
    NextIdentity(Oid),
    Next(Oid),
    Current(Oid),
    Set { sequence: Oid, value: i64, is_called: bool },
    Last,
}

/// One call site, with everything that the binder resolved.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub context: &'a dyn Context,
    /// The types of the arguments as passed: never polymorphic.
    pub arg_types: &'a [Type],
    /// Never polymorphic. For a function that returns `record`, the row type with its fields where it is known.
    pub result_type: &'a Type,
    /// The collation of the arguments.
    pub collation: &'a Collation,
}

impl<'a> Call<'a> {
    pub fn env(&self) -> &'a dyn Env {
        self.context
    }

    pub fn state<T: Any>(&self) -> Result<&'a T> {
        let state = self.context.state(TypeId::of::<T>()).and_then(<dyn Any>::downcast_ref);
        state.ok_or_else(|| Error::unsupported(format_args!("calling a function that needs {} here", type_name::<T>())))
    }
}
