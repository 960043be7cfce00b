//! Finds every input of a request, and every form that an application could decode it into.
//!
//! The request is first split into fields: by `request`, with a reader for each format. Each field
//! then becomes a [`Candidate`], and so does all that [`decoders`] and containers make of it.

mod ambiguity;
mod article;
mod body;
mod candidate;
mod candidates;
mod certificate;
pub mod decoders;
mod encodings;
mod field;
mod form;
mod framing;
pub mod graphql;
mod headers;
mod joined;
mod json;
mod markup;
pub(crate) mod multipart;
mod nested_xml;
mod noise;
mod packed;
mod path;
pub(crate) mod request;
mod spellings;
mod structured;
pub(crate) mod text;
mod xml;

pub use ambiguity::is_ambiguous;
pub use article::Article;
pub use candidate::Candidate;
pub use candidates::{DEEPEST_WRAPPING, Inputs, Overflow};
pub use field::{InputKind, MOST_INPUT_BYTES, MOST_INPUTS};
pub use headers::is_matched_header;
