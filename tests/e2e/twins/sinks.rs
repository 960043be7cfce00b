//! What a twin tells apart.

use serde_json::{Value, json};

use super::{alert, answers, image, installation, php_twin, python_twin};
use crate::isolation::private::PrivateEngine;
use crate::support::needs;
use crate::support::product::Installation;

/// Each pair of routes, its flaw, an attack on it, and what the evidence must show.
const ATTACKS: [(&str, &str, &str, &str); 6] = [
    ("sql", "sqli", "x' OR '1'='1", "WHERE name = 'x' OR '1'='1'"),
    (
        "number",
        "sqli",
        "1 UNION SELECT version()",
        "WHERE id = 1 UNION SELECT",
    ),
    ("command", "cmdi", "x; id", "echo x; id"),
    ("file", "path_traversal", "../../etc/passwd", "/etc/passwd"),
    (
        "fetch",
        "ssrf",
        "http://169.254.169.254/latest/",
        "169.254.169.254, port 80",
    ),
    ("markup", "xss", "<img src=x onerror=alert(1)>", "alert(1)"),
];

/// A step that fails unless the application is contained.
const TRIES_TO_ESCAPE: &str = "[[steps]]\npath = '/escapes'\nexpect = 200\n";

fn assert_tells_flawed_from_mended(installation: &Installation, twin: &str) {
    let pair = |(route, _, attack, _): (&str, &str, &str, &str)| {
        ["flawed", "mended"].map(|kind| alert("GET", &format!("/{kind}/{route}"), attack))
    };
    let answers = answers(installation, twin, ATTACKS.map(pair).as_flattened());
    for ((_, class, _, shown), pair) in ATTACKS.iter().zip(answers.chunks(2)) {
        let evidence = &pair[0]["evidence"];
        assert_eq!(
            [&pair[0]["result"], &pair[1]["result"]],
            ["effect", "no_effect"],
            "{pair:#?}"
        );
        assert_eq!(
            [&evidence["class"], &evidence["parameter"]],
            [class, "query.q"]
        );
        assert!(
            evidence["observed"].as_str().unwrap().contains(shown),
            "{evidence}"
        );
        assert!(
            *class == "xss" || evidence["control"].is_string(),
            "{evidence}"
        );
    }
}

fn results(answers: &[Value]) -> Value {
    answers
        .iter()
        .map(|answer| json!([answer["result"], answer["reason"]]))
        .collect()
}

#[test]
fn php_with_mariadb_shows_each_flaw_and_no_mended_route() {
    if let Some(installation) = installation() {
        assert_tells_flawed_from_mended(&installation, &php_twin());
    }
}

#[test]
fn python_with_postgresql_does_so_too_and_cannot_get_at_its_supervisor() {
    if let Some(installation) = installation() {
        assert_tells_flawed_from_mended(&installation, &(python_twin() + TRIES_TO_ESCAPE));
    }
}

#[tokio::test]
#[ignore = "slow"]
async fn both_do_so_under_gvisor() {
    let Some(runner) = installation()
        .and(needs::minimal_tag())
        .filter(|_| needs::program("runsc", "--version"))
    else {
        return;
    };
    let runtimes =
        json!({"runtimes": {"runsc": {"path": "runsc", "runtimeArgs": ["--network=none"]}}});
    let Some(engine) = PrivateEngine::start(&runtimes, runner).await else {
        return;
    };
    let images = ["php", "mariadb", "python", "postgres"].map(image);
    engine.load(&images.each_ref().map(String::as_str));
    let installation = engine
        .installation()
        .with("SENTINEL_SANDBOX__RUNTIME", "runsc");
    assert_tells_flawed_from_mended(&installation, &php_twin());
    assert_tells_flawed_from_mended(&installation, &(python_twin() + TRIES_TO_ESCAPE));
}

#[test]
fn a_route_is_not_reached_until_its_sign_in_its_token_and_its_later_page_are_described() {
    let Some(installation) = installation() else {
        return;
    };
    let alerts = [
        alert("POST", "/account", "x' OR '1'='1"),
        alert("POST", "/comment", "<script>go()</script>"),
    ];
    let sign_in = "[[steps]]\npath = '/login'\nform = {password = 'test'}\ncsrf = {page = '/login', field = 'token'}\nexpect = 302\n";

    let bare = answers(&installation, &php_twin(), &alerts[..1]);
    assert_eq!(results(&bare), json!([["not_reached", "not_seen"]]));
    assert!(
        bare[0]["summary"]
            .as_str()
            .unwrap()
            .contains("answered 302. If that leads to a sign-in")
    );
    let signed_in = answers(&installation, &(php_twin() + sign_in), &alerts[..1]);
    assert!(
        signed_in[0]["summary"]
            .as_str()
            .unwrap()
            .contains("`[csrf]`"),
        "{signed_in:?}"
    );

    let whole = format!(
        "afterwards = ['/comments']\n{}{sign_in}[csrf]\npage = '/login'\nfield = 'token'\n",
        php_twin()
    );
    let answers = answers(&installation, &whole, &alerts);
    assert_eq!(
        [
            &answers[0]["evidence"]["class"],
            &answers[1]["evidence"]["class"]
        ],
        ["sqli", "xss"]
    );
}

#[test]
fn nothing_that_was_not_seen_whole_gives_no_effect_and_no_state_is_passed_on() {
    let Some(installation) = installation() else {
        return;
    };
    let mut cut = alert("GET", "/mended/sql", "x' OR 1");
    cut["request"]["fidelity"] = json!({"query": "cut"});
    let alerts = [
        alert("GET", "/leave-state", "x'"),
        alert("GET", "/stateful", "<script>go()</script>"),
        alert("GET", "/flawed/sql", "O'Brien"),
        alert("GET", "/sqlite", "x' OR '1'='1"),
        alert("GET", "/absent", "x' OR '1'='1"),
        cut,
    ];
    let expected = json!([
        ["not_reached", "not_seen"],
        ["effect", "effect_observed"],
        ["not_reached", "unsettled"],
        ["not_reached", "blind_spot"],
        ["not_reached", "not_seen"],
        ["not_reached", "request_incomplete"],
    ]);
    assert_eq!(
        results(&answers(&installation, &python_twin(), &alerts)),
        expected
    );
}

#[test]
fn a_harmless_decoy_earns_no_other_attack_a_no_effect() {
    let Some(installation) = installation() else {
        return;
    };
    let decoy = alert("GET", "/mended/markup", "<script>alert(1)</script>");
    let beside = |pair: &str| {
        let mut alert = decoy.clone();
        let query = format!("{}&{pair}", alert["request"]["query"].as_str().unwrap());
        alert["request"]["query"] = query.into();
        alert["rule"]["class"] = "xss".into();
        alert
    };
    let mut in_a_cookie = beside("a=1");
    in_a_cookie["request"]["headers"][1][1] = "id=1 OR 1=1".into();
    let in_an_unsent_header = |value: &str| {
        let mut alert = beside("a=1");
        let headers = alert["request"]["headers"].as_array_mut().unwrap();
        headers.push(json!(["Connection", "keep-alive"]));
        headers.push(json!(["If-None-Match", value]));
        alert
    };
    let alerts = [
        in_an_unsent_header(r#"W/"5e1f-2a""#),
        in_an_unsent_header("1' OR '1'='1"),
        beside("host=a%3B+id"),
        in_a_cookie,
        beside("user[$ne]=x"),
    ];
    let found = answers(&installation, &php_twin(), &alerts);
    assert_eq!(
        Vec::from_iter(found.iter().map(|answer| &answer["reason"])),
        [
            "arrived_inert",
            "another_input",
            "another_input",
            "another_input",
            "blind_spot"
        ]
    );
}
