//! JSON as loggers and SIEMs write it.

mod boundary;
mod documents;
mod parse;

pub use self::boundary::{Boundary, BoundaryScanner, MAX_DEPTH};
pub use self::documents::split;
pub use self::parse::{elements, embedded, one_or_many, parse};
