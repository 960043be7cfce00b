//! The fields of a value that is itself XML or HTML.

use sentinelsandbox_protocol::replay::Role;

use super::article;
use super::field::{Field, InputKind, MOST_INPUTS};
use super::text::Source;
use super::xml;

/// HTML's elements for text and layout, and a picture's root.
const PAGE_ELEMENTS: &str = "a article aside b blockquote body br caption cite code dd div dl dt em \
    figcaption figure font h1 h2 h3 h4 h5 h6 hr html i img kbd label li main mark ol option p pre s \
    samp section small span strong style svg table td text th title tt u ul var";
/// Attributes that hold a page's layout and links. The page is replayed whole, and the addresses
/// that it loads are inputs of their own.
const PAGE_ATTRIBUTES: [&str; 7] = ["style", "class", "href", "xlink:href", "src", "srcset", "d"];

/// The fields, less those that only lay out a page.
pub fn fields(text: &str, source: &Source) -> Vec<Field> {
    let Some(mut fields) = xml::fields(&article::simplified(text), source) else {
        return loose_fields(text, source);
    };
    // Nothing is dropped from a list that was cut short: only its length shows that.
    if !is_page(text) || fields.len() > MOST_INPUTS {
        return fields;
    }
    fields.retain(|field| !is_attribute(field) || !PAGE_ATTRIBUTES.contains(&field.name.as_str()));
    for field in &mut fields {
        // A page shows its text, so an address there is not fetched, and `<code>` names no secret.
        if is_attribute(field) || field.name.is_empty() {
            field.role = Role::Routing;
        } else if is_page_element(&field.name) {
            field.role = Role::Routing;
            field.name.clear();
        }
    }
    fields
}

/// The values of text that is meant as XML, and is not well formed. Pages seldom are, and have none.
pub fn loose_fields(text: &str, source: &Source) -> Vec<Field> {
    let has_declaration = text.trim_start().starts_with("<?xml");
    let has_element = text.contains("</") || text.contains("/>");
    if has_declaration || (has_element && !is_page(text)) {
        xml::loose_fields(text, source)
    } else {
        Vec::new()
    }
}

fn is_attribute(field: &Field) -> bool {
    field.kind == InputKind::Value && field.path.contains('@')
}

fn is_page(text: &str) -> bool {
    let mut tags = text.split('<').skip(1);
    let first = tags.find(|tag| tag.starts_with(char::is_alphabetic));
    let name = first.and_then(|tag| tag.split([' ', '\t', '\r', '\n', '/', '>']).next());
    name.is_some_and(is_page_element)
}

fn is_page_element(name: &str) -> bool {
    let mut elements = PAGE_ELEMENTS.split(' ');
    elements.any(|element| element.eq_ignore_ascii_case(name))
}
