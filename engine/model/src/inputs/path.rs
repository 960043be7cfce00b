//! The inputs in a URL's path: the whole of it, each segment, and each tail.

use sentinelsandbox_protocol::replay::Role;

use super::encodings::percent_decoded;
use super::field::{Field, MOST_INPUTS, MOST_TAILS};
use super::text::Source;

/// A plain segment of this length or more is a value, not a step of a route.
const SHORTEST_PLAIN_VALUE: usize = 32;

/// The fields of a path. A segment's location is its position.
pub fn fields(path: &str, source: &Source) -> Vec<Field> {
    let decoded = |slice| source.decoded(slice, percent_decoded);
    let mut fields = vec![Field::unnamed(decoded(path)).with_role(Role::Path)];
    for (position, segment) in path.split('/').enumerate().take(MOST_INPUTS + 1) {
        // A short plain segment is a route, though it may look like an address.
        let role = if is_plain(segment) && segment.len() < SHORTEST_PLAIN_VALUE {
            Role::Routing
        } else {
            Role::Value
        };
        let field = Field::value(&format!(".{position}"), "", decoded(segment));
        fields.push(field.overlapping().with_role(role));
    }
    if is_plain(path) {
        return fields;
    }
    // A catch-all route takes the rest of the path as one value.
    for (slash, _) in path.match_indices('/').take(MOST_TAILS) {
        let tail = &path[slash + 1..];
        if tail.contains('/') {
            fields.push(Field::unnamed(decoded(tail)).overlapping());
        }
    }
    if !path.starts_with('/') {
        fields.push(Field::unnamed(decoded(path)).overlapping());
    }
    fields
}

fn is_plain(text: &str) -> bool {
    let is_plain_character = |c: char| c.is_alphanumeric() || "_-./~".contains(c);
    text.chars().all(is_plain_character) && !text.contains("//")
}
