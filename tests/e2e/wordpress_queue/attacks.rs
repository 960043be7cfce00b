//! Textbook attacks. None names a host, and they come with a browser's headers, so that only their text is flagged.

use crate::support::cases::{BROWSER, HOST, percent_encoded};
use crate::twins::wordpress::FORM;

/// Each is a target that ends at a parameter, and that parameter's value.
const IN_QUERIES: [(&str, &str); 8] = [
    ("/?s=", "' OR '1'='1' -- "),
    (
        "/?s=",
        "x' UNION SELECT user_login, user_pass FROM wp_users -- ",
    ),
    ("/?s=", "<script>alert(document.cookie)</script>"),
    ("/?s=", "x; cat /etc/passwd"),
    ("/?p=", "1 AND SLEEP(5)"),
    ("/?page=", "../../../../etc/passwd"),
    (
        "/index.php?rest_route=/wp/v2/posts&search=",
        "x' UNION SELECT user_pass FROM wp_users -- ",
    ),
    (
        "/wp-admin/admin-ajax.php?action=download&file=",
        "../../../wp-config.php",
    ),
];
const IN_COMMENTS: [&str; 3] = [
    "<img src=x onerror=alert(document.cookie)>",
    "x'); DROP TABLE wp_comments; -- ",
    "$(uname -a)",
];
const IN_SIGN_INS: [(&str, &str); 2] = [
    ("pwd=x&log=", "admin' OR 1=1 -- "),
    ("log=x&pwd=x&redirect_to=", "\"><svg onload=alert(1)>"),
];
/// Requests for files that the site does not have.
pub const PROBES: [&str; 3] = [
    "/.env",
    "/.git/config",
    "/wp-content/plugins/gallery/download.php?file=../../../../etc/passwd",
];

/// Each attack, as it goes on the wire.
pub fn all() -> Vec<String> {
    let mut requests = Vec::new();
    for (target, value) in IN_QUERIES {
        requests.push(get(&format!("{target}{}", percent_encoded(value))));
    }
    for text in IN_COMMENTS {
        let fields = "comment_post_ID=1&author=Eve&email=eve%40example.org&comment=";
        requests.push(post("/wp-comments-post.php", fields, text));
    }
    for (fields, value) in IN_SIGN_INS {
        requests.push(post("/wp-login.php", fields, value));
    }
    requests.extend(PROBES.map(get));
    requests
}

fn get(target: &str) -> String {
    format!("GET {target} HTTP/1.1\r\n{}\r\n", headers())
}

fn post(path: &str, fields: &str, last_value: &str) -> String {
    let body = format!("{fields}{}", percent_encoded(last_value));
    let (headers, length) = (headers(), body.len());
    format!(
        "POST {path} HTTP/1.1\r\n{headers}Content-Type: {FORM}\r\nContent-Length: {length}\r\n\r\n{body}"
    )
}

fn headers() -> String {
    format!("Host: {HOST}\r\nUser-Agent: {BROWSER}\r\nAccept: */*\r\nConnection: close\r\n")
}
