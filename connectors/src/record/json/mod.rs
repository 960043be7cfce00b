//! JSON as loggers and SIEMs write it.

mod boundary;
mod documents;
mod parse;
mod size;

pub use self::boundary::{Boundary, BoundaryScanner, MAX_DEPTH};
pub use self::documents::{Documents, split};
pub use self::parse::{elements, embedded, one_or_many, parse};
