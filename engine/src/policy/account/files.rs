//! What a file's name says of it.

use crate::policy::data;
use crate::policy::pattern::pattern;

/// Whether it names a hidden file, or a kind that holds secrets: a backup, a database, a key.
pub fn is_never_published(name: &str) -> bool {
    let file = pattern!(
        r"(?ix)(^|[/\\])\.[a-z][[:word:].-]{0,40}$
        | (^|[/\\])\.(aws|ssh|kube|docker|config|gnupg|git|svn|idea|vscode)[/\\]
        | (^|[/\\])(id_(rsa|dsa|ecdsa|ed25519)|web\.config|wp-config\.php)$
        | ^[^\s@]*[[:word:]]
          (\.(bak|old|orig|save|swp|sql|sqlite3?|mdb|env|tfstate|p12|pfx|jks)(\.gz|\.zip)?|\.[a-z]+~)$"
    );
    file.is_match(name) || data::is_system_file(name)
}

/// Whether it names such a file, or one that a site seldom publishes: settings, a log, an archive.
pub fn is_private(name: &str) -> bool {
    let file = pattern!(
        r"(?ix)^[^\s@]*[[:word:]]\.(db|log|ini|conf|cfg|config|properties|ya?ml|toml|lock|pem|key|tar|tgz|tar\.gz|war|jar|py|rb|inc|js\.map)$
        | (^|[/\\])(config|settings|secrets?|credentials|database|appsettings|composer|package|web)(\.[a-z]+)?\.(php|json|xml)$
        | ^/(home|users|app|data)/[^\s/]+/\S*\.[[:word:]]+$
        | ^/(usr|var|opt|srv|tmp|run|mnt|dev)/\S+$
        | (^|/)(keys|secrets?|private)/[^\s/.]+$
        | ^[a-z]:[/\\]+[^/\\]+[/\\].*[/\\]"
    );
    is_never_published(name) || file.is_match(name)
}

/// Whether a web server would run an upload of this name, or read its settings from it.
pub fn is_run_by_a_server(name: &str) -> bool {
    let run = pattern!(
        r"(?i)\.(ph(p[0-9s]?|tml?|ar|t)|jspx?|jspf|war|as[phm]x?|cfml?|cshtml|shtml|cgi|htaccess|user\.ini)($|[^[:alnum:]])|^web\.config$"
    );
    // Some servers take a backslash in a quoted name for an escape.
    run.is_match(name) || run.is_match(&name.replace('\\', ""))
}

/// Whether it has a `..` step, which no browser puts in the name of an upload.
pub fn climbs(name: &str) -> bool {
    name.split(['/', '\\']).any(|step| step == "..")
}
