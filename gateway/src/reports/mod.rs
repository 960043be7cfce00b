//! Summaries of what has been judged.

pub mod overview;
