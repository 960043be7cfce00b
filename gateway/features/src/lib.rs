//! A crate with no code, whose manifest holds the features of shared dependencies steady.
//!
//! Cargo builds a dependency again, with all that uses it, whenever its features change. File
//! analysis and the tests each turn on features in crates that the rest of the product uses too.
//! With those always on, a build without file analysis, a whole build and the tests reuse one
//! another's work. `tests/structure/test_features.py` names any feature that is missing here.
