//! The text and attributes of an XML document. Entities that it declares are never expanded.

use html_escape::decode_html_entities;
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::{Field, MOST_INPUTS, descend};

struct Element {
    path: String,
    name: String,
    text: String,
}

/// `None` unless the document is well formed.
pub fn fields(document: &str) -> Option<Vec<Field>> {
    let mut reader = Reader::from_str(document);
    let mut fields = Vec::new();
    let mut open: Vec<Element> = Vec::new();
    while fields.len() <= MOST_INPUTS {
        match reader.read_event().ok()? {
            Event::Start(tag) => open.push(enter(&tag, open.last(), &mut fields)?),
            Event::Empty(tag) => drop(enter(&tag, open.last(), &mut fields)?),
            Event::End(_) => {
                let Element { path, name, text } = open.pop()?;
                fields.extend((!text.trim().is_empty()).then(|| Field::value(&path, &name, text)));
            }
            Event::Text(text) if open.is_empty() && text.trim().is_empty() => {}
            Event::Text(text) => open.last_mut()?.text.push_str(&text),
            Event::CData(text) => open.last_mut()?.text.push_str(&text),
            Event::GeneralRef(entity) => open
                .last_mut()?
                .text
                .push_str(&decode_html_entities(&format!("&{};", &*entity))),
            Event::Comment(text) => fields.push(Field::value("", "", &*text)),
            Event::Eof => return open.is_empty().then_some(fields),
            Event::Decl(_) | Event::PI(_) | Event::DocType(_) => {}
        }
    }
    Some(fields)
}

fn enter(tag: &BytesStart, parent: Option<&Element>, fields: &mut Vec<Field>) -> Option<Element> {
    let name = tag.name().0.to_owned();
    let parent = parent.map_or("", |parent| &parent.path);
    let path = descend(parent, &format!(".{name}"));
    if !name
        .chars()
        .all(|c| c.is_alphanumeric() || "_-.:".contains(c))
    {
        return None;
    }
    for attribute in tag.attributes().with_checks(false) {
        let attribute = attribute.ok()?;
        let key = attribute.key.0;
        let value = Field::value(
            &descend(&path, &format!("@{key}")),
            key,
            decode_html_entities(&attribute.value),
        );
        // A namespace is a name that looks like an address.
        let role = if key.starts_with("xmlns") {
            super::Role::Routing
        } else {
            value.role
        };
        fields.extend([Field { role, ..value }, Field::name(&path, key)]);
    }
    Some(Element {
        path,
        name,
        text: String::new(),
    })
}
