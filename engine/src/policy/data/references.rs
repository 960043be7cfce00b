//! Text that names something for a program to open or run: an address, a file, a class, a command.

use crate::policy::pattern::pattern;

/// Schemes that lead to a page or an app, and not into a server's files, services or runtime.
const ORDINARY_SCHEMES: [&str; 17] = [
    "http",
    "https",
    "ws",
    "wss",
    "android-app",
    "ios-app",
    "app",
    "market",
    "itms-apps",
    "capacitor",
    "ionic",
    "chrome-extension",
    "moz-extension",
    "s3",
    "gs",
    "gid",
    "git",
];

/// Whether all that it names is what a visitor would name.
pub fn are_ordinary(text: &str) -> bool {
    has_only_ordinary_schemes(text)
        && !has_active_address(text)
        && !is_system_file(text)
        && !is_name_from_a_runtime(text)
        && !is_command_with_arguments(text)
}

fn has_only_ordinary_schemes(text: &str) -> bool {
    if !text.contains("://") {
        return true;
    }
    let mut schemes = pattern!("([A-Za-z][[:alnum:].-]*)://").captures_iter(text);
    schemes.all(|found| {
        let scheme = found[1].to_ascii_lowercase();
        // An app's own scheme is its reversed domain name. An address may be glued to other text.
        pattern!(r"^(com|org|net|io)\.|https?$").is_match(&scheme)
            || ORDINARY_SCHEMES.contains(&scheme.as_str())
    })
}

/// Whether it starts with an address that has no `//`, and that a browser or a runtime acts on.
fn has_active_address(text: &str) -> bool {
    let active = pattern!(
        r"(?i)^\s*((javascript|jdbc|jar|netdoc|classpath|view-source|rmi|ldaps?|iiop|unix):\S|file:[/\\.]|data:[^,; ]*(html|xml|script|php)[;,])"
    );
    active.is_match(text)
}

/// Whether it is a path into the operating system, or into a folder that a server keeps to itself.
pub fn is_system_file(text: &str) -> bool {
    let system = pattern!(
        r"(?ix)^/+(etc|proc|sys|root|boot|s?bin|usr/(s?bin|local|lib|share)|var/(log|lib|run|www|mail|spool|backups))/[^\s/]
        | ^[a-z]:[/\\]+(windows|winnt|inetpub|programdata)[/\\]
        | ^~[a-z]*/\.
        | [a-z,]:/(etc|proc|tmp|var|dev)/ | [=,|'\x22]/(etc|proc)/
        | (^|/)(web|meta)-inf/"
    );
    // Some sites serve their own assets from such paths.
    let asset = pattern!(r"\.(css|js|png|svg|woff2?)$");
    system.is_match(text) && !asset.is_match(text)
}

/// Whether all of it is a name that only a runtime has: a library's class, a special method or a
/// function that runs code. A dispatcher may call whatever it is given.
fn is_name_from_a_runtime(text: &str) -> bool {
    let name = pattern!(
        r"(?x)^( (javax?|jdk|sun|com|org|net|io|oracle)(\.[a-z][[:word:]]*){2,}\.[A-Z][[:word:]$]+
        | System(\.[A-Z][[:word:]`]+){2,}(,\ ?[A-Za-z].*)?
        | __(construct|destruct|invoke|call|wakeup)
        | passthru|shell_exec|proc_open|popen|phpinfo|call_user_func(_array)?|file_(get|put)_contents )$"
    );
    name.is_match(text)
}

/// Whether it is a long option, or a program's name and then what only a program would take.
fn is_command_with_arguments(text: &str) -> bool {
    let command = pattern!(
        r"(?x)^\s*(--[a-z][a-z-]+[=\ ] | \#!\ ?/
        | -[A-Za-z]\ +\S*[/=]
        # Lisp, Tcl, Ruby and Groovy call without a bracket after the name.
        | [(\[][a-z][[:word:]./-]+\ (\x22|-[a-z]\ )
        | [A-Z][[:word:]]+(\.[a-z][[:word:]]+)+\ [\x22']
        | ([a-z]+\.)+[A-Z][[:word:]]+\.[a-z][[:word:]]+\ \S+$
        # Windows turns a soft hyphen into a hyphen.
        | \xad[A-Za-z](\ |$)
        | \S+\ +-[A-Za-z]+=?/[a-z]
        | (\.{0,2}/[[:word:]./-]+|[a-z][a-z0-9_.-]+)(\ +[a-z][a-z0-9-]*){0,1}
          \ +(--[a-z]{2}|-[A-Za-z]{1,5}[0-9]?(\s|$)|/[a-z]+/[[:word:].]))"
    );
    command.is_match(text)
}

/// Whether all of it is a class's name with its package, namespace or assembly.
pub fn is_class_name(text: &str) -> bool {
    let name = pattern!(
        r"^\[?\\?([A-Za-z][[:word:]]*(\.|\\|::))+[A-Z][[:word:]$`]+(\[.*\])?;?(, ?[A-Za-z].*)?$"
    );
    name.is_match(text)
}

/// Whether it holds the name of a class of Java or .NET, as a serialised object does.
pub fn has_class_name(text: &str) -> bool {
    pattern!(r"(javax?|sun|com|org|System)(\.[A-Za-z][[:word:]]*)+\.[A-Z][a-z]").is_match(text)
}
