//! Values that a shell could take as a whole command, with no break-out before them.

use sentinelsandbox_fixtures::reads_as_command;
use sentinelsandbox_model::inputs::{Candidate, InputKind};
use sentinelsandbox_protocol::replay::Role;

use crate::policy::data::pattern;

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
    is_option(text) || is_program(text) || reads_as_command(text) || has_arguments(text)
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
