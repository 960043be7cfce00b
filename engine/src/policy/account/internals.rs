//! Paths to what a server does not show its visitors.

use super::files;
use crate::policy::pattern::pattern;

/// Whether it is a link to a server's internals. Its name may be public, and yet resolve inside.
pub fn is_link_to_internals(text: &str) -> bool {
    let link = pattern!(r"(?i)^https?://[^/?#\s]+(/[^?#\s]*)").captures(text);
    link.is_some_and(|found| asks_for_internals(&found[1]))
}

/// Whether it asks for what no visitor does, under any rule.
pub fn asks_for_internals(path: &str) -> bool {
    files::is_never_published(path) || has_step_to_internals(path)
}

/// Whether a segment leads to a server's own state or tools, or hides where the path leads.
pub fn has_step_to_internals(path: &str) -> bool {
    let step = pattern!(
        r"(?ix)/(actuator|jolokia|heapdump|threaddump|pprof|server-(status|info)|cgi-bin|phpunit
            |php_?info|phpmyadmin|adminer|(jmx|web|h2)-console|_(profiler|ignition|debugbar|cat|cluster|nodes)
            |[a-z]+\.axd|\.(git|svn|hg))([/.;]|$)
        | /\.+;"
    );
    step.is_match(path) || has_nameless_segment(path)
}

/// Whether a segment has parameters and no name, so that a proxy and a server may route it apart.
fn has_nameless_segment(path: &str) -> bool {
    // A parameter's value may be an address that ends in a slash, and a servlet appends its session.
    let ordinary_end = pattern!(r";[[:word:]]+=https?://|;jsessionid=[[:alnum:].]{16,}$");
    let route = match ordinary_end.find(path) {
        Some(end) if !may_be_for_operators(&path.replace(';', "/")) => &path[..end.start()],
        _ => path,
    };
    route.contains("/;")
}

/// Whether its words are those of setting up, running or inspecting a site, and not of using it.
pub fn may_be_for_operators(path: &str) -> bool {
    let word = pattern!(
        r"(?ix)(^|[/._-])(admin(istrator)?|manage(r|ment)|console|debug|env|config(uration)?s?|setup|install(er)?
            |backups?|dumps?|logs|trace|metrics|internal|private|secrets?|credentials|swagger|api-docs
            |shell|terminal|scripts?|system|wp|xmlrpc|vendor|info|test)(/|\.[a-z]+$|$|-(admin|config|login|content|ui|json))"
    );
    let is_shallow = path.matches('/').count() <= 2;
    let strong = pattern!(
        r"(?i)/(admin|manage(r|ment)|console|debug|internal|secrets?|backups?|wp-[a-z]+|vendor)(/|$)"
    );
    (is_shallow && word.is_match(path)) || strong.is_match(path)
}
