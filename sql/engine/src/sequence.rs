pub(crate) fn discard(_: &crate::Context) {}
