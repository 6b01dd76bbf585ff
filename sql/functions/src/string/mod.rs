//! The functions of text and of binary strings.

mod edit;
mod encode;
mod format;
mod part;

use crate::Registry;
pub(crate) use part::split;

pub(crate) fn register(r: &mut Registry) {
    part::register(r);
    edit::register(r);
    encode::register(r);
    format::register(r);
}
