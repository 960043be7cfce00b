//! Inputs that are only well-formed syntax around other values. Those values are replayed instead.

use super::candidate::Candidate;
use super::field::{Field, InputKind};
use super::text::Source;
use super::{graphql, structured};

/// How the names end that a GraphQL document is sent under.
const GRAPHQL_NAMES: [&str; 6] = [
    "query",
    "mutation",
    "subscription",
    "document",
    "graphql",
    "gql",
];

/// The format and the fields of an input that is framing. `None` for any other input.
pub fn open(input: &Candidate) -> Option<(&'static str, Vec<Field>)> {
    if input.kind == InputKind::Name {
        return None;
    }
    let source = Source::new(&input.text, input.bytes.as_deref());
    // A piece that the WAF quoted may be a copy of a header.
    let may_be_header = matches!(input.location.root(), "header" | "fragment");
    if may_be_header
        && input.decodings.is_empty()
        && let Some(fields) = structured::fields(&input.name, &source)
    {
        return Some(("header", fields));
    }
    if may_reach_a_graphql_server(input) {
        return Some(("graphql", graphql::fields(&source)?));
    }
    None
}

/// Whether it stands where a document is sent. Anywhere else, the same text may be a shell's lines.
fn may_reach_a_graphql_server(input: &Candidate) -> bool {
    if input.name.is_empty() {
        return matches!(input.location.as_str(), "body" | "query");
    }
    let name = input.name.to_lowercase();
    GRAPHQL_NAMES.iter().any(|ending| name.ends_with(ending))
}
