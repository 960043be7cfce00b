//! HTML and XML that run nothing, load no page and send nothing.

use std::collections::{HashMap, HashSet};

use crate::policy::pattern::pattern;

/// Elements whose content is a program or a style sheet, and not text.
const PROGRAM_ELEMENTS: [&str; 2] = ["script", "style"];
/// Elements that load another document, or decide where the page's own requests go.
const LOADING_ELEMENTS: [&str; 11] = [
    "script", "iframe", "frame", "object", "embed", "applet", "base", "link", "form", "portal",
    "use",
];
/// The prefixes that text pasted from Word uses without declaring them.
const PREFIXES_OF_WORD: [&str; 5] = ["o", "w", "v", "m", "st1"];
const ADDRESS_ATTRIBUTES: [&str; 6] = ["src", "href", "xlink:href", "data", "code", "action"];

/// Whether it has an element with an end.
pub fn has_tags(text: &str) -> bool {
    pattern!(r"</[A-Za-z]|/>|<[A-Za-z][^<>]*=[^<>]*>").is_match(text)
}

/// The text between the tags, and each attribute's value. `None` if a tag is more than layout.
pub fn texts_in(markup: &str) -> Option<Vec<&str>> {
    let tags = pattern!(
        r#"(?x)
        <(?<end>/)?(?<name>[A-Za-z][[:word:]:.-]*)
            (?<attributes>(\s+[[:word:]:.-]+(\s*=\s*("[^"]*"|'[^']*'|[^\s"'<>`]+))?)*)\s*/?>
        | <\?xml(\s+[a-z]+\s*=\s*["'][[:word:].-]*["'])*\s*\?>
        | <!(?i:doctype)\s+[A-Za-z]+(\s+PUBLIC\s+"[^"<>]*"(\s+"https?://www\.(w3\.org|apple\.com)/[^"<>]*")?)?\s*>
        | <!--\s*/? | --> | <!\[CDATA\[ | \]\]>"#
    );
    let mut texts = Vec::new();
    let mut open: HashMap<String, usize> = HashMap::new();
    let prefixes = prefixes_in(markup);
    let mut text_start = 0;
    for tag in tags.captures_iter(markup) {
        let whole = tag.get(0)?;
        texts.push(&markup[text_start..whole.start()]);
        text_start = whole.end();
        let Some(name) = tag.name("name") else {
            continue;
        };
        // A prefix that the value does not declare is the server's, as in `<jsp:include>`.
        if let Some((prefix, _)) = name.as_str().split_once(':')
            && !prefixes.contains(prefix)
            && has_tags(whole.as_str())
        {
            return None;
        }
        // Serialisers name an element after the class that it makes.
        if name.as_str().contains('.') {
            texts.push(name.as_str());
        }
        let name = name.as_str().to_ascii_lowercase();
        if tag.name("end").is_none() {
            add_values(&name, tag.name("attributes")?.as_str(), &mut texts)?;
            *open.entry(name).or_default() += 1;
        } else if PROGRAM_ELEMENTS.contains(&name.as_str()) && loads_or_runs(&name, texts.last()?) {
            return None;
        } else {
            // An end tag with no start closes an element of the document that the value is put in.
            let count = open.get_mut(&name)?;
            *count = count.checked_sub(1)?;
        }
    }
    texts.push(&markup[text_start..]);
    Some(texts)
}

/// The namespace prefixes that the markup may use.
fn prefixes_in(markup: &str) -> HashSet<&str> {
    let declared = pattern!(r"xmlns:[[:word:].-]+").find_iter(markup);
    let declared = declared.map(|found| found.as_str().trim_start_matches("xmlns:"));
    declared.chain(PREFIXES_OF_WORD).collect()
}

/// Whether this content of a program element does anything. A style sheet can only fetch.
fn loads_or_runs(element: &str, content: &str) -> bool {
    element == "script" || content.contains(['@', '\\']) || content.to_lowercase().contains("url(")
}

/// Adds the values of an element's attributes. `None` if one of the attributes acts.
fn add_values<'a>(element: &str, attributes: &'a str, texts: &mut Vec<&'a str>) -> Option<()> {
    let with_value = pattern!(r#"([[:word:]:.-]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S+))"#);
    for attribute in with_value.captures_iter(attributes) {
        let name = attribute[1].to_ascii_lowercase();
        let value = attribute.iter().skip(2).flatten().next()?.as_str();
        if acts(element, &name, value) {
            return None;
        }
        // A namespace is a name, whatever it looks like.
        if !name.starts_with("xmlns") {
            texts.push(value);
        }
    }
    Some(())
}

fn acts(element: &str, attribute: &str, value: &str) -> bool {
    let is_handler_or_directive =
        pattern!(r"^(on[a-z]{3,}$|(data-)?(ng|v|x|hx)-|:|th:|data-bind$|srcdoc$|formaction$)");
    let loads = LOADING_ELEMENTS.contains(&element)
        && ADDRESS_ATTRIBUTES.contains(&attribute)
        && !value.starts_with('#');
    let steers_page = attribute == "http-equiv" && !value.eq_ignore_ascii_case("content-type");
    let covers_page = attribute == "style" && pattern!(r"(?i)position\s*:\s*fixed").is_match(value);
    let asks_for_a_password = attribute == "type" && value.eq_ignore_ascii_case("password");
    // A link with an id stands in for a script's variable of that name.
    let replaces_a_variable = element == "a" && attribute == "id";
    is_handler_or_directive.is_match(attribute)
        || loads
        || steers_page
        || covers_page
        || asks_for_a_password
        || replaces_a_variable
}
