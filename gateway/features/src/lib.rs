//! A crate with no code, whose manifest holds the features of shared dependencies steady.
//!
//! Cargo builds a dependency again, with all that uses it, whenever its features differ. It takes
//! the features that any member of the workspace asks for, so this member asks for those that only
//! the tests would turn on. `cargo run` and the tests then reuse one another's work, and
//! `tests/structure/test_features.py` names any crate that they do not share.
//!
//! The regular expression crates are asked for twice, so that one build serves macros too.
