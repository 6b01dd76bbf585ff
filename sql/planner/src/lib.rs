//! Text in, plan out.
