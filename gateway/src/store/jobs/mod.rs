//! Reads jobs, and keeps the notes that analysts write on them.

pub mod lookup;
pub mod notes;
pub mod records;
