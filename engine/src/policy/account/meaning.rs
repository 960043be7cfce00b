//! Values that have the shape of data, and mean more under some rule or some name.
//!
//! `reboot now` is two words, and a command. The WAF's label or the parameter's name is all that
//! can tell them apart.

use sentinelsandbox_model::inputs::{Candidate, InputKind};

use super::unaccounted::Unaccounted;
use super::{code, commands, files, internals};
use crate::policy::data;
use crate::policy::pattern::pattern;

/// What a rule is about. Several classes may share one subject.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    Shell,
    Sql,
    /// Script in a browser.
    Script,
    /// A language that a server evaluates.
    ServerCode,
    Objects,
    Files,
    /// Addresses that a server fetches.
    Links,
}

impl Subject {
    /// The subject of a class. `None` if its fixture sees all that its rules could mean.
    pub fn of(class: &str) -> Option<Self> {
        Some(match class {
            "cmdi" => Self::Shell,
            "sqli" => Self::Sql,
            "xss" => Self::Script,
            "code_injection" | "template" | "jndi" => Self::ServerCode,
            "deserialization" => Self::Objects,
            "path_traversal" | "lfi" => Self::Files,
            "ssrf" => Self::Links,
            _ => return None,
        })
    }

    /// Why a rule about this subject keeps the input from being cleared, if it does.
    pub fn doubt_about(self, input: &Candidate) -> Option<Unaccounted> {
        let text = input.text.trim();
        // The application may define the function, so running the call here proves nothing.
        let is_call = || data::is_bare_call(text);
        match self {
            Self::Shell if commands::may_be_command(input) => Some(Unaccounted::CommandLine),
            Self::Shell if is_call() => Some(Unaccounted::Code),
            Self::Sql if is_call() || code::is_sql(text) => Some(Unaccounted::Code),
            Self::Script if is_call() || reaches_the_browser(input) || loads_a_script(input) => {
                Some(Unaccounted::Code)
            }
            Self::ServerCode if is_call() || code::is_server_code(text) => Some(Unaccounted::Code),
            Self::Objects if data::is_class_name(text) => Some(Unaccounted::ClassName),
            Self::Files if may_be_opened(input) && files::is_private(text) => {
                Some(Unaccounted::File)
            }
            Self::Links if internals::is_link_to_internals(text) => Some(Unaccounted::Link),
            _ => None,
        }
    }
}

/// Why the input's own name keeps it from being cleared under any rule, if it does.
pub fn doubt_from_name(input: &Candidate) -> Option<Unaccounted> {
    if input.kind == InputKind::Name {
        return None;
    }
    if picks_a_type(input) {
        return Some(Unaccounted::ClassName);
    }
    if commands::is_command_by_name(input) {
        return Some(Unaccounted::CommandLine);
    }
    if asks_for_a_function(&input.name) && code::is_function_that_runs(&input.text) {
        return Some(Unaccounted::Code);
    }
    let is_upload = input.location.as_str().ends_with("@filename");
    let plants_code =
        (is_upload || names_a_new_file(input)) && files::is_run_by_a_server(&input.text);
    (plants_code || (is_upload && files::climbs(&input.text))).then_some(Unaccounted::File)
}

/// Whether it is a header under whose name a server stores the body, or moves a file.
fn names_a_new_file(input: &Candidate) -> bool {
    let header = input.location.header_name().unwrap_or_default();
    pattern!("^(content-disposition|destination|slug|upload-metadata)$|file.?name$")
        .is_match(header)
}

/// Whether it could be opened as a local file. The URL's own path is judged as a possible probe.
fn may_be_opened(input: &Candidate) -> bool {
    let is_link = input.text.starts_with("http://") || input.text.starts_with("https://");
    input.kind != InputKind::Name && !is_link && !input.location.as_str().starts_with("path")
}

/// Whether it reaches into the browser's objects. One word in a path, as in `/api/alert`, is a route.
fn reaches_the_browser(input: &Candidate) -> bool {
    let is_route = input.location.as_str().starts_with("path")
        && input.text.bytes().all(|byte| byte.is_ascii_alphabetic());
    !is_route && code::is_script(input.text.trim())
}

/// Whether it is the address of a script, under a name that asks a page to load it.
fn loads_a_script(input: &Candidate) -> bool {
    pattern!(r"(?i)(script|js|src|lib|module|plugin|config)(_?ur[il])?$").is_match(&input.name)
        && pattern!(r"^(https?:)?//\S+\.m?js($|[?#])").is_match(&input.text)
}

/// Whether it names a class under a key by which serialisers choose one. They mark the key, so that
/// it is no field's.
fn picks_a_type(input: &Candidate) -> bool {
    let key = pattern!(r"(?i)(^|\.)([$@_]+(type|class|c)|(json_|java)?class(_?name)?)$");
    let key_of_python = pattern!(r"(^|\.)(py/[a-z]+|__(class|module|reduce)__)$");
    (key.is_match(&input.name) && data::is_class_name(&input.text))
        || key_of_python.is_match(&input.name)
}

fn asks_for_a_function(name: &str) -> bool {
    pattern!(r"(?i)(^|[._\[-])(f|fn|func|function|call|callback|method|handler)(\]|\[\])?$")
        .is_match(name)
}
