//! Values that a shell could take as a whole command, with no break-out before them.

use sentinelsandbox_fixtures::reads_as_command;
use sentinelsandbox_model::inputs::{Candidate, InputKind};
use sentinelsandbox_protocol::replay::Role;

use crate::policy::pattern::pattern;

/// Whether the input's name asks for a command, and it has a program's name and more.
pub fn is_command_by_name(input: &Candidate) -> bool {
    let has_an_argument = pattern!(r"^\s*[a-z./][[:word:]./-]* +\S").is_match(&input.text);
    asks_for_a_command(&input.name) && (has_an_argument || reads_as_command(input.text.trim()))
}

/// Whether a rule about the shell could mean the whole value.
pub fn may_be_command(input: &Candidate) -> bool {
    let text = input.text.trim();
    let is_parameter = input.role == Role::Value && input.kind == InputKind::Value;
    if !is_parameter && !text.contains(' ') {
        // A server gives a query with no `=` to a CGI program as its arguments.
        return input.location.as_str() == "query" && is_option(text);
    }
    if asks_for_a_command(&input.name) {
        return text.contains(|c: char| c.is_ascii_alphabetic());
    }
    if is_no_program(text) || is_a_choice(input) {
        return false;
    }
    is_option(text)
        || is_program(text)
        || reads_as_command(text)
        || (has_arguments(text) && !is_sentence(text))
}

/// Whether it is a colour, many words run together, or credentials after their scheme.
fn is_no_program(text: &str) -> bool {
    pattern!(r"^([a-f]{6}|[a-z]{15,}|(bearer|token) [[:word:].-]{16,})$").is_match(text)
}

/// Whether it is one word that names a column, a language or a format as well as a program, and
/// stands where such a thing is chosen or declared: `sort=id`, or `python` in a client's header.
fn is_a_choice(input: &Candidate) -> bool {
    let chooses = pattern!(
        r"(?ix)(sort|order|group|field|column|key|select|include|propert(y|ie)|attribute|lang|language|locale
            |type|kind|format|encoding|compression|protocol|scheme|platform|provider|client|sdk|library
            |category|tag|topic|label)s?([_-]?by)?(\]|\[[0-9]*\])?$"
    );
    let thing = pattern!(
        r"(?x)^(id|ip|hostname|uptime|timeout|env | python[23]?|php|perl|lua|bash|powershell
        | git|docker|mysql|sqlite3|aws|npm|rpm|apk|curl|openssl|ssh|s?ftp | gzip|bzip2|xz|tar|base64)$"
    );
    let is_in_header = input.location.header_name().is_some();
    (is_in_header || chooses.is_match(&input.name)) && thing.is_match(&input.text)
}

/// Whether plain words lead up to a site or a file as a sentence does: `welcome to example.org`.
fn is_sentence(text: &str) -> bool {
    let sentence = pattern!(
        r"^([a-z]+) ([a-z]+ )*(the|to|of|for|from|with|is|my|our|your|this) ([a-z]+ )*(https?://)?[[:word:]][[:word:]./-]*$"
    );
    sentence
        .captures(text)
        .is_some_and(|found| !reads_as_command(&found[1]))
}

fn asks_for_a_command(name: &str) -> bool {
    pattern!(r"(?i)(^|[._\[-])(cmd|command|cmdline|exec|execute|run|shell)(\]|\[\])?$")
        .is_match(name)
}

fn is_option(text: &str) -> bool {
    pattern!(r"^(--[a-z][a-z-]+$|-[A-Za-z]($|[ /=])|-[a-z][A-Z][a-z]+=)").is_match(text)
}

/// Whether it is spelled as only a program is: a path to one, a script or a cmdlet.
fn is_program(text: &str) -> bool {
    let program = pattern!(
        r"(?x)^(\./[[:word:].-]+ | \S*/s?bin/\S+ | \S+\.(sh|exe|bat|ps1)
        | (Get|Set|New|Start|Stop|Invoke|Remove|Test)-[A-Z][A-Za-z]+)$"
    );
    program.is_match(text) && !text.contains("://")
}

/// Whether any name is soon followed by something that is no word of a sentence: an option, a path,
/// an address, a file or a setting.
fn has_arguments(text: &str) -> bool {
    let command = pattern!(
        r#"(?x)^([A-Z_]+=\S*\ +)*
        ([a-z][a-z0-9_.+-]* | [A-Z][a-z]+-[A-Z][A-Za-z]+ | \.{0,2}/[[:word:]./-]+ | \S+\.exe)
        ([\ \t]+[[:word:]-]+){0,3}[\ \t]+["']?
        ( --?[A-Za-z] | [+-][0-9]+\ [0-9] | \+[rwxs]+\ | [~.]{0,2}/[[:word:].*] | /$ | \.[a-z]
        | \*\. | \$[A-Z] | [A-Za-z]:\\ | [a-z]+://\S+$ | [0-9]{1,3}(\.[0-9]{1,3}){3}
        | [[:word:]./-]+\.[a-z]{2,4}(\ [0-9]+)?$ | [a-z]+=/ | HK[A-Z]{2} )"#
    );
    command.is_match(text)
}
