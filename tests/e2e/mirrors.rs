//! A mirror changes verdicts on its own route, and nowhere else.

use serde_json::{Value, json};

use crate::support::cases::percent_encoded;
use crate::support::product::Installation;
use crate::support::{CLEARED, REPRODUCED, needs};

const MIRROR: &str = r#"
version = 1
name = "shop"

[[routes]]
host = "shop.example.com"
method = "GET"
path = "/oauth/{tenant}/authorize"

[routes.parameters]
"query.redirect_uri" = { sink = "oauth_redirect", allowed_hosts = ["127.0.0.1", "localhost"] }
"query.note" = { sink = "nowhere" }
"query.title" = { sink = "xss", contexts = ["attribute"] }
"query.page" = { sink = "sqli", contexts = ["numeric"], interpreter = "postgres" }
"#;
const ROUTE: &str = "/oauth/acme/authorize";
const LOOPBACK: &str = "http://127.0.0.1:49731/callback";

fn mirrored(installation: Installation) -> Installation {
    std::fs::create_dir_all(installation.path("data/mirrors")).unwrap();
    std::fs::write(installation.path("data/mirrors/shop.toml"), MIRROR).unwrap();
    installation
}

fn alert(host: &str, path: &str, name: &str, value: &str) -> Value {
    let query = format!("{name}={}", percent_encoded(value));
    json!({"id": "a", "rule": {"class": "ssrf"}, "request": {"method": "GET", "path": path, "query": query, "headers": [["Host", host]], "body": ""}})
}

fn on_route(name: &str, value: &str) -> Value {
    alert("shop.example.com", ROUTE, name, value)
}

#[test]
fn on_its_route_each_parameter_is_judged_where_it_ends_up() {
    let table = [
        (on_route("redirect_uri", LOOPBACK), CLEARED),
        (
            on_route("redirect_uri", "https://example.net/callback"),
            REPRODUCED,
        ),
        (
            on_route("redirect_uri", "http://localhost@example.net/"),
            REPRODUCED,
        ),
        (
            on_route("redirect_uri", "javascript:alert(1)"),
            "INCONCLUSIVE",
        ),
        (on_route("note", "dog & cat food"), CLEARED),
        (on_route("title", "1 or 2"), CLEARED),
        (on_route("title", "\" onfocus=\"alert(1)"), REPRODUCED),
        (on_route("page", "1 OR 1=1"), "NO_APPROVED_FIXTURE"),
        (on_route("unlisted", LOOPBACK), REPRODUCED),
    ];
    let alerts: Vec<_> = table.iter().map(|(alert, _)| alert.clone()).collect();
    for ((alert, verdict), found) in table
        .iter()
        .zip(mirrored(Installation::embedded()).verify(&alerts))
    {
        assert_eq!(found["verdict"], *verdict, "{alert}");
        assert!(found["mirror"].as_str().unwrap().starts_with("shop@"));
    }
}

#[test]
fn elsewhere_it_changes_nothing() {
    let alerts = [
        alert("shop.example.com", "/fetch", "redirect_uri", LOOPBACK),
        alert("api.example.com", ROUTE, "redirect_uri", LOOPBACK),
    ];
    let without = Installation::embedded().verify(&alerts);
    assert!(without.iter().all(|found| found["verdict"] == REPRODUCED));
    let mut with = mirrored(Installation::embedded()).verify(&alerts);
    let why = with[0]
        .as_object_mut()
        .unwrap()
        .remove("mirror_not_applied");
    assert!(
        why.unwrap()
            .as_str()
            .unwrap()
            .starts_with("No route has this path")
    );
    assert_eq!(with, without);
}

#[test]
fn a_draft_from_a_log_can_be_filled_in_to_fit_an_editor() {
    let saving = |name: &str, value: &str, class: &str| {
        let mut alert = alert("blog.example.com", "/posts/7", name, value);
        alert["rule"]["class"] = json!(class);
        let headers = alert["request"]["headers"].as_array_mut().unwrap();
        headers.push(json!(["X-HTTP-Method-Override", "PUT"]));
        alert
    };
    let table = [
        (saving("title", "x' OR '1'='1", "sqli"), CLEARED),
        (saving("title", "<script>go()</script>", "sqli"), REPRODUCED),
        (saving("text", "<script>go()</script>; id", "xss"), CLEARED),
        (saving("text", "new java.io.File(name)", "java"), CLEARED),
        (saving("text", "lamp", "ldap"), "NO_APPROVED_FIXTURE"),
        (
            saving("text", "${jndi:ldap://a.example/x}", "xss"),
            "NO_APPROVED_FIXTURE",
        ),
        (
            saving("site", "http://192.168.1.1/", "remote_inclusion"),
            CLEARED,
        ),
        (saving("site", "javascript:alert(1)", "xss"), REPRODUCED),
    ];
    let alerts: Vec<_> = table.iter().map(|(alert, _)| alert.clone()).collect();
    let installation = Installation::embedded();
    let arguments = ["mirror", "skeleton", "-", "--log", "--name", "blog"];
    let mut mirror = installation.output(&arguments, json!(alerts).to_string());
    for (name, sink) in [
        ("title", "bound_sql"),
        ("text", "escaped_output"),
        ("site", "stored_link"),
    ] {
        let key = format!(r#""query.{name}" = {{ sink = "#);
        mirror = mirror.replace(&format!(r#"{key}"unknown""#), &format!(r#"{key}"{sink}""#));
    }
    mirror = mirror.replace("\npath =", "\nsettled_labels = ['java']\npath =");
    std::fs::create_dir_all(installation.path("data/mirrors")).unwrap();
    std::fs::write(installation.path("data/mirrors/blog.toml"), mirror).unwrap();
    for ((alert, verdict), found) in table.iter().zip(installation.verify(&alerts)) {
        assert_eq!(found["verdict"], *verdict, "{alert}");
    }

    let mut deleting = alerts[0].clone();
    deleting["request"]["headers"][1][1] = json!("DELETE");
    let found = installation.verify(&[deleting]).remove(0);
    assert_eq!(found["verdict"], REPRODUCED);
    assert!(
        found["mirror_not_applied"]
            .as_str()
            .unwrap()
            .contains("`method_override`")
    );
}

#[test]
fn it_can_name_the_database() {
    let Some(installation) = needs::full_image() else {
        return;
    };
    let found = mirrored(installation).verify(&[
        on_route("page", "1 OR 1=1"),
        on_route("page", "x' OR 'a'='a"),
    ]);
    assert_eq!(
        [&found[0]["evidence"]["interpreter"], &found[1]["verdict"]],
        ["postgres", CLEARED]
    );
}
