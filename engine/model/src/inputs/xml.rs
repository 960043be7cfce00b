//! The text and attributes of an XML document. Entities that it declares are never expanded.

use std::sync::LazyLock;

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};
use regex::Regex;
use sentinelsandbox_protocol::replay::Role;

use super::encodings::without_entities;
use super::field::{Field, MOST_INPUTS, cut_short, descend};
use super::text::{InputText, Source};

/// An element that is open, with the text that it holds so far.
struct Element {
    path: String,
    name: String,
    content: InputText,
}

/// The fields of a document. `None` unless it is well formed.
pub fn fields(document: &str, source: &Source) -> Option<Vec<Field>> {
    let mut reader = Reader::from_str(document);
    let mut fields = Vec::new();
    let mut open: Vec<Element> = Vec::new();
    while fields.len() <= MOST_INPUTS {
        match reader.read_event().ok()? {
            Event::Start(_) if open.len() >= MOST_INPUTS => cut_short(&mut fields),
            Event::Start(tag) => open.push(read_tag(&tag, open.last(), source, &mut fields)?),
            Event::Empty(tag) => {
                read_tag(&tag, open.last(), source, &mut fields)?;
            }
            Event::End(_) => {
                let element = open.pop()?;
                if !element.content.text.trim().is_empty() {
                    fields.push(Field::value(&element.path, &element.name, element.content));
                }
            }
            Event::Text(text) if open.is_empty() && text.trim().is_empty() => {}
            Event::Text(text) => open.last_mut()?.content.push(&source.input(&text)),
            Event::CData(text) => open.last_mut()?.content.push(&source.input(&text)),
            Event::GeneralRef(entity) => {
                let character = without_entities(&format!("&{};", &*entity));
                open.last_mut()?.content.push(&character.into());
            }
            Event::Comment(text) => fields.push(Field::unnamed(source.input(&text))),
            Event::Eof if open.is_empty() => break,
            Event::Eof => return None,
            Event::Decl(_) | Event::PI(_) | Event::DocType(_) => {}
        }
    }
    Some(fields)
}

/// The texts and attributes of a document that [`fields`] refuses. Another parser may take it, or
/// may have handed these on before it came to the fault.
pub fn loose_fields(document: &str, source: &Source) -> Vec<Field> {
    static VALUE: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [
            r"<!\[CDATA\[(?s:(.*?))\]\]",
            r">([^<]+)",
            r#"=\s*"([^"<]*)""#,
            r"=\s*'([^'<]*)'",
        ];
        Regex::new(&forms.join("|")).expect("a valid pattern")
    });
    let values = VALUE
        .captures_iter(document)
        .filter_map(|found| found.iter().flatten().nth(1));
    let values = values
        .map(|value| value.as_str())
        .filter(|it| !it.trim().is_empty());
    let field = |value| Field::unnamed(source.unescaped(value, without_entities)).overlapping();
    values.take(MOST_INPUTS + 1).map(field).collect()
}

/// Adds a tag's attributes to the fields, and gives its element. `None` unless it is well formed.
fn read_tag(
    tag: &BytesStart,
    parent: Option<&Element>,
    source: &Source,
    fields: &mut Vec<Field>,
) -> Option<Element> {
    let name = tag.name().0.to_owned();
    let is_name_character = |c: char| c.is_alphanumeric() || "_-.:".contains(c);
    if !name.chars().all(is_name_character) {
        return None;
    }
    let parent_path = parent.map_or("", |parent| &parent.path);
    let path = descend(parent_path, &format!(".{name}"));
    for attribute in tag.attributes().with_checks(false).take(MOST_INPUTS) {
        let attribute = attribute.ok()?;
        let key = attribute.key.0;
        let value = source.unescaped(&attribute.value, without_entities);
        // A namespace is a name that looks like an address.
        let role = if key.starts_with("xmlns") {
            Role::Routing
        } else {
            Role::Value
        };
        let attribute_path = descend(&path, &format!("@{key}"));
        fields.push(Field::value(&attribute_path, key, value).with_role(role));
        fields.push(Field::name(&path, source.input(key)));
    }
    Some(Element {
        path,
        name,
        content: InputText::default(),
    })
}
