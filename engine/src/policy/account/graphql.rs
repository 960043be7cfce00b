//! GraphQL documents whose size or shape is the attack, though every value in them is data.

use std::collections::{HashMap, HashSet};

use async_graphql_parser::types::{ExecutableDocument, Field, Selection, SelectionSet};
use sentinelsandbox_model::inputs::graphql::is_safe_to_parse;

use crate::policy::pattern::pattern;

/// The most aliases or copies of one field, and the most directives on one.
const MOST_REPEATS: usize = 7;
/// The most times that one field may be nested inside itself.
const MOST_TURNS_OF_A_CYCLE: usize = 3;
/// The most fields and fragments around any field.
const MOST_LEVELS: usize = 24;
/// The most selections once every fragment is written out.
const MOST_SELECTIONS: usize = 5000;
/// Every paged list has these fields, so they recur where there is no cycle.
const FIELDS_OF_A_PAGE: [&str; 4] = ["edges", "node", "nodes", "items"];

/// Whether it starts as a document does, and not as JSON.
pub fn may_be_document(text: &str) -> bool {
    let start = pattern!(
        r"^([\s,\x{feff}]|#[^\r\n]*[\r\n])*((query|mutation|subscription|fragment)[\s,({@#][^{]*\{|(query|mutation|subscription)\{|\{[\s,]*[A-Za-z_.#])"
    );
    start.is_match(text)
}

/// Whether it is a document that repeats or nests more than an application's own would.
pub fn is_costly(text: &str) -> bool {
    if !may_be_document(text) {
        return false;
    }
    if !is_safe_to_parse(text) {
        return true;
    }
    let Ok(document) = async_graphql_parser::parse_query(text) else {
        return false;
    };
    let mut walk = Walk {
        document: &document,
        around: Vec::new(),
        aliases: HashMap::new(),
        selections: 0,
    };
    // A server checks a fragment even if no operation uses it.
    let operations = document.operations.iter();
    let fragments = document.fragments.values();
    let mut roots = operations
        .map(|(_, operation)| &operation.node.selection_set.node)
        .chain(fragments.map(|fragment| &fragment.node.selection_set.node));
    !roots.all(|root| walk.is_ordinary(root))
}

/// A walk through a document as a server would run it, with each fragment written out.
struct Walk<'a> {
    document: &'a ExecutableDocument,
    /// The names of the fields around the present one. A fragment has none.
    around: Vec<Option<&'a str>>,
    /// The aliases that each field has had so far.
    aliases: HashMap<&'a str, HashSet<&'a str>>,
    selections: usize,
}

impl<'a> Walk<'a> {
    fn is_ordinary(&mut self, set: &'a SelectionSet) -> bool {
        self.selections += set.items.len();
        // Circular fragments end here too.
        if self.selections > MOST_SELECTIONS || self.around.len() > MOST_LEVELS {
            return false;
        }
        let mut copies: HashMap<&str, usize> = HashMap::new();
        for selection in &set.items {
            let (name, inner) = match &selection.node {
                Selection::Field(field) => {
                    let field = &field.node;
                    let name = field.name.node.as_str();
                    let count = copies.entry(name).or_default();
                    *count += 1;
                    if *count > MOST_REPEATS || self.is_overused(field) {
                        return false;
                    }
                    (Some(name), &field.selection_set.node)
                }
                Selection::InlineFragment(fragment) => (None, &fragment.node.selection_set.node),
                Selection::FragmentSpread(spread) => {
                    match self.document.fragments.get(&spread.node.fragment_name.node) {
                        Some(fragment) => (None, &fragment.node.selection_set.node),
                        None => continue,
                    }
                }
            };
            self.around.push(name);
            if selection.node.directives().len() > MOST_REPEATS || !self.is_ordinary(inner) {
                return false;
            }
            self.around.pop();
        }
        true
    }

    /// Notes the field's alias, and says whether it now has too many or lies too often inside itself.
    fn is_overused(&mut self, field: &'a Field) -> bool {
        let name = field.name.node.as_str();
        let aliases = self.aliases.entry(name).or_default();
        aliases.extend(field.alias.as_ref().map(|alias| alias.node.as_str()));
        let turns = self.around.iter().filter(|outer| **outer == Some(name));
        let is_cycle = turns.count() >= MOST_TURNS_OF_A_CYCLE && !FIELDS_OF_A_PAGE.contains(&name);
        aliases.len() > MOST_REPEATS || is_cycle
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbered(count: usize, piece: impl Fn(usize) -> String) -> String {
        (0..count).map(piece).collect()
    }

    fn nested(fields: &str, times: usize) -> String {
        let closing = "}".repeat(fields.matches('{').count() * times);
        format!("query {{ {} id {closing} }}", fields.repeat(times))
    }

    #[test]
    fn repeats_cycles_and_fragments_that_multiply_are_costly() {
        let guesses = numbered(8, |n| format!("g{n}: redeem(code: {n}) {{ ok }} "));
        let hidden = numbered(8, |n| format!("... {{ g{n}: redeem(code: {n}) }} "));
        let doubling = numbered(14, |n| {
            format!("fragment F{n} on Q {{ ...F{0} ...F{0} }} ", n + 1)
        });
        for document in [
            format!("mutation {{ {guesses} }}"),
            format!("# note\nmutation{{ {hidden} }}"),
            format!("{{ {} }}", "report ".repeat(8)),
            format!("{{ id {} }}", "@a ".repeat(8)),
            format!("{{ ...F0 }} {doubling} fragment F14 on Q {{ id }}"),
            "{ id } fragment A on Q { ...B } fragment B on Q { ...A }".to_owned(),
            nested("author { books { ", 4),
            nested("a { ", 9000),
        ] {
            assert!(is_costly(&document), "{document:.80}");
        }
    }

    #[test]
    fn an_application_s_own_documents_are_not() {
        let renamed = numbered(20, |n| format!("a{n}: field{n} @include(if: $all) "));
        let union = numbered(20, |n| format!("... on Kind{n} {{ id ...Name }} "));
        let pages = numbered(4, |n| format!("list{n} {{ edges {{ node {{ "));
        for document in [
            format!("{{ {renamed} }}"),
            format!("{{ feed {{ {union} }} }} fragment Name on Item {{ name }}"),
            nested(&pages, 1),
            nested("children { ", 3),
            "{ small: image(width: 80) large: image(width: 800) }".to_owned(),
            "query the index {now}".to_owned(),
        ] {
            assert!(!is_costly(&document), "{document:.80}");
        }
    }
}
